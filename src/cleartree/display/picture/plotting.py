"""A tree's picture as SVG, PNG or PDF, or on Matplotlib's axes."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING

from cleartree._support.colours import Palette
from cleartree._support.errors import OptionError
from cleartree._support.files import PathLike, write_whole
from cleartree._support.flags import flag
from cleartree.display.picture.figure import Look, drawing_of, drawing_within
from cleartree.display.picture.shapes import MILLIMETRES_PER_POINT, Drawing
from cleartree.display.picture.svg import svg_text
from cleartree.explain.wording import checked_depth, checked_node
from cleartree.tree.fitted import FittedTree

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.typing import ColorType

    Colours = str | Sequence[ColorType] | Mapping[object, ColorType]

PICTURE_FORMATS = ("svg", "png", "pdf")
_WIDEST_MM = 5000  # A PDF's page ends at 200 inches.


def plot(
    tree: FittedTree,
    look: Look,
    path: PathLike | None = None,
    axes: Axes | None = None,
    width_mm: float | None = None,
) -> Axes | None:
    """To the file and on the axes, whichever are given. With neither, on new axes."""
    if path is not None and not isinstance(path, str | os.PathLike):
        raise OptionError(f"The picture's path must name a file, and is {path!r}. Give axes as ax=.")
    kind = "" if path is None else Path(path).suffix.lower().removeprefix(".")
    if path is not None and kind not in PICTURE_FORMATS:
        raise OptionError(f"Cannot tell the picture's format from {path}: end it in .svg, .png or .pdf.")
    drawing = _drawing(tree, _checked(tree, look), axes, width_mm)
    if path is not None:
        write_whole(path, _encoded(drawing, kind))
        if axes is None:
            return None
    from cleartree.display.picture.painting import new_axes, paint

    axes = new_axes(drawing) if axes is None else axes
    paint(drawing, axes)
    return axes


def picture_bytes(tree: FittedTree, kind: str) -> bytes:
    return _encoded(drawing_of(tree, Look()), kind)


def tree_svg(tree: FittedTree, look: Look | None = None) -> str:
    """It has no style sheet, script or id, so it can share a page and be restyled by it."""
    return svg_text(drawing_of(tree, look or Look()))


def palette_of(colours: Colours | None) -> Palette:
    """From the name of a colour map or of one colour, a list of colours, or a colour for each name."""
    if colours is None:
        return Palette()
    from matplotlib import colormaps, colors

    def as_hex(colour: ColorType) -> str:
        if not colors.is_color_like(colour):
            raise OptionError(f"{colour!r} is not a colour or a colour map that Matplotlib knows.")
        return colors.to_hex(colour)

    if isinstance(colours, Mapping):
        return Palette(by_name={str(name): as_hex(colour) for name, colour in colours.items()})
    if not isinstance(colours, str):
        return Palette(tuple(map(as_hex, colours)))
    if colours not in colormaps:
        return Palette((as_hex(colours),))
    scale = colormaps[colours]
    if scale.N <= 20:  # A set of distinct colours, such as "tab10".
        return Palette(tuple(as_hex(scale(at)) for at in range(scale.N)))
    return Palette(tuple(as_hex(scale(at / 16)) for at in range(17)), is_scale=True)


def _checked(tree: FittedTree, look: Look) -> Look:
    if look.kind not in ("tree", "forest"):
        raise OptionError(f"{flag('kind')} must be 'tree' or 'forest', and is {look.kind!r}.")
    checked_depth(look.max_depth)
    if look.max_leaves is not None:
        if look.max_depth is not None:
            raise OptionError(f"Give only one of {flag('max_depth')} and {flag('max_leaves')}.")
        if not isinstance(look.max_leaves, Integral) or look.max_leaves < 1:
            raise OptionError(
                f"{flag('max_leaves')} must be a whole number, 1 or more, and is {look.max_leaves!r}."
            )
    return replace(look, root=checked_node(tree, look.root))


def _drawing(tree: FittedTree, look: Look, axes: Axes | None, width_mm: float | None) -> Drawing:
    if axes is not None:
        from cleartree.display.picture.painting import room_in

        if width_mm is not None:
            raise OptionError("Give only one of `ax` and `width_mm`, because axes have a width of their own.")
        return drawing_within(tree, look, *room_in(axes))
    if width_mm is None:
        return drawing_of(tree, look)
    if not isinstance(width_mm, Real) or not 0 < width_mm <= _WIDEST_MM:
        raise OptionError(
            f"{flag('width_mm')} must be above 0 and at most {_WIDEST_MM}, and is {width_mm!r}."
        )
    return drawing_within(tree, look, width_mm / MILLIMETRES_PER_POINT)


def _encoded(drawing: Drawing, kind: str) -> bytes:
    if kind == "svg":
        return svg_text(drawing).encode()
    from cleartree.display.picture.painting import painted

    return painted(drawing, kind)
