"""Seeded random trees and rows, made without the learner.

    tree = random_tree(seed, classes=3, leaves=20, awkward=True)  # classes=0 is regression
    tree, train = random_tree_with_rows(seed)                     # with the Rows that its counts describe
    tree = chain_tree(2000)
    tree = tree_of(columns, rows, splits)                         # splits of your own choosing
    rows = random_rows(tree, 500, seed)                           # at thresholds, missing and unseen too
    table = raw_table(tree, rows.features)                        # {name: [raw Python values]}
    leaves = slow_leaves(tree, rows.features)                     # the oracle for routing

Splits are random, not best, but every node's figures are those of the rows that reach it.
"""

from dataclasses import replace
from datetime import date, datetime, timedelta

import numpy as np

from cleartree.data.rows import Rows
from cleartree.tree.column import MISSING, UNSEEN, Column
from cleartree.tree.fitted import FittedTree, Training
from cleartree.tree.nodes import LEAF, Nodes, Stop
from cleartree.tree.schema import Schema, Target
from cleartree.validation.scoring import assess

AWKWARD = (
    "O'Hara",
    'a"b',
    "R&D <5",
    "Paris, TX",
    "back\\slash\\",
    "line\nbreak",
    "select",
    "Größe 名前",
    "</script><b>x</b>",
    "'); DROP TABLE data; --",
    '"""\nraise SystemExit\n"""',
    "=1+1",
    "{0} %s $1 ? :x",
    "`tick` [box] */",
    "tab\there",
    "$\\alpha$ 🌳",
)
COLUMNS = (
    Column("size"),
    Column("count", missing_markers=("-9",)),
    Column("huge"),
    Column("tiny"),
    Column("colour", "categorical", "text", ("Red", "blue", "green", "red", "red ", "teal")),
    Column("city", "categorical", "text", ("Bern", "Lima", "Oslo"), missing_markers=("", "?"), trimmed=True),
    Column("code", "categorical", "number", ("1", "2", "2.5", "10"), ("One", "Two", "Half", "Ten"), ("-9",)),
    Column("member", "categorical", "boolean", ("false", "true")),
    Column("grade", "ordinal", "text", ("S", "M", "L", "XL"), description="Shirt size"),
    Column("seen", "date", "date"),
    Column("stamp", "date", "datetime"),
)
_SCALES = {"huge": 1e300, "tiny": 1e-300}
_EPOCH = datetime(1970, 1, 1)


def random_tree(seed=0, **options):
    return random_tree_with_rows(seed, **options)[0]


def random_tree_with_rows(
    seed=0, *, classes=2, leaves=12, columns=COLUMNS, awkward=False, weighted=False, missing=0.15
):
    random = np.random.default_rng(seed)
    if awkward:
        columns = [
            replace(column, name=name, levels=(*column.levels, *AWKWARD))
            if column.name == "colour"
            else replace(column, name=name)
            for column, name in zip(columns, random.permutation(AWKWARD).tolist(), strict=False)
        ]
    count = 30 * leaves + 2 * classes
    features = [
        _random_values(random, c, count, COLUMNS[i % len(COLUMNS)].name) for i, c in enumerate(columns)
    ]
    for values in features:
        values[random.random(count) < missing * (random.random() < 0.7)] = _missing_value(values)
    weight = random.integers(1, 5, count) / 2 if weighted else None

    # The leaves are settled first, so that the target can depend on them.
    splits, open_nodes = {}, {"": np.arange(count)}
    for _ in range(100 * leaves):
        if len(open_nodes) == leaves:
            break
        sizes = np.array([len(here) for here in open_nodes.values()])
        path = list(open_nodes)[random.choice(len(sizes), p=sizes / count)]
        feature, here = int(random.integers(len(columns))), open_nodes[path]
        split = _random_split(random, feature, columns[feature], features[feature][here])
        left = _goes_left(features[feature][here], **split)
        if left.any() and not left.all():
            splits[path] = split
            del open_nodes[path]
            open_nodes |= {path + "L": here[left], path + "R": here[~left]}
    target = np.zeros(count, np.int32 if classes else float)
    for here in open_nodes.values():
        if classes:
            target[here] = random.choice(classes, len(here), p=random.dirichlet(np.full(classes, 0.6)))
        else:
            target[here] = random.normal(random.normal(50, 20), 5, len(here))
    rows = Rows(features, target, weight)
    names = [f"{AWKWARD[i % len(AWKWARD)]} {i}" if awkward else f"class_{i:02}" for i in range(classes)]
    return tree_of(columns, rows, splits, ("no", "yes") if classes == 2 and not awkward else names), rows


