"""Reading a time, the status that says how it ended, and an entry, as registries really record them."""

import re
from dataclasses import replace

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import AmbiguityError, Choice, DataError, OptionError, flag, quoted
from cleartree._support.text import listed
from cleartree.data.infer.plan import TargetSource
from cleartree.data.infer.roles import ENTRY_NAME, plain_words
from cleartree.data.notation import LOOSE_TRUTHS
from cleartree.data.values import encode_column
from cleartree.outcomes.classes.target import codes_text, find_levels, named_sides, names_a_side
from cleartree.outcomes.survival.curves import CENSORED, COMPETING, EVENT
from cleartree.outcomes.two_columns import column_of_codes, joined, never_negative, second_column
from cleartree.tree.column import MISSING, Column
from cleartree.tree.schema import BLANK, Target

_EVENT = re.compile(
    r"\b(events?|dead|deaths?|died|deceased|fail\w*|relapse\w*|recur\w*|progress\w*|churn\w*|disease|arrest\w*)\b"
)
_NO_EVENT = re.compile(r"\b(censored|cnsr|alive|living|surviv(ed|es|or|ing)|active|none)\b|^cens\w*$")
_NEGATED = re.compile(r"^(is |has )?(no|not|non|never) |^\w+ free$")
# Ways of leaving that hide the event, and ways that rule it out.
_LOST = re.compile(r"\b(lost|ltfu|withdr\w*|moved|\w*migrat\w*|drop\w*|transfer\w*|end of|ongoing|unknown)\b")
_RULES_OUT = re.compile(r"\b(competing|transplant\w*|discharge\w*)\b")
# Published tables use 1 in columns with these names for either side.
_EITHER_WAY = re.compile(r"\bcens(or|oring)?\b|survival$")
_TIME_NAME = re.compile(
    r"(time|duration|tenure|follow ?up|\b(surv|survival|days|weeks?|months|years|yrs|t|t?stop|os|[dpr]fs))$"
    r"|^(time|tenure|duration)\b|\b(days|weeks|months|years) (to|until)\b"
)
_NO_FOLLOW_UP = re.compile(r"\b(age|per|overtime)\b")
_STATUS_NAME = re.compile(r"\bcens|^(|vital|surv\w*|os|[dpr]fs|fu|pg|f) ?stat(us)?$")
# With these, a word for an event tells of the person at the start: "heart failure", "prior arrest".
_BASELINE = re.compile(r"\b(disease|active|none|heart|renal|prior|previous|history|family|failures)\b")
_MOST_STATUS_CODES = 3
_CLASSES = ("censored", "event", "competing")


def read_survival(source: TargetSource) -> Target | None:
    if (name := second_column(source, "event", ("task",))) is None:
        _refuse_censored_amounts(source)
        return None
    time = never_negative(source.name, source, "time")
    if not source.profiles[source.name].numbers.high:
        raise DataError(f"The time {source.name!r} is 0 in every row. Choose the column of follow-up times.")
    column = column_of_codes(name, source, "event", "that says whether each time ended in the event")
    times, codes = _values(source, time.column), _values(source, column)
    status = _status(column, source, blanks=int(np.sum((codes == MISSING) & ~np.isnan(times))))
    unread = CENSORED if BLANK in status.column.levels else MISSING
    ended = np.array([*status.class_of_level, MISSING, unread])[codes]
    _refuse_blank_times(source, times, ended)
    if (entry := second_column(source, "entry")) is None:
        _refuse_late_entry(source, times)
        return joined("survival", time, status)
    entered = never_negative(entry, source, "entry")
    if entry == name or entered.column.clock != time.column.clock:
        raise OptionError(f"{flag('entry')} must name a time in the same form as {source.name!r}.")
    return joined("survival", time, status, entered)


def _values(source: TargetSource, column: Column) -> Array:
    parts = source.parts.collect(lambda part: encode_column(part.columns[column.name], column, loosely=True))
    return np.concatenate(parts)


# Which code is the event.


