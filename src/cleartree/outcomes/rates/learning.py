"""Growing and pruning by Poisson deviance. The grower sees each row's rate, weighted by its exposure."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import ClassVar

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError
from cleartree.data.rows import Parts, Rows
from cleartree.metrics.engine import weights_of
from cleartree.metrics.sums import Sums, settle
from cleartree.outcomes.amounts.deviance import deviance
from cleartree.outcomes.amounts.learning import AmountLearning
from cleartree.outcomes.by_node import routed_in, with_training_figures
from cleartree.outcomes.composite.learning import CompositeLearning
from cleartree.outcomes.composite.target import refuse_negative
from cleartree.outcomes.protocol.learning import Criterion, Sample
from cleartree.outcomes.rates.scoring import rates_at
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import Nodes

# The native criterion never splits off rows that are all zero, as scikit-learn's does not. A group with no
# events is worth finding, so the grower sees this share of the overall rate in place of zero.
_ALL_BUT_ZERO = 2.0**-70


class RateLearning(CompositeLearning):
    criteria: ClassVar[Mapping[str, Criterion]] = {"poisson": AmountLearning.criteria["poisson"]}
    objectives: ClassVar[Sequence[str]] = ("poisson",)
    _overall = _mean_weight = 1.0

    @property
    def _name(self) -> str:
        return "rates"

    @staticmethod
    def _strata(target: Array) -> Array:
        return target[:, 0] > 0

    def prepared(self, rows: Parts[Rows]) -> Parts[Rows]:
        self._training = rows
        rows.collect(partial(refuse_negative, self.target))
        return self._as_rates(rows)

    def _as_rates(self, rows: Parts[Rows]) -> Parts[Rows]:
        """Given rows whose targets are their events and their exposure."""
        self._mean_weight = self._weigh(rows)
        totals = rows.reduce(partial(_sum_events, self._mean_weight), Sums.merge)
        (events, exposure), people = totals.totals().sum(axis=1), totals.rows.sum()
        if not events:
            raise DataError("The training rows hold no events, so there is nothing to learn from.")
        self._overall = float(events / exposure)
        misfit = rows.reduce(partial(_sum_misfit, self._mean_weight, self._overall), Sums.merge)
        pearson, total_deviance = misfit.totals().sum(axis=1)
        # A few events in next to no exposure swell the variance of the rates, and not the gain of a split.
        self.overstated_noise = float(settle(np.maximum(1, pearson / max(total_deviance, people)), 20))
        return super().prepared(rows.map(partial(self._as_rate, self._overall * _ALL_BUT_ZERO)))

    @classmethod
    def _as_rate(cls, least: float, rows: Rows) -> Rows:
        events, exposure = rows.target.T
        return cls._regressed(rows, np.maximum(events / exposure, least), exposure, events > 0)

    def node_values(self, sums: Mapping[str, Array]) -> dict[str, Array]:
        values, least = super().node_values(sums), 2 * self._overall * _ALL_BUT_ZERO
        return values | {name: values[name] * (values[name] > least) for name in ("observed", "value")}

    def rows_worth(self, nodes: Nodes) -> Array:
        """What a node knows of its rate lies in the events that it could have had, and not in its rows."""
        expected = self._exposure(nodes) * nodes.observed[np.maximum(nodes.parent, 0), 0]
        return np.asarray(np.maximum(expected, 1e-9))

    def most_pull(self, nodes: Nodes, which: Array, toward: Array) -> Array:
        """About as far as the interval of the node's own rate reaches."""
        exposure = self._exposure(nodes)[which, None, None]
        events = nodes.observed[which, None] * exposure
        gap = toward * exposure - events
        room = 2 * np.sqrt(events) + np.where(gap > 0, 2, -0.5 * np.minimum(events, 2))
        return np.asarray(np.divide(room, np.abs(gap), out=np.ones(gap.shape), where=np.abs(gap) > room))

    def _exposure(self, nodes: Nodes) -> Array:
        """Each node's, less what overdispersion takes from its worth."""
        exposure = nodes.weight / self._mean_weight
        return np.asarray(exposure / np.maximum(1, 2 * nodes.impurity * exposure / np.maximum(nodes.rows, 1)))

    def finished(self, tree: FittedTree, rows: Sample | None) -> tuple[FittedTree, list[str]]:
        if rows is None:
            return tree, []
        placed = routed_in(tree, self._training)
        nodes = with_training_figures(tree.nodes, placed, rates_at(tree.nodes, placed))
        return replace(tree, nodes=nodes), []


def _sum_events(mean_weight: float, rows: Rows) -> Sums:
    terms = weights_of(rows) / mean_weight * rows.target.T
    return Sums.of(np.zeros(len(rows), np.int64), list(terms), rows.frequency)


def _sum_misfit(mean_weight: float, rate: float, rows: Rows) -> Sums:
    (events, exposure), weight = rows.target.T, weights_of(rows) / mean_weight
    terms = [(events - rate * exposure) ** 2 / (rate * exposure), deviance(events, exposure, rate, rate)]
    return Sums.of(np.zeros(len(rows), np.int64), [weight * term for term in terms], rows.frequency)
