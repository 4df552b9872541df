"""Every outcome, by name."""

from collections.abc import Sequence

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, OptionError, flag
from cleartree._support.text import listed
from cleartree.data.infer.plan import TargetSource
from cleartree.options import Settings
from cleartree.outcomes import Outcome
from cleartree.outcomes.amounts import AMOUNTS
from cleartree.outcomes.classes import CLASSES
from cleartree.outcomes.effect import EFFECT
from cleartree.outcomes.ordered import ORDERED
from cleartree.outcomes.rates import RATES
from cleartree.outcomes.several import SEVERAL_TARGETS
from cleartree.outcomes.survival import SURVIVAL
from cleartree.tree.schema import Target

# A table's target is offered to each in turn, so the plain ones come last.
OUTCOMES = {
    outcome.name: outcome for outcome in (RATES, SURVIVAL, EFFECT, SEVERAL_TARGETS, ORDERED, AMOUNTS, CLASSES)
}
CRITERIA = {
    name: each for outcome in reversed(OUTCOMES.values()) for name, each in outcome.learning.criteria.items()
}
ALIASES = {name: each.native for name, each in CRITERIA.items() if each.native}


def outcome_of(target: Target) -> Outcome:
    name = target.outcome or target.task
    if name not in OUTCOMES:
        raise DataError(f"This model's outcome, {name!r}, is one that only a later cleartree knows.")
    return OUTCOMES[name]


def read_target(source: TargetSource) -> Target:
    return next(filter(None, (outcome.learning.read_target(source) for outcome in OUTCOMES.values())))


def check_names(settings: Settings) -> None:
    """A misspelt criterion or objective should not have to wait for the table."""
    objectives = dict.fromkeys(
        name for outcome in reversed(OUTCOMES.values()) for name in outcome.learning.objectives
    )
    for option, known in (("criterion", CRITERIA), ("objective", objectives)):
        if (name := getattr(settings, option)) is not None and name not in known:
            names = listed([*map(repr, known)], joiner="or")
            raise OptionError(f"{flag(option)} must be {names}, but it is {name!r}.")


def impurity(counts: Sequence[float] | Array, criterion: str = "gini") -> float:
    """How mixed a group is.

    Parameters
    ----------
    counts : list of numbers
        For `gini` and `entropy` (in bits), the count of each class. For a criterion of amounts, the
        group's target values.
    criterion : str, default "gini"
        Any that `fit` takes.

    Returns
    -------
    float
        0 for a group that is all alike.

    Examples
    --------
    >>> cleartree.impurity([5, 5])
    0.5
    >>> cleartree.impurity([1, 3], "squared_error")
    1.0
    """
    if criterion not in CRITERIA:
        raise OptionError(f"There is no criterion {criterion!r}. Use {listed(list(CRITERIA), joiner='or')}.")
    try:
        values = np.asarray(counts, float)
    except (TypeError, ValueError):
        values = np.zeros(0)
    if values.ndim != 1 or not len(values) or not np.isfinite(values).all():
        raise DataError("The impurity of a group needs a flat list of one or more finite numbers.")
    return CRITERIA[criterion].impurity(values)
