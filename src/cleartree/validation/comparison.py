"""A tree against another, a model of any other kind, a column of predictions or a boosted ensemble.

Both are scored on the same rows. Differences are paired, so what both get wrong adds no noise.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, OptionError, flag
from cleartree._support.runtime import announce
from cleartree._support.text import clipped, counted, listed, printable
from cleartree.data.later_tables import names_of, target_columns
from cleartree.data.notation import MARKERS, read_numbers
from cleartree.data.raw import Batch, RawColumn, TableInfo, output_cells
from cleartree.data.read.frames import is_instance
from cleartree.data.rows import COSTS, POSITION, MemoryParts, Parts, Rows
from cleartree.document import Document
from cleartree.document.blocks import Block, Section, Table, Text, in_words
from cleartree.metrics.engine import Contrast
from cleartree.metrics.metric import HIDDEN_METRIC, Json, Measure
from cleartree.metrics.predictions import (
    OtherModel,
    Paired,
    Predictions,
    Routed,
    answers_to,
    with_safe_weights,
)
from cleartree.options import ReadOptions
from cleartree.outcomes.registry import outcome_of
from cleartree.tree.fitted import FittedTree
from cleartree.validation.evaluation import Evaluation
from cleartree.validation.on_table import loaded_for_scoring
from cleartree.validation.refitting import CrossValidation
from cleartree.validation.scoring import follows_training, scoring_of, with_test_rows
from cleartree.validation.verdict import OPTIMISTIC

_CEILING = ("the tree", "the boosted ensemble")


@dataclass(frozen=True, repr=False)
class Comparison(Document):
    """Two models on the same rows. Print it to read the differences.

    Attributes
    ----------
    names, leaves : tuple
        Of the two models. One that is not a cleartree tree has None for its leaves.
    rows : int or None
        How many were scored, or None if `min_cell` hides it.
    metrics : dict
        For each metric: `first`, `second`, their paired `difference`, and the second model's `standing`,
        which is "better", "worse" or "unclear".
    verdict : str
        Which differences are more than noise.
    """

    names: tuple[str, str]
    leaves: tuple[int | None, int | None]  # None for a model that is not one tree.
    rows: int | None
    metrics: Mapping[str, Contrast]
    _measures: Mapping[str, Measure]
    _on_training_rows: bool = False  # Of either model.

    @property
    def verdict(self) -> str:
        return f"{self._finding()} {OPTIMISTIC}" if self._on_training_rows else self._finding()

    def _finding(self) -> str:
        first, second = map(printable, self.names)
        claims, rest = [], any(contrast.standing == "unclear" for contrast in self.metrics.values())
        for model, side in ((first, "worse"), (second, "better")):
            if won := [name for name, contrast in self.metrics.items() if contrast.standing == side]:
                claims.append(f"{model} is better in {listed([self._measures[name].words for name in won])}")
        if claims:
            found = f"By more than noise, {', and '.join(claims)}."
            return f"{found} The rest may be noise." if rest else found
        changes = [contrast.difference for contrast in self.metrics.values()]
        if all(math.isnan(change.low) for change in changes):
            return "No difference can be judged on these rows. Compare the models on more."
        if any(change.is_hidden for change in changes):
            return f"{flag('min_cell')} hides some differences, and none of the others is more than noise."
        sentence = "No difference is more than noise on these rows"
        ours, theirs = self.leaves
        if ours is None or theirs is None or ours == theirs:
            return sentence + "."
        return f"{sentence}, so prefer the smaller tree, {first if ours < theirs else second}."

    def to_dict(self) -> Json:
        metrics = {
            name: {side: getattr(contrast, side).to_dict() for side in ("first", "second", "difference")}
            | {"more_than_noise": contrast.standing != "unclear"}
            for name, contrast in self.metrics.items()
        }
        models = [
            {"name": name, "leaves": leaves} for name, leaves in zip(self.names, self.leaves, strict=True)
        ]
        return {"models": models, "rows": self.rows, "metrics": metrics, "verdict": self.verdict}

    def _table(self, first: str, second: str, title: str = "") -> Table:
        """`first` and `second` are one word for each model."""
        table = [["Leaves", *(f"{leaves:,}" if leaves else "" for leaves in self.leaves), "", "", ""]]
        for name, contrast in self.metrics.items():
            measure, change = self._measures[name], contrast.difference
            ends = [measure.difference(end) for end in (change.low, change.high) if not math.isnan(end)]
            gap = measure.text(change) if change.reason else measure.difference(change.value)
            interval = measure.interval(change) if change.is_rounded else " to ".join(ends)
            better = {"better": second, "worse": first, "unclear": ""}[contrast.standing]
            scores = measure.text(contrast.first), measure.text(contrast.second)
            table.append([measure.title, *scores, gap, interval, better])
        sides = first.capitalize(), second.capitalize()
        return Table([in_words(""), *sides, "Difference", "95% interval", in_words("Better")], table, title)

    def _blocks(self) -> list[Block]:
        first, second = (clipped(printable(name), 60) for name in self.names)
        rows = "a hidden number of rows" if self.rows is None else f"the same {counted(self.rows, 'row')}"
        opening = f"Comparing {first} (first) and {second} (second) on {rows}"
        return [Section(opening, [self._table("first", "second")]), Text(self.verdict)]


def compare_predictions(
    tree: FittedTree, first: Predictions, second: Predictions, paired: Parts[Paired], names: tuple[str, str]
) -> Comparison:
    """`tree` gives the target, the positive class and `min_cell`."""
    found = scoring_of(tree).compare(first, second, with_safe_weights(paired))
    rows, metrics = found.rows, found.metrics
    if rows < tree.training.min_cell:
        nothing = Contrast(HIDDEN_METRIC, HIDDEN_METRIC, HIDDEN_METRIC, "unclear")
        rows, metrics = 0, dict.fromkeys(metrics, nothing)
    ours, theirs = (len(side) if len(side.trees) == 1 else None for side in (first, second))
    return Comparison(names, (ours, theirs), rows or None, metrics, found.measures, found.on_training_rows)


def compare_trees(
    a: FittedTree, b: FittedTree, pairs: Parts[Sequence[Rows]], names: tuple[str, str] = ("A", "B")
) -> Comparison:
    """The first tree's positive class, weights and groups hold for both, as does the larger `min_cell`."""
    task, other = outcome_of(a.schema.target), outcome_of(b.schema.target)
    if not (issubclass(task.scoring, other.scoring) or issubclass(other.scoring, task.scoring)):
        raise DataError(
            f"One model is a {task.name} and the other a {other.name}, so they cannot be compared."
        )
    a = replace(a, training=replace(a.training, min_cell=max(a.training.min_cell, b.training.min_cell)))
    second = task.scoring(a).predictions_of(b)

    def pair(ours: Rows, theirs: Rows) -> Paired:
        if not task.scoring(a).reads_alike(ours, b, theirs):
            raise DataError("The models read different targets from these rows, so they cannot be compared.")
        priced = ours if a.decision.goal == "costs" else replace(ours, carried=theirs.carried)
        return Paired(Routed.in_tree(a, ours).index, Routed.in_tree(b, theirs).index, priced)

    paired = pairs.map(lambda both: pair(*both))
    if task.scoring.adjusts:
        rows, index = zip(*paired.collect(attrgetter("rows", "second")), strict=True)
        return compare_with_tree(a, Rows.join(rows), second, np.concatenate(index), names)
    return compare_predictions(a, Predictions.of(a), second, paired, names)


