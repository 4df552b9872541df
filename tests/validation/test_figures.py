"""Figures and sentences that must be true: under weights, on later tables, and of long tails."""

import json
import math
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_curve

import cleartree
from cleartree._support.colours import class_colours
from cleartree.explain.questions import Outline, Wording
from cleartree.metrics.metric import long_tailed_scale


def year(low=0.05, seed=0, rows=3000, shift=0.0):
    """Only `x` shifts, although `z` is related to it."""
    random = np.random.default_rng(seed)
    x = random.normal(size=rows)
    z, x = 0.8 * x + 0.6 * random.normal(size=rows), x + shift
    risk = np.where(x > 0.5, np.where(z > 0.8, 0.9, 0.5), low)
    return pd.DataFrame({"x": x, "z": z, "y": np.where(random.random(rows) < risk, "ill", "well")})


@pytest.fixture(scope="module")
def result():
    return cleartree.fit(year(), "y", search="greedy")


def picture(model, folder):
    model.plot(folder / "tree.svg")
    return (folder / "tree.svg").read_text(encoding="utf-8")


def test_shares_and_pictures_describe_the_weighted_population(tmp_path):
    table = year().assign(w=lambda rows: np.where(rows.y == "ill", 1, 10.5))
    fitted = cleartree.fit(table, "y", weight="w", max_leaf_nodes=3)
    is_test = table.index.isin(fitted.test_index)
    for rows, field in ((table[~is_test], "share"), (table[is_test], "test_share")):
        shares = rows.w.groupby(fitted.model.apply(rows)).sum() / rows.w.sum()
        assert {r.leaf: getattr(r, field) for r in fitted.model.rules()} == pytest.approx(dict(shares))
    train = table[~is_test]
    assert f">{np.average(train.y == 'ill', weights=train.w):.1%} ill<" in picture(fitted.model, tmp_path)


def test_changed_outcomes_are_set_beside_the_saved_models_own_test(result, tmp_path):
    result.model.save(tmp_path / "model.json")
    later = cleartree.load(tmp_path / "model.json").evaluate(year(0.4, seed=1))
    assert later.tested["accuracy"].low == result.evaluation.metrics["accuracy"].low
    assert later.moved == [result.model.apply({"x": -1, "z": -1})[0]]
    assert "no longer holds" in later.verdict and f"{result.evaluation.accuracy:.2%}" in later.verdict
    assert "overfit" not in later.verdict and "own test" in str(later)
    assert "still holds" in result.model.evaluate(year(seed=1)).verdict


def test_an_edit_drops_the_test_scores_but_moves_are_still_seen(result):
    model = result.model
    for edited in (model.prune(max_leaf_nodes=2), model.with_cutoff(0), model.refit(year(seed=2))):
        later = edited.evaluate(year(0.4, seed=1))
        assert not later.tested and later.moved and "overfit" not in later.verdict


@pytest.mark.parametrize("options", [{}, {"prune": "none"}])
def test_rows_like_the_old_seldom_seem_to_have_moved(options):
    fits = [cleartree.fit(year(0.3, seed, 700), "y", search="greedy", **options) for seed in range(4)]
    later = [
        each.model.evaluate(year(0.3, 10 + 5 * at + n)) for at, each in enumerate(fits) for n in range(5)
    ]
    assert sum(bool(each.moved) for each in later) <= 1


def test_a_column_that_did_not_change_has_no_index_of_its_own(result):
    x, z = result.model.drift(year(seed=1, shift=1)).columns
    assert (x.column, x.direction, z.direction) == ("x", "higher", "") and x.psi > 0.25 and z.psi < 0.01
    assert result.model.drift(year(seed=1, shift=-1)).columns[0].direction == "lower"


def test_a_columns_index_is_that_of_its_levels():
    def shops(*counts):
        return pd.DataFrame({"shop": np.repeat(list("abc"), counts), "y": np.repeat([0.5, 1.5, 9.5], counts)})

    [shop] = cleartree.fit(shops(500, 300, 200), "y", test_size=0).model.drift(shops(200, 200, 600)).columns
    before, after = np.array([[0.5, 0.3, 0.2], [0.2, 0.2, 0.6]])
    assert (shop.psi, shop.direction) == (
        pytest.approx((after - before) @ np.log(after / before)),
        'more "c"',
    )


