"""Every export, in its real runtime, gives the prediction, probabilities and leaf that `predict` does."""

import math
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from functools import partial

import numpy as np
import pyarrow as pa
import pytest

import cleartree
from cleartree.data.rows import Rows
from cleartree.model import Model
from cleartree.tree import edits, file
from cleartree.tree.column import Column
from cleartree.tree.fitted import Decision
from tests.export.runtimes import HEAVY, NAMES, predicted, run_python, run_sqlite, runtime
from tests.trees import AWKWARD, chain_tree, random_rows, random_tree, raw_table, slow_leaves, tree_of

pytestmark = pytest.mark.filterwarnings("ignore::cleartree.DataWarning")


@pytest.fixture(scope="module", params=[*NAMES, *(pytest.param(n, marks=pytest.mark.slow) for n in HEAVY)])
def run(request):
    with runtime(request.param) as runner:
        yield runner


def untidy_table(tree, features, seed=0):
    """The raw rows, with missing values written in each way that their column allows, and text padded."""
    random, table = np.random.default_rng(seed), raw_table(tree, features)
    for column in tree.schema.features:
        numbers = column.storage == "number"
        gaps = [
            None,
            *([math.nan] if numbers else []),
            *map(float if numbers else str, column.missing_markers),
        ]
        cells = [gaps[random.integers(len(gaps))] if cell is None else cell for cell in table[column.name]]
        if column.trimmed:
            cells = [cell and " " * random.integers(3) + cell + " " * random.integers(2) for cell in cells]
        table[column.name] = cells
    return pa.table(table)


def assert_agrees(run, tree, table):
    expected = predicted(Model(tree), table)
    wrong = run(tree, table).mismatches(expected)
    assert not wrong, table.take(wrong[:3]).to_pylist()
    return expected


def with_classes(tree, classes):
    return replace(tree, schema=replace(tree.schema, target=replace(tree.schema.target, classes=classes)))


TREES = {
    **{f"awkward {seed}": lambda seed=seed: random_tree(seed, leaves=60, awkward=True) for seed in range(2)},
    "three classes": lambda: random_tree(3, classes=3, leaves=90, missing=0.3),
    "26 classes": lambda: random_tree(4, classes=26, leaves=40, awkward=True),
    "regression": lambda: random_tree(5, classes=0, leaves=90),
    "one leaf": lambda: random_tree(6, leaves=1),
    "one leaf of regression": lambda: random_tree(7, classes=0, leaves=1),
    "cutoff": lambda: replace(random_tree(8, leaves=30), decision=Decision("cutoff", 0.15, 0.15)),
    "costs": lambda: replace(
        random_tree(9, classes=3, leaves=30),
        decision=Decision("costs", costs=((0, 9, 9), (1, 0, 1), (1, 1, 0))),
    ),
    "whole classes": lambda: with_classes(random_tree(10, leaves=4), (-1, 7)),
    "real classes": lambda: with_classes(random_tree(11, leaves=4), (0.1, 2.0)),
    "boolean classes": lambda: with_classes(random_tree(12, leaves=4), (False, True)),
    "classes alike but for case": lambda: with_classes(random_tree(13, leaves=4), ("a", "A")),
    "2,000 deep": lambda: chain_tree(2000),
}


@pytest.mark.parametrize("name", TREES)
def test_random_trees_on_rows_at_every_edge(run, name):
    tree = TREES[name]()
    features = random_rows(tree, 150 + 6 * min(len(tree.nodes), 100), seed=1).features
    expected = assert_agrees(run, tree, untidy_table(tree, features))
    assert expected.leaves == slow_leaves(tree, features).tolist()
    assert len(set(expected.leaves)) >= min(len(tree.nodes.leaves) * 0.7, 100)


def chain_over(column, values, splits):
    """Split k sends value k to the left."""
    rows = Rows([np.asarray(values)], np.arange(len(values), dtype=np.int32) % 2)
    return tree_of([column], rows, {"R" * k: {"feature": 0} | split for k, split in enumerate(splits)})


def test_thresholds_of_every_size_keep_their_last_bit(run):
    random = np.random.default_rng(0)
    cuts = [
        *(random.normal(size=150) * 10.0 ** random.integers(-307, 307, 150)),
        *random.random(150).round(9),
    ]
    cuts = np.unique([*cuts, 5e-324, 0.0, 0.1, 2.0**53, 1.7e308, -1.7e308])
    tree = chain_over(Column("x"), [*cuts, 1.79e308], [{"threshold": cut} for cut in cuts])
    beside = [np.nextafter(cuts, -np.inf), cuts, np.nextafter(cuts, np.inf), [-0.0, np.nan]]
    assert_agrees(run, tree, pa.table({"x": np.concatenate(beside)}))


