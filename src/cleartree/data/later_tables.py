"""Reading a later table as a model read its first, to predict its rows or to be scored on them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from functools import partial
from itertools import islice, repeat
from typing import Any

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import AmbiguityError, DataError, Notices, flag, quoted, refuse_unknown_options
from cleartree._support.text import listed
from cleartree.data.encoding import CellProblems, RowEncoder
from cleartree.data.infer.column_types import Conventions
from cleartree.data.infer.profile import Profile, ProfileRequest, TableProfile, profile_column
from cleartree.data.notation import MARKERS, cut_at_commas
from cleartree.data.raw import Batch, TableInfo
from cleartree.data.read.frames import read_objects
from cleartree.data.read.source import is_stored, open_table, refuse_query
from cleartree.data.rows import Parts, Rows
from cleartree.options import ReadOptions
from cleartree.tree.column import Column
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import Features, columns_of
from cleartree.tree.schema import Schema, Target

Columns = list[Column | None]

Carried = Mapping[str, Callable[[Batch], Array]]


def read_options(given: Mapping[str, Any]) -> ReadOptions:
    refuse_unknown_options(given, [option.name for option in fields(ReadOptions)])
    return ReadOptions(**given)


def feature_batches(
    tree: FittedTree, data: object, options: ReadOptions, notices: Notices, keep: Sequence[str] = ()
) -> Iterator[tuple[Batch, Features]]:
    """Every row, with the columns that the tree uses encoded. The batch has the `keep` columns of a file."""
    used = [tree.schema.features[index] for index in tree.used_features]
    if is_stored(data):
        with open_table(data, as_in_training(options, tree.schema), keep_blank_rows=True) as source:
            columns, known = used_columns(tree, source.info), source.info.known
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
        refuse_query(data, options)
        info, batch = read_objects(data, names_of(tree.schema.features), names_of(used))
        yield from _encoded(tree, iter([batch]), used_columns(tree, info), info, options, notices)


def missing_in_matrix(tree: FittedTree, matrix: Features) -> Notices:
    tally, notices, features = CellProblems(False), Notices(), tree.schema.features
    for index in tree.used_features:
        if not features[index].had_missing:
            tally.count_missing(features[index].name, columns_of(matrix)[index])
    tally.report_features(features, notices, guarded=tree.guards_unknowns)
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
    tally = CellProblems(info.typed_by_hand, tree.training.min_cell)
    for batch in batches:
        if not tally.rows:
            profiles = survey(batch, columns, options).columns
            _check_percent_signs(tree, columns, profiles, notices)
            columns = adapted(columns, profiles, info, options, notices)
        yield batch, tally.encode_features(batch, columns, tally.rows + 1)
        tally.rows += batch.rows
    tally.report_features(columns, notices, guarded=tree.guards_unknowns)


def used_columns(tree: FittedTree, info: TableInfo) -> Columns:
    """The features under this table's names for them, with None for those that no split uses."""
    schema, known = tree.schema, info.known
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
            for index in found:
                known.refuse_garbled(features[index].name)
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


def _check_percent_signs(
    tree: FittedTree, columns: Columns, profiles: Mapping[str, Profile], notices: Notices
) -> None:
    """A bare number is a share, as a spreadsheet saves it. One far past every cut may be a percentage."""
    for at, column in enumerate(columns[: len(tree.schema.features)]):
        if column and column.suffix == "%" and "%" not in (profile := profiles[column.name]).examples:
            cuts = np.abs(tree.nodes.threshold[tree.nodes.feature == at])
            largest = max(-profile.numbers.low, profile.numbers.high)
            if profile.numbers.count and profile.numbers.low > max(1, cuts[np.isfinite(cuts)].max(initial=0)):
                raise AmbiguityError(
                    f"{column.name!r} had a percent sign in training and has none here, so that "
                    f"{largest:g} may mean {largest:g}% or {100 * largest:g}%.",
                    otherwise="Give each cell its sign, or give shares, such as 0.05 for 5%.",
                )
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
            if unit not in profile.signs:
                raise DataError(
                    f"Column {column.name!r} of {info.origin} is in {min(others)}, but the model was "
                    f"grown on {unit}. Convert it or, if only the sign is wrong, remove that."
                )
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


