"""Numbers, dates and missing values as people type them."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache

import numpy as np

from cleartree._support.arrays import Array

# Missing in any column. "None" is not here, because it is often an answer.
MARKERS = frozenset({"", "NA", "N/A", "n/a", "?", "NaN", "nan", "NULL", "null", "#N/A", "<NA>", "\\N"})
_BLANKS = {marker.casefold() for marker in MARKERS} | {"none", "nat", "n.a.", ".", "-", "--", "–", "—"}

_TOTAL = (
    r"(sub|grand|sous)?[- ]?tota(ls?|al|le|ux)|sum|(zwischen|gesamt)?summe|(ins)?gesamt"
    r"|всего|итого|[小合総总][計计]"
)
is_total = re.compile(rf"\W*({_TOTAL}|all|overall|average|mean)\W*", re.IGNORECASE).fullmatch
mentions_total = re.compile(rf"(?<![^\W_])({_TOTAL})(?![^\W_])", re.IGNORECASE).search

MICROSECONDS_A_DAY = 86_400_000_000
ISO_DATE = "%Y-%m-%d"

_GAPS = " '’\u00a0\u2009\u202f"
_FULL_WIDTH = str.maketrans("．，－＋％", ".,-+%")
_CURRENCY = "[$€£¥₹]"


def _number_pattern(decimal: str, grouped: str) -> re.Pattern[str]:
    return re.compile(
        rf"(?P<open>\()?(?P<sign>[-+−–]?)(?:{_CURRENCY}\s?(?P<late_sign>[-−]?))?(?=[{decimal}]?\d)"
        rf"(?P<whole>{grouped}|\d*)(?:[{decimal}](?:[-–]|(?P<fraction>\d*)))?(?:[eE](?P<power>[-+]?\d{{1,3}}))?"
        rf"\s?(?:{_CURRENCY}|(?P<percent>%))?(?P<last_sign>-)?(?(open)\))"
    )


_NUMBER = {
    ".": _number_pattern(".", rf"[1-9]\d{{0,2}}(?:[,{_GAPS}]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}"),
    ",": _number_pattern(",", rf"[1-9]\d{{0,2}}(?:[.{_GAPS}]\d{{3}})+"),
}
_NO_WORD = re.compile(r"[^a-df-zA-DF-Z]+|\s*[-+]?(?i:inf|infinity)\s*").fullmatch
_WHOLE = re.compile(r"[-+]?[0-9]{1,30}")


def is_blank(text: str) -> bool:
    """Whether a cell among numbers or dates plainly says that there is none."""
    return text.strip().casefold() in _BLANKS


def read_number(text: str, decimal: str = ".") -> float:
    """NaN unless the text is a number. `decimal` settles only what could be read both ways, as 1,234 can."""
    if "_" not in text and "," not in text and (decimal == "." or "." not in text):
        try:
            return float(text)
        except ValueError:
            pass
    number = read_with_mark(text, decimal)
    return read_with_mark(text, "," if decimal == "." else ".") if math.isnan(number) else number


def read_with_mark(text: str, decimal: str) -> float:
    """As in a spreadsheet, 12% is 0.12, and (5) and 5- are -5. In the price 5,- the dash means no cents."""
    if not (match := _NUMBER[decimal].fullmatch(text.strip().translate(_FULL_WIDTH))):
        return math.nan
    power = int(match["power"] or 0) - (2 if match["percent"] else 0)
    size = float(f"0{''.join(filter(str.isdecimal, match['whole']))}.{match['fraction'] or 0}e{power}")
    is_negative = match["open"] or match["late_sign"] or match["last_sign"] or match["sign"] not in ("", "+")
    return -size if is_negative else size


def read_numbers(texts: Sequence[str], decimal: str = ".") -> Array:
    """`read_number` of each text, with short cuts for columns of plain numbers and for columns of words."""
    if decimal == "." and "_" not in "".join(texts):
        with suppress(ValueError):
            return np.fromiter(map(float, texts), np.float64, len(texts))
    numbers = (read_number(text, decimal) if _NO_WORD(text) else math.nan for text in texts)
    return np.fromiter(numbers, np.float64, len(texts))


def spell_number(number: float) -> str:
    """The one spelling that a number has as a level: '1' for 1.0."""
    return str(int(number)) if abs(number) < 1e30 and number == int(number) else str(number)


def respell_number(text: str, decimal: str = ".") -> str | None:
    """`spell_number` of a text, or None. Whole numbers keep digits that a double would lose."""
    if _WHOLE.fullmatch(text):
        return str(int(text))
    return None if math.isnan(number := read_number(text, decimal)) else spell_number(number)


# Where a column fits several formats, the first is assumed.
DATE_FORMATS = (
    *(ISO_DATE, "%Y/%m/%d", "%Y.%m.%d", "%Y-%m"),
    *(f"{days}{year}" for year in ("%Y", "%y") for days in ("%m/%d/", "%d/%m/", "%d.%m.", "%m.%d.")),
    *(f"{days}{year}" for year in ("%Y", "%y") for days in ("%d-%m-", "%m-%d-", "%d-%b-", "%d %b ")),
    *("%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y", "%d%b%Y"),
)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_ISO = re.compile(r"\d{4}-\d\d-\d\d")
_DAY_AND_TIME = re.compile(
    r"(?P<day>\d{4}-\d\d|\d{1,4}[-/.]\d\d?[-/.]\d{1,4}"
    r"|\d\d?[- ]?[a-z]{3,9}[- ]?\d{2,4}|[a-z]{3,9} \d\d?,? \d{4})"
    r"(?:(?:,? +|T)(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:\.\d+)?))?"
    r" ?(?P<half>[ap]m)?(?: ?UTC|Z)?)?",
    re.IGNORECASE,
)


def read_moment(text: str, date_format: str) -> float:
    """Microseconds since 1970, or NaN. ISO dates are always read, and any date may have a time after it."""
    text = text.strip()
    if date_format not in DATE_FORMATS and not math.isnan(moment := _strptime(text, date_format)):
        return moment
    if _ISO.match(text):
        try:
            return _microseconds(datetime.fromisoformat(text))
        except ValueError:
            pass
    if not (match := _DAY_AND_TIME.fullmatch(text)):
        return math.nan
    hour = int(match["hour"] or 0)
    if match["half"]:
        hour = hour % 12 + (12 if match["half"].lower() == "pm" else 0)
    seconds = hour * 3600 + int(match["minute"] or 0) * 60 + float(match["second"] or 0)
    return _strptime(match["day"], date_format or ISO_DATE) + round(seconds * 1e6)


def date_formats_of(text: str) -> tuple[str, ...]:
    """The usual formats that could have given this text. An ISO date is readable under all of them."""
    if _ISO.match(text):
        return () if math.isnan(read_moment(text, ISO_DATE)) else DATE_FORMATS
    return _formats_of_day(match["day"]) if (match := _DAY_AND_TIME.fullmatch(text)) else ()


@lru_cache(maxsize=1 << 16)
def _formats_of_day(day: str) -> tuple[str, ...]:
    # Python caches only five compiled formats, so try just those with the text's own punctuation.
    marks = re.sub(r"\w", "", day)
    alike = (form for form in DATE_FORMATS if re.sub(r"%\w", "", form) == marks)
    return tuple(form for form in alike if not math.isnan(_strptime(day, form)))


@lru_cache(maxsize=1 << 16)
def _strptime(text: str, date_format: str) -> float:
    try:
        return _microseconds(datetime.strptime(text, date_format))
    except (ValueError, re.error):
        return math.nan


def _microseconds(moment: datetime) -> float:
    return float((moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1))
