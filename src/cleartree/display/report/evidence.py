"""The evidence that a reviewer asks for, each kind as a finding with its tables behind it."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING

from cleartree._support.errors import flag, on_command_line
from cleartree._support.text import printable
from cleartree.explain.drift import Drift
from cleartree.explain.records import Record, Records
from cleartree.explain.stability import Stability
from cleartree.outcomes.protocol.tables import Appendix, Table
from cleartree.validation import Comparison, Evaluation
from cleartree.validation.subgroups import ByLevel
from cleartree.validation.verdict import verdict_of

if TYPE_CHECKING:
    from cleartree.workflow.result import FitResult

_MOST_ROWS = 200


def evidence_of(result: FitResult) -> Iterator[Appendix]:
    """The kinds that this fit has."""
    if evaluation := result.evaluation:
        for column, levels in _groups(evaluation).items():
            finding = " ".join(levels._remarks) or "No level is served clearly worse than another."
            yield Appendix(f"By {printable(column)}", finding, [levels.table()], levels._notes())
        yield from evaluation._scores.appendices()
    if result._drift:
        yield _about_drift(result._drift)
    if result._stability:
        yield _about_stability(result._stability)
    if result._ceiling:
        yield _about_ceiling(result._ceiling)


def more_evidence(result: FitResult) -> str:
    """How to ask for the kinds that a fit gives only on request."""
    if not result._methods or not result.evaluation:
        return ""
    in_shell = on_command_line.get()
    stability = "--stability N" if in_shell else "`result.stability()`"
    ceiling = "--ceiling" if in_shell else "`result.ceiling()`"
    offers = {
        f"The option {flag('by')} adds the scores of each group.": result.evaluation.by,
        f"To see how much of the tree recurs on resamples, use {stability}.": result._stability,
        f"To see what readability costs, use {ceiling}.": result._ceiling,
    }
    return " ".join(offer for offer, is_taken in offers.items() if not is_taken)


def verdict_and_groups(evaluation: Evaluation) -> tuple[list[str], list[str]]:
    """The verdict's sentences about all rows, and for each column the first about a level served worse."""
    remarks = [levels._remarks for levels in _groups(evaluation).values() if levels._remarks]
    about_groups = set(chain(*remarks))
    verdict = [sentence for sentence in verdict_of(evaluation._scores) if sentence not in about_groups]
    return verdict, [first for first, *_ in remarks]


def _groups(evaluation: Evaluation) -> dict[str, ByLevel]:
    return {column: levels for column, levels in evaluation.by.items() if isinstance(levels, ByLevel)}


def _about_drift(drift: Drift) -> Appendix:
    tables = [*_table("Shift by column", drift.columns), *_table("Shift by leaf", drift.leaves)]
    return Appendix("Drift", drift.verdict, tables if drift.rows else [])


def _about_stability(found: Stability) -> Appendix:
    tables = [
        *_table("How often each column is used", found.columns),
        *_table("How often each split recurs", found.splits),
        *_table("How each leaf's answer varies", found.rules),
        *_table("Columns that divide the rows most alike", found.surrogates),
    ]
    return Appendix("Stability", found.summary, tables, found.splits.notes)


def _about_ceiling(ceiling: Comparison) -> Appendix:
    names = {"first": "tree", "second": "ensemble"}
    header, *rows = ceiling._cells()
    rows = [[*row[:-1], names.get(row[-1], "")] for row in rows]
    table = Table("The tree and a boosted ensemble", [["", "Tree", "Ensemble", *header[3:]], *rows], (0, 5))
    return Appendix("What readability costs", ceiling.verdict, [table])


def _table(title: str, records: Records[Record]) -> list[Table]:
    header, rows = records._display()
    title += f" (the first {_MOST_ROWS} of {len(rows):,})" * (len(rows) > _MOST_ROWS)
    return [Table(title, [header, *rows[:_MOST_ROWS]], (0, *records._text_columns))] if rows else []
