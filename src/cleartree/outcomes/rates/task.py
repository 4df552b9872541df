"""The facets of rates."""

from cleartree.outcomes.amounts.outputs import AmountOutputs
from cleartree.outcomes.protocol.task import Outcome
from cleartree.outcomes.rates.learning import RateLearning
from cleartree.outcomes.rates.scoring import RateEvidence, RateScoring
from cleartree.outcomes.rates.target import RateReading
from cleartree.outcomes.rates.wording import RateMarks, RateWording

RATES = Outcome(
    "rate", RateReading, RateLearning, RateScoring, RateWording, RateMarks, AmountOutputs, RateEvidence
)
