"""Building raw columns from Python values, and joining them."""

import datetime as dt
import numbers
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np

from cleartree._support.arrays import Array
from cleartree.data.notation import MICROSECONDS_A_DAY, spell_number
from cleartree.data.raw import Batch, RawColumn, output_cells

_EPOCH = dt.datetime(1970, 1, 1)


def code_type(levels: int) -> np.dtype[Any]:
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


def python_column(cells: Sequence[Any]) -> RawColumn:
    """Numbers, booleans, dates or times if every cell but None is one, and otherwise text."""
    kinds = set(map(type, cells)) - {type(None)}

    def all_are(*allowed: type) -> bool:
        return bool(kinds) and all(issubclass(kind, allowed) for kind in kinds)

    if all_are(bool, np.bool_):
        return RawColumn("boolean", np.array([-1 if cell is None else cell for cell in cells], np.int8))
    if all_are(dt.date):
        return time_column(np.array([np.nan if cell is None else _microseconds(cell) for cell in cells]))
    if all_are(dt.time, dt.timedelta):
        return replace(_spelled(cells), clock="time" if all_are(dt.time) else "duration")
    if bool not in kinds and all_are(numbers.Integral):
        if all(cell is None or abs(cell) < 1 << 63 for cell in cells):
            nulls = np.array([cell is None for cell in cells])
            whole = np.array([cell or 0 for cell in cells], np.int64)
            return RawColumn("number", whole, nulls=nulls if nulls.any() else None)
    elif bool not in kinds and all_are(numbers.Real, Decimal):
        with suppress(OverflowError):  # A whole number of over 308 digits.
            return RawColumn("number", np.array(cells, np.float64))
    return _spelled(cells)


def time_column(microseconds: Array) -> RawColumn:
    """Dates, unless a cell has a time of day."""
    if (microseconds % MICROSECONDS_A_DAY > 0).any():
        return RawColumn("datetime", microseconds)
    return RawColumn("date", microseconds / MICROSECONDS_A_DAY)


def _microseconds(cell: dt.date) -> float:
    moment = cell if isinstance(cell, dt.datetime) else dt.datetime(cell.year, cell.month, cell.day)
    since = moment.replace(tzinfo=None) - _EPOCH - (moment.utcoffset() or dt.timedelta())
    return float(since // dt.timedelta(microseconds=1))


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


def join_columns(pieces: Sequence[RawColumn]) -> RawColumn:
    """One column from consecutive pieces. Pieces of different storage meet as text."""
    if len(pieces) == 1:
        return pieces[0]
    if len({piece.storage for piece in pieces}) > 1:
        pieces = _in_one_storage(pieces)
    first = pieces[0]
    if first.storage == "text":
        index: dict[str, int] = {}
        recodings = [
            [*(index.setdefault(text, len(index)) for text in piece.texts), -1]
            for piece in pieces
            if piece.texts is not None
        ]
        narrow = code_type(len(index))
        codes = [np.array(new, narrow).take(p.values) for p, new in zip(pieces, recodings, strict=True)]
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
    empty = [bool(piece.is_null().all()) for piece in pieces]
    filled = [piece for piece, is_empty in zip(pieces, empty, strict=True) if not is_empty]
    if len({piece.storage for piece in filled}) != 1:
        return [as_text(piece) for piece in pieces]
    return [
        _nulls_like(filled[0], len(piece.values)) if is_empty else piece
        for piece, is_empty in zip(pieces, empty, strict=True)
    ]


def _nulls_like(column: RawColumn, rows: int) -> RawColumn:
    if column.storage == "number" and column.values.dtype.kind != "f":
        return replace(column, values=np.zeros(rows, column.values.dtype), nulls=np.ones(rows, bool))
    null = np.nan if column.values.dtype.kind == "f" else -1
    return replace(column, values=np.full(rows, null, column.values.dtype))


def join_batches(batches: Iterable[Batch]) -> Batch:
    """Each column's pieces are let go once joined, so that the table is never held twice."""
    pieces: dict[str, list[RawColumn]] = {}
    rows = 0
    for batch in batches:
        for name, column in batch.columns.items():
            pieces.setdefault(name, []).append(column)
        rows += batch.rows
    return Batch({name: join_columns(pieces.pop(name)) for name in list(pieces)}, rows)