def _says_event(text: str) -> bool | None:
    """What the words of a level or of a column's name say, if they say one thing."""
    words = plain_words(text)
    is_event, is_none = bool(_EVENT.search(words)), bool(_NO_EVENT.search(words))
    return None if is_event == is_none else is_event != bool(_NEGATED.search(words))


def _says_yes(text: str) -> bool | None:
    """Of a plain yes or no, or of a code with a word, such as '1: Yes'."""
    halves = (text.lower(), plain_words(text), "".join(re.findall(r"\d", text)))
    return next((LOOSE_TRUTHS[half] for half in halves if half in LOOSE_TRUTHS), None)


def _status(column: Column, source: TargetSource, blanks: int) -> Target:
    chosen, names = source.options.columns, dict(zip(column.levels, column.level_names, strict=True))
    events, censored = named_sides(column, chosen)
    competing = find_levels(column, chosen.competing, "competing")
    if both := sorted(competing & (events | censored)):
        side = "positive" if both[0] in events else "negative"
        raise OptionError(f"{quoted(both[0])} is named in both {flag('competing')} and {flag(side)}.")
    rest = {level: name for level, name in names.items() if level not in events | censored | competing}
    is_plain = names_a_side(chosen)
    if not events and rest:
        events = set(rest) if censored else _guessed_events(column, rest)
        is_plain |= all(LOOSE_TRUTHS.get(level.lower()) for level in events)
    if not events:
        raise DataError(f"There are no events: every value of {column.name!r} is named as something else.")
    rest = {level: name for level, name in rest.items() if level not in events}
    if chosen.competing is None:
        competing = _found_competing(column, rest, has_censored=bool(censored))
    classes = [EVENT if each in events else COMPETING if each in competing else CENSORED for each in names]
    if blanks and CENSORED not in classes:  # Only events were written down.
        labels = (*column.labels, BLANK) if column.labels else ()
        column, classes = replace(column, levels=(*column.levels, BLANK), labels=labels), [*classes, CENSORED]
    kinds, positive = ((CENSORED, EVENT, COMPETING), None) if competing else ((CENSORED, EVENT), EVENT)
    others = None if CENSORED in classes else CENSORED  # A later table may have censored rows.
    status = Target(column, kinds, _CLASSES[: len(kinds)], tuple(classes), others, positive)
    if not is_plain or len(classes) != 2 or competing or BLANK in column.levels:
        options = ["positive", "negative", "competing"] if len(classes) > 2 else ["positive"]
        advice = f"To change that, give {listed([*map(flag, options)], joiner='or')}"
        source.inference.notices.add(f"{status_text(status)} {advice}.")
    return status


def status_text(status: Target) -> str:
    def codes(kind: int) -> str:
        levels = zip(status.column.level_names, status.class_of_level, strict=True)
        return listed([quoted(name) if name else "a blank" for name, own in levels if own == kind], 6, "or")

    said = [f"{codes(EVENT)} is the event"]
    said += [f"{codes(COMPETING)} is a competing event that rules it out"] if codes(COMPETING) else []
    said += [f"{codes(CENSORED)} is censored"] if codes(CENSORED) else []
    return f"In {status.column.name!r}, {listed(said)}."


def _guessed_events(column: Column, names: dict[str, str]) -> set[str]:
    """Words decide first. A yes or no answers the question that the column's name asks."""
    says = {level: _says_event(name) for level, name in names.items()}
    title = plain_words(column.name)
    asks_event = _says_event(column.name)
    is_unclear = _EITHER_WAY.search(title) or (_EVENT.search(title) and _NO_EVENT.search(title))
    if set(says.values()) == {None} and not is_unclear:
        is_one_or_two = set(names) == {"1", "2"}
        if is_one_or_two and asks_event is not False:  # As R reads them.
            return {"2"}
        for level, name in () if is_one_or_two else names.items():
            is_yes = next((each for each in map(_says_yes, (name, level)) if each is not None), None)
            says[level] = None if is_yes is None else is_yes == (asks_event is not False)
    events = {level for level in names if says[level]}
    unread = {level for level in names if says[level] is None}
    if not events and not unread:
        raise DataError(f"There are no events: {column.name!r} is {codes_text(column)} in every row.")
    if len(names) <= 2 and not events and len(unread) < len(names):
        return unread
    others_are_lost = all(_LOST.search(plain_words(names[each])) for each in unread)
    if len(events) == 1 and (len(names) <= 2 or others_are_lost):
        return events
    raise AmbiguityError(
        f"Which value of {column.name!r} is the event? It has {codes_text(column)}.",
        *(Choice(f"take {quoted(names[each])}", {"positive": each}) for each in sorted(events | unread)[:6]),
    )


