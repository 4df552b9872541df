"""The tree in parts, each of which fits a sheet of A4 in type that can be read."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from cleartree._support.arrays import Array
from cleartree.display.picture.cards import LEVELS_IN_A_LABEL, Cards
from cleartree.display.picture.frame import Legend, framed
from cleartree.display.picture.layout import tree_body
from cleartree.display.picture.shapes import svg_text
from cleartree.explain.questions import Outline, overview

MOST_PRINTED_LEAVES = 100
# In a picture's pixels. At this size, the 182 mm between A4's margins give its smallest text 7.2 points.
_PAGE_WIDTH, _PAGE_HEIGHT = 788, 940
_MARGIN = 2


@dataclass(frozen=True)
class PrintedPart:
    root: int
    rule: str
    svg: str
    width: float  # As a share of the page's.


def printed_parts(cards: Cards) -> list[PrintedPart]:
    words, parts = cards.words, []
    left_out = overview(words.tree, MOST_PRINTED_LEAVES).cut
    waiting = deque([0])
    while waiting:
        root = waiting.popleft()
        shown = _as_much_as_fits(cards, root, left_out)
        drawing = framed(tree_body(cards, shown, is_tight=True), Legend(), _MARGIN)
        rule = words.rule(root, LEVELS_IN_A_LABEL)
        parts.append(PrintedPart(root, rule, svg_text(drawing), drawing.width / _PAGE_WIDTH))
        waiting += [node for node in shown.cut_off if not left_out[node]]
    return sorted(parts, key=lambda part: part.root)


def _as_much_as_fits(cards: Cards, root: int, left_out: Array) -> Outline:
    """Splits are opened one at a time, those whose branches gain most first."""
    words, nodes = cards.words, cards.words.nodes
    impurity = nodes.weight * nodes.impurity
    gains = impurity - nodes.add_up(np.where(nodes.is_leaf, impurity, 0))
    cut, tried = np.ones(len(nodes), bool), left_out.copy()
    cut[root] = False
    shown = Outline(words, cut, root)
    while untried := [node for node in shown.cut_off if not tried[node]]:
        node = max(untried, key=lambda node: float(gains[node]))
        cut[node], tried[node] = False, True
        wider = Outline(words, cut, root)
        body = tree_body(cards, wider, is_tight=True)
        if body.width + 2 * _MARGIN <= _PAGE_WIDTH and body.height <= _PAGE_HEIGHT:
            shown = wider
        else:
            cut[node] = True
    return shown
