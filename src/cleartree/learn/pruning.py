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
from cleartree.data.rows import TIME, Parts, Rows
from cleartree.learn.answering import smoothed, strengths_to_try
from cleartree.learn.assembly import Grown
from cleartree.learn.cost_complexity import Path, training_risk
from cleartree.learn.grower import TrainingTable
from cleartree.learn.plan import Plan
from cleartree.metrics.tally import settle
from cleartree.outcomes.learning import STRATUM, FoldLeaves
from cleartree.outcomes.losses import NodeLosses
from cleartree.tree.fitted import SizeScore
from cleartree.tree.nodes import Nodes, Stop

# Grows a tree without one fold, or on all rows, with this many threads.
Grow = Callable[[int | None, int], Grown]

HELD_OUT = 0.25  # The share of the training rows that `prune="holdout"` prunes with.
_VALUES_AT_ONCE = 2_000_000
_CELLS_FOR_ONE_THREAD = 500_000  # A thread of a pool cannot hear Ctrl-C, so its tree must be quick.
KEPT_GAIN = 0.988
_DEPTH = 4
_WEAK_GAIN = 0.1  # As a share of one leaf's held-out loss.
_MOST_LARGE_LEAVES = 20


@dataclass(frozen=True)
class Fold:
    path: Path
    held_out: NodeLosses


def table_in_folds(rows: Parts[Rows], plan: Plan) -> tuple[TrainingTable, int, list[str]]:
    """The binned rows, their number of folds, and notices. One fold is a hold-out; none means no division."""
    holdout = plan.prune == "holdout"
    if plan.given_folds is not None and not holdout:
        folds = rows.map(lambda whole, folds: (whole, folds), [plan.given_folds])
        return TrainingTable.of(rows, plan, folds), int(plan.given_folds.max()) + 1, []
    count, notices = _count_folds(rows, plan)
    if not count:
        return TrainingTable.of(rows, plan), 0, notices
    if holdout and not plan.brief:
        notices = ["The tree grew on three quarters of the training rows, and the rest pruned it."]
    if all(rows.collect(_has_times)):
        periods = partition_in_time(rows, [1 - HELD_OUT, HELD_OUT] if holdout else [1.0] * (count + 1))
        used = np.unique(np.concatenate(periods.collect(_periods_used)))
        if len(used) > (1 if holdout else 2):
            folds = periods.map(partial(_as_forward_folds, used))
            return TrainingTable.of(rows, plan, folds, forward=True), len(used) - 1, notices
        notices.append("The folds are random, because the training rows hold too few distinct times.")
    shares = [HELD_OUT, 1 - HELD_OUT] if holdout else [1.0] * count
    folds = partition(rows, shares, plan.rules.seed, stratify=partial(_strata, plan.learning.strata))
    return TrainingTable.of(rows, plan, folds), 1 if holdout else count, notices


def _strata(of_outcome: Callable[[Rows], Array], rows: Rows) -> Array:
    return rows.carried[STRATUM] if STRATUM in rows.carried else of_outcome(rows)


def _has_times(rows: Rows) -> bool:
    return TIME in rows.carried


def _periods_used(folded: Partitioned) -> Array:
    return np.unique(folded[1])


def _as_forward_folds(used: Array, folded: Partitioned) -> Partitioned:
    return folded[0], (np.searchsorted(used, folded[1]) - 1).astype(np.int32)


def _count_folds(rows: Parts[Rows], plan: Plan) -> tuple[int, list[str]]:
    wanted = plan.settings.cv or (10 if plan.rows <= 100_000 else 5 if plan.rows <= 1_000_000 else 3)
    limits = {
        f"there are only {counted(plan.rows, 'training row')}": plan.rows // 2,
        **plan.response.fold_limits,
    }
    if plan.grouped:
        groups = len(np.unique(np.concatenate(rows.collect(partial(_some_groups, wanted)))))
        limits[f"the training rows hold only {counted(groups, 'group')}"] = groups
    reason, most = min(limits.items(), key=lambda limit: limit[1])
    if most < 2:
        return 0, [f"The tree is not pruned or smoothed, because {reason}."]
    if most >= wanted or plan.prune == "holdout":
        return wanted, []
    return most, [f"Cross-validation uses {most} folds and not {wanted}, because {reason}."]


