from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.model_selection import KFold, TimeSeriesSplit

import cleartree
from cleartree.data.rows import MemoryParts
from cleartree.learn.cost_complexity import Path, impurity_risk
from cleartree.learn.learner import learn
from cleartree.learn.pruning import reduce_error
from cleartree.options import Settings
from cleartree.tree.checks import check_tree
from tests import matrix
from tests.learn.criteria import OBJECTIVES
from tests.learn.tables import awkward_table, grow, schema_and_rows


def noisy(seed, rows=2000, flipped=0.25):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, 3)), columns=["signal", "b", "c"])
    return frame.assign(y=((frame["signal"] > 0) ^ (random.random(rows) < flipped)) * 1), random


def subtrees(nodes, node=0):
    """The leaves of every way to prune."""
    yield [node]
    if not nodes.is_leaf[node]:
        yield from (
            a + b
            for a, b in product(*(list(subtrees(nodes, c)) for c in (nodes.left[node], nodes.right[node])))
        )


@pytest.mark.parametrize("seed", range(5))
def test_the_path_and_reduced_error_match_brute_force(seed):
    nodes = grow(*schema_and_rows(*awkward_table(seed, 120, "gini")), max_depth=4).nodes
    risk, every = impurity_risk(nodes), list(subtrees(nodes))
    path = Path.of(nodes, risk)
    for alpha in np.geomspace(1e-4, 0.3, 25):
        least = min(risk[leaves].sum() + alpha * len(leaves) for leaves in every)
        pruned = nodes.collapse(path.cut(alpha))
        assert impurity_risk(pruned)[pruned.leaves].sum() + alpha * len(pruned.leaves) == pytest.approx(least)
    loss = np.random.default_rng(seed).random(len(nodes)) * nodes.rows
    pruned = replace(nodes, risk=loss).collapse(reduce_error(nodes, loss[:, None])[0])
    assert pruned.risk[pruned.leaves].sum() == pytest.approx(min(loss[leaves].sum() for leaves in every))


PEERS = {
    "brier": lambda y, m, X, w: metrics.brier_score_loss(y, m.predict_proba(X)[:, 1], sample_weight=w),
    "log_loss": lambda y, m, X, w: metrics.log_loss(y, m.predict_proba(X), sample_weight=w),
    "accuracy": lambda y, m, X, w: 1 - metrics.accuracy_score(y, m.predict(X), sample_weight=w),
    "squared_error": lambda y, m, X, w: metrics.mean_squared_error(y, m.predict(X), sample_weight=w),
    "absolute_error": lambda y, m, X, w: metrics.mean_absolute_error(y, m.predict(X), sample_weight=w),
}


@pytest.mark.parametrize("objective", PEERS)
def test_the_table_of_sizes_is_what_refitting_each_fold_gives(objective):
    frame, random = noisy(0, 600)
    X, w = frame[["signal", "b", "c"]].to_numpy(), random.uniform(1, 3, 600)
    regression = OBJECTIVES[objective] == "regression"
    y = X[:, 0] + random.normal(size=600) if regression else frame["y"].to_numpy()
    make = cleartree.DecisionTreeRegressor if regression else cleartree.DecisionTreeClassifier
    splits = list(KFold(4).split(X))
    tree = make(max_depth=1, prune="best", objective=objective, cv=splits).fit(X, y, w).model_._tree
    stumps = [make(max_depth=1).fit(X[train], y[train], w[train]).model_ for train, _ in splits]
    for size, models in zip(
        tree.training.sizes, ([s.prune(max_leaf_nodes=1) for s in stumps], stumps), strict=True
    ):
        scores = [
            PEERS[objective](y[test], m, X[test], w[test])
            for m, (_, test) in zip(models, splits, strict=True)
        ]
        assert size.loss == pytest.approx(np.average(scores, weights=[w[test].sum() for _, test in splits]))


def test_folds_that_would_be_misread_are_refused():
    frame, _ = noisy(0, 100)
    with pytest.raises(cleartree.OptionError, match="all other rows"):
        cleartree.DecisionTreeClassifier(prune="best", cv=TimeSeriesSplit()).fit(frame[["b"]], frame["y"])


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("prune", ["1se", "best", "holdout"])
def test_every_rule_and_objective_removes_most_of_the_noise(objective, prune):
    frame, random = noisy(1, flipped=0.15)
    if OBJECTIVES[objective] == "regression":
        frame["y"] = (frame["signal"] > 0) * 3 + random.normal(size=len(frame)) + 6 * (objective == "poisson")
    seeds = range(5 if prune == "holdout" else 1)
    models = [
        cleartree.fit(frame, "y", prune=prune, objective=objective, test_size=0, seed=seed).model
        for seed in seeds
    ]
    tree = models[0]._tree
    check_tree(tree)
    assert tree.nodes.feature[0] == 0
    # One hold-out lets a few noisy splits through by luck, and each keeps its ancestors.
    unpruned = cleartree.fit(frame, "y", prune="none", smoothing=False, test_size=0).model.n_leaves
    assert (
        2
        <= np.median([model.n_leaves for model in models])
        <= {"1se": 3, "best": 12, "holdout": unpruned / 5}[prune]
    )


