"""Every option of `fit`, declared once. Its signature, flags, help and checks all come from here."""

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
    Group,
    Kind,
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

Function = TypeVar("Function", bound=Callable[..., object])
Names = str | Sequence[str] | None
# NumPy's booleans are no `bool`, and this module is imported too early to pay for NumPy.
_SWITCH = Kind("true or false", lambda value: type(value).__name__ in ("bool", "bool_"), flag_type=bool)
_COLUMN = checked_later("COLUMN", "a column's name")
_ROLE = checked_later("COLUMN", "a column's name")  # Which is then no feature, unless it is listed as one.
_COLUMNS = checked_later("COLUMNS", "a column's name, or a list of them", list[str])
_LABELS = checked_later("LABELS", "a label, or a list of them", list[str])
_VALUES = checked_later("VALUES", "a value, a list of them, or a mapping from columns to values", list[str])


@dataclass(frozen=True)
class ColumnOptions:
    """As they were given. `Roles` matches them to a table."""

    target: str | int | Sequence[str] | None = option(
        _COLUMNS,
        "Common",
        "The column to predict, or 'last'. Several give one tree for all: classes only, or amounts only.",
        spellings=("--target", "-t"),
    )
    task: str | None = option(
        one_of(["classification", "regression"], "TASK"),
        "Columns",
        "classification or regression. By default the target decides.",
        spellings=("--task",),
    )
    positive: object = option(_LABELS, "Common", "The class of interest. Several labels merge into one.")
    negative: object = option(
        _LABELS, "Columns", "The other class. One side alone leaves the rest to the other."
    )
    features: Names = option(_COLUMNS, "Columns", "Use just these, and leave none of them out.")
    drop: Names = option(_COLUMNS, "Common", "Leave these columns out.")
    categorical: Names = option(_COLUMNS, "Common", "Their numbers are codes, not amounts.")
    numeric: Names = option(_COLUMNS, "Columns", "They are amounts, whatever they look like.")
    ordinal: Names | Mapping[str, Sequence[object] | None] = option(
        _COLUMNS, "Columns", "Their levels have an order. To give it: size=S,M,L."
    )
    weight: str | None = option(
        _ROLE, "Common", "Each row's sampling weight, whose scale makes no difference."
    )
    frequency: str | None = option(
        _ROLE, "Columns", "How many people each row stands for, in a table of counts."
    )
    group: str | None = option(
        _ROLE, "Common", "Rows that share a value are never divided, in the test split or the folds."
    )
    exposure: str | None = option(
        _ROLE,
        "Outcomes",
        "The target is a count, and this is the time or population at risk. The tree predicts a rate.",
    )
    event: str | None = option(
        _ROLE,
        "Outcomes",
        "The target is a time, and this says whether it ended in the event. positive names the event's code.",
    )
    entry: str | None = option(
        _ROLE,
        "Outcomes",
        "The time at which each row came under observation, or the start of a (start, stop) row.",
    )
    competing: object = option(
        _LABELS, "Outcomes", "The codes of events that rule this one out. By default they are found."
    )
    treatment: str | None = option(
        _ROLE, "Outcomes", "The two arms of a trial. The tree predicts the effect on the target."
    )
    control: object = option(
        checked_later("LABEL", "a label"), "Outcomes", "The arm that the other is compared against."
    )
    na: object = option(_VALUES, "Columns", "More values that mean missing. For one column: age=99.")
    keep_na: Names = option(_VALUES, "Columns", "Usual markers, such as NA, that are real levels here.")
    codebook: object = option(
        checked_later("FILE", "a path or a table"), "Columns", "A table of column, code and label."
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
        one_of(["auto", "holdout", "cv"]),
        "Testing",
        "holdout, or cv to cross-validate the whole fit. auto is cv where a holdout would be too small.",
        default="auto",
    )
    test_size: float | None = option(
        _TEST_SIZE, "Testing", "The share or number of rows held out: a fifth by default, and 0 for none."
    )
    test_data: object = option(
        checked_later("DATA", "a path or a table"), "Testing", "A separate table of test rows."
    )
    test_latest: str | None = option(
        _COLUMN, "Testing", "Test on the rows that are latest in this column of dates or numbers."
    )
    by: Names = option(_COLUMNS, "Testing", "Also give the scores for each level of these columns.")

    def __post_init__(self) -> None:
        check_each(self)
        holds_out = bool(self.test_size) or self.test_latest is not None
        given = {
            flag("validation", "cv"): self.validation == "cv",
            flag("test_latest" if self.test_latest is not None else "test_size"): holds_out,
            flag("test_data"): self.test_data is not None,
        }
        if len(ways := [way for way, is_given in given.items() if is_given]) > 1:
            raise OptionError(f"{listed(ways)} each give the test rows. Use only one.")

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
_COLUMN_NAME = replace(_NAME, words=_COLUMN.words, metavar="COLUMN")
_SHARE = Kind("a share above 0 and up to 1.0", lambda v: not is_whole(v) and is_number(v, 0, 1) and v > 0)
_PROPER_SHARE = Kind("a share between 0 and 1", lambda value: _SHARE.allows(value) and value < 1)
_LEVEL = Kind("a number between 0 and 1", _PROPER_SHARE.allows, "LEVEL", float)
_GAIN = Kind("a number of at least 0", is_number, "GAIN", float)
_PENALTY = Kind(_GAIN.words, lambda value: is_number(value) or value == math.inf, "COST", float)
_SECONDS = Kind("seconds above 0", lambda value: _PENALTY.allows(value) and value > 0, "SECONDS", float)
_FOLDS = Kind("a whole number from 2 to 1000", lambda value: is_whole(value) and 2 <= value <= 1000, "N", int)
_THREADS = Kind("a number of threads, or -1 for all cores", lambda v: is_whole(v) and v != 0, "N", int)
_STRENGTH = Kind("a strength in rows", lambda value: is_number(value, 0, 1e15))
_COSTS = Kind(
    "a mapping to numbers of at least 0, or to names of columns",
    lambda v: isinstance(v, Mapping) and all(is_number(cost) or isinstance(cost, str) for cost in v.values()),
    "COSTS",
    list[str],
    _parse_costs,
)
_BALANCED = replace(one_of(["balanced"], "WEIGHTS"), flag_type=list[str], parse=_parse_class_weight)
_CLASS_WEIGHT = _BALANCED | Kind(
    "a mapping to numbers of at least 0", lambda v: isinstance(v, Mapping) and all(map(is_number, v.values()))
)
_MAX_FEATURES = replace(_rows(1), parse=_parse_max_features) | _SHARE | one_of(["sqrt", "log2"])
_DIRECTIONS = Kind(
    "a list or a mapping",
    lambda value: hasattr(value, "__len__") and not isinstance(value, str),
    "SIGNS",
    list[str],
    partial(parse_pairs, "age=1,income=-1"),
)


