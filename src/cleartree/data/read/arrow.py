"""Arrow arrays and streams, and Parquet and Arrow files, as raw columns.

Buffers are read directly, because Arrow's own `to_numpy` imports pandas, which takes longer than a small job.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike

from cleartree import _core
from cleartree._support.arrays import Array
from cleartree._support.runtime import interruptibly
from cleartree.data.raw import (
    Batch,
    RawColumn,
    TableInfo,
    as_text,
    code_type,
    null_column,
    python_column,
    spell,
    text_column,
)
from cleartree.data.read.reader import (
    File,
    LoadedSource,
    Source,
    check_columns,
    check_unpacked,
    distinct_names,
)

_MICROSECONDS = {"s": 1e6, "ms": 1e3, "us": 1.0}
_INTERVAL = np.dtype([("months", "i4"), ("days", "i4"), ("nanoseconds", "i8")])
_MONTHS_IN = {"Y": 12, "A": 12, "Q": 3, "M": 1}
_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_NUMPY_UNITS = {"H": "h", "min": "m", "T": "m", "S": "s", "L": "ms", "U": "us", "N": "ns"}


def arrow_column(cells: pa.Array | pa.ChunkedArray) -> RawColumn:
    """Shares the memory of a column of numbers that has one chunk and no nulls."""
    cells = _one_chunk(cells)
    kind, types = cells.type, pa.types
    if getattr(kind, "extension_name", "") == "pandas.period":
        return period_column(arrow_column(cells.storage), kind.freq)
    if types.is_dictionary(kind):
        values = kind.value_type
        return replace(
            dictionary_column(cells),
            declared="ordinal" if kind.ordered else "categorical",
            category_of_numbers=types.is_integer(values) or types.is_floating(values),
        )
    if types.is_string(kind) or types.is_large_string(kind) or types.is_string_view(kind):
        return dictionary_column(cells.cast(pa.large_string()).dictionary_encode())
    if types.is_null(kind):
        return null_column(len(cells))
    if types.is_boolean(kind):
        return RawColumn("boolean", _filled(cells, _bits(cells, 1).view(np.int8), -1))
    if types.is_integer(kind):
        return RawColumn("number", _integers(cells), nulls=_nulls(cells))
    if types.is_floating(kind):
        floats = _buffer(cells, f"f{kind.byte_width}")
        floats = floats.astype(np.promote_types(floats.dtype, np.float32), copy=False)
        return RawColumn("number", _filled(cells, floats, np.nan))
    if types.is_decimal(kind):  # Through text, since a direct cast can miss the nearest double.
        return arrow_column(cells.cast(pa.string()).cast(pa.float64()))
    if types.is_date(kind):
        days = _integers(cells) // (86_400_000 if types.is_date64(kind) else 1)
        return RawColumn("date", _filled(cells, days.astype(np.float64), np.nan))
    if types.is_timestamp(kind):
        ticks = _integers(cells)
        microseconds = (ticks // 1000) * 1.0 if kind.unit == "ns" else ticks * _MICROSECONDS[kind.unit]
        return RawColumn("datetime", _filled(cells, microseconds, np.nan))
    if types.is_duration(kind):
        seconds = _integers(cells) * _MICROSECONDS.get(kind.unit, 1e-3) / 1e6
        return RawColumn("number", _filled(cells, seconds, np.nan), clock="duration")
    if types.is_interval(kind):  # SQL's. A month has 30 days, as it has where a database compares two.
        parts = _buffer(cells, _INTERVAL)
        seconds = (30.0 * parts["months"] + parts["days"]) * 86_400 + parts["nanoseconds"] / 1e9
        return RawColumn("number", _filled(cells, seconds, np.nan), clock="duration")
    if types.is_time64(kind):  # Python has no nanoseconds.
        cells = cells.cast(pa.time64("us"), safe=False)
    return as_text(python_column(cells.to_pylist()))


def field_column(field: pa.Field, cells: pa.Array) -> RawColumn:
    """`arrow_column` for a file, in which pandas's periods are whole numbers unless pandas is loaded."""
    about = field.metadata or {}
    if about.get(b"ARROW:extension:name") == b"pandas.period" and cells.type == pa.int64():
        return period_column(arrow_column(cells), json.loads(about[b"ARROW:extension:metadata"])["freq"])
    return arrow_column(cells)


