import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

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
