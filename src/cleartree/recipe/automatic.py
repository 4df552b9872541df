"""The score to beat: that of the tool's own tree, with just as many leaves and in the same folds."""

import numpy as np

from cleartree._support.arrays import Array
from cleartree.learn.cost_complexity import best_first, savings
from cleartree.learn.grower import TrainingTable
from cleartree.learn.pruning import Fold, score_fold
from cleartree.learn.smoothing import strengths_to_try

_FIRST_REACH = 64  # Few trees that are built by hand have more leaves, so the folds are seldom grown twice.


class AutomaticScores:
    """Each fold's tree grows best first, as under `max_leaf_nodes`, so one growing scores every size."""

    def __init__(self, table: TrainingTable, folds: int) -> None:
        self._table, self._count, self._reach = table, folds, 0
        self._losses = np.zeros(0)  # From one leaf upward.

    def at(self, leaves: int) -> tuple[int, float]:
        """The size and its loss. The size is smaller than was asked only if no fold's tree grows so large."""
        if leaves > self._reach:
            reach = max(_FIRST_REACH, 2 * leaves)
            self._losses, self._reach = self._scored_up_to(reach), reach
        leaves = min(leaves, len(self._losses))
        return leaves, float(self._losses[leaves - 1])

    def _scored_up_to(self, reach: int) -> Array:
        table, strengths = self._table, strengths_to_try(self._table.plan)[:1]
        rules = table.plan.rules._replace(max_leaves=reach)
        folds = [score_fold(table, table.grow(at, rules=rules), at, strengths) for at in range(self._count)]
        curves = [_losses_by_size(fold) for fold in folds]
        longest = max(map(len, curves))
        total = sum(np.pad(curve, (0, longest - len(curve)), mode="edge") for curve in curves)
        return np.asarray(total / sum(fold.held_out.weight for fold in folds))


def _losses_by_size(fold: Fold) -> Array:
    nodes, loss = fold.path.nodes, fold.held_out.loss[:, 0]
    saved = savings(nodes, loss)[list(best_first(nodes))]
    return np.asarray(loss[0] - np.append(0, np.cumsum(saved)))
