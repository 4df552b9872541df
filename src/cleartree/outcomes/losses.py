"""The losses by which pruning, smoothing and the searches judge a tree, and those that outcomes share."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple, Protocol

import numpy as np

from cleartree._support.arrays import Array
from cleartree.metrics.tally import on_grid, settle
from cleartree.tree.nodes import Nodes

# One event where a leaf has seen none would cost infinitely much, so it is charged as if the leaf had
# predicted this share of the overall rate.
_IN_PLACE_OF_ZERO = 0.01
_MOST_STRAY = 0.19  # Under a fifth, even once it is rounded for print.


def quotient(top: Array, bottom: Array, otherwise: float = 0.0) -> Array:
    """It is `otherwise` where there is nothing to divide by."""
    result = np.full(np.broadcast(top, bottom).shape, otherwise)
    return np.asarray(np.divide(top, bottom, result, where=bottom > 0))


class LeafRows(NamedTuple):
    """Some rows of one part, and the leaf that each reaches."""

    leaf: Array
    target: Array  # As the grower had it.
    weight: Array  # int64, in units of `Sample.unit`, so that it adds exactly.
    frequency: Array | None = None


class Sample(Protocol):
    """The rows that grew a tree, or those that were held out from it, wherever they lie."""

    @property
    def unit(self) -> float: ...

    def total(self, nodes: Nodes, of_part: Callable[[LeafRows], Array]) -> Array:
        """The sum over the parts of a function, which must pickle."""


@dataclass(frozen=True)
class NodeLosses:
    """Sums over some rows, for each node taken as a leaf and each set of values that it might predict."""

    loss: Array  # By node and set.
    squares: Array  # Of each row's loss, for a standard error.
    weight: float
    outcomes: Array | None = None  # What `decide` wants to know of each node's rows.


class SearchLoss(NamedTuple):
    """What each row adds to a node's sums, and the loss in native/optimal/loss.hpp that reads them."""

    name: str
    slots: list[Array]  # For each amount that a row adds, the sum that it goes to.
    amounts: list[Array]
    width: int  # The number of sums.
    outputs: int  # The number of classes, or of amounts that a leaf predicts.
    reach: Array  # The most that moving each row can change the loss.
    of_one_leaf: float
    costs: Array | None = None


@dataclass(frozen=True, eq=False)
class Loss(ABC):
    """What a prediction costs. Pruning and smoothing choose by it."""

    # Where the loss is the grower's impurity times a number, so that no pass over the rows is needed.
    per_impurity: float | None = field(default=None, kw_only=True)

    @abstractmethod
    def at_nodes(self, nodes: Nodes, values: Array, rows: Sample) -> NodeLosses:
        """Score `values`, which are by node, then by set, and then as `Nodes.value` is."""

    def training_risk(self, nodes: Nodes, rows: Sample) -> Array:
        """R(t): each node's loss as a leaf on the rows that grew it, per unit of all weight."""
        if self.per_impurity is not None:
            return np.asarray(self.per_impurity * (nodes.weight / nodes.weight[0]) * nodes.impurity)
        losses = self.at_nodes(nodes, nodes.observed[:, None], rows)
        return settle(losses.loss[:, 0] / losses.weight)

    def information(self, nodes: Nodes) -> Array:
        """How many rows each node's own value is worth, against the strength of smoothing."""
        return nodes.rows

    def most_shrinkage(self, nodes: Nodes, which: Array, toward: Array) -> Array:
        """How much of the way some nodes' values may go toward others before their own rows contradict them.

        `toward` is by node, set and value, and the result broadcasts to it. An amount may go two standard
        errors, 2 s / sqrt(n), so that a prediction stays within its leaf's own interval. A few rows from a
        heavy tail have a wide interval, so it also stays within a fifth of their mean.
        """
        room = 2 * nodes.deviation[which] / np.sqrt(nodes.rows[which])
        room = np.minimum(room, _MOST_STRAY * np.abs(nodes.observed[which, 0]))[:, None, None]
        gap = np.abs(toward - nodes.observed[which, None])
        return np.asarray(np.divide(room, gap, out=np.ones(gap.shape), where=gap > room))


class AdditiveLoss(Loss):
    """One that follows from sums over a leaf's rows, so that the searches can grow trees by it."""

    @abstractmethod
    def search_terms(self, target: Array, mass: Array) -> SearchLoss:
        """For merged rows and their weights. Sums must be exact, which `on_grid` sees to."""

    def lesson_terms(self, answers: Array, mass: Array) -> SearchLoss:
        """The same for a teacher's answers."""
        centred = answers - np.average(answers, 0, mass)
        return sum_of_squares(centred / (centred.std() or 1), on_grid(mass, least=1))


@dataclass(frozen=True, eq=False)
class RowLoss(Loss):
    """Any loss of an amount, as a function of targets and predictions that broadcasts and that pickles."""

    of_rows: Callable[[Array, Array], Array]

    def at_nodes(self, nodes: Nodes, values: Array, rows: Sample) -> NodeLosses:
        """Such a loss does not add up the tree, so every row climbs it."""
        parent, said, unit = nodes.parent, values[..., 0], rows.unit

        def of_part(part: LeafRows) -> Array:
            node, target, weight = part.leaf, part.target, part.weight * unit
            sums = np.zeros((3, *said.shape))
            while len(node):
                loss = self.of_rows(target[:, None], said[node])
                for power in range(3):
                    np.add.at(sums[power], node, weight[:, None] * loss**power)
                node, target, weight = (array[node > 0] for array in (parent[node], target, weight))
            return sums

        weight, loss, squares = rows.total(nodes, of_part)
        return NodeLosses(loss, squares, weight[0, 0])


