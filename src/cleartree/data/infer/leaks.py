"""Looking over the training rows for leaks and for artefacts of collection."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import Notices, flag, quoted
from cleartree._support.runtime import map_columns
from cleartree._support.text import counted, listed
from cleartree.data.raw import code_type
from cleartree.data.values import count_people
from cleartree.tree.column import UNSEEN, Column
from cleartree.tree.schema import Target

_MOST_CELLS = 1_000_000
_MOST_PAIRS = 2_000
_ROWS_TO_BE_SURE = 20
_ROWS_TO_RULE_OUT_A_GOOD_PREDICTOR = 150  # One that errs in 2% of rows is flawless here 1 time in 20.
_ROWS_A_VALUE = 5
_LARGE_LEVEL = 50
_NOTHING = {"0", "-", "none", "n/a", "na", "not applicable"}
FIRST_LEVEL = -UNSEEN  # Where level 0 is in a table of counts; unseen and missing come before it.


@dataclass(frozen=True)
class LeakCheck:
    """Summarises parts. A summary's size depends on levels and classes, never on rows."""

    levels: tuple[int | None, ...]  # How many each feature has; None for one of floats.
    classes: int  # 0 for regression.
    merged: bool
    # For each coded feature, the levels that say "nothing", such as 0. None if any one level may.
    nothings: tuple[tuple[int, ...], ...] | None = ()
    is_arm: bool = False  # A column that matches an arm one to one may be its cause, such as the site.

    def summarise(
        self,
        features: Sequence[Array],
        target: Array,
        unmerged: Array,
        frequency: Array | None = None,
        kept: Array | slice = slice(None),
    ) -> "LeakEvidence":
        """Only `features` are yet to be cut to the rows `kept`. With a `frequency`, counts are of people."""
        classes = target.astype(code_type(self.classes)) if self.classes else np.zeros(len(target), np.int8)
        totals = count_people(classes, max(self.classes, 1), frequency)
        people = np.broadcast_to(1.0, len(target)) if frequency is None else frequency

        def by_class(codes: Array, first: int, count: int, width: int) -> Array:
            """People by code, from `first` up, and by class unless `width` is 1."""
            cells = codes.astype(code_type(count * width))
            cells -= first
            if width > 1:
                cells *= width
                cells += classes
            return count_people(cells, count * width, frequency).reshape(count, width)

        def of_column(at: int) -> tuple[Array, Array | None, Array]:
            values, levels = features[at][kept], self.levels[at]
            pairs = self._pairs(unmerged, values, people)
            if levels is None:
                present, missing = by_class(np.isnan(values), 0, 2, len(totals))
                zeros = by_class(values == 0, 0, 2, len(totals))[1] if len(totals) == 2 else 0 * totals
                return np.stack([0 * totals, missing, present]), pairs, zeros
            width = len(totals) if levels * len(totals) <= _MOST_CELLS else 1
            table = by_class(values, UNSEEN, levels + FIRST_LEVEL, width)
            nothing = list(self.nothings[at]) if self.nothings else []
            return table, pairs, table[FIRST_LEVEL:][nothing].sum(axis=0)

        tables, pairs, zeros = zip(*map_columns(of_column, range(len(self.levels)), len(target)), strict=True)
        return LeakEvidence(self, totals, list(tables), list(pairs), list(zeros))

    def _pairs(self, target: Array, values: Array, people: Array) -> Array | None:
        # Nearly every column shows within a few rows that the target does not determine it.
        for rows in (min(rows, len(target)) for rows in (100, 10_000, len(target))):
            pairs = self.consistent(np.stack([target[:rows], values[:rows], people[:rows]]))
            if pairs is None or rows == len(target):
                break
        return pairs

    def consistent(self, pairs: Array) -> Array | None:
        """Targets, values and counts, merged by target. None unless the target fixes the value."""
        target, values, counts = pairs[:, np.argsort(pairs[0])]
        values = np.where(np.isnan(values), np.inf, values)
        starts = np.flatnonzero(np.diff(target, prepend=-np.inf) != 0)
        if (values != np.repeat(values[starts], np.diff(starts, append=len(values)))).any():
            return None
        values = values[starts]
        if not self.merged and len(np.unique(values)) < len(values):
            return None
        if not self.classes and len(values) > _ROWS_TO_BE_SURE and not _is_monotonic(values):
            return None
        return np.stack([target[starts], values, np.add.reduceat(counts, starts)])[:, :_MOST_PAIRS]


