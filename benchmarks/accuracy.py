"""Test scores on the suite of 30 public tables, and the checks on pruning. Only the last row is a timing."""

import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import cleartree
from benchmarks.harness import best_time, load_shared, main, on_every_core, print_table, problems


class Score(NamedTuple):
    table: str
    task: str
    points: float
    leaves: float
    brier_skill: float
    roc_area: float  # For two classes.


def _risk_scores(model: cleartree.Model, problem: Any, train: Any, test: Any) -> tuple[float, float]:
    """Brier skill over the training rows' class shares, in points, and the ROC area."""
    if problem.task != "classification":
        return np.nan, np.nan
    is_class = problem.y[:, None] == np.array(model.classes).astype(str)
    risks, actual = model.predict_proba(problem.X[test]), is_class[test]
    skill = 1 - np.square(actual - risks).sum() / np.square(actual - is_class[train].mean(axis=0)).sum()
    return 100 * skill, roc_auc_score(actual[:, 1], risks[:, 1]) if len(model.classes) == 2 else np.nan


def _table_score(shared: Path, at: int, by_own_score: bool, options: dict[str, Any]) -> Score:
    problem = problems(shared)[at]
    settings = {"task": problem.task, "test_size": 0, "n_jobs": 1, **options}
    if by_own_score:
        settings["objective"] = own_objective(problem)
    by_fold = []
    for train, test in problem.folds():
        table = problem.X[train].assign(the_target=problem.y[train])
        model = cleartree.fit(table, "the_target", **settings).model
        with warnings.catch_warnings(action="ignore", category=cleartree.DataWarning):
            points = problem.score(test, model.predict(problem.X[test]))
            by_fold.append((points, model.n_leaves, *_risk_scores(model, problem, train, test)))
    return Score(problem.name, problem.task, *np.mean(by_fold, axis=0).tolist())


def own_objective(problem: Any) -> str:
    return "accuracy" if problem.task == "classification" else "squared_error"


def suite_scores(shared: Path, *, by_own_score: bool = False, **options: Any) -> list[Score]:
    """Each table's mean over the suite's five folds, with one setting for all tables.

    `by_own_score` prunes by the score that is reported, as the peers were tuned.
    """
    score = partial(_table_score, shared, by_own_score=by_own_score, options=options)
    return on_every_core(score, range(len(problems(shared))))


def summary(scores: list[Score]) -> Iterator[str]:
    """Mean accuracy, geometric mean of leaves, and the same for R squared."""
    for task in ("classification", "regression"):
        own = [score for score in scores if score.task == task]
        yield f"{np.mean([score.points for score in own]):.2f}"
        yield f"{np.exp(np.mean(np.log([score.leaves for score in own]))):.1f}"


def risk_summary(scores: list[Score]) -> Iterator[str]:
    """Mean Brier skill, mean ROC area, and the table with the least ROC area."""
    ranked = sorted((score.roc_area, score.table) for score in scores if not np.isnan(score.roc_area))
    yield f"{np.nanmean([score.brier_skill for score in scores]):.1f}"
    yield f"{np.mean([area for area, _ in ranked]):.3f}"
    yield f"{ranked[0][0]:.3f}, `{ranked[0][1]}`"


def single_leaves_on_noise(weight_spread: float, fits: int = 100) -> int:
    """Two classes and amounts in turn, on 100 to 4,000 rows with lognormal weights."""

    def leaves(seed: int) -> int:
        random = np.random.default_rng(seed)
        rows = (100, 400, 1000, 2000, 4000)[seed % 5]
        table = pd.DataFrame(random.normal(size=(rows, 10))).add_prefix("x")
        table["y"] = random.normal(size=rows) if seed % 2 else random.integers(2, size=rows)
        table["w"] = random.lognormal(sigma=weight_spread, size=rows)
        return cleartree.fit(table, "y", weight="w", test_size=0).model.n_leaves

    return on_every_core(leaves, range(fits)).count(1)


def growths_per_pruning(shared: Path) -> float:
    X, y, _ = load_shared(shared, "workloads").dense(100_000)
    grown, pruned = (
        best_time(lambda prune=prune: cleartree.DecisionTreeClassifier(prune=prune, cv=10).fit(X, y))
        for prune in ("none", "best")
    )
    return pruned / grown


def run(shared: Path) -> None:
    settings = {
        "The defaults": {},
        '`search="greedy"`': {"search": "greedy"},
        '`prune="1se"`': {"prune": "1se"},
        '`prune="best"`': {"prune": "best"},
        '`prune="best"`, by accuracy': {"prune": "best", "by_own_score": True},
    }
    scored = ((name, suite_scores(shared, **options)) for name, options in settings.items())
    print_table(
        ["Options", "Accuracy", "Leaves", "R²", "Leaves", "Brier skill", "ROC area", "The least ROC area"],
        ([name, *summary(scores), *risk_summary(scores)] for name, scores in scored),
    )
    print_table(
        ["Check", "Result"],
        [
            *(
                [f"Pure noise, {weights}: fits of 100 that give one leaf", single_leaves_on_noise(spread)]
                for spread, weights in enumerate(("even weights", "lognormal weights, σ = 1", "σ = 2"))
            ),
            ["Ten-fold pruning of `dense(1e5)`, in single growths", f"{growths_per_pruning(shared):.1f}"],
        ],
    )


if __name__ == "__main__":
    main(run)
