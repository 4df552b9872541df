"""A two-way table of counts, less what `min_cell` forbids. Every published figure is computed from this.

A line of the table with a small count is *closed*: it joins a block, of which only the totals by line and by
column are kept, themselves pooled where small. The block's inside is then filled in again from those totals,
so two tables that differ only in hidden counts become the same table, to the last bit.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from cleartree._support.arrays import Array
from cleartree.metrics.disclosure import ALONE, Pools, is_small
from cleartree.metrics.tally import Tally

_FITTING_ROUNDS = 30


@dataclass(frozen=True, eq=False)
class Block:
    lines: Array
    line_pools: Pools
    column_pools: Pools
    filled: Array  # By line and column.
    slack: float  # How many rows a filled cell may be off by.

    def squared_doubt(self, effect: Array) -> float:
        """Given a row's effect on a figure, by line and column. The largest cell makes up all differences."""
        used = self.filled.any(axis=0)
        effect, filled = effect[:, used], self.filled[:, used]
        line, column = np.unravel_index(filled.argmax(), filled.shape)
        inside = effect - effect[:, [column]] - effect[line] + effect[line, column]
        column_pools = replace(self.column_pools, pool=self.column_pools.pool[used])
        return float(
            self.slack**2 * (inside**2).sum()
            + self.line_pools.doubt(effect[:, column], filled.sum(axis=1)) ** 2
            + column_pools.doubt(effect[line], filled.sum(axis=0)) ** 2
        )


@dataclass(frozen=True, eq=False)
class Suppressed:
    tally: Tally  # A cell is line * columns + column. Where cells are pooled, its rows are not whole.
    cell_pools: Pools
    line_pools: Pools
    blocks: tuple[Block, ...] = ()

    @staticmethod
    def of(tally: Tally, expected: Array, family: Array, min_cell: int) -> "Suppressed":
        """Blocks keep within a `family` of lines if they can, so that the families' counts can be shown.

        Where a large count must be hidden too, it is the one that is least in `expected`, a public table.
        """
        counts = tally.table(tally.rows, *expected.shape)
        if counts.sum() < min_cell:
            ones = np.ones(counts.size)
            blank = Tally(np.arange(counts.size), ones, ones, ones, weighted=tally.weighted)
            cells, lines = (Pools.everything(size, min_cell) for size in (counts.size, len(counts)))
            return Suppressed(blank, cells, lines)
        if not is_small(counts, min_cell).any():
            return Suppressed(tally, Pools.none(counts.size), Pools.none(len(counts)))
        blocks = [
            _block(lines, counts[lines], expected[lines], min_cell)
            for lines in _closed_lines(counts, expected.sum(axis=1), family, min_cell)
        ]
        source, share = _sources(blocks, counts.shape)
        filled = _spread(tally.merged_exactly(source[tally.cell]), source, share)
        misses = np.abs(filled.table(filled.weight, *counts.shape) - tally.table(tally.weight, *counts.shape))
        line_pool = np.full(len(counts), ALONE)
        for number, block in enumerate(blocks):
            line_pool[block.lines[block.line_pools.pool != ALONE]] = number
            if misses[block.lines].max() > 2 * min_cell * tally.row_weight:
                blocks[number] = replace(block, slack=float(counts[block.lines].sum()))
        cell_pool = np.where(np.bincount(source)[source] > 1, source, ALONE)
        return Suppressed(filled, Pools(cell_pool, min_cell), Pools(line_pool, min_cell), tuple(blocks))

    @property
    def hides(self) -> bool:
        return self.cell_pools.hides

    @property
    def slack(self) -> Array:
        """For each line, how many rows its cells may be off by."""
        slack = np.zeros(len(self.line_pools.pool))
        for block in self.blocks:
            slack[block.lines] = block.slack
        return slack

    def doubt(self, influence: Array) -> float:
        """How far the filling may have moved a figure, given the influence of each entry of `tally`."""
        if self.cell_pools.hides_all:
            return math.inf
        effect = np.zeros(len(self.cell_pools.pool))
        effect[self.tally.cell] = influence * self.tally.row_weight
        by_line = effect.reshape(len(self.line_pools.pool), -1)
        return math.sqrt(sum(block.squared_doubt(by_line[block.lines]) for block in self.blocks))


