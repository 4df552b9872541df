"""The card: a two-class tree as numbered steps on one page, with the scores that it was tested at."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace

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
from cleartree.tree.nodes import HIDDEN, summed_up
from cleartree.tree.question import Condition, step_into
from cleartree.validation.scoring import METHOD, tested_scores

_MOST_LINES, _MOST_STEP_LINES = 56, 36  # A page has 60, some of which may have to say that it was shortened.
_LINE_LENGTH = 68
_MOST_LEVELS = 60  # Named in one condition.
_MOST_LEAVES = 128  # With more, once branches of one answer are joined, the steps are not even sought.
_SCORES = ("sensitivity", "specificity")
_STOP_AT_THE_FIRST = "Stop at the first of these that is true:"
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
        classes, positive = self._words.outcome.leaf.classes, tree.schema.target.positive
        assert classes is not None and positive is not None
        self._case = f"{self._words.target} = {classes.names[positive]}"
        self._title = f"Checklist for {self._case}"
        self._steps, self._otherwise = _in_order(self._words) or (_any_of(self._words), False)
        self._is_any_of = all(step.flags for step in self._steps)
        # For each condition, whether a missing value meets it.
        self._unknown_meets = {condition.missing for step in self._steps for condition in step.conditions}
        self._lines = [_in_lines(*self._statements(step)) for step in self._steps]
        if self._steps:
            self._lead = "Flag if any of these is true:" if self._is_any_of else _STOP_AT_THE_FIRST
            self._last_line = f"If none is true, {_ACTIONS[self._otherwise]}."
            self._scores, self._tested = _tested_scores(tree)
        else:  # The scores need no test, and a cross-validation's would be those of other rules.
            self._lead = f"Flag {'everyone' if self._otherwise else 'no one'}: no answer changes the result."
            certain = Metric(float(self._otherwise)), Metric(float(not self._otherwise))
            self._scores, self._tested, self._last_line = dict(zip(_SCORES, certain, strict=True)), "", ""

    def _statements(self, step: _Step) -> Iterator[str]:
        for condition in step.conditions:
            words = replace(self._words.columns[condition.feature], tells_missing=False, tells_unseen=False)
            statement = words.phrase(condition, _MOST_LEVELS).statement
            is_marked = len(self._unknown_meets) > 1 and condition.missing and condition.admits_values
            yield f"{statement} (or unknown)" if is_marked else statement

    def _action(self, step: _Step) -> str:
        """What to do, unless the lead says it for every step."""
        return "" if self._is_any_of else _ACTIONS[step.flags]

    @property
    def _fits(self) -> bool:
        return sum(map(len, self._lines)) <= _MOST_STEP_LINES and len(str(self).splitlines()) <= _MOST_LINES

    @property
    def _score_lines(self) -> list[str]:
        meanings = f"the share flagged among those with {self._case}", "the share not flagged among the rest"
        lines = []
        for (name, score), meaning in zip(self._scores.items(), meanings, strict=False):
            interval = f" (95% interval {ends})" if (ends := MEASURES[name].interval(score)) else ""
            lines.append(f"{MEASURES[name].title} {MEASURES[name].text(score, 1)}{interval}: {meaning}.")
        return lines

    @property
    def _unknown_note(self) -> str:
        """Where the tree sends missing values and unseen levels, whatever rule it was given for them."""
        if not self._steps:
            return ""
        taken = str(True in self._unknown_meets).lower()
        if len(self._unknown_meets) > 1:
            taken = "false, unless the card says otherwise"
        met = (step for step in self._steps if all(condition.missing for condition in step.conditions))
        action = _ACTIONS[next((step.flags for step in met), self._otherwise)]
        note = f"If an answer is unknown, take its condition as {taken}. If all are unknown, {action}."
        by_level = [
            (condition, f"{words.name} in step {number}")
            for number, step in enumerate(self._steps, 1)
            for condition in step.conditions
            if (words := self._words.columns[condition.feature]).column.has_levels
            and words.column.storage != "boolean"
        ]
        exceptions = [
            f"{word} for {listed(places)}"
            for word, holds in (("true", True), ("false", False))
            if (places := [place for each, place in by_level if each.others == holds != each.missing])
        ]
        but = f", except that it is {', and '.join(exceptions)}" if exceptions else ""
        return f"{note} An answer that the data never had counts as unknown{but}." if by_level else note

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
    if (~np.isin(_flagged_share(tree), (0, 1))).sum() < _MOST_LEAVES and (whole := Checklist(tree))._fits:
        return whole
    sizes = range(min(len(tree.nodes.leaves) - 1, _MOST_LEAVES), 1, -1)
    at = bisect_left(sizes, True, key=lambda size: Checklist(prune_to(tree, max_leaf_nodes=size))._fits)
    pruned = prune_to(tree, max_leaf_nodes=sizes[at] if at < len(sizes) else 1)
    agreement = percent(_agreement(tree, pruned))
    return Checklist(
        pruned,
        f"The whole model is too long for a page. This card is for a shorter one, pruned with "
        f"{flag('max_leaf_nodes', len(pruned.nodes.leaves))}, which gives the same result for {agreement} of "
        "the training rows.",
    )


def _flagged_share(tree: FittedTree) -> Array:
    """Of the leaves under each node. At 0 or 1, the matter is settled there."""
    is_flagged = tree.answers[tree.nodes.leaves] == tree.schema.target.positive
    return np.asarray(summed_up(tree.nodes, is_flagged.astype(int)) / tree.nodes.leaves_under)


def _in_order(words: Wording) -> tuple[list[_Step], bool] | None:
    """The steps and the answer that is left, if every question has a branch that settles the matter."""
    nodes, share = words.nodes, _flagged_share(words.tree)
    node, exits = 0, list[int]()
    while 0 < share[node] < 1:
        usual = share[exits[-1]] if exits else 1  # The last question could be put either way.
        children = int(nodes.left[node]), int(nodes.right[node])
        out, node = sorted(children, key=lambda child: (0 < share[child] < 1, share[child] != usual))
        if 0 < share[out] < 1:
            return None
        exits.append(out)
    conditions = {out: step_into(nodes, out) for out in exits}
    # Once a column's missing values have all left, its steps treat an unknown answer as the others do.
    moot = [out for out in exits if not words.known_at(int(nodes.parent[out])).missing]
    missing = all(own.missing for out, own in conditions.items() if out not in moot)
    conditions |= {out: replace(conditions[out], missing=missing) for out in moot}
    return [_Step((own,), bool(share[out])) for out, own in conditions.items()], bool(share[node])


def _any_of(words: Wording) -> list[_Step]:
    flagged = np.flatnonzero(words.nodes.is_leaf & (_flagged_share(words.tree) == 1)).tolist()
    return [_Step(tuple(region.values()), True) for region in regions_of(words, flagged)]


def _in_lines(first: str, *rest: str) -> list[str]:
    """A step's conditions. A line ends before an "and" rather than inside a condition."""
    lines = [first]
    for statement in rest:
        if len(joined := f"{lines[-1]} and {statement}") <= _LINE_LENGTH:
            lines[-1] = joined
        else:
            lines.append(f"and {statement}")
    return lines


