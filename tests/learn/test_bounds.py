"""Where bounds rule out little, the grower zooms into its bins. Sorted sweeps use no bounds at all."""

import numpy as np
import pytest

from cleartree.learn import grower
from tests.learn.tables import (
    PartsElsewhere,
    assert_same_nodes,
    awkward_table,
    grow,
    noisy_table,
    schema_and_rows,
)

ROWS = 130_000


@pytest.fixture
def root_histogram_sizes(monkeypatch):
    sizes, ask = [], grower.RemoteRows.ask

    def measured(self, tree, nodes, question, detail):
        answer = ask(self, tree, nodes, question, detail)
        if question == grower._HISTOGRAMS and nodes.tolist() == [0]:
            sizes.append(len(answer))
        return answer

    monkeypatch.setattr(grower.RemoteRows, "ask", measured)
    return sizes


@pytest.mark.parametrize(
    ("criterion", "classes", "weighted"),
    [
        ("gini", 2, False),
        ("gini", 2, True),
        ("gini", 5, False),
        ("entropy", 2, False),
        ("entropy", 3, True),
        ("squared_error", 2, False),
        ("squared_error", 2, True),
        ("poisson", 2, False),
    ],
)
def test_zooming_gives_the_tree_that_sorted_sweeps_give(
    monkeypatch, root_histogram_sizes, criterion, classes, weighted
):
    X, y = noisy_table(classes, ROWS, criterion, classes)
    w = np.random.default_rng(0).lognormal(size=ROWS) if weighted else None
    schema, rows = schema_and_rows(X, y, w)
    settings = {"criterion": criterion, "max_depth": 4, "min_samples_leaf": 50 if weighted else 1}
    parts = PartsElsewhere([rows.take(which) for which in np.split(np.arange(ROWS), [50_000])], 1)
    here, there = (grow(schema, table, **settings) for table in (rows, parts))
    plain, zoomed = root_histogram_sizes
    assert zoomed > plain
    monkeypatch.setattr(grower, "ROWS_WORTH_BINS", np.inf)
    swept = grow(schema, rows, **settings)
    assert_same_nodes(here, swept)
    assert_same_nodes(there, swept)


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("table", [awkward_table, noisy_table])
def test_bounds_for_many_classes_lose_no_cut(monkeypatch, criterion, weighted, table):
    X, y = table(1, 30_000, criterion, classes=40)
    w = np.random.default_rng(0).lognormal(0, 3, len(y)) if weighted else None
    given = schema_and_rows(X, y, w)
    binned = grow(*given, criterion=criterion, max_depth=3)
    monkeypatch.setattr(grower, "ROWS_WORTH_BINS", np.inf)
    assert_same_nodes(binned, grow(*given, criterion=criterion, max_depth=3))
