"""How a text file is written: its encoding and its separator."""

import codecs
import csv
import io
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TextIO

from cleartree._support.errors import DataError, OptionError
from cleartree._support.flags import flag
from cleartree.data.read import limits
from cleartree.data.read.asides import is_figure, notes_below
from cleartree.data.read.header import usual_width
from cleartree.data.read.reader import File

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]
_ENCODING_SAMPLE_BYTES = 16 << 20
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "bar": "|", "space": " "}


def as_utf8(given: File) -> tuple[Path, tuple[str, ...]]:
    """The file's path, or that of a copy in UTF-8, and a notice of any guess."""
    path, encoding, scratch = given.path, given.options.encoding, given.scratch / "decoded"
    if encoding is None:
        encoding = _encoding_of(given)
    try:
        if codecs.lookup(encoding).name in ("utf-8", "utf-8-sig"):
            return path, ()
        with (
            path.open(encoding=encoding, newline="") as text,
            scratch.open("w", encoding="utf-8", newline="") as copy,
        ):
            shutil.copyfileobj(text, copy)
    except LookupError as error:
        raise OptionError(f"There is no encoding {encoding!r}. Try utf-8, utf-16 or cp1252.") from error
    notice = f"Read {given.origin} as {encoding} text. If letters look wrong, give {flag('encoding')}."
    return scratch, () if given.options.encoding or encoding == "utf_16" else (notice,)


def _encoding_of(given: File) -> str:
    with given.path.open("rb") as file:
        sample = file.read(_ENCODING_SAMPLE_BYTES)
    if len(sample) == _ENCODING_SAMPLE_BYTES:  # End on a whole character.
        sample = sample[: (sample.rfind(b"\n") + 1) & ~1]
    # The library takes sound UTF-8 for cp1252 if it holds signs such as "≤" and few words.
    if b"\0" not in sample and sample.decode(errors="ignore").encode() == sample:
        return "utf_8"
    from charset_normalizer import from_bytes

    match = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=10, preemptive_behaviour=False).best()
    if match is None:
        raise undecodable(given.origin)
    return match.encoding


def undecodable(origin: str) -> DataError:
    return DataError(
        f"Cannot read {origin} as text. If it is a table, name its encoding, as in "
        f"{flag('encoding', 'windows-1252')}, or save it as UTF-8."
    )


def open_text(path: Path) -> TextIO:
    return path.open(encoding="utf-8-sig", newline="")


def find_separator(sample: str, given: str | None) -> str:
    """The separator that cuts most lines into equally many cells."""
    if given is not None:
        separator = _SEPARATOR_NAMES.get(given.lower(), given)
        if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
            raise OptionError(f"sep must be one character, such as ';', or the word tab, not {given!r}.")
        return separator
    samples: dict[str, list[list[str]]] = {}
    for separator in "\t;|, ":  # A comma loses ties, since it also marks decimals.
        with suppress(csv.Error):
            samples[separator] = list(islice(parsed(io.StringIO(sample, newline=""), separator), 500))
    words = samples.pop(" ", [])
    widths = {separator: usual_width(rows) for separator, rows in samples.items()}
    shares = {separator: share for separator, (width, share) in widths.items() if width > 1}
    best = max(shares, key=shares.__getitem__, default=",")
    # Tabs may only help to align columns, and then they leave several in one cell, or come in runs.
    cells = samples.get("\t", [])
    aligns = best == "\t" and (
        2 * sum(any(map(_holds_several, row)) for row in cells) > len(cells) or shares[best] < 1
    )
    return " " if (aligns or not shares) and _are_columns(words) else best


def _holds_several(cell: str) -> bool:
    words = cell.split()
    return "  " in cell.strip() or (len(words) > 2 and sum(map(bool, map(is_figure, words))) > 1)


def _are_columns(words: list[list[str]]) -> bool:
    """Whether cutting at spaces gives a table, apart from its header and any notes."""
    width, _ = usual_width(words)
    body = words[: len(words) - notes_below(words, width)]
    top = next((index for index, row in enumerate(body) if any(row) and not row[0].startswith("#")), 0)
    return width > 2 and len(body[top]) in (width, width - 1) and usual_width(body[top + 1 :]) == (width, 1)


def parsed(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    """No more lines are taken than the rows need."""
    if separator == " ":
        lines = (line.strip().replace("\t", " ") + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def records(text: TextIO, separator: str) -> Iterator[list[str]]:
    """Rows of trimmed cells."""
    return (list(map(str.strip, row)) for row in parsed(iter(text.readline, ""), separator))


def bounded_lines(text: TextIO, origin: str) -> Iterator[str]:
    while line := text.readline(limits.MAX_LINE_BYTES):
        if len(line) == limits.MAX_LINE_BYTES:
            raise limits.line_too_long(origin)
        yield line
