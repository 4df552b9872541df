"""A node's answer and its rows in words, derived from the outcome's description of a leaf.

An answer is a number, a class, or several of either. Nothing here knows which outcome it has.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.text import counted, exact, listed, percent, printable
from cleartree.outcomes.classes.counts import training_weights
from cleartree.outcomes.leaf import Classes, Leaf, Observed, has_sampling_weights, is_weighted
from cleartree.outcomes.registry import outcome_of
from cleartree.tree.edits import REFITTED
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import HIDDEN
from cleartree.tree.schema import Label

Prediction = Label | tuple["Prediction", ...]
CLASSES_IN_FULL = 4  # With more, a node shows only its commonest.
_REASONS = {
    "weighted": "weighted",
    "smoothed": "smoothed toward the node above",
    "bounded": "bounded to keep them in order",
}


def leaves_of(tree: FittedTree) -> "Leaves":
    leaf = outcome_of(tree.schema.target).leaf(tree)
    if len(tree.parts) > 1:
        return SeveralLeaves(tree, leaf)
    return ClassLeaves(tree, leaf, leaf.classes) if leaf.classes else Leaves(tree, leaf)


class Leaves:
    """For nodes that answer with one number. All text is safe for a terminal."""

    _observed_noun = "values"
    decision_note = ""  # How values become answers, if that is not obvious.

    def __init__(self, tree: FittedTree, leaf: Leaf) -> None:
        self.tree, self.nodes, self.leaf = tree, tree.nodes, leaf
        self.estimate = estimate = leaf.estimate
        self.target = printable(tree.schema.target.column.title)
        self.figure, self._observed = estimate.figure, cache(estimate.observed)
        self._figures = cache(self.figures)  # A report gives a node's on its card, and in two sums.
        self.noun = estimate.ratio_of or estimate.name or "prediction"
        # A ratio or a difference is a comparison already.
        self.has_lift = not (estimate.ratio_of or estimate.is_difference or estimate.is_signed)
        self.sides = (False,) if tree.nodes.test_rows is None else (False, True)  # The values of `tested`.
        self.parts: Sequence[Leaves] = (self,)  # One for each target.
        self.answers: Array = tree.nodes.value[:, 0]  # Equal for the nodes that give the same answer.

    def __reduce__(self) -> tuple[object, ...]:
        return leaves_of, (self.tree,)

    # The answer.

    def values(self, leaf: int) -> Array:
        """For every node, the figure that a reader follows on the way down to this leaf."""
        return self.nodes.value[:, 0]

    def value(self, node: int) -> float:
        return float(self.values(node)[node])

    def value_name(self, leaf: int) -> str:
        return self.estimate.name or "prediction"

    def label(self, node: int) -> Prediction:
        """What `predict` gives, as a plain Python value."""
        return self.value(node)

    def rank(self, leaf: int) -> tuple[float, ...]:
        """Rules are listed in this order."""
        return (-(self.estimate.good_sign or 1) * self.value(leaf),)

    def change(self, by: float) -> str:
        """A move from one value to another, with its sign."""
        return ("−" if by < 0 else "+") + self.figure(abs(by)).removeprefix("+")

    def prediction(self, node: int) -> str:
        return self.figure(self.value(node)) + self.estimate.unit

    def heading(self, node: int) -> str:
        """The prediction where no column says what it is."""
        ratio_of = self.estimate.ratio_of
        return f"{ratio_of} ×{self.prediction(node)}" if ratio_of else self.prediction(node)

    def chance(self, node: int) -> str:
        """The value behind the prediction, or nothing if they are one and the same."""
        return ""

    def aside(self, node: int) -> str:
        """What stands under the prediction in a table of rules."""
        if self.leaf.likely_range(node):
            return self.range_text(node)
        return self.leaf.aside(node) if self.leaf.aside else self.chance(node)

    def verdict(self, node: int) -> str:
        """The prediction in a sentence."""
        if not (name := self.estimate.name):
            return self.prediction(node)
        return f"{'an' if name[0] in 'aeiou' else 'a'} {name} of {self.prediction(node)}"

    def quoted(self, node: int) -> list[str]:
        return [f"{each.heading}: {each.cell(node)}" for each in self.leaf.quoted]

    def range_text(self, node: int) -> str:
        ends = self.leaf.likely_range(node)
        return self.interval(*ends) if ends else ""

    # What sets the answer apart from the plain figure of the node's rows.

    @cached_property
    def _adjustments(self) -> list[str]:
        steps = ["weighted"] if is_weighted(self.tree) else []
        if not np.array_equal(self.nodes.value, self.nodes.observed):
            steps.append("smoothed" if self.tree.training.smoothing else "bounded")
        return steps

    @property
    def adjustment(self) -> str:
        return listed(self._adjustments)

    @property
    def adjustment_note(self) -> str:
        reasons = listed([_REASONS[step] for step in self._adjustments])
        note = f"Counts are real training rows; {self.noun}s are {reasons}." if reasons else ""
        return f"{note} {self.leaf.caveat}".strip()

    def own_value(self, node: int) -> float:
        """What `value` would be with no adjustment."""
        return float(self.nodes.observed[node, 0])

    def own_figure(self, node: int, *, however_near: bool = False) -> str:
        """Nothing, if it reads the same as `value` or a reader would not notice the difference."""
        own, value = self.own_value(node), self.value(node)
        differs = abs(own - value) > (0 if however_near else self.estimate.noticeable)
        is_shown = differs and self._adjustments and self.figure(own) != self.figure(value)
        return self.figure(own) if is_shown else ""

    @property
    def own_heading(self) -> str:
        """What leads from `own_value` to `value`."""
        return f"{self._adjustments[-1]} from" if self._adjustments else ""

    def remark(self, node: int) -> str:
        """Why the prediction is not what the node's own rows say, where it is not."""
        own = self.own_figure(node, however_near=True)
        return f"{self.own_heading} {own}" if own else ""

    # The evidence.

    def observed(self, node: int, *, tested: bool) -> Observed:
        return self._observed(tested)[node]

    def interval(self, low: float, high: float) -> str:
        return "" if math.isnan(low) else f"{self.figure(low)} to {self.figure(high)}"

    def own_interval(self, node: int) -> str:
        seen = self.observed(node, tested=False)
        return self.interval(seen.low, seen.high)

    def evidence(self, node: int, *, tested: bool) -> str:
        return self.leaf.evidence(node, self.figure(self.observed(node, tested=tested).value), tested)

    def other_shares(self, node: int, *, tested: bool) -> Mapping[str, Observed]:
        """By name, the same evidence for each class but the node's own, where there are over two."""
        return self.leaf.classes.other_shares(node, tested) if self.leaf.classes else {}

    @property
    def observed_note(self) -> str:
        return f"Observed {self._observed_noun} are {self.estimate.meaning}"

    @property
    def flattery_note(self) -> str:
        if self.estimate.is_honest:
            return f"Each {self.noun} comes from training rows that did not choose the splits."
        if REFITTED in self.tree.training.notes:
            return (
                "The leaves were refitted. Their figures flatter the tree if the same rows chose its splits."
            )
        return "The tree was chosen to fit the training rows, so their figures flatter it."

    def summary(self, node: int) -> str:
        """The node's real training rows, such as "40 rows: 30 yes (75%), 10 no (25%)"."""
        return f"{counted(int(self.nodes.rows[node]), 'row')}: {self._figures(node)}"

    def figures(self, node: int) -> str:
        said = self.leaf.summary(node) if self.leaf.summary else self.evidence(node, tested=False)
        return "; ".join([said, *self.quoted(node)])

    def size(self, node: int, *, tested: bool = False) -> float:
        """The node's share of the population, which is by weight if rows have weights. NaN if unknown."""
        if not tested:
            return float(self.tree.population[node] / self.tree.population[0])
        if (shares := self.nodes.figures.get("test_share")) is not None:
            return float(shares[node])
        rows, everyone = self.tested_rows(node), self.tested_rows(0)
        is_known = rows is not None and everyone and not self.tree.schema.weight
        return (rows or 0) / (everyone or 1) if is_known else math.nan

    def tested_rows(self, node: int) -> int | None:
        """None with no test, or where min_cell hides the count."""
        rows = self.nodes.test_rows
        return None if rows is None or rows[node] == HIDDEN else int(rows[node])

    def test_finding(self, node: int) -> str:
        """What follows "Tested on 40 rows, ", if anything does."""
        is_known = not math.isnan(self.observed(node, tested=True).value)
        return f"with {self.evidence(node, tested=True)}" if is_known else ""


