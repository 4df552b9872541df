"""scikit-learn's X, y and sample_weight as a schema and encoded rows."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, validate_data

from cleartree import _core
from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, OptionError, did_you_mean
from cleartree._support.runtime import map_columns
from cleartree.data.infer.column_types import frame_column
from cleartree.data.infer.profile import ProfileRequest, profile_column
from cleartree.data.notation import MARKERS, is_blank, read_number
from cleartree.data.raw import RawColumn, look_up, python_column
from cleartree.data.read.frames import (
    FRAME_ORIGIN,
    FrameSource,
    is_frame,
    is_instance,
    is_stream,
    pandas_cells,
)
from cleartree.data.read.reader import distinct_names
from cleartree.data.rows import Rows
from cleartree.data.values import encode_column, occurring
from cleartree.export.sklearn import target_of_classes
from cleartree.options.declaration import is_whole
from cleartree.tree.column import Column
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import Features, SparseFeatures, columns_of
from cleartree.tree.schema import Schema, Target

if TYPE_CHECKING:
    from pandas import DataFrame
    from sklearn.model_selection import BaseCrossValidator

# Frames of Polars and PyArrow are used only in ways that they share with those of pandas.
Table: TypeAlias = "ArrayLike | sparse.sparray | sparse.spmatrix | DataFrame"
Splits: TypeAlias = "BaseCrossValidator | Iterable[tuple[Array, Array]]"
ClassWeight = str | Mapping[object, float] | Sequence[Mapping[object, float]]
Chosen = str | int | Iterable[str | int | bool]  # Columns by name, by index or by a mask.

MOST_DENSE_CELLS = 2**30
_DENSEST = 0.25  # A fuller matrix takes little more memory dense, and then it can be binned.
_ROWS_AT_ONCE = 1 << 16
FLOATS = (np.float64, np.float32)

Encoded = tuple[tuple[Column, ...], Features, bool]


class _WrongTypeError(DataError, TypeError):
    """For input that scikit-learn refuses with a TypeError."""


@contextmanager
def as_data_errors() -> Iterator[None]:
    """scikit-learn's own checks keep their words, which its tools look for, and gain our type."""
    try:
        yield
    except ValueError as error:
        if isinstance(error, DataError):
            raise
        raise DataError(str(error)) from None


def checked_features(
    estimator: BaseEstimator, X: Table, *, reset: bool
) -> "Array | sparse.sparray | DataFrame":
    """Also records the columns on the estimator, or checks them."""
    plain = type(X) is np.ndarray and X.dtype in FLOATS and X.ndim == 2 and X.size
    if plain and not hasattr(estimator, "feature_names_in_"):  # The full checks outlast a small fit.
        if reset:
            estimator.n_features_in_ = np.shape(X)[1]
        if np.shape(X)[1] == estimator.n_features_in_:
            return X
    with as_data_errors():
        if is_stream(X):
            import pyarrow

            X = pyarrow.table(X)
        if is_frame(X):
            return _checked_frame(estimator, X, reset=reset)
        mixed = estimator.categorical_features is not None
        if mixed and isinstance(X, list):
            X = np.array(X, object)
        options = {"accept_sparse": ("csr", "csc"), "ensure_all_finite": False}
        # Converting a sparse matrix would copy its indices too.
        as_it_is = mixed or (isinstance(X, sparse.sparray | sparse.spmatrix) and X.dtype.kind in "biu")
        return validate_data(estimator, X, reset=reset, dtype=None if as_it_is else FLOATS, **options)


