"""Making `Nodes`: from the native grower's arrays, or from given splits with figures taken from some rows."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import repeat
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from cleartree import _core
from cleartree._support.arrays import Array
from cleartree.learn.binning import BinnedRows
from cleartree.learn.plan import Plan
from cleartree.tree.column import Column
from cleartree.tree.nodes import JOINT, LEAF, Nodes, Router, Stop, columns_of
from cleartree.tree.question import Fork

# Microseconds in a day, an hour, a minute, a second and less.
_CLOCK_UNITS = (86_400e6, 3_600e6, 60e6, 1e6, 1e3, 1.0)
_SECONDS = (86_400.0, 3_600.0, 900.0, 300.0, 60.0, 1.0)
_AS_THEY_COME = (
    *("left", "right", "feature", "missing_left", "saw_missing", "level_start", "level_codes"),
    *("rows", "impurity", "stop"),
)
_STATISTICS = ("rows", "weight", "classes", "centre", "variance", "impurity")
_FIGURES = ("rows", "weight", "counts", "observed", "value", "deviation", "impurity")


class Grown(NamedTuple):
    nodes: Nodes
    # The share of each split's gain that the level guard puts down to chance. Pruning gives no credit for it.
    chance_share: Array | None = None
    kept: Array | None = None  # A mask of splits that pruning must keep, with their ancestors.


def assemble(flat: Mapping[str, Array], plan: Plan) -> Grown:
    """`flat` is a FlatTree of the native core."""
    count, whole_weight = len(flat["left"]), flat["weight"].astype(float)
    arrays = {
        **{name: flat[name] for name in _AS_THEY_COME},
        "threshold": _core.thresholds(flat["low"], flat["high"]),
        "others_left": np.zeros(count, bool),
        "weight": whole_weight * plan.scale.unit,
        **plan.node_values(flat),
    }
    if "rival_feature" in flat:
        arrays["rival_feature"] = flat["rival_feature"].reshape(count, -1)
        arrays["rival_gain"] = flat["rival_gain"].reshape(count, -1) / whole_weight[:, None]
    if any(column.kind in ("date", "ordinal") or column.clock for column in plan.schema.features):
        _word_cuts(arrays, flat, plan.schema.features)
    if plan.settings.min_cell:
        _unlist_pools(arrays, plan.schema.features)
    nodes = Nodes(**arrays, figures=_split_figures(flat, whole_weight))
    if not plan.rules.guard or "penalty" not in flat or not flat["penalty"].any():
        return Grown(nodes)
    total = whole_weight * nodes.impurity
    gain = total - total[nodes.left] - total[nodes.right]
    charged = flat["penalty"] > 0
    return Grown(
        nodes, np.divide(flat["penalty"], np.maximum(gain, flat["penalty"]), np.zeros(count), where=charged)
    )


def _split_figures(flat: Mapping[str, Array], whole_weight: Array) -> dict[str, Array]:
    """Where a criterion ranks columns by gain over a divisor: those of the split and then its runner-ups."""
    if "merit" not in flat:
        return {}
    count = len(whole_weight)
    return {
        "split_least_gain": flat["least_gain"] / whole_weight,
        "split_divisor": flat["divisor"].reshape(count, -1),
        "split_merit": flat["merit"].reshape(count, -1) / whole_weight[:, None],
    }


def _word_cuts(arrays: dict[str, Array], flat: Mapping[str, Array], columns: tuple[Column, ...]) -> None:
    """The grower cuts dates and ordinals as numbers. Give dates round thresholds, and ordinals levels."""
    threshold, weight, start = arrays["threshold"], flat["weight"], flat["level_start"]
    levels = np.split(flat["level_codes"], start[1:-1])
    for node in np.flatnonzero(np.isfinite(threshold)).tolist():
        column = columns[flat["feature"][node]]
        if column.kind == "date" or column.clock:
            threshold[node] = cut_between(column, flat["low"][node], flat["high"][node])
        elif column.kind == "ordinal":
            heavier_left = arrays["others_left"][node] = 2 * weight[node + 1] > weight[node]
            first_right = int(flat["low"][node] + flat["high"][node] + 1) // 2
            span = (first_right, len(column.levels)) if heavier_left else (0, first_right)
            levels[node], threshold[node] = np.arange(*span, dtype=np.int32), np.nan
    arrays["level_codes"] = np.concatenate(levels)
    arrays["level_start"] = np.cumsum([0, *map(len, levels)], dtype=np.int64)


def _unlist_pools(arrays: dict[str, Array], columns: tuple[Column, ...]) -> None:
    """The pool of rare levels has the code after the last. Where a split lists it, list the other side."""
    levels = np.split(arrays["level_codes"], arrays["level_start"][1:-1])
    for node, listed in enumerate(levels):
        if len(listed) and listed[-1] == (pool := len(columns[arrays["feature"][node]].levels)):
            levels[node], arrays["others_left"][node] = (
                np.setdiff1d(np.arange(pool, dtype=np.int32), listed),
                True,
            )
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


def forks_of(nodes: Nodes) -> list[Fork | None]:
    parts = (nodes.feature, nodes.threshold, nodes.missing_left, nodes.others_left)
    return [
        None if feature == LEAF else Fork(feature, cut, missing, others, tuple(nodes.levels(node).tolist()))
        for node, (feature, cut, missing, others) in enumerate(
            zip(*(part.tolist() for part in parts), strict=True)
        )
    ]


def shape_of(forks: Sequence[Fork | None], like: Nodes | None = None) -> Nodes:
    """The tree with these splits in preorder, and None for each leaf. Its figures await `restate`.

    Until then they have the form of those of `like`, so that the two can be grafted.
    """
    first = np.zeros(len(forks), int)
    return Nodes(
        **_split_arrays(forks),
        saw_missing=np.zeros(len(forks), bool),
        stop=np.zeros(len(forks), np.int8),
        figures={},
        **{name: like.arrays()[name][first] if like else np.zeros(len(forks)) for name in _FIGURES},
    )


def _split_arrays(forks: Sequence[Fork | None]) -> dict[str, Array]:
    filled = [fork or Fork(LEAF, math.nan) for fork in forks]
    feature = np.array([fork.feature for fork in filled], np.int32)
    left, right = _children(feature != LEAF)
    return {
        "left": left,
        "right": right,
        "feature": feature,
        "threshold": np.array([fork.threshold for fork in filled]),
        "missing_left": np.array([fork.missing_left for fork in filled]),
        "others_left": np.array([fork.others_left for fork in filled]),
        "level_start": np.cumsum([0, *(len(fork.levels) for fork in filled)], dtype=np.int64),
        "level_codes": np.array([code for fork in filled for code in fork.levels], np.int32),
    }


def _children(is_split: Array) -> tuple[Array, Array]:
    """A split's right child is the next node at which as many subtrees are still to come as at the split."""
    to_come = np.cumsum(np.append(1, np.where(is_split, 1, -1)[:-1]))
    order, right = np.argsort(to_come, kind="stable"), np.empty(len(is_split), np.int32)
    right[order] = np.roll(order, -1)
    left = np.arange(1, len(is_split) + 1, dtype=np.int32)
    return np.where(is_split, left, np.int32(LEAF)), np.where(is_split, right, np.int32(LEAF))


