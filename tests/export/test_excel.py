"""The formula and the workbook, recalculated, give what `predict` does."""

import io
import re
import zipfile
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from functools import partial

import numpy as np
import openpyxl
import pytest

import cleartree
from cleartree import DataError, OptionError
from cleartree.export.formula import MOST_CHARACTERS, MOST_NESTING, any_of, nesting_of
from cleartree.model import Model
from cleartree.tree import edits
from cleartree.tree.column import Column
from tests.export.runtimes import predicted
from tests.export.spreadsheets import enter, opened_workbook, paste, recalculated, run_formula, run_workbook
from tests.export.test_agreement import chain_over, grown, untidy_table, with_classes
from tests.export.test_sql import stump
from tests.trees import AWKWARD, COLUMNS, chain_tree, random_rows, random_tree

pytestmark = pytest.mark.filterwarnings("ignore::cleartree.DataWarning")


@pytest.fixture(params=[pytest.param(run, marks=pytest.mark.slow) for run in (run_formula, run_workbook)])
def run(request, tmp_path):
    return partial(request.param, tmp_path)


def assert_agrees(run, tree, columns, meant=None):
    """`meant` is what `predict` is given, where that is not just what the cells hold."""
    expected = predicted(Model(tree), meant or columns)
    wrong = run(Model(tree), columns).mismatches(expected)
    assert not wrong, [{name: cells[row] for name, cells in columns.items()} for row in wrong[:3]]
    return expected


