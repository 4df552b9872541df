"""Encoded rows: what learners and evaluation take."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cleartree._support.arrays import Array
from cleartree.tree.routing import Features, columns_of


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows that have a target and, if there are weights, a finite weight above zero."""

    features: Features  # In the schema's order. Floats are 32 or 64 bits; levels are 8, 16 or 32.
    target: Array  # int32 indices of classes, or finite float64.
    weight: Array | None = None  # float64
    group: Array | None = None  # int64, equal within a group in every part, and otherwise arbitrary.

    def __len__(self) -> int:
        return len(self.target)

    def take(self, which: Array) -> "Rows":
        features = self.features
        return Rows(
            features[which] if isinstance(features, np.ndarray) else [_take(c, which) for c in features],
            self.target[which],
            _take(self.weight, which),
            _take(self.group, which),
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
        )


def _take(array: Array | None, which: Array) -> Array | None:
    return None if array is None else array[which]


def _join(pieces: Sequence[Array | None]) -> Array | None:
    present = [piece for piece in pieces if piece is not None]
    return np.concatenate(present) if present else None