class ClassLeaves(Leaves):
    _observed_noun = "shares"

    def __init__(self, tree: FittedTree, leaf: Leaf, classes: Classes) -> None:
        super().__init__(tree, leaf)
        self.classes, self.answers, self.positive = classes, tree.answers, tree.schema.target.positive
        self.focus_name = "the predicted class" if self.positive is None else classes.phrases[self.positive]
        self.decision_note = self._decision_note()

    def values(self, leaf: int) -> Array:
        return self.nodes.value[:, self.classes.focus[leaf]]

    def value_name(self, leaf: int) -> str:
        return self.classes.phrases[int(self.classes.focus[leaf])]

    def label(self, node: int) -> Label:
        return self.tree.schema.target.classes[int(self.answers[node])]

    def rank(self, leaf: int) -> tuple[float, ...]:
        """With ordered classes, the leaf whose rows stand highest on average comes first."""
        if self.classes.is_ordered:
            return (-sum(place * self.nodes.value[leaf, at] for place, at in enumerate(self.classes.order)),)
        return int(self.classes.focus[leaf]), -self.value(leaf)

    def change(self, by: float) -> str:
        return f"{'−' if by < 0 else '+'}{100 * abs(by):.1f}"

    def prediction(self, node: int) -> str:
        return self.classes.names[int(self.answers[node])]

    def chance(self, node: int) -> str:
        return self.figure(self.value(node))

    def verdict(self, node: int) -> str:
        of = "" if self.classes.focus[node] == self.answers[node] else f" of {self.value_name(node)}"
        return f"{self.prediction(node)}, with {self.chance(node)} chance{of}"

    def _decision_note(self) -> str:
        decision = self.tree.decision
        if decision.cutoff is None or self.positive is None:
            return "The prediction is the class with the least expected cost." if decision.costs else ""
        if decision.cutoff > 1:
            return "The cutoff flags no row."
        name, cutoff = self.classes.names[self.positive], _cutoff_text(decision.cutoff, self.values(0))
        return f"The prediction is {name} where its risk is at least {cutoff}."

    @cached_property
    def _shares(self) -> Array:
        weights = training_weights(self.tree)
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    def share(self, node: int, of_class: int) -> float:
        """By sampling weight, if there is any, and never by `class_weight`."""
        return float(self._shares[node, of_class])

    def commonest(self, node: int, most: int) -> list[int]:
        shares = self._shares[node]
        return [at for at in np.argsort(-shares, kind="stable")[:most].tolist() if shares[at]]

    def own_value(self, node: int) -> float:
        return self.share(node, self.classes.focus[node])

    @property
    def own_heading(self) -> str:
        is_twofold = self.tree.training.class_weights and len(self._adjustments) > 1
        return "adjusted from" if is_twofold else super().own_heading

    def remark(self, node: int) -> str:
        counts, remarks = self.nodes.counts[node], [super().remark(node)]
        if counts[self.answers[node]] < counts.max():
            cause = f"chances are {self.adjustment}"
            if self.answers[node] != np.argmax(self.nodes.value[node]):
                cause = "of the costs" if self.tree.decision.cutoff is None else "of the cutoff"
            commonest = self.classes.phrases[int(np.argmax(counts))]
            remarks.append(f"not {commonest}, its commonest class, because {cause}")
        return "; ".join(filter(None, remarks))

    def figures(self, node: int) -> str:
        counts, phrases = self.nodes.counts[node].tolist(), self.classes.phrases
        few = len(phrases) <= CLASSES_IN_FULL
        shown = list(self.classes.order) if few else self.commonest(node, CLASSES_IN_FULL - 1)
        how = " by weight" if has_sampling_weights(self.tree) else ""
        parts = [f"{counts[at]:,} {phrases[at]} ({percent(self.share(node, at))}{how})" for at in shown]
        if rest := sum(counts) - sum(counts[at] for at in shown):
            parts.append(f"{rest:,} others")
        return ", ".join(parts)

    def test_finding(self, node: int) -> str:
        counts = self.nodes.test_counts
        if counts is None or (count := counts[node, self.classes.focus[node]]) == HIDDEN:
            return ""
        return f"of which {count:,} {self.value_name(node)}"


