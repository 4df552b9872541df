"""Trees and lists that are grown for a goal, judged against the truth of the tables that they come from."""

import itertools
import sqlite3

import numpy as np
import pandas as pd
import pytest

import cleartree

pytestmark = pytest.mark.filterwarnings("ignore::cleartree.DataWarning")

FINDINGS = list("abcde")


def findings(seed, rows):
    """Any of five uncommon findings raises a low risk. One does so far more than the rest."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.random((rows, 8)) < 0.1, columns=[*FINDINGS, "x", "y", "z"]).astype(int)
    risk = np.where(frame.a, 0.6, np.where(frame[FINDINGS].any(axis=1), 0.1, 0.004))
    return frame.assign(ill=(random.random(rows) < risk) * 1)


def graded(seed, rows):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, 4)).round(3), columns=list("abcd"))
    frame["ward"] = random.choice(["north", "south", "east", "west"], rows)
    frame["risk"] = 1 / (1 + np.exp(3.2 - 1.2 * frame.a - 0.8 * frame.b - 1.5 * (frame.ward == "east")))
    return frame.assign(ill=(random.random(rows) < frame.pop("risk")) * 1)


def fit(frame, **options):
    return cleartree.fit(frame, "ill", test_size=0, **options)


def rates(model, frame):
    flagged, ill = model.predict(frame) == 1, frame.ill == 1
    return flagged[ill].mean(), 1 - flagged[~ill].mean(), ill[flagged].mean()


def splits(model):
    nodes = model._tree.nodes
    parts = (
        nodes.feature,
        np.nan_to_num(nodes.threshold),
        nodes.level_codes,
        nodes.counts,
        model._tree.answers,
    )
    return [part.tolist() for part in parts]


def is_a_list(model):
    return model.n_leaves == model.depth + 1


@pytest.mark.parametrize("options", [{}, {"shape": "list"}, {"search": "greedy"}, {"min_cell": 3}], ids=str)
def test_a_sensitive_tree_clears_nearly_all_who_have_no_finding(options):
    model = fit(findings(0, 3000), min_sensitivity=0.9, **options).model
    sensitivity, specificity, _ = rates(model, findings(1, 40_000))
    assert sensitivity > 0.9 - 2 * 0.018  # Two standard errors, with 270 cases to learn from.
    assert specificity > 0.55  # All five findings give 0.64.


def test_a_list_asks_about_the_findings_and_not_about_noise():
    for seed in range(3):
        model = fit(findings(seed, 4000), min_sensitivity=0.93, shape="list", max_depth=8).model
        assert is_a_list(model)
        assert sorted(model.features[at] for at in model._tree.used_features) == FINDINGS


def test_with_no_goal_a_list_comes_near_the_best_balanced_accuracy_of_any_list():
    frame, fresh = findings(0, 4000), findings(1, 40_000)
    model = fit(frame, shape="list", max_depth=3).model
    ill = fresh.ill == 1
    flags = (fresh[list(names)].any(axis=1) for names in itertools.combinations(FINDINGS, 3))
    best = max(flagged[ill].mean() + 1 - flagged[~ill].mean() for flagged in flags)
    assert is_a_list(model)
    assert model.depth <= 3
    assert sum(rates(model, fresh)[:2]) > best - 0.02


def test_a_list_asks_about_missing_values_levels_and_ordered_levels():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"dose": random.normal(size=3000), "ward": random.choice(list("pqrstuvwxy"), 3000)})
    frame["stage"] = pd.Categorical(random.choice(["I", "II", "III", "IV"], 3000), ordered=True)
    frame.loc[:300, "dose"] = np.nan
    truth = frame.dose.isna() | frame.ward.isin(["q", "x"]) | (frame.stage == "IV")
    model = fit(frame.assign(ill=(truth ^ (random.random(3000) < 0.05)) * 1), shape="list").model
    assert (model.n_leaves, (model.predict(frame) == truth).all()) == (4, True)


@pytest.mark.parametrize("shape", ["tree", "list"])
def test_a_precision_holds_on_new_rows(shape):
    fresh = graded(99, 30_000)
    found = np.mean(
        [rates(fit(graded(seed, 2500), min_precision=0.4, shape=shape).model, fresh) for seed in range(3)], 0
    )
    assert 0.385 < found[2] < 0.5
    assert found[0] > 0.33


def test_a_precision_that_is_out_of_reach_is_answered_with_one_that_is_not():
    result = fit(findings(0, 3000), min_precision=0.95)
    [notice] = [notice for notice in result.notices if "min_precision" in notice]
    said = float(notice.split("precision of about ")[1].split("%")[0]) / 100
    assert "cannot be expected to meet" in notice
    assert said == pytest.approx(rates(result.model, findings(1, 40_000))[2], abs=0.15)


@pytest.mark.parametrize("shape", ["tree", "list"])
@pytest.mark.parametrize(
    "goal",
    [{"min_sensitivity": 1.0}, {"min_sensitivity": 0.9}, {"min_precision": 1.0}, {"min_specificity": 1.0}],
    ids=str,
)
def test_a_sharp_rule_is_found_and_no_goal_is_called_out_of_reach(goal, shape):
    frame, fresh = (graded(seed, 1500).assign(ill=lambda t: ((t.a > 0.7) & (t.b > 0)) * 1) for seed in (0, 1))
    result = fit(frame, shape=shape, **goal)
    sensitivity, specificity, _ = rates(result.model, fresh)
    assert sensitivity > (0.9 if 0.9 in goal.values() else 0.95)
    assert specificity > 0.97
    assert not [notice for notice in result.notices if "meet" in notice]


def test_leaves_with_one_answer_merge_unless_their_risks_are_far_apart():
    tree = fit(graded(0, 4000), min_sensitivity=0.9).model._tree
    nodes = tree.nodes
    for left, right in zip(nodes.left[~nodes.is_leaf], nodes.right[~nodes.is_leaf], strict=True):
        if nodes.is_leaf[[left, right]].all() and tree.answers[left] == tree.answers[right]:
            assert abs(nodes.value[left, 1] - nodes.value[right, 1]) >= 0.1


@pytest.mark.parametrize("options", [{}, {"shape": "list"}, {"search": "greedy"}], ids=str)
def test_neither_row_order_nor_threads_nor_counting_copies_changes_the_tree(options):
    frame, options = findings(0, 1500), {"min_sensitivity": 0.85, **options}
    counted = frame.value_counts().rename("n").reset_index()
    expected = splits(fit(counted, frequency="n", n_jobs=1, **options).model)
    assert (
        splits(
            fit(frame.assign(n=1).sample(frac=1, random_state=0), frequency="n", n_jobs=2, **options).model
        )
        == expected
    )


@pytest.mark.parametrize("options", [{}, {"shape": "list"}, {"search": "greedy"}], ids=str)
def test_a_case_control_sample_meets_the_goal_in_its_population(options):
    people = graded(0, 20_000)
    sample = people[
        (people.ill == 1) & (people.index % 3 == 0) | (people.ill == 0) & (people.index % 24 == 0)
    ]
    model = fit(sample.assign(w=np.where(sample.ill, 3, 24)), weight="w", max_flagged=0.2, **options).model
    assert 0.15 < (model.predict(people) == 1).mean() < 0.225
    assert rates(model, people)[0] > 0.5


@pytest.mark.parametrize("rarity", [1, 12], ids=["untaught", "taught on a sample"])
def test_a_large_table_comes_near_the_best_rule_in_memory_or_not(rarity, tmp_path):
    frame = graded(0, 60_000)
    frame = frame[(frame.ill == 0) | (frame.index % rarity == 0)]
    frame.to_parquet(tmp_path / "rows.parquet", row_group_size=10_000)
    model, fresh = fit(frame, min_sensitivity=0.9).model, graded(1, 60_000)
    score = 1.2 * fresh.a + 0.8 * fresh.b + 1.5 * (fresh.ward == "east")
    sensitivity, specificity, _ = rates(model, fresh)
    assert sensitivity > 0.89
    assert (
        specificity > (score[fresh.ill == 0] < score[fresh.ill == 1].quantile(1 - sensitivity)).mean() - 0.06
    )
    assert splits(fit(tmp_path / "rows.parquet", min_sensitivity=0.9, memory_limit="2MB").model) == splits(
        model
    )


@pytest.mark.parametrize("options", [{}, {"shape": "list"}], ids=str)
def test_the_limits_hold(options):
    model = fit(
        graded(0, 1500), min_sensitivity=0.9, min_cell=8, min_samples_leaf=60, max_leaf_nodes=4, **options
    ).model
    nodes = model._tree.nodes
    assert 1 < model.n_leaves <= 4
    assert nodes.rows.min() >= 60
    assert not ((nodes.counts > 0) & (nodes.counts < 8)).any()


def test_the_positive_class_may_be_the_first_and_a_constraint_holds():
    frame, fresh = (graded(seed, 2500).assign(ill=lambda t: 1 - t.ill) for seed in (0, 1))
    model = fit(frame, positive=0, min_sensitivity=0.9, monotonic_cst={"a": 1, "b": 1}).model
    cleared, found, _ = rates(model, fresh)
    assert (found > 0.86, found + cleared > 1.3) == (True, True)
    assert (model.predict_proba(fresh.assign(a=fresh.a + 1))[:, 0] >= model.predict_proba(fresh)[:, 0]).all()


def test_a_draft_grows_for_the_goal_from_the_root_and_below_a_split():
    frame, options = graded(0, 2000), {"min_sensitivity": 0.9, "test_size": 0}
    draft = cleartree.Draft(frame, "ill", **options)
    draft.grow()
    assert splits(draft.model) == splits(cleartree.fit(frame, "ill", **options).model)
    draft = cleartree.Draft(frame, "ill", max_leaf_nodes=9, **options)
    draft.split(0, "c", at=0)
    draft.grow()
    sensitivity, specificity, _ = rates(draft.model, graded(1, 20_000))
    assert (draft.model.n_leaves <= 9, draft.model._tree.nodes.feature[0]) == (True, 2)
    assert (sensitivity > 0.87, specificity > 0.35) == (True, True)


def test_a_refit_meets_the_goal_on_its_own_rows():
    later = graded(1, 3000)
    assert 0.9 <= rates(fit(graded(0, 1000), min_sensitivity=0.9).model.refit(later), later)[0] < 0.99


@pytest.mark.parametrize(
    ("target", "options", "words"),
    [
        ("ward", {}, "two classes"),
        ("a", {}, "two classes"),
        ("ill", {"search": "optimal"}, "does not apply to"),
        ("ill", {"class_weight": "balanced"}, "class_weight"),
        ("ill", {"algorithm": "chaid"}, "chaid"),
    ],
)
def test_a_list_refuses_what_it_cannot_honour(target, options, words):
    with pytest.raises(cleartree.DataError, match=words):
        cleartree.fit(graded(0, 200), target, shape="list", **options)


# Unknown values.

UNKNOWN = {"a": [np.nan], "b": [np.nan], "c": [np.nan], "d": [np.nan], "ward": [None]}


@pytest.mark.parametrize("way", [{}, {"shape": "list"}, {"prune": "none", "max_depth": 4}], ids=str)
@pytest.mark.parametrize(
    ("goal", "answer"),
    [
        ({"min_sensitivity": 0.8}, 1),
        ({"costs": {"fn": 6}}, 1),
        ({"costs": {"fp": 1.2}}, 0),
        ({"max_flagged": 0.7}, 0),
    ],
    ids=str,
)
def test_a_row_of_which_nothing_is_known_gets_the_answer_that_is_less_costly_to_get_wrong(goal, answer, way):
    frame = graded(0, 1500)
    model = fit(frame, **goal, **way).model
    rows = pd.concat([pd.DataFrame(UNKNOWN), pd.DataFrame(UNKNOWN).assign(ward="new")])
    assert model.predict(rows).tolist() == [answer] * 2
    with sqlite3.connect(":memory:") as database:
        rows.to_sql("visits", database)
        assert (
            pd.read_sql(model.to_sql("visits", dialect="sqlite"), database).prediction.tolist()
            == [answer] * 2
        )
    nodes = model._tree.nodes
    assert (np.bincount(model.apply(frame), minlength=len(nodes)) == nodes.rows * nodes.is_leaf).all()
    smaller = model.prune(max_leaf_nodes=3)
    assert answer not in smaller.predict(frame) or smaller.predict(rows).tolist() == [answer] * 2


def test_a_known_level_that_a_node_never_met_is_flagged_but_a_learned_or_chosen_way_stays():
    cells = [(0, "p", 0.0, 900), (0, "q", 0.5, 100), (1, "r", 0.9, 300), (np.nan, "p", 0.0, 100)]
    rows = [(x, ward, int(at < share * count)) for x, ward, share, count in cells for at in range(count)]
    frame, options = (
        pd.DataFrame(rows, columns=["x", "ward", "ill"]).assign(n=1),
        {"frequency": "n", "costs": {"fn": 5}},
    )
    model = fit(frame, first_split="x", prune="none", **options).model
    assert model.predict({"x": [0, 0, np.nan], "ward": ["r", "p", "p"]}).tolist() == [1, 0, 0]
    for missing, answer in ((None, 1), (0, 0)):
        draft = cleartree.Draft(frame.dropna(), "ill", test_size=0, **options)
        draft.split(0, "x", at=0.5, missing=missing)
        assert draft.model.predict({"x": [np.nan]}).tolist() == [answer]


def test_the_notice_of_an_unknown_value_says_where_it_went():
    model = fit(graded(0, 1000), min_sensitivity=0.8).model
    with pytest.warns(cleartree.DataWarning, match="less costly to get wrong"):
        model.predict(UNKNOWN)


# The verdict.


def test_the_verdict_leads_with_the_goal_and_its_price():
    model, fresh = fit(graded(0, 2000), min_sensitivity=0.8).model, graded(1, 3000)
    flagged, ill = model.predict(fresh) == 1, fresh.ill == 1
    verdict, found, alarms = model.evaluate(fresh).verdict, (flagged & ill).sum(), (flagged & ~ill).sum()
    how = "met it" if found / ill.sum() >= 0.8 else "missed it"
    assert verdict.startswith(f"The goal was a sensitivity of at least 80%, and on unseen rows it {how}")
    assert f"({found} of {ill.sum()};" in verdict
    assert f"({alarms:,} of {(~ill).sum():,})" in verdict
    assert f"{flagged.sum() / found:.1f} are flagged" in verdict
    assert "clearly missed it" in model.evaluate(fresh.assign(a=fresh.a - 1.5)).verdict


@pytest.mark.parametrize("options", [{}, {"min_sensitivity": 0.5}, {"shape": "list"}], ids=str)
def test_a_teacher_learns_from_the_levels_that_min_cell_pools(options):
    frame = graded(0, 1500)
    frame.loc[:149, "ward"] = [f"bed {number % 50}" for number in range(150)]
    frame.loc[:119, "ill"] = 1
    model = fit(frame, min_cell=8, **options).model
    nodes = model._tree.nodes
    assert model.predict(frame[:150]).mean() > 0.8
    assert (np.bincount(model.apply(frame), minlength=len(nodes)) == nodes.rows * nodes.is_leaf).all()


@pytest.mark.parametrize(
    "option",
    [
        {"prune": "1se", "search": "lookahead"},
        {"prune": "none"},
        {"objective": "brier"},
        {"algorithm": "id3"},
        {"search": "optimal"},
    ],
    ids=str,
)
def test_an_option_that_overrules_the_goal_is_named_where_the_tree_is_useless(option, tmp_path):
    frame, way_on = findings(0, 600), f"With `{next(iter(option))}`, the goal does not decide"
    result = fit(frame, min_sensitivity=0.9, max_depth=1, **option)
    assert any("flagging nearly everyone" in each and way_on in each for each in result.notices)
    result.model.save(tmp_path / "model.json")
    verdict = cleartree.load(tmp_path / "model.json").evaluate(findings(1, 600)).verdict
    assert way_on in verdict and "More rows" not in verdict


@pytest.mark.parametrize(
    "options", [{"prune": "1se"}, {"prune": "best"}, {"criterion": "entropy", "prune": "1se"}], ids=str
)
def test_a_named_rule_of_pruning_keeps_the_splits_that_the_goal_needs(options):
    fresh = graded(9, 5000)
    results = [fit(graded(seed, 1000), min_sensitivity=0.9, **options) for seed in range(4)]
    found, cleared, _ = np.transpose([rates(result.model, fresh) for result in results])
    assert found.mean() > 0.85 and cleared.min() > 0.1 and cleared.mean() > 0.35
    assert "the fewest that serve the goal" in results[0].methods()
    assert "the fewest that serve the goal" in results[0].model.sizes()
    criterion = options.get("criterion", "gini")
    assert f"{criterion} criterion" in results[0].methods()
    assert f"Criterion {criterion}" in " ".join(str(results[0]).split())


def test_a_named_criterion_grows_for_the_goal_and_meets_it_with_few_cases():
    fresh = graded(9, 5000)
    models = [fit(graded(seed, 400), min_sensitivity=0.9, criterion="entropy").model for seed in range(6)]
    found, cleared, _ = np.mean([rates(model, fresh) for model in models], axis=0)
    assert found > 0.85 and cleared > 0.3


def test_finding_every_training_case_does_not_hide_that_unseen_ones_are_missed():
    result = fit(graded(0, 600), min_sensitivity=0.9, prune="none")
    assert rates(result.model, graded(1, 2000))[0] >= 0.9 and "With `prune`" in str(result.notices)


def test_no_option_is_blamed_where_none_was_given():
    notices = " ".join(fit(findings(0, 600), min_sensitivity=0.99, max_depth=1).notices)
    assert "flagging nearly everyone" in notices and "fit again" not in notices


@pytest.mark.parametrize("goal", [{"min_sensitivity": 0.8}, {"costs": {"fn": 10, "fp": 1}}])
@pytest.mark.parametrize("prune", ["auto", "holdout"])
def test_a_forced_first_split_shows_no_small_count(goal, prune):
    for seed in range(4):
        model = fit(graded(seed, 400), first_split="a", min_cell=10, prune=prune, **goal).model
        counts = model._tree.nodes.counts
        assert model.explain_split(0).column == "a" and counts[counts > 0].min() >= 10


def test_the_first_split_is_made_even_where_every_row_has_one_answer():
    result = fit(graded(0, 400), first_split="ward", costs={"fn": 100_000, "fp": 1})
    assert result.model.explain_split(0).column == "ward" and "No split" not in str(result)


@pytest.mark.parametrize("options", [{"shape": "list"}, {"min_sensitivity": 0.8}])
def test_no_notice_counts_folds_where_a_teacher_took_their_place(options):
    frame = graded(0, 400)
    frame["ill"] = (frame.a >= frame.a.nlargest(8).min()) * 1
    assert "uses 8 folds" in str(fit(frame, search="greedy").notices)
    assert "folds" not in str(fit(frame, **options).notices)


@pytest.mark.parametrize(("groups", "search", "folds"), [(7, "auto", 4), (7, "greedy", 7), (9, "auto", 5)])
def test_the_notice_counts_the_folds_that_were_used(groups, search, folds):
    frame = graded(0, 300).assign(site=np.arange(300) % groups)
    result = fit(frame.assign(ill=frame.a + frame.b > frame.pop("c")), group="site", search=search)
    assert result.to_dict()["training"]["folds"] == folds
    said = [notice.split(" and not")[0] for notice in result.notices if "folds" in notice]
    assert said == ([] if folds == 5 else [f"Cross-validation uses {folds} folds"])
