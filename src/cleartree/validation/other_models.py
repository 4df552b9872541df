"""A tree against a model of any other kind, a column of predictions, or a boosted ensemble."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, Notices, OptionError, flag
from cleartree._support.runtime import announce
from cleartree._support.text import counted
from cleartree.data.later_tables import columns_to_score, names_of, rows_to_score
from cleartree.data.notation import MARKERS, read_numbers
from cleartree.data.raw import Batch, RawColumn, TableInfo, join_batches, output_cells
from cleartree.data.read.frames import is_instance
from cleartree.data.rows import POSITION, MemoryParts, Rows
from cleartree.data.storage.loading import load_table
from cleartree.metrics.predictions import OtherModel, Paired, Predictions
from cleartree.options import ReadOptions
from cleartree.outcomes.registry import outcome_of
from cleartree.tree.fitted import FittedTree
from cleartree.validation.comparison import Comparison, compare_predictions, compare_with_tree
from cleartree.validation.cross_validation import CrossValidation
from cleartree.validation.evaluation import Evaluation
from cleartree.validation.on_table import loading_options, names_in_order, only_rows
from cleartree.validation.scoring import scoring_of

_NAMES = ("the tree", "the boosted ensemble")


def compare_with_other(
    tree: FittedTree, other: Any, data: Any, names: tuple[str, str], **options: Any
) -> tuple[Comparison, list[str]]:
    """The comparison, and the notices about the table.

    `other` is a fitted model, the name of a column of `data`, or a prediction for each row.
    """
    reading, holding = loading_options(options, tree.schema)
    notices = Notices(tree.training.min_cell)
    with load_table(data, reading, in_order=names_in_order(tree.schema), **holding) as (info, parts, _):
        if not parts.in_memory:
            raise DataError(
                "Comparing with another kind of model needs all rows in memory at once, and this table is "
                f"streamed. Give a sample of it, or a larger {flag('memory_limit')} on one machine."
            )
        batch = join_batches(parts.collect(lambda part: part))
    scored, _, _ = rows_to_score(
        [tree],
        info,
        MemoryParts([batch]),
        reading,
        notices,
        carried={POSITION: _positions},
        every_feature=scoring_of(tree).adjusts,
    )
    [rows] = scored.collect(only_rows)
    cells = partial(_cells, batch, info, reading)
    if isinstance(other, str):
        role = "it should hold the second model's predictions, as no model file has that name"
        rival = OtherModel(cells(info.known.require(other, role)))
    elif hasattr(other, "predict"):
        after_features = columns_to_score(tree, info)[len(tree.schema.features) :]
        targets = names_of(after_features[: len(tree.schema.target.read)])
        rival = _asked(other, _table_for(other, targets, data, info, cells))
    else:
        rival = OtherModel(_as_array(other))
    if len(rival.answers) != batch.rows:
        raise DataError(
            f"There are {counted(len(rival.answers), 'prediction')} for the {counted(batch.rows, 'row')} of "
            f"{info.origin}. Give one for each row."
        )
    second, index = scoring_of(tree).predictions_by(rival.take(rows.carried[POSITION]))
    return compare_with_tree(tree, rows, second, index, names), list(notices)


def _positions(batch: Batch) -> Array:
    return np.arange(batch.rows)


def _cells(batch: Batch, info: TableInfo, reading: ReadOptions, name: str) -> Array:
    """A column as pandas would read it: text that is all numbers or blanks becomes numbers."""
    raw = batch.columns[name]
    if raw.texts is None or not info.typed_by_hand:
        return output_cells(raw)
    texts = [text.strip() for text in raw.texts.tolist()]
    is_blank = np.array([text in MARKERS for text in texts] + [True])
    numbers = np.append(
        read_numbers(texts, reading.decimal or ("," if info.separator == ";" else ".")), np.nan
    )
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
        return OtherModel(_as_array(answers), np.hstack(chances), model.classes_)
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
    ensemble, index = Predictions.of_rows(*_boosted(tree, training, test))
    return compare_with_tree(tree, test, ensemble, index, _NAMES)


def ceiling_in_folds(tree: FittedTree, folds: CrossValidation, evaluation: Evaluation) -> Comparison:
    """`evaluation` is the one that the folds gave the tree."""
    boosted: list[tuple[Array, Array]] = []
    for grown, fold in zip(folds.trees, folds.folds, strict=True):
        announce(f"Boosting: fold {len(boosted) + 1} of {len(folds.trees)}")
        boosted.append(_boosted(grown, fold.training, fold.held_out))
    first, placed = folds.predictions, folds.placed
    value, answers = map(np.concatenate, zip(*boosted, strict=True))
    fold_of_row = np.repeat(np.arange(len(boosted)), [len(each) for each, _ in boosted])
    second = Predictions(value, answers, np.ones(len(value)), repeats=first.repeats, fold=fold_of_row)
    paired = MemoryParts([Paired(placed.index, np.arange(len(value)), placed.rows)])
    comparison = compare_predictions(tree, first, second, paired, _NAMES)
    # A score has one interval wherever it is shown, except that `min_cell` hides more of a comparison.
    own = {} if tree.training.min_cell else evaluation.metrics
    metrics = {
        name: replace(both, first=own.get(name, both.first)) for name, both in comparison.metrics.items()
    }
    return replace(comparison, leaves=(len(tree.nodes.leaves), None), metrics=metrics)


def _boosted(tree: FittedTree, training: Rows, test: Rows) -> tuple[Array, Array]:
    """The ensemble's values, and the answers that the tree's cutoff or costs make of them."""
    value = outcome_of(tree.schema.target).scoring(tree).boosted(training, test)
    return value, replace(tree, nodes=replace(tree.nodes, value=value)).answers
