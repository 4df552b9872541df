"""The facets of a treatment's effect."""

from cleartree.outcomes.effect.leaf import effect_leaf
from cleartree.outcomes.effect.learning import EffectLearning
from cleartree.outcomes.effect.scoring import EffectScoring
from cleartree.outcomes.protocol.task import Outcome

EFFECT = Outcome("effect", EffectLearning, EffectScoring, effect_leaf)
