"""A tree laid out as cards joined by ribbons, from the top down or from left to right."""

import math
from collections.abc import Iterator, Mapping
from operator import sub
from typing import NamedTuple

from cleartree._support.colours import PAPER, mixed
from cleartree.display.picture.cards import Card, Cards
from cleartree.display.picture.shapes import Drawing, Group, Point, Ribbon
from cleartree.explain.questions import Outline

Extent = tuple[float, float]  # How far a node reaches before its centre, and after it.
# A subtree's first and last edge at each depth, measured from its top node.
_Contour = tuple[list[float], list[float]]
_THINNEST = 1.2
_GAP = 10


def _centres(shown: Outline, extents: Mapping[int, Extent]) -> dict[int, float]:
    """Where each node has its centre, across the tree. The first edge of all is at 0."""
    contours: dict[int, _Contour] = {}
    offsets: dict[int, float] = {}
    for node in reversed(shown.nodes):
        before, after = extents[node]
        firsts, lasts = contours[node] = [-before], [after]
        if children := shown.branches.get(node):
            places, below = _side_by_side([contours.pop(child) for child in children])
            middle = places[-1] / 2
            offsets |= {child: place - middle for child, place in zip(children, places, strict=True)}
            firsts += [edge - middle for edge in below[0]]
            lasts += [edge - middle for edge in below[1]]
    found = {shown.root: -min(contours[shown.root][0])}
    for node in shown.nodes[1:]:
        found[node] = found[shown.parent[node]] + offsets[node]
    return found


def _side_by_side(contours: list[_Contour]) -> tuple[list[float], _Contour]:
    """The place of each subtree, and the contour of them all, measured from the first."""
    places, (firsts, lasts) = [0.0], contours[0]
    for next_firsts, next_lasts in contours[1:]:
        places.append(place := max(map(sub, lasts, next_firsts)) + _GAP)  # At the depths that both reach.
        firsts = firsts + [edge + place for edge in next_firsts[len(firsts) :]]
        lasts = [edge + place for edge in next_lasts] + lasts[len(next_lasts) :]
    return places, (firsts, lasts)


def _bend(start: Point, end: Point, offset: float) -> list[Point]:
    """An arc, a straight run and an arc, `offset` to the right of the line from `start` down to `end`.

    Arcs about shared centres keep stripes parallel and a ribbon's width true however far it swings.
    """
    across, down = abs(end[0] - start[0]), end[1] - start[1]
    side, radius = math.copysign(1, end[0] - start[0]), 0.45 * down
    run = math.sqrt((across - 2 * radius) ** 2 + down**2 - 4 * radius**2)
    turn = math.atan2(across - 2 * radius, down) + math.atan2(2 * radius, run)
    sine, cosine, handle = math.sin(turn), math.cos(turn), 4 / 3 * math.tan(turn / 4)
    unit_arc = [(0, 0), (0, handle), (1 - cosine - handle * sine, sine - handle * cosine), (1 - cosine, sine)]
    upper, lower = radius - side * offset, radius + side * offset
    (left, top), (right, bottom) = start, end
    first = [(left + offset + side * upper * u, top + upper * v) for u, v in unit_arc]
    return first + [(right + offset - side * lower * u, bottom - lower * v) for u, v in unit_arc[::-1]]


class _Tier(NamedTuple):
    """Distances from the root's side of the picture. Ribbons bend where there is no card or label."""

    bend: tuple[float, float]
    cards: float
    end: float


