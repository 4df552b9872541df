"""How good a tree's risks are: ranking, probability scores, calibration, gains and net benefit."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cached_property

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.runtime import stored_fields
from cleartree._support.text import count_text, percent
from cleartree.disclosure.cells import Pools, Suppressed, approximate
from cleartree.document import Document
from cleartree.document.blocks import Block, Table, Text
from cleartree.metrics.engine import Estimate, mean_loss
from cleartree.metrics.metric import (
    HIDDEN_METRIC,
    Json,
    Metric,
    Z,
    bands_of,
    bounded,
    or_null,
    share_scale,
    undefined,
)
from cleartree.metrics.tally import Tally
from cleartree.outcomes.classes.counts import ClassCounts
from cleartree.outcomes.classes.matrix import rate
from cleartree.outcomes.losses import quotient

AREAS = ("roc_auc", "average_precision")
BANDS = 10  # Of risk, for calibration and gains.
_LEAST_CHANCE = np.finfo(float).eps  # As in scikit-learn, so that one confident mistake is not infinite.

_SUREST = 1e-6  # A risk of 0 or 1 has no log odds, so it is taken to be this far from certain.
_NEWTON_STEPS = 50
_NO_SLOPE = undefined("the two classes' risks do not overlap, or are all the same")
DECISION_CUTOFFS = tuple(step / 100 for step in range(1, 100))


@dataclass(frozen=True, eq=False)
class Curve:
    """One class against the rest. Point i flags the rows whose risk is at least `cutoffs[i]`."""

    cutoffs: Array  # Descending, from infinity.
    true_positives: Array  # Weighted.
    false_positives: Array

    @property
    def is_defined(self) -> bool:
        return bool(self.true_positives[-1] and self.false_positives[-1])

    @property
    def sensitivity(self) -> Array:
        return quotient(self.true_positives, self.true_positives[-1], np.nan)

    @property
    def false_positive_rate(self) -> Array:
        return quotient(self.false_positives, self.false_positives[-1], np.nan)

    @property
    def precision(self) -> Array:
        return quotient(self.true_positives, self.true_positives + self.false_positives, np.nan)


@dataclass(frozen=True)
class Band:
    """Rows of like risk: what the tree said, and what happened."""

    predicted: float
    observed: Metric


def levels_of(risk: Array) -> tuple[Array, Array]:
    """The distinct risks, highest first, and the place of each risk among them."""
    cutoffs, level = np.unique(-risk, return_inverse=True)
    return -cutoffs, level


def _curve(cutoffs: Array, level: Array, is_case: Array, weight: Array) -> Curve:
    """`level` is the place among the finite `cutoffs` of the highest that flags each entry."""
    sums = (np.bincount(level + 1, weight * side, len(cutoffs) + 1).cumsum() for side in (is_case, ~is_case))
    return Curve(np.append(np.inf, cutoffs), *sums)


def _areas_under(curve: Curve, level: Array, is_case: Array) -> dict[str, Estimate[Array]]:
    """The ROC area, whose influences are DeLong's placements, and the average precision."""
    hits, false = curve.true_positives, curve.false_positives
    recall, alarms = curve.sensitivity, curve.false_positive_rate
    beats, beaten_by = 1 - (alarms[1:] + alarms[:-1]) / 2, (recall[1:] + recall[:-1]) / 2
    found = np.diff(recall)
    area = float(found @ beats)
    on_area = np.where(is_case, (beats[level] - area) / hits[-1], (beaten_by[level] - area) / false[-1])

    precision = np.nan_to_num(curve.precision[1:])
    average = float(found @ precision)
    # A row also changes the precision at every cutoff below its own.
    reach = quotient(found, (hits + false)[1:])
    up, down = (np.cumsum((reach * side)[::-1])[::-1] for side in (1 - precision, precision))
    on_average = np.where(is_case, (precision[level] - average) / hits[-1] + up[level], -down[level])
    return {
        "roc_auc": Estimate(area, on_area, share_scale),
        "average_precision": Estimate(average, on_average, share_scale),
    }


def class_areas(
    value: Array, leaf: Array, actual: Array, weight: Array, of: int, fold: Array | None = None
) -> dict[str, Estimate[Array]]:
    """`value` has a row for each leaf. `leaf`, `actual` and `weight` describe the entries of a tally."""
    cutoffs, level = levels_of(value[:, of])
    curve = _curve(cutoffs, level[leaf], actual == of, weight)
    areas = _areas_under(curve, level[leaf], actual == of) if curve.is_defined else {}
    return areas if fold is None else areas | _area_in_folds(fold[leaf], level[leaf], actual == of, weight)


