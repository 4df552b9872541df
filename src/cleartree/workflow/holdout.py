"""Setting test rows aside, and the notices and doubts about a test that may mislead."""

import math
import re
from collections.abc import Container
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import AmbiguityError, Choice, DataError, Notices, OptionError, flag
from cleartree.data.encoding import Readers
from cleartree.data.infer.plan import TablePlan
from cleartree.data.infer.roles import name_words
from cleartree.data.partition import Partitioned, partition, partition_in_time
from cleartree.data.rows import (
    POSITION,
    TIME,
    Parts,
    Rows,
    can_gather,
    digest_of,
    mean_copies,
    people_in,
    places_of,
    sample_rows,
)
from cleartree.data.values import read_column
from cleartree.learn.cost_complexity import impurity_risk, savings
from cleartree.metrics.metric import difference, mid_ranks
from cleartree.options import FitOptions
from cleartree.outcomes.registry import outcome_of
from cleartree.outcomes.scoring import Scores
from cleartree.tree.column import Column
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import Nodes, columns_of
from cleartree.tree.schema import Target
from cleartree.validation.evaluation import Evaluation
from cleartree.validation.refitting import Procedure
from cleartree.validation.scoring import assess

TRAIN, TEST = 0, 1
_FEWEST_TEST_ROWS = 100
_FEWEST_TEST_CASES = 20
_USUAL_TEST_SHARE = 0.2
_MOMENTS_OF_A_SERIES = 100  # With fewer, such as the waves of a survey, the next one is not at once.
_TARGETS_OF_A_FIXED_GROUP, _SHARE_THAT_FLATTERS = 1.05, 0.05


@dataclass(frozen=True, eq=False)
class Holdout:
    rows: Parts[Partitioned]  # Each on the side `TRAIN` or `TEST`.
    train: int  # People, as is `test`.
    test: int = 0
    cross_validates: bool = False

    def test_positions(self) -> Array:
        return np.concatenate(self.rows.collect(lambda each: each[0].carried[POSITION][each[1] == TEST]))


def hold_out(
    rows: Parts[Rows], people: int, plan: TablePlan, options: FitOptions, notices: Notices
) -> Holdout:
    validation = options.validation
    size = validation.test_size  # A share below 1, or a number of rows.
    if size is None and validation.test_data is None and validation.validation != "cv":
        size = _USUAL_TEST_SHARE
    if validation.validation == "cv" and not can_gather(rows):
        raise OptionError(
            f"{flag('validation', 'cv')} needs all rows in memory at once, and this table is streamed. "
            f"Use a holdout, or a larger {flag('memory_limit')} on one machine."
        )
    if any(rows.collect(lambda part: part.group is not None and (part.group < 0).any())):
        rows = rows.map(_with_own_groups, places_of(rows))
    if not size:
        return Holdout(rows.map(all_for_training), people, cross_validates=validation.validation == "cv")
    share = float(size / people if size >= 1 else size)
    if people * (1 - share) <= 0.5:
        raise DataError(
            f"{flag('test_size')} leaves none of the {people:,} rows to learn from. Make it smaller."
        )
    assert plan.target is not None
    copies = mean_copies(rows)
    if (latest := plan.roles.latest) is None:
        strata = outcome_of(plan.target).learning.strata
        divided = partition(rows, [1 - share, share], options.settings.seed, stratify=strata)
    else:
        _check_times(latest, rows, plan, notices)
        rows = _dated_by_first_copy(rows) if copies > 1 else rows
        divided = partition_in_time(rows, [1 - share, share])
    test, cases = np.sum(divided.collect(partial(_count_test, plan.target)), axis=0).tolist()
    is_small = min(test / _FEWEST_TEST_ROWS, cases / _FEWEST_TEST_CASES) < copies
    if validation.leaves_the_choice and is_small:
        if can_gather(rows):
            return Holdout(rows.map(all_for_training), people, cross_validates=True)
        notices.add("The test is small, but a table that is streamed cannot be cross-validated.")
    if latest is not None and not test:
        why = f"all have the same {latest!r}{', or are copies of earlier rows' if copies > 1 else ''}"
        raise DataError(f"{flag('test_latest')} cannot divide the rows, because {why}.")
    if test in (0, people):
        cause = "There are too few rows"
        if plan.group and people * share >= 0.5:
            cause = f"{plan.group.name!r} has too few groups"
        if test:
            raise DataError(f"{cause} to set any aside for a test. Use {flag('test_size', 0)}.")
        notices.add(f"{cause} to set any aside for a test, so the tree is not evaluated.")
    return Holdout(divided, people - test, test)


