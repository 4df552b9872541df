"""The oracle is linear algebra: no small count may lie in the span of everything that is shown."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest

from cleartree.data.rows import Rows
from cleartree.outcomes.classes.cutoffs import cutoff_stops, cutoff_table
from cleartree.outcomes.classes.matrix import RATES
from cleartree.outcomes.classes.scoring import class_order
from cleartree.tree.column import Column
from cleartree.tree.fitted import Decision, FittedTree
from cleartree.validation.comparison import compare_trees
from cleartree.validation.scoring import with_test_rows
from tests.trees import evaluate_tree, tree_of
from tests.validation.making import leaves_of, rows_of, tree_and_rows, tree_with, whole, with_training


def sums_on_show(tree, evaluation):
    """Every sum of leaf-by-class cells that is printed anywhere, as (mask, whether it is shown)."""
    nodes, classes = tree.nodes, tree.nodes.value.shape[1]
    leaf, actual = np.repeat(nodes.leaves, classes), np.tile(np.arange(classes), len(nodes.leaves))
    sizes = 2 * nodes.add_up(nodes.is_leaf.astype(int)) - 1
    yield leaf >= 0, True
    for node in range(len(nodes)):
        under = (leaf >= node) & (leaf < node + sizes[node])
        yield under, nodes.test_rows[node] >= 0 or not np.isnan(nodes.test_observed[node]).all()
        for of in range(nodes.test_counts.shape[1]):
            yield (
                under & (actual == of),
                nodes.test_counts[node, of] >= 0 or nodes.test_observed[node, of] >= 0,
            )
    if not (matrix := evaluation.confusion_matrix):
        return
    order, answer = class_order(tree.schema.target), tree.answers[leaf]
    for (row, column), count in np.ndenumerate(matrix.counts):
        yield (actual == order[row]) & (answer == order[column]), count >= 0
    yield actual == answer, matrix.metrics["accuracy"].numerator is not None
    for of, metrics in zip(order, matrix.per_class.values() or [matrix.metrics], strict=False):
        kind = 2 * (actual != of) + (answer != of)
        for name, (above, below, _) in RATES.items():
            for cells in (above, below):
                yield np.isin(kind, cells), not (metrics[name].is_hidden or metrics[name].is_rounded)
    for label, curve in evaluation.curves.items():
        of = tree.schema.target.class_names.index(label)
        for cutoff in curve.cutoffs:
            for side in (actual == of, actual != of):
                yield side & (nodes.value[leaf, of] >= cutoff), True


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("classes", [0, 2, 4])
def test_no_small_count_follows_from_what_is_shown(classes, seed):
    min_cell = (2, 5, 11)[seed % 3]
    tree, rows = tree_and_rows(
        seed, classes=classes, leaves=3 + seed, rows=(25, 60, 150, 500)[seed % 4], min_cell=min_cell
    )
    tree = with_test_rows(tree, whole(rows))
    width = max(1, classes)
    cells = np.searchsorted(tree.nodes.leaves, leaves_of(tree, rows)) * width + (
        rows.target if classes else 0
    )
    counts = np.bincount(cells, minlength=len(tree.nodes.leaves) * width)
    masks, shown = map(np.array, zip(*sums_on_show(tree, evaluate_tree(tree, whole(rows))), strict=True))
    known = np.vstack([masks[shown], np.eye(len(counts))[counts == 0]]).astype(float)
    small = masks[(masks @ counts > 0) & (masks @ counts < min_cell)].T.astype(float)
    left_over = small - known.T @ np.linalg.lstsq(known.T, small)[0]
    assert (np.linalg.norm(left_over, axis=0) > 1e-6).all()
    assert shown.all() == (not small.size)


def test_a_small_cell_takes_the_rest_of_its_leaf_and_their_rates_with_it():
    tree = with_training(tree_with((90, 10), (20, 80)), min_cell=10)
    found = evaluate_tree(tree, whole(rows_of((70, 3), (15, 41))))
    as_json = found.to_dict()
    assert as_json["confusion_matrix"]["counts"] == [[41, None], [15, None]]
    exact = {name for name, metric in as_json["metrics"].items() if "reason" not in metric}
    assert exact == {"precision", "false_discovery_rate"}
    assert "3" not in re.findall(r"[\d.]+", str(found) + json.dumps(as_json))
    assert 'Too few "yes" cases are found or missed to show' in found.verdict


def test_a_large_table_gets_rounded_figures_that_a_small_count_cannot_move():
    tree = with_training(tree_with((90, 10), (20, 80)), min_cell=10)
    found = [evaluate_tree(tree, whole(rows_of((7000, missed), (1500, 4100 - missed)))) for missed in (2, 7)]
    assert found[0].metrics["accuracy"].is_rounded
    assert found[0].accuracy == found[1].accuracy == 0.88
    assert found[0].metrics["accuracy"].numerator is None


def test_small_leaves_leave_the_matrix_alone():
    tree = with_training(tree_with((95, 5), (90, 10), (80, 20), (20, 80)), min_cell=10)
    rows = whole(rows_of((70, 4), (60, 8), (50, 15), (15, 41)))
    found, nodes = evaluate_tree(tree, rows), with_test_rows(tree, rows).nodes
    assert found.confusion_matrix.counts.tolist() == [[41, 27], [15, 180]]
    assert nodes.test_counts[nodes.leaves].tolist() == [[-1, -1], [-1, -1], [50, 15], [15, 41]]
    assert [stop.counts[0] for stop in cutoff_stops(tree, found._scores)] == [0, 41, 56, 68]


@pytest.mark.parametrize("classes", [0, 2])
def test_fewer_rows_than_min_cell_show_nothing(classes):
    tree, rows = tree_and_rows(classes=classes, rows=6, min_cell=10)
    as_json = evaluate_tree(tree, whole(rows)).to_dict()
    assert as_json["rows"] is None
    assert {metric["value"] for metric in as_json["metrics"].values()} == {None}
    assert (with_test_rows(tree, whole(rows)).nodes.test_rows == -1).all()


def test_residual_bins_hide_small_counts():
    tree, rows = tree_and_rows(classes=0, min_cell=10)
    counts = evaluate_tree(tree, whole(rows)).residuals.counts
    assert not ((counts > 0) & (counts < 10)).any()
    assert len(rows) - counts[counts > 0].sum() >= 10


def test_the_cutoff_table_leaves_out_test_rows_that_are_hidden():
    tree = with_training(tree_with((90, 10), (20, 80)), min_cell=10)
    tree = FittedTree(tree.nodes, tree.schema, tree.training, Decision("cutoff", 0.5, 0.5))
    assert "Test rows" in cutoff_table(with_test_rows(tree, whole(rows_of((70, 30), (15, 41)))))
    assert "Test rows" not in cutoff_table(with_test_rows(tree, whole(rows_of((70, 3), (15, 41)))))


@pytest.mark.parametrize("counts", [((170, 3), (15, 141)), ((70, 3), (2, 41)), ((60, 3), (2, 0))])
def test_a_hidden_accuracy_is_not_said_to_beat_anything(counts):
    tree = with_training(tree_with((90, 10), (20, 80)), min_cell=15)
    found = evaluate_tree(tree, whole(rows_of(*counts)))
    assert found.metrics["accuracy"].is_hidden
    assert "its accuracy cannot be set against always answering" in found.verdict
    assert "clearly" not in found.verdict and found._scores.standing == "unclear"


def test_a_rate_that_was_rounded_to_all_is_not_called_every_case():
    tree = with_training(tree_with((60, 40), (40, 60)), min_cell=10)
    found = evaluate_tree(tree, whole(rows_of((9000, 5000), (20, 3))))
    assert found.metrics["miss_rate"].is_rounded and found.miss_rate == 1
    assert 'misses almost all of "yes" cases' in found.verdict


def test_an_accuracy_that_was_rounded_to_all_is_not_called_perfect():
    rows = Rows([np.repeat([0.0, 1, 2], 9000)], np.repeat(np.arange(3, dtype=np.int32), 9000))
    splits = {"": {"feature": 0, "threshold": 0.5}, "R": {"feature": 0, "threshold": 1.5}}
    tree = with_training(tree_of([Column("x")], rows, splits, ("a", "b", "c")), min_cell=10)
    found = evaluate_tree(tree, whole(replace(rows, target=np.roll(rows.target, 2))))
    assert found.metrics["accuracy"].is_rounded and found.accuracy == 1
    assert "every row" not in found.verdict and "hides" in found.verdict


def test_a_comparison_that_is_hidden_recommends_neither_tree():
    tree, rows = with_training(tree_with((90, 10), (20, 80)), min_cell=10), rows_of((4, 0), (0, 4))
    stump = replace(tree, nodes=tree.nodes.collapse(tree.nodes.depth == 0))
    verdict = compare_trees(tree, stump, whole((rows, rows))).verdict
    assert verdict == "No difference can be judged on these rows. Compare the models on more."
