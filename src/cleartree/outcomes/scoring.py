"""What an outcome supplies so that its trees can be scored, and the scores that come of it.

A new outcome needs only the `measures` and `estimates` of an `EngineScoring`.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, OptionError, flag
from cleartree._support.text import counted, rounded
from cleartree.data.rows import MemoryParts, Parts, Rows, weights_of
from cleartree.disclosure.cells import Pools, hidden_at_nodes
from cleartree.document.blocks import Axis, Block, Chart
from cleartree.metrics.engine import (
    Contrast,
    Estimate,
    Estimates,
    LeafSums,
    Term,
    compare_on_rows,
    measure,
    totals,
)
from cleartree.metrics.metric import Json, Measure, Metric, Moments, Standing
from cleartree.metrics.predictions import OtherModel, Paired, Predictions, Routed, as_one_part
from cleartree.outcomes.boosting import boosted_amounts
from cleartree.outcomes.leaf import Observed
from cleartree.outcomes.losses import quotient
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import HIDDEN, Nodes, largest, summed_up, with_test_intervals
from cleartree.tree.schema import Target

_MOST_LEAVES = 40  # In a chart.
Service = Mapping[Measure, Metric]  # Some scores of one group.


@dataclass(frozen=True)
class Findings:
    """What only the outcome can say in a verdict. Anything may be empty but `errors`."""

    errors: str  # A sentence on what goes wrong.
    against_baseline: str = ""  # A sentence on whether that beats the baseline.
    no_value: str = ""  # A sentence, if the tree is useless for a reason other than being one leaf.
    way_out: str = ""  # A sentence on what to do about that.
    lead: str = ""  # What comes before all else: how the tree did for its goal or its costs.
    urgent_advice: str = ""  # A clause that comes before any general advice.
    advice: str = ""


class Move(NamedTuple):
    """A leaf, or the root, whose outcomes are not what they were in training."""

    node: int
    change: str  # Such as "yes from 5.1% to 40.3%".


@dataclass(frozen=True, eq=False, kw_only=True)
class Scores:
    """How some predictions did on some rows. An outcome that has more to say or show subclasses this.

    Everything here may be published, so a subclass applies `min_cell` before it stores a figure.
    """

    headlines: ClassVar[int] = 3  # How many of the core metrics head the report.

    task: str
    measures: Mapping[str, Measure]  # How each of `metrics` is named, explained and written.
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
    doubts: tuple[str, ...] = ()  # Sentences that open the verdict, and take the place of its praise.
    remarks: tuple[str, ...] = ()  # Sentences that end the verdict.
    shift: str = ""  # A clause on how these rows differ from the training rows, if they clearly do.
    tested: Mapping[str, Metric] = field(default_factory=dict)  # The tree's scores in an earlier test.
    moved: Sequence[Move] = ()

    def baseline_note(self) -> str:
        """A sentence that says what the baseline is."""
        return "The baseline gives every row the same answer."

    def findings(self) -> Findings:
        """Called only if `rows` is not hidden."""
        score = f"Its {self.measures[self.core[0]].words} is {self.text_with_interval(self.core[0])}."
        return Findings(score, f"That {self.set_against('the baseline')}." if self.baseline else "")

    def set_against(self, baseline: str) -> str:
        how = {"better": "clearly beats", "worse": "is worse than", "unclear": "is not clearly better than"}
        return f"{how[self.standing]} {baseline}"

    def service(self) -> Service:
        """The scores by which one group can be said to be served worse than another.

        Those with an aim come first, since the misfit left in a group says more of the group than the tree.
        """
        aimed = [name for name in self.metrics if not math.isnan(self.measures[name].aim)]
        return {self.measures[name]: self.metrics[name] for name in aimed or self.core[:1]}

    def countable(self) -> "Scores":
        """What a subgroup shows under `min_cell`, which guards only its matrix or else its strata."""
        raise OptionError(f"For this outcome, {flag('by')} cannot keep to {flag('min_cell')}. Give only one.")

    @property
    def core(self) -> Sequence[str]:
        """The metrics that every reader should see."""
        return list(self.metrics)

    @property
    def further(self) -> Sequence[str]:
        return [name for name in self.metrics if name not in self.core]

    def details(self) -> Json:
        """What the JSON has for this outcome alone."""
        return {}

    def evidence(self, most: int, tested: FittedTree | None = None) -> Iterator[Block]:
        """What this outcome shows besides its metrics. A table lists about `most` classes or targets.

        Charts and sections are for the report alone. It gives `tested`, the tree with its test figures.
        """
        return iter(())

    def heading(self) -> str:
        return f"Scores on {'a hidden number of rows' if self.rows is None else counted(self.rows, 'row')}"

    def text(self, name: str) -> str:
        return self.measures[name].text(self.metrics[name])

    def text_with_interval(self, name: str) -> str:
        interval = self.measures[name].interval(self.metrics[name])
        return f"{self.text(name)} ({interval})" if interval else self.text(name)


@dataclass(frozen=True)
class Contrasts:
    rows: int
    metrics: Mapping[str, Contrast]
    measures: Mapping[str, Measure]
    on_training_rows: bool  # Of either model.


class Scoring(ABC):
    """An outcome's metrics. `tree` gives the target and `min_cell`; the predictions need not be its own."""

    streams: ClassVar[bool] = True  # If not, it needs all its rows as one part.
    adjusts: ClassVar[bool] = False  # Whether `adjusted` reads the columns that the tree does not split.

    def __init__(self, tree: FittedTree) -> None:
        self.tree = tree

    def adjusted(self, rows: Parts[Rows], training: Parts[Rows] | None = None) -> Parts[Rows]:
        """The rows with whatever scoring must first learn from their columns. A second call changes nothing.

        `training` is given where the rows were held out from it at random.
        """
        return rows

    @abstractmethod
    def score(self, predictions: Predictions, routed: Parts[Routed]) -> Scores:
        """The metrics with their intervals, and any evidence that is the outcome's own."""

    @abstractmethod
    def compare(self, first: Predictions, second: Predictions, paired: Parts[Paired]) -> Contrasts:
        """Two models' metrics on the same rows, with an interval for each difference."""

    @abstractmethod
    def tested_nodes(self, routed: Parts[Routed]) -> Nodes:
        """The tree's nodes with their figures on these rows, less what `min_cell` hides."""

    @abstractmethod
    def trained_nodes(self, routed: Parts[Routed]) -> Nodes:
        """The nodes with what the rules' intervals need, where the training rows have weights or groups."""

    @abstractmethod
    def loss_on(self, rows: Rows) -> tuple[Callable[[Array], float], float]:
        """For importance: the loss as a function of each row's node, and what a rise is measured against.

        That is the loss of the best constant answer, or 1 for a score that needs no scale. It is 0 if these
        rows cannot tell one answer from another. It is called often, so an outcome may give a quicker form.
        """

    def boosted(self, training: Rows, test: Rows) -> Array:
        """A boosted ensemble's predictions for the test rows, in the form of `Nodes.value`."""
        return boosted_amounts(self.tree, training, test)

    @staticmethod
    def cases(target: Target, rows: Rows) -> Array:
        """Which rows are the positives or events, too few of which make a test worthless. Else all rows."""
        return np.ones(len(rows), bool)

    def predictions_of(self, other: FittedTree) -> Predictions:
        """Another tree's predictions of the same target, in this tree's terms."""
        return Predictions.of(other)

    def predictions_by(self, other: OtherModel) -> tuple[Predictions, Array]:
        """Any other model's predictions in this tree's terms, and the index of each row's among them."""
        try:
            value = other.answers.astype(float).reshape(len(other.answers), -1)
        except (TypeError, ValueError):
            value = np.full((1, 1), np.nan)
        if value.shape[1] != self.tree.nodes.value.shape[1] or not np.isfinite(value).all():
            raise DataError("The second model must predict one finite number for each row, as the tree does.")
        return Predictions.of_rows(value)

    def reads_alike(self, rows: Rows, other: FittedTree, others_rows: Rows) -> bool:
        """Whether another tree reads the same targets from some rows as this one."""
        return np.array_equal(rows.target, others_rows.target)


