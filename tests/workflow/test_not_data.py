"""Rows of totals and codes for missing are no data, and a reader's notices keep to `min_cell`."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import polars as pl
import pytest

import cleartree
from cleartree import cli
from tests.workflow.tables import EXACT, column_of, cycled, noise, said

QUICK = {"max_depth": 2, "prune": "none", "search": "greedy"}


def sales(rows=120):
    years = np.array(cycled([2018, 2019, 2020, 2021], rows))
    change = noise(rows) + 1
    return pd.DataFrame({"year": years, "change": change, "y": (3 * change + years - 2018).round(2)})


def total(frame, label="Total"):
    return frame.sum().to_frame().T.assign(year=label)


@pytest.mark.parametrize("rows", [120, 1200])
@pytest.mark.parametrize("form", ["pandas", "polars", "dict", "parquet"])
def test_totals_are_left_out_of_a_frame_as_they_are_of_its_file(tmp_path, form, rows):
    clean = sales(rows)
    pd.concat([clean, total(clean)]).to_csv(path := tmp_path / "t.csv", index=False)
    frame = pd.read_csv(path)
    frame.to_parquet(parquet := tmp_path / "t.parquet")
    data = {
        "pandas": frame,
        "polars": pl.from_pandas(frame),
        "dict": frame.to_dict("list"),
        "parquet": parquet,
    }
    result, expected = (cleartree.fit(each, "y", **QUICK) for each in (data[form], path))
    assert said(result, "1 row of totals", f"at {rows + 1:,} from")
    assert (result.rows, result.columns) == (expected.rows, expected.columns)
    assert result.model.predict(clean).tolist() == expected.model.predict(clean).tolist()


def test_the_margins_of_a_cross_table_are_left_out():
    random = np.random.default_rng(0)
    table = pd.crosstab(random.integers(40, size=900), random.choice([*"abc"], 900), margins=True)
    assert cleartree.fit(table, "a", task="regression", drop="All", **EXACT).rows["train"] == 40


def test_positions_and_answers_still_count_the_totals_of_a_frame():
    clean = sales()
    frame = pd.concat([clean[:50], total(clean[:50]), clean[50:], total(clean[50:])], ignore_index=True)
    result, expected = (cleartree.fit(each, "y", features="change", **QUICK) for each in (frame, clean))
    assert frame.y[result.test_index].tolist() == clean.y[expected.test_index].tolist()
    model = result.model
    answers = model.predict(frame)
    assert len(answers) == 122
    with pytest.warns(cleartree.DataWarning, match="2 rows of totals"):
        assert model.evaluate(frame).rmse == model.evaluate(clean).rmse
        compared = cleartree.compare(model, answers + 1, frame)
    assert compared.to_dict() == cleartree.compare(model, model.predict(clean) + 1, clean).to_dict()


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
def test_positions_and_answers_still_count_the_totals_of_a_file(tmp_path, name):
    clean, path = sales(), tmp_path / name
    frame = pd.concat([clean[:50], total(clean[:50]), clean[50:], total(clean[50:])], ignore_index=True)
    (frame.to_csv if name == "t.csv" else frame.to_excel)(path, index=False)
    result, expected = (cleartree.fit(each, "y", features="change", **QUICK) for each in (path, clean))
    assert frame.y[result.test_index].tolist() == clean.y[expected.test_index].tolist()
    with pytest.warns(cleartree.DataWarning, match="2 rows of totals"):
        compared = cleartree.compare(result, result.model.predict(path), path)
    assert compared.metrics["rmse"].difference.value == 0


def test_a_message_counts_the_totals_above_its_row():
    clean = sales().assign(w=1.0)
    frame = pd.concat([clean[:50], total(clean[:50]), clean[50:], total(clean[50:])], ignore_index=True)
    frame = frame.astype({"y": object})
    frame.loc[99, "y"] = "oops"
    assert said(cleartree.fit(frame, "y", **QUICK), "'oops' in row 100")
    frame.loc[109, "w"] = -1
    with pytest.raises(cleartree.DataError, match="in row 110"):
        cleartree.fit(frame, "y", weight="w", **QUICK)


@pytest.mark.parametrize(
    "columns",
    [
        {"item": ["soap", "soap", "Colgate Total", *["soap", "brush"] * 4], "n": cycled([1, 1, 2], 11)},
        {"age": [30, 41, 52, 38, 45, 33, 60], "loan": [0, 0, 0, 500, 500, 1000, 2000]},
    ],
    ids=["a name", "round amounts"],
)
def test_a_row_that_adds_up_by_chance_stays(columns):
    frame = pd.DataFrame(columns)
    frame["y"] = noise(len(frame))
    assert cleartree.fit(frame, "y", **EXACT).rows["train"] == len(frame)


def test_a_scored_tally_loses_its_total_in_any_format(tmp_path, capsys):
    tally = {"truth": [*"yynn", "Total"], "guess": [*"ynyn", "Total"], "n": [40, 10, 20, 90, 160]}
    pd.DataFrame(tally).to_parquet(path := tmp_path / "t.parquet")
    cli.run(["score", str(path), "--actual", "truth", "--predicted", "guess", "--frequency", "n"])
    assert "Scores on 160 rows" in capsys.readouterr().out


def test_totals_are_found_across_the_parts_of_a_streamed_table():
    clean = sales(40_000)
    frame = pd.concat([clean, total(clean)]).astype({"year": str})
    found = cleartree.fit(frame, "y", memory_limit="1MB", test_size=0, **QUICK | {"max_depth": 1})
    assert said(found, "Streaming") and found.rows["train"] == 40_000


def with_code(values, code):
    x = np.where(np.arange(len(values)) % 10, values, code).astype(values.dtype)
    return pd.DataFrame({"x": x, "y": np.where(x == x[0], "b", np.where(x > np.median(values), "a", "b"))})


AGES = np.random.default_rng(0).integers(18, 90, 200)


@pytest.mark.parametrize(
    ("values", "code"),
    [(AGES, -999), (AGES, 999), (AGES * 1000, -99), (AGES - 50, -9999), (AGES.astype(np.float32), -99.9)],
)
def test_a_far_code_in_a_feature_is_missing_in_training_in_later_tables_and_in_sql(values, code):
    frame = with_code(values, code)
    blank = frame.assign(x=frame.x.mask(frame.x == frame.x[0]))
    result, expected = (cleartree.fit(each, "y", **EXACT) for each in (frame, blank))
    assert said(result, "read as missing", f"'x' ({code})") and str(result.model) == str(expected.model)
    assert result.model.apply(frame).tolist() == expected.model.apply(blank).tolist()
    with closing(sqlite3.connect(":memory:")) as database:
        frame.to_sql("rows", database)
        answers = pd.read_sql(result.model.to_sql(dialect="sqlite", table="rows"), database)
    assert answers["prediction"].tolist() == frame.y.tolist()
    assert not column_of(cleartree.fit(frame, "y", numeric="x", **EXACT)).missing_markers
    assert not column_of(cleartree.fit(frame, "y", keep_na=str(code), **EXACT)).missing_markers


@pytest.mark.parametrize(
    ("values", "code"),
    [(AGES * 400, 99_999), (AGES % 4, -9), (AGES % 4 * 50, 999), (AGES % 20, 99), (AGES + 0.99, 999.99)],
    ids=["a cap", "one of a set", "a price", "a long tail", "one of many prices"],
)
def test_a_code_that_may_be_an_amount_stays_one(values, code):
    result = cleartree.fit(with_code(values, code), "y", **EXACT)
    assert not column_of(result).had_missing and said(result, "taken as amounts", f"({code})")


@pytest.mark.parametrize("code", [9999, -9])
def test_a_code_that_one_person_has_is_not_quoted_under_disclosure_control(code):
    frame = pd.DataFrame({"x": [code, *AGES[1:]], "y": noise(200)})
    notices = " ".join(cleartree.fit(frame, "y", min_cell=5, **QUICK).notices)
    assert "'x'" in notices and str(code) not in notices


def test_a_readers_notices_name_no_folder_and_no_row_under_disclosure_control(tmp_path):
    (folder := tmp_path / "ward 7").mkdir()
    (folder / "a, at home.csv").write_text("Seen by Dr Who\n" + sales().to_csv(index=False))
    notices = cleartree.fit(str(folder / "*.csv"), "y", min_cell=5, **QUICK).notices
    assert "Skipped 1 line above the table in a, at home.csv." in notices
    assert "ward 7" not in " ".join(notices)
