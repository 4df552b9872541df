"""Scores for each level of a column, their table, and which levels a tree serves clearly worse."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import flag
from cleartree._support.text import bracketed, dashed, listed, printable, quoted
from cleartree.data.encoding import Subgrouping
from cleartree.data.infer.roles import code_key
from cleartree.data.read.frames import spell_cell
from cleartree.data.rows import Parts
from cleartree.disclosure.subgroups import levels_to_hide
from cleartree.document import Document
from cleartree.document.blocks import Block, Section, Table, Text, in_words
from cleartree.metrics.metric import Measure, Metric, Z, counts_text, difference
from cleartree.metrics.predictions import Predictions, Routed, with_safe_weights
from cleartree.outcomes.registry import outcome_of
from cleartree.outcomes.scoring import Scores, Service
from cleartree.tree.fitted import FittedTree
from cleartree.tree.schema import Target
from cleartree.validation.evaluation import Evaluation

_MOST_CLASSES = 8
_LEVEL_WIDTH = 26
_HIDES_ALL = 1 << 60  # As a min_cell.

_SHARE_THAT_MATTERS = 0.05
_RATIO_THAT_MATTERS = 1.25
_SHARE_OF_A_REFERENCE = 0.1  # Of the rows. Some small level is always ahead of the rest.
_MOST_SENTENCES = 2


class ByLevel(Document, dict[str, Evaluation]):
    """An `Evaluation` for each level of one column. It prints as a table of their main scores.

    Keys are levels as a reader sees them. A level's code, or the number itself, finds it too.
    """

    def __init__(self, evaluations: Mapping[str, Evaluation], column: Subgrouping) -> None:
        super().__init__(evaluations)
        self._column = column
        self._remarks = _served_worse(column.name, self._shown_scores())

    def _shown_scores(self) -> dict[str, Scores]:
        return {level: part._scores for level, part in self.items() if part.rows}

    def __missing__(self, level: object) -> Evaluation:
        title = self._column.title_of.get(code_key(spell_cell(level)))
        if title is None or title not in self:
            raise KeyError(level)
        return self[title]

    def _blocks(self) -> list[Block]:
        table = self._table()
        return [Section(table.title, [replace(table, title="")], "tight")]

    def _finding(self) -> Section:
        finding = (
            " ".join(self._remarks) or "No level that is shown is served clearly worse than a large one."
        )
        return Section(f"By {printable(self._column.name)}", [Text(finding), self._table()])

    def _table(self) -> Table:
        name, rows = printable(self._column.name), []
        main = {level: _main_scores(scores) for level, scores in self._shown_scores().items()}
        measures = list(dict.fromkeys(measure for metrics in main.values() for measure in metrics))
        for level, part in self.items():
            cells = [_cell(measure, main.get(level, {}).get(measure)) for measure in measures]
            rows.append([printable(level), "hidden" if part.rows is None else f"{part.rows:,}", *cells])
        hiding = f"{flag('min_cell')} hides the levels that have a small count, or would give one away."
        return Table(
            [in_words(name, _LEVEL_WIDTH), "Rows", *(measure.title for measure in measures)],
            rows,
            f"Scores by {name}, with 95% intervals",
            notes=[hiding] if any(part.rows is None for part in self.values()) else [],
            can_divide=True,
        )


def _cell(measure: Measure, metric: Metric | None) -> str:
    if metric is None or not metric.is_known:
        return "–"
    ends = measure.interval(metric)
    if ends and measure.unit == "share":
        ends = dashed([end.removesuffix("%") for end in measure.ends(metric)])
    return bracketed(measure.text(metric, 1), ends)


def with_subgroups(
    evaluation: Evaluation,
    tree: FittedTree,
    predictions: Predictions,
    routed: Parts[Routed],
    columns: Sequence[Subgrouping],
) -> Evaluation:
    """`evaluation` is of all the rows in `routed`, which carry each column's codes."""
    min_cell, scoring = tree.training.min_cell, outcome_of(tree.schema.target).scoring
    routed = with_safe_weights(routed.map(lambda part: Routed(part.index, replace(part.rows, features=[]))))
    cells_of = partial(_published_cell, tree.schema.target, predictions.answers)
    hidden = levels_to_hide(tree, predictions, routed, columns, cells_of, scoring(tree).tested_nodes)
    by = {}
    for column, hidden_levels in zip(columns, hidden, strict=True):
        levels = {}
        for code in np.unique(np.concatenate(routed.collect(partial(_codes, column.key)))).tolist():
            # A level shows all its counts or none.
            least = _HIDES_ALL if code in hidden_levels else 0
            guarded = replace(tree, training=replace(tree.training, min_cell=least))
            scores = scoring(guarded).score(predictions, routed.map(partial(_of_level, column.key, code)))
            scores = scores.countable() if min_cell else scores
            # The training scores and the advice about the tree are those of all rows.
            levels[column.titles[code]] = Evaluation(replace(scores, training={}, tree=None))
        by[column.name] = ByLevel(levels, column)
    return evaluation._with(by=by, remarks=[remark for levels in by.values() for remark in levels._remarks])


