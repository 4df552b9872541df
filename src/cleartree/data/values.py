"""Raw cells to the values that a tree splits, as a `Column` describes them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cleartree import _core
from cleartree._support.arrays import Array
from cleartree._support.errors import DataError
from cleartree.data.amounts import as_plain_numbers
from cleartree.data.cells import code_type, spell
from cleartree.data.matching import match_levels
from cleartree.data.notation import (
    MICROSECONDS_A_DAY,
    is_blank,
    read_moment,
    read_numbers,
    spell_number,
)
from cleartree.data.notices import quoted
from cleartree.data.raw import RawColumn, output_cells
from cleartree.tree.column import MISSING, UNSEEN, Column

_WIDEST_RANGE_WITHOUT_SORTING = 1024
_ROWS_THAT_SHOW_MOST_LEVELS = 50_000


def encode_column(raw: RawColumn, column: Column, *, loosely: bool = False) -> Array:
    """Text that is no number or date, in a column of them, becomes missing: `stray_cells` finds it."""
    raw = as_plain_numbers(raw, column)
    if column.has_levels:
        codes, texts = distinct_cells(raw)
        if tuple(texts) == column.levels and not column.missing_markers:
            return codes.astype(code_type(len(texts)), copy=False)
        levels = match_levels(texts, raw.storage, column, loosely=loosely)
        return look_up(np.array([*levels, MISSING], code_type(len(column.levels))), codes)
    if raw.storage == "text":
        return look_up(np.append(_unmarked(_read_texts(texts_of(raw), column), column), np.nan), raw.values)
    values = as_floats(raw)
    if (raw.storage in ("date", "datetime")) != (column.kind == "date") and not np.isnan(values).all():
        found, wanted = ("numbers", "dates") if column.kind == "date" else ("dates", "numbers")
        raise DataError(f"Column {column.name!r} holds {found}, but the model was grown on {wanted} there.")
    if column.kind == "date" and raw.storage != column.storage:
        values = values * MICROSECONDS_A_DAY if raw.storage == "date" else values // MICROSECONDS_A_DAY
    return _unmarked(values, column)


def stray_cells(raw: RawColumn, column: Column, encoded: Array) -> Array:
    """Positions of the cells that `encode_column` could not read: unseen levels, or text among numbers."""
    if column.has_levels:
        return np.flatnonzero(encoded == UNSEEN)
    if raw.storage != "text" or raw.texts is None:
        return np.empty(0, np.intp)
    unread = np.flatnonzero(np.isnan(encoded) & (raw.values >= 0))
    codes, which = np.unique(raw.values[unread], return_inverse=True)
    texts = [
        text.strip() for text in texts_of(as_plain_numbers(replace(raw, texts=raw.texts[codes]), column))
    ]
    meant = np.array([is_blank(text) or text in column.missing_markers for text in texts], bool)
    meant |= ~np.isnan(_read_texts(texts, column))  # Readable, so it was a marker.
    return np.compress(~meant[which], unread)


def respelled_level(raw: RawColumn, column: Column, encoded: Array) -> str:
    """For a notice: a cell of text that differs from its level in more than the spaces around it."""
    if raw.texts is None or not (column.storage == "text" or column.labels):
        return ""
    known = {*column.levels, *column.missing_markers}
    odd = [text not in known and text.strip() not in known for text in raw.texts]
    if any(odd) and (matched := np.append(odd, False)[raw.values] & (encoded >= 0)).any():
        row = int(np.argmax(matched))
        return f"{quoted(cell_text(raw, row))} as {quoted(column.levels[encoded[row]])}"
    return ""


def is_missing(encoded: Array) -> Array:
    return np.asarray(np.isnan(encoded) if encoded.dtype.kind == "f" else encoded == MISSING)


def look_up(table: Array, codes: Array) -> Array:
    """`table[codes]` for codes from -1 up, several times quicker."""
    if table.dtype not in (np.int8, np.int16, np.int32, np.float64) or codes.itemsize > 4:
        return table.take(codes)
    found = np.empty(len(codes), table.dtype)
    _core.recode(codes, table, found)
    return found


def count_cells(codes: Array, texts: int) -> Array:
    """How often each code occurs, with -1 last."""
    return _core.count_codes(codes if codes.itemsize <= 4 else codes.astype(np.int32), texts)


def count_people(codes: Array, size: int, frequency: Array | None) -> Array:
    """How many people have each code from 0 to below `size`."""
    if frequency is None:  # NumPy would first widen the codes.
        return count_cells(codes, size)[:-1]
    return np.bincount(codes, frequency, size).astype(np.int64)


def occurring(codes: Array, texts: int) -> Array:
    """Whether each code occurs, with -1 last."""
    occurs = count_cells(codes[:_ROWS_THAT_SHOW_MOST_LEVELS], texts) > 0
    if len(codes) > _ROWS_THAT_SHOW_MOST_LEVELS:
        return np.append(occurs[:-1], codes.min() < 0) if occurs[:-1].all() else count_cells(codes, texts) > 0
    return occurs


def texts_of(raw: RawColumn) -> list[str]:
    return [] if raw.texts is None else list(raw.texts.tolist())


def as_floats(raw: RawColumn) -> Array:
    """The cells of a column that is not text, with NaN for null."""
    if raw.values.dtype in (np.float32, np.float64):
        return raw.values
    values = raw.values.astype(np.float32 if raw.values.itemsize <= 2 else np.float64)
    if raw.storage == "boolean" or raw.nulls is not None:
        values[raw.is_null()] = np.nan
    return values


def distinct_cells(raw: RawColumn) -> tuple[Array, list[str]]:
    """Any column as codes, -1 for null, and the texts that they index. Some texts may not occur."""
    values = raw.values
    if raw.storage == "text":
        return values, texts_of(raw)
    if raw.storage == "boolean":
        return values, ["false", "true"]
    nulls = np.isnan(values) if values.dtype.kind == "f" else raw.nulls
    present = values[~nulls] if nulls is not None and nulls.any() else values
    found, which = _unique(present)
    codes = which
    if nulls is not None and present is not values:
        codes = np.full(len(values), -1, which.dtype)
        codes[~nulls] = which
    if raw.storage == "number":
        return codes, [spell_number(number) for number in (found if found.itemsize == 4 else found.tolist())]
    moments = found.astype(np.int64).view("M8[D]" if raw.storage == "date" else "M8[us]")
    return codes, np.datetime_as_string(moments, unit="D" if raw.storage == "date" else "auto").tolist()


def _unique(values: Array) -> tuple[Array, Array]:
    if len(values) > _WIDEST_RANGE_WITHOUT_SORTING:
        low, high = values.min().item(), values.max().item()
        narrow = high - low < _WIDEST_RANGE_WITHOUT_SORTING and abs(low) < 1 << 30
        if narrow and values.dtype in (np.int8, np.int16) and high - low <= np.iinfo(values.dtype).max:
            return np.arange(low, high + 1), values - values.dtype.type(low)  # No wider copy is needed.
        if narrow and ((whole := values.astype(np.int32)) == values).all():
            return np.arange(int(low), int(high) + 1), whole - int(low)
    return np.unique(values, return_inverse=True)


def blank_cells(raw: RawColumn, which: Array) -> RawColumn:
    """The column with nulls where a mask is true."""
    if raw.storage == "number" and raw.values.dtype.kind != "f":
        return replace(raw, nulls=which if raw.nulls is None else which | raw.nulls)
    return replace(raw, values=np.where(which, np.nan if raw.values.dtype.kind == "f" else -1, raw.values))


def cell_text(raw: RawColumn, position: int) -> str:
    """One cell, for a message."""
    return spell(output_cells(raw.take(slice(position, position + 1))).tolist()[0])


def _read_texts(texts: Sequence[str], column: Column) -> Array:
    if column.kind != "date":
        return read_numbers(texts, column.decimal)
    moments = np.array([read_moment(text, column.date_format) for text in texts], np.float64)
    return moments // MICROSECONDS_A_DAY if column.storage == "date" else moments


def _unmarked(values: Array, column: Column) -> Array:
    """Markers match by value, so -9 is -9.0, and a date is the same date in any spelling."""
    for low, high in column.missing_ranges:
        values = np.where((values >= np.float64(low)) & (values <= np.float64(high)), np.nan, values)
    if not column.missing_markers:
        return values
    markers = _read_texts(column.missing_markers, replace(column, decimal=".")).astype(values.dtype)
    marked = np.isin(values, markers)
    return np.where(marked, values.dtype.type(np.nan), values) if marked.any() else values
