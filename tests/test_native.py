"""One quick visit to every native loop, on several threads. CI also runs this file under the sanitizers."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from scipy import sparse

from cleartree import _core
from cleartree.tree.nodes import SparseFeatures
from tests.learn.criteria import CRITERIA, NEED_ALL_ROWS
from tests.learn.tables import (
    PartsElsewhere,
    assert_same_nodes,
    awkward_table,
    grow,
    noisy_table,
    schema_and_rows,
)

AVX_512 = 2  # The last of Vectors in native/util/vectors.hpp.


def table(criterion, rows, classes=2, weighted=False):
    X, y = awkward_table(0, rows, criterion, classes)
    X[:, 4] = np.arange(rows) % (300 if rows > 1000 else 3)  # Too many levels for a byte.
    return schema_and_rows(X, y, np.linspace(0.1, 3, rows) if weighted else None)


@pytest.mark.parametrize(
    ("criterion", "classes", "weighted"),
    [
        *((name, 2, False) for name in CRITERIA),
        ("gini", 2, True),
        ("gini", 4, False),
        ("entropy", 4, True),
        ("poisson", 2, True),
    ],
)
def test_growing(criterion, classes, weighted):
    schema, rows = table(criterion, 6000, classes, weighted)
    settings = {
        "criterion": criterion,
        "max_depth": 7,
        "max_leaf_nodes": 25 if weighted else None,
        "level_guard": weighted,
    }
    tree = grow(schema, rows, n_jobs=3, **settings)
    if criterion not in NEED_ALL_ROWS:
        rows = PartsElsewhere([rows.take(part) for part in np.split(np.arange(6000), [0, 2500])], 200_000)
    assert_same_nodes(tree, grow(schema, rows, n_jobs=1, **settings))


@pytest.mark.parametrize("count", [300, 6000], ids=["sorted", "binned"])
@pytest.mark.parametrize(
    ("code", "kind"), [(-2, np.int8), (127, np.int8), (-2, np.int32), (10_000, np.int32)]
)
@pytest.mark.parametrize("row", [7, -1])
def test_a_code_that_is_no_level_is_refused(count, code, kind, row):
    schema, rows = table("gini", count)
    features = list(rows.features)
    features[4] = features[4].astype(kind)
    features[4][row] = code
    with pytest.raises(ValueError, match="level's code"):
        grow(schema, replace(rows, features=features), max_depth=2)


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
def test_zooming(criterion):
    schema, rows = schema_and_rows(*noisy_table(0, 80_000, criterion))
    here, there = (
        grow(schema, table, criterion=criterion, max_depth=2, n_jobs=3)
        for table in (rows, PartsElsewhere([rows], 1))
    )
    assert_same_nodes(here, there)


@pytest.mark.parametrize("settings", [{"prune": "1se", "cv": 3}, {"splitter": "random", "max_features": 2}])
def test_folds_random_cuts_and_prediction(settings):
    schema, rows = table("gini", 2000)
    tree, many = grow(schema, rows, n_jobs=3, **settings), rows.take(np.tile(np.arange(2000), 20))
    reached = np.bincount(tree.apply(many.features, len(many), 3), minlength=len(tree.nodes))
    np.testing.assert_array_equal(reached, 20 * tree.nodes.rows * tree.nodes.is_leaf)


@pytest.mark.parametrize("search", ["lookahead", "optimal"])
@pytest.mark.parametrize(
    ("criterion", "objective"), [("gini", "accuracy"), ("squared_error", "squared_error")]
)
def test_searching(search, criterion, objective):
    schema, rows = table(criterion, 70)
    settings = {"search": search, "objective": objective, "max_depth": 3}
    assert_same_nodes(grow(schema, rows, n_jobs=1, **settings), grow(schema, rows, n_jobs=3, **settings))


def test_level_codes():
    codes, out = np.array([2, -1, 0, 2], np.int16), np.empty(4, np.int8)
    _core.recode(codes, np.array([5, 6, 7, -1], np.int8), out)
    assert (out.tolist(), _core.count_codes(codes, 3).tolist()) == ([7, -1, 5, 7], [1, 0, 2, 1])


@pytest.mark.parametrize(
    ("criterion", "classes"), [("gini", 2), ("gini", 19), ("entropy", 5), ("squared_error", 2)]
)
def test_every_set_of_vector_instructions_gives_the_portable_tree(criterion, classes):
    schema, rows = table(criterion, 6000, classes)
    trees = []
    try:
        for widest in range(_core.limit_vectors(AVX_512) + 1):
            assert _core.limit_vectors(widest) == widest
            trees.append(grow(schema, rows, criterion=criterion, max_depth=5))
    finally:
        _core.limit_vectors(AVX_512)
    for tree in trees[1:]:
        assert_same_nodes(trees[0], tree)


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
def test_subtrees_that_copy_their_codes(criterion):
    """Rows of codes that fill over a megabyte are copied. Growing best first never copies them."""
    X, y = awkward_table(0, 20_000, criterion)
    X[:, 4] = np.arange(len(X)) % 300
    schema, rows = schema_and_rows(np.column_stack([X, np.zeros((len(X), 50))]), y)
    settings = {"criterion": criterion, "max_depth": 7, "n_jobs": 1}
    assert_same_nodes(grow(schema, rows, **settings), grow(schema, rows, max_leaf_nodes=2**7 + 1, **settings))


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error"])
def test_sparse_rows(criterion):
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 200)) * (random.random((300, 200)) < 0.1)
    X[::7, 0], y = np.nan, X[:, :20].sum(axis=1)
    schema, rows = schema_and_rows(X, y, unordered=(), ordinal=())
    kept = replace(rows, features=SparseFeatures(sparse.csr_array(X)))
    tree = grow(schema, kept, criterion=criterion, n_jobs=3)
    assert_same_nodes(tree, grow(schema, rows, criterion=criterion, n_jobs=1))
    np.testing.assert_array_equal(tree.apply(kept.features, 300), tree.apply(rows.features, 300))


@pytest.mark.parametrize("count", [0, 1, 5000])
def test_items_are_numbered_as_a_dict_numbers_them(count):
    random = np.random.default_rng(count)
    items = [bytes(random.choice([0, 255], length).tolist()) for length in random.integers(0, 12, count)]
    ends = np.cumsum([0, *map(len, items)], dtype=np.int64)
    spelled, bounds, codes = _core.distinct_items(np.frombuffer(b"".join(items), np.uint8), ends)
    numbers = {}
    assert codes.tolist() == [numbers.setdefault(item, len(numbers)) for item in items]
    assert [spelled[start:end].tobytes() for start, end in pairwise(bounds)] == list(numbers)


@pytest.mark.parametrize("ends", [[], [-1, 2], [0, 5], [2, 1]])
def test_items_that_lie_outside_their_bytes_are_refused(ends):
    with pytest.raises(ValueError, match="do not match"):
        _core.distinct_items(np.zeros(4, np.uint8), np.array(ends, np.int64))
