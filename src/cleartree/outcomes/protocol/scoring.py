"""How a tree is scored on rows that have a target."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError
from cleartree.data.rows import Parts, Rows
from cleartree.metrics.measure import Measure
from cleartree.metrics.metric import Metric, Standing
from cleartree.outcomes.protocol.predictions import Paired, Placed, Predictions, Rival
from cleartree.outcomes.protocol.scores import Scores
from cleartree.outcomes.protocol.tables import Tile
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import Nodes


@dataclass(frozen=True)
class Contrast:
    """One metric of two models on the same rows."""

    first: Metric
    second: Metric
    difference: Metric  # The second less the first.
    standing: Standing  # Of the second.


@dataclass(frozen=True)
class Contrasts:
    rows: int
    metrics: Mapping[str, Contrast]
    measures: Mapping[str, Measure]
    on_training_rows: bool  # Of either model.


@dataclass(frozen=True)
class CutoffPoint:
    cutoff: float  # Infinite where nothing is flagged.
    cutoff_text: str
    leaves: int  # How many are flagged.
    flagged: float  # The share of rows.
    counts: Array  # TP, FN, FP and TN.
    tiles: Sequence[Tile]
    is_saved: bool  # Whether the tree answers like this.


class Scoring(ABC):
    """An outcome's scores. `tree` gives the target and `min_cell`; the predictions need not be its own."""

    def __init__(self, tree: FittedTree) -> None:
        self.tree = tree

    @abstractmethod
    def score(self, predictions: Predictions, placed: Parts[Placed]) -> Scores:
        """The metrics, with all that is said and shown of them."""

    @abstractmethod
    def contrast(self, first: Predictions, second: Predictions, paired: Parts[Paired]) -> Contrasts:
        """Two models' metrics on the same rows, with an interval for each difference."""

    @abstractmethod
    def tested_nodes(self, placed: Parts[Placed]) -> Nodes:
        """The tree's nodes with their figures on these rows, less what `min_cell` hides."""

    def trained_nodes(self, placed: Parts[Placed]) -> Nodes:
        """The nodes with what the rules' intervals need, where the training rows have weights or groups."""
        return self.tree.nodes

    @abstractmethod
    def loss_on(self, rows: Rows) -> tuple[Callable[[Array], float], float]:
        """The loss as a function of each row's node, and what a rise in it is measured against.

        That is the loss of the best constant answer, or 1 for a score that needs no scale. It is 0 if
        these rows cannot tell one answer from another.
        """

    def without_hidden(self, sample: Rows, placed: Parts[Placed]) -> Rows:
        """A sample of the placed rows, changed so that nothing computed from it shows a hidden count."""
        return sample

    def predictions_of(self, other: FittedTree) -> Predictions:
        """Another tree's predictions of the same target, in this tree's terms."""
        return Predictions.of(other)

    def predictions_by(self, rival: Rival) -> tuple[Predictions, Array]:
        """Any other model's predictions in this tree's terms, and the index of each row's among them."""
        try:
            value = rival.answers.astype(float).reshape(len(rival.answers), -1)
        except (TypeError, ValueError):
            value = np.full((1, 1), np.nan)
        if value.shape[1] != self.tree.nodes.value.shape[1] or not np.isfinite(value).all():
            raise DataError("The second model must predict one finite number for each row, as the tree does.")
        return Predictions.of_rows(value)

    def reads_alike(self, rows: Rows, other: FittedTree, others_rows: Rows) -> bool:
        """Whether another tree reads the same targets from some rows as this one."""
        return np.array_equal(rows.target, others_rows.target)

    def could_look_ahead(self) -> bool:
        """Whether the lookahead search would take the settings that the tree shows."""
        return False

    def cutoff_table(self) -> str:
        """The tree's operating point among its neighbours, if it has one."""
        return ""

    def cutoff_stops(self, scores: Scores | None) -> list[CutoffPoint]:
        """From flagging nobody to flagging everyone, on the scored rows or else the training rows."""
        return []
