"""The report's pictures of the tree, on screen and on paper, and what it says of each node."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from cleartree.display.picture import CUT_NOTE, WHOLE_UP_TO, as_much_as_fits
from cleartree.display.picture.cards import LEVELS_IN_A_LABEL, Cards
from cleartree.display.picture.forest import forest_body, forest_notes
from cleartree.display.picture.layout import Layout
from cleartree.display.picture.shapes import framed, svg_text
from cleartree.document.html import html_of
from cleartree.explain.nodes import working
from cleartree.explain.questions import DOZEN, LARGE, Outline, Wording, overview

_MOST_NODES, _MOST_PRINTED_LEAVES = 6_000, 100
_MOST_LEVELS, _LEVELS_IN_A_PATH = 30, 3
_WIDEST_WHOLE = 1900  # Pixels. A laptop shows this much at a size that can still be read.
_FOREST_WIDTHS = (772, 320)  # For a page, and for a phone.
_MARGIN, _PAGE_MARGIN = 22, 2
# In a picture's pixels. At this size, the 182 mm between A4's margins give its smallest text 7.2 points.
_PAGE_WIDTH, _PAGE_HEIGHT = 788, 940


class _Picture(NamedTuple):
    shown: Outline
    svg: str
    note: str  # What it leaves out.


class _Detail(NamedTuple):
    heading: str
    conditions: list[str]
    worked: str  # As HTML, which is far lighter to keep for thousands of nodes than blocks are.
    picture: int  # The root of the picture that holds its question or its answer.
    card: int  # The node whose card stands for it. A later cut of one column has none of its own.
    parent: int | None  # The card above.
    step: str  # The answer that leads from there.


def about_the_tree(cards: Cards) -> dict[str, object]:
    pictures: dict[int, _Picture] = {}  # One from the root and from each node at which one is cut.
    waiting, drawn = deque([0]), 0
    while waiting and drawn < _MOST_NODES:
        root = waiting.popleft()
        laid, note = _readable(replace(cards), root)  # A copy, so that its cards are not all kept.
        pictures[root] = _Picture(laid.shown, svg_text(framed(laid.drawing(), _MARGIN)), note)
        waiting += laid.shown.cut_off
        drawn += 2 * len(laid.shown.ends) - 2
    ends = pictures[0].shown.ends
    return {
        "pictures": pictures,
        "reading_notes": cards.reading_notes(),
        "details": dict(_details(cards.words, pictures)),
        "printed_parts": sorted(_printed_parts(cards)),
        "most_printed": _MOST_PRINTED_LEAVES,
        "forests": [svg_text(framed(forest_body(cards, ends, width), 4)) for width in _FOREST_WIDTHS],
        "forest_notes": list(forest_notes(cards, ends)),
    }


def _readable(cards: Cards, root: int) -> tuple[Layout, str]:
    words = cards.words
    if (leaves := words.nodes.leaves_under[root]) <= WHOLE_UP_TO:
        whole = Layout(cards, Outline(words, root=root))
        if leaves <= LARGE or whole.width <= _WIDEST_WHOLE:
            return whole, ""
    best = overview(words.tree, DOZEN, root)
    return Layout(cards, Outline(words, best.cut, root)), CUT_NOTE if root else f"{best.sentence} {CUT_NOTE}"


def _details(words: Wording, pictures: dict[int, _Picture]) -> Iterator[tuple[int, _Detail]]:
    places: dict[int, tuple[int, int]] = {}
    parents: dict[int, int] = {}
    for root, (shown, _, _) in pictures.items():
        parents |= shown.parent
        for card in shown.nodes:
            places |= dict.fromkeys(shown.splits(card) or [card], (root, card))
    for node, (root, card) in sorted(places.items()):
        if words.nodes.joints[node]:
            continue
        if words.nodes.is_leaf[node]:
            heading = f"Leaf {node} predicts {words.outcome.verdict(node)}"
        else:
            heading = f"Node {node} splits on {words.titles[words.nodes.feature[node]]}"
        parent = parents.get(node)
        step = "" if parent is None else words.step(node, _LEVELS_IN_A_PATH, parent).statement
        conditions, worked = words.conditions(node, _MOST_LEVELS), html_of(working(words, node))
        yield node, _Detail(heading, conditions, worked, root, card, parent, step)


def _printed_parts(cards: Cards) -> Iterator[tuple[int, str, str, float]]:
    """Each fits A4 in type that can be read. It has a root, a rule, a picture and a share of the width."""
    words, waiting = cards.words, deque([0])
    left_out = overview(words.tree, _MOST_PRINTED_LEAVES).cut
    while waiting:
        root = waiting.popleft()
        laid = as_much_as_fits(cards, root, (_PAGE_WIDTH - 2 * _PAGE_MARGIN, _PAGE_HEIGHT), left_out)
        drawing = framed(laid.drawing(), _PAGE_MARGIN)
        yield root, words.rule(root, LEVELS_IN_A_LABEL), svg_text(drawing), drawing.width / _PAGE_WIDTH
        waiting += [node for node in laid.shown.cut_off if not left_out[node]]
