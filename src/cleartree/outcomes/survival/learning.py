"""A time and whether it ended in the event.

The grower sees each row's event against the cumulative hazard of all rows at its time, as a Poisson rate.
"""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import ClassVar

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, flag
from cleartree._support.text import listed
from cleartree.data.infer.plan import TargetSource
from cleartree.data.notation import TRUTHS
from cleartree.data.notices import quoted
from cleartree.data.rows import MemoryParts, Parts, Rows
from cleartree.metrics.by_node import largest
from cleartree.metrics.predictions import as_one_part
from cleartree.outcomes.amounts import AmountLearning
from cleartree.outcomes.by_node import routed_in, with_training_figures
from cleartree.outcomes.classes.target import codes_text, named_sides
from cleartree.outcomes.learning import Criterion, Learning, Response
from cleartree.outcomes.losses import Sample
from cleartree.outcomes.survival.hazard import as_counts
from cleartree.outcomes.survival.scoring import Curves, hazards_at, with_life_table
from cleartree.outcomes.two_columns import (
    all_in_memory,
    check_joined,
    column_of_codes,
    joined,
    never_negative,
    poisson_response,
    refuse_as_feature,
    refuse_negative,
    second_column,
)
from cleartree.tree.column import Column
from cleartree.tree.fitted import FittedTree
from cleartree.tree.schema import Target

_LEAST_LEAF = 15
_MOST_CURVES_COMPARED = 12
_CLEARLY_APART = 2.0  # Standard errors.
_FEWEST_AT_RISK = 5
_CENSORED = re.compile(r"0|false|no|n|censor\w*|alive|living|survived|active|none")
_EVENT = re.compile(r"1|true|yes|y|event|dead|death|died|deceased|fail\w*|relapse\w*|recur\w*|churn\w*")
_TIME_NAME = re.compile(
    r"time|duration|tenure|follow.?up|surv|lifetime|(^|[^a-z])(days?|weeks?|months?|years|t|os|[dpr]fs)([^a-z]|$)"
)
_STATUS_NAME = re.compile(
    r"censor|(^|[^a-z])(cens|event|dead|death|died|relapse|churn|churned|arrest)([^a-z]|$)"
    r"|^(|vital|surv\w*|os|[dpr]fs|fu|pg|f|event)[ ._-]?stat(us)?$"
)
_MOST_STATUS_CODES = 3


