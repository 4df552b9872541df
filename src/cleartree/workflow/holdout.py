"""Setting test rows aside, and the notices about a test that may mislead."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import AmbiguityError, Choice, DataError, OptionError, flag
from cleartree.data.encoding import CellProblems
from cleartree.data.infer.plan import TablePlan
from cleartree.data.notices import Notices
from cleartree.data.partition import Partitioned, partition, partition_in_time
from cleartree.data.raw import Batch
from cleartree.data.rows import (
    AS_GIVEN,
    POSITION,
    TIME,
    Parts,
    Rows,
    can_gather,
    digest_of,
    mean_copies,
    places_of,
)
from cleartree.data.values import encode_column
from cleartree.options.fit import FitOptions
from cleartree.outcomes.registry import outcome_of
from cleartree.tree.column import UNSEEN, Column
from cleartree.tree.fitted import FittedTree
from cleartree.tree.schema import Target

TRAIN, TEST = 0, 1
_FEWEST_TEST_ROWS = 100
_FEWEST_TEST_CASES = 20
_USUAL_TEST_SHARE = 0.2
_TARGETS_OF_A_FIXED_GROUP, _SHARE_THAT_FLATTERS = 1.05, 0.05


@dataclass(frozen=True, eq=False)
class Holdout:
    rows: Parts[Partitioned]  # Each on the side `TRAIN` or `TEST`.
    train: int  # People, as is `test`.
    test: int = 0
    cross_validates: bool = False

    def test_positions(self) -> Array:
        return np.concatenate(self.rows.collect(_test_positions))


def hold_out(
    rows: Parts[Rows], people: int, plan: TablePlan, options: FitOptions, notices: Notices
) -> Holdout:
    size, validation = _test_size(options), options.validation
    if validation.validation == "cv" and not can_gather(rows):
        raise OptionError(
            f"{flag('validation', 'cv')} needs all rows in memory at once, and this table is streamed. "
            f"Use a holdout, or a larger {flag('memory_limit')} on one machine."
        )
    if any(rows.collect(_lacks_a_group)):
        rows = rows.map(_with_own_groups, places_of(rows))
    if not size:
        return Holdout(rows.map(all_for_training), people, cross_validates=validation.validation == "cv")
    share = size / people if size >= 1 else size
    if people * (1 - share) <= 0.5:
        raise DataError(
            f"{flag('test_size')} leaves none of the {people:,} rows to learn from. Make it smaller."
        )
    assert plan.target is not None
    if plan.roles.latest is None:
        strata = outcome_of(plan.target).learning.strata
        divided = partition(rows, [1 - share, share], options.settings.seed, stratify=strata)
    else:
        divided = partition_in_time(rows, [1 - share, share])
    test, cases = np.sum(divided.collect(partial(_count_test, plan.target)), axis=0).tolist()
    is_small = min(test / _FEWEST_TEST_ROWS, cases / _FEWEST_TEST_CASES) < mean_copies(rows)
    if validation.leaves_the_choice and is_small:
        if can_gather(rows):
            return Holdout(rows.map(all_for_training), people, cross_validates=True)
        notices.add("The test is small, but a table that is streamed cannot be cross-validated.")
    if plan.roles.latest is not None:
        _check_times(divided, test, plan, notices)
    elif test in (0, people):
        too_few = f"{plan.group.name!r} has too few groups" if plan.group else ""
        cause = too_few if too_few and people * share >= 0.5 else "There are too few rows"
        if test:
            raise DataError(f"{cause} to set any aside for a test. Use {flag('test_size', 0)}.")
        notices.add(f"{cause} to set any aside for a test, so the tree is not evaluated.")
    return Holdout(divided, people - test, test)


def _test_size(options: FitOptions) -> float:
    """A share below 1, or a number of rows."""
    validation = options.validation
    if validation.test_size is None:
        return _USUAL_TEST_SHARE if validation.test_data is None and validation.validation != "cv" else 0
    return float(validation.test_size)


def all_for_training(rows: Rows) -> Partitioned:
    return rows, np.full(len(rows), TRAIN, np.int8)


def as_given(rows: Rows) -> Rows:
    return replace(rows, carried={**rows.carried, AS_GIVEN: rows.carried[POSITION]})


def _lacks_a_group(rows: Rows) -> bool:
    return rows.group is not None and bool((rows.group < 0).any())


def _with_own_groups(rows: Rows, places: Array) -> Rows:
    """A row with no group was told from the others by its position, which must decide nothing."""
    assert rows.group is not None
    return replace(rows, group=np.where(rows.group < 0, -1 - places.astype(np.int64), rows.group))


def time_reader(plan: TablePlan) -> dict[str, Callable[[Batch], Array]]:
    """What makes the rows carry the column that `test_latest` names."""
    if (name := plan.roles.latest) is None:
        return {}
    profile = plan.profile.columns[name]
    kind = plan.inference.kind(name, profile)
    if kind not in ("date", "numeric") and profile.numbers.count < profile.present:
        raise DataError(
            f"{flag('test_latest')} needs dates or numbers, and {name!r} holds text. "
            f"If it spells dates, give their {flag('date_format')}."
        )
    return {
        TIME: partial(
            _read_times, plan.inference.column(name, profile, kind if kind == "date" else "numeric")
        )
    }


def _read_times(column: Column, batch: Batch) -> Array:
    return encode_column(batch.columns[column.name], column)


def _count_test(target: Target, divided: Partitioned) -> Array:
    rows, is_test = divided[0], divided[1] == TEST
    is_case = outcome_of(target).scoring.cases(target, rows)
    return np.array([rows.count(mask.astype(np.int8), 2)[1] for mask in (is_test, is_test & is_case)])


def _test_positions(divided: Partitioned) -> Array:
    return np.asarray(divided[0].carried[POSITION][divided[1] == TEST])


def _check_times(divided: Parts[Partitioned], test: int, plan: TablePlan, notices: Notices) -> None:
    name = plan.roles.latest
    assert name is not None
    if name not in plan.roles.numeric and plan.inference.kind(name, plan.profile.columns[name]) != "date":
        _refuse_years_last(name, np.unique(np.concatenate(divided.collect(_some_times))), plan)
    if not test:
        raise DataError(f"{flag('test_latest')} cannot divide the rows, because all have the same {name!r}.")
    if undated := sum(divided.collect(_count_undated)):
        notices.add(f"{name!r} is missing in {notices.rows(undated)}, which count as the earliest.")


def _some_times(divided: Partitioned) -> Array:
    times = np.unique(divided[0].carried[TIME])
    return np.asarray(times[np.isfinite(times)][:: len(times) // 1000 + 1], float)


def _refuse_years_last(name: str, times: Array, plan: TablePlan) -> None:
    """Dates such as 03.2021 and 25032021 are numbers too, but those are not in the order of time."""
    is_whole = (times % 1 == 0).all()
    digits = times if is_whole else np.round(times * 10_000, 3)
    start, year = np.divmod(digits, 10_000)
    fits = (
        (digits % 1 == 0) & (start >= 1) & (start <= (3112 if is_whole else 12)) & (abs(year - 2000) <= 100)
    )
    if not fits.all() or len(set(start)) < 2 or (start.max() <= 12 and len(set(year)) < 2):
        return
    forms = {"%m%Y" if is_whole else "%m.%Y": "months"}
    if start.max() > 12:
        forms = {"%d%m%Y": "dates with the day first", "%m%d%Y": "dates with the month first"}
    profile = plan.profile.columns[name]
    # A format can read only text, and only where no leading zero is lost.
    is_readable = profile.storages == {"text"} and len(profile.widths) < 2
    raise AmbiguityError(
        f"The numbers in {name!r} seem to be dates that end in the year, so the largest are not the latest.",
        *(
            Choice(f"read them as {what}", {"date_format": form})
            for form, what in forms.items()
            if is_readable
        ),
        Choice("take the largest numbers", {"numeric": [name]}),
        otherwise="" if is_readable else "To take the latest, convert the column to dates.",
    )


def _count_undated(divided: Partitioned) -> int:
    rows = divided[0]
    return int(rows.count(np.isnan(rows.carried[TIME]).astype(np.int8), 2)[1])


# What would make the test too kind, or unlike the training rows.


def note_shared_groups(
    tree: FittedTree, training: Parts[Rows], test: Parts[Rows], notices: Notices
) -> list[str]:
    """For test rows that were not set aside by group: the latest, or those of a separate table.

    It gives a doubt for the verdict where knowing a row's group is as good as knowing its target.
    """
    if (group := tree.schema.group) is None:
        return []
    trained, tested = (np.concatenate(side.collect(_groups_and_targets), axis=1) for side in (training, test))
    if not (shared := np.isin(tested[0], trained[0])).any():
        return []
    on_both_sides = f"Some groups of {group.name!r} are on both sides of the test"
    notices.add(
        f"{on_both_sides}. The scores hold for further rows of these groups, "
        "and may flatter the tree on new groups."
    )
    groups, pairs = (len(np.unique(each)) for each in np.hstack([trained, tested]))
    if pairs > _TARGETS_OF_A_FIXED_GROUP * groups or shared.mean() < _SHARE_THAT_FLATTERS:
        return []
    return [
        f"{on_both_sides}, and their target hardly ever changes, so the tree may merely know them again. "
        "The scores say nothing of new groups."
    ]


def _groups_and_targets(rows: Rows) -> Array:
    """For each target within each named group: the group, and a digest of the two."""
    if rows.group is None:
        return np.zeros((2, 0), np.int64)
    pairs = digest_of([rows.group, *np.atleast_2d(rows.target.T)], len(rows)).view(np.int64)
    return np.unique(np.stack([rows.group, pairs])[:, rows.group >= 0], axis=1)


def note_surprises(tree: FittedTree, test: Parts[Rows], notices: Notices) -> None:
    """Count the test cells, in columns that the tree uses, of a kind that training never saw."""
    used = {index: tree.schema.features[index] for index in tree.used_features}
    problems = test.reduce(partial(_count_surprises, columns=used), CellProblems.merge)
    replace(problems, min_cell=tree.training.min_cell).report_features(
        used.values(), notices, guarded=tree.guards_unknowns
    )


def _count_surprises(rows: Rows, columns: Mapping[int, Column]) -> CellProblems:
    problems = CellProblems(False)
    for index, column in columns.items():
        if (values := rows.features[index]) is not None:
            problems.strays[column.name] = int((values == UNSEEN).sum()) if column.has_levels else 0
            if not column.had_missing:
                problems.count_missing(column.name, values)
    return problems
