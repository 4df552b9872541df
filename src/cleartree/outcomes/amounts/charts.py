"""The charts of how far a tree's amounts are from the truth."""

import math
from collections.abc import Iterator

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.formats import rounded
from cleartree._support.text import counted
from cleartree.document.blocks import Axis, Chart
from cleartree.metrics.by_node import largest
from cleartree.tree.fitted import FittedTree

_MOST_LEAF_DOTS = 300


def residual_chart(counts: Array, width: float) -> Chart:
    centres = (np.arange(len(counts)) - len(counts) // 2) * width
    caption = "Rows to the right were predicted too low. The outermost bars also hold every larger error."
    caption += " Bars that would show or give away a small count are left out." * bool((counts < 0).any())
    edge = float(centres[-1] + width / 2)
    ticks = {at: text for at, text in Axis.around("", [-edge, edge]).ticks.items() if abs(at) <= edge}
    rows = Axis.around("Rows", [0, max(5, counts.max())])
    chart = Chart("Residuals", caption, Axis("Actual minus predicted", -edge, edge, ticks), rows)
    for centre, count in zip(centres.tolist(), counts.tolist(), strict=True):
        if count > 0:
            x = np.repeat([centre - 0.43 * width, centre + 0.43 * width], 2)
            chart.polygon(x, [0, count, count, 0], "bar", counted(count, "row"))
    chart.line([0, 0], [0, rows.high], "guide")
    return chart


def leaf_mean_charts(tree: FittedTree) -> Iterator[Chart]:
    nodes = tree.nodes
    if nodes.test_rows is None or nodes.test_observed is None:
        return
    leaves = nodes.leaves[nodes.test_rows[nodes.leaves] > 0]
    leaves = largest(leaves, nodes.test_rows, _MOST_LEAF_DOTS)
    if not len(leaves):
        return
    said, seen, rows = nodes.value[leaves, 0], nodes.test_observed[leaves, 0], nodes.test_rows[leaves]
    caption = "Each dot is a leaf, sized by its test rows. On the dashed line, it is right on average."
    ends = [*said, *seen]
    chart = Chart(
        "Predicted and actual", caption, Axis.around("Predicted", ends), Axis.around("Actual mean", ends)
    )
    chart.line([chart.x.low, chart.x.high], [chart.y.low, chart.y.high], "guide")
    radius = 11 if len(leaves) < 40 else 7
    for leaf, x, y, size in zip(leaves.tolist(), said, seen, rows.tolist(), strict=True):
        tooltip = f"Leaf {leaf}: predicted {rounded(x)}, actual {rounded(y)} in {counted(size, 'row')}"
        chart.dot(x, y, "dot faint", tooltip, round(max(2, radius * math.sqrt(size / rows[0])), 1))
    yield chart
