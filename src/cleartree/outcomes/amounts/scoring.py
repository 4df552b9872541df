"""How predicted amounts are scored."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.formats import percent, rounded
from cleartree._support.text import counted
from cleartree.data.rows import Parts, Rows
from cleartree.disclosure.cells import Pools, hidden_at_nodes
from cleartree.document.blocks import Axis, Chart
from cleartree.metrics.by_node import largest, node_slices, summed_up, with_test_intervals
from cleartree.metrics.engine import (
    confirmed,
    independent_margin,
    margins_of,
    moves_of,
    rows_worth_of,
    sum_like_moves,
    sum_moves,
    weighted_sums,
    weights_of,
)
from cleartree.metrics.intervals import around_positive, student
from cleartree.metrics.metric import (
    HIDDEN_METRIC,
    Json,
    Measure,
    Metric,
    difference,
    shown_counts,
    standing,
    undefined,
)
from cleartree.metrics.predictions import Paired, Predictions, Routed
from cleartree.metrics.sums import Sums, averaged_counts
from cleartree.metrics.tally import cell_keys, jackknife_margin, merge_counts, require_rows, split_keys
from cleartree.outcomes.leaf import Observed
from cleartree.outcomes.scoring import Contrast, Contrasts, Findings, Scores, Scoring
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import HIDDEN, Nodes

CONSTANT = "the target is the same in every row"
MEASURES = {
    "rmse": Measure(
        "RMSE",
        "amount",
        "The typical error, in the target's units, with large errors counting more.",
        lower_is_better=True,
    ),
    "mae": Measure(
        "MAE", "amount", "How far a prediction is from the truth, on average.", lower_is_better=True
    ),
    "r2": Measure(
        "R²",
        meaning="The share of the target's variation that the tree explains. The mean scores 0.",
        overfit_lead=0.05,
        too_wide=0.3,
    ),
}


@dataclass(frozen=True, eq=False)
class Residuals:
    """Rows by actual minus predicted, in bins centred on zero. The outermost bins have no outer edge."""

    bin_width: float
    counts: Array  # -1 where hidden.


@dataclass(frozen=True, eq=False, kw_only=True)
class AmountScores(Scores):
    task = "regression"

    residuals: Residuals | None

    @property
    def measures(self) -> Mapping[str, Measure]:
        return MEASURES

    def baseline_note(self) -> str:
        return "The baseline always answers the mean of these rows."

    def findings(self) -> Findings:
        return Findings(self._errors(), self._against_baseline())

    def members(self) -> Mapping[str, object]:
        return {"residuals": self.residuals}

    def details(self) -> Json:
        if not (residuals := self.residuals):
            return {}
        return {"residuals": {"bin_width": residuals.bin_width, "counts": shown_counts(residuals.counts)}}

    def charts(self, tested: FittedTree) -> Iterator[Chart]:
        if self.residuals:
            yield residual_chart(self.residuals.counts, self.residuals.bin_width)
            yield from leaf_mean_charts(tested)

    def _errors(self) -> str:
        typical, rmse = self.text("mae"), self.text("rmse")
        if not self.metrics["mae"].value:
            return "It predicts every row exactly."
        if self.metrics["rmse"].value > 1.7 * self.metrics["mae"].value:
            return f"Its predictions are off by {typical} on average, and a few by far more (RMSE {rmse})."
        return f"Its predictions are off by {typical} on average (RMSE {rmse})."

    def _against_baseline(self) -> str:
        r2, always = self.metrics["r2"], "always answering the mean"
        if not r2.is_known:
            return "The target is the same in every row, so there is no variation to explain."
        if self.standing == "better":
            return f"It explains {percent(r2.value)} of the variation, which clearly beats {always}."
        how = "worse" if self.standing == "worse" else "not clearly better"
        return f"With an R² of {self.text('r2')}, it is {how} than {always}."


_MOST_LEAF_DOTS = 300


def residual_chart(counts: Array, width: float) -> Chart:
    centres = (np.arange(len(counts)) - len(counts) // 2) * width
    caption = "Rows to the right were predicted too low. The outermost bars also hold every larger error."
    caption += " Bars that would show or give away a small count are left out." * bool((counts < 0).any())
    edge = float(centres[-1] + width / 2)
    ticks = {at: text for at, text in Axis.around("", [-edge, edge]).ticks.items() if abs(at) <= edge}
    rows = Axis.around("Rows", [0, max(5, counts.max())])
    chart = Chart("Residuals", caption, Axis("Actual minus predicted", -edge, edge, ticks), rows)
    for centre, count in zip(centres.tolist(), counts.tolist(), strict=True):
        if count > 0:
            x = np.repeat([centre - 0.43 * width, centre + 0.43 * width], 2)
            chart.polygon(x, [0, count, count, 0], "bar", counted(count, "row"))
    chart.line([0, 0], [0, rows.high], "guide")
    return chart


def leaf_mean_charts(tree: FittedTree) -> Iterator[Chart]:
    nodes = tree.nodes
    if nodes.test_rows is None or nodes.test_observed is None:
        return
    leaves = nodes.leaves[nodes.test_rows[nodes.leaves] > 0]
    leaves = largest(leaves, nodes.test_rows, _MOST_LEAF_DOTS)
    if not len(leaves):
        return
    said, seen, rows = nodes.value[leaves, 0], nodes.test_observed[leaves, 0], nodes.test_rows[leaves]
    caption = "Each dot is a leaf, sized by its test rows. On the dashed line, it is right on average."
    ends = [*said, *seen]
    chart = Chart(
        "Predicted and actual", caption, Axis.around("Predicted", ends), Axis.around("Actual mean", ends)
    )
    chart.line([chart.x.low, chart.x.high], [chart.y.low, chart.y.high], "guide")
    radius = 11 if len(leaves) < 40 else 7
    for leaf, x, y, size in zip(leaves.tolist(), said, seen, rows.tolist(), strict=True):
        tooltip = f"Leaf {leaf}: predicted {rounded(x)}, actual {rounded(y)} in {counted(size, 'row')}"
        chart.dot(x, y, "dot faint", tooltip, round(max(2, radius * math.sqrt(size / rows[0])), 1))
    yield chart


_SIDE_BINS = 15  # On each side of zero, out to three RMSEs. The outermost take the rest.


@dataclass(frozen=True, eq=False)
class Errors:
    """One part's rows, and the errors of one model or of two."""

    rows: Rows
    errors: Array  # By model and row.

    @staticmethod
    def of_one(predictions: Predictions, part: Routed) -> "Errors":
        return Errors(part.rows, part.rows.target - predictions.value[part.index].T)

    @staticmethod
    def of_two(first: Predictions, second: Predictions, part: Paired) -> "Errors":
        said = np.array([first.value[part.first, 0], second.value[part.second, 0]])
        return Errors(part.rows, part.rows.target - said)


