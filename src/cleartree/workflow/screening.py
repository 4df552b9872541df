"""The check for leaks, as a step that each set of training rows goes through."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cleartree.data.infer.leaks import LeakCheck, LeakEvidence
from cleartree.data.partition import Partitioned
from cleartree.data.rows import MemoryParts, Parts, Rows
from cleartree.tree.column import Column
from cleartree.tree.schema import Target
from cleartree.workflow.holding_out import TRAIN, all_for_training

UNMERGED = "unmerged"  # In `Rows.carried`: the target as it was before classes were merged.


@dataclass(frozen=True)
class Screen:
    targets: Sequence[Target]
    levels: tuple[int | None, ...]  # How many each feature has; None for one of floats.
    pinned: frozenset[int]

    @staticmethod
    def of(columns: Sequence[Column], target: Target, pinned: Container[str]) -> "Screen":
        return Screen(
            target.read[: len(target.predicted)],  # Not an exposure or an arm, which may well be foretold.
            tuple(len(column.levels) if column.has_levels else None for column in columns),
            frozenset(at for at, column in enumerate(columns) if column.name in pinned),
        )

    def evidence(self, dealt: Parts[Partitioned]) -> list[LeakEvidence]:
        """For each target, from the training rows."""
        found = []
        for place, part in enumerate(self.targets):
            check = LeakCheck(self.levels, len(part.classes), len(part.column.levels) > len(part.classes))
            found.append(dealt.reduce(partial(_summarise, check=check, place=place), LeakEvidence.merge))
        return found

    def leaks(self, evidence: Sequence[LeakEvidence]) -> list[int]:
        """The features to leave out. The list is empty if they would leave nothing to split on."""
        features = [at for at in range(len(self.levels)) if at not in self.pinned]
        leaks = [at for at in features if any(each.leaks(at) for each in evidence)]
        return leaks if len(leaks) < len(self.levels) else []

    def __call__(self, rows: Rows) -> Rows:
        """The rows with their leaks made constant, which keeps the other features in their places."""
        leaks = self.leaks(self.evidence(MemoryParts([all_for_training(rows)])))
        features = [
            np.zeros_like(values) if at in leaks else values for at, values in enumerate(rows.features)
        ]
        return replace(rows, features=features)


def _summarise(dealt: Partitioned, check: LeakCheck, place: int) -> LeakEvidence:
    rows, piles = dealt
    training = np.flatnonzero(piles == TRAIN) if piles.any() else slice(None)
    features = [values for values in rows.features if values is not None]
    target, unmerged = (
        values[training] if values.ndim == 1 else values[training, place]
        for values in (rows.target, rows.carried[UNMERGED])
    )
    frequency = None if rows.frequency is None else rows.frequency[training]
    return check.summarise(features, target, unmerged, frequency, training)
