"""Growing and pruning for classes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from operator import add
from typing import ClassVar

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, OptionError, flag
from cleartree._support.text import counted
from cleartree.data.rows import Parts, Rows
from cleartree.data.values import count_people
from cleartree.metrics.sums import on_grid
from cleartree.options.fit import Settings
from cleartree.outcomes.classes.costs import class_factors, cost_matrix
from cleartree.outcomes.classes.operating_point import choose_cutoff
from cleartree.outcomes.protocol.learning import (
    Criterion,
    LeafRows,
    Learning,
    NodeLosses,
    Sample,
    require_counts,
)
from cleartree.outcomes.protocol.searching import Quota, SearchLoss
from cleartree.tree.fitted import Decision, FittedTree
from cleartree.tree.nodes import Nodes
from cleartree.tree.schema import Target

_SHORT_OF_A_TIE = 0.8


def _shares(counts: Array) -> Array:
    return np.asarray(require_counts(counts)[counts > 0] / counts.sum())


def _gini(counts: Array) -> float:
    return float(_shares(counts) @ (1 - _shares(counts)))


def _entropy(counts: Array) -> float:
    return float(_shares(counts) @ np.log2(1 / _shares(counts)))


class ClassLearning(Learning):
    criteria: ClassVar = {
        "gini": Criterion(_gini),
        "entropy": Criterion(_entropy),
        "gain_ratio": Criterion(_entropy),
        "log_loss": Criterion(_entropy, native="entropy"),
    }
    objectives: ClassVar[Sequence[str]] = ("brier", "accuracy", "balanced_accuracy", "log_loss")
    refuses: ClassVar[Sequence[str]] = ()

    def __init__(self, target: Target, settings: Settings) -> None:
        super().__init__(target, settings)
        self._classes, self._people = len(target.classes), 0
        self.least_leaf = 3  # A few rows that all agree say more than the mean of a few amounts does.
        self._costs = None if settings.costs is None else cost_matrix(settings.costs, target)
        if settings.objective is None and self._costs is not None:
            self.objective = "cost"
        elif settings.objective is None and settings.search != "greedy" and self.criterion != "gini":
            self.objective = "log_loss"  # A search grows by its objective.
        if settings.goal not in (None, "costs") and self._classes != 2:
            raise OptionError(
                f"{flag(str(settings.goal))} needs two classes, and {target.column.name!r} has "
                f"{self._classes}. Name the class of interest with {flag('positive')}, or give "
                f"{flag('costs')}."
            )

    def prepared(self, rows: Parts[Rows]) -> Parts[Rows]:
        people: Array = rows.reduce(partial(_count_classes, self._classes), add)
        counts, self._people = np.sort(people[people > 0]), int(people.sum())
        if (min_cell := self.settings.min_cell) and (counts < min_cell).any():
            raise DataError(
                f"No tree can meet {flag('min_cell', min_cell)}: the training rows hold fewer than "
                "that of some class. Merge rare classes, or lower it."
            )
        self.is_constant = len(counts) < 2
        if not self.is_constant:
            # One stray class among many should not cost the others most of their folds.
            enough = int(max(2, counts[0], min(5, counts[-2])))
            self.fold_limits = {f"the rarest class has only {counted(counts[0], 'training row')}": enough}
        if self.settings.class_weight is not None and self._people:
            self.class_factors = class_factors(self.settings.class_weight, self.target, people)
        return rows

    @staticmethod
    def strata(rows: Rows) -> Array:
        return rows.target

    @property
    def class_counts(self) -> Sequence[int]:
        return [self._classes]

    def direction(self) -> int:
        if self._classes > 2:
            raise OptionError(
                f"{flag('monotonic_cst')} needs two classes or a numeric target, not {self._classes} classes."
            )
        return -1 if self.target.positive == 0 else 1

    def node_values(self, sums: Mapping[str, Array]) -> dict[str, Array]:
        return class_values(sums, self._classes, bounded=self.settings.monotonic_cst is not None)

    def unsearchable(self) -> str:
        if self.criterion == "gain_ratio":
            return flag("criterion", self.criterion)
        both = self._costs is not None and self.objective == "balanced_accuracy"
        return f"{flag('costs')} beside {flag('objective', 'balanced_accuracy')}" * both

    def search_loss(self, target: Array, mass: Array) -> SearchLoss:
        name, costs = "errors" if self._costs is None else "costs", None
        if self.objective in ("brier", "log_loss"):
            name = self.objective
        if self._costs is not None:
            # A class weighs as much as it costs to get wrong, so that growth heeds the costs as well.
            stakes = _stakes(self._costs)
            if name == "costs":
                stakes[stakes == 0] = stakes.max() or 1
                costs = self._costs / stakes[:, None]
            mass = mass * (stakes / (stakes.max() or 1))[target]
        elif self.objective == "balanced_accuracy":
            mass = mass / np.bincount(target, mass)[target]
        mass, worst = on_grid(mass, least=1), 1.0 if costs is None else float(costs.max())
        reach = mass * {"brier": 2.0, "log_loss": 1e200}.get(name, worst)
        sums = np.bincount(target, mass)
        of_one_leaf = float((sums * (1 - sums / sums.sum())).sum()) * worst
        return SearchLoss(name, [target], [mass], self._classes, self._classes, reach, of_one_leaf, costs)

    def search_quotas(self, target: Array) -> list[Quota]:
        min_cell = self.settings.min_cell or 0
        return [Quota(target, [min_cell] * self._classes, or_none=True)] if min_cell > 1 else []

    def training_risk(self, nodes: Nodes, rows: Sample) -> Array:
        blocks = (nodes.observed[block] for block in _in_blocks(np.arange(len(nodes)), self._classes))
        expected = np.concatenate(
            [(shares * self._class_losses(shares, nodes.observed[0])).sum(axis=1) for shares in blocks]
        )
        return np.asarray(nodes.weight / nodes.weight[0] * expected)

    def losses(self, nodes: Nodes, values: Array, rows: Sample) -> NodeLosses:
        weights = (
            nodes.add_up(rows.total(nodes, partial(_weigh_classes, len(nodes), self._classes))) * rows.unit
        )
        loss, squares = np.zeros((2, *values.shape[:2]))
        for block in _in_blocks(np.flatnonzero(weights.any(axis=1)), self._classes):
            losses = self._class_losses(values[block], nodes.observed[0])
            loss[block] = np.einsum("nsk,nk->ns", losses, weights[block])
            squares[block] = np.einsum("nsk,nk->ns", losses * losses, weights[block])
        return NodeLosses(loss, squares, weights[0].sum(), weights)

    def _class_losses(self, values: Array, shares: Array) -> Array:
        """The loss of one row of each class, with the classes along the last axis of `values` and the result.

        `shares` are those of the classes in all training weight.
        """
        if self.objective == "brier":
            losses = np.square(values).sum(axis=-1, keepdims=True) - 2 * values + 1
            if len(shares) == 2:  # The Brier score of two classes counts only one of them.
                losses /= 2
        elif self.objective == "log_loss":  # One surprise in a pure leaf must not outweigh all other rows.
            losses = -np.log(np.maximum(values, 0.5 / self._people))
        else:
            costs = self._answer_costs(shares)
            answers = values.argmax(axis=-1) if costs is None else (values @ costs).argmin(axis=-1)
            if costs is not None and (self.objective == "cost" or self._costs is None):
                return np.asarray(costs.T[answers])
            mistakes = 1 - np.eye(len(shares))
            losses = mistakes[answers] * (_balance(shares) if self.objective == "balanced_accuracy" else 1)
        if self._costs is not None:  # A class counts for as much as it costs to get wrong.
            stakes = _stakes(self._costs)
            losses = losses * stakes / (stakes @ shares or 1)
        return np.asarray(losses)

    def _answer_costs(self, shares: Array) -> Array | None:
        """The costs by which a node picks its answer."""
        if self._costs is not None or self.objective != "balanced_accuracy":
            return self._costs
        return np.asarray((1 - np.eye(len(shares))) * _balance(shares)[:, None])

    def most_pull(self, nodes: Nodes, which: Array, toward: Array) -> Array:
        """The largest class stays the largest."""
        own = nodes.observed[which, None]
        behind = own.max(axis=-1, keepdims=True) - own
        ahead = toward - np.where(behind == 0, toward, 0).max(axis=-1, keepdims=True)
        overtakes = np.divide(behind, behind + ahead, out=np.full(toward.shape, np.inf), where=ahead > 0)
        return np.asarray(_SHORT_OF_A_TIE * overtakes.min(axis=-1, keepdims=True))

    def finished(self, tree: FittedTree, rows: Sample | None) -> tuple[FittedTree, list[str]]:
        goal, notices = self.settings.goal, []
        if goal is not None and goal != "costs":
            value = float(getattr(self.settings, goal))
            decision = Decision(goal, value, cutoff=value if goal == "cutoff" else None)
        else:
            costs = self._answer_costs(tree.nodes.observed[0])
            decision = Decision(goal, costs=None if costs is None else tuple(map(tuple, costs.tolist())))
        if self.objective == "balanced_accuracy" and goal is None:
            notices.append(
                "For balanced accuracy, a leaf answers with the class most above its overall share."
            )
        return replace(tree, decision=decision), notices

    decide = staticmethod(choose_cutoff)


def class_values(sums: Mapping[str, Array], classes: int, *, bounded: bool = False) -> dict[str, Array]:
    by_class = sums["classes"].reshape(len(sums["weight"]), -1)  # Weights, and then counts if those differ.
    value = observed = by_class[:, :classes] / sums["weight"].astype(float)[:, None]
    if bounded and "bounded" in sums and classes == 2:
        value = np.column_stack([1 - sums["bounded"], sums["bounded"]])
    counts = np.ascontiguousarray(by_class[:, -classes:])
    return {"counts": counts, "observed": observed, "value": value, "deviation": np.zeros(len(counts))}


def _in_blocks(nodes: Array, classes: int) -> list[Array]:
    """So few nodes at a time that an array by node and class stays small."""
    return np.array_split(nodes, len(nodes) * classes // 500_000 + 1)


def _count_classes(classes: int, rows: Rows) -> Array:
    return count_people(rows.target, classes, rows.frequency)


def _weigh_classes(nodes: int, classes: int, rows: LeafRows) -> Array:
    weights = np.zeros(nodes * classes, np.int64)
    np.add.at(weights, rows.leaf * classes + rows.target, rows.weight)
    return weights.reshape(nodes, classes)


def _stakes(costs: Array) -> Array:
    return np.asarray((costs * (1 - np.eye(len(costs)))).sum(axis=1))


def _balance(shares: Array) -> Array:
    return np.asarray(
        np.divide(1 / np.count_nonzero(shares), shares, np.zeros(len(shares)), where=shares > 0)
    )