@dataclass(frozen=True, eq=False)
class Means:
    """What the first pass finds. Squares are in units of `scale`, so that tiny and huge targets survive."""

    rows: int
    weight: float
    mean: float
    scale: float
    variance: float
    squared: Array  # By model.
    absolute: Array

    @staticmethod
    def of(parts: Parts[Errors]) -> "Means":
        low, high, worst = np.array(parts.collect(_extremes)).T
        centre = low.min() / 2 + high.max() / 2 if np.isfinite(low.min()) else 0.0
        scale = float(max(high.max() - centre, worst.max())) or 1.0
        sums = require_rows(parts.reduce(partial(_first_pass, centre, scale), Sums.merge))
        weight, *totals = sums.totals()[:, 0]
        mean = centre + totals[0] / weight * scale
        squared, absolute = np.reshape(totals[1:], (2, -1)) / weight
        variance = parts.reduce(partial(_scatter, mean, scale), Sums.merge).totals()[0, 0] / weight
        return Means(int(sums.rows[0]), weight, mean, scale, variance, squared, absolute)

    def include_training(self, predictions: Predictions) -> bool:
        """Whether these are the figures of the training rows, alone or with the test rows of the same fit."""
        if len(predictions.trees) != 1:
            return False
        nodes = predictions.trees[0].nodes
        trained = int(nodes.rows[0])
        if self.rows == trained:
            return math.isclose(math.sqrt(self.variance) * self.scale, nodes.deviation[0], rel_tol=1e-7)
        if (
            nodes.test_rows is None
            or nodes.test_observed is None
            or self.rows != trained + nodes.test_rows[0]
        ):
            return False
        mean = np.average(
            [nodes.observed[0, 0], nodes.test_observed[0, 0]], weights=[trained, self.rows - trained]
        )
        return bool(abs(mean - self.mean) <= 1e-9 * self.scale)

    def influences(self, part: Errors, model: int) -> Array:
        """Each row's influence on the mean squared error, the MAE, and the share of variance left."""
        error, off = part.errors[model] / self.scale, (part.rows.target - self.mean) / self.scale
        left = (
            (error**2 - self.squared[model] / self.variance * off**2) / self.variance
            if self.variance
            else off
        )
        return (
            np.array([error**2 - self.squared[model], np.abs(error) - self.absolute[model], left])
            / self.weight
        )

    def metrics(self, model: int, margins: Array) -> dict[str, Metric]:
        squared, absolute = float(self.squared[model]), float(self.absolute[model])
        low, high = around_positive(squared, float(margins[0]))
        rmse = Metric(
            math.sqrt(squared) * self.scale, math.sqrt(low) * self.scale, math.sqrt(high) * self.scale
        )
        low, high = around_positive(absolute, float(margins[1]))
        mae = Metric(absolute * self.scale, low * self.scale, high * self.scale)
        r2 = undefined(CONSTANT)
        if self.variance:
            left = squared / float(self.variance)
            low, high = around_positive(left, float(margins[2]))
            r2 = Metric(1 - left, 1 - high, 1 - low)
        return {"rmse": rmse, "mae": mae, "r2": r2}


