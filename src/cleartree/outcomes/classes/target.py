"""A target's classes, and which of them is of interest."""

import re
from collections.abc import Sequence
from dataclasses import replace

from cleartree._support.errors import AmbiguityError, Choice, DataError, Notices, OptionError, flag, quoted
from cleartree._support.text import counted, listed
from cleartree.data.infer.column_types import level_counts, spelled_alike
from cleartree.data.infer.plan import TargetSource, refuse_missing_codes
from cleartree.data.infer.roles import LevelFinder, as_texts, means_missing
from cleartree.data.notation import TRUTHS, read_number
from cleartree.options import ColumnOptions
from cleartree.tree.column import Column
from cleartree.tree.schema import Label, Target

MAX_CLASSES = 1_000
_MOST_CODES = 10
_AFFIRMATIVE = ("yes", "true", "1", "y", "positive", "pos")
_LONGEST_NAME = 24
_NEGATION = re.compile(r"(no|not|non|none|never)\b", re.IGNORECASE)


def default_positive(names: Sequence[str], counts: Sequence[float]) -> int:
    """Of two classes: yes, true or 1, and otherwise the rarer."""
    folded = [name.casefold() for name in names]
    for word in _AFFIRMATIVE:
        if folded.count(word) == 1:
            return folded.index(word)
    return 0 if counts[0] < counts[1] else 1


def positive_level(column: Column, counts: Sequence[float]) -> int:
    """`default_positive` of a column's two levels. A codebook's yes outranks a code of 1."""
    says_yes = any(TRUTHS.get(label.casefold()) for label in column.labels if label.isalpha())
    return default_positive(column.labels if says_yes else column.levels, counts)


def class_target(name: str, source: TargetSource, chosen: ColumnOptions) -> Target:
    """`chosen` says which labels are positive and negative."""
    profile, inference = source.listed(name), source.inference
    merging = names_a_side(chosen)
    if profile.counts is None or (len(profile.counts) > MAX_CLASSES and not merging):
        is_amount = profile.numbers.count > profile.words
        way_out = f"use {flag('task', 'regression')}" if is_amount else "choose another target"
        raise DataError(
            f"The target {name!r} has more than {MAX_CLASSES:,} classes, which is the limit. "
            f"Merge them with {flag('positive')}, or {way_out}."
        )
    if inference.kind(name, profile) == "numeric" and (profile.words or profile.blanks):
        # Stray text among numeric classes is no class, so its rows are skipped.
        column = inference.column(name, profile, "numeric")
        column = inference.with_levels(replace(column, kind="categorical"), profile)
    else:
        column = inference.column(name, profile, "categorical")
    positives, negatives = named_sides(column, chosen)
    if not (positives and negatives):  # Otherwise, rows on neither side are skipped.
        refuse_missing_codes(name, profile, inference.roles, positives | negatives)
    if name not in inference.roles.categorical:
        _refuse_two_spellings(column, positives, negatives)
    _note_missing_codes(column, inference.notices)
    if name in inference.roles.ordinal and not merging:
        column = inference.with_whole_scale(column, profile)
    counts, labels = level_counts(column, profile), _typed_labels(column)
    if merging:
        return _two_sides(column, labels, chosen, inference.notices)
    positive = None
    if len(labels) == 1:
        _note_one_class(column, inference.notices)
    elif len(labels) > max(2 * _MOST_CODES, profile.present / 2) and chosen.task is None:
        raise DataError(
            f"The target {name!r} has {len(labels):,} classes in {profile.present:,} rows, too many to "
            f"learn. Check that it is the right column, merge classes with {flag('positive')}, or insist "
            f"with {flag('task', 'classification')}."
        )
    elif len(labels) == 2:
        positive = positive_level(column, [counts[level] for level in column.levels])
    column = inference.with_order(column, profile)
    return Target(column, labels, column.level_names, tuple(range(len(labels))), None, positive)


def _typed_labels(column: Column) -> tuple[Label, ...]:
    if column.storage == "boolean":
        return tuple(level == "true" for level in column.levels)
    if column.storage != "number":
        return column.levels
    if all(level.lstrip("-").isdecimal() and len(level) < 19 for level in column.levels):
        return tuple(map(int, column.levels))
    numbers = tuple(map(read_number, column.levels))
    if float("inf") in map(abs, numbers):
        raise DataError(f"The target {column.name!r} holds infinity. Correct it, or list it in {flag('na')}.")
    return numbers if len(set(numbers)) == len(numbers) else column.levels


def _refuse_two_spellings(column: Column, positives: set[str], negatives: set[str]) -> None:
    """A letter or two, as in a genotype, may well differ only in case."""
    groups = spelled_alike(column)
    for group in groups:
        sides = {
            (level in positives, level in negatives) if positives or negatives else level for level in group
        }
        if len(sides) > 1 and len(group[0]) > 2:
            named = {"positive": positives, "negative": negatives}
            if len(groups) == 2 and not (positives or negatives):
                named = {"positive": {groups[default_positive([each[0] for each in groups], [0, 0])][0]}}
            merged = {
                side: [level for each in groups if levels.intersection(each) for level in each]
                for side, levels in named.items()
                if levels
            }
            raise AmbiguityError(
                f"In the target {column.name!r}, {listed([*map(quoted, group)], 4)} may be one class.",
                *([Choice("merge them", merged)] if merged else []),
                Choice("keep them apart", {"categorical": [column.name]}),
                otherwise="" if merged else "To merge them, spell them alike.",
            )


