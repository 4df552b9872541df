"""What uneven sampling weights do to the information in some rows."""

import math
from dataclasses import dataclass

import numpy as np

from cleartree._support.arrays import Array
from cleartree.metrics.intervals import student

_SAFE = 2.0**100  # Squares and products of weights within this factor of 1 are still ordinary numbers.
_WIDEST_RATIO = 2.0**40  # Exact sums keep about the square of this below their largest term.
UNEVEN = 4  # Past this many rows for each that they are worth, intervals cannot be relied on.


@dataclass(frozen=True)
class WeightRange:
    lightest: float = math.inf
    heaviest: float = 0.0

    @staticmethod
    def of(weight: Array | None) -> "WeightRange":
        if weight is None or not (weight > 0).any():
            return WeightRange()
        return WeightRange(float(weight[weight > 0].min()), float(weight.max()))

    def merge(self, other: "WeightRange") -> "WeightRange":
        return WeightRange(min(self.lightest, other.lightest), max(self.heaviest, other.heaviest))

    @property
    def is_extreme(self) -> bool:
        beyond = not 1 / _SAFE < self.heaviest < _SAFE or self.lightest < self.heaviest / _WIDEST_RATIO
        return self.heaviest > 0 and beyond

    def tamed(self, weight: Array) -> Array:
        """Extreme weights as shares of the heaviest, and none so light that it would vanish from a sum."""
        if not self.is_extreme:
            return weight
        return np.where(weight > 0, np.maximum(weight / self.heaviest, 1 / _WIDEST_RATIO), 0.0)


def effective_rows(weight: float, square: float) -> float:
    """Kish's number of equally weighted rows that hold as much, from the sums of weights and of squares."""
    return weight * (weight / square)


def small_sample_stretch(effective: float, rows: float) -> float:
    """How much wider a margin must be because its own estimate rests on fewer effective rows than rows."""

    def factor(count: float) -> float:
        count = max(count, 2.0)
        return student(count - 1) * count / (count - 1)

    return factor(effective) / factor(rows)
