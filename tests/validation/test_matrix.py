import json
import math
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn import metrics as peer

from cleartree import ConfusionMatrix, DataError, DataWarning
from cleartree.outcomes.classes.matrix import CORE

from_counts, from_labels = ConfusionMatrix.from_counts, ConfusionMatrix.from_labels


def test_the_textbook_screen():
    matrix = from_counts(tp=11, fn=45, fp=1, tn=105)
    percentages = [round(100 * getattr(matrix, name), 2) for name in CORE]
    assert percentages == [71.60, 19.64, 99.06, 91.67, 80.36, 8.33, 30.00]
    assert (matrix.metrics["precision"].numerator, matrix.metrics["precision"].denominator) == (11, 12)
    assert "Accuracy of 71.60% hides four missed cases in five" in matrix.verdict
    assert 'always answering "negative" already scores 65.43%' in matrix.verdict
    assert matrix.to_dict()["confusion_matrix"] == {
        "labels": ["positive", "negative"],
        "counts": [[11, 45], [1, 105]],
    }


def test_f1_is_zero_where_precision_is_undefined():
    matrix = from_labels([1, 1, 0, 0], [0, 0, 0, 0], positive=1)
    assert matrix.f1 == 0
    assert math.isnan(matrix.precision)
    assert matrix.to_dict()["metrics"]["precision"] == {
        "value": None,
        "low": None,
        "high": None,
        "reason": "no row was predicted '1'",
    }
    assert "no row was predicted '1'" in " ".join(str(matrix).split())


@pytest.mark.parametrize("pattern", range(1, 16))
def test_any_pattern_of_empty_cells_gives_a_value_or_a_reason(pattern):
    matrix = from_counts(
        **{name: 3 * (pattern >> bit & 1) for bit, name in enumerate(["tp", "fn", "fp", "tn"])}
    )
    for name, metric in matrix.metrics.items():
        assert type(getattr(matrix, name)) is float
        assert metric.low <= metric.value <= metric.high if metric.is_known else metric.reason, name
    assert json.loads(json.dumps(matrix.to_dict(), allow_nan=False))["verdict"] == matrix.verdict
    assert "nan" not in str(matrix)


def test_counts_in_the_trillions_do_not_overflow():
    small, large = (from_counts(tp=4 * k, fn=1 * k, fp=2 * k, tn=9 * k) for k in (1, np.int64(10**12)))
    for name, metric in large.metrics.items():
        assert (metric.low, metric.value, metric.high) == pytest.approx([getattr(small, name)] * 3, rel=1e-4)
    assert large.tn == 9 * 10**12


@pytest.mark.parametrize(
    "count", [-1, 1.5, math.nan, math.inf, "3", None, 10**30, pytest.param(10**400, id="huge")]
)
def test_a_bad_count_is_named(count):
    with pytest.raises(DataError, match="fn must be a whole number"):
        from_counts(tp=1, fn=count, fp=1, tn=1)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("classes", [2, 3, 7])
def test_values_match_scikit_learn(classes, weighted):
    random = np.random.default_rng(classes)
    actual = random.integers(classes, size=300)
    predicted = np.where(random.random(300) < 0.6, actual, random.integers(classes, size=300))
    weights = random.gamma(1, size=300) if weighted else None
    matrix, given = from_labels(actual, predicted, weights=weights), {"sample_weight": weights}
    average = {"average": "binary" if classes == 2 else "macro"}
    expected = {
        "accuracy": peer.accuracy_score(actual, predicted, **given),
        "balanced_accuracy": peer.balanced_accuracy_score(actual, predicted, **given),
        "matthews_correlation": peer.matthews_corrcoef(actual, predicted, **given),
        "kappa": peer.cohen_kappa_score(actual, predicted, **given),
        "sensitivity": peer.recall_score(actual, predicted, **given, **average),
        "precision": peer.precision_score(actual, predicted, **given, **average),
        "f1": peer.f1_score(actual, predicted, **given, **average),
    }
    if classes == 2:
        ratios = peer.class_likelihood_ratios(actual, predicted, **given)
        expected["positive_likelihood_ratio"], expected["negative_likelihood_ratio"] = ratios
    else:
        by_class = [metrics["precision"].value for metrics in matrix.per_class.values()]
        assert by_class == pytest.approx(peer.precision_score(actual, predicted, average=None, **given))
        by_size = peer.f1_score(actual, predicted, average="weighted", **given)
        assert matrix.to_dict()["weighted_average"]["f1"] == pytest.approx(by_size)
    assert {name: getattr(matrix, name) for name in expected} == pytest.approx(expected)
    order = [int(label) for label in matrix.labels]
    assert matrix.counts.tolist() == peer.confusion_matrix(actual, predicted, labels=order).tolist()


@pytest.mark.parametrize("order", [None, ["low", "high"], ["high", "low"], ["mid", "low", "high"]])
def test_names_stay_with_their_cells(order):
    labels = ["low", "low", "low", "high"]
    matrix = from_labels(labels, labels, labels=order)
    found = dict(zip(matrix.labels, np.diag(matrix.counts).tolist(), strict=True))
    assert (found["low"], found["high"]) == (3, 1)


