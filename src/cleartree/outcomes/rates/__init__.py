"""A count of events over an exposure, such as claims among policy holders."""

from cleartree.outcomes import Outcome
from cleartree.outcomes.rates.leaf import rate_leaf
from cleartree.outcomes.rates.learning import RateLearning
from cleartree.outcomes.rates.scoring import RateScoring

RATES = Outcome("rate", RateLearning, RateScoring, rate_leaf)
