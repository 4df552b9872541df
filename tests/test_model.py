import datetime as dt
import io
import pickle
import warnings
from dataclasses import fields
from functools import cached_property

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import cleartree
from cleartree import DataError, DataWarning
from cleartree.model import Reading
from cleartree.options import ReadOptions
from tests.outcomes.tables import OUTCOMES, example
from tests.outcomes.tables import fit as fit_example
from tests.workflow.tables import EXACT, cycled, noise, write

TABLE = pd.DataFrame(
    {"x": noise(), "unused": 1.5 * (np.arange(120) == 0), "colour": cycled(["red", "red", "blue"])}
)
TABLE["y"] = np.where((TABLE.x > 0) & (TABLE.colour == "red"), "yes", "no")


@pytest.fixture(scope="module")
def model():
    return cleartree.fit(TABLE, "y", **EXACT).model


@pytest.mark.parametrize(
    "form",
    [
        lambda table: table[["colour", "x"]],
        lambda table: table.rename(columns=str.upper),
        pl.from_pandas,
        pa.Table.from_pandas,
        lambda table: table.to_dict("list"),
        lambda table: table.to_dict("records"),
        lambda table: table.drop(columns="y").to_numpy(),
        lambda table: table.drop(columns="y").to_numpy().tolist(),
    ],
)
def test_rows_in_any_form(model, form):
    with warnings.catch_warnings(action="error"):
        assert model.predict(form(TABLE)).tolist() == TABLE.y.tolist()


@pytest.mark.parametrize(
    "row",
    [
        {"x": 2, "colour": "red"},
        {"x": "2", "colour": "red"},
        [2, None, "red"],
        pd.Series({"colour": "red", "x": 2.0}),
    ],
)
def test_one_row(model, row):
    assert model.predict(row).tolist() == ["yes"] and model.predict_proba(row).tolist() == [[0, 1]]
    assert "red" in str(model.explain(row))


def test_no_rows(model):
    assert model.predict(TABLE[:0]).shape == (0,) and model.predict_proba([]).shape == (0, 2)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ({"x": 1, "color": "red"}, "no column 'colour'.*Did you mean 'color'"),
        (TABLE[["y"]], "'x' and 'colour'"),
        (np.zeros((2, 2)), "2 columns.*grown on 3"),
        ({"x": "tall", "colour": "red"}, "'x'.*'tall' in row 1"),
        ({"x": dt.date(2020, 1, 1), "colour": "red"}, "'x' holds dates"),
        ([[1, 2, 3], [1]], "equally long"),
        (None, "Cannot read"),
    ],
)
def test_rows_that_do_not_fit(model, rows, message):
    with pytest.raises(DataError, match=message):
        model.predict(rows)


def test_an_unseen_level_follows_the_heavier_child_with_a_warning():
    model = cleartree.fit(pd.DataFrame({"c": ["red"] * 3 + ["blue"], "y": [*"aaab"]}), "y", **EXACT).model
    with pytest.warns(DataWarning, match="'green' in row 1") as caught:
        assert model.predict({"c": ["green", "blue"]}).tolist() == ["a", "b"]
    assert caught[0].filename == __file__


@pytest.mark.parametrize("rows", [{"x": [None, np.nan, pd.NA]}, np.full((3, 1), np.nan)])
def test_missing_values_where_training_had_none_are_counted(rows):
    model = cleartree.fit(pd.DataFrame({"x": [1, 2, 3, 9], "y": [*"aaab"]}), "y", **EXACT).model
    with pytest.warns(DataWarning, match=r"'x' \(3 rows\)"):
        assert model.predict(rows).tolist() == ["a"] * 3


def test_a_bare_array_is_read_with_the_markers_of_training():
    frame = pd.DataFrame({"x": [1, 2, 8, 9, -9, -9], "y": [*"aabbbb"]})
    model = cleartree.fit(frame, "y", na=-9, **EXACT).model
    assert model.predict(np.array([[-9.0], [-8.0]])).tolist() == ["b", "a"]