def chain_tree(depth=2000, *, classes=2):
    """Each split peels one value of `x` off to the left."""
    x = np.arange(depth + 1.0)
    splits = {"R" * level: {"feature": 0, "threshold": level + 0.5} for level in range(depth)}
    target = (x % classes).astype(np.int32) if classes else x**2
    return tree_of([Column("x")], Rows([x], target), splits, [f"class_{i:02}" for i in range(classes)])


def tree_of(columns, rows, splits, classes=("no", "yes")):
    """`splits` maps a path such as "" or "LR" to a dict of `feature` and, as `Nodes` describes them,
    `threshold` or `levels`, `missing_left` and `others_left`. No classes means regression."""
    weight = np.ones(len(rows)) if rows.weight is None else rows.weight
    made, pending = [], [("", np.arange(len(rows)), None)]
    while pending:
        path, here, right_of = pending.pop()
        if right_of is not None:
            made[right_of]["right"] = len(made)
        node = _figures(rows.target[here], weight[here], len(classes)) | {
            "left": LEAF,
            "right": LEAF,
            "feature": LEAF,
            "threshold": np.nan,
            "levels": (),
            "missing_left": False,
            "saw_missing": False,
            "others_left": False,
        }
        node["stop"] = Stop.NONE if path in splits else Stop.PRUNED if node["impurity"] else Stop.PURE
        if split := splits.get(path):
            values = rows.features[split["feature"]][here]
            left = _goes_left(values, **split)
            node |= split | {"left": len(made) + 1, "saw_missing": _is_missing(values).any()}
            pending += [(path + "R", here[~left], len(made)), (path + "L", here[left], None)]
        made.append(node)
    levels = [sorted(node.pop("levels")) for node in made]
    types = {"left": np.int32, "right": np.int32, "feature": np.int32, "stop": np.int8, "threshold": float}
    arrays = {name: np.array([node[name] for node in made], types.get(name)) for name in made[0]}
    nodes = Nodes(
        **arrays,
        level_start=np.cumsum([0, *map(len, levels)]),
        level_codes=np.array([code for codes in levels for code in codes], np.int32),
    )
    names = tuple(map(str, classes))
    target = Target(
        Column("outcome", "categorical", "text", names) if classes else Column("outcome"),
        tuple(classes),
        names,
        tuple(range(len(classes))),
        positive=1 if len(classes) == 2 else None,
    )
    columns = [
        replace(column, had_missing=bool(_is_missing(values).any()))
        for column, values in zip(columns, rows.features, strict=True)
    ]
    training = Training("gini" if classes else "squared_error", weighted=rows.weight is not None)
    return FittedTree(nodes, Schema(tuple(columns), target), training)


def random_rows(tree, count=300, seed=0, *, edges=True):
    """Encoded rows. With `edges`, many sit at a threshold or one step aside, or are missing or unseen."""
    random, nodes, features = np.random.default_rng(seed), tree.nodes, []
    for index, column in enumerate(tree.schema.features):
        values = _random_values(random, column, count, COLUMNS[index % len(COLUMNS)].name)
        cuts = nodes.threshold[(nodes.feature == index) & np.isfinite(nodes.threshold)]
        if edges and len(cuts):
            at, step = random.choice(cuts, count), random.integers(-1, 2, count)
            beside = np.floor(at) + step if column.kind == "date" else np.nextafter(at, at + step * 1e307)
            values = np.where(random.random(count) < 0.5, beside, values)
        if edges and column.has_levels and column.storage != "boolean":
            values[random.random(count) < 0.1] = UNSEEN
        if edges:
            values[random.random(count) < 0.12] = _missing_value(values)
        features.append(values)
    leaves = slow_leaves(tree, features)
    if not tree.schema.target.classes:
        return Rows(features, random.normal(nodes.value[leaves, 0], 5))
    below = np.cumsum(nodes.value[leaves], axis=1)[:, :-1] < random.random((count, 1))
    return Rows(features, below.sum(axis=1).astype(np.int32))


