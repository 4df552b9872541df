"""The training rows as the native searches read them: ranks, and what each row adds to a node's sums.

The order of the rows owes nothing to the order that they came in.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cleartree._support.arrays import Array
from cleartree.learn.binning import BinnedRows
from cleartree.learn.plan import Plan
from cleartree.outcomes.losses import AdditiveLoss, SearchLoss
from cleartree.tree.column import MISSING, Column
from cleartree.tree.nodes import LEAF, columns_of
from cleartree.tree.question import Fork

_TOLERANCE = 1e-11  # A gain below this share of a single leaf's loss counts as none.


class Order(NamedTuple):
    """One way to rank a column."""

    feature: int
    values: Array  # Of each rank; NaN for missing.
    categorical: bool

    @property
    def by_subsets(self) -> bool:
        return self.categorical and len(self.values) > 2

    def fork(self, rank: int, mask: Array) -> Fork:
        values = self.values[mask] if self.by_subsets else self.values[: rank + 1]
        missing = np.isnan(values)
        if self.categorical:
            return Fork(self.feature, np.nan, bool(missing.any()), levels=tuple(map(int, values[~missing])))
        return Fork(self.feature, float(np.fmax.reduce(values, initial=-np.inf)), bool(missing.any()))


@dataclass(frozen=True, eq=False)
class Ranking:
    """Equal rows are merged, and columns that cannot divide the rows are left out.

    A column with an order and missing values appears twice, with them lowest and with them highest, so
    that plain thresholds cover both sides for missing values and the split "is missing".
    """

    orders: Sequence[Order]  # Those cut at a threshold come first.
    ranks: Array  # int32, by order and then merged row.
    merged: Array  # The merged row that holds each training row.
    target: Array  # Of each merged row.

    def without(self, features: Sequence[int]) -> "Ranking":
        kept = [index for index, order in enumerate(self.orders) if order.feature not in features]
        return replace(self, orders=[self.orders[index] for index in kept], ranks=self.ranks[kept])


def rank_rows(
    rows: BinnedRows, columns: Sequence[Column], check: Callable[[], None] = lambda: None, merge: bool = True
) -> Ranking:
    """`check` is called between columns, and may raise to give up."""
    cells, found = columns_of(rows.features), list[tuple[Order, Array]]()
    for feature, column in enumerate(columns):
        check()
        found += _orders(feature, np.asarray(cells[feature]), column)
    found.sort(key=lambda pair: pair[0].by_subsets)
    targets = (np.unique(each, return_inverse=True)[1] for each in np.atleast_2d(rows.target.T))
    merged = next(targets) if merge else np.arange(len(rows))
    for ranks in (*targets, *(ranks for _, ranks in found)):
        if merged.max() + 1 < len(rows):
            check()
            merged = np.unique(merged * len(rows) + ranks, return_inverse=True)[1]
    example = np.empty(merged.max() + 1, np.intp)
    example[merged] = np.arange(len(rows))
    table = np.array([ranks[example] for _, ranks in found], np.int32).reshape(len(found), len(example))
    return Ranking([order for order, _ in found], table, merged, rows.target[example])


def _orders(feature: int, cells: Array, column: Column) -> Iterator[tuple[Order, Array]]:
    if column.has_levels:
        cells = np.where(cells == MISSING, np.nan, cells)
    values, ranks = np.unique(cells, return_inverse=True)  # NaN comes last.
    ranks, categorical = ranks.astype(np.int32), column.kind == "categorical"
    if len(values) > 1:
        yield Order(feature, values, categorical), ranks
    if len(values) > 2 and not categorical and np.isnan(values[-1]):
        yield Order(feature, np.roll(values, 1), categorical), (ranks + 1) % len(values)


class Constraints(NamedTuple):
    """As native/optimal/problem.hpp describes them."""

    least: Array
    may_be_zero: Array
    direction: Array


@dataclass(frozen=True, eq=False)
class Problem:
    """The native searches read these fields by name."""

    orders: Sequence[Order]
    ranks: Array
    distinct: Array
    ordered: int
    kind: str
    classes: int
    costs: Array | None
    min_rows: int
    constraints: Constraints | None
    width: int
    slots: Array
    amounts: Array
    reach: Array
    tolerance: float
    noise: float  # What a typical row loses in a single leaf.
    weight: Array  # Of each row.

    def take(self, which: Array) -> "Problem":
        by_row = {name: getattr(self, name)[which] for name in ("slots", "amounts", "reach", "weight")}
        return replace(self, ranks=self.ranks.take(which, axis=1), **by_row)

    def features(self, columns: Sequence[Column]) -> list[Array | None]:
        """The cells of the rows, in the form that a tree routes."""
        cells: list[Array | None] = [None] * len(columns)
        for (feature, values, _), ranks in zip(self.orders, self.ranks, strict=True):
            if columns[feature].has_levels:
                values = np.where(np.isnan(values), MISSING, values).astype(np.int32)
            cells[feature] = values[ranks]
        return cells

    def forks(self, found: Sequence[tuple[int, int, Array]]) -> list[Fork | None]:
        """A search gives each node's order or LEAF, the last rank to go left, and the levels that do."""
        return [None if at == LEAF else self.orders[at].fork(rank, mask) for at, rank, mask in found]


