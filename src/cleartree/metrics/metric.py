"""A figure, what it measures and how it is written, and the arithmetic of its interval."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.text import capitalised, count_text, dashed, percent, rounded
from cleartree.document.blocks import Shortenable, Tile

Standing = Literal["better", "worse", "unclear"]
Json = dict[str, Any]
_HIDDEN = "hidden under min_cell"
ROUNDED = "rounded under min_cell"


@dataclass(frozen=True)
class Metric:
    """A figure and its 95% interval. Where `value` is NaN, `reason` says why."""

    value: float
    low: float = math.nan
    high: float = math.nan
    numerator: float | None = None  # Of a rate; weighted if the rows are.
    denominator: float | None = None
    reason: str = ""

    @property
    def is_known(self) -> bool:
        return not math.isnan(self.value)

    @property
    def is_hidden(self) -> bool:
        return self.reason == _HIDDEN

    @property
    def is_rounded(self) -> bool:
        return self.reason == ROUNDED

    def to_dict(self) -> Json:
        entry: Json = {name: or_null(getattr(self, name)) for name in ("value", "low", "high")}
        if self.denominator is not None:
            entry |= {"numerator": self.numerator, "denominator": self.denominator}
        return entry | ({"reason": self.reason} if self.reason else {})


HIDDEN_METRIC = Metric(math.nan, reason=_HIDDEN)


def undefined(reason: str) -> Metric:
    return Metric(math.nan, reason=reason)


def standing(gain: Metric) -> Standing:
    return "better" if gain.low > 0 else "worse" if gain.high < 0 else "unclear"


def difference(first: Metric, second: Metric, stretch: float = 1.0) -> Metric:
    """The second less the first, where their rows differ. The interval is Newcombe's, from their own two."""
    gap = second.value - first.value
    below = math.hypot(second.value - second.low, first.high - first.value)
    above = math.hypot(second.high - second.value, first.value - first.low)
    return Metric(gap, gap - stretch * below, gap + stretch * above)


