"""The ribbon that carries a node's rows from its parent, as wide as they are many."""

import math
from collections.abc import Iterator, Sequence

from cleartree._support.colours import PAPER, mixed
from cleartree.display.picture.shapes import Point, Ribbon
from cleartree.outcomes.protocol.marks import Stripe

_THINNEST = 1.2


def ribbons(
    start: Point, end: Point, bend: tuple[float, float], width: float, stripes: Sequence[Stripe]
) -> Iterator[Ribbon]:
    """One for each stripe. They run straight down, but between the two heights of `bend`."""
    width = max(_THINNEST, width)
    edge = -width / 2
    for share, colour in stripes:
        curve = _bend((start[0], bend[0]), (end[0], bend[1]), edge + share * width / 2)
        points = [(curve[0][0], start[1]), *curve, (curve[-1][0], end[1])]
        yield Ribbon(points, share * width, mixed(colour, PAPER, 0.18))
        edge += share * width


def _bend(start: Point, end: Point, offset: float) -> list[Point]:
    """An arc, a straight run and an arc, `offset` to the right of the line from `start` down to `end`.

    Arcs about shared centres keep stripes parallel and a ribbon's width true however far it swings.
    """
    across, down = abs(end[0] - start[0]), end[1] - start[1]
    side, radius = math.copysign(1, end[0] - start[0]), 0.45 * down
    run = math.sqrt((across - 2 * radius) ** 2 + down**2 - 4 * radius**2)
    turn = math.atan2(across - 2 * radius, down) + math.atan2(2 * radius, run)
    sine, cosine, handle = math.sin(turn), math.cos(turn), 4 / 3 * math.tan(turn / 4)
    unit_arc = [(0, 0), (0, handle), (1 - cosine - handle * sine, sine - handle * cosine), (1 - cosine, sine)]
    upper, lower = radius - side * offset, radius + side * offset
    return [
        *((start[0] + offset + side * upper * u, start[1] + upper * v) for u, v in unit_arc),
        *((end[0] + offset - side * lower * u, end[1] - lower * v) for u, v in reversed(unit_arc)),
    ]
