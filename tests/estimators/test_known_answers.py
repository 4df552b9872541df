"""Small inputs on which other tree tools have gone wrong."""

from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import cleartree
from cleartree import DecisionTreeClassifier as Classifier
from cleartree import DecisionTreeRegressor as Regressor


def column(*values):
    return np.array(values, float)[:, None]


def test_textbook_impurities():
    assert cleartree.impurity([6, 4], "gini") == pytest.approx(0.48)
    assert cleartree.impurity([6, 4], "entropy") == pytest.approx(0.971, abs=5e-4)
    tree = Classifier().fit(column(*[1] * 10, *[2] * 15), [1] * 5 + [0] * 5 + [1] + [0] * 14).tree_
    assert tree.threshold[0] == 1.5
    assert tree.impurity == pytest.approx([0.3648, 0.5, 28 / 225])


@pytest.mark.parametrize(
    ("criterion", "impurity", "prediction"),
    [
        ("squared_error", 12.5, 4),
        ("standard_deviation", 12.5**0.5, 4),
        ("mean_absolute_deviation", 3, 4),
        ("absolute_error", 2.5, 2.5),
    ],
)
def test_one_node(criterion, impurity, prediction):
    fitted = Regressor(criterion=criterion).fit(column(0, 0, 0, 0), [1, 2, 3, 10])
    assert (fitted.tree_.impurity[0], fitted.predict([[0]])[0]) == (impurity, prediction)
    assert cleartree.impurity([1, 2, 3, 10], criterion) == pytest.approx(impurity)


@pytest.mark.parametrize(
    ("low", "high", "threshold"),
    [
        (1700000002, 1700000003, 1700000002.5),
        (0.1, 0.2, 0.15),
        (0.001, 0.003, 0.002),
        (-1, 1.1, 0),
        (1, 6, 4),
        (1, np.nextafter(1, 2), 1),
        (0, 5e-324, 0),
        (-1.7e308, 1.7e308, 0),
        (1e308, 1.6e308, 1.3e308),
        (5, np.inf, 8),
        (-np.inf, 5, 2),
    ],
)
def test_thresholds_are_short_and_divide(low, high, threshold):
    fitted = Classifier().fit(column(low, high), [0, 1])
    assert fitted.tree_.threshold[0] == threshold
    assert fitted.predict(column(low, threshold, high)).tolist() == [0, 0, 1]


def test_no_shorter_or_nearer_threshold_exists():
    random = np.random.default_rng(0)
    for _ in range(300):
        low = random.normal() * 10.0 ** random.integers(-8, 9)
        high = low + abs(low) * 10 ** random.uniform(-11, 1)
        middle, reach = (Fraction(low) + Fraction(high)) / 2, (Fraction(high) - Fraction(low)) / 10
        exact = Decimal(middle.numerator) / middle.denominator
        shortest_first = [0, *(Fraction(f"{exact:.{digits}e}") for digits in range(17))]
        expected = next(value for value in shortest_first if abs(value - middle) <= reach)
        assert Classifier().fit(column(low, high), [0, 1]).tree_.threshold[0] == float(expected)


@pytest.mark.parametrize("criterion", ["squared_error", "poisson", "standard_deviation", "absolute_error"])
@pytest.mark.parametrize("y", [1e9 + np.array([0, 0, 1, 1]), np.array([1, 1, 2, 2]) * 1e-200])
def test_nothing_cancels(criterion, y):
    fitted = Regressor(criterion=criterion).fit(column(1, 2, 3, 4), y)
    assert fitted.tree_.threshold.tolist() == [2.5, -2, -2]
    np.testing.assert_array_equal(fitted.predict(column(1, 2, 3, 4)), y)


def test_an_outlier_does_not_cost_other_nodes_their_precision():
    X = np.arange(5000.0)[:, None]
    y = np.append((X[:-1, 0] > 1234) * 1e-9, 1e30)
    assert Regressor().fit(X, y).tree_.threshold[:2].tolist() == [4998.5, 1234.5]


def test_a_constant_target_is_one_leaf():
    fitted = Regressor().fit(column(0, 1, 2), [3.3] * 3)
    assert (fitted.tree_.impurity.tolist(), fitted.predict([[0]])[0]) == ([0], 3.3)


def test_ties_go_to_the_first_column():
    X = [[1, 10], [2, 20], [3, 30], [4, 40]]
    assert {Classifier(random_state=seed).fit(X, [0, 0, 1, 1]).tree_.feature[0] for seed in range(20)} == {0}


