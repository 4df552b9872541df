import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cleartree
from cleartree import DataError, OptionError
from tests.workflow.tables import EXACT, column_of, cycled, noise, said, write

SAMPLE = Path(__file__).parents[2] / "examples" / "breast_cancer.csv"


def mixed(rows=300):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"x": noise(rows), "n": random.integers(9, size=rows), "c": random.choice([*"abcd"], rows)}
    )
    return frame.assign(y=(frame.x + (frame.c == "a") + noise(rows, 1) / 2 > 0.4).astype(int))


def grown(model):
    arrays = model._tree.nodes.arrays()
    return model._tree.schema, {
        name: arrays[name].tobytes() for name in arrays if not name.startswith("test_")
    }


def test_the_main_job():
    result = cleartree.fit(SAMPLE, "diagnosis")
    summary = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert summary["rows"] == {"train": 455, "test": 114, "skipped": 0}
    assert summary["evaluation"]["confusion_matrix"]["labels"] == ["malignant", "benign"]
    assert summary["evaluation"]["metrics"]["accuracy"]["value"] > 0.88
    assert set(summary["columns"].values()) == {"numeric"}
    assert result.evaluation.verdict in " ".join(str(result).split())


def test_test_rows_decide_nothing():
    frame = mixed()
    frame["leak"] = frame.y
    held = frame.index.isin(cleartree.fit(frame, "y", validation="holdout").test_index)
    altered = frame.copy()
    altered.loc[held, ["x", "n", "c", "leak"]] = [np.nan, 77, "new", 0]
    whole = cleartree.fit(frame, "y", min_sensitivity=0.8, validation="holdout")
    same, other = (
        cleartree.fit(frame[~held], "y", min_sensitivity=0.8, test_data=each[held])
        for each in (frame, altered)
    )
    assert grown(whole.model) == grown(same.model) == grown(other.model)
    assert whole.evaluation.metrics == same.evaluation.metrics != other.evaluation.metrics


def test_the_order_of_rows_decides_nothing():
    frame = mixed()
    shuffled = frame.sample(frac=1, random_state=0)
    assert grown(cleartree.fit(frame, "y", **EXACT).model) == grown(
        cleartree.fit(shuffled, "y", **EXACT).model
    )


def test_a_table_in_parts_on_disk_gives_the_same_result(tmp_path):
    frame = mixed(6000).assign(
        row=range(6000), leak=lambda table: table.y * 2, who=lambda table: table.index // 3
    )
    frame = frame.astype({"n": object, "y": object}).sort_values("c").reset_index(drop=True)
    frame.loc[5000, "n"], frame.loc[4000:4400, "y"] = "many", None
    for number, rows in enumerate(np.split(frame.index, [10, 2500, 4500])):
        frame.loc[rows].to_csv(tmp_path / f"part{number}.csv", index=False)
    whole, streamed = (
        cleartree.fit(tmp_path, "y", group="who", max_depth=3, search="greedy", memory_limit=limit)
        for limit in (None, "1MB")
    )
    assert said(streamed, "Streaming") and said(streamed, "'many' in row 5,001")
    assert set(whole.notices) <= set(streamed.notices)
    assert whole.columns == streamed.columns and whole.columns["row"] == whole.columns["leak"] == "ignored"
    assert str(whole.model) == str(streamed.model) and str(whole.evaluation) == str(streamed.evaluation)


def test_groups_are_never_divided():
    # Each person's rows share a value and an answer, so only a divided person could be predicted.
    person = np.repeat(np.arange(100), 8)
    frame = pd.DataFrame({"person": person, "x": noise(100)[person], "y": (noise(100, 1) > 0)[person]})
    options = EXACT | {"test_size": 0.5}
    assert (
        cleartree.fit(frame.assign(n=1), "y", drop="person", frequency="n", **options).evaluation.accuracy
        > 0.95
    )
    assert cleartree.fit(frame, "y", group="person", **options).evaluation.accuracy < 0.7


def test_a_zero_weight_is_an_absent_row():
    frame = pd.DataFrame({"x": [1, 2, 9], "c": ["a", "b", "a"], "y": [0, 2, 1], "w": [1, 0, 1]})
    result = cleartree.fit(frame, "y", weight="w", **EXACT)
    assert result.model._tree.nodes.threshold[0] == 5 and result.model.classes == [0, 1]
    assert result.rows["skipped"] == 1 and result.columns == {"x": "numeric", "c": "ignored"}


def test_infinite_features_are_values():
    frame = pd.DataFrame({"x": [-np.inf, 1, 2, np.inf], "y": ["a", "a", "b", "b"]})
    result = cleartree.fit(frame, "y", **EXACT)
    assert result.model.predict(frame).tolist() == [*"aabb"] and not column_of(result).had_missing


@pytest.mark.filterwarnings("ignore:.*has no header")
def test_a_file_with_no_header_takes_last_for_its_target(tmp_path):
    mixed().to_csv(tmp_path / "t.data", header=False, index=False)
    model = cleartree.fit(tmp_path / "t.data", "last", **EXACT).model
    mixed().drop(columns="y").to_csv(tmp_path / "new.data", header=False, index=False)
    assert np.array_equal(model.predict(tmp_path / "new.data"), mixed().y)


