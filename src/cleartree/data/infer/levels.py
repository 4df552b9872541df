"""Putting levels in order, and finding the levels that a user names by code or by label."""

import math
import re
from collections.abc import Iterable, Sequence

from cleartree._support.errors import DataError
from cleartree._support.flags import flag
from cleartree._support.text import listed
from cleartree.data.infer.codebook import Entry, code_key
from cleartree.data.infer.scales import natural_order
from cleartree.data.names import cut_at_commas, folded
from cleartree.data.notation import read_number, read_numbers
from cleartree.data.notices import Notices, quoted
from cleartree.tree.column import Column

_MAY_HOLD_NUMBER = re.compile(r"\d|[iI][nN][fF]").search


def sorted_levels(levels: Iterable[str]) -> tuple[str, ...]:
    """Numbers by value, then the rest by code point, so that the order of rows decides nothing."""
    ordered = sorted(levels)
    if not _MAY_HOLD_NUMBER("".join(ordered)):
        return tuple(ordered)
    by_value = read_numbers(ordered).argsort(kind="stable")  # NaN is last.
    return tuple([ordered[at] for at in by_value.tolist()])


class LevelFinder:
    """Finds levels by code, then by label, and then by either in any letter case."""

    def __init__(self, levels: Sequence[str], labels: Sequence[str | None]) -> None:
        self._by_level: dict[str, list[str]] = {}
        self._by_code: dict[str, list[str]] = {}
        self._by_label: dict[str, list[str]] = {}
        self._by_folded: dict[str, list[str]] = {}
        for level, label in zip(levels, labels or levels, strict=True):
            self._by_level.setdefault(level, []).append(level)
            self._by_code.setdefault(code_key(level), []).append(level)
            self._by_label.setdefault(label or level, []).append(level)
            self._by_folded.setdefault(folded(label or level), []).append(level)
            self._by_folded.setdefault(folded(level), [level])

    def find(self, text: str) -> list[str]:
        return (
            self._by_level.get(text)
            or self._by_code.get(code_key(text))
            or self._by_label.get(text)
            or self._by_folded.get(folded(text), [])
        )

    def cut(self, values: Iterable[str]) -> list[str]:
        # "0,1" lists two codes, although it also spells a number.
        return cut_at_commas(values, lambda text: text in self._by_level or folded(text) in self._by_folded)


def ordered_levels(
    column: Column,
    levels: Sequence[str],
    given: Sequence[str],
    declared: Sequence[str],
    entry: Entry,
    notices: Notices,
) -> tuple[str, ...]:
    """An ordinal column's levels. Those that the table lacks stay, so that later rows find their place."""
    finder = LevelFinder(levels, entry.label_of(levels))
    if given:
        typed = finder.cut(given) if len(given) == 1 else given
        order = tuple(dict.fromkeys(level for text in typed for level in finder.find(text) or [text]))
        if unplaced := sorted_levels(set(levels) - set(order)):
            raise DataError(
                f"The order given for {column.name!r} lacks {listed([*map(quoted, unplaced)], 6)}."
                f" List every level in {flag('ordinal')}, or put those that mean missing in {flag('na')}."
            )
        return order
    if declared:
        return tuple(
            dict.fromkeys([*(level for level in declared if level not in column.missing_markers), *levels])
        )
    if column.storage != "text" or not any(math.isnan(read_number(level)) for level in levels):
        return tuple(levels)
    if entry.labels:
        return tuple(
            dict.fromkeys([*(level for code in entry.labels for level in finder.find(code)), *levels])
        )
    known = natural_order(levels)
    order = known or tuple(
        sorted(levels, key=lambda level: re.sub(r"\d+", lambda run: run[0].zfill(20), folded(level)))
    )
    what = (
        "This order of levels was assumed"
        if known
        else "The order of these levels is not known, so it is alphabetical"
    )
    advice = f"To choose another, list the levels: {flag('ordinal', {'size': ['S', 'M', 'L']})}."
    shown = " < ".join(order if len(order) <= 8 else [*order[:6], "…", order[-1]])
    notices.about(column.name, what, advice, shown)
    return order
