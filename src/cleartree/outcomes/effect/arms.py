"""The difference between the two arms of some rows, with its interval."""

import math
from dataclasses import dataclass, replace

import numpy as np

from cleartree._support.arrays import Array
from cleartree.data.rows import Rows
from cleartree.metrics.by_node import node_slices
from cleartree.metrics.intervals import NO_INTERVAL, Interval, student, wilson
from cleartree.metrics.margins import mass_of, weights_of
from cleartree.metrics.weights import effective_rows
from cleartree.outcomes.composite.by_node import NodeFigures
from cleartree.outcomes.protocol.predictions import Placed
from cleartree.tree.nodes import Nodes
from cleartree.tree.schema import Target


def as_amounts(target: Target, rows: Rows) -> Rows:
    """With two classes, the outcome becomes 1 for the positive one and 0 for the other."""
    if (positive := target.parts[0].positive) is None:
        return rows
    outcome, arm = rows.target.T
    return replace(rows, target=np.column_stack([outcome == positive, arm]))


@dataclass(frozen=True, eq=False)
class Arms:
    """Arrays are by arm, with the control first. An arm with no rows has a mean of NaN."""

    people: Array
    weight: Array
    means: Array
    influence: Array  # Of each row on the difference.

    @staticmethod
    def of(rows: Rows, values: Array) -> "Arms":
        arm, mass = rows.target[:, 1].astype(np.intp), mass_of(rows)
        weight = np.bincount(arm, mass, 2)
        means = np.divide(np.bincount(arm, mass * values, 2), weight, np.full(2, np.nan), where=weight > 0)
        return Arms(rows.count(arm, 2), weight, means, (2 * arm - 1) * (values - means[arm]) / weight[arm])

    @property
    def difference(self) -> float:
        return float(self.means[1] - self.means[0])

    def interval(self, rows: Rows, *, are_shares: bool) -> Interval:
        """Welch's for amounts and Newcombe's for shares, widened as far as weights or groups call for."""
        if self.people.min() < 2:
            return NO_INTERVAL
        arm, mass, weight = rows.target[:, 1].astype(np.intp), mass_of(rows), weights_of(rows)
        worth = np.array([*map(effective_rows, self.weight, np.bincount(arm, mass * weight))])
        freedom = np.maximum(worth - 1, 1)
        variances = np.bincount(arm, mass * weight * self.influence**2) * (freedom + 1) / freedom
        margin, total = 0.0, float(variances.sum())
        if total and (rows.weight is not None or not are_shares):
            margin = _student(variances, freedom) * math.sqrt(total)
        if rows.group is not None:
            margin = float(np.maximum(margin, self._between_groups(rows.group, arm, mass)))
        below = above = margin
        if are_shares:
            ends = np.array([*map(wilson, self.means * worth, worth)]) - self.means[:, None]
            below, above = np.maximum(margin, np.hypot(ends[1], ends[0, ::-1])).tolist()
        limit = 1.0 if are_shares else math.inf
        low, high = np.clip([self.difference - below, self.difference + above], -limit, limit).tolist()
        return low, high

    def _between_groups(self, groups: Array, arm: Array, mass: Array) -> float:
        """The same margin with groups for rows. A group may hold one arm or both."""
        group = np.unique(groups, return_inverse=True)[1]
        moves, weights = (
            np.bincount(2 * group + arm, term, 2 * group.max() + 2).reshape(-1, 2)
            for term in (mass * self.influence, mass)
        )
        shares = weights / self.weight
        if np.count_nonzero(shares, axis=0).min() < 2 or shares.max() >= 1:
            return math.nan  # An arm that lies in one group says nothing of how groups differ.
        scaled = moves / np.sqrt(1 - shares)  # Each group has pulled its arm's mean toward itself.
        freedom = np.maximum(1 / np.square(shares).sum(axis=0) - 1, 1)
        total = float(np.square(scaled.sum(axis=1)).sum())
        return _student(np.square(scaled).sum(axis=0), freedom) * math.sqrt(total) if total else 0.0


def _student(variances: Array, freedom: Array) -> float:
    """For the sum of two variances, with Satterthwaite's degrees of freedom."""
    return student(max(1.0, 1 / float((np.square(variances / variances.sum()) / freedom).sum())))


def effects_at(
    nodes: Nodes, placed: Placed, *, are_shares: bool, foreseen: Array | None = None
) -> NodeFigures:
    """`foreseen` is what the other columns say of each outcome, whatever the arm."""
    order = np.argsort(placed.index, kind="stable")
    outcome = placed.rows.target[:, 0]
    rows, rest = placed.rows.take(order), (outcome if foreseen is None else outcome - foreseen)[order]
    effects = np.full(len(nodes), np.nan)
    intervals, people, means = np.full((3, len(nodes), 2), np.nan)
    for node, own in enumerate(node_slices(nodes, placed.index[order])):
        here = rows.take(np.arange(own.start, own.stop))
        arms = Arms.of(here, rest[own])
        effects[node], intervals[node] = arms.difference, arms.interval(here, are_shares=are_shares)
        people[node], means[node] = arms.people, Arms.of(here, here.target[:, 0]).means
    return NodeFigures(effects, intervals, {"arm_rows": people, "arm_means": means})