def without_empty_branches(nodes: Nodes) -> Nodes:
    """A split that sends every row one way gives its place to that branch."""
    empty = nodes.rows == 0
    if not empty.any():
        return nodes
    kept = ~empty & (nodes.is_leaf | ~(empty[nodes.left] | empty[nodes.right]))
    smaller = some_of(nodes, kept)
    if not nodes.joints.any():
        return smaller
    # A joint that rose into its question's place now begins that question.
    question = np.where(nodes.joints, nodes.asked_by, np.arange(len(nodes)))[kept]
    goes_on = (smaller.parent >= 0) & (question == question[smaller.parent])
    return smaller.with_figures(**{JOINT: np.where(goes_on, 1, np.nan)})


def some_of(nodes: Nodes, kept: Array) -> Nodes:
    """The nodes of a mask, which must be in the preorder of some tree."""
    arrays = {name: array[kept] for name, array in nodes.arrays().items() if not name.startswith("level_")}
    arrays["left"], arrays["right"] = _children(~nodes.is_leaf[kept])
    sizes = np.diff(nodes.level_start)
    arrays["level_codes"] = nodes.level_codes[np.repeat(kept, sizes)]
    arrays["level_start"] = np.append(0, np.cumsum(sizes[kept]))
    return Nodes(**arrays, figures={name: values[kept] for name, values in nodes.figures.items()})


def grafted(nodes: Nodes, leaf: int, branch: Nodes) -> Nodes:
    """The tree with a branch in place of a leaf, whose figures pass to the branch's root."""
    unknown = np.full(len(branch) - 1, np.nan)
    own = {name: values for name, values in nodes.figures.items() if not name.startswith("split_")}
    figures = {name: np.append(values[leaf], unknown) for name, values in own.items()}
    return nodes.graft(leaf, branch.with_figures(**figures))


def is_below_min_cell(nodes: Nodes, min_cell: int) -> Array:
    return np.asarray((nodes.rows < min_cell) | ((nodes.counts > 0) & (nodes.counts < min_cell)).any(axis=1))


