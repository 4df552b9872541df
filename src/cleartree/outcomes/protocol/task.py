"""A kind of outcome, as the sum of its facets."""

from dataclasses import dataclass

from cleartree.outcomes.protocol.learning import Learning
from cleartree.outcomes.protocol.marks import LeafMarks
from cleartree.outcomes.protocol.outputs import Outputs
from cleartree.outcomes.protocol.target import TargetReading
from cleartree.outcomes.protocol.wording import LeafWording
from cleartree.outcomes.scoring import Evidence, Scoring


@dataclass(frozen=True)
class Outcome:
    """Everything that differs between outcomes. The last five facets are each made for one tree."""

    name: str  # What `Target.outcome` holds.
    reading: type[TargetReading]
    learning: type[Learning]
    scoring: type[Scoring]
    wording: type[LeafWording]
    marks: type[LeafMarks]
    outputs: type[Outputs]
    evidence: type[Evidence] = Evidence
