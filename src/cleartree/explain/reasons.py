"""Why one row got its prediction and what would have led to another, and the reason codes of each leaf."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import OptionError
from cleartree._support.text import aligned, counted, terminal_width, wrapped
from cleartree.data.notation import MICROSECONDS_A_DAY
from cleartree.explain.leaves import Prediction
from cleartree.explain.questions import BY_HAND, Wording
from cleartree.explain.records import Explanation
from cleartree.options.declaration import is_whole
from cleartree.outcomes.outputs import Outputs
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import Features
from cleartree.tree.question import Condition, column_values, step_into

_MOST_LEVELS = 8
_MOST_REASONS = 100
_ROUNDING = 1e-12  # A move this small, beside the values that it lies between, is none.
_YEAR = {"date": 365.0, "datetime": 365.0 * MICROSECONDS_A_DAY}
_TO_BLANK = 2.0  # Erasing a value is the least useful advice, so any other change comes first.


@dataclass(frozen=True)
class Step:
    """One question on a row's path.

    Attributes
    ----------
    node, rows
        Where the step leads, and that node's training rows.
    column, cell, condition
        The column asked about, the row's own value as text, and the condition that it met.
    value, change
        The chance of the positive class (or else of the predicted one) or the amount, and how far it moved.
    """

    node: int
    column: str
    cell: str
    condition: str
    rows: int
    value: float
    change: float


@dataclass(frozen=True)
class Change:
    """The `condition` that a `column` would have to meet, in place of its present `cell`."""

    column: str
    cell: str
    condition: str


@dataclass(frozen=True)
class Alternative:
    """The nearest `leaf` with another `prediction`, its `value`, and the `changes` that lead there."""

    leaf: int
    prediction: Prediction
    value: float
    changes: tuple[Change, ...]


class RowExplanation(Explanation):
    """Why one row got its prediction. Printing it shows the path as a table.

    Attributes
    ----------
    leaf, prediction, value
        Where the row ends, what `predict` gives, and the chance or amount behind that.
    base, steps
        The value at the root, and the steps whose changes lead from it to `value`.
    alternative
        The smallest change that gives another answer, or None if every leaf gives this one.
    """

    def __init__(self, tree: FittedTree, features: Features) -> None:
        self._words = words = Wording(tree)
        self._cells = {at: float(column_values(tree, features, at)[0]) for at in tree.used_features}
        for feature, number in self._cells.items():
            if tree.schema.features[feature].zero_one and number not in (0, 1) and not math.isnan(number):
                words.columns[feature] = replace(words.columns[feature], tells_unseen=True)
        path = [int(tree.apply(features, 1)[0])]
        while path[-1]:
            path.append(int(tree.nodes.asked_by[path[-1]]))
        self.leaf, values = path[0], words.outcome.values(path[0])
        self.prediction = words.outcome.label(self.leaf)
        self.value, self.base = float(values[self.leaf]), float(values[0])
        self.steps = tuple(self._step(above, node, values) for above, node in pairwise(reversed(path)))
        other = _nearest_other(words, self._cells, self.leaf)
        self.alternative = None if other is None else self._way_to(other)

    def _step(self, above: int, node: int, values: Array) -> Step:
        words, nodes = self._words, self._words.nodes
        name, cell = self._named_cell(int(nodes.feature[above]))
        condition, change = words.step(node, _MOST_LEVELS).statement, float(values[node] - values[above])
        return Step(node, name, cell, condition, int(nodes.rows[node]), float(values[node]), change)

    def _way_to(self, leaf: int) -> Alternative:
        words = self._words
        changes = tuple(
            Change(*self._named_cell(at), words.columns[at].phrase(condition, _MOST_LEVELS).statement)
            for at, condition in words.paths.to(leaf).items()
            if not condition.holds(np.array(self._cells[at]))
        )
        return Alternative(leaf, words.outcome.label(leaf), words.outcome.value(leaf), changes)

    def _named_cell(self, feature: int) -> tuple[str, str]:
        words = self._words.columns[feature]
        return words.column.name, words.cell(self._cells[feature])

    def __repr__(self) -> str:
        width, likely = terminal_width(), self._words.likely(self.leaf)
        opening = [f"Prediction: {self._outcome(self.leaf)}.", *([f"{likely}."] if likely else [])]
        above, below = (
            [line for text in texts for line in wrapped(text, width)] for texts in (opening, self._notes())
        )
        return "\n".join([*above, "", *self._table(width), "", *below])

    def _table(self, width: int) -> list[str]:
        """Long conditions run over several lines."""
        words, outcome = self._words, self._words.outcome
        table = [
            ["node", "condition", "this row", "rows", outcome.value_name(self.leaf), "change"],
            ["0", "all rows", "", f"{words.nodes.rows[0]:,}", outcome.figure(self.base), ""],
        ]
        for step in self.steps:
            figures = [f"{step.rows:,}", outcome.figure(step.value), outcome.change(step.change)]
            mark = f" {BY_HAND}" if words.by_hand[words.nodes.parent[step.node]] else ""
            table.append([str(step.node), step.condition + mark, step.cell, *figures])
        room = max(24, width - len(aligned([[row[0], *row[2:]] for row in table])[0]) - 2)
        lines = []
        for node, condition, *figures in table:
            first, *rest = wrapped(condition, room)
            lines += [[node, first, *figures], *(["", line, "", "", "", ""] for line in rest)]
        return aligned(lines, left=(1, 2))

    def _notes(self) -> list[str]:
        words, notes = self._words, [self._words.outcome.decision_note]
        if any(words.by_hand[words.nodes.parent[step.node]] for step in self.steps):
            notes.append(words.hand_key)
        if words.outcome.adjustment:
            notes.append(f"Rows are real training rows; the other figures are {words.outcome.adjustment}.")
        if self.steps:
            notes.append("Figures are rounded, so the changes may not add up exactly.")
        asked = [(words.columns[at].column, self._cells[at]) for at in words.paths.to(self.leaf)]
        if any(math.isnan(cell) or (column.has_levels and cell < 0) for column, cell in asked):
            notes.append(words.routing_note)
        if other := self.alternative:
            notes.append(f"The smallest change for another answer gives {self._outcome(other.leaf)}:")
            notes += [f"  {change.condition} (it is now {change.cell})" for change in other.changes]
        else:
            notes.append("No change to this row leads to another answer.")
        return [*filter(None, notes)]

    def _outcome(self, leaf: int) -> str:
        rows = counted(int(self._words.nodes.rows[leaf]), "training row")
        return f"{self._words.conclusion(leaf)}, in leaf {leaf} of {rows}"


def _nearest_other(words: Wording, cells: Mapping[int, float], leaf: int) -> int | None:
    """The fewest columns changed; then the least distance moved; then the leaf with the most rows."""
    nodes, answers = words.nodes, words.outcome.answers
    scales = {feature: _scale(words.tree, feature, cell) for feature, cell in cells.items()}
    best: tuple[int, float, int, int] | None = None
    stack: list[tuple[int, frozenset[int]]] = [(0, frozenset())]
    while stack:
        node, failed = stack.pop()
        if best and len(failed) > best[0]:
            continue
        if not nodes.is_leaf[node]:
            feature, children = int(nodes.feature[node]), [int(nodes.left[node]), int(nodes.right[node])]
            if step_into(nodes, children[1]).holds(np.array(cells[feature])):
                children.reverse()
            stack += [(children[1], failed | {feature}), (children[0], failed)]
        elif answers[node] != answers[leaf]:
            path = words.paths.to(node)
            moved = sum(_distance(words, path[at], cells[at], scales[at]) for at in sorted(failed))
            rank = (len(failed), moved, -int(nodes.rows[node]), node)
            if moved < math.inf and (not best or rank < best):
                best = rank
    return best[-1] if best else None


def _scale(tree: FittedTree, feature: int, cell: float) -> float:
    """A model keeps no rows, so a column's size is judged by its thresholds and the value in hand."""
    column, thresholds = tree.schema.features[feature], tree.nodes.threshold[tree.nodes.feature == feature]
    if column.has_levels:
        return max(1, len(column.levels))
    sizes = np.abs(np.append(thresholds, cell))
    return _YEAR.get(column.storage) or float(sizes[np.isfinite(sizes)].max(initial=0)) or 1.0


