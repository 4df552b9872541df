import numpy as np
import pytest

from cleartree.learn import grower, plan
from cleartree.tree.checks import check_tree
from cleartree.tree.nodes import Stop
from tests.learn import oracle
from tests.learn.criteria import CRITERIA, NEED_ALL_ROWS
from tests.learn.tables import (
    UNORDERED,
    PartsElsewhere,
    assert_same_nodes,
    awkward_table,
    grow,
    rows_at_nodes,
    schema_and_rows,
)
from tests.rounds import first_quick

ADDITIVE = [name for name in CRITERIA if name not in NEED_ALL_ROWS]


def weights(kind, rows, seed):
    random = np.random.default_rng(seed)
    return {None: None, "whole": random.integers(1, 5, rows) * 1.0, "real": random.lognormal(0, 2, rows)}[
        kind
    ]


def check_against_oracle(criterion, X, y, w, leaf=1, **settings):
    schema, rows = schema_and_rows(X, y, w)
    tree = grow(schema, rows, criterion=criterion, min_samples_leaf=leaf, **settings)
    check_tree(tree)
    nodes, w = tree.nodes, np.ones(len(y)) if w is None else w
    members = rows_at_nodes(tree, rows)
    for node, at in enumerate(members):
        whole = oracle.loss(criterion, y[at], w[at])
        assert nodes.rows[node] == len(at)
        assert nodes.impurity[node] * nodes.weight[node] == pytest.approx(whole, rel=1e-9, abs=1e-10)
        if nodes.stop[node] in (Stop.MAX_DEPTH, Stop.PURE):
            assert nodes.stop[node] != Stop.PURE or len(set(y[at])) == 1
            continue
        best = oracle.best_of_each_column(
            criterion, X[at], y[at], w[at], UNORDERED, lambda left: min(left.sum(), (~left).sum()) >= leaf
        )
        assert nodes.is_leaf[node] == (not best)
        if not best:
            continue
        top = max(gain for gain, _ in best.values())
        column = next(column for column, (gain, _) in best.items() if gain >= top - 1e-12 * whole)
        left = np.isin(at, members[nodes.left[node]])
        gain = whole - sum(oracle.loss(criterion, y[at][side], w[at][side]) for side in (left, ~left))
        assert gain == pytest.approx(top, abs=1e-10 * whole)
        assert nodes.feature[node] == column
        if column not in UNORDERED:
            np.testing.assert_array_equal(left, best[column][1])
        rivals = sorted((max(gain, 0) for other, (gain, _) in best.items() if other != column), reverse=True)
        recorded = nodes.rival_gain[node][nodes.rival_feature[node] >= 0] * nodes.weight[node]
        assert recorded == pytest.approx(rivals[:3], abs=1e-9 * whole)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("weighting", [None, "whole", "real"])
