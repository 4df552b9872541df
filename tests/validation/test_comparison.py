import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from cleartree import DataError
from cleartree.data.rows import MemoryParts
from cleartree.validation.comparison import compare_trees
from tests.trees import evaluate_tree
from tests.validation.making import (
    in_parts,
    leaves_of,
    rows_of,
    tree_and_rows,
    tree_with,
    whole,
    with_training,
)


def compare(a, b, rows):
    return compare_trees(a, b, MemoryParts([(rows, rows)]))


def shallow(tree):
    return replace(tree, nodes=tree.nodes.collapse(tree.nodes.depth == 1))


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_each_side_is_its_own_evaluation_for_any_parts(classes):
    tree, rows = tree_and_rows(classes=classes, weighted=True, groups=50)
    found = compare(shallow(tree), tree, rows)
    first, second = (evaluate_tree(each, whole(rows)).metrics for each in (shallow(tree), tree))
    for name, contrast in found.metrics.items():
        for side, alone in ((contrast.first, first[name]), (contrast.second, second[name])):
            assert (side.value, side.low) == pytest.approx((alone.value, alone.low), nan_ok=True), name
        assert contrast.difference.value == pytest.approx(second[name].value - first[name].value, nan_ok=True)
    assert "B is better in" in found.verdict
    assert max(map(len, str(found).splitlines())) <= 80
    parted = compare_trees(shallow(tree), tree, in_parts(rows).map(lambda part: (part, part)))
    assert json.dumps(parted.to_dict(), allow_nan=False) == json.dumps(found.to_dict())


@pytest.mark.parametrize("classes", [0, 2])
def test_a_tree_does_not_differ_from_itself(classes):
    tree, rows = tree_and_rows(classes=classes)
    found = compare(tree, tree, rows)
    assert {(each.difference.low, each.difference.high) for each in found.metrics.values()} == {(0, 0)}
    assert found.verdict == "No difference is more than noise on these rows."


@pytest.mark.parametrize(
    ("gained", "lost"), [(4, 0), (5, 0), (6, 0), (9, 3), (12, 2), (30, 20), (40, 20), (2, 12)]
)
def test_accuracy_agrees_with_mcnemars_exact_test(gained, lost):
    a, b = tree_with((9, 1), (9, 1), (1, 9)), tree_with((9, 1), (1, 9), (1, 9))
    found = compare(a, b, rows_of((80, 10), (lost, gained), (10, 80))).to_dict()["metrics"]["accuracy"]
    assert found["more_than_noise"] == (stats.binomtest(gained, gained + lost).pvalue < 0.05)


def test_the_difference_in_mae_is_a_paired_t_interval():
    tree, rows = tree_and_rows(classes=0, rows=60)
    errors = [abs(rows.target - each.predictions[leaves_of(each, rows)]) for each in (tree, shallow(tree))]
    change = compare(shallow(tree), tree, rows).metrics["mae"].difference
    assert (change.low, change.high) == pytest.approx(tuple(stats.ttest_rel(*errors).confidence_interval()))


def test_classes_are_matched_by_name():
    tree, rows = tree_with((9, 1), (3, 7), (1, 9)), rows_of((80, 20), (12, 30), (20, 80))
    target = replace(tree.schema.target, classes=("yes", "no"), class_names=("yes", "no"), positive=1)
    nodes = replace(
        tree.nodes, **{name: getattr(tree.nodes, name)[:, ::-1] for name in ("counts", "observed", "value")}
    )
    mirrored = replace(tree, nodes=nodes, schema=replace(tree.schema, target=target))
    found = compare_trees(tree, mirrored, MemoryParts([(rows, replace(rows, target=1 - rows.target))]))
    assert {contrast.difference.value for contrast in found.metrics.values()} == {0}


def test_either_trees_min_cell_holds_for_both():
    a, b = tree_with((9, 1), (9, 1), (1, 9)), with_training(tree_with((9, 1), (1, 9), (1, 9)), min_cell=10)
    found = compare(a, b, rows_of((80, 20), (2, 3), (20, 80))).metrics["accuracy"]
    assert found.difference.is_hidden
    assert not (found.first.is_known and found.second.is_known)


def test_unlike_models_are_refused():
    (two, rows), three, amounts = tree_and_rows(), tree_and_rows(classes=3)[0], tree_and_rows(classes=0)[0]
    with pytest.raises(DataError, match="different classes"):
        compare(two, three, rows)
    with pytest.raises(DataError, match="the other a regression"):
        compare(two, amounts, rows)
    with pytest.raises(DataError, match="different targets"):
        compare_trees(two, two, MemoryParts([(rows, replace(rows, target=np.zeros_like(rows.target)))]))
