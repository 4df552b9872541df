"""A fitted tree: its nodes, its schema, how it answers, and how it was made."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.runtime import stored_fields
from cleartree.options import Goal
from cleartree.tree.nodes import HIDDEN, Features, Nodes, Router
from cleartree.tree.schema import Schema

Note = str | int | float | tuple[str | int | float, ...]

# With several targets, these arrays of the nodes have an entry for each class, or for each target.
_BY_CLASS = ("counts", "observed", "value", "test_counts", "test_observed")
_BY_TARGET = ("deviation", "test_deviation")
_PART_MARK = "#"
TESTED = "tested_"  # How the name of a note starts if it holds a score on unseen rows.

# The names of the figures and notes that a goal or costs leave.
OWN_COSTS = "costs"  # Where they vary by row: `Decision.costs` among each node's own rows, flattened.
COST_COLUMNS = "cost_columns"  # The place in `Schema.costs` of each of those, or -1.
EXPECTED = "expected"  # By node and class: the share of unseen rows that a teacher expects there.
GUARDS_UNKNOWNS = "guards_unknowns"
OVERRULED_BY = "overruled_by"  # The options that decided the splits or the size in the goal's place.


@dataclass(frozen=True)
class Decision:
    """The operating point. With no cutoff and no costs, a node answers with its likeliest class."""

    goal: Goal | None = None  # The option that was given.
    goal_value: float | None = None
    cutoff: float | None = None  # A node is flagged if its value for the positive class is at least this.
    costs: tuple[tuple[float, ...], ...] | None = None  # By actual class, then predicted class.


@dataclass(frozen=True)
class SizeScore:
    """One row of the table of size against held-out score."""

    leaves: int
    alpha: float  # The least penalty per leaf that gives this size.
    loss: float  # The objective on held-out rows; lower is better. Accuracies are kept as error rates.
    standard_error: float


@dataclass(frozen=True)
class Training:
    criterion: str
    objective: str = ""  # "cost" where costs steered pruning; empty where nothing was optimised.
    prune: str = "none"
    search: str = "greedy"
    proved_optimal: bool = False
    weighted: bool = False
    class_weights: tuple[float, ...] = ()  # The factor that class_weight put on each class, if any.
    folds: int = 0
    smoothing: float = 0.0  # The strength, in rows.
    min_samples_leaf: int = 1
    min_cell: int = 0
    capped: bool = False  # Whether max_depth or max_leaf_nodes, and not pruning, decided the size.
    seed: int = 0
    sizes: tuple[SizeScore, ...] = ()  # From one leaf upward.
    absolute_error: float | None = None  # The training MAE of a regression tree; nodes cannot give it.
    permutation_importance: tuple[float, ...] = ()  # For each feature, on test rows.
    notes: Mapping[str, Note] = field(default_factory=dict, hash=False)  # Whatever else a tree must remember.

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update({"notes": {}} | state)  # Released pickles have no notes.

    @property
    def way(self) -> str:
        """How the splits were found: "greedy", "lookahead", "optimal", "teacher", "chaid" or "id3"."""
        return str(self.notes.get("grown_by", self.search))

    @property
    def algorithm(self) -> str:
        return self.way if self.way in ("chaid", "id3") else "cart"

    def with_notes(self, **notes: Note) -> "Training":
        return replace(self, notes={**self.notes, **notes})

    def untested(self) -> "Training":
        """For a tree whose answers have changed, so that its test scores are no longer its own."""
        return replace(self, notes={k: note for k, note in self.notes.items() if not k.startswith(TESTED)})


@dataclass(frozen=True, eq=False)
class FittedTree:
    nodes: Nodes
    schema: Schema
    training: Training
    decision: Decision = Decision()

    __getstate__ = stored_fields

    @cached_property
    def answers(self) -> Array:
        """Each node's class, as an index into the target's classes."""
        value, positive = self.nodes.value, self.schema.target.positive
        if self.decision.cutoff is not None and positive is not None:
            return np.where(value[:, positive] >= self.decision.cutoff, positive, 1 - positive)
        if (own := self.nodes.figures.get(OWN_COSTS)) is not None:
            return np.asarray(np.argmin((value[..., None] * own.reshape(-1, 2, 2)).sum(axis=1), axis=1))
        if self.decision.costs is not None:
            return np.asarray(np.argmin(value @ np.array(self.decision.costs), axis=1))
        return np.asarray(np.argmax(value, axis=1))

    @property
    def guards_unknowns(self) -> bool:
        """Whether values that a split never met go the way that is less costly to get wrong."""
        return bool(self.training.notes.get(GUARDS_UNKNOWNS))

    @cached_property
    def predictions(self) -> Array:
        """What `predict` returns at each node."""
        if len(self.schema.target.predicted) > 1:
            columns = [part.predictions for part in self.parts]
            alike = len({column.dtype.kind for column in columns}) == 1
            return np.stack(columns, axis=1, dtype=None if alike else object)
        labels = self.schema.target.classes
        return np.asarray(np.array(labels)[self.answers]) if labels else self.nodes.value[:, 0]

    @property
    def parts(self) -> tuple["FittedTree", ...]:
        """A tree with the same splits for each of several targets, or else just this one."""
        return self._parts if len(self.schema.target.predicted) > 1 else (self,)

    @cached_property
    def _parts(self) -> tuple["FittedTree", ...]:
        trees, first, arrays = [], 0, self.nodes.arrays()
        for number, target in enumerate(self.schema.target.predicted):
            span, suffix = slice(first, first + (len(target.classes) or 1)), _of_part(number)
            own = {name: np.ascontiguousarray(arrays[name][:, span]) for name in _BY_CLASS if name in arrays}
            own |= {name: arrays[name][:, number].copy() for name in _BY_TARGET if name in arrays}
            figures = {
                name.removesuffix(suffix): values
                for name, values in self.nodes.figures.items()
                if name.endswith(suffix) or _PART_MARK not in name
            }
            nodes = replace(self.nodes, **own, figures=figures)
            trees.append(FittedTree(nodes, replace(self.schema, target=target), self.training))
            first = span.stop
        return tuple(trees)

    def with_parts(self, parts: Sequence[Nodes]) -> "FittedTree":
        """The reverse of `parts` for several targets, given each one's nodes with new figures in them."""
        joined = {
            name: np.column_stack([part.arrays()[name] for part in parts])
            for name in (*_BY_CLASS, *_BY_TARGET)
            if name in parts[0].arrays()
        }
        if tested := [part.test_rows for part in parts if part.test_rows is not None]:
            joined["test_rows"] = np.where(np.equal(tested, HIDDEN).any(axis=0), HIDDEN, tested[0])
        shared = {name: values for name, values in self.nodes.figures.items() if _PART_MARK not in name}
        figures = shared | {
            name + _of_part(number): values
            for number, part in enumerate(parts)
            for name, values in part.figures.items()
            if values is not shared.get(name)
        }
        return replace(self, nodes=replace(self.nodes, **joined, figures=figures))

    @cached_property
    def population(self) -> Array:
        """In proportion to the people whom each node stands for: by weight, but without `class_weight`."""
        nodes, factors = self.nodes, np.array(self.training.class_weights)
        if not len(factors):
            return nodes.population
        return np.asarray(
            nodes.weight * (nodes.observed @ np.divide(1, factors, 0 * factors, where=factors > 0))
        )

    @property
    def extent(self) -> Array:
        """How large each node is: its exposure in a tree of rates, or else its population."""
        return self.nodes.weight if self.schema.target.outcome == "rate" else self.population

    @cached_property
    def used_features(self) -> tuple[int, ...]:
        return tuple(np.unique(self.nodes.feature[~self.nodes.is_leaf]).tolist())

    @property
    def takes_matrix(self) -> bool:
        """Whether a matrix of floats can be routed as it is."""
        used = (self.schema.features[at] for at in self.used_features)
        return all(
            each.kind == "numeric" and not (each.missing_markers or each.missing_ranges) for each in used
        )

    @cached_property
    def router(self) -> Router:
        return Router(self.nodes)

    def apply(self, features: Features, rows: int, threads: int | None = None) -> Array:
        """The leaf of each row of encoded features."""
        return self.router.apply(features, rows, threads)


def _of_part(number: int) -> str:
    """How the name of a figure ends if it is about one of several targets."""
    return f"{_PART_MARK}{number}"
