"""Delimited text. The first lines settle the layout, and Arrow parses the rest."""

import codecs
import csv
import io
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, islice

import numpy as np
import pyarrow as pa

from cleartree._support.arrays import Array
from cleartree.data.cells import null_column
from cleartree.data.notation import MARKERS
from cleartree.data.raw import Batch, RawColumn, TableInfo
from cleartree.data.read import dialect, limits
from cleartree.data.read.arrow import arrow_column, dictionary_column
from cleartree.data.read.asides import MOST_NOTES, notes_below, total_rows
from cleartree.data.read.blocks import CODED, Body
from cleartree.data.read.header import (
    SAMPLE_ROWS,
    asides_notices,
    find_layout,
    ignored_notice,
    usual_width,
)
from cleartree.data.read.reader import File, Source
from cleartree.data.values import texts_of

# Below this size, handing over every cell as text costs less than loading Arrow's parser of numbers.
_LARGE_FILE_BYTES = 1 << 20
# A number that no country reads as a whole one with a thousands mark.
_PLAIN_FRACTION = re.compile(r"[-+]?(?:(?:0?|\d{4,})[.,]\d+|\d+[.,](?:\d\d?|\d{4,}))(?:[eE][-+]?\d+)?")
_MANY_DISTINCT = 4096
_TAIL_BYTES = 1 << 16


class DelimitedSource(Source):
    def __init__(self, file: File) -> None:
        self._file, self._origin = file, file.origin
        self._path, guessed = dialect.as_utf8(file)
        self._marks: dict[str, str] = {}  # Of each column that has so far been plain numbers.
        sample, self._sampled_all = self._sample()
        self._separator = separator = dialect.find_separator(sample, file.options.sep)
        self._rows, self._ends = self._first_rows(sample)
        self._is_padded = separator == " " or re.search(f'{re.escape(separator)} +"[^"]', sample) is not None
        notes, self._end = self._notes()
        self._totals: list[int] = []
        rows = self._rows[: bisect_left(self._ends, self._end)]
        self._layout = layout = find_layout(rows, file.origin, file.options.header, self._filled_later)
        if self._sampled_all and not file.keep_blank_rows:
            self._totals = [
                layout.first_row + at for at in total_rows(rows[layout.first_row :], layout.width)
            ]
        self.info = TableInfo(
            file.origin,
            tuple(layout.positions),
            guessed + layout.notices + asides_notices(notes, self._totals, file.origin),
            typed_by_hand=True,
            had_header=layout.had_header,
            separator=separator,
        )
        self._notices = self.info.notices
        size = self._path.stat().st_size
        body = [row for row in self._rows[layout.first_row :] if len(row) == layout.width]
        self._varied = {
            position
            for position, cells in enumerate(zip(*body, strict=True))
            if size > _LARGE_FILE_BYTES and 2 * len(set(cells)) > sum(map(bool, cells)) > 10
        }

    def _sample(self) -> tuple[str, bool]:
        with dialect.open_text(self._path) as text:
            sample = text.read(limits.MAX_LINE_BYTES)
        if "\0" in sample:
            raise dialect.undecodable(self._origin)
        if len(sample) < limits.MAX_LINE_BYTES:
            return sample, True
        if (end := max(sample.rfind("\n"), sample.rfind("\r"))) < 0:
            raise limits.line_too_long(self._origin)
        return sample[: end + 1], False

    def _first_rows(self, sample: str) -> tuple[list[list[str]], list[int]]:
        """The rows, and the byte of the file at which each starts and the last one ends."""
        with self._path.open("rb") as file:
            ends = [3 * (file.read(3) == codecs.BOM_UTF8)]
        text, rows, start = io.StringIO(sample, newline=""), [], 0
        try:
            for row in islice(dialect.records(text, self._separator), SAMPLE_ROWS):
                limits.check_columns(len(row), self._origin)
                rows.append(row)
                ends.append(ends[-1] + len(sample[start : (start := text.tell())].encode()))
        except csv.Error as error:
            line = sample.count("\n", 0, start) + 1
            raise limits.cell_too_long(f"Line {line} of {self._origin}") from error
        self._sampled_all &= start == len(sample)
        return rows, ends

    def _notes(self) -> tuple[list[list[str]], int]:
        """The rows of any notes under the table, and the byte at which they start."""
        rows, ends = self._rows, self._ends
        if not self._sampled_all:
            size = self._path.stat().st_size
            with self._path.open("rb") as file:
                file.seek(max(size - _TAIL_BYTES, 0))
                lines = file.read().splitlines(keepends=True)[1:][-2 * MOST_NOTES :]
            if any(line.count(b'"') % 2 for line in lines):  # A line may not be a row.
                return [], size
            rows = list(dialect.records(io.StringIO(b"".join(lines).decode(), newline=""), self._separator))
            ends = list(accumulate(map(len, lines), initial=size - sum(map(len, lines))))
        start = len(rows) - notes_below(rows, usual_width(self._rows)[0])
        return rows[start:], ends[start]

    def _body(self, first_row: int, width: int) -> Body:
        body = Body(
            self._path, self._origin, self._separator, width, first_row, self._ends[first_row], self._end
        )
        needs_copy = self._is_padded or self._totals
        return body.tidied(self._file.scratch / "tidied", self._totals) if needs_copy else body

    def _filled_later(self, first_row: int, width: int, positions: set[int]) -> set[int]:
        if self._sampled_all:
            return set()
        return {
            position
            for block in self._body(first_row, width).blocks(
                dict.fromkeys(range(width), pa.string()), self._file.threads
            )
            for position in positions
            if "".join(block[str(position)].unique().to_pylist()).strip()
        }

    def read(self, names: Sequence[str], rows: int) -> Iterator[Batch]:
        layout = self._layout
        wanted = {name: layout.positions[name] for name in names}
        coded = set(wanted.values()) - self._varied
        # Columns that nobody wants still say whether a row is blank.
        types = {p: CODED if p in coded else pa.string() for p in range(layout.width)}
        blocks = self._body(layout.first_row, layout.width).blocks(types, self._file.threads)
        blanks = headers = batches = 0
        for table, is_last in _gathered(blocks, rows):
            batch = Batch({name: self._column(table[str(p)], name) for name, p in wanted.items()}, len(table))
            # In a file of one column, a row with an empty cell is the only way to write a missing value.
            unwanted = _rows_like(table, [""] * layout.width * (layout.width > 1))
            if self._file.keep_blank_rows:
                unwanted = np.logical_and.accumulate(unwanted[::-1])[::-1] & is_last
            blanks += int(unwanted.sum())
            if not self._file.keep_blank_rows:
                repeated = _rows_like(table, layout.heading)  # As when files are joined end to end.
                headers += int(repeated.sum())
                unwanted |= repeated
            batches += 1
            del table
            yield batch.take(~unwanted) if unwanted.any() else batch
        if not batches:
            yield Batch({name: null_column(0) for name in names}, 0)
        ignored = ignored_notice(blanks, "blank row", self._origin)
        ignored += ignored_notice(headers, "repeated header row", self._origin)
        self.info = replace(self.info, notices=self._notices + ignored)

    def _column(self, cells: pa.ChunkedArray, name: str) -> RawColumn:
        if cells.type != CODED:
            mark = self._marks.get(name) or _decimal_mark(cells)
            is_varied = (
                name in self._marks or len(cells.slice(0, 4 * _MANY_DISTINCT).unique()) > _MANY_DISTINCT
            )
            if (
                is_varied
                and (not mark or self._file.options.decimal in (None, mark))
                and (numbers := _plain_numbers(cells, mark))
            ):
                self._marks[name] = mark
                return numbers
            cells = cells.dictionary_encode()
        return dictionary_column(cells)


