"""What some rows show at each node, with its interval, and how the nodes keep it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.text import rounded
from cleartree.data.rows import Parts, Rows
from cleartree.disclosure.cells import Pools, hidden_at_nodes
from cleartree.document.blocks import Axis, Chart
from cleartree.metrics.engine import LeafSums, totals, weights_of
from cleartree.metrics.metric import Moments, WeightRange, Z
from cleartree.metrics.predictions import Predictions, Routed
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import HIDDEN, Nodes, largest, summed_up, with_test_intervals

_MOST_LEAVES = 40
_BY_CHANCE = 0.025  # How often each of two tests may find overdispersion in Poisson counts.


@dataclass(frozen=True, eq=False)
class NodeFigures:
    observed: Array  # NaN where the rows cannot say.
    interval: Array  # By node, then end.
    others: Mapping[str, Array]


def routed_in(tree: FittedTree, rows: Parts[Rows]) -> Parts[Routed]:
    """With the heaviest weight made 1, so that the weights' scale makes no difference."""
    weights = rows.reduce(_weight_range, WeightRange.merge)
    return rows.map(partial(_route, tree, weights))


def _weight_range(rows: Rows) -> WeightRange:
    return WeightRange.of(rows.weight)


def _route(tree: FittedTree, weights: WeightRange, rows: Rows) -> Routed:
    index, weight = Routed.in_tree(tree, rows).index, rows.weight
    if weight is not None:
        weight = weights.tamed(weight) if weights.is_extreme else weight / weights.heaviest
    return Routed(index, Rows([], rows.target, weight, rows.group, rows.frequency))


def census(nodes: Nodes, routed: Parts[Routed]) -> Array:
    """By node: the people, their weight, and the sum of their target, which tells these rows from others."""
    sums = LeafSums.of(nodes, routed, lambda part: [weights_of(part.rows), part.rows.target[:, 0]])
    return sums.at_nodes(np.vstack([sums.people, sums.totals]))


def with_training_figures(nodes: Nodes, routed: Parts[Routed], found: NodeFigures) -> Nodes:
    """The nodes count all these rows, whichever of them chose the splits."""
    people, weight, total = census(nodes, routed)
    observed = found.observed[:, None]
    value = np.where(nodes.value == nodes.observed, observed, nodes.value)
    return replace(nodes, rows=people.astype(np.int64), observed=observed, value=value).with_figures(
        population=weight, target_total=total, interval=found.interval, **found.others
    )


def with_test_figures(nodes: Nodes, routed: Parts[Routed], found: NodeFigures) -> Nodes:
    people, _, total = census(nodes, routed)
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
    values = nodes.figures.get(f"test_{name}" if tested else name)
    if values is None or values.shape[1:] != shape:
        return np.full((len(nodes), *shape), np.nan)
    return values


def include_training(predictions: Predictions, routed: Parts[Routed], people: int) -> bool:
    """Whether so many people are one tree's training rows, alone or with the test rows of the same fit."""
    if len(predictions.trees) != 1:
        return False
    [tree] = predictions.trees
    nodes = tree.nodes
    if people != nodes.rows[0] and (nodes.test_rows is None or people != nodes.rows[0] + nodes.test_rows[0]):
        return False
    return _same_census(nodes, routed) if tree.schema.target.parts else _same_amounts(nodes, routed, people)


def _same_census(nodes: Nodes, routed: Parts[Routed]) -> bool:
    people, _, total = census(nodes, routed)
    known = [(nodes.rows, figure_of(nodes, "target_total"))]
    if nodes.test_rows is not None:
        known.append(
            (nodes.rows + nodes.test_rows, known[0][1] + figure_of(nodes, "target_total", tested=True))
        )
    return any(
        np.array_equal(people, rows) and np.allclose(total, sums, rtol=1e-9, atol=0) for rows, sums in known
    )


def _same_amounts(nodes: Nodes, routed: Parts[Routed], people: int) -> bool:
    centre, spread, trained = float(nodes.observed[0, 0]), float(nodes.deviation[0]), int(nodes.rows[0])
    unit = max(routed.collect(lambda part: np.abs(part.rows.target - centre).max(initial=0.0))) or 1.0

    def offset(part: Routed) -> Array:
        return np.asarray((part.rows.target - centre) / unit)

    weight, first, second = totals(routed, offset, lambda part: offset(part) ** 2)
    mean, mean_square = (first / weight).value, (second / weight).value
    if people == trained or nodes.test_observed is None:
        return math.isclose(math.sqrt(max(0.0, mean_square - mean**2)) * unit, spread, rel_tol=1e-7)
    return bool(abs((nodes.test_observed[0, 0] - centre) / unit * (1 - trained / people) - mean) <= 1e-9)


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


