"""Every node as a row of a table, and why one is split as it is or is a leaf, worked through by hand."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from cleartree._support.errors import flag
from cleartree._support.text import counted, listed, percent, rounded
from cleartree.document import Document
from cleartree.document.blocks import Block, Lines, Table, in_words
from cleartree.explain.leaves import Prediction
from cleartree.explain.questions import Wording, shown_node
from cleartree.explain.records import Cells, Explanation, Record, Records
from cleartree.outcomes.leaf import is_weighted, node_size, weighted
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import LEAF, RIVAL_P, Nodes, Stop
from cleartree.tree.question import SplitTest, chain_under, split_test

_WHY_A_LEAF = {
    Stop.NONE: "the model does not record the reason",
    Stop.PURE: "it is pure: all its training rows have the same target",
    Stop.NO_SPLIT: "no column divides its rows within the limits",
    Stop.MAX_DEPTH: "it is as deep as max_depth allows",
    Stop.MIN_SAMPLES_SPLIT: "it has fewer rows than min_samples_split",
    Stop.MIN_LEAF: "it is too small to make two leaves of the least size allowed "
    "(min_samples_leaf, min_weight_fraction_leaf or min_cell)",
    Stop.MIN_IMPURITY_DECREASE: "its best split gains less than min_impurity_decrease",
    Stop.MAX_LEAF_NODES: "the tree reached max_leaf_nodes with splits that gain more",
    Stop.NO_GAIN: "every split makes the impurity worse, or gains no more than chance would (level_guard)",
    Stop.PRUNED: "it was split, but pruning removed the split as not worth its leaves",
    Stop.SEARCH: "the search found no split here that is worth another leaf",
    Stop.BY_HAND: "it was left as a leaf by hand",
}
_NO_TEST = SplitTest._make(math.nan for _ in SplitTest._fields)
_MOST_LEVELS = 30
_BY_TEACHER = (
    "These gains are on the real rows alone, and did not choose the split. A search chose it with the "
    "rest of the tree, to fit those rows and a teacher's answers for many more like them."
)
_BY_RATIO = (
    "Among the columns whose gain is at least the average, the one with the best gain ratio is chosen. "
    "So a column can gain more and still lose, if it has more branches, or more even ones."
)


@dataclass(frozen=True)
class Node(Record):
    """One node of a tree.

    Attributes
    ----------
    node, parent, left, right, depth, is_leaf
        Its number and its place. A link that it lacks is None. A question with several branches is the
        `parent` of them all, but `left` and `right` lead through the two-way splits that store it. Those
        have records too, with no gain, and are not printed.
    condition
        The answer that leads here from the parent.
    column, threshold
        What it splits. The threshold is NaN unless a number or a date is cut, and a date is in days or
        microseconds since 1970.
    rows, weight, counts
        Its real training rows, their weight, and the rows of each of `Model.classes`.
    impurity, gain
        Its impurity, and how much of that its split removes.
    prediction, value
        What `predict` would give here, and the chance or amount behind that.
    test_rows
        The test rows that reach it, or None if there were none or `min_cell` hides them.
    stability
        The share of the cross-validation trees that split this place on this column.
    stop
        Why it is a leaf.
    by_hand, label
        Whether a person chose its split, and what a person has called it.
    """

    node: int
    parent: int | None
    depth: int
    condition: str
    is_leaf: bool
    column: str | None
    threshold: float
    left: int | None
    right: int | None
    rows: int
    weight: float
    counts: tuple[int, ...]
    impurity: float
    gain: float
    prediction: Prediction
    value: float
    test_rows: int | None
    stability: float
    stop: str | None
    by_hand: bool
    label: str

    def _cells(self, words: Wording) -> Cells:
        cells: Cells = {
            "node": str(self.node),
            "parent": "" if self.parent is None else str(self.parent),
            in_words("condition"): self.condition,
            "rows": f"{self.rows:,}",
            "impurity": rounded(self.impurity, 4),
            "gain": rounded(self.gain, 4),
            in_words("prediction"): words.outcome.prediction(self.node),
            in_words("leaf because"): self.stop or "",
            in_words("split"): "by hand" if self.by_hand else "",
            in_words("label"): words.label(self.node),
        }
        return {} if words.nodes.joints[self.node] else cells


def node_table(tree: FittedTree) -> Records[Node]:
    words = Wording(tree)
    return Records(Node, words, (_node(words, node) for node in range(len(tree.nodes))), [words.routing_note])


def _node(words: Wording, node: int) -> Node:
    tree, nodes = words.tree, words.nodes
    is_leaf, threshold = bool(nodes.is_leaf[node]), float(nodes.threshold[node])
    parent, left, right = (
        None if links[node] == LEAF else int(links[node])
        for links in (nodes.asked_by, nodes.left, nodes.right)
    )
    return Node(
        node=node,
        parent=parent,
        depth=int(nodes.question_depth[node]),
        condition=words.step(node).statement if node else "all rows",
        is_leaf=is_leaf,
        column=None if is_leaf else tree.schema.features[nodes.feature[node]].name,
        threshold=threshold if math.isfinite(threshold) else math.nan,
        left=left,
        right=right,
        rows=int(nodes.rows[node]),
        weight=float(nodes.weight[node]),
        counts=tuple(nodes.counts[node].tolist()),
        impurity=float(nodes.impurity[node]),
        gain=float(nodes.impurity[node] - nodes.impurity_after[node]),
        prediction=words.outcome.label(node),
        value=words.outcome.value(node),
        test_rows=words.outcome.tested_rows(node),
        stability=words.fold_share(node),
        stop=Stop(nodes.stop[node]).name.lower() if nodes.stop[node] else None,
        by_hand=bool(words.by_hand[node]),
        label=words.raw_label(node),
    )


@dataclass(frozen=True)
class RunnerUp:
    """A `column` that was not chosen, and the `gain` of its best split."""

    column: str
    gain: float


class SplitExplanation(Document, Explanation):
    """The sums behind one node. Printing it shows them worked through.

    Attributes
    ----------
    node, rule
        The node's number, and the conditions that lead to it.
    column
        The column that it splits, or None at a leaf.
    branches
        The nodes that its question leads to, however many they are.
    impurity, left_impurity, right_impurity, weighted_impurity
        Before the split, in the first and last branches, and in all branches weighted by size. A leaf has
        only the first.
    gain
        `impurity` less `weighted_impurity`.
    runners_up
        The other leading columns, the best first.
    stop
        At a leaf, why growth stopped.
    statistic, df, p_value
        Under CHAID: chi-square or F, its degrees of freedom (two for F), and the p-value with Bonferroni's
        adjustment.
    """

    _is_wide = True

    def __init__(self, tree: FittedTree, node: int) -> None:
        self._words, nodes, columns = Wording(tree), tree.nodes, tree.schema.features
        self.node = node = shown_node(tree, node)
        self.rule, is_leaf = self._words.rule(node), nodes.is_leaf[node]
        self.column = None if is_leaf else columns[nodes.feature[node]].name
        self.branches = () if is_leaf else tuple(chain_under(nodes, node).branches)
        sides = nodes.impurity[list(self.branches)].tolist() or [math.nan]
        self.impurity = float(nodes.impurity[node])
        self.left_impurity, self.right_impurity = sides[0], sides[-1]
        self.weighted_impurity = float(nodes.impurity_after[node])
        self.gain = self.impurity - self.weighted_impurity
        self.runners_up = tuple(RunnerUp(columns[at].name, gain) for at, gain in _rivals(nodes, node).items())
        self.stop = _why_a_leaf(tree, node) if is_leaf else None
        self.statistic, df, error_df, _, self.p_value = split_test(nodes, node) or _NO_TEST
        self.df = df if math.isnan(error_df) else (df, error_df)

    def _blocks(self) -> list[Block]:
        heading = (
            f"{'Leaf' if self.stop else 'Node'} {self.node}: {self._words.rule(self.node, _MOST_LEVELS)}"
        )
        first, *rest = working(self._words, self.node)
        return [Lines([heading, *first.lines]), *rest]


def working(words: Wording, node: int) -> tuple[Lines, ...]:
    """The paragraphs that lead from a node's rows to its question, or to its being a leaf."""
    tree, nodes, measure = words.tree, words.nodes, words.outcome.leaf.impurity
    opening = Lines([*_opening(words, node)])
    if nodes.is_leaf[node]:
        stop = f"Growth stopped: {_why_a_leaf(tree, node)}."
        return opening, Lines(["Training rows", _to_impurity(words, node)]), Lines([stop])

    branches = chain_under(nodes, node).branches
    answers = words.answers(node, branches, _MOST_LEVELS)
    worked: list[str | Lines] = ["Before the split", _to_impurity(words, node)]
    for side, phrase in answers.items():
        worked += [f"Node {side}: {phrase.statement}", _to_impurity(words, side)]
    fractions = {side: f"{node_size(tree, side)}/{node_size(tree, node)}" for side in branches}
    terms = " + ".join(f"{fractions[side]} × {measure.figure(nodes.impurity[side])}" for side in answers)
    gain = float(nodes.impurity[node] - nodes.impurity_after[node])
    before, after, gained = map(measure.figure, (nodes.impurity[node], nodes.impurity_after[node], gain))
    sums = [f"Weighted by size: {terms} = {after}", f"{measure.gain}: {before} − {after} = {gained}"]
    if tree.training.criterion == "gain_ratio":
        # Quinlan's: the gain over the entropy of the branches' sizes.
        shares = nodes.weight[branches] / nodes.weight[node]
        information = float(-np.sum(shares * np.log2(shares)))
        formula = " − ".join(f"{fraction} log₂({fraction})" for fraction in fractions.values())
        divisor, ratio = measure.figure(information), measure.figure(gain / information)
        sums += [f"Split information: −{formula} = {divisor}", f"Gain ratio: {gained} / {divisor} = {ratio}"]
    sums.append("Figures are rounded, so a sum may not come out exactly.")
    test = split_test(nodes, node)
    choice = _by_significance(words, node, test) if test else _by_gain(words, node, gain)
    return opening, Lines(worked), Lines(sums), Lines([*choice])


