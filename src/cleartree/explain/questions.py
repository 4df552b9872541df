"""A tree's questions and answers in words, and which of them a reader is shown."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import OptionError, on_command_line
from cleartree._support.runtime import stored_fields
from cleartree._support.text import bracketed, distinct, percent, printable, rounded
from cleartree.data.phrases import ColumnWords, Phrase, joined_by_and
from cleartree.explain.leaves import leaves_of
from cleartree.learn.cost_complexity import Path, best_first, impurity_risk, savings
from cleartree.outcomes.leaf import is_weighted
from cleartree.tree import edits
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import Nodes
from cleartree.tree.question import Chain, Condition, Paths, chain_under, split_test, step_into

BY_HAND = "†"
DOZEN = 12
LARGE = 16  # A tree with more leaves opens on its best dozen.
_FEWEST_WORTH_SHOWING = 3
_LEVELS_TO_ORDER = 30  # Any number gives one order. With this one, other views can mostly share the words.


def checked_node(tree: FittedTree, node: int) -> int:
    if not isinstance(node, Integral) or not 0 <= node < len(tree.nodes):
        raise OptionError(f"There is no node {node!r}: this tree's run from 0 to {len(tree.nodes) - 1}.")
    return int(node)


def shown_node(tree: FittedTree, node: int) -> int:
    """The node itself or, for a joint, the question that it is a part of."""
    node = checked_node(tree, node)
    return int(tree.nodes.asked_by[node]) if tree.nodes.joints[node] else node


def checked_depth(max_depth: int | None) -> float:
    if max_depth is None:
        return math.inf
    if not isinstance(max_depth, Integral) or max_depth < 0:
        raise OptionError(f"max_depth must be a whole number, 0 or more, and is {max_depth!r}.")
    return max_depth


class Wording:
    """All text is safe for a terminal. Nodes are quickest asked for in preorder.

    Missing values and unseen levels go unmentioned only where `routing_note` tells the truth about them,
    and nowhere if the wording is `exhaustive`.
    """

    __getstate__ = stored_fields

    def __init__(self, tree: FittedTree, *, exhaustive: bool = False) -> None:
        self.tree, self.nodes = tree, tree.nodes
        self.paths = Paths(tree.nodes)
        columns = tree.schema.features
        titles = distinct([column.title for column in columns], [column.name for column in columns])
        self.titles = [printable(title) for title in titles]
        self.title_of = {column.name: title for column, title in zip(columns, self.titles, strict=True)}
        self.column_named = {column.name: column for column in columns}
        self.outcome = leaves_of(tree)
        self.target = self.outcome.target
        self.by_hand = edits.by_hand(tree)
        self.is_forced = self.by_hand.copy()  # For each node, whether its column was not the tree's choice.
        self.is_forced[0] |= bool(tree.training.notes.get("first_split")) and len(tree.nodes) > 1
        self._labels = edits.labels(tree)
        self._parts: dict[tuple[Condition, int | None, bool], Phrase] = {}
        self._answers: dict[tuple[int | None, ...], dict[int, Phrase]] = {}
        # What `routing_note` goes by. An effect's `weight` is only that of the rows that chose the splits.
        self._sizes = self.nodes.weight if self.outcome.leaf.impurity.weight else self.nodes.population
        tell_missing, tell_unseen, self._has_ties = self._unusual_routes()
        self.columns = {
            feature: ColumnWords(
                columns[feature],
                titles[feature],
                exhaustive or columns[feature].had_missing or feature in tell_missing,
                exhaustive or feature in tell_unseen,
                bool(tree.training.min_cell),
            )
            for feature in tree.used_features
        }

    def _unusual_routes(self) -> tuple[set[int], set[int], bool]:
        """The columns whose missing values, and unseen levels, depart from the note; and if any sizes tie."""
        nodes, splits = self.nodes, np.flatnonzero(~self.nodes.is_leaf)
        heaviest = self._sizes.copy()
        for joint in np.flatnonzero(nodes.joints)[::-1].tolist():
            heaviest[joint] = max(heaviest[nodes.left[joint]], heaviest[nodes.right[joint]])
        lead = heaviest[nodes.left[splits]] - heaviest[nodes.right[splits]]
        feature, threshold = nodes.feature[splits], nodes.threshold[splits]
        missing = np.where(nodes.missing_left[splits], lead <= 0, lead > 0) | np.isinf(threshold)
        unseen = np.where(nodes.others_left[splits], lead <= 0, lead > 0) & np.isnan(threshold)
        missing |= nodes.saw_missing[splits]
        return set(feature[missing].tolist()), set(feature[unseen].tolist()), not lead.all()

    @cached_property
    def routing_note(self) -> str:
        """Where the values go that no condition mentions, if there are any."""
        columns, cases = self.columns.values(), []
        if not all(words.tells_missing for words in columns):
            cases.append("missing value")
        if any(words.column.has_levels and not words.tells_unseen for words in columns):
            cases.append("rare or unseen level" if self.tree.training.min_cell else "unseen level")
        size = (
            self.outcome.leaf.impurity.weight or f"training {'weight' if is_weighted(self.tree) else 'rows'}"
        )
        tie = ", or in a tie the one with the higher number" if self._has_ties else ""
        note = f"Any {' or '.join(cases)} not mentioned follows the branch with more {size}{tie}."
        return note if cases else ""

    def step(self, node: int, most_levels: int | None = None, under: int | None = None) -> Phrase:
        """The answer that leads to this node from its question, or from the higher cut `under`."""
        above = self.known_at(int(self.nodes.asked_by[node]) if under is None else under)
        return self._step(node, most_levels, above, self.columns[above.feature])

    def known_at(self, split: int) -> Condition:
        """What the way to a split has already said of its column."""
        feature = int(self.nodes.feature[split])
        return self.paths.to(split).get(feature, Condition(feature))

    def _step(self, node: int, most_levels: int | None, above: Condition, words: ColumnWords) -> Phrase:
        step = step_into(self.nodes, node)
        merged = self.paths.to(node)[step.feature]
        if words.column.has_levels:
            asks_only_if_missing = step.admits_every_value and merged == above & step
            own = replace(step, missing=merged.missing) if asks_only_if_missing else merged
            return words.phrase(own, most_levels, above)
        low = merged.low if merged.low > above.low else step.low
        high = merged.high if merged.high < above.high else step.high
        return words.phrase(Condition(step.feature, merged.missing, low, high, others=merged.others))

    def answers(
        self, node: int, branches: Sequence[int], most_levels: int | None = None
    ) -> dict[int, Phrase]:
        """The words for branches that stand side by side, in reading order, with no list said twice."""
        if len(self.tree.schema.features[self.nodes.feature[node]].levels) <= (most_levels or 0) + 1:
            most_levels = None  # It would leave none out, so one wording serves every view.
        if (key := (most_levels, node, *branches)) not in self._answers:
            self._answers[key] = self._worded(node, branches, most_levels)
        return self._answers[key]

    def _worded(self, node: int, branches: Sequence[int], most_levels: int | None) -> dict[int, Phrase]:
        above = self.known_at(node)
        words = self.columns[above.feature]
        merged = {branch: self.paths.to(branch)[above.feature] for branch in branches}
        # Successive cuts each send a stray value to their heavier side, which may lack the largest branch.
        largest = max(branches, key=lambda branch: (self._sizes[branch], branch))
        smaller = [merged[branch] for branch in branches if branch != largest]
        if not words.tells_missing and any(each.missing for each in smaller):
            words = replace(words, tells_missing=True)
        if words.column.has_levels and not words.tells_unseen and len(branches) > 2:
            words = replace(words, tells_unseen=any(each.others for each in smaller))
        order = sorted(branches, key=lambda branch: words.place(merged[branch]))
        phrases = {branch: self._step(branch, most_levels, above, words) for branch in order}
        for branch in order:
            if phrases[branch].names_the_rest:
                del phrases[branch]
                # Beside a list that is cut short, "any other" would be anyone's guess.
                if any(phrase.is_cut_short for phrase in phrases.values()):
                    return phrases | {branch: words.phrase(merged[branch], most_levels, above, by_name=True)}
                return phrases | {branch: words.rest(merged[branch])}
        return phrases

    def phrases(self, conditions: Mapping[int, Condition], most_levels: int | None = None) -> list[Phrase]:
        """Ready to be joined by "and"."""
        return [self._part_of_a_rule(each, most_levels, len(conditions) > 1) for each in conditions.values()]

    def _part_of_a_rule(self, condition: Condition, most_levels: int | None, has_others: bool) -> Phrase:
        """It is kept, since every node below a branch repeats its condition."""
        if (phrase := self._parts.get(key := (condition, most_levels, has_others))) is None:
            phrase = self.columns[condition.feature].phrase(condition, most_levels)
            if phrase.has_or and has_others:
                phrase = replace(phrase, statement=f"({phrase.statement})")
            self._parts[key] = phrase
        return phrase

    def conditions(self, node: int, most_levels: int | None = None) -> list[str]:
        """One for each column on the way to the node."""
        return [phrase.statement for phrase in self.phrases(self.paths.to(node), most_levels)]

    def rule(self, node: int, most_levels: int | None = None) -> str:
        return joined_by_and(self.phrases(self.paths.to(node), most_levels))

    def significance(self, node: int) -> tuple[str, ...]:
        """CHAID's statistic and p-value for the node's question, if it had a test."""
        if (test := split_test(self.nodes, node)) is None:
            return ()
        p = "p < 0.001" if test.p_value < 0.001 else f"p = {test.p_value:.3f}"
        is_f = not math.isnan(test.error_df)
        df = f"{test.df:.0f}, {rounded(test.error_df, 3).replace(',', '')}" if is_f else f"{test.df:.0f}"
        return f"{'F' if is_f else 'χ²'}({df}) = {test.statistic:,.2f}", p

    @cached_property
    def significance_note(self) -> str:
        if not any(split_test(self.nodes, node) for node in self.nodes.questions.tolist()):
            return ""
        design = {"weights": is_weighted(self.tree), "groups": self.tree.schema.group is not None}
        allowed = " and ".join(name for name, is_given in design.items() if is_given)
        return "Each p has Bonferroni's adjustment" + (f", and allows for the {allowed}." if allowed else ".")

    def fold_share(self, node: int) -> float:
        """Of the cross-validation trees, those that chose its column. NaN if they had no choice."""
        shares = self.nodes.stability
        return math.nan if shares is None or self.is_forced[node] else float(shares[node])

    def marked_phrases(self, node: int) -> list[Phrase]:
        """The node's conditions, each with a mark if a person made some split of its column."""
        path, chosen = self.paths.to(node), set()
        while self.hand_key and (node := int(self.nodes.parent[node])) >= 0:
            if self.by_hand[node]:
                chosen.add(int(self.nodes.feature[node]))
        return [
            replace(phrase, statement=f"{phrase.statement} {BY_HAND}") if feature in chosen else phrase
            for feature, phrase in zip(path, self.phrases(path), strict=True)
        ]

    @cached_property
    def hand_key(self) -> str:
        return f"{BY_HAND} was chosen by hand." if self.by_hand.any() else ""

    def raw_label(self, node: int) -> str:
        """What a person has called this leaf, if anything, as data and not for printing."""
        return self._labels[node] if self._labels and self.nodes.is_leaf[node] else ""

    def label(self, node: int) -> str:
        return printable(self.raw_label(node))

    def labelled(self, node: int, text: str) -> str:
        return f"{label}: {text}" if (label := self.label(node)) else text

    def conclusion(self, node: int) -> str:
        """The prediction, its label, and why it differs from the node's own rows if it does."""
        return self.labelled(node, bracketed(self.outcome.verdict(node), self.outcome.remark(node)))

    def likely(self, node: int) -> str:
        """Where a new row's amount should lie, if that is known."""
        found = self.outcome.range_text(node)
        return f"9 in 10 new rows: {found}" if found else ""

    @cached_property
    def shown_as(self) -> dict[int, int]:
        """The node that stands for each split where the tree is drawn. Successive cuts share one."""
        shown = Outline(self)
        return {split: node for node in shown.branches for split in shown.splits(node)}

    def question(self, split: int, most_levels: int) -> str:
        """What tells a split from the others that are drawn with it."""
        branches = chain_under(self.nodes, split).branches
        if len(branches) > 2:
            return f"{self.titles[self.nodes.feature[split]]}, in {len(branches):,} branches"
        return self.step(branches[0], most_levels).statement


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
    def sentence(self) -> str:
        if self.leaves == self.all_leaves:
            return ""
        which = f"{'best' if self.is_prunable else 'first'} {self.leaves} of {self.all_leaves:,} leaves"
        rows = "on held-out rows" if self.is_held_out else "on the training rows"
        share = "all" if self.kept >= 1 else percent(max(0.0, self.kept))
        return f"These are the {which}, and keep {share} of the gain {rows}."

    @property
    def note(self) -> str:
        """The sentence, with the command or the call, whichever the user is working with."""
        if not (self.sentence and self.is_prunable):
            return self.sentence
        how = f"model.prune(max_leaf_nodes={self.leaves})"
        if on_command_line.get():
            how = f"cleartree prune MODEL --max-leaf-nodes {self.leaves} -o small.json"
        return f"{self.sentence} To keep only them: {how}"