def rates_at(nodes: Nodes, routed: Parts[Routed], repeats: int = 1) -> NodeFigures:
    """The rows' targets are their events and their exposure. Each row is there `repeats` times.

    The interval is Poisson's exact one, widened as far as the rows, or their groups, scatter about the rate.
    """
    from scipy.special import chdtri

    sums = LeafSums.of(nodes, routed, _event_terms)
    people, events, exposure, plain_events, plain_exposure, poisson, heavy_exposure, pairs, *squares = (
        sums.at_nodes(np.vstack([sums.people, sums.totals])) / repeats
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        rate = events / exposure
        # What one event weighs. A node with none has only its exposure to go by.
        unit = np.where(events > 0, poisson / events, heavy_exposure / exposure)
        scatter = squares[0] - 2 * rate * squares[1] + rate**2 * squares[2]
        units, freedom = exposure**2 / squares[2], np.maximum(people - 1, 1)
        # Potthoff and Whittinghill's index of dispersion, which one event in a tiny exposure does not swell.
        dispersion = 1 + (pairs * plain_exposure / plain_events - plain_events + 1) / freedom
        variance = unit * events * np.fmax(dispersion, 1)
        # The scatter may rest on a few large rows, so it counts only where Poisson counts are ruled out.
        few = np.maximum(units - 1, 1)
        is_overdispersed = (dispersion * freedom > chdtri(freedom, _BY_CHANCE)) | (
            scatter * (few + 1) > unit * events * chdtri(few, _BY_CHANCE)
        )
        # Where those happen to be low, so is their scatter. A negative binomial's variance goes by all rows.
        modelled = unit * events + (dispersion - 1) * freedom / plain_events * events**2 / units
        widened = np.fmax(_cautious(scatter, units), modelled)
        variance = independent = np.fmax(variance, np.where(is_overdispersed, widened, 0))
        if sums.group is not None:
            between = _between_groups(sums.entries(), sums.group, sums.totals / repeats, rate)
            variance = np.fmax(variance, between)
        unit = np.where(events > 0, variance / events, unit)
        interval = _exact_interval(events / unit) * (unit / exposure)[:, None]
        others = {"events": plain_events, "exposure": plain_exposure}
        if sums.group is not None:
            others["clustering"] = np.fmax(variance / independent, 1)
    return NodeFigures(rate, interval, others)


def _event_terms(part: Routed) -> list[Array]:
    weight = weights_of(part.rows)
    events, exposure = weight * part.rows.target.T
    plain, heavy = part.rows.target.T, [weight * events, weight * exposure]
    pairs = np.divide(plain[0] * (plain[0] - 1), plain[1], out=np.zeros(len(events)), where=plain[1] > 0)
    return [events, exposure, *plain, *heavy, pairs, events**2, events * exposure, exposure**2]


def _cautious(scatter: Array, units: Array) -> Array:
    """The variance to use with a normal margin, given squared residuals of so many equally exposed units."""
    from scipy.special import stdtrit

    freedom = np.maximum(units - 1, 1)
    return np.asarray(scatter * (freedom + 1) / freedom * (stdtrit(freedom, 0.975) / Z) ** 2)


def _between_groups(slices: list[slice], group: Array, terms: Array, rate: Array) -> Array:
    scatter, units = np.zeros((2, len(rate)))
    for node, own in enumerate(slices):
        events, exposure = (np.bincount(group[own], term[own]) for term in terms[:2])
        scatter[node] = np.square(events - rate[node] * exposure).sum()
        units[node] = exposure.sum() ** 2 / np.square(exposure).sum()
    return _cautious(scatter, units)


def _exact_interval(count: Array) -> Array:
    """Garwood's, for a Poisson count that need not be whole."""
    from scipy.special import gammaincinv

    return np.column_stack(
        [np.where(count == 0, 0, gammaincinv(count, 0.025)), gammaincinv(count + 1, 0.975)]
    )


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
