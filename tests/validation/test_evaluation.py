import json
import math
import pickle
from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics as peer

from cleartree import ConfusionMatrix, DataError
from cleartree.data.rows import Rows
from cleartree.tree.column import Column
from cleartree.validation.scoring import with_test_rows
from tests.rounds import first_quick
from tests.trees import evaluate_tree, random_tree, random_tree_with_rows, tree_of
from tests.validation.making import in_parts, leaves_of, tree_and_rows, whole, with_training


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("classes", [2, 4])
def test_risk_scores_match_scikit_learn(classes, weighted):
    tree, rows = tree_and_rows(5, classes=classes, weighted=weighted)
    found, given = evaluate_tree(tree, whole(rows)), {"sample_weight": rows.weight}
    chances, truth = tree.nodes.value[leaves_of(tree, rows)], np.eye(classes)[rows.target]
    scored = (truth[:, 1], chances[:, 1]) if classes == 2 else (truth, chances)
    assert found.roc_auc == pytest.approx(peer.roc_auc_score(*scored, **given))
    assert found.average_precision == pytest.approx(peer.average_precision_score(*scored, **given))
    squares = peer.mean_squared_error(*scored, multioutput="raw_values", **given)
    assert found.brier == pytest.approx(squares.sum())
    assert found.log_loss == pytest.approx(peer.log_loss(rows.target, chances, **given))
    shares = np.tile(np.average(truth, axis=0, weights=rows.weight), (len(rows), 1))
    assert found.baseline["log_loss"].value == pytest.approx(peer.log_loss(rows.target, shares, **given))
    assert found.baseline["accuracy"].value == pytest.approx(shares.max())
    for label, curve in found.curves.items():
        of = tree.schema.target.class_names.index(label)
        alarms, recall, cutoffs = peer.roc_curve(
            truth[:, of], chances[:, of], drop_intermediate=False, **given
        )
        at = np.isin(curve.cutoffs, cutoffs)
        assert curve.false_positive_rate[at] == pytest.approx(alarms)
        assert curve.sensitivity[at] == pytest.approx(recall)


def test_calibration_bands_account_for_every_row():
    tree, rows = tree_and_rows(leaves=40, rows=2000)
    bands, risk = evaluate_tree(tree, whole(rows)).calibration, tree.nodes.value[leaves_of(tree, rows), 1]
    assert 5 < len(bands) <= 10
    assert sum(band.observed.numerator for band in bands) == rows.target.sum()
    assert sum(band.predicted * band.observed.denominator for band in bands) == pytest.approx(risk.sum())


@pytest.mark.parametrize("classes", [2, 3])
def test_a_tree_and_its_labels_get_the_same_scores(classes):
    tree, rows = tree_and_rows(classes=classes)
    actual = np.array(tree.schema.target.classes)[rows.target]
    by_labels = ConfusionMatrix.from_labels(actual, tree.predictions[leaves_of(tree, rows)]).to_dict()
    by_tree = evaluate_tree(tree, whole(rows)).to_dict()
    assert by_labels["confusion_matrix"] == by_tree["confusion_matrix"]
    assert by_labels["metrics"].items() <= by_tree["metrics"].items()


@pytest.mark.parametrize("weighted", [False, True])
def test_regression_matches_scikit_learn(weighted):
    tree, rows = tree_and_rows(classes=0, weighted=weighted)
    found, given = evaluate_tree(tree, whole(rows)), {"sample_weight": rows.weight}
    mean = np.full(len(rows), np.average(rows.target, weights=rows.weight))
    scorers = {"rmse": peer.root_mean_squared_error, "mae": peer.mean_absolute_error, "r2": peer.r2_score}
    for name, score in scorers.items():
        said = tree.predictions[leaves_of(tree, rows)]
        assert getattr(found, name) == pytest.approx(score(rows.target, said, **given))
        assert found.baseline[name].value == pytest.approx(score(rows.target, mean, **given))
    assert found.residuals.counts.sum() == len(rows)


@pytest.mark.parametrize(("offset", "unit"), [(1e9, 1), (0, 1e-120), (0, 1e120)])
def test_regression_keeps_its_precision_at_any_scale(offset, unit):
    x, splits = [np.arange(4.0)], {"": {"feature": 0, "threshold": 1.5}}
    tree = tree_of([Column("x")], Rows(x, offset + unit * np.array([0.0, 0, 4, 4])), splits, ())
    found = evaluate_tree(tree, whole(Rows(x, offset + unit * np.array([-1.0, 1, 3, 5]))))
    assert (found.rmse / unit, found.mae / unit, found.r2) == pytest.approx((1, 1, 0.8))


