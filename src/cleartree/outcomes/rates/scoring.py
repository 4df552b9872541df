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
from cleartree.metrics.bands import mid_ranks
from cleartree.metrics.intervals import around_positive
from cleartree.metrics.margins import mass_of, weighted_sums
from cleartree.metrics.measure import Measure
from cleartree.metrics.metric import Json, Metric, standing, undefined
from cleartree.metrics.sums import Sums
from cleartree.metrics.tally import require_rows
from cleartree.outcomes.amounts.deviance import deviance
from cleartree.outcomes.composite.by_node import NodeFigures, figure_of
from cleartree.outcomes.composite.charts import leaf_agreement_charts, with_agreement
from cleartree.outcomes.composite.scoring import CompositeScoring, Scorecard
from cleartree.outcomes.composite.target import refuse_negative
from cleartree.outcomes.protocol.predictions import Placed, Predictions
from cleartree.outcomes.protocol.scores import Findings, Scores
from cleartree.outcomes.rates.by_node import rates_at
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

    def __init__(self, target: Target, rates: Array, placed: Parts[Placed]) -> None:
        self._rates = rates
        sums = require_rows(placed.reduce(partial(_sum_events, target, rates), Sums.merge))
        self.weight, self.events, self.exposure, self.expected = sums.totals()[:, 0].tolist()
        self.overall = self.events / self.exposure
        self.misfit, self.null_misfit = placed.reduce(self._sum_misfits, Sums.merge).totals()[:, 0].tolist()
        self._varies = self.null_misfit > 1e-12 * self.events

    def _misfits(self, part: Placed) -> list[Array]:
        events, exposure = part.rows.target.T
        return [
            deviance(events, exposure, rate, self.overall) for rate in (self._rates[part.index], self.overall)
        ]

    def _sum_misfits(self, part: Placed) -> Sums:
        return weighted_sums(part.rows, self._misfits(part))

    def influences(self, part: Placed) -> Array:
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


def _sum_events(target: Target, rates: Array, part: Placed) -> Sums:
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

    def _scorecard(self, predictions: Predictions, placed: Parts[Placed]) -> RateCard:
        return RateCard(self.tree.schema.target, predictions.value[:, 0], placed)

    def _at_nodes(self, placed: Parts[Placed]) -> NodeFigures:
        return rates_at(self.tree.nodes, placed)

    def score(self, predictions: Predictions, placed: Parts[Placed]) -> RateScores:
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


def _bands(rates: Array, placed: Parts[Placed]) -> Array:
    sums = placed.reduce(_sum_by_prediction, Sums.merge)
    rates, level = np.unique(rates[sums.keys], return_inverse=True)
    events, exposure = (np.bincount(level, total) for total in sums.totals())
    band = (mid_ranks(exposure) * _BANDS).astype(int)
    totals = np.array([np.bincount(band, term) for term in (rates * exposure, events, exposure)])
    totals = totals[:, np.unique(band)]
    return np.asarray(totals[:2] / totals[2])


def _sum_by_prediction(part: Placed) -> Sums:
    return weighted_sums(part.rows, part.rows.target.T, part.index)


def _training_metrics(nodes: Nodes) -> dict[str, Metric]:
    if not nodes.impurity[0] or np.isnan(figure_of(nodes, "events")[0]):
        return {}
    leaves, ones = nodes.leaves, np.ones(len(nodes.leaves))
    moved = deviance(nodes.observed[leaves, 0], ones, nodes.value[leaves, 0], float(nodes.observed[0, 0]))
    left = np.average(2 * nodes.impurity[leaves] + moved, weights=nodes.weight[leaves])
    return {"d2": Metric(float(1 - left / (2 * nodes.impurity[0])))}
