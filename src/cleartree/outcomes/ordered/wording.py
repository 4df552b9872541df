"""How ordered classes are put into words and marks."""

from collections.abc import Sequence
from itertools import accumulate

from cleartree._support.colours import Palette
from cleartree._support.formats import rounded
from cleartree.outcomes.classes.marks import ClassMarks
from cleartree.outcomes.classes.wording import ClassWording
from cleartree.outcomes.ordered.learning import RANKED
from cleartree.tree.fitted import FittedTree

_MOST_TERMS, _MOST_COLOURS = 5, 10


class OrderedWording(ClassWording):
    skill_name = "ranked probability skill"

    def __init__(self, tree: FittedTree) -> None:
        super().__init__(tree)
        self._is_ranked = tree.training.criterion == RANKED
        if self._is_ranked:
            self.gain_name = "Reduction"

    @property
    def subject(self) -> str:
        return f"Ordered classification of {self.tree.schema.target.column.name!r}"

    @property
    def method(self) -> str:
        return f"Its classes were ordered {' < '.join(self.class_names[at] for at in self.class_order)}."

    def rank(self, leaf: int) -> tuple[float, ...]:
        """The leaf whose rows stand highest on average comes first."""
        return (-sum(place * self.nodes.value[leaf, at] for place, at in enumerate(self.class_order)),)

    @property
    def impurity_name(self) -> str:
        return "ranked probability score" if self._is_ranked else super().impurity_name

    def working(self, node: int) -> list[str]:
        if not self._is_ranked:
            return super().working(node)
        weights = self.nodes.observed[node, self.class_order[:-1]] * self.nodes.weight[node]
        shares = [f"{rounded(up_to, 5)}/{self.size(node)}" for up_to in accumulate(weights.tolist())]
        terms = [f"{share} × (1 − {share})" for share in shares]
        if len(terms) > _MOST_TERMS:
            terms[2:-1] = ["…"]
        score = self.impurity_at(node)
        return [
            f"{'weighted ' * self.is_weighted}shares up to each class: {', '.join(shares[:_MOST_TERMS])}",
            f"{self.impurity_name} = ({' + '.join(terms)}) / {len(shares)} = {score}",
        ]


class OrderedMarks(ClassMarks):
    """The classes' colours run from light to dark in their order."""

    wording = OrderedWording

    def __init__(
        self, tree: FittedTree, shown: Sequence[int] | None = None, palette: Palette | None = None
    ) -> None:
        super().__init__(tree, shown, palette)
        target, order = tree.schema.target, tree.schema.target.column.order
        if len(order) <= _MOST_COLOURS:
            steps = [Palette().ramp(place / (len(order) - 1)) for place in range(len(order))]
            names = [(str(target.classes[at]), self.words.class_names[at]) for at in order]
            colours = self.palette.named(names, steps)
            self._colours = tuple(colours[order.index(at)] for at in range(len(order)))
