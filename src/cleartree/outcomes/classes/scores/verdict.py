"""What a verdict says of classes: what is missed and wrongly flagged, and whether that beats the baseline."""

from collections.abc import Mapping

from cleartree._support.errors import flag
from cleartree._support.formats import percent
from cleartree.metrics.metric import Metric, counts_text
from cleartree.outcomes.classes.scores.matrix import MatrixScores
from cleartree.outcomes.classes.scores.measures import MEASURES
from cleartree.outcomes.protocol.scores import Findings, Scores
from cleartree.outcomes.protocol.tables import quoted
from cleartree.tree.fitted import FittedTree

NEARLY_EVERYONE = 0.85  # The share of negative rows flagged.
_WORDS = ("", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_FRACTIONS = ((1, 2), (3, 5), (2, 3), (7, 10), (3, 4), (4, 5), (9, 10), (2, 5), (1, 3))


def class_findings(scores: Scores, matrix: MatrixScores) -> Findings:
    tree, metrics, binary = scores.tree, scores.metrics, len(matrix.labels) == 2
    goal = tree and tree.decision.goal
    way_out = urgent = advice = ""
    if tree and len(tree.nodes) > 1 and metrics["roc_auc"].low > 0.5:
        way_out = "It does rank rows by risk, so a milder target may be of use."
    if binary and metrics["miss_rate"].value >= 0.3 and not goal:
        option = f"try {flag('min_sensitivity', 0.8)}" if tree else "lower its cutoff"
        urgent = f"to miss fewer cases for more false alarms, {option}"
    neglects_rare = metrics["accuracy"].value - metrics["balanced_accuracy"].value >= 0.15
    if tree and neglects_rare and not (goal or tree.training.class_weights):
        advice = f"to find more of the rare classes, try {flag('class_weight', 'balanced')}"
    return Findings(
        errors=_binary_errors(matrix) if binary else _class_errors(matrix),
        against_baseline=_against_baseline(scores, matrix),
        no_value=_no_value(tree, metrics) if tree else "",
        way_out=way_out,
        shortfall=_shortfall(tree, metrics) if tree else "",
        urgent_advice=urgent,
        advice=advice,
    )


def goal_text(tree: FittedTree) -> str:
    decision = tree.decision
    return (
        "the given costs"
        if decision.goal == "costs"
        else flag(decision.goal or "cutoff", decision.goal_value)
    )


def _share(metric: Metric) -> str:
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
    label, alarms = quoted(matrix.labels[0]), matrix.metrics["false_positive_rate"]
    if missed.is_hidden and alarms.is_hidden:
        return _errors_are_hidden()
    if missed.is_hidden:
        misses = f"Too few {label} cases are found or missed to show"
    elif not missed.is_known:
        misses = f"No row is {label}"
    elif (
        missed.value >= 0.3 and matrix.metrics["accuracy"].value - matrix.metrics["sensitivity"].value >= 0.15
    ):
        accuracy = MEASURES["accuracy"].text(matrix.metrics["accuracy"])
        misses = f"Accuracy of {accuracy} hides {_missed_cases(missed, label)}"
    elif missed.numerator == 0:
        misses = f"It misses no {label} case"
    else:
        misses = f"It misses {_share(missed)} of {label} cases"
    if false.numerator == 0:
        flags = "none of its flags is wrong"
    elif false.is_known:
        flags = f"{_share(false)} of its flags are wrong"
    elif not false.is_hidden:
        flags = "it flags no row at all"
    elif alarms.is_known:
        flags = f"it flags {_share(alarms)} of the other rows"
    else:
        flags = "its wrong flags are hidden"
    return f"{misses}{_counts(missed)}, and {flags}{_counts(false)}."


def _missed_cases(missed: Metric, label: str) -> str:
    if missed.value == 1:
        return f"that it misses every {label} case"
    part, whole = min(_FRACTIONS, key=lambda fraction: abs(fraction[0] / fraction[1] - missed.value))
    if abs(part / whole - missed.value) > 0.025:
        return f"that it misses {_share(missed)} of {label} cases"
    return f"{_WORDS[part]} missed {label} case{'s' * (part > 1)} in {_WORDS[whole]}".replace(
        '"positive" ', ""
    )


def _class_errors(matrix: MatrixScores) -> str:
    def worst(name: str) -> tuple[str, Metric] | None:
        known = [
            (label, metrics[name]) for label, metrics in matrix.per_class.items() if metrics[name].is_known
        ]
        # The interval's lower end, so that one stray row of a rare class is not the headline.
        return max(
            (pair for pair in known if pair[1].value > 0),
            key=lambda pair: (pair[1].low, pair[1].value),
            default=None,
        )

    missed, false = worst("miss_rate"), worst("false_discovery_rate")
    if not missed:
        if matrix.metrics["accuracy"].is_hidden or matrix.metrics["accuracy"].value < 1:
            return _errors_are_hidden()
        return f"It puts every row in the right one of {len(matrix.labels)} classes."
    outdone = any(metrics["miss_rate"].value > missed[1].value for metrics in matrix.per_class.values())
    sentence = (
        f"{'Rarer classes aside, it' if outdone else 'It'} does worst on {quoted(missed[0])}, "
        f"missing {_share(missed[1])} of its rows{_counts(missed[1])}"
    )
    if false:
        sentence += f", and the answer {quoted(false[0])} is wrong {_share(false[1])} of the time"
    return sentence + "."


def _no_value(tree: FittedTree, metrics: Mapping[str, Metric]) -> str:
    if tree.decision.goal and tree.schema.target.positive is not None:
        alarms, balanced = metrics["false_positive_rate"], metrics["balanced_accuracy"]
        if alarms.value >= NEARLY_EVERYONE or (alarms.value >= 0.6 and balanced.low <= 0.5):
            how = f"For {goal_text(tree)}, it ends up"
            if tree.decision.goal == "min_sensitivity":
                how = f"The target, {goal_text(tree)}, is met only by"
            included = f"{_share(alarms)} of the negative rows included"
            return f"{how} flagging nearly everyone, {included}, so the tree has no value."
        if not (tree.answers[tree.nodes.leaves] == tree.schema.target.positive).any():
            return f"For {goal_text(tree)}, it flags nobody, so the tree has no value."
    return ""


def _shortfall(tree: FittedTree, metrics: Mapping[str, Metric]) -> str:
    if tree.decision.goal in ("min_sensitivity", "min_specificity"):
        name = tree.decision.goal.removeprefix("min_")
        if metrics[name].high < (tree.decision.goal_value or 0):
            return f"Its {name} of {MEASURES[name].text(metrics[name])} clearly falls short of the target"
    return ""


def _against_baseline(scores: Scores, matrix: MatrixScores) -> str:
    always, standing = f"always answering {quoted(matrix.commonest)}", scores.standing
    accuracy, baseline = scores.metrics["accuracy"], scores.baseline["accuracy"]
    own = f" {MEASURES['accuracy'].text(accuracy)}" if accuracy.is_known else ""
    theirs = f", which scores {MEASURES['accuracy'].text(baseline)}" if baseline.is_known else ""
    how = {"better": "clearly beats", "worse": "is below", "unclear": "is not clearly above"}[standing]
    sentence = f"Its{own} accuracy {how} {always}{theirs}"
    balanced, area = scores.metrics["balanced_accuracy"], scores.metrics.get("roc_auc")
    if standing == "better" and accuracy.value - baseline.value < 0.1:
        theirs = MEASURES["accuracy"].text(baseline)
        return f"Its{own} accuracy is more than luck, but {always} already scores {theirs}."
    if standing == "better":
        return sentence + "."
    if scores.tree and scores.tree.decision.goal and balanced.low > 0.5:
        return f"{sentence}, but it was tuned for {goal_text(scores.tree)}, and its flags do beat chance."
    if area and area.low > 0.5:
        return f"{sentence}, though it does rank rows by risk (ROC area {MEASURES['roc_auc'].text(area)})."
    return sentence + "."
