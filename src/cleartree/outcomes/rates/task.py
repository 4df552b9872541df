"""The facets of rates."""

from cleartree.outcomes.protocol.task import Outcome
from cleartree.outcomes.rates.leaf import rate_leaf
from cleartree.outcomes.rates.learning import RateLearning
from cleartree.outcomes.rates.scoring import RateScoring

RATES = Outcome("rate", RateLearning, RateScoring, rate_leaf)
