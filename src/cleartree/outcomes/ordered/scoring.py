"""The scores of classes, with the two that heed their order."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cleartree._support.arrays import Array
from cleartree.data.rows import Parts, Rows
from cleartree.disclosure.cells import approximate
from cleartree.metrics.engine import Estimate, mass_of, weighted_mean
from cleartree.metrics.intervals import clipped_scale, log_scale
from cleartree.metrics.metric import Measure, Metric
from cleartree.metrics.predictions import Predictions, Routed, as_one_part
from cleartree.outcomes.classes.counts import ClassCounts, training_weights
from cleartree.outcomes.classes.matrix import CORE, MEASURES
from cleartree.outcomes.classes.scoring import ClassScoring
from cleartree.outcomes.classes.summary import ClassScores
from cleartree.outcomes.scoring import Findings
from cleartree.tree.fitted import FittedTree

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

    def estimates(self, predictions: Predictions, routed: Parts[Routed]) -> dict[str, Estimate[Array]]:
        cells = as_one_part(routed)
        ordered = self._by_order(predictions, cells.index, cells.rows.target, mass_of(cells.rows))
        return super().estimates(predictions, routed) | ordered

    def _by_order(
        self, predictions: Predictions, index: Array, actual: Array, weight: Array
    ) -> dict[str, Estimate[Array]]:
        order = self.tree.schema.target.column.order
        rank, losses = np.argsort(order), ranked_losses(predictions.value, order)[index, actual]
        return {
            _KAPPA: _weighted_kappa(rank[predictions.answers[index]], rank[actual], weight),
            _SCORE: weighted_mean(losses, weight).on(log_scale),
        }

    def _compared(self, *, has_risks: bool) -> list[str]:
        return [*super()._compared(has_risks=has_risks), *(_MEASURES if has_risks else [_KAPPA])]

    def _of_counts(self, found: ClassCounts, tree: FittedTree | None = None) -> ClassScores:
        scores = super()._of_counts(found, tree)
        metrics, baseline, training = dict(scores.metrics), dict(scores.baseline), dict(scores.training)
        # Kappa is a figure of the confusion matrix, so it comes from the same counts.
        for name, tally in ((_KAPPA, found.left.tally), (_SCORE, found.for_risks)):
            index, actual = np.unravel_index(tally.cell, found.predictions.value.shape)
            estimate = self._by_order(found.predictions, index, actual, tally.weight)[name]
            metric = estimate.metric(tally.margin(estimate.influence, actual))
            metrics[name] = found.published(metric, estimate.influence, tally) if metric.is_known else metric
        if not found.left.cell_pools.hides_all:
            shares = (
                found.left.tally.table(found.left.tally.weight, *found.counts.shape).sum(axis=0)
                / found.left.tally.total
            )
            constant = Metric(float(shares @ ranked_losses(shares, found.target.column.order)))
            baseline |= {
                _KAPPA: Metric(0.0),
                _SCORE: approximate(constant, 0.0) if found.left.hides else constant,
            }
        if tree:
            weights = training_weights(tree)[tree.nodes.leaves]
            leaf, actual = np.nonzero(weights)
            trained = self._by_order(Predictions.of(tree), leaf, actual, weights[leaf, actual])
            training |= {
                name: Metric(trained[name].value)
                for name in (_SCORE, _KAPPA)
                if not math.isnan(trained[name].value)
            }
        measures = {**scores.measures, **_MEASURES}
        return OrderedScores(
            **vars(replace(scores, measures=measures, metrics=metrics, baseline=baseline, training=training))
        )

    def loss_on(self, rows: Rows) -> tuple[Callable[[Array], float], float]:
        order, weight = self.tree.schema.target.column.order, rows.total_weight
        shares = np.bincount(rows.target, weight, len(order))
        shares, losses = shares / shares.sum(), ranked_losses(self.tree.nodes.value, order)
        of_constant = float(shares @ ranked_losses(shares, order))
        return lambda nodes: float(np.average(losses[nodes, rows.target], weights=weight)), of_constant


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
