"""Letting held-out rows choose a tree's size and smoothing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.runtime import announce
from cleartree.data.rows import Parts, Rows
from cleartree.learn.grow.assemble import Grown
from cleartree.learn.grow.training_table import TrainingTable
from cleartree.learn.plan import Plan
from cleartree.learn.prune.folds import HELD_OUT, Fold, Grow, grow_folds, score_fold, table_in_folds
from cleartree.learn.prune.paths import Path, training_risk
from cleartree.learn.prune.sizing import reduce_error, score_sizes, typical_alphas
from cleartree.learn.prune.smoothing import smoothed, strengths_to_try
from cleartree.learn.prune.stability import stability
from cleartree.outcomes.protocol.learning import FoldLeaves
from cleartree.tree.fitted import SizeScore
from cleartree.tree.nodes import Nodes, Stop


@dataclass(frozen=True)
class Choice:
    """A tree of the right size, and how that was decided."""

    nodes: Nodes
    prune: str = "none"
    strength: float = 0.0
    sizes: tuple[SizeScore, ...] = ()
    folds: int = 0
    fold_leaves: Sequence[FoldLeaves] = ()  # Needed only for an operating point.
    without_fold: int | None = None  # The hold-out, if the tree did not grow on all rows.
    size_by: str = ""  # As `SizeLosses.reason` gives it.
    large_leaves: bool = False  # Whether the least leaf was raised for a weak signal.
    notices: tuple[str, ...] = ()
    grown_by: str = ""  # The way that `search="auto"` chose.


def prepare(rows: Parts[Rows], plan: Plan) -> tuple[TrainingTable, int, list[str]]:
    """Bin the rows, and deal them into as many folds as the plan needs: none, a hold-out, or several."""
    needs_folds = plan.prune != "none" or plan.settings.chooses_cutoff or len(strengths_to_try(plan)) > 1
    needs_folds |= plan.settings.search == "auto"
    if not needs_folds or plan.task.is_constant:
        return TrainingTable(rows, plan), 0, []
    return table_in_folds(rows, plan)


def choose(table: TrainingTable, grow: Grow, folds: int) -> Choice:
    def grow_supported(without_fold: int | None, threads: int) -> Grown:
        return supported(table, grow(without_fold, threads))

    if folds > 1:
        return _by_cross_validation(table, grow_supported, folds)
    if folds:
        return _by_hold_out(table, grow_supported)
    announce("Growing the tree")
    return Choice(grow_supported(None, table.plan.threads).nodes, strength=min(strengths_to_try(table.plan)))


def supported(table: TrainingTable, grown: Grown) -> Grown:
    """The tree without the splits that its task rules out."""
    nodes, chance_share, kept = grown
    unsupported = table.plan.task.unsupported_splits(nodes)
    if unsupported is None:
        return grown
    made_leaves = unsupported if kept is None else unsupported & ~kept
    left = nodes.remaining(made_leaves)
    return Grown(
        nodes.collapse(made_leaves, Stop.MIN_LEAF if table.plan.prune == "none" else Stop.PRUNED),
        *(None if by_node is None else (by_node * ~made_leaves)[left] for by_node in (chance_share, kept)),
    )


def _by_cross_validation(table: TrainingTable, grow: Grow, count: int) -> Choice:
    plan, strengths = table.plan, strengths_to_try(table.plan)
    grown, folds = grow_folds(table, grow, count, strengths)
    path = risk_path(table, grown, None)
    alphas, leaves = typical_alphas(path), path.splits_at(path.alphas) + 1
    least = path.alphas
    if plan.prune == "none" and leaves[-1] < len(path.nodes.leaves):  # Splits that save nothing stay too.
        alphas, least, leaves = (
            np.append(alphas, -1),
            np.append(least, 0),
            np.append(leaves, len(path.nodes.leaves)),
        )
    scores = score_sizes(folds, alphas, plan, plan.rows)
    size, strength = scores.choose(plan)
    nodes = path.nodes
    if plan.prune != "none":
        nodes = nodes.collapse(_keeping_first_split(path.cut(least[size]), plan))
    nodes = replace(nodes, stability=stability(nodes, [fold.path.nodes for fold in folds]))
    fold_leaves = [
        fold_leaves_of(fold, fold.path.cut(alphas[size]), strengths[strength], plan)
        for fold in folds
        if plan.settings.goal
    ]
    sizes, reason = (
        scores.table(leaves, least),
        scores.reason(size, plan, capped=met_a_limit(grown.nodes, plan)),
    )
    return Choice(nodes, plan.prune, strengths[strength], sizes, count, fold_leaves, size_by=reason)


def _by_hold_out(table: TrainingTable, grow: Grow) -> Choice:
    plan, strengths = table.plan, strengths_to_try(table.plan)
    grown = grow(0, plan.threads)
    fold = score_fold(table, grown, 0, strengths)
    made_leaves, strength = reduce_error(grown.nodes, fold.held_out.loss)
    if grown.kept is not None:
        made_leaves &= ~grown.kept
    nodes = grown.nodes.collapse(_keeping_first_split(made_leaves, plan))
    # The table of sizes follows the path of the pruned tree.
    fold = score_fold(table, Grown(nodes), 0, [strengths[strength]])
    path = risk_path(table, Grown(nodes), 0)
    scores = score_sizes([fold], path.alphas, plan, plan.rows * HELD_OUT)
    sizes = scores.table(path.splits_at(path.alphas) + 1, path.alphas)
    fold_leaves = (
        [fold_leaves_of(fold, nodes.is_leaf, strengths[strength], plan)] if plan.settings.goal else []
    )
    return Choice(path.nodes, "holdout", strengths[strength], sizes, 0, fold_leaves, without_fold=0)


def met_a_limit(nodes: Nodes, plan: Plan) -> bool:
    """Whether the user's limit on depth or leaves stopped growth anywhere."""
    limited = plan.settings.max_depth or plan.settings.max_leaf_nodes
    return bool(limited and ((nodes.stop == Stop.MAX_DEPTH) | (nodes.stop == Stop.MAX_LEAF_NODES)).any())


def risk_path(table: TrainingTable, grown: Grown, without_fold: int | None) -> Path:
    """The path of a tree that keeps its risks, so that it can be pruned further without its rows."""
    risk = training_risk(grown, table.plan.task, table.trained(without_fold))
    return Path.of(replace(grown.nodes, risk=risk), risk, grown.kept)


def _keeping_first_split(made_leaves: Array, plan: Plan) -> Array:
    return np.append(made_leaves[0] and plan.rules.first_column < 0, made_leaves[1:])


def fold_leaves_of(fold: Fold, made_leaves: Array, strength: float, plan: Plan) -> FoldLeaves:
    nodes: Nodes = fold.path.nodes
    ends = _keeping_first_split(made_leaves, plan) | nodes.is_leaf
    leaves = ends & np.append(True, ~ends[nodes.parent[1:]])
    assert fold.held_out.outcomes is not None
    trained = nodes.observed * nodes.weight[:, None]
    return FoldLeaves(
        smoothed(nodes, [strength], plan)[leaves, 0], trained[leaves], fold.held_out.outcomes[leaves]
    )
