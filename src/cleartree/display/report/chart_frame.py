"""Where a chart's traces fall in its SVG, which the report's template writes and its style sheet colours."""

import numpy as np
from numpy.typing import ArrayLike

from cleartree.document.blocks import Chart, Trace

WIDTH, HEIGHT = 360, 300
LEFT, RIGHT, TOP, BOTTOM = 58, 344, 12, 254


def across(chart: Chart, values: ArrayLike) -> list[float]:
    return list(np.round(LEFT + (RIGHT - LEFT) * np.atleast_1d(chart.x.share(values)), 1).tolist())


def up(chart: Chart, values: ArrayLike) -> list[float]:
    return list(np.round(BOTTOM - (BOTTOM - TOP) * np.atleast_1d(chart.y.share(values)), 1).tolist())


def element(chart: Chart, trace: Trace) -> tuple[str, dict[str, str | float]]:
    """A trace's tag and attributes."""
    points = list(zip(across(chart, trace.x), up(chart, trace.y), strict=True))
    if trace.kind == "dot":
        [(x, y)] = points
        return "circle", {"class": trace.role, "cx": x, "cy": y, "r": trace.radius}
    if trace.kind == "line":
        # Points that fall in one pixel are drawn once.
        points = list({(round(x), round(y)): (x, y) for x, y in points}.values())
    tag = "polyline" if trace.kind == "line" else "polygon"
    style = {"style": f"stroke:{trace.colour}"} if trace.colour else {}
    return tag, {"class": trace.role, "points": " ".join(f"{x:g},{y:g}" for x, y in points), **style}
