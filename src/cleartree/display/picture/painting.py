"""A drawing in Matplotlib: on a caller's axes, or as PNG or PDF."""

import io
import math
import warnings

from matplotlib import font_manager, patches, style, text
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure
from matplotlib.path import Path
from matplotlib.transforms import Affine2D

from cleartree._support.colours import PAPER
from cleartree._support.errors import DataWarning, OptionError
from cleartree.display.picture.shapes import FONTS, MATPLOTLIB, Box, Drawing, Ribbon, Shape, Text

_LONGEST_SIDE, _MOST_PIXELS = 32_000, 60e6
_PRINT_DPI = 600
_WIDE_SCRIPT_FONTS = ("Noto Sans CJK JP", "Hiragino Sans", "Microsoft YaHei", "Arial Unicode MS")
_ALIGNMENT = {"start": "left", "middle": "center", "end": "right"}
_RIBBON_STEPS = [Path.MOVETO, *[Path.LINETO, *[Path.CURVE4] * 3] * 2, Path.LINETO]


def painted(drawing: Drawing, kind: str) -> bytes:
    """A drawing with no size on paper has a point for each pixel, and twice that many in a PNG."""
    width, height = drawing.width, drawing.height
    points = drawing.points_per_pixel or 1
    wanted = _PRINT_DPI / 72 * points if drawing.points_per_pixel else 2
    zoom = min(wanted, _LONGEST_SIDE / max(width, height), math.sqrt(_MOST_PIXELS / (width * height)))
    if kind == "png" and zoom < 0.75:
        raise OptionError("The tree is too large to read as a PNG: lower max_depth, or write SVG or PDF.")
    settings = {"pdf.fonttype": 42, "path.snap": False}
    content = io.BytesIO()
    with MATPLOTLIB, style.context(["default", settings]), warnings.catch_warnings(record=True) as complaints:
        warnings.simplefilter("always")
        figure = Figure((width * points / 72, height * points / 72), facecolor=PAPER)
        paint(drawing, figure.add_axes((0, 0, 1, 1)))
        about = {"Title": drawing.title, **({"CreationDate": None} if kind == "pdf" else {})}
        figure.savefig(content, format=kind, dpi=72 * zoom / points, metadata=about)
    if any("missing from" in str(complaint.message) for complaint in complaints):
        notice = "No installed font has some of the tree's letters, so they are drawn as boxes. Write SVG."
        warnings.warn(notice, DataWarning, stacklevel=2)
    return content.getvalue()


def new_axes(drawing: Drawing) -> Axes:
    """They fill a new figure of pyplot's, which is as large as the drawing."""
    from matplotlib import pyplot

    inches = (drawing.points_per_pixel or 0.75) / 72
    return pyplot.figure(figsize=(drawing.width * inches, drawing.height * inches)).add_axes((0, 0, 1, 1))


def paint(drawing: Drawing, axes: Axes) -> None:
    """Replace whatever the axes hold. Their units become the drawing's pixels."""
    axes.clear()
    axes.set(xlim=(0, drawing.width), ylim=(drawing.height, 0), aspect="equal")
    axes.set_axis_off()
    installed = set(font_manager.get_font_names())
    fonts = [font for font in (*FONTS, *_WIDE_SCRIPT_FONTS) if font in installed]
    scaler = _Scaler(axes)
    for group in drawing.groups:
        place = Affine2D().translate(*group.origin) + axes.transData
        for shape in group.shapes:
            artist, size = _artist(shape, fonts)
            artist.set(transform=place, zorder=1, clip_on=False, in_layout=False)
            axes.add_artist(artist)
            scaler.sizes.append((artist, size))
    axes.add_artist(scaler)
    scaler.rescale()


class _Scaler(Artist):
    """Matplotlib sizes text and lines in points. This keeps them in step when a layout resizes the axes."""

    zorder = 0

    def __init__(self, axes: Axes) -> None:
        super().__init__()
        self._scaled = axes
        self.sizes: list[tuple[text.Text | patches.Patch, float]] = []

    def rescale(self) -> None:
        axes = self._scaled
        axes.apply_aspect()
        left, right = axes.get_xlim()
        points = 72 * axes.bbox.width / axes.figure.dpi / abs(right - left)
        for artist, pixels in self.sizes:
            if isinstance(artist, text.Text):
                artist.set_fontsize(pixels * points)
            else:
                artist.set_linewidth(pixels * points)

    def draw(self, renderer: RendererBase) -> None:
        self.rescale()


def _artist(shape: Shape, fonts: list[str]) -> tuple[text.Text | patches.Patch, float]:
    """With the size of its letters, or the width of its line."""
    if isinstance(shape, Text):
        written = text.Text(shape.x, shape.y, shape.text, color=shape.colour, family=fonts)
        written.set(weight="bold" if shape.bold else "normal", ha=_ALIGNMENT[shape.anchor])
        written.set(parse_math=False, usetex=False)
        return written, shape.size
    if isinstance(shape, Box):
        radius = min(shape.radius, shape.width / 2)
        corners = f"round,pad=0,rounding_size={radius}" if radius else "square,pad=0"
        box = patches.FancyBboxPatch((shape.x, shape.y), shape.width, shape.height, corners)
        box.set(facecolor=shape.fill, edgecolor=shape.outline or "none")
        return box, 1
    line = Path(shape.points, _RIBBON_STEPS if isinstance(shape, Ribbon) else None)
    return patches.PathPatch(line, fill=False, edgecolor=shape.colour, capstyle="butt"), shape.width
