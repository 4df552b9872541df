"""Which nodes of a tree a reader is shown: a large tree's best few leaves, and one question to a column."""

from dataclasses import dataclass

import numpy as np

from cleartree import _core
from cleartree._support.arrays import Array
from cleartree._support.flags import on_command_line
from cleartree._support.formats import percent
from cleartree.explain.phrases import Phrase
from cleartree.explain.wording import Wording
from cleartree.learn.prune.paths import impurity_risk, savings
from cleartree.metrics.rounding import settle
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import LEAF

DOZEN = 12
LARGE = 16  # A tree with more leaves opens on its best dozen.
_FEWEST_WORTH_SHOWING = 3


@dataclass(frozen=True, eq=False)
class Overview:
    """The best few leaves of a tree. Nodes keep the numbers that they have in the whole tree."""

    cut: Array  # For each node, whether its branches are left out.
    leaves: int
    all_leaves: int
    kept: float  # The share of the whole tree's gain over one leaf that these keep.
    is_held_out: bool  # Whether that gain was measured on rows that did not grow the tree.
    is_prunable: bool  # Whether `prune` gives just these leaves.

    @property
    def is_whole(self) -> bool:
        return self.leaves == self.all_leaves

    @property
    def sentence(self) -> str:
        if self.is_whole:
            return ""
        which = f"{'best' if self.is_prunable else 'first'} {self.leaves} of {self.all_leaves:,} leaves"
        rows = "on held-out rows" if self.is_held_out else "on the training rows"
        share = "all" if self.kept >= 1 else percent(max(0.0, self.kept))
        return f"These are the {which}, and keep {share} of the gain {rows}."

    @property
    def command(self) -> str:
        return f"cleartree prune MODEL --max-leaf-nodes {self.leaves} -o small.json"

    @property
    def call(self) -> str:
        return f"model.prune(max_leaf_nodes={self.leaves})"

    @property
    def note(self) -> str:
        """The sentence, with the command or the call, whichever the user is working with."""
        if self.is_whole or not self.is_prunable:
            return self.sentence
        how = self.command if on_command_line.get() else self.call
        return f"{self.sentence} To keep only them: {how}"


def overview(tree: FittedTree, most: int = DOZEN, root: int = 0) -> Overview:
    """The leaves that `prune(max_leaf_nodes=most)` keeps, or would keep if the tree began at `root`."""
    nodes = tree.nodes
    all_leaves = int(nodes.add_up(nodes.is_leaf.astype(np.int64))[root])
    if all_leaves <= most:
        return Overview(np.zeros(len(nodes), bool), all_leaves, all_leaves, 1.0, False, root == 0)
    risk = impurity_risk(nodes) if nodes.risk is None else nodes.risk
    branch = slice(root, root + 2 * all_leaves - 1)
    left, right = (np.maximum(links[branch] - root, LEAF) for links in (nodes.left, nodes.right))
    saved = savings(nodes, risk)[branch]
    penalty = settle(_core.collapse_penalties(left, right, np.maximum(saved, 0)))
    is_split = ~nodes.is_leaf[branch]
    splits = is_split & (penalty > max(0.0, np.sort(penalty[is_split])[-most]))
    # Splits that only pay together are pruned together, which may leave nothing to look at.
    is_best = splits.sum() + 1 >= min(most, _FEWEST_WORTH_SHOWING)
    if not is_best:
        splits = is_split & (nodes.depth[branch] - nodes.depth[root] < int(np.log2(most)))
    leaves, cut = int(splits.sum()) + 1, np.zeros(len(nodes), bool)
    cut[branch] = is_split & ~splits

    is_prunable = bool(is_best and root == 0)
    loss = {size.leaves: size.loss for size in tree.training.sizes}
    if is_prunable and {1, leaves, all_leaves} <= loss.keys() and loss[1] > loss[all_leaves]:
        kept = (loss[1] - loss[leaves]) / (loss[1] - loss[all_leaves])
        return Overview(cut, leaves, all_leaves, kept, True, True)
    kept = float(saved[splits].sum() / saved.sum()) if saved.sum() > 0 else 1.0
    return Overview(cut, leaves, all_leaves, kept, False, is_prunable)


class Outline:
    """A tree as it is shown. Successive cuts of one column are one question with several branches.

    The nodes between those cuts are not shown, nor is anything under a node that the mask `cut` marks.
    `joined` may be False, or a mask of the only splits that may go on with their parent's question.
    """

    def __init__(self, words: Wording, cut: Array | None = None, *, joined: bool | Array = True) -> None:
        nodes = words.nodes
        self.words, self.nodes = words, nodes
        self.is_end = nodes.is_leaf if cut is None else nodes.is_leaf | cut
        self._goes_on = joined & ~self.is_end & (nodes.feature == nodes.feature[nodes.parent])

    def answers(self, node: int, most_levels: int | None = None) -> dict[int, Phrase]:
        """The words for each branch of the node's question, in reading order. An end has none."""
        if self.is_end[node]:
            return {}
        branches, waiting = [], [node]
        while waiting:
            below = waiting.pop()
            if below == node or self._goes_on[below]:
                waiting += [int(self.nodes.right[below]), int(self.nodes.left[below])]
            else:
                branches.append(below)
        return self.words.answers(node, branches, most_levels)
