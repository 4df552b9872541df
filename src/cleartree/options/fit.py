"""The options of `fit`, by what they steer, and what is made from their declarations."""

import inspect
import math
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, TypeVar, get_args, get_type_hints

from cleartree._support.errors import OptionError, flag, refuse_unknown_options
from cleartree._support.text import listed
from cleartree.options.declaration import (
    COLUMN,
    COLUMNS,
    SWITCH,
    Group,
    Kind,
    Option,
    between,
    check_each,
    checked_later,
    declared,
    is_number,
    is_whole,
    one_of,
    option,
    parse_number,
    parse_pairs,
    text,
    whole,
)

Names = str | Sequence[str] | None

_LABELS = checked_later("LABELS", "a label, or a list of them", list[str])
_VALUES = checked_later("VALUES", "a value, a list of them, or a mapping from columns to values", list[str])


@dataclass(frozen=True)
class ColumnOptions:
    """As they were given. `Roles` matches them to a table."""

    target: str | int | Sequence[str] | None = option(
        None,
        COLUMNS,
        "Common",
        "The column to predict, or 'last'. Several give one tree for all: classes only, or amounts only.",
        spellings=("--target", "-t"),
    )
    task: str | None = option(
        None,
        one_of(["classification", "regression"], "TASK"),
        "Columns",
        "classification or regression. By default the target decides.",
        spellings=("--task",),
    )
    positive: object = option(
        None, _LABELS, "Common", "The class of interest. Several labels merge into one."
    )
    negative: object = option(
        None, _LABELS, "Columns", "The other class. One side alone leaves the rest to the other."
    )
    features: Names = option(None, COLUMNS, "Columns", "Use just these, and leave none of them out.")
    drop: Names = option(None, COLUMNS, "Common", "Leave these columns out.")
    categorical: Names = option(None, COLUMNS, "Common", "Their numbers are codes, not amounts.")
    numeric: Names = option(None, COLUMNS, "Columns", "They are amounts, whatever they look like.")
    ordinal: Names | Mapping[str, Sequence[object] | None] = option(
        None, COLUMNS, "Columns", "Their levels have an order. To give it: size=S,M,L."
    )
    weight: str | None = option(
        None,
        COLUMN,
        "Common",
        "Each row's sampling weight, whose scale makes no difference.",
        names_column=True,
    )
    frequency: str | None = option(
        None,
        COLUMN,
        "Columns",
        "How many people each row stands for, in a table of counts.",
        names_column=True,
    )
    group: str | None = option(
        None,
        COLUMN,
        "Common",
        "Rows that share a value are never divided, in the test split or the folds.",
        names_column=True,
    )
    exposure: str | None = option(
        None,
        COLUMN,
        "Outcomes",
        "The target is a count, and this is the time or population at risk. The tree predicts a rate.",
        names_column=True,
    )
    event: str | None = option(
        None,
        COLUMN,
        "Outcomes",
        "The target is a time, and this says whether it ended in the event. positive names the event's code.",
        names_column=True,
    )
    entry: str | None = option(
        None,
        COLUMN,
        "Outcomes",
        "The time at which each row came under observation, or the start of a (start, stop) row.",
        names_column=True,
    )
    competing: object = option(
        None, _LABELS, "Outcomes", "The codes of events that rule this one out. By default they are found."
    )
    treatment: str | None = option(
        None,
        COLUMN,
        "Outcomes",
        "The two arms of a trial. The tree predicts the effect on the target.",
        names_column=True,
    )
    control: object = option(
        None, checked_later("LABEL", "a label"), "Outcomes", "The arm that the other is compared against."
    )
    na: object = option(None, _VALUES, "Columns", "More values that mean missing. For one column: age=99.")
    keep_na: Names = option(None, _VALUES, "Columns", "Usual markers, such as NA, that are real levels here.")
    codebook: object = option(
        None, checked_later("FILE", "a path or a table"), "Columns", "A table of column, code and label."
    )

    def __post_init__(self) -> None:
        check_each(self)
        if self.control is not None and self.treatment is None:
            raise OptionError(
                f"{flag('control')} names an arm of a trial. Give its column as {flag('treatment')}."
            )
        given = [flag(name) for name in ("exposure", "event", "treatment") if getattr(self, name) is not None]
        if len(given) > 1:
            raise OptionError(f"{listed(given)} each ask for another kind of tree. Give only one.")


