"""Columns, cuts, levels, nodes and questions as people write them in a step, and as a tree keeps them.

A node is named by its conditions, which mean the same in next year's tree as in this one.
"""

import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, did_you_mean, flag
from cleartree._support.text import counted, listed
from cleartree.data.notation import MICROSECONDS_A_DAY, microseconds_of, plain_text, read_number, spell_number
from cleartree.data.phrases import exact_cell
from cleartree.data.raw import Names
from cleartree.options.declaration import is_whole
from cleartree.recipe import Json, Where, as_list
from cleartree.tree.column import Column
from cleartree.tree.nodes import Nodes
from cleartree.tree.question import Condition, Paths, Question
from cleartree.tree.schema import Schema

_OR_MISSING = " or missing"
_BOUNDS = re.compile(r"(?:>(?!=)(?P<low>[^<]+?))?(?:(?:^|,|and)\s*<=(?P<high>.+))?")


def feature_named(schema: Schema, name: object) -> int:
    names = [column.name for column in schema.features]
    if (found := Names(names, "").find(str(name))) is None:
        hint = did_you_mean(str(name), names) or f" If it was left out, list it in {flag('features')}."
        raise DataError(f"{name!r} is not a column that the tree may use.{hint}")
    return names.index(found)


def read_cut(column: Column, given: object) -> float:
    if column.kind != "date":
        is_number = isinstance(given, str | int | float | np.number) and not isinstance(given, bool)
        # A cut may be written as the column's cells are, such as "$1,200" or "17:30".
        if not is_number or not math.isfinite(cut := read_number(plain_text(str(given), column))):
            raise DataError(f"{column.name!r} holds numbers, so it cannot be cut at {given!r}.")
        return cut
    text = str(given).strip() if isinstance(given, str | date | np.datetime64) else ""
    try:
        microseconds = microseconds_of(datetime.fromisoformat(text))
    except ValueError:
        raise DataError(
            f"{column.name!r} holds dates, so a cut is written like 2024-12-31, and not {given!r}."
        ) from None
    return microseconds if column.storage == "datetime" else microseconds // MICROSECONDS_A_DAY


def spell_cut(column: Column, cut: float) -> str | int | float:
    if column.kind == "date":
        return exact_cell(column, cut)
    return int(cut) if cut.is_integer() and abs(cut) < 2**53 else cut


def find_levels(column: Column, given: Iterable[object]) -> list[int | None]:
    """Each level's code, by its own value or else the codebook's word. None if training had no such level."""
    code_of = {label: code for code, label in enumerate(column.labels) if column.labels.count(label) == 1}
    code_of |= {level: code for code, level in enumerate(column.levels)}
    names = Names(code_of, "")
    return [None if (found := names.find(_as_text(level))) is None else code_of[found] for level in given]


def _as_text(level: object) -> str:
    if isinstance(level, bool | np.bool_):
        return str(level).lower()
    return spell_number(float(level)) if isinstance(level, float | np.floating) else str(level)


# Nodes.


def where_is(paths: Paths, schema: Schema, node: int) -> Where:
    columns = schema.features
    return {columns[at].name: _spell(columns[at], condition) for at, condition in paths.to(node).items()}


def _spell(column: Column, condition: Condition) -> Json:
    if not condition.admits_values:
        return "missing"
    if condition.admits_every_value:
        return "not missing"
    if column.has_levels:
        levels: list[Json] = [column.levels[code] for code in sorted(condition.listed)]
        if column.had_missing and condition.missing != condition.others:
            levels.append(None)
        return {"not": levels} if condition.others else levels
    bounds = [
        f"{sign} {spell_cut(column, bound)}"
        for sign, bound in ((">", condition.low), ("<=", condition.high))
        if math.isfinite(bound)
    ]
    return " and ".join(bounds) + (_OR_MISSING if column.had_missing and condition.missing else "")


