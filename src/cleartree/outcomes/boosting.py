"""The ceiling: what scikit-learn's histogram gradient boosting predicts from a tree's encoded rows."""

import math
from dataclasses import dataclass

import numpy as np

from cleartree._support.arrays import Array
from cleartree.data.rows import Rows
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import columns_of

_MOST_LEVELS = 254  # scikit-learn takes 255, and the rest share one.
_ROWS_TO_STOP_EARLY = 2_000
_FEWEST_TO_HOLD_OUT = 20
# scikit-learn ignores a level with few rows, though in a table of totals each may hold many events.
_FEWEST_ROWS_FOR_LEVELS = 500


@dataclass(frozen=True, eq=False)
class BoostingProblem:
    training: Array  # A matrix of floats, as is `test`.
    test: Array
    weight: Array | None
    settings: dict[str, object]  # Keywords of either estimator.

    @staticmethod
    def of(tree: FittedTree, training: Rows, test: Rows, *, can_hold_out: bool = True) -> "BoostingProblem":
        columns = zip(
            tree.schema.features, columns_of(training.features), columns_of(test.features), strict=True
        )
        matrices, is_categorical = [], []
        for column, known, new in columns:
            if known is None or new is None:
                continue
            values = np.concatenate([known, new]).astype(float)
            if column.has_levels:
                values[values < 0] = np.nan
            if column.kind == "categorical":
                values = _by_rank(values, len(known))
            if len(np.unique(values[: len(known)])) > 1:
                matrices.append(values)
                is_categorical.append(column.kind == "categorical")
        matrix = np.column_stack(matrices or [np.zeros(len(training) + len(test))])
        # Rows that stop the boosting must be strangers to those that steer it.
        stops = can_hold_out and len(training) >= _ROWS_TO_STOP_EARLY and training.group is None
        settings: dict[str, object] = {
            "categorical_features": is_categorical or None,
            "early_stopping": stops,
            "learning_rate": 0.1 if stops else 0.05,
            "max_iter": 500 if stops else 100,
            "max_leaf_nodes": min(31, max(4, training.people // 100)),
            "min_samples_leaf": math.ceil(min(20, training.people / 20) * len(training) / training.people),
            "l2_regularization": 1.0,
            "random_state": tree.training.seed % 2**32,
        }
        weight = training.total_weight
        if weight is not None:
            weight = weight / weight.max()
            weight *= training.people / weight.sum()
        return BoostingProblem(matrix[: len(training)], matrix[len(training) :], weight, settings)


def _by_rank(codes: Array, known: int) -> Array:
    """Levels numbered from the commonest among the first `known`, with the rarest merged."""
    present = ~np.isnan(codes)
    levels = codes[present].astype(np.intp)
    counts = np.bincount(levels[: present[:known].sum()], minlength=levels.max(initial=0) + 1)
    codes[present] = np.minimum(np.argsort(np.argsort(-counts, kind="stable")), _MOST_LEVELS)[levels]
    return codes


def boosted_classes(tree: FittedTree, training: Rows, test: Rows) -> Array:
    from sklearn.ensemble import HistGradientBoostingClassifier

    present, counts = np.unique(training.target, return_counts=True)
    value = np.zeros((len(test), len(tree.schema.target.classes)))
    if len(present) == 1:
        value[:, present] = 1
        return value
    problem = BoostingProblem.of(tree, training, test, can_hold_out=counts.min() >= _FEWEST_TO_HOLD_OUT)
    weight, factors = problem.weight, tree.training.class_weights
    if factors:
        weight = np.array(factors)[training.target] * (1.0 if weight is None else weight)
    ensemble = HistGradientBoostingClassifier(**problem.settings)
    value[:, present] = ensemble.fit(problem.training, training.target, weight).predict_proba(problem.test)
    return value


def boosted_amounts(tree: FittedTree, training: Rows, test: Rows) -> Array:
    from sklearn.ensemble import HistGradientBoostingRegressor

    problem = BoostingProblem.of(tree, training, test)
    # scikit-learn keeps gradients as float32 and stops by an absolute tolerance.
    centre, scale = training.target.mean(), training.target.std() or 1.0
    ensemble = HistGradientBoostingRegressor(**problem.settings)
    ensemble.fit(problem.training, (training.target - centre) / scale, problem.weight)
    return np.asarray(centre + scale * ensemble.predict(problem.test)[:, None])


def boosted_rates(tree: FittedTree, training: Rows, test: Rows) -> Array:
    from sklearn.ensemble import HistGradientBoostingRegressor

    problem, (events, exposure) = BoostingProblem.of(tree, training, test), training.target.T
    # In units of events, which is the scale that the ensemble's regularisation suits.
    overall = events.sum() / exposure.sum()
    weight = exposure * overall * (1 if problem.weight is None else problem.weight)
    if len(training) < _FEWEST_ROWS_FOR_LEVELS:
        problem.settings["categorical_features"] = None
    ensemble = HistGradientBoostingRegressor(loss="poisson", **problem.settings)
    ensemble.fit(problem.training, events / exposure / overall, weight)
    return np.asarray(overall * ensemble.predict(problem.test)[:, None])
