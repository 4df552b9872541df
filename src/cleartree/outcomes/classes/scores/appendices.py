"""What the gains, the decision curve and the calibration of two classes say, each in a sentence or two."""

from collections.abc import Sequence
from itertools import groupby

from cleartree._support.formats import percent
from cleartree.outcomes.classes.scores.risk import Band
from cleartree.outcomes.classes.scores.usefulness import DECISION_CUTOFFS, DecisionCurve, Gains, net_benefits
from cleartree.outcomes.protocol.scores import Scores
from cleartree.outcomes.protocol.tables import Appendix, Table

_TYPICAL_SHARE = 0.25  # The finding quotes the band that ends nearest this share of the rows.
_LISTED_CUTOFFS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


def about_gains(scores: Scores, gains: Gains) -> Appendix:
    band = min(gains[:-1], key=lambda band: abs(band.flagged - _TYPICAL_SHARE))
    finding = (
        f"The {percent(band.flagged)} of rows at the highest risk hold {percent(band.captured)} of the "
        f"cases, which is {band.cumulative_lift:.1f} times their share. "
        f"The Gini coefficient is {scores.text('gini')}, and the KS statistic is {scores.text('ks')}."
    )
    note = "Lift is a band's rate over that of all rows. For Gini and KS, 0 is chance and 1 is perfect."
    return Appendix("Gains", finding, [Table("Gains by band of risk", gains.cells(), ())], [note])


def about_net_benefit(decisions: DecisionCurve) -> Appendix:
    own, everyone = (dict(zip(DECISION_CUTOFFS, side, strict=True)) for side in net_benefits(decisions))
    runs = groupby(DECISION_CUTOFFS, lambda cutoff: own[cutoff] > max(everyone[cutoff], 0) + 1e-9)
    longest = max((list(run) for pays, run in runs if pays), key=len, default=[])
    finding = "There is no range of cutoffs in which the tree beats both flagging everyone and nobody."
    if len(longest) > 1:
        finding = (
            f"Acting on the tree beats both flagging everyone and flagging nobody at every cutoff from "
            f"{percent(longest[0])} to {percent(longest[-1])}."
        )
    rows = [
        [percent(cutoff), *(f"{side[cutoff]:z.3f}".replace("nan", "hidden") for side in (own, everyone))]
        for cutoff in _LISTED_CUTOFFS
    ]
    table = Table("Net benefit by cutoff", [["Cutoff", "The tree", "Flagging everyone"], *rows], ())
    note = "Net benefit is cases found for each row, less the false alarms weighed by the cutoff's odds."
    return Appendix("Net benefit", finding, [table], [note])


def about_calibration(scores: Scores, bands: Sequence[Band]) -> Appendix:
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
    table = Table("Risks against what happened", [["Predicted", "Observed", "95% interval"], *rows], ())
    return Appendix("Calibration", finding, [table])
