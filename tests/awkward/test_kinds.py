"""Kinds of file that are easily misread or misleadingly scored, each with its right answer.

The rows are invented, except the Titanic counts (R's `datasets`) and the golf table (Quinlan, 1986).
"""

import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cleartree
from cleartree.cli import run
from tests.workflow.tables import EXACT, said

FILES = Path(__file__).parent / "files"
QUICK = {"max_depth": 2, "prune": "none", "validation": "holdout"}


def fit(name, target, **options):
    return cleartree.fit(FILES / name, target, **options)


def cells(name, **options):
    return pd.read_csv(FILES / name, **options)


def cuts(result):
    nodes = result.model._tree.nodes
    return nodes.feature.tolist(), np.nan_to_num(nodes.threshold).tolist(), nodes.weight.tolist()


@pytest.mark.parametrize(
    ("name", "target", "options", "words"),
    [
        ("checkups.csv", "ill", {}, ["duplicate"]),
        ("titanic_counts.csv", "Survived", {"weight": "Freq"}, ["'Freq'", "frequency"]),
        ("members_train.csv", "left", {"test_data": FILES / "members_test.csv"}, ["60 rows", "overlap"]),
    ],
)
def test_what_would_mislead_is_named(name, target, options, words):
    assert said(fit(name, target, **QUICK | options), *words)


@pytest.mark.parametrize(
    ("name", "target", "tidy"),
    [
        ("takings.csv", "takings", lambda name: cells(name).query("line != 'Total'")),
        ("cars.csv", "price", lambda name: cells(name).replace(" (bhp|CC)", "", regex=True).astype(int)),
        ("survey.csv", "Q3", lambda name: cells(name, skiprows=[1, 2])),
        ("plants_from_r.txt", "flowered", lambda name: cells(name, sep=" ")),
        ("plants_with_notes.tsv", "flowered", lambda name: cells(name, sep="\t", nrows=80)),
        ("plants_aligned.txt", "flowered", lambda name: cells(name, sep=r"\s+")),
        ("marks.csv", "last", lambda name: cells(name, skiprows=1)),
    ],
)
def test_the_tree_is_that_of_the_tidy_table(name, target, tidy):
    assert cuts(fit(name, target, **EXACT)) == cuts(cleartree.fit(tidy(name), target, **EXACT))


def test_counts_give_the_result_of_the_expanded_table():
    table = cells("titanic_counts.csv")
    expanded = cleartree.fit(table.loc[table.index.repeat(table.pop("Freq"))], "Survived")
    counted = fit("titanic_counts.csv", "Survived", frequency="Freq")
    assert counted.model.n_leaves > 1 and cuts(counted) == cuts(expanded)
    assert str(counted.evaluation) == str(expanded.evaluation)


@pytest.mark.parametrize("flag", ["--weight", "--frequency"])
def test_a_tally_is_scored_by_its_counts(capsys, flag):
    assert not run(
        ["score", str(FILES / "tally.csv"), "--actual", "truth", "--predicted", "guess", flag, "n"]
    )
    assert re.search(r"Accuracy +85\.00%", capsys.readouterr().out)


def test_an_unpruned_tree_agrees_with_its_rows():
    model = fit("golf.csv", "play", prune="none", test_size=0).model
    assert model.predict(FILES / "golf.csv").tolist() == cells("golf.csv")["play"].tolist()


def test_a_tiny_table_gets_a_tree_or_advice_on_pruning():
    result = fit("golf.csv", "play")
    assert result.model.n_leaves > 1 or "prune" in str(result).split("Tree for")[0]


def test_a_trend_is_scored_on_its_latest_rows():
    assert fit("orders.csv", "orders", **QUICK).evaluation.verdict.startswith("The tree leans on 'day'")


def test_a_merged_target_is_scored_alike_under_another_spelling():
    model = fit("income.csv", "income", positive=">50K", **EXACT).model
    later = cells("income_later.csv")
    with pytest.warns(cleartree.DataWarning, match="spelled another way"):
        accuracy = model.evaluate(FILES / "income_later.csv").accuracy
    assert accuracy == model.evaluate(later.assign(income=later["income"].str.rstrip("."))).accuracy > 0.85


def test_a_missing_code_in_an_amount_stops_the_job():
    with pytest.raises(cleartree.DataError, match="'warmth' holds -999"):
        fit("stations.csv", "warmth")


def test_shares_stand_for_percentages_and_bare_points_are_named():
    model = fit("loans.csv", "late", **EXACT).model
    with warnings.catch_warnings(action="error"):
        assert model.predict(FILES / "loans_shares.csv").tolist() == cells("loans.csv")["late"].tolist()
    with pytest.raises(cleartree.DataError, match="'interest' had a percent sign"):
        model.predict(FILES / "loans_points.csv")


def test_an_export_names_the_columns_whose_cells_it_cannot_read():
    model = fit("policies.csv", "renewed", **EXACT).model
    with pytest.warns(cleartree.DataWarning) as caught:
        model.to_sql(dialect="sqlite")
    assert all(name in " ".join(str(each.message) for each in caught) for name in ("'opened'", "'premium'"))


def test_a_cut_on_a_duration_has_its_unit():
    hours = np.arange(1, 145)
    frame = pd.DataFrame({"wait": pd.to_timedelta(hours, "h"), "left": hours > 72})
    assert "wait <= 3 days" in str(cleartree.fit(frame, "left", **EXACT).model)


def test_values_beyond_a_limit_lie_on_their_own_sides():
    model = fit("kidney.csv", "referred", max_depth=1, **EXACT).model
    assert model.predict(FILES / "kidney.csv").tolist() == cells("kidney.csv")["referred"].tolist()


def test_times_that_training_never_saw_are_placed_in_order():
    model = fit("buses.csv", "delayed", **EXACT).model
    later = {"departs": ["05:01", "17:01", "9:59 pm"], "stops": [3, 3, 3]}
    assert model.predict(later).tolist() == ["no", "yes", "yes"]


@pytest.mark.filterwarnings("ignore::cleartree.DataWarning")
@pytest.mark.parametrize("read", [FILES.joinpath, cells])
def test_a_file_that_a_spreadsheet_saved_again_gives_the_same_predictions(read):
    model = fit("claims.csv", "approved", **EXACT).model
    assert model.predict(read("claims_resaved.csv")).tolist() == cells("claims.csv")["approved"].tolist()


@pytest.mark.parametrize(
    ("name", "order"),
    [
        ("valued", "Strongly disagree < Tend to disagree < Neither agree nor disagree < Tend to agree < Str"),
        ("service", "Under 6 months < 6-11 months < 1-2 years < 3-5 years < Over 5 years"),
    ],
)
def test_a_guessed_order_is_the_real_one(name, order):
    assert said(fit(f"staff_{name}.csv", "stayed", ordinal=name, **EXACT), order)


@pytest.mark.parametrize("names", [["low", "medium", "high"], ["puddle", "pond", "lake"]])
def test_an_ordered_target_is_shown_in_its_order(names):
    table = cells("floods.csv")
    if names[0] != "low":
        ordered = pd.Categorical(table["risk"], ["low", "medium", "high"], ordered=True)
        table["risk"] = ordered.rename_categories(names)
    result = cleartree.fit(table, "risk", **QUICK)
    assert re.search("predicted +" + " +".join(names), str(result.evaluation))
    assert result.model.classes == sorted(names)
