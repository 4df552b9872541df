"""The description of a leaf: its survival at some times, its median, its hazard and its curve."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.colours import CURVES, INK
from cleartree._support.text import bracketed, listed, percent, printable, rounded
from cleartree.data.notation import spell_number
from cleartree.document.blocks import Axis, Chart
from cleartree.outcomes.leaf import (
    Caption,
    Impurity,
    Leaf,
    LeafEstimate,
    NodeText,
    Quoted,
    Statistic,
    Steps,
    event_count,
    events_text,
    is_weighted,
    stored_intervals,
)
from cleartree.outcomes.survival.curves import Curve, Curves, round_time, unit_of
from cleartree.outcomes.survival.reading import status_text
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import largest

_STEPS_ON_A_CARD, _STEPS_IN_A_CHART = 60, 300
_MOST_CHARTS = 4


def survival_leaf(tree: FittedTree) -> Leaf:
    (duration, status, *entry), words = tree.schema.target.parts, _CurveWords(tree)
    title, curves = printable(tree.schema.target.column.title), words.curves
    hazard = "subdistribution hazard" if curves.has_competing else "hazard"
    author = "Fine and Gray's" if curves.has_competing else "Cox's"
    measure = "" if tree.training.way == "teacher" else "the Poisson deviance of "
    method = [
        status_text(status),
        *(f"Each row was at risk from the time in {each.column.name!r}." for each in entry),
        f"Splits and size were judged by {measure}the events against the pooled cumulative "
        f"{hazard} of the training rows, which assumes proportional hazards. The leaves' hazards maximise "
        f"{author} partial likelihood, with Efron's method for ties. The leaves have {curves.name} "
        "curves, with intervals on the log scale.",
    ]
    shown = "cumulative incidence of the event" if curves.has_competing else "survival without the event"
    figures = f"Times refer to {title}, and percentages are the {curves.name} {shown}"
    figures += ", counted from each node's first entry." if entry else "."
    return Leaf(
        subject=f"Time to the event in {duration.column.name!r}, with its status in {status.column.name!r}"
        + "".join(f" and its entry in {each.column.name!r}" for each in entry),
        estimate=LeafEstimate(
            name="relative hazard",
            ratio_of="hazard",
            figure=_hazard_figure,
            observed=partial(stored_intervals, tree),
            meaning=f"{hazard}s relative to all rows: events over those expected",
            axis=lambda hazards: Axis.around("Hazard relative to all rows", [0, *hazards]),
        ),
        impurity=Impurity("half Poisson deviance for each expected event", weight="expected events"),
        evidence=words.evidence,
        aside=lambda node: f"median {median}" if (median := words.median(node)) else "",
        method=" ".join(method),
        about=("time to the event in", printable(status.column.title)),
        caveat="Curves are weighted too." if is_weighted(tree) else "",
        skill=("concordance", "1 is perfect, 0.5 is chance"),
        spread=None,
        statistics=[*words.statistics()],
        statistics_note=f"{figures} The {hazard} is relative to that of all rows." if words.times else "",
        quoted=words.quoted,
        quoted_values=words.values,
        marks=words.marks,
        marks_note=f"{figures} {words.marks_note()}" if words.times else "",
        charts=words.charts,
    )


def _hazard_figure(hazard: float) -> str:
    return f"{hazard:.2f}" if 0.1 <= hazard < 100 else rounded(float(hazard), 2)


def in_percent(low: float, high: float) -> str:
    return "" if math.isnan(low) else f"{percent(low, 1)} to {percent(high, 1)}"


class _CurveWords:
    """What is shown of a curve is survival or, with competing events, the cumulative incidence."""

    def __init__(self, tree: FittedTree) -> None:
        self._tree, self.curves = tree, Curves(tree)
        self.times, self.time = self.curves.times, self.curves.written
        self._noun = "incidence" if self.curves.has_competing else "survival"
        self.quoted = [*map(self._quoted, self.times)]

    def _shown(self, survival: Array) -> Array:
        return 1 - survival if self.curves.has_competing else survival

    def _estimate(self, time: float, node: int) -> list[float]:
        """With the ends of its interval."""
        survival, ends = self.curves[node].at(time), self.curves[node].interval_at(time)
        if np.isnan(survival):
            return [math.nan] * 3
        return [float(self._shown(survival)), *sorted(self._shown(ends).tolist())]

    # Figures.

    def _quoted(self, time: float) -> Quoted:
        def detail(node: int) -> str:
            interval = self._interval(time, node)
            return f"{interval}, {self._at_risk(time, node)} at risk" if interval else "nobody left at risk"

        heading = f"{self._noun} at {self.time(time)}"
        return Quoted(heading, lambda node: self._estimate(time, node)[0], partial(self._share, time), detail)

    def _share(self, time: float, node: int) -> str:
        return percent(self._estimate(time, node)[0], 1) or "–"

    def _interval(self, time: float, node: int) -> str:
        return in_percent(*self._estimate(time, node)[1:])

    def _at_risk(self, time: float, node: int) -> str:
        return f"{self.curves[node].people_at(time):,}"

    def values(self, node: int) -> dict[str, float]:
        values: dict[str, float] = {}
        for time in self.times:
            name = f"{self._noun}_{spell_number(time)}"
            values |= zip((name, f"low_{name}", f"high_{name}"), self._estimate(time, node), strict=True)
            values[f"at_risk_{spell_number(time)}"] = int(self.curves[node].people_at(time))
        return values

    def median(self, node: int) -> str:
        """An incidence need never reach a half, so it has none."""
        if not self.times or self.curves.has_competing:
            return ""
        middle, _, _ = self.curves[node].median
        return "not reached" if math.isnan(middle) else self.time(middle, 3)

    def _median_interval(self, node: int) -> str:
        _, low, high = self.curves[node].median if self.median(node) else (math.nan,) * 3
        rest = "or more" if math.isnan(high) else f"to {self.time(high, 3)}"
        return "" if math.isnan(low) else f"{self.time(low, 3)} {rest}"

    def statistics(self) -> Iterator[Statistic]:
        yield Statistic("events", partial(event_count, self._tree))
        for time in self.times:
            is_later = time != self.times[0]
            yield Statistic(f"at {self.time(time)}", partial(self._share, time), is_optional=is_later)
            yield Statistic("95% interval", partial(self._interval, time), is_optional=True)
            yield Statistic("at risk", partial(self._at_risk, time), is_optional=True)
        yield Statistic("median", self.median)
        yield Statistic("95% interval", self._median_interval, brief=lambda node: "", is_optional=True)

    def evidence(self, node: int, hazard: str, tested: bool) -> str:
        said = [events_text(self._tree, node, tested)]
        if not tested and (median := self.median(node)):
            said.append(bracketed(f"median {median}", self._median_interval(node)))
        return ", ".join([*said, f"relative hazard {hazard}"] if hazard else said)

    # Pictures.

    def _card_ticks(self) -> Array:
        """Each step is a round time, so that the middle of a card is one too."""
        everyone, target = self.curves[0], self._tree.schema.target
        start = round_time(everyone.start, target)
        return start + np.arange(3) * (round_time((everyone.time_by_which(0.99) - start) / 2, target) or 0.5)

    def marks(self, node: int, is_end: bool) -> Iterator[Caption | Steps]:
        if self.times:
            curve, ticks = self.curves[node], self._card_ticks()
            times = _steps(curve, ticks[0], ticks[-1], _STEPS_ON_A_CARD)
            across = (times - ticks[0]) / (ticks[-1] - ticks[0])
            heights = self._shown(curve.last_known_at(times))
            at_risk = [self._at_risk(tick, node) for tick in ticks.tolist() if is_end]
            yield Steps(across.tolist(), heights.tolist(), INK, at_risk)
        for time in self.times:
            if not (interval := self._interval(time, node)):
                yield Caption(f"none left at {self.time(time)}")
                continue
            yield Caption(f"{self._share(time, node)} at {self.time(time)}")
            if is_end or not node:
                yield Caption(f"({interval})", muted=True)
                yield Caption(f"{self._at_risk(time, node)} at risk", muted=True)
        if median := self.median(node):
            yield Caption(f"median {median}")
            if is_end and (interval := self._median_interval(node)):
                yield Caption(f"({interval})", muted=True)
        yield Caption(events_text(self._tree, node))

    def marks_note(self) -> str:
        return (
            "Brackets hold 95% intervals. Curves are on a scale from 0 to 100%, over the numbers at risk at "
            f"{listed([*map(self.time, self._card_ticks().tolist())])}."
        )

    def charts(self, rule: NodeText) -> Iterator[Chart]:
        """The largest leaves, dealt out to the charts by hazard so that their bands lie apart."""
        nodes, curves = self._tree.nodes, self.curves
        drawn = largest(nodes.leaves, nodes.rows, len(CURVES) * _MOST_CHARTS)
        ranked = drawn[np.argsort(nodes.value[drawn, 0], kind="stable")]
        across = self._time_axis(curves[0].start, curves[0].times[-1])
        up, title = Axis.of_shares("Without the event"), "Survival in each leaf"
        if self.curves.has_competing:
            highest = max(1 - float(self.curves[leaf].survival[-1]) for leaf in drawn.tolist())
            up = Axis.of_shares("Have had the event", min(1.0, 1.25 * highest) or 1.0)
            title = "Cumulative incidence in each leaf"
        caption = f"{curves.name} curves of the training rows, with 95% bands. Each ends with its follow-up."
        if len(nodes) > 1:
            caption += " The tree was chosen to fit these rows, so the curves flatter it."
        if len(drawn) < len(nodes.leaves):
            caption += f" These are among the {len(drawn)} largest leaves."
        count = math.ceil(len(ranked) / len(CURVES))
        for number in range(count):
            leaves, part = ranked[number::count], f" ({number + 1} of {count})" if count > 1 else ""
            chart = Chart(title + part, caption, across, up, is_wide=True, counts_title="At risk")
            chart.key.append(("", ["Curve", *(each.heading.capitalize() for each in self.quoted)]))
            for leaf, colour in zip(leaves.tolist(), CURVES, strict=False):
                self._draw(chart, leaf, colour, f"Leaf {leaf}: {rule(leaf)}")
            if len(nodes) > 1:
                chart.key.append(("", ["All rows", *(each.cell(0) for each in self.quoted)]))
            yield chart

    def _time_axis(self, start: float, end: float) -> Axis:
        name, unit = unit_of(end, self._tree.schema.target)
        label = bracketed(self._tree.schema.target.column.title, name)
        axis = Axis.around(printable(label), [start / unit, end / unit], steps=10)
        ticks = {tick * unit: text for tick, text in axis.ticks.items()}
        return Axis(axis.label, axis.low * unit, axis.high * unit, ticks)

    def _draw(self, chart: Chart, leaf: int, colour: str, name: str) -> None:
        curve = self.curves[leaf]
        times = _steps(curve, max(chart.x.low, curve.start), chart.x.high, _STEPS_IN_A_CHART)
        across, survival = np.repeat(times, 2)[1:], curve.last_known_at(times)
        bands = np.array([curve.interval_at(time) for time in times.tolist()]).T
        bands = np.minimum(self._shown(np.where(survival < 1, bands, 1)), chart.y.high)
        height, one_side, other_side = (np.repeat(each, 2)[:-1] for each in (self._shown(survival), *bands))
        chart.polygon([*across, *across[::-1]], [*one_side, *other_side[::-1]], "band", colour=colour)
        chart.line(across, height, "curve", name, colour)
        at_risk = [self._at_risk(tick, leaf) for tick in chart.x.ticks]
        chart.counts.append((colour, [f"Leaf {leaf}", *at_risk]))
        chart.key.append((colour, [name, *(each.cell(leaf) for each in self.quoted)]))


def _steps(curve: Curve, start: float, end: float, most: int) -> Array:
    """The times at which a curve is drawn. It stops where follow-up does."""
    last = max(start, min(end, curve.times[-1]))
    drops = curve.times[(curve.events > 0) & (curve.times > start) & (curve.times < last)]
    between = drops if len(drops) <= most else np.linspace(start, last, most)[1:-1]
    return np.concatenate([[start], between, [last]])
