"""From chosen nodes to a fitted tree: its values, its operating point and its record."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cleartree._support.errors import DataError, flag
from cleartree._support.text import counted
from cleartree.learn.grow.restate import is_below_min_cell
from cleartree.learn.grow.rules import directions
from cleartree.learn.grow.training_table import TrainingTable
from cleartree.learn.plan import Plan, least_leaf
from cleartree.learn.prune.choosing import Choice, met_a_limit
from cleartree.learn.prune.smoothing import smoothed
from cleartree.tree.fitted import FittedTree, Note, Training


class Learned(NamedTuple):
    tree: FittedTree
    notices: list[str]


def finish(choice: Choice, table: TrainingTable) -> Learned:
    plan, nodes = table.plan, choice.nodes
    if choice.without_fold is not None and is_below_min_cell(nodes, plan.settings.min_cell or 0)[0]:
        raise DataError(
            f"No tree can meet {flag('min_cell', plan.settings.min_cell)} on the part of the training rows "
            f"that {flag('prune', 'holdout')} leaves to grow it. Prune another way."
        )
    if choice.strength:
        nodes = replace(nodes, value=smoothed(nodes, [choice.strength], plan)[:, 0])
    if whole := table.whole_columns(np.unique(nodes.feature[~nodes.is_leaf]).tolist()):
        # No whole number lies between a threshold and its floor, so every training row goes as before.
        cuts = np.where(np.isin(nodes.feature, whole), np.floor(nodes.threshold), nodes.threshold)
        nodes = replace(nodes, threshold=cuts)
    tree = FittedTree(nodes, plan.schema, _training(choice, table))
    tree, about_outcome = plan.task.finished(tree, None if plan.brief else table.trained(choice.without_fold))
    tree, about_goal = plan.task.decide(tree, choice.fold_leaves)
    return Learned(tree, [*_notices(plan, choice), *about_outcome, *about_goal])


def _training(choice: Choice, table: TrainingTable) -> Training:
    plan, nodes = table.plan, choice.nodes
    settings, factors = plan.settings, plan.scale.class_factors
    notes: dict[str, Note] = {"size_by": choice.size_by} if choice.size_by else {}
    notes |= {
        name: int(limit) for name in ("max_leaf_nodes", "max_depth") if (limit := getattr(settings, name))
    }
    if choice.grown_by:
        notes["grown_by"] = choice.grown_by
    if table.forward:
        notes["folds"] = "forward"
    if settings.first_split is not None and len(nodes) > 1:
        notes["first_split"] = settings.first_split
    if plan.rules.direction.any():
        notes["monotonic"] = tuple(directions(settings.monotonic_cst, plan.schema).tolist())
    return Training(
        criterion=plan.task.criterion,
        objective=plan.task.objective if choice.sizes or settings.search != "greedy" else "",
        prune=choice.prune,
        search=settings.search,
        weighted=plan.scale.weighted or plan.scale.unit != 1,
        class_weights=() if factors is None else tuple(factors.tolist()),
        folds=choice.folds,
        smoothing=choice.strength,
        min_samples_leaf=min(plan.rules.min_leaf, plan.rows),
        min_cell=int(settings.min_cell or 0),
        capped=met_a_limit(nodes, plan),
        seed=plan.rules.seed,
        sizes=choice.sizes,
        notes=notes,
    )


def _notices(plan: Plan, choice: Choice) -> list[str]:
    settings, nodes, notices = plan.settings, choice.nodes, list(choice.notices)
    if settings.min_samples_leaf is None and plan.rules.min_leaf > max(
        least_leaf(plan.task), settings.min_cell or 0
    ):
        why = "that scored better on so weak a signal" if choice.large_leaves else "the table is large"
        notices.append(
            f"Each leaf holds at least {plan.rules.min_leaf:,} training rows, as {why}. "
            f"{flag('min_samples_leaf')} changes that."
        )
    if settings.first_split is not None and len(nodes) == 1:
        notices.append(
            f"No split on {settings.first_split!r} is possible within the limits, so the tree is one leaf."
        )
    if settings.smoothing and np.any(plan.rules.direction):
        notices.append(f"Leaves are not smoothed, since that could break {flag('monotonic_cst')}.")
    if plan.scale.class_factors is not None and not plan.scale.class_factors.all():
        rows = "rows" if plan.prune == "holdout" else counted(plan.rows - int(nodes.rows[0]), "training row")
        notices.append(f"The tree did not learn from the {rows} whose {flag('class_weight')} is 0.")
    return notices