_ONLY_CART = ("search", "splitter", "max_features", "min_impurity_decrease", "ccp_alpha", "monotonic_cst")
_NOT_WITH = {
    ("algorithm", "cart"): ("alpha",),
    ("algorithm", "chaid"): (*_ONLY_CART, "time_limit", "criterion", "objective"),
    ("algorithm", "id3"): (*_ONLY_CART, "time_limit", "alpha"),
    ("shape", "list"): (
        *("algorithm", *_ONLY_CART, "prune", "criterion", "objective", "class_weight", "first_split"),
        *("min_samples_split", "min_weight_fraction_leaf"),
    ),
}


@dataclass(frozen=True)
class Settings:
    """None leaves the choice to the learner."""

    max_leaf_nodes: int | None = option(whole(2), "Common", "The most leaves.")
    max_depth: int | None = option(whole(1), "Common", "The most questions on the way to a leaf.")
    min_cell: int | None = option(
        whole(1), "Common", "Publish no count from 1 to below this, in the tree or in its scores."
    )

    better: str | None = option(
        one_of(["higher", "lower"]), "Outcomes", "Which way a treatment should move the target."
    )
    times: object = option(
        _TIMES, "Outcomes", "The times at which each leaf's survival is shown and scored, such as 365,1826."
    )

    prune: str = option(
        one_of(["auto", "1se", "best", "holdout", "none"]),
        "Pruning",
        "auto keeps the fewest leaves that have nearly all of the gain. Or 1se, best, holdout or none.",
        default="auto",
    )
    cv: int | None = option(
        _FOLDS, "Pruning", "The folds that choose the size: 10, or fewer on a large table."
    )
    objective: str | None = option(
        _NAME,
        "Pruning",
        "What pruning optimises: brier, accuracy, balanced_accuracy or log_loss for classes, and "
        "squared_error, absolute_error or, for counts, poisson for amounts.",
    )
    smoothing: bool | float | None = option(
        _SWITCH | _STRENGTH,
        "Pruning",
        "Shrink leaf values toward their ancestors. By default, a pruned tree does.",
    )
    ccp_alpha: float = option(_PENALTY, "Pruning", "The least penalty for each leaf.", default=0.0)

    costs: Mapping[Any, float | str] | None = option(
        _COSTS, "Operating point", "Of errors: fn=5,fp=1, or ACTUAL:PREDICTED=COST. A cost may be a column."
    )
    min_sensitivity: float | None = option(
        between(0, 1), "Operating point", "Find at least this share of the positives."
    )
    min_specificity: float | None = option(
        between(0, 1), "Operating point", "Clear at least this share of the negatives."
    )
    min_precision: float | None = option(
        between(0, 1), "Operating point", "At least this share of the flags must be right."
    )
    max_flagged: float | None = option(between(0, 1), "Operating point", "Flag at most this share of rows.")
    cutoff: float | None = option(
        between(0, 1, "RISK"), "Operating point", "Flag rows of at least this risk."
    )

    shape: str = option(
        one_of(["tree", "list"], "SHAPE"),
        "Growing",
        "tree, or list for a few questions of which each can end the matter.",
        default="tree",
    )
    algorithm: str = option(
        one_of(["cart", "chaid", "id3"], "NAME"),
        "Growing",
        "cart asks two-way questions. chaid asks for several branches, merged and stopped by significance. "
        "id3 is the textbook's tree, with a branch for each level.",
        default="cart",
    )
    alpha: float = option(
        _LEVEL, "Growing", "CHAID's level of significance, for merging and for splitting.", default=0.05
    )
    criterion: str | None = option(
        _NAME,
        "Growing",
        "gini, entropy or gain_ratio for classes, and squared_error, standard_deviation, "
        "mean_absolute_deviation, absolute_error or poisson for amounts.",
    )
    search: str = option(
        one_of(["auto", "greedy", "lookahead", "optimal"]),
        "Growing",
        "auto learns from a teacher, or is greedy on a large table. Or greedy, lookahead or optimal.",
        default="auto",
    )
    time_limit: float | None = option(_SECONDS, "Growing", "The seconds that a search may take.")
    first_split: str | None = option(_COLUMN_NAME, "Growing", "A column that the root must use.")
    level_guard: bool = option(
        _SWITCH, "Growing", "Stop many-level columns from winning by chance.", default=True
    )
    splitter: str = option(one_of(["best", "random"]), "Growing", "best or random.", default="best")
    min_samples_split: int | float = option(
        _rows(2) | _SHARE, "Growing", "The fewest rows, or share of rows, worth splitting.", default=2
    )
    min_samples_leaf: int | float | None = option(
        _rows(1) | _PROPER_SHARE, "Growing", "The fewest rows, or share of rows, in a leaf."
    )
    min_weight_fraction_leaf: float = option(
        between(0, 0.5), "Growing", "The least share of weight in a leaf.", default=0.0
    )
    max_features: int | float | str | None = option(
        _MAX_FEATURES, "Growing", "Columns tried at a node: a number, a share, sqrt or log2."
    )
    min_impurity_decrease: float = option(_GAIN, "Growing", "The least gain worth a split.", default=0.0)
    class_weight: Mapping[Any, float] | str | None = option(
        _CLASS_WEIGHT, "Growing", "balanced, or CLASS=WEIGHT."
    )
    monotonic_cst: Sequence[int] | Mapping[str, int] | None = option(
        _DIRECTIONS, "Growing", "COLUMN=1 for rising, COLUMN=-1 for falling."
    )

    seed: int = option(
        whole(0),
        "Running",
        "For the test split and the folds. random_state is another name for it.",
        default=0,
        spellings=("--seed", "--random-state"),
    )
    n_jobs: int | None = option(_THREADS, "Running", "Threads: all cores by default.")
    memory_limit: int | str | None = option(
        checked_later("SIZE", "bytes, or a size such as '2GB'"),
        "Running",
        "Work from disk beyond this, such as 2GB.",
    )
    scheduler: object = option(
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
        for way in (("algorithm", self.algorithm), ("shape", self.shape)):
            for name in filter(self._is_given, _NOT_WITH.get(way, ())):
                given = flag(name, value if isinstance(value := getattr(self, name), str) else None)
                other = flag("algorithm", "chaid" if name == "alpha" else "cart")
                advice = f"Leave it out, or use {other}" if way[0] == "algorithm" else "Leave one out"
                raise OptionError(f"{given} does not apply to {flag(*way)}. {advice}.")

    def _is_given(self, name: str) -> bool:
        value, default = getattr(self, name), OPTIONS[name].default
        if name == "search":
            return value not in ("auto", "greedy")
        return value is not None and (default is None or value != default)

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


_HEADER = Kind(_SWITCH.words, lambda value: value in (True, False), flag_type=bool)
_DECIMAL = Kind("'.' or ','", lambda value: value in (".", ",", ""), "CHAR")


@dataclass(frozen=True)
class ReadOptions:
    """None is found out from the file."""

    encoding: str | None = option(text("NAME"), "Reading files", "The text encoding, if not found by itself.")
    sep: str | None = option(
        text("CHAR"), "Reading files", "What stands between cells, such as ';' or 'tab'."
    )
    decimal: str | None = option(_DECIMAL, "Reading files", "The decimal mark: '.' or ','.")
    header: bool | None = option(_HEADER, "Reading files", "Whether the first row names the columns.")
    date_format: str | None = option(
        text("FORMAT"), "Reading files", "How dates are written, such as %d/%m/%Y."
    )
    sheet: str | int | None = option(
        checked_later("NAME", "a name or a number"), "Reading files", "A workbook's sheet, by name or number."
    )
    query: str | None = option(
        Kind("a table's name or a SELECT", lambda value: isinstance(value, str), "SQL"),
        "Reading files",
        "A database's table, or a SELECT. By default it is the only table.",
    )

    def __post_init__(self) -> None:
        check_each(self)


@dataclass(frozen=True)
class FitOptions:
    """Sorted by what they steer, and checked as far as they can be without the table."""

    columns: ColumnOptions
    validation: ValidationOptions
    settings: Settings
    reading: ReadOptions
    recipe: object = option(
        checked_later("FILE", "a path, or a Draft's recipe"),
        "Growing",
        "Steps taken by hand, to replay on these rows: a Draft's recipe, or a JSON file of it.",
    )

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
        parts = (part(**{name: chosen[name] for name in declared(part) if name in chosen}) for part in _PARTS)
        options = FitOptions(*parts)
        options.settings.check()
        for name in ("entry", "competing", "times"):
            if name in chosen and "event" not in chosen:
                raise OptionError(
                    f"{flag(name)} is for a time to an event. Give its status as {flag('event')}."
                )
        if options.settings.better and options.columns.treatment is None:
            raise OptionError(f"{flag('better')} is for an effect. Give the arms as {flag('treatment')}.")
        return replace(options, settings=options.settings.for_algorithm(), recipe=chosen.get("recipe"))

    @property
    def named_columns(self) -> dict[str, object]:
        """By option: the column that each of those such as `weight` names."""
        given = vars(self.columns).items()
        return {name: value for name, value in given if OPTIONS[name].kind is _ROLE and value is not None}


_PARTS: tuple[type, ...] = (ColumnOptions, ValidationOptions, Settings, ReadOptions)
_DECLARED = [named for part in (*_PARTS, FitOptions) for named in declared(part).items()]
OPTIONS = dict(sorted(_DECLARED, key=lambda named: get_args(Group).index(named[1].group)))


def takes_fit_options(function: Function) -> Function:
    """Spell out `**options` in a function's signature, and in its docstring in place of `{options}`."""
    signature = inspect.signature(function)
    own = [each for each in signature.parameters.values() if each.kind is not each.VAR_KEYWORD]
    others = {name: each for name, each in OPTIONS.items() if name not in signature.parameters}
    hints = {name: hint for part in (FitOptions, *_PARTS) for name, hint in get_type_hints(part).items()}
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
