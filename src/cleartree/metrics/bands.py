"""Dividing rows by rank, with each counting for its weight."""

import numpy as np

from cleartree._support.arrays import Array


def mid_ranks(weights: Array) -> Array:
    """For levels in order: the share of all weight that lies below the middle of each."""
    return np.asarray((np.cumsum(weights) - weights / 2) / weights.sum())


def bands_of(risk: Array, weight: Array, most: int) -> Array:
    """Each entry's band, from the lowest risks up. Bands weigh about the same, and no risk is divided."""
    _, level = np.unique(risk, return_inverse=True)
    weights = np.bincount(level, weight)
    return level if len(weights) <= most else (mid_ranks(weights) * most).astype(int)[level]