def score_amounts(tree: FittedTree, predictions: Predictions, placed: Parts[Routed]) -> AmountScores:
    parts, repeats = placed.map(partial(Errors.of_one, predictions)), predictions.repeats
    means = Means.of(parts)
    moves, bins, grouped, weighted = parts.reduce(partial(_second_pass, means), _merge_second)
    margins = margins_of(moves, grouped=grouped, repeats=repeats) * math.sqrt(predictions.inflation)
    metrics, min_cell = means.metrics(0, margins), tree.training.min_cell
    baseline = {
        "rmse": Metric(math.sqrt(means.variance) * means.scale),
        "mae": Metric(float(bins.totals().sum() / means.weight * means.scale)),
        "r2": Metric(0.0) if means.variance else undefined(CONSTANT),
    }
    counts = np.zeros(2 * _SIDE_BINS + 1, np.int64)
    counts[bins.keys] = averaged_counts(bins.rows, repeats)
    residuals = Residuals(_bin_width(means) * means.scale, Pools.of(counts, min_cell).shown(counts))
    if hidden := means.rows // repeats < min_cell:
        metrics = baseline = dict.fromkeys(MEASURES, HIDDEN_METRIC)
    return AmountScores(
        rows=None if hidden else means.rows // repeats,
        metrics=metrics,
        baseline=baseline,
        training=_training_metrics(tree) if predictions.trees else {},
        residuals=None if hidden else residuals,
        standing=standing(metrics["r2"]),
        weighted=weighted,
        effective_rows=rows_worth_of(moves) / repeats,
        groups=len(moves.keys) if grouped and not hidden else None,
        on_training_rows=not hidden and means.include_training(predictions),
        tree=tree if predictions.trees else None,
    )


