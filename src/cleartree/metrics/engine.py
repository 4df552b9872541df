"""From a metric's value and influences to its interval, and to the paired difference of two models.

A row's *influence* on a figure is how far the figure moves for each unit of weight that the row gains. The
figure's variance is about Σ (weight × influence)², which is the delta method. So a metric need say nothing of
weights, groups or folds, and no interval takes random numbers.

A few rows may lack the rare large losses, and then show next to no spread. So a mean loss also says what a
row could lose, and its interval reaches as far as such rows could move it and yet go unseen.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice
from typing import Generic, TypeVar

import numpy as np

from cleartree._support.arrays import Array
from cleartree.data.rows import Parts, Rows, weights_of
from cleartree.metrics.metric import (
    Interval,
    Margin,
    Measure,
    Metric,
    Moments,
    Scale,
    Standing,
    Unseen,
    effective_rows,
    log_scale,
    plain_scale,
    undefined,
)
from cleartree.metrics.predictions import Paired, Part, Predictions, Routed
from cleartree.metrics.tally import Sums, Tally, require_rows
from cleartree.tree.nodes import Nodes, node_slices

Term = Callable[[Routed], Array]  # A number for each row of any one part.
Influence = TypeVar("Influence", bound=Array | Term, covariant=True)
# What swapping two models' answers does for a row or a group, and how many there are like it.
Swaps = tuple[Array, Array]

_LEVEL = 0.05
_STEPS = 400  # To a standard deviation of the total.
_GRID = 2**13  # Ten standard deviations each way.
_FINEST = 8  # Terms of fewer steps are so many, or matter so little, that their sum is taken as normal.
_BINS_TO_DOUBLE = 64


@dataclass(frozen=True, eq=False)
class Estimate(Generic[Influence]):
    """A metric's value, each row's influence on it, and the scale of its interval.

    The influence is an array where all rows are at hand, and otherwise a function of one part. Arithmetic on
    the estimates that `totals` gives carries the influence along by the chain rule.
    """

    value: float
    influence: Influence
    scale: Scale = plain_scale
    baseline: float = math.nan  # The value for the best answer that ignores the columns.
    reason: str = ""  # Why the value is NaN.
    is_discrete: bool = False  # Whether it moves only by whole rows, as a count of right answers does.
    unseen: Unseen | None = None

    @staticmethod
    def undefined(reason: str) -> "Estimate[Array]":
        return Estimate(math.nan, np.zeros(1), reason=reason)

    def on(self, scale: Scale, baseline: float = math.nan) -> "Estimate[Influence]":
        return replace(self, scale=scale, baseline=baseline)

    def between(self, least: float, most: float) -> "Estimate[Influence]":
        """For a mean, given how little and how much a row that went unseen might add to it."""
        mean = self.value
        return replace(self, unseen=lambda u: (mean + u * (least - mean), mean + u * (most - mean)))

    def metric(self, margin: Margin) -> Metric:
        if math.isnan(self.value):
            return undefined(self.reason)
        low, high = self.scale(self.value, margin.size)
        if self.unseen and not math.isnan(low):
            least, most = margin.allowing_for(self.unseen, self.value)
            low, high = min(low, least), max(high, most)
        return Metric(self.value, low, high)

    def influence_in(self, part: Routed) -> Array:
        return self.influence(part) if callable(self.influence) else np.asarray(self.influence)

    def __truediv__(self, other: "Estimate[Term]") -> "Estimate[Term]":
        ratio = self.value / other.value
        return Estimate(
            ratio, lambda part: (self.influence_in(part) - ratio * other.influence_in(part)) / other.value
        )

    def __sub__(self, other: "Estimate[Term]") -> "Estimate[Term]":
        return Estimate(
            self.value - other.value, lambda part: self.influence_in(part) - other.influence_in(part)
        )

    def __mul__(self, factor: float) -> "Estimate[Term]":
        return self._through(self.value * factor, slope=factor)

    def __rsub__(self, constant: float) -> "Estimate[Term]":
        return self._through(constant - self.value, slope=-1.0)

    def sqrt(self) -> "Estimate[Term]":
        root = math.sqrt(self.value)
        return self._through(root, slope=0.5 / root if root else 0.0)

    def _through(self, value: float, slope: float) -> "Estimate[Term]":
        return Estimate(value, lambda part: slope * self.influence_in(part))


Estimates = Mapping[str, Estimate[Array | Term]]
Estimator = Callable[[Predictions, Parts[Routed]], Estimates]


def weighted_sums(rows: Rows, terms: Sequence[Array], keys: Array | None = None) -> Sums:
    """Each term times the weight, summed over the people of each key, or else over them all."""
    keys, weight = np.zeros(len(rows), np.int64) if keys is None else keys, weights_of(rows)
    return Sums.of(keys, [weight * term for term in terms], rows.frequency)


def totals(routed: Parts[Routed], *terms: Term) -> list[Estimate[Term]]:
    """The rows' weight, and then the weighted sum of each term. A metric is made of their ratios."""
    terms = (lambda part: np.ones(len(part.rows)), *terms)
    sums = routed.reduce(lambda part: weighted_sums(part.rows, [term(part) for term in terms]), Sums.merge)
    return list(map(Estimate, require_rows(sums).totals()[:, 0].tolist(), terms))


