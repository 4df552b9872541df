"""What stands around a picture: its title and key above, and the notes that explain it below."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from cleartree._support.colours import INK, MUTED
from cleartree._support.text import clipped, counted, wrapped
from cleartree.display.picture.cards import LEVELS_IN_A_LABEL, Cards
from cleartree.display.picture.marks import KeyEntry
from cleartree.display.picture.shapes import (
    SMALLEST_TEXT,
    TEXT_SIZE,
    Box,
    Drawing,
    Group,
    Shape,
    Text,
    leading,
    text_width,
)
from cleartree.explain.questions import Outline
from cleartree.outcomes.leaf import has_sampling_weights
from cleartree.tree import edits

_WIDEST_TEXT = 1400
_TITLE_SIZE, _SWATCH = 16, 12
_LEVELS_IN_A_NOTE, _MOST_LEVEL_NOTES = 40, 12


@dataclass(frozen=True)
class Legend:
    """Whatever is empty takes no room."""

    title: str = ""
    about: str = ""
    key: Sequence[KeyEntry] = ()
    notes: Sequence[str] = ()


def framed(body: Drawing, legend: Legend, margin: float, least_width: float = 0) -> Drawing:
    width = max(least_width, body.width + 2 * margin)
    room = min(_WIDEST_TEXT, width - 2 * margin)
    heading, heading_height = _heading(legend, room)
    left, top = (width - body.width) / 2, margin + heading_height
    groups = [Group("heading", heading, (margin, margin))] if heading else []
    groups += [
        Group(each.role, each.shapes, (each.origin[0] + left, each.origin[1] + top), each.data, each.tooltip)
        for each in body.groups
    ]
    notes, notes_height = paragraphs(legend.notes, room, SMALLEST_TEXT, MUTED)
    bottom = top + body.height
    if notes:
        groups.append(Group("notes", notes, (margin, bottom + 14)))
        bottom += 14 + notes_height
    return Drawing(width, math.ceil(bottom + margin), legend.title or body.title, groups)


def paragraphs(
    texts: Sequence[str], room: float, size: float, colour: str, *, top: float = 0, bold: bool = False
) -> tuple[list[Text], float]:
    """Wrapped lines from `top` down, and where they end."""
    measure = partial(text_width, size=size, bold=bold)
    lines = [line for text in texts if text for line in wrapped(text, room, measure)]
    shapes = [
        Text(0, top + size + leading(size) * at, line, size, colour, bold, "start")
        for at, line in enumerate(lines)
    ]
    return shapes, top + leading(size) * len(lines)


def _heading(legend: Legend, room: float) -> tuple[list[Shape], float]:
    title, y = paragraphs([legend.title], room, _TITLE_SIZE, INK, bold=True)
    about, y = paragraphs([legend.about], room, TEXT_SIZE, MUTED, top=y)
    shapes: list[Shape] = [*title, *about]
    x = math.inf
    for colours, meaning in legend.key:
        swatch = _SWATCH * len(colours) + 6
        text = clipped(meaning, room - swatch, text_width)
        if x + swatch + text_width(text) > room:
            x, y = 0, y + 19
        shapes += [Box(x + _SWATCH * at, y - 13.5, _SWATCH, _SWATCH, each) for at, each in enumerate(colours)]
        shapes.append(Text(x + swatch, y - 3, text, anchor="start"))
        x += swatch + text_width(text) + 12
    return shapes, y + 14 if shapes else 0


def about(cards: Cards, root: int) -> str:
    words = cards.words
    leaves = counted(int(words.leaves_under[root]), "leaf", "leaves")
    under = f", under node {cards.number(root)}: {words.rule(root, LEVELS_IN_A_LABEL)}" if root else ""
    return f"{counted(int(words.nodes.rows[root]), 'training row')}, {leaves}{under}"


def reading_notes(cards: Cards) -> Iterator[str]:
    """How to read any picture of this tree."""
    words = cards.words
    has_brackets = cards.intervals and not cards.marks.shows_intervals
    size = "weight" if has_sampling_weights(words.tree) else "rows"
    size = "exposure" if words.tree.schema.target.outcome == "rate" else size
    sentences = [
        f"Branches are as wide as their {size}." if len(words.nodes) > 1 else "",
        *cards.marks.notes(),
        "In brackets is the 95% interval from the training rows." if has_brackets else "",
        words.outcome.decision_note,
        words.significance_note,
        f"✎ {note}" if (note := edits.hand_note(words.tree)) else "",
    ]
    yield " ".join(filter(None, sentences))
    yield words.routing_note


def level_notes(cards: Cards, shown: Outline) -> Iterator[str]:
    """The levels that the labels had no room for."""
    shortened = [
        (branch, node)
        for node, branches in shown.branches.items()
        for branch, label in cards.labels(node, *branches).items()
        if label.tooltip
    ]
    for branch, node in sorted(shortened)[:_MOST_LEVEL_NOTES]:
        yield f"#{cards.number(branch)}: {cards.words.step(branch, _LEVELS_IN_A_NOTE, node).statement}"
    if len(shortened) > _MOST_LEVEL_NOTES:
        yield "The rules list the levels of the other branches."
