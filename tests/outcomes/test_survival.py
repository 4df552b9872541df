import html
import json

import duckdb
import numpy as np
import pandas as pd
import pytest

import cleartree
from cleartree.data.rows import Rows
from cleartree.outcomes.survival.curves import Curves
from cleartree.outcomes.survival.scoring import Pairs
from tests.outcomes.tables import IN_R, UNPRUNED, as_registered, example, fit, lettered, simulated_times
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


def test_crossing_curves_are_reported_and_proportional_ones_are_not():
    table = simulated_times(0)
    assert not said(cleartree.fit(table, "time", event="event", **UNPRUNED), "cross")
    table["time"] = np.where(table["group"], 0.2 + table["time"] / 3, table["time"])
    assert said(cleartree.fit(table, "time", event="event", **UNPRUNED), "curves cross")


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


COMPETING = {"event": "end", "positive": "relapse"}


def registry_fit(feature, target="months", **options):
    options = {"event": "relapsed", "features": feature, **UNPRUNED, **options}
    return cleartree.fit(as_registered(), target, **options).model


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("plain", {}),
        ("late", {"entry": "entry"}),
        ("competing", COMPETING),
        ("late_competing", {"entry": "entry", **COMPETING}),
    ],
)
def test_the_figures_at_each_time_are_survfits(name, options):
    model, noun = (
        registry_fit("smoker", times=[12, 30.25], **options),
        "incidence" if "positive" in options else "survival",
    )
    rules = model.rules().to_pandas().set_index("leaf").loc[model.apply({"smoker": ["no", "yes"]})]
    for key, column in {
        "value": noun,
        "low": f"low_{noun}",
        "high": f"high_{noun}",
        "at_risk": "at_risk",
    }.items():
        found = rules[[f"{column}_12", f"{column}_30.25"]].to_numpy(float).ravel()
        # With late entries, R's error of an incidence is the jackknife's and not the delta method's.
        is_near = name == "late_competing" and key in ("low", "high")
        assert found == pytest.approx(IN_R[name][key], rel=0.01 if is_near else 1e-6), key


def test_weighted_incidence_is_survfits():
    model = registry_fit("smoker", entry="entry", weight="w", **COMPETING)
    survival = model.predict_survival({"smoker": ["no", "yes"]}, [12, 30.25])
    assert 1 - survival.ravel() == pytest.approx(IN_R["weighted"])


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("tied", {"target": "quarters"}),
        ("late", {"entry": "entry"}),
        ("weighted", {"target": "quarters", "weight": "w"}),
        ("competing", COMPETING),
    ],
)
def test_hazard_ratios_are_coxphs(name, options):
    stages = sorted(example("relapse")["stage"].unique())
    first, *others = registry_fit("stage", **options).predict({"stage": stages})
    assert others / first == pytest.approx(IN_R["cox"][name], rel=1e-6)


def test_concordance_with_late_entries_is_rs():
    table, model = as_registered(), registry_fit("stage", entry="entry")
    found = (
        cleartree.compare(model, np.round(table["marker"] / 3).to_numpy(), table)
        .metrics["concordance"]
        .second
    )
    value, error = IN_R["late_harrell"]
    assert (found.value, (found.high - found.low) / 2) == (
        pytest.approx(value),
        pytest.approx(1.96 * error, rel=0.02),
    )


def test_pairs_and_their_influences_are_those_of_brute_force():
    random = np.random.default_rng(0)
    time, status, risk, fold = (random.integers(0, most, 150) for most in (20, 3, 37, 3))
    time, mass, observed = time + 1, random.random(150), random.uniform(0.2, 1, 150)
    entry = random.integers(0, time)
    later = (time[:, None] < time) | ((time[:, None] == time) & (status != 1))
    competed = (status == 2) & (time < time[:, None])
    at_risk = (later & (entry < time[:, None])) + competed * observed[:, None] / observed

    def concordance(mass):
        pairs = np.outer(mass * (status == 1), mass) * at_risk * (fold[:, None] == fold)
        return np.average((1 + np.sign(risk[:, None] - risk)) / 2, weights=pairs)

    pairs = Pairs(Rows([], np.column_stack([time, status, entry])), risk, observed, fold)
    slopes = [(concordance(mass + step) - concordance(mass)) / 1e-6 for step in 1e-6 * np.eye(150)]
    assert pairs.share(mass) == pytest.approx(concordance(mass))
    assert pairs.estimate(mass).influence == pytest.approx(slopes, abs=1e-7)


