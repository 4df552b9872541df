"""The facets of regression."""

from cleartree.outcomes.amounts.leaf import amount_leaf
from cleartree.outcomes.amounts.learning import AmountLearning
from cleartree.outcomes.amounts.scoring import AmountScoring
from cleartree.outcomes.protocol.task import Outcome

AMOUNTS = Outcome("regression", AmountLearning, AmountScoring, amount_leaf)
