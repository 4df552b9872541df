"""The chart of what each leaf predicts against what its test rows show."""

from collections.abc import Iterator, Sequence

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.formats import rounded
from cleartree.document.blocks import Axis, Chart
from cleartree.metrics.by_node import largest
from cleartree.outcomes.composite.by_node import figure_of
from cleartree.tree.fitted import FittedTree

_MOST_LEAVES = 40


def leaf_agreement_charts(tree: FittedTree, name: str, unit: str = "", scale: float = 1) -> Iterator[Chart]:
    nodes = tree.nodes
    if nodes.test_rows is None or nodes.test_observed is None:
        return
    leaves = nodes.leaves[np.isfinite(nodes.test_observed[nodes.leaves, 0])]
    leaves = largest(leaves, nodes.test_rows, _MOST_LEAVES)
    if len(leaves) < 2:
        return
    said, seen = scale * nodes.value[leaves, 0], scale * nodes.test_observed[leaves, 0]
    intervals = scale * figure_of(nodes, "interval", 2, tested=True)[leaves]
    # One leaf with few rows should not squeeze all the others into a corner.
    reach = np.nanmedian(np.append(np.abs(intervals - seen[:, None]), 0))
    ends = [*said, *np.clip(seen - reach, np.nanmin(np.append(intervals, seen)), None), *(seen + reach)]
    caption = "Each dot is a leaf, with the 95% interval of its test rows. On the dashed line, it is right."
    axes = (
        Axis.around(f"Predicted {name}{unit}", ends),
        Axis.around(f"{name.capitalize()} in the test rows{unit}", ends),
    )
    tooltips = [
        f"Leaf {leaf}: predicted {rounded(x)}, observed {rounded(y)}"
        for leaf, x, y in zip(leaves.tolist(), said, seen, strict=True)
    ]
    yield with_agreement(Chart("Predicted and observed", caption, *axes), said, seen, intervals, tooltips)


def with_agreement(
    chart: Chart, said: Array, seen: Array, intervals: Array, tooltips: Sequence[str]
) -> Chart:
    chart.line([chart.x.low, chart.x.high], [chart.y.low, chart.y.high], "guide")
    for x, ends in zip(said, np.clip(intervals, chart.y.low, chart.y.high), strict=True):
        if np.isfinite(ends).all():
            chart.line([x, x], ends, "whisker")
    for x, y, tooltip in zip(said, seen, tooltips, strict=True):
        chart.dot(x, y, "dot", tooltip)
    return chart
