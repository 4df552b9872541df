"""Exact sums by key, and tallies of rows that are made of them.

The sums come out the same to the last bit, however the rows are ordered or divided. Each term is cut into
digits on a grid of powers of two that is the same for every part. Digits are whole numbers, so their sums are
exact, and only the leading ones are kept. Rounding does the like for plain sums.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError
from cleartree._support.runtime import stored_fields
from cleartree.data.rows import Rows
from cleartree.metrics.metric import (
    Interval,
    Margin,
    Moments,
    Z,
    around_share,
    effective_rows,
    jackknife_margin,
    wilson,
)

_BITS = 24  # Leaves room in a double for the digits of 500 million rows.
_DIGITS = 5  # So at least 96 bits below the largest term are kept.
_SMALLEST = 2.0**-800
# Groups are dealt whole into this many bundles, which bounds memory. Bundles are as independent as groups.
BUNDLES = 4093
_EVEN = 0.95  # Rows that are worth this share of their number have all but equal weights.


def distinct(keys: Array) -> tuple[Array, Array]:
    """The keys that occur, ascending, and each key's place among them. Small keys need no sort."""
    if len(keys) and keys.max() < 4 * len(keys):
        occurs = np.bincount(keys) > 0
        return np.flatnonzero(occurs), (np.cumsum(occurs) - 1)[keys]
    return np.unique(keys, return_inverse=True)


