"""Frames, dicts, lists and arrays as raw columns. No library is imported that a frame did not bring."""

import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError
from cleartree.data.notation import names_total
from cleartree.data.raw import (
    Batch,
    Declared,
    RawColumn,
    TableInfo,
    python_column,
    spell,
    text_column,
    texts_of,
)
from cleartree.data.read.reader import LoadedSource, Wanted, distinct_names
from cleartree.data.read.totals import COLUMNS_OF_SUMS

if TYPE_CHECKING:
    import dask.dataframe as dd
    import pandas as pd

FRAME_ORIGIN = "the table"
_NOT_IN_ARROW = ("Object", "Int128", "UInt128")  # Types of Polars.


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


class FrameSource(LoadedSource):
    """Only the columns asked for are converted. Numbers share the frame's memory, and must not be changed."""

    def __init__(self, frame: Any, origin: str = FRAME_ORIGIN) -> None:
        self._frame = frame = frame.collect() if is_instance(frame, "polars", "LazyFrame") else frame
        self._is_pandas = is_instance(frame, "pandas", "DataFrame")
        is_arrow = is_instance(frame, "pyarrow", "Table", "RecordBatch")
        labels = (
            frame.column_names if is_arrow else frame.columns.tolist() if self._is_pandas else frame.columns
        )
        self.info = TableInfo(origin, distinct_names(labels, origin))

    def whole(self, names: Wanted = None) -> Batch:
        place_of = {name: place for place, name in enumerate(self.info.names)}
        return Batch({name: self._column(place_of[name]) for name in self.chosen(names)}, len(self._frame))

    def with_labels(self, names: Wanted) -> Sequence[str]:
        chosen = self.chosen(names)
        if not (others := [name for name in self.info.names[:COLUMNS_OF_SUMS] if name not in chosen]):
            return chosen
        ends = FrameSource((self._frame.iloc if self._is_pandas else self._frame)[-2:]).whole(others).columns
        return [*chosen, *(name for name in others if any(map(names_total, texts_of(ends[name]))))]

    def _column(self, place: int) -> RawColumn:
        if self._is_pandas:
            return _pandas_column(pandas_cells(self._frame, place))
        if not is_instance(self._frame, "polars", "DataFrame"):
            return _from_arrow(self._frame.column(place))
        cells = self._frame.to_series(place)
        return (
            python_column(cells.to_list())
            if str(cells.dtype) in _NOT_IN_ARROW
            else _from_arrow(cells.to_arrow())
        )


def _from_arrow(cells: object) -> RawColumn:
    from cleartree.data.read.arrow import arrow_column

    return arrow_column(cells)


def pandas_cells(frame: "pd.DataFrame", place: int) -> "Array | pd.api.extensions.ExtensionArray":
    """A column's array. Making a Series of it would take longer than its part of a small fit."""
    direct = getattr(frame, "_get_column_array", None)
    return direct(place) if direct else frame.iloc[:, place].array


def _pandas_column(cells: "Array | pd.api.extensions.ExtensionArray") -> RawColumn:
    import pandas as pd

    if isinstance(cells, pd.Categorical):
        return _pandas_category(cells)
    if isinstance(cells, pd.arrays.SparseArray):
        cells = cells.to_dense()
    elif isinstance(cells, pd.arrays.PeriodArray):
        cells = cells.to_timestamp()
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "biuf":
        return _numpy_column(cells)
    import pyarrow as pa

    series = pd.Series(cells, dtype=cells.dtype, copy=False)
    # Arrow would turn a mixture of objects into one type without a word, so it gets only plain text.
    if series.dtype.kind not in "Oc" or pd.api.types.infer_dtype(series) in ("string", "unknown-array"):
        return _from_arrow(pa.array(series, from_pandas=True))
    return python_column(np.where(series.isna(), np.array(None), series.to_numpy(object)).tolist())


def _pandas_category(cells: "pd.Categorical") -> RawColumn:
    categories = cells.categories.array
    declared: Declared = "ordinal" if cells.ordered else "categorical"
    if is_instance(categories, "pandas.arrays", "ArrowStringArray"):  # Distinct and spelled already.
        texts = categories.__arrow_array__().to_pylist()
        return RawColumn("text", cells.codes, np.array(texts, object), declared=declared)
    spelled = text_column(cells.codes, list(map(spell, cells.categories.tolist())))
    return replace(spelled, declared=declared, category_of_numbers=categories.dtype.kind in "iuf")


def _numpy_column(cells: Array) -> RawColumn:
    dtype = cells.dtype
    if dtype.kind == "b":
        return RawColumn("boolean", cells.view(np.int8))
    native = dtype.newbyteorder("=") if dtype.kind != "f" else np.float32 if dtype.itemsize <= 4 else float
    return RawColumn("number", cells.astype(native, copy=False))


def has_names(data: object) -> bool:
    """Whether this is a dict of cells or of columns, or a list of dicts."""
    if isinstance(data, Sequence):
        return len(data) > 0 and all(isinstance(row, Mapping) for row in data)
    return isinstance(data, Mapping)


def read_objects(data: Any, names: Sequence[str] = (), wanted: Sequence[str] = ()) -> tuple[TableInfo, Batch]:
    """Cells with no names are taken as `names`, by position, and only `wanted` of those are converted."""
    if is_instance(data, "pandas", "Series") and any(isinstance(key, str) for key in data.index):
        data = data.to_dict()  # A row of a frame.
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
    is_one = isinstance(cells, str | bytes) or getattr(cells, "ndim", 1) == 0
    return isinstance(cells, Collection) and not is_one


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
    return python_column(list(map(_plain, cells)))


def _plain(cell: object) -> object:
    """NaN and NaT differ from themselves. pandas's NA cannot be asked, and an array has no one answer."""
    if type(cell).__name__ == "NAType" or (isinstance(differs := cell != cell, bool | np.bool_) and differs):
        return None
    return cell.astype("M8[us]").item() if isinstance(cell, np.datetime64) else cell


def spell_cell(cell: object) -> str:
    """A Python value as the text of a level."""
    return str(cell).lower() if isinstance(cell, bool | np.bool_) else spell(cell)
