"""Classes that have an order, so that a near miss counts for less than a far one."""

from cleartree.outcomes import Outcome
from cleartree.outcomes.ordered.leaf import ordered_leaf
from cleartree.outcomes.ordered.learning import OrderedLearning
from cleartree.outcomes.ordered.scoring import OrderedScoring

ORDERED = Outcome("ordered", OrderedLearning, OrderedScoring, ordered_leaf)
