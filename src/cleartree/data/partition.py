"""Dealing rows into piles: the test split, folds and hold-outs.

A row's pile follows the seed and its position in the whole table, never the part that holds it. Positions
count people, so a row that stands for several is divided among the piles just as its copies would be.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial

import numpy as np

from cleartree._support.arrays import Array
from cleartree.data.group_piles import piles_of_groups
from cleartree.data.parts import Parts
from cleartree.data.rows import TIME, Rows

_LARGEST_LISTED_PERMUTATION = 1 << 16
_PEOPLE_DEALT_ONE_BY_ONE = 1 << 25
_PEOPLE_AT_A_TIME = 1 << 20

Dealt = tuple[Rows, Array]  # Rows, and the pile of each.
Strata = Callable[[Rows], Array]  # A small whole number for each row. Each is spread evenly over the piles.


def partition(
    parts: Parts[Rows], shares: Sequence[float], seed: int, *, stratify: Strata | bool
) -> Parts[Dealt]:
    """Give each row's pile, as an index into `shares`. Groups are never divided.

    A row whose people fall in several piles comes back once for each, with that pile's frequency.
    `stratify=True` takes the target as the strata.
    """
    strata = stratify if callable(stratify) else _classes if stratify else _one_stratum
    counts, groups = zip(*parts.collect(partial(_survey, strata_of=strata)), strict=True)
    pile_type = np.int8 if len(shares) < 1 << 7 else np.int32
    if any(found is not None for found in groups):
        piles = piles_of_groups(groups, [int(part.sum()) for part in counts], np.array(shares), seed)
        return parts.map(_partition_groups, [part.astype(pile_type) for part in piles])
    table = np.zeros((len(counts), max(map(len, counts))), np.int64)
    for row, part in zip(table, counts, strict=True):
        row[: len(part)] = part
    ends = np.cumsum(_quotas(table.sum(axis=0), shares), axis=1)
    dealer = partial(_partition_rows, ends=ends, seed=seed, strata_of=strata, pile_type=pile_type)
    return parts.map(dealer, list(np.cumsum(table, axis=0) - table))


def partition_in_time(parts: Parts[Rows], shares: Sequence[float]) -> Parts[Dealt]:
    """Piles that follow one another in `Rows.carried[TIME]`, as near to `shares` as whole times allow.

    Equal times share a pile, and a missing time counts as the earliest. The last pile is empty only if all
    times are equal. Others may be, where there are few distinct times.
    """
    times, people = (np.concatenate(found) for found in zip(*parts.collect(_people_by_time), strict=True))
    times, place = np.unique(times, return_inverse=True)
    so_far = np.cumsum(np.bincount(place, people))
    wanted = np.cumsum(shares)[:-1] / sum(shares) * so_far[-1]
    ends = so_far[: max(1, len(times) - 1)]
    nearest = np.searchsorted((ends[1:] + ends[:-1]) / 2, wanted)
    return parts.map(partial(_partition_times, last_times=times[nearest]))


def _times(rows: Rows) -> Array:
    return np.where(np.isnan(rows.carried[TIME]), -np.inf, rows.carried[TIME])


def _people_by_time(rows: Rows) -> tuple[Array, Array]:
    times, place = np.unique(_times(rows), return_inverse=True)
    return times, rows.count(place)


def _partition_times(rows: Rows, last_times: Array) -> Dealt:
    return rows, np.searchsorted(last_times, _times(rows)).astype(np.int16)


def _classes(rows: Rows) -> Array:
    return rows.target


def _one_stratum(rows: Rows) -> Array:
    return np.zeros(len(rows), np.int8)


def _survey(rows: Rows, strata_of: Strata) -> tuple[Array, Array | None]:
    """People of each class, and the group, class, first position and size of each class within a group."""
    strata = strata_of(rows)
    counts = rows.count(strata, 1)
    if rows.group is None:
        return counts, None
    ids, which = np.unique(rows.group, return_inverse=True)
    cells, first, cell = np.unique(which * len(counts) + strata, return_index=True, return_inverse=True)
    return counts, np.stack([ids[cells // len(counts)], cells % len(counts), first, rows.count(cell)])


def _quotas(sizes: Array, shares: Sequence[float]) -> Array:
    """Rows of each class in each pile. Rounding running totals keeps both classes and piles within a row."""
    order = np.argsort(sizes, kind="stable")  # The rarest classes come first, and so round toward pile 0.
    totals = [0, *np.cumsum(sizes[order]).tolist()]
    quotas = np.zeros((len(sizes), len(shares)), np.int64)
    for pile in reversed(range(len(shares))):
        share = Fraction(shares[pile] / (sum(shares[: pile + 1]) or 1)).limit_denominator(10**9)
        taken = [
            (2 * total * share.numerator + share.denominator) // (2 * share.denominator) for total in totals
        ]
        quotas[order, pile] = np.diff(taken)
        totals = [total - gone for total, gone in zip(totals, taken, strict=True)]
    return quotas


def _partition_rows(
    rows: Rows, before: Array, *, ends: Array, seed: int, strata_of: Strata, pile_type: type[np.signedinteger]
) -> Dealt:
    strata = strata_of(rows)
    order = np.argsort(strata.astype(np.min_scalar_type(len(ends))), kind="stable")
    members = np.split(order, np.cumsum(np.bincount(strata))[:-1])
    decks = [
        (which, _Deck(ends[stratum], int(before[stratum]), (seed, stratum)))
        for stratum, which in enumerate(members)
        if len(which)
    ]
    if rows.frequency is None:
        piles = np.empty(len(rows), pile_type)
        for which, deck in decks:
            piles[which] = deck.piles(0, len(which))
        return rows, piles
    people = np.zeros((len(rows), ends.shape[1]), np.int64)
    for which, deck in decks:
        people[which] = deck.divide(rows.frequency[which])
    row, pile = np.nonzero(people)
    return replace(rows.take(row), frequency=people[row, pile]), pile.astype(pile_type)


@dataclass(frozen=True)
class _Deck:
    """The people of one class, shuffled, of whom this part has a run."""

    ends: Array  # Where each pile ends.
    before: int  # People in earlier parts.
    seed: tuple[int, int]

    def piles(self, start: int, count: int) -> Array:
        places = _shuffled(self.before + start, count, int(self.ends[-1]), np.random.default_rng(self.seed))
        return np.searchsorted(self.ends, places, side="right")

    def divide(self, frequency: Array) -> Array:
        """How many of each row's people fall in each pile."""
        if self.ends[-1] > _PEOPLE_DEALT_ONE_BY_ONE:
            return self._draw(frequency)
        last, width = np.cumsum(frequency), len(self.ends)
        people = np.zeros(len(frequency) * width, np.int64)
        for start in range(0, last[-1], _PEOPLE_AT_A_TIME):
            count = int(min(_PEOPLE_AT_A_TIME, last[-1] - start))
            row = np.searchsorted(last, np.arange(start, start + count), side="right")
            people += np.bincount(row * width + self.piles(start, count), minlength=len(people))
        return people.reshape(-1, width)

    def _draw(self, frequency: Array) -> Array:
        """Too many people to deal singly get a multinomial draw, which each row's position decides."""
        from scipy.stats import binom

        first = (self.before + np.cumsum(frequency) - frequency).astype(np.uint64)
        sizes, random = np.diff(self.ends, prepend=0), np.random.default_rng(self.seed)
        people, left = np.zeros((len(frequency), len(sizes)), np.int64), frequency
        for pile in np.flatnonzero(sizes):
            chance = (_scrambled(first.copy(), _keys(random), 52) + 0.5) / (1 << 52)
            people[:, pile] = binom.ppf(chance, left, sizes[pile] / sizes[pile:].sum())
            left = left - people[:, pile]
        return people


