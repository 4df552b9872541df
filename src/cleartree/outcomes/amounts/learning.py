"""Growing and pruning for amounts."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import ClassVar

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, flag
from cleartree.data.rows import Parts, Rows
from cleartree.metrics.sums import on_grid, settle
from cleartree.options.fit import Settings
from cleartree.outcomes.amounts.deviance import deviance_losses
from cleartree.outcomes.protocol.learning import (
    Criterion,
    LeafRows,
    Learning,
    NodeLosses,
    Sample,
    require_counts,
)
from cleartree.outcomes.protocol.searching import Quota, SearchLoss, poisson_deviance, sum_of_squares
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import Nodes
from cleartree.tree.schema import Target

_LARGEST_TARGET = 1e150  # Its square is still a float.
DISTANCES = ("absolute_error", "mean_absolute_deviation")  # Criteria whose impurity is an absolute error.


def _centred(values: Array) -> Array:
    """On the median, so that a constant group comes to exactly 0."""
    return np.asarray(values - np.median(values))


def _variance(values: Array) -> float:
    return float(_centred(values).var())


def _standard_deviation(values: Array) -> float:
    return float(_centred(values).std())


def _distance_from_mean(values: Array) -> float:
    return float(np.abs(_centred(values) - _centred(values).mean()).mean())


def _distance_from_median(values: Array) -> float:
    return float(np.abs(_centred(values)).mean())


def _half_deviance(values: Array) -> float:
    positive = require_counts(values)[values > 0]
    return max(0.0, float(positive @ np.log(positive / values.mean())) / len(values))


class AmountLearning(Learning):
    criteria: ClassVar[Mapping[str, Criterion]] = {
        "squared_error": Criterion(_variance),
        "poisson": Criterion(_half_deviance),
        "standard_deviation": Criterion(_standard_deviation, streams=False),
        "mean_absolute_deviation": Criterion(_distance_from_mean, streams=False),
        "absolute_error": Criterion(_distance_from_median, streams=False),
        # Friedman's score ranks cuts exactly as squared error does.
        "friedman_mse": Criterion(_variance, native="squared_error"),
    }
    objectives: ClassVar[Sequence[str]] = ("squared_error", "absolute_error", "poisson")

    def __init__(self, target: Target, settings: Settings) -> None:
        super().__init__(target, settings)
        if settings.objective is None and settings.search != "greedy" and self.criterion == "poisson":
            self.objective = "poisson"  # A search grows by its objective.

    @property
    def _grows_by_objective(self) -> bool:
        return self.objective in self.criteria

    def _refusal(self, option: str) -> str:
        return f"{flag(option)} is for classification, but the task is {self.target.task}. Leave it out" + (
            f", or give {flag('task', 'classification')}." if self.target.task == "regression" else "."
        )

    def prepared(self, rows: Parts[Rows]) -> Parts[Rows]:
        lows, highs = zip(*rows.collect(_range), strict=True)
        lowest, highest, name = min(lows), max(highs), self.target.column.name
        if max(-lowest, highest) > _LARGEST_TARGET:
            raise DataError(f"The target {name!r} has a value beyond ±{_LARGEST_TARGET:g}. Rescale it.")
        if "poisson" in (self.criterion, self.objective) and (lowest < 0 or highest == 0):
            raise DataError(
                "Poisson deviance needs a target with no negative value and a sum above zero, and "
                f"{name!r} runs from {lowest:g} to {highest:g}."
            )
        self.is_constant = lowest >= highest
        return rows

    def node_values(self, sums: Mapping[str, Array]) -> dict[str, Array]:
        return amount_values(sums, bounded=self.settings.monotonic_cst is not None)

    def unsearchable(self) -> str:
        adding = ("squared_error",) if self.settings.search == "optimal" else ("squared_error", "poisson")
        given = {"objective": self.objective, "criterion": self.criterion}
        return next((flag(option, name) for option, name in given.items() if name not in adding), "")

    def search_loss(self, target: Array, mass: Array) -> SearchLoss:
        mass = on_grid(mass, least=1)
        if self.objective == "poisson":
            return poisson_deviance(target, mass)
        return sum_of_squares(standardised(target, mass)[:, None], mass)

    def search_quotas(self, target: Array) -> list[Quota]:
        never_zero = "poisson" in (self.criterion, self.objective) and not target.all()
        return [Quota(target > 0, [0, 1])] if never_zero else []

    def training_risk(self, nodes: Nodes, rows: Sample) -> Array:
        share = nodes.weight / nodes.weight[0]
        if self.objective == "squared_error":
            return np.asarray(share * nodes.deviation**2)
        if self.objective == self.criterion == "poisson":
            return np.asarray(2 * share * nodes.impurity)
        if self.objective == "absolute_error" and self.criterion in DISTANCES:
            return np.asarray(share * nodes.impurity)
        losses = self.losses(nodes, nodes.observed[:, None], rows)
        return settle(losses.loss[:, 0] / losses.weight)

    def losses(self, nodes: Nodes, values: Array, rows: Sample) -> NodeLosses:
        if self.objective == "poisson":
            return deviance_losses(nodes, values[..., 0], rows)
        if self.objective == "absolute_error":
            sums = rows.total(nodes, partial(_sum_distances, nodes.parent, values[..., 0], rows.unit))
            return NodeLosses(sums[1], sums[2], sums[0, 0, 0])
        centre, spread = nodes.observed[0, 0], nodes.deviation[0] or 1.0
        powers = nodes.add_up(rows.total(nodes, partial(_sum_powers, len(nodes), centre, spread, rows.unit)))
        m0, m1, m2, m3, m4 = powers.T[..., None]
        v = (values[..., 0] - centre) / spread
        loss, squares = m2 - v * (2 * m1 - v * m0), m4 - v * (4 * m3 - v * (6 * m2 - v * (4 * m1 - v * m0)))
        with np.errstate(over="ignore", invalid="ignore"):
            return NodeLosses(loss * spread**2, squares * spread**2 * spread**2, powers[0, 0])

    def most_pull(self, nodes: Nodes, which: Array, toward: Array) -> Array:
        """Two standard errors, so that a prediction stays within its leaf's own interval."""
        room = (2 * nodes.deviation[which] / np.sqrt(nodes.rows[which]))[:, None, None]
        gap = np.abs(toward - nodes.observed[which, None])
        return np.asarray(np.divide(room, gap, out=np.ones(gap.shape), where=gap > room))

    def finished(self, tree: FittedTree, rows: Sample | None) -> tuple[FittedTree, list[str]]:
        if rows is None:
            return tree, []
        distance, weight = rows.total(tree.nodes, partial(_total_distance, tree.nodes.value[:, 0]))
        training = replace(tree.training, absolute_error=float(settle(distance / weight)))
        return replace(tree, training=training), []


