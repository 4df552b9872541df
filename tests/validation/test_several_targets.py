"""Each of several targets is scored as it would be alone."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import cleartree
from cleartree import Model

CLASSES, AMOUNTS = ["sick", "grade"], ["cost", "days"]


def table(rows=600, seed=0):
    random = np.random.default_rng(seed)
    a, b, noise, more = random.normal(size=(4, rows)).round(2)
    return pd.DataFrame(
        {
            "a": a,
            "b": b,
            "site": random.choice(["north", "south"], rows),
            "w": random.gamma(4, size=rows),
            "sick": np.where(a + noise > 0.5, "yes", "no"),
            "grade": np.array(["p", "q", "r"])[np.digitize(b + more / 2, [-0.5, 0.5])],
            "cost": 1000 * (a + noise),
            "days": b + more / 2,
        }
    )


def fitted(targets, data=None, **options):
    return cleartree.fit(table() if data is None else data, targets, features=["a", "b"], cv=3, **options)


@pytest.mark.parametrize("targets", [CLASSES, AMOUNTS])
def test_each_target_has_the_scores_of_the_same_splits_for_it_alone(targets):
    model, new = fitted(targets, weight="w").model, table(seed=1)
    evaluation = model.evaluate(new, by="site")
    for name, tree in zip(targets, model._tree.parts, strict=True):
        alone = Model(tree).evaluate(new, by="site")
        assert evaluation.targets[name].metrics == alone.metrics
        assert evaluation.by["site"]["north"].targets[name].metrics == alone.by["site"]["north"].metrics
    assert list(json.loads(json.dumps(evaluation.to_dict(), allow_nan=False))["targets"]) == targets


def test_scores_and_their_means_equal_scikit_learns():
    data = table()
    result = fitted(AMOUNTS)
    test = data.iloc[result.test_index]
    said = result.model.predict(test)
    assert result.evaluation.r2 == pytest.approx(metrics.r2_score(test[AMOUNTS], said))
    assert result.evaluation.targets["days"].mae == pytest.approx(np.abs(test.days - said[:, 1]).mean())
    result = fitted(CLASSES)
    test = data.iloc[result.test_index]
    hits = (result.model.predict(test) == test[CLASSES]).mean()
    assert [part.accuracy for part in result.evaluation.targets.values()] == pytest.approx(list(hits))
    assert result.evaluation.accuracy == pytest.approx(hits.mean())


@pytest.mark.parametrize("targets", [CLASSES, AMOUNTS])
def test_a_small_table_is_cross_validated_and_has_all_the_evidence(targets, tmp_path):
    result = fitted(targets, table(150), by="site")
    assert result.validation == "cv"
    assert [part.rows for part in result.evaluation.targets.values()] == [150, 150]
    assert 0.5 < result.stability(3).agreement <= 1
    stump = result.model.prune(max_leaf_nodes=1)
    comparison = cleartree.compare(stump, result.model, table(seed=1))
    assert comparison.metrics["r2_days" if targets is AMOUNTS else "accuracy_grade"].standing == "better"
    result.report(tmp_path / "report.html")
    assert all(name in str(result) and name in result.methods() for name in targets)


def test_min_cell_is_refused_for_several_targets_of_classes():
    with pytest.raises(cleartree.OptionError, match="Fit a tree for each"):
        fitted(CLASSES, min_cell=11)