def averaged_counts(counts: Array, repeats: int) -> Array:
    """Counts over `repeats`, rounded so that every run of them is within 1 of its exact total."""
    return np.asarray(np.diff((np.cumsum(counts) + repeats // 2) // repeats, prepend=0))


def _keys(cells: Array, group: Array | None) -> Array:
    """They keep the groups, if there are any, apart within each cell."""
    return cells if group is None else cells * BUNDLES + group % BUNDLES


def _cells(keys: Array, *, grouped: bool) -> tuple[Array, Array | None]:
    """The cell and the bundle of groups behind each key."""
    return np.divmod(keys, BUNDLES) if grouped else (keys, None)


@dataclass(frozen=True, eq=False)
class Sums:
    keys: Array
    rows: Array
    tops: Array  # For each term, the grid position of its leading digit.
    digits: Array  # By term, digit and key.
    grouped: bool = False  # Whether the rows have groups, and each key is of a cell and a bundle of them.
    weighted: bool = False

    @staticmethod
    def of(keys: Array, terms: Sequence[Array] = (), copies: Array | None = None) -> "Sums":
        """A row with `copies` gives the very sums that so many rows would."""
        found, place = distinct(keys)
        tops = np.zeros(len(terms), np.int64)
        digits = np.zeros((len(terms), _DIGITS, len(found)))
        for index, term in enumerate(terms):
            largest = np.abs(term).max(initial=_SMALLEST)
            if not np.isfinite(largest):
                raise DataError("The targets or weights are too large to square. Give them in larger units.")
            tops[index] = top = (int(np.frexp(largest)[1]) - 1) // _BITS
            rest = term * 2.0 ** (-_BITS * top)
            for digit in digits[index]:
                whole = np.trunc(rest)
                digit[:] = np.bincount(place, whole if copies is None else whole * copies, len(found))
                rest -= whole
                if not rest.any():
                    break
                rest *= 2.0**_BITS
        return Sums(found, np.bincount(place, copies, len(found)).astype(np.int64), tops, digits)

    @staticmethod
    def of_rows(rows: Rows, cells: Array, terms: Sequence[Array]) -> "Sums":
        sums = Sums.of(_keys(cells, rows.group), terms, rows.frequency)
        return replace(sums, grouped=rows.group is not None, weighted=rows.weight is not None)

    def cells(self) -> tuple[Array, Array | None]:
        return _cells(require_rows(self).keys, grouped=self.grouped)

    def merge(self, other: "Sums") -> "Sums":
        keys, tops = np.union1d(self.keys, other.keys), np.maximum(self.tops, other.tops)
        rows, digits = np.zeros(len(keys), np.int64), np.zeros((len(tops), _DIGITS, len(keys)))
        for side in (self, other):
            place = np.searchsorted(keys, side.keys)
            rows[place] += side.rows
            for index, shift in enumerate(np.minimum(tops - side.tops, _DIGITS)):
                digits[index][shift:, place] += side.digits[index, : _DIGITS - shift]
        return replace(self, keys=keys, rows=rows, tops=tops, digits=digits)

    def rekeyed(self, keys: Array) -> "Sums":
        """The sums of the same rows under coarser keys, given a new one for each key."""
        found, place = distinct(keys)
        digits = np.zeros((len(self.tops), _DIGITS, len(found)))
        for position in np.ndindex(digits.shape[:2]):
            digits[position] = np.bincount(place, self.digits[position])
        return replace(self, keys=found, rows=np.bincount(place, self.rows).astype(np.int64), digits=digits)

    def totals(self) -> Array:
        """By term and key."""
        totals = np.zeros((len(self.tops), len(self.keys)))
        for digit in reversed(range(_DIGITS)):
            totals = totals * 2.0**-_BITS + self.digits[:, digit]
        return np.asarray(totals * 2.0 ** (_BITS * self.tops[:, None]))


def settle(values: Array, bits: int = 30) -> Array:
    """Round off the last bits, which depend on the order in which floats were added."""
    fraction, exponent = np.frexp(values)
    return np.asarray(np.ldexp(np.rint(fraction * 2.0**bits) / 2.0**bits, exponent))


def on_grid(values: Array, least: float = -np.inf) -> Array:
    """Round to the finest grid on which every sum of the values is exact, and to at least so many steps."""
    step = 2.0 ** (math.frexp(np.abs(values).sum())[1] - 52)
    return np.asarray(np.maximum(np.rint(values / step), least) * step)


# Rows counted by cell, and the sampling error of anything computed from those counts.


def count_cells(cells: Array, rows: Rows) -> Sums:
    """One part's share of a `Tally`."""
    return Sums.of_rows(rows, cells, () if rows.weight is None else (rows.weight, rows.weight**2))


def require_rows(sums: Sums) -> Sums:
    if not len(sums.keys):
        raise DataError("There are no rows with a known target to evaluate on.")
    return sums


@dataclass(frozen=True, eq=False)
class Tally:
    """An entry for each cell that has rows or, with groups, for each such cell of each group."""

    cell: Array
    rows: Array
    weight: Array
    square: Array  # The sum of squared weights.
    group: Array | None = None
    weighted: bool = False
    sums: Sums | None = None  # The exact sums behind the entries, if they are still known.
    inflation: float = 1.0  # What every variance is multiplied by.

    __getstate__ = stored_fields

    @staticmethod
    def of(sums: Sums, inflation: float = 1.0) -> "Tally":
        cell, group = sums.cells()
        weight, square = sums.totals() if sums.weighted else [sums.rows.astype(float)] * 2
        return Tally(cell, sums.rows, weight, square, group, sums.weighted, sums, inflation)

    @staticmethod
    def of_counts(counts: Array) -> "Tally":
        """Given the number of rows in each cell of a table."""
        cell = np.flatnonzero(counts)
        rows = counts.ravel()[cell].astype(np.int64)
        return Tally(cell, rows, rows.astype(float), rows.astype(float))

    def derived(self, cell: Array, group: Array | None, change: Callable[[Array], Array]) -> "Tally":
        """Other entries, whose rows, weights and squares are each the same `change` of these."""
        rows, weight, square = map(change, (self.rows, self.weight, self.square))
        return Tally(cell, rows, weight, square, group, self.weighted, inflation=self.inflation)

    def merged(self, cells: Array) -> "Tally":
        """The same rows in coarser cells, given each entry's new cell."""
        keys, place = distinct(_keys(cells, self.group))
        cell, group = _cells(keys, grouped=self.group is not None)
        return self.derived(cell, group, lambda part: np.bincount(place, part).astype(part.dtype))

    def merged_exactly(self, cells: Array) -> "Tally":
        """Like `merged`, but no last digit tells how the rows lay in the finer cells."""
        if self.sums is None:
            return self.merged(cells)
        return Tally.of(self.sums.rekeyed(_keys(cells, self.group)), self.inflation)

    def take(self, which: Array | slice) -> "Tally":
        group = None if self.group is None else self.group[which]
        return self.derived(self.cell[which], group, lambda part: part[which])

    def averaged(self, repeats: int) -> "Tally":
        """The mean of several scorings."""
        return self.derived(self.cell, self.group, lambda part: part / repeats)

    def averaged_in_whole_rows(self, repeats: int, order: Array) -> "Tally":
        """The same, rounded. `order` puts like entries together."""
        rows = np.empty_like(self.rows)
        rows[order] = averaged_counts(self.rows[order], repeats)
        if self.weighted:
            return replace(self.averaged(repeats), rows=rows)
        return replace(self, rows=rows, weight=1.0 * rows, square=1.0 * rows).take(rows > 0)

    def by_stratum(self, strata: Array, size: int = 0) -> tuple[Array, Array]:
        """The sums of the weights and of their squares, given each entry's stratum."""
        return np.bincount(strata, self.weight, size), np.bincount(strata, self.square, size)

    def effective_rows(self, strata: Array) -> Array:
        """Of each stratum that has rows."""
        weight, square = self.by_stratum(strata)
        return np.asarray(weight[weight > 0] * (weight[weight > 0] / square[weight > 0]))

    def table(self, of: Array, *shape: int) -> Array:
        """`rows`, `weight` or `square` as a dense array of cells."""
        return np.bincount(self.cell, of, math.prod(shape)).astype(of.dtype).reshape(shape)

    def counts(self, *shape: int) -> Array:
        """`rows` as a dense array of whole numbers."""
        return np.asarray(np.rint(self.table(self.rows, *shape)).astype(np.int64))

    @cached_property
    def total(self) -> float:
        return float(self.weight.sum())

    @cached_property
    def row_weight(self) -> float:
        return self.total / float(self.rows.sum())

    @property
    def independent_rows(self) -> float:
        """What the rows are worth, given their weights, if those of a group were copies of one."""
        squares = self.square if self.group is None else np.bincount(self.group, self.weight) ** 2
        return effective_rows(self.total, float(squares.sum()))

    @cached_property
    def groups(self) -> int | None:
        return None if self.group is None else len(np.unique(self.group))

    def margin(self, influence: Array, strata: Array) -> Margin:
        """Given each entry's influence and stratum."""
        influence = influence - (self.weight * influence).sum() / self.total
        place = distinct(strata)[1]
        rows, weight, square, scatter = (
            np.bincount(place, part)
            for part in (self.rows, self.weight, self.square, self.weight * influence**2)
        )
        groups = None
        if self.group is not None:
            groups = np.bincount(self.group, self.weight * influence), np.bincount(self.group, self.weight)
        moments = Moments(rows, weight, square, (self.square * influence**2).sum(), scatter, groups)
        return moments.margin(of_counts=True).inflated(self.inflation)

    def share_interval(self, hits: Array, among: Array, usual: Sequence[float] = ()) -> Interval:
        """Wilson's interval for the share of `hits` in `among`, which are masks of entries.

        `usual` is what a hit and a miss weigh elsewhere, which stands in if there is none here.
        """
        sides = (hits & among, ~hits & among)
        weight, square, rows = (
            np.array([part[side].sum() for side in sides], float)
            for part in (self.weight, self.square, self.rows)
        )
        total = float(weight.sum())
        share, kish = float(weight[0]) / total, effective_rows(total, float(square.sum()))
        # Hits and misses are each counted in effective rows, and the odds are then put back by their weights.
        present = weight > 0
        unit = np.divide(square, weight, out=np.array(usual or [total / kish] * 2), where=present)
        effective = weight / unit
        kept = 1 / self.inflation
        if self.group is not None:
            kept *= self._left_by_groups(hits, among, share, effective.sum(), square)
        ends = np.array(wilson(kept * effective[0], kept * effective.sum()))
        if self.weighted:
            ends = ends * unit[0] / (ends * unit[0] + (1 - ends) * unit[1])
        low, high = ends.tolist()
        if effective.sum() < _EVEN * rows.sum():
            # Weights that vary by chance may have missed the rarer side, so allow for that too.
            plain = around_share(share, kept * kish)
            low, high = min(low, plain[0]), max(high, plain[1])
        return low, high

    def _left_by_groups(self, hits: Array, among: Array, share: float, rows: float, square: Array) -> float:
        """The part of a share's information that is left when rows are independent only between groups."""
        assert self.group is not None
        weight = self.weight * among
        weights, total = np.bincount(self.group, weight), float(weight.sum())
        if not 0 < share < 1:
            # A share of none or all shows no spread, so take each group's rows to be copies of one.
            return min(1.0, effective_rows(total, float((weights**2).sum())) / rows)
        grouped = jackknife_margin(np.bincount(self.group, weight * (hits - share)) / total, weights)
        alone = Z * math.sqrt(square @ [(1 - share) ** 2, share**2]) / total
        return float(np.minimum(1.0, (alone / grouped) ** 2)) if grouped else 1.0
