"""What each row adds to a node's sums. The native searches read a Problem's fields by name."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cleartree._support.arrays import Array
from cleartree.learn.grow.binned import BinnedRows
from cleartree.learn.plan import Plan
from cleartree.learn.search.ranking import Ranking
from cleartree.outcomes.protocol.searching import Quota

_TOLERANCE = 1e-11  # A gain below this share of a single leaf's loss counts as none.


class Constraints(NamedTuple):
    """As native/optimal/problem.hpp describes them."""

    least: Array
    may_be_zero: Array
    direction: Array


@dataclass(frozen=True, eq=False)
class Problem:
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
    loss_terms: int  # How many of a row's amounts make the loss. The rest count people.

    def take(self, which: Array) -> "Problem":
        by_row = {name: getattr(self, name)[which] for name in ("slots", "amounts", "reach", "weight")}
        return replace(self, ranks=self.ranks.take(which, axis=1), **by_row)

    def answers(self) -> Array:
        """By sum and row: what each unit of weight adds. It leaves out what `completed` can work out."""
        slots, amounts = self.slots[:, : self.loss_terms].T, self.amounts[:, : self.loss_terms].T
        answers = np.zeros((slots.max() + 1, len(self.weight)))
        np.put_along_axis(answers, slots, amounts / self.weight, axis=0)
        return answers if self.loss_terms == 1 else answers[:-1]

    def completed(self, answers: Array) -> Array:
        """With the last sum of a loss of amounts, by which a row alone in its leaf loses nothing."""
        if self.loss_terms == 1:
            return answers
        mass, totals = np.maximum(answers[0], 1e-300), answers[1:]
        factors = np.log(np.maximum(totals / mass, 1e-300)) if self.kind == "poisson" else totals / mass
        return np.vstack([answers, (totals * factors).sum(axis=0)])


def pose(ranking: Ranking, kept: Array, rows: BinnedRows, plan: Plan, min_rows: int = 1) -> Problem:
    """The problem over the training rows that the mask `kept` marks."""

    def merged_sums(of: Array | None) -> Array:
        sums = np.zeros(len(ranking.target), np.int64)
        np.add.at(sums, ranking.merged[kept], 1 if of is None else of[kept])
        return sums

    counts = merged_sums(rows.frequency)
    present, people = np.flatnonzero(counts), int(counts.sum())
    target, weight = ranking.target[present], merged_sums(rows.weight)[present].astype(float)
    loss, quotas = plan.task.search_loss(target, weight), plan.task.search_quotas(target)
    direction = plan.rules.direction[[order.feature for order in ranking.orders]]
    is_constrained = bool(quotas) or direction.any()
    if (min_rows := min(max(min_rows, plan.rules.min_leaf), people)) > 1:
        quotas = [*quotas, Quota(np.zeros(len(present), int), [0])]  # The native search knows this last one.
    slots, amounts, least, may_be_zero = (
        [*loss.slots],
        [*loss.amounts],
        [0] * loss.width,
        [False] * loss.width,
    )
    for quota in quotas:
        slots.append(len(least) + quota.kind)
        amounts.append(counts[present])
        least += quota.least
        may_be_zero += [quota.or_none] * len(quota.least)
    constraints = Constraints(np.array(least, float), np.array(may_be_zero), direction)
    return Problem(
        ranks=ranking.ranks.take(present, axis=1),
        distinct=np.array([len(order.values) for order in ranking.orders], np.int32),
        ordered=sum(not order.by_subsets for order in ranking.orders),
        kind=loss.name,
        classes=loss.outputs,
        costs=loss.costs,
        min_rows=min_rows,
        constraints=constraints if is_constrained else None,
        width=len(least),
        slots=np.column_stack(slots).astype(np.int32),
        amounts=np.column_stack(amounts),
        reach=loss.reach,
        tolerance=max(_TOLERANCE * loss.of_one_leaf, 1e-14 * float(amounts[0].sum())),
        noise=loss.of_one_leaf * plan.rows / (people * plan.rules.copies),
        weight=weight,
        loss_terms=len(loss.slots),
    )
