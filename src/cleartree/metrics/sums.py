"""Sums by key that come out the same to the last bit, however the rows are ordered or divided.

Each term is cut into digits on a grid of powers of two that is the same for every part. Digits are whole
numbers, so their sums are exact, and only the leading ones are kept. Rounding does the like for plain sums.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError

_BITS = 24  # Leaves room in a double for the digits of 500 million rows.
_DIGITS = 5  # So at least 96 bits below the largest term are kept.
_SMALLEST = 2.0**-800


def distinct(keys: Array) -> tuple[Array, Array]:
    """The keys that occur, ascending, and each key's place among them. Small keys need no sort."""
    if len(keys) and keys.max() < 4 * len(keys):
        occurs = np.bincount(keys) > 0
        return np.flatnonzero(occurs), (np.cumsum(occurs) - 1)[keys]
    return np.unique(keys, return_inverse=True)


def averaged_counts(counts: Array, repeats: int) -> Array:
    """Counts over `repeats`, rounded so that every run of them is within 1 of its exact total."""
    return np.asarray(np.diff((np.cumsum(counts) + repeats // 2) // repeats, prepend=0))


@dataclass(frozen=True, eq=False)
class Sums:
    keys: Array
    rows: Array
    tops: Array  # For each term, the grid position of its leading digit.
    digits: Array  # By term, digit and key.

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

    def merge(self, other: "Sums") -> "Sums":
        keys, tops = np.union1d(self.keys, other.keys), np.maximum(self.tops, other.tops)
        rows, digits = np.zeros(len(keys), np.int64), np.zeros((len(tops), _DIGITS, len(keys)))
        for side in (self, other):
            place = np.searchsorted(keys, side.keys)
            rows[place] += side.rows
            for index, shift in enumerate(np.minimum(tops - side.tops, _DIGITS)):
                digits[index][shift:, place] += side.digits[index, : _DIGITS - shift]
        return Sums(keys, rows, tops, digits)

    def rekeyed(self, keys: Array) -> "Sums":
        """The sums of the same rows under coarser keys, given a new one for each key."""
        found, place = distinct(keys)
        digits = np.zeros((len(self.tops), _DIGITS, len(found)))
        for position in np.ndindex(digits.shape[:2]):
            digits[position] = np.bincount(place, self.digits[position])
        return Sums(found, np.bincount(place, self.rows).astype(np.int64), self.tops, digits)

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