def simulated_registry(seed, rows=400, ratio=3, late=False, deaths=False):
    """Relapses have a hazard of 1, or `ratio` in the group. Deaths have one of 2 outside it."""
    random = np.random.default_rng(seed)
    group = random.random(rows) < 0.5
    dying = np.where(~group & deaths, random.exponential(0.5, rows), np.inf)
    ends = np.array([random.uniform(0.3, 3, rows), random.exponential(1 / np.where(group, ratio, 1)), dying])
    end = np.take(["censored", "relapse", "death"], ends.argmin(axis=0))
    table = pd.DataFrame({"group": group, "time": ends.min(axis=0), "end": end})
    entry = np.maximum(random.uniform(-0.2, 0.6, rows), 0)
    return table.assign(entry=entry)[entry < table["time"]] if late else table


def simulated_fit(table, **options):
    entry = "entry" if "entry" in table else None
    return cleartree.fit(table, "time", event="end", positive="relapse", entry=entry, **options)


@pytest.mark.parametrize("late", [False, True])
def test_a_tenfold_hazard_is_not_shrunk(late):
    low, high = simulated_fit(simulated_registry(0, 25_000, 10, late), max_depth=1, cv=2).model.predict(
        {"group": [False, True]}
    )
    assert high / low == pytest.approx(10, rel=0.06)


@pytest.mark.parametrize(("late", "deaths"), [(True, False), (False, True), (True, True)])
def test_curves_and_scores_allow_for_late_entry_and_competing_events(late, deaths):
    model = simulated_fit(simulated_registry(0, 30_000, 3, late, deaths), times=0.5, **UNPRUNED).model
    risk = np.array([(1 - np.exp(-1.5)) / 3 if deaths else 1 - np.exp(-0.5), 1 - np.exp(-1.5)])
    assert 1 - model.predict_survival({"group": [False, True]}, 0.5)[:, 0] == pytest.approx(risk, abs=0.015)
    evaluation = model.evaluate(simulated_registry(1, 20_000, 3, late, deaths))
    assert evaluation.brier == pytest.approx(np.mean(risk * (1 - risk)), abs=0.006)
    assert evaluation.observed_to_expected == pytest.approx(1, abs=0.04)
    truth = evaluation.metrics
    found = [model.evaluate(simulated_registry(seed, 300, 3, late, deaths)).metrics for seed in range(2, 52)]
    for name, metric in truth.items():
        assert np.mean([each[name].low <= metric.value <= each[name].high for each in found]) >= 0.86, name


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ratio", "late", "deaths"), [(1.5, False, False), (10, False, False), (3, True, False), (3, False, True)]
)
def test_the_intervals_of_a_leaf_cover(ratio, late, deaths):
    def rules(seed, rows):
        table = simulated_registry(seed, rows, ratio, late, deaths)
        model = simulated_fit(table, times=0.3, **UNPRUNED).model
        by_leaf = model.rules().to_pandas().set_index("leaf")
        return by_leaf.loc[model.apply({"group": [False, True]})].reset_index()

    truth, found = rules(0, 200_000), [rules(seed, 500) for seed in range(1, 301)]
    share = "incidence_0.3" if deaths else "survival_0.3"
    for name, low, high in (("observed", "low", "high"), (share, f"low_{share}", f"high_{share}")):
        held = np.mean([truth[name].between(each[low], each[high]) for each in found], axis=0)
        assert ((held >= 0.91) & (held <= 0.99)).all(), name


def in_spells(table, step=10):
    """Each person's time, cut into rows."""
    pieces = [
        table.assign(start=start, months=table["months"].clip(upper=start + step),
                     relapsed=table["relapsed"] * (table["months"] <= start + step))[table["months"] > start]
        for start in range(0, 100, step)
    ]  # fmt: skip
    return pd.concat(pieces)


def test_start_and_stop_rows_give_the_curves_hazards_and_scores_of_whole_ones():
    table, options = example("relapse"), {"features": "stage", **UNPRUNED}
    whole, cut = (
        fit("relapse", **options).model,
        fit("relapse", in_spells(table), entry="start", **options).model,
    )
    assert cut.predict(table) == pytest.approx(whole.predict(table))
    assert cut.predict_survival(table, TIMES[:3]) == pytest.approx(whole.predict_survival(table, TIMES[:3]))
    ours, theirs = cut.evaluate(in_spells(table)).metrics, whole.evaluate(table).metrics
    for name in ("concordance", "uno_concordance", "brier", "integrated_brier"):
        assert ours[name].value == pytest.approx(theirs[name].value), name


