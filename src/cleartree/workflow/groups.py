"""Finding the rows that belong together, where nobody named a `group`: one person's rows, and copies.

A tree can know such a row again by its fellows, so a test or a fold that divided them would praise noise.
Both are looked for in a sample of the rows, and both become `Rows.group`.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations, compress
from typing import NamedTuple

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import AmbiguityError, Choice, Notices, flag
from cleartree._support.text import listed
from cleartree.data.encoding import Readers, group_ids
from cleartree.data.infer.plan import TablePlan, is_named_like_identifier
from cleartree.data.infer.profile import MAX_LEVELS
from cleartree.data.infer.roles import name_words
from cleartree.data.notation import read_numbers
from cleartree.data.raw import Batch
from cleartree.data.rows import COPIES, Parts, Rows, digest_of, sample_rows
from cleartree.data.values import encode_column, is_missing
from cleartree.tree.column import Column
from cleartree.tree.nodes import columns_of
from cleartree.workflow.encoding import CodedTable, encode_rows

_MOST_SAMPLED, _MOST_SAMPLED_CELLS = 20_000, 2_000_000
_MANY_VALUES = 20
_LARGEST_SMALL_LEVEL = 50  # Rows. A tree may fairly learn what a larger level is like.
_MOST_PAIRS = 1_000
_SLIPS = 0.05  # A constant column differs within a level at most this often, for each time that chance would.
_FEWEST_CHANCES = 10  # How often chance would have made it differ. Then luck keeps it constant once in e¹⁰.
_FEWEST_COPIED, _LEAST_SHARE_OF_COPIES = 5, 0.05
_UNLIKELY_TWIN = 0.25  # The most twins that chance may give a row, for its twins to count as evidence.
_NEARLY_ALL = 0.8  # With so many distinct values for each row, a column's values hardly recur.
_BEYOND_CHANCE = 5  # Copies must be this many times what chance gives.
_A_PERSON = re.compile(
    r"id|(subj(ect)?|patient|participant|person|individual|respondent|household|family|customer|client|member|user)"
    r"(id|no|nr|num|number)?"
)
_SCALES = {"age", "date", "year", "yr", "quarter", "month", "week", "day", "hour", "time", "period", "dose"}


def encode_in_groups(plan: TablePlan, parts: Parts[Batch], carried: Readers, notices: Notices) -> CodedTable:
    """As `encode_rows`, with the plan and the rows given any groups that the table shows."""
    names = [name for name in plan.roles.candidates if _may_name_groups(plan, name)]
    is_measured = plan.frequency is None and any(_may_be_fine(plan, column) for column in plan.features)
    if plan.group is not None or not (names or is_measured):
        return encode_rows(plan, parts, carried)
    left_out = {name: f"identifier {name}" for name in names if name in plan.left_out}
    identifiers = {key: partial(_read_ids, plan.text_column(name)) for name, key in left_out.items()}
    table = encode_rows(plan, parts, {**carried, **identifiers})
    most = min(_MOST_SAMPLED, _MOST_SAMPLED_CELLS // len(plan.features))
    rows = sample_rows(table.rows.map(partial(replace, frequency=None)), most, 0)
    if len(rows) < _MANY_VALUES:
        return table

    columns, total = _columns_in(rows, table), sum(table.rows.collect(len))
    copies = _find_copies(rows, columns, plan, total) if is_measured else None
    values = {name: rows.carried[left_out[name]] if name in left_out else columns[name] for name in names}
    if found := _group_among(values, columns, plan, len(rows) / total, has_copies=bool(copies)):
        return encode_rows(_with_group(plan, found, notices), parts, carried)
    if not copies:
        return table
    notices.add(
        "Rows that duplicate each other, down to finely measured columns, were taken for copies. They "
        "are never on both sides of a test, and count once toward the tree's size and the intervals. "
        f"If each was observed anew, give a column of counts as {flag('frequency')}."
    )
    return replace(table, rows=table.rows.map(copies.grouped))


def _read_ids(column: Column, batch: Batch) -> Array:
    raw = batch.columns[column.name]
    if raw.texts is None:
        return encode_column(raw, replace(column, kind="numeric", storage="number"))
    ids = group_ids(raw, column, 1)
    return np.where(ids < 0, np.nan, ids)


def _columns_in(rows: Rows, table: CodedTable) -> dict[str, Array]:
    """The features and the targets by name, as floats with NaN for missing."""
    columns = {}
    for column, coded, cells in zip(
        table.plan.features, table.columns, columns_of(rows.features), strict=True
    ):
        if coded.has_levels:
            numbers = np.arange(len(coded.levels)) if column.has_levels else read_numbers(coded.levels)
            cells = np.append(numbers, [np.nan, np.nan])[cells]
        columns[column.name] = cells.astype(float)
    targets = zip(table.encoder.target.read, np.atleast_2d(rows.target.T), strict=True)
    return columns | {part.column.name: values.astype(float) for part, values in targets}


def _codes(values: Array) -> Array:
    """From 0 up in the order of the values, with missing last."""
    return np.unique(values, return_inverse=True)[1]


def _distinct(*columns: Array) -> int:
    return len(np.unique(digest_of(columns, len(columns[0]))))


def _seen(values: Array) -> Array:
    return np.unique(values[np.isfinite(values)])


# A column that tells whose rows these are.


@dataclass(frozen=True, eq=False)
class Candidate:
    name: str
    values: Array  # In the sample.
    constant: list[str]  # The other columns that keep one value within each of its levels.
    is_amount: bool  # Whether it may be a measurement that happens to tell people apart, such as an income.


def _names_people(name: str) -> bool:
    return bool(_A_PERSON.fullmatch("".join(name_words(name))))


def _may_name_groups(plan: TablePlan, name: str) -> bool:
    """Whether it is worth a look at the rows: the user has given it no part, and it has many values."""
    roles, profile = plan.roles, plan.profile.columns[name]
    if name in {*roles.pinned, *roles.categorical, *roles.numeric, *roles.ordinal, roles.latest}:
        return False
    if (numbers := profile.numbers).count and numbers.whole and (numbers.rising or numbers.falling):
        return False
    if name in plan.left_out:
        is_identifier = plan.left_out[name] in ("identifiers", f"having over {MAX_LEVELS:,} levels")
        return is_identifier and profile.distinct < profile.present
    kind = next(column.kind for column in plan.features if column.name == name)
    if kind in ("date", "ordinal") or _SCALES.intersection(name_words(name)):
        return False
    if profile.counts is None:
        return True
    is_small = profile.present <= _LARGEST_SMALL_LEVEL * len(profile.counts) or _names_people(name)
    return len(profile.counts) >= _MANY_VALUES and is_small


def _group_among(
    suspects: Mapping[str, Array],
    columns: Mapping[str, Array],
    plan: TablePlan,
    sampled: float,
    has_copies: bool,
) -> Candidate | None:
    """`sampled` is the share of the table's rows that these columns hold."""
    # Neighbours in the order of content are alike, so the rows of a level are paired at random.
    shuffled = np.random.default_rng(0).permutation(len(next(iter(columns.values()))))
    codes = np.column_stack([_codes(values) for values in columns.values()])[shuffled]
    differ_by_chance = (codes[1:] != codes[:-1]).mean(axis=0)
    found = []
    for name, in_order in suspects.items():
        values = in_order[shuffled]
        if not _has_many_small_levels(name, values, plan, sampled):
            continue
        order = np.argsort(values, kind="stable")[: np.count_nonzero(~is_missing(values))]
        pairs = np.flatnonzero(values[order[1:]] == values[order[:-1]])
        pairs = pairs[:: len(pairs) // _MOST_PAIRS + 1]
        differ = (codes[order[pairs]] != codes[order[pairs + 1]]).mean(axis=0)
        is_telling = len(pairs) * differ_by_chance >= _FEWEST_CHANCES
        steady = compress(enumerate(columns), is_telling & (differ <= _SLIPS * differ_by_chance))
        constant = {other: codes[order, at] for at, other in steady if other != name}
        candidate = Candidate(name, values, list(constant), _is_amount(name, values, plan))
        if _tells_people_apart(candidate, constant, plan):
            found.append(candidate)
    if named := [each for each in found if not each.is_amount]:
        return _the_one(named)
    if has_copies:  # An amount that only tells the copied rows apart adds nothing.
        most = 0.9 * _distinct(*columns.values())
        found = [each for each in found if _distinct(each.values) < most]
    return min(found, key=lambda each: _distinct(each.values), default=None)


def _has_many_small_levels(name: str, values: Array, plan: TablePlan, sampled: float) -> bool:
    sizes = np.unique(values[~is_missing(values)], return_counts=True)[1]
    levels, repeated = len(sizes), int((sizes - 1).sum())
    if levels < _MANY_VALUES or repeated < _FEWEST_CHANCES:
        return False
    if name in plan.left_out or _names_people(name):
        return True
    # The mean rows of a level. In a thin sample, a level of k rows shows sampled (k - 1) / 2 repeats.
    size = 1 + repeated / levels * (2 - sampled) / sampled
    is_spread = sizes.sum() >= 0.9 * len(values) and sizes.max() <= 0.1 * len(values)
    return 2 <= size <= _LARGEST_SMALL_LEVEL and bool(is_spread)


def _is_amount(name: str, values: Array, plan: TablePlan) -> bool:
    """Whether it is split as numbers, and is not a run of them such as 1 to 200."""
    is_named = _names_people(name) or is_named_like_identifier(name)
    if is_named or all(each.name != name or each.has_levels for each in plan.features):
        return False
    seen = _seen(values)
    return bool((seen % 1).any() or np.ptp(seen) > 1.2 * len(seen))


def _are_even(values: Array) -> bool:
    """Whether they are whole and lie as evenly as numbers that were handed out, which amounts seldom do."""
    seen = _seen(values)
    off = (seen - seen[0]) / np.ptp(seen) - np.linspace(0, 1, len(seen))
    return bool(not (seen % 1).any() and np.abs(off).max() * np.sqrt(len(seen)) < 2)  # Kolmogorov's test.


def _tells_people_apart(candidate: Candidate, constant: Mapping[str, Array], plan: TablePlan) -> bool:
    """`constant` has the codes of those columns, in the order of the candidate's own values."""
    if candidate.name in plan.left_out:  # No split is lost by it, and its rows may be alike in hidden ways.
        return bool(constant) or _names_people(candidate.name) or "id" in name_words(candidate.name)
    if _names_people(candidate.name):
        return bool(constant) or is_named_like_identifier(candidate.name)
    traits = list(constant.values())
    if candidate.is_amount and not (_are_even(candidate.values) or set(plan.roles.targets) & set(constant)):
        return False
    if any(column.name == candidate.name and not column.has_levels for column in plan.features):
        # The bands and transforms of a number rise or fall with it.
        traits = [codes for codes in traits if np.diff(codes).min() < 0 < np.diff(codes).max()]
    if len(traits) < 2:
        return False
    # A town's county and state are only coarser names for it. A person's traits cut across each other.
    together = _distinct(*traits)
    cut_across = not candidate.is_amount and together > 1.5 * max(map(_distinct, traits))
    return cut_across or 2 * together >= _distinct(candidate.values)


def _the_one(found: Sequence[Candidate]) -> Candidate:
    """Two names for the same people, such as a number and a surname, are no rivals."""
    found = sorted(found, key=lambda each: not _names_people(each.name))
    rivals = list(found)
    for first, second in combinations(found, 2):
        fewest = min(_distinct(first.values), _distinct(second.values))
        if second in rivals and fewest >= 0.9 * _distinct(first.values, second.values):
            rivals.remove(second)
    if len(rivals) == 1:
        return rivals[0]
    names = [each.name for each in rivals]
    raise AmbiguityError(
        f"{listed([*map(repr, names)])} each seem to tell whose rows these are, and a test that divides "
        "such rows flatters the tree.",
        *(Choice(f"test on new values of {name!r}", {"group": name}) for name in names),
        Choice("take the rows as independent", {"categorical": names}),
    )


def _with_group(plan: TablePlan, found: Candidate, notices: Notices) -> TablePlan:
    name, features = found.name, [column for column in plan.features if column.name != found.name]
    plan.roles.group = name
    if found.is_amount or not features:
        features = plan.features
    else:
        plan.roles.special["group"] = name
        notices.forget(name)
    why, kind = "its values repeat", "numeric" if found.is_amount else "categorical"
    if found.constant:
        why = f"its rows agree in {listed([*map(repr, found.constant)], 3)}"
    notices.add(
        f"Rows with the same {name!r} were taken as a group, because {why}. Test rows that are drawn at "
        f"random thus come from new groups. If the rows are independent, name it in {flag(kind)}."
    )
    left_out = {other: why for other, why in plan.left_out.items() if other != name}
    return replace(plan, features=features, left_out=left_out, group=plan.text_column(name))


# Copies of a row.


def _may_be_fine(plan: TablePlan, column: Column) -> bool:
    counts = plan.profile.columns[column.name].counts
    return not column.has_levels and (counts is None or len(counts) >= _MANY_VALUES)


def _readings(rows: Rows, read: Sequence[int], *others: Array) -> Array:
    """A digest of the features at the places `read`, and of any other columns."""
    features = columns_of(rows.features)
    return digest_of([*(features[at] for at in read), *others], len(rows))


def _content(rows: Rows, read: Sequence[int]) -> Array:
    return _readings(rows, read, *np.atleast_2d(rows.target.T))


class Copies(NamedTuple):
    repeats: float  # How many times a row is in the table on average.
    resting: Array  # The digests of features that many rows share without being copies.
    read: Sequence[int]  # The places of the features on which copies agree.

    def grouped(self, rows: Rows) -> Rows:
        """By the features alone, so that a row's outcome does not decide its side."""
        digest = _readings(rows, self.read)
        group = np.where(np.isin(digest, self.resting), -1, (digest >> np.uint64(1)).astype(np.int64))
        return replace(rows, group=group).carrying(COPIES, np.full(len(rows), self.repeats, np.float32))


def _chance_of_a_twin(fine: Sequence[Array]) -> Array:
    """For each row, the chance that another has its very values: the product of each value's share.

    A value's share is at least one among those seen, since they may come from a short list, as seats or
    wages do. Only where hardly any fraction recurs is it as small as one step of the column's precision.
    """
    chance = np.ones(len(fine[0]))
    for values in fine:
        codes, seen = _codes(values), _seen(values)
        least = 1 / len(seen)
        if len(seen) >= _NEARLY_ALL * len(values) and (seen % 1).any():
            low, high = np.quantile(seen, [0.25, 0.75])
            least = np.diff(seen).min() / (high - low) / 2
        chance *= np.maximum((np.bincount(codes)[codes] - 1) / len(codes), least)
    return chance


def _twins_by_neighbours(fine: Sequence[Array], among: Array) -> float:
    """How many of these distinct rows chance would give a twin, going by those that all but have one.

    The next value of a column comes about as often as the same value, and a row has two next values. This
    holds where the product does not: for columns that move together, such as prices over time.
    """
    codes = [_codes(values) for values in fine]
    recurring = [at for at, own in enumerate(codes) if own.max() < _NEARLY_ALL * len(own)]
    if len(codes) < 2 or not recurring:
        return 0.0
    present, finest = digest_of(codes, len(among)), max(recurring, key=lambda at: codes[at].max())
    codes[finest] += 1
    return np.count_nonzero(among & np.isin(digest_of(codes, len(among)), present)) / 2


def _finely_measured(columns: Sequence[Column], cells: Sequence[Array | None]) -> list[Array]:
    return [
        values
        for column, values in zip(columns, cells, strict=True)
        if not column.has_levels and values is not None and len(_seen(values)) >= _MANY_VALUES
    ]


def _find_copies(rows: Rows, columns: Mapping[str, Array], plan: TablePlan, total: int) -> Copies | None:
    """A slow sensor repeats a reading at once, and a logger may give each copy a time of its own."""
    features = dict(enumerate(plan.features))
    copies = _copies_among(rows, columns, features, total)
    for stamp in plan.features:
        if not copies and stamp.kind == "date" and stamp.name != plan.roles.latest:
            others = {at: column for at, column in features.items() if column is not stamp}
            in_time = _content(rows, [*others])[np.argsort(columns[stamp.name], kind="stable")]
            at_once, repeats = np.count_nonzero(np.diff(in_time) == 0), len(rows) - len(np.unique(in_time))
            copies = _copies_among(rows, columns, others, total) if 2 * at_once > repeats else None
    return copies


def _copies_among(
    rows: Rows, columns: Mapping[str, Array], by_place: Mapping[int, Column], total: int
) -> Copies | None:
    """None if the rows' twins may be different people."""
    read, features = [*by_place], [*by_place.values()]
    _, first, counts = np.unique(_content(rows, read), return_index=True, return_counts=True)
    if np.count_nonzero(counts > 1) < _FEWEST_COPIED:
        return None
    if not (fine := _finely_measured(features, [columns[column.name][first] for column in features])):
        return None
    _, example, alike, sharing = np.unique(
        digest_of(fine, len(first)), return_index=True, return_inverse=True, return_counts=True
    )
    # Readings that recur far more than any that were copied are a state, such as an idle machine's zeros.
    recurrences = np.bincount(alike, counts)
    is_resting = (recurrences > _BEYOND_CHANCE * np.sort(recurrences)[-_FEWEST_COPIED])[alike]
    sampled, chance = len(rows) / total, _chance_of_a_twin([values[example] for values in fine])[alike]
    telling = (chance * total <= _UNLIKELY_TWIN) & ~is_resting
    copied, copies = telling & (counts > 1), int((counts[telling] - 1).sum())
    if copied.sum() < _FEWEST_COPIED or copies / sampled < _LEAST_SHARE_OF_COPIES * len(rows):
        return None
    # Popular values and related columns agree more often than the product says. Then the rest often differs.
    near_misses = np.count_nonzero(sharing[alike[copied]] > 1)
    by_chance = max(chance[telling].sum() * len(first), _twins_by_neighbours(fine, telling))
    if copies < _BEYOND_CHANCE * by_chance or _BEYOND_CHANCE * near_misses > copied.sum():
        return None
    resting = _readings(rows, read)[first[is_resting]]
    return Copies(1 + copies / len(first) * (2 - sampled) / sampled, resting, read)


def without_training_rows(
    test: Parts[Rows], training: Parts[Rows], features: Sequence[Column]
) -> tuple[Parts[Rows], int]:
    """A separate test table less its copies of training rows, and how many those were."""
    sample = sample_rows(test, _MOST_SAMPLED, 0)
    fine = _finely_measured(features, columns_of(sample.features))
    if sample.frequency is not None or not fine:
        return test, 0
    read = [at for at, values in enumerate(columns_of(sample.features)) if values is not None]
    tested = np.concatenate(test.collect(partial(_content, read=read)))
    wanted = np.unique(tested)
    shared = np.concatenate(training.collect(lambda rows: np.intersect1d(_content(rows, read), wanted)))
    twins = _chance_of_a_twin(fine) * sum(training.collect(len))
    telling = twins <= _UNLIKELY_TWIN
    copies = np.count_nonzero(np.isin(_content(sample, read)[telling], shared))
    if copies < max(_FEWEST_COPIED, _BEYOND_CHANCE * twins[telling].sum()):
        return test, 0
    others = test.map(lambda rows: rows.take(np.flatnonzero(~np.isin(_content(rows, read), shared))))
    return others, int(np.isin(tested, shared).sum())