def all_for_training(rows: Rows) -> Partitioned:
    return rows, np.full(len(rows), TRAIN, np.int8)


def _with_own_groups(rows: Rows, places: Array) -> Rows:
    """A row with no group was told from the others by its position, which must decide nothing."""
    assert rows.group is not None
    return replace(rows, group=np.where(rows.group < 0, -1 - places.astype(np.int64), rows.group))


def time_reader(plan: TablePlan) -> Readers:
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
    column = plan.inference.column(name, profile, kind if kind == "date" else "numeric")
    return {TIME: partial(read_column, column)}


def _count_test(target: Target, divided: Partitioned) -> list[int]:
    rows, is_test = divided[0], divided[1] == TEST
    is_case = outcome_of(target).scoring.cases(target, rows)
    return [people_in(mask, rows.frequency) for mask in (is_test, is_test & is_case)]


def _check_times(name: str, parts: Parts[Rows], plan: TablePlan, notices: Notices) -> None:
    def some_times(rows: Rows) -> Array:
        times = np.unique(rows.carried[TIME])
        return np.asarray(times[np.isfinite(times)][:: len(times) // 1000 + 1], float)

    if name not in plan.roles.numeric and plan.inference.kind(name, plan.profile.columns[name]) != "date":
        _refuse_years_last(name, np.concatenate(parts.collect(some_times)), plan)
    if undated := sum(parts.collect(lambda rows: people_in(np.isnan(rows.carried[TIME]), rows.frequency))):
        notices.add(f"{name!r} is missing in {notices.rows(undated)}, which count as the earliest.")


def _dated_by_first_copy(parts: Parts[Rows]) -> Parts[Rows]:
    """A later copy of a row is nothing new, and in a test it would flatter the tree.

    A slow sensor repeats a reading at once. In its table, one that recurs after a gap was measured anew.
    """
    groups, times = zip(*parts.collect(lambda rows: (rows.group, rows.carried[TIME])), strict=True)
    group, time = np.concatenate(groups), np.nan_to_num(np.concatenate(times, dtype=float), nan=-np.inf)
    order, (moments, moment) = np.lexsort((time, group)), np.unique(time, return_inverse=True)
    is_copy, step = np.diff(group[order]) == 0, np.diff(moment[order])
    if len(moments) >= _MOMENTS_OF_A_SERIES and np.sum(step[is_copy] == 1) > np.sum(step[is_copy] > 1):
        is_copy &= step <= 1
    is_first = np.append(True, ~is_copy)
    time[order] = time[order][is_first][np.cumsum(is_first) - 1]
    by_part = np.split(time, np.cumsum([len(each) for each in groups])[:-1])
    return parts.map(lambda rows, own: rows.carrying(TIME, own), by_part)


def _refuse_years_last(name: str, times: Array, plan: TablePlan) -> None:
    """Dates such as 03.2021 and 25032021 are numbers too, but those are not in the order of time."""
    is_whole = (times % 1 == 0).all()
    digits = times if is_whole else np.round(times * 10_000, 3)
    start, year = np.divmod(digits, 10_000)
    latest_start = 3112 if is_whole else 12
    fits = (digits % 1 == 0) & (start >= 1) & (start <= latest_start) & (abs(year - 2000) <= 100)
    if not fits.all() or len(set(start)) < 2 or (start.max() <= 12 and len(set(year)) < 2):
        return
    forms = {"%m%Y" if is_whole else "%m.%Y": "months"}
    if start.max() > 12:
        forms = {"%d%m%Y": "dates with the day first", "%m%d%Y": "dates with the month first"}
    profile = plan.profile.columns[name]
    # A format can read only text, and only where no leading zero is lost.
    is_readable = profile.storages == {"text"} and len(profile.widths) < 2
    readings = [Choice(f"read them as {what}", {"date_format": form}) for form, what in forms.items()]
    raise AmbiguityError(
        f"The numbers in {name!r} seem to be dates that end in the year, so the largest are not the latest.",
        *(readings if is_readable else ()),
        Choice("take the largest numbers", {"numeric": [name]}),
        otherwise="" if is_readable else "To take the latest, convert the column to dates.",
    )


# Groups that would make the test too kind.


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


# What a verdict must say before any score: that the tree fails on later rows, or that one column decides.


_NAMED_LIKE_A_TIME = re.compile(
    r"((.* )?(date|timestamp|year|yr|quarter|month|week|wk|day|period)|yearweek|yearmonth|yyyymm(dd)?|time|t)"
    r"( ?(no|nr|num|number|index|idx|id|step|of year|of study))?"
)
_NOT_WHEN_OBSERVED = {"per", "a", "birth", "born", "dob", "built"}  # As in "hours per week".
_CYCLES = {"quarter": 4, "month": 12, "day": 31}  # Numbers that go no higher come round again.
_SHARE_THAT_LEANS = 0.05
_LATEST_SHARE = 0.2
_IMPURITY_LEFT = 0.05  # As a share of the root's: about one row in 80 wrong, or an R² of 0.95.
_LEAST_SCORE, _RANK_CORRELATION = 0.9, 0.98
_FEWEST_ROWS, _MOST_SAMPLED = 20, 5_000


def with_doubts(
    evaluation: Evaluation,
    tree: FittedTree,
    training: Parts[Rows],
    procedure: Procedure,
    telling_gaps: Container[int],
    at_random: bool,
) -> Evaluation:
    """`at_random` says that the test rows lie among the training rows in time."""
    scores, doubts = evaluation._scores, []
    if scores.rows is None or scores.on_training_rows or not tree.used_features:
        return evaluation
    time = _time_leaned_on(tree, training) if at_random else None
    if time is not None:
        sentence, is_lower = _on_the_latest_rows(scores, time, training, procedure)
        if is_lower:
            doubts.append(sentence)
        else:
            evaluation = evaluation._with(remarks=[sentence])
    root, features = int(tree.nodes.feature[0]), tree.schema.features
    root_decides = not (doubts and root == time) and _root_decides(tree, training, scores)
    if telling := [root] if root_decides else [at for at in tree.used_features if at in telling_gaps]:
        name, how = features[telling[0]].name, "" if root_decides else ", by being blank or zero"
        doubts.append(
            f"{name!r} alone all but gives the target away{how}. Unless that is the very rule that you seek, "
            f"it is a leak and the scores mean nothing: leave it out with {flag('drop', name)}."
        )
    return evaluation._with(doubts=doubts)


def _gains(nodes: Nodes) -> Array:
    return np.abs(savings(nodes, impurity_risk(nodes)))


def _time_leaned_on(tree: FittedTree, training: Parts[Rows]) -> int | None:
    nodes, gains = tree.nodes, _gains(tree.nodes)
    by_feature = {at: gains[nodes.feature == at].sum() for at in tree.used_features}
    leaned_on = (at for at, gain in by_feature.items() if gain >= _SHARE_THAT_LEANS * gains.sum())
    times = [at for at in leaned_on if _is_time(tree.schema.features[at], at, training)]
    return max(times, key=by_feature.__getitem__, default=None)


def _is_time(column: Column, at: int, training: Parts[Rows]) -> bool:
    words = name_words(column.name)
    if column.has_levels or column.clock or _NOT_WHEN_OBSERVED.intersection(words):
        return False
    if column.kind == "date":
        return True
    if not _NAMED_LIKE_A_TIME.fullmatch(" ".join(words)):
        return False
    values = columns_of(sample_rows(training, _MOST_SAMPLED, 0, {at}).features)[at]
    if not len(values := values[np.isfinite(values)]):
        return False
    if words in (["time"], ["t"]):
        # It may be how long something took. Such times bunch, whereas moments are spread over their period.
        low, high = np.quantile(values, [0.25, 0.75])
        return bool(3 * (high - low) >= np.ptp(values))
    return bool(values.max() > max(_CYCLES.get(word, -math.inf) for word in words))


def _on_the_latest_rows(
    scores: Scores, feature: int, training: Parts[Rows], procedure: Procedure
) -> tuple[str, bool]:
    """A sentence on a refit that is tested forward in time, and whether that clearly scores worse."""
    column = procedure.schema.features[feature].name
    leans, way_on = f"The tree leans on {column!r}", flag("test_latest", column)
    timed = training.map(lambda rows: rows.carrying(TIME, columns_of(rows.features)[feature].astype(float)))
    divided = partition_in_time(timed, [1 - _LATEST_SHARE, _LATEST_SHARE])
    earlier, latest = (divided.map(partial(_in_period, period)) for period in (0, 1))
    try:
        refitted = procedure.learner(earlier, procedure.schema, procedure.settings, brief=True).tree
        later = assess(refitted, latest, may_drift=False)._scores
    except DataError:
        later = replace(scores, metrics={})
    # A figure with a level of chance, such as R², means the same on rows of another spread or mix.
    names = sorted(scores.core, key=lambda name: math.isnan(scores.measures[name].chance))
    known = [{name for name, metric in each.metrics.items() if metric.is_known} for each in (scores, later)]
    if not (name := next((name for name in names if name in known[0] & known[1]), "")):
        return f"{leans}, and its latest rows are too few to score, so nothing is known of later ones.", True
    measure, random, late = scores.measures[name], scores.metrics[name], later.metrics[name]
    figure = later.text_with_interval(name)
    score = f"grown on the earlier training rows, its {measure.words} on the latest fifth is {figure}"
    if measure.standing(difference(random, late)) != "worse":
        return f"{leans}; {score}, which is not clearly worse.", False
    return (
        f"{leans} and does clearly worse on later rows: {score}, against {scores.text(name)} on random rows. "
        f"To forecast, give {way_on}; the scores that follow hold only within the period."
    ), True


def _in_period(period: int, divided: Partitioned) -> Rows:
    return divided[0].take(np.flatnonzero(divided[1] == period))


def _root_decides(tree: FittedTree, training: Parts[Rows], scores: Scores) -> bool:
    """Whether the root's column leaves next to no impurity, or ranks the rows as an amount does."""
    nodes, target = tree.nodes, tree.schema.target
    if nodes.rows[0] < _FEWEST_ROWS:
        return False
    root = int(nodes.feature[0])
    its_own = nodes.remaining(nodes.feature != root) & (nodes.feature == root)
    is_enough = _gains(nodes)[its_own].sum() >= (1 - _IMPURITY_LEFT) * nodes.impurity[0]
    # Enough splits of any column fit the training rows, so the test must agree.
    tested = [scores.metrics[name].value for name in ("accuracy", "r2") if name in scores.metrics]
    if is_enough and not target.parts and not any(value < _LEAST_SCORE for value in tested):
        return True
    amounts = [at for at, part in enumerate(target.read[: len(target.predicted)]) if not part.classes]
    if not amounts or tree.schema.features[root].kind == "categorical":
        return False
    rows = sample_rows(training, _MOST_SAMPLED, 0, {root})
    cells, targets = columns_of(rows.features)[root], np.atleast_2d(rows.target.T)
    return any(abs(_rank_correlation(cells, targets[at], rows)) >= _RANK_CORRELATION for at in amounts)


def _rank_correlation(first: Array, second: Array, rows: Rows) -> float:
    """Spearman's, over people."""
    ranks = []
    for values in (first, second):
        codes = np.unique(values, return_inverse=True)[1]
        ranks.append(mid_ranks(rows.count(codes))[codes])
    (one, both), (_, other) = np.cov(ranks, fweights=rows.frequency)
    return float(both / math.sqrt(one * other)) if one * other else 0.0
