"""What growing and pruning need to know of an outcome."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, OptionError, flag
from cleartree._support.text import listed
from cleartree.data.rows import Parts, Rows
from cleartree.options.fit import GOALS, Settings
from cleartree.outcomes.protocol.searching import Quota, SearchLoss
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import Nodes
from cleartree.tree.schema import Target


@dataclass(frozen=True)
class Criterion:
    """A measure of impurity. The native criterion of the same name, or else of `native`, splits by it."""

    impurity: Callable[[Array], float]  # Of one group, for `cleartree.impurity`.
    streams: bool = True  # Whether it can do without all rows in memory at once.
    native: str = ""  # Where this is another name for a criterion.


def require_counts(values: Array) -> Array:
    if values.min() < 0 or not values.any():
        raise DataError("For this criterion, no number may be negative and at least one must be above zero.")
    return values


class LeafRows(NamedTuple):
    """Some rows of one part, and the leaf that each reaches."""

    leaf: Array
    target: Array  # As the grower had it.
    weight: Array  # int64, in units of `Sample.unit`, so that it adds exactly.
    frequency: Array | None = None


class Sample(Protocol):
    """The rows that grew a tree, or those that were held out from it, wherever they lie."""

    @property
    def unit(self) -> float: ...

    def total(self, nodes: Nodes, of_part: Callable[[LeafRows], Array]) -> Array:
        """The sum over the parts of a function, which must pickle."""


@dataclass(frozen=True)
class NodeLosses:
    """Sums over some rows, for each node taken as a leaf and each set of values that it might predict."""

    loss: Array  # By node and set.
    squares: Array  # Of each row's loss, for a standard error.
    weight: float
    outcomes: Array | None = None  # What `decide` wants to know of each node's rows.


class FoldLeaves(NamedTuple):
    """A fold's pruned tree. Arrays have an entry for each leaf."""

    value: Array
    trained: Array  # `observed`, times the leaf's weight.
    held_out: Array  # `NodeLosses.outcomes`.


class Learning(ABC):
    """Made once for a fit. The steps call, in order: `prepared`, the members about growing, those about
    pruning, and `finished`. A subclass refuses what it cannot do with an `OptionError` or a `DataError`.
    """

    criteria: ClassVar[Mapping[str, Criterion]]  # The first is the default, as for objectives.
    objectives: ClassVar[Sequence[str]]
    refuses: ClassVar[Sequence[str]] = (*GOALS, "class_weight")  # Settings that mean nothing here.

    def __init__(self, target: Target, settings: Settings) -> None:
        self.target, self.settings = target, settings
        for name, known in (("criterion", self.criteria), ("objective", self.objectives)):
            if (value := getattr(settings, name)) is not None and value not in known:
                raise OptionError(
                    f"{flag(name, value)} is not for {self._name}. Use {listed([*known], joiner='or')}."
                )
        for name in self.refuses:
            if getattr(settings, name) is not None:
                raise OptionError(self._refusal(name))
        self.objective = settings.objective or self.objectives[0]
        asked = settings.criterion or (
            self.objective if self._grows_by_objective else next(iter(self.criteria))
        )
        self.criterion = self.criteria[asked].native or asked
        self.least_leaf = 5  # Under the default pruning, fewer rows than this cannot speak for themselves.
        self.least_leaf_unpruned = 1  # The same under any other pruning, or none.
        # Where `prepared` gives weights that are not sampling weights: the share of the rows that those are
        # worth, and by how many times the target's variance overstates what a split gains by chance.
        self.effective_share: float | None = None
        self.overstated_noise = 1.0
        self.is_constant = False  # Whether every training row has the same target.
        self.fold_limits: dict[str, int] = {}  # The most folds that the outcome allows, by reason.
        self.class_factors: Array | None = None  # What `class_weight` multiplies each class's weights by.

    @property
    def _grows_by_objective(self) -> bool:
        return False

    @property
    def _name(self) -> str:
        return self.target.task

    def _refusal(self, option: str) -> str:
        return f"{flag(option)} does not apply to {self._name}. Leave it out."

    @abstractmethod
    def prepared(self, rows: Parts[Rows]) -> Parts[Rows]:
        """Look over the training rows, and give them with the target and weights that the grower sees."""

    @staticmethod
    def strata(rows: Rows) -> Array:
        """A small number for each prepared row. Every fold gets its share of each."""
        return np.zeros(len(rows), np.int8)

    # Growing.

    @property
    def native_criterion(self) -> str:
        return self.criterion

    def for_the_grower(self, target: Array) -> Array:
        """A prepared target, with a column for each of `class_counts` if there are several."""
        return target

    @property
    def class_counts(self) -> Sequence[int]:
        """For each target that the grower sees: its classes, or 0 for an amount."""
        return [0]

    @property
    def target_weights(self) -> Sequence[float]:
        """What each of those targets' impurities is multiplied by."""
        return [1.0]

    def direction(self) -> int:
        """1 if the grower's value rises with the prediction, or else -1. Asked only for `monotonic_cst`."""
        return 1

    @abstractmethod
    def node_values(self, sums: Mapping[str, Array]) -> dict[str, Array]:
        """`counts`, `observed`, `value` and `deviation`, from the native summaries of the nodes."""

    def unsupported_splits(self, nodes: Nodes) -> Array | None:
        """A mask of the grown splits that must go, for a reason that the grower knows nothing of."""
        return None

    def unsearchable(self) -> str:
        """What it is, if anything, that lookahead and optimal trees cannot work with."""
        return self._name

    def search_loss(self, target: Array, mass: Array) -> SearchLoss:
        """For merged rows and their weights. Sums must be exact, which `stats.rounding.on_grid` sees to."""
        raise OptionError(f"{flag('search', self.settings.search)} does not work with {self.unsearchable()}.")

    def search_quotas(self, target: Array) -> list[Quota]:
        """What a leaf must hold besides rows. The optimal search takes none."""
        return []

    # Pruning.

    @abstractmethod
    def training_risk(self, nodes: Nodes, rows: Sample) -> Array:
        """Each node's loss as a leaf on the rows that grew it, per unit of all weight."""

    @abstractmethod
    def losses(self, nodes: Nodes, values: Array, rows: Sample) -> NodeLosses:
        """Score `values`, which are by node, then by set, and then as `Nodes.value` is."""

    def rows_worth(self, nodes: Nodes) -> Array:
        """What each node's own value counts for against the strength of smoothing."""
        return nodes.rows

    @abstractmethod
    def most_pull(self, nodes: Nodes, which: Array, toward: Array) -> Array:
        """How much of the way some nodes' values may go toward others before their own rows contradict them.

        `toward` is by node, set and value, and the result broadcasts to it.
        """

    # Finishing.

    def finished(self, tree: FittedTree, rows: Sample | None) -> tuple[FittedTree, list[str]]:
        """The pruned tree with all else that its outcome keeps, and notices.

        `rows` grew it. They are None where figures that only a reader needs may be left out.
        """
        return tree, []

    @staticmethod
    def decide(tree: FittedTree, folds: Sequence[FoldLeaves] = ()) -> tuple[FittedTree, list[str]]:
        """Meet the goal in `tree.decision` with the leaves that the tree now has."""
        return tree, []
