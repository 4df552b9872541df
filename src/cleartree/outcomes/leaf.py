"""How an outcome describes the leaves of one tree.

The description is data. The printed tree, the picture, the rules, the arithmetic of a split and the columns
of `predict` are all derived from it, by code that knows no outcome. Its text is safe for a terminal.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.text import count_text, rounded
from cleartree.document.blocks import Axis, Chart
from cleartree.metrics.metric import Z, student
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import Nodes

NodeText = Callable[[int], str]
SIGNED = "signed_"  # In `Training.notes`, before the name of a target that was negative in a training row.
_MEDIAN_ERROR = math.sqrt(math.pi / 2)  # A median's standard error over a mean's, for normal data.


@dataclass(frozen=True)
class Observed:
    """What a node's rows show, with its 95% interval and the same figure for all rows. NaN where unknown."""

    value: float = math.nan
    low: float = math.nan
    high: float = math.nan
    overall: float = math.nan
    is_rounded: bool = False  # Whether `min_cell` leaves only a rough value.

    @staticmethod
    def by_node(*fields: Array) -> list["Observed"]:
        """From an array for each field."""
        return list(map(Observed, *(field.tolist() for field in fields)))


@dataclass(frozen=True)
class LeafEstimate:
    """The one figure that a node goes by, which is in `nodes.value`."""

    figure: Callable[[float], str]
    observed: Callable[[bool], Sequence[Observed]]  # By node, in the training or (if true) the test rows.
    meaning: str  # What the observed values are, in the plural.
    axis: Callable[[Sequence[float]], Axis]  # A scale that spans some of them.
    name: str = ""  # Such as "rate", if "prediction" says too little.
    unit: str = ""  # It follows a figure that stands alone.
    noticeable: float = 0.0  # A leaf shows its rows' own figure where its prediction is further off.
    ratio_of: str = ""  # Set if it is a multiple of that of all rows, as a hazard is.
    is_difference: bool = False  # Whether it has a sign, and 0 means none.
    is_signed: bool = False  # Whether it is of amounts that can be negative, whose ratios mean nothing.
    good_sign: int = 0  # That of a difference which helps, or 0 if neither is known to.
    is_honest: bool = False  # Whether it comes from rows that did not choose the splits.


@dataclass(frozen=True)
class Statistic:
    """A column of the printed tree. One that is empty is left out."""

    heading: str
    cell: NodeText
    brief: NodeText | None = None  # In place of `cell`, where the conditions need the room.
    is_optional: bool = False  # Whether it goes where they need still more.
    is_text: bool = False  # Text is aligned on the left, and figures on the right.


@dataclass(frozen=True)
class Quoted:
    """A figure that readers cite, such as survival at five years."""

    heading: str
    value: Callable[[int], float]
    figure: NodeText
    detail: NodeText  # What must be cited with it.

    def cell(self, node: int) -> str:
        return f"{self.figure(node)} ({self.detail(node)})"


@dataclass(frozen=True)
class Impurity:
    """What a split reduces."""

    name: str
    gain: str = "Reduction"
    weight: str = ""  # What `nodes.weight` measures, if it is not rows.
    figure: Callable[[float], str] = lambda number: rounded(number, 5)
    working: Callable[[int], tuple[list[str], str]] | None = None  # A node's first lines, and its formula.


@dataclass(frozen=True, eq=False)
class Classes:
    """For a node that answers with a class. Its estimate is the chance of the class in `focus`."""

    names: Sequence[str]
    phrases: Sequence[str]  # The names as they stand in a sentence.
    order: Sequence[int]  # In which they are listed.
    focus: Array  # By node.
    other_shares: Callable[[int, bool], Mapping[str, Observed]]  # By phrase, if there are over two classes.
    is_ordered: bool = False
    goes_by_risk: bool = False  # Whether nearly every leaf has the same answer, so that its risk says more.


@dataclass(frozen=True)
class Caption:
    """A line of text. A long `name`, which follows the text, is shortened to fit."""

    text: str
    name: str = ""
    muted: bool = False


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
class Steps:
    """A small step curve, such as Kaplan-Meier's, in the unit square. Each `y` holds until the next `x`."""

    x: Sequence[float]
    y: Sequence[float]
    colour: str
    counts: Sequence[str] = ()  # Written under it, evenly spaced from end to end.


