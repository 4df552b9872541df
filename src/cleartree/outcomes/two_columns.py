"""Targets with a second column that gives them their meaning, which are grown on a pseudo-response."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, OptionError, flag
from cleartree.data.infer.plan import TargetSource
from cleartree.data.rows import Parts, Rows, can_gather, gathered, heaviest_weight, weights_of
from cleartree.metrics.engine import LeafSums, weighted_sums
from cleartree.metrics.metric import WeightRange
from cleartree.metrics.predictions import Routed
from cleartree.metrics.tally import Sums, settle
from cleartree.options import Settings
from cleartree.outcomes.amounts import amount_target, checked_range
from cleartree.outcomes.leaf import figure_of
from cleartree.outcomes.learning import STRATUM, Learning, Response
from cleartree.outcomes.losses import Loss
from cleartree.outcomes.scoring import EngineScoring
from cleartree.tree.column import Column
from cleartree.tree.nodes import Nodes, Router
from cleartree.tree.schema import Target

# Reading.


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
    for part, lowest in zip(target.parts, rows.target.min(axis=0, initial=0), strict=True):
        if lowest < 0:
            raise DataError(f"{part.column.name!r} cannot be negative, but a row has {lowest:g}. Correct it.")


def column_of_codes(name: str, source: TargetSource, option: str, what: str) -> Column:
    if name in source.inference.roles.candidates:
        raise OptionError(
            f"{name!r} is named in {flag(option)}, so the tree may not split on it. "
            f"Remove it from {flag('features')} or {flag('first_split')}."
        )
    profile = source.listed(name)
    if profile.counts is None:
        raise DataError(f"{flag(option)} needs a column {what}, and {name!r} has too many values for that.")
    return source.inference.column(name, profile, "categorical")


def joined(outcome: str, *parts: Target) -> Target:
    column = parts[0].column
    return Target(Column(column.name, description=column.description), outcome=outcome, parts=parts)


# Growing.


class TwoColumnLearning(Learning):
    def __init__(self, target: Target, settings: Settings) -> None:
        super().__init__(target, settings)
        if settings.min_cell is not None:
            raise OptionError(
                f"{flag('min_cell')} does not work with {self.subject}, whose figures can give small counts "
                f"away. {flag('min_samples_leaf')} keeps the leaves large."
            )

    def _all_in_memory(self, rows: Parts[Rows]) -> Rows:
        if not can_gather(rows):
            raise OptionError(
                f"A tree for {self.subject} needs all rows in memory at once, and this table is streamed. "
                f"Give a larger {flag('memory_limit')}, or fit a sample of the table."
            )
        return gathered(rows)

    def _pseudo_response(self, rows: Parts[Rows], loss: Loss, worth: float) -> Response:
        """For `pseudo_rows`. A proof about those would say nothing of the outcome, so no tree is optimal."""
        unsearchable = self.subject if self.settings.search == "optimal" else ""
        lowest, highest = checked_range(self, rows)
        return Response(rows, loss, lowest >= highest, effective_share=worth, unsearchable=unsearchable)

    def _by_chance(self, nodes: Nodes, gain: Array, noise: Array) -> Array:
        """All splits but those whose χ², gain over noise, is beyond chance, and those that lead to them.

        The best cut of a column of noise exceeds 7 one time in eight. Many columns and nodes give more.
        """
        asked = 7 + 2 * np.log(len(self.schema.features) * nodes.rows[0] / nodes.rows)
        stands = (gain > asked * noise) & ~nodes.is_leaf
        stands[0] |= self.settings.first_split is not None
        for tier in reversed(nodes.tiers[1:]):
            stands[nodes.parent[tier[stands[tier]]]] = True
        return np.asarray(~stands)


def pseudo_rows(rows: Rows, amount: Array, weight: Array, strata: Array) -> Rows:
    """The rows with another target, and with each one's weight multiplied."""
    carried = {**rows.carried, STRATUM: strata.astype(np.int8)}
    return replace(rows, target=amount, weight=weights_of(rows) * weight, carried=carried)


