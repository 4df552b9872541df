"""From raw parts to the rows that a tree learns from, by maps and reductions that run where the parts are.

Columns stay narrow codes until the test rows have been set aside, numbers of few values included, so that
the copies made on the way cost a quarter of what floats would.
"""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from operator import attrgetter

import numpy as np
from numpy.typing import DTypeLike

from cleartree._support.arrays import Array
from cleartree._support.errors import AmbiguityError, Choice, DataError, Notices, flag
from cleartree.data.encoding import CellProblems, RowEncoder
from cleartree.data.infer.column_types import level_counts
from cleartree.data.infer.leaks import FIRST_LEVEL, LeakCheck, LeakEvidence, note_skipped_levels, nothings_of
from cleartree.data.infer.plan import TablePlan
from cleartree.data.infer.profile import Profile
from cleartree.data.infer.roles import sorted_levels
from cleartree.data.notation import read_numbers
from cleartree.data.partition import Partitioned
from cleartree.data.raw import Batch, code_type
from cleartree.data.rows import AS_GIVEN, COPIES, COSTS, POSITION, MemoryParts, Parts, Rows
from cleartree.data.values import is_missing
from cleartree.options import FitOptions
from cleartree.outcomes.registry import outcome_of
from cleartree.tree.column import MISSING, UNSEEN, Column
from cleartree.tree.schema import Schema, Target
from cleartree.workflow.holdout import TRAIN, Holdout, all_for_training

UNMERGED = "unmerged"  # In `Rows.carried`: the target as it was before classes were merged.


# From cells to codes.


@dataclass(frozen=True, eq=False)
class Unusable:
    """The cells and rows of a part that could not be used."""

    problems: CellProblems
    by_level: dict[int, Array]  # For each coded feature, the rows of each level that have no target.

    def merge(self, later: "Unusable") -> "Unusable":
        features = self.by_level.keys() | later.by_level.keys()
        by_level = {at: np.add(self.by_level.get(at, 0), later.by_level.get(at, 0)) for at in features}
        return Unusable(self.problems.merge(later.problems), by_level)


@dataclass(frozen=True, eq=False, kw_only=True)
class CodedRows(Rows):
    unusable: Unusable


def encode_rows(
    plan: TablePlan, parts: Parts[Batch], carried: Mapping[str, Callable[[Batch], Array]] | None = None
) -> tuple[RowEncoder, Parts[CodedRows]]:
    assert plan.target is not None
    coded = tuple(_as_codes(column, plan.profile.columns[column.name]) for column in plan.features)
    encoder = RowEncoder(
        plan.info.origin,
        plan.info.typed_by_hand,
        coded,
        plan.target,
        plan.weight,
        plan.group,
        plan.frequency,
        costs=plan.costs,
    )
    refuse_costly_gaps(plan, encoder, parts)
    position_type = np.min_scalar_type(sum(plan.profile.lengths))
    coder = partial(_code, encoder=encoder, carried=carried or {}, position_type=position_type)
    return encoder, parts.map(coder, plan.profile.first_rows)


def _as_codes(column: Column, profile: Profile) -> Column:
    if (
        column.kind != "numeric"
        or profile.counts is None
        or not (profile.numbers.count and profile.numbers.whole)
    ):
        return column
    return replace(column, kind="categorical", levels=sorted_levels(level_counts(column, profile)))


def _code(
    batch: Batch,
    first_row: int,
    encoder: RowEncoder,
    carried: Mapping[str, Callable[[Batch], Array]],
    position_type: DTypeLike,
) -> CodedRows:
    problems = CellProblems(encoder.typed_by_hand)
    labels = encoder.encode(batch, first_row, problems)
    positions = np.arange(first_row - 1, first_row - 1 + batch.rows, dtype=position_type)
    extras = {**labels.rows.carried, **{name: read(batch) for name, read in carried.items()}}
    rows = replace(labels.rows, carried={UNMERGED: labels.unmerged, POSITION: positions, **extras})
    by_level = {}
    if not labels.kept.all():
        weight = rows.total_weight
        lost = np.flatnonzero(~labels.kept if weight is None else ~labels.kept & (weight != 0))
        for at, (column, codes) in enumerate(zip(encoder.features, rows.features, strict=True)):
            if column and column.has_levels and codes is not None:
                by_level[at] = np.bincount(
                    codes[lost].astype(np.intp) + FIRST_LEVEL, minlength=len(column.levels) + FIRST_LEVEL
                )
        rows = rows.take(np.flatnonzero(labels.kept))
    return CodedRows(**vars(rows), unusable=Unusable(problems, by_level))


