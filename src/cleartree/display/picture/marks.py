"""The marks that a task describes, as shapes inside a card."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from cleartree._support.colours import INK, MUTED, TRACK, ink_on
from cleartree._support.formats import clipped
from cleartree.display.picture.shapes import (
    SMALLEST_TEXT,
    Anchor,
    Box,
    Line,
    Shape,
    Text,
    leading,
    text_width,
)
from cleartree.outcomes.protocol.marks import Answer, Bars, Caption, Mark, Shares, Span, Steps

PAD = 7  # Between a card's side and what it holds.
_LINE_HEIGHT = leading(SMALLEST_TEXT)
_CURVE_HEIGHT = 30
small_width = partial(text_width, size=SMALLEST_TEXT)
_answer_width = partial(text_width, bold=True)


def _caption_text(caption: Caption) -> str:
    return f"{caption.text} {clipped(caption.name, 145, small_width)}".strip()


def _bar_names(mark: Bars) -> list[str]:
    return [clipped(bar.name, 140, small_width) for bar in mark.bars]


def _figure_room(mark: Bars) -> float:
    return max(36, *(small_width(bar.figure) + 4 for bar in mark.bars))


def _answer_text(answer: Answer) -> str:
    return clipped(answer.text, 160, _answer_width)


def least_width(mark: Mark) -> float:
    if isinstance(mark, Answer):
        return _answer_width(_answer_text(mark))
    if isinstance(mark, Steps):
        return len(mark.counts) * (max(map(small_width, mark.counts), default=0) + 6)
    if isinstance(mark, Bars):
        return max(map(small_width, _bar_names(mark))) + 44 + _figure_room(mark)
    return small_width(_caption_text(mark)) if isinstance(mark, Caption) else 0


def drawn(mark: Mark, y: float, width: float) -> tuple[list[Shape], float]:
    """A mark's shapes from `y` down, in a card of this width, and their height."""
    match mark:
        case Shares():
            return [*_shares(mark, y, width - 2 * PAD)], 9
        case Span():
            return [*_span(mark, y, width - 2 * PAD)], 9
        case Steps():
            return [*_steps(mark, y, width - 2 * PAD)], _CURVE_HEIGHT + _LINE_HEIGHT * bool(mark.counts)
        case Bars():
            return [*_bars(mark, y, width)], _LINE_HEIGHT * len(mark.bars) - 2
        case Answer():
            text = Text(width / 2, y + 13, _answer_text(mark), colour=ink_on(mark.colour), bold=True)
            return [Box(3, y - 1, width - 6, 19, mark.colour, radius=4), text], 17
        case Caption():
            colour = MUTED if mark.muted else INK
            text = Text(width / 2, y + _LINE_HEIGHT, _caption_text(mark), SMALLEST_TEXT, colour)
            return [text], _LINE_HEIGHT


def _shares(mark: Shares, y: float, width: float) -> Iterator[Shape]:
    x = float(PAD)
    for share, colour in mark.stripes:
        yield Box(x, y, share * width, 9, colour)
        x += share * width


def _span(mark: Span, y: float, width: float) -> Iterator[Shape]:
    low, middle, high = (PAD + width * place for place in (mark.low, mark.at, mark.high))
    yield Box(PAD, y + 3, width, 3, TRACK)
    yield Box(low, y + 1, high - low, 7, mark.colour, radius=2)
    if mark.reference is not None:
        yield Box(PAD + width * mark.reference - 0.5, y - 2, 1, 13, MUTED)
    yield Box(middle - 1, y - 1, 2, 11, INK)


def _steps(mark: Steps, y: float, width: float) -> Iterator[Shape]:
    yield Box(PAD, y, width, _CURVE_HEIGHT, TRACK)
    across = np.repeat(PAD + width * np.asarray(mark.x), 2)[1:]
    down = np.repeat(y + _CURVE_HEIGHT * (1 - np.asarray(mark.y)), 2)[:-1]
    yield Line(list(zip(across.tolist(), down.tolist(), strict=True)), 2, mark.colour)
    last = len(mark.counts) - 1
    for at, count in enumerate(mark.counts):
        x, baseline = PAD + width * at / last, y + _CURVE_HEIGHT + _LINE_HEIGHT - 2
        anchor: Anchor = "start" if not at else "end" if at == last else "middle"
        yield Text(x, baseline, count, SMALLEST_TEXT, MUTED, anchor=anchor)


def _bars(mark: Bars, y: float, width: float) -> Iterator[Shape]:
    names = _bar_names(mark)
    start = PAD + max(map(small_width, names)) + 4
    length = width - PAD - _figure_room(mark) - start
    for name, bar in zip(names, mark.bars, strict=True):
        yield Text(PAD, y + 9, name, SMALLEST_TEXT, anchor="start")
        yield Box(start, y + 2, length, 7, TRACK)
        yield Box(start, y + 2, length * bar.length, 7, bar.colour)
        yield Text(width - PAD, y + 9, bar.figure, SMALLEST_TEXT, anchor="end")
        y += _LINE_HEIGHT
