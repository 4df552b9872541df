"""From raw parts to rows of codes, with an account of the cells and rows that could not be used.

Columns stay narrow codes until the rows have been dealt, numbers of few values included, so that the copies
made on the way cost a quarter of what floats would.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import DTypeLike

from cleartree._support.arrays import Array
from cleartree.data.encoding import CellProblems, RowEncoder
from cleartree.data.infer.column_types import level_counts
from cleartree.data.infer.leaks import FIRST_LEVEL
from cleartree.data.infer.levels import sorted_levels
from cleartree.data.infer.plan import TablePlan
from cleartree.data.infer.profile import Profile
from cleartree.data.raw import Batch
from cleartree.data.rows import Parts, Rows
from cleartree.tree.column import Column
from cleartree.workflow.holding_out import POSITION
from cleartree.workflow.screening import UNMERGED


@dataclass(frozen=True, eq=False)
class Account:
    tally: CellProblems
    by_level: dict[int, Array]  # For each coded feature, the rows of each level that have no target.

    def merge(self, later: "Account") -> "Account":
        features = self.by_level.keys() | later.by_level.keys()
        by_level = {at: np.add(self.by_level.get(at, 0), later.by_level.get(at, 0)) for at in features}
        return Account(self.tally.merge(later.tally), by_level)


@dataclass(frozen=True, eq=False, kw_only=True)
class CodedRows(Rows):
    account: Account


def code_rows(
    plan: TablePlan, parts: Parts[Batch], carried: Mapping[str, Callable[[Batch], Array]] | None = None
) -> tuple[RowEncoder, Parts[CodedRows]]:
    assert plan.target is not None
    coded = tuple(_as_codes(column, plan.profile.columns[column.name]) for column in plan.features)
    encoder = RowEncoder(
        plan.info.origin, plan.info.typed_by_hand, coded, plan.target, plan.weight, plan.group, plan.frequency
    )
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
    tally = CellProblems(encoder.typed_by_hand)
    labels = encoder.encode(batch, first_row, tally)
    positions = np.arange(first_row - 1, first_row - 1 + batch.rows, dtype=position_type)
    extras = {name: read(batch) for name, read in carried.items()}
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
    return CodedRows(**vars(rows), account=Account(tally, by_level))