def compare_with_tree(
    tree: FittedTree, rows: Rows, second: Predictions, index: Array, names: tuple[str, str]
) -> Comparison:
    """A tree against any other model. `index` says which of that model's predictions each row got."""
    costs = {COSTS: rows.carried[COSTS]} if COSTS in rows.carried else {}
    rows = replace(rows, carried={POSITION: index, **costs})
    [rows] = scoring_of(tree).adjusted(MemoryParts([rows])).collect(replace)
    paired = Paired(Routed.in_tree(tree, rows).index, rows.carried[POSITION], rows)
    return compare_predictions(tree, Predictions.of(tree), second, MemoryParts([paired]), names)


def compare_on_table(
    a: FittedTree, b: FittedTree, data: Any, names: tuple[str, str], **options: Any
) -> tuple[Comparison, list[str]]:
    """The comparison, and the notices about the table."""
    with loaded_for_scoring([a, b], data, **options) as held:
        comparison = compare_trees(a, b, held.by_tree, names)
        # The columns that adjust a trial are read for the first tree alone.
        for at, tree in enumerate((a,) if scoring_of(a).adjusts else (a, b)):
            comparison = _doubted(comparison, tree, held.by_tree.map(itemgetter(at)))
        return comparison, held.notices


def _doubted(comparison: Comparison, tree: FittedTree, rows: Parts[Rows]) -> Comparison:
    """With a warning if the rows, without being the very table that made the tree, share most of its rows."""
    if comparison._on_training_rows or comparison.rows is None:
        return comparison
    return replace(comparison, _on_training_rows=follows_training(with_test_rows(tree, rows)))


def compare_with_other(
    tree: FittedTree, other: Any, data: Any, names: tuple[str, str], **options: Any
) -> tuple[Comparison, list[str]]:
    """The comparison, and the notices about the table.

    `other` is a fitted model, the name of a column of `data`, or a prediction for each row.
    """
    with loaded_for_scoring([tree], data, in_one_part=True, **options) as held:
        [rows], [batch] = held.parts.collect(replace), held.table.parts.collect(replace)
    info = held.table.info
    cells = partial(_cells, batch, info, held.table.options)
    if isinstance(other, str):
        role = "it should hold the second model's predictions, as no model file has that name"
        rival = OtherModel(cells(info.known.require(other, role)))
    elif hasattr(other, "predict"):
        targets = names_of(target_columns(tree.schema, info))
        rival = _asked(other, _table_for(other, targets, data, info, cells))
    else:
        rival = OtherModel(_as_array(other))
    if len(rival.answers) == batch.rows + len(info.totals):  # Whatever predicts gives totals an answer too.
        rival = rival.take(info.position_among_totals(np.arange(batch.rows)))
    elif len(rival.answers) != batch.rows:
        raise DataError(
            f"There are {counted(len(rival.answers), 'prediction')} for the {counted(batch.rows, 'row')} of "
            f"{info.origin}. Give one for each row."
        )
    second, index = scoring_of(tree).predictions_by(rival.take(rows.carried[POSITION]))
    comparison = compare_with_tree(tree, rows, second, index, names)
    return _doubted(comparison, tree, MemoryParts([rows])), held.notices