def _distance(words: Wording, condition: Condition, cell: float, scale: float) -> float:
    column = words.columns[condition.feature].column
    if not condition.admits_values:
        return _TO_BLANK if condition.missing else math.inf
    if not math.isfinite(cell) or column.kind == "categorical" or (column.has_levels and cell < 0):
        return 1.0
    if column.has_levels:
        levels = condition.levels(len(column.levels))
        return min((abs(level - cell) / scale for level in levels), default=1.0)
    return max(condition.low / scale - cell / scale, cell / scale - condition.high / scale)


# Reason codes. They are the same for a whole leaf, so `predict` and the exports only look them up.


def reason_table(tree: FittedTree, count: int) -> Array:
    """Nodes by `count`: each leaf's reasons in words, the strongest first, and then None."""
    if not is_whole(count) or not 0 <= count <= _MOST_REASONS:
        raise OptionError(
            f"The number of reasons must be a whole number from 0 to {_MOST_REASONS}, but it is {count!r}."
        )
    table = np.full((len(tree.nodes), count), None)
    if count:
        words = Wording(tree)
        for leaf in tree.nodes.leaves.tolist():
            conditions = words.paths.to(leaf)
            for place, feature in enumerate(_pushing_columns(tree.parts[0], leaf)[:count]):
                table[leaf, place] = words.columns[feature].phrase(conditions[feature]).statement
    return table


def outputs_with_reasons(tree: FittedTree, count: int, *, has_null: bool = True) -> Outputs:
    """They end in `reason_1` and so on. A format that has no null gets empty text where there are fewer."""
    table = reason_table(tree, count)
    if not has_null:
        table = np.where(table.astype(bool), table, "").astype(str)
    return Outputs(tree, {f"reason_{place}": column for place, column in enumerate(table.T, 1)})


def _pushing_columns(tree: FittedTree, leaf: int) -> list[int]:
    """The columns whose steps, added up, moved the leaf toward its answer, from the furthest.

    That is a rise in the chance of its class or, for a number, a move away from that of all rows.
    """
    nodes, has_classes = tree.nodes, bool(tree.schema.target.classes)
    values = nodes.value[:, tree.answers[leaf] if has_classes else 0]
    toward = 1 if has_classes or values[leaf] >= values[0] else -1
    moves, node = defaultdict[int, float](float), leaf
    while (parent := int(nodes.parent[node])) >= 0:
        moves[int(nodes.feature[parent])] += toward * float(values[node] - values[parent])
        node = parent
    least = _ROUNDING * max(abs(values[0]), abs(values[leaf]))
    return sorted((at for at in moves if moves[at] > least), key=lambda at: (-moves[at], at))
