"""A tree laid out as cards joined by ribbons, from the top down or from left to right."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from cleartree.display.picture.cards import Card, Cards
from cleartree.display.picture.layout import Extent, centres
from cleartree.display.picture.ribbons import ribbons
from cleartree.display.picture.shapes import Drawing, Group, Point, Ribbon
from cleartree.display.picture.shown import Shown

_GAP = 10


@dataclass(frozen=True)
class _Tier:
    """Distances from the root's side of the picture. Ribbons bend where there is no card or label."""

    bend: tuple[float, float]
    cards: float
    end: float


class _TopDown:
    """Places are worked out across the tree and along it, so that a subclass can turn the tree."""

    thickest = 44.0  # The ribbon of all the rows.
    label_lift = 8.0
    bends = 22.0, 92.0  # The least and the most room for ribbons to bend in, besides their own width.

    def __init__(self, cards: Cards, shown: Shown, is_tight: bool) -> None:
        if is_tight:
            self.thickest, self.label_lift, self.bends = 14, 2, (10, 22)
        self.cards, self.shown, self.rows = cards, shown, cards.words.nodes.rows
        self.boxes = {node: cards.card(node, shown.splits(node)) for node in shown.nodes}
        self.labels: dict[int, Card] = {}
        for node, children in shown.branches.items():
            self.labels |= cards.labels(node, children)
        extents = {node: self.extent(card, self.labels.get(node)) for node, card in self.boxes.items()}
        self.across = centres(shown, extents, _GAP)
        self.breadth = max(self.across[node] + after for node, (_, after) in extents.items())
        self.tiers: list[_Tier] = []
        for members in shown.tiers:
            self.tiers.append(self._next_tier(members))

    def point(self, across: float, along: float) -> Point:
        return across, along

    def extent(self, card: Card, label: Card | None) -> Extent:
        half = max(card.width, label.width if label else 0) / 2
        return half, half

    def length(self, card: Card) -> float:
        return card.height

    def corner(self, card: Card, across: float, along: float) -> Point:
        return across - card.width / 2, along

    def label_left(self, card: Card, label: Card) -> float:
        """Measured from the card's left side."""
        return (card.width - label.width) / 2

    def room(self, members: list[int]) -> tuple[float, float]:
        """What a tier needs before its cards, and from there on."""
        labels = [self.labels[node].height + self.label_lift for node in members if node in self.labels]
        return max(labels, default=0), max(self.boxes[node].height for node in members)

    def _ribbon_width(self, node: int) -> float:
        return self.thickest * int(self.rows[node]) / int(self.rows[self.shown.root])

    def _next_tier(self, members: list[int]) -> _Tier:
        start = bend = 0.0
        if self.tiers:
            swing = max(abs(self.across[node] - self.across[self.shown.parent[node]]) for node in members)
            widest = max(map(self._ribbon_width, members))
            start = self.tiers[-1].end
            bend = min(self.bends[0] + swing / 10, self.bends[1]) + widest
        before, length = self.room(members)
        return _Tier((start, start + bend), start + bend + before, start + bend + before + length)

    def edges(self) -> Iterator[Group]:
        """Siblings leave their parent side by side, so that together they are as wide as its own ribbon."""
        for parent, children in self.shown.branches.items():
            above, tier = self.tiers[self.shown.depth[parent] :][:2]
            foot = above.cards + self.length(self.boxes[parent])
            edge = self.across[parent] - self._ribbon_width(parent) / 2
            for node in children:
                width, end = self._ribbon_width(node), (self.across[node], tier.cards)
                found = ribbons(
                    (edge + width / 2, foot), end, tier.bend, width, self.cards.marks.stripes(node)
                )
                yield Group("edge", [self._turned(ribbon) for ribbon in found], data={"node": node})
                edge += width

    def _turned(self, ribbon: Ribbon) -> Ribbon:
        return replace(ribbon, points=[self.point(*point) for point in ribbon.points])

    def nodes(self) -> Iterator[Group]:
        words = self.cards.words
        for node, card in self.boxes.items():
            left, top = self.corner(card, self.across[node], self.tiers[self.shown.depth[node]].cards)
            if label := self.labels.get(node):
                corner = left + self.label_left(card, label), top - self.label_lift - label.height
                yield Group("branch", label.shapes, corner, {"node": node}, label.tooltip)
            role = "split" if node in self.shown.branches else "leaf" if words.nodes.is_leaf[node] else "cut"
            last = node + 2 * int(words.leaves_under[node]) - 2
            yield Group(f"node {role}", card.shapes, (left, top), {"node": node, "last": last}, card.tooltip)


class _LeftToRight(_TopDown):
    """A label still sits on top of its card, where it costs none of a page's scarce width."""

    thickest = 22.0
    label_lift = 2.0
    bends = 16.0, 28.0

    def point(self, across: float, along: float) -> Point:
        return along, across

    def extent(self, card: Card, label: Card | None) -> Extent:
        return card.height / 2 + (label.height + self.label_lift if label else 0), card.height / 2

    def length(self, card: Card) -> float:
        return card.width

    def corner(self, card: Card, across: float, along: float) -> Point:
        return along, across - card.height / 2

    def label_left(self, card: Card, label: Card) -> float:
        return max(0, super().label_left(card, label))

    def room(self, members: list[int]) -> tuple[float, float]:
        return 0, max(max(self.boxes[n].width, self.labels.get(n, self.boxes[n]).width) for n in members)


def tree_body(cards: Cards, shown: Shown, *, left_to_right: bool = False, is_tight: bool = False) -> Drawing:
    """The tree alone, with no margin, heading or notes."""
    laid = (_LeftToRight if left_to_right else _TopDown)(cards, shown, is_tight)
    width, height = map(math.ceil, laid.point(laid.breadth, laid.tiers[-1].end))
    return Drawing(width, height, f"Tree for {cards.words.target}", [*laid.edges(), *laid.nodes()])
