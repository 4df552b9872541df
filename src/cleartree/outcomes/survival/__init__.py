"""A time that may have ended in an event, or been cut short. It is grown as a rate."""

from cleartree.outcomes import Outcome
from cleartree.outcomes.survival.leaf import survival_leaf
from cleartree.outcomes.survival.learning import SurvivalLearning
from cleartree.outcomes.survival.scoring import SurvivalScoring

SURVIVAL = Outcome("survival", SurvivalLearning, SurvivalScoring, survival_leaf)
