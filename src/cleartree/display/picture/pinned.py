"""The card as a picture to pin up."""

from collections.abc import Mapping
from dataclasses import replace

from cleartree._support.colours import INK, LINE, MUTED, TRACK, Palette, ink_on
from cleartree._support.errors import OptionError
from cleartree.display.picture.cards import with_signs
from cleartree.display.picture.marks import marks_of
from cleartree.display.picture.shapes import (
    SMALLEST_TEXT,
    TEXT_SIZE,
    Box,
    Drawing,
    Group,
    Shape,
    Text,
    framed,
    paragraphs,
)
from cleartree.explain.checklist import Checklist

PAGE = 540.0, 740.0  # In points: within the margins of both A4 and US Letter.
_TYPE_SIZES = (12, 11, 10, 9, 8, 7.05)  # Of the smallest text, in points.
_STEP_SIZE, _MARGIN, _PAD = 14, 16, 8
_NUMBER_WIDTH, _ACTION_WIDTH, _NARROWEST_WORDS = 32, 96, 60
_FEW_STEPS = 10


def card_drawing(card: Checklist, title: str, palette: Palette, width: float, height: float) -> Drawing:
    """`width` points wide, in the largest type at which it is no higher than `height`."""
    flagging = marks_of(card._words.outcome, palette=palette).flagging
    assert flagging is not None
    colours = {True: flagging.flag.colour, False: flagging.clear.colour}
    for points in _TYPE_SIZES:
        scale = points / SMALLEST_TEXT
        room = width / scale - 2 * _MARGIN
        drawing = framed(_body(card, colours, max(room, 1)), _MARGIN, title=title, notes=[card._tested])
        if room >= _NUMBER_WIDTH + _NARROWEST_WORDS + _ACTION_WIDTH and drawing.height * scale <= height:
            return replace(drawing, points_per_pixel=scale)
    raise OptionError("There is no room for the card in 7-point type. Make the figure larger.")


def _body(card: Checklist, colours: Mapping[bool, str], width: float) -> Drawing:
    groups: list[Group] = []
    y, pad = 0.0, _PAD if len(card._lines) <= _FEW_STEPS else 2

    def add(role: str, shapes: list[Shape], height: float) -> None:
        nonlocal y
        groups.append(Group(role, shapes, (0, y)))
        y += height

    def add_band(text: str, fill: str) -> None:
        lines, end = paragraphs([text], width - 2 * _PAD, _STEP_SIZE, ink_on(fill), (_PAD, _PAD), bold=True)
        add("band", [Box(0, 0, width, end + _PAD, fill, radius=4), *lines], end + _PAD)

    add_band(card._lead, colours[bool(card._steps) or card._otherwise] if card._is_any_of else TRACK)
    for number, (step, words) in enumerate(zip(card._steps, card._lines, strict=True), 1):
        action = card._action(step)
        room = width - _NUMBER_WIDTH - (_ACTION_WIDTH + _PAD if action else 0)
        lines, end = paragraphs([*map(with_signs, words)], room, _STEP_SIZE, INK, (_NUMBER_WIDTH, pad))
        numeral = Text(_NUMBER_WIDTH - _PAD, pad + _STEP_SIZE, f"{number}.", _STEP_SIZE, MUTED, True, "end")
        shapes = [Box(0, 0, width, 0.7, LINE), numeral, *lines] if number > 1 else [numeral, *lines]
        if action:
            left, fill = width - _ACTION_WIDTH, colours[step.flags]
            shapes.append(Box(left, pad, _ACTION_WIDTH, 19, fill, radius=4))
            shapes.append(Text(left + _ACTION_WIDTH / 2, pad + 14, action, colour=ink_on(fill), bold=True))
        add("step", shapes, end + pad)
    if card._last_line:
        add_band(card._last_line, colours[card._otherwise])
    for line in filter(None, (card._shortened, card._unknown_note, *card._score_lines)):
        add("paragraph", *paragraphs([line], width, TEXT_SIZE, INK, (0, _PAD)))
    return Drawing(width, y, card._title, groups)
