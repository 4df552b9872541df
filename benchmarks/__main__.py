"""Every table of docs/benchmarks.md, in its order. Without --shared, the topics that need no files."""

import subprocess
import sys
import time
from pathlib import Path

from benchmarks.harness import main

WITHOUT_FILES = ("speed", "cliffs", "admissions_file", "scale", "small", "goals")
ON_PUBLIC_TABLES = (
    *("accuracy", "search_suite", "search", "evidence", "coverage", "outcomes", "chaid"),
    *("report", "editing", "exports"),
)


def run(shared: Path | None) -> None:
    failed = []
    for topic in WITHOUT_FILES + ON_PUBLIC_TABLES if shared else WITHOUT_FILES:
        print(f"\n## benchmarks.{topic}", flush=True)
        # A process for each, so that no topic is timed among the threads and memory that another left.
        command, start = [sys.executable, "-m", f"benchmarks.{topic}"], time.perf_counter()
        if subprocess.call([*command, "--shared", shared] if shared else command):
            failed.append(topic)
        print(f"\nThat took {time.perf_counter() - start:.0f} s.", flush=True)
    if failed:
        sys.exit(f"These topics failed: {', '.join(failed)}.")


if __name__ == "__main__":
    main(run, needs_shared=False)