def test_a_range_follows_the_spread_of_its_leaf():
    random, held = np.random.default_rng(0), []
    for _ in range(10):
        band = random.choice(3, 3600, p=[0.7, 0.15, 0.15])
        y = 60 * band + np.array([4, 20, 0.5])[band] * random.normal(size=3600)
        table = pd.DataFrame({"band": band, "y": y})
        model = cleartree.fit(table[:600], "y", search="greedy").model
        low, high = model.predict_interval(table[600:], 0.9).T
        held.append(table.y[600:].between(low, high).groupby(band[600:]).mean())
    assert np.mean(held, axis=0) == pytest.approx([0.9] * 3, abs=0.05)


@pytest.mark.parametrize(("sigma", "is_open"), [(0.1, 0.0), (0.5, 0.0), (1.0, None), (1.6, 1.0)])
def test_the_interval_of_rmse_holds_on_a_long_tail(sigma, is_open):
    draws = np.random.default_rng(0).lognormal(0, sigma, (500, 400))
    squares, truth = (draws - math.exp(sigma**2 / 2)) ** 2, (math.expm1(sigma**2) * math.exp(sigma**2)) ** 0.5
    rmse, kurtosis = squares.mean(axis=1) ** 0.5, (squares**2).mean(axis=1) / squares.mean(axis=1) ** 2
    margins = rmse * 0.98 * np.sqrt((kurtosis - 1) / 400)
    low, high = np.array(
        [long_tailed_scale(k)(*each) for k, *each in zip(kurtosis, rmse, margins, strict=True)]
    ).T
    assert ((low <= truth) & (truth <= high)).mean() > 0.92
    assert is_open is None or np.isinf(high).mean() == pytest.approx(is_open, abs=0.06)


def test_the_interval_of_r2_holds_on_a_long_tail():
    random, variance = np.random.default_rng(0), math.expm1(1) * math.e

    def sales(rows):
        shop = random.integers(0, 2, rows)
        return pd.DataFrame({"shop": shop, "y": 4 * shop + random.lognormal(0, 1, rows)})

    model = cleartree.fit(sales(600), "y", search="greedy").model
    bias = model.predict({"shop": [0, 1]}) - math.exp(0.5) - [0, 4]
    truth = 1 - (variance + np.mean(bias**2)) / (variance + 4)
    scores = [model.evaluate(sales(400)).metrics["r2"] for _ in range(100)]
    assert np.mean([0 < r2.low <= truth <= r2.high for r2 in scores]) >= 0.88


def test_an_open_end_is_printed_and_saved(tmp_path):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.integers(0, 2, 2000), "y": random.lognormal(0, 2, 2000)})
    fitted = cleartree.fit(table, "y")
    assert re.search(r"RMSE .*(or more|\+)", str(fitted))
    assert fitted.to_dict()["evaluation"]["metrics"]["rmse"]["high"] is None
    fitted.model.save(tmp_path / "model.json")
    assert cleartree.load(tmp_path / "model.json").evaluate(table[:500]).tested["rmse"].high == math.inf


def test_ks_under_min_cell_is_hidden_or_near_the_truth():
    model, shown = cleartree.fit(year(), "y", min_cell=11, search="greedy").model, 0
    for seed, rows in enumerate([15, 20, 30, 60, 120, 400, 1500] * 3):
        later = year(seed=seed + 1, rows=rows)
        ks = model.evaluate(later).metrics["ks"]
        false, true, _ = roc_curve(
            later.y == "ill", model.predict_proba(later)[:, model.classes.index("ill")]
        )
        assert not ks.is_known or ks.value == pytest.approx(np.abs(true - false).max(), abs=0.06)
        shown += ks.is_known
    assert shown >= 3


@pytest.mark.parametrize("named", [2, 8, 25])
def test_any_other_is_where_an_unseen_level_goes(named):
    """The few named levels hold most of the rows, so an unseen level follows them."""
    towns = [f"town{at:02}" for at in range(60)]
    table = pd.DataFrame({"town": towns[:named] * 200 + towns[named:] * 5})
    model = cleartree.fit(table.assign(y=table.town.isin(towns[:named])), "y", test_size=0).model
    with pytest.warns(cleartree.DataWarning):
        [leaf] = model.apply({"town": "new"})
    for most in (3, None):
        answers = {node: p.answer for node, p in Outline(Wording(model._tree)).answers(0, most).items()}
        [other] = [answer for node, answer in answers.items() if node != leaf]
        assert other != "any other" and ("…" not in answers[leaf] or "any other" not in other)