def test_scoring_skips_rows_with_no_known_target_and_says_so(model, tmp_path):
    path = write(tmp_path / "t.csv", {"y": ["yes", "no", "", "maybe"], "x": [2] * 4, "colour": ["red"] * 4})
    with pytest.warns(DataWarning) as caught:
        assert model.evaluate(path).accuracy == 0.5
    assert ["Skipped 1 row" in str(caught[0].message), "'maybe' in row 4" in str(caught[1].message)] == [
        True,
        True,
    ]
    with pytest.raises(DataError, match="no column 'y'"):
        model.evaluate(TABLE.drop(columns="y"))
    with pytest.raises(DataError, match="'no' or 'yes'"):
        model.evaluate(TABLE.assign(y="maybe"))


def test_a_model_is_immutable_and_survives_pickle_and_its_file(model, tmp_path):
    model.predict(TABLE)
    model.save(tmp_path / "model.json")
    for copy in (pickle.loads(pickle.dumps(model)), cleartree.load(tmp_path / "model.json")):
        assert str(copy) == str(model) and np.array_equal(copy.apply(TABLE), model.apply(TABLE))
    with pytest.raises(AttributeError):
        model.classes = []
    assert repr(model) == "<cleartree.Model: classification of 'y', 3 leaves, depth 2>"


def test_a_tilde_is_the_home_folder(model, tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    model.save("~/model.json")
    assert (tmp_path / "model.json").exists() and str(cleartree.load("~/model.json")) == str(model)


def test_every_member_reaches_its_package(model, tmp_path):
    smaller = model.prune(max_leaf_nodes=1)
    assert (smaller.n_leaves, model.n_leaves, model.proved_optimal) == (1, 3, False)
    assert cleartree.compare(model, smaller, TABLE).to_dict()
    texts = [model.rules(), model.nodes(), model.importance(), model.shap_values(TABLE), model._repr_svg_()]
    texts += [model.to_sql(), model.to_python(), model.to_pmml(), model.to_dot(), model.to_onnx()]
    assert all("colour" in str(text) for text in texts) and "Gini" in str(model.explain_split(0))
    model.plot(tmp_path / "tree.svg")
    assert "colour" in (tmp_path / "tree.svg").read_text("utf-8")


def test_a_result_an_estimator_and_a_file_each_stand_for_a_model_in_compare(model, tmp_path):
    model.save(tmp_path / "model.json")
    estimator = cleartree.DecisionTreeClassifier(max_depth=1).fit(TABLE.drop(columns="y"), TABLE.y)
    stump = cleartree.fit(TABLE, "y", max_depth=1, **EXACT)
    for other in (stump, estimator):
        accuracy = cleartree.compare(tmp_path / "model.json", other, TABLE).metrics["accuracy"]
        assert (accuracy.first.value, accuracy.second.value) == (
            1,
            np.mean(stump.model.predict(TABLE) == TABLE.y),
        )
    with pytest.raises(TypeError, match="load"):
        cleartree.Model(tmp_path / "model.json")


def test_a_type_checker_is_told_of_every_option_for_reading():
    assert set(Reading.__annotations__) == {option.name for option in fields(ReadOptions)}


@pytest.mark.parametrize("case", ["classes", "amounts", "relapse", "claims", "trial", "recovery"])
def test_a_pickle_holds_no_cached_value(case, tmp_path):
    cached = set()

    class Watching(pickle.Pickler):
        def reducer_override(self, value):
            if type(value).__module__.startswith("cleartree") and not isinstance(value, type):
                state = (*value.__reduce_ex__(4), None)[2]
                cached.update(
                    (type(value).__name__, name)
                    for name in (state if isinstance(state, dict) else ())
                    if isinstance(getattr(type(value), name, None), cached_property)
                )
            return NotImplemented

    if case in OUTCOMES:
        table, result = example(case), fit_example(case, search="greedy")
    else:
        table = example("trial")
        target = "sex" if case == "classes" else "age"
        result = cleartree.fit(table[:300], target, test_data=table[300:], max_depth=2, search="greedy")
    result.model.predict(table)
    result.stability(2)
    result.report(tmp_path / "report.html")
    printed = str(result)
    Watching(stream := io.BytesIO()).dump(result)
    assert cached == set()
    assert str(pickle.loads(stream.getvalue())) == printed
