"""Small trees on the suite of 30 public tables: `search="auto"` against greedy growth."""

from collections.abc import Iterator
from pathlib import Path
from statistics import median

import cleartree
from benchmarks.accuracy import own_objective, suite_scores, summary
from benchmarks.harness import best_time, main, print_table, problems


def median_seconds(shared: Path, leaves: int) -> float:
    """Of one fit of each table's first fold, on every core."""

    def seconds(problem: object) -> float:
        train, _ = next(problem.folds())
        table = problem.X[train].assign(the_target=problem.y[train])
        options = {"task": problem.task, "objective": own_objective(problem), "max_leaf_nodes": leaves}
        return best_time(
            lambda: cleartree.fit(table, "the_target", search="auto", prune="best", test_size=0, **options), 1
        )

    return median(map(seconds, problems(shared)))


def rows(shared: Path, leaves: int) -> Iterator[list[object]]:
    options = {"by_own_score": True, "max_leaf_nodes": leaves, "prune": "best"}
    greedy = suite_scores(shared, search="greedy", **options)
    yield [leaves, "greedy", *summary(greedy), "", ""]
    auto = suite_scores(shared, **options)
    gain, table = min(
        (ours.points - theirs.points, ours.table) for ours, theirs in zip(auto, greedy, strict=True)
    )
    yield [
        leaves,
        "auto",
        *summary(auto),
        f"{gain:+.2f}, `{table}`",
        f"{median_seconds(shared, leaves):.1f} s",
    ]


def run(shared: Path) -> None:
    header = [
        "Most leaves",
        "`search`",
        "Accuracy",
        "Leaves",
        "R²",
        "Leaves",
        "Worst against greedy",
        "Median time",
    ]
    print_table(header, (row for leaves in (8, 16) for row in rows(shared, leaves)))


if __name__ == "__main__":
    main(run)