def _shuffled(start: int, count: int, size: int, random: np.random.Generator) -> Array:
    """A slice of a random permutation of range(size), without making the rest of a long one."""
    if size <= _LARGEST_LISTED_PERMUTATION:
        return random.permutation(size)[start : start + count]
    scramble = partial(_scrambled, keys=_keys(random), bits=(size - 1).bit_length())
    # Following a permutation until it comes back into range permutes that range.
    places = scramble(np.arange(start, start + count, dtype=np.uint64))
    outside = np.flatnonzero(places >= size)
    while len(outside):
        places[outside] = scramble(places[outside])
        outside = outside[places[outside] >= size]
    return places.view(np.int64)


def _keys(random: np.random.Generator) -> Array:
    return random.integers(1 << 63, size=(4, 2), dtype=np.uint64) | np.array([1, 0], np.uint64)


def _scrambled(values: Array, keys: Array, bits: int) -> Array:
    """Each step permutes the numbers of this many bits. `values` is overwritten."""
    for odd, shift in keys:
        values *= odd
        values += shift
        values &= np.uint64((1 << bits) - 1)
        values ^= values >> np.uint64(bits // 2)
    return values


def _partition_groups(rows: Rows, pile_of_group: Array) -> Dealt:
    assert rows.group is not None
    return rows, pile_of_group[np.unique(rows.group, return_inverse=True)[1]]
