"""The facets of rates."""

from cleartree.tasks.amounts.outputs import AmountOutputs
from cleartree.tasks.protocol.task import Task
from cleartree.tasks.rates.evidence import RateEvidence
from cleartree.tasks.rates.learning import RateLearning
from cleartree.tasks.rates.scoring import RateScoring
from cleartree.tasks.rates.target import RateReading
from cleartree.tasks.rates.wording import RateMarks, RateWording

RATES = Task(
    "rate", RateReading, RateLearning, RateScoring, RateWording, RateMarks, AmountOutputs, RateEvidence
)
