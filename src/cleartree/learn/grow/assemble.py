"""From the native grower's arrays to Nodes."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from cleartree import _core
from cleartree._support.arrays import Array
from cleartree.learn.plan import Plan
from cleartree.tree.column import Column
from cleartree.tree.nodes import Nodes

# Microseconds in a day, an hour, a minute, a second and less.
_CLOCK_UNITS = (86_400e6, 3_600e6, 60e6, 1e6, 1e3, 1.0)
_SECONDS = (86_400.0, 3_600.0, 900.0, 300.0, 60.0, 1.0)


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
        **plan.task.node_values(flat),
    }
    if "rival_feature" in flat:
        arrays["rival_feature"] = flat["rival_feature"].reshape(count, -1)
        arrays["rival_gain"] = flat["rival_gain"].reshape(count, -1) / whole_weight[:, None]
    if any(column.kind in ("date", "ordinal") or column.clock for column in plan.schema.features):
        _word_cuts(arrays, flat, plan.schema.features)
    nodes = Nodes(**arrays, figures=_split_figures(flat, whole_weight))
    if not plan.rules.guard or "penalty" not in flat or not flat["penalty"].any():
        return Grown(nodes)
    total = whole_weight * nodes.impurity
    gain = total - total[nodes.left] - total[nodes.right]
    charged = flat["penalty"] > 0
    return Grown(
        nodes, np.divide(flat["penalty"], np.maximum(gain, flat["penalty"]), np.zeros(count), where=charged)
    )


_AS_THEY_COME = (
    *("left", "right", "feature", "missing_left", "saw_missing", "level_start", "level_codes"),
    *("rows", "impurity", "stop"),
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
