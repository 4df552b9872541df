"""Opening a table, whatever its format, however it is packed and however many files hold it."""

import bz2
import errno
import glob
import gzip
import lzma
import os
import re
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from importlib import import_module
from io import BufferedIOBase
from pathlib import Path, PurePosixPath
from typing import IO
from urllib.parse import unquote

import numpy as np

from cleartree._support.addresses import is_address
from cleartree._support.errors import (
    DataError,
    MissingExtraError,
    NoMemoryError,
    OptionError,
    TableNotice,
    did_you_mean,
    flag,
)
from cleartree._support.runtime import thread_count
from cleartree._support.text import counted, listed
from cleartree.data.raw import Batch, RawColumn, TableInfo, join_batches, null_column, text_column, texts_of
from cleartree.data.read.frames import FRAME_ORIGIN, FrameSource, is_frame, is_stream
from cleartree.data.read.reader import (
    MAX_CELL_CHARACTERS,
    File,
    Source,
    cell_too_long,
    check_columns,
    check_unpacked,
    failing_as,
    reason_of,
    undecodable,
)
from cleartree.options import ReadOptions

FileState = tuple[int, int] | None  # Its size and when it last changed, or None if it is not there.

# The module and the function that read each format. Any other file is delimited text.
_READERS = {
    suffix: reader
    for suffixes, reader in {
        ".parquet .pq .parq": ("arrow", "ParquetSource"),
        ".arrow .arrows .feather .ipc": ("arrow", "read_arrow"),
        ".jsonl .ndjson .json": ("records", "read_records"),
        ".xlsx .xlsm .xlsb .xls .ods": ("workbooks", "read_workbook"),
        ".dta .sav .zsav .por .sas7bdat .xpt": ("statistical", "read_statistical"),
        ".arff": ("weka", "read_arff"),
    }.items()
    for suffix in suffixes.split()
}
_SIGNATURES = {b"PAR1\x15": ".parquet", b"ARROW1\0": ".arrow", b"\xd0\xcf\x11\xe0": ".xls", b'{"': ".jsonl"}
_DATABASES = {rb"SQLite format 3\0": "open_sqlite", rb"(?s).{8}DUCK..\0\0": "open_duckdb"}
_TABLE_SUFFIXES = {*_READERS, ".csv", ".tsv", ".tab", ".psv", ".data"} - {".json"}
_DEFAULTS = ReadOptions()

_MOST_NOTICES = 8
_STORAGE_WORDS = {"number": "numbers", "boolean": "booleans", "date": "dates", "datetime": "dates"}
_PACKED_SUFFIXES = (".gz", ".bz2", ".xz", ".zip")
_OPENERS: dict[bytes, Callable[[IO[bytes]], BufferedIOBase]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ\0": lzma.open,
    **{b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)},
}
_WORKBOOK_MEMBERS = {"xl/workbook.xml": ".xlsx", "xl/workbook.bin": ".xlsb", "META-INF/manifest.xml": ".ods"}


@contextmanager
def open_table(
    data: object,
    options: ReadOptions = _DEFAULTS,
    *,
    keep_blank_rows: bool = False,
    n_jobs: int | None = None,
) -> Iterator[Source]:
    """Open a frame, a stream, a database, a file, a folder, a glob, or "-" for standard input.

    With `keep_blank_rows`, a row of empty cells is a row of missing values unless it ends the table.
    """
    refuse_query(data, options)
    with ExitStack() as stack:
        if is_frame(data):
            yield FrameSource(data)
        elif is_stream(data):
            from cleartree.data.read.arrow import StreamSource

            # Any library may be behind a stream.
            yield StreamSource(
                data, FRAME_ORIGIN, partial(failing_as, "The stream of rows failed", Exception)
            )
        elif not isinstance(data, str | os.PathLike):
            raise DataError(
                "The data must be a path, a database's address, a data frame or an Arrow stream, "
                f"not {type(data).__name__}."
            )
        elif is_address(given := os.fspath(data)):
            from cleartree.data.read.databases import open_postgres

            yield stack.enter_context(open_postgres(given, options.query))
        else:
            opener = partial(_open_file, keep_blank_rows=keep_blank_rows, threads=thread_count(n_jobs))
            if (paths := table_files(given)) == [Path(given).expanduser()]:
                yield stack.enter_context(opener(paths[0], options))
            else:
                yield ManyFiles(given, paths, options, opener, stack)


