"""Concordance, Brier scores and calibration. Those who are followed stand in for the censored."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.formats import percent, rounded
from cleartree._support.text import counted
from cleartree.data.rows import MemoryParts, Parts, Rows
from cleartree.document.blocks import Axis, Chart, Table, in_words
from cleartree.metrics.engine import Estimate, Estimates, mass_of, weighted_mean
from cleartree.metrics.intervals import (
    bands_of,
    log_scale,
    share_scale,
)
from cleartree.metrics.metric import Json, Measure, Metric, or_null
from cleartree.metrics.predictions import Predictions, Routed, as_one_part
from cleartree.metrics.sums import Sums
from cleartree.metrics.tally import require_rows
from cleartree.outcomes.boosting import boosted_rates
from cleartree.outcomes.by_node import NodeFigures, rates_at, with_agreement, with_test_figures
from cleartree.outcomes.scoring import Findings, Scores, Scoring
from cleartree.outcomes.survival.curves import Curve, Curves, round_time
from cleartree.outcomes.survival.hazard import as_counts
from cleartree.outcomes.two_columns import refuse_negative
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import Nodes
from cleartree.tree.schema import Target

_STEPS = 20
_NOT_FOLLOWED = "nobody is followed so long"
_MOST_RISK_GROUPS = 5


def hazards_at(nodes: Nodes, routed: Routed) -> NodeFigures:
    """Each node's events over those that the hazard of all these rows would give it."""
    found = rates_at(nodes, MemoryParts([Routed(routed.index, as_counts(routed.rows))]))
    hazard, interval = found.observed / found.observed[0], found.interval / found.observed[0]
    interval[0] = np.nan  # All rows have the hazard of all rows.
    return NodeFigures(hazard, interval, found.others)


class Pairs:
    """A pair can be compared if one had the event while the other, of the same fold, was still followed."""

    def __init__(self, time: Array, event: Array, risk: Array, fold: Array | None = None) -> None:
        self._event, self._fold = event, np.zeros(len(time), np.int64) if fold is None else fold
        # Somebody who is censored at the time of an event has outlived it.
        self._order = 2 * np.unique(time, return_inverse=True)[1] + (event == 0)
        self._rank = np.unique(risk, return_inverse=True)[1]

    def share(self, mass: Array, emphasis: Array | float = 1.0) -> float:
        """NaN if no pair can be compared. `emphasis` multiplies the pairs in which a row is the first."""
        lead, pairs = self._against_later(self._order, mass)
        first = mass * self._event * emphasis
        return 0.5 + float(first @ lead / (first @ pairs)) / 2 if first @ pairs else math.nan

    def estimate(self, mass: Array, emphasis: Array | float = 1.0) -> Estimate[Array]:
        own = self._event * emphasis
        lead, pairs = self._against_later(self._order, mass)
        if not (total := (mass * own) @ pairs):
            return Estimate.undefined("nobody had the event while another was still followed")
        lag, earlier = self._against_later(self._order.max() - self._order, mass * own)
        balance = float((mass * own) @ lead / total)
        influence = (own * lead - lag - balance * (own * pairs + earlier)) / total / 2
        return Estimate(0.5 + balance / 2, influence, share_scale)

    def _against_later(self, order: Array, mass: Array) -> tuple[Array, Array]:
        """For each row: the mass of the later rows that rank below it less those above it, and of them all.

        Two ranks first differ at one binary digit, so each digit takes a pass over rows that agree above it.
        """
        lead, span, digits = np.zeros(len(mass)), int(order.max()) + 1, int(self._rank.max()).bit_length()
        rank = (self._fold << digits) + self._rank
        for digit in range(digits):
            family, is_high = rank >> (digit + 1), (rank >> digit) & 1
            lower, higher = _later_in_family(family, order, span, [mass * (1 - is_high), mass * is_high])
            lead += np.where(is_high, lower, -higher)
        return lead, _later_in_family(self._fold, order, span, [mass])[0]


