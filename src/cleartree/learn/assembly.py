"""Making `Nodes`: from the native grower's arrays, or from given splits with figures taken from some rows."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cleartree import _core
from cleartree._support.arrays import Array
from cleartree.learn.binning import BinnedRows
from cleartree.learn.plan import Plan
from cleartree.tree.column import Column
from cleartree.tree.nodes import JOINT, LEAF, Nodes, Router, Stop, children_of, columns_of
from cleartree.tree.question import Fork

# A figure of a growing tree: the share of each split's gain that the level guard puts down to chance.
CHANCE = "split_chance"
# Microseconds in a day, an hour, a minute, a second and less.
_CLOCK_UNITS = (86_400e6, 3_600e6, 60e6, 1e6, 1e3, 1.0)
_SECONDS = (86_400.0, 3_600.0, 900.0, 300.0, 60.0, 1.0)
_SPLITS = ("left", "right", "feature", "missing_left", "saw_missing", "level_start", "level_codes", "stop")
_STATISTICS = ("rows", "weight", "classes", "centre", "variance", "impurity")
_FIGURES = ("rows", "weight", "counts", "observed", "value", "deviation", "impurity")


def assemble(flat: Mapping[str, Array], plan: Plan) -> Nodes:
    """`flat` is a FlatTree of the native core."""
    count, weight, columns = len(flat["left"]), flat["weight"].astype(float), plan.schema.features
    arrays = {
        **{name: flat[name] for name in (*_SPLITS, "rows", "impurity")},
        "threshold": _core.thresholds(flat["low"], flat["high"]),
        "others_left": np.zeros(count, bool),
        "weight": weight * plan.scale.unit,
        **plan.node_values(flat),
    }
    if plan.settings.min_cell or any(each.kind in ("date", "ordinal") or each.clock for each in columns):
        _in_terms_of(columns, arrays, flat)
    if "rival_feature" in flat:
        arrays["rival_feature"] = flat["rival_feature"].reshape(count, -1)
        arrays["rival_gain"] = flat["rival_gain"].reshape(count, -1) / weight[:, None]
    figures = {}
    if "merit" in flat:  # The criterion ranks by gain over a divisor. The runners-up follow the split.
        figures["split_least_gain"] = flat["least_gain"] / weight
        figures["split_divisor"] = flat["divisor"].reshape(count, -1)
        figures["split_merit"] = flat["merit"].reshape(count, -1) / weight[:, None]
    if plan.rules.guard and (penalty := flat.get("penalty", np.zeros(0))).any():
        total = weight * flat["impurity"]
        gain = np.maximum(total - total[flat["left"]] - total[flat["right"]], penalty)
        figures[CHANCE] = np.divide(penalty, gain, np.zeros(count), where=penalty > 0)
    return Nodes(**arrays, figures=figures)


def _in_terms_of(columns: Sequence[Column], arrays: dict[str, Array], flat: Mapping[str, Array]) -> None:
    """The grower cuts dates and ordinals as numbers, and takes the pool of rare levels for one more level."""
    threshold, others_left, weight = arrays["threshold"], arrays["others_left"], flat["weight"]
    levels = np.split(flat["level_codes"], flat["level_start"][1:-1])
    for node in np.flatnonzero((flat["feature"] != LEAF) & (threshold != np.inf)).tolist():
        column, low, high = columns[flat["feature"][node]], flat["low"][node], flat["high"][node]
        if column.kind == "date" or column.clock:
            threshold[node] = cut_between(column, low, high)
        elif column.kind == "ordinal":
            others_left[node], first_right = 2 * weight[node + 1] > weight[node], int(low + high + 1) // 2
            span = (first_right, len(column.levels)) if others_left[node] else (0, first_right)
            levels[node], threshold[node] = np.arange(*span, dtype=np.int32), np.nan
        elif column.has_levels and levels[node][-1] == len(column.levels):  # The pool cannot be listed.
            levels[node] = np.setdiff1d(np.arange(len(column.levels), dtype=np.int32), levels[node])
            others_left[node] = True
    arrays["level_codes"] = np.concatenate(levels)
    arrays["level_start"] = np.cumsum([0, *map(len, levels)], dtype=np.int64)


def cut_between(column: Column, low: float, high: float) -> float:
    """The threshold that divides two neighbouring values of a column of numbers or dates."""
    if column.kind == "date":
        return _round_moment(low, high, _CLOCK_UNITS if column.storage == "datetime" else (1.0,))
    if column.clock and low % 1 == 0 and high < np.inf:
        return _round_moment(low, high, _SECONDS)
    return float(_core.thresholds(np.array([low]), np.array([high]))[0])


def _round_moment(low: float, high: float, units: tuple[float, ...]) -> float:
    """The roundest time near the middle of the gap."""
    middle = low / 2 + high / 2
    for unit in units:
        moment = round(middle / unit) * unit
        if abs(moment - middle) <= (high - low) / 10 and low <= moment < high:
            return moment
    return max(low, float(np.floor(middle)))


def bare(flat: Mapping[str, Array]) -> Nodes:
    """A FlatTree's splits and impurities. Its `low` values serve as thresholds for the training rows."""
    blank = np.zeros(len(flat["left"]), bool)
    arrays = {name: flat.get(name, blank) for name in (*_SPLITS, *_FIGURES)}
    return Nodes(**arrays, threshold=flat["low"], others_left=blank, figures={})


