"""What the learner asks of an outcome: how its target is read, and what the grower is given."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, NamedTuple

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, Notices, OptionError, flag
from cleartree._support.text import listed
from cleartree.data.infer.plan import TargetSource
from cleartree.data.rows import Parts, Rows
from cleartree.options import GOALS, ColumnOptions, Settings
from cleartree.outcomes.losses import Loss, Sample, below_one
from cleartree.tree.checks import require
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import Nodes
from cleartree.tree.schema import SEVERAL, Schema, Target

# In `Rows.carried`, where a pseudo-response has replaced the target that `Learning.strata` reads.
STRATUM = "stratum"


@dataclass(frozen=True)
class Criterion:
    """A measure of impurity. The native criterion of the same name splits by it, unless it names another."""

    impurity: Callable[[Array], float]  # Of one group, for `cleartree.impurity`.
    words: str = "impurity"
    streams: bool = True  # Whether it can do without all rows in memory at once.
    native: str = ""  # Where this is another name for a criterion.
    grown_as: str = ""  # Where it is a native criterion of the columns that `Response.columns` makes.


def require_counts(values: Array) -> Array:
    if values.min() < 0 or not values.any():
        raise DataError("For this criterion, no number may be negative and at least one must be above zero.")
    return values


class FoldLeaves(NamedTuple):
    """A fold's pruned tree. Arrays have an entry for each leaf."""

    value: Array
    trained: Array  # `observed`, times the leaf's weight.
    held_out: Array  # `NodeLosses.outcomes`.


def amount_values(sums: Mapping[str, Array]) -> dict[str, Array]:
    """`counts`, `observed`, `value` and `deviation`, from the native summaries of the nodes."""
    count = len(sums["weight"])
    observed, deviation = sums["centre"].reshape(count, -1), np.sqrt(sums["variance"])
    return {
        "counts": np.zeros((count, 0), np.int64),
        "observed": observed,
        "value": sums["bounded"][:, None] if "bounded" in sums else observed,
        "deviation": deviation.reshape(count, -1) if observed.shape[1] > 1 else deviation,
    }


class Teaching(NamedTuple):
    """How a taught tree is sized and smoothed, since no folds decide that."""

    least_gain: float = 0.006  # A split that gains a smaller share of the lesson is too slight to read.
    strength: float = 5.0  # Of the smoothing, where the outcome is mostly noise.
    least_leaf: int = 0  # In place of `Response.least_leaf`, if it is given.


@dataclass(frozen=True, eq=False)
class Response:
    """What the grower is given for one table. The defaults suit a single amount."""

    rows: Parts[Rows]  # With the target and the weights to grow on.
    loss: Loss
    is_constant: bool = False  # Whether every row has the same target.
    least_leaf: int = 5  # Under the default pruning, fewer rows than this cannot speak for themselves.
    least_leaf_unpruned: int = 1  # The same under any other pruning, or none.
    unsearchable: str = ""  # What it is, if anything, that the search that was asked for cannot work with.
    # A mask of the grown splits that must go, for a reason that the grower knows nothing of.
    unsupported_splits: Callable[[Nodes], Array] | None = None
    # The pruned tree with all else that its outcome keeps, and notices. It is given the rows that grew the
    # tree, or None where figures that only a reader needs may be left out.
    finish: Callable[[FittedTree, Sample | None], tuple[FittedTree, list[str]]] = lambda tree, _: (tree, [])
    # Some of `rows` as a teacher learns them: by the squared error of a target with a column for each output.
    answers: Callable[[Rows], Rows] = lambda rows: replace(rows, target=below_one(rows.target)[:, None])
    teaching: Teaching = field(default_factory=Teaching)

    # For a pseudo-response, whose weights are not sampling weights: the share of the rows that those are
    # worth, and by how many times its variance overstates what a split gains by chance.
    effective_share: float | None = None
    overstated_noise: float = 1.0

    # For classes, and for several columns.
    columns: Callable[[Array], Array] = np.asarray  # The grower's, from the rows' target. It must pickle.
    class_counts: Sequence[int] = (0,)  # For each of those: its classes, or 0 for an amount.
    column_weights: Sequence[float] = (1.0,)  # What each one's impurity is multiplied by.
    node_values: Callable[[Mapping[str, Array]], dict[str, Array]] = amount_values
    class_factors: Array | None = None  # What `class_weight` multiplies each class's weights by.
    fold_limits: Mapping[str, int] = field(default_factory=dict)  # The most folds there can be, by reason.


