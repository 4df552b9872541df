"""What test rows tell of a tree: its scores, what has changed since training, and which columns matter."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from statistics import NormalDist

import numpy as np

from cleartree._support.text import counted, printable
from cleartree.data.encoding import Subgrouping
from cleartree.data.rows import MemoryParts, Parts, Rows, gathered, sample_rows, weights_of
from cleartree.metrics.engine import LeafSums
from cleartree.metrics.metric import Metric, Z
from cleartree.metrics.predictions import Predictions, Routed, with_safe_weights
from cleartree.metrics.tally import settle
from cleartree.outcomes.classes.counts import ClassCounts, without_hidden
from cleartree.outcomes.leaf import is_weighted
from cleartree.outcomes.registry import outcome_of
from cleartree.outcomes.scoring import Move, Scores, Scoring
from cleartree.tree import edits
from cleartree.tree.fitted import TESTED, FittedTree, Note
from cleartree.validation.drift import Shift, with_column_shares
from cleartree.validation.evaluation import Evaluation
from cleartree.validation.subgroups import with_subgroups

METHOD = "test_method"  # The note on how a tree was tested, which outlives the scores.
ON_TRAINING_ROWS = f"{TESTED}on_training_rows"
_FALSE_ALARMS = 0.02  # The chance that any leaf is said to have moved when none has.
_FLATTERY = 2
_FEWEST_ROWS = 10  # The spread of fewer amounts is no guide to their mean.
_MOVE_THAT_MATTERS = 0.05  # Of the range of the nodes' figures.
_MOST_UNSHARED = 0.35  # The mean square is about the share of the two tables' rows that only one has.
_TOO_CLOSE = 0.005  # The chance that new rows are taken for the training rows.

_MOST_SHUFFLED = 20_000
_MOST_SHUFFLES = 10
_ROUTED_ROWS = 2_000_000  # The work allowed for all columns together.
_FEWEST_SHUFFLED = 1_000


def scoring_of(tree: FittedTree) -> Scoring:
    return outcome_of(tree.schema.target).scoring(tree)


def routed_in(tree: FittedTree, rows: Parts[Rows]) -> Parts[Routed]:
    return with_safe_weights(rows.map(partial(Routed.in_tree, tree)))


def assess(
    tree: FittedTree, rows: Parts[Rows], by: Sequence[Subgrouping] = (), *, may_drift: bool = True
) -> Evaluation:
    """Rows that were held out at random differ from the training rows by chance alone, so cannot drift."""
    scoring = scoring_of(tree)
    # Sums that cannot be streamed are of floats, whose last digits follow the order of the rows.
    rows = scoring.adjusted(rows if scoring.streams else MemoryParts([gathered(rows)]))
    predictions, routed = Predictions.of(tree), routed_in(tree, rows)
    scores = scoring.score(predictions, routed)
    if may_drift:
        here = with_test_rows(tree, rows)
        shift = Shift.of(here if tree.training.min_cell else tree, rows)  # It says what to hide.
        if shift.is_clear:
            scores = replace(scores, shift=f"stability index {shift.psi:.2f}{shift.chiefly}")
        if scores.rows is not None and (scores.on_training_rows or follows_training(here)):
            scores = replace(scores, on_training_rows=True)
        elif scores.rows is not None:
            earlier = {} if ON_TRAINING_ROWS in tree.training.notes else tested_scores(tree)
            tested = {name: metric for name, metric in earlier.items() if metric.is_known}
            scores = replace(scores, tested=tested, moved=moved_leaves(here, has_shifted=shift.is_clear))
    return with_subgroups(Evaluation(scores), tree, predictions, routed, by) if by else Evaluation(scores)


def follows_training(tree: FittedTree) -> bool:
    """Whether its test rows agree with its training rows too closely for chance, as shared rows would.

    Each split's share of rows and each leaf's outcome give a standard score, whose square averages 1 on new
    rows. A figure that agrees exactly is passed over, since a study's design may fix it.
    """
    from scipy.special import chdtr

    nodes, before, now = tree.nodes, tree.nodes.rows, np.asarray(tree.nodes.test_rows)
    if 2 * now[0] < before[0]:
        return False
    is_enough = np.minimum(before, now) >= _FEWEST_ROWS
    splits = np.flatnonzero(~nodes.is_leaf & is_enough[nodes.left] & is_enough[nodes.right])
    old, new = (rows[nodes.left[splits]] / rows[splits] for rows in (before, now))
    squares = ((new - old) ** 2 / (old * (1 - old) * (1 / before[splits] + 1 / now[splits]))).tolist()
    for part in tree.parts:
        observed = outcome_of(part.schema.target).leaf(part).estimate.observed
        leaves = compress(zip(observed(False), observed(True), strict=True), is_enough & nodes.is_leaf)
        for was, found in leaves:
            # A lopsided interval is too wide on its longer side. That of a pure leaf has no other.
            reaches = [min(each.high - each.value, each.value - each.low) for each in (was, found)]
            if all(reaches):
                squares.append((Z * (found.value - was.value) / math.hypot(*reaches)) ** 2)
    squares = [square for square in squares if square > 0]
    count, total = len(squares), sum(squares)
    return bool(total < _MOST_UNSHARED * count and chdtr(count, total) < _TOO_CLOSE)


def with_test_rows(tree: FittedTree, rows: Parts[Rows]) -> FittedTree:
    """The tree with each node's figures on these rows, less what `min_cell` hides."""
    routed = routed_in(tree, scoring_of(tree).adjusted(rows))
    nodes = scoring_of(tree).tested_nodes(routed)
    if is_weighted(tree) or any(rows.collect(lambda part: part.weight is not None)):
        sums = LeafSums.of(nodes, routed, lambda part: [weights_of(part.rows)])
        # Where weights go by class, a node's weight would give away its hidden counts.
        is_closed = np.isnan(np.asarray(nodes.test_observed)).any(axis=1) & (np.asarray(nodes.test_rows) != 0)
        weight = np.where(is_closed & bool(tree.training.min_cell), np.nan, sums.at_nodes(sums.totals)[0])
        nodes = nodes.with_figures(test_share=settle(weight / weight[0]))
    return replace(tree, nodes=nodes)


