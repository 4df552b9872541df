"""The pieces that any result is made of. They hold finished words and figures, and know no width or markup.

Names that come from a user's table are made `printable` before they are put in a block.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from cleartree._support.arrays import Array
from cleartree._support.text import count_text, printable

MOST_CLASSES = 40  # In a matrix on a page.


@dataclass(frozen=True)
class Text:
    """A paragraph."""

    text: str


@dataclass(frozen=True)
class Notes:
    """Small print. Each note starts a line in a terminal, and on a page they run on."""

    notes: Sequence[str]


@dataclass(frozen=True)
class Lines:
    """Lines that are read one by one, as in a worked sum. `Lines` among them are indented."""

    lines: Sequence["str | Lines | Table"]


@dataclass(frozen=True)
class Bullets:
    title: str
    items: Sequence[str]


class Shortenable(str):
    """A cell or heading with a `short` form, for a table that would be too wide for a terminal."""

    short: str

    @staticmethod
    def of(text: str, short: str) -> "Shortenable":
        cell = Shortenable(text)
        cell.short = short
        return cell


@dataclass(frozen=True)
class Heading:
    """A column of a table. A plain string in its place heads figures, which are aligned on the right."""

    text: str
    _: KW_ONLY
    is_words: bool = False  # Aligned on the left, and free to wrap on a page.
    widest: int | Literal["rest"] | None = None  # A terminal clips the cells to this, or to the room left.


def in_words(text: str, widest: int | Literal["rest"] | None = None) -> Heading:
    """The heading of a column of words."""
    return Heading(text, is_words=True, widest=widest)


@dataclass(frozen=True)
class Table:
    header: Sequence[str | Heading]
    rows: Sequence[Sequence[str]]
    title: str = ""  # A page folds the table under this. A terminal has only the headings.
    _: KW_ONLY
    notes: Sequence[str] = ()
    most_printed: int | None = None  # Rows, in a terminal. With 0, only a page shows the table.
    most_on_a_page: int | None = None
    can_divide: bool = False  # Too wide for a terminal, it goes on below, with its first column again.

    @property
    def headings(self) -> list[Heading]:
        return [Heading(each) if isinstance(each, str) else each for each in self.header]

    def with_columns(self, kept: Sequence[int]) -> "Table":
        rows = [[row[at] for at in kept] for row in self.rows]
        return replace(self, header=[self.header[at] for at in kept], rows=rows)

    def without_empty_columns(self) -> "Table":
        kept = [at for at in range(len(self.header)) if any(row[at] for row in self.rows)]
        return self.with_columns(kept) if self.rows else self


@dataclass(frozen=True, eq=False)
class Matrix:
    """A confusion matrix: rows are actual and columns predicted. A hidden count is -1."""

    labels: tuple[str, ...]
    counts: Array
    weighted: bool = False

    @property
    def title(self) -> str:
        return "Weighted" if self.weighted else "Rows"

    def mistakes(self, most: int = 8) -> Table:
        """The commonest ones, which stand in for a matrix that is too large."""
        wrong = np.where(np.eye(len(self.labels), dtype=bool), 0, self.counts)
        worst = np.argsort(-wrong, axis=None, kind="stable")[:most]
        rows = [
            [printable(self.labels[actual]), printable(self.labels[given]), count_text(wrong[actual, given])]
            for actual, given in zip(*np.unravel_index(worst, wrong.shape), strict=True)
            if wrong[actual, given] > 0
        ]
        return Table([in_words("Commonest mistakes", 28), in_words("Taken for", 28), self.title], rows)


@dataclass(frozen=True)
class Tile:
    """One metric, ready to show."""

    name: str
    title: str
    value: str
    interval: str
    counts: str
    ends: tuple[float, ...] | None  # The low end, the value and the high end, if they suit a bar from 0 to 1.
    meaning: str = ""
    baseline: str = ""
    training: str = ""
    is_headline: bool = False
    qualifier: str = ""  # Follows the title where the tile stands alone, such as "class average".


def tile_table(tiles: Iterable[Tile], title: str = "") -> Table:
    beside = Shortenable.of("Baseline", "Base"), Shortenable.of("Training", "Train")
    rows = [[t.title, t.value, t.interval, t.counts, t.baseline, t.training] for t in tiles]
    header: list[str | Heading] = [in_words("", "rest"), "Value", "95% interval", "Counts", *beside]
    return Table(header, rows, title).without_empty_columns()


@dataclass(frozen=True)
class Scoreboard:
    """Scores that belong together, which a page can set side by side."""

    matrices: Sequence[Matrix]
    tables: Sequence[Table]
    tiles: Sequence[Tile]
    further: Sequence[Tile] = ()  # For the reader who looks for them.
    notes: Sequence[str] = ()
    is_brief: bool = False  # It shares a terminal's one page with a tree.


@dataclass(frozen=True)
class Section:
    """Blocks under a title. A terminal indents them, unless they are "folded", as a page would show them."""

    title: str
    blocks: Sequence["Block"]
    style: Literal["spaced", "tight", "folded"] = "spaced"


@dataclass(frozen=True)
class Image:
    """A picture, which only a page shows."""

    svg: str
    description: str


# How a mark looks. "among" is one curve of many, "faint" one dot of many, and "saved" the tree as it is.
Role = Literal["curve", "curve among", "guide", "band", "whisker", "bar", "dot", "dot faint", "saved"]


@dataclass(frozen=True)
class Axis:
    label: str
    low: float
    high: float
    ticks: dict[float, str]
    is_log: bool = False

    @staticmethod
    def of_shares(label: str, high: float = 1.0) -> "Axis":
        plain = Axis.around(label, [0, high])
        return Axis(label, 0, plain.high, {tick: f"{round(tick * 100, 6):g}%" for tick in plain.ticks})

    @staticmethod
    def around(label: str, values: Iterable[float], steps: int = 5) -> "Axis":
        """Round ticks that span the values in about so many steps."""
        low, high = min(values := list(values)), max(values)
        span = max(high - low, abs(high) * 1e-9) or 1.0
        unit = 10.0 ** math.floor(math.log10(span / steps))
        step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor * (steps + 0.001) >= span)
        first = math.floor(low / step + 1e-9)
        ticks = [step * at for at in range(first, max(first + 1, math.ceil(high / step - 1e-9)) + 1)]
        return Axis(label, ticks[0], ticks[-1], {tick: _tick_text(tick, step) for tick in ticks})

    def share(self, values: ArrayLike) -> Array:
        scaled = np.log if self.is_log else np.asarray
        return np.asarray((scaled(values) - scaled(self.low)) / (scaled(self.high) - scaled(self.low)))


@dataclass(frozen=True)
class Trace:
    kind: Literal["line", "dot", "polygon"]
    x: ArrayLike
    y: ArrayLike
    role: Role
    tooltip: str = ""
    radius: float = 0
    colour: str = ""  # In place of its role's.


@dataclass
class Chart:
    """Axes and marks in the units of the data. Only a page shows it."""

    title: str
    caption: str
    x: Axis
    y: Axis
    traces: list[Trace] = field(default_factory=list)
    # A table under the chart, headings first. Each line has the colour of the curve that it is about.
    key: list[tuple[str, list[str]]] = field(default_factory=list)
    is_wide: bool = False  # It takes the page's whole width.
    # Lines of figures under the ticks of the x axis, each with a colour and a name as in the key.
    counts: list[tuple[str, list[str]]] = field(default_factory=list)
    counts_title: str = ""

    def line(self, x: ArrayLike, y: ArrayLike, role: Role, tooltip: str = "", colour: str = "") -> None:
        self.traces.append(Trace("line", x, y, role, tooltip, colour=colour))

    def dot(self, x: float, y: float, role: Role, tooltip: str = "", radius: float = 3.5) -> None:
        self.traces.append(Trace("dot", x, y, role, tooltip, radius))

    def polygon(self, x: ArrayLike, y: ArrayLike, role: Role, tooltip: str = "", colour: str = "") -> None:
        self.traces.append(Trace("polygon", x, y, role, tooltip, colour=colour))


Block: TypeAlias = Text | Notes | Lines | Bullets | Table | Matrix | Scoreboard | Section | Image | Chart


def _tick_text(tick: float, step: float) -> str:
    if not 1e-4 <= step < 1e12:
        return f"{tick:z.6g}"
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if tick and step >= size:
            return f"{tick / size:z,.0f}{suffix}"
    return f"{round(tick, 10):z,.12g}"
