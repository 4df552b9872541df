"""The description of a leaf's hazard, median and curve."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.colours import CURVES, INK
from cleartree._support.formats import rounded
from cleartree._support.text import bracketed, counted, listed, printable
from cleartree.document.blocks import Axis, Chart
from cleartree.metrics.by_node import largest
from cleartree.outcomes.leaf import (
    Caption,
    Impurity,
    Leaf,
    LeafEstimate,
    Statistic,
    Steps,
    event_count,
    events_text,
    is_weighted,
    stored_intervals,
)
from cleartree.outcomes.survival.scoring import Curve, Curves, round_time
from cleartree.tree.fitted import FittedTree

_STEPS_ON_A_CARD, _STEPS_IN_A_CHART = 60, 300
_MOST_CHARTS = 4


def survival_leaf(tree: FittedTree) -> Leaf:
    (duration, status), curves = tree.schema.target.parts, Curves(tree)
    title = printable(tree.schema.target.column.title)
    # Twice a round time, so that the middle of a card is one too.
    end = 2 * round_time(curves[0].time_by_which(0.99) / 2) if curves.are_known else 0.0
    ticks = np.linspace(0, end or 1.0, 3)

    def time(value: float) -> str:
        return printable(duration.column.written(value, partial(rounded, digits=3)))

    def median(node: int) -> str:
        if not curves.are_known:
            return ""
        return "not reached" if math.isnan(middle := curves[node].median[0]) else time(middle)

    def median_interval(node: int) -> str:
        _, low, high = curves[node].median if curves.are_known else (math.nan,) * 3
        if math.isnan(low):
            return ""
        return f"{time(low)} or more" if math.isnan(high) else f"{time(low)} to {time(high)}"

    def evidence(node: int, hazard: str, tested: bool) -> str:
        said = [events_text(tree, node, tested)]
        if not tested and curves.are_known:
            said.append(bracketed(f"median {median(node)}", median_interval(node)))
        return ", ".join([*said, f"relative hazard {hazard}"] if hazard else said)

    def marks(node: int, is_end: bool) -> Iterator[Caption | Steps]:
        if curves.are_known:
            times, survival = _steps(curves[node], ticks[-1], _STEPS_ON_A_CARD)
            at_risk = _at_risk(curves[node], ticks) if is_end else []
            yield Steps((times / ticks[-1]).tolist(), survival.tolist(), INK, at_risk)
            yield Caption(f"median {median(node)}")
            if is_end and (interval := median_interval(node)):
                yield Caption(f"({interval})")
        yield Caption(events_text(tree, node))

    levels = zip(status.column.level_names, status.class_of_level, strict=True)
    events = listed([repr(level) for level, is_event in levels if is_event], joiner="or")
    curves_note = (
        f"Curves are Kaplan–Meier's, from 100% down to 0. Under them are the numbers at risk when {title} is "
        f"{listed([*map(time, ticks.tolist())])}. Medians have 95% intervals."
    )
    return Leaf(
        subject=f"Time to the event in {duration.column.name!r}, with its status in {status.column.name!r}",
        estimate=LeafEstimate(
            name="relative hazard",
            ratio_of="hazard",
            figure=_hazard_figure,
            observed=partial(stored_intervals, tree),
            meaning="hazards relative to all rows: events over those expected",
            axis=lambda hazards: Axis.around("Hazard relative to all rows", [0, *hazards]),
            noticeable=math.inf,  # The median stands beside the hazard, and is the node's own.
        ),
        impurity=Impurity("half Poisson deviance for each expected event", weight="expected events"),
        evidence=evidence,
        aside=lambda node: f"median {median(node)}",
        method=f"A time ended in the event where {status.column.name!r} was {events}, and was otherwise "
        "censored. Splits and size were judged by the Poisson deviance of the events against the pooled "
        "cumulative hazard of the training rows, which assumes proportional hazards. Each leaf has a "
        "Kaplan–Meier curve.",
        about=("time to the event in", printable(status.column.title)),
        caveat="Medians are weighted too." if is_weighted(tree) else "",
        skill=("concordance", "1 is perfect, 0.5 is chance"),
        spread=None,
        statistics=[
            Statistic("events", partial(event_count, tree)),
            Statistic("median", median),
            Statistic("95% interval", median_interval, is_optional=True),
        ],
        statistics_note=f"The median is of {title}. The hazard is relative to that of all rows.",
        marks=marks,
        marks_note=curves_note if curves.are_known else "",
        charts=partial(_curve_charts, tree, curves, evidence),
        survival_at=partial(curves.at, np.arange(len(tree.nodes))),
    )


def _hazard_figure(hazard: float) -> str:
    return f"{hazard:.2f}" if 0.1 <= hazard < 100 else rounded(float(hazard), 2)


def _curve_charts(
    tree: FittedTree, curves: Curves, evidence: Callable[[int, str, bool], str]
) -> Iterator[Chart]:
    """The largest leaves, a few of like hazard to a chart."""
    nodes = tree.nodes
    drawn = largest(nodes.leaves, nodes.rows, len(CURVES) * _MOST_CHARTS)
    ranked = drawn[np.argsort(nodes.value[drawn, 0], kind="stable")]
    time = Axis.around(printable(tree.schema.target.column.title), [0, curves[0].times[-1]])
    caption = "Kaplan–Meier curves of the training rows, which flatter the tree, with the numbers at risk."
    if len(drawn) < len(nodes.leaves):
        caption += f" These are among the {len(drawn)} largest leaves."
    for leaves in np.array_split(ranked, math.ceil(len(ranked) / len(CURVES))):
        chart = Chart("Survival in each leaf", caption, time, Axis.of_shares("Without the event"))
        chart.key.append(("", ["At risk at", *time.ticks.values()]))
        for leaf, colour in zip(leaves.tolist(), CURVES, strict=False):
            times, survival = _steps(curves[leaf], time.high, _STEPS_IN_A_CHART)
            shown = evidence(leaf, _hazard_figure(nodes.observed[leaf, 0]), False)
            tooltip = f"Leaf {leaf}. {counted(int(nodes.rows[leaf]), 'row')}: {shown}"
            chart.line(np.repeat(times, 2)[1:], np.repeat(survival, 2)[:-1], "curve", tooltip, colour)
            chart.key.append((colour, [f"Leaf {leaf}", *_at_risk(curves[leaf], np.array([*time.ticks]))]))
        yield chart


def _at_risk(curve: Curve, times: Array) -> list[str]:
    return [f"{people:,}" for people in curve.people_at(times).tolist()]


def _steps(curve: Curve, end: float, most: int) -> tuple[Array, Array]:
    """It stops where follow-up does."""
    last = min(end, curve.times[-1])
    drops = curve.times[(curve.events > 0) & (curve.times < last)]
    times = np.concatenate([[0], drops if len(drops) <= most else np.linspace(0, last, most)[1:-1], [last]])
    return times, np.append(1, curve.at(times[1:]))