def with_training_rows(tree: FittedTree, rows: Parts[Rows]) -> FittedTree:
    """The tree with what `drift` needs, and what its rules' intervals need under weights or groups."""
    tree = with_column_shares(tree, rows)
    if not any(rows.collect(lambda part: part.weight is not None or part.group is not None)):
        return tree
    return replace(tree, nodes=scoring_of(tree).trained_nodes(routed_in(tree, rows)))


# The scores that a tree got when it was tested, which its file remembers, and what has moved since.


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
            ends = (end if end in ("inf", "-inf") or not isinstance(end, str) else "nan" for end in note[:3])
            value, low, high = map(float, ends)
            scores[name.removeprefix(TESTED)] = Metric(value, low, high, reason=str(note[3]))
    return scores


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


def permutation_importance(tree: FittedTree, rows: Parts[Rows], seed: int = 0) -> tuple[float, ...]:
    """The rise in loss when each column is shuffled, over the loss of the best constant.

    A large table is sampled, so that the work is bounded.
    """
    used = tree.used_features
    if sum(rows.collect(lambda part: part.people)) < max(1, tree.training.min_cell):
        return ()
    rises, random = [0.0] * len(tree.schema.features), np.random.default_rng(seed)
    if not used:
        return tuple(rises)
    most = min(_MOST_SHUFFLED, max(_FEWEST_SHUFFLED, _ROUTED_ROWS // len(used)))
    sample = sample_rows(rows, most, seed, frozenset(used))
    if sample.frequency is not None:
        sample = replace(sample, frequency=None).take(np.repeat(np.arange(len(sample)), sample.frequency))

    if sample.weight is not None:
        sample = replace(sample, weight=sample.weight / sample.weight.max())
    if tree.training.min_cell and tree.schema.target.classes:
        sample = without_hidden(ClassCounts.of(tree, Predictions.of(tree), routed_in(tree, rows)), sample)
    if not (count := len(sample)):
        return ()
    loss, of_constant = scoring_of(tree).loss_on(sample)
    if not of_constant:
        return ()
    shuffles = min(_MOST_SHUFFLES, max(1, _ROUTED_ROWS // (count * len(used))))
    orders = [random.permutation(count) for _ in range(shuffles)]
    features = list(sample.features)
    intact = loss(tree.apply(features, count))
    for feature in used:
        column, rise = np.asarray(features[feature]), 0.0
        for order in orders:
            features[feature] = column[order]
            rise += loss(tree.apply(features, count)) - intact
        features[feature], rises[feature] = column, rise / shuffles / of_constant
    return tuple(rises)
