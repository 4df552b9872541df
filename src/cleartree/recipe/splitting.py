"""Splitting a node by hand."""

from dataclasses import replace

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError
from cleartree.learn.assembly import (
    Fork,
    forks_of,
    shape_of,
    some_of,
    without_empty_branches,
)
from cleartree.recipe.actions import checked_switch
from cleartree.recipe.bench import Bench
from cleartree.recipe.cells import feature_named
from cleartree.recipe.division import (
    ALONE,
    Division,
    chain_under,
    division_of,
    following_weight,
    read_division,
    with_missing,
)
from cleartree.recipe.limits import against_direction, check_split, too_small
from cleartree.recipe.stage import JOINT, NUMBER, Stage
from cleartree.tree.edits import SPLIT_BY_HAND
from cleartree.tree.nodes import Nodes, Stop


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
    bench, feature = stage.bench, feature_named(stage.bench.schema, column)
    described, rows = bench.schema.features[feature], bench.rows_at(stage.nodes, node)
    values = bench.values(feature, rows)
    if at is None and others is not None:
        raise DataError("`others` says where the levels go that `at` leaves out, so it needs `at`.")
    if at is None:
        division = best_division(bench, feature, rows)
    else:
        division = read_division(feature, described, values, at, others, absent)
    division = with_missing(division, missing)
    if division.branches < 2:
        raise DataError(f"A split needs two branches. Give a cut or some levels, or missing={ALONE!r}.")
    division, weights = _settled(division, bench, rows, values)

    forks, by_hand = division.forks(weights), checked_switch(by_hand, "by_hand")
    keeps = checked_switch(keep_below, "keep_below") and _has_shape(stage, node, forks)
    if keeps:
        nodes = _within_limits(bench.restate(_moved(stage, node, forks, by_hand)), node, bench)
    else:
        nodes = bench.restate(_replaced(stage, node, forks, by_hand))
    branches = chain_under(nodes, node, np.equal(nodes.figures[JOINT], 1))[1]
    check_split(nodes, branches, node, division, bench)

    arguments = division.arguments(described)
    arguments |= {"keep_below": True} if keeps else {}
    arguments |= {} if by_hand else {"by_hand": False}
    step = stage.step("split", node, column=described.name, **arguments)
    last = stage.replaceable_step(step)
    if last and by_hand and "by_hand" not in last.arguments and "keep_below" not in last.arguments:
        # A second thought about the last split takes its place, which keeps the recipe short.
        arguments.pop("keep_below", None)
        step = stage.step("split", node, column=described.name, **arguments)
        stage = replace(stage, steps=stage.steps[:-1])
    return stage.with_nodes(nodes).after(step)


def best_division(bench: Bench, feature: int, rows: Array) -> Division:
    column = bench.schema.features[feature]
    if not (stumps := bench.stumps(rows, feature)):
        raise DataError(f"No split on {column.name!r} divides this node within the limits.")
    return stump_division(stumps[0].nodes, bench)


def stump_division(stump: Nodes, bench: Bench) -> Division:
    division = division_of(stump, [0], bench.schema.features[stump.feature[0]])
    return division if stump.saw_missing[0] else replace(division, missing=None)


def _settled(division: Division, bench: Bench, rows: Array, values: Array) -> tuple[Division, Array]:
    """The division with a branch for every value that this node has, and the weight of each branch."""
    branch = division.branch_of(bench.schema.features[division.feature], values)
    if (is_missing := branch < 0).any():

        def badness(side: int) -> tuple[bool, float]:
            groups = bench.grouped(rows, np.where(is_missing, side, branch), division.branches)
            leaves = groups.leaves
            impurity = float(np.dot(groups.weight[leaves], groups.impurity[leaves]))
            return bool(too_small(groups, bench)[leaves].any()), impurity

        side = min(range(division.value_branches), key=badness)
        division, branch = replace(division, missing=side), np.where(is_missing, side, branch)
    weights = bench.weights_by(rows, branch, division.branches)
    if division.groups and division.others is None:
        division = replace(division, others=following_weight(weights[: division.value_branches]))
    return division, weights


