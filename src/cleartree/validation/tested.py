"""The scores that a tree got when it was tested, which its file remembers, and what has moved since."""

import math
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from cleartree._support.text import counted, printable
from cleartree.metrics.intervals import Z
from cleartree.metrics.metric import Metric
from cleartree.outcomes.registry import outcome_of
from cleartree.outcomes.scoring import Move, Scores
from cleartree.tree import edits
from cleartree.tree.fitted import TESTED, FittedTree, Note

METHOD = "test_method"  # The note on how a tree was tested, which outlives the scores.
ON_TRAINING_ROWS = f"{TESTED}on_training_rows"
_FALSE_ALARMS = 0.02  # The chance that any leaf is said to have moved when none has.
_FLATTERY = 2
_FEWEST_ROWS = 10  # The spread of fewer amounts is no guide to their mean.
_MOVE_THAT_MATTERS = 0.05  # Of the range of the nodes' figures.


def with_scores(tree: FittedTree, scores: Scores, *, held_out: bool = False, folds: str = "") -> FittedTree:
    """`folds` names the cross-validation, if there was one. What `min_cell` hides is hidden already."""
    rows = counted(scores.rows, "row") if scores.rows else "rows"
    # What a person chose may have been led by the very rows that score it.
    events = [edits.FROM_MODEL, edits.EDITED_AFTER_TEST, *([edits.DRAFTED] if folds else [])]
    how = f"Tested on {rows} {'that played no part in making it' if held_out else 'of a separate table'}."
    if any(map(tree.training.notes.get, events)):
        how = f"Scored on {rows} that may have been seen when it was edited, so the scores may flatter it."
    elif folds:
        how = f"Tested on {rows} by {folds}: each row was scored by a rule made in the same way without it."
    elif scores.on_training_rows:
        how = f"Scored on {rows} that include those it was made from, so the scores flatter it."
    notes: dict[str, Note] = {METHOD: how, **({ON_TRAINING_ROWS: 1} if scores.on_training_rows else {})}
    for name, metric in scores.metrics.items():
        if scores.measures[name].is_skill:
            figures = map(float, (metric.value, metric.low, metric.high))
            written = [each if math.isfinite(each) else str(each) for each in figures]  # JSON lacks those.
            notes[TESTED + name] = (*written, metric.reason)
    return replace(tree, training=tree.training.untested().with_notes(**notes))


def tested_scores(tree: FittedTree) -> dict[str, Metric]:
    """By name, from the fit's test rows or folds. There are none once the tree's answers have been edited."""
    scores = {}
    for name, note in tree.training.notes.items():
        if name.startswith(TESTED) and isinstance(note, tuple) and len(note) == 4:
            value, low, high = map(_number, note[:3])
            scores[name.removeprefix(TESTED)] = Metric(value, low, high, reason=str(note[3]))
    return scores


def _number(written: str | float) -> float:
    return math.nan if isinstance(written, str) and written not in ("inf", "-inf") else float(written)


def moved_leaves(tree: FittedTree, *, has_shifted: bool) -> list[Move]:
    """Where the outcomes of the tree's test rows clearly differ from training, the largest leaf first.

    All rows together count too, unless they have shifted among the leaves, which would explain it.
    """
    moves = []
    for part in tree.parts if tree.training.criterion != "absolute_error" else ():  # A median is no mean.
        leaf, nodes = outcome_of(part.schema.target).leaf(part), part.nodes
        before, now = leaf.estimate.observed(False), leaf.estimate.observed(True)
        places = sorted(nodes.leaves.tolist(), key=lambda node: -nodes.rows[node])
        places += [] if has_shifted or len(nodes) == 1 else [0]
        stretch = -NormalDist().inv_cdf(_FALSE_ALARMS / 2 / len(places) / len(tree.parts)) / Z
        matters = _MOVE_THAT_MATTERS * np.ptp(np.nan_to_num([each.value for each in before]))
        for node in places:
            old, new = before[node], now[node]
            reaches = (old.high - old.value, new.value - new.low)
            if new.value < old.value:
                reaches = (old.value - old.low, new.high - new.value)
            # The splits were chosen to set the leaves apart, so a leaf's training figure is less sure than
            # its interval says.
            chance = stretch * math.hypot(reaches[0] * (_FLATTERY if node else 1), reaches[1])
            is_enough = nodes.test_rows is not None and nodes.test_rows[node] >= _FEWEST_ROWS
            if is_enough and abs(new.value - old.value) > max(chance, matters):
                name = leaf.classes.phrases[leaf.classes.focus[node]] if leaf.classes else ""
                name = f"{printable(part.schema.target.column.title)} {name}" if tree.parts[1:] else name
                rough = "about " if new.is_rounded else ""
                change = f"from {leaf.estimate.figure(old.value)} to {rough}{leaf.estimate.figure(new.value)}"
                moves.append(Move(node, f"{name.strip()} {change}".strip()))
    # Leaves say more than all rows do.
    return [move for move in moves if move.node] or moves
