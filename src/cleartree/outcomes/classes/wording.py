"""How a node's answer and its rows are put into words, for classes."""

import math
import re
from collections.abc import Mapping
from functools import cached_property, partial

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.formats import cells_wide, clipped, exact, percent, rounded
from cleartree._support.text import counted, distinct, printable
from cleartree.metrics.intervals import Z, wilson
from cleartree.outcomes.classes import counts as by_node
from cleartree.outcomes.classes.counts import training_weights
from cleartree.outcomes.protocol.wording import LeafWording, Observed, TextColumn, TextLayout
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import HIDDEN
from cleartree.tree.schema import Label

CLASSES_IN_FULL = 4  # With more, a node shows only its commonest.
_MOST_TERMS = 6
_WIDEST_HEADING = 20
_BY_RATIO = (
    "Among the columns whose gain is at least the average, the one with the best gain ratio is chosen. "
    "So a column can gain more and still lose, if its sides are nearer in size."
)
_BARE = re.compile(r"-?[\d.]+|true|false", re.IGNORECASE)


class ClassWording(LeafWording):
    gain_name = "Information gain"
    skill_name = "Brier skill"

    def __init__(self, tree: FittedTree) -> None:
        super().__init__(tree)
        target = tree.schema.target
        labels = [str(label) for label in target.classes]
        self.positive = target.positive
        self.class_names = [printable(name) for name in distinct(target.class_names or labels, labels)]
        # In a sentence, a class called 1 or true means nothing without its column.
        self.class_phrases = [f"{self.target}={n}" if _BARE.fullmatch(n) else n for n in self.class_names]
        order = target.column.order if len(target.column.order) == len(labels) else range(len(labels))
        self.class_order = sorted(order, key=lambda at: at != self.positive)
        self.focus_name = (
            "the predicted class" if self.positive is None else self.class_phrases[self.positive]
        )
        self.decision_note = self._decision_note()
        self.choice_note = _BY_RATIO if tree.training.criterion == "gain_ratio" else ""

    @property
    def subject(self) -> str:
        if self.positive is None:
            return super().subject
        return f"{super().subject}, with '{self.class_names[self.positive]}' as the positive class"

    @cached_property
    def focus(self) -> Array:
        return by_node.focus_of(self.tree)

    def values(self, leaf: int) -> Array:
        return self.nodes.value[:, self.focus[leaf]]

    def value_name(self, leaf: int) -> str:
        return self.class_phrases[int(self.focus[leaf])]

    @property
    def answers(self) -> Array:
        return self.tree.answers

    @property
    def outputs(self) -> Array:
        return self.nodes.value

    def label(self, node: int) -> Label:
        return self.tree.schema.target.classes[int(self.answers[node])]

    def rank(self, leaf: int) -> tuple[float, ...]:
        return int(self.focus[leaf]), -self.value(leaf)

    def figure(self, number: float) -> str:
        return percent(number, 1)

    def difference(self, size: float) -> str:
        return f"{100 * size:.1f}"

    def prediction(self, node: int) -> str:
        return self.class_names[int(self.answers[node])]

    def chance(self, node: int) -> str:
        return self.figure(self.value(node))

    def verdict(self, node: int) -> str:
        of = "" if self.focus[node] == self.answers[node] else f" of {self.value_name(node)}"
        return f"{self.prediction(node)}, with {self.chance(node)} chance{of}"

    def _decision_note(self) -> str:
        decision = self.tree.decision
        if decision.cutoff is not None and self.positive is not None:
            if decision.cutoff > 1:
                return "The cutoff flags no row."
            name, cutoff = self.class_names[self.positive], self._cutoff(decision.cutoff)
            return f"The prediction is {name} where its risk is at least {cutoff}."
        return "The prediction is the class with the least expected cost." if decision.costs else ""

    def _cutoff(self, cutoff: float) -> str:
        """As few digits as divide the nodes in the way that the cutoff does."""
        risks = self.values(0)
        for decimals in range(1, 9):
            short = math.floor(round(cutoff * 10 ** (decimals + 2), 6)) / 10**decimals
            if np.array_equal(risks >= min(short / 100, cutoff), risks >= cutoff):
                return f"{exact(short)}%"
        return exact(cutoff)

    def commonest(self, node: int, most: int) -> list[int]:
        counts = self.nodes.counts[node]
        return [at for at in np.argsort(-counts, kind="stable")[:most].tolist() if counts[at]]

    def share(self, node: int, of_class: int) -> str:
        """Of real rows."""
        return percent(int(self.nodes.counts[node, of_class]) / max(1, int(self.nodes.rows[node])))

    def summary(self, node: int) -> str:
        counts = self.nodes.counts[node]
        few = len(self.class_names) <= CLASSES_IN_FULL
        shown = self.class_order if few else self.commonest(node, CLASSES_IN_FULL - 1)
        parts = [f"{counts[at]:,} {self.class_phrases[at]} ({self.share(node, at)})" for at in shown]
        if rest := int(counts.sum() - counts[shown].sum()):
            parts.append(f"{rest:,} others")
        return f"{counted(int(self.nodes.rows[node]), 'row')}: {', '.join(parts)}"

    def layout(self, width: int, crowding: int) -> TextLayout:
        """Where the conditions need the room, fewer classes are counted."""
        is_pair = self.positive is not None
        in_full = is_pair or (len(self.class_names) <= CLASSES_IN_FULL and not crowding)
        counted_classes = self.class_order[: 1 if crowding else None] if in_full else []
        names = _short_names(self.class_names, width // (2 * len(counted_classes) + 3 if crowding else 3))
        before = [self._count_column(at, names[at]) for at in counted_classes]
        ranked = min(3, width * 3 // 10 // (max(map(cells_wide, names)) + 6))
        if not in_full and not crowding and ranked > 1:
            before = [TextColumn("commonest", partial(self._ranking, names, ranked), is_text=True)]
        heading, notes = "chance", []
        if self.positive is not None:
            heading = f"chance of {self._heading(self.positive, names[self.positive])}"
            if cells_wide(heading) > _WIDEST_HEADING or crowding > 1:
                heading, notes = "chance", [f"The chance is that of {self.focus_name}."]
        pairs = zip(names, self.class_names, strict=True)
        shortened = {short: name for short, name in pairs if short != name}
        after = [TextColumn(heading, self.chance)]
        return TextLayout(before, lambda node: names[self.answers[node]], after, notes, shortened)

    def _heading(self, at: int, short_name: str) -> str:
        return self.class_phrases[at] if cells_wide(self.class_phrases[at]) <= 14 else short_name

    def _count_column(self, at: int, short_name: str) -> TextColumn:
        return TextColumn(self._heading(at, short_name), lambda node: f"{self.nodes.counts[node, at]:,}")

    def _ranking(self, names: list[str], most: int, node: int) -> str:
        counts = self.nodes.counts[node]
        gap = " × " if any(name[:1].isdigit() for name in names) else " "  # "43 5" reads as one number.
        return ", ".join(f"{counts[at]:,}{gap}{names[at]}" for at in self.commonest(node, most))

    def own_value(self, node: int) -> float:
        return int(self.nodes.counts[node, self.focus[node]]) / max(1, int(self.nodes.rows[node]))

    @property
    def noticeable(self) -> float:
        return 0.005

    @property
    def own_heading(self) -> str:
        return "adjusted from" if len(self.adjustments) > 1 else super().own_heading

    def remark(self, node: int) -> str:
        counts, remarks = self.nodes.counts[node], [super().remark(node)]
        if counts[self.answers[node]] < counts.max():
            decision, cause = self.tree.decision, f"chances are {self.adjustment}"
            if self.answers[node] != np.argmax(self.nodes.value[node]):
                cause = "of the costs" if decision.cutoff is None else "of the cutoff"
            commonest = self.class_phrases[int(np.argmax(counts))]
            remarks.append(f"not {commonest}, its commonest class, because {cause}")
        return "; ".join(filter(None, remarks))

    @cached_property
    def _observed(self) -> list[list[Observed]]:
        return [by_node.observed(self.tree, tested=tested) for tested in (False, True)]

    def observed(self, node: int, *, tested: bool) -> Observed:
        return self._observed[tested][node]

    @cached_property
    def _shares(self) -> list[Array | None]:
        weights = training_weights(self.tree)
        return [weights / weights.sum(axis=1, keepdims=True), self.nodes.test_observed]

    def other_shares(self, node: int, *, tested: bool) -> Mapping[str, Observed]:
        shares, own = self._shares[tested], self.observed(node, tested=tested)
        if len(self.class_names) <= 2 or shares is None or np.isnan(shares[node]).any():
            return {}
        size, names = _rows_behind(own), self.class_phrases
        return {
            names[at]: Observed(share, *wilson(share * size, size))
            for at, share in zip(self.class_order, shares[node, self.class_order].tolist(), strict=True)
            if at != self.focus[node]
        }

    def observed_phrase(self, node: int, figure: str, *, tested: bool) -> str:
        seen = self.observed(node, tested=tested)
        if seen.is_rounded:
            return f"about {seen.value:.0%} {self.value_name(node)}"
        if figure:
            return f"{figure} {self.value_name(node)}"
        return "classes hidden" if math.isnan(seen.low) else f"exact share of {self.value_name(node)} hidden"

    @property
    def observed_note(self) -> str:
        among = "by weight" if self._has_sampling_weights else "among real rows"
        return f"Observed shares are of {self.focus_name} {among}"

    @property
    def _has_sampling_weights(self) -> bool:
        training = self.tree.training
        return training.weighted and (bool(self.tree.schema.weight) or not training.class_weights)

    def test_finding(self, node: int) -> str:
        counts = self.nodes.test_counts
        if counts is None or (count := counts[node, self.focus[node]]) == HIDDEN:
            return ""
        return f"of which {count:,} {self.value_name(node)}"

    @property
    def impurity_name(self) -> str:
        return "Gini impurity" if self.tree.training.criterion == "gini" else "entropy in bits"

    def impurity(self, number: float) -> str:
        return f"{number:z.4f}" if abs(number) >= 0.0005 or abs(number) < 1e-15 else rounded(number, 2)

    def working(self, node: int) -> list[str]:
        weights = self.nodes.observed[node] * self.nodes.weight[node]
        present = {at: rounded(float(weights[at]), 5) for at in self.class_order if weights[at] > 0}
        lines = []
        if self.is_weighted:
            parts = [f"{weight} {self.class_phrases[at]}" for at, weight in present.items()]
            by_class = f": {', '.join(parts)}" if len(parts) <= _MOST_TERMS else ""
            lines.append(f"weighted, {self.size(node)}{by_class}")
        is_gini = self.tree.training.criterion == "gini"
        shares = [f"{weight}/{self.size(node)}" for weight in present.values()]
        terms = [f"({share})²" if is_gini else f"{share} log₂({share})" for share in shares]
        if len(terms) > _MOST_TERMS:
            terms[2:-1] = ["…"]
        formula = ("1 − " if is_gini else "−") + " − ".join(terms)
        return [*lines, f"{self.impurity_name} = {formula} = {self.impurity_at(node)}"]

    def beyond_the_gain(self, node: int, gain: float) -> list[str]:
        if self.tree.training.criterion != "gain_ratio":
            return []
        sides = [int(self.nodes.left[node]), int(self.nodes.right[node])]
        shares = self.nodes.weight[sides] / self.nodes.weight[node]
        information = float(-np.sum(shares * np.log2(shares)))
        fractions = [f"{self.size(side)}/{self.size(node)}" for side in sides]
        formula = " − ".join(f"{fraction} log₂({fraction})" for fraction in fractions)
        gain_text, information_text, ratio_text = map(self.impurity, (gain, information, gain / information))
        return [
            f"Split information: −{formula} = {information_text}",
            f"Gain ratio: {gain_text} / {information_text} = {ratio_text}",
        ]


def _rows_behind(seen: Observed) -> float:
    """How many independent, equal rows would give this interval, by Wilson's formula read backwards."""
    end = seen.low if seen.value >= 0.5 else seen.high
    return Z**2 * end * (1 - end) / (seen.value - end) ** 2 if end != seen.value else math.nan


def _short_names(names: list[str], width: int) -> list[str]:
    short = [clipped(name, max(width, 8)) for name in names]
    if len(set(short)) == len(short):
        return short
    return [clipped(f"{number}: {name}", max(width, 8)) for number, name in enumerate(names, 1)]
