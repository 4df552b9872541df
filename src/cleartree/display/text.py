"""A tree as text that fits a terminal."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from cleartree._support.text import (
    aligned,
    cells_wide,
    clipped,
    counted,
    listed,
    padded,
    terminal_width,
    wrapped,
)
from cleartree.document.blocks import Heading, Table, in_words
from cleartree.document.terminal import text_of
from cleartree.explain.leaves import CLASSES_IN_FULL, ClassLeaves, Leaves
from cleartree.explain.questions import BY_HAND, Outline, Overview, Wording, checked_depth
from cleartree.outcomes.leaf import NodeText, Statistic
from cleartree.tree.fitted import FittedTree

_MOST_LEVELS = 12
_INDENT = 3
_NARROWEST_LABEL = 26
_LONGEST_LEAF_LABEL = 20
_MOST_CROWDING = 2
_WIDEST_HEADING, _WIDEST_CLASS_HEADING, _WIDEST_TARGET = 20, 14, 16


class _Entry(NamedTuple):
    node: int
    branch: str  # The guide lines before the entry's first line.
    rails: str  # And before its later lines.
    label: str
    is_cut_short: bool  # Whether the label leaves some levels out.
    starts_block: bool
    test: str  # CHAID's, of the question that opens under it.


def tree_text(tree: FittedTree, *, width: int | None = None, max_depth: int | None = None) -> str:
    """One line a node where there is room. `width` defaults to the terminal's."""
    words, width = Wording(tree), terminal_width(width)
    outline = Outline(words, tree.nodes.question_depth >= checked_depth(max_depth))
    entries = list(_entries(outline, _MOST_LEVELS, width // 3 // _INDENT, count_hidden=True))
    for crowding in range(_MOST_CROWDING + 1):
        table = _Table(outline, entries, width, crowding)
        if table.has_room or (crowding and all(_fits_beside(entry, table.room) for entry in entries)):
            break
    lines = [table.header]
    for entry, figures in zip(entries, table.rows, strict=True):
        lines += [""] if entry.starts_block and entry.node else []
        lines += table.numbered(entry, _entry_lines(entry, figures, table.room, width - table.margin))
    lines += table.below
    notes = list(table.notes())
    if any(entry.is_cut_short for entry in entries):
        notes.append("The rules list every level.")
    footer = _wrapped(notes, width)
    return "\n".join([*_title(words, width), "", *lines, *([""] if footer else []), *footer])


def brief_tree_text(words: Wording, shown: Overview, lines_a_node: int) -> str:
    """Lists of levels are cut short, so that no node takes more than so many lines."""
    width, outline = terminal_width(), Outline(words, shown.cut)
    versions = [list(_entries(outline, most)) for most in range(_MOST_LEVELS, 0, -1)]
    for crowding in range(_MOST_CROWDING + 1):
        table = _Table(outline, versions[0], width, crowding)
        if table.has_room:
            break
    else:
        if table.room < _NARROWEST_LABEL:  # Figures are of no use beside conditions that cannot be read.
            table = _Table(outline, versions[0], width, crowding, is_bare=True)
    lines, are_whole = [table.header], []
    for figures, *entries in zip(table.rows, *versions, strict=True):
        (first, *rest), is_whole = _brief_lines(entries, table.room, lines_a_node)
        lines += table.numbered(entries[0], [f"{padded(first, table.room)}  {figures}", *rest])
        are_whole.append(is_whole)
    notes = [*table.notes(), "" if all(are_whole) else "The rules give each condition in full."]
    footer = _wrapped([" ".join(filter(None, notes)), shown.note], width)
    return "\n".join([*_title(words, width), *lines, *table.below, *footer])


def _brief_lines(versions: list[_Entry], room: int, most_lines: int) -> tuple[list[str], bool]:
    """The fullest of a node's versions that fits, or else the last one, clipped; and whether it is whole."""
    for entry in versions:
        if cells_wide(entry.branch + entry.label) <= room:
            return [entry.branch + entry.label], not entry.is_cut_short
        indent = len(entry.branch if most_lines == 1 else entry.rails)
        first, *rest = wrapped(entry.label, max(room - indent, _NARROWEST_LABEL // 2))
        lines = [entry.branch + first, *(entry.rails + line for line in rest)]
        if len(lines) <= most_lines:
            break
    else:
        lines[most_lines - 1 :] = [" ".join([lines[most_lines - 1], *rest[most_lines - 1 :]])]
    shown = [clipped(line, room) for line in lines]
    return shown, shown == lines and not entry.is_cut_short


def _wrapped(notes: Sequence[str], width: int) -> list[str]:
    return [line for note in notes if note for line in wrapped(note, width)]


def _title(words: Wording, width: int) -> list[str]:
    leaves = counted(len(words.nodes.leaves), "leaf", "leaves")
    return wrapped(f"Tree for {words.target}: {leaves} (*), depth {words.nodes.question_depth.max()}", width)


def _fits_beside(entry: _Entry, room: int) -> bool:
    return cells_wide(entry.branch + entry.label) <= room or room - len(entry.rails) >= _NARROWEST_LABEL


def _entry_lines(entry: _Entry, figures: str, room: int, width: int) -> list[str]:
    """A label wraps beside its figures if `room` leaves it enough, and otherwise stands above them."""
    beside, lines = _fits_beside(entry, room), [entry.branch + entry.label]
    if cells_wide(lines[0]) > room:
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
        stack = [(top, "", "", f"under node {top}" if top else "all rows", False)]
        while stack:
            node, branch, rails, label, is_cut_short = stack.pop()
            opens = not outline.is_end[node] and len(rails) < deepest_indent * _INDENT
            if opens:
                answers = outline.answers(node, most_levels)
                for from_last, (child, phrase) in enumerate(reversed(answers.items())):
                    fork, rail = ("├─ ", "│  ") if from_last else ("└─ ", "   ")
                    mark = f"{BY_HAND} " if words.by_hand[words.nodes.parent[child]] else ""
                    said = mark + phrase.statement
                    stack.append((child, rails + fork, rails + rail, said, phrase.is_cut_short))
            elif not outline.is_end[node]:
                label += " [continued below]"
                blocks.append(node)
            elif count_hidden and not words.nodes.is_leaf[node]:
                label += f" [{words.nodes.leaves_under[node]:,} leaves hidden]"
            test = ", ".join(words.significance(node)) if opens else ""
            rails += "│ " if opens else "  "
            yield _Entry(node, branch, rails, label, is_cut_short, node == top, test)


class _Table:
    """The figures to the right of the tree, and the room that they leave for its conditions."""

    def __init__(
        self, outline: Outline, entries: list[_Entry], width: int, crowding: int, *, is_bare: bool = False
    ) -> None:
        self._words, self._is_end = outline.words, outline.is_end
        self._shown = [each.node for each in entries]
        self._layout = _layout(outline.words.outcome, width, crowding)
        cells = ((each, [*map(each.cell, self._shown)]) for each in self._columns(crowding, is_bare))
        used = [(column, figures) for column, figures in cells if any(figures)]
        rows: list[Sequence[str]] = [*zip(*([each.heading, *figures] for each, figures in used), strict=True)]
        heading, *self.rows = aligned(rows, [at for at, (column, _) in enumerate(used) if column.is_text])

        self.margin = max(len("node"), len(str(len(outline.words.nodes)))) + 1
        self._width = width - self.margin
        longest = max(cells_wide(entry.branch + entry.label) for entry in entries)
        self.room = max(0, min(longest, self._width - 2 - max(map(cells_wide, [heading, *self.rows]))))
        self.has_room = self.room == longest
        self.header = f"{padded('node', self.margin + self.room)}  {heading}"

        self.below: list[str] = []  # What must be shown, and has lost its place beside the tree.
        if crowding == _MOST_CROWDING and (quoted := outline.words.outcome.leaf.quoted):
            ends = [node for node in dict.fromkeys(self._shown) if not node or self._is_end[node]]
            rows = [[str(node), *(each.cell(node) for each in quoted)] for node in ends]
            header: list[str | Heading] = ["node", *(in_words(each.heading) for each in quoted)]
            self.below = text_of([Table(header, rows, can_divide=True)], wide=True).splitlines()

    def _columns(self, crowding: int, is_bare: bool) -> list[Statistic]:
        words, layout, outcome = self._words, self._layout, self._words.outcome
        longest_label = _LONGEST_LEAF_LABEL // (1 + crowding // _MOST_CROWDING)

        def marked_prediction(node: int) -> str:
            return f"{self._mark(node)} {layout.prediction(node)}"

        def own_figure(node: int) -> str:
            return outcome.own_figure(node) if self._is_end[node] and not is_bare else ""

        return [
            Statistic("rows", lambda node: f"{words.nodes.rows[node]:,}"),
            *([] if is_bare else layout.before),
            Statistic(f"  {layout.heading}", marked_prediction, is_text=True),
            *layout.after,
            Statistic(outcome.own_heading, own_figure),
            Statistic("label", lambda node: clipped(words.label(node), longest_label), is_text=True),
        ]

    def _mark(self, node: int) -> str:
        return "*" if self._words.nodes.is_leaf[node] else "+" if self._is_end[node] else " "

    def numbered(self, entry: _Entry, lines: list[str]) -> list[str]:
        test = [entry.rails + line for line in _wrapped([entry.test], self._width - len(entry.rails))]
        return [
            f"{'' if at else entry.node:>{self.margin - 1}} {line}" for at, line in enumerate(lines + test)
        ]

    def notes(self) -> Iterator[str]:
        words, figures = self._words, "\n".join([self.header, *self.rows])
        if any(self._mark(node) == "+" for node in self._shown):
            yield "+ has more leaves under it."
        if words.by_hand[words.nodes.parent[self._shown[1:]]].any():
            yield words.hand_key
        yield from (f"{short} is {name}." for short, name in self._layout.abbreviations if short in figures)
        yield from self._layout.notes
        outcome = words.outcome
        yield from (
            words.significance_note,
            outcome.adjustment_note,
            outcome.decision_note,
            words.routing_note,
        )


class _Layout(NamedTuple):
    """What a printed tree shows of each node, after its number of rows."""

    before: Sequence[Statistic]
    prediction: NodeText
    after: Sequence[Statistic]
    notes: Sequence[str]
    heading: str = "prediction"
    abbreviations: Sequence[tuple[str, str]] = ()  # Each is explained if it is printed.


def _layout(leaves: Leaves, width: int, crowding: int) -> _Layout:
    """`crowding` rises from 0 to 2 as the conditions need more room."""
    if len(leaves.parts) > 1:
        return _layout_of_several(leaves.parts, width, crowding)
    if isinstance(leaves, ClassLeaves):
        return _layout_of_classes(leaves, width, crowding)
    leaf, has_room = leaves.leaf, crowding < _MOST_CROWDING
    before = [
        replace(column, cell=column.brief) if crowding and column.brief else column
        for column in leaf.statistics
        if has_room or not column.is_optional
    ]
    after = []
    # A difference cannot be judged without its interval.
    if leaf.spread == "interval" and (has_room or leaf.estimate.is_difference):
        after = [Statistic("95% interval", leaves.own_interval)]
    elif leaf.spread == "deviation" and has_room:
        after = [Statistic("std dev", lambda node: leaves.figure(leaves.nodes.deviation[node]))]
    widest = max(cells_wide(leaves.figure(end)) for end in (leaves.answers.min(), leaves.answers.max()))

    def prediction(node: int) -> str:
        return padded(leaves.figure(leaves.value(node)), widest, left=False)

    return _Layout(before, prediction, after, [leaf.statistics_note], leaves.noun)


def _layout_of_classes(leaves: ClassLeaves, width: int, crowding: int) -> _Layout:
    """Where the conditions need the room, fewer classes are counted."""
    classes, counts, positive = leaves.classes, leaves.nodes.counts, leaves.positive
    in_full = positive is not None or (len(classes.names) <= CLASSES_IN_FULL and not crowding)
    shown = classes.order[: 1 if crowding else None] if in_full else []
    names = _short_names(classes.names, width // (2 * len(shown) + 3 if crowding else 3))
    headings = [
        phrase if cells_wide(phrase) <= _WIDEST_CLASS_HEADING else name
        for phrase, name in zip(classes.phrases, names, strict=True)
    ]
    ranked = min(3, width * 3 // 10 // (max(map(cells_wide, names)) + 6))
    gap = " × " if any(name[:1].isdigit() for name in names) else " "  # "43 5" reads as one number.

    def count_column(at: int) -> Statistic:
        return Statistic(headings[at], lambda node: f"{counts[node, at]:,}")

    def ranking(node: int) -> str:
        return ", ".join(f"{counts[node, at]:,}{gap}{names[at]}" for at in leaves.commonest(node, ranked))

    before = [*map(count_column, shown)]
    if not in_full and not crowding and ranked > 1:
        before = [Statistic("commonest", ranking, is_text=True)]
    chance, notes = "chance" if positive is None else f"chance of {headings[positive]}", []
    if positive is not None and (cells_wide(chance) > _WIDEST_HEADING or crowding == _MOST_CROWDING):
        chance, notes = "chance", [f"The chance is that of {leaves.focus_name}."]
    shortened = [(short, name) for short, name in zip(names, classes.names, strict=True) if short != name]
    after = [Statistic(chance, leaves.chance)]
    return _Layout(before, lambda node: names[leaves.answers[node]], after, notes, abbreviations=shortened)


def _short_names(names: Sequence[str], width: int) -> list[str]:
    short = [clipped(name, max(width, 8)) for name in names]
    if len(set(short)) == len(short):
        return short
    return [clipped(f"{number}: {name}", max(width, 8)) for number, name in enumerate(names, 1)]


def _layout_of_several(parts: Sequence[Leaves], width: int, crowding: int) -> _Layout:
    """A column for each target, as far as they fit in half the width."""
    columns: list[Statistic] = []
    room, shown = width // 2, 0
    for part in parts:
        heading = clipped(part.target, _WIDEST_TARGET)
        answer = _layout(part, 4 * _WIDEST_TARGET, _MOST_CROWDING).prediction
        room -= 2 + max(cells_wide(heading), cells_wide(answer(0)))
        if shown and room < 0:
            break
        columns.append(Statistic(heading, answer, is_text=True))
        columns += [] if crowding else [Statistic("chance", part.chance)]
        shown += 1
    left_out = [part.target for part in parts[shown:]]
    notes = [f"The rules also give {listed(left_out, 6)}."] if left_out else []
    chances = [
        f"{part.focus_name} for {part.target}" for part in parts[:shown] if isinstance(part, ClassLeaves)
    ]
    if chances and not crowding:
        notes.append(f"The chances are those of {listed(chances)}.")
    return _Layout([], columns[0].cell, columns[1:], notes, columns[0].heading)
