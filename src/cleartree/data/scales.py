"""The natural order of levels that are a familiar scale, or bands of an amount."""

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise

from cleartree.data.notation import SECONDS_IN, folded, read_number, unit_key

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


_END = r"[$€£¥]?\d+(?:,\d{3})*(?:\.\d+)?[kK%]?"
_UNIT = r"(?: ?(?P<unit>[^\W\d_][^\d]*?))??"
_LOW, _HIGH = rf"(?P<low>{_END})", rf"(?P<high>{_END})"
_UNDER = r"(?P<below>(?:under|less than|below|younger than) |< ?)"
_OVER = r"(?P<above>(?:over|more than|above|older than) |> ?)"
_FORMS = [
    re.compile(rf"(?:age[ds]? )?{form}", re.IGNORECASE)
    for form in (
        rf"{_OVER}?{_LOW}(?: ?[-–] ?| to ){_UNDER}?{_HIGH}{_UNIT}",
        rf"{_LOW}{_UNIT}(?: ?\+| (?:and|or) (?:more|over|older|above|up|higher))",
        rf"{_LOW}(?:\+| or more){_UNIT}",
        rf"(?:{_OVER}|>= ?|≥ ?|at least ){_LOW}{_UNIT}",
        rf"{_HIGH}{_UNIT} (?:and|or) (?:less|under|younger|below|fewer|lower)",
        rf"(?:{_UNDER}|<= ?|≤ ?|up to |at most ){_HIGH}{_UNIT}",
        rf"(?=(?P<low>{_END})){_HIGH}{_UNIT}",
        # As pandas.cut and R's cut write them.
        r"(?:(?P<above>\()|\[)(?P<low>-?\d+(?:\.\d+)?), ?(?P<high>-?\d+(?:\.\d+)?)(?:(?P<below>\))|])",
    )
]


@dataclass(frozen=True, order=True)
class _Band:
    low: float
    high: float
    low_text: str  # Empty where the band has no such end.
    high_text: str
    excludes_low: bool
    excludes_high: bool
    unit: str


class Bands:
    """The order of those levels that are bands. It is empty unless they clearly measure one thing."""

    def __init__(self, names: Sequence[str]) -> None:
        found = {level: band for level, name in enumerate(names) if (band := _band(name))}
        units = Counter(band.unit for band in found.values() if band.unit)
        self._unit = max(units, key=lambda unit: (units[unit], len(unit)), default="")
        alike = {"", self._unit.lower().removesuffix("s")}
        found = {level: band for level, band in found.items() if band.unit.lower().removesuffix("s") in alike}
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


def _band(name: str) -> _Band | None:
    for form in _FORMS:
        if match := form.fullmatch(name.strip()):
            parts = {part: text or "" for part, text in match.groupdict().items()}
            low, high = parts.get("low", ""), parts.get("high", "")
            ends = _number(low) if low else -math.inf, _number(high) if high else math.inf
            excluded = bool(parts.get("above")), bool(parts.get("below"))
            return _Band(*ends, low, high, *excluded, parts.get("unit", "")) if ends[0] <= ends[1] else None
    return None


def _number(text: str) -> float:
    return float(text.strip("$€£¥kK%").replace(",", "")) * (1000 if text[-1] in "kK" else 1)


def _adjoin(first: _Band, second: _Band) -> bool:
    """Whether no number lies between them, to the precision in which their ends are written."""
    decimals = len(re.sub(r"\D", "", first.high_text.partition(".")[2]))
    step = 10.0**-decimals * (1000 if first.high_text[-1:] in ("k", "K") else 1)
    steps = 1 - first.excludes_high - second.excludes_low
    return second.low - first.high <= steps * step + 1e-6 * step
