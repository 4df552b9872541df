"""How trees that were refitted on resamples compare with a tree, column by column and split by split."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cleartree import _core
from cleartree._support.arrays import Array
from cleartree.data.rows import Rows, people_of
from cleartree.data.values import is_known
from cleartree.outcomes.losses import quotient
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import Nodes, columns_of
from cleartree.tree.question import chain_under

_MOST_SPLITS = 300
_MOST_SURROGATES = 3
_FEWEST_ON_A_SIDE = 2
_SAME_ROWS = 0.5  # Of the rows at either of two splits, the share that must be at both.


def agreement_meaning(tree: FittedTree) -> str:
    """What the agreement of refitted trees with this one is."""
    meaning = "the concordance correlation between their predictions and this tree's"
    if tree.parts[0].schema.target.classes:
        meaning = "the share of rows to which they give this tree's answer"
    return f"{meaning}, averaged over the targets" if len(tree.parts) > 1 else meaning


def _agreement(tree: FittedTree, other: FittedTree, mine: Array, theirs: Array, weight: Array) -> Array:
    """How well two trees agree, for each pair of leaves that share rows of `weight`.

    For numbers, the weighted mean is Lin's concordance correlation.
    """
    if len(tree.parts) > 1:
        pairs = zip(tree.parts, other.parts, strict=True)
        return np.asarray(np.mean([_agreement(*pair, mine, theirs, weight) for pair in pairs], axis=0))
    if tree.schema.target.classes:
        return np.equal(tree.answers[mine], other.answers[theirs]).astype(float)
    first, second = tree.nodes.value[mine, 0], other.nodes.value[theirs, 0]
    if np.ptp(first) == np.ptp(second) == 0:
        return np.ones(len(weight))
    scale = max(np.abs(first).max(), np.abs(second).max())
    first, second, share = first / scale, second / scale, weight / weight.sum()
    if_unrelated = share @ (first - share @ second) ** 2 + share @ (second - share @ second) ** 2
    return np.asarray(1 - (first - second) ** 2 / if_unrelated)


def _counterpart(tree: FittedTree, other: FittedTree, mine: Array, theirs: Array) -> Array:
    """For each pair of leaves, the other tree's version of the figure that this tree's leaf goes by."""
    target = tree.schema.target
    if len(tree.parts) > 1:
        return np.full(len(mine), np.nan)
    if target.classes and target.positive is None:
        return np.asarray(other.nodes.value[theirs, tree.answers[mine]])
    return np.asarray(other.nodes.value[theirs, target.positive or 0])


class RefitTally:
    """Takes refitted trees one at a time. All are judged on the rows that `tree` was trained on."""

    def __init__(self, tree: FittedTree, rows: Rows) -> None:
        self.tree, self._rows, nodes = tree, rows, tree.nodes
        self.leaf = tree.apply(rows.features, len(rows))
        weight = rows.total_weight
        self.weight = np.ones(len(rows)) if weight is None else weight / weight.max()
        splits = nodes.questions
        self.splits = np.sort(splits[np.argsort(-nodes.rows[splits], kind="stable")[:_MOST_SPLITS]])
        self.level_weights = {
            node: self._level_weights(node)
            for node in self.splits.tolist()
            if np.isnan(nodes.threshold[node]) and len(chain_under(nodes, node).splits) == 1
        }

        self.sizes: list[int] = []
        self.agreements: list[float] = []
        self.leaf_agreements: list[Array] = []
        self.leaf_values: list[Array] = []
        self.uses = np.zeros(len(tree.schema.features), np.int64)
        self.first_uses = np.zeros_like(self.uses)
        self.cuts: dict[int, list[float]] = defaultdict(list)  # By split, those of the refits that have it.
        self.level_changes = {node: np.zeros(len(levels)) for node, levels in self.level_weights.items()}

    def rows_at(self, node: int) -> Array:
        return np.flatnonzero(self.tree.nodes.in_subtree(node, self.leaf))

    def add(self, other: FittedTree) -> None:
        size = len(other.nodes)
        pairs, pair = np.unique(
            self.leaf * size + other.apply(self._rows.features, len(self._rows)), return_inverse=True
        )
        (mine, theirs), weight = np.divmod(pairs, size), np.bincount(pair, self.weight)
        agreement = _agreement(self.tree, other, mine, theirs, weight)
        self.sizes.append(len(other.nodes.leaves))
        self.agreements.append(float(np.average(agreement, weights=weight)))
        self.leaf_agreements.append(self._by_leaf(agreement, mine, weight))
        self.leaf_values.append(self._by_leaf(_counterpart(self.tree, other, mine, theirs), mine, weight))
        self.uses[list(other.used_features)] += 1
        if size > 1:
            self.first_uses[other.nodes.feature[0]] += 1
        for node, twin in self._twins(other.nodes, mine, theirs, weight):
            is_two_way = len(chain_under(other.nodes, twin).branches) == 2
            self.cuts[node].append(float(other.nodes.threshold[twin]) if is_two_way else np.nan)
            if node in self.level_changes and np.isnan(other.nodes.threshold[twin]) and is_two_way:
                self.level_changes[node] += self._moved_levels(node, other.nodes, twin)

    def _by_leaf(self, values: Array, leaf: Array, weight: Array) -> Array:
        nodes = self.tree.nodes
        sums, weights = (
            np.bincount(leaf, terms, len(nodes))[nodes.leaves] for terms in (values * weight, weight)
        )
        return quotient(sums, weights, np.nan)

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
        overlap = quotient(shared, either)
        overlap *= (
            np.equal.outer(other.feature, self.tree.nodes.feature[self.splits]) & ~other.joints[:, None]
        )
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


# Surrogates: the other columns that divide a split's rows most as it does. They never route a row.


@dataclass(frozen=True)
class SurrogateSplit:
    feature: int
    cut: float  # NaN for a column of levels.
    agreement: float  # The share of the rows that it sends the same way.
    adjusted: float  # The share that it saves of the errors made by sending all rows to the larger side.
    misses: int  # People whom it sends the other way.


def best_surrogates(
    tree: FittedTree, node: int, rows: Rows, goes_left: Array, weight: Array
) -> list[SurrogateSplit]:
    """`rows` reach the node. Those missing in the split's column are set aside, unless it asks just that.

    A row that is missing in the other column counts against that column.
    """
    features, own = columns_of(rows.features), int(tree.nodes.feature[node])
    asked = is_known(features[own]) | np.isinf(tree.nodes.threshold[node])
    people = people_of(rows)[asked]
    goes_left, weight = goes_left[asked], weight[asked]
    total = weight.sum()
    by_majority = max(weight[goes_left].sum(), weight[~goes_left].sum())
    found = []
    for feature, column in enumerate(tree.schema.features):
        values = features[feature][asked]
        if feature == own or not (present := is_known(values)).any():
            continue
        best_split = _best_subset if column.kind == "categorical" else _best_cut
        cut, agrees = best_split(values[present], goes_left[present], weight[present], people[present])
        if (agreeing := weight[present][agrees].sum()) > by_majority + 1e-9 * total:
            adjusted = (agreeing - by_majority) / (total - by_majority)
            misses = int(people.sum() - people[present][agrees].sum())
            cut = np.nan if column.has_levels else cut
            found.append(SurrogateSplit(feature, cut, float(agreeing / total), float(adjusted), misses))
    return sorted(found, key=lambda surrogate: -round(surrogate.agreement, 9))[:_MOST_SURROGATES]


def _best_subset(codes: Array, goes_left: Array, weight: Array, people: Array) -> tuple[float, Array]:
    lead = np.bincount(codes.astype(np.intp), np.where(goes_left, weight, -weight))
    return np.nan, (lead[codes.astype(np.intp)] > 0) == goes_left


def _best_cut(values: Array, goes_left: Array, weight: Array, people: Array) -> tuple[float, Array]:
    distinct, place = np.unique(values, return_inverse=True)
    lead = np.cumsum(np.bincount(place, np.where(goes_left, weight, -weight)))
    below = np.cumsum(np.bincount(place, people))
    allowed = np.flatnonzero(np.minimum(below, below[-1] - below) >= _FEWEST_ON_A_SIDE)
    if not len(allowed):
        return np.nan, np.zeros(len(values), bool)
    gains = 2 * lead[allowed] - lead[-1]  # Of sending low values left. That of the reverse is its negative.
    best = int(np.argmax(np.abs(gains)))
    low, high = distinct[allowed[best] + np.arange(2)].astype(float)
    agrees = ((place <= allowed[best]) == (gains[best] > 0)) == goes_left
    return float(_core.thresholds(np.array([low]), np.array([high]))[0]), agrees
