"""Growing a tree greedily, from the root or below given splits, wherever its rows lie."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from cleartree import _core
from cleartree._support.arrays import Array
from cleartree._support.runtime import announce
from cleartree._support.text import counted
from cleartree.data.partition import Partitioned
from cleartree.data.rows import MemoryParts, Parts, Rows
from cleartree.learn.assembly import CHANCE, RowsByNode, assemble, bare, grafted, without_empty_branches
from cleartree.learn.binning import SAMPLE_ROWS, BinnedRows, Binner, choose_edges
from cleartree.learn.cost_complexity import impurity_penalties, with_best_splits
from cleartree.learn.multiway import MultiwayGrower
from cleartree.learn.plan import UNLIMITED, GrowthRules, Plan
from cleartree.outcomes.losses import LeafRows
from cleartree.tree.nodes import Nodes, Router, SparseFeatures, columns_of

_RANGE, _TALLY, _HISTOGRAMS, _GATHER = range(4)  # Question in native/grow/engine.hpp.
_MOST_FETCHES = 24
ROWS_WORTH_BINS = 1_500
SPARE_BYTES = 256 << 20
_PLACE = "place"  # A figure of a tree that grows below given splits: each given node's number among them.


class Opening(NamedTuple):
    """A leaf that may grow."""

    depth: int  # That it may add.
    without: frozenset[int] = frozenset()  # The features that it must not use.

    def within(self, rules: GrowthRules) -> GrowthRules:
        allowed = ~np.isin(np.arange(len(rules.levels)), list(self.without))
        return rules._replace(max_depth=self.depth, allowed=allowed)


class Top(NamedTuple):
    """Splits that are given, with figures from the rows at hand."""

    nodes: Nodes
    leaves: int  # On all rows, since a fold may leave a branch empty.
    openings: Mapping[int, Opening]


class GivenSplits:
    """Splits that every tree is to begin with, and that pruning leaves alone. The rows must be in memory.

    `open_leaves` are those that may grow, by at most `max_depth`, with the features that each leaves out.
    """

    def __init__(
        self,
        nodes: Nodes,
        table: "TrainingTable",
        open_leaves: Mapping[int, frozenset[int]],
        max_depth: int | None = None,
    ) -> None:
        assert table.whole is not None
        self.nodes = nodes.with_figures(**{_PLACE: np.arange(len(nodes))})
        self.rows = RowsByNode(self.nodes, table.whole, table.plan)
        room = table.plan.rules.max_depth - nodes.question_depth.astype(np.int64)
        depths = np.minimum(max_depth or UNLIMITED, room).tolist()
        self._openings = {at: Opening(depths[at], out) for at, out in open_leaves.items() if depths[at] > 0}

    def top(self, without_fold: int | None) -> Top:
        nodes = self.nodes
        if without_fold is not None:
            nodes = without_empty_branches(self.rows.restate(without_fold))
        places = {leaf: int(nodes.figures[_PLACE][leaf]) for leaf in nodes.leaves.tolist()}
        openings = {leaf: self._openings[place] for leaf, place in places.items() if place in self._openings}
        return Top(nodes, len(self.nodes.leaves), openings)

    def among(self, grown: Nodes) -> Array:
        """The mask of a grown tree's splits that were given."""
        return np.isin(grown.figures[_PLACE], np.flatnonzero(~self.nodes.is_leaf))

    def handed_back(self, grown: Nodes) -> Nodes:
        """A grown tree without the figures that kept track of these splits."""
        if grown.stability is not None:  # Every fold was handed them, which says nothing for them.
            before = np.full(len(grown), np.nan)
            if self.nodes.stability is not None:
                before = self.nodes.stability[np.nan_to_num(grown.figures[_PLACE]).astype(int)]
            grown = replace(grown, stability=np.where(self.among(grown), before, grown.stability))
        return grown.without_figures(_PLACE, CHANCE)


