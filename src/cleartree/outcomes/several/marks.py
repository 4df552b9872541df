"""The marks of several targets: those of each one, stacked."""

import re
from collections.abc import Iterator, Sequence

from cleartree._support.colours import LINE, Palette
from cleartree._support.text import counted
from cleartree.document.blocks import Axis
from cleartree.outcomes.protocol.marks import Answer, Caption, KeyEntry, LeafMarks, Mark
from cleartree.outcomes.several.parts import outcome_of_each
from cleartree.tree.fitted import FittedTree

_MOST_SHOWN = 4


class SeveralMarks(LeafMarks):
    def __init__(
        self, tree: FittedTree, shown: Sequence[int] | None = None, palette: Palette | None = None
    ) -> None:
        super().__init__(tree, shown, palette)
        marks = outcome_of_each(tree.schema.target).marks
        self._parts = [marks(part, shown, palette) for part in tree.parts[:_MOST_SHOWN]]
        self.words = self._parts[0].words

    @property
    def parts(self) -> Sequence[LeafMarks]:
        return self._parts

    def colour(self, node: int) -> str:
        return LINE

    def heading(self, node: int) -> str:
        return ""

    def marks(self, node: int, *, is_end: bool) -> Iterator[Mark]:
        for part in self._parts:
            yield Caption("", part.words.target, muted=True)
            if is_end:
                yield Answer(part.heading(node), part.colour(node))
            yield from part.marks(node, is_end=is_end)

    def interval_marks(self, node: int) -> Iterator[Caption]:
        for part in self._parts:
            yield from (Caption(caption.text, part.words.target) for caption in part.interval_marks(node))

    def key(self) -> list[KeyEntry]:
        return [
            (colours, f"{part.words.target}: {meaning}")
            for part in self._parts
            for colours, meaning in part.key()
        ]

    def note(self) -> str:
        """A sentence that is true of every target is said once."""
        notes = {part.words.target: re.split(r"(?<=\.) ", part.note()) for part in self._parts}
        said = [
            sentence if all(sentence in other for other in notes.values()) else f"{name}: {sentence}"
            for name, note in notes.items()
            for sentence in note
        ]
        left_out = len(self.tree.parts) - len(self._parts)
        return " ".join(dict.fromkeys(said)) + (
            f" The rules also give {counted(left_out, 'more target')}." if left_out else ""
        )

    def axis(self, values: Sequence[float]) -> Axis:
        return self._parts[0].axis(values)

    def about(self) -> tuple[str, str]:
        return counted(len(self.tree.parts), "target"), ""
