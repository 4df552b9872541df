"""How a node's rate and its events are put into words and marks."""

import math
from collections.abc import Iterator, Sequence

from cleartree._support.formats import clipped, count_text, rounded
from cleartree._support.text import counted
from cleartree.document.blocks import Axis
from cleartree.outcomes.by_node import figure_of
from cleartree.outcomes.composite.wording import CompositeMarks, CompositeWording
from cleartree.outcomes.protocol.marks import Caption, Mark
from cleartree.outcomes.protocol.wording import TextColumn, TextLayout


class RateWording(CompositeWording):
    name = "rate"
    skill_name = "deviance explained"
    impurity_name = "half Poisson deviance for each unit of exposure"
    heft = "exposure"

    @property
    def subject(self) -> str:
        return f"Rate of {self.first.column.name!r} for each unit of {self.second.column.name!r}"

    @property
    def method(self) -> str:
        return (
            f"The outcome was a count over the exposure in {self.second.column.name!r}. Splits and size were "
            "judged by Poisson deviance, and each leaf's rate has a Poisson interval that was widened for "
            "any overdispersion."
        )

    def events(self, node: int, *, tested: bool = False) -> float:
        count = float(figure_of(self.nodes, "events", tested=tested)[node])
        return (
            round(self.nodes.weight[node] * self.nodes.observed[node, 0], 6) if math.isnan(count) else count
        )

    def events_text(self, node: int, *, tested: bool = False) -> str:
        count = self.events(node, tested=tested)
        return f"{count_text(count)} {'event' if count == 1 else 'events'}"

    def exposure(self, node: int, *, tested: bool = False) -> str:
        amount = float(figure_of(self.nodes, "exposure", tested=tested)[node])
        return rounded(float(self.nodes.weight[node]) if math.isnan(amount) else amount, 4)

    def figure(self, number: float) -> str:
        return rounded(float(number), 3, abs(number))

    def summary(self, node: int) -> str:
        rate = self.figure(self.nodes.observed[node, 0])
        return (
            f"{counted(int(self.nodes.rows[node]), 'row')}: {self.observed_phrase(node, rate, tested=False)}"
        )

    def observed_phrase(self, node: int, figure: str, *, tested: bool) -> str:
        counts = (
            f"{self.events_text(node, tested=tested)} in an exposure of {self.exposure(node, tested=tested)}"
        )
        return f"{counts}, {'weighted ' * self.is_weighted}rate {figure}"

    def verdict(self, node: int) -> str:
        return f"a {self.name} of {self.figure(self.value(node))}"

    def layout(self, width: int, crowding: int) -> TextLayout:
        before = [
            TextColumn(clipped(self.target, 12), lambda node: count_text(self.events(node))),
            TextColumn(clipped(self.second_title, 12), self.exposure),
        ]
        after = [TextColumn("95% interval", self.own_interval)]
        note = f"The rate is {self.target} for each unit of {self.second_title}."
        if crowding > 1:
            before, after = before[:1], []
        return TextLayout(before, self._lined_up(), after, [note], heading="rate")

    @property
    def noticeable(self) -> float:
        return 0.02 * float(self.nodes.observed[0, 0])

    @property
    def observed_note(self) -> str:
        return f"Observed values are {'weighted ' * self.is_weighted}rates, allowing for overdispersion"

    def working(self, node: int) -> list[str]:
        size = f"its size is its {'weighted ' * self.is_weighted}{self.heft}, {self.size(node)}"
        return [size, f"{self.impurity_name} = {self.impurity_at(node)}"]


class RateMarks(CompositeMarks):
    words: RateWording
    wording = RateWording

    def marks(self, node: int, *, is_end: bool) -> Iterator[Mark]:
        words = self.words
        yield self._span(node, float(self.nodes.observed[0, 0]))
        yield Caption(
            words.own_interval(node) if is_end else f"rate {words.figure(self.nodes.observed[node, 0])}"
        )
        yield Caption(f"{count_text(words.events(node))} in {words.exposure(node)}")
        if is_end:
            yield from self.remark_marks(node)

    def interval_marks(self, node: int) -> Iterator[Caption]:
        return iter(())  # Every end has its interval anyway.

    def note(self) -> str:
        words = self.words
        adjusted = f" Predictions are {words.adjustment}." if words.adjustment else ""
        return (
            f"Cards count {words.target} in {words.second_title}. Bars show the rate and its 95% interval, "
            f"on a scale from {self._scale_text()}, and the grey line is the rate of all rows.{adjusted}"
        )

    def axis(self, values: Sequence[float]) -> Axis:
        return Axis.around(f"{self.words.target} for each unit of {self.words.second_title}", [0, *values])

    def about(self) -> tuple[str, str]:
        return "rate for each unit of", self.words.second_title
