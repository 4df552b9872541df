"""Scores as blocks, for the terminal, the notebook and the report alike."""

from dataclasses import replace

from cleartree._support.formats import quoted
from cleartree.document.blocks import MOST_CLASSES, Block, Scoreboard, Section, Text
from cleartree.outcomes.scoring import Scores
from cleartree.validation.verdict import verdict_of

_TARGETS_IN_BRIEF = 10


def account_of(scores: Scores) -> list[Block]:
    return [Text(" ".join(verdict_of(scores))), *every_score(scores)]


def every_score(scores: Scores, most: int = MOST_CLASSES) -> list[Section]:
    """The scores of the whole, and then of each target. A table lists `most` classes or targets."""
    further = [scores.tile(name) for name in scores.further]
    board = Scoreboard(scores.matrices(), scores.tables(most), scores.tiles(), further, list(scores.notes()))
    targets = [
        Section(f"Target {quoted(name)}", every_score(part, most), "folded")
        for name, part in scores.parts.items()
    ]
    return [Section(scores.heading(), [board]), *targets]


def main_scores(scores: Scores) -> Section:
    """The matrix of rows and the core metrics, with only the notes that those need."""
    core = replace(scores, metrics={name: scores.metrics[name] for name in scores.core})
    notes = [note for note in core.notes() if note != core.baseline_note()]
    tables = scores.tables(_TARGETS_IN_BRIEF) if scores.parts else ()
    board = Scoreboard(scores.matrices()[:1], tables, scores.tiles(), notes=notes, is_brief=True)
    return Section(scores.heading(), [board], "tight")
