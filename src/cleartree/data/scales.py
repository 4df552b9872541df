"""Levels that are a familiar scale or bands of an amount: their order, and the ranges that bands make."""

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise
from unicodedata import normalize

from cleartree.data.notation import CURRENCY_SIGN, SECONDS_IN, unit_key

_SCALES = (
    "no,none,absent,minimal,negligible,very low,low,lower,minor,slight,some,mild,medium,med,mid,middle,"
    "moderate,intermediate,elevated,marked,high,higher,upper,major,serious,severe,very high,vhigh,"
    "very severe,extreme,critical",
    "very low,low,below average,normal,average,above average,high,very high",
    "none,xxs,xs,tiny,s,small,m,med,medium,l,large,big,xl,extra large,xxl,huge",
    "terrible,very bad,very poor,bad,poor,fair,ok,average,good,very good,great,excellent,outstanding",
    "never,almost never,rarely,seldom,occasionally,sometimes,often,frequently,very often,usually,"
    "almost always,always",
    "not at all,a little,slightly,somewhat,moderately,quite,quite a bit,very,a lot,very much,extremely",
    "never,yearly,once a year,quarterly,monthly,once a month,weekly,once a week,daily,every day",
    "much worse,worse,a little worse,same,about the same,no change,unchanged,a little better,better,"
    "much better",
    "beginner,basic,intermediate,advanced,expert",
    "very short,short,medium,long,very long",
    "i,ii,iii,iv,v,vi,vii,viii,ix,x",
    "cold,cool,mild,warm,hot",
    "bronze,silver,gold,platinum",
    "jan,feb,mar,apr,may,jun,jul,aug,sep,oct,nov,dec",
    "january,february,march,april,may,june,july,august,september,october,november,december",
    "mon,monday,tue,tuesday,wed,wednesday,thu,thursday,fri,friday,sat,saturday,sun,sunday",
)
_STRENGTHS = {
    **dict.fromkeys(("slightly", "a little", "somewhat", "tend to", "fairly", "partly", "rather"), 1),
    **dict.fromkeys(("moderately", "mostly", "quite"), 2),
    **dict.fromkeys(("very", "strongly", "much", "highly"), 4),
    **dict.fromkeys(("extremely", "completely", "totally", "definitely"), 5),
}
_STRENGTH = re.compile(rf"\b({'|'.join(_STRENGTHS)})\b")
_NEUTRAL = re.compile(r"neither.*|neutral|undecided")
_OPPOSITES = {"good": "bad", "positive": "negative", "support": "oppose", "easy": "difficult"}

_END = (
    rf"(?:(?:(?<![\w ])|(?<=to )|(?<=[<>≤≥=] ))-)?{CURRENCY_SIGN}?"  # Elsewhere, "-" is a dash.
    r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?+(?:k\b|%)?+(?!\d)"
)
_UNDER = r"(?:under|below|(?:less|fewer|younger|lower)(?: than)?) |<(?!=) ?"
_OVER = r"(?:over|above|(?:more|older)(?: than)?) |>(?!=) ?"
_BAND = re.compile(
    rf"(?:age[ds]? )?(?P<lead>\D*?)"
    rf"(?:(?P<under>{_UNDER})|(?P<over>{_OVER})|(?P<up_to>(?:up to|at most) |(?:<=|≤) ?)"
    rf"|(?P<at_least>at least |(?:>=|≥) ?))?(?P<first>{_END})"
    rf"(?:(?P<first_unit> ?(?!to(?![a-z]))[^\W\d]++)?(?:(?: ?[-–] ?| to )|(?P<joint>\D+?))"
    rf"(?P<to_under>{_UNDER})?(?P<last>{_END}))?"
    r"(?P<plus> ?\+| plus| or more)? ?(?P<unit>.*?)"
    r"(?:(?P<and_up> ?\+| ?\b(?:and|or) (?:more|over|older|above|up|higher))"
    r"|(?P<and_down> ?\b(?:and|or) (?:less|under|younger|below|fewer|lower)))?",
    re.IGNORECASE,
)
# As pandas.cut and R's cut write them.
_INTERVAL = re.compile(r"([(\[])(-?\d+(?:\.\d+)?), ?(-?\d+(?:\.\d+)?)([)\]])")
_FILLERS = {"to", "or", "and", "st", "nd", "rd", "th"}
_MULTIPLES = {"thousand": 1e3, "m": 1e6, "million": 1e6, "bn": 1e9, "billion": 1e9}
_TIMES = SECONDS_IN | {"month": 2_629_800, "mo": 2_629_800, "year": 31_557_600, "yr": 31_557_600}


