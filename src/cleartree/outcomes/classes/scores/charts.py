"""The charts of how well a tree ranks its classes, and of whether its chances come true."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.colours import CLASSES
from cleartree._support.formats import percent
from cleartree._support.text import printable
from cleartree.document.blocks import Axis, Chart
from cleartree.outcomes.classes.scores.risk import Band, Curve
from cleartree.outcomes.classes.scores.usefulness import DECISION_CUTOFFS, DecisionCurve, Gains, net_benefits
from cleartree.outcomes.protocol.scores import Scores

_MOST_CURVES = 40


def class_charts(scores: Scores, by_class: Mapping[str, Curve], bands: Sequence[Band]) -> Iterator[Chart]:
    curves = {label: curve for label, curve in by_class.items() if curve.is_defined}
    if curves and len(curves) <= _MOST_CURVES:
        yield _roc(scores, curves)
        yield _precision_recall(scores, curves)
    if bands:
        yield _calibration(bands, binary=len(by_class) == 1)


def _score_text(scores: Scores, curves: dict[str, Curve], name: str) -> str:
    averaged = ", averaged over the classes" if len(curves) > 1 else ""
    return f"{scores.measures[name].title} {scores.text_with_interval(name)}{averaged}."


def _roc(scores: Scores, curves: dict[str, Curve]) -> Chart:
    caption = f"{_score_text(scores, curves, 'roc_auc')} The dashed line is chance."
    chart = Chart("ROC curve", caption, Axis.of_shares("False positive rate"), Axis.of_shares("Sensitivity"))
    chart.line([0, 1], [0, 1], "guide")
    for label, curve in curves.items():
        if len(curves) == 1:
            chart.line([*curve.false_positive_rate, 1], [*curve.sensitivity, 0], "band")
        _draw(chart, curves, label, curve.false_positive_rate, curve.sensitivity)
    _mark_saved(chart, scores, curves, "false_positive_rate", "sensitivity")
    return chart


def _precision_recall(scores: Scores, curves: dict[str, Curve]) -> Chart:
    caption = _score_text(scores, curves, "average_precision")
    chart = Chart(
        "Precision and recall", caption, Axis.of_shares("Sensitivity (recall)"), Axis.of_shares("Precision")
    )
    for label, curve in curves.items():
        known = ~np.isnan(curve.precision)
        # Steps, because precision does not run straight between two cutoffs.
        x = np.repeat([0, *curve.sensitivity[known]], 2)[1:-1]
        y = np.repeat(curve.precision[known], 2)
        if len(curves) == 1:
            chart.line([0, *x, 1], [0, *y, 0], "band")
            chart.line([0, 1], [y[-1]] * 2, "guide")
            chart.caption += " The dashed line is chance."
        _draw(chart, curves, label, x, y)
    _mark_saved(chart, scores, curves, "sensitivity", "precision")
    return chart


def _draw(chart: Chart, curves: dict[str, Curve], label: str, x: Array, y: Array) -> None:
    """A few classes have a colour each, and a key."""
    colour = CLASSES[list(curves).index(label)] if 1 < len(curves) <= len(CLASSES) else ""
    chart.line(x, y, "curve" if len(curves) <= len(CLASSES) else "curve among", printable(label), colour)
    if colour:
        chart.key.append((colour, [printable(label)]))


def _mark_saved(chart: Chart, scores: Scores, curves: dict[str, Curve], x: str, y: str) -> None:
    across, up = scores.metrics[x], scores.metrics[y]
    if len(curves) > 1:
        chart.caption += " Each line is one class against the rest."
    elif across.is_known and up.is_known:
        chart.dot(across.value, up.value, "saved", "The tree as saved", 5.5)
        chart.caption += " The dot is the tree as saved."


def _calibration(bands: Sequence[Band], *, binary: bool) -> Chart:
    top = max(np.nanmax([band.predicted, band.observed.high]) for band in bands)
    chart = Chart(
        "Calibration",
        "Rows of like risk, with 95% intervals. On the dashed line, the tree's chances come true.",
        Axis.of_shares("Predicted risk" if binary else "Predicted chance of being right", top),
        Axis.of_shares("Observed share" if binary else "Share that was right", top),
    )
    chart.line([0, chart.x.high], [0, chart.y.high], "guide")
    for band in bands:
        seen = band.observed
        if not math.isnan(seen.low):
            chart.line([band.predicted] * 2, [seen.low, seen.high], "whisker")
        tooltip = f"Predicted {percent(band.predicted, 1)}, observed {percent(seen.value, 1)}"
        chart.dot(band.predicted, seen.value, "dot", tooltip)
    return chart


def gains_chart(scores: Scores, gains: Gains) -> Chart:
    caption = (
        "The cases found by flagging rows from the highest risk down. The dashed line is chance. "
        f"Gini coefficient {scores.text('gini')}, KS statistic {scores.text('ks')}."
    )
    chart = Chart("Gains", caption, Axis.of_shares("Rows flagged"), Axis.of_shares("Cases found"))
    chart.line([0, 1], [0, 1], "guide")
    chart.line([0, *(band.flagged for band in gains)], [0, *(band.captured for band in gains)], "curve")
    for band in gains:
        tooltip = f"{percent(band.flagged)} of the rows hold {percent(band.captured)} of the cases"
        chart.dot(band.flagged, band.captured, "dot", tooltip)
    return chart


def decision_charts(decisions: DecisionCurve) -> Iterator[Chart]:
    cutoffs = np.array(DECISION_CUTOFFS)
    own, everyone = np.array(net_benefits(decisions))
    useful = cutoffs[own > 0]
    if len(useful) < 2:
        return
    x = Axis.of_shares("Cutoff: the risk at which acting pays", min(1.0, 1.25 * useful[-1]))
    y = Axis.around("Net benefit", [-0.1 * np.nanmax(own), np.nanmax([own, everyone])])
    caption = (
        "Cases found for each row, less the false alarms weighed by the cutoff's odds. "
        "The tree is of use where it is above both dashed lines: flagging everyone, and nobody."
    )
    chart = Chart("Decision curve", caption, x, y)
    chart.line([0, x.high], [0, 0], "guide", "Flag nobody")
    shown = (cutoffs <= x.high) & (everyone >= y.low)
    chart.line(cutoffs[shown], everyone[shown], "guide", "Flag everyone")
    shown = (cutoffs <= x.high) & ~np.isnan(own)
    chart.line(cutoffs[shown], np.maximum(own[shown], y.low), "curve", "The tree")
    yield chart
