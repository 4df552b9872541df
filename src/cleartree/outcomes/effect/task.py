"""The facets of a treatment's effect."""

from dataclasses import replace

import numpy as np

from cleartree._support.arrays import Array
from cleartree.data.rows import Rows
from cleartree.outcomes.effect.leaf import effect_leaf
from cleartree.outcomes.effect.learning import EffectLearning
from cleartree.outcomes.effect.scoring import EffectScoring, as_amounts
from cleartree.outcomes.prediction_intervals import AmountEvidence
from cleartree.outcomes.protocol.task import Outcome
from cleartree.outcomes.scoring import Evidence, Scores, Service
from cleartree.tree.schema import Target


class EffectEvidence(Evidence):
    @staticmethod
    def cases(target: Target, rows: Rows) -> Array:
        """With two classes, the positives."""
        outcome = as_amounts(target, rows).target[:, 0]
        return np.asarray((outcome > 0) | (not target.parts[0].classes))

    def service(self, scores: Scores) -> Service:
        return {}  # A smaller effect is a fact about a group, and no failing of the tree.

    def boosted(self, training: Rows, test: Rows) -> Array:
        """An ensemble for each arm, and their difference."""
        training, ensemble = as_amounts(self.tree.schema.target, training), AmountEvidence(self.tree)
        arms = (training.take(np.flatnonzero(training.target[:, 1] == arm)) for arm in (0, 1))
        control, treated = (ensemble.boosted(replace(rows, target=rows.target[:, 0]), test) for rows in arms)
        return np.asarray(treated - control)


EFFECT = Outcome(
    "effect",
    EffectLearning,
    EffectScoring,
    effect_leaf,
    EffectEvidence,
)