def _why_a_leaf(tree: FittedTree, node: int) -> str:
    if tree.training.algorithm == "chaid" and tree.nodes.stop[node] == Stop.NO_GAIN:
        return "no column's adjusted p-value is at most alpha"
    return _WHY_A_LEAF[tree.nodes.stop[node]]


def _opening(words: Wording, node: int) -> Iterator[str]:
    yield f"Prediction: {words.conclusion(node)}"
    if likely := words.likely(node):
        yield likely
    if tested := words.outcome.tested_rows(node):
        finding = words.outcome.test_finding(node)
        yield f"Tested on {counted(tested, 'row')}" + (f", {finding}" if finding else "")


def _to_impurity(words: Wording, node: int) -> Lines:
    tree, measure, formula = words.tree, words.outcome.leaf.impurity, ""
    if measure.working:
        lines, formula = measure.working(node)
    elif measure.weight:
        lines = [f"its size is its {weighted(tree, measure.weight)}, {node_size(tree, node)}"]
    else:
        lines = [f"weighted, {node_size(tree, node)}"] if is_weighted(tree) else []
    result = " = ".join(filter(None, [measure.name, formula, measure.figure(tree.nodes.impurity[node])]))
    return Lines([words.outcome.summary(node), *lines, result])


def _rivals(nodes: Nodes, node: int) -> dict[int, float]:
    """The gain of each runner-up column, the best first: by gain, or under CHAID by significance."""
    if nodes.rival_feature is None or nodes.rival_gain is None:
        return {}
    pairs = zip(nodes.rival_feature[node].tolist(), nodes.rival_gain[node].tolist(), strict=True)
    rivals = [pair for pair in pairs if pair[0] != LEAF]
    return dict(rivals if split_test(nodes, node) else sorted(rivals, key=lambda pair: -pair[1]))


