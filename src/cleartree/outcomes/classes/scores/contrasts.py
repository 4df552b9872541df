"""Two classifiers on the same rows. Differences are paired, so what both get wrong adds no noise."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cleartree._support.arrays import Array
from cleartree.data.rows import Parts
from cleartree.metrics.measure import Measure
from cleartree.metrics.metric import ONE_SIDED, approximate
from cleartree.metrics.sign_flips import confirmed, moves_in
from cleartree.metrics.sums import Sums
from cleartree.metrics.suppression import Suppressed
from cleartree.metrics.tally import Tally, count_cells, merge_counts
from cleartree.outcomes.classes.scores import formulas
from cleartree.outcomes.classes.scores.counts import ClassCounts
from cleartree.outcomes.classes.scores.evaluating import class_order, score_classes
from cleartree.outcomes.classes.scores.matrix import paired_difference
from cleartree.outcomes.classes.scores.measures import MEASURES
from cleartree.outcomes.classes.scores.risk import Figure, risk_figures
from cleartree.outcomes.protocol.predictions import Paired, Predictions
from cleartree.outcomes.protocol.scoring import Contrast, Contrasts
from cleartree.tree.fitted import FittedTree

_OF_TWO_CLASSES = ("sensitivity", "specificity", "precision")
_OF_RISKS = ("roc_auc", "brier", "log_loss")


@dataclass(frozen=True, eq=False)
class _Joint:
    """A tally's entries, each with its class and its prediction from each model."""

    tally: Tally
    actual: Array
    indices: tuple[Array, Array]


