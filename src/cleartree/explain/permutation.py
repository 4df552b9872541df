"""What shuffling each column costs a tree on test rows."""

from dataclasses import replace
from functools import partial

import numpy as np

from cleartree._support.arrays import Array
from cleartree.data.rows import Parts, Rows
from cleartree.metrics.predictions import Predictions
from cleartree.outcomes.classes.counts import ClassCounts, without_hidden
from cleartree.tree.fitted import FittedTree
from cleartree.tree.routing import columns_of
from cleartree.validation.scoring import routed_in, scoring_of

_MOST_ROWS = 20_000
_MOST_SHUFFLES = 10
_ROUTED_ROWS = 2_000_000  # The work allowed for all columns together.
_FEWEST_ROWS = 1_000


def permutation_importance(tree: FittedTree, rows: Parts[Rows], seed: int = 0) -> tuple[float, ...]:
    """The rise in loss when each column is shuffled, over the loss of the best constant.

    A large table is sampled by each person's position, so the work is bounded and parts make no difference.
    """
    sizes, used = rows.collect(_people), tree.used_features
    if (total := sum(sizes)) < max(1, tree.training.min_cell):
        return ()
    rises, random = [0.0] * len(tree.schema.features), np.random.default_rng(seed)
    if not used:
        return tuple(rises)
    count = min(total, _MOST_ROWS, max(_FEWEST_ROWS, _ROUTED_ROWS // len(used)))
    chosen, ends = np.sort(random.choice(total, count, replace=False)), np.cumsum(sizes)
    pieces = np.split(chosen, np.searchsorted(chosen, ends[:-1]))
    positions = [piece - (end - size) for piece, end, size in zip(pieces, ends, sizes, strict=True)]
    sample = Rows.join(rows.collect(partial(_used_cells, frozenset(used)), positions))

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


def _used_cells(used: frozenset[int], part: Rows, positions: Array) -> Rows:
    columns = columns_of(part.features)
    kept = [column if feature in used else None for feature, column in enumerate(columns)]
    if part.frequency is not None:
        positions = np.searchsorted(np.cumsum(part.frequency), positions, side="right")
    return replace(part, features=kept, frequency=None).take(positions)