def _some_groups(most: int, rows: Rows) -> Array:
    return np.zeros(0, np.int64) if rows.group is None else np.unique(rows.group)[:most]


def score_fold(table: TrainingTable, grown: Grown, fold: int, strengths: Sequence[float]) -> Fold:
    nodes, loss_of = grown.nodes, table.plan.loss
    path = Path.of(nodes, training_risk(grown, loss_of, table.trained(fold)), grown.kept)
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


def grow_folds(
    table: TrainingTable, grow: Grow, count: int, strengths: Sequence[float]
) -> tuple[Grown, list[Fold]]:
    """The tree on all rows, and the folds' trees."""
    plan = table.plan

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

    loss: Array
    standard_error: Array
    gain_error: Array  # By size: the standard error of its lead over the smallest, paired fold by fold.

    @staticmethod
    def pool(losses: Array, squares: Array, weights: Array, rows: float, grouped: bool) -> "SizeLosses":
        """From each fold's sums of loss and squared loss, and its weight.

        The variance of the mean loss is (mean l² - (mean l)²) / n.
        """
        total = weights.sum()
        loss = np.maximum(losses.sum(axis=0) / total, 0)
        with np.errstate(over="ignore", invalid="ignore"):
            variance = np.nan_to_num(np.maximum(squares.sum(axis=0) / total - loss**2, 0), posinf=0) / rows
        if grouped and len(weights) > 1:  # Rows of a group err together, which only whole folds show.
            between = np.square(losses - loss * weights[:, None, None]).sum(axis=0) / total**2
            variance = np.maximum(variance, between * len(weights) / (len(weights) - 1))
        leads = (losses[:, :1, 0] - losses[..., 0]) / total
        spread = leads - np.outer(weights / total, leads.sum(axis=0))
        gain_error = np.hypot.reduce(spread, axis=0) * np.sqrt(len(weights) / max(1, len(weights) - 1))
        return SizeLosses(settle(loss), settle(np.sqrt(variance)), settle(gain_error, 20))

    def choose(self, plan: Plan) -> tuple[int, int]:
        """The size that the pruning rule picks at the first strength, and the best strength at that size."""
        loss = self.loss[:, 0]
        size = best = int(np.argmax(loss <= loss.min() + 1e-9 * loss[0]))
        if plan.prune == "1se":
            size = int(np.argmax(loss <= loss[best] + self.standard_error[best, 0]))
        elif plan.prune == "auto" and not plan.settings.chooses_cutoff:  # A goal needs every level of risk.
            gain = loss[0] - loss
            is_real = gain[best] > _standard_errors_asked(plan) * self.gain_error[best]
            size = int(np.argmax(gain >= KEPT_GAIN * gain[best])) if is_real else 0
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

    def table(self, leaves: Array, alphas: Array) -> tuple[SizeScore, ...]:
        columns = (leaves, alphas, self.loss[:, 0], self.standard_error[:, 0])
        return tuple(SizeScore(*row) for row in zip(*(column.tolist() for column in columns), strict=True))


def _standard_errors_asked(plan: Plan) -> float:
    """Noise seldom beats one leaf at all. A few heavy rows can, so uneven weights must show more."""
    return 0.5 + 1.25 * max(0.0, 1 - plan.scale.copies / plan.rows)


def typical_alphas(path: Path) -> Array:
    """A penalty inside the range that gives each subtree, at which the folds' trees stand in for it.

    It is the geometric mean of the range's ends, as in CART.
    """
    return np.append(np.inf, np.sqrt(path.alphas[:-1]) * np.sqrt(path.alphas[1:]))


def score_sizes(folds: Sequence[Fold], alphas: Array, plan: Plan, rows: float) -> SizeLosses:
    losses = np.array([fold.path.total_at(alphas, fold.held_out.loss) for fold in folds])
    with np.errstate(over="ignore", invalid="ignore"):
        squares = np.array([fold.path.total_at(alphas, fold.held_out.squares) for fold in folds])
    weights = np.array([fold.held_out.weight for fold in folds])
    return SizeLosses.pool(losses, squares, weights, rows, plan.grouped)


