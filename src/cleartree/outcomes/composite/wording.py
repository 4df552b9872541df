"""The words and marks for a node that answers with one number and its interval."""

import math
from collections.abc import Sequence

import numpy as np

from cleartree._support.colours import Palette
from cleartree._support.text import printable
from cleartree.outcomes.amounts.marks import NumberMarks
from cleartree.outcomes.by_node import figure_of
from cleartree.outcomes.protocol.marks import Span, position
from cleartree.outcomes.protocol.wording import LeafWording, Observed
from cleartree.tree.fitted import FittedTree


class CompositeWording(LeafWording):
    name: str  # Of the number that a node answers with.

    def __init__(self, tree: FittedTree) -> None:
        super().__init__(tree)
        self.first, self.second = tree.schema.target.parts
        self.second_title = printable(self.second.column.title)

    @property
    def is_weighted(self) -> bool:
        """The grower always has weights, but they are a reader's concern only if the table had some."""
        return self.tree.schema.weight is not None

    def value_name(self, leaf: int) -> str:
        return self.name

    def observed(self, node: int, *, tested: bool) -> Observed:
        centres = self.nodes.test_observed if tested else self.nodes.observed
        if centres is None:
            return Observed()
        low, high = figure_of(self.nodes, "interval", 2, tested=tested)[node].tolist()
        return Observed(float(centres[node, 0]), low, high, float(centres[0, 0]))

    def own_interval(self, node: int) -> str:
        seen = self.observed(node, tested=False)
        return self.interval(seen.low, seen.high)

    def test_finding(self, node: int) -> str:
        value = self.observed(node, tested=True).value
        return (
            "" if math.isnan(value) else f"with {self.observed_phrase(node, self.figure(value), tested=True)}"
        )


class CompositeMarks(NumberMarks):
    words: CompositeWording

    def __init__(
        self, tree: FittedTree, shown: Sequence[int] | None = None, palette: Palette | None = None
    ) -> None:
        super().__init__(tree, shown, palette)
        intervals = figure_of(self.nodes, "interval", 2)[self.shown]
        ends = np.append(intervals, [*self._values, 0])
        self._scale = float(np.nanmin(ends)), float(np.nanmax(ends))

    def _span(self, node: int, reference: float) -> Span:
        seen = self.words.observed(node, tested=False)
        places = np.nan_to_num([seen.low, seen.value, seen.high, reference], nan=seen.value)
        low, at, high, line = (min(1.0, max(0.0, position(place, self._scale))) for place in places.tolist())
        return Span(low, at, high, self.colour(node), line)
