"""A tree's scores on some rows, with those of their subgroups and a word on whether the rows have shifted."""

from collections.abc import Sequence
from functools import partial

from cleartree.data.encoding import Subgrouping
from cleartree.data.rows import MemoryParts, Parts, Rows, gathered
from cleartree.metrics.predictions import Predictions, Routed
from cleartree.tree.fitted import FittedTree
from cleartree.validation.drift import shift_clause
from cleartree.validation.evaluation import Evaluation
from cleartree.validation.scoring import evaluate_predictions, scoring_of, with_test_rows
from cleartree.validation.subgroups import with_subgroups


def assess(
    tree: FittedTree, rows: Parts[Rows], by: Sequence[Subgrouping] = (), *, may_drift: bool = True
) -> Evaluation:
    """Rows that were held out at random differ from the training rows by chance alone, so cannot drift."""
    if not scoring_of(
        tree
    ).streams:  # Its sums are of floats, whose last digits follow the order of the rows.
        rows = MemoryParts([gathered(rows)])
    predictions, routed = Predictions.of(tree), rows.map(partial(Routed.in_tree, tree))
    evaluation = evaluate_predictions(tree, predictions, routed)
    if may_drift:
        tested = with_test_rows(tree, rows) if tree.training.min_cell else tree  # It says what to hide.
        evaluation = evaluation._with(shift=shift_clause(tested, rows))
    return with_subgroups(evaluation, tree, predictions, routed, by)