class SurvivalLearning(Learning):
    criteria: ClassVar[Mapping[str, Criterion]] = {"poisson": AmountLearning.criteria["poisson"]}
    objectives = ("poisson",)
    subject = "a time to an event"
    refuses = (*Learning.refuses, "min_cell")

    @staticmethod
    def check_saved(target: Target) -> None:
        check_joined(target, second_classes=2)

    @staticmethod
    def read_target(source: TargetSource) -> Target | None:
        if (name := second_column(source, "event", ("task",))) is None:
            _note_censoring(source)
            return None
        refuse_as_feature(name, source, "event")
        time = never_negative(source.name, source, "time")
        if not source.profiles[source.name].numbers.high:
            raise DataError(
                f"The time {source.name!r} is 0 in every row. Choose the column of follow-up times."
            )
        column = column_of_codes(name, source, "event", "that says whether each time ended in the event")
        events = _named_events(column, source) or _guessed_events(column, source)
        classes = tuple(int(level in events) for level in column.levels)
        # A later table may have censored rows, though these had none.
        others = 0 if all(classes) else None
        return joined("survival", time, Target(column, (0, 1), ("censored", "event"), classes, others, 1))

    @staticmethod
    def strata(rows: Rows) -> Array:
        return rows.target[:, 1].astype(np.int8)

    def response(self, rows: Parts[Rows]) -> Response:
        whole = all_in_memory(rows, self.subject)
        refuse_negative(self.target, whole)
        if not whole.target[:, 1].any():
            raise DataError("The training rows hold no events, so there is nothing to learn from.")
        response = poisson_response(self, MemoryParts([as_counts(whole)]))
        # One very early event is a huge rate, which a leaf of a row or two would chase.
        least = min(_LEAST_LEAF, max(1, whole.people // 8))
        return replace(
            response,
            least_leaf=max(response.least_leaf, least),
            least_leaf_unpruned=least,
            finish=partial(_with_curves, MemoryParts([whole])),
        )


def _with_curves(
    training: Parts[Rows], tree: FittedTree, rows: Sample | None
) -> tuple[FittedTree, list[str]]:
    placed = routed_in(tree, training)
    whole = as_one_part(placed)
    if rows is None:
        return with_life_table(tree, whole), []
    nodes = with_training_figures(tree.nodes, placed, hazards_at(tree.nodes, whole))
    tree = with_life_table(replace(tree, nodes=nodes), whole)
    return tree, _about_crossing(tree)


def _about_crossing(tree: FittedTree) -> list[str]:
    nodes, curves = tree.nodes, Curves(tree)
    leaves = np.sort(largest(nodes.leaves, nodes.rows, _MOST_CURVES_COMPARED))
    times = np.array([curves[0].time_by_which(share) for share in np.arange(0.025, 1, 0.05)])
    crossing = []
    for first, second in combinations(leaves.tolist(), 2):
        one, other = curves[first], curves[second]
        known = np.minimum(one.people_at(times), other.people_at(times)) >= _FEWEST_AT_RISK
        gap = (one.at(times) - other.at(times))[known]
        margin = _CLEARLY_APART * np.hypot(one.error_at(times), other.error_at(times))[known]
        if (gap > margin).any() and (gap < -margin).any():
            crossing.append(f"{first} and {second}")
    if not crossing:
        return []
    return [
        f"The survival curves cross for leaves {listed(crossing, 3, 'and for')}. One relative hazard cannot "
        "describe that, since the leaf that does better early does worse later. Go by the curves."
    ]


def _named_events(column: Column, source: TargetSource) -> set[str]:
    events, censored = named_sides(column, source.options.columns)
    if not events and not censored:
        return set()
    if not (events := events or set(column.levels) - censored):
        raise DataError(f"There are no events: {flag('negative')} names every value of {column.name!r}.")
    if len(column.levels) > 2:
        rest = [level for level in column.levels if level not in events]
        notice = f"In {column.name!r}, the event is {_codes(sorted(events), 'or')}."
        if rest:
            notice += f" {_codes(rest, 'and')} {'counts' if len(rest) == 1 else 'count'} as censored."
        if len(rest) > 1:
            notice += " If one is a competing event, the curves show survival as if it could not happen."
        source.inference.notices.add(notice)
    return events


def _guessed_events(column: Column, source: TargetSource) -> set[str]:
    name, levels, notices = column.name, column.levels, source.inference.notices
    for words in (column.labels, levels):
        censored = {
            level for level, word in zip(levels, words, strict=False) if _CENSORED.fullmatch(word.lower())
        }
        events = {level for level, word in zip(levels, words, strict=False) if _EVENT.fullmatch(word.lower())}
        if len(censored) == len(levels):
            raise DataError(f"There are no events: {name!r} is {codes_text(column)} in every row.")
        if not column.labels and levels == ("1", "2"):
            notices.add(
                f"{name!r} was read as R reads it: 1 is censored and 2 is the event. "
                f"If 1 is the event, give {flag('positive', 1)}."
            )
            return {"2"}
        if len(levels) <= 2 and (len(events) == 1 or len(censored) == 1):
            events = events if len(events) == 1 else set(levels) - censored
            if "cens" in name.lower() or not all(map(TRUTHS.get, events)) or len(levels) == 1:
                notices.add(
                    f"In {name!r}, {_codes([*events], 'or')} was taken to be the event. "
                    f"If another value is, name it with {flag('positive')}."
                )
            return events
    raise DataError(
        f"Which value of {name!r} is the event? It has {codes_text(column)}. Name the event with "
        f"{flag('positive')}, and the others will count as censored."
    )


def _codes(levels: list[str], joiner: str) -> str:
    return listed([*map(quoted, levels)], 6, joiner)


def _note_censoring(source: TargetSource) -> None:
    roles = source.inference.roles
    if not _TIME_NAME.search(_words(source.name)):
        return
    numbers = (profile := source.profiles[source.name]).numbers
    if (
        numbers.count <= profile.words
        or numbers.low < 0
        or 0 < len(profile.counts or ()) <= _MOST_STATUS_CODES
    ):
        return
    for name in source.inference.info.names:
        # A column that was dropped has not been read, so its name alone must do.
        codes = len(source.profiles[name].counts or ()) if name in source.profiles else 2
        if (
            name not in roles.targets
            and 2 <= codes <= _MOST_STATUS_CODES
            and _STATUS_NAME.search(_words(name))
        ):
            source.inference.notices.add(
                f"{source.name!r} looks like a time to an event, with its status in {name!r}. This tree "
                "takes every time as complete, which is wrong for those that were censored. "
                f"For a survival tree, give {flag('event', name)}."
            )
            return


def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
