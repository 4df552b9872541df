"""Dividing rows into subsets: the test split, folds and hold-outs.

A row's subset follows the seed and its place in the order of content, never its position or its part. Places
count people, so a row that stands for several is divided among the subsets just as its copies would be.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from itertools import zip_longest

import numpy as np

from cleartree._support.arrays import Array
from cleartree.data.rows import TIME, Parts, Rows, members_of, places_of

_LARGEST_LISTED_PERMUTATION = 1 << 16
_PEOPLE_ASSIGNED_ONE_BY_ONE = 1 << 25
_PEOPLE_AT_A_TIME = 1 << 20
_GROUPS_PLACED_ONE_BY_ONE = 2_000

Partitioned = tuple[Rows, Array]  # Rows, and the subset of each.
Strata = Callable[[Rows], Array]  # A small whole number for each row. Each is spread evenly over the subsets.


def partition(parts: Parts[Rows], shares: Sequence[float], seed: int, stratify: Strata) -> Parts[Partitioned]:
    """Give each row's subset, as an index into `shares`. Groups are never divided.

    A row whose people fall in several subsets comes back once for each, with that subset's frequency.
    """
    subset_type = np.int8 if len(shares) < 1 << 7 else np.int32
    if has_groups(parts):
        surveys = parts.collect(partial(_survey, stratify), places_of(parts))
        of_groups = [each.astype(subset_type) for each in _subsets_of_groups(surveys, np.array(shares), seed)]
        return parts.map(
            lambda rows, own: (rows, own[np.unique(rows.group, return_inverse=True)[1]]), of_groups
        )
    counts = parts.collect(lambda rows: rows.count(stratify(rows), 1))
    ends = np.cumsum(_quotas(np.sum([*zip_longest(*counts, fillvalue=0)], axis=1), shares), axis=1)

    def assign(rows: Rows, places: Array) -> Partitioned:
        members = members_of(stratify(rows))
        if rows.frequency is None:
            subsets = np.empty(len(rows), subset_type)
            for stratum, which in members.items():
                subsets[which] = _subsets_at(places[which].astype(np.int64), ends[stratum], (seed, stratum))
            return rows, subsets
        people = np.zeros((len(rows), len(shares)), np.int64)
        for stratum, which in members.items():
            divide = _divide if ends[stratum, -1] <= _PEOPLE_ASSIGNED_ONE_BY_ONE else _draw
            first = places[which].astype(np.int64)
            people[which] = divide(first, rows.frequency[which], ends[stratum], (seed, stratum))
        row, subset = np.nonzero(people)
        return replace(rows.take(row), frequency=people[row, subset]), subset.astype(subset_type)

    return parts.map(assign, places_of(parts, stratify))


def has_groups(parts: Parts[Rows]) -> bool:
    return any(parts.collect(lambda rows: rows.group is not None))


def partition_in_time(parts: Parts[Rows], shares: Sequence[float]) -> Parts[Partitioned]:
    """Subsets that follow one another in `Rows.carried[TIME]`, as near to `shares` as whole times allow.

    Equal times share a subset, and a missing time counts as the earliest. The last is empty only if all
    times are equal. Others may be, where there are few distinct times.
    """

    def times_of(rows: Rows) -> Array:
        return np.where(np.isnan(rows.carried[TIME]), -np.inf, rows.carried[TIME])

    def people_by_time(rows: Rows) -> tuple[Array, Array]:
        times, place = np.unique(times_of(rows), return_inverse=True)
        return times, rows.count(place)

    times, people = (np.concatenate(found) for found in zip(*parts.collect(people_by_time), strict=True))
    times, place = np.unique(times, return_inverse=True)
    so_far = np.cumsum(np.bincount(place, people))
    wanted = np.cumsum(shares)[:-1] / sum(shares) * so_far[-1]
    ends = so_far[: max(1, len(times) - 1)]
    last_times = times[np.searchsorted((ends[1:] + ends[:-1]) / 2, wanted)]
    return parts.map(lambda rows: (rows, np.searchsorted(last_times, times_of(rows)).astype(np.int16)))


# Rows with no groups. The people of each stratum are shuffled, and `ends` says where each subset ends.


def _quotas(sizes: Array, shares: Sequence[float]) -> Array:
    """Rows by class and subset. Rounding running totals keeps both margins within a row."""
    order = np.argsort(sizes, kind="stable")  # The rarest classes come first, and so round toward subset 0.
    totals = [0, *np.cumsum(sizes[order]).tolist()]
    quotas = np.zeros((len(sizes), len(shares)), np.int64)
    for subset in reversed(range(len(shares))):
        share = Fraction(shares[subset] / (sum(shares[: subset + 1]) or 1)).limit_denominator(10**9)
        taken = [
            (2 * total * share.numerator + share.denominator) // (2 * share.denominator) for total in totals
        ]
        quotas[order, subset] = np.diff(taken)
        totals = [total - gone for total, gone in zip(totals, taken, strict=True)]
    return quotas


def _subsets_at(places: Array, ends: Array, seed: Sequence[int]) -> Array:
    return np.searchsorted(ends, _shuffled(places, int(ends[-1]), np.random.default_rng(seed)), side="right")


def _divide(first: Array, frequency: Array, ends: Array, seed: Sequence[int]) -> Array:
    """How many of each row's people fall in each subset, given the place of the first."""
    last, people = np.cumsum(frequency), np.zeros((len(frequency), len(ends)), np.int64)
    for start in range(0, last[-1], _PEOPLE_AT_A_TIME):
        person = np.arange(start, min(start + _PEOPLE_AT_A_TIME, last[-1]))
        row = np.searchsorted(last, person, side="right")
        places = first[row] + person - (last - frequency)[row]
        np.add.at(people, (row, _subsets_at(places, ends, seed)), 1)
    return people


