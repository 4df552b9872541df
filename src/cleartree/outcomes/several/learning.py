"""Growing and pruning for several targets: the impurity and the loss are means over the targets."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import ClassVar

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import OptionError, flag
from cleartree.data.rows import Parts, Rows
from cleartree.metrics.sums import on_grid, settle
from cleartree.options.fit import Settings
from cleartree.outcomes.amounts.learning import DISTANCES, AmountLearning, amount_values
from cleartree.outcomes.classes.learning import ClassLearning, class_values
from cleartree.outcomes.protocol.learning import Criterion, Learning, NodeLosses, Sample
from cleartree.outcomes.protocol.searching import SearchLoss, sum_of_squares
from cleartree.outcomes.several.parts import OneTarget, one_target, outcome_of_each
from cleartree.tree.fitted import FittedTree, Training
from cleartree.tree.nodes import Nodes
from cleartree.tree.schema import Schema, Target


class SeveralLearning(Learning):
    criteria: ClassVar[Mapping[str, Criterion]] = {**ClassLearning.criteria, **AmountLearning.criteria}
    objectives: ClassVar[Sequence[str]] = ("brier", "accuracy", "log_loss", *AmountLearning.objectives)
    refuses: ClassVar[Sequence[str]] = (*Learning.refuses, "monotonic_cst")

    def __init__(self, target: Target, settings: Settings) -> None:
        super().__init__(target, settings)
        self._parts = [outcome_of_each(target).learning(part, settings) for part in target.parts]
        self.criterion, self.objective = self._parts[0].criterion, self._parts[0].objective
        self.least_leaf = self._parts[0].least_leaf
        self._spreads = np.ones(len(self._parts))
        if settings.min_cell and any(self.class_counts):
            raise OptionError(
                f"{flag('min_cell')} cannot be kept for several targets of classes, since the counts of one "
                "would give away those of another. Fit a tree for each."
            )

    @property
    def _name(self) -> str:
        return "several targets"

    def prepared(self, rows: Parts[Rows]) -> Parts[Rows]:
        if not rows.in_memory:
            raise OptionError(
                f"Several targets need all rows in memory on one machine. Give a larger "
                f"{flag('memory_limit')}, or fit a tree for each."
            )
        for place, part in enumerate(self._parts):
            part.prepared(rows.map(partial(one_target, place)))
        self.is_constant = all(part.is_constant for part in self._parts)
        if not any(self.class_counts) and self.settings.standardise_targets:
            self._spreads = _deviations(Rows.join(rows.collect(lambda part: part)))
        return rows

    @property
    def class_counts(self) -> Sequence[int]:
        return [len(part.classes) for part in self.target.parts]

    @property
    def target_weights(self) -> Sequence[float]:
        return list(self._weights(self.criterion).tolist())

    def _weights(self, measure: str) -> Array:
        """So that no target counts for more because of its unit."""
        return np.asarray(self._spreads ** (-2.0 if measure == "squared_error" else -1.0))

    def node_values(self, sums: Mapping[str, Array]) -> dict[str, Array]:
        if not (classes := sum(self.class_counts)):
            return amount_values(sums)
        return class_values(sums, classes) | {"deviation": np.zeros((len(sums["weight"]), len(self._parts)))}

    def unsearchable(self) -> str:
        if self.objective not in ("brier", "squared_error") or self.criterion == "poisson":
            return f"{self._name} and {flag('objective', self.objective)}"
        return self._parts[0].unsearchable()

    def search_loss(self, target: Array, mass: Array) -> SearchLoss:
        mass = on_grid(mass, least=1)
        if any(self.class_counts):  # The Brier score is the squared error of each class's share.
            values = np.hstack([np.eye(count)[target[:, at]] for at, count in enumerate(self.class_counts)])
        else:
            values = (target - np.average(target, axis=0, weights=mass / mass.max())) / self._spreads
        return sum_of_squares(values / (np.abs(values).max() or 1), mass)

    def _by_target(self, nodes: Nodes) -> Iterator[tuple[Learning, Nodes, slice]]:
        """Each target's learning and nodes, and where its values stand among all."""
        first, trees = 0, FittedTree(nodes, Schema((), self.target), Training(self.criterion)).parts
        for part, tree in zip(self._parts, trees, strict=True):
            span = slice(first, first + tree.nodes.value.shape[1])
            yield part, tree.nodes, span
            first = span.stop

    def _mean(self, by_target: Sequence[Array]) -> Array:
        return np.asarray(np.tensordot(self._weights(self.objective), by_target, 1) / len(by_target))

    def training_risk(self, nodes: Nodes, rows: Sample) -> Array:
        if self.objective == "absolute_error" and self.criterion in DISTANCES:
            # No impurity is kept by target.
            return np.asarray(nodes.weight / nodes.weight[0] * nodes.impurity)
        parts = enumerate(self._by_target(nodes))
        return self._mean([part.training_risk(own, OneTarget(rows, at)) for at, (part, own, _) in parts])

    def losses(self, nodes: Nodes, values: Array, rows: Sample) -> NodeLosses:
        parts = enumerate(self._by_target(nodes))
        found = [part.losses(own, values[..., span], OneTarget(rows, at)) for at, (part, own, span) in parts]
        # How the targets err together is not kept, so the squares are those of targets that always do.
        squares = self._mean([np.sqrt(np.maximum(each.squares, 0)) for each in found]) ** 2
        return NodeLosses(self._mean([each.loss for each in found]), squares, found[0].weight)

    def most_pull(self, nodes: Nodes, which: Array, toward: Array) -> Array:
        pulls = np.empty(toward.shape)
        for part, own, span in self._by_target(nodes):
            pulls[..., span] = part.most_pull(own, which, toward[..., span])
        return pulls


def _deviations(rows: Rows) -> Array:
    weight = None if rows.total_weight is None else rows.total_weight / rows.total_weight.max()
    centred = rows.target - np.average(rows.target, axis=0, weights=weight)
    deviations = settle(np.sqrt(np.average(centred**2, axis=0, weights=weight)), 24)
    return np.where(np.ptp(rows.target, axis=0) > 0, np.maximum(deviations, 1e-150), 1.0)
