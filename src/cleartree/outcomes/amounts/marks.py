"""What a picture shows of a node's answer, for amounts."""

from collections.abc import Iterator, Sequence

import numpy as np

from cleartree._support.colours import Palette
from cleartree.document.blocks import Axis
from cleartree.outcomes.amounts.wording import AmountWording
from cleartree.outcomes.protocol.marks import Caption, KeyEntry, LeafMarks, Mark, Span, position
from cleartree.outcomes.protocol.wording import LeafWording
from cleartree.tree.fitted import FittedTree


class NumberMarks(LeafMarks):
    """For nodes that answer with one number. All cards share one scale of colour and one of place."""

    wording: type[LeafWording]
    _scale: tuple[float, float]  # Of place. A subclass sets it.

    def __init__(
        self, tree: FittedTree, shown: Sequence[int] | None = None, palette: Palette | None = None
    ) -> None:
        super().__init__(tree, shown, palette)
        self.words = self.wording(tree)
        values = self.nodes.value[self.shown, 0]
        self._values = float(values.min()), float(values.max())

    def colour(self, node: int) -> str:
        return self.palette.ramp(position(float(self.nodes.value[node, 0]), self._values))

    def key(self) -> list[KeyEntry]:
        low, high = map(self.words.figure, self._values)
        return [(self.palette.steps(), f"{self.words.value_name(0)}, from {low} to {high}")]

    def _scale_text(self) -> str:
        return "{} to {}".format(*map(self.words.figure, self._scale))


class AmountMarks(NumberMarks):
    words: AmountWording
    wording = AmountWording

    def __init__(
        self, tree: FittedTree, shown: Sequence[int] | None = None, palette: Palette | None = None
    ) -> None:
        super().__init__(tree, shown, palette)
        spans = np.array([*map(self._span, self.shown.tolist())])
        self._scale = float(spans.min()), float(spans.max())

    def _span(self, node: int) -> tuple[float, float, float]:
        if ends := self.words.likely_range(node):
            return ends[0], self.words.value(node), ends[1]
        centre, deviation = float(self.nodes.observed[node, 0]), float(self.nodes.deviation[node])
        return centre - deviation, centre, centre + deviation

    def marks(self, node: int, *, is_end: bool) -> Iterator[Mark]:
        words = self.words
        centre, deviation = float(self.nodes.observed[node, 0]), float(self.nodes.deviation[node])
        low, middle, high = (position(value, self._scale) for value in self._span(node))
        yield Span(low, middle, high, self.colour(node))
        spread = f"{'' if is_end else words.figure(centre)} ± {words.figure(deviation)}"
        yield Caption(words.range_text(node) or spread)
        if is_end:
            yield from self.remark_marks(node)

    def note(self) -> str:
        words = self.words
        centre = f"{'weighted ' * words.is_weighted}{words.centre}"
        adjusted = f" Predictions are {words.adjustment}." if words.adjustment else ""
        bars = f"Bars show the {centre} ± one standard deviation"
        if any(map(words.likely_range, self.shown.tolist())):
            bars = f"A leaf's range holds nine in ten new rows like its own. Other {bars.lower()}"
        return f"{bars}, on a scale from {self._scale_text()}.{adjusted}"

    def axis(self, values: Sequence[float]) -> Axis:
        return Axis.around(f"{self.words.centre.capitalize()} of {self.words.target}", values)
