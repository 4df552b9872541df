"""Our tree as one of scikit-learn's, for tools that insist on one, and theirs as one of ours."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sklearn.tree import BaseDecisionTree, DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.tree._tree import NODE_DTYPE, TREE_UNDEFINED, Tree

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, DataWarning
from cleartree.data.raw import spell
from cleartree.export.questions import Branch, Questions
from cleartree.learn.assembly import shape_of
from cleartree.outcomes.outputs import Outputs
from cleartree.outcomes.registry import ALIASES
from cleartree.tree.checks import Damage, check_tree
from cleartree.tree.column import Column, Storage
from cleartree.tree.fitted import FittedTree, Training
from cleartree.tree.nodes import Features, Nodes, SparseFeatures, Stop, summed_up
from cleartree.tree.question import Fork
from cleartree.tree.schema import Schema, Target

_CRITERIA = ("gini", "entropy", "log_loss", "squared_error", "absolute_error", "poisson")
_WAY_OUT = "Export to Python, ONNX, PMML or SQL, which can."
# Since 1.10, scikit-learn marks each node as a leaf (-1), a cut (0) or a split by category (1). Its drawing
# functions and shap ignore the mark and would misread the third kind, so a split by levels is still refused.
MARKS_SPLITS = "split_kind" in NODE_DTYPE.names
_NOTE = "float32_columns"
_SAMPLED_ROWS = 64


def to_sklearn(tree: FittedTree) -> BaseDecisionTree:
    """Nodes keep their numbers. Unused text columns are left out, as scikit-learn would refuse them."""
    records, refusals = node_records(tree)
    if refusals:
        raise DataError(f"{next(iter(refusals.values()))} {_WAY_OUT}")
    if warning := narrow_thresholds(tree, records):
        warnings.warn(warning, DataWarning, stacklevel=3)
    schema, splits = tree.schema, ~tree.nodes.is_leaf
    kept = [i for i, column in enumerate(schema.features) if column.storage != "text" or not schema.named]
    records["feature"][splits] = np.searchsorted(kept, records["feature"][splits])
    estimator = estimator_with(tree, records, len(kept))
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
    if MARKS_SPLITS:
        records["split_kind"] = np.where(nodes.is_leaf, -1, 0)

    questions, refusals = Questions(tree), {}
    unusual = [at for at, f in questions.fields.items() if f.column.has_levels or f.markers or f.ranges]
    for node in np.flatnonzero(np.isin(nodes.feature, unusual)).tolist():
        left, right = questions.at(node)
        if refusal := _refusal(left):
            refusals[node] = refusal
        elif left.test in ("in", "not in"):
            low, high = (left, right) if left.passes(False) else (right, left)
            # True and false always part at a split that training made, so one cut serves.
            records["threshold"][node] = 0.5 if high.passes(True) else np.inf
            records["left_child"][node], records["right_child"][node] = low.child, high.child
            records["missing_go_to_left"][node] = low.or_missing
    return records, refusals


def estimator_with(tree: FittedTree, records: Array, features: int) -> BaseDecisionTree:
    """One of scikit-learn's estimators, with these splits and the tree's answers."""
    predictions = Outputs(tree).predictions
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
    estimator.n_outputs_, estimator.is_categorical_ = len(predictions), None
    if classes:
        set_classes(estimator, classes)
    estimator.tree_ = tree_with(Tree, tree, records, features)
    return estimator


def set_classes(estimator: BaseDecisionTree, classes: list[Array]) -> None:
    """scikit-learn has an entry for each target only where there are several."""
    counts = np.array([len(labels) for labels in classes], np.intp)
    alone = len(classes) == 1
    estimator.classes_, estimator.n_classes_ = (classes[0], counts[0]) if alone else (classes, counts)


def tree_with(kind: type[Tree], tree: FittedTree, records: Array, features: int) -> Tree:
    """A `Tree`, or an instance of a subclass, with these splits and the tree's answers."""
    predictions = Outputs(tree).predictions
    blocks = [each.probabilities if each.classes else each.values[:, None] for each in predictions]
    widths = np.array([block.shape[1] for block in blocks], np.intp)
    values = np.zeros((len(records), len(blocks), widths.max()))
    for place, block in enumerate(blocks):
        values[:, place, : block.shape[1]] = block
    categories = [np.full(features, -1, np.intp)] if MARKS_SPLITS else []  # No column has any.
    structure, depth = kind(features, widths, len(blocks), *categories), len(tree.nodes.tiers) - 1
    structure.__setstate__(
        {"max_depth": depth, "node_count": len(records), "nodes": records, "values": values}
    )
    return structure


