"""Which columns matter, and how firmly the top splits are chosen."""

import math
from dataclasses import dataclass

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.text import percent
from cleartree.document.blocks import Block, Table, in_words
from cleartree.explain.questions import Wording
from cleartree.explain.records import Records
from cleartree.tree.fitted import FittedTree

_TOP_DEPTHS = 3
_FIRM = 0.7


@dataclass(frozen=True)
class ColumnImportance:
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


@dataclass(frozen=True)
class SplitStability:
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


class FoldAgreement(Records[SplitStability]):
    """A record for each split in the top three levels."""

    _record = SplitStability

    def _table(self) -> Table:
        titles = self._words.title_of
        rows = [
            [
                str(self._words.shown_as[split.node]),
                str(split.depth),
                titles[split.column],
                percent(split.share),
                self._remark(split),
            ]
            for split in self
        ]
        return Table(
            ["node", "depth", in_words("column"), "folds that agree", in_words("")], rows
        ).without_empty_columns()

    @staticmethod
    def _remark(split: SplitStability) -> str:
        if math.isnan(split.share):
            return "forced"
        return "unstable" if split.share < _FIRM else ""


class Importance(Records[ColumnImportance]):
    """Every column, the most important first. Printing leaves out those that no split uses."""

    _record = ColumnImportance

    @property
    def stability(self) -> FoldAgreement:
        """How often the cross-validation trees agree with each of the top splits."""
        return _stability(self._words)

    def _table(self) -> Table:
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
        return Table([in_words("column"), "splits", "impurity", "permutation"], rows).without_empty_columns()

    def _blocks(self) -> list[Block]:
        return [*super()._blocks(), *(self.stability._blocks() if self.stability else [])]


def importance(tree: FittedTree) -> Importance:
    words, nodes, columns = Wording(tree), tree.nodes, tree.schema.features
    splits = np.bincount(nodes.feature[nodes.questions], minlength=len(columns)).tolist()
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
        score, scale = words.outcome.leaf.skill
        notes.append(
            f"Permutation: how far the {score} on test rows ({scale}) falls when the column is shuffled."
        )
    if unused := splits.count(0):
        notes.append(f"Unused columns: {unused:,} of {len(columns):,}. A like column may stand in for one.")
    return Importance(words, sorted(rows, key=lambda row: (-row.impurity, -row.splits)), notes)


def impurity_importance(tree: FittedTree) -> Array:
    """In the order of the columns, summing to 1 unless no split gains anything."""
    nodes, splits = tree.nodes, tree.nodes.questions
    gains = nodes.weight[splits] / nodes.weight[0] * (nodes.impurity[splits] - nodes.impurity_after[splits])
    totals = np.bincount(nodes.feature[splits], np.maximum(gains, 0), len(tree.schema.features))
    return np.asarray(totals / (totals.sum() or 1.0))


def _stability(words: Wording) -> FoldAgreement:
    nodes, columns, shares = words.nodes, words.tree.schema.features, words.nodes.stability
    if shares is None:
        return FoldAgreement(words, [])
    depth = nodes.question_depth
    top = sorted(nodes.questions[depth[nodes.questions] < _TOP_DEPTHS].tolist(), key=lambda node: depth[node])
    rows = [
        SplitStability(node, int(depth[node]), columns[nodes.feature[node]].name, words.fold_share(node))
        for node in top
        if words.is_forced[node] or not np.isnan(shares[node])
    ]
    notes = [
        "Folds that agree: the share of the cross-validation trees that split this place on this column.",
        "They share most of their rows, and may cut elsewhere, so refitting on resamples is a sterner test.",
    ]
    if any(row.share < _FIRM for row in rows):
        notes.append(
            "An unstable split may predict well, but slightly different rows would pick another column."
        )
    if any(math.isnan(row.share) for row in rows):
        notes.append("A forced split was asked for, so the folds had no choice to agree on.")
    return FoldAgreement(words, rows, notes)
