"""Several targets in one tree, all classes or all amounts. Each facet asks those of the single targets."""

from cleartree.outcomes import Outcome
from cleartree.outcomes.several.leaf import several_leaf
from cleartree.outcomes.several.learning import SeveralLearning
from cleartree.outcomes.several.scoring import SeveralScoring
from cleartree.tree.schema import SEVERAL

SEVERAL_TARGETS = Outcome(SEVERAL, SeveralLearning, SeveralScoring, several_leaf)
