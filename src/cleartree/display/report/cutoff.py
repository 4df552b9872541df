"""The report's cutoff slider. Every stop is worked out here, so the page holds no statistics of its own."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cleartree._support.formats import percent
from cleartree._support.text import counted
from cleartree.display.picture.marks import Flagging
from cleartree.document.blocks import Matrix, Tile
from cleartree.document.html import HeatCell, gauge_style, heat_cells
from cleartree.outcomes.classes.cutoffs import CutoffPoint, cutoff_stops
from cleartree.outcomes.scoring import Scores
from cleartree.tree.fitted import FittedTree


@dataclass(frozen=True)
class SliderStop:
    cutoff: str  # As it is typed, or empty if no cutoff from 0 to 1 gives this stop.
    words: str
    leaves: int  # How many are flagged.
    cells: list[HeatCell]
    figures: list[tuple[str, str, str]]  # Each metric's value, interval and gauge.


@dataclass(frozen=True)
class LeafBar:
    """Its place and size are shares of the strip's."""

    leaf: int
    left: float
    width: float
    height: float
    risk: str


@dataclass(frozen=True)
class Slider:
    stops: list[SliderStop]
    start: int
    matrix: Matrix  # At the start.
    metrics: Sequence[Tile]
    bars: list[LeafBar]  # From the highest risk to the lowest.


def cutoff_slider(tree: FittedTree, flagging: Flagging, scores: Scores | None) -> Slider | None:
    points, nodes = cutoff_stops(tree, scores), tree.nodes
    if len(points) < 3:
        return None
    leaves = nodes.leaves[np.argsort(-flagging.risks[nodes.leaves], kind="stable")]
    risks, widths = flagging.risks[leaves], nodes.rows[leaves] / nodes.rows[0]
    lefts, heights = np.cumsum(widths) - widths, risks / (risks[0] or 1)
    saved = int(flagging.flagged[leaves].sum())
    start = min(range(len(points)), key=lambda at: abs(points[at].leaves - saved))
    return Slider(
        [_stop(point, len(leaves), float(risks[0])) for point in points],
        start,
        Matrix(tuple(flagging.answers), points[start].counts.reshape(2, 2)),
        points[0].tiles,
        list(map(LeafBar, leaves.tolist(), lefts, widths, heights, map(percent, risks))),
    )


def _stop(point: CutoffPoint, leaves: int, highest_risk: float) -> SliderStop:
    cutoff, words = "1" if highest_risk < 1 else "", "Nothing is flagged."
    if point.leaves:
        cutoff, where = point.cutoff_text, f"{point.leaves:,} of {counted(leaves, 'leaf', 'leaves')}"
        words = f"A cutoff of {cutoff} flags {percent(point.flagged, 1)} of the rows, in {where}."
    return SliderStop(
        cutoff,
        f"{words} So does the saved tree." if point.is_saved else words,
        point.leaves,
        [cell for row in heat_cells(point.counts.reshape(2, 2)) for cell in row],
        [(tile.value, tile.interval, gauge_style(tile)) for tile in point.tiles],
    )
