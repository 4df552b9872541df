"""A job on a machine that is short of something."""

import threading
import tracemalloc

import numpy as np
import pyarrow.csv
import pytest

import cleartree
from cleartree.data.read import delimited
from cleartree.learn import plan
from tests.workflow.tables import write


@pytest.fixture
def path(tmp_path):
    return write(tmp_path / "table.csv", {"x": np.sin(np.arange(10_000)), "y": ["a", "b"] * 5000})


@pytest.mark.parametrize("block_bytes", [10_000, delimited.BLOCK_BYTES], ids=["reading", "growing"])
def test_a_thread_that_cannot_start_is_explained_with_a_way_out(path, monkeypatch, block_bytes):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(delimited, "BLOCK_BYTES", block_bytes)
    monkeypatch.setattr(plan, "_CELLS_WORTH_THREADS", 0)
    monkeypatch.setattr(threading.Thread, "start", refuse)
    with pytest.raises(cleartree.DataError, match=r"want of memory.*n_jobs=1") as caught:
        cleartree.fit(path, "y", n_jobs=2)
    assert isinstance(caught.value, MemoryError)
    assert cleartree.fit(path, "y", n_jobs=1).model.classes == ["a", "b"]


def test_no_memory_for_reading_is_a_memory_error_that_names_the_file(path, monkeypatch):
    def refuse(*_, **__):
        raise pyarrow.ArrowMemoryError

    monkeypatch.setattr(pyarrow.csv, "read_csv", refuse)
    with pytest.raises(MemoryError, match=r"table\.csv"):
        cleartree.fit(path, "y")


def test_too_small_a_memory_limit_is_told_the_least(path):
    with pytest.raises(ValueError, match="the least is 1MB"):
        cleartree.fit(path, "y", memory_limit=1)


def test_a_sole_column_of_too_many_levels_is_told_the_limit():
    table = {"x": [f"level {number % 110_000}" for number in range(330_000)], "y": [0, 1, 1] * 110_000}
    with pytest.raises(cleartree.DataError, match="'x' has more than 100,000 levels"):
        cleartree.fit(table, "y")


def test_many_classes_do_not_keep_every_fold_in_memory():
    x = np.arange(1000.0)
    table = {"x": np.sqrt(x), "y": [f"class {number}" for number in x // 10]}
    tracemalloc.start()
    try:
        cleartree.fit(table, "y", test_size=0, n_jobs=1)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    one_tree_of_values = 200 * 100 * 8
    assert peak < 35 * one_tree_of_values  # Ten folds of four such arrays would be 40.
