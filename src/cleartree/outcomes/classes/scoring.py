"""How predicted classes and risks are scored and compared, from counts by prediction and class."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError
from cleartree._support.text import listed, quoted
from cleartree.data.read.frames import read_objects, spell_cell
from cleartree.data.rows import MemoryParts, Parts, Rows
from cleartree.data.values import distinct_cells, match_levels
from cleartree.disclosure.cells import Suppressed, approximate
from cleartree.metrics.engine import (
    Contrast,
    Estimate,
    contrast_of,
    difference_on_cells,
    mass_of,
    swap_effects,
)
from cleartree.metrics.metric import HIDDEN_METRIC, Measure, Metric, undefined
from cleartree.metrics.predictions import OtherModel, Paired, Predictions, Routed, as_one_part
from cleartree.metrics.tally import Sums, Tally, count_cells, merge_counts
from cleartree.outcomes.boosting import boosted_classes
from cleartree.outcomes.classes.costs import with_costs
from cleartree.outcomes.classes.counts import ClassCounts, tested_nodes, trained_nodes, training_weights
from cleartree.outcomes.classes.matrix import (
    ANY_OTHER,
    MEASURES,
    MatrixScores,
    matrix_influences,
    matrix_values,
)
from cleartree.outcomes.classes.risks import (
    Curve,
    DecisionCurve,
    Gains,
    calibration,
    class_areas,
    curve_of,
    ks_influences,
    levels_of,
    risk_estimates,
    risk_metrics,
    separation_and_calibration,
)
from cleartree.outcomes.classes.summary import ClassScores
from cleartree.outcomes.scoring import Contrasts, Scoring
from cleartree.tree.column import MISSING, UNSEEN
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import Nodes
from cleartree.tree.schema import Target

_ONE_CLASS = undefined("only one class occurs")
_NO_SLOPE = undefined("the two classes' risks do not overlap, or are all the same")

_COMPARED = ("accuracy", "sensitivity", "specificity", "precision", "balanced_accuracy", "f1")
_COMPARED_RISKS = ("roc_auc", "brier", "log_loss")
_OF_TWO_CLASSES = ("sensitivity", "specificity", "precision")  # With more, they are only averages.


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
    tally, value, positive = found.for_risks, found.predictions.value, found.target.positive
    leaf, actual = np.divmod(tally.cell, value.shape[1])
    estimates = risk_estimates(value, leaf, actual, tally.weight, positive, found.predictions.fold)
    if positive is not None:
        estimates |= separation_and_calibration(value[leaf, positive], actual == positive, tally.weight)
    metrics = risk_metrics(tally, estimates, actual)
    influences = {name: estimate.influence for name, estimate in estimates.items()}
    if positive is not None:
        area = metrics["roc_auc"]
        if area.is_known:
            influences["gini"] = 2 * influences["roc_auc"]
        metrics["gini"] = replace(
            area, value=2 * area.value - 1, low=2 * area.low - 1, high=2 * area.high - 1
        )
        for name in ("ks", "calibration_slope", "calibration_intercept"):
            metrics[name] = metrics.pop(name, _NO_SLOPE if area.is_known else _ONE_CLASS)
    if found.left.cell_pools.hides_all:
        return dict.fromkeys(metrics, HIDDEN_METRIC)
    shown = metrics | {name: found.published(metrics[name], on, tally) for name, on in influences.items()}
    if "ks" in influences and found.left.hides and not shown["ks"].is_hidden:
        # KS is the widest gap at any cutoff, and the hidden counts may put that at another one.
        doubts = map(found.left.doubt, ks_influences(value[leaf, positive], actual == positive, tally.weight))
        shown["ks"] = approximate(metrics["ks"], max(doubts) if tally is found.left.tally else 0.0)
    return shown


def _constant_risk_metrics(found: ClassCounts, *, classes_shown: bool) -> dict[str, Metric]:
    left, tally, classes = found.left, found.left.tally, found.counts.shape[1]
    actual = tally.cell % classes
    shares = np.bincount(actual, tally.weight, classes)[None] / tally.total
    figures = risk_estimates(shares, np.zeros_like(actual), actual, tally.weight, found.target.positive)
    return {
        name: Metric(each.value)
        if classes_shown
        else approximate(Metric(each.value), left.doubt(each.influence))
        for name, each in figures.items()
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
    risk = risk_estimates(
        tree.nodes.value[leaves], leaf, actual, weights[leaf, actual], tree.schema.target.positive
    )
    values = matrix_values(matrix) | {name: each.value for name, each in risk.items()}
    return {name: Metric(value) for name, value in values.items() if not np.isnan(value)}


@dataclass(frozen=True, eq=False)
class _Joint:
    """A tally's entries, each with its class and its prediction from each model."""

    tally: Tally
    actual: Array
    indices: tuple[Array, Array]

    @property
    def cells(self) -> Paired:
        """The entries as weighted rows, which give the same values and influences."""
        return Paired(*self.indices, Rows([], self.actual, self.tally.weight))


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


