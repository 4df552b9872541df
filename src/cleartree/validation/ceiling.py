"""What readability costs: the tree against a boosted ensemble that has the same rows."""

from dataclasses import replace

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.runtime import announce
from cleartree.data.rows import MemoryParts, Rows
from cleartree.metrics.predictions import Paired, Predictions
from cleartree.outcomes.registry import outcome_of
from cleartree.tree.fitted import FittedTree
from cleartree.validation.comparison import Comparison, compare_predictions, compare_with_tree
from cleartree.validation.cross_validation import CrossValidation
from cleartree.validation.evaluation import Evaluation

_NAMES = ("the tree", "the boosted ensemble")


def ceiling_on_test_rows(tree: FittedTree, training: Rows, test: Rows) -> Comparison:
    announce("Boosting")
    ensemble, index = Predictions.of_rows(*_boosted(tree, training, test))
    return compare_with_tree(tree, test, ensemble, index, _NAMES)


def ceiling_in_folds(tree: FittedTree, folds: CrossValidation, evaluation: Evaluation) -> Comparison:
    """`evaluation` is the one that the folds gave the tree."""
    boosted: list[tuple[Array, Array]] = []
    for grown, fold in zip(folds.trees, folds.folds, strict=True):
        announce(f"Boosting: fold {len(boosted) + 1} of {len(folds.trees)}")
        boosted.append(_boosted(grown, fold.training, fold.held_out))
    first, placed = folds.predictions, folds.placed
    value, answers = map(np.concatenate, zip(*boosted, strict=True))
    fold_of_row = np.repeat(np.arange(len(boosted)), [len(each) for each, _ in boosted])
    second = Predictions(value, answers, np.ones(len(value)), repeats=first.repeats, fold=fold_of_row)
    paired = MemoryParts([Paired(placed.index, np.arange(len(value)), placed.rows)])
    comparison = compare_predictions(tree, first, second, paired, _NAMES)
    # A score has one interval wherever it is shown, except that `min_cell` hides more of a comparison.
    own = {} if tree.training.min_cell else evaluation.metrics
    metrics = {
        name: replace(both, first=own.get(name, both.first)) for name, both in comparison.metrics.items()
    }
    return replace(comparison, leaves=(len(tree.nodes.leaves), None), metrics=metrics)


def _boosted(tree: FittedTree, training: Rows, test: Rows) -> tuple[Array, Array]:
    """The ensemble's values, and the answers that the tree's cutoff or costs make of them."""
    value = outcome_of(tree.schema.target).scoring(tree).boosted(training, test)
    return value, replace(tree, nodes=replace(tree.nodes, value=value)).answers
