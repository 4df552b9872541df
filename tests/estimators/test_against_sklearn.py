import numpy as np
import pytest
import sklearn.tree

import cleartree
from tests.learn import oracle

CRITERIA = ["gini", "entropy", "log_loss", "squared_error", "poisson", "absolute_error"]


def table(criterion, rows, seed=0, missing=False):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 5)).astype(np.float32)
    score = X[:, 0] * X[:, 1] + X[:, 2] + random.normal(size=rows)
    if missing:
        X[random.random(X.shape) < 0.1] = np.nan
    y = np.digitize(score, [-1, 0.5]) if criterion in CRITERIA[:3] else np.exp(score / 3)
    return X, y, random.uniform(0.5, 2, rows)


def pair(criterion, **parameters):
    name = "DecisionTreeClassifier" if criterion in CRITERIA[:3] else "DecisionTreeRegressor"
    return [
        getattr(home, name)(criterion=criterion, random_state=0, **parameters)
        for home in (cleartree, sklearn.tree)
    ]


def loss_after(criterion, y, w, left):
    """Worked out anew, since older scikit-learn misreports impurities where values are missing."""
    name = "entropy" if criterion == "log_loss" else criterion
    return sum(oracle.loss(name, y[side], w[side]) for side in (left, ~left))


@pytest.mark.parametrize("criterion", CRITERIA)
def test_each_gain_is_at_least_scikit_learns_on_the_same_rows(criterion):
    X, y, w = table(criterion, 4000, missing=criterion != "absolute_error")
    ours = pair(criterion, max_depth=6)[0].fit(X, y, w)
    members = ours.decision_path(X).tocsc()
    for node in np.flatnonzero(ours.tree_.children_left >= 0):
        at = members[:, [node]].indices
        assert len(at) == ours.tree_.n_node_samples[node]
        stump = pair(criterion, max_depth=1)[1].fit(X[at], y[at], w[at])
        sides = np.isin(at, members[:, [ours.tree_.children_left[node]]].indices), stump.apply(X[at]) == 1
        own, theirs = (loss_after(criterion, y[at], w[at], left) for left in sides)
        assert own <= theirs + 1e-9


@pytest.mark.parametrize("criterion", CRITERIA[:-1])
@pytest.mark.parametrize(
    "limit",
    [
        {"max_depth": 4},
        {"min_samples_split": 0.2},
        {"min_samples_leaf": 0.04},
        {"min_weight_fraction_leaf": 0.05},
        {"max_leaf_nodes": 12},
        {"min_impurity_decrease": 0.003},
        {"ccp_alpha": 0.003},
    ],
    ids=str,
)
def test_limits_paths_and_importances_agree(criterion, limit):
    X, y, w = table(criterion, 2500)
    ours, theirs = (tree.fit(X, y, w) for tree in pair(criterion, **{"min_samples_leaf": 25, **limit}))
    assert (ours.get_n_leaves(), ours.get_depth()) == (theirs.get_n_leaves(), theirs.get_depth())
    predict = "predict_proba" if hasattr(ours, "classes_") else "predict"
    np.testing.assert_allclose(getattr(ours, predict)(X), getattr(theirs, predict)(X), atol=1e-12)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-10)
    paths = [tree.cost_complexity_pruning_path(X, y, w) for tree in (ours, theirs)]
    for name in ("ccp_alphas", "impurities"):
        np.testing.assert_allclose(paths[0][name], paths[1][name], atol=1e-10)


@pytest.mark.parametrize("class_weight", ["balanced", {0: 3, 2: 0.5}, {0: 0, 1: 1, 2: 1}], ids=str)
def test_class_weights_agree(class_weight):
    X, y, w = table("gini", 800)
    ours, theirs = (tree.fit(X, y, w) for tree in pair("gini", max_depth=3, class_weight=class_weight))
    kept = y > 0  # Rows with no weight may fall between two thresholds.
    np.testing.assert_allclose(ours.predict_proba(X[kept]), theirs.predict_proba(X[kept]), atol=1e-12)


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
def test_monotonic_trees_agree(criterion):
    X, y, w = table(criterion, 3000)
    y = y > 0 if criterion == "gini" else y
    ours, theirs = (
        tree.fit(X, y, w)
        for tree in pair(criterion, max_depth=4, min_samples_leaf=20, monotonic_cst=[1, 0, 1, -1, 0])
    )
    np.testing.assert_array_equal(ours.tree_.feature, theirs.tree_.feature)
    np.testing.assert_allclose(ours.tree_.value, theirs.tree_.value, atol=1e-12)


@pytest.mark.parametrize("max_features", [2, 0.5, 0.01, "sqrt", "log2", None])
def test_max_features_is_read_the_same_way(max_features):
    X, y, _ = table("gini", 200)
    ours, theirs = (tree.fit(X, y) for tree in pair("gini", max_features=max_features))
    assert ours.max_features_ == theirs.max_features_
    assert ours.score(X, y) == 1


def test_random_choices_follow_the_seed_and_cover_the_range():
    X = np.append(np.linspace(0, 1, 99), 10)[:, None]
    stumps = (
        cleartree.DecisionTreeRegressor(splitter="random", max_depth=1, random_state=seed)
        for seed in range(200)
    )
    in_the_gap = [stump.fit(X, np.arange(100.0)).tree_.threshold[0] > 1 for stump in stumps]
    assert 0.83 < np.mean(in_the_gap) < 0.96
    X, y, _ = table("gini", 200)
    trees = (
        cleartree.DecisionTreeClassifier(max_features=1, max_depth=1, random_state=seed) for seed in range(40)
    )
    assert {tree.fit(X, y).tree_.feature[0] for tree in trees} == set(range(5))


def test_friedman_mse_is_squared_error():
    X, y, _ = table("squared_error", 200)
    first, second = (
        cleartree.DecisionTreeRegressor(criterion=name).fit(X, y)
        for name in ("friedman_mse", "squared_error")
    )
    np.testing.assert_array_equal(first.tree_.threshold, second.tree_.threshold)
