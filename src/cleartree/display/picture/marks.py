"""The colours and marks that stand for a node's answer, derived from the outcome's description of a leaf."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.colours import CLASSES, LINE, NEGATIVE, POSITIVE, RISK, Palette, class_colours, mixed
from cleartree._support.text import counted, percent
from cleartree.display.picture.shapes import KeyEntry
from cleartree.explain.leaves import ClassLeaves, Leaves
from cleartree.outcomes.leaf import Bar, Bars, Caption, Steps, has_sampling_weights, position

Stripe = tuple[float, str]  # A share, and its colour.
_RANKED_CLASSES, _MOST_TARGETS = 3, 4


class Shares(NamedTuple):
    """One bar, divided into parts."""

    stripes: Sequence[Stripe]


class Span(NamedTuple):
    """A place and a range around it, on a scale that runs from 0 to 1."""

    low: float
    at: float
    high: float
    colour: str
    reference: float | None = None  # A place to compare with, such as no effect.


class Answer(NamedTuple):
    """Words on their colour."""

    text: str
    colour: str


Mark = Shares | Bars | Span | Steps | Caption | Answer


class Flagging(NamedTuple):
    """How a tree that answers by a cutoff does so."""

    risks: Array  # Of each node.
    flagged: Array  # Whether each node is flagged now.
    flag: Answer  # Of a flagged node.
    clear: Answer


def marks_of(leaves: Leaves, shown: Sequence[int] | None = None, palette: Palette | None = None) -> "Marks":
    """For one picture, whose scales span the nodes that are `shown`: by default, all."""
    palette = palette or Palette()
    if len(leaves.parts) > 1:
        parts = [marks_of(part, shown, palette) for part in leaves.parts[:_MOST_TARGETS]]
        return _SeveralMarks(leaves, parts)
    if isinstance(leaves, ClassLeaves):
        return _RiskMarks(leaves, palette) if leaves.classes.goes_by_risk else _ClassMarks(leaves, palette)
    return _NumberMarks(leaves, shown or range(len(leaves.nodes)), palette)


class Marks(ABC):
    shows_intervals = False  # Whether every end has its interval without being asked.
    flagging: Flagging | None = None  # Where the answers follow from a cutoff that a reader may move.

    def __init__(self, leaves: Leaves, parts: Sequence["Marks"] = ()) -> None:
        self.leaves, self.parts = leaves, parts or [self]  # Each has a forest plot of its own.

    @abstractmethod
    def colour(self, node: int) -> str:
        """The colour of the node's answer."""

    @abstractmethod
    def marks(self, node: int, *, is_end: bool) -> Iterator[Mark]:
        """What the node's card stacks under its heading. An end is headed by its answer, not a question."""

    @abstractmethod
    def key(self) -> list[KeyEntry]:
        """What the colours mean."""

    @abstractmethod
    def notes(self) -> list[str]:
        """Sentences on what the marks mean."""

    def stripes(self, node: int) -> list[Stripe]:
        """The colours of the branch that leads to the node."""
        return [(1.0, self.colour(node))]

    def heading(self, node: int) -> str:
        """What an end's card says first, on the node's colour. It may be nothing."""
        return self.leaves.heading(node)

    def interval_marks(self, node: int) -> Iterator[Caption]:
        """The 95% interval of each figure on an end's card."""
        if interval := self.leaves.own_interval(node):
            ratio_of = self.leaves.estimate.ratio_of
            if ratio_of and (remark := self.leaves.remark(node)):  # The interval is of the rows' own figure.
                yield Caption(remark)
                ratio_of = ""
            yield Caption(f"{ratio_of} ({interval})".lstrip())