@dataclass(frozen=True)
class Leaf:
    """An outcome must give the first four fields. Any node is described as if it were a leaf."""

    subject: str  # What was fitted, such as "Regression of 'price'".
    estimate: LeafEstimate
    impurity: Impurity
    # What a node's training or test rows show, given their figure, which is empty if it is hidden.
    evidence: Callable[[int, str, bool], str]

    classes: Classes | None = None
    summary: NodeText | None = None  # Of a node's training rows, if there is more to say than the evidence.
    aside: NodeText | None = None  # What stands under the prediction in a table of rules.
    method: str = ""  # Sentences for a paper on what is particular to this outcome.
    about: tuple[str, str] = ("", "")  # A few words for the report's heading, and a name to stress.
    caveat: str = ""  # What else sets the figures apart from plain counts, besides weights and smoothing.
    # The score that falls when a column is shuffled, and its scale.
    skill: tuple[str, str] = ("R²", "1 is perfect, 0 is no better than a constant")

    spread: Literal["interval", "deviation", None] = "interval"  # What is printed and drawn around a number.
    likely_range: Callable[[int], tuple[float, float] | None] = lambda node: None  # Of 9 in 10 new rows.
    statistics: Sequence[Statistic] = ()
    statistics_note: str = ""
    quoted: Sequence[Quoted] = ()  # What every rule gives in full, as does a tree with no room for them.
    quoted_values: Callable[[int], Mapping[str, float]] = lambda node: {}  # The same as numbers, by name.
    marks: Callable[[int, bool], Iterable[Caption | Bars | Steps]] = lambda node, is_end: ()  # On its card.
    marks_note: str = ""
    charts: Callable[[NodeText], Iterable[Chart]] = lambda rule: ()  # They stand beside the report's tree.


def is_weighted(tree: FittedTree) -> bool:
    """With a second column, such as an exposure, the grower has weights even if the table had none."""
    target = tree.schema.target
    if target.read != target.predicted:
        return tree.schema.weight is not None
    return tree.training.weighted or bool(tree.training.class_weights)


def has_sampling_weights(tree: FittedTree) -> bool:
    """As against those that `class_weight` gives."""
    return is_weighted(tree) and (bool(tree.schema.weight) or not tree.training.class_weights)


def weighted(tree: FittedTree, noun: str) -> str:
    return f"weighted {noun}" if is_weighted(tree) else noun


def node_size(tree: FittedTree, node: int) -> str:
    """The weight by which the node's impurity counts."""
    return rounded(float(tree.nodes.weight[node]), 5)


def figure_of(nodes: Nodes, name: str, *shape: int, tested: bool = False) -> Array:
    """By node. It is all NaN where the nodes have no such figure, as those of a draft have not."""
    values = nodes.figures.get(f"test_{name}" if tested else name)
    return np.full((len(nodes), *shape), np.nan) if values is None or values.shape[1:] != shape else values


def stored_intervals(tree: FittedTree, tested: bool) -> list[Observed]:
    """`LeafEstimate.observed` for an outcome whose nodes keep the figure "interval"."""
    nodes = tree.nodes
    centres = nodes.test_observed if tested else nodes.observed
    if centres is None:
        return [Observed()] * len(nodes)
    low, high = figure_of(nodes, "interval", 2, tested=tested).T
    return Observed.by_node(centres[:, 0], low, high, np.full(len(nodes), centres[0, 0]))


def is_signed(tree: FittedTree) -> bool:
    """Whether its amount can be negative. An older or imported tree has no note, so goes by its nodes."""
    nodes, is_noted = tree.nodes, SIGNED + tree.schema.target.column.name in tree.training.notes
    means = nodes.observed if nodes.test_observed is None else np.append(nodes.observed, nodes.test_observed)
    return is_noted or bool((means < 0).any())


def observed_means(tree: FittedTree, tested: bool) -> list[Observed]:
    nodes = tree.nodes
    rows = nodes.test_rows if tested else nodes.rows
    centres = nodes.test_observed if tested else nodes.observed
    deviations = nodes.test_deviation if tested else nodes.deviation
    if rows is None or centres is None or deviations is None:
        return [Observed()] * len(nodes)
    value = centres[:, 0]
    if (reach := nodes.figures.get("test_reach" if tested else "reach")) is not None:
        margin = reach[:, 0]
    else:
        quantiles = np.array([student(size - 1) for size in rows.tolist()])
        margin = quantiles * deviations / np.sqrt(np.maximum(1, rows - 1))
    if tested:  # Test rows that are all alike show no spread, so that of the training rows stands in.
        as_trained = Z * nodes.deviation / np.sqrt(np.maximum(1, rows - 1))
        margin = np.where(margin < 1e-6 * as_trained, as_trained, margin)
    elif tree.training.criterion == "absolute_error":
        margin = margin * _MEDIAN_ERROR
    low = np.maximum(value - margin, -np.inf if is_signed(tree) else 0)
    return Observed.by_node(value, low, value + margin, np.full(len(nodes), value[0]))


def event_count(tree: FittedTree, node: int, tested: bool = False) -> str:
    """From the figure "events". A draft's trial splits have none, but have a rate and an exposure."""
    nodes = tree.nodes
    count = float(figure_of(nodes, "events", tested=tested)[node])
    return count_text(round(nodes.weight[node] * nodes.observed[node, 0], 6) if math.isnan(count) else count)


def events_text(tree: FittedTree, node: int, tested: bool = False) -> str:
    count = event_count(tree, node, tested)
    return f"{count} {'event' if count == '1' else 'events'}"


def position(value: float, ends: tuple[float, float]) -> float:
    """Where a value lies between two ends, from 0 to 1."""
    low, high = ends
    return (value - low) / (high - low) if 0 < high - low < math.inf else 0.5
