"""What must be true of a tree before native code, a picture or an export may trust it."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from cleartree._support.arrays import Array
from cleartree.tree.column import Column
from cleartree.tree.fitted import COST_COLUMNS, EXPECTED, OWN_COSTS, FittedTree
from cleartree.tree.nodes import HIDDEN, LEAF, Nodes, Stop, children_of
from cleartree.tree.schema import Schema, Target

_MOST_ROWS = 2**53  # Far enough below int64's limit that no sum of two counts wraps.
_MOST_LEVEL_BITS = 2**32  # Routing keeps a bit for each level up to a split's last.
_SLACK = 1e-6
_DAYS = (-719_162, 2_932_897)  # Years 1 to 9999, which is what every runtime can write as a date.


class Damage(Exception):
    """What is wrong with a model, as a clause."""


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise Damage(otherwise)


def check_tree(tree: FittedTree, check_outcome: Callable[[Target], None] | None = None) -> None:
    """Raise Damage at the first fault. Each step relies on those before it."""
    _check_schema(tree.schema)
    if check_outcome:
        check_outcome(tree.schema.target)
    _check_shapes(tree.nodes, tree.schema.target)
    _check_preorder(tree.nodes)
    with np.errstate(all="ignore"):
        _check_splits(tree.nodes, tree.schema.features)
        for part in tree.parts:
            _check_training_figures(part.nodes)
            _check_optional_figures(part.nodes, len(tree.schema.features))
    _check_decision(tree)
    _check_training(tree)


def _check_schema(schema: Schema) -> None:
    target = schema.target
    require(_distinct([column.name for column in schema.features]), "two columns have one name")
    others = (schema.weight, schema.group, schema.frequency, *schema.costs)
    for column in (*schema.features, *filter(None, others)):
        _check_column(column)
    for each in (target, *target.parts):
        _check_target(each)


def _check_column(column: Column) -> None:
    where = f"the column {column.name[:60]!r}"
    require(_distinct(column.levels), f"{where} lists a level twice")
    require(len(column.labels) in (0, len(column.levels)), f"{where} has not one label for each level")
    require(column.has_levels or not column.levels, f"{where} has levels but is {column.kind}")
    dated = column.storage in ("date", "datetime")
    require(column.has_levels or dated == (column.kind == "date"), f"{where} is stored as another kind")
    require(column.decimal in (".", ","), f"{where} has an unknown decimal mark")
    are_ranges = all(
        len(ends) == 2 and -math.inf < ends[0] <= ends[1] < math.inf for ends in column.missing_ranges
    )
    require(are_ranges, f"{where} has an impossible range of missing values")
    is_order = sorted(column.order) in ([], list(range(len(column.levels))))
    require(is_order, f"{where} has an order that is not of its levels")


def _check_target(target: Target) -> None:
    classes = target.classes
    _check_column(target.column)
    require(_distinct(classes), "a class is listed twice")
    require(len(target.class_names) == len(classes), "the classes and their names differ in number")
    require(not classes or len(target.class_of_level) == len(target.column.levels), "a label has no class")
    named = [*target.class_of_level, target.class_of_others, target.positive]
    require(all(i is None or 0 <= i < len(classes) for i in named), "the target names an unknown class")
    require((target.positive is None) != (len(classes) == 2), "just two classes have a positive one")
    require(classes or not target.column.has_levels, "the target has levels but no classes")
    require(all(math.isfinite(c) for c in classes if isinstance(c, float)), "a class is not finite")


def _check_shapes(nodes: Nodes, target: Target) -> None:
    count, targets = len(nodes), len(target.predicted)
    require(count, "it has no nodes")
    classes = sum(len(each.classes) for each in target.predicted)
    rivals = 0 if nodes.rival_feature is None else nodes.rival_feature.shape[-1]
    shapes = {
        "level_start": (count + 1,),
        "level_codes": (nodes.level_codes.size,),
        **dict.fromkeys(("counts", "test_counts"), (count, classes)),
        **dict.fromkeys(("observed", "value", "test_observed"), (count, classes or targets)),
        **dict.fromkeys(("deviation", "test_deviation"), (count, targets) if targets > 1 else (count,)),
        **dict.fromkeys(("rival_feature", "rival_gain"), (count, rivals)),
    }
    for name, array in nodes.arrays().items():
        require(array.shape == shapes.get(name, (count,)), f"nodes.{name} has the wrong length")
    for name, array in nodes.figures.items():
        require(len(array) == count, f"nodes.figures.{name[:40]} has the wrong length")
    for prefix in ("rival_", "test_"):
        together = {array is None for name, array in vars(nodes).items() if name.startswith(prefix)}
        require(len(together) == 1, f"only some of the {prefix}* arrays are there")


def _check_preorder(nodes: Nodes) -> None:
    # Subtrees still owed after each node: a split owes one more, and a leaf pays one off.
    owed = 1 + np.cumsum(np.where(nodes.is_leaf, -1, 1))
    require(owed[-1] == 0 and (owed[:-1] > 0).all(), "the nodes do not form one tree")
    left, right = children_of(~nodes.is_leaf)
    _at_every_node((nodes.left == left) & (nodes.right == right), "has a child that is out of preorder")


def _check_splits(nodes: Nodes, columns: Sequence[Column]) -> None:
    leaf, feature, threshold = nodes.is_leaf, nodes.feature, nodes.threshold
    known = np.where(leaf, feature == LEAF, (feature >= 0) & (feature < len(columns)))
    _at_every_node(known, "names an unknown column")
    _at_every_node(np.isin(nodes.stop, list(Stop)) & (leaf | (nodes.stop == 0)), "has an unknown stop")

    def of_column(values: Sequence[float]) -> Array:
        return np.array([*values, 0])[feature]  # A leaf's feature is -1, so it takes the extra entry.

    has_levels = of_column([column.has_levels for column in columns]) > 0
    suits = (threshold == np.inf) | np.where(has_levels, np.isnan(threshold), np.isfinite(threshold))
    _at_every_node(np.where(leaf, np.isnan(threshold), suits), "has a threshold that its column cannot have")
    _at_every_node((threshold != np.inf) | ~nodes.missing_left, "sends every row to the left")
    per_day = of_column([86_400e6 if column.storage == "datetime" else 1 for column in columns])
    is_date = of_column([column.kind == "date" for column in columns]) > 0
    days = np.where(is_date & np.isfinite(threshold), threshold / per_day, 0)
    _at_every_node((days >= _DAYS[0]) & (days <= _DAYS[1]), "cuts at a date outside the years 1 to 9999")

    start, codes = nodes.level_start, nodes.level_codes
    in_range = start[0] == 0 and start[-1] == len(codes) == start.max() and start.min() == 0
    require(in_range and np.diff(start).min() >= 0, "nodes.level_start does not divide nodes.level_codes")
    by_levels = ~leaf & np.isnan(threshold)
    _at_every_node((np.diff(start) > 0) == by_levels, "has levels that do not suit its kind of split")
    owner = np.repeat(np.arange(len(nodes)), np.diff(start))
    most = of_column([len(column.levels) for column in columns])[owner]
    require(((codes >= 0) & (codes < most)).all(), "a split names an unknown level")
    require(((np.diff(codes) > 0) | (np.diff(owner) > 0)).all(), "a split's levels are out of order")
    bits = codes[start[1:][by_levels] - 1].sum(dtype=np.int64)
    require(bits <= _MOST_LEVEL_BITS, "its splits by level would take too much memory")


def _check_training_figures(nodes: Nodes) -> None:
    _at_every_node((nodes.rows > 0) & (nodes.rows < _MOST_ROWS), "has an impossible number of rows")
    _check_counts(nodes, nodes.rows, nodes.counts, least=0)
    weight = nodes.weight
    _at_every_node(np.isfinite(weight) & (weight > 0), "has an impossible weight")
    adds_up = np.abs(weight[nodes.left] + weight[nodes.right] - weight) <= _SLACK * weight[0]
    _at_every_node(nodes.is_leaf | adds_up, "does not weigh what its children do")
    for values in (nodes.observed, nodes.value):
        _at_every_node(_is_value(nodes, values), "has an impossible value")
    _at_every_node((nodes.impurity >= 0) & ~(nodes.deviation < 0), "has an impossible spread")


def _check_optional_figures(nodes: Nodes, columns: int) -> None:
    if nodes.rival_feature is not None and nodes.rival_gain is not None:
        known = (nodes.rival_feature >= LEAF) & (nodes.rival_feature < columns)
        _at_every_node(known & ~np.isnan(nodes.rival_gain), "has an impossible runner-up")
    if nodes.risk is not None:
        _at_every_node(~np.isnan(nodes.risk), "has an undefined risk")
    if nodes.stability is not None:
        _at_every_node(~((nodes.stability < 0) | (nodes.stability > 1)), "has an impossible stability")
    if nodes.test_rows is not None and nodes.test_counts is not None and nodes.test_observed is not None:
        _check_counts(nodes, nodes.test_rows, nodes.test_counts, least=HIDDEN)
        hidden = np.isnan(nodes.test_observed).any(axis=1)
        _at_every_node(hidden | _is_value(nodes, nodes.test_observed), "has an impossible test value")
    if nodes.test_deviation is not None:
        _at_every_node(~(nodes.test_deviation < 0), "has a negative test spread")


def _check_counts(nodes: Nodes, rows: Array, counts: Array, least: int) -> None:
    """Sums must agree wherever none of their terms is hidden."""
    table = np.column_stack([rows, counts])
    _at_every_node((table >= least) & (table < _MOST_ROWS), "has an impossible count")
    if counts.shape[1]:
        hidden = (table == HIDDEN).any(axis=1)
        _at_every_node(hidden | (counts.sum(axis=1, dtype=float) == rows), "has counts that miss its rows")
    left, right = table[nodes.left], table[nodes.right]
    exempt = nodes.is_leaf[:, None] | (table == HIDDEN) | (left == HIDDEN) | (right == HIDDEN)
    _at_every_node(exempt | (left + right == table), "does not count what its children do")


def _check_decision(tree: FittedTree) -> None:
    decision, classes = tree.decision, len(tree.schema.target.classes)
    require(classes or decision.goal is None, "a regression tree has an operating point")
    require(decision.goal_value is None or math.isfinite(decision.goal_value), "the goal is not finite")
    if decision.cutoff is not None:
        require(classes == 2 and decision.cutoff >= 0, "the cutoff is impossible")
    if decision.costs is not None:
        square = classes and [len(row) for row in decision.costs] == [classes] * classes
        require(square, "the costs are not one for each pair of classes")
        require(np.isfinite(decision.costs).all(), "a cost is not finite")
    expected = tree.nodes.figures.get(EXPECTED)
    require(expected is None or expected.shape[1:] == (classes,), "the expected shares are not by class")
    own, places = tree.nodes.figures.get(OWN_COSTS), tree.training.notes.get(COST_COLUMNS)
    if own is not None or places is not None or tree.schema.costs:
        known, incomplete = range(-1, len(tree.schema.costs)), "the costs by row are incomplete"
        require(classes == 2 and decision.costs, incomplete)
        require(own is not None and own.shape[1:] == (4,) and np.isfinite(own).all(), incomplete)
        places = places if isinstance(places, tuple) else ()
        require(len(places) == 4 and all(type(at) is int and at in known for at in places), incomplete)


def _check_training(tree: FittedTree) -> None:
    training, schema = tree.training, tree.schema
    counts = (training.folds, training.smoothing, training.min_samples_leaf, training.min_cell)
    require(all(0 <= count < _MOST_ROWS for count in counts), "a training setting is out of range")
    weights = training.class_weights
    require(len(weights) in (0, len(schema.target.classes)), "there is not one weight for each class")
    require(all(0 <= weight < math.inf for weight in weights), "a class has an impossible weight")
    importances = len(training.permutation_importance)
    require(importances in (0, len(schema.features)), "there is not one importance for each column")
    require(all(0 < size.leaves < _MOST_ROWS for size in training.sizes), "a size has no leaves")


def _is_value(nodes: Nodes, values: Array) -> Array:
    """Whether each node's entry is a finite number or, for classification, shares that add up to 1."""
    if not nodes.counts.shape[1]:
        return np.asarray(np.isfinite(values[:, 0]))
    return np.asarray((values >= 0).all(axis=1) & (np.abs(values.sum(axis=1) - 1) <= _SLACK))


def _at_every_node(holds: Array, otherwise: str) -> None:
    by_node = holds.all(axis=1) if holds.ndim == 2 else holds
    require(by_node.all(), f"node {np.argmin(by_node)} {otherwise}")


def _distinct(items: Sequence[object]) -> bool:
    return len(set(items)) == len(items)
