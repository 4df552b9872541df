"""A table in many files: a folder or a glob."""

import glob
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from cleartree._support.errors import DataError, did_you_mean
from cleartree._support.text import counted, listed
from cleartree.data.cells import join_batches, text_column
from cleartree.data.raw import Batch, RawColumn, TableInfo
from cleartree.data.read.reader import Source
from cleartree.options.reading import ReadOptions

FileState = tuple[int, int] | None  # Its size and when it last changed, or None if it is not there.

_MOST_NOTICES = 8
_STORAGE_WORDS = {
    "text": "text",
    "number": "numbers",
    "boolean": "booleans",
    "date": "dates",
    "datetime": "dates",
}


def find_files(given: str, suffixes: set[str]) -> list[Path]:
    """The files of a table, in order of name."""
    path = Path(given).expanduser()
    if given == "-" or (os.path.exists(path) and not path.is_dir()):  # noqa: PTH110 (False for too long a name)
        return [path]
    if given and os.path.isdir(path):  # noqa: PTH112
        found = [
            file
            for file in path.rglob("*")
            if suffixes & {suffix.lower() for suffix in file.suffixes[-2:]}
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
    return [
        [int(run) if i % 2 else run for i, run in enumerate(re.split("([0-9]+)", part))]
        for part in path.parts
    ]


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
        self._own_names = self._model.info.names
        self._keys = tuple(self._folder_values(self._model_path))
        self._summary = f"Read {counted(len(paths), 'file')} from {given} as one table, in order of name."
        self.info = replace(self._model.info, origin=given, names=self._own_names + self._keys)
        self.pieces = len(self._states)

    def _folder_values(self, path: Path) -> dict[str, str]:
        pairs = (
            part.split("=", 1)
            for part in path.parent.parts
            if "=" in part and part not in Path(self._given).parts
        )
        return {key: unquote(value) for key, value in pairs if key not in self._own_names}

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
                check_same_names(
                    self.info.names, self._model.info.origin, (*source.info.names, *values), str(path)
                )
                for batch in source.read([name for name in names if name not in values], rows):
                    if not source.info.typed_by_hand:
                        check_same_storage(storages(batch), str(path), seen)
                    constants = {
                        key: _constant(value, batch.rows, source.info) for key, value in values.items()
                    }
                    yield Batch(
                        {name: constants.get(name) or batch.columns[name] for name in names}, batch.rows
                    )
                notices |= dict.fromkeys(source.info.notices)
        self.info = replace(self.info, notices=tuple(notices)[:_MOST_NOTICES])


def _constant(value: str, rows: int, info: TableInfo) -> RawColumn:
    if not info.typed_by_hand and re.fullmatch("0|-?[1-9][0-9]{0,17}", value):
        return RawColumn("number", np.full(rows, int(value)))
    return text_column(np.full(rows, -(value == "__HIVE_DEFAULT_PARTITION__"), np.int8), [value])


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
    return {name: _STORAGE_WORDS[c.storage] for name, c in batch.columns.items() if not c.is_null().all()}


def check_same_storage(held: Mapping[str, str], origin: str, seen: dict[str, tuple[str, str]]) -> None:
    """`seen` keeps, from call to call, what each column first held and where."""
    for name, storage in held.items():
        first, first_origin = seen.setdefault(name, (storage, origin))
        if storage != first:
            raise DataError(
                f"The parts of the table disagree: column {name!r} holds {first} in {first_origin} and "
                f"{storage} in {origin}. Give it one type in every part."
            )
