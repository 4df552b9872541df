"""Turning times into exposures, so that hazards can be compared as rates are.

With competing events the hazard is Fine and Gray's, which rises and falls with the incidence. Whoever has had
a competing event stays at risk, with a weight that fades as fast as others are censored.
"""

from dataclasses import replace

import numpy as np

from cleartree._support.arrays import Array
from cleartree.data.rows import MemoryParts, Rows
from cleartree.metrics.engine import mass_of
from cleartree.metrics.predictions import Routed
from cleartree.metrics.tally import settle
from cleartree.outcomes.by_node import NodeFigures, rates_at
from cleartree.outcomes.survival.curves import (
    COMPETING,
    EVENT,
    Curve,
    LifeTable,
    from_the_end,
    quotient,
    spells,
)
from cleartree.tree.nodes import Nodes, summed_up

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
        risk_sets, at_events = _RiskSets(pooled), np.searchsorted(pooled.times, moments)
        everyone = risk_sets.sizes(pooled.weights, pooled.competing)
        rate *= pooled.at_risk[at_events] / everyone[at_events]
        after = risk_sets.after_competing(quotient(pooled.events, everyone))
        lingering = competed * after[np.searchsorted(pooled.times, time)]
    before = np.append(0, np.cumsum(rate * widths)[:-1])
    until_exit, until_entry = (before[span] + rate[span] * into for span, into in (leaving, entering))
    expected = np.maximum(until_exit - until_entry, 1e-9 * until_exit) + lingering
    return replace(rows, target=np.column_stack([event, settle(expected, 34)]))


class _RiskSets:
    """Who is at risk at each time of a curve."""

    def __init__(self, pooled: Curve) -> None:
        self._observed = pooled.observed_at(pooled.times)

    def sizes(self, leaving: Array, competing: Array) -> Array:
        """Given the weight that leaves at each time, and how much of it leaves by a competing event."""
        staying = np.cumsum(quotient(competing, self._observed))
        return np.asarray(from_the_end(leaving) + self._observed * np.append(0, staying[:-1]))

    def after_competing(self, hazard: Array) -> Array:
        """The hazard that is still to come for somebody who has a competing event at each time."""
        return quotient(np.append(from_the_end(hazard * self._observed)[1:], 0), self._observed)


class _Cox:
    """Cox's partial likelihood with a hazard for each leaf, and with Efron's allowance for ties.

    At its maximum, each leaf's hazard is its events over those that the baseline hazard would give it. The
    baseline depends on the leaves' hazards in turn, so the two are worked out by turns until they agree.
    """

    def __init__(self, table: LifeTable, leaves: int) -> None:
        times, self._events, self._competing, _, self._weights, _ = table.columns
        self._pooled, self._leaf, self._leaves = Curve.of(*table.columns), table.leaf, leaves
        self._place, self._risk_sets = np.searchsorted(self._pooled.times, times), _RiskSets(self._pooled)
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
        at_risk, events = np.maximum(self._risk_sets.sizes(leaving, competing), falling), self._pooled.events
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
        by_line += self._competing * self._risk_sets.after_competing(hazard)[self._place]
        return np.maximum(np.bincount(self._leaf, by_line, self._leaves), 0)

    def as_counts(self, rows: Rows) -> Rows:
        """The rows with their event, and the events that the baseline hazard would give them."""
        (entry, time, status), (hazard, spared) = spells(rows), self._baseline()
        leaving, entering = (np.searchsorted(self._pooled.times, each) for each in (time, entry))
        expected = np.cumsum(hazard)[leaving] - (entry > 0) * np.cumsum(hazard)[entering]
        expected -= (status == EVENT) * spared[leaving]
        expected += (status == COMPETING) * self._risk_sets.after_competing(hazard)[leaving]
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
