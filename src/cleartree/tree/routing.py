"""Sending rows down a tree, whether their features are dense or sparse."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from cleartree import _core
from cleartree._support.arrays import Array
from cleartree._support.errors import DataError
from cleartree._support.runtime import thread_count
from cleartree.tree.nodes import Nodes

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
    return [None if column is None else column[which] for column in features]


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