def _replaced(stage: Stage, node: int, forks: list[Fork | None], by_hand: bool) -> Nodes:
    """The tree with a new chain of splits, and new leaves, in place of whatever was under the node."""
    chain = shape_of(forks, stage.nodes)
    joints, numbers = ~chain.is_leaf & (np.arange(len(chain)) > 0), np.full(len(chain), np.nan)
    numbers[0], numbers[chain.leaves] = stage.numbers[node], stage.next_number + np.arange(len(chain.leaves))
    marks = {
        NUMBER: numbers,
        JOINT: np.where(joints, 1, np.nan),
        SPLIT_BY_HAND: np.where(~chain.is_leaf & by_hand, 1, np.nan),
    }
    chain = replace(chain, stop=np.where(chain.is_leaf, Stop.BY_HAND if by_hand else 0, 0).astype(np.int8))
    return stage.nodes.collapse(np.arange(len(stage.nodes)) == node).graft(node, chain.with_figures(**marks))


def _has_shape(stage: Stage, node: int, forks: list[Fork | None]) -> bool:
    """Whether the node's split is on the same column as these, with as many branches."""
    nodes = stage.nodes
    if nodes.is_leaf[node]:
        return False
    splits, branches = chain_under(nodes, node, stage.joints)
    own = [nodes.feature[place] if place in splits else None for place in sorted([*splits, *branches])]
    return own == [fork and fork.feature for fork in forks]


def _moved(stage: Stage, node: int, forks: list[Fork | None], by_hand: bool) -> Nodes:
    """The tree with other cuts or groups in a chain that keeps its shape, and so the splits below it."""
    nodes = stage.nodes
    splits, asked = chain_under(nodes, node, stage.joints)[0], [fork for fork in forks if fork]
    every = forks_of(nodes)
    marks = {name: stage.figure(name).copy() for name in (SPLIT_BY_HAND, JOINT)}
    for place, fork in zip(splits, asked, strict=True):
        every[place] = fork
    marks[SPLIT_BY_HAND][splits] = 1 if by_hand else np.nan
    moved = replace(shape_of(every, nodes), stop=nodes.stop, figures=nodes.figures).with_figures(**marks)
    # Other rows now reach the splits below, so their runners-up and stability are no longer known.
    places = np.arange(len(nodes))
    branch = some_of(moved, nodes.in_subtree(node, places))
    return nodes.collapse(places == node).graft(node, branch)


def _within_limits(nodes: Nodes, top: int, bench: Bench) -> Nodes:
    """The tree without those splits under a moved chain that no longer hold."""
    splits, branches = chain_under(nodes, top, np.equal(nodes.figures[JOINT], 1))
    if not nodes.rows[branches].all():
        return nodes  # It is about to be refused.
    own = nodes.figures[NUMBER][splits]
    nodes = without_empty_branches(nodes)
    small, direction = too_small(nodes, bench), bench.plan.rules.direction[nodes.feature]
    backwards = against_direction(nodes, nodes.left, nodes.right, direction) & (nodes.threshold != np.inf)
    places, in_chain = np.arange(len(nodes)), np.isin(nodes.figures[NUMBER], own)
    below = nodes.in_subtree(top, places) & (places != top) & ~in_chain
    nodes = nodes.collapse((small[nodes.left] | small[nodes.right] | backwards) & below, Stop.MIN_LEAF)
    # A split that rose into the place of an emptied one continues no chain.
    numbers, joints = nodes.figures[NUMBER], nodes.figures[JOINT]
    risen = np.isin(numbers[nodes.parent], own) & ~np.isin(numbers, own)
    return bench.restate(nodes.with_figures(**{JOINT: np.where(risen, np.nan, joints)}))
