import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import cleartree
from cleartree import ConfusionMatrix
from cleartree.metrics.metric import student, wilson
from tests.rounds import first_quick
from tests.trees import evaluate_tree
from tests.validation.making import leaves_of, tree_and_rows, whole


@pytest.mark.parametrize(
    ("hits", "total"), [(0, 1), (1, 1), (0, 40), (11, 56), (105, 106), (3 * 10**9, 7 * 10**9)]
)
def test_wilson_matches_scipy(hits, total):
    expected = stats.binomtest(hits, total, hits / total).proportion_ci(method="wilson")
    assert wilson(hits, total) == pytest.approx(tuple(expected), abs=1e-12)


def test_no_rows_have_no_interval():
    assert all(map(math.isnan, wilson(0, 0)))


@pytest.mark.parametrize("degrees", [1, 1.5, 2, 2.5, 3, 4, 9, 29.9, 30, 100, 10**9])
def test_student_matches_scipy(degrees):
    assert student(degrees) == pytest.approx(stats.t.ppf(0.975, degrees), rel=1e-7)


@pytest.mark.parametrize("shares", [(0.3, 0.1, 0.1, 0.5), (0.08, 0.03, 0.02, 0.87), (0.39, 0.01, 0.01, 0.59)])
def test_intervals_of_a_small_matrix_cover_the_truth(shares):
    def matrix(counts):
        return ConfusionMatrix.from_counts(**dict(zip(("tp", "fn", "fp", "tn"), counts, strict=True)))

    truth = matrix([round(share * 1000) for share in shares])
    samples = [matrix(counts) for counts in np.random.default_rng(0).multinomial(100, shares, 150)]
    for name, metric in truth.metrics.items():
        claims = [sample.metrics[name] for sample in samples]
        assert np.mean([metric.value < each.low or metric.value > each.high for each in claims]) < 0.11, name


@pytest.mark.parametrize("classes", first_quick([0, 2, 3], 2))
@pytest.mark.parametrize("groups", [0, 60])
def test_widths_match_a_literal_bootstrap_of_rows_or_groups(classes, groups):
    tree, rows = tree_and_rows(3, classes=classes, rows=1200, weighted=True)
    random = np.random.default_rng(0)
    unit = np.arange(len(rows))
    if groups:
        # Groups of like rows, so that ignoring them would give far too narrow an interval.
        unit[np.lexsort((rows.target, leaves_of(tree, rows)))] = np.arange(len(rows)) * groups // len(rows)
    found = evaluate_tree(tree, whole(replace(rows, group=unit if groups else None))).metrics
    replicates = []
    for _ in range(120):
        copies = np.bincount(random.integers(unit.max() + 1, size=unit.max() + 1), minlength=len(unit))[unit]
        again = replace(rows, weight=rows.weight * copies).take(copies > 0)
        replicates.append(evaluate_tree(tree, whole(again)).metrics)
    for name, metric in found.items():
        if not (groups and name.endswith("ratio")):  # Too skewed for a width to stand for them.
            width = 2 * 1.96 * np.std([replicate[name].value for replicate in replicates])
            assert 0.75 < (metric.high - metric.low) / width < 1.35, name


@pytest.mark.parametrize("classes", [0, 2])
def test_copies_within_a_group_add_no_certainty(classes):
    tree, rows = tree_and_rows(1, classes=classes, rows=300)
    copies = np.repeat(np.arange(len(rows)), 10)
    once = evaluate_tree(tree, whole(rows)).metrics
    grouped = evaluate_tree(tree, whole(replace(rows.take(copies), group=copies))).metrics
    for name, metric in once.items():
        assert grouped[name].high - grouped[name].low == pytest.approx(metric.high - metric.low, rel=0.1), (
            name
        )


@pytest.mark.parametrize("classes", [0, 2])
def test_one_group_gives_values_and_no_intervals(classes):
    tree, rows = tree_and_rows(classes=classes, groups=1)
    evaluation = evaluate_tree(tree, whole(rows))
    assert all(metric.is_known and math.isnan(metric.low) for metric in evaluation.metrics.values())
    assert "only 1 group" in evaluation.verdict


def mostly_right(rows, wrong=0, scale=1):
    """`y` follows `x` but in the first `wrong` rows."""
    x = np.arange(rows) % 2
    y = np.where(np.arange(rows) < wrong, 1 - x, x)
    return pd.DataFrame({"x": x, "y": scale * y, "w": 1.0, "g": np.arange(rows), "e": 1})


