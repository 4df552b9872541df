"""The tree as one spreadsheet formula of nested IFs, in functions that Excel has had since 2007."""

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime, time
from decimal import ROUND_FLOOR, Context, Decimal
from itertools import accumulate

import numpy as np

from cleartree._support.errors import DataError, OptionError, did_you_mean
from cleartree._support.text import exact, listed
from cleartree.data.notation import TRUTHS
from cleartree.explain.reasons import outputs_with_reasons
from cleartree.export.questions import Branch, Field, Questions, Raw
from cleartree.outcomes.outputs import Times
from cleartree.tree.fitted import FittedTree

MOST_NESTING, MOST_CHARACTERS, MOST_ARGUMENTS = 64, 8192, 255  # Excel's limits.
LARGEST_NUMBER = 9.9e307  # Just under the most that a cell holds. It stands in for infinity.
_DIGITS = 15  # A spreadsheet keeps no more of a typed number, and compares no more.
_LONGEST_TEXT = 255  # UTF-16 units between two quotes.
_FIRST_DAY = date(1900, 1, 1)
# The calendar repeats after so many years and days, so an earlier date is read there and moved back.
_CYCLE_YEARS, _CYCLE_DAYS = 2000, 730_485
# A control character, or a run that stops where the file format would read _x0041_ as an escape.
_PIECE = re.compile(rf"[\0-\x1f]|(?:[^\0-\x1f](?<!_(?=x[0-9A-Fa-f]{{4}}_))){{1,{_LONGEST_TEXT // 2}}}|_")
_WAY_OUT = "Prune the tree, or use the workbook, which has no such limit: cleartree export MODEL -o tree.xlsx"
# B2, $B$2 or a defined name, perhaps on another sheet; or a table's column, such as Loans[@age].
_REFERENCE = re.compile(
    r"(?:(?:[\w.]+|'(?:[^'\0-\x1f]|'')+')!)?(?:\$?[A-Za-z]{1,3}\$?\d+|[^\W\d][\w.]*)"
    r"|(?:[^\W\d][\w.]*)?\[@(?:[^][\"\0-\x1f]+|\[[^][\"\0-\x1f]+\])\]"
)


def to_formula(
    tree: FittedTree,
    cells: Mapping[str, str],
    *,
    output: str = "prediction",
    times: Times = (),
    reasons: int = 0,
) -> str:
    questions, nodes = Questions(tree), tree.nodes
    references = _checked_references(cells, [field.name for field in questions.fields.values()])
    outputs = outputs_with_reasons(tree, reasons, has_null=False)
    columns = outputs.columns(times) | {"leaf": np.arange(len(nodes))}
    if output not in columns:
        choices = listed([repr(name) for name in columns], 8, joiner="or")
        raise OptionError(
            f"A formula gives one answer, and this tree has no {output!r}. Give output={choices}."
        )
    answers = columns[output].tolist()

    formulas: dict[int, str] = {}
    for node in reversed(range(len(nodes))):
        if nodes.is_leaf[node]:
            formulas[node] = literal(answers[node])
            continue
        sides = questions.at(node)
        asked, other = reversed(sides) if sides[0].test in ("not in", "known") else sides
        yes, no = formulas.pop(asked.child), formulas.pop(other.child)
        condition = _condition(asked, references[asked.field.name])
        formulas[node] = yes if yes == no else f"IF({condition},{yes},{no})"
        if len(formulas[node].encode("utf-16-le")) // 2 >= MOST_CHARACTERS:
            raise DataError(
                f"This tree's formula would pass Excel's limit of {MOST_CHARACTERS:,} characters. {_WAY_OUT}"
            )
    if (nesting := nesting_of(formulas[0])) > MOST_NESTING:
        raise DataError(
            f"This tree's formula would nest {nesting} deep, and Excel allows {MOST_NESTING}. {_WAY_OUT}"
        )
    return f"={formulas[0]}"


def nesting_of(formula: str) -> int:
    brackets = re.findall("[()]", re.sub(r""""[^"]*"|'[^']*'""", "", formula))
    return max(accumulate(1 if bracket == "(" else -1 for bracket in brackets), default=0)


def _checked_references(cells: Mapping[str, str], needed: list[str]) -> dict[str, str]:
    if not isinstance(cells, Mapping):
        raise OptionError(f"cells must map each column to a cell, as {{'age': 'B2'}} does, and is {cells!r}.")
    if absent := [name for name in needed if name not in cells]:
        near = did_you_mean(absent[0], [str(name) for name in cells if name not in needed])
        raise OptionError(f"The tree uses {listed([*map(repr, absent)], 8)}, which cells lacks.{near}")
    for name in needed:
        if not (isinstance(cells[name], str) and _REFERENCE.fullmatch(cells[name])):
            raise OptionError(
                f"The cell for {name!r} must be a reference such as B2 or Data!$B2, and is {cells[name]!r}."
            )
    return {name: cells[name] for name in needed}


def _condition(question: Branch, cell: str) -> str:
    """An error, such as #N/A or text where a number should be, goes the way of missing values."""
    field = question.field
    check_codes(field)
    content = f"TRIM({cell})" if field.trimmed else cell
    number = number_in(field, cell)
    if question.test in ("<=", ">"):
        passes = [f"{number}{question.test}{literal(threshold(field, question.values[0]))}"]
    elif question.test == "in":
        passes = _among(field, cell, question.values)
    else:  # Only missing values pass.
        passes = [] if field.storage in ("text", "boolean") else [f"ISERROR({number})"]
    marked = [marker for marker in question.stray_markers if marker != ""]
    missing = [*_among(field, cell, marked), *within_any(number, question.stray_ranges)]
    if question.or_missing:
        is_blank = f'{content}=""'
        return f"IFERROR({any_of([is_blank, *missing, *passes])},TRUE)"
    known = [f'{content}<>""', *([f"NOT({any_of(missing)})"] if missing else [])]
    return f"IFERROR({all_of([*known, any_of(passes) if passes else 'FALSE'])},FALSE)"


