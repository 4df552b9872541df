"""Training rows in the form that the native grower reads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cleartree import _core
from cleartree._support.arrays import Array
from cleartree.data.partition import Partitioned
from cleartree.data.raw import code_type
from cleartree.data.rows import COSTS, Rows
from cleartree.learn.plan import GrowthRules, Scale
from cleartree.tree.column import UNSEEN
from cleartree.tree.nodes import Features

SAMPLE_ROWS = 12_000  # Bin edges come from at most this many rows.
_LEAST_SAMPLE = 1_000


@dataclass(frozen=True, eq=False)
class BinnedRows:
    features: Features
    target: Array
    weight: Array | None  # int64, of all the people in each row.
    frequency: Array | None = None
    codes: Array | None = None  # A byte per cell, row by row.
    fold: Array | None = None
    forward: bool = False  # Whether folds follow one another in time, after a first period whose fold is -1.
    group: Array | None = None
    costs: Array | None = None  # The cells of `Schema.costs`.

    def __len__(self) -> int:
        return len(self.target)

    def in_fold(self, fold: int) -> Array:
        return np.asarray(self.fold == fold)

    def training_for(self, fold: int | None) -> Array:
        """The mask of the rows that grow the tree which a fold tests. With no fold, that is all."""
        if fold is None or self.fold is None:
            return np.ones(len(self), bool)
        return np.asarray(self.fold < fold if self.forward else self.fold != fold)

    def with_codes(self, rules: GrowthRules, edges: Array, threads: int) -> "BinnedRows":
        codes = np.empty((len(self), _core.code_stride(len(rules.levels))), np.uint8)
        _core.encode(rules, edges, self.features, codes, threads)
        return replace(self, codes=codes)

    def take(self, which: Array) -> "BinnedRows":
        """Some rows, without codes or folds."""
        rows = self._plain().take(which)
        return BinnedRows(rows.features, rows.target, rows.weight, rows.frequency, group=rows.group)

    @staticmethod
    def join(parts: Sequence["BinnedRows"]) -> "BinnedRows":
        """All rows, without codes."""
        rows = Rows.join([part._plain() for part in parts])
        folds = [part.fold for part in parts if part.fold is not None]
        fold = np.concatenate(folds) if folds else None
        dealt = (fold, parts[0].forward, rows.group, rows.carried.get(COSTS))
        return BinnedRows(rows.features, rows.target, rows.weight, rows.frequency, None, *dealt)

    def _plain(self) -> Rows:
        carried = {} if self.costs is None else {COSTS: self.costs}
        return Rows(self.features, self.target, self.weight, self.group, self.frequency, carried)


def choose_edges(rows: BinnedRows, rules: GrowthRules, threads: int) -> Array:
    # Sorting all of a small table would take as long as growing its tree.
    sample = min(len(rows), SAMPLE_ROWS, max(len(rows) // 4, _LEAST_SAMPLE))
    return _core.choose_bins(rules, rows.features, len(rows), sample, threads)


@dataclass(frozen=True, eq=False)
class Binner:
    """Puts a part's rows in the grower's form. Workers are sent this and not the plan, which holds rows."""

    scale: Scale
    rules: GrowthRules
    columns: Callable[[Array], Array]
    forward: bool = False
    edges: Array | None = None
    pools: bool = False

    def __call__(self, part: Rows | Partitioned) -> BinnedRows:
        rows, fold = (part, None) if isinstance(part, Rows) else part
        factors = self.scale.class_factors
        if factors is not None and not factors.all():  # A zero weight is an absent row.
            kept = np.flatnonzero(factors[rows.target])
            rows, fold = rows.take(kept), None if fold is None else fold[kept]
        target = np.require(self.columns(rows.target), np.int32 if self.rules.classes else float, ["C", "A"])
        weight = self.scale.whole_numbers(rows)
        features = with_pools(rows.features, self.rules) if self.pools else rows.features
        dealt = (fold, self.forward, rows.group, rows.carried.get(COSTS))
        binned = BinnedRows(features, target, weight, rows.frequency, None, *dealt)
        return binned if self.edges is None else binned.with_codes(self.rules, self.edges, 1)


def with_pools(features: Features, rules: GrowthRules) -> Features:
    """Under `min_cell`, the levels that a column does not list are one more level to the grower."""
    if not isinstance(features, list):
        return features
    return [
        values
        if values is None or levels < 0
        else np.where(values == UNSEEN, code_type(levels).type(levels - 1), values)
        for values, levels in zip(features, rules.levels.tolist(), strict=True)
    ]
