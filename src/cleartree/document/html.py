"""Blocks as HTML, for the report and for a notebook. `blocks.css` styles it."""

import math
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from html import escape
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from cleartree._support.arrays import Array
from cleartree._support.colours import CLASSES, INK, PAPER, POSITIVE, mixed
from cleartree._support.text import capitalised, count_text, printable
from cleartree.document.blocks import (
    MOST_CLASSES,
    Block,
    Bullets,
    Chart,
    Image,
    Lines,
    Matrix,
    Notes,
    Scoreboard,
    Section,
    Table,
    Text,
    Tile,
    Trace,
    tile_table,
)

_MOST_ROWS_UNFOLDED = 12
_LONG_NAME = 24  # Characters, from which a row's heading may wrap.
_HEIGHT, _TOP, _BOTTOM, _LINE = 300, 12, 254, 16  # Of a chart.
# Typography alone: whatever is spelled like an option is set as code, and no line ends at its dashes.
_OPTION = re.compile(
    r"(?<![^ (])(--[a-z][a-z-]{,30}\b|`[a-z_.()]{1,30}`|[a-z_]{3,30}=(?:'[a-z0-9]{1,12}'|[0-9.]{,8}[0-9]))"
)
_JOINT = re.compile(r"(?<=[_/])(?=.)")
# A notebook has its own colours, which may be light on dark.
_NOTEBOOK_STYLE = (
    "--ink:currentColor;--muted:color-mix(in srgb,currentColor 72%,transparent);--track:#8883;--wash:#8881;"
    "--blue:#3b82cf;--pale:#7db9e3;--red:#c2451e;--gutter:24px;max-width:1120px;"
    "table:not(.figures){margin-inline:0}table{table-layout:auto}tbody tr:nth-child(n){background:none}"
    "small,.note{color:var(--muted);font-size:13px;font-weight:400}p{max-width:60em}"
    "summary{margin-top:8px;cursor:pointer}.lead{margin:14px 0 8px;color:inherit;font-weight:600}"
)


@cache
def style_sheet() -> str:
    return Path(__file__).with_name("blocks.css").read_text(encoding="utf-8")


def notebook_html(blocks: Iterable[Block]) -> str:
    """One output, which brings its own style and still reads as tables where a notebook strips that."""
    style = f"<style>.cleartree.cleartree.cleartree{{{_NOTEBOOK_STYLE}\n{style_sheet()}}}</style>"
    # Notebooks would otherwise read the text between two dollar signs as mathematics.
    return f'<div class="cleartree tex2jax_ignore mathjax_ignore">{html_of(blocks)}{style}</div>'


def html_of(blocks: Iterable[Block], *, folded: bool = False) -> str:
    """A table with a title starts folded if it is long, or if `folded`."""
    return "".join(_block(block, folded) for block in blocks)


def _block(block: Block, folded: bool) -> str:
    match block:
        case Text():
            return f"<p>{prose(block.text)}</p>"
        case Notes():
            return _notes(block.notes)
        case Lines():
            return _line(block)
        case Bullets():
            items = "".join(f"<li>{prose(item)}</li>" for item in block.items)
            return items and f'{_lead(block.title)}<ul class="notices">{items}</ul>'
        case Table():
            return _titled_table(block, folded)
        case Matrix():
            return _matrix(block)
        case Scoreboard():
            return _scoreboard(block)
        case Section(style="folded"):
            return _fold(block.title, html_of(block.blocks), is_open=False)
        case Section():
            return _lead(block.title) + html_of(block.blocks, folded=folded)
        case Image():
            # An <img> is shown even where a notebook does not trust the output.
            source = "data:image/svg+xml;base64," + b64encode(block.svg.encode(errors="replace")).decode()
            return f'<img src="{source}" alt="{escape(block.description)}" style="max-width:100%">'
        case Chart():
            return _chart(block)


def prose(text: str) -> str:
    parts = enumerate(map(escape, _OPTION.split(text)))
    return "".join(f'<code class="flag">{part.strip("`")}</code>' if at % 2 else part for at, part in parts)


