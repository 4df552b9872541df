"""Concordance, Brier scores and calibration. Those who are followed stand in for the censored."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.formats import rounded
from cleartree.metrics.bands import bands_of
from cleartree.metrics.intervals import around_positive, around_share, rows_worth
from cleartree.metrics.margins import mass_of
from cleartree.metrics.measure import Measure
from cleartree.metrics.metric import Metric, undefined
from cleartree.outcomes.composite.scoring import Scorecard, folds_of
from cleartree.outcomes.protocol.predictions import Placed, Predictions
from cleartree.outcomes.survival.concordance import Pairs
from cleartree.outcomes.survival.curves import Curve, Curves, round_time
from cleartree.tree.fitted import FittedTree

_STEPS = 20
_MOST_RISK_GROUPS = 5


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
        ),
        "uno_concordance": Measure(
            "Uno's concordance", meaning=f"The concordance up to time {until}, as if nobody were censored."
        ),
        "brier": Measure(
            f"Brier score at {when}",
            "loss",
            f"The squared error of the chance of passing time {when}.",
            lower_is_better=True,
        ),
    }


class SurvivalCard(Scorecard):
    """The horizon and the end are round times by which half, and nine tenths, of training rows had left."""

    def __init__(self, tree: FittedTree, predictions: Predictions, placed: Placed) -> None:
        trained, rows = Curves(tree)[0], placed.rows
        self.horizon, self.end = (round_time(trained.time_by_which(share)) for share in (0.5, 0.9))
        self.measures = measures_at(self.horizon, self.end)
        self._placed, self._mass, self._repeats = placed, mass_of(rows), predictions.repeats
        (self._time, self._event), self._pooled = rows.target.T, Curve.of_rows(rows)
        self._followed = self._pooled.followed_before(self._time)
        self._found: dict[str, tuple[float, Array]] = {}

        pairs = Pairs(
            self._time, self._event, predictions.value[placed.index, 0], folds_of(predictions, placed.index)
        )
        self._found["concordance"] = pairs.share_and_influence(self._mass)
        emphasis = (self._time <= self.end) / self._followed**2
        self._found["uno_concordance"] = pairs.share_and_influence(self._mass, emphasis)

        times = self.end * np.arange(1, _STEPS + 1) / _STEPS
        self.times = times[[self._is_followed_to(time) for time in times]]
        *over_time, at_horizon = _survival(trained, predictions, np.append(self.times, self.horizon)).T
        self.baseline: dict[str, Metric] = {}
        self._score_over_time(over_time)
        self._risk = 1 - at_horizon[placed.index]
        if self._is_followed_to(self.horizon):
            self._score_at_horizon()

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

    def _mean(self, values: Array) -> tuple[float, Array]:
        mean = float(np.average(values, weights=self._mass))
        return mean, (values - mean) / self._mass.sum()

    def _score_over_time(self, survival: list[Array]) -> None:
        total, by_time = np.zeros(len(self._mass)), []
        for time, by_prediction in zip(self.times.tolist(), survival, strict=True):
            errors = self._squared_errors(time, by_prediction[self._placed.index])
            total += errors
            by_time.append(self._mean(errors)[0])
        pooled = self._pooled.at(self.times)
        self.briers, self.baseline_briers = np.array(by_time), pooled * (1 - pooled)
        if by_time:
            self._found["integrated_brier"] = self._mean(total / len(by_time))
            self.baseline["integrated_brier"] = Metric(float(self.baseline_briers.mean()))

    def _score_at_horizon(self) -> None:
        self._found["brier"] = self._mean(self._squared_errors(self.horizon, 1 - self._risk))
        pooled = float(self._pooled.at(self.horizon))
        self.baseline["brier"] = Metric(pooled * (1 - pooled))
        expected, moves_expected = self._mean(self._risk)
        if expected:
            had, had_not = self._outcomes(self.horizon)
            moves = (had * pooled - had_not * (1 - pooled)) / self._mass.sum()
            ratio = (1 - pooled) / expected
            self._found["observed_to_expected"] = ratio, (moves - ratio * moves_expected) / expected

    def influences(self, part: Placed) -> Array:
        nothing = math.nan, np.zeros(len(self._mass))
        return np.array([self._found.get(name, nothing)[1] for name in self.measures])

    def metrics(self, margins: Mapping[str, float]) -> dict[str, Metric]:
        metrics = {}
        for name, margin in margins.items():
            if name not in self._found:
                followed = self._is_followed_to(self.horizon)
                metrics[name] = undefined(
                    "no event is predicted" if followed else "nobody is followed so long"
                )
            elif math.isnan(value := self._found[name][0]):
                metrics[name] = undefined("nobody had the event while another was still followed")
            elif name.endswith("concordance") and margin >= 0:
                metrics[name] = Metric(value, *around_share(value, rows_worth(value, margin)))
            else:
                metrics[name] = Metric(value, *around_positive(value, margin))
        return metrics

    def risk_groups(self) -> list[RiskGroup]:
        """From the lowest risk up. Rows of one risk stay together."""
        band, groups = bands_of(self._risk, self._mass, _MOST_RISK_GROUPS), []
        for own in (np.flatnonzero(band == each) for each in np.unique(band)):
            rows = self._placed.rows.take(own)
            curve = Curve.of_rows(rows, clustering=self._repeats)
            is_known = self.horizon <= curve.times[-1] or curve.survival[-1] == 0
            survival = [curve.at(self.horizon), *curve.interval_at(self.horizon)[::-1]]
            observed = [1 - float(each) if is_known else math.nan for each in survival]
            predicted = float(np.average(self._risk[own], weights=self._mass[own]))
            groups.append(RiskGroup(round(rows.people / self._repeats), predicted, *observed))
        return groups


def _survival(trained: Curve, predictions: Predictions, times: Array) -> Array:
    """By prediction and time. A model that gives only hazards is taken to keep them in proportion."""
    if not predictions.trees:
        return np.asarray(trained.at(times) ** np.maximum(predictions.value, 0))
    return np.vstack([Curves(tree).at(tree.nodes.leaves, times) for tree in predictions.trees])
