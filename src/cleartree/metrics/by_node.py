"""Figures of a tree's leaves, carried up to its other nodes."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from cleartree._support.arrays import Array
from cleartree.tree.nodes import Nodes


def at_nodes(nodes: Nodes, by_leaf: Array) -> Array:
    by_node = np.zeros((len(nodes), *by_leaf.shape[1:]), by_leaf.dtype)
    by_node[nodes.leaves] = by_leaf
    return by_node


def summed_up(nodes: Nodes, by_leaf: Array) -> Array:
    return nodes.add_up(at_nodes(nodes, by_leaf))


def with_test_intervals(nodes: Nodes, figures: Mapping[str, Array]) -> Nodes:
    """These figures take the place of the intervals that earlier test rows gave the rules."""
    kept = {
        name: values for name, values in nodes.figures.items() if name not in ("test_reach", "test_rough")
    }
    return replace(nodes, figures={**kept, **figures})


def leaf_ranges(nodes: Nodes) -> tuple[Array, Array]:
    """For each node, the number of its first leaf, and that of the leaf after its last."""
    first = np.cumsum(nodes.is_leaf) - nodes.is_leaf
    return first, first + nodes.add_up(nodes.is_leaf.astype(int))


def node_slices(nodes: Nodes, sorted_leaves: Array) -> list[slice]:
    """Where each node's entries are, among some that are sorted by the number of their leaf."""
    return list(map(slice, *np.searchsorted(sorted_leaves, leaf_ranges(nodes)).tolist()))


def largest(leaves: Array, rows: Array, most: int) -> Array:
    """The `most` of these leaves that have the most `rows`, which are by node. The largest comes first."""
    return np.asarray(leaves[np.argsort(-rows[leaves], kind="stable")[:most]])
