"""The facets of a time to an event."""

import numpy as np

from cleartree._support.arrays import Array
from cleartree.table.rows import Rows
from cleartree.tasks.amounts.outputs import AmountOutputs
from cleartree.tasks.protocol.evidence import Evidence
from cleartree.tasks.protocol.task import Task
from cleartree.tasks.rates.evidence import boosted_rates
from cleartree.tasks.survival.curves import Curves
from cleartree.tasks.survival.hazard import as_counts
from cleartree.tasks.survival.learning import SurvivalLearning
from cleartree.tasks.survival.scoring import SurvivalScoring
from cleartree.tasks.survival.target import SurvivalReading
from cleartree.tasks.survival.wording import SurvivalMarks, SurvivalWording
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


SURVIVAL = Task(
    "survival",
    SurvivalReading,
    SurvivalLearning,
    SurvivalScoring,
    SurvivalWording,
    SurvivalMarks,
    SurvivalOutputs,
    SurvivalEvidence,
)
