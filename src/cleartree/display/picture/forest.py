"""A forest plot: each leaf's rule beside its figure and that figure's interval."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from cleartree._support.colours import INK, LINE, MUTED, PAPER, TRACK, mixed
from cleartree._support.text import bracketed
from cleartree.display.picture.cards import LEVELS_IN_A_LABEL, Cards, small_width, with_signs
from cleartree.display.picture.frame import paragraphs
from cleartree.display.picture.marks import Marks
from cleartree.display.picture.shapes import SMALLEST_TEXT, Box, Drawing, Group, Shape, Text, leading
from cleartree.explain.leaves import Leaves
from cleartree.outcomes.leaf import Observed
from cleartree.tree.edits import REFITTED

_LINE, _GAP, _BETWEEN_PLOTS = leading(SMALLEST_TEXT), 12, 24
_ZERO = mixed(MUTED, PAPER, 0.5)  # Of the line between harm and help.
_NARROWEST_PLOT, _NARROWEST_RULE = 110, 150


@dataclass(frozen=True)
class _Estimate:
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
    yield cards.words.routing_note
    if any(cards.words.rule(end, LEVELS_IN_A_LABEL) != cards.words.rule(end) for end in ends):
        yield "Long lists of levels are shortened here, and given in full by the rules."


def forest_body(cards: Cards, ends: Sequence[int], width: float) -> Drawing:
    """It is wider than `width` only if it must be. With little room, a rule stands over its figures."""
    groups: list[Group] = []
    y, widest = 0.0, width
    for marks in cards.marks.parts:
        estimates = {end: list(_estimates(marks.leaves, end)) for end in sorted(ends, key=marks.leaves.rank)}
        forest = _Forest(cards, marks, [each for found in estimates.values() for each in found], width)
        groups.append(Group("columns", forest.column_headings(), (0, y)))
        y += _LINE + 6
        for end, found in estimates.items():
            shapes, height = forest.row(end, found)
            groups.append(Group("estimate", shapes, (0, y), {"node": end}))
            y += height
        groups.append(Group("axis", axis := forest.axis_shapes(), (0, y)))
        y += max(shape.y for shape in axis if isinstance(shape, Text)) + _BETWEEN_PLOTS
        widest = max(widest, forest.width)
    return Drawing(
        widest, math.ceil(y - _BETWEEN_PLOTS + 4), f"Leaves of the tree for {cards.words.target}", groups
    )


def _estimates(outcome: Leaves, node: int) -> Iterator[_Estimate]:
    for tested in (False, True) if outcome.nodes.test_rows is not None else (False,):
        seen = outcome.observed(node, tested=tested)
        rows = outcome.tested_rows(node) if tested else int(outcome.nodes.rows[node])
        interval = outcome.interval(seen.low, seen.high)
        figure = outcome.figure(seen.value) or ("–" if rows == 0 else "hidden")
        yield _Estimate(seen, "hidden" if rows is None else f"{rows:,}", bracketed(figure, interval), tested)


class _Forest:
    """From the left: the rule, the plot, the rows and the figures."""

    def __init__(self, cards: Cards, marks: Marks, estimates: list[_Estimate], width: float) -> None:
        self.cards, self.marks = cards, marks
        values = [value for each in estimates for value in (each.seen.low, each.seen.value, each.seen.high)]
        self.axis = marks.leaves.estimate.axis([value for value in values if math.isfinite(value)] or [0, 1])
        self._heading = "Observed (95% interval)"
        figures = max(map(small_width, [self._heading, *(each.figure for each in estimates)]))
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
        return [rule, *self._figures("Rows", self._heading, SMALLEST_TEXT, MUTED)]

    def row(self, node: int, estimates: list[_Estimate]) -> tuple[list[Shape], float]:
        words = self.cards.words
        room = self.width if self.is_stacked else self.left - _GAP
        answers = {"": (self.marks.heading(node), self.marks.colour(node))}  # By role.
        if flagging := self.cards.flagging:
            answers = {"answer": answers[""], "other-answer": self.cards.other_answer(node, flagging)}
        after = f" “{label}”" if (label := words.label(node)) else ""
        if not words.nodes.is_leaf[node]:
            after = f" (▾ {words.leaves_under[node]:,} leaves)"
        heading, y = list[Text](), 0.0
        for role, (answer, _) in answers.items():
            name = f"#{self.cards.number(node)}: {answer}{after}"
            texts, end = paragraphs([name], room, SMALLEST_TEXT, INK, top=4, bold=True)
            heading, y = [*heading, *(replace(text, role=role) for text in texts)], max(y, end)
        rule, y = paragraphs(
            [with_signs(words.rule(node, LEVELS_IN_A_LABEL))], room, SMALLEST_TEXT, INK, top=y
        )
        lines = _LINE * len(estimates)
        height = (y + lines if self.is_stacked else max(y, 4 + lines)) + 5
        top = y if self.is_stacked else (height - lines) / 2
        shapes: list[Shape] = [Box(0, 0, self.width, 0.7, LINE), *heading, *rule]
        shapes += self._grid(top if self.is_stacked else 0.7, height)
        for at, estimate in enumerate(estimates):
            middle = top + _LINE * (at + 0.5)
            shapes += self._whisker(estimate, middle, {role: colour for role, (_, colour) in answers.items()})
            shapes += self._figures(
                estimate.rows, estimate.figure, middle + 4, MUTED if estimate.is_tested else INK
            )
        return shapes, height

    def _grid(self, top: float, bottom: float) -> Iterator[Shape]:
        for tick in self.axis.ticks:
            yield Box(
                self._x(tick) - 0.5, top, 1, bottom - top, _ZERO if self.axis.low < tick == 0 else TRACK
            )
        if self.axis.low <= self.overall <= self.axis.high:
            yield Box(self._x(self.overall) - 0.5, top, 1, bottom - top, MUTED, role="overall")

    def _whisker(self, estimate: _Estimate, y: float, colours: dict[str, str]) -> Iterator[Shape]:
        seen = estimate.seen
        if not math.isnan(seen.low):
            low, high = self._x(seen.low), self._x(seen.high)
            yield Box(low, y - 0.75, high - low, 1.5, MUTED if estimate.is_tested else INK, role="interval")
        for role, colour in colours.items() if not math.isnan(seen.value) else ():
            fill, radius = (PAPER, 4) if estimate.is_tested else (colour, 0)
            yield Box(self._x(seen.value) - 4, y - 4, 8, 8, fill, radius, INK, role=f"point {role}".strip())

    def axis_shapes(self) -> list[Shape]:
        shapes: list[Shape] = [Box(0, 0, self.width, 0.7, MUTED)]
        taken = -math.inf
        for tick, text in self.axis.ticks.items():
            if self._x(tick) - small_width(text) / 2 > taken + 4:
                shapes.append(Text(self._x(tick), _LINE, text, SMALLEST_TEXT, MUTED))
                taken = self._x(tick) + small_width(text) / 2
        line = " (the dark line is all rows)" if self.axis.low <= self.overall <= self.axis.high else ""
        label, _ = paragraphs(
            [self.axis.label + line], self.width - self.left, SMALLEST_TEXT, INK, top=_LINE + 5
        )
        return shapes + [replace(text, x=self.left) for text in label]
