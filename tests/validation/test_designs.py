"""Intervals under weights and groups. benchmarks/coverage.py simulates them all at length."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import cleartree
from benchmarks import coverage, evidence
from tests.validation.populations import fitted, people

DESIGNS = {design.name: design for design in coverage.DESIGNS}


@pytest.mark.parametrize("target", ["y", "amount"])
@pytest.mark.parametrize("factor", [1000.5, 1e-200, 1e200])
def test_the_scale_of_the_weights_changes_no_split_or_interval(target, factor):
    def figures(table):
        result = fitted(table, target, weight="w", features=["a", "b", "noise"])
        ends = [(rule.low, rule.high, rule.test_low, rule.test_high) for rule in result.model.rules()]
        return [*np.ravel(ends), *(metric.low for metric in result.evaluation.metrics.values())]

    table = people(1500).assign(noise=[f"level {row * 7 % 150}" for row in range(1500)])
    assert figures(table.assign(w=table.w * factor)) == pytest.approx(figures(table), nan_ok=True)


def test_a_rule_of_a_case_control_sample_describes_the_population():
    counts = {(0, "yes"): 100, (0, "no"): 400, (1, "yes"): 300, (1, "no"): 75}
    table = pd.DataFrame([cell for cell, rows in counts.items() for _ in range(rows)], columns=["x", "y"])
    table["w"] = np.where(table.y == "yes", 1, 4.0)
    model = cleartree.fit(table, "y", weight="w", test_data=table, smoothing=False).model
    for rule in (model.rules()[0], model.refit(table).rules()[0]):
        assert (rule.value, rule.observed, rule.lift) == pytest.approx((0.5, 0.5, 0.5 / (400 / 2300)))
        # Woolf's interval for the log odds, which the weights only shift.
        assert (rule.low, rule.high) == pytest.approx((0.437, 0.563), abs=0.005)
    assert model.rules()[0].test_low == pytest.approx(model.rules()[0].low)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("design", "target"),
    [("60 groups of 20", "two"), ("60 groups of 20", "amount"), ("Weights, σ = 1", "amount")],
)
def test_rules_cover_with_groups_and_weights(design, target):
    assert min(coverage.rule_coverage(DESIGNS[design], target, 25)) >= 0.88


def test_very_uneven_weights_get_a_warning():
    table = people().assign(w=np.random.default_rng(0).lognormal(0, 2, 1000))
    assert "intervals may be too narrow" in fitted(table, weight="w").evaluation.verdict


def test_five_differing_rows_are_never_more_than_noise():
    table = pd.DataFrame({"x": [0] * 60 + [1] * 5 + [2] * 49, "y": ["no"] * 60 + ["yes"] * 54})
    options = {"prune": "none", "test_size": 0, "features": ["x"]}
    right, wrong = (
        cleartree.fit(
            table.assign(y=table.x >= cut).replace({"y": {True: "yes", False: "no"}}), "y", **options
        )
        for cut in (1, 2)
    )
    assert stats.binomtest(5, 5).pvalue > 0.05
    assert {each.standing for each in cleartree.compare(wrong, right, table).metrics.values()} == {"unclear"}
    twice = cleartree.compare(wrong, right, pd.concat([table] * 2))
    assert {twice.metrics[name].standing for name in ("accuracy", "roc_auc", "brier")} == {"better"}


def test_rows_that_a_class_weight_of_zero_removes_are_counted():
    table = people(300)
    result = fitted(table, class_weight={"yes": 0, "no": 1}, test_size=0)
    assert any(f"the {(table.y == 'yes').sum()} training rows whose" in said for said in result.notices)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_an_area_from_ten_cases_covers():
    assert coverage.few_cases_coverage(10, 400) >= 0.92


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_cross_validated_accuracy_is_unbiased_and_covers():
    estimate, low, high, truth = evidence.trials(evidence.POPULATIONS[0], 100)["accuracy"].T
    assert abs(np.mean(estimate - truth)) < 0.01
    assert np.mean((low <= truth) & (truth <= high)) >= 0.9
