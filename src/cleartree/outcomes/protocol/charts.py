"""A chart as axes and marks in the units of its data. Drawing it is left to the report."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from cleartree._support.arrays import Array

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
    def around(label: str, values: Iterable[float]) -> "Axis":
        """Round ticks that span the values."""
        low, high = min(values := list(values)), max(values)
        span = max(high - low, abs(high) * 1e-9) or 1.0
        unit = 10.0 ** math.floor(math.log10(span / 5))
        step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor * 5.001 >= span)
        first = math.floor(low / step + 1e-9)
        ticks = [step * at for at in range(first, max(first + 1, math.ceil(high / step - 1e-9)) + 1)]
        return Axis(label, ticks[0], ticks[-1], {tick: _tick_text(tick, step) for tick in ticks})

    def share(self, values: ArrayLike) -> Array:
        low, high, values = (
            np.log(v) if self.is_log else np.asarray(v) for v in (self.low, self.high, values)
        )
        return np.asarray((values - low) / (high - low))


@dataclass(frozen=True)
class Trace:
    kind: Literal["line", "dot", "polygon"]
    x: ArrayLike
    y: ArrayLike
    role: Role
    tooltip: str = ""
    radius: float = 0
    colour: str = ""  # Of a line, in place of its role's.


@dataclass
class Chart:
    title: str
    caption: str
    x: Axis
    y: Axis
    traces: list[Trace] = field(default_factory=list)
    # A table under the chart, headings first. Each line has the colour of the curve that it is about.
    key: list[tuple[str, list[str]]] = field(default_factory=list)

    def line(self, x: ArrayLike, y: ArrayLike, role: Role, tooltip: str = "", colour: str = "") -> None:
        self.traces.append(Trace("line", x, y, role, tooltip, colour=colour))

    def dot(self, x: float, y: float, role: Role, tooltip: str = "", radius: float = 3.5) -> None:
        self.traces.append(Trace("dot", x, y, role, tooltip, radius))

    def polygon(self, x: ArrayLike, y: ArrayLike, role: Role, tooltip: str = "") -> None:
        self.traces.append(Trace("polygon", x, y, role, tooltip))


def _tick_text(tick: float, step: float) -> str:
    if not 1e-4 <= step < 1e12:
        return f"{tick:z.6g}"
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if tick and step >= size:
            return f"{tick / size:z,.0f}{suffix}"
    return f"{round(tick, 10):z,.12g}"
