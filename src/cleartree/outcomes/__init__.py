"""The kinds of outcome. Code elsewhere asks `outcome_of(target)` for what it needs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cleartree.outcomes.leaf import Leaf
    from cleartree.outcomes.learning import Learning
    from cleartree.outcomes.scoring import Scoring
    from cleartree.tree.fitted import FittedTree


@dataclass(frozen=True)
class Outcome:
    """Everything that differs between outcomes."""

    name: str  # What `Target.outcome` holds.
    learning: "type[Learning]"
    scoring: "type[Scoring]"
    leaf: "Callable[[FittedTree], Leaf]"
