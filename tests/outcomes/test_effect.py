import numpy as np
import pandas as pd
import pytest

import cleartree
from cleartree._support.colours import CLASSES, POSITIVE
from cleartree._support.errors import AmbiguityError
from tests.outcomes.tables import IN_R, UNPRUNED, example, fit, simulated_trial
from tests.workflow.tables import said


def fit_trial(table, **options):
    return cleartree.fit(table, "y", treatment="arm", **{"test_size": 0} | options)


def test_the_overall_effect_of_an_amount_has_welchs_interval():
    table = example("trial")
    [rule] = fit("trial", features="sex", test_size=0).model.rules()
    means = table.groupby("arm")["pressure_after"].mean()
    assert rule.prediction == pytest.approx(means["drug"] - means["placebo"])
    assert [rule.low, rule.high] == pytest.approx(IN_R["welch"])
    [reverse] = fit("trial", features="sex", control="drug", test_size=0).model.rules()
    assert reverse.prediction == pytest.approx(-rule.prediction)


def test_two_classes_have_newcombes_interval():
    """His first example is 56 of 70 against 48 of 80."""
    cells = {
        "arm": ["new", "new", "old", "old"],
        "y": ["yes", "no"] * 2,
        "n": [56, 14, 48, 32],
        "x": [0, 0, 0, 0],
    }
    [rule] = fit_trial(pd.DataFrame(cells), frequency="n").model.rules()
    assert [rule.observed, rule.low, rule.high] == pytest.approx([0.2, 0.0524, 0.3339], abs=5e-5)


def test_no_row_both_chooses_the_splits_and_estimates_the_effects():
    table = simulated_trial(0, 300, further=3)
    nodes = fit_trial(table, max_depth=1, prune="none").model.nodes()
    moved = []
    for row in range(25):
        nudged = table.assign(y=table["y"] + 1e-3 * (table.index == row))
        other = fit_trial(nudged, max_depth=1, prune="none").model.nodes()
        moved.append(
            (
                other[0].gain != nodes[0].gain,
                (other[1].value, other[2].value) != (nodes[1].value, nodes[2].value),
            )
        )
    assert set(moved) == {(True, False), (False, True)}


@pytest.mark.parametrize(("runs", "least"), [(20, 0.85), pytest.param(200, 0.9, marks=pytest.mark.slow)])
def test_one_effect_for_all_gives_one_leaf(runs, least):
    results = [fit_trial(simulated_trial(seed, 600, prognosis=1)) for seed in range(runs)]
    assert np.mean([result.model.n_leaves == 1 for result in results]) >= least
    assert not any("assumes" in str(result) for result in results[:20])


def test_centring_finds_a_subgroup_beside_a_strong_prognostic_column():
    for seed in range(5):
        result = fit_trial(simulated_trial(seed, prognosis=8, further=1.5), test_size=0.2)
        root = result.model.nodes()[0]
        assert root.column == "x0" and abs(root.threshold) < 0.3
        assert result.evaluation.verdict.startswith("The effect is shown to differ")


@pytest.mark.parametrize("design", ["amount", "shares", "group"])
def test_leaf_intervals_cover_and_every_leaf_has_both_arms(design):
    covered = []
    for seed in range(10):
        random, table = np.random.default_rng(seed), simulated_trial(seed, 7000, prognosis=2, treated=0.3)
        truth, options = (0.2 if design == "shares" else 1), {}
        if design == "shares":
            table["y"] = random.random(7000) < 0.15 + 0.2 * table["arm"]
        if design == "group":
            own, options = table.index // 4, {"group": "group"}
            table = table.iloc[own * 4].assign(group=own)
        model = fit_trial(table, prune="none", min_samples_leaf=160 if options else 110, **options).model
        covered += [rule.low <= truth <= rule.high for rule in model.rules()]
        assert table.groupby([model.apply(table), "arm"]).size().unstack().min(axis=None) >= 20
    assert len(covered) > 100 and np.mean(covered) >= 0.9


def test_the_qini_area_is_that_of_the_true_effects():
    """Treating the half with 2 more first gains 0.5 over chance at halfway, which is a triangle of 0.25."""
    model = fit_trial(simulated_trial(0, 3000, further=2), max_depth=1).model
    evaluation = model.evaluate(simulated_trial(1, 40_000, further=2, treated=0.3))
    assert evaluation.qini == pytest.approx(0.25, abs=0.015)
    assert evaluation.to_dict()["qini_curve"]["gain"] == pytest.approx([0, 1.5, 2], abs=0.08)
    assert "reverse its order" in model.evaluate(simulated_trial(1, further=-2)).verdict


