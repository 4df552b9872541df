"""What a verdict must say before any score: that the tree fails on later rows, or that one column decides."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, flag
from cleartree.data.infer.leaks import nearly_gives_away
from cleartree.data.infer.roles import name_words
from cleartree.data.partition import Partitioned, partition_in_time
from cleartree.data.rows import TIME, Parts, Rows, sample_rows
from cleartree.data.values import is_missing
from cleartree.metrics.intervals import mid_ranks
from cleartree.metrics.metric import Metric
from cleartree.outcomes.scoring import Scores
from cleartree.tree.column import Column
from cleartree.tree.fitted import FittedTree
from cleartree.tree.routing import columns_of
from cleartree.validation.evaluation import Evaluation
from cleartree.validation.refitting import Procedure
from cleartree.validation.scoring import evaluate_tree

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
    evaluation: Evaluation, tree: FittedTree, training: Parts[Rows], procedure: Procedure, *, at_random: bool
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
    if telling := [root] if root_decides else _telling_by_gaps(tree, training):
        name, how = features[telling[0]].name, "" if root_decides else ", by being blank or zero"
        doubts.append(
            f"{name!r} alone all but gives the target away{how}. Unless that is the very rule that you seek, "
            f"it is a leak and the scores mean nothing: leave it out with {flag('drop', name)}."
        )
    return evaluation._with(doubts=doubts)


def _gains(tree: FittedTree) -> Array:
    """The fall in impurity at each node, which is 0 at a leaf."""
    nodes = tree.nodes
    impurity = nodes.weight / nodes.weight[0] * nodes.impurity
    return np.where(nodes.is_leaf, 0, np.abs(impurity - impurity[nodes.left] - impurity[nodes.right]))


def _time_leaned_on(tree: FittedTree, training: Parts[Rows]) -> int | None:
    nodes, gains = tree.nodes, _gains(tree)
    by_feature = {at: gains[nodes.feature == at].sum() for at in tree.used_features}
    times = [
        at
        for at, gain in by_feature.items()
        if gain >= _SHARE_THAT_LEANS * gains.sum() and _is_time(tree.schema.features[at], at, training)
    ]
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
    divided = partition_in_time(training.map(partial(_timed, feature)), [1 - _LATEST_SHARE, _LATEST_SHARE])
    try:
        earlier, latest = (divided.map(partial(_in_period, period)) for period in (0, 1))
        refitted = procedure.learner(earlier, procedure.schema, procedure.settings, brief=True).tree
        later = evaluate_tree(refitted, latest)._scores
    except DataError:
        later = replace(scores, metrics={})
    # A figure with a level of chance, such as R², means the same on rows of another spread or mix.
    names = sorted(scores.core, key=lambda name: math.isnan(scores.measures[name].chance))
    known = [
        name
        for name in names
        if all(name in each.metrics and each.metrics[name].is_known for each in (scores, later))
    ]
    if not known:
        return f"{leans}, and its latest rows are too few to score, so nothing is known of later ones.", True
    name = known[0]
    measure, random, late = scores.measures[name], scores.metrics[name], later.metrics[name]
    # Newcombe's interval for a difference, from the two figures' own.
    gap = late.value - random.value
    low = gap - math.hypot(late.value - late.low, random.high - random.value)
    high = gap + math.hypot(late.high - late.value, random.value - random.low)
    figure = later.text_with_interval(name)
    score = f"grown on the earlier training rows, its {measure.words} on the latest fifth is {figure}"
    if measure.standing(Metric(gap, low, high)) != "worse":
        return f"{leans}; {score}, which is not clearly worse.", False
    return (
        f"{leans} and does clearly worse on later rows: {score}, against {scores.text(name)} on random rows. "
        f"To forecast, give {way_on}; the scores that follow hold only within the period."
    ), True


def _timed(feature: int, rows: Rows) -> Rows:
    return replace(rows, carried={**rows.carried, TIME: columns_of(rows.features)[feature].astype(float)})


def _in_period(period: int, divided: Partitioned) -> Rows:
    return divided[0].take(np.flatnonzero(divided[1] == period))


def _telling_by_gaps(tree: FittedTree, training: Parts[Rows]) -> list[int]:
    """The columns in use that are blank or zero for nearly all of one class and hardly any of the other."""
    if len(tree.schema.target.classes) != 2:
        return []
    used = {at: tree.schema.features[at] for at in tree.used_features}
    tables = training.reduce(partial(_count_gaps, used), np.add)
    return [at for at, own in zip(used, tables, strict=True) if any(map(nearly_gives_away, own))]


def _count_gaps(columns: Mapping[int, Column], rows: Rows) -> Array:
    """People by column, by whether 0 counts as a gap, by whether there is one, and by class."""
    tables = np.zeros((len(columns), 2, 2, 2), np.int64)
    for own, (at, column) in zip(tables, columns.items(), strict=True):
        cells = columns_of(rows.features)[at]
        is_blank = is_missing(cells)
        # A 0 beside a 1 is an answer, such as a test's result.
        is_nothing = is_blank if column.has_levels or column.zero_one else is_blank | (cells == 0)
        own[:] = [rows.count(2 * gaps + rows.target, 4).reshape(2, 2) for gaps in (is_blank, is_nothing)]
    return tables


def _root_decides(tree: FittedTree, training: Parts[Rows], scores: Scores) -> bool:
    """Whether the root's column leaves next to no impurity, or ranks the rows as an amount does."""
    nodes, target = tree.nodes, tree.schema.target
    if nodes.rows[0] < _FEWEST_ROWS:
        return False
    root = int(nodes.feature[0])
    its_own = nodes.remaining(nodes.feature != root) & (nodes.feature == root)
    is_enough = _gains(tree)[its_own].sum() >= (1 - _IMPURITY_LEFT) * nodes.impurity[0]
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
