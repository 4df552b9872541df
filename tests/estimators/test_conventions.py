import inspect
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn.tree
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from cleartree import DataError, DataWarning, DecisionTreeClassifier, DecisionTreeRegressor

X, y = load_breast_cancer(return_X_y=True)


@parametrize_with_checks([DecisionTreeClassifier(), DecisionTreeRegressor()])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("ours", [DecisionTreeClassifier, DecisionTreeRegressor])
def test_parameters_methods_and_attributes_are_the_namesakes(ours):
    theirs = getattr(sklearn.tree, ours.__name__)
    assert theirs().get_params().items() <= ours().get_params().items()
    fitted, peer = ours().fit(X, y), theirs().fit(X, y)
    for name in dir(peer):
        if not name.startswith("_"):
            assert hasattr(fitted, name), name
    assert inspect.signature(ours.fit).parameters.keys() == inspect.signature(theirs.fit).parameters.keys()


def test_it_works_inside_scikit_learns_tools():
    search = GridSearchCV(
        make_pipeline(StandardScaler(), DecisionTreeClassifier()),
        {"decisiontreeclassifier__max_depth": [1, 4]},
    )
    assert search.fit(X, y).best_params_ == {"decisiontreeclassifier__max_depth": 4}
    bagged = BaggingClassifier(DecisionTreeClassifier(max_features="sqrt"), n_estimators=15, random_state=0)
    boosted = AdaBoostClassifier(DecisionTreeClassifier(max_depth=1), random_state=0)
    assert cross_val_score(bagged, X, y, cv=3).mean() > 0.94
    peer = clone(boosted).set_params(estimator=sklearn.tree.DecisionTreeClassifier(max_depth=1))
    assert boosted.fit(X, y).estimator_errors_ == pytest.approx(peer.fit(X, y).estimator_errors_)


def test_a_pickled_estimator_predicts_the_same():
    fitted = DecisionTreeRegressor(max_depth=5).fit(*load_diabetes(return_X_y=True))
    rows = load_diabetes().data
    np.testing.assert_array_equal(fitted.predict(rows), pickle.loads(pickle.dumps(fitted)).predict(rows))