def _refusal(question: Branch) -> str:
    field = question.field
    if field.storage == "text" or (question.test in ("in", "not in") and field.storage != "boolean"):
        return (
            f"A scikit-learn tree only cuts numbers, and cannot split the categorical column {field.name!r} "
            "by its levels."
        )
    if strays := [*question.stray_markers, *(f"{low:g} to {high:g}" for low, high in question.stray_ranges)]:
        return f"A scikit-learn tree cannot treat {strays[0]} in {field.name!r} as missing."
    return ""


# scikit-learn's trees narrow each row to float32 before they compare it, and so do the tools around them.


def with_float32_noted(tree: FittedTree, features: Features, rows: int) -> FittedTree:
    """Note the columns that were float32 at some time, in which 0.15 is already held as 0.150000006."""
    every = slice(None, None, max(1, rows // _SAMPLED_ROWS))
    if isinstance(features, np.ndarray):
        were = _were_float32(features[every]).any(axis=0)
    elif isinstance(features, SparseFeatures):
        sample = features.take(every)
        were = sample.columns_with(_were_float32(sample.values)) | (sample.values.dtype == np.float32)
    else:
        were = _columns_were_float32(features, every)
    return replace(tree, training=tree.training.with_notes(**{_NOTE: (*np.flatnonzero(were).tolist(),)}))


def _columns_were_float32(columns: Sequence[Array | None], every: slice) -> Array:
    were = np.array([column is not None and column.dtype == np.float32 for column in columns])
    doubles = {at: c[every] for at, c in enumerate(columns) if c is not None and c.dtype == np.float64}
    if doubles:  # One call for them all, as each costs more than a small column's part of a fit.
        were[list(doubles)] = _were_float32(np.array(list(doubles.values()))).any(axis=1)
    return were


def _were_float32(values: Array) -> Array:
    if values.dtype != np.float64:
        return np.full(values.shape, values.dtype == np.float32)
    # A double has 29 more bits than a float32. Round numbers end as early, and so show nothing.
    bits = values.view(np.int64)
    found: Array = bits & (2**29 - 1) == 0
    found[found] = (bits[found] & (2**40 - 1) != 0) & (np.modf(values[found])[0] * 8 % 1 != 0)
    return found


def narrow_thresholds(tree: FittedTree, records: Array) -> str:
    """Move cuts so that a row at 0.15 stays left of a cut at 0.15, though narrowing makes it 0.150000006.

    That is done only in columns known to be doubles. Gives the words of a warning if a cut is too fine.
    """
    if not isinstance(narrow := tree.training.notes.get(_NOTE), tuple):
        return ""
    splits = np.flatnonzero(~tree.nodes.is_leaf & ~np.isin(tree.nodes.feature, narrow))
    cuts = records["threshold"][splits]
    with np.errstate(over="ignore"):
        nearest = cuts.astype(np.float32)
    has = {digits: np.char.mod(f"%.{digits}g", cuts).astype(float) == cuts for digits in (7, 8)}
    records["threshold"][splits] = np.where(has[7] & (nearest > cuts) & (abs(cuts) < 2**24), nearest, cuts)
    too_fine = splits[np.isfinite(cuts) & (np.isinf(nearest) | ~has[8])]
    if not len(too_fine):
        return ""
    name, cut = tree.schema.features[tree.nodes.feature[too_fine[0]]].name, tree.nodes.threshold[too_fine[0]]
    return (
        f"The tree cuts {name!r} at {cut}, which is finer than float32. A tool that narrows rows to float32 "
        "may send those near the cut the other way than `predict` does. The model's own shap_values and "
        "to_onnx do not narrow."
    )


def from_sklearn(estimator: BaseDecisionTree) -> FittedTree:
    """Nodes keep their numbers unless the tree was grown best first, which does not number in preorder."""
    if isinstance(own := getattr(estimator, "_fitted", None), FittedTree):  # One of our own estimators.
        return own
    source = _checked_tree(estimator)
    order = _preorder(source.children_left.tolist(), source.children_right.tolist())
    cuts, missing_left = _float32_boundary(source.threshold), source.missing_go_to_left != 0
    forks = list(map(Fork, source.feature.tolist(), cuts.tolist(), missing_left.tolist()))
    shape = shape_of([forks[at] if source.children_left[at] >= 0 else None for at in order])
    rows, weight = source.n_node_samples[order].astype(np.int64), source.weighted_n_node_samples[order]
    values = [source.value[order, place, :width] for place, width in enumerate(source.n_classes)]
    value, impurity, count = np.hstack(values), np.maximum(source.impurity[order], 0), len(order)
    # Missing values follow the larger child unless training had some.
    is_unusual = shape.missing_left != (rows[shape.left] > rows[shape.right])
    saw_missing = ~shape.is_leaf & (np.isinf(shape.threshold) | is_unusual)
    criterion = ALIASES.get(estimator.criterion, str(estimator.criterion))
    targets = _targets(estimator)
    classify, alone = bool(targets[0].classes), len(targets) == 1
    deviation = np.full(count if alone else (count, len(targets)), 0.0 if classify else np.nan)
    if alone and criterion == "squared_error":  # Other trees do not keep it.
        deviation = np.sqrt(impurity)
    nodes = replace(
        shape,
        saw_missing=saw_missing,
        rows=rows,
        weight=weight,
        counts=np.zeros((count, 0), np.int64),
        observed=value,
        value=value,
        deviation=deviation,
        impurity=impurity,
        stop=np.where(shape.is_leaf & (impurity == 0), Stop.PURE, Stop.NONE).astype(np.int8),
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
    schema = Schema(tuple(columns), Target.of_all(targets), named=names is not None)
    tree = FittedTree(nodes, schema, training)
    try:
        check_tree(tree)
    except Damage as error:
        raise DataError(f"This scikit-learn tree cannot be converted: {error}.") from error
    return tree


def _checked_tree(estimator: object) -> Tree:
    if not isinstance(estimator, BaseDecisionTree):
        raise DataError(
            f"from_sklearn takes a scikit-learn decision tree, and this is a {type(estimator).__name__}. "
            "From a pipeline, search or forest, pass the tree inside it."
        )
    if not hasattr(estimator, "tree_"):
        raise DataError("This scikit-learn tree is not fitted yet. Call its `fit` first.")
    if np.any(getattr(estimator, "is_categorical_", None)):
        raise DataError(
            "A scikit-learn tree with categorical_features cannot be converted. Fit cleartree's estimator of "
            "the same name, which takes the same parameters."
        )
    return estimator.tree_


def _preorder(left: list[int], right: list[int]) -> list[int]:
    order, pending = [], [0]
    while pending:
        order.append(node := pending.pop())
        if left[node] >= 0:
            pending += [right[node], left[node]]
    return order


def _float32_boundary(threshold: Array) -> Array:
    """The largest double that is still at most the threshold once it is rounded to float32."""
    with np.errstate(over="ignore"):
        nearest = threshold.astype(np.float32)
        below = np.where(nearest > threshold, np.nextafter(nearest, np.float32(-np.inf)), nearest)
        halfway = below.astype(float) / 2 + np.nextafter(below, np.float32(np.inf)).astype(float) / 2
    return np.asarray(np.where(halfway.astype(np.float32) == below, halfway, np.nextafter(halfway, -np.inf)))


def _targets(estimator: BaseDecisionTree) -> list[Target]:
    count = estimator.n_outputs_
    names = ["target"] if count == 1 else [f"target{place}" for place in range(count)]
    if not hasattr(estimator, "classes_"):
        return [Target(Column(name)) for name in names]
    return list(map(target_of_classes, names, [estimator.classes_] if count == 1 else estimator.classes_))


def target_of_classes(name: str, classes: Array) -> Target:
    """From an estimator's `classes_`. Of two, the second is the positive one, as in scikit-learn."""
    plain = [label.item() if isinstance(label, np.generic) else label for label in classes.tolist()]
    labels = tuple(label if isinstance(label, str | int | float) else str(label) for label in plain)
    storage: Storage = (
        "boolean" if isinstance(labels[0], bool) else "text" if isinstance(labels[0], str) else "number"
    )
    levels = tuple(spell(label).lower() if storage == "boolean" else spell(label) for label in labels)
    column, count = Column(name, "categorical", storage, levels), len(labels)
    return Target(column, labels, levels, tuple(range(count)), positive=1 if count == 2 else None)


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
    return summed_up(nodes, whole.astype(np.int64))
