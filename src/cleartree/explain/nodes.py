"""Every node as a row of a table, and why one is split as it is or is a leaf, worked through by hand."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from decimal import Decimal

import numpy as np

from cleartree._support.errors import flag
from cleartree._support.text import counted, listed, percent, rounded
from cleartree.document import Document
from cleartree.document.blocks import Block, Heading, Lines, Table, in_words
from cleartree.explain.leaves import Prediction
from cleartree.explain.questions import Wording, shown_node
from cleartree.explain.records import Records
from cleartree.outcomes.leaf import is_weighted, node_size, weighted
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import LEAF, RIVAL_P, Stop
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
_UNDER_CHAID = {Stop.NO_GAIN: "no column's adjusted p-value is at most alpha"}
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
class Node:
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
    by_hand: bool = False
    label: str = ""


class NodeTable(Records[Node]):
    """A record for each node, by number."""

    _record = Node

    def _table(self) -> Table:
        outcomes = map(in_words, ["prediction", "leaf because", "split", "label"])
        header: list[str | Heading] = ["node", "parent", in_words("condition"), "rows", "impurity", "gain"]
        rows = [
            [
                str(node.node),
                "" if node.parent is None else str(node.parent),
                node.condition,
                f"{node.rows:,}",
                rounded(node.impurity, 4),
                rounded(node.gain, 4),
                self._words.outcome.prediction(node.node),
                node.stop or "",
                "by hand" if node.by_hand else "",
                self._words.label(node.node),
            ]
            for node in self
            if not self._words.nodes.joints[node.node]
        ]
        return Table([*header, *outcomes], rows).without_empty_columns()


def node_table(tree: FittedTree) -> NodeTable:
    words = Wording(tree)
    return NodeTable(words, (_node(words, node) for node in range(len(tree.nodes))), [words.routing_note])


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


@dataclass(frozen=True, repr=False)
class SplitExplanation(Document):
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

    node: int
    rule: str
    impurity: float
    column: str | None = None
    left_impurity: float = math.nan
    right_impurity: float = math.nan
    weighted_impurity: float = math.nan
    gain: float = math.nan
    runners_up: tuple[RunnerUp, ...] = ()
    stop: str | None = None
    branches: tuple[int, ...] = ()
    statistic: float = math.nan
    df: float | tuple[float, float] = math.nan
    p_value: float = math.nan
    _heading: str = field(default="", compare=False)
    _paragraphs: tuple[Lines, ...] = field(default=(), compare=False)
    _is_wide = True

    def _blocks(self) -> list[Block]:
        first, *rest = self._paragraphs
        return [Lines([self._heading, *first.lines]), *rest]


def explain_split(tree: FittedTree, node: int, wording: Wording | None = None) -> SplitExplanation:
    """`wording` saves time when many nodes of one tree are explained."""
    node, words, nodes = shown_node(tree, node), wording or Wording(tree), tree.nodes
    rule, impurity = words.rule(node), float(nodes.impurity[node])
    heading = f"{'Leaf' if nodes.is_leaf[node] else 'Node'} {node}: {words.rule(node, _MOST_LEVELS)}"
    opening = Lines([*_opening(words, node)])
    if nodes.is_leaf[node]:
        reasons = _WHY_A_LEAF | (_UNDER_CHAID if tree.training.algorithm == "chaid" else {})
        stop = reasons[Stop(nodes.stop[node])]
        paragraphs = (
            opening,
            Lines(_worked(words, "Training rows", node)),
            Lines([f"Growth stopped: {stop}."]),
        )
        return SplitExplanation(node, rule, impurity, stop=stop, _heading=heading, _paragraphs=paragraphs)

    branches, after = chain_under(nodes, node).branches, float(nodes.impurity_after[node])
    gain = impurity - after
    rivals, columns, test = _rivals(tree, node), tree.schema.features, split_test(nodes, node)
    measure, answers = words.outcome.leaf.impurity, words.answers(node, branches, _MOST_LEVELS)
    terms = [
        f"{node_size(tree, side)}/{node_size(tree, node)} × {_impurity(words, side)}" for side in answers
    ]
    after_text, gain_text = measure.figure(after), measure.figure(gain)
    worked = _worked(words, "Before the split", node)
    for side, phrase in answers.items():
        worked += _worked(words, f"Node {side}: {phrase.statement}", side)
    sums = [
        f"Weighted by size: {' + '.join(terms)} = {after_text}",
        f"{measure.gain}: {_impurity(words, node)} − {after_text} = {gain_text}",
        *(_gain_ratio(words, node, gain) if tree.training.criterion == "gain_ratio" else []),
        "Figures are rounded, so a sum may not come out exactly.",
    ]
    choice = _by_significance(words, node, test) if test else _against_rivals(words, node, gain, rivals)
    found = SplitExplanation(
        node,
        rule,
        impurity,
        columns[nodes.feature[node]].name,
        float(nodes.impurity[branches[0]]),
        float(nodes.impurity[branches[-1]]),
        after,
        gain,
        tuple(RunnerUp(columns[feature].name, its_gain) for feature, its_gain in rivals),
        branches=tuple(branches),
        _heading=heading,
        _paragraphs=(opening, Lines(worked), Lines(sums), Lines([*choice])),
    )
    if test is None:
        return found
    df = test.df if math.isnan(test.error_df) else (test.df, test.error_df)
    return replace(found, statistic=test.statistic, df=df, p_value=test.p_value)


def _by_significance(words: Wording, node: int, test: SplitTest) -> Iterator[str | Table]:
    nodes, ways = words.nodes, Decimal(test.log_multiplier).exp()
    yield f"Test of whether the branches differ: {', '.join(words.significance(node))}"
    if ways > 1:
        count = f"{ways:,.0f}" if ways < 1e9 else f"{ways:.2e}"
        yield f"That p was multiplied by {count}, for the ways to merge its levels into so many branches."
    ranked = [(int(nodes.feature[node]), test.p_value)]
    if nodes.rival_feature is not None and RIVAL_P in nodes.figures:
        ranked += zip(nodes.rival_feature[node].tolist(), nodes.figures[RIVAL_P][node].tolist(), strict=False)
    rows = [
        [f"  {words.titles[at]}", f"{p:.2g}" if p > 1e-300 else "< 1e-300", ""]
        for at, p in ranked
        if at != LEAF
    ]
    rows[0][-1] = f"← forced by {flag('first_split')}" if words.is_forced[node] else "← chosen"
    yield Table([in_words("The leading columns"), "adjusted p", in_words("")], rows)


def _opening(words: Wording, node: int) -> Iterator[str]:
    yield f"Prediction: {words.conclusion(node)}"
    if likely := words.likely(node):
        yield likely
    if tested := words.outcome.tested_rows(node):
        finding = words.outcome.test_finding(node)
        yield f"Tested on {counted(tested, 'row')}" + (f", {finding}" if finding else "")


def _impurity(words: Wording, node: int) -> str:
    return words.outcome.leaf.impurity.figure(float(words.nodes.impurity[node]))


def _worked(words: Wording, heading: str, node: int) -> list[str | Lines]:
    """The lines that lead from a node's rows to its impurity."""
    tree, measure, formula = words.tree, words.outcome.leaf.impurity, ""
    if measure.working:
        lines, formula = measure.working(node)
    elif measure.weight:
        lines = [f"its size is its {weighted(tree, measure.weight)}, {node_size(tree, node)}"]
    else:
        lines = [f"weighted, {node_size(tree, node)}"] if is_weighted(tree) else []
    result = " = ".join(filter(None, [measure.name, formula, _impurity(words, node)]))
    return [heading, Lines([words.outcome.summary(node), *lines, result])]


