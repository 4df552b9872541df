"""Choosing a pile for each group of rows, so that every pile gets near its share of each class."""

from collections.abc import Sequence

import numpy as np

from cleartree._support.arrays import Array

_GROUPS_PLACED_ONE_BY_ONE = 2_000


def piles_of_groups(
    surveys: Sequence[Array], lengths: Sequence[int], shares: Array, seed: int
) -> list[Array]:
    """For each part, the piles of its groups in the order of their ids.

    A part's survey has a column for each class within a group: the group's id, the class, its first
    position in the part, and its size. `lengths` are the people in each part.
    """
    id_of_cell, stratum, position, size = np.concatenate(surveys, axis=1)
    position += np.repeat(np.cumsum(lengths) - lengths, [survey.shape[1] for survey in surveys])
    ids, group = np.unique(id_of_cell, return_inverse=True)
    first = np.full(len(ids), sum(lengths))
    np.minimum.at(first, group, position)
    sizes = np.bincount(group, size)
    # Ids are arbitrary, so shuffle from the order of appearance. Then large groups go first, but only
    # roughly, so that the seed still matters.
    order = np.random.default_rng(seed).permutation(np.argsort(first))
    order = order[np.argsort(-np.log2(sizes[order]).astype(np.int8), kind="stable")]
    turn = np.argsort(order)
    piles = _place(turn[group], stratum, size, shares / shares.sum())[turn] if len(ids) else turn
    return [piles[np.searchsorted(ids, np.unique(survey[0]))] for survey in surveys]


def _place(group: Array, stratum: Array, size: Array, shares: Array) -> Array:
    """Piles for groups that are numbered from the largest, given the rows of each class within them."""
    totals, sizes = np.bincount(stratum, size), np.bincount(group, size)
    few = min(len(sizes), _GROUPS_PLACED_ONE_BY_ONE)
    counts, early = np.zeros((few, len(totals))), group < few
    np.add.at(counts, (group[early], stratum[early]), size[early])
    # A group goes to the pile that is least full of what it brings: its classes, and rows of any class.
    brings = np.column_stack([counts / np.maximum(totals, 1), sizes[:few] / sizes.sum()])
    piles, filled = np.empty(len(sizes), np.int64), np.zeros((len(shares), brings.shape[1]))
    for index, brought in enumerate(brings):
        piles[index] = np.argmin((filled + brought / 2) @ brought / shares)
        filled[piles[index]] += brought

    # The many small groups that remain are sorted by their rarest class and cut to fill what room is left.
    rarest = np.full(len(sizes), len(totals))
    np.minimum.at(rarest, group, np.argsort(np.argsort(totals, kind="stable"))[stratum])
    for kind in np.unique(rarest[few:]):
        placed, rest = np.flatnonzero(rarest[:few] == kind), few + np.flatnonzero(rarest[few:] == kind)
        held = np.bincount(piles[placed], sizes[placed], len(shares))
        room = np.cumsum(np.maximum(shares * (held.sum() + sizes[rest].sum()) - held, 0))
        rest = rest[np.random.default_rng(len(rest)).permutation(len(rest))]  # Mix sizes across the piles.
        middles = (np.cumsum(sizes[rest]) - sizes[rest] / 2) / sizes[rest].sum()
        piles[rest] = np.searchsorted(room / room[-1], middles)

    for pile in np.setdiff1d(np.arange(len(shares)), piles):
        if len(spare := np.flatnonzero(np.bincount(piles)[piles] > 1)):
            piles[spare[np.argmin(sizes[spare])]] = pile
    return piles
