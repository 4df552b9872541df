"""From counts by prediction and class to all the scores."""

from dataclasses import replace

import numpy as np

from cleartree._support.arrays import Array
from cleartree.metrics.metric import HIDDEN_METRIC, Metric, approximate, undefined
from cleartree.metrics.tally import Tally
from cleartree.outcomes.classes.scores import formulas
from cleartree.outcomes.classes.scores.counts import ClassCounts, training_weights
from cleartree.outcomes.classes.scores.matrix import MatrixScores
from cleartree.outcomes.classes.scores.measures import ANY_OTHER
from cleartree.outcomes.classes.scores.risk import (
    Curve,
    calibration,
    class_areas,
    curve_of,
    levels_of,
    risk_figures,
    risk_metrics,
)
from cleartree.outcomes.classes.scores.summary import ClassScores
from cleartree.outcomes.classes.scores.usefulness import DecisionCurve, Gains, use_figures
from cleartree.tree.fitted import FittedTree
from cleartree.tree.schema import Target

_ONE_CLASS = undefined("only one class occurs")
_NO_SLOPE = undefined("the two classes' risks do not overlap, or are all the same")


def class_order(target: Target) -> Array:
    """The classes as a confusion matrix lists them: the positive one first, or else from low to high."""
    if target.positive is not None:
        return np.array([target.positive, 1 - target.positive])
    return np.array(target.column.order or range(len(target.classes)))


def score_classes(found: ClassCounts, tree: FittedTree | None = None) -> ClassScores:
    """Everything is computed from what `min_cell` leaves. `tree` gives the training scores and advice."""
    predictions, tally, pools = found.predictions, found.left.tally, found.left.cell_pools
    target, order = found.target, class_order(found.target)
    labels, place = [target.class_names[index] for index in order], np.argsort(order)
    cells = np.add.outer(place[predictions.answers], place * len(order)).ravel()
    if len(labels) == 1:
        labels.append(ANY_OTHER)
    matrix = MatrixScores(labels, tally.merged(cells[tally.cell]), pools.merged(cells, len(labels) ** 2))

    value, (leaf, actual) = predictions.value, np.divmod(tally.cell, len(order))
    classes_shown = not pools.merged(np.tile(order, len(predictions)), len(order)).hides
    scores = replace(
        ClassScores.of_matrix(matrix),
        metrics={**matrix.metrics, **_risk_metrics(found)},
        baseline=matrix.baseline | _constant_risk_metrics(found, classes_shown=classes_shown),
        training=_training_metrics(tree) if tree else {},
        tree=tree,
        groups=tally.groups,
        on_training_rows=matrix.rows is not None and found.include_training,
    )
    if (positive := target.positive) is not None:
        scores = replace(
            scores, decisions=DecisionCurve(found.left, value[leaf, positive], actual == positive)
        )
        return _with_cutoffs(scores, found, positive) if classes_shown else scores
    if len(order) < 3 or not classes_shown:
        return scores
    curves = {label: _ranked(found, index)[0] for index, label in zip(order, labels, strict=True)}
    if pools.hides:
        return replace(scores, curves=curves)
    for index, label in zip(order, labels, strict=True):
        areas = class_areas(value, leaf, actual, tally.weight, index, predictions.fold)
        matrix.per_class[label] |= risk_metrics(tally, areas, (actual == index).astype(int))
    answers = predictions.answers[leaf]
    return replace(
        scores,
        curves=curves,
        calibration=calibration(tally, value[leaf, answers], answers == actual),
    )


