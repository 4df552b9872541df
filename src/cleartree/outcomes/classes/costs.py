"""What answers cost, where that may differ from row to row, and what a tree saves."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cleartree._support.arrays import Array
from cleartree.data.rows import COSTS, Parts, Rows
from cleartree.metrics.engine import Estimate, Term, mass_of, measure, totals
from cleartree.metrics.metric import (
    HIDDEN_METRIC,
    Interval,
    Measure,
    Metric,
    Scale,
    Z,
    log_scale,
    plain_scale,
)
from cleartree.metrics.predictions import Predictions, Routed
from cleartree.metrics.tally import Tally, settle
from cleartree.outcomes.classes.summary import ClassScores
from cleartree.tree.fitted import COST_COLUMNS, FittedTree

_COST = Measure("cost", "amount", "The mean cost of a row, under the given costs.", lower_is_better=True)
_UNSEEN_MISTAKES = 2  # Rare mistakes may happen not to occur, so a margin allows for this many more.


@dataclass(frozen=True, eq=False)
class Costs:
    """Both are by actual class, then predicted class."""

    matrix: Array  # Where a column gives the cost, its mean.
    columns: Array  # The place in `Schema.costs` of that column, or -1.

    @staticmethod
    def of(tree: FittedTree) -> "Costs":
        matrix = np.array(tree.decision.costs)
        places = tree.training.notes.get(COST_COLUMNS, np.full(matrix.shape, -1))
        return Costs(matrix, np.reshape(places, matrix.shape))

    @property
    def vary(self) -> bool:
        return bool((self.columns >= 0).any())

    def of_answer(self, answer: Array | int, actual: Array, cells: Array | None) -> Array:
        """For each row. `cells` are those of the columns of costs."""
        cost, column = self.matrix[actual, answer], self.columns[actual, answer]
        if cells is not None:
            cost = np.where(column < 0, cost, cells[np.arange(len(cells)), column])
        return np.asarray(cost)

    def stakes(self, actual: Array, cells: Array | None) -> Array:
        """Of two classes: how much more the wrong answer costs than the right one."""
        return np.asarray(self.of_answer(1 - actual, actual, cells) - self.of_answer(actual, actual, cells))

    def with_means(self, rows: Parts[Rows]) -> "Costs":
        if not self.vary:
            return self
        sums: Array = rows.reduce(self._sums_by_class, np.add)
        means = settle(sums[1:] / np.where(sums[0] > 0, sums[0], 1)).T
        return replace(self, matrix=np.where(self.columns < 0, self.matrix, means))

    def _sums_by_class(self, rows: Rows) -> Array:
        costs = [self.of_answer(answer, rows.target, rows.carried[COSTS]) for answer in (0, 1)]
        return np.array([np.bincount(rows.target, mass_of(rows) * term, 2) for term in (1, *costs)])


def with_costs(
    scores: ClassScores, tree: FittedTree, predictions: Predictions, routed: Parts[Routed], tally: Tally
) -> ClassScores:
    """The scores with the mean cost, and with what it saves against giving every row one answer."""
    costs, names = Costs.of(tree), tree.schema.target.class_names
    if costs.vary and not all(routed.collect(_has_costs)):
        return scores
    scores = replace(scores, measures={**scores.measures, "cost": _COST})
    if scores.rows is None or (scores.matrix.counts < 0).any():  # The cost would give a hidden count away.
        return replace(scores, metrics={"cost": HIDDEN_METRIC, **scores.metrics})

    def cost_of(answer: int | None, part: Routed) -> Array:
        answers = predictions.answers[part.index] if answer is None else answer
        return costs.of_answer(
            answers, part.rows.target, part.rows.carried.get(COSTS) if costs.vary else None
        )

    weight, own, *single = totals(routed, *(partial(cost_of, each) for each in (None, *range(len(names)))))
    cheapest = int(np.argmin([each.value for each in single]))
    actual = tally.cell % len(names)
    mass, square = (np.bincount(actual, part, len(names)) for part in (tally.weight, tally.square))
    dearest = np.ptp(costs.matrix, axis=1) * square / np.where(mass > 0, mass, 1) / tally.total
    padded = partial(_padded, Z * math.sqrt(_UNSEEN_MISTAKES) * float(dearest.max()))
    estimates = {"": (own / weight).on(partial(padded, log_scale))}
    for at in range(2) if len(names) == 2 else [cheapest]:
        estimates[f"{at}"] = (_less(single[at], own) / weight).on(partial(padded, plain_scale))
    metrics, _ = measure(estimates, dict.fromkeys(estimates, _COST), predictions, routed)
    cost = metrics.pop("")
    savings: Mapping[str, Metric] = {names[int(at)]: saved for at, saved in metrics.items()}
    baseline = {**scores.baseline, "cost": Metric(single[cheapest].value / weight.value)}
    return replace(scores, metrics={"cost": cost, **scores.metrics}, baseline=baseline, savings=savings)


def _has_costs(part: Routed) -> bool:
    return COSTS in part.rows.carried


def _less(first: Estimate[Term], second: Estimate[Term]) -> Estimate[Term]:
    return Estimate(first.value - second.value, lambda part: first.influence(part) - second.influence(part))


def _padded(padding: float, scale: Scale, value: float, margin: float) -> Interval:
    return scale(value, math.hypot(margin, padding))
