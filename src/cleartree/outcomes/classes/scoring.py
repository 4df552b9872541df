"""How predicted classes and risks are scored and compared, from counts by prediction and class."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError
from cleartree._support.text import listed, quoted
from cleartree.data.read.frames import read_objects, spell_cell
from cleartree.data.rows import COSTS, MemoryParts, Parts, Rows, mass_of
from cleartree.data.values import distinct_cells, match_levels
from cleartree.disclosure.cells import Suppressed, approximate
from cleartree.metrics.engine import (
    Contrast,
    Estimate,
    Estimates,
    Term,
    compare_on_rows,
    difference_on_cells,
    measure,
    swap_effects,
    totals,
    unseen_gap,
)
from cleartree.metrics.metric import HIDDEN_METRIC, Measure, Metric, log_scale
from cleartree.metrics.predictions import OtherModel, Paired, Predictions, Routed, answers_to, as_one_part
from cleartree.metrics.tally import Sums, Tally, count_cells
from cleartree.outcomes.boosting import boosted_classes
from cleartree.outcomes.classes.counts import ClassCounts, tested_nodes, trained_nodes, training_weights
from cleartree.outcomes.classes.learning import Costs
from cleartree.outcomes.classes.matrix import (
    ANY_OTHER,
    MEASURES,
    MatrixScores,
    matrix_influences,
    matrix_values,
)
from cleartree.outcomes.classes.risks import (
    DecisionCurve,
    Gains,
    calibration,
    class_areas,
    published_risk_metrics,
    ranked,
    risk_estimates,
    risk_metrics,
)
from cleartree.outcomes.classes.summary import ClassScores
from cleartree.outcomes.scoring import Contrasts, Scoring
from cleartree.tree.column import MISSING, UNSEEN
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import Nodes
from cleartree.tree.schema import Target

_COST = Measure(
    "cost", "amount", "The mean cost of a row, under the given costs.", lower_is_better=True, overfit_lead=0
)

_COMPARED = ("accuracy", "sensitivity", "specificity", "precision", "balanced_accuracy", "f1")
_COMPARED_RISKS = ("roc_auc", "brier", "log_loss")
_OF_TWO_CLASSES = ("sensitivity", "specificity", "precision")  # With more, they are only averages.


def class_order(target: Target) -> Array:
    """The classes as a confusion matrix lists them: the positive one first, or else from low to high."""
    if target.positive is not None:
        return np.array([target.positive, 1 - target.positive])
    return np.array(target.column.order or range(len(target.classes)))


def score_classes(found: ClassCounts, tree: FittedTree | None = None) -> ClassScores:
    """Everything is computed from what `min_cell` leaves. `tree` gives the advice."""
    predictions, tally, pools = found.predictions, found.left.tally, found.left.cell_pools
    target, order = found.target, class_order(found.target)
    labels, place = [target.class_names[index] for index in order], np.argsort(order)
    cells = np.add.outer(place[predictions.answers], place * len(order)).ravel()
    if len(labels) == 1:
        labels.append(ANY_OTHER)
    matrix = MatrixScores(labels, tally.merged(cells[tally.cell]), pools.merged(cells, len(labels) ** 2))

    value, (leaf, actual) = predictions.value, np.divmod(tally.cell, len(order))
    classes_shown = not pools.merged(np.tile(order, len(predictions)), len(order)).hides
    shares, baseline = np.bincount(actual, tally.weight, len(order)) / tally.total, dict(matrix.baseline)
    for name, each in risk_estimates(shares[None], 0 * leaf, actual, tally.weight, target.positive).items():
        metric = Metric(each.value)
        baseline[name] = metric if classes_shown else approximate(metric, found.left.doubt(each.influence))
    scores = replace(
        ClassScores.of_matrix(matrix),
        metrics=matrix.metrics | published_risk_metrics(found),
        baseline=baseline,
        tree=tree,
        groups=tally.groups,
        on_training_rows=matrix.rows is not None and found.include_training,
    )
    if (positive := target.positive) is not None:
        decisions = DecisionCurve(found.left, value[leaf, positive], actual == positive)
        scores = replace(scores, decisions=decisions)
        return _with_cutoffs(scores, found, positive) if classes_shown else scores
    if len(order) < 3 or not classes_shown:
        return scores
    curves = {label: ranked(found, index)[0] for index, label in zip(order, labels, strict=True)}
    if pools.hides:
        return replace(scores, curves=curves)
    for index, label in zip(order, labels, strict=True):
        areas = class_areas(value, leaf, actual, tally.weight, index, predictions.fold)
        matrix.per_class[label] |= risk_metrics(tally, areas, (actual == index).astype(int))
    said = predictions.answers[leaf]
    return replace(scores, curves=curves, calibration=calibration(tally, value[leaf, said], said == actual))


def _with_cutoffs(scores: ClassScores, found: ClassCounts, positive: int) -> ClassScores:
    curve, by_level, leaf_level = ranked(found, positive)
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


def _confusion(target: Target, actual: Array, answers: Array, weight: Array) -> tuple[Array, Array]:
    """Each entry's cell of the confusion matrix, and the matrix."""
    place, size = np.argsort(class_order(target)), max(2, len(target.classes))
    cell = place[actual] * size + place[answers]
    return cell, np.bincount(cell, weight, size * size).reshape(size, size)


