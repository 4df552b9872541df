"""Dask frames, and putting a table on a cluster. Dask is imported only once one of them is in use."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, pairwise
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, TableNotice
from cleartree._support.runtime import announce
from cleartree._support.text import counted
from cleartree.data.raw import Batch, TableInfo
from cleartree.data.read.frames import is_dask_frame, read_frame
from cleartree.data.read.reader import LoadedSource, Source, Wanted, chosen_names
from cleartree.data.read.source import (
    FileState,
    check_same_names,
    check_same_storage,
    check_unchanged,
    file_state,
    is_database,
    open_table,
    storages,
    table_files,
)
from cleartree.data.rows import Parts
from cleartree.options import ReadOptions

if TYPE_CHECKING:
    import dask.dataframe as dd
    import pandas as pd

    from cleartree.data.storage.workers import DaskParts, Workers


_READS_A_THREAD = 2


def map_frame(
    frame: "dd.DataFrame",
    function: Callable[["pd.DataFrame"], Array],
    names: Sequence[str],
    dtype: np.dtype[np.generic],
) -> "dd.DataFrame | dd.Series":
    """Apply `function` to each partition, lazily. One name gives a Series, and several give a frame."""
    meta = _labelled(lambda _: np.empty((0, len(names)), dtype), names, frame._meta)
    return frame.map_partitions(partial(_labelled, function, names), meta=meta)


def _labelled(
    function: Callable[["pd.DataFrame"], Array], names: Sequence[str], partition: "pd.DataFrame"
) -> "pd.DataFrame | pd.Series":
    import pandas as pd

    values = function(partition).reshape(len(partition), len(names))
    table = pd.DataFrame(values, partition.index, names, dtype=object if values.dtype.kind in "OU" else None)
    return table[names[0]] if len(names) == 1 else table


class PartitionSource(Source):
    """A Dask frame computed one partition at a time, for when there is no cluster."""

    def __init__(self, frame: "dd.DataFrame") -> None:
        self._frame, self.info = frame, read_frame(frame._meta, ())[0]

    def read(self, names: Sequence[str], rows: int) -> Iterator[Batch]:
        seen: dict[str, tuple[str, str]] = {}
        for index, partition in enumerate(self._frame.to_delayed()):
            share = _read_partition(self.info, names, partition.compute(), index)
            (batch,) = share.batches
            check_same_storage(storages(batch), share.origin, seen)
            yield from LoadedSource(replace(self.info, names=tuple(names)), batch).read(names, rows)


@dataclass(frozen=True)
class _Share:
    """What one task read."""

    batches: list[Batch]
    notices: tuple[TableNotice, ...]
    origin: str


def _read_partition(info: TableInfo, names: Sequence[str], partition: "pd.DataFrame", index: int) -> _Share:
    origin = f"partition {index + 1}"
    check_same_names(info.names, "the Dask frame", list(map(str, partition.columns)), origin)
    return _Share([read_frame(partition, names)[1]], (), origin)


def _read_files(
    given: str, options: ReadOptions, names: Sequence[str], states: dict[Path, FileState], pieces: range
) -> _Share:
    # A share is read again if its worker dies, and must then hold the same rows.
    for path, state in states.items():
        if file_state(path) is None:
            raise DataError(
                f"A worker cannot find {path}. Every worker must see the files at that same path."
            )
        check_unchanged(path, state)
    if table_files(given) != list(states):
        raise DataError(f"The files of {given} changed while they were being read. Run again.")
    with open_table(given, options) as source:
        source.keep_pieces(pieces)
        batches = list(source.batches(names))
        return _Share(batches, source.info.notices, str(list(states)[min(pieces.start, len(states) - 1)]))


def _summary(share: _Share) -> tuple[list[int], list[dict[str, str]], tuple[TableNotice, ...], str]:
    """The rows of each batch and what its columns hold, in place of the cells."""
    rows = [batch.rows for batch in share.batches]
    return rows, list(map(storages, share.batches)), share.notices, share.origin


def load_on_cluster(
    data: object, options: ReadOptions, names: Wanted, workers: "Workers"
) -> tuple[TableInfo, Parts[Batch]]:
    announce("Reading the table on the cluster")
    info, shares = _start_reading(data, options, names, workers)
    rows, kinds, notices, origins = zip(*shares.collect(_summary), strict=True)
    if not info.typed_by_hand:
        seen: dict[str, tuple[str, str]] = {}
        for origin, by_batch in zip(origins, kinds, strict=True):
            for held in by_batch:
                check_same_storage(held, origin, seen)
    parts = shares.spread(lambda share, index: share.batches[index], rows)
    where = f"{counted(len(parts), 'part')} on {counted(len(workers.threads()), 'Dask worker')}"
    said = chain(*notices, [TableNotice(f"The table is held in {where}")])
    return replace(info, notices=tuple(dict.fromkeys(said))), parts


def _start_reading(
    data: object, options: ReadOptions, names: Wanted, workers: "Workers"
) -> tuple[TableInfo, "DaskParts[_Share]"]:
    if is_dask_frame(data):
        info = PartitionSource(data).info
        chosen = chosen_names(info, names)
        return info, workers.over(data.to_delayed(), partial(_read_partition, info, chosen))
    is_shared = isinstance(data, str | PathLike) and data != "-" and not is_database(data)
    with open_table(data, options) as source:
        chosen = chosen_names(source.info, names)
        # Workers start in other folders.
        given = str(Path(str(data)).expanduser().absolute()) if is_shared else ""
        if not is_shared or not all(map(Path.is_file, paths := table_files(given))):
            # Only this process has the rows, so they must travel, once.
            batches, info = list(source.batches(chosen)), source.info
            shares = [_Share([batch], info.notices, info.origin) for batch in batches]
            return info, workers.deal(lambda share: share, shares, [1] * len(shares))
        read = partial(_read_files, given, options, chosen, {path: file_state(path) for path in paths})
        tasks = min(source.pieces, _READS_A_THREAD * sum(workers.threads().values()))
        edges = np.linspace(0, source.pieces, tasks + 1).round().astype(int).tolist()
        return source.info, workers.deal(read, [range(*ends) for ends in pairwise(edges)], [1] * tasks)
