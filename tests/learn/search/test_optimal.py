"""The optimal search against an enumeration of every tree."""

import numpy as np
import pytest

from cleartree.tree.nodes import Stop
from tests.learn.search.oracle import grow, least_loss, random_table, table_of, tree_loss
from tests.rounds import first_quick

OBJECTIVES = ["accuracy", "brier", "squared_error", "balanced_accuracy", "log_loss", "cost"]
COLUMNS = {
    "numeric": (["numeric"] * 2, False),
    "numeric with gaps": (["numeric"] * 2, True),
    "categorical": (["categorical"] * 2, False),
    "categorical with gaps": (["categorical"] * 2, True),
    "ordinal with gaps": (["ordinal"] * 2, True),
    "mixed": (["categorical", "numeric", "ordinal"], True),
}
# Rows, depth, leaves and least rows in a leaf. The larger tables have bins that must be reopened.
LIMITS = [(120, 1, 2, 20), (60, 2, 4, 1), (50, 2, 3, 6), (20, 3, 8, 1), (20, 3, 5, 2), (12, 4, 6, 1)]


@pytest.mark.parametrize("columns", COLUMNS)
@pytest.mark.parametrize("objective", first_quick(OBJECTIVES, 3))
def test_the_optimum_is_the_least_loss_of_all_trees(objective, columns):
    kinds, missing = COLUMNS[columns]
    for index, (size, depth, leaves, min_rows) in enumerate(LIMITS):
        seed = [OBJECTIVES.index(objective), list(COLUMNS).index(columns), index]
        rng = np.random.default_rng(seed)
        classes = 0 if objective == "squared_error" else int(rng.integers(2, 5))
        table = random_table(seed, size, kinds, classes, weighted=rng.random() < 0.5, missing=missing)
        costs, options = None, {"objective": objective}
        if objective == "cost":
            costs = rng.integers(1, 9, (classes, classes)) * (1 - np.eye(classes))
            options = {"costs": {(str(a), str(p)): cost for (a, p), cost in np.ndenumerate(costs) if a != p}}
        limits = {"max_depth": depth, "max_leaf_nodes": leaves, "min_samples_leaf": min_rows}
        tree = grow(table, search="optimal", **limits, **options).tree

        assert tree.training.proved_optimal
        nodes = tree.nodes
        assert nodes.depth.max() <= depth and len(nodes.leaves) <= leaves and nodes.rows.min() >= min_rows
        best = least_loss(table, objective, depth, leaves, min_rows, costs)
        assert tree_loss(table, tree, objective, costs) == pytest.approx(best, rel=1e-9, abs=1e-9)


@pytest.mark.parametrize("seed", range(12))
def test_the_proof_needs_no_good_tree_to_start_from(seed, monkeypatch):
    """Lookahead is so often optimal on a small table that it could hide a bound that cuts too much."""
    from cleartree.learn import search

    monkeypatch.setattr(search.Searcher, "_look_ahead", lambda *_: [(np.inf, [None])])
    objective, classes = [("accuracy", 3), ("brier", 2), ("squared_error", 0)][seed % 3]
    size, depth, leaves, min_rows = [(90, 2, 4, 1), (60, 2, 3, 8), (22, 3, 8, 1), (22, 3, 6, 3)][seed % 4]
    table = random_table(seed, size, ["numeric", "categorical", "numeric"], classes, missing=seed > 5)
    limits = {"max_depth": depth, "max_leaf_nodes": leaves, "min_samples_leaf": min_rows}
    tree = grow(table, search="optimal", objective=objective, **limits).tree
    assert tree_loss(table, tree, objective) == pytest.approx(
        least_loss(table, objective, depth, leaves, min_rows)
    )


def test_with_no_limit_it_picks_a_depth_and_says_so():
    learned = grow(random_table(0, 200, ["numeric"] * 2, 2), search="optimal")
    assert learned.tree.nodes.depth.max() == 3 and learned.tree.training.proved_optimal
    assert Stop.MAX_DEPTH in learned.tree.nodes.stop
    assert "limited to depth 3" in learned.notices[0]


def test_at_the_time_limit_it_gives_its_best_tree_and_no_proof():
    table = random_table(0, 1500, ["numeric"] * 8, 3)
    learned = grow(table, search="optimal", max_depth=6, time_limit=0.2)
    assert not learned.tree.training.proved_optimal
    assert "time limit of 0.2 s" in learned.notices[0]
    assert tree_loss(table, learned.tree, "brier") <= tree_loss(table, grow(table, max_depth=6).tree, "brier")


@pytest.mark.parametrize(
    ("classes", "depth", "guard", "proved"),
    [(2, 1, False, True), (2, 1, True, False), (3, 1, False, False), (2, 2, False, False)],
)
def test_untried_subsets_of_levels_void_the_proof(classes, depth, guard, proved):
    table = random_table(0, 400, ["categorical", "numeric"], classes, levels=30)
    learned = grow(table, search="optimal", max_depth=depth, level_guard=guard)
    assert learned.tree.training.proved_optimal == proved
    assert any("'x0' can be divided in too many ways" in notice for notice in learned.notices) != proved


def test_a_perfect_tree_is_proved_whatever_the_limits():
    levels = np.arange(200, dtype=np.int16) % 40
    tree = grow(table_of([levels], levels % 3, ["categorical"]), search="optimal", max_depth=1000).tree
    assert tree.training.proved_optimal and len(tree.nodes.leaves) == 3


def test_a_small_cache_changes_no_loss():
    table = random_table(1, 60, ["ordinal"] * 4, 3)
    roomy, tight = (
        grow(table, search="optimal", max_depth=4, memory_limit=limit).tree for limit in (None, 60_000)
    )
    assert tight.training.proved_optimal
    assert tree_loss(table, tight, "brier") == pytest.approx(tree_loss(table, roomy, "brier"))


@pytest.mark.parametrize("options", [{"prune": "1se"}, {"prune": "holdout"}, {"smoothing": 5}])
def test_a_tree_changed_from_the_optimum_is_not_called_optimal(options):
    rng = np.random.default_rng(0)
    x = rng.random((2, 300))
    table = table_of(x, (x[0] > 0.5) ^ (rng.random(300) < 0.2))
    learned = grow(table, search="optimal", max_depth=2, **options)
    assert not learned.tree.training.proved_optimal
    assert learned.notices


def test_an_outlier_that_drowns_the_other_rows_voids_the_proof():
    x = np.arange(40.0)
    table = table_of([x], np.append(np.sqrt(x[:-1]), 1e9))
    learned, greedy = grow(table, search="optimal", max_depth=3), grow(table, max_depth=3).tree
    assert not learned.tree.training.proved_optimal and "rounding" in learned.notices[0]
    assert tree_loss(table, learned.tree, "squared_error") == tree_loss(table, greedy, "squared_error")
