"""Recalculating formulas and workbooks. A runner takes a model and an Arrow table, and gives Answers."""

import io
import subprocess
from datetime import datetime

import openpyxl
from openpyxl.utils import get_column_letter

from cleartree.display.picture import picture_bytes
from cleartree.export.workbook import to_workbook
from tests.export.runtimes import Answers
from tests.programs import program
from tests.trees import random_tree

PICTURE = picture_bytes(random_tree(leaves=1), "png")


def recalculated(path):
    """The sheets of the file, recalculated by LibreOffice, as lists of rows."""
    profile, folder = path.parent.parent / "profile", path.parent / "recalculated"
    command = [program("soffice"), f"-env:UserInstallation={profile.as_uri()}", "--headless"]
    subprocess.run(
        [*command, "--convert-to", "xlsx", "--outdir", folder, path], check=True, capture_output=True
    )
    book = openpyxl.load_workbook(folder / path.name, data_only=True)
    return {sheet.title: list(sheet.values) for sheet in book}


def enter(cell, value):
    """As pasting does: text stays text, and there is neither NaN nor a time zone."""
    if isinstance(value, datetime):
        value = value.replace(tzinfo=None)
    cell.value = value if value == value else None
    if isinstance(value, str):
        cell.data_type = "e" if value == "#N/A" else "s"


def paste(sheet, columns, first):
    for column, (name, cells) in enumerate(columns.items(), first):
        for row, value in enumerate([name, *cells], 1):
            enter(sheet.cell(row, column), value)


def run_formula(folder, model, columns, times=(), reasons=0):
    book, count = openpyxl.Workbook(), len(next(iter(columns.values())))
    outputs = [*model._outputs.columns(times), *(f"reason_{at + 1}" for at in range(reasons)), "leaf"]
    paste(book.active, columns, len(outputs) + 1)
    for column, output in enumerate(outputs, 1):
        cells = {name: f"{get_column_letter(at)}$999999" for at, name in enumerate(columns, len(outputs) + 1)}
        formula = model.to_formula(cells, output=output, times=times, reasons=reasons)
        for row in range(2, count + 2):
            book.active.cell(row, column, formula.replace("$999999", str(row)))
    book.save(path := folder / "formulas.xlsx")
    (rows,) = recalculated(path).values()
    return _answers(rows[1 : count + 1], len(outputs))


def opened_workbook(model, rows, times=(), reasons=0):
    """The workbook, and the first column of the area to paste into."""
    book = openpyxl.load_workbook(
        io.BytesIO(to_workbook(model._tree, PICTURE, times=times, reasons=reasons, rows=rows))
    )
    del book["Picture"]  # openpyxl can save a picture only once.
    return book, book["Rows"][book["Rows"].sheet_view.selection[-1].activeCell].column


def run_workbook(folder, model, columns, times=(), reasons=0):
    count = len(next(iter(columns.values())))
    book, first = opened_workbook(model, count, times, reasons)
    for cell in book["Rows"][1][first - 1 :]:
        cell.value = None
    paste(book["Rows"], {"id": range(count)} | dict(reversed(columns.items())), first)
    book.save(path := folder / "pasted.xlsx")
    return _answers(
        recalculated(path)["Rows"][1 : count + 1], len(model._outputs.columns(times)) + reasons + 1
    )


def _answers(rows, width):
    return Answers([list(row[: width - 1]) for row in rows], [row[width - 1] for row in rows], slack=1e-14)
