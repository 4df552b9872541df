from dataclasses import replace

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from cleartree.data.rows import MemoryParts
from cleartree.explain.importance import importance
from cleartree.export.sklearn import from_sklearn
from cleartree.validation import scoring as module
from cleartree.validation.scoring import permutation_importance
from tests.trees import random_rows, random_tree, random_tree_with_rows, slow_leaves


def test_impurity_importance_is_scikit_learns():
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 6))
    y = (X[:, 1] + X[:, 4] ** 2 + random.normal(size=300)).round().clip(0, 2)
    peer = DecisionTreeClassifier(max_depth=4, random_state=0).fit(X, y, random.random(300))
    found = [row.impurity for row in importance(from_sklearn(peer))]
    assert found == pytest.approx(sorted(peer.feature_importances_, reverse=True))


@pytest.mark.parametrize("classes", [0, 2, 4])
def test_permutation_importance_is_near_its_average_over_every_swap(classes):
    tree, rows = random_tree_with_rows(1, classes=classes, weighted=True)
    truth = np.eye(classes)[rows.target] if classes else rows.target[:, None]

    def error(predicted, repeats=1):
        losses = ((predicted - np.tile(truth, (repeats, 1))) ** 2).sum(axis=1)
        return np.average(losses, weights=np.tile(rows.weight, repeats))

    intact = error(tree.nodes.value[slow_leaves(tree, rows.features)])
    constant = error(np.average(truth, axis=0, weights=rows.weight))
    found, count = permutation_importance(tree, MemoryParts([rows]), 0), len(rows)
    for feature, rise in enumerate(found):
        pairs = [
            np.repeat(c, count) if at == feature else np.tile(c, count) for at, c in enumerate(rows.features)
        ]
        swapped = error(tree.nodes.value[tree.apply(pairs, count**2)], count)
        assert rise == pytest.approx((swapped - intact) / constant, rel=0.1, abs=0.01)
    assert max(found) > 0.1


def test_the_sample_is_bounded_and_ignores_the_parts(monkeypatch):
    monkeypatch.setattr(module, "_MOST_SHUFFLED", 100)
    tree = random_tree(2)
    rows, fetched = random_rows(tree, 900), []

    class Counting(MemoryParts):
        def map(self, function, each=None):
            return Counting(super().collect(function, each))

        def collect(self, function, each=None):
            results = super().collect(function, each)
            fetched.extend(len(result) for result in results if each)
            return results

    parts = Counting([rows.take(at) for at in np.split(np.arange(900), [0, 7, 400, 400])])
    assert permutation_importance(tree, parts, 3) == permutation_importance(tree, MemoryParts([rows]), 3)
    assert sum(fetched) == 100


def test_rows_that_cannot_be_scored_give_no_importance():
    tree = random_tree(2)
    rows = random_rows(tree)
    for which in (np.arange(0), np.flatnonzero(rows.target == 1)):
        assert permutation_importance(tree, MemoryParts([rows.take(which)]), 0) == ()


def test_a_coin_toss_is_called_unstable():
    tree = random_tree(2, leaves=3)
    shares = np.where(tree.nodes.is_leaf, np.nan, np.where(tree.nodes.depth, 0.5, 1.0))
    found = importance(replace(tree, nodes=replace(tree.nodes, stability=shares)))
    assert [(split.depth, split.share) for split in found.stability] == [(0, 1), (1, 0.5)]
    assert "50%  unstable" in str(found) and "100%  unstable" not in str(found)


def test_a_table_with_no_rows_says_so():
    assert str(importance(random_tree(leaves=1)).stability) == "There is nothing to list."
