"""The facets of a time to an event."""

from cleartree.outcomes.protocol.task import Outcome
from cleartree.outcomes.survival.leaf import survival_leaf
from cleartree.outcomes.survival.learning import SurvivalLearning
from cleartree.outcomes.survival.scoring import SurvivalScoring

SURVIVAL = Outcome("survival", SurvivalLearning, SurvivalScoring, survival_leaf)