def _count_pairs(in_second: int, classes: int, part: Paired) -> tuple[Sums, bool]:
    """A cell is a flat index by first prediction, second prediction and class."""
    cells = (part.first * in_second + part.second) * classes + part.rows.target
    return count_cells(cells, part.rows), part.rows.group is not None


def _other_classifier(tree: FittedTree, other: OtherModel) -> tuple[Predictions, Array]:
    """Probabilities that come without labels get their answers from the tree's cutoff or costs."""
    target, said = tree.schema.target, other.answers
    size = len(target.classes)
    if said.ndim == 2 or _are_risks(said, target):
        value = _probabilities(said, target)
        return Predictions.of_rows(
            value, replace(tree, nodes=replace(tree.nodes, value=value, figures={})).answers
        )
    answers = _classes_of(said, target)
    if other.chances is None or other.classes is None:
        predictions, index = Predictions.of_rows(np.eye(size)[answers], answers)
        return replace(predictions, has_risks=False), index
    # Several of its classes may be one of the tree's.
    value = np.asarray(other.chances, float) @ np.eye(size)[_classes_of(np.asarray(other.classes), target)]
    return Predictions.of_rows(_probabilities(value, target), answers)


def _are_risks(said: Array, target: Target) -> bool:
    are_fractions = said.dtype.kind == "f" and bool((said % 1 > 0).any())
    return are_fractions and target.positive is not None and not np.isin(said, target.classes).all()


def _probabilities(said: Array, target: Target) -> Array:
    if said.dtype.kind not in "fiu" or not ((said >= 0) & (said <= 1 + 1e-6)).all():
        raise DataError("The second model's probabilities must all be numbers from 0 to 1.")
    if said.ndim == 1:
        return np.column_stack([1 - said, said] if target.positive else [said, 1 - said])
    if said.shape[1] != len(target.classes) or not np.allclose(said.sum(axis=1), 1, atol=0.02):
        raise DataError(
            "The second model's probabilities must add up to 1, with a column for each of "
            f"{listed([*map(quoted, target.class_names)], 8)} in that order."
        )
    return said


def _classes_of(labels: Array, target: Target) -> Array:
    """A label may be spelled as the table has it, or as the tree's own predictions do."""
    raw = read_objects({"labels": labels})[1].columns["labels"]
    codes, texts = distinct_cells(raw)
    others = UNSEEN if target.class_of_others is None else target.class_of_others
    by_level = np.array([*target.class_of_level, others, MISSING])
    by_level = by_level[match_levels(texts, raw.storage, target.column, loosely=True)].tolist()
    own = {spell_cell(label): at for at, label in enumerate(target.classes)}
    classes = np.array([*map(own.get, texts, by_level), MISSING])[codes]
    if (classes == MISSING).any():
        raise DataError("The second model has no prediction for some rows. Leave them out, or fill them in.")
    if strangers := [quoted(texts[code]) for code in np.unique(codes[classes == UNSEEN])]:
        raise DataError(
            f"The second model predicts {listed(strangers, 6)}, but the classes are "
            f"{listed([*map(quoted, target.class_names)], 8)}. Give its predictions in those terms."
        )
    return np.asarray(classes)


