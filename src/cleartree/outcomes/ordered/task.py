"""The facets of ordered classes, and how their target is read."""

from cleartree.outcomes.ordered.leaf import ordered_leaf
from cleartree.outcomes.ordered.learning import OrderedLearning
from cleartree.outcomes.ordered.scoring import OrderedScoring
from cleartree.outcomes.protocol.task import Outcome

ORDERED = Outcome("ordered", OrderedLearning, OrderedScoring, ordered_leaf)