def _read(schema: Schema, name: str, given: Json) -> Condition:
    feature = feature_named(schema, name)
    column = schema.features[feature]
    if given in ("missing", "not missing"):
        return Condition(feature, missing=given == "missing", others=given != "missing")
    if column.has_levels:
        others = isinstance(given, Mapping) and list(given) == ["not"]
        inner = given["not"] if isinstance(given, Mapping) and others else given
        levels = inner if isinstance(inner, list | tuple) else [inner]
        codes = find_levels(column, [level for level in levels if level is not None])
        listed = frozenset(code for code in codes if code is not None)
        return Condition(feature, (None in levels) != others, listed=listed, others=others)
    text = given.strip() if isinstance(given, str) else ""
    if not (bounds := _BOUNDS.fullmatch(text.removesuffix(_OR_MISSING))) or not bounds[0]:
        raise DataError(
            f'A condition on {name!r} is written like "<= 25" or "> 25 and <= 50", not {given!r}.'
        )
    low = read_cut(column, bounds["low"]) if bounds["low"] else -math.inf
    high = read_cut(column, bounds["high"]) if bounds["high"] else math.inf
    return Condition(feature, text.endswith(_OR_MISSING), low, high)


def node_where(nodes: Nodes, schema: Schema, where: Where) -> int:
    """The node whose conditions these are.

    Where missing values and unseen levels go matters only if it tells two nodes apart, because it may
    differ from one table to the next.
    """
    wanted = {(found := _read(schema, name, given)).feature: found for name, given in where.items()}
    paths, pending, alike = Paths(nodes), [0], []

    def values_of(condition: Condition) -> Condition:
        column = schema.features[condition.feature]
        if not condition.admits_values:
            return Condition(condition.feature, others=False)
        if not column.has_levels:
            return replace(condition, missing=True)
        return Condition(condition.feature, listed=frozenset(condition.levels(len(column.levels))))

    values = {feature: values_of(condition) for feature, condition in wanted.items()}
    while pending:
        path = paths.to(node := pending.pop())
        if {feature: values_of(condition) for feature, condition in path.items()} == values:
            alike.append((sum(path[at].missing != wanted[at].missing for at in path), node))
        if int(nodes.feature[node]) in wanted:
            pending += [int(nodes.right[node]), int(nodes.left[node])]
    if not alike:
        raise DataError(f"No node has the conditions {json.dumps(where, ensure_ascii=False, default=str)}.")
    return min(alike)[1]


# Questions: the `at`, `missing` and `others` of a split.

ALONE = "alone"  # Missing values have a branch of their own, which comes last.


def read_question(
    feature: int, column: Column, values: Array, at: object, others: object, absent: list[object] | None
) -> Question:
    """From what a person gave as `at`. Levels that training lacks go in `absent`, or else are refused."""
    items = as_list(at)
    if not column.has_levels:
        if others is not None:
            raise DataError(f"{column.name!r} has no levels, so `others` means nothing for it.")
        cuts = sorted(read_cut(column, item) for item in one_or_more(at))
        if len(set(cuts)) < len(cuts):
            raise DataError(f"Two of the cuts of {column.name!r} are the same.")
        return Question(feature, tuple(cuts))
    if items is None and column.kind == "ordinal":
        last = _codes(column, [at], None)[0]
        groups = [tuple(range(last + 1)), tuple(range(last + 1, len(column.levels)))]
    elif items is None or (items and all(as_list(item) is None for item in items)):
        groups = [_codes(column, items or [at], absent)]
    else:
        groups = [_codes(column, one_or_more(item), absent) for item in items]
    if not groups:
        return Question(feature)
    if not all(groups):
        raise DataError(f"A branch of {column.name!r} would be empty: it has none of the training levels.")
    uses = np.bincount(np.concatenate(groups), minlength=len(column.levels))
    if uses.max() > 1:
        raise DataError(f"The level {column.levels[uses.argmax()]!r} is in more than one branch.")
    if others is not None:
        return Question(feature, groups=tuple(groups), others=branch_number(others, len(groups), "others"))
    if len(groups) == 1 or not uses.take(values[values >= 0]).all():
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


def one_or_more(given: object) -> list[object]:
    return [given] if (items := as_list(given)) is None else items


def _codes(column: Column, levels: Sequence[object], absent: list[object] | None) -> tuple[int, ...]:
    codes = find_levels(column, levels)
    unknown = [level for level, code in zip(levels, codes, strict=True) if code is None]
    if absent is not None:
        absent += unknown
    elif unknown:
        hint = did_you_mean(str(unknown[0]), [*column.levels, *column.labels])
        known = f" Its levels are {listed([*map(repr, column.levels)], 12)}."
        raise DataError(f"No training row has the level {unknown[0]!r} in {column.name!r}.{hint or known}")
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