def reduce_error(nodes: Nodes, loss: Array) -> tuple[Array, int]:
    """Reduced-error pruning: the nodes to make leaves at the first strength, and then the best strength."""
    totals, made_leaves = loss.copy(), nodes.is_leaf.copy()
    for tier in reversed(nodes.tiers):
        splits = tier[~nodes.is_leaf[tier]]
        below = totals[nodes.left[splits]] + totals[nodes.right[splits]]
        made_leaves[splits] = cut = (loss[splits, 0] <= below[:, 0] + 1e-12 * loss[0, 0]) & ~nodes.joints[
            splits
        ]
        totals[splits[~cut]] = below[~cut]
    return made_leaves, int(np.argmin(settle(totals[0])))


def stability(nodes: Nodes, others: Sequence[Nodes]) -> Array:
    """For each top split, the share of other trees that use the same columns down to it and at it."""
    agreeing = np.where(~nodes.is_leaf & (nodes.depth < _DEPTH), 0.0, np.nan)
    for other in others:
        pairs = [(0, 0)]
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
    return agreeing / len(others)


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


def prepare(rows: Parts[Rows], plan: Plan) -> tuple[TrainingTable, int, list[str]]:
    """Bin the rows, and deal them into as many folds as the plan needs: none, a hold-out, or several."""
    needs_folds = plan.prune != "none" or plan.settings.chooses_cutoff or len(strengths_to_try(plan)) > 1
    needs_folds |= plan.settings.search == "auto"
    if not needs_folds or plan.response.is_constant:
        return TrainingTable.of(rows, plan), 0, []
    return table_in_folds(rows, plan)


def choose(table: TrainingTable, grow: Grow, folds: int) -> Choice:
    def grow_supported(without_fold: int | None, threads: int) -> Grown:
        return supported(table, grow(without_fold, threads))

    if folds > 1:
        return _by_cross_validation(table, grow_supported, folds)
    if folds:
        return _by_hold_out(table, grow_supported)
    announce("Growing the tree")
    return Choice(grow_supported(None, table.plan.threads).nodes, strength=min(strengths_to_try(table.plan)))


def supported(table: TrainingTable, grown: Grown) -> Grown:
    """The tree without the splits that its outcome rules out."""
    nodes, chance_share, kept = grown
    if table.plan.response.unsupported_splits is None:
        return grown
    unsupported = table.plan.response.unsupported_splits(nodes)
    made_leaves = unsupported if kept is None else unsupported & ~kept
    left = nodes.remaining(made_leaves)
    return Grown(
        nodes.collapse(made_leaves, Stop.MIN_LEAF if table.plan.prune == "none" else Stop.PRUNED),
        *(None if by_node is None else (by_node * ~made_leaves)[left] for by_node in (chance_share, kept)),
    )


def sizes_in_folds(
    path: Path, folds: Sequence[Fold], plan: Plan, *, whole: bool
) -> tuple[SizeLosses, Array, Array, Array]:
    """For each subtree: its losses, its penalty in the folds, its leaves, and its own least penalty.

    With `whole`, the last is the whole tree, even if some of its splits save nothing.
    """
    alphas, leaves, least = typical_alphas(path), path.splits_at(path.alphas) + 1, path.alphas
    if whole and leaves[-1] < len(path.nodes.leaves):
        alphas, least = np.append(alphas, -1), np.append(least, 0)
        leaves = np.append(leaves, len(path.nodes.leaves))
    return score_sizes(folds, alphas, plan, plan.rows), alphas, leaves, least


def _by_cross_validation(table: TrainingTable, grow: Grow, count: int) -> Choice:
    plan, strengths = table.plan, strengths_to_try(table.plan)
    grown, folds = grow_folds(table, grow, count, strengths)
    path = risk_path(table, grown, None)
    scores, alphas, leaves, least = sizes_in_folds(path, folds, plan, whole=plan.prune == "none")
    size, strength = scores.choose(plan)
    nodes = path.nodes
    if plan.prune != "none":
        nodes = nodes.collapse(_keeping_first_split(nodes, path.cut(least[size]), plan))
    if plan.settings.algorithm == "cart":  # Branches that were merged in another way have no counterparts.
        nodes = replace(nodes, stability=stability(nodes, [fold.path.nodes for fold in folds]))
    fold_leaves = [
        fold_leaves_of(fold, fold.path.cut(alphas[size]), strengths[strength], plan)
        for fold in folds
        if plan.settings.goal
    ]
    sizes, reason = (
        scores.table(leaves, least),
        scores.reason(size, plan, capped=met_a_limit(grown.nodes, plan)),
    )
    return Choice(nodes, plan.prune, strengths[strength], sizes, count, fold_leaves, size_by=reason)


