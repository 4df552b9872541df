"""Costs that vary by row, and the cost that a tree saves."""

import numpy as np
import pandas as pd
import pytest

import cleartree

BY_ROW = {"fn": "loss", "fp": "gain"}


def loans(seed, rows):
    """Security makes a bad loan cheap, but no less likely."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"score": random.normal(size=rows), "secured": random.choice(["yes", "no"], rows)})
    amount = random.uniform(500, 1500, rows).round()
    frame["bad"] = (random.random(rows) < 1 / (1 + np.exp(2 + frame.score))) * 1
    return frame.assign(loss=amount * np.where(frame.secured == "yes", 0.05, 1), gain=amount / 10)


def row_costs(flagged, frame):
    return np.where(frame.bad == 1, frame.loss * ~flagged, frame.gain * flagged)


@pytest.fixture(scope="module")
def lender():
    return cleartree.fit(loans(0, 3000), "bad", costs=BY_ROW, test_size=0).model


@pytest.mark.parametrize("options", [{}, {"shape": "list"}, {"search": "greedy"}], ids=str)
@pytest.mark.parametrize("known_after", [False, True])
def test_the_splits_follow_the_costs_though_the_risk_does_not(options, known_after):
    frame, fresh = loans(0, 3000), loans(1, 30_000)
    if known_after:
        frame = frame.assign(loss=frame.loss * frame.bad, gain=frame.gain * (1 - frame.bad))
    model = cleartree.fit(frame, "bad", costs=BY_ROW, test_size=0, **options).model
    risk = 1 / (1 + np.exp(2 + fresh.score))
    least = row_costs(risk * fresh.loss > (1 - risk) * fresh.gain, fresh).mean()
    assert model.features == ["score", "secured"]
    assert row_costs(model.predict(fresh) == 1, fresh).mean() < 1.08 * least


def test_the_cost_and_its_savings_are_the_weighted_means():
    frame, fresh = (loans(seed, 2000).assign(w=lambda t: 1 + t.index % 3 / 2) for seed in (0, 1))
    model = cleartree.fit(frame, "bad", costs=BY_ROW, weight="w", test_size=0).model
    evaluation, everyone = model.evaluate(fresh), np.ones(2000, bool)
    own, of_all, of_none = (
        np.average(row_costs(flagged, fresh), weights=fresh.w)
        for flagged in (model.predict(fresh) == 1, everyone, ~everyone)
    )
    saved = evaluation.to_dict()["cost_saved"]
    assert evaluation.cost == pytest.approx(own)
    assert evaluation.baseline["cost"].value == pytest.approx(min(of_all, of_none))
    assert [saved["1"]["value"], saved["0"]["value"]] == pytest.approx([of_all - own, of_none - own])
    assert evaluation.verdict.startswith(f"It saves {of_all - own:.4g} a row (")
    assert evaluation.verdict.index("flagging everyone") < evaluation.verdict.index("flagging no one")


@pytest.mark.parametrize("costs", [BY_ROW, {"fn": 30}], ids=str)
def test_the_intervals_cover(costs):
    model, people = cleartree.fit(loans(0, 1000), "bad", costs=costs, test_size=0).model, loans(1, 30_000)

    def figures(frame):
        found = model.evaluate(frame).to_dict()
        return [found["metrics"]["cost"], *found["cost_saved"].values()]

    truth = [figure["value"] for figure in figures(people)]
    covers = [
        [
            each["low"] <= true <= each["high"]
            for each, true in zip(figures(people[at::100]), truth, strict=True)
        ]
        for at in range(100)
    ]
    assert np.mean(covers, axis=0).min() >= 0.9


def test_many_classes_have_a_cost_against_the_cheapest_single_answer():
    frame = loans(0, 900).assign(grade=lambda t: np.array(list("abc"))[np.digitize(t.score, [0, 1])])
    frame.loc[::7, "grade"] = "a"
    result = cleartree.fit(
        frame[["score", "grade"]], "grade", costs={("c", "a"): 9, ("c", "b"): 9}, test_size=0.3
    )
    test = frame.iloc[result.test_index]
    wrong = result.model.predict(test) != test.grade
    assert result.evaluation.cost == pytest.approx((wrong * np.where(test.grade == "c", 9, 1)).mean())
    assert 'against always answering "c"' in result.evaluation.verdict


def test_a_saved_model_keeps_its_costs_and_a_cutoff_replaces_them(lender, tmp_path):
    fresh = loans(1, 500)
    lender.save(tmp_path / "model.json")
    assert cleartree.load(tmp_path / "model.json").evaluate(fresh).cost == lender.evaluate(fresh).cost
    lender.with_cutoff(0.2).save(tmp_path / "model.json")
    moved = cleartree.load(tmp_path / "model.json")
    assert (moved.predict(fresh) == (lender.predict_proba(fresh)[:, 1] >= 0.2)).all()
    assert "cost" not in moved.evaluate(fresh).metrics


def test_a_refit_takes_the_new_costs_and_needs_them(lender):
    later = loans(1, 2000)
    assert not lender.refit(later.assign(loss=0)).predict(later).any()
    with pytest.warns(cleartree.DataWarning, match="no costs"):
        assert "cost" not in lender.evaluate(later.drop(columns="gain")).metrics
    with pytest.raises(cleartree.DataError, match="refit needs 'gain' and 'loss'"):
        lender.refit(later.drop(columns="gain"))


def test_costs_may_be_written_as_money_and_be_a_feature_if_named():
    frame = loans(0, 600).round()
    options = {"costs": {"fn": "loss", "fp": 100}, "features": ["score", "loss"], "test_size": 0.3}
    plain = cleartree.fit(frame, "bad", **options)
    written = cleartree.fit(frame.assign(loss=frame.loss.map("${:,.0f}".format)), "bad", **options)
    assert plain.model.features == ["score", "loss"]
    assert written.evaluation.cost == plain.evaluation.cost


def test_under_min_cell_the_cost_is_hidden_with_the_matrix():
    model = cleartree.fit(loans(0, 2000), "bad", costs={"fn": 8}, min_cell=11, test_size=0).model
    evaluation = model.evaluate(loans(1, 120))
    assert evaluation.metrics["cost"].is_hidden
    assert "cost_saved" not in evaluation.to_dict()


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        (-5.0, {}, "'loss' .* '-5' in row 4, but a cost must be"),
        (np.nan, {}, "'loss' .* in row 4, but a cost must be"),
        (1.0, {"costs": {"fn": "los"}}, "Did you mean 'loss'"),
        (1.0, {"costs": {"fn": -1}}, "at least 0"),
        (1.0, {"costs": {"fn": "bad"}}, "both"),
        (1.0, {"search": "optimal"}, "vary by row"),
    ],
)
def test_costs_that_cannot_be_used_are_refused(change, options, words):
    frame = loans(0, 100)
    frame.loc[3, "loss"] = change
    with pytest.raises(cleartree.DataError, match=words):
        cleartree.fit(frame, "bad", **{"costs": BY_ROW} | options)