def count_usable(
    plan: TablePlan, encoder: RowEncoder, coded: Parts[CodedRows], min_cell: int, notices: Notices
) -> tuple[int, int | None]:
    """How many people can be used and how many are skipped, with notices of what could not be read."""
    unusable = coded.reduce(attrgetter("unusable"), Unusable.merge)
    problems = unusable.problems
    problems.min_cell = min_cell
    problems.report_skipped(encoder, notices)
    advice = f"List it in {flag('na')} if it means missing, or name the column in {flag('categorical')}."
    problems.report_features(plan.features, notices, advice)
    columns = [column for column in encoder.features if column]
    _note_where_skipped(plan, columns, unusable, min_cell, notices)
    if not (people := problems.rows - problems.no_target - problems.zero_weight):
        raise DataError(f"No row of {plan.info.origin} has a usable value of {encoder.target.column.name!r}.")
    return people, _skipped(problems, encoder)


def _skipped(problems: CellProblems, encoder: RowEncoder) -> int | None:
    """None if that, less the counts that notices give, could be a small count."""
    strays = [problems.strays[part.column.name] for part in encoder.target.read]
    weightless = problems.zero_weight if encoder.weight else 0  # A frequency of 0 is nobody.
    if any(
        0 < count < problems.min_cell for count in (problems.no_target - sum(strays), *strays, weightless)
    ):
        return None
    return problems.no_target + weightless


def _note_where_skipped(
    plan: TablePlan, columns: Sequence[Column], unusable: Unusable, min_cell: int, notices: Notices
) -> None:
    features, totals = sorted(unusable.by_level), []
    for column in (columns[at] for at in features):
        profile = plan.profile.columns[column.name]
        counts = level_counts(column, profile)
        rows = [counts[level] for level in column.levels]
        totals.append(np.array([0, profile.rows - profile.absent - sum(rows), *rows]))
    note_skipped_levels(
        [columns[at] for at in features],
        [unusable.by_level[at] for at in features],
        totals,
        min_cell,
        notices,
    )


# The check for leaks, which each set of training rows goes through.


@dataclass(frozen=True)
class LeakScreen:
    target: Target
    levels: tuple[int | None, ...]  # How many each feature has; None for one of floats.
    nothings: tuple[tuple[int, ...], ...]
    pinned: frozenset[int]

    @staticmethod
    def of(columns: Sequence[Column], target: Target, pinned: Container[str]) -> "LeakScreen":
        return LeakScreen(
            target,
            tuple(len(column.levels) if column.has_levels else None for column in columns),
            tuple(map(nothings_of, columns)),
            frozenset(at for at, column in enumerate(columns) if column.name in pinned),
        )

    @property
    def names(self) -> list[str]:
        """The column that each piece of `evidence` is about."""
        parts, predicted = self.target.read, len(self.target.predicted)
        counts = parts[:1] if self.target.outcome == "rate" else ()
        others = [part for part in parts[predicted:] if part.classes]
        return [part.column.name for part in (*parts[:predicted], *others, *counts)]

    def evidence(self, divided: Parts[Partitioned]) -> list[LeakEvidence]:
        """From the training rows: for each target, and then for an event, an arm or a count's being 0.

        One level of a column may be the very rule for a class or an arm. It is never that for the others.
        """
        summaries, predicted = [], len(self.target.predicted)
        for place, part in enumerate(self.target.read):
            if place < predicted or part.classes:
                is_merged = len(part.column.levels) > len(part.classes)
                is_arm = place >= predicted and self.target.outcome == "effect"
                nothings = self.nothings if place < predicted or is_arm else None
                check = LeakCheck(self.levels, len(part.classes), is_merged and not is_arm, nothings, is_arm)
                summaries.append(partial(_summarise, check=check, place=place))
        if self.target.outcome == "rate":
            summaries.append(partial(_summarise_any, check=LeakCheck(self.levels, 2, False, None)))
        return [divided.reduce(summary, LeakEvidence.merge) for summary in summaries]

    def leaks(self, evidence: Sequence[LeakEvidence]) -> list[int]:
        """The features to leave out. The list is empty if they would leave nothing to split on."""
        features = [at for at in range(len(self.levels)) if at not in self.pinned]
        leaks = [at for at in features if any(each.leaks(at) for each in evidence)]
        return leaks if len(leaks) < len(self.levels) else []

    def __call__(self, rows: Rows) -> Rows:
        """The rows with their leaks made constant, which keeps the other features in their places."""
        leaks = self.leaks(self.evidence(MemoryParts([all_for_training(rows)])))
        features = [
            np.zeros_like(values) if at in leaks else values for at, values in enumerate(rows.features)
        ]
        return replace(rows, features=features)


