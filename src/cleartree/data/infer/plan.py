"""From a table and a user's wishes to typed columns and a target, in a few passes over the parts."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from operator import or_

import numpy as np

from cleartree._support.errors import AmbiguityError, Choice, DataError, Notices, flag, quoted
from cleartree._support.runtime import announce
from cleartree._support.text import listed
from cleartree.data.infer.column_types import TypeInference, column_of_amounts, level_counts
from cleartree.data.infer.profile import (
    FEW_LEVELS,
    MAX_LEVELS,
    Numbers,
    Profile,
    ProfileRequest,
    TableProfile,
    profile_batch,
)
from cleartree.data.infer.roles import Roles, name_words, read_codebook
from cleartree.data.notation import is_total, mentions_total, names_total, spell_number
from cleartree.data.raw import Batch, TableInfo, texts_of
from cleartree.data.rows import Parts
from cleartree.options import ColumnOptions, FitOptions, cost_columns
from cleartree.tree.column import Column, Kind
from cleartree.tree.schema import Target

_MOST_CLASSES_WITH_UNITS = 30

_ROWS_TO_BE_SURE = 10
_ID_WORDS = {"id", "key", "uuid", "guid", "identifier", "rownames", "unnamed", "mrn", "ssn"}
_ID_ENDINGS = re.compile(
    r"(case|patient|customer|client|person|subject|user|record|row|member|order)(id|no|num|number)$"
)
_SCALES = {"age", "year", "yr", "month", "week", "day", "hour", "time", "dose"}
_MOST_CODES = 12
_FAR = 5  # Times the most extreme other value. A long tail seldom leaps so far, and then onto a code.
_ROWS_THAT_WOULD_REPEAT = 30  # Of so many measurements in twice as many values, some all but surely agree.
# Names, in lower case and with no spaces, under which whole numbers stand for places or kinds.
_NAMED_LIKE_CODES = re.compile(
    r"(us|home|birth|work|residence|customer|billing|shipping|census|origin|destination)?"
    r"(state|county|country|region|province|district|city|municipality|race|ethnicity|religion|occupation"
    r"|industry|nationality|maritalstatus)(code|no|nr)?|.*(zip(code)?|post(al)?code|fips)"
).fullmatch
_CODE_WORDS = {"code", "cd", "type", "category"}
_COUNT_WORDS = {
    *("n", "no", "num", "number", "count", "of", "per", "total", "lines", "years", "months", "weeks", "days"),
    *("hours", "times", "children", "kids", "size", "score", "rating", "grade", "level", "rank", "stage"),
}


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
    costs: tuple[Column, ...]

    def text_column(self, name: str) -> Column:
        """For a column of groups, whose values are never listed."""
        return Column(name, "categorical", "text", missing_markers=tuple(self.roles.given_markers(name)))


@dataclass(frozen=True, eq=False)
class TargetSource:
    """What a task is shown of a table, to find its target in."""

    options: FitOptions
    inference: TypeInference
    profiles: Mapping[str, Profile]
    list_values: Callable[[list[str]], None]
    parts: Parts[Batch]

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
        def request(name: str) -> ProfileRequest:
            most = MAX_LEVELS if name in many_levels else FEW_LEVELS
            return ProfileRequest(roles.markers(name), most, options.date_format or "", amounts.get(name))

        requests, weight = {name: request(name) for name in names}, roles.weight or roles.frequency
        each = partial(profile_batch, requests=requests, trimmed=info.typed_by_hand, weight=weight)
        return parts.reduce(each, TableProfile.merge)

    # Listing the values of every measurement would be slow, so few are listed until a column needs more.
    expected = {*roles.categorical, *roles.ordinal, *(name for name in codebook if codebook[name].labels)}
    table = survey(roles.needed, expected)
    profiles = table.columns
    _refuse_empty(info, table, roles)
    note_odd_rows(table, notices)
    inference = TypeInference(info, roles, codebook, options, profiles, amounts, notices)
    amounts |= _columns_of_amounts(inference, chosen)
    if worded := [name for name in amounts if "text" in profiles[name].storages]:
        profiles.update(survey(worded, expected).columns)
    kinds = {name: inference.kind(name, profiles[name]) for name in roles.candidates}

    def list_values(names: list[str]) -> None:
        unlisted = [name for name in names if profiles[name].counts is None and name not in expected]
        if again := [name for name in unlisted if profiles[name].distinct <= MAX_LEVELS]:
            profiles.update(survey(again, set(again)).columns)

    plain = {name: profiles[name].numbers for name in kinds if _is_plain_whole(name, kinds[name], inference)}
    coded = [name for name in plain if _is_named_like_codes(name)]
    dense = [name for name, numbers in plain.items() if numbers.count <= numbers.span <= 2 * numbers.count]
    list_values([*coded, *dense, *(name for name in kinds if kinds[name] in ("categorical", "ordinal"))])
    source = TargetSource(given, inference, profiles, list_values, parts)
    target = read_target(source) if roles.targets else None
    left_out = _useless_columns(kinds, inference)
    for name in coded:
        # Codes recur, whereas a figure for each state or county need not. With two, it makes no difference.
        values, profile = len(profiles[name].counts or ()), profiles[name]
        if name not in left_out and 2 < values <= profile.present / (1 if "zip" in name.lower() else 2):
            kinds[name] = "categorical"
            advice = f"If they are amounts, name them in {flag('numeric')}."
            notices.about(name, "Numbers were taken as codes, going by the column's name", advice)
    measured = [name for name in kinds if kinds[name] == "numeric" and name not in left_out]
    if marked := [name for name in measured if _mark_missing_codes(name, inference)]:
        profiles.update(survey(marked, expected).columns)
    features = [inference.column(name, profiles[name], kinds[name]) for name in kinds if name not in left_out]
    for column in features:
        _note_codes(column, profiles[column.name], roles, notices)
        is_guessed = column.kind == "numeric" and column.name not in roles.numeric
        if chosen.codebook is not None and is_guessed and profiles[column.name].numbers.whole:
            advice = f"If they are codes too, name them in {flag('categorical')}."
            notices.about(column.name, "Whole numbers that the codebook lacks were taken as amounts", advice)
    weight, frequency = (
        None if name is None else inference.column(name, profiles[name], "numeric")
        for name in (roles.weight, roles.frequency)
    )
    costs = tuple(inference.column(name, profiles[name], "numeric") for name in cost_columns(roles.costs))
    plan = TablePlan(
        info, roles, table, features, left_out, target, weight, None, frequency, inference, costs
    )
    return plan if roles.group is None else replace(plan, group=plan.text_column(roles.group))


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


def _columns_of_amounts(inference: TypeInference, chosen: ColumnOptions) -> Iterator[tuple[str, Column]]:
    roles, date_format = inference.roles, inference.options.date_format
    asks_for_classes = chosen.task or (chosen.positive, chosen.negative) != (None, None)
    numeric = {
        *roles.numeric,
        roles.special.get("entry"),
        *(roles.targets if chosen.task == "regression" else ()),
    }
    for name, profile in inference.profiles.items():
        if name in roles.targets:
            has_few = profile.has_at_most(_MOST_CLASSES_WITH_UNITS)
            is_open = not (profile.words and (has_few or asks_for_classes))
        else:
            is_open = name in roles.candidates and not inference.is_declared(name, profile)
        if (name in numeric or is_open) and (
            column := column_of_amounts(
                name, profile, date_format, inference.notices, is_numeric=name in numeric
            )
        ):
            yield name, replace(column, missing_markers=tuple(roles.given_markers(name)))


def _useless_columns(kinds: Mapping[str, Kind], inference: TypeInference) -> dict[str, str]:
    """The reason to leave each out, which is also said."""
    roles, profiles, about = inference.roles, inference.profiles, inference.notices.about

    def why_useless(name: str, profile: Profile) -> str:
        if not profile.present:
            return "empty"
        if len(profile.counts or ()) == 1 and profile.present == profile.rows - profile.absent:
            return "constant"  # One value beside missing ones is not, since a split can ask which it is.
        if kinds[name] == "numeric" and name not in roles.numeric and name not in inference.amounts:
            return _why_useless_numbers(name, profile)
        is_given = name in roles.categorical or inference.entry(name).given
        return _why_useless_text(name, profile) if kinds[name] == "categorical" and not is_given else ""

    reasons = {
        name: why for name in kinds if name not in roles.pinned and (why := why_useless(name, profiles[name]))
    }
    if reasons and len(reasons) == len(kinds):
        # A tree needs something to split, and a lone sorted column is more likely a measurement.
        usable = [name for name in reasons if kinds[name] == "numeric" or profiles[name].counts is not None]
        if not usable and roles.targets:
            raise DataError(
                f"No column is left to predict from: {next(iter(reasons))!r} has more than {MAX_LEVELS:,} "
                "levels, which is the limit. Merge its levels, or add other columns."
            )
        for name in [name for name in usable if reasons[name] == "row numbers"] or usable[:1]:
            about(name, f"Kept for want of other columns, though it seems to be {reasons.pop(name)}")
    advice = f"To use one, list it with the others in {flag('features')}."
    for name, why in reasons.items():
        about(name, f"Left out as {why}", "" if why in ("empty", "constant") else advice)
    return reasons


def is_named_like_identifier(name: str) -> bool:
    words = name_words(name)
    if words in (["no"], ["nr"], ["index"], ["row"]) or _ID_ENDINGS.search("".join(words)):
        return True
    return bool(words) and (words[-1] in _ID_WORDS or words[0] == "id")


def _is_plain_whole(name: str, kind: Kind, inference: TypeInference) -> bool:
    """Whether it holds whole numbers with no unit, and nobody has said that they are amounts."""
    roles, profile = inference.roles, inference.profiles[name]
    is_amount = name in roles.numeric or name in inference.amounts or (roles.monotonic or {}).get(name)
    return kind == "numeric" and profile.numbers.whole and not (is_amount or profile.formatted)


def _is_named_like_codes(name: str) -> bool:
    words = name_words(name)
    if not words or _COUNT_WORDS.intersection(words[:-1]):
        return False
    return words[-1] in _CODE_WORDS or bool(_NAMED_LIKE_CODES("".join(words)))


def _why_useless_numbers(name: str, profile: Profile) -> str:
    """Distinct values alone prove nothing, since every fine measurement has them."""
    numbers, span = profile.numbers, profile.numbers.span
    if not numbers.whole or numbers.count < _ROWS_TO_BE_SURE:
        return ""
    mostly_distinct = not profile.has_at_most(numbers.count // 2)
    if is_named_like_identifier(name) and mostly_distinct:
        return "identifiers"
    if _SCALES.intersection(name_words(name)):
        return ""
    in_sequence = (numbers.rising or numbers.falling) and span <= 2 * numbers.count
    # As many numbers as their range holds, with that range's sum: row numbers after a shuffle.
    shuffled = span == numbers.count and 2 * numbers.total == span * (numbers.low + numbers.high)
    no_repeats = profile.counts is None or len(profile.counts) == numbers.count
    if in_sequence or (shuffled and no_repeats):
        return "row numbers"
    has_gaps = len(profile.counts or ()) == numbers.count >= max(span / 2, _ROWS_THAT_WOULD_REPEAT)
    return "identifiers" if has_gaps else ""


def _why_useless_text(name: str, profile: Profile) -> str:
    if profile.present < _ROWS_TO_BE_SURE:
        return ""
    distinct = profile.present if profile.counts is None else len(profile.counts)
    if profile.spaces >= 3 * profile.present and distinct > max(profile.present / 2, 2 * _ROWS_TO_BE_SURE):
        return "free text"
    if profile.counts is None and not is_named_like_identifier(name):
        return f"having over {MAX_LEVELS:,} levels"
    most_distinct = (0.5 if is_named_like_identifier(name) else 0.9) * profile.present
    return "identifiers" if distinct > most_distinct else ""


def note_odd_rows(table: TableProfile, notices: Notices) -> None:
    for name, profile in table.columns.items():
        # "Total loss" may be an answer like any other, but "North total" comes once.
        labels = sorted(word for word, rows in profile.totals.items() if is_total(word) or rows == 1)
        rows = sum(map(profile.totals.__getitem__, labels))
        is_plain = any(map(is_total, labels))
        # "Average" and "All" are answers too, but then they are about as common as the others.
        most = profile.rows / (4 if any(map(mentions_total, labels)) else 4 * max(profile.distinct, 1))
        if rows <= 1 and names_total(profile.last_word):
            labels = [profile.last_word]
        elif not (0 < rows <= most and (is_plain or (rows > 1 and profile.counts is not None))):
            continue
        advice = "If they sum other rows, delete them, because they were read as data."
        notices.about(name, "Some rows may be totals", advice, cell=listed([*map(quoted, labels)], 4))
    # A flag that is typed as a number has no unit to show.
    columns = (
        p for p in table.columns.values() if "text" in p.storages or p.counts is None or p.distinct > 2
    )
    figures = [p for p in columns if p.numbers.count > 9 * p.words]
    topped = [p for p in figures if p.first_word and p.first_word[0] == 1 and p.words <= 3]
    if 2 * len(topped) > len(figures):
        notices.add(
            "The first row has text above the columns of numbers. If it is an extra header row, such as one "
            "of units or questions, delete it, because it was read as data."
        )


def refuse_missing_codes(
    name: str, profile: Profile, roles: Roles, named: Iterable[str] | None = None
) -> None:
    """For a target. If it has classes, `named` are those that the user has named, and so knows of."""
    is_amount = named is None
    if name in (roles.numeric if is_amount else {*roles.categorical, *roles.ordinal}):
        return
    known = () if named is None else {*named, "-1"}  # Among classes, -1 is as good a label as any.
    if codes := [code for code in _codes_apart(profile.numbers) if code not in known]:
        kept = "amounts" if is_amount else "classes"
        raise AmbiguityError(
            f"{name!r} holds {listed(codes)}, far from its other values, which may mean missing.",
            Choice("skip those rows", {"na": {name: codes}}),
            Choice(f"keep them as {kept}", {"numeric" if is_amount else "categorical": [name]}),
        )


def _mark_missing_codes(name: str, inference: TypeInference) -> bool:
    """Read as missing those codes in a feature that can be nothing else, and say whether there are any.

    A nearer or shorter one may be a cap on the amounts, a price, or one of a set of codes.
    """
    roles, profile, written = inference.roles, inference.profiles[name], inference.amounts.get(name)
    if name in {*roles.numeric, *roles.special.values()} or (written and written.clock):
        return False
    numbers = profile.numbers
    may_be_large = profile.has_at_most(_MOST_CODES) or profile.signs or _are_prices(numbers)
    floor = min(-90, _FAR * numbers.usual_low)
    ceiling = math.inf if may_be_large else max(900, _FAR * numbers.usual_high)
    apart = (code for code in _codes_apart(numbers) if code not in roles.keep_na)
    if codes := [code for code in apart if not floor <= float(code) <= ceiling]:
        # A column of float32 holds -99.9 as another number, which is what an export is handed.
        narrowed = (spell_number(float(np.float32(code))) for code in codes)
        roles.add_markers(name, dict.fromkeys([*codes, *narrowed]))
        what = "Codes that lie far from all other values were read as missing"
        advice = f"If they are amounts, name the column in {flag('numeric')}."
        inference.notices.about(name, what, advice, cell=listed(codes))
    return bool(codes)


def _note_codes(column: Column, profile: Profile, roles: Roles, notices: Notices) -> None:
    """Point out numbers that may be no amounts, and levels that may be no answers."""
    name, numbers = column.name, profile.numbers
    if (
        is_named_like_identifier(name)
        and name not in roles.pinned
        and len(profile.counts or ()) > _MOST_CODES
    ):
        advice = (
            f"If one tells whose rows these are, name it as {flag('group')}, so that "
            "nobody is on both sides of the test."
        )
        notices.about(name, "Named like identifiers, but kept because their values repeat", advice)
    if column.has_levels and "-9" in column.levels[:1]:
        notices.about(name, "-9 is a level here", f"If it means missing, use {flag('na', -9)}.")
    if column.kind != "numeric" or name in roles.numeric or column.clock or not numbers.count:
        return
    counts = level_counts(replace(column, storage="number"), profile)
    if codes := _codes_apart(numbers):
        advice = (
            f"If they mean missing, list them in {flag('na')}. If the other numbers are codes too, "
            f"name the column in {flag('categorical')} or give a {flag('codebook')}."
        )
        what = "Values that look like codes for missing were taken as amounts"
        notices.about(name, what, advice, cell=codes[0])
    elif (
        3 <= len(counts) <= _MOST_CODES
        and numbers.whole
        and numbers.low in (0, 1)
        and numbers.high <= 2 * _MOST_CODES
        and numbers.count >= 5 * len(counts)
        and not column.formatted
        and not (_SCALES | _COUNT_WORDS).intersection(name_words(name))
        and counts["0"] < max(counts.values())  # Many counts are mostly 0, and few codes are.
        and not _tails_off([counts[str(value)] for value in range(int(numbers.low), int(numbers.high) + 1)])
    ):
        advice = (
            f"If they stand for categories, name them in {flag('categorical')} or give a {flag('codebook')}, "
            f"and list any code for missing in {flag('na')}."
        )
        notices.about(name, "Whole numbers that may be codes were taken as amounts", advice)


def _tails_off(rows: Sequence[int]) -> bool:
    """Whether the rows at each value rise to one peak and fall away, as those of counts and ratings do."""
    peak = rows.index(max(rows))
    # The square root of a count has a standard error of a half, so chance seldom moves it by two.
    steps = [math.sqrt(after) - math.sqrt(before) for before, after in pairwise(rows)]
    is_smooth = all(step > -2 for step in steps[:peak]) and all(step < 2 for step in steps[peak:])
    return is_smooth and 2 * rows[-1] < rows[peak]


def _are_prices(numbers: Numbers) -> bool:
    """Among such as 49 and 499, 999 is just another."""
    return f"{numbers.usual_low:g}".endswith("9") and f"{numbers.usual_high:g}".endswith("99")


def _codes_apart(numbers: Numbers) -> list[str]:
    """The customary codes for missing that stand apart from the other numbers."""
    low, high = numbers.usual_low, numbers.usual_high
    if not low < high:
        return []
    floor = max(min(low - (high - low) / 2, 2 * low), -1 if low >= 0 else min(1.5 * low, -900))
    floor = min(floor, low - 1)  # -1 is the neighbour of 0, as in a change or a vote.
    ceiling = min(max(high + (high - low), 1.5 * high), max(high, 99_998))
    if _are_prices(numbers):
        ceiling = max(ceiling, 5 * high)
    return [spell_number(code) for code in sorted(numbers.codes) if not floor <= code <= ceiling]
