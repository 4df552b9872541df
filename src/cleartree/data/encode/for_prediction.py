"""Reading a later table as a model read its first, whatever the order of its columns or its dialect."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np

from cleartree._support.errors import DataError
from cleartree._support.flags import flag, refuse_unknown_options
from cleartree._support.text import listed
from cleartree.data.encode.row_encoder import CellProblems
from cleartree.data.infer.conventions import Conventions
from cleartree.data.infer.profile import Profile, TableProfile
from cleartree.data.infer.profiling import ProfileRequest, profile_column
from cleartree.data.names import Names, cut_at_commas
from cleartree.data.notation import MARKERS
from cleartree.data.notices import Notices, quoted
from cleartree.data.raw import Batch, TableInfo
from cleartree.data.read.frames import is_frame
from cleartree.data.read.objects import read_objects
from cleartree.data.read.source import open_table
from cleartree.options.reading import ReadOptions
from cleartree.tree.column import Column
from cleartree.tree.fitted import FittedTree
from cleartree.tree.routing import Features, columns_of
from cleartree.tree.schema import Schema

Columns = list[Column | None]


def read_options(given: Mapping[str, Any]) -> ReadOptions:
    refuse_unknown_options(given, [option.name for option in fields(ReadOptions)])
    return ReadOptions(**given)


def is_stored(data: object) -> bool:
    """Whether the readers take this, as they don't a dict, a list or a bare array."""
    return isinstance(data, str | os.PathLike) or is_frame(data)


def feature_batches(
    tree: FittedTree, data: object, options: ReadOptions, notices: Notices, keep: Sequence[str] = ()
) -> Iterator[tuple[Batch, Features]]:
    """Every row, with the columns that the tree uses encoded. The batch has the `keep` columns of a file."""
    used = [tree.schema.features[index] for index in tree.used_features]
    if is_stored(data):
        with open_table(data, as_in_training(options, tree.schema), keep_blank_rows=True) as source:
            columns, known = used_columns(tree, source.info), Names(source.info.names, source.info.origin)
            kept = [
                known.require(name, f"{flag('keep')} names it") for name in cut_at_commas(keep, known.find)
            ]
            names = list(dict.fromkeys([*kept, *names_of(columns)])) or source.info.names[:1]
            for batch, features in _encoded(
                tree, source.batches(names), columns, source.info, options, notices
            ):
                yield Batch({name: batch.columns[name] for name in kept}, batch.rows), features
            notices.of_reading(source.info.origin, source.info.notices)
            _note_places(tree.schema, source.info, notices)
    else:
        info, batch = read_objects(data, names_of(tree.schema.features), names_of(used))
        yield from _encoded(tree, iter([batch]), used_columns(tree, info), info, options, notices)


def takes_matrix(tree: FittedTree) -> bool:
    """Whether a matrix of floats can be routed as it is."""
    used = (tree.schema.features[index] for index in tree.used_features)
    return all(
        column.kind == "numeric" and not (column.missing_markers or column.missing_ranges) for column in used
    )


def missing_in_matrix(tree: FittedTree, matrix: Features) -> Notices:
    tally, notices, features = CellProblems(False), Notices(), tree.schema.features
    for index in tree.used_features:
        if not features[index].had_missing:
            tally.count_missing(features[index].name, columns_of(matrix)[index])
    tally.report_features(features, notices)
    return notices


def names_of(columns: Sequence[Column | None]) -> list[str]:
    return [column.name for column in columns if column]


def _encoded(
    tree: FittedTree,
    batches: Iterator[Batch],
    columns: Columns,
    info: TableInfo,
    options: ReadOptions,
    notices: Notices,
) -> Iterator[tuple[Batch, Features]]:
    tally = CellProblems(info.typed_by_hand)
    for batch in batches:
        if not tally.rows:
            profiles = survey(batch, columns, options).columns
            note_lost_percent_signs(tree, columns, profiles, notices)
            columns = adapted(columns, profiles, info, options, notices)
        yield batch, tally.encode_features(batch, columns, tally.rows + 1)
        tally.rows += batch.rows
    tally.report_features(columns, notices)


def used_columns(tree: FittedTree, info: TableInfo) -> Columns:
    """The features under this table's names for them, with None for those that no split uses."""
    schema, known = tree.schema, Names(info.names, info.origin)
    features, width = schema.features, len(info.names)
    found = {index: known.find(features[index].name) for index in tree.used_features}
    # Without a header, a column that is left out shifts the others under the wrong names.
    shifted = not (schema.had_header or info.had_header) and not set(names_of(features)) <= set(info.names)
    if shifted or None in found.values():
        widths = (len(features),) if schema.named else (len(features), len(features) + 1)
        if (not schema.named or not info.had_header) and width in widths:
            found = {index: info.names[index] for index in found}
        elif not info.had_header:
            raise DataError(
                f"{info.origin} has no header, and its {width:,} columns cannot be matched by place. "
                f"Give it a header, or give just the model's {len(features):,} columns, in order."
            )
        elif len(absent := [repr(features[at].name) for at, name in found.items() if name is None]) > 1:
            raise DataError(
                f"The tree uses the columns {listed(absent, 8)}, which {info.origin} lacks. Add them."
            )
    return [
        replace(column, name=found[at] or known.require(column.name, "the tree uses it"))
        if at in found
        else None
        for at, column in enumerate(features)
    ]


