"""Growing a survival tree as a rate tree, and giving it its curves."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError
from cleartree._support.text import listed
from cleartree.data.rows import MemoryParts, Parts, Rows
from cleartree.metrics.by_node import largest
from cleartree.metrics.predictions import Routed
from cleartree.outcomes.by_node import NodeFigures, as_one_part, routed_in, with_training_figures
from cleartree.outcomes.composite.target import refuse_negative
from cleartree.outcomes.protocol.learning import Sample
from cleartree.outcomes.rates.learning import RateLearning
from cleartree.outcomes.rates.scoring import rates_at
from cleartree.outcomes.survival.curves import Curves, with_life_table
from cleartree.outcomes.survival.hazard import as_counts
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import Nodes

_LEAST_LEAF = 15
_MOST_CURVES_COMPARED = 12
_CLEARLY_APART = 2.0  # Standard errors.
_FEWEST_AT_RISK = 5


class SurvivalLearning(RateLearning):
    @property
    def _name(self) -> str:
        return "a time to an event"

    @staticmethod
    def _strata(target: Array) -> Array:
        return target[:, 1]

    def prepared(self, rows: Parts[Rows]) -> Parts[Rows]:
        whole = self._gathered(rows)
        refuse_negative(self.target, whole)
        if not whole.target[:, 1].any():
            raise DataError("The training rows hold no events, so there is nothing to learn from.")
        # One very early event is a huge rate, which a leaf of a row or two would chase.
        self.least_leaf_unpruned = min(_LEAST_LEAF, max(1, whole.people // 8))
        self.least_leaf = max(self.least_leaf, self.least_leaf_unpruned)
        self._training = MemoryParts([whole])
        return self._as_rates(MemoryParts([as_counts(whole)]))

    def finished(self, tree: FittedTree, rows: Sample | None) -> tuple[FittedTree, list[str]]:
        placed = routed_in(tree, self._training)
        whole = as_one_part(placed)
        if rows is None:
            return with_life_table(tree, whole), []
        nodes = with_training_figures(tree.nodes, placed, hazards_at(tree.nodes, whole))
        tree = with_life_table(replace(tree, nodes=nodes), whole)
        return tree, _about_crossing(tree)


def hazards_at(nodes: Nodes, placed: Routed) -> NodeFigures:
    """Each node's events over those that the hazard of all these rows would give it."""
    found = rates_at(nodes, MemoryParts([Routed(placed.index, as_counts(placed.rows))]))
    hazard, interval = found.observed / found.observed[0], found.interval / found.observed[0]
    interval[0] = np.nan  # All rows have the hazard of all rows.
    return NodeFigures(hazard, interval, found.others)


def _about_crossing(tree: FittedTree) -> list[str]:
    nodes, curves = tree.nodes, Curves(tree)
    leaves = np.sort(largest(nodes.leaves, nodes.rows, _MOST_CURVES_COMPARED))
    times = np.array([curves[0].time_by_which(share) for share in np.arange(0.025, 1, 0.05)])
    crossing = []
    for first, second in combinations(leaves.tolist(), 2):
        one, other = curves[first], curves[second]
        known = np.minimum(one.people_at(times), other.people_at(times)) >= _FEWEST_AT_RISK
        gap = (one.at(times) - other.at(times))[known]
        margin = _CLEARLY_APART * np.hypot(one.error_at(times), other.error_at(times))[known]
        if (gap > margin).any() and (gap < -margin).any():
            crossing.append(f"{first} and {second}")
    if not crossing:
        return []
    return [
        f"The survival curves cross for leaves {listed(crossing, 3, 'and for')}. One relative hazard cannot "
        "describe that, since the leaf that does better early does worse later. Go by the curves."
    ]
