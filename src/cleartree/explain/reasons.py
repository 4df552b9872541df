"""Why one row got its prediction and what would have led to another, and the reason codes of each leaf."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import OptionError
from cleartree._support.text import aligned, counted, terminal_width, wrapped
from cleartree.data.notation import MICROSECONDS_A_DAY
from cleartree.explain.leaves import Prediction
from cleartree.explain.questions import BY_HAND, Wording
from cleartree.options import is_whole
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


@dataclass(frozen=True, repr=False)
class RowExplanation:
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

    leaf: int
    prediction: Prediction
    value: float
    base: float
    steps: tuple[Step, ...]
    alternative: Alternative | None
    _lines: tuple[str, ...] = field(default=(), compare=False)

    def __repr__(self) -> str:
        return "\n".join(self._lines)


def explain_row(tree: FittedTree, features: Features) -> RowExplanation:
    words, nodes = Wording(tree), tree.nodes
    cells = {feature: float(column_values(tree, features, feature)[0]) for feature in tree.used_features}
    for feature, number in cells.items():
        if tree.schema.features[feature].zero_one and number not in (0, 1) and not math.isnan(number):
            words.columns[feature] = replace(words.columns[feature], tells_unseen=True)
    path = [int(tree.apply(features, 1)[0])]
    while path[-1]:
        path.append(int(nodes.asked_by[path[-1]]))
    leaf, values, steps = path[0], words.outcome.values(path[0]), []
    for node in reversed(path[:-1]):
        parent = nodes.asked_by[node]
        feature, value = int(nodes.feature[parent]), float(values[node])
        name, cell = tree.schema.features[feature].name, words.columns[feature].cell(cells[feature])
        condition, change = words.step(node, _MOST_LEVELS).statement, value - float(values[parent])
        steps.append(Step(node, name, cell, condition, int(nodes.rows[node]), value, change))
    alternative = _nearest_other(words, cells, leaf)
    found = RowExplanation(
        leaf, words.outcome.label(leaf), float(values[leaf]), float(values[0]), tuple(steps), alternative
    )
    return replace(found, _lines=tuple(_lines(words, found, cells)))


def _nearest_other(words: Wording, cells: Mapping[int, float], leaf: int) -> Alternative | None:
    """The fewest columns changed; then the least distance moved; then the leaf with the most rows."""
    tree, nodes = words.tree, words.nodes
    answers = words.outcome.answers
    scales = {feature: _scale(tree, feature, cell) for feature, cell in cells.items()}
    best: tuple[tuple[float, ...], int, frozenset[int]] | None = None
    stack: list[tuple[int, frozenset[int]]] = [(0, frozenset())]
    while stack:
        node, failed = stack.pop()
        if best and len(failed) > len(best[2]):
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
            if moved < math.inf and (not best or rank < best[0]):
                best = rank, node, failed
    if not best:
        return None
    _, other, failed = best
    changes = [
        Change(
            tree.schema.features[feature].name,
            words.columns[feature].cell(cells[feature]),
            words.columns[feature].phrase(condition, _MOST_LEVELS).statement,
        )
        for feature, condition in words.paths.to(other).items()
        if feature in failed
    ]
    value = words.outcome.value(other)
    return Alternative(other, words.outcome.label(other), value, tuple(changes))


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
        return (
            min((abs(level - cell) for level in condition.levels(len(column.levels))), default=scale) / scale
        )
    return max(condition.low / scale - cell / scale, cell / scale - condition.high / scale)


def _lines(words: Wording, found: RowExplanation, cells: Mapping[int, float]) -> Iterator[str]:
    width, nodes = terminal_width(), words.nodes
    yield from wrapped(f"Prediction: {_outcome(words, found.leaf)}.", width)
    if likely := words.likely(found.leaf):
        yield from wrapped(f"{likely}.", width)
    name = words.outcome.value_name(found.leaf)
    table = [
        ["node", "condition", "this row", "rows", name, "change"],
        ["0", "all rows", "", f"{nodes.rows[0]:,}", words.outcome.figure(found.base), ""],
    ]
    for step in found.steps:
        figures = [f"{step.rows:,}", words.outcome.figure(step.value), words.outcome.change(step.change)]
        mark = f" {BY_HAND}" if words.by_hand[nodes.parent[step.node]] else ""
        table.append([str(step.node), step.condition + mark, step.cell, *figures])
    yield from ["", *aligned(_folded(table, width), left=(1, 2)), ""]

    notes = [words.outcome.decision_note]
    if any(words.by_hand[nodes.parent[step.node]] for step in found.steps):
        notes.append(words.hand_key)
    if words.outcome.adjustment:
        notes.append(f"Rows are real training rows; the other figures are {words.outcome.adjustment}.")
    if found.steps:
        notes.append("Figures are rounded, so the changes may not add up exactly.")
    asked = words.paths.to(found.leaf)
    if any(math.isnan(cells[at]) or (words.columns[at].column.has_levels and cells[at] < 0) for at in asked):
        notes.append(words.routing_note)
    if other := found.alternative:
        notes.append(f"The smallest change for another answer gives {_outcome(words, other.leaf)}:")
        notes += [f"  {change.condition} (it is now {change.cell})" for change in other.changes]
    else:
        notes.append("No change to this row leads to another answer.")
    yield from (line for note in notes if note for line in wrapped(note, width))


def _folded(table: list[list[str]], width: int) -> list[list[str]]:
    """Long conditions run over several lines."""
    room = max(24, width - len(aligned([[row[0], *row[2:]] for row in table])[0]) - 2)
    folded = []
    for node, condition, *figures in table:
        first, *rest = wrapped(condition, room)
        folded += [[node, first, *figures], *(["", line, *[""] * len(figures)] for line in rest)]
    return folded


def _outcome(words: Wording, leaf: int) -> str:
    where = f"leaf {leaf} of {counted(int(words.nodes.rows[leaf]), 'training row')}"
    return f"{words.conclusion(leaf)}, in {where}"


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
