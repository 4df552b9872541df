"""Subgroups and the boosted ceiling for rates."""

import numpy as np

from cleartree._support.arrays import Array
from cleartree.data.rows import Rows
from cleartree.outcomes.protocol.boosting import BoostingProblem
from cleartree.outcomes.protocol.evidence import Evidence, Service
from cleartree.outcomes.protocol.scores import Scores
from cleartree.tree.fitted import FittedTree
from cleartree.tree.schema import Target

# scikit-learn ignores a level with few rows, though in a table of totals each may hold many events.
_FEWEST_ROWS_FOR_LEVELS = 500


class RateEvidence(Evidence):
    @staticmethod
    def cases(target: Target, rows: Rows) -> Array:
        return np.asarray(rows.target[:, 0] > 0)

    def service(self, scores: Scores) -> Service:
        return {}  # The deviance that is left in a group depends on its rate more than on the tree.

    def boosted(self, training: Rows, test: Rows) -> Array:
        return boosted_rates(self.tree, training, test)


def boosted_rates(tree: FittedTree, training: Rows, test: Rows) -> Array:
    from sklearn.ensemble import HistGradientBoostingRegressor

    problem, (events, exposure) = BoostingProblem.of(tree, training, test), training.target.T
    # In units of events, which is the scale that the ensemble's regularisation suits.
    overall = events.sum() / exposure.sum()
    weight = exposure * overall * (1 if problem.weight is None else problem.weight)
    if len(training) < _FEWEST_ROWS_FOR_LEVELS:
        problem.settings["categorical_features"] = None
    ensemble = HistGradientBoostingRegressor(loss="poisson", **problem.settings)
    ensemble.fit(problem.training, events / exposure / overall, weight)
    return np.asarray(overall * ensemble.predict(problem.test)[:, None])
