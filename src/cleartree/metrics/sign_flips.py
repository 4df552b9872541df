"""The exact test of a paired difference: if two models are alike, each pair could as well be swapped."""

import math

import numpy as np

from cleartree._support.arrays import Array
from cleartree.data.rows import Rows
from cleartree.metrics.metric import Metric
from cleartree.metrics.sums import Sums
from cleartree.metrics.tally import BUNDLES, Tally

_STEPS = 400  # To a standard deviation of the total.
_GRID = 2**13  # Ten standard deviations each way.
_FINEST = 8  # Moves of fewer steps are so many, or matter so little, that their sum is taken as normal.
_BINS_TO_DOUBLE = 64


def sign_flip_p(moves: Array, copies: Array) -> float:
    """The two-sided p-value of the sum of the moves, of which each occurs `copies` times."""
    spread = math.sqrt(float(copies @ moves**2))
    if not spread:
        return 1.0
    steps = moves / spread * _STEPS
    coarse = np.abs(steps) >= _FINEST
    steps, copies = np.where(coarse, np.rint(steps), steps), np.where(coarse, np.rint(copies), copies)
    # The characteristic function of a sum is the product of those of its terms.
    angles = 2 * np.pi * np.fft.rfftfreq(_GRID)
    transform = np.exp(-(copies[~coarse] @ steps[~coarse] ** 2) * angles**2 / 2)
    times = np.bincount(np.abs(steps[coarse]).astype(int), copies[coarse])
    for size in np.flatnonzero(times):
        transform *= np.cos(size * angles) ** int(times[size])
    distance = np.abs(np.fft.fftfreq(_GRID, 1 / _GRID))
    return float(np.fft.irfft(transform)[distance >= abs(copies @ steps) - 0.5].sum())


def confirmed(change: Metric, moves: Array, copies: Array) -> Metric:
    """The change, with its interval stretched to zero unless the exact test finds a difference too."""
    if (change.low > 0 or change.high < 0) and sign_flip_p(moves, copies) >= 0.05:
        return Metric(change.value, min(change.low, 0.0), max(change.high, 0.0))
    return change


def moves_in(tally: Tally, effect: Array) -> tuple[Array, Array]:
    """Moves and copies, given the effect of a unit of weight in each entry. A group flips as a whole."""
    if tally.group is not None:
        moves = np.bincount(tally.group, tally.weight * effect)
        return moves, np.ones(len(moves))
    return effect * tally.square / tally.weight, tally.weight**2 / tally.square


def sum_like_moves(rows: Rows, moves: Array) -> Sums:
    """One part's moves, summed by group, or else in narrow bins. A key's mean stands for its rows."""
    if rows.group is not None:
        return Sums.of(rows.group % BUNDLES, [moves], rows.frequency)
    size = np.log2(np.maximum(np.abs(moves), np.finfo(float).tiny)) - np.finfo(float).minexp
    return Sums.of(2 * (size * _BINS_TO_DOUBLE).astype(np.int64) + (moves > 0), [moves], rows.frequency)


def moves_of(sums: Sums, *, grouped: bool) -> tuple[Array, Array]:
    copies = np.ones(len(sums.rows)) if grouped else sums.rows
    return sums.totals()[0] / copies, copies
