"""Small seeded tables, and the least loss of any tree on them, found by trying every tree."""

from dataclasses import dataclass
from functools import cache
from itertools import combinations

import numpy as np

from cleartree.data.rows import MemoryParts, Rows
from cleartree.learn.learner import learn
from cleartree.options import Settings
from cleartree.tree.column import MISSING, Column
from cleartree.tree.schema import Schema, Target


@dataclass
class Table:
    rows: Rows
    schema: Schema


def grow(table, **options):
    plain = {"prune": "none", "smoothing": False, "level_guard": False, "whole_cuts": False, "n_jobs": 1}
    return learn(MemoryParts([table.rows]), table.schema, Settings(**plain | options))


def table_of(features, target, kinds=None, weight=None):
    kinds = kinds or ["numeric"] * len(features)
    columns = tuple(
        Column(f"x{j}", kind, levels=() if kind == "numeric" else tuple(map(str, range(values.max() + 1))))
        for j, (values, kind) in enumerate(zip(features, kinds, strict=True))
    )
    if target.dtype.kind == "f":
        return Table(Rows(list(features), target, weight), Schema(columns, Target(Column("y"))))
    count = max(2, int(target.max()) + 1)
    names = tuple(map(str, range(count)))
    column = Column("y", "categorical", levels=names)
    goal = Target(column, names, names, tuple(range(count)), positive=1 if count == 2 else None)
    return Table(Rows(list(features), target.astype(np.int32), weight), Schema(columns, goal))


def random_table(seed, size, kinds, classes, *, weighted=False, missing=False, levels=4):
    """With no classes, the target is a number. It has some signal, so that bounds have something to cut."""
    rng = np.random.default_rng(seed)
    features, signal = [], rng.normal(size=size)
    for kind in kinds:
        values = rng.integers(rng.choice([6, 1000]) if kind == "numeric" else levels, size=size)
        signal += np.sin(values / (values.max() + 1) * rng.uniform(2, 12))
        absent = rng.random(size) < 0.15 * missing
        if kind == "numeric":
            features.append(np.where(absent, np.nan, values / 8))
        else:
            features.append(np.where(absent, MISSING, values).astype(np.int16))
    target = signal.argsort().argsort() * classes // size if classes else signal
    return table_of(features, target, kinds, rng.uniform(0.2, 3, size) if weighted else None)


def leaf_loss(table, inside, objective, costs=None):
    target = table.rows.target[inside]
    weights = np.ones(len(table.rows)) if table.rows.weight is None else table.rows.weight
    weight = weights[inside]
    if objective == "squared_error":
        return weight @ (target - weight @ target / weight.sum()) ** 2
    sums = np.bincount(target, weight, len(table.schema.target.classes))
    if costs is not None:
        return (sums @ costs).min()
    if objective == "balanced_accuracy":
        sums = sums / np.bincount(table.rows.target, weights)
    if objective == "brier":
        return sums @ (1 - sums / sums.sum())
    if objective == "log_loss":
        return -sums[sums > 0] @ np.log(sums[sums > 0] / sums.sum())
    return sums.sum() - sums.max()


def tree_loss(table, tree, objective, costs=None):
    leaves = tree.apply(table.rows.features, len(table.rows))
    return sum(leaf_loss(table, leaves == leaf, objective, costs) for leaf in np.unique(leaves))


def every_split(table):
    """The rows that each possible question sends left, as the bits of an integer."""
    found = set()
    for values, column in zip(table.rows.features, table.schema.features, strict=True):
        absent = np.isnan(values) if column.kind == "numeric" else values == MISSING
        seen = np.unique(values[~absent])
        if column.kind == "categorical":
            sides = [np.isin(values, some) for k in range(len(seen)) for some in combinations(seen, k + 1)]
        else:
            sides = [(values <= value) & ~absent for value in seen]
        for side in sides:
            found |= {sum(1 << int(row) for row in np.flatnonzero(left)) for left in (side, side | absent)}
    return found


def least_loss(table, objective, depth, leaves, min_rows=1, costs=None):
    size, splits = len(table.rows), every_split(table)

    @cache
    def alone(rows):
        inside = np.unpackbits(
            np.frombuffer(rows.to_bytes(size // 8 + 1, "little"), np.uint8), bitorder="little"
        )
        return leaf_loss(table, inside[:size].astype(bool), objective, costs)

    @cache
    def best(rows, depth, leaves):
        losses = [alone(rows)]
        if depth and leaves > 1:
            most = 2 ** (depth - 1)
            shares = range(max(1, min(most, leaves - most)), min(most, leaves - 1) + 1)
            for left in {rows & split for split in splits}:
                if min(left.bit_count(), (rows ^ left).bit_count()) >= min_rows:
                    losses += [
                        best(left, depth - 1, k) + best(rows ^ left, depth - 1, leaves - k) for k in shares
                    ]
        return min(losses)

    return best((1 << size) - 1, depth, leaves)
