"""Dask frames, and putting a table on a cluster. Dask is imported only once one of them is in use."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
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
from cleartree.data.read.frames import FrameSource, is_dask_frame
from cleartree.data.read.reader import Source, Wanted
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

_Share = tuple[TableInfo, list[Batch]]  # What one task read.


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
        self._frame, self.info = frame, FrameSource(frame._meta).info

    def read(self, names: Sequence[str], rows: int) -> Iterator[Batch]:
        seen: dict[str, tuple[str, str]] = {}
        for index, partition in enumerate(self._frame.to_delayed()):
            source = _partition(self.info, partition.compute(), index)
            for batch in source.read(names, rows):
                check_same_storage(storages(batch), source.info.origin, seen)
                yield batch


def _partition(info: TableInfo, partition: "pd.DataFrame", index: int) -> Source:
    source = FrameSource(partition, f"partition {index + 1}")
    check_same_names(info.names, "the Dask frame", source.info.names, source.info.origin)
    return source


def _read_partition(info: TableInfo, names: Sequence[str], partition: "pd.DataFrame", index: int) -> _Share:
    source = _partition(info, partition, index)
    return source.info, [source.whole(names)]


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
        return replace(source.info, origin=str(list(states)[min(pieces.start, len(states) - 1)])), batches


def _summary(share: _Share) -> tuple[TableInfo, list[int], list[dict[str, str]]]:
    """The rows of each batch and what its columns hold, in place of the cells."""
    info, batches = share
    return info, [batch.rows for batch in batches], list(map(storages, batches))


def load_on_cluster(
    data: object, options: ReadOptions, names: Wanted, workers: "Workers"
) -> tuple[TableInfo, Parts[Batch]]:
    announce("Reading the table on the cluster")
    info, shares = _start_reading(data, options, names, workers)
    infos, rows, kinds = zip(*shares.collect(_summary), strict=True)
    if not info.typed_by_hand:
        seen: dict[str, tuple[str, str]] = {}
        for own, by_batch in zip(infos, kinds, strict=True):
            for held in by_batch:
                check_same_storage(held, own.origin, seen)
    parts = shares.spread(lambda share, index: share[1][index], rows)
    where = f"{counted(len(parts), 'part')} on {counted(len(workers.threads()), 'Dask worker')}"
    said = chain(*(own.notices for own in infos), [TableNotice(f"The table is held in {where}")])
    return replace(info, notices=tuple(dict.fromkeys(said))), parts


def _start_reading(
    data: object, options: ReadOptions, names: Wanted, workers: "Workers"
) -> tuple[TableInfo, "DaskParts[_Share]"]:
    if is_dask_frame(data):
        frame = PartitionSource(data)
        read_one = partial(_read_partition, frame.info, frame.chosen(names))
        return frame.info, workers.over(data.to_delayed(), read_one)
    is_shared = isinstance(data, str | PathLike) and data != "-" and not is_database(data)
    with open_table(data, options) as source:
        chosen = source.chosen(names)
        # Workers start in other folders.
        given = str(Path(str(data)).expanduser().absolute()) if is_shared else ""
        if not is_shared or not all(map(Path.is_file, paths := table_files(given))):
            # Only this process has the rows, so they must travel, once.
            batches, info = list(source.batches(chosen)), source.info
            shares = [(info, [batch]) for batch in batches]
            return info, workers.deal(lambda share: share, shares, [1] * len(shares))
        read = partial(_read_files, given, options, chosen, {path: file_state(path) for path in paths})
        tasks = min(source.pieces, _READS_A_THREAD * sum(workers.threads().values()))
        edges = np.linspace(0, source.pieces, tasks + 1).round().astype(int).tolist()
        return source.info, workers.deal(read, [range(*ends) for ends in pairwise(edges)], [1] * tasks)
