"""Numbers and aligned columns as text."""

import math
import shutil
from collections.abc import Callable, Sequence

import numpy as np

from cleartree._support.text import printable

_NARROWEST = 60


def exact(number: float) -> str:
    """The shortest text that reads back as the same double."""
    if number == 0 or 1e-6 <= abs(number) < 1e16:
        return np.format_float_positional(float(number) + 0.0, trim="-")
    return repr(float(number))


def rounded(number: float, digits: int = 3, spread: float = 0.0) -> str:
    """At least `digits` significant digits, of the number and of the spread that it is compared across."""
    if math.isnan(number):
        return ""
    scale = min((size for size in (abs(number), spread) if size > 0), default=1.0)
    if not 1e-6 <= scale < 1e15 or abs(number) >= 1e15:
        extra = math.log10(abs(number)) - math.log10(scale) if 0 < abs(number) < math.inf else 0
        return f"{number:.{min(17, digits + round(extra))}g}"
    text = f"{number + 0.0:,.{max(0, digits - 1 - math.floor(math.log10(scale)))}f}"
    return text.rstrip("0").rstrip(".") if "." in text and not spread else text


def count_text(count: float) -> str:
    """A count of rows or a sum of weights. A negative one is hidden."""
    return "hidden" if count < 0 else f"{count:,.0f}" if count == round(count) else rounded(count, 4)


def percent(share: float, decimals: int = 0) -> str:
    """Only none and all are shown as 0% and 100%."""
    if math.isnan(share):
        return ""
    text, least = f"{share:.{decimals}%}", 10.0 ** -(decimals + 2)
    if 0 < share < 1 and float(text[:-1]) in (0, 100):
        return f"<{least:.{decimals}%}" if share < 0.5 else f">{1 - least:.{decimals}%}"
    return text


def terminal_width(asked: int | None = None) -> int:
    return max(_NARROWEST, asked or shutil.get_terminal_size((100, 24)).columns)


def cells_wide(text: str) -> int:
    """How many terminal cells the text fills."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def padded(text: str, width: int, *, left: bool = True) -> str:
    gap = " " * (width - cells_wide(text))
    return text + gap if left else gap + text


def aligned(rows: Sequence[Sequence[str]], left: Sequence[int] = (0,)) -> list[str]:
    """Lines in which the columns listed in `left` start together and the others end together."""
    widths = [max(map(cells_wide, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(padded(cell, widths[at], left=at in left) for at, cell in enumerate(row)).rstrip()
        for row in rows
    ]


def _longest_fit(text: str, width: float, measure: Callable[[str], float]) -> int:
    if measure is cells_wide and text.isascii():
        return min(len(text), max(int(width), 1))
    used = 0.0
    for length, character in enumerate(text):
        used += measure(character)
        if used > width:
            return max(length, 1)
    return len(text)


def clipped(text: str, width: float, measure: Callable[[str], float] = cells_wide) -> str:
    if _longest_fit(text, width, measure) == len(text):
        return text
    return text[: _longest_fit(text, width - measure("…"), measure)].rstrip() + "…"


def quoted(label: str) -> str:
    return f'"{clipped(printable(label), 48)}"'


def wrapped(text: str, width: float, measure: Callable[[str], float] = cells_wide) -> list[str]:
    """Like `textwrap.wrap`, for characters of unequal width.

    Lines break at a space, or else after "_", "/" or "-". A sign such as "<=" stays with its number.
    """
    if measure(text) <= width:
        return [text]
    lines = []
    while (fit := _longest_fit(text, width, measure)) < len(text):
        space = text.rfind(" ", 1, fit + 1)
        if text.endswith((" <=", " ≤", " >"), 1, max(space, 0)):
            space = text.rfind(" ", 1, space)
        end = space if space > 0 else max(text.rfind(joint, 1, fit) for joint in "_/-") + 1 or fit
        lines.append(text[:end])
        text = text[end + (space > 0) :]
    return [*lines, text] if text else lines
