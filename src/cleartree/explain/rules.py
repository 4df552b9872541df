"""A rule for each leaf with the evidence for it, and the same rules merged by answer."""

import math
from abc import abstractmethod
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cleartree._support.text import bracketed, counted, percent, printable, rounded, terminal_width, wrapped
from cleartree.data.phrases import Phrase, joined_by_and
from cleartree.document.blocks import Notes, in_words
from cleartree.document.terminal import text_of
from cleartree.explain.leaves import Leaves, Prediction
from cleartree.explain.questions import Wording
from cleartree.explain.records import Cells, R, Record, Records, defined
from cleartree.outcomes.leaf import Observed, has_sampling_weights
from cleartree.tree.edits import hand_note
from cleartree.tree.nodes import summed_up
from cleartree.tree.question import Condition, step_into

_LONG = 70  # Characters.
_MOST_ABSENT_NAMED = 2
_BORROWED = "Other classes' intervals borrow the answer's allowance for weights and groups, and are rough."
Region = Mapping[int, Condition]  # By column. A column that is not there may hold anything.


class NamedLists:
    """A long list of levels that several rules share goes by a name, and is spelled out once."""

    def __init__(self, rules: Iterable[Sequence[Phrase]]) -> None:
        uses = Counter(phrase.levels for rule in rules for phrase in rule if len(phrase.levels) > _LONG)
        repeated = [levels for levels, count in uses.items() if count > 1]
        self._names = {levels: f"list {number}" for number, levels in enumerate(repeated, 1)}

    def pieces(self, phrase: Phrase) -> tuple[str, str, str]:
        """The words before a list's name, the name, and those after it. Without a name, all are before."""
        if phrase.levels not in self._names:
            return phrase.statement, "", ""
        before, _, after = phrase.statement.partition(phrase.levels)
        return before, self._names[phrase.levels], after

    def statements(self, rule: Sequence[Phrase]) -> list[str]:
        return ["".join(self.pieces(phrase)) for phrase in rule] or ["all rows"]

    @property
    def named(self) -> dict[str, str]:
        """The levels of each list, by its name."""
        return {name: levels[1:-1] for levels, name in self._names.items()}

    def lines(self) -> Iterator[str]:
        for place, (name, levels) in enumerate(self.named.items()):
            first, *rest = wrapped(f"{name.capitalize()}: {levels}", terminal_width() - 2)
            yield from [*([] if place else [""]), first, *(f"  {line}" for line in rest)]


def _labelled_lines(parts: Iterable[tuple[str, Sequence[str]]]) -> Iterator[str]:
    """Each group of texts wrapped beside its label, such as "if" or "then"."""
    width = terminal_width() - 8
    for label, texts in parts:
        for at, line in enumerate(line for text in texts if text for line in wrapped(text, width)):
            yield f"  {'' if at else label:<5} {line}"


@dataclass(frozen=True)
class PartEvidence:
    """What a leaf's training or test rows show of one class or target."""

    name: str
    seen: Observed
    figure: str
    interval: str
    phrase: str

    def __str__(self) -> str:
        return bracketed(self.phrase, self.interval)


def evidence_by_part(outcome: Leaves, leaf: int, *, tested: bool) -> list[PartEvidence]:
    """One for each target, or for each class: in their order, or else with the answer first."""

    def found(part: Leaves, name: str, other: Observed | None = None) -> PartEvidence:
        seen = other or part.observed(leaf, tested=tested)
        figure = part.figure(seen.value)
        phrase = f"{figure} {name}" if other else part.evidence(leaf, tested=tested)
        return PartEvidence(name, seen, figure, part.interval(seen.low, seen.high), phrase)

    if len(outcome.parts) > 1:
        return [found(part, part.target) for part in outcome.parts]
    others = [found(outcome, *each) for each in outcome.other_shares(leaf, tested=tested).items()]
    if not others or not (classes := outcome.leaf.classes):
        return []
    own = found(outcome, outcome.value_name(leaf))
    if classes.is_ordered:
        names = [classes.phrases[at] for at in classes.order]
        return sorted([own, *others], key=lambda each: names.index(each.name))
    return [own, *sorted(others, key=lambda each: -each.seen.value)]


