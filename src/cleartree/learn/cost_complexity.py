"""Cost-complexity pruning: the nested subtrees T that minimise R(T) + alpha · leaves(T) as alpha rises.

R is the training risk. A fitted tree keeps its nodes' risks, so it can be resized with no rows at hand.
"""

import heapq
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cleartree import _core
from cleartree._support.arrays import Array
from cleartree._support.errors import OptionError, flag
from cleartree.learn.answering import guarding_unknowns
from cleartree.learn.assembly import CHANCE
from cleartree.metrics.tally import on_grid, settle
from cleartree.options.declaration import is_number, is_whole
from cleartree.outcomes.losses import Loss, Sample
from cleartree.outcomes.registry import outcome_of
from cleartree.tree.edits import TRIMMED, noted
from cleartree.tree.fitted import COST_COLUMNS, OWN_COSTS, Decision, FittedTree
from cleartree.tree.nodes import Nodes, Stop
from cleartree.tree.question import chain_under

_LARGEST = float(np.finfo(float).max)


def savings(nodes: Nodes, loss: Array) -> Array:
    """What each split takes off a loss that is given for every node as if it were a leaf; 0 at leaves."""
    saved = loss - loss[nodes.left] - loss[nodes.right]
    saved[nodes.is_leaf] = 0
    return np.asarray(saved)


def collapse_penalties(nodes: Nodes, saved: Array) -> Array:
    """The penalty per leaf at which each split goes. The splits of one question go together."""
    if nodes.joints.any():
        # A question lends each joint more than the whole tree saves, so that none can go before it does.
        # On one grid the loans cancel exactly.
        saved, loans = on_grid(np.array([saved, 2 * np.abs(saved).sum() * nodes.joints]))
        saved += loans - np.bincount(nodes.asked_by[1:], loans[1:], len(nodes))
    return _core.collapse_penalties(nodes.left, nodes.right, saved)


def impurity_risk(nodes: Nodes) -> Array:
    return np.asarray(nodes.weight / nodes.weight[0] * nodes.impurity)


def training_risk(nodes: Nodes, loss: Loss, rows: Sample) -> Array:
    """Each node's loss on the rows that grew it, per unit of all weight."""
    risk = loss.training_risk(nodes, rows)
    if CHANCE not in nodes.figures:
        return risk
    # Gain that chance would have brought is taken off the risk of the split's node and of its ancestors.
    by_chance = np.maximum(savings(nodes, risk), 0) * np.nan_to_num(nodes.figures[CHANCE])
    unearned = np.cumsum(np.append(0.0, by_chance))
    return np.asarray(risk - (unearned[nodes.subtree_ends] - unearned[:-1]))


@dataclass(frozen=True)
class Path:
    nodes: Nodes
    penalty: Array  # A split stands while the penalty per leaf is below this.

    @staticmethod
    def of(nodes: Nodes, risk: Array, kept: Array | bool = False) -> "Path":
        """No penalty removes the splits of the mask `kept`."""
        saved = savings(nodes, risk)
        saved[saved < 1e-12 * risk] = 0
        # A kept split must not cap the penalties below it, so it saves more than all others together.
        saved[kept] = (saved.sum() or 1) * len(nodes)
        penalty = settle(collapse_penalties(nodes, saved))
        return Path(nodes, np.where(kept & ~nodes.is_leaf, np.inf, penalty))

    @cached_property
    def _strongest_first(self) -> Array:
        splits = np.flatnonzero(~self.nodes.is_leaf)
        return np.asarray(splits[np.argsort(-self.penalty[splits], kind="stable")])

    @cached_property
    def alphas(self) -> Array:
        """The least penalty that gives each subtree, from the smallest upward."""
        penalties = self.penalty[self._strongest_first]
        return np.unique(np.append(penalties[penalties < np.inf], 0.0))[::-1]

    def splits_at(self, alphas: Array) -> Array:
        return np.asarray(
            np.searchsorted(-self.penalty[self._strongest_first], -np.minimum(alphas, _LARGEST))
        )

    def total_at(self, alphas: Array, loss: Array) -> Array:
        """The sum of a loss over the leaves of the subtree at each penalty."""
        saved = np.cumsum(savings(self.nodes, loss)[self._strongest_first], axis=0)
        return np.asarray(loss[0] - np.concatenate([np.zeros_like(loss[:1]), saved])[self.splits_at(alphas)])

    def cut(self, alpha: float) -> Array:
        """Which nodes are leaves or gone at this penalty."""
        return np.asarray(self.penalty <= min(alpha, _LARGEST))

    def within(self, leaves: int) -> Nodes:
        """The whole tree, or else the largest subtree on the path, with at most so many leaves."""
        if leaves >= len(self.nodes.leaves):
            return self.nodes
        return self.nodes.collapse(self.cut(self.alphas[self.splits_at(self.alphas) < leaves][-1]))


