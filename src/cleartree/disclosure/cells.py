"""Hiding the small counts of a table, so that no subtraction brings them back.

Small cells are put in a pool with at least `min_cell` rows. A sum of cells may be shown only if it takes
every pool whole or not at all. Whatever is added to or taken from such sums is again made of whole pools, so
it is never a small count.

In a two-way table, a line with a small count is *closed*: it joins a block, of which only the totals by line
and by column are kept, themselves pooled where small. The block's inside is then filled in again from those
totals, so two tables that differ only in hidden counts become the same table, to the last bit. Every
published figure is computed from that.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.runtime import stored_fields
from cleartree.metrics.metric import HIDDEN_METRIC, ROUNDED, Metric
from cleartree.metrics.tally import Tally
from cleartree.tree.nodes import HIDDEN, Nodes, leaf_ranges

ALONE = -1
_TOO_FEW = -2  # The whole table has fewer rows than min_cell.

_FITTING_ROUNDS = 30


def is_small(counts: Array, min_cell: int) -> Array:
    return np.asarray((counts > 0) & (counts < min_cell))


def approximate(metric: Metric, doubt: float) -> Metric:
    """A figure that filled-in counts may have put off by `doubt`: rounded, or hidden if that is too much.

    The doubt may be 0.01, or up to 0.05 if sampling alone leaves as much. The interval is widened by it.
    """
    allowed = np.clip(np.nan_to_num((metric.high - metric.low) / 2), 0.01, 0.05)
    if not (math.isfinite(metric.value) and doubt <= allowed):
        return HIDDEN_METRIC
    low, high = np.floor((metric.low - doubt) * 100) / 100, np.ceil((metric.high + doubt) * 100) / 100
    # Most figures stop at 0 or 1, so an interval that was within either stays so.
    low = max(low, 0.0) if metric.low >= 0 else low
    high = min(high, 1.0) if metric.high <= 1 else high
    return Metric(round(metric.value, 2) + 0.0, float(low), float(high), reason=ROUNDED)


@dataclass(frozen=True, eq=False)
class Pools:
    pool: Array  # For each cell: its pool, or ALONE if it may be shown.
    min_cell: int = 0

    __getstate__ = stored_fields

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


def hidden_at_nodes(nodes: Nodes, pools: Pools) -> Array:
    """By node and column, whether the sum over its leaves would take a pool in part."""
    pool = pools.pool.reshape(len(nodes.leaves), -1)
    hidden = np.full((len(nodes), pool.shape[1]), pools.hides_all)
    start, stop = leaf_ranges(nodes)
    for number in np.unique(pool[pool >= 0]):
        leaf, column = np.nonzero(pool == number)
        for each in np.unique(column):
            own = leaf[column == each]
            taken = np.searchsorted(own, stop) - np.searchsorted(own, start)
            hidden[:, each] |= (taken > 0) & (taken < len(leaf))
    return hidden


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
    group = None if pooled.group is None else pooled.group[entry]
    return pooled.derived(cell, group, lambda part: part[entry] * share[cell])
