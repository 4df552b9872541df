"""The report's pictures of the tree, on screen and on paper, and what it says of each node."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from cleartree.display.picture.cards import LEVELS_IN_A_LABEL, Cards
from cleartree.display.picture.figure import CUT_NOTE, WHOLE_UP_TO, as_much_as_fits
from cleartree.display.picture.frame import Legend, framed
from cleartree.display.picture.layout import TopDown
from cleartree.display.picture.shapes import svg_text
from cleartree.document.html import html_of
from cleartree.explain.nodes import working
from cleartree.explain.questions import DOZEN, LARGE, Outline, Wording, overview

_MOST_NODES = 6_000
_MOST_LEVELS, _LEVELS_IN_A_PATH = 30, 3
_WIDEST_WHOLE = 1900  # Pixels. A laptop shows this much at a size that can still be read.
_MARGIN = 22
MOST_PRINTED_LEAVES = 100
# In a picture's pixels. At this size, the 182 mm between A4's margins give its smallest text 7.2 points.
_PAGE_WIDTH, _PAGE_HEIGHT = 788, 940
_PAGE_MARGIN = 2


@dataclass(frozen=True)
class Picture:
    shown: Outline
    svg: str
    note: str  # What it leaves out.


@dataclass(frozen=True)
class NodeDetail:
    number: int
    heading: str
    conditions: list[str]
    worked: str  # As HTML, which is far lighter to keep for thousands of nodes than blocks are.
    picture: int  # The root of the picture that holds its question or its answer.
    card: int  # The node whose card stands for it. A later cut of one column has none of its own.
    parent: int | None  # The card above.
    step: str  # The answer that leads from there.


def pictures(cards: Cards) -> dict[int, Picture]:
    """A picture from the root and from each node at which one is cut, by that node."""
    found: dict[int, Picture] = {}
    waiting, drawn = deque([0]), 0
    while waiting and drawn < _MOST_NODES:
        root = waiting.popleft()
        laid, note = _readable(cards, root)
        found[root] = Picture(laid.shown, svg_text(framed(laid.drawing(), Legend(), _MARGIN)), note)
        waiting += laid.shown.cut_off
        drawn += 2 * len(laid.shown.ends) - 2
    return found


def _readable(cards: Cards, root: int) -> tuple[TopDown, str]:
    words = cards.words
    if (leaves := words.leaves_under[root]) <= WHOLE_UP_TO:
        whole = TopDown(cards, Outline(words, root=root))
        if leaves <= LARGE or whole.width <= _WIDEST_WHOLE:
            return whole, ""
    best = overview(words.tree, DOZEN, root)
    laid = TopDown(cards, Outline(words, best.cut, root))
    return laid, f"{best.sentence} {CUT_NOTE}" if root == 0 else CUT_NOTE


def node_details(words: Wording, found: dict[int, Picture]) -> Iterator[NodeDetail]:
    places: dict[int, tuple[int, int]] = {}
    parents: dict[int, int] = {}
    for root, picture in found.items():
        parents |= picture.shown.parent
        for card in picture.shown.nodes:
            places |= dict.fromkeys(picture.shown.splits(card) or [card], (root, card))
    for node, (root, card) in sorted(places.items()):
        if words.nodes.joints[node]:
            continue
        if words.nodes.is_leaf[node]:
            heading = f"Leaf {node} predicts {words.outcome.verdict(node)}"
        else:
            heading = f"Node {node} splits on {words.titles[words.nodes.feature[node]]}"
        parent = parents.get(node)
        step = "" if parent is None else words.step(node, _LEVELS_IN_A_PATH, parent).statement
        conditions = words.conditions(node, _MOST_LEVELS)
        worked = html_of(working(words, node))
        yield NodeDetail(node, heading, conditions, worked, root, card, parent, step)


@dataclass(frozen=True)
class PrintedPart:
    root: int
    rule: str
    svg: str
    width: float  # As a share of the page's.


def printed_parts(cards: Cards) -> list[PrintedPart]:
    """The tree in parts, each of which fits a sheet of A4 in type that can be read."""
    words, parts = cards.words, []
    left_out = overview(words.tree, MOST_PRINTED_LEAVES).cut
    waiting = deque([0])
    while waiting:
        root = waiting.popleft()
        shown = as_much_as_fits(cards, root, (_PAGE_WIDTH - 2 * _PAGE_MARGIN, _PAGE_HEIGHT), left_out)
        drawing = framed(TopDown(cards, shown, is_tight=True).drawing(), Legend(), _PAGE_MARGIN)
        rule = words.rule(root, LEVELS_IN_A_LABEL)
        parts.append(PrintedPart(root, rule, svg_text(drawing), drawing.width / _PAGE_WIDTH))
        waiting += [node for node in shown.cut_off if not left_out[node]]
    return sorted(parts, key=lambda part: part.root)
