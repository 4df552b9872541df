"""The report's sliders of cutoff and size. Every stop is worked out here, so the page does no statistics."""

import numpy as np

from cleartree._support.text import counted, percent, rounded
from cleartree.display.picture.marks import Flagging
from cleartree.document.blocks import Axis, Chart, Matrix
from cleartree.document.html import across, gauge_style, heat_cells, up
from cleartree.outcomes.classes.cutoffs import CutoffPoint, cutoff_stops
from cleartree.outcomes.scoring import Scores
from cleartree.tree.fitted import FittedTree
from cleartree.validation.sizes import held_out_words, loss_title

_MOST_DOTS = 60


def cutoff_slider(tree: FittedTree, flagging: Flagging, scores: Scores | None) -> dict[str, object] | None:
    points, nodes = cutoff_stops(tree, scores), tree.nodes
    if len(points) < 3:
        return None
    leaves = nodes.leaves[np.argsort(-flagging.risks[nodes.leaves], kind="stable")]
    risks, widths = flagging.risks[leaves], nodes.rows[leaves] / nodes.rows[0]
    lefts, heights = np.cumsum(widths) - widths, risks / (risks[0] or 1)
    saved = int(flagging.flagged[leaves].sum())
    start = min(range(len(points)), key=lambda at: abs(points[at].leaves - saved))
    return {
        "stops": [_stop(point, len(leaves), float(risks[0])) for point in points],
        "start": start,
        "matrix": Matrix((flagging.flag.text, flagging.clear.text), points[start].counts.reshape(2, 2)),
        "metrics": points[0].tiles,
        # From the highest risk to the lowest. Places and sizes are shares of the strip's.
        "bars": zip(leaves.tolist(), lefts, widths, heights, map(percent, risks), strict=True),
    }


def _stop(point: CutoffPoint, leaves: int, highest_risk: float) -> dict[str, object]:
    cutoff, words = "1" if highest_risk < 1 else "", "Nothing is flagged."
    if point.leaves:
        cutoff, where = point.cutoff_text, f"{point.leaves:,} of {counted(leaves, 'leaf', 'leaves')}"
        words = f"A cutoff of {cutoff} flags {percent(point.flagged, 1)} of the rows, in {where}."
    return {
        "cutoff": cutoff,  # As it is typed, or empty if no cutoff from 0 to 1 gives this stop.
        "words": f"{words} So does the saved tree." if point.is_saved else words,
        "leaves": point.leaves,
        "cells": [cell for row in heat_cells(point.counts.reshape(2, 2)) for cell in row],
        "figures": [(tile.value, tile.interval, gauge_style(tile)) for tile in point.tiles],
    }


def size_choices(tree: FittedTree, chart: Chart) -> list[dict[str, object]]:
    """The sizes that pruning can give, from one leaf to this tree, and their places on the chart."""
    sizes = [size for size in tree.training.sizes if size.leaves <= len(tree.nodes.leaves)]
    if len(sizes) < 3 or sizes[-1].leaves != len(tree.nodes.leaves):
        return []
    gain, choices = sizes[0].loss - sizes[-1].loss, []
    for size in sizes:
        words = f"{loss_title(tree)} {rounded(size.loss, 4)} with {counted(size.leaves, 'leaf', 'leaves')}."
        if size is sizes[-1]:
            words += " That is this tree."
        elif gain > 0:
            kept = (sizes[0].loss - size.loss) / gain
            words += f" That keeps {'all' if kept >= 1 else percent(max(0, kept))} of this tree's gain."
        [x], [y] = across(chart, size.leaves), up(chart, size.loss)
        choices.append({"leaves": size.leaves, "words": words, "x": x, "y": y})
    return choices


def size_chart(tree: FittedTree) -> Chart:
    sizes = tree.training.sizes
    leaves, loss, error = np.array([(size.leaves, size.loss, size.standard_error) for size in sizes]).T
    error, most = np.nan_to_num(error), int(max(2, leaves.max()))
    marks = [factor * 10**power for power in range(8) for factor in ((1, 2, 5) if most <= 200 else (1,))]
    marks = list(range(1, most + 1)) if most < 10 else marks
    x = Axis("Leaves", 0.9, most * 1.1, {at: f"{at:,}" for at in marks if at <= most}, is_log=True)
    caption = f"Loss {held_out_words(tree)}, with one standard error each way. Lower is better."
    y = Axis.around(loss_title(tree), [*(loss - error), *(loss + error)])
    chart = Chart("Score against size", caption, x, y)
    chart.line([*leaves, *leaves[::-1]], [*(loss + error), *(loss - error)[::-1]], "band")
    chart.line(leaves, loss, "curve")
    for size in sizes:
        tooltip = f"{counted(size.leaves, 'leaf', 'leaves')}: {rounded(size.loss, 4)}"
        if size.leaves == len(tree.nodes.leaves):
            chart.dot(size.leaves, size.loss, "saved", tooltip, 5.5)
            chart.caption += " The large dot is this tree."
        elif len(sizes) <= _MOST_DOTS:
            chart.dot(size.leaves, size.loss, "dot", tooltip, 2.5)
    chart.traces.sort(key=lambda trace: trace.role == "saved")
    return chart
