"""The facets of classification."""

from cleartree.outcomes.classes.leaf import class_leaf
from cleartree.outcomes.classes.learning import ClassLearning
from cleartree.outcomes.classes.scoring import ClassScoring
from cleartree.outcomes.protocol.task import Outcome

CLASSES = Outcome("classification", ClassLearning, ClassScoring, class_leaf)