@pytest.mark.parametrize(("name", "options"), [("start", {}), ("q7", {}), ("tstart", {"features": "stage"})])
def test_start_and_stop_rows_are_not_taken_for_whole_ones(name, options):
    table = in_spells(example("relapse")).rename(columns={"start": name})
    with pytest.raises(cleartree.DataError, match=f"entry='{name}'"):
        fit("relapse", table, **options)


def test_a_count_that_is_always_below_the_time_is_no_start():
    table = example("relapse").assign(months=lambda table: np.ceil(table["months"]))
    missed = np.random.default_rng(0).binomial(table["months"].astype(int) - 1, 0.5) * (table.index % 8 == 0)
    assert fit("relapse", table.assign(missed=missed), max_depth=1, **UNPRUNED).rows["train"] == 600


def test_a_column_named_entry_is_asked_about_only_if_it_comes_before_the_time():
    table = as_registered()[["stage", "entry", "months", "relapsed"]]
    with pytest.raises(cleartree.DataError, match="entry='entry'"):
        fit("relapse", table)
    assert fit("relapse", table, drop="entry", max_depth=1, **UNPRUNED).rows["train"] == 600
    innocent = example("relapse").rename(columns={"age": "age_at_entry"})
    for scale in (1, 30, 3000):
        assert fit("relapse", innocent.assign(months=innocent["months"] * scale), max_depth=1, **UNPRUNED)


def test_an_entry_at_the_exit_is_skipped_and_one_after_it_is_refused():
    table, options = as_registered(), {"entry": "entry", "features": "stage", **UNPRUNED}
    table.loc[4, "entry"] = table.loc[4, "months"]
    result = fit("relapse", table, **options)
    assert result.rows["skipped"] == 1 and said(result, "no follow-up") and not said(result, "no value")
    table.loc[4, "entry"] += 1
    with pytest.raises(cleartree.DataError, match="row 5, but an entry cannot come after"):
        result.model.evaluate(table)


def test_a_lone_early_event_does_not_end_the_curve_of_those_who_enter_later():
    table = simulated_registry(0, 2000).assign(entry=1.0, time=lambda table: table["time"] + 1)
    table.loc[0, ["entry", "time", "end"]] = 0.2, 0.5, "relapse"
    survival = simulated_fit(table, **UNPRUNED).model.predict_survival({"group": [False, True]}, 1.3)
    assert survival[:, 0] == pytest.approx(np.exp([-0.3, -0.9]), abs=0.04)


@pytest.mark.parametrize("rows", [400, 30_000])
def test_there_is_no_estimate_past_a_leafs_follow_up(rows):
    table = simulated_times(0, rows)
    table = table.assign(event=table["event"] & ~(table["group"] & (table["time"] > 0.2)))
    table.loc[table["group"], "time"] = table["time"].clip(upper=0.2)
    result = cleartree.fit(table, "time", event="event", times=[1, 0.1], test_size=0.2, prune="none")
    model, data, times = result.model, pd.DataFrame({"group": [False, True]}), [0.2, 0.2001, 9]
    unknown = [[False, False, True], [False, True, True]]
    names = ["survival_0.2", "survival_0.2001", "survival_9"]
    assert np.isnan(model.predict_survival(data, times)).tolist() == unknown
    assert duckdb.sql(model.to_sql(times=times)).df()[names].isna().to_numpy().tolist() == unknown
    exec(model.to_python(times=times), program := {})
    assert np.isnan(program["answers"]({"group": True})["survival_0.2001"])
    assert model.to_formula({"group": "A2"}, output="survival_9", times=times) == '=""'
    assert "survival at 1: – (nobody left at risk)" in str(model.rules())
    assert np.isfinite([result.evaluation.brier, result.evaluation.metrics["brier_0.1"].value]).all()
    trained = table.drop(result.test_index)
    assert sum(model.rules().to_dict()["at_risk_0.1"]) == (trained["time"] >= 0.1).sum()
    json.dumps(result.to_dict(), allow_nan=False)


