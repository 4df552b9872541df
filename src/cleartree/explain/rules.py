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
from cleartree.document.blocks import Heading, Notes, Table, in_words
from cleartree.document.terminal import text_of
from cleartree.explain.leaves import Leaves, Prediction
from cleartree.explain.questions import Wording
from cleartree.explain.records import Record, Records, defined
from cleartree.outcomes.leaf import Observed, has_sampling_weights
from cleartree.tree.edits import hand_note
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
        return ["".join(self.pieces(phrase)) for phrase in rule]

    @property
    def named(self) -> dict[str, str]:
        """The levels of each list, by its name."""
        return {name: levels[1:-1] for levels, name in self._names.items()}

    def lines(self) -> Iterator[str]:
        for place, (name, levels) in enumerate(self.named.items()):
            first, *rest = wrapped(f"{name.capitalize()}: {levels}", terminal_width() - 2)
            yield from [*([] if place else [""]), first, *(f"  {line}" for line in rest)]


def labelled_lines(parts: Iterable[tuple[str, str]]) -> Iterator[str]:
    """Each text wrapped beside its label, such as "if" or "then"."""
    for label, text in parts:
        for at, line in enumerate(wrapped(text, terminal_width() - 8)):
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
    if len(outcome.parts) > 1:
        return [_own(part, leaf, part.target, tested) for part in outcome.parts]
    others = []
    for name, seen in outcome.other_shares(leaf, tested=tested).items():
        figure = outcome.figure(seen.value)
        others.append(
            PartEvidence(name, seen, figure, outcome.interval(seen.low, seen.high), f"{figure} {name}")
        )
    if not others or not (classes := outcome.leaf.classes):
        return []
    own = _own(outcome, leaf, outcome.value_name(leaf), tested)
    if classes.is_ordered:
        names = [classes.phrases[at] for at in classes.order]
        return sorted([own, *others], key=lambda found: names.index(found.name))
    return [own, *sorted(others, key=lambda found: -found.seen.value)]


def _own(words: Leaves, leaf: int, name: str, tested: bool) -> PartEvidence:
    seen = words.observed(leaf, tested=tested)
    figure = words.figure(seen.value)
    phrase = words.evidence(leaf, tested=tested)
    return PartEvidence(name, seen, figure, words.interval(seen.low, seen.high), phrase)


def class_lines(others: list[PartEvidence]) -> Iterator[str]:
    """Many classes that have no rows here share a line, since they share an interval."""
    absent = [found for found in others if found.seen.value == 0]
    if len(absent) <= _MOST_ABSENT_NAMED:
        absent = []
    yield from map(str, [found for found in others if found not in absent])
    if absent:
        classes = counted(len(absent), "other class", "other classes")
        yield f"{absent[0].figure} each of {classes} ({absent[0].interval})"


def part_columns(outcome: Leaves, leaves: list[int]) -> dict[str, list[object]]:
    """`observed_NAME`, `low_NAME` and `high_NAME`, and the same after `test_`, with a value for each leaf."""
    trained, tested = (
        [{each.name: each.seen for each in evidence_by_part(outcome, leaf, tested=side)} for leaf in leaves]
        for side in (False, True)
    )
    names = list(dict.fromkeys(name for by_name in trained for name in by_name))
    if not (outcome.leaf.classes and outcome.leaf.classes.is_ordered):
        names.sort()
    columns: dict[str, list[object]] = {}
    for prefix, found in (("", trained), ("test_", tested)):
        for name in names:
            for heading, field in (("observed", "value"), ("low", "low"), ("high", "high")):
                values = [getattr(by_name.get(name, Observed()), field) for by_name in found]
                columns[f"{prefix}{heading}_{name}"] = [*map(defined, values)]
    return columns


class Evidence(NamedTuple):
    """What a leaf's training rows show, or its test rows. `Rule` explains each field."""

    rows: int | None
    share: float
    observed: float
    low: float
    high: float
    lift: float


@dataclass(frozen=True)
class Rule:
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
        `observed` over the same figure for all rows.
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
    label: str = ""

    def __str__(self) -> str:
        return f"if {self.rule} then {printable(str(self.prediction))}"


class _Spelled(Records[Record]):
    """Rules are too long for a terminal's table, so there each is spelled out on lines of its own."""

    @abstractmethod
    def _lines(self) -> list[str]: ...

    def __str__(self) -> str:
        return "\n".join([*self._lines(), "", text_of([Notes(self.notes)], wide=True)]).strip("\n")


