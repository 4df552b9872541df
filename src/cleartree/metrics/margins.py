"""Margins of figures to which each row contributes an influence of its own, such as a mean error."""

from collections.abc import Iterable

import numpy as np

from cleartree._support.arrays import Array
from cleartree.data.rows import Rows
from cleartree.metrics.intervals import student
from cleartree.metrics.sums import Sums
from cleartree.metrics.tally import BUNDLES, jackknife_margin
from cleartree.metrics.weights import effective_rows, small_sample_stretch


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
