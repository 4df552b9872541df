"""Encoded rows, which learners and evaluation take, and the consecutive parts in which a table is held.

Every step of a job is a map or a reduction over the parts.
"""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import Generic, Protocol, TypeVar

import numpy as np

from cleartree._support.arrays import Array
from cleartree.tree.routing import Features, columns_of, take_rows

TIME = "time"  # The key in `Rows.carried` of the column that `test_latest` names, as floats.

T_co = TypeVar("T_co", covariant=True)
U = TypeVar("U")


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows that have a target and, if there are weights, a finite weight above zero."""

    features: Features  # In the schema's order. Floats are 32 or 64 bits; levels are 8, 16 or 32.
    target: Array  # int32 indices of classes, or finite float64. By row, then by column if it has several.
    weight: Array | None = None  # float64: the sampling weight of each person that a row stands for.
    group: Array | None = None  # int64, equal within a group in every part, and otherwise arbitrary.
    frequency: Array | None = None  # int64, at least 1: how many people each row stands for.
    carried: Mapping[str, Array] = field(default_factory=dict)  # Other columns that travel with the rows.

    def __len__(self) -> int:
        return len(self.target)

    @property
    def people(self) -> int:
        return len(self) if self.frequency is None else int(self.frequency.sum())

    @property
    def total_weight(self) -> Array | None:
        """The weight of all the people in each row, or None if that is 1 throughout."""
        if self.frequency is None:
            return self.weight
        return np.asarray(self.frequency * (1.0 if self.weight is None else self.weight))

    def count(self, codes: Array, length: int = 0) -> Array:
        """How many people have each code, given each row's."""
        return np.bincount(codes, self.frequency, length).astype(np.int64, copy=False)

    def take(self, which: Array) -> "Rows":
        return Rows(
            take_rows(self.features, which),
            self.target[which],
            _take(self.weight, which),
            _take(self.group, which),
            _take(self.frequency, which),
            {name: values[which] for name, values in self.carried.items()},
        )

    @staticmethod
    def join(parts: Sequence["Rows"]) -> "Rows":
        if len(parts) == 1:
            return parts[0]
        columns = [columns_of(part.features) for part in parts]
        return Rows(
            [_join(pieces) for pieces in zip(*columns, strict=True)],
            np.concatenate([part.target for part in parts]),
            _join([part.weight for part in parts]),
            _join([part.group for part in parts]),
            _join([part.frequency for part in parts]),
            {name: np.concatenate([part.carried[name] for part in parts]) for name in parts[0].carried},
        )


def one_target(at: int, rows: Rows) -> Rows:
    """The rows with only the target at one place among several."""
    return replace(rows, target=rows.target[:, at])


def _take(array: Array | None, which: Array) -> Array | None:
    return None if array is None else array[which]


def _join(pieces: Sequence[Array | None]) -> Array | None:
    present = [piece for piece in pieces if piece is not None]
    return np.concatenate(present) if present else None


class Parts(Protocol[T_co]):
    """Parts may lie in memory, on disk or on a cluster, so functions and their results must pickle.

    There is always at least one part, and any part may have no rows. Where `each` is given, a function is
    called with a part and that part's entry of `each`.
    """

    @property
    def in_memory(self) -> bool: ...

    @property
    def fetch_bytes(self) -> int:
        """How many bytes of rows the caller may hold at once."""

    def map(self, function: Callable[..., U], each: Sequence[object] | None = None) -> "Parts[U]":
        """Results stay where the parts are."""

    def collect(self, function: Callable[..., U], each: Sequence[object] | None = None) -> list[U]:
        """Results come to the caller, in order, so they should be small."""

    def reduce(self, function: Callable[..., U], merge: Callable[[U, U], U]) -> U:
        """Results are merged in order, with any bracketing. `merge` may reuse its first argument."""


class MemoryParts(Generic[T_co]):
    in_memory = True
    fetch_bytes = 1 << 30

    def __init__(self, parts: Sequence[T_co]) -> None:
        self._parts = parts

    def map(self, function: Callable[..., U], each: Sequence[object] | None = None) -> Parts[U]:
        return MemoryParts(self.collect(function, each))

    def collect(self, function: Callable[..., U], each: Sequence[object] | None = None) -> list[U]:
        return list(map(function, self._parts) if each is None else map(function, self._parts, each))

    def reduce(self, function: Callable[..., U], merge: Callable[[U, U], U]) -> U:
        return reduce(merge, map(function, self._parts))


def sample_rows(parts: Parts[Rows], most: int, seed: int, features: Container[int] | None = None) -> Rows:
    """Up to `most` rows, chosen by position so that the parts make no difference. Other features are None."""
    sizes = parts.collect(len)
    ends, total = np.cumsum(sizes), sum(sizes)
    chosen = np.sort(np.random.default_rng(seed).choice(total, min(most, total), replace=False))
    pieces = np.split(chosen, np.searchsorted(chosen, ends[:-1]))
    positions = [piece - (end - size) for piece, end, size in zip(pieces, ends, sizes, strict=True)]
    return Rows.join(parts.collect(partial(_take_positions, features), positions))


def can_gather(parts: Parts[Rows]) -> bool:
    return parts.in_memory or sum(parts.collect(_bytes_of)) <= parts.fetch_bytes


def gathered(parts: Parts[Rows]) -> Rows:
    return Rows.join(parts.collect(_itself))


def _take_positions(features: Container[int] | None, rows: Rows, positions: Array) -> Rows:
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
