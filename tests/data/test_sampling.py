"""A sample is the people at some places in the order of content, however they are found."""

import numpy as np
import pytest

from cleartree.data.rows import POSITION, MemoryParts, Rows, places_of, sample_rows


@pytest.mark.parametrize("values", [3, 10**6])
def test_a_thin_sample_of_a_large_table_has_the_rows_that_a_full_sort_gives(values):
    random, count = np.random.default_rng(0), 110_000
    features = [random.integers(values, size=count).astype(float) for _ in range(4)] * 5
    rows = Rows(features, random.integers(2, size=count), carried={POSITION: np.arange(count)})
    parts = MemoryParts([rows.take(half) for half in np.split(np.arange(count), 2)])
    chosen = np.random.default_rng(7).choice(count, 500, replace=False)
    wanted = np.flatnonzero(np.isin(np.concatenate(places_of(parts)), chosen))
    assert sorted(sample_rows(parts, 500, 7).carried[POSITION]) == wanted.tolist()
