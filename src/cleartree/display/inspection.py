"""The table of columns that `cleartree inspect` prints."""

from collections.abc import Mapping
from typing import Any

from cleartree._support.formats import percent
from cleartree._support.text import counted, listed, printable
from cleartree.document.blocks import Table, Text, in_words
from cleartree.document.terminal import text_of

_LEVELS_SHOWN = 5
_WIDEST_NAME = 40


def inspection_text(found: Mapping[str, Any]) -> str:
    rows = []
    for name, entry in found["columns"].items():
        kind = "target" if name == found["target"] else entry["type"]
        missing = percent(entry["missing"], 1) if entry["missing"] else ""
        rows.append([printable(name), kind, missing, printable(_summary(entry))])
    title = f"{found['origin']}: {counted(found['rows'], 'row')} and {counted(len(rows), 'column')}"
    if found["task"]:
        title += f", for {found['task']} of {found['target']!r}"
    names, values = in_words("Column", _WIDEST_NAME), in_words("Levels or range", "rest")
    return text_of(
        [Text(printable(title)), Table([names, in_words("Type"), "Missing", values], rows)], wide=True
    )


def _summary(entry: Mapping[str, Any]) -> str:
    if "levels" not in entry:
        return str(entry.get("why") or " to ".join(entry["range"]))
    levels = entry["levels"]
    names = list(levels) if entry["type"] == "ordinal" else sorted(levels, key=lambda level: -levels[level])
    return f"{counted(len(levels), 'level')}: {listed(names, _LEVELS_SHOWN)}"