def _closed_lines(counts: Array, size: Array, family: Array, min_cell: int) -> Iterator[Array]:
    """The lines of each block. No family is in two blocks."""

    def with_smallest(members: Array, spare: Array) -> Array:
        candidates = np.flatnonzero(spare & ~members)
        if not len(candidates):
            return members
        return np.asarray(members | (np.arange(len(size)) == candidates[size[candidates].argmin()]))

    closed, blocks = is_small(counts, min_cell).any(axis=1), []
    for kin in (family == each for each in np.unique(family[closed])):
        members = closed & kin
        for column in counts.T[is_small(counts[members].sum(axis=0), min_cell)]:
            if column[members].sum() < min_cell:
                members = with_smallest(members, kin & (column > 0))
        if counts[members].sum() < min_cell:
            members = with_smallest(members, kin & counts.any(axis=1))
        blocks.append(members)
    safe = [members for members in blocks if counts[members].sum() >= min_cell]
    if len(safe) < len(blocks):
        rest = np.any([members for members in blocks if counts[members].sum() < min_cell], axis=0)
        if counts[rest].sum() < min_cell:
            safe.sort(key=lambda members: -size[members].sum())
            rest = rest | safe.pop() if safe else with_smallest(rest, counts.sum(axis=1) > 0)
        safe.append(rest)
    return map(np.flatnonzero, safe)


def _block(lines: Array, counts: Array, expected: Array, min_cell: int) -> Block:
    by_line, by_column = (Pools.of(counts.sum(axis), min_cell, expected.sum(axis)) for axis in (1, 0))
    line_totals = _filled_totals(counts.sum(axis=1), by_line)
    column_totals = _filled_totals(counts.sum(axis=0), by_column)
    # Columns are taken to be alike in every line, except that a small cell is not filled with many rows.
    # That it is small is used only then, when the totals leave it so much room that it stays unknown.
    filled, known_small = np.outer(line_totals, column_totals) / counts.sum(), np.zeros(counts.shape, bool)
    for _ in range(_FITTING_ROUNDS):
        known_small |= (filled > 2 * min_cell) & (counts < min_cell)
        filled[known_small] = min_cell / 2
        filled *= (line_totals / filled.sum(axis=1))[:, None]
        filled *= column_totals / np.where(column_totals > 0, filled.sum(axis=0), 1)
    return Block(lines, by_line, by_column, filled, min_cell)


def _filled_totals(totals: Array, pools: Pools) -> Array:
    """A pool's rows are shared evenly, unless nearly all are in the one large cell that it took in."""
    pooled, min_cell = pools.pool != ALONE, pools.min_cell
    rows, small, filled = totals[pooled].sum(), pooled & (totals < min_cell), totals.astype(float)
    if rows >= 3 * min_cell and (pooled & ~small).any():
        filled[small] = min_cell / 2 / small.sum()
        filled[pooled & ~small] = rows - min_cell / 2
    elif rows:
        filled[pooled] = rows / pooled.sum()
    return filled


def _sources(blocks: list[Block], shape: tuple[int, ...]) -> tuple[Array, Array]:
    """For each cell, the first of the cells whose rows it shares, and its share of them."""
    source, share = np.arange(math.prod(shape)).reshape(shape), np.ones(shape)
    for block in blocks:
        pooled = block.column_pools.pool != ALONE
        column = np.where(pooled, pooled.argmax(), np.arange(len(pooled)))
        totals = np.bincount(column, block.filled.sum(axis=0))[column]
        cells = np.ix_(block.lines, totals > 0)
        source[cells] = source[block.lines[0], column[totals > 0]]
        share[cells] = block.filled[:, totals > 0] / totals[totals > 0]
    return source.ravel(), share.ravel()


def _spread(pooled: Tally, source: Array, share: Array) -> Tally:
    """Each entry becomes one for every cell that shares its rows."""
    by_source = np.argsort(source, kind="stable")
    first, last = (np.searchsorted(source[by_source], pooled.cell, side) for side in ("left", "right"))
    entry = np.repeat(np.arange(len(first)), last - first)
    cell = by_source[np.arange(len(entry)) + (last - np.cumsum(last - first))[entry]]
    rows, weight, square = (part[entry] * share[cell] for part in (pooled.rows, pooled.weight, pooled.square))
    group = None if pooled.group is None else pooled.group[entry]
    return pooled.with_entries(cell, rows, weight, square, group)
