"""A drawing as one 16:9 slide: boxes and text that can be edited, and connectors that follow their cards."""

import io
from collections.abc import Sequence
from dataclasses import replace

from pptx import Presentation
from pptx.dml.color import RGBColor
from pptx.enum.shapes import MSO_CONNECTOR, MSO_SHAPE
from pptx.enum.text import MSO_AUTO_SIZE, PP_ALIGN
from pptx.shapes.autoshape import Shape as SlideShape
from pptx.shapes.shapetree import GroupShapes, SlideShapes
from pptx.slide import Slide
from pptx.util import Emu, Pt

from cleartree._support.colours import INK
from cleartree.display.picture.shapes import Box, Drawing, Group, Line, Shape, Text, leading, text_width

_WIDTH, _HEIGHT, _MARGIN, _TITLE_HEIGHT = 960, 540, 16, 38  # In points.
ROOM = _WIDTH - 2 * _MARGIN, _HEIGHT - 2 * _MARGIN - _TITLE_HEIGHT
_TITLE_ONLY = 5  # Among the layouts of python-pptx's template.
_TOP, _LEFT, _BOTTOM, _RIGHT = range(4)  # The places on a box to which a connector can be glued.
_ALIGNMENT = {"start": (PP_ALIGN.LEFT, 0), "middle": (PP_ALIGN.CENTER, 0.5), "end": (PP_ALIGN.RIGHT, 1)}
_ASCENT = 0.8  # The part of a line's height that lies above its baseline.
_FONT = "Arial"
_SLACK = 4  # Pixels. A program rounds the size of type, and would break a line that only just fits.


def slide_bytes(drawing: Drawing, title: str) -> bytes:
    """The drawing must have been made for `ROOM`."""
    deck = Presentation()
    stretch = Pt(_WIDTH) / (deck.slide_width or 1)
    deck.slide_width, deck.slide_height = Pt(_WIDTH), Pt(_HEIGHT)
    # The template is 4:3. What a layout inherits from the master moves with it.
    for page in (deck.slide_master, *deck.slide_layouts):
        for holder in (each for each in page.placeholders if each.element.xpath("p:spPr/a:xfrm")):
            holder.left, holder.width = round(holder.left * stretch), round(holder.width * stretch)
    about = deck.core_properties
    about.title, about.author, about.last_modified_by, about.comments = drawing.title[:255], "", "", ""
    slide = deck.slides.add_slide(deck.slide_layouts[_TITLE_ONLY])
    _write_title(slide, title)
    _Painter(slide.shapes, drawing).paint()
    deck.save(content := io.BytesIO())
    return content.getvalue()


def _write_title(slide: Slide, title: str) -> None:
    holder = slide.shapes.title
    assert holder is not None
    holder.left, holder.top, holder.width, holder.height = map(Pt, (_MARGIN, _MARGIN, ROOM[0], _TITLE_HEIGHT))
    holder.text_frame.margin_left = Pt(3)
    paragraph = holder.text_frame.paragraphs[0]
    paragraph.alignment, run = PP_ALIGN.LEFT, paragraph.add_run()
    size = min(24, max(12, int(ROOM[0] / (text_width(title, 1, bold=True) or 1))))
    run.text, run.font.name, run.font.size, run.font.bold = title, _FONT, Pt(size), True
    run.font.color.rgb = _rgb(INK)


def _rgb(colour: str) -> RGBColor:
    return RGBColor(*bytes.fromhex(colour[1:]))


