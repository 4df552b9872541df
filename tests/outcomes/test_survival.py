import numpy as np
import pandas as pd
import pytest

import cleartree
from cleartree.outcomes.survival.scoring import Curves, Pairs
from tests.outcomes.tables import IN_R, UNPRUNED, example, fit, lettered, simulated_times
from tests.workflow.tables import said

TIMES = [6, 12, 30.25, 60]


def test_the_partition_is_rparts():
    model = fit("relapse", max_depth=3, min_samples_leaf=20, level_guard=False, **UNPRUNED).model
    assert lettered(model.apply(example("relapse"))) == IN_R["survival_leaves"]


@pytest.mark.parametrize("pruned", [False, True])
def test_curves_medians_and_numbers_at_risk_are_survfits(pruned):
    options = {"first_split": "smoker", "max_depth": 3} if pruned else {"features": "smoker"}
    model, people = fit("relapse", **options, **UNPRUNED).model, example("relapse").head(2)
    for side in (2, 1) if pruned else ():
        model = model.collapse([node.node for node in model.nodes() if node.depth == 1][side - 1])
    people = people.assign(smoker=["no", "yes"])
    curves = [Curves(model._tree)[leaf] for leaf in model.apply(people)]
    assert model.predict_survival(people, TIMES) == pytest.approx(np.array(IN_R["survival"]))
    assert [list(curve.median) for curve in curves] == IN_R["medians"]
    assert [curve.people_at(np.array(TIMES)).tolist() for curve in curves] == IN_R["at_risk"]


def test_concordances_and_harrells_error_are_rs():
    table, model = example("relapse"), fit("relapse", test_size=0).model
    found = cleartree.compare(model, np.round(table["marker"] / 3).to_numpy(), table).metrics
    harrell, (value, error) = found["concordance"].second, IN_R["harrell"]
    assert harrell.value == pytest.approx(value)
    assert (harrell.high - harrell.low) / 2 == pytest.approx(1.96 * error, rel=0.01)
    assert found["uno_concordance"].second.value == pytest.approx(IN_R["uno"])


def test_pairs_are_counted_within_folds_as_brute_force_counts_them():
    random = np.random.default_rng(0)
    time, event, risk, fold = (random.integers(0, most, 150) for most in (20, 2, 37, 3))
    mass = random.random(150)
    later = (time[:, None] < time) | ((time[:, None] == time) & (event == 0))
    pairs = np.outer(mass * event, mass) * later * (fold[:, None] == fold)
    expected = np.average((1 + np.sign(risk[:, None] - risk)) / 2, weights=pairs)
    assert Pairs(time, event, risk, fold).share(mass) == pytest.approx(expected)


def test_brier_score_and_calibration_under_censoring_are_those_of_the_true_curves():
    model = cleartree.fit(simulated_times(0, 15_000), "time", event="event", **UNPRUNED).model
    evaluation = model.evaluate(simulated_times(1, 20_000))
    survival = np.exp(-np.array([1, 3]) * evaluation.to_dict()["horizon"])
    assert evaluation.brier == pytest.approx(np.mean(survival * (1 - survival)), abs=0.004)
    assert evaluation.observed_to_expected == pytest.approx(1, abs=0.04)
    faster = simulated_times(1, 2000).assign(time=lambda table: table["time"] / 1.5)
    assert "times the events" in model.evaluate(faster).verdict


def test_score_intervals_cover():
    model = cleartree.fit(simulated_times(0), "time", event="event", **UNPRUNED).model
    truth = model.evaluate(simulated_times(1, 40_000)).metrics
    found = [model.evaluate(simulated_times(seed, 200)).metrics for seed in range(2, 62)]
    for name, metric in truth.items():
        assert np.mean([each[name].low <= metric.value <= each[name].high for each in found]) >= 0.88, name


def test_test_rows_decide_nothing():
    table, result = example("relapse"), fit("relapse", test_size=0.3)
    other = fit("relapse", table.drop(index=result.test_index), test_size=0).model
    assert other.to_sql(times=TIMES) == result.model.to_sql(times=TIMES)


@pytest.mark.parametrize(
    ("codes", "options", "words"),
    [
        ((1, 2), {}, "as R reads it"),
        ((2, 1), {"positive": 1}, ""),
        (("alive", "dead"), {}, "'dead' was taken to be the event"),
        (("censored", "moved"), {}, "'moved' was taken to be the event"),
        (("a", "b"), {"negative": "a"}, ""),
        ((False, True), {}, ""),
    ],
)
def test_other_codes_of_the_event_give_the_same_tree(codes, options, words):
    table = example("relapse")
    result = fit(
        "relapse",
        table.assign(relapsed=np.take(codes, table["relapsed"])),
        max_depth=2,
        **options,
        **UNPRUNED,
    )
    assert str(result.model) == str(fit("relapse", max_depth=2, **UNPRUNED).model)
    assert said(result, words) if words else not said(result, "event")


def test_three_codes_need_the_event_named():
    table = example("relapse")
    table["relapsed"] = np.where(table["relapsed"], 2, table.index % 2)
    with pytest.raises(cleartree.DataError, match=r"Which value.*others will count as censored"):
        fit("relapse", table)
    result = fit("relapse", table, positive=2, test_size=0)
    assert said(result, "'0' and '1' count as censored")
    assert str(result.model) == str(fit("relapse", test_size=0).model)


def test_crossing_curves_are_reported_and_proportional_ones_are_not():
    table = simulated_times(0)
    assert not said(cleartree.fit(table, "time", event="event", **UNPRUNED), "cross")
    table["time"] = np.where(table["group"], 0.2 + table["time"] / 3, table["time"])
    assert said(cleartree.fit(table, "time", event="event", **UNPRUNED), "curves cross")


@pytest.mark.parametrize(
    ("time", "status", "warns"),
    [("time", "status", True), ("OS_MONTHS", "OS_STATUS", True), ("rfstime", "event", True),
     ("years", "marital_status", False), ("price", "status", False)],
)  # fmt: skip
def test_a_plain_fit_of_a_censored_time_gets_a_warning(time, status, warns):
    table = simulated_times(0, 100).rename(columns={"time": time, "event": status})
    assert said(cleartree.fit(table, time, **UNPRUNED), "censored", f"event='{status}'") == warns


def test_a_large_table_keeps_a_small_model_with_close_curves(tmp_path):
    table = simulated_times(0, 30_000)
    cleartree.fit(table, "time", event="event", **UNPRUNED).model.save(path := tmp_path / "model.json")
    survival = cleartree.load(path).predict_survival(pd.DataFrame({"group": [False, True]}), [0.2, 1])
    assert survival == pytest.approx(np.exp(-np.outer([1, 3], [0.2, 1])), abs=0.012)
    assert path.stat().st_size < 200_000


def test_events_at_time_zero_count():
    table = simulated_times(0).assign(time=lambda table: table["time"].round(1))
    model = cleartree.fit(table, "time", event="event", **UNPRUNED).model
    at_once = (table["event"] & (table["time"] == 0)).groupby(table["group"]).mean()
    assert 1 - model.predict_survival(pd.DataFrame({"group": [False, True]}), 0)[:, 0] == pytest.approx(
        at_once
    )
