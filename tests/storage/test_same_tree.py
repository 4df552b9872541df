"""The same rows give the same result in memory, streamed and on a cluster, however they are divided."""

import os
import re
import signal
import subprocess
import sys
import time
from itertools import pairwise

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import cleartree
from cleartree._support.runtime import listening
from cleartree.data.storage import loading as hold
from cleartree.data.storage.workers import DaskParts
from tests.rounds import first_quick

JOBS = [
    {"target": "label", "max_depth": 5, "cv": 3},
    {"target": "amount", "max_depth": 3, "cv": 2, "weight": "weight"},
    {"target": "label", "max_depth": 3, "cv": 2, "min_sensitivity": 0.8, "group": "site"},
    {"target": "grade", "prune": "none", "smoothing": False, "criterion": "entropy", "min_samples_leaf": 5},
    {"target": "amount", "prune": "holdout", "max_leaf_nodes": 12},
    {"target": "label", "max_depth": 3, "cv": 2, "class_weight": "balanced", "na": -9, "categorical": "code"},
    {"target": "events", "exposure": "years", "max_depth": 3, "cv": 2, "weight": "weight", "group": "site"},
]


def random_table(seed, rows=3000):
    rng = np.random.default_rng(seed)
    x, code = rng.normal(size=rows), rng.choice([-9, 1, 2, 3, 4], rows)
    town = rng.choice(list("abcdef"), rows).astype(object)
    town[:40] = "only here"
    score = x + (code == 2) + np.isin(town, ["a", "only here"]) + rng.normal(size=rows)
    table = pd.DataFrame(
        {
            "x": np.where(rng.random(rows) < 0.1, np.nan, x),
            "sorted": np.sort(rng.normal(size=rows)).round(2),
            "code": code,
            "town": np.where(np.arange(rows) > rows - 300, None, town),
            "weight": rng.integers(0, 4, rows),
            "site": rng.integers(0, 60, rows),
            "label": np.where(rng.random(rows) < 0.02, None, np.where(score > 1, "ill", "well")),
            "grade": np.array(["low", "middle", "high"])[np.digitize(score, [0, 1.5])],
            "amount": score * 100,
            "events": np.floor(np.exp(score / 2)),
            "years": 1 + np.arange(rows) % 3 / 2,
        }
    )
    cuts = np.sort(rng.integers(0, rows, rng.integers(2, 6))).tolist()
    edges = [0, cuts[0], *cuts, rows]  # One part is empty.
    return table, [table[start:stop] for start, stop in pairwise(edges)]


def outcome(data, job, folder, **where):
    result = cleartree.fit(
        data, features=["x", "sorted", "code", "town"], **{"search": "greedy"} | job, **where
    )
    assert result.model.n_leaves > 2
    result.model.save(path := folder / "model.json")
    return path.read_text("utf-8"), str(result.evaluation), result.notices


def as_dask(parts):
    return dd.from_delayed(list(map(dask.delayed, parts)), meta=parts[0])


@pytest.mark.parametrize("seed", first_quick(range(2 * len(JOBS)), len(JOBS)))
def test_streamed(tmp_path, monkeypatch, seed):
    table, parts = random_table(seed)
    (folder := tmp_path / "parts").mkdir()
    for number, part in enumerate(parts):
        if seed < len(JOBS):
            part.to_parquet(folder / f"{number}.parquet", row_group_size=100 + 50 * seed)
        else:
            part.to_csv(folder / f"{number}.csv", index=False)
    job = JOBS[seed % len(JOBS)]
    expected = outcome(table if seed < len(JOBS) else folder, job, tmp_path)
    monkeypatch.setattr(hold, "_LEAST_BATCH_CELLS", 2000 + 300 * seed)
    monkeypatch.setattr(hold, "_LEAST_LIMIT", 0)
    *streamed, notices = outcome(folder, job, tmp_path, memory_limit=[20_000, 400_000][seed % 2])
    assert any("Streaming" in notice for notice in notices)
    assert tuple(streamed) == expected[:2]