@pytest.mark.parametrize(
    "column", [list, tuple, iter, np.array, pd.Series, pd.Categorical, pl.Series, pa.array]
)
@pytest.mark.parametrize(("yes", "no"), [("yes", "no"), (1, 0), (True, False), (1.0, 0.0)])
def test_any_column_of_labels_will_do(column, yes, no):
    actual, predicted = [yes, yes, yes, yes, no, no], [yes, yes, yes, no, yes, yes]
    for positive in (None, yes):
        matrix = from_labels(column(actual), column(predicted), positive)
        assert (matrix.tp, matrix.fn, matrix.fp, matrix.tn) == (3, 1, 2, 0)


def test_the_positive_class_is_the_rarer_or_those_named():
    assert from_labels(list("aab"), list("aab")).labels == ("b", "a")
    assert from_labels([0, 0], [0, 0]).tn == 2
    assert from_labels(["well"], ["well"], positive="ill").tn == 1
    merged = from_labels(list("abcd"), list("bcdd"), positive=["a", "b"])
    assert (merged.labels, merged.counts.tolist()) == (("a or b", "not a or b"), [[1, 1], [0, 2]])


def test_another_spelling_is_matched_with_a_warning():
    with pytest.warns(DataWarning, match="'true' as '1'"):
        assert from_labels([1, 0, 1], [True, False, True]).accuracy == 1


def test_labels_that_differ_only_in_case_are_one_class_or_are_refused():
    actual = ["Yes", "yes", "YES ", "No", "no"]
    with pytest.warns(DataWarning, match="'no' as 'No'"):
        matrix = from_labels(actual, ["yes", "yes", "No", "No", "No"])
    assert (matrix.labels, matrix.counts.tolist()) == (("yes", "No"), [[2, 1], [0, 2]])
    with pytest.raises(DataError, match="'No' and 'no' may be one class"):
        from_labels(actual, actual)
    assert from_labels(actual, actual[::-1], positive=actual[:3]).counts.tolist() == [[1, 2], [2, 0]]
    assert from_labels(actual, ["yes"] * 5, labels=actual).labels == tuple(actual)
    with pytest.warns(DataWarning, match="differ only in case"):
        assert len(from_labels(["AA", "Aa", "aa"], ["AA"] * 3).labels) == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([], []), "No row"),
        (([1, 0], [1]), "2 actual labels but 1"),
        (([1, None], [1, 0]), "row 2"),
        (([1, 0], [1, math.nan]), "row 2"),
        (([1, 0], [0.9, 0.2]), "probabilities"),
        ((["ill", "well"], [1, 0]), "do not match"),
        ((["a", "b"], ["a", "b"], "c"), "the labels are 'a' and 'b'"),
        ((["a", "b"], ["a", "b"], ["a", "b"]), "every label"),
        ((np.eye(2), np.eye(2)), "one label for each row"),
        ((3, 4), "must be a list"),
        ((np.arange(2000), np.arange(2000)), "limit is 1,000"),
    ],
)
def test_bad_labels_are_refused(arguments, message):
    with pytest.raises(DataError, match=message):
        from_labels(*arguments)


def test_weights_are_checked_and_zero_is_an_absent_row():
    with pytest.raises(DataError, match="row 2"):
        from_labels([1, 0], [1, 0], weights=[1, -1])
    matrix = from_labels([1, 0, 0], [1, 0, 1], weights=[2, 3, 0])
    assert (matrix.counts.tolist(), matrix.weighted_counts.tolist()) == ([[1, 0], [0, 1]], [[2, 0], [0, 3]])


@pytest.mark.parametrize("absent", [("pending", "yes"), ("yes", "0.5")])
def test_a_label_that_only_absent_rows_have_is_no_class(absent):
    actual, predicted = zip(("yes", "yes"), ("yes", "no"), ("no", "no"), absent, strict=True)
    matrix = from_labels(actual, predicted, weights=[1, 1, 1, 0])
    assert (matrix.labels, matrix.sensitivity) == (("yes", "no"), 0.5)


def test_it_pickles():
    assert pickle.loads(pickle.dumps(from_counts(tp=1, fn=3, fp=3, tn=4))).sensitivity == 0.25


def test_a_corner_of_a_larger_matrix_says_where_to_look():
    matrix = ConfusionMatrix.from_labels(["a", "b", "c"], ["a", "b", "b"])
    with pytest.raises(AttributeError, match="see `counts` or `per_class`"):
        _ = matrix.tp
    assert not hasattr(matrix, "roc_auc")


@pytest.mark.parametrize("labels", [{"a": 1, "b": 0}, {1, 0}])
def test_labels_that_have_no_order_of_rows_are_refused(labels):
    with pytest.raises(DataError, match="must be a list or a column"):
        ConfusionMatrix.from_labels(labels, [1, 0])
