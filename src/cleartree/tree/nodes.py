"""A tree as flat arrays with one entry per node, and how rows go down it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from enum import IntEnum
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from cleartree import _core
from cleartree._support.arrays import Array
from cleartree._support.errors import DataError
from cleartree._support.runtime import map_columns, thread_count

LEAF = -1
HIDDEN = -1
JOINT = "split_joint"  # The figure behind `Nodes.joints`.
TEST = "split_test"  # CHAID's figure: a `SplitTest`.
RIVAL_P = "split_rival_p"  # The p-values of its runners-up.


class Stop(IntEnum):
    """Why a node is a leaf. The numbers are in the model file, and native/split/node.hpp repeats them."""

    NONE = 0  # Not a leaf, or not known.
    PURE = 1
    NO_SPLIT = 2  # No column divides the rows within the limits and constraints.
    MAX_DEPTH = 3
    MIN_SAMPLES_SPLIT = 4
    MIN_LEAF = 5  # Too few rows or too little weight for two leaves.
    MIN_IMPURITY_DECREASE = 6
    MAX_LEAF_NODES = 7
    NO_GAIN = 8  # Every split makes the impurity worse, or fails the level guard.
    PRUNED = 9
    SEARCH = 10  # The lookahead or optimal search found no split worth a leaf.
    BY_HAND = 11


@dataclass(frozen=True, eq=False)
class Nodes:
    """Nodes are in preorder: the root is 0, a left child follows its parent, and a subtree is a range.

    A missing value goes left if `missing_left`. Any other value is routed by `threshold`:

    - finite: `x <= threshold` goes left (numeric and date columns);
    - +inf: it goes left, so the split asks only "is missing" (any column);
    - NaN: a level in `levels(node)` goes away from `others_left`, and every other level, seen in training
      or not, goes toward it (categorical and ordinal columns).

    Arrays with a second axis have one entry per class. For regression `counts` has none, and `observed`
    and `value` have one. Several targets stand side by side on that axis, which the deviations then have too.
    """

    left: Array  # int32; LEAF at a leaf, as are `right` and `feature`.
    right: Array
    feature: Array
    threshold: Array
    missing_left: Array
    saw_missing: Array  # Whether training rows at this node were missing in its column.
    others_left: Array
    level_start: Array  # int64 offsets into `level_codes`; one longer than the rest.
    level_codes: Array  # int32, ascending within a node.

    rows: Array  # Real training rows, int64.
    weight: Array
    counts: Array  # Real training rows of each class, int64.
    observed: Array  # Weighted class shares, or the mean (the median for absolute_error).
    value: Array  # What is predicted: `observed` after smoothing and monotonic bounds.
    deviation: Array  # The target's weighted standard deviation; 0 for classes, NaN if an import lacks it.
    impurity: Array
    stop: Array  # int8 values of Stop.

    # The rest is None where it was not recorded.
    rival_feature: Array | None = None  # The runner-up columns, best first, padded with LEAF.
    rival_gain: Array | None = None  # Their impurity reductions per unit of this node's weight.
    risk: Array | None = None  # The loss that pruning charges if the node is a leaf, per unit of all weight.
    stability: Array | None = None  # Share of fold trees that split this place on this column, or NaN.
    test_rows: Array | None = None  # int64; HIDDEN under min_cell.
    test_counts: Array | None = None  # int64; HIDDEN under min_cell.
    test_observed: Array | None = None  # NaN with no test rows, or where hidden.
    test_deviation: Array | None = None
    # Whatever else a task or a feature keeps for each node, as floats with NaN where it is not known.
    # A name that starts with "split_" is about a node's split, and one with "test_" about its test rows.
    figures: Mapping[str, Array] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for array in (*self.arrays().values(), *self.figures.values()):
            array.setflags(write=False)

    def __len__(self) -> int:
        return len(self.left)

    def __reduce__(self) -> tuple[object, ...]:
        return Nodes, tuple(getattr(self, each.name) for each in fields(self))

    def arrays(self) -> Mapping[str, Array]:
        """The recorded fields by name, without the figures."""
        return {name: array for name in _ARRAYS if (array := getattr(self, name)) is not None}

    def with_figures(self, **figures: Array) -> "Nodes":
        added = {name: np.asarray(values, float) for name, values in figures.items()}
        return replace(self, figures={**self.figures, **added})

    def without_figures(self, *starts: str) -> "Nodes":
        """Without those whose names start in any of these ways."""
        return replace(
            self, figures={k: each for k, each in self.figures.items() if not k.startswith(starts)}
        )

    def levels(self, node: int) -> Array:
        return self.level_codes[self.level_start[node] : self.level_start[node + 1]]

    @cached_property
    def is_leaf(self) -> Array:
        return np.equal(self.left, LEAF)

    @cached_property
    def leaves(self) -> Array:
        return np.flatnonzero(self.is_leaf)

    @cached_property
    def parent(self) -> Array:
        parent = np.full(len(self), LEAF, np.int32)
        splits = np.flatnonzero(~self.is_leaf)
        parent[self.left[splits]] = parent[self.right[splits]] = splits
        return parent

    @cached_property
    def tiers(self) -> list[Array]:
        """The nodes at each depth, so that a pass up or down the tree is a few array operations a tier."""
        tiers = [np.zeros(1, np.int32)]
        while len(splits := tiers[-1][~self.is_leaf[tiers[-1]]]):
            tiers.append(np.column_stack([self.left[splits], self.right[splits]]).ravel())
        return tiers

    @cached_property
    def depth(self) -> Array:
        depth = np.zeros(len(self), np.int32)
        for level, tier in enumerate(self.tiers):
            depth[tier] = level
        return depth

    @cached_property
    def joints(self) -> Array:
        """The splits that go on with their parent's question, to give it more than two branches.

        They are only how such a question is stored: nothing ends at one, and no reader is shown one.
        """
        marks = self.figures.get(JOINT)
        if marks is None or marks.ndim > 1:
            return np.zeros(len(self), bool)
        return np.asarray((marks == 1) & (self.parent >= 0) & (self.feature == self.feature[self.parent]))

    @cached_property
    def questions(self) -> Array:
        """The nodes that ask a question, of however many branches."""
        return np.flatnonzero(~self.is_leaf & ~self.joints)

    @cached_property
    def asked_by(self) -> Array:
        """Each node's parent as a reader sees it: the question of which it is a branch, or a joint."""
        above = self.parent.copy()
        for node in np.flatnonzero(self.joints[above] & (above >= 0)).tolist():
            above[node] = above[above[node]]
        return above

    @cached_property
    def question_depth(self) -> Array:
        """How many questions are answered on the way to each node."""
        depth = np.zeros(len(self), np.int32)
        for tier in self.tiers[1:]:
            depth[tier] = depth[self.parent[tier]] + ~self.joints[tier]
        return depth

    @cached_property
    def impurity_after(self) -> Array:
        """For each question, its branches' impurity, weighted by their size; NaN at other nodes."""
        branches, after = np.flatnonzero(~self.joints)[1:], np.full(len(self), np.nan)
        above = self.asked_by[branches]
        terms = self.weight[branches] / self.weight[above] * self.impurity[branches]
        after[self.questions] = np.bincount(above, terms, len(self))[self.questions]
        return after

    @cached_property
    def leaves_under(self) -> Array:
        return self.add_up(self.is_leaf.astype(np.int64))

    @cached_property
    def subtree_ends(self) -> Array:
        """For each node, the first that follows its subtree."""
        return np.asarray(np.arange(len(self)) + 2 * self.leaves_under - 1)

    def in_subtree(self, top: int, places: Array) -> Array:
        """Whether each of some nodes is `top` or lies below it."""
        return np.asarray((places >= top) & (places < self.subtree_ends[top]))

    @property
    def population(self) -> Array:
        """In proportion to the people whom each node stands for, even where `weight` is an exposure."""
        return self.figures.get("population", self.weight)

    def add_up(self, at_leaves: Array) -> Array:
        """Given an array with an entry per node, make each split's entry the sum of its leaves'."""
        sums = at_leaves.copy()
        for tier in reversed(self.tiers):
            splits = tier[~self.is_leaf[tier]]
            sums[splits] = sums[self.left[splits]] + sums[self.right[splits]]
        return sums

    def bounds(self, centre: Array, directions: Array) -> tuple[Array, Array]:
        """What monotonic constraints leave to each node: the two sides of such a split meet halfway."""
        lower, upper = np.full(len(self), -np.inf), np.full(len(self), np.inf)
        for tier in self.tiers:
            splits = tier[~self.is_leaf[tier]]
            left, right, low, high = self.left[splits], self.right[splits], lower[splits], upper[splits]
            rising = directions[self.feature[splits]] * (self.threshold[splits] != np.inf)
            middle = np.clip(centre[left], low, high) / 2 + np.clip(centre[right], low, high) / 2
            lower[left], upper[left] = np.where(rising < 0, middle, low), np.where(rising > 0, middle, high)
            lower[right], upper[right] = np.where(rising > 0, middle, low), np.where(rising < 0, middle, high)
        return lower, upper

    def remaining(self, made_leaves: Array) -> Array:
        """The mask of the nodes that `collapse` keeps."""
        kept = np.ones(len(self), bool)
        for tier in self.tiers[1:]:
            kept[tier] = kept[self.parent[tier]] & ~made_leaves[self.parent[tier]]
        return kept

    def take(self, kept: Array) -> "Nodes":
        """The nodes of a mask, which must be in the preorder of some tree."""
        return self._rebuilt(kept, np.zeros(len(self), bool), Stop.NONE)

    def collapse(self, made_leaves: Array, why: Stop = Stop.PRUNED) -> "Nodes":
        """The tree in which the nodes of a boolean mask are leaves."""
        return self._rebuilt(self.remaining(made_leaves), made_leaves & ~self.is_leaf, why)

    def _rebuilt(self, kept: Array, cut: Array, why: Stop) -> "Nodes":
        arrays = {name: array[kept] for name, array in self.arrays().items() if not name.startswith("level_")}
        figures = {name: values[kept] for name, values in self.figures.items()}
        splits, sizes = kept & ~self.is_leaf & ~cut, np.diff(self.level_start)
        arrays["left"], arrays["right"] = children_of(splits[kept])
        arrays["stop"][cut[kept]] = why
        for name in _AT_A_LEAF.keys() & arrays.keys():
            arrays[name][~splits[kept]] = _AT_A_LEAF[name]
        for name in figures:
            if name.startswith("split_"):
                figures[name][~splits[kept]] = np.nan
        start = np.append(0, np.cumsum((sizes * splits)[kept]))
        codes = self.level_codes[np.repeat(splits, sizes)]
        return Nodes(**arrays, level_start=start, level_codes=codes, figures=figures)

    def graft(self, leaf: int, branch: "Nodes") -> "Nodes":
        """The tree in which `branch` takes the place of a leaf. Later nodes move up by `len(branch) - 1`.

        What only one of the two has recorded is unknown for the other or, if that cannot be said, dropped.
        """

        def spliced(own: Array | None, theirs: Array | None, unknown: float) -> Array:
            if own is None:
                assert theirs is not None
                own = np.full((len(self), *theirs.shape[1:]), unknown, theirs.dtype)
            if theirs is None:
                theirs = np.full((len(branch), *own.shape[1:]), unknown, own.dtype)
            return np.concatenate([own[:leaf], theirs, own[leaf + 1 :]])

        own, theirs = dict(self.arrays()), dict(branch.arrays())
        sizes = spliced(np.diff(own.pop("level_start")), np.diff(theirs.pop("level_start")), 0)
        codes = np.insert(own.pop("level_codes"), self.level_start[leaf], theirs.pop("level_codes"))
        names = (own.keys() & theirs.keys()) | ((own.keys() | theirs.keys()) & _AT_A_LEAF.keys())
        arrays = {name: spliced(own.get(name), theirs.get(name), _AT_A_LEAF.get(name, 0)) for name in names}
        arrays["left"], arrays["right"] = children_of(arrays["feature"] != LEAF)
        figures = {
            name: spliced(self.figures.get(name), branch.figures.get(name), np.nan)
            for name in {**self.figures, **branch.figures}
        }
        return Nodes(**arrays, level_start=np.append(0, np.cumsum(sizes)), level_codes=codes, figures=figures)


