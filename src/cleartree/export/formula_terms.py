"""The pieces of spreadsheet formulas, in functions that Excel has had since 2007."""

import re
from collections.abc import Iterable, Sequence
from datetime import date, datetime, time
from decimal import ROUND_FLOOR, Context, Decimal

from cleartree._support.errors import DataError
from cleartree._support.formats import exact
from cleartree.export.questions import Field, Raw

TRUTH_WORDS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
LARGEST_NUMBER = 9.9e307  # Just under the most that a cell holds. It stands in for infinity.
_DIGITS = 15  # A spreadsheet keeps no more of a typed number, and compares no more.
_LONGEST_TEXT = 255  # UTF-16 units between two quotes.
_FIRST_DAY = date(1900, 1, 1)
# A control character, or a run that stops where the file format would read _x0041_ as an escape.
_PIECE = re.compile(rf"[\0-\x1f]|(?:[^\0-\x1f](?<!_(?=x[0-9A-Fa-f]{{4}}_))){{1,{_LONGEST_TEXT // 2}}}|_")


def any_of(terms: Sequence[str]) -> str:
    return terms[0] if len(terms) == 1 else f"OR({','.join(terms)})"


def all_of(terms: Sequence[str]) -> str:
    return terms[0] if len(terms) == 1 else f"AND({','.join(terms)})"


def literal(value: Raw) -> str:
    """A moment is in seconds, as `number_in` gives it."""
    if isinstance(value, str):
        pieces = text_pieces(value)
        return pieces[0] if len(pieces) == 1 else f"({'&'.join(pieces)})"
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime):
        seconds = (value - datetime.combine(value, time())).seconds + value.microsecond // 1000 / 1000
        return f"{literal(value.date())}*86400+{literal(seconds)}"
    if isinstance(value, date):
        if value < _FIRST_DAY:
            return f"({literal(_FIRST_DAY)}-{(_FIRST_DAY - value).days})"
        return f"DATE({value.year},{value.month},{value.day})"
    return exact(value).upper() if value == value else '""'


def text_pieces(text: str) -> list[str]:
    if "\0" in text:
        raise DataError(f"A spreadsheet cannot hold the null character in {text!r}. Use another format.")
    pieces = _PIECE.findall(text) or [""]
    return [f"CHAR({ord(p)})" if "" < p < " " else '"' + p.replace('"', '""') + '"' for p in pieces]


def threshold(field: Field, limit: Raw) -> Raw:
    """A limit with more digits than a cell has is rounded down, far enough for a spreadsheet to see it."""
    if isinstance(limit, date) and limit.year < _FIRST_DAY.year:
        raise DataError(
            f"The tree cuts {field.name!r} at {limit}, but Excel has no dates before 1900. Export to SQL."
        )
    if isinstance(limit, float) and float(f"{limit:.{_DIGITS}g}") != limit:
        return float(Context(_DIGITS - 1, ROUND_FLOOR).plus(Decimal(repr(limit))))
    return limit


def check_codes(field: Field) -> None:
    for level in field.levels:
        if isinstance(level, int) and abs(level) >= 10**_DIGITS:
            raise DataError(
                f"A spreadsheet keeps {_DIGITS} digits, and cannot tell {level} in {field.name!r} from its "
                "neighbours. Export to SQL or Python, or fit with that column as text."
            )


def number_in(field: Field, cell: str) -> str:
    """A cell that should be a number, date or time, even if it is stored as text. Other text is an error."""
    column = field.column
    if column.clock or field.storage == "datetime":
        return f"ROUND(VALUE({cell})*86400,3)"  # A spreadsheet counts in days, to the millisecond.
    if field.storage == "date":
        return f"INT(VALUE({cell}))"
    bare = cell
    for affix in filter(None, (column.prefix.strip(), column.suffix.strip().removeprefix("%"))):
        bare = f'SUBSTITUTE({bare},{literal(affix)},"")'
    return f"VALUE({cell})" if bare == cell else f"IF(ISTEXT({cell}),VALUE({bare}),{cell})"


def equals_any(value: str, members: Iterable[Raw]) -> list[str]:
    """Terms of which one holds if a number is among the members."""
    literals = list(map(literal, members))
    if len(literals) > 2 and not any("(" in each for each in literals):  # An array holds only constants.
        return [f"SUMPRODUCT(--({value}={{{','.join(literals)}}}))"]
    return [f"{value}={each}" for each in literals]


def within_any(value: str, ranges: Iterable[tuple[float, float]]) -> list[str]:
    ends = [(max(low, -LARGEST_NUMBER), min(high, LARGEST_NUMBER)) for low, high in ranges]
    return [f"AND({value}>={literal(low)},{value}<={literal(high)})" for low, high in ends]
