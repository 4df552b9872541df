"""Choosing a searched tree's size by cross-validation and, for `search="auto"`, its method of growth.

Each size gets a tree of its own. Pruning one searched tree tests worse, since its top splits were chosen
for the sake of those below them.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import flag
from cleartree.learn.assembly import Grown
from cleartree.learn.pruning import (
    Choice,
    Fold,
    SizeLosses,
    choose,
    fold_leaves_of,
    met_a_limit,
    risk_path,
    score_fold,
    stability,
)
from cleartree.learn.search import Method, OutOfTime, Searcher, ladder
from cleartree.learn.smoothing import strengths_to_try

_FOLDS_SHARE = 0.5  # Of the time limit.
_ALWAYS_TRIED = 16  # Leaves.
_MOST_LEAVES_FOR_AUTO = 256
_MOST_ROWS_FOR_A_TEACHER = 30_000
_STANDARD_ERRORS_ASKED = 0.25
_LEAST_NOISE_FOR_A_TEACHER = 0.01  # What greedy trees lose in the folds, as a share of a single leaf's loss.


@dataclass(frozen=True)
class Trial:
    """One method of growth, tried at each size in each fold."""

    searcher: Searcher
    method: Method
    sizes: Sequence[int]
    folds: Sequence[Sequence[Fold]]

    def totals(self, name: str) -> Array:
        """By fold, size and strength: the held-out `loss`, or its `squares`."""
        return np.array(
            [[getattr(f.held_out, name)[f.path.nodes.leaves].sum(axis=0) for f in row] for row in self.folds]
        )

    @cached_property
    def scores(self) -> SizeLosses:
        weights, plan = np.array([row[0].held_out.weight for row in self.folds]), self.searcher.plan
        return SizeLosses.pool(self.totals("loss"), self.totals("squares"), weights, plan.rows, plan.grouped)

    def choice(self) -> Choice:
        """The final tree, at the size that the pruning rule picks."""
        searcher, sizes, plan = self.searcher, self.sizes, self.searcher.plan
        size, best = self.scores.choose(plan)
        strength = strengths_to_try(plan)[best]
        path = risk_path(searcher.table, searcher.final_tree(self.method, sizes[size]), None)
        chosen = [by_size[size] for by_size in self.folds]
        nodes = replace(path.nodes, stability=stability(path.nodes, [fold.path.nodes for fold in chosen]))
        fold_leaves = [
            fold_leaves_of(fold, fold.path.nodes.is_leaf, strength, plan)
            for fold in chosen
            if plan.settings.goal
        ]
        # The penalty that prunes the final tree to each size, or below it.
        alphas = path.alphas[np.maximum(np.searchsorted(path.splits_at(path.alphas), sizes) - 1, 0)]
        reason = self.scores.reason(size, plan, capped=met_a_limit(nodes, plan))
        size_table = () if plan.prune == "none" else self.scores.table(np.array(sizes), alphas)
        return Choice(nodes, plan.prune, strength, size_table, len(chosen), fold_leaves, size_by=reason)


def try_methods(
    searcher: Searcher, methods: Sequence[Method], sizes: Sequence[int], count: int
) -> list[Trial]:
    """A trial of each method on as many of the folds as time allows, or none if that is under two."""
    table, strengths, scored = searcher.table, strengths_to_try(searcher.plan), []
    with suppress(OutOfTime):
        for fold in range(count):
            step = f"Cross-validating: fold {fold + 1} of {count}"
            trees = [searcher.fold_trees(method, fold, sizes, _FOLDS_SHARE, step) for method in methods]
            scored.append(
                [[score_fold(table, Grown(nodes), fold, strengths) for nodes in own] for own in trees]
            )
    if len(scored) < min(count, 2):
        return []
    return [Trial(searcher, method, sizes, [row[at] for row in scored]) for at, method in enumerate(methods)]


def choose_by_search(searcher: Searcher, folds: int) -> Choice:
    choice, clock = _choose(searcher, folds), searcher.clock
    if searcher.plan.settings.search == "auto":
        choice = replace(choice, grown_by=searcher.method)
    if clock.late and searcher.plan.settings.search != "optimal":
        notice = f"{clock.reached}, so another run may give another tree. Raise {flag('time_limit')}."
        choice = replace(choice, notices=(notice,))
    return choice


def _choose(searcher: Searcher, folds: int) -> Choice:
    table, plan = searcher.table, searcher.plan
    is_auto = plan.settings.search == "auto"
    method: Method = "lookahead"
    greedy = choose(table, table.grow, folds) if is_auto or folds > 1 else None
    if greedy is not None:
        sizes = _sizes_to_try(searcher, greedy)
        trials = (
            try_methods(searcher, _methods_to_try(searcher, sizes, greedy), sizes, folds) if folds else []
        )
        best = _best_of(trials) if trials else None
        if is_auto and (best is None or best.method == "greedy"):
            return greedy
        if folds > 1:
            return best.choice() if best else _at_greedy_size(searcher, greedy)
        method = best.method if best else method
    return choose(table, lambda fold, _: searcher.final_tree(method, searcher.most_leaves, fold), folds)


def _at_greedy_size(searcher: Searcher, greedy: Choice) -> Choice:
    """Where there was no time to search the folds."""
    grown = searcher.final_tree("lookahead", len(greedy.nodes.leaves))
    return replace(greedy, nodes=risk_path(searcher.table, grown, None).nodes)


def _sizes_to_try(searcher: Searcher, greedy: Choice) -> list[int]:
    """Greedy trees are quick, and show what sizes the data can bear."""
    fewest, most, is_auto = (
        searcher.fewest_leaves,
        searcher.most_leaves,
        searcher.plan.settings.search == "auto",
    )
    if searcher.plan.prune in ("none", "holdout"):
        return [most]
    borne = min(greedy.sizes, key=lambda size: size.loss).leaves if greedy.sizes else 1
    if is_auto:
        borne = len(greedy.nodes.leaves)
    most = min(most, max(fewest - 1 + _ALWAYS_TRIED, borne * 3 // 2))
    return ladder(fewest, most, 6 if is_auto else _ALWAYS_TRIED)


def _methods_to_try(searcher: Searcher, sizes: Sequence[int], greedy: Choice) -> list[Method]:
    """From the simplest. A search gives a large tree little, as a teacher does a large or noiseless table."""
    if searcher.plan.settings.search != "auto":
        return ["lookahead"]
    if sizes[-1] > _MOST_LEAVES_FOR_AUTO:
        return []
    losses = [size.loss for size in greedy.sizes] or [1.0]
    is_noiseless = min(losses) < _LEAST_NOISE_FOR_A_TEACHER * max(losses)
    if searcher.plan.rows > _MOST_ROWS_FOR_A_TEACHER or is_noiseless:
        return ["greedy", "lookahead"]
    return ["greedy", "lookahead", "teacher"]


def _best_of(trials: Sequence[Trial]) -> Trial:
    """The simplest method that no other beats by more than the folds' own scatter."""
    losses = [trial.totals("loss")[:, trial.scores.choose(trial.searcher.plan)[0], 0] for trial in trials]
    best = min(losses, key=np.sum)
    behind = ((own - best).mean() / (((own - best).std() / np.sqrt(len(own))) or 1e-300) for own in losses)
    return next(trial for trial, lag in zip(trials, behind, strict=True) if lag <= _STANDARD_ERRORS_ASKED)