def _draw(first: Array, frequency: Array, ends: Array, seed: Sequence[int]) -> Array:
    """Too many people to assign singly get a multinomial draw, which each row's place decides."""
    from scipy.stats import binom

    sizes, random = np.diff(ends, prepend=0), np.random.default_rng(seed)
    people, left = np.zeros((len(frequency), len(sizes)), np.int64), frequency
    for subset in np.flatnonzero(sizes):
        chance = (_scrambled(first.astype(np.uint64), _keys(random), 52) + 0.5) / (1 << 52)
        people[:, subset] = binom.ppf(chance, left, sizes[subset] / sizes[subset:].sum())
        left = left - people[:, subset]
    return people


def _shuffled(places: Array, size: int, random: np.random.Generator) -> Array:
    """Some entries of a random permutation of range(size), without making the rest of a long one."""
    if size <= _LARGEST_LISTED_PERMUTATION:
        return random.permutation(size)[places]
    scramble = partial(_scrambled, keys=_keys(random), bits=(size - 1).bit_length())
    # Following a permutation until it comes back into range permutes that range.
    places = scramble(places.astype(np.uint64))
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


# Whole groups.


def _survey(stratify: Strata, rows: Rows, places: Array) -> Array:
    """A column for each class within a group: the group's id, the class, its first place and its size."""
    assert rows.group is not None
    strata, (ids, which) = stratify(rows), np.unique(rows.group, return_inverse=True)
    shape = (len(ids), int(strata.max(initial=0)) + 1)
    cells, cell = np.unique(np.ravel_multi_index((which, strata), shape), return_inverse=True)
    group, stratum = np.unravel_index(cells, shape)
    return np.stack([ids[group], stratum, _least(places, cell, len(cells)), rows.count(cell)])


def _least(values: Array, codes: Array, count: int) -> Array:
    least = np.full(count, np.iinfo(np.int64).max)
    np.minimum.at(least, codes, values.astype(np.int64))
    return least


def _subsets_of_groups(surveys: Sequence[Array], shares: Array, seed: int) -> list[Array]:
    """For each part, the subsets of its groups in the order of their ids."""
    id_of_cell, stratum, place, size = np.concatenate(surveys, axis=1)
    ids, group = np.unique(id_of_cell, return_inverse=True)
    first = _least(place, group, len(ids))
    sizes = np.bincount(group, size)
    # Ids are arbitrary, so shuffle from the order of content. Then large groups go first, but only
    # roughly, so that the seed still matters.
    order = np.random.default_rng(seed).permutation(np.argsort(first))
    order = order[np.argsort(-np.log2(sizes[order]).astype(np.int8), kind="stable")]
    turn = np.argsort(order)
    subsets = _place(turn[group], stratum, size, shares / shares.sum())[turn] if len(ids) else turn
    return [subsets[np.searchsorted(ids, np.unique(survey[0]))] for survey in surveys]


def _place(group: Array, stratum: Array, size: Array, shares: Array) -> Array:
    """Subsets for groups that are numbered from the largest, given the rows of each class within them."""
    totals, sizes = np.bincount(stratum, size), np.bincount(group, size)
    few = min(len(sizes), _GROUPS_PLACED_ONE_BY_ONE)
    counts, early = np.zeros((few, len(totals))), group < few
    np.add.at(counts, (group[early], stratum[early]), size[early])
    # A group goes to the subset that is least full of what it brings: its classes, and rows of any class.
    brings = np.column_stack([counts / np.maximum(totals, 1), sizes[:few] / sizes.sum()])
    subsets, filled = np.empty(len(sizes), np.int64), np.zeros((len(shares), brings.shape[1]))
    for index, brought in enumerate(brings):
        subsets[index] = np.argmin((filled + brought / 2) @ brought / shares)
        filled[subsets[index]] += brought

    # The many small groups that remain are sorted by their rarest class and cut to fill what room is left.
    rarest = _least(np.argsort(np.argsort(totals, kind="stable"))[stratum], group, len(sizes))
    for kind in np.unique(rarest[few:]):
        placed, rest = np.flatnonzero(rarest[:few] == kind), few + np.flatnonzero(rarest[few:] == kind)
        held = np.bincount(subsets[placed], sizes[placed], len(shares))
        room = np.cumsum(np.maximum(shares * (held.sum() + sizes[rest].sum()) - held, 0))
        rest = rest[np.random.default_rng(len(rest)).permutation(len(rest))]  # Mix sizes across the subsets.
        middles = (np.cumsum(sizes[rest]) - sizes[rest] / 2) / sizes[rest].sum()
        subsets[rest] = np.searchsorted(room / room[-1], middles)

    for subset in np.setdiff1d(np.arange(len(shares)), subsets):
        if len(spare := np.flatnonzero(np.bincount(subsets)[subsets] > 1)):
            subsets[spare[np.argmin(sizes[spare])]] = subset
    return subsets