class EngineScoring(Scoring):
    """The engine in `metrics` does all that follows from `estimates`. The rest suits a single amount."""

    measures: Mapping[str, Measure]

    @abstractmethod
    def estimates(self, predictions: Predictions, routed: Parts[Routed]) -> Estimates:
        """The value, influences and scale of each of `measures`."""

    def score(self, predictions: Predictions, routed: Parts[Routed]) -> Scores:
        routed = routed if self.streams else MemoryParts([as_one_part(routed)])
        return self._scores_of(self.estimates(predictions, routed), predictions, routed)

    def _scores_of(self, estimates: Estimates, predictions: Predictions, routed: Parts[Routed]) -> Scores:
        metrics, design = measure(estimates, self.measures, predictions, routed)
        baseline = {}
        for name, estimate in estimates.items():
            if not math.isnan(chance := self.measures[name].chance):
                baseline[name] = Metric(chance) if metrics[name].is_known else metrics[name]
            elif not math.isnan(estimate.baseline):
                baseline[name] = Metric(estimate.baseline)
        name, target = self._main_metric, self.tree.schema.target
        trained = self._training_scores() if predictions.trees else {}
        own, bar = metrics[name], baseline[name].value if name in baseline else math.nan
        return Scores(
            task=target.outcome or target.task,
            measures=self.measures,
            metrics=metrics,
            baseline=baseline,
            training={name: Metric(value) for name, value in trained.items()},
            standing=self.measures[name].standing(Metric(own.value - bar, own.low - bar, own.high - bar)),
            on_training_rows=self._include_training(predictions, routed, design.rows),
            tree=self.tree if predictions.trees else None,
            **vars(design),
        )

    def _training_scores(self) -> Mapping[str, float]:
        """Those that follow from what the tree keeps of its training rows."""
        return {}

    @property
    def _main_metric(self) -> str:
        """The first that has a level of chance, or else the first. It decides whether a tree has skill."""
        return min(self.measures, key=lambda name: math.isnan(self.measures[name].chance))

    def compare(self, first: Predictions, second: Predictions, paired: Parts[Paired]) -> Contrasts:
        sides = [paired.map(Paired.of_first), paired.map(Paired.of_second)]
        if not self.streams:
            ours, theirs = map(as_one_part, sides)
            paired = MemoryParts([Paired(ours.index, theirs.index, ours.rows)])
        contrasts, design = compare_on_rows(self.estimates, self.measures, first, second, paired)
        seen = any(map(partial(self._include_training, people=design.rows), (first, second), sides))
        return Contrasts(design.rows, contrasts, self.measures, seen)

    def _include_training(self, predictions: Predictions, routed: Parts[Routed], people: int) -> bool:
        """Whether so many people are one tree's training rows, alone or with the test rows of its fit."""
        if len(predictions.trees) != 1:
            return False
        nodes = predictions.trees[0].nodes
        others, tested = people - nodes.rows[0], 0 if nodes.test_rows is None else nodes.test_rows[0]
        return others in (0, tested) and self._have_same_targets(nodes, routed, with_test=bool(others))

    def _have_same_targets(self, nodes: Nodes, routed: Parts[Routed], *, with_test: bool) -> bool:
        """As the rows that the nodes were trained on, and perhaps tested on too."""
        centre = float(nodes.observed[0, 0])
        unit = max(routed.collect(lambda part: np.abs(part.rows.target - centre).max(initial=0.0))) or 1.0

        def offset(part: Routed) -> Array:
            return np.asarray((part.rows.target - centre) / unit)

        weight, first, second = totals(routed, offset, lambda part: offset(part) ** 2)
        mean = (first / weight).value
        if not with_test or nodes.test_rows is None or nodes.test_observed is None:
            spread = math.sqrt(max(0.0, (second / weight).value - mean**2)) * unit
            return math.isclose(spread, nodes.deviation[0], rel_tol=1e-7)
        tested_share = nodes.test_rows[0] / (nodes.rows[0] + nodes.test_rows[0])
        return bool(abs((nodes.test_observed[0, 0] - centre) / unit * tested_share - mean) <= 1e-9)

    def tested_nodes(self, routed: Parts[Routed]) -> Nodes:
        nodes, min_cell = self.tree.nodes, self.tree.training.min_cell
        sums = _errors_by_leaf(nodes, routed)
        counts = sums.at_leaves(sums.people).astype(np.int64)[nodes.leaves]
        weight, error, squares = map(sums.at_leaves, sums.totals[:3])
        shift = quotient(error, weight)
        mean, scatter = nodes.value[:, 0] + shift, np.maximum(squares - error * shift, 0)
        # Merging means and scatters, and not raw squares, keeps a small spread beside a large mean.
        for tier in reversed(nodes.tiers):
            splits = tier[~nodes.is_leaf[tier]]
            left, right = nodes.left[splits], nodes.right[splits]
            weight[splits] = weight[left] + weight[right]
            pull, gap = quotient(weight[right], weight[splits]), mean[right] - mean[left]
            mean[splits] = mean[left] + pull * gap
            scatter[splits] = scatter[left] + scatter[right] + weight[left] * pull * gap**2
        hidden = hidden_at_nodes(nodes, Pools.of(counts, min_cell, nodes.rows[nodes.leaves]))[:, 0]
        known = np.where(hidden | (weight == 0), np.nan, 1.0)
        is_plain = sums.group is None and len(sums.totals) == 3  # Then the spread gives the margin.
        figures = {} if is_plain else {"test_reach": _margins_of_means(sums) * known[:, None]}
        return replace(
            with_test_intervals(nodes, figures),
            test_rows=np.where(hidden, HIDDEN, summed_up(nodes, counts)),
            test_counts=np.zeros((len(nodes), 0), np.int64),
            test_observed=(mean * known)[:, None],
            test_deviation=np.sqrt(scatter / (weight * known)),
        )

    def trained_nodes(self, routed: Parts[Routed]) -> Nodes:
        nodes, sums = self.tree.nodes, _errors_by_leaf(self.tree.nodes, routed)
        # A tree that was pruned on a holdout has counted only a part of these rows.
        stretch = math.sqrt(sums.people.sum() / nodes.rows[0])
        return nodes.with_figures(reach=_margins_of_means(sums) * stretch)

    def loss_on(self, rows: Rows) -> tuple[Callable[[Array], float], float]:
        name, nodes, predictions = self._main_metric, self.tree.nodes, Predictions.of(self.tree)

        def estimate(leaves: Array) -> Estimate[Array | Term]:
            routed = Routed(np.searchsorted(nodes.leaves, leaves), rows)
            return self.estimates(predictions, MemoryParts([routed]))[name]

        sign = 1 if self.measures[name].lower_is_better else -1
        constant = estimate(np.full(len(rows), nodes.leaves[0]))
        scale = 1.0 if math.isnan(constant.baseline) else constant.baseline
        return lambda leaves: sign * estimate(leaves).value, 0.0 if math.isnan(constant.value) else scale


