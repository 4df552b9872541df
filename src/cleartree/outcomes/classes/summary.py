"""The scores of classes: what the verdict says of them, and their tables and JSON."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field

from cleartree._support.colours import class_colours
from cleartree._support.errors import flag
from cleartree._support.text import bracketed, count_text, percent, printable, quoted
from cleartree.document.blocks import Block, Matrix, Table, in_words
from cleartree.metrics.metric import (
    Json,
    Measure,
    Metric,
    counts_text,
    or_null,
    shown_counts,
    to_dicts,
    values_of,
)
from cleartree.metrics.tally import Tally
from cleartree.options import TARGETS
from cleartree.outcomes.classes import charts
from cleartree.outcomes.classes.counts import goes_by_risk
from cleartree.outcomes.classes.matrix import CORE, MEASURES, MatrixScores, measures_for, weighted_averages
from cleartree.outcomes.classes.operating_point import overruled
from cleartree.outcomes.classes.risks import AREAS, Band, Curve, DecisionCurve, Gains
from cleartree.outcomes.scoring import Findings, Scores, Service
from cleartree.tree.fitted import FittedTree

_BY_CLASS = ("sensitivity", "specificity", "precision", "f1")
_AVERAGED = ("negative_predictive_value", "false_positive_rate", "f1")

NEARLY_EVERYONE = 0.85  # The share of negative rows flagged.
_WORDS = ("", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_FRACTIONS = ((1, 2), (3, 5), (2, 3), (7, 10), (3, 4), (4, 5), (9, 10), (2, 5), (1, 3))
_CASES_IN_A_GROUP = 1 / 3  # The verdict quotes the fewest bands that hold this share of the cases.
_FEW_ALARMS = 0.1
_SHARE = MEASURES["accuracy"]  # It writes any share.


@dataclass(frozen=True, eq=False, kw_only=True)
class ClassScores(Scores):
    headlines = 4

    matrix: MatrixScores
    curves: Mapping[str, Curve] = field(default_factory=dict)  # For the positive class, or for each.
    calibration: tuple[Band, ...] = ()
    gains: Gains = field(default_factory=Gains)
    decisions: DecisionCurve | None = None
    by_level: Tally | None = None  # Cells are twice the curve's level, plus 1 for the negative class.
    savings: Mapping[str, Metric] = field(default_factory=dict)  # In cost, against always giving a class.

    @staticmethod
    def of_matrix(matrix: MatrixScores) -> "ClassScores":
        return ClassScores(
            task="classification",
            measures=measures_for(matrix.labels),
            rows=matrix.rows,
            metrics=matrix.metrics,
            baseline=matrix.baseline,
            standing=matrix.standing,
            weighted=matrix.weighted_counts is not None,
            effective_rows=matrix.effective_rows,
            matrix=matrix,
        )

    @property
    def core(self) -> Sequence[str]:
        return ("cost", *CORE) if "cost" in self.metrics else CORE

    @property
    def further(self) -> Sequence[str]:
        """With many classes, averaged rates belong to the table of classes."""
        return [name for name in super().further if not (self.matrix.per_class and name in _AVERAGED)]

    def heading(self) -> str:
        labels, start = self.matrix.labels, super().heading()
        if labels == ("positive", "negative"):
            return start
        if len(labels) == 2:
            return f"{start}, with {quoted(labels[0])} as the positive class"
        return f"{start} in {len(labels):,} classes"

    def baseline_note(self) -> str:
        risk = ", with one risk for every row" if "brier" in self.metrics else ""
        cost = " Its cost is that of the cheapest single answer." if "cost" in self.baseline else ""
        said = f"The baseline always answers {quoted(self.matrix.commonest)}{risk}.{cost}"
        return "" if self.rows is None else said

    def findings(self) -> Findings:
        return _findings(self)

    def service(self) -> Service:
        """Rates within an actual class, since the others also differ with how common each class is."""
        if not self.matrix.per_class:
            return {self.measures[name]: self.metrics[name] for name in ("sensitivity", "specificity")}
        return {
            Measure(f"sensitivity to {quoted(label)}", "share"): metrics["sensitivity"]
            for label, metrics in self.matrix.per_class.items()
        }

    def countable(self) -> Scores:
        matrix = copy(self.matrix)
        matrix.per_class = {
            label: {name: metric for name, metric in metrics.items() if name not in AREAS}
            for label, metrics in matrix.per_class.items()
        }
        return ClassScores.of_matrix(matrix)

    def evidence(self, most: int, tested: FittedTree | None = None) -> Iterator[Block]:
        matrix = self.matrix
        yield Matrix(matrix.labels, matrix.counts)
        if matrix.weighted_counts is not None:
            yield Matrix(matrix.labels, matrix.weighted_counts, weighted=True)
        if matrix.per_class:
            yield _class_table(matrix, most)
        if not tested:
            return
        target = tested.schema.target
        colours = class_colours(len(target.classes), target.column.order if target.outcome else ())
        by_name = dict(zip(target.class_names, colours, strict=False))
        yield from charts.curve_charts(self, self.curves, by_name)
        if self.calibration:
            yield charts.calibration_chart(self.calibration, binary=len(self.curves) == 1)
        if len(self.gains) > 1:
            yield from (charts.gains_chart(self, self.gains), charts.about_gains(self, self.gains))
        if self.decisions:
            yield from charts.decision_charts(self.decisions)
            if len(self.gains) > 1:
                yield charts.about_net_benefit(self.decisions)
        if "calibration_slope" in self.metrics and self.calibration:
            yield charts.about_calibration(self, self.calibration)

    def details(self) -> Json:
        matrix, found = self.matrix, dict[str, object]()
        table = found["confusion_matrix"] = {
            "labels": [*matrix.labels],
            "counts": shown_counts(matrix.counts),
        }
        if matrix.weighted_counts is not None:
            table["weighted_counts"] = shown_counts(matrix.weighted_counts)
        if matrix.per_class:
            found["per_class"] = {label: to_dicts(metrics) for label, metrics in matrix.per_class.items()}
            found["weighted_average"] = values_of(weighted_averages(matrix.per_class))
        if len(self.curves) == 1:
            [curve] = self.curves.values()
            names = ("cutoffs", "sensitivity", "false_positive_rate", "precision")
            found["curve"] = {name: [*map(or_null, getattr(curve, name).tolist())] for name in names}
        bands = [
            {"predicted": each.predicted, "observed": each.observed.to_dict()} for each in self.calibration
        ]
        optional = {
            "calibration": bands,
            "cost_saved": to_dicts(self.savings),
            "gains": self.gains.to_dict()["bands"],
            "decision_curve": self.decisions and self.decisions.to_dict(),
        }
        return found | {key: value for key, value in optional.items() if value}


def _class_table(matrix: MatrixScores, most: int) -> Table:
    """Past `most` classes, only the largest are listed."""

    def figure(name: str, metric: Metric) -> str:
        return MEASURES[name].text(metric, 1) if metric.is_known or metric.is_hidden else "–"

    def figures(metrics: dict[str, Metric]) -> list[str]:
        return [figure(name, metrics[name]) if name in metrics else "" for name in _BY_CLASS]

    cases = {label: metrics["sensitivity"] for label, metrics in matrix.per_class.items()}
    largest = set(sorted(cases, key=lambda label: -(cases[label].denominator or 0))[:most])
    amount = "Rows" if matrix.weighted_counts is None else "Weight"
    table = []
    for label, metric in cases.items():
        if label in largest:
            size = count_text(-1 if metric.is_hidden or metric.is_rounded else metric.denominator or 0)
            table.append([printable(label), size, *figures(matrix.per_class[label])])
    if len(cases) > most:
        table.append([f"{len(cases) - most:,} smaller classes", "", *["…"] * len(_BY_CLASS)])
    table.append(["Average", "", *figures(dict(matrix.metrics))])
    if weighted := weighted_averages(matrix.per_class):
        table.append(["Average by size", "", *figures(weighted)])
    titles = [MEASURES[name].title for name in _BY_CLASS]
    return Table([in_words("Class", 22), amount, *titles], table, "Each class against the rest")


def _findings(scores: ClassScores) -> Findings:
    tree, metrics, matrix = scores.tree, scores.metrics, scores.matrix
    goal, binary = tree and tree.decision.goal, len(matrix.labels) == 2
    way_out = urgent = advice = ""
    if tree and len(tree.nodes) > 1 and metrics["roc_auc"].low > 0.5:
        way_out = "It does rank rows by risk, so a milder target may be of use."
    if tree and goal:
        way_out = overruled(tree) or way_out
    if binary and metrics["miss_rate"].value >= 0.3 and not goal:
        option = f"try {flag('min_sensitivity', 0.8)}" if tree else "lower its cutoff"
        urgent = f"to miss fewer cases for more false alarms, {option}"
    neglects_rare = metrics["accuracy"].value - metrics["balanced_accuracy"].value >= 0.15
    if tree and neglects_rare and not (goal or tree.training.class_weights):
        advice = f"to find more of the rare classes, try {flag('class_weight', 'balanced')}"
    errors, against_baseline = _risk_groups(scores) or (
        _binary_errors(matrix) if binary else _class_errors(matrix),
        _against_baseline(scores, matrix),
    )
    lead, against_baseline = _cost_saved(scores), "" if scores.savings else against_baseline
    if tree and goal in TARGETS:  # Accuracy was never the aim.
        lead, errors = _goal_met(scores, tree), _price(matrix) or errors
        against_baseline = ""
        if metrics["balanced_accuracy"].low <= 0.5:
            errors += " Its flags do not clearly beat chance."
    saves = scores.savings and all(saved.value > 0 for saved in scores.savings.values())
    no_value = _no_value(tree, metrics) if tree and not saves else ""
    return Findings(errors, against_baseline, no_value, way_out, lead, urgent_advice=urgent, advice=advice)


def _risk_groups(scores: ClassScores) -> tuple[str, str] | None:
    """Where the answers say little but the risks do: who holds the cases, and then how few are flagged."""
    tree, gains, missed = scores.tree, scores.gains, scores.metrics["miss_rate"]
    alarms = scores.metrics["false_positive_rate"].value
    if not (tree and goes_by_risk(tree) and len(gains) > 1 and gains[-1].cutoff < 0.5):
        return None
    if missed.value <= 0.5 or alarms > _FEW_ALARMS:
        return None
    bands = [band for band in gains[:-1] if band.captured >= _CASES_IN_A_GROUP] or gains[-2:-1]
    if not scores.metrics["roc_auc"].low > 0.5 or (band := bands[0]).cumulative_lift <= 1:
        return None
    label = quoted(scores.matrix.labels[0])
    overall = next(each.rate / each.lift for each in gains if each.lift)
    groups = (
        f"The {percent(band.flagged)} of rows at the highest risk hold {percent(band.captured)} of the "
        f"{label} cases: their rate is {percent(overall * band.cumulative_lift, 1)}, against "
        f"{percent(overall * (1 - band.captured) / (1 - band.flagged), 1)} in the rest "
        f"(ROC area {scores.text('roc_auc')})."
    )
    flags = "no row" if missed.value == 1 and not missed.is_rounded and not alarms else "few rows"
    misses = "every case" if missed.numerator and missed.value == 1 else f"{_in_words(missed)} of the cases"
    misses = f" and misses {misses}{_counts(missed)}" if missed.is_known else ""
    return groups, (
        f"At a cutoff of a half it flags {flags}{misses}, so go by its risks and not by its answers."
    )


def goal_text(tree: FittedTree) -> str:
    goal = tree.decision.goal or "cutoff"
    return "the given costs" if goal == "costs" else flag(goal, tree.decision.goal_value)


def _in_words(metric: Metric) -> str:
    if not metric.is_rounded:
        return percent(metric.value)
    return {0.0: "almost none", 1.0: "almost all"}.get(metric.value, f"about {metric.value:.0%}")


def _counts(metric: Metric) -> str:
    by_weight = " by weight" if isinstance(metric.denominator, float) else ""
    return f" ({counts_text(metric)}{by_weight})" if metric.denominator else ""


def _errors_are_hidden() -> str:
    return f"Its errors rest on counts that {flag('min_cell')} hides; more test rows would show them."


def _binary_errors(matrix: MatrixScores) -> str:
    missed, false = matrix.metrics["miss_rate"], matrix.metrics["false_discovery_rate"]
    accuracy, alarms = matrix.metrics["accuracy"], matrix.metrics["false_positive_rate"]
    label = quoted(matrix.labels[0])
    if missed.is_hidden and alarms.is_hidden:
        return _errors_are_hidden()
    if missed.is_hidden:
        misses = f"Too few {label} cases are found or missed to show"
    elif not missed.is_known:
        misses = f"No row is {label}"
    elif missed.value >= 0.3 and accuracy.value - matrix.metrics["sensitivity"].value >= 0.15:
        misses = f"Accuracy of {_SHARE.text(accuracy)} hides {_missed_cases(missed, matrix.labels[0])}"
    elif missed.numerator == 0:
        misses = f"It misses no {label} case"
    else:
        misses = f"It misses {_in_words(missed)} of {label} cases"
    if false.numerator == 0:
        flags = "none of its flags is wrong"
    elif false.is_known:
        flags = f"{_in_words(false)} of its flags are wrong"
    elif not false.is_hidden:
        flags = "it flags no row at all"
    elif alarms.is_known:
        flags = f"it flags {_in_words(alarms)} of the other rows"
    else:
        flags = "its wrong flags are hidden"
    return f"{misses}{_counts(missed)}, and {flags}{_counts(false)}."


def _missed_cases(missed: Metric, positive: str) -> str:
    label = quoted(positive)
    if missed.value == 1 and not missed.is_rounded:
        return f"that it misses every {label} case"
    part, whole = min(_FRACTIONS, key=lambda fraction: abs(fraction[0] / fraction[1] - missed.value))
    if abs(part / whole - missed.value) > 0.025:
        return f"that it misses {_in_words(missed)} of {label} cases"
    cases = "cases" if part > 1 else "case"
    named = cases if positive == "positive" else f"{label} {cases}"
    return f"{_WORDS[part]} missed {named} in {_WORDS[whole]}"


def _class_errors(matrix: MatrixScores) -> str:
    def worst(name: str) -> tuple[str, Metric] | None:
        found = [(label, each[name]) for label, each in matrix.per_class.items() if each[name].value > 0]
        # The interval's lower end, so that one stray row of a rare class is not the headline.
        return max(found, key=lambda pair: (pair[1].low, pair[1].value), default=None)

    missed, false = worst("miss_rate"), worst("false_discovery_rate")
    if not missed:
        if (accuracy := matrix.metrics["accuracy"]).reason or accuracy.value < 1:
            return _errors_are_hidden()
        return f"It puts every row in the right one of {len(matrix.labels)} classes."
    outdone = any(metrics["miss_rate"].value > missed[1].value for metrics in matrix.per_class.values())
    sentence = (
        f"{'Rarer classes aside, it' if outdone else 'It'} does worst on {quoted(missed[0])}, "
        f"missing {_in_words(missed[1])} of its rows{_counts(missed[1])}"
    )
    if false:
        sentence += f", and the answer {quoted(false[0])} is wrong {_in_words(false[1])} of the time"
    return sentence + "."


def _no_value(tree: FittedTree, metrics: Mapping[str, Metric]) -> str:
    if tree.decision.goal and tree.schema.target.positive is not None:
        alarms, balanced = metrics["false_positive_rate"], metrics["balanced_accuracy"]
        if alarms.value >= NEARLY_EVERYONE or (alarms.value >= 0.6 and balanced.low <= 0.5):
            most = "nearly everyone" if alarms.value >= NEARLY_EVERYONE else "most rows"
            everyone = f"{most}, {_in_words(alarms)} of the negative rows included"
            return f"For {goal_text(tree)}, it ends up flagging {everyone}, so the tree has no value."
        if not (tree.answers[tree.nodes.leaves] == tree.schema.target.positive).any():
            return f"For {goal_text(tree)}, it flags nobody, so the tree has no value."
    return ""


def _goal_met(scores: ClassScores, tree: FittedTree) -> str:
    goal, wanted = str(tree.decision.goal), tree.decision.goal_value or 0
    name, share = goal.removeprefix("min_"), f"{100 * wanted:.10g}%"
    if goal == "max_flagged":
        aim, metric = f"to flag at most {share} of the rows", scores.matrix.flagged
        lead, best = wanted - metric.value, wanted - metric.low
    else:
        aim, metric = f"a {name} of at least {share}", scores.metrics[name]
        lead, best = metric.value - wanted, metric.high - wanted
    rows = "these rows" if scores.on_training_rows else "unseen rows"
    if not metric.is_known:
        why = f"{flag('min_cell')} hides the counts" if metric.is_hidden else metric.reason
        return f"The goal was {aim}, but {rows} cannot show whether it is met: {why}."
    how = "met it" if lead > -1e-12 else "clearly missed it" if best < 0 else "missed it, perhaps by chance"
    how = "about met it" if metric.is_rounded and abs(lead) < 0.02 else how
    details = "; ".join(
        filter(None, ["" if scores.weighted else counts_text(metric), _SHARE.interval(metric)])
    )
    return f"The goal was {aim}, and on {rows} it {how}: {bracketed(_SHARE.text(metric, 1), details)}."


def _price(matrix: MatrixScores) -> str:
    """Empty unless some case is found, and the figures may be shown."""
    metrics = matrix.metrics
    found, alarms, precision = metrics["sensitivity"], metrics["false_positive_rate"], metrics["precision"]
    if not (found.value > 0 and alarms.is_known and precision.value > 0):
        return ""
    false = f"false alarms for {_in_words(alarms)} of the other rows{_counts(alarms)}"
    false = false if alarms.value or alarms.is_rounded else "no false alarm"
    tested = f"{'about ' if precision.is_rounded else ''}{1 / precision.value:,.1f}"
    return (
        f"It finds {_in_words(found)} of {quoted(matrix.labels[0])} cases, at the price of {false}, "
        f"so {tested} are flagged and tested for each case found."
    )


def _cost_saved(scores: ClassScores) -> str:
    if not scores.savings:
        return f"Its cost rests on counts that {flag('min_cell')} hides." if "cost" in scores.metrics else ""
    labels, measure, clauses = scores.matrix.labels, scores.measures["cost"], []
    ways = [f"always answering {quoted(label)}" for label in labels]
    for label, way in zip(
        labels, ["flagging everyone", "flagging no one"] if len(ways) == 2 else ways, strict=True
    ):
        if saved := scores.savings.get(label):
            clauses.append(
                f"{bracketed(f'{measure.text(saved)} a row', measure.interval(saved))} against {way}"
            )
    said = f"It saves {', and '.join(clauses)}, at a cost of {scores.text_with_interval('cost')} a row."
    if (least := min(scores.savings.values(), key=lambda saved: saved.value)).low > 0:
        return said
    how = "not clearly" if least.value > 0 else "no"
    return f"{said} That is {how} better than giving every row one answer."


def _against_baseline(scores: Scores, matrix: MatrixScores) -> str:
    always, standing = f"always answering {quoted(matrix.commonest)}", scores.standing
    accuracy, baseline = scores.metrics["accuracy"], scores.baseline["accuracy"]
    own = f" {_SHARE.text(accuracy)}" if accuracy.is_known else ""
    theirs = f", which scores {_SHARE.text(baseline)}" if baseline.is_known else ""
    how = {"better": "clearly beats", "worse": "is below", "unclear": "is not clearly above"}[standing]
    sentence = f"Its{own} accuracy {how} {always}{theirs}"
    if accuracy.is_hidden or baseline.is_hidden:
        sentence = f"Under {flag('min_cell')}, its{own} accuracy cannot be set against {always}"
    balanced, area = scores.metrics["balanced_accuracy"], scores.metrics.get("roc_auc")
    if standing == "better":
        luck = f"Its{own} accuracy is more than luck, but {always} already scores {_SHARE.text(baseline)}"
        return f"{luck if accuracy.value - baseline.value < 0.1 else sentence}."
    if scores.tree and scores.tree.decision.goal and balanced.low > 0.5:
        return f"{sentence}, but it was tuned for {goal_text(scores.tree)}, and its flags do beat chance."
    if area and area.low > 0.5:
        return f"{sentence}, though it does rank rows by risk (ROC area {MEASURES['roc_auc'].text(area)})."
    return sentence + "."
