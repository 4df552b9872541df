"""Carrying out a recipe's steps. Each takes a stage and a node, and gives the next stage."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, OptionError, flag
from cleartree._support.text import counted, listed, printable
from cleartree.data.infer.plan import TablePlan
from cleartree.data.raw import Names
from cleartree.data.rows import Parts, Rows
from cleartree.learn.assembly import forks_of, is_below_min_cell, shape_of, without_empty_branches
from cleartree.learn.learner import Learned
from cleartree.options import Settings
from cleartree.outcomes.leaf import figure_of
from cleartree.recipe import Json, Recipe, Step, digest
from cleartree.recipe.conditions import (
    ALONE,
    arguments_of,
    feature_named,
    one_or_more,
    read_question,
    where_is,
    with_missing,
)
from cleartree.recipe.stage import NUMBER, OPTIMISM, Stage
from cleartree.recipe.training import TrainingSet
from cleartree.tree import edits
from cleartree.tree.edits import SPLIT_BY_HAND
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import JOINT, Nodes, Stop
from cleartree.tree.question import Fork, Paths, Question, chain_under, heaviest, without_tests
from cleartree.tree.schema import Schema

# Splitting.


def split(
    stage: Stage,
    node: int,
    column: object,
    at: object = None,
    missing: object = None,
    others: object = None,
    keep_below: object = False,
    by_hand: object = True,
    absent: list[object] | None = None,
) -> Stage:
    """Levels that no training row has are refused, unless `absent` is there to collect them."""
    training, feature = stage.training, feature_named(stage.training.schema, column)
    described, rows = training.schema.features[feature], training.rows_at(stage.nodes, node)
    values = training.values(feature, rows)
    if at is None and others is not None:
        raise DataError("`others` says where the levels go that `at` leaves out, so it needs `at`.")
    if at is None:
        question = best_question(training, feature, rows)
    else:
        question = read_question(feature, described, values, at, others, absent)
    question = with_missing(question, missing)
    if question.branches < 2:
        raise DataError(f"A split needs two branches. Give a cut or some levels, or missing={ALONE!r}.")
    question, weights = _settled(question, training, rows, values)

    forks, by_hand = question.forks(weights), _checked_switch(by_hand, "by_hand")
    heirs = _heirs(stage, node, question, values) if _checked_switch(keep_below, "keep_below") else {}
    stage_after = stage.with_nodes(_replaced(stage, node, forks, by_hand, heirs))
    nodes = training.restate(stage_after.nodes)
    if heirs:
        nodes = _within_limits(nodes, node, training)
    splits, branches = chain_under(nodes, node)
    if training.plan.settings.goal:  # It gives missing values a way of its own, unless the step records one.
        marks = figure_of(nodes, edits.MISSING_BY_HAND).copy()
        marks[splits] = np.nan if question.missing is None else 1
        nodes = nodes.with_figures(**{edits.MISSING_BY_HAND: marks})
    _check_split(nodes, branches, node, question, training)

    arguments = arguments_of(question, described)
    arguments |= {"keep_below": True} if heirs else {}
    arguments |= {} if by_hand else {"by_hand": False}
    return replace(stage_after, nodes=nodes).after("split", node, column=described.name, **arguments)


def best_question(training: TrainingSet, feature: int, rows: Array) -> Question:
    column = training.schema.features[feature]
    if not (stumps := training.stumps(rows, feature)):
        raise DataError(f"No split on {column.name!r} divides this node within the limits.")
    return stump_question(stumps[0], training)


def stump_question(stump: Nodes, training: TrainingSet) -> Question:
    question = Question.of(stump, [0], training.schema.features[stump.feature[0]])
    return question if stump.saw_missing[0] else replace(question, missing=None)


def _settled(question: Question, training: TrainingSet, rows: Array, values: Array) -> tuple[Question, Array]:
    """The question with a branch for every value that this node has, and the weight of each branch."""
    branch = question.branch_of(training.schema.features[question.feature], values)
    if (is_missing := branch < 0).any():

        def badness(side: int) -> tuple[bool, float]:
            groups = training.grouped(rows, np.where(is_missing, side, branch), question.branches)
            leaves = groups.leaves
            impurity = float(np.dot(groups.weight[leaves], groups.impurity[leaves]))
            return bool(_too_small(groups, training)[leaves].any()), impurity

        side = min(range(question.value_branches), key=badness)
        question, branch = replace(question, missing=side), np.where(is_missing, side, branch)
    weights = training.weights_by(rows, branch, question.branches)
    if question.groups and question.others is None:
        question = replace(question, others=heaviest(weights[: question.value_branches]))
    return question, weights


def _heirs(stage: Stage, node: int, question: Question, values: Array) -> dict[int, tuple[int, bool]]:
    """By new branch, the old one whose splits, label and lock it takes, and whether it has the same rows."""
    nodes, column = stage.nodes, stage.training.schema.features[question.feature]
    if nodes.feature[node] != question.feature:
        return {}
    splits, branches = chain_under(nodes, node)
    earlier = Question.of(nodes, splits, column)
    shared = np.zeros((question.branches, earlier.branches), int)  # Rows, by new branch and old.
    np.add.at(shared, (question.branch_of(column, values), earlier.branch_of(column, values)), 1)
    same = (shared == shared.sum(axis=0)) & (shared == shared.sum(axis=1, keepdims=True))
    has_shape = (question.branches, question.alone) == (earlier.branches, earlier.alone)
    if has_shape and same.sum() == same.trace():  # Cuts have moved, however far.
        pairs = list(enumerate(range(len(branches))))
    else:  # Each is the other's largest part.
        largest = enumerate(shared.argmax(axis=1).tolist())
        pairs = [(new, old) for new, old in largest if shared[:, old].argmax() == new]
    return {new: (branches[old], bool(same[new, old])) for new, old in pairs}


def _replaced(
    stage: Stage, node: int, forks: list[Fork | None], by_hand: bool, heirs: dict[int, tuple[int, bool]]
) -> Nodes:
    """The tree with a new chain of splits at the node. Below it is only what the `heirs` take over."""
    nodes, chain, places = stage.nodes, shape_of(forks, stage.nodes), np.arange(len(stage.nodes))
    numbers, optimism = np.full((2, len(chain)), np.nan)
    fresh = np.delete(chain.leaves, list(heirs))
    numbers[0], numbers[fresh] = stage.numbers[node], stage.next_number + np.arange(len(fresh))
    if heirs:  # Or moving the tool's cut by a hair would seem to pay.
        optimism[0] = np.nansum(figure_of(nodes, OPTIMISM)[chain_under(nodes, node).splits])
    marks = {
        NUMBER: numbers,
        OPTIMISM: optimism,
        JOINT: np.where(~chain.is_leaf & (np.arange(len(chain)) > 0), 1, np.nan),
        SPLIT_BY_HAND: np.where(~chain.is_leaf & by_hand, 1, np.nan),
    }
    chain = replace(chain, stop=np.where(chain.is_leaf, Stop.BY_HAND if by_hand else 0, 0).astype(np.int8))
    chain, ends = chain.with_figures(**marks), chain.leaves.tolist()
    # Where other rows now reach the splits below, their runners-up and stability are no longer known.
    bare = replace(shape_of(forks_of(nodes), nodes), stop=nodes.stop, figures=without_tests(nodes.figures))
    for new, (old, is_untouched) in sorted(heirs.items(), reverse=True):
        chain = chain.graft(ends[new], (nodes if is_untouched else bare).take(nodes.in_subtree(old, places)))
    return nodes.collapse(places == node).graft(node, chain)


def _within_limits(nodes: Nodes, top: int, training: TrainingSet) -> Nodes:
    """The tree without those splits under a moved chain that no longer hold."""
    splits, branches = chain_under(nodes, top)
    if not nodes.rows[branches].all():
        return nodes  # It is about to be refused.
    own = nodes.figures[NUMBER][splits]
    nodes = without_empty_branches(nodes)
    small, direction = _too_small(nodes, training), training.plan.rules.direction[nodes.feature]
    backwards = _against_direction(nodes, nodes.left, nodes.right, direction) & (nodes.threshold != np.inf)
    places, in_chain = np.arange(len(nodes)), np.isin(nodes.figures[NUMBER], own)
    below = nodes.in_subtree(top, places) & (places != top) & ~in_chain
    broken = nodes.asked_by[small & below], np.where(nodes.joints, nodes.asked_by, places)[backwards]
    return training.restate(nodes.collapse(np.isin(places, np.concatenate(broken)) & below, Stop.MIN_LEAF))


# The limits of `fit` that bind a split made by hand, and the reason for refusing one.


def _too_small(nodes: Nodes, training: TrainingSet) -> Array:
    """Which nodes could not be leaves."""
    rules = training.plan.rules
    light = nodes.weight < rules.min_weight_share * training.root.weight[0]
    return np.asarray((nodes.rows < training.min_leaf) | light | is_below_min_cell(nodes, training.min_cell))


def _against_direction(nodes: Nodes, lower: Array, higher: Array, direction: Array) -> Array:
    """Whether each pair of nodes breaks the monotonic constraint of the column that orders them."""
    return np.asarray(direction * (nodes.observed[higher, -1] - nodes.observed[lower, -1]) < 0)


def _check_split(
    nodes: Nodes, branches: Sequence[int], top: int, question: Question, training: TrainingSet
) -> None:
    """Refuse a tree in which the question at `top` has just made these branches."""
    rules, settings, small = training.plan.rules, training.plan.settings, _too_small(nodes, training)
    for branch in branches:
        if small[branch]:
            name = training.wording(nodes).step(branch, 6, top).statement
            raise DataError(f"The branch for {name} {_shortfall(nodes, branch, training)}.")
    leaves, depth = len(nodes.leaves), int(nodes.question_depth.max())
    if 0 < (most := rules.max_leaves) < leaves:
        raise DataError(f"The tree would have {leaves:,} leaves, beyond {flag('max_leaf_nodes', most)}.")
    if settings.max_depth and depth > rules.max_depth:  # CHAID's own limit does not bind a person.
        raise DataError(f"The tree would have depth {depth}, beyond {flag('max_depth', rules.max_depth)}.")
    column, direction = training.schema.features[question.feature], rules.direction[question.feature]
    if top == 0 and rules.first_column not in (-1, question.feature):
        raise DataError(f"The root must split on the column of {flag('first_split', settings.first_split)}.")
    if not direction:
        return
    constraint = flag("monotonic_cst")
    if column.has_levels and (np.diff(question.branch_of(column, np.arange(len(column.levels)))) < 0).any():
        raise DataError(f"{constraint} constrains {column.name!r}, so its levels must stay in order.")
    ordered = np.array(branches[: question.value_branches])
    if _against_direction(nodes, ordered[:-1], ordered[1:], direction).any():
        raise DataError(
            f"That split breaks the monotonic constraint on {column.name!r}: the outcome moves the other way "
            f"than {constraint} allows."
        )


def _shortfall(nodes: Nodes, node: int, training: TrainingSet) -> str:
    """Under `min_cell`, the reason gives no count away."""
    rules, rows = training.plan.rules, int(nodes.rows[node])
    if not rows:
        return "would be empty: no training row at this node goes there"
    if is_below_min_cell(nodes, training.min_cell)[node]:
        return f"would show a count below {flag('min_cell', training.min_cell)}"
    if rows < training.min_leaf:
        least = f"{training.min_leaf:,} ({flag('min_samples_leaf')})"
        return f"would have {counted(rows, 'row')}, and a leaf needs at least {least}"
    return f"would weigh less than {flag('min_weight_fraction_leaf', rules.min_weight_share)} allows"


# The other steps.


def grow(
    stage: Stage, node: int, max_depth: object = None, drop: object = None, prune: object = None
) -> Stage:
    training, nodes = stage.training, stage.nodes
    arguments: dict[str, Json] = {}
    depth, rule = None, None if prune is None else str(prune)
    if max_depth is not None:
        if not isinstance(max_depth, int | np.integer) or isinstance(max_depth, bool) or max_depth < 0:
            raise OptionError(f"`max_depth` must be a whole number of at least 0, but it is {max_depth!r}.")
        arguments["max_depth"] = depth = int(max_depth)
    if drop is not None:
        features = frozenset(feature_named(training.schema, name) for name in one_or_more(drop))
        arguments["drop"] = [training.schema.features[feature].name for feature in sorted(features)]
        stage = replace(stage, dropped={**stage.dropped, stage.numbers[node]: features})
    if rule is not None:
        arguments["prune"] = rule
    stage = stage.after("grow", node, **arguments)
    if depth == 0:  # Only what is left out has changed.
        return stage
    open_leaves = {leaf: stage.dropped_at(leaf) for leaf in stage.open_leaves(node)}
    growth, loss = training.grow_below(nodes, open_leaves, depth, rule)
    grown = stage.with_nodes(growth.nodes)

    # The new splits were chosen on all folds, so scoring them as fixed would flatter them.
    old_splits = [stage.numbers[split] for split in np.flatnonzero(~nodes.is_leaf)]
    new = ~grown.nodes.is_leaf & ~np.isin(grown.numbers, old_splits)
    if not new.any() and len(nodes) > 1:
        return stage
    if new.any() and loss is not None and grown.held_out:
        optimism = np.where(new, (loss - grown.held_out.loss) / new.sum(), figure_of(grown.nodes, OPTIMISM))
        grown = replace(grown, nodes=grown.nodes.with_figures(**{OPTIMISM: optimism}))
        if not training.plan.brief:
            grown = _scored_at_once(grown, new, depth, rule)
    return replace(grown, growth=growth, is_as_grown=True)


def _scored_at_once(stage: Stage, new: Array, asked_depth: int | None, prune: str | None) -> Stage:
    """If one step would have grown all the tool's splits, that step's score is the tree's.

    A later step holds the earlier ones fixed in each fold, and so would give the same tree another score.
    """
    nodes, optimism = stage.nodes, figure_of(stage.nodes, OPTIMISM)
    given = ~nodes.is_leaf & (np.isnan(optimism) | (figure_of(nodes, SPLIT_BY_HAND) == 1))
    given_before = np.append(0, np.cumsum(given))
    is_free = given_before[nodes.subtree_ends] == given_before[:-1]  # Of given splits, here and below.
    tops = np.flatnonzero(is_free & ~(is_free[nodes.parent] & (nodes.parent >= 0))).tolist()
    tiers, grown = nodes.question_depth, is_free & ~nodes.is_leaf
    depth = max(int(tiers[top : nodes.subtree_ends[top]].max() - tiers[top]) for top in tops)
    if (grown == new).all() and asked_depth in (None, depth):
        return stage
    base = replace(stage, nodes=nodes.collapse(is_free))
    open_leaves = {
        leaf: stage.dropped_at(top)
        for leaf, top in zip(base.nodes.leaves.tolist(), tops, strict=True)
        if grown[top] or not stage.is_held(top)
    }
    once, loss = stage.training.grow_below(base.nodes, open_leaves, depth, prune)
    splits = (_splits_of(stage.training.bare_tree(each)) for each in (nodes, once.nodes))
    if loss is None or stage.held_out is None or len(set(splits)) > 1:
        return stage
    optimism = np.where(grown, (loss - stage.held_out.loss) / grown.sum(), optimism)
    return replace(stage, nodes=nodes.with_figures(**{OPTIMISM: optimism}))


def collapse(stage: Stage, node: int) -> Stage:
    if not stage.nodes.is_leaf[node]:
        stage = stage.with_nodes(stage.nodes.collapse(np.arange(len(stage.nodes)) == node, Stop.BY_HAND))
    return stage.after("collapse", node)


def lock(stage: Stage, node: int, locked: object = True) -> Stage:
    if _checked_switch(locked, "locked"):
        return replace(stage, locked=stage.locked | {stage.numbers[node]}).after("lock", node)
    return replace(stage, locked=stage.locked - {stage.numbers[node]}).after("lock", node, locked=False)


def label(stage: Stage, node: int, text: object) -> Stage:
    if not isinstance(text, str | None):
        raise DataError(f"A label is text, and not {text!r}.")
    text = (text or "").strip()
    if printable(text) != text:
        raise DataError("A label is one line of text, with no control characters.")
    labels = {**stage.labels, stage.numbers[node]: text}
    labelled = replace(stage, labels={number: each for number, each in labels.items() if each})
    return labelled.after("label", node, text=text)


def _checked_switch(given: object, keyword: str) -> bool:
    if not isinstance(given, bool | np.bool_):
        raise OptionError(f"`{keyword}` must be true or false, but it is {given!r}.")
    return bool(given)


# Replaying a recipe, on the rows that it was made from or on others.

ACTIONS: dict[str, Callable[..., Stage]] = {
    each.__name__: each for each in (split, grow, collapse, lock, label)
}


def replay_step(stage: Stage, step: Step) -> Stage:
    """A step that does not apply gets a notice, and stays in the recipe for the day when it does."""
    absent: list[object] = []
    arguments = {**step.arguments, **({"absent": absent} if step.action == "split" else {})}
    name = f"Step {len(stage.steps) + 1} of the recipe, {step},"
    if step.action == "grow" and (drop := step.arguments.get("drop")) is not None:
        # A column that has gone is left out already.
        known = Names((column.name for column in stage.training.schema.features), "")
        arguments["drop"] = [each for each in one_or_more(drop) if known.find(str(each))]
    try:
        if step.action == "split":
            _check_kind(stage.training.schema, step)
        done = ACTIONS[step.action](stage, stage.find(step.where), **arguments)
    except DataError as reason:
        done = replace(stage, skipped=stage.skipped | {len(stage.steps)})
        notices = [f"{name} no longer applies and was skipped. {reason}"]
    else:
        levels = listed([*map(repr, absent)], 8, "or")
        notices = [f"{name} names {levels}, which no training row has."] if absent else []
    return replace(done, steps=(*stage.steps, step), notices=(*stage.notices, *notices))


def _check_kind(schema: Schema, step: Step) -> None:
    """Codes that were read as levels one year and as numbers the next must not turn into cuts, or back."""
    column, at = schema.features[feature_named(schema, step.arguments["column"])], step.arguments.get("at")
    if column.kind == "numeric" and isinstance(at, list) and any(isinstance(each, str | list) for each in at):
        raise DataError(
            f"It gives levels, but {column.name!r} was read as numbers. Name it in {flag('categorical')}."
        )
    if column.kind == "categorical" and isinstance(at, int | float) and not isinstance(at, bool):
        raise DataError(
            f"It gives a cut, but {column.name!r} was read as levels. Name it in {flag('numeric')}."
        )


def learn_by(
    recipe: Recipe, rows: Parts[Rows], schema: Schema, settings: Settings, *, brief: bool = False
) -> Learned:
    """What `learn` is to an automatic tree."""
    return replayed(recipe, TrainingSet(rows, schema, settings, brief=brief)).learned


def replayed(recipe: Recipe, training: TrainingSet) -> Stage:
    return reduce(replay_step, recipe.steps, Stage.first(training))


def steps_of(tree: FittedTree) -> Iterator[Step]:
    """The steps that make a saved model's splits and labels again."""
    nodes, schema, paths = tree.nodes, tree.schema, Paths(tree.nodes)
    by_hand, labels = edits.by_hand(tree), edits.labels(tree)
    for node in nodes.questions.tolist():
        column = schema.features[nodes.feature[node]]
        question = Question.of(nodes, chain_under(nodes, node).splits, column)
        copied = {} if by_hand[node] else {"by_hand": False}
        arguments = {"column": column.name, **arguments_of(question, column), **copied}
        yield Step("split", where_is(paths, schema, node), arguments)
    for node, text in enumerate(labels):
        if text and not nodes.joints[node] and (not node or text != labels[nodes.asked_by[node]]):
            yield Step("label", where_is(paths, schema, node), {"text": text})