def weighted_mean(values: Array, weight: Array) -> Estimate[Array]:
    """For rows or cells that are all at hand."""
    mean = float(weight @ values / weight.sum())
    return Estimate(mean, (values - mean) / weight.sum())


def mean_loss(losses: Array, index: Array, actual: Array, weight: Array) -> Estimate[Array]:
    """Given the loss by prediction and class, and each entry's prediction, class and weight."""
    least, most = (np.average(end(losses, axis=1)[index], weights=weight) for end in (np.min, np.max))
    return weighted_mean(losses[index, actual], weight).on(log_scale).between(float(least), float(most))


@dataclass(frozen=True)
class Design:
    """How many rows were scored, and what they are worth."""

    rows: int
    effective_rows: float
    groups: int | None
    weighted: bool


def measure(
    estimates: Estimates, measures: Mapping[str, Measure], predictions: Predictions, routed: Parts[Routed]
) -> tuple[dict[str, Metric], Design]:
    """Each estimate with its interval."""
    units, metrics = [*map(_unit, estimates.values())], {}
    margins, design = _margins(
        routed,
        lambda part: (each.influence_in(part) for each in estimates.values()),
        units,
        predictions.repeats,
    )
    for (name, estimate), margin in zip(estimates.items(), margins, strict=True):
        # Only a figure of the model's skill is made less sure by there being a different tree in each fold.
        inflation = predictions.inflation if measures[name].is_skill else 1.0
        metrics[name] = estimate.metric(margin.inflated(inflation))
    return metrics, design


def _unit(*estimates: Estimate[Array | Term]) -> float:
    """A power of two near the values, in which the influences of a huge or tiny amount can be squared."""
    largest = max((abs(each.value) for each in estimates if math.isfinite(each.value)), default=0.0)
    return math.ldexp(1.0, math.frexp(largest)[1] - 1)


def _margins(
    parts: Parts[Part], influences: Callable[[Part], Iterable[Array]], units: Sequence[float], repeats: int
) -> tuple[list[Margin], Design]:
    """For each influence, which has a unit, in one pass. Rows that were scored `repeats` times count once."""

    def summed(part: Part) -> Sums:
        weight = weights_of(part.rows)
        terms = [weight, weight**2]
        for influence, unit in zip(influences(part), units, strict=True):
            own = influence / unit
            terms += [weight * own, (weight * own) ** 2, weight * own**2]
        return Sums.of_rows(part.rows, np.zeros(len(weight), np.int64), terms)

    sums = require_rows(parts.reduce(summed, Sums.merge))
    weights, squares, *of_influences = sums.totals()
    rows, weight, square = int(sums.rows.sum()) // repeats, weights.sum() / repeats, squares.sum() / repeats
    margins, by_influence = [], np.reshape(of_influences, (len(units), 3, -1))
    for unit, (by_group, variance, scatter) in zip(units, by_influence, strict=True):
        groups = (by_group, weights) if sums.grouped else None
        moments = Moments(rows, weight, square, repeats * variance.sum(), repeats * scatter.sum(), groups)
        margin = moments.margin()
        margins.append(margin._replace(size=unit * margin.size))
    worth = effective_rows(float(weight), float(square))
    return margins, Design(rows, worth, len(sums.keys) if sums.grouped else None, sums.weighted)


