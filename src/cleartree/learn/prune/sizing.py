"""Choosing a size, and a strength of smoothing, from held-out losses."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cleartree._support.arrays import Array
from cleartree.learn.plan import Plan
from cleartree.learn.prune.folds import Fold
from cleartree.learn.prune.paths import Path
from cleartree.metrics.rounding import settle
from cleartree.tree.fitted import SizeScore
from cleartree.tree.nodes import Nodes

KEPT_GAIN = 0.988


@dataclass(frozen=True)
class SizeLosses:
    """Held-out loss by size (smallest first) and strength."""

    loss: Array
    standard_error: Array
    gain_error: Array  # By size: the standard error of its lead over the smallest, paired fold by fold.

    @staticmethod
    def pool(losses: Array, squares: Array, weights: Array, rows: float, grouped: bool) -> "SizeLosses":
        """From each fold's sums of loss and squared loss, and its weight."""
        total = weights.sum()
        loss = np.maximum(losses.sum(axis=0) / total, 0)
        with np.errstate(over="ignore", invalid="ignore"):
            variance = np.nan_to_num(np.maximum(squares.sum(axis=0) / total - loss**2, 0), posinf=0) / rows
        if grouped and len(weights) > 1:  # Rows of a group err together, which only whole folds show.
            between = np.square(losses - loss * weights[:, None, None]).sum(axis=0) / total**2
            variance = np.maximum(variance, between * len(weights) / (len(weights) - 1))
        leads = (losses[:, :1, 0] - losses[..., 0]) / total
        spread = leads - np.outer(weights / total, leads.sum(axis=0))
        gain_error = np.hypot.reduce(spread, axis=0) * np.sqrt(len(weights) / max(1, len(weights) - 1))
        return SizeLosses(settle(loss), settle(np.sqrt(variance)), settle(gain_error, 20))

    def choose(self, plan: Plan) -> tuple[int, int]:
        """The size that the pruning rule picks at the first strength, and the best strength at that size."""
        loss = self.loss[:, 0]
        size = best = int(np.argmax(loss <= loss.min() + 1e-9 * loss[0]))
        if plan.prune == "1se":
            size = int(np.argmax(loss <= loss[best] + self.standard_error[best, 0]))
        elif plan.prune == "auto" and not plan.settings.chooses_cutoff:  # A goal needs every level of risk.
            gain = loss[0] - loss
            is_real = gain[best] > _standard_errors_asked(plan) * self.gain_error[best]
            size = int(np.argmax(gain >= KEPT_GAIN * gain[best])) if is_real else 0
        elif plan.prune == "none":
            size = len(loss) - 1
        return size, int(np.argmin(self.loss[size]))

    def reason(self, size: int, plan: Plan, *, capped: bool) -> str:
        """What decided the size, where that was not simply the rule. `capped` is about the largest tree."""
        if plan.prune == "none":
            return ""
        if capped and size == len(self.loss) - 1:
            return "limit"
        if not size and plan.rules.first_column >= 0:
            return "first_split"
        if plan.prune == "auto" and plan.settings.chooses_cutoff:
            return "goal"
        return "no gain" if plan.prune == "auto" and not size else ""

    def table(self, leaves: Array, alphas: Array) -> tuple[SizeScore, ...]:
        columns = (leaves, alphas, self.loss[:, 0], self.standard_error[:, 0])
        return tuple(SizeScore(*row) for row in zip(*(column.tolist() for column in columns), strict=True))


def _standard_errors_asked(plan: Plan) -> float:
    """Noise seldom beats one leaf at all. A few heavy rows can, so uneven weights must show more."""
    return 0.5 + 1.25 * max(0.0, 1 - plan.scale.copies / plan.rows)


def typical_alphas(path: Path) -> Array:
    """A penalty inside the range that gives each subtree, at which the folds' trees stand in for it."""
    return np.append(np.inf, np.sqrt(path.alphas[:-1]) * np.sqrt(path.alphas[1:]))


def score_sizes(folds: Sequence[Fold], alphas: Array, plan: Plan, rows: float) -> SizeLosses:
    losses = np.array([fold.path.total_at(alphas, fold.held_out.loss) for fold in folds])
    with np.errstate(over="ignore", invalid="ignore"):
        squares = np.array([fold.path.total_at(alphas, fold.held_out.squares) for fold in folds])
    weights = np.array([fold.held_out.weight for fold in folds])
    return SizeLosses.pool(losses, squares, weights, rows, plan.schema.group is not None)


def reduce_error(nodes: Nodes, loss: Array) -> tuple[Array, int]:
    """Reduced-error pruning: the nodes to make leaves at the first strength, and then the best strength."""
    totals, made_leaves = loss.copy(), nodes.is_leaf.copy()
    for tier in reversed(nodes.tiers):
        splits = tier[~nodes.is_leaf[tier]]
        below = totals[nodes.left[splits]] + totals[nodes.right[splits]]
        made_leaves[splits] = cut = loss[splits, 0] <= below[:, 0] + 1e-12 * loss[0, 0]
        totals[splits[~cut]] = below[~cut]
    return made_leaves, int(np.argmin(settle(totals[0])))
