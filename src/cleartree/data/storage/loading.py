"""Reading a table into memory, onto disk or onto a cluster, as its size and the options decide."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from itertools import chain

from cleartree._support.errors import OptionError, TableNotice, flag, import_extra
from cleartree._support.runtime import announce, default_limit, parse_bytes, spell_bytes, thread_count
from cleartree.data.raw import Batch, TableInfo, join_batches
from cleartree.data.read.frames import FrameSource, has_names, is_dask_frame, is_frame, read_objects
from cleartree.data.read.reader import BATCH_CELLS, LoadedSource, Source, Wanted, batch_bytes
from cleartree.data.read.source import is_stored, open_table, refuse_query
from cleartree.data.read.totals import without_totals
from cleartree.data.rows import MemoryParts, Parts
from cleartree.options import ReadOptions

LoadedTable = tuple[TableInfo, Parts[Batch]]

_LEAST_LIMIT = 1_000_000
_LEAST_BATCH_CELLS = 50_000
_PROGRAM_BYTES = 250_000_000  # Python, the libraries and the reader's buffers.
# A job in memory holds each cell raw, encoded, divided and binned, and some arrays of one value a row.
_COPIES = 4
_BYTES_A_ROW = 150
_THREAD_BYTES = 300_000_000  # A part, its copies and its histograms.


@contextmanager
def load_table(
    data: object,
    options: ReadOptions,
    *,
    names: Wanted = None,
    in_order: Sequence[str] = (),
    memory_limit: str | int | None = None,
    scheduler: object = None,
    n_jobs: int | None = None,
) -> Iterator[LoadedTable]:
    """Read a table once, without its totals. A bare array needs `in_order` to name its columns."""
    refuse_query(data, options)
    limit = default_limit() if memory_limit is None else parse_bytes(memory_limit)
    if limit < _LEAST_LIMIT:
        raise OptionError(f"{flag('memory_limit')} is too small: the least is 1MB. Give a size such as 2GB.")
    # No variable here names the parts, so they are freed as soon as the caller lets go of them.
    if not (is_stored(data) or is_dask_frame(data)) and (in_order or has_names(data)):
        yield load_whole(LoadedSource(*read_objects(data, in_order, in_order)), None)
    elif scheduler is not None or is_dask_frame(data):
        import_extra("distributed", "dask", "A cluster")
        from cleartree.data.storage import cluster, workers

        if scheduler is None and not workers.has_client():
            yield _load_here(nullcontext(cluster.PartitionSource(data)), names, limit, thread_count(n_jobs))
        else:
            with workers.connect(scheduler) as connected:
                yield without_totals(*cluster.load_on_cluster(data, options, names, connected))
    elif is_frame(data) and memory_limit is None:
        yield load_whole(FrameSource(data), names)
    else:
        yield _load_here(open_table(data, options, n_jobs=n_jobs), names, limit, thread_count(n_jobs))


def load_whole(source: Source, names: Wanted) -> LoadedTable:
    batch = source.whole(source.with_labels(names))  # Reading may add to the source's notices.
    return without_totals(source.info, MemoryParts([batch]))


def _load_here(
    opening: AbstractContextManager[Source], names: Wanted, limit: int, threads: int
) -> LoadedTable:
    with opening as source:
        parts = _read(source, source.with_labels(names), limit, threads)
    info = source.info
    if not parts.in_memory:
        why = f"because it is too large for a memory limit of {spell_bytes(limit)}"
        how = f" from scratch files on disk, {why}. The result is the same."
        info = replace(info, notices=(*info.notices, TableNotice("Streaming ", info.origin, how)))
    return without_totals(info, parts)


def _read(source: Source, names: Wanted, limit: int, threads: int) -> Parts[Batch]:
    """Batches gather in memory until they prove too many, so no estimate can be wrong."""
    room = max(limit - _PROGRAM_BYTES, limit // 4)
    cells = min(BATCH_CELLS, max(room // 100, _LEAST_BATCH_CELLS))
    batches = _announced(source.batches(names, cells), source.info.origin)
    held: list[Batch] = []
    needed = 0
    for batch in batches:
        held.append(batch)
        needed += _COPIES * batch_bytes(batch) + _BYTES_A_ROW * batch.rows
        if needed > room:
            break
    del batch
    drained = (held.pop(0) for _ in range(len(held)))
    if needed <= room:
        return MemoryParts([join_batches(drained)])
    from cleartree.data.storage.disk import DiskParts

    threads = min(threads, max(room // 2 // _THREAD_BYTES, 1))
    return DiskParts.write(chain(drained, batches), threads, min(room // 3, MemoryParts.fetch_bytes))


def _announced(batches: Iterator[Batch], origin: str) -> Iterator[Batch]:
    rows = 0
    for batch in batches:
        rows += batch.rows
        announce(f"Reading {origin}: {rows:,} rows")
        yield batch
