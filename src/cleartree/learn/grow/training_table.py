"""The training rows, binned once and shared by the tree, its folds and its resamples."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from cleartree import _core
from cleartree._support.arrays import Array
from cleartree.data.partition import Partitioned
from cleartree.data.rows import MemoryParts, Parts, Rows
from cleartree.learn.grow.assemble import Grown, assemble
from cleartree.learn.grow.binned import SAMPLE_ROWS, BinnedRows, choose_edges
from cleartree.learn.grow.remote import RemoteRows
from cleartree.learn.grow.rules import GrowthRules
from cleartree.learn.plan import Plan
from cleartree.learn.prune.paths import cut_by_impurity
from cleartree.outcomes.protocol.learning import Landed
from cleartree.tree.nodes import Nodes
from cleartree.tree.routing import Router, columns_of
from cleartree.tree.sparse import SparseFeatures

_ROWS_WORTH_BINS = 1_500
_SPARE_BYTES = 256 << 20


class Opening(NamedTuple):
    """A leaf that may grow."""

    depth: int  # That it may add.
    without: frozenset[int] = frozenset()  # The features that it must not use.


class Top(NamedTuple):
    """Splits that are given, with figures from the rows at hand."""

    nodes: Nodes
    leaves: int  # On all rows, since a fold may leave a branch empty.
    openings: Mapping[int, Opening]


class TrainingTable:
    """`folds` are the same rows with the fold of each. `forward` ones follow one another in time."""

    def __init__(
        self, rows: Parts[Rows], plan: Plan, folds: Parts[Partitioned] | None = None, *, forward: bool = False
    ) -> None:
        self.plan, self.forward = plan, forward
        self.edges: Array | None = None
        self.whole: BinnedRows | None = None  # All rows as one part, if they are in memory.
        self.parts: Parts[BinnedRows]
        dealt: Parts[Rows | Partitioned] = rows if folds is None else folds
        if rows.in_memory:
            whole = BinnedRows.join(dealt.collect(partial(_binned, plan, None, forward)))
            additive = plan.task.criteria[plan.task.criterion].streams and len(plan.rules.outputs) == 1
            worth_bins = len(whole) >= _ROWS_WORTH_BINS and not isinstance(whole.features, SparseFeatures)
            if worth_bins and additive and not plan.rules.random_cuts:
                self.edges = choose_edges(whole, plan.rules, plan.threads)
                whole = whole.with_codes(plan.rules, self.edges, plan.threads)
            self.whole, self.parts = whole, MemoryParts([whole])
        else:
            every = max(1, sum(rows.collect(len)) // SAMPLE_ROWS)
            sample = Rows.join(rows.collect(partial(_sample, every)))
            self.edges = choose_edges(
                BinnedRows(sample.features, sample.target, None), plan.rules, plan.threads
            )
            self.parts = dealt.map(partial(_binned, plan, self.edges, forward))

    def grow(
        self,
        without_fold: int | None = None,
        threads: int | None = None,
        *,
        rules: GrowthRules | None = None,
        times: Array | None = None,
    ) -> Grown:
        """The greedy tree within the plan's limits or `rules`, on all rows or all but one fold.

        For a table in memory, `times` counts each row that many times: a mask, or a resample's counts.
        """
        plan, whole = self.plan, self.whole
        rules, threads = rules or plan.rules, threads or plan.threads
        if without_fold is not None and plan.prune != "holdout":
            rules = rules._replace(rival_depth=0)
        if whole is None:
            assert self.edges is not None and times is None
            remote = RemoteRows(self.parts, rules, self.edges, without_fold, plan.rows, threads)
            spare = min(_SPARE_BYTES, max(self.parts.fetch_bytes // 2, _SPARE_BYTES // 4))
            flat = _core.grow_remotely(rules, self.edges, remote, spare, threads)
        else:
            used = None if without_fold is None else whole.training_for(without_fold)
            if times is not None:
                used = times > 0 if used is None else used & (times > 0)
            if times is not None and times.dtype != bool:
                whole, rules = (
                    _repeated(whole, np.maximum(times, 1)),
                    rules._replace(weighted=True, counted=True),
                )
            slot = None if used is None else used.astype(np.int32) - np.int32(1)
            flat = _core.grow(rules, self.edges, whole, slot, _SPARE_BYTES, threads)
        grown = assemble(flat, plan)
        return cut_by_impurity(grown, plan.settings.ccp_alpha) if plan.settings.ccp_alpha else grown

    def top(self, without_fold: int | None) -> Top | None:
        """What every tree of this table begins with, as in a draft."""
        return None

    def given_splits(self, nodes: Nodes) -> Array | None:
        """The mask of a grown tree's splits that came from `top`."""
        return None

    def whole_columns(self, features: Sequence[int]) -> list[int]:
        """Those of some columns that `whole_cuts` applies to: their training values are all whole numbers."""
        columns = self.plan.schema.features
        numeric = [at for at in features if columns[at].kind == "numeric" and self.plan.settings.whole_cuts]
        if not numeric:
            return []
        are_whole: Array = self.parts.reduce(partial(_are_whole, numeric), np.logical_and)
        return [at for at, whole in zip(numeric, are_whole, strict=True) if whole]

    def trained(self, without_fold: int | None = None) -> "FoldSample":
        return FoldSample(self.parts, self.plan.scale.unit, without_fold, held_out=False)

    def held_out(self, fold: int) -> "FoldSample":
        return FoldSample(self.parts, self.plan.scale.unit, fold, held_out=True)


@dataclass(frozen=True)
class FoldSample:
    """One side of a fold, as a task's `Sample`."""

    parts: Parts[BinnedRows]
    unit: float
    fold: int | None
    held_out: bool

    def total(self, nodes: Nodes, of_part: Callable[[Landed], Array]) -> Array:
        return self.parts.reduce(
            partial(_on_landing, of_part, Router(nodes), self.fold, self.held_out), np.add
        )


def _on_landing(
    function: Callable[[Landed], Array], router: Router, fold: int | None, held_out: bool, part: BinnedRows
) -> Array:
    which = None
    if fold is not None:
        which = np.flatnonzero(part.in_fold(fold) if held_out else part.training_for(fold))
    leaves = router.apply(part.features, len(part), 1, which)
    chosen = slice(None) if which is None else which
    weight = np.ones(len(leaves), np.int64) if part.weight is None else part.weight[chosen]
    frequency = None if part.frequency is None else part.frequency[chosen]
    return function(Landed(leaves, part.target[chosen], weight, frequency))


def _are_whole(features: Sequence[int], part: BinnedRows) -> Array:
    columns = columns_of(part.features)
    return np.array([not (np.floor(columns[at]) < columns[at]).any() for at in features])


def _repeated(rows: BinnedRows, times: Array) -> BinnedRows:
    times = times.astype(np.int64)
    weight, frequency = (times if own is None else own * times for own in (rows.weight, rows.frequency))
    return replace(rows, weight=weight, frequency=frequency)


def _sample(every: int, rows: Rows) -> Rows:
    return rows.take(np.arange(0, len(rows), every))


def _binned(plan: Plan, edges: Array | None, forward: bool, dealt: Rows | Partitioned) -> BinnedRows:
    rows, fold = (dealt, None) if isinstance(dealt, Rows) else dealt
    binned = BinnedRows.of(rows, plan, fold, forward=forward)
    return binned if edges is None else binned.with_codes(plan.rules, edges, 1)
