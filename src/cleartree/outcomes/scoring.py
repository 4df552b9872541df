"""How some predictions did on some rows, in a form that is the same for every outcome."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import ClassVar, TypedDict

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, OptionError, flag
from cleartree._support.text import counted, listed, printable
from cleartree.data.rows import MemoryParts, Parts, Rows
from cleartree.document.blocks import Chart, Matrix, Section, Table, Tile
from cleartree.metrics.engine import margins_of, rows_worth_of, sum_moves
from cleartree.metrics.intervals import UNEVEN
from cleartree.metrics.metric import Json, Measure, Metric, Standing, difference
from cleartree.metrics.predictions import OtherModel, Paired, Predictions, Routed
from cleartree.metrics.sums import Sums
from cleartree.metrics.tally import require_rows
from cleartree.outcomes.by_node import (
    NodeFigures,
    as_one_part,
    include_training,
    with_test_figures,
)
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import Nodes
from cleartree.tree.schema import Target


@dataclass(frozen=True)
class Findings:
    """What only the outcome can say in a verdict. Anything may be empty but `errors`."""

    errors: str  # A sentence on what goes wrong.
    against_baseline: str = ""  # A sentence on whether that beats the baseline.
    no_value: str = ""  # A sentence, if the tree is useless for a reason other than being one leaf.
    way_out: str = ""  # A sentence on what to do about that.
    shortfall: str = ""  # A clause, if the tree misses a goal that it was given.
    urgent_advice: str = ""  # A clause that comes before any general advice.
    advice: str = ""


@dataclass(frozen=True, eq=False, kw_only=True)
class Scores(ABC):
    """An outcome subclasses this, and must supply `measures`, `baseline_note` and `findings`.

    Everything here may be published, so a subclass applies `min_cell` before it stores a figure.
    """

    task: ClassVar[str]
    headlines: ClassVar[int] = 3  # How many of the core metrics head the report.

    rows: int | None  # None if min_cell hides it.
    metrics: Mapping[str, Metric]
    baseline: Mapping[str, Metric]  # The scores of the best answer that ignores the columns.
    training: Mapping[str, Metric] = field(default_factory=dict)
    standing: Standing = "unclear"  # Against the baseline.
    weighted: bool = False
    effective_rows: float = math.inf  # What the rows are worth, given their weights.
    groups: int | None = None
    on_training_rows: bool = False
    tree: FittedTree | None = None  # None for the predictions of another model.
    parts: Mapping[str, "Scores"] = field(default_factory=dict)  # By target, where there are several.
    remarks: tuple[str, ...] = ()  # Sentences that end the verdict.
    shift: str = ""  # A clause on how these rows differ from the training rows, if they clearly do.

    @property
    @abstractmethod
    def measures(self) -> Mapping[str, Measure]:
        """How each of `metrics` is named, explained and written."""

    @abstractmethod
    def baseline_note(self) -> str:
        """A sentence that says what the baseline is."""

    @abstractmethod
    def findings(self) -> Findings:
        """Called only if `rows` is not hidden."""

    @property
    def core(self) -> Sequence[str]:
        """The metrics that every reader should see."""
        return list(self.metrics)

    @property
    def further(self) -> Sequence[str]:
        return [name for name in self.metrics if name not in self.core]

    def members(self) -> Mapping[str, object]:
        """What `Evaluation` offers for this outcome alone, by attribute name."""
        return {}

    def details(self) -> Json:
        """The same, for the JSON."""
        return {}

    def matrices(self) -> Sequence[Matrix]:
        return ()

    def tables(self, most: int) -> Sequence[Table]:
        """Tables besides that of the metrics, each with about `most` rows at most."""
        return ()

    def appendices(self) -> Iterator[Section]:
        """Evidence that only the report has room for."""
        return iter(())

    def charts(self, tested: FittedTree) -> Iterator[Chart]:
        """`tested` is the tree with its nodes' figures on these rows."""
        return iter(())

    def heading(self) -> str:
        return f"Scores on {'a hidden number of rows' if self.rows is None else counted(self.rows, 'row')}"

    @property
    def weights_are_uneven(self) -> bool:
        """Whether a few rows weigh so much that the intervals cannot be relied on."""
        return self.rows is not None and UNEVEN * self.effective_rows < self.rows

    def text(self, name: str) -> str:
        return self.measures[name].text(self.metrics[name])

    def text_with_interval(self, name: str) -> str:
        interval = self.measures[name].interval(self.metrics[name])
        return f"{self.text(name)} ({interval})" if interval else self.text(name)

    def tiles(self) -> list[Tile]:
        """One for each core metric."""
        return [
            replace(self.tile(name), is_headline=at < self.headlines) for at, name in enumerate(self.core)
        ]

    def tile(self, name: str) -> Tile:
        measure = self.measures[name]
        baseline, training = (
            measure.text(side[name], 1) if name in side else "" for side in (self.baseline, self.training)
        )
        return replace(measure.tile(name, self.metrics[name]), baseline=baseline, training=training)

    def notes(self) -> Iterator[str]:
        if note := self.baseline_note():
            yield note
        if self.weighted:
            yield "Scores and their counts are weighted."
        if self.groups is not None:
            yield "Intervals leave out whole groups in turn."
        by_reason: dict[tuple[bool, str], list[str]] = {}
        for name, metric in self.metrics.items():
            if metric.reason and not (metric.is_hidden or metric.is_rounded):
                by_reason.setdefault((metric.is_known, metric.reason), []).append(self.measures[name].words)
        for (known, reason), names in by_reason.items():
            subject = f"{listed(names)} {'is' if len(names) == 1 else 'are'}"
            yield printable(f"{subject[0].upper()}{subject[1:]} {'' if known else 'undefined: '}{reason}.")
        if any(metric.is_hidden or metric.is_rounded for metric in self.metrics.values()):
            yield (
                f"{flag('min_cell')} hides small counts, and others that would give them away. "
                "Figures that rest on them are hidden, or rounded (~)."
            )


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
    def score(self, predictions: Predictions, placed: Parts[Routed]) -> Scores:
        """The metrics, with all that is said and shown of them."""

    @abstractmethod
    def contrast(self, first: Predictions, second: Predictions, paired: Parts[Paired]) -> Contrasts:
        """Two models' metrics on the same rows, with an interval for each difference."""

    @abstractmethod
    def tested_nodes(self, placed: Parts[Routed]) -> Nodes:
        """The tree's nodes with their figures on these rows, less what `min_cell` hides."""

    def trained_nodes(self, placed: Parts[Routed]) -> Nodes:
        """The nodes with what the rules' intervals need, where the training rows have weights or groups."""
        return self.tree.nodes

    @abstractmethod
    def loss_on(self, rows: Rows) -> tuple[Callable[[Array], float], float]:
        """The loss as a function of each row's node, and what a rise in it is measured against.

        That is the loss of the best constant answer, or 1 for a score that needs no scale. It is 0 if
        these rows cannot tell one answer from another.
        """

    def without_hidden(self, sample: Rows, placed: Parts[Routed]) -> Rows:
        """A sample of the placed rows, changed so that nothing computed from it shows a hidden count."""
        return sample

    def predictions_of(self, other: FittedTree) -> Predictions:
        """Another tree's predictions of the same target, in this tree's terms."""
        return Predictions.of(other)

    def predictions_by(self, rival: OtherModel) -> tuple[Predictions, Array]:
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


