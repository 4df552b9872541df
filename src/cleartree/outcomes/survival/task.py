"""The facets of a time to an event."""

import numpy as np

from cleartree._support.arrays import Array
from cleartree.data.rows import Rows
from cleartree.outcomes.protocol.task import Outcome
from cleartree.outcomes.rates.scoring import boosted_rates
from cleartree.outcomes.scoring import Evidence
from cleartree.outcomes.survival.hazard import as_counts
from cleartree.outcomes.survival.leaf import survival_leaf
from cleartree.outcomes.survival.learning import SurvivalLearning
from cleartree.outcomes.survival.scoring import SurvivalScoring
from cleartree.tree.schema import Target


class SurvivalEvidence(Evidence):
    @staticmethod
    def cases(target: Target, rows: Rows) -> Array:
        return np.asarray(rows.target[:, 1] > 0)

    def boosted(self, training: Rows, test: Rows) -> Array:
        return boosted_rates(self.tree, as_counts(training), test)


SURVIVAL = Outcome(
    "survival",
    SurvivalLearning,
    SurvivalScoring,
    survival_leaf,
    SurvivalEvidence,
)
