"""Choosing a tree's size and smoothing on held-out rows: by cross-validation, or on a hold-out."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.runtime import announce, explaining_lack_of_threads
from cleartree._support.text import counted
from cleartree.data.partition import Partitioned, partition, partition_in_time
from cleartree.data.rows import TIME, Rows
from cleartree.learn.answering import smoothed, strengths_to_try
from cleartree.learn.assembly import CHANCE
from cleartree.learn.cost_complexity import Path, training_risk
from cleartree.learn.grower import TrainingTable
from cleartree.learn.plan import Plan
from cleartree.metrics.tally import settle
from cleartree.outcomes.learning import STRATUM, FoldLeaves
from cleartree.outcomes.losses import NodeLosses
from cleartree.tree.fitted import SizeScore
from cleartree.tree.nodes import Nodes, Stop

# Grows a tree without one fold, or on all rows, with this many threads.
Grow = Callable[[int | None, int], Nodes]

_HELD_OUT = 0.25  # The share of the training rows that `prune="holdout"` prunes with.
_VALUES_AT_ONCE = 2_000_000
_CELLS_FOR_ONE_THREAD = 500_000  # A thread of a pool cannot hear Ctrl-C, so its tree must be quick.
_KEPT_GAIN = 0.988
TAUGHT_FOLDS = 5
_DEPTH = 4
_WEAK_GAIN = 0.1  # As a share of one leaf's held-out loss.
_MOST_LARGE_LEAVES = 20
_MOST_SUBTREES = 48  # That are judged one by one. Up to 16, they include every size.


def table_in_folds(plan: Plan) -> tuple[TrainingTable, list[str]]:
    """The binned rows, in folds if there are enough of them, and notices."""
    rows, holdout = plan.response.rows, plan.prune == "holdout"
    if plan.given_folds is not None and not holdout:
        folds = rows.map(lambda whole, folds: (whole, folds), [plan.given_folds])
        return TrainingTable.of(plan, folds, int(plan.given_folds.max()) + 1), []
    count, reason = _count_folds(plan)
    if count < 2:
        return TrainingTable.of(plan), [f"The tree is not pruned or smoothed, because {reason}."]
    notices = []
    if holdout and not plan.brief:
        notices.append("The tree grew on three quarters of the training rows, and the rest pruned it.")
    if all(rows.collect(lambda part: TIME in part.carried)):
        periods = partition_in_time(rows, [1 - _HELD_OUT, _HELD_OUT] if holdout else [1.0] * (count + 1))
        used = np.unique(np.concatenate(periods.collect(lambda dealt: np.unique(dealt[1]))))
        if len(used) > (1 if holdout else 2):
            folds = periods.map(partial(_as_forward_folds, used))
            return TrainingTable.of(plan, folds, len(used) - 1, forward=True), notices
        notices.append("The folds are random, because the training rows hold too few distinct times.")
    shares = [_HELD_OUT, 1 - _HELD_OUT] if holdout else [1.0] * count
    folds = partition(rows, shares, plan.rules.seed, stratify=partial(_strata, plan.learning.strata))
    return TrainingTable.of(plan, folds, 1 if holdout else count), notices


def _strata(of_outcome: Callable[[Rows], Array], rows: Rows) -> Array:
    return rows.carried[STRATUM] if STRATUM in rows.carried else of_outcome(rows)


def _as_forward_folds(used: Array, folded: Partitioned) -> Partitioned:
    return folded[0], (np.searchsorted(used, folded[1]) - 1).astype(np.int32)


def _wanted_folds(plan: Plan) -> int:
    return plan.settings.cv or (10 if plan.rows <= 100_000 else 5 if plan.rows <= 1_000_000 else 3)


def _count_folds(plan: Plan) -> tuple[int, str]:
    """With the reason, if they are fewer than were wanted."""
    wanted = _wanted_folds(plan)
    limits = {"": wanted, f"there are only {counted(plan.rows, 'training row')}": plan.rows // 2}
    limits |= plan.response.fold_limits
    if plan.grouped:
        groups = len(np.unique(np.concatenate(plan.response.rows.collect(partial(_some_groups, wanted)))))
        limits[f"the training rows hold only {counted(groups, 'group')}"] = groups
    reason = min(limits, key=limits.__getitem__)
    return limits[reason], reason


def about_few_folds(choice: "Choice", plan: Plan) -> list[str]:
    """It is said once the tree is chosen, since a teacher takes the folds in pairs."""
    is_taught = choice.grown_by and plan.settings.search == "auto" and plan.settings.cv is None
    usual = TAUGHT_FOLDS if is_taught else _wanted_folds(plan)
    if 1 < choice.folds < usual and plan.given_folds is None and (reason := _count_folds(plan)[1]):
        return [f"Cross-validation uses {choice.folds} folds and not {usual}, because {reason}."]
    return []


def _some_groups(most: int, rows: Rows) -> Array:
    return np.zeros(0, np.int64) if rows.group is None else np.unique(rows.group)[:most]


@dataclass(frozen=True)
class Fold:
    """A tree that grew without one fold, and its losses there. Totals are of those and of their squares."""

    path: Path
    held_out: NodeLosses

    @property
    def totals(self) -> Array:
        """Of the whole tree, by strength."""
        leaves = self.path.nodes.leaves
        return np.array([each[leaves].sum(axis=0) for each in (self.held_out.loss, self.held_out.squares)])

    def totals_at(self, alphas: Array) -> list[Array]:
        """By penalty and strength."""
        with np.errstate(over="ignore", invalid="ignore"):
            return [self.path.total_at(alphas, each) for each in (self.held_out.loss, self.held_out.squares)]


def score_fold(table: TrainingTable, nodes: Nodes, fold: int, strengths: Sequence[float]) -> Fold:
    path, loss_of = risk_path(table, nodes, fold), table.plan.loss
    # With hundreds of classes, a value for each node, strength and class would fill memory.
    step = max(_VALUES_AT_ONCE // nodes.observed.size, 1)
    wants_outcomes = table.plan.settings.goal is not None
    scored = []
    for first in range(0, len(strengths), step):
        values = smoothed(nodes, strengths[first : first + step], table.plan)
        losses = loss_of.at_nodes(nodes, values, table.held_out(fold))
        scored.append(losses := losses if wants_outcomes else replace(losses, outcomes=None))
    loss, squares = np.hstack([each.loss for each in scored]), np.hstack([each.squares for each in scored])
    return Fold(path, replace(losses, loss=loss, squares=squares))


def _without_values(fold: Fold) -> Fold:
    """Once it is scored, only an operating point needs more of a fold's tree than its splits."""
    empty = np.empty((len(fold.path.nodes), 0))
    nodes = replace(fold.path.nodes, counts=empty, observed=empty, value=empty)
    return replace(fold, path=replace(fold.path, nodes=nodes))


