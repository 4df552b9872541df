"""An evaluation's scores, as the report lays them out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from cleartree._support.arrays import Array
from cleartree._support.colours import CLASSES, INK, PAPER, POSITIVE, mixed
from cleartree._support.formats import count_text
from cleartree.outcomes.protocol.tables import Table, Tile
from cleartree.outcomes.scoring import Scores
from cleartree.validation import account

_MOST_ROWS_LISTED, _LONGEST_LABEL = 200, 60
HeatCell = tuple[str, str]  # Its text and its style.


@dataclass(frozen=True)
class ScoreSection:
    heading: str
    tiles: Sequence[Tile]
    labels: Sequence[str]  # Of the confusion matrix, if there is one.
    matrices: dict[str, list[list[HeatCell]]]
    mistakes: Table | None  # In place of a matrix that is too large.
    tables: Sequence[Table]
    further: Table | None
    notes: Sequence[str]
    parts: Mapping[str, "ScoreSection"]  # By target, where there are several.


def score_section(scores: Scores) -> ScoreSection:
    grids = scores.grids()
    labels = grids[0].labels if grids else ()
    fits, title = len(labels) <= account.MOST_CLASSES, "Commonest mistakes"
    return ScoreSection(
        scores.heading(),
        scores.tiles(),
        labels,
        {grid.title: heat_cells(grid.counts) for grid in grids if fits},
        None if fits else Table(title, [[title, "Taken for", "Rows"], *grids[0].mistakes()], (0, 1)),
        scores.tables(_MOST_ROWS_LISTED, _LONGEST_LABEL),
        Table("More metrics", scores.metric_table(scores.further)) if scores.further else None,
        list(scores.notes()),
        {target: score_section(part) for target, part in scores.parts.items()},
    )


def gauge_style(tile: Tile) -> str:
    """Places a metric's interval on a scale from 0 to 1."""
    return "--low:{:.1%};--at:{:.1%};--high:{:.1%}".format(*tile.ends) if tile.ends else ""


def heat_cells(counts: Array) -> list[list[HeatCell]]:
    """Shade is a cell's share of its row: blue if right, and red if wrong."""
    rows = []
    for actual, row in enumerate(counts.tolist()):
        total, cells = sum(count for count in row if count > 0), []
        for predicted, count in enumerate(row):
            style = ""
            if count > 0:
                colour = mixed(
                    PAPER, CLASSES[0] if actual == predicted else POSITIVE, 0.07 + 0.45 * count / total
                )
                style = f"background:{colour};color:{INK}"
            cells.append((count_text(count), style))
        rows.append(cells)
    return rows
