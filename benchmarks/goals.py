"""Goals and costs on public tables with a rare outcome, against logistic regression."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import cleartree
from benchmarks.harness import main, on_every_core, print_table
from benchmarks.small import Source, load

TABLES = [
    Source("DAAG/headInjury", "clinically.important.brain.injury"),
    Source("DAAG/nassCDS", "dead", "weight injSeverity caseid"),
    Source("DAAG/mifem", "outcome"),
    Source("carData/CES11", "abortion", "id population weight"),
    Source("modeldata/lending_club", "Class"),
    Source("modeldata/wa_churn", "churn"),
    Source("carData/TitanicSurvival", "survived"),
    Source("MASS/birthwt", "low", "bwt"),
]
_MOST_ROWS = 10_000
Options = dict[str, object]
# Each gives the option, from the share of cases in the training rows.
GOALS: dict[str, Callable[[float], Options]] = {
    "`min_sensitivity=0.9`": lambda _: {"min_sensitivity": 0.9},
    "`min_specificity=0.9`": lambda _: {"min_specificity": 0.9},
    "`max_flagged=0.2`": lambda _: {"max_flagged": 0.2},
    "`min_precision`, twice the prevalence": lambda share: {"min_precision": 2 * share},
    "`costs`, the same for all cases as for all others": lambda share: {
        "costs": {"fn": 1 / share, "fp": 1 / (1 - share)}
    },
}


def ours(
    train: pd.DataFrame, test: pd.DataFrame, goal: Options, **options: object
) -> tuple[np.ndarray, float]:
    model = cleartree.fit(train, "y", test_size=0, n_jobs=1, **goal, **options).model
    with warnings.catch_warnings(action="ignore", category=cleartree.DataWarning):
        return model.predict(test) == 1, model.n_leaves


def logistic(train: pd.DataFrame, test: pd.DataFrame, goal: Options) -> tuple[np.ndarray, float]:
    """The cutoff is the best that meets the goal on the risks of five-fold cross-validation."""
    X, y = pd.get_dummies(pd.concat([train, test]).drop(columns="y"), dtype=float), train.y.to_numpy()
    model = make_pipeline(
        SimpleImputer(add_indicator=True), StandardScaler(), LogisticRegression(max_iter=500)
    )
    risk = model.fit(X[: len(y)], y).predict_proba(X[len(y) :])[:, 1]
    [(name, wanted)] = goal.items()
    if isinstance(wanted, dict):
        return risk >= wanted["fp"] / (wanted["fp"] + wanted["fn"]), np.nan
    unseen = cross_val_predict(model, X[: len(y)], y, method="predict_proba")[:, 1]
    order, flagged = np.argsort(-unseen), np.arange(1, len(y) + 1)
    found = np.cumsum(y[order])
    meets = {
        "min_sensitivity": found / y.sum() >= wanted,
        "min_specificity": 1 - (flagged - found) / (len(y) - y.sum()) >= wanted,
        "max_flagged": flagged / len(y) <= wanted,
        "min_precision": found / flagged >= wanted,
    }[name]
    steps = np.flatnonzero(meets) if meets.any() else [np.argmax(found / flagged)]
    return risk >= unseen[order][steps[0 if name == "min_sensitivity" else -1]], np.nan


LEARNERS = {"Tree": ours, "List": partial(ours, shape="list"), "Logistic regression": logistic}


def scores(goal: str, learner: str, source: Source) -> list[list[float]]:
    """For each of four folds."""
    table, found = load("classification", source, _MOST_ROWS), []
    for fold in range(4):
        train, test = table[table.index % 4 != fold], table[table.index % 4 == fold]
        flagged, leaves = LEARNERS[learner](train, test, GOALS[goal](train.y.mean()))
        is_case = test.y.to_numpy() == 1
        lift = is_case[flagged].mean() / train.y.mean() if flagged.any() else np.nan
        shares = flagged[is_case].mean(), 1 - flagged[~is_case].mean(), flagged.mean()
        found.append([*(100 * share for share in shares), lift, leaves])
    return found


def _rows() -> Iterator[list[str]]:
    for goal in GOALS:
        for learner in LEARNERS:
            *shares, lift, leaves = pd.DataFrame(
                np.vstack(on_every_core(partial(scores, goal, learner), TABLES))
            ).mean()
            size = "" if np.isnan(leaves) else f"{leaves:.1f}"
            yield [
                goal if learner == "Tree" else "",
                learner,
                *(f"{each:.1f}" for each in shares),
                f"{lift:.2f}",
                size,
            ]


def run(shared: Path | None) -> None:
    print_table(
        ["Goal", "Model", "Sensitivity", "Specificity", "Flagged", "Precision ÷ prevalence", "Leaves"],
        _rows(),
    )


if __name__ == "__main__":
    main(run, needs_shared=False)