_TEST_SIZE = Kind(
    "a share from 0 to below 1, such as 0.2, or a number of rows",
    lambda size: is_number(size) and (size < 1 or (size > 1 and is_whole(size))),
    "SHARE",
    parse=parse_number,
)


@dataclass(frozen=True)
class ValidationOptions:
    validation: str = option(
        "auto",
        one_of(["auto", "holdout", "cv"]),
        "Testing",
        "holdout, or cv to cross-validate the whole fit. auto is cv where a holdout would be too small.",
    )
    test_size: float | None = option(
        None,
        _TEST_SIZE,
        "Testing",
        "The share or number of rows held out: a fifth by default, and 0 for none.",
    )
    test_data: object = option(
        None, checked_later("DATA", "a path or a table"), "Testing", "A separate table of test rows."
    )
    test_latest: str | None = option(
        None, COLUMN, "Testing", "Test on the rows that are latest in this column of dates or numbers."
    )
    by: Names = option(None, COLUMNS, "Testing", "Also give the scores for each level of these columns.")

    def __post_init__(self) -> None:
        check_each(self)
        given = {
            flag("validation", "cv"): self.validation == "cv",
            flag("test_latest" if self.test_latest is not None else "test_size"): self.holds_out,
            flag("test_data"): self.test_data is not None,
        }
        if len(ways := [way for way, is_given in given.items() if is_given]) > 1:
            raise OptionError(f"{listed(ways)} each give the test rows. Use only one.")

    @property
    def holds_out(self) -> bool:
        return bool(self.test_size) or self.test_latest is not None

    @property
    def leaves_the_choice(self) -> bool:
        """Whether the size of the table is to decide between a holdout and cross-validation."""
        unset = all(given is None for given in (self.test_size, self.test_data, self.test_latest))
        return self.validation == "auto" and unset


Goal = Literal["costs", "min_sensitivity", "min_specificity", "min_precision", "max_flagged", "cutoff"]
GOALS: tuple[Goal, ...] = get_args(Goal)
TARGETS = GOALS[1:-1]  # Those for which a cutoff must be found.


def _rows(least: int) -> Kind:
    return replace(whole(least), flag_type=str, parse=parse_number)


def cost_columns(costs: Mapping[Any, float | str] | None) -> list[str]:
    return sorted({cost for cost in (costs or {}).values() if isinstance(cost, str)})


def _parse_cost(given: str, name: str) -> object:
    try:
        return parse_number(given, name)
    except OptionError:
        return given.strip()  # A column's name.


def _parse_costs(values: list[str], name: str) -> dict[object, object]:
    pairs = parse_pairs("fn=5,fp=1", values, name, _parse_cost).items()
    return {tuple(key.split(":", 1)) if ":" in key else key.lower(): cost for key, cost in pairs}


def _parse_class_weight(values: list[str], name: str) -> object:
    return "balanced" if values == ["balanced"] else parse_pairs("yes=5,no=1", values, name)


def _parse_max_features(given: str, name: str) -> object:
    return given if given[:1].isalpha() else parse_number(given, name)


def parse_times(values: list[str], name: str) -> list[float]:
    """The flag may be repeated, and each may list several."""
    try:
        return [float(time) for times in values for time in times.split(",")]
    except ValueError:
        raise OptionError(f"{flag(name)} takes numbers such as 90,365, not {' '.join(values)!r}.") from None


