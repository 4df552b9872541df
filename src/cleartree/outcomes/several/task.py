"""The facets of several targets, and how those are read."""

from cleartree.outcomes.protocol.task import Outcome
from cleartree.outcomes.several.leaf import several_leaf
from cleartree.outcomes.several.learning import SeveralLearning
from cleartree.outcomes.several.scoring import SeveralScoring
from cleartree.tree.schema import SEVERAL

SEVERAL_TARGETS = Outcome(SEVERAL, SeveralLearning, SeveralScoring, several_leaf)