_ARRAYS = tuple(each.name for each in fields(Nodes) if each.name != "figures")

_AT_A_LEAF: dict[str, float] = {
    "feature": LEAF,
    "threshold": np.nan,
    "missing_left": False,
    "saw_missing": False,
    "others_left": False,
    "rival_feature": LEAF,
    "rival_gain": 0.0,
    "stability": np.nan,
}


def children_of(is_split: Array) -> tuple[Array, Array]:
    """A split's right child is the next node at which as many subtrees are still to come as at the split."""
    to_come = np.cumsum(np.append(1, np.where(is_split, 1, -1)[:-1]))
    order, right = np.argsort(to_come, kind="stable"), np.empty(len(is_split), np.int32)
    right[order] = np.roll(order, -1)
    left = np.arange(1, len(is_split) + 1, dtype=np.int32)
    return np.where(is_split, left, np.int32(LEAF)), np.where(is_split, right, np.int32(LEAF))


# Figures of the leaves, carried up to the other nodes.


def summed_up(nodes: Nodes, by_leaf: Array) -> Array:
    by_node = np.zeros((len(nodes), *by_leaf.shape[1:]), by_leaf.dtype)
    by_node[nodes.leaves] = by_leaf
    return nodes.add_up(by_node)


def with_test_intervals(nodes: Nodes, figures: Mapping[str, Array]) -> Nodes:
    """These figures take the place of the intervals that earlier test rows gave the rules."""
    return replace(nodes, figures={**nodes.without_figures("test_reach", "test_rough").figures, **figures})


