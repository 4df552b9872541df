"""What a picture is made of, in pixels from its top left corner, whatever file it goes to."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from threading import Lock
from typing import TYPE_CHECKING, Literal

from cleartree._support.colours import INK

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

    font = ft2font.FT2Font(f"{get_data_path()}/fonts/ttf/DejaVuSans{'-Bold' * bold}.ttf")
    font.set_size(100, 72)
    return font
