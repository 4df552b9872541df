"""The card: a two-class tree as numbered steps on one page, with the scores that it was tested at."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import OptionError, flag
from cleartree._support.text import counted, listed, percent
from cleartree.document import Document
from cleartree.document.blocks import Block, Lines, Notes, Text
from cleartree.explain.questions import Wording
from cleartree.explain.rules import regions_of
from cleartree.learn.cost_complexity import prune_to
from cleartree.metrics.metric import Metric, wilson
from cleartree.outcomes.classes.matrix import MEASURES
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import HIDDEN
from cleartree.tree.question import Condition, step_into
from cleartree.validation.scoring import METHOD, tested_scores

_MOST_LINES, _MOST_STEP_LINES = 56, 36  # A page has 60, some of which may have to say that it was shortened.
_LINE_LENGTH = 68
_MOST_LEVELS = 60  # Named in one condition.
_MOST_LEAVES = 128  # With more, once branches of one answer are joined, the steps are not even sought.
_SCORES = ("sensitivity", "specificity")
_ACTIONS = {True: "flag", False: "do not flag"}


@dataclass(frozen=True)
class _Step:
    """A row that meets all the conditions, and no earlier step, is flagged or is not."""

    conditions: tuple[Condition, ...]
    flags: bool


class Checklist(Document):
    """A two-class tree as a card to pin up. Print it to read it, or draw it with `plot(kind="card")`."""

    def __init__(self, tree: FittedTree, shortened: str = "") -> None:
        self._tree, self._shortened, self._words = tree, shortened, Wording(tree)
        self._flagged = _flagged(tree)
        self._steps, self._otherwise = self._in_order() or self._any_of()
        self._scores, self._tested = _tested_scores(tree)
        if not self._steps:  # They need no test, and a cross-validation's would be those of other rules.
            certain = Metric(float(self._otherwise)), Metric(float(not self._otherwise))
            self._scores, self._tested = dict(zip(_SCORES, certain, strict=True)), ""
        target = tree.schema.target
        classes = self._words.outcome.leaf.classes
        assert classes is not None and target.positive is not None
        self._case = f"{self._words.target} = {classes.names[target.positive]}"
        self._title = f"Checklist for {self._case}"

    def _in_order(self) -> tuple[list[_Step], bool] | None:
        """The steps and the answer that is left, if every question has a branch that settles the matter."""
        nodes, flagged, settled = self._tree.nodes, self._flagged, _settled(self._tree)
        steps: list[_Step] = []
        is_moot = list[bool]()  # For each step, whether its column's missing values have all left before it.
        node = 0
        while not settled[node]:
            usual = steps[-1].flags if steps else True  # The last question could be put either way.
            out, node = sorted(
                (int(nodes.left[node]), int(nodes.right[node])),
                key=lambda child: (not settled[child], flagged[child] != usual),
            )
            if not settled[out]:
                return None
            condition, earlier = step_into(nodes, out), self._words.paths.to(int(nodes.parent[out]))
            is_moot.append(condition.feature in earlier and not earlier[condition.feature].missing)
            steps.append(_Step((condition,), bool(flagged[out])))
        # Where it makes no difference, a step treats an unknown answer as the others do.
        missing = all(step.conditions[0].missing or moot for step, moot in zip(steps, is_moot, strict=True))
        for at in np.flatnonzero(is_moot).tolist():
            steps[at] = replace(steps[at], conditions=(replace(steps[at].conditions[0], missing=missing),))
        return steps, bool(flagged[node])

    def _any_of(self) -> tuple[list[_Step], bool]:
        leaves = self._tree.nodes.leaves
        regions = regions_of(self._words, leaves[self._flagged[leaves]].tolist())
        return [_Step(tuple(region.values()), True) for region in regions], False

    @cached_property
    def _unknown_meets(self) -> set[bool]:
        """For each condition, whether a missing value meets it."""
        return {condition.missing for step in self._steps for condition in step.conditions}

    def _statements(self, step: _Step) -> Iterator[str]:
        for condition in step.conditions:
            words = replace(self._words.columns[condition.feature], tells_missing=False, tells_unseen=False)
            statement = words.phrase(condition, _MOST_LEVELS).statement
            is_marked = len(self._unknown_meets) > 1 and condition.missing and condition.admits_values
            yield f"{statement} (or unknown)" if is_marked else statement

    @cached_property
    def _is_any_of(self) -> bool:
        return all(step.flags for step in self._steps)

    @property
    def _lead(self) -> str:
        if not self._steps:
            return f"Flag {'everyone' if self._otherwise else 'no one'}: no answer changes the result."
        if self._is_any_of:
            return "Flag if any of these is true:"
        return "Stop at the first of these that is true:"

    @cached_property
    def _lines(self) -> list[list[str]]:
        """Each step's words. A line ends before an "and" rather than inside a condition."""
        steps = []
        for first, *rest in map(self._statements, self._steps):
            steps.append(lines := [first])
            for statement in rest:
                if len(joined := f"{lines[-1]} and {statement}") <= _LINE_LENGTH:
                    lines[-1] = joined
                else:
                    lines.append(f"and {statement}")
        return steps

    def _action(self, step: _Step) -> str:
        """What to do, unless the lead says it for every step."""
        return "" if self._is_any_of else _ACTIONS[step.flags]

    @property
    def _last_line(self) -> str:
        return f"If none is true, {_ACTIONS[self._otherwise]}." if self._steps else ""

    @property
    def _fits(self) -> bool:
        return sum(map(len, self._lines)) <= _MOST_STEP_LINES and len(str(self).splitlines()) <= _MOST_LINES

    @property
    def _score_lines(self) -> list[str]:
        meanings = {
            "sensitivity": f"the share flagged among those with {self._case}",
            "specificity": "the share not flagged among the rest",
        }
        return [
            f"{MEASURES[name].title} {MEASURES[name].text(score, 1)}"
            + (f" (95% interval {ends})" if (ends := MEASURES[name].interval(score)) else "")
            + f": {meanings[name]}."
            for name, score in self._scores.items()
        ]

    @property
    def _unknown_note(self) -> str:
        """Where the tree sends missing values and unseen levels, whatever rule it was given for them."""
        if not self._steps:
            return ""
        sentence = "If an answer is unknown, take its condition as "
        if len(self._unknown_meets) > 1:
            sentence += "false, unless the card says otherwise."
        else:
            sentence += "true." if True in self._unknown_meets else "false."
        met = (step for step in self._steps if all(condition.missing for condition in step.conditions))
        flags = next((step.flags for step in met), self._otherwise)
        sentences = [sentence, f"If all are unknown, {_ACTIONS[flags]}."]
        places: dict[bool, list[str]] = {True: [], False: []}
        has_levels = False
        for number, step in enumerate(self._steps, 1):
            for condition in step.conditions:
                words = self._words.columns[condition.feature]
                if words.column.has_levels and words.column.storage != "boolean":
                    has_levels = True
                    if condition.others != condition.missing:
                        places[condition.others].append(f"{words.name} in step {number}")
        if has_levels:
            exceptions = [f"{str(met).lower()} for {listed(at)}" for met, at in places.items() if at]
            but = f", except that it is {', and '.join(exceptions)}" if exceptions else ""
            sentences.append(f"An answer that the data never had counts as unknown{but}.")
        return " ".join(sentences)

    def _blocks(self) -> list[Block]:
        width, steps = len(str(len(self._steps))), list[str | Lines]()
        for number, (step, (first, *rest)) in enumerate(zip(self._steps, self._lines, strict=True), 1):
            action = f" → {self._action(step)}" if self._action(step) else ""
            steps.append(f"{number:>{width}}. {first}{action}")
            steps += [Lines([" " * width + line for line in rest])] if rest else []
        body = Lines([line for line in (self._lead, Lines(steps), self._last_line) if line])
        paragraphs = [self._shortened, self._unknown_note, *self._score_lines]
        return [Text(self._title), body, *map(Text, filter(None, paragraphs)), Notes([self._tested])]

    def to_dict(self) -> dict[str, object]:
        """Give the card as JSON data.

        Returns
        -------
        dict
            `steps` in order, each with its `conditions` and whether it `flags`; whether a row that meets none
            is flagged `otherwise`; the `sensitivity` and `specificity`, or None; and the `notes`.

        Examples
        --------
        >>> card = cleartree.fit("examples/breast_cancer.csv", "diagnosis", max_depth=1).model.card()
        >>> [step["flags"] for step in card.to_dict()["steps"]]
        [True]
        """
        return {
            "title": self._title,
            "steps": [{"conditions": [*self._statements(step)], "flags": step.flags} for step in self._steps],
            "otherwise": self._otherwise,
            **{name: self._scores[name].to_dict() if name in self._scores else None for name in _SCORES},
            "notes": [note for note in (self._shortened, self._unknown_note, self._tested) if note],
        }


