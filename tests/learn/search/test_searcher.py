"""What holds for both searches."""

import signal
from dataclasses import replace

import numpy as np
import pytest

import cleartree
from cleartree._support.errors import OptionError
from cleartree._support.runtime import listening
from cleartree.data.rows import MemoryParts
from cleartree.learn.learner import learn
from cleartree.options import Settings
from tests.learn.search.oracle import grow, random_table, table_of, tree_loss

both = pytest.mark.parametrize("search", ["lookahead", "optimal"])
MIXED = ["numeric", "categorical", "numeric", "ordinal"]


def assert_same_splits(tree, other):
    for name in ("left", "feature", "threshold", "missing_left", "level_codes"):
        np.testing.assert_array_equal(getattr(tree.nodes, name), getattr(other.nodes, name))


@both
@pytest.mark.parametrize("prune", ["none", "1se"])
def test_xor_is_found_among_twenty_noise_columns(search, prune):
    x = np.random.default_rng(0).random((22, 600))
    table = table_of(x, (x[7] > 0.5) ^ (x[19] > 0.5))
    tree = grow(table, search=search, max_depth=2, prune=prune).tree
    assert tree.used_features == (7, 19) and tree_loss(table, tree, "accuracy") <= 2
    assert tree.training.search == search and tree.training.proved_optimal == (search == "optimal")
    assert tree_loss(table, grow(table, max_depth=2).tree, "accuracy") > 150


