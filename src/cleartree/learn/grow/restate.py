"""Splits that are given, with every node's figures taken afresh from some rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cleartree import _core
from cleartree._support.arrays import Array
from cleartree.learn.grow.binned import BinnedRows
from cleartree.learn.plan import Plan
from cleartree.tree.nodes import LEAF, Nodes
from cleartree.tree.routing import Router, columns_of

_FIGURES = ("rows", "weight", "counts", "observed", "value", "deviation", "impurity")


@dataclass(frozen=True)
class Fork:
    """One two-way split, in the terms of `Nodes`."""

    feature: int
    threshold: float
    missing_left: bool = False
    others_left: bool = False
    levels: tuple[int, ...] = ()


def forks_of(nodes: Nodes) -> list[Fork | None]:
    parts = (nodes.feature, nodes.threshold, nodes.missing_left, nodes.others_left)
    return [
        None if feature == LEAF else Fork(feature, cut, missing, others, tuple(nodes.levels(node).tolist()))
        for node, (feature, cut, missing, others) in enumerate(
            zip(*(part.tolist() for part in parts), strict=True)
        )
    ]


def shape_of(forks: Sequence[Fork | None], like: Nodes) -> Nodes:
    """The tree with these splits in preorder, and None for each leaf. Its figures await `restate`."""
    filled = [fork or Fork(LEAF, math.nan) for fork in forks]
    feature = np.array([fork.feature for fork in filled], np.int32)
    left, right = _children(feature != LEAF)
    return Nodes(
        left=left,
        right=right,
        feature=feature,
        threshold=np.array([fork.threshold for fork in filled]),
        missing_left=np.array([fork.missing_left for fork in filled]),
        saw_missing=np.zeros(len(filled), bool),
        others_left=np.array([fork.others_left for fork in filled]),
        level_start=np.cumsum([0, *(len(fork.levels) for fork in filled)], dtype=np.int64),
        level_codes=np.array([code for fork in filled for code in fork.levels], np.int32),
        stop=np.zeros(len(filled), np.int8),
        figures={},
        **{name: like.arrays()[name][np.zeros(len(filled), int)] for name in _FIGURES},
    )


def _children(is_split: Array) -> tuple[Array, Array]:
    """A split's right child is the next node at which as many subtrees are still to come as at the split."""
    to_come = np.cumsum(np.append(1, np.where(is_split, 1, -1)[:-1]))
    order, right = np.argsort(to_come, kind="stable"), np.empty(len(is_split), np.int32)
    right[order] = np.roll(order, -1)
    left = np.arange(1, len(is_split) + 1, dtype=np.int32)
    return np.where(is_split, left, np.int32(LEAF)), np.where(is_split, right, np.int32(LEAF))


def without_empty_branches(nodes: Nodes) -> Nodes:
    """A split that sends every row one way gives its place to that branch."""
    empty = nodes.rows == 0
    if not empty.any():
        return nodes
    return some_of(nodes, ~empty & (nodes.is_leaf | ~(empty[nodes.left] | empty[nodes.right])))


def some_of(nodes: Nodes, kept: Array) -> Nodes:
    """The nodes of a mask, which must be in the preorder of some tree."""
    arrays = {name: array[kept] for name, array in nodes.arrays().items() if not name.startswith("level_")}
    arrays["left"], arrays["right"] = _children(~nodes.is_leaf[kept])
    sizes = np.diff(nodes.level_start)
    arrays["level_codes"] = nodes.level_codes[np.repeat(kept, sizes)]
    arrays["level_start"] = np.append(0, np.cumsum(sizes[kept]))
    return Nodes(**arrays, figures={name: values[kept] for name, values in nodes.figures.items()})


def grafted(nodes: Nodes, leaf: int, branch: Nodes) -> Nodes:
    """The tree with a branch in place of a leaf, whose figures pass to the branch's root."""
    unknown = np.full(len(branch) - 1, np.nan)
    own = {name: values for name, values in nodes.figures.items() if not name.startswith("split_")}
    figures = {name: np.append(values[leaf], unknown) for name, values in own.items()}
    return nodes.graft(leaf, branch.with_figures(**figures))


def is_below_min_cell(nodes: Nodes, min_cell: int) -> Array:
    return np.asarray((nodes.rows < min_cell) | ((nodes.counts > 0) & (nodes.counts < min_cell)).any(axis=1))


class Landing:
    """Rows in the order of the leaves that they reach, so that each node's rows stand together."""

    def __init__(self, shape: Nodes, rows: BinnedRows, plan: Plan, leaves: Array | None = None) -> None:
        self._shape, self._plan = shape, plan
        self.leaves = (
            Router(shape).apply(rows.features, len(rows), plan.threads) if leaves is None else leaves
        )
        # NumPy sorts short integers by radix, which is several times quicker.
        order = np.argsort(self.leaves.astype(np.min_scalar_type(len(shape))), kind="stable")
        fold = None if rows.fold is None else rows.fold[order]
        self._rows = replace(without_features(rows).take(order), fold=fold, forward=rows.forward)
        starts = np.append(0, np.cumsum(np.bincount(self.leaves, minlength=len(shape))))
        self._ranges = np.column_stack([starts[:-1], starts[shape.subtree_ends]])

    def restate(self, without_fold: int | None = None) -> Nodes:
        """A node that no row reaches has no rows and no weight, and the values of the node above it."""
        shape, plan, rows, ranges = self._shape, self._plan, self._rows, self._ranges.copy()
        if without_fold is not None:
            used = np.flatnonzero(rows.training_for(without_fold))
            rows, ranges = rows.take(used), np.searchsorted(used, ranges)
        reached = ranges[:, 0] < ranges[:, 1]
        for tier in shape.tiers[1:]:
            ranges[tier] = np.where(reached[tier, None], ranges[tier], ranges[shape.parent[tier]])
        sums = _core.summarise_nodes(plan.rules, rows, ranges)
        if plan.rules.direction.any():
            sums["bounded"] = np.clip(sums["centre"], *value_bounds(shape, sums["centre"], plan))
        values = plan.task.node_values(sums)
        values["counts"] = values["counts"] * reached[:, None]
        weight = sums["weight"] * plan.scale.unit * reached
        return replace(
            shape,
            rows=sums["rows"] * reached,
            weight=weight,
            impurity=sums["impurity"],
            risk=None,
            figures=shape.figures,
            **values,
        )


def without_features(rows: BinnedRows) -> BinnedRows:
    return replace(rows, features=[None] * len(columns_of(rows.features)), codes=None)


def value_bounds(nodes: Nodes, centre: Array, plan: Plan) -> tuple[Array, Array]:
    """What monotonic constraints leave to each node: the two sides of such a split meet halfway."""
    lower, upper = np.full(len(nodes), -np.inf), np.full(len(nodes), np.inf)
    for tier in nodes.tiers:
        splits = tier[~nodes.is_leaf[tier]]
        left, right, low, high = nodes.left[splits], nodes.right[splits], lower[splits], upper[splits]
        direction = plan.rules.direction[nodes.feature[splits]] * (nodes.threshold[splits] != np.inf)
        middle = np.clip(centre[left], low, high) / 2 + np.clip(centre[right], low, high) / 2
        lower[left], upper[left] = np.where(direction < 0, middle, low), np.where(direction > 0, middle, high)
        lower[right], upper[right] = (
            np.where(direction > 0, middle, low),
            np.where(direction < 0, middle, high),
        )
    return lower, upper