class Rules(_Spelled[Rule]):
    """The highest risk or amount comes first. With many classes, each class's surest rule does."""

    _record = Rule

    def __init__(self, words: Wording) -> None:
        # Worded in preorder, because jumping between the leaves of a deep tree retraces their paths.
        self._phrases = {leaf: words.phrases(words.paths.to(leaf)) for leaf in words.nodes.leaves.tolist()}
        made = [_rule(words, leaf, phrases) for leaf, phrases in self._phrases.items()]
        made.sort(key=lambda rule: (*words.outcome.rank(rule.leaf), -rule.rows))
        super().__init__(words, made, _notes(words))
        self._lists = NamedLists(self._phrases[rule.leaf] for rule in made)

    def _marked(self, rule: Rule, statements: Iterable[str]) -> list[str]:
        if not self._words.hand_key:
            return list(statements)
        return [text + mark for text, mark in zip(statements, self._words.hand_marks(rule.leaf), strict=True)]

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
        columns, quoted = part_columns(outcome, leaves), [*map(outcome.leaf.quoted_values, leaves)]
        for name in quoted[0]:
            columns[name] = [defined(values[name]) for values in quoted]
        return super().to_dict() | columns

    def _table(self) -> Table:
        words = self._words
        figures = ["rows", "share", "observed", "95% interval", "lift"]
        totals = {} if words.outcome.leaf.quoted else words.outcome.leaf.quoted_values(0)
        header: list[str | Heading] = [
            "leaf",
            *map(in_words, ["rule", "prediction", "label"]),
            words.outcome.adjustment,
            "9 in 10 new rows",
            *(each.heading for each in words.outcome.leaf.quoted),
            *(name.replace("_", " ") for name in totals),
            *figures,
            *(f"test {f}" for f in figures),
        ]
        rows = [
            [
                str(rule.leaf),
                " and ".join(self._marked(rule, (each.statement for each in self._phrases[rule.leaf])))
                or rule.rule,
                words.outcome.prediction(rule.leaf),
                words.label(rule.leaf),
                words.outcome.chance(rule.leaf) if words.outcome.adjustment else "",
                words.outcome.range_text(rule.leaf),
                *(each.cell(rule.leaf) for each in words.outcome.leaf.quoted),
                *(rounded(words.outcome.leaf.quoted_values(rule.leaf)[name], 4) for name in totals),
                *(cell for evidence in training_and_test(rule) for cell in self._cells(evidence)),
            ]
            for rule in self
        ]
        return Table(header, rows).without_empty_columns()

    def _cells(self, evidence: Evidence) -> list[str]:
        rows, share, observed, low, high, lift = evidence
        outcome = self._words.outcome
        hidden = "" if self._words.nodes.test_rows is None else "hidden"
        return [
            hidden if rows is None else f"{rows:,}",
            percent(share, 1),
            outcome.figure(observed) or ("" if rows == 0 else hidden),
            outcome.interval(low, high),
            _lift_text(lift),
        ]

    def _lines(self) -> list[str]:
        return [*(line for rule in self for line in ("", *self._block(rule))), *self._lists.lines()]

    def _block(self, rule: Rule) -> Iterator[str]:
        words = self._words
        conditions = self._marked(rule, self._lists.statements(self._phrases[rule.leaf])) or [rule.rule]
        parts = [("and" if at else "if", condition) for at, condition in enumerate(conditions)]
        parts += [("then", words.conclusion(rule.leaf)), ("", words.likely(rule.leaf))]
        parts += [("", line) for line in words.outcome.quoted(rule.leaf)]
        for label, evidence in zip(("train", "test"), training_and_test(rule), strict=True):
            if label == "train" or words.nodes.test_rows is not None:
                first, *rest = self._sentences(rule.leaf, evidence, tested=label == "test")
                parts += [(label, first), *(("", line) for line in rest)]
        yield f"Leaf {rule.leaf}"
        yield from labelled_lines(part for part in parts if part[1])

    def _sentences(self, leaf: int, evidence: Evidence, *, tested: bool) -> list[str]:
        outcome, rows = self._words.outcome, evidence.rows
        if not rows:
            return ["hidden" if rows is None else "no rows"]
        _, share, _, interval, lift = self._cells(evidence)
        size = bracketed(counted(rows, "row"), share)
        each = evidence_by_part(outcome, leaf, tested=tested)
        if len(outcome.parts) > 1:
            return [size, *(f"{found.name}: {found}" for found in each)]
        what = bracketed(outcome.evidence(leaf, tested=tested), interval) + (f", lift {lift}" if lift else "")
        if outcome.leaf.classes and outcome.leaf.classes.is_ordered and each:
            return [
                f"{size}, with {outcome.value_name(leaf)} at lift {lift}" if lift else size,
                *map(str, each),
            ]
        return [f"{size}: {what}", *class_lines(each[1:])]


