"""Sending rows down a tree."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cleartree import _core
from cleartree._support.arrays import Array
from cleartree._support.runtime import thread_count
from cleartree.tree.nodes import Nodes
from cleartree.tree.sparse import SparseFeatures

# A float matrix, or an array per column as `Column` describes it. A column that no split uses may be None.
Features = Array | Sequence[Array | None]

_ROWS_WORTH_THREADS = 20_000


def columns_of(features: Features) -> Any:
    """Something to index by column, whichever form the features have."""
    return features.T if isinstance(features, np.ndarray) else features


def take_rows(features: Features, which: Array) -> Features:
    if isinstance(features, np.ndarray):
        return np.asarray(features[which])
    if isinstance(features, SparseFeatures):
        return features.take(which)
    return [None if column is None else column[which] for column in features]


class Router:
    """A tree packed for the native loop, so that repeated calls do not pay for packing."""

    def __init__(self, nodes: Nodes) -> None:
        self._steps = _core.pack(nodes)

    def apply(
        self, features: Features, rows: int, threads: int | None = None, which: Array | None = None
    ) -> Array:
        """The leaf of each row, or of just those whose indices are in `which`."""
        return self.apply_watching(features, rows, threads, which)[0]

    def apply_watching(
        self, features: Features, rows: int, threads: int | None = None, which: Array | None = None
    ) -> tuple[Array, bool]:
        """Also says whether any split met a missing value, which saves a pass to look for them."""
        leaves = np.empty(rows if which is None else len(which), np.int64)
        threads = 1 if len(leaves) < _ROWS_WORTH_THREADS else thread_count(threads)
        return leaves, _core.route(self._steps, features, rows, which, leaves, threads)
