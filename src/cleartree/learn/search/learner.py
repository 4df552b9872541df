"""Learning a tree by search, and saying what is proved of it."""

from dataclasses import replace

import numpy as np

from cleartree._support.errors import flag
from cleartree._support.text import counted, listed
from cleartree.data.rows import Parts, Rows
from cleartree.learn.finishing import Learned, finish
from cleartree.learn.plan import Plan
from cleartree.learn.prune.choosing import prepare
from cleartree.learn.search.clock import Clock
from cleartree.learn.search.proof import MOST_LEVELS
from cleartree.learn.search.searcher import Searcher
from cleartree.learn.search.support import plan_search
from cleartree.learn.search.ways import choose_by_search
from cleartree.tree.fitted import FittedTree


def learn_by_search(rows: Parts[Rows], plan: Plan) -> Learned:
    clock = Clock(plan.settings.time_limit)
    plan, notices = plan_search(plan, rows.in_memory)
    table, folds, about_folds = prepare(rows, plan)
    searcher = Searcher(table, clock)
    learned = finish(choose_by_search(searcher, folds), table)
    tree, is_optimal = learned.tree, plan.settings.search == "optimal"
    doubt = _why_not_proved(tree, searcher) if is_optimal else []
    if is_optimal and not doubt:
        tree = replace(tree, training=replace(tree.training, proved_optimal=True))
    return Learned(tree, [*notices, *about_folds, *doubt, *learned.notices])


def _why_not_proved(tree: FittedTree, searcher: Searcher) -> list[str]:
    """Empty for the very optimum under the user's own limits."""
    if searcher.blurred:
        return [
            "The tree is not proved optimal, because what it still loses is too small to tell from rounding. "
            "Look for outliers in the target or the weights."
        ]
    if uncovered := searcher.proof.uncovered:
        names = listed([repr(tree.schema.features[feature].name) for feature in uncovered], most=3)
        return [
            f"The tree is not proved optimal: {names} can be divided in too many ways to try them all. The "
            f"proof covers columns of up to {MOST_LEVELS} levels, and any that are {flag('ordinal')}."
        ]
    if searcher.proved_for is None:
        cause = searcher.clock.reached if searcher.clock.late else "The search cannot go deep enough"
        return [
            f"{cause}, so this is the best tree it found and is not "
            f"proved optimal. Lower {flag('max_depth')}, or raise {flag('time_limit')}."
        ]
    unpruned = f"{flag('prune', 'none')} gives the optimum under the limits."
    if tree.training.prune == "holdout":
        return [
            f"The tree was searched on part of the rows and pruned, so it is not proved optimal. {unpruned}"
        ]
    if searcher.proved_for < searcher.most_leaves and np.any(tree.nodes.impurity[tree.nodes.leaves]):
        return [
            f"Cross-validation chose at most {counted(searcher.proved_for, 'leaf', 'leaves')}. No tree of "
            f"that size within the limits fits the training rows better, but a larger one may. {unpruned}"
        ]
    if tree.training.smoothing:
        return ["The splits are optimal, but smoothing moved the leaves' values, so the tree is not."]
    return []
