"""How a model did on some rows: the two public results, and their blocks for a terminal or a page."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Real

import numpy as np

from cleartree._support.errors import DataError, OptionError, flag
from cleartree._support.text import bracketed, capitalised, listed, printable, quoted
from cleartree.document import Document
from cleartree.document.blocks import (
    MOST_CLASSES,
    Block,
    Matrix,
    Scoreboard,
    Section,
    Table,
    Text,
    Tile,
    in_words,
)
from cleartree.metrics.metric import Json, to_dicts, values_of
from cleartree.metrics.tally import Tally
from cleartree.outcomes.amounts import AmountScores, Residuals
from cleartree.outcomes.classes.matrix import MatrixScores
from cleartree.outcomes.classes.risks import Band, Curve, Gains
from cleartree.outcomes.classes.summary import ClassScores
from cleartree.outcomes.scoring import Scores
from cleartree.validation.verdict import verdict_of

_LARGEST_COUNT = 10**15  # Four of them still add up exactly as doubles.
_TARGETS_IN_BRIEF = 10
_NUMBER = int | float | np.integer | np.floating


class _Scored(Document):
    """Scores with a verdict. The value of each of `metrics` is also a float attribute."""

    def __init__(self, scores: Scores, by: Mapping[str, Mapping[str, "Evaluation"]] | None = None) -> None:
        self._scores, self.metrics, self.by = scores, scores.metrics, by or {}

    def __getattr__(self, name: str) -> float:
        metric = vars(self).get("metrics", {}).get(name)
        return float(metric.value if metric else super().__getattribute__(name))

    def __dir__(self) -> Iterable[str]:
        return [*super().__dir__(), *self.metrics]

    @property
    def verdict(self) -> str:
        """What goes wrong, whether that beats the baseline, and what to doubt or try next."""
        return " ".join(verdict_of(self._scores))

    def to_dict(self) -> Json:
        """Give the scores as JSON data.

        Returns
        -------
        dict
            What `--json` prints, with None for what is undefined or hidden.

        Examples
        --------
        >>> evaluation = cleartree.fit("examples/breast_cancer.csv", "diagnosis", cv=2).evaluation
        >>> evaluation.to_dict()["rows"]
        114
        """
        scores = self._scores
        return {
            "task": scores.task,
            "rows": scores.rows,
            "metrics": to_dicts(scores.metrics),
            "baseline": values_of(scores.baseline),
            "training": values_of(scores.training),
            "verdict": self.verdict,
            **({"tested": to_dicts(scores.tested)} if scores.tested else {}),
            **({"moved": _moved(scores)} if scores.moved else {}),
            **scores.details(),
            **({"targets": _as_dicts(_by_target(scores))} if scores.parts else {}),
            **({"by": {name: _as_dicts(levels) for name, levels in self.by.items()}} if self.by else {}),
        }

    def _blocks(self) -> list[Block]:
        return [Text(self.verdict), *every_score(self._scores), *self._subgroups()]

    def _subgroups(self) -> list[Block]:
        return [block for each in self.by.values() if isinstance(each, Document) for block in each._blocks()]


def _moved(scores: Scores) -> list[int]:
    return list(dict.fromkeys(move.node for move in scores.moved))


def _by_target(scores: Scores) -> dict[str, "Evaluation"]:
    return {name: Evaluation(part) for name, part in scores.parts.items()}


def _as_dicts(evaluations: Mapping[str, "Evaluation"]) -> Json:
    return {name: evaluation.to_dict() for name, evaluation in evaluations.items()}


class Evaluation(_Scored):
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
        super().__init__(scores, by)
        self._classes = scores if isinstance(scores, ClassScores) else None
        self.task, self.rows = scores.task, scores.rows
        self.baseline, self.training, self.tested = scores.baseline, scores.training, scores.tested
        self.moved, self.targets = _moved(scores), _by_target(scores)

    @property
    def confusion_matrix(self) -> "ConfusionMatrix | None":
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
        if not (decisions := self._classes and self._classes.decisions):
            raise OptionError("Net benefit needs the risks of two classes, which these scores lack.")
        if not (isinstance(cutoff, Real) and 0 <= float(cutoff) < 1):
            raise OptionError(
                f"The cutoff must be a risk from 0 to under 1, such as 0.2, but it is {cutoff!r}."
            )
        return decisions.net_benefit(float(cutoff))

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


class ConfusionMatrix(_Scored):
    """Rows are actual and columns predicted, with the positive class first.

    Each metric is a float attribute, NaN where undefined; `metrics` has its interval, counts and reason. With
    more than two classes, rates are averages of `per_class`. A count that `min_cell` hides is -1.

    Examples
    --------
    >>> round(cleartree.ConfusionMatrix.from_counts(tp=11, fn=45, fp=1, tn=105).sensitivity, 4)
    0.1964
    """

    def __init__(self, matrix: MatrixScores) -> None:
        super().__init__(ClassScores.of_matrix(matrix))
        self.labels, self.per_class = matrix.labels, matrix.per_class
        self.counts, self.weighted_counts = matrix.counts, matrix.weighted_counts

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
        counts = {"tp": tp, "fn": fn, "fp": fp, "tn": tn}
        for name, count in counts.items():
            if not (isinstance(count, _NUMBER) and 0 <= count <= _LARGEST_COUNT and count % 1 == 0):
                raise OptionError(f"{name} must be a whole number from 0 to 10^15, not {count!r}.")
        if not any(counts.values()):
            raise DataError("All four counts are 0, so there is nothing to score.")
        return cls(MatrixScores(("positive", "negative"), Tally.of_counts(np.array([tp, fn, fp, tn]))))

    @classmethod
    def from_labels(
        cls,
        actual: object,
        predicted: object,
        positive: object = None,
        *,
        labels: object = None,
        weights: object = None,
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
        from cleartree.validation.labels import matrix_of_labels

        return cls(matrix_of_labels(actual, predicted, positive, labels, weights))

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

    def __repr__(self) -> str:
        return f"ConfusionMatrix(labels={list(self.labels)}, counts={self.counts.tolist()})"

    def _corner(self, actual: int, predicted: int) -> int:
        if len(self.labels) != 2:
            raise AttributeError("With more than two classes, see `counts` or `per_class`.")
        return int(self.counts[actual, predicted])


def every_score(scores: Scores, most: int = MOST_CLASSES) -> list[Section]:
    """The scores of the whole, and then of each target. A table lists `most` classes or targets."""
    further = [_tile(scores, name) for name in scores.further]
    notes = [*filter(None, [scores.baseline_note()]), *_notes(scores, scores.metrics)]
    board = Scoreboard(*_matrices_and_tables(scores, most), core_tiles(scores), further, notes)
    sections = [Section(scores.heading(), [board])]
    if rows := [_beside_its_test(scores, name) for name in scores.core if name in scores.tested]:
        table = Table([in_words("", "rest"), "Its own test", "These rows"], rows)
        sections.append(Section("Beside the model's own test, with 95% intervals", [table]))
    for name, part in scores.parts.items():
        sections.append(Section(f"Target {quoted(name)}", every_score(part, most), "folded"))
    return sections


def _beside_its_test(scores: Scores, name: str) -> list[str]:
    measure, sides = scores.measures[name], (scores.tested[name], scores.metrics[name])
    return [measure.title, *(bracketed(measure.text(side, 1), measure.interval(side)) for side in sides)]


def main_scores(scores: Scores) -> Section:
    """The matrix of rows and the core metrics, with only the notes that those need."""
    matrices, tables = _matrices_and_tables(scores, _TARGETS_IN_BRIEF)
    tables, notes = tables if scores.parts else [], list(_notes(scores, scores.core))
    board = Scoreboard(matrices[:1], tables, core_tiles(scores), notes=notes, is_brief=True)
    return Section(scores.heading(), [board], "tight")


def _matrices_and_tables(scores: Scores, most: int) -> tuple[list[Matrix], list[Table]]:
    blocks = list(scores.evidence(most))
    matrices = [each for each in blocks if isinstance(each, Matrix)]
    return matrices, [each for each in blocks if isinstance(each, Table)]


def core_tiles(scores: Scores) -> list[Tile]:
    return [
        replace(_tile(scores, name), is_headline=at < scores.headlines) for at, name in enumerate(scores.core)
    ]


def _tile(scores: Scores, name: str) -> Tile:
    measure = scores.measures[name]
    baseline, training = (
        measure.text(side[name], 1) if name in side else "" for side in (scores.baseline, scores.training)
    )
    return replace(measure.tile(name, scores.metrics[name]), baseline=baseline, training=training)


def _notes(scores: Scores, shown: Iterable[str]) -> Iterator[str]:
    if scores.weighted:
        yield "Scores and their counts are weighted."
    if scores.groups is not None:
        yield "Intervals leave out whole groups in turn."
    by_reason, hides = dict[tuple[bool, str], list[str]](), False
    for name in shown:
        if (metric := scores.metrics[name]).is_hidden or metric.is_rounded:
            hides = True
        elif metric.reason:
            by_reason.setdefault((metric.is_known, metric.reason), []).append(scores.measures[name].words)
    for (known, reason), names in by_reason.items():
        subject = f"{listed(names)} {'is' if len(names) == 1 else 'are'}"
        yield printable(f"{capitalised(subject)} {'' if known else 'undefined: '}{reason}.")
    if hides:
        yield (
            f"{flag('min_cell')} hides small counts, and others that would give them away. "
            "Figures that rest on them are hidden, or rounded (~)."
        )
