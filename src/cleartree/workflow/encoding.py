"""From raw parts to the rows that a tree learns from, by maps and reductions that run where the parts are.

Columns stay narrow codes until the test rows have been set aside, numbers of few values included, so that
the copies made on the way cost a quarter of what floats would.
"""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress, product
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import AmbiguityError, Choice, DataError, Notices, flag
from cleartree.data.encoding import CellProblems, Readers, RowEncoder
from cleartree.data.infer.column_types import level_counts
from cleartree.data.infer.leaks import (
    FIRST_LEVEL,
    LeakCheck,
    LeakEvidence,
    nearly_gives_away,
    note_skipped_levels,
    nothings_of,
)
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
from cleartree.tree.nodes import columns_of
from cleartree.tree.schema import Schema, Target
from cleartree.workflow.holdout import TRAIN, Holdout, all_for_training

UNMERGED = "unmerged"  # In `Rows.carried`: the target as it was before classes were merged.

Evidence = list[tuple[Target, LeakEvidence]]


# From cells to codes.


@dataclass(frozen=True, eq=False)
class CodedTable:
    plan: TablePlan
    encoder: RowEncoder
    columns: list[Column]  # The plan's features, as they are coded.
    rows: Parts[Rows]
    problems: CellProblems


def encode_rows(plan: TablePlan, parts: Parts[Batch], carried: Readers) -> CodedTable:
    assert plan.target is not None
    columns = [_as_codes(column, plan.profile.columns[column.name]) for column in plan.features]
    encoder = RowEncoder(plan.info, columns, plan.target, plan.weight, plan.group, plan.frequency, plan.costs)
    refuse_costly_gaps(plan, encoder, parts)
    position_type = np.min_scalar_type(sum(plan.profile.lengths))

    def code(batch: Batch, first_row: int) -> tuple[Rows, CellProblems]:
        rows, kept, unmerged, problems = encoder.encode(batch, first_row)
        positions = np.arange(first_row - 1, first_row - 1 + batch.rows, dtype=position_type)
        extras = {name: read(batch) for name, read in carried.items()}
        rows = replace(rows, carried={UNMERGED: unmerged, POSITION: positions, **rows.carried, **extras})
        if kept.all():
            return rows, problems
        weight = rows.total_weight
        lost = np.flatnonzero(~kept if weight is None else ~kept & (weight != 0))
        for at, column in enumerate(columns):
            if column.has_levels:
                places = columns_of(rows.features)[at][lost].astype(np.intp) + FIRST_LEVEL
                problems.skipped_levels[at] = np.bincount(places, minlength=len(column.levels) + FIRST_LEVEL)
        return rows.take(np.flatnonzero(kept)), problems

    coded = parts.map(code, plan.profile.first_rows)
    problems = coded.reduce(itemgetter(1), CellProblems.merge)
    return CodedTable(plan, encoder, columns, coded.map(itemgetter(0)), problems)


def _as_codes(column: Column, profile: Profile) -> Column:
    is_whole = column.kind == "numeric" and profile.numbers.count and profile.numbers.whole
    if not is_whole or profile.counts is None:
        return column
    return replace(column, kind="categorical", levels=sorted_levels(level_counts(column, profile)))


def count_usable(table: CodedTable, notices: Notices) -> tuple[int, int | None]:
    """How many people can be used and how many are skipped, with notices of what could not be read.

    The second is None if it, less the counts that notices give, could be a small count.
    """
    plan, problems = table.plan, replace(table.problems, min_cell=notices.min_cell)
    problems.report_skipped(table.encoder, notices)
    advice = f"List it in {flag('na')} if it means missing, or name the column in {flag('categorical')}."
    problems.report_features(plan.features, notices, advice)
    columns, totals = [table.columns[at] for at in problems.skipped_levels], []
    for column in columns:
        profile = plan.profile.columns[column.name]
        counts = level_counts(column, profile)
        rows = [counts[level] for level in column.levels]
        totals.append(np.array([0, profile.rows - profile.absent - sum(rows), *rows]))
    note_skipped_levels(columns, [*problems.skipped_levels.values()], totals, notices.min_cell, notices)
    if not (people := problems.rows - problems.no_target - problems.zero_weight):
        raise DataError(
            f"No row of {plan.info.origin} has a usable value of {table.encoder.target.column.name!r}."
        )
    strays = [problems.strays[part.column.name] for part in table.encoder.target.read]
    weightless = problems.zero_weight if plan.weight else 0  # A frequency of 0 is nobody.
    reasons = (problems.no_target - sum(strays), *strays, weightless)
    is_hidden = any(0 < count < notices.min_cell for count in reasons)
    return people, None if is_hidden else problems.no_target + weightless


