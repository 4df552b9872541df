"""Finding the table in a sheet or text file: its preamble, header, blank columns and footer.

Rows are lists of trimmed cells. A row is left out only where it is certain to be no data.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise, zip_longest

from cleartree._support.errors import DataError, TableNotice, flag, quoted
from cleartree._support.text import counted, filled_in, listed
from cleartree.data.notation import MARKERS, is_figure
from cleartree.data.read.reader import check_columns, distinct_names

Row = Sequence[str]

_ROWS_COMPARED = 300
_MOST_PREAMBLE_ROWS = 200
MOST_FOOTER_ROWS = 200
_NO_VALUE = {*MARKERS, "-", "."}
_MOST_EXTRA_HEADERS = 4
_COLUMNS_COMPARED = 200
_NUMBERED_QUESTION = re.compile(r"\d+\w?[.):] \D")
_RULE = re.compile(r"([-=_*~`]\s*){3,}")
_NOTE = re.compile(r"[#*†©]|(notes?|sources?|footnotes?)\s*(:|$)|(end|eof)$|\(\d+ rows?\b", re.IGNORECASE)


def _cells_over_values(row: Row, below: Sequence[Row]) -> list[tuple[str, list[str]]]:
    """Each cell of `row` that holds a value, with the values under it."""
    others = [other for other in below[:_ROWS_COMPARED] if other != row]
    return [
        (cell, [other[p] for other in others if p < len(other) and other[p] not in _NO_VALUE])
        for p, cell in enumerate(row[:_COLUMNS_COMPARED])
        if cell not in _NO_VALUE
    ]


def count_figures(cells: Iterable[str]) -> int:
    return sum(1 for cell in cells if is_figure(cell))


def _are_figures(values: Sequence[str]) -> bool:
    """A tenth may be stray words, as in any column that is read as numbers."""
    return count_figures(values) > 0.9 * len(values)


def _extra_headers(below: Sequence[Row]) -> int:
    """How many of the rows under a header go on with it, as a row of units or of survey questions does."""
    body = below[_MOST_EXTRA_HEADERS:]
    if len(body) < 3:  # Too few rows to show what a column holds.
        return 0
    for count, row in enumerate(below[:_MOST_EXTRA_HEADERS]):
        if not _continues_header(row, body, follows_another=count > 0):
            return count
    return _MOST_EXTRA_HEADERS


def _continues_header(row: Row, body: Sequence[Row], *, follows_another: bool) -> bool:
    """A cell is out of place if it is a word above figures, or a new word above a few recurring levels."""
    if len(row) > 1 and set("".join(row)) == {"-"}:  # No units, or a rule, unless data has such cells too.
        return not any(cell and cell in other for other in body[:_ROWS_COMPARED] for cell in set(row))
    columns = _cells_over_values(row, body)
    # An amount, or a value that recurs in its column, is data.
    if not columns or any(map(_is_amount, row)) or any(cell in values for cell, values in columns):
        return False
    if all(_are_figures(values) for _, values in columns):  # Units, with nothing that could be data.
        return True
    over_figures = [cell for cell, values in columns if _are_figures(values)]
    over_levels = [cell for cell, values in columns if not _are_figures(values) and _recur(values, 5)]
    out_of_place = len(over_figures) + len(over_levels)
    if follows_another:  # The header is known to have several rows, so one cell will do.
        return out_of_place > 0
    # Data has the odd "unknown" among figures, and a rare level or two. It has no questions, and no JSON
    # such as survey tools put under their questions.
    asks = any(cell.endswith(("?", "}")) for cell in over_levels)
    return out_of_place >= (2 if over_figures or asks else 3)


def _is_amount(cell: str) -> bool:
    """With or without a unit. "1/day" and "1. Where?" only start like one."""
    is_worded = cell.startswith("1/") or _NUMBERED_QUESTION.match(cell)
    return bool(is_figure(cell)) or (cell[:1].isdecimal() and not is_worded)


def _recur(values: Sequence[str], times: int) -> bool:
    """Whether the values come so many times each on average, so that a new one would be a surprise."""
    return len(values) >= times * len(set(values)) > 0


def footer_length(rows: Sequence[Row], width: int) -> int:
    """How many of the last rows are a footer. A row that was cut short is none, and stays to be refused.

    A footer starts under the last row of data, at a rule or a word such as "Source", after a blank row, or
    at a sentence that is longer than any first cell above it.
    """

    def is_data(row: Row, least_figures: int) -> bool:
        figures, filled = count_figures(row), sum(map(bool, row))
        is_whole = len(row) == width and figures >= least_figures
        return filled > 1 and (is_whole or 2 * figures > filled) and not _NOTE.match(row[0])

    def end_of_data(least_figures: int) -> int:
        last = range(len(rows), max(len(rows) - MOST_FOOTER_ROWS, 0), -1)
        return next((end for end in last if is_data(rows[end - 1], least_figures)), 0)

    # A note may happen to fill a row. Under rows of figures, one with none can be a note if it is announced.
    sure_end = end_of_data(0)
    end = end_of_data(1) or sure_end
    if width < 2 or end in (0, len(rows)):
        return 0
    firsts = {row[0] for row in rows[max(end - _ROWS_COMPARED, 0) : end] if row}
    most_words = max(len(cell.split()) for cell in firsts)
    if not _are_figures(list(firsts)):
        most_words += 1  # The next name may well be a word longer than any so far.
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


@dataclass(frozen=True)
class Layout:
    first_row: int  # The index of the first row of data.
    width: int  # How many cells each row of data has.
    positions: dict[str, int]  # Of each column that is not blank, by name.
    had_header: bool
    notices: tuple[TableNotice, ...]
    heading: Row  # The header's cells, if no row of data could be the same.


def usual_width(rows: Sequence[Row]) -> tuple[int, float]:
    """The commonest number of cells in a row, and the share of rows that have it."""
    widths = Counter(len(row) for row in rows if any(row) and not row[0].startswith("#"))
    if not widths:
        return max(map(len, rows), default=0), 0.0
    # Each line of a preamble or footer is a lone cell too, so those win only where they are twice as many.
    width = max(widths, key=lambda width: (widths[width] if width > 1 else widths[width] / 2, width))
    return width, widths[width] / widths.total()


def find_layout(
    rows: Sequence[Row],
    origin: str,
    header: bool | None,
    filled_later: Callable[[int, int, set[int]], set[int]],
) -> Layout:
    """`rows` are trimmed. `filled_later(first_row, width, positions)` says which columns fill later."""
    filled = [index for index, row in enumerate(rows) if any(row)]
    if not filled:
        raise DataError(f"{origin} is empty. It needs a header and rows of data.")
    width, _ = usual_width(rows)
    check_columns(width, origin)
    top = _top_row(rows, filled, width, header)
    below = [rows[index] for index in filled if index > top]
    had_header = _is_header(rows[top], below) if header is None else header
    headings, first_row = list[int](), top
    if had_header:
        extra = _extra_headers(below)
        headings, below = filled[filled.index(top) :][: 1 + extra], below[extra:]
        first_row = headings[-1] + 1
        if top and any(rows[top - 1][1:]) and _repeats(rows[top]):  # Groups above names that repeat.
            headings.insert(0, top - 1)
    names, notices = _names([rows[index] for index in headings], origin) if had_header else ([], [])
    has_row_names = had_header and _has_row_names(names, below, width)
    if has_row_names:
        names = ["", *names]
        short = " is one name short, so the first column was ignored as row names."
        notices.append(TableNotice("The header of ", origin, short))
    elif had_header:
        named = max(position for position, name in enumerate(names) if name) + 1
        # The header sets the width, but for a separator that ends either it or each row of data.
        if width < named or any(any(row[len(names) :]) for row in below if len(row) == width):
            width = len(names)
    names = [*names, *[""] * width][:width]
    body = below if had_header else [rows[top], *below]
    blank = {p for p in range(width) if not names[p] and not any(p < len(row) and row[p] for row in body)}
    if blank:
        blank -= filled_later(first_row, width, blank)
    kept = [position for position in range(has_row_names, width) if position not in blank]
    invented = {p: f"column{number}" for number, p in enumerate(kept, 1) if not names[p]}
    kept_names = distinct_names((names[p] or invented[p] for p in kept), origin)

    if preamble := filled.index(min(headings, default=top)):
        title = next(filter(None, rows[filled[0]]))[:60]
        skipped = f"Skipped {counted(preamble, 'line')} above the table in "
        notices.append(TableNotice(skipped, origin, rows=f", starting {title!r}"))
    if not had_header:
        span = kept_names[0] + (f" to {kept_names[-1]}" if len(kept) > 1 else "")
        way_out = f" If its first row does hold names, give {flag('header')}." if header is None else ""
        notices.append(TableNotice("", origin, f" has no header, so its columns are named {span}.{way_out}"))
    elif invented:
        called = f" are called {listed(list(invented.values()), 5)}."
        notices.append(TableNotice("Columns with no name in ", origin, called))
    notices += ignored_notice(len(blank), "blank column", origin)
    positions = dict(zip(kept_names, kept, strict=True))
    is_unlike_data = had_header and len(rows[top]) == width and _words_over_figures(rows[top], below)
    return Layout(
        first_row, width, positions, had_header, tuple(notices), rows[top] if is_unlike_data else []
    )


def _repeats(names: Row) -> set[str]:
    return {name for name, count in Counter(filter(None, names)).items() if count > 1}


def _names(headings: Sequence[Row], origin: str) -> tuple[list[str], list[TableNotice]]:
    """The names that the header rows give, and notices. Two rows are joined if the first cannot name all."""
    names, *others = ([" ".join(name.splitlines()) for name in row] for row in headings)
    notices = []
    pairs = list(zip_longest(names, others[0], fillvalue="")) if others else []
    if others and (_repeats(names) or any(lower and not upper for upper, lower in pairs)):
        repeated = _repeats(others.pop(0))
        groups = filled_in(upper for upper, _ in pairs)
        names = [
            f"{group} {lower}".strip() if lower and (lower in repeated or not repeated) else lower or upper
            for group, (upper, lower) in zip(groups, pairs, strict=True)
        ]
        shown = listed([*map(repr, filter(None, names))], 5)
        notices.append(TableNotice("", origin, f" has a two-row header, which gives the names {shown}."))
    if others:
        notices += _skipped_notice(others, counted(len(others), "extra header row"), origin)
    return names, notices


def _has_row_names(names: Row, below: Sequence[Row], width: int) -> bool:
    """R writes each row's name before its cells, and nothing above it."""
    full = [row for row in below if len(row) == width]
    firsts = {row[0] for row in full if not (is_figure(row[0]) and "." in row[0])}
    return width == len(names) + 1 > 2 and len(firsts) == len(full) > 3 and any(row[-1] for row in full)


