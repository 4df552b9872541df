"""The tree as a fitted scikit-learn tree, for tools that insist on one."""

import warnings
from typing import Any

import numpy as np
from sklearn.tree import BaseDecisionTree, DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.tree._tree import NODE_DTYPE, TREE_UNDEFINED, Tree

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, DataWarning
from cleartree.export.float32 import narrow_thresholds
from cleartree.export.questions import Question, Questions, outputs_of
from cleartree.tree.fitted import FittedTree

_CRITERIA = ("gini", "entropy", "log_loss", "squared_error", "absolute_error", "poisson")
_WAY_OUT = "Export to Python, ONNX, PMML or SQL, which can."


def to_sklearn(tree: FittedTree) -> BaseDecisionTree:
    """Nodes keep their numbers. Unused text columns are left out, as scikit-learn would refuse them."""
    records, obstacles = node_records(tree)
    if obstacles:
        raise DataError(f"{next(iter(obstacles.values()))} {_WAY_OUT}")
    if doubt := narrow_thresholds(tree, records):
        warnings.warn(doubt, DataWarning, stacklevel=3)
    schema, splits = tree.schema, ~tree.nodes.is_leaf
    kept = [i for i, column in enumerate(schema.features) if column.storage != "text" or not schema.named]
    records["feature"][splits] = np.searchsorted(kept, records["feature"][splits])
    estimator = namesake(tree, records, len(kept))
    if schema.named:
        estimator.feature_names_in_ = np.array([schema.features[i].name for i in kept], object)
    return estimator


def node_records(tree: FittedTree) -> tuple[Array, dict[int, str]]:
    """The nodes as scikit-learn holds them, and for each split that it cannot hold, a sentence on why."""
    nodes = tree.nodes
    records = np.zeros(len(nodes), NODE_DTYPE)
    records["left_child"], records["right_child"] = nodes.left, nodes.right
    records["feature"] = np.where(nodes.is_leaf, TREE_UNDEFINED, nodes.feature)
    records["threshold"] = np.where(nodes.is_leaf, TREE_UNDEFINED, nodes.threshold)
    records["missing_go_to_left"] = nodes.missing_left
    records["impurity"] = nodes.impurity
    records["n_node_samples"], records["weighted_n_node_samples"] = nodes.rows, nodes.weight

    questions, obstacles = Questions(tree), {}
    unusual = [
        feature
        for feature, field in questions.fields.items()
        if field.column.has_levels or field.markers or field.ranges
    ]
    for node in np.flatnonzero(np.isin(nodes.feature, unusual)).tolist():
        left, right = questions.at(node)
        if obstacle := _obstacle(left):
            obstacles[node] = obstacle
        elif left.test in ("in", "not in"):
            low, high = (left, right) if left.passes(False) else (right, left)
            # True and false always part at a split that training made, so one cut serves.
            records["threshold"][node] = 0.5 if high.passes(True) else np.inf
            records["left_child"][node], records["right_child"][node] = low.child, high.child
            records["missing_go_to_left"][node] = low.or_missing
    return records, obstacles


def namesake(tree: FittedTree, records: Array, features: int) -> BaseDecisionTree:
    """One of scikit-learn's estimators, with these splits and the tree's answers."""
    predictions = outputs_of(tree).predictions
    classes = [np.array(each.classes) for each in predictions if each.classes]
    for each, labels in zip(predictions, classes, strict=False):
        if (each.values != labels[each.probabilities.argmax(axis=1)])[tree.nodes.leaves].any():
            raise DataError(
                "A scikit-learn tree predicts the likeliest class, and cannot hold this model's cutoff or "
                f"costs. {_WAY_OUT}"
            )
    estimator = DecisionTreeClassifier() if classes else DecisionTreeRegressor()
    if tree.training.criterion in _CRITERIA:
        estimator.criterion = tree.training.criterion
    estimator.n_features_in_ = estimator.max_features_ = features
    estimator.n_outputs_ = len(predictions)
    if classes:
        set_classes(estimator, classes)
    estimator.tree_ = filled(Tree, tree, records, features)
    return estimator


def set_classes(estimator: Any, classes: list[Array]) -> None:
    """scikit-learn has an entry for each target only where there are several."""
    counts = np.array([len(labels) for labels in classes], np.intp)
    alone = len(classes) == 1
    estimator.classes_, estimator.n_classes_ = (classes[0], counts[0]) if alone else (classes, counts)


def filled(kind: type[Tree], tree: FittedTree, records: Array, features: int) -> Tree:
    """A `Tree`, or an instance of a subclass."""
    predictions = outputs_of(tree).predictions
    blocks = [each.probabilities if each.classes else each.values[:, None] for each in predictions]
    widths = np.array([block.shape[1] for block in blocks], np.intp)
    values = np.zeros((len(records), len(blocks), widths.max()))
    for place, block in enumerate(blocks):
        values[:, place, : block.shape[1]] = block
    structure, depth = kind(features, widths, len(blocks)), len(tree.nodes.tiers) - 1
    structure.__setstate__(
        {"max_depth": depth, "node_count": len(records), "nodes": records, "values": values}
    )
    return structure


def _obstacle(question: Question) -> str:
    field = question.field
    if field.storage == "text" or (question.test in ("in", "not in") and field.storage != "boolean"):
        return (
            f"A scikit-learn tree only cuts numbers, and cannot split the categorical column {field.name!r} "
            "by its levels."
        )
    if strays := [*question.stray_markers, *(f"{low:g} to {high:g}" for low, high in question.stray_ranges)]:
        return f"A scikit-learn tree cannot treat {strays[0]} in {field.name!r} as missing."
    return ""
