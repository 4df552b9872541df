"""The facets of a time to an event."""

import numpy as np

from cleartree._support.arrays import Array
from cleartree.data.rows import Rows
from cleartree.outcomes.amounts.outputs import AmountOutputs
from cleartree.outcomes.protocol.task import Outcome
from cleartree.outcomes.rates.scoring import boosted_rates
from cleartree.outcomes.scoring import Evidence
from cleartree.outcomes.survival.curves import Curves
from cleartree.outcomes.survival.hazard import as_counts
from cleartree.outcomes.survival.learning import SurvivalLearning
from cleartree.outcomes.survival.scoring import SurvivalScoring
from cleartree.outcomes.survival.target import SurvivalReading
from cleartree.outcomes.survival.wording import SurvivalMarks, SurvivalWording
from cleartree.tree.schema import Target


class SurvivalOutputs(AmountOutputs):
    def survival_at(self, times: Array) -> Array:
        return Curves(self.tree).at(np.arange(len(self.tree.nodes)), times)


class SurvivalEvidence(Evidence):
    @staticmethod
    def cases(target: Target, rows: Rows) -> Array:
        return np.asarray(rows.target[:, 1] > 0)

    def boosted(self, training: Rows, test: Rows) -> Array:
        return boosted_rates(self.tree, as_counts(training), test)


SURVIVAL = Outcome(
    "survival",
    SurvivalReading,
    SurvivalLearning,
    SurvivalScoring,
    SurvivalWording,
    SurvivalMarks,
    SurvivalOutputs,
    SurvivalEvidence,
)
