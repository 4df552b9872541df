"""A whole picture, with as much of the tree as can be read at its size, in a file or on axes.

Each is made once as shapes, which then become SVG, Matplotlib's artists or a slide.
"""

from __future__ import annotations

import math
import os
import warnings
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.colours import Palette
from cleartree._support.errors import DataWarning, OptionError, flag, import_extra
from cleartree._support.files import PathLike, write_whole
from cleartree._support.text import counted, printable
from cleartree.display.picture.cards import LEVELS_IN_A_LABEL, Cards
from cleartree.display.picture.forest import forest_body, forest_notes
from cleartree.display.picture.layout import Layout
from cleartree.display.picture.marks import marks_of
from cleartree.display.picture.pinned import PAGE, card_drawing
from cleartree.display.picture.shapes import (
    MILLIMETRES_PER_POINT,
    SMALLEST_TEXT,
    Drawing,
    Point,
    framed,
    svg_text,
)
from cleartree.explain.checklist import checklist
from cleartree.explain.questions import DOZEN, Outline, Wording, checked_depth, overview, shown_node
from cleartree.options.declaration import is_number, is_whole
from cleartree.tree.fitted import FittedTree

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.typing import ColorType

    Colours = str | Sequence[ColorType] | Mapping[object, ColorType]

CUT_NOTE = "▾ marks a branch that is shown as one leaf."
WHOLE_UP_TO = 32  # Leaves.
_TYPE_SIZES = (7.05, 7.5, 8)  # Of the smallest text, in points. Rounding must not take it below 7.
_SLIDE_TYPE_SIZES = (*_TYPE_SIZES, 9, 10, 11, 12, 14, 16)
_SCREEN_MARGIN, _PAPER_MARGIN = 24, 3
_NARROWEST_TREE, _FOREST_WIDTH = 520, 780
_WIDEST_MM = 5000  # A PDF's page ends at 200 inches.


@dataclass(frozen=True)
class Look:
    """What a picture shows, and how. `Model.plot` explains each field."""

    kind: Literal["tree", "forest", "card"] = "tree"
    root: int = 0
    max_depth: int | None = None
    max_leaves: int | None = None
    title: str | None = None
    left_to_right: bool | None = None
    intervals: bool = False
    palette: Palette = field(default_factory=Palette)
    # The rest are chosen to fit a picture to its room.
    is_tight: bool = False  # Whether branches are short. In a limited height, most notes are left out too.
    elbows: bool = False  # Whether branches are thin connectors.
    brief: bool = False  # Whether only the ends have marks and figures.
    type_sizes: Sequence[float] = _TYPE_SIZES  # On paper or a slide, the largest that fits is used.

    def title_or(self, usual: str) -> str:
        return usual if self.title is None else printable(self.title)


def drawing_of(tree: FittedTree, look: Look, room: Point | None = None) -> Drawing:
    """At its natural size, or within a `room` in points, with no text under 7 points.

    The tree is cut, with a warning, if it must be.
    """
    if look.kind == "card":
        card = checklist(tree)
        return card_drawing(card, look.title_or(card._title), look.palette, *(room or PAGE))
    words = Wording(tree)
    if room is None:
        width = _FOREST_WIDTH if look.kind == "forest" else _NARROWEST_TREE
        return _composed(words, look, _sizes(words, look)[0], width)
    if drawing := _uncut(words, look, room):
        return drawing
    fits = (_largest_fit(words, replace(turned, is_tight=True), room) for turned in _directions(look))
    if not (best := max(filter(None, fits), key=lambda fit: fit[0], default=None)):
        raise OptionError("There is no room for even one leaf in 7-point type. Make the figure larger.")
    ends, drawing = best
    shows = f"The figure shows {ends} of {words.nodes.leaves_under[look.root]:,} leaves"
    advice, caller = "Give it more room to show more.", 4
    if look.elbows:
        advice, caller = f"To show more in smaller type, give {flag('max_leaves')}.", 5
    warnings.warn(f"{shows}, to keep its text at 7 points. {advice}", DataWarning, stacklevel=caller)
    return drawing


def _sizes(words: Wording, look: Look) -> range:
    """Depths or numbers of leaves, from what was asked for down."""
    if look.max_depth is not None:
        return range(min(look.max_depth, int(words.nodes.question_depth.max()) + 1), -1, -1)
    leaves = int(words.nodes.leaves_under[look.root])
    return range(min(leaves, look.max_leaves or (leaves if leaves <= WHOLE_UP_TO else DOZEN)), 0, -1)


