"""A time and whether it ended in the event.

The grower sees each row's event against the cumulative hazard of all rows at its time, as a Poisson rate.
The leaves that it finds then get their hazards from Cox's partial likelihood, and their curves.

With competing events the hazard is Fine and Gray's, which rises and falls with the incidence. Whoever has had
a competing event stays at risk, with a weight that fades as fast as others are censored.
"""

from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.text import listed
from cleartree.data.rows import MemoryParts, Parts, Rows, mass_of
from cleartree.metrics.predictions import Routed, as_one_part
from cleartree.metrics.tally import settle
from cleartree.outcomes.learning import Response
from cleartree.outcomes.losses import Sample, quotient
from cleartree.outcomes.rates import RateLearning, rates_at
from cleartree.outcomes.survival.curves import (
    COMPETING,
    EVENT,
    TIMES,
    Curve,
    Curves,
    LifeTable,
    checked_times,
    from_the_end,
    quoted_times,
    spells,
)
from cleartree.outcomes.survival.reading import read_survival
from cleartree.outcomes.two_columns import NodeFigures, refuse_negative, routed_in
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import Nodes, largest, summed_up

_LEAST_LEAF = 15
_MOST_CURVES_COMPARED = 12
_CLEARLY_APART = 2.0  # Standard errors.
_FEWEST_AT_RISK = 5


