"""The mean of some rows' amounts at each node, with its interval, and a chart of the leaves against it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.text import counted, rounded
from cleartree.data.rows import Parts
from cleartree.disclosure.cells import Pools, hidden_at_nodes
from cleartree.document.blocks import Axis, Chart
from cleartree.metrics.engine import LeafSums, weights_of
from cleartree.metrics.metric import Moments, student
from cleartree.metrics.predictions import Routed
from cleartree.outcomes.leaf import Observed
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import HIDDEN, Nodes, largest, summed_up, with_test_intervals

_MOST_LEAVES = 40
_MEDIAN_ERROR = math.sqrt(math.pi / 2)  # A median's standard error over a mean's, for normal data.


def _errors_by_leaf(nodes: Nodes, routed: Parts[Routed]) -> LeafSums:
    """The weighted sums of 1, the error and its square, then the same with any weight squared."""
    said = nodes.value[nodes.leaves, 0]

    def terms(part: Routed) -> list[Array]:
        error, weight = part.rows.target - said[part.index], weights_of(part.rows)
        with np.errstate(over="ignore"):
            once = [weight, weight * error, weight * error**2]
            return once if part.rows.weight is None else [*once, *(weight * term for term in once)]

    return LeafSums.of(nodes, routed, terms)


def _margins_of_means(sums: LeafSums) -> Array:
    """By node. A row's influence on the mean is its distance from it, over the node's weight."""
    nodes = sums.nodes
    said, margins = nodes.value[nodes.leaves[sums.leaf], 0], np.full(len(nodes), np.nan)
    for node, own in enumerate(sums.entries()):
        if own.start == own.stop:
            continue
        by_weight, by_square = sums.totals[:3, own], sums.totals[-3:, own]
        weight, gap = by_weight[0].sum(), said[own] - nodes.value[node, 0]
        gap = gap - (by_weight[1] + by_weight[0] * gap).sum() / weight  # From the mean to each leaf's value.
        variance, scatter = (
            max((each[2] + 2 * gap * each[1] + gap**2 * each[0]).sum(), 0) / weight**2
            for each in (by_square, by_weight)
        )
        groups = None
        if sums.group is not None:
            distances = np.bincount(sums.group[own], by_weight[1] + by_weight[0] * gap)
            groups = distances / weight, np.bincount(sums.group[own], by_weight[0])
        people = sums.people[own].sum()
        margins[node] = Moments(people, weight, by_square[0].sum(), variance, scatter, groups).margin()
    return margins


def with_training_margins(nodes: Nodes, routed: Parts[Routed]) -> Nodes:
    """The nodes with the margin of their mean amount on the training rows."""
    sums = _errors_by_leaf(nodes, routed)
    # A tree that was pruned on a holdout has counted only a part of these rows.
    margins = _margins_of_means(sums) * math.sqrt(sums.people.sum() / nodes.rows[0])
    return nodes.with_figures(reach=np.column_stack([margins, margins]))


def with_test_means(nodes: Nodes, routed: Parts[Routed], min_cell: int) -> Nodes:
    """The nodes with the number, mean and spread of some rows' amounts."""
    sums = _errors_by_leaf(nodes, routed)
    counts = sums.at_leaves(sums.people).astype(np.int64)[nodes.leaves]
    weight, error, squares = map(sums.at_leaves, sums.totals[:3])
    shift = error / np.where(weight > 0, weight, 1)
    mean, scatter = nodes.value[:, 0] + shift, np.maximum(squares - error * shift, 0)
    # Merging means and scatters, and not raw squares, keeps a small spread beside a large mean.
    for tier in reversed(nodes.tiers):
        splits = tier[~nodes.is_leaf[tier]]
        left, right = nodes.left[splits], nodes.right[splits]
        weight[splits] = weight[left] + weight[right]
        pull, gap = weight[right] / np.where(weight[splits] > 0, weight[splits], 1), mean[right] - mean[left]
        mean[splits] = mean[left] + pull * gap
        scatter[splits] = scatter[left] + scatter[right] + weight[left] * pull * gap**2
    hidden = hidden_at_nodes(nodes, Pools.of(counts, min_cell, nodes.rows[nodes.leaves]))[:, 0]
    known = np.where(hidden | (weight == 0), np.nan, 1.0)
    is_plain = sums.group is None and len(sums.totals) == 3  # Then the spread gives the margin.
    figures = {} if is_plain else {"test_reach": np.column_stack([_margins_of_means(sums) * known] * 2)}
    return replace(
        with_test_intervals(nodes, figures),
        test_rows=np.where(hidden, HIDDEN, summed_up(nodes, counts)),
        test_counts=np.zeros((len(nodes), 0), np.int64),
        test_observed=(mean * known)[:, None],
        test_deviation=np.sqrt(scatter / (weight * known)),
    )


