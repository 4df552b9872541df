import numpy as np
import pytest

from cleartree.data.rows import Rows, can_gather
from cleartree.data.storage.disk import DiskParts


@pytest.mark.parametrize(("room", "fits"), [(2399, False), (2400, True)])
def test_frequencies_count_toward_the_bytes_that_may_be_gathered(room, fits, monkeypatch):
    monkeypatch.setattr("cleartree.data.rows._SMALL_BYTES", 0)
    rows = Rows([np.zeros(100)], np.zeros(100), frequency=np.ones(100, np.int64))
    assert can_gather(DiskParts.write([rows], threads=1, fetch_bytes=room)) == fits
