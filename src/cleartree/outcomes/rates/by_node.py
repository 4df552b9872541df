"""The rate at each node, with an interval that allows for counts more varied than Poisson's."""

import numpy as np

from cleartree._support.arrays import Array
from cleartree.data.rows import Parts
from cleartree.metrics.by_node import node_slices
from cleartree.metrics.intervals import Z
from cleartree.metrics.margins import weights_of
from cleartree.metrics.sums import Sums
from cleartree.metrics.tally import cell_keys, merge_counts, require_rows, split_keys
from cleartree.outcomes.composite.by_node import NodeFigures, summed_at_nodes
from cleartree.outcomes.protocol.predictions import Placed
from cleartree.tree.nodes import Nodes


def rates_at(nodes: Nodes, placed: Parts[Placed]) -> NodeFigures:
    """The rows' targets are their events and their exposure.

    The interval is Poisson's exact one, widened as far as the rows, or their groups, scatter about the rate.
    """
    sums, grouped = placed.reduce(_sum_events, merge_counts)
    totals = require_rows(sums).totals()
    leaf, group = split_keys(sums.keys, grouped=grouped)
    events, exposure, plain_events, plain_exposure, poisson, heavy_exposure, *squares = summed_at_nodes(
        nodes, leaf, totals
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        rate = events / exposure
        # What one event weighs. A node with none has only its exposure to go by.
        unit = np.where(events > 0, poisson / events, heavy_exposure / exposure)
        scatter = squares[0] - 2 * rate * squares[1] + rate**2 * squares[2]
        variance = independent = np.fmax(unit * events, _cautious(scatter, exposure**2 / squares[2]))
        if group is not None:
            variance = np.fmax(variance, _between_groups(node_slices(nodes, leaf), group, totals, rate))
        unit = np.where(events > 0, variance / events, unit)
        interval = _exact_interval(events / unit) * (unit / exposure)[:, None]
        others = {"events": plain_events, "exposure": plain_exposure}
        if group is not None:
            others["clustering"] = np.fmax(variance / independent, 1)
    return NodeFigures(rate, interval, others)


def _sum_events(part: Placed) -> tuple[Sums, bool]:
    rows, weight = part.rows, weights_of(part.rows)
    events, exposure = weight * rows.target.T
    terms = [events, exposure, *rows.target.T, weight * events, weight * exposure]
    terms += [events**2, events * exposure, exposure**2]
    return Sums.of(cell_keys(part.index, rows.group), terms, rows.frequency), rows.group is not None


def _cautious(scatter: Array, units: Array) -> Array:
    """The variance to use with a normal margin, given squared residuals of so many equally exposed units."""
    from scipy.special import stdtrit

    freedom = np.maximum(units - 1, 1)
    return np.asarray(scatter * (freedom + 1) / freedom * (stdtrit(freedom, 0.975) / Z) ** 2)


def _between_groups(slices: list[slice], group: Array, totals: Array, rate: Array) -> Array:
    scatter, units = np.zeros((2, len(rate)))
    for node, own in enumerate(slices):
        events, exposure = (np.bincount(group[own], term[own]) for term in totals[:2])
        scatter[node] = np.square(events - rate[node] * exposure).sum()
        units[node] = exposure.sum() ** 2 / np.square(exposure).sum()
    return _cautious(scatter, units)


def _exact_interval(count: Array) -> Array:
    """Garwood's, for a Poisson count that need not be whole."""
    from scipy.special import gammaincinv

    return np.column_stack(
        [np.where(count == 0, 0, gammaincinv(count, 0.025)), gammaincinv(count + 1, 0.975)]
    )