def _class_lines(others: list[PartEvidence]) -> list[str]:
    """Many classes that have no rows here share a line, since they share an interval."""
    absent = [found for found in others if found.seen.value == 0]
    if len(absent) <= _MOST_ABSENT_NAMED:
        return [*map(str, others)]
    shared = f"{absent[0].figure} each of {len(absent):,} other classes ({absent[0].interval})"
    return [*(str(found) for found in others if found.seen.value != 0), shared]


def _part_columns(outcome: Leaves, leaves: list[int]) -> dict[str, list[object]]:
    """`observed_NAME`, `low_NAME` and `high_NAME`, and the same after `test_`, with a value for each leaf."""
    trained, tested = (
        [{each.name: each.seen for each in evidence_by_part(outcome, leaf, tested=side)} for leaf in leaves]
        for side in (False, True)
    )
    names = list(dict.fromkeys(name for by_name in trained for name in by_name))
    if not (outcome.leaf.classes and outcome.leaf.classes.is_ordered):
        names.sort()
    return {
        f"{prefix}{heading}_{name}": [defined(getattr(each.get(name, Observed()), field)) for each in found]
        for prefix, found in (("", trained), ("test_", tested))
        for name in names
        for heading, field in (("observed", "value"), ("low", "low"), ("high", "high"))
    }


class Evidence(NamedTuple):
    """What a leaf's training rows show, or its test rows. `Rule` explains each field."""

    rows: int | None
    share: float
    observed: float
    low: float
    high: float
    lift: float

    @staticmethod
    def of(outcome: Leaves, node: int, *, tested: bool) -> "Evidence":
        seen = outcome.observed(node, tested=tested)
        rows = outcome.tested_rows(node) if tested else int(outcome.nodes.rows[node])
        lift = seen.value / seen.overall if seen.overall > 0 and outcome.has_lift else math.nan
        return Evidence(rows, outcome.size(node, tested=tested), seen.value, seen.low, seen.high, lift)

    def cells(self, outcome: Leaves) -> dict[str, str]:
        hidden = "" if outcome.nodes.test_rows is None else "hidden"
        may_be_hidden = self.rows is None or (self.rows and outcome.tree.training.min_cell)
        return {
            "rows": hidden if self.rows is None else f"{self.rows:,}",
            "share": percent(self.share, 1),
            "observed": outcome.figure(self.observed) or (hidden if may_be_hidden else ""),
            "95% interval": outcome.interval(self.low, self.high),
            "lift": f"{self.lift:.2f}" if self.lift < 100 else rounded(self.lift),
        }


@dataclass(frozen=True)
class Rule(Record):
    """The way to one leaf, and the evidence for its prediction.

    Shares are of the positive class, or else of the predicted class, and a regression has amounts instead.
    With several targets, the figures are about the first.

    Attributes
    ----------
    leaf, rule, prediction
        The leaf's number, its conditions joined by "and", and what `predict` gives there.
    value
        The chance or amount that the tree goes by, after weights and smoothing.
    rows, share
        The leaf's real training rows, and its share of the training population.
    observed, low, high
        The share or mean in those rows, weighted if they are, and its 95% interval.
    lift
        `observed` over the same figure for all rows, or NaN for an amount that can be negative.
    test_rows, test_share, test_observed, test_low, test_high, test_lift
        The same on test rows. They are None or NaN if there were none, or if `min_cell` hides them.
    label
        What a person has called the leaf, if anything.
    """

    leaf: int
    rule: str
    prediction: Prediction
    value: float
    rows: int
    share: float
    observed: float
    low: float
    high: float
    lift: float
    test_rows: int | None
    test_share: float
    test_observed: float
    test_low: float
    test_high: float
    test_lift: float
    label: str

    def __str__(self) -> str:
        return f"if {self.rule} then {printable(str(self.prediction))}"

    def _cells(self, words: Wording) -> Cells:
        outcome, leaf = words.outcome, self.leaf
        sides = {
            "": Evidence.of(outcome, leaf, tested=False),
            "test ": Evidence.of(outcome, leaf, tested=True),
        }
        totals = {} if outcome.leaf.quoted else outcome.leaf.quoted_values(leaf)
        return {
            "leaf": str(leaf),
            in_words("rule"): joined_by_and(words.marked_phrases(leaf)) if words.hand_key else self.rule,
            in_words("prediction"): outcome.prediction(leaf),
            in_words("label"): words.label(leaf),
            outcome.adjustment: outcome.chance(leaf) if outcome.adjustment else "",
            "9 in 10 new rows": outcome.range_text(leaf),
            **{each.heading: each.cell(leaf) for each in outcome.leaf.quoted},
            **{name.replace("_", " "): rounded(total, 4) for name, total in totals.items()},
            **{side + name: cell for side in sides for name, cell in sides[side].cells(outcome).items()},
        }