def observed_means(tree: FittedTree, tested: bool) -> list[Observed]:
    nodes = tree.nodes
    rows = nodes.test_rows if tested else nodes.rows
    centres = nodes.test_observed if tested else nodes.observed
    deviations = nodes.test_deviation if tested else nodes.deviation
    if rows is None or centres is None or deviations is None:
        return [Observed()] * len(nodes)
    value = centres[:, 0]
    if (reach := nodes.figures.get("test_reach" if tested else "reach")) is not None:
        margin = reach[:, 0]
    else:
        quantiles = np.array([student(size - 1) for size in rows.tolist()])
        margin = quantiles * deviations / np.sqrt(np.maximum(1, rows - 1))
    if tree.training.criterion == "absolute_error" and not tested:
        margin = margin * _MEDIAN_ERROR
    # The nodes do not keep the least amount, so it is taken to be never negative if no node's is.
    floor = np.where((nodes.observed >= 0).all() & (value >= 0), 0, -np.inf)
    low = np.maximum(value - margin, floor)
    return Observed.by_node(value, low, value + margin, np.full(len(nodes), value[0]))


def leaf_charts(nodes: Nodes, tested: Sequence[Observed], name: str, scale: float = 1) -> Iterator[Chart]:
    """What the leaves predict against what their test rows show, which is their `name`."""
    known = [leaf for leaf in nodes.leaves.tolist() if math.isfinite(tested[leaf].value)]
    if nodes.test_rows is None or len(known) < 2:
        return
    leaves = largest(np.array(known), nodes.test_rows, _MOST_LEAVES).tolist()
    found = [(tested[leaf].value, tested[leaf].low, tested[leaf].high) for leaf in leaves]
    dots = scale * np.column_stack([nodes.value[leaves, 0], found])
    said, seen, intervals = dots[:, 0], dots[:, 1], dots[:, 2:]
    # One leaf with few rows should not squeeze all the others into a corner.
    reach = np.nanmedian(np.append(np.abs(intervals - seen[:, None]), 0))
    ends = [*said, *np.clip(seen - reach, np.nanmin(np.append(intervals, seen)), None), *(seen + reach)]
    which = "a leaf" if len(leaves) == len(known) else f"one of the {len(leaves)} largest leaves"
    caption = f"Each dot is {which}, with the 95% interval of its test rows. On the dashed line, it is right."
    axes = Axis.around(f"Predicted {name}", ends), Axis.around(f"Observed {name}", ends)
    tooltips = [
        f"Leaf {leaf}: predicted {rounded(x)}, observed {rounded(y)} in {counted(rows, 'row')}"
        for leaf, x, y, rows in zip(leaves, said, seen, nodes.test_rows[leaves].tolist(), strict=True)
    ]
    yield with_agreement(Chart("Predicted and observed", caption, *axes), dots, tooltips)


def with_agreement(chart: Chart, dots: Array, tooltips: Sequence[str]) -> Chart:
    """Each dot is a prediction, what was observed, and the ends of any interval of that."""
    chart.line([chart.x.low, chart.x.high], [chart.y.low, chart.y.high], "guide")
    for (said, seen, *ends), tooltip in zip(dots.tolist(), tooltips, strict=True):
        if ends and np.isfinite(ends).all():
            chart.line([said, said], np.clip(ends, chart.y.low, chart.y.high), "whisker")
        chart.dot(said, seen, "dot", tooltip)
    return chart