def _can_price(tree: FittedTree, routed: Parts[Routed]) -> bool:
    """Whether the tree was given costs, and the rows have any columns that hold them."""
    return tree.decision.goal == "costs" and (
        not Costs.of(tree).vary or all(routed.collect(lambda part: COSTS in part.rows.carried))
    )


def _cost_of(costs: Costs, answers: Array, part: Routed) -> Array:
    """For each row, given the answer of each prediction."""
    cells = part.rows.carried[COSTS] if costs.vary else None
    return costs.of_answer(answers[part.index], part.rows.target, cells)


def _cost_estimates(costs: Costs, predictions: Predictions, routed: Parts[Routed]) -> Estimates:
    weight, total = totals(routed, partial(_cost_of, costs, predictions.answers))
    return {"cost": _as_cost(total / weight, costs, predictions)}


def _as_cost(mean: Estimate[Term], costs: Costs, predictions: Predictions) -> Estimate[Term]:
    """A row that went unseen might cost nothing, or as much as the dearest mistake."""
    return mean.on(log_scale).between(0.0, float(costs.matrix[:, predictions.answers].max()))


def _with_costs(scores: ClassScores, costs: Costs, found: ClassCounts, routed: Parts[Routed]) -> ClassScores:
    """The scores with the mean cost, and with what it saves against giving every row one answer."""
    names, predictions = found.target.class_names, found.predictions
    scores = replace(scores, measures={**scores.measures, "cost": _COST})
    if scores.rows is None or (scores.matrix.counts < 0).any():  # The cost would give a hidden count away.
        return replace(scores, metrics={"cost": HIDDEN_METRIC, **scores.metrics})
    answers = [predictions.answers, *(np.full(len(predictions), each) for each in range(len(names)))]
    weight, own, *single = totals(routed, *(partial(_cost_of, costs, each) for each in answers))
    cheapest = int(np.argmin([each.value for each in single]))
    rivals = (0, 1) if len(names) == 2 else (cheapest,)
    means = {"cost": _as_cost(own / weight, costs, predictions)}
    for at in rivals:
        of_a_row = costs.matrix[:, [at]] - costs.matrix[:, predictions.answers]
        means[f"{at}"] = ((single[at] - own) / weight).between(float(of_a_row.min()), float(of_a_row.max()))
    metrics, _ = measure(means, dict.fromkeys(means, _COST), predictions, routed)
    return replace(
        scores,
        metrics={"cost": metrics["cost"], **scores.metrics},
        baseline={**scores.baseline, "cost": Metric(single[cheapest].value / weight.value)},
        savings={names[at]: metrics[f"{at}"] for at in rivals},
    )


