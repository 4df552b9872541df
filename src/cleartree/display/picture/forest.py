"""A forest plot: each leaf's rule beside its figure and that figure's interval."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from cleartree._support.colours import INK, LINE, MUTED, PAPER, TRACK, mixed
from cleartree._support.text import bracketed
from cleartree.display.picture.cards import LEVELS_IN_A_LABEL, Cards, small_width, with_signs
from cleartree.display.picture.marks import Answer
from cleartree.display.picture.shapes import (
    SMALLEST_TEXT,
    TEXT_SIZE,
    Box,
    Drawing,
    Group,
    Shape,
    Text,
    leading,
    paragraphs,
)
from cleartree.explain.leaves import Leaves
from cleartree.explain.rules import Evidence
from cleartree.outcomes.leaf import Observed
from cleartree.tree.edits import REFITTED

_LINE, _GAP, _BETWEEN_PLOTS = leading(SMALLEST_TEXT), 12, 24
_ZERO = mixed(MUTED, PAPER, 0.5)  # Of the line between harm and help.
_NARROWEST_PLOT, _NARROWEST_RULE = 110, 150
_HEADING = "Observed (95% interval)"


class _Estimate(NamedTuple):
    seen: Observed
    rows: str
    figure: str
    is_tested: bool


def forest_notes(cards: Cards, ends: Sequence[int]) -> Iterator[str]:
    outcome = cards.words.outcome
    circles = ", and circles are test rows" if outcome.nodes.test_rows is not None else ""
    which = " that did not choose the splits" if outcome.estimate.is_honest else ", which flatter the tree"
    if REFITTED in outcome.tree.training.notes:
        which = " on which the leaves were refitted"
    yield f"{outcome.observed_note}, with 95% intervals. Squares are training rows{which}{circles}."
    if (drawn := len(cards.marks.parts)) < len(outcome.parts):
        yield f"Only the first {drawn} targets are drawn, and the rules give them all."
    yield cards.words.routing_note
    if any(cards.words.rule(end, LEVELS_IN_A_LABEL) != cards.words.rule(end) for end in ends):
        yield "Long lists of levels are shortened here, and given in full by the rules."


def forest_body(cards: Cards, ends: Sequence[int], width: float) -> Drawing:
    """It is wider than `width` only if it must be. With little room, a rule stands over its figures."""
    groups: list[Group] = []
    y, widest = 0.0, width
    for marks in cards.marks.parts:
        estimates = {end: list(_estimates(marks.leaves, end)) for end in sorted(ends, key=marks.leaves.rank)}
        every = [each for found in estimates.values() for each in found]
        forest = _Forest(replace(cards, marks=marks), every, width)
        if marks is not cards.marks:
            name, height = paragraphs([marks.leaves.target], width, TEXT_SIZE, INK, bold=True)
            groups.append(Group("target", name, (0, y)))
            y += height
        groups.append(Group("columns", forest.column_headings(), (0, y)))
        y += _LINE + 6
        for end, found in estimates.items():
            shapes, height = forest.row(end, found)
            groups.append(Group("estimate", shapes, (0, y), {"node": end}))
            y += height
        axis, height = forest.axis_shapes()
        groups.append(Group("axis", axis, (0, y)))
        y, widest = y + height + _BETWEEN_PLOTS, max(widest, forest.width)
    title = f"Leaves of the tree for {cards.words.target}"
    return Drawing(widest, math.ceil(y - _BETWEEN_PLOTS + 4), title, groups)


def _estimates(outcome: Leaves, node: int) -> Iterator[_Estimate]:
    for tested in outcome.sides:
        rows, _, figure, interval, _ = Evidence.of(outcome, node, tested=tested).cells(outcome).values()
        seen = outcome.observed(node, tested=tested)
        yield _Estimate(seen, rows, bracketed(figure or "–", interval), tested)


class _Forest:
    """From the left: the rule, the plot, the rows and the figures."""

    def __init__(self, cards: Cards, estimates: list[_Estimate], width: float) -> None:
        self.cards = cards
        values = [value for each in estimates for value in (each.seen.low, each.seen.value, each.seen.high)]
        self.axis = cards.marks.leaves.estimate.axis([*filter(math.isfinite, values)] or [0, 1])
        figures = max(map(small_width, [_HEADING, *(each.figure for each in estimates)]))
        rows = max(map(small_width, ["Rows", *(each.rows for each in estimates)]))
        overhang = max(map(small_width, self.axis.ticks.values())) / 2
        beside = figures + rows + 2 * _GAP + overhang
        self.width = max(width, overhang + _NARROWEST_PLOT + beside)
        self.rows_end, self.right = self.width - figures - _GAP, self.width - beside
        self.is_stacked = self.right < _NARROWEST_RULE + _GAP + 1.5 * _NARROWEST_PLOT
        self.left = overhang if self.is_stacked else self.right / 2
        overall = {each.seen.overall for each in estimates if not each.is_tested}
        # With many classes, each leaf has a figure of its own for all rows, so no one line is true.
        self.overall = overall.pop() if len(overall) == 1 else math.nan

    def _x(self, value: float) -> float:
        return self.left + (self.right - self.left) * min(1.0, max(0.0, float(self.axis.share(value))))

    def _figures(self, rows: str, figure: str, baseline: float, colour: str) -> list[Shape]:
        return [
            Text(self.rows_end, baseline, rows, SMALLEST_TEXT, colour, anchor="end"),
            Text(self.width, baseline, figure, SMALLEST_TEXT, colour, anchor="end"),
        ]

    def column_headings(self) -> list[Shape]:
        rule = Text(0, SMALLEST_TEXT, "Leaf", SMALLEST_TEXT, MUTED, anchor="start")
        return [rule, *self._figures("Rows", _HEADING, SMALLEST_TEXT, MUTED)]

    def row(self, node: int, estimates: list[_Estimate]) -> tuple[list[Shape], float]:
        words, answers = self.cards.words, self.cards.answers(node)
        answers = answers if len(answers) > 1 else {"": answers["answer"]}  # Roles only tell two apart.
        room = self.width if self.is_stacked else self.left - _GAP
        after = f" “{label}”" if (label := words.label(node)) else ""
        if not words.nodes.is_leaf[node]:
            after = f" (▾ {words.nodes.leaves_under[node]:,} leaves)"
        shapes: list[Shape] = [Box(0, 0, self.width, 0.7, LINE)]
        write, y = partial(paragraphs, room=room, size=SMALLEST_TEXT, colour=INK), 0.0
        for role, (answer, _) in answers.items():
            texts, end = write([f"#{node}: {answer}{after}"], corner=(0, 4), bold=True, role=role)
            shapes, y = shapes + texts, max(y, end)
        rule, y = write([with_signs(words.rule(node, LEVELS_IN_A_LABEL))], corner=(0, y))
        lines = _LINE * len(estimates)
        height = (y + lines if self.is_stacked else max(y, 4 + lines)) + 5
        top = y if self.is_stacked else (height - lines) / 2
        shapes += [*rule, *self._grid(top if self.is_stacked else 0.7, height)]
        for at, estimate in enumerate(estimates):
            middle, colour = top + _LINE * (at + 0.5), MUTED if estimate.is_tested else INK
            shapes += self._whisker(estimate, middle, answers)
            shapes += self._figures(estimate.rows, estimate.figure, middle + 4, colour)
        return shapes, height

    def _grid(self, top: float, bottom: float) -> Iterator[Shape]:
        for tick in self.axis.ticks:
            colour = _ZERO if self.axis.low < tick == 0 else TRACK
            yield Box(self._x(tick) - 0.5, top, 1, bottom - top, colour)
        if self.axis.low <= self.overall <= self.axis.high:
            yield Box(self._x(self.overall) - 0.5, top, 1, bottom - top, MUTED, role="overall")

    def _whisker(self, estimate: _Estimate, y: float, answers: dict[str, Answer]) -> Iterator[Shape]:
        seen = estimate.seen
        if not math.isnan(seen.low):
            low, high = self._x(seen.low), self._x(seen.high)
            yield Box(low, y - 0.75, high - low, 1.5, MUTED if estimate.is_tested else INK, role="interval")
        for role, (_, colour) in answers.items() if not math.isnan(seen.value) else ():
            fill, radius = (PAPER, 4) if estimate.is_tested else (colour, 0)
            yield Box(self._x(seen.value) - 4, y - 4, 8, 8, fill, radius, INK, role=f"point {role}".strip())

    def axis_shapes(self) -> tuple[list[Shape], float]:
        """With their last baseline."""
        shapes: list[Shape] = [Box(0, 0, self.width, 0.7, MUTED)]
        taken = -math.inf
        for tick, text in self.axis.ticks.items():
            if self._x(tick) - small_width(text) / 2 > taken + 4:
                shapes.append(Text(self._x(tick), _LINE, text, SMALLEST_TEXT, MUTED))
                taken = self._x(tick) + small_width(text) / 2
        line = " (the dark line is all rows)" if self.axis.low <= self.overall <= self.axis.high else ""
        corner = self.left, _LINE + 5
        label, end = paragraphs([self.axis.label + line], self.width - self.left, SMALLEST_TEXT, INK, corner)
        return shapes + label, end - _LINE + SMALLEST_TEXT