def footer_notice(footer: Sequence[Row], origin: str) -> tuple[TableNotice, ...]:
    lines = list(filter(any, footer))
    return _skipped_notice(lines, f"{counted(len(lines), 'line')} of notes under the table", origin)


def _skipped_notice(rows: Sequence[Row], what: str, origin: str) -> tuple[TableNotice, ...]:
    start = next((cell for row in rows for cell in row if cell), "")
    return (TableNotice(f"Skipped {what} in ", origin, rows=f", starting {quoted(start)}"),) if rows else ()


def ignored_notice(count: int, kind: str, origin: str) -> tuple[TableNotice, ...]:
    return (TableNotice(f"Ignored {counted(count, kind)} in ", origin),) if count else ()


def _top_row(rows: Sequence[Row], filled: Sequence[int], width: int, header: bool | None) -> int:
    """The index of the header, or of the first row of data if there is none.

    Rows count as a preamble only if a header follows them, so that no row of data is ever skipped as one.
    """
    filled = filled[: _MOST_PREAMBLE_ROWS + _ROWS_COMPARED]
    cells = {index: sum(map(bool, rows[index])) for index in filled}
    fullest = min(max(cells.values()), width)
    remarks = {index for index in filled if rows[index][0].startswith(("#", "sep="))}
    plain = [i for i in filled if i not in remarks or (len(rows[i]) == width and cells[i] > 1)] or filled
    if header is False:
        return next((index for index in plain if len(rows[index]) >= min(width, 2)), plain[0])

    def below(index: int) -> list[Row]:
        return [rows[later] for later in filled if later > index]

    # Several full lines of remarks describe the columns, and the header is the first line that is none.
    first = next((index for index in filled if index not in remarks), 0)
    describes = sum(index < first for index in plain) > 1
    if describes and cells[first] >= fullest and _is_header(rows[first], below(first)):
        return first
    # A full row of words over columns of figures is the header. Rows above it are less full, or set apart.
    found = None
    for index, following in pairwise(filled[:_MOST_PREAMBLE_ROWS]):
        if cells[index] >= fullest:
            if not any(map(is_figure, rows[index])) and _words_over_figures(rows[index], below(index)):
                found = index
            elif found is not None:
                break
            if index not in remarks and following == index + 1:
                break
    if found is not None:
        return found
    # Otherwise the preamble is the rows that are mostly empty.
    for index in plain[:_MOST_PREAMBLE_ROWS]:
        if cells[index] >= min(fullest, 2) and 2 * cells[index] >= fullest:
            return index if header or _is_header(rows[index], below(index)) else plain[0]
    return plain[0]


def _words_over_figures(row: Row, below: Sequence[Row]) -> bool:
    return any(
        not is_figure(cell) and cell not in values and _are_figures(values)
        for cell, values in _cells_over_values(row, below)
    )


def _is_header(row: Row, below: Sequence[Row]) -> bool:
    """Names differ from each other and from the values under them, whereas a row of data is like the next."""
    if _words_over_figures(row, below):
        return True
    columns = _cells_over_values(row, below)
    figures = [cell for cell, _ in columns if is_figure(cell)]
    words = [(cell, values) for cell, values in columns if not is_figure(cell)]
    recurring = sum(cell in values for cell, values in words)
    if not figures:
        return 2 * recurring <= len(words)
    if recurring or len(set(figures)) < len(figures):
        return False
    # Figures name columns too: years, wavelengths, or the positions that pandas writes.
    are_whole = all(figure.isdecimal() and len(figure) < 10 for figure in figures)
    if (
        len(figures) + bool(words) > 2
        and are_whole
        and all(b == str(int(a) + 1) for a, b in pairwise(figures))
    ):
        return figures[0] == "0" or len(figures[0]) == 4 or (len(figures) > 2 and bool(words))
    return any(_recur(values, 10) for _, values in words)
