"""A sum of one smooth effect for each column, which a forest can only mimic by many small steps.

It is fitted by backfitting and not by a linear solver, whose rounding would depend on the processor.
"""

from collections.abc import Callable, Sequence

import numpy as np

from cleartree._support.arrays import Array
from cleartree.learn.search.ranking import Order

_SWEEPS = 6
_STEP = 0.5  # A full step would give the first of two like columns all that they share.
_LEVEL_SHRINKAGE, _CURVE_SHRINKAGE = 8, 40  # In rows that show no effect.


def additive_answers(
    orders: Sequence[Order], ranks: Array, answers: Array, weight: Array, check: Callable[[], None]
) -> Array:
    """Fit `answers`, by term and row, to the first rows of `ranks`, and answer for all of its rows.

    `weight` is in rows. `check` is called between sweeps, and may raise to give up.
    """
    mean = np.average(answers, axis=1, weights=weight, keepdims=True)
    weighted_errors = (answers - mean) * weight
    effects = {
        order.feature: _Effect(order, own, weight, len(answers))
        for order, own in zip(orders, ranks, strict=True)
    }
    for _ in range(_SWEEPS):
        check()
        for effect in effects.values():
            weighted_errors -= effect.improve(weighted_errors) * weight
    return np.asarray(mean + sum(effect.by_rank.take(effect.ranks, axis=1) for effect in effects.values()))


class _Effect:
    """A shrunken mean for each level, or a blend of a few curves along an ordered column."""

    def __init__(self, order: Order, ranks: Array, weight: Array, terms: int) -> None:
        self.ranks, self._fitted = ranks, ranks[: len(weight)].astype(np.intp)
        self._weight = np.bincount(self._fitted, weight, len(order.values))
        self._curves = None if order.categorical else _curves(order.values, self._weight)
        self.by_rank = np.zeros((terms, len(order.values)))

    def improve(self, weighted_errors: Array) -> Array:
        """Take one step, and give how much it moved each fitted row's answers."""
        sums = np.array([np.bincount(self._fitted, each, len(self._weight)) for each in weighted_errors])
        if self._curves is None:
            step = (sums - _LEVEL_SHRINKAGE * self.by_rank) / (self._weight + _LEVEL_SHRINKAGE)
        else:
            step = np.zeros_like(self.by_rank)
            for curve in self._curves:
                step += (sums * curve).sum(axis=1, keepdims=True) * curve
            step -= (step + self.by_rank) * (_CURVE_SHRINKAGE / (self._weight.sum() + _CURVE_SHRINKAGE))
        self.by_rank += _STEP * step
        return np.asarray(_STEP * step).take(self._fitted, axis=1)


def _curves(values: Array, weight: Array) -> list[Array]:
    """By rank: being missing, the value, its quantile, and a bend at the median. They are orthogonal."""
    is_missing = np.isnan(values)
    quantile = (np.cumsum(weight) - weight / 2) / weight.sum()
    finite = np.where(np.isfinite(values), values, 0)
    shapes = [
        np.ones(len(values)),
        is_missing * 1.0,
        quantile,
        np.abs(quantile - 0.5),
        finite / (np.abs(finite).max() or 1),
    ]
    curves: list[Array] = []
    for shape in shapes:
        for earlier in curves:
            shape = shape - (shape * earlier * weight).sum() * earlier
        if (size := (shape * shape * weight).sum()) > 1e-9 * weight.sum():
            curves.append(shape / np.sqrt(size))
    return curves[1:]
