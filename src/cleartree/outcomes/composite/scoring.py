"""Scores whose intervals follow from each row's influence on them, which allows for weights and groups."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import partial
from typing import ClassVar, TypedDict

import numpy as np

from cleartree._support.arrays import Array
from cleartree.data.rows import MemoryParts, Parts
from cleartree.metrics.margins import margins_of, rows_worth_of, sum_moves
from cleartree.metrics.measure import Measure
from cleartree.metrics.metric import Metric, difference
from cleartree.metrics.sums import Sums
from cleartree.metrics.tally import require_rows
from cleartree.outcomes.composite.by_node import (
    NodeFigures,
    as_one_part,
    include_training,
    with_test_figures,
)
from cleartree.outcomes.protocol.predictions import Paired, Placed, Predictions
from cleartree.outcomes.protocol.scoring import Contrast, Contrasts, Scoring
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import Nodes


class Scorecard(ABC):
    """The figures of some predictions on some rows."""

    measures: Mapping[str, Measure]

    @abstractmethod
    def influences(self, part: Placed) -> Array:
        """By measure and row: how far the figure moves for each unit of weight that the row gains."""

    @abstractmethod
    def metrics(self, margins: Mapping[str, float]) -> dict[str, Metric]:
        """Given half the width of each one's plain interval."""


class Measured(TypedDict):
    """The fields that all `Scores` have."""

    rows: int
    metrics: dict[str, Metric]
    weighted: bool
    effective_rows: float
    groups: int | None
    on_training_rows: bool
    tree: FittedTree | None


class CompositeScoring(Scoring):
    compared: ClassVar[Sequence[str]]  # The measures by which one model can be better than another.
    streams: ClassVar[bool] = False  # If not, a scorecard is given all its rows as one part.

    @abstractmethod
    def _scorecard(self, predictions: Predictions, placed: Parts[Placed]) -> Scorecard: ...

    @abstractmethod
    def _at_nodes(self, placed: Parts[Placed]) -> NodeFigures: ...

    def _held(self, placed: Parts[Placed]) -> Parts[Placed]:
        return placed if self.streams else MemoryParts([as_one_part(placed)])

    def _measured(self, card: Scorecard, predictions: Predictions, placed: Parts[Placed]) -> Measured:
        moves, repeats = require_rows(placed.reduce(partial(_moves, card), Sums.merge)), predictions.repeats
        weighted, grouped = placed.collect(_design)[0]
        stretch = [math.sqrt(predictions.inflation) if name in self.compared else 1 for name in card.measures]
        margins = (margins_of(moves, grouped=grouped, repeats=repeats) * stretch).tolist()
        return Measured(
            rows=int(moves.rows.sum()) // repeats,
            metrics=card.metrics(dict(zip(card.measures, margins, strict=True))),
            weighted=weighted,
            effective_rows=rows_worth_of(moves) / repeats,
            groups=len(moves.keys) if grouped else None,
            on_training_rows=_were_trained_on(predictions, placed),
            tree=self.tree if predictions.trees else None,
        )

    def contrast(self, first: Predictions, second: Predictions, paired: Parts[Paired]) -> Contrasts:
        sides = [self._held(paired.map(side)) for side in (_first, _second)]
        if not self.streams:
            a, b = map(as_one_part, sides)
            paired = MemoryParts([Paired(a.index, b.index, a.rows)])
        cards = [self._scorecard(said, side) for said, side in zip((first, second), sides, strict=True)]
        ours, theirs = map(self._measured, cards, (first, second), sides)
        moves = paired.reduce(partial(_moves_apart, cards[0], cards[1]), Sums.merge)
        margins = margins_of(moves, grouped=ours["groups"] is not None, repeats=first.repeats)
        contrasts, measures = {}, cards[0].measures
        for name, margin in zip(measures, (margins * math.sqrt(first.inflation)).tolist(), strict=True):
            if name in self.compared:
                mine, other = ours["metrics"][name], theirs["metrics"][name]
                change = difference(mine, other, margin)
                contrasts[name] = Contrast(mine, other, change, measures[name].standing(change))
        seen = ours["on_training_rows"] or theirs["on_training_rows"]
        return Contrasts(ours["rows"], contrasts, measures, seen)

    def tested_nodes(self, placed: Parts[Placed]) -> Nodes:
        placed = self._held(placed)
        return with_test_figures(self.tree.nodes, placed, self._at_nodes(placed))


def folds_of(predictions: Predictions, index: Array) -> Array:
    """Each row's fold, or 0. Two folds' trees have seen different rows, so their answers cannot be ranked."""
    return np.zeros(len(index), np.int64) if predictions.fold is None else predictions.fold[index]


def _moves(card: Scorecard, part: Placed) -> Sums:
    return sum_moves(part.rows, card.influences(part))


def _moves_apart(first: Scorecard, second: Scorecard, part: Paired) -> Sums:
    return sum_moves(part.rows, second.influences(_second(part)) - first.influences(_first(part)))


def _first(part: Paired) -> Placed:
    return Placed(part.first, part.rows)


def _second(part: Paired) -> Placed:
    return Placed(part.second, part.rows)


def _design(part: Placed) -> tuple[bool, bool]:
    return part.rows.weight is not None, part.rows.group is not None


def _were_trained_on(predictions: Predictions, placed: Parts[Placed]) -> bool:
    return len(predictions.trees) == 1 and include_training(predictions.trees[0].nodes, placed)
