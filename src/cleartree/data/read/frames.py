"""Frames, dicts, lists and arrays as raw columns. No library is imported that a frame did not bring."""

import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError
from cleartree.data.raw import Batch, Declared, RawColumn, TableInfo, python_column, spell, text_column
from cleartree.data.read.reader import Wanted, chosen_names, distinct_names

if TYPE_CHECKING:
    import dask.dataframe as dd
    import pandas as pd
FRAME_ORIGIN = "the table"


def is_instance(data: object, module: str, *classes: str) -> bool:
    """`isinstance` for the classes of a library that need not be installed."""
    loaded = sys.modules.get(module)
    return isinstance(data, tuple([getattr(loaded, name, ()) for name in classes]))


def is_frame(data: object) -> bool:
    """Whether this is a table whose columns can be taken where they lie."""
    return (
        is_instance(data, "pandas", "DataFrame")
        or is_instance(data, "polars", "DataFrame", "LazyFrame")
        or is_instance(data, "pyarrow", "Table", "RecordBatch")
    )


def is_stream(data: object) -> bool:
    """Whether this is any other table that offers Arrow's stream interface, as a lone column does too."""
    is_column = any(
        is_instance(data, module, "Series", "ChunkedArray") for module in ("pandas", "polars", "pyarrow")
    )
    return hasattr(data, "__arrow_c_stream__") and not is_column and not is_frame(data)


def is_dask_frame(data: object) -> TypeGuard["dd.DataFrame"]:
    return is_instance(data, "dask.dataframe", "DataFrame")


def read_frame(frame: Any, names: Wanted = None) -> tuple[TableInfo, Batch]:
    """Columns of numbers share the frame's memory, so nothing may write to them."""
    if is_instance(frame, "polars", "LazyFrame"):
        frame = frame.collect()
    is_pandas = is_instance(frame, "pandas", "DataFrame")
    is_arrow = is_instance(frame, "pyarrow", "Table", "RecordBatch")
    labels = frame.column_names if is_arrow else frame.columns.tolist() if is_pandas else frame.columns

    def read(place: int) -> RawColumn:
        if is_pandas:
            return _pandas_column_at(frame, place)
        return read_series(frame.column(place) if is_arrow else frame.to_series(place))

    info = TableInfo(FRAME_ORIGIN, distinct_names(labels, FRAME_ORIGIN))
    place_of = {name: place for place, name in enumerate(info.names)}
    return info, Batch({name: read(place_of[name]) for name in chosen_names(info, names)}, len(frame))


def pandas_cells(frame: "pd.DataFrame", place: int) -> "Array | pd.api.extensions.ExtensionArray":
    """A column's array. Making a Series of it would take longer than its part of a small fit."""
    direct = getattr(frame, "_get_column_array", None)
    return direct(place) if direct else frame.iloc[:, place].array


def _pandas_column_at(frame: "pd.DataFrame", place: int) -> RawColumn:
    cells = pandas_cells(frame, place)
    if type(cells) is np.ndarray and cells.dtype.kind in "biuf":
        return _numpy_column(cells)
    if isinstance(cells, sys.modules["pandas"].Categorical):
        return _pandas_category(cells)
    return _pandas_column(frame.iloc[:, place])


def _numpy_column(cells: Array) -> RawColumn:
    dtype = cells.dtype
    if dtype.kind == "b":
        return RawColumn("boolean", cells.view(np.int8))
    native = dtype.newbyteorder("=") if dtype.kind != "f" else np.float32 if dtype.itemsize <= 4 else float
    return RawColumn("number", cells.astype(native, copy=False))


def read_series(series: Any) -> RawColumn:
    """One column of any of the three libraries."""
    if is_instance(series, "pandas", "Series"):
        return _pandas_column(series)
    if is_instance(series, "polars", "Series"):
        if str(series.dtype) in ("Object", "Int128", "UInt128"):  # Arrow has no such types.
            return python_column(series.to_list())
        series = series.to_arrow()
    from cleartree.data.read.arrow import arrow_column

    return arrow_column(series)


def _pandas_column(series: "pd.Series") -> RawColumn:
    dtype, pandas = series.dtype, sys.modules["pandas"]
    if isinstance(dtype, pandas.CategoricalDtype):
        return _pandas_category(series.array)
    if isinstance(dtype, pandas.SparseDtype):
        return _pandas_column(series.sparse.to_dense())
    if isinstance(dtype, pandas.PeriodDtype):
        return _pandas_column(series.dt.to_timestamp())
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
        return _numpy_column(series.to_numpy())
    import pyarrow as pa

    # Arrow would turn a mixture of objects into one type without a word, so it gets only plain text.
    if dtype.kind not in "Oc" or pandas.api.types.infer_dtype(series) in ("string", "unknown-array"):
        return read_series(pa.array(series, from_pandas=True))
    return python_column(np.where(series.isna(), np.array(None), series.to_numpy(object)).tolist())