_TIMES = replace(checked_later("TIMES", "a time, or a list of them", list[str]), parse=parse_times)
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
    "a mapping to numbers of at least 0, or to names of columns",
    lambda value: (
        isinstance(value, Mapping) and all(is_number(v) or isinstance(v, str) for v in value.values())
    ),
    "COSTS",
    list[str],
    _parse_costs,
)
_CLASS_WEIGHT = replace(
    one_of(["balanced"], "WEIGHTS"), flag_type=list[str], parse=_parse_class_weight
) | Kind(
    "a mapping to numbers of at least 0",
    lambda value: isinstance(value, Mapping) and all(map(is_number, value.values())),
)
_MAX_FEATURES = replace(_rows(1), parse=_parse_max_features) | _SHARE | one_of(["sqrt", "log2"])
_DIRECTIONS = Kind(
    "a list or a mapping",
    lambda value: hasattr(value, "__len__") and not isinstance(value, str),
    "SIGNS",
    list[str],
    partial(parse_pairs, "age=1,income=-1"),
)


_ONLY_CART = (
    "search",
    "time_limit",
    "splitter",
    "max_features",
    "min_impurity_decrease",
    "ccp_alpha",
    "monotonic_cst",
)
_NOT_WITH_A_LIST = (
    *("algorithm", "search", "prune", "criterion", "objective", "class_weight", "monotonic_cst", "splitter"),
    *("first_split", "max_features", "min_samples_split", "min_weight_fraction_leaf"),
    *("min_impurity_decrease", "ccp_alpha"),
)
_NOT_WITH = {
    "cart": ("alpha",),
    "chaid": (*_ONLY_CART, "criterion", "objective"),
    "id3": (*_ONLY_CART, "alpha"),
}


