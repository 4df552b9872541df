"""Excel and OpenDocument workbooks."""

import re
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from cleartree._support.errors import DataError, TableNotice, flag, import_extra
from cleartree._support.text import listed
from cleartree.data.raw import Batch, RawColumn, TableInfo, python_column, spell
from cleartree.data.read.layout import find_layout, footer_length, footer_notice, ignored_notice
from cleartree.data.read.reader import MAX_SHEET_CELLS, File, LoadedSource, Source
from cleartree.data.read.totals import SAMPLE_ROWS, may_end_in_total, total_rows, totals_notice

if TYPE_CHECKING:
    from python_calamine import CalamineWorkbook
SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_CELL_ADDRESS = re.compile(rb'<(?:\w+:)?c r="([A-Z]{1,3})(\d{1,9})"[^>/]*>')  # Of a cell with content.


def read_workbook(file: File) -> Source:
    calamine = import_extra("python_calamine", "excel", f"Reading {file.origin}")
    if file.suffix == ".xlsx":
        _check_extent(file)
    try:
        with file.path.open("rb") as content, calamine.CalamineWorkbook.from_filelike(content) as book:
            cells, notices = _sheet_cells(book, calamine, file)
    except calamine.PasswordError as error:
        raise DataError(f"{file.origin} is locked with a password. Save a copy without one.") from error
    rows = [[None if isinstance(cell, str) and not cell.strip() else cell for cell in row] for row in cells]
    head = list(map(_spelled, rows[:SAMPLE_ROWS]))

    def filled_later(first_row: int, _: int, positions: set[int]) -> set[int]:
        return {p for p in positions if any(row[p] is not None for row in rows[first_row:])}

    layout = find_layout(head, file.origin, file.options.header, filled_later)
    first, width = layout.first_row, layout.width
    tail = list(map(_spelled, rows[max(first, len(rows) - SAMPLE_ROWS) :]))
    footer = tail[len(tail) - footer_length(tail, width) :]
    end, totals = len(rows) - len(footer), dict[int, int]()
    if not file.keep_blank_rows and (
        len(rows) <= SAMPLE_ROWS or may_end_in_total(head, tail[: len(tail) - len(footer)], width)
    ):
        totals = total_rows(enumerate(map(_spelled, rows[first:end]), first), width)
    body = [rows[index] for index in sorted(set(range(first, end)).difference(totals))]
    filled = [index for index, row in enumerate(body) if row.count(None) < len(row)]
    kept = body[: max(filled, default=-1) + 1] if file.keep_blank_rows else [body[index] for index in filled]
    columns = {name: _column([row[p] for row in kept]) for name, p in layout.positions.items()}
    notices += layout.notices + totals_notice(totals, file.origin) + footer_notice(footer, file.origin)
    notices += ignored_notice(len(body) - len(kept), "blank row", file.origin)
    info = TableInfo(
        file.origin,
        tuple(columns),
        notices,
        typed_by_hand=True,
        has_layout=True,
        totals=tuple(totals.values()),
        had_header=layout.had_header,
    )
    return LoadedSource(info, Batch(columns, len(kept)))


def sheet_names(path: Path) -> list[str]:
    """There are none in any other kind of file, or in a damaged workbook, which reading will report."""
    if path.suffix.lower() in SUFFIXES and path.is_file():
        calamine = import_extra("python_calamine", "excel", f"Reading {path.name}")
        with suppress(calamine.CalamineError), calamine.CalamineWorkbook.from_path(path) as book:
            return [
                each.name for each in book.sheets_metadata if each.typ == calamine.SheetTypeEnum.WorkSheet
            ]
    return []


def _spelled(row: Sequence[object]) -> list[str]:
    return [spell(cell).strip() for cell in row]


def _column(cells: Sequence[object]) -> RawColumn:
    # A sheet holds every number as a float, and nobody typed the ".0" of a code.
    whole = [
        int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e16 else cell
        for cell in cells
    ]
    return python_column(whole)


def _sheet_cells(
    book: "CalamineWorkbook", calamine: ModuleType, file: File
) -> tuple[Sequence[Sequence[object]], tuple[TableNotice, ...]]:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet]
    names, wanted = [sheet.name for sheet in sheets], file.options.sheet
    all_names = listed(list(map(repr, names)), 10)
    load = partial(book.get_sheet_by_name, load_merged_cells=False)
    if wanted is not None:
        by_key = {str(number): name for number, name in enumerate(names, 1)}
        by_key |= {name.strip().casefold(): name for name in names}
        if (name := by_key.get(str(wanted).strip().casefold())) is None:
            raise DataError(f"{file.origin} has no sheet {wanted!r}. It has {all_names}.")
        return load(name).to_python(), ()
    # A cover sheet of notes has one column, and a table has more.
    visible = [sheet.name for sheet in sheets if sheet.visible == calamine.SheetVisibleEnum.Visible] or names
    sheet = next((sheet for sheet in map(load, visible) if sheet.width > 1 and sheet.height > 1), None)
    sheet = sheet or max(map(load, visible), key=lambda sheet: sheet.height)
    others = f", which has {all_names}. Pick another with {flag('sheet')}."
    notice = TableNotice(f"Read the sheet {sheet.name!r} of ", file.origin, others)
    return sheet.to_python(), (notice,) if len(names) > 1 else ()


def _check_extent(file: File) -> None:
    """The library fills in the whole rectangle up to the farthest cell, and aborts if that exceeds memory."""
    with zipfile.ZipFile(file.path) as archive:
        for member in archive.namelist():
            if not (member.startswith("xl/worksheets/") and member.endswith(".xml")):
                continue
            letters, rows, tail = set(), 0, b""
            with archive.open(member) as sheet:
                while block := sheet.read(1 << 22):
                    if addresses := _CELL_ADDRESS.findall(tail + block):
                        letters |= {column for column, _ in addresses}
                        rows = max(rows, int(addresses[-1][1]))
                    tail = block[-200:]
            last = max(letters, key=lambda column: (len(column), column), default=b"")
            columns = sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(last[::-1]))
            if columns * rows > MAX_SHEET_CELLS:
                raise DataError(
                    f"A sheet of {file.origin} reaches to column {last.decode()} and row {rows:,}, past the "
                    f"limit of {MAX_SHEET_CELLS:,} cells. Clear stray cells, or save the table as CSV."
                )