@pytest.mark.parametrize("seed", first_quick(range(4), 2))
def test_every_split_of_a_small_tree_is_the_best(criterion, weighting, seed):
    X, y = awkward_table(seed, 60, criterion, classes=2 + seed // 2 * 2)
    check_against_oracle(criterion, X, y, weights(weighting, 60, seed), leaf=[1, 1, 4, 2][seed])


@pytest.mark.parametrize(("seed", "weighting"), list(enumerate([None, "whole", "real", None])))
def test_the_bound_on_absolute_error_rules_out_no_winner_or_runner_up(monkeypatch, seed, weighting):
    random = np.random.default_rng(seed)
    X, y = awkward_table(seed, 150, "absolute_error")
    # Near copies of the target come close to each other and to their bounds.
    near = y[:, None] + random.normal(size=(150, 12)) * np.geomspace(0.3, 3, 12)
    X = np.hstack([X, np.where(random.random(near.shape) < 0.1 * seed, np.nan, near)])
    w = weights(weighting, 150, seed)
    check_against_oracle("absolute_error", X, y, w, max_depth=3)
    checked = grow(*schema_and_rows(X, y, w), criterion="absolute_error", max_depth=3).nodes
    monkeypatch.setattr(plan, "_RIVAL_DEPTHS", {False: (0, 0)})
    alone = grow(*schema_and_rows(X, y, w), criterion="absolute_error", max_depth=3).nodes
    for name in ("feature", "threshold", "missing_left"):
        np.testing.assert_array_equal(getattr(alone, name), getattr(checked, name))


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize(("seed", "weighting", "classes", "leaf"), [(0, None, 2, 1), (1, "real", 3, 300)])
def test_every_split_is_the_best_where_bins_are_reopened(criterion, seed, weighting, classes, leaf):
    X, y = awkward_table(seed, 1600, criterion, classes)
    check_against_oracle(criterion, X, y, weights(weighting, 1600, seed), leaf, max_depth=2)


@pytest.mark.parametrize("criterion", ADDITIVE)
@pytest.mark.parametrize("weighting", [None, "whole", "real"])
@pytest.mark.parametrize("seed", first_quick(range(4), 2))
def test_histograms_give_the_tree_that_sorted_sweeps_give(monkeypatch, criterion, weighting, seed):
    X, y = awkward_table(seed, 12_000, criterion, classes=[2, 2, 3, 9][seed])
    if seed == 1:
        y = np.random.default_rng(0).permutation(y)  # On noise, most bins are reopened.
    elif y.dtype.kind == "f":
        y[seed] *= 1e9 if seed == 2 else 1
        y += 1e9 if seed == 3 else 0
    table = schema_and_rows(X, y, weights(weighting, len(y), seed))
    settings = [
        {},
        {"min_samples_leaf": 40},
        {"max_features": 3, "level_guard": True},
        {"max_leaf_nodes": 50},
    ][seed]
    binned = grow(*table, criterion=criterion, **settings)
    monkeypatch.setattr(grower, "ROWS_WORTH_BINS", np.inf)
    assert_same_nodes(binned, grow(*table, criterion=criterion, **settings))


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("settings", [{}, {"max_leaf_nodes": 30}, {"splitter": "random", "max_features": 2}])
def test_row_order_and_threads_do_not_matter(criterion, settings):
    X, y = awkward_table(2, 5000, criterion)
    w, order = weights("real", 5000, 0), np.random.default_rng(0).permutation(5000)
    assert_same_nodes(
        grow(*schema_and_rows(X, y, w), criterion=criterion, n_jobs=1, **settings),
        grow(*schema_and_rows(X[order], y[order], w[order]), criterion=criterion, n_jobs=5, **settings),
    )


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("rows", [80, 2000])
def test_whole_weights_are_copies(criterion, rows):
    X, y = awkward_table(0, rows, criterion, classes=3)
    w = weights("whole", rows, 1)
    copies = np.repeat(np.arange(rows), w.astype(int))
    settings = {"criterion": criterion, "level_guard": rows > 100, "min_weight_fraction_leaf": 0.002}
    if y.dtype.kind != "f":
        settings["class_weight"] = {0: 0.3, 1: 1.7}
    weighted, copied = (
        grow(*schema_and_rows(X, y, w), **settings),
        grow(*schema_and_rows(X[copies], y[copies]), **settings),
    )
    assert_same_nodes(weighted, copied, but=("rows", "counts", "stop"))


@pytest.mark.parametrize("criterion", ADDITIVE)
@pytest.mark.parametrize("weighting", [None, "real"])
@pytest.mark.parametrize(
    ("fetch_bytes", "settings"),
    [
        (1, {"max_depth": 5}),
        (100_000, {}),
        (100_000, {"max_leaf_nodes": 20, "prune": "best", "cv": 3, "smoothing": True}),
    ],
)
def test_parts_held_elsewhere_give_the_same_tree(criterion, weighting, fetch_bytes, settings):
    X, y = awkward_table(0, 3000, criterion, classes=3)
    order = np.argsort(X[:, 0])
    schema, rows = schema_and_rows(X[order], y[order], weights(weighting, 3000, 0))
    parts = PartsElsewhere(
        [rows.take(which) for which in np.split(np.arange(3000), [0, 1, 700, 700, 2100])], fetch_bytes
    )
    here, there = (grow(schema, table, criterion=criterion, **settings) for table in (rows, parts))
    assert_same_nodes(here, there)
    assert here.training == there.training


@pytest.mark.parametrize("criterion", ["gini", "squared_error", "poisson"])
def test_ordering_thousands_of_levels_finds_the_planted_subset(criterion):
    random = np.random.default_rng(0)
    level, risky = random.integers(3000, size=30_000), random.random(3000) < 0.4
    y = risky[level] * 1 if criterion == "gini" else risky[level] + 1.0
    tree = grow(*schema_and_rows(level[:, None] * 1.0, y, unordered=(0,)), criterion=criterion)
    assert len(tree.nodes) == 3
    assert set(tree.nodes.levels(0)) == set(level[risky[level]])


def test_near_ties_in_gini_are_settled_exactly():
    # The second column is better by one part in 10**18, which no float can show.
    X, y = np.array([[0, 0], [1, 1], [0, 1], [1, 0], [1, 1.0]]), np.array([0, 1, 1, 1, 0])
    w = np.array([2**30, 2**30, 5, 5, 1.0]) * 2**27
    w[2] += 4
    assert grow(*schema_and_rows(X, y, w, (), ()), max_depth=1).nodes.feature[0] == 1


def test_a_split_with_no_gain_is_allowed_so_xor_is_learned():
    X = np.array([[0, 0], [0, 1], [1, 0], [1, 1.0]])
    assert grow(*schema_and_rows(X, np.array([0, 1, 1, 0]))).nodes.leaves.size == 4


def test_mean_absolute_deviation_stops_where_every_split_is_worse():
    X, y = np.repeat([0.0, 1.0], [4, 4])[:, None], np.array([0, 0, 0, 4, -4, 0, 0, 0.0])
    assert grow(*schema_and_rows(X, y), criterion="mean_absolute_deviation").nodes.stop.tolist() == [
        Stop.NO_GAIN
    ]


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("rows", [300, 4000])
def test_monotonic_constraints_hold_everywhere(criterion, rows):
    X, y = awkward_table(0, rows, criterion)
    schema, table = schema_and_rows(X, y)
    tree = grow(schema, table, criterion=criterion, monotonic_cst={"x0": 1, "x1": -1, "x3": 1})
    assert len(tree.nodes) > 9
    for column, direction in ((0, 1), (1, -1), (3, 1)):
        steps = []
        for value in np.linspace(-25, 25, 41) / (1 if column == 3 else 4):
            features = [
                np.full(rows, value) if at == column else own for at, own in enumerate(table.features)
            ]
            steps.append(tree.nodes.value[tree.apply(features, rows), -1])
        assert (direction * np.diff(steps, axis=0) >= 0).all()


@pytest.mark.parametrize("classes", [2, 3])
def test_min_cell_leaves_no_small_count(classes):
    X, y = awkward_table(0, 3000, "gini", classes)
    counts = grow(*schema_and_rows(X, y, weights("real", 3000, 0)), min_cell=11).nodes.counts
    assert len(counts) > 20
    assert ((counts == 0) | (counts >= 11)).all()