def _found_competing(column: Column, names: dict[str, str], has_censored: bool) -> set[str]:
    """Among the levels that are not the event. Beside a code for censoring, another number competes."""
    competing, unread = set(), set()
    for level, name in names.items():
        words, says = plain_words(name), _says_event(name)
        if says or _RULES_OUT.search(words):
            competing.add(level)
        elif says is None and not _LOST.search(words) and _says_yes(name) is not False:
            unread.add(level)
    is_censoring_known = has_censored or len(competing | unread) < len(names)
    if has_censored or (is_censoring_known and not any(plain_words(names[level]) for level in unread)):
        return competing | unread
    if not unread or (len(unread) == 1 and not is_censoring_known):
        return competing
    rest, doubtful = sorted(competing | unread), sorted(unread)
    if is_censoring_known:
        choices = [Choice("take them as competing events", {"competing": rest})]
        choices.append(Choice("take them as censored", {"negative": doubtful}))
    else:
        choices = [Choice(f"censor only {quoted(names[each])}", {"negative": each}) for each in doubtful[:6]]
    codes = listed([quoted(names[level]) for level in doubtful], 6, "or")
    raise AmbiguityError(
        f"Rows whose {column.name!r} is {codes} may be censored, or may have had a competing event.",
        *choices,
        otherwise=f"{flag('competing')} lists the codes that compete, and the others are censored.",
    )


# Tables that would give wrong curves.


def _refuse_blank_times(source: TargetSource, times: Array, ended: Array) -> None:
    """Skipping rows with no time does harm if they are mostly those with the event, or mostly the others."""
    sides = {"censored rows": ended == CENSORED, "rows with the event": ended == EVENT}
    blanks = {side: np.isnan(times[own]) for side, own in sides.items() if own.any()}
    if len(blanks) < 2:
        return
    (_, fewer), (side, more) = sorted(blanks.items(), key=lambda each: each[1].mean())
    share = np.append(fewer, more).mean()
    chance = 3 * np.sqrt(share * (1 - share) * (1 / len(fewer) + 1 / len(more)))  # Standard errors.
    if more.sum() >= 3 and more.mean() - fewer.mean() > max(chance, 0.2):
        raise DataError(
            f"{source.name!r} has no time for {more.sum():,} of the {len(more):,} {side}, and without them "
            "the curves would be wrong. Give every row the time of its event or, if it had no event, the "
            "time at which it was last seen."
        )


def _refuse_late_entry(source: TargetSource, times: Array) -> None:
    """Rows that start where others stop are (start, stop) rows, whatever the column is called."""
    roles = source.inference.roles
    for name, profile in source.profiles.items():
        numbers = profile.numbers
        if name in roles.targets or name in roles.special.values() or numbers.count <= 9 * profile.words:
            continue
        is_named = ENTRY_NAME.search(plain_words(name))
        if numbers.low < 0 or (numbers.low and not is_named) or not 0 < numbers.high <= np.nanmax(times):
            continue
        starts = _values(source, source.inference.column(name, profile, "numeric"))
        known = ~np.isnan(starts + times)
        starts, stops = starts[known], times[known]
        # How many starts would come after their stop, if the two had nothing to do with each other.
        by_chance = np.searchsorted(np.sort(stops), starts).sum() / max(len(stops), 1)
        if by_chance < 5 or np.sum(starts > stops) > by_chance / 20:
            continue
        choices = [Choice("follow each row from then", {"entry": name})]
        if _carry_on(starts, stops, is_named=bool(is_named)):
            raise AmbiguityError(
                f"Each row seems to cover the time from {name!r} to {source.name!r}, and to carry on from "
                "another row, so they are not people who were followed from time 0.",
                *choices,
                otherwise="If they are, take that column out of the table.",
            )
        if is_named and name in roles.candidates and name not in roles.pinned:
            raise AmbiguityError(
                f"{name!r} comes before {source.name!r}, and may be when each row came under observation.",
                *choices,
                Choice("follow every row from time 0", {"drop": [name]}),
            )


