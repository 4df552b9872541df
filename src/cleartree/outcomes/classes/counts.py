"""Rows counted by prediction and class, the part of those counts that may be shown, and each node's share."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cleartree._support.arrays import Array
from cleartree.data.rows import Parts, Rows
from cleartree.disclosure.cells import ALONE, Suppressed, approximate, hidden_at_nodes
from cleartree.metrics.metric import Metric, wilson
from cleartree.metrics.predictions import Predictions, Routed
from cleartree.metrics.tally import Sums, Tally, count_cells
from cleartree.outcomes.leaf import Observed
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import HIDDEN, Nodes, columns_of, node_slices, summed_up, with_test_intervals
from cleartree.tree.schema import Target

_GOLDEN = (5**0.5 - 1) / 2  # Its multiples spread more evenly over 0 to 1 than random numbers do.
_RARE = 0.25  # Of the rows.
_FEW_IF_RARE, _HARDLY_ANY = 0.5, 0.1  # Of the rarer class, in leaves that answer with it.


@dataclass(frozen=True, eq=False)
class ClassCounts:
    """A tally whose cell is prediction × classes + actual class."""

    target: Target
    min_cell: int
    predictions: Predictions
    scorings: Tally  # Of every row, as many times as it was scored.

    @staticmethod
    def of(tree: FittedTree, predictions: Predictions, routed: Parts[Routed]) -> "ClassCounts":
        classes = predictions.value.shape[1]
        sums = routed.reduce(
            lambda part: count_cells(part.index * classes + part.rows.target, part.rows), Sums.merge
        )
        tally = Tally.of(sums, predictions.inflation)
        return ClassCounts(tree.schema.target, tree.training.min_cell, predictions, tally)

    @property
    def tree(self) -> FittedTree:
        """Where the predictions are one tree's leaves."""
        [tree] = self.predictions.trees
        return tree

    @cached_property
    def tally(self) -> Tally:
        """With each row counted once."""
        predictions = self.predictions
        if predictions.repeats == 1:
            return self.scorings
        index, actual = np.divmod(self.scorings.cell, predictions.value.shape[1])
        order = np.lexsort((predictions.value[index, actual], predictions.answers[index], actual))
        return self.scorings.averaged_in_whole_rows(predictions.repeats, order)

    @cached_property
    def counts(self) -> Array:
        return self.tally.table(self.tally.rows, *self.predictions.value.shape)

    @property
    def include_training(self) -> bool:
        """Whether the counts are those of the training rows, alone or with the test rows of the same fit."""
        if len(self.predictions.trees) != 1:
            return False
        nodes = self.tree.nodes
        rest = summed_up(nodes, self.counts) - nodes.counts
        if not rest.any():
            return True
        if nodes.test_rows is None or nodes.test_counts is None or rest[0].sum() != nodes.test_rows[0]:
            return False
        return bool(np.where(nodes.test_counts == HIDDEN, rest >= 0, rest == nodes.test_counts).all())

    @cached_property
    def left(self) -> Suppressed:
        """What `min_cell` leaves. Leaves are closed with others of the same answer, to spare the matrix."""
        expected = self.predictions.value * self.predictions.weight[:, None]
        return Suppressed.of(self.tally, expected, self.predictions.answers, self.min_cell)

    @cached_property
    def for_risks(self) -> Tally:
        """What a figure of the risks is computed from.

        Only one tree's leaves are published. Other risks, such as the folds', name no group of rows to
        count, so they need neither filling in nor rounding to whole rows.
        """
        if len(self.predictions.trees) == 1 or self.left.cell_pools.hides_all:
            return self.left.tally
        return self.scorings.averaged(self.predictions.repeats)

    def published(self, metric: Metric, influence: Array, tally: Tally) -> Metric:
        """A figure of `for_risks` or of what is `left`, as `min_cell` lets it be shown."""
        if not self.left.hides:
            return metric
        return approximate(metric, self.left.doubt(influence) if tally is self.left.tally else 0.0)


