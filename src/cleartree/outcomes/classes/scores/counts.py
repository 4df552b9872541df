"""Test rows counted by prediction and class, and the part of those counts that a model may keep."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from cleartree._support.arrays import Array
from cleartree.data.rows import Parts
from cleartree.metrics.by_node import summed_up
from cleartree.metrics.sums import Sums
from cleartree.metrics.suppression import Suppressed
from cleartree.metrics.tally import Tally, count_cells, merge_counts
from cleartree.outcomes.protocol.predictions import Placed, Predictions
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import HIDDEN
from cleartree.tree.schema import Target


@dataclass(frozen=True, eq=False)
class ClassCounts:
    """A tally whose cell is prediction × classes + actual class."""

    target: Target
    min_cell: int
    predictions: Predictions
    scorings: Tally  # Of every row, as many times as it was scored.

    @staticmethod
    def of(tree: FittedTree, predictions: Predictions, placed: Parts[Placed]) -> "ClassCounts":
        classes = predictions.value.shape[1]
        sums, grouped = placed.reduce(partial(_count_part, classes), merge_counts)
        return ClassCounts.of_tally(tree, predictions, Tally.of(sums, grouped=grouped))

    @staticmethod
    def of_tally(tree: FittedTree, predictions: Predictions, tally: Tally) -> "ClassCounts":
        tally = replace(tally, inflation=predictions.inflation)
        return ClassCounts(tree.schema.target, tree.training.min_cell, predictions, tally)

    @property
    def tree(self) -> FittedTree:
        """Where the predictions are one tree's leaves."""
        [tree] = self.predictions.trees
        return tree

    @cached_property
    def tally(self) -> Tally:
        """With each row counted once."""
        predictions = self.predictions
        if predictions.repeats == 1:
            return self.scorings
        index, actual = np.divmod(self.scorings.cell, predictions.value.shape[1])
        order = np.lexsort((predictions.value[index, actual], predictions.answers[index], actual))
        return self.scorings.averaged_in_whole_rows(predictions.repeats, order)

    @cached_property
    def counts(self) -> Array:
        return self.tally.table(self.tally.rows, *self.predictions.value.shape)

    @property
    def include_training(self) -> bool:
        """Whether the counts are those of the training rows, alone or with the test rows of the same fit."""
        if len(self.predictions.trees) != 1:
            return False
        nodes = self.tree.nodes
        rest = summed_up(nodes, self.counts) - nodes.counts
        if not rest.any():
            return True
        if nodes.test_rows is None or nodes.test_counts is None or rest[0].sum() != nodes.test_rows[0]:
            return False
        return bool(np.where(nodes.test_counts == HIDDEN, rest >= 0, rest == nodes.test_counts).all())

    @cached_property
    def left(self) -> Suppressed:
        """What `min_cell` leaves. Leaves are closed with others of the same answer, to spare the matrix."""
        expected = self.predictions.value * self.predictions.weight[:, None]
        return Suppressed.of(self.tally, expected, self.predictions.answers, self.min_cell)


def training_weights(tree: FittedTree) -> Array:
    """The weight of each class at each node, without `class_weight`."""
    if not tree.training.weighted and not tree.training.class_weights:
        return tree.nodes.counts.astype(float)
    factors = np.array(tree.training.class_weights or 1.0)
    weights = tree.nodes.observed * tree.nodes.weight[:, None]
    return np.where(factors > 0, weights / np.where(factors > 0, factors, 1), tree.nodes.counts)


def _count_part(classes: int, part: Placed) -> tuple[Sums, bool]:
    return count_cells(part.index * classes + part.rows.target, part.rows), part.rows.group is not None
