import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor, export_text, plot_tree

from cleartree import DataError
from cleartree.export.sklearn import to_sklearn
from cleartree.tree.column import MISSING, Column
from cleartree.tree.fitted import Decision
from tests.export.test_sql import stump
from tests.trees import COLUMNS, chain_tree, random_rows, random_tree, slow_leaves

NUMBERS = [Column("a"), Column("b"), replace(COLUMNS[7], name="member"), COLUMNS[9]]


def frame_of(tree, features):
    cells = [
        np.where(values == MISSING, np.nan, values) if values.dtype.kind == "i" else values
        for values in features
    ]
    return pd.DataFrame(
        {column.name: values for column, values in zip(tree.schema.features, cells, strict=True)}
    )


def narrow_features(tree, count):
    features = random_rows(tree, count).features
    return [
        values.astype(np.float32).astype(float) if values.dtype.kind == "f" else values for values in features
    ]


@pytest.mark.parametrize(("classes", "leaves"), [(2, 1), (2, 80), (26, 80), (0, 80), (2, None)])
def test_it_agrees_on_rows_that_float32_can_hold(classes, leaves):
    tree = random_tree(leaves, classes=classes, leaves=leaves, columns=NUMBERS) if leaves else chain_tree()
    features = narrow_features(tree, 1000)
    estimator, rows = pickle.loads(pickle.dumps(to_sklearn(tree))), frame_of(tree, features)
    expected = slow_leaves(tree, features)
    assert type(estimator) is (DecisionTreeClassifier if classes else DecisionTreeRegressor)
    np.testing.assert_array_equal(estimator.apply(rows), expected)
    np.testing.assert_array_equal(estimator.predict(rows), tree.predictions[expected])
    if classes:
        np.testing.assert_array_equal(estimator.predict_proba(rows), tree.nodes.value[expected])


def test_tools_that_insist_on_scikit_learn_take_it():
    import shap

    tree = random_tree(3, columns=NUMBERS, leaves=10)
    estimator, rows = to_sklearn(tree), frame_of(tree, narrow_features(tree, 50))
    explained = shap.TreeExplainer(estimator)(rows)
    np.testing.assert_allclose(
        explained.values.sum(axis=1) + explained.base_values, estimator.predict_proba(rows), atol=1e-9
    )
    assert len(plot_tree(estimator, ax=FigureCanvasAgg(Figure()).figure.subplots())) >= len(tree.nodes)
    assert export_text(estimator).count("class:") == estimator.get_n_leaves() == 10
    assert estimator.feature_importances_.sum() == pytest.approx(1)


def test_text_columns_that_no_split_uses_are_left_out():
    tree = stump(Column("age"), threshold=4.5)
    nodes = replace(tree.nodes, feature=np.array([1, -1, -1], np.int32))
    tree = replace(tree, nodes=nodes, schema=replace(tree.schema, features=(COLUMNS[4], Column("age"))))
    assert to_sklearn(tree).predict(pd.DataFrame({"age": [1, 9]})).tolist() == ["no", "yes"]


@pytest.mark.parametrize(
    ("tree", "message"),
    [
        (stump(COLUMNS[4], levels=[0]), "categorical column 'colour'"),
        (stump(COLUMNS[6], levels=[0]), "categorical column 'code'"),
        (stump(COLUMNS[1], threshold=4.5), "-9 in 'count' as missing"),
        (replace(random_tree(columns=NUMBERS), decision=Decision("cutoff", 0.01, 0.01)), "cutoff or costs"),
    ],
)
def test_what_scikit_learn_cannot_hold_is_refused(tree, message):
    with pytest.raises(DataError, match=message):
        to_sklearn(tree)