def _suppressed(a: Predictions, b: Predictions, joint: Tally, min_cell: int) -> tuple[Suppressed, Tally]:
    """The table with a line for each pair of predictions, and its entries in the cells of `joint`.

    One model's count less the other's may be small though neither is. Where one tree is a part of the other,
    the table hides what the larger alone would.
    """
    size, are_trees = a.value.shape[1], len(a.trees) == len(b.trees) == 1
    in_a, in_b, actual = np.unravel_index(joint.cell, (len(a), len(b), size))
    keys = in_a * len(b) + (in_b if are_trees else b.answers[in_b])
    _, first, line = np.unique(keys, return_index=True, return_inverse=True)
    in_a, in_b = in_a[first], in_b[first]
    side, index, family = a, in_a, a.answers[in_a] * size + b.answers[in_b]
    for larger, own in ((b, in_b), (a, in_a)):
        if are_trees and len(np.unique(own)) == len(own):
            side, index, family = larger, own, larger.answers[own]
    expected = side.value[index] * side.weight[index, None]
    left = Suppressed.of(joint.merged_exactly(line * size + actual), expected, family, min_cell)
    line, actual = np.divmod(left.tally.cell, size)
    cell = np.ravel_multi_index((in_a[line], in_b[line], actual), (len(a), len(b), size))
    return left, replace(left.tally, cell=cell)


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
        index, actual, weight = cells.index, cells.rows.target, mass_of(cells.rows)
        in_matrix, matrix = _confusion(target, actual, predictions.answers[index], weight)
        values = matrix_values(matrix)
        of_answers = {
            name: Estimate(values[name], influence.ravel()[in_matrix], is_discrete=True)
            for name, _, influence in matrix_influences(matrix)
            if name in _COMPARED and not math.isnan(values[name])
        }
        return of_answers | self._beyond_the_matrix(predictions, index, actual, weight)

    def _beyond_the_matrix(
        self, predictions: Predictions, index: Array, actual: Array, weight: Array
    ) -> dict[str, Estimate[Array]]:
        """Given each entry's prediction, class and weight."""
        positive = self.tree.schema.target.positive
        return risk_estimates(predictions.value, index, actual, weight, positive, predictions.fold)

    def _training_metrics(self) -> dict[str, Metric]:
        predictions, weights = Predictions.of(self.tree), training_weights(self.tree)[self.tree.nodes.leaves]
        (leaf, actual), weight = np.nonzero(weights), weights[weights != 0]
        _, matrix = _confusion(self.tree.schema.target, actual, predictions.answers[leaf], weight)
        others = self._beyond_the_matrix(predictions, leaf, actual, weight)
        values = matrix_values(matrix) | {name: each.value for name, each in others.items()}
        return {name: Metric(value) for name, value in values.items() if not math.isnan(value)}

    def _compared(self, *, has_risks: bool) -> list[str]:
        is_binary = len(self.tree.schema.target.classes) == 2
        names = [name for name in _COMPARED if is_binary or name not in _OF_TWO_CLASSES]
        return [*names, *_COMPARED_RISKS] if has_risks else names

    def _of_counts(self, found: ClassCounts, tree: FittedTree | None = None) -> ClassScores:
        return score_classes(found, tree)

    def score(self, predictions: Predictions, routed: Parts[Routed]) -> ClassScores:
        found = ClassCounts.of(self.tree, predictions, routed)
        scores = self._of_counts(found, self.tree if predictions.trees else None)
        if predictions.trees:
            scores = replace(scores, training=self._training_metrics())
        if not _can_price(self.tree, routed):
            return scores
        return _with_costs(scores, Costs.of(self.tree), found, routed)

    def compare(self, first: Predictions, second: Predictions, paired: Parts[Paired]) -> Contrasts:
        shape, min_cell = (len(first), *second.value.shape), self.tree.training.min_cell

        def count(part: Paired) -> Sums:
            cells = np.ravel_multi_index((part.first, part.second, part.rows.target), shape)
            return count_cells(cells, part.rows)

        joint = Tally.of(paired.reduce(count, Sums.merge), first.inflation)
        found = {name: figures for name, figures, _ in self._contrasts(first, second, joint)}
        hides = False
        if min_cell:
            left, filled = _suppressed(first, second, joint, min_cell * first.repeats)
            hides = left.hides
            for name, figures, influences in self._contrasts(first, second, filled) if hides else ():
                # Only a tree's leaves are published. Other risks name no group of rows that could be counted.
                if len(first.trees) == len(second.trees) == 1 or name in self._compared(has_risks=False):
                    found[name] = list(map(approximate, figures, map(left.doubt, influences)))
                else:
                    found[name] = [approximate(figure, 0.0) for figure in found[name]]
        contrasts = {
            name: Contrast(ours, theirs, change, self.measures[name].standing(change))
            for name, (ours, theirs, change) in found.items()
        }
        seen = any(side.include_training for side in self._sides(first, second, joint))
        if costs := self._costs_among(second.trees, paired.map(Paired.of_first)):
            cost = {"cost": Contrast(HIDDEN_METRIC, HIDDEN_METRIC, HIDDEN_METRIC, "unclear")}
            if not hides:  # The cost would give a hidden count away.
                estimator = partial(_cost_estimates, costs)
                cost, _ = compare_on_rows(estimator, {"cost": _COST}, first, second, paired)
            contrasts = cost | contrasts
        rows = int(joint.rows.sum()) // first.repeats
        return Contrasts(rows, contrasts, {**self.measures, "cost": _COST}, seen)

    def _costs_among(self, others: Sequence[FittedTree], routed: Parts[Routed]) -> Costs | None:
        """This tree's costs or, if it has none, another's, in the order of this one's classes."""
        for tree in (self.tree, *others):
            if _can_price(tree, routed):
                costs, places = Costs.of(tree), self._places_in(tree)
                return Costs(costs.matrix[np.ix_(places, places)], costs.columns[np.ix_(places, places)])
        return None

    def _sides(self, a: Predictions, b: Predictions, joint: Tally) -> Iterator[ClassCounts]:
        """Each model's own counts, with nothing hidden. `joint` is by both predictions and the class."""
        *indices, actual = np.unravel_index(joint.cell, (len(a), *b.value.shape))
        for side, index in zip((a, b), indices, strict=True):
            tally = joint.merged_exactly(index * a.value.shape[1] + actual)
            yield ClassCounts(self.tree.schema.target, 0, side, replace(tally, inflation=side.inflation))

    def _contrasts(
        self, a: Predictions, b: Predictions, joint: Tally
    ) -> Iterator[tuple[str, list[Metric], list[Array]]]:
        """Each metric of either model and their difference, and the entries' influences on those three."""
        in_a, in_b, actual = np.unravel_index(joint.cell, (len(a), *b.value.shape))
        # The entries as weighted rows give the same values and influences as the rows themselves.
        cells = Paired(in_a, in_b, Rows([], actual, joint.weight))
        nothing = Estimate(math.nan, np.zeros(len(actual)))
        sides = (a, cells.of_first()), (b, cells.of_second()), (a.pooled_with(b), cells.of_both(len(a)))
        estimates = [self.estimates(side, MemoryParts([routed])) for side, routed in sides]
        ours, theirs = (self._of_counts(side).metrics for side in self._sides(a, b, joint))
        for name in self._compared(has_risks=b.has_risks):
            one, other, both = (each.get(name, nothing) for each in estimates)
            gap = Estimate(
                theirs[name].value - ours[name].value,
                other.influence - one.influence,
                is_discrete=both.is_discrete,
                unseen=unseen_gap(one.unseen, other.unseen),
            )
            effects = nothing.influence if both is nothing else swap_effects(both.influence)
            change = difference_on_cells(joint, actual, gap, effects, a.repeats)
            yield name, [ours[name], theirs[name], change], [one.influence, other.influence, gap.influence]

    def tested_nodes(self, routed: Parts[Routed]) -> Nodes:
        return tested_nodes(ClassCounts.of(self.tree, Predictions.of(self.tree), routed))

    def trained_nodes(self, routed: Parts[Routed]) -> Nodes:
        return trained_nodes(ClassCounts.of(self.tree, Predictions.of(self.tree), routed))

    def loss_on(self, rows: Rows) -> tuple[Callable[[Array], float], float]:
        weight, losses = rows.total_weight, self._losses(self.tree.nodes.value)
        shares = np.bincount(rows.target, weight, losses.shape[1])
        shares = shares / shares.sum()
        of_constant = float(shares @ self._losses(shares))
        return lambda nodes: float(np.average(losses[nodes, rows.target], weights=weight)), of_constant

    def _losses(self, values: Array) -> Array:
        """The Brier score of one row of each class, which are along the last axis."""
        return np.asarray(1 + np.sum(values**2, axis=-1, keepdims=True) - 2 * values)

    def boosted(self, training: Rows, test: Rows) -> Array:
        return boosted_classes(self.tree, training, test)

    @staticmethod
    def cases(target: Target, rows: Rows) -> Array:
        return np.ones(len(rows), bool) if target.positive is None else np.equal(rows.target, target.positive)

    def predictions_of(self, other: FittedTree) -> Predictions:
        place, own, nodes = self._places_in(other), Predictions.of(other), other.nodes
        # The counts tell whether the scored rows are those that it was fitted on.
        tested = None if nodes.test_counts is None else nodes.test_counts[:, place]
        reordered = replace(other, nodes=replace(nodes, counts=nodes.counts[:, place], test_counts=tested))
        return Predictions(own.value[:, place], np.argsort(place)[own.answers], own.weight, (reordered,))

    def predictions_by(self, other: OtherModel) -> tuple[Predictions, Array]:
        """Probabilities that come without labels get their answers from the tree's cutoff or costs."""
        target, said = self.tree.schema.target, other.answers
        may_be_risks = target.positive is not None and said.dtype.kind == "f" and (said % 1 > 0).any()
        if said.ndim == 2 or (may_be_risks and not np.isin(said, target.classes).all()):
            value = _probabilities(said, target)
            return Predictions.of_rows(value, answers_to(self.tree, value))
        answers, certain = _classes_of(said, target), np.eye(len(target.classes))
        if other.chances is None or other.classes is None:
            predictions, index = Predictions.of_rows(certain[answers], answers)
            return replace(predictions, has_risks=False), index
        # Several of its classes may be one of the tree's.
        value = np.asarray(other.chances, float) @ certain[_classes_of(np.asarray(other.classes), target)]
        return Predictions.of_rows(_probabilities(value, target), answers)

    def reads_alike(self, rows: Rows, other: FittedTree, others_rows: Rows) -> bool:
        return np.array_equal(self._places_in(other)[rows.target], others_rows.target)

    def _places_in(self, other: FittedTree) -> Array:
        """The other tree's number for each of this one's classes."""
        ours, theirs = ([str(label) for label in tree.schema.target.classes] for tree in (self.tree, other))
        if sorted(ours) != sorted(theirs):
            both = (listed([quoted(label) for label in labels], 6) for labels in (ours, theirs))
            raise DataError(
                f"The models have different classes, so they cannot be compared: {' against '.join(both)}."
            )
        return np.array([theirs.index(label) for label in ours])
