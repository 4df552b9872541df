import multiprocessing
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest

import cleartree
from cleartree import DecisionTreeClassifier
from cleartree._support import runtime
from cleartree._support.runtime import thread_count

X = np.random.default_rng(0).normal(size=(30_000, 6))
y = X[:, 0] * X[:, 1] + np.sin(9 * X[:, 2]) > 0
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="It needs fork, signals or a memory cap.")


def leaves(threads=3):
    return DecisionTreeClassifier(max_depth=8, n_jobs=threads).fit(X, y).apply(X).tolist()


def test_fit_and_predict_in_several_threads():
    shared = DecisionTreeClassifier(max_depth=8, n_jobs=3).fit(X, y)
    with ThreadPoolExecutor(4) as pool:
        results = [*pool.map(lambda _: shared.apply(X).tolist(), range(8)), *pool.map(leaves, [1, 2, 3, 4])]
    assert all(result == results[0] for result in results)


@linux_only
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_use_after_fork():
    expected = leaves()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(leaves).get(60) == expected


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("backend", ["loky", "threading", "multiprocessing"])
def test_joblibs_workers_share_the_cores(backend):
    each = joblib.Parallel(2, backend)(joblib.delayed(thread_count)() for _ in range(2))
    assert sum(each) <= max(thread_count(), 2)


def test_joblibs_workers_fit_on_the_arrays_that_it_maps_for_them():
    estimator = DecisionTreeClassifier(max_depth=8)
    [fitted] = joblib.Parallel(2, max_nbytes=100)([joblib.delayed(estimator.fit)(X, y)])
    assert fitted.apply(X).tolist() == leaves()


@pytest.mark.parametrize(("quota", "cores"), [("150000 100000", 2), ("50000 100000", 1), ("max 100000", 64)])
def test_a_containers_quota_limits_the_threads(quota, cores, tmp_path, monkeypatch):
    (tmp_path / "cpu.max").write_text(quota + "\n")
    monkeypatch.setattr(runtime, "_CPU_QUOTA", tmp_path / "cpu.max")
    monkeypatch.setattr(runtime.os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert (thread_count(), thread_count(3)) == (cores, 3)


def test_any_layout_of_memory_gives_the_same_tree(tmp_path):
    np.save(tmp_path / "X.npy", X)
    unaligned = np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(X.shape)
    layouts = {
        "mapped and read-only": np.load(tmp_path / "X.npy", mmap_mode="r"),
        "by column": np.asfortranarray(X),
        "strided": np.repeat(np.repeat(X, 2, axis=0), 3, axis=1)[::2, ::3],
        "backward": X[::-1, ::-1].copy()[::-1, ::-1],
        "big-endian": X.astype(">f8"),
        "unaligned": unaligned,
        "of records": np.rec.fromarrays([y, X], [("y", "?"), ("X", "f8", X.shape[1:])])["X"],
    }
    expected, target, weight = leaves(), np.repeat(y, 2)[::2], np.broadcast_to(1.0, len(y))
    for name, rows in layouts.items():
        fitted = DecisionTreeClassifier(max_depth=8).fit(rows, target, weight)
        assert fitted.apply(rows).tolist() == fitted.model_.apply(rows).tolist() == expected, name


def test_the_fields_of_packed_records_serve_as_columns():
    columns = {
        "y": y[:2000],
        "a": X[:2000, 0],
        "b": X[:2000, 1].astype("f4"),
        "c": (X[:2000, 2] * 9).astype("i2"),
    }
    records = np.rec.fromarrays(list(columns.values()), names=list(columns))
    fields = {name: records[name] for name in columns}
    for target in "ya":
        plain, packed = (cleartree.fit(table, target, cv=2, test_size=0).model for table in (columns, fields))
        assert str(packed) == str(plain)
        assert packed.apply(fields).tolist() == plain.apply(columns).tolist()


def test_the_whole_job_in_several_threads():
    table = {**{f"x{at}": X[:2000, at] for at in range(3)}, "y": y[:2000]}

    def account(_):
        result = cleartree.fit(table, "y", cv=3)
        return str(result), str(result.model.rules()), result.model._repr_svg_()

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(account, range(3))) == [account(0)] * 3


PRELUDE = """
import numpy as np
from cleartree import DecisionTreeClassifier
X, y = np.random.default_rng(0).normal(size=(500_000, 20)), np.arange(500_000) % 2
DecisionTreeClassifier().fit(X[:9], y[:9])
"""


@linux_only
def test_running_out_of_memory_raises_memory_error():
    script = """
import resource
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 50_000_000, -1))
try:
    DecisionTreeClassifier(splitter="random").fit(X, y)
except MemoryError:
    print(DecisionTreeClassifier().fit(X[:9], y[:9]).score(X[:9], y[:9]))
"""
    assert subprocess.run([sys.executable, "-c", PRELUDE + script], capture_output=True).stdout == b"1.0\n"


@linux_only
def test_ctrl_c_reaches_the_native_loop():
    script = """
import os, signal, sys, threading
def interrupt(frame, event, function):
    if frame.f_code.co_name == "grow" and event == "call":
        threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
sys.setprofile(interrupt)
DecisionTreeClassifier().fit(X, np.random.default_rng(1).integers(50, size=len(X)))
"""
    result = subprocess.run([sys.executable, "-c", PRELUDE + script], capture_output=True, text=True)
    assert result.returncode == -signal.SIGINT
    assert "_core.grow" in result.stderr