def test_ordered_classes_keep_their_order_and_their_colours(tmp_path):
    random, order = np.random.default_rng(0), ["poor", "fair", "good"]
    table = pd.DataFrame({"x": random.normal(size=1500), "size": random.choice(["S", "M", "L"], 1500)})
    table["y"] = np.array(order)[np.digitize(table.x + random.normal(size=1500), [-0.7, 0.7])]
    fitted = cleartree.fit(table, "y", ordinal={"y": order, "size": ["S", "M", "L"]}, by=["size", "y"])
    listed = re.findall(r"^ +[\d.<>]+% (poor|fair|good) \(", str(fitted.model.rules()), re.MULTILINE)
    assert listed == order * 2 * fitted.model.n_leaves
    for by in (fitted.evaluation.by, fitted.model.evaluate(table, by=["size", "y"]).by):
        assert (list(by["size"]), list(by["y"])) == (["S", "M", "L"], order)
    roc = next(each for each in fitted.evaluation._scores.evidence(9, fitted._tree) if hasattr(each, "key"))
    assert roc.key == [
        (colour, [name]) for colour, name in zip(class_colours(3, range(3)), order, strict=True)
    ]
    assert all(colour in picture(fitted.model, tmp_path) for colour, _ in roc.key)


def test_the_methods_give_the_costs_and_the_json_the_test_rows():
    fitted = cleartree.fit(year(), "y", costs={"fn": 7, "fp": 2})
    assert "7 for taking 'ill' for 'well' and 2 for taking 'well' for 'ill'" in fitted.methods()
    test = year().iloc[json.loads(json.dumps(fitted.to_dict()))["test_index"]]
    assert (fitted.model.predict(test) == test.y).mean() == pytest.approx(fitted.evaluation.accuracy)


def test_a_rare_outcome_is_shown_by_its_risk_unless_a_cutoff_was_asked_for(result, tmp_path):
    random = np.random.default_rng(0)
    speed = random.choice(3, 20_000, p=[0.8, 0.15, 0.05])
    is_dead = random.random(20_000) < np.array([0.002, 0.03, 0.2])[speed]
    table = pd.DataFrame({"speed": speed, "y": np.where(is_dead, "dead", "alive")})
    fitted = cleartree.fit(table, "y")
    test = table.iloc[fitted.test_index]
    top, dead = test.speed == 2, test.y == "dead"
    opening = (
        f'The {top.mean():.0%} of rows at the highest risk hold {top[dead].mean():.0%} of the "dead" cases'
    )
    assert fitted.evaluation.verdict.startswith(opening) and "flags no row" in fitted.evaluation.verdict
    drawn = picture(fitted.model, tmp_path)
    assert "risk of dead, from" in drawn and ">alive<" not in drawn and "smoothed from" not in drawn
    assert ">alive<" in picture(fitted.model.with_cutoff(0.1), tmp_path)
    assert ">well<" in picture(result.model, tmp_path)


def test_a_target_with_a_class_for_nearly_every_row_is_refused():
    table = pd.DataFrame({"x": np.arange(200) % 7, "y": [f"name {at}" for at in range(200)]})
    with pytest.raises(cleartree.DataError, match=r"too many to learn.*task="):
        cleartree.fit(table, "y")


@pytest.mark.parametrize(("least", "has_lift"), [(-3, False), (0, True)])
def test_only_an_amount_that_is_never_negative_has_a_lift(least, has_lift, tmp_path):
    shop = np.arange(400) % 2
    # Both means are above zero, so only the rows can tell.
    table = pd.DataFrame({"shop": shop, "profit": least + 9 * shop + np.arange(400) % 7 * 1.5})
    result = cleartree.fit(table, "profit", search="greedy", validation="holdout")
    rules = result.model.rules()
    assert {math.isnan(lift) for rule in rules for lift in (rule.lift, rule.test_lift)} == {not has_lift}
    result.report(tmp_path / "report.html")
    for text in (str(rules), rules._repr_html_(), (tmp_path / "report.html").read_text(encoding="utf-8")):
        assert bool(re.search(r"\blift\b", text, re.IGNORECASE)) == has_lift
    assert ("index" in str(result.model.profile(table))) == has_lift
