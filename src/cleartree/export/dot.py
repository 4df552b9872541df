"""The tree for Graphviz."""

import textwrap

import numpy as np

from cleartree.explain.questions import Wording
from cleartree.tree import edits
from cleartree.tree.fitted import FittedTree
from cleartree.tree.question import chain_under

_LETTERS_A_LINE = 48
# Graphviz expands entities such as &lt; even in a plain label.
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})


def to_dot(tree: FittedTree) -> str:
    nodes, wording = tree.nodes, Wording(tree)
    outcome = wording.outcome
    notes = _label(outcome.decision_note, wording.routing_note, edits.hand_note(tree))
    lines = [
        "digraph tree {",
        f'  graph [ordering=out, fontname="Helvetica", label={notes}]',
        '  node [shape=box, style=rounded, fontname="Helvetica"]',
        '  edge [fontname="Helvetica"]',
    ]
    for node in np.flatnonzero(~nodes.joints).tolist():
        if nodes.is_leaf[node]:
            label = _label(
                wording.label(node), outcome.prediction(node), outcome.summary(node), f"leaf {node}"
            )
            lines.append(f'  {node} [label={label}, style="rounded,filled", fillcolor="#e8eef7"]')
            continue
        column = wording.titles[nodes.feature[node]]
        chosen = "chosen by hand" if wording.by_hand[node] else ""
        label = _label(column, chosen, *wording.significance(node), outcome.summary(node))
        lines.append(f"  {node} [label={label}]")
        children = chain_under(nodes, node).branches
        answers = wording.answers(node, children)
        lines += [f"  {node} -> {child} [label={_label(answers[child].answer)}]" for child in children]
    return "\n".join([*lines, "}\n"])


def _label(*paragraphs: str) -> str:
    lines = [
        line for text in paragraphs for line in textwrap.wrap(text, _LETTERS_A_LINE, break_on_hyphens=False)
    ]
    escaped = [line.translate(_ESCAPES) for line in lines]
    # dot reads at most 16,384 bytes between two quotes, but joins strings at a plus.
    return '"' + ('\\n" + "' if len(lines) > 40 else "\\n").join(escaped) + '"'
