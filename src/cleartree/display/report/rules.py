"""The report's table of rules."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from markupsafe import Markup, escape

from cleartree._support.text import bracketed
from cleartree.display.picture.marks import Marks
from cleartree.document.blocks import Table
from cleartree.explain.leaves import Leaves
from cleartree.explain.questions import LARGE
from cleartree.explain.rules import Evidence, MergedRules, PartEvidence, Rule, Rules, evidence_by_part

_MOST_RULES, _MOST_MERGED, _MOST_CLASSES = 3_000, 40, 12
_SIDES = ("Training", "Test")
_Condition = str | tuple[str, str, str]  # In three pieces, its middle names a shared list of levels.


class _Cell(NamedTuple):
    """A figure over a smaller one, and the number that it sorts by."""

    text: str
    below: str
    key: float
    is_tested: bool = False


class _Row(NamedTuple):
    leaf: int
    conditions: Sequence[_Condition]
    cells: dict[str, _Cell]  # By heading.
    remark: str  # Why the prediction is not what the leaf's own rows say.
    breakdown: Table | None  # By class or by target.


def rule_table(rules: Rules, marks: Marks) -> dict[str, object]:
    """A long table opens on the rules with the most rows, and a very long one has only those."""
    is_long = len(rules) > LARGE
    listed = sorted(rules, key=lambda rule: -rule.rows)[:_MOST_RULES] if is_long else rules
    rows = [_row(rules, rule, marks) for rule in listed]
    # Sorting by prediction keeps like answers together, and is otherwise by their figures.
    answers = [row.cells["Prediction"] for row in rows]
    highest = {cell.text: cell.key for cell in sorted(answers, key=lambda cell: cell.key)}
    keys = [(highest[cell.text], cell.text, cell.key) for cell in answers]
    for place, at in enumerate(sorted(range(len(rows)), key=keys.__getitem__)):
        rows[at].cells["Prediction"] = answers[at]._replace(key=place)
    return {
        "rows": rows,
        "headings": [heading for heading in rows[0].cells if any(row.cells[heading].text for row in rows)],
        "sorted_by": "Training rows" if is_long else "",
        "has_ranges": any(marks.leaves.leaf.likely_range(row.leaf) for row in rows),
        "notes": rules.notes,
        "lists": rules._lists.named,
        "merged": _merged(rules),
    }


def _merged(rules: Rules) -> list[tuple[str, list[list[str]]]]:
    """Each answer with the ways to it, for a tree that is small and gives some answer in several leaves."""
    if len(rules) > _MOST_MERGED or len(merged := MergedRules(rules._words)) == len(rules):
        return []
    return [
        (merged._answer(rule), [[phrase.statement for phrase in way] for way in ways])
        for rule, ways in zip(merged, merged._ways, strict=True)
    ]


def _row(rules: Rules, rule: Rule, marks: Marks) -> _Row:
    outcome, leaf = marks.leaves, rule.leaf
    heading = "" if outcome.leaf.classes else marks.heading(leaf)  # A class has its chance below it.
    cells = {"Prediction": _Cell(heading or outcome.prediction(leaf), outcome.aside(leaf), rule.value)}
    for each in outcome.leaf.quoted:
        cells[each.heading.capitalize()] = _Cell(each.figure(leaf), each.detail(leaf), each.value(leaf))
    for tested in outcome.sides:
        side, evidence = _SIDES[tested], Evidence.of(outcome, leaf, tested=tested)
        rows, share, observed, interval, lift = evidence.cells(outcome).values()
        count = math.nan if evidence.rows is None else evidence.rows
        cells[f"{side} rows"] = _Cell(rows, share, count, tested)
        if len(outcome.parts) == 1:
            cells[f"{side} observed"] = _Cell(observed, interval, evidence.observed, tested)
            cells[f"{side} lift"] = _Cell(lift, "", evidence.lift, tested)
    conditions = [rules._lists.pieces(phrase) for phrase in rules._phrases[leaf]]
    remark = outcome.adjustment if outcome.own_figure(leaf) else ""
    return _Row(leaf, conditions, cells, remark, _breakdown(outcome, leaf))


def _breakdown(outcome: Leaves, leaf: int) -> Table | None:
    if not (trained := evidence_by_part(outcome, leaf, tested=False)):
        return None
    header, cell = ["", *_SIDES[: len(outcome.sides)]], _figures if len(outcome.parts) == 1 else str
    found = evidence_by_part(outcome, leaf, tested=True) if outcome.tested_rows(leaf) else []
    tested = {each.name: cell(each) for each in found}
    rows = [[each.name, cell(each), tested.get(each.name, "–")][: len(header)] for each in trained]
    if len(outcome.parts) > 1:
        if any(ranges := [part.range_text(leaf) for part in outcome.parts]):
            header.append("9 in 10 new rows")
            rows = [[*row, each] for row, each in zip(rows, ranges, strict=True)]
        return Table(header, rows, "Every target")
    # Ordered classes are not listed by size.
    kept = sorted(range(len(rows)), key=lambda at: -trained[at].seen.value)[:_MOST_CLASSES]
    title = f"The {_MOST_CLASSES} commonest classes" if len(kept) < len(rows) else "Every class"
    return Table(header, [rows[at] for at in sorted(kept)], title)


def _figures(found: PartEvidence) -> str:
    return bracketed(found.figure or "–", found.interval)


def conditions_html(conditions: Sequence[_Condition]) -> Markup:
    items = "</li> <li><i>and</i> ".join(map(_linked, conditions)) or "all rows"
    return Markup(f'<ul class="conditions"><li>{items}</li> </ul>')


@lru_cache(4096)
def _linked(condition: _Condition) -> str:
    before, name, after = map(escape, (condition, "", "") if isinstance(condition, str) else condition)
    link = f'<a href="#{name.replace(" ", "-")}">{name}</a>' if name else ""
    return f"{before}{link}{after}"
