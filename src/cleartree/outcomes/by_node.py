"""What some rows show at each node, and how the nodes keep it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.formats import rounded
from cleartree.data.rows import Parts, Rows
from cleartree.document.blocks import Axis, Chart
from cleartree.metrics.by_node import largest
from cleartree.metrics.engine import weights_of
from cleartree.metrics.intervals import WeightRange
from cleartree.metrics.predictions import Routed
from cleartree.metrics.sums import Sums
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import Nodes


@dataclass(frozen=True, eq=False)
class NodeFigures:
    observed: Array  # NaN where the rows cannot say.
    interval: Array  # By node, then end.
    others: Mapping[str, Array]


def routed_in(tree: FittedTree, rows: Parts[Rows]) -> Parts[Routed]:
    """With the heaviest weight made 1, so that the weights' scale makes no difference."""
    weights = rows.reduce(_weight_range, WeightRange.merge)
    return rows.map(partial(_place, tree, weights))


def _weight_range(rows: Rows) -> WeightRange:
    return WeightRange.of(rows.weight)


def _place(tree: FittedTree, weights: WeightRange, rows: Rows) -> Routed:
    index, weight = Routed.in_tree(tree, rows).index, rows.weight
    if weight is not None:
        weight = weights.tamed(weight) if weights.is_extreme else weight / weights.heaviest
    return Routed(index, Rows([], rows.target, weight, rows.group, rows.frequency))


def as_one_part(placed: Parts[Routed]) -> Routed:
    parts = placed.collect(_without_features)
    return Routed(np.concatenate([part.index for part in parts]), Rows.join([part.rows for part in parts]))


def _without_features(part: Routed) -> Routed:
    return Routed(part.index, replace(part.rows, features=[], carried={}))


def summed_at_nodes(nodes: Nodes, leaf: Array, terms: Array) -> Array:
    """By term and node, given terms by entry and the number of each entry's leaf."""
    at_leaves = [np.bincount(nodes.leaves[leaf], term, len(nodes)) for term in terms]
    return np.asarray(nodes.add_up(np.column_stack(at_leaves)).T)


def census(nodes: Nodes, placed: Parts[Routed]) -> Array:
    """By node: the people, their weight, and the sum of their target, which tells these rows from others."""
    sums = placed.reduce(_count, Sums.merge)
    return summed_at_nodes(nodes, sums.keys, np.vstack([sums.rows, sums.totals()]))


def _count(part: Routed) -> Sums:
    return Sums.of(part.index, [weights_of(part.rows), part.rows.target[:, 0]], part.rows.frequency)


def with_training_figures(nodes: Nodes, placed: Parts[Routed], found: NodeFigures) -> Nodes:
    """The nodes count all these rows, whichever of them chose the splits."""
    people, weight, total = census(nodes, placed)
    observed = found.observed[:, None]
    value = np.where(nodes.value == nodes.observed, observed, nodes.value)
    return replace(nodes, rows=people.astype(np.int64), observed=observed, value=value).with_figures(
        population=weight, target_total=total, interval=found.interval, **found.others
    )


def with_test_figures(nodes: Nodes, placed: Parts[Routed], found: NodeFigures) -> Nodes:
    people, _, total = census(nodes, placed)
    figures = {"target_total": total, "interval": found.interval, **found.others}
    return replace(
        nodes,
        test_rows=people.astype(np.int64),
        test_counts=np.zeros((len(nodes), 0), np.int64),
        test_observed=found.observed[:, None],
        test_deviation=np.full(len(nodes), np.nan),
    ).with_figures(**{f"test_{name}": values for name, values in figures.items()})


def figure_of(nodes: Nodes, name: str, *shape: int, tested: bool = False) -> Array:
    """By node. It is all NaN where the nodes have no such figure, as those of a draft have not."""
    values = nodes.figures.get("test_" * tested + name)
    if values is None or values.shape[1:] != shape:
        return np.full((len(nodes), *shape), np.nan)
    return values


def include_training(nodes: Nodes, placed: Parts[Routed]) -> bool:
    """Whether these are the training rows, alone or with the test rows of the same fit."""
    people, _, total = census(nodes, placed)
    known = [(nodes.rows, figure_of(nodes, "target_total"))]
    if nodes.test_rows is not None:
        known.append(
            (nodes.rows + nodes.test_rows, known[0][1] + figure_of(nodes, "target_total", tested=True))
        )
    return any(
        np.array_equal(people, rows) and np.allclose(total, sums, rtol=1e-9, atol=0) for rows, sums in known
    )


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
