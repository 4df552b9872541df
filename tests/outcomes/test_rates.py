import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import d2_tweedie_score

import cleartree
from tests.outcomes.tables import IN_R, UNPRUNED, example, fit, lettered
from tests.workflow.tables import said


def test_the_partition_is_rparts_and_each_leaf_has_its_own_rate():
    table = example("claims")
    model = fit("claims", max_depth=3, min_samples_leaf=20, level_guard=False, **UNPRUNED).model
    assert lettered(model.apply(table)) == IN_R["rate_leaves"]
    totals = table.groupby(model.apply(table))[["claims", "years"]].transform("sum")
    assert model.predict(table) == pytest.approx(totals["claims"] / totals["years"], rel=1e-12)


def test_deviance_explained_is_scikit_learns():
    table, result = example("claims"), fit("claims")
    test = table.iloc[result.test_index]
    rates, said = test["claims"] / test["years"], result.model.predict(test)
    assert result.evaluation.d2 == pytest.approx(
        d2_tweedie_score(rates, said, sample_weight=test["years"], power=1)
    )
    assert result.evaluation.observed_to_expected == pytest.approx(
        test["claims"].sum() / (said @ test["years"])
    )


def test_rows_that_do_not_scatter_get_the_exact_poisson_interval():
    table = pd.DataFrame({"kind": ["a", "b"] * 20, "events": [1, 0] * 20, "years": 2.5})
    some, none = cleartree.fit(table, "events", exposure="years", **UNPRUNED).model.rules()
    assert (some.observed, none.observed) == (0.4, 0)
    assert [some.low, some.high] == pytest.approx(stats.chi2.ppf([0.025, 0.975], [40, 42]) / 2 / 50)
    assert [none.low, none.high] == pytest.approx([0, -np.log(0.025) / 50])


@pytest.mark.parametrize("design", ["overdispersed", "group", "weight"])
def test_intervals_cover_the_rate(design):
    random, covered = np.random.default_rng(0), []
    for _ in range(5):
        leaf, own = np.repeat(np.arange(40), 120), np.arange(4800) // (6 if design == "group" else 1)
        rate, years = 0.5 * 1.5**leaf / 1000, random.uniform(0.2, 3, 4800) * 1000 / 1.5**leaf
        events = random.poisson(4 * rate * years * random.gamma(2, 0.5, 4800)[own])
        table = pd.DataFrame({"x": leaf, "events": events, "years": years})
        table[design] = own if design == "group" else random.lognormal(0, 0.6, 4800)
        options = {} if design == "overdispersed" else {design: design}
        model = cleartree.fit(table, "events", exposure="years", features="x", **options, **UNPRUNED).model
        truth = dict(zip(model.apply(table), 4 * rate, strict=True))
        covered += [rule.low <= truth[rule.leaf] <= rule.high for rule in model.rules()]
    assert len(covered) == 200 and 0.91 <= np.mean(covered) <= 0.995


def test_a_count_with_no_exposure_is_pruned_by_deviance():
    table = example("claims").drop(columns="years")
    model = cleartree.fit(table, "claims", objective="poisson", test_size=0).model
    with_ones = cleartree.fit(table.assign(one=1), "claims", exposure="one", test_size=0).model
    assert model.n_leaves > 1 and model.nodes()[0].column == with_ones.nodes()[0].column
    counts, mean = table["claims"], table["claims"].mean()
    null = 2 * np.mean(counts * np.log(np.maximum(counts, 1) / mean))
    assert model._tree.training.sizes[0].loss == pytest.approx(null, rel=0.005)


def test_rows_with_no_exposure_are_skipped_and_reported():
    table = example("claims")
    table.loc[:2, "years"] = 0
    result = fit("claims", table)
    assert result.rows["skipped"] == 3 and said(result, "'years' is 0", "skipped")


def uneven(seed, rows=600, spread=2.5, shape=0.3):
    """The rate is 0.5 whatever the columns are."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(rows, 2))).add_prefix("x")
    years, luck = random.lognormal(0, spread, rows), random.gamma(shape, 1 / shape, rows) if shape else 1
    return table.assign(years=years, events=random.poisson(0.5 * years * luck))


def fit_events(table, **options):
    return cleartree.fit(table, "events", exposure="years", **options)


def test_a_few_large_overdispersed_rows_give_no_splits_and_no_false_alarm():
    models = [fit_events(uneven(seed), test_size=0).model for seed in range(15)]
    assert sum(model.n_leaves > 1 for model in models) <= 2
    model = next(model for model in models if model.n_leaves == 1)
    ratios = [model.evaluate(uneven(seed, 120)).metrics["observed_to_expected"] for seed in range(100, 200)]
    assert np.mean([each.low < 0.5 / model.nodes()[0].value < each.high for each in ratios]) >= 0.92


def test_a_real_split_is_found_among_such_rows():
    table = uneven(0, 2000, 1.5, 1)
    table["events"] *= 1 + (table["x0"] > 0)
    assert fit_events(table, test_size=0).model.nodes()[0].column == "x0"


def test_poisson_counts_in_uneven_exposures_keep_poissons_interval():
    widths = []
    for seed in range(21):
        table = uneven(seed, 15, 1.5, None).assign(x0=0)
        [rule] = fit_events(table, features="x0", **UNPRUNED).model.rules()
        ends = stats.chi2.ppf([0.025, 0.975], 2 * table["events"].sum() + np.array([0, 2]))
        widths.append((rule.high - rule.low) / (np.ptp(ends) / 2 / table["years"].sum()))
    assert min(widths) > 0.999 and np.median(widths) < 1.05


def test_drift_and_rules_go_by_exposure():
    table = pd.DataFrame({"young": np.repeat(["yes", "no"], [100, 400]), "years": 100.0})
    table["events"] = np.where(table["young"] == "yes", 30, 10)
    model = fit_events(table, test_size=0).model
    later = table.drop(columns="events").assign(years=np.where(table["young"] == "yes", 1000, 100))
    psi = (5 / 7 - 0.2) * np.log(5 / 7 / 0.2) + (2 / 7 - 0.8) * np.log(2 / 7 / 0.8)
    drift = model.drift(later)
    assert [drift.psi, drift.columns[0].psi] == pytest.approx([psi, psi]) and "exposure" in drift.verdict
    assert model.drift(later[["young"]]).psi == pytest.approx(0)
    rules = model.rules().to_dict()
    assert (rules["events"], rules["exposure"]) == ([3000, 4000], [10_000, 40_000])


@pytest.mark.parametrize("factor", [1, 2, 0.5])
def test_a_level_whose_events_are_not_as_expected_is_named(factor):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": np.arange(4000) % 2, "district": random.choice([*"ABCD"], 4000), "years": 5})
    table["events"] = random.poisson((0.5 + table["x"]) * np.where(table["district"] == "D", factor, 1))
    verdict = fit_events(table, by="district", features="x").evaluation.verdict
    assert verdict.count("clearly worse") == (factor != 1) == ("serves district" in verdict)


def test_a_table_of_poisson_totals_keeps_its_detail():
    random = np.random.default_rng(0)
    table = pd.DataFrame(np.indices((4, 4, 4)).reshape(3, -1).T, columns=[*"abc"])
    table["years"] = random.lognormal(5, 1.3, 64)
    table["events"] = random.poisson(0.1 * table["years"] * np.exp(0.2 * table["a"] + 0.2 * table["b"]))
    assert fit_events(table, test_size=0, search="greedy").model.n_leaves >= 5