def _agreement(tree: FittedTree, pruned: FittedTree) -> float:
    """The share of training rows that a tree and a pruning of it answer alike."""
    own, fewer = tree.nodes.leaves, pruned.nodes.leaves
    # A leaf of the pruned tree holds the rows of a run of the tree's own.
    holder = fewer[np.searchsorted(np.cumsum(pruned.nodes.rows[fewer]), np.cumsum(tree.nodes.rows[own]))]
    return float(np.average(tree.answers[own] == pruned.answers[holder], weights=tree.nodes.rows[own]))


def _tested_scores(tree: FittedTree) -> tuple[dict[str, Metric], str]:
    """The scores of just this tree and cutoff, if they are known, and a sentence on where they come from."""
    notes, nodes, schema = tree.training.notes, tree.nodes, tree.schema
    if (tested := tested_scores(tree)).keys() >= set(_SCORES):
        return {name: tested[name] for name in _SCORES}, str(notes.get(METHOD))
    counts = None if nodes.test_counts is None else nodes.test_counts[nodes.leaves]
    if counts is None or (counts == HIDDEN).any() or schema.weight or schema.group:
        why = "This rule was changed after its test" if METHOD in notes else "The model holds no scores"
        return {}, f"{why}, so the card gives no sensitivity or specificity."
    flagged, positive = _flagged_share(tree)[nodes.leaves] == 1, schema.target.positive or 0
    sides = (counts[:, positive], flagged), (counts[:, 1 - positive], ~flagged)
    rates = [(int(among[is_right].sum()), int(among.sum())) for among, is_right in sides]
    scores = [Metric(hits / size, *wilson(hits, size)) if size else Metric(math.nan) for hits, size in rates]
    changed = " It was changed after that test, so the scores may flatter it." if METHOD in notes else ""
    how = f"Scored on {counted(int(counts.sum()), 'test row')}.{changed}"
    return dict(zip(_SCORES, scores, strict=True)), how