def forks_of(nodes: Nodes) -> list[Fork | None]:
    parts = (nodes.feature, nodes.threshold, nodes.missing_left, nodes.others_left)
    splits = zip(*(part.tolist() for part in parts), strict=True)
    return [
        None if feature == LEAF else Fork(feature, cut, missing, others, tuple(nodes.levels(node).tolist()))
        for node, (feature, cut, missing, others) in enumerate(splits)
    ]


def shape_of(forks: Sequence[Fork | None], like: Nodes | None = None) -> Nodes:
    """The tree with these splits in preorder, and None for each leaf. Its figures await `restate`.

    Until then they have the form of those of `like`, so that the two can be grafted.
    """
    filled, first = [fork or Fork(LEAF, math.nan) for fork in forks], np.zeros(len(forks), int)
    feature = np.array([fork.feature for fork in filled], np.int32)
    return Nodes(
        *children_of(feature != LEAF),
        feature=feature,
        threshold=np.array([fork.threshold for fork in filled]),
        missing_left=np.array([fork.missing_left for fork in filled]),
        saw_missing=np.zeros(len(forks), bool),
        others_left=np.array([fork.others_left for fork in filled]),
        level_start=np.cumsum([0, *(len(fork.levels) for fork in filled)], dtype=np.int64),
        level_codes=np.array([code for fork in filled for code in fork.levels], np.int32),
        stop=np.zeros(len(forks), np.int8),
        figures={},
        **{name: getattr(like, name)[first] if like else np.zeros(len(forks)) for name in _FIGURES},
    )


def without_empty_branches(nodes: Nodes) -> Nodes:
    """A split that sends every row one way gives its place to that branch."""
    empty = nodes.rows == 0
    if not empty.any():
        return nodes
    kept = ~empty & (nodes.is_leaf | ~(empty[nodes.left] | empty[nodes.right]))
    smaller = nodes.take(kept)
    if not nodes.joints.any():
        return smaller
    # A joint that rose into its question's place now begins that question.
    question = np.where(nodes.joints, nodes.asked_by, np.arange(len(nodes)))[kept]
    goes_on = (smaller.parent >= 0) & (question == question[smaller.parent])
    return smaller.with_figures(**{JOINT: np.where(goes_on, 1, np.nan)})


def grafted(nodes: Nodes, leaf: int, branch: Nodes) -> Nodes:
    """The tree with a branch in place of a leaf, whose figures pass to the branch's root."""
    unknown = np.full(len(branch) - 1, np.nan)
    own = nodes.without_figures("split_").figures
    figures = {name: np.append(values[leaf], unknown) for name, values in own.items()}
    return nodes.graft(leaf, branch.with_figures(**figures))


def is_below_min_cell(nodes: Nodes, min_cell: int) -> Array:
    return np.asarray((nodes.rows < min_cell) | ((nodes.counts > 0) & (nodes.counts < min_cell)).any(axis=1))


def within_min_cell(nodes: Nodes, min_cell: int) -> Nodes:
    """Without the questions that show a small count, as they may on rows that did not grow them."""
    asking = nodes.asked_by[is_below_min_cell(nodes, min_cell)]
    return nodes.collapse(np.isin(np.arange(len(nodes)), asking), Stop.MIN_LEAF)


def sorted_by_leaf(nodes: Nodes, leaves: Array) -> tuple[Array, Array]:
    """An order of the rows that reach these leaves, and where each node's rows start and stop in it."""
    # NumPy sorts short integers by radix, which is several times quicker.
    order = np.argsort(leaves.astype(np.min_scalar_type(len(nodes))), kind="stable")
    starts = np.append(0, np.cumsum(np.bincount(leaves, minlength=len(nodes))))
    return order, np.column_stack([starts[:-1], starts[nodes.subtree_ends]])