def _is_monotonic(values: Array) -> bool:
    return bool((values[1:] > values[:-1]).all() or (values[1:] < values[:-1]).all())


@dataclass(eq=False)
class LeakEvidence:
    screen: LeakCheck
    totals: Array  # Rows of each class.
    tables: list[Array]  # For each feature, rows by level and class. Floats have one level, "not missing".
    pairs: list[Array | None]
    zeros: list[Array]  # For each feature, the rows of each class in which it is 0 or says "nothing".

    def merge(self, later: "LeakEvidence") -> "LeakEvidence":
        pairs = [
            None if mine is None or theirs is None else self.screen.consistent(np.hstack([mine, theirs]))
            for mine, theirs in zip(self.pairs, later.pairs, strict=True)
        ]
        tables, zeros = map(np.add, self.tables, later.tables), map(np.add, self.zeros, later.zeros)
        return LeakEvidence(self.screen, self.totals + later.totals, list(tables), pairs, list(zeros))

    def leaks(self, feature: int) -> bool:
        """Whether the column restates the target, in enough rows that no honest predictor would."""
        if self.screen.is_arm:
            return self.pairs[feature] is None and self._marks_a_class(feature)
        restates = self._restates_target(feature) and not self._may_be_a_good_predictor(feature)
        return restates or self._marks_a_class(feature)

    def _marks_a_class(self, feature: int) -> bool:
        """Whether it is filled in, or is not zero, in every row of some classes and in no other row."""
        table, totals, any_level = self.tables[feature], self.totals, self.screen.nothings is None
        if totals.sum() < _ROWS_TO_RULE_OUT_A_GOOD_PREDICTOR or table.shape[1] < 2:
            return False
        if len(totals) > 2 and not any_level:
            return False
        missing, zeros = table[:FIRST_LEVEL].sum(axis=0), self.zeros[feature]
        marks = [(missing, totals), (missing + zeros, totals)]
        if (2 * missing < totals).all():  # A few gaps do not make it innocent.
            values = [zeros, *table[FIRST_LEVEL:]] if any_level else [zeros]
            marks += [(marked, totals - missing) for marked in values]
        return any(
            ((marked == 0) | (marked == among)).all()
            and min(marked.sum(), (among - marked).sum()) >= _ROWS_A_VALUE
            for marked, among in marks
        )

    def _may_be_a_good_predictor(self, feature: int) -> bool:
        """Whether the rows are few, and the column has just one value for each class."""
        table, pairs = self.tables[feature], self.pairs[feature]
        assert pairs is not None
        if not self.screen.classes or self.totals.sum() >= _ROWS_TO_RULE_OUT_A_GOOD_PREDICTOR:
            return False
        is_mixed = self.screen.levels[feature] is not None and (np.count_nonzero(table, axis=1) > 1).any()
        return not is_mixed and len(np.unique(pairs[1])) <= self.screen.classes

    def _restates_target(self, feature: int) -> bool:
        pairs, rows = self.pairs[feature], self.totals.sum()
        if pairs is None or rows < _ROWS_TO_BE_SURE:
            return False
        _, values, counts = pairs
        if not self.screen.classes and len(values) > _ROWS_TO_BE_SURE:
            return True
        commonest = np.bincount(np.unique(values, return_inverse=True)[1], counts).max()
        return bool(rows >= _ROWS_A_VALUE * len(values) and counts.sum() - commonest >= _ROWS_A_VALUE)

    def note_suspects(
        self, feature: int, column: Column, target: Target, amounts: bool, least_rows: int, notices: Notices
    ) -> None:
        """Findings that may be real, so that the column stays."""
        table, totals, rows = self.tables[feature], self.totals, self.totals.sum()
        advice = f"If one is recorded only after the outcome, it is a leak: leave it out with {flag('drop')}."
        if self._restates_target(feature) and self._may_be_a_good_predictor(feature):
            what = "Kept, though they match the target exactly, since a good predictor can in so few rows"
            notices.about(column.name, what, advice)
            return
        if table.shape[1] < 2 or rows < _LARGE_LEVEL:
            return
        sizes, best = table.sum(axis=1), table.max(axis=1)
        if nearly_gives_away(table):
            what = "Kept, though alone they nearly give the target away"
            is_hidden = 0 < rows - best.sum() < least_rows
            detail = "" if is_hidden else f"right in {best.sum() / rows:.0%} of training rows"
            notices.about(column.name, what, advice, detail)
            return
        winner = table.argmax(axis=1)
        surprise = -sizes * np.log10(np.maximum(totals[winner], 1) / rows)
        pure = (best == sizes) & (sizes >= max(_LARGE_LEVEL, least_rows, rows // 200)) & (surprise > 9)
        if amounts and column.has_levels:
            # One pure age among other nearly pure ages is a trend, not an artefact.
            for at in (np.flatnonzero(pure[FIRST_LEVEL:]) + FIRST_LEVEL).tolist():
                near = table[max(at - 2, FIRST_LEVEL) : at + 3].sum(axis=0) - table[at]
                pure[at] = near[winner[at]] < 0.9 * near.sum()
        if pure.any():
            at = int(np.argmax(sizes * pure))
            label = quoted(target.class_names[winner[at]])
            detail = f"{level_name(column, at)}: all {sizes[at]:,} training rows are {label}"
            advice = "That is often an artefact of how the data was collected, so check before relying on it."
            notices.about(column.name, "A large level is perfectly pure", advice, detail)


def nearly_gives_away(table: Array) -> bool:
    """Whether rows by level and class show that the level leaves few of the errors that guessing makes."""
    rows = table.sum()
    # A level must be seen once before it can predict, which keeps many small levels from scoring.
    errors, guessing = rows - np.maximum(table.max(axis=1) - 1, 0).sum(), rows - table.sum(axis=0).max()
    return bool(guessing >= _ROWS_TO_BE_SURE and errors <= 0.15 * guessing)


def nothings_of(column: Column) -> tuple[int, ...]:
    return tuple(at for at, level in enumerate(column.levels) if level.casefold() in _NOTHING)


def level_name(column: Column, place: int) -> str:
    if place < FIRST_LEVEL:
        return "missing"
    return quoted(column.level_names[place - FIRST_LEVEL]) if column.has_levels else "not missing"


def note_skipped_levels(
    columns: Sequence[Column],
    skipped: Sequence[Array],
    totals: Sequence[Array],
    least_rows: int,
    notices: Notices,
) -> None:
    """Say where the rows with no target gather, if that is in a few levels. Counts are by level."""
    findings = []
    for column, lost, rows in zip(columns, skipped, totals, strict=True):
        worst = np.flatnonzero((2 * lost >= rows) & (lost >= max(_ROWS_A_VALUE, least_rows)))
        there, elsewhere = lost[worst].sum(), lost.sum() - lost[worst].sum()
        size, others = rows[worst].sum(), rows.sum() - rows[worst].sum()
        gathered = there >= max(2 * _ROWS_A_VALUE, 0.25 * lost.sum())
        if gathered and others and there / size >= 3 * elsewhere / others:
            # The count of all skipped rows is published, so this one would give away a small remainder.
            count = "" if 0 < elsewhere < least_rows else f" ({counted(there, 'row')})"
            findings.append((there * there / size, count, column, worst[np.argsort(-lost[worst])]))
    for _, count, column, worst in sorted(findings, key=lambda finding: -finding[0])[:2]:
        levels = listed([level_name(column, place) for place in worst.tolist()], 5, "or")
        notices.add(
            f"Skipped rows with no target gather where {column.name!r} is {levels}{count}. "
            "The tree knows little about such rows."
        )
