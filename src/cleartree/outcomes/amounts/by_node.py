"""The amounts of some rows at each node of a tree, and what they say of the node's rule."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cleartree._support.arrays import Array
from cleartree.data.rows import Parts
from cleartree.metrics.by_node import hidden_at_nodes, node_slices, summed_up, with_test_intervals
from cleartree.metrics.disclosure import Pools
from cleartree.metrics.intervals import student
from cleartree.metrics.margins import independent_margin, weights_of
from cleartree.metrics.sums import Sums
from cleartree.metrics.tally import cell_keys, jackknife_margin, merge_counts, require_rows, split_keys
from cleartree.outcomes.protocol.predictions import Placed, Predictions
from cleartree.outcomes.protocol.wording import Observed
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import HIDDEN, Nodes

_MEDIAN_ERROR = math.sqrt(math.pi / 2)  # A median's standard error over a mean's, for normal data.


@dataclass(frozen=True, eq=False)
class LeafErrors:
    """Sums of errors from the leaves' values, with an entry for each leaf, or each group in each leaf."""

    tree: FittedTree
    leaf: Array
    group: Array | None
    rows: Array
    # The weighted sums of 1, the error and its square, then the same with the weight squared if there is one.
    totals: Array

    @staticmethod
    def of(tree: FittedTree, placed: Parts[Placed]) -> "LeafErrors":
        sums, grouped = placed.reduce(partial(_sum_errors, Predictions.of(tree)), merge_counts)
        leaf, group = split_keys(sums.keys, grouped=grouped)
        return LeafErrors(tree, leaf, group, require_rows(sums).rows, sums.totals())

    @property
    def is_plain(self) -> bool:
        return self.group is None and len(self.totals) == 3

    def at_leaves(self, values: Array) -> Array:
        """By node, with zero at the splits."""
        return np.bincount(self.tree.nodes.leaves[self.leaf], values, len(self.tree.nodes))

    def margins(self) -> Array:
        """Of each node's mean."""
        nodes = self.tree.nodes
        said = nodes.value[nodes.leaves[self.leaf], 0]
        margins = np.full(len(nodes), np.nan)
        for node, own in enumerate(node_slices(nodes, self.leaf)):
            if own.start == own.stop:
                continue
            by_weight, by_square = self.totals[:3, own], self.totals[-3:, own]
            weight, gap = by_weight[0].sum(), said[own] - nodes.value[node, 0]
            gap = gap - (by_weight[1] + by_weight[0] * gap).sum() / weight
            squares, plain = (
                np.maximum((sums[2] + 2 * gap * sums[1] + gap**2 * sums[0]).sum(), 0) / weight**2
                for sums in (by_square, by_weight)
            )
            margin = independent_margin(squares, plain, weight, by_square[0].sum(), self.rows[own].sum())
            if self.group is not None:
                moves = np.bincount(self.group[own], by_weight[1] + by_weight[0] * gap) / weight
                margin = np.maximum(
                    margin, jackknife_margin(moves, np.bincount(self.group[own], by_weight[0]))
                )
            margins[node] = margin
        return margins


def _sum_errors(predictions: Predictions, part: Placed) -> tuple[Sums, bool]:
    rows = part.rows
    error, weight = rows.target - predictions.value[part.index, 0], weights_of(rows)
    with np.errstate(over="ignore"):
        terms = [weight, weight * error, weight * error**2]
        terms += [] if rows.weight is None else [weight * term for term in terms]
    return Sums.of(cell_keys(part.index, rows.group), terms, rows.frequency), rows.group is not None


def trained_nodes(found: LeafErrors) -> Nodes:
    nodes = found.tree.nodes
    # A tree that was pruned on a holdout has counted only a part of these rows.
    margins = found.margins() * math.sqrt(found.rows.sum() / nodes.rows[0])
    return nodes.with_figures(reach=np.column_stack([margins, margins]))


def tested_nodes(found: LeafErrors) -> Nodes:
    tree, nodes = found.tree, found.tree.nodes
    counts = found.at_leaves(found.rows).astype(np.int64)[nodes.leaves]
    weight, error, squares = map(found.at_leaves, found.totals[:3])
    shift = error / np.where(weight > 0, weight, 1)
    mean, scatter = nodes.value[:, 0] + shift, np.maximum(squares - error * shift, 0)
    # Merging means and scatters, and not raw squares, keeps a small spread beside a large mean.
    for tier in reversed(nodes.tiers):
        splits = tier[~nodes.is_leaf[tier]]
        left, right = nodes.left[splits], nodes.right[splits]
        weight[splits] = weight[left] + weight[right]
        pull, gap = weight[right] / np.where(weight[splits] > 0, weight[splits], 1), mean[right] - mean[left]
        mean[splits] = mean[left] + pull * gap
        scatter[splits] = scatter[left] + scatter[right] + weight[left] * pull * gap**2
    hidden = hidden_at_nodes(nodes, Pools.of(counts, tree.training.min_cell, nodes.rows[nodes.leaves]))[:, 0]
    known = np.where(hidden | (weight == 0), np.nan, 1.0)
    figures = {} if found.is_plain else {"test_reach": np.column_stack([found.margins() * known] * 2)}
    return replace(
        with_test_intervals(nodes, figures),
        test_rows=np.where(hidden, HIDDEN, summed_up(nodes, counts)),
        test_counts=np.zeros((len(nodes), 0), np.int64),
        test_observed=(mean * known)[:, None],
        test_deviation=np.sqrt(scatter / (weight * known)),
    )


def observed(tree: FittedTree, *, tested: bool) -> list[Observed]:
    nodes = tree.nodes
    rows = nodes.test_rows if tested else nodes.rows
    centres = nodes.test_observed if tested else nodes.observed
    deviations = nodes.test_deviation if tested else nodes.deviation
    if rows is None or centres is None or deviations is None:
        return [Observed()] * len(nodes)
    value = centres[:, 0]
    if (reach := nodes.figures.get("test_" * tested + "reach")) is not None:
        margin = reach[:, 0]
    else:
        margin = (
            np.array([student(size - 1) for size in rows.tolist()])
            * deviations
            / np.sqrt(np.maximum(1, rows - 1))
        )
    if tree.training.criterion == "absolute_error" and not tested:
        margin = margin * _MEDIAN_ERROR
    # The nodes do not keep the least amount, so it is taken to be never negative if no node's is.
    floor = np.where((nodes.observed >= 0).all() & (value >= 0), 0, -np.inf)
    low = np.maximum(value - margin, floor)
    return Observed.by_node(value, low, value + margin, np.full(len(nodes), value[0]))
