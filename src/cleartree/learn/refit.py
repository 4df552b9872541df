"""The same splits, with leaves from other rows."""

from dataclasses import replace

import numpy as np

from cleartree._support.errors import flag
from cleartree._support.text import counted, listed
from cleartree.data.rows import MemoryParts, Rows
from cleartree.learn.finishing import Learned
from cleartree.learn.grow.assemble import Grown
from cleartree.learn.grow.binned import BinnedRows
from cleartree.learn.grow.restate import (
    Landing,
    forks_of,
    is_below_min_cell,
    shape_of,
    without_empty_branches,
)
from cleartree.learn.grow.training_table import FoldSample
from cleartree.learn.plan import make_plan
from cleartree.learn.prune.paths import training_risk
from cleartree.learn.prune.smoothing import smoothed
from cleartree.options.fit import Settings
from cleartree.outcomes.registry import outcome_of
from cleartree.tree.edits import REFITTED, noted
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import Nodes, Stop


def refit(tree: FittedTree, rows: Rows) -> Learned:
    """Whatever was measured on the old rows goes: test counts, sizes, runners-up and stability."""
    plan, prepared = make_plan(MemoryParts([rows]), tree.schema, _settings_of(tree))
    binned = BinnedRows.join(prepared.collect(lambda part: BinnedRows.of(part, plan)))
    old, training = tree.nodes, tree.training
    figures = {name: values for name, values in old.figures.items() if not name.startswith("test_")}
    shape = replace(shape_of(forks_of(old), old), saw_missing=old.saw_missing, figures=figures)
    nodes, notices = _that_hold(Landing(shape, binned, plan).restate(), training.min_cell)
    sample = FoldSample(MemoryParts([binned]), plan.scale.unit, None, held_out=False)
    nodes = replace(nodes, risk=training_risk(Grown(nodes), plan.task, sample))
    if training.smoothing:
        nodes = replace(nodes, value=smoothed(nodes, [training.smoothing], plan)[:, 0])
    training = replace(
        training,
        proved_optimal=False,
        weighted=plan.scale.weighted or plan.scale.unit != 1,
        min_samples_leaf=min(training.min_samples_leaf, int(nodes.rows.min())),
        sizes=(),
        permutation_importance=(),
    )
    fitted = noted(FittedTree(nodes, tree.schema, training), REFITTED)
    fitted, about_outcome = plan.task.finished(fitted, sample)
    fitted, about_goal = plan.task.decide(replace(fitted, decision=tree.decision))
    return Learned(fitted, [*notices, *about_outcome, *about_goal])


def _settings_of(tree: FittedTree) -> Settings:
    """As much of how a tree was learned as bears on its leaves."""
    training, target = tree.training, tree.schema.target
    directions = training.notes.get("monotonic")
    return Settings(
        criterion=training.criterion,
        prune="auto" if training.prune == "auto" else "none",
        objective=training.objective
        if training.objective in outcome_of(target).learning.objectives
        else None,
        class_weight=dict(zip(target.classes, training.class_weights, strict=False)) or None,
        monotonic_cst=[int(each) for each in directions] if isinstance(directions, tuple) else None,
        min_cell=training.min_cell or None,
    )


def _that_hold(nodes: Nodes, min_cell: int) -> tuple[Nodes, list[str]]:
    """Every leaf must have rows to show, and enough of them under `min_cell`."""
    notices = []
    if empty := nodes.leaves[nodes.rows[nodes.leaves] == 0].tolist():
        which = f"{'leaf' if len(empty) == 1 else 'leaves'} {listed([*map(str, empty)], 8)}"
        notices.append(f"No row reaches {which}, so each has given way to the branch beside it.")
    nodes = without_empty_branches(nodes)
    small = is_below_min_cell(nodes, min_cell)
    smaller = nodes.collapse(np.asarray(small[nodes.left] | small[nodes.right]), Stop.MIN_LEAF)
    if gone := len(nodes.leaves) - len(smaller.leaves):
        notices.append(
            f"{counted(gone, 'split')} would show a count below {flag('min_cell', min_cell)}, and went."
        )
    return smaller, notices