def breakable(name: str) -> str:
    """A name may break after an underscore or a slash, and so need not break inside a word."""
    return _JOINT.sub("<wbr>", escape(name))


def _lead(title: str) -> str:
    return f'<p class="lead">{escape(title)}</p>'


def _notes(notes: Sequence[str]) -> str:
    text = " ".join(map(prose, filter(None, notes)))
    return text and f'<p class="note">{text}</p>'


def _fold(title: str, content: str, is_open: bool) -> str:
    return f"<details{' open' if is_open else ''}><summary>{escape(title)}</summary>{content}</details>"


def _scrolling(name: str, content: str) -> str:
    return f'<div class="scrolls" role="group" aria-label="{escape(name)}" tabindex="0">{content}</div>'


def _line(line: str | Lines | Table) -> str:
    if isinstance(line, Lines):
        return f'<ul class="lines">{"".join([f"<li>{_line(each)}</li> " for each in line.lines])}</ul>'
    return escape(line) if isinstance(line, str) else table_html(line)


# Tables


def _titled_table(table: Table, folded: bool) -> str:
    notes, most = list(table.notes), table.most_on_a_page
    if most is not None and len(table.rows) > most:
        notes.insert(0, f"These are the first {most:,} of {len(table.rows):,} rows.")
    content = _scrolling(table.title or "Table", table_html(table)) + _notes(notes)
    if not table.title:
        return content
    return _fold(table.title, content, is_open=not folded and len(table.rows) <= _MOST_ROWS_UNFOLDED)


def table_html(table: Table) -> str:
    """The bare table. On a phone each row of a wide one becomes a card, so its cells carry their headings."""
    is_wide, header, attributes = len(table.header) > 3, [], []
    for heading in table.headings:
        text, kind = heading.text, ' class="text"' if heading.is_words else ""
        header.append(f'<th scope="col"{kind}>{escape(capitalised(text))}</th>' if text else "<td></td>")
        attributes.append((kind, f' data-heading="{escape(text)}"' if is_wide and text else ""))
    (_, own), *others = attributes
    rows = []
    for name, *cells in table.rows[: table.most_on_a_page]:
        long = ' class="long"' if len(name) > _LONG_NAME else ""
        figures = (f"<td{a}{b}>{escape(cell)}</td>" for (a, b), cell in zip(others, cells, strict=True))
        rows.append(f'<tr><th scope="row"{long}{own}>{breakable(name)}</th>{"".join(figures)}</tr>\n')
    opening = f'<table class="{"plain wide" if is_wide else "plain"}">'
    return f"{opening}<thead><tr>{''.join(header)}</tr></thead><tbody>\n{''.join(rows)}</tbody></table>"


# Scores


def _scoreboard(board: Scoreboard) -> str:
    matrices, classes = board.matrices, len(board.matrices[0].labels) if board.matrices else 0
    if classes > MOST_CLASSES:
        matrices = matrices[:1]  # Only its commonest mistakes are shown.
    shown = "".join(_matrix(matrix, matrix.title if len(matrices) > 1 else "") for matrix in matrices)
    tiles = f'<table class="figures"><tbody>{"".join(map(_tile, board.tiles))}</tbody></table>'
    layout, first = "beside" if classes == 2 else "stacked", shown and f"<div>{shown}</div>"
    top = f'<div class="{layout}">{first}{tiles}</div>'
    further = [tile_table(board.further, "More metrics")] if board.further else []
    return top + html_of(board.tables) + html_of(further, folded=True) + _notes(board.notes)


def _tile(tile: Tile) -> str:
    sides = (("baseline", tile.baseline), ("training", tile.training))
    beside = " ".join(f"<small>{side} {escape(figure)}</small>" for side, figure in sides if figure)
    title = f"{tile.title}, {tile.qualifier}" if tile.qualifier else tile.title
    return (
        f'<tr data-metric="{escape(tile.name)}">'
        f'<th scope="row"><b>{escape(title)}</b> <small>{escape(tile.meaning)}</small></th>'
        f'<td class="value"><b>{escape(tile.value)}</b> <small>{escape(tile.counts)}</small></td>'
        f"<td>{gauge(gauge_style(tile))}<small>{escape(tile.interval)}</small></td>"
        f'<td class="value">{beside}</td></tr>\n'
    )


