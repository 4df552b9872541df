"""Reading a later table as a model read its first, to predict its rows or to be scored on them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from functools import partial
from itertools import islice, repeat
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np

from cleartree._support.errors import AmbiguityError, DataError, Notices, flag, quoted, refuse_unknown_options
from cleartree._support.text import listed
from cleartree.data.encoding import CellProblems, Columns, Readers, RowEncoder, Subgrouping
from cleartree.data.infer.column_types import Conventions
from cleartree.data.infer.profile import Profile, ProfileRequest, TableProfile, profile_column
from cleartree.data.infer.roles import Entry, named_by, read_codebook
from cleartree.data.notation import MARKERS, cut_at_commas
from cleartree.data.raw import Batch, TableInfo
from cleartree.data.read.frames import read_objects
from cleartree.data.read.source import is_stored, open_table, refuse_query
from cleartree.data.rows import MemoryParts, Parts, Rows
from cleartree.data.values import encode_column
from cleartree.options import ReadOptions
from cleartree.tree.column import UNSEEN, Column
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import Features, columns_of
from cleartree.tree.schema import Schema


def feature_batches(
    tree: FittedTree, data: object, options: ReadOptions, notices: Notices, keep: Sequence[str] = ()
) -> Iterator[tuple[Batch, Features]]:
    """Every row, with the columns that the tree uses encoded. The batch has the `keep` columns of a file."""
    if not is_stored(data):
        refuse_query(data, options)
        used = [tree.schema.features[index] for index in tree.used_features]
        info, batch = read_objects(data, names_of(tree.schema.features), names_of(used))
        yield from _encoded(tree, [batch], info, options, notices)
        return
    with open_table(data, as_in_training(options, tree.schema), keep_blank_rows=True) as source:
        used_names, known = names_of(used_columns(tree, source.info)), source.info.known
        kept = [known.require(name, f"{flag('keep')} names it") for name in cut_at_commas(keep, known.find)]
        batches = source.batches([*kept, *used_names] or source.info.names[:1])
        for batch, features in _encoded(tree, batches, source.info, options, notices):
            yield Batch({name: batch.columns[name] for name in kept}, batch.rows), features
        info, target = source.info, tree.schema.target.column.name
    notices.of_reading(info.notices)
    if not info.had_header and len(info.names) > len(tree.schema.features) and target in info.names[:-1]:
        notices.add(
            f"Columns were matched by place, so the target {target!r} must be in its place, even if empty."
        )


def _encoded(
    tree: FittedTree, batches: Iterable[Batch], info: TableInfo, options: ReadOptions, notices: Notices
) -> Iterator[tuple[Batch, Features]]:
    columns, tally = used_columns(tree, info), CellProblems(tree.training.min_cell)
    for batch in batches:
        if not tally.rows:
            columns = LaterTable(info, MemoryParts([batch]), options, notices).adapted(columns, tree)
        yield batch, tally.encode_features(batch, columns, tally.rows + 1, info.typed_by_hand)
        tally.rows += batch.rows
    tally.report_features(columns, notices, guarded=tree.guards_unknowns)


def note_surprises(tree: FittedTree, parts: Parts[Rows], notices: Notices) -> None:
    """In rows that are encoded already, count the cells in use of a kind that training never saw."""
    used = {at: tree.schema.features[at] for at in tree.used_features}
    min_cell = tree.training.min_cell

    def count(rows: Rows) -> CellProblems:
        problems, features = CellProblems(min_cell), columns_of(rows.features)
        for at, column in used.items():
            if column.has_levels:
                problems.strays[column.name] = int(np.count_nonzero(features[at] == UNSEEN))
            if not column.had_missing:
                problems.count_missing(column.name, features[at])
        return problems

    problems = parts.reduce(count, CellProblems.merge)
    problems.report_features([*used.values()], notices, guarded=tree.guards_unknowns)


def read_options(given: Mapping[str, Any]) -> ReadOptions:
    refuse_unknown_options(given, [option.name for option in fields(ReadOptions)])
    return ReadOptions(**given)


def as_in_training(options: ReadOptions, schema: Schema) -> ReadOptions:
    """A model grown on a file with no header expects none."""
    return replace(options, header=False) if options.header is None and not schema.had_header else options


# A model's columns, under this table's names for them.


def names_of(columns: Columns) -> list[str]:
    return [column.name for column in columns if column]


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


def target_columns(schema: Schema, info: TableInfo) -> list[Column]:
    """Beside the features of a model that knows no names, they are the last."""
    wanted, known = [part.column for part in schema.target.read], info.known
    if not schema.named and len(info.names) == len(schema.features) + len(wanted):
        lasts = zip(wanted, info.names[len(schema.features) :], strict=True)
        return [replace(column, name=known.find(column.name) or last) for column, last in lasts]
    return [
        replace(each, name=known.require(each.name, "a model is scored against its target"))
        for each in wanted
    ]


def columns_to_score(tree: FittedTree, info: TableInfo, *, labelled: bool = True) -> Columns:
    """`used_columns`, then the target's, and the weight, group, frequency and costs if it has them."""
    schema = tree.schema
    targets = target_columns(schema, info) if labelled else []
    roles = (schema.weight, schema.group, schema.frequency, *(schema.costs if labelled else ()))
    return [*used_columns(tree, info), *targets, *map(info.known.own, roles)]


