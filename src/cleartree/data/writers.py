"""Writing a table as CSV, Parquet, xlsx or Markdown, whole or not at all."""

import re
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import date
from itertools import chain
from pathlib import Path
from typing import TextIO

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, OptionError, import_extra
from cleartree._support.files import PathLike, whole_file
from cleartree._support.text import listed, printable
from cleartree.data.raw import spell

Columns = Mapping[str, Array]

_SEPARATORS = {"": ",", ".csv": ",", ".txt": ",", ".tsv": "\t"}
# What a spreadsheet would run. Signs alone, and signed numbers, are harmless and are often labels.
_FORMULA = re.compile(r"[\t\r]|\s*(?:[=@].|[-+](?![-+]*$|[\d.,]+(?:[eE][-+]?\d+)?%?\s*$))", re.DOTALL)
_MARKUP = re.compile(r"[\\`*\[\]<>|&~]|(?<![^\W_])_|_(?![^\W_])")
# The marks of predictions, rules and nodes. A table of data may well have one such name.
_RESULTS = ({"prediction", "leaf"}, {"prediction", "rule"}, {"leaf", "rule"}, {"node", "impurity"})
SHEET_ROWS, LONGEST_CELL = 1_048_576, 32_767  # Excel's limits.
SHEET_LIMITS = f"{SHEET_ROWS:,} rows, 16,384 columns and {LONGEST_CELL:,} characters a cell"


def write_table(batches: Iterable[Columns], path: PathLike | None) -> None:
    """The suffix chooses the format, and None is CSV on standard output. Null is NaN, NaT or None."""
    suffix = "" if path is None else Path(path).suffix.lower()
    if suffix not in (*_SEPARATORS, ".parquet", ".xlsx", ".md"):
        raise OptionError(
            f"Cannot write a table to {path}. End its name in .csv, .tsv, .parquet, .xlsx or .md."
        )
    rest = iter(batches)
    first = next(rest)  # Bad input should fail before anything is written.
    names, batches = list(first), chain([first], rest)
    if path is None or str(path) == "-":
        _write_delimited(names, batches, sys.stdout, ",")
        return
    if suffix != ".md" and Path(path).is_file():
        _refuse_other_table(path, names)
    with whole_file(path, "table") as scratch:
        if suffix == ".parquet":
            _write_parquet(batches, scratch, path)
        elif suffix == ".xlsx":
            _write_workbook(names, batches, scratch, path)
        else:
            with scratch.open("w", encoding="utf-8", newline="") as text:
                if suffix == ".md":
                    _write_markdown(names, batches, text)
                else:
                    _write_delimited(names, batches, text, _SEPARATORS[suffix])


def _refuse_other_table(path: PathLike, names: list[str]) -> None:
    """Earlier results may be replaced, but not a table of data."""
    from cleartree.data.read.source import open_table

    try:
        with open_table(path) as source:
            held = source.info.names
    except DataError:
        return  # It is no table, or it is one that was cut short.
    # Several targets have a prediction each.
    found = {*held, *("prediction" for name in held if name.startswith("prediction_"))}
    if len(held) > 1 and not any(marks <= found for marks in (set(names[-2:]), *_RESULTS)):
        raise DataError(
            f"Cannot write {path}: it would replace a table of data, with the columns "
            f"{listed([*map(repr, held)], 3)}. Choose another name, or delete that file first."
        )


def _cells(column: Array) -> list[object]:
    """Python values, with None for null."""
    if column.dtype == np.float32:
        column = column.astype(str).astype(float)  # 0.1, and not 0.10000000149.
    elif column.dtype == "datetime64[ns]":
        column = column.astype("datetime64[us]")
    return [None if cell != cell else cell for cell in column.tolist()]


def _spelled_rows(batch: Columns, escape: Callable[[str], str]) -> Iterator[tuple[str, ...]]:
    """Predictions take few values, so each is spelled once."""

    def spelled(column: Array) -> Iterable[str]:
        if column.dtype != object:
            distinct, which = np.unique(column, return_inverse=True)
            return list(np.array([escape(spell(cell)) for cell in _cells(distinct)], object)[which])
        cells = [cell if isinstance(cell, str) else spell(cell) for cell in _cells(column)]
        return map({cell: escape(cell) for cell in set(cells)}.__getitem__, cells)

    return zip(*(spelled(np.asarray(column)) for column in batch.values()), strict=True)


