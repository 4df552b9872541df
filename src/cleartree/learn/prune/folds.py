"""Cross-validation: how many folds, a tree for each, and its score on the rows it did not see."""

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
from cleartree.learn.grow.assemble import Grown
from cleartree.learn.grow.training_table import TrainingTable
from cleartree.learn.plan import Plan
from cleartree.learn.prune.paths import Path, training_risk
from cleartree.learn.prune.smoothing import smoothed
from cleartree.outcomes.protocol.learning import NodeLosses

# Grows a tree without one fold, or on all rows, with this many threads.
Grow = Callable[[int | None, int], Grown]

HELD_OUT = 0.25  # The share of the training rows that `prune="holdout"` prunes with.
_VALUES_AT_ONCE = 2_000_000
_CELLS_FOR_ONE_THREAD = 500_000  # A thread of a pool cannot hear Ctrl-C, so its tree must be quick.


@dataclass(frozen=True)
class Fold:
    path: Path
    held_out: NodeLosses


def table_in_folds(rows: Parts[Rows], plan: Plan) -> tuple[TrainingTable, int, list[str]]:
    """The binned rows, their number of folds, and notices. One fold is a hold-out; none means no division."""
    holdout = plan.prune == "holdout"
    if plan.given_folds is not None and not holdout:
        folds = rows.map(lambda whole, folds: (whole, folds), [plan.given_folds])
        return TrainingTable(rows, plan, folds), int(plan.given_folds.max()) + 1, []
    count, notices = _count_folds(rows, plan)
    if not count:
        return TrainingTable(rows, plan), 0, notices
    if holdout and not plan.brief:
        notices = ["The tree grew on three quarters of the training rows, and the rest pruned it."]
    if all(rows.collect(_has_times)):
        piles = partition_in_time(rows, [1 - HELD_OUT, HELD_OUT] if holdout else [1.0] * (count + 1))
        used = np.unique(np.concatenate(piles.collect(_piles_used)))
        if len(used) > (1 if holdout else 2):
            folds = piles.map(partial(_as_forward_folds, used))
            return TrainingTable(rows, plan, folds, forward=True), len(used) - 1, notices
        notices.append("The folds are random, because the training rows hold too few distinct times.")
    shares = [HELD_OUT, 1 - HELD_OUT] if holdout else [1.0] * count
    folds = partition(rows, shares, plan.rules.seed, stratify=plan.task.strata)
    return TrainingTable(rows, plan, folds), 1 if holdout else count, notices


def _has_times(rows: Rows) -> bool:
    return TIME in rows.carried


def _piles_used(dealt: Partitioned) -> Array:
    return np.unique(dealt[1])


def _as_forward_folds(used: Array, dealt: Partitioned) -> Partitioned:
    return dealt[0], (np.searchsorted(used, dealt[1]) - 1).astype(np.int32)


def _count_folds(rows: Parts[Rows], plan: Plan) -> tuple[int, list[str]]:
    wanted = plan.settings.cv or (10 if plan.rows <= 100_000 else 5 if plan.rows <= 1_000_000 else 3)
    limits = {f"there are only {counted(plan.rows, 'training row')}": plan.rows // 2} | plan.task.fold_limits
    if plan.schema.group is not None:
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
    nodes, task = grown.nodes, table.plan.task
    path = Path.of(nodes, training_risk(grown, task, table.trained(fold)), grown.kept)
    # With hundreds of classes, a value for each node, strength and class would fill memory.
    step = max(_VALUES_AT_ONCE // nodes.observed.size, 1)
    wants_outcomes = table.plan.settings.goal is not None
    scored = []
    for first in range(0, len(strengths), step):
        values = smoothed(nodes, strengths[first : first + step], table.plan)
        losses = task.losses(nodes, values, table.held_out(fold))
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

    cells = plan.rows * max(len(plan.schema.features), sum(plan.task.class_counts))
    quick = cells <= _CELLS_FOR_ONE_THREAD and table.whole is not None and plan.settings.search == "greedy"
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
