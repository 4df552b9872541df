"""Trees that look further than the next split: by lookahead, or by branch and bound."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from cleartree import _search
from cleartree._support.arrays import Array
from cleartree._support.errors import OptionError, flag
from cleartree._support.runtime import announce, parse_bytes
from cleartree._support.text import counted, listed
from cleartree.learn.answering import strengths_to_try
from cleartree.learn.assembly import CHANCE, RowsByNode, grafted, nodes_from_splits
from cleartree.learn.binning import BinnedRows
from cleartree.learn.cost_complexity import training_risk
from cleartree.learn.grower import Opening, Top, TrainingTable
from cleartree.learn.plan import Plan
from cleartree.learn.pruning import (
    Choice,
    Fold,
    SizeLosses,
    choose,
    fold_leaves,
    met_a_limit,
    risk_path,
    score_fold,
    supported,
    with_stability,
)
from cleartree.learn.ranking import Problem, Ranking, pose, rank_rows
from cleartree.options import Settings
from cleartree.outcomes.losses import AdditiveLoss
from cleartree.tree.nodes import Nodes, Router, Stop
from cleartree.tree.question import Fork

_DEFAULT_OPTIMAL_DEPTH = 3
_DEFAULT_CACHE_BYTES = 512 << 20
DEFAULT_SECONDS = 60.0
MOST_LEVELS = 16  # The most levels whose subsets are all tried, as in native/optimal/problem.hpp.
_ANY_LEAVES = 2**30
_MOST_PROVED_DEPTH = 20
_MOST_DEPTH = 48
_LEAST_CLEAR_SHARE = 1e-7
_WORK = 4e8  # About a second. Effort follows the table's size and never the clock, so that it repeats.
_QUICK_WORK = _WORK / 16
_FOLDS_SHARE = 0.5  # Of the time limit.
_ALWAYS_TRIED = 16  # Leaves.

Found = tuple[float, list[Fork | None]]  # A tree's loss, and its splits in preorder.
Search = Callable[[Problem, int, Sequence[int]], list[Found]]  # Given a depth, for each of ascending sizes.


def plan_search(plan: Plan) -> tuple[Plan, list[str]]:
    """Refuse what a search would have to ignore, and settle the defaults that are its own."""
    refuse_unsupported(plan)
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


def _cache_bytes(plan: Plan) -> int:
    """What `memory_limit` leaves for solved subproblems."""
    limit = plan.settings.memory_limit
    if limit is None:
        return _DEFAULT_CACHE_BYTES
    return min(parse_bytes(limit) - _working_bytes(plan), parse_bytes(limit) // 2)


def _working_bytes(plan: Plan) -> int:
    """About six copies of the table as 32-bit ranks, and three more for each thread of the optimal search."""
    copies = 6 + 3 * plan.threads * (plan.settings.search == "optimal")
    return 4 * copies * plan.rows * (len(plan.schema.features) + 4)


def refuse_unsupported(plan: Plan) -> None:
    search, greedy = flag("search", plan.settings.search), flag("search", "greedy")
    if not plan.response.rows.in_memory or _cache_bytes(plan) < 0:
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

    @property
    def notices(self) -> tuple[str, ...]:
        notice = f"{self.reached}, so another run may give another tree. Raise {flag('time_limit')}."
        return (notice,) if self.late else ()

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


class Searcher:
    """Grows trees of given sizes on a training table."""

    way = "lookahead"
    every_size_to = _ALWAYS_TRIED  # Larger sizes are tried in steps.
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
        self.most_leaves = max(self.fewest_leaves, min(rules.max_leaves or _ANY_LEAVES, most))
        self.searched = False  # Whether time allowed a search for the final tree.

    @cached_property
    def _ranking(self) -> Ranking:
        started = self.clock.elapsed
        ranking = rank_rows(self._rows, self.plan.schema.features, self.clock.check)
        self.clock.reserve = self.clock.elapsed - started  # Ranking takes about as long as winding up does.
        return ranking

    def _posed(self, without_fold: int | None) -> Problem:
        return pose(self._ranking, self._rows.training_for(without_fold), self._rows, self.plan)

    def choose(self) -> Choice:
        if self.table.folds > 1:
            choice = by_trees_of_each_size([self], choose(self.table, self.table.grow))
        else:
            choice = choose(self.table, lambda fold, _: self.final_tree(self.most_leaves, fold))
        return replace(choice, notices=self.clock.notices)

    def fold_trees(self, fold: int, sizes: Sequence[int], share: float, step: str) -> list[Nodes]:
        """A tree for each size, ascending, grown without one fold and within a share of the time limit."""
        self.clock.check(share)
        if not (problem := self._posed(fold)).orders:
            return [self._greedy(size, fold) for size in sizes]
        return self._trees(problem, fold, sizes, partial(self._look_ahead, _QUICK_WORK, share, step))

    def final_tree(self, leaves: int, without_fold: int | None = None) -> Nodes:
        """The best tree that is found of at most so many leaves or, if time is short, the greedy one."""
        nodes = self._greedy(leaves, without_fold)
        with suppress(OutOfTime):
            if leaves > self.fewest_leaves:
                nodes = self._improve_on(nodes, leaves, without_fold)
        return nodes

    def _improve_on(self, greedy: Nodes, leaves: int, without_fold: int | None) -> Nodes:
        self.clock.check()
        if not (problem := self._posed(without_fold)).orders:
            return greedy
        nodes, self.searched = self._best_tree(problem, leaves, without_fold), True
        if self._yields_to(greedy, nodes, without_fold):
            return greedy
        # Say where a limit, and not the search, made a leaf.
        stop, rules = nodes.stop.copy(), self.plan.rules
        stop[(stop == Stop.SEARCH) & (nodes.depth == rules.max_depth)] = Stop.MAX_DEPTH
        stop[(stop == Stop.SEARCH) & (len(nodes.leaves) == rules.max_leaves)] = Stop.MAX_LEAF_NODES
        return replace(nodes, stop=stop)

    def _best_tree(self, problem: Problem, leaves: int, without_fold: int | None) -> Nodes:
        searches = [partial(self._look_ahead, work, 1, "Looking ahead") for work in (_QUICK_WORK, _WORK)]
        return self._trees(problem, without_fold, [leaves], *searches)[0]

    def _yields_to(self, greedy: Nodes, found: Nodes, without_fold: int | None) -> bool:
        # Memorising rare levels lowers the training loss, and is what the guard is there to stop.
        is_wary = self.plan.rules.guard and self.plan.prune != "none"
        if is_wary and np.isin(greedy.feature, _wide_features(self._ranking)).any():
            return False
        return self._share_lost(greedy, without_fold) < self._share_lost(found, without_fold) * (1 - 1e-12)

    def _trees(
        self, problem: Problem, fold: int | None, sizes: Sequence[int], *searches: Search
    ) -> list[Nodes]:
        """A tree for each size. The last of the searches is the most thorough."""
        rows, plan = self._rows.take(np.flatnonzero(self._rows.training_for(fold))), self.plan
        if (top := self._top(fold)) is not None:
            trees = self._trees_below(top, problem, rows, sizes, *searches)
        else:
            trees = []
            for _, forks in searches[-1](problem, plan.rules.max_depth, sizes):
                trees.append(nodes_from_splits(forks, rows, plan))
                if len(trees) < len(sizes):
                    self.clock.check()
        if plan.rules.direction.any():
            trees = [RowsByNode(nodes, rows, plan).restate() for nodes in trees]
        return list(map(self._borne_out, trees))

    def _trees_below(
        self, top: Top, problem: Problem, rows: BinnedRows, sizes: Sequence[int], *searches: Search
    ) -> list[Nodes]:
        """For each size, the tree whose open leaves share the spare leaves to the best effect.

        The first search prices each branch at each size. Any other then does the chosen ones again.
        """
        router, (quick, *thorough), plan = Router(top.nodes), searches, self.plan
        place = router.apply(problem.features(plan.schema.features), len(problem.weight), 1)
        landed = router.apply(rows.features, len(rows), 1)
        branches, largest, priced, trees = {}, {}, {}, []
        for leaf, (depth, without) in top.openings.items():
            own = problem.take(np.flatnonzero(place == leaf))
            allowed = np.array([[order.feature not in without] for order in problem.orders])
            branches[leaf] = replace(own, ranks=own.ranks * allowed), depth  # A constant divides nothing.
            largest[leaf] = min(2 ** min(depth, 30), len(own.weight), sizes[-1] - top.leaves + 1)
        has_room = sum(largest.values()) - len(largest) <= sizes[0] - top.leaves
        for leaf, most in largest.items():
            tried = [most] if has_room else _ladder(1, most, _ALWAYS_TRIED)
            priced[leaf] = dict(zip(tried, quick(*branches[leaf], tried), strict=True))
        for shares in _best_shares(priced, [size - top.leaves for size in sizes]):
            nodes = top.nodes
            for leaf, size in sorted(shares.items(), reverse=True):  # A graft moves only the nodes after it.
                found = [priced[leaf][size], *(search(*branches[leaf], [size])[0] for search in thorough)]
                if len(forks := min(found, key=lambda each: each[0])[1]) > 1:
                    own_rows = rows.take(np.flatnonzero(landed == leaf))
                    nodes = grafted(nodes, leaf, nodes_from_splits(forks, own_rows, plan))
            trees.append(nodes)
        return trees

    def _borne_out(self, nodes: Nodes) -> Nodes:
        """Without the splits that real rows do not support. A teacher may divide rows that all agree."""
        needless = ~nodes.is_leaf & (nodes.impurity == 0)
        if needless.any() and not needless[0]:  # The square of a tiny target is zero throughout.
            nodes = nodes.collapse(needless & ~self.table.kept(nodes), Stop.PURE)
        return supported(self.table, nodes)

    def _top(self, without_fold: int | None) -> Top | None:
        """The splits that are not the search's to choose. `first_split` takes its column's best."""
        given, rules = self.table.given, self.plan.rules
        top = None if given is None else given.top(without_fold)
        if rules.first_column < 0 or (top is not None and (top.leaves > 1 or not top.openings)):
            return top
        depth, without = Opening(rules.max_depth) if top is None else top.openings[0]
        stump = self.table.grow(without_fold, rules=rules._replace(max_leaves=2)).without_figures(CHANCE)
        below = stump.leaves.tolist() if len(stump) > 1 and depth > 1 else []
        return Top(stump, 2, dict.fromkeys(below, Opening(depth - 1, without)))

    def _look_ahead(
        self, work: float, share: float, step: str, problem: Problem, depth: int, sizes: Sequence[int]
    ) -> list[Found]:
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
        return [(loss, problem.forks(tree)) for loss, tree in reversed(found)]

    def _greedy(self, leaves: int, without_fold: int | None) -> Nodes:
        rules = self.plan.rules._replace(max_leaves=max(2, leaves)) if leaves < self.most_leaves else None
        nodes = supported(self.table, self.table.grow(without_fold, rules=rules)).without_figures(CHANCE)
        return nodes if leaves > 1 else nodes.collapse(~nodes.is_leaf, Stop.SEARCH)

    def _share_lost(self, nodes: Nodes, without_fold: int | None) -> float:
        """The training loss, as a share of a single leaf's."""
        loss, rows = self.plan.loss, self.table.trained(without_fold)
        if self.plan.rules.direction.any():  # Bounds may have moved the leaves' values.
            risk = loss.at_nodes(nodes, nodes.value[:, None], rows).loss[:, 0]
        else:
            risk = training_risk(nodes, loss, rows)
        return float(risk[nodes.leaves].sum() / (risk[0] or 1))

    def _effort(self, problem: Problem, leaves: int, work: float) -> tuple[int, int, int]:
        """Candidates, finalists and beam, as native/optimal/lookahead.hpp describes them."""
        columns, rows = problem.ranks.shape
        leaves = min(leaves, rows)
        each = columns * (problem.slots.size + 100 * leaves * problem.width) * math.log2(leaves + 1) ** 2
        least = self.least_candidates if leaves <= 64 else 8
        candidates = int(np.clip(work / each, least, max(128, 2 * columns)))
        return candidates, min(12, 2 + candidates // 12), min(3, 1 + candidates // 64)


def _wide_features(ranking: Ranking) -> list[int]:
    return [each.feature for each in ranking.orders if each.by_subsets and len(each.values) > MOST_LEVELS]


def _ladder(least: int, most: int, every_size_to: int) -> list[int]:
    """Sizes one by one, and then in steps of a third."""
    sizes = [least]
    while (last := sizes[-1]) < most:
        sizes.append(min(most, last + 1 if last - least + 1 < every_size_to else last * 4 // 3))
    return sizes


def _best_shares(priced: dict[int, dict[int, Found]], spares: Sequence[int]) -> list[dict[int, int]]:
    """A knapsack. For each number of spare leaves: the size of each branch, at the least loss in all."""
    best: dict[int, tuple[float, dict[int, int]]] = {0: (0.0, {})}  # By the spare leaves that are used.
    for leaf, by_size in priced.items():
        before, best = best, {}
        for used, (loss, shares) in before.items():
            for size, (own_loss, _) in by_size.items():
                now = used + size - 1
                if now <= spares[-1] and (now not in best or loss + own_loss < best[now][0]):
                    best[now] = loss + own_loss, shares | {leaf: size}
    return [best[min((best[used][0], used) for used in best if used <= spare)[1]][1] for spare in spares]


class Prover(Searcher):
    """Goes on from the lookahead's final tree by branch and bound, and says what it could not prove."""

    _holds = True  # Whether no tree within the limits is better than the last that was found.
    _uncovered: Sequence[int] = ()  # Features with subsets of levels that went untried.
    _leaves = 0  # The limit on the final tree's.

    def choose(self) -> Choice:
        choice = super().choose()
        doubt = self._doubt(choice)
        return replace(choice, notices=(doubt,) if doubt else (), proved_optimal=not doubt)

    def final_tree(self, leaves: int, without_fold: int | None = None) -> Nodes:
        nodes = super().final_tree(leaves, without_fold)
        self._leaves, self._is_blurred = leaves, self._blurs(nodes, without_fold)
        return nodes

    def _blurs(self, nodes: Nodes, without_fold: int | None) -> bool:
        """Sums are rounded in proportion to the root's loss, which an outlier can make huge."""
        return 0 < self._share_lost(nodes, without_fold) < _LEAST_CLEAR_SHARE

    def _yields_to(self, greedy: Nodes, found: Nodes, without_fold: int | None) -> bool:
        is_proved = self._holds and not self._blurs(found, without_fold)
        return not is_proved and super()._yields_to(greedy, found, without_fold)

    def _best_tree(self, problem: Problem, leaves: int, without_fold: int | None) -> Nodes:
        plan, kept = self.plan, self._rows.training_for(without_fold)
        deepest = min(plan.rules.max_depth, leaves - 1)
        work = _QUICK_WORK if deepest <= 3 else _WORK  # A shallow proof needs only a rough start.
        [(loss, forks)] = self._look_ahead(work, 1, "Looking ahead", problem, plan.rules.max_depth, [leaves])
        wide, covered, finished = _wide_features(self._ranking), False, True
        # Unguarded, wide columns would win by chance. The lookahead tree may still use them.
        if guarded := bool(wide and plan.rules.guard):
            problem = pose(self._ranking.without(wide), kept, self._rows, plan)
        deepest = min(deepest, len(problem.reach) - 1)
        # Shallow trees go first, so that there is something to show if time runs out.
        depths = range(min(deepest, 3), min(deepest, _MOST_PROVED_DEPTH) + 1) if problem.orders else ()
        for depth in depths:
            if loss <= problem.tolerance or not finished:
                break
            found, finished, covered = _search.optimal(
                problem,
                depth,
                leaves if leaves < len(problem.reach) else _ANY_LEAVES,
                loss,
                _cache_bytes(plan),
                self.clock.seconds_until(1),
                plan.threads,
                self.clock.ticker(f"Searching every tree of depth {depth}"),
            )
            if found is not None and found[0] < loss - problem.tolerance:
                loss, forks = found[0], problem.forks(found[1])
        if loss > problem.tolerance:
            self.clock.late |= not finished
            self._holds = finished and covered and not guarded and deepest <= _MOST_PROVED_DEPTH
            self._uncovered = wide if finished and (guarded or not covered) else []
        return nodes_from_splits(forks, self._rows.take(np.flatnonzero(kept)), plan)

    def _doubt(self, choice: Choice) -> str:
        """Empty for the very optimum under the user's own limits."""
        if self._is_blurred:
            return (
                "The tree is not proved optimal, because what it still loses is too small to tell from "
                "rounding. Look for outliers in the target or the weights."
            )
        if self._uncovered:
            names = listed([repr(self.plan.schema.features[at].name) for at in self._uncovered], most=3)
            return (
                f"The tree is not proved optimal: {names} can be divided in too many ways to try them all. "
                f"The proof covers columns of up to {MOST_LEVELS} levels, and any that are {flag('ordinal')}."
            )
        if not self._holds or (self.clock.late and not self.searched):
            cause = self.clock.reached if self.clock.late else "The search cannot go deep enough"
            return (
                f"{cause}, so this is the best tree it found and is not proved optimal. "
                f"Lower {flag('max_depth')}, or raise {flag('time_limit')}."
            )
        unpruned = f"{flag('prune', 'none')} gives the optimum under the limits."
        if choice.prune == "holdout":
            searched = "The tree was searched on part of the rows and pruned"
            return f"{searched}, so it is not proved optimal. {unpruned}"
        if self._leaves < self.most_leaves and choice.nodes.impurity[choice.nodes.leaves].any():
            return (
                f"Cross-validation chose at most {counted(self._leaves, 'leaf', 'leaves')}. No tree of that "
                f"size within the limits fits the training rows better, but a larger one may. {unpruned}"
            )
        if choice.strength:
            return "The splits are optimal, but smoothing moved the leaves' values, so the tree is not."
        return ""


def by_trees_of_each_size(searchers: Sequence[Searcher], greedy: Choice) -> Choice:
    """The first searcher's tree, unless a second clearly beats it in the folds.

    Pruning one searched tree tests worse, since its top splits were chosen for the sake of those below.
    """
    searcher = searchers[0]
    table, plan, strengths = searcher.table, searcher.plan, strengths_to_try(searcher.plan)
    sizes, scored = _sizes_to_try(searcher, greedy), list[list[list[Fold]]]()  # By fold, searcher and size.
    with suppress(OutOfTime):
        for fold in range(table.folds):
            step = f"Cross-validating: fold {fold + 1} of {table.folds}"
            trees = [each.fold_trees(fold, sizes, _FOLDS_SHARE, step) for each in searchers]
            scored.append([[score_fold(table, nodes, fold, strengths) for nodes in own] for own in trees])
    if len(scored) < 2:  # There was no time to search them.
        nodes = risk_path(table, searcher.final_tree(len(greedy.nodes.leaves))).nodes
        return replace(greedy, nodes=nodes, grown_by=searcher.way if searcher.searched else "")

    by_searcher = list(zip(*scored, strict=True))
    lead = _at_best_size(by_searcher[0]) - _at_best_size(by_searcher[-1])
    winner = -1 if lead.mean() > lead.std(ddof=1) / np.sqrt(len(lead)) else 0
    searcher, by_fold = searchers[winner], by_searcher[winner]
    totals = np.array([np.stack([each.totals for each in by_size], axis=1) for by_size in by_fold])
    scores = SizeLosses.pool(np.array(sizes), np.zeros(0), totals, [each[0] for each in by_fold], plan)
    size, best = scores.choose(plan)
    path, folds = risk_path(table, searcher.final_tree(sizes[size])), [each[size] for each in by_fold]
    # The penalty that prunes the final tree to each size, or below it.
    alphas = path.alphas[np.maximum(np.searchsorted(path.splits_at(path.alphas), sizes) - 1, 0)]
    return Choice(
        with_stability(path.nodes, folds),
        plan.prune,
        strengths[best],
        sizes=() if plan.prune == "none" else replace(scores, alphas=alphas).table(),
        folds=len(folds),
        fold_leaves=fold_leaves(folds, strengths[best], plan),
        size_by=scores.reason(size, plan, capped=met_a_limit(path.nodes, plan)),
        grown_by=searcher.way,
    )


def _at_best_size(by_fold: Sequence[Sequence[Fold]]) -> Array:
    """Each fold's loss, at the first strength and the size that loses least in all."""
    losses = np.array([[each.totals[0, 0] for each in by_size] for by_size in by_fold])
    return np.asarray(losses[:, losses.sum(axis=0).argmin()])


def _sizes_to_try(searcher: Searcher, greedy: Choice) -> Sequence[int]:
    """Greedy trees are quick, and show what sizes the data can bear."""
    fewest, most = searcher.fewest_leaves, searcher.most_leaves
    if searcher.plan.prune == "none":
        return [most]
    borne = min(greedy.sizes, key=lambda size: size.loss).leaves
    return _ladder(fewest, min(most, max(fewest - 1 + _ALWAYS_TRIED, borne * 3 // 2)), searcher.every_size_to)