def period_column(ordinals: RawColumn, frequency: str) -> RawColumn:
    """The moment at which each period starts. pandas counts periods from the one that 1970 starts in."""
    unit, _, anchor = frequency.lstrip("0123456789").partition("-")
    counts = np.where(ordinals.is_null(), 0, ordinals.values)
    if unit in _MONTHS_IN:
        late = _MONTHS.index(anchor or "DEC") - 11
        starts = (counts * _MONTHS_IN[unit] + late).astype("M8[M]")
    elif unit == "W":
        starts = (counts * 7 - 10 + _WEEKDAYS.index(anchor or "SUN")).astype("M8[D]")
    elif unit == "B":
        starts = np.busday_offset(np.datetime64("1970-01-01"), counts)
    else:
        starts = counts.astype(f"M8[{_NUMPY_UNITS.get(unit, unit)}]")
    microseconds = starts.astype("M8[us]").astype(np.int64)
    return RawColumn("datetime", np.where(ordinals.is_null(), np.nan, microseconds))


def dictionary_column(cells: pa.DictionaryArray | pa.ChunkedArray) -> RawColumn:
    cells = _one_chunk(cells)
    levels = cells.dictionary.to_pylist()
    codes = _filled(cells.indices, _integers(cells.indices).astype(code_type(len(levels))), -1)
    if cells.dictionary.null_count:
        codes[codes == levels.index(None)] = -1
    return text_column(codes, levels if set(map(type, levels)) <= {str} else list(map(spell, levels)))


def coded_texts(column: pa.ChunkedArray) -> pa.DictionaryArray:
    """From `large_binary` cells with no nulls. Arrow codes short cells several times slower."""
    cells = _one_chunk(column)
    _, offsets, content = cells.buffers()
    ends = np.frombuffer(offsets, np.int64, len(cells) + 1, cells.offset * 8)
    spelled, ends, codes = _core.distinct_items(np.frombuffer(content or b"", np.uint8), ends)
    texts = pa.StringArray.from_buffers(
        len(ends) - 1, pa.py_buffer(ends.astype(np.int32)), pa.py_buffer(spelled)
    )
    texts.validate(full=True)  # As UTF-8.
    indices = pa.Array.from_buffers(pa.int32(), len(codes), [None, pa.py_buffer(codes)])
    return pa.DictionaryArray.from_arrays(indices, texts, safe=False)


