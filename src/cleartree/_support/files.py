"""Writing a file whole or not at all, and never over one of another kind."""

import os
import re
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Literal

from cleartree._support.errors import DataError

PathLike = str | os.PathLike[str]
Kind = Literal["model", "recipe", "report", "picture", "table", "workbook", "text"]  # An export is "text".

_TABLE_SUFFIXES = re.compile(
    r"\.(csv|tsv|tab|psv|data|parquet|pq|parq|arrows?|feather|ipc|jsonl|ndjson|xls[xmb]?|ods|dta|z?sav|por"
    r"|sas7bdat|xpt|arff)(\.(gz|bz2|xz|zip))?$"
)
# How files of each kind start.
_STARTS = {
    "model": rb'\s*\{\s*"(format":\s*"cleartree"|checksum")',
    "recipe": rb'\s*\{\s*"(cleartree_recipe|steps)"',
    "table": rb'PAR1|ARROW1|\s*\[\s*\{|\{".*\}\s*\n\{"',
    "JSON file": rb'\s*\{\s*"',
    "report": rb"(?i)\s*<!doctype html",
    "picture": rb"\x89PNG|%PDF|\s*(<\?xml[^>]*>\s*)?<svg",
}
# Where its content does not tell, a file is what its name says.
_NAMED = {
    ".json": ("model", "recipe"),
    **dict.fromkeys((".html", ".htm"), ("report",)),
    **dict.fromkeys((".svg", ".png", ".pdf", ".pptx"), ("picture",)),
    **dict.fromkeys((".txt", ".md", ""), ("text", "table")),
}


def check_kind(path: PathLike, kind: Kind) -> None:
    """Refuse a name that belongs to a table, or to a file of another kind."""
    file, name = Path(path).expanduser(), os.fspath(path)
    is_named_as_table = bool(_TABLE_SUFFIXES.search(file.name.lower()))
    if is_named_as_table and kind not in ("table", "workbook"):
        raise DataError(f"Cannot write the {kind} to {name}: that is a table's name. Choose another suffix.")
    if not (os.path.isfile(file) and file.stat().st_size):  # noqa: PTH113 (False for too long a name)
        return
    found = _kind_of(file) or ("table" if is_named_as_table else "")
    if kind not in ([found] if found else _NAMED.get(file.suffix.lower(), ["text"])):
        raise DataError(
            f"Cannot write the {kind} to {name}: it would replace a {found or 'file of another kind'}. "
            "Choose another name, or delete that file first."
        )


def _kind_of(file: Path) -> str:
    with file.open("rb") as content:
        head = content.read(1 << 16)
    if head.startswith(b"PK") and zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as archive:
            book = archive.read("xl/workbook.xml") if "xl/workbook.xml" in archive.namelist() else b""
        return "workbook" if b"node_if_unseen" in book else ""  # A name that the tree's formulas use.
    if kind := next((kind for kind, start in _STARTS.items() if re.match(start, head)), ""):
        return kind
    # Rows have equally many cells. The first lines may be a title, and the last may be cut short.
    lines = head.splitlines()[:-1]
    rows = lines[len(lines) // 3 :]
    widths = ({len(row.split(mark)) for row in rows} for mark in (b",", b"\t", b";", b"|", None))
    return "table" if len(rows) > 4 and any(len(each) == 1 and each != {1} for each in widths) else ""


@contextmanager
def whole_file(path: PathLike, kind: Kind) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` if the block ends well, and vanishes otherwise."""
    given = Path(path).expanduser()
    try:
        if given.exists() and not given.is_file():
            yield given  # A device or a pipe must be written to, never replaced.
            return
        check_kind(path, kind)
        final = given.resolve()
        scratch = final.with_name(f".{os.urandom(6).hex()}{final.suffix}")
        try:
            scratch.touch(exist_ok=False)
            yield scratch
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            if final.exists():
                shutil.copymode(final, scratch)
            scratch.replace(final)
        finally:
            scratch.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise DataError(f"Cannot write {os.fspath(path)}: {error.strerror or error}.") from error


def write_whole(path: PathLike, content: str | bytes, kind: Kind) -> None:
    with whole_file(path, kind) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)


def numbered(folder: Path, stem: str, suffix: str) -> Iterator[Path]:
    """Names to try in turn: stem.suffix, stem-2.suffix and so on."""
    return (folder / (f"{stem}-{number}{suffix}" if number > 1 else stem + suffix) for number in count(1))
