"""What is scored: some distinct predictions, and which of them each row got.

A tree's leaves are one case. The leaves of every fold's tree, or a prediction for each row from any other
model, are others.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from cleartree._support.arrays import Array
from cleartree.data.rows import COSTS, Parts, Rows
from cleartree.metrics.metric import WeightRange
from cleartree.tree.fitted import FittedTree


@dataclass(frozen=True, eq=False)
class Predictions:
    value: Array  # By prediction, then as a node's value.
    answers: Array  # The class that goes with each, where there are classes.
    weight: Array  # The training weight behind each.
    trees: tuple[FittedTree, ...] = ()  # Those whose leaves these are, in order.
    repeats: int = 1  # How many times each row is scored, as in repeated cross-validation.
    fold: Array | None = None  # In cross-validation, the fold that each prediction was made for.
    pooled: tuple["Predictions", ...] = ()  # The two models' own, if these are of both together.
    has_risks: bool = True  # If not, the values only mark the answers.

    def __len__(self) -> int:
        return len(self.value)

    @property
    def inflation(self) -> float:
        """What the variance of a score is multiplied by.

        The folds stand in for a final tree that none of them is, and that differs from them by about as
        much again as the rows' own noise. benchmarks/evidence.py shows the coverage that this gives.
        """
        return 1.0 if self.fold is None else 2.0

    def folds_of(self, index: Array) -> Array:
        """Each row's fold, or 0. Two folds' trees saw different rows, so their answers cannot be ranked."""
        return np.zeros(len(index), np.int64) if self.fold is None else self.fold[index]

    def pooled_with(self, other: "Predictions") -> "Predictions":
        """These and then the other model's, as if one model had made them all."""
        return Predictions(
            np.vstack([self.value, other.value]),
            np.append(self.answers, other.answers),
            np.append(self.weight, other.weight),
            fold=None if self.fold is None or other.fold is None else np.append(self.fold, other.fold),
            pooled=(self, other),
        )

    @staticmethod
    def of(*trees: FittedTree, repeats: int = 1) -> "Predictions":
        """The leaves of the trees, one tree after another. Several trees are those of the folds."""
        sizes = [len(tree.nodes.leaves) for tree in trees]
        return Predictions(
            np.concatenate([tree.nodes.value[tree.nodes.leaves] for tree in trees]),
            np.concatenate([tree.answers[tree.nodes.leaves] for tree in trees]),
            np.concatenate([tree.nodes.weight[tree.nodes.leaves] for tree in trees]),
            trees,
            repeats,
            np.repeat(np.arange(len(trees)), sizes) if len(trees) > 1 else None,
        )

    @staticmethod
    def of_rows(value: Array, answers: Array | None = None) -> tuple["Predictions", Array]:
        """The distinct ones among a prediction for each row, and the index of each row's."""
        value = np.asarray(value, float).reshape(len(value), -1)
        answers = value.argmax(axis=1) if answers is None else answers
        found, index = np.unique(np.column_stack([value, answers]), axis=0, return_inverse=True)
        return Predictions(found[:, :-1], found[:, -1].astype(np.int64), np.ones(len(found))), index.ravel()


def answers_to(tree: FittedTree, value: Array) -> Array:
    """What the tree's cutoff or costs make of another model's values. Varying costs count as their means."""
    return replace(tree, nodes=replace(tree.nodes, value=value, figures={})).answers


@dataclass(frozen=True, eq=False)
class OtherModel:
    """What a model of any other kind says of some rows, in its own terms."""

    answers: Array
    chances: Array | None = None  # By row and class, with several targets side by side.
    classes: Sequence[object] | None = None  # A label for each class; with several targets, a list for each.

    def take(self, which: Array) -> "OtherModel":
        return OtherModel(
            self.answers[which], None if self.chances is None else self.chances[which], self.classes
        )


@dataclass(frozen=True, eq=False)
class Routed:
    """One part's rows, each with the index of its prediction. Scoring never reads their features."""

    index: Array
    rows: Rows

    @staticmethod
    def in_tree(tree: FittedTree, rows: Rows) -> "Routed":
        """The index is into `Predictions.of(tree)`."""
        number_of_leaf = np.cumsum(tree.nodes.is_leaf) - 1
        return Routed(number_of_leaf[tree.apply(rows.features, len(rows))], rows)

    def take(self, which: Array) -> "Routed":
        return Routed(self.index[which], self.rows.take(which))


@dataclass(frozen=True, eq=False)
class Paired:
    """One part's rows, each with the index of its prediction from each of two models."""

    first: Array
    second: Array
    rows: Rows

    def of_first(self) -> Routed:
        return Routed(self.first, self.rows)

    def of_second(self) -> Routed:
        return Routed(self.second, self.rows)

    def of_both(self, offset: int) -> Routed:
        """Every row twice, for pooled predictions in which the second model's start at `offset`."""
        return Routed(np.append(self.first, offset + self.second), Rows.join([_bare(self.rows)] * 2))


Part = TypeVar("Part", Routed, Paired)


def as_one_part(routed: Parts[Routed]) -> Routed:
    index, rows = zip(*routed.collect(lambda part: (part.index, _bare(part.rows))), strict=True)
    return Routed(np.concatenate(index), Rows.join(rows))


def _bare(rows: Rows) -> Rows:
    return replace(rows, features=[], carried={COSTS: rows.carried[COSTS]} if COSTS in rows.carried else {})


def with_safe_weights(parts: Parts[Part]) -> Parts[Part]:
    """The same parts, unless their weights are so extreme that their squares would be lost."""
    weights = parts.reduce(lambda part: WeightRange.of(part.rows.weight), WeightRange.merge)

    def tamed(part: Part) -> Part:
        return replace(part, rows=replace(part.rows, weight=weights.tamed(np.asarray(part.rows.weight))))

    return parts.map(tamed) if weights.is_extreme else parts
