"""The other columns that divide a split's rows most as it does. They are reported, and never route a row."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cleartree import _core
from cleartree._support.arrays import Array
from cleartree.data.rows import Rows
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import columns_of

_MOST_SURROGATES = 3
_FEWEST_ON_A_SIDE = 2


@dataclass(frozen=True)
class SurrogateSplit:
    feature: int
    cut: float  # NaN for a column of levels.
    agreement: float  # The share of the rows that it sends the same way.
    adjusted: float  # The share that it saves of the errors made by sending all rows to the larger side.
    misses: int  # People whom it sends the other way.


def best_surrogates(
    tree: FittedTree, node: int, rows: Rows, goes_left: Array, weight: Array
) -> list[SurrogateSplit]:
    """`rows` reach the node. Those missing in the split's column are set aside, unless it asks just that.

    A row that is missing in the other column counts against that column.
    """
    features, own = columns_of(rows.features), int(tree.nodes.feature[node])
    asked = _is_present(features[own]) | np.isinf(tree.nodes.threshold[node])
    people = (np.ones(len(rows), np.int64) if rows.frequency is None else rows.frequency)[asked]
    goes_left, weight = goes_left[asked], weight[asked]
    total = weight.sum()
    by_majority = max(weight[goes_left].sum(), weight[~goes_left].sum())

    def surrogates() -> Iterator[SurrogateSplit]:
        for feature, column in enumerate(tree.schema.features):
            values = features[feature][asked]
            present = _is_present(values)
            if feature == own or not present.any():
                continue
            best_split = _best_subset if column.kind == "categorical" else _best_cut
            cut, agrees = best_split(values[present], goes_left[present], weight[present], people[present])
            agreeing = weight[present][agrees].sum()
            if agreeing > by_majority + 1e-9 * total:
                adjusted = (agreeing - by_majority) / (total - by_majority)
                misses = int(people.sum() - people[present][agrees].sum())
                cut = np.nan if column.has_levels else cut
                yield SurrogateSplit(feature, cut, float(agreeing / total), float(adjusted), misses)

    return sorted(surrogates(), key=lambda surrogate: -round(surrogate.agreement, 9))[:_MOST_SURROGATES]


def _is_present(values: Array) -> Array:
    return np.asarray(~np.isnan(values) if values.dtype.kind == "f" else values >= 0)


def _best_subset(codes: Array, goes_left: Array, weight: Array, people: Array) -> tuple[float, Array]:
    lead = np.bincount(codes.astype(np.intp), np.where(goes_left, weight, -weight))
    return np.nan, (lead[codes.astype(np.intp)] > 0) == goes_left


def _best_cut(values: Array, goes_left: Array, weight: Array, people: Array) -> tuple[float, Array]:
    distinct, place = np.unique(values, return_inverse=True)
    lead = np.cumsum(np.bincount(place, np.where(goes_left, weight, -weight)))
    below = np.cumsum(np.bincount(place, people))
    allowed = np.flatnonzero(np.minimum(below, below[-1] - below) >= _FEWEST_ON_A_SIDE)
    if not len(allowed):
        return np.nan, np.zeros(len(values), bool)
    gains = 2 * lead[allowed] - lead[-1]  # Of sending low values left. That of the reverse is its negative.
    best = int(np.argmax(np.abs(gains)))
    low, high = distinct[allowed[best] + np.arange(2)].astype(float)
    agrees = ((place <= allowed[best]) == (gains[best] > 0)) == goes_left
    return float(_core.thresholds(np.array([low]), np.array([high]))[0]), agrees
