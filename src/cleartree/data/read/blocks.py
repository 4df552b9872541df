"""Parsing the rows of delimited text with Arrow, several blocks at once.

Blocks are first cut at any line end. If one holds a faulty line or a cell of several lines, the file is
scanned slowly, once, which either names the fault or gives cuts that are sure to lie between rows.
"""

import csv
import re
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from cleartree._support.errors import DataError
from cleartree._support.flags import flag
from cleartree._support.text import counted
from cleartree._support.threads import ordered_map
from cleartree.data.read import dialect, limits

CODED = pa.dictionary(pa.int32(), pa.string())
BLOCK_BYTES = 4 << 20
_MOST_THREADS = 8


@dataclass(frozen=True)
class Body:
    """The rows of data in a UTF-8 file."""

    path: Path
    origin: str
    separator: str
    width: int
    first_row: int  # How many rows lie above them,
    start: int  # and how many bytes.
    end: int  # The byte at which any notes under them start.

    def blocks(self, types: Mapping[int, pa.DataType], threads: int) -> Iterator[pa.Table]:
        """Arrow tables of the columns at the given positions."""
        parse, threads = partial(self._parse, types), min(threads, _MOST_THREADS)
        cuts, done = self._line_ends(), 0
        try:
            for block in ordered_map(parse, list(pairwise(cuts)), threads):
                if any(_has_suspect_cell(chunk) for column in block.columns for chunk in column.chunks):
                    break
                yield block
                done += 1
            else:
                return
        except pa.ArrowInvalid:
            pass
        sure = [cuts[done], *(cut for cut in self._row_ends() if cut > cuts[done])]
        yield from ordered_map(parse, list(pairwise(sure)), threads)

    def tidied(self, path: Path, left_out: Container[int]) -> "Body":
        """A copy without some rows, and with trimmed cells, for Arrow sees no quote after a space."""
        with path.open("w", encoding="utf-8", newline="") as copy:
            csv.writer(copy).writerows(
                map(str.strip, row)
                for index, (row, _) in enumerate(self._checked_rows())
                if len(row) == self.width and index >= self.first_row and index not in left_out
            )
        return replace(self, path=path, separator=",", first_row=0, start=0, end=path.stat().st_size)

    def _parse(self, types: Mapping[int, pa.DataType], span: tuple[int, int]) -> pa.Table:
        def skip_if_blank(row: pyarrow.csv.InvalidRow) -> str:
            return "error" if row.text.replace('""', "").strip(f"{self.separator} \t\r\n\x1a") else "skip"

        with self.path.open("rb") as file:
            file.seek(span[0])
            content = file.read(span[1] - span[0])
        return pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(
                column_names=list(map(str, range(self.width))), block_size=len(content) + 1, use_threads=False
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.separator, newlines_in_values=True, invalid_row_handler=skip_if_blank
            ),
            pyarrow.csv.ConvertOptions(
                column_types={str(position): kind for position, kind in types.items()},
                include_columns=list(map(str, types)),
                null_values=[],
            ),
        )

    def _line_ends(self) -> list[int]:
        cuts, size = [self.start], self.end
        with self.path.open("rb") as file:
            while (position := file.seek(cuts[-1] + BLOCK_BYTES)) < size:
                while (ahead := file.read(1 << 14)) and not (end := re.search(b"[\r\n]", ahead)):
                    if file.tell() - position > limits.MAX_LINE_BYTES:
                        raise limits.line_too_long(self.origin)
                cuts.append(min(file.tell() - len(ahead) + end.end(), size) if ahead and end else size)
        return cuts if cuts[-1] >= size else [*cuts, size]

    def _row_ends(self) -> list[int]:
        cuts = [0]
        for _, position in self._checked_rows():
            if position >= min(cuts[-1] + BLOCK_BYTES, self.end):
                cuts.append(position)
        return cuts

    def _checked_rows(self) -> Iterator[tuple[list[str], int]]:
        """Each row, with the byte at which it ends. Raises for the first faulty line."""
        taken, number, position = list[str](), 1, 0
        with self.path.open(encoding="utf-8", newline="") as text:

            def lines() -> Iterator[str]:
                for line in dialect.bounded_lines(text, self.origin):
                    taken.append(line)
                    yield line.removeprefix("\ufeff")

            try:
                for index, row in enumerate(dialect.parsed(lines(), self.separator)):
                    size = len("".join(taken).encode())
                    if len(row) != self.width or len(taken) > 1 or size > limits.MAX_CELL_CHARACTERS:
                        self._check_row(
                            row, taken, f"Line {number} of {self.origin}", index >= self.first_row
                        )
                    number += len(taken)
                    taken.clear()
                    yield row, (position := position + size)
                    if position >= self.end:
                        break
            except csv.Error as error:
                raise limits.cell_too_long(f"Line {number} of {self.origin}") from error

    def _check_row(self, row: list[str], lines: list[str], place: str, is_data: bool) -> None:
        if len(lines) > 1:
            unpadded = (re.sub('" +', '"', line.removeprefix("\ufeff")) for line in lines)
            try:
                list(csv.reader(unpadded, delimiter=self.separator, skipinitialspace=True, strict=True))
            except csv.Error as error:
                raise DataError(
                    f"{place} opens a quotation mark that is never closed. Close or remove it."
                ) from error
        if max(map(len, row), default=0) > limits.MAX_CELL_CHARACTERS:
            raise limits.cell_too_long(place)
        if is_data and len(row) != self.width and "".join(row).strip().strip("\x1a"):
            raise DataError(
                f"{place} has {counted(len(row), 'cell')} where the table has "
                f"{counted(self.width, 'column')}. Mend or remove the line, put quotes around any cell "
                f"that holds {self.separator!r}, or name another separator with {flag('sep')}."
            )


def _has_suspect_cell(cells: pa.Array) -> bool:
    """A stray quotation mark swallows the lines after it, and the parser takes them for one cell."""
    texts = cells.dictionary if cells.type == CODED else cells
    if not len(texts):
        return False
    _, offsets, content = texts.buffers()
    ends = np.frombuffer(offsets, np.int32, len(texts) + 1)
    spelled = content.to_pybytes()[: ends[-1]]
    is_long = len(spelled) > limits.MAX_CELL_CHARACTERS and np.diff(ends).max() > limits.MAX_CELL_CHARACTERS
    return bool(is_long) or b"\n" in spelled or b"\r" in spelled
