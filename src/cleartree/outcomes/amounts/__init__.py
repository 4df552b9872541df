"""A target that is an amount."""

from cleartree.outcomes import Outcome
from cleartree.outcomes.amounts.leaf import amount_leaf
from cleartree.outcomes.amounts.learning import AmountLearning
from cleartree.outcomes.amounts.scoring import AmountScoring

AMOUNTS = Outcome("regression", AmountLearning, AmountScoring, amount_leaf)