def _summarise(divided: Partitioned, check: LeakCheck, place: int) -> LeakEvidence:
    rows, sides = divided
    training = np.flatnonzero(sides == TRAIN) if sides.any() else slice(None)
    features = [values for values in rows.features if values is not None]
    target, unmerged = (
        values[training] if values.ndim == 1 else values[training, place]
        for values in (rows.target, rows.carried[UNMERGED])
    )
    frequency = None if rows.frequency is None else rows.frequency[training]
    return check.summarise(features, target, unmerged, frequency, training)


def _summarise_any(divided: Partitioned, check: LeakCheck) -> LeakEvidence:
    rows, sides = divided
    has_any = rows.target[:, 0] > 0
    return _summarise((replace(rows, target=has_any, carried={UNMERGED: has_any}), sides), check, 0)


# From codes to the columns that the training rows show.


def training_schema(
    plan: TablePlan, encoder: RowEncoder, holdout: Holdout, options: FitOptions, notices: Notices
) -> tuple[Schema, dict[int, Array | None]]:
    """The columns but for leaks and, for each feature that is kept, a table from its codes to its values."""
    target, columns = encoder.target, [column for column in encoder.features if column]
    min_cell = options.settings.min_cell or 0
    screen = LeakScreen.of(columns, target, plan.roles.pinned)
    summaries = screen.evidence(holdout.rows)
    summary, leaks = summaries[0], screen.leaks(summaries)
    features, recodings = [], {}
    for at, column in enumerate(plan.features):
        if at in leaks:
            name = next(name for name, each in zip(screen.names, summaries, strict=True) if each.leaks(at))
            what = f"Left out as leaks, because they restate {name!r} or show it by being blank or zero"
            notices.about(column.name, what, f"To use one, list it with the others in {flag('features')}.")
            continue
        for part, evidence in zip(target.read[: len(target.predicted)], summaries, strict=False):
            evidence.note_suspects(at, columns[at], part, not column.has_levels, min_cell, notices)
        people = summary.tables[at].sum(axis=1)
        if column.has_levels and _has_rare_levels(column, people[FIRST_LEVEL:], plan, min_cell):
            what = f"Levels with fewer than {min_cell:,} training rows were pooled, and are not named"
            notices.about(
                column.name, what, detail="now without its order" if column.kind == "ordinal" else ""
            )
            column = replace(column, kind="categorical")  # The pool has no place on a scale.
        feature, recodings[at] = _as_trained(column, columns[at], people, max(min_cell, 1))
        features.append(feature)
    trained = [
        outcome_of(part).learning.as_trained(part, options.columns, evidence.totals, notices)
        for part, evidence in zip(target.predicted, summaries, strict=False)
    ]
    target = replace(target, parts=tuple(trained)) if len(trained) > 1 else trained[0]
    if min_cell and target.class_of_others is not None:
        target = _without_rare_labels(target, plan.profile.columns[target.column.name], min_cell)
    schema = Schema(
        tuple(features),
        target,
        plan.weight,
        plan.group,
        had_header=plan.info.had_header,
        frequency=plan.frequency,
        costs=plan.costs,
    )
    return schema, recodings


def _has_rare_levels(column: Column, trained: Array, plan: TablePlan, min_cell: int) -> bool:
    """An ordinal column also lists the levels that only test rows have."""
    counts = trained.tolist()
    if min_cell and column.kind == "ordinal":
        whole = level_counts(column, plan.profile.columns[column.name])
        counts = [count or whole[level] for count, level in zip(counts, column.levels, strict=True)]
    return any(0 < count < min_cell for count in counts)


def _without_rare_labels(target: Target, profile: Profile, min_cell: int) -> Target:
    """Merged classes, with no rare level listed on the side that takes all others anyway."""
    column, rows = target.column, level_counts(target.column, profile)
    sides = zip(column.levels, target.class_of_level, strict=True)
    kept = [side != target.class_of_others or rows[level] >= min_cell for level, side in sides]
    column = replace(
        column, levels=tuple(compress(column.levels, kept)), labels=tuple(compress(column.labels, kept))
    )
    return replace(target, column=column, class_of_level=tuple(compress(target.class_of_level, kept)))


