"""The rules merged by answer, for a reader who wants only the decision."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from cleartree._support.formats import percent
from cleartree._support.text import counted, printable
from cleartree.explain.conditions import Condition, step_into
from cleartree.explain.lists import NamedLists, labelled_lines
from cleartree.explain.records import Display, Records, without_empty_columns
from cleartree.explain.wording import Wording
from cleartree.outcomes.protocol.wording import Prediction
from cleartree.tree.edits import hand_note

Region = Mapping[int, Condition]  # By column. A column that is not there may hold anything.


@dataclass(frozen=True)
class MergedRule:
    """Every way to one answer.

    Attributes
    ----------
    prediction
        What `predict` gives.
    rule
        The ways, joined by "or". A row may meet several of them, but never a way to another answer.
    leaves
        The leaves that give this answer.
    rows, share
        Their training rows, and those as a share of all.
    label
        What a person has called these leaves, if anything.
    """

    prediction: Prediction
    rule: str
    leaves: tuple[int, ...]
    rows: int
    share: float
    label: str = ""

    def __str__(self) -> str:
        return f"if {self.rule} then {printable(self.label or str(self.prediction))}"


class MergedRules(Records[MergedRule]):
    """One record for each answer, with no condition that makes no difference to it."""

    _record = MergedRule
    _text_columns = (0, 1, 2)

    def __init__(self, words: Wording) -> None:
        nodes, leaves = words.nodes, defaultdict[Hashable, list[int]](list)
        for leaf in sorted(nodes.leaves.tolist(), key=words.outcome.rank):
            leaves[words.outcome.answers[leaf].item(), words.raw_label(leaf)].append(leaf)
        made, self._ways = [], []
        for group in map(sorted, leaves.values()):
            ways = [words.phrases(region) for region in _regions(words, group)]
            texts = [" and ".join(phrase.statement for phrase in way) or "all rows" for way in ways]
            rule = " or ".join(f"({text})" for text in texts) if len(texts) > 1 else texts[0]
            rows, first = int(nodes.rows[group].sum()), group[0]
            share = rows / int(nodes.rows[0])
            made.append(
                MergedRule(
                    words.outcome.label(first), rule, tuple(group), rows, share, words.raw_label(first)
                )
            )
            self._ways.append(ways)
        super().__init__(
            words, made, [words.outcome.decision_note, hand_note(words.tree), words.routing_note]
        )

    def _display(self) -> Display:
        rows = [
            [
                self._words.label(rule.leaves[0]),
                self._words.outcome.prediction(rule.leaves[0]),
                rule.rule,
                f"{len(rule.leaves):,}",
                f"{rule.rows:,}",
                percent(rule.share, 1),
            ]
            for rule in self
        ]
        return without_empty_columns(["label", "prediction", "rule", "leaves", "rows", "share"], rows)

    def _answer(self, rule: MergedRule) -> str:
        label = self._words.label(rule.leaves[0])
        return f"{label}: " * bool(label) + self._words.outcome.prediction(rule.leaves[0])

    def _lines(self) -> list[str]:
        lists, lines = NamedLists(way for ways in self._ways for way in ways), []
        for rule, ways in zip(self, self._ways, strict=True):
            size = f"{counted(len(rule.leaves), 'leaf', 'leaves')}, {counted(rule.rows, 'training row')}"
            lines += ["", f"{self._answer(rule)} ({size}, {percent(rule.share, 1)})"]
            for number, way in enumerate(ways):
                first, *rest = lists.statements(way) or ["all rows"]
                lines += labelled_lines(
                    [("or if" if number else "if", first), *(("  and", each) for each in rest)]
                )
        return [*lines, *lists.lines()]


def _regions(words: Wording, leaves: list[int]) -> list[Region]:
    """Wide regions that together hold these leaves and no others, the largest first."""
    nodes, inside = words.nodes, np.zeros(len(words.nodes), np.int64)
    inside[leaves] = 1
    inside = nodes.add_up(inside)
    is_wholly_in = inside == words.leaves_under
    tops = [
        node
        for node in np.flatnonzero(is_wholly_in).tolist()
        if not node or not is_wholly_in[nodes.parent[node]]
    ]

    def stays_inside(region: Region) -> bool:
        waiting = [(0, region)]
        while waiting:
            node, part = waiting.pop()
            if not inside[node]:
                return False
            for child in () if is_wholly_in[node] else (int(nodes.left[node]), int(nodes.right[node])):
                step = step_into(nodes, child)
                both = part.get(step.feature, step) & step
                if both.admits_values or both.missing:
                    waiting.append((child, {**part, step.feature: both}))
        return True

    paths = {top: words.paths.to(top) for top in tops}
    found: list[Region] = []
    for top in sorted(tops, key=lambda top: -nodes.rows[top]):
        region = paths[top]
        if any(_holds(other, region) for other in found):
            continue
        for feature in paths[top]:
            region = next(filter(stays_inside, _wider(region, feature)), region)
        found = [*(other for other in found if not _holds(region, other)), region]
    return found


def _wider(region: Region, feature: int) -> Iterator[Region]:
    """The region without its condition on a column, and then without one end of a range."""
    yield {other: condition for other, condition in region.items() if other != feature}
    condition = region[feature]
    if condition.low > -math.inf and condition.high < math.inf:
        yield {**region, feature: replace(condition, low=-math.inf)}
        yield {**region, feature: replace(condition, high=math.inf)}


def _holds(outer: Region, inner: Region) -> bool:
    return all(feature in inner and inner[feature] & outer[feature] == inner[feature] for feature in outer)