def grow_folds(table: TrainingTable, grow: Grow, strengths: Sequence[float]) -> tuple[Nodes, list[Fold]]:
    """The tree on all rows, and the folds' trees."""
    plan, count = table.plan, table.folds

    def one_fold(fold: int, threads: int = 1) -> Fold:
        announce(f"Cross-validating: fold {fold + 1} of {count}")
        scored = score_fold(table, grow(fold, threads), fold, strengths)
        return scored if plan.settings.goal else _without_values(scored)

    cells = plan.rows * max(len(plan.schema.features), sum(plan.response.class_counts))
    quick = cells <= _CELLS_FOR_ONE_THREAD and table.whole is not None and not plan.settings.always_searches
    if plan.threads == 1 or not quick:
        folds = [one_fold(fold, plan.threads) for fold in range(count)]
        announce("Growing the tree")
        return grow(None, plan.threads), folds
    pool = ThreadPoolExecutor(plan.threads)
    try:
        with explaining_lack_of_threads():
            whole = pool.submit(grow, None, 1)
            folds = list(pool.map(one_fold, range(count)))
        return whole.result(), folds
    finally:
        pool.shutdown(cancel_futures=True)


@dataclass(frozen=True)
class SizeLosses:
    """Held-out loss by size (smallest first) and strength."""

    leaves: Array
    alphas: Array  # The least penalty that gives each size.
    loss: Array
    standard_error: Array
    gain_error: Array  # By size: the standard error of its lead over the smallest, paired fold by fold.

    @staticmethod
    def along(path: Path, folds: Sequence[Fold], plan: Plan, *, whole: bool = False) -> "SizeLosses":
        """Of each subtree. With `whole`, the last is the whole tree, even if some splits save nothing."""
        leaves, least = path.splits_at(path.alphas) + 1, path.alphas
        if whole and leaves[-1] < len(path.nodes.leaves):
            leaves, least = np.append(leaves, len(path.nodes.leaves)), np.append(least, 0)
        # Other trees stand in for this one in the folds, but a hold-out scores it as it is.
        alphas = _typical_alphas(path)[: len(leaves)] if len(folds) > 1 else least
        totals = np.array([fold.totals_at(alphas) for fold in folds])
        return SizeLosses.pool(leaves, least, totals, folds, plan)

    @staticmethod
    def pool(leaves: Array, alphas: Array, totals: Array, folds: Sequence[Fold], plan: Plan) -> "SizeLosses":
        """From each fold's totals, by size. The variance of the mean loss is (mean l² - (mean l)²) / n."""
        (losses, squares), weights = totals.swapaxes(0, 1), np.array([each.held_out.weight for each in folds])
        rows = plan.rows if len(folds) > 1 else plan.rows * _HELD_OUT
        total = weights.sum()
        loss = np.maximum(losses.sum(axis=0) / total, 0)
        with np.errstate(over="ignore", invalid="ignore"):
            variance = np.nan_to_num(np.maximum(squares.sum(axis=0) / total - loss**2, 0), posinf=0) / rows
        if plan.grouped and len(folds) > 1:  # Rows of a group err together, which only whole folds show.
            between = np.square(losses - loss * weights[:, None, None]).sum(axis=0) / total**2
            variance = np.maximum(variance, between * len(weights) / (len(weights) - 1))
        leads = (losses[:, :1, 0] - losses[..., 0]) / total
        spread = leads - np.outer(weights / total, leads.sum(axis=0))
        gain_error = np.hypot.reduce(spread, axis=0) * np.sqrt(len(weights) / max(1, len(weights) - 1))
        return SizeLosses(leaves, alphas, settle(loss), settle(np.sqrt(variance)), settle(gain_error, 20))

    def choose(self, plan: Plan) -> tuple[int, int]:
        """The size that the pruning rule picks at the first strength, and the best strength at that size."""
        loss = self.loss[:, 0]
        size = best = int(np.argmax(loss <= loss.min() + 1e-9 * loss[0]))
        if plan.prune == "1se":
            size = int(np.argmax(loss <= loss[best] + self.standard_error[best, 0]))
        elif plan.prune == "auto" and not plan.settings.chooses_cutoff:  # A goal needs every level of risk.
            gain = loss[0] - loss
            # Noise seldom beats one leaf at all. A few heavy rows can, so uneven weights must show more.
            errors = 0.5 + 1.25 * max(0.0, 1 - plan.scale.copies / plan.rows)
            is_real = gain[best] > errors * self.gain_error[best]
            size = int(np.argmax(gain >= _KEPT_GAIN * gain[best])) if is_real else 0
        elif plan.prune == "none":
            size = len(loss) - 1
        return size, int(np.argmin(self.loss[size]))

    def reason(self, size: int, plan: Plan, *, capped: bool) -> str:
        """What decided the size, where that was not simply the rule. `capped` is about the largest tree."""
        if plan.prune == "none":
            return ""
        if capped and size == len(self.loss) - 1:
            return "limit"
        if not size and plan.rules.first_column >= 0:
            return "first_split"
        if plan.prune == "auto" and plan.settings.chooses_cutoff:
            return "goal"
        return "no gain" if plan.prune == "auto" and not size else ""

    def table(self) -> tuple[SizeScore, ...]:
        columns = (self.leaves, self.alphas, self.loss[:, 0], self.standard_error[:, 0])
        return tuple(SizeScore(*row) for row in zip(*(column.tolist() for column in columns), strict=True))


