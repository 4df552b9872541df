"""Which rows test a tree: a holdout, the latest rows, or cross-validation of the whole fit."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import cleartree
from tests.validation.populations import fitted, people


@pytest.mark.parametrize(
    ("rows", "options", "expected"),
    [
        (490, {}, "cv"),
        (500, {}, "holdout"),
        (200, {"test_size": 0.2}, "holdout"),
        (200, {"validation": "holdout"}, "holdout"),
        (200, {"test_size": 0}, None),
        (600, {"validation": "cv"}, "cv"),
    ],
)
def test_a_small_table_is_cross_validated_unless_told_otherwise(rows, options, expected):
    result = fitted(people(rows), **options)
    assert result.validation == result.to_dict()["validation"] == expected
    assert len(result.test_index) == result.rows["test"] == (rows // 5 if expected == "holdout" else 0)


def test_few_cases_are_cross_validated_and_the_counts_add_up_to_the_table():
    table = people(700)
    table["y"] = np.where((table.y == "yes") & (table.index % 4 == 0), "yes", "no")
    result, held_out = fitted(table, by="site"), fitted(table, by="site", test_size=0.2)
    assert result.validation == "cv" and result.model.nodes()[0].rows == 700
    assert result.evaluation.confusion_matrix.counts.sum(axis=1).tolist() == list(
        table.y.value_counts()[::-1]
    )
    assert {name: level.rows for name, level in result.evaluation.by["site"].items()} == dict(
        table.site.value_counts()
    )
    assert result.to_dict()["evaluation"].keys() == held_out.to_dict()["evaluation"].keys()


def test_a_final_tree_that_flags_nobody_has_intervals_that_say_so():
    unlike_their_folds = 0
    for seed in range(6):
        random = np.random.default_rng(seed)
        x = random.normal(size=(300, 2))
        table = {"a": x[:, 0], "b": x[:, 1], "y": 1.2 * x[:, 0] - 2.6 > random.logistic(size=300)}
        result = cleartree.fit(table, "y", cv=3, seed=seed)
        found = result.evaluation.metrics
        if not result.model.predict(table).any():
            unlike_their_folds += found["sensitivity"].value > 0
            assert (found["sensitivity"].low, found["miss_rate"].high) == (0, 1)
    assert unlike_their_folds


def test_the_test_index_gives_the_rows_that_were_scored():
    table = people()
    table.loc[::9, "y"] = None
    result = fitted(table)
    assert result.model.evaluate(table.iloc[result.test_index]).metrics == result.evaluation.metrics


def test_folds_keep_groups_whole_so_that_memorising_them_scores_nothing():
    random, person = np.random.default_rng(0), np.arange(400) // 5
    table = pd.DataFrame({"a": random.normal(size=80), "y": random.choice(["no", "yes"], 80)}).iloc[person]
    options = {"features": ["a"], "prune": "none", "validation": "cv"}
    assert fitted(table.assign(n=1), frequency="n", **options).evaluation.accuracy > 0.95
    assert fitted(table.assign(person=person), group="person", **options).evaluation.accuracy < 0.65


def test_counts_are_cross_validated_as_their_expanded_table_is():
    table = people(300).round({"a": 0, "b": 0}).groupby(["a", "b", "y"]).size().rename("n").reset_index()
    expanded = fitted(table.loc[table.index.repeat(table.n)], prune="none")
    assert fitted(table, frequency="n", prune="none").evaluation.to_dict() == expanded.evaluation.to_dict()


def test_the_area_is_that_of_pairs_within_a_fold():
    result = fitted(people(200), weight="w")
    areas, pairs = [], []
    for tree, rows in result._retained.folds.unseen:
        risk = tree.nodes.value[tree.apply(rows.features, len(rows)), 1]
        areas.append(roc_auc_score(rows.target, risk, sample_weight=rows.weight))
        pairs.append(np.bincount(rows.target, rows.weight).prod())
    assert result.evaluation.roc_auc == pytest.approx(np.average(areas, weights=pairs))


@pytest.mark.slow
def test_the_ceiling_is_compared_with_the_cross_validated_score():
    result = fitted(people(200), weight="w")
    assert result.ceiling().metrics["roc_auc"].first == result.evaluation.metrics["roc_auc"]


def dated():
    table = people(900).assign(day=np.random.default_rng(0).integers(90, size=900))
    return table.assign(
        day=pd.Timestamp("2024-01-01") + pd.to_timedelta(table.day, "D"), amount=table.day / 9
    )


def test_the_latest_rows_are_the_test_and_no_day_is_divided():
    table = dated()
    result = fitted(table, test_latest="day")
    is_test = table.index.isin(result.test_index)
    assert table.day[is_test].min() > table.day[~is_test].max()
    assert is_test.mean() == pytest.approx(0.2, abs=0.01)
    assert "ran forward in time" in result.methods()


@pytest.mark.parametrize("shared", [True, False])
def test_groups_on_both_sides_of_a_later_or_a_separate_test_are_reported(shared):
    table = dated().sort_values("day", ignore_index=True)
    table["site"] = table.index % 30 if shared else table.day.factorize()[0]
    earlier = table.day < table.day.quantile(0.7)
    for result in (
        fitted(table, group="site", test_latest="day"),
        fitted(table[earlier], group="site", test_data=table[~earlier]),
    ):
        assert any("'site' are on both sides" in said for said in result.notices) == shared


def test_a_tree_that_leans_on_a_date_is_told_what_a_random_split_hides():
    at_random, latest = (
        cleartree.fit(dated(), "amount", features=["a", "day"], cv=3, test_latest=column)
        for column in (None, "day")
    )
    assert at_random.evaluation.r2 > 0.9 > 0 > latest.evaluation.r2
    assert ["test_latest='day'" in each.evaluation.verdict for each in (at_random, latest)] == [True, False]


@pytest.mark.parametrize(
    ("rows", "columns", "is_repeated"), [(2000, 40, True), (2001, 2, False), (100, 41, False)]
)
def test_a_long_or_wide_table_is_dealt_once(rows, columns, is_repeated):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(rows, columns + 1))).add_prefix("x")
    result = cleartree.fit(table, "x0", validation="cv", prune="none", max_depth=1, smoothing=False)
    assert ("repeated twice" in str(result)) == is_repeated


def test_what_needs_every_row_says_so_of_a_streamed_table(tmp_path, monkeypatch):
    monkeypatch.setattr("cleartree.data.rows._SMALL_BYTES", 0)
    people(20_000).to_csv(path := tmp_path / "large.csv", index=False)
    options = {"memory_limit": "1MB", "max_depth": 2, "prune": "none"}
    with pytest.raises(cleartree.OptionError, match="streamed"):
        fitted(path, validation="cv", **options)
    result = fitted(path, by="site", **options)
    assert sum(level.rows for level in result.evaluation.by["site"].values()) == 4000
    for ask in (result.stability, result.ceiling):
        with pytest.raises(cleartree.DataError, match="streamed"):
            ask()


def test_the_methods_state_only_what_the_fit_did():
    table = people(600)
    table.loc[:14, "y"], table.loc[20:29, "a"] = None, np.nan
    full = fitted(table, weight="w", min_sensitivity=0.8, validation="cv", seed=4).methods()
    plain = fitted(people(600), prune="none", test_size=0).methods()
    claims = [
        "15 rows had been excluded",
        "weights in 'w'",
        "occurred in 'a'",
        "cross-validation",
        "at least 0.8",
    ]
    assert [claim for claim in [*claims, "seed 4", cleartree.__version__] if claim not in full] == []
    assert [claim for claim in [*claims, "shrunk", "held out"] if claim in plain] == []
