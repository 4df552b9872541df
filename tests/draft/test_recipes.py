"""Recipes as people write and keep them, and their replay on other rows."""

import json
import sqlite3
from contextlib import closing

import numpy as np
import pytest

import cleartree
from cleartree.cli import run
from cleartree.draft.history import History, recipe_file
from tests.draft.tables import COLUMNS, loans

TABLE, LATER = loans(), loans(300, seed=1)
OPTIONS = {**COLUMNS, "test_size": 0, "cv": 3}
STEPS = [
    {"do": "split", "column": "age", "at": [25, 50]},
    {"do": "split", "where": {"age": "<= 25"}, "column": "region", "at": ["1", "2"]},
    {"do": "lock", "where": {"age": "> 50"}},
    {"do": "label", "where": {"age": "<= 25", "region": ["1", "2"]}, "text": "Prüfen"},
]


def skipped(result):
    return [notice for notice in result.notices if "of the recipe" in notice]


def test_a_recipe_names_nodes_by_their_conditions(tmp_path):
    draft = cleartree.Draft(TABLE, "default", **OPTIONS, autosave=tmp_path / "recipe.json")
    young, _, old = draft.split(0, "age", at=np.array([25, 50]))
    near, _ = draft.split(young, "region", at=[1, 2])
    draft.lock(old)
    draft.label(near, "Prüfen")
    assert draft.recipe == {
        "cleartree_recipe": 2,
        "options": {"target": "default", **OPTIONS},
        "steps": STEPS,
    }
    lines = (tmp_path / "recipe.json").read_text(encoding="utf-8").splitlines()
    assert [json.loads(line.rstrip(",")) for line in lines[4:-2]] == STEPS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_recipe_gives_next_years_rows_the_same_splits(encoding, tmp_path):
    (tmp_path / "recipe.json").write_text(json.dumps(STEPS, ensure_ascii=False), encoding=encoding)
    result = cleartree.fit(LATER, "loss", **OPTIONS, smoothing=False, recipe=tmp_path / "recipe.json")
    groups = [np.digitize(LATER.age, [25.5, 50.5]), (LATER.age <= 25) & (LATER.region <= 2)]
    np.testing.assert_allclose(result.model.predict(LATER), LATER.groupby(groups).loss.transform("mean"))
    assert not skipped(result) and "Prüfen" in str(result.model)


@pytest.mark.parametrize(
    ("table", "options", "reason"),
    [
        (LATER, {"features": ["age", "home"], "ordinal": None}, "'region' is not a column"),
        (LATER[(LATER.age > 25) | (LATER.region > 2)], {}, "would be empty"),
        (LATER, {"categorical": None, "numeric": "region"}, "gives levels, but 'region' was read as numbers"),
    ],
    ids=["no column", "no rows", "another kind"],
)
def test_a_step_that_no_longer_applies_is_named_and_kept(table, options, reason):
    result = cleartree.fit(table, "default", **OPTIONS | options, recipe=STEPS)
    first, second = skipped(result)
    assert first.startswith("Step 2 ") and reason in first and second.startswith("Step 4 ")
    assert result.model.n_leaves == 3
    assert cleartree.Draft(table, "default", **OPTIONS | options, recipe=STEPS).recipe["steps"] == STEPS


def test_a_level_that_has_gone_is_named_and_the_split_still_holds():
    result = cleartree.fit(LATER[LATER.region != 2], "default", **OPTIONS, recipe=STEPS)
    [notice] = skipped(result)
    assert "'2', which no training row has" in notice and "Prüfen" in str(result.model)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ('{"steps": [', "not JSON"),
        ('{"format": 2}', "no list of"),
        ('{"cleartree_recipe": 3, "steps": []}', "Upgrade"),
        ('[{"do": "splat"}]', 'step 1, needs a "do"'),
        ('[{"do": "grow", "depth": 1}]', "Did you mean 'max_depth'"),
        ('[{"do": "split"}]', 'needs a "column"'),
        ('[{"do": "lock", "where": 3}]', 'needs a "where"'),
        ('[{"do": "lock", "where": {"age": "> 1", "age": "<= 5"}}]', "given twice"),
    ],
)
def test_a_broken_recipe_is_refused_and_left_as_it_is(text, reason, tmp_path):
    (path := tmp_path / "recipe.json").write_text(text)
    for make, keyword in ((cleartree.fit, "recipe"), (cleartree.Draft, "autosave")):
        with pytest.raises(cleartree.DataError, match=reason):
            make(TABLE, "default", **{keyword: path})
    assert path.read_text("utf-8") == text


def test_two_drafts_cannot_overwrite_each_other(tmp_path):
    first, second = (cleartree.Draft(TABLE, "default", **OPTIONS, autosave=tmp_path / "r.json") for _ in "12")
    first.split(0, "age", at=30)
    with pytest.raises(cleartree.DataError, match="changed elsewhere"):
        second.split(0, "home")
    assert second.recipe == first.recipe == json.loads((tmp_path / "r.json").read_text("utf-8"))


