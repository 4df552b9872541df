"""Choosing splits on three fifths of the rows, and estimating each node's effect on the rest.

The grower sees each outcome, less what the other columns foresee, over how far the row's arm is from the
average arm. Weighted by the square of that distance, the mean of this is the effect (the R-learner).
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import ClassVar

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, flag
from cleartree._support.text import listed
from cleartree.data.partition import partition
from cleartree.data.rows import MemoryParts, Parts, Rows, gathered
from cleartree.metrics.engine import mass_of
from cleartree.metrics.sums import settle
from cleartree.options.fit import Settings
from cleartree.outcomes.amounts.learning import AmountLearning
from cleartree.outcomes.by_node import NodeFigures, as_one_part, routed_in, with_training_figures
from cleartree.outcomes.composite.learning import CompositeLearning
from cleartree.outcomes.effect.columns import columns_read, cross_fitted, telltale_columns
from cleartree.outcomes.effect.scoring import DOUBTED, Arms, as_amounts, effects_at
from cleartree.outcomes.protocol.learning import Criterion, Sample
from cleartree.tree.edits import REFITTED
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import Nodes
from cleartree.tree.routing import Router
from cleartree.tree.schema import Target

LEAST_IN_AN_ARM = 10  # In each of those two parts of every leaf.
ADJUSTED = "effect_adjusted"  # In `Training.notes`.
_FOLDS, _ESTIMATING = 3, 2  # Fifths of the rows.
_BY_CHANCE = 7.0  # The chi-squared that the best cut of one column of noise exceeds about one time in eight.
_WORTH_ADJUSTING = 0.2  # The share of the outcome's variance that the other columns must foresee.


class EffectLearning(CompositeLearning):
    criteria: ClassVar[Mapping[str, Criterion]] = {"squared_error": AmountLearning.criteria["squared_error"]}
    objectives: ClassVar[Sequence[str]] = ("squared_error",)
    # Effects that come from other rows than the splits could not be kept in order.
    refuses: ClassVar[Sequence[str]] = (*CompositeLearning.refuses, "monotonic_cst")

    def __init__(self, target: Target, settings: Settings) -> None:
        super().__init__(target, settings)
        self._are_shares = target.parts[0].positive is not None

    @property
    def _name(self) -> str:
        return "a treatment's effect"

    @staticmethod
    def _strata(target: Array) -> Array:
        return target[:, 1]

    def prepared(self, rows: Parts[Rows]) -> Parts[Rows]:
        whole = as_amounts(self.target, self._gathered(rows))
        overall = Arms.of(whole, whole.target[:, 0])
        if overall.people.min() < 2:
            arm = self.target.parts[1].class_names[overall.people.argmin()]
            raise DataError(
                f"An effect needs rows of both arms, and fewer than two training rows have {arm!r}."
            )
        self._telltales = telltale_columns(whole)
        whole, fold = self._dealt(whole)
        self._training, self._chooses = MemoryParts([whole]), fold >= 0
        rarer = overall.people.min() / overall.people.sum()
        self.least_leaf = self.least_leaf_unpruned = math.ceil(2.5 * LEAST_IN_AN_ARM / rarer)

        share = overall.weight[1] / overall.weight.sum()
        self._foreseen = self._foresee(whole, fold, share)
        choosing = whole.take(np.flatnonzero(self._chooses))
        outcome, arm = choosing.target.T
        effect = settle((outcome - self._foreseen[self._chooses]) / (arm - share), 36)
        self._weigh(MemoryParts([choosing]))
        weight = (arm - share) ** 2 / (share * (1 - share))
        return super().prepared(MemoryParts([self._regressed(choosing, effect, weight, arm)]))

    def _dealt(self, rows: Rows) -> tuple[Rows, Array]:
        """The rows that choose the splits get a fold for the cross-fitting, and the others -1."""
        shares = [1.0] * _FOLDS + [float(_ESTIMATING)]
        dealing = partition(MemoryParts([rows]), shares, self.settings.seed + 1, stratify=self.strata)
        [(rows, pile)] = dealing.collect(tuple)
        return rows, np.where((pile == _FOLDS) & (pile < _FOLDS).any(), -1, pile)

    def _foresee(self, rows: Rows, fold: Array, share: float) -> Array:
        """Each outcome as it would be at the average arm. A column that tells the arm is left out."""
        (outcome, arm), choosing = rows.target.T, rows.take(np.flatnonzero(fold >= 0))
        effect = np.nan_to_num(Arms.of(choosing, choosing.target[:, 0]).difference)
        columns = [values for at, values in columns_read(rows).items() if at not in self._telltales]
        untreated = outcome - effect * (arm - share)
        foreseen = cross_fitted(rows, untreated, fold, columns, self.settings.seed)
        mass = mass_of(rows) * (fold >= 0)
        before, after = (
            mass @ (untreated - said) ** 2 for said in (np.average(untreated, weights=mass), foreseen)
        )
        self._adjusts = bool(after < (1 - _WORTH_ADJUSTING) * before) and not self._are_shares
        return foreseen

    def unsupported_splits(self, nodes: Nodes) -> Array:
        thin = self._lacks_an_arm(nodes)
        unsupported = (thin[nodes.left] | thin[nodes.right]) & ~nodes.is_leaf
        if self.settings.prune != "auto":
            return np.asarray(unsupported)
        # A subgroup that is not there does harm, so a split stays only if it, or one below, is beyond chance.
        stands = self._is_beyond_chance(nodes) & nodes.remaining(unsupported) & ~unsupported
        stands[0] |= self.settings.first_split is not None
        for tier in reversed(nodes.tiers[1:]):
            stands[nodes.parent[tier[stands[tier]]]] = True
        return np.asarray(unsupported | ~stands)

    def _is_beyond_chance(self, nodes: Nodes) -> Array:
        """The best of many cuts of many columns gains something on noise, and more so among many nodes."""
        total = nodes.weight * nodes.impurity
        after = total[nodes.left] + total[nodes.right]
        columns = len(columns_read(gathered(self._training)))
        by_chance = _BY_CHANCE + 2 * np.log(columns * nodes.rows[0] / nodes.rows)
        gain = (total - after) * nodes.rows * (self.effective_share or 1)
        return np.asarray((gain > by_chance * after) & ~nodes.is_leaf)

    def _lacks_an_arm(self, nodes: Nodes) -> Array:
        """It looks at the arms of the estimating rows, and never at their outcomes."""
        whole = gathered(self._training)
        cell = 2 * self._chooses + whole.target[:, 1].astype(np.intp)
        leaf = Router(nodes).apply(whole.features, len(whole), 1)
        people = nodes.add_up(whole.count(4 * leaf + cell, 4 * len(nodes)).reshape(-1, 4))
        return np.asarray(people.min(axis=1) < LEAST_IN_AN_ARM)

    def finished(self, tree: FittedTree, rows: Sample | None) -> tuple[FittedTree, list[str]]:
        nodes, parts = tree.nodes, routed_in(tree, self._training)
        placed, foreseen = as_one_part(parts), self._foreseen if self._adjusts else None
        # No row chose that there is a root, and none chose the splits of a tree that is refitted.
        is_refitted = REFITTED in tree.training.notes
        which = np.flatnonzero(~self._chooses | is_refitted)
        estimate = partial(effects_at, are_shares=self._are_shares)
        found = estimate(nodes, placed.take(which), foreseen=None if foreseen is None else foreseen[which])
        root = nodes.collapse(np.ones(len(nodes), bool))
        overall = estimate(root, replace(placed, index=0 * placed.index), foreseen=foreseen)
        unknown = _complete(nodes, found, overall)
        nodes = with_training_figures(replace(nodes, value=nodes.observed), parts, found)
        notes = {name: note for name, note in tree.training.notes.items() if name not in (ADJUSTED, DOUBTED)}
        notes |= {name: 1 for name, is_so in ((ADJUSTED, self._adjusts), (DOUBTED, self._telltales)) if is_so}
        tree = replace(tree, nodes=nodes, training=replace(tree.training, smoothing=0.0, notes=notes))
        return tree, [*self._about_randomising(tree), *_about_unknown(unknown)]

    def _about_randomising(self, tree: FittedTree) -> list[str]:
        if not self._telltales:
            return []
        names = [repr(tree.schema.features[at].name) for at in self._telltales]
        return [
            f"The treatment does not look randomised: {listed(names, 4)} predict{'s' * (len(names) == 1)} "
            f"the arm, {self.target.parts[1].column.name!r}. So the differences between the arms may not be "
            "effects. If such a column is a part or a result of the treatment, leave it out with "
            f"{flag('drop')}."
        ]


def _complete(nodes: Nodes, found: NodeFigures, overall: NodeFigures) -> list[int]:
    """The root gets the figures of all rows. A leaf that lacks an arm gets its parent's, and is listed."""
    found.observed[0], found.interval[0] = overall.observed[0], overall.interval[0]
    for name, values in found.others.items():
        values[0] = overall.others[name][0]
    lacking = np.isnan(found.observed)
    for node in np.flatnonzero(lacking).tolist():
        found.observed[node] = found.observed[nodes.parent[node]]
    return list(np.flatnonzero(lacking & nodes.is_leaf).tolist())


def _about_unknown(leaves: list[int]) -> list[str]:
    if not leaves:
        return []
    which = f"{'leaf' if len(leaves) == 1 else 'leaves'} {listed([*map(str, leaves)], 8)}"
    return [f"One arm has no rows to estimate the effect in {which}, so the node above stands in."]
