"""The criteria and objectives that the oracles know, each with its task."""

from cleartree.outcomes.amounts import AMOUNTS
from cleartree.outcomes.classes import CLASSES

_PLAIN = (CLASSES, AMOUNTS)
CRITERIA = {
    name: task.name for task in _PLAIN for name, each in task.learning.criteria.items() if not each.native
}
del CRITERIA["gain_ratio"]  # It does not take the greatest gain, so it has an oracle of its own.
NEED_ALL_ROWS = [name for task in _PLAIN for name, each in task.learning.criteria.items() if not each.streams]
OBJECTIVES = {name: task.name for task in _PLAIN for name in task.learning.objectives}
