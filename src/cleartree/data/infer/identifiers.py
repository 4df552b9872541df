"""Columns that can teach a tree nothing: row numbers, identifiers and free text."""

import re

from cleartree.data.infer.profile import Profile

MAX_LEVELS = 100_000
_ROWS_TO_BE_SURE = 10

_ID_WORDS = {"id", "key", "uuid", "guid", "identifier", "rownames", "unnamed", "mrn", "ssn"}
_ID_ENDINGS = re.compile(
    r"(case|patient|customer|client|person|subject|user|record|row|member|order)(id|no|num|number)$"
)
_SCALES = {"age", "year", "yr", "month", "week", "day", "hour", "time", "dose"}


def _words(name: str) -> list[str]:
    return [word.casefold() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+", name)]


def is_named_like_identifier(name: str) -> bool:
    words = _words(name)
    if words in (["no"], ["nr"], ["index"], ["row"]) or _ID_ENDINGS.search("".join(words)):
        return True
    return bool(words) and (words[-1] in _ID_WORDS or words[0] == "id")


def why_useless_numbers(name: str, profile: Profile) -> str:
    """Distinct values alone prove nothing, since every fine measurement has them."""
    numbers, span = profile.numbers, profile.numbers.high - profile.numbers.low + 1
    if not numbers.whole or numbers.count < _ROWS_TO_BE_SURE:
        return ""
    mostly_distinct = profile.counts is None or 2 * len(profile.counts) > numbers.count
    if is_named_like_identifier(name) and mostly_distinct:
        return "identifiers"
    if _SCALES.intersection(_words(name)):
        return ""
    in_sequence = (numbers.rising or numbers.falling) and span <= 2 * numbers.count
    # As many numbers as their range holds, with that range's sum: row numbers after a shuffle.
    shuffled = span == numbers.count and 2 * numbers.total == span * (numbers.low + numbers.high)
    no_repeats = profile.counts is None or len(profile.counts) == numbers.count
    return "row numbers" if in_sequence or (shuffled and no_repeats) else ""


def why_useless_text(name: str, profile: Profile) -> str:
    if profile.present < _ROWS_TO_BE_SURE:
        return ""
    distinct = profile.present if profile.counts is None else len(profile.counts)
    if (
        profile.spaces >= 3 * profile.present
        and 2 * distinct > profile.present
        and distinct > 2 * _ROWS_TO_BE_SURE
    ):
        return "free text"
    if profile.counts is None and not is_named_like_identifier(name):
        return f"having over {MAX_LEVELS:,} levels"
    most_distinct = (0.5 if is_named_like_identifier(name) else 0.9) * profile.present
    return "identifiers" if distinct > most_distinct else ""