def checklist(tree: FittedTree) -> Checklist:
    """The card of the whole tree if that fits a page, and otherwise that of a pruned one, which says so."""
    if tree.schema.target.positive is None:
        raise OptionError("A card says which of two classes to flag, and this tree does not predict two.")
    if (~_settled(tree)).sum() < _MOST_LEAVES and (whole := Checklist(tree))._fits:
        return whole
    nodes = tree.nodes
    sizes = range(min(len(nodes.leaves) - 1, _MOST_LEAVES), 1, -1)
    at = bisect_left(sizes, True, key=lambda size: Checklist(prune_to(tree, max_leaf_nodes=size))._fits)
    pruned = prune_to(tree, max_leaf_nodes=sizes[at] if at < len(sizes) else 1)
    agreement = percent(_agreement(tree, pruned))
    return Checklist(
        pruned,
        f"The whole model is too long for a page. This card is for a shorter one, pruned with "
        f"{flag('max_leaf_nodes', len(pruned.nodes.leaves))}, which gives the same result for {agreement} of "
        "the training rows.",
    )


def _flagged(tree: FittedTree) -> Array:
    """For each node, whether it is a flagged leaf or has only such leaves under it."""
    is_clear = tree.nodes.is_leaf & (tree.answers != tree.schema.target.positive)
    return np.equal(tree.nodes.add_up(is_clear.astype(np.int64)), 0)


