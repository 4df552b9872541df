"""How often CHAID splits pure noise, and its time beside the CHAID package's, which must be installed."""

import time
import warnings
from collections.abc import Callable
from pathlib import Path

import pandas as pd

import cleartree
from benchmarks.harness import main, print_table
from tests.learn.noise import DESIGNS, split_rate

TABLES = 500


def cpu_time(job: Callable[[], object]) -> float:
    times = []
    for _ in range(5):
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return min(times)


def times(name: str, table: pd.DataFrame, target: str) -> list[str]:
    """Both are given the same frame and limits. Only `fit` also types the columns and looks for leaks."""
    import CHAID

    columns = [column for column in table if column != target]
    kinds, limits = (
        dict.fromkeys(columns, "nominal"),
        {"min_parent_node_size": 100, "min_child_node_size": 50},
    )

    def theirs() -> int:
        tree = CHAID.Tree.from_pandas_df(table, kinds, target, max_depth=3, **limits)
        return sum(node.is_terminal for node in tree)

    def ours() -> int:
        options = {"categorical": columns, "test_size": 0, "n_jobs": 1}
        return cleartree.fit(table, target, algorithm="chaid", **options).model.n_leaves

    own, other = cpu_time(ours), cpu_time(theirs)
    return [name, f"{own:.2f} s, {ours()} leaves", f"{other:.2f} s, {theirs()} leaves", f"{other / own:.0f}"]


def run(shared: Path) -> None:
    warnings.simplefilter("ignore")
    codes = pd.read_parquet(shared / "data" / "teds" / "tedsa_2020_174k.parquet")
    text = codes.map("code {}".format).astype(object)
    rows = [times("2020 admissions, as codes", codes, "SUB1"), times("The same, as text", text, "SUB1")]
    print_table(["Table", "cleartree", "CHAID package", "Ratio"], rows)

    outcomes = ("two classes", "three classes", "an amount")
    rates = ([name, *(f"{split_rate(name, each, TABLES):.1%}" for each in outcomes)] for name in DESIGNS)
    print_table(["Noise", *outcomes], rates)


if __name__ == "__main__":
    main(run)
