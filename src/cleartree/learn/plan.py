"""Settings resolved against one table: the limits of growth, and the scale of the weights."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, OptionError, did_you_mean, flag
from cleartree._support.runtime import thread_count
from cleartree._support.text import listed
from cleartree.data.partition import has_groups
from cleartree.data.rows import Parts, Rows, mean_copies, weights_of
from cleartree.metrics.tally import settle
from cleartree.options import Settings
from cleartree.options.declaration import is_whole
from cleartree.outcomes.learning import Learning, Response
from cleartree.outcomes.losses import Loss
from cleartree.outcomes.registry import check_names, outcome_of
from cleartree.tree.schema import Schema

UNLIMITED = 2**60
_TOTAL_BITS = 61
_RATIO_BITS = 40  # A ratio of two weights keeps this many, so that multiplying both by a number changes none.
_WIDEST_RATIO = 2.0**100
_CHAID_DEPTH = 3  # SPSS's default.
_MOST_LEAVES_BY_DEFAULT = 10_000
_CELLS_WORTH_THREADS = 8_000
_CELLS_OF_A_LARGE_TABLE = 1_000_000
# Exact runner-ups reopen several times more bins. Levels kept, by `brief`, on a small and a large table:
_RIVAL_DEPTHS = {False: (UNLIMITED, 12), True: (4, 0)}


class GrowthRules(NamedTuple):
    """The native grower reads these by name."""

    criterion: str
    classes: int
    outputs: Array  # For each target: its classes, or 0.
    output_weights: Array
    weighted: bool
    counted: bool  # Whether rows have a frequency.
    random_cuts: bool
    levels: Array
    direction: Array
    max_depth: int
    max_leaves: int  # 0 for no limit.
    min_split: int
    min_leaf: int
    min_cell: int
    max_features: int
    first_column: int  # -1 for any.
    rival_depth: int
    min_weight_share: float
    min_decrease: float
    guard: bool
    seed: int
    copies: float  # How many independent rows the table is worth.
    allowed: Array | None = None  # A mask of the columns that may be used.
    lower: float = -math.inf  # Bounds on every value, from monotonic constraints above the root.
    upper: float = math.inf


def feature_count(max_features: float | str | None, columns: int) -> int:
    if max_features is None:
        return columns
    if isinstance(max_features, str):
        return max(1, int(math.sqrt(columns) if max_features == "sqrt" else math.log2(columns)))
    return min(columns, int(max_features) if is_whole(max_features) else max(1, int(max_features * columns)))


def column_index(schema: Schema, name: str, option: str) -> int:
    names = [column.name for column in schema.features]
    if name not in names:
        raise OptionError(
            f"{flag(option)} names {name!r}, which is not a column that the tree may use."
            + did_you_mean(str(name), names)
        )
    return names.index(name)


def directions(monotonic_cst: Sequence[int] | Mapping[str, int] | None, schema: Schema) -> Array:
    """Each column's constraint on the prediction."""
    count, option = len(schema.features), flag("monotonic_cst")
    if monotonic_cst is None:
        return np.zeros(count, np.int8)
    if isinstance(monotonic_cst, Mapping):
        named = {column_index(schema, name, "monotonic_cst"): each for name, each in monotonic_cst.items()}
        monotonic_cst = [named.get(at, 0) for at in range(count)]
    given = list(monotonic_cst)
    if len(given) != count:
        raise OptionError(f"{option} has {len(given)} entries, but there are {count} columns.")
    if any(np.ndim(direction) or direction not in (-1, 0, 1) for direction in given):
        raise OptionError(f"Each entry of {option} must be -1, 0 or 1.")
    for column, direction in zip(schema.features, given, strict=True):
        if direction and column.kind == "categorical":
            raise OptionError(f"{option} constrains {column.name!r}, whose levels have no order.")
    return np.array(given, np.int8)


@dataclass(frozen=True)
class TrainingTotals:
    """What a first pass learns about the training rows. Each row counts as its frequency."""

    rows: int
    lightest: float = math.inf
    heaviest: float = 0.0
    weight: float = 0.0  # In units of the heaviest, as is `squares`, so that nothing overflows.
    squares: float = 0.0
    copies: int | None = 0  # The sum of the weights, if all are whole numbers.

    @staticmethod
    def of(rows: Rows) -> "TrainingTotals":
        people, weight = rows.people, rows.weight
        if not people:
            return TrainingTotals(0)
        if weight is None:
            return TrainingTotals(people, 1.0, 1.0, people, people, people)
        heaviest, frequency = float(weight.max()), 1 if rows.frequency is None else rows.frequency
        whole = heaviest < 2**31 and (weight == np.floor(weight)).all()
        copies = int((weight.astype(np.int64) * frequency).sum()) if whole else None
        total, squares = (float((frequency * (weight / heaviest) ** power).sum()) for power in (1, 2))
        return TrainingTotals(people, float(weight.min()), heaviest, total, squares, copies)

    def merge(self, other: "TrainingTotals") -> "TrainingTotals":
        heaviest = max(self.heaviest, other.heaviest)
        mine, theirs = (side.heaviest / (heaviest or 1) for side in (self, other))
        return TrainingTotals(
            self.rows + other.rows,
            min(self.lightest, other.lightest),
            heaviest,
            self.weight * mine + other.weight * theirs,
            self.squares * mine**2 + other.squares * theirs**2,
            None if self.copies is None or other.copies is None else self.copies + other.copies,
        )

    @property
    def effective_rows(self) -> float:
        """Kish's count, (Σ w)² / Σ w²: how many rows of equal weight would tell as much."""
        if self.lightest == self.heaviest:
            return self.rows
        return float(settle(np.array(self.weight**2 / self.squares), 20))


