import os
import socket
import time
from operator import add

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from cleartree._support.errors import DataError
from cleartree.data.raw import join_batches
from cleartree.data.storage import workers
from cleartree.data.storage.loading import load_table
from cleartree.options import ReadOptions
from tests.data.reading import as_lists

FRAME = pd.DataFrame({"n": np.arange(900), "t": np.resize(list("abc"), 900)})


def held(data, scheduler):
    return load_table(data, ReadOptions(), scheduler=scheduler)


@pytest.mark.parametrize("kind", ["row groups", "folder", "frame", "dask"])
def test_every_source_arrives_whole_and_in_order(client, tmp_path, kind):
    FRAME.to_parquet(tmp_path / "t.parquet", row_group_size=100)
    (tmp_path / "parts").mkdir()
    for number, start in enumerate(range(0, 1000, 75)):
        FRAME[start : start + 75].to_parquet(tmp_path / "parts" / f"{number}.parquet")
    data = {
        "row groups": tmp_path / "t.parquet",
        "folder": tmp_path / "parts",
        "frame": FRAME,
        "dask": dd.from_pandas(FRAME, npartitions=7),
    }[kind]
    with held(data, client.scheduler.address) as (_, parts):
        assert as_lists(join_batches(parts.collect(lambda batch: batch))) == FRAME.to_dict("list")
        numbers = parts.map(lambda batch, pair: batch.columns["n"].values + pair[1], [(len, 1)] * len(parts))
        assert numbers.reduce(list, add) == list(range(1, 901))
        assert kind == "frame" or len(set(parts.collect(lambda _: os.getpid()))) == 2


def test_an_error_on_a_worker_is_raised_as_it_is_and_the_cluster_is_left_empty(client):
    def refuse(batch):
        raise DataError("Row 3 is bad.")

    with (
        pytest.raises(DataError, match="Row 3 is bad"),
        held(dd.from_pandas(FRAME, npartitions=3), client) as holding,
    ):
        holding[1].reduce(refuse, add)
    for _ in range(200):
        if not client.who_has():
            break
        time.sleep(0.05)
    assert not client.who_has()


@pytest.mark.parametrize("other", [FRAME.rename(columns={"t": "u"}), FRAME.astype({"n": str})])
@pytest.mark.parametrize("on_cluster", [False, True])
def test_partitions_that_disagree(client, other, on_cluster):
    frame = dd.from_delayed([dask.delayed(FRAME), dask.delayed(other)], meta=FRAME, verify_meta=False)
    with (
        pytest.raises(DataError, match=r"disagree.*partition 2"),
        held(frame, client if on_cluster else None),
    ):
        pass


def test_a_file_that_changed_is_not_read_again_for_a_dead_worker(client, third_worker, tmp_path):
    FRAME.to_parquet(path := tmp_path / "t.parquet", row_group_size=100)
    with pytest.raises(DataError, match=r"t\.parquet changed"), held(path, client) as (_, parts):
        FRAME[:500].to_parquet(path)
        third_worker.kill()
        parts.reduce(lambda batch: batch.rows, add)


def test_a_scheduler_that_does_not_answer(monkeypatch):
    monkeypatch.setattr(workers, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unheard.getsockname()[1]}"
        with pytest.raises(DataError, match="No Dask scheduler answers"), held(FRAME, address):
            pass