def impurity_penalties(nodes: Nodes) -> Array:
    """scikit-learn's effective alphas, unrounded."""
    return collapse_penalties(nodes, savings(nodes, impurity_risk(nodes)))


def impurity_path(nodes: Nodes) -> tuple[Array, Array]:
    """Alphas and leaf impurities as scikit-learn lists them: the whole tree, then a step per weakest link."""
    risk, penalty = impurity_risk(nodes), impurity_penalties(nodes)
    splits = np.flatnonzero(~nodes.is_leaf)[::-1]
    # A split that falls with its parent is no step of its own.
    link = np.arange(len(nodes))
    for tier in nodes.tiers[1:]:
        falls = tier[penalty[tier] >= penalty[nodes.parent[tier]] * (1 - 1e-12)]
        link[falls] = link[nodes.parent[falls]]
    added = np.bincount(link[splits], savings(nodes, risk)[splits], len(nodes))
    links = splits[link[splits] == splits]
    links = links[np.argsort(penalty[links], kind="stable")]
    alphas = np.append(0.0, np.maximum(penalty[links], 0))
    return alphas, risk[nodes.leaves].sum() + np.append(0.0, np.cumsum(added[links]))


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
        smaller = path.within(max_leaf_nodes)
    elif ccp_alpha is not None and (is_number(ccp_alpha) or ccp_alpha == np.inf):
        # As in scikit-learn, 0 prunes nothing.
        smaller = nodes.collapse(path.cut(ccp_alpha * (1 + 1e-8) or -1.0))
    else:
        raise OptionError(f"{flag('ccp_alpha')} must be a number of at least 0.")
    return tree if len(smaller) == len(nodes) else _with_fewer_nodes(tree, smaller)


def collapse_branch(tree: FittedTree, node: int) -> FittedTree:
    """The tree in which this node is a leaf."""
    if tree.nodes.is_leaf[node]:
        return tree
    if tree.nodes.joints[node]:
        raise OptionError(f"Node {node} is only a part of the question at node {tree.nodes.asked_by[node]}.")
    smaller = tree.nodes.collapse(np.arange(len(tree.nodes)) == node, Stop.NONE)
    # The table of sizes describes subtrees that pruning would give, and this need not be one of them.
    unsized = replace(tree, training=replace(tree.training, sizes=()))
    return noted(_with_fewer_nodes(unsized, smaller), TRIMMED)


def _with_fewer_nodes(tree: FittedTree, smaller: Nodes) -> FittedTree:
    # What was measured on the larger tree's own predictions no longer holds.
    training = replace(
        tree.training.untested(), proved_optimal=False, absolute_error=None, permutation_importance=()
    )
    decide = outcome_of(tree.schema.target).learning.decide
    return guarding_unknowns(decide(replace(tree, nodes=smaller, training=training))[0])


def with_cutoff(tree: FittedTree, cutoff: float) -> FittedTree:
    """The tree that flags the leaves whose risk is at least `cutoff`, whatever its goal was."""
    if tree.schema.target.positive is None:
        raise OptionError("A cutoff divides two classes by their risk, and this tree does not predict two.")
    if not is_number(cutoff, 0, 1):
        raise OptionError(f"The cutoff must be a risk from 0 to 1, such as 0.3, but it is {cutoff!r}.")
    notes = {name: note for name, note in tree.training.notes.items() if name != COST_COLUMNS}
    moved = FittedTree(
        tree.nodes.without_figures(OWN_COSTS),
        replace(tree.schema, costs=()),
        replace(tree.training, notes=notes),
        Decision("cutoff", float(cutoff), float(cutoff)),
    )
    is_same = np.array_equal(moved.answers, tree.answers)
    return moved if is_same else replace(moved, training=moved.training.untested())


def best_first(nodes: Nodes, kept: Array | bool = False, most: float = math.inf) -> Iterator[int]:
    """Up to `most` splits, a whole question at a time, in the order of their gains and each after its parent.

    Those of the mask `kept` lead.
    """
    gains = np.where(kept, np.inf, nodes.weight * (nodes.impurity - nodes.impurity_after))
    waiting = [] if nodes.is_leaf[0] else [(0.0, 0)]
    while waiting and most:
        splits, branches = chain_under(nodes, heapq.heappop(waiting)[1])
        if len(splits) > most:
            continue
        most -= len(splits)
        yield from splits
        for branch in branches:
            if not nodes.is_leaf[branch]:
                heapq.heappush(waiting, (-gains[branch], branch))


def with_best_splits(nodes: Nodes, most: int, kept: Array | bool = False) -> Nodes:
    standing = np.isin(np.arange(len(nodes)), list(best_first(nodes, kept, most)))
    return nodes.collapse(~standing, Stop.MAX_LEAF_NODES)
