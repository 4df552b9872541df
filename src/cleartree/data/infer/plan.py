"""From a table and a user's wishes to typed columns and a target, in a few passes over the parts."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from operator import or_

from cleartree._support.errors import DataError
from cleartree._support.flags import flag
from cleartree._support.progress import announce
from cleartree.data.infer.codebook import Entry, read_codebook
from cleartree.data.infer.column_types import TypeInference, is_declared
from cleartree.data.infer.conventions import Conventions
from cleartree.data.infer.identifiers import MAX_LEVELS, why_useless_numbers, why_useless_text
from cleartree.data.infer.profile import Profile, TableProfile
from cleartree.data.infer.profiling import FEW_LEVELS, ProfileRequest, profile_batch
from cleartree.data.infer.roles import Roles
from cleartree.data.infer.suspicions import note_codes, note_odd_rows
from cleartree.data.infer.units import column_of_amounts
from cleartree.data.notices import Notices
from cleartree.data.parts import Parts
from cleartree.data.raw import Batch, TableInfo
from cleartree.data.values import texts_of
from cleartree.options.fit import FitOptions
from cleartree.tree.column import Column, Kind
from cleartree.tree.schema import Target

_MOST_CLASSES_WITH_UNITS = 30


@dataclass(frozen=True, eq=False)
class TablePlan:
    info: TableInfo
    roles: Roles
    profile: TableProfile
    features: list[Column]  # With the levels of the whole table.
    left_out: dict[str, str]  # The reason, by column.
    target: Target | None
    weight: Column | None
    group: Column | None
    frequency: Column | None
    inference: TypeInference


@dataclass(frozen=True, eq=False)
class TargetSource:
    """What a task is shown of a table, to find its target in."""

    options: FitOptions
    inference: TypeInference
    profiles: Mapping[str, Profile]
    list_values: Callable[[list[str]], None]

    @property
    def name(self) -> str:
        """The first column that `target` names."""
        return self.inference.roles.targets[0]

    def listed(self, name: str) -> Profile:
        """With a count for each value, unless there are more than a column may have levels."""
        self.list_values([name])
        return self.profiles[name]


def plan_table(
    info: TableInfo,
    parts: Parts[Batch],
    given: FitOptions,
    read_target: Callable[[TargetSource], Target],
    notices: Notices,
) -> TablePlan:
    announce("Looking over the columns")
    chosen, options = given.columns, given.reading
    roles, codebook = Roles(given, info), read_codebook(chosen.codebook, info)
    if doubtful := roles.markers_with_commas:
        roles.cut_markers(parts.reduce(partial(_cells_among, texts=doubtful), or_))

    amounts: dict[str, Column] = {}

    def survey(names: Iterable[str], many_levels: set[str]) -> TableProfile:
        requests = {
            name: ProfileRequest(
                roles.markers(name),
                MAX_LEVELS if name in many_levels else FEW_LEVELS,
                options.date_format or "",
                amounts.get(name),
            )
            for name in names
        }
        each = partial(
            profile_batch,
            requests=requests,
            trimmed=info.typed_by_hand,
            weight=roles.weight or roles.frequency,
        )
        return parts.reduce(each, TableProfile.merge)

    # Listing the values of every measurement would be slow, so few are listed until a column needs more.
    expected = {*roles.categorical, *roles.ordinal, *(name for name in codebook if codebook[name].labels)}
    table = survey(roles.needed, expected)
    profiles = table.columns
    _refuse_empty(info, table, roles)
    note_odd_rows(table, notices)
    amounts |= _columns_of_amounts(profiles, roles, codebook, given, notices)
    if worded := [name for name in amounts if "text" in profiles[name].storages]:
        profiles.update(survey(worded, expected).columns)
    conventions = Conventions(
        profiles.values(), info.separator, options.decimal, options.date_format, notices
    )
    inference = TypeInference(roles, codebook, conventions, info, notices, amounts)
    kinds = {name: inference.kind(name, profiles[name]) for name in roles.candidates}

    def list_values(names: list[str]) -> None:
        unlisted = [name for name in names if profiles[name].counts is None and name not in expected]
        if again := [name for name in unlisted if profiles[name].distinct <= MAX_LEVELS]:
            profiles.update(survey(again, set(again)).columns)

    list_values([name for name, kind in kinds.items() if kind in ("categorical", "ordinal")])
    target = read_target(TargetSource(given, inference, profiles, list_values)) if roles.targets else None
    left_out = _useless_columns(kinds, profiles, inference)
    for name, why in left_out.items():
        advice = f"To use one, list it with the others in {flag('features')}."
        notices.about(name, f"Left out as {why}", "" if why in ("empty", "constant") else advice)
    features = [
        inference.column(name, profiles[name], kind) for name, kind in kinds.items() if name not in left_out
    ]
    for column in features:
        note_codes(column, profiles[column.name], roles, notices)
        if (
            chosen.codebook is not None
            and column.kind == "numeric"
            and column.name not in roles.numeric
            and profiles[column.name].numbers.whole
        ):
            advice = f"If they are codes too, name them in {flag('categorical')}."
            notices.about(column.name, "Whole numbers that the codebook lacks were taken as amounts", advice)
    weight, frequency = (
        None if name is None else inference.column(name, profiles[name], "numeric")
        for name in (roles.weight, roles.frequency)
    )
    group = None
    if roles.group is not None:
        group = Column(
            roles.group, "categorical", "text", missing_markers=tuple(roles.given_markers(roles.group))
        )
    return TablePlan(info, roles, table, features, left_out, target, weight, group, frequency, inference)


def _cells_among(batch: Batch, texts: set[str]) -> set[str]:
    return texts.intersection(text.strip() for raw in batch.columns.values() for text in texts_of(raw))


def _refuse_empty(info: TableInfo, table: TableProfile, roles: Roles) -> None:
    if not sum(table.lengths):
        raise DataError(f"There are no rows in {info.origin}. It needs rows of data below its header.")
    if roles.weight is not None and (weights := table.columns[roles.weight]).absent == weights.rows:
        raise DataError(f"Every weight in {roles.weight!r} is 0, so {info.origin} has no rows to learn from.")
    for target in roles.targets:
        if not table.columns[target].present:
            raise DataError(
                f"The target {target!r} is missing in every row of {info.origin}. Choose another."
            )
    if roles.targets and not roles.candidates:
        raise DataError(
            f"There is no column in {info.origin} to predict {roles.targets[0]!r} from. Check "
            f"{flag('features')}, {flag('drop')} and, if the columns ran together, {flag('sep')}."
        )


def _columns_of_amounts(
    profiles: Mapping[str, Profile],
    roles: Roles,
    codebook: Mapping[str, Entry],
    given: FitOptions,
    notices: Notices,
) -> Iterator[tuple[str, Column]]:
    chosen, options = given.columns, given.reading
    for name, profile in profiles.items():
        is_numeric = name in roles.numeric or (name in roles.targets and chosen.task == "regression")
        if name in roles.targets and not is_numeric:
            has_few = profile.counts is not None and len(profile.counts) <= _MOST_CLASSES_WITH_UNITS
            if profile.words and (
                has_few or chosen.task or (chosen.positive, chosen.negative) != (None, None)
            ):
                continue
        elif not is_numeric and (name not in roles.candidates or is_declared(name, profile, roles, codebook)):
            continue
        if column := column_of_amounts(name, profile, options.date_format, notices, is_numeric=is_numeric):
            yield name, replace(column, missing_markers=tuple(roles.given_markers(name)))


def _useless_columns(
    kinds: Mapping[str, Kind], profiles: Mapping[str, Profile], inference: TypeInference
) -> dict[str, str]:
    reasons = {}
    for name, kind in kinds.items():
        profile, why = profiles[name], ""
        if name in inference.roles.pinned:
            continue
        if not profile.present:
            why = "empty"
        elif len(profile.counts or ()) == 1 and profile.present == profile.rows - profile.absent:
            why = "constant"  # One value beside missing ones is not, since a split can ask which it is.
        elif kind == "numeric" and name not in inference.roles.numeric and name not in inference.amounts:
            why = why_useless_numbers(name, profile)
        elif (
            kind == "categorical"
            and name not in inference.roles.categorical
            and not inference.codebook.get(name, Entry()).given
        ):
            why = why_useless_text(name, profile)
        if why:
            reasons[name] = why
    if reasons and len(reasons) == len(kinds):
        # A tree needs something to split, and a lone sorted column is more likely a measurement.
        usable = [name for name in reasons if kinds[name] == "numeric" or profiles[name].counts is not None]
        if not usable and inference.roles.targets:
            name = next(iter(reasons))
            raise DataError(
                f"No column is left to predict from: {name!r} has more than {MAX_LEVELS:,} levels, which is "
                "the limit. Merge its levels, or add other columns."
            )
        for name in [name for name in usable if reasons[name] == "row numbers"] or usable[:1]:
            inference.notices.about(
                name, f"Kept for want of other columns, though it seems to be {reasons.pop(name)}"
            )
    return reasons
