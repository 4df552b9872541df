"""The words that explain a picture of a tree."""

from collections.abc import Iterator

from cleartree._support.text import counted
from cleartree.display.picture.cards import LEVELS_IN_A_LABEL, Cards
from cleartree.display.picture.shown import Shown
from cleartree.tree import edits

_LEVELS_IN_A_NOTE, _MOST_LEVEL_NOTES = 40, 12


def about(cards: Cards, root: int) -> str:
    words = cards.words
    leaves = counted(int(words.leaves_under[root]), "leaf", "leaves")
    under = f", under node {cards.number(root)}: {words.rule(root, LEVELS_IN_A_LABEL)}" if root else ""
    return f"{counted(int(words.nodes.rows[root]), 'training row')}, {leaves}{under}"


def reading_notes(cards: Cards) -> Iterator[str]:
    """How to read any picture of this tree."""
    words = cards.words
    sentences = [
        "Branches are as wide as their rows." if len(words.nodes) > 1 else "",
        cards.marks.note(),
        "In brackets is the 95% interval from the training rows." if cards.intervals else "",
        words.outcome.decision_note,
        f"✎ {note}" if (note := edits.hand_note(words.tree)) else "",
    ]
    yield " ".join(filter(None, sentences))
    yield words.routing_note


def level_notes(cards: Cards, shown: Shown) -> Iterator[str]:
    """The levels that the labels had no room for."""
    shortened = [
        (branch, node)
        for node, branches in shown.branches.items()
        for branch, label in cards.labels(node, branches).items()
        if label.tooltip
    ]
    for branch, node in sorted(shortened)[:_MOST_LEVEL_NOTES]:
        yield f"#{cards.number(branch)}: {cards.words.step(branch, _LEVELS_IN_A_NOTE, node).statement}"
    if len(shortened) > _MOST_LEVEL_NOTES:
        yield "The rules list the levels of the other branches."
