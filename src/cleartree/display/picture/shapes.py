"""What a picture is made of, in pixels from its top left corner: shapes, text, a frame, and their SVG."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial
from html import escape
from itertools import chain, repeat
from threading import Lock
from typing import Literal

from matplotlib import get_data_path
from matplotlib.ft2font import FT2Font

from cleartree._support.colours import INK, MUTED, PAPER
from cleartree._support.text import clipped, wrapped

Point = tuple[float, float]
KeyEntry = tuple[Sequence[str], str]  # One colour or the steps of a scale, and what it means.
FONTS = ("Helvetica Neue", "Helvetica", "Arial", "Liberation Sans", "DejaVu Sans")
TEXT_SIZE, SMALLEST_TEXT = 12, 11
MILLIMETRES_PER_POINT = 25.4 / 72
MATPLOTLIB = Lock()  # Its settings are global, and two threads in one font can abort the process.
_WIDEST_TEXT, _TITLE_SIZE, _SWATCH = 1400, 16, 12
_RIBBON = "M{} L{} C{} {} {} L{} C{} {} {} L{}".replace("{}", "{:z.1f},{:z.1f}")

Anchor = Literal["start", "middle", "end"]


@dataclass(slots=True)
class Box:
    x: float
    y: float
    width: float
    height: float
    fill: str
    radius: float = 0
    outline: str = ""
    role: str = ""


@dataclass(slots=True)
class Text:
    x: float
    y: float  # The baseline.
    text: str
    size: float = TEXT_SIZE
    colour: str = INK
    bold: bool = False
    anchor: Anchor = "middle"
    role: str = ""


@dataclass(slots=True)
class Line:
    points: Sequence[Point]
    width: float
    colour: str


class Ribbon(Line):
    """Ten points: a start, then the ends and handles of a run, a cubic curve, a run, a curve and a run."""


Shape = Box | Text | Line


@dataclass(slots=True)
class Group:
    role: str
    shapes: Sequence[Shape]
    origin: Point = (0, 0)  # Its shapes are measured from here.
    data: Mapping[str, int] = field(default_factory=dict)
    tooltip: str = ""


@dataclass(frozen=True)
class Drawing:
    width: float
    height: float
    title: str
    groups: Sequence[Group]
    points_per_pixel: float | None = None  # Set if it was made for a size on paper.


def leading(size: float) -> int:
    """From one baseline to the next. It leaves room for emoji, whose fonts are taller than those of text."""
    return math.ceil(1.3 * size)


@lru_cache(4096)
def text_width(text: str, size: float = TEXT_SIZE, bold: bool = False) -> float:
    """In DejaVu Sans, which Matplotlib ships and is the widest of FONTS, so that text fits in any of them."""
    return size * sum(map(_advance, text, repeat(bold)))


@cache
def _advance(character: str, bold: bool) -> float:
    with MATPLOTLIB:
        font = _font(bold)
        if not font.get_char_index(ord(character)):
            return 1.3  # Ideographs and emoji, which some other font will draw.
        return float(font.load_char(ord(character)).linearHoriAdvance) / 65536 / 100


@cache
def _font(bold: bool) -> FT2Font:
    font = FT2Font(f"{get_data_path()}/fonts/ttf/DejaVuSans{'-Bold' if bold else ''}.ttf")
    font.set_size(100, 72)
    return font


def paragraphs(
    texts: Sequence[str],
    room: float,
    size: float,
    colour: str,
    corner: Point = (0, 0),
    bold: bool = False,
    role: str = "",
) -> tuple[list[Shape], float]:
    """Wrapped lines from the `corner` down, and where they end."""
    measure, (left, top) = partial(text_width, size=size, bold=bold), corner
    lines = [line for text in texts if text for line in wrapped(text, room, measure)]
    shapes: list[Shape] = [
        Text(left, top + size + leading(size) * at, line, size, colour, bold, "start", role)
        for at, line in enumerate(lines)
    ]
    return shapes, top + leading(size) * len(lines)


def framed(
    body: Drawing,
    margin: float,
    least_width: float = 0,
    *,
    title: str = "",
    about: str = "",
    key: Sequence[KeyEntry] = (),
    notes: Sequence[str] = (),
) -> Drawing:
    """The notes stand below the body, and the rest above it. Whatever is empty takes no room."""
    width = max(least_width, body.width + 2 * margin)
    room = min(_WIDEST_TEXT, width - 2 * margin)
    heading, heading_height = _heading(title, about, key, room)
    left, top = (width - body.width) / 2, margin + heading_height
    groups = [Group("heading", heading, (margin, margin))] if heading else []
    for group in body.groups:
        x, y = group.origin
        groups.append(Group(group.role, group.shapes, (x + left, y + top), group.data, group.tooltip))
    below, notes_height = paragraphs(notes, room, SMALLEST_TEXT, MUTED)
    bottom = top + body.height
    if below:
        groups.append(Group("notes", below, (margin, bottom + 14)))
        bottom += 14 + notes_height
    return Drawing(width, math.ceil(bottom + margin), title or body.title, groups)


def _heading(title: str, about: str, key: Sequence[KeyEntry], room: float) -> tuple[list[Shape], float]:
    shapes, y = paragraphs([title], room, _TITLE_SIZE, INK, bold=True)
    smaller, y = paragraphs([about], room, TEXT_SIZE, MUTED, (0, y))
    shapes += smaller
    x = math.inf
    for colours, meaning in key:
        swatch = _SWATCH * len(colours) + 6
        text = clipped(meaning, room - swatch, text_width)
        if x + swatch + text_width(text) > room:
            x, y = 0, y + 19
        shapes += [Box(x + _SWATCH * at, y - 13.5, _SWATCH, _SWATCH, each) for at, each in enumerate(colours)]
        shapes.append(Text(x + swatch, y - 3, text, anchor="start"))
        x += swatch + text_width(text) + 12
    return shapes, y + 14 if shapes else 0


def svg_text(drawing: Drawing) -> str:
    width, height = _short(drawing.width), _short(drawing.height)
    size = f'width="{width}" height="{height}"'
    if drawing.points_per_pixel:
        scale = drawing.points_per_pixel * MILLIMETRES_PER_POINT
        across, down = (round(side * scale, 2) for side in (drawing.width, drawing.height))
        size = f'width="{across:g}mm" height="{down:g}mm"'
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" class="cleartree" viewBox="0 0 {width} {height}" '
        f'{size} role="img" aria-label="{escape(drawing.title)}" '
        f'font-family="{", ".join(FONTS)}, sans-serif" font-size="{TEXT_SIZE}" text-anchor="middle" '
        f'fill="{INK}"><rect class="paper" width="{width}" height="{height}" fill="{PAPER}"/>'
    )
    return "\n".join([opening, *map(_svg_group, drawing.groups), "</svg>\n"])


@lru_cache(4096)
def _short(number: float) -> str:
    return f"{number:z.1f}".removesuffix(".0")


def _given(name: str, value: str | float, default: str | float = "") -> str:
    """An attribute, or nothing where it has its default."""
    return "" if value == default else f' {name}="{value if isinstance(value, str) else _short(value)}"'


def _svg_group(group: Group) -> str:
    data = "".join([f' data-{name}="{value}"' for name, value in group.data.items()])
    x, y = group.origin
    moved = f' transform="translate({_short(x)} {_short(y)})"' if x or y else ""
    tooltip = group.tooltip and f"<title>{escape(group.tooltip, quote=False)}</title>"
    return f'<g class="{group.role}"{data}{moved}>{"".join(map(_svg_shape, group.shapes))}{tooltip}</g>'


def _svg_shape(shape: Shape) -> str:
    if isinstance(shape, Text):
        style = _text_style(shape.size, shape.bold, shape.anchor, shape.colour)
        return f"<text{_place(shape.role, shape.x, shape.y)}{style}>{escape(shape.text, quote=False)}</text>"
    if isinstance(shape, Box):
        size = f'width="{_short(shape.width)}" height="{_short(shape.height)}"{_given("rx", shape.radius, 0)}'
        style = f'fill="{shape.fill}"{_given("stroke", shape.outline)}'
        return f"<rect{_place(shape.role, shape.x, shape.y)} {size} {style}/>"
    stroke = f'fill="none" stroke="{shape.colour}"'
    if not isinstance(shape, Ribbon):
        points = " ".join(f"{_short(x)},{_short(y)}" for x, y in shape.points)
        return f'<polyline points="{points}" {stroke} stroke-width="{_short(shape.width)}"/>'
    path = _RIBBON.format(*chain(*shape.points)).replace(".0", "")
    return f'<path d="{path}" {stroke} stroke-width="{shape.width:.2f}"/>'


@lru_cache(4096)
def _place(role: str, x: float, y: float) -> str:
    return _given("class", role) + _given("x", x, 0) + _given("y", y, 0)


@lru_cache(256)
def _text_style(size: float, bold: bool, anchor: Anchor, colour: str) -> str:
    font = _given("font-size", size, TEXT_SIZE) + (' font-weight="bold"' if bold else "")
    return font + _given("text-anchor", anchor, "middle") + _given("fill", colour, INK)
