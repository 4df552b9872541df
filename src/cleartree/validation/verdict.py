"""The verdict: what goes wrong, whether that beats the baseline, and what to doubt or try next.

It reads only figures that are published, so it cannot give away a hidden count.
"""

import math

from cleartree._support.errors import flag
from cleartree._support.text import bracketed, capitalised, counted, listed, rounded
from cleartree.metrics.metric import Metric, difference
from cleartree.outcomes.scoring import Findings, Scores
from cleartree.tree import edits
from cleartree.tree.fitted import FittedTree
from cleartree.validation.sizes import larger_tree

OPTIMISTIC = (
    "These look like the training rows, or the table they came from, "
    "so the scores are optimistic: test on other rows."
)
_UNEVEN = 4  # Past this many rows for each that they are worth, intervals cannot be relied on.
_FEW_GROUPS = 20
_TEXTBOOK_ROWS = 30  # Below this, a tree that is grown to the end is still small enough to read.
_SPARING = ("auto", "1se")  # The ways of pruning that prefer a smaller tree to the best.
_ONE_LEAF = "The tree is one leaf that gives every row the same answer, so it has no value."
_REFIT = "refit it on rows like these"
_MORE_DATA = "More rows, or columns that say more about the target, are the way forward."


def verdict_of(scores: Scores) -> list[str]:
    if scores.rows is None:
        return [f"No figure of these rows can be shown under {flag('min_cell')}.", "Test on more rows."]
    findings = scores.findings()
    if findings.no_value or (scores.tree and len(scores.tree.nodes) == 1):
        said = [findings.lead, findings.no_value or _ONE_LEAF, "" if findings.lead else findings.errors]
        said += [moves_text(scores), findings.way_out or _way_forward(scores.tree)]
    elif scores.doubts and not scores.on_training_rows:
        said = [*scores.doubts, findings.lead, findings.errors, moves_text(scores)]
    else:
        said = [findings.lead, findings.errors, findings.against_baseline, *_since_its_test(scores)]
        said.append(_next_step(scores, findings))
    return list(filter(None, [*said, _about_weights(scores), *scores.remarks]))


def _way_forward(tree: FittedTree | None) -> str:
    if tree is None:
        return _MORE_DATA
    said = [larger_tree(tree), _MORE_DATA]
    if tree.nodes.rows[0] < _TEXTBOOK_ROWS and tree.training.prune != "none" and tree.nodes.impurity[0]:
        said.append(f"To describe just these few rows, as a textbook would, give {flag('prune', 'none')}.")
    return " ".join(filter(None, said))


def _since_its_test(scores: Scores) -> list[str]:
    """The model's own test score beside the new one, whether it holds, and the leaves that moved."""
    if not (names := _compared_with_test(scores)):
        return [moves_text(scores)]
    fallen = _fallen(scores)
    name = (fallen or names)[0]
    measure, tested = scores.measures[name], scores.tested[name]
    then = bracketed(measure.text(tested), measure.interval(tested))
    both = f"its {measure.words} is {scores.text(name)} here, against {then} in its own test"
    if fallen or scores.moved:
        finding = (
            "It no longer holds" if fallen else "Its score has not clearly fallen, but it is out of date"
        )
        return [f"{finding}: {both}.", moves_text(scores)]
    return [f"It still holds, as far as these rows can tell: {both}."]


def _compared_with_test(scores: Scores) -> list[str]:
    watched = [name for name in _watched(scores) if name in scores.tested]
    return watched or [name for name in scores.core if name in scores.tested and name in _usable(scores)][:1]


def _fallen(scores: Scores) -> list[str]:
    """The metrics that are worse than in the model's own test, by more than chance and enough to matter."""
    fallen = []
    for name in _compared_with_test(scores):
        measure, change = scores.measures[name], difference(scores.tested[name], scores.metrics[name])
        matters = measure.overfit_lead if measure.overfit_lead < 1 else 0
        if measure.standing(change) == "worse" and abs(change.value) > matters:
            fallen.append(name)
    return fallen


