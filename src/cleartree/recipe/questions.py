"""A question as a person gives it: the `at`, `missing` and `others` of a split."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError
from cleartree._support.text import counted
from cleartree.options import is_whole
from cleartree.recipe import Json
from cleartree.recipe.conditions import find_levels, no_such_level, read_cut, spell_cut
from cleartree.tree.column import Column
from cleartree.tree.question import Question

ALONE = "alone"  # Missing values have a branch of their own, which comes last.


def read_question(
    feature: int, column: Column, values: Array, at: object, others: object, absent: list[object] | None
) -> Question:
    """From what a person gave as `at`. Levels that training lacks go in `absent`, or else are refused."""
    items = as_list(at)
    if not column.has_levels:
        if others is not None:
            raise DataError(f"{column.name!r} has no levels, so `others` means nothing for it.")
        cuts = sorted(read_cut(column, item) for item in ([at] if items is None else items))
        if len(set(cuts)) < len(cuts):
            raise DataError(f"Two of the cuts of {column.name!r} are the same.")
        return Question(feature, tuple(cuts))
    if items is None and column.kind == "ordinal":
        last = _codes(column, [at], None)[0]
        groups = [tuple(range(last + 1)), tuple(range(last + 1, len(column.levels)))]
    elif items is None or (items and all(as_list(item) is None for item in items)):
        groups = [_codes(column, items or [at], absent)]
    else:
        groups = [
            _codes(column, [item] if (group := as_list(item)) is None else group, absent) for item in items
        ]
    if not groups:
        return Question(feature)
    if not all(groups):
        raise DataError(f"A branch of {column.name!r} would be empty: it has none of the training levels.")
    listed = np.bincount(np.concatenate(groups), minlength=len(column.levels))
    if listed.max() > 1:
        raise DataError(f"The level {column.levels[listed.argmax()]!r} is in more than one branch.")
    if others is not None:
        return Question(feature, groups=tuple(groups), others=branch_number(others, len(groups), "others"))
    if len(groups) == 1 or not listed.take(values[values >= 0]).all():
        return Question(feature, groups=(*groups, ()), others=len(groups))
    return Question(feature, groups=tuple(groups))


def with_missing(question: Question, given: object) -> Question:
    if isinstance(given, str) and given == ALONE:
        return replace(question, alone=True, missing=None)
    if given is None:
        return question
    return replace(question, alone=False, missing=branch_number(given, question.value_branches, "missing"))


def branch_number(given: object, branches: int, keyword: str) -> int:
    sides = {"left": 0, "right": branches - 1}
    if isinstance(given, str) and given in sides:
        return sides[given]
    if isinstance(given, int | np.integer) and is_whole(given) and 0 <= given < branches:
        return int(given)
    words = "'left', 'right', 'alone'" if keyword == "missing" else "'left', 'right'"
    raise DataError(
        f"`{keyword}` must be {words} or the number of one of the {counted(branches, 'branch', 'branches')}, "
        f"counting from 0, and is {given!r}."
    )


def as_list(given: object) -> list[object] | None:
    if isinstance(given, set | frozenset):
        return sorted(given, key=str)
    if isinstance(given, np.ndarray):
        return list(given) if given.ndim else None
    return list(given) if isinstance(given, Sequence) and not isinstance(given, str | bytes) else None


def _codes(column: Column, levels: Sequence[object], absent: list[object] | None) -> tuple[int, ...]:
    codes = find_levels(column, levels)
    unknown = [level for level, code in zip(levels, codes, strict=True) if code is None]
    if absent is not None:
        absent += unknown
    elif unknown:
        raise no_such_level(column, unknown[0])
    return tuple(sorted({code for code in codes if code is not None}))


def arguments_of(question: Question, column: Column) -> dict[str, Json]:
    """The `at`, `missing` and `others` that give this question."""
    at: list[Json] = [spell_cut(column, cut) for cut in question.cuts]
    at += [[column.levels[code] for code in group] for group in question.groups if group]
    arguments: dict[str, Json] = {"at": at[0] if len(at) == 1 else at}
    if question.alone or question.missing is not None:
        arguments["missing"] = ALONE if question.alone else question.missing
    if question.groups and question.groups[-1]:
        arguments["others"] = question.others
    return arguments