def _pandas_category(cells: "pd.Categorical") -> RawColumn:
    categories = cells.categories.array
    declared: Declared = "ordinal" if cells.ordered else "categorical"
    if isinstance(categories, sys.modules["pandas"].arrays.ArrowStringArray):  # Distinct and spelled already.
        texts = categories.__arrow_array__().to_pylist()
        return RawColumn("text", cells.codes, np.array(texts, object), declared=declared)
    spelled = text_column(cells.codes, list(map(spell, cells.categories.tolist())))
    of_numbers = categories.dtype.kind in "iuf"
    return RawColumn("text", spelled.values, spelled.texts, declared=declared, category_of_numbers=of_numbers)


def has_names(data: object) -> bool:
    """Whether this is a dict of cells or of columns, or a list of dicts."""
    is_records = (
        isinstance(data, Sequence) and len(data) > 0 and all(isinstance(row, Mapping) for row in data)
    )
    return is_records or isinstance(data, Mapping)


def read_objects(data: Any, names: Sequence[str] = (), wanted: Sequence[str] = ()) -> tuple[TableInfo, Batch]:
    """Cells with no names are taken as `names`, by position, and only `wanted` of those are converted."""
    if (
        getattr(data, "ndim", 0) == 1
        and hasattr(data, "to_dict")
        and any(isinstance(key, str) for key in data.index)
    ):
        data = data.to_dict()  # A row of a pandas frame.
    if not has_names(data):
        matrix, used = _as_matrix(data, len(names)), set(wanted)
        raw = {name: _raw_column(matrix[:, at]) for at, name in enumerate(names) if name in used}
        return TableInfo("the array", tuple(raw)), Batch(raw, len(matrix))
    if isinstance(data, Mapping):
        columns = {str(name): cells if _is_several(cells) else [cells] for name, cells in data.items()}
    else:
        keys = dict.fromkeys(key for row in data for key in row)
        columns = {str(key): [row.get(key) for row in data] for key in keys}
    if len(lengths := {len(cells) for cells in columns.values()}) > 1:
        raise DataError("The columns of the dict differ in length. Give one value, or one list, for each.")
    raw = {name: _raw_column(cells) for name, cells in columns.items()}
    return TableInfo("the given rows", tuple(raw)), Batch(raw, max(lengths, default=1))


def _is_several(cells: object) -> bool:
    return (
        isinstance(cells, Collection) and not isinstance(cells, str | bytes) and getattr(cells, "ndim", 1) > 0
    )


def _as_matrix(data: object, columns: int) -> Array:
    if hasattr(data, "toarray"):
        data = data.toarray()
    matrix = np.array(data, object) if isinstance(data, list | tuple) else np.asarray(data)
    if matrix.ndim == 1 and not any(np.ndim(cell) for cell in matrix[:1]):
        matrix = matrix.reshape((-1, columns) if columns == 1 or not len(matrix) else (1, -1))
    if matrix.ndim != 2:
        raise DataError(
            f"Cannot read this {type(data).__name__} as rows. "
            "Give a path, a data frame, a dict, or an array or list of equally long rows."
        )
    if matrix.shape[1] != columns:
        raise DataError(
            f"The rows have {matrix.shape[1]:,} columns, but the model was grown on {columns:,}. "
            "Give them all in the model's order, or give a frame or dict, whose columns are matched by name."
        )
    return matrix


def _raw_column(cells: Iterable[object]) -> RawColumn:
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "biuf" and cells.ndim == 1:
        return _numpy_column(cells)
    return python_column([None if _is_null(cell) else _plain(cell) for cell in cells])


def _plain(cell: object) -> object:
    return cell.astype("M8[us]").item() if isinstance(cell, np.datetime64) else cell


def spell_cell(cell: object) -> str:
    """A Python value as the text of a level."""
    if isinstance(cell, bool | np.bool_):
        return "true" if cell else "false"
    return spell(cell)


def _is_null(cell: object) -> bool:
    """NaN and NaT differ from themselves. pandas's NA cannot be asked, and an array has no one answer."""
    if cell is None or type(cell).__name__ == "NAType":
        return True
    return isinstance(differs := cell != cell, bool | np.bool_) and bool(differs)
