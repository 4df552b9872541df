"""The tools around scikit-learn's trees take our estimators, and agree with their `predict`."""

import html
import io
import pickle
import re
import subprocess

import numpy as np
import pandas as pd
import pytest
import sklearn.tree
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from sklearn.inspection import partial_dependence

import cleartree
from cleartree import DataError, DataWarning, DecisionTreeClassifier, DecisionTreeRegressor
from tests.programs import program

pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning", "ignore:X does not have valid")


def people(rows, seed, step=1):
    """With a step of 2, only every other tenth occurs, so the cuts fall on values that later rows have."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame({name: random.integers(0, 40, rows) // step * step / 10 for name in ("age", "dose")})
    X = X.join(pd.get_dummies(pd.DataFrame({"sex": random.choice(["f", "m"], rows)}), drop_first=True))
    return X, np.sin(3 * X["age"]) + X["dose"] / 2 - 3 * X["sex_m"] + random.normal(0, 0.2, rows)


@pytest.fixture(params=[DecisionTreeClassifier, DecisionTreeRegressor])
def tree(request):
    X, y = people(400, 0, step=2)
    return request.param(max_depth=5).fit(X, y > -0.5 if request.param is DecisionTreeClassifier else y)


def answers(tree, X):
    return tree.predict_proba(X) if hasattr(tree, "classes_") else tree.predict(X)


def axes():
    return FigureCanvasAgg(Figure()).figure.subplots()


def texts(boxes):
    return [box.get_text() for box in boxes]


def test_code_that_walks_the_arrays_reaches_the_same_leaves(tree):
    X, nodes = people(300, 1)[0], tree.tree_
    assert isinstance(nodes, sklearn.tree._tree.Tree)
    assert (nodes.feature[0], nodes.threshold[0], nodes.children_left[0]) == (2, 0.5, 1)
    for row, leaf in zip(X.to_numpy(float), tree.apply(X), strict=True):
        node = 0
        while nodes.children_left[node] >= 0:
            goes_left = row[nodes.feature[node]] <= nodes.threshold[node]
            node = (nodes.children_left if goes_left else nodes.children_right)[node]
        assert node == leaf


def test_rows_at_a_cut_keep_their_side_in_tools_that_narrow_them(tree):
    import shap

    X = people(300, 1)[0]
    narrow = X.to_numpy(np.float32)
    assert (tree.apply(narrow) != tree.apply(X)).any()
    for nodes in (tree.tree_, pickle.loads(pickle.dumps(tree)).tree_, pickle.loads(pickle.dumps(tree.tree_))):
        np.testing.assert_array_equal(nodes.apply(narrow), tree.apply(X))
    np.testing.assert_array_equal(tree.model_.to_sklearn().apply(X), tree.apply(X))
    explained = shap.TreeExplainer(tree)(X)
    total = explained.values.sum(axis=1) + explained.base_values
    np.testing.assert_allclose(total, answers(tree, X), atol=1e-9)


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, lambda rows: rows.astype(float)])
def test_rows_that_were_float32_all_along_keep_their_side_too(form):
    (X, y), later = people(400, 0, step=2), people(300, 1)[0].to_numpy(np.float32)
    tree = DecisionTreeRegressor(max_depth=5).fit(form(X.to_numpy(np.float32)), y)
    np.testing.assert_array_equal(tree.tree_.apply(later), tree.apply(later))


def test_a_cut_finer_than_float32_is_warned_of_where_rows_are_narrowed():
    import shap

    tree = DecisionTreeClassifier().fit([[1_700_000_000], [1_700_000_001]], [0, 1])
    assert tree.tree_.threshold[0] == 1_700_000_000.5
    with pytest.warns(DataWarning, match="'x0' at 1700000000.5, which is finer than float32"):
        shap.TreeExplainer(tree)


def test_their_pictures_and_ours_are_the_same_on_numbers_and_booleans(tree):
    names = {"feature_names": list(tree.feature_names_in_)}
    for show in ("export_text", "export_graphviz"):
        shown = getattr(sklearn.tree, show)(tree, **names)
        assert "sex_m <= 0.5" in shown
        assert "nan" not in shown
        assert getattr(cleartree, show)(tree, **names) == shown
        assert getattr(cleartree, show)(tree.model_) == shown
        assert getattr(cleartree, show)(tree.model_.to_sklearn(), **names) == shown
    theirs, ours = (home.plot_tree(tree, ax=axes(), max_depth=1) for home in (sklearn.tree, cleartree))
    assert texts(ours) == texts(theirs)


def test_partial_dependence_by_recursion_is_scikit_learns():
    X, y = people(400, 0)
    tree, X = DecisionTreeRegressor(max_depth=5).fit(X, y), X.astype(float)
    X[["age", "dose"]] += 0.013  # No point of the grid is at a cut, where narrowing would matter.
    for features in (["age"], ["sex_m"], ["dose", "age"]):
        ours, theirs = (
            partial_dependence(each, X, features, method="recursion")["average"]
            for each in (tree, tree.model_.to_sklearn())
        )
        np.testing.assert_allclose(ours, theirs, atol=1e-12)


@pytest.mark.slow
def test_dtreeviz(tree):
    import dtreeviz

    program("dot")
    X, y = people(400, 0, step=2)
    y = (y > -0.5).astype(int) if hasattr(tree, "classes_") else y
    shown = dtreeviz.model(tree, X.astype(float), y, feature_names=list(X), target_name="y")
    assert "<svg" in shown.view(depth_range_to_display=(0, 1)).svg()
    later = people(50, 1)[0]
    reached = [shown.shadow_tree.predict_path(row)[-1].id for row in later.to_numpy(float)]
    assert reached == tree.apply(later).tolist()


@pytest.mark.slow
def test_skl2onnx_over_the_bridge(tree):
    from onnxruntime import InferenceSession
    from skl2onnx import to_onnx

    X = people(300, 1)[0]
    narrow = X.to_numpy(np.float32)
    options = {"zipmap": False} if hasattr(tree, "classes_") else None
    graph = to_onnx(tree.model_.to_sklearn(), narrow[:1], options=options)
    found = InferenceSession(graph.SerializeToString()).run(None, {"X": narrow})[-1]
    np.testing.assert_allclose(found.squeeze(), answers(tree, X), atol=1e-6)


AWKWARD = ['a"b', "$5 to $9", "<b>&amp;", "back\\", "two\nlines"]


@pytest.fixture
def by_levels():
    """Balanced, so that partial dependence by recursion and by brute force are equal."""
    X = pd.DataFrame([(level, dose) for level in [*AWKWARD, "x", "y"] for dose in (1.0, 2.0)] * 2)
    X.columns = ["R&D", "dose"]
    y = 10 * X["R&D"].isin(AWKWARD[:3]) + 4 * X["R&D"].isin(AWKWARD[3:]) + X["dose"]
    return DecisionTreeRegressor().fit(X, y), X


def test_a_tool_that_cannot_express_a_split_by_levels_gets_a_clear_error(by_levels):
    import shap

    tree, _ = by_levels
    assert (tree.tree_.node_count, tree.tree_.n_leaves, tree.tree_.feature[0]) == (11, 6, 0)
    for tool in (
        sklearn.tree.export_text,
        sklearn.tree.export_graphviz,
        lambda tree: sklearn.tree.plot_tree(tree, ax=axes()),
        shap.TreeExplainer,
        lambda tree: tree.tree_.apply(np.zeros((1, 2), np.float32)),
        lambda tree: tree.tree_.__getstate__(),
    ):
        with pytest.raises(DataError, match=r"categorical column 'R&D' by its levels\. Use cleartree's"):
            tool(tree)


def test_a_notebook_shows_the_estimator(tree, by_levels):
    for each in (tree, by_levels[0], tree.model_.to_sklearn()):
        shown = each._repr_mimebundle_()["text/html"]
        assert type(each).__name__ in shown and "Not fitted" not in shown


def test_the_bridge_has_the_arrays_of_a_tree_that_scikit_learn_grew():
    X, y = [[1.0], [2.0], [4.0], [8.0]], [0, 0, 1, 1]
    ours, theirs = (home.DecisionTreeClassifier().fit(X, y) for home in (cleartree, sklearn.tree))
    expected = theirs.tree_.__getstate__()["nodes"]
    for each in (ours, ours.model_.to_sklearn()):
        for name in set(expected.dtype.names) - {"missing_go_to_left"}:  # No row was missing.
            np.testing.assert_array_equal(each.tree_.__getstate__()["nodes"][name], expected[name], name)


@pytest.mark.parametrize("features", [["R&D"], ["dose"]])
def test_partial_dependence_follows_levels(by_levels, features):
    tree, X = by_levels
    walked, counted = (
        partial_dependence(tree, X, features, categorical_features=["R&D"], method=method)["average"]
        for method in ("recursion", "brute")
    )
    np.testing.assert_allclose(walked, counted)


def test_text_of_levels_dates_and_missing_values():
    days = pd.to_datetime(["2024-01-01", "2024-01-03"] * 4)
    X = pd.DataFrame({"sky": ["sun", "sun", "rain", "rain", "rain", "rain", None, None], "day": days.date})
    tree = DecisionTreeRegressor().fit(X, [0, 0, 8, 9, 8, 9, 0, 0])
    assert cleartree.export_text(tree, feature_names=["weather", "day"], decimals=0).splitlines() == [
        "|--- weather in {sun} or missing",
        "|   |--- value: [0]",
        "|--- weather not in {sun}",
        "|   |--- day <= 2024-01-02",
        "|   |   |--- value: [8]",
        "|   |--- day > 2024-01-02",
        "|   |   |--- value: [9]",
    ]
    with pytest.raises(ValueError, match="must contain 2 elements"):
        cleartree.export_text(tree, feature_names=["weather"])


@pytest.mark.parametrize("special_characters", [False, True])
def test_levels_stay_text_in_graphviz(by_levels, special_characters, tmp_path):
    graph = cleartree.export_graphviz(by_levels[0], special_characters=special_characters, filled=True)
    drawn = subprocess.run([program("dot"), "-Tsvg"], input=graph.encode(), capture_output=True, check=True)
    words = html.unescape(" ".join(re.findall("<text[^>]*>([^<]*)", drawn.stdout.decode())))
    assert all(level in words for level in ["R&D", *AWKWARD[:3]])
    assert not re.search(r"nan|} (<=|≤)", words)
    for target in (tmp_path / "tree.dot", opened := io.StringIO()):
        cleartree.export_graphviz(by_levels[0], target, special_characters=special_characters, filled=True)
    assert (tmp_path / "tree.dot").read_text("utf-8") == opened.getvalue() == graph


def test_a_box_counts_the_levels_that_it_has_no_room_for():
    X = pd.DataFrame({"ward": [f"w{number:02}" for number in range(50)]})
    tree = DecisionTreeClassifier().fit(X, np.arange(50) < 20)
    assert "w11 and 8 more}" in cleartree.export_graphviz(tree).replace("\\n", " ")
    assert "w19}" in cleartree.export_text(tree)


def test_levels_stay_text_in_a_plot(by_levels):
    boxes = cleartree.plot_tree(by_levels[0], ax=axes())
    question = " ".join(boxes[0].get_text().partition("\nsquared_error")[0].split())
    assert question == r'R&D in {\$5 to \$9, <b>&amp;, a"b}'
    assert sum("dose <= 1.5" in text for text in texts(boxes)) == 3
