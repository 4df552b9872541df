"""What shuffling each column costs a tree on test rows."""

from dataclasses import replace

import numpy as np

from cleartree.data.rows import Parts, Rows, sample_rows
from cleartree.metrics.predictions import Predictions
from cleartree.outcomes.classes.counts import ClassCounts, without_hidden
from cleartree.tree.fitted import FittedTree
from cleartree.validation.scoring import routed_in, scoring_of

_MOST_ROWS = 20_000
_MOST_SHUFFLES = 10
_ROUTED_ROWS = 2_000_000  # The work allowed for all columns together.
_FEWEST_ROWS = 1_000


def permutation_importance(tree: FittedTree, rows: Parts[Rows], seed: int = 0) -> tuple[float, ...]:
    """The rise in loss when each column is shuffled, over the loss of the best constant.

    A large table is sampled, so that the work is bounded.
    """
    used = tree.used_features
    if sum(rows.collect(_people)) < max(1, tree.training.min_cell):
        return ()
    rises, random = [0.0] * len(tree.schema.features), np.random.default_rng(seed)
    if not used:
        return tuple(rises)
    most = min(_MOST_ROWS, max(_FEWEST_ROWS, _ROUTED_ROWS // len(used)))
    sample = sample_rows(rows, most, seed, frozenset(used))
    if sample.frequency is not None:
        sample = replace(sample, frequency=None).take(np.repeat(np.arange(len(sample)), sample.frequency))

    scoring = scoring_of(tree)
    if sample.weight is not None:
        sample = replace(sample, weight=sample.weight / sample.weight.max())
    if tree.training.min_cell and tree.schema.target.classes:
        sample = without_hidden(ClassCounts.of(tree, Predictions.of(tree), routed_in(tree, rows)), sample)
    if not (count := len(sample)):
        return ()
    loss, of_constant = scoring.loss_on(sample)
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


def _people(part: Rows) -> int:
    return part.people
