"""A whole picture, with as much of the tree as can be read at its size, in a file or on axes."""

from __future__ import annotations

import math
import os
import warnings
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.colours import Palette
from cleartree._support.errors import DataWarning, OptionError, flag, import_extra
from cleartree._support.files import PathLike, write_whole
from cleartree._support.text import printable
from cleartree.display.picture.cards import Cards
from cleartree.display.picture.forest import forest_body, forest_notes
from cleartree.display.picture.frame import Legend, about, framed, level_notes, reading_notes
from cleartree.display.picture.layout import LeftToRight, TopDown
from cleartree.display.picture.marks import marks_of
from cleartree.display.picture.pinned import PAGE, card_drawing
from cleartree.display.picture.shapes import MILLIMETRES_PER_POINT, SMALLEST_TEXT, Drawing, Point, svg_text
from cleartree.explain.checklist import checklist
from cleartree.explain.questions import DOZEN, Outline, Wording, checked_depth, overview, shown_node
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
    numbers: Sequence[int] | None = None  # What to call each node, if not by its place in the tree.
    joined: bool = True  # Whether successive cuts of one column are drawn as one question.
    elbows: bool = False  # Whether branches will be drawn as thin connectors, which need no room to bend.
    brief: bool = False  # Whether only the ends have marks and figures.
    type_sizes: Sequence[float] = _TYPE_SIZES  # On paper or a slide, the largest that fits is used.


def drawing_of(tree: FittedTree, look: Look) -> Drawing:
    """At its natural size."""
    if look.kind == "card":
        return drawing_within(tree, look, *PAGE)
    composer = _Composer(Wording(tree), look)
    width = _FOREST_WIDTH if look.kind == "forest" else _NARROWEST_TREE
    return composer.drawing(composer.sizes[0], _SCREEN_MARGIN, width)


def drawing_within(
    tree: FittedTree,
    look: Look,
    width: float,
    height: float = math.inf,
    advice: str = "Give it more room to show more.",
) -> Drawing:
    """`width` points wide, with no text under 7 points. The tree is cut, with a warning, if it must be."""
    if look.kind == "card":
        card = checklist(tree)
        title = card._title if look.title is None else printable(look.title)
        return card_drawing(card, title, look.palette, width, height)
    words = Wording(tree)
    if drawing := _uncut(words, look, (width, height)):
        return drawing
    composers = [_Composer(words, turned, (width, height), is_tight=True) for turned in _directions(look)]
    if not (fits := [largest for composer in composers if (largest := composer.largest_fit())]):
        raise OptionError("There is no room for even one leaf in 7-point type. Make the figure larger.")
    ends, drawing = max(fits, key=lambda fit: fit[0])
    shows = f"The figure shows {ends} of {words.leaves_under[look.root]:,} leaves"
    warnings.warn(f"{shows}, to keep its text at 7 points. {advice}", DataWarning, stacklevel=5)
    return drawing


def _uncut(words: Wording, look: Look, room: Point) -> Drawing | None:
    """As much as was asked for, if it fits the room in some way."""
    composers = (
        _Composer(words, turned, room, is_tight) for turned in _directions(look) for is_tight in (False, True)
    )
    return next(filter(None, (composer.fitted(composer.sizes[0]) for composer in composers)), None)


def _directions(look: Look) -> list[Look]:
    may_turn = look.left_to_right is None and look.kind == "tree"
    return [replace(look, left_to_right=each) for each in (False, True)] if may_turn else [look]


