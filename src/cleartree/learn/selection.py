"""Choosing a searched tree's size and, for `search="auto"`, between a taught tree and a greedy one."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import flag
from cleartree.data.partition import Partitioned
from cleartree.data.rows import mean_copies
from cleartree.learn.assembly import Grown
from cleartree.learn.grower import TrainingTable
from cleartree.learn.pruning import (
    Choice,
    Fold,
    SizeLosses,
    choose,
    choose_greedily,
    fold_leaves_of,
    met_a_limit,
    risk_path,
    score_fold,
    stability,
)
from cleartree.learn.search import Clock, OutOfTime, Searcher, ladder
from cleartree.learn.smoothing import strengths_to_try
from cleartree.learn.student import MOST_LEAVES, Student, can_be_taught, with_rivals

_FOLDS_SHARE = 0.5  # Of the time limit.
_ALWAYS_TRIED = 16  # Leaves.


def choose_automatically(table: TrainingTable, folds: int, clock: Clock) -> Choice:
    """A taught tree, unless it would be very large, or a greedy tree does as well as the teacher itself."""
    plan = table.plan
    if folds < 2 or not can_be_taught(plan):
        return choose_greedily(table, folds)
    greedy = choose(table, table.grow, folds)
    if len(greedy.nodes.leaves) > MOST_LEAVES:
        return greedy
    if plan.settings.cv is None and folds > 5:  # Each fold needs a teacher, so they go in pairs.
        assert table.dealt is not None
        paired = TrainingTable.of(plan.response.rows, plan, table.dealt.map(_paired), forward=table.forward)
        table, folds = replace(paired, given=table.given), (folds + 1) // 2
    if (
        plan.prune == "auto"
        and plan.settings.min_samples_leaf is None
        and (least := plan.response.teaching.least_leaf)
    ):
        table = table.with_min_leaf(
            max(round(least * mean_copies(plan.response.rows)), plan.settings.min_cell or 0)
        )
    student = Student(table, clock)
    if plan.prune != "none" and (plan.prune != "auto" or plan.settings.cv):
        # A forest is slow to see columns that matter only together, which the plain lookahead finds.
        # To charge it for signal as well as noise would shut out good columns of many levels.
        plain = Searcher(table, clock, _share_lost(greedy) / 2)
        choice = _by_trees_of_each_size([student, plain], greedy, folds)
    elif not student.lesson.variance or _rivals_the_teacher(greedy, student):
        return greedy
    elif plan.prune == "none":
        choice = student.choice(min(student.most_leaves, len(greedy.nodes.leaves)), folds)
    else:
        choice = student.choice(min(student.size(), MOST_LEAVES), folds)
    nodes = choice.nodes if plan.brief else with_rivals(choice.nodes, table)
    return _with_notice(replace(choice, nodes=nodes, min_leaf=table.plan.rules.min_leaf), clock)


def _paired(dealt: Partitioned) -> Partitioned:
    return dealt[0], dealt[1] // 2


def _rivals_the_teacher(greedy: Choice, student: Student) -> bool:
    """As where the truth is itself a small tree, whose sharp edges a teacher would only blur."""
    lesson = student.lesson
    return lesson.has_signal and _share_lost(greedy) * lesson.variance <= lesson.noise


def _share_lost(greedy: Choice) -> float:
    """What the best size loses in the folds, as a share of what one leaf does."""
    return min(size.loss for size in greedy.sizes) / (greedy.sizes[0].loss or 1)


def choose_by_search(searcher: Searcher, folds: int) -> Choice:
    table = searcher.table
    if folds > 1:
        choice = _by_trees_of_each_size([searcher], choose(table, table.grow, folds), folds)
    else:
        choice = choose(table, lambda fold, _: searcher.final_tree(searcher.most_leaves, fold), folds)
    return choice if table.plan.settings.search == "optimal" else _with_notice(choice, searcher.clock)


def _with_notice(choice: Choice, clock: Clock) -> Choice:
    notice = f"{clock.reached}, so another run may give another tree. Raise {flag('time_limit')}."
    return replace(choice, notices=(notice,)) if clock.late else choice


def _by_trees_of_each_size(searchers: Sequence[Searcher], greedy: Choice, count: int) -> Choice:
    """The first searcher's tree, unless a second clearly beats it in the folds.

    Pruning one searched tree tests worse, since its top splits were chosen for the sake of those below.
    """
    searcher = searchers[0]
    table, plan, strengths = searcher.table, searcher.plan, strengths_to_try(searcher.plan)
    sizes, scored = _sizes_to_try(searcher, greedy), list[list[list[Fold]]]()  # By fold, searcher and size.
    with suppress(OutOfTime):
        for fold in range(count):
            step = f"Cross-validating: fold {fold + 1} of {count}"
            trees = [each.fold_trees(fold, sizes, _FOLDS_SHARE, step) for each in searchers]
            scored.append(
                [[score_fold(table, Grown(nodes), fold, strengths) for nodes in own] for own in trees]
            )
    if len(scored) < 2:  # There was no time to search them.
        nodes = risk_path(table, searcher.final_tree(len(greedy.nodes.leaves)), None).nodes
        return replace(greedy, nodes=nodes, grown_by=searcher.way if searcher.searched else "")

    by_searcher = list(zip(*scored, strict=True))
    first, *rivals = (_totals(folds, "loss")[..., 0] for folds in by_searcher)
    folds = by_searcher[0]
    for rival in rivals:
        lead = first[:, first.sum(axis=0).argmin()] - rival[:, rival.sum(axis=0).argmin()]
        if lead.mean() > lead.std(ddof=1) / np.sqrt(len(lead)):
            searcher, folds = searchers[-1], by_searcher[-1]
    losses, squares = _totals(folds, "loss"), _totals(folds, "squares")
    weights = np.array([row[0].held_out.weight for row in folds])
    scores = SizeLosses.pool(losses, squares, weights, plan.rows, plan.grouped)
    size, best = scores.choose(plan)
    path, chosen = risk_path(table, searcher.final_tree(sizes[size]), None), [row[size] for row in folds]
    nodes = replace(path.nodes, stability=stability(path.nodes, [fold.path.nodes for fold in chosen]))
    fold_leaves = [
        fold_leaves_of(fold, fold.path.nodes.is_leaf, strengths[best], plan)
        for fold in chosen
        if plan.settings.goal
    ]
    # The penalty that prunes the final tree to each size, or below it.
    alphas = path.alphas[np.maximum(np.searchsorted(path.splits_at(path.alphas), sizes) - 1, 0)]
    reason = scores.reason(size, plan, capped=met_a_limit(nodes, plan))
    size_table = () if plan.prune == "none" else scores.table(np.array(sizes), alphas)
    choice = Choice(nodes, plan.prune, strengths[best], size_table, len(chosen), fold_leaves, size_by=reason)
    return replace(choice, grown_by=searcher.way)


def _totals(folds: Sequence[Sequence[Fold]], name: str) -> Array:
    """By fold, size and strength: the held-out `loss`, or its `squares`."""
    return np.array(
        [[getattr(f.held_out, name)[f.path.nodes.leaves].sum(axis=0) for f in row] for row in folds]
    )


def _sizes_to_try(searcher: Searcher, greedy: Choice) -> Sequence[int]:
    """Greedy trees are quick, and show what sizes the data can bear."""
    fewest, most = searcher.fewest_leaves, searcher.most_leaves
    if searcher.plan.prune == "none":
        return [most]
    borne = min(greedy.sizes, key=lambda size: size.loss).leaves
    return ladder(
        fewest,
        min(most, max(fewest - 1 + _ALWAYS_TRIED, borne * 3 // 2)),
        6 if searcher.way == "teacher" else _ALWAYS_TRIED,
    )