def _cutoff_text(cutoff: float, risks: Array) -> str:
    """As few digits as divide the nodes in the way that the cutoff does."""
    for decimals in range(1, 9):
        short = math.floor(round(cutoff * 10 ** (decimals + 2), 6)) / 10**decimals
        if np.array_equal(risks >= min(short / 100, cutoff), risks >= cutoff):
            return f"{exact(short)}%"
    return exact(cutoff)


class SeveralLeaves(Leaves):
    """Each target in turn, or the first where there is room for only one figure."""

    def __init__(self, tree: FittedTree, leaf: Leaf) -> None:
        super().__init__(tree, leaf)
        self.parts = [leaves_of(part) for part in tree.parts]
        together = np.column_stack([part.answers for part in self.parts])
        self.answers = np.unique(together, axis=0, return_inverse=True)[1].ravel()

    def _each(self, say: Callable[[Leaves], str]) -> str:
        return "; ".join(f"{part.target}: {text}" for part in self.parts if (text := say(part)))

    def values(self, leaf: int) -> Array:
        return self.parts[0].values(leaf)

    def value_name(self, leaf: int) -> str:
        return f"{self.parts[0].target}: {self.parts[0].value_name(leaf)}"

    def label(self, node: int) -> Prediction:
        return tuple(part.label(node) for part in self.parts)

    def rank(self, leaf: int) -> tuple[float, ...]:
        return self.parts[0].rank(leaf)

    def change(self, by: float) -> str:
        return self.parts[0].change(by)

    def prediction(self, node: int) -> str:
        return self._each(lambda part: part.prediction(node))

    def verdict(self, node: int) -> str:
        return self._each(lambda part: part.verdict(node))

    def range_text(self, node: int) -> str:
        return self._each(lambda part: part.range_text(node))

    def own_figure(self, node: int, *, however_near: bool = False) -> str:
        return ""

    def remark(self, node: int) -> str:
        return self._each(lambda part: part.remark(node))

    def summary(self, node: int) -> str:
        return f"{counted(int(self.nodes.rows[node]), 'row')}. {self._each(lambda part: part.figures(node))}"

    def test_finding(self, node: int) -> str:
        return ""
