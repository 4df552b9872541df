"""Delimited text. The first lines settle the separator and the layout, and Arrow parses the rest.

It parses several blocks at once, first cut at any line end. If one holds a faulty line or a cell of several
lines, the rest is scanned row by row, which either names the fault or gives blocks of whole rows.
"""

import codecs
import csv
import io
import re
from bisect import bisect_left
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, islice, pairwise, takewhile
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, OptionError, flag
from cleartree._support.runtime import ordered_map
from cleartree._support.text import counted
from cleartree.data.notation import MARKERS
from cleartree.data.raw import Batch, RawColumn, TableInfo, null_column, texts_of
from cleartree.data.read.arrow import arrow_column, coded_texts, dictionary_column
from cleartree.data.read.layout import (
    MOST_FOOTER_ROWS,
    count_figures,
    find_layout,
    footer_length,
    footer_notice,
    ignored_notice,
    usual_width,
)
from cleartree.data.read.reader import (
    MAX_CELL_CHARACTERS,
    MAX_LINE_BYTES,
    File,
    Source,
    as_utf8,
    bounded_lines,
    cell_too_long,
    check_columns,
    line_too_long,
    open_text,
    undecodable,
)
from cleartree.data.read.totals import SAMPLE_ROWS, may_end_in_total, total_rows, totals_notice

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "bar": "|", "space": " "}

CODED = pa.dictionary(pa.int32(), pa.string())
BLOCK_BYTES = 2 << 20
_MOST_THREADS = 8
# Below this size, handing over every cell as text costs less than loading Arrow's parser of numbers.
_LARGE_FILE_BYTES = 1 << 20
# A number that no country reads as a whole one with a thousands mark.
_PLAIN_FRACTION = re.compile(r"[-+]?(?:(?:0?|\d{4,})[.,]\d+|\d+[.,](?:\d\d?|\d{4,}))(?:[eE][-+]?\d+)?")
_MANY_DISTINCT = 4096
_TAIL_BYTES = 1 << 16


def find_separator(sample: str, given: str | None) -> str:
    """The separator that cuts most lines into equally many cells."""
    if given is not None:
        separator = _SEPARATOR_NAMES.get(given.lower(), given)
        if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
            raise OptionError(
                f"{flag('sep')} must be one character, such as ';', or the word tab, not {given!r}."
            )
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
    return "  " in cell.strip() or (len(words) > 2 and count_figures(words) > 1)


def _are_columns(words: list[list[str]]) -> bool:
    """Whether cutting at spaces gives a table, apart from its header and any footer."""
    width, _ = usual_width(words)
    body = words[: len(words) - footer_length(words, width)]
    top = next((index for index, row in enumerate(body) if any(row) and not row[0].startswith("#")), 0)
    return width > 2 and len(body[top]) in (width, width - 1) and usual_width(body[top + 1 :]) == (width, 1)


