import json
from itertools import combinations
from math import comb

import numpy as np
import pytest

from cleartree.explain import shapley
from cleartree.explain.shapley import shap_values
from cleartree.tree.column import Column
from tests.trees import COLUMNS, chain_tree, random_rows, random_tree, slow_leaves


def expected_value(tree, features, known):
    """The mean prediction when only the `known` columns are looked at."""
    nodes, reach = tree.nodes, np.ones((len(tree.nodes), len(features[0])))
    for node in np.flatnonzero(~nodes.is_leaf):
        left, right = nodes.left[node], nodes.right[node]
        share = nodes.weight[left] / nodes.weight[node]
        if nodes.feature[node] in known:
            values, threshold = features[nodes.feature[node]], nodes.threshold[node]
            by_level = np.isin(values, nodes.levels(node)) != nodes.others_left[node]
            missing = np.isnan(values) if values.dtype.kind == "f" else values == -1
            passes = by_level if np.isnan(threshold) else values <= threshold
            share = np.where(missing, nodes.missing_left[node], passes)
        reach[left], reach[right] = reach[node] * share, reach[node] * (1 - share)
    return reach[nodes.leaves].T @ nodes.value[nodes.leaves]


@pytest.mark.parametrize("seed", range(6))
def test_values_equal_the_average_over_every_coalition(seed, monkeypatch):
    monkeypatch.setattr(shapley, "_MOST_BLOCK_ROWS", 16)
    columns = [COLUMNS[at] for at in (0, 1, 4, 8, 9)]
    tree = random_tree(seed, classes=(0, 2, 3)[seed % 3], leaves=25, columns=columns, weighted=seed % 2)
    features = random_rows(tree, 40, seed).features
    worth = {s: expected_value(tree, features, s) for size in range(6) for s in combinations(range(5), size)}
    expected = np.zeros((40, 5, tree.nodes.value.shape[1]))
    for known, value in worth.items():
        for column in set(range(5)) - set(known):
            expected[:, column] += (worth[tuple(sorted((*known, column)))] - value) / 5 / comb(4, len(known))
    found = shap_values(tree, features, 40)
    np.testing.assert_allclose(np.asarray(found).reshape(expected.shape), expected, atol=1e-11)
    np.testing.assert_allclose(found.base, worth[()][0])


@pytest.mark.parametrize("classes", [0, 3])
def test_values_equal_those_of_the_shap_package(classes):
    import shap

    tree = random_tree(5, classes=classes, leaves=120, columns=[Column(f"x{n}") for n in range(15)])
    nodes, X = tree.nodes, np.random.default_rng(0).normal(5, 10, (200, 15)).astype(np.float32)
    X[::7, 0] = np.nan
    peer = {
        "children_left": nodes.left.copy(),
        "children_right": nodes.right.copy(),
        "children_default": np.where(nodes.missing_left, nodes.left, nodes.right),
        "features": nodes.feature.copy(),
        "thresholds": np.nan_to_num(nodes.threshold),
        "values": nodes.value.copy(),
        "node_sample_weight": nodes.weight.copy(),
    }
    expected = shap.TreeExplainer({"trees": [peer]}).shap_values(X)
    np.testing.assert_allclose(shap_values(tree, X, 200).values, expected, atol=1e-9)


@pytest.mark.parametrize("make", [lambda: chain_tree(2000), lambda: random_tree(leaves=1, classes=3)])
def test_values_add_up_to_the_prediction_at_any_depth(make):
    tree = make()
    features = random_rows(tree, 20).features
    found = shap_values(tree, features, 20)
    expected = tree.nodes.value[slow_leaves(tree, features)]
    np.testing.assert_allclose(found.base + found.values.sum(axis=1), expected, atol=1e-9)


def test_no_rows_give_no_values():
    tree = random_tree()
    found = shap_values(tree, np.zeros((0, len(COLUMNS))), 0)
    assert found.values.shape == (0, len(COLUMNS), 2) and "0 rows" in str(found)


@pytest.mark.parametrize("classes", [0, 3])
def test_the_values_are_given_as_json_data(classes):
    tree = random_tree(0, classes=classes, leaves=5)
    found = shap_values(tree, random_rows(tree, 4, 0).features, 4)
    data = json.loads(json.dumps(found.to_dict(), allow_nan=False))
    assert all(np.array_equal(data[name], getattr(found, name)) for name in ("values", "base", "columns"))
