"""What a picture shows of a node's answer, for classes."""

from collections.abc import Iterator, Sequence

from cleartree._support.colours import CLASSES, NEGATIVE, POSITIVE, Palette
from cleartree._support.formats import percent
from cleartree._support.text import counted
from cleartree.document.blocks import Axis
from cleartree.outcomes.classes.wording import ClassWording
from cleartree.outcomes.protocol.marks import (
    Bar,
    Bars,
    Caption,
    Flagging,
    KeyEntry,
    LeafMarks,
    Mark,
    Shares,
    Stripe,
)
from cleartree.tree.fitted import FittedTree
from cleartree.tree.schema import Target

_RANKED_CLASSES = 3


def _usual_colours(target: Target) -> tuple[str, ...]:
    """By class, or nothing where there are too many to tell apart."""
    if target.positive is not None:
        return (POSITIVE, NEGATIVE) if target.positive == 0 else (NEGATIVE, POSITIVE)
    return CLASSES[: len(target.classes)] if len(target.classes) <= len(CLASSES) else ()


class ClassMarks(LeafMarks):
    """A few classes have a colour each. Many are ranked on each card, and colour shows how sure it is."""

    words: ClassWording
    wording = ClassWording

    def __init__(
        self, tree: FittedTree, shown: Sequence[int] | None = None, palette: Palette | None = None
    ) -> None:
        super().__init__(tree, shown, palette)
        self.words = self.wording(tree)
        target = tree.schema.target
        names = list(zip(map(str, target.classes), self.words.class_names, strict=True))
        self._colours = self.palette.named(names, _usual_colours(target))

    def colour(self, node: int) -> str:
        answer = int(self.tree.answers[node])
        return (
            self._colours[answer]
            if self._colours
            else self.palette.ramp(float(self.nodes.value[node, answer]))
        )

    def stripes(self, node: int) -> list[Stripe]:
        if not self._colours:
            return super().stripes(node)
        counts, rows = self.nodes.counts[node].tolist(), int(self.nodes.rows[node])
        return [(counts[at] / rows, self._colours[at]) for at in self.words.class_order if counts[at]]

    def marks(self, node: int, *, is_end: bool) -> Iterator[Mark]:
        words, focus = self.words, self.words.focus[node]
        if self._colours:
            yield Shares(self.stripes(node))
        else:
            yield Bars([self._bar(node, at) for at in words.commonest(node, _RANKED_CLASSES)])
        if is_end:
            yield Caption(words.chance(node), words.class_phrases[focus])
            yield from self.remark_marks(node)
        elif self._colours:
            yield Caption(words.share(node, focus), words.class_phrases[focus])

    def _bar(self, node: int, of_class: int) -> Bar:
        share = int(self.nodes.counts[node, of_class]) / int(self.nodes.rows[node])
        return Bar(self.words.class_names[of_class], share, percent(share), self.palette.ramp(0.75))

    def key(self) -> list[KeyEntry]:
        if self._colours:
            return [([self._colours[at]], self.words.class_names[at]) for at in self.words.class_order]
        return [(self.palette.steps(), "share of the predicted class, from 0% to 100%")]

    def note(self) -> str:
        adjusted = f"; the tree goes by the {self.words.adjustment} share" if self.words.adjustment else ""
        return f"Bars show real training rows{adjusted}."

    def axis(self, values: Sequence[float]) -> Axis:
        return Axis.of_shares(f"Share of {self.words.focus_name}", max(values))

    def about(self) -> tuple[str, str]:
        if self.tree.schema.target.positive is None:
            return counted(len(self.words.class_names), "class", "classes"), ""
        return "positive class:", self.words.focus_name

    def flagging(self) -> Flagging | None:
        positive, names = self.tree.schema.target.positive, self.words.class_names
        if positive is None:
            return None
        risks, flagged = self.nodes.value[:, positive], self.tree.answers == positive
        colours = self._colours[positive], self._colours[1 - positive]
        return Flagging(
            risks, flagged, self.words.focus_name, (names[positive], names[1 - positive]), colours
        )