def _later_in_family(family: Array, order: Array, span: int, masses: list[Array]) -> list[Array]:
    keys, place = np.unique(family * span + order, return_inverse=True)
    last = np.searchsorted(keys, (keys // span + 1) * span) - 1
    running = [np.cumsum(np.bincount(place, mass)) for mass in masses]
    return [(so_far[last] - so_far)[place] for so_far in running]


@dataclass(frozen=True)
class RiskGroup:
    """Rows of like risk of the event by the horizon."""

    rows: int
    predicted: float
    observed: float
    low: float
    high: float


def measures_at(horizon: float, end: float) -> dict[str, Measure]:
    when, until = rounded(horizon), rounded(end)
    return {
        "concordance": Measure(
            "Harrell's concordance",
            meaning="How often the first of two to have the event had the higher hazard. Chance is 0.5.",
            chance=0.5,
            overfit_lead=0.05,
            too_wide=0.25,
        ),
        "integrated_brier": Measure(
            "integrated Brier score",
            "loss",
            f"The squared error of the survival curves, on average up to time {until}.",
            lower_is_better=True,
        ),
        "observed_to_expected": Measure(
            f"observed over expected at {when}",
            meaning=f"The events by time {when}, over those that the curves predict. The aim is 1.",
            is_skill=False,
        ),
        "uno_concordance": Measure(
            "Uno's concordance",
            meaning=f"The concordance up to time {until}, as if nobody were censored.",
            chance=0.5,
        ),
        "brier": Measure(
            f"Brier score at {when}",
            "loss",
            f"The squared error of the chance of passing time {when}.",
            lower_is_better=True,
        ),
    }


class _FollowUp:
    """Some rows against their predicted curves, up to a horizon and an end."""

    def __init__(
        self, trained: Curve, horizon: float, end: float, predictions: Predictions, routed: Routed
    ) -> None:
        self.horizon, self._routed, self._repeats = horizon, routed, predictions.repeats
        (self._time, self._event), self._mass = routed.rows.target.T, mass_of(routed.rows)
        self._pooled = Curve.of_rows(routed.rows)
        self._followed = self._pooled.followed_before(self._time)
        times = end * np.arange(1, _STEPS + 1) / _STEPS
        times = times[[self._is_followed_to(time) for time in times]]
        *survival, at_horizon = _survival(trained, predictions, np.append(times, horizon)).T
        self._risk = 1 - at_horizon[routed.index]

        total, briers, pooled = np.zeros(len(self._mass)), [], self._pooled.at(times)
        for time, by_prediction in zip(times.tolist(), survival, strict=True):
            errors = self._squared_errors(time, by_prediction[routed.index])
            total += errors
            briers.append(np.average(errors, weights=self._mass))
        self.over_time = np.array([times, briers, pooled * (1 - pooled)])

        hazard, fold = predictions.value[routed.index, 0], predictions.folds_of(routed.index)
        pairs, too_long = Pairs(self._time, self._event, hazard, fold), Estimate.undefined(_NOT_FOLLOWED)
        self.estimates = {
            "concordance": pairs.estimate(self._mass),
            "integrated_brier": too_long,
            "observed_to_expected": too_long,
            "uno_concordance": pairs.estimate(self._mass, (self._time <= end) / self._followed**2),
            "brier": too_long,
        }
        if briers:
            integrated = weighted_mean(total / len(briers), self._mass)
            self.estimates["integrated_brier"] = integrated.on(log_scale, float(self.over_time[2].mean()))
        if self._is_followed_to(horizon):
            self.estimates |= self._at_horizon()

    def _is_followed_to(self, time: float) -> bool:
        """Whether these rows can say who has passed a time."""
        return bool(time <= self._time.max() or self._pooled.survival[-1] == 0)

    def _outcomes(self, time: float) -> tuple[Array, Array]:
        """What each row counts for among those who had the event by then, and among those who had not."""
        had = (self._event > 0) & (self._time <= time)
        followed = float(self._pooled.followed_before(np.array([time]))[0]) or 1.0
        return had / self._followed, (~had & (self._time >= time)) / followed

    def _squared_errors(self, time: float, survival: Array) -> Array:
        had, had_not = self._outcomes(time)
        return np.asarray(had * survival**2 + had_not * (1 - survival) ** 2)

    def _at_horizon(self) -> dict[str, Estimate[Array]]:
        pooled, expected = float(self._pooled.at(self.horizon)), weighted_mean(self._risk, self._mass)
        brier = weighted_mean(self._squared_errors(self.horizon, 1 - self._risk), self._mass)
        ratio = Estimate.undefined("no event is predicted")
        if expected.value:
            had, had_not = self._outcomes(self.horizon)
            on_observed = (had * pooled - had_not * (1 - pooled)) / self._mass.sum()
            value = (1 - pooled) / expected.value
            ratio = Estimate(value, (on_observed - value * expected.influence) / expected.value, log_scale)
        return {"brier": brier.on(log_scale, baseline=pooled * (1 - pooled)), "observed_to_expected": ratio}

    def risk_groups(self) -> list[RiskGroup]:
        """From the lowest risk up. Rows of one risk stay together."""
        band, groups = bands_of(self._risk, self._mass, _MOST_RISK_GROUPS), []
        for own in (np.flatnonzero(band == each) for each in np.unique(band)):
            rows = self._routed.rows.take(own)
            curve = Curve.of_rows(rows, clustering=self._repeats)
            is_known = self.horizon <= curve.times[-1] or curve.survival[-1] == 0
            survival = [curve.at(self.horizon), *curve.interval_at(self.horizon)[::-1]]
            observed = [1 - float(each) if is_known else math.nan for each in survival]
            predicted = float(np.average(self._risk[own], weights=self._mass[own]))
            groups.append(RiskGroup(round(rows.people / self._repeats), predicted, *observed))
        return groups


def _survival(trained: Curve, predictions: Predictions, times: Array) -> Array:
    """By prediction and time. A model that gives only hazards is taken to keep them in proportion."""
    if predictions.pooled:
        return np.vstack([_survival(trained, own, times) for own in predictions.pooled])
    if not predictions.trees:
        return np.asarray(trained.at(times) ** np.maximum(predictions.value, 0))
    return np.vstack([Curves(tree).at(tree.nodes.leaves, times) for tree in predictions.trees])


@dataclass(frozen=True, eq=False, kw_only=True)
class SurvivalScores(Scores):
    events: int
    horizon: float
    end: float
    over_time: Array  # Times, the Brier score at each, and the baseline's.
    risk_groups: Sequence[RiskGroup]

    @property
    def core(self) -> Sequence[str]:
        return ("concordance", "integrated_brier", "observed_to_expected", "uno_concordance")

    def heading(self) -> str:
        return f"{super().heading()} with {counted(self.events, 'event')}"

    def baseline_note(self) -> str:
        return (
            "The baseline gives every row the Kaplan–Meier curve of these rows. Uno's concordance and the "
            f"integrated Brier score run to time {rounded(self.end)}."
        )

    def findings(self) -> Findings:
        concordance, ratio = self.metrics["concordance"], self.metrics["observed_to_expected"]
        when, errors = f"By time {rounded(self.horizon)}", ""
        if ratio.low > 1 or ratio.high < 1:
            errors = (
                f"{when}, there were {self.text('observed_to_expected')} times the events that it predicts."
            )
        elif ratio.is_known:
            errors = f"{when}, the events are in line with what it predicts."
        if not concordance.is_known:
            return Findings(f"These rows cannot show how well it ranks people: {concordance.reason}.")
        how = {"better": "clearly beats", "worse": "is worse than", "unclear": "is not clearly better than"}
        ranking = (
            f"Of two people, it picks who has the event first {percent(concordance.value)} of the time "
            f"(concordance), which {how[self.standing]} a coin toss."
        )
        return (
            Findings(errors or ranking)
            if self.tree and len(self.tree.nodes) == 1
            else Findings(ranking, errors)
        )

    def details(self) -> Json:
        groups = [asdict(group) for group in self.risk_groups]
        return {
            "events": self.events,
            "horizon": self.horizon,
            "end": self.end,
            "brier_over_time": dict(
                zip(("times", "brier", "baseline"), self.over_time.tolist(), strict=True)
            ),
            "calibration": [
                {**{k: or_null(v) for k, v in group.items()}, "rows": group["rows"]} for group in groups
            ],
        }

    def tables(self, most: int) -> Sequence[Table]:
        title = f"Risk of the event by time {rounded(self.horizon)}"
        lines = [
            [
                percent(group.predicted, 1),
                f"{group.rows:,}",
                percent(group.observed, 1) or "–",
                "" if math.isnan(group.low) else f"{percent(group.low, 1)} to {percent(group.high, 1)}",
            ]
            for group in self.risk_groups
        ]
        heading = f"Predicted risk by {rounded(self.horizon)}"
        return [Table([in_words(heading), "Rows", "Observed", "95% interval"], lines, title)]

    def charts(self, tested: FittedTree) -> Iterator[Chart]:
        times, briers, baseline = self.over_time
        if len(times):
            caption = "On unseen rows; lower is better. The dashed line gives every row one curve."
            axes = Axis.around("Time", [0, times[-1]]), Axis.around("Brier score", [0, *briers, *baseline])
            chart = Chart("Brier score over time", caption, *axes)
            chart.line(times, baseline, "guide")
            chart.line(times, briers, "curve")
            yield chart
        if known := [group for group in self.risk_groups if not math.isnan(group.observed)]:
            said, seen, low, high = np.array([[g.predicted, g.observed, g.low, g.high] for g in known]).T
            top = float(np.nanmax([said, seen, high])) or 1.0
            caption = "Each dot is unseen rows of like risk, with a 95% interval. The dashed line is right."
            axes = Axis.of_shares("Predicted risk", top), Axis.of_shares("Observed risk", top)
            chart = Chart(f"Calibration at time {rounded(self.horizon)}", caption, *axes)
            tooltips = [counted(group.rows, "row") for group in known]
            yield with_agreement(chart, said, seen, np.column_stack([low, high]), tooltips)


class SurvivalScoring(Scoring):
    """The horizon and the end are round times by which half, and nine tenths, of training rows had left."""

    streams = False

    @cached_property
    def _horizon_and_end(self) -> tuple[float, float]:
        trained = Curves(self.tree)[0]
        return round_time(trained.time_by_which(0.5)), round_time(trained.time_by_which(0.9))

    @cached_property
    def measures(self) -> Mapping[str, Measure]:  # type: ignore[override]
        return measures_at(*self._horizon_and_end)

    def _follow_up(self, predictions: Predictions, whole: Routed) -> _FollowUp:
        require_rows(Sums.of(whole.index))
        refuse_negative(self.tree.schema.target, whole.rows)
        return _FollowUp(Curves(self.tree)[0], *self._horizon_and_end, predictions, whole)

    def estimates(self, predictions: Predictions, routed: Parts[Routed]) -> Estimates:
        return self._follow_up(predictions, as_one_part(routed)).estimates

    def score(self, predictions: Predictions, routed: Parts[Routed]) -> Scores:
        whole, (horizon, end) = as_one_part(routed), self._horizon_and_end
        found = self._follow_up(predictions, whole)
        scores = self._scores_of(found.estimates, predictions, MemoryParts([whole]))
        return SurvivalScores(
            **vars(replace(scores, training=self._training_metrics() if predictions.trees else {})),
            events=int(whole.rows.count(whole.rows.target[:, 1].astype(np.intp), 2)[1])
            // predictions.repeats,
            horizon=horizon,
            end=end,
            over_time=found.over_time,
            risk_groups=found.risk_groups(),
        )

    def tested_nodes(self, routed: Parts[Routed]) -> Nodes:
        return with_test_figures(self.tree.nodes, routed, hazards_at(self.tree.nodes, as_one_part(routed)))

    def _training_metrics(self) -> dict[str, Metric]:
        trained, nodes = Curves(self.tree).as_rows(), self.tree.nodes
        share = self._concordance(trained.rows, nodes.leaves[trained.index])
        return {} if math.isnan(share) else {"concordance": Metric(share)}

    def _concordance(self, rows: Rows, nodes: Array) -> float:
        time, event = rows.target.T
        return Pairs(time, event, self.tree.nodes.value[nodes, 0]).share(mass_of(rows))

    def loss_on(self, rows: Rows) -> tuple[Callable[[Array], float], float]:
        """Not scaled, so that importance is the fall in concordance itself."""
        can_compare = not math.isnan(self._concordance(rows, np.zeros(len(rows), np.intp)))
        return lambda nodes: 1 - self._concordance(rows, nodes), float(can_compare)

    def boosted(self, training: Rows, test: Rows) -> Array:
        return boosted_rates(self.tree, as_counts(training), test)

    @staticmethod
    def cases(target: Target, rows: Rows) -> Array:
        return np.asarray(rows.target[:, 1] > 0)