def amount_contrasts(a: Predictions, b: Predictions, paired: Parts[Paired]) -> Contrasts:
    parts = paired.map(partial(Errors.of_two, a, b))
    means = Means.of(parts)
    sums, grouped = parts.reduce(partial(_moves_of_pair, means), merge_counts)
    margins = margins_of(sums, grouped=grouped, repeats=a.repeats).reshape(3, -1) * math.sqrt(a.inflation)
    first, second = means.metrics(0, margins[0]), means.metrics(1, margins[1])
    contrasts = {}
    for name, margin in zip(MEASURES, (margins[2] * [means.scale, means.scale, 1]).tolist(), strict=True):
        change = difference(first[name], second[name], margin)
        if change.low > 0 or change.high < 0:
            flips = parts.reduce(partial(_loss_gaps, 1 if name == "mae" else 2, means), Sums.merge)
            moves, copies = moves_of(flips, grouped=grouped)
            change = confirmed(change, moves, copies / (1 if grouped else a.repeats))
        contrasts[name] = Contrast(first[name], second[name], change, MEASURES[name].standing(change))
    seen = means.include_training(a) or means.include_training(b)
    return Contrasts(means.rows // a.repeats, contrasts, MEASURES, seen)


def _loss_gaps(power: int, means: Means, part: Errors) -> Sums:
    first, second = np.abs(part.errors / means.scale) ** power
    return sum_like_moves(part.rows, (second - first) * weights_of(part.rows) / means.weight)


def _moves_of_pair(means: Means, part: Errors) -> tuple[Sums, bool]:
    first, second = means.influences(part, 0), means.influences(part, 1)
    # From mean squared error, MAE and the share of variance left, to RMSE, MAE and R².
    slopes = [np.array([[0.5 / math.sqrt(squared or math.inf)], [1], [-1]]) for squared in means.squared]
    influences = np.vstack([first, second, second * slopes[1] - first * slopes[0]])
    return sum_moves(part.rows, influences), part.rows.group is not None


def _extremes(part: Errors) -> tuple[float, float, float]:
    target = part.rows.target
    return target.min(initial=np.inf), target.max(initial=-np.inf), np.abs(part.errors).max(initial=0.0)


def _first_pass(centre: float, scale: float, part: Errors) -> Sums:
    errors = part.errors / scale
    return weighted_sums(part.rows, [1.0, (part.rows.target - centre) / scale, *errors**2, *np.abs(errors)])


def _scatter(mean: float, scale: float, part: Errors) -> Sums:
    return weighted_sums(part.rows, [((part.rows.target - mean) / scale) ** 2])


def _bin_width(means: Means) -> float:
    return 3 * math.sqrt(means.squared[0]) / _SIDE_BINS or 1 / _SIDE_BINS


_Second = tuple[Sums, Sums, bool, bool]


def _second_pass(means: Means, part: Errors) -> _Second:
    bins = np.rint(part.errors[0] / means.scale / _bin_width(means)).clip(-_SIDE_BINS, _SIDE_BINS)
    by_bin = weighted_sums(
        part.rows, [np.abs(part.rows.target - means.mean) / means.scale], bins.astype(np.int64) + _SIDE_BINS
    )
    moves = sum_moves(part.rows, means.influences(part, 0))
    return moves, by_bin, part.rows.group is not None, part.rows.weight is not None


def _merge_second(first: _Second, second: _Second) -> _Second:
    return first[0].merge(second[0]), first[1].merge(second[1]), first[2], first[3]


def _training_metrics(tree: FittedTree) -> dict[str, Metric]:
    nodes, training = tree.nodes, tree.training
    metrics = {} if training.absolute_error is None else {"mae": Metric(training.absolute_error)}
    # Nodes that hold medians do not hold the means that a squared error needs.
    if training.criterion != "absolute_error" and (spread := float(nodes.deviation[0])):
        with np.errstate(over="ignore"):
            errors = (
                np.hypot(nodes.deviation, nodes.observed[:, 0] - nodes.value[:, 0])[nodes.leaves] / spread
            )
            left = float(np.average(errors**2, weights=nodes.weight[nodes.leaves]))
        metrics |= {"rmse": Metric(math.sqrt(left) * spread), "r2": Metric(1 - left)}
    return metrics


_MEDIAN_ERROR = math.sqrt(math.pi / 2)  # A median's standard error over a mean's, for normal data.


@dataclass(frozen=True, eq=False)
class LeafErrors:
    """Sums of errors from the leaves' values, with an entry for each leaf, or each group in each leaf."""

    tree: FittedTree
    leaf: Array
    group: Array | None
    rows: Array
    # The weighted sums of 1, the error and its square, then the same with the weight squared if there is one.
    totals: Array

    @staticmethod
    def of(tree: FittedTree, placed: Parts[Routed]) -> "LeafErrors":
        sums, grouped = placed.reduce(partial(_sum_errors, Predictions.of(tree)), merge_counts)
        leaf, group = split_keys(sums.keys, grouped=grouped)
        return LeafErrors(tree, leaf, group, require_rows(sums).rows, sums.totals())

    @property
    def is_plain(self) -> bool:
        return self.group is None and len(self.totals) == 3

    def at_leaves(self, values: Array) -> Array:
        """By node, with zero at the splits."""
        return np.bincount(self.tree.nodes.leaves[self.leaf], values, len(self.tree.nodes))

    def margins(self) -> Array:
        """Of each node's mean."""
        nodes = self.tree.nodes
        said = nodes.value[nodes.leaves[self.leaf], 0]
        margins = np.full(len(nodes), np.nan)
        for node, own in enumerate(node_slices(nodes, self.leaf)):
            if own.start == own.stop:
                continue
            by_weight, by_square = self.totals[:3, own], self.totals[-3:, own]
            weight, gap = by_weight[0].sum(), said[own] - nodes.value[node, 0]
            gap = gap - (by_weight[1] + by_weight[0] * gap).sum() / weight
            squares, plain = (
                np.maximum((sums[2] + 2 * gap * sums[1] + gap**2 * sums[0]).sum(), 0) / weight**2
                for sums in (by_square, by_weight)
            )
            margin = independent_margin(squares, plain, weight, by_square[0].sum(), self.rows[own].sum())
            if self.group is not None:
                moves = np.bincount(self.group[own], by_weight[1] + by_weight[0] * gap) / weight
                margin = np.maximum(
                    margin, jackknife_margin(moves, np.bincount(self.group[own], by_weight[0]))
                )
            margins[node] = margin
        return margins


def _sum_errors(predictions: Predictions, part: Routed) -> tuple[Sums, bool]:
    rows = part.rows
    error, weight = rows.target - predictions.value[part.index, 0], weights_of(rows)
    with np.errstate(over="ignore"):
        terms = [weight, weight * error, weight * error**2]
        terms += [] if rows.weight is None else [weight * term for term in terms]
    return Sums.of(cell_keys(part.index, rows.group), terms, rows.frequency), rows.group is not None


def trained_nodes(found: LeafErrors) -> Nodes:
    nodes = found.tree.nodes
    # A tree that was pruned on a holdout has counted only a part of these rows.
    margins = found.margins() * math.sqrt(found.rows.sum() / nodes.rows[0])
    return nodes.with_figures(reach=np.column_stack([margins, margins]))


def tested_nodes(found: LeafErrors) -> Nodes:
    tree, nodes = found.tree, found.tree.nodes
    counts = found.at_leaves(found.rows).astype(np.int64)[nodes.leaves]
    weight, error, squares = map(found.at_leaves, found.totals[:3])
    shift = error / np.where(weight > 0, weight, 1)
    mean, scatter = nodes.value[:, 0] + shift, np.maximum(squares - error * shift, 0)
    # Merging means and scatters, and not raw squares, keeps a small spread beside a large mean.
    for tier in reversed(nodes.tiers):
        splits = tier[~nodes.is_leaf[tier]]
        left, right = nodes.left[splits], nodes.right[splits]
        weight[splits] = weight[left] + weight[right]
        pull, gap = weight[right] / np.where(weight[splits] > 0, weight[splits], 1), mean[right] - mean[left]
        mean[splits] = mean[left] + pull * gap
        scatter[splits] = scatter[left] + scatter[right] + weight[left] * pull * gap**2
    hidden = hidden_at_nodes(nodes, Pools.of(counts, tree.training.min_cell, nodes.rows[nodes.leaves]))[:, 0]
    known = np.where(hidden | (weight == 0), np.nan, 1.0)
    figures = {} if found.is_plain else {"test_reach": np.column_stack([found.margins() * known] * 2)}
    return replace(
        with_test_intervals(nodes, figures),
        test_rows=np.where(hidden, HIDDEN, summed_up(nodes, counts)),
        test_counts=np.zeros((len(nodes), 0), np.int64),
        test_observed=(mean * known)[:, None],
        test_deviation=np.sqrt(scatter / (weight * known)),
    )


def observed(tree: FittedTree, *, tested: bool) -> list[Observed]:
    nodes = tree.nodes
    rows = nodes.test_rows if tested else nodes.rows
    centres = nodes.test_observed if tested else nodes.observed
    deviations = nodes.test_deviation if tested else nodes.deviation
    if rows is None or centres is None or deviations is None:
        return [Observed()] * len(nodes)
    value = centres[:, 0]
    if (reach := nodes.figures.get("test_" * tested + "reach")) is not None:
        margin = reach[:, 0]
    else:
        margin = (
            np.array([student(size - 1) for size in rows.tolist()])
            * deviations
            / np.sqrt(np.maximum(1, rows - 1))
        )
    if tree.training.criterion == "absolute_error" and not tested:
        margin = margin * _MEDIAN_ERROR
    # The nodes do not keep the least amount, so it is taken to be never negative if no node's is.
    floor = np.where((nodes.observed >= 0).all() & (value >= 0), 0, -np.inf)
    low = np.maximum(value - margin, floor)
    return Observed.by_node(value, low, value + margin, np.full(len(nodes), value[0]))


class AmountScoring(Scoring):
    def score(self, predictions: Predictions, placed: Parts[Routed]) -> AmountScores:
        return score_amounts(self.tree, predictions, placed)

    def contrast(self, first: Predictions, second: Predictions, paired: Parts[Paired]) -> Contrasts:
        return amount_contrasts(first, second, paired)

    def tested_nodes(self, placed: Parts[Routed]) -> Nodes:
        return tested_nodes(LeafErrors.of(self.tree, placed))

    def trained_nodes(self, placed: Parts[Routed]) -> Nodes:
        return trained_nodes(LeafErrors.of(self.tree, placed))

    def loss_on(self, rows: Rows) -> tuple[Callable[[Array], float], float]:
        """The mean squared error."""
        weight = rows.total_weight

        def squared_error(said: Array) -> float:
            return float(np.average((rows.target - said) ** 2, weights=weight))

        of_constant = squared_error(np.average(rows.target, weights=weight)) if np.ptp(rows.target) else 0.0
        return lambda nodes: squared_error(self.tree.nodes.value[nodes, 0]), of_constant

    def could_look_ahead(self) -> bool:
        training = self.tree.training
        return {training.criterion, training.objective} <= {"squared_error", "poisson", ""}
