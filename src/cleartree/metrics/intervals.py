"""95% intervals. A margin is half the width of the plain, symmetric interval."""

import math
from dataclasses import dataclass

import numpy as np

from cleartree._support.arrays import Array

Z = 1.959963984540054
Interval = tuple[float, float]
NO_INTERVAL = (math.nan, math.nan)


def wilson(hits: float, total: float) -> Interval:
    if not total > 0:
        return NO_INTERVAL
    share, pull = hits / total, Z * Z / total
    centre = share + pull / 2
    reach = math.sqrt(max(0.0, share * (1 - share)) * pull + pull * pull / 4)
    return (
        (centre - reach) / (1 + pull) if hits > 0 else 0.0,
        (centre + reach) / (1 + pull) if hits < total else 1.0,
    )


def student(degrees: float) -> float:
    """The 97.5% point of Student's t, by Fisher's expansion, which is good to 0.2% from three degrees."""
    if not degrees >= 1:
        return math.nan
    if degrees < 3:
        # The exact points, joined by lines in 1 / degrees.
        return float(np.interp(1 / degrees, [1 / 3, 1 / 2, 1], [3.18245, 4.30265, 12.7062]))
    terms = (
        (Z**3 + Z) / 4,
        (5 * Z**5 + 16 * Z**3 + 3 * Z) / 96,
        (3 * Z**7 + 19 * Z**5 + 17 * Z**3 - 15 * Z) / 384,
        (79 * Z**9 + 776 * Z**7 + 1482 * Z**5 - 1920 * Z**3 - 945 * Z) / 92160,
    )
    return Z + sum(term / float(degrees) ** power for power, term in enumerate(terms, 1))


def rows_worth(share: float, margin: float) -> float:
    """How many independent rows would give a share this margin."""
    return share * (1 - share) * (Z / margin) ** 2 if margin else math.inf


def around_share(share: float, rows: float) -> Interval:
    return (share, share) if rows == math.inf else wilson(share * rows, rows)


def around_positive(value: float, margin: float) -> Interval:
    """Symmetric on a log scale, which suits errors and ratios: they skew right and stop at zero."""
    if math.isnan(margin):
        return NO_INTERVAL
    if value <= 0:
        return value, value + margin
    stretch = math.exp(min(margin / value, 100.0))
    return value / stretch, value * stretch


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


def mid_ranks(weights: Array) -> Array:
    """For levels in order: the share of all weight that lies below the middle of each."""
    return np.asarray((np.cumsum(weights) - weights / 2) / weights.sum())


def bands_of(risk: Array, weight: Array, most: int) -> Array:
    """Each entry's band, from the lowest risks up. Bands weigh about the same, and no risk is divided."""
    _, level = np.unique(risk, return_inverse=True)
    weights = np.bincount(level, weight)
    return level if len(weights) <= most else (mid_ranks(weights) * most).astype(int)[level]
