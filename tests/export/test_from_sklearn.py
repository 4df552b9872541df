import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import sklearn.tree
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor, ExtraTreeClassifier
from sklearn.utils import get_tags

import cleartree
from cleartree import DataError, DataWarning
from tests.export.runtimes import run_duckdb

pytestmark = pytest.mark.filterwarnings("ignore:.*missing:cleartree.DataWarning")

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(600, 4)) * [1, 1e6, 1e-3, 1e30] + [0, 1e9, 0, 0]
CLASS = np.digitize(X[:, 0] + RANDOM.normal(size=600), [-0.5, 0.5])
GAPPY = np.where(RANDOM.random(X.shape) < 0.15, np.nan, X)


def rows_at_the_edges(estimator):
    """Doubles at each threshold, at the float32 values around it, and at the midpoints between those."""
    tree, random = estimator.tree_, np.random.default_rng(1)
    rows = GAPPY[random.integers(600, size=6000)]
    for feature in range(4):
        cuts = tree.threshold[(tree.feature == feature) & np.isfinite(tree.threshold)]
        near = cuts.astype(np.float32)
        down, up = (np.nextafter(near, np.float32(end)).astype(float) for end in (-np.inf, np.inf))
        edges = np.concatenate([cuts, near, down, up, (near + down) / 2, (near + up) / 2, [0]])
        edges = np.concatenate([edges, np.nextafter(edges, np.inf), np.nextafter(edges, -np.inf)])
        rows[:, feature] = np.where(random.random(6000) < 0.7, random.choice(edges, 6000), rows[:, feature])
    return rows if get_tags(estimator).input_tags.allow_nan else np.nan_to_num(rows)


@pytest.mark.parametrize(
    ("estimator", "x", "y"),
    [
        (DecisionTreeClassifier(), GAPPY, CLASS),
        (
            DecisionTreeClassifier(criterion="log_loss", max_leaf_nodes=30),
            X,
            np.array(["b", "a", "c"])[CLASS],
        ),
        (DecisionTreeClassifier(max_depth=4), X, CLASS > 0),
        (DecisionTreeClassifier(), X, np.zeros(600)),
        (ExtraTreeClassifier(), GAPPY, CLASS.astype(float)),
        (DecisionTreeRegressor(), GAPPY, X[:, 0] + CLASS),
        (DecisionTreeRegressor(criterion="absolute_error", max_depth=5), X, X[:, 0] + CLASS),
        (DecisionTreeRegressor(criterion="poisson", ccp_alpha=0.002), X, CLASS),
    ],
)
def test_predictions_are_identical_on_either_side_of_float32s_rounding(estimator, x, y, tmp_path):
    estimator.set_params(random_state=0).fit(x, y)
    cleartree.from_sklearn(estimator).save(tmp_path / "model.json")
    model, rows = cleartree.load(tmp_path / "model.json"), rows_at_the_edges(estimator)
    np.testing.assert_array_equal(model.predict(rows), estimator.predict(rows), strict=True)
    if hasattr(estimator, "classes_"):
        np.testing.assert_array_equal(model.predict_proba(rows), estimator.predict_proba(rows))
    if estimator.max_leaf_nodes is None:
        np.testing.assert_array_equal(model.apply(rows), estimator.apply(rows))
    np.testing.assert_array_equal(model.to_sklearn().predict(rows), estimator.predict(rows))
    assert "nan" not in f"{model}{model.rules()}{model.to_dot()}{model._repr_svg_()}"


def test_columns_keep_their_names_through_to_sql():
    frame = pd.DataFrame(GAPPY, columns=list("abcd"))
    estimator = DecisionTreeClassifier(max_depth=6).fit(frame, CLASS)
    answers = run_duckdb(cleartree.from_sklearn(estimator)._tree, pa.table(frame[list("dcba")]))
    assert answers.predictions == estimator.predict(frame).tolist()


@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 1, 1: 7.5, 2: 0.1}])
def test_counts_are_real_rows_whatever_the_class_weights(class_weight):
    estimator = DecisionTreeClassifier(max_depth=4, class_weight=class_weight).fit(X, CLASS)
    reached = estimator.decision_path(X).toarray()
    counts = cleartree.from_sklearn(estimator)._tree.nodes.counts
    np.testing.assert_array_equal(counts, reached.T @ np.eye(3)[CLASS])


def test_counts_that_cannot_be_known_are_said_to_be_estimates():
    estimator = DecisionTreeClassifier(max_depth=4).fit(X, CLASS, np.linspace(0, 2, 600))
    with pytest.warns(DataWarning, match="estimated"):
        model = cleartree.from_sklearn(estimator)
    np.testing.assert_array_equal(model.predict_proba(X), estimator.predict_proba(X))


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (RandomForestClassifier(), "is a RandomForestClassifier"),
        (DecisionTreeClassifier(), "not fitted"),
    ],
)
def test_what_is_not_one_fitted_tree_is_refused(estimator, message):
    with pytest.raises(DataError, match=message):
        cleartree.from_sklearn(estimator)


@pytest.mark.skipif("categorical_features" not in DecisionTreeClassifier().get_params(), reason="Before 1.10")
def test_their_splits_by_category_are_refused_and_not_read_as_cuts():
    estimator = DecisionTreeClassifier(categorical_features=[0]).fit(CLASS[:, None], CLASS == 1)
    with pytest.raises(DataError, match="categorical_features cannot be converted"):
        cleartree.from_sklearn(estimator)


@pytest.mark.parametrize("home", [cleartree, sklearn.tree])
@pytest.mark.parametrize("labels", [[False, True], [1.0, 2.0], [3, 7], ["no", "yes"]])
def test_classes_of_any_type_are_found_in_a_later_table(home, labels):
    table = pd.DataFrame({"x": [1, 2, 3, 4], "target": np.repeat(labels, 2)})
    model = cleartree.from_sklearn(home.DecisionTreeClassifier().fit(table[["x"]], table["target"]))
    assert model.evaluate(table).accuracy == 1


def test_a_tree_that_kept_no_deviations_speaks_of_none(tmp_path):
    estimator = DecisionTreeRegressor(criterion="absolute_error", max_depth=1).fit(X[:50], X[:50, 0])
    model = cleartree.from_sklearn(estimator)
    model.plot(tmp_path / "tree.svg")
    said = str(model.explain_split(0)) + (tmp_path / "tree.svg").read_text("utf-8")
    assert "50 rows: median" in said and "deviation" not in said and "±" not in said
