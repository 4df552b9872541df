"""Trees and test rows for the tests of evaluation."""

from dataclasses import replace

import numpy as np

from cleartree.data.rows import MemoryParts, Rows
from cleartree.tree.column import Column
from tests.trees import random_rows, random_tree, tree_of


def tree_and_rows(seed=0, *, classes=2, leaves=12, rows=400, weighted=False, groups=0, min_cell=0):
    tree = random_tree(seed, classes=classes, leaves=leaves)
    random, test = np.random.default_rng(seed), random_rows(tree, rows, seed, edges=False)
    if classes:
        # Some rows fall in a class that their leaf never saw, as real test rows do.
        strays = random.integers(classes, size=rows, dtype=np.int32)
        test = replace(test, target=np.where(random.random(rows) < 0.1, strays, test.target))
    weight = random.gamma(2, size=rows) if weighted else None
    group = random.integers(groups, size=rows) if groups else None
    return with_training(tree, min_cell=min_cell), replace(test, weight=weight, group=group)


def with_training(tree, **changes):
    return replace(tree, training=replace(tree.training, **changes))


def whole(rows):
    return MemoryParts([rows])


def in_parts(rows, seed=0):
    """Shuffled, in unequal parts, one of them empty."""
    order = np.random.default_rng(seed).permutation(len(rows))
    return MemoryParts([rows.take(part) for part in np.split(order, [1, 1, len(rows) // 3])])


def rows_of(*counts):
    """Rows with x = 0, 1, ..., given the numbers of "no" and of "yes" at each."""
    cells = np.repeat(np.arange(2 * len(counts)), np.ravel(counts))
    return Rows([(cells // 2).astype(float)], (cells % 2).astype(np.int32))


def tree_with(*counts):
    """A leaf for each pair of counts."""
    splits = {"R" * at: {"feature": 0, "threshold": at + 0.5} for at in range(len(counts) - 1)}
    return tree_of([Column("x")], rows_of(*counts), splits)


def leaves_of(tree, rows):
    return tree.apply(rows.features, len(rows))