# What a recipe records when test scores are seen: on which table, and of which predictions.


def table_mark(plan: TablePlan) -> str:
    """By the target's cells in all rows, so that no way of dividing or using the table changes it."""
    cells = plan.profile.columns[plan.roles.targets[0]]
    numbers = cells.numbers
    if numbers.count:
        return digest([cells.rows, numbers.count, numbers.low, numbers.high, numbers.total])
    return digest([cells.rows, sorted((cells.counts or {}).items())])


def predictions_mark(tree: FittedTree) -> str:
    """Labels, locks and the way by which the tree was reached change no prediction."""
    leaves = tree.nodes.leaves
    values = [f"{value:.9g}" for value in tree.nodes.value[leaves].ravel()]
    return digest([_splits_of(tree), values, tree.answers[leaves].tolist()])


def _splits_of(tree: FittedTree) -> str:
    splits = (step for step in steps_of(tree) if step.action == "split")
    return json.dumps([step.to_dict() | {"by_hand": None} for step in splits], sort_keys=True)


def marks_seen(stage: Stage, table: str, tested: Iterable[str]) -> set[str]:
    """Scores that were seen on other rows, such as last year's, do these rows' test no harm."""
    return {mark for mark in tested if mark.startswith((table, stage.training.fingerprint))}


def learned_at(stage: Stage, table: str, tested: Iterable[str]) -> Learned:
    """The tree, with a caveat if test scores were seen of other predictions than its own."""
    learned = stage.learned
    in_version_1 = f"{stage.training.fingerprint}-{digest(stage.steps)}"
    seen = marks_seen(stage, table, tested) - {in_version_1}
    if not seen or seen == {f"{table}-{predictions_mark(learned.tree)}"}:
        return learned
    return learned._replace(tree=edits.noted(learned.tree, edits.EDITED_AFTER_TEST))
