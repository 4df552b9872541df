"""The options that steer learning."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, get_args

from cleartree._support.errors import OptionError
from cleartree._support.flags import flag
from cleartree._support.text import listed
from cleartree.options.declaration import (
    SWITCH,
    Kind,
    between,
    check_each,
    checked_later,
    is_number,
    is_whole,
    one_of,
    option,
    parse_number,
    parse_pairs,
    whole,
)

Goal = Literal["costs", "min_sensitivity", "min_specificity", "max_flagged", "cutoff"]
GOALS: tuple[Goal, ...] = get_args(Goal)


def _rows(least: int) -> Kind:
    return replace(whole(least), flag_type=str, parse=parse_number)


def _parse_costs(values: list[str], name: str) -> dict[object, float]:
    pairs = parse_pairs("fn=5,fp=1", values, name).items()
    return {tuple(key.split(":", 1)) if ":" in key else key.lower(): cost for key, cost in pairs}


def _parse_class_weight(values: list[str], name: str) -> object:
    return "balanced" if values == ["balanced"] else parse_pairs("yes=5,no=1", values, name)


def _parse_max_features(given: str, name: str) -> object:
    return given if given[:1].isalpha() else parse_number(given, name)


_NAME = Kind("a name", lambda value: isinstance(value, str), "NAME")  # The task knows which names there are.
_SHARE = Kind("a share above 0 and up to 1.0", lambda v: not is_whole(v) and is_number(v, 0, 1) and v > 0)
_PROPER_SHARE = Kind("a share between 0 and 1", lambda value: _SHARE.allows(value) and value < 1)
_GAIN = Kind("a number of at least 0", is_number, "GAIN", float)
_PENALTY = Kind(_GAIN.words, lambda value: is_number(value) or value == math.inf, "COST", float)
_SECONDS = Kind("seconds above 0", lambda value: _PENALTY.allows(value) and value > 0, "SECONDS", float)
_FOLDS = Kind("a whole number from 2 to 1000", lambda value: is_whole(value) and 2 <= value <= 1000, "N", int)
_THREADS = Kind("a number of threads, or -1 for all cores", lambda v: is_whole(v) and v != 0, "N", int)
_STRENGTH = Kind("a strength in rows", lambda value: is_number(value, 0, 1e15))
_COSTS = Kind(
    "a mapping to numbers of at least 0",
    lambda value: isinstance(value, Mapping) and all(map(is_number, value.values())),
    "COSTS",
    list[str],
    _parse_costs,
)
_CLASS_WEIGHT = (
    replace(one_of(["balanced"], "WEIGHTS"), flag_type=list[str], parse=_parse_class_weight) | _COSTS
)
_MAX_FEATURES = replace(_rows(1), parse=_parse_max_features) | _SHARE | one_of(["sqrt", "log2"])
_DIRECTIONS = Kind(
    "a list or a mapping",
    lambda value: hasattr(value, "__len__") and not isinstance(value, str),
    "SIGNS",
    list[str],
    partial(parse_pairs, "age=1,income=-1"),
)


@dataclass(frozen=True)
class Settings:
    """None leaves the choice to the learner."""

    max_leaf_nodes: int | None = option(None, whole(2), "Common", "The most leaves.")
    max_depth: int | None = option(None, whole(1), "Common", "The most questions on the way to a leaf.")
    min_cell: int | None = option(
        None, whole(1), "Common", "Publish no count from 1 to below this, in the tree or in its scores."
    )

    prune: str = option(
        "auto",
        one_of(["auto", "1se", "best", "holdout", "none"]),
        "Pruning",
        "auto keeps the fewest leaves that have nearly all of the gain. Or 1se, best, holdout or none.",
    )
    cv: int | None = option(
        None, _FOLDS, "Pruning", "The folds that choose the size: 10, or fewer on a large table."
    )
    objective: str | None = option(
        None,
        _NAME,
        "Pruning",
        "What pruning optimises: brier, accuracy, balanced_accuracy or log_loss for classes, and "
        "squared_error, absolute_error or, for counts, poisson for amounts.",
    )
    smoothing: bool | float | None = option(
        None,
        SWITCH | _STRENGTH,
        "Pruning",
        "Shrink leaf values toward their ancestors. By default, a pruned tree does.",
    )
    ccp_alpha: float = option(0.0, _PENALTY, "Pruning", "The least penalty for each leaf.")

    costs: Mapping[Any, float] | None = option(
        None, _COSTS, "Operating point", "Of errors: fn=5,fp=1, or ACTUAL:PREDICTED=COST."
    )
    min_sensitivity: float | None = option(
        None, between(0, 1), "Operating point", "Find at least this share of the positives."
    )
    min_specificity: float | None = option(
        None, between(0, 1), "Operating point", "Clear at least this share of the negatives."
    )
    max_flagged: float | None = option(
        None, between(0, 1), "Operating point", "Flag at most this share of rows."
    )
    cutoff: float | None = option(
        None, between(0, 1, "RISK"), "Operating point", "Flag rows of at least this risk."
    )

    criterion: str | None = option(
        None,
        _NAME,
        "Growing",
        "gini, entropy or gain_ratio for classes, and squared_error, standard_deviation, "
        "mean_absolute_deviation, absolute_error or poisson for amounts.",
    )
    search: str = option(
        "greedy",
        one_of(["greedy", "auto", "lookahead", "optimal"]),
        "Growing",
        "greedy, lookahead, optimal, or auto for whichever way of growing tests best in the folds.",
    )
    time_limit: float | None = option(None, _SECONDS, "Growing", "The seconds that a search may take.")
    first_split: str | None = option(
        None,
        replace(_NAME, words="a column's name", metavar="COLUMN"),
        "Growing",
        "A column that the root must use.",
    )
    whole_cuts: bool = option(True, SWITCH, "Growing", "Cut a column of whole numbers at a whole number.")
    level_guard: bool = option(True, SWITCH, "Growing", "Stop many-level columns from winning by chance.")
    splitter: str = option("best", one_of(["best", "random"]), "Growing", "best or random.")
    min_samples_split: int | float = option(
        2, _rows(2) | _SHARE, "Growing", "The fewest rows, or share of rows, worth splitting."
    )
    min_samples_leaf: int | float | None = option(
        None, _rows(1) | _PROPER_SHARE, "Growing", "The fewest rows, or share of rows, in a leaf."
    )
    min_weight_fraction_leaf: float = option(
        0.0, between(0, 0.5), "Growing", "The least share of weight in a leaf."
    )
    max_features: int | float | str | None = option(
        None, _MAX_FEATURES, "Growing", "Columns tried at a node: a number, a share, sqrt or log2."
    )
    min_impurity_decrease: float = option(0.0, _GAIN, "Growing", "The least gain worth a split.")
    class_weight: Mapping[Any, float] | str | None = option(
        None, _CLASS_WEIGHT, "Growing", "balanced, or CLASS=WEIGHT."
    )
    monotonic_cst: Sequence[int] | Mapping[str, int] | None = option(
        None, _DIRECTIONS, "Growing", "COLUMN=1 for rising, COLUMN=-1 for falling."
    )

    seed: int = option(
        0,
        whole(0),
        "Running",
        "For the test split and the folds. random_state is another name for it.",
        spellings=("--seed", "--random-state"),
    )
    n_jobs: int | None = option(None, _THREADS, "Running", "Threads: all cores by default.")
    memory_limit: int | str | None = option(
        None,
        checked_later("SIZE", "bytes, or a size such as '2GB'"),
        "Running",
        "Work from disk beyond this, such as 2GB.",
    )
    scheduler: object = option(
        None,
        checked_later("ADDRESS", "an address or a Dask client"),
        "Running",
        "Work on the Dask cluster at this address.",
    )

    # No option: the estimators turn it off, since scikit-learn weighs several amounts in their own units.
    standardise_targets: bool = True

    @property
    def goal(self) -> Goal | None:
        """The option that sets the operating point, if any."""
        return next((name for name in GOALS if getattr(self, name) is not None), None)

    @property
    def chooses_cutoff(self) -> bool:
        """Whether the cutoff is to be found from held-out rows."""
        return self.goal in ("min_sensitivity", "min_specificity", "max_flagged")

    def check(self) -> None:
        """Refuse what is out of range or in conflict. What suits the outcome is for its task to say."""
        check_each(self)
        goals = [flag(name) for name in GOALS if getattr(self, name) is not None]
        if len(goals) > 1:
            raise OptionError(f"{listed(goals)} each set the operating point. Give only one.")