def test_splits_of_noise_are_not_said_to_show_a_difference():
    result = fit_trial(simulated_trial(0), prune="none", max_depth=2, test_size=0.3)
    assert result.model.n_leaves > 1 and result.evaluation.verdict.startswith(
        "The effect is not shown to differ"
    )


def test_a_column_that_gives_the_arm_away_stops_the_fit_and_its_choice_works():
    table = simulated_trial(0).assign(dose=lambda table: 1 + table["arm"] * table["x2"].abs())
    with pytest.raises(AmbiguityError, match=r"do not overlap.*'dose'") as stop:
        fit_trial(table)
    assert fit_trial(table, **stop.value.choices[0].options).model.predict(table) == pytest.approx(1, abs=0.2)


def test_a_branch_made_by_hand_that_lacks_an_arm_takes_its_parents_effect():
    table = simulated_trial(0)
    table.loc[table["x2"] > 2.3, "arm"] = 1
    draft = cleartree.Draft(table, "y", treatment="arm", test_size=0, min_samples_leaf=5)
    draft.split(0, "x2", at=2.3)
    result = draft.finish()
    assert (
        said(result, "One arm has no rows") and result.model.nodes()[2].value == result.model.nodes()[0].value
    )


def test_a_refit_estimates_on_all_its_rows():
    model, later = (
        fit_trial(simulated_trial(0, further=2), max_depth=1).model,
        simulated_trial(1, further=0.2),
    )
    means = later.groupby([model.apply(later), "arm"])["y"].mean().unstack()
    assert {rule.leaf: rule.value for rule in model.refit(later).rules()} == pytest.approx(
        dict(means[1] - means[0])
    )
    refitted = model.refit(later)
    assert "did not choose" in str(model) + str(model.rules())
    assert "did not choose" not in " ".join(
        f"{refitted} {refitted.rules()} {refitted.evaluate(later)}".split()
    )


def test_a_score_of_few_values_is_an_amount():
    table = simulated_trial(0, 200).assign(y=lambda table: table["y"].round().clip(0, 2))
    means = table.groupby("arm")["y"].mean()
    assert fit_trial(table, **UNPRUNED).model.nodes()[0].value == pytest.approx(means[1] - means[0])