class _NumberMarks(Marks):
    """All cards share one scale of colour and one of place."""

    def __init__(self, leaves: Leaves, shown: Sequence[int], palette: Palette) -> None:
        super().__init__(leaves)
        self._shown, self._palette, self._spread = shown, palette, leaves.leaf.spread
        self.shows_intervals = self._spread == "interval"
        self._diverges = leaves.estimate.is_difference and not palette.in_order
        values = leaves.answers[list(shown)]
        self._values = float(values.min()), float(values.max())

    def colour(self, node: int) -> str:
        return self._colour_of(self.leaves.value(node))

    def _colour_of(self, value: float) -> str:
        if not self._diverges:
            return self._palette.ramp(position(value, self._values))
        # Pale at no difference, and of another hue on each side of it.
        strength = abs(value) / (max(map(abs, self._values)) or 1)
        if not (good := self.leaves.estimate.good_sign):  # Red would call one side a harm.
            return mixed(LINE, CLASSES[3] if value > 0 else CLASSES[2], strength)
        return mixed(LINE, CLASSES[0] if good * value > 0 else POSITIVE, strength)

    def key(self) -> list[KeyEntry]:
        steps, (low, high) = self._palette.steps(), map(self.leaves.figure, self._values)
        if self._diverges:
            steps = [*map(self._colour_of, np.linspace(*self._values, len(steps)).tolist())]
        return [(steps, f"{self.leaves.value_name(0)}, from {low} to {high}")]

    def _span(self, node: int) -> tuple[float, float, float]:
        leaves = self.leaves
        if self._spread == "interval":
            seen = leaves.observed(node, tested=False)
            return seen.low, seen.value, seen.high
        if ends := leaves.leaf.likely_range(node):
            return ends[0], leaves.value(node), ends[1]
        centre, deviation = leaves.own_value(node), float(leaves.nodes.deviation[node])
        return centre - deviation, centre, centre + deviation

    @cached_property
    def _scale(self) -> tuple[float, float]:
        places = [place for node in self._shown for place in self._span(node)]
        places += [*self._values, 0] if self._spread == "interval" else []
        return float(np.nanmin(places)), float(np.nanmax(places))

    def marks(self, node: int, *, is_end: bool) -> Iterator[Mark]:
        if self._spread:
            yield from self._spread_marks(node, is_end)
        yield from self.leaves.leaf.marks(node, is_end)

    def _spread_marks(self, node: int, is_end: bool) -> Iterator[Mark]:
        leaves, span = self.leaves, self._span(node)
        reference = 0.0 if leaves.estimate.is_difference else leaves.own_value(0)
        values = (span[1] if np.isnan(value) else value for value in (*span, reference))
        low, at, high, compared = (min(1.0, max(0.0, position(value, self._scale))) for value in values)
        own = leaves.figure(leaves.own_value(node))
        if self._spread == "deviation":
            yield Span(low, at, high, self.colour(node))
            deviation = leaves.figure(leaves.nodes.deviation[node])
            yield Caption(leaves.range_text(node) or f"{'' if is_end else own} ± {deviation}")
        else:
            yield Span(low, at, high, self.colour(node), compared)
            figure = f"{leaves.noun} {own}{leaves.estimate.unit}"
            yield Caption(leaves.own_interval(node) if is_end else figure)

    def notes(self) -> list[str]:
        leaves = self.leaves
        notes = [leaves.leaf.marks_note, *(self._spread_notes() if self._spread else [])]
        if leaves.estimate.is_difference:
            notes.append(leaves.flattery_note)
        if leaves.adjustment:
            notes.append(f"{leaves.noun.capitalize()}s are {leaves.adjustment}.")
        return [note for note in (*notes, leaves.leaf.caveat) if note]

    def _spread_notes(self) -> list[str]:
        leaves, noun = self.leaves, self.leaves.noun
        scale = "on a scale from {} to {}".format(*map(leaves.figure, self._scale))
        if self._spread == "interval":
            line = f"no {noun}" if leaves.estimate.is_difference else f"the {noun} of all rows"
            return [f"Bars show the {noun} and its 95% interval, {scale}, and the grey line is {line}."]
        show = f"show {leaves.estimate.meaning} ± one standard deviation, {scale}."
        if any(map(leaves.leaf.likely_range, self._shown)):
            return ["A leaf's range holds nine in ten new rows like its own.", f"Other bars {show}"]
        return [f"Bars {show}"]


