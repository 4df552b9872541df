"""How predicted classes and risks are scored."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError
from cleartree._support.text import listed
from cleartree.data.rows import Parts, Rows
from cleartree.outcomes.classes.scores import by_node
from cleartree.outcomes.classes.scores.contrasts import class_contrasts
from cleartree.outcomes.classes.scores.counts import ClassCounts
from cleartree.outcomes.classes.scores.cutoffs import cutoff_stops, cutoff_table
from cleartree.outcomes.classes.scores.evaluating import score_classes
from cleartree.outcomes.classes.scores.rival import rival_classes
from cleartree.outcomes.classes.scores.summary import ClassScores
from cleartree.outcomes.protocol.predictions import Paired, Placed, Predictions, Rival
from cleartree.outcomes.protocol.scores import Scores
from cleartree.outcomes.protocol.scoring import Contrasts, CutoffPoint, Scoring
from cleartree.outcomes.protocol.tables import quoted
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import Nodes


class ClassScoring(Scoring):
    def score(self, predictions: Predictions, placed: Parts[Placed]) -> ClassScores:
        return score_classes(
            ClassCounts.of(self.tree, predictions, placed), self.tree if predictions.trees else None
        )

    def contrast(self, first: Predictions, second: Predictions, paired: Parts[Paired]) -> Contrasts:
        return class_contrasts(self.tree, first, second, paired)

    def tested_nodes(self, placed: Parts[Placed]) -> Nodes:
        return by_node.tested_nodes(self._own_counts(placed))

    def trained_nodes(self, placed: Parts[Placed]) -> Nodes:
        return by_node.trained_nodes(self._own_counts(placed))

    def without_hidden(self, sample: Rows, placed: Parts[Placed]) -> Rows:
        return by_node.without_hidden(self._own_counts(placed), sample)

    def loss_on(self, rows: Rows) -> tuple[Callable[[Array], float], float]:
        """The Brier score."""
        value, weight = self.tree.nodes.value, rows.total_weight
        totals = np.bincount(rows.target, weight)
        of_constant = float(1 - np.sum((totals / totals.sum()) ** 2))
        squares = 1 + np.sum(value**2, axis=1)

        def loss(nodes: Array) -> float:
            return float(np.average(squares[nodes] - 2 * value[nodes, rows.target], weights=weight))

        return loss, of_constant

    def predictions_of(self, other: FittedTree) -> Predictions:
        place, own = self._places_in(other), Predictions.of(other)
        nodes, tested = other.nodes, other.nodes.test_counts
        # The counts tell whether the scored rows are those that it was fitted on.
        counted = replace(
            nodes, counts=nodes.counts[:, place], test_counts=None if tested is None else tested[:, place]
        )
        reordered = replace(other, nodes=counted)
        return Predictions(own.value[:, place], np.argsort(place)[own.answers], own.weight, (reordered,))

    def predictions_by(self, rival: Rival) -> tuple[Predictions, Array]:
        return rival_classes(self.tree, rival)

    def reads_alike(self, rows: Rows, other: FittedTree, others_rows: Rows) -> bool:
        return np.array_equal(self._places_in(other)[rows.target], others_rows.target)

    def could_look_ahead(self) -> bool:
        return self.tree.training.criterion != "gain_ratio"

    def cutoff_table(self) -> str:
        return cutoff_table(self.tree)

    def cutoff_stops(self, scores: Scores | None) -> list[CutoffPoint]:
        return cutoff_stops(self.tree, scores if isinstance(scores, ClassScores) else None)

    def _own_counts(self, placed: Parts[Placed]) -> ClassCounts:
        return ClassCounts.of(self.tree, Predictions.of(self.tree), placed)

    def _places_in(self, other: FittedTree) -> Array:
        """The other tree's number for each of this one's classes."""
        ours, theirs = ([str(label) for label in tree.schema.target.classes] for tree in (self.tree, other))
        if sorted(ours) != sorted(theirs):
            both = (listed([quoted(label) for label in labels], 6) for labels in (ours, theirs))
            raise DataError(
                f"The models have different classes, so they cannot be compared: {' against '.join(both)}."
            )
        return np.array([theirs.index(label) for label in ours])
