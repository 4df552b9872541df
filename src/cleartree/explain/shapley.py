"""Exact SHAP values: each column's share of the gap between a prediction and the average one.

A column left out of a coalition sends a row down both branches, in proportion to their training weight.
A leaf's term is then a product over the columns j on its path: `holds_j` (0 or 1) for a column in the
coalition, and `share_j` for one outside it. Shapley's average over coalitions equals an integral over t
from 0 to 1, in which each column joins with chance t and so gives the factor `(1 - t) share_j + t holds_j`.
The integrand is a polynomial, which Gauss-Legendre quadrature integrates exactly. Products are shared on
the way down the tree and sums on the way up, so each branch is visited twice for a block of rows.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from cleartree._support.arrays import Array
from cleartree._support.text import aligned, counted, printable, rounded
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import Features, Nodes
from cleartree.tree.question import Condition, Paths, column_values

_NUMBERS_IN_FLIGHT = 1 << 22
_MOST_BLOCK_ROWS = 8192


@dataclass(frozen=True, eq=False, repr=False)
class ShapValues:
    """Each column's share of each prediction.

    `base + values.sum(axis=1)` is `predict_proba`, or `predict` for a regression.

    Attributes
    ----------
    values
        By row and column, and then by class or by target if there are several.
    base
        The average prediction on the training rows.
    columns
        The names along the second axis.
    """

    values: Array
    base: Array | float
    columns: tuple[str, ...]

    def to_dict(self) -> dict[str, object]:
        """The attributes as JSON data."""
        base = np.asarray(self.base).tolist()
        return {"values": self.values.tolist(), "base": base, "columns": list(self.columns)}

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self.values, dtype) if copy else np.asarray(self.values, dtype)

    def __repr__(self) -> str:
        sizes = np.abs(self.values).sum(axis=0) / max(1, len(self.values))
        sizes = sizes.reshape(len(self.columns), -1).mean(axis=1)
        order = [at for at in np.argsort(-sizes, kind="stable") if sizes[at]]
        rows = [[printable(self.columns[at]), rounded(sizes[at])] for at in order]
        title = f"SHAP values of {counted(len(self.values), 'row')}, shape {self.values.shape}"
        return "\n".join([title, *aligned([["column", "mean size"], *rows])])


@dataclass(frozen=True)
class _Branch:
    """The way into a node, and the last one above it that asked about the same column."""

    condition: Condition
    earlier: Condition | None
    share: float  # The product of the weight shares of this column's branches, down to this one.
    earlier_share: float


@dataclass
class _Visit:
    """A node on the path that is being walked."""

    node: int
    product: Array  # By point and row, as is `credit`.
    credit: Array
    total: Array | float = 0.0  # The sum over the leaves seen so far under it.


def shap_values(tree: FittedTree, features: Features, rows: int) -> ShapValues:
    nodes, columns = tree.nodes, tree.schema.features
    branches, degree = _branches(nodes)
    points, weights = np.polynomial.legendre.leggauss(degree // 2 + 1)
    outputs = nodes.value.shape[1]
    values = np.zeros((rows, len(columns), outputs))
    block = min(max(1, _NUMBERS_IN_FLIGHT // (len(nodes.tiers) * len(points) * outputs)), _MOST_BLOCK_ROWS)
    cells = {feature: column_values(tree, features, feature) for feature in tree.used_features}
    for start in range(0, rows if branches else 0, block):
        part = {feature: column[start : start + block] for feature, column in cells.items()}
        _add_block(nodes, branches, part, (points + 1) / 2, weights / 2, values[start : start + block])
    base = nodes.population[nodes.leaves] @ nodes.value[nodes.leaves] / nodes.population[0]
    names = tuple(column.name for column in columns)
    if len(tree.parts) == 1 and not tree.schema.target.classes:
        return ShapValues(values[:, :, 0], float(base[0]), names)
    return ShapValues(values, base, names)


def _branches(nodes: Nodes) -> tuple[dict[int, _Branch], int]:
    """And the most columns on any path."""
    paths, branches, degree = Paths(nodes), {}, 0
    shares_by_depth: list[dict[int, float]] = [{}]
    for node in range(1, len(nodes)):
        parent, depth = int(nodes.parent[node]), int(nodes.depth[node])
        feature, above = int(nodes.feature[parent]), shares_by_depth[depth - 1]
        before = above.get(feature, 1.0)
        share = before * float(nodes.population[node] / nodes.population[parent])
        shares_by_depth[depth:] = [above | {feature: share}]
        earlier = paths.to(parent).get(feature)
        branches[node] = _Branch(paths.to(node)[feature], earlier, share, before)
        degree = max(degree, len(shares_by_depth[depth]))
    return branches, degree


def _add_block(
    nodes: Nodes, branches: dict[int, _Branch], cells: dict[int, Array], t: Array, weights: Array, out: Array
) -> None:
    # Shifting every leaf alike changes no SHAP value, and spares the sums a large common offset.
    centred = (nodes.value - nodes.value[0])[:, :, None, None]
    ones = np.ones((len(t), len(out)))
    path = [_Visit(0, ones, ones)]
    for node in range(1, len(nodes) + 1):
        while len(path) > (nodes.depth[node] if node < len(nodes) else 1):
            done = path.pop()
            total = centred[done.node] * done.product if nodes.is_leaf[done.node] else done.total
            out[:, branches[done.node].condition.feature] += np.einsum("ktr,tr->rk", total, done.credit)
            path[-1].total += total
        if node < len(nodes):
            branch = branches[node]
            values = cells[branch.condition.feature]
            state = branch.condition.holds(values).astype(np.intp)
            state += branch.earlier.holds(values) if branch.earlier else 1
            factors, credits = _by_state(branch, t)
            product = path[-1].product * factors.take(state, axis=1)
            path.append(_Visit(node, product, (credits * weights[:, None]).take(state, axis=1)))


def _by_state(branch: _Branch, t: Array) -> tuple[Array, Array]:
    """What the branch does to a row that failed this column earlier, fails it here, or passes.

    The factor replaces the column's earlier one in the product. The credit is `(holds - share) / factor`,
    less what the earlier branch has credited for the same leaves.
    """
    share, earlier = branch.share, branch.earlier_share
    passing, passed = share + t * (1 - share), earlier + t * (1 - earlier)
    factors = [np.full(len(t), share / earlier), share * (1 - t) / passed, passing / passed]
    credited = (1 - earlier) / passed
    credits = [np.zeros(len(t)), -1 / (1 - t) - credited, (1 - share) / passing - credited]
    return np.array(factors).T, np.array(credits).T
