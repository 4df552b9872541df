"""Each action of a draft, and what it refuses."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cleartree
from tests.draft.tables import COLUMNS, loans, rows_at

TABLE, GOLF = loans(), Path(__file__).parents[2] / "examples/golf.csv"


def new_draft(target="default", table=TABLE, **options):
    return cleartree.Draft(table, target, **{**COLUMNS, "test_size": 0, "cv": 3, **options})


@pytest.mark.parametrize(
    ("arguments", "branches"),
    [
        ({"column": "age", "at": [50, 25]}, ["age <= 25", "25 < age <= 50", "age > 50"]),
        ({"column": "income", "at": 20, "missing": "left"}, ["~(income > 20)", "income > 20"]),
        (
            {"column": "income", "at": 20, "missing": "alone"},
            ["income <= 20", "income > 20", "income.isna()"],
        ),
        ({"column": "income", "at": [], "missing": "alone"}, ["income.notna()", "income.isna()"]),
        ({"column": "home", "at": ["owner", "parents"], "missing": 1}, ["home in ['owner', 'parents']", ""]),
        (
            {"column": "home", "at": [["rent"], ["owner"]], "missing": 0},
            ["home == 'rent' or home.isna()", "home == 'owner'", "home in ['parents', 'other']"],
        ),
        ({"column": "region", "at": [[1], [2]], "others": "left"}, ["region != 2", "region == 2"]),
        ({"column": "size", "at": "M"}, ["size in ['S', 'M']", "size in ['L', 'XL']"]),
        ({"column": "opened", "at": "2020-12-31"}, ["opened <= '2020-12-31'", "opened > '2020-12-31'"]),
        ({"column": "insured", "at": [True]}, ["insured", "~insured"]),
    ],
    ids=str,
)
def test_rows_go_where_a_split_says(arguments, branches):
    draft = new_draft()
    numbers = draft.split(0, **arguments)
    assert len(numbers) == len(branches) == draft.model.n_leaves
    for number, condition in zip(numbers, branches, strict=True):
        if condition:
            np.testing.assert_array_equal(rows_at(draft, TABLE, number), TABLE.eval(condition))


def test_a_cut_stays_as_it_was_given_and_the_tools_own_are_whole():
    draft = new_draft()
    young, old = draft.split(0, "age", at=25.5)
    assert rows_at(draft, TABLE[:2].assign(age=[25.4, 25.6]), young).tolist() == [True, False]
    draft.grow(old, max_depth=1, drop=["income", "home"], prune="none")
    assert "25.5 < age <= 29 †\n" in str(draft.model.rules())
    draft.label({"age": "> 25.5 and <= 29"}, "Refer")
    assert new_draft().candidates(0, "age")[0].at == 18


def test_a_cut_may_be_written_as_the_cells_are():
    table = pd.DataFrame({"fee": [f"${100 * at:,}" for at in range(40)] * 2, "late": [0] * 30 + [1] * 50})
    draft = cleartree.Draft(table, "late", features="fee", test_size=0)
    draft.split(0, "fee", at="$1,200")
    assert draft.recipe["steps"] == [{"do": "split", "column": "fee", "at": 1200}]


@pytest.mark.parametrize(
    ("options", "arguments", "reason"),
    [
        ({}, {"column": "age", "at": 99}, "age > 99 would be empty"),
        ({}, {"column": "age", "at": [30.2, 30.4]}, "would be empty"),
        ({}, {"column": "age", "at": 30, "missing": "alone"}, "would be empty"),
        ({}, {"column": "age", "at": "old"}, "holds numbers"),
        ({}, {"column": "age", "at": float("nan")}, "holds numbers"),
        ({}, {"column": "agee"}, "Did you mean 'age'"),
        ({}, {"column": "home", "at": ["onwer"]}, "Did you mean 'owner'"),
        ({}, {"column": "home", "at": [["rent"], ["rent", "owner"]]}, "more than one branch"),
        ({}, {"column": "opened", "at": 3}, "written like 2024-12-31"),
        ({}, {"column": "income", "at": 20, "missing": 2}, "one of the 2 branches"),
        ({"min_cell": 20}, {"column": "age", "at": 18}, "count below min_cell=20"),
        ({"min_samples_leaf": 50}, {"column": "age", "at": 20}, "needs at least 50"),
        ({"min_weight_fraction_leaf": 0.2}, {"column": "age", "at": 20}, "would weigh less"),
        ({"max_leaf_nodes": 2}, {"column": "age", "at": [30, 50]}, "3 leaves, beyond"),
        ({"monotonic_cst": {"age": 1}}, {"column": "age", "at": 30}, "breaks the monotonic constraint"),
        ({"first_split": "home"}, {"column": "age", "at": 30}, "root must split"),
    ],
    ids=str,
)
def test_a_refused_split_gives_its_reason_and_changes_nothing(options, arguments, reason):
    draft = new_draft(**options)
    before = str(draft)
    with pytest.raises(cleartree.DataError, match=reason):
        draft.split(0, **arguments)
    assert str(draft) == before and draft.recipe["steps"] == [] and not draft.undo()


def test_only_a_limit_that_was_asked_for_binds_a_person():
    draft = new_draft("loss")
    draft.split(0, "income", at=TABLE.income.min(), missing="right")
    result = draft.finish()
    assert result.model.nodes()[1].rows == 1 and "rows in a leaf" not in str(result) + result.methods()


@pytest.mark.parametrize("options", [{}, {"prune": "1se"}, {"max_leaf_nodes": 3}, {"min_sensitivity": 0.8}])
def test_growing_from_one_leaf_gives_the_automatic_tree(options):
    draft = new_draft(**options)
    draft.grow()
    automatic = cleartree.fit(TABLE, "default", **COLUMNS, test_size=0, cv=3, **options)
    assert str(draft.finish()) == str(automatic)


def test_growing_gives_a_weak_signal_the_second_try_that_fit_does():
    table, seconds = loans(900), []
    for seed in range(10, 14):
        table["loss"] = (table.age > 45) * 0.4 + np.random.default_rng(seed).standard_t(3, len(table))
        draft = new_draft("loss", table)
        draft.grow()
        assert str(draft.finish()) == str(cleartree.fit(table, "loss", **COLUMNS, test_size=0, cv=3))
        seconds.append(draft._history.stage.growth.large_leaves)
    assert any(seconds)


def test_growing_prunes_only_what_it_grew_and_spares_what_is_locked():
    draft = new_draft()
    useless = draft.split(0, "region", at=[[1], [2]])
    draft.lock(useless[0])
    draft.grow(drop="income")
    sizes = [len(set(draft.model.apply(TABLE[rows_at(draft, TABLE, node)]))) for node in useless]
    assert sizes[0] == 1 and 1 < sizes[2] < 10
    assert [rows_at(draft, TABLE, node).sum() for node in useless[:2]] == [
        sum(TABLE.region == code) for code in (1, 2)
    ]
    draft.collapse(useless[2])
    draft.grow(useless[2], prune="none")
    assert "income" not in str(draft.model)
    draft.collapse(useless[2])
    draft.grow(useless[2], drop=[])
    assert "income" in str(draft.model)


def test_the_textbook_tree_can_be_built():
    draft = cleartree.Draft(GOLF, "play")
    draft.split(0, "outlook", at=[["sunny"], ["overcast"], ["rain"]])
    draft.grow(prune="none")
    assert draft.model.n_leaves == 5
    np.testing.assert_array_equal(draft.model.predict(GOLF), pd.read_csv(GOLF).play)


def test_growing_keeps_the_whole_tree_within_its_limits():
    draft = new_draft("loss", max_leaf_nodes=7, max_depth=3, prune="none")
    draft.split(0, "size", at=[["S"], ["M"]])
    draft.grow()
    assert (draft.model.n_leaves, draft.model.depth) == (7, 3)


def test_a_monotonic_constraint_holds_across_the_branches_of_a_split_by_hand():
    draft = new_draft("loss", monotonic_cst={"age": -1}, prune="none", max_depth=5)
    draft.split(0, "age", at=45)
    draft.grow()
    by_age = np.array([draft.model.predict(TABLE.assign(age=age)) for age in range(18, 75, 3)])
    assert (np.diff(by_age, axis=0) <= 1e-12).all() and draft.model.n_leaves > 10


def test_a_node_keeps_its_number_and_a_lost_number_is_not_used_again():
    draft = new_draft()
    young, old = draft.split(0, "age", at=40)
    gone = draft.split(young, "insured")
    draft.collapse(young)
    draft.grow(young, prune="none", max_depth=2)
    np.testing.assert_array_equal(rows_at(draft, TABLE, old), TABLE.age > 40)
    with pytest.raises(cleartree.DataError, match=f"no node {gone[0]}"):
        draft.lock(gone[0])


def test_moving_a_cut_can_keep_the_splits_below():
    draft = new_draft()
    young, _ = draft.split(0, "age", at=40)
    insured, _ = draft.split(young, "insured", at=[True])
    draft.split(0, "age", at=30, keep_below=True)
    np.testing.assert_array_equal(rows_at(draft, TABLE, insured), (TABLE.age <= 30) & TABLE.insured)
    draft.split(0, "age", at=35)
    assert draft.model.n_leaves == 2


@pytest.mark.parametrize(
    ("column", "first", "later", "branch"),
    [
        ("age", [30, 55], [30, 40, 55], 2),
        ("age", [30, 55], [55], 2),
        ("age", [25, 40, 55], [40, 55, 65], 2),
        ("home", [["owner"], ["rent"]], [["rent"], ["owner"]], 0),
        ("home", [["owner"]], [["rent"], ["owner"]], 0),
    ],
    ids=str,
)
def test_a_branch_that_a_change_leaves_alone_keeps_everything(column, first, later, branch):
    draft = new_draft(table=(table := TABLE.dropna()))
    alone = draft.split(0, column, at=first)[branch]
    insured, other = draft.split(alone, "insured", at=[True])
    draft.label(insured, "Refer")
    draft.lock(other)
    before = [rows_at(draft, table, number).tolist() for number in (alone, insured, other)]
    assert alone in draft.split(0, column, at=later, keep_below=True)
    assert [rows_at(draft, table, number).tolist() for number in (alone, insured, other)] == before
    assert '"Refer"' in str(draft) and "locked" in str(draft)
    assert str(new_draft(table=table, recipe=draft.recipe)) == str(draft)


def test_a_divided_branch_leaves_its_splits_to_its_larger_part():
    draft = new_draft()
    insured, _ = draft.split(draft.split(0, "age", at=30)[1], "insured", at=[True])
    draft.split(0, "age", at=[30, 40], keep_below=True)
    np.testing.assert_array_equal(rows_at(draft, TABLE, insured), (TABLE.age > 40) & TABLE.insured)


@pytest.mark.parametrize("ordered", [False, True])
def test_the_gain_along_levels_is_that_of_splitting_there_though_some_are_pooled(ordered):
    rare = np.random.default_rng(0).choice(list("abcdefghijklmnopqrst"), len(TABLE))
    table = TABLE.assign(size=TABLE["size"].mask(TABLE.age < 24, rare))
    order = {"size": ["S", *"abcdefghijklmnopqrst", "M", "L", "XL"]} if ordered else None
    draft = new_draft("loss", table, min_cell=10, ordinal=order)
    cuts = draft.candidates(0, "size")
    assert len(cuts) >= 3
    for cut in cuts:
        draft.split(0, "size", at=cut.at)
        root, *branches = draft.model.nodes()
        assert (root.gain, *(each.rows for each in branches)) == pytest.approx((cut.gain, *cut.rows))


def test_undo_and_redo_walk_through_every_step():
    draft = new_draft()
    seen = [(str(draft), draft.recipe)]
    for action, *arguments in [("split", 0, "age"), ("lock", 1), ("label", 1, "Refer"), ("grow",)]:
        getattr(draft, action)(*arguments)
        seen.append((str(draft), draft.recipe))
    for expected in reversed(seen[:-1]):
        assert draft.undo() and (str(draft), draft.recipe) == expected
    assert draft.redo() and (str(draft), draft.recipe) == seen[1]
    draft.collapse(0)
    assert not draft.redo()


def test_a_saved_model_starts_a_draft(tmp_path):
    coded = TABLE.assign(home=TABLE.home.map({"owner": 1, "rent": 2, "parents": 3, "other": 4}).fillna(-9))
    options = {"features": ["age", "home", "income"], "test_size": 0, "cv": 3}
    model = cleartree.fit(
        coded, "default", categorical="home", na={"home": -9}, first_split="home", **options
    ).model
    model.save(tmp_path / "model.json")
    draft = cleartree.Draft(coded, "default", start=tmp_path / "model.json", **options)
    assert "home" in str(model) and not draft.undo()
    np.testing.assert_array_equal(draft.model.apply(coded), model.apply(coded))
    assert not any(node.by_hand for node in draft.model.nodes())
    assert "began as a saved model" in draft.finish().methods()


def test_an_optimal_search_is_refused():
    with pytest.raises(cleartree.OptionError, match="No proof covers"):
        new_draft(search="optimal", max_depth=2)
