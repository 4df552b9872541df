import numpy as np
import pandas as pd
import pytest

import cleartree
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
    assert not any(said(result, "randomised") for result in results[:20])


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


def test_a_column_that_gives_the_arm_away_gets_a_warning_and_leaves_the_effect_alone():
    table = simulated_trial(0)
    result = fit_trial(table.assign(dose=1 + table["arm"] * table["x2"].abs()), test_size=0.2)
    assert (
        said(result, "does not look randomised", "'dose'") and "not be an effect" in result.evaluation.verdict
    )
    assert result.model.predict(table.assign(dose=1.0)) == pytest.approx(1, abs=0.2)


def test_a_branch_made_by_hand_that_lacks_an_arm_takes_its_parents_effect():
    table = simulated_trial(0).assign(dose=lambda table: 0.1 + table["arm"] * table["x2"].abs())
    draft = cleartree.Draft(table, "y", treatment="arm", test_size=0)
    draft.split(0, "dose", at=0.5)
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


def test_a_score_of_few_values_is_an_amount():
    table = simulated_trial(0, 200).assign(y=lambda table: table["y"].round().clip(0, 2))
    means = table.groupby("arm")["y"].mean()
    assert fit_trial(table, **UNPRUNED).model.nodes()[0].value == pytest.approx(means[1] - means[0])
