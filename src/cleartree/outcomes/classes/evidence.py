"""Subgroups, stability and the boosted ceiling for classes."""

from copy import copy

import numpy as np

from cleartree._support.arrays import Array
from cleartree.data.rows import Rows
from cleartree.metrics.measure import Measure
from cleartree.outcomes.classes.scores.risk import AREAS
from cleartree.outcomes.classes.scores.summary import ClassScores
from cleartree.outcomes.protocol.boosting import BoostingProblem
from cleartree.outcomes.protocol.evidence import Evidence, Service
from cleartree.outcomes.protocol.predictions import Placed
from cleartree.outcomes.protocol.scores import Scores
from cleartree.outcomes.protocol.tables import quoted
from cleartree.tree.fitted import FittedTree
from cleartree.tree.schema import Target

_FEWEST_TO_HOLD_OUT = 20


class ClassEvidence(Evidence):
    agreement_means = "the share of rows to which they give this tree's answer"

    @staticmethod
    def cases(target: Target, rows: Rows) -> Array:
        return np.ones(len(rows), bool) if target.positive is None else np.equal(rows.target, target.positive)

    def agreement(self, other: FittedTree, mine: Array, theirs: Array, weight: Array) -> Array:
        return np.equal(self.tree.answers[mine], other.answers[theirs]).astype(float)

    def counterpart(self, other: FittedTree, mine: Array, theirs: Array) -> Array:
        positive = self.tree.schema.target.positive
        return np.asarray(
            other.nodes.value[theirs, self.tree.answers[mine] if positive is None else positive]
        )

    def service(self, scores: Scores) -> Service:
        """Rates within an actual class, since the others also differ with how common each class is."""
        assert isinstance(scores, ClassScores)
        if not scores.matrix.per_class:
            return {scores.measures[name]: scores.metrics[name] for name in ("sensitivity", "specificity")}
        return {
            Measure(f"sensitivity to {quoted(label)}", "share"): metrics["sensitivity"]
            for label, metrics in scores.matrix.per_class.items()
        }

    def cells(self, placed: Placed, answers: Array, strata: Array) -> list[Array]:
        return [
            answers[placed.index] * len(self.tree.schema.target.classes) + placed.rows.target.astype(np.int64)
        ]

    def countable(self, scores: Scores) -> Scores:
        assert isinstance(scores, ClassScores)
        matrix = copy(scores.matrix)
        matrix.per_class = {
            label: {name: metric for name, metric in metrics.items() if name not in AREAS}
            for label, metrics in matrix.per_class.items()
        }
        return ClassScores.of_matrix(matrix)

    def boosted(self, training: Rows, test: Rows) -> Array:
        from sklearn.ensemble import HistGradientBoostingClassifier

        present, counts = np.unique(training.target, return_counts=True)
        value = np.zeros((len(test), len(self.tree.schema.target.classes)))
        if len(present) == 1:
            value[:, present] = 1
            return value
        problem = BoostingProblem.of(
            self.tree, training, test, can_hold_out=counts.min() >= _FEWEST_TO_HOLD_OUT
        )
        weight, factors = problem.weight, self.tree.training.class_weights
        if factors:
            weight = np.array(factors)[training.target] * (1.0 if weight is None else weight)
        ensemble = HistGradientBoostingClassifier(**problem.settings)
        value[:, present] = ensemble.fit(problem.training, training.target, weight).predict_proba(
            problem.test
        )
        return value