def _by_hold_out(table: TrainingTable, grow: Grow) -> Choice:
    plan, strengths = table.plan, strengths_to_try(table.plan)
    grown = grow(0, plan.threads)
    fold = score_fold(table, grown, 0, strengths)
    made_leaves, strength = reduce_error(grown.nodes, fold.held_out.loss)
    if grown.kept is not None:
        made_leaves &= ~grown.kept
    nodes = grown.nodes.collapse(_keeping_first_split(grown.nodes, made_leaves, plan))
    # The table of sizes follows the path of the pruned tree.
    fold = score_fold(table, Grown(nodes), 0, [strengths[strength]])
    path = risk_path(table, Grown(nodes), 0)
    scores = score_sizes([fold], path.alphas, plan, plan.rows * HELD_OUT)
    sizes = scores.table(path.splits_at(path.alphas) + 1, path.alphas)
    fold_leaves = (
        [fold_leaves_of(fold, nodes.is_leaf, strengths[strength], plan)] if plan.settings.goal else []
    )
    return Choice(path.nodes, "holdout", strengths[strength], sizes, 0, fold_leaves, without_fold=0)


def met_a_limit(nodes: Nodes, plan: Plan) -> bool:
    """Whether the user's limit on depth or leaves stopped growth anywhere."""
    limited = plan.settings.max_depth or plan.settings.max_leaf_nodes
    return bool(limited and ((nodes.stop == Stop.MAX_DEPTH) | (nodes.stop == Stop.MAX_LEAF_NODES)).any())


def risk_path(table: TrainingTable, grown: Grown, without_fold: int | None) -> Path:
    """The path of a tree that keeps its risks, so that it can be pruned further without its rows."""
    risk = training_risk(grown, table.plan.loss, table.trained(without_fold))
    return Path.of(replace(grown.nodes, risk=risk), risk, grown.kept)


def _keeping_first_split(nodes: Nodes, made_leaves: Array, plan: Plan) -> Array:
    is_first = (np.arange(len(nodes)) == 0) | (nodes.joints & (nodes.asked_by == 0))
    return np.asarray(made_leaves & ~is_first) if plan.rules.first_column >= 0 else made_leaves


def fold_leaves_of(fold: Fold, made_leaves: Array, strength: float, plan: Plan) -> FoldLeaves:
    nodes: Nodes = fold.path.nodes
    ends = _keeping_first_split(nodes, made_leaves, plan) | nodes.is_leaf
    leaves = ends & np.append(True, ~ends[nodes.parent[1:]])
    assert fold.held_out.outcomes is not None
    trained = nodes.observed * nodes.weight[:, None]
    return FoldLeaves(
        smoothed(nodes, [strength], plan)[leaves, 0], trained[leaves], fold.held_out.outcomes[leaves]
    )


def choose_greedily(table: TrainingTable, folds: int) -> Choice:
    """The pruned greedy tree where no teacher runs: whichever of two tries gained more in the folds.

    On a weak or rare signal, a greedy tree spends its splits on small pockets of chance. They outbid the real
    splits along the pruning path, so that no subtree beats one leaf. Large leaves cannot chase such pockets.
    """
    plan, choice = table.plan, choose(table, table.grow, folds)
    min_leaf = plan.rows // _MOST_LARGE_LEAVES
    is_free = (
        choice.prune == "auto" and plan.settings.min_samples_leaf is None and min_leaf > plan.rules.min_leaf
    )
    if not is_free or len(choice.nodes.leaves) > _MOST_LARGE_LEAVES or _gain(choice) >= _WEAK_GAIN:
        return choice
    coarse = table.with_min_leaf(min_leaf)
    second = choose(coarse, coarse.grow, choice.folds)
    return replace(second, min_leaf=min_leaf, large_leaves=True) if _gain(second) > _gain(choice) else choice


def _gain(choice: Choice) -> float:
    own = [size for size in choice.sizes if size.leaves <= len(choice.nodes.leaves)][-1]
    return 1 - own.loss / choice.sizes[0].loss if choice.sizes[0].loss > 0 else 0.0
