"""Rows of a sheet or text file that are no data: further header rows, totals, and notes under the table.

Each function takes rows of trimmed cells, and picks only those rows of which it is certain.
"""

import math
import re
from collections.abc import Sequence
from itertools import takewhile

import numpy as np

from cleartree._support.arrays import Array
from cleartree.data.notation import MARKERS, is_total, mentions_total, read_numbers

Row = Sequence[str]

ROWS_OF_EVIDENCE = 300
MOST_NOTES = 200
# A number, amount, date or time, in any country's punctuation.
is_figure = re.compile(
    r"[-+−($€£<>≤≥ ]*[.,]?\d[-\d.,:/'’\s]*(?:[eE][-+]?\d+|T[-+\d:.]+Z?)?[ %$€£)]*"
).fullmatch

_NO_VALUE = {*MARKERS, "-", "."}
_MOST_EXTRA_HEADERS = 4
_MOST_COLUMNS_OF_EVIDENCE = 200
_MOST_COLUMNS_OF_SUMS = 30
_NUMBERED_QUESTION = re.compile(r"\d+\w?[.):] \D")
_RULE = re.compile(r"([-=_*~`]\s*){3,}")
_NOTE = re.compile(r"[#*†©]|(notes?|sources?|footnotes?)\s*(:|$)|(end|eof)$|\(\d+ rows?\b", re.IGNORECASE)


def cells_over_values(row: Row, below: Sequence[Row]) -> list[tuple[str, list[str]]]:
    """Each cell of `row` that holds a value, with the values under it."""
    others = [other for other in below[:ROWS_OF_EVIDENCE] if other != row]
    return [
        (cell, [other[p] for other in others if p < len(other) and other[p] not in _NO_VALUE])
        for p, cell in enumerate(row[:_MOST_COLUMNS_OF_EVIDENCE])
        if cell not in _NO_VALUE
    ]


def are_figures(values: Sequence[str]) -> bool:
    return sum(map(bool, map(is_figure, values))) > 0.9 * len(values)


def extra_headers(below: Sequence[Row]) -> int:
    """How many of the rows under a header go on with it, as a row of units or of survey questions does."""
    body = below[_MOST_EXTRA_HEADERS:]

    def is_amount(cell: str) -> bool:
        is_worded = cell.startswith("1/") or _NUMBERED_QUESTION.match(cell)
        return bool(is_figure(cell)) or (cell[:1].isdecimal() and not is_worded)

    def is_heading(at: int) -> bool:
        columns = cells_over_values(below[at], body)
        if any(map(is_amount, below[at])) or not columns or any(cell in values for cell, values in columns):
            return False
        over_figures = sum(are_figures(values) for _, values in columns)
        levels = [cell for cell, values in columns if len(values) >= 5 * len(set(values)) > 0]
        questions = sum(cell.endswith(("?", "}")) for cell in levels)
        evidence = 2 * over_figures + len(levels) + questions
        return over_figures == len(columns) or evidence >= (1 if at else 3)

    return len(list(takewhile(is_heading, range(_MOST_EXTRA_HEADERS)))) if len(body) >= 3 else 0


def notes_below(rows: Sequence[Row], width: int) -> int:
    """How many of the last rows are notes. A row that was cut short is none, and stays to be refused."""

    def count_figures(row: Row) -> int:
        return sum(map(bool, map(is_figure, row)))

    def is_data(row: Row, least_figures: int) -> bool:
        figures, filled = count_figures(row), sum(map(bool, row))
        is_whole = len(row) == width and figures >= least_figures
        return filled > 1 and (is_whole or 2 * figures > filled) and not _NOTE.match(row[0])

    def end_of_data(least_figures: int) -> int:
        last = range(len(rows), max(len(rows) - MOST_NOTES, 0), -1)
        return next((end for end in last if is_data(rows[end - 1], least_figures)), 0)

    # A note may happen to fill a row. Under rows of figures, one with none can be a note if it is announced.
    sure_end = end_of_data(0)
    end = end_of_data(1) or sure_end
    if width < 2 or end in (0, len(rows)):
        return 0
    firsts = {row[0] for row in rows[max(end - ROWS_OF_EVIDENCE, 0) : end] if row}
    most_words = max(len(cell.split()) for cell in firsts) + (not are_figures(list(firsts)))
    marks_are_data = any(map(_NOTE.match, firsts))
    for start in range(end, len(rows)):
        if not (text := next(filter(None, rows[start]), "")) or is_figure(text) or text in firsts:
            continue
        is_marked = _RULE.fullmatch(text) or (_NOTE.match(text) and not marks_are_data)
        is_set_apart = not any(rows[start - 1]) and any(rows[end - 2])
        is_sentence = rows[start][0] and len(text.split()) > most_words
        if (is_marked and not is_data(rows[start], 0)) or (
            start >= sure_end and (is_set_apart or is_sentence)
        ):
            return len(rows) - start
    return 0


def total_rows(rows: Sequence[Row], width: int) -> list[int]:
    """The rows that seem to be totals, if each does hold the sums of its section or of all above it."""

    def read(row: Row) -> Array:
        return read_numbers([*row, *[""] * width][: min(width, _MOST_COLUMNS_OF_SUMS)])

    cells = {cell for row in rows for cell in row[:_MOST_COLUMNS_OF_SUMS] if not cell[:1].isdecimal()}
    labels = {cell for cell in cells if is_total(cell) or mentions_total(cell)}
    last = [read(row) for row in rows[-4:] if any(row)]
    if not labels and not (len(last) > 2 and (last[-1] > np.abs(last[-2]) + np.abs(last[-3])).any()):
        return []
    numbers = np.array(list(map(read, rows)))
    labelled = [index for index, row in enumerate(rows) if labels.intersection(row)]
    return (labelled and _if_sums(labelled, numbers)) or _if_sums(_unlabelled_sums(numbers), numbers)


def _unlabelled_sums(numbers: Array) -> list[int]:
    """Rows that add up those before them, in an unbroken chain to the last row, too neatly for chance."""
    chains = []
    for values in numbers.T.tolist():
        chain, section, above = list[int](), list[float](), 0.0
        for index, value in enumerate(values):
            is_subtotal = len(section) > 2 and math.isclose(value, sum(section)) and min(section) > 0
            if is_subtotal or (chain and not section and math.isclose(value, above)):
                chain.append(index)
                section, above = [], above + sum(section)
            elif value and math.isfinite(value):
                section.append(value)
        if chain and not section:
            chains.append((chain, above))
    found = [chain for chain, _ in chains]
    return next((chain for chain, above in chains if above >= 1000 or found.count(chain) > 1), [])


def _if_sums(labelled: list[int], numbers: Array) -> list[int]:
    addends = np.where(np.isfinite(numbers), numbers, 0.0)
    addends[labelled] = 0

    def sums(index: int, start: int) -> bool:
        section, claimed = addends[start:index], numbers[index]
        agreeing = sum(
            math.isclose(found, total, rel_tol=2e-3) and count > 1
            for found, total, count in zip(section.sum(0), claimed, (section != 0).sum(0), strict=True)
        )
        return 3 * agreeing >= max(np.isfinite(claimed).sum(), 1)

    starts = [0, *labelled]
    is_sum = (any(sums(index, start) for start in {0, starts[at]}) for at, index in enumerate(labelled))
    return labelled if all(is_sum) else []
