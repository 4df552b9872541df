"""Margins of figures to which each row contributes an influence of its own, such as a mean error."""

import math
from collections.abc import Iterable

import numpy as np

from cleartree._support.arrays import Array
from cleartree.data.rows import Rows
from cleartree.metrics.intervals import effective_rows, small_sample_stretch, student
from cleartree.metrics.metric import Metric
from cleartree.metrics.sums import Sums
from cleartree.metrics.tally import BUNDLES, Tally, jackknife_margin


def weights_of(rows: Rows) -> Array:
    """The weight of one person in each row."""
    return np.ones(len(rows)) if rows.weight is None else rows.weight


def mass_of(rows: Rows) -> Array:
    """The weight of all the people in each row."""
    return np.ones(len(rows)) if rows.total_weight is None else rows.total_weight.astype(float)


def weighted_sums(rows: Rows, terms: Iterable[Array | float], keys: Array | None = None) -> Sums:
    """Each term times the weight, summed over the people of each key, or else over them all."""
    keys, weight = np.zeros(len(rows), np.int64) if keys is None else keys, weights_of(rows)
    return Sums.of(keys, [weight * term for term in terms], rows.frequency)


def sum_moves(rows: Rows, influences: Array) -> Sums:
    """By group: the weight and its square, then the influences summed in three ways. Parts merge."""
    keys = np.zeros(len(rows), np.int64) if rows.group is None else rows.group % BUNDLES
    weight = weights_of(rows)
    moves = influences * weight
    return Sums.of(keys, [weight, weight**2, *moves, *moves**2, *(moves * influences)], rows.frequency)


def rows_worth_of(sums: Sums) -> float:
    """The effective number of the rows behind `sum_moves`."""
    weight, square = sums.totals()[:2].sum(axis=1).tolist()
    return effective_rows(weight, square)


def independent_margin(
    squares: Array, plain_squares: Array, weight: float, square: float, rows: float
) -> Array:
    """From the sums of squared moves, of weighted squared influences, of weights and of their squares."""
    # The heaviest rows may happen to have ordinary errors, so weights and errors are also taken as unrelated.
    variance = np.maximum(squares, plain_squares * (square / weight))
    stretch = small_sample_stretch(effective_rows(weight, square), rows)
    return np.asarray(student(rows - 1) * stretch * np.sqrt(variance * rows / max(1, rows - 1)))


def margins_of(sums: Sums, *, grouped: bool, repeats: int = 1) -> Array:
    """A margin for each influence. Rows that were each scored `repeats` times count once."""
    totals, rows = sums.totals(), int(sums.rows.sum()) // repeats
    weight, square = totals[:2].sum(axis=1) / repeats
    moves, squares, plain_squares = np.split(totals[2:], 3)
    margins = independent_margin(
        repeats * squares.sum(axis=1), repeats * plain_squares.sum(axis=1), weight, square, rows
    )
    if grouped:
        margins = np.maximum(margins, [jackknife_margin(of_one, totals[0]) for of_one in moves])
    return np.asarray(margins)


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
