"""The facets of classification."""

from cleartree.outcomes.classes.learning import ClassLearning
from cleartree.outcomes.classes.marks import ClassMarks
from cleartree.outcomes.classes.outputs import ClassOutputs
from cleartree.outcomes.classes.scoring import ClassEvidence, ClassScoring
from cleartree.outcomes.classes.target import ClassReading
from cleartree.outcomes.classes.wording import ClassWording
from cleartree.outcomes.protocol.task import Outcome

CLASSES = Outcome(
    "classification",
    ClassReading,
    ClassLearning,
    ClassScoring,
    ClassWording,
    ClassMarks,
    ClassOutputs,
    ClassEvidence,
)