def confounded(design, seed=0, rows=2000):
    """The arm goes with something that moves the outcome, and the treatment does nothing."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(rows, 20 if design == "diffuse" else 2))).add_prefix("x")
    if design == "diffuse":
        chance = 1 / (1 + np.exp(-0.5 * table.sum(axis=1) / 20**0.5))
    elif design == "ramp":
        table["hour"] = random.uniform(0, 300, rows)
        chance = np.select([table["hour"] < 100, table["hour"] < 200], [0.1, 0.25], 0.5)
    else:
        rates = np.linspace(0.2, 0.8, 2 if design == "sites" else 40)
        site = random.integers(len(rates), size=rows)
        table["site"], chance = [f"s{each}" for each in site], rates[site]
    return table.assign(arm=(random.random(rows) < chance) * 1, y=5 * chance + random.normal(size=rows))


@pytest.mark.parametrize("design", ["sites", "many sites", "group", "ramp", "diffuse"])
def test_columns_that_explain_the_arm_give_no_false_effect(design):
    table = confounded(design)
    result = fit_trial(table, test_size=0.25, **({"group": "site"} if design == "group" else {}))
    assert table.groupby("arm")["y"].mean().diff()[1] > 0.25
    assert result.model.nodes()[0].value == pytest.approx(0, abs=0.14)
    for evaluation in (result.evaluation, result.model.evaluate(confounded(design, 1))):
        effect = evaluation.metrics["effect"]
        assert abs(effect.value) < 3 * (effect.high - effect.value) / 1.96 < 0.5  # Standard errors.
        assert "assumes" in evaluation.verdict


@pytest.mark.slow
@pytest.mark.parametrize("design", ["sites", "many sites", "ramp", "diffuse"])
def test_adjusted_intervals_cover(design):
    roots = [fit_trial(confounded(design, seed), max_depth=1).model.rules()[0] for seed in range(60)]
    assert np.mean([root.low < 0 < root.high for root in roots]) >= 0.88


def test_every_use_of_a_confounded_table_adjusts(tmp_path):
    table = confounded("sites", rows=600).assign(w=lambda table: 1 + table.index % 3 / 2)
    result = fit_trial(table, weight="w", validation="cv", test_size=None, prune="none", max_depth=1)
    assert abs(result.evaluation.effect) < 0.3
    result.model.save(tmp_path / "model.json")
    model, later = cleartree.load(tmp_path / "model.json"), confounded("sites", 1).assign(w=1)
    assert abs(model.refit(later).nodes()[0].value) < 0.2
    qini = model.evaluate(later).qini
    assert cleartree.compare(model, model, later).metrics["qini"].second.value == pytest.approx(qini)
    for use in (model.evaluate, model.refit):
        with pytest.raises(cleartree.DataError, match="'site'"):
            use(later.drop(columns="site"))
    with pytest.raises(cleartree.DataError, match="too few"):
        model.evaluate(later[:30])


def test_a_site_with_one_arm_is_refused():
    table = confounded("sites")
    table.loc[:150, ["site", "arm"]] = "pilot", 1
    with pytest.raises(cleartree.DataError, match=r"do not overlap.*'site'"):
        fit_trial(table)


@pytest.mark.parametrize(("name", "sign"), [("placebo", -1), ("In control group", -1), ("drug", 1)])
def test_yes_is_the_control_in_a_column_that_is_named_for_it(name, sign):
    table = simulated_trial(0, 200).rename(columns={"arm": name})
    model = cleartree.fit(table, "y", treatment=name, test_size=0).model
    assert model.nodes()[0].value == pytest.approx(sign, abs=0.4)


def test_a_name_that_reads_both_ways_asks_for_the_control():
    with pytest.raises(AmbiguityError) as stop:
        cleartree.fit(
            simulated_trial(0).rename(columns={"arm": "pest_control"}), "y", treatment="pest_control"
        )
    assert [choice.options for choice in stop.value.choices] == [{"control": "0"}, {"control": "1"}]


def test_a_long_tail_in_a_small_arm_shows_no_false_effect():
    covered = []
    for random in map(np.random.default_rng, range(40)):
        spent = random.lognormal(0, 2, 600) * (random.random(600) < 0.2)
        table = pd.DataFrame({"x": 0, "arm": np.arange(600) % 10 // 9, "y": spent})
        [rule] = fit_trial(table, features="x").model.rules()
        covered.append(rule.low < 0 < rule.high)
    assert np.mean(covered) >= 0.9


def test_a_later_trial_has_its_own_verdict_and_subgroups():
    model = fit_trial(simulated_trial(0, 2000, further=2), test_size=0.2).model
    assert "not shown to differ as the tree says" in model.evaluate(simulated_trial(1, 2000)).verdict
    assert "is shown to differ" not in model.evaluate(simulated_trial(1, 20)).verdict
    later = simulated_trial(2, 3000, further=2).assign(ward=lambda table: table.index % 3)
    verdict = model.evaluate(later, by="ward").verdict
    rules = [rule.rule.removesuffix(" or missing") for rule in model.rules()]  # The trial has no gaps.
    assert "worse" not in verdict and all(f"where {rule}" in verdict for rule in rules)
    later["y"] -= later["arm"] * (later["ward"] == 2)
    assert "serves ward '2' clearly worse" in model.evaluate(later, by="ward").verdict.replace('"', "'")


def test_better_says_which_way_helps(tmp_path):
    plain, lower = fit("trial"), fit("trial", better="lower")
    assert "benefit" in lower.evaluation.verdict and "benefit" not in plain.evaluation.verdict
    assert lower.model.rules()[0].value == min(plain.model.predict(example("trial")))
    curve = lower.evaluation.to_dict()["qini_curve"]
    assert curve["gain"][1] > curve["treated"][1] * curve["gain"][-1] > 0
    for result, is_blue in ((plain, False), (lower, True)):
        result.model.plot(tmp_path / "tree.svg")
        picture = (tmp_path / "tree.svg").read_text("utf-8")
        assert POSITIVE not in picture and (CLASSES[0] in picture) == is_blue
    with pytest.raises(cleartree.OptionError, match="`better`"):
        fit("claims", better="lower")


def test_the_arms_on_a_card_differ_by_its_effect_and_one_leaf_has_no_qini_area():
    nodes = fit("trial")._tree.nodes
    assert np.diff(nodes.figures["arm_means"]) == pytest.approx(nodes.value)
    assert "Qini" not in str(fit_trial(simulated_trial(0), test_size=0.2))


def test_a_few_rows_with_no_case_refute_nothing():
    random = np.random.default_rng(3)
    table = pd.DataFrame({"x": random.integers(0, 2, 2000), "arm": random.integers(0, 2, 2000)})
    table["y"] = random.random(2000) < 0.03 + 0.25 * table["x"] * table["arm"]
    few = table[~table["y"]].groupby(["x", "arm"]).head(3)
    found = fit_trial(table).model.evaluate(few)
    assert "Do not choose" not in found.verdict
    assert found.metrics["qini"].reason == "every row has the same outcome"
    assert found.metrics["treated"].high == pytest.approx(0.3903, abs=1e-4)  # Wilson's, for 0 of 6.
    assert found.metrics["observed_less_predicted"].high > 0
