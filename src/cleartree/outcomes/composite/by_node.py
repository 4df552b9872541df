"""What some rows show at each node, and how the nodes keep it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cleartree._support.arrays import Array
from cleartree.data.rows import Parts, Rows
from cleartree.metrics.margins import weights_of
from cleartree.metrics.sums import Sums
from cleartree.metrics.weights import WeightRange
from cleartree.outcomes.protocol.predictions import Placed
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import Nodes


@dataclass(frozen=True, eq=False)
class NodeFigures:
    observed: Array  # NaN where the rows cannot say.
    interval: Array  # By node, then end.
    others: Mapping[str, Array]


def placed_in(tree: FittedTree, rows: Parts[Rows]) -> Parts[Placed]:
    """With the heaviest weight made 1, so that the weights' scale makes no difference."""
    weights = rows.reduce(_weight_range, WeightRange.merge)
    return rows.map(partial(_place, tree, weights))


def _weight_range(rows: Rows) -> WeightRange:
    return WeightRange.of(rows.weight)


def _place(tree: FittedTree, weights: WeightRange, rows: Rows) -> Placed:
    index, weight = Placed.in_tree(tree, rows).index, rows.weight
    if weight is not None:
        weight = weights.tamed(weight) if weights.is_extreme else weight / weights.heaviest
    return Placed(index, Rows([], rows.target, weight, rows.group, rows.frequency))


def as_one_part(placed: Parts[Placed]) -> Placed:
    parts = placed.collect(_without_features)
    return Placed(np.concatenate([part.index for part in parts]), Rows.join([part.rows for part in parts]))


def _without_features(part: Placed) -> Placed:
    return Placed(part.index, replace(part.rows, features=[], carried={}))


def summed_at_nodes(nodes: Nodes, leaf: Array, terms: Array) -> Array:
    """By term and node, given terms by entry and the number of each entry's leaf."""
    at_leaves = [np.bincount(nodes.leaves[leaf], term, len(nodes)) for term in terms]
    return np.asarray(nodes.add_up(np.column_stack(at_leaves)).T)


def census(nodes: Nodes, placed: Parts[Placed]) -> Array:
    """By node: the people, their weight, and the sum of their target, which tells these rows from others."""
    sums = placed.reduce(_count, Sums.merge)
    return summed_at_nodes(nodes, sums.keys, np.vstack([sums.rows, sums.totals()]))


def _count(part: Placed) -> Sums:
    return Sums.of(part.index, [weights_of(part.rows), part.rows.target[:, 0]], part.rows.frequency)


def with_training_figures(nodes: Nodes, placed: Parts[Placed], found: NodeFigures) -> Nodes:
    """The nodes count all these rows, whichever of them chose the splits."""
    people, weight, total = census(nodes, placed)
    observed = found.observed[:, None]
    value = np.where(nodes.value == nodes.observed, observed, nodes.value)
    return replace(nodes, rows=people.astype(np.int64), observed=observed, value=value).with_figures(
        population=weight, target_total=total, interval=found.interval, **found.others
    )


def with_test_figures(nodes: Nodes, placed: Parts[Placed], found: NodeFigures) -> Nodes:
    people, _, total = census(nodes, placed)
    figures = {"target_total": total, "interval": found.interval, **found.others}
    return replace(
        nodes,
        test_rows=people.astype(np.int64),
        test_counts=np.zeros((len(nodes), 0), np.int64),
        test_observed=found.observed[:, None],
        test_deviation=np.full(len(nodes), np.nan),
    ).with_figures(**{f"test_{name}": values for name, values in figures.items()})


def figure_of(nodes: Nodes, name: str, *shape: int, tested: bool = False) -> Array:
    """By node. It is all NaN where the nodes have no such figure, as those of a draft have not."""
    values = nodes.figures.get("test_" * tested + name)
    if values is None or values.shape[1:] != shape:
        return np.full((len(nodes), *shape), np.nan)
    return values


def include_training(nodes: Nodes, placed: Parts[Placed]) -> bool:
    """Whether these are the training rows, alone or with the test rows of the same fit."""
    people, _, total = census(nodes, placed)
    known = [(nodes.rows, figure_of(nodes, "target_total"))]
    if nodes.test_rows is not None:
        known.append(
            (nodes.rows + nodes.test_rows, known[0][1] + figure_of(nodes, "target_total", tested=True))
        )
    return any(
        np.array_equal(people, rows) and np.allclose(total, sums, rtol=1e-9, atol=0) for rows, sums in known
    )
