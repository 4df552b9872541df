"""Test tables that differ only in hidden counts give the same bytes in every output."""

import json
import re
import warnings

import numpy as np
import pandas as pd
import pytest

import cleartree
from tests.rounds import first_quick

MIN_CELL = 11


def table_of(counts):
    """From counts by leaf and class. The columns `a` and `b` give the leaf."""
    leaf, label = np.divmod(np.repeat(np.arange(np.size(counts)), np.ravel(counts)), np.shape(counts)[1])
    return pd.DataFrame({"a": leaf // 2, "b": leaf % 2, "y": np.array(["no", "yes", "maybe"])[label]})


def fitted(train, test, **options):
    options = {"min_cell": MIN_CELL, "prune": "none", "test_data": test, "by": "b", **options}
    return cleartree.fit(train, "y", **options)


def shown_counts(result):
    nodes, matrix = result.model._tree.nodes, result.evaluation.confusion_matrix
    by_level = [level.confusion_matrix.counts for level in result.evaluation.by["b"].values()]
    rates = [
        (rate.numerator, rate.denominator) for each in matrix.per_class.values() for rate in each.values()
    ]
    return [
        rates,
        *(each.tolist() for each in (nodes.test_rows, nodes.test_counts, matrix.counts, *by_level)),
    ]


def outputs(result, test, folder):
    model = result.model
    model.save(folder / "model.json")
    result.report(folder / "report.html")
    smaller = model.collapse(1)
    with warnings.catch_warnings(action="ignore"):
        comparisons = cleartree.compare(model, smaller, test), cleartree.compare(smaller, model, test)
        later = model.evaluate(test), model.drift(test), *comparisons
    return {
        "model": (folder / "model.json").read_text(encoding="utf-8"),
        "report": (folder / "report.html").read_text(encoding="utf-8"),
        "text": "\n".join(map(str, (result, result.evaluation, model.rules(), model.importance()))),
        "json": json.dumps(result.to_dict()),
        **{f"later {at}": json.dumps(each.to_dict()) for at, each in enumerate(later)},
    }


def twins(seed, classes, **options):
    """A training table, a test table with small counts, and others with a few of its rows changed."""
    random = np.random.default_rng(seed)
    shares = random.dirichlet(np.ones(classes) * 0.7, random.choice([2, 4, 6]))
    train = table_of((shares * 400).astype(int) + MIN_CELL)
    counts = np.array([random.multinomial(random.choice([8, 40, 400, 4000]), each) for each in shares])
    first = fitted(train, table_of(counts), **options)
    hidden = np.flatnonzero((counts > 0) & (counts < MIN_CELL))
    for _ in range(12 * bool(len(hidden))):
        leaf, label = divmod(random.choice(hidden), classes)
        other_leaf, other_label = random.integers(len(shares)), (label + 1) % classes
        change = np.zeros_like(counts)
        change[leaf, [label, other_label]] = 1, -1
        if random.random() < 0.6:
            change[other_leaf, [label, other_label]] -= [1, -1]
        if seed % 2:  # Rows move between leaves, and keep their class.
            change[:, other_label] = 0
        changed = counts + change * random.choice([-3, -1, 1, 2])
        is_alike = np.array_equal(*(np.digitize(each, [0, 1, MIN_CELL]) for each in (counts, changed)))
        if change.any() and is_alike:
            second = fitted(train, table_of(changed), **options)
            if shown_counts(first) == shown_counts(second):
                yield (first, counts), (second, changed)
                return


@pytest.mark.parametrize("seeds", [5, pytest.param(50, marks=pytest.mark.slow)])
@pytest.mark.parametrize("classes", first_quick([2, 3]))
def test_twin_tables_give_the_same_bytes(classes, seeds, tmp_path):
    pairs = [pair for seed in range(seeds) for pair in twins(seed, classes)]
    assert len(pairs) >= seeds / 5
    for pair in pairs:
        first, second = (outputs(result, table_of(counts), tmp_path) for result, counts in pair)
        assert [name for name in first if first[name] != second[name]] == []


def test_twin_tables_of_ordered_classes_give_the_same_bytes(tmp_path):
    pairs = [pair for seed in range(5) for pair in twins(seed, 3, ordinal={"y": ["no", "maybe", "yes"]})]
    assert pairs
    for pair in pairs:
        first, second = (outputs(result, table_of(counts), tmp_path) for result, counts in pair)
        assert "weighted_kappa" in first["later 2"]
        assert [name for name in first if first[name] != second[name]] == []


def test_a_level_of_by_tells_nothing_of_the_leaves_within_it():
    train = table_of([[300, 20, 20], [20, 300, 20], [200, 20, 20], [20, 20, 300]])
    tests = (
        [[60 + moved, 30 - moved, 20], [20, 40, 20], [9 - moved, 3 + moved, 20], [20] * 3] for moved in (0, 2)
    )
    first, second = (fitted(train, table_of(counts)).evaluation.by["b"][0] for counts in tests)
    assert first.rows == 142
    assert first.to_dict() == second.to_dict()


def test_large_leaves_keep_their_figures_beside_a_small_count():
    result = fitted(table_of([[3000, 100], [100, 3000]]), table_of([[3995, 5], [1000, 3000]]))
    high, low = result.model.rules()
    assert (high.test_rows, high.test_observed, low.test_rows) == (4000, 0.75, 4000)
    assert np.isnan(low.test_observed) and low.test_high == 0.01
    assert result.evaluation.accuracy == pytest.approx(6995 / 8000, abs=0.01)


def test_pruning_on_a_holdout_never_prints_a_small_count():
    table = table_of([[100, 6], [100, 6]])  # Three quarters of the 12 cases are 9.
    with pytest.raises(cleartree.DataError, match="Prune another way"):
        cleartree.fit(table, "y", min_cell=MIN_CELL, prune="holdout", test_size=0)


def test_no_output_gives_a_few_skipped_rows_a_cell_or_a_folder(tmp_path):
    table = table_of([[300, 60], [60, 300]]).astype(object)
    table.loc[:6, "y"], table.loc[412, "b"] = None, "Mrs Smith"
    (folder := tmp_path / "ward_nine").mkdir()
    table.to_csv(folder / "t.csv", index=False)
    result = cleartree.fit(folder / "t.csv", "y", min_cell=MIN_CELL)
    said = " ".join([*outputs(result, table_of([[30, 30]] * 2), tmp_path).values(), result.methods()])
    assert "fewer than 11 rows" in said and result.rows["skipped"] is None
    assert re.findall(r"\b7 (?:rows|skipped)|Smith|row 41\d|ward_nine", said) == []


@pytest.mark.parametrize(("partner", "rows"), [(2, [200, 200]), (1, [None, None])])
def test_a_level_is_hidden_only_if_it_divides_leaves_that_were_closed_together(partner, rows):
    counts = [[95, 5], [70, 30], [70, 30], [70, 30]]
    counts[partner] = [93, 7]
    train = table_of([[380, 20], [360, 40], [340, 60], [320, 80]])
    assert [level.rows for level in fitted(train, table_of(counts)).evaluation.by["b"].values()] == rows