class ClassScoring(Scoring):
    """Rows are counted by cell first, since that is what `min_cell` guards."""

    measures: Mapping[str, Measure] = MEASURES

    def estimates(self, predictions: Predictions, routed: Parts[Routed]) -> dict[str, Estimate[Array]]:
        """The metrics by which two classifiers are compared, where they are defined."""
        target, cells = self.tree.schema.target, as_one_part(routed)
        place, actual, weight = np.argsort(class_order(target)), cells.rows.target, mass_of(cells.rows)
        size = max(2, len(place))
        in_matrix = place[actual] * size + place[predictions.answers[cells.index]]
        matrix = np.bincount(in_matrix, weight, size * size).reshape(size, size)
        values = matrix_values(matrix)
        of_answers = {
            name: Estimate(values[name], influence.ravel()[in_matrix], is_discrete=True)
            for name, _, influence in matrix_influences(matrix)
            if name in _COMPARED and not math.isnan(values[name])
        }
        return of_answers | risk_estimates(
            predictions.value, cells.index, actual, weight, target.positive, predictions.fold
        )

    def _compared(self, *, has_risks: bool) -> list[str]:
        is_binary = len(self.tree.schema.target.classes) == 2
        names = [name for name in _COMPARED if is_binary or name not in _OF_TWO_CLASSES]
        return [*names, *_COMPARED_RISKS] if has_risks else names

    def _of_counts(self, found: ClassCounts, tree: FittedTree | None = None) -> ClassScores:
        return score_classes(found, tree)

    def score(self, predictions: Predictions, routed: Parts[Routed]) -> ClassScores:
        found = ClassCounts.of(self.tree, predictions, routed)
        scores = self._of_counts(found, self.tree if predictions.trees else None)
        if self.tree.decision.goal != "costs":
            return scores
        return with_costs(scores, self.tree, predictions, routed, found.tally)

    def compare(self, first: Predictions, second: Predictions, paired: Parts[Paired]) -> Contrasts:
        sides, size, min_cell = (first, second), first.value.shape[1], self.tree.training.min_cell
        sums, grouped = paired.reduce(partial(_count_pairs, len(second), size), merge_counts)
        tally = replace(Tally.of(sums, grouped=grouped), inflation=first.inflation)
        in_first, in_second, actual = np.unravel_index(tally.cell, (len(first), len(second), size))
        joint = _Joint(tally, actual, (in_first, in_second))
        contrasts = {name: contrast for name, contrast, _ in self._contrasts(sides, joint)}
        if min_cell:
            are_trees = len(first.trees) == len(second.trees) == 1
            left, filled = _suppressed(sides, joint, min_cell * first.repeats, are_trees=are_trees)
            for name, contrast, influences in self._contrasts(sides, filled) if left.hides else ():
                # Only a tree's leaves are published. Other risks name no group of rows that could be counted.
                is_filled = are_trees or name in self._compared(has_risks=False)
                own = contrast if is_filled else contrasts[name]
                doubts = [left.doubt(each) if is_filled else 0.0 for each in influences]
                shown = map(approximate, (own.first, own.second, own.difference), doubts)
                contrasts[name] = contrast_of(self.measures[name], *shown)
        seen = any(
            ClassCounts.of_tally(self.tree, side, tally.merged(index * size + actual)).include_training
            for side, index in zip(sides, joint.indices, strict=True)
        )
        return Contrasts(int(tally.rows.sum()) // first.repeats, contrasts, self.measures, seen)

    def _contrasts(
        self, sides: tuple[Predictions, Predictions], joint: _Joint
    ) -> Iterator[tuple[str, Contrast, list[Array]]]:
        """Each metric with nothing hidden, and the entries' influences on its three figures."""
        (a, b), tally, actual, cells = sides, joint.tally, joint.actual, joint.cells
        shown, estimates = [], []
        for side, own in zip(sides, (cells.of_first(), cells.of_second()), strict=True):
            by_side = tally.merged_exactly(own.index * a.value.shape[1] + actual)
            counts = ClassCounts.of_tally(self.tree, side, by_side)
            shown.append(self._of_counts(replace(counts, min_cell=0)).metrics)
            estimates.append(self.estimates(side, MemoryParts([own])))
        pooled = self.estimates(a.pooled_with(b), MemoryParts([cells.of_both(len(a))]))
        nothing = np.zeros(len(actual))
        for name in self._compared(has_risks=b.has_risks):
            first, second = (metrics[name] for metrics in shown)
            on_first, on_second = (each[name].influence if name in each else nothing for each in estimates)
            is_discrete = name in pooled and pooled[name].is_discrete
            gap = Estimate(second.value - first.value, on_second - on_first, is_discrete=is_discrete)
            effects = swap_effects(pooled[name].influence) if name in pooled else nothing
            change = difference_on_cells(tally, actual, gap, effects, a.repeats)
            yield (
                name,
                contrast_of(self.measures[name], first, second, change),
                [on_first, on_second, gap.influence],
            )

    def tested_nodes(self, routed: Parts[Routed]) -> Nodes:
        return tested_nodes(self._own_counts(routed))

    def trained_nodes(self, routed: Parts[Routed]) -> Nodes:
        return trained_nodes(self._own_counts(routed))

    def loss_on(self, rows: Rows) -> tuple[Callable[[Array], float], float]:
        """The Brier score."""
        value, weight = self.tree.nodes.value, rows.total_weight
        totals = np.bincount(rows.target, weight)
        of_constant = float(1 - np.sum((totals / totals.sum()) ** 2))
        squares = 1 + np.sum(value**2, axis=1)

        def loss(nodes: Array) -> float:
            return float(np.average(squares[nodes] - 2 * value[nodes, rows.target], weights=weight))

        return loss, of_constant

    def boosted(self, training: Rows, test: Rows) -> Array:
        return boosted_classes(self.tree, training, test)

    @staticmethod
    def cases(target: Target, rows: Rows) -> Array:
        return np.ones(len(rows), bool) if target.positive is None else np.equal(rows.target, target.positive)

    def predictions_of(self, other: FittedTree) -> Predictions:
        place, own = self._places_in(other), Predictions.of(other)
        nodes, tested = other.nodes, other.nodes.test_counts
        # The counts tell whether the scored rows are those that it was fitted on.
        counted = replace(
            nodes, counts=nodes.counts[:, place], test_counts=None if tested is None else tested[:, place]
        )
        reordered = replace(other, nodes=counted)
        return Predictions(own.value[:, place], np.argsort(place)[own.answers], own.weight, (reordered,))

    def predictions_by(self, other: OtherModel) -> tuple[Predictions, Array]:
        return _other_classifier(self.tree, other)

    def reads_alike(self, rows: Rows, other: FittedTree, others_rows: Rows) -> bool:
        return np.array_equal(self._places_in(other)[rows.target], others_rows.target)

    def _own_counts(self, routed: Parts[Routed]) -> ClassCounts:
        return ClassCounts.of(self.tree, Predictions.of(self.tree), routed)

    def _places_in(self, other: FittedTree) -> Array:
        """The other tree's number for each of this one's classes."""
        ours, theirs = ([str(label) for label in tree.schema.target.classes] for tree in (self.tree, other))
        if sorted(ours) != sorted(theirs):
            both = (listed([quoted(label) for label in labels], 6) for labels in (ours, theirs))
            raise DataError(
                f"The models have different classes, so they cannot be compared: {' against '.join(both)}."
            )
        return np.array([theirs.index(label) for label in ours])