@dataclass(frozen=True)
class Contrast:
    """One metric of two models on the same rows."""

    first: Metric
    second: Metric
    difference: Metric  # The second less the first.
    standing: Standing  # Of the second.


def unseen_gap(first: Unseen | None, second: Unseen | None) -> Unseen | None:
    """For the second model's figure less the first's, if the same unseen rows are the worst for both."""
    if not (first and second):
        return None

    def unseen(share: float) -> Interval:
        gaps = [theirs - ours for ours, theirs in zip(first(share), second(share), strict=True)]
        known = [*filter(math.isfinite, gaps)]  # An open end says nothing of which model would do worse.
        return min(known), max(known)

    return unseen


def paired_difference(gap: Estimate[Array | Term], margin: Margin, swaps: Callable[[], Swaps]) -> Metric:
    """The gap with its interval, which is stretched to zero unless the exact test finds a difference too.

    Where two models differ on few rows, the margin rests on those few and is no guide.
    """
    if math.isnan(gap.value):
        return undefined("it is undefined for one of the models")
    change = gap.metric(margin)
    if change.low > 0 or change.high < 0:
        terms, copies = swaps()
        # Hoeffding's bound, p < 2 exp(-z² / 2) at z standard deviations, settles most cases at once.
        is_far = (copies @ terms) ** 2 > 2 * math.log(2 / _LEVEL) * (copies @ terms**2)
        if not (is_far or sign_flip_p(terms, copies) < _LEVEL):
            return Metric(gap.value, min(change.low, 0.0), max(change.high, 0.0))
    return change


def sign_flip_p(terms: Array, copies: Array) -> float:
    """The two-sided p-value of a sum, if each of its terms, of which there are `copies`, could as well have
    had the other sign. That is so if two models are alike, since their answers could then be swapped.
    """
    spread = math.sqrt(float(copies @ terms**2))
    if not spread:
        return 1.0
    steps = terms / spread * _STEPS
    coarse = np.abs(steps) >= _FINEST
    steps, copies = np.where(coarse, np.rint(steps), steps), np.where(coarse, np.rint(copies), copies)
    # The characteristic function of a sum is the product of those of its terms: a cosine for each.
    angles = 2 * np.pi * np.fft.rfftfreq(_GRID)
    transform = np.exp(-(copies[~coarse] @ steps[~coarse] ** 2) * angles**2 / 2)
    times = np.bincount(np.abs(steps[coarse]).astype(int), copies[coarse])
    for size in np.flatnonzero(times):
        transform *= np.cos(size * angles) ** int(times[size])
    distance = np.abs(np.fft.fftfreq(_GRID, 1 / _GRID))
    return float(np.fft.irfft(transform)[distance >= abs(copies @ steps) - 0.5].sum())


def swap_effects(pooled: Array) -> Array:
    """What swapping the models' answers does for each row, given its influences on a figure of all the rows
    taken twice, once with each model's answer. It is exactly 0 where the models agree.
    """
    with_first, with_second = np.split(pooled, 2)
    return np.asarray(with_second - with_first)


