"""Growing and pruning by the ranked probability score.

That score is the mean Brier score of the questions "is it above this class?", so the grower is given each
of those as a target of two classes.
"""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from cleartree._support.arrays import Array
from cleartree.metrics.sums import on_grid
from cleartree.options.fit import Settings
from cleartree.outcomes.classes.learning import ClassLearning, class_values
from cleartree.outcomes.protocol.learning import Criterion, NodeLosses, Sample, require_counts
from cleartree.outcomes.protocol.searching import Quota, SearchLoss, sum_of_squares
from cleartree.outcomes.several.parts import OneTarget
from cleartree.tree.nodes import Nodes
from cleartree.tree.schema import Target

RANKED = "ranked_probability"
_NEXT_TO_NOTHING = 2.0**-70  # The grower takes no target of weight 0.


def ranked_losses(values: Array, order: Sequence[int]) -> Array:
    """The score of one row of each class, with the classes along the last axis of `values` and the result."""
    up_to = np.cumsum(values[..., list(order)], axis=-1)[..., :-1]
    start = np.square(1 - up_to).sum(axis=-1, keepdims=True)
    by_rank = np.concatenate([start, start + np.cumsum(2 * up_to - 1, axis=-1)], axis=-1)
    return np.asarray(np.maximum(by_rank[..., np.argsort(order)], 0) / (len(order) - 1))


def _own_score(counts: Array) -> float:
    up_to = np.cumsum(require_counts(counts) / counts.sum())[:-1]
    return max(0.0, float(up_to @ (1 - up_to))) / max(1, len(up_to))


class OrderedLearning(ClassLearning):
    criteria: ClassVar = {RANKED: Criterion(_own_score, streams=False), **ClassLearning.criteria}
    objectives: ClassVar[Sequence[str]] = (RANKED, *ClassLearning.objectives)

    def __init__(self, target: Target, settings: Settings) -> None:
        super().__init__(target, settings)
        if settings.objective is None and self._costs is None:
            self.objective = RANKED
        self.least_leaf = 5  # As for amounts, since the rows of a leaf seldom all agree.
        self._grows_by_rank = self.criterion == RANKED

    @property
    def native_criterion(self) -> str:
        return "gini" if self._grows_by_rank else self.criterion

    @property
    def class_counts(self) -> Sequence[int]:
        """The classes themselves come first. They weigh nothing, but are counted and keep to `min_cell`."""
        return [self._classes, *[2] * (self._classes - 1) * self._grows_by_rank]

    @property
    def target_weights(self) -> Sequence[float]:
        if not self._grows_by_rank:
            return [1.0]
        # The grower takes the mean over all the targets, and Gini's impurity is twice Brier's score.
        return [_NEXT_TO_NOTHING, *[self._classes / (self._classes - 1) / 2] * (self._classes - 1)]

    def for_the_grower(self, target: Array) -> Array:
        if not self._grows_by_rank:
            return target
        rank = np.argsort(self.target.column.order)[target]
        return np.column_stack([target, rank[:, None] > np.arange(self._classes - 1)])

    def node_values(self, sums: Mapping[str, Array]) -> dict[str, Array]:
        by_class = sums["classes"].reshape(len(sums["weight"]), -1, sum(self.class_counts))
        return class_values({**sums, "classes": by_class[..., : self._classes]}, self._classes)

    def search_loss(self, target: Array, mass: Array) -> SearchLoss:
        classes = target[:, 0] if self._grows_by_rank else target
        if self.objective != RANKED:
            return super().search_loss(classes, mass)
        rank = np.argsort(self.target.column.order)[classes]
        # Of two classes, `monotonic_cst` is about the second, whichever is the higher.
        is_above = rank[:, None] > np.arange(self._classes - 1) if self._classes > 2 else classes[:, None]
        return sum_of_squares(is_above * 1.0, on_grid(mass, least=1))

    def search_quotas(self, target: Array) -> list[Quota]:
        return super().search_quotas(target[:, 0] if self._grows_by_rank else target)

    def losses(self, nodes: Nodes, values: Array, rows: Sample) -> NodeLosses:
        return super().losses(nodes, values, OneTarget(rows, 0) if self._grows_by_rank else rows)

    def _class_losses(self, values: Array, shares: Array) -> Array:
        if self.objective == RANKED:
            return ranked_losses(values, self.target.column.order)
        return super()._class_losses(values, shares)