def natural_order(levels: Sequence[str]) -> tuple[str, ...]:
    """The levels from lowest to highest, or none if their words do not tell."""
    names = [" ".join(normalize("NFKC", level).replace("_", " ").split()) for level in levels]
    words = [name.casefold() for name in names]
    for places in (_on_a_scale(words), _opinions(words), _as_bands(names)):
        if places and len(set(places)) == len(levels):
            return tuple(level for _, level in sorted(zip(places, levels, strict=True)))
    return ()


def _on_a_scale(words: Sequence[str]) -> list[tuple[float, ...]]:
    shared = set.intersection(*(set(word.split()) for word in words)) if len(words) > 1 else set()
    bare = [" ".join(part for part in word.split() if part not in shared) for word in words]  # "low risk"
    for scale in (scale.split(",") for scale in _SCALES):
        for spelled in (words, bare):
            if set(spelled) <= set(scale):
                return [(scale.index(word),) for word in spelled]
    return []


def _opinions(words: Sequence[str]) -> list[tuple[float, ...]]:
    """Degrees of a word and its opposite, as from "strongly disagree" to "tend to agree"."""
    stems = [_STRENGTH.sub("", word).strip() for word in words]
    sides = sorted({stem for stem in stems if not _NEUTRAL.fullmatch(stem)}, key=len)
    sides.sort(key=lambda side: side not in _OPPOSITES)
    if len(sides) != 2:
        return []
    negations = (start + sides[0] for start in ("dis", "un", "in", "im", "not "))
    if sides[1] not in (_OPPOSITES.get(sides[0]), *negations):
        return []
    strengths = (_STRENGTHS[match[0]] if (match := _STRENGTH.search(word)) else 3 for word in words)
    signs = {sides[0]: 1, sides[1]: -1}
    return [(signs.get(stem, 0) * strength,) for stem, strength in zip(stems, strengths, strict=True)]


@dataclass(frozen=True, order=True)
class _Band:
    """A level that names a number or a range of them."""

    low: float
    high: float
    low_text: str  # Empty where the band has no such end.
    high_text: str
    excludes_low: bool
    excludes_high: bool
    unit: str = ""  # Whatever follows the last number.
    low_unit: str = ""  # Where the low end has its own, as in "6 months - 1 year".
    lead: str = ""  # Words before the first number, as in "grade 2".
    is_plain: bool = True  # Whether it says nothing but its ends and one unit.


def _read_band(name: str) -> _Band | None:
    if match := _INTERVAL.fullmatch(name.strip()):
        opening, low, high, closing = match.groups()
        return _Band(float(low), float(high), low, high, opening == "(", closing == ")")
    if not (match := _BAND.fullmatch(name.strip())):
        return None
    part = match.groupdict("")
    low, high = part["first"], part["last"] or part["first"]
    reaches_up = part["at_least"] or part["plus"] or part["and_up"]
    reaches_down = part["under"] or part["up_to"] or part["and_down"]
    if part["last"]:
        if high[-1] in "kK" and low[-1].isdecimal() and 1000 * _number(low) <= _number(high):
            low += high[-1]  # As in "10-20k".
    elif reaches_up or part["over"]:
        high = ""
    elif reaches_down:
        low = ""
    is_open_range = part["last"] and (reaches_up or reaches_down)
    says_more = part["lead"] or part["first_unit"] or part["joint"] or is_open_range
    return _Band(
        _number(low) if low else -math.inf,
        _number(high) if high else math.inf,
        low,
        high,
        excludes_low=bool(part["over"]),
        excludes_high=bool(part["under"] or part["to_under"]),
        unit=part["unit"],
        low_unit=part["first_unit"].strip(),
        lead=part["lead"].strip().casefold(),
        is_plain=not says_more and bool(re.fullmatch(r"([^\W\d_]\D*)?", part["unit"])),
    )


def _number(text: str) -> float:
    figure = float(re.sub(r"[^-\d.]", "", text))
    return 1000 * figure if text[-1] in "kK" else figure


def _unit_of(words: str) -> str:
    first = re.split(r"[\W\d]", words, maxsplit=1)[0]
    return "" if first.casefold() in _FILLERS else unit_key(first)