def _checked_frame(estimator: BaseEstimator, frame: "DataFrame", *, reset: bool) -> "DataFrame":
    if is_instance(frame, "polars", "LazyFrame"):
        frame = frame.collect()
    if 0 in frame.shape:
        raise DataError(f"X has {frame.shape[0]} rows and {frame.shape[1]} columns, and needs one of each.")
    if reset and is_instance(frame, "pandas", "DataFrame"):
        names = frame.columns.tolist()
        if set(map(type, names)) == {str} and len(set(names)) == len(names):
            # This is what scikit-learn would do, several times sooner.
            estimator.feature_names_in_, estimator.n_features_in_ = np.array(names, object), len(names)
            return frame
    return validate_data(estimator, frame, reset=reset, skip_check_array=True)


def training_rows(
    estimator: BaseEstimator, X: Table, y: Table, sample_weight: ArrayLike | None, *, classify: bool
) -> tuple[Schema, Rows, list[Array]]:
    """Also gives each target's classes, as `y` had them."""
    if y is None:
        raise DataError(f"This {type(estimator).__name__} requires y to be passed, but the target y is None.")
    table = checked_features(estimator, X, reset=True)
    with as_data_errors():
        given = _checked_targets(y, table.shape[0], classify)
        weight = None if sample_weight is None else _checked_weight(sample_weight, table.shape[0])
    names, classes = _target_names(y, len(given)), []
    if classify:
        classes, given = map(list, zip(*map(_classes, given), strict=True))
    targets = list(map(target_of_classes, names, classes)) or [Target(Column(name)) for name in names]
    target = given[0] if len(given) == 1 else np.column_stack(given)
    if classify and len(given) > 1 and estimator.class_weight is not None:
        weight = _class_weights(estimator.class_weight, classes, given) * (1.0 if weight is None else weight)
    kept = None
    if weight is not None and not weight.all():
        kept = np.flatnonzero(weight)
        target, weight = target[kept], weight[kept]
    columns, features, named = encoded_features(table, kept, estimator)
    return Schema(columns, Target.of_all(targets), named=named), Rows(features, target, weight), classes


def given_folds(cv: Splits, X: Table, y: Table, sample_weight: ArrayLike | None) -> Array:
    """The fold of each row that has weight, from a splitter or a list of (train, test) indices."""
    folds = np.full(np.shape(y)[0], -1, np.int32)
    for fold, (train, test) in enumerate(cv.split(X, y) if hasattr(cv, "split") else cv):
        if (folds[test] >= 0).any() or len(train) + len(test) != len(folds):
            raise OptionError(
                "Each split of cv must train on all other rows, and no row may be tested twice."
            )
        folds[test] = fold
    if sample_weight is not None:
        folds = folds[_checked_weight(sample_weight, len(folds)) > 0]
    if folds.max() < 1 or len(np.unique(folds[folds >= 0])) <= folds.max():
        raise OptionError("cv must give at least two folds, each with rows to test.")
    return folds


def _checked_targets(y: "DataFrame", rows: int, classify: bool) -> list[Array]:
    if sparse.issparse(y):
        raise _WrongTypeError("y is sparse. Give it as a dense array.")
    if is_instance(y, "pandas", "DataFrame"):  # Each column keeps its own type.
        columns = [np.asarray(column) for _, column in y.items()]
    else:
        y = np.asarray(y)
        columns = [y] if y.ndim == 1 else list(np.ascontiguousarray(y.T)) if y.ndim == 2 else []
    if not columns:
        raise DataError(f"y should be a 1d array or have a column for each target, and has shape {y.shape}.")
    if len(y) != rows:
        raise DataError(
            f"Found input variables with inconsistent numbers of samples: X has {rows:,} and y {len(y):,}."
        )
    return [_checked_target(column, classify) for column in columns]


def _target_names(y: "DataFrame", count: int) -> list[str]:
    """The names that `y` brings, if they are text and differ."""
    names = list(getattr(y, "column_names", y.columns)) if is_frame(y) else [getattr(y, "name", None)]
    if len({name for name in names if isinstance(name, str) and name}) == count:
        return list(map(str, names))
    return ["y"] if count == 1 else [f"y{place}" for place in range(count)]