def _errors_by_leaf(nodes: Nodes, routed: Parts[Routed]) -> LeafSums:
    """The weighted sums of 1, the error and its square, then the same with any weight squared."""
    said = nodes.value[nodes.leaves, 0]

    def terms(part: Routed) -> list[Array]:
        error, weight = part.rows.target - said[part.index], weights_of(part.rows)
        with np.errstate(over="ignore"):
            once = [weight, weight * error, weight * error**2]
            return once if part.rows.weight is None else [*once, *(weight * term for term in once)]

    return LeafSums.of(nodes, routed, terms)


def _margins_of_means(sums: LeafSums) -> Array:
    """By node and end. A row's influence on the mean is its distance from it, over the node's weight."""
    nodes = sums.nodes
    said, margins = nodes.value[nodes.leaves[sums.leaf], 0], np.full((len(nodes), 2), np.nan)
    for node, own in enumerate(sums.entries()):
        if own.start == own.stop:
            continue
        by_weight, by_square = sums.totals[:3, own], sums.totals[-3:, own]
        weight, gap = by_weight[0].sum(), said[own] - nodes.value[node, 0]
        gap = gap - (by_weight[1] + by_weight[0] * gap).sum() / weight  # From the mean to each leaf's value.
        variance, scatter = (
            max((each[2] + 2 * gap * each[1] + gap**2 * each[0]).sum(), 0) / weight**2
            for each in (by_square, by_weight)
        )
        groups = None
        if sums.group is not None:
            distances = np.bincount(sums.group[own], by_weight[1] + by_weight[0] * gap)
            groups = distances / weight, np.bincount(sums.group[own], by_weight[0])
        people = sums.people[own].sum()
        margins[node] = Moments(people, weight, by_square[0].sum(), variance, scatter, groups).margin().size
    return margins


