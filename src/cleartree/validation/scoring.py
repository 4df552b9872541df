"""Scoring a tree, the trees of a cross-validation, or any other predictions."""

from dataclasses import replace
from functools import partial

from cleartree.data.rows import Parts, Rows
from cleartree.metrics.engine import Part, weights_of
from cleartree.metrics.intervals import WeightRange
from cleartree.metrics.predictions import Paired, Predictions, Routed
from cleartree.outcomes.registry import outcome_of
from cleartree.outcomes.scoring import Scoring
from cleartree.tree.fitted import FittedTree
from cleartree.validation.evaluation import Evaluation


def scoring_of(tree: FittedTree) -> Scoring:
    return outcome_of(tree.schema.target).scoring(tree)


def evaluate_predictions(tree: FittedTree, predictions: Predictions, routed: Parts[Routed]) -> Evaluation:
    """`tree` gives the target and `min_cell`, and the training scores if the predictions are from trees."""
    return Evaluation(scoring_of(tree).score(predictions, with_safe_weights(routed)))


def evaluate_tree(tree: FittedTree, rows: Parts[Rows]) -> Evaluation:
    return evaluate_predictions(tree, Predictions.of(tree), rows.map(partial(Routed.in_tree, tree)))


def with_test_rows(tree: FittedTree, rows: Parts[Rows]) -> FittedTree:
    """The tree with each node's figures on these rows, less what `min_cell` hides."""
    return replace(tree, nodes=scoring_of(tree).tested_nodes(routed_in(tree, rows)))


def with_training_rows(tree: FittedTree, rows: Parts[Rows]) -> FittedTree:
    """The tree with what its rules' intervals need, if the rows that it grew on have weights or groups."""
    if not any(rows.collect(_has_design)):
        return tree
    return replace(tree, nodes=scoring_of(tree).trained_nodes(routed_in(tree, rows)))


def routed_in(tree: FittedTree, rows: Parts[Rows]) -> Parts[Routed]:
    return with_safe_weights(rows.map(partial(Routed.in_tree, tree)))


def with_safe_weights(parts: Parts[Part]) -> Parts[Part]:
    """The same parts, unless their weights are so extreme that their squares would be lost."""
    weights = parts.reduce(_weight_range, WeightRange.merge)
    return parts.map(partial(_tamed, weights)) if weights.is_extreme else parts


def _has_design(rows: Rows) -> bool:
    return rows.weight is not None or rows.group is not None


def _weight_range(part: Routed | Paired) -> WeightRange:
    return WeightRange.of(part.rows.weight)


def _tamed(weights: WeightRange, part: Part) -> Part:
    return replace(part, rows=replace(part.rows, weight=weights.tamed(weights_of(part.rows))))
