"""How predicted rates are scored."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.formats import count_text, percent, rounded
from cleartree.data.rows import Parts, Rows
from cleartree.document.blocks import Axis, Chart
from cleartree.metrics.by_node import node_slices
from cleartree.metrics.engine import mass_of, weighted_sums, weights_of
from cleartree.metrics.intervals import Z, around_positive, mid_ranks
from cleartree.metrics.metric import Json, Measure, Metric, standing, undefined
from cleartree.metrics.predictions import Predictions, Routed
from cleartree.metrics.sums import Sums
from cleartree.metrics.tally import cell_keys, merge_counts, require_rows, split_keys
from cleartree.outcomes.boosting import BoostingProblem
from cleartree.outcomes.by_node import (
    NodeFigures,
    figure_of,
    leaf_agreement_charts,
    summed_at_nodes,
    with_agreement,
)
from cleartree.outcomes.losses import deviance
from cleartree.outcomes.scoring import CompositeScoring, Evidence, Findings, Scorecard, Scores, Service
from cleartree.outcomes.two_columns import refuse_negative
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import Nodes
from cleartree.tree.schema import Target

_BANDS = 8
MEASURES = {
    "d2": Measure(
        "deviance explained",
        "share",
        "The share of the misfit of one rate for all that the tree removes.",
        overfit_lead=0.05,
        too_wide=0.4,
    ),
    "deviance": Measure(
        "mean deviance", "loss", "The Poisson misfit of a row's events, on average.", lower_is_better=True
    ),
    "observed_to_expected": Measure(
        "observed over expected", meaning="The events that happened, over those predicted. The aim is 1."
    ),
}


class RateCard(Scorecard):
    measures = MEASURES

    def __init__(self, target: Target, rates: Array, placed: Parts[Routed]) -> None:
        self._rates = rates
        sums = require_rows(placed.reduce(partial(_sum_events, target, rates), Sums.merge))
        self.weight, self.events, self.exposure, self.expected = sums.totals()[:, 0].tolist()
        self.overall = self.events / self.exposure
        self.misfit, self.null_misfit = placed.reduce(self._sum_misfits, Sums.merge).totals()[:, 0].tolist()
        self._varies = self.null_misfit > 1e-12 * self.events

    def _misfits(self, part: Routed) -> list[Array]:
        events, exposure = part.rows.target.T
        return [
            deviance(events, exposure, rate, self.overall) for rate in (self._rates[part.index], self.overall)
        ]

    def _sum_misfits(self, part: Routed) -> Sums:
        return weighted_sums(part.rows, self._misfits(part))

    def influences(self, part: Routed) -> Array:
        (own, null), (events, exposure) = self._misfits(part), part.rows.target.T
        whole, expected = self.null_misfit if self._varies else np.inf, self.expected or np.inf
        return np.array(
            [
                (self.misfit / whole * null - own) / whole,
                (own - self.misfit / self.weight) / self.weight,
                (events - self.events / expected * exposure * self._rates[part.index]) / expected,
            ]
        )

    def metrics(self, margins: Mapping[str, float]) -> dict[str, Metric]:
        def positive(name: str, value: float) -> Metric:
            return Metric(value, *around_positive(value, margins[name]))

        d2 = undefined("every row has the same rate" if self.events else "these rows hold no events")
        if self._varies:
            left = positive("d2", self.misfit / self.null_misfit)
            d2 = Metric(1 - left.value, 1 - left.high, 1 - left.low)
        ratio = undefined("no events are predicted")
        if self.expected and self.events:
            ratio = positive("observed_to_expected", self.events / self.expected)
        elif self.expected:
            ratio = Metric(0.0)
        return {
            "d2": d2,
            "deviance": positive("deviance", self.misfit / self.weight),
            "observed_to_expected": ratio,
        }


def _sum_events(target: Target, rates: Array, part: Routed) -> Sums:
    refuse_negative(target, part.rows)
    events, exposure = part.rows.target.T
    return weighted_sums(part.rows, [1.0, events, exposure, exposure * rates[part.index]])


@dataclass(frozen=True, eq=False, kw_only=True)
class RateScores(Scores):
    task = "rate"
    events: float
    exposure: float
    expected: float
    bands: Array  # The predicted and the observed rate, in bands of about equal exposure.

    @property
    def measures(self) -> Mapping[str, Measure]:
        return MEASURES

    def baseline_note(self) -> str:
        return (
            f"The baseline gives every row the rate of these rows, {rounded(self.events / self.exposure, 4)}."
        )

    def findings(self) -> Findings:
        ratio, d2, one_rate = self.metrics["observed_to_expected"], self.metrics["d2"], "one rate for all"
        errors = (
            f"It expects {rounded(self.expected)} events in these rows, which had {count_text(self.events)}"
        )
        errors = errors.replace("events", "weighted events") if self.weighted else errors
        errors += ", a gap too large for chance." if ratio.low > 1 or ratio.high < 1 else "."
        if self.tree and len(self.tree.nodes) == 1:
            return Findings(errors)
        if not d2.is_known:
            return Findings(f"There is no deviance to explain, since {d2.reason}.", errors)
        if self.standing == "better":
            return Findings(
                f"It explains {percent(d2.value)} of the deviance, which clearly beats {one_rate}.", errors
            )
        how = "worse" if self.standing == "worse" else "not clearly better"
        return Findings(
            f"With {percent(d2.value)} of the deviance explained, it is {how} than {one_rate}.", errors
        )

    def details(self) -> Json:
        return {"events": self.events, "exposure": self.exposure, "expected": self.expected}

    def charts(self, tested: FittedTree) -> Iterator[Chart]:
        if tested.nodes.test_rows is not None:
            yield from leaf_agreement_charts(tested, "rate")
        elif self.bands.shape[1] > 1:
            said, seen = self.bands
            caption = "Each dot is unseen rows of like predicted rate. On the dashed line, it is right."
            axes = (Axis.around(f"{side} rate", [*said, *seen]) for side in ("Predicted", "Observed"))
            chart = Chart("Predicted and observed", caption, next(axes), next(axes))
            yield with_agreement(chart, said, seen, np.full((len(said), 2), np.nan), [""] * len(said))


class RateScoring(CompositeScoring):
    compared: ClassVar[Sequence[str]] = ("d2", "deviance")
    streams = True

    def _scorecard(self, predictions: Predictions, placed: Parts[Routed]) -> RateCard:
        return RateCard(self.tree.schema.target, predictions.value[:, 0], placed)

    def _at_nodes(self, placed: Parts[Routed]) -> NodeFigures:
        return rates_at(self.tree.nodes, placed)

    def score(self, predictions: Predictions, placed: Parts[Routed]) -> RateScores:
        card = self._scorecard(predictions, placed)
        measured, repeats = self._measured(card, predictions, placed), predictions.repeats
        d2 = measured["metrics"]["d2"]
        return RateScores(
            **measured,
            baseline={
                "d2": Metric(0.0) if d2.is_known else d2,
                "deviance": Metric(card.null_misfit / card.weight),
            },
            training=_training_metrics(self.tree.nodes) if predictions.trees else {},
            standing=standing(d2),
            events=card.events / repeats,
            exposure=card.exposure / repeats,
            expected=card.expected / repeats,
            bands=_bands(predictions.value[:, 0], placed),
        )

    def loss_on(self, rows: Rows) -> tuple[Callable[[Array], float], float]:
        (events, exposure), mass = rows.target.T, mass_of(rows)
        overall = float(mass @ events / (mass @ exposure))

        def misfit(rate: Array | float) -> float:
            return float(mass @ deviance(events, exposure, rate, overall))

        return lambda nodes: misfit(self.tree.nodes.value[nodes, 0]), max(0.0, misfit(overall))


def _bands(rates: Array, placed: Parts[Routed]) -> Array:
    sums = placed.reduce(_sum_by_prediction, Sums.merge)
    rates, level = np.unique(rates[sums.keys], return_inverse=True)
    events, exposure = (np.bincount(level, total) for total in sums.totals())
    band = (mid_ranks(exposure) * _BANDS).astype(int)
    totals = np.array([np.bincount(band, term) for term in (rates * exposure, events, exposure)])
    totals = totals[:, np.unique(band)]
    return np.asarray(totals[:2] / totals[2])


def _sum_by_prediction(part: Routed) -> Sums:
    return weighted_sums(part.rows, part.rows.target.T, part.index)


def _training_metrics(nodes: Nodes) -> dict[str, Metric]:
    if not nodes.impurity[0] or np.isnan(figure_of(nodes, "events")[0]):
        return {}
    leaves, ones = nodes.leaves, np.ones(len(nodes.leaves))
    moved = deviance(nodes.observed[leaves, 0], ones, nodes.value[leaves, 0], float(nodes.observed[0, 0]))
    left = np.average(2 * nodes.impurity[leaves] + moved, weights=nodes.weight[leaves])
    return {"d2": Metric(float(1 - left / (2 * nodes.impurity[0])))}


def rates_at(nodes: Nodes, placed: Parts[Routed]) -> NodeFigures:
    """The rows' targets are their events and their exposure.

    The interval is Poisson's exact one, widened as far as the rows, or their groups, scatter about the rate.
    """
    sums, grouped = placed.reduce(_sum_by_leaf, merge_counts)
    totals = require_rows(sums).totals()
    leaf, group = split_keys(sums.keys, grouped=grouped)
    events, exposure, plain_events, plain_exposure, poisson, heavy_exposure, *squares = summed_at_nodes(
        nodes, leaf, totals
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        rate = events / exposure
        # What one event weighs. A node with none has only its exposure to go by.
        unit = np.where(events > 0, poisson / events, heavy_exposure / exposure)
        scatter = squares[0] - 2 * rate * squares[1] + rate**2 * squares[2]
        variance = independent = np.fmax(unit * events, _cautious(scatter, exposure**2 / squares[2]))
        if group is not None:
            variance = np.fmax(variance, _between_groups(node_slices(nodes, leaf), group, totals, rate))
        unit = np.where(events > 0, variance / events, unit)
        interval = _exact_interval(events / unit) * (unit / exposure)[:, None]
        others = {"events": plain_events, "exposure": plain_exposure}
        if group is not None:
            others["clustering"] = np.fmax(variance / independent, 1)
    return NodeFigures(rate, interval, others)


def _sum_by_leaf(part: Routed) -> tuple[Sums, bool]:
    rows, weight = part.rows, weights_of(part.rows)
    events, exposure = weight * rows.target.T
    terms = [events, exposure, *rows.target.T, weight * events, weight * exposure]
    terms += [events**2, events * exposure, exposure**2]
    return Sums.of(cell_keys(part.index, rows.group), terms, rows.frequency), rows.group is not None


def _cautious(scatter: Array, units: Array) -> Array:
    """The variance to use with a normal margin, given squared residuals of so many equally exposed units."""
    from scipy.special import stdtrit

    freedom = np.maximum(units - 1, 1)
    return np.asarray(scatter * (freedom + 1) / freedom * (stdtrit(freedom, 0.975) / Z) ** 2)


def _between_groups(slices: list[slice], group: Array, totals: Array, rate: Array) -> Array:
    scatter, units = np.zeros((2, len(rate)))
    for node, own in enumerate(slices):
        events, exposure = (np.bincount(group[own], term[own]) for term in totals[:2])
        scatter[node] = np.square(events - rate[node] * exposure).sum()
        units[node] = exposure.sum() ** 2 / np.square(exposure).sum()
    return _cautious(scatter, units)


def _exact_interval(count: Array) -> Array:
    """Garwood's, for a Poisson count that need not be whole."""
    from scipy.special import gammaincinv

    return np.column_stack(
        [np.where(count == 0, 0, gammaincinv(count, 0.025)), gammaincinv(count + 1, 0.975)]
    )


