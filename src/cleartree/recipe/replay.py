"""Carrying out a recipe's steps, on the rows that it was made from or on others."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial, reduce

from cleartree._support.errors import DataError, flag
from cleartree._support.text import listed
from cleartree.data.rows import Parts, Rows
from cleartree.learn.learner import Learned
from cleartree.options.fit import Settings
from cleartree.recipe import actions
from cleartree.recipe.bench import Bench
from cleartree.recipe.cells import feature_named
from cleartree.recipe.recipe import Recipe, Step, digest
from cleartree.recipe.splitting import split
from cleartree.recipe.stage import Stage
from cleartree.tree import edits
from cleartree.tree.schema import Schema
from cleartree.validation.refitting import Learner

ACTIONS: dict[str, Callable[..., Stage]] = {
    "split": split,
    "grow": actions.grow,
    "collapse": actions.collapse,
    "lock": actions.lock,
    "label": actions.label,
}


def replay_step(stage: Stage, step: Step) -> Stage:
    """A step that does not apply gets a notice, and stays in the recipe for the day when it does."""
    absent: list[object] = []
    arguments = {**step.arguments, **({"absent": absent} if step.action == "split" else {})}
    name = f"Step {len(stage.steps) + 1} of the recipe, {step},"
    try:
        if step.action == "split":
            _check_kind(stage.bench.schema, step)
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


def learner_of(recipe: Recipe) -> Learner:
    """What `learn` is to an automatic tree."""
    return partial(_learn, recipe)


def _learn(
    recipe: Recipe,
    rows: Parts[Rows],
    schema: Schema,
    settings: Settings,
    *,
    brief: bool = False,
) -> Learned:
    first = Stage.first(Bench(rows, schema, settings, brief=brief))
    return learned_at(reduce(replay_step, recipe.steps, first), recipe.tested)


def mark_of(stage: Stage) -> str:
    """What a recipe records when test scores are seen: on which rows, and after which steps."""
    return f"{stage.bench.fingerprint}-{digest(stage.steps)}"


def learned_at(stage: Stage, tested: Iterable[str]) -> Learned:
    """Scores that were seen on other rows, such as last year's, do these rows' test no harm."""
    seen = {mark for mark in tested if mark.startswith(stage.bench.fingerprint)}
    if not seen - {mark_of(stage)}:
        return stage.learned
    return stage.learned._replace(tree=edits.noted(stage.learned.tree, edits.EDITED_AFTER_TEST))