@pytest.mark.parametrize("width", [60, 80, 100, 160])
@pytest.mark.parametrize("times", [[12], [30.25, 12, 6, 48]])
def test_every_output_quotes_survival_with_its_interval_and_the_number_at_risk(
    width, times, tmp_path, monkeypatch
):
    monkeypatch.setenv("COLUMNS", str(width))
    result = fit("relapse", features="smoker", times=times, **UNPRUNED)
    value, low, high, at_risk = (IN_R["plain"][key][0] for key in ("value", "low", "high", "at_risk"))
    result.model.save(tmp_path / "model.json")
    model = cleartree.load(tmp_path / "model.json").refit(example("relapse"))
    model.plot(tmp_path / "tree.svg")
    result.report(tmp_path / "report.html")
    picture, page = (
        html.unescape((tmp_path / name).read_text("utf-8")) for name in ("tree.svg", "report.html")
    )
    for text in (str(result), str(model), str(model.rules()), picture, page):
        assert all(
            each in " ".join(text.split())
            for each in (f"{value:.1%}", f"{low:.1%} to {high:.1%}", str(at_risk))
        )
    assert max(map(len, str(model).splitlines())) <= width
    curves = page[page.index('id="curves"') : page.index('<section id="tree"')]
    assert all(each in curves for each in ("At risk", 'class="band"', model.rules()[0].rule))


def test_an_empty_list_of_times_leaves_the_default():
    given, usual = (fit("relapse", features="smoker", times=times, **UNPRUNED) for times in ([], None))
    assert str(given) == str(usual)


def test_times_may_be_durations_only_if_the_target_is():
    table = example("relapse").assign(months=lambda table: pd.to_timedelta(table["months"] * 30, "D"))
    year, plain = np.array([360], "timedelta64[D]"), fit("relapse", features="smoker", **UNPRUNED).model
    model = fit("relapse", table, features="smoker", times=pd.Timedelta(days=360), **UNPRUNED).model
    assert model.predict_survival(table, year) == pytest.approx(plain.predict_survival(table, 12))
    assert "survival at 360 days:" in str(model.rules())
    assert "00 days:" in str(fit("relapse", table, features="smoker", **UNPRUNED).model.rules())
    with pytest.raises(cleartree.OptionError, match="in the target's unit"):
        plain.predict_survival(table, year)


def test_hazards_are_smoothed_or_bounded_only_on_request_and_then_the_card_says_so(tmp_path):
    assert all(rule.value == rule.observed for rule in fit("relapse").model.rules())
    smoothed = fit("relapse", smoothing=30).model
    smoothed.plot(tmp_path / "tree.svg", intervals=True)
    top = smoothed.rules()[0]
    assert top.value < top.observed and f"{top.observed:.2f}</text>" in (tmp_path / "tree.svg").read_text(
        "utf-8"
    )
    rising = fit("relapse", features="marker", monotonic_cst={"marker": 1}, **UNPRUNED).model
    assert (np.diff(rising.predict({"marker": np.linspace(0, 60, 200)})) >= 0).all()


def test_leaves_whose_events_never_overlap_have_finite_hazards(tmp_path):
    table = pd.DataFrame(
        {"x": np.arange(600) / 7, "time": np.arange(600) + 1.0, "event": np.arange(600) > 30}
    )
    result = cleartree.fit(table, "time", event="event", prune="none", test_size=0.2)
    result.model.save(tmp_path / "model.json")
    assert result.evaluation.concordance > 0.9 and "nan" not in str(
        cleartree.load(tmp_path / "model.json").rules()
    )


def test_rows_with_few_events_claim_no_certainty():
    random = np.random.default_rng(3)
    x = random.integers(0, 2, 600)
    table = pd.DataFrame({"x": x, "time": random.exponential(np.where(x, 5, 50))})
    table = table.assign(died=table["time"] < 60, time=table["time"].clip(upper=60))
    model = cleartree.fit(table, "time", event="died", times=[5], max_depth=1, **UNPRUNED).model
    found = model.evaluate(pd.DataFrame({"x": [1, 0, 0], "time": [6, 40, 50], "died": [True, False, False]}))
    concordance, ratio = found.metrics["concordance"], found.metrics["observed_to_expected"]
    assert (concordance.value, concordance.low) == pytest.approx((1, 0.2065), abs=1e-4)  # Wilson's, 1 of 1.
    assert "clearly beats" not in found.verdict
    due = -np.log(model.predict_survival(pd.DataFrame({"x": [1, 0, 0]}), [5])).sum()
    assert (ratio.value, ratio.high) == pytest.approx((0, 3.689 / due), rel=0.01)  # Garwood's, for none.