def leaf_ranges(nodes: Nodes) -> tuple[Array, Array]:
    """For each node, the number of its first leaf, and that of the leaf after its last."""
    first = np.cumsum(nodes.is_leaf) - nodes.is_leaf
    return first, first + nodes.leaves_under


def node_slices(nodes: Nodes, sorted_leaves: Array) -> list[slice]:
    """Where each node's entries are, among some that are sorted by the number of their leaf."""
    return list(map(slice, *np.searchsorted(sorted_leaves, leaf_ranges(nodes)).tolist()))


def largest(leaves: Array, rows: Array, most: int) -> Array:
    """The `most` of these leaves that have the most `rows`, which are by node. The largest comes first."""
    return np.asarray(leaves[np.argsort(-rows[leaves], kind="stable")[:most]])


# Sending rows down a tree, whether their features are dense or sparse.


if TYPE_CHECKING:
    from scipy.sparse import sparray

# A float matrix, or an array per column as `Column` describes it. A column that no split uses may be None.
Features = Array | Sequence[Array | None]

_ROWS_WORTH_THREADS = 20_000


def columns_of(features: Features) -> Any:
    """Something to index by column, whichever form the features have."""
    return features.T if isinstance(features, np.ndarray) else features


def take_rows(features: Features, which: Array) -> Features:
    if isinstance(features, np.ndarray):
        return np.asarray(features[which])
    if isinstance(features, SparseFeatures):
        return features.take(which)
    return map_columns(lambda column: None if column is None else column[which], features, len(which))


