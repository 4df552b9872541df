import re

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

import cleartree
from tests.outcomes.tables import UNPRUNED, example, fit

ORDER = ["poor", "fair", "good", "full"]


def up_to(labels):
    return np.array([ORDER.index(label) for label in labels])[:, None] <= np.arange(3)


@pytest.mark.parametrize("weighted", [False, True])
def test_the_split_is_the_best_by_ranked_probability_score(weighted):
    table = example("recovery").drop(columns="injury")
    table["w"] = np.random.default_rng(0).uniform(0.5, 3, len(table)) if weighted else 1.0
    passed, weight = up_to(table["recovery"]), table["w"].to_numpy()

    def loss(rows):
        errors = passed[rows] - np.average(passed[rows], axis=0, weights=weight[rows])
        return weight[rows] @ np.mean(errors**2, axis=1) / weight.sum()

    cuts = [
        (table[name] <= cut).to_numpy() for name in table.columns[:2] for cut in np.unique(table[name])[:-1]
    ]
    root = fit("recovery", table, weight="w", max_depth=1, **UNPRUNED).model.nodes()[0]
    assert root.impurity == pytest.approx(loss(slice(None)))
    assert root.impurity - root.gain == pytest.approx(min(loss(left) + loss(~left) for left in cuts))
    assert root.counts == tuple(table["recovery"].value_counts().sort_index())


def test_scores_heed_the_order_while_the_classes_stay_sorted():
    result = fit("recovery")
    model, evaluation, test = result.model, result.evaluation, example("recovery").iloc[result.test_index]
    assert model.classes == sorted(ORDER) and list(evaluation.confusion_matrix.labels) == ORDER
    kappa = cohen_kappa_score(test["recovery"], model.predict(test), labels=ORDER, weights="quadratic")
    assert evaluation.weighted_kappa == pytest.approx(kappa)
    chances = model.predict_proba(test)[:, [model.classes.index(label) for label in ORDER]].cumsum(axis=1)
    score = np.mean((chances[:, :3] - up_to(test["recovery"])) ** 2)
    assert evaluation.ranked_probability_score == pytest.approx(score)
    # One leaf's held-out loss is all but the variance of those three questions.
    trained = up_to(example("recovery")["recovery"].drop(result.test_index))
    assert model._tree.training.sizes[0].loss == pytest.approx(trained.var(axis=0).mean(), rel=0.005)


def test_kappas_interval_is_as_wide_as_the_bootstraps():
    table, model = example("recovery"), fit("recovery").model
    kappa, random = model.evaluate(table).metrics["weighted_kappa"], np.random.default_rng(0)
    seen, said = (3 - up_to(labels).sum(axis=1) for labels in (table["recovery"], model.predict(table)))
    draws = random.integers(len(table), size=(3000, len(table)))
    a, b = seen[draws], said[draws]
    kappas = 1 - ((a - b) ** 2).mean(1) / (a.var(1) + b.var(1) + (a.mean(1) - b.mean(1)) ** 2)
    assert kappa.high - kappa.low == pytest.approx(2 * 1.96 * kappas.std(), rel=0.06)


def test_min_cell_holds_for_every_class():
    model = fit("recovery", min_cell=6, **UNPRUNED).model
    assert model.n_leaves > 4 and not any(0 < count < 6 for node in model.nodes() for count in node.counts)


def test_it_can_be_compared_with_a_tree_that_ignores_the_order():
    plain, table = cleartree.fit(example("recovery"), "recovery", max_depth=1).model, example("recovery")
    contrast = cleartree.compare(fit("recovery").model, plain, table).metrics["ranked_probability_score"]
    assert contrast.standing == "worse"


def test_whole_numbers_named_as_ordinal_are_classes():
    table = example("recovery").assign(recovery=lambda table: 3 - up_to(table["recovery"]).sum(axis=1))
    model = cleartree.fit(table, "recovery", ordinal="recovery", max_depth=3, **UNPRUNED).model
    assert model.classes == [0, 1, 2, 3]
    assert (model.apply(table) == fit("recovery", max_depth=3, **UNPRUNED).model.apply(table)).all()


def test_cross_validation_doubles_the_variance_of_kappa_once():
    table = example("recovery")
    evaluation = fit("recovery", validation="cv", cv=2, max_depth=2).evaluation
    counts, kappa = np.ravel(evaluation.confusion_matrix.counts), evaluation.metrics["weighted_kappa"]
    shares = np.random.default_rng(0).multinomial(len(table), counts / counts.sum(), 4000) / len(table)
    shares, distance = shares.reshape(-1, 4, 4), np.subtract.outer(range(4), range(4)) ** 2
    by_chance = np.einsum("ni,nj,ij->n", shares.sum(axis=2), shares.sum(axis=1), distance)
    kappas = 1 - (shares * distance).sum(axis=(1, 2)) / by_chance
    assert kappa.high - kappa.low == pytest.approx(2 * 1.96 * np.sqrt(2 * kappas.var()), rel=0.06)


def test_the_forest_plot_lists_the_leaves_as_the_rules_do(tmp_path):
    model = fit("recovery", max_depth=3, **UNPRUNED).model
    model.plot(path := tmp_path / "forest.svg", kind="forest")
    drawn = re.findall(r'class="estimate" data-node="(\d+)"', path.read_text("utf-8"))
    assert [*map(int, drawn)] == [rule.leaf for rule in model.rules()]


def test_a_few_right_answers_leave_weighted_kappa_in_doubt():
    model, table = fit("recovery", max_depth=2, **UNPRUNED).model, example("recovery")
    few = table[table[model._tree.schema.target.column.name] == model.predict(table)].head(8)
    kappa = model.evaluate(few).metrics["weighted_kappa"]
    assert kappa.value == 1
    assert kappa.low < 0.8
