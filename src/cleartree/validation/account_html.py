"""Scores as a notebook shows them."""

from collections.abc import Iterator, Mapping
from html import escape

from cleartree._support.formats import count_text
from cleartree._support.html import paragraph_html, table_html
from cleartree._support.text import printable
from cleartree.outcomes.protocol.tables import Grid, Table
from cleartree.outcomes.scoring import Scores
from cleartree.validation.account import MOST_CLASSES

_CLASSES_IN_A_MATRIX = 12
_LABEL_WIDTH = 60


def tables_html(scores: Scores, by: Mapping[str, object], *, full: bool) -> str:
    """`by` holds the scores of each column's levels."""
    shown = [paragraph_html(scores.heading())]
    shown += [
        table_html(table.rows[0], table.rows[1:], table.text_columns) for table in _tables(scores, full)
    ]
    shown.append(paragraph_html(" ".join(scores.notes())))
    shown += [levels._repr_html_() for levels in by.values() if hasattr(levels, "_repr_html_")]
    for target, part in scores.parts.items() if full else ():
        inner = tables_html(part, {}, full=True)
        shown.append(f"<details><summary>Scores for {escape(printable(target))}</summary>{inner}</details>")
    return "".join(shown)


def _tables(scores: Scores, full: bool) -> Iterator[Table]:
    yield from map(_matrix, scores.grids())
    if full or scores.parts:
        yield from scores.tables(MOST_CLASSES, _LABEL_WIDTH)
    yield Table("Metrics", scores.metric_table([*scores.leading, *scores.further] if full else scores.core))


def _matrix(grid: Grid) -> Table:
    if len(grid.labels) > _CLASSES_IN_A_MATRIX:
        return Table(grid.title, [["Commonest mistakes", "Taken for", grid.title], *grid.mistakes()], (0, 1))
    labels = list(map(printable, grid.labels))
    rows = [[label, *map(count_text, row)] for label, row in zip(labels, grid.counts.tolist(), strict=True)]
    return Table(grid.title, [["Actual \\ predicted" + ", weighted" * grid.weighted, *labels], *rows])
