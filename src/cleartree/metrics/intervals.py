"""95% intervals. A margin is half the width of the plain, symmetric interval."""

import math

import numpy as np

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
