"""A fitted scikit-learn tree as one of ours, with the same predictions."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, DataWarning
from cleartree.data.notation import spell_number
from cleartree.outcomes.registry import ALIASES
from cleartree.tree.column import Column
from cleartree.tree.file.checks import check_tree
from cleartree.tree.file.values import Damage
from cleartree.tree.fitted import FittedTree, Training
from cleartree.tree.nodes import LEAF, Nodes, Stop
from cleartree.tree.schema import Schema, Target


def from_sklearn(estimator: Any) -> FittedTree:
    """Nodes keep their numbers unless the tree was grown best first, which does not number in preorder."""
    if isinstance(own := getattr(estimator, "_fitted", None), FittedTree):  # One of our own estimators.
        return own
    source = _checked_tree(estimator)
    order = _preorder(source.children_left.tolist(), source.children_right.tolist())
    number, count = np.argsort(order).astype(np.int32), len(order)
    leaf = source.children_left[order] < 0
    left, right = (
        np.where(leaf, LEAF, number[c[order]]) for c in (source.children_left, source.children_right)
    )
    rows, weight = source.n_node_samples[order].astype(np.int64), source.weighted_n_node_samples[order]
    values = [source.value[order, place, :width] for place, width in enumerate(source.n_classes)]
    value, impurity = np.hstack(values), np.maximum(source.impurity[order], 0)
    threshold = np.where(leaf, np.nan, _float32_boundary(source.threshold[order]))
    missing_left = ~leaf & (source.missing_go_to_left[order] != 0)
    # Missing values follow the larger child unless training had some.
    saw_missing = ~leaf & (np.isinf(threshold) | (missing_left != (rows[left] > rows[right])))
    criterion = ALIASES.get(estimator.criterion, str(estimator.criterion))
    targets = _targets(estimator)
    classify, alone = bool(targets[0].classes), len(targets) == 1
    deviation = np.full(count if alone else (count, len(targets)), 0.0 if classify else np.nan)
    if alone and criterion == "squared_error":  # Other trees do not keep it.
        deviation = np.sqrt(impurity)
    nodes = Nodes(
        left=left,
        right=right,
        feature=np.where(leaf, LEAF, source.feature[order]).astype(np.int32),
        threshold=threshold,
        missing_left=missing_left,
        saw_missing=saw_missing,
        others_left=np.zeros(count, bool),
        level_start=np.zeros(count + 1, np.int64),
        level_codes=np.zeros(0, np.int32),
        rows=rows,
        weight=weight,
        counts=np.zeros((count, 0), np.int64),
        observed=value,
        value=value,
        deviation=deviation,
        impurity=impurity,
        stop=np.where(leaf & (impurity == 0), Stop.PURE, Stop.NONE).astype(np.int8),
    )
    if classify:
        nodes = replace(nodes, counts=np.hstack([_class_counts(replace(nodes, value=v)) for v in values]))
    names = getattr(estimator, "feature_names_in_", None)
    had_missing = set(nodes.feature[saw_missing].tolist())
    columns = [
        Column(f"x{i}" if names is None else str(names[i]), had_missing=i in had_missing)
        for i in range(source.n_features)
    ]
    training = Training(criterion, weighted=bool((weight != rows).any()))
    tree = FittedTree(
        nodes, Schema(tuple(columns), Target.of_all(targets), named=names is not None), training
    )
    try:
        check_tree(tree)
    except Damage as error:
        raise DataError(f"This scikit-learn tree cannot be converted: {error}.") from error
    return tree


def _checked_tree(estimator: Any) -> Any:
    from sklearn.tree import BaseDecisionTree

    if not isinstance(estimator, BaseDecisionTree):
        raise DataError(
            f"from_sklearn takes a scikit-learn decision tree, and this is a {type(estimator).__name__}. "
            "From a pipeline, search or forest, pass the tree inside it."
        )
    if not hasattr(estimator, "tree_"):
        raise DataError("This scikit-learn tree is not fitted yet. Call its `fit` first.")
    if np.any(getattr(estimator, "is_categorical_", None)):
        raise DataError("This scikit-learn tree has categorical splits, which cannot be converted.")
    return estimator.tree_


def _preorder(left: list[int], right: list[int]) -> Array:
    order, pending = [], [0]
    while pending:
        order.append(node := pending.pop())
        if left[node] >= 0:
            pending += [right[node], left[node]]
    return np.array(order)


def _float32_boundary(threshold: Array) -> Array:
    """The largest double that is still at most the threshold once it is rounded to float32."""
    with np.errstate(over="ignore"):
        nearest = threshold.astype(np.float32)
        below = np.where(nearest > threshold, np.nextafter(nearest, np.float32(-np.inf)), nearest)
        halfway = below.astype(float) / 2 + np.nextafter(below, np.float32(np.inf)).astype(float) / 2
    return np.asarray(np.where(halfway.astype(np.float32) == below, halfway, np.nextafter(halfway, -np.inf)))


def _targets(estimator: Any) -> list[Target]:
    count = estimator.n_outputs_
    names = ["target"] if count == 1 else [f"target{place}" for place in range(count)]
    if not hasattr(estimator, "classes_"):
        return [Target(Column(name)) for name in names]
    return list(map(_class_target, names, [estimator.classes_] if count == 1 else estimator.classes_))


def _class_target(name: str, labels: Array) -> Target:
    classes = tuple(label.item() if isinstance(label, np.generic) else label for label in labels)
    if isinstance(classes[0], bool):
        column = Column(name, "categorical", "boolean", tuple(str(label).lower() for label in classes))
    elif isinstance(classes[0], int | float):
        column = Column(name, "categorical", "number", tuple(map(spell_number, classes)))
    else:
        column = Column(name, "categorical", "text", tuple(map(str, classes)))
    positive = 1 if len(classes) == 2 else None  # scikit-learn's own convention
    return Target(column, classes, column.levels, tuple(range(len(classes))), positive=positive)


def _class_counts(nodes: Nodes) -> Array:
    """scikit-learn keeps weighted shares and not counts. With a weight for each class, they can be undone."""
    weighted, rows = (nodes.value * nodes.weight[:, None])[nodes.leaves], nodes.rows[nodes.leaves]
    counts = weighted
    if (nodes.weight != nodes.rows).any():
        counts = weighted * np.linalg.lstsq(weighted, rows, rcond=None)[0]
    whole = np.rint(counts)
    if np.abs(counts - whole).max() > 1e-4 or whole.min() < 0 or (whole.sum(axis=1) != rows).any():
        warnings.warn(
            "scikit-learn kept no row counts by class for this tree, so they are estimated from its shares. "
            "Predictions are not affected.",
            DataWarning,
            stacklevel=5,
        )
        # Rounding the running total keeps each leaf's sum.
        running = np.rint(np.cumsum(nodes.value[nodes.leaves], axis=1) * rows[:, None])
        whole = np.diff(running, axis=1, prepend=0)
    at_leaves = np.zeros(nodes.value.shape, np.int64)
    at_leaves[nodes.leaves] = whole
    return nodes.add_up(at_leaves)
