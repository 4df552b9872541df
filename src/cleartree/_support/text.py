"""Words, numbers and aligned columns, as messages and printed results share them."""

import math
import re
import shutil
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import accumulate

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_NARROWEST = 60


def printable(text: str) -> str:
    """Spell out control characters, so that a name cannot move the cursor or forge a line."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(items: Sequence[str], most: int | None = None, joiner: str = "and") -> str:
    """'a, b and c', or 'a, b and 7 more' past `most` items."""
    if most is not None and len(items) > most:
        items = [*items[:most], f"{len(items) - most:,} more"]
    return f" {joiner} ".join([", ".join(items[:-1]), items[-1]]) if len(items) > 1 else "".join(items)


def distinct(words: Sequence[str], codes: Sequence[str]) -> list[str]:
    """A codebook may give several codes one word; each then shows its code."""
    uses = Counter(words)
    return [word if uses[word] == 1 else f"{word} ({code})" for word, code in zip(words, codes, strict=True)]


def filled_in(cells: Iterable[str]) -> Iterator[str]:
    """Each blank takes the text before it, as that of a merged cell does."""
    return accumulate(cells, lambda before, cell: cell or before)


def capitalised(text: str) -> str:
    """Unlike `str.capitalize`, it leaves the other letters as they are."""
    return text[:1].upper() + text[1:]


def bracketed(text: str, aside: str) -> str:
    """The text, followed by the aside in brackets if there is one."""
    return f"{text} ({aside})" if aside else text


def exact(number: float) -> str:
    """The shortest text that reads back as the same double."""
    if number == 0 or 1e-6 <= abs(number) < 1e16:
        return f"{Decimal(repr(float(number) + 0.0)):f}".removesuffix(".0")
    return repr(float(number))


def rounded(number: float, digits: int = 3, spread: float = 0.0) -> str:
    """At least `digits` significant digits, of the number and of the spread that it is compared across."""
    if math.isnan(number):
        return ""
    scale = spread if spread > 0 and not 0 < abs(number) < spread else abs(number) or 1.0
    if not 1e-6 <= scale < 1e15 or abs(number) >= 1e15:
        extra = math.log10(abs(number)) - math.log10(scale) if 0 < abs(number) < math.inf else 0
        return f"{number:.{min(17, digits + round(extra))}g}"
    text = f"{number + 0.0:,.{max(0, digits - 1 - math.floor(math.log10(scale)))}f}"
    return text.rstrip("0").rstrip(".") if "." in text and not spread else text


def steady_format(scale: float) -> str:
    """For figures that are read against each other: each gets the decimals of four digits of `scale`."""
    return f",.{max(0, 3 - math.floor(math.log10(scale)))}f" if 1e-6 < scale < 1e15 else ".4g"


def count_text(count: float) -> str:
    """A count of rows or a sum of weights. A negative one is hidden."""
    return "hidden" if count < 0 else f"{count:,.0f}" if count == round(count) else rounded(count, 4)


def percent(share: float, decimals: int = 0) -> str:
    """Only none and all are shown as 0% and 100%."""
    if math.isnan(share):
        return ""
    text = f"{share:.{decimals}%}"
    if 0 < min(share, 1 - share) < 0.01 and float(text[:-1]) in (0, 100):
        least = 10.0 ** -(decimals + 2)
        return f"<{least:.{decimals}%}" if share < 0.5 else f">{1 - least:.{decimals}%}"
    return text


def dashed(ends: Sequence[str]) -> str:
    """An interval in short. Beside a minus sign, a dash would read as another."""
    return (" to " if any(end.startswith("-") for end in ends) else "–").join(ends)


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
    if measure(text) < width or _longest_fit(text, width, measure) == len(text):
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