def columns_to_score(tree: FittedTree, info: TableInfo, *, labelled: bool = True) -> Columns:
    """`used_columns`, then the target's, and the weight, group, frequency and costs if it has them."""
    schema, known = tree.schema, info.known
    wanted = [part.column for part in schema.target.read]
    by_position = not schema.named and len(info.names) == len(schema.features) + len(wanted)
    targets = [
        replace(column, name=known.find(column.name) or last)
        if by_position
        else replace(column, name=known.require(column.name, "a model is scored against its target"))
        for column, last in zip(wanted, [*[""] * len(wanted), *info.names][-len(wanted) :], strict=True)
        if labelled
    ]
    roles = (schema.weight, schema.group, schema.frequency, *(schema.costs if labelled else ()))
    return [*used_columns(tree, info), *targets, *map(known.own, roles)]


def spare_columns(tree: FittedTree, info: TableInfo) -> Columns:
    """The features that no split uses, where the table has them, and None for the others."""
    return [
        None if at in tree.used_features else info.known.own(column)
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
    to_learn: bool = False,
) -> tuple[Parts[RowsByModel], int, int]:
    """The rows that have a target for every tree, their number, and the number skipped.

    The first tree's rows have what `carried` reads and, if asked, the features that it does not use.
    Rows `to_learn` from must have the model's weights.
    """
    encoders = []
    for tree in trees:
        columns = columns_to_score(tree, info, labelled=labelled)
        surveyed = parts.reduce(partial(survey, columns=columns, options=options), TableProfile.merge)
        _check_percent_signs(tree, columns, surveyed.columns, notices)
        schema, read = tree.schema, iter(adapted(columns, surveyed.columns, info, options, notices))
        features = tuple(islice(read, len(schema.features)))
        target = (
            _with_columns(schema.target, [*islice(read, len(schema.target.read))])
            if labelled
            else schema.target
        )
        weight, group, frequency, *priced = read
        costs = tuple(filter(None, priced)) if all(priced) else ()
        encoders.append(
            RowEncoder(
                info.origin, info.typed_by_hand, features, target, weight, group, frequency, labelled, costs
            )
        )
        for role, before, now in (
            ("weights", schema.weight, weight),
            ("groups", schema.group, group),
            ("frequencies", schema.frequency, frequency),
            *zip(repeat("costs"), schema.costs, priced),
        ):
            if before and not now and to_learn and role in ("weights", "frequencies"):
                raise AmbiguityError(
                    f"The model was grown with the {role} in {before.name!r}, which {info.origin} lacks, so "
                    "its leaves would describe another population.",
                    otherwise="Add that column, with 1 in every row if these rows need none.",
                )
            if before and not now and not to_learn:
                notices.add(f"Scored with no {role}, because {info.origin} has no column {before.name!r}.")
    spare = adapted_quietly(spare_columns(trees[0], info), info, parts, options) if every_feature else []
    scored = parts.map(
        partial(_encode_for_each, encoders=encoders, carried=carried or {}, spare=spare), surveyed.first_rows
    )
    kept, tallies = scored.reduce(_account, _merge_accounts)
    notices.of_reading(info.origin, info.notices)
    for scorer, encoder, tally in zip(trees, encoders, tallies, strict=True):
        tally.min_cell = max(tree.training.min_cell for tree in trees)
        tally.report_skipped(encoder, notices)
        tally.report_features(encoder.features, notices, guarded=scorer.guards_unknowns)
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


def adapted_quietly(columns: Columns, info: TableInfo, parts: Parts[Batch], options: ReadOptions) -> Columns:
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
    extras = {key: read(batch) for key, read in carried.items()}
    first = replace(first, features=features, carried={**first.carried, **extras})
    return RowsByModel(tuple(rows if kept.all() else rows.take(kept) for rows in (first, *others)), tallies)


def _account(scored: RowsByModel) -> tuple[int, list[CellProblems]]:
    return scored.rows[0].people, list(scored.tallies)


def _merge_accounts(
    a: tuple[int, list[CellProblems]], b: tuple[int, list[CellProblems]]
) -> tuple[int, list[CellProblems]]:
    return a[0] + b[0], list(map(CellProblems.merge, a[1], b[1]))
