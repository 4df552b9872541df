"""The ceiling: what scikit-learn's histogram gradient boosting predicts from a tree's encoded rows."""

import math
from dataclasses import replace

import numpy as np

from cleartree._support.arrays import Array
from cleartree.data.rows import Rows, mass_of
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import columns_of

_MOST_LEVELS = 254  # scikit-learn takes 255, and the rest share one.
_ROWS_TO_STOP_EARLY = 2_000
_FEWEST_TO_HOLD_OUT = 20
# scikit-learn ignores a level with few rows, though in a table of totals each may hold many events.
_FEWEST_ROWS_FOR_LEVELS = 500


def boosted_classes(tree: FittedTree, training: Rows, test: Rows) -> Array:
    present, value = np.unique(training.target), np.zeros((len(test), len(tree.schema.target.classes)))
    factors = np.array(tree.training.class_weights)[training.target] if tree.training.class_weights else None
    value[:, present] = _boosted(tree, training, test, "log_loss", factors) if len(present) > 1 else 1
    return value


def boosted_amounts(tree: FittedTree, training: Rows, test: Rows) -> Array:
    # scikit-learn keeps gradients as float32 and stops by an absolute tolerance.
    centre, scale = training.target.mean(), training.target.std() or 1.0
    standard = replace(training, target=(training.target - centre) / scale)
    return np.asarray(centre + scale * _boosted(tree, standard, test, "squared_error"))


def boosted_rates(tree: FittedTree, training: Rows, test: Rows) -> Array:
    # In units of events, which is the scale that the ensemble's regularisation suits.
    events, exposure = training.target.T
    overall = events.sum() / exposure.sum()
    relative = replace(training, target=events / exposure / overall)
    return np.asarray(overall * _boosted(tree, relative, test, "poisson", exposure * overall))


def _boosted(tree: FittedTree, training: Rows, test: Rows, loss: str, weight: Array | None = None) -> Array:
    """By test row, and then as a node's value. `weight` multiplies the rows' own."""
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    (matrix, is_categorical), known, people = _as_matrix(tree, training, test), len(training), training.people
    # Rows that stop the boosting must be strangers to those that steer it.
    stops = known >= _ROWS_TO_STOP_EARLY and training.group is None
    if are_classes := loss == "log_loss":
        stops &= bool(np.unique(training.target, return_counts=True)[1].min() >= _FEWEST_TO_HOLD_OUT)
    has_levels = any(is_categorical) and (loss != "poisson" or known >= _FEWEST_ROWS_FOR_LEVELS)
    ensemble = (HistGradientBoostingClassifier if are_classes else HistGradientBoostingRegressor)(
        loss=loss,
        categorical_features=is_categorical if has_levels else None,
        early_stopping=stops,
        learning_rate=0.1 if stops else 0.05,
        max_iter=500 if stops else 100,
        max_leaf_nodes=min(31, max(4, people // 100)),
        min_samples_leaf=math.ceil(min(20, people / 20) * known / people),
        l2_regularization=1.0,
        random_state=tree.training.seed % 2**32,
    )
    if training.total_weight is not None:
        own = mass_of(training) / mass_of(training).max()
        weight = own * (people / own.sum()) * (1 if weight is None else weight)
    ensemble.fit(matrix[:known], training.target, weight)
    predict = ensemble.predict_proba if are_classes else ensemble.predict
    return np.asarray(predict(matrix[known:])).reshape(len(test), -1)


def _as_matrix(tree: FittedTree, training: Rows, test: Rows) -> tuple[Array, list[bool]]:
    """The columns that vary as floats, with the test rows last, and which of them are categorical."""
    kept, is_categorical = [], []
    columns = zip(tree.schema.features, columns_of(training.features), columns_of(test.features), strict=True)
    for column, known, new in columns:
        if known is None or new is None:
            continue
        values = np.concatenate([known, new])
        if column.kind == "categorical":
            values = by_rank(values, _MOST_LEVELS, len(known))
        if column.has_levels:
            values = np.where(values < 0, np.nan, values)
        if len(np.unique(values[: len(known)])) > 1:
            kept.append(values.astype(float))
            is_categorical.append(column.kind == "categorical")
    return np.column_stack(kept or [np.zeros(len(training) + len(test))]), is_categorical


def by_rank(codes: Array, most: int, known: int | None = None) -> Array:
    """Levels numbered from the commonest in the first `known`, with the rarest merged, or -1 if missing."""
    levels = np.maximum(codes, 0).astype(np.intp)
    counts = np.bincount(levels[:known][codes[:known] >= 0], minlength=levels.max() + 1)
    return np.where(codes < 0, -1, np.minimum(np.argsort(np.argsort(-counts, kind="stable")), most)[levels])