@pytest.mark.parametrize("prune", ["1se", "best"])
def test_the_chosen_size_follows_from_the_table_and_prune_moves_along_it(prune):
    X, y = awkward_table(0, 1500, "gini")
    model = cleartree.Model(grow(*schema_and_rows(X, y), prune=prune, smoothing=True, level_guard=True))
    sizes = model._tree.training.sizes
    best = min(sizes, key=lambda size: size.loss)
    limit = best.loss + best.standard_error * (prune == "1se")
    assert model.n_leaves == next(size.leaves for size in sizes if size.loss <= limit) > 3
    for size in (size for size in sizes if size.leaves <= model.n_leaves):
        assert model.prune(max_leaf_nodes=size.leaves).n_leaves == size.leaves
        assert model.prune(ccp_alpha=size.alpha).n_leaves == size.leaves


def test_the_default_keeps_risk_groups_that_share_an_answer():
    frame = pd.DataFrame({"x": [0] * 200 + [1] * 200, "y": [0] * 340 + [1] * 60})
    model = cleartree.fit(frame, "y", test_size=0).model
    assert model.predict_proba({"x": [0, 1]})[:, 1] == pytest.approx([0, 0.3], abs=0.02)


def test_pure_noise_gives_one_leaf():
    fits = (cleartree.fit(noisy(seed, 400, 0.5)[0], "y", test_size=0) for seed in range(20))
    assert sum(result.model.n_leaves == 1 for result in fits) >= 18


@pytest.mark.parametrize("seed", range(5))
def test_many_levels_win_only_when_they_are_the_signal(seed):
    frame, random = noisy(seed)
    level = random.integers(500, size=len(frame))
    frame["many"] = [f"L{code}" for code in level]
    tree = cleartree.fit(frame, "y").model._tree
    used = [tree.schema.features[index].name for index in tree.used_features]
    assert "signal" in used and "many" not in used
    frame["y"] = ((level % 2 == 0) ^ (random.random(len(frame)) < 0.15)) * 1
    tree = cleartree.fit(frame, "y").model._tree
    assert tree.schema.features[tree.nodes.feature[0]].name == "many"


def test_smoothing_counts_the_parent_as_more_rows():
    table = schema_and_rows(np.array([[0.0]] * 6 + [[1.0]] * 2), np.array([0] * 6 + [1] * 2))
    nodes = grow(*table, smoothing=2).nodes
    assert nodes.value[:, 1] == pytest.approx([0.25, 0.5 / 8, 2.5 / 4])
    assert nodes.observed[:, 1].tolist() == [0.25, 0, 1]


def test_folds_keep_groups_whole():
    # Each group has one label and its own place, so only a leak across folds could make the column pay.
    random = np.random.default_rng(0)
    group = np.repeat(np.arange(60), 10)
    X, y = random.normal(size=60)[group, None], random.integers(2, size=60)[group]
    leaves = [len(grow(*schema_and_rows(X, y, group=g), prune="1se").nodes.leaves) for g in (None, group)]
    assert leaves[0] > 20
    assert leaves[1] == 1


@pytest.mark.parametrize(
    ("y", "folds", "words"),
    [
        ([0] * 50 + [1] * 3, 3, "rarest class"),
        ([0.5, 1, 2, 3, 4, 5], 3, "6 training rows"),
        ([0, 1, 1], 0, "not pruned"),
    ],
)
def test_rare_classes_and_tiny_tables_get_fewer_folds(y, folds, words):
    schema, rows = schema_and_rows(np.arange(len(y), dtype=float)[:, None], np.array(y))
    learned = learn(MemoryParts([rows]), schema, Settings())
    assert learned.tree.training.folds == folds
    assert words in learned.notices[0]


def test_first_split_outlasts_pruning_and_the_guard():
    frame, random = noisy(0, 300)
    frame["colour"] = random.choice(list("rgby"), 300)
    for name in ("b", "colour"):
        tree = cleartree.fit(frame, "y", first_split=name).model._tree
        assert tree.schema.features[tree.nodes.feature[0]].name == name


def test_stability_is_the_share_of_folds_that_pick_the_same_column():
    shares = []
    for seed in range(4):
        votes = np.random.default_rng(seed).integers(2, size=(1000, 9))
        y, splits = votes.sum(axis=1) > 4, list(KFold(5).split(votes))
        nodes = cleartree.DecisionTreeClassifier(prune="best", cv=splits).fit(votes, y).model_._tree.nodes
        stumps = [cleartree.DecisionTreeClassifier(max_depth=1).fit(votes[at], y[at]) for at, _ in splits]
        shares.append(np.mean([stump.tree_.feature[0] == nodes.feature[0] for stump in stumps]))
        assert nodes.stability[0] == shares[-1]
    assert min(shares) < 1


@pytest.mark.parametrize("algorithm", ["cart", "chaid"])
def test_held_out_rows_bring_no_small_count_into_a_draft(algorithm):
    options = {"features": matrix.FEATURES, "algorithm": algorithm, "prune": "holdout", "test_size": 0}
    for seed in range(3):
        draft = cleartree.Draft(matrix.table(seed), "ill", min_cell=5, **options)
        draft.grow()
        counts = draft.model._tree.nodes.counts
        assert draft.model.n_leaves > 1 and counts[counts > 0].min() >= 5