def _cells(batch: Batch, info: TableInfo, reading: ReadOptions, name: str) -> Array:
    """A column as pandas would read it: text that is all numbers or blanks becomes numbers."""
    raw = batch.columns[name]
    if raw.texts is None or not info.typed_by_hand:
        return output_cells(raw)
    texts = [text.strip() for text in raw.texts.tolist()]
    is_blank = np.array([text in MARKERS for text in texts] + [True])
    decimal = reading.decimal or ("," if info.separator == ";" else ".")
    numbers = np.append(read_numbers(texts, decimal), np.nan)
    if (is_blank | ~np.isnan(numbers))[raw.values].all():
        return np.asarray(numbers[raw.values])
    codes = np.where(is_blank[raw.values], -1, raw.values)
    return output_cells(RawColumn("text", codes, np.array(texts, object)))


def _table_for(
    model: Any, targets: list[str], data: Any, info: TableInfo, cells: Callable[[str], Array]
) -> Any:
    """The table without its targets, in the form that the user gave it or else as a pandas frame.

    A model that lists its columns gets just those.
    """
    kept = [name for name in info.names if name not in targets]
    if set(known := list(getattr(model, "feature_names_in_", ()))) <= set(kept):
        kept = known or kept
    if is_instance(data, "pandas", "DataFrame"):
        return data.iloc[:, [info.names.index(name) for name in kept]]
    if is_instance(data, "polars", "DataFrame") or is_instance(data, "pyarrow", "Table", "RecordBatch"):
        return data.select(kept)
    if isinstance(data, np.ndarray):
        return data[:, : -len(targets)]
    columns = {name: cells(name) for name in kept}
    with suppress(ImportError):
        import pandas as pd

        return pd.DataFrame(columns)
    return np.column_stack(list(columns.values()))


def _asked(model: Any, table: Any) -> OtherModel:
    try:
        answers = model.predict(table)
        has_chances = hasattr(model, "predict_proba") and hasattr(model, "classes_")
        chances = model.predict_proba(table) if has_chances else None
    except Exception as error:
        raise DataError(
            f"The {type(model).__name__} could not predict from the table without its target ({error}). "
            "Give a pipeline that takes the table as it is, or give the model's predictions in its place."
        ) from error
    if chances is None:
        return OtherModel(_as_array(answers))
    if isinstance(chances, list) and np.ndim(chances[0]) == 2:  # One array for each of several targets.
        chances = np.hstack(chances)
    return OtherModel(_as_array(answers), np.asarray(chances), model.classes_)


def _as_array(predictions: Any) -> Array:
    found = np.asarray(predictions)
    if found.ndim not in (1, 2):
        raise OptionError(
            "The second model must be a cleartree model or its file, a fitted object with `predict`, or a "
            f"column of predictions, but it is a {type(predictions).__name__}."
        )
    return found[:, 0] if found.shape[1:] == (1,) else found


def ceiling_on_test_rows(tree: FittedTree, training: Rows, test: Rows) -> Comparison:
    announce("Boosting")
    value = scoring_of(tree).boosted(training, test)
    ensemble, index = Predictions.of_rows(value, answers_to(tree, value))
    return compare_with_tree(tree, test, ensemble, index, _CEILING)


def ceiling_in_folds(tree: FittedTree, folds: CrossValidation, evaluation: Evaluation) -> Comparison:
    """`evaluation` is the one that the folds gave the tree."""
    values: list[Array] = []
    for (grown, unseen), (rows, is_held_out) in zip(folds.unseen, folds.folds, strict=True):
        announce(f"Boosting: fold {len(values) + 1} of {len(folds.trees)}")
        values.append(scoring_of(grown).boosted(rows.take(np.flatnonzero(~is_held_out)), unseen))
    value, answers = np.concatenate(values), np.concatenate([*map(answers_to, folds.trees, values)])
    first, placed, fold = folds.predictions, folds.placed, np.repeat(range(len(values)), [*map(len, values)])
    second = Predictions(value, answers, np.ones(len(value)), repeats=first.repeats, fold=fold)
    paired = MemoryParts([Paired(placed.index, np.arange(len(value)), placed.rows)])
    comparison = compare_predictions(tree, first, second, paired, _CEILING)
    # A score has one interval wherever it is shown, except that `min_cell` hides more of a comparison.
    own = {} if tree.training.min_cell else evaluation.metrics
    metrics = {
        name: replace(both, first=own.get(name, both.first)) for name, both in comparison.metrics.items()
    }
    return replace(comparison, leaves=(len(tree.nodes.leaves), None), metrics=metrics)