def moves_text(scores: Scores) -> str:
    places = [f"{f'leaf {node}' if node else 'all rows'} ({change})" for node, change in scores.moved]
    return f"The outcomes have changed since training in {listed(places, 3)}." if places else ""


def _about_weights(scores: Scores) -> str:
    if _UNEVEN * scores.effective_rows >= (scores.rows or 0):
        return ""
    return (
        f"The weights are so uneven that these rows are worth only about {rounded(scores.effective_rows, 2)} "
        "with equal weights, so the intervals may be too narrow; consider trimming the heaviest."
    )


def _next_step(scores: Scores, findings: Findings) -> str:
    if scores.on_training_rows:
        return OPTIMISTIC
    tree, (doubt, cure) = scores.tree, _doubt(scores)
    advice = cure or findings.urgent_advice or (findings.advice if tree else "")
    if tree and not (doubt or cure):
        # A larger tree is no answer to overfitting, to a new population or to too small a test.
        best = min(tree.training.sizes, key=lambda size: size.loss, default=None)
        if tree.training.prune in _SPARING and best and best.leaves > len(tree.nodes.leaves):
            advice = advice or f"for a larger tree that may score better, try {flag('prune', 'best')}"
        # Rows that may have guided a person's choices cannot show that the tree does not overfit.
        may_have_guided = any(map(tree.training.notes.get, (edits.EDITED_AFTER_TEST, edits.FROM_MODEL)))
        if _checked_for_overfitting(scores) and not may_have_guided:
            doubt = "It shows no clear sign of overfitting"
    said = "; ".join(filter(None, [doubt, advice]))
    return f"{capitalised(said)}." if said else ""


def _usable(scores: Scores) -> dict[str, Metric]:
    return {name: metric for name, metric in scores.metrics.items() if metric.is_rounded or not metric.reason}


def _checked_for_overfitting(scores: Scores) -> list[str]:
    """The metrics whose training score can be set against these."""
    return [name for name in _watched(scores) if name in scores.training]


def _watched(scores: Scores) -> list[str]:
    return [name for name in _usable(scores) if scores.measures[name].overfit_lead < math.inf]


def _doubt(scores: Scores) -> tuple[str, str]:
    """What limits trust in the scores, and the cure if that is overfitting."""
    tree, measures, shift = scores.tree, scores.measures, scores.shift
    other_rows = shift and f"These rows are a different population from the training rows ({shift})"
    if scores.moved or _fallen(scores):
        return other_rows, _REFIT
    unsure = ""
    for name in _checked_for_overfitting(scores):
        measure, metric, trained = measures[name], scores.metrics[name], scores.training[name]
        if tree and trained.value > metric.value + measure.overfit_lead:
            both = f"{measure.words} {measure.text(trained)} in training, {measure.text(metric)} here"
            if not trained.value > metric.high:
                unsure = unsure or f"It may overfit ({both}), though that gap could be chance"
            elif shift and _compared_with_test(scores):  # It does no worse than in its own test.
                return other_rows, ""
            elif shift:
                return f"It scores lower ({both}) on what is a different population ({shift})", _REFIT
            elif tree.training.notes.get("size_by") == "by hand":
                return f"It overfits ({both})", "collapse a branch for a smaller tree"
            elif tree.training.prune in _SPARING:  # Smaller trees already scored worse.
                return f"It overfits somewhat ({both}), so trust the lower figure", ""
            else:
                rule = "auto" if tree.training.algorithm == "cart" else "1se"
                return f"It overfits ({both})", f"try {flag('prune', rule)} for a smaller tree"
    if other_rows:
        return other_rows, ""
    if scores.groups is not None and scores.groups < _FEW_GROUPS:
        return f"With only {counted(scores.groups, 'group')}, the test set is too small to be sure", ""
    for name, metric in _usable(scores).items():
        if metric.high - metric.low > measures[name].too_wide:
            words, span = measures[name].words, " and ".join(measures[name].ends(metric))
            return f"The test set is too small to be sure: {words} may lie anywhere between {span}", ""
    if scores.rows == 1:
        return "One row is too small a test set to tell anything", ""
    return unsure, ""