def _check_algorithm(algorithm: str, target: Target) -> None:
    if algorithm == "cart" or (not target.outcome and (target.classes or algorithm == "chaid")):
        return
    found, instead = {
        "": ("an amount", f"Use {flag('task', 'classification')} or {flag('algorithm', 'chaid')}"),
        "ordered": ("ordered classes", f"Leave the target out of {flag('ordinal')}"),
        SEVERAL: ("several targets", "Give one target"),
    }.get(target.outcome, (f"the outcome {target.outcome!r}", f"Use {flag('algorithm', 'cart')}"))
    suits = "plain classes or an amount" if algorithm == "chaid" else "plain classes"
    raise OptionError(f"{flag('algorithm', algorithm)} is for one target of {suits}, not {found}. {instead}.")


class Learning(ABC):
    """An outcome must give `criteria`, `objectives`, `read_target` and `response`.

    An instance is the outcome under one fit's settings, and never changes. Making it refuses, with an
    `OptionError`, the settings that do not suit the target.
    """

    criteria: ClassVar[Mapping[str, Criterion]]  # The first is the default, as for objectives.
    objectives: ClassVar[Sequence[str]]
    subject = ""  # In messages, where that is not the task's name.
    refuses: ClassVar[Sequence[str]] = (*GOALS, "class_weight")  # Settings that mean nothing here.
    forms: ClassVar[Sequence[tuple[int, ...]]] = [()]  # How many classes each of `Target.parts` may have.

    schema: Schema  # Set by `of`, for `response`.

    @classmethod
    def of(cls, schema: Schema, settings: Settings) -> "Learning":
        learning = cls(schema.target, settings)
        learning.schema = schema
        return learning

    def __init__(self, target: Target, settings: Settings) -> None:
        self.target, self.settings, self.subject = target, settings, self.subject or target.task
        _check_algorithm(settings.algorithm, target)
        for name, known in (("criterion", self.criteria), ("objective", self.objectives)):
            if (value := getattr(settings, name)) is not None and value not in known:
                choices = listed([*known], joiner="or")
                raise OptionError(f"{flag(name, value)} is not for {self.subject}. Use {choices}.")
        instead = f", or give {flag('task', 'classification')}" if self.subject == "regression" else ""
        for name in self.refuses:
            if getattr(settings, name) is not None:
                raise OptionError(f"{flag(name)} does not apply to {self.subject}. Leave it out{instead}.")
        if settings.shape == "list" and target.positive is None:
            raise OptionError(
                f"{flag('shape', 'list')} needs a target of two classes. "
                f"Leave it out, or name the class of interest in {flag('positive')}."
            )
        self.objective = settings.objective or self.objectives[0]
        asked = settings.criterion or next(iter(self.criteria))
        self.criterion = self.criteria[asked].native or asked

    @staticmethod
    @abstractmethod
    def read_target(source: TargetSource) -> Target | None:
        """The target, or None if the options and the table do not ask for this outcome."""

    @staticmethod
    def as_trained(target: Target, options: ColumnOptions, class_rows: Array, notices: Notices) -> Target:
        """Settle what only training rows may decide, given how many each class of the first column has."""
        return target

    @classmethod
    def check_saved(cls, target: Target) -> None:
        """Raise Damage unless a model file's target is one that `read_target` could have given."""
        form = tuple(len(part.classes) for part in target.parts)
        require(form in cls.forms and not (form and target.classes), "its target does not suit its outcome")

    @staticmethod
    def strata(rows: Rows) -> Array:
        """A small number for each row. The test rows and every fold get their share of each."""
        return np.zeros(len(rows), np.int8)

    @abstractmethod
    def response(self, rows: Parts[Rows]) -> Response:
        """Look over the training rows, and refuse with a `DataError` those that it cannot learn from."""

    @staticmethod
    def decide(tree: FittedTree, folds: Sequence[FoldLeaves] = ()) -> tuple[FittedTree, list[str]]:
        """Meet the goal in `tree.decision` with the leaves that the tree now has."""
        return tree, []
