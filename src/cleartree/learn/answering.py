"""What a tree answers: its smoothed values, each leaf's own costs, and a safe way for unknown values."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from cleartree._support.arrays import Array
from cleartree.data.rows import Parts
from cleartree.learn.assembly import sorted_by_leaf
from cleartree.learn.binning import BinnedRows
from cleartree.learn.plan import Plan
from cleartree.metrics.tally import settle
from cleartree.outcomes.classes.learning import Costs
from cleartree.tree import edits
from cleartree.tree.column import MISSING, UNSEEN
from cleartree.tree.fitted import GUARDS_UNKNOWNS, OWN_COSTS, FittedTree
from cleartree.tree.nodes import Nodes, columns_of

# Sizes are compared at the first strength. Under a heavy one, extra leaves cost almost nothing, and the
# best score goes to a tree that nobody could read.
_STRENGTHS = (3.0, 0.0, 1.0, 10.0, 30.0)


def strengths_to_try(plan: Plan) -> tuple[float, ...]:
    smoothing = plan.settings.smoothing
    if smoothing is None or plan.rules.direction.any():  # Shrinking could carry a leaf past its neighbour.
        return (0.0,)
    if isinstance(smoothing, bool | np.bool_):
        return _STRENGTHS if smoothing else (0.0,)
    return (float(smoothing),)


def smoothed(nodes: Nodes, strengths: Sequence[float], plan: Plan) -> Array:
    """Values by node, strength and class. Each node counts its parent's value as `strength` more rows.

    That is (n · observed + strength · parent) / (n + strength), from the root down.
    Under the default pruning, a value moves only as far as the node's own rows would bear out.
    """
    if not any(strengths):
        return np.repeat(nodes.value[:, None], len(strengths), axis=1)
    values = np.repeat(nodes.observed[:, None], len(strengths), axis=1)
    shares = (np.array(strengths) / (plan.loss.information(nodes)[:, None] + np.array(strengths)))[..., None]
    for tier in nodes.tiers[1:]:
        toward, share = values[nodes.asked_by[tier]], shares[tier]
        if plan.prune == "auto":
            share = np.minimum(share, plan.loss.most_shrinkage(nodes, tier, toward))
        values[tier] += share * (toward - values[tier])
    return values


def with_own_costs(tree: FittedTree, parts: Parts[BinnedRows]) -> FittedTree:
    """Where costs vary by row: each node's mean costs. Smoothing counts its parent as one more row."""
    if not tree.schema.costs:
        return tree
    nodes = tree.nodes
    sums = nodes.add_up(parts.reduce(partial(_cost_sums, tree), np.add))
    means = settle(sums[..., 1:] / np.maximum(sums[..., :1], 1))
    pull = np.where(nodes.counts > 0, bool(tree.training.smoothing) / (1 + nodes.counts), 1)[..., None]
    for tier in nodes.tiers[1:]:
        means[tier] += pull[tier] * (means[nodes.parent[tier]] - means[tier])
    decision = replace(tree.decision, costs=tuple(map(tuple, means[0].tolist())))
    return replace(tree, nodes=nodes.with_figures(**{OWN_COSTS: means.reshape(-1, 4)}), decision=decision)


def _cost_sums(tree: FittedTree, part: BinnedRows) -> Array:
    """By node and actual class: the weight, and the cost of each answer."""
    costs, sums = Costs.of(tree), np.zeros((len(tree.nodes), 2, 3))
    terms = [np.ones(len(part)), *(costs.of_answer(answer, part.target, part.costs) for answer in (0, 1))]
    weighted = np.transpose(terms) * (1 if part.weight is None else part.weight[:, None])
    np.add.at(sums, (tree.apply(part.features, len(part), 1), part.target), weighted)
    return sums


def guarding_unknowns(tree: FittedTree, parts: Parts[BinnedRows] | None = None) -> FittedTree:
    """The tree in which a value that a split never met takes the side whose answers do less harm if wrong.

    No training row moves. Without `parts`, every level that the tree knows keeps its side.
    """
    nodes, harm = tree.nodes, _harm(tree)
    if harm is None:
        return tree
    mean_harm = settle(nodes.add_up(nodes.weight * harm[tree.answers]) / nodes.weight)
    lead = np.where(nodes.is_leaf, 0, mean_harm[nodes.right] - mean_harm[nodes.left])
    goes_left, is_free = lead > 0, (lead != 0) & (nodes.threshold != np.inf)
    levels, others_left = np.split(nodes.level_codes, nodes.level_start[1:-1]), nodes.others_left.copy()
    turning = is_free & np.isnan(nodes.threshold) & (others_left != goes_left) & ~edits.by_hand(tree)
    met = {} if parts is None else parts.reduce(partial(_met, tree), _all_met)
    saw_missing = nodes.saw_missing | [MISSING in met.get(node, ()) for node in range(len(nodes))]
    for node in np.flatnonzero(turning).tolist():
        column = tree.schema.features[nodes.feature[node]]
        known = met[node] if met and column.kind == "categorical" else range(len(column.levels))
        # Under `min_cell`, rows of rare levels go with the unseen ones. Their code is after the last.
        is_pooled = {UNSEEN, len(column.levels)} & {*known} if met else tree.training.min_cell
        if not is_pooled and (rest := {*known} - {MISSING, *levels[node].tolist()}):
            levels[node], others_left[node] = np.array(sorted(rest), np.int32), goes_left[node]
    is_free &= ~saw_missing & (nodes.figures.get(edits.MISSING_BY_HAND, 0) != 1)
    nodes = replace(
        nodes,
        missing_left=np.where(is_free, goes_left, nodes.missing_left),
        saw_missing=saw_missing,
        others_left=others_left,
        level_codes=np.concatenate(levels),
        level_start=np.cumsum([0, *map(len, levels)], dtype=np.int64),
    )
    return replace(tree, nodes=nodes, training=tree.training.with_notes(**{GUARDS_UNKNOWNS: 1}))


def _harm(tree: FittedTree) -> Array | None:
    """The most that each answer can cost by being wrong. A goal fears the mistake that it limits."""
    goal, costs, positive = tree.decision.goal, tree.decision.costs, tree.schema.target.positive
    if costs is not None:
        harm = (np.array(costs) - np.diag(costs)[:, None]).max(axis=0)
        return harm if np.ptp(harm) else None
    if goal in (None, "cutoff"):
        return None
    return np.asarray(1.0 * ((np.arange(2) == positive) != (goal == "min_sensitivity")))


def _met(tree: FittedTree, part: BinnedRows) -> dict[int, set[int]]:
    """The codes of the levels that reach each split, with MISSING if a missing value does."""
    nodes, met = tree.nodes, dict[int, set[int]]()
    order, ranges = sorted_by_leaf(nodes, tree.apply(part.features, len(part), 1))
    for node in np.flatnonzero(~nodes.is_leaf).tolist():
        cells = columns_of(part.features)[nodes.feature[node]][order[slice(*ranges[node])]]
        if tree.schema.features[nodes.feature[node]].has_levels:
            met[node] = set(np.unique(cells).tolist())
        else:
            met[node] = {MISSING} if np.isnan(cells).any() else set()
    return met


def _all_met(first: dict[int, set[int]], second: dict[int, set[int]]) -> dict[int, set[int]]:
    return {node: codes | second[node] for node, codes in first.items()}
