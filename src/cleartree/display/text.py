"""A tree as text that fits a terminal."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from cleartree._support.arrays import Array
from cleartree._support.formats import aligned, cells_wide, clipped, padded, terminal_width, wrapped
from cleartree._support.text import counted
from cleartree.explain.questions import BY_HAND, Outline, Overview, Wording, checked_depth
from cleartree.outcomes.protocol.wording import TextColumn, TextLayout
from cleartree.tree.fitted import FittedTree

_MOST_LEVELS = 12
_INDENT = 3
_NARROWEST_LABEL = 26
_LONGEST_LEAF_LABEL = 20
_MOST_CROWDING = 2


@dataclass(frozen=True)
class _Entry:
    node: int
    branch: str  # The guide lines before the entry's first line.
    rails: str  # And before its later lines.
    label: str
    starts_block: bool


def tree_text(tree: FittedTree, *, width: int | None = None, max_depth: int | None = None) -> str:
    """One line a node where there is room. `width` defaults to the terminal's."""
    words, width = Wording(tree), terminal_width(width)
    outline = Outline(words, tree.nodes.depth >= checked_depth(max_depth))
    entries = list(_entries(outline, _MOST_LEVELS, width // 3 // _INDENT, count_hidden=True))
    for crowding in range(_MOST_CROWDING + 1):
        table = _Table(outline, entries, width, crowding)
        if table.has_room or (crowding and all(_fits_beside(entry, table.room) for entry in entries)):
            break
    lines = [table.header]
    for entry, figures in zip(entries, table.rows, strict=True):
        lines += [""] if entry.starts_block and entry.node else []
        lines += table.numbered(entry, _entry_lines(entry, figures, table.room, width - table.margin))
    notes = [*table.notes(), words.routing_note]
    if any(", … " in entry.label for entry in entries):
        notes.append("The rules list every level.")
    footer = [line for note in notes if note for line in wrapped(note, width)]
    return "\n".join([*wrapped(_title(words), width), "", *lines, *([""] if footer else []), *footer])


def brief_tree_text(words: Wording, shown: Overview, lines_a_node: int) -> str:
    """Lists of levels are cut short, so that no node takes more than so many lines."""
    width, outline = terminal_width(), Outline(words, shown.cut)
    versions = [list(_entries(outline, most)) for most in range(_MOST_LEVELS, 0, -1)]
    for crowding in range(_MOST_CROWDING + 1):
        table = _Table(outline, versions[0], width, crowding)
        if table.has_room:
            break
    lines = [table.header]
    for figures, *entries in zip(table.rows, *versions, strict=True):
        first, *rest = _brief_lines(entries, table.room, lines_a_node)
        lines += table.numbered(entries[0], [f"{padded(first, table.room)}  {figures}", *rest])
    is_cut_short = any("…" in line[: table.margin + table.room] for line in lines)
    notes = [
        *table.notes(),
        words.routing_note,
        "The rules give each condition in full." if is_cut_short else "",
    ]
    footer = [" ".join(filter(None, notes)), shown.note]
    lines += [line for note in footer if note for line in wrapped(note, width)]
    return "\n".join([*wrapped(_title(words), width), *lines])


def _brief_lines(versions: list[_Entry], room: int, most_lines: int) -> list[str]:
    """The fullest of a node's versions that fits, or else the last one, clipped."""
    for entry in versions:
        indent = len(entry.branch if most_lines == 1 else entry.rails)
        if cells_wide(entry.branch + entry.label) <= room:
            return [entry.branch + entry.label]
        first, *rest = wrapped(entry.label, max(room - indent, _NARROWEST_LABEL // 2))
        lines = [entry.branch + first, *(entry.rails + line for line in rest)]
        if len(lines) <= most_lines:
            return [clipped(line, room) for line in lines]
    lines[most_lines - 1] = " ".join([lines[most_lines - 1], *rest[most_lines - 1 :]])
    return [clipped(line, room) for line in lines[:most_lines]]


def _title(words: Wording) -> str:
    leaves = counted(len(words.nodes.leaves), "leaf", "leaves")
    return f"Tree for {words.target}: {leaves} (*), depth {len(words.nodes.tiers) - 1}"


def _fits_beside(entry: _Entry, room: int) -> bool:
    return cells_wide(entry.branch + entry.label) <= room or room - len(entry.rails) >= _NARROWEST_LABEL


def _entry_lines(entry: _Entry, figures: str, room: int, width: int) -> list[str]:
    """A label wraps beside its figures if `room` leaves it enough, and otherwise stands above them."""
    if cells_wide(entry.branch + entry.label) <= room:
        return [f"{padded(entry.branch + entry.label, room)}  {figures}"]
    beside = _fits_beside(entry, room)
    first, *rest = wrapped(entry.label, (room if beside else width) - len(entry.rails))
    lines = [entry.branch + first, *(entry.rails + line for line in rest)]
    if beside:
        return [f"{padded(lines[0], room)}  {figures}", *lines[1:]]
    return [*lines, f"{padded(entry.rails[:room], room)}  {figures}"]


def _entries(
    outline: Outline, most_levels: int, deepest_indent: float = math.inf, *, count_hidden: bool = False
) -> Iterator[_Entry]:
    """A subtree that would be indented too far gets a block of its own, so any depth fits."""
    words, blocks = outline.words, deque([0])
    while blocks:
        top = blocks.popleft()
        stack = [(top, "", "", f"under node {top}" if top else "all rows")]
        while stack:
            node, branch, rails, label = stack.pop()
            opens = not outline.is_end[node] and len(rails) < deepest_indent * _INDENT
            if opens:
                answers = outline.answers(node, most_levels)
                for from_last, (child, phrase) in enumerate(reversed(answers.items())):
                    fork, rail = ("├─ ", "│  ") if from_last else ("└─ ", "   ")
                    mark = f"{BY_HAND} " if words.by_hand[words.nodes.parent[child]] else ""
                    stack.append((child, rails + fork, rails + rail, mark + phrase.statement))
            elif not outline.is_end[node]:
                label += " [continued below]"
                blocks.append(node)
            elif count_hidden and not words.nodes.is_leaf[node]:
                label += f" [{words.leaves_under[node]:,} leaves hidden]"
            yield _Entry(node, branch, rails + ("│ " if opens else "  "), label, node == top)


class _Table:
    """The figures to the right of the tree, and the room that they leave for its conditions."""

    def __init__(self, outline: Outline, entries: list[_Entry], width: int, crowding: int) -> None:
        self._words, self._shown = outline.words, [entry.node for entry in entries]
        self._is_end: Array = outline.is_end
        self._layout: TextLayout = outline.words.outcome.layout(width, crowding)
        columns = self._columns(crowding)
        cells = [[column.heading, *map(column.cell, self._shown)] for column in columns]
        used = [at for at, column in enumerate(cells) if any(column[1:])]
        left = [place for place, at in enumerate(used) if columns[at].is_text]
        heading, *self.rows = aligned(list(zip(*(cells[at] for at in used), strict=True)), left)

        self.margin = max(len("node"), len(str(len(outline.nodes)))) + 1
        longest = max(cells_wide(entry.branch + entry.label) for entry in entries)
        self.room = max(
            0, min(longest, width - self.margin - 2 - max(map(cells_wide, [heading, *self.rows])))
        )
        self.has_room = self.room == longest
        self.header = f"{padded('node', self.margin + self.room)}  {heading}"

    def _columns(self, crowding: int) -> list[TextColumn]:
        words, layout, outcome = self._words, self._layout, self._words.outcome
        longest_label = _LONGEST_LEAF_LABEL // (1 + crowding // _MOST_CROWDING)

        def own_figure(node: int) -> str:
            return outcome.own_figure(node, outcome.noticeable) if self._is_end[node] else ""

        return [
            TextColumn("rows", lambda node: f"{words.nodes.rows[node]:,}"),
            *layout.before,
            TextColumn(
                f"  {layout.heading}", lambda node: f"{self._mark(node)} {layout.prediction(node)}", True
            ),
            *layout.after,
            TextColumn(outcome.own_heading, own_figure),
            TextColumn("label", lambda node: clipped(words.label(node), longest_label), True),
        ]

    def _mark(self, node: int) -> str:
        return "*" if self._words.nodes.is_leaf[node] else "+" if self._is_end[node] else " "

    def numbered(self, entry: _Entry, lines: list[str]) -> list[str]:
        return [f"{'' if at else entry.node:>{self.margin - 1}} {line}" for at, line in enumerate(lines)]

    def notes(self) -> Iterator[str]:
        words, figures = self._words, "\n".join([self.header, *self.rows])
        if any(self._mark(node) == "+" for node in self._shown):
            yield "+ has more leaves under it."
        if words.by_hand[words.nodes.parent[self._shown[1:]]].any():
            yield words.hand_key
        for short, name in self._layout.abbreviations.items():
            if short in figures:
                yield f"{short} is {name}."
        yield from self._layout.notes
        yield words.outcome.adjustment_note
        yield words.outcome.decision_note
