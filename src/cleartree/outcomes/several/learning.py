"""Growing and pruning for several targets: the impurity and the loss are means over the targets."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, OptionError, flag
from cleartree.data.infer.plan import TargetSource
from cleartree.data.rows import Parts, Rows, gathered, one_target
from cleartree.metrics.sums import on_grid, settle
from cleartree.options.fit import Settings
from cleartree.outcomes.amounts.learning import DISTANCES, AmountLearning, amount_target, holds_amounts
from cleartree.outcomes.classes.learning import ClassLearning, class_values
from cleartree.outcomes.classes.target import class_target
from cleartree.outcomes.learning import Criterion, Learning, Response, amount_values
from cleartree.outcomes.losses import (
    AdditiveLoss,
    LeafRows,
    Loss,
    NodeLosses,
    Sample,
    SearchLoss,
    sum_of_squares,
)
from cleartree.tree.checks import require
from cleartree.tree.fitted import FittedTree, Training
from cleartree.tree.nodes import Nodes
from cleartree.tree.schema import Schema, Target


class SeveralLearning(Learning):
    criteria: ClassVar[Mapping[str, Criterion]] = {**ClassLearning.criteria, **AmountLearning.criteria}
    objectives = ("brier", "accuracy", "log_loss", *AmountLearning.objectives)
    subject = "several targets"
    refuses = (*Learning.refuses, "monotonic_cst")

    def __init__(self, target: Target, settings: Settings) -> None:
        super().__init__(target, settings)
        self._parts = [
            (ClassLearning if part.classes else AmountLearning)(part, settings) for part in target.parts
        ]
        self.criterion, self.objective = self._parts[0].criterion, self._parts[0].objective
        if settings.min_cell and target.parts[0].classes:
            raise OptionError(
                f"{flag('min_cell')} cannot be kept for several targets of classes, since the counts of one "
                "would give away those of another. Fit a tree for each."
            )

    @staticmethod
    def check_saved(target: Target) -> None:
        alike = len({bool(part.classes) for part in target.parts}) == 1
        require(len(target.parts) > 1 and alike and not target.classes, "its targets are not of one kind")

    @staticmethod
    def read_target(source: TargetSource) -> Target | None:
        names = source.inference.roles.targets
        if len(names) < 2:
            return None
        amounts = [name for name in names if holds_amounts(name, source)]
        if classes := amounts and [name for name in names if name not in amounts]:
            raise DataError(
                f"Several targets must be all classes or all amounts, but {amounts[0]!r} holds amounts and "
                f"{classes[0]!r} classes. Give {flag('task')} to read them alike, or fit a tree for each."
            )
        chosen = source.options.columns
        parts = [
            amount_target(name, source) if amounts else class_target(name, source, chosen) for name in names
        ]
        return Target.of_all(parts)

    def response(self, rows: Parts[Rows]) -> Response:
        if not rows.in_memory:
            raise OptionError(
                f"Several targets need all rows in memory on one machine. Give a larger "
                f"{flag('memory_limit')}, or fit a tree for each."
            )
        parts = [part.response(rows.map(partial(one_target, at))) for at, part in enumerate(self._parts)]
        class_counts, spreads = [len(part.classes) for part in self.target.parts], np.ones(len(parts))
        if not any(class_counts) and self.settings.standardise_targets:
            spreads = _deviations(gathered(rows))
        unsearchable = parts[0].unsearchable
        if self.objective not in ("brier", "squared_error") or self.criterion == "poisson":
            unsearchable = f"{self.subject} and {flag('objective', self.objective)}"
        # No impurity is kept by target, so where a distance is the loss, that of the mean must serve.
        is_distance = self.objective == "absolute_error" and self.criterion in DISTANCES
        losses, per_impurity = [part.loss for part in parts], 1 if is_distance else None
        return Response(
            rows,
            MeanLoss(self.target, losses, self.objective, spreads, per_impurity=per_impurity),
            is_constant=all(part.is_constant for part in parts),
            least_leaf=parts[0].least_leaf,
            unsearchable=unsearchable,
            class_counts=class_counts,
            column_weights=_unit_free(spreads, self.criterion).tolist(),
            node_values=partial(_class_values, class_counts) if any(class_counts) else amount_values,
        )


def _unit_free(spreads: Array, measure: str) -> Array:
    """Weights by which no target counts for more because of its unit."""
    return np.asarray(spreads ** (-2.0 if measure == "squared_error" else -1.0))


def _class_values(class_counts: Sequence[int], sums: Mapping[str, Array]) -> dict[str, Array]:
    deviation = np.zeros((len(sums["weight"]), len(class_counts)))
    return class_values(sum(class_counts), sums) | {"deviation": deviation}


@dataclass(frozen=True, eq=False)
class MeanLoss(AdditiveLoss):
    target: Target
    losses: Sequence[Loss]
    objective: str
    spreads: Array

    def _by_target(self, nodes: Nodes) -> Iterator[tuple[Loss, Nodes, slice]]:
        """Each target's loss and nodes, and where its values stand among all."""
        first, trees = 0, FittedTree(nodes, Schema((), self.target), Training(self.objective)).parts
        for loss, tree in zip(self.losses, trees, strict=True):
            span = slice(first, first + tree.nodes.value.shape[1])
            yield loss, tree.nodes, span
            first = span.stop

    def _mean(self, by_target: Sequence[Array]) -> Array:
        return np.asarray(
            np.tensordot(_unit_free(self.spreads, self.objective), by_target, 1) / len(by_target)
        )

    def training_risk(self, nodes: Nodes, rows: Sample) -> Array:
        if self.per_impurity is not None:
            return super().training_risk(nodes, rows)
        parts = enumerate(self._by_target(nodes))
        return self._mean([loss.training_risk(own, _OneTarget(rows, at)) for at, (loss, own, _) in parts])

    def at_nodes(self, nodes: Nodes, values: Array, rows: Sample) -> NodeLosses:
        parts = enumerate(self._by_target(nodes))
        found = [
            loss.at_nodes(own, values[..., span], _OneTarget(rows, at)) for at, (loss, own, span) in parts
        ]
        # How the targets err together is not kept, so the squares are those of targets that always do.
        squares = self._mean([np.sqrt(np.maximum(each.squares, 0)) for each in found]) ** 2
        return NodeLosses(self._mean([each.loss for each in found]), squares, found[0].weight)

    def most_shrinkage(self, nodes: Nodes, which: Array, toward: Array) -> Array:
        most = np.empty(toward.shape)
        for loss, own, span in self._by_target(nodes):
            most[..., span] = loss.most_shrinkage(own, which, toward[..., span])
        return most

    def search_terms(self, target: Array, mass: Array) -> SearchLoss:
        mass, parts = on_grid(mass, least=1), self.target.parts
        if parts[0].classes:  # The Brier score is the squared error of each class's share.
            values = np.hstack([np.eye(len(part.classes))[target[:, at]] for at, part in enumerate(parts)])
        else:
            values = (target - np.average(target, axis=0, weights=mass / mass.max())) / self.spreads
        return sum_of_squares(values / (np.abs(values).max() or 1), mass)


@dataclass(frozen=True)
class _OneTarget:
    """A `Sample` with only the target at `place`."""

    rows: Sample
    place: int

    @property
    def unit(self) -> float:
        return self.rows.unit

    def total(self, nodes: Nodes, of_part: Callable[[LeafRows], Array]) -> Array:
        return self.rows.total(nodes, lambda part: of_part(part._replace(target=part.target[:, self.place])))


def _deviations(rows: Rows) -> Array:
    weight = None if rows.total_weight is None else rows.total_weight / rows.total_weight.max()
    centred = rows.target - np.average(rows.target, axis=0, weights=weight)
    deviations = settle(np.sqrt(np.average(centred**2, axis=0, weights=weight)), 24)
    return np.where(np.ptp(rows.target, axis=0) > 0, np.maximum(deviations, 1e-150), 1.0)
