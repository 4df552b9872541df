"""Notices about rows and values that may not be what they seem, and that stay in for want of proof."""

from dataclasses import replace

from cleartree._support.flags import flag
from cleartree._support.text import listed
from cleartree.data.infer.column_types import level_counts
from cleartree.data.infer.identifiers import is_named_like_identifier
from cleartree.data.infer.profile import Numbers, Profile, TableProfile
from cleartree.data.infer.roles import Roles
from cleartree.data.notation import is_total, mentions_total, spell_number
from cleartree.data.notices import Notices, quoted
from cleartree.tree.column import Column

_MOST_CODES = 12


def note_odd_rows(table: TableProfile, notices: Notices) -> None:
    for name, profile in table.columns.items():
        # "Total loss" may be an answer like any other, but "North total" comes once.
        labels = sorted(word for word, rows in profile.totals.items() if is_total(word) or rows == 1)
        rows = sum(map(profile.totals.__getitem__, labels))
        is_plain = any(map(is_total, labels))
        # "Average" and "All" are answers too, but then they are about as common as the others.
        most = profile.rows / (4 if any(map(mentions_total, labels)) else 4 * max(profile.distinct, 1))
        if rows <= 1 and (is_total(profile.last_word) or mentions_total(profile.last_word)):
            place = "" if notices.min_cell else f", {profile.rows:,},"
            word = "a word for a total" if notices.min_cell else repr(profile.last_word)
            notices.add(
                f"The last row{place} has {word} in {name!r}. "
                "If it sums the other rows, delete it, because it was read as one of them."
            )
        elif 0 < rows <= most and (is_plain or (rows > 1 and profile.counts is not None)):
            advice = "If they sum other rows, delete them, because they were read as data."
            notices.about(name, "Some rows may be totals", advice, cell=listed([*map(quoted, labels)], 4))
    figures = [p for p in table.columns.values() if "text" in p.storages and p.numbers.count > 9 * p.words]
    topped = [p for p in figures if p.first_word and p.first_word[0] == 1 and p.words <= 3]
    if 2 * len(topped) > len(figures):
        notices.add(
            "The first row has text above the columns of numbers. If it is an extra header row, such as one "
            "of units or questions, delete it, because it was read as data."
        )


def note_missing_codes(name: str, profile: Profile, notices: Notices) -> None:
    for code in _codes_apart(profile.numbers):
        notices.add(
            f"The value {code} of {name!r} lies far from the others, and counts as an amount. "
            f"If it means missing, skip its rows with {flag('na', code)}."
        )


def note_codes(column: Column, profile: Profile, roles: Roles, notices: Notices) -> None:
    """Point out numbers that may be no amounts, and levels that may be no answers."""
    name, numbers = column.name, profile.numbers
    if (
        is_named_like_identifier(name)
        and name not in roles.pinned
        and len(profile.counts or ()) > _MOST_CODES
    ):
        advice = (
            f"If one tells whose rows these are, name it as {flag('group')}, so that "
            "nobody is on both sides of the test."
        )
        notices.about(name, "Named like identifiers, but kept because their values repeat", advice)
    if column.has_levels and "-9" in column.levels[:1]:
        notices.about(name, "-9 is a level here", f"If it means missing, use {flag('na', -9)}.")
    if column.kind != "numeric" or name in roles.numeric or column.clock or not numbers.count:
        return
    values = len(level_counts(replace(column, storage="number"), profile))
    if codes := _codes_apart(numbers):
        advice = (
            f"If they mean missing, list them in {flag('na')}. If the other numbers are codes too, "
            f"name the column in {flag('categorical')} or give a {flag('codebook')}."
        )
        notices.about(name, "Values that look like codes for missing were taken as amounts", advice, codes[0])
    elif (
        3 <= values <= _MOST_CODES
        and numbers.whole
        and numbers.low in (0, 1)
        and numbers.high <= 2 * _MOST_CODES
        and numbers.count >= 5 * values
        and not column.formatted
    ):
        advice = (
            f"If they stand for categories, name them in {flag('categorical')} or give a {flag('codebook')}, "
            f"and list any code for missing in {flag('na')}."
        )
        notices.about(name, "Whole numbers that may be codes were taken as amounts", advice)


def _codes_apart(numbers: Numbers) -> list[str]:
    """The lowest and the highest number, where it is a customary code for missing and stands apart."""
    low, high = numbers.usual_low, numbers.usual_high
    if not low < high:
        return []
    is_low = (
        numbers.low < min(low - (high - low) / 2, 2 * low)
        or numbers.low < min(low - 1, 0) <= 0 <= low
        or numbers.low < min(1.5 * low, -900)
    )
    is_high = numbers.high > max(high + (high - low), 1.5 * high) or (numbers.high > max(high, 99_998))
    ends = [numbers.low] * is_low + [numbers.high] * is_high
    return [spell_number(round(end, 2)) for end in ends]
