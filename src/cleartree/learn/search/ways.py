"""Choosing a tree by search: by the way that was asked for, or by the one that tests best in the folds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cleartree._support.errors import flag
from cleartree.learn.prune.choosing import Choice, choose, risk_path
from cleartree.learn.search.branches import ladder
from cleartree.learn.search.searcher import Searcher, Way
from cleartree.learn.search.sizes import Trial, try_ways

_ALWAYS_TRIED = 16  # Leaves.
_MOST_LEAVES_FOR_AUTO = 256
_MOST_ROWS_FOR_A_TEACHER = 30_000
_STANDARD_ERRORS_ASKED = 0.25
_LEAST_NOISE_FOR_A_TEACHER = 0.01  # What greedy trees lose in the folds, as a share of a single leaf's loss.


def choose_by_search(searcher: Searcher, folds: int) -> Choice:
    choice, clock = _choose(searcher, folds), searcher.clock
    if searcher.plan.settings.search == "auto":
        choice = replace(choice, grown_by=searcher.way)
    if clock.late and searcher.plan.settings.search != "optimal":
        notice = f"{clock.reached}, so another run may give another tree. Raise {flag('time_limit')}."
        choice = replace(choice, notices=(notice,))
    return choice


def _choose(searcher: Searcher, folds: int) -> Choice:
    table, plan = searcher.table, searcher.plan
    is_auto = plan.settings.search == "auto"
    way: Way = "lookahead"
    greedy = choose(table, table.grow, folds) if is_auto or folds > 1 else None
    if greedy is not None:
        sizes = _sizes_to_try(searcher, greedy)
        trials = try_ways(searcher, _ways_to_try(searcher, sizes, greedy), sizes, folds) if folds else []
        best = _best_of(trials) if trials else None
        if is_auto and (best is None or best.way == "greedy"):
            return greedy
        if folds > 1:
            return best.choice() if best else _at_greedy_size(searcher, greedy)
        way = best.way if best else way
    return choose(table, lambda fold, _: searcher.final_tree(way, searcher.most_leaves, fold), folds)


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


def _ways_to_try(searcher: Searcher, sizes: Sequence[int], greedy: Choice) -> list[Way]:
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
    """The simplest way that no other beats by more than the folds' own scatter."""
    losses = [trial.totals("loss")[:, trial.scores.choose(trial.searcher.plan)[0], 0] for trial in trials]
    best = min(losses, key=np.sum)
    behind = ((own - best).mean() / (((own - best).std() / np.sqrt(len(own))) or 1e-300) for own in losses)
    return next(trial for trial, lag in zip(trials, behind, strict=True) if lag <= _STANDARD_ERRORS_ASKED)