class SurvivalLearning(RateLearning):
    subject = "a time to an event"
    forms = ((0, 2), (0, 3), (0, 2, 0), (0, 3, 0))
    read_target = staticmethod(read_survival)

    @staticmethod
    def strata(rows: Rows) -> Array:
        return rows.target[:, 1].astype(np.int8)

    def response(self, rows: Parts[Rows]) -> Response:
        whole = self._all_in_memory(rows)
        refuse_negative(self.target, whole)
        response = self._poisson_response(MemoryParts([as_counts(whole)]))
        # One very early event is a huge rate, which a leaf of a row or two would chase.
        least, finish = min(_LEAST_LEAF, max(1, whole.people // 8)), partial(self._with_curves, whole)
        usual = max(response.least_leaf, least)
        return replace(response, least_leaf=usual, least_leaf_unpruned=least, finish=finish)

    def _with_curves(
        self, rows: Rows, tree: FittedTree, sample: Sample | None
    ) -> tuple[FittedTree, list[str]]:
        asked = () if self.settings.times is None else self.settings.times
        if times := dict.fromkeys(checked_times(asked, self.target).tolist()):
            tree = replace(tree, training=tree.training.with_notes(**{TIMES: tuple(times)}))
        if not self.settings.smoothing:  # Unless that was asked for, smoothing only helps to choose the size.
            tree = replace(tree, training=replace(tree.training, smoothing=0.0))
        routed = routed_in(tree.nodes, MemoryParts([rows]))
        whole = as_one_part(routed)
        table = LifeTable.of(whole, len(tree.nodes.leaves), quoted_times(tree, Curve.of_rows(whole.rows)))
        found = hazards_at(tree.nodes, whole, table)
        hazard = np.nan_to_num(found.observed)  # A leaf whose rows all left before the first event has none.
        nodes = replace(found, observed=hazard).kept_in(tree.nodes, routed)
        tree = table.kept_in(replace(tree, nodes=replace(nodes, value=_adjusted(tree, hazard))))
        return tree, [] if sample is None else _about_crossing(tree)


def _adjusted(tree: FittedTree, hazard: Array) -> Array:
    """Cox's hazards, kept in order or smoothed as far as the grower's were."""
    nodes, value = tree.nodes, hazard.copy()
    if isinstance(directions := tree.training.notes.get("monotonic"), tuple):
        value = np.clip(hazard, *nodes.bounds(hazard, np.array(directions)))
    for tier in nodes.tiers[1:] if tree.training.smoothing else ():
        above, own = nodes.parent[tier], nodes.observed[tier, 0]
        moved = quotient(np.abs(nodes.value[tier, 0] - own), np.abs(nodes.value[above, 0] - own))
        value[tier] += moved * (value[above] - value[tier])
    return value[:, None]


def _about_crossing(tree: FittedTree) -> list[str]:
    nodes, curves = tree.nodes, Curves(tree)
    leaves = np.sort(largest(nodes.leaves, nodes.rows, _MOST_CURVES_COMPARED))
    times = np.array([curves[0].time_by_which(share) for share in np.arange(0.025, 1, 0.05)])
    crossing = []
    for first, second in combinations(leaves.tolist(), 2):
        one, other = curves[first], curves[second]
        known = np.minimum(one.people_at(times), other.people_at(times)) >= _FEWEST_AT_RISK
        gap = (one.at(times) - other.at(times))[known]
        margin = _CLEARLY_APART * np.hypot(one.error_at(times), other.error_at(times))[known]
        if (gap > margin).any() and (gap < -margin).any():
            crossing.append(f"{first} and {second}")
    if not crossing:
        return []
    return [
        f"The curves cross for leaves {listed(crossing, 3, 'and for')}. One relative hazard cannot "
        "describe that, since the leaf that does better early does worse later. Go by the curves."
    ]


# Turning times into exposures, so that hazards can be compared as rates are.


_MOST_STEPS, _CLOSE_ENOUGH = 500, 1e-9
_HIGHEST = 1e6  # If all of a leaf's events come before any other, the likelihood has no maximum.
_PERIODS = 20


def as_counts(rows: Rows) -> Rows:
    """The rows with their event, and in place of their time the events that all rows' hazard would give.

    That hazard is constant between events, as rpart's is, so a row that leaves before the first has some.
    """
    (entry, time, status), mass = spells(rows), mass_of(rows)
    event, mass = status == EVENT, mass / mass.max()
    time = np.maximum(time, time[time > 0].min(initial=2 * time.max() or 1.0) / 2)
    moments = np.unique(time[event])
    edges = np.concatenate([[0], moments[:-1], [time.max()]])
    widths = np.diff(edges)

    def located(times: Array) -> tuple[Array, Array]:
        span = np.maximum(np.searchsorted(edges, times) - 1, 0)
        return span, times - edges[span]

    def time_spent(span: Array, into: Array) -> Array:
        leaving, partly = (np.bincount(span, mass * term, len(widths)) for term in (1, into))
        return np.asarray(partly + widths * np.append(from_the_end(leaving)[1:], 0))

    leaving, entering = located(time), located(entry)
    events = np.bincount(leaving[0], mass * event, len(widths))
    rate, lingering = quotient(events, time_spent(*leaving) - time_spent(*entering)), np.zeros(len(time))
    if (competed := status == COMPETING).any() and len(moments):
        pooled = Curve.of_rows(replace(rows, target=np.column_stack([time, status, entry])))
        everyone = pooled.risk_sets(pooled.weights, pooled.competing)
        at_events = np.searchsorted(pooled.times, moments)
        rate *= pooled.at_risk[at_events] / everyone[at_events]
        after = pooled.after_competing(quotient(pooled.events, everyone))
        lingering = competed * after[np.searchsorted(pooled.times, time)]
    before = np.append(0, np.cumsum(rate * widths)[:-1])
    until_exit, until_entry = (before[span] + rate[span] * into for span, into in (leaving, entering))
    expected = np.maximum(until_exit - until_entry, 1e-9 * until_exit) + lingering
    return replace(rows, target=np.column_stack([event, settle(expected, 34)]))


class _Cox:
    """Cox's partial likelihood with a hazard for each leaf, and with Efron's allowance for ties.

    At its maximum, each leaf's hazard is its events over those that the baseline hazard would give it. The
    baseline depends on the leaves' hazards in turn, so the two are worked out by turns until they agree.
    """

    def __init__(self, table: LifeTable, leaves: int) -> None:
        times, self._events, self._competing, _, self._weights, _ = table.columns
        self._pooled, self._leaf, self._leaves = Curve.of(*table.columns), table.leaf, leaves
        self._place = np.searchsorted(self._pooled.times, times)
        self._cases, self._of_cases = np.bincount(self._place, table.cases), table.of_cases
        events, self.hazard = np.bincount(self._leaf, self._events, leaves), np.ones(leaves)
        for _ in range(_MOST_STEPS):
            expected = self._expected(*self._baseline())
            overall = events.sum() / expected.sum() if events.any() else 1.0
            hazard = np.minimum(quotient(events, expected) / overall, _HIGHEST)
            is_done, self.hazard = np.allclose(hazard, self.hazard, _CLOSE_ENOUGH, 0), hazard
            if is_done:
                break

    def _baseline(self) -> tuple[Array, Array]:
        """The hazard at each time, and how much less of it falls on those who have the event then.

        Of m events at one time, the k-th finds R - k D / m at risk, where R sums the hazards of all who are
        at risk and D those of the m. The sum over k of 1 / (R - k D / m) is a difference of digammas.
        """
        from scipy.special import digamma

        leaving, competing, falling = (
            np.bincount(self._place, column * self.hazard[self._leaf])
            for column in (self._weights, self._competing, self._events)
        )
        at_risk, events = np.maximum(self._pooled.risk_sets(leaving, competing), falling), self._pooled.events
        hazard, spared = quotient(events, at_risk), np.zeros(len(events))
        tied = np.flatnonzero(self._cases > 1)
        cases, each = self._cases[tied], falling[tied] / self._cases[tied]
        steps = at_risk[tied] / each
        mean = (digamma(steps + 1) - digamma(steps + 1 - cases)) / cases
        hazard[tied] = events[tied] / each * mean
        spared[tied] = events[tied] / falling[tied] * np.maximum(steps * mean - 1, 0)
        return hazard, spared

    def _expected(self, hazard: Array, spared: Array) -> Array:
        """By leaf."""
        by_line = self._weights * np.cumsum(hazard)[self._place] - self._events * spared[self._place]
        by_line += self._competing * self._pooled.after_competing(hazard)[self._place]
        return np.maximum(np.bincount(self._leaf, by_line, self._leaves), 0)

    def as_counts(self, rows: Rows) -> Rows:
        """The rows with their event, and the events that the baseline hazard would give them."""
        (entry, time, status), (hazard, spared) = spells(rows), self._baseline()
        leaving, entering = (np.searchsorted(self._pooled.times, each) for each in (time, entry))
        expected = np.cumsum(hazard)[leaving] - (entry > 0) * np.cumsum(hazard)[entering]
        expected -= (status == EVENT) * spared[leaving]
        expected += (status == COMPETING) * self._pooled.after_competing(hazard)[leaving]
        return replace(rows, target=np.column_stack([status == EVENT, expected]))

    def variance_factors(self, nodes: Nodes) -> Array:
        """By node: the variance of its log hazard relative to all rows, over that of a Poisson rate's.

        A node is set against all other rows. With s its share of the O events and π its share of the
        exposure, that hazard is h = s / π, and a row's influence on log h is (1 - π) U / I + V. Here U is the
        row's score residual and I = Σ p (1 - p) the information, where p is the node's share of the hazard at
        each event. V = (1 / h - 1) / O for a row with the event, by the h of its own side, since the events
        also say what the hazard of all rows is.
        """
        (hazard, spared), so_far = self._baseline(), np.cumsum(self._pooled.events)
        period = np.ceil(_PERIODS * so_far / so_far[-1])
        # By node and period: events expected, and the residuals of the rows that end in the event.
        expected, residuals = np.zeros((2, len(nodes), _PERIODS + 1))
        for each in range(_PERIODS + 1):
            then = period == each
            expected[nodes.leaves, each] = self._expected(hazard * then, spared * then) * self.hazard
            exposed = self._of_cases * np.cumsum(hazard * then)[self._place] * self.hazard[self._leaf]
            residual = self._events * then[self._place] - exposed
            residuals[nodes.leaves, each] = np.bincount(self._leaf, residual, self._leaves)
        expected, residuals = nodes.add_up(expected), nodes.add_up(residuals)
        events, exposure = expected.sum(axis=1), summed_up(nodes, self._expected(hazard, spared))
        s, pi, p = events / events[0], exposure / exposure[0], np.nan_to_num(expected / expected[0])
        information = (expected * (1 - p)).sum(axis=1)
        slope, inside, outside = (1 - pi) / information, (pi - s) / events, (s - pi) / (events[0] - events)
        own, others = ((1 - p) * residuals).sum(axis=1), (p * (residuals[0] - residuals)).sum(axis=1)
        cross = inside * own - outside * others
        variance = slope**2 * information + 2 * slope * cross
        return np.asarray((variance + inside**2 * events + outside**2 * (events[0] - events)) * events)


def hazards_at(nodes: Nodes, routed: Routed, table: LifeTable) -> NodeFigures:
    """Each node's hazard relative to all rows: its events over those that Cox's baseline would give it."""
    cox = _Cox(table, len(nodes.leaves))
    found = rates_at(nodes, MemoryParts([Routed(routed.index, cox.as_counts(table.rows))]))
    with np.errstate(all="ignore"):
        hazard, interval = (each / found.observed[0] for each in (found.observed, found.interval))
        stretch = np.sqrt(cox.variance_factors(nodes))[:, None]
        stretched = hazard[:, None] * (interval / hazard[:, None]) ** stretch
    # With no events there is only the Poisson interval, and with all of them, or at the root, there is none.
    interval = np.where(hazard[:, None] == 0, interval, stretched)
    interval[~(interval[:, 1] < _HIGHEST)] = np.nan
    return NodeFigures(hazard, interval, found.others)