def amount_values(sums: Mapping[str, Array], *, bounded: bool = False) -> dict[str, Array]:
    count = len(sums["weight"])
    observed, deviation = sums["centre"].reshape(count, -1), np.sqrt(sums["variance"])
    return {
        "counts": np.zeros((count, 0), np.int64),
        "observed": observed,
        "value": sums["bounded"][:, None] if bounded and "bounded" in sums else observed,
        "deviation": deviation.reshape(count, -1) if observed.shape[1] > 1 else deviation,
    }


def _range(rows: Rows) -> tuple[float, float]:
    return rows.target.min(initial=np.inf), rows.target.max(initial=-np.inf)


def standardised(target: Array, mass: Array) -> Array:
    """Centred, with a variance near 1. Scaling comes first too, so that nothing overflows."""
    y = np.ldexp(target, -math.frexp(np.abs(target).max())[1])
    y = y - y[0]
    y -= np.average(y, weights=mass)
    return np.asarray(np.ldexp(y, -math.frexp(math.sqrt(np.average(y * y, weights=mass)))[1]))


def _sum_powers(nodes: int, centre: float, spread: float, unit: float, rows: LeafRows) -> Array:
    standard, term, powers = (rows.target - centre) / spread, rows.weight * unit, np.empty((nodes, 5))
    for power in range(5):
        powers[:, power], term = np.bincount(rows.leaf, term, nodes), term * standard
    return powers


def _sum_distances(parent: Array, values: Array, unit: float, rows: LeafRows) -> Array:
    """Distances do not add up the tree, so every row climbs it."""
    node, target, weight = rows.leaf, rows.target, rows.weight * unit
    sums = np.zeros((3, *values.shape))
    while len(node):
        distance = np.abs(target[:, None] - values[node])
        for power in range(3):
            np.add.at(sums[power], node, weight[:, None] * distance**power)
        node, target, weight = (array[node > 0] for array in (parent[node], target, weight))
    return sums


def _total_distance(value: Array, rows: LeafRows) -> Array:
    return np.array(
        [(rows.weight * np.abs(rows.target - value[rows.leaf])).sum(), rows.weight.sum(dtype=float)]
    )
