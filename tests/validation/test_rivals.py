"""A tree against other kinds of model, and the scores of any model's risks."""

import json

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier

import cleartree
from cleartree import cli
from tests.validation.populations import fitted, people

TRAIN, NEW, COLUMNS = people(), people(400, seed=1), ["a", "b"]


@pytest.fixture(scope="module")
def model():
    return fitted(TRAIN).model


@pytest.fixture(scope="module")
def rival():
    return LogisticRegression().fit(TRAIN[COLUMNS], TRAIN.y)


def seconds(comparison):
    return {name: contrast.second.value for name, contrast in comparison.metrics.items()}


@pytest.mark.filterwarnings("ignore:Skipped")
def test_a_fitted_model_scores_as_in_scikit_learn_from_any_table(model, rival, tmp_path):
    table = NEW.assign(y=NEW.y.mask(NEW.index % 7 == 0))
    table.to_csv(tmp_path / "new.csv", index=False)
    known = table.dropna()
    risk = rival.predict_proba(known[COLUMNS])[:, 1]
    for data in (table, tmp_path / "new.csv", pl.from_pandas(table)):
        found = seconds(cleartree.compare(model, rival, data))
        assert found["accuracy"] == pytest.approx(rival.score(known[COLUMNS], known.y))
        assert found["roc_auc"] == pytest.approx(metrics.roc_auc_score(known.y, risk))
        assert found["log_loss"] == pytest.approx(metrics.log_loss(known.y, risk))


def test_the_other_model_gets_everything_but_the_target(model):
    class Spy:
        def predict(self, table):
            self.columns = list(table.columns)
            return ["no"] * len(table)

    cleartree.compare(model, spy := Spy(), NEW)
    assert spy.columns == list(NEW.columns.drop("y"))


def test_labels_alone_get_no_scores_of_risk(model):
    ridge = RidgeClassifier().fit(TRAIN[COLUMNS], TRAIN.y == "yes")
    said = np.where(ridge.predict(NEW[COLUMNS]), "yes", "no")
    for other in (ridge, said, said.tolist(), "said"):
        found = seconds(cleartree.compare(model, other, NEW.assign(said=said)))
        assert found["accuracy"] == pytest.approx((said == NEW.y).mean())
        assert "roc_auc" not in found


def test_a_column_of_risks_and_a_matrix_of_them_equal_the_model(model, rival):
    chances, expected = rival.predict_proba(NEW[COLUMNS]), seconds(cleartree.compare(model, rival, NEW))
    for other in (chances, chances[:, 1]):
        assert seconds(cleartree.compare(model, other, NEW)) == pytest.approx(expected)


def test_amounts_get_the_paired_t_interval():
    tree, line = fitted(TRAIN, "amount").model, LinearRegression().fit(TRAIN[COLUMNS], TRAIN.amount)
    errors = [np.abs(NEW.amount - each.predict(NEW[COLUMNS])) for each in (line, tree)]
    change = cleartree.compare(tree, line, NEW).metrics["mae"].difference
    assert (change.low, change.high) == pytest.approx(tuple(stats.ttest_rel(*errors).confidence_interval()))


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (object(), "fitted object with `predict`"),
        (LogisticRegression(), "could not predict"),
        (["yes"] * 3, "3 predictions for the 400 rows"),
        (["maybe"] * 400, 'predicts "maybe"'),
        ([None] + ["yes"] * 399, "no prediction"),
        (np.full(400, 1.5), "from 0 to 1"),
        ("sitte", "Did you mean 'site'"),
    ],
)
def test_what_cannot_be_compared_is_explained(model, other, message):
    with pytest.raises(ValueError, match=message):
        cleartree.compare(model, other, NEW)


def test_the_ceiling_finds_what_a_stump_misses_on_the_same_rows():
    result = fitted(TRAIN, max_depth=1, test_size=0.5)
    ceiling = result.ceiling()
    assert ceiling.metrics["roc_auc"].first == result.evaluation.metrics["roc_auc"]
    assert ceiling.metrics["roc_auc"].standing == "better"