def sums_over(rows: Parts[Rows], terms: Callable[[Rows], Iterable[Array]]) -> Array:
    """The number of people, and then the exact sum of each term over them."""
    sums = rows.reduce(lambda part: weighted_sums(replace(part, weight=None), [*terms(part)]), Sums.merge)
    return np.append(sums.rows.sum(), sums.totals().sum(axis=1))


def weight_summary(rows: Parts[Rows]) -> tuple[float, float]:
    """Kish's effective share of the rows, (Σ w)² / (n Σ w²), and their mean weight."""
    heaviest = heaviest_weight(rows) or 1.0
    people, weight, square = sums_over(rows, lambda own: [(weights_of(own) / heaviest) ** n for n in (1, 2)])
    return float(settle(weight**2 / square / people, 20)), float(heaviest * weight / people)


def routed_in(nodes: Nodes, rows: Parts[Rows]) -> Parts[Routed]:
    """With the heaviest weight made 1, so that the weights' scale makes no difference."""
    weights = rows.reduce(lambda part: WeightRange.of(part.weight), WeightRange.merge)

    def routed(part: Rows) -> Routed:
        if (weight := part.weight) is not None:
            weight = weights.tamed(weight) if weights.is_extreme else weight / weights.heaviest
        leaves = np.searchsorted(nodes.leaves, Router(nodes).apply(part.features, len(part)))
        return Routed(leaves, Rows([], part.target, weight, part.group, part.frequency))

    return rows.map(routed)


# What some rows show at each node, and how the nodes keep it.


@dataclass(frozen=True, eq=False)
class NodeFigures:
    observed: Array  # NaN where the rows cannot say.
    interval: Array  # By node, then end.
    others: Mapping[str, Array]

    def kept_in(self, nodes: Nodes, training: Parts[Routed]) -> Nodes:
        """The nodes count all these rows, whichever of them chose the splits."""
        (people, weight, total), observed = _census(nodes, training), self.observed[:, None]
        value = np.where(nodes.value == nodes.observed, observed, nodes.value)
        figures = {"population": weight, "target_total": total, "interval": self.interval, **self.others}
        return replace(nodes.with_figures(**figures), rows=people.astype(int), observed=observed, value=value)


def _census(nodes: Nodes, routed: Parts[Routed]) -> Array:
    """By node: the people, their weight, and the sum of their target, which tells these rows from others."""
    sums = LeafSums.of(nodes, routed, lambda part: [weights_of(part.rows), part.rows.target[:, 0]])
    return sums.at_nodes(np.vstack([sums.people, sums.totals]))


class TwoColumnScoring(EngineScoring):
    @abstractmethod
    def _figures(self, routed: Parts[Routed]) -> NodeFigures:
        """What these rows show at each node."""

    def tested_nodes(self, routed: Parts[Routed]) -> Nodes:
        nodes, found = self.tree.nodes, self._figures(routed)
        people, _, total = _census(nodes, routed)
        figures = {"target_total": total, "interval": found.interval, **found.others}
        return replace(
            nodes.with_figures(**{f"test_{name}": values for name, values in figures.items()}),
            test_rows=people.astype(np.int64),
            test_counts=np.zeros((len(nodes), 0), np.int64),
            test_observed=found.observed[:, None],
            test_deviation=np.full(len(nodes), np.nan),
        )

    def trained_nodes(self, routed: Parts[Routed]) -> Nodes:
        """They got their intervals as they were learned."""
        return self.tree.nodes

    def _have_same_targets(self, nodes: Nodes, routed: Parts[Routed], *, with_test: bool) -> bool:
        (people, _, total), rows, known = _census(nodes, routed), nodes.rows, figure_of(nodes, "target_total")
        if with_test:
            rows, known = rows + nodes.test_rows, known + figure_of(nodes, "target_total", tested=True)
        return np.array_equal(people, rows) and np.allclose(total, known, rtol=1e-9, atol=0)