@dataclass(frozen=True)
class Scale:
    """How weights, frequencies and class factors become int64. Each whole number stands for `unit`.

    Sums of whole numbers are exact, so the order of the rows cannot matter.
    """

    weighted: bool  # Whether people differ in weight.
    copies: float  # How many independent rows the table is worth.
    exponent: int = 0
    class_factors: Array | None = None
    are_whole: bool = True
    divisor: float | None = None  # Of sampling weights, which count only relative to each other.

    @staticmethod
    def choose(totals: TrainingTotals, class_factors: Array | None, *, sampling: bool) -> "Scale":
        """Unless they are `sampling` weights, whole numbers are copies of a row, as in scikit-learn."""
        if sampling:
            divisor = max(totals.lightest, totals.heaviest / _WIDEST_RATIO)
            copies = totals.rows if totals.lightest == totals.heaviest else None
            relative = replace(totals, heaviest=totals.heaviest / divisor, copies=copies)
            scale = Scale.choose(relative, class_factors, sampling=False)
            return replace(scale, copies=totals.effective_rows, divisor=divisor)
        if class_factors is None and totals.copies == totals.rows:
            return Scale(False, totals.rows)
        largest = 1.0 if class_factors is None else float(class_factors.max())
        bits = math.frexp(largest)[1]
        if totals.copies is None:
            bits += math.frexp(settle(np.array(totals.heaviest)))[1] + totals.rows.bit_length()
            return Scale(True, totals.rows, _TOTAL_BITS - bits, class_factors, are_whole=False)
        bits += totals.copies.bit_length()
        whole = class_factors is None or (class_factors == np.floor(class_factors)).all()
        exponent = 0 if whole and bits <= _TOTAL_BITS else _TOTAL_BITS - bits
        return Scale(True, totals.copies, exponent, class_factors)

    @property
    def unit(self) -> float:
        return math.ldexp(self.divisor or 1.0, -self.exponent)

    def whole_numbers(self, rows: Rows) -> Array | None:
        """The weight of all the people in each row."""
        if not self.weighted:
            return rows.frequency
        factors = np.ones(1) if self.class_factors is None else self.class_factors[rows.target]
        weight = weights_of(rows)
        if self.divisor is not None:
            weight = settle(weight / self.divisor, _RATIO_BITS)
        if self.are_whole:  # Rounding before multiplying keeps a weight of three equal to three rows.
            each = weight.astype(np.int64) * _at_least_one(np.ldexp(factors, self.exponent))
        else:
            each = _at_least_one(np.ldexp(weight, self.exponent) * factors)
        return np.asarray(each if rows.frequency is None else each * rows.frequency)


def _at_least_one(scaled: Array) -> Array:
    return np.asarray(np.maximum(np.rint(scaled), 1).astype(np.int64))


@dataclass(frozen=True)
class Plan:
    schema: Schema
    settings: Settings  # With `smoothing` chosen.
    learning: Learning
    response: Response
    rows: int  # Counting each as its frequency.
    grouped: bool
    scale: Scale
    rules: GrowthRules
    threads: int
    given_folds: Array | None  # Each row's fold, where the caller chose them.
    brief: bool  # Leave out what only a reader needs and takes time: deep runner-ups and the training MAE.

    @property
    def prune(self) -> str:
        return self.settings.prune

    @property
    def loss(self) -> Loss:
        return self.response.loss

    def node_values(self, sums: Mapping[str, Array]) -> dict[str, Array]:
        """From the native summaries. Only under monotonic constraints is a value the `bounded` one."""
        if self.settings.monotonic_cst is None:
            sums = {name: values for name, values in sums.items() if name != "bounded"}
        return self.response.node_values(sums)


