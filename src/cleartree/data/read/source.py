"""Opening a table, whatever its format and however many files hold it."""

import errno
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path

from cleartree._support.errors import DataError, NoMemoryError
from cleartree._support.machine import thread_count
from cleartree.data.raw import Batch
from cleartree.data.read import limits
from cleartree.data.read.folders import FileState, ManyFiles, check_unchanged, file_state, find_files
from cleartree.data.read.frames import is_frame, read_frame
from cleartree.data.read.reader import File, LoadedSource, Source
from cleartree.options.reading import ReadOptions

# The module and the function that read each format. Any other file is delimited text.
_READERS = {
    suffix: reader
    for suffixes, reader in {
        ".parquet .pq .parq": ("columnar", "ParquetSource"),
        ".arrow .arrows .feather .ipc": ("columnar", "read_arrow"),
        ".jsonl .ndjson .json": ("records", "read_records"),
        ".xlsx .xlsm .xlsb .xls .ods": ("workbooks", "read_workbook"),
        ".dta .sav .zsav .por .sas7bdat .xpt": ("statistical", "read_statistical"),
        ".arff": ("weka", "read_arff"),
    }.items()
    for suffix in suffixes.split()
}
_SIGNATURES = {b"PAR1\x15": ".parquet", b"ARROW1\0": ".arrow", b"\xd0\xcf\x11\xe0": ".xls", b'{"': ".jsonl"}
_TABLE_SUFFIXES = {*_READERS, ".csv", ".tsv", ".tab", ".psv", ".data"} - {".json"}
_DEFAULTS = ReadOptions()


@contextmanager
def open_table(
    data: object,
    options: ReadOptions = _DEFAULTS,
    *,
    keep_blank_rows: bool = False,
    n_jobs: int | None = None,
) -> Iterator[Source]:
    """Open a frame, a file, a folder, a glob, or "-" for standard input.

    With `keep_blank_rows`, a row of empty cells is a row of missing values unless it ends the table.
    """
    if is_frame(data):
        yield LoadedSource(*read_frame(data))
        return
    if not isinstance(data, str | os.PathLike):
        raise DataError(
            f"The data must be a path, or a pandas, Polars or PyArrow table, not {type(data).__name__}."
        )
    given = os.fspath(data)
    paths = table_files(given)
    opener = partial(_open_file, keep_blank_rows=keep_blank_rows, threads=thread_count(n_jobs))
    with ExitStack() as stack:
        if paths == [Path(given).expanduser()]:
            yield stack.enter_context(opener(paths[0], options))
        else:
            yield ManyFiles(given, paths, options, opener, stack)


def table_files(given: str) -> list[Path]:
    return find_files(given, _TABLE_SUFFIXES)


@contextmanager
def _explaining(origin: str) -> Iterator[None]:
    """Each library fails on a damaged file in its own way, and a user needs only one."""
    try:
        yield
    except (DataError, KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    except UnicodeError as error:
        from cleartree.data.read.dialect import undecodable

        raise undecodable(origin) from error
    except MemoryError as error:
        raise NoMemoryError(f"There is not enough memory to read {origin}.") from error
    except BaseException as error:  # A panic in a Rust library is no Exception.
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise no_room() from error
        if isinstance(error, OSError) and error.errno:
            raise DataError(f"Cannot read {origin}: {os.strerror(error.errno)}.") from error
        detail = (str(error).splitlines() or [type(error).__name__])[0][:200].rstrip(".")
        raise DataError(f"{origin} is damaged or cut short ({detail}). Save or download it again.") from error


def no_room() -> DataError:
    return DataError(
        f"There is no room for scratch files in {tempfile.gettempdir()}. Free some, or set TMPDIR to a "
        "folder on a larger disk."
    )


@contextmanager
def _open_file(path: Path, options: ReadOptions, keep_blank_rows: bool, threads: int) -> Iterator[Source]:
    from cleartree.data.read.unpack import unpacked

    origin = "standard input" if str(path) == "-" else str(path)
    with ExitStack() as stack:
        with _explaining(origin):
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="cleartree-")))
            if str(path) == "-" or not path.is_file():  # A pipe can be read only once.
                pipe = sys.stdin.buffer if str(path) == "-" else stack.enter_context(path.open("rb"))
                with (path := scratch / f"piped{path.suffix}").open("wb") as copy:
                    shutil.copyfileobj(pipe, copy)
            state = file_state(path)
            plain, suffix = unpacked(path, origin, scratch)
            with plain.open("rb") as file:
                start = file.read(8)
            if not start:
                raise DataError(f"{origin} is empty. It needs a header and rows of data.")
            if suffix not in _READERS or suffix == ".xls":  # Many programs export plain text as .xls.
                suffix = next((known for magic, known in _SIGNATURES.items() if start.startswith(magic)), "")
            opened = File(plain, origin, suffix, options, scratch, keep_blank_rows, threads)
            module, reader = _READERS.get(suffix, ("delimited", "DelimitedSource"))
            source = getattr(import_module(f"cleartree.data.read.{module}"), reader)(opened)
        yield _Checked(source, path, state)


class _Checked(Source):
    """One file, held to the limits and watched for changes."""

    def __init__(self, source: Source, path: Path, state: FileState) -> None:
        self._source, self._path, self._state = source, path, state
        self.info, self.pieces = source.info, source.pieces
        limits.check_columns(len(self.info.names), self.info.origin)

    def keep_pieces(self, pieces: range) -> None:
        self._source.keep_pieces(pieces)

    def read(self, names: Sequence[str], rows: int) -> Iterator[Batch]:
        origin = self.info.origin
        try:
            with _explaining(origin):
                for batch in self._source.read(names, rows):
                    check_unchanged(self._path, self._state)
                    for name, column in batch.columns.items():
                        if (
                            column.texts is not None
                            and max(map(len, column.texts), default=0) > limits.MAX_CELL_CHARACTERS
                        ):
                            raise limits.cell_too_long(f"Column {name!r} of {origin}")
                    yield batch
        except DataError:
            check_unchanged(self._path, self._state)  # The likelier cause of whatever went wrong.
            raise
        check_unchanged(self._path, self._state)
        self.info = self._source.info