def _by_significance(words: Wording, node: int, test: SplitTest) -> Iterator[str | Table]:
    nodes, ways = words.nodes, Decimal(test.log_multiplier).exp()
    yield f"Test of whether the branches differ: {', '.join(words.significance(node))}"
    if ways > 1:
        count = f"{ways:,.0f}" if ways < 1e9 else f"{ways:.2e}"
        yield f"That p was multiplied by {count}, for the ways to merge its levels into so many branches."
    ranked = [(int(nodes.feature[node]), test.p_value)]
    if RIVAL_P in nodes.figures:
        ranked += zip(_rivals(nodes, node), nodes.figures[RIVAL_P][node].tolist(), strict=False)
    rows = [[f"  {words.titles[at]}", f"{p:.2g}" if p > 1e-300 else "< 1e-300", ""] for at, p in ranked]
    rows[0][-1] = f"← forced by {flag('first_split')}" if words.is_forced[node] else "← chosen"
    yield Table([in_words("The leading columns"), "adjusted p", in_words("")], rows)


def _by_gain(words: Wording, node: int, gain: float) -> Iterator[str | Table]:
    rivals, figure = _rivals(words.nodes, node), words.outcome.leaf.impurity.figure
    ties = [at for at, other in rivals.items() if math.isclose(other, gain, rel_tol=1e-9)]
    better = [at for at, other in rivals.items() if other > gain and at not in ties]
    if rivals:
        rows = [[f"  {words.titles[at]}", figure(other), ""] for at, other in rivals.items()]
        rows.insert(len(better), [f"  {words.titles[words.nodes.feature[node]]}", figure(gain), "← chosen"])
        yield Table([in_words("The best split of each leading column"), "gain", in_words("")], rows)
    elif not words.is_forced[node]:
        yield "No runner-up column is recorded for this node."
    if why := _why_chosen(words, node, better, ties):
        yield why
    if not math.isnan(share := words.fold_share(node)):
        yield f"Of the trees grown in cross-validation, {percent(share)} chose the same column here."


