"""The effect of a treatment on an amount or on one of two classes."""

from cleartree.outcomes import Outcome
from cleartree.outcomes.effect.learning import EffectLearning
from cleartree.outcomes.effect.scoring import EffectScoring, effect_leaf

EFFECT = Outcome("effect", EffectLearning, EffectScoring, effect_leaf)
