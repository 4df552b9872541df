"""A tree as text that fits a terminal."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from cleartree._support.formats import aligned, cells_wide, clipped, padded, percent, terminal_width, wrapped
from cleartree._support.text import counted
from cleartree.explain.wording import CLASSES_IN_FULL, Wording, checked_depth
from cleartree.tree.fitted import FittedTree

_MOST_LEVELS = 12
_INDENT = 3
_NARROWEST_LABEL = 26


@dataclass(frozen=True)
class _Entry:
    node: int
    branch: str  # The guide lines before the entry's first line.
    rails: str  # And before its later lines.
    label: str
    starts_block: bool


def tree_text(tree: FittedTree, *, width: int | None = None, max_depth: int | None = None) -> str:
    """One line a node where there is room. `width` defaults to the terminal's."""
    width = terminal_width(width)
    words = Wording(tree)
    entries = list(_entries(words, checked_depth(max_depth), width // 3 // _INDENT))
    number_width = max(len("node"), len(str(len(tree.nodes))))
    longest = max(cells_wide(entry.branch + entry.label) for entry in entries)
    for crowding in range(3):
        figures = _Figures(words, width, crowding)
        table = aligned([figures.header, *(figures.at(entry.node) for entry in entries)], figures.left)
        room = max(0, min(longest, width - number_width - 3 - max(map(cells_wide, table))))
        if room == longest or (crowding and all(_fits_beside(entry, room) for entry in entries)):
            break

    lines = [f"{padded('node', number_width + 1 + room)}  {table[0]}"]
    for entry, row in zip(entries, table[1:], strict=True):
        parts = _entry_lines(entry, row, room, width - number_width - 1)
        lines += [""] if entry.starts_block and entry.node else []
        lines += [f"{'' if at else entry.node:>{number_width}} {part}" for at, part in enumerate(parts)]

    leaves = counted(len(tree.nodes.leaves), "leaf", "leaves")
    title = f"Tree for {words.target}: {leaves} (*), depth {len(tree.nodes.tiers) - 1}"
    notes = [*figures.notes("\n".join(table)), words.decision_note, words.routing_note]
    if any(", … " in entry.label for entry in entries):
        notes.append("The rules list every level.")
    footer = [line for note in notes if note for line in wrapped(note, width)]
    return "\n".join([*wrapped(title, width), "", *lines, *([""] if footer else []), *footer])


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


def _entries(words: Wording, max_depth: float, deepest_indent: int) -> Iterator[_Entry]:
    """A subtree that would be indented too far gets a block of its own, so any depth fits."""
    nodes, blocks = words.nodes, deque([0])
    while blocks:
        top = blocks.popleft()
        stack = [(top, "", "")]
        while stack:
            node, branch, rails = stack.pop()
            if node != top:
                label = words.step(node, _MOST_LEVELS).statement
            else:
                label = f"under node {node}" if node else "all rows"
            opens = False
            if not nodes.is_leaf[node]:
                if nodes.depth[node] >= max_depth:
                    label += f" [{words.leaves_under[node]:,} leaves hidden]"
                elif len(rails) >= deepest_indent * _INDENT:
                    label += " [continued below]"
                    blocks.append(node)
                else:
                    opens = True
                    stack.append((int(nodes.right[node]), rails + "└─ ", rails + "   "))
                    stack.append((int(nodes.left[node]), rails + "├─ ", rails + "│  "))
            yield _Entry(node, branch, rails + ("│ " if opens else "  "), label, node == top)


class _Figures:
    """The columns to the right of the tree. Where labels need the room, fewer classes are shown."""

    def __init__(self, words: Wording, width: int, crowding: int) -> None:
        self._words = words
        classes = len(words.class_names)
        self._in_full = classes <= (2 if crowding else CLASSES_IN_FULL)
        self._shown = words.class_order[:1] if crowding else words.class_order
        name_columns = len(self._shown) + 1 if self._in_full else 1
        self._names = _short_names(words.class_names, width // (2 * name_columns + 1))
        self._adjusted = words.adjustments[-1:] if self._names else []
        fitting = width * 3 // 10 // (max(map(cells_wide, self._names), default=0) + 6)
        self._most_classes = min(1 if crowding > 1 else 3, fitting)
        # "5 43%" would read as one number.
        self._gap = ": " if any(name[-1:].isdigit() for name in self._names) else " "
        if not self._names:
            middle = [words.centre, "std dev"]
        elif self._in_full:
            phrases = words.class_phrases
            middle = [phrases[at] if cells_wide(phrases[at]) <= 14 else self._names[at] for at in self._shown]
        else:
            middle = ["commonest" if self._most_classes > 1 else "share"]
        self.header = ["rows", *middle, *self._adjusted, "  prediction"]
        self.left = [len(self.header) - 1] + ([1] if middle == ["commonest"] else [])

    def at(self, node: int) -> list[str]:
        words, nodes = self._words, self._words.nodes
        if not self._names:
            middle = [words.amount(nodes.observed[node, 0]), words.amount(nodes.deviation[node])]
        elif self._in_full:
            middle = [f"{nodes.counts[node, at]:,} {words.share(node, at):>4}" for at in self._shown]
        elif self._most_classes > 1:
            commonest = words.commonest(node, self._most_classes)
            middle = [", ".join(self._names[at] + self._gap + words.share(node, at) for at in commonest)]
        else:
            middle = [words.share(node, words.focus[node])]
        if self._adjusted:
            middle.append(percent(nodes.value[node, words.focus[node]], 1))
        prediction = self._names[words.tree.answers[node]] if self._names else words.prediction(node)
        return [f"{nodes.rows[node]:,}", *middle, f"{'*' if nodes.is_leaf[node] else ' '} {prediction}"]

    def notes(self, table: str) -> Iterator[str]:
        words = self._words
        for short, name in zip(self._names, words.class_names, strict=True):
            if short != name and short in table:
                yield f"{short} is {name}."
        if not self._in_full and self._most_classes <= 1:
            yield "The share is that of the predicted class among the node's rows."
        if self._adjusted:
            share = f"{words.adjustment} share of {words.focus_name}"
            yield f"Counts are real training rows; the tree goes by the {share}."
        elif words.adjustment:
            weighted = f" The {words.centre} and std dev are weighted." if words.is_weighted else ""
            yield f"Counts are real training rows; the prediction is {words.adjustment}.{weighted}"


def _short_names(names: list[str], width: int) -> list[str]:
    short = [clipped(name, max(width, 8)) for name in names]
    if len(set(short)) == len(short):
        return short
    return [clipped(f"{number}: {name}", max(width, 8)) for number, name in enumerate(names, 1)]