def _note_places(schema: Schema, info: TableInfo, notices: Notices) -> None:
    target = schema.target.column.name
    if not info.had_header and len(info.names) > len(schema.features) and target in info.names[:-1]:
        notices.add(
            f"Columns were matched by place, so the target {target!r} must be in its place, even if empty."
        )


def as_in_training(options: ReadOptions, schema: Schema) -> ReadOptions:
    """A model grown on a file with no header expects none."""
    return replace(options, header=False) if options.header is None and not schema.had_header else options


def survey(batch: Batch, columns: Sequence[Column | None], options: ReadOptions) -> TableProfile:
    """Profiles of the text that should spell numbers or dates."""
    profiles = {}
    for column in columns:
        if column and column.storage != "text":
            raw, profiles[column.name] = batch.columns[column.name], Profile(0)
            if raw.storage == "text" or column.suffix == "%" or column.clock:
                date_format = options.date_format or column.date_format
                request = ProfileRequest(MARKERS.union(column.missing_markers), 0, date_format, column)
                profiles[column.name] = profile_column(raw, request, trimmed=True)
            elif raw.decimal_mark:
                profiles[column.name].examples[raw.decimal_mark] = f"1{raw.decimal_mark}5"
    return TableProfile(profiles, [batch.rows])


def note_lost_percent_signs(
    tree: FittedTree, columns: Columns, profiles: Mapping[str, Profile], notices: Notices
) -> None:
    """A bare number is a share, as a spreadsheet saves it. One far past every cut may be a percentage."""
    for at, column in enumerate(columns[: len(tree.schema.features)]):
        if column and column.suffix == "%" and "%" not in (profile := profiles[column.name]).examples:
            cuts = np.abs(tree.nodes.threshold[tree.nodes.feature == at])
            largest = max(-profile.numbers.low, profile.numbers.high)
            if largest > min(1, 10 * cuts[np.isfinite(cuts)].max(initial=0)):
                what = "Numbers that had a percent sign in training have none here, so 5 was read as 500%"
                notices.about(
                    column.name, what, "If they are percentages, add the sign or divide them by 100."
                )


def adapted(
    columns: Sequence[Column | None],
    profiles: dict[str, Profile],
    info: TableInfo,
    options: ReadOptions,
    notices: Notices,
) -> Columns:
    """The columns with this table's decimal mark, date format and ways to write a missing value."""
    conventions = Conventions(
        profiles.values(), info.separator, options.decimal, options.date_format, notices
    )

    def adapt(column: Column) -> Column:
        markers = (*column.missing_markers, *info.missing_codes.get(column.name, ()))
        if info.typed_by_hand and column.has_levels:
            markers += tuple(sorted(MARKERS.difference(map(str.strip, column.levels), markers)))
        ranges = (*column.missing_ranges, *info.missing_ranges.get(column.name, ()))
        trimmed = column.trimmed or info.typed_by_hand
        column = replace(column, missing_markers=markers, missing_ranges=ranges, trimmed=trimmed)
        if not (profile := profiles.get(column.name)) or not profile.rows:
            return column
        unit = column.unit
        if unit and (others := profile.signs - {unit}):
            what = "The unit is not that of training, and was not converted"
            notices.about(column.name, what, detail=f"{min(others)} for {unit}")
        if column.clock and profile.bare:
            notices.about(column.name, "Bare numbers in place of times or durations were read as seconds")
        readable = max(profile.dates.values(), default=0) if column.kind == "date" else profile.numbers.count
        if (profile.first_word or profile.numbers.count) and not readable and not column.has_levels:
            raise _unreadable(column, profile, info.origin)
        if column.kind == "date":
            return replace(
                column, date_format=conventions.date_format(column.name, profile, column.date_format)
            )
        return replace(column, decimal=conventions.decimal(column.name, profile, column))

    return [column and adapt(column) for column in columns]


def _unreadable(column: Column, profile: Profile, origin: str) -> DataError:
    """For a column of numbers or dates in which no cell is one."""
    if column.kind == "date":
        wanted = f"dates. Correct it, or give {flag('date_format')}"
    elif column.unit or column.clock:
        wanted = f"numbers such as {quoted(column.written(60))}"
    else:
        wanted = "numbers"
    row, word = profile.first_word or (0, "")
    holds = f"text such as {quoted(word)} in row {row:,}" if row else "numbers"
    return DataError(
        f"Column {column.name!r} of {origin} holds {holds}, but the model was grown on {wanted}."
    )
