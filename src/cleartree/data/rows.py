"""Encoded rows: what learners and evaluation take."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from cleartree._support.arrays import Array
from cleartree.tree.routing import Features, columns_of, take_rows

TIME = "time"  # The key in `Rows.carried` of the column that `test_latest` names, as floats.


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


def _take(array: Array | None, which: Array) -> Array | None:
    return None if array is None else array[which]


def _join(pieces: Sequence[Array | None]) -> Array | None:
    present = [piece for piece in pieces if piece is not None]
    return np.concatenate(present) if present else None
