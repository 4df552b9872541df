"""The card that stands for a node, the label on the branch that leads to it, and how to read them."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from cleartree._support.colours import INK, LINE, MUTED, PAPER, TRACK, ink_on
from cleartree._support.text import clipped, counted, wrapped
from cleartree.display.picture.marks import Answer, Mark, Marks, Shares, Span
from cleartree.display.picture.shapes import (
    SMALLEST_TEXT,
    TEXT_SIZE,
    Anchor,
    Box,
    Line,
    Shape,
    Text,
    leading,
    text_width,
)
from cleartree.explain.questions import Outline, Wording
from cleartree.outcomes.leaf import Bars, Caption, Steps, has_sampling_weights
from cleartree.tree import edits

LEVELS_IN_A_LABEL, _LEVELS_IN_A_NOTE, _MOST_LEVEL_NOTES = 8, 40, 12
_PAD = 7  # Between a card's side and what it holds.
_LINE_HEIGHT, _CURVE_HEIGHT = leading(SMALLEST_TEXT), 30
_NARROWEST, _WIDEST_TEXT, _HEAD_SIZE = 84, 160, 13
_LABEL_WIDTH, _LABEL_LINES = 140, 3
_MOST_KEPT = 256
_AT_MOST = re.compile(r"(?<!\S)<=(?= )")
_JOINTS = re.compile(r" |(?<=[_/-])")
small_width = partial(text_width, size=SMALLEST_TEXT)
_answer_width = partial(text_width, bold=True)
_head_width = partial(text_width, size=_HEAD_SIZE, bold=True)


def _clipped(mark: Mark) -> tuple[Mark, float]:
    """The mark with any long name cut short, and the width that it then needs."""
    match mark:
        case Caption():
            text = f"{mark.text} {clipped(mark.name, 145, small_width)}".strip()
            return Caption(text, muted=mark.muted), small_width(text)
        case Answer():
            text = clipped(mark.text, _WIDEST_TEXT, _answer_width)
            return Answer(text, mark.colour), _answer_width(text)
        case Steps():
            return mark, len(mark.counts) * (max(map(small_width, mark.counts), default=0) + 6)
        case Bars():
            bars = Bars([replace(bar, name=clipped(bar.name, 140, small_width)) for bar in mark.bars])
            return bars, sum(_beside(bars)) + 40
    return mark, 0


def _beside(mark: Bars) -> tuple[float, float]:
    """The room for names on the left, and for figures on the right."""
    names = max(small_width(bar.name) for bar in mark.bars)
    return names + 4, max(36, *(small_width(bar.figure) + 4 for bar in mark.bars))


def _drawn(mark: Mark, y: float, width: float) -> tuple[Iterable[Shape], float]:
    """A mark's shapes from `y` down, in a card of this width, and their height."""
    match mark:
        case Caption():
            colour = MUTED if mark.muted else INK
            return [Text(width / 2, y + _LINE_HEIGHT, mark.text, SMALLEST_TEXT, colour)], _LINE_HEIGHT
        case Answer():
            text = Text(width / 2, y + 13, mark.text, colour=ink_on(mark.colour), bold=True)
            return [Box(3, y - 1, width - 6, 19, mark.colour, radius=4), text], 17
        case Shares():
            return _shares(mark, y, width - 2 * _PAD), 9
        case Span():
            return _span(mark, y, width - 2 * _PAD), 9
        case Steps():
            return _steps(mark, y, width - 2 * _PAD), _CURVE_HEIGHT + (_LINE_HEIGHT if mark.counts else 0)
        case Bars():
            return _bars(mark, y, width), _LINE_HEIGHT * len(mark.bars) - 2


def _shares(mark: Shares, y: float, width: float) -> Iterator[Shape]:
    x = float(_PAD)
    for share, colour in mark.stripes:
        yield Box(x, y, share * width, 9, colour)
        x += share * width


def _span(mark: Span, y: float, width: float) -> Iterator[Shape]:
    low, middle, high = (_PAD + width * place for place in (mark.low, mark.at, mark.high))
    yield Box(_PAD, y + 3, width, 3, TRACK)
    yield Box(low, y + 1, high - low, 7, mark.colour, radius=2)
    if mark.reference is not None:
        yield Box(_PAD + width * mark.reference - 0.5, y - 2, 1, 13, MUTED)
    yield Box(middle - 1, y - 1, 2, 11, INK)