def test_a_file_with_no_header_cannot_lose_a_column_unnoticed(tmp_path):
    mixed()[["y", "x", "n"]].to_csv(tmp_path / "t.data", header=False, index=False)
    model = cleartree.fit(tmp_path / "t.data", "first", **EXACT).model
    mixed()[["x", "n"]].to_csv(tmp_path / "new.data", header=False, index=False)
    with pytest.warns(cleartree.DataWarning) as caught:
        assert np.array_equal(model.apply(tmp_path / "new.data"), model.apply(tmp_path / "t.data"))
    assert "must be in its place" in str(caught[-1].message)
    mixed()[["x"]].to_csv(tmp_path / "new.data", header=False, index=False)
    with pytest.raises(DataError, match="cannot be matched by place"):
        model.predict(tmp_path / "new.data")


def test_notices_keep_to_min_cell():
    test = mixed().astype({"x": object})
    test.loc[0, "x"], test.loc[1, "x"] = "Mr Smith", None
    result = cleartree.fit(mixed(), "y", test_data=test, min_cell=11)
    assert said(result, "'x' (fewer than 11 rows)") and "Smith" not in str(result)


def test_random_state_is_the_seed():
    first, second, third = (
        cleartree.fit(mixed(), "y", **seed) for seed in ({"seed": 4}, {"random_state": 4}, {})
    )
    assert first.to_dict() == second.to_dict() != third.to_dict()


@pytest.mark.parametrize("rows", [1, 2, 3, 5])
@pytest.mark.parametrize("target", ["y", "x"])
def test_tiny_tables_fit(rows, target):
    result = cleartree.fit(mixed()[:rows], target)
    assert result.rows["train"] + result.rows["test"] == rows and "lea" in str(result)


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"x": [], "y": []}, {}, "no rows"),
        ({"x": [1, 2], "yy": [1, 2]}, {}, "no column 'y'.*Did you mean 'yy'"),
        ({"y": [1, 2]}, {}, "no column in .* to predict"),
        ({"x": [1, 2], "y": ["", "NA"]}, {}, "missing in every row"),
        ({"x": [1, 2, 3], "y": [1.5, "inf", 2]}, {}, "'y'.*row 2.*finite"),
        ({"x": [1, 2], "y": "ab"}, {"task": "regression"}, "needs numbers"),
        ({"x": [1, 2], "y": "ab"}, {"positive": "c"}, "'c'.*'a' and 'b'"),
        ({"x": [1, 2], "y": "ab"}, {"drop": ["z"]}, "no column 'z'"),
        ({"x": [1, 2], "y": "ab", "w": [1, -1]}, {"weight": "w"}, "'w'.*row 2"),
        ({"x": [1, 2], "y": "ab", "w": [1, ""]}, {"weight": "w"}, "'w'.*empty in row 2"),
        ({"x": [1, 2], "y": "ab", "w": [0, 0]}, {"weight": "w"}, "Every weight"),
        ({"x": range(1001), "y": [f"c{n}" for n in range(1001)]}, {}, "1,000 classes"),
        ({"x": "cd", "y": "ab"}, {"numeric": "x"}, "holds no numbers"),
        ({"x": [1, 2], "y": "ab"}, {"test_data": SAMPLE}, "test rows need the target"),
        ({"x": [1, 2], "y": "ab"}, {"test_data": "absent.csv"}, "absent.csv"),
    ],
)
def test_bad_data(tmp_path, columns, options, message):
    with pytest.raises(DataError, match=message):
        cleartree.fit(write(tmp_path / "t.csv", columns), "y", **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_dept": 3}, "Did you mean 'max_depth'"),
        ({"max_depth": -1}, "max_depth"),
        ({"task": "regresion"}, "Did you mean 'regression'"),
        ({"test_size": 1.5}, "test_size"),
        ({"test_size": 0.3, "test_data": SAMPLE}, "only one"),
        ({"features": "x,y"}, "'y' is named in both"),
        ({"positive": 1, "negative": 1}, "both"),
        ({"positive": [0, 1]}, "one side"),
        ({"task": "regression", "positive": 1}, "regression"),
        ({"task": "regression", "cutoff": 0.3}, "regression"),
        ({"class_weight": {2: 1}}, "the classes are"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(OptionError, match=message):
        cleartree.fit(pd.DataFrame({"x": noise(), "y": cycled([0, 1])}), "y", **options)


def test_one_flagged_leaf_is_described_plainly():
    table = {"x": [0, 1] * 30, "y": ["a"] * 30 + ["b"] * 30}
    result = cleartree.fit(table, "y", min_sensitivity=0.8, min_samples_leaf=40)
    assert "flags 100.0% of the training rows. That" in " ".join(str(result).split())


def test_the_rarer_class_is_that_of_the_training_rows():
    frame = pd.DataFrame({"x": noise(210), "y": [*"a" * 100, *"b" * 110], "site": np.arange(210) // 15})
    chosen = set()
    for seed in range(6):
        result = cleartree.fit(frame, "y", group="site", seed=seed, prune="none", max_depth=1, test_size=0.2)
        rarer = result.model.classes[np.argmin(result.model.nodes()[0].counts)]
        assert result.model.positive == result.evaluation.confusion_matrix.labels[0] == rarer
        assert said(result, "positive class", f"is {rarer!r}")
        chosen.add(rarer)
    assert chosen == {"a", "b"}
