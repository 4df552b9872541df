import numpy as np
import pytest

from cleartree.data.rows import POSITION, MemoryParts, Rows, can_gather, places_of, sample_rows
from cleartree.data.storage.disk import DiskParts


@pytest.mark.parametrize(("room", "fits"), [(2399, False), (2400, True)])
def test_frequencies_count_toward_the_bytes_that_may_be_gathered(room, fits, monkeypatch):
    monkeypatch.setattr("cleartree.data.rows._SMALL_BYTES", 0)
    rows = Rows([np.zeros(100)], np.zeros(100), frequency=np.ones(100, np.int64))
    assert can_gather(DiskParts.write([rows], threads=1, fetch_bytes=room)) == fits


@pytest.mark.parametrize("values", [3, 10**6])
def test_a_thin_sample_of_a_large_table_has_the_rows_that_a_full_sort_gives(values):
    random, count = np.random.default_rng(0), 110_000
    features = [random.integers(values, size=count).astype(float) for _ in range(4)] * 5
    rows = Rows(features, random.integers(2, size=count), carried={POSITION: np.arange(count)})
    parts = MemoryParts([rows.take(half) for half in np.split(np.arange(count), 2)])
    chosen = np.random.default_rng(7).choice(count, 500, replace=False)
    wanted = np.flatnonzero(np.isin(np.concatenate(places_of(parts)), chosen))
    assert sorted(sample_rows(parts, 500, 7).carried[POSITION]) == wanted.tolist()