def _among(field: Field, cell: str, members: Sequence[Raw]) -> list[str]:
    """Terms of which one holds if the cell is among the members."""
    if field.storage == "boolean":
        words = [word for word, truth in TRUTHS.items() if truth in members]
        return [*equals_any(cell, members), *equals_any(f"LOWER(TRIM({cell}))", words)]
    if field.storage != "text":
        return equals_any(number_in(field, cell), members)
    texts = [str(member) for member in members]
    retyped = [value for value, text in field.retyped.items() if text in texts]
    return [*(_among_trimmed if field.trimmed else _exactly_among)(cell, texts), *equals_any(cell, retyped)]


def _exactly_among(value: str, texts: list[str]) -> list[str]:
    """EXACT, because = ignores case, and MATCH and COUNTIF also take * and ? for wildcards."""
    constants = [text for text in texts if len(text_pieces(text)) == 1]
    if len(constants) < 3:
        constants = []
    terms = [f"EXACT({value},{literal(text)})" for text in texts if text not in constants]
    if constants:
        terms.append(f"SUMPRODUCT(--EXACT({value},{{{','.join(map(literal, constants))}}}))")
    return terms


def _among_trimmed(cell: str, texts: list[str]) -> list[str]:
    """TRIM also shortens runs of spaces inside a text, so FIND checks that those were as in the level."""
    trimmed = f"TRIM({cell})"
    terms = _exactly_among(trimmed, [text for text in texts if "  " not in text])
    if terms and any(" " in text for text in texts):
        terms = [f"AND({any_of(terms)},ISNUMBER(FIND({trimmed},{cell})))"]
    for text in (literal(text) for text in texts if "  " in text):
        terms.append(f"AND(EXACT({trimmed},TRIM({text})),ISNUMBER(FIND({text},{cell})))")
    return terms


# The terms of a formula, which the workbook uses too.


def any_of(terms: Sequence[str]) -> str:
    if len(terms) > MOST_ARGUMENTS:
        return any_of([any_of(terms[:MOST_ARGUMENTS]), *terms[MOST_ARGUMENTS:]])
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
            return f"({literal(value.replace(value.year + _CYCLE_YEARS))}-{_CYCLE_DAYS})"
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
    if not isinstance(limit, float):
        return limit
    fits = float(f"{limit:.{_DIGITS}g}") == limit
    # Past 20 digits, a number is a measurement and no count or code, so its last digits mean nothing.
    if 10 ** (_DIGITS if fits else _DIGITS - 1) <= abs(limit) < 1e20:
        raise DataError(
            f"The tree cuts {field.name!r} at {exact(limit)}, but a spreadsheet keeps {_DIGITS} digits, so "
            "rows would change sides. Export to SQL or Python, or fit with that column in larger units."
        )
    return limit if fits else float(Context(_DIGITS - 1, ROUND_FLOOR).plus(Decimal(repr(limit))))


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
    if column.clock:
        return f"ROUND(VALUE({cell})*86400,3)"  # A spreadsheet counts in days, to the millisecond.
    # Excel leaves as text an ISO date that is before 1900, or that has a T or a zone.
    day = f"VALUE(LEFT({cell},4)+{_CYCLE_YEARS}&MID({cell},5,6))-{_CYCLE_DAYS}"
    if field.storage == "datetime":
        return f"ROUND(IFERROR(VALUE({cell}),{day}+{_time_in_utc(cell)})*86400,3)"
    if field.storage == "date":
        return f"INT(IFERROR(VALUE({cell}),{day}))"
    bare = cell
    for affix in filter(None, (column.prefix.strip(), column.suffix.strip().removeprefix("%"))):
        bare = f'SUBSTITUTE({bare},{literal(affix)},"")'
    return f"VALUE({cell})" if bare == cell else f"IF(ISTEXT({cell}),VALUE({bare}),{cell})"


def _time_in_utc(cell: str) -> str:
    """In days, of text such as 2024-03-01T12:00:00+01:00. The zone may also be Z, UTC, +0100 or +01."""
    zone = f'MIN(FIND({{"+","-","Z","U"}},{cell}&"Z+-ZU",11))'
    clock = f"VALUE(TRIM(MID({cell},12,MIN({zone}-12,12))))"
    offset = f'TEXT(LEFT(SUBSTITUTE(MID({cell},{zone}+1,5),":","")&"00",4),"00\\:00")'
    return f"IF(LEN({cell})>10,{clock}-IFERROR((MID({cell},{zone},1)&1)*VALUE({offset}),0),0)"


def equals_any(value: str, members: Iterable[Raw]) -> list[str]:
    """Terms of which one holds if a number is among the members."""
    literals = list(map(literal, members))
    if len(literals) > 2 and not any("(" in each for each in literals):  # An array holds only constants.
        return [f"SUMPRODUCT(--({value}={{{','.join(literals)}}}))"]
    return [f"{value}={each}" for each in literals]


def within_any(value: str, ranges: Iterable[tuple[float, float]]) -> list[str]:
    ends = [(max(low, -LARGEST_NUMBER), min(high, LARGEST_NUMBER)) for low, high in ranges]
    return [f"AND({value}>={literal(low)},{value}<={literal(high)})" for low, high in ends]
