"""Trees that look further than the next split: by lookahead, or by branch and bound."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from cleartree import _search
from cleartree._support.arrays import Array
from cleartree._support.errors import OptionError, flag
from cleartree._support.runtime import announce, parse_bytes
from cleartree.learn.assembly import Grown, RowsByNode, grafted, nodes_from_splits
from cleartree.learn.binning import BinnedRows
from cleartree.learn.cost_complexity import training_risk
from cleartree.learn.grower import Opening, Top, TrainingTable
from cleartree.learn.plan import Plan
from cleartree.learn.pruning import supported
from cleartree.learn.ranking import Problem, Ranking, Shape, pose, rank_rows
from cleartree.options import Settings
from cleartree.outcomes.losses import AdditiveLoss
from cleartree.tree.nodes import Nodes, Router, Stop

_DEFAULT_OPTIMAL_DEPTH = 3
_DEFAULT_CACHE_BYTES = 512 << 20
DEFAULT_SECONDS = 60.0
MOST_LEVELS = 16  # The most levels whose subsets are all tried, as in native/optimal/problem.hpp.
ANY_LEAVES = 2**30
_MOST_PROVED_DEPTH = 20
_MOST_DEPTH = 48
_LEAST_CLEAR_SHARE = 1e-7
_WORK = 4e8  # About a second. Effort follows the table's size and never the clock, so that it repeats.
_QUICK_WORK = _WORK / 16


def plan_search(plan: Plan, in_memory: bool) -> tuple[Plan, list[str]]:
    """Refuse what a search would have to ignore, and settle the defaults that are its own."""
    refuse_unsupported(plan, in_memory)
    settings, notices = plan.settings, list[str]()
    if settings.search != "optimal":
        return plan, notices
    if not settings.max_depth and not settings.max_leaf_nodes:
        depth = _DEFAULT_OPTIMAL_DEPTH
        settings = replace(settings, max_depth=depth)
        plan = replace(plan, rules=plan.rules._replace(max_depth=depth))
        notices.append(
            f"The optimal search is limited to depth {depth}, as each further level takes far longer. "
            f"{flag('max_depth')} or {flag('max_leaf_nodes')} changes that."
        )
    if settings.smoothing is True:
        settings = replace(settings, smoothing=False)
        notices.append(
            f"An optimal tree's leaves are not smoothed, unless {flag('smoothing')} gives a strength."
        )
    return replace(plan, settings=settings), notices


def cache_bytes(plan: Plan) -> int:
    """What `memory_limit` leaves for solved subproblems."""
    limit = plan.settings.memory_limit
    if limit is None:
        return _DEFAULT_CACHE_BYTES
    return min(parse_bytes(limit) - _working_bytes(plan), parse_bytes(limit) // 2)


def _working_bytes(plan: Plan) -> int:
    """About six copies of the table as 32-bit ranks, and three more for each thread of the optimal search."""
    copies = 6 + 3 * plan.threads * (plan.settings.search == "optimal")
    return 4 * copies * plan.rows * (len(plan.schema.features) + 4)


def refuse_unsupported(plan: Plan, in_memory: bool) -> None:
    search, greedy = flag("search", plan.settings.search), flag("search", "greedy")
    if not in_memory or cache_bytes(plan) < 0:
        raise OptionError(
            f"{search} needs all rows in memory on one machine, and {_working_bytes(plan) / 1e6:,.1f} MB to "
            f"work in. Give it a sample of the rows or a larger {flag('memory_limit')}, or use {greedy}."
        )
    if option := unsupported_option(plan):
        raise OptionError(f"{search} does not work with {option}. Leave that out, or use {greedy}.")


def unsupported_option(plan: Plan) -> str:
    """The first that was given, if any."""
    settings, rules = plan.settings, plan.rules
    unsupported = {
        plan.response.unsearchable: bool(plan.response.unsearchable),
        flag("splitter", "random"): rules.random_cuts,
        flag("max_features"): rules.max_features < len(plan.schema.features),
        flag("min_samples_split"): rules.min_split > 2 * rules.min_leaf,
        flag("min_weight_fraction_leaf"): rules.min_weight_share > 0,
        flag("min_impurity_decrease"): rules.min_decrease > 0,
        flag("ccp_alpha"): settings.ccp_alpha > 0,
    }
    if not isinstance(plan.loss, AdditiveLoss):
        unsupported[flag("objective", plan.learning.objective)] = True
    if settings.search == "optimal":  # Its bounds hold only where any subtree may stand under any split.
        unsupported |= {
            flag("monotonic_cst"): bool(rules.direction.any()),
            flag("first_split"): rules.first_column >= 0,
            flag("min_cell"): rules.min_cell > 1,
        }
    return next((option for option, given in unsupported.items() if given), "")


class OutOfTime(Exception):
    """A step would not end within the limit, so it is not begun."""


class Clock:
    """The one time limit of a search. While it is not reached, the clock decides nothing."""

    def __init__(self, settings: Settings) -> None:
        self.seconds = settings.time_limit or (DEFAULT_SECONDS if settings.always_searches else math.inf)
        self.late = False  # Whether time ran out in any step.
        self.reserve = 0.0  # The seconds that a search needs to wind up once it is told to stop.
        self._started = time.monotonic()

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._started

    @property
    def reached(self) -> str:
        return f"The search reached its time limit of {self.seconds:g} s"

    def seconds_until(self, share: float) -> float:
        return share * self.seconds - self.elapsed - self.reserve

    def check(self, share: float = 1.0) -> None:
        if self.seconds_until(share) < self.reserve:
            self.late = True
            raise OutOfTime

    def ticker(self, step: str) -> Callable[[], None]:
        announce(step)
        shown = int(self.elapsed)

        def tick() -> None:
            nonlocal shown
            if (now := int(self.elapsed)) > shown and self.seconds < math.inf:
                shown = now
                announce(f"{step} ({now} s of at most {self.seconds:g})")

        return tick


@dataclass
class Proof:
    holds: bool = False  # Whether no tree within the limits is better.
    better: tuple[Ranking, Shape] | None = None  # A tree that loses less than the one that was given.
    uncovered: list[int] = field(default_factory=list)  # Features with subsets of levels that went untried.


def wide_features(ranking: Ranking) -> list[int]:
    return [order.feature for order in ranking.orders if order.by_subsets and len(order.values) > MOST_LEVELS]


def prove(
    problem: Problem,
    ranking: Ranking,
    kept: Array,
    rows: BinnedRows,
    plan: Plan,
    leaves: int,
    loss: float,
    clock: Clock,
) -> Proof:
    """Look for a tree of so many leaves that loses less than `loss`."""
    proof, wide, covered = Proof(), wide_features(ranking), False
    # Unguarded, wide columns would win by chance. The lookahead tree may still use them.
    if guarded := bool(wide and plan.rules.guard):
        ranking = ranking.without(wide)
        problem = pose(ranking, kept, rows, plan)
    count = len(problem.reach)
    deepest = min(plan.rules.max_depth, leaves - 1, count - 1)
    # Shallow trees go first, so that there is something to show if time runs out.
    for depth in range(min(deepest, 3), min(deepest, _MOST_PROVED_DEPTH) + 1) if ranking.orders else ():
        found, finished, covered = _search.optimal(
            problem,
            depth,
            leaves if leaves < count else ANY_LEAVES,
            loss,
            cache_bytes(plan),
            clock.seconds_until(1),
            plan.threads,
            clock.ticker(f"Searching every tree of depth {depth}"),
        )
        if found is not None and found[0] < loss - problem.tolerance:
            loss, proof.better = found[0], (ranking, found[1])
        if loss <= problem.tolerance:
            return Proof(True, proof.better)
        if not finished:
            clock.late = True
            return proof
    proof.holds = covered and not guarded and deepest <= _MOST_PROVED_DEPTH
    proof.uncovered = wide if guarded or not covered else []
    return proof


# Given a problem, a depth and ascending sizes: each size's loss and tree.
Search = Callable[[Problem, int, Sequence[int]], list[tuple[float, Shape]]]


def ladder(least: int, most: int, every_size_to: int) -> list[int]:
    """Sizes one by one, and then in steps of a third."""
    sizes = [least]
    while sizes[-1] < most:
        sizes.append(
            min(most, sizes[-1] + 1 if sizes[-1] - least + 1 < every_size_to else sizes[-1] * 4 // 3)
        )
    return sizes


def trees_below(
    top: Top,
    sizes: Sequence[int],
    problem: Problem,
    ranking: Ranking,
    rows: BinnedRows,
    plan: Plan,
    searches: tuple[Search, Search | None],
) -> list[Nodes]:
    """For each size, the tree whose open leaves share the spare leaves to the best effect.

    The first search prices each branch at each size. The second, if any, then does the chosen ones again.
    """
    router, (quick, thorough) = Router(top.nodes), searches
    posed = router.apply(ranking.features(problem.ranks, plan.schema.features), len(problem.weight), 1)
    landed = router.apply(rows.features, len(rows), 1)
    branches, largest = {}, {}
    for leaf, opening in top.openings.items():
        own = problem.take(np.flatnonzero(posed == leaf))
        allowed = np.array([order.feature not in opening.without for order in ranking.orders])
        branches[leaf] = replace(
            own, ranks=own.ranks * allowed[:, None]
        )  # A constant column divides nothing.
        largest[leaf] = min(2 ** min(opening.depth, 30), len(own.weight), sizes[-1] - top.leaves + 1)
    has_room = sum(largest.values()) - len(largest) <= sizes[0] - top.leaves
    priced = {}
    for leaf, most in largest.items():
        tried = [most] if has_room else ladder(1, most, 16)
        priced[leaf] = dict(zip(tried, quick(branches[leaf], top.openings[leaf].depth, tried), strict=True))

    trees = []
    for shares in _best_shares(priced, [size - top.leaves for size in sizes]):
        nodes = top.nodes
        for leaf, size in sorted(shares.items(), reverse=True):  # A graft moves only the nodes after it.
            found = [priced[leaf][size]]
            found += thorough(branches[leaf], top.openings[leaf].depth, [size]) if thorough else []
            if len(shape := min(found, key=lambda each: each[0])[1]) > 1:
                own_rows = rows.take(np.flatnonzero(landed == leaf))
                nodes = grafted(nodes, leaf, nodes_from_splits(ranking.splits(shape), own_rows, plan))
        trees.append(nodes)
    return trees


def _best_shares(
    priced: dict[int, dict[int, tuple[float, Shape]]], spares: Sequence[int]
) -> list[dict[int, int]]:
    """A knapsack. For each number of spare leaves: the size of each branch, at the least loss in all."""
    best: dict[int, tuple[float, dict[int, int]]] = {0: (0.0, {})}  # By the spare leaves that are used.
    for leaf, by_size in priced.items():
        before, best = best, {}
        for used, (loss, shares) in before.items():
            for size, (own_loss, _) in by_size.items():
                if (now := used + size - 1) <= spares[-1] and (
                    now not in best or loss + own_loss < best[now][0]
                ):
                    best[now] = loss + own_loss, shares | {leaf: size}
    return [best[min((best[used][0], used) for used in best if used <= spare)[1]][1] for spare in spares]


class Searcher:
    """Grows trees of given sizes on a training table."""

    way = "lookahead"
    least_candidates = 48  # Two for each of two dozen columns, enough to find an XOR among them.

    def __init__(self, table: TrainingTable, clock: Clock, charged: float = 1.0) -> None:
        """`charged` is the share of the outcome's variance that the level guard takes for noise."""
        assert table.whole is not None
        self._charged = charged * table.plan.rules.guard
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
        self.searched = False  # Whether time allowed a search for the final tree.

    @cached_property
    def _ranking(self) -> Ranking:
        started = self.clock.elapsed
        ranking = rank_rows(self._rows, self.plan.schema.features, self.clock.check)
        self.clock.reserve = self.clock.elapsed - started  # Ranking takes about as long as winding up does.
        return ranking

    def _posed(self, without_fold: int | None) -> tuple[Ranking, Problem]:
        return self._ranking, pose(
            self._ranking, self._rows.training_for(without_fold), self._rows, self.plan
        )

    def fold_trees(self, fold: int, sizes: Sequence[int], share: float, step: str) -> list[Nodes]:
        """A tree for each size, ascending, grown without one fold and within a share of the time limit."""
        self.clock.check(share)
        ranking, problem = self._posed(fold)
        if not ranking.orders:
            return [self._greedy(size, fold) for size in sizes]
        return self._trees(
            ranking, problem, fold, sizes, partial(self._look_ahead, _QUICK_WORK, share, step), None
        )

    def final_tree(self, leaves: int, without_fold: int | None = None) -> Grown:
        """The best tree that is found of at most so many leaves or, if time is short, the greedy one."""
        nodes = self._greedy(leaves, without_fold)
        self.proof = Proof(holds=self.plan.settings.search == "optimal")
        with suppress(OutOfTime):
            if leaves > self.fewest_leaves:
                nodes = self._improve_on(nodes, leaves, without_fold)
        # Sums are rounded in proportion to the root's loss, which an outlier can make huge.
        self.blurred = 0 < self._share_lost(nodes, without_fold) < _LEAST_CLEAR_SHARE
        if self.proof.holds and not self.blurred and (self.searched or not self.clock.late):
            self.proved_for = leaves
        return Grown(nodes, kept=self.given_splits(nodes))

    def _improve_on(self, greedy: Nodes, leaves: int, without_fold: int | None) -> Nodes:
        self.clock.check()
        plan, (ranking, problem) = self.plan, self._posed(without_fold)
        if not ranking.orders:
            return greedy
        quick, thorough = (
            partial(self._look_ahead, work, 1, "Looking ahead") for work in (_QUICK_WORK, _WORK)
        )
        if plan.settings.search == "optimal":
            # A shallow optimal search is quick enough to need only a rough start.
            start = quick if min(plan.rules.max_depth, leaves - 1) <= 3 else thorough
            nodes = self._optimal_tree(problem, start, leaves, without_fold)
        else:
            [nodes] = self._trees(ranking, problem, without_fold, [leaves], quick, thorough)
        self.searched = True
        if self.way == "lookahead":  # A taught tree is not meant to fit the training rows better.
            theirs, ours = (self._share_lost(tree, without_fold) for tree in (greedy, nodes))
            is_proved = self.proof.holds and not 0 < ours < _LEAST_CLEAR_SHARE
            # Memorising rare levels lowers the training loss, and is what the guard is there to stop.
            wary = plan.rules.guard and plan.prune != "none"
            suspect = wary and np.isin(greedy.feature, wide_features(ranking)).any()
            if theirs < ours * (1 - 1e-12) and not is_proved and not suspect:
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

    def _trees(
        self,
        ranking: Ranking,
        problem: Problem,
        fold: int | None,
        sizes: Sequence[int],
        quick: Search,
        thorough: Search | None,
    ) -> list[Nodes]:
        rows, plan = self._rows.take(np.flatnonzero(self._rows.training_for(fold))), self.plan
        if (top := self._top(fold)) is not None:
            trees = trees_below(top, sizes, problem, ranking, rows, plan, (quick, thorough))
        else:
            trees = []
            for _, shape in (thorough or quick)(problem, plan.rules.max_depth, sizes):
                trees.append(nodes_from_splits(ranking.splits(shape), rows, plan))
                if len(trees) < len(sizes):
                    self.clock.check()
        if plan.rules.direction.any():
            trees = [RowsByNode(nodes, rows, plan).restate() for nodes in trees]
        return list(map(self._borne_out, trees))

    def _borne_out(self, nodes: Nodes) -> Nodes:
        """Without the splits that real rows do not support. A teacher may divide rows that all agree."""
        needless, given = ~nodes.is_leaf & (nodes.impurity == 0), self.given_splits(nodes)
        if needless.any() and not needless[0]:  # The square of a tiny target is zero throughout.
            nodes = nodes.collapse(needless if given is None else needless & ~given, Stop.PURE)
        return supported(self.table, Grown(nodes, kept=self.given_splits(nodes))).nodes

    def given_splits(self, nodes: Nodes) -> Array | None:
        return None if self.table.given is None else self.table.given.among(nodes)

    def _top(self, without_fold: int | None) -> Top | None:
        """The splits that are not the search's to choose. `first_split` takes its column's best."""
        given, rules = self.table.given, self.plan.rules
        top = None if given is None else given.top(without_fold)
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
        effort = self._effort(problem, sizes[-1], work)
        steps[0] = (sizes[-1], *effort) if len(sizes) == share == 1 else (sizes[-1], effort[0], 2, 1)
        found, finished = _search.lookahead(
            problem,
            min(depth, _MOST_DEPTH),
            np.array(steps, np.int32),
            problem.noise * self._charged,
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
        loss, rows = self.plan.loss, self.table.trained(without_fold)
        if self.plan.rules.direction.any():  # Bounds may have moved the leaves' values.
            risk = loss.at_nodes(nodes, nodes.value[:, None], rows).loss[:, 0]
        else:
            risk = training_risk(Grown(nodes), loss, rows)
        return float(risk[nodes.leaves].sum() / (risk[0] or 1))

    def _effort(self, problem: Problem, leaves: int, work: float) -> tuple[int, int, int]:
        """Candidates, finalists and beam, as native/optimal/lookahead.hpp describes them."""
        columns, rows = problem.ranks.shape
        leaves = min(leaves, rows)
        each = columns * (problem.slots.size + 100 * leaves * problem.width) * math.log2(leaves + 1) ** 2
        least = self.least_candidates if leaves <= 64 else 8
        candidates = int(np.clip(work / each, least, max(128, 2 * columns)))
        return candidates, min(12, 2 + candidates // 12), min(3, 1 + candidates // 64)
