"""Scores by group, the uses of a risk, prediction intervals, drift and stability."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

import cleartree
from cleartree import cli
from cleartree.validation.drift import Bands
from tests.validation.populations import fitted, people

NEW = people(2000, seed=1)
IS_CASE = (NEW.y == "yes").to_numpy()


@pytest.fixture(scope="module")
def model():
    return fitted(people(3000), weight="w").model


def test_each_level_has_the_scores_of_its_own_rows(model):
    table = NEW.assign(site=NEW.site.mask(NEW.index < 100), w=NEW.w * 1e-200)
    levels = model.evaluate(table, by="site").by["site"]
    assert list(levels) == ["north", "south", "west", "missing"]
    for name, rows in NEW.groupby(table.site.fillna("missing")):
        recall = metrics.recall_score(rows.y, model.predict(rows), pos_label="yes", sample_weight=rows.w)
        assert (levels[name].rows, levels[name].sensitivity) == (len(rows), pytest.approx(recall))


def test_only_a_group_that_is_served_worse_is_named(model):
    assert "worse" not in model.evaluate(NEW, by="site").verdict
    shifted = NEW.assign(a=NEW.a - 1.0 * (NEW.site == "west"))
    assert 'serves site "west" clearly worse: sensitivity' in model.evaluate(shifted, by="site").verdict


def test_ks_gini_and_gains_equal_scipy_and_counting():
    model = fitted(people(3000)).model
    found, risk = model.evaluate(NEW), model.predict_proba(NEW)[:, 1]
    assert found.ks == pytest.approx(stats.ks_2samp(risk[IS_CASE], risk[~IS_CASE]).statistic)
    assert found.gini == pytest.approx(2 * metrics.roc_auc_score(IS_CASE, risk) - 1)
    assert 5 < len(found.gains) <= 10 and sum(band.rows for band in found.gains) == len(NEW)
    for band in found.gains:
        flagged = risk >= band.cutoff
        assert (band.flagged, band.captured) == pytest.approx((flagged.mean(), flagged[IS_CASE].mean()))
        assert band.cumulative_lift == pytest.approx(IS_CASE[flagged].mean() / IS_CASE.mean())


def test_calibration_and_net_benefit_honour_weights(model):
    found, risk = model.evaluate(NEW), model.predict_proba(NEW)[:, 1]
    odds = special.logit(risk)
    line = LogisticRegression(C=1e12, tol=1e-10).fit(odds[:, None], IS_CASE, NEW.w)
    intercept = optimize.brentq(lambda shift: NEW.w @ (IS_CASE - special.expit(odds + shift)), -5, 5)
    assert found.calibration_slope == pytest.approx(line.coef_[0, 0], abs=1e-4)
    assert found.calibration_intercept == pytest.approx(intercept)
    for cutoff in (0.1, 0.35, 0.8):
        (_, false), (_, true) = metrics.confusion_matrix(IS_CASE, risk >= cutoff, sample_weight=NEW.w)
        assert found.net_benefit(cutoff) == pytest.approx(
            (true - false * cutoff / (1 - cutoff)) / NEW.w.sum()
        )


@pytest.mark.parametrize(("rows", "options"), [(5000, {}), (480, {}), (3000, {"test_size": 0})])
def test_prediction_intervals_cover_and_follow_the_spread(rows, options, tmp_path):
    fitted(people(rows), "amount", **options).model.save(tmp_path / "model.json")
    new = people(20_000, seed=1)
    low, high = cleartree.load(tmp_path / "model.json").predict_interval(new, 0.9).T
    assert 0.87 < np.mean((low <= new.amount) & (new.amount <= high)) < 0.93
    assert (high - low)[new.a > 0.5].mean() > 1.5 * (high - low)[new.a < -0.5].mean()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("options", [{}, {"validation": "cv"}, {"test_size": 0}])
def test_prediction_intervals_hold_the_tied_values_at_their_ends(seed, options):
    random = np.random.default_rng(seed)
    kind = random.integers(3, size=1500)
    table = {"kind": kind, "grade": 2 + 3 * kind + random.integers(3, size=1500)}
    model = cleartree.fit(table, "grade", task="regression", **options).model
    low, high = model.predict_interval(table, 0.9).T
    assert ((low <= table["grade"]) & (table["grade"] <= high)).all()
    assert (high - low).max() < 2.2


def test_drift_is_the_stability_index_of_the_leaves_and_needs_no_target():
    train, later = people(3000), people(1500, seed=1, shift=0.8)
    model = fitted(train, test_size=0).model
    before, after = (pd.Series(model.apply(each)).value_counts(normalize=True) for each in (train, later))
    drift = model.drift(later[["a", "b"]])
    assert drift.psi == pytest.approx(((after - before) * np.log(after / before)).sum())
    assert (drift.columns[0].column, drift.columns[0].direction) == ("a", "higher")
    assert "large shift from the training rows, chiefly in a (higher)." in drift.verdict
    assert model.drift(NEW).psi < model.drift(NEW).chance


def test_scores_that_fall_on_another_population_are_not_called_overfitting(model):
    verdict = model.evaluate(NEW[NEW.a.abs() < 0.4]).verdict
    assert "different population" in verdict and "overfit" not in verdict


def test_stability_tells_a_firm_split_from_a_chance_one():
    random = np.random.default_rng(0)
    table = people(800).assign(y=lambda rows: (rows.a > 0.3) ^ (random.random(800) < 0.15))
    table["twin"] = table.a + random.normal(0, 0.3, 800)
    options = {"features": ["a", "b", "twin"], "test_size": 0, "prune": "none", "max_depth": 2}
    result = fitted(table, **options)
    stability = result.stability(30)
    root, *others = stability.splits
    assert (root.column, root.share) == ("a", 1) and 0.2 < root.low <= root.cut <= root.high < 0.4
    assert max(split.share for split in others) < 0.9
    assert stability.to_dict() == fitted(table, **options, n_jobs=1).stability(30).to_dict()

    surrogate, goes_left = stability.surrogates[0], table.a <= root.cut
    best = max(np.mean((table.twin <= cut) == goes_left) for cut in table.twin)
    assert (surrogate.column, surrogate.agreement) == ("twin", pytest.approx(best))


def test_agreement_is_that_of_trees_fitted_to_resamples_by_hand():
    table, options = people(400), {"test_size": 0, "prune": "none", "max_depth": 4}
    result = fitted(table, **options)
    samples = (table.sample(frac=1, replace=True, random_state=seed) for seed in range(25))
    by_hand = [
        fitted(sample, **options).model.predict(table) == result.model.predict(table) for sample in samples
    ]
    assert result.stability(60).agreement == pytest.approx(np.mean(by_hand), abs=0.02)


def test_the_commands_give_the_evidence_as_text_and_json(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    people(600).drop(columns=["amount", "w"]).to_csv("t.csv", index=False)

    def run(line):
        assert cli.run(line.split()) == 0
        return capsys.readouterr().out

    fit = "fit t.csv -t y --cv 2 --by site --stability 3 --ceiling --methods -o m.json"
    found, text = json.loads(run(f"{fit} --json")), run(fit)
    assert (found["stability"]["resamples"], found["ceiling"]["rows"]) == (3, 120)
    assert {"by", "gains", "decision_curve"} <= found["evaluation"].keys()
    assert all(words in text for words in ("Scores by site", "3 resamples", "boosted ensemble", "seed 0"))
    assert "Scores by site" in run("evaluate m.json t.csv --by site")
    assert json.loads(run("drift m.json t.csv --json"))["rows"] == 600
    assert json.loads(run("compare m.json y t.csv --json"))["metrics"]["accuracy"]["second"]["value"] == 1


def test_a_columns_index_does_not_give_away_a_small_count():
    random = np.random.default_rng(0)
    old, north = random.integers(2, size=(2, 4000))
    table = {"old": old, "region": np.where(north, "north", random.choice(["east", "west"], 4000))}
    table["y"] = np.where(random.random(4000) < 0.1 + 0.4 * old + 0.4 * old * north, "yes", "no")
    model = cleartree.fit(table, "y", min_cell=11, test_size=0, max_leaf_nodes=3, search="greedy").model

    def region(west, size):
        regions = ["west"] * west + ["east"] * (size - west) + ["north"] * (2 * size) + ["east"] * size
        drift = model.drift({"old": [0] * (2 * size) + [1] * (2 * size), "region": regions})
        return next(each for each in drift.columns if each.column == "region")

    found = [region(west, 150) for west in range(1, 11)]
    assert len({each.psi for each in found}) <= 2
    assert {each.direction for each in found} == {'more "east"'}
    assert np.isnan(region(3, 15).psi)


@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_a_value_beside_an_edge_of_drift_falls_in_the_band_that_the_tree_gives_it(kind):
    edges = (-1e300, -0.1, 0.1, 0.15, 0.5, 1e300)
    near = np.array([-0.1, 0.1, 0.15, 0.5], kind)
    values = np.concatenate([near, *(np.nextafter(near, kind(end)) for end in (-np.inf, np.inf))])
    values = np.resize(np.append(values, np.array([-np.inf, np.inf, np.nan], kind)), 70_000)
    wanted = np.where(np.isnan(values), len(edges) + 1, np.searchsorted(edges, values.astype(float)))
    assert np.array_equal(Bands(0, False, edges).band_of(values), wanted)
