"""What a picture shows of a node's answer, in terms that any outcome can fill and any picture can draw."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.colours import Palette
from cleartree.document.blocks import Axis, Chart
from cleartree.outcomes.protocol.wording import LeafWording
from cleartree.tree.fitted import FittedTree

Stripe = tuple[float, str]  # A share, and its colour.
KeyEntry = tuple[Sequence[str], str]  # One colour or the steps of a scale, and what it means.


@dataclass(frozen=True)
class Shares:
    """One bar, divided into parts."""

    stripes: Sequence[Stripe]


@dataclass(frozen=True)
class Bar:
    name: str
    length: float  # From 0 to 1.
    figure: str
    colour: str


@dataclass(frozen=True)
class Bars:
    """A named bar on each line, such as the commonest classes or the two arms of a trial."""

    bars: Sequence[Bar]


@dataclass(frozen=True)
class Span:
    """A place and a range around it, on a scale that runs from 0 to 1."""

    low: float
    at: float
    high: float
    colour: str
    reference: float | None = None  # A place to compare with, such as no effect.


@dataclass(frozen=True)
class Steps:
    """A small step curve, such as Kaplan-Meier's, in the unit square. Each `y` holds until the next `x`."""

    x: Sequence[float]
    y: Sequence[float]
    colour: str
    counts: Sequence[str] = ()  # Written under it, evenly spaced from end to end.


@dataclass(frozen=True)
class Caption:
    """A line of text. A long `name`, which follows the text, is shortened to fit."""

    text: str
    name: str = ""
    muted: bool = False
    may_wrap: bool = False  # Whether it takes two lines, and does not widen its card, where room is short.


@dataclass(frozen=True)
class Answer:
    """An answer on its colour, for a card that has several."""

    text: str
    colour: str


Mark = Shares | Bars | Span | Steps | Caption | Answer


@dataclass(frozen=True)
class Flagging:
    """How a tree that answers by a cutoff does so."""

    risks: Array  # Of each node.
    flagged: Array  # Whether each node is flagged now.
    risk_of: str
    answers: tuple[str, str]  # Of a flagged node, and of any other.
    colours: tuple[str, str]


class LeafMarks(ABC):
    """Made for one picture, whose scales span the nodes that are `shown`: by default, all."""

    words: LeafWording  # Each outcome sets its own.

    def __init__(
        self, tree: FittedTree, shown: Sequence[int] | None = None, palette: Palette | None = None
    ) -> None:
        self.tree, self.nodes, self.palette = tree, tree.nodes, palette or Palette()
        self.shown = np.arange(len(tree.nodes)) if shown is None else np.asarray(shown)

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
    def note(self) -> str:
        """What the marks mean, in a sentence or two."""

    @abstractmethod
    def axis(self, values: Sequence[float]) -> Axis:
        """A scale that spans some values of the wording's `observed`, for a forest plot."""

    def stripes(self, node: int) -> list[Stripe]:
        """The colours of the branch that leads to the node."""
        return [(1.0, self.colour(node))]

    def heading(self, node: int) -> str:
        """What an end's card says first, on the node's colour. It may be nothing."""
        return self.words.prediction(node)

    def remark_marks(self, node: int) -> Iterator[Caption]:
        """Why the answer is not what the node's own rows say, where a reader would notice."""
        if own := self.words.own_figure(node, self.words.noticeable):
            yield Caption(f"{self.words.own_heading} {own}", muted=True, may_wrap=True)

    def interval_marks(self, node: int) -> Iterator[Caption]:
        """The 95% interval of each figure on an end's card."""
        seen = self.words.observed(node, tested=False)
        if interval := self.words.interval(seen.low, seen.high):
            yield Caption(f"({interval})")

    @property
    def parts(self) -> Sequence["LeafMarks"]:
        """Each has a forest plot of its own."""
        return [self]

    def charts(self) -> Iterator[Chart]:
        """The report's charts that need no test rows."""
        return iter(())

    def about(self) -> tuple[str, str]:
        """A few words on the outcome for the report's heading, and a name to stress after them."""
        return "", ""

    def flagging(self) -> Flagging | None:
        """None, unless the answers follow from a cutoff that a reader may move."""
        return None


def position(value: float, ends: tuple[float, float]) -> float:
    """Where a value lies between two ends, from 0 to 1."""
    low, high = ends
    return (value - low) / (high - low) if 0 < high - low < math.inf else 0.5