def class_contrasts(tree: FittedTree, a: Predictions, b: Predictions, paired: Parts[Paired]) -> Contrasts:
    size, min_cell = a.value.shape[1], tree.training.min_cell
    tally = replace(tally_pairs(b, paired), inflation=a.inflation)
    both, actual = np.divmod(tally.cell, size)
    joint = _Joint(tally, actual, np.divmod(both, len(b)))
    contrasts = {name: contrast for name, contrast, _ in _contrasts(tree, (a, b), joint)}
    are_trees = len(a.trees) == len(b.trees) == 1
    if min_cell:
        left, filled = _suppressed((a, b), joint, min_cell * a.repeats, are_trees=are_trees)
        for name, contrast, influences in _contrasts(tree, (a, b), filled) if left.hides else ():
            # Only a tree's leaves are published. Other risks name no group of rows that could be counted.
            is_filled = are_trees or name not in _OF_RISKS
            doubts = [left.doubt(influence) if is_filled else 0.0 for influence in influences]
            contrasts[name] = _rounded(contrast if is_filled else contrasts[name], doubts, MEASURES[name])
    seen = any(
        ClassCounts.of_tally(tree, side, tally.merged(index * size + actual)).include_training
        for side, index in zip((a, b), joint.indices, strict=True)
    )
    return Contrasts(int(tally.rows.sum()) // a.repeats, contrasts, MEASURES, seen)


def _contrasts(
    tree: FittedTree, sides: tuple[Predictions, Predictions], joint: _Joint
) -> Iterator[tuple[str, Contrast, list[Array]]]:
    """Each metric with nothing hidden, and the entries' influences on its three figures."""
    (a, b), (in_a, in_b), tally, actual = sides, joint.indices, joint.tally, joint.actual
    size, repeats = a.value.shape[1], a.repeats if tally.group is None else 1
    shown, figures = [], []
    for side, index in zip(sides, joint.indices, strict=True):
        counts = ClassCounts.of_tally(tree, side, tally.merged_exactly(index * size + actual))
        shown.append(score_classes(replace(counts, min_cell=0)).metrics)
        figures.append(_figures(tree, side, index, actual, tally.weight))
    # On the two models' predictions taken together, a row's influences tell what swapping its pair would do.
    together = Predictions(
        np.vstack([a.value, b.value]), np.append(a.answers, b.answers), np.append(a.weight, b.weight)
    )
    if a.fold is not None and b.fold is not None:
        together = replace(together, fold=np.append(a.fold, b.fold))
    swapped = _figures(
        tree, together, np.append(in_a, len(a) + in_b), np.tile(actual, 2), np.tile(tally.weight, 2)
    )
    of_answers = ("accuracy", *_OF_TWO_CLASSES * (size == 2), "balanced_accuracy", "f1")
    for name in (*of_answers, *_OF_RISKS * b.has_risks):
        first, second = (metrics[name] for metrics in shown)
        on_first, on_second = (found[name][1] if name in found else 0.0 * actual for found in figures)
        change, influence = ONE_SIDED, on_second - on_first
        if first.is_known and second.is_known:
            gap, whole_rows = second.value - first.value, name not in _OF_RISKS
            change = paired_difference(tally, gap, influence * repeats**0.5, actual, whole_rows=whole_rows)
            moves, copies = moves_in(tally, np.subtract(*np.split(swapped[name][1], 2)))
            change = confirmed(change, moves, copies / repeats)
        contrast = Contrast(first, second, change, MEASURES[name].standing(change))
        yield name, contrast, [on_first, on_second, influence]


def _suppressed(
    sides: tuple[Predictions, Predictions], joint: _Joint, min_cell: int, *, are_trees: bool
) -> tuple[Suppressed, _Joint]:
    """The table with a line for each pair of predictions, since one model's count less the other's may be
    small though neither is. Where one tree is a part of the other, it hides what the larger alone would.
    """
    (a, b), (in_a, in_b), size = sides, joint.indices, sides[0].value.shape[1]
    keys = in_a * len(b) + (in_b if are_trees else b.answers[in_b])
    _, first, line = np.unique(keys, return_index=True, return_inverse=True)
    side, index, family = a, in_a[first], a.answers[in_a[first]] * size + b.answers[in_b[first]]
    for larger, own in ((b, in_b[first]), (a, in_a[first])):
        if are_trees and len(np.unique(own)) == len(own):
            side, index, family = larger, own, larger.answers[own]
    expected = side.value[index] * side.weight[index, None]
    left = Suppressed.of(joint.tally.merged_exactly(line * size + joint.actual), expected, family, min_cell)
    line, actual = np.divmod(left.tally.cell, size)
    return left, _Joint(left.tally, actual, (in_a[first][line], in_b[first][line]))


def _rounded(contrast: Contrast, doubts: Sequence[float], measure: Measure) -> Contrast:
    first, second, change = map(approximate, (contrast.first, contrast.second, contrast.difference), doubts)
    return Contrast(first, second, change, measure.standing(change))


def tally_pairs(second: Predictions, paired: Parts[Paired]) -> Tally:
    """A cell is (the first prediction × those of `second` + the second prediction) × classes + class."""
    sums, grouped = paired.reduce(partial(_count_pairs, *second.value.shape), merge_counts)
    return Tally.of(sums, grouped=grouped)


def _count_pairs(in_second: int, classes: int, part: Paired) -> tuple[Sums, bool]:
    cells = (part.first * in_second + part.second) * classes + part.rows.target
    return count_cells(cells, part.rows), part.rows.group is not None


def _figures(
    tree: FittedTree, predictions: Predictions, index: Array, actual: Array, weight: Array
) -> dict[str, Figure]:
    order = np.argsort(class_order(tree.schema.target))
    size = max(2, len(order))
    cells = order[actual] * size + order[predictions.answers[index]]
    weights = np.bincount(cells, weight, size * size).reshape(size, size)
    figures = {
        name: (value, influence.ravel()[cells])
        for (name, _, influence), value in zip(
            formulas.influences(weights), formulas.values(weights).values(), strict=True
        )
        if not math.isnan(value)
    }
    return figures | risk_figures(
        predictions.value, index, actual, weight, tree.schema.target.positive, predictions.fold
    )
