"""Partial dependence by one walk of the tree, as scikit-learn's method "recursion" defines it."""

from collections.abc import Sequence

import numpy as np

from cleartree._support.arrays import Array
from cleartree.data.raw import python_column
from cleartree.data.values import encode_column
from cleartree.explain.conditions import column_values, step_into
from cleartree.tree.fitted import FittedTree


def partial_dependence(tree: FittedTree, grid: Array, features: Sequence[int]) -> Array:
    """Each row of `grid` fixes the features. A split on another column sends it both ways, by weight."""
    nodes, columns = tree.nodes, tree.schema.features
    encoded: list[Array | None] = [None] * len(columns)
    for feature, cells in zip(features, grid.T, strict=True):
        encoded[feature] = encode_column(python_column(cells.tolist()), columns[feature])
    fixed = {feature: column_values(tree, encoded, feature) for feature in features}

    total, pending = np.zeros((nodes.value.shape[1], len(grid))), [(0, np.ones(len(grid)))]
    while pending:
        node, shares = pending.pop()
        if nodes.is_leaf[node]:
            total += nodes.value[node, :, None] * shares
            continue
        values = fixed.get(nodes.feature[node])
        for child in (nodes.left[node], nodes.right[node]):
            if values is None:
                pending.append((child, shares * (nodes.weight[child] / nodes.weight[node])))
            elif (passing := shares * step_into(nodes, child).holds(values)).any():
                pending.append((child, passing))
    return total
