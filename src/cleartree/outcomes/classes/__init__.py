"""A target that is one of several classes."""

from cleartree.outcomes import Outcome
from cleartree.outcomes.classes.leaf import class_leaf
from cleartree.outcomes.classes.learning import ClassLearning
from cleartree.outcomes.classes.scoring import ClassScoring

CLASSES = Outcome("classification", ClassLearning, ClassScoring, class_leaf)
