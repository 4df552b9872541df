"""A question about one column, with any number of branches, and the values that take each of them.

The stored tree is binary, so it keeps a question as a chain of two-way splits.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cleartree._support.arrays import Array
from cleartree.tree.column import MISSING, Column
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import RIVAL_P, TEST, Features, Nodes, columns_of


@dataclass(frozen=True)
class Fork:
    """One two-way split, in the terms of `Nodes`."""

    feature: int
    threshold: float
    missing_left: bool = False
    others_left: bool = False
    levels: tuple[int, ...] = ()


@dataclass(frozen=True)
class Question:
    """It has cuts or groups. With neither, it only sets missing values apart."""

    feature: int
    cuts: tuple[float, ...] = ()
    groups: tuple[tuple[int, ...], ...] = ()  # The codes of each branch. An empty group is "the rest".
    others: int | None = None  # The branch of the levels that no group lists. None until it is settled.
    missing: int | None = None  # The branch of missing values. None until it is settled.
    alone: bool = False  # Whether missing values have a branch of their own, which comes last.

    @staticmethod
    def of(nodes: Nodes, splits: Sequence[int], column: Column) -> "Question":
        """The question that a chain of splits asks."""
        alone = nodes.threshold[splits[0]] == math.inf
        question = Question(int(nodes.feature[splits[0]]), alone=bool(alone))
        chain = list(splits[1:] if alone else splits)
        if not chain:
            return question
        if not alone:
            question = replace(question, missing=int(np.argmax([*nodes.missing_left[chain], True])))
        if not column.has_levels:
            return replace(question, cuts=tuple(nodes.threshold[chain].tolist()))
        codes, others = np.arange(len(column.levels)), int(np.argmax([*nodes.others_left[chain], True]))
        goes_left = [np.isin(codes, nodes.levels(split)) != nodes.others_left[split] for split in chain]
        branch = np.argmax([*goes_left, np.ones(len(codes), bool)], axis=0)
        groups = [tuple(codes[branch == at].tolist()) for at in range(len(chain) + 1)]
        if others == len(chain) and column.kind != "ordinal":
            groups[-1] = ()
        return replace(question, groups=tuple(groups), others=others)

    @property
    def value_branches(self) -> int:
        return len(self.groups) or len(self.cuts) + 1

    @property
    def branches(self) -> int:
        return self.value_branches + self.alone

    def branch_of(self, column: Column, values: Array) -> Array:
        """Each value's branch, or -1 where that is not settled yet."""
        missing = self.value_branches if self.alone else _or_unsettled(self.missing)
        if not column.has_levels:
            return np.where(np.isnan(values), missing, np.searchsorted(np.array(self.cuts), values))
        others = _or_unsettled(self.others) if self.groups else 0
        table = np.full(len(column.levels) + 2, others)
        for branch, group in enumerate(self.groups):
            table[list(group)] = branch
        table[MISSING] = missing
        return table.take(values)

    def forks(self, weights: Array) -> list[Fork | None]:
        """The chain in preorder, with None for each branch. `weights` are those of the branches.

        What has no branch, or has left the chain already, heads for the heaviest branch, as in any tree.
        """
        chain: list[Fork | None] = [Fork(self.feature, math.inf)] if self.alone else []
        for at in range(self.value_branches - 1):
            heavier_left = bool(weights[at] > weights[at + 1 : self.value_branches].max())
            missing_left, others_left = (
                heavier_left if branch is None or branch < at else branch == at
                for branch in (self.missing, self.others)
            )
            if self.groups:
                listed = sum(self.groups[at + 1 :], ()) if others_left else self.groups[at]
                fork = Fork(self.feature, math.nan, missing_left, others_left, tuple(sorted(listed)))
            else:
                fork = Fork(self.feature, self.cuts[at], missing_left)
            chain += [fork, None]
        return [*chain, None, None] if self.alone else [*chain, None]


def heaviest(weights: Array) -> int:
    """The branch that `Question.forks` gives to what has none: the last of the heaviest."""
    return int(np.flatnonzero(weights == weights.max())[-1])


def _or_unsettled(branch: int | None) -> int:
    return -1 if branch is None else branch


class Chain(NamedTuple):
    """The nodes that store one question, each list in preorder."""

    splits: list[int]
    branches: list[int]


def chain_under(nodes: Nodes, node: int, joints: Array | None = None) -> Chain:
    """`joints`, if not the tree's own, marks the splits that go on with a question of their column."""
    joints = nodes.joints if joints is None else joints
    chain, pending = Chain([], []), [node]
    while pending:
        at = pending.pop()
        if at == node or (joints[at] and nodes.feature[at] == nodes.feature[node]):
            chain.splits.append(at)
            pending += [int(nodes.right[at]), int(nodes.left[at])]
        else:
            chain.branches.append(at)
    return chain


class SplitTest(NamedTuple):
    """CHAID's test of whether the outcome differs among a question's branches."""

    statistic: float
    df: float
    error_df: float  # NaN for chi-square.
    log_multiplier: float  # Bonferroni's, which can be beyond a float.
    p_value: float  # Adjusted.


def split_test(nodes: Nodes, node: int) -> SplitTest | None:
    tests = nodes.figures.get(TEST)
    if tests is None or tests.shape[1:] != (len(SplitTest._fields),) or math.isnan(tests[node, 0]):
        return None
    return SplitTest(*tests[node].tolist())


def without_tests(figures: Mapping[str, Array]) -> dict[str, Array]:
    """For splits that other rows reach than those that they were tested on."""
    return {name: values for name, values in figures.items() if name not in (TEST, RIVAL_P)}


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
    feature, missing = int(nodes.feature[parent]), bool(nodes.missing_left[parent]) == is_left
    if math.isnan(threshold):
        listed = frozenset(nodes.levels(parent).tolist())
        return Condition(feature, missing, listed=listed, others=bool(nodes.others_left[parent]) == is_left)
    if threshold == math.inf:
        return Condition(feature, missing, others=is_left)
    return Condition(feature, missing, high=threshold) if is_left else Condition(feature, missing, threshold)


class Paths:
    """Merged conditions by node. Those of the latest nodes are kept, so a walk costs one step a node."""

    _MOST_KEPT = 10_000

    def __init__(self, nodes: Nodes) -> None:
        self._nodes = nodes
        self._known: dict[int, dict[int, Condition]] = {0: {}}

    def to(self, node: int) -> Mapping[int, Condition]:
        """By column, in the order that the path first asks about them."""
        below = []
        while node not in self._known:
            below.append(node)
            node = int(self._nodes.parent[node])
        path = self._known[node]
        if below and len(self._known) > self._MOST_KEPT + 2 * self._nodes.depth[below[0]]:
            self._known = {0: {}}
        for node in reversed(below):
            step = step_into(self._nodes, node)
            merged = path[step.feature] & step if step.feature in path else step
            self._known[node] = path = path | {step.feature: merged}
        return path
