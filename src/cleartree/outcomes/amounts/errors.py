"""The errors of predicted amounts: first their means, then how sure those are."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from cleartree._support.arrays import Array
from cleartree.data.rows import Parts, Rows
from cleartree.metrics.disclosure import Pools
from cleartree.metrics.intervals import around_positive
from cleartree.metrics.margins import margins_of, rows_worth_of, sum_moves, weighted_sums, weights_of
from cleartree.metrics.metric import HIDDEN_METRIC, Metric, difference, standing, undefined
from cleartree.metrics.sign_flips import confirmed, moves_of, sum_like_moves
from cleartree.metrics.sums import Sums, averaged_counts
from cleartree.metrics.tally import merge_counts, require_rows
from cleartree.outcomes.amounts.summary import CONSTANT, MEASURES, AmountScores, Residuals
from cleartree.outcomes.protocol.predictions import Paired, Placed, Predictions
from cleartree.outcomes.protocol.scoring import Contrast, Contrasts
from cleartree.tree.fitted import FittedTree

_SIDE_BINS = 15  # On each side of zero, out to three RMSEs. The outermost take the rest.


@dataclass(frozen=True, eq=False)
class Errors:
    """One part's rows, and the errors of one model or of two."""

    rows: Rows
    errors: Array  # By model and row.

    @staticmethod
    def of_one(predictions: Predictions, part: Placed) -> "Errors":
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


def score_amounts(tree: FittedTree, predictions: Predictions, placed: Parts[Placed]) -> AmountScores:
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