# The check for leaks, which each set of training rows goes through.


def _evidence(columns: Sequence[Column], target: Target, divided: Parts[Partitioned]) -> Evidence:
    """From the training rows: for each target, and then for an event, an arm or a count's being 0.

    One level of a column may be the very rule for a class or an arm. It is never that for the others.
    """
    levels = tuple(len(column.levels) if column.has_levels else None for column in columns)
    nothings, checks = tuple(map(nothings_of, columns)), []
    for place, part in enumerate(target.read):
        is_predicted = place < len(target.predicted)
        is_arm = not is_predicted and target.outcome == "effect"
        if is_predicted or part.classes:
            is_merged = len(part.column.levels) > len(part.classes) and not is_arm
            rules = nothings if is_predicted or is_arm else None
            check = LeakCheck(levels, len(part.classes), is_merged, rules, is_arm)
            checks.append((part, partial(_summarise, check, place)))
    if target.outcome == "rate":
        checks.append((target.read[0], partial(_summarise_any, LeakCheck(levels, 2, False, None))))
    return [(part, divided.reduce(summarise, LeakEvidence.merge)) for part, summarise in checks]


def _summarise(check: LeakCheck, place: int, divided: Partitioned) -> LeakEvidence:
    rows, sides = divided
    training = np.flatnonzero(sides == TRAIN) if sides.any() else slice(None)
    target, unmerged = (
        values[training] if values.ndim == 1 else values[training, place]
        for values in (rows.target, rows.carried[UNMERGED])
    )
    frequency = None if rows.frequency is None else rows.frequency[training]
    return check.summarise(columns_of(rows.features), target, unmerged, frequency, training)


def _summarise_any(check: LeakCheck, divided: Partitioned) -> LeakEvidence:
    rows, sides = divided
    has_any = rows.target[:, 0] > 0
    return _summarise(check, 0, (replace(rows, target=has_any, carried={UNMERGED: has_any}), sides))


def _leaks(columns: Sequence[Column], evidence: Evidence, pinned: Container[str]) -> dict[int, str]:
    """The features to leave out, each with the column that it restates, unless no other would be left."""
    leaks: dict[int, str] = {}
    for (at, column), (part, each) in product(enumerate(columns), evidence):
        if column.name not in pinned and each.leaks(at):
            leaks.setdefault(at, part.column.name)
    return leaks if len(leaks) < len(columns) else {}


def without_leaks(schema: Schema, pinned: Container[str], rows: Rows) -> Rows:
    """Leaks are made constant, which keeps the other features in their places."""
    evidence = _evidence(schema.features, schema.target, MemoryParts([all_for_training(rows)]))
    leaks = _leaks(schema.features, evidence, pinned)
    features = [np.zeros_like(values) if at in leaks else values for at, values in enumerate(rows.features)]
    return replace(rows, features=features)


# From codes to the columns that the training rows show.


class Trained(NamedTuple):
    schema: Schema  # Without the leaks.
    recodings: dict[int, Array | None]  # For each of the plan's features that is kept: from codes to values.
    telling_gaps: set[int]  # The schema's features that nearly give the class away by being blank or zero.


