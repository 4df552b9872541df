"""Large tables: streamed against in memory, against Spark, and on one and two Dask workers."""

import importlib
import os
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

import distributed
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.parquet

import cleartree
from benchmarks.harness import load_workloads, print_table
from benchmarks.jobs import main_with_rows, run_fit, run_python
from cleartree._support.runtime import listening

_FILES = 50
_DISTINCT_FILES = 10  # The rest repeat these, which costs a fit the same and saves minutes of drawing rows.
_ONE_TREE = {"max_depth": 10, "prune": "none", "smoothing": False, "test_size": 0}  # All that Spark does.
_SPARK = """import os, sys, time
os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
from pyspark.ml.classification import DecisionTreeClassifier
from pyspark.ml.feature import VectorAssembler
from pyspark.sql import SparkSession, functions
spark = SparkSession.builder.master("local[2]").config(map={
    "spark.driver.bindAddress": "127.0.0.1", "spark.driver.host": "127.0.0.1", "spark.driver.memory": "8g",
    "spark.ui.enabled": False, "spark.ui.showConsoleProgress": False, "spark.log.level": "ERROR",
}).getOrCreate()
start = time.perf_counter()
table = spark.read.parquet(sys.argv[1])
names, levels = table.columns[:-1], list(map(int, sys.argv[2:]))
table = table.select("y", *(
    functions.col(name).alias(name, metadata={"ml_attr": {"type": "nominal", "num_vals": count}})
    for name, count in zip(names, levels)
)).withMetadata("y", {"ml_attr": {"type": "nominal", "num_vals": 2}})
rows = VectorAssembler(inputCols=names, outputCol="features").transform(table)
DecisionTreeClassifier(labelCol="y", maxDepth=10, maxBins=max(32, *levels)).fit(rows)
print(time.perf_counter() - start)
spark.stop()"""


def _write_tables(workloads: ModuleType, root: Path, rows: int) -> dict[str, int]:
    """Folders of a tenth, a fifth and all of the rows. Gives each column's number of levels."""
    for name in ("tenth", "fifth", "all", "dense", "text"):
        (root / name).mkdir()
    for seed in range(_DISTINCT_FILES):
        frame, label = workloads.admissions(rows // _FILES, seed)
        codes = pd.DataFrame({name: column.cat.codes for name, column in frame.items()})
        codes.assign(y=label.astype("int8")).to_parquet(root / "fifth" / f"{seed}.parquet")
        words = {name: column.cat.rename_categories("level {}".format) for name, column in frame.items()}
        text = pa.table(pd.DataFrame(words).assign(y=label.astype("int8")))
        text = text.cast(pa.schema([(name, pa.string()) for name in words] + [("y", pa.int8())]))
        pyarrow.parquet.write_table(text, root / "text" / f"{seed}.parquet")
        values, label, _ = workloads.dense(rows // _FILES, seed)
        dense = pd.DataFrame(values).add_prefix("x").assign(y=label.astype("int8"))
        dense.to_parquet(root / "dense" / f"{seed}.parquet", use_dictionary=False)
    for name, files in ("tenth", _FILES // 10), ("all", _FILES):
        for number in range(files):
            os.link(root / "fifth" / f"{number % _DISTINCT_FILES}.parquet", root / name / f"{number}.parquet")
    return {name: len(column.cat.categories) for name, column in frame.items()}


def _on_workers(count: int, path: Path, options: dict[str, object]) -> tuple[float, Counter[str]]:
    """Seconds, and the bytes that crossed the loopback device during each announced step."""
    sent: Counter[str] = Counter()

    def note(step: str) -> None:
        nonlocal last
        total = psutil.net_io_counters(pernic=True)["lo"].bytes_sent
        sent[last[0]] += total - last[1]
        last = step, total

    with distributed.LocalCluster(
        n_workers=count, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, silence_logs=40
    ) as cluster:
        with distributed.Client(cluster, set_as_default=False) as client:
            client.run(lambda: bool(importlib.import_module("cleartree.workflow.fit")))  # Not to be timed.
        last = "Connecting", psutil.net_io_counters(pernic=True)["lo"].bytes_sent
        start = time.perf_counter()
        with listening(note):
            cleartree.fit(path, "y", scheduler=cluster.scheduler_address, **options)
        note("")
        return time.perf_counter() - start, sent


def _measures(root: Path, rows: int, levels: dict[str, int], traffic: list[list[str]]) -> Iterator[list[str]]:
    # Below the full size the limit shrinks, so that the same tables are streamed.
    limit = min(2 * 10**9, max(rows * 40, 10**6))
    coded = {"categorical": list(levels), **_ONE_TREE}
    fifth = f"{rows // 5:,}"
    small, large = (run_fit(root / name, **coded, memory_limit=limit) for name in ("tenth", "all"))
    yield [
        f"Peak memory, {rows:,} admissions, limit {limit / 1e9:g} GB",
        f"{large.gigabytes:.2f} GB",
        f"{small.gigabytes:.2f} GB for a tenth",
    ]
    yield [
        f"Time, {rows:,} admissions against a tenth",
        f"{large.seconds / small.seconds:.1f}×",
        f"{large.seconds:.1f} s, {small.seconds:.1f} s",
    ]
    held = {}
    for name, folder, options in (
        ("admissions", "fifth", coded),
        ("admissions as text", "text", _ONE_TREE),
        ("dense", "dense", _ONE_TREE),
    ):
        held[name] = run_fit(root / folder, **options, memory_limit="1TB")
        streamed = run_fit(root / folder, **options, memory_limit=limit)
        if streamed.output != held[name].output:
            raise AssertionError(f"The streamed tree of {name} differs from the one grown in memory.")
        yield [
            f"Time, streamed against in memory, {fifth} {name}",
            f"{streamed.seconds / held[name].seconds:.2f}×",
            f"{streamed.seconds:.1f} s in {streamed.gigabytes:.2f} GB, "
            f"{held[name].seconds:.1f} s in {held[name].gigabytes:.2f} GB",
        ]
    (one, _), (two, sent) = (_on_workers(count, root / "fifth", coded) for count in (1, 2))
    traffic.extend([step, f"{size / 1e6:.2f}"] for step, size in sent.items())
    yield [
        f"Speed, two Dask workers against one, {fifth} admissions",
        f"{one / two:.2f}×",
        f"{two:.1f} s, {one:.1f} s",
    ]
    spark = float(run_python(_SPARK, root / "fifth", *levels.values()).output.splitlines()[-1])
    ours = held["admissions"].seconds
    yield [
        f"Speed against Spark, its start-up left out, {fifth} admissions",
        f"{spark / ours:.1f}×",
        f"{ours:.1f} s, {spark:.1f} s",
    ]


def run(shared: Path | None, rows: int = 50_000_000) -> None:
    traffic: list[list[str]] = []
    with tempfile.TemporaryDirectory() as folder:
        levels = _write_tables(load_workloads(shared), Path(folder), rows)
        print_table(
            ["Parquet to one tree of depth 10", "Result", "From"],
            _measures(Path(folder), rows, levels, traffic),
        )
    print_table(["Step on two Dask workers", "MB sent"], traffic)


if __name__ == "__main__":
    main_with_rows(run)
