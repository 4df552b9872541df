"""One of several targets, taken alone."""

from cleartree.outcomes.amounts.task import AMOUNTS
from cleartree.outcomes.classes.task import CLASSES
from cleartree.outcomes.protocol.task import Outcome
from cleartree.tree.schema import Target


def outcome_of_each(target: Target) -> Outcome:
    """The targets of one tree are all of one kind."""
    return CLASSES if target.parts[0].classes else AMOUNTS