def scored(table, flags, tmp_path, capsys):
    table.to_csv(tmp_path / "t.csv", index=False)
    status = cli.run(["score", str(tmp_path / "t.csv"), "--actual", "y", "--json", *flags.split()])
    out, err = capsys.readouterr()
    return {name: found["value"] for name, found in json.loads(out)["metrics"].items()} if not status else err


def test_score_takes_risks_with_weights_or_frequencies(rival, tmp_path, capsys):
    table = NEW.assign(risk=rival.predict_proba(NEW[COLUMNS])[:, 1], n=NEW.index % 4)
    is_case = table.y == "yes"
    found = scored(table, "--risk risk --weight w", tmp_path, capsys)
    assert found["roc_auc"] == pytest.approx(
        metrics.roc_auc_score(is_case, table.risk, sample_weight=table.w)
    )
    assert found["f1"] == pytest.approx(metrics.f1_score(is_case, table.risk >= 0.5, sample_weight=table.w))
    expanded = scored(table.loc[table.index.repeat(table.n)], "--risk risk", tmp_path, capsys)
    assert scored(table, "--risk risk --frequency n", tmp_path, capsys) == expanded


@pytest.mark.parametrize("cell", [55, "high"])
def test_score_names_a_risk_that_is_no_probability(cell, tmp_path, capsys):
    table = NEW[:3].assign(risk=[0.2, cell, 0.4])
    assert "in row 2, but a risk must be" in scored(table, "--risk risk", tmp_path, capsys)


def test_the_ceiling_of_a_tree_for_costs_that_vary_flags_by_their_means():
    random = np.random.default_rng(0)
    x = random.integers(3, size=1500)
    table = {"x": x, "y": np.where(random.random(1500) < np.array([0.02, 0.3, 0.8])[x], "yes", "no")}
    table["loss"] = random.uniform(4, 12, 1500)
    result = cleartree.fit(table, "y", costs={"fn": "loss", "fp": 1})
    both = result.ceiling().metrics["sensitivity"]
    assert both.first.value == both.second.value > 0.9


@pytest.mark.parametrize("miss", [4, "loss"])
def test_costs_are_compared_whichever_model_has_them(model, miss):
    train, new = (each.assign(loss=1 + np.arange(len(each)) % 7) for each in (TRAIN, NEW))
    result = fitted(train, costs={"fn": miss, "fp": 1})
    priced, is_case = result.model, new.y == result.model.positive

    def cost(answers):
        return ((answers != new.y) * np.where(is_case, new.get(miss, miss), 1)).mean()

    ours, theirs = cost(priced.predict(new)), cost(model.predict(new))
    found = cleartree.compare(priced, model, new).metrics["cost"]
    assert (found.first.value, found.second.value) == pytest.approx((ours, theirs))
    assert found.first.high == pytest.approx(priced.evaluate(new).metrics["cost"].high)
    assert found.difference.low < theirs - ours < found.difference.high
    assert cleartree.compare(model, priced, new).metrics["cost"].second.value == pytest.approx(ours)
    assert seconds(cleartree.compare(priced, model.predict(new), new))["cost"] == pytest.approx(theirs)
    assert "cost" not in cleartree.compare(model, model, new).metrics


def test_the_ceiling_gives_the_cost():
    result = cleartree.fit(TRAIN, "y", features=COLUMNS, costs={"fn": 4}, test_size=0.3)
    assert result.ceiling().metrics["cost"].first.value == pytest.approx(result.evaluation.cost)


def test_a_cost_that_would_give_a_small_count_away_is_hidden(model):
    priced = fitted(TRAIN, costs={"fn": 4}, min_cell=10).model
    assert cleartree.compare(priced, model, NEW[:40]).metrics["cost"].first.is_hidden


def test_most_of_a_trees_own_table_is_known_for_what_it_is(model):
    table = people(2000, seed=2)
    own = cleartree.fit(table, "y", features=COLUMNS, prune="none", max_leaf_nodes=20).model
    for rows, is_seen in ((table, True), (table[:1800], True), (people(1800, seed=3), False)):
        for pair in ((own, model), (model, own), (own, rows.y)):
            assert ("optimistic" in cleartree.compare(*pair, rows).verdict) == is_seen
