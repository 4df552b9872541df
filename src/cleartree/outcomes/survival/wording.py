"""How a node's hazard, median and curve are put into words and marks."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property, partial

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.colours import CURVES, INK
from cleartree._support.formats import count_text, rounded
from cleartree._support.text import listed, printable
from cleartree.document.blocks import Axis, Chart
from cleartree.metrics.by_node import largest
from cleartree.outcomes.composite.wording import CompositeMarks
from cleartree.outcomes.protocol.marks import Caption, Mark, Steps
from cleartree.outcomes.protocol.wording import TextColumn, TextLayout
from cleartree.outcomes.rates.wording import RateWording
from cleartree.outcomes.survival.curves import Curve, Curves, round_time

_STEPS_ON_A_CARD, _STEPS_IN_A_CHART = 60, 300
_MOST_CHARTS = 4


class SurvivalWording(RateWording):
    name = "relative hazard"
    skill_name = "concordance"
    impurity_name = "half Poisson deviance for each expected event"
    skill_scale = "1 is perfect, 0.5 is chance"
    has_lift = False
    heft = "expected events"

    @cached_property
    def curves(self) -> Curves:
        return Curves(self.tree)

    @property
    def subject(self) -> str:
        return (
            f"Time to the event in {self.first.column.name!r}, with its status in {self.second.column.name!r}"
        )

    @property
    def method(self) -> str:
        status = self.second
        events = [
            level for level, own in zip(status.column.level_names, status.class_of_level, strict=True) if own
        ]
        return (
            f"A time ended in the event where {status.column.name!r} was "
            f"{listed([*map(repr, events)], joiner='or')}, "
            "and was otherwise censored. Splits and size were judged by the Poisson deviance of the events "
            "against the pooled cumulative hazard of the training rows, which assumes proportional hazards. "
            "Each leaf has a Kaplan–Meier curve."
        )

    def figure(self, number: float) -> str:
        return f"{number:.2f}" if 0.1 <= number < 100 else rounded(float(number), 2)

    def time(self, time: float) -> str:
        return printable(self.first.column.written(time, partial(rounded, digits=3)))

    def median(self, node: int) -> str:
        if not self.curves.are_known:
            return ""
        median = self.curves[node].median[0]
        return "not reached" if math.isnan(median) else self.time(median)

    def aside(self, node: int) -> str:
        return f"median {self.median(node)}"

    def median_interval(self, node: int) -> str:
        if not self.curves.are_known:
            return ""
        _, low, high = self.curves[node].median
        if math.isnan(low):
            return ""
        return f"{self.time(low)} or more" if math.isnan(high) else f"{self.time(low)} to {self.time(high)}"

    def observed_phrase(self, node: int, figure: str, *, tested: bool) -> str:
        said = [self.events_text(node, tested=tested)]
        if not tested and (median := self.median(node)):
            interval = self.median_interval(node)
            said.append(f"median {median}" + f" ({interval})" * bool(interval))
        return ", ".join([*said, *[f"{self.name} {figure}"] * bool(figure)])

    def layout(self, width: int, crowding: int) -> TextLayout:
        before = [
            TextColumn("events", lambda node: count_text(self.events(node))),
            TextColumn("median", self.median),
            TextColumn("95% interval", self.median_interval),
        ]
        note = f"The median is of {self.target}. The hazard is relative to that of all rows."
        return TextLayout(
            before[:2] if crowding > 1 else before, self._lined_up(), [], [note], heading="hazard"
        )

    @property
    def noticeable(self) -> float:
        return math.inf  # The median stands beside the hazard, and is the node's own.

    @property
    def adjustment_note(self) -> str:
        note = super().adjustment_note
        return note.replace("predictions", "hazards") + " Medians are weighted too." * self.is_weighted

    @property
    def observed_note(self) -> str:
        return "Observed values are hazards relative to all rows: events over those expected"


class SurvivalMarks(CompositeMarks):
    words: SurvivalWording
    wording = SurvivalWording

    @cached_property
    def _end(self) -> float:
        """Twice a round time, so that the middle of a card is one too."""
        return 2 * round_time(self.words.curves[0].time_by_which(0.99) / 2) or 1.0

    def heading(self, node: int) -> str:
        return f"hazard ×{self.words.prediction(node)}"

    def marks(self, node: int, *, is_end: bool) -> Iterator[Mark]:
        words = self.words
        if words.curves.are_known:
            curve = words.curves[node]
            times, survival = _steps(curve, self._end, _STEPS_ON_A_CARD)
            at_risk = [f"{people:,}" for people in curve.people_at(np.linspace(0, self._end, 3)).tolist()]
            yield Steps((times / self._end).tolist(), survival.tolist(), INK, at_risk if is_end else ())
            yield Caption(f"median {words.median(node)}")
            if is_end and (interval := words.median_interval(node)):
                yield Caption(f"({interval})")
        yield Caption(words.events_text(node))

    def interval_marks(self, node: int) -> Iterator[Caption]:
        if interval := self.words.own_interval(node):
            yield Caption(f"hazard {interval}")

    def note(self) -> str:
        words = self.words
        if not words.curves.are_known:
            return ""
        times = listed([words.time(time) for time in np.linspace(0, self._end, 3).tolist()])
        adjusted = f" Hazards are {words.adjustment}." if words.adjustment else ""
        return (
            f"Curves are Kaplan–Meier's, from 100% down to 0. Under them are the numbers at risk when "
            f"{words.target} is {times}. Medians have 95% intervals.{adjusted}"
        )

    def axis(self, values: Sequence[float]) -> Axis:
        return Axis.around("Hazard relative to all rows", [0, *values])

    def about(self) -> tuple[str, str]:
        return "time to the event in", self.words.second_title

    def charts(self) -> Iterator[Chart]:
        """The largest leaves, a few of like hazard to a chart."""
        nodes, curves = self.nodes, self.words.curves
        drawn = largest(nodes.leaves, nodes.rows, len(CURVES) * _MOST_CHARTS)
        ranked = drawn[np.argsort(nodes.value[drawn, 0], kind="stable")]
        time = Axis.around(self.words.target, [0, curves[0].times[-1]])
        caption = (
            "Kaplan–Meier curves of the training rows, which flatter the tree, with the numbers at risk."
        )
        caption += f" These are among the {len(drawn)} largest leaves." * (len(drawn) < len(nodes.leaves))
        for leaves in np.array_split(ranked, math.ceil(len(ranked) / len(CURVES))):
            chart = Chart("Survival in each leaf", caption, time, Axis.of_shares("Without the event"))
            chart.key.append(("", ["At risk at", *time.ticks.values()]))
            for leaf, colour in zip(leaves.tolist(), CURVES, strict=False):
                times, survival = _steps(curves[leaf], time.high, _STEPS_IN_A_CHART)
                tooltip = f"Leaf {leaf}. {self.words.summary(leaf)}"
                chart.line(np.repeat(times, 2)[1:], np.repeat(survival, 2)[:-1], "curve", tooltip, colour)
                at_risk = curves[leaf].people_at(np.array([*time.ticks])).tolist()
                chart.key.append((colour, [f"Leaf {leaf}", *(f"{people:,}" for people in at_risk)]))
            yield chart


def _steps(curve: Curve, end: float, most: int) -> tuple[Array, Array]:
    """It stops where follow-up does."""
    last = min(end, curve.times[-1])
    drops = curve.times[(curve.events > 0) & (curve.times < last)]
    times = np.concatenate([[0], drops if len(drops) <= most else np.linspace(0, last, most)[1:-1], [last]])
    return times, np.append(1, curve.at(times[1:]))