def _as_bands(words: Sequence[str]) -> list[tuple[float, ...]]:
    """By their ends, brought to one unit. A low end with no unit has the other's, as in "6-11 months"."""
    spelled = (re.sub(r"(?i)\b(a|an|one) (?=year|month|week|day|hour)", "1 ", word) for word in words)
    found = list(map(_read_band, spelled))
    bands = list(filter(None, found))
    units = {_unit_of(unit) for band in bands for unit in (band.unit, band.low_unit)} - {""}
    sizes = _MULTIPLES if units <= _MULTIPLES.keys() else _TIMES if len(units) > 1 else {}
    kinds = {band.lead for band in bands if band.lead.isalpha() and band.low == band.high and not band.unit}
    are_money = {bool(re.search(CURRENCY_SIGN, band.low_text + band.high_text)) for band in bands}
    # As "grade 1" and "ward 2"; "5 kg" and "300 g"; or "50p" and "£1".
    if len(kinds) > 1 or (len(units) > 1 and not units <= sizes.keys()) or (len(are_money) > 1 and units):
        return []
    places: list[tuple[float, ...]] = []
    for word, band in zip(words, found, strict=True):
        if band:
            unit = _unit_of(band.unit)
            low_unit = _unit_of(band.low_unit) or (unit if band.low <= band.high else "")
            low, high = band.low * sizes.get(low_unit, 1), band.high * sizes.get(unit, 1)
            # "<5", "5", "5-9" and "5+" all start at 5, and come in that order.
            if not band.low_text:
                places.append((high, -1, high))
            else:
                places.append((low, 0, high) if band.high_text else (low, 1, low))
        elif word.casefold() in ("none", "zero") or (
            word.casefold() == "never" and not units & _TIMES.keys()
        ):
            places.append((-math.inf, 0, -math.inf))  # But "never" may as well be the longest of waits.
        else:
            return []
    # Bands follow one another. Numbers that do not, as in "Q4 2019" and "Q1 2020", are something else.
    ends = [end for low, _, high in sorted(places) for end in (low, high)]
    return places if all(a <= b or math.isclose(a, b, rel_tol=0.1) for a, b in pairwise(ends)) else []


class Bands:
    """The order of those levels that are bands. It is empty unless they clearly measure one thing."""

    def __init__(self, names: Sequence[str]) -> None:
        read = enumerate(map(_read_band, names))
        found = {level: band for level, band in read if band and band.is_plain and band.low <= band.high}
        units = Counter(band.unit for band in found.values() if band.unit)
        self._unit = max(units, key=lambda unit: (units[unit], len(unit)), default="")
        alike = {"", unit_key(self._unit)}
        found = {level: band for level, band in found.items() if unit_key(band.unit) in alike}
        bands = sorted(found.values())
        are_apart = all(first.high <= second.low for first, second in pairwise(bands))
        self._bands = found if are_apart and sum(band.low < band.high for band in bands) >= 2 else {}
        self.order = sorted(self._bands, key=self._bands.__getitem__)

    def runs(self, levels: Collection[int]) -> list[list[int]]:
        """The bands among these levels, in runs that leave out no number between their ends."""
        runs: list[list[int]] = []
        for before, level in pairwise([-1, *self.order]):
            if level not in levels:
                continue
            if runs and before == runs[-1][-1] and _adjoin(self._bands[runs[-1][-1]], self._bands[level]):
                runs[-1].append(level)
            else:
                runs.append([level])
        return runs

    def range(self, run: Sequence[int]) -> str:
        """Such as "18 to 39 years", "under 18" or "40 years or more"."""
        first, last = self._bands[run[0]], self._bands[run[-1]]
        unit = f" {self._unit}" if self._unit else ""
        low = f"over {first.low_text}" if first.excludes_low else first.low_text
        high = f"under {last.high_text}" if last.excludes_high else last.high_text
        if first.low_text and last.high_text:
            return f"{low} to {high}{unit}"
        if first.low_text:
            return f"{low}{unit}" if first.excludes_low else f"{low}{unit} or more"
        if last.high_text:
            return f"{high}{unit}" if last.excludes_high else f"up to {high}{unit}"
        return f"any number of{unit}" if unit else "any number"


def _adjoin(first: _Band, second: _Band) -> bool:
    """Whether no number lies between them, to the precision in which their ends are written."""
    decimals = len(re.sub(r"\D", "", first.high_text.partition(".")[2]))
    step = 10.0**-decimals * (1000 if first.high_text[-1:] in ("k", "K") else 1)
    steps = 1 - first.excludes_high - second.excludes_low
    return second.low - first.high <= steps * step + 1e-6 * step