NAMES = [f"c{index}" for index in range(X.shape[1])]
FORMS = {
    "list": np.ndarray.tolist,
    "fortran": np.asfortranarray,
    "strided": lambda rows: np.repeat(rows, 2, axis=1)[:, ::2],
    "reversed": lambda rows: rows[::-1].copy()[::-1],
    "big-endian": lambda rows: rows.astype(">f8"),
    "csr": sparse.csr_matrix,
    "csc": sparse.csc_array,
    "pandas": lambda rows: pd.DataFrame(rows, columns=NAMES),
    "pandas with no names": pd.DataFrame,
    "polars": lambda rows: pl.DataFrame(rows, schema=NAMES),
    "arrow": lambda rows: pa.table(dict(zip(NAMES, rows.T, strict=True))),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_kind_of_input_gives_the_same_tree(form):
    expected, given = DecisionTreeClassifier().fit(X, y), FORMS[form](X)
    fitted = DecisionTreeClassifier().fit(given, y)
    np.testing.assert_array_equal(fitted.tree_.threshold, expected.tree_.threshold)
    np.testing.assert_array_equal(fitted.apply(given), expected.apply(X))


def test_read_only_memory_maps_are_fine(tmp_path):
    np.save(tmp_path / "X.npy", np.tile(X, (4, 1)))
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    assert DecisionTreeClassifier().fit(mapped, np.tile(y, 4)).score(mapped[: len(y)], y) == 1


def test_text_boolean_and_category_columns_need_no_naming():
    frame = pd.DataFrame(
        {
            "text": list("abca") * 3,
            "flag": [True, False] * 6,
            "grade": pd.Categorical(list("SML") * 4, list("SML"), ordered=True),
            "code": [1, 2, 3] * 4,
        }
    )
    fitted = DecisionTreeClassifier(categorical_features=["code"]).fit(frame, frame["text"] == "b")
    assert [c.kind for c in fitted.model_._tree.schema.features] == [
        "categorical",
        "ordinal",
        "ordinal",
        "categorical",
    ]
    assert fitted.get_n_leaves() == 2


@pytest.mark.filterwarnings("error")
def test_numbers_held_as_text_are_numbers_unless_they_are_declared_to_be_levels():
    frame = pd.DataFrame({"dose": ["1.5", "20", " ", "3"], "ward": ["1", "2", "3", "4b"]})

    def kinds(X, **options):
        fitted = DecisionTreeRegressor(**options).fit(X, [1, 2, 3, 4])
        return [column.kind for column in fitted.model_._tree.schema.features]

    assert kinds(frame) == ["numeric", "categorical"]
    assert (
        kinds(frame, categorical_features=["dose"]) == kinds(frame.astype("category")) == ["categorical"] * 2
    )
    fitted = DecisionTreeRegressor().fit(frame[["dose"]], [1, 9, 5, 1])
    assert fitted.predict(pd.DataFrame({"dose": ["2", "100"]})).tolist() == [1, 9]


@pytest.mark.parametrize("named", [[0], [True, False], [-2]])
@pytest.mark.parametrize("dtype", [float, object])
def test_columns_of_an_array_can_be_named_as_categories(named, dtype):
    codes = np.array([[10, 0], [20, 0], [30, 0], [10, 0]], dtype)
    fitted = DecisionTreeClassifier(categorical_features=named).fit(codes, [0, 1, 0, 0])
    assert fitted.get_n_leaves() == 2
    with pytest.warns(DataWarning, match="21"):
        assert fitted.predict(np.array([[20, 0], [21, 0]], dtype)).tolist() == [1, 0]


def test_the_view_of_the_tree_cannot_be_changed():
    view = DecisionTreeClassifier(max_depth=2).fit(X, y).tree_
    with pytest.raises(ValueError, match="read-only"):
        view.threshold[0] = 0
    with pytest.raises(AttributeError):
        view.node_count = 1


@pytest.mark.parametrize(
    "parameters",
    [
        {"max_depth": 0},
        {"max_depth": 2.5},
        {"min_samples_split": 1},
        {"min_samples_leaf": 1.0},
        {"min_weight_fraction_leaf": 0.6},
        {"max_features": "all"},
        {"max_leaf_nodes": 1},
        {"min_impurity_decrease": np.nan},
        {"ccp_alpha": -1},
        {"criterion": "poisson"},
        {"class_weight": {0: -1}},
        {"class_weight": {7: 2}},
        {"monotonic_cst": [1]},
        {"categorical_features": [99]},
        {"random_state": "x"},
        {"n_jobs": 0},
        {"prune": "yes"},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(parameters):
    with pytest.raises(DataError, match=next(iter(parameters))):
        DecisionTreeClassifier(**parameters).fit(X, y)


@pytest.mark.parametrize(
    ("rows", "target", "words"),
    [
        (np.empty((0, 2)), [], "0 sample"),
        ([[1], [2]], [1, np.inf], "infinity"),
        ([[1], [2]], [1, 1e200], "Rescale"),
        ([[1], [2]], [[[1]], [[2]]], "a column for each target"),
        ([[1], [2]], [1, 2, 3], "inconsistent"),
        (pd.DataFrame([[1, 2], [3, 4]], columns=["a", "a"]), [1, 2], "a"),
    ],
)
def test_bad_data_is_a_data_error(rows, target, words):
    with pytest.raises(DataError, match=words):
        DecisionTreeRegressor().fit(rows, target)


@pytest.mark.skipif("sparse_interface" not in sklearn.get_config(), reason="An older scikit-learn.")
@pytest.mark.parametrize("interface", ["sparray", "spmatrix"])
def test_decision_path_has_the_kind_of_sparse_matrix_that_is_configured(interface):
    with sklearn.config_context(sparse_interface=interface):
        ours, theirs = (
            kind(max_depth=1).fit(X, y).decision_path(X)
            for kind in (DecisionTreeClassifier, sklearn.tree.DecisionTreeClassifier)
        )
    assert type(ours) is type(theirs)