def _area_in_folds(fold: Array, level: Array, is_case: Array, weight: Array) -> dict[str, Estimate[Array]]:
    """The ROC area over the pairs of rows that share a fold, if there are any.

    Other pairs would understate it: a case that is held out lowers its leaf's risk in its own fold alone.
    """
    span = level.max() + 1
    keys, place = np.unique(fold * span + level, return_inverse=True)
    fold_of_key = keys // span
    first_of_fold = np.searchsorted(fold_of_key, fold_of_key)
    above, totals = [], []  # For cases and then for the others: the weight at higher risks, and in the fold.
    for side in (is_case, ~is_case):
        here = np.bincount(place, weight * side)
        before = np.cumsum(here) - here
        above.append((before - before[first_of_fold] + here / 2)[place])
        totals.append(np.bincount(fold, weight * side)[fold])
    opposite = np.where(is_case, totals[1], totals[0])
    ranked_rightly = np.where(is_case, totals[1] - above[1], above[0])
    if not (pairs := weight @ opposite / 2):
        return {}
    area = float(weight @ ranked_rightly / 2 / pairs)
    return {"roc_auc": Estimate(area, (ranked_rightly - area * opposite) / pairs, share_scale)}


def risk_estimates(
    value: Array, leaf: Array, actual: Array, weight: Array, positive: int | None, fold: Array | None = None
) -> dict[str, Estimate[Array]]:
    """The areas, averaged over the classes if none is positive, then the Brier score and log loss."""
    sums: dict[str, tuple[float, Array]] = {}
    defined = 0
    for of in range(value.shape[1]) if positive is None else [positive]:
        areas = class_areas(value, leaf, actual, weight, of, fold)
        defined += bool(areas)
        for name, area in areas.items():
            total, influence = sums.get(name, (0.0, np.zeros(1)))
            sums[name] = total + area.value, influence + area.influence
    means = {name: Estimate(total / defined, on / defined, share_scale) for name, (total, on) in sums.items()}
    others = np.maximum((value**2).sum(axis=1, keepdims=True) - value**2, 0) if value.shape[1] > 2 else 0
    losses = {"brier": (1 - value) ** 2 + others, "log_loss": 0.0 - np.log(np.clip(value, _LEAST_CHANCE, 1))}
    return means | {name: mean_loss(loss, leaf, actual, weight) for name, loss in losses.items()}


def risk_metrics(tally: Tally, estimates: dict[str, Estimate[Array]], actual: Array) -> dict[str, Metric]:
    """`actual` is each entry's class. The smallest class limits how sure an area can be."""
    metrics = dict.fromkeys(AREAS, undefined("only one class occurs"))
    cases = tally.effective_rows(actual)
    for name, estimate in estimates.items():
        value, margin = estimate.value, tally.margin(estimate.influence, actual)
        if name == "roc_auc":
            # Few cases may hold none that is badly ranked, so each class gets one more, ranked at random.
            unseen = (value - 0.5) * math.sqrt((cases**-2).sum()) * 2 / max(2, len(cases))
            margin = margin._replace(size=math.hypot(margin.size, Z * unseen))
        if estimate.scale is share_scale and not 1e-12 < value < 1 - 1e-12:
            # None or all shows no spread, so it gets Wilson's interval for the rows of the smallest class.
            rows = min(cases.min(), tally.independent_rows if tally.groups else math.inf) / tally.inflation
            metrics[name] = Metric(round(value), *bounded(round(value), 0.5, 0.98 / rows**0.5))
        else:
            metrics[name] = estimate.metric(margin)
    return metrics


def published_risk_metrics(found: ClassCounts) -> dict[str, Metric]:
    tally, value, positive = found.for_risks, found.predictions.value, found.target.positive
    leaf, actual = np.divmod(tally.cell, value.shape[1])
    estimates = risk_estimates(value, leaf, actual, tally.weight, positive, found.predictions.fold)
    if positive is not None and "roc_auc" in estimates:
        entries = value[leaf, positive], actual == positive, tally.weight
        widest, on_widest = next(gaps := _gaps(*entries))
        estimates["ks"] = Estimate(abs(widest), np.sign(widest) * on_widest, share_scale)
        estimates |= _calibration_line(*entries)
    metrics = risk_metrics(tally, estimates, actual)
    influences = {name: estimate.influence for name, estimate in estimates.items()}
    if positive is not None:
        area = metrics["gini"] = metrics["roc_auc"]
        if area.is_known:
            metrics["gini"] = Metric(2 * area.value - 1, 2 * area.low - 1, 2 * area.high - 1)
            influences["gini"] = 2 * influences["roc_auc"]
        for name in ("ks", "calibration_slope", "calibration_intercept"):
            metrics[name] = metrics.pop(name, _NO_SLOPE if area.is_known else area)
    if found.left.cell_pools.hides_all:
        return dict.fromkeys(metrics, HIDDEN_METRIC)
    shown = metrics | {name: found.published(metrics[name], on, tally) for name, on in influences.items()}
    if "ks" in influences and shown["ks"].is_rounded and tally is found.left.tally:
        # The hidden counts may put the widest gap at another cutoff.
        shown["ks"] = approximate(metrics["ks"], max(found.left.doubt(on_gap) for _, on_gap in gaps))
    return shown


