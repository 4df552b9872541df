"""How a node's answer and its rows are put into words."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.formats import cells_wide, padded, rounded
from cleartree._support.text import listed, printable
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import HIDDEN
from cleartree.tree.schema import Label

Prediction = Label | tuple["Prediction", ...]
_REASONS = {
    "weighted": "weighted",
    "smoothed": "smoothed toward the node above",
    "bounded": "bounded to keep them in order",
}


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
class TextColumn:
    heading: str
    cell: Callable[[int], str]  # For a node.
    is_text: bool = False  # Text is aligned on the left, and figures on the right.


@dataclass(frozen=True)
class TextLayout:
    """What a printed tree shows of each node, after its number of rows. Empty columns are left out."""

    before: Sequence[TextColumn]
    prediction: Callable[[int], str]
    after: Sequence[TextColumn] = ()
    notes: Sequence[str] = ()
    abbreviations: Mapping[str, str] = field(default_factory=dict)  # Each is explained if it is printed.
    heading: str = "prediction"


class LeafWording(ABC):
    """The words for one tree's outcome. All text is safe for a terminal.

    An outcome must write the four abstract methods. The other members suit a node that answers with one
    number, `nodes.value[node, 0]`, and are overridden where that is not so.
    """

    gain_name = "Reduction"
    skill_name = "R²"  # The score that falls when a column is shuffled.
    skill_scale = "1 is perfect, 0 is no better than a constant"
    decision_note = ""  # How values become answers, if that is not obvious.
    choice_note = ""  # How a split is chosen, if the greatest gain does not simply win.
    has_lift = True  # Whether an observed value over that of all rows tells a reader anything.
    flattery_note = "The tree was chosen to fit the training rows, so their figures flatter it."
    squares_note = "Squares are training rows, which flatter the tree"  # In a forest plot.

    def __init__(self, tree: FittedTree) -> None:
        self.tree, self.nodes = tree, tree.nodes
        self.target = printable(tree.schema.target.column.title)

    @abstractmethod
    def summary(self, node: int) -> str:
        """The node's real training rows, such as "40 rows: 30 yes (75%), 10 no (25%)"."""

    @abstractmethod
    def layout(self, width: int, crowding: int) -> TextLayout:
        """The columns of the printed tree. `crowding` rises from 0 to 2 as the conditions need more room."""

    @abstractmethod
    def observed(self, node: int, *, tested: bool) -> Observed:
        """The evidence for a rule, from the node's training rows or from its test rows."""

    @abstractmethod
    def observed_phrase(self, node: int, figure: str, *, tested: bool) -> str:
        """That evidence in a sentence, such as "mean 3.2". `figure` is empty if it is hidden."""

    @property
    def parts(self) -> Sequence["LeafWording"]:
        """The wording of each thing that is predicted. A rule gives evidence for every one."""
        return (self,)

    @property
    def subject(self) -> str:
        """What was fitted, such as "Regression of 'price'"."""
        target = self.tree.schema.target
        return f"{target.task.capitalize()} of {target.column.name!r}"

    @property
    def method(self) -> str:
        """Sentences for a paper on what is particular to this outcome."""
        return ""

    @property
    def heft(self) -> str:
        """What `nodes.weight` measures."""
        return "training weight" if self.is_weighted else "training rows"

    # The answer.

    def values(self, leaf: int) -> Array:
        """For every node, the figure that a reader follows on the way down to this leaf."""
        return self.nodes.value[:, 0]

    def value(self, node: int) -> float:
        """The one figure that the tree goes by."""
        return float(self.values(node)[node])

    def value_name(self, leaf: int) -> str:
        """A heading for `values`."""
        return "prediction"

    @property
    def answers(self) -> Array:
        """Equal for the nodes that give the same answer."""
        return self.nodes.value[:, 0]

    @property
    def outputs(self) -> Array:
        """What SHAP values add up to, at each node."""
        return self.nodes.value[:, 0]

    def label(self, node: int) -> Prediction:
        """What `predict` gives, as a plain Python value."""
        return self.value(node)

    def rank(self, leaf: int) -> tuple[float, ...]:
        """Rules are listed in this order."""
        return (-self.value(leaf),)

    def figure(self, number: float) -> str:
        """A number on the scale of `values`."""
        return rounded(float(number))

    def interval(self, low: float, high: float) -> str:
        return "" if math.isnan(low) else f"{self.figure(low)} to {self.figure(high)}"

    def difference(self, size: float) -> str:
        """The distance between two values."""
        return self.figure(size)

    def prediction(self, node: int) -> str:
        return self.figure(self.value(node))

    def _lined_up(self) -> Callable[[int], str]:
        """Each node's value for a layout, which takes it as text and so would not align it on the right."""
        widest = max(cells_wide(self.figure(end)) for end in (self.answers.min(), self.answers.max()))
        return lambda node: padded(self.figure(self.value(node)), widest, left=False)

    def chance(self, node: int) -> str:
        """The value behind the prediction, or nothing if they are one and the same."""
        return ""

    def aside(self, node: int) -> str:
        """What stands under the prediction in a table of rules."""
        return self.chance(node)

    def verdict(self, node: int) -> str:
        """The prediction with the value behind it."""
        return self.prediction(node)

    @property
    def is_weighted(self) -> bool:
        return self.tree.training.weighted or bool(self.tree.training.class_weights)

    @cached_property
    def adjustments(self) -> list[str]:
        """What sets predicted values apart from the plain figures of the rows."""
        steps = ["weighted"] if self.is_weighted else []
        if not np.array_equal(self.nodes.value, self.nodes.observed):
            steps.append("smoothed" if self.tree.training.smoothing else "bounded")
        return steps

    @property
    def adjustment(self) -> str:
        return listed(self.adjustments)

    @property
    def adjustment_note(self) -> str:
        reasons = [_REASONS[step] for step in self.adjustments]
        return f"Counts are real training rows; predictions are {listed(reasons)}." if reasons else ""

    def own_value(self, node: int) -> float:
        """What `value` would be with no adjustment."""
        return float(self.nodes.observed[node, 0])

    @property
    def noticeable(self) -> float:
        """A printed tree shows `own_value` where it is further than this from `value`."""
        return 0.0

    def own_figure(self, node: int, beyond: float = 0.0) -> str:
        """Nothing, if it reads the same as `value` or is within `beyond` of it."""
        own, value = self.own_value(node), self.value(node)
        differs = abs(own - value) > beyond and self.figure(own) != self.figure(value)
        return self.figure(own) if differs and self.adjustments else ""

    @property
    def own_heading(self) -> str:
        """What leads from `own_value` to `value`."""
        return f"{self.adjustments[-1]} from" if self.adjustments else ""

    def remark(self, node: int) -> str:
        """Why the prediction is not what the node's own rows say, where it is not."""
        own = self.own_figure(node)
        return f"{self.own_heading} {own}" if own else ""

    # The evidence.

    @property
    def observed_note(self) -> str:
        """What `observed` is, as a sentence with no full stop."""
        return "Observed values are those of each leaf's rows"

    def other_shares(self, node: int, *, tested: bool) -> Mapping[str, Observed]:
        """By name, the same evidence for each answer but the node's own, where there are several."""
        return {}

    def likely_range(self, node: int) -> tuple[float, float] | None:
        """Where nine in ten new rows of a leaf lie, if the answer is an amount whose errors are known."""
        return None

    def range_text(self, node: int) -> str:
        ends = self.likely_range(node)
        return self.interval(*ends) if ends else ""

    def tested_rows(self, node: int) -> int | None:
        """None with no test, or where min_cell hides the count."""
        rows = self.nodes.test_rows
        return None if rows is None or rows[node] == HIDDEN else int(rows[node])

    def test_finding(self, node: int) -> str:
        """What follows "Tested on 40 rows, ", if anything does."""
        return ""

    # The arithmetic of a split.

    @property
    def impurity_name(self) -> str:
        return "impurity"

    def impurity(self, number: float) -> str:
        """An impurity or a gain."""
        return rounded(number, 5)

    def impurity_at(self, node: int) -> str:
        return self.impurity(float(self.nodes.impurity[node]))

    def size(self, node: int) -> str:
        """The weight by which the node's impurity counts."""
        return rounded(float(self.nodes.weight[node]), 5)

    def working(self, node: int) -> list[str]:
        """The lines that lead from the node's summary to its impurity."""
        weighted = [f"weighted, {self.size(node)}"] if self.is_weighted else []
        return [*weighted, f"{self.impurity_name} = {self.impurity_at(node)}"]

    def beyond_the_gain(self, node: int, gain: float) -> list[str]:
        """Any lines that lead from a split's gain to the figure by which it was chosen."""
        return []
