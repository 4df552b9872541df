"""Which columns matter, and how firmly the top splits are chosen."""

import math
from dataclasses import dataclass
from itertools import repeat

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.text import percent
from cleartree.document.blocks import Block, in_words
from cleartree.explain.questions import Wording
from cleartree.explain.records import Cells, Record, Records
from cleartree.tree.fitted import FittedTree

_TOP_DEPTHS = 3
_FIRM = 0.7
_IMPURITY = "Impurity: the column's share of all the impurity that the splits remove from the training rows."
_PERMUTATION = "Permutation: how far the {} on test rows ({}) falls when the column is shuffled."
_FOLDS = (
    "Folds that agree: the share of the cross-validation trees that split this place on this column.",
    "They share most of their rows, and may cut elsewhere, so refitting on resamples is a sterner test.",
)
_REMARKS = {
    "unstable": "An unstable split may predict well, but slightly different rows would pick another column.",
    "forced": "A forced split was asked for, so the folds had no choice to agree on.",
}


@dataclass(frozen=True)
class ColumnImportance(Record):
    """How much one column matters to a tree.

    Attributes
    ----------
    column, splits
        Its name, and how many splits use it.
    impurity
        Its share of all the impurity that the splits remove.
    permutation
        How far the score on test rows falls when it is shuffled, or NaN with no test rows.
    """

    column: str
    impurity: float
    permutation: float
    splits: int

    def _cells(self, words: Wording) -> Cells:
        cells: Cells = {
            in_words("column"): words.title_of[self.column],
            "splits": str(self.splits),
            "impurity": percent(self.impurity, 1),
            "permutation": "" if math.isnan(self.permutation) else f"{self.permutation:z.3f}",
        }
        return cells if self.splits else {}


@dataclass(frozen=True)
class SplitStability(Record):
    """How firmly one split was chosen.

    Attributes
    ----------
    node, depth, column
        The split.
    share
        The share of the folds' trees that split this place on this column, or NaN if it was forced.
    """

    node: int
    depth: int
    column: str
    share: float

    @property
    def _remark(self) -> str:
        return "forced" if math.isnan(self.share) else "unstable" if self.share < _FIRM else ""

    def _cells(self, words: Wording) -> Cells:
        return {
            "node": str(words.shown_as[self.node]),
            "depth": str(self.depth),
            in_words("column"): words.title_of[self.column],
            "folds that agree": percent(self.share),
            in_words(""): self._remark,
        }


class Importance(Records[ColumnImportance]):
    """Every column, the most important first. Printing leaves out those that no split uses."""

    @property
    def stability(self) -> Records[SplitStability]:
        """How often the cross-validation trees agree with each split in the top three levels."""
        words, nodes, columns = self._words, self._words.nodes, self._words.tree.schema.features
        if nodes.stability is None:
            return Records(SplitStability, words, [])
        splits = [
            SplitStability(node, depth, columns[nodes.feature[node]].name, words.fold_share(node))
            for depth in range(_TOP_DEPTHS)
            for node in nodes.questions[nodes.question_depth[nodes.questions] == depth].tolist()
            if words.is_forced[node] or not np.isnan(nodes.stability[node])
        ]
        notes = [note for remark, note in _REMARKS.items() if any(each._remark == remark for each in splits)]
        return Records(SplitStability, words, splits, [*_FOLDS, *notes])

    def _blocks(self) -> list[Block]:
        return [*super()._blocks(), *(self.stability._blocks() if self.stability else [])]


def importance(tree: FittedTree) -> Importance:
    words, nodes, names = Wording(tree), tree.nodes, [column.name for column in tree.schema.features]
    splits = np.bincount(nodes.feature[nodes.questions], minlength=len(names)).tolist()
    impurity, shuffled = impurity_importance(tree).tolist(), tree.training.permutation_importance
    rows = list(map(ColumnImportance, names, impurity, shuffled or repeat(math.nan), splits))
    rows.sort(key=lambda row: (-row.impurity, -row.splits))
    notes = [_IMPURITY]
    if shuffled:
        notes.append(_PERMUTATION.format(*words.outcome.leaf.skill))
    if unused := splits.count(0):
        notes.append(f"Unused columns: {unused:,} of {len(names):,}. A like column may stand in for one.")
    return Importance(ColumnImportance, words, rows, notes)


def impurity_importance(tree: FittedTree) -> Array:
    """In the order of the columns, summing to 1 unless no split gains anything."""
    nodes, splits = tree.nodes, tree.nodes.questions
    gains = nodes.weight[splits] / nodes.weight[0] * (nodes.impurity[splits] - nodes.impurity_after[splits])
    totals = np.bincount(nodes.feature[splits], np.maximum(gains, 0), len(tree.schema.features))
    return np.asarray(totals / (totals.sum() or 1.0))
