"""The rows of a later table with their targets, as one model or several are scored on them."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError
from cleartree._support.text import listed
from cleartree.data.encode.for_prediction import (
    Columns,
    adapted,
    note_lost_percent_signs,
    survey,
    used_columns,
)
from cleartree.data.encode.row_encoder import CellProblems, RowEncoder
from cleartree.data.infer.profile import TableProfile
from cleartree.data.names import Names
from cleartree.data.notices import Notices, quoted
from cleartree.data.parts import Parts
from cleartree.data.raw import Batch, TableInfo
from cleartree.data.rows import Rows
from cleartree.options.reading import ReadOptions
from cleartree.tree.fitted import FittedTree
from cleartree.tree.schema import Target

Carried = Mapping[str, Callable[[Batch], Array]]


def columns_to_score(tree: FittedTree, info: TableInfo, *, labelled: bool = True) -> Columns:
    """`used_columns`, then the target's, and then the weight, group and frequency if the table has them."""
    schema, known = tree.schema, Names(info.names, info.origin)
    wanted = [part.column for part in schema.target.read]
    by_position = not schema.named and len(info.names) == len(schema.features) + len(wanted)
    targets = [
        replace(column, name=known.find(column.name) or last)
        if by_position
        else replace(column, name=known.require(column.name, "a model is scored against its target"))
        for column, last in zip(wanted, [*[""] * len(wanted), *info.names][-len(wanted) :], strict=True)
        if labelled
    ]
    optional = [
        replace(column, name=name) if column and (name := known.find(column.name)) else None
        for column in (schema.weight, schema.group, schema.frequency)
    ]
    return [*used_columns(tree, info), *targets, *optional]


def spare_columns(tree: FittedTree, info: TableInfo) -> Columns:
    """The features that no split uses, where the table has them, and None for the others."""
    known = Names(info.names, info.origin)
    return [
        replace(column, name=name)
        if at not in tree.used_features and (name := known.find(column.name))
        else None
        for at, column in enumerate(tree.schema.features)
    ]


def _with_columns(target: Target, columns: Columns) -> Target:
    parts = [
        replace(part, column=column) for part, column in zip(target.read, columns, strict=True) if column
    ]
    return replace(target, parts=tuple(parts)) if target.parts else parts[0]


@dataclass(frozen=True, eq=False)
class RowsByModel:
    """The same rows of one part, as each of several models reads them."""

    rows: tuple[Rows, ...]
    tallies: tuple[CellProblems, ...]


def rows_to_score(
    trees: Sequence[FittedTree],
    info: TableInfo,
    parts: Parts[Batch],
    options: ReadOptions,
    notices: Notices,
    *,
    carried: Carried | None = None,
    labelled: bool = True,
    every_feature: bool = False,
) -> tuple[Parts[RowsByModel], int, int]:
    """The rows that have a target for every tree, their number, and the number skipped.

    The first tree's rows have what `carried` reads and, if asked, the features that it does not use.
    """
    encoders = []
    for tree in trees:
        columns = columns_to_score(tree, info, labelled=labelled)
        surveyed = parts.reduce(partial(survey, columns=columns, options=options), TableProfile.merge)
        note_lost_percent_signs(tree, columns, surveyed.columns, notices)
        *read, weight, group, frequency = adapted(columns, surveyed.columns, info, options, notices)
        schema, count = tree.schema, len(tree.schema.features)
        features = tuple(read[:count])
        target = _with_columns(schema.target, read[count:]) if labelled else schema.target
        encoders.append(
            RowEncoder(info.origin, info.typed_by_hand, features, target, weight, group, frequency, labelled)
        )
        for role, before, now in (
            ("weights", schema.weight, weight),
            ("groups", schema.group, group),
            ("frequencies", schema.frequency, frequency),
        ):
            if before and not now:
                notices.add(f"Scored with no {role}, because {info.origin} has no column {before.name!r}.")
    spare = _adapted_quietly(spare_columns(trees[0], info), info, parts, options) if every_feature else []
    scored = parts.map(
        partial(_encode_for_each, encoders=encoders, carried=carried or {}, spare=spare), surveyed.first_rows
    )
    kept, tallies = scored.reduce(_account, _merge_accounts)
    notices.of_reading(info.origin, info.notices)
    for encoder, tally in zip(encoders, tallies, strict=True):
        tally.min_cell = max(tree.training.min_cell for tree in trees)
        tally.report_skipped(encoder, notices)
        tally.report_features(encoder.features, notices)
    if not kept and not labelled:
        raise DataError(f"There are no rows in {info.origin}.")
    if not kept:
        first = encoders[0].target.read[0]
        name = first.column.name
        found = f"It has {tallies[0].describe(name)}" if tallies[0].strays[name] else "Add rows that have one"
        known = f" ({listed([*map(quoted, first.column.levels)], 8, 'or')})" if first.classes else ""
        raise DataError(
            f"No row of {info.origin} has a value of {name!r} that the model knows{known}. {found}."
        )
    return scored, kept, tallies[0].rows - kept


def _adapted_quietly(columns: Columns, info: TableInfo, parts: Parts[Batch], options: ReadOptions) -> Columns:
    """No answer rests on these columns, so one that cannot be read is simply None."""
    profiles = parts.reduce(partial(survey, columns=columns, options=options), TableProfile.merge).columns
    readable: Columns = [None] * len(columns)
    for at, column in enumerate(columns):
        with suppress(DataError):
            [readable[at]] = adapted([column], profiles, info, options, Notices())
    return readable


def _encode_for_each(
    batch: Batch, first_row: int, encoders: Sequence[RowEncoder], carried: Carried, spare: Columns
) -> RowsByModel:
    tallies = tuple(CellProblems(encoder.typed_by_hand) for encoder in encoders)
    encoded = [
        encoder.encode(batch, first_row, tally) for encoder, tally in zip(encoders, tallies, strict=True)
    ]
    kept = np.logical_and.reduce([each.kept for each in encoded])
    first, *others = (each.rows for each in encoded)
    features = list(first.features)
    for at, column in enumerate(spare):
        if column:
            with suppress(DataError):
                features[at] = CellProblems(encoders[0].typed_by_hand).encode(batch, column, first_row)
    first = replace(first, features=features, carried={key: read(batch) for key, read in carried.items()})
    return RowsByModel(tuple(rows if kept.all() else rows.take(kept) for rows in (first, *others)), tallies)


def _account(scored: RowsByModel) -> tuple[int, list[CellProblems]]:
    return scored.rows[0].people, list(scored.tallies)


def _merge_accounts(
    a: tuple[int, list[CellProblems]], b: tuple[int, list[CellProblems]]
) -> tuple[int, list[CellProblems]]:
    return a[0] + b[0], list(map(CellProblems.merge, a[1], b[1]))
