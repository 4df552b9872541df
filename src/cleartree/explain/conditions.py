"""The values of a column that reach a node, with every split above it merged."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from cleartree._support.arrays import Array
from cleartree.tree.column import MISSING
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import Nodes
from cleartree.tree.routing import Features, columns_of


@dataclass(frozen=True)
class Condition:
    """A set of one column's values. With no arguments besides the column it holds them all."""

    feature: int
    missing: bool = True
    low: float = -math.inf  # A number passes if low < x <= high, where an infinite bound is no bound.
    high: float = math.inf
    listed: frozenset[int] = frozenset()
    others: bool = True  # Whether the listed levels are those that fail, and not those that pass.

    def __and__(self, other: "Condition") -> "Condition":
        if self.others == other.others:
            listed = self.listed | other.listed if self.others else self.listed & other.listed
        else:
            listed = other.listed - self.listed if self.others else self.listed - other.listed
        low, high = max(self.low, other.low), min(self.high, other.high)
        return Condition(
            self.feature, self.missing and other.missing, low, high, listed, self.others and other.others
        )

    @property
    def admits_values(self) -> bool:
        return self.low < self.high and (self.others or bool(self.listed))

    @property
    def admits_every_value(self) -> bool:
        return self.others and not self.listed and (self.low, self.high) == (-math.inf, math.inf)

    def levels(self, count: int) -> list[int]:
        """Which of the column's `count` levels pass."""
        if self.others:
            return [level for level in range(count) if level not in self.listed]
        return sorted(self.listed)

    def holds(self, values: Array) -> Array:
        """For each value, as `column_values` gives them."""
        passes = values <= self.high
        if self.low > -math.inf:
            passes &= values > self.low
        if self.listed or not self.others:
            passes &= np.isin(values, list(self.listed), invert=self.others)
        return np.where(np.isnan(values), self.missing, passes)


def column_values(tree: FittedTree, features: Features, feature: int) -> Array:
    """One encoded column as doubles, with NaN for missing whatever its kind."""
    values = np.array(columns_of(features)[feature], float)
    if tree.schema.features[feature].has_levels:
        values[values == MISSING] = np.nan
    return values


def step_into(nodes: Nodes, node: int) -> Condition:
    """What the parent's split alone asks of a row that comes to this node."""
    parent = int(nodes.parent[node])
    is_left, threshold = node == parent + 1, float(nodes.threshold[parent])
    step = Condition(int(nodes.feature[parent]), missing=bool(nodes.missing_left[parent]) == is_left)
    if math.isnan(threshold):
        listed = frozenset(nodes.levels(parent).tolist())
        return replace(step, listed=listed, others=bool(nodes.others_left[parent]) == is_left)
    if threshold == math.inf:
        return replace(step, others=is_left)
    return replace(step, high=threshold) if is_left else replace(step, low=threshold)


class Paths:
    """Merged conditions by node. The last path is kept, so a walk in preorder costs one step a node."""

    def __init__(self, nodes: Nodes) -> None:
        self._nodes = nodes
        self._path: list[tuple[int, dict[int, Condition]]] = [(0, {})]

    def to(self, node: int) -> Mapping[int, Condition]:
        """By column, in the order that the path first asks about them."""
        path, depth, below = self._path, int(self._nodes.depth[node]), []
        while depth >= len(path) or path[depth][0] != node:
            below.append(node)
            node, depth = int(self._nodes.parent[node]), depth - 1
        for node in reversed(below):
            step, above = step_into(self._nodes, node), path[depth][1]
            merged = above[step.feature] & step if step.feature in above else step
            depth += 1
            path[depth:] = [(node, above | {step.feature: merged})]
        return path[depth][1]
