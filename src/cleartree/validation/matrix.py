"""The confusion matrix of any classifier."""

from typing import Any

import numpy as np

from cleartree._support.errors import DataError, OptionError
from cleartree.document import Document
from cleartree.document.blocks import Block
from cleartree.metrics.metric import Json, MetricAttributes
from cleartree.metrics.tally import Tally
from cleartree.outcomes.classes.labels import tally_labels
from cleartree.outcomes.classes.matrix import MatrixScores
from cleartree.outcomes.classes.summary import ClassScores
from cleartree.validation.account import account_of, json_of
from cleartree.validation.verdict import verdict_of

_LARGEST_COUNT = 10**15  # Four of them still add up exactly as doubles.


class ConfusionMatrix(MetricAttributes, Document):
    """Rows are actual and columns predicted, with the positive class first.

    Each metric is a float attribute, NaN where undefined; `metrics` has its interval, counts and reason. With
    more than two classes, rates are averages of `per_class`. A count that `min_cell` hides is -1.

    Examples
    --------
    >>> round(cleartree.ConfusionMatrix.from_counts(tp=11, fn=45, fp=1, tn=105).sensitivity, 4)
    0.1964
    """

    def __init__(self, matrix: MatrixScores) -> None:
        self._matrix = matrix
        self.labels = matrix.labels
        self.counts = matrix.counts
        self.weighted_counts = matrix.weighted_counts
        self.metrics = matrix.metrics
        self.per_class = matrix.per_class

    @classmethod
    def from_counts(cls, *, tp: int, fn: int, fp: int, tn: int) -> "ConfusionMatrix":
        """Score a classifier of two classes from its four counts.

        Parameters
        ----------
        tp, fn, fp, tn : int
            True positives, false negatives, false positives and true negatives.

        Returns
        -------
        ConfusionMatrix

        Examples
        --------
        >>> cleartree.ConfusionMatrix.from_counts(tp=11, fn=45, fp=1, tn=105).counts.tolist()
        [[11, 45], [1, 105]]
        """
        counts: dict[str, Any] = {"tp": tp, "fn": fn, "fp": fp, "tn": tn}
        for name, count in counts.items():
            if not (
                isinstance(count, int | float | np.integer | np.floating)
                and 0 <= count <= _LARGEST_COUNT
                and count % 1 == 0
            ):
                raise OptionError(f"{name} must be a whole number from 0 to 10^15, not {count!r}.")
        if not any(counts.values()):
            raise DataError("All four counts are 0, so there is nothing to score.")
        rows = np.array([tp, fn, fp, tn], np.int64)
        cells = np.flatnonzero(rows)
        weight = rows[cells].astype(float)
        return cls(MatrixScores(("positive", "negative"), Tally(cells, rows[cells], weight, weight)))

    @classmethod
    def from_labels(
        cls, actual: Any, predicted: Any, positive: Any = None, *, labels: Any = None, weights: Any = None
    ) -> "ConfusionMatrix":
        """Score any classifier from its labels.

        Parameters
        ----------
        actual, predicted : list, array or column
            A label for each row.
        positive : label or list of labels, optional
            What to set against the rest. Of two classes it is yes, true or 1, and else the rarer.
        labels : list, optional
            The order of the classes.
        weights : list of numbers, optional
            A sampling weight for each row.

        Returns
        -------
        ConfusionMatrix

        Examples
        --------
        >>> cleartree.ConfusionMatrix.from_labels([1, 1, 0], [1, 0, 0]).sensitivity
        0.5
        """
        return cls(MatrixScores(*tally_labels(actual, predicted, positive, labels, weights)))

    @property
    def tp(self) -> int:
        """True positives: the cases that were found."""
        return self._corner(0, 0)

    @property
    def fn(self) -> int:
        """False negatives: the cases that were missed."""
        return self._corner(0, 1)

    @property
    def fp(self) -> int:
        """False positives: the false alarms."""
        return self._corner(1, 0)

    @property
    def tn(self) -> int:
        """True negatives: the other rows that were rightly cleared."""
        return self._corner(1, 1)

    @property
    def verdict(self) -> str:
        """What goes wrong, and whether that beats always giving the commonest class."""
        return " ".join(verdict_of(ClassScores.of_matrix(self._matrix)))

    def to_dict(self) -> Json:
        """Give the scores as JSON data.

        Returns
        -------
        dict
            What `cleartree score --json` prints, with None for what is undefined or hidden.

        Examples
        --------
        >>> cleartree.ConfusionMatrix.from_counts(tp=11, fn=45, fp=1, tn=105).to_dict()["rows"]
        162
        """
        return json_of(ClassScores.of_matrix(self._matrix))

    def _blocks(self) -> list[Block]:
        return account_of(ClassScores.of_matrix(self._matrix))

    def __repr__(self) -> str:
        return f"ConfusionMatrix(labels={list(self.labels)}, counts={self.counts.tolist()})"

    def _corner(self, actual: int, predicted: int) -> int:
        if len(self.labels) != 2:
            raise AttributeError("With more than two classes, see `counts` or `per_class`.")
        return int(self.counts[actual, predicted])