def _typical_alphas(path: Path) -> Array:
    """A penalty inside the range that gives each subtree, and last one that removes nothing.

    It is the geometric mean of the range's ends, as in CART.
    """
    return np.concatenate([[np.inf], np.sqrt(path.alphas[:-1]) * np.sqrt(path.alphas[1:]), [-1]])


def reduce_error(nodes: Nodes, loss: Array) -> tuple[Array, int]:
    """Reduced-error pruning: the nodes to make leaves at the first strength, and then the best strength."""
    totals, made_leaves = loss.copy(), nodes.is_leaf.copy()
    for tier in reversed(nodes.tiers):
        splits = tier[~nodes.is_leaf[tier]]
        below = totals[nodes.left[splits]] + totals[nodes.right[splits]]
        gains_nothing = loss[splits, 0] <= below[:, 0] + 1e-12 * loss[0, 0]
        made_leaves[splits] = cut = gains_nothing & ~nodes.joints[splits]
        totals[splits[~cut]] = below[~cut]
    return made_leaves, int(np.argmin(settle(totals[0])))


def with_stability(nodes: Nodes, folds: Sequence[Fold]) -> Nodes:
    """For each top split, the share of the folds' trees that use the same columns down to it and at it."""
    agreeing = np.where(~nodes.is_leaf & (nodes.depth < _DEPTH), 0.0, np.nan)
    for fold in folds:
        other, pairs = fold.path.nodes, [(0, 0)]
        while pairs:
            node, twin = pairs.pop()
            if np.isnan(agreeing[node]) or nodes.feature[node] != other.feature[twin]:
                continue
            agreeing[node] += 1
            twins = [other.left[twin], other.right[twin]]
            # Levels are listed for the lighter side, which may be the other one in a fold.
            listed = nodes.levels(node)
            if len(listed) and len(other.levels(twin)):
                mostly_listed = 2 * np.isin(listed, other.levels(twin)).sum() >= len(listed)
                if mostly_listed != (nodes.others_left[node] == other.others_left[twin]):
                    twins.reverse()
            pairs += zip((nodes.left[node], nodes.right[node]), twins, strict=True)
    return replace(nodes, stability=agreeing / len(folds))


