"""Learning a tree from encoded rows: grow it, choose its size and finish it; or refit its leaves."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, flag
from cleartree._support.text import counted, listed
from cleartree.data.rows import COSTS, MemoryParts, Parts, Rows, gathered
from cleartree.learn.answering import guarding_unknowns, smoothed, strengths_to_try, with_own_costs
from cleartree.learn.assembly import (
    CHANCE,
    RowsByNode,
    forks_of,
    is_below_min_cell,
    shape_of,
    within_min_cell,
    without_empty_branches,
)
from cleartree.learn.binning import BinnedRows, Binner
from cleartree.learn.cost_complexity import training_risk
from cleartree.learn.goal import grow_for_goal, grows_for_goal, overruling_options
from cleartree.learn.grower import FoldSample, TrainingTable
from cleartree.learn.plan import Plan, directions, least_leaf, make_plan
from cleartree.learn.pruning import Choice, about_few_folds, met_a_limit, table_in_folds
from cleartree.learn.search import Clock, Prover, Searcher, plan_search
from cleartree.learn.student import can_be_taught, choose_automatically
from cleartree.options import Settings
from cleartree.outcomes.registry import outcome_of
from cleartree.tree.edits import REFITTED, noted
from cleartree.tree.fitted import EXPECTED, OVERRULED_BY, FittedTree, Note, Training
from cleartree.tree.nodes import Nodes
from cleartree.tree.question import without_tests
from cleartree.tree.schema import Schema


class Learned(NamedTuple):
    tree: FittedTree
    notices: list[str]


def learn(
    rows: Parts[Rows], schema: Schema, settings: Settings, *, folds: Array | None = None, brief: bool = False
) -> Learned:
    plan = make_plan(rows, schema, settings, folds=folds, brief=brief)
    if not plan.response.rows.in_memory and can_be_taught(plan):
        # Where the rows lie must not change the tree.
        plan = make_plan(MemoryParts([gathered(rows)]), schema, settings, brief=brief)
    clock, notices = Clock(plan.settings), list[str]()
    if plan.settings.always_searches:
        plan, notices = plan_search(plan)
    table, about_folds = table_in_folds(plan) if _needs_folds(plan) else (TrainingTable.of(plan), [])
    choice = grow_and_prune(table, clock)
    if choice.for_goal in ("tree", "list"):  # A teacher took the place of the folds.
        about_folds = []
    tree, later = finish(choice, table)
    return Learned(tree, [*notices, *about_folds, *later])


def _needs_folds(plan: Plan) -> bool:
    is_chosen = plan.prune != "none" or plan.settings.chooses_cutoff or len(strengths_to_try(plan)) > 1
    return (is_chosen or plan.settings.search == "auto") and not plan.response.is_constant


def grow_and_prune(table: TrainingTable, clock: Clock | None = None) -> Choice:
    """A tree of the right size.

    Below given splits, all branches pay one penalty for a leaf, as they would in a tree grown from the root,
    so that a small branch need not prove itself alone.
    """
    clock = clock or Clock(table.plan.settings)
    searcher = {"lookahead": Searcher, "optimal": Prover}.get(table.plan.settings.search)

    def grow(table: TrainingTable) -> Choice:
        return searcher(table, clock).choose() if searcher else choose_automatically(table, clock)

    return grow_for_goal(table, grow) if grows_for_goal(table.plan) else grow(table)


def finish(choice: Choice, table: TrainingTable) -> Learned:
    plan, nodes = table.plan, choice.nodes.without_figures(CHANCE)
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
    trained = None if plan.brief else table.trained(choice.without_fold)
    tree, about_outcome = plan.response.finish(tree, trained)
    tree, about_goal = plan.learning.decide(with_own_costs(tree, table.parts), choice.fold_leaves)
    tree = guarding_unknowns(tree, table.parts)
    return Learned(tree, [*_notices(plan, choice), *about_outcome, *about_goal])


def _training(choice: Choice, table: TrainingTable) -> Training:
    plan, nodes = table.plan, choice.nodes
    settings, factors = plan.settings, plan.scale.class_factors
    notes: dict[str, Note] = {"size_by": choice.size_by} if choice.size_by else {}
    notes |= {
        name: int(limit) for name in ("max_leaf_nodes", "max_depth") if (limit := getattr(settings, name))
    }
    if choice.grown_by and settings.search == "auto":
        notes["grown_by"] = choice.grown_by
    if settings.algorithm != "cart":
        notes["grown_by"] = settings.algorithm
    if settings.algorithm == "chaid":
        notes |= {"alpha": float(settings.alpha), "max_depth": plan.rules.max_depth}
    if choice.for_goal:
        notes["grown_by"] = f"goal {choice.for_goal}"
    if options := overruling_options(plan):
        notes[OVERRULED_BY] = options
    if table.forward:
        notes["folds"] = "forward"
    if settings.first_split is not None and len(nodes) > 1:
        notes["first_split"] = settings.first_split
    if plan.rules.direction.any():
        notes["monotonic"] = tuple(directions(settings.monotonic_cst, plan.schema).tolist())
    is_searched = settings.always_searches or choice.grown_by
    return Training(
        criterion=plan.learning.criterion,
        objective=plan.learning.objective if choice.sizes or is_searched else "",
        prune=choice.prune,
        search=settings.search if is_searched else "greedy",
        proved_optimal=choice.proved_optimal,
        weighted=plan.scale.weighted or plan.scale.unit != 1,
        class_weights=() if factors is None else tuple(factors.tolist()),
        folds=choice.folds,
        smoothing=choice.strength,
        min_samples_leaf=min(choice.min_leaf or plan.rules.min_leaf, plan.rows),
        min_cell=int(settings.min_cell or 0),
        capped=met_a_limit(nodes, plan),
        seed=plan.rules.seed,
        sizes=choice.sizes,
        notes=notes,
    )


def _notices(plan: Plan, choice: Choice) -> list[str]:
    settings, nodes, notices = plan.settings, choice.nodes, [*about_few_folds(choice, plan), *choice.notices]
    is_ours = settings.min_samples_leaf is None and settings.algorithm != "chaid"
    least = choice.min_leaf if choice.large_leaves else plan.rules.min_leaf
    if is_ours and least > max(least_leaf(plan.response, settings), settings.min_cell or 0):
        why = "that scored better on so weak a signal" if choice.large_leaves else "the table is large"
        notices.append(
            f"Each leaf holds at least {least:,} training rows, as {why}. "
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


def refit(tree: FittedTree, rows: Rows) -> Learned:
    """Whatever was measured on the old rows goes: test counts, sizes, runners-up and stability."""
    if tree.schema.costs and COSTS not in rows.carried:
        names = listed([repr(column.name) for column in tree.schema.costs])
        raise DataError(f"The leaves answer by their rows' costs, so a refit needs {names} in the table.")
    plan = make_plan(MemoryParts([rows]), tree.schema, _settings_of(tree))
    binned = BinnedRows.join(
        plan.response.rows.collect(Binner(plan.scale, plan.rules, plan.response.columns))
    )
    old, training = tree.nodes, tree.training
    figures = without_tests(old.without_figures("test_", EXPECTED).figures)
    shape = replace(shape_of(forks_of(old)), saw_missing=old.saw_missing, figures=figures)
    nodes, notices = _that_hold(RowsByNode(shape, binned, plan).restate(), training.min_cell)
    sample = FoldSample(MemoryParts([binned]), plan.scale.unit)
    nodes = replace(nodes, risk=training_risk(nodes, plan.loss, sample))
    if training.smoothing:
        nodes = replace(nodes, value=smoothed(nodes, [training.smoothing], plan)[:, 0])
    training = replace(
        training.untested(),
        proved_optimal=False,
        weighted=plan.scale.weighted or plan.scale.unit != 1,
        min_samples_leaf=min(training.min_samples_leaf, int(nodes.rows.min())),
        sizes=(),
        permutation_importance=(),
    )
    fitted = noted(FittedTree(nodes, tree.schema, training), REFITTED)
    fitted, about_outcome = plan.response.finish(fitted, sample)
    fitted = with_own_costs(replace(fitted, decision=tree.decision), sample.parts)
    fitted, about_goal = plan.learning.decide(fitted)
    return Learned(guarding_unknowns(fitted, sample.parts), [*notices, *about_outcome, *about_goal])


def _settings_of(tree: FittedTree) -> Settings:
    """As much of how a tree was learned as bears on its leaves."""
    training, target = tree.training, tree.schema.target
    directions, objectives = training.notes.get("monotonic"), outcome_of(target).learning.objectives
    return Settings(
        criterion=training.criterion,
        prune="auto" if training.prune == "auto" else "none",
        objective=training.objective if training.objective in objectives else None,
        class_weight=dict(zip(target.classes, training.class_weights, strict=False)) or None,
        monotonic_cst=[int(each) for each in directions] if isinstance(directions, tuple) else None,
        min_cell=training.min_cell or None,
        smoothing=training.smoothing or None,
    )


def _that_hold(nodes: Nodes, min_cell: int) -> tuple[Nodes, list[str]]:
    """Every leaf must have rows to show, and enough of them under `min_cell`."""
    notices = []
    if empty := nodes.leaves[nodes.rows[nodes.leaves] == 0].tolist():
        which = f"{'leaf' if len(empty) == 1 else 'leaves'} {listed([*map(str, empty)], 8)}"
        notices.append(f"No row reaches {which}, so each has given way to the branch beside it.")
    nodes = without_empty_branches(nodes)
    smaller = within_min_cell(nodes, min_cell)
    if gone := len(nodes.questions) - len(smaller.questions):
        notices.append(
            f"{counted(gone, 'split')} would show a count below {flag('min_cell', min_cell)}, and went."
        )
    return smaller, notices
