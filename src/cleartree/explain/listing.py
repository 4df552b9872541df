"""Every node as a row of a table."""

import math
from dataclasses import dataclass

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.formats import rounded
from cleartree.explain.records import Display, Records, without_empty_columns
from cleartree.explain.wording import Wording
from cleartree.outcomes.protocol.wording import Prediction
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import LEAF, Nodes, Stop


@dataclass(frozen=True)
class Node:
    """One node of a tree.

    Attributes
    ----------
    node, parent, left, right, depth, is_leaf
        Its number and its place. A link that it lacks is None.
    condition
        The answer that leads here from the parent.
    column, threshold
        What it splits. The threshold is NaN unless a number or a date is cut, and a date is in days or
        microseconds since 1970.
    rows, weight, counts
        Its real training rows, their weight, and the rows of each of `Model.classes`.
    impurity, gain
        Its impurity, and how much of that its split removes.
    prediction, value
        What `predict` would give here, and the chance or amount behind that.
    test_rows
        The test rows that reach it, or None if there were none or `min_cell` hides them.
    stability
        The share of the cross-validation trees that split this place on this column.
    stop
        Why it is a leaf.
    by_hand, label
        Whether a person chose its split, and what a person has called it.
    """

    node: int
    parent: int | None
    depth: int
    condition: str
    is_leaf: bool
    column: str | None
    threshold: float
    left: int | None
    right: int | None
    rows: int
    weight: float
    counts: tuple[int, ...]
    impurity: float
    gain: float
    prediction: Prediction
    value: float
    test_rows: int | None
    stability: float
    stop: str | None
    by_hand: bool = False
    label: str = ""


class NodeTable(Records[Node]):
    """A record for each node, by number."""

    _record = Node
    _text_columns = (2,)

    def _display(self) -> Display:
        header = ["node", "parent", "condition", "rows", "impurity", "gain", "prediction", "leaf because"]
        header += ["split", "label"]
        rows = [
            [
                str(node.node),
                "" if node.parent is None else str(node.parent),
                node.condition,
                f"{node.rows:,}",
                rounded(node.impurity, 4),
                rounded(node.gain, 4),
                self._words.outcome.prediction(node.node),
                node.stop or "",
                "by hand" if node.by_hand else "",
                self._words.label(node.node),
            ]
            for node in self
        ]
        return without_empty_columns(header, rows)


def node_table(tree: FittedTree) -> NodeTable:
    words = Wording(tree)
    return NodeTable(words, (_node(words, node) for node in range(len(tree.nodes))), [words.routing_note])


def impurity_after(nodes: Nodes, splits: int | Array) -> Array:
    """The children's impurity, weighted by their size, for one split or an array of them."""
    left, right, weight = nodes.left[splits], nodes.right[splits], nodes.weight
    sides = [weight[side] / weight[splits] * nodes.impurity[side] for side in (left, right)]
    return np.asarray(sides[0] + sides[1])


def _node(words: Wording, node: int) -> Node:
    tree, nodes = words.tree, words.nodes
    is_leaf, threshold = bool(nodes.is_leaf[node]), float(nodes.threshold[node])
    parent, left, right = (
        None if links[node] == LEAF else int(links[node]) for links in (nodes.parent, nodes.left, nodes.right)
    )
    return Node(
        node=node,
        parent=parent,
        depth=int(nodes.depth[node]),
        condition=words.step(node).statement if node else "all rows",
        is_leaf=is_leaf,
        column=None if is_leaf else tree.schema.features[nodes.feature[node]].name,
        threshold=threshold if math.isfinite(threshold) else math.nan,
        left=left,
        right=right,
        rows=int(nodes.rows[node]),
        weight=float(nodes.weight[node]),
        counts=tuple(nodes.counts[node].tolist()),
        impurity=float(nodes.impurity[node]),
        gain=math.nan if is_leaf else float(nodes.impurity[node] - impurity_after(nodes, node)),
        prediction=words.outcome.label(node),
        value=words.outcome.value(node),
        test_rows=words.outcome.tested_rows(node),
        stability=math.nan
        if nodes.stability is None or words.is_forced[node]
        else float(nodes.stability[node]),
        stop=Stop(nodes.stop[node]).name.lower() if nodes.stop[node] else None,
        by_hand=bool(words.by_hand[node]),
        label=words.raw_label(node),
    )