# scikit-learn ignores a level with few rows, though in a table of totals each may hold many events.
_FEWEST_ROWS_FOR_LEVELS = 500


class RateEvidence(Evidence):
    @staticmethod
    def cases(target: Target, rows: Rows) -> Array:
        return np.asarray(rows.target[:, 0] > 0)

    def service(self, scores: Scores) -> Service:
        return {}  # The deviance that is left in a group depends on its rate more than on the tree.

    def boosted(self, training: Rows, test: Rows) -> Array:
        return boosted_rates(self.tree, training, test)


def boosted_rates(tree: FittedTree, training: Rows, test: Rows) -> Array:
    from sklearn.ensemble import HistGradientBoostingRegressor

    problem, (events, exposure) = BoostingProblem.of(tree, training, test), training.target.T
    # In units of events, which is the scale that the ensemble's regularisation suits.
    overall = events.sum() / exposure.sum()
    weight = exposure * overall * (1 if problem.weight is None else problem.weight)
    if len(training) < _FEWEST_ROWS_FOR_LEVELS:
        problem.settings["categorical_features"] = None
    ensemble = HistGradientBoostingRegressor(loss="poisson", **problem.settings)
    ensemble.fit(problem.training, events / exposure / overall, weight)
    return np.asarray(overall * ensemble.predict(problem.test)[:, None])