def test_narrow_floats_and_long_integers_are_compared_as_doubles(run):
    cuts = [0.1, 16777217.0, 2.0**60]
    tree = chain_over(Column("x"), [0, 1, 2e7, 1e19], [{"threshold": cut} for cut in cuts])
    assert_agrees(run, tree, pa.table({"x": np.array([0.1, 0.09, 16777216, 16777218], np.float32)}))
    assert_agrees(run, tree, pa.table({"x": [16777217, 16777218, 2**60 + 1, 2**60 + 128, 2**60 + 129]}))


@pytest.mark.parametrize("trimmed", [False, True])
def test_every_awkward_level_is_told_from_every_other(run, trimmed):
    levels = (
        *AWKWARD,
        "red",
        "Red",
        "réd",
        "re\u0301d",
        "red\t",
        "red\u00a0",
        "red\n",
        "a\r\nb",
        "a  b",
        "1",
    )
    levels += () if trimmed else ("red ", " red", " ")
    column = Column("x", "categorical", "text", levels, trimmed=trimmed)
    splits = [{"levels": [code], "missing_left": code == 4} for code in range(len(levels) - 1)]
    tree = chain_over(column, np.arange(len(levels)), splits)
    cells = [*levels, " red ", " red\t ", "red \n", "RED", "1.0", "a b", None]
    assert len(set(assert_agrees(run, tree, pa.table({"x": cells})).leaves)) == len(levels)


@pytest.mark.parametrize("name", ["prediction", "leaf", "Probability_yes", "t", "outcome"])
def test_a_column_may_have_a_name_that_the_export_uses(run, name):
    tree = chain_over(Column(name), [1.0, 2.0], [{"threshold": 1.5}])
    assert assert_agrees(run, tree, pa.table({name: [1.0, 2.0]})).predictions == ["no", "yes"]


def test_moments_with_a_zone_are_compared_in_utc(run):
    noon = datetime(2024, 3, 1, 12, tzinfo=UTC)
    tree = chain_over(Column("at", "date", "datetime"), [0.0, 2e15], [{"threshold": noon.timestamp() * 1e6}])
    moments = [noon + timedelta(microseconds=step) for step in (-1, 0, 1)]
    table = pa.table({"at": pa.array(moments, pa.timestamp("us", "America/Lima"))})
    assert assert_agrees(run, tree, table).predictions == ["no", "no", "yes"]


@pytest.mark.parametrize("run", ["pmml", pytest.param("pypmml", marks=pytest.mark.slow)], indirect=True)
def test_pmml_reads_each_iso_spelling_and_gives_no_answer_to_another(run):
    noon = datetime(2024, 3, 1, 12, tzinfo=UTC)
    tree = chain_over(Column("at", "date", "datetime"), [0.0, 2e15], [{"threshold": noon.timestamp() * 1e6}])
    read = ["2024-03-01", "2024-03-01 12:00", "2024-03-01T12:00:00.000Z", "2024-03-01T12:00:00.5", "", None]
    assert assert_agrees(run, tree, pa.table({"at": read})).leaves == [1, 1, 1, 2, 2, 2]
    unread = ["2024-03-01", "01/03/2024", "1709251200000", "2024-03-01T13:00:00+02:00"]
    assert run(tree, pa.table({"at": unread})).predictions == ["no", None, None, None]


def test_a_date_may_stand_for_missing(run):
    column = Column("day", "date", "date", missing_markers=("02/01/1900",), date_format="%d/%m/%Y")
    tree = chain_over(column, [0.0, 9.0], [{"threshold": 4.0}])
    table = pa.table({"day": [date(1900, 1, 2), date(1900, 2, 1), None]})
    assert assert_agrees(run, tree, table).leaves == [2, 1, 2]


@pytest.mark.parametrize("leaves", [1, 25])
def test_reasons_are_more_columns(run, leaves):
    tree = random_tree(4, leaves=leaves, awkward=True)
    table = untidy_table(tree, random_rows(tree, 100).features)
    expected = predicted(Model(tree), table, reasons=6)
    assert any(row[-5] for row in expected.columns) == (leaves > 1)
    assert run(tree, table, reasons=6).mismatches(expected) == []


