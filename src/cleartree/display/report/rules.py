"""The report's table of rules."""

import math
from dataclasses import dataclass, replace
from functools import partial

from cleartree.display.picture.marks import Marks
from cleartree.document.blocks import Table
from cleartree.explain.questions import LARGE
from cleartree.explain.rules import (
    MergedRules,
    PartEvidence,
    Rule,
    Rules,
    evidence_by_part,
    training_and_test,
)

_MOST_RULES, _MOST_MERGED = 3_000, 40
_MOST_CLASSES = 12


@dataclass(frozen=True)
class RuleCell:
    """A figure over a smaller one, and the number that it sorts by."""

    text: str
    below: str = ""
    key: float = math.nan
    is_tested: bool = False


@dataclass(frozen=True)
class RuleRow:
    leaf: int
    label: str
    conditions: list[tuple[str, str, str]]  # Each is the words around the name of a shared list, if any.
    cells: dict[str, RuleCell]  # By heading.
    remark: str  # Why the prediction is not what the leaf's own rows say.
    breakdown: Table | None  # By class or by target.


@dataclass(frozen=True)
class RuleTable:
    headings: list[str]
    rows: list[RuleRow]
    sorted_by: str  # A heading, or nothing where the rules keep their own order.
    has_ranges: bool


def rule_table(rules: Rules, marks: Marks) -> RuleTable:
    """A long table opens on the rules with the most rows, and a very long one has only those."""
    is_long = len(rules) > LARGE
    listed = sorted(rules, key=lambda rule: -rule.rows)[:_MOST_RULES] if is_long else list(rules)
    rows = [_row(rules, rule, marks) for rule in listed]
    places = _places_by_prediction({row.leaf: row.cells["Prediction"] for row in rows})
    for row in rows:
        row.cells["Prediction"] = replace(row.cells["Prediction"], key=places[row.leaf])
    headings = [heading for heading in rows[0].cells if any(row.cells[heading].text for row in rows)]
    has_ranges = any(rules._words.outcome.leaf.likely_range(row.leaf) for row in rows)
    return RuleTable(headings, rows, "Training rows" if is_long else "", has_ranges)


def merged_rules(rules: Rules) -> list[tuple[str, list[list[str]]]]:
    """Each answer with the ways to it, for a tree that is small and gives some answer in several leaves."""
    words = rules._words
    if len(rules) > _MOST_MERGED or len(merged := MergedRules(words)) == len(rules):
        return []
    return [
        (merged._answer(rule), [[phrase.statement for phrase in way] for way in ways])
        for rule, ways in zip(merged, merged._ways, strict=True)
    ]


def _row(rules: Rules, rule: Rule, marks: Marks) -> RuleRow:
    words, leaf = rules._words, rule.leaf
    outcome, is_tested = words.outcome, words.nodes.test_rows is not None
    below = outcome.aside(leaf)
    heading = "" if outcome.leaf.classes else marks.heading(leaf)  # A class has its chance below it.
    cells = {"Prediction": RuleCell(heading or outcome.prediction(leaf), below, rule.value)}
    for each in outcome.leaf.quoted:
        cells[each.heading.capitalize()] = RuleCell(each.figure(leaf), each.detail(leaf), each.value(leaf))
    training, test = training_and_test(rule)
    for side, evidence in {"Training": training, **({"Test": test} if is_tested else {})}.items():
        rows, share, observed, interval, lift = evidence.cells(outcome).values()
        cell = partial(RuleCell, is_tested=evidence is test)
        cells[f"{side} rows"] = cell(rows, share, math.nan if evidence.rows is None else evidence.rows)
        if len(outcome.parts) == 1:
            cells[f"{side} observed"] = cell(observed, interval, evidence.observed)
            cells[f"{side} lift"] = cell(lift, key=evidence.lift)
    remark = outcome.adjustment if outcome.own_figure(leaf) else ""
    conditions = [rules._lists.pieces(phrase) for phrase in rules._phrases[leaf]]
    return RuleRow(leaf, words.label(leaf), conditions, cells, remark, _breakdown(rules, leaf))


def _breakdown(rules: Rules, leaf: int) -> Table | None:
    outcome, is_tested = rules._words.outcome, rules._words.nodes.test_rows is not None
    trained = evidence_by_part(outcome, leaf, tested=False)
    if not trained:
        return None
    tested = {
        each.name: each for each in evidence_by_part(outcome, leaf, tested=True) if outcome.tested_rows(leaf)
    }
    sides = {"Training": {each.name: each for each in trained}, **({"Test": tested} if is_tested else {})}
    header = ["", *sides]
    cell = _figures if len(outcome.parts) == 1 else str
    rows = [
        [name, *(cell(side[name]) if name in side else "–" for side in sides.values())]
        for name in sides["Training"]
    ]
    if len(outcome.parts) == 1:
        if len(rows) > _MOST_CLASSES:  # Ordered classes are not listed by size.
            kept = sorted(range(len(rows)), key=lambda at: -trained[at].seen.value)[:_MOST_CLASSES]
            return Table(header, [rows[at] for at in sorted(kept)], f"The {_MOST_CLASSES} commonest classes")
        return Table(header, rows, "Every class")
    if any(ranges := [part.range_text(leaf) for part in outcome.parts]):
        header.append("9 in 10 new rows")
        rows = [[*row, each] for row, each in zip(rows, ranges, strict=True)]
    return Table(header, rows, "Every target")


def _figures(found: PartEvidence) -> str:
    figure = found.figure or "–"
    return f"{figure} ({found.interval})" if found.interval else figure


def _places_by_prediction(predictions: dict[int, RuleCell]) -> dict[int, int]:
    """Each leaf's place in an order that keeps like answers together, and is otherwise by their figures."""
    highest = {cell.text: cell.key for cell in sorted(predictions.values(), key=lambda cell: cell.key)}
    keys = {leaf: (highest[cell.text], cell.text, cell.key) for leaf, cell in predictions.items()}
    return {leaf: place for place, leaf in enumerate(sorted(keys, key=keys.__getitem__))}
