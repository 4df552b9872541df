"""What the readers of all formats share: limits on a file, the open table, and the decoding of text."""

import codecs
import re
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from cleartree._support.errors import DataError, OptionError, TableNotice, flag
from cleartree.data.raw import Batch, TableInfo, join_batches
from cleartree.options import ReadOptions

# Each limit is far above real use, and stops a damaged file before it fills the machine.
MAX_COLUMNS = 20_000
MAX_CELL_CHARACTERS = 100_000
MAX_LINE_BYTES = 4 << 20
MAX_SHEET_CELLS = 50_000_000
# A packed file may unpack to this size, or to this many times its own, whichever is more.
FREE_UNPACKED_BYTES = 256 << 20
MAX_UNPACKING_RATIO = 200

# Columns to read: all, these, or those that a function picks once it has seen the header.
Wanted = Iterable[str] | Callable[[TableInfo], Iterable[str]] | None
# Without "ascii", plain text may be cp1252.
_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
_OTHER_SCRIPTS = ("gb18030", "big5hkscs", "cp932", "cp949", "cp1251", "cp1253", "cp1255", "cp1256")
_ENCODING_SAMPLE_BYTES = 16 << 20
BATCH_CELLS = 16_000_000
_MOST_BATCH_ROWS = 500_000


def check_columns(count: int, origin: str) -> None:
    if count > MAX_COLUMNS:
        raise DataError(
            f"{origin} has {count:,} columns or more, and the limit is {MAX_COLUMNS:,}. Save fewer columns."
        )


def line_too_long(origin: str) -> DataError:
    return DataError(
        f"{origin} has a line longer than the limit of {MAX_LINE_BYTES >> 20} MB. "
        "Check that it is a table with one row a line."
    )


def cell_too_long(place: str) -> DataError:
    return DataError(
        f"{place} has a cell longer than the limit of {MAX_CELL_CHARACTERS:,} characters. "
        "Shorten it, or look for a quotation mark that is never closed."
    )


def check_unpacked(unpacked: int, packed: int, origin: str) -> None:
    if unpacked > max(FREE_UNPACKED_BYTES, MAX_UNPACKING_RATIO * packed):
        raise DataError(
            f"{origin} unpacks to more than the limit of {FREE_UNPACKED_BYTES >> 20} MB or "
            f"{MAX_UNPACKING_RATIO} times its packed size. If you trust it, unpack it or save it as CSV."
        )


def reason_of(error: BaseException) -> str:
    """A library's or a database's own words, without a driver's prefixes or the statement."""
    line = (str(error).strip().splitlines() or [type(error).__name__])[0]
    return re.sub(r"^.*?(ERROR|FATAL):\s+|^.*\[libpq\][^:]*:\s+", "", line)[:300].rstrip(". ")


@contextmanager
def failing_as(what: str, *errors: type[Exception]) -> Iterator[None]:
    try:
        yield
    except errors as error:
        raise DataError(f"{what}: {reason_of(error)}.") from error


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

    def chosen(self, names: Wanted) -> Sequence[str]:
        if names is None:
            return self.info.names
        wanted = dict.fromkeys(names(self.info) if callable(names) else names)
        return [self.info.known.require(name, "it is to be read") for name in wanted]

    def with_labels(self, names: Wanted) -> Sequence[str]:
        """With any other column known to end in a word such as 'Total', which shows the rows of totals."""
        return self.chosen(names)

    def batches(self, names: Wanted = None, cells: int = BATCH_CELLS) -> Iterator[Batch]:
        rows = min(max(cells // max(len(self.info.names), 1), 1), _MOST_BATCH_ROWS)
        return self.read(self.chosen(names), rows)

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
        return Batch({name: columns[name] for name in self.chosen(names)}, self._batch.rows)


def batch_bytes(batch: Batch) -> int:
    """About how much memory a batch takes. A Python string has some 60 bytes besides its characters."""
    return sum(
        column.values.nbytes
        + (0 if column.texts is None else 60 * len(column.texts) + sum(map(len, column.texts)))
        for column in batch.columns.values()
    )


def distinct_names(names: Iterable[object], origin: str) -> tuple[str, ...]:
    spelled = tuple(map(str, names))
    places: dict[str, int] = {}
    for place, name in enumerate(spelled, 1):
        if (first := places.setdefault(name, place)) != place:
            raise DataError(
                f"Columns {first} and {place} of {origin} are both named {name!r}. Rename or remove one."
            )
    return spelled


def as_utf8(given: File) -> tuple[Path, tuple[TableNotice, ...]]:
    """The file's path, or that of a copy in UTF-8, and a notice of any guess.

    All decoding is strict, so a byte past the sample that belies the guess stops the job.
    """
    path, scratch = given.path, given.scratch / "decoded"
    encoding = given.options.encoding or _detect_encoding(path)
    try:
        if codecs.lookup(encoding).name in ("ascii", "utf-8", "utf-8-sig"):
            return path, ()
        with (
            path.open(encoding=encoding, newline="") as text,
            scratch.open("w", encoding="utf-8", newline="") as copy,
        ):
            shutil.copyfileobj(text, copy)
    except LookupError as error:
        raise OptionError(f"There is no encoding {encoding!r}. Try utf-8, utf-16 or cp1252.") from error
    how = f" as {encoding} text. If letters look wrong, give {flag('encoding')}."
    notice = TableNotice("Read ", given.origin, how)
    return scratch, () if given.options.encoding or encoding == "utf-16" else (notice,)


def _detect_encoding(path: Path) -> str:
    """Where the library sees no text, as among many control characters, the file must prove to be UTF-8."""
    import chardet

    with path.open("rb") as file:  # The sample ends with a line, and so with a whole letter.
        sample = file.read(_ENCODING_SAMPLE_BYTES) + file.readline(MAX_LINE_BYTES)
    # Accented letters stand among plain ones, whereas other scripts fill whole words with high bytes.
    # Offered those scripts too, the library garbles short Spanish and German files.
    runs = [len(run) for run in re.findall(rb"[\x80-\xff]+", sample[: 1 << 16])]
    is_latin = 2 * sum(run for run in runs if run > 2) <= sum(runs)
    candidates = (*_UNICODE, "cp1252", *(() if is_latin else _OTHER_SCRIPTS))
    found = chardet.detect(sample, max_bytes=len(sample), include_encodings=candidates, compat_names=False)
    return found["encoding"] or "utf-8"


def undecodable(origin: str) -> DataError:
    return DataError(
        f"Cannot read {origin} as text. If it is a table, name its encoding, as in "
        f"{flag('encoding', 'windows-1252')}, or save it as UTF-8."
    )


def open_text(path: Path) -> TextIO:
    return path.open(encoding="utf-8-sig", newline="")


def bounded_lines(path: Path, origin: str) -> Iterator[str]:
    with open_text(path) as text:
        while line := text.readline(MAX_LINE_BYTES):
            if len(line) == MAX_LINE_BYTES:
                raise line_too_long(origin)
            yield line
