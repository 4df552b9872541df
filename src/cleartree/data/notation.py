"""Numbers, dates, amounts, times and missing values as people type them."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from math import isfinite
from typing import NamedTuple

import numpy as np

from cleartree._support.arrays import Array
from cleartree.tree.column import Column

# Missing in any column. "None" is not here, because it is often an answer.
MARKERS = frozenset({"", "NA", "N/A", "n/a", "?", "NaN", "nan", "NULL", "null", "#N/A", "<NA>", "\\N"})
_BLANKS = {marker.casefold() for marker in MARKERS} | {"none", "nat", "n.a.", ".", "-", "--", "–", "—"}

# What every reader and export takes for true and false, in lower case.
TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
# Also initials, and what spreadsheets in other languages save. Alone, they may well mean something else.
LOOSE_TRUTHS = {
    **TRUTHS,
    **dict.fromkeys(("t", "y", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar"), True),
    **dict.fromkeys(("f", "n", "falsch", "faux", "falso", "onwaar"), False),
}

_TOTAL = (
    r"(sub|grand|sous)?[- ]?tota(ls?|al|le|ux)|sum|(zwischen|gesamt)?summe|(ins)?gesamt"
    r"|всего|итого|[小合総总][計计]"
)
is_total = re.compile(rf"\W*({_TOTAL}|all|overall|average|mean)\W*", re.IGNORECASE).fullmatch
mentions_total = re.compile(rf"(?<![^\W_])({_TOTAL})(?![^\W_])", re.IGNORECASE).search

EPOCH = datetime(1970, 1, 1)  # In UTC. Columns count days or microseconds from it.
MICROSECONDS_A_DAY = 86_400_000_000
ISO_DATE = "%Y-%m-%d"

_GAPS = " '’\u00a0\u2009\u202f"
_FULL_WIDTH = str.maketrans("．，－＋％", ".,-+%")
CURRENCY_SIGN = "[$€£¥₹]"


def _number_pattern(decimal: str, grouped: str) -> re.Pattern[str]:
    return re.compile(
        rf"(?P<open>\()?(?P<sign>[-+−–]?)(?:{CURRENCY_SIGN}\s?(?P<late_sign>[-−]?))?(?=[{decimal}]?\d)"
        rf"(?P<whole>{grouped}|\d*)(?:[{decimal}](?:[-–]|(?P<fraction>\d*)))?(?:[eE](?P<power>[-+]?\d{{1,3}}))?"
        rf"\s?(?:{CURRENCY_SIGN}|(?P<percent>%))?(?P<last_sign>-)?(?(open)\))"
    )


_NUMBER = {
    ".": _number_pattern(".", rf"[1-9]\d{{0,2}}(?:[,{_GAPS}]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}"),
    ",": _number_pattern(",", rf"[1-9]\d{{0,2}}(?:[.{_GAPS}]\d{{3}})+"),
}
_NO_WORD = re.compile(r"[^a-df-zA-DF-Z]+|\s*[-+]?(?i:inf|infinity)\s*").fullmatch
# A number, amount, date or time, in any country's punctuation.
is_figure = re.compile(
    r"[-+−($€£<>≤≥ ]*[.,]?\d[-\d.,:/'’\s]*(?:[eE][-+]?\d+|T[-+\d:.]+Z?)?[ %$€£)]*"
).fullmatch
_WHOLE = re.compile(r"[-+]?[0-9]{1,30}")


def names_total(text: str) -> bool:
    return bool(is_total(text) or mentions_total(text))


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
    *("%b-%Y", "%b %Y", "%B %Y", "%B-%Y", "%m/%Y"),
)
_ISO = re.compile(r"\d{4}-\d\d-\d\d")
_DAY_AND_TIME = re.compile(
    r"(?P<day>\d{4}-\d\d|\d{1,4}[-/.]\d\d?[-/.]\d{1,4}"
    r"|\d\d?[- ]?[a-z]{3,9}[- ]?\d{2,4}|[a-z]{3,9} \d\d?,? \d{4}|(?:[a-z]{3,9}[- ]|\d\d/)\d{4})"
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
            return microseconds_of(datetime.fromisoformat(text))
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
        return microseconds_of(datetime.strptime(text, date_format))
    except (ValueError, re.error):
        return math.nan


def microseconds_of(day: date) -> float:
    """Since `EPOCH`. A time with no zone is in UTC."""
    moment = day if isinstance(day, datetime) else datetime(day.year, day.month, day.day)
    since = moment.replace(tzinfo=None) - EPOCH - (moment.utcoffset() or timedelta())
    return float(since // timedelta(microseconds=1))


_SIGNS = "$€£¥₹₩₽₺₪₫₦₱฿"
_CURRENCY = (
    rf"[A-Z]{{0,2}}[{_SIGNS}]|(?:Rs|kr|Fr|Rp|RM|zł|Kč|Ksh|KSh)\.?|R(?=\s)"
    r"|USD|EUR|GBP|CHF|JPY|CNY|INR|AUD|CAD|NZD|SEK|NOK|DKK|PLN|CZK|BRL|MXN|ZAR|KES|NGN|SGD|HKD|AED"
)
_LIMITS = {
    spelling: sign
    for sign, spellings in {
        "<": "<,＜,less than,below,under",
        ">": ">,＞,more than,greater than,above,over",
        "≤": "<=,=<,≤,up to,or less,or fewer,or below,or under,and under",
        "≥": ">=,=>,≥,at least",
        "+": "+,or more,or over,or above,or older,and over,and above",
    }.items()
    for spelling in spellings.split(",")
}
_LIMIT = f"(?i:{'|'.join(map(re.escape, sorted(_LIMITS, key=len, reverse=True)))})"
_LETTER = r"[^\W\d_]"
_UNIT = (
    rf"(?:{_LETTER}|[°′″\"'‰¢/({_SIGNS}])"
    rf"(?:{_LETTER}|[°/.^·*)]|(?<=[mtO^])[23]|(?<=10\^)\d|/\d[\d.]*|\s(?=\D)){{0,20}}"
    r"|[x×]?10\^\d+/\w+"
)
_AMOUNT = re.compile(
    rf"(?P<limit>(?!\+){_LIMIT})?\s*(?:(?P<sign>[-−])?(?P<prefix>(?:{_CURRENCY})\s?))?"
    rf"(?P<figure>[-+−]?[.,]?\d(?:[\d.,'’\s]{{0,30}}\d)?%?)"
    rf"(?:\s?(?P<late_limit>{_LIMIT})(?!\w))?(?P<suffix>\s?(?:{_UNIT}))?"
)
# Symbols whose case alone tells them from a commoner unit: milliwatts from MW, tonnes from mg, bits from MB.
# Any other spelling, such as 'MG', 'mah' or 'gb', means that commoner one.
is_told_by_case = re.compile(
    r"(?<![A-Za-z])(?:[mp](?:Wh?|Hz|J|N|Pa|[\u03a9\u2126]|[Oo]hm|Bq|eV)|[MP](?:[gmslLV]|Ah?|VA|Sv|Gy|mol)|[kKMGTP](?:b|Bps))"
    r"s?(?![A-Za-z])"
).search
# As in '5 ft 3 in', 5'3" or '1 year and 6 months'.
is_in_parts = re.compile(
    r"\d{1,3}\s?(?:['’′°]-?|(?:ft|feet|foot|yd|mi|mile|k?m|st|stone|lb|pound|kg|y|yr|year|mo|month|w|wk|week|d|day|h|hr"
    r"|hour|min|minute)s?\.?)[,\s]*(?:and )?\d[^:]*",
    re.IGNORECASE,
).fullmatch
_CLOCK = re.compile(
    r"(?P<sign>-)?(?:(?P<days>\d{1,6}) days?,? \+?)?(?P<hours>\d{1,6})"
    r"(?:(?:[:h]|\.(?=\d\d\s?[ap]))(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d))?(?P<fraction>\.\d+)?|(?=\s?[ap]))"
    r"\s?(?:(?P<half>[ap])\.?m\.?|h|hrs|uhr|z|utc|gmt|[-+]\d\d:?\d\d)?",
    re.IGNORECASE,
)
_SPAN = re.compile(r"(\d{1,12}(?:\.\d+)?)\s?([a-z]+)[,\s]*", re.IGNORECASE)
SECONDS_IN = {
    unit: seconds
    for units, seconds in {
        "w wk week": 604_800, "d day": 86_400, "h hr hour": 3600, "m min minute": 60, "s sec second": 1,
    }.items()
    for unit in units.split()
}  # fmt: skip


class Amount(NamedTuple):
    limit: str  # Such as "<", or "+" for "90+".
    prefix: str
    figure: str
    suffix: str


def split_amount(text: str) -> Amount | None:
    if not (match := _AMOUNT.fullmatch(text)):
        return None
    figure = (match["sign"] or "") + match["figure"]
    limit = _LIMITS.get((match["limit"] or match["late_limit"] or "").casefold(), "")
    amount = Amount(limit, match["prefix"] or "", figure, match["suffix"] or "")
    return amount if isfinite(read_number(figure)) else None


def unit_key(affix: str) -> str:
    """'1 Year' and '2 years' have one unit, but 'm' and 'ms' do not, nor do 'mW' and 'MW'."""
    word = affix.strip().rstrip(".").casefold()
    word = word.removesuffix("s") if len(word) > 2 else word
    return word.upper() if is_told_by_case(affix) else word


def read_seconds(text: str, *, minutes_first: bool = False) -> float | None:
    """A time such as '8:30 pm', or a duration such as '26:10:05', '2 days, 1:30:00' or '1h 30m'.

    A time is that on its own clock, whatever zone follows it.
    """
    if match := _CLOCK.fullmatch(text):
        hours, minutes, seconds = (int(match[part] or 0) for part in ("hours", "minutes", "seconds"))
        if match["half"]:
            if not 0 < hours <= 12:
                return None
            hours = hours % 12 + (12 if match["half"] in "pP" else 0)
        elif not match["minutes"]:
            return None
        elif not match["seconds"] and (minutes_first or match["fraction"]):
            hours, minutes, seconds = 0, hours, minutes
        clock = hours * 3600 + minutes * 60 + seconds + float(match["fraction"] or 0)
        sign = -1 if match["sign"] else 1
        return round(sign * int(match["days"]) * 86_400 + clock if match["days"] else sign * clock, 6)
    spans = re.sub(r"^PT?|(?<=D)T", "", text) if not re.match(r"P[^T]*M", text) else ""  # There, M is months.
    parts = [(float(size), SECONDS_IN.get(unit_key(unit))) for size, unit in _SPAN.findall(spans[:60])]
    if not parts or _SPAN.sub("", spans[:61]) or not all(unit for _, unit in parts):
        return None
    return round(sum(size * (unit or 0) for size, unit in parts), 6)


def plain_text(text: str, column: Column) -> str:
    """The bare number in a cell that is written as the column's are. Any other cell stays as it is."""
    if (bare := text.strip()) in column.missing_markers:
        return text
    if column.clock:
        seconds = read_seconds(bare, minutes_first=column.date_format == "%M:%S")
        if seconds is None:
            return text
        # With no decimal mark, these read the same in every country.
        return spell_number(seconds) if seconds % 1 == 0 else f"{seconds * 1e6:.0f}e-6"
    if not (amount := split_amount(bare)):
        return text
    affixes = zip((amount.prefix, amount.suffix), (column.prefix, column.suffix), strict=True)
    if any(found and unit_key(found) != unit_key(own) for found, own in affixes):
        return text
    if amount.limit not in ("<", ">"):
        return amount.figure
    # Just beyond the limit: by a hundredth of its last digit, so that '<25' is 24.99.
    limit = Decimal(spell_number(read_number(amount.figure, column.decimal)))
    places = 2 - min(int(limit.as_tuple().exponent), 0)
    return f"{int(limit.scaleb(places)) + (1 if amount.limit == '>' else -1)}e-{places}"


def folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def cut_at_commas(values: Iterable[str], is_whole: Callable[[str], object]) -> list[str]:
    """Cut each value at its commas, except within a run of pieces that is a known name or label."""
    items = []
    for value in values:
        pieces, start = value.split(","), 0
        while start < len(pieces):
            ends = (len(pieces), *range(min(start + 8, len(pieces)), start + 1, -1))
            end = next((end for end in ends if is_whole(",".join(pieces[start:end]))), start + 1)
            item = ",".join(pieces[start:end])
            if len(pieces) == 1 or item.strip():
                items.append(item if is_whole(item) else item.strip())
            start = end
    return items
