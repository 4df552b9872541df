"""Classes that have an order, so that a near miss counts for less than a far one.

Trees are grown and pruned by the ranked probability score, Σₖ (Fₖ - [y ≤ k])² / (K - 1). That is the mean
Brier score of the questions "is it above this class?", so the grower gets each as a target of two classes.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from typing import ClassVar

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import OptionError, flag
from cleartree._support.text import rounded
from cleartree.data.infer.plan import TargetSource
from cleartree.data.rows import Parts, Rows
from cleartree.disclosure.cells import approximate
from cleartree.metrics.engine import Estimate, mean_loss
from cleartree.metrics.metric import Measure, Metric, clipped_scale
from cleartree.metrics.predictions import Predictions
from cleartree.metrics.tally import on_grid
from cleartree.options import Settings
from cleartree.outcomes import Outcome
from cleartree.outcomes.classes.counts import ClassCounts
from cleartree.outcomes.classes.leaf import class_leaf
from cleartree.outcomes.classes.learning import ClassLearning, ClassLoss, class_values, first_column
from cleartree.outcomes.classes.matrix import CORE, MEASURES
from cleartree.outcomes.classes.scoring import ClassScoring
from cleartree.outcomes.classes.summary import ClassScores
from cleartree.outcomes.classes.target import class_target
from cleartree.outcomes.leaf import Impurity, Leaf, node_size, weighted
from cleartree.outcomes.learning import Criterion, Response, require_counts
from cleartree.outcomes.losses import AdditiveLoss, SearchLoss, sum_of_squares
from cleartree.outcomes.scoring import Findings
from cleartree.tree.checks import require
from cleartree.tree.fitted import FittedTree
from cleartree.tree.schema import Target

# Reading and growing.


RANKED = "ranked_probability"
_NEXT_TO_NOTHING = 2.0**-70  # The grower takes no target of weight 0.


def _own_score(counts: Array) -> float:
    up_to = np.cumsum(require_counts(counts) / counts.sum())[:-1]
    return max(0.0, float(up_to @ (1 - up_to))) / max(1, len(up_to))


@dataclass(frozen=True, eq=False)
class RankedLoss(ClassLoss):
    order: Sequence[int]

    def _class_losses(self, values: Array, shares: Array) -> Array:
        return ranked_losses(values, self.order)

    def search_terms(self, target: Array, mass: Array) -> SearchLoss:
        classes = first_column(target)
        # Of two classes, `monotonic_cst` is about the second, whichever is the higher.
        is_above = _is_above(self.order, classes) if self.classes > 2 else classes[:, None]
        return sum_of_squares(is_above * 1.0, on_grid(mass, least=1))

    lesson_terms = AdditiveLoss.lesson_terms


class OrderedLearning(ClassLearning):
    criteria: ClassVar = {
        RANKED: Criterion(_own_score, streams=False, grown_as="gini"),
        **ClassLearning.criteria,
    }
    objectives: ClassVar[Sequence[str]] = (RANKED, *ClassLearning.objectives)

    def __init__(self, target: Target, settings: Settings) -> None:
        super().__init__(target, settings)
        if settings.objective is None and self.costs is None:
            self.objective = RANKED

    @classmethod
    def check_saved(cls, target: Target) -> None:
        require(len(target.column.order) == len(target.classes) > 2, "its classes have no order")

    @staticmethod
    def read_target(source: TargetSource) -> Target | None:
        if source.name not in source.inference.roles.ordinal:
            return None
        if source.options.columns.task == "regression":
            raise OptionError(
                f"{flag('ordinal')} makes {source.name!r} ordered classes, and {flag('task', 'regression')} "
                "makes it an amount. Leave one out."
            )
        target = class_target(source.name, source, source.options.columns)
        # Two classes are in order whichever way they stand.
        return replace(target, outcome="ordered") if len(target.classes) > 2 else target

    def _loss(self, people: int, costs: Array | None) -> ClassLoss:
        if self.objective != RANKED:
            return super()._loss(people, costs)
        return RankedLoss(RANKED, len(self.target.classes), people, costs, self.target.column.order)

    def response(self, rows: Parts[Rows]) -> Response:
        classes, order = len(self.target.classes), self.target.column.order
        # As for amounts, since the rows of a leaf seldom all agree.
        response = replace(super().response(rows), least_leaf=Response.least_leaf)

        def answers(rows: Rows) -> Rows:
            return replace(rows, target=1.0 * _is_above(order, rows.target))

        def node_values(sums: Mapping[str, Array]) -> dict[str, Array]:
            by_class = sums["classes"].reshape(len(sums["weight"]), -1, classes + 2 * (classes - 1))
            return class_values(classes, {"weight": sums["weight"], "classes": by_class[..., :classes]})

        if self.objective == RANKED:
            response = replace(response, answers=answers)
        if self.criterion != RANKED:
            return response
        # The classes themselves come first. They weigh nothing, but are counted and keep to `min_cell`.
        # The grower takes the mean over all the columns, and Gini's impurity is twice Brier's score.
        return replace(
            response,
            columns=lambda target: np.column_stack([target, _is_above(order, target)]),
            class_counts=[classes, *[2] * (classes - 1)],
            column_weights=[_NEXT_TO_NOTHING, *[classes / (classes - 1) / 2] * (classes - 1)],
            node_values=node_values,
        )


def _is_above(order: Sequence[int], classes: Array) -> Array:
    return np.asarray(np.argsort(order)[classes][:, None] > np.arange(len(order) - 1))


# Scores.


_SCORE, _KAPPA = "ranked_probability_score", "weighted_kappa"
_MEASURES = {
    _KAPPA: Measure(
        "weighted kappa",
        meaning="Agreement beyond chance, where a miss counts as the square of its distance.",
    ),
    _SCORE: Measure(
        "ranked probability score",
        "loss",
        "The squared error of the chances of being up to each class, on average.",
        lower_is_better=True,
    ),
}


@dataclass(frozen=True, eq=False, kw_only=True)
class OrderedScores(ClassScores):
    @property
    def core(self) -> Sequence[str]:
        return [CORE[0], *_MEASURES, *CORE[1:]]

    def findings(self) -> Findings:
        found, kappa = super().findings(), self.metrics[_KAPPA]
        if not kappa.is_known:
            return found
        how = "clearly above" if kappa.low > 0 else "not clearly above"
        order = f"Given the classes' order, its weighted kappa is {self.text(_KAPPA)}, which is {how} chance."
        return replace(found, against_baseline=f"{found.against_baseline} {order}".strip())


class OrderedScoring(ClassScoring):
    measures = MEASURES | _MEASURES

    def _beyond_the_matrix(
        self, predictions: Predictions, index: Array, actual: Array, weight: Array
    ) -> dict[str, Estimate[Array]]:
        entries = predictions, index, actual, weight
        return super()._beyond_the_matrix(*entries) | self._by_order(*entries)

    def _by_order(
        self, predictions: Predictions, index: Array, actual: Array, weight: Array
    ) -> dict[str, Estimate[Array]]:
        rank, losses = np.argsort(self.tree.schema.target.column.order), self._losses(predictions.value)
        kappa = _weighted_kappa(rank[predictions.answers[index]], rank[actual], weight)
        return {_SCORE: mean_loss(losses, index, actual, weight), _KAPPA: kappa}

    def _compared(self, *, has_risks: bool) -> list[str]:
        return [*super()._compared(has_risks=has_risks), *(_MEASURES if has_risks else [_KAPPA])]

    def _of_counts(self, found: ClassCounts, tree: FittedTree | None = None) -> ClassScores:
        scores = super()._of_counts(found, tree)
        metrics, baseline = dict(scores.metrics), dict(scores.baseline)
        # Kappa is a figure of the confusion matrix, so it comes from the same counts.
        for name, tally in ((_KAPPA, found.left.tally), (_SCORE, found.for_risks)):
            index, actual = np.unravel_index(tally.cell, found.predictions.value.shape)
            estimate = self._by_order(found.predictions, index, actual, tally.weight)[name]
            metric = estimate.metric(tally.margin(estimate.influence, actual))
            metrics[name] = found.published(metric, estimate.influence, tally) if metric.is_known else metric
        if metrics[_KAPPA].value == 1:  # With no miss to show a spread, it is plain kappa.
            metrics[_KAPPA] = metrics["kappa"]
        if not found.left.cell_pools.hides_all:
            tally = found.left.tally
            shares = tally.table(tally.weight, *found.counts.shape).sum(axis=0) / tally.total
            constant = Metric(float(shares @ self._losses(shares)))
            baseline[_KAPPA] = Metric(0.0)
            baseline[_SCORE] = approximate(constant, 0.0) if found.left.hides else constant
        measures = {**scores.measures, **_MEASURES}
        return OrderedScores(**vars(replace(scores, metrics=metrics, baseline=baseline, measures=measures)))

    def _losses(self, values: Array) -> Array:
        return ranked_losses(values, self.tree.schema.target.column.order)


def _weighted_kappa(said: Array, seen: Array, weight: Array) -> Estimate[Array]:
    """1 less the mean squared distance between predicted and actual ranks, over that of unrelated ones."""
    if not np.ptp(np.append(said, seen)):
        return Estimate(math.nan, np.zeros(len(said)), reason="only one class occurs and is predicted")
    share = weight / weight.sum()
    # Each entry's squared distance from a random row of the other side.
    apart = sum(
        (one - share @ other) ** 2 + share @ (other - share @ other) ** 2
        for one, other in ((said, seen), (seen, said))
    )
    missed, by_chance = share @ (said - seen) ** 2, share @ apart / 2
    influence = (missed / by_chance * (apart - by_chance) - (said - seen) ** 2) / by_chance / weight.sum()
    kappa = float(1 - missed / by_chance) if np.ptp(said) and np.ptp(seen) else 0.0
    return Estimate(kappa, influence, clipped_scale(-1, 1), is_discrete=True)


def ranked_losses(values: Array, order: Sequence[int]) -> Array:
    """The score of one row of each class, with the classes along the last axis of `values` and the result."""
    up_to = np.cumsum(values[..., list(order)], axis=-1)[..., :-1]
    start = np.square(1 - up_to).sum(axis=-1, keepdims=True)
    by_rank = np.concatenate([start, start + np.cumsum(2 * up_to - 1, axis=-1)], axis=-1)
    return np.asarray(np.maximum(by_rank[..., np.argsort(order)], 0) / (len(order) - 1))


# The leaf.


_MOST_TERMS = 5


def ordered_leaf(tree: FittedTree) -> Leaf:
    plain = class_leaf(tree)
    classes, impurity = plain.classes, plain.impurity
    assert classes is not None
    if tree.training.criterion == RANKED:
        working = partial(_ranked_working, tree, classes.order)
        impurity = Impurity("ranked probability score", figure=impurity.figure, working=working)
    return replace(
        plain,
        subject=f"Ordered classification of {tree.schema.target.column.name!r}",
        impurity=impurity,
        classes=replace(classes, is_ordered=True),
        method=f"Its classes were ordered {' < '.join(classes.names[at] for at in classes.order)}.",
        skill=("ranked probability skill", plain.skill[1]),
    )


def _ranked_working(tree: FittedTree, order: Sequence[int], node: int) -> tuple[list[str], str]:
    """The mean of F(1 − F), where F is the share up to each class but the last."""
    weights = tree.nodes.observed[node, order[:-1]] * tree.nodes.weight[node]
    shares = [f"{rounded(up_to, 5)}/{node_size(tree, node)}" for up_to in accumulate(weights.tolist())]
    terms = [f"{share} × (1 − {share})" for share in shares]
    if len(terms) > _MOST_TERMS:
        terms[2:-1] = ["…"]
    first = ", ".join(shares[:_MOST_TERMS]) + (", …" if len(shares) > _MOST_TERMS else "")
    opening = f"{weighted(tree, 'shares')} up to each class: {first}"
    return [opening], f"({' + '.join(terms)}) / {len(shares)}"


ORDERED = Outcome("ordered", OrderedLearning, OrderedScoring, ordered_leaf)
