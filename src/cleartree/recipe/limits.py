"""The limits of `fit` that bind a split made by hand, and the reason for refusing one."""

from collections.abc import Sequence

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, flag
from cleartree._support.text import counted
from cleartree.explain.questions import Wording
from cleartree.learn.assembly import is_below_min_cell
from cleartree.learn.plan import Plan
from cleartree.recipe.bench import Bench
from cleartree.recipe.division import Division
from cleartree.tree.nodes import Nodes


def too_small(nodes: Nodes, bench: Bench) -> Array:
    """Which nodes could not be leaves."""
    rules = bench.plan.rules
    light = nodes.weight < rules.min_weight_share * bench.root.weight[0]
    return np.asarray((nodes.rows < bench.min_leaf) | light | is_below_min_cell(nodes, bench.min_cell))


def against_direction(nodes: Nodes, lower: Array, higher: Array, direction: Array) -> Array:
    """Whether each pair of nodes breaks the monotonic constraint of the column that orders them."""
    return np.asarray(direction * (nodes.observed[higher, -1] - nodes.observed[lower, -1]) < 0)


def check_split(nodes: Nodes, branches: Sequence[int], top: int, division: Division, bench: Bench) -> None:
    """Refuse a tree in which the division at `top` has just made these branches."""
    plan, small = bench.plan, too_small(nodes, bench)
    for branch in branches:
        if small[branch]:
            words = Wording(bench.bare_tree(nodes))
            name = words.step(branch, 6, top).statement
            raise DataError(f"The branch for {name} {_shortfall(nodes, branch, bench)}.")
    _check_size(nodes, plan)
    column, direction = plan.schema.features[division.feature], plan.rules.direction[division.feature]
    if top == 0 and plan.rules.first_column not in (-1, division.feature):
        raise DataError(
            f"The root must split on the column of {flag('first_split', plan.settings.first_split)}."
        )
    if not direction:
        return
    if column.has_levels and (np.diff(division.branch_of(column, np.arange(len(column.levels)))) < 0).any():
        raise DataError(
            f"{flag('monotonic_cst')} constrains {column.name!r}, so its levels must stay in order."
        )
    ordered = np.array(branches[: division.value_branches])
    if against_direction(nodes, ordered[:-1], ordered[1:], direction).any():
        raise DataError(
            f"That split breaks the monotonic constraint on {column.name!r}: the outcome moves the other way "
            f"than {flag('monotonic_cst')} allows."
        )


def _shortfall(nodes: Nodes, node: int, bench: Bench) -> str:
    """Under `min_cell`, the reason gives no count away."""
    rules, rows = bench.plan.rules, int(nodes.rows[node])
    if not rows:
        return "would be empty: no training row at this node goes there"
    if is_below_min_cell(nodes, bench.min_cell)[node]:
        return f"would show a count below {flag('min_cell', bench.min_cell)}"
    if rows < bench.min_leaf:
        return (
            f"would have {counted(rows, 'row')}, and a leaf needs at least {bench.min_leaf:,} "
            f"({flag('min_samples_leaf')})"
        )
    return f"would weigh less than {flag('min_weight_fraction_leaf', rules.min_weight_share)} allows"


def _check_size(nodes: Nodes, plan: Plan) -> None:
    leaves, depth, rules = len(nodes.leaves), len(nodes.tiers) - 1, plan.rules
    if 0 < rules.max_leaves < leaves:
        raise DataError(
            f"The tree would have {leaves:,} leaves, beyond {flag('max_leaf_nodes', rules.max_leaves)}."
        )
    if depth > rules.max_depth:
        raise DataError(f"The tree would have depth {depth}, beyond {flag('max_depth', rules.max_depth)}.")
