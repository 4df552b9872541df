"""A target's classes, and which of them is of interest."""

import re
from collections.abc import Sequence
from dataclasses import replace

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, flag
from cleartree.data.infer.column_types import level_counts
from cleartree.data.infer.plan import TargetSource
from cleartree.data.notation import read_number
from cleartree.data.notices import Notices, quoted
from cleartree.options.fit import ColumnOptions
from cleartree.outcomes.classes.sides import names_a_side, note_one_class, two_sides
from cleartree.outcomes.protocol.target import TargetReading
from cleartree.tree.column import Column
from cleartree.tree.schema import Label, Target

MAX_CLASSES = 1_000
_MOST_CODES = 10
_AFFIRMATIVE = ("yes", "true", "1", "y", "positive", "pos")
_MISSING_CODE = re.compile(r"-9+|99+")
_MISSING_LABEL = re.compile(r"missing|unknown|not collected|refused|don.t know", re.IGNORECASE)


def default_positive(names: Sequence[str], counts: Sequence[float]) -> int:
    """Of two classes: yes, true or 1, and otherwise the rarer."""
    folded = [name.casefold() for name in names]
    for word in _AFFIRMATIVE:
        if folded.count(word) == 1:
            return folded.index(word)
    return 0 if counts[0] < counts[1] else 1


def positive_level(column: Column, counts: Sequence[float]) -> int:
    """`default_positive` of a column's two levels. A codebook's yes outranks a code of 1."""
    says_yes = any(label.casefold() in ("yes", "true") for label in column.labels)
    return default_positive(column.labels if says_yes else column.levels, counts)


class ClassReading(TargetReading):
    @staticmethod
    def target(source: TargetSource) -> Target:
        return class_target(source.name, source, source.options.columns)

    @staticmethod
    def as_trained(target: Target, options: ColumnOptions, class_rows: Array, notices: Notices) -> Target:
        """Where the positive class is the rarer one, training rows alone say which that is."""
        if target.positive is None or names_a_side(options):
            return target
        positive = positive_level(target.column, class_rows.tolist())
        notices.add(
            f"The positive class, which sensitivity is about, is {quoted(target.class_names[positive])}. "
            f"To change it, use {flag('positive')}."
        )
        return replace(target, positive=positive)


def class_target(name: str, source: TargetSource, chosen: ColumnOptions) -> Target:
    """`chosen` says which labels are positive and negative."""
    profile, inference = source.listed(name), source.inference
    merging = names_a_side(chosen)
    if profile.counts is None or (len(profile.counts) > MAX_CLASSES and not merging):
        way_out = (
            f"use {flag('task', 'regression')}"
            if profile.numbers.count > profile.words
            else "choose another target"
        )
        raise DataError(
            f"The target {name!r} has more than {MAX_CLASSES:,} classes, which is the limit. "
            f"Merge them with {flag('positive')}, or {way_out}."
        )
    if inference.kind(name, profile) == "numeric" and (profile.words or profile.blanks):
        # Stray text among numeric classes is no class, so its rows are skipped.
        column = inference.with_levels(
            replace(inference.column(name, profile, "numeric"), kind="categorical"), profile
        )
    else:
        column = inference.column(name, profile, "categorical")
    _note_missing_codes(column, inference.notices)
    counts, labels = level_counts(column, profile), _typed_labels(column)
    if merging:
        return two_sides(column, labels, chosen, inference.notices)
    positive = None
    if len(labels) == 1:
        note_one_class(column, inference.notices)
    elif len(labels) > max(2 * _MOST_CODES, profile.present / 2):
        inference.notices.add(
            f"The target {name!r} has {len(labels):,} classes in {profile.present:,} rows, "
            "too many to learn. "
            f"Check that it is the right column, or merge classes with {flag('positive')}."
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


def _note_missing_codes(column: Column, notices: Notices) -> None:
    for level, name in zip(column.levels, column.level_names, strict=True):
        if len(column.levels) <= 3 * _MOST_CODES and (
            _MISSING_CODE.fullmatch(level) or _MISSING_LABEL.search(name)
        ):
            notices.add(
                f"The target's value {quoted(level)} counts as an answer. "
                f"If it means missing, skip its rows with {flag('na', level)}."
            )
