"""Naming a node by its conditions, which mean the same in next year's tree as in this one."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import replace

from cleartree._support.errors import DataError
from cleartree.explain.conditions import Condition, Paths
from cleartree.recipe.cells import feature_named, find_levels, read_cut, spell_cut
from cleartree.recipe.recipe import Json, Where
from cleartree.tree.column import Column
from cleartree.tree.nodes import Nodes
from cleartree.tree.schema import Schema

_OR_MISSING = " or missing"
_BOUNDS = re.compile(r"(?:>(?!=)(?P<low>[^<]+?))?(?:(?:^|,|and)\s*<=(?P<high>.+))?")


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
    return " and ".join(bounds) + _OR_MISSING * (column.had_missing and condition.missing)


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
