import os
import subprocess
import sys
import tempfile
import threading
import time
from operator import add

import numpy as np
import pytest

from cleartree.data.storage.disk import DiskParts

PARTS = [
    {
        "big": np.arange(n * 1000.0),
        "grid": np.ones((n, 700), np.int8, order="F"),
        "texts": np.array(["é"] * n, object),
    }
    for n in (3, 0, 1, 9, 2)
]


def on_disk(parts=PARTS, threads=2):
    return DiskParts.write(parts, threads, 1000)


def test_parts_come_back_whole_and_in_order():
    for stored, part in zip(on_disk().collect(lambda part: part), PARTS, strict=True):
        for name, array in part.items():
            np.testing.assert_array_equal(stored[name], array, strict=True)
    mapped = on_disk().map(lambda part, factor: part["big"][::2] * factor, [1, 2, 3, 4, 5])
    assert mapped.reduce(lambda values: [values.sum()], add) == [
        part["big"][::2].sum() * factor for factor, part in enumerate(PARTS, 1)
    ]


def test_shared_arrays_are_not_written_again_and_files_go_with_their_parts(monkeypatch):
    files, make = [], tempfile.TemporaryFile
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **given: files.append(make(**given)) or files[-1])
    source = on_disk([np.arange(100_000.0)])
    shared, copied = source.map(lambda values: {"tail": values[10:]}), source.map(np.negative)
    assert [os.fstat(file.fileno()).st_size > 100_000 for file in files] == [True, False, True]
    del source, copied
    assert [file.closed for file in files] == [False, False, True]
    assert shared.collect(lambda part: part["tail"][0]) == [10]
    del shared
    assert all(file.closed for file in files)


def test_a_function_cannot_change_its_part():
    with pytest.raises(ValueError, match="read-only"):
        on_disk().collect(lambda part: part["big"].fill(0))


def test_few_results_wait_to_be_merged():
    started, lock = [], threading.Lock()

    def start(index):
        with lock:
            started.append(index)
        return index

    def merge(_, index):
        time.sleep(0.002)
        assert max(started) <= index + 2
        return index

    assert on_disk(range(30)).reduce(start, merge) == 29


def test_an_interruption_stops_the_remaining_parts():
    seen = []

    def merge(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        on_disk(range(100)).reduce(seen.append, merge)
    assert len(seen) <= 4


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
def test_a_full_disk_is_explained_and_leaves_nothing(tmp_path):
    script = (
        "import resource, numpy; from cleartree.data.storage.disk import DiskParts\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))\n"
        "DiskParts.write([numpy.zeros(10_000)] * 3, 1, 1)"
    )
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True, check=False
    )
    assert f"DataError: There is no room for scratch files in {tmp_path}" in done.stderr
    assert not list(tmp_path.iterdir())
