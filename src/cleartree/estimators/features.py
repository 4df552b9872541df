"""scikit-learn's X as typed columns and their values."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, DataWarning, OptionError, did_you_mean
from cleartree._support.runtime import map_columns
from cleartree._support.text import listed
from cleartree.data.infer.column_types import frame_column
from cleartree.data.notation import is_blank, read_number
from cleartree.data.raw import RawColumn, python_column
from cleartree.data.read.frames import FRAME_ORIGIN, is_frame, is_instance, pandas_cells, read_frame
from cleartree.data.read.reader import distinct_names
from cleartree.data.values import encode_column
from cleartree.options.declaration import is_whole
from cleartree.tree.column import Column
from cleartree.tree.routing import Features
from cleartree.tree.sparse import SparseFeatures

MOST_DENSE_CELLS = 2**30
_DENSEST = 0.25  # A fuller matrix takes little more memory dense, and then it can be binned.
_ROWS_AT_ONCE = 1 << 16
FLOATS = (np.float64, np.float32)

Encoded = tuple[tuple[Column, ...], Features, bool]


@lru_cache(maxsize=4096)
def _numeric_column(index: int, had_missing: bool) -> Column:
    return Column(f"x{index}", had_missing=had_missing)


def encoded_features(X: Any, kept: Array | None, estimator: BaseEstimator) -> Encoded:
    """The columns, their values in the rows that are kept, and whether they have names of their own."""
    given = estimator.categorical_features
    may_stay_sparse = given is None and estimator.search == "greedy"
    if is_frame(X):
        is_pandas = is_instance(X, "pandas", "DataFrame")
        named = not is_pandas or all(isinstance(name, str) for name in X.columns.tolist())
        if may_stay_sparse and is_pandas and _is_sparse_frame(X):
            columns, features, _ = encoded_features(X.sparse.to_coo().tocsr(), kept, estimator)
            names = distinct_names(X.columns, FRAME_ORIGIN) if named else ()
            renamed = tuple(replace(column, name=name) for column, name in zip(columns, names, strict=False))
            return renamed or columns, features, named
        info, batch = read_frame(X)
        names = info.names if named else _numbered(X.shape[1])
        raws = [raw if kept is None else raw.take(kept) for raw in batch.columns.values()]
        return *_typed(names, raws, _categorical(given, names)), named
    X = X if kept is None else X[kept]
    if sparse.issparse(X):
        if may_stay_sparse and X.nnz < _DENSEST * math.prod(X.shape):
            features = SparseFeatures(X)
            return _numeric_columns(features.columns_with(np.isnan(features.values))), features, False
        X = _dense(X, keep_type=given is not None, by_choice=may_stay_sparse)
    if given is None:
        return _numeric_columns(_missing_in(X)), X, False
    names = _numbered(X.shape[1])
    categorical = _categorical(given, names)
    raws = [_array_column(X[:, index], index in categorical) for index in range(X.shape[1])]
    return *_typed(names, raws, categorical), False


def _numbered(count: int) -> tuple[str, ...]:
    return tuple(f"x{index}" for index in range(count))


def _numeric_columns(had_missing: Array) -> tuple[Column, ...]:
    return tuple(map(_numeric_column, range(len(had_missing)), had_missing.tolist()))


def _missing_in(matrix: Array) -> Array:
    blocks = [matrix[start : start + _ROWS_AT_ONCE] for start in range(0, len(matrix), _ROWS_AT_ONCE)]
    if any(map(math.isnan, map_columns(np.ndarray.min, blocks, len(matrix)))):
        return np.asarray(np.isnan(matrix).any(axis=0))
    return np.zeros(matrix.shape[1], bool)


def _is_sparse_frame(frame: Any) -> bool:
    if not is_instance(pandas_cells(frame, 0), "pandas.arrays", "SparseArray"):
        return False
    return all(getattr(kind, "fill_value", None) == 0 and kind.kind in "iuf" for kind in set(frame.dtypes))


def _dense(matrix: Any, *, keep_type: bool, by_choice: bool) -> Array:
    if not by_choice and math.prod(matrix.shape) > MOST_DENSE_CELLS:
        raise DataError(
            f"With categorical_features or a search that is not greedy, a sparse X is made dense, and "
            f"{matrix.shape[0]:,} by {matrix.shape[1]:,} is past the limit of {MOST_DENSE_CELLS:,} cells. "
            "Select columns first, or leave those options out."
        )
    return np.asarray((matrix if keep_type or matrix.dtype in FLOATS else matrix.astype(float)).toarray())


def _typed(
    names: Sequence[str], raws: Sequence[RawColumn], categorical: set[int]
) -> tuple[tuple[Column, ...], Features]:
    def typed(at: int) -> tuple[Column, Array]:
        column = _column(names[at], raws[at], at in categorical)
        return column, encode_column(raws[at], column)

    columns, values = zip(*map_columns(typed, range(len(raws)), len(raws[0].values)), strict=True)
    undeclared = [columns[i] for i, raw in enumerate(raws) if i not in categorical and not raw.declared]
    if texts := [repr(column.name) for column in undeclared if _spells_numbers(column)]:
        warnings.warn(
            f"The numbers in {listed(texts, 8)} are held as text, so they are split as categories, with no "
            "order. To cut them as numbers, convert them first, as with pandas.to_numeric. To keep them as "
            "categories, name them in categorical_features.",
            DataWarning,
            stacklevel=5,
        )
    return columns, list(values)


def _column(name: str, raw: RawColumn, categorical: bool) -> Column:
    column = frame_column(name, raw, categorical=categorical)
    # With an order, false goes left as it does in scikit-learn, whose tools rely on that.
    return replace(column, kind="ordinal") if column.storage == "boolean" else column


def _spells_numbers(column: Column) -> bool:
    filled = (level for level in column.levels if not is_blank(level))
    if column.storage != "text" or (first := next(filled, None)) is None:
        return False
    return not math.isnan(read_number(first)) and not any(math.isnan(read_number(text)) for text in filled)


def _array_column(values: Array, categorical: bool) -> RawColumn:
    if values.dtype in FLOATS or values.dtype.kind in "iu":
        return RawColumn("number", values)
    try:
        return python_column(values.tolist()) if categorical else RawColumn("number", values.astype(float))
    except ValueError as error:
        raise DataError(str(error)) from None


def _categorical(given: Any, names: Sequence[str]) -> set[int]:
    """From names, indices or a mask."""
    if given is None or (isinstance(given, str) and given == "from_dtype"):
        return set()
    entries = [given] if isinstance(given, str) or not hasattr(given, "__iter__") else list(given)
    if entries and all(isinstance(entry, bool | np.bool_) for entry in entries):
        if len(entries) != len(names):
            raise OptionError(
                f"categorical_features is a mask of {len(entries)}, but X has {len(names)} columns."
            )
        return set(np.flatnonzero(entries).tolist())
    for entry in entries:
        if not (-len(names) <= entry < len(names) if is_whole(entry) else entry in names):
            near = did_you_mean(str(entry), names)
            raise OptionError(f"categorical_features names {entry!r}, which is not a column of X.{near}")
    return {entry % len(names) if is_whole(entry) else names.index(entry) for entry in entries}