def _as_trained(
    column: Column, coded: Column, rows_by_level: Array, least: int
) -> tuple[Column, Array | None]:
    """The column as its training rows show it, and a table from its codes to its values.

    A level with fewer rows than `least` is not listed, so its rows are UNSEEN, in training too.
    """
    column = replace(column, had_missing=bool(rows_by_level[:FIRST_LEVEL].any()))
    if column.kind == "numeric" and coded.has_levels:
        numbers = np.append(read_numbers(coded.levels), [np.nan, np.nan])
        exact = np.abs(numbers[:-2]).max(initial=0) < 1 << 24 and (numbers[:-2] % 1 == 0).all()
        column = replace(column, zero_one=set(coded.levels) - set(column.missing_markers) == {"0", "1"})
        return column, numbers.astype(np.float32) if exact else numbers
    seen = np.flatnonzero(rows_by_level[FIRST_LEVEL:] >= least)
    if column.kind != "categorical" or len(seen) == len(column.levels):
        return column, None
    table = np.full(len(column.levels) + 2, UNSEEN, code_type(len(seen)))
    table[seen], table[MISSING] = np.arange(len(seen)), MISSING
    levels, labels = (
        tuple(words[at] for at in seen.tolist() if words) for words in (column.levels, column.labels)
    )
    return replace(column, levels=levels, labels=labels), table


def recoded(
    holdout: Holdout, side: int, recodings: Mapping[int, Array | None], carrying: Container[str]
) -> Parts[Rows]:
    """The rows of the `TRAIN` or the `TEST` side, encoded as the training schema says."""
    return holdout.rows.map(partial(_recode, side=side, recodings=recodings, carrying=carrying))


def _recode(
    divided: Partitioned, side: int, recodings: Mapping[int, Array | None], carrying: Container[str]
) -> Rows:
    rows, sides = divided
    carried = {
        name: values
        for name, values in rows.carried.items()
        if name in carrying or name in (AS_GIVEN, COPIES, COSTS)
    }
    kept = [rows.features[at] for at in recodings]
    rows = Rows(kept, rows.target, rows.weight, rows.group, rows.frequency, carried)
    if (sides != side).any():
        rows = rows.take(np.flatnonzero(sides == side))
    features = [
        codes if table is None or codes is None else table.take(codes)
        for table, codes in zip(recodings.values(), rows.features, strict=True)
    ]
    return replace(rows, features=features)


# Whether the gaps in one of several targets would cost another too many rows, or rows of one sort.


_LARGE_SHARE = 0.2
_FEWEST_ROWS = 10
_BY_CHANCE = 1e-4  # How often gaps that fall at random may be called patterned.
_BANDS = (0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98)  # Narrow at the ends, where gaps tend to gather.


def refuse_costly_gaps(plan: TablePlan, encoder: RowEncoder, parts: Parts[Batch]) -> None:
    """A tree for several targets learns only from the rows that have them all."""
    names = [part.column.name for part in encoder.target.predicted]
    if len(names) < 2 or not parts.in_memory:  # Several targets cannot be streamed in any case.
        return
    rows = Rows.join(parts.collect(partial(_encoded, encoder)))
    gaps, weight = is_missing(rows.target), rows.total_weight
    for at, name in enumerate(names):
        has_it = ~gaps[:, at] if weight is None else ~gaps[:, at] & (weight > 0)
        lost = np.asarray(gaps[has_it].any(axis=1))
        if lost.sum() < _FEWEST_ROWS:
            continue
        columns = {name: rows.target[:, at]}
        columns |= {c.name: v for c, v in zip(plan.features, rows.features, strict=True) if v is not None}
        if np.average(lost, weights=None if weight is None else weight[has_it]) > _LARGE_SHARE:
            which = "over a fifth of its rows"
        elif guide := next((c for c in columns if _gathers(lost, columns[c][has_it], len(columns))), ""):
            which = f"rows that differ from the rest in {guide!r}"
        else:
            continue
        gappiest = names[gaps[has_it].sum(axis=0).argmax()]
        others = [other for other in names if other != name]
        raise AmbiguityError(
            f"One tree needs every target in each row, so gaps in {gappiest!r} would cost {name!r} {which}.",
            Choice(f"fit {name!r} alone", {"target": name, "drop": others}),
            otherwise="To fit them together, first remove the rows that lack one.",
        )


def _encoded(encoder: RowEncoder, batch: Batch) -> Rows:
    return encoder.encode(batch, 1, CellProblems(encoder.typed_by_hand)).rows


def _gathers(lost: Array, values: Array, columns: int) -> bool:
    """Whether some level or band of a column loses a large share of its rows, and more than chance would."""
    from scipy.special import bdtrc

    if values.dtype.kind == "f" and len(known := values[np.isfinite(values)]):
        values = np.searchsorted(np.append(np.quantile(known, _BANDS), np.inf), values)  # NaN comes last.
    band = np.unique(values, return_inverse=True)[1]
    rows, gone = np.bincount(band), np.bincount(band[lost], minlength=band.max() + 1)
    chance = bdtrc(gone - 1, rows, lost.mean())
    return bool(((gone > _LARGE_SHARE * rows) & (chance < _BY_CHANCE / (columns * len(rows)))).any())
