"""The splits that are open to a node, as records."""

from dataclasses import dataclass

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.text import listed, printable, rounded
from cleartree.document.blocks import Table, in_words
from cleartree.explain.records import Records
from cleartree.learn.assembly import Grown
from cleartree.recipe import Json
from cleartree.recipe.actions import stump_question
from cleartree.recipe.conditions import feature_named, spell_cut
from cleartree.recipe.questions import arguments_of
from cleartree.recipe.stage import Stage
from cleartree.recipe.training import TrainingSet

_MOST_LEVELS, _WIDEST_CONDITION = 4, 40


@dataclass(frozen=True)
class Candidate:
    """One way to split a node. `at`, `missing` and `others` are as `Draft.split` takes them."""

    column: str
    gain: float  # The node's impurity, less the weighted mean of its children's.
    condition: str  # Of the first child.
    at: Json
    missing: Json
    others: Json
    rows: tuple[int, ...]
    values: tuple[float, ...]
    predictions: tuple[object, ...]
    by_chance: bool  # Whether so many levels would gain as much by chance, as `level_guard` judges.


class Candidates(Records[Candidate]):
    _record = Candidate

    def _table(self) -> Table:
        outcome = self._words.outcome
        name = outcome.value_name(0)
        first_branch = in_words("first branch", _WIDEST_CONDITION)
        rows = [
            [
                self._words.title_of[each.column],
                rounded(each.gain),
                each.condition,
                *(
                    text
                    for n, v in zip(each.rows, each.values, strict=True)
                    for text in (f"{n:,}", outcome.figure(v))
                ),
            ]
            for each in self
        ]
        return Table([in_words("column"), "gain", first_branch, "rows", name, "other rows", name], rows)


def best_splits(stage: Stage, node: int) -> Candidates:
    training = stage.training
    stumps = training.stumps(training.rows_at(stage.nodes, node))
    records = sorted((_record(stump, training) for stump in stumps), key=lambda each: -each.gain)
    note = "No column divides this node within the limits." if not records else ""
    if lucky := [printable(each.column) for each in records if each.by_chance]:
        note = f"With as many levels to choose from, chance alone would gain as much as {listed(lucky, 8)}."
    # With many classes, the figures are of the class that is commonest at this node.
    return Candidates(training.wording(stumps[0].nodes if stumps else stage.nodes), records, [note])


def _record(grown: Grown, training: TrainingSet) -> Candidate:
    stump = grown.nodes
    words, column = training.wording(stump), training.schema.features[stump.feature[0]]
    arguments = arguments_of(stump_question(stump, training), column)
    return Candidate(
        column.name,
        float(stump.impurity[0] - stump.impurity_after[0]),
        words.step(1, _MOST_LEVELS).answer,
        arguments["at"],
        arguments.get("missing"),
        arguments.get("others"),
        rows=tuple(stump.rows[1:].tolist()),
        values=tuple(words.outcome.values(0)[1:].tolist()),
        predictions=(words.outcome.label(1), words.outcome.label(2)),
        by_chance=grown.chance_share is not None and bool(grown.chance_share[0] >= 1),
    )


@dataclass(frozen=True)
class CutGain:
    """One cut of a column that has an order."""

    column: str
    at: Json
    gain: float
    rows: tuple[int, int]


class CutGains(Records[CutGain]):
    _record = CutGain

    def _table(self) -> Table:
        rows = [[self._cut(each), rounded(each.gain), *(f"{rows:,}" for rows in each.rows)] for each in self]
        return Table([in_words("cut"), "gain", "rows up to it", "other rows"], rows)

    @staticmethod
    def _cut(record: CutGain) -> str:
        return printable(", ".join(map(str, record.at)) if isinstance(record.at, list) else str(record.at))


def gains_along(stage: Stage, node: int, name: object) -> CutGains:
    """Levels with no order of their own are cut in the order of their outcomes."""
    training, feature = stage.training, feature_named(stage.training.schema, name)
    column, rows = training.schema.features[feature], training.rows_at(stage.nodes, node)
    order = np.arange(len(column.levels)) if column.has_levels else None
    if column.kind == "categorical":
        order = _by_outcome(training, feature, rows)
    cuts, people = training.gains_along(rows, feature, order), int(stage.nodes.rows[node])
    levels = [column.levels[code] for code in ([] if order is None else order)]

    def at(place: int) -> Json:
        if not column.has_levels:
            return spell_cut(column, float(cuts.at[place]))
        last = int(cuts.low[place])
        return levels[last] if column.kind == "ordinal" else levels[: last + 1]

    records = (
        CutGain(column.name, at(place), gain, (left, people - left))
        for place, (gain, left) in enumerate(zip(cuts.gain.tolist(), cuts.left_rows.tolist(), strict=True))
    )
    return CutGains(training.wording(stage.nodes), records)


def _by_outcome(training: TrainingSet, feature: int, rows: Array) -> Array:
    values = training.values(feature, rows)
    codes, group = np.unique(values[values >= 0], return_inverse=True)
    if not len(codes):
        return codes
    groups = training.grouped(rows[values >= 0], group, len(codes))
    outcomes = training.wording(groups).outcome.values(0)[groups.leaves]
    return np.asarray(codes[np.argsort(outcomes, kind="stable")])
