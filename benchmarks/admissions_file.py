"""From a CSV of admissions to a pruned, evaluated tree, against the time pandas takes to read it."""

import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from benchmarks.harness import load_workloads, print_table
from benchmarks.jobs import main_with_rows, run_python

_READ = """import sys, time, pandas
start = time.perf_counter()
pandas.read_csv(sys.argv[1])
print(time.perf_counter() - start)"""
_COMMAND = """import cleartree.cli
try:
    cleartree.cli.main()
except SystemExit as end:
    assert not end.code"""


def run(shared: Path | None, rows: int = 2_000_000) -> None:
    frame, label = load_workloads(shared).admissions(rows)
    table = pa.table(frame.astype("int32").assign(y=label))
    coded = ["--categorical", ",".join(frame)]
    if shared:
        coded = ["--codebook", str(shared / "data/teds/codebook_2020.csv")]
    lines = []
    with tempfile.TemporaryDirectory() as folder:
        for size in (rows // 10, rows // 2, rows):
            pyarrow.csv.write_csv(table.slice(0, size), path := f"{folder}/admissions.csv")
            command = ["fit", path, "--target", "y", "--na", "-9", *coded]
            turns = [
                (float(run_python(_READ, path).output), run_python(_COMMAND, *command)) for _ in range(3)
            ]
            reading, (seconds, gigabytes, _) = map(min, zip(*turns, strict=True))
            lines.append(
                [
                    f"{size:,}",
                    f"{seconds:.1f} s",
                    f"{reading:.1f} s",
                    f"{seconds / reading:.1f}×",
                    f"{gigabytes:.2f} GB",
                ]
            )
    print_table(["Rows", "`cleartree fit`", "`pandas.read_csv` alone", "Ratio", "Peak memory"], lines)


if __name__ == "__main__":
    main_with_rows(run)