def is_database(data: object) -> bool:
    if not isinstance(data, str | os.PathLike):
        return False
    path = Path(data).expanduser()
    return is_address(os.fspath(data)) or (os.path.isfile(path) and bool(_database_opener(path)))  # noqa: PTH113


def _database_opener(path: Path) -> str | None:
    """A database is known by its first bytes, since .db may be anything."""
    with _explaining(str(path)), path.open("rb") as file:
        start = file.read(16)
    return next((opener for magic, opener in _DATABASES.items() if re.match(magic, start)), None)


def is_stored(data: object) -> bool:
    """Whether the readers take this, as they don't a dict, a list or a bare array."""
    return isinstance(data, str | os.PathLike) or is_frame(data) or is_stream(data)


def refuse_query(data: object, options: ReadOptions) -> None:
    """To pass over a query would be to use rows that it leaves out. A file is judged once it is open."""
    if options.query is not None and not isinstance(data, str | os.PathLike):
        raise _no_database(FRAME_ORIGIN)


def _no_database(origin: str) -> OptionError:
    return OptionError(f"{flag('query')} is for a database, and {origin} is not one. Leave it out.")


@contextmanager
def _explaining(origin: str) -> Iterator[None]:
    """Each library fails on a damaged file in its own way, and a user needs only one."""
    try:
        yield
    except (DataError, KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    except ImportError as error:
        raise MissingExtraError(
            f"Reading {origin} needs a package that is missing or broken ({error}). Install cleartree again."
        ) from error
    except UnicodeError as error:
        raise undecodable(origin) from error
    except MemoryError as error:
        raise NoMemoryError(f"There is not enough memory to read {origin}.") from error
    except BaseException as error:  # A panic in a Rust library is no Exception.
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise no_room() from error
        if isinstance(error, OSError) and error.errno:
            raise DataError(f"Cannot read {origin}: {os.strerror(error.errno)}.") from error
        detail = reason_of(error)
        raise DataError(f"{origin} is damaged or cut short ({detail}). Save or download it again.") from error


def no_room() -> DataError:
    return DataError(
        f"There is no room for scratch files in {tempfile.gettempdir()}. Free some, or set TMPDIR to a "
        "folder on a larger disk."
    )


@contextmanager
def _open_file(path: Path, options: ReadOptions, keep_blank_rows: bool, threads: int) -> Iterator[Source]:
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
            if database := _database_opener(plain):  # It holds its rows still while others write to it.
                databases = import_module("cleartree.data.read.databases")
                source = stack.enter_context(getattr(databases, database)(opened))
            elif options.query is not None:
                raise _no_database(origin)
            else:
                module, reader = _READERS.get(suffix, ("delimited", "DelimitedSource"))
                read = getattr(import_module(f"cleartree.data.read.{module}"), reader)
                source = _Checked(read(opened), path, state)
        yield source


class _Checked(Source):
    """One file, held to the limits and watched for changes."""

    def __init__(self, source: Source, path: Path, state: FileState) -> None:
        self._source, self._path, self._state = source, path, state
        self.info, self.pieces = source.info, source.pieces
        check_columns(len(self.info.names), self.info.origin)

    def keep_pieces(self, pieces: range) -> None:
        self._source.keep_pieces(pieces)

    def read(self, names: Sequence[str], rows: int) -> Iterator[Batch]:
        origin = self.info.origin
        try:
            with _explaining(origin):
                for batch in self._source.read(names, rows):
                    check_unchanged(self._path, self._state)
                    for name, column in batch.columns.items():
                        if max(map(len, texts_of(column)), default=0) > MAX_CELL_CHARACTERS:
                            raise cell_too_long(f"Column {name!r} of {origin}")
                    yield batch
        except DataError:
            check_unchanged(self._path, self._state)  # The likelier cause of whatever went wrong.
            raise
        check_unchanged(self._path, self._state)
        self.info = self._source.info


def table_files(given: str) -> list[Path]:
    """The files of a table, in order of name."""
    path = Path(given).expanduser()
    if given == "-" or (os.path.exists(path) and not path.is_dir()):  # noqa: PTH110 (False for too long a name)
        return [path]
    if given and os.path.isdir(path):  # noqa: PTH112
        found = [
            file
            for file in path.rglob("*")
            if _TABLE_SUFFIXES & {suffix.lower() for suffix in file.suffixes[-2:]}
            and not any(part.startswith((".", "_", "~$")) for part in file.relative_to(path).parts)
        ]
        problem = f"The folder {given} holds no CSV, Parquet or other table."
    else:
        found = list(map(Path, glob.glob(str(path), recursive=True))) if given else []  # noqa: PTH207
        near = did_you_mean(path.name, (other.name for other in path.parent.glob("*")))
        problem = f"No file matches {given}." if glob.has_magic(given) else f"There is no file {given}.{near}"
    if files := sorted(filter(Path.is_file, found), key=_natural_order):
        return files
    raise DataError(problem)


def _natural_order(path: Path) -> list[list[str | int]]:
    """So that part.2 comes before part.10, as its rows did."""
    runs = (re.split("([0-9]+)", part) for part in path.parts)
    return [[int(run) if at % 2 else run for at, run in enumerate(part)] for part in runs]


def file_state(path: Path) -> FileState:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_size, status.st_mtime_ns


def check_unchanged(path: Path, state: FileState) -> None:
    if (now := file_state(path)) != state:
        what = "changed" if now else "vanished"
        raise DataError(
            f"{path} {what} while it was being read. Run again when nothing else is writing there."
        )


class ManyFiles(Source):
    """Files are opened one at a time. A folder named `key=value` gives its files a column."""

    def __init__(
        self,
        given: str,
        paths: Sequence[Path],
        options: ReadOptions,
        opener: Callable[[Path, ReadOptions], AbstractContextManager[Source]],
        stack: ExitStack,
    ) -> None:
        states = {path: file_state(path) for path in paths}
        sizes = {path: state[0] if state else 1 for path, state in states.items()}
        # The largest file shows best how all are written. One of no bytes is a part with no rows.
        self._model_path = max(paths, key=sizes.__getitem__)
        self._model = stack.enter_context(opener(self._model_path, options))
        self._states = {path: state for path, state in states.items() if sizes[path]}
        self._given, self._opener = given, opener
        self._options = replace(options, header=self._model.info.had_header)
        files = f"Read {counted(len(paths), 'file')} from "
        self._summary = TableNotice(files, given, " as one table, in order of name.")
        names = (*self._model.info.names, *self._folder_values(self._model_path))
        self.info = replace(self._model.info, origin=given, names=names, totals=())
        self.pieces = len(self._states)

    def _folder_values(self, path: Path) -> dict[str, str]:
        given, own_names = Path(self._given).parts, self._model.info.names
        pairs = (part.split("=", 1) for part in path.parent.parts if "=" in part and part not in given)
        return {key: unquote(value) for key, value in pairs if key not in own_names}

    def read(self, names: Sequence[str], rows: int) -> Iterator[Batch]:
        # Small files are joined, since each batch costs its readers some work however few its rows.
        held: list[Batch] = []
        for batch in self._each_batch(names, rows):
            if held and batch.rows and sum(earlier.rows for earlier in held) + batch.rows > rows:
                yield join_batches(held.pop(0) for _ in range(len(held)))
            held.append(batch)
        yield join_batches(held)

    def _each_batch(self, names: Sequence[str], rows: int) -> Iterator[Batch]:
        notices = {self._summary: None}
        seen: dict[str, tuple[str, str]] = {}
        for path, state in list(self._states.items())[self._kept]:
            check_unchanged(path, state)
            is_model = path == self._model_path
            with nullcontext(self._model) if is_model else self._opener(path, self._options) as source:
                values = self._folder_values(path)
                own_names = (*source.info.names, *values)
                check_same_names(self.info.names, self._model.info.origin, own_names, str(path))
                for batch in source.read([name for name in names if name not in values], rows):
                    if not source.info.typed_by_hand:
                        check_same_storage(storages(batch), str(path), seen)
                    constants = {key: _constant(values[key], batch.rows, source.info) for key in values}
                    columns = {**batch.columns, **constants}
                    yield Batch({name: columns[name] for name in names}, batch.rows)
                notices |= dict.fromkeys(source.info.notices)
        said = list(notices)
        if len(said) > _MOST_NOTICES + 1:
            more = f"There are {len(said) - _MOST_NOTICES:,} more notices on these files"
            said[_MOST_NOTICES:] = [TableNotice(more)]
        self.info = replace(self.info, notices=tuple(said))


def _constant(value: str, rows: int, info: TableInfo) -> RawColumn:
    if not info.typed_by_hand and re.fullmatch("0|-?[1-9][0-9]{0,17}", value):
        return RawColumn("number", np.full(rows, int(value)))
    is_null = value == "__HIVE_DEFAULT_PARTITION__"
    return null_column(rows) if is_null else text_column(np.zeros(rows, np.int8), [value])


def check_same_names(names: Sequence[str], origin: str, others: Sequence[str], other_origin: str) -> None:
    for has, has_not, only in (
        (origin, other_origin, set(names) - set(others)),
        (other_origin, origin, set(others) - set(names)),
    ):
        if only:
            raise DataError(
                f"The parts of the table disagree: {has} has {listed(sorted(map(repr, only)), 5)}, which "
                f"{has_not} lacks. Give every part the same columns."
            )


def storages(batch: Batch) -> dict[str, str]:
    """What each column holds, in a word, unless it holds nothing."""
    filled = {name: column.storage for name, column in batch.columns.items() if not column.is_null().all()}
    return {name: _STORAGE_WORDS.get(storage, storage) for name, storage in filled.items()}


def check_same_storage(held: Mapping[str, str], origin: str, seen: dict[str, tuple[str, str]]) -> None:
    """`seen` keeps, from call to call, what each column first held and where."""
    for name, storage in held.items():
        first, first_origin = seen.setdefault(name, (storage, origin))
        if storage != first:
            raise DataError(
                f"The parts of the table disagree: column {name!r} holds {first} in {first_origin} and "
                f"{storage} in {origin}. Give it one type in every part."
            )


def unpacked(path: Path, origin: str, scratch: Path) -> tuple[Path, str]:
    """The file's content, and the suffix that names its format. Packing is known by its first bytes."""
    suffix = Path(path.stem if path.suffix.lower() in _PACKED_SUFFIXES else path.name).suffix.lower()
    copy = scratch / "unpacked"
    with path.open("rb") as file:
        start = file.read(10)
        file.seek(0)
        for magic, opener in _OPENERS.items():
            if start.startswith(magic):
                _copy(opener(file), copy, file, origin)
                return copy, suffix
        if not start.startswith((b"PK\3\4", b"PK\5\6")):
            return path, suffix
        with zipfile.ZipFile(file) as archive:
            members = archive.infolist()
            check_unpacked(sum(member.file_size for member in members), path.stat().st_size, origin)
            if workbook := _WORKBOOK_MEMBERS.keys() & archive.namelist():
                return path, _WORKBOOK_MEMBERS[min(workbook, key=len)]
            name = _only_table([member.filename for member in members if not member.is_dir()], origin)
            if archive.getinfo(name).flag_bits & 1:
                raise DataError(f"{origin} is locked with a password. Unpack it first.")
            _copy(archive.open(name), copy, file, origin)
            return copy, PurePosixPath(name).suffix.lower()


def _only_table(members: list[str], origin: str) -> str:
    # macOS adds hidden files to every archive, and publishers add a note or a codebook.
    files = [name for name in members if not PurePosixPath(name).name.startswith(".")]
    if len(files) > 1:
        notes = (".md", ".pdf", ".html", ".doc", ".docx", ".names", "readme.txt", "readme", "license")
        files = [name for name in files if not name.lower().endswith(notes)]
    if len(files) != 1:
        held = f" ({listed(files, 5)})" if files else ""
        raise DataError(
            f"{origin} holds {counted(len(files), 'table')}{held}. Unpack it and name the one to read."
        )
    return files[0]


def _copy(content: IO[bytes] | BufferedIOBase, copy: Path, packed: IO[bytes], origin: str) -> None:
    with content, copy.open("wb") as plain:
        while block := content.read(1 << 20):
            plain.write(block)
            check_unpacked(plain.tell(), packed.tell(), origin)
