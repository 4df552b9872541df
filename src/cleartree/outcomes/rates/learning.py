"""A count of events and its exposure. The grower sees each row's rate, weighted by its exposure."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError
from cleartree.data.infer.plan import TargetSource
from cleartree.data.rows import Parts, Rows
from cleartree.metrics.engine import weights_of
from cleartree.metrics.sums import Sums, settle
from cleartree.outcomes.amounts.learning import AmountLearning
from cleartree.outcomes.by_node import rates_at, routed_in, with_training_figures
from cleartree.outcomes.learning import Criterion, Learning, Response, amount_values
from cleartree.outcomes.losses import PoissonDeviance, Sample, deviance
from cleartree.outcomes.two_columns import (
    check_joined,
    joined,
    never_negative,
    pseudo_response,
    pseudo_rows,
    refuse_negative,
    second_column,
    weight_summary,
)
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import Nodes
from cleartree.tree.schema import Target

# The native criterion never splits off rows that are all zero, as scikit-learn's does not. A group with no
# events is worth finding, so the grower sees this share of the overall rate in place of zero.
_ALL_BUT_ZERO = 2.0**-70


class RateLearning(Learning):
    criteria: ClassVar[Mapping[str, Criterion]] = {"poisson": AmountLearning.criteria["poisson"]}
    objectives = ("poisson",)
    subject = "rates"
    refuses = (*Learning.refuses, "min_cell")

    @staticmethod
    def check_saved(target: Target) -> None:
        check_joined(target, second_classes=0)

    @staticmethod
    def read_target(source: TargetSource) -> Target | None:
        if (name := second_column(source, "exposure", ("task", "positive", "negative"))) is None:
            return None
        count, exposure = (
            never_negative(source.name, source, "count"),
            never_negative(name, source, "exposure"),
        )
        if not source.profiles[source.name].numbers.high:
            raise DataError(f"There are no events: {source.name!r} is 0 in every row, so every rate is 0.")
        if not (numbers := source.profiles[name].numbers).high:
            raise DataError(f"The exposure {name!r} is 0 in every row, so there is no rate.")
        if not numbers.low:
            source.inference.notices.add(
                f"A row whose {name!r} is 0 has no rate, so it is skipped along with any events in it, as if "
                "its exposure were missing."
            )
        column = replace(exposure.column, missing_markers=(*exposure.column.missing_markers, "0"))
        return joined("rate", count, Target(column))

    @staticmethod
    def strata(rows: Rows) -> Array:
        return (rows.target[:, 0] > 0).astype(np.int8)

    def response(self, rows: Parts[Rows]) -> Response:
        rows.collect(partial(refuse_negative, self.target))
        return replace(poisson_response(self, rows), finish=partial(_with_rates, rows))


def _with_rates(training: Parts[Rows], tree: FittedTree, rows: Sample | None) -> tuple[FittedTree, list[str]]:
    if rows is None:
        return tree, []
    placed = routed_in(tree, training)
    nodes = with_training_figures(tree.nodes, placed, rates_at(tree.nodes, placed))
    return replace(tree, nodes=nodes), []


def poisson_response(learning: Learning, rows: Parts[Rows]) -> Response:
    """For rows whose targets are their events and their exposure."""
    effective_share, mean_weight = weight_summary(rows)
    totals = rows.reduce(partial(_sum_events, mean_weight), Sums.merge)
    (events, exposure), people = totals.totals().sum(axis=1), totals.rows.sum()
    if not events:
        raise DataError("The training rows hold no events, so there is nothing to learn from.")
    overall = float(events / exposure)
    misfit = rows.reduce(partial(_sum_misfit, mean_weight, overall), Sums.merge)
    pearson, total_deviance = misfit.totals().sum(axis=1)
    least, loss = overall * _ALL_BUT_ZERO, RateDeviance(mean_weight, per_impurity=2)
    return replace(
        pseudo_response(learning, rows.map(partial(_as_rates, least)), loss, effective_share),
        # A few events in next to no exposure swell the variance of the rates, and not the gain of a split.
        overstated_noise=float(settle(np.maximum(1, pearson / max(total_deviance, people)), 20)),
        node_values=partial(_rate_values, least),
    )


def _as_rates(least: float, rows: Rows) -> Rows:
    events, exposure = rows.target.T
    return pseudo_rows(rows, np.maximum(events / exposure, least), exposure, events > 0)


def _rate_values(least: float, sums: Mapping[str, Array]) -> dict[str, Array]:
    values = amount_values(sums)
    return values | {name: values[name] * (values[name] > 2 * least) for name in ("observed", "value")}


@dataclass(frozen=True, eq=False)
class RateDeviance(PoissonDeviance):
    mean_weight: float

    def information(self, nodes: Nodes) -> Array:
        """What a node knows of its rate lies in the events that it could have had, and not in its rows."""
        expected = self._exposure(nodes) * nodes.observed[np.maximum(nodes.parent, 0), 0]
        return np.asarray(np.maximum(expected, 1e-9))

    def most_shrinkage(self, nodes: Nodes, which: Array, toward: Array) -> Array:
        """About as far as the interval of the node's own rate reaches."""
        exposure = self._exposure(nodes)[which, None, None]
        events = nodes.observed[which, None] * exposure
        gap = toward * exposure - events
        room = 2 * np.sqrt(events) + np.where(gap > 0, 2, -0.5 * np.minimum(events, 2))
        return np.asarray(np.divide(room, np.abs(gap), out=np.ones(gap.shape), where=np.abs(gap) > room))

    def _exposure(self, nodes: Nodes) -> Array:
        """Each node's, less what overdispersion takes from its worth."""
        exposure = nodes.weight / self.mean_weight
        return np.asarray(exposure / np.maximum(1, 2 * nodes.impurity * exposure / np.maximum(nodes.rows, 1)))


def _sum_events(mean_weight: float, rows: Rows) -> Sums:
    terms = weights_of(rows) / mean_weight * rows.target.T
    return Sums.of(np.zeros(len(rows), np.int64), list(terms), rows.frequency)


def _sum_misfit(mean_weight: float, rate: float, rows: Rows) -> Sums:
    (events, exposure), weight = rows.target.T, weights_of(rows) / mean_weight
    terms = [(events - rate * exposure) ** 2 / (rate * exposure), deviance(events, exposure, rate, rate)]
    return Sums.of(np.zeros(len(rows), np.int64), [weight * term for term in terms], rows.frequency)