def spare_columns(tree: FittedTree, info: TableInfo) -> Columns:
    """The features that no split uses, where the table has them, and None for the others."""
    features = enumerate(tree.schema.features)
    return [None if at in tree.used_features else info.known.own(column) for at, column in features]


# How this table writes their cells, and its rows.


@dataclass(frozen=True)
class LaterTable:
    info: TableInfo
    parts: Parts[Batch]
    options: ReadOptions
    notices: Notices

    def adapted(self, columns: Columns, tree: FittedTree | None = None) -> Columns:
        """With this table's decimal mark, date format and ways to write a missing value.

        If a `tree` is given, they start with its features.
        """
        profiles = self._profiles(columns)
        if tree:
            _check_percent_signs(tree, columns, profiles, self.notices)
        conventions = Conventions(profiles.values(), self.info.separator, self.options, self.notices)
        return [column and self._adapt(column, profiles, conventions) for column in columns]

    def adapted_quietly(self, columns: Columns) -> Columns:
        """No answer rests on these columns, so one that cannot be read is simply None."""
        quiet, profiles = replace(self, notices=Notices()), self._profiles(columns)
        conventions = Conventions(profiles.values(), self.info.separator, self.options, quiet.notices)
        readable: list[Column | None] = [None] * len(columns)
        for at, column in enumerate(columns):
            with suppress(DataError):
                readable[at] = column and quiet._adapt(column, profiles, conventions)
        return readable

    def _profiles(self, columns: Columns) -> dict[str, Profile]:
        return self.parts.reduce(partial(_survey, columns, self.options), TableProfile.merge).columns

    def _adapt(self, column: Column, profiles: Mapping[str, Profile], conventions: Conventions) -> Column:
        info, name, unit = self.info, column.name, column.unit
        markers = (*column.missing_markers, *info.missing_codes.get(name, ()))
        if info.typed_by_hand and column.has_levels:
            markers += tuple(sorted(MARKERS.difference(map(str.strip, column.levels), markers)))
        ranges = (*column.missing_ranges, *info.missing_ranges.get(name, ()))
        trimmed = column.trimmed or info.typed_by_hand
        column = replace(column, missing_markers=markers, missing_ranges=ranges, trimmed=trimmed)
        if not (profile := profiles.get(name)) or not profile.rows:
            return column
        if unit and (others := profile.signs - {unit}):
            if unit not in profile.signs:
                raise DataError(
                    f"Column {name!r} of {info.origin} is in {min(others)}, but the model was "
                    f"grown on {unit}. Convert it or, if only the sign is wrong, remove that."
                )
            what = "The unit is not that of training, and was not converted"
            self.notices.about(name, what, detail=f"{min(others)} for {unit}")
        if column.clock and profile.bare:
            self.notices.about(name, "Bare numbers in place of times or durations were read as seconds")
        readable = max(profile.dates.values(), default=0) if column.kind == "date" else profile.numbers.count
        if (profile.first_word or profile.numbers.count) and not readable and not column.has_levels:
            raise _unreadable(column, profile, info.origin)
        if column.kind == "date":
            return replace(column, date_format=conventions.date_format(name, profile, column.date_format))
        return replace(column, decimal=conventions.decimal(name, profile, column))

    def subgroupings(self, by: object, schema: Schema, codebook: Mapping[str, Entry]) -> list[Subgrouping]:
        """A column that the model knows keeps its labels, order and missing codes."""
        info, found = self.info, []
        columns = [*schema.features, *(part.column for part in schema.target.read)]
        known = {info.known.find(column.name): column for column in columns} if by else {}
        entries, frequency = {**read_codebook(None, info), **codebook}, info.known.own(schema.frequency)
        for name in named_by(by, info):
            column = known.get(name, Column(name))
            markers = (
                *MARKERS.difference(column.levels),
                *column.missing_markers,
                *info.missing_codes.get(name, ()),
            )
            words = entries.get(name, Entry(dict(zip(column.levels, column.labels, strict=False))))
            column = replace(column, name=name, missing_markers=markers)
            found.append(Subgrouping.of(column, self.parts, words, self.notices.min_cell, frequency))
        return found

    def rows_to_score(
        self,
        trees: Sequence[FittedTree],
        carried: Readers,
        *,
        labelled: bool = True,
        every_feature: bool = False,
        to_learn: bool = False,
    ) -> tuple[Parts[tuple[Rows, ...]], int, int]:
        """The rows that have a target for every tree, as each reads them; their number; and that skipped.

        The first tree's rows have what `carried` reads and, if asked, the features that it does not use.
        Rows `to_learn` from must have the model's weights.
        """
        info, notices = self.info, self.notices
        encoders = [self._encoder(tree, labelled, to_learn) for tree in trees]
        spare = self.adapted_quietly(spare_columns(trees[0], info)) if every_feature else []
        first_rows = TableProfile({}, self.parts.collect(attrgetter("rows"))).first_rows
        encoded = self.parts.map(partial(_encode_for_each, encoders, carried, spare), first_rows)
        tallies = encoded.reduce(itemgetter(1), lambda a, b: list(map(CellProblems.merge, a, b)))
        for scorer, encoder, tally in zip(trees, encoders, tallies, strict=True):
            tally.min_cell = max(tree.training.min_cell for tree in trees)
            tally.report_skipped(encoder, notices)
            tally.report_features(encoder.features, notices, guarded=scorer.guards_unknowns)
        scored = encoded.map(itemgetter(0))
        if kept := sum(scored.collect(lambda rows: rows[0].people)):
            return scored, kept, tallies[0].rows - kept
        if not labelled:
            raise DataError(f"There are no rows in {info.origin}.")
        first = encoders[0].target.read[0]
        name = first.column.name
        found = f"It has {tallies[0].describe(name)}" if tallies[0].strays[name] else "Add rows that have one"
        known = f" ({listed([*map(quoted, first.column.levels)], 8, 'or')})" if first.classes else ""
        raise DataError(
            f"No row of {info.origin} has a value of {name!r} that the model knows{known}. {found}."
        )

    def _encoder(self, tree: FittedTree, labelled: bool, to_learn: bool) -> RowEncoder:
        schema, target, origin = tree.schema, tree.schema.target, self.info.origin
        read = iter(self.adapted(columns_to_score(tree, self.info, labelled=labelled), tree))
        features = list(islice(read, len(schema.features)))
        if labelled:
            parts = [replace(part, column=next(read) or part.column) for part in target.read]
            target = replace(target, parts=tuple(parts)) if target.parts else parts[0]
        weight, group, frequency, *priced = read
        for role, before, now in (
            ("weights", schema.weight, weight),
            ("groups", schema.group, group),
            ("frequencies", schema.frequency, frequency),
            *zip(repeat("costs"), schema.costs, priced),
        ):
            if before and not now and not to_learn:
                self.notices.add(f"Scored with no {role}, because {origin} has no column {before.name!r}.")
            elif before and not now and role in ("weights", "frequencies"):
                raise AmbiguityError(
                    f"The model was grown with the {role} in {before.name!r}, which {origin} lacks, so "
                    "its leaves would describe another population.",
                    otherwise="Add that column, with 1 in every row if these rows need none.",
                )
        costs = [*filter(None, priced)] if all(priced) else []
        return RowEncoder(self.info, features, target, weight, group, frequency, costs, labelled)