@dataclass(frozen=True)
class Choice:
    """A tree of the right size, and how that was decided."""

    nodes: Nodes
    prune: str = "none"
    strength: float = 0.0
    sizes: tuple[SizeScore, ...] = ()
    folds: int = 0
    fold_leaves: Sequence[FoldLeaves] = ()  # Needed only for an operating point.
    for_goal: str = ""  # How it was grown for a goal: as a taught "tree" or "list", or on "weights".
    without_fold: int | None = None  # The hold-out, if the tree did not grow on all rows.
    size_by: str = ""  # As `SizeLosses.reason` gives it.
    notices: tuple[str, ...] = ()
    min_leaf: int = 0  # The least leaf under which it grew, if that is not the plan's.
    large_leaves: bool = False  # Whether the least leaf was raised for a weak signal.
    grown_by: str = ""  # The search that found the splits, if they are not greedy.
    proved_optimal: bool = False


def choose(table: TrainingTable, grow: Grow) -> Choice:
    def grow_supported(without_fold: int | None, threads: int) -> Nodes:
        return supported(table, grow(without_fold, threads))

    if table.folds:
        return (_by_cross_validation if table.folds > 1 else _by_hold_out)(table, grow_supported)
    announce("Growing the tree")
    return Choice(grow_supported(None, table.plan.threads), strength=min(strengths_to_try(table.plan)))


def supported(table: TrainingTable, nodes: Nodes) -> Nodes:
    """The tree without the splits that its outcome rules out."""
    if (unsupported := table.plan.response.unsupported_splits) is None:
        return nodes
    why = Stop.MIN_LEAF if table.plan.prune == "none" else Stop.PRUNED
    return nodes.collapse(unsupported(nodes) & ~table.kept(nodes), why)


def _by_cross_validation(table: TrainingTable, grow: Grow) -> Choice:
    plan, strengths = table.plan, strengths_to_try(table.plan)
    grown, folds = grow_folds(table, grow, strengths)
    path = risk_path(table, grown)
    scores, nodes = SizeLosses.along(path, folds, plan, whole=plan.prune == "none"), path.nodes
    size, best = scores.choose(plan)
    if plan.prune != "none":
        nodes = nodes.collapse(_keeping_first_split(nodes, path.cut(scores.alphas[size]), plan))
    if plan.settings.algorithm == "cart":  # Branches that were merged in another way have no counterparts.
        nodes = with_stability(nodes, folds)
    leaves = fold_leaves(folds, strengths[best], plan, _typical_alphas(path)[size])
    reason = scores.reason(size, plan, capped=met_a_limit(grown, plan))
    return Choice(nodes, plan.prune, strengths[best], scores.table(), len(folds), leaves, size_by=reason)


def _by_hold_out(table: TrainingTable, grow: Grow) -> Choice:
    plan, strengths, grown = table.plan, strengths_to_try(table.plan), grow(0, table.plan.threads)
    made_leaves, best = reduce_error(grown, score_fold(table, grown, 0, strengths).held_out.loss)
    nodes = grown.collapse(_keeping_first_split(grown, made_leaves & ~table.kept(grown), plan))
    # The table of sizes follows the path of the pruned tree, whose splits the hold-out has borne out.
    fold = score_fold(table, nodes.without_figures(CHANCE), 0, [strengths[best]])
    sizes = SizeLosses.along(fold.path, [fold], plan).table()
    leaves = fold_leaves([fold], strengths[best], plan)
    return Choice(fold.path.nodes, "holdout", strengths[best], sizes, 0, leaves, without_fold=0)


