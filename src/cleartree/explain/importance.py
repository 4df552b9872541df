"""Which columns matter, and how firmly the top splits are chosen."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.formats import percent
from cleartree.explain.listing import impurity_after
from cleartree.explain.records import Display, Records, without_empty_columns
from cleartree.explain.wording import Wording
from cleartree.table.parts import Parts
from cleartree.table.rows import Rows
from cleartree.tree.fitted import FittedTree

_MOST_ROWS = 20_000
_MOST_SHUFFLES = 10
_ROUTED_ROWS = 2_000_000  # The work allowed for all columns together.
_FEWEST_ROWS = 1_000
_TOP_DEPTHS = 3
_FIRM = 0.7


@dataclass(frozen=True)
class ColumnImportance:
    column: str
    impurity: float  # Its share of all the impurity that the tree's splits remove.
    permutation: float  # NaN with no test rows.
    splits: int


@dataclass(frozen=True)
class SplitStability:
    node: int
    depth: int
    column: str
    share: float  # Of the folds' trees, that split this place on this column.


class Stability(Records[SplitStability]):
    _record = SplitStability
    _text_columns = (2, 4)

    def display(self) -> Display:
        rows = [
            [
                str(s.node),
                str(s.depth),
                self._words.title_of[s.column],
                percent(s.share),
                "unstable" * (s.share < _FIRM),
            ]
            for s in self
        ]
        return without_empty_columns(["node", "depth", "column", "folds that agree", ""], rows)


class Importance(Records[ColumnImportance]):
    """Every column, the most important first. Printing leaves out those that no split uses."""

    _record = ColumnImportance

    @property
    def stability(self) -> Stability:
        return _stability(self._words)

    def display(self) -> Display:
        rows = [
            [
                self._words.title_of[row.column],
                str(row.splits),
                percent(row.impurity, 1),
                "" if math.isnan(row.permutation) else f"{row.permutation:z.3f}",
            ]
            for row in self
            if row.splits
        ]
        return without_empty_columns(["column", "splits", "impurity", "permutation"], rows)

    def __str__(self) -> str:
        return f"{super().__str__()}\n\n{self.stability}" if self.stability else super().__str__()


def importance(tree: FittedTree) -> Importance:
    nodes, columns = tree.nodes, tree.schema.features
    splits = np.bincount(nodes.feature[~nodes.is_leaf], minlength=len(columns)).tolist()
    shuffled = tree.training.permutation_importance
    rows = map(
        ColumnImportance,
        [column.name for column in columns],
        impurity_importance(tree).tolist(),
        shuffled or [math.nan] * len(columns),
        splits,
    )
    notes = [
        "Impurity: the column's share of all the impurity that the splits remove from the training rows."
    ]
    if shuffled:
        score = "R²" if tree.schema.target.task == "regression" else "Brier skill"
        notes.append(
            f"Permutation: how far the {score} on test rows (1 is perfect, 0 is no better than a constant) "
            "falls when the column is shuffled."
        )
    if unused := splits.count(0):
        notes.append(f"Unused columns: {unused:,} of {len(columns):,}. A like column may stand in for one.")
    return Importance(Wording(tree), sorted(rows, key=lambda row: (-row.impurity, -row.splits)), notes)


def impurity_importance(tree: FittedTree) -> Array:
    """In the order of the columns, summing to 1 unless no split gains anything."""
    nodes, splits = tree.nodes, np.flatnonzero(~tree.nodes.is_leaf)
    gains = nodes.weight[splits] / nodes.weight[0] * (nodes.impurity[splits] - impurity_after(nodes, splits))
    totals = np.bincount(nodes.feature[splits], np.maximum(gains, 0), len(tree.schema.features))
    return np.asarray(totals / (totals.sum() or 1.0))


def _stability(words: Wording) -> Stability:
    nodes, columns, shares = words.nodes, words.tree.schema.features, words.nodes.stability
    if shares is None:
        return Stability(words, [])
    top = [node for tier in nodes.tiers[:_TOP_DEPTHS] for node in tier.tolist() if not np.isnan(shares[node])]
    rows = [
        SplitStability(node, int(nodes.depth[node]), columns[nodes.feature[node]].name, float(shares[node]))
        for node in top
    ]
    notes = [
        "Folds that agree: the share of the cross-validation trees that split this place on this column."
    ]
    if any(row.share < _FIRM for row in rows):
        notes.append(
            "An unstable split may predict well, but slightly different rows would pick another column."
        )
    return Stability(words, rows, notes)


def permutation_importance(tree: FittedTree, rows: Parts[Rows], seed: int = 0) -> tuple[float, ...]:
    """The rise in squared error when each column is shuffled, over the error of the best constant.

    A large table is sampled by position, so the work is bounded and the parts make no difference.
    """
    sizes, used = rows.collect(len), tree.used_features
    if not (total := sum(sizes)):
        return ()
    rises, random = [0.0] * len(tree.schema.features), np.random.default_rng(seed)
    if not used:
        return tuple(rises)
    count = min(total, _MOST_ROWS, max(_FEWEST_ROWS, _ROUTED_ROWS // len(used)))
    chosen, ends = np.sort(random.choice(total, count, replace=False)), np.cumsum(sizes)
    pieces = np.split(chosen, np.searchsorted(chosen, ends[:-1]))
    positions = [piece - (end - size) for piece, end, size in zip(pieces, ends, sizes, strict=True)]
    sample = Rows.join(rows.collect(partial(_used_cells, frozenset(used)), positions))

    loss = _SquaredError(tree, sample)
    if not loss.of_constant:
        return ()
    shuffles = min(_MOST_SHUFFLES, max(1, _ROUTED_ROWS // (count * len(used))))
    orders = [random.permutation(count) for _ in range(shuffles)]
    features = list(sample.features)
    intact = loss(tree.apply(features, count))
    for feature in used:
        column, rise = np.asarray(features[feature]), 0.0
        for order in orders:
            features[feature] = column[order]
            rise += loss(tree.apply(features, count)) - intact
        features[feature], rises[feature] = column, rise / shuffles / loss.of_constant
    return tuple(rises)


def _used_cells(used: frozenset[int], part: Rows, positions: Array) -> Rows:
    columns = part.features.T if isinstance(part.features, np.ndarray) else part.features
    kept = [column if feature in used else None for feature, column in enumerate(columns)]
    return Rows(kept, part.target, part.weight).take(positions)


class _SquaredError:
    """Of amounts, or of class probabilities, which is the Brier score."""

    def __init__(self, tree: FittedTree, rows: Rows) -> None:
        self._value, self._target, self._weight = tree.nodes.value, rows.target, rows.weight
        self._is_regression = tree.schema.target.task == "regression"
        if self._is_regression:
            mean = np.average(rows.target, weights=rows.weight)
            self.of_constant = self._mean((rows.target - mean) ** 2) if np.ptp(rows.target) else 0.0
        else:
            totals = np.bincount(rows.target, rows.weight)
            self.of_constant = float(1 - np.sum((totals / totals.sum()) ** 2))
            self._squares = 1 + np.sum(self._value**2, axis=1)

    def _mean(self, losses: Array) -> float:
        return float(np.average(losses, weights=self._weight))

    def __call__(self, leaves: Array) -> float:
        if self._is_regression:
            return self._mean((self._target - self._value[leaves, 0]) ** 2)
        return self._mean(self._squares[leaves] - 2 * self._value[leaves, self._target])
