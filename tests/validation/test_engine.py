"""What every outcome gets from the one engine."""

import itertools
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import cleartree
from cleartree.metrics.engine import sign_flip_p, totals
from cleartree.metrics.metric import Measure, plain_scale
from cleartree.metrics.predictions import Paired, Predictions, Routed
from cleartree.outcomes.scoring import EngineScoring
from cleartree.validation.verdict import verdict_of
from tests.outcomes.tables import EXAMPLES, example, fit
from tests.validation.making import in_parts, leaves_of, tree_and_rows, whole

FIXED = {"prune": "none", "test_size": 0, "smoothing": False, "features": ["x"]}


def two_trees_apart_on(rows, outcome):
    """Trees that agree unless x is 2, and 1,000 rows of which so many have x = 2 and favour the second."""
    options, common, high, low = {
        "rate": ({"exposure": "e"}, [0, 1, 1, 2], 9, 0),
        "amount": ({"task": "regression"}, [0, 1, 1, 2], 9, 0),
        "ordered": ({"ordinal": ["y"]}, [0, 0, 1, 2], 2, 0),
    }[outcome]

    def table(at_two, count):
        y = np.resize(common, 1000 - count)
        x = (np.arange(len(y)) % 8 < 4) & (y > 0)
        return pd.DataFrame({"x": [*x * 1, *[2] * count], "y": [*y, *np.resize(at_two, count)], "e": 1.0})

    first, second = (
        cleartree.fit(table(at_two, 200), "y", **FIXED | options).model
        for at_two in ([low] * 9 + [1], [high])
    )
    return first, second, table([high], rows)


@pytest.mark.parametrize("outcome", ["rate", "amount", "ordered"])
@pytest.mark.parametrize(("rows", "standing"), [(5, "unclear"), (12, "better")])
def test_five_rows_of_a_thousand_never_tell_two_trees_apart(outcome, rows, standing):
    found = cleartree.compare(*two_trees_apart_on(rows, outcome))
    names = {
        "rate": ["d2", "deviance"],
        "amount": ["rmse", "mae", "r2"],
        "ordered": ["ranked_probability_score"],
    }
    assert {found.metrics[name].standing for name in names[outcome]} == {standing}
    assert ("No difference is more than noise" in found.verdict) == (standing == "unclear")


@pytest.mark.parametrize(("rows", "standing"), [(5, "unclear"), (25, "better")])
def test_nor_do_they_tell_two_rankings_of_survival_apart(rows, standing):
    table, model = example("relapse"), fit("relapse", test_size=0).model
    hazard = model.predict(table)
    earliest = np.argsort(np.where((table.relapsed == 1) & (hazard < 1), table.months, np.inf))[:rows]
    hazard[earliest] = 2 * hazard.max()
    assert cleartree.compare(model, hazard, table).metrics["concordance"].standing == standing


@pytest.mark.parametrize("seed", range(3))
def test_the_sign_flip_test_matches_every_assignment_of_signs(seed):
    terms = np.random.default_rng(seed).normal(0.7, size=11)
    sums = np.array(list(itertools.product([-1, 1], repeat=len(terms)))) @ terms
    exact = np.mean(np.abs(sums) >= abs(terms.sum()) - 1e-9)
    assert sign_flip_p(terms, np.ones(len(terms))) == pytest.approx(exact, abs=0.004)


def test_the_ceilings_differences_for_ordered_classes_are_the_ensembles_score_less_the_trees():
    table = example("recovery")[:120]
    result = fit("recovery", table, validation="cv", search="greedy", cv=2)
    for name, both in result.ceiling().metrics.items():
        assert both.first == result.evaluation.metrics[name], name
        assert both.difference.value == pytest.approx(both.second.value - both.first.value, abs=1e-12), name


class PinballScoring(EngineScoring):
    measures = {"pinball": Measure("pinball loss", "loss", lower_is_better=True)}  # noqa: RUF012

    def estimates(self, predictions, routed):
        weight, loss = totals(
            routed, lambda part: pinball(part.rows.target - predictions.value[part.index, 0])
        )
        return {"pinball": (loss / weight).on(plain_scale)}


def pinball(error):
    return np.maximum(0.9 * error, -0.1 * error)


def test_a_new_metric_gets_its_interval_and_comparison_from_the_engine():
    tree, rows = tree_and_rows(classes=0, rows=80)
    stump = replace(tree, nodes=tree.nodes.collapse(tree.nodes.depth == 0))
    before, after = (pinball(rows.target - each.predictions[leaves_of(each, rows)]) for each in (stump, tree))
    scoring, predictions = PinballScoring(tree), Predictions.of(tree)

    scores = scoring.score(predictions, in_parts(rows).map(lambda part: Routed.in_tree(tree, part)))
    metric = scores.metrics["pinball"]
    assert (metric.low, metric.high) == pytest.approx(
        tuple(stats.ttest_1samp(after, 0).confidence_interval())
    )
    assert verdict_of(scores)[0].startswith(f"Its pinball loss is {after.mean():.3f} (")

    indices = (Routed.in_tree(each, rows).index for each in (stump, tree))
    paired = whole(Paired(*indices, rows))
    change = scoring.compare(Predictions.of(stump), predictions, paired).metrics["pinball"].difference
    assert (change.low, change.high) == pytest.approx(
        tuple(stats.ttest_rel(after, before).confidence_interval())
    )

    loss, scale = scoring.loss_on(rows)
    assert (loss(leaves_of(tree, rows)), scale) == pytest.approx((after.mean(), 1))


def test_a_plain_fit_of_classes_does_not_wait_for_scipy():
    table = str(EXAMPLES / "breast_cancer.csv")
    job = (
        f"import sys, cleartree; str(cleartree.fit({table!r}, 'diagnosis')); sys.exit('scipy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", job], check=False).returncode == 0
