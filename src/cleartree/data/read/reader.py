"""What the readers of all formats share."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from cleartree._support.errors import DataError, did_you_mean
from cleartree.data.cells import join_batches
from cleartree.data.raw import Batch, TableInfo
from cleartree.options.reading import ReadOptions

# Columns to read: all, these, or those that a function picks once it has seen the header.
Wanted = Iterable[str] | Callable[[TableInfo], Iterable[str]] | None

BATCH_CELLS = 16_000_000
_MOST_BATCH_ROWS = 500_000


@dataclass(frozen=True)
class File:
    """What the reader of a format is given."""

    path: Path  # Unpacked.
    origin: str
    suffix: str
    options: ReadOptions
    scratch: Path  # A folder that lasts while the table is open.
    keep_blank_rows: bool
    threads: int


class Source(ABC):
    """An open table. Its notices are complete once it has been read to the end."""

    info: TableInfo
    pieces = 1  # How many files or row groups it has that can be read apart.
    _kept = slice(None)

    @abstractmethod
    def read(self, names: Sequence[str], rows: int) -> Iterator[Batch]:
        """At least one batch, each of about so many rows."""

    def keep_pieces(self, pieces: range) -> None:
        self._kept = slice(pieces.start, pieces.stop)

    def batches(self, names: Wanted = None, cells: int = BATCH_CELLS) -> Iterator[Batch]:
        rows = min(max(cells // max(len(self.info.names), 1), 1), _MOST_BATCH_ROWS)
        return self.read(chosen_names(self.info, names), rows)

    def whole(self, names: Wanted = None) -> Batch:
        return join_batches(self.batches(names))


class LoadedSource(Source):
    """A table whose cells are all in memory already."""

    def __init__(self, info: TableInfo, batch: Batch) -> None:
        self.info, self._batch = info, batch

    def read(self, names: Sequence[str], rows: int) -> Iterator[Batch]:
        whole = self.whole(names)
        return (whole.take(slice(start, start + rows)) for start in range(0, max(whole.rows, 1), rows))

    def whole(self, names: Wanted = None) -> Batch:
        columns = self._batch.columns
        return Batch({name: columns[name] for name in chosen_names(self.info, names)}, self._batch.rows)


def batch_bytes(batch: Batch) -> int:
    """About how much memory a batch takes. A Python string has some 60 bytes besides its characters."""
    return sum(
        column.values.nbytes
        + (0 if column.texts is None else 60 * len(column.texts) + sum(map(len, column.texts)))
        for column in batch.columns.values()
    )


def chosen_names(info: TableInfo, names: Wanted) -> Sequence[str]:
    if names is None:
        return info.names
    chosen, known = list(dict.fromkeys(names(info) if callable(names) else names)), set(info.names)
    for name in chosen:
        if name not in known:
            raise DataError(f"There is no column {name!r} in {info.origin}.{did_you_mean(name, known)}")
    return chosen


def distinct_names(names: Iterable[object], origin: str) -> tuple[str, ...]:
    spelled = tuple(map(str, names))
    for name, count in Counter(spelled).items():
        if count > 1:
            first = spelled.index(name)
            raise DataError(
                f"Columns {first + 1} and {spelled.index(name, first + 1) + 1} of {origin} are both named "
                f"{name!r}. Rename or remove one."
            )
    return spelled