def _class_weights(class_weight: object, classes: list[Array], indices: list[Array]) -> Array:
    """With several targets, a row's weight is the product of those of its classes."""
    if isinstance(class_weight, str):
        class_weight = [class_weight] * len(classes)
    if not isinstance(class_weight, list | tuple) or len(class_weight) != len(classes):
        raise OptionError(
            "For multi-output, number of elements in class_weight should match number of outputs: "
            f"give 'balanced' or a list of {len(classes)} dicts."
        )
    with as_data_errors():
        factors = map(compute_sample_weight, class_weight, map(np.take, classes, indices))
        return _checked_weight(math.prod(factors), len(indices[0]))


def _checked_target(y: Array, classify: bool) -> Array:
    is_finite = y.dtype.kind in "iub" or (y.dtype in FLOATS and np.isfinite(y).all())
    if not is_finite and not (classify and y.dtype.kind == "U"):
        y = check_array(y, ensure_2d=False, dtype=None if classify else np.float64, input_name="y")
    if classify and y.dtype.kind not in "iubU":
        if y.dtype.kind == "O" and any(label is None for label in y):
            raise DataError("Input y contains None. Drop the rows that have no target.")
        check_classification_targets(y)
    return np.asarray(y if classify else y.astype(np.float64, copy=False))


def _checked_weight(sample_weight: ArrayLike, rows: int) -> Array:
    weight = np.asarray(sample_weight, np.float64)
    weight = np.full(rows, weight) if weight.ndim == 0 else weight
    if weight.shape != (rows,):
        raise DataError(f"sample_weight has the shape {weight.shape}, but there are {rows:,} rows.")
    if not (np.isfinite(weight).all() and weight.min() >= 0):
        raise DataError("Negative values, NaN and infinity are not allowed in sample_weight.")
    if not weight.any():
        raise DataError("Every sample_weight is zero. At least one weight must be a non-zero number.")
    return weight


def _classes(y: Array) -> tuple[Array, Array]:
    if y.dtype.kind in "iu" and y.min() >= 0 and (last := int(y.max())) < 1024:  # Quicker than sorting.
        codes = y.astype(np.int32)
        occurs = occurring(codes, last + 1)[:-1]
        if not occurs.all():
            codes = look_up(np.cumsum([*occurs, 0], dtype=np.int32) - np.int32(1), codes)
        return np.flatnonzero(occurs).astype(y.dtype), codes
    if y.dtype.kind == "U" and y.itemsize:  # Only the distinct texts are sorted.
        ends = np.arange(0, y.nbytes + 1, y.itemsize, dtype=np.int64)
        distinct, _, seen = _core.distinct_items(np.ascontiguousarray(y).view(np.uint8), ends)
        classes, places = np.unique(distinct.view(y.dtype), return_inverse=True)
        return classes, look_up(places.astype(np.int32), seen)
    classes, indices = np.unique(y, return_inverse=True)
    return classes, indices.astype(np.int32)


@lru_cache(maxsize=4096)
def _numeric_column(index: int, had_missing: bool) -> Column:
    return Column(f"x{index}", had_missing=had_missing)


def encoded_features(
    X: "Array | sparse.sparray | DataFrame", kept: Array | None, estimator: BaseEstimator
) -> Encoded:
    """The columns, their values in the rows that are kept, and whether they have names of their own."""
    given = estimator.categorical_features
    may_stay_sparse = given is None and estimator.search == "greedy"
    if not isinstance(X, np.ndarray) and is_frame(X):
        is_pandas = is_instance(X, "pandas", "DataFrame")
        named = not is_pandas or all(isinstance(name, str) for name in X.columns.tolist())
        if may_stay_sparse and is_pandas and _is_sparse_frame(X):
            columns, features, _ = encoded_features(X.sparse.to_coo().tocsr(), kept, estimator)
            names = distinct_names(X.columns, FRAME_ORIGIN) if named else ()
            renamed = tuple(replace(column, name=name) for column, name in zip(columns, names, strict=False))
            return renamed or columns, features, named
        batch = FrameSource(X).whole()
        names = tuple(batch.columns) if named else _numbered(X.shape[1])
        raws = [raw if kept is None else raw.take(kept) for raw in batch.columns.values()]
        return *_typed(names, raws, _categorical(given, names)), named
    X = X if kept is None else X[kept]
    if not isinstance(X, np.ndarray):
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