def gauge(style: str) -> str:
    return f'<span class="gauge" style="{style}" aria-hidden="true"></span>'


def gauge_style(tile: Tile) -> str:
    """Places a metric's interval on a scale from 0 to 1."""
    return "--low:{:.1%};--at:{:.1%};--high:{:.1%}".format(*tile.ends) if tile.ends else ""


def _matrix(matrix: Matrix, caption: str = "") -> str:
    classes = len(matrix.labels)
    if classes > MOST_CLASSES:
        return _scrolling("Commonest mistakes", table_html(matrix.mistakes()))
    size = "pair" if classes == 2 else "few" if classes <= 6 else "many"
    kinds = [["found", "missed"], ["false alarms", "cleared"]]
    names, rows = [breakable(printable(label)) for label in matrix.labels], []
    for actual, row in enumerate(heat_cells(matrix.counts)):
        cells = []
        for predicted, (text, style) in enumerate(row):
            count = "×" if size == "many" and matrix.counts[actual, predicted] < 0 else text
            kind = f"<small>{kinds[actual][predicted]}</small>" if size == "pair" else ""
            opening = f'<td style="{style}">' if style else "<td>"
            cells.append(f"{opening}<b>{count}</b> {kind}</td>")
        rows.append(f'<tr><th scope="row">{names[actual]}</th>{"".join(cells)}</tr>\n')
    across = "".join(f'<th scope="col"><span>{name}</span></th>' for name in names)
    table = (
        f'<table class="matrix {size}{" long" if max(map(len, matrix.labels)) > 3 else ""}">'
        f"{caption and f'<caption>{caption}</caption>'}"
        '<thead><tr><th rowspan="2" class="side actual" scope="col">Actual</th>'
        f'<th colspan="{classes}" scope="colgroup" class="side">Predicted</th></tr><tr>{across}</tr></thead>'
        f"<tbody>\n{''.join(rows)}</tbody></table>"
    )
    return _scrolling("Confusion matrix", table)


def heat_cells(counts: Array) -> list[list[tuple[str, str]]]:
    """Each cell's text and style. Shade is its share of its row: blue if right, and red if wrong."""
    rows = []
    for actual, row in enumerate(counts.tolist()):
        total, cells = sum(count for count in row if count > 0), []
        for predicted, count in enumerate(row):
            style = ""
            if count > 0:
                hue = CLASSES[0] if actual == predicted else POSITIVE
                style = f"background:{mixed(PAPER, hue, 0.07 + 0.45 * count / total)};color:{INK}"
            cells.append((count_text(count), style))
        rows.append(cells)
    return rows


# Charts


def _sides(chart: Chart) -> tuple[int, int, int]:
    """Where the plot starts and stops, and the whole width."""
    width = 820 if chart.is_wide else 360
    return (96, width - 24, width) if chart.counts else (58, width - 16, width)


def across(chart: Chart, values: ArrayLike) -> list[float]:
    """Where values fall in the chart's SVG."""
    left, right, _ = _sides(chart)
    return list(np.round(left + (right - left) * np.atleast_1d(chart.x.share(values)), 1).tolist())


def up(chart: Chart, values: ArrayLike) -> list[float]:
    return list(np.round(_BOTTOM - (_BOTTOM - _TOP) * np.atleast_1d(chart.y.share(values)), 1).tolist())


def _chart(chart: Chart) -> str:
    """A wide one is drawn twice, and the screen's width decides which is seen."""
    kind, drawn = "chart", _svg(chart)
    if chart.is_wide:
        kind, drawn = "chart full", drawn + _svg(_for_phones(chart))
    below = f"{_key(chart)}<figcaption>{escape(chart.caption)}</figcaption>"
    return f'<figure class="{kind}"><h3>{escape(chart.title)}</h3>{drawn}{below}</figure>\n'