def _main_scores(scores: Scores) -> Service:
    """Where there are scores for each class, they take the place of their averages."""
    headlines = [(scores.measures[name], scores.metrics[name]) for name in scores.core[: scores.headlines]]
    if len(service := scores.service()) > _MOST_CLASSES:
        return dict(headlines)
    return {**dict(headlines[: 1 if len(service) > 2 else None]), **service}


def _published_cell(target: Target, answers: Array, part: Routed) -> Array:
    """The counts that a level's scores show are its confusion matrix, or else its rows in each stratum."""
    if target.classes:
        return np.asarray(answers[part.index] * len(target.classes) + part.rows.target.astype(np.int64))
    return outcome_of(target).learning.strata(part.rows).astype(np.int64)


def _codes(key: str, part: Routed) -> Array:
    return np.flatnonzero(np.bincount(part.rows.carried[key]))


def _of_level(key: str, code: int, part: Routed) -> Routed:
    return part.take(np.flatnonzero(part.rows.carried[key] == code))


class _Gap(NamedTuple):
    least: float  # That it can be, as a share.
    reach: float  # The same times the rows that it bears on.
    measure: Measure
    reference: str


def _served_worse(column: str, shown: Mapping[str, Scores]) -> list[str]:
    """For the levels furthest behind a large one, by more than chance allows among so many pairs."""
    served = {level: scores.service() for level, scores in shown.items()}
    rows = {level: scores.rows or 0 for level, scores in shown.items()}
    largest = sorted(rows, key=lambda level: -rows[level])
    enough = _SHARE_OF_A_REFERENCE * sum(rows.values())
    references = largest[:2] + [level for level in largest[2:] if rows[level] >= enough]
    pairs = len(references) * sum(map(len, served.values()))
    stretch = NormalDist().inv_cdf(1 - 0.05 / max(2, pairs)) / Z
    gaps = {level: list(_gaps(level, references, served, stretch)) for level in served}
    behind = sorted(filter(gaps.get, gaps), key=lambda level: -max(gap.least for gap in gaps[level]))
    sentences = []
    for level in behind[:_MOST_SENTENCES]:
        _, _, measure, reference = max(gaps[level], key=lambda gap: gap.reach)
        worse, better = served[level][measure], served[reference][measure]
        own = bracketed(measure.text(worse, 1), counts_text(worse))
        sentences.append(
            f"It serves {printable(column)} {quoted(level)} clearly worse: {measure.words} is "
            f"{own}, against {measure.text(better, 1)} for {quoted(reference)}."
        )
    if others := [quoted(level) for level in behind[_MOST_SENTENCES:]]:
        sentences.append(f"It also falls clearly behind on some score for {listed(others, 4)}.")
    return sentences


def _gaps(
    level: str, references: Sequence[str], served: Mapping[str, Service], stretch: float
) -> Iterator[_Gap]:
    """For each score, the gap to the first reference that is clearly ahead, with intervals stretched."""
    for measure, metric in served[level].items():
        # A figure with an aim is behind those on either side of it that are nearer to the aim.
        is_high = measure.lower_is_better or metric.value > measure.aim
        is_relative = measure.unit in ("amount", "loss")
        matters = 1 - 1 / _RATIO_THAT_MATTERS if is_relative else _SHARE_THAT_MATTERS
        for reference in references:
            other = served[reference].get(measure)
            if other is None or abs(other.value - measure.aim) > abs(metric.value - measure.aim):
                continue
            gap = difference(other, metric, stretch) if is_high else difference(metric, other, stretch)
            scale = max(abs(other.value), abs(metric.value)) if is_relative else 1.0
            if gap.low > 0 and gap.value >= matters * scale:
                yield _Gap(gap.low / scale, gap.low / scale * (metric.denominator or 1), measure, reference)
                break
