"""Options that name classes, turned into arrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import OptionError, flag
from cleartree._support.text import listed
from cleartree.tree.schema import Target


def class_index(target: Target, label: object, option: str) -> int:
    """A class by its value, by its name, or as the command line spells it."""
    spellings = (target.classes, target.class_names, tuple(map(str, target.classes)))
    for known, wanted in zip(spellings, (label, label, str(label)), strict=True):
        if wanted in known:
            return known.index(wanted)
    if str(label) in target.column.levels:
        return target.class_of_level[target.column.levels.index(str(label))]
    known_classes = listed([repr(name) for name in target.class_names], most=20)
    raise OptionError(f"{flag(option)} names {label!r}, but the classes are {known_classes}.")


def class_factors(class_weight: Mapping[Any, float] | str, target: Target, class_rows: Array) -> Array:
    if isinstance(class_weight, str):
        balanced = class_rows.sum() / (np.count_nonzero(class_rows) * np.maximum(class_rows, 1))
        return np.where(class_rows > 0, balanced, 1.0)
    factors = np.ones(len(target.classes))
    for label, factor in class_weight.items():
        factors[class_index(target, label, "class_weight")] = factor
    if not factors @ class_rows:
        raise OptionError(f"{flag('class_weight')} gives every row a weight of zero.")
    return factors


def cost_matrix(costs: Mapping[Any, float], target: Target) -> Array:
    """By actual class, then predicted class. A mistake that is not named costs 1."""
    matrix = 1 - np.eye(len(target.classes))
    for key, cost in costs.items():
        if isinstance(key, tuple) and len(key) == 2:
            matrix[class_index(target, key[0], "costs"), class_index(target, key[1], "costs")] = cost
        elif key in ("tp", "fn", "fp", "tn") and (positive := target.positive) is not None:
            predicted = positive if key[1] == "p" else 1 - positive
            matrix[predicted if key[0] == "t" else 1 - predicted, predicted] = cost
        else:
            short = "'fn', 'fp' or " if target.positive is not None else ""
            raise OptionError(f"{flag('costs')} has the key {key!r}. Use {short}a pair (actual, predicted).")
    if len(matrix) > 1 and (matrix <= np.diag(matrix)[:, None]).all():
        raise OptionError(f"In {flag('costs')}, no mistake costs more than the right answer.")
    return matrix