def test_labels_given_by_hand_are_one_more_column(run):
    tree = chain_over(Column("x"), [1.0, 2.0, 3.0], [{"threshold": 1.5}, {"threshold": 2.5}])
    tree = edits.with_labels(tree, ["", "Refer", "", "", "'Zürich' <&>"])
    answers = assert_agrees(run, tree, pa.table({"x": [1.0, 2.0, 3.0]}))
    assert [row[-1] for row in answers.columns] == ["Refer", "", "'Zürich' <&>"]


def test_dates_may_be_levels(run):
    column = Column("day", "categorical", "date", ("2024-01-01", "2024-01-02", "2024-01-03"))
    tree = chain_over(column, [0, 1, 2], [{"levels": [0]}, {"levels": [1], "missing_left": True}])
    assert_agrees(run, tree, pa.table({"day": [*(date(2024, 1, day) for day in range(1, 5)), None]}))


@pytest.mark.parametrize("run", [run_python, partial(run_sqlite, number="")], ids=["python", "sqlite"])
@pytest.mark.parametrize(
    ("levels", "cells"),
    [(("False", "True"), [False, True]), (("01", "02"), [1.0, 2.0, 3.0, -9.0]), (("01", "02"), ["01", "1"])],
)
def test_text_that_a_reader_took_for_booleans_or_numbers_is_still_its_level(run, levels, cells):
    column = Column("x", "categorical", "text", levels, missing_markers=("-9",), trimmed=True)
    tree = chain_over(column, [0, 1], [{"levels": [0], "missing_left": True}])
    assert assert_agrees(run, tree, pa.table({"x": [*cells, None]})).leaves[:2] == [1, 2]


def grown(table, **options):
    plain = {"test_size": 0, "prune": "none", "smoothing": False, "level_guard": False, "min_samples_leaf": 1}
    return cleartree.fit(pa.table(table), **{"target": "y"} | plain | options).model._tree


def test_the_side_for_missing_values_is_kept(run):
    tree = grown({"x": [1, 2, 8, 9, math.nan, math.nan], "y": list("aabbaa")})
    assert run(tree, pa.table({"x": [None, 9.0]})).predictions == ["a", "b"]


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_several_targets(run, task):
    random = np.random.default_rng(0)
    table = {"x": random.random(200).round(2), "colour": random.choice(["red", "green", "blue"], 200)}
    table |= {
        "y": (table["x"] * 3).astype(int),
        "R&D y": (table["colour"] == "red") + random.integers(2, size=200),
    }
    tree = grown(table, target=["y", "R&D y"], task=task, max_leaf_nodes=8)
    assert list(Model(tree)._outputs.columns())[:2] == ["prediction_y", "prediction_R&D y"]
    assert len(set(assert_agrees(run, tree, pa.table(table).select(["x", "colour"])).leaves)) == 8


@pytest.mark.parametrize(
    ("outcome", "times"),
    [({"event": "arm"}, (2, 7.5)), ({"exposure": "years"}, ()), ({"treatment": "arm"}, ())],
)
def test_other_outcomes(run, outcome, times):
    random = np.random.default_rng(0)
    x, arm = random.random(600).round(2), random.integers(2, size=600)
    table = {"x": x, "arm": arm, "years": 1 + arm, "y": 1 + random.poisson(9 * x * (1 + arm))}
    tree, rows = grown(table, features=["x"], max_depth=2, **outcome), pa.table({"x": x[:50]})
    expected = predicted(Model(tree), rows, times)
    assert len(set(expected.leaves)) > 1
    assert run(tree, rows, times=times).mismatches(expected) == []


def test_there_is_no_survival_past_a_leafs_follow_up(run):
    table = {"x": [0] * 20 + [1] * 20, "y": [*range(1, 21), *range(21, 101, 4)], "ended": [1, 1, 1, 0] * 10}
    tree, rows = grown(table, event="ended", max_depth=1), pa.table({"x": [0.0, 1.0]})
    assert np.isnan(Model(tree).predict_survival(rows, [50, 200])).tolist() == [[True, True], [False, True]]
    assert run(tree, rows, times=(50, 200)).mismatches(predicted(Model(tree), rows, (50, 200))) == []


def test_punctuation_in_levels_and_names(run, tmp_path):
    places = ["Paris, TX", "O'Hara", 'a"b']
    file.save(grown({"R&D <5": places * 5, "y": list("abc") * 5}), tmp_path / "model.json")
    assert run(file.load(tmp_path / "model.json"), pa.table({"R&D <5": places})).predictions == list("abc")
