"""Raw cells to the values that a tree splits, as a `Column` describes them."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from unicodedata import normalize

import numpy as np

from cleartree import _core
from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, quoted
from cleartree.data.notation import (
    LOOSE_TRUTHS,
    MICROSECONDS_A_DAY,
    TRUTHS,
    folded,
    is_blank,
    is_told_by_case,
    plain_text,
    read_moment,
    read_number,
    read_numbers,
    respell_number,
    spell_number,
    split_amount,
)
from cleartree.data.raw import Batch, RawColumn, code_type, look_up, output_cells, spell, texts_of
from cleartree.tree.column import MISSING, UNSEEN, Column, Storage

_WIDEST_RANGE_WITHOUT_SORTING = 1024
_ROWS_THAT_SHOW_MOST_LEVELS = 50_000

_LIMIT = re.compile("[<>≤≥]").search
_TYPED = str.maketrans("‘’“”–—−", "''\"\"---")
# What must agree for a text to be a level that is spelled another way. None agrees with nothing.
_Key = Callable[[str, str], str | bool | None]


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


def read_column(column: Column, batch: Batch) -> Array:
    return encode_column(batch.columns[column.name], column)


def stray_cells(raw: RawColumn, column: Column, encoded: Array) -> Array:
    """Positions of the cells that `encode_column` could not read: unseen levels, or text among numbers."""
    if column.has_levels:
        return np.flatnonzero(encoded == UNSEEN)
    if raw.texts is None:
        return np.empty(0, np.intp)
    unread = np.flatnonzero(np.isnan(encoded) & (raw.values >= 0))
    codes, which = np.unique(raw.values[unread], return_inverse=True)
    plain = as_plain_numbers(replace(raw, texts=raw.texts[codes]), column)
    texts = [text.strip() for text in texts_of(plain)]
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


def is_known(encoded: Array) -> Array:
    """Neither missing nor an unseen level."""
    return np.asarray(~np.isnan(encoded) if encoded.dtype.kind == "f" else encoded >= 0)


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
    found, codes = _unique(present)
    if nulls is not None and present is not values:
        which, codes = codes, np.full(len(values), -1, codes.dtype)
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


def as_plain_numbers(raw: RawColumn, column: Column) -> RawColumn:
    """A column's text without the units, limits or colons that the model knows it to have."""
    if raw.texts is None:
        return raw
    has_unit = column.unit not in "%$€£¥₹"
    # Where training had no missing cell, none that holds a limit was read as missing either.
    may_have_limits = column.kind == "numeric" and not column.had_missing
    if not (has_unit or column.clock or column.limits or (may_have_limits and _LIMIT("".join(raw.texts)))):
        return raw
    return replace(raw, texts=np.array([plain_text(text, column) for text in raw.texts], object))


def match_levels(texts: Sequence[str], storage: Storage, column: Column, *, loosely: bool) -> list[int]:
    """The level of each text, or MISSING or UNSEEN. A text that could be either of two levels is neither.

    An export matches only as this does without `loosely`, which undoes what saving or retyping a file does.
    """
    known = {level: index for index, level in enumerate(column.levels)}
    known |= dict.fromkeys(column.missing_markers, MISSING)
    found = [known.get(text, UNSEEN) for text in texts]
    decimal = column.decimal if storage == "text" else "."
    for key, names in _ways_to_match(storage, column, known, loosely):
        if UNSEEN not in found:
            return found
        by_key: dict[str | bool | None, int] = {}
        for name, index in names.items():
            spelling = key(name, ".")
            by_key[spelling] = index if by_key.get(spelling, index) == index else UNSEEN
        by_key[None] = UNSEEN
        found = [
            by_key.get(key(text, decimal), UNSEEN) if index == UNSEEN else index
            for text, index in zip(texts, found, strict=True)
        ]

    def is_missing(text: str) -> bool:
        is_in_range = any(low <= read_number(text, decimal) <= high for low, high in column.missing_ranges)
        return is_in_range or (column.storage in ("number", "boolean") and is_blank(text))

    return [
        MISSING if index == UNSEEN and is_missing(text) else index
        for text, index in zip(texts, found, strict=True)
    ]


def _ways_to_match(
    storage: Storage, column: Column, known: dict[str, int], loosely: bool
) -> Iterator[tuple[_Key, dict[str, int]]]:
    """From the strictest to the loosest, each with the spellings that it compares a text to."""
    if "boolean" in (storage, column.storage):
        yield _truth, known
    elif "number" in (storage, column.storage):
        yield _number, known
    elif column.trimmed:
        yield (lambda text, _: text.strip(" ")), known
    if not loosely:
        return
    if column.storage == "text":
        yield (lambda text, _: normalize("NFC", text.strip())), known
        yield _number, known
        yield _words, known
    if all(_any_truth(level, ".") is not None for level in column.levels):
        yield _any_truth, known
    yield _words, {label: index for index, label in enumerate(column.labels)}


def _truth(text: str, _: str) -> bool | None:
    return TRUTHS.get(text.strip().casefold())


def _any_truth(text: str, _: str) -> bool | None:
    return LOOSE_TRUTHS.get(text.strip().casefold())


def _number(text: str, decimal: str) -> str:
    return respell_number(text.strip(), decimal) or text.strip()


def _words(text: str, _: str) -> str | None:
    words = folded(text).translate(_TYPED).rstrip(".,;")
    return words.upper() if split_amount(text.strip()) and is_told_by_case(text) else words or None