@pytest.mark.parametrize(
    ("seed", "job"),
    [
        pytest.param(2, JOBS[2], marks=pytest.mark.slow),
        *((1, JOBS[at] | {"max_depth": 2, "prune": "none", "smoothing": False}) for at in (1, 6)),
    ],
)
def test_on_a_cluster(client, tmp_path, monkeypatch, seed, job):
    monkeypatch.setattr(DaskParts, "fetch_bytes", 100_000)
    table, parts = random_table(seed)
    expected = outcome(table, job, tmp_path)
    assert outcome(as_dask(parts), job, tmp_path, scheduler=client)[:2] == expected[:2]


@pytest.mark.parametrize(
    ("rows", "job"),
    [
        (700, {"target": "amount", "weight": "weight"}),
        (700, {"target": "grade", "group": "site", "max_leaf_nodes": 4, "prune": "best"}),
        (700, {"target": "events", "exposure": "years", "test_latest": "sorted"}),
        (700, {"target": "label", "min_sensitivity": 0.8}),
        (700, {"target": "label", "shape": "list"}),
        (300, {"target": "label"}),  # It is cross-validated.
    ],
    ids=str,
)
def test_a_small_table_is_taught_wherever_it_lies(client, tmp_path, monkeypatch, rows, job):
    table, parts = random_table(3, rows)
    job = job | {"search": "auto"}
    *expected, _ = outcome(table, job, tmp_path)
    assert re.search('"grown_by": ?"(teacher|goal tree|goal list)"', expected[0])
    monkeypatch.setattr(hold, "_LEAST_BATCH_CELLS", 500)
    monkeypatch.setattr(hold, "_LEAST_LIMIT", 0)
    *streamed, notices = outcome(as_dask(parts), job, tmp_path, memory_limit=20_000)
    assert any("Streaming" in notice for notice in notices)
    assert streamed == expected
    if job["target"] == "amount":
        assert [*outcome(as_dask(parts), job, tmp_path, scheduler=client)[:2]] == expected


def test_a_worker_killed_in_mid_fit(client, third_worker, tmp_path, monkeypatch):
    monkeypatch.setattr(DaskParts, "fetch_bytes", 100_000)
    table, _ = random_table(0)
    table.to_parquet(path := tmp_path / "t.parquet", row_group_size=500)
    job, passes = JOBS[3] | {"max_depth": 4}, []

    def kill_on_the_second_pass(step):
        if step.startswith("Growing:"):
            passes.append(step)
            if len(passes) == 2:
                third_worker.kill()

    with listening(kill_on_the_second_pass):
        survived = outcome(path, job, tmp_path, scheduler=client)
    assert len(passes) > 2
    assert survived[:2] == outcome(table, job, tmp_path)[:2]


def test_a_dask_frame_is_predicted_lazily():
    table, parts = random_table(1)
    model = cleartree.fit(table, "label", features=["x", "town"], cv=2).model
    computed = []
    frame = as_dask(parts).map_partitions(lambda part: computed.append(1) or part, meta=table)
    labels, risks = model.predict(frame), model.predict_proba(frame)
    assert not computed
    assert labels.compute(scheduler="sync").tolist() == model.predict(table).tolist()
    np.testing.assert_array_equal(risks.compute(scheduler="sync"), model.predict_proba(table))


@pytest.mark.parametrize("option", [{"search": "optimal", "max_depth": 2}, {"criterion": "absolute_error"}])
def test_what_needs_all_rows_at_once_is_refused(option):
    target = "amount" if "criterion" in option else "label"
    with pytest.raises(cleartree.DataError, match="memory"):
        cleartree.fit(random_table(0, 9000)[0], target, features=["x"], memory_limit="1MB", **option)


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_ctrl_c_leaves_no_scratch_and_the_older_model(tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    (model := tmp_path / "model.json").write_text("older")
    command = [sys.executable, "-m", "cleartree", "fit", "-", "--target", "y", "-o", model]
    environment = os.environ | {"TMPDIR": str(scratch)}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, env=environment) as process:
        while not list(scratch.glob("*/*")) and process.poll() is None:  # Until it waits for its input.
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.stderr.read()
    assert (process.returncode, list(scratch.iterdir()), model.read_text("utf-8")) == (130, [], "older")