def _gaps(risk: Array, is_case: Array, weight: Array) -> Iterator[tuple[float, Array]]:
    """Sensitivity less the false positive rate, and the influences on it.

    The widest gap comes first. Then comes that at each cutoff, or at a hundred that are spread among more.
    """
    cutoffs, level = levels_of(risk)
    curve = _curve(cutoffs, level, is_case, weight)
    found, alarms = curve.sensitivity, curve.false_positive_rate
    for point in (np.abs(found - alarms).argmax(), *range(1, len(found), 1 + len(cutoffs) // 100)):
        on_cases = ((level < point) - found[point]) / curve.true_positives[-1]
        on_others = (alarms[point] - (level < point)) / curve.false_positives[-1]
        yield float(found[point] - alarms[point]), np.where(is_case, on_cases, on_others)


def _calibration_line(risk: Array, is_case: Array, weight: Array) -> dict[str, Estimate[Array]]:
    """Its slope, where that is defined, and its intercept."""
    clipped, figures = np.clip(risk, _SUREST, 1 - _SUREST), {}
    odds, ones = np.log(clipped / (1 - clipped)), np.ones(len(risk))
    # Unless the classes' risks overlap, no finite slope fits best.
    if odds[is_case].min() < odds[~is_case].max() and odds[~is_case].min() < odds[is_case].max():
        figures["calibration_slope"] = _last_coefficient(np.array([ones, odds]), 0 * odds, is_case, weight)
    return figures | {"calibration_intercept": _last_coefficient(ones[None], odds, is_case, weight)}


def _last_coefficient(terms: Array, offset: Array, is_case: Array, weight: Array) -> Estimate[Array]:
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
    return Estimate(float(coefficients[-1]), influence[-1])


def ranked(found: ClassCounts, of: int) -> tuple[Curve, Tally, Array]:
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
    curve = _curve(risks[ends], by_level.cell // 2, by_level.cell % 2 == 0, by_level.weight)
    if not by_level.weighted:
        curve = Curve(curve.cutoffs, np.rint(curve.true_positives), np.rint(curve.false_positives))
    return curve, by_level, level


def calibration(tally: Tally, said: Array, happened: Array) -> tuple[Band, ...]:
    """Given each entry's risk and outcome."""
    band = bands_of(said, tally.weight, BANDS)
    banded, cells = tally.merged(2 * band + happened), np.arange(2 * BANDS + 2)
    shown = Pools.none(len(cells))
    return tuple(
        Band(
            float(np.average(said[band == number], weights=tally.weight[band == number])),
            rate(banded, shown, cells == 2 * number + 1, cells // 2 == number),
        )
        for number in np.unique(band)
    )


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


class Gains(Document, tuple[Gain, ...]):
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

    def table(self) -> Table:
        header = ["Risk from", "Rows", "Cases", "Rate", "Lift", "Rows so far", "Cases so far", "Lift so far"]
        rows = []
        for band in self:
            own = [count_text(band.rows), count_text(band.cases), percent(band.rate, 1), f"{band.lift:.2f}"]
            so_far = [percent(band.flagged, 1), percent(band.captured, 1), f"{band.cumulative_lift:.2f}"]
            rows.append([percent(band.cutoff, 1), *own, *so_far])
        return Table(header, rows, "Gains by band of risk")

    def to_dict(self) -> Json:
        return {"bands": [asdict(band) for band in self]}

    def _blocks(self) -> list[Block]:
        nothing = "There is no gains table: it needs risks of two classes, with both counts shown."
        return [self.table() if self else Text(nothing)]


@dataclass(frozen=True, eq=False)
class DecisionCurve:
    """Net benefit: cases found for each row, less the false alarms, each of which costs the cutoff's odds."""

    left: Suppressed
    risk: Array  # For each entry of its tally.
    is_case: Array

    __getstate__ = stored_fields

    def net_benefit(self, cutoff: float, *, flag_all: bool = False) -> float:
        """NaN if it rests too much on hidden counts."""
        tally, flagged = self.left.tally, flag_all | (self.risk >= cutoff)
        gain = flagged * np.where(self.is_case, 1, -cutoff / (1 - cutoff)) / tally.total
        value = float(tally.weight @ gain)
        doubt = self.left.doubt(gain) if self.left.hides else 0.0
        return value if doubt < 1e-12 else approximate(Metric(value), doubt).value

    @cached_property
    def points(self) -> list[list[float]]:
        """At each of `DECISION_CUTOFFS`: of acting on the tree, and then of flagging everyone."""
        return [
            [self.net_benefit(at, flag_all=flag_all) for at in DECISION_CUTOFFS] for flag_all in (False, True)
        ]

    def to_dict(self) -> Json:
        own, everyone = ([*map(or_null, side)] for side in self.points)
        return {"cutoffs": list(DECISION_CUTOFFS), "net_benefit": own, "flag_all": everyone}
