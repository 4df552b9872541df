"""Scoring a tree, the trees of a cross-validation, or any other predictions."""

from dataclasses import replace
from functools import partial

import numpy as np

from cleartree._support.arrays import Array
from cleartree.data.rows import Parts, Rows
from cleartree.metrics.engine import LeafSums, Part, weights_of
from cleartree.metrics.metric import WeightRange
from cleartree.metrics.predictions import Paired, Predictions, Routed
from cleartree.metrics.tally import settle
from cleartree.outcomes.leaf import is_weighted
from cleartree.outcomes.registry import outcome_of
from cleartree.outcomes.scoring import Scoring
from cleartree.tree.fitted import FittedTree
from cleartree.validation.drift import with_column_shares
from cleartree.validation.evaluation import Evaluation


def scoring_of(tree: FittedTree) -> Scoring:
    return outcome_of(tree.schema.target).scoring(tree)


def evaluate_predictions(tree: FittedTree, predictions: Predictions, routed: Parts[Routed]) -> Evaluation:
    """`tree` gives the target and `min_cell`, and the training scores if the predictions are from trees."""
    return Evaluation(scoring_of(tree).score(predictions, with_safe_weights(routed)))


def evaluate_tree(tree: FittedTree, rows: Parts[Rows]) -> Evaluation:
    rows = scoring_of(tree).adjusted(rows)
    return evaluate_predictions(tree, Predictions.of(tree), rows.map(partial(Routed.in_tree, tree)))


def with_test_rows(tree: FittedTree, rows: Parts[Rows]) -> FittedTree:
    """The tree with each node's figures on these rows, less what `min_cell` hides."""
    routed = routed_in(tree, scoring_of(tree).adjusted(rows))
    nodes = scoring_of(tree).tested_nodes(routed)
    if is_weighted(tree) or any(rows.collect(_has_weights)):
        sums = LeafSums.of(nodes, routed, _weights)
        # Where weights go by class, a node's weight would give away its hidden counts.
        is_closed = np.isnan(np.asarray(nodes.test_observed)).any(axis=1) & (np.asarray(nodes.test_rows) != 0)
        weight = np.where(is_closed & bool(tree.training.min_cell), np.nan, sums.at_nodes(sums.totals)[0])
        nodes = nodes.with_figures(test_share=settle(weight / weight[0]))
    return replace(tree, nodes=nodes)


def with_training_rows(tree: FittedTree, rows: Parts[Rows]) -> FittedTree:
    """The tree with what `drift` needs, and what its rules' intervals need under weights or groups."""
    tree = with_column_shares(tree, rows)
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


def _has_weights(rows: Rows) -> bool:
    return rows.weight is not None


def _weights(part: Routed) -> list[Array]:
    return [weights_of(part.rows)]


def _weight_range(part: Routed | Paired) -> WeightRange:
    return WeightRange.of(part.rows.weight)


def _tamed(weights: WeightRange, part: Part) -> Part:
    return replace(part, rows=replace(part.rows, weight=weights.tamed(weights_of(part.rows))))