def compare_on_rows(
    estimator: Estimator,
    measures: Mapping[str, Measure],
    first: Predictions,
    second: Predictions,
    paired: Parts[Paired],
) -> tuple[dict[str, Contrast], Design]:
    """Two models' metrics of skill, and their differences."""
    ours = estimator(first, paired.map(Paired.of_first))
    theirs = estimator(second, paired.map(Paired.of_second))
    pairs = {name: (ours[name], theirs[name]) for name in ours if measures[name].is_skill}

    def influences(part: Paired) -> Iterator[Array]:
        for one, other in pairs.values():
            on_one, on_other = one.influence_in(part.of_first()), other.influence_in(part.of_second())
            yield from (on_one, on_other, on_other - on_one)

    units = [unit for one, other in pairs.values() for unit in (_unit(one), _unit(other), _unit(one, other))]
    margins, design = _margins(paired, influences, units, first.repeats)
    inflated, offset = (margin.inflated(first.inflation) for margin in margins), len(first)

    @cache
    def pooled() -> Estimates:
        return estimator(first.pooled_with(second), paired.map(partial(Paired.of_both, offset=offset)))

    def swaps(name: str) -> Swaps:
        sums = paired.reduce(partial(_sum_swaps, pooled()[name], offset), Sums.merge)
        if sums.grouped:
            return sums.totals()[0], np.ones(len(sums.rows))
        return sums.totals()[0] / sums.rows, sums.rows / first.repeats

    contrasts = {}
    for name, (one, other) in pairs.items():
        of_one, of_other, of_gap = islice(inflated, 3)
        gap = Estimate(other.value - one.value, np.zeros(1), unseen=unseen_gap(one.unseen, other.unseen))
        change = paired_difference(gap, of_gap, partial(swaps, name))
        sides = one.metric(of_one), other.metric(of_other)
        contrasts[name] = Contrast(*sides, change, measures[name].standing(change))
    return contrasts, design


def _sum_swaps(pooled: Estimate[Array | Term], offset: int, part: Paired) -> Sums:
    """A group is swapped as a whole. Other rows are put in narrow bins, whose means stand for them."""
    effects = swap_effects(pooled.influence_in(part.of_both(offset))) / _unit(pooled) * weights_of(part.rows)
    size = np.log2(np.maximum(np.abs(effects), np.finfo(float).tiny)) - np.finfo(float).minexp
    bins = 2 * (size * _BINS_TO_DOUBLE).astype(np.int64) + (effects > 0)
    return Sums.of_rows(part.rows, bins if part.rows.group is None else np.zeros_like(bins), [effects])


def difference_on_cells(
    tally: Tally, strata: Array, gap: Estimate[Array], effects: Array, repeats: int = 1
) -> Metric:
    """A paired difference where rows have been counted by cell, given each entry's `swap_effects`."""
    repeats = repeats if tally.group is None else 1  # A group holds every scoring of its rows already.
    influence = gap.influence * repeats**0.5
    margin = tally.margin(influence, strata)
    if gap.is_discrete:  # The continuity correction, as in McNemar's test.
        margin = margin._replace(size=margin.size + float(np.abs(influence).max()) * tally.row_weight)

    def swaps() -> Swaps:
        if tally.group is not None:
            by_group = np.bincount(tally.group, tally.weight * effects)
            return by_group, np.ones(len(by_group))
        return effects * tally.square / tally.weight, tally.weight**2 / tally.square / repeats

    return paired_difference(gap, margin, swaps)


# Sums for each node of a tree, from which its rules get their intervals.


@dataclass(frozen=True, eq=False)
class LeafSums:
    """Exact sums of some terms, with an entry for each leaf or, with groups, for each group in each leaf."""

    nodes: Nodes
    leaf: Array  # Its number among the leaves.
    group: Array | None
    people: Array
    totals: Array  # By term and entry.

    @staticmethod
    def of(nodes: Nodes, routed: Parts[Routed], terms: Callable[[Routed], Sequence[Array]]) -> "LeafSums":
        sums = routed.reduce(lambda part: Sums.of_rows(part.rows, part.index, terms(part)), Sums.merge)
        return LeafSums(nodes, *sums.cells(), sums.rows, sums.totals())

    def at_leaves(self, values: Array) -> Array:
        """By node, with zero at the splits, given a value for each entry."""
        return np.bincount(self.nodes.leaves[self.leaf], values, len(self.nodes))

    def at_nodes(self, terms: Array) -> Array:
        """By term and node, given terms by entry."""
        return np.asarray(self.nodes.add_up(np.column_stack([*map(self.at_leaves, terms)])).T)

    def entries(self) -> list[slice]:
        """Those of each node."""
        return node_slices(self.nodes, self.leaf)
