"""A tree laid out as cards joined by ribbons, from the top down or from left to right."""

import math
from collections.abc import Iterator, Mapping
from operator import sub
from typing import NamedTuple

from cleartree._support.colours import LINE, MUTED, PAPER, mixed
from cleartree.display.picture.cards import Card, Cards
from cleartree.display.picture.shapes import Box, Drawing, Group, Line, Point, Ribbon
from cleartree.explain.questions import Outline

Extent = tuple[float, float]  # How far a node reaches before its centre, and after it.
# A subtree's first and last edge at each depth, measured from its top node.
_Contour = tuple[list[float], list[float]]
_THINNEST, _GAP = 1.2, 10
_THINNING = 0.25  # An elbow as thick as its ribbon would hide its neighbours.
_ELBOW = mixed(LINE, MUTED, 0.4)
_NO_LABEL = Card(0, 0, [])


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


class Layout:
    """Places are worked out across the tree and along it, so that it can be turned to run from the left.

    A label sits on top of its card either way, where it costs none of a page's scarce width. A tight tree has
    short branches. For a slide, branches are thin `elbows` in place of ribbons.
    """

    def __init__(
        self,
        cards: Cards,
        shown: Outline,
        is_tight: bool = False,
        is_turned: bool = False,
        elbows: bool = False,
    ) -> None:
        self.cards, self.shown, self.is_turned, self.elbows = cards, shown, is_turned, elbows
        # The ribbon of all the rows, the gap under a label, and the least and the most room to bend in.
        self._thickest, self._lift, self._bends = (22, 2, (16, 28)) if is_turned else (44, 8, (22, 92))
        if is_tight:
            self._thickest, self._lift, self._bends = 14, 2, (6, 6) if elbows else (10, 22)
        self._boxes = {node: cards.card(node, *shown.splits(node)) for node in shown.nodes}
        self._labels = {shown.root: _NO_LABEL}
        for node, children in shown.branches.items():
            self._labels |= cards.labels(node, *children)
        extents = {node: self._extent(node) for node in shown.nodes}
        self._across = _centres(shown, extents)
        self._tiers: list[_Tier] = []
        for members in shown.tiers:
            self._tiers.append(self._next_tier(members))
        breadth = max(self._across[node] + after for node, (_, after) in extents.items())
        [(self.width, self.height)] = self._turned([(math.ceil(breadth), math.ceil(self._tiers[-1].end))])

    def _turned(self, places: list[Point]) -> list[Point]:
        return [(along, across) for across, along in places] if self.is_turned else places

    def _headroom(self, node: int) -> float:
        return 0 if node == self.shown.root else self._labels[node].height + self._lift

    def _width(self, node: int) -> float:
        return max(self._boxes[node].width, self._labels[node].width)

    def _extent(self, node: int) -> Extent:
        half = (self._boxes[node].height if self.is_turned else self._width(node)) / 2
        return half + self._headroom(node) if self.is_turned else half, half

    def _ribbon_width(self, node: int) -> float:
        sizes = self.cards.words.tree.extent
        return self._thickest * float(sizes[node] / sizes[self.shown.root])

    def _next_tier(self, members: list[int]) -> _Tier:
        start = stop = 0.0
        if self._tiers:
            swing = max(abs(self._across[node] - self._across[self.shown.parent[node]]) for node in members)
            least, most = self._bends
            start = self._tiers[-1].end
            stop = start + (min(least + swing / 10, most) + max(map(self._ribbon_width, members)))
        if self.is_turned:
            return _Tier((start, stop), stop, stop + max(map(self._width, members)))
        cards = stop + max(map(self._headroom, members))
        return _Tier((start, stop), cards, cards + max(self._boxes[node].height for node in members))

    def drawing(self) -> Drawing:
        """The tree alone, with no margin, heading or notes."""
        branches = self._elbows if self.elbows else self._ribbons
        groups = [group for parent in self.shown.branches for group in branches(parent)] + [*self._nodes()]
        return Drawing(self.width, self.height, f"Tree for {self.cards.words.target}", groups)

    def _foot(self, parent: int) -> tuple[float, _Tier]:
        """Where its card ends, and the tier of its branches."""
        card, depth = self._boxes[parent], self.shown.depth[parent]
        length = card.width if self.is_turned else card.height
        return self._tiers[depth].cards + length, self._tiers[depth + 1]

    def _ribbons(self, parent: int) -> Iterator[Group]:
        """Siblings leave their parent side by side, so that together they are as wide as its own ribbon."""
        (foot, tier), edge = self._foot(parent), self._across[parent] - self._ribbon_width(parent) / 2
        for node in self.shown.branches[parent]:
            width, ribbons = self._ribbon_width(node), []
            start, end = (edge + width / 2, tier.bend[0]), (self._across[node], tier.bend[1])
            edge, width = edge + width, max(_THINNEST, width)
            offset = -width / 2
            for share, colour in self.cards.marks.stripes(node):
                curve = _bend(start, end, offset + share * width / 2)
                points = self._turned([(curve[0][0], foot), *curve, (curve[-1][0], tier.cards)])
                ribbons.append(Ribbon(points, share * width, mixed(colour, PAPER, 0.18)))
                offset += share * width
            yield Group("edge", ribbons, data={"node": node})

    def _elbows(self, parent: int) -> Iterator[Group]:
        """A program may turn an elbow halfway, so each spans only the gap that has no card or label.

        A stem comes to it past any longer cards. From the top down it ends at the label, and a lead goes on.
        """
        (foot, tier), across = self._foot(parent), self._across[parent]
        widths = {node: max(1, _THINNING * self._ribbon_width(node)) for node in self.shown.branches[parent]}
        (start, stop), turn, thickest = tier.bend, sum(tier.bend) / 2, max(widths.values())
        if start > foot:
            corner, size = self._turned([(across - thickest / 2, foot), (thickest, start - foot)])
            yield Group("stem", [Box(*corner, *size, _ELBOW)], data={"node": parent})
        for node, width in widths.items():
            to = self._across[node]
            points = self._turned([(across, start), (across, turn), (to, turn), (to, stop)])
            yield Group("edge", [Line(points, width, _ELBOW)], data={"node": node, "parent": parent})
            if not self.is_turned:
                top = stop + self._labels[node].height
                lead = Box(to - width / 2, top, width, tier.cards - top, _ELBOW)
                yield Group("lead", [lead], data={"node": node})

    def _nodes(self) -> Iterator[Group]:
        nodes = self.cards.words.nodes
        for node, card in self._boxes.items():
            breadth, tier = card.height if self.is_turned else card.width, self._tiers[self.shown.depth[node]]
            [(left, top)] = self._turned([(self._across[node] - breadth / 2, tier.cards)])
            if (label := self._labels[node]).shapes:
                inset = (card.width - label.width) / 2
                y = tier.bend[1] if self.elbows and not self.is_turned else top - self._headroom(node)
                corner = left + (max(0, inset) if self.is_turned else inset), y
                yield Group("branch", label.shapes, corner, {"node": node}, label.tooltip)
            role = "split" if node in self.shown.branches else "leaf" if nodes.is_leaf[node] else "cut"
            data = {"node": node, "last": int(nodes.subtree_ends[node]) - 1}
            yield Group(f"node {role}", card.shapes, (left, top), data, card.tooltip)