def or_null(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def to_dicts(metrics: Mapping[str, Metric]) -> Json:
    return {name: metric.to_dict() for name, metric in metrics.items()}


def values_of(metrics: Mapping[str, Metric]) -> Json:
    return {name: or_null(metric.value) for name, metric in metrics.items()}


def shown_counts(counts: Array) -> list[object]:
    """As nested lists, with None where hidden."""
    return list(np.where(counts < 0, np.array(None), counts).tolist())


def counts_text(metric: Metric, joiner: str = " of ") -> str:
    if metric.numerator is None or metric.denominator is None:
        return ""
    return count_text(metric.numerator) + joiner + count_text(metric.denominator)


# A share is a percentage, an amount is in the target's units, and a loss keeps its digits when it is tiny.
Unit = Literal["share", "amount", "loss", "number"]


@dataclass(frozen=True)
class Measure:
    words: str  # Its name inside a sentence.
    unit: Unit = "number"
    meaning: str = ""  # One sentence for a reader who does not know the name.
    lower_is_better: bool = False
    qualifier: str = ""  # Follows the title where that stands alone, such as "class average".
    is_skill: bool = True  # Whether one model can be better in it than another.
    chance: float = math.nan  # What a model with no skill scores, if that is the same for any rows.
    aim: float = math.nan  # The best value, where a figure can be too high as well as too low.
    overfit_lead: float = math.inf  # The least fall, from training or its own test, that a verdict names.
    too_wide: float = math.inf  # The width of an interval that the verdict calls too wide to use.

    @property
    def title(self) -> str:
        return capitalised(self.words)

    def standing(self, change: Metric) -> Standing:
        """Whether a change in this figure is clearly for the better or the worse."""
        return standing(Metric(-change.value, -change.high, -change.low) if self.lower_is_better else change)

    def number(self, value: float, decimals: int = 2) -> str:
        if not math.isfinite(value):
            return "–"
        if self.unit == "share":
            return percent(value, decimals)
        if self.unit == "amount":
            return rounded(value, 4, abs(value))
        if abs(value) >= 10 or (self.unit == "loss" and 0 < abs(value) < 0.01):
            return rounded(value)
        return f"{value:z.3f}"

    def difference(self, change: float) -> str:
        return ("-" if change < 0 else "+" if change else "") + self.number(abs(change))

    def text(self, metric: Metric, decimals: int = 2) -> str:
        if metric.is_rounded:
            return f"~{self._coarse(metric.value)}"
        if metric.is_known:
            return self.number(metric.value, decimals)
        return "hidden" if metric.is_hidden else "undefined"

    def ends(self, metric: Metric) -> list[str]:
        """Of the interval, if there is one."""
        ends = () if math.isnan(metric.low) else (metric.low, metric.high)
        return [self._coarse(end) if metric.is_rounded else self.number(end, 1) for end in ends]

    def interval(self, metric: Metric) -> str:
        ends = self.ends(metric)
        return f"{ends[0]} or more" if metric.high == math.inf else " to ".join(ends)

    def tile(self, name: str, metric: Metric) -> Tile:
        bar = None
        if self.unit != "amount" and metric.is_known and 0 <= metric.value <= 1 and not metric.high > 1:
            known = np.nan_to_num([metric.low, metric.value, metric.high], nan=metric.value)
            bar = tuple(np.clip(known, 0, 1).tolist())
        ends = self.ends(metric)
        short = f"{ends[0]}+" if metric.high == math.inf else dashed(ends)
        return Tile(
            name,
            self.title,
            self.text(metric),
            Shortenable.of(self.interval(metric), short),
            Shortenable.of(counts_text(metric), counts_text(metric, "/")),
            bar,
            self.meaning if metric.is_known or metric.is_hidden else f"Undefined: {metric.reason}.",
            qualifier=self.qualifier,
        )

    def _coarse(self, value: float) -> str:
        return f"{value:z.0%}" if self.unit == "share" else f"{value:z.2f}"


# 95% intervals, and what weights and groups do to them. A margin is half the width of a plain interval.


Z = 1.959963984540054
Interval = tuple[float, float]
NO_INTERVAL = (math.nan, math.nan)

Scale = Callable[[float, float], Interval]  # From a value and its margin to its interval.
# The least and the most that a figure would be if a given share of the population were rows that went unseen.
Unseen = Callable[[float], Interval]

_MANY_DEGREES = 30
_MOST_STRETCH = 1.5  # One class with two uneven rows says little of a figure that rests on them all.
_SAFE = 2.0**100  # Squares and products of weights within this factor of 1 are still ordinary numbers.
_WIDEST_RATIO = 2.0**40  # Exact sums keep about the square of this below their largest term.


def wilson(hits: float, total: float) -> Interval:
    if not total > 0:
        return NO_INTERVAL
    share, pull = hits / total, Z * Z / total
    centre = share + pull / 2
    reach = math.sqrt(max(0.0, share * (1 - share)) * pull + pull * pull / 4)
    return (
        (centre - reach) / (1 + pull) if hits > 0 else 0.0,
        (centre + reach) / (1 + pull) if hits < total else 1.0,
    )


def student(degrees: float) -> float:
    """The 97.5% point of Student's t."""
    if not degrees >= 1:
        return math.nan
    if degrees < _MANY_DEGREES:
        from scipy.special import stdtrit

        return float(stdtrit(degrees, 0.975))
    # Fisher's expansion is good to seven digits here, and spares most small jobs the import of SciPy.
    terms = (
        (Z**3 + Z) / 4,
        (5 * Z**5 + 16 * Z**3 + 3 * Z) / 96,
        (3 * Z**7 + 19 * Z**5 + 17 * Z**3 - 15 * Z) / 384,
        (79 * Z**9 + 776 * Z**7 + 1482 * Z**5 - 1920 * Z**3 - 945 * Z) / 92160,
    )
    return Z + sum(term / float(degrees) ** power for power, term in enumerate(terms, 1))


def around_share(share: float, rows: float) -> Interval:
    return (share, share) if rows == math.inf else wilson(share * rows, rows)


def plain_scale(value: float, margin: float) -> Interval:
    return value - margin, value + margin


def clipped_scale(lowest: float, highest: float) -> Scale:
    """The plain interval, cut off at the figure's limits."""
    return lambda value, margin: tuple(np.clip(plain_scale(value, margin), lowest, highest).tolist())


def log_scale(value: float, margin: float) -> Interval:
    """Symmetric on a log scale, which suits errors and ratios: they skew right and stop at zero."""
    if math.isnan(margin):
        return NO_INTERVAL
    if value <= 0:
        return value, value + margin
    stretch = math.exp(min(margin / value, 100.0))
    return value / stretch, value * stretch


def long_tailed_scale(kurtosis: float) -> Scale:
    """For a root mean square of errors whose kurtosis is given, which is 3 if they are bell-shaped.

    A sample mostly lacks the far end of a long tail, and then understates both the figure and its margin.
    So the upper end reaches further as the kurtosis grows, and is open where it would rest on a few rows.
    The constants come from simulations, which tests/validation/test_figures.py repeats.
    """

    def scale(value: float, margin: float) -> Interval:
        reach = margin * _tail_stretch(kurtosis)
        is_open = kurtosis > 8 and reach > value / 2
        return log_scale(value, margin)[0], math.inf if is_open else log_scale(value, reach)[1]

    return scale


def long_tailed_explained_scale(kurtosis: float) -> Scale:
    """For R². The errors that a sample lacks would dilute it toward 0, so its lower end falls that way."""

    def scale(value: float, margin: float) -> Interval:
        low, high = explained_scale(value, margin)
        return low * (low / value) ** (_tail_stretch(kurtosis) - 1) if low > 0 else low, high

    return scale


def _tail_stretch(kurtosis: float) -> float:
    return 1 + math.log(max(1.0, kurtosis / 4))


def explained_scale(value: float, margin: float) -> Interval:
    """For 1 less a ratio of losses, such as R². The ratio is on the log scale."""
    low, high = log_scale(1 - value, margin)
    return 1 - high, 1 - low


def share_scale(value: float, margin: float) -> Interval:
    return bounded(value, value, margin)


def bounded(value: float, typical: float, margin: float, lowest: float = 0.0) -> Interval:
    """For a figure between `lowest` and 1: Wilson's, for as many rows as give it this margin at `typical`."""
    span = 1 - lowest
    share = min(1.0, max(0.0, (value - lowest) / span))
    usual = (typical - lowest) / span
    low, high = around_share(share, usual * (1 - usual) * (Z / (margin / span)) ** 2 if margin else math.inf)
    return min(lowest + span * low, value), max(lowest + span * high, value)


def effective_rows(weight: float, square: float) -> float:
    """Kish's number of equally weighted rows that hold as much, from the sums of weights and of squares."""
    return weight * (weight / square)


def small_sample_stretch(effective: float, rows: float) -> float:
    """How much wider a margin must be because its own estimate rests on fewer effective rows than rows."""

    def factor(count: float) -> float:
        count = max(count, 2.0)
        return student(count - 1) * count / (count - 1)

    return 1.0 if effective == rows else factor(effective) / factor(rows)


def jackknife_margin(influences: Array, weights: Array) -> float:
    """The margin from leaving out each group in turn, given its total influence and weight."""
    influences, shares = influences[weights > 0], weights[weights > 0] / weights.sum()
    groups = len(influences)
    if groups < 2 or shares.max() == 1:
        return math.nan
    left_out = influences / (1 - shares)
    return student(groups - 1) * math.sqrt((groups - 1) * left_out.var())


class Margin(NamedTuple):
    size: float
    rows: float  # How many equal and independent rows it rests on, going by their spread.
    groups: float  # How many, if the rows of a group were copies of one.

    def inflated(self, factor: float) -> "Margin":
        """With its variance multiplied."""
        return Margin(self.size * math.sqrt(factor), self.rows / factor, self.groups / factor)

    def allowing_for(self, unseen: Unseen, value: float) -> Interval:
        """The figure with as many unseen rows as Wilson's interval allows for a share of none."""
        low, high = unseen(wilson(0, self.rows)[1])
        # One such row would give a margin of half that reach. With none, groups cannot show how they differ.
        has_none = self.size < max(value - low, high - value) / 2
        return unseen(wilson(0, self.groups)[1]) if has_none else (low, high)


@dataclass(frozen=True, eq=False)
class Moments:
    """The sums over some rows from which the margin of one figure follows, with w a row's weight.

    Weights may differ by design between strata, such as cases and controls, and by chance within them. What
    may be an array has an entry for each stratum.
    """

    rows: Array | float
    weight: Array | float  # Σ w
    square: Array | float  # Σ w²
    variance: float  # Σ w² · influence²
    scatter: Array | float  # Σ w · influence²
    groups: tuple[Array, Array] | None = None  # By group: Σ w · influence, and Σ w.

    def margin(self, *, of_counts: bool = False) -> Margin:
        """Groups never make it narrower than independent rows would.

        The spread of counts follows from their shares, so only other figures need Student's t.
        """
        rows, weight, square = np.atleast_1d(self.rows, self.weight, self.square)
        # The heaviest rows may happen to have ordinary influences, so the two are also taken as unrelated.
        variance = max(self.variance, float((self.scatter * (square / weight)).sum()))
        stretch = max(map(small_sample_stretch, (weight * (weight / square)).tolist(), rows.tolist()))
        if of_counts:
            margin = Z * math.sqrt(variance) * min(stretch, _MOST_STRETCH)
        else:
            people = float(rows.sum())
            margin = student(people - 1) * stretch * math.sqrt(variance * people / max(1, people - 1))
        worth = float(effective_rows(weight.sum(), square.sum()))
        if self.groups is None:
            return Margin(float(margin), worth, worth)
        influences, weights = self.groups
        grouped = float(np.maximum(margin, jackknife_margin(influences, weights)))
        groups = min(worth, float(effective_rows(weights.sum(), (weights**2).sum())))
        return Margin(grouped, max(groups, worth * (margin / grouped) ** 2) if grouped else groups, groups)


def mid_ranks(weights: Array) -> Array:
    """For levels in order: the share of all weight that lies below the middle of each."""
    return np.asarray((np.cumsum(weights) - weights / 2) / weights.sum())


def bands_of(risk: Array, weight: Array, most: int) -> Array:
    """Each entry's band, from the lowest risks up. Bands weigh about the same, and no risk is divided."""
    _, level = np.unique(risk, return_inverse=True)
    weights = np.bincount(level, weight)
    return level if len(weights) <= most else (mid_ranks(weights) * most).astype(int)[level]


@dataclass(frozen=True)
class WeightRange:
    lightest: float = math.inf
    heaviest: float = 0.0

    @staticmethod
    def of(weight: Array | None) -> "WeightRange":
        if weight is None or not (weight > 0).any():
            return WeightRange()
        return WeightRange(float(weight[weight > 0].min()), float(weight.max()))

    def merge(self, other: "WeightRange") -> "WeightRange":
        return WeightRange(min(self.lightest, other.lightest), max(self.heaviest, other.heaviest))

    @property
    def is_extreme(self) -> bool:
        beyond = not 1 / _SAFE < self.heaviest < _SAFE or self.lightest < self.heaviest / _WIDEST_RATIO
        return self.heaviest > 0 and beyond

    def tamed(self, weight: Array) -> Array:
        """Extreme weights as shares of the heaviest, and none so light that it would vanish from a sum."""
        if not self.is_extreme:
            return weight
        return np.where(weight > 0, np.maximum(weight / self.heaviest, 1 / _WIDEST_RATIO), 0.0)