Service = Mapping[Measure, Metric]  # Some scores of one group.
Unseen = Sequence[tuple[FittedTree, Parts[Rows]]]  # Trees of one schema, each with rows that it never saw.


class Evidence:
    """The defaults suit any outcome that predicts one number, so a new one need not subclass this."""

    agreement_means = "the concordance correlation between their predictions and this tree's"

    def __init__(self, tree: FittedTree) -> None:
        self.tree = tree

    @staticmethod
    def cases(target: Target, rows: Rows) -> Array:
        """Which rows are the positives or events, too few of which make a test worthless. Else all rows."""
        return np.ones(len(rows), bool)

    def agreement(self, other: FittedTree, mine: Array, theirs: Array, weight: Array) -> Array:
        """How well another tree agrees with this one, for each pair of leaves that share rows of `weight`.

        The weighted mean is Lin's concordance correlation.
        """
        first, second = self.tree.nodes.value[mine, 0], other.nodes.value[theirs, 0]
        if np.ptp(first) == np.ptp(second) == 0:
            return np.ones(len(weight))
        scale = max(np.abs(first).max(), np.abs(second).max())
        first, second, share = first / scale, second / scale, weight / weight.sum()
        if_unrelated = share @ (first - share @ second) ** 2 + share @ (second - share @ second) ** 2
        return np.asarray(1 - (first - second) ** 2 / if_unrelated)

    def counterpart(self, other: FittedTree, mine: Array, theirs: Array) -> Array:
        """For each pair of leaves, the other tree's version of the figure that this tree's leaf goes by."""
        return np.asarray(other.nodes.value[theirs, 0])

    def service(self, scores: Scores) -> Service:
        """The scores by which one group can be said to be served worse than another."""
        return {scores.measures[name]: scores.metrics[name] for name in scores.core[:1]}

    def countable(self, scores: Scores) -> Scores:
        """A subgroup's scores under `min_cell`, which must rest on no count but those of `cells`."""
        raise OptionError(f"For this outcome, {flag('by')} cannot keep to {flag('min_cell')}. Give only one.")

    def with_unseen_errors(self, unseen: Unseen, repeats: int = 1) -> Nodes:
        """The nodes with whatever `intervals` needs. Each row occurs `repeats` times."""
        return self.tree.nodes

    def with_training_errors(self, rows: Parts[Rows]) -> Nodes:
        """The same for a tree that has no test."""
        return self.tree.nodes

    def intervals(self, coverage: float) -> tuple[Array, Array]:
        """By node: the low and the high end for one new row, and whether they are only approximate."""
        raise DataError("Only a tree that predicts an amount has prediction intervals.")

    def boosted(self, training: Rows, test: Rows) -> Array:
        """A boosted ensemble's predictions for the test rows, in the form of `Nodes.value`."""
        raise DataError("There is no boosted ensemble for this kind of outcome to compare the tree with.")