def training_schema(table: CodedTable, holdout: Holdout, options: FitOptions, notices: Notices) -> Trained:
    plan, target, min_cell = table.plan, table.encoder.target, notices.min_cell
    evidence = _evidence(table.columns, target, holdout.rows)
    leaks = _leaks(table.columns, evidence, plan.roles.pinned)
    of_targets, first = evidence[: len(target.predicted)], evidence[0][1]
    features, recodings, telling = list[Column](), {}, set()
    for at, (column, coded) in enumerate(zip(plan.features, table.columns, strict=True)):
        if at in leaks:
            what = f"Left out as leaks, because they restate {leaks[at]!r} or show it by being blank or zero"
            notices.about(column.name, what, f"To use one, list it with the others in {flag('features')}.")
            continue
        for part, each in of_targets:
            each.note_suspects(at, coded, part, not column.has_levels, min_cell, notices)
        people = first.tables[at].sum(axis=1)
        if column.has_levels and _has_rare_levels(column, people[FIRST_LEVEL:], plan, min_cell):
            what = f"Levels with fewer than {min_cell:,} training rows were pooled, and are not named"
            detail = "now without its order" if column.kind == "ordinal" else ""
            notices.about(column.name, what, detail=detail)
            column = replace(column, kind="categorical")  # The pool has no place on a scale.
        feature, recodings[at] = _as_trained(column, coded, people, max(min_cell, 1))
        if len(target.classes) == 2 and _tells_by_gaps(feature, first, at):
            telling.add(len(features))
        features.append(feature)
    trained = [
        outcome_of(part).learning.as_trained(part, options.columns, each.totals, notices)
        for part, (_, each) in zip(target.predicted, of_targets, strict=True)
    ]
    target = replace(target, parts=tuple(trained)) if len(trained) > 1 else trained[0]
    if min_cell and target.class_of_others is not None:
        target = _without_rare_labels(target, plan.profile.columns[target.column.name], min_cell)
    schema = Schema(
        tuple(features), target, plan.weight, plan.group, frequency=plan.frequency, costs=plan.costs
    )
    return Trained(replace(schema, had_header=plan.info.had_header), recodings, telling)


def _tells_by_gaps(column: Column, evidence: LeakEvidence, at: int) -> bool:
    blank = evidence.tables[at][:FIRST_LEVEL].sum(axis=0)
    # A 0 beside a 1 is an answer, such as a test's result.
    nothing = blank if column.has_levels or column.zero_one else blank + evidence.zeros[at]
    return any(nearly_gives_away(np.stack([evidence.totals - gaps, gaps])) for gaps in (blank, nothing))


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
    classes = tuple(compress(target.class_of_level, kept))
    return replace(target, column=_with_levels(column, kept), class_of_level=classes)


def _with_levels(column: Column, kept: Sequence[bool]) -> Column:
    levels, labels = tuple(compress(column.levels, kept)), tuple(compress(column.labels, kept))
    return replace(column, levels=levels, labels=labels)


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
    is_seen = rows_by_level[FIRST_LEVEL:] >= least
    if column.kind != "categorical" or is_seen.all():
        return column, None
    table = np.append(np.where(is_seen, np.cumsum(is_seen) - 1, UNSEEN), [UNSEEN, MISSING])
    return _with_levels(column, is_seen.tolist()), table.astype(code_type(int(is_seen.sum())))


def recoded(
    holdout: Holdout, side: int, recodings: Mapping[int, Array | None], carrying: Iterable[str]
) -> Parts[Rows]:
    """The rows of the `TRAIN` or the `TEST` side, encoded as the training schema says."""
    wanted = {*carrying, AS_GIVEN, COPIES, COSTS}

    def recode(divided: Partitioned) -> Rows:
        rows, sides = divided
        carried = {name: values for name, values in rows.carried.items() if name in wanted}
        rows = replace(rows, features=[rows.features[at] for at in recodings], carried=carried)
        if (sides != side).any():
            rows = rows.take(np.flatnonzero(sides == side))
        tables = zip(recodings.values(), columns_of(rows.features), strict=True)
        return replace(
            rows, features=[codes if table is None else table.take(codes) for table, codes in tables]
        )

    return holdout.rows.map(recode)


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
    rows = Rows.join(parts.collect(lambda batch: encoder.encode(batch, 1).rows))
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


def _gathers(lost: Array, values: Array, columns: int) -> bool:
    """Whether some level or band of a column loses a large share of its rows, and more than chance would."""
    from scipy.special import bdtrc

    if values.dtype.kind == "f" and len(known := values[np.isfinite(values)]):
        values = np.searchsorted(np.append(np.quantile(known, _BANDS), np.inf), values)  # NaN comes last.
    band = np.unique(values, return_inverse=True)[1]
    rows, gone = np.bincount(band), np.bincount(band[lost], minlength=band.max() + 1)
    chance = bdtrc(gone - 1, rows, lost.mean())
    return bool(((gone > _LARGE_SHARE * rows) & (chance < _BY_CHANCE / (columns * len(rows)))).any())