def _gain_ratio(words: Wording, node: int, gain: float) -> list[str]:
    """Quinlan's: the gain over the entropy of the branches' sizes."""
    tree, nodes = words.tree, words.nodes
    sides = chain_under(nodes, node).branches
    shares = nodes.weight[sides] / nodes.weight[node]
    information = float(-np.sum(shares * np.log2(shares)))
    fractions = [f"{node_size(tree, side)}/{node_size(tree, node)}" for side in sides]
    formula = " − ".join(f"{fraction} log₂({fraction})" for fraction in fractions)
    gained, divisor, ratio = map(words.outcome.leaf.impurity.figure, (gain, information, gain / information))
    return [f"Split information: −{formula} = {divisor}", f"Gain ratio: {gained} / {divisor} = {ratio}"]


def _rivals(tree: FittedTree, node: int) -> list[tuple[int, float]]:
    features, gains = tree.nodes.rival_feature, tree.nodes.rival_gain
    if features is None or gains is None:
        return []
    pairs = zip(features[node].tolist(), gains[node].tolist(), strict=True)
    rivals = [pair for pair in pairs if pair[0] != LEAF]
    return rivals if split_test(tree.nodes, node) else sorted(rivals, key=lambda pair: -pair[1])


def _against_rivals(
    words: Wording, node: int, gain: float, rivals: list[tuple[int, float]]
) -> Iterator[str | Table]:
    chosen = int(words.nodes.feature[node])
    ties = [feature for feature, other in rivals if math.isclose(other, gain, rel_tol=1e-9)]
    better = [feature for feature, other in rivals if other > gain and feature not in ties]
    if rivals:
        ranked = [*rivals[: len(better)], (chosen, gain), *rivals[len(better) :]]
        rows = [
            [f"  {words.titles[feature]}", words.outcome.leaf.impurity.figure(each), ""]
            for feature, each in ranked
        ]
        rows[len(better)][-1] = "← chosen"
        yield Table([in_words("The best split of each leading column"), "gain", in_words("")], rows)
    elif not words.is_forced[node]:
        yield "No runner-up column is recorded for this node."
    if words.by_hand[node]:
        yield "This split was chosen by hand."
    elif words.is_forced[node]:
        yield f"This split was forced by {flag('first_split')}, so no other column could be chosen."
    else:
        if words.tree.training.way == "teacher":
            yield _BY_TEACHER
        elif words.tree.training.criterion == "gain_ratio":
            yield _BY_RATIO
        elif words.tree.training.way.startswith("goal"):
            yield "This gain did not choose the split, which was chosen to lessen the cost of wrong answers."
        elif better:
            yield _why_passed_over(words, better)
        elif ties:
            yield "Equal gains go to the column that comes first in the table."
        if not math.isnan(share := words.fold_share(node)):
            yield f"Of the trees grown in cross-validation, {percent(share)} chose the same column here."


def _why_passed_over(words: Wording, better: list[int]) -> str:
    search, names = words.tree.training.way, listed([words.titles[feature] for feature in better])
    if search != "greedy":
        return "The search gave up some gain here for a better tree below."
    if not all(words.tree.schema.features[feature].has_levels for feature in better):
        return f"The split was not free to use {names}, as when {flag('first_split')} is given."
    gains, it = ("gains", "it") if len(better) == 1 else ("gain", "them")
    return (
        f"{names} {gains} more, but a column with many levels can be divided in so many ways that it gains "
        f"something by luck alone. The level guard took that much off, which put {it} behind."
    )
