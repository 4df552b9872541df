"""A tree's scores on some rows, with those of their subgroups and what has changed since training."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from cleartree.data.encoding import Subgrouping
from cleartree.data.rows import MemoryParts, Parts, Rows, gathered
from cleartree.metrics.predictions import Predictions, Routed
from cleartree.tree.fitted import FittedTree
from cleartree.validation.drift import shift_clause
from cleartree.validation.evaluation import Evaluation
from cleartree.validation.scoring import evaluate_predictions, scoring_of, with_test_rows
from cleartree.validation.subgroups import with_subgroups
from cleartree.validation.tested import ON_TRAINING_ROWS, moved_leaves, tested_scores


def assess(
    tree: FittedTree, rows: Parts[Rows], by: Sequence[Subgrouping] = (), *, may_drift: bool = True
) -> Evaluation:
    """Rows that were held out at random differ from the training rows by chance alone, so cannot drift."""
    if not scoring_of(
        tree
    ).streams:  # Its sums are of floats, whose last digits follow the order of the rows.
        rows = MemoryParts([gathered(rows)])
    rows = scoring_of(tree).adjusted(rows)
    predictions, routed = Predictions.of(tree), rows.map(partial(Routed.in_tree, tree))
    evaluation = evaluate_predictions(tree, predictions, routed)
    if may_drift:
        scores, here = evaluation._scores, with_test_rows(tree, rows)
        shift = shift_clause(here if tree.training.min_cell else tree, rows)  # It says what to hide.
        scores = replace(scores, shift=shift)
        if not scores.on_training_rows and scores.rows is not None:
            moved = moved_leaves(here, has_shifted=bool(shift))
            earlier = {} if ON_TRAINING_ROWS in tree.training.notes else tested_scores(tree)
            tested = {name: metric for name, metric in earlier.items() if metric.is_known}
            scores = replace(scores, tested=tested, moved=moved)
        evaluation = Evaluation(scores)
    return with_subgroups(evaluation, tree, predictions, routed, by)
