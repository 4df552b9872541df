"""The description of a leaf's mean or median."""

import math
from functools import cache, partial

import numpy as np

from cleartree._support.errors import DataError
from cleartree._support.formats import rounded
from cleartree._support.text import printable
from cleartree.document.blocks import Axis
from cleartree.outcomes.amounts.scoring import observed
from cleartree.outcomes.leaf import Estimate, Impurity, Leaf, weighted
from cleartree.outcomes.prediction_intervals import prediction_intervals
from cleartree.tree.fitted import FittedTree

_LIKELY = 0.9
_IMPURITY_NAMES = {
    "squared_error": "variance",
    "friedman_mse": "variance",
    "standard_deviation": "standard deviation",
    "mean_absolute_deviation": "mean distance from the mean",
    "absolute_error": "mean distance from the median",
    "poisson": "half Poisson deviance",
}


def amount_leaf(tree: FittedTree) -> Leaf:
    nodes, column, criterion = tree.nodes, tree.schema.target.column, tree.training.criterion
    centre = "median" if criterion == "absolute_error" else "mean"
    digits = partial(rounded, spread=float(nodes.deviation[0]) * (100 if column.suffix == "%" else 1))
    ranges = cache(partial(_likely_ranges, tree))

    def figure(amount: float) -> str:
        return "" if math.isnan(amount) else printable(column.written(float(amount), digits))

    def summary(node: int) -> str:
        own, deviation = figure(nodes.observed[node, 0]), figure(nodes.deviation[node])
        return f"{weighted(tree, centre)} {own}, standard deviation {deviation}"

    return Leaf(
        subject=f"{tree.schema.target.task.capitalize()} of {column.name!r}",
        estimate=Estimate(
            figure=figure,
            observed=lambda tested: observed(tree, tested=tested),
            meaning=weighted(tree, f"{centre}s"),
            axis=partial(Axis.around, f"{centre.capitalize()} of {printable(column.title)}"),
            noticeable=0.01 * float(nodes.deviation[0]),
        ),
        impurity=Impurity(_IMPURITY_NAMES.get(criterion, "impurity")),
        evidence=lambda node, amount, tested: f"{'mean' if tested else centre} {amount or 'hidden'}",
        summary=summary,
        spread="deviation",
        likely_range=lambda node: ranges().get(node),
        statistics_note=f"The prediction is the {weighted(tree, centre)}." if centre != "mean" else "",
    )


def _likely_ranges(tree: FittedTree) -> dict[int, tuple[float, float]]:
    """For the leaves whose errors were measured."""
    try:
        ends, is_rough = prediction_intervals(tree, _LIKELY)
    except DataError:
        return {}
    leaves = np.flatnonzero(tree.nodes.is_leaf & ~is_rough).tolist()
    return {leaf: (low, high) for leaf, (low, high) in zip(leaves, ends[leaves].tolist(), strict=True)}
