"""A table as its file or frame holds it, before any column's type is decided."""

import datetime as dt
import numbers
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from itertools import permutations
from typing import Literal

import numpy as np

from cleartree import _core
from cleartree._support.arrays import Array
from cleartree._support.errors import AmbiguityError, Choice, DataError, TableNotice, did_you_mean
from cleartree._support.text import listed
from cleartree.data.notation import MICROSECONDS_A_DAY, folded, microseconds_of, spell_number
from cleartree.tree.column import Clock, Column, Storage

Declared = Literal["", "categorical", "ordinal"]

_CODE_PAGES = ("gbk", "big5", "koi8-r", *(f"cp{page}" for page in (932, 949, 874, *range(1250, 1258))))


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

    def blanked(self, which: Array) -> "RawColumn":
        """With nulls where a mask is true."""
        if self.storage == "number" and self.values.dtype.kind != "f":
            return replace(self, nulls=which | self.is_null())
        return replace(
            self, values=np.where(which, np.nan if self.values.dtype.kind == "f" else -1, self.values)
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
    notices: tuple[TableNotice, ...] = ()
    typed_by_hand: bool = False  # Delimited text or a workbook: text cells may spell numbers or dates.
    had_header: bool = True
    separator: str = ""  # Of delimited text; evidence for the decimal mark.
    value_labels: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # Column, code, label.
    missing_codes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    missing_ranges: Mapping[str, tuple[tuple[float, float], ...]] = field(default_factory=dict)
    descriptions: Mapping[str, str] = field(default_factory=dict)
    ordered: frozenset[str] = frozenset()  # The columns whose labelled codes are declared to be a scale.
    has_layout: bool = False  # Whether its reader found it among other rows, and so has left out any totals.
    totals: tuple[int, ...] = ()  # The positions of the totals that were left out, among the rows of data.

    def position_among_totals(self, positions: Array) -> Array:
        """Where the table as it was given has these rows."""
        rows_above = np.array(self.totals, np.int64) - np.arange(len(self.totals))
        return np.asarray(positions + np.searchsorted(rows_above, positions, side="right"))

    def row_number(self, row: int) -> int:
        """The same for a message, which counts from 1."""
        return int(self.position_among_totals(np.array(row - 1))) + 1

    @cached_property
    def known(self) -> "Names":
        return Names(self.names, self.origin)


def texts_of(raw: RawColumn) -> list[str]:
    return [] if raw.texts is None else list(raw.texts.tolist())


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


class Names:
    """A table's columns. A name matches exactly, or else if only its letter case and spacing differ."""

    def __init__(self, names: Iterable[str], origin: str) -> None:
        self._names, self._origin = dict.fromkeys(names), origin

    @cached_property
    def _by_folded(self) -> dict[str, str | None]:
        by_folded: dict[str, str | None] = {}
        for name in self._names:
            by_folded[folded(name)] = None if folded(name) in by_folded else name
        return by_folded

    def find(self, name: str) -> str | None:
        return name if name in self._names else self._by_folded.get(folded(name))

    def own(self, column: Column | None) -> Column | None:
        """A model's column under this table's name for it, if the table has it."""
        name = self.find(column.name) if column else None
        return None if column is None or name is None else replace(column, name=name)

    def require(self, name: str, role: str) -> str:
        if (found := self.find(name)) is None:
            self.refuse_garbled(name)
            columns = f" Its columns are {listed([*map(repr, self._names)], 12)}."
            hint = did_you_mean(name, self._names) or columns
            raise DataError(f"There is no column {name!r} in {self._origin}, but {role}.{hint}")
        return found

    def refuse_garbled(self, name: str) -> None:
        """Stop if a name that is not found is there, but was decoded with the wrong code page."""
        for written, read in permutations(_CODE_PAGES, 2):
            with suppress(UnicodeError):
                if (garbled := name.encode(written).decode(read)) != name and garbled in self._names:
                    raise AmbiguityError(
                        f"There is no column {name!r} in {self._origin}. The likely cause is the encoding, "
                        f"in which that name came out as {garbled!r}.",
                        Choice(f"read the file as {written}", {"encoding": written}),
                    )


def code_type(levels: int) -> np.dtype[np.signedinteger]:
    """The narrowest signed integer that holds -1 and every index of so many levels."""
    return np.min_scalar_type(-levels - 1)


def text_column(codes: Array, texts: Sequence[str]) -> RawColumn:
    """Text cells from indices of `texts`, which may repeat."""
    index = {text: position for position, text in enumerate(dict.fromkeys(texts))}
    if len(index) < len(texts):
        codes = np.array([*map(index.__getitem__, texts), -1])[codes]
    return RawColumn("text", codes.astype(code_type(len(index)), copy=False), np.array(list(index), object))


def null_column(rows: int) -> RawColumn:
    return text_column(np.full(rows, -1, np.int8), [])


def spell(cell: object) -> str:
    """A value as a person would type it: 3 and not 3.0, and a date with no midnight."""
    if cell is None:
        return ""
    if isinstance(cell, float):
        return spell_number(cell)
    if isinstance(cell, dt.datetime):
        return cell.isoformat(" ").removesuffix(" 00:00:00")
    return cell.decode(errors="backslashreplace") if isinstance(cell, bytes) else str(cell)


def python_column(cells: Sequence[object]) -> RawColumn:
    """Numbers, booleans, dates or times if every cell but None is one, and otherwise text."""
    kinds = set(map(type, cells)) - {type(None)}

    def all_are(*allowed: type) -> bool:
        return bool(kinds) and all(issubclass(kind, allowed) for kind in kinds)

    if all_are(bool, np.bool_):
        return RawColumn("boolean", np.array([-1 if cell is None else cell for cell in cells], np.int8))
    if all_are(dt.date):
        ticks = [microseconds_of(cell) if isinstance(cell, dt.date) else np.nan for cell in cells]
        return time_column(np.array(ticks))
    if all_are(dt.time, dt.timedelta):
        return replace(_spelled(cells), clock="time" if all_are(dt.time) else "duration")
    with suppress(OverflowError):  # Whole numbers of too many digits stay text, which keeps them all.
        if bool not in kinds and all_are(numbers.Integral):
            nulls = np.array([cell is None for cell in cells])
            whole = np.array([cell or 0 for cell in cells], object).astype(np.int64)
            return RawColumn("number", whole, nulls=nulls if nulls.any() else None)
        if bool not in kinds and all_are(numbers.Real, Decimal):
            return RawColumn("number", np.array(cells, np.float64))
    return _spelled(cells)


def time_column(microseconds: Array) -> RawColumn:
    """Dates, unless a cell has a time of day."""
    if (microseconds % MICROSECONDS_A_DAY > 0).any():
        return RawColumn("datetime", microseconds)
    return RawColumn("date", microseconds / MICROSECONDS_A_DAY)


def _spelled(cells: Iterable[object]) -> RawColumn:
    index: dict[str, int] = {}
    codes = [-1 if cell is None else index.setdefault(spell(cell), len(index)) for cell in cells]
    return text_column(np.array(codes, np.int32), list(index))


def as_text(column: RawColumn) -> RawColumn:
    if column.storage == "text":
        return column
    _, first, codes = np.unique(column.values, return_index=True, return_inverse=True)
    texts = [spell(cell) for cell in output_cells(replace(column, nulls=None).take(first)).tolist()]
    if column.decimal_mark == ",":
        texts = [text.replace(".", ",") for text in texts]
    return text_column(np.where(column.is_null(), -1, codes), texts)


def look_up(table: Array, codes: Array) -> Array:
    """`table[codes]` for codes from -1 up, several times quicker."""
    if table.dtype not in (np.int8, np.int16, np.int32, np.float64) or codes.itemsize > 4:
        return table.take(codes)
    found = np.empty(len(codes), table.dtype)
    _core.recode(codes, table, found)
    return found


def join_columns(pieces: Sequence[RawColumn]) -> RawColumn:
    """One column from consecutive pieces. Pieces of different storage meet as text."""
    if len(pieces) == 1:
        return pieces[0]
    if len({piece.storage for piece in pieces}) > 1:
        pieces = _in_one_storage(pieces)
    first = pieces[0]
    if first.storage == "text":
        index: dict[str, int] = {}
        recodings = [[*(index.setdefault(text, len(index)) for text in texts_of(p)), -1] for p in pieces]
        narrow = code_type(len(index))
        codes = [look_up(np.array(new, narrow), p.values) for p, new in zip(pieces, recodings, strict=True)]
        clock = first.clock or pieces[-1].clock
        return replace(first, values=np.concatenate(codes), texts=np.array(list(index), object), clock=clock)
    values, nulls = np.concatenate([piece.values for piece in pieces]), None
    if any(piece.nulls is not None for piece in pieces):
        nulls = np.concatenate([piece.is_null() for piece in pieces])
        if values.dtype.kind == "f":
            values[nulls], nulls = np.nan, None
    mark = max(piece.decimal_mark for piece in pieces)
    return replace(first, values=values, nulls=nulls, decimal_mark=mark)


def _in_one_storage(pieces: Sequence[RawColumn]) -> list[RawColumn]:
    filled = [piece for piece in pieces if not piece.is_null().all()]
    if len({piece.storage for piece in filled}) != 1:
        return [as_text(piece) for piece in pieces]

    def nulls(rows: int) -> RawColumn:
        return filled[0].take(np.zeros(rows, np.intp)).blanked(np.ones(rows, bool))

    return [piece if piece in filled else nulls(len(piece.values)) for piece in pieces]


def join_batches(batches: Iterable[Batch]) -> Batch:
    """Each column's pieces are let go once joined, so that the table is never held twice."""
    pieces: dict[str, list[RawColumn]] = {}
    rows = 0
    for batch in batches:
        for name, column in batch.columns.items():
            pieces.setdefault(name, []).append(column)
        rows += batch.rows
    return Batch({name: join_columns(pieces.pop(name)) for name in list(pieces)}, rows)