def _steps(mark: Steps, y: float, width: float) -> Iterator[Shape]:
    yield Box(_PAD, y, width, _CURVE_HEIGHT, TRACK)
    across = np.repeat(_PAD + width * np.asarray(mark.x), 2)[1:]
    down = np.repeat(y + _CURVE_HEIGHT * (1 - np.asarray(mark.y)), 2)[:-1]
    yield Line(list(zip(across.tolist(), down.tolist(), strict=True)), 2, mark.colour)
    last = len(mark.counts) - 1
    for at, count in enumerate(mark.counts):
        x, baseline = _PAD + width * at / last, y + _CURVE_HEIGHT + _LINE_HEIGHT - 2
        anchor: Anchor = "start" if not at else "end" if at == last else "middle"
        yield Text(x, baseline, count, SMALLEST_TEXT, MUTED, anchor=anchor)


def _bars(mark: Bars, y: float, width: float) -> Iterator[Shape]:
    names, figures = _beside(mark)
    start, length = _PAD + names, width - 2 * _PAD - names - figures
    for bar in mark.bars:
        yield Text(_PAD, y + 9, bar.name, SMALLEST_TEXT, anchor="start")
        yield Box(start, y + 2, length, 7, TRACK)
        yield Box(start, y + 2, length * bar.length, 7, bar.colour)
        yield Text(width - _PAD, y + 9, bar.figure, SMALLEST_TEXT, anchor="end")
        y += _LINE_HEIGHT


class Card(NamedTuple):
    width: float
    height: float
    shapes: list[Shape]
    tooltip: str = ""


@dataclass
class Cards:
    """The cards and labels of one tree. They are kept, since fitting a page tries many layouts."""

    words: Wording
    marks: Marks
    intervals: bool = False
    on_trial: bool = False  # Whether an end also holds its answer at another cutoff, for a page to show.
    brief: bool = False  # Whether a question's card leaves out its marks, so that a deep tree is less tall.
    _cards: dict[tuple[int, ...], Card] = field(default_factory=dict, init=False)
    _labels: dict[tuple[int, ...], dict[int, Card]] = field(default_factory=dict, init=False)

    def card(self, node: int, *splits: int) -> Card:
        """`splits` make up its question. With none it is an end: a leaf, or a branch that is cut off."""
        if (key := (node, *splits)) not in self._cards:
            self._cards[key] = self._card(node, splits)
        return self._cards[key]

    def _card(self, node: int, splits: Sequence[int]) -> Card:
        words = self.words
        column = words.titles[words.nodes.feature[node]] if splits else ""
        titles = {"question": Answer(column, "")} if splits else self.answers(node)
        headings = [(_heading_lines(text), fill, role) for role, (text, fill) in titles.items() if text]
        stack = [(mark, *_clipped(mark)) for mark in self._stack(node, splits)]
        widths = [_head_width(line) for lines, _, _ in headings for line in lines]
        width = round(max(_NARROWEST - 2 * _PAD, *widths, *(needed for _, _, needed in stack))) + 2 * _PAD
        y = max((8.0 + leading(_HEAD_SIZE) * len(lines) for lines, _, _ in headings), default=-4)
        shapes = [shape for heading in headings for shape in _heading(*heading, width, y)]
        y += 2 if splits else 6
        for at, (mark, short, _) in enumerate(stack):
            if at and not isinstance(mark, Caption):
                y += 6
            elif at and isinstance(mark, Caption) and not mark.text:  # A name alone heads what follows.
                y += 8
            more, height = _drawn(short, y, width)
            shapes += more
            y += height
        border = Box(0, 0, width, y + 7, PAPER, 7, MUTED if words.nodes.is_leaf[node] else LINE, "card")
        return Card(width, border.height, [border, *shapes], f"Node {node}. {words.outcome.summary(node)}")

    def answers(self, node: int) -> dict[str, Answer]:
        """What heads an end, by role."""
        marks, outcome = self.marks, self.marks.leaves
        answers = {"answer": Answer(marks.heading(node), marks.colour(node))}
        if self.on_trial and (flagging := marks.flagging):
            text, colour = flagging.clear if flagging.flagged[node] else flagging.flag
            has_risk = outcome.leaf.classes and outcome.leaf.classes.goes_by_risk
            answers["other-answer"] = Answer(f"{outcome.chance(node)}: {text}" if has_risk else text, colour)
        return answers

    def _stack(self, node: int, splits: Sequence[int]) -> Iterator[Mark]:
        words, is_leaf = self.words, self.words.nodes.is_leaf[node]
        if label := words.label(node):
            lines = _heading_lines(f"“{label}”")
            yield from [Answer(lines[0], TRACK)] if len(lines) == 1 else map(Caption, lines)
        if not (self.brief and splits):
            yield from self.marks.marks(node, is_end=not splits)
        if self.intervals and not splits and not self.marks.shows_intervals:
            yield from self.marks.interval_marks(node)
        yield Caption(f"#{node} · {counted(int(words.nodes.rows[node]), 'row')}", muted=True)
        yield from map(Caption, words.significance(node) if splits else ())
        if any(by_hand := [words.by_hand[split] for split in splits]):
            yield Caption("✎ by hand" if all(by_hand) else "✎ partly by hand")
        if not splits and not is_leaf:
            yield Caption(f"▾ {words.nodes.leaves_under[node]:,} leaves")

    def labels(self, node: int, *branches: int) -> dict[int, Card]:
        """Each names as many levels as fit in a few lines. One that leaves some out has a tooltip."""
        if labels := self._labels.setdefault((node, *branches), {}):
            return labels
        whole = self.words.answers(node, branches, 1000)
        lines = {each: _label_lines(whole[each].answer) for each in branches}
        room = 2 * _LABEL_LINES  # A label may be longer if it then leaves nothing out.
        for most in range(LEVELS_IN_A_LABEL, 0, -1):
            if not (too_long := [each for each in branches if len(lines[each]) > room]):
                break
            answers, room = self.words.answers(node, branches, most), _LABEL_LINES
            too_long += [each for each in branches if whole[each].is_the_rest]
            lines |= {each: _label_lines(answers[each].answer) for each in too_long}
        for branch in branches:
            shown = _at_most(lines[branch], 2 * _LABEL_LINES)
            is_whole = shown == _label_lines(whole[branch].answer)
            labels[branch] = _label(shown, "" if is_whole else whole[branch].statement)
        return labels

    def reading_notes(self) -> list[str]:
        """How to read any picture of this tree."""
        words = self.words
        has_brackets = self.intervals and not self.marks.shows_intervals
        size = "weight" if has_sampling_weights(words.tree) else "rows"
        size = "exposure" if words.tree.schema.target.outcome == "rate" else size
        sentences = [
            f"Branches are as wide as their {size}." if len(words.nodes) > 1 else "",
            *self.marks.notes(),
            "In brackets is the 95% interval from the training rows." if has_brackets else "",
            words.outcome.decision_note,
            words.significance_note,
            f"✎ {note}" if (note := edits.hand_note(words.tree)) else "",
        ]
        return [" ".join(filter(None, sentences)), words.routing_note]

    def level_notes(self, shown: Outline) -> Iterator[str]:
        """The levels that the labels had no room for."""
        under = (self.labels(node, *branches) for node, branches in shown.branches.items())
        shortened = sorted(branch for labels in under for branch, label in labels.items() if label.tooltip)
        for branch in shortened[:_MOST_LEVEL_NOTES]:
            yield f"#{branch}: {self.words.step(branch, _LEVELS_IN_A_NOTE, shown.parent[branch]).statement}"
        if len(shortened) > _MOST_LEVEL_NOTES:
            yield "The rules list the levels of the other branches."


