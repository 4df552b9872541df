"""The table of columns that `cleartree inspect` prints."""

from collections.abc import Mapping
from typing import Any

from cleartree._support.formats import aligned, clipped, percent, terminal_width
from cleartree._support.text import counted, listed, printable

_LEVELS_SHOWN = 5
_WIDEST_NAME = 40


def inspection_text(found: Mapping[str, Any]) -> str:
    table = [["Column", "Type", "Missing"]]
    for name, entry in found["columns"].items():
        kind = "target" if name == found["target"] else entry["type"]
        missing = percent(entry["missing"], 1) if entry["missing"] else ""
        table.append([clipped(printable(name), _WIDEST_NAME), kind, missing])
    values = ["Levels or range", *map(_summary, found["columns"].values())]
    lines = aligned(table, left=(0, 1))
    margin = max(map(len, lines))
    room = max(terminal_width() - margin - 2, 40)
    title = f"{found['origin']}: {counted(found['rows'], 'row')} and {counted(len(table) - 1, 'column')}"
    title += f", for {found['task']} of {found['target']!r}" * bool(found["task"])
    body = [
        f"{line:{margin}}  {clipped(printable(text), room)}" for line, text in zip(lines, values, strict=True)
    ]
    return "\n".join([printable(title), "", *body])


def _summary(entry: Mapping[str, Any]) -> str:
    if "levels" not in entry:
        return str(entry.get("why") or " to ".join(entry["range"]))
    levels = entry["levels"]
    names = list(levels) if entry["type"] == "ordinal" else sorted(levels, key=lambda level: -levels[level])
    return f"{counted(len(levels), 'level')}: {listed(names, _LEVELS_SHOWN)}"
