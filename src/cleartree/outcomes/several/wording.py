"""The wording of several targets, which is that of each one in turn."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.formats import cells_wide, clipped
from cleartree._support.text import counted, listed
from cleartree.outcomes.classes.wording import ClassWording
from cleartree.outcomes.protocol.wording import LeafWording, Observed, Prediction, TextColumn, TextLayout
from cleartree.outcomes.several.parts import outcome_of_each
from cleartree.tree.fitted import FittedTree

_WIDEST_CELL = 16


class SeveralWording(LeafWording):
    """Where there is room for only one figure, it is about the first target."""

    def __init__(self, tree: FittedTree) -> None:
        super().__init__(tree)
        wording = outcome_of_each(tree.schema.target).wording
        self._parts = [wording(part) for part in tree.parts]
        self._first = self._parts[0]
        self.gain_name, self.skill_name = self._first.gain_name, f"mean {self._first.skill_name}"

    @property
    def parts(self) -> Sequence[LeafWording]:
        return self._parts

    @property
    def subject(self) -> str:
        target = self.tree.schema.target
        return f"{target.task.capitalize()} of {listed([repr(part.column.name) for part in target.parts], 6)}"

    def _each(self, say: Callable[[LeafWording], str]) -> str:
        return "; ".join(f"{part.target}: {text}" for part in self.parts if (text := say(part)))

    def summary(self, node: int) -> str:
        rows = counted(int(self.nodes.rows[node]), "row")
        return f"{rows}. " + self._each(lambda part: part.summary(node).removeprefix(f"{rows}: "))

    def layout(self, width: int, crowding: int) -> TextLayout:
        """A column for each target, as far as they fit in half the width."""
        columns: list[list[TextColumn]] = []
        room = width // 2
        for part in self.parts:
            answer = part.layout(4 * _WIDEST_CELL, 2).prediction
            own = [TextColumn(clipped(part.target, _WIDEST_CELL), answer, is_text=True)]
            own += [] if crowding else [TextColumn("chance", part.chance)]
            room -= 2 + max(cells_wide(own[0].heading), cells_wide(answer(0)))
            if columns and room < 0:
                break
            columns.append(own)
        (first, *after), left_out = (column for own in columns for column in own), self.parts[len(columns) :]
        notes = [f"The rules also give {listed([part.target for part in left_out], 6)}."] if left_out else []
        chances = [
            f"{part.focus_name} for {part.target}" for part in self.parts if isinstance(part, ClassWording)
        ]
        if chances and not crowding:
            notes.append(f"The chances are those of {listed(chances[: len(columns)])}.")
        return TextLayout([], first.cell, after, notes, heading=first.heading)

    def observed(self, node: int, *, tested: bool) -> Observed:
        return self._first.observed(node, tested=tested)

    def observed_phrase(self, node: int, figure: str, *, tested: bool) -> str:
        return self._first.observed_phrase(node, figure, tested=tested)

    @property
    def observed_note(self) -> str:
        return "Observed values are given for each target"

    def values(self, leaf: int) -> Array:
        return self._first.values(leaf)

    def value_name(self, leaf: int) -> str:
        return f"{self._first.target}: {self._first.value_name(leaf)}"

    @cached_property
    def answers(self) -> Array:
        together = np.column_stack([part.answers for part in self.parts])
        return np.unique(together, axis=0, return_inverse=True)[1].ravel()

    @property
    def outputs(self) -> Array:
        return self.nodes.value

    def label(self, node: int) -> Prediction:
        return tuple(part.label(node) for part in self.parts)

    def rank(self, leaf: int) -> tuple[float, ...]:
        return self._first.rank(leaf)

    def figure(self, number: float) -> str:
        return self._first.figure(number)

    def difference(self, size: float) -> str:
        return self._first.difference(size)

    def prediction(self, node: int) -> str:
        return self._each(lambda part: part.prediction(node))

    def verdict(self, node: int) -> str:
        return self._each(lambda part: part.verdict(node))

    def own_figure(self, node: int, beyond: float = 0.0) -> str:
        return ""

    def remark(self, node: int) -> str:
        return self._each(lambda part: part.remark(node))

    def range_text(self, node: int) -> str:
        return self._each(lambda part: part.range_text(node))

    @property
    def impurity_name(self) -> str:
        return f"{self._first.impurity_name}, averaged over the targets"

    def impurity(self, number: float) -> str:
        return self._first.impurity(number)
