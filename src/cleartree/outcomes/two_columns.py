"""Targets with a second column that gives them their meaning, which are grown on a pseudo-response."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, OptionError, flag
from cleartree.data.infer.plan import TargetSource
from cleartree.data.rows import EXPOSURE, Parts, Rows, can_gather, gathered
from cleartree.metrics.engine import weights_of
from cleartree.metrics.tally import Sums, settle
from cleartree.options import Settings
from cleartree.outcomes.amounts import amount_response, amount_target
from cleartree.outcomes.learning import STRATUM, Learning, Response, amount_values
from cleartree.outcomes.losses import Loss, PoissonDeviance, deviance
from cleartree.tree.checks import require
from cleartree.tree.column import Column
from cleartree.tree.nodes import Nodes
from cleartree.tree.schema import Target

# The native criterion never splits off rows that are all zero, as scikit-learn's does not. A group with no
# events is worth finding, so the grower sees this share of the overall rate in place of zero.
_ALL_BUT_ZERO = 2.0**-70


def second_column(source: TargetSource, option: str, refusing: tuple[str, ...] = ()) -> str | None:
    """The column that the option names, if it is given. The options in `refusing` cannot go with it."""
    roles, chosen = source.inference.roles, source.options.columns
    if (name := roles.special.get(option)) is None:
        return None
    if len(roles.targets) > 1:
        raise OptionError(f"{flag(option)} goes with one target. Fit a tree for each.")
    if source.name in roles.ordinal:
        raise OptionError(f"With {flag(option)}, the target cannot be {flag('ordinal')}. Leave one out.")
    for other in refusing:
        if (value := getattr(chosen, other)) is not None and (other, value) != ("task", "regression"):
            raise OptionError(f"{flag(other, value)} does not go with {flag(option)}. Leave one out.")
    if not source.profiles[name].present:
        raise DataError(f"{flag(option)} names {name!r}, which is missing in every row. Choose another.")
    return name


def check_joined(target: Target, *, second_classes: int) -> None:
    require(len(target.parts) == 2 and not target.classes, "its target does not have two columns")
    require(len(target.parts[1].classes) == second_classes, "its target's second column is of another kind")


def refuse_as_feature(name: str, source: TargetSource, option: str) -> None:
    if name in source.inference.roles.candidates:
        raise OptionError(
            f"{name!r} is named in {flag(option)}, so the tree may not split on it. "
            f"Remove it from {flag('features')} or {flag('first_split')}."
        )


def never_negative(name: str, source: TargetSource, role: str) -> Target:
    target, lowest = amount_target(name, source, role), source.profiles[name].numbers.low
    if lowest < 0:
        raise DataError(
            f"The {role} {name!r} cannot be negative, and its lowest value is {lowest:g}. Correct such "
            f"cells or, if that is a code for missing, list it in {flag('na')}."
        )
    return target


def refuse_negative(target: Target, rows: Rows) -> None:
    """For the rows of a later table, which `never_negative` has not seen."""
    for part, values in zip(target.parts, rows.target.T, strict=True):
        if (lowest := values.min(initial=0)) < 0:
            raise DataError(
                f"{part.column.name!r} cannot be negative, and is {lowest:g} in a row. Correct it."
            )


def column_of_codes(name: str, source: TargetSource, option: str, what: str) -> Column:
    profile = source.listed(name)
    if profile.counts is None:
        raise DataError(f"{flag(option)} needs a column {what}, and {name!r} has too many values for that.")
    return source.inference.column(name, profile, "categorical")


def joined(outcome: str, *parts: Target) -> Target:
    column = parts[0].column
    return Target(Column(column.name, description=column.description), outcome=outcome, parts=parts)


def pseudo_rows(rows: Rows, amount: Array, weight: Array, strata: Array) -> Rows:
    """The rows with another target, and with each one's weight multiplied."""
    carried = {**rows.carried, STRATUM: strata.astype(np.int8)}
    return replace(rows, target=amount, weight=weights_of(rows) * weight, carried=carried)


def pseudo_response(learning: Learning, rows: Parts[Rows], loss: Loss, effective_share: float) -> Response:
    """For `pseudo_rows`. A proof about those would say nothing of the outcome, so no tree is optimal."""
    unsearchable = learning.subject if learning.settings.search == "optimal" else ""
    response = amount_response(learning, rows, loss)
    return replace(response, effective_share=effective_share, unsearchable=unsearchable)


def chi_squared_by_chance(nodes: Nodes, columns: int) -> Array:
    """The best cut of a column of noise exceeds 7 one time in eight. Many columns and nodes give more."""
    return np.asarray(7 + 2 * np.log(columns * nodes.rows[0] / nodes.rows))


def beyond_chance_or_above(nodes: Nodes, is_beyond_chance: Array, settings: Settings) -> Array:
    """The splits of a mask, those that lead to them, and a first split that was asked for."""
    stands = is_beyond_chance & ~nodes.is_leaf
    stands[0] |= settings.first_split is not None
    for tier in reversed(nodes.tiers[1:]):
        stands[nodes.parent[tier[stands[tier]]]] = True
    return np.asarray(stands)


def all_in_memory(rows: Parts[Rows], subject: str) -> Rows:
    if not can_gather(rows):
        raise OptionError(
            f"A tree for {subject} needs all rows in memory at once, and this table is streamed. "
            f"Give a larger {flag('memory_limit')}, or fit a sample of the table."
        )
    return gathered(rows)


def weight_summary(rows: Parts[Rows]) -> tuple[float, float]:
    """Kish's effective share of the rows, (Σ w)² / (n Σ w²), and their mean weight."""
    heaviest = max(rows.collect(_heaviest))
    sums = rows.reduce(partial(_sum_weights, heaviest), Sums.merge)
    people, (weight, square) = sums.rows.sum(), sums.totals().sum(axis=1)
    return float(settle(weight**2 / square / people, 20)), float(heaviest * weight / people)


def _heaviest(rows: Rows) -> float:
    return float(weights_of(rows).max(initial=0))


def _sum_weights(heaviest: float, rows: Rows) -> Sums:
    weight = weights_of(rows) / heaviest
    return Sums.of(np.zeros(len(rows), np.int64), [weight, weight**2], rows.frequency)


def poisson_response(learning: Learning, rows: Parts[Rows]) -> Response:
    """For rows whose targets are events and exposure: the grower sees their ratio, weighted by exposure."""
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
        answers=_residuals,
        node_values=partial(_rate_values, least),
    )


def _as_rates(least: float, rows: Rows) -> Rows:
    events, exposure = rows.target.T
    rows = replace(rows, carried={**rows.carried, EXPOSURE: exposure})
    return pseudo_rows(rows, np.maximum(events / exposure, least), exposure, events > 0)


def _residuals(rows: Rows) -> Rows:
    """Events less those expected, for each unit of exposure.

    An event in next to no exposure is a huge rate, so a row is taken to have had at least the mean exposure.
    """
    exposure, weight = rows.carried[EXPOSURE], weights_of(rows) / weights_of(rows).max()
    stretch = np.maximum(1, exposure.mean() / exposure)
    residual = settle(rows.target / np.average(rows.target, weights=weight) - 1, 24) / stretch
    return replace(rows, target=residual[:, None], weight=weight * stretch)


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