class TopDown:
    """Places are worked out across the tree and along it, so that a subclass can turn the tree."""

    thickest = 44.0  # The ribbon of all the rows.
    label_lift = 8.0
    bends = 22.0, 92.0  # The least and the most room for ribbons to bend in, besides their own width.

    def __init__(self, cards: Cards, shown: Outline, is_tight: bool = False, elbows: bool = False) -> None:
        if is_tight:
            self.thickest, self.label_lift, self.bends = 14, 2, (6, 6) if elbows else (10, 22)
        self.cards, self.shown, self.sizes = cards, shown, cards.words.tree.extent
        self.boxes = {node: cards.card(node, *shown.splits(node)) for node in shown.nodes}
        self.labels: dict[int, Card] = {}
        for node, children in shown.branches.items():
            self.labels |= cards.labels(node, *children)
        extents = {node: self.extent(card, self.labels.get(node)) for node, card in self.boxes.items()}
        self.across = _centres(shown, extents)
        breadth = max(self.across[node] + after for node, (_, after) in extents.items())
        self.tiers: list[_Tier] = []
        for members in shown.tiers:
            self.tiers.append(self._next_tier(members))
        [(self.width, self.height)] = self.turned([(math.ceil(breadth), math.ceil(self.tiers[-1].end))])

    def drawing(self) -> Drawing:
        """The tree alone, with no margin, heading or notes."""
        title = f"Tree for {self.cards.words.target}"
        return Drawing(self.width, self.height, title, [*self._edges(), *self._nodes()])

    def turned(self, places: list[Point]) -> list[Point]:
        return places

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
        return self.thickest * float(self.sizes[node] / self.sizes[self.shown.root])

    def _next_tier(self, members: list[int]) -> _Tier:
        start = bend = 0.0
        if self.tiers:
            swing = max(abs(self.across[node] - self.across[self.shown.parent[node]]) for node in members)
            widest = max(map(self._ribbon_width, members))
            start = self.tiers[-1].end
            bend = min(self.bends[0] + swing / 10, self.bends[1]) + widest
        before, length = self.room(members)
        return _Tier((start, start + bend), start + bend + before, start + bend + before + length)

    def _edges(self) -> Iterator[Group]:
        """Siblings leave their parent side by side, so that together they are as wide as its own ribbon."""
        for parent, children in self.shown.branches.items():
            above, tier = self.tiers[self.shown.depth[parent] :][:2]
            foot = above.cards + self.length(self.boxes[parent])
            edge = self.across[parent] - self._ribbon_width(parent) / 2
            for node in children:
                width = self._ribbon_width(node)
                yield Group("edge", [*self._ribbons(node, edge + width / 2, foot, tier)], data={"node": node})
                edge += width

    def _ribbons(self, node: int, start: float, foot: float, tier: _Tier) -> Iterator[Ribbon]:
        """One for each stripe. They run straight from the parent's foot, but for the tier's bend."""
        width = max(_THINNEST, self._ribbon_width(node))
        edge = -width / 2
        for share, colour in self.cards.marks.stripes(node):
            curve = _bend((start, tier.bend[0]), (self.across[node], tier.bend[1]), edge + share * width / 2)
            points = [(curve[0][0], foot), *curve, (curve[-1][0], tier.cards)]
            yield Ribbon(self.turned(points), share * width, mixed(colour, PAPER, 0.18))
            edge += share * width

    def _nodes(self) -> Iterator[Group]:
        words = self.cards.words
        for node, card in self.boxes.items():
            left, top = self.corner(card, self.across[node], self.tiers[self.shown.depth[node]].cards)
            if label := self.labels.get(node):
                corner = left + self.label_left(card, label), top - self.label_lift - label.height
                yield Group("branch", label.shapes, corner, {"node": node}, label.tooltip)
            role = "split" if node in self.shown.branches else "leaf" if words.nodes.is_leaf[node] else "cut"
            last = int(words.nodes.subtree_ends[node]) - 1
            yield Group(f"node {role}", card.shapes, (left, top), {"node": node, "last": last}, card.tooltip)


class LeftToRight(TopDown):
    """A label still sits on top of its card, where it costs none of a page's scarce width."""

    thickest = 22.0
    label_lift = 2.0
    bends = 16.0, 28.0

    def turned(self, places: list[Point]) -> list[Point]:
        return [(along, across) for across, along in places]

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
