"""A table as its file or frame holds it, before any column's type is decided."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from cleartree._support.arrays import Array
from cleartree.tree.column import Clock, Storage

Declared = Literal["", "categorical", "ordinal"]


@dataclass(frozen=True, eq=False)
class RawColumn:
    """Cells of one column.

    - "text": `values` are signed integers that index `texts`, or -1 for null. Cells of a delimited
      file are text, so work is done once per distinct value, unless they are countless plain numbers.
    - "number": floats with NaN for null, or integers. Integers with nulls have them marked in `nulls`.
    - "boolean": int8 0 or 1, or -1 for null.
    - "date" and "datetime": float64 days, or microseconds (UTC), since 1970, with NaN for null.
    """

    storage: Storage
    values: Array
    texts: Array | None = None  # A pyarrow-free NumPy array of distinct str; some may not occur.
    nulls: Array | None = None
    # "categorical" for a frame's category type; "ordinal" if it is ordered, with `texts` in that order.
    declared: Declared = ""
    category_of_numbers: bool = False  # A declared category whose `texts` spell numbers.
    decimal_mark: str = ""  # Of numbers that were parsed from delimited text.
    clock: Clock = ""  # Where the source has a type for times or durations. Numbers are then seconds.

    def take(self, which: Array | slice) -> "RawColumn":
        return replace(
            self, values=self.values[which], nulls=None if self.nulls is None else self.nulls[which]
        )

    def is_null(self) -> Array:
        if self.storage in ("text", "boolean"):
            return self.values < 0
        if self.nulls is not None:
            return self.nulls
        return np.isnan(self.values) if self.values.dtype.kind == "f" else np.zeros(len(self.values), bool)


@dataclass(frozen=True, eq=False)
class Batch:
    """Consecutive rows of a table."""

    columns: Mapping[str, RawColumn]
    rows: int

    def take(self, which: Array | slice) -> "Batch":
        """The rows of a slice or a mask."""
        rows = len(range(self.rows)[which]) if isinstance(which, slice) else int(np.count_nonzero(which))
        return Batch({name: column.take(which) for name, column in self.columns.items()}, rows)


@dataclass(frozen=True)
class TableInfo:
    """What a reader learned about a table besides its cells."""

    origin: str  # A file name, or "the table", for messages.
    names: tuple[str, ...]
    notices: tuple[str, ...] = ()
    typed_by_hand: bool = False  # Delimited text or a workbook: text cells may spell numbers or dates.
    had_header: bool = True
    separator: str = ""  # Of delimited text; evidence for the decimal mark.
    value_labels: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # Column, code, label.
    missing_codes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    missing_ranges: Mapping[str, tuple[tuple[float, float], ...]] = field(default_factory=dict)
    descriptions: Mapping[str, str] = field(default_factory=dict)


def output_cells(column: RawColumn) -> Array:
    """The cells as a table writer takes them. Null is NaN, NaT or None."""
    null = column.is_null()
    if column.texts is not None:
        return np.append(column.texts.astype(object), np.array([None]))[column.values]
    if column.storage in ("date", "datetime"):
        ticks = np.where(null, 0, column.values).astype(np.int64)
        ticks[null] = np.iinfo(np.int64).min  # NumPy's NaT.
        return ticks.view("datetime64[D]" if column.storage == "date" else "datetime64[us]")
    cells = column.values > 0 if column.storage == "boolean" else column.values
    if cells.dtype.kind != "f" and null.any():
        cells = cells.astype(object)
        cells[null] = None
    return cells
