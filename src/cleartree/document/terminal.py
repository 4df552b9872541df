"""Blocks as lines of text."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import NamedTuple

from cleartree._support.text import (
    aligned,
    cells_wide,
    clipped,
    count_text,
    printable,
    terminal_width,
    wrapped,
)
from cleartree.document.blocks import (
    MOST_CLASSES,
    Block,
    Bullets,
    Lines,
    Matrix,
    Notes,
    Scoreboard,
    Section,
    Shortenable,
    Table,
    Text,
    in_words,
    tile_table,
)

_NARROW = 80
_WIDEST_PROSE = 100
_INDENT, _HANGING = "  ", " " * 6
_NARROWEST_REST = 20  # A column that takes the room left is never clipped to less.
_NARROWEST_HEADING = 14
_WIDEST_CLASS = 22
_CLASSES_IN_BRIEF = 5


class _Room(NamedTuple):
    tables: int
    prose: int


def text_of(blocks: Iterable[Block], *, wide: bool = False) -> str:
    """The text keeps to 80 columns, or if `wide` to those of the terminal."""
    width = terminal_width()
    room = _Room(width, min(width, _WIDEST_PROSE)) if wide else _Room(_NARROW, _NARROW - 1)
    return "\n".join(_spaced(_lines(block, room) for block in blocks))


def _lines(block: Block, room: _Room) -> list[str]:
    match block:
        case Text():
            return _prose([block.text], room)
        case Notes():
            return _prose(block.notes, room)
        case Lines():
            return list(_listing(block, room))
        case Bullets() if block.items:
            items = (_hanging("- ", wrapped(item, room.prose - 2), "  ") for item in block.items)
            return [block.title, *(line for item in items for line in item)]
        case Table() if block.most_printed != 0:
            return [*_table(block, room), *_prose(block.notes, room)]
        case Matrix():
            return _matrix(block, room)
        case Scoreboard():
            return _scoreboard(block, room)
        case Section(style="folded"):
            return _spaced([[block.title], *(_lines(each, room) for each in block.blocks)])
        case Section():
            inside = _Room(room.tables - len(_INDENT), room.prose - len(_INDENT))
            body = _spaced(_lines(each, inside) for each in block.blocks)
            gap = [""] if block.style == "spaced" else []
            return [*_prose([block.title], room), *gap, *((_INDENT + line).rstrip() for line in body)]
    return []  # Only a page shows the others.


def _spaced(paragraphs: Iterable[list[str]]) -> list[str]:
    return [line for lines in paragraphs if lines for line in ("", *lines)][1:]


def _prose(texts: Iterable[str], room: _Room) -> list[str]:
    return [line for text in texts if text for line in wrapped(text, room.prose)]


def _hanging(mark: str, lines: list[str], indent: str) -> list[str]:
    return [mark + lines[0], *(indent + line for line in lines[1:])]


def _listing(block: Lines, room: _Room, indent: str = "") -> Iterator[str]:
    for line in block.lines:
        if isinstance(line, Lines):
            yield from _listing(line, room, indent + _INDENT)
        elif isinstance(line, Table):
            rows = [[_INDENT + first, *rest] for first, *rest in line.rows]
            yield from _table(replace(line, rows=rows), room)
        else:
            yield from _hanging("", wrapped(indent + line, room.tables - len(_HANGING)), _HANGING)


def _table(table: Table, room: _Room) -> list[str]:
    # Leaving out one row would save no line.
    is_cut = table.most_printed is not None and len(table.rows) > table.most_printed + 1
    rows = table.rows[: table.most_printed] if is_cut else table.rows
    shown = _fitted(replace(table, rows=rows), room)
    lines = _spaced(map(_aligned, _divided(shown, room) if table.can_divide else [shown]))
    return [*lines, f"… and {len(table.rows) - len(rows):,} more"] if is_cut else lines


def _aligned(table: Table) -> list[str]:
    headings = table.headings
    header: Sequence[Sequence[str]] = [[heading.text for heading in headings]]
    if table.can_divide:
        # A heading that is wider than its figures takes several lines, so that more columns fit.
        widths = [max(_NARROWEST_HEADING, *map(cells_wide, cells)) for cells in zip(*table.rows, strict=True)]
        upwards = [wrapped(text, width)[::-1] for text, width in zip(header[0], widths, strict=True)]
        header = list(zip_longest(*upwards, fillvalue=""))[::-1]
    return aligned([*header, *table.rows], [at for at, heading in enumerate(headings) if heading.is_words])


def _excess(table: Table, room: _Room) -> int:
    return max(map(cells_wide, _aligned(table))) - room.tables


def _fitted(table: Table, room: _Room) -> Table:
    """A table that is too wide takes its short forms, column by column, and only then loses any words."""
    headings = table.headings
    header, columns = list(table.header), [[row[at] for row in table.rows] for at in range(len(headings))]

    def so_far() -> Table:
        return replace(table, header=header, rows=list(zip(*columns, strict=True)))

    for at, heading in enumerate(headings):
        if isinstance(heading.widest, int):
            columns[at] = [clipped(cell, heading.widest) for cell in columns[at]]
    for at, heading in enumerate(headings):
        has_short_forms = any(isinstance(cell, Shortenable) for cell in (heading.text, *columns[at]))
        if has_short_forms and _excess(so_far(), room) > 0:
            header[at] = replace(heading, text=_short(heading.text))
            columns[at] = [_short(cell) for cell in columns[at]]
    for at, heading in enumerate(headings):
        if heading.widest == "rest" and table.rows and (excess := _excess(so_far(), room)) > 0:
            rest = max(_NARROWEST_REST, max(map(cells_wide, columns[at])) - excess)
            short = [clipped(cell, rest) for cell in columns[at]]
            if len(set(short)) < len(set(columns[at])):  # Clipping would make different rows read alike.
                return _with_wrapped(so_far(), at, rest)
            columns[at] = short
    return so_far()


def _with_wrapped(table: Table, column: int, width: int) -> Table:
    rows: list[Sequence[str]] = []
    for row in table.rows:
        cells = (wrapped(cell, width) if at == column else [cell] for at, cell in enumerate(row))
        rows += zip_longest(*cells, fillvalue="")
    return replace(table, rows=rows)


def _short(cell: str) -> str:
    return cell.short if isinstance(cell, Shortenable) else cell


def _divided(table: Table, room: _Room) -> list[Table]:
    parts = [[0, 1]]
    for at in range(2, len(table.header)):
        if _excess(table.with_columns([*parts[-1], at]), room) > 0:
            parts.append([0])
        parts[-1].append(at)
    return [table.with_columns(part) for part in parts]


def _scoreboard(board: Scoreboard, room: _Room) -> list[str]:
    tables = [_lines(table, room) for table in board.tables]
    metrics = _table(tile_table([*board.tiles, *board.further]), room)
    core, further = metrics[: 1 + len(board.tiles)], metrics[1 + len(board.tiles) :]
    # A table has no place for a tile's qualifier.
    notes = [f"Rates are each a {each}." for each in sorted({tile.qualifier for tile in board.tiles} - {""})]
    notes += board.notes
    matrices = [_matrix(matrix, room, board.is_brief) for matrix in board.matrices]
    if board.is_brief:
        return _spaced([*matrices, *tables, [*core, *_prose([" ".join(notes)], room)]])
    return _spaced([*matrices, *tables, core, further, _prose(notes, room)])


def _matrix(matrix: Matrix, room: _Room, is_brief: bool = False) -> list[str]:
    most = _CLASSES_IN_BRIEF if is_brief else _NARROW // 3
    whole = _whole_matrix(matrix, room) if len(matrix.labels) <= most else []
    if whole or (matrix.weighted and not is_brief):
        return whole
    mistakes = matrix.mistakes(_CLASSES_IN_BRIEF - 1) if is_brief else matrix.mistakes()
    lines = _table(mistakes, room) if mistakes.rows else []
    where = "the report and the JSON have" if len(matrix.labels) <= MOST_CLASSES else "the JSON has"
    return lines if is_brief else [*lines, f"The whole matrix is too wide to print; {where} it."]


def _whole_matrix(matrix: Matrix, room: _Room) -> list[str]:
    """No lines, if it is too wide even with numbers for the predicted classes."""
    corner = in_words("The same, weighted" if matrix.weighted else "Actual \\ predicted")
    names = [clipped(printable(label), _WIDEST_CLASS) for label in matrix.labels]
    if len(names) == 2:
        tp, fn, fp, tn = map(count_text, matrix.counts.ravel().tolist())
        pair = [[names[0], f"{tp} TP", f"{fn} FN"], [names[1], f"{fp} FP", f"{tn} TN"]]
        return _aligned(Table([corner, *names], pair))
    cells = [[count_text(count) if count else "·" for count in row] for row in matrix.counts.tolist()]
    numbers = [str(number) for number in range(1, len(names) + 1)]
    numbered = [f"{number} {name}" for number, name in zip(numbers, names, strict=True)]
    for across, down in ((names, names), (numbers, numbered)):
        table = Table([corner, *across], [[name, *row] for name, row in zip(down, cells, strict=True)])
        if _excess(table, room) <= 0:
            return _aligned(table)
    return []