def _carry_on(starts: Array, stops: Array, *, is_named: bool) -> bool:
    """Whether nearly every row that starts late has a row that stops just then.

    Small whole numbers find such rows by chance. So unless the column is named like a start, that row must be
    the one before, or most of the rows that stop at each such time must be carried on.
    """
    values, starting = np.unique(starts[starts > 0], return_counts=True)
    stopping = np.subtract(*(np.searchsorted(np.sort(stops), values, side) for side in ("right", "left")))
    most_go_on = (starting <= stopping) & (starting >= 0.8 * stopping)
    matched = np.minimum(starting, stopping) if is_named else starting[most_go_on]
    follow = np.sum((starts[1:] == stops[:-1]) & (starts[1:] > 0))
    return bool(max(matched.sum(), follow) >= 0.9 * starting.sum() and np.mean(starts >= stops) < 0.01)


def _refuse_censored_amounts(source: TargetSource) -> None:
    roles, chosen, title = source.inference.roles, source.options.columns, plain_words(source.name)
    if chosen.task or names_a_side(chosen) or len(roles.targets) > 1 or source.name in roles.ordinal:
        return
    profile = source.profiles[source.name]
    has_few_codes = 0 < len(profile.counts or ()) <= _MOST_STATUS_CODES
    is_amount = profile.numbers.count > profile.words and not has_few_codes
    is_named_as_time = _TIME_NAME.search(title) and not _NO_FOLLOW_UP.search(title)
    if not (is_named_as_time and is_amount) or profile.numbers.low < 0:
        return
    used = {source.name, *roles.special.values()}
    others = [name for name in source.inference.info.names if name not in used]
    statuses = [name for name in others if name in source.profiles and _is_status(name, source)]
    found = f"{source.name!r} looks like a time to an event, with its status in"
    if statuses:
        survival = [Choice("allow for censoring", {"event": name}) for name in statuses[:3]]
        raise AmbiguityError(
            f"{found} {listed([*map(repr, statuses[:3])], joiner='or')}.",
            *([] if chosen.treatment else survival),
            Choice("take every time as complete", {"task": "regression"}),
        )
    # A column that was left out has not been read, so its name alone cannot be sure.
    if unread := [name for name in others if name not in source.profiles and _names_status(name)]:
        source.inference.notices.add(
            f"{found} {unread[0]!r}. If some times were censored, give {flag('event', unread[0])}."
        )


def _names_status(name: str) -> bool:
    words = plain_words(name)
    return bool(_STATUS_NAME.search(words)) or (_says_event(name) is not None and not _BASELINE.search(words))


def _is_status(name: str, source: TargetSource) -> bool:
    profile = source.profiles[name]
    if not 0 < len(profile.counts or ()) <= _MOST_STATUS_CODES:
        return False
    levels = source.inference.column(name, profile, "categorical").level_names
    if len(levels) == 1:
        return _names_status(name) and profile.present < profile.rows - profile.absent
    says = set(map(_says_event, levels))
    if says >= {True, False} and not _BASELINE.search(plain_words(" ".join([name, *levels]))):
        return True
    are_codes = set(levels) <= {"0", "1", "2"} or None not in map(_says_yes, levels)
    says_censored = any(plain_words(level).startswith("cens") for level in levels)
    return _names_status(name) and (are_codes or says_censored)