def overview(tree: FittedTree, most: int = DOZEN, root: int = 0) -> Overview:
    """The leaves that `prune(max_leaf_nodes=most)` keeps, or would keep if the tree began at `root`."""
    nodes = tree.nodes
    all_leaves = int(nodes.leaves_under[root])
    if all_leaves <= most:
        return Overview(np.zeros(len(nodes), bool), all_leaves, all_leaves, 1.0, False, root == 0)
    risk = impurity_risk(nodes) if nodes.risk is None else nodes.risk
    branch = slice(root, nodes.subtree_ends[root])
    under = nodes.take(nodes.in_subtree(root, np.arange(len(nodes)))) if root else nodes
    saved = savings(nodes, risk)[branch]
    penalty, is_split = Path.of(under, risk[branch]).penalty, ~under.is_leaf
    splits = is_split & (penalty > max(0.0, np.sort(penalty[is_split])[-most]))
    # Splits that only pay together are pruned together, which may leave nothing to look at.
    is_best = splits.sum() + 1 >= min(most, _FEWEST_WORTH_SHOWING)
    if not is_best:
        splits = _first_splits(under, most)
    leaves, cut = int(splits.sum()) + 1, np.zeros(len(nodes), bool)
    cut[branch] = is_split & ~splits

    is_prunable = bool(is_best and root == 0)
    loss = {size.leaves: size.loss for size in tree.training.sizes}
    if is_prunable and {1, leaves, all_leaves} <= loss.keys() and loss[1] > loss[all_leaves]:
        kept = (loss[1] - loss[leaves]) / (loss[1] - loss[all_leaves])
        return Overview(cut, leaves, all_leaves, kept, True, True)
    kept = float(saved[splits].sum() / saved.sum()) if saved.sum() > 0 else 1.0
    return Overview(cut, leaves, all_leaves, kept, False, is_prunable)


