"""Letting the tool fill in below a draft's open leaves. Pruning touches only what is grown."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import islice

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import OptionError
from cleartree.learn.grow.assemble import Grown
from cleartree.learn.grow.restate import Landing, grafted, value_bounds, without_empty_branches
from cleartree.learn.grow.rules import UNLIMITED, GrowthRules
from cleartree.learn.grow.training_table import Opening, Top, TrainingTable
from cleartree.learn.prune.choosing import choose
from cleartree.learn.prune.weak_signal import retry_with_large_leaves
from cleartree.learn.search.clock import Clock
from cleartree.learn.search.searcher import Searcher
from cleartree.learn.search.ways import choose_by_search
from cleartree.options.fit import Settings
from cleartree.recipe.automatic import best_first
from cleartree.recipe.bench import Bench, Growth
from cleartree.tree.nodes import Nodes, Stop

_PLACE = "place"  # Each old node's place in the draft, as a figure. New nodes have none.
_CHANCE = "split_chance"
_OWN = (_PLACE, _CHANCE)


def grow_below(
    bench: Bench,
    nodes: Nodes,
    open_leaves: Mapping[int, frozenset[int]],
    max_depth: int | None,
    prune: str | None,
) -> Growth:
    """The larger tree.

    `open_leaves` gives the features that each leaf's branch leaves out. All branches pay one penalty for a
    leaf, as they would in an automatic tree, so that a small branch need not prove itself alone.
    """
    settings = replace(bench.plan.settings, prune=prune or bench.plan.prune)
    settings.check()
    if (settings.prune == "holdout") != (bench.plan.prune == "holdout"):
        raise OptionError("Pruning by a hold-out is an option of the whole draft, and not of one step.")
    table = _OpenLeaves(bench, settings, nodes, open_leaves, max_depth or UNLIMITED)
    if settings.search == "greedy":
        choice, used = retry_with_large_leaves(choose(table, table.grow, bench.folds), table)
    else:
        choice, used = choose_by_search(Searcher(table, Clock(settings.time_limit)), bench.folds), table
    min_leaf = used.plan.rules.min_leaf
    loss = next((size.loss for size in choice.sizes if size.leaves == len(choice.nodes.leaves)), None)
    grown = choice.nodes
    places = np.nan_to_num(grown.figures[_PLACE], nan=nodes.leaves[0]).astype(int)
    is_new = nodes.is_leaf[places]
    if grown.stability is not None:  # Every fold was handed the old splits, which says nothing for them.
        before = np.full(len(nodes), np.nan) if nodes.stability is None else nodes.stability
        grown = replace(grown, stability=np.where(is_new, grown.stability, before[places]))
    grown = replace(grown, figures={name: each for name, each in grown.figures.items() if name not in _OWN})
    grown = bench.at_whole_numbers(grown, is_new)
    if len(nodes) == 1 and choice.without_fold is None:
        return Growth(replace(choice, nodes=grown), loss, min_leaf)
    size_by = choice.size_by if len(nodes) == 1 else "below given"
    grown = replace(bench.restate(grown), risk=grown.risk)
    return Growth(replace(choice, nodes=grown, sizes=(), without_fold=None, size_by=size_by), loss, min_leaf)


class _OpenLeaves(TrainingTable):
    """The draft's table, on which every tree begins with the draft's splits."""

    def __init__(
        self,
        bench: Bench,
        settings: Settings,
        top: Nodes,
        open_leaves: Mapping[int, frozenset[int]],
        max_depth: int,
    ) -> None:
        rules = bench.plan.rules
        if settings.prune == "none":  # As in `fit`, only pruning brings a least size of leaf by default.
            rules = rules._replace(min_leaf=bench.min_leaf)
        vars(self).update(vars(bench.table), plan=replace(bench.plan, settings=settings, rules=rules))
        self.bench, self.open_leaves, self.max_depth = bench, open_leaves, max_depth
        self._given = top.with_figures(**{_PLACE: np.arange(len(top))})
        self.landing = Landing(self._given, bench.whole, bench.plan)

    def top(self, without_fold: int | None) -> Top:
        given = self._given
        nodes = given if without_fold is None else without_empty_branches(self.landing.restate(without_fold))
        openings = {}
        for leaf in nodes.leaves.tolist():
            place = int(nodes.figures[_PLACE][leaf])
            depth = min(self.max_depth, self.plan.rules.max_depth - int(given.depth[place]))
            if place in self.open_leaves and depth > 0:
                openings[leaf] = Opening(depth, self.open_leaves[place])
        return Top(nodes, len(given.leaves), openings)

    def given_splits(self, nodes: Nodes) -> Array:
        return np.isin(nodes.figures[_PLACE], np.flatnonzero(~self._given.is_leaf))

    def grow(
        self,
        without_fold: int | None = None,
        threads: int | None = None,
        *,
        rules: GrowthRules | None = None,
        times: Array | None = None,
    ) -> Grown:
        bench, rules, top = self.bench, rules or self.plan.rules, self.top(without_fold)
        room = rules.max_leaves - top.leaves if rules.max_leaves else UNLIMITED
        lower, upper = value_bounds(top.nodes, top.nodes.observed[:, -1], bench.plan)
        nodes = top.nodes
        to_grow = top.openings if room > 0 else {}
        for leaf in sorted(to_grow, reverse=True):  # A graft moves only later nodes.
            place, (depth, without) = int(top.nodes.figures[_PLACE][leaf]), top.openings[leaf]
            here, allowed = self.landing.leaves == place, np.ones(len(rules.levels), bool)
            allowed[list(without)] = False
            own = bench.rules_for(np.flatnonzero(here))._replace(
                max_depth=depth,
                min_leaf=rules.min_leaf,
                max_leaves=room + 1 if rules.max_leaves else 0,
                first_column=-1 if place else rules.first_column,
                allowed=allowed,
                lower=lower[leaf],
                upper=upper[leaf],
            )
            branch, chance, _ = bench.table.grow(without_fold, threads, rules=own, times=here)
            nodes = grafted(
                nodes, leaf, branch if chance is None else branch.with_figures(**{_CHANCE: chance})
            )
        if rules.max_leaves:
            nodes = _best_within(nodes, self.given_splits(nodes), room)
        chance = np.nan_to_num(nodes.figures.get(_CHANCE, np.zeros(len(nodes))))
        return Grown(nodes, chance if chance.any() else None, self.given_splits(nodes))


def _best_within(nodes: Nodes, kept: Array, room: int) -> Nodes:
    """The kept splits and `room` more, taken best first across all branches."""
    standing = list(islice(best_first(nodes, kept), int(kept.sum()) + room))
    return nodes.collapse(~np.isin(np.arange(len(nodes)), standing), Stop.MAX_LEAF_NODES)
