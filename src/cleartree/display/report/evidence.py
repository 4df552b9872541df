"""The evidence that a reviewer asks for, each kind as a finding with its tables behind it."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING

from cleartree._support.errors import flag, on_command_line
from cleartree.document.blocks import Section, Text
from cleartree.validation import Evaluation
from cleartree.validation.subgroups import ByLevel
from cleartree.validation.verdict import verdict_of

if TYPE_CHECKING:
    from cleartree.workflow.result import FitResult


def evidence_of(result: FitResult) -> Iterator[Section]:
    """The kinds that this fit has."""
    if evaluation := result.evaluation:
        yield from (levels._finding() for levels in _groups(evaluation).values())
        yield from evaluation._scores.appendices()
    if result._drift:
        yield Section("Drift", result._drift._blocks())
    if result._stability:
        yield Section("Stability", result._stability._blocks())
    if result._ceiling:
        table = result._ceiling._table("tree", "ensemble", "The tree and a boosted ensemble")
        yield Section("What readability costs", [Text(result._ceiling.verdict), table])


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
