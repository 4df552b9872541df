"""Growing trees of given sizes on a training table, in each of the ways that a search knows."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Literal

import numpy as np

from cleartree import _search
from cleartree.learn.grow.assemble import Grown
from cleartree.learn.grow.from_splits import nodes_from_splits
from cleartree.learn.grow.restate import Landing
from cleartree.learn.grow.training_table import Opening, Top, TrainingTable
from cleartree.learn.prune.choosing import supported
from cleartree.learn.prune.paths import training_risk
from cleartree.learn.search.branches import Search, trees_below
from cleartree.learn.search.clock import Clock, OutOfTime
from cleartree.learn.search.problem import Problem, pose
from cleartree.learn.search.proof import ANY_LEAVES, Proof, prove, wide_features
from cleartree.learn.search.ranking import Ranking, Shape, rank_rows
from cleartree.learn.search.teacher import taught
from cleartree.tree.nodes import Nodes, Stop

Way = Literal["greedy", "lookahead", "teacher"]

_MOST_DEPTH = 48
_LEAST_CLEAR_SHARE = 1e-7
_WORK = 4e8  # About a second. Effort follows the table's size and never the clock, so that it repeats.
_QUICK_WORK = _WORK / 16
_TREES_IN_A_FOLD, _TREES_AT_LAST = 20, 80  # In the teacher's forest.
_SPLITS_THAT_FIND_SIGNAL, _SHARE_CHARGED = 15, 0.5


class Searcher:
    def __init__(self, table: TrainingTable, clock: Clock) -> None:
        assert table.whole is not None
        self.table, self.plan, self.clock, self._rows = table, table.plan, clock, table.whole
        rules, top = self.plan.rules, self._top(None)
        self.fewest_leaves = 1 if top is None else top.leaves
        most = 2 ** min(rules.max_depth, 30)
        if top is not None:
            most = top.leaves + sum(2 ** min(each.depth, 30) - 1 for each in top.openings.values())
        self.most_leaves = max(self.fewest_leaves, min(rules.max_leaves or ANY_LEAVES, most))
        self.blurred = False  # Whether the final tree's loss is too small to tell from rounding.
        self.proof = Proof()
        self.proved_for: int | None = None  # The limit on leaves under which the final tree is the best.
        self.way: Way = "greedy"  # That of the final tree.

    @cached_property
    def _ranking(self) -> Ranking:
        started = self.clock.elapsed
        ranking = rank_rows(self._rows, self.plan.schema.features, self.clock.check)
        self.clock.reserve = self.clock.elapsed - started  # Ranking takes about as long as winding up does.
        return ranking

    def fold_trees(self, way: Way, fold: int, sizes: Sequence[int], share: float, step: str) -> list[Nodes]:
        """A tree for each size, ascending, grown without one fold and within a share of the time limit."""
        self.clock.check(share)
        if way == "greedy" or not self._ranking.orders:
            return [self._greedy(size, fold) for size in sizes]
        problem = self._problem(way, fold, _TREES_IN_A_FOLD, share)
        return self._trees(problem, fold, sizes, partial(self._look_ahead, _QUICK_WORK, share, step), None)

    def final_tree(self, way: Way, leaves: int, without_fold: int | None = None) -> Grown:
        """The way's best tree of at most so many leaves or, if time is short, the greedy one."""
        nodes = self._greedy(leaves, without_fold)
        self.proof = Proof(holds=self.plan.settings.search == "optimal")
        with suppress(OutOfTime):
            if way != "greedy" and leaves > self.fewest_leaves and self._ranking.orders:
                nodes = self._improve_on(nodes, way, leaves, without_fold)
        # Sums are rounded in proportion to the root's loss, which an outlier can make huge.
        self.blurred = 0 < self._share_lost(nodes, without_fold) < _LEAST_CLEAR_SHARE
        if self.proof.holds and not self.blurred and (self.way != "greedy" or not self.clock.late):
            self.proved_for = leaves
        return Grown(nodes, kept=self.table.given_splits(nodes))

    def _improve_on(self, greedy: Nodes, way: Way, leaves: int, without_fold: int | None) -> Nodes:
        plan, problem = self.plan, self._problem(way, without_fold, _TREES_AT_LAST, 1)
        quick, thorough = (
            partial(self._look_ahead, work, 1, "Looking ahead") for work in (_QUICK_WORK, _WORK)
        )
        self.way = way
        if plan.settings.search == "optimal":
            # A shallow optimal search is quick enough to need only a rough start.
            start = quick if min(plan.rules.max_depth, leaves - 1) <= 3 else thorough
            nodes = self._optimal_tree(problem, start, leaves, without_fold)
        else:
            [nodes] = self._trees(problem, without_fold, [leaves], quick, thorough)
        theirs, ours = (self._share_lost(tree, without_fold) for tree in (greedy, nodes))
        is_proved = self.proof.holds and not 0 < ours < _LEAST_CLEAR_SHARE
        # Memorising rare levels lowers the training loss, and is what the guard is there to stop.
        wary = plan.rules.guard and plan.prune != "none"
        suspect = wary and np.isin(greedy.feature, wide_features(self._ranking)).any()
        if way == "lookahead" and theirs < ours * (1 - 1e-12) and not is_proved and not suspect:
            return greedy
        stop, rules = nodes.stop.copy(), plan.rules  # Say where a limit, and not the search, made a leaf.
        stop[(stop == Stop.SEARCH) & (nodes.depth == rules.max_depth)] = Stop.MAX_DEPTH
        stop[(stop == Stop.SEARCH) & (len(nodes.leaves) == rules.max_leaves)] = Stop.MAX_LEAF_NODES
        return replace(nodes, stop=stop)

    def _optimal_tree(self, problem: Problem, start: Search, leaves: int, without_fold: int | None) -> Nodes:
        kept = self._rows.training_for(without_fold)
        [(loss, shape)] = start(problem, self.plan.rules.max_depth, [leaves])
        if loss > problem.tolerance:
            self.proof = prove(problem, self._ranking, kept, self._rows, self.plan, leaves, loss, self.clock)
        ranking, shape = self.proof.better or (self._ranking, shape)
        return nodes_from_splits(ranking.splits(shape), self._rows.take(np.flatnonzero(kept)), self.plan)

    def _problem(self, way: Way, without_fold: int | None, trees: int, share: float) -> Problem:
        kept, check = self._rows.training_for(without_fold), partial(self.clock.check, share)
        check()
        # Only a count of rows keeps a leaf from holding none but made-up ones.
        problem = pose(self._ranking, kept, self._rows, self.plan, min_rows=2 if way == "teacher" else 1)
        if self.plan.settings.search == "auto":
            problem = replace(problem, noise=problem.noise * self._share_of_noise(without_fold))
        return taught(problem, self._ranking, self.table, kept, trees, check) if way == "teacher" else problem

    def _share_of_noise(self, without_fold: int | None) -> float:
        """Of a single leaf's loss. To charge for signal too would shut out good columns of many levels."""
        leaves = min(self.most_leaves, self.fewest_leaves + _SPLITS_THAT_FIND_SIGNAL)
        return _SHARE_CHARGED * self._share_lost(self._greedy(leaves, without_fold), without_fold)

    def _trees(
        self, problem: Problem, fold: int | None, sizes: Sequence[int], quick: Search, thorough: Search | None
    ) -> list[Nodes]:
        rows, plan = self._rows.take(np.flatnonzero(self._rows.training_for(fold))), self.plan
        if (top := self._top(fold)) is not None:
            trees = trees_below(top, sizes, problem, self._ranking, rows, plan, (quick, thorough))
        else:
            trees = []
            for _, shape in (thorough or quick)(problem, plan.rules.max_depth, sizes):
                trees.append(nodes_from_splits(self._ranking.splits(shape), rows, plan))
                if len(trees) < len(sizes):
                    self.clock.check()
        if plan.rules.direction.any():
            trees = [Landing(nodes, rows, plan).restate() for nodes in trees]
        return list(map(self._borne_out, trees))

    def _borne_out(self, nodes: Nodes) -> Nodes:
        """Without the splits that real rows do not support. A teacher may divide rows that all agree."""
        needless, given = ~nodes.is_leaf & (nodes.impurity == 0), self.table.given_splits(nodes)
        if needless.any() and not needless[0]:  # The square of a tiny target is zero throughout.
            nodes = nodes.collapse(needless if given is None else needless & ~given, Stop.PURE)
        return supported(self.table, Grown(nodes, kept=self.table.given_splits(nodes))).nodes

    def _top(self, without_fold: int | None) -> Top | None:
        """The splits that are not the search's to choose. `first_split` takes its column's best."""
        top, rules = self.table.top(without_fold), self.plan.rules
        if rules.first_column < 0 or (top is not None and (top.leaves > 1 or not top.openings)):
            return top
        depth, without = Opening(rules.max_depth) if top is None else top.openings[0]
        stump = self.table.grow(without_fold, rules=rules._replace(max_leaves=2)).nodes
        below = stump.leaves.tolist() if len(stump) > 1 and depth > 1 else []
        return Top(stump, 2, dict.fromkeys(below, Opening(depth - 1, without)))

    def _look_ahead(
        self, work: float, share: float, step: str, problem: Problem, depth: int, sizes: Sequence[int]
    ) -> list[tuple[float, Shape]]:
        # Each smaller tree starts from the one before it, and so needs no candidates of its own.
        steps = [(size, 0, 2, 1) for size in reversed(sizes)]
        effort = _effort(problem, sizes[-1], work)
        steps[0] = (sizes[-1], *effort) if len(sizes) == share == 1 else (sizes[-1], effort[0], 2, 1)
        found, finished = _search.lookahead(
            problem,
            min(depth, _MOST_DEPTH),
            np.array(steps, np.int32),
            problem.noise * bool(self.plan.rules.guard),
            self.clock.seconds_until(share),
            self.plan.threads,
            self.clock.ticker(step),
        )
        self.clock.late |= not finished
        if len(found) < len(sizes):
            raise OutOfTime
        return found[::-1]

    def _greedy(self, leaves: int, without_fold: int | None) -> Nodes:
        rules = self.plan.rules._replace(max_leaves=max(2, leaves)) if leaves < self.most_leaves else None
        nodes = supported(self.table, self.table.grow(without_fold, rules=rules)).nodes
        return nodes if leaves > 1 else nodes.collapse(~nodes.is_leaf, Stop.SEARCH)

    def _share_lost(self, nodes: Nodes, without_fold: int | None) -> float:
        """The training loss, as a share of a single leaf's."""
        task, rows = self.plan.task, self.table.trained(without_fold)
        if self.plan.rules.direction.any():  # Bounds may have moved the leaves' values.
            risk = task.losses(nodes, nodes.value[:, None], rows).loss[:, 0]
        else:
            risk = training_risk(Grown(nodes), task, rows)
        return float(risk[nodes.leaves].sum() / (risk[0] or 1))


def _effort(problem: Problem, leaves: int, work: float) -> tuple[int, int, int]:
    """Candidates, finalists and beam, as native/optimal/lookahead.hpp describes them."""
    columns, rows = problem.ranks.shape
    leaves = min(leaves, rows)
    each = columns * (problem.slots.size + 100 * leaves * problem.width) * math.log2(leaves + 1) ** 2
    # A small tree always gets two candidates for each of two dozen columns, enough to find an XOR among them.
    candidates = int(np.clip(work / each, 48 if leaves <= 64 else 8, max(128, 2 * columns)))
    return candidates, min(12, 2 + candidates // 12), min(3, 1 + candidates // 64)