class _Composer:
    """Draws one tree at any of `sizes`: depths or numbers of leaves, from what was asked for down.

    `room` is the width and height on paper, in points. A tight picture has short branches, and if its height
    is limited it keeps only the note on what is left out.
    """

    def __init__(self, words: Wording, look: Look, room: Point | None = None, is_tight: bool = False) -> None:
        self.words, self.look, self.room, self.is_tight = words, look, room, is_tight
        leaves = int(words.leaves_under[look.root])
        if look.max_depth is not None:
            self.sizes = range(min(look.max_depth, int(words.nodes.question_depth.max()) + 1), -1, -1)
        else:
            most = look.max_leaves or (leaves if leaves <= WHOLE_UP_TO else DOZEN)
            self.sizes = range(min(leaves, most), 0, -1)

    def shown(self, size: int) -> tuple[Outline, str]:
        """With the words that say what is left out."""
        words, look = self.words, self.look
        if look.max_depth is not None:
            depth = words.nodes.question_depth[look.root] + size
            cut, why = words.nodes.question_depth >= depth, f"The tree is cut at depth {depth}."
        else:
            best = overview(words.tree, size, look.root)
            # A reader of a paper has no model to prune.
            cut, why = best.cut, best.sentence if self.room else best.note
        shown = Outline(words, cut, look.root, joined=look.joined)
        return shown, f"{CUT_NOTE} {why}" if shown.cut_off else ""

    def drawing(self, size: int, margin: float, least_width: float) -> Drawing:
        words, look = self.words, self.look
        shown, left_out = self.shown(size)
        marks = marks_of(words.outcome, shown.nodes, look.palette)
        cards = Cards(words, marks, look.intervals, look.numbers, brief=look.brief)
        if look.kind == "forest":
            body = forest_body(cards, shown.ends, least_width - 2 * margin)
            notes = list(forest_notes(cards, shown.ends))
        else:
            layout = LeftToRight if look.left_to_right else TopDown
            body = layout(cards, shown, self.is_tight, look.elbows).drawing()
            notes = [*reading_notes(cards), *level_notes(cards, shown)]
        title = body.title if look.title is None else printable(look.title)
        legend = Legend(title, about(cards, look.root), marks.key(), [left_out, *notes])
        if self.is_tight and self.room and math.isfinite(self.room[1]):
            legend = replace(legend, about="", notes=[left_out])
        return framed(body, legend, margin, least_width)

    def fitted(self, size: int) -> Drawing | None:
        """In the largest type at which it fits the room, if there is one."""
        found, (width, height) = None, self.room or (0, 0)
        for points in self.look.type_sizes:
            scale = points / SMALLEST_TEXT
            drawing = self.drawing(size, _PAPER_MARGIN, width / scale)
            if drawing.width > width / scale + 1e-6 or drawing.height > height / scale:
                break
            found = replace(drawing, points_per_pixel=scale)
        return found

    def largest_fit(self) -> tuple[int, Drawing] | None:
        """The drawing that shows most, with its number of ends; or nothing, if not even the root fits."""
        at = bisect_left(self.sizes, True, key=lambda size: self.fitted(size) is not None)
        drawing = self.fitted(self.sizes[at]) if at < len(self.sizes) else None
        return (len(self.shown(self.sizes[at])[0].ends), drawing) if drawing else None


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
    drawing = _drawing(tree, look, axes, width_mm)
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
    advice = f"To show more in smaller type, give {flag('max_leaves')}."
    drawing = next(filter(None, drawings), None) or drawing_within(tree, brief, *ROOM, advice=advice)
    return slide_bytes(drawing, drawing.title if look.title is None else printable(look.title))


def as_much_as_fits(cards: Cards, root: int, room: Point, left_out: Array, *, joined: bool = True) -> Outline:
    """Splits are opened one at a time, those whose branches gain most first. The picture is a tight one."""
    words, nodes = cards.words, cards.words.nodes
    impurity = nodes.weight * nodes.impurity
    gains = impurity - nodes.add_up(np.where(nodes.is_leaf, impurity, 0))
    cut, tried = np.ones(len(nodes), bool), left_out.copy()
    cut[root] = False
    shown = Outline(words, cut, root, joined=joined)
    while untried := [node for node in shown.cut_off if not tried[node]]:
        node = max(untried, key=lambda node: float(gains[node]))
        cut[node], tried[node] = False, True
        wider = Outline(words, cut, root, joined=joined)
        laid = TopDown(cards, wider, is_tight=True)
        if laid.width <= room[0] and laid.height <= room[1]:
            shown = wider
        else:
            cut[node] = True
    return shown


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
    if look.max_leaves is not None:
        if look.max_depth is not None:
            raise OptionError(f"Give only one of {flag('max_depth')} and {flag('max_leaves')}.")
        if not isinstance(look.max_leaves, Integral) or look.max_leaves < 1:
            raise OptionError(
                f"{flag('max_leaves')} must be a whole number, 1 or more, and is {look.max_leaves!r}."
            )
    return replace(look, root=shown_node(tree, look.root))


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
