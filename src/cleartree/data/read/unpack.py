"""Packed files, copied to a plain file that can be read more than once."""

import bz2
import gzip
import lzma
import zipfile
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import IO, Any

from cleartree._support.errors import DataError
from cleartree._support.text import counted, listed
from cleartree.data.read import limits

_PACKED_SUFFIXES = (".gz", ".bz2", ".xz", ".zip")
_OPENERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ\0": lzma.open,
    **{b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)},
}
_WORKBOOK_MEMBERS = {"xl/workbook.xml": ".xlsx", "xl/workbook.bin": ".xlsb", "META-INF/manifest.xml": ".ods"}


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
            limits.check_unpacked(sum(member.file_size for member in members), path.stat().st_size, origin)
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


def _copy(content: IO[bytes], copy: Path, packed: IO[bytes], origin: str) -> None:
    with content, copy.open("wb") as plain:
        while block := content.read(1 << 20):
            plain.write(block)
            limits.check_unpacked(plain.tell(), packed.tell(), origin)
