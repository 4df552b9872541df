"""What subgroups, stability, prediction intervals and the boosted ceiling need to know of an outcome."""

from collections.abc import Mapping, Sequence

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, OptionError, flag
from cleartree.data.rows import Parts, Rows
from cleartree.metrics.measure import Measure
from cleartree.metrics.metric import Metric
from cleartree.outcomes.protocol.predictions import Placed
from cleartree.outcomes.protocol.scores import Scores
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import Nodes
from cleartree.tree.schema import Target

Service = Mapping[Measure, Metric]  # Some scores of one group.
Unseen = Sequence[tuple[FittedTree, Parts[Rows]]]  # Trees of one schema, each with rows that it never saw.


class Evidence:
    """The defaults suit any outcome that predicts one number, so a new one need not subclass this."""

    agreement_means = "the concordance correlation between their predictions and this tree's"

    def __init__(self, tree: FittedTree) -> None:
        self.tree = tree

    @staticmethod
    def cases(target: Target, rows: Rows) -> Array:
        """Which rows are the positives or events, too few of which make a test worthless. Else all rows."""
        return np.ones(len(rows), bool)

    def agreement(self, other: FittedTree, mine: Array, theirs: Array, weight: Array) -> Array:
        """How well another tree agrees with this one, for each pair of leaves that share rows of `weight`.

        The weighted mean is Lin's concordance correlation.
        """
        first, second = self.tree.nodes.value[mine, 0], other.nodes.value[theirs, 0]
        if np.ptp(first) == np.ptp(second) == 0:
            return np.ones(len(weight))
        scale = max(np.abs(first).max(), np.abs(second).max())
        first, second, share = first / scale, second / scale, weight / weight.sum()
        if_unrelated = share @ (first - share @ second) ** 2 + share @ (second - share @ second) ** 2
        return np.asarray(1 - (first - second) ** 2 / if_unrelated)

    def counterpart(self, other: FittedTree, mine: Array, theirs: Array) -> Array:
        """For each pair of leaves, the other tree's version of the figure that this tree's leaf goes by."""
        return np.asarray(other.nodes.value[theirs, 0])

    def service(self, scores: Scores) -> Service:
        """The scores by which one group can be said to be served worse than another."""
        return {scores.measures[name]: scores.metrics[name] for name in scores.core[:1]}

    def cells(self, placed: Placed, answers: Array, strata: Array) -> list[Array]:
        """Each row's cell in every table of counts that `countable` scores publish."""
        return [strata.astype(np.int64)]

    def countable(self, scores: Scores) -> Scores:
        """A subgroup's scores under `min_cell`, which must rest on no count but those of `cells`."""
        raise OptionError(f"For this outcome, {flag('by')} cannot keep to {flag('min_cell')}. Give only one.")

    def with_unseen_errors(self, unseen: Unseen, repeats: int = 1) -> Nodes:
        """The nodes with whatever `intervals` needs. Each row occurs `repeats` times."""
        return self.tree.nodes

    def with_training_errors(self, rows: Parts[Rows]) -> Nodes:
        """The same for a tree that has no test."""
        return self.tree.nodes

    def intervals(self, coverage: float) -> tuple[Array, Array]:
        """By node: the low and the high end for one new row, and whether they are only approximate."""
        raise DataError("Only a tree that predicts an amount has prediction intervals.")

    def boosted(self, training: Rows, test: Rows) -> Array:
        """A boosted ensemble's predictions for the test rows, in the form of `Nodes.value`."""
        raise DataError("There is no boosted ensemble for this kind of outcome to compare the tree with.")