def _write_delimited(names: list[str], batches: Iterable[Columns], text: TextIO, separator: str) -> None:
    on_terminal = text.isatty()

    def escape(cell: str) -> str:
        cell = f"'{cell}" if _FORMULA.match(cell) else cell
        cell = printable(cell) if on_terminal else cell
        # Semicolons and tabs are quoted too, because some spreadsheets would start a new cell there.
        return '"' + cell.replace('"', '""') + '"' if re.search('[",;\t\r\n]', cell) else cell

    text.write(separator.join(map(escape, names)) + "\n")
    for batch in batches:
        text.write("".join([(separator.join(row) or '""') + "\n" for row in _spelled_rows(batch, escape)]))


def _write_markdown(names: list[str], batches: Iterable[Columns], text: TextIO) -> None:
    def escape(cell: str) -> str:
        return _MARKUP.sub(r"\\\g<0>", printable(cell))

    text.write(f"| {' | '.join(map(escape, names))} |\n|{'---|' * len(names)}\n")
    for batch in batches:
        text.writelines(f"| {' | '.join(row)} |\n" for row in _spelled_rows(batch, escape))


def _write_parquet(batches: Iterable[Columns], scratch: Path, path: PathLike) -> None:
    import pyarrow as pa
    import pyarrow.parquet

    def arrow(column: Array) -> pa.Array:
        try:
            cells = pa.array(column, from_pandas=True)
        except (pa.ArrowInvalid, pa.ArrowTypeError):  # Words beside numbers.
            cells = pa.array([None if cell is None else spell(cell) for cell in _cells(column)])
        return cells.cast(pa.string()) if cells.type == pa.null() else cells

    tables = (
        pa.table({name: arrow(np.asarray(column)) for name, column in batch.items()}) for batch in batches
    )
    first = next(tables)
    with pyarrow.parquet.ParquetWriter(scratch, first.schema) as writer:
        for table in chain([first], tables):
            try:
                writer.write_table(table.cast(first.schema))
            except pa.ArrowInvalid as error:
                raise DataError(
                    f"Cannot write {path}: a column changes type part way ({error}). Write CSV."
                ) from error


def _write_workbook(names: list[str], batches: Iterable[Columns], scratch: Path, path: PathLike) -> None:
    xlsxwriter = import_extra("xlsxwriter", "excel", f"Writing {path}")
    too_large = DataError(f"Cannot write {path}: a sheet holds {SHEET_LIMITS}. Write CSV or Parquet.")
    with tempfile.TemporaryDirectory(prefix="cleartree-") as folder, scratch.open("wb") as file:
        book = xlsxwriter.Workbook(
            file, {"constant_memory": True, "tmpdir": folder, "nan_inf_to_errors": True}
        )
        sheet = book.add_worksheet()
        day, moment = (book.add_format({"num_format": f"yyyy-mm-dd{time}"}) for time in ("", " hh:mm:ss"))
        sheet.freeze_panes(1, 0)
        for position, name in enumerate(names):
            sheet.set_column(position, position, min(max(len(name) + 2, 12), 60))
        body = (
            zip(*(_cells(np.asarray(column)) for column in batch.values()), strict=True) for batch in batches
        )
        for row, cells in enumerate(chain([names], chain.from_iterable(body))):
            for position, cell in enumerate(cells):
                # Before March 1900, spreadsheets disagree on the numbers of days.
                if isinstance(cell, date) and (cell.year, cell.month) >= (1900, 3):
                    status = sheet.write_datetime(row, position, cell, day if type(cell) is date else moment)
                elif cell is None or isinstance(cell, float) or (isinstance(cell, int) and abs(cell) < 1e15):
                    status = sheet.write(row, position, cell)
                else:  # Never a formula or a link. A long identifier keeps its digits.
                    status = sheet.write_string(row, position, spell(cell))
                if status:
                    raise too_large
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from error