def test_a_step_that_cannot_be_saved_is_not_taken(tmp_path):
    draft = cleartree.Draft(TABLE, "default", **OPTIONS, autosave=tmp_path / "nowhere" / "recipe.json")
    with pytest.raises(cleartree.DataError, match="Cannot write"):
        draft.split(0, "age")
    assert draft.model.n_leaves == 1


def test_the_command_replays_a_recipe_and_predicts_its_labels(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    LATER[["age", "region", "default"]].to_csv("later.csv", index=False)
    (tmp_path / "r.json").write_text(json.dumps(STEPS))
    flags = ["--target", "default", "--categorical", "region", "--test-size", "0.2", "--recipe", "r.json"]
    assert run(["fit", "later.csv", *flags, "-o", "model.json"]) == 0
    capsys.readouterr()
    assert run(["predict", "model.json", "later.csv"]) == 0
    labelled = ["Prüfen" in line for line in capsys.readouterr().out.splitlines()[1:]]
    assert labelled == ((LATER.age <= 25) & (LATER.region <= 2)).tolist()


@pytest.mark.parametrize(
    "options",
    [
        {"target": "default", "random_state": 4, "weight": "weight", "max_depth": np.int64(2)},
        {"target": "grade", "costs": {("a", "c"): 5, ("c", "a"): 2}, "na": {"age": [18]}},
        {"target": "ended", "class_weight": {0: 3, 1: 1}, "first_split": "age"},
        {"target": "months", "event": "ended", "group": "family"},
    ],
    ids=lambda options: options["target"],
)
def test_a_recipe_holds_its_options(options, tmp_path):
    file = tmp_path / "r.json"
    draft = cleartree.Draft(TABLE, **OPTIONS | {"test_size": 0.3} | options, n_jobs=1, autosave=file)
    draft.split(0, "age", at=30)
    draft.grow()
    first = str(draft.finish())
    assert (
        str(cleartree.Draft(TABLE, autosave=file).finish()) == str(cleartree.fit(TABLE, recipe=file)) == first
    )
    assert "n_jobs" not in file.read_text("utf-8")


def test_options_that_are_given_take_the_place_of_the_recipes():
    recipe = cleartree.Draft(TABLE, "default", **COLUMNS, test_data=LATER, positive="no", cutoff=0.3).recipe
    with pytest.raises(cleartree.OptionError, match="made with `test_data`"):
        cleartree.fit(TABLE, recipe=recipe)
    result = cleartree.fit(TABLE, recipe=recipe, test_size=50, max_flagged=0.5)
    assert result.rows["test"] == 50 and result.model.positive == "no"
    assert cleartree.fit(TABLE, "loss", recipe=recipe, test_size=0).model.task == "regression"
    with pytest.raises(cleartree.DataError, match="The recipe gives features="):
        cleartree.fit(TABLE.drop(columns="income"), recipe=recipe, test_size=0)


def test_undo_after_a_restart_brings_back_a_split_that_was_swapped(tmp_path):
    draft = cleartree.Draft(TABLE, "default", **OPTIONS, autosave=tmp_path / "r.json")
    draft.split(0, "age", at=30)
    before = str(draft)
    draft.split(0, "home")
    resumed = cleartree.Draft(TABLE, autosave=tmp_path / "r.json")
    assert resumed.undo() and str(resumed) == before


def test_each_table_and_each_starting_model_is_separate_work(tmp_path):
    (tmp_path / "old").mkdir()
    options, files = {**OPTIONS, "target": ["default"]}, {}
    names = ["loans.2023.csv", "loans.2024.csv", "loans 2024.csv", "old/loans.2024.csv"]
    for name in names:
        TABLE.to_csv(table := str(tmp_path / name), index=False)
        files[table] = recipe_file(tmp_path, table, options)
        History(table, options, file=files[table]).edit("lock", 0)
    assert len(set(files.values())) == 4
    assert files == {table: recipe_file(tmp_path, table, options) for table in files}
    first = tmp_path / "loans-2023-default.recipe.json"
    assert History(table, {}, file=first).stem != History(tmp_path / names[0], {}, file=first).stem

    model = cleartree.fit(TABLE, "default", **OPTIONS).model
    with pytest.raises(cleartree.OptionError, match="did not begin with that model"):
        History(table, options, start=model, file=files[table])
    file = recipe_file(tmp_path, table, options, model)
    assert file not in files.values()
    History(table, options, start=model, file=file).edit("lock", 0)
    assert recipe_file(tmp_path, table, options, model) == file
    assert History(table, options, start=model, file=file).stage.locked == {0}


def test_each_query_is_separate_work(tmp_path):
    with closing(sqlite3.connect(database := str(tmp_path / "bank.db"))) as connection:
        for name in ("old", "new"):
            TABLE[["age", "default"]].to_sql(name, connection, index=False)
    old, new = ({"target": "default", "query": name} for name in ("old", "new"))
    History(database, old, file=(file := recipe_file(tmp_path, database, old))).edit("lock", 0)
    assert recipe_file(tmp_path, database, old) == file != recipe_file(tmp_path, database, new)