def every_subtree(table: TrainingTable) -> list[Choice]:
    """The greedy tree's sizes from the smallest, each with the folds' trees pruned alike."""
    plan, strength = table.plan, strengths_to_try(table.plan)[0]
    if table.folds > 1:
        grown, folds = grow_folds(table, table.grow, [strength])
        path = risk_path(table, with_stability(grown, folds))
        typical, count = _typical_alphas(path), len(folds)
    else:  # A hold-out scores the very tree.
        folds = [score_fold(table, table.grow(0), 0, [strength])]
        path, typical, count = folds[0].path, folds[0].path.alphas, 0
    subtrees, steps = [], np.geomspace(1, len(path.alphas), _MOST_SUBTREES).tolist()
    for size in sorted({round(step) - 1 for step in steps}):
        nodes = path.nodes.collapse(_keeping_first_split(path.nodes, path.cut(path.alphas[size]), plan))
        leaves = fold_leaves(folds, strength, plan, typical[size])
        subtrees.append(Choice(nodes, plan.prune, strength, folds=count, fold_leaves=leaves))
    return subtrees


def met_a_limit(nodes: Nodes, plan: Plan) -> bool:
    """Whether the user's limit on depth or leaves stopped growth anywhere."""
    limited = plan.settings.max_depth or plan.settings.max_leaf_nodes
    return bool(limited and ((nodes.stop == Stop.MAX_DEPTH) | (nodes.stop == Stop.MAX_LEAF_NODES)).any())


def risk_path(table: TrainingTable, nodes: Nodes, without_fold: int | None = None) -> Path:
    """The path of a tree that keeps its risks, so that it can be pruned further without its rows."""
    risk = training_risk(nodes, table.plan.loss, table.trained(without_fold))
    return Path.of(replace(nodes, risk=risk), risk, table.kept(nodes))


def _keeping_first_split(nodes: Nodes, made_leaves: Array, plan: Plan) -> Array:
    is_first = (np.arange(len(nodes)) == 0) | (nodes.joints & (nodes.asked_by == 0))
    return np.asarray(made_leaves & ~is_first) if plan.rules.first_column >= 0 else made_leaves


def fold_leaves(
    folds: Sequence[Fold], strength: float, plan: Plan, alpha: float = -np.inf
) -> list[FoldLeaves]:
    """What a goal needs of the folds' trees, each pruned at a penalty."""
    found = []
    for fold in folds if plan.settings.goal else ():
        nodes, outcomes = fold.path.nodes, fold.held_out.outcomes
        assert outcomes is not None
        ends = _keeping_first_split(nodes, fold.path.cut(alpha), plan) | nodes.is_leaf
        leaves = ends & np.append(True, ~ends[nodes.parent[1:]])
        value, trained = smoothed(nodes, [strength], plan)[:, 0], nodes.observed * nodes.weight[:, None]
        found.append(FoldLeaves(value[leaves], trained[leaves], outcomes[leaves]))
    return found


def choose_greedily(table: TrainingTable) -> Choice:
    """The pruned greedy tree where no teacher runs: whichever of two tries gained more in the folds.

    On a weak or rare signal, a greedy tree spends its splits on small pockets of chance. They outbid the real
    splits along the pruning path, so that no subtree beats one leaf. Large leaves cannot chase such pockets.
    """
    plan, choice = table.plan, choose(table, table.grow)
    min_leaf = plan.rows // _MOST_LARGE_LEAVES
    is_free = choice.prune == "auto" and plan.settings.min_samples_leaf is None
    is_small = len(choice.nodes.leaves) <= _MOST_LARGE_LEAVES
    if not (is_free and is_small and min_leaf > plan.rules.min_leaf and _gain(choice) < _WEAK_GAIN):
        return choice
    coarse = table.with_min_leaf(min_leaf)
    second = choose(coarse, coarse.grow)
    return replace(second, min_leaf=min_leaf, large_leaves=True) if _gain(second) > _gain(choice) else choice


def _gain(choice: Choice) -> float:
    own = [size for size in choice.sizes if size.leaves <= len(choice.nodes.leaves)][-1]
    return 1 - own.loss / choice.sizes[0].loss if choice.sizes[0].loss > 0 else 0.0