def _first_splits(nodes: Nodes, most: int) -> Array:
    """The mask of the top questions. The very first is shown even if it has more than `most` branches."""
    if not nodes.joints.any() or most == 1:
        return np.asarray(~nodes.is_leaf & (nodes.depth < int(np.log2(most))))
    room = max(most - 1, len(chain_under(nodes, 0).splits))
    return np.isin(np.arange(len(nodes)), list(best_first(nodes, most=room)))


class Outline:
    """A tree as it is shown, from `root` down, without what is under a node that the mask `cut` marks.

    If `joined`, successive two-way cuts of one column are shown as one question, with no nodes between them.
    """

    def __init__(
        self, words: Wording, cut: Array | None = None, root: int = 0, *, joined: bool = True
    ) -> None:
        self.words, self.root, nodes = words, root, words.nodes
        self.is_end = nodes.is_leaf if cut is None else nodes.is_leaf | cut
        in_chain = nodes.joints | nodes.joints[nodes.left] | nodes.joints[nodes.right]
        joined &= words.tree.training.algorithm == "cart"
        self._joints = nodes.joints | (joined & ~self.is_end & ~in_chain & ~in_chain[nodes.parent])
        self.nodes: list[int] = []  # Each before those under it, in reading order.
        self.branches: dict[int, list[int]] = {}
        self.parent: dict[int, int] = {}
        self.depth = {root: 0}
        waiting = [root]
        while waiting:
            self.nodes.append(node := waiting.pop())
            if children := list(self.answers(node, _LEVELS_TO_ORDER)):
                self.branches[node] = children
                self.parent |= dict.fromkeys(children, node)
                self.depth |= dict.fromkeys(children, self.depth[node] + 1)
                waiting += reversed(children)

    def answers(self, node: int, most_levels: int | None = None) -> dict[int, Phrase]:
        """The words for each branch of the node's question, in reading order. An end has none."""
        if self.is_end[node]:
            return {}
        return self.words.answers(node, self._chain(node).branches, most_levels)

    def splits(self, node: int) -> list[int]:
        """The tree's own splits that make up the node's question, itself first. An end has none."""
        return [] if self.is_end[node] else self._chain(node).splits

    def _chain(self, node: int) -> Chain:
        return chain_under(self.words.nodes, node, self._joints)

    @property
    def ends(self) -> list[int]:
        return [node for node in self.nodes if node not in self.branches]

    @property
    def cut_off(self) -> list[int]:
        """The ends that are not leaves."""
        return [node for node in self.ends if not self.words.nodes.is_leaf[node]]

    @property
    def tiers(self) -> list[list[int]]:
        found: list[list[int]] = [[] for _ in range(max(self.depth.values()) + 1)]
        for node in self.nodes:
            found[self.depth[node]].append(node)
        return found
