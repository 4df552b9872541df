"""The report's charts of classes, and its sections on gains, net benefit and calibration."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from cleartree._support.text import percent, printable
from cleartree.document.blocks import Axis, Chart, Section, Table, Text
from cleartree.outcomes.classes.risks import DECISION_CUTOFFS, Band, Curve, DecisionCurve, Gains
from cleartree.outcomes.scoring import Scores, with_agreement

_MOST_CURVES = 40
_CHANCE = " The dashed line is chance."
_TYPICAL_SHARE = 0.25  # The finding quotes the band that ends nearest this share of the rows.
_LISTED_CUTOFFS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


def curve_charts(scores: Scores, by_class: Mapping[str, Curve], colours: Mapping[str, str]) -> list[Chart]:
    """The ROC curve, and precision against recall."""
    curves = {label: curve for label, curve in by_class.items() if curve.is_defined}
    if not 0 < len(curves) <= _MOST_CURVES:
        return []
    is_one = len(curves) == 1

    def chart(title: str, name: str, x: str, y: str) -> Chart:
        score = f"{scores.measures[name].title} {scores.text_with_interval(name)}"
        caption = f"{score}." if is_one else f"{score}, averaged over the classes."
        return Chart(title, caption, Axis.of_shares(x), Axis.of_shares(y))

    roc = chart("ROC curve", "roc_auc", "False positive rate", "Sensitivity")
    recall = chart("Precision and recall", "average_precision", "Sensitivity (recall)", "Precision")
    roc.line([0, 1], [0, 1], "guide")
    roc.caption += _CHANCE
    for label, curve in curves.items():
        known = ~np.isnan(curve.precision)
        # Steps, because precision does not run straight between two cutoffs.
        x, y = np.repeat([0, *curve.sensitivity[known]], 2)[1:-1], np.repeat(curve.precision[known], 2)
        if is_one:
            roc.line([*curve.false_positive_rate, 1], [*curve.sensitivity, 0], "band")
            recall.line([0, *x, 1], [0, *y, 0], "band")
            recall.line([0, 1], [y[-1]] * 2, "guide")
            recall.caption += _CHANCE
        # A few classes have the colour that they have in the picture, and a key.
        colour = colours.get(label, "") if len(by_class) > 1 else ""
        for each, points in ((roc, (curve.false_positive_rate, curve.sensitivity)), (recall, (x, y))):
            each.line(*points, "curve" if colour or is_one else "curve among", printable(label), colour)
            each.key += [(colour, [printable(label)])] if colour else []
    for each, names in (
        (roc, ("false_positive_rate", "sensitivity")),
        (recall, ("sensitivity", "precision")),
    ):
        across, up = (scores.metrics[name] for name in names)
        if not is_one:
            each.caption += " Each line is one class against the rest."
        elif across.is_known and up.is_known:
            each.dot(across.value, up.value, "saved", "The tree as saved", 5.5)
            each.caption += " The dot is the tree as saved."
    return [roc, recall]


def calibration_chart(bands: Sequence[Band], *, binary: bool) -> Chart:
    top = max(np.nanmax([band.predicted, band.observed.high]) for band in bands)
    chart = Chart(
        "Calibration",
        "Rows of like risk, with 95% intervals. On the dashed line, the tree's chances come true.",
        Axis.of_shares("Predicted risk" if binary else "Predicted chance of being right", top),
        Axis.of_shares("Observed share" if binary else "Share that was right", top),
    )
    dots = [(band.predicted, band.observed.value, band.observed.low, band.observed.high) for band in bands]
    tooltips = [f"Predicted {percent(said, 1)}, observed {percent(seen, 1)}" for said, seen, _, _ in dots]
    return with_agreement(chart, np.array(dots), tooltips)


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
    own, everyone = np.array(decisions.points)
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


def about_gains(scores: Scores, gains: Gains) -> Section:
    band = min(gains[:-1], key=lambda band: abs(band.flagged - _TYPICAL_SHARE))
    finding = (
        f"The {percent(band.flagged)} of rows at the highest risk hold {percent(band.captured)} of the "
        f"cases, which is {band.cumulative_lift:.1f} times their share. "
        f"The Gini coefficient is {scores.text('gini')}, and the KS statistic is {scores.text('ks')}."
    )
    note = "Lift is a band's rate over that of all rows. For Gini and KS, 0 is chance and 1 is perfect."
    return Section("Gains", [Text(finding), replace(gains.table(), notes=[note])])


def about_net_benefit(decisions: DecisionCurve) -> Section:
    own, everyone = (dict(zip(DECISION_CUTOFFS, side, strict=True)) for side in decisions.points)
    runs = groupby(DECISION_CUTOFFS, lambda cutoff: own[cutoff] > max(everyone[cutoff], 0) + 1e-9)
    longest = max((list(run) for pays, run in runs if pays), key=len, default=[])
    finding = "There is no range of cutoffs in which the tree beats both flagging everyone and nobody."
    if len(longest) > 1:
        finding = (
            f"Acting on the tree beats both flagging everyone and flagging nobody at every cutoff from "
            f"{percent(longest[0])} to {percent(longest[-1])}."
        )
    rows = []
    for cutoff in _LISTED_CUTOFFS:
        benefits = [
            "hidden" if np.isnan(side[cutoff]) else f"{side[cutoff]:z.3f}" for side in (own, everyone)
        ]
        rows.append([percent(cutoff), *benefits])
    note = "Net benefit is cases found for each row, less the false alarms weighed by the cutoff's odds."
    table = Table(["Cutoff", "The tree", "Flagging everyone"], rows, "Net benefit by cutoff", notes=[note])
    return Section("Net benefit", [Text(finding), table])


def about_calibration(scores: Scores, bands: Sequence[Band]) -> Section:
    slope, intercept = scores.metrics["calibration_slope"], scores.metrics["calibration_intercept"]
    signs = {
        "too extreme": slope.high < 1,
        "too cautious": slope.low > 1,
        "too high on average": intercept.high < 0,
        "too low on average": intercept.low > 0,
    }
    faults = [fault for fault, is_clear in signs.items() if is_clear]
    finding = (
        f"The calibration slope is {scores.text_with_interval('calibration_slope')} and the intercept is "
        f"{scores.text_with_interval('calibration_intercept')}, where 1 and 0 are perfect."
    )
    if faults:
        finding = f"The tree's risks are {' and '.join(faults)}. {finding}"
    elif slope.low <= 1 and intercept.low <= 0:
        finding = f"These rows show no clear fault in the tree's risks. {finding}"
    share = scores.measures["accuracy"]
    rows = [
        [percent(band.predicted, 1), share.text(band.observed, 1), share.interval(band.observed)]
        for band in bands
    ]
    table = Table(["Predicted", "Observed", "95% interval"], rows, "Risks against what happened")
    return Section("Calibration", [Text(finding), table])
