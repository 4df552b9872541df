"""How trees that were refitted on resamples compare with a tree, column by column and split by split."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from cleartree._support.arrays import Array
from cleartree.data.rows import Rows
from cleartree.outcomes.registry import outcome_of
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import Nodes
from cleartree.tree.routing import columns_of

_MOST_SPLITS = 300
_SAME_ROWS = 0.5  # Of the rows at either of two splits, the share that must be at both.


class RefitTally:
    """Takes refitted trees one at a time. All are judged on the rows that `tree` was trained on."""

    def __init__(self, tree: FittedTree, rows: Rows) -> None:
        self.tree, self._rows, nodes = tree, rows, tree.nodes
        self._evidence = outcome_of(tree.schema.target).evidence(tree)
        self.leaf = tree.apply(rows.features, len(rows))
        weight = rows.total_weight
        self.weight = np.ones(len(rows)) if weight is None else weight / weight.max()
        splits = np.flatnonzero(~nodes.is_leaf)
        self.splits = np.sort(splits[np.argsort(-nodes.rows[splits], kind="stable")[:_MOST_SPLITS]])
        self.level_weights = {
            node: self._level_weights(node)
            for node in self.splits.tolist()
            if np.isnan(nodes.threshold[node])
        }

        self.sizes: list[int] = []
        self.agreements: list[float] = []
        self.leaf_agreements: list[Array] = []
        self.leaf_values: list[Array] = []
        self.uses = np.zeros(len(tree.schema.features), np.int64)
        self.first_uses = np.zeros_like(self.uses)
        self.cuts: dict[int, list[float]] = defaultdict(list)  # By split, those of the refits that have it.
        self.moves = {node: np.zeros(len(levels)) for node, levels in self.level_weights.items()}

    def rows_at(self, node: int) -> Array:
        return np.flatnonzero(self.tree.nodes.in_subtree(node, self.leaf))

    def add(self, other: FittedTree) -> None:
        size = len(other.nodes)
        pairs, pair = np.unique(
            self.leaf * size + other.apply(self._rows.features, len(self._rows)), return_inverse=True
        )
        (mine, theirs), weight = np.divmod(pairs, size), np.bincount(pair, self.weight)
        agreement = self._evidence.agreement(other, mine, theirs, weight)
        self.sizes.append(len(other.nodes.leaves))
        self.agreements.append(float(np.average(agreement, weights=weight)))
        self.leaf_agreements.append(self._by_leaf(agreement, mine, weight))
        self.leaf_values.append(self._by_leaf(self._evidence.counterpart(other, mine, theirs), mine, weight))
        self.uses[list(other.used_features)] += 1
        if size > 1:
            self.first_uses[other.nodes.feature[0]] += 1
        for node, twin in self._twins(other.nodes, mine, theirs, weight):
            self.cuts[node].append(float(other.nodes.threshold[twin]))
            if node in self.moves and np.isnan(other.nodes.threshold[twin]):
                self.moves[node] += self._moved_levels(node, other.nodes, twin)

    def _by_leaf(self, values: Array, leaf: Array, weight: Array) -> Array:
        nodes = self.tree.nodes
        sums, weights = (
            np.bincount(leaf, terms, len(nodes))[nodes.leaves] for terms in (values * weight, weight)
        )
        return np.asarray(np.divide(sums, weights, np.full(len(sums), np.nan), where=weights > 0))

    def _twins(self, other: Nodes, mine: Array, theirs: Array, weight: Array) -> Iterator[tuple[int, int]]:
        """Pairs of splits that ask about one column for much the same rows, each the other's best match."""
        if not len(self.splits):
            return
        ends = self.tree.nodes.subtree_ends[self.splits]
        spans = map(slice, np.searchsorted(mine, self.splits), np.searchsorted(mine, ends))
        shared = other.add_up(
            np.column_stack([np.bincount(theirs[at], weight[at], len(other)) for at in spans])
        )
        either = shared[:, :1] + shared[:1] - shared
        overlap = np.divide(shared, either, np.zeros_like(shared), where=either > 0)
        overlap *= np.equal.outer(other.feature, self.tree.nodes.feature[self.splits])
        for place, twin in enumerate(overlap.argmax(axis=0).tolist()):
            if overlap[twin, place] >= _SAME_ROWS and overlap[twin].argmax() == place:
                yield int(self.splits[place]), twin

    def _level_weights(self, node: int) -> Array:
        feature, rows = self.tree.nodes.feature[node], self.rows_at(node)
        codes = columns_of(self._rows.features)[feature][rows].astype(np.intp)
        levels = len(self.tree.schema.features[feature].levels)
        return np.bincount(codes[codes >= 0], self.weight[rows][codes >= 0], levels)

    def _moved_levels(self, node: int, other: Nodes, twin: int) -> Array:
        weights = self.level_weights[node]
        sides = [
            np.isin(np.arange(len(weights)), nodes.levels(at))
            for nodes, at in ((self.tree.nodes, node), (other, twin))
        ]
        moved = sides[0] != sides[1]
        # Which side a split lists is arbitrary.
        return np.asarray((moved != (2 * weights[moved].sum() > weights.sum())) & (weights > 0))