class _ClassMarks(Marks):
    """A few classes have a colour each. Many are ranked on each card, and colour shows how sure it is."""

    leaves: ClassLeaves

    def __init__(self, leaves: ClassLeaves, palette: Palette) -> None:
        super().__init__(leaves)
        self._palette, self._classes = palette, leaves.classes
        labels, order = leaves.tree.schema.target.classes, list(range(len(leaves.classes.names)))
        usual = class_colours(len(order), self._classes.order if self._classes.is_ordered else ())
        if leaves.positive is not None:
            usual = (POSITIVE, NEGATIVE) if leaves.positive == 0 else (NEGATIVE, POSITIVE)
        elif self._classes.is_ordered and usual:
            usual = tuple(usual[at] for at in self._classes.order)
            order = list(self._classes.order)
        chosen = palette.named([(str(labels[at]), self._classes.names[at]) for at in order], usual)
        self._colours = dict(zip(order, chosen, strict=False))  # Empty where they are too many to tell apart.
        if (positive := leaves.positive) is not None:
            answers = [Answer(self._classes.names[at], self._colours[at]) for at in (positive, 1 - positive)]
            self.flagging = Flagging(leaves.values(0), leaves.answers == positive, *answers)

    def colour(self, node: int) -> str:
        answer = int(self.leaves.answers[node])
        return self._colours.get(answer) or self._palette.ramp(float(self.leaves.nodes.value[node, answer]))

    def stripes(self, node: int) -> list[Stripe]:
        if not self._colours:
            return super().stripes(node)
        return [
            (share, self._colours[at]) for at in self._classes.order if (share := self.leaves.share(node, at))
        ]

    def marks(self, node: int, *, is_end: bool) -> Iterator[Mark]:
        leaves = self.leaves
        if self._colours:
            yield Shares(self.stripes(node))
        else:
            shares = {at: leaves.share(node, at) for at in leaves.commonest(node, _RANKED_CLASSES)}
            names, colour = self._classes.names, self._palette.ramp(0.75)
            yield Bars([Bar(names[at], share, percent(share), colour) for at, share in shares.items()])
        if is_end or self._colours:
            # Class weights make the tree's chances no share of any real rows.
            rate = leaves.own_value(node) if leaves.tree.training.class_weights else leaves.value(node)
            yield Caption(leaves.figure(rate), leaves.value_name(node))

    def key(self) -> list[KeyEntry]:
        if self._colours:
            return [([self._colours[at]], self._classes.names[at]) for at in self._classes.order]
        return [(self._palette.steps(), "share of the predicted class, from 0% to 100%")]

    def notes(self) -> list[str]:
        tree = self.leaves.tree
        rows = "the training rows by weight" if has_sampling_weights(tree) else "real training rows"
        if tree.training.class_weights:
            return [f"Bars and shares show {rows}; the tree answers by class weights too."]
        is_adjusted = not np.array_equal(tree.nodes.value, tree.nodes.observed)
        how = "smoothed" if tree.training.smoothing else "bounded"
        return [f"Bars show {rows}{f', and the chances under them are {how}' if is_adjusted else ''}."]


class _RiskMarks(_ClassMarks):
    """Where nearly every leaf has the same answer, each is headed and coloured by its risk."""

    def __init__(self, leaves: ClassLeaves, palette: Palette) -> None:
        super().__init__(leaves, palette)
        risks, own = leaves.values(0)[leaves.nodes.leaves], self._colours[leaves.positive or 0]
        self._ends = float(risks.min()), float(risks.max())
        self._scale = palette if palette.is_scale else Palette(RISK if own == POSITIVE else (own,))

    def colour(self, node: int) -> str:
        return self._scale.ramp(position(self.leaves.value(node), self._ends))

    def stripes(self, node: int) -> list[Stripe]:
        return [(1.0, mixed(self.colour(node), LINE, 0.3))]

    def heading(self, node: int) -> str:
        return f"{self.leaves.chance(node)} {self.leaves.focus_name}"

    def marks(self, node: int, *, is_end: bool) -> Iterator[Mark]:
        if not is_end:
            yield Caption(self.leaves.chance(node), self.leaves.focus_name)

    def key(self) -> list[KeyEntry]:
        low, high = map(self.leaves.figure, self._ends)
        return [(self._scale.steps(), f"risk of {self.leaves.focus_name}, from {low} to {high}")]

    def notes(self) -> list[str]:
        adjustment = self.leaves.adjustment
        return [f"Risks are from the training rows{f', {adjustment}' if adjustment else ''}."]


class _SeveralMarks(Marks):
    """Those of each target, stacked."""

    def colour(self, node: int) -> str:
        return LINE

    def heading(self, node: int) -> str:
        return ""

    def marks(self, node: int, *, is_end: bool) -> Iterator[Mark]:
        for part in self.parts:
            yield Caption("", part.leaves.target, muted=True)
            if is_end:
                yield Answer(part.heading(node), part.colour(node))
            yield from part.marks(node, is_end=is_end)

    def interval_marks(self, node: int) -> Iterator[Caption]:
        for part in self.parts:
            yield from (Caption(caption.text, part.leaves.target) for caption in part.interval_marks(node))

    def key(self) -> list[KeyEntry]:
        return [
            (colours, f"{part.leaves.target}: {says}") for part in self.parts for colours, says in part.key()
        ]

    def notes(self) -> list[str]:
        """A sentence that is true of every target is said once."""
        notes = {part.leaves.target: part.notes() for part in self.parts}
        said = [
            sentence if all(sentence in other for other in notes.values()) else f"{name}: {sentence}"
            for name, sentences in notes.items()
            for sentence in sentences
        ]
        if left_out := len(self.leaves.parts) - len(self.parts):
            said.append(f"The rules also give {counted(left_out, 'more target')}.")
        return list(dict.fromkeys(said))