def test_is_missing_is_a_split():
    frame = pd.DataFrame({"a": [np.nan, np.nan, 5, 7], "b": [1, 2, 1, 2]})
    fitted = Regressor(min_impurity_decrease=8).fit(frame, [2, 2, 8, 8])
    assert fitted.tree_.impurity.tolist() == [9, 0, 0]
    assert "a is missing" in str(fitted.model_)


def test_a_zero_weight_is_an_absent_row():
    assert Classifier().fit(column(1, 2, 9), [0, 1, 1], [1, 0, 1]).tree_.threshold[0] == 5
    for weights in ([0, 0, 0], [1, -1, 1], [1, np.inf, 1]):
        with pytest.raises(cleartree.DataError, match="sample_weight"):
            Classifier().fit(column(1, 2, 9), [0, 1, 1], weights)


def test_real_counts_stand_apart_from_weighted_ones():
    fitted = Classifier(class_weight="balanced").fit(column(0, 0, 0, 0), [0, 0, 0, 1])
    assert fitted.model_._tree.nodes.counts.tolist() == [[3, 1]]
    assert fitted.predict_proba([[0]])[0] == pytest.approx([0.5, 0.5])
    assert "weighted" in str(fitted.model_)


def test_sorting_levels_is_not_enough_for_absolute_error():
    frame, y = (
        pd.DataFrame({"x": np.repeat(list("ABC"), 5)}),
        np.array([0, 0, 0, 0, 100] + [1] * 5 + [10] * 5),
    )
    assert (
        np.abs(Regressor(criterion="absolute_error", max_depth=1).fit(frame, y).predict(frame) - y).sum()
        == 103
    )


def test_what_training_never_saw_follows_the_heavier_child():
    fitted = Classifier().fit(pd.DataFrame({"x": ["red"] * 3 + ["blue"]}), list("aaab"))
    with pytest.warns(cleartree.DataWarning, match="green"):
        assert fitted.predict(pd.DataFrame({"x": ["green", "blue"]})).tolist() == ["a", "b"]
    with pytest.warns(cleartree.DataWarning, match="Missing"):
        assert Classifier().fit(column(1, 2, 3), list("aab")).predict(column(np.nan)).tolist() == ["a"]


def test_punctuation_in_levels_survives_saving(tmp_path):
    frame = pd.DataFrame({"x": np.repeat(["Paris, TX", "O'Hara", 'a"b'], 5)})
    Classifier().fit(frame, np.repeat([0, 1, 2], 5)).model_.save(tmp_path / "model.json")
    assert cleartree.load(tmp_path / "model.json").predict(frame[::5]).tolist() == [0, 1, 2]


def test_dates_are_cut_at_round_moments():
    frame = pd.DataFrame({"seen": pd.to_datetime(["2020-01-01 03:17", "2020-01-20 19:44"])})
    assert "2020-01-11" in str(Classifier().fit(frame, [0, 1]).model_)


def test_fitting_leaves_its_arguments_alone():
    constraint, X, y = np.array([1, -1], np.int8), [[1, 4], [2, 3], [3, 2], [4, 5]], [0, 0, 1, 1]
    first, second = (Classifier(monotonic_cst=constraint).fit(X, y).tree_ for _ in range(2))
    assert constraint.tolist() == [1, -1]
    assert first.threshold.tolist() == second.threshold.tolist() == [2.5, -2, -2]


def test_a_tree_thousands_deep_saves_and_prints(tmp_path):
    X, y = np.arange(3000.0)[:, None], np.arange(3000) % 2
    fitted = Classifier().fit(X, y)
    fitted.model_.save(tmp_path / "deep.json")
    model = cleartree.load(tmp_path / "deep.json")
    assert model.depth == 2999
    assert (model.predict(X) == y).all()
    assert "2998.5" in str(model)


@pytest.mark.parametrize("form", [np.array, pd.DataFrame, sparse.csr_array])
@pytest.mark.parametrize(("last", "rules"), [(1, {"x0 = 0", "x0 = 1"}), (2, {"x0 <= 0.5", "x0 > 0.5"})])
def test_only_a_column_of_zeros_and_ones_reads_as_one(form, last, rules):
    x = column(*[0] * 10, 1, last)
    assert {rule.rule for rule in Classifier().fit(form(x), x[:, 0] > 0).model_.rules()} == rules
