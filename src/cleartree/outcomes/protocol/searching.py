"""An outcome's loss in the form that the lookahead and optimal searches add up."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cleartree._support.arrays import Array
from cleartree.metrics.sums import on_grid


class SearchLoss(NamedTuple):
    """What each row adds to a node's sums, and the loss in native/optimal/loss.hpp that reads them."""

    name: str
    slots: list[Array]  # For each amount that a row adds, the sum that it goes to.
    amounts: list[Array]
    width: int  # The number of sums.
    outputs: int  # The number of classes, or of amounts that a leaf predicts.
    reach: Array  # The most that moving each row can change the loss.
    of_one_leaf: float
    costs: Array | None = None


class Quota(NamedTuple):
    """How many people of each kind a leaf must hold."""

    kind: Array  # Of each row, from 0.
    least: Sequence[int]
    or_none: bool = False


def sum_of_squares(values: Array, mass: Array) -> SearchLoss:
    """The squared error of several values for each row, which are to be of a size near 1."""
    amounts = [
        mass,
        *(on_grid(mass * each) for each in values.T),
        on_grid((mass * values.T * values.T).sum(0)),
    ]
    reach = mass * (np.maximum(values - values.min(axis=0), values.max(axis=0) - values) ** 2).sum(axis=1)
    of_one_leaf = amounts[-1].sum() - sum(each.sum() ** 2 for each in amounts[1:-1]) / mass.sum()
    return _dense("squared_error", amounts, reach, of_one_leaf)


def poisson_deviance(counts: Array, mass: Array) -> SearchLoss:
    relative = counts / (np.average(counts, weights=mass) or 1)
    logs = np.log(relative, out=np.zeros(len(mass)), where=relative > 0)
    amounts = [mass, on_grid(mass * relative), on_grid(mass * relative * logs)]
    return _dense("poisson", amounts, mass * 1e200, amounts[2].sum())


def _dense(name: str, amounts: list[Array], reach: Array, of_one_leaf: float) -> SearchLoss:
    slots = [np.full(len(reach), slot) for slot in range(len(amounts))]
    return SearchLoss(name, slots, amounts, len(slots), len(slots) - 2, reach, max(0.0, float(of_one_leaf)))