def make_plan(
    rows: Parts[Rows], schema: Schema, settings: Settings, *, folds: Array | None = None, brief: bool = False
) -> Plan:
    settings.check()
    check_names(settings)
    settings = settings.for_algorithm()
    learning = outcome_of(schema.target).learning.of(schema, settings)
    if settings.smoothing is None:
        settings = replace(settings, smoothing=settings.prune != "none")
    response = learning.response(rows)
    if (copies := mean_copies(rows)) > 1:  # They tell no more than one row does.
        least, noise = round(response.least_leaf * copies), response.overstated_noise / copies
        response = replace(response, least_leaf=least, overstated_noise=noise)
    prepared = response.rows
    totals = prepared.reduce(TrainingTotals.of, TrainingTotals.merge)
    _check_table(learning, schema, totals.rows, rows.in_memory)
    # Weights that come from no column are an estimator's, and keep the meaning that scikit-learn gives them.
    sampling = schema.weight is not None or response.effective_share is not None
    scale = Scale.choose(totals, response.class_factors, sampling=sampling)
    if response.effective_share is not None:
        scale = replace(scale, copies=response.effective_share * totals.rows)
    count, grouped = totals.rows, has_groups(prepared)
    counted = any(prepared.collect(lambda part: part.frequency is not None))
    rules = _rules(learning, response, count, scale, counted, brief)
    small = count * len(schema.features) < _CELLS_WORTH_THREADS
    threads = 1 if small and not settings.always_searches else thread_count(settings.n_jobs)
    return Plan(schema, settings, learning, response, count, grouped, scale, rules, threads, folds, brief)


def least_leaf(response: Response, settings: Settings) -> int:
    """The fewest rows in a leaf, unless the table is large or the user says."""
    return response.least_leaf if settings.prune == "auto" else response.least_leaf_unpruned


def _check_table(learning: Learning, schema: Schema, rows: int, in_memory: bool) -> None:
    settings = learning.settings
    if not rows:
        raise DataError("There are no rows to learn from.")
    if not schema.features:
        raise DataError("There is no column to learn from besides the target.")
    if rows < (settings.min_cell or 0):
        raise DataError(
            f"No tree can meet {flag('min_cell', settings.min_cell)}: there are fewer training rows."
        )
    if in_memory:
        return
    if settings.algorithm != "cart":
        option, instead = flag("algorithm", settings.algorithm), "'cart'"
    elif settings.splitter == "random":
        option, instead = flag("splitter", "random"), "'best'"
    elif not learning.criteria[learning.criterion].streams:
        names = [repr(name) for name, each in learning.criteria.items() if each.streams and not each.native]
        option, instead = flag("criterion", learning.criterion), f"the criterion {listed(names, joiner='or')}"
    else:
        return
    raise OptionError(
        f"{option} needs all rows in memory at once, and this table is not. Use {instead}, or a larger "
        f"{flag('memory_limit')} on one machine."
    )


def _rules(
    learning: Learning, response: Response, rows: int, scale: Scale, counted: bool, brief: bool
) -> GrowthRules:
    settings, schema = learning.settings, learning.schema
    columns, classes = schema.features, sum(response.class_counts)

    def rows_of(limit: float) -> int:
        return min(int(limit) if is_whole(limit) else math.ceil(limit * rows), UNLIMITED)

    # Growing leaves that pruning is sure to remove would take most of a large table's time.
    for_speed = 0 if settings.prune == "none" else rows // _MOST_LEAVES_BY_DEFAULT
    by_default = max(least_leaf(response, settings), for_speed)
    is_chaid = settings.algorithm == "chaid"
    if is_chaid:  # SPSS asks for 50 rows, and twice that to split. A small table could never meet that.
        by_default = int(np.clip(rows // 20, 5, 50))
    min_leaf = by_default if settings.min_samples_leaf is None else rows_of(settings.min_samples_leaf)
    min_cell = min(int(settings.min_cell or 0), UNLIMITED)
    direction, first = directions(settings.monotonic_cst, schema), settings.first_split
    if direction.any() and response.class_counts[0] > 2:
        raise OptionError(
            f"{flag('monotonic_cst')} needs two classes or a numeric target, "
            f"not {response.class_counts[0]} classes."
        )
    pools = 1 if min_cell else 0  # For the rare levels that a column does not list.
    levels = [len(column.levels) + pools if column.kind == "categorical" else -1 for column in columns]
    return GrowthRules(
        criterion=learning.criteria[learning.criterion].grown_as or learning.criterion,
        classes=classes,
        outputs=np.array(response.class_counts, np.int32),
        output_weights=np.array(response.column_weights, float),
        weighted=scale.weighted or counted,
        counted=counted,
        random_cuts=settings.splitter == "random",
        levels=np.array(levels, np.int32),
        # The grower's value is the share of the last class, which may be the negative one.
        direction=-direction if schema.target.positive == 0 else direction,
        max_depth=min(int(settings.max_depth or (_CHAID_DEPTH if is_chaid else UNLIMITED)), UNLIMITED),
        max_leaves=min(int(settings.max_leaf_nodes or 0), UNLIMITED),
        min_split=max(2, rows_of(settings.min_samples_split)),
        min_leaf=max(min_leaf, min_cell),
        min_cell=min_cell if classes else 0,
        max_features=feature_count(settings.max_features, len(columns)),
        first_column=-1 if first is None else column_index(schema, first, "first_split"),
        rival_depth=_RIVAL_DEPTHS[brief][rows * len(columns) > _CELLS_OF_A_LARGE_TABLE],
        min_weight_share=float(settings.min_weight_fraction_leaf),
        min_decrease=float(settings.min_impurity_decrease),
        guard=bool(settings.level_guard),
        seed=int(settings.seed) % 2**63,
        copies=float(scale.copies * response.overstated_noise),
    )
