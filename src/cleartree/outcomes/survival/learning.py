"""A time and whether it ended in the event.

The grower sees each row's event against the cumulative hazard of all rows at its time, as a Poisson rate.
The leaves that it finds then get their hazards from Cox's partial likelihood, and their curves.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import ClassVar

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError
from cleartree._support.text import listed
from cleartree.data.rows import MemoryParts, Parts, Rows
from cleartree.metrics.predictions import as_one_part
from cleartree.outcomes.amounts import AmountLearning
from cleartree.outcomes.by_node import routed_in, with_training_figures
from cleartree.outcomes.learning import Criterion, Learning, Response
from cleartree.outcomes.losses import Sample
from cleartree.outcomes.survival.curves import EVENT, TIMES, Curve, Curves, LifeTable, checked_times, quotient
from cleartree.outcomes.survival.hazard import as_counts, hazards_at
from cleartree.outcomes.survival.reading import read_survival
from cleartree.outcomes.two_columns import all_in_memory, poisson_response, refuse_negative
from cleartree.tree.checks import require
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import largest
from cleartree.tree.schema import Target

_LEAST_LEAF = 15
_MOST_CURVES_COMPARED = 12
_CLEARLY_APART = 2.0  # Standard errors.
_FEWEST_AT_RISK = 5


class SurvivalLearning(Learning):
    criteria: ClassVar[Mapping[str, Criterion]] = {"poisson": AmountLearning.criteria["poisson"]}
    objectives = ("poisson",)
    subject = "a time to an event"
    refuses = (*Learning.refuses, "min_cell")

    @staticmethod
    def check_saved(target: Target) -> None:
        classes = [len(part.classes) for part in target.parts]
        is_sound = classes in ([0, 2], [0, 3], [0, 2, 0], [0, 3, 0]) and not target.classes
        require(is_sound, "its target is not a time with a status")

    read_target = staticmethod(read_survival)

    @staticmethod
    def strata(rows: Rows) -> Array:
        return rows.target[:, 1].astype(np.int8)

    def response(self, rows: Parts[Rows]) -> Response:
        whole = all_in_memory(rows, self.subject)
        refuse_negative(self.target, whole)
        if not (whole.target[:, 1] == EVENT).any():
            raise DataError("The training rows hold no events, so there is nothing to learn from.")
        response = poisson_response(self, MemoryParts([as_counts(whole)]))
        # One very early event is a huge rate, which a leaf of a row or two would chase.
        least = min(_LEAST_LEAF, max(1, whole.people // 8))
        return replace(
            response,
            least_leaf=max(response.least_leaf, least),
            least_leaf_unpruned=least,
            finish=partial(self._with_curves, MemoryParts([whole])),
        )

    def _with_curves(
        self, training: Parts[Rows], tree: FittedTree, rows: Sample | None
    ) -> tuple[FittedTree, list[str]]:
        asked = () if self.settings.times is None else self.settings.times
        if times := dict.fromkeys(checked_times(asked, self.target).tolist()):
            tree = replace(tree, training=tree.training.with_notes(**{TIMES: tuple(times)}))
        placed = routed_in(tree, training)
        whole = as_one_part(placed)
        if TIMES in tree.training.notes:
            quoted = Curves(tree).quoted_times
        else:
            quoted = (Curve.of_rows(whole.rows).round_time_by_which(0.5, self.target),)
        table = LifeTable.of(whole, len(tree.nodes.leaves), quoted)
        found = hazards_at(tree.nodes, whole, table)
        # A leaf whose rows all left before the first event has had none.
        found = replace(found, observed=np.nan_to_num(found.observed))
        if not self.settings.smoothing:  # Unless that was asked for, smoothing only helps to choose the size.
            tree = replace(tree, training=replace(tree.training, smoothing=0.0))
        nodes = with_training_figures(tree.nodes, placed, found)
        tree = table.kept_in(replace(tree, nodes=replace(nodes, value=_adjusted(tree, found.observed))))
        return tree, [] if rows is None else _about_crossing(tree)


def _adjusted(tree: FittedTree, hazard: Array) -> Array:
    """Cox's hazards, kept in order or smoothed as far as the grower's were."""
    nodes, value = tree.nodes, hazard.copy()
    if isinstance(directions := tree.training.notes.get("monotonic"), tuple):
        value = np.clip(hazard, *nodes.bounds(hazard, np.array(directions)))
    for tier in nodes.tiers[1:] if tree.training.smoothing else ():
        above, own = nodes.parent[tier], nodes.observed[tier, 0]
        moved = quotient(np.abs(nodes.value[tier, 0] - own), np.abs(nodes.value[above, 0] - own))
        value[tier] += moved * (value[above] - value[tier])
    return value[:, None]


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
        f"The curves cross for leaves {listed(crossing, 3, 'and for')}. One relative hazard cannot "
        "describe that, since the leaf that does better early does worse later. Go by the curves."
    ]