class _Spelled(Records[R]):
    """Rules are too long for a terminal's table, so there each is spelled out on lines of its own."""

    _lists: NamedLists

    @abstractmethod
    def _lines(self) -> Iterator[str]: ...

    def __str__(self) -> str:
        notes = text_of([Notes(self.notes)], wide=True)
        return "\n".join([*self._lines(), *self._lists.lines(), "", notes]).strip("\n")


class Rules(_Spelled[Rule]):
    """The highest risk or amount comes first. With many classes, each class's surest rule does."""

    def __init__(self, words: Wording) -> None:
        # Worded in preorder, because jumping between the leaves of a deep tree retraces their paths.
        self._phrases = {leaf: words.marked_phrases(leaf) for leaf in words.nodes.leaves.tolist()}
        made = [_rule(words, leaf) for leaf in self._phrases]
        made.sort(key=lambda rule: (*words.outcome.rank(rule.leaf), -rule.rows))
        super().__init__(Rule, words, made, _notes(words))
        self._lists = NamedLists(self._phrases[rule.leaf] for rule in made)

    def to_dict(self) -> dict[str, list[object]]:
        """A list for each field, with None for what is undefined or hidden.

        Returns
        -------
        dict of str to list
            With more than two classes, or with several targets, each also has `observed_NAME`, `low_NAME`
            and `high_NAME`, and the same after `test_`. A time to an event has `survival_TIME` or
            `incidence_TIME`, the same after `low_` and `high_`, and `at_risk_TIME`. A rate has `events`
            and `exposure`, and the same after `test_`.

        Examples
        --------
        >>> model = cleartree.fit("examples/golf.csv", "outlook", test_size=0).model
        >>> "low_sunny" in model.rules().to_dict()
        True
        """
        outcome, leaves = self._words.outcome, [rule.leaf for rule in self]
        columns, quoted = _part_columns(outcome, leaves), [*map(outcome.leaf.quoted_values, leaves)]
        for name in quoted[0]:
            columns[name] = [defined(values[name]) for values in quoted]
        return super().to_dict() | columns

    def _lines(self) -> Iterator[str]:
        words = self._words
        for leaf in (rule.leaf for rule in self):
            first, *rest = self._lists.statements(self._phrases[leaf])
            parts = [("if", [first]), *(("and", [condition]) for condition in rest)]
            parts.append(("then", [words.conclusion(leaf), words.likely(leaf), *words.outcome.quoted(leaf)]))
            for tested in words.outcome.sides:
                parts.append(("test" if tested else "train", self._sentences(leaf, tested)))
            yield from ["", f"Leaf {leaf}", *_labelled_lines(parts)]

    def _sentences(self, leaf: int, tested: bool) -> list[str]:
        evidence = Evidence.of(outcome := self._words.outcome, leaf, tested=tested)
        if not (rows := evidence.rows):
            return ["hidden" if rows is None else "no rows"]
        _, share, _, interval, lift = evidence.cells(outcome).values()
        size, each = bracketed(counted(rows, "row"), share), evidence_by_part(outcome, leaf, tested=tested)
        if len(outcome.parts) > 1:
            return [size, *(f"{found.name}: {found}" for found in each)]
        if outcome.leaf.classes and outcome.leaf.classes.is_ordered and each:
            lifted = f", with {outcome.value_name(leaf)} at lift {lift}" if lift else ""
            return [size + lifted, *map(str, each)]
        what = bracketed(outcome.evidence(leaf, tested=tested), interval) + (f", lift {lift}" if lift else "")
        return [f"{size}: {what}", *_class_lines(each[1:])]


def _rule(words: Wording, leaf: int) -> Rule:
    outcome = words.outcome
    training, test = Evidence.of(outcome, leaf, tested=False)[1:], Evidence.of(outcome, leaf, tested=True)[1:]
    head = leaf, words.rule(leaf), outcome.label(leaf), outcome.value(leaf), int(words.nodes.rows[leaf])
    return Rule(*head, *training, outcome.tested_rows(leaf), *test, words.raw_label(leaf))


