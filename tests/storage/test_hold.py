import weakref

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from cleartree._support.errors import OptionError
from cleartree._support.runtime import parse_bytes
from cleartree.data.raw import join_batches
from cleartree.data.storage.loading import load_table
from cleartree.options import ReadOptions
from tests.data.reading import as_lists

FRAME = pd.DataFrame({"n": np.arange(60_000), "t": np.resize(list("abc"), 60_000)})


@pytest.mark.parametrize(
    ("size", "count"),
    [("2GB", 2e9), (" 1.5 gb", 1.5e9), ("512MiB", 512 << 20), ("3m", 3e6), (1000, 1000), (2e9, 2e9)],
)
def test_sizes(size, count):
    assert parse_bytes(size) == count


@pytest.mark.parametrize("size", ["lots", "-1GB", "0", "", "2 GBs", True, "2"])
def test_bad_limits(size):
    with pytest.raises(OptionError, match="such as 2GB"), load_table(FRAME, ReadOptions(), memory_limit=size):
        pass


@pytest.mark.parametrize("limit", [None, "1MB"])
@pytest.mark.parametrize("kind", ["file", "frame", "dask"])
def test_the_limit_decides_where_the_same_cells_are_held(tmp_path, kind, limit):
    FRAME.to_parquet(path := tmp_path / "t.parquet")
    data = {"file": path, "frame": FRAME, "dask": dd.from_pandas(FRAME, npartitions=3)}[kind]
    with load_table(data, ReadOptions(), names=lambda info: info.names[::-1], memory_limit=limit) as held:
        info, parts = held
        assert parts.in_memory == (limit is None)
        assert ["memory limit of 1 MB" in str(each) for each in info.notices] == ([True] if limit else [])
        assert as_lists(join_batches(parts.collect(lambda batch: batch))) == FRAME.to_dict("list")
        alive = weakref.ref(parts)
        del held, parts
        assert alive() is None
