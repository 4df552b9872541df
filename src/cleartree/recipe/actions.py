"""The edits other than splitting. Each takes a stage and a node, and gives the next stage."""

from dataclasses import replace

import numpy as np

from cleartree._support.errors import DataError, OptionError
from cleartree._support.text import printable
from cleartree.recipe.cells import feature_named
from cleartree.recipe.division import as_list
from cleartree.recipe.growing import grow_below
from cleartree.recipe.recipe import Json
from cleartree.recipe.stage import OPTIMISM, Stage
from cleartree.tree.nodes import Stop


def grow(
    stage: Stage, node: int, max_depth: object = None, drop: object = None, prune: object = None
) -> Stage:
    bench, nodes = stage.bench, stage.nodes
    arguments: dict[str, Json] = {}
    depth, rule = None, None if prune is None else str(prune)
    if max_depth is not None:
        if not isinstance(max_depth, int | np.integer) or isinstance(max_depth, bool) or max_depth < 0:
            raise OptionError(f"`max_depth` must be a whole number of at least 0, but it is {max_depth!r}.")
        arguments["max_depth"] = depth = int(max_depth)
    if drop is not None:
        names = [drop] if (listed := as_list(drop)) is None else listed
        features = frozenset(feature_named(bench.schema, name) for name in names)
        arguments["drop"] = [bench.schema.features[feature].name for feature in sorted(features)]
        stage = replace(stage, dropped={**stage.dropped, stage.numbers[node]: features})
    if rule is not None:
        arguments["prune"] = rule
    step = stage.step("grow", node, **arguments)
    if depth == 0:  # Only what is left out has changed, and the last word on that is enough.
        if (
            drop is not None
            and (last := stage.replaceable_step(step))
            and last.arguments.get("max_depth") == 0
        ):
            stage = replace(stage, steps=stage.steps[:-1])
        return stage.after(step)
    under = nodes.leaves[nodes.in_subtree(node, nodes.leaves)].tolist()
    open_leaves = {leaf: stage.dropped_at(leaf) for leaf in under if not stage.is_held(leaf)}
    growth = grow_below(bench, nodes, open_leaves, depth, rule)
    grown, loss = stage.with_nodes(growth.choice.nodes), growth.loss

    # The new splits were chosen on all folds, so scoring them as fixed would flatter them.
    old_splits = [stage.numbers[split] for split in np.flatnonzero(~nodes.is_leaf)]
    new = ~grown.nodes.is_leaf & ~np.isin(grown.numbers, old_splits)
    if not new.any() and len(nodes) > 1:
        return stage.after(step)
    if new.any() and loss is not None and grown.held_out:
        optimism = np.where(new, (loss - grown.held_out.loss) / new.sum(), grown.figure(OPTIMISM))
        grown = replace(grown, nodes=grown.nodes.with_figures(**{OPTIMISM: optimism}))
    return replace(grown, growth=growth, is_as_grown=True).after(step)


def collapse(stage: Stage, node: int) -> Stage:
    step = stage.step("collapse", node)
    if stage.nodes.is_leaf[node]:
        return stage.after(step)
    smaller = stage.nodes.collapse(np.arange(len(stage.nodes)) == node, Stop.BY_HAND)
    return stage.with_nodes(smaller).after(step)


def lock(stage: Stage, node: int, locked: object = True) -> Stage:
    number = stage.numbers[node]
    if checked_switch(locked, "locked"):
        return replace(stage, locked=stage.locked | {number}).after(stage.step("lock", node))
    return replace(stage, locked=stage.locked - {number}).after(stage.step("lock", node, locked=False))


def label(stage: Stage, node: int, text: object) -> Stage:
    if not isinstance(text, str | None):
        raise DataError(f"A label is text, and not {text!r}.")
    text = (text or "").strip()
    if printable(text) != text:
        raise DataError("A label is one line of text, with no control characters.")
    labels = {**stage.labels, stage.numbers[node]: text}
    labelled = replace(stage, labels={number: each for number, each in labels.items() if each})
    return labelled.after(stage.step("label", node, text=text))


def checked_switch(given: object, keyword: str) -> bool:
    if not isinstance(given, bool | np.bool_):
        raise OptionError(f"`{keyword}` must be true or false, but it is {given!r}.")
    return bool(given)
