"""A worksheet on which text is always text."""

from datetime import date
from typing import TYPE_CHECKING

from cleartree._support.errors import DataError
from cleartree.export.formula_terms import literal
from cleartree.export.questions import Raw

if TYPE_CHECKING:
    from xlsxwriter import Workbook
    from xlsxwriter.format import Format

MOST_ROWS, MOST_COLUMNS, LONGEST_CELL = 1_048_576, 16_384, 32_767  # Excel's limits.


def letters(column: int) -> str:
    """A, B, ... AA for the columns 0, 1, ... 26."""
    before, last = divmod(column, 26)
    return (letters(before - 1) if before else "") + chr(ord("A") + last)


def address(row: int, column: int) -> str:
    """Both count from 0. The row is relative, so that a formula can be filled down."""
    return f"${letters(column)}{row + 1}"


class Sheet:
    def __init__(self, book: "Workbook", name: str) -> None:
        self.name, self.grid = name, book.add_worksheet(name)

    def put(self, row: int, column: int, value: Raw, style: "Format | None" = None) -> None:
        if isinstance(value, date):
            self.formula(row, column, literal(value), style)
        elif not isinstance(value, str) and value == value:
            self._check(self.grid.write(row, column, value, style))
        elif not isinstance(value, str):
            self._check(self.grid.write_blank(row, column, None, style))
        elif value.startswith("<r>"):  # XlsxWriter 3.2 would take it for its own markup.
            pieces = [value[0], value[1], value[2:], *filter(None, [style])]
            self._check(self.grid.write_rich_string(row, column, *pieces))
        else:
            self._check(self.grid.write_string(row, column, value, style))

    def put_row(self, row: int, values: list[Raw], style: "Format | None" = None) -> None:
        for column, value in enumerate(values):
            self.put(row, column, value, style)

    def formula(self, row: int, column: int, text: str, style: "Format | None" = None) -> None:
        """With an empty stored result, every program calculates the cell when it opens the file."""
        self._check(self.grid.write_formula(row, column, f"={text}", style, ""))

    def cell(self, row: int, column: int) -> str:
        """A reference that holds from any cell of any sheet."""
        return f"'{self.name}'!${letters(column)}${row + 1}"

    def span(self, column: int, first: int, count: int) -> str:
        return f"{self.cell(first, column)}:${letters(column)}${first + max(count, 1)}"

    def _check(self, status: int) -> None:
        if status:
            raise DataError(
                f"This tree is too large for a workbook, whose sheets hold {MOST_ROWS:,} rows, "
                f"{MOST_COLUMNS:,} columns and {LONGEST_CELL:,} characters a cell. Prune it."
            )
