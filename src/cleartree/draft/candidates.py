"""The splits that are open to a node, as records."""

from dataclasses import dataclass

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.text import listed, printable, rounded
from cleartree.document.blocks import Heading, in_words
from cleartree.explain.questions import Wording
from cleartree.explain.records import Cells, Record, Records
from cleartree.learn.assembly import CHANCE
from cleartree.recipe import Json
from cleartree.recipe.actions import stump_question
from cleartree.recipe.conditions import arguments_of, feature_named, spell_cut
from cleartree.recipe.stage import Stage
from cleartree.recipe.training import TrainingSet
from cleartree.tree.nodes import Nodes

_MOST_LEVELS, _WIDEST_CONDITION = 4, 40


@dataclass(frozen=True)
class Candidate(Record):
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

    def _cells(self, words: Wording) -> Cells:
        name, figure = words.outcome.value_name(0), words.outcome.figure
        return {
            in_words("column"): words.title_of[self.column],
            "gain": rounded(self.gain),
            in_words("first branch", _WIDEST_CONDITION): self.condition,
            "rows": f"{self.rows[0]:,}",
            Heading(name): figure(self.values[0]),  # A class may have the name of another heading.
            "other rows": f"{self.rows[1]:,}",
            Heading(f"{name} in those"): figure(self.values[1]),
        }


def best_splits(stage: Stage, node: int) -> Records[Candidate]:
    training = stage.training
    stumps = training.stumps(training.rows_at(stage.nodes, node))
    records = sorted((_record(stump, training) for stump in stumps), key=lambda each: -each.gain)
    note = "No column divides this node within the limits." if not records else ""
    if lucky := [printable(each.column) for each in records if each.by_chance]:
        note = f"With as many levels to choose from, chance alone would gain as much as {listed(lucky, 8)}."
    # With many classes, the figures are of the class that is commonest at this node.
    return Records(Candidate, training.wording(stumps[0] if stumps else stage.nodes), records, [note])


def _record(stump: Nodes, training: TrainingSet) -> Candidate:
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
        by_chance=CHANCE in stump.figures and bool(stump.figures[CHANCE][0] >= 1),
    )


@dataclass(frozen=True)
class CutGain(Record):
    """One cut of a column that has an order."""

    column: str
    at: Json
    gain: float
    rows: tuple[int, int]

    def _cells(self, words: Wording) -> Cells:
        cut = ", ".join(map(str, self.at)) if isinstance(self.at, list) else str(self.at)
        return {
            in_words("cut"): printable(cut),
            "gain": rounded(self.gain),
            "rows up to it": f"{self.rows[0]:,}",
            "other rows": f"{self.rows[1]:,}",
        }


def gains_along(stage: Stage, node: int, name: object) -> Records[CutGain]:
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
    return Records(CutGain, training.wording(stage.nodes), records)


def _by_outcome(training: TrainingSet, feature: int, rows: Array) -> Array:
    values = training.values(feature, rows)
    codes, group = np.unique(values[values >= 0], return_inverse=True)
    if not len(codes):
        return codes
    groups = training.grouped(rows[values >= 0], group, len(codes))
    outcomes = training.wording(groups).outcome.values(0)[groups.leaves]
    return np.asarray(codes[np.argsort(outcomes, kind="stable")])