def _svg(chart: Chart) -> str:
    marks = "\n".join([*_axes(chart), *_counts(chart), *(_trace(chart, trace) for trace in chart.traces)])
    box = f"0 0 {_sides(chart)[2]} {_HEIGHT + (_LINE * (len(chart.counts) + 1) if chart.counts else 0)}"
    label = escape(f"{chart.title}. {chart.caption}")
    return f'<svg viewBox="{box}" role="img" aria-label="{label}">{marks}</svg>'


def _for_phones(chart: Chart) -> Chart:
    """With at most four ticks, so that the counts under them stay apart."""
    step = math.ceil(len(chart.x.ticks) / 4)
    axis = replace(chart.x, ticks=dict(list(chart.x.ticks.items())[::step]))
    counts = [(colour, [name, *figures[::step]]) for colour, (name, *figures) in chart.counts]
    return replace(chart, x=axis, counts=counts, is_wide=False)


def _counts(chart: Chart) -> Iterator[str]:
    if chart.counts:
        yield f'<text class="axis" y="{_HEIGHT - 2}" text-anchor="start">{escape(chart.counts_title)}</text>'
    for line, (colour, (name, *figures)) in enumerate(chart.counts, 1):
        y = _HEIGHT - 2 + _LINE * line
        yield f'<rect y="{y - 5}" width="14" height="3" fill="{escape(colour)}"/>'
        yield f'<text x="19" y="{y}" text-anchor="start">{escape(name)}</text>'
        for x, figure in zip(across(chart, list(chart.x.ticks)), figures, strict=True):
            yield f'<text x="{x}" y="{y}">{escape(figure)}</text>'


def _axes(chart: Chart) -> Iterator[str]:
    left, right, _ = _sides(chart)
    for y, text in zip(up(chart, list(chart.y.ticks)), chart.y.ticks.values(), strict=True):
        yield f'<path class="grid" d="M{left} {y}H{right}"/>'
        yield f'<text x="{left - 7}" y="{y + 4:g}" text-anchor="end">{escape(text)}</text>'
    for x, text in zip(across(chart, list(chart.x.ticks)), chart.x.ticks.values(), strict=True):
        yield f'<path class="grid" d="M{x} {_TOP}V{_BOTTOM}"/>'
        yield f'<text x="{x}" y="{_BOTTOM + 17}">{escape(text)}</text>'
    yield f'<text class="axis" x="{(left + right) / 2}" y="{_HEIGHT - 8}">{escape(chart.x.label)}</text>'
    turned = f"translate({left - 46} {(_TOP + _BOTTOM) / 2}) rotate(-90)"
    yield f'<text class="axis" transform="{turned}">{escape(chart.y.label)}</text>'


def _trace(chart: Chart, trace: Trace) -> str:
    points = list(zip(across(chart, trace.x), up(chart, trace.y), strict=True))
    tooltip = trace.tooltip and f"<title>{escape(trace.tooltip)}</title>"
    if trace.kind == "dot":
        [(x, y)] = points
        return f'<circle class="{trace.role}" cx="{x}" cy="{y}" r="{trace.radius}">{tooltip}</circle>'
    if trace.kind == "line":
        # Points that fall in one pixel are drawn once.
        points = list({(round(x), round(y)): (x, y) for x, y in points}.values())
    tag, path = "polyline" if trace.kind == "line" else "polygon", " ".join(f"{x:g},{y:g}" for x, y in points)
    style = trace.colour and f' style="{"stroke" if trace.kind == "line" else "fill"}:{escape(trace.colour)}"'
    return f'<{tag} class="{trace.role}" points="{path}"{style}>{tooltip}</{tag}>'


def _key(chart: Chart) -> str:
    lines = [
        (f'<i style="background:{escape(colour)}"></i>{escape(name)}' if colour else escape(name), figures)
        for colour, (name, *figures) in chart.key
    ]
    if not any(figures for _, figures in lines):
        items = "".join(f"<li>{name}</li> " for name, _ in lines)
        return items and f'<ul class="curves">{items}</ul>'
    rows = (
        f'<tr><th scope="row">{name}</th>{"".join(f"<td>{escape(each)}</td>" for each in figures)}</tr>'
        for name, figures in lines
    )
    return _scrolling("Key", f'<table class="curves">{"".join(rows)}</table>')