def _risk_metrics(found: ClassCounts) -> dict[str, Metric]:
    left, value, positive = found.left, found.predictions.value, found.target.positive
    # Only one tree's leaves are published. Other risks, such as the folds', name no group of rows to count.
    is_filled = len(found.predictions.trees) == 1 or left.cell_pools.hides_all
    tally = left.tally if is_filled else found.scorings.averaged(found.predictions.repeats)
    leaf, actual = np.divmod(tally.cell, value.shape[1])
    figures = risk_figures(value, leaf, actual, tally.weight, positive, found.predictions.fold)
    if positive is not None:
        figures |= use_figures(value[leaf, positive], actual == positive, tally.weight)
    metrics = risk_metrics(tally, figures, actual)
    if positive is not None:
        area = metrics["roc_auc"]
        if "roc_auc" in figures:
            figures["gini"] = 2 * area.value - 1, 2 * figures["roc_auc"][1]
        metrics["gini"] = replace(
            area, value=2 * area.value - 1, low=2 * area.low - 1, high=2 * area.high - 1
        )
        for name in ("ks", "calibration_slope", "calibration_intercept"):
            metrics[name] = metrics.pop(name, _NO_SLOPE if area.is_known else _ONE_CLASS)
    if not left.hides:
        return metrics
    if left.cell_pools.hides_all:
        return dict.fromkeys(metrics, HIDDEN_METRIC)
    for name, (_, influence) in figures.items():
        metrics[name] = approximate(metrics[name], left.doubt(influence) if is_filled else 0.0)
    return metrics


def _constant_risk_metrics(found: ClassCounts, *, classes_shown: bool) -> dict[str, Metric]:
    left, tally, classes = found.left, found.left.tally, found.counts.shape[1]
    actual = tally.cell % classes
    shares = np.bincount(actual, tally.weight, classes)[None] / tally.total
    figures = risk_figures(shares, np.zeros_like(actual), actual, tally.weight, found.target.positive)
    return {
        name: Metric(value) if classes_shown else approximate(Metric(value), left.doubt(influence))
        for name, (value, influence) in figures.items()
    }


def _ranked(found: ClassCounts, of: int) -> tuple[Curve, Tally, Array]:
    """A class's curve, the tally by its levels, and each leaf's level.

    Levels of risk are joined wherever a cutoff would divide a pool.
    """
    classes, left = found.counts.shape[1], found.left
    risks, level = levels_of(found.predictions.value[:, of])
    spans = np.hstack([left.cell_pools.spans(np.repeat(level, classes)), left.line_pools.spans(level)])
    opened, closed = (np.bincount(end, minlength=len(risks)) for end in spans)
    ends = np.cumsum(opened - closed) == 0
    level = (np.cumsum(ends) - ends)[level]
    leaf, actual = np.divmod(left.tally.cell, classes)
    by_level = left.tally.merged(2 * level[leaf] + (actual != of))
    curve = curve_of(risks[ends], by_level.cell // 2, by_level.cell % 2 == 0, by_level.weight)
    if not by_level.weighted:
        curve = Curve(curve.cutoffs, np.rint(curve.true_positives), np.rint(curve.false_positives))
    return curve, by_level, level


def _with_cutoffs(scores: ClassScores, found: ClassCounts, positive: int) -> ClassScores:
    curve, by_level, leaf_level = _ranked(found, positive)
    level, is_case, said = by_level.cell // 2, by_level.cell % 2 == 0, curve.cutoffs[1:]
    risk, weight = found.predictions.value[:, positive], found.predictions.weight
    if (said[leaf_level] != risk).any():
        # A joined level's risk is averaged over training rows, since test rows would give their counts away.
        said = np.bincount(leaf_level, weight * risk) / np.bincount(leaf_level, weight)
    return replace(
        scores,
        curves={found.target.class_names[positive]: curve},
        calibration=calibration(by_level, said[level], is_case),
        gains=Gains.of(curve, by_level) if curve.is_defined else Gains(),
        by_level=by_level,
    )


def _training_metrics(tree: FittedTree) -> dict[str, Metric]:
    leaves, place = tree.nodes.leaves, np.argsort(class_order(tree.schema.target))
    weights = training_weights(tree)[leaves]
    leaf, actual = np.nonzero(weights)
    matrix = np.zeros((max(2, len(place)),) * 2)
    np.add.at(matrix, (place[actual], place[tree.answers[leaves[leaf]]]), weights[leaf, actual])
    risk = risk_figures(
        tree.nodes.value[leaves], leaf, actual, weights[leaf, actual], tree.schema.target.positive
    )
    values = formulas.values(matrix) | {name: value for name, (value, _) in risk.items()}
    return {name: Metric(value) for name, value in values.items() if not np.isnan(value)}
