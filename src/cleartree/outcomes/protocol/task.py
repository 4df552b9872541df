"""A kind of outcome, as the sum of its facets."""

from collections.abc import Callable
from dataclasses import dataclass

from cleartree.outcomes.leaf import Leaf
from cleartree.outcomes.learning import Learning
from cleartree.outcomes.scoring import Scoring
from cleartree.tree.fitted import FittedTree


@dataclass(frozen=True)
class Outcome:
    """Everything that differs between outcomes. The last two facets are each made for one tree."""

    name: str  # What `Target.outcome` holds.
    learning: type[Learning]
    scoring: type[Scoring]
    leaf: Callable[[FittedTree], Leaf]