def _note_missing_codes(column: Column, notices: Notices) -> None:
    for level, name in zip(column.levels, column.level_names, strict=True):
        if len(column.levels) <= 3 * _MOST_CODES and means_missing(level, name) and not notices.min_cell:
            notices.add(
                f"The target's value {quoted(level)} counts as an answer. "
                f"If it means missing, skip its rows with {flag('na', level)}."
            )


def codes_text(column: Column, most: int = 8) -> str:
    pairs = zip(column.levels, column.level_names, strict=True)
    return listed([quoted(code) if name == code else f"{code} ({name})" for code, name in pairs], most)


def find_levels(column: Column, given: object, option: str) -> set[str]:
    finder, found = LevelFinder(column.levels, column.labels), set[str]()
    for text in finder.cut(as_texts(given)):
        if not (levels := finder.find(text)):
            why = f", because {flag('na')} makes it missing" if text in column.missing_markers else ""
            raise DataError(
                f"{flag(option)} names {quoted(text)}, which is not a value of {column.name!r}{why}. "
                f"Its values are {codes_text(column, 20)}."
            )
        found.update(levels)
    return found


def names_a_side(chosen: ColumnOptions) -> bool:
    return chosen.positive is not None or chosen.negative is not None


def named_sides(column: Column, chosen: ColumnOptions) -> tuple[set[str], set[str]]:
    """The levels that are named as positive, and those named as negative."""
    positives = find_levels(column, chosen.positive, "positive")
    negatives = find_levels(column, chosen.negative, "negative")
    if both := sorted(positives & negatives):
        raise OptionError(f"{quoted(both[0])} is named in both {flag('positive')} and {flag('negative')}.")
    return positives, negatives


def _note_one_class(column: Column, notices: Notices) -> None:
    notices.add(
        f"The target {column.name!r} has one class, {quoted(column.level_names[0])}, so the tree is one leaf."
    )


def _two_sides(column: Column, labels: tuple[Label, ...], chosen: ColumnOptions, notices: Notices) -> Target:
    positives, negatives = named_sides(column, chosen)
    rest = [level for level in column.levels if level not in positives | negatives]
    if not positives and not negatives:
        raise OptionError(f"{flag('positive')} or {flag('negative')} must name at least one value.")
    if not rest and not (positives and negatives):
        if len(labels) == 1:
            _note_one_class(column, notices)
            return Target(column, labels, column.level_names, (0,))
        raise OptionError(f"Every value of {column.name!r} is on one side. Leave some for the other class.")
    if rest and positives and negatives:
        which = "anything else" if notices.min_cell else listed([*map(quoted, rest)], 6, "or")
        notices.add(f"Rows whose {column.name!r} is {which} are on neither side, and are skipped.")
        kept = [at for at, level in enumerate(column.levels) if level not in rest]
        labels = tuple(labels[at] for at in kept)
        column = replace(
            column,
            levels=tuple(column.levels[at] for at in kept),
            labels=tuple(column.labels[at] for at in kept if column.labels),
            missing_markers=(*column.missing_markers, *(() if notices.min_cell else rest)),
        )
    is_positive = [level in positives if positives else level not in negatives for level in column.levels]
    if len(labels) == 2:
        return Target(column, labels, column.level_names, (0, 1), None, is_positive.index(True))

    unnamed = None if positives and negatives else int(not positives)
    classes = _class_labels(_by_side(column.levels, is_positive), unnamed)
    members = _by_side(column.level_names, is_positive)
    names = _readable_names(members, unnamed)
    shown = [
        "all others" if side == unnamed and notices.min_cell else listed(members[side], 6, "or")
        for side in (0, 1)
    ]
    notices.add(
        f"{counted(len(labels), 'value')} of {column.name!r} were merged into two classes. "
        f"Positive: {shown[1]}. Negative: {shown[0]}."
    )
    return Target(column, classes, names, tuple(map(int, is_positive)), unnamed, 1)


def _by_side(words: Sequence[str], is_positive: Sequence[bool]) -> list[list[str]]:
    return [[word for word, own in zip(words, is_positive, strict=True) if own == side] for side in (0, 1)]


def _class_labels(members: Sequence[Sequence[str]], unnamed: int | None) -> tuple[str, ...]:
    """What `predict` gives for the negative and the positive class, such as '0' and 'not 0'."""
    names = [listed(side, 5, "or") for side in members]
    if unnamed is not None and len(members[unnamed]) > 1:
        names[unnamed] = _negated(names[1 - unnamed])
    return _told_apart(names)


def _readable_names(members: Sequence[Sequence[str]], unnamed: int | None) -> tuple[str, ...]:
    """What a reader sees of two merged classes, such as 'No prior episodes' and 'Any prior episodes'."""
    names = [listed(side, 5, "or") for side in members]
    for side, name in enumerate(names):
        if len(name) > _LONGEST_NAME and len(members[side]) > 2:
            names[side] = listed(members[side], 1, "or")
    if unnamed is not None and len(members[unnamed]) > 1:
        other, is_single = names[1 - unnamed], len(members[1 - unnamed]) == 1
        if is_single and other[:3] in ("No ", "no ") and not any(map(_NEGATION.match, members[unnamed])):
            names[unnamed] = ("Any" if other[0] == "N" else "any") + other[2:]
        else:
            names[unnamed] = _negated(other)
    return _told_apart(names)


def _negated(name: str) -> str:
    return f"other than {name}" if _NEGATION.match(name) else f"not {name}"


def _told_apart(names: Sequence[str]) -> tuple[str, ...]:
    return tuple(names) if names[0] != names[1] else ("negative", "positive")