def _gathered(blocks: Iterator[pa.Table], rows: int) -> Iterator[tuple[pa.Table, bool]]:
    """Tables of at least so many rows, each with whether it is the last."""
    held: list[pa.Table] = []
    for block in blocks:
        if sum(map(len, held)) >= rows:
            yield pa.concat_tables([held.pop(0) for _ in range(len(held))]), False
        held.append(block)
    if held:
        yield pa.concat_tables(held), True


def _rows_like(table: pa.Table, row: Sequence[str]) -> Array:
    """Which rows have just these cells. An empty `row` matches none."""
    alike = np.full(len(table), bool(row))
    for cells, wanted in sorted(
        zip(table.columns, row, strict=False), key=lambda pair: pair[0].type != CODED
    ):
        if cells.type == CODED:
            column = dictionary_column(cells)
            alike &= np.array([text.strip() == wanted for text in texts_of(column)], bool)[column.values]
        else:
            import pyarrow.compute as pc

            cells = pc.utf8_trim_whitespace(cells)
            alike &= arrow_column(pc.utf8_length(cells)).values == len(wanted)
            alike &= arrow_column(pc.starts_with(cells, wanted)).values > 0
        if not alike.any():
            break
    return alike


def _decimal_mark(cells: pa.ChunkedArray) -> str:
    """Nothing unless one of the first cells proves it."""
    first = (cell.strip() for cell in cells.slice(0, 100).to_pylist())
    fraction = next(filter(_PLAIN_FRACTION.fullmatch, first), "")
    return "," if "," in fraction else "." if fraction else ""


def _plain_numbers(cells: pa.ChunkedArray, mark: str) -> RawColumn | None:
    """The cells as numbers, if each is one or is missing. With no decimal mark they must be whole."""
    import pyarrow.compute as pc

    if mark == ",":
        if pc.any(pc.match_substring(cells, ".")).as_py():
            return None
        cells = pc.replace_substring(cells, ",", ".")
    kind = pa.float64() if mark else pa.int64()
    try:
        numbers = cells.cast(kind)
    except pa.ArrowInvalid:
        cells = pc.utf8_trim_whitespace(cells)
        missing = pc.match_substring_regex(cells, f"^({'|'.join(map(re.escape, MARKERS))})$")
        cells = pc.if_else(missing, pa.nulls(len(cells), pa.string()), cells)
        try:
            numbers = cells.cast(kind)
        except pa.ArrowInvalid:
            return None
    if mark:
        column = arrow_column(numbers)
        return None if np.isinf(column.values).any() else replace(column, decimal_mark=mark)
    # Whole numbers may be labels, so 007 must keep its zeros.
    return arrow_column(numbers) if numbers.cast(pa.string()).equals(cells) else None
