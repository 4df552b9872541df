"""A split into any number of branches, which a tree keeps as a chain of two-way splits on one column."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError
from cleartree._support.text import counted
from cleartree.learn.assembly import Fork
from cleartree.options.declaration import is_whole
from cleartree.recipe import Json
from cleartree.recipe.conditions import find_levels, no_such_level, read_cut, spell_cut
from cleartree.tree.column import MISSING, Column
from cleartree.tree.nodes import Nodes

ALONE = "alone"  # Missing values have a branch of their own, which comes last.


@dataclass(frozen=True)
class Division:
    """It has cuts or groups. With neither, it only sets missing values apart."""

    feature: int
    cuts: tuple[float, ...] = ()
    groups: tuple[tuple[int, ...], ...] = ()  # The codes of each branch. An empty group is "the rest".
    others: int | None = None  # The branch of the levels that no group lists. None until it is settled.
    missing: int | None = None  # The branch of missing values. None until it is settled.
    alone: bool = False

    @property
    def value_branches(self) -> int:
        return len(self.groups) or len(self.cuts) + 1

    @property
    def branches(self) -> int:
        return self.value_branches + self.alone

    def branch_of(self, column: Column, values: Array) -> Array:
        """Each value's branch, or -1 where that is not settled yet."""
        missing = self.value_branches if self.alone else _or_unsettled(self.missing)
        if not column.has_levels:
            return np.where(np.isnan(values), missing, np.searchsorted(np.array(self.cuts), values))
        others = _or_unsettled(self.others) if self.groups else 0
        table = np.full(len(column.levels) + 2, others)
        for branch, group in enumerate(self.groups):
            table[list(group)] = branch
        table[MISSING] = missing
        return table.take(values)

    def forks(self, weights: Array) -> list[Fork | None]:
        """The chain in preorder, with None for each branch. `weights` are those of the branches.

        What has no branch, or has left the chain already, follows the heavier side, as in any tree.
        """
        chain: list[Fork | None] = [Fork(self.feature, math.inf)] if self.alone else []
        for at in range(self.value_branches - 1):
            heavier_left = bool(weights[at] > weights[at + 1 : self.value_branches].sum())
            missing_left, others_left = (
                heavier_left if branch is None or branch < at else branch == at
                for branch in (self.missing, self.others)
            )
            if self.groups:
                listed = sum(self.groups[at + 1 :], ()) if others_left else self.groups[at]
                fork = Fork(self.feature, math.nan, missing_left, others_left, tuple(sorted(listed)))
            else:
                fork = Fork(self.feature, self.cuts[at], missing_left)
            chain += [fork, None]
        return [*chain, None, None] if self.alone else [*chain, None]

    def arguments(self, column: Column) -> dict[str, Json]:
        """The `at`, `missing` and `others` that give this division."""
        at: list[Json] = [spell_cut(column, cut) for cut in self.cuts]
        at += [[column.levels[code] for code in group] for group in self.groups if group]
        arguments: dict[str, Json] = {"at": at[0] if len(at) == 1 else at}
        if self.alone or self.missing is not None:
            arguments["missing"] = ALONE if self.alone else self.missing
        if self.groups and self.groups[-1]:
            arguments["others"] = self.others
        return arguments


def _or_unsettled(branch: int | None) -> int:
    return -1 if branch is None else branch


def following_weight(weights: Array) -> int:
    """The branch that is reached by taking the heavier side all along a chain."""
    return next((at for at in range(len(weights)) if weights[at] > weights[at + 1 :].sum()), len(weights) - 1)


def read_division(
    feature: int, column: Column, values: Array, at: object, others: object, absent: list[object] | None
) -> Division:
    """From what a person gave as `at`. Levels that training lacks go in `absent`, or else are refused."""
    items = as_list(at)
    if not column.has_levels:
        if others is not None:
            raise DataError(f"{column.name!r} has no levels, so `others` means nothing for it.")
        cuts = sorted(read_cut(column, item) for item in ([at] if items is None else items))
        if len(set(cuts)) < len(cuts):
            raise DataError(f"Two of the cuts of {column.name!r} are the same.")
        return Division(feature, tuple(cuts))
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
        return Division(feature)
    if not all(groups):
        raise DataError(f"A branch of {column.name!r} would be empty: it has none of the training levels.")
    listed = np.bincount(np.concatenate(groups), minlength=len(column.levels))
    if listed.max() > 1:
        raise DataError(f"The level {column.levels[listed.argmax()]!r} is in more than one branch.")
    if others is not None:
        return Division(feature, groups=tuple(groups), others=branch_number(others, len(groups), "others"))
    if len(groups) == 1 or not listed.take(values[values >= 0]).all():
        return Division(feature, groups=(*groups, ()), others=len(groups))
    return Division(feature, groups=tuple(groups))


def with_missing(division: Division, given: object) -> Division:
    if isinstance(given, str) and given == ALONE:
        return replace(division, alone=True, missing=None)
    if given is None:
        return division
    return replace(division, alone=False, missing=branch_number(given, division.value_branches, "missing"))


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


def chain_under(nodes: Nodes, node: int, joints: Array) -> tuple[list[int], list[int]]:
    """The splits and the branches of a node's division. `joints` marks the splits that continue a chain."""
    splits, branches, pending = [], [], [node]
    while pending:
        at = pending.pop()
        if at == node or (joints[at] and nodes.feature[at] == nodes.feature[node]):
            splits.append(at)
            pending += [int(nodes.right[at]), int(nodes.left[at])]
        else:
            branches.append(at)
    return splits, branches


def division_of(nodes: Nodes, splits: Sequence[int], column: Column) -> Division:
    """The division that a chain of splits makes."""
    alone = nodes.threshold[splits[0]] == math.inf
    division, chain = Division(int(nodes.feature[splits[0]]), alone=bool(alone)), list(splits[int(alone) :])
    if not chain:
        return division
    if not alone:
        division = replace(division, missing=int(np.argmax([*nodes.missing_left[chain], True])))
    if not column.has_levels:
        return replace(division, cuts=tuple(nodes.threshold[chain].tolist()))
    codes, others = np.arange(len(column.levels)), int(np.argmax([*nodes.others_left[chain], True]))
    goes_left = [np.isin(codes, nodes.levels(split)) != nodes.others_left[split] for split in chain]
    branch = np.argmax([*goes_left, np.ones(len(codes), bool)], axis=0)
    groups = [tuple(codes[branch == at].tolist()) for at in range(len(chain) + 1)]
    if others == len(chain) and column.kind != "ordinal":
        groups[-1] = ()
    return replace(division, groups=tuple(groups), others=others)
