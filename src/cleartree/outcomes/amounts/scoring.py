"""How predicted amounts are scored."""

from collections.abc import Callable

import numpy as np

from cleartree._support.arrays import Array
from cleartree.data.rows import Parts, Rows
from cleartree.outcomes.amounts import by_node
from cleartree.outcomes.amounts.errors import amount_contrasts, score_amounts
from cleartree.outcomes.amounts.summary import AmountScores
from cleartree.outcomes.protocol.predictions import Paired, Placed, Predictions
from cleartree.outcomes.protocol.scoring import Contrasts, Scoring
from cleartree.tree.nodes import Nodes


class AmountScoring(Scoring):
    def score(self, predictions: Predictions, placed: Parts[Placed]) -> AmountScores:
        return score_amounts(self.tree, predictions, placed)

    def contrast(self, first: Predictions, second: Predictions, paired: Parts[Paired]) -> Contrasts:
        return amount_contrasts(first, second, paired)

    def tested_nodes(self, placed: Parts[Placed]) -> Nodes:
        return by_node.tested_nodes(by_node.LeafErrors.of(self.tree, placed))

    def trained_nodes(self, placed: Parts[Placed]) -> Nodes:
        return by_node.trained_nodes(by_node.LeafErrors.of(self.tree, placed))

    def loss_on(self, rows: Rows) -> tuple[Callable[[Array], float], float]:
        """The mean squared error."""
        weight = rows.total_weight

        def squared_error(said: Array) -> float:
            return float(np.average((rows.target - said) ** 2, weights=weight))

        of_constant = squared_error(np.average(rows.target, weights=weight)) if np.ptp(rows.target) else 0.0
        return lambda nodes: squared_error(self.tree.nodes.value[nodes, 0]), of_constant

    def could_look_ahead(self) -> bool:
        training = self.tree.training
        return {training.criterion, training.objective} <= {"squared_error", "poisson", ""}
