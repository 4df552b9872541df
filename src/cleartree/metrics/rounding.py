"""Rounding that makes results independent of the order of the rows."""

import math

import numpy as np

from cleartree._support.arrays import Array


def settle(values: Array, bits: int = 30) -> Array:
    """Round off the last bits, which depend on the order in which floats were added."""
    fraction, exponent = np.frexp(values)
    return np.asarray(np.ldexp(np.rint(fraction * 2.0**bits) / 2.0**bits, exponent))


def on_grid(values: Array, least: float = -np.inf) -> Array:
    """Round to the finest grid on which every sum of the values is exact, and to at least so many steps."""
    step = 2.0 ** (math.frexp(np.abs(values).sum())[1] - 52)
    return np.asarray(np.maximum(np.rint(values / step), least) * step)
