"""How far new rows fall differently among a tree's leaves than its training rows did."""

import math
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.text import listed, printable
from cleartree.data.rows import Parts, Rows
from cleartree.disclosure.cells import ALONE, Pools
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import HIDDEN

MODERATE, LARGE = 0.1, 0.25  # The customary thresholds of the population stability index.


@dataclass(frozen=True, eq=False)
class Arrivals:
    """Some rows, counted at the leaves that they reach. Arrays are by node."""

    people: Array
    weight: Array
    squares: float  # Of each person's weight.
    groups: Array | None

    @staticmethod
    def of(tree: FittedTree, unit: float, rows: Rows) -> "Arrivals":
        leaves, size = tree.apply(rows.features, len(rows)), len(tree.nodes)
        each = np.ones(len(rows)) if rows.weight is None else rows.weight / unit
        weight = each if rows.frequency is None else each * rows.frequency
        groups = None if rows.group is None else np.unique(rows.group)
        return Arrivals(
            rows.count(leaves, size), np.bincount(leaves, weight, size), float(weight @ each), groups
        )

    def merge(self, later: "Arrivals") -> "Arrivals":
        groups = (
            None if self.groups is None or later.groups is None else np.union1d(self.groups, later.groups)
        )
        return Arrivals(
            self.people + later.people, self.weight + later.weight, self.squares + later.squares, groups
        )

    @property
    def worth(self) -> float:
        """How many independent rows these are worth. A group is taken to be worth no more than one."""
        by_weight = float(self.weight.sum()) ** 2 / self.squares
        return by_weight if self.groups is None else min(by_weight, len(self.groups))


@dataclass(frozen=True, eq=False)
class Shift:
    """Arrays are by leaf. Everything here may be published: hidden leaves share out their total evenly."""

    tree: FittedTree
    expected: Array  # The share of the training rows.
    found: Array  # The share of the new rows.
    people: Array
    is_hidden: Array
    rows: int | None
    worth: float

    @staticmethod
    def of(tree: FittedTree, rows: Parts[Rows]) -> "Shift":
        heaviest, leaves = max(rows.collect(_heaviest)), tree.nodes.leaves
        arrivals = rows.reduce(partial(Arrivals.of, tree, heaviest or 1.0), Arrivals.merge)
        expected = (_population(tree) if heaviest or not tree.schema.weight else tree.nodes.rows)[leaves]
        expected, found = expected / expected.sum(), arrivals.weight[leaves]
        pools = _pools(tree, arrivals.people[leaves])
        for pool in set(pools.pool.tolist()) - {ALONE}:
            members = pools.pool == pool
            found[members] = expected[members] / expected[members].sum() * found[members].sum()
        found /= found.sum()
        total = None if pools.hides_all else int(arrivals.people.sum())
        return Shift(
            tree, expected, found, arrivals.people[leaves], pools.pool != ALONE, total, arrivals.worth
        )

    @cached_property
    def _shares(self) -> tuple[Array, Array]:
        """An empty leaf counts as half a row, or as its training share if that is less."""
        expected = np.maximum(self.expected, np.finfo(float).eps)
        return expected, np.where(self.found > 0, self.found, np.minimum(expected, 0.5 / (self.rows or 1)))

    @cached_property
    def by_leaf(self) -> Array:
        expected, found = self._shares
        return np.asarray((found - expected) * np.log(found / expected))

    @property
    def psi(self) -> float:
        return math.nan if self.rows is None else float(self.by_leaf.sum())

    @cached_property
    def by_feature(self) -> Array:
        """The parts of the index that arise at each feature's splits, which add up to it."""
        nodes, shares = self.tree.nodes, np.zeros((len(self.tree.nodes), 2))
        shares[nodes.leaves] = np.column_stack(self._shares)
        expected, found = nodes.add_up(shares).T
        parent, ratio = nodes.parent[1:], np.log(found / expected)
        ratio[0] = 0
        terms = (found - expected)[1:] * (ratio[1:] - ratio[parent])
        return np.bincount(nodes.feature[parent], terms, len(self.tree.schema.features))

    @property
    def chance(self) -> float:
        """The index that one sample in a hundred exceeds with no drift."""
        if not (freedom := len(self.expected) - 1) or self.rows is None:
            return 0.0
        from scipy.special import chdtri

        chi_squared = float(chdtri(freedom, 0.01))
        return chi_squared / self.worth * (1 + self.rows / int(self.tree.nodes.rows[0]))

    @property
    def is_clear(self) -> bool:
        return self.psi >= MODERATE and self.psi > self.chance

    @property
    def chief_features(self) -> list[int]:
        """Up to three that each hold a fair part of the index."""
        order = np.argsort(-self.by_feature, kind="stable")[:3].tolist()
        return [at for at in order if self.by_feature[at] >= 0.4 * self.by_feature.max()]


def shift_clause(tree: FittedTree, rows: Parts[Rows]) -> str:
    """How scored rows differ from the training rows, or nothing unless they clearly do."""
    shift = Shift.of(tree, rows)
    if not shift.is_clear:
        return ""
    columns = listed([printable(tree.schema.features[at].title) for at in shift.chief_features])
    return f"stability index {shift.psi:.2f}, chiefly in {columns}"


def _pools(tree: FittedTree, people: Array) -> Pools:
    """The tree's own test rows have the same leaves hidden as it has, or each would give the other away."""
    tested, min_cell = tree.nodes.test_rows, tree.training.min_cell
    if tested is not None and tested[0] == people.sum():
        is_hidden = tested[tree.nodes.leaves] == HIDDEN
        if np.array_equal(tested[tree.nodes.leaves][~is_hidden], people[~is_hidden]):
            return Pools(np.where(is_hidden, 0, ALONE), min_cell)
    return Pools.of(people, min_cell)


def _heaviest(rows: Rows) -> float:
    return 0.0 if rows.weight is None else float(rows.weight.max(initial=0))


def _population(tree: FittedTree) -> Array:
    """The training weight at each node, without `class_weight`."""
    nodes, factors = tree.nodes, np.array(tree.training.class_weights)
    if not len(factors):
        return nodes.population
    return np.asarray(nodes.weight * (nodes.observed @ np.divide(1, factors, 0 * factors, where=factors > 0)))
