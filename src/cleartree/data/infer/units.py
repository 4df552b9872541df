"""Deciding whether a column of text holds numbers with a unit, limits, times of day or durations."""

from collections import Counter

from cleartree._support.text import listed
from cleartree.data.amounts import split_amount, unit_key
from cleartree.data.infer.profile import Profile
from cleartree.data.notices import Notices, quoted
from cleartree.tree.column import Column

STRAY_SHARE = 0.1
FEW_NUMBERS = 20
_FEWEST_VALUES = 3
_MULTIPLES = {"k", "m", "b", "bn", "mn", "million", "thousand", "billion", "lakh", "crore", "cr"}
_RANKS = {"st", "nd", "rd", "th"}


def column_of_amounts(
    name: str, profile: Profile, date_format: str | None, notices: Notices, *, is_numeric: bool
) -> Column | None:
    """How to get a bare number from each cell, or None if the cells need no such help or hold no numbers.

    `is_numeric` says that the user wants numbers here.
    """
    cells = profile.numbers.count + profile.words
    few = (
        None if is_numeric or profile.counts is None or len(profile.counts) > FEW_NUMBERS else profile.counts
    )
    strays = cells / 2 if is_numeric else 0 if few else STRAY_SHARE * cells
    if profile.clock:
        return _clock_column(name, profile, None)
    if few and len(few) < _FEWEST_VALUES:
        return None
    units: Counter[tuple[str, str]] = Counter()
    for (prefix, suffix), rows in sorted(profile.affixes.items()):
        units[unit_key(prefix), unit_key(suffix)] += rows
    unit, rows = (units.most_common(1) or [(("", ""), 0)])[0]
    if profile.clocks.total() > rows and profile.clocks.total() >= cells - strays:
        return _clock_column(name, profile, date_format)
    if not rows:
        return None
    limited = units["", ""] if any(unit) else 0
    if not any(unit) and not few and profile.has_few_words:
        strays = cells / 2  # A few words such as "pending", as among plain numbers.
    if profile.words - rows - limited > strays or (unit[1] in _MULTIPLES and profile.numbers.count):
        if units.total() >= (1 - STRAY_SHARE) * profile.words and not few:
            shown = listed([quoted("".join(unit)) for unit, _ in units.most_common(4) if any(unit)])
            what = "Numbers in several units were taken as text"
            notices.about(name, what, "Convert them to one unit.", shown)
        return None
    if few and _are_names(list(few), unit[1]):
        return None
    spellings = (affixes for affixes in sorted(profile.affixes) if tuple(map(unit_key, affixes)) == unit)
    prefix, suffix = max(spellings, key=profile.affixes.__getitem__)
    if len(suffix) == 1 and suffix.isalpha() and profile.numbers.count > rows:
        return None  # House numbers such as 12a.
    return Column(name, prefix=prefix, suffix=suffix, limits=profile.limits > 0)


def _are_names(levels: list[str], unit: str) -> bool:
    """Whether a few cells with numbers in them name bands or kinds, as '>50K', '3+' and '2A' do."""
    amounts = list(filter(None, map(split_amount, levels)))
    exact = [amount for amount in amounts if not amount.limit and unit_key(amount.suffix) == unit]
    is_letter = all(len(amount.suffix) == 1 and amount.suffix in "ABCDEFXabcdefx" for amount in exact)
    return len(exact) < _FEWEST_VALUES or is_letter or unit in _RANKS or any(a.limit == "+" for a in amounts)


def _clock_column(name: str, profile: Profile, date_format: str | None) -> Column:
    if date_format == "%M:%S":
        return Column(name, clock="duration", date_format=date_format)
    is_duration = profile.clock == "duration" or profile.clocks["duration"]
    return Column(name, clock="duration" if is_duration else "time")