def _why_chosen(words: Wording, node: int, better: list[int], ties: list[int]) -> str:
    """Nothing, where the best gain won. `better` and `ties` are the columns that gain more, and as much."""
    training = words.tree.training
    if words.by_hand[node]:
        return "This split was chosen by hand."
    if words.is_forced[node]:
        return f"This split was forced by {flag('first_split')}, so no other column could be chosen."
    if training.way == "teacher":
        return _BY_TEACHER
    if training.criterion == "gain_ratio":
        return _BY_RATIO
    if training.way.startswith("goal"):
        return "This gain did not choose the split, which was chosen to lessen the cost of wrong answers."
    earlier = [feature for feature in ties if feature < words.nodes.feature[node]]
    if training.way not in ("greedy", "id3"):
        return "The search gave up some gain here for a better tree below." if better else ""
    if not (passed_over := better or earlier):
        return "Equal gains go to the column that comes first in the table." if ties else ""
    names = listed([words.titles[feature] for feature in passed_over])
    if not all(words.tree.schema.features[feature].has_levels for feature in passed_over):
        return f"The split was not free to use {names}." if better else ""
    gains, it = ("gains", "it") if len(passed_over) == 1 else ("gain", "them")
    more = "more" if better else "as much"
    return (
        f"{names} {gains} {more}, but a column with many levels can be divided in so many ways that it gains "
        f"something by luck alone. The level guard took that much off, which put {it} behind."
    )
