"""Setting test rows aside, and the notices about a test that may mislead."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, OptionError, flag
from cleartree._support.formats import percent
from cleartree.data.encoding import CellProblems
from cleartree.data.infer.plan import TablePlan
from cleartree.data.notices import Notices
from cleartree.data.partition import Partitioned, partition, partition_in_time
from cleartree.data.raw import Batch
from cleartree.data.rows import TIME, Parts, Rows, can_gather
from cleartree.data.values import encode_column
from cleartree.options.fit import FitOptions
from cleartree.outcomes.registry import outcome_of
from cleartree.tree.column import UNSEEN, Column
from cleartree.tree.fitted import FittedTree
from cleartree.tree.schema import Target
from cleartree.validation.copies import share_of_copies

TRAIN, TEST = 0, 1
POSITION = "position"  # In `Rows.carried`: the row's place in the table, from 0.
_FEWEST_TEST_ROWS = 100
_FEWEST_TEST_CASES = 20
_USUAL_TEST_SHARE = 0.2
_NAMED_LIKE_A_TIME = re.compile(
    r"(.*[ _.-])?(date|timestamp)|year|yr|period|(calendar|fiscal|survey).?year", re.I
)
_SHARE_THAT_LEANS = 0.05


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
    if validation.leaves_the_choice and (test < _FEWEST_TEST_ROWS or cases < _FEWEST_TEST_CASES):
        if can_gather(rows):
            return Holdout(rows.map(all_for_training), people, cross_validates=True)
        notices.add("The test rows hold few cases, but a table that is streamed cannot be cross-validated.")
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
    if not test:
        raise DataError(f"{flag('test_latest')} cannot divide the rows, because all have the same {name!r}.")
    if undated := sum(divided.collect(_count_undated)):
        notices.add(f"{name!r} is missing in {notices.rows(undated)}, which count as the earliest.")


def _count_undated(divided: Partitioned) -> int:
    rows = divided[0]
    return int(rows.count(np.isnan(rows.carried[TIME]).astype(np.int8), 2)[1])


# What would make the test too kind, or unlike the training rows.


def note_copies(
    training: Parts[Rows], test: Parts[Rows], notices: Notices, *, separate: bool = False
) -> None:
    if not (share := share_of_copies(training, test)):
        return
    many = "Many" if notices.min_cell else "All" if share == 1 else f"About {percent(share)}"
    cure = (
        "Remove the overlap between the two tables."
        if separate
        else f"Remove the duplicates or, if they are one person's rows, name that column as {flag('group')}."
    )
    notices.add(
        f"{many} of the test rows duplicate a training row exactly, so the scores flatter the tree. {cure}"
    )


def note_shared_groups(tree: FittedTree, training: Parts[Rows], test: Parts[Rows], notices: Notices) -> None:
    """For test rows that were not set aside by group: the latest, or those of a separate table."""
    if (group := tree.schema.group) is None:
        return
    trained, tested = (np.concatenate(side.collect(_named_groups)) for side in (training, test))
    if np.isin(tested, trained).any():
        notices.add(
            f"Some groups of {group.name!r} are on both sides of the test. The scores hold for further rows "
            "of these groups, and may flatter the tree on new groups."
        )


def _named_groups(rows: Rows) -> Array:
    return np.zeros(0, np.int64) if rows.group is None else np.unique(rows.group[rows.group >= 0])


def note_dates(tree: FittedTree, notices: Notices) -> None:
    nodes = tree.nodes
    splits, impurity = np.flatnonzero(~nodes.is_leaf), nodes.weight / nodes.weight[0] * nodes.impurity
    gains = np.abs(impurity[splits] - impurity[nodes.left[splits]] - impurity[nodes.right[splits]])
    by_feature = np.bincount(nodes.feature[splits], gains, len(tree.schema.features))
    for at in sorted(tree.used_features, key=lambda at: -by_feature[at]):
        column = tree.schema.features[at]
        is_time = column.kind == "date" or (
            column.kind == "numeric" and _NAMED_LIKE_A_TIME.fullmatch(column.name)
        )
        if is_time and by_feature[at] >= _SHARE_THAT_LEANS * gains.sum():
            notices.add(
                f"The tree leans on the date {column.name!r}. A random split flatters such a tree, and says "
                f"little about later dates. To test on the latest rows, give "
                f"{flag('test_latest', column.name)}."
            )
            return


def note_surprises(tree: FittedTree, test: Parts[Rows], notices: Notices) -> None:
    """Count the test cells, in columns that the tree uses, of a kind that training never saw."""
    used = {index: tree.schema.features[index] for index in tree.used_features}
    problems = test.reduce(partial(_count_surprises, columns=used), CellProblems.merge)
    replace(problems, min_cell=tree.training.min_cell).report_features(used.values(), notices)


def _count_surprises(rows: Rows, columns: Mapping[int, Column]) -> CellProblems:
    problems = CellProblems(False)
    for index, column in columns.items():
        if (values := rows.features[index]) is not None:
            problems.strays[column.name] = int((values == UNSEEN).sum()) if column.has_levels else 0
            if not column.had_missing:
                problems.count_missing(column.name, values)
    return problems