def stump(table, **options):
    return cleartree.fit(table, "y", features=["x"], test_size=0, prune="none", **options).model


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ({}, ["brier", "log_loss"]),
        ({"costs": {"fn": 5, "fp": 1}}, ["cost"]),
        ({"task": "regression"}, ["mae", "rmse", "r2"]),
    ],
)
@pytest.mark.parametrize("design", ["few", "weight", "group"])
def test_rows_that_are_all_right_leave_room_for_the_wrong_ones(options, names, design):
    population, table = mostly_right(400, wrong=40), mostly_right(10 if design == "few" else 300)
    # Each design is worth about ten rows, which lack a tenth of the population one time in three.
    table = table.assign(w=np.where(table.g < 10, 1000.0, 1.0), g=table.g // 30)
    model = stump(
        population, **options, **{"weight": {"weight": "w"}, "group": {"group": "g"}}.get(design, {})
    )
    truth, found = model.evaluate(population).metrics, model.evaluate(table).metrics
    for name in names:
        assert found[name].low < truth[name].value < found[name].high < math.inf, name


def test_so_do_rows_with_no_event():
    population = pd.DataFrame({"x": 0, "y": np.arange(400) % 10 // 9, "e": 1})
    rates = stump(population, exposure="e")
    assert rates.evaluate(population[:9]).metrics["deviance"].high > rates.evaluate(population).deviance
    population = population.assign(e=population.y, y=np.where(population.y, 1, 10))
    curves = stump(population, event="e")
    truth, found = curves.evaluate(population).metrics, curves.evaluate(population[:9]).metrics
    assert all(found[name].high > truth[name].value > 0.08 for name in ("brier", "integrated_brier"))


def test_the_bolder_model_is_not_called_better_for_a_few_right_answers():
    bold, modest = (stump(mostly_right(400, wrong)) for wrong in (4, 40))
    for rows, standing in ((10, "unclear"), (400, "better")):
        assert cleartree.compare(modest, bold, mostly_right(rows)).metrics["log_loss"].standing == standing


def test_errors_that_never_differed_have_no_upper_end():
    found = stump(mostly_right(40, scale=0.1), task="regression").evaluate(mostly_right(20, scale=0.1))
    assert found.metrics["mae"].high == found.metrics["rmse"].high == math.inf
    assert 0 < found.metrics["r2"].low < 0.9


def test_the_training_rows_show_rmse_the_tail_that_a_few_test_rows_lack():
    random, hits = np.random.default_rng(0), []

    def sales(rows):
        return pd.DataFrame({"x": 0, "y": random.lognormal(0, 1, rows)})

    for model in (stump(sales(160)) for _ in range(10)):
        truth = math.hypot(math.sqrt(math.expm1(1) * math.e), model.predict({"x": [0]})[0] - math.exp(0.5))
        found = (model.evaluate(sales(20)).metrics["rmse"] for _ in range(6))
        hits += [rmse.low <= truth <= rmse.high for rmse in found]
    assert np.mean(hits) >= 0.8  # The test rows alone give 0.6.


@pytest.mark.parametrize("design", [{"weight": "w"}, {"group": "g"}], ids=str)
def test_a_perfect_score_is_no_surer_than_its_independent_rows(design):
    table = mostly_right(300).assign(w=lambda t: np.where(t.g < 10, 1e6, 1.0), g=lambda t: t.g % 10)
    model = stump(mostly_right(400, 40), **design)
    many, ten = (model.evaluate(rows).metrics for rows in (table, table[:10]))
    for name in ("f1", "balanced_accuracy", "kappa"):
        assert many[name].low == pytest.approx(ten[name].low, abs=0.03), name


@pytest.mark.parametrize("design", [{"weight": "w"}, {"group": "g"}], ids=str)
def test_nor_is_an_arm_with_no_case(design):
    trial = mostly_right(400, 40).assign(arm=np.arange(400) // 2 % 2)
    later = trial.assign(y=0, w=np.where(trial.g < 20, 1e6, 1.0), g=trial.g % 20)
    found = stump(trial, treatment="arm", **design).evaluate(later).metrics
    assert found["treated"].high == found["effect"].high == pytest.approx(wilson(0, 10)[1], abs=0.001)


def test_amounts_that_are_all_alike_do_not_fix_an_effect():
    trial = mostly_right(400, 40, scale=2.5).assign(arm=np.arange(400) // 2 % 2)
    effect = stump(trial, treatment="arm").evaluate(trial[:12].assign(y=0.0)).metrics["effect"]
    assert effect.value == 0
    assert math.isnan(effect.high)


def test_nor_do_they_fix_the_mean_of_a_leaf():
    table = mostly_right(400, 40, scale=2.5)
    model = cleartree.fit(table[:380], "y", features=["x"], test_data=table[380:], prune="none").model
    assert [rule.test_observed for rule in model.rules()] == pytest.approx([2.5, 0])
    assert all(rule.test_low < rule.observed < rule.test_high for rule in model.rules())


def test_the_reach_of_an_error_tells_no_hidden_count():
    x = np.repeat([0.5, 1.5, 2.5], 100)
    noise = np.random.default_rng(0).normal(size=300) * np.repeat([1, 4, 1], 100)
    options = {"min_cell": 11, "features": "x", "max_leaf_nodes": 3, "search": "greedy", "test_size": 0}
    model, ends = cleartree.fit({"x": x, "y": 10 * x + noise}, "y", **options).model, []
    for hidden in (3, 6):
        test = {"x": np.repeat([0.5, 1.5, 2.5], [hidden, 12 - hidden, 12])}
        metrics = model.evaluate(test | {"y": model.predict(test) + np.tile([0.1, -0.1], 12)}).metrics
        ends.append([metrics["rmse"].high, metrics["mae"].high])
    assert ends[0] == pytest.approx(ends[1]) and min(ends[0]) > 0.2
