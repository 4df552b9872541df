"""Turning times into exposures, so that a rate tree compares hazards."""

from dataclasses import replace

import numpy as np

from cleartree._support.arrays import Array
from cleartree.data.rows import Rows
from cleartree.metrics.engine import mass_of
from cleartree.metrics.sums import settle


def as_counts(rows: Rows) -> Rows:
    """The rows with their event, and in place of their time the events to be expected by then."""
    time, event = rows.target.T
    return replace(rows, target=np.column_stack([event, pooled_hazard(time, event, mass_of(rows))]))


def pooled_hazard(time: Array, event: Array, mass: Array) -> Array:
    """The cumulative hazard of all these rows at each one's time.

    It is constant between events, as rpart's is, so even a row that leaves before the first has some.
    """
    time = np.maximum(time, time[time > 0].min(initial=2 * time.max() or 1.0) / 2)
    mass = mass / mass.max()
    edges = np.concatenate([[0], np.unique(time[event > 0])[:-1], [time.max()]])
    span, widths = np.searchsorted(edges, time) - 1, np.diff(edges)
    into = time - edges[span]
    leaving, events, partly = (np.bincount(span, mass * term, len(widths)) for term in (1, event, into))
    staying = np.append(np.cumsum(leaving[::-1])[::-1][1:], 0)
    rate = events / (partly + widths * staying)
    before = np.append(0, np.cumsum(rate * widths)[:-1])
    return settle(before[span] + rate[span] * into, 34)
