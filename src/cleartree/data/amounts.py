"""Cells that are a number with something around it: a currency, a unit, a limit, or the colons of a clock."""

import re
from dataclasses import replace
from decimal import Decimal
from math import isfinite
from typing import NamedTuple

import numpy as np

from cleartree.data.notation import read_number, spell_number
from cleartree.data.raw import RawColumn
from cleartree.tree.column import Column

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
    """'1 Year' and '2 years' have one unit, but 'm' and 'ms' do not."""
    word = affix.strip().rstrip(".").casefold()
    return word.removesuffix("s") if len(word) > 2 else word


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


def as_plain_numbers(raw: RawColumn, column: Column) -> RawColumn:
    """A column's text without the units, limits or colons that the model knows it to have."""
    if raw.texts is None:
        return raw
    has_unit = column.unit not in "%$€£¥₹"
    # Where training had no missing cell, none that holds a limit was read as missing either.
    may_have_limits = (
        column.kind == "numeric" and not column.had_missing and re.search("[<>≤≥]", "".join(raw.texts))
    )
    if not (has_unit or column.clock or column.limits or may_have_limits):
        return raw
    return replace(raw, texts=np.array([plain_text(text, column) for text in raw.texts], object))
