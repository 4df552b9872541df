"""What a picture is made of, in pixels from its top left corner, and those shapes as SVG."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from html import escape
from threading import Lock
from typing import TYPE_CHECKING, Literal

from cleartree._support.colours import INK, PAPER

if TYPE_CHECKING:
    from matplotlib.ft2font import FT2Font

Point = tuple[float, float]
FONTS = ("Helvetica Neue", "Helvetica", "Arial", "Liberation Sans", "DejaVu Sans")
TEXT_SIZE, SMALLEST_TEXT = 12, 11
MILLIMETRES_PER_POINT = 25.4 / 72
MATPLOTLIB = Lock()  # Its settings are global, and two threads in one font can abort the process.

Anchor = Literal["start", "middle", "end"]


@dataclass(frozen=True)
class Box:
    x: float
    y: float
    width: float
    height: float
    fill: str
    radius: float = 0
    outline: str = ""
    role: str = ""


@dataclass(frozen=True)
class Text:
    x: float
    y: float  # The baseline.
    text: str
    size: float = TEXT_SIZE
    colour: str = INK
    bold: bool = False
    anchor: Anchor = "middle"
    role: str = ""


@dataclass(frozen=True)
class Ribbon:
    """Ten points: a start, then the ends and handles of a run, a cubic curve, a run, a curve and a run."""

    points: Sequence[Point]
    width: float
    colour: str


@dataclass(frozen=True)
class Line:
    points: Sequence[Point]
    width: float
    colour: str


Shape = Box | Text | Ribbon | Line


@dataclass(frozen=True)
class Group:
    role: str
    shapes: Sequence[Shape]
    origin: Point = (0, 0)  # Its shapes are measured from here.
    data: Mapping[str, float] = field(default_factory=dict)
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
    return size * sum(_advance(character, bold) for character in text)


@cache
def _advance(character: str, bold: bool) -> float:
    with MATPLOTLIB:
        font = _font(bold)
        if not font.get_char_index(ord(character)):
            return 1.3  # Ideographs and emoji, which some other font will draw.
        return float(font.load_char(ord(character)).linearHoriAdvance) / 65536 / 100


@cache
def _font(bold: bool) -> "FT2Font":
    from matplotlib import ft2font, get_data_path

    font = ft2font.FT2Font(f"{get_data_path()}/fonts/ttf/DejaVuSans{'-Bold' if bold else ''}.ttf")
    font.set_size(100, 72)
    return font


def svg_text(drawing: Drawing) -> str:
    width, height = _short(drawing.width), _short(drawing.height)
    size = f'width="{width}" height="{height}"'
    if points := drawing.points_per_pixel:
        across, down = (
            round(side * points * MILLIMETRES_PER_POINT, 2) for side in (drawing.width, drawing.height)
        )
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


def _element(tag: str, attributes: dict[str, str | float | None], content: str = "") -> str:
    """Attributes that are empty or zero are left to their defaults."""
    given = {name: v if isinstance(v, str) else _short(v) for name, v in attributes.items() if v}
    opening = tag + "".join(f' {name}="{value}"' for name, value in given.items())
    return f"<{opening}>{content}</{tag}>" if content else f"<{opening}/>"


def _svg_group(group: Group) -> str:
    attributes: dict[str, str | float | None] = {"class": group.role}
    attributes |= {f"data-{name}": _short(value) for name, value in group.data.items()}
    if any(group.origin):
        attributes["transform"] = "translate({} {})".format(*map(_short, group.origin))
    tooltip = f"<title>{escape(group.tooltip, quote=False)}</title>" if group.tooltip else ""
    return _element("g", attributes, "".join(map(_svg_shape, group.shapes)) + tooltip)


def _svg_shape(shape: Shape) -> str:
    if isinstance(shape, Ribbon):
        outline = "M{} L{} C{} {} {} L{} C{} {} {} L{}".format(
            *(f"{_short(x)},{_short(y)}" for x, y in shape.points)
        )
        stroke = {"stroke": shape.colour, "stroke-width": f"{shape.width:.2f}"}
        return _element("path", {"d": outline, "fill": "none", **stroke})
    if isinstance(shape, Line):
        points = " ".join(f"{_short(x)},{_short(y)}" for x, y in shape.points)
        stroke = {"stroke": shape.colour, "stroke-width": _short(shape.width)}
        return _element("polyline", {"points": points, "fill": "none", **stroke})
    place: dict[str, str | float | None] = {"class": shape.role, "x": shape.x, "y": shape.y}
    if isinstance(shape, Box):
        place |= {"width": _short(shape.width), "height": _short(shape.height), "rx": shape.radius}
        return _element("rect", place | {"fill": shape.fill, "stroke": shape.outline})
    place |= {
        "font-size": None if shape.size == TEXT_SIZE else shape.size,
        "font-weight": "bold" if shape.bold else None,
        "text-anchor": None if shape.anchor == "middle" else shape.anchor,
        "fill": None if shape.colour == INK else shape.colour,
    }
    return _element("text", place, escape(shape.text, quote=False))