@pytest.mark.parametrize("seed", range(24))
def test_lookahead_keeps_to_its_limits_and_is_never_worse_than_greedy(seed):
    objective, classes = [("accuracy", 2), ("brier", 4), ("squared_error", 0), ("log_loss", 3)][seed % 4]
    table = random_table(seed, 250, MIXED, classes, weighted=seed % 5 < 2, missing=seed % 2, levels=9)
    limits = [
        {"max_depth": 1},
        {"max_depth": 4},
        {"max_leaf_nodes": 7, "min_samples_leaf": 15},
        {"max_leaf_nodes": 12, "max_depth": 5, "level_guard": True},
        {"min_samples_leaf": 4},
        {},
    ][seed // 4]
    tree, greedy = (
        grow(table, search=name, objective=objective, **limits).tree for name in ("lookahead", "greedy")
    )
    assert tree.nodes.depth.max() <= limits.get("max_depth", 250)
    assert len(tree.nodes.leaves) <= limits.get("max_leaf_nodes", 250)
    assert tree.nodes.rows.min() >= limits.get("min_samples_leaf", 1)
    assert tree_loss(table, tree, objective) <= tree_loss(table, greedy, objective) + 1e-9
    assert not tree.training.proved_optimal


def test_lookahead_closes_most_of_the_gap_to_the_optimum():
    losses = np.zeros(3)
    for seed in range(5):
        table = random_table(seed, 300, MIXED, 3)
        trees = [grow(table, search=name, max_depth=3).tree for name in ("greedy", "lookahead", "optimal")]
        losses += [tree_loss(table, tree, "brier") for tree in trees]
    greedy, lookahead, optimal = losses
    assert greedy - lookahead > 0.8 * (greedy - optimal) > 0


@both
@pytest.mark.parametrize(("objective", "classes"), [("accuracy", 2), ("squared_error", 0)])
def test_threads_and_row_order_change_nothing(search, objective, classes):
    table = random_table(3, 200, MIXED, classes, weighted=not classes, missing=True)
    options = {"search": search, "objective": objective, "max_depth": 3}
    tree = grow(table, n_jobs=1, **options).tree
    shuffled = replace(table, rows=table.rows.take(np.random.default_rng(0).permutation(200)))
    assert_same_splits(tree, grow(shuffled, n_jobs=3, **options).tree)


@both
@pytest.mark.parametrize("classes", [0, 3])
def test_weights_are_copies(search, classes):
    table = random_table(4, 80, MIXED, classes, missing=True)
    copies = np.random.default_rng(0).integers(1, 4, 80)
    weighted = replace(table, rows=replace(table.rows, weight=copies.astype(float)))
    repeated = replace(table, rows=table.rows.take(np.repeat(np.arange(80), copies)))
    assert_same_splits(*(grow(rows, search=search, max_depth=3).tree for rows in (weighted, repeated)))


@both
def test_awkward_tables(search):
    def fitted(x, y):
        return grow(table_of([np.array(x, float)], np.array(y)), search=search, max_depth=2).tree.nodes

    assert len(fitted([1], [0])) == len(fitted([1, 1], [0, 1])) == len(fitted([0, 1, 2], [3.3] * 3)) == 1
    assert fitted([1, 2, 3, 4], 1e9 + np.array([0, 0, 1, 1])).threshold[0] == 2.5
    assert fitted([1, 2, 3, 4], [1e-200, 1e-200, 3e-200, 3e-200]).threshold[0] == 2.5
    assert fitted([np.nan, np.nan, 5, 7], [2.0, 2, 8, 8]).threshold[0] == np.inf


@both
def test_cross_validation_finds_the_size_and_ignores_a_column_of_many_random_levels(search):
    rng = np.random.default_rng(0)
    x, levels = rng.random(2000), rng.integers(500, size=2000).astype(np.int16)
    table = table_of([levels, x], (x > 0.5) ^ (rng.random(2000) < 0.25), ["categorical", "numeric"])
    tree = grow(table, search=search, max_leaf_nodes=5, prune="1se", level_guard=True, cv=4).tree
    assert tree.used_features == (1,) and len(tree.nodes.leaves) == 2
    assert [size.leaves for size in tree.training.sizes] == [1, 2, 3, 4, 5]


@both
@pytest.mark.parametrize(
    "options",
    [
        {"objective": "absolute_error"},
        {"criterion": "absolute_error"},
        {"splitter": "random"},
        {"max_features": 1},
        {"min_samples_split": 10},
        {"min_weight_fraction_leaf": 0.1},
        {"min_impurity_decrease": 0.1},
        {"ccp_alpha": 0.1},
        {"costs": {"fn": 5, "fp": 1}, "objective": "balanced_accuracy"},
        {"memory_limit": 100},
    ],
    ids=lambda options: next(iter(options)),
)
def test_what_a_search_cannot_honour_is_refused_by_name(search, options):
    classes = 2 if "costs" in options else 0
    with pytest.raises(OptionError, match=next(iter(options))):
        grow(random_table(0, 40, ["numeric"] * 2, classes), search=search, **options)


@pytest.mark.parametrize(
    "options",
    [{"monotonic_cst": [1, 0]}, {"first_split": "x1"}, {"min_cell": 5}],
    ids=lambda each: next(iter(each)),
)
def test_what_no_proof_covers_is_refused_by_name(options):
    with pytest.raises(OptionError, match=next(iter(options))):
        grow(random_table(0, 40, ["numeric"] * 2, 2), search="optimal", **options)


def test_rows_that_are_not_in_memory_are_refused():
    table = random_table(0, 40, ["numeric"], 2)
    parts = MemoryParts([table.rows])
    parts.in_memory = False
    with pytest.raises(OptionError, match="all rows in memory"):
        learn(parts, table.schema, Settings(search="lookahead"))


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="It needs a timer signal.")
def test_ctrl_c_ends_a_search_that_would_never_finish():
    def interrupt_soon(step):
        if "every tree of depth 4" in step:
            signal.setitimer(signal.ITIMER_REAL, 0.05)

    table = random_table(0, 300, ["numeric"] * 5, 3)
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with listening(interrupt_soon), pytest.raises(KeyboardInterrupt):
            grow(table, search="optimal", max_depth=5, n_jobs=2)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


@both
def test_the_whole_job_and_the_estimators_give_ordinary_models(search):
    pandas = pytest.importorskip("pandas")
    rng = np.random.default_rng(0)
    frame = pandas.DataFrame({"dose": rng.random(400), "ward": rng.choice(list("abcd"), 400)})
    ill = (frame["dose"] > 0.5) ^ frame["ward"].isin(["a", "d"])
    result = cleartree.fit(
        frame.assign(ill=ill), "ill", search=search, cutoff=0.4, max_leaf_nodes=4, test_size=0.2
    )
    assert result.model.n_leaves == 4 and (result.model.predict(frame) == ill).mean() > 0.98
    estimator = cleartree.DecisionTreeRegressor(search=search, max_depth=2).fit(frame, ill * 2.5)
    assert estimator.score(frame, ill * 2.5) == 1
    assert estimator.model_.proved_optimal == (search == "optimal")
