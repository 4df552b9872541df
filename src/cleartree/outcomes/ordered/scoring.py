"""The scores of classes, with the two that heed their order."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from cleartree._support.arrays import Array
from cleartree.data.rows import Parts, Rows
from cleartree.metrics.intervals import around_positive
from cleartree.metrics.metric import HIDDEN_METRIC, ONE_SIDED, Measure, Metric, approximate, undefined
from cleartree.metrics.predictions import Paired, Predictions, Routed
from cleartree.outcomes.classes.counts import ClassCounts, training_weights
from cleartree.outcomes.classes.matrix import CORE, measures_for, paired_difference
from cleartree.outcomes.classes.scoring import ClassScoring, score_classes, tally_pairs
from cleartree.outcomes.classes.summary import ClassScores
from cleartree.outcomes.ordered.learning import ranked_losses
from cleartree.outcomes.scoring import Contrast, Contrasts, Findings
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
    @cached_property
    def measures(self) -> Mapping[str, Measure]:
        return {**measures_for(self.matrix.labels), **_MEASURES}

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
    def score(self, predictions: Predictions, placed: Parts[Routed]) -> OrderedScores:
        found = ClassCounts.of(self.tree, predictions, placed)
        plain = score_classes(found, self.tree if predictions.trees else None)
        metrics, baseline = _by_order(found)
        extended = replace(
            plain,
            metrics={**plain.metrics, **metrics},
            baseline={**plain.baseline, **baseline},
            training={**plain.training, **(_training_metrics(self.tree) if plain.training else {})},
        )
        return OrderedScores(**{each.name: getattr(extended, each.name) for each in fields(extended)})

    def contrast(self, first: Predictions, second: Predictions, paired: Parts[Paired]) -> Contrasts:
        plain, order = super().contrast(first, second, paired), self.tree.schema.target.column.order
        if self.tree.training.min_cell:  # The two models' counts may differ by a small one.
            return plain
        tally = tally_pairs(second, paired)
        both, actual = np.divmod(tally.cell, len(order))
        shown, figures = [], []
        for side, index in zip((first, second), np.divmod(both, len(second)), strict=True):
            own = tally.merged_exactly(index * len(order) + actual)
            shown.append(_by_order(ClassCounts.of_tally(self.tree, side, own))[0])
            figures.append(_figures(order, side.value, side.answers, index, actual, tally.weight))
        contrasts, repeats = {}, first.repeats if tally.group is None else 1
        for name in (_KAPPA, *[_SCORE] * second.has_risks):
            change = ONE_SIDED
            if all(name in each for each in figures):
                (before, on_first), (after, on_second) = (each[name] for each in figures)
                influence = (on_second - on_first) * (first.inflation * repeats) ** 0.5
                change = paired_difference(
                    tally, after - before, influence, actual, whole_rows=name == _KAPPA
                )
            contrasts[name] = Contrast(
                shown[0][name], shown[1][name], change, _MEASURES[name].standing(change)
            )
        return replace(
            plain, metrics={**plain.metrics, **contrasts}, measures={**plain.measures, **_MEASURES}
        )

    def loss_on(self, rows: Rows) -> tuple[Callable[[Array], float], float]:
        order, weight = self.tree.schema.target.column.order, rows.total_weight
        shares = np.bincount(rows.target, weight, len(order))
        shares, losses = shares / shares.sum(), ranked_losses(self.tree.nodes.value, order)
        of_constant = float(shares @ ranked_losses(shares, order))
        return lambda nodes: float(np.average(losses[nodes, rows.target], weights=weight)), of_constant


def _figures(
    order: Sequence[int], value: Array, answers: Array, leaf: Array, actual: Array, weight: Array
) -> dict[str, tuple[float, Array]]:
    """Each figure, and its influence at each entry of a table of weights by leaf and class."""
    share, rank = weight / weight.sum(), np.argsort(order)
    losses = ranked_losses(value, order)[leaf, actual]
    figures = {_SCORE: (float(share @ losses), (losses - share @ losses) / weight.sum())}
    said, seen = rank[answers[leaf]], rank[actual]
    if np.ptp(np.append(said, seen)):
        # Each entry's squared distance from a random row of the other side.
        apart = sum(
            (one - share @ other) ** 2 + share @ (other - share @ other) ** 2
            for one, other in ((said, seen), (seen, said))
        )
        missed, by_chance = share @ (said - seen) ** 2, share @ apart / 2
        moves = missed / by_chance * (apart - by_chance) - (said - seen) ** 2
        kappa = float(1 - missed / by_chance) if np.ptp(said) and np.ptp(seen) else 0.0
        figures[_KAPPA] = kappa, moves / by_chance / weight.sum()
    return figures


def _by_order(found: ClassCounts) -> tuple[dict[str, Metric], dict[str, Metric]]:
    """The metrics and the baseline's, from what `min_cell` leaves."""
    left, predictions, order = found.left, found.predictions, found.target.column.order
    if left.cell_pools.hides_all:
        return dict.fromkeys(_MEASURES, HIDDEN_METRIC), {}
    tally = left.tally
    leaf, actual = np.divmod(tally.cell, len(order))
    metrics = {_KAPPA: undefined("only one class occurs and is predicted")}
    for name, (value, influence) in _figures(
        order, predictions.value, predictions.answers, leaf, actual, tally.weight
    ).items():
        margin = tally.margin(influence, actual)
        ends = (
            around_positive(value, margin)
            if name == _SCORE
            else np.clip([value - margin, value + margin], -1, 1).tolist()
        )
        metric = Metric(value, *ends)
        metrics[name] = approximate(metric, left.doubt(influence)) if left.hides else metric
    shares = np.bincount(actual, tally.weight, len(order)) / tally.total
    constant = Metric(float(shares @ ranked_losses(shares, order)))
    return metrics, {_KAPPA: Metric(0.0), _SCORE: approximate(constant, 0.0) if left.hides else constant}


def _training_metrics(tree: FittedTree) -> dict[str, Metric]:
    leaves, order = tree.nodes.leaves, tree.schema.target.column.order
    weights = training_weights(tree)[leaves]
    leaf, actual = np.nonzero(weights)
    figures = _figures(
        order, tree.nodes.value[leaves], tree.answers[leaves], leaf, actual, weights[leaf, actual]
    )
    return {name: Metric(value) for name, (value, _) in figures.items()}
