"""One rule for each leaf, with the evidence for it."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from cleartree._support.formats import percent, rounded
from cleartree._support.text import counted, printable
from cleartree.explain.lists import NamedLists, labelled_lines
from cleartree.explain.phrases import Phrase
from cleartree.explain.records import Display, Records, without_empty_columns
from cleartree.explain.strands import class_lines, strand_columns, strands
from cleartree.explain.wording import Wording
from cleartree.outcomes.protocol.wording import Prediction

_BORROWED = "Other classes' intervals borrow the answer's allowance for weights and groups, and are rough."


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


class Rules(Records[Rule]):
    """The highest risk or amount comes first. With many classes, each class's surest rule does."""

    _record = Rule
    _text_columns = (1, 2)

    def __init__(self, words: Wording) -> None:
        # Worded in preorder, because jumping between the leaves of a deep tree retraces their paths.
        self._phrases = {leaf: words.phrases(words.paths.to(leaf)) for leaf in words.nodes.leaves.tolist()}
        made = [_rule(words, leaf, phrases) for leaf, phrases in self._phrases.items()]
        made.sort(key=lambda rule: (*words.outcome.rank(rule.leaf), -rule.rows))
        super().__init__(words, made, _notes(words))
        self._lists = NamedLists(self._phrases[rule.leaf] for rule in made)

    def _conditions(self, rule: Rule) -> list[str]:
        """A long list that several rules share goes by a name, which `_lists` spells out."""
        return self._marked(rule, self._lists.statements(self._phrases[rule.leaf]))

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
            and `high_NAME`, and the same after `test_`.

        Examples
        --------
        >>> model = cleartree.fit("examples/golf.csv", "outlook", test_size=0).model
        >>> "low_sunny" in model.rules().to_dict()
        True
        """
        return super().to_dict() | strand_columns(self._words.outcome, [rule.leaf for rule in self])

    def _display(self) -> Display:
        words = self._words
        figures = ["rows", "share", "observed", "95% interval", "lift"]
        header = [
            "leaf",
            "rule",
            "prediction",
            "label",
            words.outcome.adjustment,
            "9 in 10 new rows",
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
                *(cell for evidence in training_and_test(rule) for cell in self._cells(evidence)),
            ]
            for rule in self
        ]
        return without_empty_columns(header, rows)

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
        words, conditions = self._words, self._conditions(rule) or [rule.rule]
        parts = [("and" if at else "if", condition) for at, condition in enumerate(conditions)]
        parts += [("then", words.conclusion(rule.leaf)), ("", words.likely(rule.leaf))]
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
        size = counted(rows, "row") + f" ({share})" * bool(share)
        each = strands(outcome, leaf, tested=tested)
        if len(outcome.parts) > 1:
            return [size, *(f"{strand.name}: {strand}" for strand in each)]
        what = outcome.observed_phrase(leaf, outcome.figure(evidence.observed), tested=tested)
        what += f" ({interval})" * bool(interval) + f", lift {lift}" * bool(lift)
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
    rule = " and ".join(phrase.statement for phrase in phrases) or "all rows"
    head = leaf, rule, outcome.label(leaf), outcome.value(leaf), int(words.nodes.rows[leaf])
    fields = head + _evidence(words, leaf, tested=False)[1:] + _evidence(words, leaf, tested=True)
    return Rule(*fields, words.raw_label(leaf))


def _evidence(words: Wording, leaf: int, *, tested: bool) -> Evidence:
    outcome = words.outcome
    rows, everyone = (outcome.tested_rows(at) if tested else int(words.nodes.rows[at]) for at in (leaf, 0))
    share = rows / everyone if rows is not None and everyone else math.nan
    seen = outcome.observed(leaf, tested=tested)
    lift = seen.value / seen.overall if seen.overall > 0 and outcome.has_lift else math.nan
    return Evidence(rows, share, seen.value, seen.low, seen.high, lift)


def _borrows_intervals(words: Wording) -> bool:
    is_plain = not words.tree.training.weighted and not words.tree.schema.group
    return not is_plain and bool(words.outcome.other_shares(0, tested=False))


def _notes(words: Wording) -> list[str]:
    has_lift = words.outcome.has_lift and len(words.outcome.parts) == 1
    hides = words.nodes.test_rows is not None and words.tree.training.min_cell
    return [
        f"{words.outcome.observed_note}, with 95% intervals."
        + " Lift is the observed value over that of all rows." * has_lift,
        words.outcome.flattery_note,
        f"Test figures that would give away a count under {hides} are hidden." if hides else "",
        _BORROWED if _borrows_intervals(words) else "",
        words.hand_key,
        words.outcome.adjustment_note,
        words.outcome.decision_note,
        words.routing_note,
    ]
