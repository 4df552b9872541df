"""Finding test rows that are copies of training rows, which flatter any tree."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from cleartree._support.arrays import Array
from cleartree.data.rows import Parts, Rows, sample_rows
from cleartree.tree.routing import columns_of

_MOST_SAMPLED = 2_000
_FEWEST_COPIES = 5
_LEAST_SHARE = 0.05
_SIFTING_COLUMNS = 6
_ODD = np.uint64(0x9E3779B97F4A7C15)


def share_of_copies(training: Parts[Rows], test: Parts[Rows]) -> float:
    """The share of test rows that match a training row in every column, or 0 if chance could explain it.

    Columns of few values make rows alike by chance, and the targets of such rows often differ.
    """
    sample = sample_rows(test, _MOST_SAMPLED, 0)
    if sample.frequency is not None or len(sample) < _FEWEST_COPIES:
        return 0.0
    cells = columns_of(sample.features)
    ties = {at: _chance_of_a_tie(values) for at, values in enumerate(cells) if values is not None}
    by_chance = -math.expm1(-sum(training.collect(len)) * math.prod(ties.values()))
    if by_chance > 1 / 3:
        return 0.0
    most_varied = sorted(ties, key=ties.__getitem__)
    alike, copies = np.any(training.collect(partial(_matches, sample, most_varied)), axis=0).sum(axis=1)
    share = copies / len(sample)
    is_telling = share >= max(_LEAST_SHARE, 3 * by_chance) and copies >= max(_FEWEST_COPIES, 0.9 * alike)
    return float(share) if is_telling else 0.0


def _chance_of_a_tie(values: Array) -> float:
    counts = np.unique(values, return_counts=True)[1]
    return float(max(int(counts @ (counts - 1)), 1) / (len(values) * (len(values) - 1)))


def _matches(sample: Rows, columns: Sequence[int], rows: Rows) -> Array:
    """For each sampled row: whether one of `rows` has its features, and whether one has its target too."""
    sifted = [
        _digest([columns_of(each.features)[at] for at in columns[:_SIFTING_COLUMNS]])
        for each in (rows, sample)
    ]
    rows = rows.take(np.flatnonzero(_is_among(*sifted)))
    ours, theirs = (_digest([columns_of(each.features)[at] for at in columns]) for each in (sample, rows))
    our_whole, their_whole = (
        _digest([*np.atleast_2d(each.target.T)], start) for each, start in ((sample, ours), (rows, theirs))
    )
    return np.array([_is_among(ours, theirs), _is_among(our_whole, their_whole)])


def _is_among(digests: Array, others: Array) -> Array:
    """Several times quicker than `np.isin`, which first finds the distinct ones."""
    if not len(others):
        return np.zeros(len(digests), bool)
    others = np.sort(others)
    return np.asarray(others[np.minimum(np.searchsorted(others, digests), len(others) - 1)] == digests)


def _digest(columns: Sequence[Array], start: Array | None = None) -> Array:
    digest = np.zeros(len(columns[0]), np.uint64) if start is None else start.copy()
    for values in columns:
        digest ^= np.where(np.isnan(values), np.inf, values.astype(np.float64)).view(np.uint64)
        digest ^= digest >> np.uint64(32)
        digest *= _ODD
    return digest
