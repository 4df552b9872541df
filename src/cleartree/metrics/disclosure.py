"""Hiding small counts so that no subtraction brings them back.

Small cells are put in a pool with at least `min_cell` rows. A sum of cells may be shown only if it takes
every pool whole or not at all. Whatever is added to or taken from such sums is again made of whole pools, so
it is never a small count.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cleartree._support.arrays import Array
from cleartree.tree.nodes import HIDDEN

ALONE = -1
_TOO_FEW = -2  # The whole table has fewer rows than min_cell.


def is_small(counts: Array, min_cell: int) -> Array:
    return np.asarray((counts > 0) & (counts < min_cell))


@dataclass(frozen=True, eq=False)
class Pools:
    pool: Array  # For each cell: its pool, or ALONE if it may be shown.
    min_cell: int = 0

    @staticmethod
    def none(cells: int) -> "Pools":
        return Pools(np.full(cells, ALONE))

    @staticmethod
    def everything(cells: int, min_cell: int) -> "Pools":
        return Pools(np.full(cells, _TOO_FEW), min_cell)

    @staticmethod
    def of(counts: Array, min_cell: int, size: Array | None = None) -> "Pools":
        """One pool of the small cells, with the other cell of least `size` if they are too few together."""
        if counts.sum() < min_cell:
            return Pools.everything(len(counts), min_cell)
        members = is_small(counts, min_cell)
        # Empty cells are shown, so a pool with as many rows as cells would give each away as 1.
        if 0 < counts[members].sum() < max(min_cell, members.sum() + 1):
            large = np.flatnonzero(counts >= min_cell)
            size = counts if size is None else size
            members[large[size[large].argmin()] if len(large) else slice(None)] = True
        return Pools(np.where(members, 0, ALONE), min_cell)

    @cached_property
    def hides(self) -> bool:
        return bool((self.pool != ALONE).any())

    @cached_property
    def hides_all(self) -> bool:
        return bool((self.pool == _TOO_FEW).any())

    def spans(self, position: Array) -> tuple[Array, Array]:
        """The first and last position of each pool, given each cell's position."""
        pooled = self.pool >= 0
        _, place = np.unique(self.pool[pooled], return_inverse=True)
        first = np.full(place.max(initial=-1) + 1, position.max())
        last = np.zeros_like(first)
        np.minimum.at(first, place, position[pooled])
        np.maximum.at(last, place, position[pooled])
        return first, last

    def allows(self, cells: Array) -> bool:
        """Whether the sum over a mask of cells may be shown."""
        return not self.hides or not (self.hides_all or np.not_equal(*self.spans(cells.astype(int))).any())

    def merged(self, cells: Array, size: int) -> "Pools":
        """The pools of a coarser table, given each cell's new cell. Pools that meet there become one."""
        pool = np.full(size, _TOO_FEW if self.hides_all else ALONE)
        pooled = self.pool >= 0
        reach: dict[int, set[int]] = {}
        for number, cell in zip(self.pool[pooled].tolist(), cells[pooled].tolist(), strict=True):
            reach.setdefault(number, set()).add(cell)
        for number, reached in reach.items():
            if len(members := list(reached)) > 1:
                for met in set(pool[members].tolist()) - {ALONE}:
                    pool[pool == met] = number
                pool[members] = number
        return Pools(pool, self.min_cell)

    def shown(self, counts: Array) -> Array:
        return np.where(self.pool.reshape(counts.shape) == ALONE, counts, HIDDEN)

    def doubt(self, effect: Array, size: Array) -> float:
        """How far a figure may be off, given a row's effect on it in each cell, and the cells' sizes.

        Each cell of a pool is known to about `min_cell` rows, and the largest makes up the difference.
        """
        if self.hides_all:
            return math.inf
        squares = 0.0
        for number in np.unique(self.pool[self.pool >= 0]):
            members = np.flatnonzero(self.pool == number)
            squares += float(((effect[members] - effect[members[size[members].argmax()]]) ** 2).sum())
        return self.min_cell * math.sqrt(squares)
