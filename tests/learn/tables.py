"""Seeded tables with every awkward kind of column, and a short way to learn from them."""

import numpy as np

from cleartree.data.rows import MemoryParts, Rows
from cleartree.learn.learner import learn
from cleartree.options import Settings
from cleartree.tree.column import Column
from cleartree.tree.schema import Schema, Target

UNORDERED = (4, 5)
ORDINAL = 6


def awkward_table(seed, rows, criterion, classes=2):
    """X as floats (levels as their codes, NaN for missing) and y. Columns 0 and 3 are copies, so they tie."""
    random = np.random.default_rng(seed)
    smooth = random.normal(size=rows)
    X = np.column_stack(
        [
            smooth,
            random.integers(6, size=rows),
            np.where(random.random(rows) < 0.6, 0, random.standard_cauchy(rows).round(1)),
            smooth * 10,
            random.integers(3, size=rows),
            random.integers(5, size=rows),
            random.integers(7, size=rows),
        ]
    )
    score = smooth + 0.3 * X[:, 1] + (X[:, 2] > 0) + X[:, 5] % 2 + 0.2 * X[:, 6] + random.normal(size=rows)
    for column in (1, 2, 5, 6):
        missing = random.random(rows) < 0.15
        X[missing, column] = np.nan
        score += missing * random.normal()
    if criterion in ("gini", "entropy"):
        return X, np.digitize(score, np.quantile(score, np.arange(1, classes) / classes))
    return X, np.maximum(score.round() if seed % 2 else score, 0)


def noisy_table(seed, rows, criterion, classes=2):
    """No column tells of y, so bounds rule out few bins. Some columns lie at the ends of a double's range."""
    random = np.random.default_rng(seed)
    X = random.uniform(-1, 1, (rows, 5)) * [1, 1.7e308, 1e-318, 1, 1]
    X[:, 3] = np.tan(X[:, 3] * np.pi / 2).round(3)
    X[:, 4] = random.integers(3, size=rows)
    X[random.random(rows) < 0.05, 0] = np.nan
    X[:20, 3] = np.inf * np.sign(X[:20, 3] + 1e-9)
    y = random.integers(classes, size=rows) if criterion in ("gini", "entropy") else random.random(rows)
    return X, y


def schema_and_rows(X, y, w=None, unordered=UNORDERED, ordinal=(ORDINAL,), group=None):
    columns, features = [], []
    for index, values in enumerate(X.T):
        if index in unordered or index in ordinal:
            levels = tuple(map(str, range(int(np.nanmax(values)) + 1)))
            columns.append(
                Column(f"x{index}", "ordinal" if index in ordinal else "categorical", "number", levels)
            )
            features.append(np.nan_to_num(values, nan=-1).astype(np.int32))
        else:
            columns.append(Column(f"x{index}"))
            features.append(values)
    target = Target(Column("y"))
    if y.dtype.kind != "f":
        classes = tuple(range(int(y.max()) + 1))
        names = tuple(map(str, classes))
        column = Column("y", "categorical", "number", names)
        target = Target(column, classes, names, classes, positive=1 if len(classes) == 2 else None)
        y = y.astype(np.int32)
    schema = Schema(tuple(columns), target, group=None if group is None else Column("group"))
    return schema, Rows(features, y, w, group)


PLAIN = {"prune": "none", "smoothing": False, "level_guard": False, "whole_cuts": False}


def grow(schema, rows, **settings):
    parts = MemoryParts([rows]) if isinstance(rows, Rows) else rows
    return learn(parts, schema, Settings(**{**PLAIN, **settings})).tree


def rows_at_nodes(tree, rows):
    """For each node, the indices of the rows that reach it."""
    leaf, nodes = tree.apply(rows.features, len(rows)), tree.nodes
    size = 2 * nodes.add_up(nodes.is_leaf * 1) - 1
    return [np.flatnonzero((leaf >= node) & (leaf < node + size[node])) for node in range(len(nodes))]


def assert_same_nodes(a, b, but=()):
    assert a.nodes.arrays().keys() == b.nodes.arrays().keys()
    for name, array in a.nodes.arrays().items():
        if name not in but:
            np.testing.assert_array_equal(array, getattr(b.nodes, name), err_msg=name)


class PartsElsewhere(MemoryParts):
    in_memory = False

    def __init__(self, parts, fetch_bytes):
        super().__init__(parts)
        self.fetch_bytes = fetch_bytes

    def map(self, function, each=None):
        return PartsElsewhere(self.collect(function, each), self.fetch_bytes)
