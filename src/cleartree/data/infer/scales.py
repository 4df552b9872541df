"""The natural order of levels that are a familiar scale, or bands of an amount."""

import math
import re
from collections.abc import Sequence
from itertools import pairwise

from cleartree.data.amounts import SECONDS_IN, unit_key
from cleartree.data.names import folded
from cleartree.data.notation import read_number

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
_NUMBER = re.compile(r"((?:(?:(?<![\w ])|(?<=to ))-)?(?:\d{1,3}(?:,\d{3})+|\d+(?:\.\d+)?)) ?\+? ?([^\W\d]*)")
_BELOW = re.compile(r"<|≤|\b(under|less|fewer|below|up to|younger|lower)\b")
_ABOVE = re.compile(r">|≥|\+|\b(over|more|above|older|plus)\b")
_MONEY = re.compile("[$€£¥₹]")
_FILLERS = {"", "to", "or", "and", "plus", "st", "nd", "rd", "th"}
_MULTIPLES = {"k": 1e3, "thousand": 1e3, "m": 1e6, "million": 1e6, "bn": 1e9, "billion": 1e9}
_TIMES = SECONDS_IN | {"month": 2_629_800, "mo": 2_629_800, "year": 31_557_600, "yr": 31_557_600}


def natural_order(levels: Sequence[str]) -> tuple[str, ...]:
    """The levels from lowest to highest, or none if their words do not tell."""
    words = [folded(level.replace("_", " ")) for level in levels]
    for places in (_on_a_scale(words), _opinions(words), _bands(words)):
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


def _bands(words: Sequence[str]) -> list[tuple[float, ...]]:
    """By the first number of each, which takes the unit of the next if it has none, as in "6-11 months"."""
    found = [
        [
            (read_number(number), unit_key(unit) * (unit not in _FILLERS))
            for number, unit in _NUMBER.findall(word)
        ]
        for word in (re.sub(r"\b(a|an|one) (?=year|month|week|day|hour)", "1 ", word) for word in words)
    ]
    units = {unit for numbers in found for _, unit in numbers} - {""}
    sizes = _MULTIPLES if units <= _MULTIPLES.keys() else _TIMES if len(units) > 1 else {}
    stems = {
        re.sub(r"\d.*", "", word) for word in words if re.match(r"[a-z]+ ?\d+$", word) and not _is_open(word)
    }
    if len(stems) > 1 or (len(units) > 1 and not units <= sizes.keys()):
        return []
    if len({bool(_MONEY.search(word)) for word in words if _NUMBER.search(word)}) > 1 and units:
        return []  # As "50p" and "£1".
    places: list[tuple[float, ...]] = []
    for word, numbers in zip(words, found, strict=True):
        if numbers:
            (low, unit), (high, last_unit) = numbers[0], numbers[-1]
            low *= sizes.get(unit or (last_unit if high >= low else ""), 1)
            is_range = len(numbers) > 1
            side = 0 if is_range else -1 if _BELOW.search(word) else 1 if _ABOVE.search(word) else 0
            places.append((low, side, high * sizes.get(last_unit, 1)))
        elif word in ("none", "zero") or (word == "never" and not units & _TIMES.keys()):
            places.append((-math.inf, 0, -math.inf))  # But "never" may as well be the longest of waits.
        else:
            return []
    # Bands follow one another. Numbers that do not, as in "Q4 2019" and "Q1 2020", are something else.
    ends = [end for low, _, high in sorted(places) for end in (low, high)]
    return places if all(a <= b or math.isclose(a, b, rel_tol=0.1) for a, b in pairwise(ends)) else []


def _is_open(word: str) -> bool:
    return bool(_BELOW.search(word) or _ABOVE.search(word))
