"""How new rows differ from a tree's training rows, as records and in words."""

import math
from dataclasses import dataclass

from cleartree._support.errors import flag
from cleartree._support.text import counted, percent
from cleartree.document import Document
from cleartree.document.blocks import Block, Text, in_words
from cleartree.explain.questions import Wording
from cleartree.explain.records import Cells, Explanation, Record, Records
from cleartree.validation.drift import LARGE, MODERATE, Shift


@dataclass(frozen=True)
class LeafDrift(Record):
    leaf: int
    rule: str
    training_share: float
    share: float  # Of the new rows. NaN where min_cell hides it, as is `psi`.
    rows: int | None
    psi: float  # This leaf's part of the index.

    def _cells(self, words: Wording) -> Cells:
        return {
            "leaf": str(self.leaf),
            "training": percent(self.training_share, 1),
            "now": percent(self.share, 1) or "hidden",
            "PSI": _index(self.psi),
            in_words("rule", "rest"): words.rule(self.leaf, most_levels=3),
        }


@dataclass(frozen=True)
class ColumnDrift(Record):
    column: str
    psi: float  # Of this column alone. NaN if the model lacks its training shares, or min_cell hides it.
    direction: str  # Such as "higher". Empty unless it has clearly moved.

    def _cells(self, words: Wording) -> Cells:
        title, psi = words.title_of[self.column], _index(self.psi)
        return {in_words("column"): title, "its own PSI": psi, in_words("now"): self.direction} if psi else {}


LeafDrifts = ColumnDrifts = Records  # As the results that an earlier release pickled name them.


class Drift(Document, Explanation):
    """How differently new rows fall among a tree's leaves than its training rows did.

    Attributes
    ----------
    psi : float
        The population stability index over the leaves. Below 0.1 is customarily read as stable, and above
        0.25 as a large shift.
    chance : float
        The index that one sample of this size in a hundred would exceed with no drift at all.
    rows : int or None
        The number of new rows, or None if `min_cell` hides it.
    leaves, columns
        Records with each leaf's part of `psi`, and each column's own index and the direction of its move.
        The largest comes first. Each prints as a table and has `to_dict` and `to_pandas`.
    verdict : str
        The finding in words.
    """

    _is_wide = True

    def __init__(self, shift: Shift, outcomes: str | None = None) -> None:
        """`outcomes` is what has become of the outcomes, if they are known."""
        tree, words = shift.tree, Wording(shift.tree)
        self.psi, self.chance, self.rows = shift.psi, shift.chance, shift.rows
        self.verdict = _verdict(shift, outcomes)
        names = [column.name for column in tree.schema.features]
        columns = [ColumnDrift(names[each.feature], each.psi, each.direction) for each in shift.columns]
        self.columns = Records(ColumnDrift, words, columns)
        leaves = [_leaf_drift(shift, words, place) for place in range(len(tree.nodes.leaves))]
        self.leaves = Records(LeafDrift, words, sorted(leaves, key=lambda each: -max(0, each.psi)))

    def _blocks(self) -> list[Block]:
        tables = [*self.columns._abridged("Shift by column"), *self.leaves._abridged("Shift by leaf")]
        return [Text(self.verdict), *(tables if self.rows and self.columns else [])]


def _leaf_drift(shift: Shift, words: Wording, place: int) -> LeafDrift:
    leaf = int(shift.tree.nodes.leaves[place])
    head = leaf, words.rule(leaf), float(shift.expected[place])
    if shift.is_hidden[place]:
        return LeafDrift(*head, math.nan, None, math.nan)
    return LeafDrift(*head, float(shift.found[place]), int(shift.people[place]), float(shift.by_leaf[place]))


def _index(psi: float) -> str:
    return "" if math.isnan(psi) else f"{psi:z.3f}"


def _verdict(shift: Shift, outcomes: str | None) -> str:
    if shift.rows is None:
        return f"There are fewer rows than {flag('min_cell')}, so no figure can be shown."
    if len(shift.expected) == 1:
        return "Every row reaches the tree's one leaf, so it cannot show whether the rows have changed."
    rows = counted(shift.rows, "row") + (" weighed by their exposure" if shift.by_exposure else "")
    opening = f"On {rows}, the population stability index (PSI) is {_index(shift.psi)}."
    if shift.is_clear:
        size = "large" if shift.psi >= LARGE else "moderate"
        finding = f"That is a {size} shift from the training rows{shift.chiefly}."
        if outcomes is None:
            finding += " The tree's scores may not hold here, which only evaluating it on outcomes can tell."
    elif shift.psi < MODERATE:
        finding = "The rows fall among the leaves much as the training rows did."
    else:
        most = _index(shift.chance)
        finding = f"With so few rows, chance alone can give up to {most}, so this shows no shift."
    finding = f"{finding} {outcomes or ''}".rstrip()
    hidden = f" {flag('min_cell')} hides some leaves, and any shift among those is left out."
    return f"{opening} {finding}{hidden if shift.is_hidden.any() else ''}"
