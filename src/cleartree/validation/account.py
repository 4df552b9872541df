"""Scores as blocks, for the terminal, the notebook and the report alike, and as JSON."""

from collections.abc import Iterator
from dataclasses import replace

from cleartree._support.errors import flag
from cleartree._support.text import bracketed, listed, printable, quoted
from cleartree.document.blocks import (
    MOST_CLASSES,
    Block,
    Matrix,
    Scoreboard,
    Section,
    Table,
    Text,
    Tile,
    in_words,
)
from cleartree.metrics.metric import Json, to_dicts, values_of
from cleartree.outcomes.scoring import Scores
from cleartree.validation.verdict import verdict_of

_TARGETS_IN_BRIEF = 10


def account_of(scores: Scores) -> list[Block]:
    return [Text(" ".join(verdict_of(scores))), *every_score(scores)]


def every_score(scores: Scores, most: int = MOST_CLASSES) -> list[Section]:
    """The scores of the whole, and then of each target. A table lists `most` classes or targets."""
    further = [_tile(scores, name) for name in scores.further]
    notes = [*filter(None, [scores.baseline_note()]), *_notes(scores)]
    board = Scoreboard(*_matrices_and_tables(scores, most), core_tiles(scores), further, notes)
    targets = [
        Section(f"Target {quoted(name)}", every_score(part, most), "folded")
        for name, part in scores.parts.items()
    ]
    return [Section(scores.heading(), [board]), *_beside_its_test(scores), *targets]


def _beside_its_test(scores: Scores) -> Iterator[Section]:
    rows = []
    for name in filter(scores.tested.__contains__, scores.core):
        measure, sides = scores.measures[name], (scores.tested[name], scores.metrics[name])
        rows.append([measure.title, *(bracketed(measure.text(m, 1), measure.interval(m)) for m in sides)])
    if rows:
        table = Table([in_words("", "rest"), "Its own test", "These rows"], rows)
        yield Section("Beside the model's own test, with 95% intervals", [table])


def main_scores(scores: Scores) -> Section:
    """The matrix of rows and the core metrics, with only the notes that those need."""
    core = replace(scores, metrics={name: scores.metrics[name] for name in scores.core})
    matrices, tables = _matrices_and_tables(scores, _TARGETS_IN_BRIEF)
    tables = tables if scores.parts else []
    board = Scoreboard(matrices[:1], tables, core_tiles(scores), notes=list(_notes(core)), is_brief=True)
    return Section(scores.heading(), [board], "tight")


def _matrices_and_tables(scores: Scores, most: int) -> tuple[list[Matrix], list[Table]]:
    blocks = list(scores.evidence(most))
    matrices = [each for each in blocks if isinstance(each, Matrix)]
    return matrices, [each for each in blocks if isinstance(each, Table)]


def core_tiles(scores: Scores) -> list[Tile]:
    return [
        replace(_tile(scores, name), is_headline=at < scores.headlines) for at, name in enumerate(scores.core)
    ]


def _tile(scores: Scores, name: str) -> Tile:
    measure = scores.measures[name]
    baseline, training = (
        measure.text(side[name], 1) if name in side else "" for side in (scores.baseline, scores.training)
    )
    return replace(measure.tile(name, scores.metrics[name]), baseline=baseline, training=training)


def _notes(scores: Scores) -> Iterator[str]:
    if scores.weighted:
        yield "Scores and their counts are weighted."
    if scores.groups is not None:
        yield "Intervals leave out whole groups in turn."
    by_reason: dict[tuple[bool, str], list[str]] = {}
    for name, metric in scores.metrics.items():
        if metric.reason and not (metric.is_hidden or metric.is_rounded):
            by_reason.setdefault((metric.is_known, metric.reason), []).append(scores.measures[name].words)
    for (known, reason), names in by_reason.items():
        subject = f"{listed(names)} {'is' if len(names) == 1 else 'are'}"
        yield printable(f"{subject[0].upper()}{subject[1:]} {'' if known else 'undefined: '}{reason}.")
    if any(metric.is_hidden or metric.is_rounded for metric in scores.metrics.values()):
        yield (
            f"{flag('min_cell')} hides small counts, and others that would give them away. "
            "Figures that rest on them are hidden, or rounded (~)."
        )


def json_of(scores: Scores) -> Json:
    return {
        "task": scores.task,
        "rows": scores.rows,
        "metrics": to_dicts(scores.metrics),
        "baseline": values_of(scores.baseline),
        "training": values_of(scores.training),
        "verdict": " ".join(verdict_of(scores)),
        **({"tested": to_dicts(scores.tested)} if scores.tested else {}),
        **({"moved": list(dict.fromkeys(move.node for move in scores.moved))} if scores.moved else {}),
        **scores.details(),
        **({"targets": {name: json_of(part) for name, part in scores.parts.items()}} if scores.parts else {}),
    }
