"""The description of a leaf's classes."""

import math
import re
from functools import cache, partial

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.text import counted, distinct, percent, printable, rounded
from cleartree.document.blocks import Axis
from cleartree.metrics.metric import Z, wilson
from cleartree.outcomes.classes import counts
from cleartree.outcomes.classes.counts import training_weights
from cleartree.outcomes.leaf import (
    Classes,
    Impurity,
    Leaf,
    LeafEstimate,
    Observed,
    has_sampling_weights,
    is_weighted,
    node_size,
)
from cleartree.tree.fitted import FittedTree

_MOST_TERMS = 6
_BARE = re.compile(r"-?[\d.]+|true|false", re.IGNORECASE)


def class_leaf(tree: FittedTree) -> Leaf:
    target, training, positive = tree.schema.target, tree.training, tree.schema.target.positive
    labels = [str(label) for label in target.classes]
    names = [printable(name) for name in distinct(target.class_names or labels, labels)]
    # In a sentence, a class called 1 or true means nothing without its column.
    phrases = [f"{printable(target.column.title)}={n}" if _BARE.fullmatch(n) else n for n in names]
    natural = target.column.order if len(target.column.order) == len(labels) else range(len(labels))
    order, focus = sorted(natural, key=lambda at: at != positive), counts.focus_of(tree)
    focus_name = "the predicted class" if positive is None else phrases[positive]

    @cache
    def observed(tested: bool) -> list[Observed]:
        return counts.observed(tree, tested=tested)

    @cache
    def shares(tested: bool) -> Array | None:
        weights = training_weights(tree)
        return tree.nodes.test_observed if tested else weights / weights.sum(axis=1, keepdims=True)

    def other_shares(node: int, tested: bool) -> dict[str, Observed]:
        if len(names) <= 2 or (found := shares(tested)) is None or np.isnan(found[node]).any():
            return {}
        size, own = _rows_behind(observed(tested)[node]), found[node].tolist()
        return {
            phrases[at]: Observed(own[at], *wilson(own[at] * size, size)) for at in order if at != focus[node]
        }

    def evidence(node: int, share: str, tested: bool) -> str:
        seen, name = observed(tested)[node], phrases[focus[node]]
        if seen.is_rounded:
            return f"about {seen.value:.0%} {name}"
        if share:
            return f"{share} {name}"
        return "classes hidden" if math.isnan(seen.low) else f"exact share of {name} hidden"

    classes = Classes(names, phrases, order, focus, other_shares, goes_by_risk=counts.goes_by_risk(tree))
    which = "" if positive is None else f", with '{names[positive]}' as the positive class"
    return Leaf(
        subject=f"Classification of {target.column.name!r}{which}",
        estimate=LeafEstimate(
            figure=lambda share: percent(share, 1),
            observed=observed,
            meaning=f"of {focus_name} {'by weight' if has_sampling_weights(tree) else 'among real rows'}",
            axis=lambda values: Axis.of_shares(f"Share of {focus_name}", max(values)),
            noticeable=0.005,
        ),
        impurity=Impurity(
            "Gini impurity" if training.criterion == "gini" else "entropy in bits",
            gain="Information gain",
            figure=_impurity_figure,
            working=partial(_class_working, tree, classes),
        ),
        evidence=evidence,
        classes=classes,
        about=(counted(len(names), "class", "classes"), "")
        if positive is None
        else ("positive class:", focus_name),
        skill=("Brier skill", Leaf.skill[1]),
    )


def _rows_behind(seen: Observed) -> float:
    """How many independent, equal rows would give this interval, by Wilson's formula read backwards."""
    end = seen.low if seen.value >= 0.5 else seen.high
    return Z**2 * end * (1 - end) / (seen.value - end) ** 2 if end != seen.value else math.nan


def _impurity_figure(number: float) -> str:
    return f"{number:z.4f}" if abs(number) >= 0.0005 or abs(number) < 1e-15 else rounded(number, 2)


def _class_working(tree: FittedTree, classes: Classes, node: int) -> tuple[list[str], str]:
    """Gini's 1 − Σp², or the entropy −Σp log₂ p."""
    weights, size = tree.nodes.observed[node] * tree.nodes.weight[node], node_size(tree, node)
    present = {at: rounded(float(weights[at]), 5) for at in classes.order if weights[at] > 0}
    lines = []
    if is_weighted(tree):
        parts = [f"{weight} {classes.phrases[at]}" for at, weight in present.items()]
        lines.append(f"weighted, {size}" + (f": {', '.join(parts)}" if len(parts) <= _MOST_TERMS else ""))
    is_gini = tree.training.criterion == "gini"
    shares = [f"{weight}/{size}" for weight in present.values()]
    terms = [f"({share})²" if is_gini else f"{share} log₂({share})" for share in shares]
    if len(terms) > _MOST_TERMS:
        terms[2:-1] = ["…"]
    return lines, ("1 − " if is_gini else "−") + " − ".join(terms)