class Scorecard(ABC):
    """The figures of some predictions on some rows."""

    measures: Mapping[str, Measure]

    @abstractmethod
    def influences(self, part: Routed) -> Array:
        """By measure and row: how far the figure moves for each unit of weight that the row gains."""

    @abstractmethod
    def metrics(self, margins: Mapping[str, float]) -> dict[str, Metric]:
        """Given half the width of each one's plain interval."""


class Measured(TypedDict):
    """The fields that all `Scores` have."""

    rows: int
    metrics: dict[str, Metric]
    weighted: bool
    effective_rows: float
    groups: int | None
    on_training_rows: bool
    tree: FittedTree | None


class CompositeScoring(Scoring):
    compared: ClassVar[Sequence[str]]  # The measures by which one model can be better than another.
    streams: ClassVar[bool] = False  # If not, a scorecard is given all its rows as one part.

    @abstractmethod
    def _scorecard(self, predictions: Predictions, placed: Parts[Routed]) -> Scorecard: ...

    @abstractmethod
    def _at_nodes(self, placed: Parts[Routed]) -> NodeFigures: ...

    def _held(self, placed: Parts[Routed]) -> Parts[Routed]:
        return placed if self.streams else MemoryParts([as_one_part(placed)])

    def _measured(self, card: Scorecard, predictions: Predictions, placed: Parts[Routed]) -> Measured:
        moves, repeats = require_rows(placed.reduce(partial(_moves, card), Sums.merge)), predictions.repeats
        weighted, grouped = placed.collect(_design)[0]
        stretch = [math.sqrt(predictions.inflation) if name in self.compared else 1 for name in card.measures]
        margins = (margins_of(moves, grouped=grouped, repeats=repeats) * stretch).tolist()
        return Measured(
            rows=int(moves.rows.sum()) // repeats,
            metrics=card.metrics(dict(zip(card.measures, margins, strict=True))),
            weighted=weighted,
            effective_rows=rows_worth_of(moves) / repeats,
            groups=len(moves.keys) if grouped else None,
            on_training_rows=_were_trained_on(predictions, placed),
            tree=self.tree if predictions.trees else None,
        )

    def contrast(self, first: Predictions, second: Predictions, paired: Parts[Paired]) -> Contrasts:
        sides = [self._held(paired.map(side)) for side in (_first, _second)]
        if not self.streams:
            a, b = map(as_one_part, sides)
            paired = MemoryParts([Paired(a.index, b.index, a.rows)])
        cards = [self._scorecard(said, side) for said, side in zip((first, second), sides, strict=True)]
        ours, theirs = map(self._measured, cards, (first, second), sides)
        moves = paired.reduce(partial(_moves_apart, cards[0], cards[1]), Sums.merge)
        margins = margins_of(moves, grouped=ours["groups"] is not None, repeats=first.repeats)
        contrasts, measures = {}, cards[0].measures
        for name, margin in zip(measures, (margins * math.sqrt(first.inflation)).tolist(), strict=True):
            if name in self.compared:
                mine, other = ours["metrics"][name], theirs["metrics"][name]
                change = difference(mine, other, margin)
                contrasts[name] = Contrast(mine, other, change, measures[name].standing(change))
        seen = ours["on_training_rows"] or theirs["on_training_rows"]
        return Contrasts(ours["rows"], contrasts, measures, seen)

    def tested_nodes(self, placed: Parts[Routed]) -> Nodes:
        placed = self._held(placed)
        return with_test_figures(self.tree.nodes, placed, self._at_nodes(placed))


def folds_of(predictions: Predictions, index: Array) -> Array:
    """Each row's fold, or 0. Two folds' trees have seen different rows, so their answers cannot be ranked."""
    return np.zeros(len(index), np.int64) if predictions.fold is None else predictions.fold[index]


def _moves(card: Scorecard, part: Routed) -> Sums:
    return sum_moves(part.rows, card.influences(part))


def _moves_apart(first: Scorecard, second: Scorecard, part: Paired) -> Sums:
    return sum_moves(part.rows, second.influences(_second(part)) - first.influences(_first(part)))


def _first(part: Paired) -> Routed:
    return Routed(part.first, part.rows)


def _second(part: Paired) -> Routed:
    return Routed(part.second, part.rows)


def _design(part: Routed) -> tuple[bool, bool]:
    return part.rows.weight is not None, part.rows.group is not None


def _were_trained_on(predictions: Predictions, placed: Parts[Routed]) -> bool:
    return len(predictions.trees) == 1 and include_training(predictions.trees[0].nodes, placed)
