"""The limits of growth, in the form that the native grower reads."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import OptionError, did_you_mean, flag
from cleartree.options.declaration import is_whole
from cleartree.tree.schema import Schema

UNLIMITED = 2**60


class GrowthRules(NamedTuple):
    criterion: str
    classes: int
    outputs: Array  # For each target: its classes, or 0.
    output_weights: Array
    weighted: bool
    counted: bool  # Whether rows have a frequency.
    random_cuts: bool
    levels: Array
    direction: Array
    max_depth: int
    max_leaves: int  # 0 for no limit.
    min_split: int
    min_leaf: int
    min_cell: int
    max_features: int
    first_column: int  # -1 for any.
    rival_depth: int
    min_weight_share: float
    min_decrease: float
    guard: bool
    seed: int
    copies: float  # How many independent rows the table is worth.
    allowed: Array | None = None  # A mask of the columns that may be used.
    lower: float = -math.inf  # Bounds on every value, from monotonic constraints above the root.
    upper: float = math.inf


def feature_count(max_features: float | str | None, columns: int) -> int:
    if max_features is None:
        return columns
    if isinstance(max_features, str):
        return max(1, int(math.sqrt(columns) if max_features == "sqrt" else math.log2(columns)))
    return min(columns, int(max_features) if is_whole(max_features) else max(1, int(max_features * columns)))


def column_index(schema: Schema, name: str, option: str) -> int:
    names = [column.name for column in schema.features]
    if name not in names:
        raise OptionError(
            f"{flag(option)} names {name!r}, which is not a column that the tree may use."
            + did_you_mean(str(name), names)
        )
    return names.index(name)


def directions(monotonic_cst: Sequence[int] | Mapping[str, int] | None, schema: Schema) -> Array:
    """Each column's constraint on the prediction."""
    count, option = len(schema.features), flag("monotonic_cst")
    given = [0] * count
    if isinstance(monotonic_cst, Mapping):
        for name, direction in monotonic_cst.items():
            given[column_index(schema, name, "monotonic_cst")] = direction
    elif monotonic_cst is None:
        return np.zeros(count, np.int8)
    else:
        given = list(monotonic_cst)
    if len(given) != count:
        raise OptionError(f"{option} has {len(given)} entries, but there are {count} columns.")
    if any(np.ndim(direction) or direction not in (-1, 0, 1) for direction in given):
        raise OptionError(f"Each entry of {option} must be -1, 0 or 1.")
    for column, direction in zip(schema.features, given, strict=True):
        if direction and column.kind == "categorical":
            raise OptionError(f"{option} constrains {column.name!r}, whose levels have no order.")
    return np.array(given, np.int8)
