"""What a risk of two classes is good for: gains, separation, net benefit, and whether it can be believed."""

import math
from dataclasses import asdict, dataclass

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.formats import count_text, percent
from cleartree.metrics.bands import bands_of
from cleartree.metrics.metric import Json, Metric, approximate, or_null
from cleartree.metrics.suppression import Suppressed
from cleartree.metrics.tally import Tally
from cleartree.outcomes.classes.scores.risk import BANDS, Curve, Figure, curve_of, levels_of
from cleartree.outcomes.protocol.tables import Cells, indented

_SUREST = 1e-6  # A risk of 0 or 1 has no log odds, so it is taken to be this far from certain.
_NEWTON_STEPS = 50
DECISION_CUTOFFS = tuple(step / 100 for step in range(1, 100))


@dataclass(frozen=True)
class Gain:
    """One band of risk. Shares and lifts are weighted if the rows are."""

    cutoff: float  # The lowest risk in the band.
    rows: int
    cases: int
    rate: float  # The share of its rows that are cases.
    lift: float
    flagged: float  # The share of all rows in this band and those above it.
    captured: float  # The share of all cases there.
    cumulative_lift: float


class Gains(tuple[Gain, ...]):
    """The bands from the highest risk down. `str()` is a table."""

    __slots__ = ()

    @staticmethod
    def of(curve: Curve, by_level: Tally) -> "Gains":
        """A cell of the tally is twice the curve's level, plus 1 for the negative class."""
        weight = np.diff(curve.true_positives + curve.false_positives)
        used = np.flatnonzero(weight > 0)
        band = bands_of(used, weight[used], BANDS)
        ends = np.append(0, used[np.append(np.diff(band) > 0, True)] + 1)
        counts = np.vstack([[0, 0], by_level.counts(len(weight), 2).cumsum(axis=0)])[ends]
        found, flagged = curve.true_positives[ends], (curve.true_positives + curve.false_positives)[ends]
        rate, overall = np.diff(found) / np.diff(flagged), found[-1] / flagged[-1]
        columns = (
            curve.cutoffs[ends[1:]],
            np.diff(counts.sum(axis=1)),
            np.diff(counts[:, 0]),
            rate,
            rate / overall,
            flagged[1:] / flagged[-1],
            found[1:] / found[-1],
            found[1:] / flagged[1:] / overall,
        )
        return Gains(map(Gain, *(column.tolist() for column in columns)))

    def cells(self) -> Cells:
        header = ["Risk from", "Rows", "Cases", "Rate", "Lift", "Rows so far", "Cases so far", "Lift so far"]
        return [header] + [
            [
                percent(band.cutoff, 1),
                count_text(band.rows),
                count_text(band.cases),
                percent(band.rate, 1),
                f"{band.lift:.2f}",
                percent(band.flagged, 1),
                percent(band.captured, 1),
                f"{band.cumulative_lift:.2f}",
            ]
            for band in self
        ]

    def to_dict(self) -> Json:
        return {"bands": [asdict(band) for band in self]}

    def __str__(self) -> str:
        if not self:
            return "There is no gains table: it needs risks of two classes, with both counts shown."
        return "\n".join(indented(self.cells(), left=()))

    __repr__ = __str__


@dataclass(frozen=True, eq=False)
class DecisionCurve:
    """Net benefit: cases found for each row, less the false alarms, each of which costs the cutoff's odds."""

    left: Suppressed
    risk: Array  # For each entry of its tally.
    is_case: Array

    def net_benefit(self, cutoff: float, *, flag_all: bool = False) -> float:
        """NaN if it rests too much on hidden counts."""
        tally, flagged = self.left.tally, flag_all | (self.risk >= cutoff)
        gain = flagged * np.where(self.is_case, 1, -cutoff / (1 - cutoff)) / tally.total
        value = float(tally.weight @ gain)
        doubt = self.left.doubt(gain) if self.left.hides else 0.0
        return value if doubt < 1e-12 else approximate(Metric(value), doubt).value

    def to_dict(self) -> Json:
        own, everyone = ([*map(or_null, side)] for side in net_benefits(self))
        return {"cutoffs": list(DECISION_CUTOFFS), "net_benefit": own, "flag_all": everyone}


def net_benefits(decisions: DecisionCurve) -> list[list[float]]:
    """At each of `DECISION_CUTOFFS`: of acting on the tree, and then of flagging everyone."""
    return [
        [decisions.net_benefit(cutoff, flag_all=flag_all) for cutoff in DECISION_CUTOFFS]
        for flag_all in (False, True)
    ]


def use_figures(risk: Array, is_case: Array, weight: Array) -> dict[str, Figure]:
    """KS, and the calibration slope and intercept, where they are defined. The arrays describe entries."""
    cutoffs, level = levels_of(risk)
    curve = curve_of(cutoffs, level, is_case, weight)
    if not curve.is_defined:
        return {}
    gaps = curve.sensitivity - curve.false_positive_rate
    point = int(np.abs(gaps).argmax())
    on_cases = ((level < point) - curve.sensitivity[point]) / curve.true_positives[-1]
    on_others = (curve.false_positive_rate[point] - (level < point)) / curve.false_positives[-1]
    figures = {"ks": (float(abs(gaps[point])), np.sign(gaps[point]) * np.where(is_case, on_cases, on_others))}

    clipped = np.clip(risk, _SUREST, 1 - _SUREST)
    odds, ones = np.log(clipped / (1 - clipped)), np.ones(len(risk))
    # Unless the classes' risks overlap, no finite slope fits best.
    if odds[is_case].min() < odds[~is_case].max() and odds[~is_case].min() < odds[is_case].max():
        figures["calibration_slope"] = _last_coefficient(np.array([ones, odds]), 0 * odds, is_case, weight)
    figures["calibration_intercept"] = _last_coefficient(ones[None], odds, is_case, weight)
    return figures


def _last_coefficient(terms: Array, offset: Array, is_case: Array, weight: Array) -> Figure:
    """Of a logistic regression, by Newton's method."""
    coefficients = np.zeros(len(terms))
    for _ in range(_NEWTON_STEPS):
        chance = (1 + np.tanh((offset + coefficients @ terms) / 2)) / 2
        curvature = (terms * weight * chance * (1 - chance)) @ terms.T
        influence = np.linalg.pinv(curvature) @ (terms * (is_case - chance))
        step = influence @ weight
        # Far from the answer a whole step overshoots, so no log odds may move by much more than 2.
        move = float(np.abs(step @ terms).max())
        coefficients += step / max(1.0, math.sqrt(move / 2), move / 8)
        if move < 1e-10:
            break
    return float(coefficients[-1]), influence[-1]
