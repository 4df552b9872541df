"""Bringing rows to the caller from wherever their parts are."""

from collections.abc import Container
from dataclasses import replace
from functools import partial

import numpy as np

from cleartree._support.arrays import Array
from cleartree.data.parts import Parts
from cleartree.data.rows import Rows
from cleartree.tree.routing import columns_of


def sample_rows(parts: Parts[Rows], most: int, seed: int, features: Container[int] | None = None) -> Rows:
    """Up to `most` rows, chosen by position so that the parts make no difference. Other features are None."""
    sizes = parts.collect(len)
    ends, total = np.cumsum(sizes), sum(sizes)
    chosen = np.sort(np.random.default_rng(seed).choice(total, min(most, total), replace=False))
    pieces = np.split(chosen, np.searchsorted(chosen, ends[:-1]))
    positions = [piece - (end - size) for piece, end, size in zip(pieces, ends, sizes, strict=True)]
    return Rows.join(parts.collect(partial(_take, features), positions))


def can_gather(parts: Parts[Rows]) -> bool:
    return parts.in_memory or sum(parts.collect(_bytes_of)) <= parts.fetch_bytes


def gathered(parts: Parts[Rows]) -> Rows:
    return Rows.join(parts.collect(_itself))


def _take(features: Container[int] | None, rows: Rows, positions: Array) -> Rows:
    if features is not None:
        kept = [column if at in features else None for at, column in enumerate(columns_of(rows.features))]
        rows = replace(rows, features=kept)
    return rows.take(positions)


def _itself(rows: Rows) -> Rows:
    return rows


def _bytes_of(rows: Rows) -> int:
    arrays = [*columns_of(rows.features), rows.target, rows.weight, rows.group, rows.frequency]
    arrays += rows.carried.values()
    return sum(array.nbytes for array in arrays if array is not None)