def _directions(look: Look) -> list[Look]:
    may_turn = look.left_to_right is None and look.kind == "tree"
    return [replace(look, left_to_right=each) for each in (False, True)] if may_turn else [look]


def _uncut(words: Wording, look: Look, room: Point) -> Drawing | None:
    """As much as was asked for, if it fits the room in some way."""
    looks = (replace(turned, is_tight=is_tight) for turned in _directions(look) for is_tight in (False, True))
    return next(filter(None, (_fitted(words, each, _sizes(words, look)[0], room) for each in looks)), None)


def _largest_fit(words: Wording, look: Look, room: Point) -> tuple[int, Drawing] | None:
    """The drawing that shows most, with its number of ends; or nothing, if not even the root fits."""
    sizes = _sizes(words, look)
    at = bisect_left(sizes, True, key=lambda size: _fitted(words, look, size, room) is not None)
    drawing = _fitted(words, look, sizes[at], room) if at < len(sizes) else None
    return (len(_shown(words, look, sizes[at])[0].ends), drawing) if drawing else None


def _fitted(words: Wording, look: Look, size: int, room: Point) -> Drawing | None:
    """In the largest type at which it fits the room, if there is one."""
    found, (width, height) = None, room
    for points in look.type_sizes:
        scale = points / SMALLEST_TEXT
        drawing = _composed(words, look, size, width / scale, room)
        if drawing.width > width / scale + 1e-6 or drawing.height > height / scale:
            break
        found = replace(drawing, points_per_pixel=scale)
    return found


def _shown(words: Wording, look: Look, size: int, on_paper: bool = True) -> tuple[Outline, str]:
    """With the words that say what is left out."""
    if look.max_depth is not None:
        depth = words.nodes.question_depth[look.root] + size
        cut, why = words.nodes.question_depth >= depth, f"The tree is cut at depth {depth}."
    else:
        best = overview(words.tree, size, look.root)
        cut, why = best.cut, best.sentence if on_paper else best.note  # Its reader has no model to prune.
    shown = Outline(words, cut, look.root)
    return shown, f"{CUT_NOTE} {why}" if shown.cut_off else ""


def _composed(words: Wording, look: Look, size: int, width: float, room: Point | None = None) -> Drawing:
    """At least `width` pixels wide."""
    shown, left_out = _shown(words, look, size, on_paper=room is not None)
    cards = Cards(words, marks_of(words.outcome, shown.nodes, look.palette), look.intervals, brief=look.brief)
    margin, root = _PAPER_MARGIN if room else _SCREEN_MARGIN, look.root
    if look.kind == "forest":
        body, notes = forest_body(cards, shown.ends, width - 2 * margin), [*forest_notes(cards, shown.ends)]
    else:
        body = Layout(cards, shown, look.is_tight, bool(look.left_to_right), look.elbows).drawing()
        notes = [*cards.reading_notes(), *cards.level_notes(shown)]
    leaves = counted(int(words.nodes.leaves_under[root]), "leaf", "leaves")
    under = f", under node {root}: {words.rule(root, LEVELS_IN_A_LABEL)}" if root else ""
    about = f"{counted(int(words.nodes.rows[root]), 'training row')}, {leaves}{under}"
    if look.is_tight and room and math.isfinite(room[1]):
        about, notes = "", []
    title, key = look.title_or(body.title), cards.marks.key()
    return framed(body, margin, width, title=title, about=about, key=key, notes=[left_out, *notes])


def plot(
    tree: FittedTree,
    look: Look,
    path: PathLike | None = None,
    axes: Axes | None = None,
    width_mm: float | None = None,
) -> Axes | None:
    """To the file and on the axes, whichever are given. With neither, on new axes."""
    kind, look = "" if path is None else _format_of(path), _checked(tree, look)
    if path is not None and kind == "pptx":
        if axes is not None or width_mm is not None:
            raise OptionError(f"A slide has a size of its own, so it takes no {flag('width_mm')} or axes.")
        write_whole(path, _slide(tree, look), "picture")
        return None
    drawing = drawing_of(tree, look, _room(axes, width_mm))
    if path is not None:
        write_whole(path, _encoded(drawing, kind), "picture")
        if axes is None:
            return None
    from cleartree.display.picture.painting import new_axes, paint

    axes = new_axes(drawing) if axes is None else axes
    paint(drawing, axes)
    return axes