def with_zero_one_noted(tree: FittedTree, features: Features) -> FittedTree:
    """So that such a column reads as `x = 1`. Only those with a cut halfway from 0 to 1 are looked at."""
    nodes, columns = tree.nodes, list(tree.schema.features)
    halved = {at for at in nodes.feature[nodes.threshold == 0.5].tolist() if columns[at].kind == "numeric"}
    if not halved:
        return tree
    if isinstance(features, SparseFeatures):
        has_others = features.columns_with(_neither_zero_nor_one(features.values))
        halved = {at for at in halved if not has_others[at]}
    else:
        halved = {at for at in halved if not _neither_zero_nor_one(columns_of(features)[at]).any()}
    for at in halved:
        columns[at] = replace(columns[at], zero_one=True)
    return replace(tree, schema=replace(tree.schema, features=tuple(columns)))


def _neither_zero_nor_one(values: Array) -> Array:
    return np.asarray((values != 0) & (values != 1) & ~np.isnan(values))


def _missing_in(matrix: Array) -> Array:
    blocks = [matrix[start : start + _ROWS_AT_ONCE] for start in range(0, len(matrix), _ROWS_AT_ONCE)]
    if any(map(math.isnan, map_columns(np.ndarray.min, blocks, len(matrix)))):
        return np.asarray(np.isnan(matrix).any(axis=0))
    return np.zeros(matrix.shape[1], bool)


def _is_sparse_frame(frame: "DataFrame") -> bool:
    if not is_instance(pandas_cells(frame, 0), "pandas.arrays", "SparseArray"):
        return False
    return all(getattr(kind, "fill_value", None) == 0 and kind.kind in "iuf" for kind in set(frame.dtypes))


def _dense(matrix: sparse.sparray, *, keep_type: bool, by_choice: bool) -> Array:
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
    return columns, list(values)


def _column(name: str, raw: RawColumn, categorical: bool) -> Column:
    column = frame_column(name, raw, categorical=categorical)
    if not (categorical or raw.declared) and _spells_numbers(column):
        profile = profile_column(raw, ProfileRequest(MARKERS), trimmed=True)
        decimal = "," if profile.proved_marks == {","} else "."
        had_missing = profile.numbers.count < profile.rows
        return Column(name, had_missing=had_missing, decimal=decimal, formatted=profile.formatted)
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
    with as_data_errors():
        return python_column(values.tolist()) if categorical else RawColumn("number", values.astype(float))


def _categorical(given: Chosen | None, names: Sequence[str]) -> set[int]:
    """From names, indices or a mask."""
    if given is None or (isinstance(given, str) and given == "from_dtype"):
        return set()
    entries = [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)
    if entries and all(isinstance(entry, bool | np.bool_) for entry in entries):
        if len(entries) != len(names):
            raise OptionError(
                f"categorical_features is a mask of {len(entries)}, but X has {len(names)} columns."
            )
        return set(np.flatnonzero(entries).tolist())
    return {_place_of(entry, names) for entry in entries}


def _place_of(entry: object, names: Sequence[str]) -> int:
    if isinstance(entry, int | np.integer) and is_whole(entry) and -len(names) <= entry < len(names):
        return int(entry) % len(names)
    if entry in names:
        return names.index(entry)
    near = did_you_mean(str(entry), names)
    raise OptionError(f"categorical_features names {entry!r}, which is not a column of X.{near}")