def _one_chunk(cells: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(cells, pa.Array):
        return cells
    if cells.num_chunks == 0:
        return pa.nulls(0, cells.type)
    if cells.num_chunks == 1:
        return cells.chunk(0)
    if pa.types.is_dictionary(kind := cells.type) and kind.index_type != pa.int32():
        cells = cells.cast(pa.dictionary(pa.int32(), kind.value_type, kind.ordered))  # Room for every level.
    return pa.concat_arrays((cells.cast(pa.large_string()) if kind == pa.string() else cells).chunks)


def _buffer(cells: pa.Array, dtype: DTypeLike) -> Array:
    if len(cells) == 0:
        return np.empty(0, dtype)
    return np.frombuffer(cells.buffers()[1], dtype, len(cells), cells.offset * np.dtype(dtype).itemsize)


def _integers(cells: pa.Array) -> Array:
    sign = "u" if pa.types.is_unsigned_integer(cells.type) else "i"
    return _buffer(cells, f"{sign}{cells.type.byte_width}")


def _bits(cells: pa.Array, buffer: int) -> Array:
    packed = np.frombuffer(cells.buffers()[buffer] or b"", np.uint8)
    return np.unpackbits(packed, count=cells.offset + len(cells), bitorder="little")[cells.offset :]


def _nulls(cells: pa.Array) -> Array | None:
    return _bits(cells, 0) == 0 if cells.null_count else None


def _filled(cells: pa.Array, values: Array, null: float) -> Array:
    nulls = _nulls(cells)
    return values if nulls is None else np.where(nulls, values.dtype.type(null), values)


def _table_info(schema: pa.Schema, origin: str) -> TableInfo:
    check_columns(len(schema), origin)
    # pandas saves an index that has no name as a column, though nobody thinks of it as one.
    names = (name for name in schema.names if not name.startswith(("__index_level_", "__null_dask_index__")))
    return TableInfo(origin, distinct_names(names, origin))


def _batch(table: pa.Table, names: Sequence[str]) -> Batch:
    return Batch({name: field_column(table.field(name), table[name]) for name in names}, len(table))


class StreamSource(Source):
    """Whatever offers Arrow's stream interface, read once.

    Each wait for it lies within `explaining`. With `cancel`, which stops its work, Ctrl-C ends the wait.
    """

    def __init__(
        self,
        stream: object,
        origin: str,
        explaining: Callable[[], AbstractContextManager[None]],
        cancel: Callable[[], object] | None = None,
    ) -> None:
        self._explaining, self._cancel = explaining, cancel
        with explaining():
            self._reader = interruptibly(partial(pa.RecordBatchReader.from_stream, stream), cancel)
        self.info = _table_info(self._reader.schema, origin)

    def read(self, names: Sequence[str], rows: int) -> Iterator[Batch]:
        return (_batch(table, names) for table in self._tables(rows))

    def _tables(self, rows: int) -> Iterator[pa.Table]:
        """A stream's own batches may be of one row or of millions. These are of so many, but for the last."""
        held, count = [], 0
        with self._explaining():
            while (batch := interruptibly(partial(next, self._reader, None), self._cancel)) is not None:
                held.append(batch)
                count += len(batch)
                while count > rows:
                    table = pa.Table.from_batches(held)
                    yield table.slice(0, rows)
                    held, count = table.slice(rows).to_batches(), count - rows
        yield pa.Table.from_batches(held, self._reader.schema)


class ParquetSource(Source):
    def __init__(self, file: File) -> None:
        from pyarrow.parquet import ParquetFile

        self._open, self._threads = partial(ParquetFile, file.path), file.threads
        with self._open() as parquet:
            self._schema, metadata = parquet.schema_arrow, parquet.metadata
        self.info = _table_info(self._schema, file.origin)
        self.pieces = max(metadata.num_row_groups, 1)
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        unpacked = sum(group.total_byte_size for group in groups)
        check_unpacked(unpacked, file.path.stat().st_size, file.origin)
        self._texts = {field.name for field in self._schema if field.type in (pa.string(), pa.large_string())}
        # Parquet keeps categories of text only. That numbers were categories is told in pandas's own record.
        recorded = (self._schema.pandas_metadata or {}).get("columns", ())
        self._categories = {
            column.get("field_name"): bool((column.get("metadata") or {}).get("ordered"))
            for column in recorded
            if column.get("pandas_type") == "categorical"
        }

    def read(self, names: Sequence[str], rows: int) -> Iterator[Batch]:
        with self._open(read_dictionary=list(self._texts), buffer_size=1 << 16, pre_buffer=False) as file:
            groups = list(range(file.num_row_groups)[self._kept])
            if any(file.metadata.row_group(group).num_rows for group in groups):
                batches = file.iter_batches(rows, groups, names, use_threads=self._threads > 1)
            else:
                batches = [file.schema_arrow.empty_table()]
            for batch in batches:
                yield Batch({name: self._column(name, batch[name]) for name in names}, len(batch))

    def _column(self, name: str, cells: pa.Array) -> RawColumn:
        if name in self._texts:
            return dictionary_column(cells)
        column = field_column(self._schema.field(name), cells)
        if column.storage == "number" and self._categories.get(name) is False:
            return replace(as_text(column), declared="categorical", category_of_numbers=True)
        return column


def read_arrow(file: File) -> Source:
    with pa.OSFile(str(file.path)) as stream:
        is_stream = stream.read(6) != b"ARROW1"
        stream.seek(0)
        reader = (pa.ipc.open_stream if is_stream else pa.ipc.open_file)(stream)
        batches, unpacked = [], 0
        # Arrow does not tell a compressed file's size in advance, so it is added up batch by batch.
        for batch in reader if is_stream else map(reader.get_batch, range(reader.num_record_batches)):
            batches.append(batch)
            # Batches share their dictionaries, which are counted once, below.
            unpacked += sum(getattr(cells, "indices", cells).nbytes for cells in batch.columns)
            check_unpacked(unpacked, stream.size(), file.origin)
        table = pa.Table.from_batches(batches, reader.schema)
        check_unpacked(table.get_total_buffer_size(), stream.size(), file.origin)
    table.validate(full=True)  # Buffers are read directly, so they must be as long as they claim.
    info = _table_info(table.schema, file.origin)
    return LoadedSource(info, _batch(table, info.names))