def _notes(words: Wording) -> list[str]:
    has_lift = words.outcome.has_lift and len(words.outcome.parts) == 1
    has_design = words.tree.training.weighted or words.tree.schema.group
    hides = words.nodes.test_rows is not None and words.tree.training.min_cell
    return [
        f"{words.outcome.observed_note}, with 95% intervals."
        + (" Lift is the observed value over that of all rows." if has_lift else ""),
        "A rule's share of the rows is by weight." if has_sampling_weights(words.tree) else "",
        words.outcome.flattery_note,
        f"Test figures that would give away a count under {hides} are hidden." if hides else "",
        _BORROWED if has_design and words.outcome.other_shares(0, tested=False) else "",
        words.hand_key,
        words.outcome.adjustment_note,
        words.outcome.decision_note,
        words.routing_note,
    ]


@dataclass(frozen=True)
class MergedRule(Record):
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
        Their real training rows, and their share of the training population.
    label
        What a person has called these leaves, if anything.
    """

    prediction: Prediction
    rule: str
    leaves: tuple[int, ...]
    rows: int
    share: float
    label: str

    def __str__(self) -> str:
        return f"if {self.rule} then {printable(self.label or str(self.prediction))}"

    def _cells(self, words: Wording) -> Cells:
        return {
            in_words("label"): words.label(self.leaves[0]),
            in_words("prediction"): words.outcome.prediction(self.leaves[0]),
            in_words("rule"): self.rule,
            "leaves": f"{len(self.leaves):,}",
            "rows": f"{self.rows:,}",
            "share": percent(self.share, 1),
        }


class MergedRules(_Spelled[MergedRule]):
    """One record for each answer, with no condition that makes no difference to it."""

    def __init__(self, words: Wording) -> None:
        tree, outcome, leaves = words.tree, words.outcome, defaultdict[Hashable, list[int]](list)
        for leaf in sorted(tree.nodes.leaves.tolist(), key=outcome.rank):
            leaves[outcome.answers[leaf].item(), words.raw_label(leaf)].append(leaf)
        made, self._ways, groups = [], [], list(leaves.values())
        if (classes := outcome.leaf.classes) and classes.is_ordered and len(outcome.parts) == 1:
            groups.sort(key=lambda group: -classes.order.index(outcome.answers[group[0]]))
        for group in map(sorted, groups):
            self._ways.append(ways := [words.phrases(region) for region in regions_of(words, group)])
            texts = [*map(joined_by_and, ways)]
            rule = " or ".join(f"({text})" for text in texts) if len(texts) > 1 else texts[0]
            rows, share = int(tree.nodes.rows[group].sum()), tree.population[group].sum() / tree.population[0]
            answer, label = outcome.label(group[0]), words.raw_label(group[0])
            made.append(MergedRule(answer, rule, tuple(group), rows, float(share), label))
        super().__init__(
            MergedRule, words, made, [outcome.decision_note, hand_note(tree), words.routing_note]
        )
        self._lists = NamedLists(way for ways in self._ways for way in ways)

    def _answer(self, rule: MergedRule) -> str:
        return self._words.labelled(rule.leaves[0], self._words.outcome.prediction(rule.leaves[0]))

    def _lines(self) -> Iterator[str]:
        for rule, ways in zip(self, self._ways, strict=True):
            size = f"{counted(len(rule.leaves), 'leaf', 'leaves')}, {counted(rule.rows, 'training row')}"
            yield from ["", f"{self._answer(rule)} ({size}, {percent(rule.share, 1)})"]
            for number, (first, *rest) in enumerate(map(self._lists.statements, ways)):
                opening = "or if" if number else "if"
                yield from _labelled_lines([(opening, [first]), *(("  and", [each]) for each in rest)])


def regions_of(words: Wording, leaves: list[int]) -> list[Region]:
    """Wide regions that together hold these leaves and no others, the largest first."""
    nodes = words.nodes
    inside = summed_up(nodes, np.isin(nodes.leaves, leaves).astype(int))
    is_wholly_in = inside == nodes.leaves_under
    tops = np.flatnonzero(is_wholly_in & ((nodes.parent < 0) | ~is_wholly_in[nodes.parent])).tolist()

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
