"""Poisson deviance, the loss for counts and rates."""

from functools import partial

import numpy as np

from cleartree._support.arrays import Array
from cleartree.outcomes.protocol.learning import LeafRows, NodeLosses, Sample
from cleartree.tree.nodes import Nodes

# One event where a leaf has seen none would cost infinitely much, so it is charged as if the leaf had
# predicted this share of the overall rate.
_IN_PLACE_OF_ZERO = 0.01


def deviance(events: Array, exposure: Array, rate: Array | float, overall: float) -> Array:
    """Of each row."""
    expected = exposure * np.where(np.greater(rate, 0), rate, _IN_PLACE_OF_ZERO * overall)
    ratio = np.divide(events, expected, out=np.ones(len(events)), where=events > 0)
    return np.asarray(2 * (events * np.log(ratio) - events + exposure * rate))


def deviance_losses(nodes: Nodes, rates: Array, rows: Sample) -> NodeLosses:
    """A row's loss is linear in the rate and its logarithm, so a few sums give it for any rate."""
    overall = float(nodes.observed[0, 0]) or 1.0
    sums = nodes.add_up(rows.total(nodes, partial(_sum_terms, len(nodes), overall)))
    people, linear, products = sums[0, 0], sums[:, 1:4], sums[:, 4:].reshape(-1, 3, 3)
    rates = rates / overall
    logs = np.log(np.where(rates > 0, rates, _IN_PLACE_OF_ZERO))
    factors = 2 * overall * np.stack([np.ones(rates.shape), -logs, rates], axis=-1)
    weight = linear[0, 2]
    # Squares are of what each person adds, since exposures differ too much to weigh squared losses by.
    squares = np.einsum("nsi,nij,nsj->ns", factors, products, factors) * (people / weight if weight else 0)
    loss = np.einsum("nsi,ni->ns", factors, linear)
    return NodeLosses(loss * rows.unit, squares * rows.unit, weight * rows.unit)


def _sum_terms(nodes: int, overall: float, rows: LeafRows) -> Array:
    rate = rows.target / overall
    people = np.ones(len(rate)) if rows.frequency is None else rows.frequency
    own_fit = rate * np.log(np.where(rate > 0, rate, 1)) - rate
    terms = [rows.weight * own_fit, rows.weight * rate, rows.weight.astype(float)]
    products = [first * second / people for first in terms for second in terms]
    return np.column_stack([np.bincount(rows.leaf, term, nodes) for term in (people, *terms, *products)])