def test_r2_of_a_constant_target_is_undefined():
    tree, rows = tree_and_rows(classes=0, weighted=True)
    found = evaluate_tree(tree, whole(replace(rows, target=np.full(len(rows), 3.3))))
    assert math.isnan(found.r2)
    assert found.metrics["r2"].reason == "the target is the same in every row"


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("classes", [0, 2, 3])
def test_training_scores_are_those_of_the_training_rows(classes, weighted):
    tree, train = random_tree_with_rows(2, classes=classes, weighted=weighted)
    found = evaluate_tree(tree, whole(train))
    assert len(found.training) >= 2
    for name, metric in found.training.items():
        assert metric.value == pytest.approx(found.metrics[name].value), name
    assert "look like the training rows" in found.verdict


def test_training_scores_leave_out_class_weights():
    tree, train = random_tree_with_rows(2)
    weights = tree.nodes.counts * [1.0, 3.0]
    nodes = replace(
        tree.nodes, weight=weights.sum(axis=1), observed=weights / weights.sum(axis=1, keepdims=True)
    )
    found = evaluate_tree(with_training(replace(tree, nodes=nodes), class_weights=(1.0, 3.0)), whole(train))
    assert found.training["precision"].value == pytest.approx(found.precision)


@pytest.mark.parametrize(
    "options", [{}, {"weighted": True}, {"weighted": True, "groups": 30}, {"min_cell": 6}]
)
@pytest.mark.parametrize("classes", [0, 2, 5])
def test_row_order_and_parts_change_nothing(classes, options):
    tree, rows = tree_and_rows(classes=classes, **options)
    assert evaluate_tree(tree, in_parts(rows)).to_dict() == evaluate_tree(tree, whole(rows)).to_dict()
    first, second = (with_test_rows(tree, parts).nodes.arrays() for parts in (whole(rows), in_parts(rows)))
    assert all(np.array_equal(first[name], second[name], equal_nan=True) for name in first)


@pytest.mark.parametrize("classes", [0, 3])
def test_nodes_hold_the_figures_of_their_test_rows(classes):
    tree, rows = tree_and_rows(classes=classes, rows=40, weighted=True)
    nodes, leaves = with_test_rows(tree, whole(rows)).nodes, leaves_of(tree, rows)
    sizes = 2 * nodes.add_up(nodes.is_leaf.astype(int)) - 1
    for node in range(len(nodes)):
        here = rows.take((leaves >= node) & (leaves < node + sizes[node]))
        assert nodes.test_rows[node] == len(here)
        if not len(here):
            assert np.isnan(nodes.test_observed[node]).all()
        elif classes:
            assert nodes.test_counts[node].tolist() == np.bincount(here.target, minlength=3).tolist()
            assert nodes.test_observed[node] == pytest.approx(
                np.bincount(here.target, here.weight, 3) / here.weight.sum()
            )
        else:
            mean = np.average(here.target, weights=here.weight)
            spread = np.average((here.target - mean) ** 2, weights=here.weight) ** 0.5
            assert (nodes.test_observed[node, 0], nodes.test_deviation[node]) == pytest.approx(
                (mean, spread), abs=1e-6
            )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rows", [1, 2, 7, 3000])
@pytest.mark.parametrize("classes", first_quick([0, 1, 2, 3, 26, 12, 60], 5))
def test_any_size_prints_in_80_columns_and_is_valid_json(classes, rows):
    for leaves, options in ((1, {}), (9, {"weighted": True, "groups": 4}), (9, {"min_cell": 5})):
        tree, test = tree_and_rows(rows, classes=classes, leaves=leaves, rows=rows, **options)
        found = evaluate_tree(tree, whole(test))
        assert max(map(len, str(found).splitlines())) <= 80
        assert "nan" not in str(found)
        assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["verdict"].endswith(".")


def test_labels_cannot_move_the_cursor():
    tree = random_tree(classes=3)
    names = ("\x1b[2J", "a\nb", "c\r")
    tree = replace(tree, schema=replace(tree.schema, target=replace(tree.schema.target, class_names=names)))
    text = str(evaluate_tree(tree, whole(tree_and_rows(classes=3)[1])))
    assert "\\x1b[2J" in text
    assert not {"\x1b", "\r"} & set(text)


@pytest.mark.parametrize("classes", [0, 2])
def test_no_rows_are_refused_and_an_evaluation_pickles(classes):
    tree, rows = tree_and_rows(classes=classes)
    with pytest.raises(DataError, match="no rows"):
        evaluate_tree(tree, whole(rows.take(np.arange(0))))
    found = evaluate_tree(tree, whole(rows))
    assert pickle.loads(pickle.dumps(found)).to_dict() == found.to_dict()