def _encode_for_each(
    encoders: Sequence[RowEncoder], carried: Readers, spare: Columns, batch: Batch, first_row: int
) -> tuple[tuple[Rows, ...], list[CellProblems]]:
    encoded = [encoder.encode(batch, first_row) for encoder in encoders]
    kept = np.logical_and.reduce([each.kept for each in encoded])
    first, *others = (each.rows for each in encoded)
    features, loosely = list(first.features), encoders[0].info.typed_by_hand
    for at, column in enumerate(spare):
        if column:
            with suppress(DataError):
                features[at] = encode_column(batch.columns[column.name], column, loosely=loosely)
    extras = {key: read(batch) for key, read in carried.items()}
    first = replace(first, features=features, carried={**first.carried, **extras})
    scored = tuple(rows if kept.all() else rows.take(kept) for rows in (first, *others))
    return scored, [each.problems for each in encoded]


def _survey(columns: Columns, options: ReadOptions, batch: Batch) -> TableProfile:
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
            cuts, numbers = np.abs(tree.nodes.threshold[tree.nodes.feature == at]), profile.numbers
            largest, last_cut = max(-numbers.low, numbers.high), cuts[np.isfinite(cuts)].max(initial=0)
            if numbers.count and numbers.low > max(1, last_cut):
                raise AmbiguityError(
                    f"{column.name!r} had a percent sign in training and has none here, so that "
                    f"{largest:g} may mean {largest:g}% or {100 * largest:g}%.",
                    otherwise="Give each cell its sign, or give shares, such as 0.05 for 5%.",
                )
            if largest > min(1, 10 * last_cut):
                what = "Numbers that had a percent sign in training have none here, so 5 was read as 500%"
                notices.about(
                    column.name, what, "If they are percentages, add the sign or divide them by 100."
                )


def _unreadable(column: Column, profile: Profile, origin: str) -> DataError:
    """For a column of numbers or dates in which no cell is one."""
    wanted = f"numbers such as {quoted(column.written(60))}" if column.unit or column.clock else "numbers"
    if column.kind == "date":
        wanted = f"dates. Correct it, or give {flag('date_format')}"
    row, word = profile.first_word or (0, "")
    holds = f"text such as {quoted(word)} in row {row:,}" if row else "numbers"
    return DataError(
        f"Column {column.name!r} of {origin} holds {holds}, but the model was grown on {wanted}."
    )