def raw_table(tree, features):
    """Raw cells, as a frame would hold them, that encode to these features. None is missing."""
    return {
        column.name: [_raw_cell(column, value) for value in values.tolist()]
        for column, values in zip(tree.schema.features, features, strict=True)
    }


def slow_leaves(tree, features):
    nodes = tree.nodes
    at = np.zeros(len(features[0]), np.int64)
    for node in np.flatnonzero(~nodes.is_leaf):
        here = np.flatnonzero(at == node)
        left = _goes_left(
            features[nodes.feature[node]][here],
            threshold=nodes.threshold[node],
            levels=nodes.levels(node),
            missing_left=nodes.missing_left[node],
            others_left=nodes.others_left[node],
        )
        at[here] = np.where(left, nodes.left[node], nodes.right[node])
    return at


def _raw_cell(column, value):
    if value != value or (column.has_levels and value == MISSING):
        return None
    if column.kind == "date":
        by_day = column.storage == "date"
        return date(1970, 1, 1) + timedelta(value) if by_day else _EPOCH + timedelta(microseconds=value)
    if not column.has_levels:
        return value
    if column.storage == "number":
        return 777.0 if value == UNSEEN else float(column.levels[value])
    level = "never seen" if value == UNSEEN else column.levels[value]
    return level == "true" if column.storage == "boolean" else level


def _random_values(random, column, count, flavour):
    if column.has_levels:
        return random.integers(len(column.levels), size=count, dtype=np.int32)
    if column.kind == "date":
        span = 20_000 if column.storage == "date" else 20_000 * 86_400 * 10**6
        return random.integers(-span // 10, span, count).astype(float)
    if flavour == "count":
        return random.integers(0, 40, count).astype(float)
    return random.normal(size=count) * _SCALES.get(flavour, 10.0)


def _random_split(random, feature, column, values):
    missing = _is_missing(values)
    distinct = np.unique(values[~missing])
    if len(distinct) < 2 or (missing.any() and random.random() < 0.15):
        return {"feature": feature, "threshold": np.inf}
    cut = int(random.integers(1, len(distinct)))
    split = {"feature": feature}
    if column.has_levels:
        order = distinct if column.kind == "ordinal" else random.permutation(distinct)
        sides = [order[:cut].tolist(), order[cut:].tolist()]
        if column.kind == "ordinal":
            sides = [list(range(order[cut])), list(range(order[cut], len(column.levels)))]
        split["others_left"] = bool(np.isin(values[~missing], sides[0]).mean() >= 0.5)
        split["levels"] = sides[split["others_left"]]
    else:
        low, high = distinct[cut - 1 : cut + 1]
        shortened = (float(f"{low / 2 + high / 2:.{digits}e}") for digits in range(17))
        split["threshold"] = next((short for short in shortened if low <= short < high), float(low))
    heavier_left = _goes_left(values[~missing], **split).mean() >= 0.5
    return split | {"missing_left": bool(random.random() < 0.5 if missing.any() else heavier_left)}


def _goes_left(values, feature=None, threshold=np.nan, levels=(), missing_left=False, others_left=False):
    known = np.isin(values, levels) != others_left if np.isnan(threshold) else values <= threshold
    return np.where(_is_missing(values), missing_left, known)


def _figures(target, weight, classes):
    if classes:
        observed = np.bincount(target, weight, classes) / weight.sum()
        impurity, counts = 1 - observed @ observed, np.bincount(target, minlength=classes)
    else:
        observed = np.array([np.average(target, weights=weight)])
        impurity, counts = np.average((target - observed) ** 2, weights=weight), np.zeros(0, np.int64)
    return {
        "rows": len(target),
        "weight": weight.sum(),
        "counts": counts,
        "observed": observed,
        "value": observed,
        "deviation": 0.0 if classes else np.sqrt(impurity),
        "impurity": impurity,
    }


def _missing_value(values):
    return np.nan if values.dtype.kind == "f" else MISSING


def _is_missing(values):
    return np.isnan(values) if values.dtype.kind == "f" else values == MISSING


def evaluate_tree(tree, parts):
    """As on rows that were held out at random."""
    return assess(tree, parts, may_drift=False)