def _settled(tree: FittedTree) -> Array:
    """For each node, whether all its leaves give one answer."""
    flagged = _flagged(tree)
    return np.asarray(flagged | (tree.nodes.add_up((flagged & tree.nodes.is_leaf).astype(np.int64)) == 0))


def _agreement(tree: FittedTree, pruned: FittedTree) -> float:
    """The share of training rows that a tree and a pruning of it answer alike."""
    nodes, node, alike = tree.nodes, 0, 0
    for answer, is_leaf in zip(pruned.answers.tolist(), pruned.nodes.is_leaf.tolist(), strict=True):
        end = int(nodes.subtree_ends[node]) if is_leaf else node + 1  # Both are in preorder.
        same = nodes.is_leaf[node:end] & (tree.answers[node:end] == answer)
        alike, node = alike + int(nodes.rows[node:end][same].sum()), end
    return alike / int(nodes.rows[0])


def _tested_scores(tree: FittedTree) -> tuple[dict[str, Metric], str]:
    """The scores of just this tree and cutoff, if they are known, and a sentence on where they come from."""
    notes, nodes, schema = tree.training.notes, tree.nodes, tree.schema
    if (tested := tested_scores(tree)).keys() >= set(_SCORES):
        return {name: tested[name] for name in _SCORES}, str(notes.get(METHOD))
    counts = None if nodes.test_counts is None else nodes.test_counts[nodes.leaves]
    if counts is None or (counts == HIDDEN).any() or schema.weight or schema.group:
        why = "This rule was changed after its test" if METHOD in notes else "The model holds no scores"
        return {}, f"{why}, so the card gives no sensitivity or specificity."
    flagged, positive = _flagged(tree)[nodes.leaves], schema.target.positive or 0
    sides = (counts[:, positive], flagged), (counts[:, 1 - positive], ~flagged)
    rates = [(int(among[is_right].sum()), int(among.sum())) for among, is_right in sides]
    scores = [Metric(hits / size, *wilson(hits, size)) if size else Metric(math.nan) for hits, size in rates]
    changed = " It was changed after that test, so the scores may flatter it." if METHOD in notes else ""
    how = f"Scored on {counted(int(counts.sum()), 'test row')}.{changed}"
    return dict(zip(_SCORES, scores, strict=True)), how