def _format_of(path: PathLike) -> str:
    if not isinstance(path, str | os.PathLike):
        raise OptionError(f"The picture's path must name a file, and is {path!r}. Give axes as ax=.")
    if (kind := Path(path).suffix.lower().removeprefix(".")) in ("svg", "png", "pdf", "pptx"):
        return kind
    raise OptionError(f"Cannot tell the picture's format from {path}: end it in .svg, .png, .pdf or .pptx.")


def picture_bytes(tree: FittedTree, kind: str) -> bytes:
    return _slide(tree, Look()) if kind == "pptx" else _encoded(drawing_of(tree, Look()), kind)


def _slide(tree: FittedTree, look: Look) -> bytes:
    import_extra("pptx", "slides", "Writing a slide")
    from cleartree.display.picture.slide import ROOM, slide_bytes

    untitled = replace(look, title="", elbows=True, type_sizes=_SLIDE_TYPE_SIZES)
    # A slide cannot grow. Before a leaf goes, its type shrinks a little and its questions lose their figures.
    # The type shrinks further for what is asked for.
    brief = replace(untitled, brief=True)
    looks = [
        replace(each, type_sizes=sizes) for each in (untitled, brief) for sizes in (each.type_sizes, (6, 6.5))
    ]
    if look.max_leaves or look.max_depth:
        looks.append(replace(brief, type_sizes=(2, 3, 4, 5)))
    drawings = (_uncut(Wording(tree), each, ROOM) for each in looks if look.kind != "card")
    drawing = next(filter(None, drawings), None) or drawing_of(tree, brief, ROOM)
    return slide_bytes(drawing, look.title_or(drawing.title))


def as_much_as_fits(cards: Cards, root: int, room: Point, left_out: Array, *, joined: bool = True) -> Layout:
    """Splits are opened one at a time, those whose branches gain most first. The picture is a tight one."""
    words, nodes = cards.words, cards.words.nodes
    impurity = nodes.weight * nodes.impurity
    gains = impurity - nodes.add_up(np.where(nodes.is_leaf, impurity, 0))
    cut, tried = np.ones(len(nodes), bool), left_out.copy()
    cut[root] = False
    laid = Layout(cards, Outline(words, cut, root, joined=joined), is_tight=True)
    while untried := [node for node in laid.shown.cut_off if not tried[node]]:
        node = max(untried, key=lambda node: float(gains[node]))
        cut[node], tried[node] = False, True
        wider = Layout(cards, Outline(words, cut, root, joined=joined), is_tight=True)
        if wider.width <= room[0] and wider.height <= room[1]:
            laid = wider
        else:
            cut[node] = True
    return laid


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
    if look.kind not in ("tree", "forest", "card"):
        raise OptionError(f"{flag('kind')} must be 'tree', 'forest' or 'card', and is {look.kind!r}.")
    if look.kind == "card" and (look.root or look.max_depth is not None or look.max_leaves is not None):
        raise OptionError("A card gives a whole rule, so it cannot be cut. Prune the tree for a shorter one.")
    checked_depth(look.max_depth)
    if (most := look.max_leaves) is not None:
        if look.max_depth is not None:
            raise OptionError(f"Give only one of {flag('max_depth')} and {flag('max_leaves')}.")
        if not is_whole(most) or most < 1:
            raise OptionError(f"{flag('max_leaves')} must be a whole number, 1 or more, and is {most!r}.")
    return replace(look, root=shown_node(tree, look.root))


def _room(axes: Axes | None, width_mm: float | None) -> Point | None:
    """The width and height, in points, that the picture may fill."""
    if axes is not None:
        if width_mm is not None:
            raise OptionError("Give only one of `ax` and `width_mm`, because axes have a width of their own.")
        box = axes.get_position(original=True).transformed(axes.figure.transSubfigure)
        return 72 * box.width / axes.figure.dpi, 72 * box.height / axes.figure.dpi
    if width_mm is None:
        return None
    if not is_number(width_mm, 0, _WIDEST_MM) or not width_mm:
        raise OptionError(
            f"{flag('width_mm')} must be above 0 and at most {_WIDEST_MM}, and is {width_mm!r}."
        )
    return width_mm / MILLIMETRES_PER_POINT, math.inf


def _encoded(drawing: Drawing, kind: str) -> bytes:
    if kind == "svg":
        return svg_text(drawing).encode()
    from cleartree.display.picture.painting import painted

    return painted(drawing, kind)