def training_weights(tree: FittedTree) -> Array:
    """The weight of each class at each node, without `class_weight`."""
    if not tree.training.weighted and not tree.training.class_weights:
        return tree.nodes.counts.astype(float)
    factors = np.array(tree.training.class_weights or 1.0)
    weights = tree.nodes.observed * tree.nodes.weight[:, None]
    return np.where(factors > 0, weights / np.where(factors > 0, factors, 1), tree.nodes.counts)


def goes_by_risk(tree: FittedTree) -> bool:
    """Whether the answers say little: nobody chose when to flag, and the rarer class is mostly missed."""
    training, leaves = tree.training, tree.nodes.leaves
    if tree.schema.target.positive is None or tree.decision.goal or training.class_weights or len(leaves) < 2:
        return False
    weights = training_weights(tree)
    rarer = int(weights[0].argmin())
    found = weights[leaves[tree.answers[leaves] == rarer], rarer].sum()
    is_rare = weights[0, rarer] < _RARE * weights[0].sum()
    return bool(found < (_FEW_IF_RARE if is_rare else _HARDLY_ANY) * weights[0, rarer])


def trained_nodes(found: ClassCounts) -> Nodes:
    nodes = found.tree.nodes
    low, share, high = _shares(found.tree, found.tally).T
    # A tree that was pruned on a holdout has counted only a part of these rows.
    stretch = np.sqrt(found.tally.rows.sum() / nodes.rows[0])
    return nodes.with_figures(reach=np.column_stack([share - low, high - share]) * stretch)


def tested_nodes(found: ClassCounts) -> Nodes:
    nodes, left, shape = found.tree.nodes, found.left, found.counts.shape
    rows, weights = (
        summed_up(nodes, left.tally.table(part, *shape)) for part in (left.tally.rows, left.tally.weight)
    )
    hidden = hidden_at_nodes(nodes, left.cell_pools)
    is_closed, figures = np.asarray(hidden.any(axis=1)), {}
    with np.errstate(invalid="ignore"):
        seen = weights / weights.sum(axis=1, keepdims=True)
    is_plain = not left.tally.weighted and left.tally.group is None
    if left.blocks or not is_plain:
        shares = _shares(found.tree, left.tally)
        if not is_plain:
            figures["test_reach"] = np.where(is_closed[:, None], np.nan, np.diff(shares))
        if left.blocks:
            figures["test_rough"] = _rough(found, shares, is_closed, weights)
    # The totals of lines are exact, but the filled cells add up to them only nearly.
    lines = summed_up(nodes, found.counts.sum(axis=1))
    return replace(
        with_test_intervals(nodes, figures),
        test_rows=np.where(hidden_at_nodes(nodes, left.line_pools)[:, 0], HIDDEN, lines),
        test_counts=np.where(hidden, HIDDEN, np.rint(rows).astype(np.int64)),
        test_observed=np.where(is_closed[:, None], np.nan, seen),
        test_deviation=np.zeros(len(nodes)),
    )


def observed(tree: FittedTree, *, tested: bool) -> list[Observed]:
    nodes, focus = tree.nodes, focus_of(tree)
    everywhere, prefix = np.arange(len(nodes)), "test_" if tested else ""
    rows, counts, shares = nodes.test_rows, nodes.test_counts, nodes.test_observed
    if not tested:
        weights = training_weights(tree)
        rows, counts, shares = nodes.rows, nodes.counts, weights / weights.sum(axis=1, keepdims=True)
    if rows is None or counts is None or shares is None:
        return [Observed()] * len(nodes)
    if not tree.training.weighted and prefix + "reach" not in nodes.figures:
        # One class's share can be known where the others' are hidden.
        shares = np.where((counts >= 0) & (rows[:, None] > 0), counts / np.maximum(rows, 1)[:, None], np.nan)
    value, overall = shares[everywhere, focus], shares[0, focus]
    if (reach := nodes.figures.get(prefix + "reach")) is not None:
        low, high = np.clip([value - reach[:, 0], value + reach[:, 1]], 0, 1)
    else:
        low, high = np.array([wilson(share * size, size) for share, size in zip(value, rows, strict=True)]).T
        low, high = np.where(np.isnan(value), np.nan, [low, high])
    if (rough := nodes.figures.get("test_rough")) is None or not tested:
        return Observed.by_node(value, low, high, overall)
    is_rounded = np.isnan(value)
    low, value, high = np.where(is_rounded, rough.T, [low, value, high])
    overall = np.where(np.isnan(overall) & (focus == focus[0]), value[0], overall)
    return Observed.by_node(value, low, high, overall, is_rounded & ~np.isnan(value))


