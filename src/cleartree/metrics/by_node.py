"""Figures of a tree's leaves, carried up to its other nodes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cleartree._support.arrays import Array
from cleartree.data.rows import Parts
from cleartree.metrics.predictions import Routed
from cleartree.metrics.sums import Sums
from cleartree.metrics.tally import cell_keys, merge_counts, require_rows, split_keys
from cleartree.tree.nodes import Nodes


def summed_up(nodes: Nodes, by_leaf: Array) -> Array:
    by_node = np.zeros((len(nodes), *by_leaf.shape[1:]), by_leaf.dtype)
    by_node[nodes.leaves] = by_leaf
    return nodes.add_up(by_node)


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


@dataclass(frozen=True, eq=False)
class LeafSums:
    """Exact sums of some terms, with an entry for each leaf or, with groups, for each group in each leaf."""

    nodes: Nodes
    leaf: Array  # Its number among the leaves.
    group: Array | None
    people: Array
    totals: Array  # By term and entry.

    @staticmethod
    def of(nodes: Nodes, routed: Parts[Routed], terms: Callable[[Routed], Sequence[Array]]) -> "LeafSums":
        def summed(part: Routed) -> tuple[Sums, bool]:
            rows = part.rows
            return Sums.of(
                cell_keys(part.index, rows.group), terms(part), rows.frequency
            ), rows.group is not None

        sums, grouped = routed.reduce(summed, merge_counts)
        return LeafSums(
            nodes, *split_keys(sums.keys, grouped=grouped), require_rows(sums).rows, sums.totals()
        )

    def at_leaves(self, values: Array) -> Array:
        """By node, with zero at the splits, given a value for each entry."""
        return np.bincount(self.nodes.leaves[self.leaf], values, len(self.nodes))

    def at_nodes(self, terms: Array) -> Array:
        """By term and node, given terms by entry."""
        return np.asarray(self.nodes.add_up(np.column_stack([*map(self.at_leaves, terms)])).T)

    def entries(self) -> list[slice]:
        """Those of each node."""
        return node_slices(self.nodes, self.leaf)
