"""Which code of a column means the event, and whether a plain target looks like a censored time."""

import re

from cleartree._support.errors import DataError, flag
from cleartree._support.text import listed
from cleartree.data.infer.plan import TargetSource
from cleartree.data.notices import quoted
from cleartree.outcomes.classes.sides import codes_text, named_sides
from cleartree.outcomes.composite.target import (
    check_joined,
    column_of_codes,
    joined,
    never_negative,
    refuse_as_feature,
    second_column,
)
from cleartree.outcomes.protocol.target import TargetReading
from cleartree.tree.column import Column
from cleartree.tree.schema import Target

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


class SurvivalReading(TargetReading):
    @staticmethod
    def check_saved(target: Target) -> None:
        check_joined(target, second_classes=2)

    @staticmethod
    def target(source: TargetSource) -> Target | None:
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


def _named_events(column: Column, source: TargetSource) -> set[str]:
    events, censored = named_sides(column, source.options.columns)
    if not events and not censored:
        return set()
    if not (events := events or set(column.levels) - censored):
        raise DataError(f"There are no events: {flag('negative')} names every value of {column.name!r}.")
    if len(column.levels) > 2:
        rest = [level for level in column.levels if level not in events]
        counts = f" {_codes(rest, 'and')} count{'s' * (len(rest) == 1)} as censored." if rest else ""
        competing = " If one is a competing event, the curves show survival as if it could not happen."
        source.inference.notices.add(
            f"In {column.name!r}, the event is {_codes(sorted(events), 'or')}.{counts}"
            + competing * (len(rest) > 1)
        )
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
            if "cens" in name.lower() or not events <= {"1", "true", "yes"} or len(levels) == 1:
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