def as_a_spreadsheet_holds(cell):
    if isinstance(cell, datetime):
        return cell.replace(microsecond=cell.microsecond // 1000 * 1000)
    return float(f"{cell:.13g}") if isinstance(cell, float) else cell


def rows_for(tree, count):
    table = untidy_table(tree, random_rows(tree, count, seed=1).features).to_pydict()
    return {name: list(map(as_a_spreadsheet_holds, cells)) for name, cells in table.items()}


def test_the_workbook_on_every_kind_of_column(tmp_path):
    tree = random_tree(3, leaves=25, awkward=True)
    assert len(set(assert_agrees(partial(run_workbook, tmp_path), tree, rows_for(tree, 40)).leaves)) > 10


@pytest.mark.parametrize(("seed", "classes", "leaves"), [(0, 2, 25), (1, 0, 25), (2, 3, 1)])
def test_random_trees(run, seed, classes, leaves):
    tree = random_tree(seed, classes=classes, leaves=leaves, awkward=True)
    assert len(set(assert_agrees(run, tree, rows_for(tree, 60)).leaves)) > leaves // 2


@pytest.mark.parametrize("trimmed", [False, True])
@pytest.mark.parametrize("together", [1, 5])
def test_levels_are_matched_exactly(run, trimmed, together):
    levels = (
        "red",
        "Red",
        "r*",
        "*",
        "r?d",
        "~*",
        "r.d",
        "a b",
        "a  b",
        "x" * 300,
        "_x_",
        "<r>a</r>",
        *AWKWARD,
    )
    groups = [list(range(len(levels) - 1))[at : at + together] for at in range(0, len(levels) - 1, together)]
    splits = [{"levels": group, "missing_left": place == 2} for place, group in enumerate(groups)]
    tree = chain_over(
        Column("x", "categorical", "text", levels, trimmed=trimmed), np.arange(len(levels)), splits
    )
    cells = [*levels, "RED", "rod", " red ", "a   b", " a  b", "x" * 299, None, ""]
    answers = assert_agrees(run, tree, {"x": cells}, {"x": [cell or None for cell in cells]})
    assert len(set(answers.leaves)) == len(groups) + 1


@pytest.mark.parametrize("missing_left", [False, True])
def test_blanks_codes_errors_and_text_among_numbers(run, missing_left):
    column = Column("x", missing_markers=("-9", "99"), missing_ranges=((990.0, 999.0), (-20.0, -10.0)))
    cells = [0, 4.5, 4.6, None, "", " ", -9, 99, 990, 997, 1000, -15, -21, "3", "7", "n/a", "#N/A"]
    meant = [None if cell is None else str(cell) for cell in cells]
    assert_agrees(run, stump(column, threshold=4.5, missing_left=missing_left), {"x": cells}, {"x": meant})


@pytest.mark.parametrize(
    ("column", "split", "cells", "leaves"),
    [
        (
            COLUMNS[7],
            {"levels": [0], "missing_left": True},
            [True, False, "Yes", "no", 1, 0, None],
            "RLRLRLL",
        ),
        (COLUMNS[6], {"levels": [0], "missing_left": True}, [1, "1", 2, 77, -9, None, 0], "LLRRLLR"),
        (
            Column("x", "categorical", "text", ("007", "08")),
            {"levels": [0]},
            ["007", 7, 8, "7", None],
            "LLRRR",
        ),
        (Column("x", "categorical", "text", ("False", "True")), {"levels": [0]}, [False, True, None], "LRR"),
        (Column("x", suffix=" bhp"), {"threshold": 4.5}, ["4 bhp", "5 bhp", 4], "LRL"),
        (Column("x"), {"threshold": np.inf}, [1e300, 0, None, "?"], "LLRR"),
        (Column("x"), {"threshold": np.nextafter(0.3, 0)}, [0.2999999999999, 0.3], "LR"),
    ],
)
def test_cells_as_a_spreadsheet_retypes_them(run, column, split, cells, leaves):
    answers = run(Model(stump(column, **split)), {column.name: cells})
    assert answers.leaves == [" LR".index(side) for side in leaves]


NOON = datetime(2024, 3, 1, 12)


@pytest.mark.parametrize(
    ("column", "cut", "cells"),
    [
        (Column("x", "date", "date"), 19783.5, [NOON.date(), NOON + timedelta(hours=11), date(2024, 3, 2)]),
        (Column("x", "date", "datetime"), 1709294400e6, [NOON.date(), NOON, NOON + timedelta(seconds=1)]),
        (Column("x", clock="time"), 30600, [time(0, 1), time(8, 30), time(8, 30, 1)]),
        (Column("x", clock="duration"), 259200, [timedelta(hours=hours) for hours in (1, 72, 73)]),
    ],
)
def test_dates_and_times(run, column, cut, cells):
    tree = chain_over(column, [0.0, 1e17], [{"threshold": cut}])
    assert run(Model(tree), {"x": [*cells, None]}).leaves == [1, 1, 2, 2]


def test_reasons_are_more_columns(run):
    tree = random_tree(4, leaves=12, awkward=True)
    model, columns = Model(tree), rows_for(tree, 30)
    assert run(model, columns, reasons=3).mismatches(predicted(model, columns, reasons=3)) == []


def test_several_targets(run):
    columns = {"x": [1, 2, 3, 4], "y": list("aabb"), "z": list("cded")}
    answers = assert_agrees(run, grown(columns, target=["y", "z"]), {"x": columns["x"]})
    assert [row[:2] for row in answers.columns] == [["a", "c"], ["a", "d"], ["b", "e"], ["b", "d"]]


def test_classes_and_labels_stay_text(run):
    tree = with_classes(chain_over(Column("=1+1"), [1.0, 2.0], [{"threshold": 1.5}]), ('=A1&"', "007"))
    answers = assert_agrees(run, edits.with_labels(tree, ["", "@SUM(1)", ""]), {"=1+1": [1, 2]})
    assert answers.predictions == ['=A1&"', "007"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("tree", "words"), [(chain_tree(70), "allows 64"), (random_tree(leaves=200), "8,192")]
)
def test_past_excels_limits_the_formula_is_refused_and_the_workbook_still_works(tmp_path, tree, words):
    with pytest.raises(DataError, match=words):
        Model(tree).to_formula(dict.fromkeys(Model(tree).features, "B2"))
    assert_agrees(partial(run_workbook, tmp_path), tree, rows_for(tree, 30))
    for sheet in opened_workbook(Model(tree), 1)[0]:
        for cell in (cell for row in sheet for cell in row if cell.data_type == "f"):
            assert len(cell.value) < MOST_CHARACTERS
            assert nesting_of(cell.value) < MOST_NESTING


@pytest.mark.slow
def test_the_form_and_the_checks(tmp_path):
    model = Model(stump(COLUMNS[4], levels=[0]))
    book, first = opened_workbook(model, 5)
    enter(book["One case"]["B5"], "Red")
    paste(book["Rows"], {"colour": ["Red", None, "mauve"]}, first)
    book.save(tmp_path / "filled.xlsx")
    sheets = recalculated(tmp_path / "filled.xlsx")
    form = {row[0]: row[1] for row in sheets["One case"]}
    assert (form["prediction"], form["leaf"], form["rule"]) == ("no", 1, "colour is Red")
    assert [(row[3] or None, row[4] or None) for row in sheets["Rows"][1:5]] == [
        (1, None),
        (2, None),
        (2, "colour is a level that the tree never saw"),
        (None, None),
    ]

    assert sheets["Rows"][0][4] == "check"

    paste(book["Rows"], {"color": ["Red"] * 6}, first)
    book.save(tmp_path / "misnamed.xlsx")
    headings, answer, *_ = recalculated(tmp_path / "misnamed.xlsx")["Rows"]
    assert headings[4] == "Fill down from row 6 for the rest"
    assert (answer[0] or None, answer[4]) == (None, "Row 1 needs one column named colour")


def test_the_workbook_has_a_picture_and_no_macros_and_is_the_same_each_time():
    column = Column("<r><t>x</t></r>", "categorical", "text", ("=1+1", "http://a.example"))
    content = Model(stump(column, levels=[0]))._workbook()
    assert content == Model(stump(column, levels=[0]))._workbook()
    parts = zipfile.ZipFile(io.BytesIO(content)).namelist()
    assert "xl/media/image1.png" in parts
    assert not any("vba" in part or "external" in part for part in parts)
    book = openpyxl.load_workbook(io.BytesIO(content), read_only=True)
    assert book.sheetnames[:4] == ["Rules", "Picture", "One case", "Rows"]
    assert [(cell.value, cell.data_type) for cell in book["Levels"][3][:2]] == [
        (column.name, "s"),
        ("=1+1", "s"),
    ]


def test_the_formula_reads_as_the_tree_does():
    formula = Model(stump(Column("age"), threshold=4.5)).to_formula({"age": "'My data'!$B2", "unused": "C2"})
    assert formula == """=IF(IFERROR(AND('My data'!$B2<>"",VALUE('My data'!$B2)<=4.5),FALSE),"no","yes")"""
    escape = Model(stump(Column("x", "categorical", "text", ("_x0041_", "b")), levels=[0]))
    assert '("_"&"x0041_")' in escape.to_formula({"x": "Loans[@x]"})


@pytest.mark.parametrize(
    ("cells", "more", "words"),
    [
        ({"agee": "B2"}, {}, "uses 'age', which cells lacks. Did you mean 'agee'"),
        ({"age": "B2)+1"}, {}, "must be a reference"),
        ({"age": 2}, {}, "must be a reference"),
        (["B2"], {}, "must map"),
        ({"age": "B2"}, {"output": "chance"}, "'prediction', 'probability_no'"),
    ],
)
def test_bad_arguments_are_named(cells, more, words):
    with pytest.raises(OptionError, match=words):
        Model(stump(Column("age"), threshold=4.5)).to_formula(cells, **more)


@pytest.mark.parametrize(
    ("tree", "words"),
    [
        (stump(Column("x", "categorical", "number", ("1", str(10**15 + 1))), levels=[0]), "15 digits"),
        (chain_over(Column("x", "date", "date"), [-4e4, 0.0], [{"threshold": -3e4}]), "before 1900"),
    ],
)
def test_what_a_spreadsheet_cannot_hold_is_refused(tree, words):
    for export in (Model(tree)._workbook, partial(Model(tree).to_formula, {"x": "A2"})):
        with pytest.raises(DataError, match=words):
            export()


@pytest.mark.parametrize("runner", [run_formula, run_workbook])
def test_iso_text_that_a_spreadsheet_does_not_read_by_itself(tmp_path, runner):
    hours = [f"2024-03-01T{hour:02}:00:00Z" for hour in range(24)]
    moments = [
        *hours[10:14],
        *("2024-03-01T12:40:00+01:00", "2024-03-01T13:10:00+0100", "2024-03-01 06:40:00.123456-05:30"),
        *(
            "2024-03-01 06:20-05:30",
            "2024-03-01T13:10:00+02",
            "2024-03-01T07:10:00-05",
            "2024-03-01 12:10:00 UTC",
        ),
        *(
            "2024-03-01 11:10:00 UTC",
            "1850-03-01T13:00:00Z",
            "1850-03-01",
            "2024-03-02",
            "2024-13-01T00:00:00Z",
        ),
    ]
    (folder := tmp_path / "run").mkdir()
    for sign in (1, -1):  # Missing values go each way in turn.
        cut = datetime(2024, 3, 1, 11, 59) - datetime(1970, 1, 1)
        model = _asking(
            Column("t", "date", "datetime", date_format="%Y-%m-%d"), cut.total_seconds() * 1e6, sign > 0
        )
        assert runner(folder, model, {"t": moments}).leaves == model.apply({"t": moments}).tolist()
    days = ["1850-03-01", "1899-12-31", "1969-12-31", "1970-01-02", "1970-01-02T00:00:00Z", "soon"]
    model = _asking(Column("t", "date", "date", date_format="%Y-%m-%d"), 0.0, False)
    assert (
        runner(folder, model, {"t": days}).leaves == model.apply({"t": days}).tolist() == [1, 1, 1, 2, 2, 2]
    )


def _asking(column, threshold, missing_left):
    tree = cleartree.fit({"t": [0.5, 1.5] * 10, "y": ["a", "b"] * 10}, "y", test_size=0).model._tree
    nodes = replace(
        tree.nodes,
        threshold=np.array([threshold, np.nan, np.nan]),
        missing_left=np.array([missing_left, False, False]),
    )
    return Model(replace(tree, nodes=nodes, schema=replace(tree.schema, features=(column,))))


def test_no_function_has_more_arguments_than_excel_takes():
    formula = any_of(["A1"] * 600)
    assert formula.count("A1") == 600
    while inner := re.search(r"OR\(([^()]*)\)", formula):
        assert inner[1].count(",") < 255
        formula = formula.replace(inner[0], "A1", 1)


@pytest.mark.parametrize("cut", [1600000000000029.0, 1.6e15, -160000000000002.5])
def test_a_cut_of_too_many_digits_is_refused(cut):
    with pytest.raises(DataError, match="15 digits"):
        _asking(Column("t"), cut, False).to_formula({"t": "A1"})