class _Painter:
    def __init__(self, shapes: SlideShapes, drawing: Drawing) -> None:
        self.shapes, self.drawing, self.scale = shapes, drawing, drawing.points_per_pixel or 1
        self.corner = (_WIDTH - drawing.width * self.scale) / 2, _MARGIN + _TITLE_HEIGHT

    def length(self, pixels: float) -> Emu:
        return Emu(Pt(pixels * self.scale))

    def place(self, group: Group, x: float, y: float) -> tuple[Emu, Emu]:
        across, down = self.length(group.origin[0] + x), self.length(group.origin[1] + y)
        return Emu(Pt(self.corner[0]) + across), Emu(Pt(self.corner[1]) + down)

    def paint(self) -> None:
        """A node's card, label and stems are one group, so that they move together."""
        nodes: dict[int | None, SlideShapes | GroupShapes] = {None: self.shapes}
        boxes: dict[tuple[str, int | None], SlideShape] = {}  # By the kind of group, and its node.
        for group in (each for each in self.drawing.groups if each.role != "edge"):
            if (node := group.data.get("node")) not in nodes:
                together = self.shapes.add_group_shape()
                together.name, nodes[node] = f"Node {node}", together.shapes
            made = [self.add(nodes[node], group, each) for each in _runs(group.shapes)]
            boxes[group.role.split()[0], node] = made[0]
        for edge in (each for each in self.drawing.groups if each.role == "edge"):
            [line], parent, child = edge.shapes, edge.data["parent"], edge.data["node"]
            assert isinstance(line, Line)
            is_down = line.points[0][0] == line.points[1][0]
            start = boxes.get(("stem", parent), boxes["node", parent])
            self.connect(start, boxes["branch" if is_down else "node", child], line, is_down)

    def add(self, shapes: SlideShapes | GroupShapes, group: Group, run: list[Shape]) -> SlideShape:
        first = run[0]
        if isinstance(first, Text):
            return self.text(shapes, group, [line for line in run if isinstance(line, Text)])
        if isinstance(first, Box):
            kind = MSO_SHAPE.ROUNDED_RECTANGLE if first.radius else MSO_SHAPE.RECTANGLE
            size = self.length(first.width), self.length(first.height)
            made = shapes.add_shape(kind, *self.place(group, first.x, first.y), *size)
            if first.radius:
                made.adjustments[0] = first.radius / max(min(first.width, first.height), 2 * first.radius)
            made.fill.solid()
            made.fill.fore_color.rgb = _rgb(first.fill)
            outline, width = first.outline, 1.0
        else:
            start, *rest = (self.place(group, *point) for point in first.points)
            made = shapes.build_freeform(*start).add_line_segments(rest, close=False).convert_to_shape()
            made.fill.background()
            outline, width = first.colour, first.width
        made.element.remove(made.element.xpath("p:style")[0])  # The theme's shadow and outline.
        if outline:
            made.line.color.rgb, made.line.width = _rgb(outline), self.length(width)
        else:
            made.line.fill.background()
        return made

    def text(self, shapes: SlideShapes | GroupShapes, group: Group, lines: list[Text]) -> SlideShape:
        first, step = lines[0], leading(lines[0].size)
        alignment, before = _ALIGNMENT[first.anchor]
        width = _SLACK + max(text_width(line.text, line.size, line.bold) for line in lines) * 1.01
        corner = self.place(group, first.x - before * width, first.y - _ASCENT * step)
        made = shapes.add_textbox(*corner, self.length(width), self.length(step * len(lines)))
        frame = made.text_frame
        frame.word_wrap, frame.auto_size = True, MSO_AUTO_SIZE.NONE
        frame.margin_left = frame.margin_right = frame.margin_top = frame.margin_bottom = Emu(0)
        for at, line in enumerate(lines):
            paragraph = frame.add_paragraph() if at else frame.paragraphs[0]
            paragraph.alignment, paragraph.line_spacing = alignment, self.length(step)
            run = paragraph.add_run()
            run.text, run.font.name, run.font.bold = line.text, _FONT, line.bold
            run.font.size, run.font.color.rgb = self.length(line.size), _rgb(line.colour)
        return made

    def connect(self, parent: SlideShape, child: SlideShape, line: Line, is_down: bool) -> None:
        elbow = self.shapes.add_connector(MSO_CONNECTOR.ELBOW, *[Emu(0)] * 4)
        elbow.begin_connect(parent, _BOTTOM if is_down else _RIGHT)
        elbow.end_connect(child, _TOP if is_down else _LEFT)
        elbow.line.color.rgb, elbow.line.width = _rgb(line.colour), self.length(line.width)
        element = elbow.element
        element.remove(element.xpath("p:style")[0])
        if is_down:  # An elbow sets out sideways, so one that sets out downward is stored turned.
            to_right, across, down = elbow.end_x > elbow.begin_x, elbow.width, elbow.height
            shift = (across - down) // 2
            elbow.left, elbow.top = Emu(elbow.left + shift), Emu(elbow.top - shift)
            elbow.width, elbow.height = down, across
            element.flipH, elbow.rotation = to_right, 270 if to_right else 90
        self.shapes.element.insert(2, element)  # Behind the cards.


def _runs(shapes: Sequence[Shape]) -> list[list[Shape]]:
    """Each shape alone, but the lines of a paragraph together."""
    runs: list[list[Shape]] = []
    next_line = None
    for shape in shapes:
        if isinstance(shape, Text) and replace(shape, text="") == next_line:
            runs[-1].append(shape)
        else:
            runs.append([shape])
        next_line = (
            replace(shape, text="", y=shape.y + leading(shape.size)) if isinstance(shape, Text) else None
        )
    return runs