@dataclass(frozen=True)
class Settings:
    """None leaves the choice to the learner."""

    max_leaf_nodes: int | None = option(None, whole(2), "Common", "The most leaves.")
    max_depth: int | None = option(None, whole(1), "Common", "The most questions on the way to a leaf.")
    min_cell: int | None = option(
        None, whole(1), "Common", "Publish no count from 1 to below this, in the tree or in its scores."
    )

    better: str | None = option(
        None, one_of(["higher", "lower"]), "Outcomes", "Which way a treatment should move the target."
    )
    times: object = option(
        None,
        _TIMES,
        "Outcomes",
        "The times at which each leaf's survival is shown and scored, such as 365,1826.",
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

    costs: Mapping[Any, float | str] | None = option(
        None,
        _COSTS,
        "Operating point",
        "Of errors: fn=5,fp=1, or ACTUAL:PREDICTED=COST. A cost may be a column.",
    )
    min_sensitivity: float | None = option(
        None, between(0, 1), "Operating point", "Find at least this share of the positives."
    )
    min_specificity: float | None = option(
        None, between(0, 1), "Operating point", "Clear at least this share of the negatives."
    )
    min_precision: float | None = option(
        None, between(0, 1), "Operating point", "At least this share of the flags must be right."
    )
    max_flagged: float | None = option(
        None, between(0, 1), "Operating point", "Flag at most this share of rows."
    )
    cutoff: float | None = option(
        None, between(0, 1, "RISK"), "Operating point", "Flag rows of at least this risk."
    )

    shape: str = option(
        "tree",
        one_of(["tree", "list"], "SHAPE"),
        "Growing",
        "tree, or list for a few questions of which each can end the matter.",
    )
    algorithm: str = option(
        "cart",
        one_of(["cart", "chaid", "id3"], "NAME"),
        "Growing",
        "cart asks two-way questions. chaid asks for several branches, merged and stopped by significance. "
        "id3 is the textbook's tree, with a branch for each level.",
    )
    alpha: float = option(
        0.05,
        replace(_PROPER_SHARE, words="a number between 0 and 1", metavar="LEVEL", flag_type=float),
        "Growing",
        "CHAID's level of significance, for merging and for splitting.",
    )
    criterion: str | None = option(
        None,
        _NAME,
        "Growing",
        "gini, entropy or gain_ratio for classes, and squared_error, standard_deviation, "
        "mean_absolute_deviation, absolute_error or poisson for amounts.",
    )
    search: str = option(
        "auto",
        one_of(["auto", "greedy", "lookahead", "optimal"]),
        "Growing",
        "auto learns from a teacher, or is greedy on a large table. Or greedy, lookahead or optimal.",
    )
    time_limit: float | None = option(None, _SECONDS, "Growing", "The seconds that a search may take.")
    first_split: str | None = option(
        None,
        replace(_NAME, words="a column's name", metavar="COLUMN"),
        "Growing",
        "A column that the root must use.",
    )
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

    # These are no options. The estimators turn them off, to do as scikit-learn does.
    standardise_targets: bool = True  # Weigh several amounts alike, and not in their own units.
    auto_gives_way: bool = True  # To greedy growth, under options such as `criterion`.
    whole_cuts: bool = True  # Cut a column of whole numbers at a whole number, and not halfway.

    @property
    def goal(self) -> Goal | None:
        """The option that sets the operating point, if any."""
        return next((name for name in GOALS if getattr(self, name) is not None), None)

    @property
    def always_searches(self) -> bool:
        """Whether a search was asked for by name, so that greedy growth may not stand in for it."""
        return self.search in ("lookahead", "optimal")

    @property
    def chooses_cutoff(self) -> bool:
        """Whether the cutoff is to be found from held-out rows."""
        return self.goal in TARGETS

    def check(self) -> None:
        """Refuse what is out of range or in conflict. What suits the outcome is for its task to say."""
        check_each(self)
        goals = [flag(name) for name in GOALS if getattr(self, name) is not None]
        if len(goals) > 1:
            raise OptionError(f"{listed(goals)} each set the operating point. Give only one.")
        for name in filter(self._is_given, _NOT_WITH[self.algorithm]):
            other = flag("algorithm", "chaid" if name == "alpha" else "cart")
            raise OptionError(
                f"{self._spelled(name)} does not apply to {flag('algorithm', self.algorithm)}. "
                f"Leave it out, or use {other}."
            )
        for name in filter(self._is_given, _NOT_WITH_A_LIST if self.shape == "list" else ()):
            raise OptionError(
                f"{self._spelled(name)} does not apply to {flag('shape', 'list')}. Leave one out."
            )

    def _is_given(self, name: str) -> bool:
        value, default = getattr(self, name), OPTIONS[name].default
        if name == "search":
            return value not in ("auto", "greedy")
        return value is not None and (default is None or value != default)

    def _spelled(self, name: str) -> str:
        return flag(name, value if isinstance(value := getattr(self, name), str) else None)

    def for_algorithm(self) -> "Settings":
        """CHAID and ID3 grow in their own way, and are pruned only by a rule that is named.

        Whoever gives the textbook's options for CART means its greedy tree. Under a limit on size a search
        gains most, so there `prune` and `cv` only say how the size is chosen.
        """
        if self.algorithm == "cart":
            by_folds = (self.prune != "auto" or self.cv) and not (self.max_leaf_nodes or self.max_depth)
            is_textbook = self.criterion or self.prune in ("none", "holdout") or by_folds
            gives_way = self.search == "auto" and self.auto_gives_way and is_textbook
            return replace(self, search="greedy") if gives_way else self
        criterion = self.criterion or ("entropy" if self.algorithm == "id3" else None)
        return replace(
            self, search="greedy", prune="none" if self.prune == "auto" else self.prune, criterion=criterion
        )


_HEADER = Kind(SWITCH.words, lambda value: value in (True, False), flag_type=bool)
_DECIMAL = Kind("'.' or ','", lambda value: value in (".", ",", ""), "CHAR")


@dataclass(frozen=True)
class ReadOptions:
    """None is found out from the file."""

    encoding: str | None = option(
        None, text("NAME"), "Reading files", "The text encoding, if not found by itself."
    )
    sep: str | None = option(
        None, text("CHAR"), "Reading files", "What stands between cells, such as ';' or 'tab'."
    )
    decimal: str | None = option(None, _DECIMAL, "Reading files", "The decimal mark: '.' or ','.")
    header: bool | None = option(None, _HEADER, "Reading files", "Whether the first row names the columns.")
    date_format: str | None = option(
        None, text("FORMAT"), "Reading files", "How dates are written, such as %d/%m/%Y."
    )
    sheet: str | int | None = option(
        None,
        checked_later("NAME", "a name or a number"),
        "Reading files",
        "A workbook's sheet, by name or number.",
    )
    query: str | None = option(
        None,
        Kind("a table's name or a SELECT", lambda value: isinstance(value, str), "SQL"),
        "Reading files",
        "A database's table, or a SELECT. By default it is the only table.",
    )

    def __post_init__(self) -> None:
        check_each(self)


@dataclass(frozen=True)
class HandOptions:
    recipe: object = option(
        None,
        checked_later("FILE", "a path, or a Draft's recipe"),
        "Growing",
        "Steps taken by hand, to replay on these rows: a Draft's recipe, or a JSON file of it.",
    )


Function = TypeVar("Function", bound=Callable[..., object])

_PARTS = (ColumnOptions, ValidationOptions, Settings, ReadOptions, HandOptions)
OPTIONS: Mapping[str, Option] = dict(
    sorted(
        (named for part in _PARTS for named in declared(part).items()),
        key=lambda named: get_args(Group).index(named[1].group),
    )
)


@dataclass(frozen=True)
class FitOptions:
    """Sorted by what they steer, and checked as far as they can be without the table."""

    columns: ColumnOptions
    validation: ValidationOptions
    settings: Settings
    reading: ReadOptions
    by_hand: HandOptions

    @staticmethod
    def of(given: Mapping[str, object]) -> "FitOptions":
        """None stands for an option's default."""
        refuse_unknown_options(given, [*OPTIONS, "random_state"])
        chosen = {name: value for name, value in given.items() if value is not None}
        if "random_state" in chosen:
            if chosen.get("seed", 0) not in (0, chosen["random_state"]):
                raise OptionError(
                    f"{flag('random_state')} is another name for {flag('seed')}. Give only one."
                )
            chosen["seed"] = chosen["random_state"]
        options = FitOptions(
            *(part(**{name: chosen[name] for name in declared(part) if name in chosen}) for part in _PARTS)  # type: ignore[arg-type]
        )
        options.settings.check()
        for name in ("entry", "competing", "times"):
            if name in chosen and "event" not in chosen:
                raise OptionError(
                    f"{flag(name)} is for a time to an event. Give its status as {flag('event')}."
                )
        if options.settings.better and options.columns.treatment is None:
            raise OptionError(f"{flag('better')} is for an effect. Give the arms as {flag('treatment')}.")
        return replace(options, settings=options.settings.for_algorithm())

    @property
    def named_columns(self) -> dict[str, object]:
        """By option: the column that each of those such as `weight` names."""
        parts = (self.columns, self.validation)
        given = {name: getattr(part, name) for part in parts for name in declared(part.__class__)}
        return {
            name: value for name, value in given.items() if OPTIONS[name].names_column and value is not None
        }


def takes_fit_options(function: Function) -> Function:
    """Spell out `**options` in a function's signature, and in its docstring in place of `{options}`."""
    signature = inspect.signature(function)
    own = [each for each in signature.parameters.values() if each.kind is not each.VAR_KEYWORD]
    others = {name: each for name, each in OPTIONS.items() if name not in signature.parameters}
    hints = {name: hint for part in _PARTS for name, hint in get_type_hints(part).items()}
    keyword = inspect.Parameter.KEYWORD_ONLY
    own += [
        inspect.Parameter(name, keyword, default=each.default, annotation=hints[name])
        for name, each in others.items()
    ]
    own.append(inspect.Parameter("random_state", keyword, default=None, annotation=int | None))
    function.__signature__ = signature.replace(parameters=own)  # type: ignore[attr-defined]
    entries = [
        f"{name} : {each.kind.words}{'' if each.default is None else f', default {each.default!r}'}\n"
        + textwrap.fill(each.help, 100, initial_indent="    ", subsequent_indent="    ")
        for name, each in others.items()
    ]
    function.__doc__ = inspect.cleandoc(function.__doc__ or "").replace("{options}", "\n".join(entries))
    return function