class Router:
    """A tree packed for the native loop, so that repeated calls do not pay for packing."""

    def __init__(self, nodes: Nodes) -> None:
        self._steps = _core.pack(nodes)

    def apply(
        self, features: Features, rows: int, threads: int | None = None, which: Array | None = None
    ) -> Array:
        """The leaf of each row, or of just those whose indices are in `which`."""
        return self.apply_watching(features, rows, threads, which)[0]

    def apply_watching(
        self, features: Features, rows: int, threads: int | None = None, which: Array | None = None
    ) -> tuple[Array, bool]:
        """Also says whether any split met a missing value, which saves a pass to look for them."""
        leaves = np.empty(rows if which is None else len(which), np.int64)
        threads = 1 if len(leaves) < _ROWS_WORTH_THREADS else thread_count(threads)
        return leaves, _core.route(self._steps, features, rows, which, leaves, threads)


class SparseFeatures(Sequence[Array]):
    """A SciPy matrix in the form that the native loops read. Any one column can also be had, dense."""

    def __init__(self, matrix: "sparray") -> None:
        matrix = matrix.tocsr()
        _check(matrix)
        if not matrix.has_canonical_format:  # The caller's arrays are never written to.
            matrix = matrix.copy()
            matrix.sum_duplicates()
        self._matrix, self.shape = matrix, matrix.shape
        # A row's cells lie from its start to the next row's, in the order of their columns.
        self.row_starts: Array = np.require(matrix.indptr, np.int64, ["C", "A"])
        self.columns: Array = np.require(matrix.indices[: matrix.nnz], np.int32, ["C", "A"])
        values = matrix.data[: matrix.nnz]
        self.values: Array = values if values.dtype == np.float32 else values.astype(np.float64, copy=False)

    def __len__(self) -> int:
        return int(self.shape[1])

    def __getitem__(self, column: int) -> Array:  # type: ignore[override]
        return np.array(self._by_column[:, [column]].toarray()[:, 0], self.values.dtype)

    def take(self, rows: Array | slice) -> "SparseFeatures":
        return SparseFeatures(self._matrix[rows])

    def columns_with(self, cells: Array) -> Array:
        """The mask of the columns that hold any of some cells, which a mask of `values` gives."""
        return np.bincount(self.columns[cells], minlength=len(self)) > 0

    @cached_property
    def _by_column(self) -> "sparray":
        return self._matrix.tocsc()


def _check(matrix: "sparray") -> None:
    """SciPy lets a matrix be built from any arrays, and the native loops would follow them out of bounds."""
    starts, columns = matrix.indptr, matrix.indices
    in_order = starts[0] == 0 and (np.diff(starts) >= 0).all() and starts[-1] <= len(columns)
    if not in_order or (len(columns) and not 0 <= columns.min() <= columns.max() < matrix.shape[1]):
        raise DataError("The sparse matrix is damaged: its indices do not fit its shape.")