def pose(ranking: Ranking, kept: Array, rows: BinnedRows, plan: Plan) -> Problem:
    """The problem over the training rows that the mask `kept` marks."""

    def merged_sums(of: Array | None) -> Array:
        sums = np.zeros(len(ranking.target), np.int64)
        np.add.at(sums, ranking.merged[kept], 1 if of is None else of[kept])
        return sums

    counts = merged_sums(rows.frequency)
    present = np.flatnonzero(counts)
    weight = merged_sums(rows.weight)[present].astype(float)
    ranking = replace(ranking, ranks=ranking.ranks.take(present, axis=1), target=ranking.target[present])
    assert isinstance(plan.loss, AdditiveLoss)
    loss = plan.loss.search_terms(ranking.target, weight)
    noise = loss.of_one_leaf * plan.rows / (int(counts.sum()) * plan.rules.copies)
    return problem_of(ranking, counts[present], weight, loss, plan, noise)


def problem_of(
    ranking: Ranking, people: Array, weight: Array, loss: SearchLoss, plan: Plan, noise: float, least: int = 1
) -> Problem:
    """`people`, `weight` and `loss` are of the ranking's merged rows. No leaf has fewer than `least`."""
    target, rules, slots, quotas = ranking.target, plan.rules, [*loss.slots], [0] * loss.width
    # A node's sums are those of its loss, and then counts of the people of whom a leaf must hold a quota.
    if rules.min_cell > 1:
        slots.append(len(quotas) + target.reshape(len(target), -1)[:, 0])
        quotas += [rules.min_cell] * plan.response.class_counts[0]
    elif "poisson" in (plan.learning.criterion, plan.learning.objective) and not target.all():
        slots.append(len(quotas) + (target > 0))
        quotas += [0, 1]
    direction = rules.direction[[order.feature for order in ranking.orders]]
    is_constrained = len(quotas) > loss.width or direction.any()
    min_rows = min(max(least, rules.min_leaf), int(people.sum()))
    if min_rows > 1:  # The search knows this last one.
        slots.append(np.full(len(target), len(quotas)))
        quotas += [0]
    may_be_zero = np.greater(quotas, 1)  # Those of `min_cell`, which a class that is absent meets too.
    constraints = Constraints(np.array(quotas, float), may_be_zero, direction)
    return Problem(
        orders=ranking.orders,
        ranks=ranking.ranks,
        distinct=np.array([len(order.values) for order in ranking.orders], np.int32),
        ordered=sum(not order.by_subsets for order in ranking.orders),
        kind=loss.name,
        classes=loss.outputs,
        costs=loss.costs,
        min_rows=min_rows,
        constraints=constraints if is_constrained else None,
        width=len(quotas),
        slots=np.column_stack(slots).astype(np.int32),
        amounts=np.column_stack([*loss.amounts, *[people] * (len(slots) - len(loss.slots))]),
        reach=loss.reach,
        tolerance=max(_TOLERANCE * loss.of_one_leaf, 1e-14 * float(loss.amounts[0].sum())),
        noise=noise,
        weight=weight,
    )
