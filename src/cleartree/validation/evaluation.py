"""How a model did on some rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real

from cleartree._support.errors import OptionError
from cleartree.document import Document
from cleartree.document.blocks import Block
from cleartree.metrics.metric import Json, MetricAttributes
from cleartree.outcomes.amounts import AmountScores, Residuals
from cleartree.outcomes.classes.risks import Band, Curve, Gains
from cleartree.outcomes.classes.summary import ClassScores
from cleartree.outcomes.scoring import Scores
from cleartree.validation.account import account_of, json_of
from cleartree.validation.matrix import ConfusionMatrix
from cleartree.validation.verdict import verdict_of


class Evaluation(MetricAttributes, Document):
    """How a model did on some rows. Print it to read the verdict and every score.

    Attributes
    ----------
    metrics : dict
        Each has a `value`, and the `low` and `high` of its 95% interval. The value is also an attribute,
        such as `evaluation.accuracy`.
    baseline, training : dict
        The scores of the best answer that ignores the columns, and those on the training rows.
    tested : dict
        From `Model.evaluate`, the scores that the model got in its own test, unless it was edited since.
    moved : list of int
        The leaves whose outcomes clearly differ from those in training. Node 0 stands for all rows.
    rows : int or None
        How many were scored, or None if `min_cell` hides it.
    by : dict
        `by[column][level]` is an `Evaluation` of that level's rows, for the columns that `by` named.
    targets : dict
        With several targets, an `Evaluation` for each. `metrics` then has their means.

    Examples
    --------
    >>> evaluation = cleartree.fit("examples/breast_cancer.csv", "diagnosis", cv=2).evaluation
    >>> evaluation.metrics["accuracy"].low < evaluation.accuracy
    True
    """

    def __init__(self, scores: Scores, by: Mapping[str, Mapping[str, "Evaluation"]] | None = None) -> None:
        self._scores = scores
        self._classes = scores if isinstance(scores, ClassScores) else None
        self.task = scores.task
        self.rows = scores.rows
        self.metrics = scores.metrics
        self.baseline = scores.baseline
        self.training = scores.training
        self.tested = scores.tested
        self.moved = list(dict.fromkeys(move.node for move in scores.moved))
        self.by = by or {}
        self.targets = {name: Evaluation(part) for name, part in scores.parts.items()}

    @property
    def confusion_matrix(self) -> ConfusionMatrix | None:
        """The counts by actual and predicted class, or None where there are no classes."""
        return ConfusionMatrix(self._classes.matrix) if self._classes else None

    @property
    def curves(self) -> Mapping[str, Curve]:
        """The rates at every cutoff, for the positive class or else for each class."""
        return self._classes.curves if self._classes else {}

    @property
    def calibration(self) -> tuple[Band, ...]:
        """Up to ten bands of like risk, each with what was `predicted` and what was `observed`."""
        return self._classes.calibration if self._classes else ()

    @property
    def residuals(self) -> Residuals | None:
        """For amounts, the `counts` of actual less predicted in bins of `bin_width`. Otherwise None."""
        return self._scores.residuals if isinstance(self._scores, AmountScores) else None

    @property
    def gains(self) -> Gains:
        """The gains table: up to ten bands, from the highest risk down. It is empty without two classes.

        A band has its `cutoff`, `rows`, `cases`, `rate` and `lift`. With the bands above it, it has the share
        of rows `flagged`, the share of cases `captured`, and their `cumulative_lift`.
        """
        return self._classes.gains if self._classes else Gains()

    def net_benefit(self, cutoff: float) -> float:
        """Give a point on the decision curve.

        Parameters
        ----------
        cutoff : float
            The risk from which a row is flagged. A false alarm costs its odds, `cutoff / (1 - cutoff)`.

        Returns
        -------
        float
            The cases found for each row, less the cost of the false alarms. NaN if `min_cell` hides it.

        Examples
        --------
        >>> evaluation = cleartree.fit("examples/breast_cancer.csv", "diagnosis", cv=2).evaluation
        >>> evaluation.net_benefit(0.2) > 0.25
        True
        """
        decisions = self._classes.decisions if self._classes else None
        if decisions is None:
            raise OptionError(
                "Net benefit needs the risks of two classes, and these scores are not of those."
            )
        if not (isinstance(cutoff, Real) and 0 <= float(cutoff) < 1):
            raise OptionError(
                f"The cutoff must be a risk from 0 to under 1, such as 0.2, but it is {cutoff!r}."
            )
        return decisions.net_benefit(float(cutoff))

    @property
    def verdict(self) -> str:
        """What goes wrong, whether that beats the baseline, and what to doubt or try next."""
        return " ".join(verdict_of(self._scores))

    def to_dict(self) -> Json:
        """Give the scores as JSON data.

        Returns
        -------
        dict
            What `cleartree evaluate --json` prints, with None for what is undefined or hidden.

        Examples
        --------
        >>> evaluation = cleartree.fit("examples/breast_cancer.csv", "diagnosis", cv=2).evaluation
        >>> evaluation.to_dict()["rows"]
        114
        """
        found = json_of(self._scores)
        if self.by:
            found["by"] = {
                column: {level: part.to_dict() for level, part in levels.items()}
                for column, levels in self.by.items()
            }
        return found

    def _blocks(self) -> list[Block]:
        return [*account_of(self._scores), *self._subgroups()]

    def _subgroups(self) -> list[Block]:
        return [block for each in self.by.values() if isinstance(each, Document) for block in each._blocks()]

    def _with(
        self,
        *,
        by: Mapping[str, Mapping[str, "Evaluation"]] | None = None,
        doubts: Sequence[str] = (),
        remarks: Sequence[str] = (),
    ) -> "Evaluation":
        """With subgroups, or more sentences for the verdict."""
        scores = self._scores
        scores = replace(scores, doubts=(*scores.doubts, *doubts), remarks=(*scores.remarks, *remarks))
        return Evaluation(scores, by or self.by)