def _lift_text(lift: float) -> str:
    return f"{lift:.2f}" if lift < 100 else rounded(lift)


def training_and_test(rule: Rule) -> tuple[Evidence, Evidence]:
    return (
        Evidence(rule.rows, rule.share, rule.observed, rule.low, rule.high, rule.lift),
        Evidence(
            rule.test_rows, rule.test_share, rule.test_observed, rule.test_low, rule.test_high, rule.test_lift
        ),
    )


def _rule(words: Wording, leaf: int, phrases: list[Phrase]) -> Rule:
    outcome = words.outcome
    head = leaf, joined_by_and(phrases), outcome.label(leaf), outcome.value(leaf), int(words.nodes.rows[leaf])
    trained, tested = _evidence(outcome, leaf, tested=False), _evidence(outcome, leaf, tested=True)
    return Rule(*head, *trained, outcome.tested_rows(leaf), *tested, words.raw_label(leaf))


def _evidence(outcome: Leaves, leaf: int, *, tested: bool) -> tuple[float, float, float, float, float]:
    seen = outcome.observed(leaf, tested=tested)
    lift = seen.value / seen.overall if seen.overall > 0 and outcome.has_lift else math.nan
    return outcome.size(leaf, tested=tested), seen.value, seen.low, seen.high, lift


def _borrows_intervals(words: Wording) -> bool:
    is_plain = not words.tree.training.weighted and not words.tree.schema.group
    return not is_plain and bool(words.outcome.other_shares(0, tested=False))


def _notes(words: Wording) -> list[str]:
    has_lift = words.outcome.has_lift and len(words.outcome.parts) == 1
    hides = words.nodes.test_rows is not None and words.tree.training.min_cell
    return [
        f"{words.outcome.observed_note}, with 95% intervals."
        + (" Lift is the observed value over that of all rows." if has_lift else ""),
        "A rule's share of the rows is by weight." if has_sampling_weights(words.tree) else "",
        words.outcome.flattery_note,
        f"Test figures that would give away a count under {hides} are hidden." if hides else "",
        _BORROWED if _borrows_intervals(words) else "",
        words.hand_key,
        words.outcome.adjustment_note,
        words.outcome.decision_note,
        words.routing_note,
    ]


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
        Their real training rows, and their share of the training population.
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


class MergedRules(_Spelled[MergedRule]):
    """One record for each answer, with no condition that makes no difference to it."""

    _record = MergedRule

    def __init__(self, words: Wording) -> None:
        nodes, leaves = words.nodes, defaultdict[Hashable, list[int]](list)
        for leaf in sorted(nodes.leaves.tolist(), key=words.outcome.rank):
            leaves[words.outcome.answers[leaf].item(), words.raw_label(leaf)].append(leaf)
        made, self._ways, groups = [], [], list(leaves.values())
        if (classes := words.outcome.leaf.classes) and classes.is_ordered and not words.outcome.parts[1:]:
            groups.sort(key=lambda group: -classes.order.index(words.outcome.answers[group[0]]))
        for group in map(sorted, groups):
            ways = [words.phrases(region) for region in regions_of(words, group)]
            texts = [*map(joined_by_and, ways)]
            rule = " or ".join(f"({text})" for text in texts) if len(texts) > 1 else texts[0]
            rows, first = int(nodes.rows[group].sum()), group[0]
            share = float(words.tree.population[group].sum() / words.tree.population[0])
            answer, label = words.outcome.label(first), words.raw_label(first)
            made.append(MergedRule(answer, rule, tuple(group), rows, share, label))
            self._ways.append(ways)
        super().__init__(
            words, made, [words.outcome.decision_note, hand_note(words.tree), words.routing_note]
        )

    def _table(self) -> Table:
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
        return Table(
            [*map(in_words, ["label", "prediction", "rule"]), "leaves", "rows", "share"], rows
        ).without_empty_columns()

    def _answer(self, rule: MergedRule) -> str:
        return self._words.labelled(rule.leaves[0], self._words.outcome.prediction(rule.leaves[0]))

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


def regions_of(words: Wording, leaves: list[int]) -> list[Region]:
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