def without_hidden(found: ClassCounts, sample: Rows) -> Rows:
    """Rows in closed leaves get their classes from the filled table, and go if their number is hidden."""
    left = found.left
    if not left.hides and not left.line_pools.hides:
        return sample
    routed = Routed.in_tree(found.tree, sample)
    routed = routed.take(left.line_pools.pool[routed.index] == ALONE)
    is_closed, rows = left.slack[routed.index] > 0, routed.rows
    # The order of the rows may follow their classes, so it must go too.
    columns = [column for column in (*columns_of(rows.features), rows.weight) if column is not None]
    order = np.lexsort([np.where(is_closed, 0, rows.target), *columns, routed.index])
    routed, is_closed = routed.take(order), is_closed[order]
    running = left.tally.table(left.tally.weight, *found.counts.shape).cumsum(axis=1)
    target = routed.rows.target.copy()
    for leaf in np.unique(routed.index[is_closed]):
        own = np.flatnonzero(routed.index == leaf)
        target[own] = np.searchsorted(running[leaf], (own + 1) * _GOLDEN % 1 * running[leaf, -1])
    return replace(routed.rows, target=target)


def focus_of(tree: FittedTree) -> Array:
    """The class that a rule is about at each node: the positive class, or else the answer."""
    positive = tree.schema.target.positive
    return tree.answers if positive is None else np.full(len(tree.nodes), positive)


def _shares(tree: FittedTree, tally: Tally) -> Array:
    """By node: the low end, the share of its class among the tallied rows, and the high end."""
    classes = tree.nodes.value.shape[1]
    tally = tally.take(np.argsort(tally.cell, kind="stable"))
    weight, square = tally.by_stratum(tally.cell % classes, classes)
    entries = node_slices(tree.nodes, tally.cell // classes)
    shares = np.full((len(tree.nodes), 3), np.nan)
    for node, focus in enumerate(focus_of(tree).tolist()):
        if entries[node].start < entries[node].stop:
            own = tally.take(entries[node])
            hits, is_focus = own.cell % classes == focus, np.arange(classes) == focus
            sides = [side if weight[side].any() else ~side for side in (is_focus, ~is_focus)]
            usual = [square[side].sum() / weight[side].sum() for side in sides]
            low, high = own.share_interval(hits, np.ones_like(hits), usual)
            shares[node] = low, own.weight[hits].sum() / own.total, high
    return shares


def _rough(found: ClassCounts, shares: Array, is_closed: Array, weights: Array) -> Array:
    """Rounded shares for the closed nodes. One that may stand for a small count keeps only its interval."""
    rough, left = np.full(shares.shape, np.nan), found.left
    slack = np.sqrt(summed_up(found.tree.nodes, left.slack**2))
    for node in np.flatnonzero(is_closed).tolist():
        low, share, high = shares[node].tolist()
        rows = weights[node].sum() / left.tally.row_weight
        shown = approximate(Metric(share, low, high), slack[node] / rows)
        is_ample = min(share, 1 - share) * rows > 2 * left.cell_pools.min_cell
        rough[node] = shown.low, shown.value if is_ample else np.nan, shown.high
    return rough
