"""Changing a fitted tree with no rows at hand: a smaller size, or another cutoff."""

from dataclasses import replace

import numpy as np

from cleartree._support.errors import OptionError, flag
from cleartree.learn.prune.paths import Path, impurity_risk
from cleartree.options.declaration import is_number, is_whole
from cleartree.outcomes.registry import outcome_of
from cleartree.tree.edits import TRIMMED, noted
from cleartree.tree.fitted import Decision, FittedTree
from cleartree.tree.nodes import Nodes, Stop


def prune_to(
    tree: FittedTree, *, max_leaf_nodes: int | None = None, ccp_alpha: float | None = None
) -> FittedTree:
    """The largest subtree on the cost-complexity path that is within the limit."""
    if (max_leaf_nodes is None) == (ccp_alpha is None):
        raise OptionError(f"Give either {flag('max_leaf_nodes')} or {flag('ccp_alpha')}.")
    nodes = tree.nodes
    path = Path.of(nodes, impurity_risk(nodes) if nodes.risk is None else nodes.risk)
    if max_leaf_nodes is not None:
        if not is_whole(max_leaf_nodes) or max_leaf_nodes < 1:
            raise OptionError(f"{flag('max_leaf_nodes')} must be a whole number of at least 1.")
        within = path.alphas[path.splits_at(path.alphas) < min(max_leaf_nodes, len(nodes))]
        alpha = -1.0 if max_leaf_nodes >= len(nodes.leaves) else within[-1]
    elif ccp_alpha is not None and (is_number(ccp_alpha) or ccp_alpha == np.inf):
        alpha = ccp_alpha * (1 + 1e-8) or -1.0  # As in scikit-learn, 0 prunes nothing.
    else:
        raise OptionError(f"{flag('ccp_alpha')} must be a number of at least 0.")
    smaller = nodes.collapse(path.cut(alpha))
    return tree if len(smaller) == len(nodes) else _with_fewer_nodes(tree, smaller)


def collapse_branch(tree: FittedTree, node: int) -> FittedTree:
    """The tree in which this node is a leaf."""
    if tree.nodes.is_leaf[node]:
        return tree
    smaller = tree.nodes.collapse(np.arange(len(tree.nodes)) == node, Stop.NONE)
    # The table of sizes describes subtrees that pruning would give, and this need not be one of them.
    unsized = replace(tree, training=replace(tree.training, sizes=()))
    return noted(_with_fewer_nodes(unsized, smaller), TRIMMED)


def _with_fewer_nodes(tree: FittedTree, smaller: Nodes) -> FittedTree:
    # What was measured on the larger tree's own predictions no longer holds.
    training = replace(tree.training, proved_optimal=False, absolute_error=None, permutation_importance=())
    return outcome_of(tree.schema.target).learning.decide(replace(tree, nodes=smaller, training=training))[0]


def with_cutoff(tree: FittedTree, cutoff: float) -> FittedTree:
    """The tree that flags the leaves whose risk is at least `cutoff`, whatever its goal was."""
    if tree.schema.target.positive is None:
        raise OptionError("A cutoff divides two classes by their risk, and this tree does not predict two.")
    if not is_number(cutoff, 0, 1):
        raise OptionError(f"The cutoff must be a risk from 0 to 1, such as 0.3, but it is {cutoff!r}.")
    return replace(tree, decision=Decision("cutoff", float(cutoff), float(cutoff)))