class SquaredError(AdditiveLoss):
    """(y - v)²."""

    def training_risk(self, nodes: Nodes, rows: Sample) -> Array:
        return np.asarray(nodes.weight / nodes.weight[0] * nodes.deviation**2)

    def at_nodes(self, nodes: Nodes, values: Array, rows: Sample) -> NodeLosses:
        """The binomial expansions of Σ w (y - v)² and Σ w (y - v)⁴, in the moments mₖ = Σ w yᵏ."""
        centre, spread, unit, count = nodes.observed[0, 0], nodes.deviation[0] or 1.0, rows.unit, len(nodes)

        def moments(part: LeafRows) -> Array:
            terms = accumulate([(part.target - centre) / spread] * 4, np.multiply, initial=part.weight * unit)
            return np.column_stack([np.bincount(part.leaf, term, count) for term in terms])

        powers = nodes.add_up(rows.total(nodes, moments))
        m0, m1, m2, m3, m4 = powers.T[..., None]
        v = (values[..., 0] - centre) / spread
        loss, squares = m2 - v * (2 * m1 - v * m0), m4 - v * (4 * m3 - v * (6 * m2 - v * (4 * m1 - v * m0)))
        with np.errstate(over="ignore", invalid="ignore"):
            return NodeLosses(loss * spread**2, squares * spread**2 * spread**2, powers[0, 0])

    def search_terms(self, target: Array, mass: Array) -> SearchLoss:
        """The target is centred, and given a variance near 1."""
        mass, y = on_grid(mass, least=1), below_one(target)
        y = y - y[0]
        y -= np.average(y, weights=mass)
        y = np.ldexp(y, -math.frexp(math.sqrt(np.average(y * y, weights=mass)))[1])
        return sum_of_squares(y[:, None], mass)


def below_one(values: Array) -> Array:
    """In a unit, a power of two, in which their squares are neither too large nor too small for a float."""
    return np.asarray(np.ldexp(values, -math.frexp(np.abs(values).max())[1]))


def sum_of_squares(values: Array, mass: Array) -> SearchLoss:
    """The squared error of several values for each row, which are to be of a size near 1."""
    amounts = [mass, *map(on_grid, mass * values.T), on_grid((mass * values.T * values.T).sum(0))]
    reach = mass * (np.maximum(values - values.min(axis=0), values.max(axis=0) - values) ** 2).sum(axis=1)
    of_one_leaf = amounts[-1].sum() - sum(each.sum() ** 2 for each in amounts[1:-1]) / mass.sum()
    return _dense("squared_error", amounts, reach, of_one_leaf)


def _dense(name: str, amounts: list[Array], reach: Array, of_one_leaf: float) -> SearchLoss:
    slots = [np.full(len(reach), slot) for slot in range(len(amounts))]
    return SearchLoss(name, slots, amounts, len(slots), len(slots) - 2, reach, max(0.0, float(of_one_leaf)))


class PoissonDeviance(AdditiveLoss):
    """2 (y log(y / v) - y + v)."""

    def at_nodes(self, nodes: Nodes, values: Array, rows: Sample) -> NodeLosses:
        """A row's loss is linear in 1, log v and v, so three sums and their products give it for any v."""
        overall, count = float(nodes.observed[0, 0]) or 1.0, len(nodes)

        def of_part(part: LeafRows) -> Array:
            rate = part.target / overall
            people = np.ones(len(rate)) if part.frequency is None else part.frequency
            own_fit = rate * np.log(np.where(rate > 0, rate, 1)) - rate
            terms = [part.weight * own_fit, part.weight * rate, part.weight.astype(float)]
            products = [first * second / people for first in terms for second in terms]
            return np.column_stack([np.bincount(part.leaf, t, count) for t in (people, *terms, *products)])

        sums = nodes.add_up(rows.total(nodes, of_part))
        people, linear, products = sums[0, 0], sums[:, 1:4], sums[:, 4:].reshape(-1, 3, 3)
        rates = values[..., 0] / overall
        logs = np.log(np.where(rates > 0, rates, _IN_PLACE_OF_ZERO))
        factors = 2 * overall * np.stack([np.ones(rates.shape), -logs, rates], axis=-1)
        weight, loss = linear[0, 2], np.einsum("nsi,ni->ns", factors, linear)
        # Squares are of what each person adds, since exposures differ too much to weigh squared losses by.
        squares = np.einsum("nsi,nij,nsj->ns", factors, products, factors) * (people / (weight or 1))
        return NodeLosses(loss * rows.unit, squares * rows.unit, weight * rows.unit)

    def search_terms(self, target: Array, mass: Array) -> SearchLoss:
        mass = on_grid(mass, least=1)
        relative = target / (np.average(target, weights=mass) or 1)
        logs = np.log(relative, out=np.zeros(len(mass)), where=relative > 0)
        amounts = [mass, on_grid(mass * relative), on_grid(mass * relative * logs)]
        return _dense("poisson", amounts, mass * 1e200, amounts[2].sum())


def deviance(events: Array, exposure: Array, rate: Array | float, overall: float) -> Array:
    """Of each row."""
    expected = exposure * np.where(np.greater(rate, 0), rate, _IN_PLACE_OF_ZERO * overall)
    ratio = np.divide(events, expected, out=np.ones(len(events)), where=events > 0)
    return np.asarray(2 * (events * np.log(ratio) - events + exposure * rate))
