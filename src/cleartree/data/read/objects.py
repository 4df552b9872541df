"""Rows given as Python objects: a dict, a list of dicts or of lists, or a bare array."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError
from cleartree.data.cells import python_column, spell
from cleartree.data.raw import Batch, RawColumn, TableInfo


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


def _as_matrix(data: Any, columns: int) -> Array:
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


def _raw_column(cells: Any) -> RawColumn:
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "fiu" and cells.ndim == 1:
        return RawColumn("number", cells)
    return python_column([None if _is_null(cell) else _plain(cell) for cell in cells])


def _plain(cell: object) -> object:
    return cell.astype("M8[us]").item() if isinstance(cell, np.datetime64) else cell


def spell_cell(cell: object) -> str:
    """A Python value as the text of a level."""
    if isinstance(cell, bool | np.bool_):
        return "true" if cell else "false"
    return spell(cell)


def _is_null(cell: Any) -> bool:
    return (
        cell is None
        or type(cell).__name__ == "NAType"
        or (cell != cell) is True
        or (cell != cell) is np.True_
    )