def with_signs(condition: str) -> str:
    """A level that is itself written with "<=", such as "0<=X<200", is left as it is."""
    return _AT_MOST.sub("≤", condition)


def _unbroken(text: str, width: float, measure: Callable[[str], float]) -> list[str]:
    """A card grows, within reason, so that no line ends inside a word."""
    longest = max(map(measure, _JOINTS.split(text))) + 0.01
    return wrapped(text, min(max(width, longest), 2 * width), measure)


def _at_most(lines: list[str], most: int) -> list[str]:
    return lines if len(lines) <= most else [*lines[: most - 1], lines[most - 1][:-1] + "…"]


def _heading(lines: list[str], fill: str, role: str, width: float, height: float) -> Iterator[Shape]:
    if fill:
        yield Box(3, 3, width - 6, height - 3, fill, radius=4, role=role)
    ink, step = ink_on(fill) if fill else INK, leading(_HEAD_SIZE)
    first = (height - step * len(lines)) / 2 + 14.5
    for at, line in enumerate(lines):
        yield Text(width / 2, first + step * at, line, _HEAD_SIZE, ink, bold=True, role=role)


@lru_cache(_MOST_KEPT)
def _heading_lines(text: str) -> list[str]:
    return _at_most(_unbroken(text, _WIDEST_TEXT, _head_width), 3)


@lru_cache(_MOST_KEPT)
def _label_lines(answer: str) -> list[str]:
    return _unbroken(with_signs(answer), _LABEL_WIDTH, text_width)


def _label(lines: list[str], tooltip: str) -> Card:
    width, step = max(map(text_width, lines)) + 10, leading(TEXT_SIZE)
    border = Box(0, 0, width, step * len(lines) + 4, PAPER, 8, LINE, role="label")
    texts = [Text(width / 2, step * at - 1.5, line) for at, line in enumerate(lines, 1)]
    return Card(width, border.height, [border, *texts], tooltip)