class RowsByNode:
    """Rows in the order of the leaves that they reach, so that each node's rows stand together."""

    def __init__(self, shape: Nodes, rows: BinnedRows, plan: Plan, leaves: Array | None = None) -> None:
        self._shape, self._plan = shape, plan
        self.leaves = (
            Router(shape).apply(rows.features, len(rows), plan.threads) if leaves is None else leaves
        )
        # NumPy sorts short integers by radix, which is several times quicker.
        order = np.argsort(self.leaves.astype(np.min_scalar_type(len(shape))), kind="stable")
        fold = None if rows.fold is None else rows.fold[order]
        self._rows = replace(without_features(rows).take(order), fold=fold, forward=rows.forward)
        starts = np.append(0, np.cumsum(np.bincount(self.leaves, minlength=len(shape))))
        self._ranges = np.column_stack([starts[:-1], starts[shape.subtree_ends]])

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
        values = plan.node_values(sums)
        values["counts"] = values["counts"] * reached[:, None]
        weight = sums["weight"] * plan.scale.unit * reached
        return replace(
            shape,
            rows=sums["rows"] * reached,
            weight=weight,
            impurity=sums["impurity"],
            risk=None,
            figures=shape.figures,
            **values,
        )


def without_features(rows: BinnedRows) -> BinnedRows:
    return replace(rows, features=[None] * len(columns_of(rows.features)), codes=None)


def router_of(flat: dict[str, Array]) -> Router:
    """Routes the training rows by splits alone. A grower's have no thresholds yet, but `low` serves."""
    unfinished = {"threshold": flat.get("low"), "others_left": np.zeros(len(flat["left"]), bool)}
    return Router(SimpleNamespace(**unfinished | flat))  # type: ignore[arg-type]


def nodes_from_splits(forks: Sequence[Fork | None], rows: BinnedRows, plan: Plan) -> Nodes:
    """The tree that divides these rows as the forks do, in the form that the greedy grower would give it.

    Every leaf must hold a row.
    """
    given = _split_arrays(forks)
    leaves = router_of(given).apply(rows.features, len(rows), 1)
    by_leaf = np.argsort(leaves, kind="stable")
    begin = np.searchsorted(leaves[by_leaf], np.arange(len(forks) + 1))
    end = begin[1:].copy()
    for node in np.flatnonzero(given["left"] != LEAF)[::-1]:
        end[node] = end[given["right"][node]]
    rows = rows.take(by_leaf)
    sums = _core.summarise_nodes(plan.rules, rows, np.column_stack([begin[:-1], end]))
    columns, cuts, pending = columns_of(rows.features), dict[int, _Cut](), [0]
    while pending:  # In the new tree's preorder.
        node = pending.pop()
        cuts[node] = _Cut()
        if fork := forks[node]:
            children, column = [given["left"][node], given["right"][node]], np.asarray(columns[fork.feature])
            sides = [column[begin[child] : end[child]] for child in children]
            heavier_left = sums["weight"][children[0]] > sums["weight"][children[1]]
            cuts[node] = _cut(sides, heavier_left, plan.schema.features[fork.feature].kind)
            pending += children if cuts[node].swaps else children[::-1]

    order = list(cuts)
    low, high, missing_left, saw_missing, levels, _ = zip(*cuts.values(), strict=True)
    flat = {name: sums[name].reshape(len(forks), -1)[order].ravel() for name in _STATISTICS}
    features = given["feature"][order].tolist()
    flat |= _split_arrays(list(map(Fork, features, low, missing_left, repeat(False), levels)))
    stop = np.select([flat["feature"] != LEAF, flat["impurity"] == 0], [Stop.NONE, Stop.PURE], Stop.SEARCH)
    flat |= {"low": np.array(low), "high": np.array(high), "saw_missing": np.array(saw_missing)}
    return assemble(flat | {"stop": stop.astype(np.int8)}, plan).nodes


class _Cut(NamedTuple):
    """As Split in native/split/node.hpp, and whether the two sides change places to be so."""

    low: float = math.nan
    high: float = math.nan
    missing_left: bool = False
    saw_missing: bool = False
    levels: tuple[int, ...] = ()
    swaps: bool = False


def _cut(sides: Sequence[Array], heavier_left: bool, kind: str) -> _Cut:
    """Read a split off the values on its two sides."""
    present = [v[v >= 0] if kind in ("categorical", "ordinal") else v[~np.isnan(v)] for v in sides]
    missing = [len(kept) < len(values) for kept, values in zip(present, sides, strict=True)]
    if not len(present[0]) or not len(present[1]):
        return _Cut(low=math.inf, saw_missing=True, swaps=not len(present[0]))
    if kind == "categorical":  # The lighter side is listed, and goes left.
        lighter = int(heavier_left)
        levels = tuple(np.unique(present[lighter]).tolist())
        return _Cut(
            missing_left=missing[lighter], saw_missing=any(missing), levels=levels, swaps=heavier_left
        )
    low, high = float(present[0].max()), float(present[1].min())
    return _Cut(low, high, missing[0] if any(missing) else heavier_left, any(missing))
