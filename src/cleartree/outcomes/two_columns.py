"""Targets with a second column that gives them their meaning, which are grown on a pseudo-response."""

from dataclasses import replace
from functools import partial

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, OptionError, flag
from cleartree.data.infer.plan import TargetSource
from cleartree.data.rows import Parts, Rows, can_gather, gathered
from cleartree.metrics.engine import weights_of
from cleartree.metrics.sums import Sums, settle
from cleartree.outcomes.amounts.learning import amount_response, amount_target
from cleartree.outcomes.learning import STRATUM, Learning, Response
from cleartree.outcomes.losses import Loss
from cleartree.tree.checks import require
from cleartree.tree.column import Column
from cleartree.tree.schema import Target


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


def joined(outcome: str, first: Target, second: Target) -> Target:
    column = first.column
    return Target(Column(column.name, description=column.description), outcome=outcome, parts=(first, second))


def pseudo_rows(rows: Rows, amount: Array, weight: Array, strata: Array) -> Rows:
    """The rows with another target, and with each one's weight multiplied."""
    carried = {**rows.carried, STRATUM: strata.astype(np.int8)}
    return replace(rows, target=amount, weight=weights_of(rows) * weight, carried=carried)


def pseudo_response(learning: Learning, rows: Parts[Rows], loss: Loss, effective_share: float) -> Response:
    """For `pseudo_rows`. A proof about those would say nothing of the outcome, so no tree is optimal."""
    unsearchable = learning.subject if learning.settings.search == "optimal" else ""
    response = amount_response(learning, rows, loss)
    return replace(response, effective_share=effective_share, unsearchable=unsearchable)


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
