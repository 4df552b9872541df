"""What a tree remembers of the hands that shaped it: marks on splits, labels on leaves, and caveats."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.text import counted
from cleartree.tree.fitted import FittedTree

# The names under which these are saved, in `Nodes.figures` and `Training.notes`.
SPLIT_BY_HAND = "split_by_hand"
MISSING_BY_HAND = "split_missing_by_hand"
LABEL, LABELS = "label", "labels"
DRAFTED, TRIMMED, REFITTED = "drafted", "trimmed", "refitted"
FROM_MODEL, EDITED_AFTER_TEST = "from_model", "edited_after_test"

_CAVEATS = {
    DRAFTED: "Cross-validation cannot account for choices made by eye, so it may flatter this tree.",
    FROM_MODEL: "It began as a saved model, so its test scores flatter it if that model knew the test rows.",
    EDITED_AFTER_TEST: "It was edited after its test scores were seen, so they may flatter it.",
    TRIMMED: "A branch was made a leaf by hand after the fit.",
    REFITTED: "The leaves were refitted after the splits had been chosen.",
}


def by_hand(tree: FittedTree) -> Array:
    """For each node, whether a person chose its split."""
    marks = tree.nodes.figures.get(SPLIT_BY_HAND)
    return np.zeros(len(tree.nodes), bool) if marks is None else np.equal(marks, 1)


def labels(tree: FittedTree) -> tuple[str, ...]:
    """Each node's label, which is "" where it has none. The tuple is empty if no leaf has one."""
    places, texts = tree.nodes.figures.get(LABEL), tree.training.notes.get(LABELS)
    if places is None or places.ndim != 1 or not isinstance(texts, tuple):
        return ()
    text_at = dict(enumerate(map(str, texts)))
    found = tuple(text_at.get(place, "") for place in places.tolist())
    return found if any(found[leaf] for leaf in tree.nodes.leaves.tolist()) else ()


def with_labels(tree: FittedTree, by_node: Sequence[str]) -> FittedTree:
    texts = tuple(dict.fromkeys(filter(None, by_node)))
    if not texts:
        return tree
    places = np.array([texts.index(text) if text else np.nan for text in by_node])
    nodes = tree.nodes.with_figures(**{LABEL: places})
    return replace(tree, nodes=nodes, training=tree.training.with_notes(**{LABELS: texts}))


def noted(tree: FittedTree, *events: str) -> FittedTree:
    """The tree with a record of these events, each of which has a caveat."""
    return replace(tree, training=tree.training.with_notes(**dict.fromkeys(events, 1)))


def hand_note(tree: FittedTree) -> str:
    """How much of the tree was made by hand, or "" if no split was."""
    made, splits = int(by_hand(tree)[tree.nodes.questions].sum()), len(tree.nodes.questions)
    if not made:
        return ""
    if made == splits:
        return "The split was chosen by hand." if made == 1 else "Every split was chosen by hand."
    return f"{made:,} of the {counted(splits, 'split')} {'was' if made == 1 else 'were'} chosen by hand."


def caveats(tree: FittedTree) -> list[str]:
    """The sentences that belong beside the scores of an edited tree. An automatic tree has none."""
    said = [sentence for event, sentence in _CAVEATS.items() if tree.training.notes.get(event)]
    return [note, *said] if (note := hand_note(tree)) else said
