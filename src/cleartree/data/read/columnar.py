"""Parquet and Arrow files."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet

from cleartree.data.cells import as_text
from cleartree.data.raw import Batch, RawColumn, TableInfo
from cleartree.data.read import limits
from cleartree.data.read.arrow import arrow_column, dictionary_column, field_column
from cleartree.data.read.reader import File, LoadedSource, Source, distinct_names


def _table_info(schema: pa.Schema, origin: str) -> TableInfo:
    limits.check_columns(len(schema), origin)
    # pandas saves an index that has no name as a column, though nobody thinks of it as one.
    names = (
        name
        for name in schema.names
        if not name.startswith("__index_level_") and name != "__null_dask_index__"
    )
    return TableInfo(origin, distinct_names(names, origin))


class ParquetSource(Source):
    def __init__(self, file: File) -> None:
        self._path, self._threads = file.path, file.threads
        with pyarrow.parquet.ParquetFile(file.path) as parquet:
            self._schema, metadata = parquet.schema_arrow, parquet.metadata
        self.info = _table_info(self._schema, file.origin)
        self.pieces = max(metadata.num_row_groups, 1)
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        unpacked = sum(group.total_byte_size for group in groups)
        limits.check_unpacked(unpacked, file.path.stat().st_size, file.origin)
        # Parquet keeps categories of text only. That numbers were categories is told in pandas's own record.
        recorded = (self._schema.pandas_metadata or {}).get("columns", ())
        self._categories = {
            column.get("field_name"): bool((column.get("metadata") or {}).get("ordered"))
            for column in recorded
            if column.get("pandas_type") == "categorical"
        }

    def read(self, names: Sequence[str], rows: int) -> Iterator[Batch]:
        texts = {name for name in names if self._schema.field(name).type in (pa.string(), pa.large_string())}
        with pyarrow.parquet.ParquetFile(
            self._path, read_dictionary=list(texts), buffer_size=1 << 16, pre_buffer=False
        ) as file:
            groups = list(range(file.num_row_groups)[self._kept])
            if not any(file.metadata.row_group(group).num_rows for group in groups):
                yield Batch(
                    {name: arrow_column(pa.nulls(0, self._schema.field(name).type)) for name in names}, 0
                )
                return
            for batch in file.iter_batches(rows, groups, names, use_threads=self._threads > 1):
                columns = {
                    name: dictionary_column(batch[name]) if name in texts else self._column(name, batch[name])
                    for name in names
                }
                yield Batch(columns, batch.num_rows)

    def _column(self, name: str, cells: pa.Array) -> RawColumn:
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
            limits.check_unpacked(unpacked, stream.size(), file.origin)
        table = pa.Table.from_batches(batches, reader.schema)
        limits.check_unpacked(table.get_total_buffer_size(), stream.size(), file.origin)
    table.validate(full=True)  # Buffers are read directly, so they must be as long as they claim.
    info = _table_info(table.schema, file.origin)
    return LoadedSource(
        info,
        Batch({name: field_column(table.field(name), table[name]) for name in info.names}, table.num_rows),
    )