class RowsByNode:
    """Rows in the order of the leaves that they reach, so that each node's rows stand together."""

    def __init__(self, shape: Nodes, rows: BinnedRows, plan: Plan, leaves: Array | None = None) -> None:
        if leaves is None:
            leaves = Router(shape).apply(rows.features, len(rows), plan.threads)
        self._shape, self._plan, self.leaves = shape, plan, leaves
        order, self._ranges = sorted_by_leaf(shape, leaves)
        fold = None if rows.fold is None else rows.fold[order]
        self._rows = replace(without_features(rows).take(order), fold=fold, forward=rows.forward)

    def restate(self, without_fold: int | None = None) -> Nodes:
        """A node that no row reaches has no rows and no weight, and the values of the node above it."""
        shape, plan, rows, ranges = self._shape, self._plan, self._rows, self._ranges.copy()
        if without_fold is not None:
            used = np.flatnonzero(rows.training_for(without_fold))
            rows, ranges = rows.take(used), np.searchsorted(used, ranges)
        reached = ranges[:, 0] < ranges[:, 1]
        for tier in shape.tiers[1:]:
            ranges[tier] = np.where(reached[tier, None], ranges[tier], ranges[shape.parent[tier]])
        sums = _core.summarise_nodes(plan.rules, rows, ranges)
        if plan.rules.direction.any():
            sums["bounded"] = np.clip(sums["centre"], *shape.bounds(sums["centre"], plan.rules.direction))
        arrays = plan.node_values(sums) | {"rows": sums["rows"] * reached, "impurity": sums["impurity"]}
        arrays["counts"] = arrays["counts"] * reached[:, None]
        arrays["weight"] = sums["weight"] * plan.scale.unit * reached
        return replace(shape, **arrays, risk=None, figures=shape.figures)


def without_features(rows: BinnedRows) -> BinnedRows:
    return replace(rows, features=[None] * len(columns_of(rows.features)), codes=None)


def nodes_from_splits(forks: Sequence[Fork | None], rows: BinnedRows, plan: Plan) -> Nodes:
    """The tree that divides these rows as the forks do, in the form that the greedy grower would give it.

    Every leaf must hold a row.
    """
    given, columns = shape_of(forks), columns_of(rows.features)
    order, ranges = sorted_by_leaf(given, Router(given).apply(rows.features, len(rows), 1))
    sums = _core.summarise_nodes(plan.rules, without_features(rows).take(order), ranges)
    cuts, pending = dict[int, _Cut](), [0]
    while pending:  # In the new tree's preorder.
        node = pending.pop()
        cuts[node] = _Cut()
        if fork := forks[node]:
            children = [given.left[node], given.right[node]]
            sides = [columns[fork.feature][order[start:stop]] for start, stop in ranges[children]]
            heavier_left = sums["weight"][children[0]] > sums["weight"][children[1]]
            cuts[node] = _cut(fork.feature, sides, heavier_left, plan.schema.features[fork.feature])
            pending += children if cuts[node].swaps else children[::-1]

    found, high, saw_missing, _ = zip(*cuts.values(), strict=True)
    shape = shape_of(found)
    flat = dict(shape.arrays(), low=shape.threshold, high=np.array(high), saw_missing=np.array(saw_missing))
    flat |= {name: sums[name].reshape(len(forks), -1)[list(cuts)].ravel() for name in _STATISTICS}
    stop = np.select([~shape.is_leaf, flat["impurity"] == 0], [Stop.NONE, Stop.PURE], Stop.SEARCH)
    return assemble(flat | {"stop": stop.astype(np.int8)}, plan)


class _Cut(NamedTuple):
    """As Split in native/split/node.hpp, and whether the two sides change places to be so."""

    fork: Fork | None = None  # Its threshold is the greatest value on the left.
    high: float = math.nan
    saw_missing: bool = False
    swaps: bool = False


def _cut(feature: int, sides: Sequence[Array], heavier_left: bool, column: Column) -> _Cut:
    """Read a split off the values on its two sides."""
    present = [v[v >= 0] if column.has_levels else v[~np.isnan(v)] for v in sides]
    missing = [len(kept) < len(values) for kept, values in zip(present, sides, strict=True)]
    if not len(present[0]) or not len(present[1]):
        return _Cut(Fork(feature, math.inf), saw_missing=True, swaps=not len(present[0]))
    if column.kind == "categorical":  # The lighter side is listed, and goes left.
        lighter = int(heavier_left)
        fork = Fork(feature, math.nan, missing[lighter], levels=tuple(np.unique(present[lighter]).tolist()))
        return _Cut(fork, saw_missing=any(missing), swaps=heavier_left)
    fork = Fork(feature, float(present[0].max()), missing[0] if any(missing) else heavier_left)
    return _Cut(fork, float(present[1].min()), any(missing))