def parsed(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    """No more lines are taken than the rows need."""
    lines = (line.removeprefix("\ufeff") for line in lines)  # Files that were joined keep their marks.
    if separator == " ":
        lines = (line.strip().replace("\t", " ") + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def records(text: TextIO, separator: str) -> Iterator[list[str]]:
    """Rows of trimmed cells."""
    return (list(map(str.strip, row)) for row in parsed(iter(text.readline, ""), separator))


@dataclass(frozen=True)
class Body:
    """The rows of data in a UTF-8 file."""

    path: Path
    origin: str
    separator: str
    width: int
    start: int  # The byte at which they start,
    end: int  # and that at which any notes under them do.
    is_padded: bool  # Whether spaces may stand before a quotation mark, which Arrow then does not see.
    left_out: Container[int] = ()  # Rows, counted from the top of the file.

    def blocks(self, types: Mapping[int, pa.DataType], threads: int) -> Iterator[pa.Table]:
        """Arrow tables of the columns at the given positions."""
        parse, done = partial(self._parse, types), self.start
        if not (self.is_padded or self.left_out):
            spans = list(pairwise(self._line_ends()))
            blocks = ordered_map(lambda span: parse(self._bytes(*span)), spans, min(threads, _MOST_THREADS))
            with suppress(pa.ArrowInvalid), closing(blocks):
                for block, (_, end) in zip(blocks, spans, strict=True):
                    if any(_has_suspect_cell(chunk) for column in block.columns for chunk in column.chunks):
                        break
                    yield block
                    done = end
        if done < self.end:
            yield from map(parse, replace(self, start=done)._whole_rows())

    def _bytes(self, start: int, end: int) -> bytes:
        with self.path.open("rb") as file:
            file.seek(start)
            return file.read(end - start)

    def _whole_rows(self) -> Iterator[bytes]:
        """Blocks that Arrow is sure to read as `rows` does."""
        block = io.StringIO(newline="")
        writer = csv.writer(block, delimiter=self.separator)
        for index, row, text in self.rows():
            if index in self.left_out:
                continue
            if not self.is_padded:
                block.write(text)
            elif len(row) == self.width:
                writer.writerow(map(str.strip, row))
            if block.tell() >= BLOCK_BYTES:
                yield block.getvalue().encode()
                block.truncate(block.seek(0))
        if block.tell():
            yield block.getvalue().encode()

    def _parse(self, types: Mapping[int, pa.DataType], content: bytes) -> pa.Table:
        def skip_if_blank(row: pyarrow.csv.InvalidRow) -> str:
            return "error" if row.text.replace('""', "").strip(f"{self.separator} \t\r\n\x1a") else "skip"

        if codecs.BOM_UTF8[:1] in content:  # As in `parsed`. One byte is much quicker to seek than four.
            content = content.replace(b"\n" + codecs.BOM_UTF8, b"\n")
        table = pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(
                column_names=list(map(str, range(self.width))), block_size=len(content) + 1, use_threads=False
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.separator, newlines_in_values=True, invalid_row_handler=skip_if_blank
            ),
            pyarrow.csv.ConvertOptions(
                column_types={
                    str(p): pa.large_binary() if kind == CODED else kind for p, kind in types.items()
                },
                include_columns=list(map(str, types)),
                null_values=[],
            ),
        )
        columns = [cells if cells.type == pa.string() else coded_texts(cells) for cells in table.columns]
        return pa.Table.from_arrays(columns, table.column_names)

    def _line_ends(self) -> list[int]:
        cuts, size = [self.start], self.end
        with self.path.open("rb") as file:
            while (position := file.seek(cuts[-1] + BLOCK_BYTES)) < size:
                while (ahead := file.read(1 << 14)) and not (end := re.search(b"[\r\n]", ahead)):
                    if file.tell() - position > MAX_LINE_BYTES:
                        raise line_too_long(self.origin)
                cuts.append(min(file.tell() - len(ahead) + end.end(), size) if ahead and end else size)
        return cuts if cuts[-1] >= size else [*cuts, size]

    def rows(self) -> Iterator[tuple[int, list[str], str]]:
        """Each row's number from the top of the file, its cells and its text. Raises for a faulty line."""
        taken, number, position = list[str](), 1, _text_start(self.path)

        def lines() -> Iterator[str]:
            for line in bounded_lines(self.path, self.origin):
                taken.append(line)
                yield line

        try:
            for index, row in enumerate(parsed(lines(), self.separator)):
                spelled, is_data = "".join(taken), position >= self.start
                if len(row) != self.width or len(taken) > 1 or len(spelled) > MAX_CELL_CHARACTERS:
                    self._check_row(row, taken, f"Line {number} of {self.origin}", is_data)
                if is_data:
                    yield index, row, spelled
                number += len(taken)
                taken.clear()
                if (position := position + len(spelled.encode())) >= self.end:
                    break
        except csv.Error as error:
            raise cell_too_long(f"Line {number} of {self.origin}") from error

    def _check_row(self, row: list[str], lines: list[str], place: str, is_data: bool) -> None:
        if len(lines) > 1:
            unpadded = (re.sub('" +', '"', line.removeprefix("\ufeff")) for line in lines)
            try:
                list(csv.reader(unpadded, delimiter=self.separator, skipinitialspace=True, strict=True))
            except csv.Error as error:
                raise DataError(
                    f"{place} opens a quotation mark that is never closed. Close or remove it."
                ) from error
        if max(map(len, row), default=0) > MAX_CELL_CHARACTERS:
            raise cell_too_long(place)
        if is_data and len(row) != self.width and "".join(row).strip().strip("\x1a"):
            raise DataError(
                f"{place} has {counted(len(row), 'cell')} where the table has "
                f"{counted(self.width, 'column')}. Mend or remove the line, put quotes around any cell "
                f"that holds {self.separator!r}, or name another separator with {flag('sep')}."
            )


def _text_start(path: Path) -> int:
    with path.open("rb") as file:
        return 3 if file.read(3) == codecs.BOM_UTF8 else 0


def _has_suspect_cell(cells: pa.Array) -> bool:
    """A stray quotation mark swallows the lines after it, and the parser takes them for one cell."""
    texts = cells.dictionary if cells.type == CODED else cells
    if not len(texts):
        return False
    _, offsets, content = texts.buffers()
    ends = np.frombuffer(offsets, np.int32, len(texts) + 1)
    spelled = content.to_pybytes()[: ends[-1]]
    is_long = len(spelled) > MAX_CELL_CHARACTERS and np.diff(ends).max() > MAX_CELL_CHARACTERS
    return bool(is_long) or b"\n" in spelled or b"\r" in spelled


class DelimitedSource(Source):
    def __init__(self, file: File) -> None:
        self._file, self._origin = file, file.origin
        self._path, guessed = as_utf8(file)
        self._marks: dict[str, str] = {}  # Of each column that has so far been plain numbers.
        sample, self._sampled_all = self._sample()
        self._separator = separator = find_separator(sample, file.options.sep)
        self._rows, self._ends = self._first_rows(sample)
        self._is_padded = separator == " " or re.search(f'{re.escape(separator)} +"[^"]', sample) is not None
        tail, footer, self._end = self._last_rows()
        rows = self._rows[: bisect_left(self._ends, self._end)]
        self._layout = layout = find_layout(rows, file.origin, file.options.header, self._filled_later)
        self._totals: dict[int, int] = {}
        if not file.keep_blank_rows and self._sampled_all:
            self._totals = total_rows(islice(enumerate(rows), layout.first_row, None), layout.width)
        elif not file.keep_blank_rows and may_end_in_total(rows, tail, layout.width):
            scan = self._body(layout.first_row, layout.width).rows()
            self._totals = total_rows(((at, [*map(str.strip, row)]) for at, row, _ in scan), layout.width)
        below = totals_notice(self._totals, file.origin) + footer_notice(footer, file.origin)
        self.info = TableInfo(
            file.origin,
            tuple(layout.positions),
            guessed + layout.notices + below,
            typed_by_hand=True,
            has_layout=True,
            totals=tuple(self._totals.values()),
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
        with open_text(self._path) as text:
            sample = text.read(MAX_LINE_BYTES)
        if 10 * sample.count("\0") > len(sample):  # UTF-16 and UTF-32 are full of them.
            raise undecodable(self._origin)
        if "\0" in sample:
            line = len(re.split("\r\n?|\n", sample.partition("\0")[0]))
            raise DataError(f"Line {line:,} of {self._origin} holds a NUL character (byte 0). Remove it.")
        if len(sample) < MAX_LINE_BYTES:
            return sample, True
        if (end := max(sample.rfind("\n"), sample.rfind("\r"))) < 0:
            raise line_too_long(self._origin)
        return sample[: end + 1], False

    def _first_rows(self, sample: str) -> tuple[list[list[str]], list[int]]:
        """The rows, and the byte of the file at which each starts and the last one ends."""
        ends = [_text_start(self._path)]
        text, rows, start = io.StringIO(sample, newline=""), [], 0
        try:
            for row in islice(records(text, self._separator), SAMPLE_ROWS):
                check_columns(len(row), self._origin)
                rows.append(row)
                ends.append(ends[-1] + len(sample[start : (start := text.tell())].encode()))
        except csv.Error as error:
            line = sample.count("\n", 0, start) + 1
            raise cell_too_long(f"Line {line} of {self._origin}") from error
        self._sampled_all &= start == len(sample)
        return rows, ends

    def _last_rows(self) -> tuple[list[list[str]], list[list[str]], int]:
        """The last rows of the table, those of any notes under it, and the byte at which the notes start."""
        rows, ends = self._rows, self._ends
        if not self._sampled_all:
            size = self._path.stat().st_size
            with self._path.open("rb") as file:
                file.seek(max(size - _TAIL_BYTES, 0))
                lines = file.read().splitlines(keepends=True)[1:][-2 * MOST_FOOTER_ROWS :]
            # Only past the last quotation mark with no partner on its line is each line sure to be a row.
            lines = [*takewhile(lambda line: line.count(b'"') % 2 == 0, reversed(lines))][::-1]
            rows = list(records(io.StringIO(b"".join(lines).decode(), newline=""), self._separator))
            ends = list(accumulate(map(len, lines), initial=size - sum(map(len, lines))))
        start = len(rows) - footer_length(rows, usual_width(self._rows)[0])
        return rows[:start], rows[start:], ends[start]

    def _body(self, first_row: int, width: int) -> Body:
        start = self._ends[first_row]
        return Body(self._path, self._origin, self._separator, width, start, self._end, self._is_padded)

    def _filled_later(self, first_row: int, width: int, positions: set[int]) -> set[int]:
        if self._sampled_all:
            return set()
        blocks = self._body(first_row, width).blocks(dict.fromkeys(range(width), CODED), self._file.threads)
        cells = ((p, dictionary_column(block[str(p)])) for block in blocks for p in positions)
        return {position for position, column in cells if "".join(texts_of(column)).strip()}

    def read(self, names: Sequence[str], rows: int) -> Iterator[Batch]:
        layout = self._layout
        wanted = {name: layout.positions[name] for name in names}
        coded = set(wanted.values()) - self._varied
        # Columns that nobody wants still say whether a row is blank.
        types = {p: CODED if p in coded else pa.string() for p in range(layout.width)}
        body = replace(self._body(layout.first_row, layout.width), left_out=self._totals)
        blanks = headers = batches = 0
        for table, is_last in _gathered(body.blocks(types, self._file.threads), rows):
            batch = Batch({name: self._column(table[str(p)], name) for name, p in wanted.items()}, len(table))
            # In a file of one column, a row with an empty cell is the only way to write a missing value.
            unwanted = _rows_like(table, [""] * layout.width if layout.width > 1 else [])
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
            is_varied = name in self._marks or len(cells[: 4 * _MANY_DISTINCT].unique()) > _MANY_DISTINCT
            is_allowed = not mark or self._file.options.decimal in (None, mark)
            if is_varied and is_allowed and (numbers := _plain_numbers(cells, mark)):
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
    pairs = zip(table.columns, row, strict=False)
    for cells, wanted in sorted(pairs, key=lambda pair: pair[0].type != CODED):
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