@dataclass(frozen=True, eq=False)
class TrainingTable:
    """The training rows, binned once and shared by the tree, its folds and its resamples."""

    plan: Plan
    parts: Parts[BinnedRows]
    whole: BinnedRows | None  # All rows as one part, if they are in memory.
    edges: Array | None  # Of the bins, where binning pays.
    forward: bool  # Whether the folds follow one another in time.
    dealt: Parts[Partitioned] | None = None  # The rows in memory as they came, with their folds.
    folds: int = 0  # One is a hold-out.
    given: GivenSplits | None = None  # What every tree of this table begins with.

    @staticmethod
    def of(
        plan: Plan, dealt: Parts[Partitioned] | None = None, folds: int = 0, forward: bool = False
    ) -> "TrainingTable":
        """`dealt` are the plan's rows with the fold of each."""
        rows, pools = plan.response.rows, bool(plan.settings.min_cell)
        folded: Parts[Rows | Partitioned] = rows if dealt is None else dealt
        binner = Binner(plan.scale, plan.rules, plan.response.columns, forward, pools=pools)
        if not rows.in_memory:
            every = max(1, sum(rows.collect(len)) // SAMPLE_ROWS)
            sample = Rows.join(rows.collect(partial(_sample, every)))
            edges = choose_edges(BinnedRows(sample.features, sample.target, None), plan.rules, plan.threads)
            parts = folded.map(replace(binner, edges=edges))
            return TrainingTable(plan, parts, None, edges, forward, None, folds)
        whole = BinnedRows.join(folded.collect(binner))
        additive = plan.learning.criteria[plan.learning.criterion].streams and len(plan.rules.outputs) == 1
        worth_bins = len(whole) >= ROWS_WORTH_BINS and not isinstance(whole.features, SparseFeatures)
        if not worth_bins or not additive or plan.rules.random_cuts or plan.settings.algorithm != "cart":
            return TrainingTable(plan, MemoryParts([whole]), whole, None, forward, dealt, folds)
        edges = choose_edges(whole, plan.rules, plan.threads)
        whole = whole.with_codes(plan.rules, edges, plan.threads)
        return TrainingTable(plan, MemoryParts([whole]), whole, edges, forward, dealt, folds)

    def with_min_leaf(self, min_leaf: int) -> "TrainingTable":
        return replace(self, plan=replace(self.plan, rules=self.plan.rules._replace(min_leaf=min_leaf)))

    def kept(self, nodes: Nodes) -> Array:
        """The mask of the splits that pruning must keep."""
        return np.zeros(len(nodes), bool) if self.given is None else self.given.among(nodes)

    def grow(
        self, without_fold: int | None = None, threads: int | None = None, *, rules: GrowthRules | None = None
    ) -> Nodes:
        """The greedy tree within the plan's limits or `rules`, on all rows or all but one fold."""
        rules, threads = rules or self.plan.rules, threads or self.plan.threads
        if self.given is None:
            return self.grow_branch(rules, threads, without_fold)
        top = self.given.top(without_fold)
        room = rules.max_leaves - top.leaves if rules.max_leaves else UNLIMITED
        lower, upper = top.nodes.bounds(top.nodes.observed[:, -1], rules.direction)
        nodes, to_grow = top.nodes, top.openings if room > 0 else {}
        for leaf, opening in sorted(to_grow.items(), reverse=True):  # A graft moves only later nodes.
            place = top.nodes.figures[_PLACE][leaf]
            here = self.given.rows.leaves == place
            own = opening.within(self.rules_for(np.flatnonzero(here)))._replace(
                min_leaf=rules.min_leaf,
                max_leaves=room + 1 if rules.max_leaves else 0,
                first_column=-1 if place else rules.first_column,
                lower=lower[leaf],
                upper=upper[leaf],
            )
            nodes = grafted(nodes, leaf, self.grow_branch(own, threads, without_fold, here))
        kept = self.kept(nodes)  # The spare leaves go to the best splits of all the branches.
        return with_best_splits(nodes, int(kept.sum()) + room, kept) if rules.max_leaves else nodes

    def grow_branch(
        self, rules: GrowthRules, threads: int, without_fold: int | None = None, used: Array | None = None
    ) -> Nodes:
        """A tree that heeds no given splits. Of a table in memory, it may use only the rows of a mask."""
        plan, whole = self.plan, self.whole
        if without_fold is not None and plan.prune != "holdout":
            rules = rules._replace(rival_depth=0)
        if whole is None:
            assert self.edges is not None and used is None
            remote = RemoteRows(self.parts, rules, self.edges, without_fold, plan.rows, threads)
            spare = min(SPARE_BYTES, max(self.parts.fetch_bytes // 2, SPARE_BYTES // 4))
            flat = _core.grow_remotely(rules, self.edges, remote, spare, threads)
        elif plan.settings.algorithm != "cart":
            trained = whole.training_for(without_fold)  # A fold's own rows must not shape the bands.
            rows = whole if without_fold is None else whole.take(np.flatnonzero(trained))
            places = np.arange(len(rows)) if used is None else np.flatnonzero(used[trained])
            return MultiwayGrower(rows, plan, rules).grow(places)
        else:
            if without_fold is not None:
                used = whole.training_for(without_fold) & (True if used is None else used)
            slot = None if used is None else used.astype(np.int32) - np.int32(1)
            flat = _core.grow(rules, self.edges, whole, slot, SPARE_BYTES, threads)
        nodes, alpha = assemble(flat, plan), plan.settings.ccp_alpha
        return nodes.collapse(impurity_penalties(nodes) <= alpha * (1 + 1e-12)) if alpha else nodes

    def rules_for(self, rows: Array) -> GrowthRules:
        """The limits of the whole tree, for a grower that sees only the rows at these positions."""
        assert self.whole is not None
        rules, weight, frequency = self.plan.rules, self.whole.weight, self.whole.frequency
        share = len(rows) / len(self.whole) if weight is None else weight[rows].sum() / weight.sum()
        people = len(rows) if frequency is None else frequency[rows].sum()
        return rules._replace(
            min_weight_share=min(1.0, rules.min_weight_share / share),
            min_decrease=rules.min_decrease / share,
            copies=rules.copies * people / self.plan.rows,
        )

    def whole_columns(self, features: Sequence[int]) -> list[int]:
        """Those of some columns that `whole_cuts` applies to: their training values are all whole numbers."""
        columns = self.plan.schema.features
        numeric = [at for at in features if columns[at].kind == "numeric" and self.plan.settings.whole_cuts]
        if not numeric:
            return []
        are_whole: Array = self.parts.reduce(partial(_are_whole, numeric), np.logical_and)
        return [at for at, whole in zip(numeric, are_whole, strict=True) if whole]

    def trained(self, without_fold: int | None = None) -> "FoldSample":
        mask = None if without_fold is None else partial(BinnedRows.training_for, fold=without_fold)
        return FoldSample(self.parts, self.plan.scale.unit, mask, self.plan.threads)

    def held_out(self, fold: int) -> "FoldSample":
        return replace(self.trained(), mask=partial(BinnedRows.in_fold, fold=fold))


Mask = Callable[[BinnedRows], Array]


@dataclass(frozen=True)
class FoldSample:
    """All rows or one side of a fold, as a loss's `Sample`."""

    parts: Parts[BinnedRows]
    unit: float
    mask: Mask | None = None
    threads: int = 1

    def total(self, nodes: Nodes, of_part: Callable[[LeafRows], Array]) -> Array:
        threads = self.threads if self.parts.in_memory else 1  # Elsewhere, the parts share the threads.
        return self.parts.reduce(partial(_on_landing, of_part, Router(nodes), self.mask, threads), np.add)


def _on_landing(
    function: Callable[[LeafRows], Array], router: Router, mask: Mask | None, threads: int, part: BinnedRows
) -> Array:
    which = None if mask is None else np.flatnonzero(mask(part))
    leaves = router.apply(part.features, len(part), threads, which)
    chosen = slice(None) if which is None else which
    weight = np.ones(len(leaves), np.int64) if part.weight is None else part.weight[chosen]
    frequency = None if part.frequency is None else part.frequency[chosen]
    return function(LeafRows(leaves, part.target[chosen], weight, frequency))


def _are_whole(features: Sequence[int], part: BinnedRows) -> Array:
    columns = columns_of(part.features)
    return np.array([not (np.floor(columns[at]) < columns[at]).any() for at in features])


def _sample(every: int, rows: Rows) -> Rows:
    return rows.take(np.arange(0, len(rows), every))


class _Pass(NamedTuple):
    """What each part is sent, to work on those of its rows that are in some nodes of the growing tree."""

    rules: GrowthRules
    edges: Array
    router: Router
    slot_of_node: Array  # -1 for the other nodes.
    without_fold: int | None

    def _slots(self, part: BinnedRows) -> Array:
        slot = self.slot_of_node[self.router.apply(part.features, len(part), 1)]
        if self.without_fold is not None:
            slot[~part.training_for(self.without_fold)] = -1
        return np.asarray(slot)

    def answer(self, question: int, nodes: int, detail: Array, part: BinnedRows) -> Array:
        return _core.answer(self.rules, self.edges, part, self._slots(part), question, nodes, detail)

    def rows(self, part: BinnedRows) -> tuple[BinnedRows, Array]:
        which = np.flatnonzero((slot := self._slots(part)) >= 0)
        return part.take(which), slot[which]


@dataclass(frozen=True)
class RemoteRows:
    """Answers native/grow/source.hpp. Each question is one pass, which every part makes over its rows."""

    parts: Parts[BinnedRows]
    rules: GrowthRules
    edges: Array
    without_fold: int | None
    rows: int
    threads: int

    @property
    def fetch_rows(self) -> int:
        # A fetched cell is held twice as a float while parts are joined, and once as a code.
        return max(1, self.parts.fetch_bytes // (17 * len(self.rules.levels) + 80))

    @property
    def small_rows(self) -> int:
        """Each fetch costs a pass. If many would be needed, fetch only nodes no larger than a histogram."""
        return self.fetch_rows if self.rows <= _MOST_FETCHES * self.fetch_rows else min(self.fetch_rows, 1024)

    def ask(self, tree: dict[str, Array], nodes: Array, question: int, detail: Array) -> Array:
        announce(f"Growing: {counted(len(tree['left']) // 2 + 1, 'leaf', 'leaves')} so far")
        answer = partial(self._pass(tree, nodes).answer, question, len(nodes), detail)
        if question == _GATHER:
            return np.concatenate(self.parts.collect(answer))
        wide = question == _TALLY or (self.rules.weighted and not self.rules.classes)
        return self.parts.reduce(answer, _widest if question == _RANGE else _add_128 if wide else _add_64)

    def fetch(self, tree: dict[str, Array], nodes: Array) -> tuple[BinnedRows, Array]:
        pieces, slots = zip(*self.parts.collect(self._pass(tree, nodes).rows), strict=True)
        return BinnedRows.join(pieces).with_codes(self.rules, self.edges, self.threads), np.concatenate(slots)

    def _pass(self, tree: dict[str, Array], nodes: Array) -> _Pass:
        of_node = np.full(len(tree["left"]), -1, np.int32)
        of_node[nodes] = np.arange(len(nodes))
        return _Pass(self.rules, self.edges, Router(bare(tree)), of_node, self.without_fold)


def _widest(first: Array, second: Array) -> Array:
    return np.asarray(np.maximum(first.view(float), second.view(float)).view(np.uint8))


def _add_64(first: Array, second: Array) -> Array:
    sums = first.view(np.int64)
    total = np.add(sums, second.view(np.int64), out=sums if sums.flags.writeable else None)
    return np.asarray(total.view(np.uint8))


def _add_128(first: Array, second: Array) -> Array:
    sums = _add_64(first, second).view(np.uint64)
    sums[1::2] += sums[::2] < second.view(np.uint64)[::2]
    return sums.view(np.uint8)
