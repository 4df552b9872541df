import csv
import datetime as dt

import numpy as np
import openpyxl
import pyarrow.parquet as pq
import pytest

from cleartree._support.errors import DataError, OptionError
from cleartree.data.writers import write_table

BATCH = {
    "label": np.array(['Paris, "TX"\nUSA', None], object),
    "risk": np.array([0.1, np.nan]),
    "leaf": np.array([3, 4]),
    "seen": np.array(["2020-01-02", "NaT"], "datetime64[D]"),
}
ROWS = [('Paris, "TX"\nUSA', 0.1, 3, dt.date(2020, 1, 2)), (None, None, 4, None)] * 2
FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =A1", "\t=A1", "{=A1}"]
HARMLESS = ["-9", "+1.5e3", "-", "+", "<=50K", "x;=1", "http://example.org"]


def csv_rows(path):
    with path.open(newline="", encoding="utf-8") as text:
        return list(csv.reader(text))


def test_csv_and_standard_output(tmp_path, capsys):
    write_table([BATCH, BATCH], path := tmp_path / "t.csv")
    assert csv_rows(path) == [list(BATCH), *([str(cell or "") for cell in row] for row in ROWS)]
    write_table([BATCH, BATCH], None)
    assert capsys.readouterr().out == path.read_text("utf-8")


def test_parquet(tmp_path):
    write_table([BATCH, BATCH], path := tmp_path / "t.parquet")
    assert [tuple(row.values()) for row in pq.read_table(path).to_pylist()] == ROWS


def test_workbook(tmp_path):
    write_table([BATCH], path := tmp_path / "t.xlsx")
    first = (*ROWS[0][:3], dt.datetime(2020, 1, 2))
    assert list(openpyxl.load_workbook(path).active.values) == [tuple(BATCH), first, ROWS[1]]


def test_markdown(tmp_path):
    write_table([{"a|b": np.array(["<b>*x*\n", "snake_case"])}], path := tmp_path / "t.md")
    assert path.read_text("utf-8") == "| a\\|b |\n|---|\n| \\<b\\>\\*x\\*\\\\n |\n| snake_case |\n"


def test_formulas_stay_text(tmp_path):
    batch = {"=name": np.array(FORMULAS + HARMLESS)}
    write_table([batch], tmp_path / "t.csv")
    guarded = [f"'{cell}" for cell in ["=name", *FORMULAS[:-1]]]
    assert [cell for (cell,) in csv_rows(tmp_path / "t.csv")] == [*guarded, FORMULAS[-1], *HARMLESS]
    write_table([batch], tmp_path / "t.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "t.xlsx").active["A"]
    assert [(cell.value, cell.data_type) for cell in cells] == [
        (text, "s") for text in ["=name", *FORMULAS, *HARMLESS]
    ]


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".xlsx", ".md"])
def test_a_failure_part_way_leaves_the_older_file(tmp_path, suffix):
    def batches():
        yield BATCH
        raise DataError("Row 3 is bad.")

    (path := tmp_path / f"t{suffix}").write_text("older")
    with pytest.raises(DataError, match="Row 3"):
        write_table(batches(), path)
    assert (list(tmp_path.iterdir()), path.read_text("utf-8")) == ([path], "older")


@pytest.mark.parametrize("shared", ["label", "leaf", "prediction"])
def test_data_that_shares_a_name_with_the_results_is_not_replaced(tmp_path, shared):
    rules = {name: np.array(["a"]) for name in ("leaf", "rule", "prediction", "label")}
    (path := tmp_path / "t.csv").write_text(data := f"height,{shared}\n1,x\n2,y\n")
    with pytest.raises(DataError, match="would replace a table of data"):
        write_table([rules], path)
    assert path.read_text("utf-8") == data
    path.write_text("height,prediction,leaf\n1,x,2\n")
    write_table([rules], path)
    assert csv_rows(path)[0] == list(rules)


def test_the_predictions_of_several_targets_are_replaced(tmp_path):
    (path := tmp_path / "t.csv").write_text("prediction_cost,prediction_days,leaf\n1,2,3\n")
    write_table([{name: np.array([1]) for name in ("prediction", "leaf")}], path)
    assert csv_rows(path)[0] == ["prediction", "leaf"]


def test_what_cannot_be_written_is_refused(tmp_path):
    with pytest.raises(OptionError, match="End its name in"):
        write_table([BATCH], tmp_path / "t.xls")
    with pytest.raises(DataError, match="32,767 characters"):
        write_table([{"a": np.array(["x" * 40_000])}], tmp_path / "t.xlsx")