def leaf_charts(nodes: Nodes, tested: Sequence[Observed], name: str, scale: float = 1) -> Iterator[Chart]:
    """What the leaves predict against what their test rows show."""
    known = [leaf for leaf in nodes.leaves.tolist() if math.isfinite(tested[leaf].value)]
    if nodes.test_rows is None or len(known) < 2:
        return
    leaves = largest(np.array(known), nodes.test_rows, _MOST_LEAVES).tolist()
    found = [(tested[leaf].value, tested[leaf].low, tested[leaf].high) for leaf in leaves]
    dots = scale * np.column_stack([nodes.value[leaves, 0], found])
    said, seen, intervals = dots[:, 0], dots[:, 1], dots[:, 2:]
    # One leaf with few rows should not squeeze all the others into a corner.
    reach = np.nanmedian(np.append(np.abs(intervals - seen[:, None]), 0))
    ends = [*said, *np.clip(seen - reach, np.nanmin(np.append(intervals, seen)), None), *(seen + reach)]
    which = "a leaf" if len(leaves) == len(known) else f"one of the {len(leaves)} largest leaves"
    caption = f"Each dot is {which}, with its test rows' 95% interval. On the dashed line, the two agree."
    axes = Axis.around("Predicted", ends), Axis.around(f"Observed {name}", ends)
    tooltips = [
        f"Leaf {leaf}: predicted {rounded(x)}, observed {rounded(y)} in {counted(rows, 'row')}"
        for leaf, x, y, rows in zip(leaves, said, seen, nodes.test_rows[leaves].tolist(), strict=True)
    ]
    yield with_agreement(Chart("Predicted and observed", caption, *axes), dots, tooltips)


def with_agreement(chart: Chart, dots: Array, tooltips: Sequence[str]) -> Chart:
    """Each dot is a prediction, what was observed, and the ends of any interval of that."""
    chart.line([chart.x.low, chart.x.high], [chart.y.low, chart.y.high], "guide")
    for (said, seen, *ends), tooltip in zip(dots.tolist(), tooltips, strict=True):
        if ends and np.isfinite(ends).all():
            chart.line([said, said], np.clip(ends, chart.y.low, chart.y.high), "whisker")
        chart.dot(said, seen, "dot", tooltip)
    return chart
