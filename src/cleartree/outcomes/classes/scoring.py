"""How predicted classes and risks are scored."""

import math
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError
from cleartree._support.formats import quoted
from cleartree._support.text import listed
from cleartree.data.read.frames import read_objects, spell_cell
from cleartree.data.rows import Parts, Rows
from cleartree.data.values import distinct_cells, match_levels
from cleartree.disclosure.cells import Suppressed
from cleartree.metrics.engine import confirmed, moves_in
from cleartree.metrics.metric import HIDDEN_METRIC, ONE_SIDED, Measure, Metric, approximate, undefined
from cleartree.metrics.predictions import OtherModel, Paired, Predictions, Routed
from cleartree.metrics.sums import Sums
from cleartree.metrics.tally import Tally, count_cells, merge_counts
from cleartree.outcomes.boosting import BoostingProblem
from cleartree.outcomes.classes.counts import (
    ClassCounts,
    tested_nodes,
    trained_nodes,
    training_weights,
    without_hidden,
)
from cleartree.outcomes.classes.cutoffs import cutoff_stops, cutoff_table
from cleartree.outcomes.classes.matrix import (
    ANY_OTHER,
    MEASURES,
    MatrixScores,
    matrix_influences,
    matrix_values,
    paired_difference,
)
from cleartree.outcomes.classes.risks import (
    AREAS,
    Curve,
    DecisionCurve,
    Figure,
    Gains,
    calibration,
    class_areas,
    curve_of,
    levels_of,
    risk_figures,
    risk_metrics,
    use_figures,
)
from cleartree.outcomes.classes.summary import ClassScores
from cleartree.outcomes.scoring import Contrast, Contrasts, CutoffPoint, Evidence, Scores, Scoring, Service
from cleartree.tree.column import MISSING, UNSEEN
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import Nodes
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
    values = matrix_values(matrix) | {name: value for name, (value, _) in risk.items()}
    return {name: Metric(value) for name, value in values.items() if not np.isnan(value)}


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
        figures.append(_figures_by_entry(tree, side, index, actual, tally.weight))
    # On the two models' predictions taken together, a row's influences tell what swapping its pair would do.
    together = Predictions(
        np.vstack([a.value, b.value]), np.append(a.answers, b.answers), np.append(a.weight, b.weight)
    )
    if a.fold is not None and b.fold is not None:
        together = replace(together, fold=np.append(a.fold, b.fold))
    swapped = _figures_by_entry(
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


def _figures_by_entry(
    tree: FittedTree, predictions: Predictions, index: Array, actual: Array, weight: Array
) -> dict[str, Figure]:
    order = np.argsort(class_order(tree.schema.target))
    size = max(2, len(order))
    cells = order[actual] * size + order[predictions.answers[index]]
    weights = np.bincount(cells, weight, size * size).reshape(size, size)
    figures = {
        name: (value, influence.ravel()[cells])
        for (name, _, influence), value in zip(
            matrix_influences(weights), matrix_values(weights).values(), strict=True
        )
        if not math.isnan(value)
    }
    return figures | risk_figures(
        predictions.value, index, actual, weight, tree.schema.target.positive, predictions.fold
    )


def rival_classes(tree: FittedTree, rival: OtherModel) -> tuple[Predictions, Array]:
    """Probabilities that come without labels get their answers from the tree's cutoff or costs."""
    target, said = tree.schema.target, rival.answers
    size = len(target.classes)
    if said.ndim == 2 or _are_risks(said, target):
        value = _probabilities(said, target)
        return Predictions.of_rows(value, replace(tree, nodes=replace(tree.nodes, value=value)).answers)
    answers = _classes_of(said, target)
    if rival.chances is None or rival.classes is None:
        predictions, index = Predictions.of_rows(np.eye(size)[answers], answers)
        return replace(predictions, has_risks=False), index
    # Several of its classes may be one of the tree's.
    value = np.asarray(rival.chances, float) @ np.eye(size)[_classes_of(np.asarray(rival.classes), target)]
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


_FEWEST_TO_HOLD_OUT = 20


class ClassEvidence(Evidence):
    agreement_means = "the share of rows to which they give this tree's answer"

    @staticmethod
    def cases(target: Target, rows: Rows) -> Array:
        return np.ones(len(rows), bool) if target.positive is None else np.equal(rows.target, target.positive)

    def agreement(self, other: FittedTree, mine: Array, theirs: Array, weight: Array) -> Array:
        return np.equal(self.tree.answers[mine], other.answers[theirs]).astype(float)

    def counterpart(self, other: FittedTree, mine: Array, theirs: Array) -> Array:
        positive = self.tree.schema.target.positive
        return np.asarray(
            other.nodes.value[theirs, self.tree.answers[mine] if positive is None else positive]
        )

    def service(self, scores: Scores) -> Service:
        """Rates within an actual class, since the others also differ with how common each class is."""
        assert isinstance(scores, ClassScores)
        if not scores.matrix.per_class:
            return {scores.measures[name]: scores.metrics[name] for name in ("sensitivity", "specificity")}
        return {
            Measure(f"sensitivity to {quoted(label)}", "share"): metrics["sensitivity"]
            for label, metrics in scores.matrix.per_class.items()
        }

    def countable(self, scores: Scores) -> Scores:
        assert isinstance(scores, ClassScores)
        matrix = copy(scores.matrix)
        matrix.per_class = {
            label: {name: metric for name, metric in metrics.items() if name not in AREAS}
            for label, metrics in matrix.per_class.items()
        }
        return ClassScores.of_matrix(matrix)

    def boosted(self, training: Rows, test: Rows) -> Array:
        from sklearn.ensemble import HistGradientBoostingClassifier

        present, counts = np.unique(training.target, return_counts=True)
        value = np.zeros((len(test), len(self.tree.schema.target.classes)))
        if len(present) == 1:
            value[:, present] = 1
            return value
        problem = BoostingProblem.of(
            self.tree, training, test, can_hold_out=counts.min() >= _FEWEST_TO_HOLD_OUT
        )
        weight, factors = problem.weight, self.tree.training.class_weights
        if factors:
            weight = np.array(factors)[training.target] * (1.0 if weight is None else weight)
        ensemble = HistGradientBoostingClassifier(**problem.settings)
        value[:, present] = ensemble.fit(problem.training, training.target, weight).predict_proba(
            problem.test
        )
        return value


class ClassScoring(Scoring):
    def score(self, predictions: Predictions, placed: Parts[Routed]) -> ClassScores:
        return score_classes(
            ClassCounts.of(self.tree, predictions, placed), self.tree if predictions.trees else None
        )

    def contrast(self, first: Predictions, second: Predictions, paired: Parts[Paired]) -> Contrasts:
        return class_contrasts(self.tree, first, second, paired)

    def tested_nodes(self, placed: Parts[Routed]) -> Nodes:
        return tested_nodes(self._own_counts(placed))

    def trained_nodes(self, placed: Parts[Routed]) -> Nodes:
        return trained_nodes(self._own_counts(placed))

    def without_hidden(self, sample: Rows, placed: Parts[Routed]) -> Rows:
        return without_hidden(self._own_counts(placed), sample)

    def loss_on(self, rows: Rows) -> tuple[Callable[[Array], float], float]:
        """The Brier score."""
        value, weight = self.tree.nodes.value, rows.total_weight
        totals = np.bincount(rows.target, weight)
        of_constant = float(1 - np.sum((totals / totals.sum()) ** 2))
        squares = 1 + np.sum(value**2, axis=1)

        def loss(nodes: Array) -> float:
            return float(np.average(squares[nodes] - 2 * value[nodes, rows.target], weights=weight))

        return loss, of_constant

    def predictions_of(self, other: FittedTree) -> Predictions:
        place, own = self._places_in(other), Predictions.of(other)
        nodes, tested = other.nodes, other.nodes.test_counts
        # The counts tell whether the scored rows are those that it was fitted on.
        counted = replace(
            nodes, counts=nodes.counts[:, place], test_counts=None if tested is None else tested[:, place]
        )
        reordered = replace(other, nodes=counted)
        return Predictions(own.value[:, place], np.argsort(place)[own.answers], own.weight, (reordered,))

    def predictions_by(self, rival: OtherModel) -> tuple[Predictions, Array]:
        return rival_classes(self.tree, rival)

    def reads_alike(self, rows: Rows, other: FittedTree, others_rows: Rows) -> bool:
        return np.array_equal(self._places_in(other)[rows.target], others_rows.target)

    def could_look_ahead(self) -> bool:
        return self.tree.training.criterion != "gain_ratio"

    def cutoff_table(self) -> str:
        return cutoff_table(self.tree)

    def cutoff_stops(self, scores: Scores | None) -> list[CutoffPoint]:
        return cutoff_stops(self.tree, scores if isinstance(scores, ClassScores) else None)

    def _own_counts(self, placed: Parts[Routed]) -> ClassCounts:
        return ClassCounts.of(self.tree, Predictions.of(self.tree), placed)

    def _places_in(self, other: FittedTree) -> Array:
        """The other tree's number for each of this one's classes."""
        ours, theirs = ([str(label) for label in tree.schema.target.classes] for tree in (self.tree, other))
        if sorted(ours) != sorted(theirs):
            both = (listed([quoted(label) for label in labels], 6) for labels in (ours, theirs))
            raise DataError(
                f"The models have different classes, so they cannot be compared: {' against '.join(both)}."
            )
        return np.array([theirs.index(label) for label in ours])
