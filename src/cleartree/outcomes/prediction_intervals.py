"""The range in which one new row's amount should fall, from the errors that its leaf made on unseen rows."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from statistics import NormalDist

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, flag
from cleartree.data.rows import Parts, Rows, one_target, people_of, sample_rows, weights_of
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import Nodes

ERRORS = "test_error_quantiles"  # In `Nodes.figures`: by leaf, these quantiles of actual less predicted.
_QUANTILES = np.array([0.005, 0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.975, 0.995])
_ENOUGH_ROWS = 60
_FEWEST_ROWS = 10
_PRIOR_ROWS = 4
_LEAST_SPREAD = 0.1  # Of the typical one. A leaf whose training rows all agree may still err.
_MOST_SAMPLED = 50_000
# The standard library has the normal quantile exactly, and printing a tree should not wait for SciPy.
_normal_score = np.vectorize(NormalDist().inv_cdf)
Unseen = Sequence[tuple[FittedTree, Parts[Rows]]]  # Trees of one schema, each with rows that it never saw.


def _of_each_amount(tree: FittedTree) -> list[FittedTree]:
    """A tree for each target that is a plain amount."""
    if len(tree.parts) > 1:
        # The folds' loss is that of all targets together, so it says nothing of one target's errors.
        tree = replace(tree, training=replace(tree.training, sizes=()))
    return [part for part in tree.parts if part.schema.target.task == "regression"]


def prediction_intervals(tree: FittedTree, coverage: float) -> tuple[Array, Array]:
    """By node: the two ends, for each target if there are several, and whether they are only approximate."""
    if not (parts := _of_each_amount(tree)):
        raise DataError("Only a tree that predicts an amount has prediction intervals.")
    ends, is_rough = zip(*(_intervals(part, coverage) for part in parts), strict=True)
    return np.stack(ends, axis=1) if len(parts) > 1 else ends[0], np.any(is_rough, axis=0)


def likely_ranges(tree: FittedTree) -> dict[int, tuple[float, float]]:
    """Of 9 in 10 new rows, for the leaves whose errors were measured."""
    try:
        ends, is_rough = prediction_intervals(tree, 0.9)
    except DataError:
        return {}
    return {leaf: tuple(ends[leaf].tolist()) for leaf in tree.nodes.leaves.tolist() if not is_rough[leaf]}


def with_unseen_errors(tree: FittedTree, unseen: Unseen, repeats: int = 1) -> Nodes:
    """The nodes with whatever `prediction_intervals` needs. Each row occurs `repeats` times."""
    parts = _of_each_amount(tree)
    if len(parts) < 2:
        return _with_errors(tree, unseen, repeats) if parts else tree.nodes
    measured = []
    for at, part in enumerate(parts):
        own = [(other.parts[at], rows.map(partial(one_target, at))) for other, rows in unseen]
        measured.append(_with_errors(part, own, repeats))
    return replace(tree.nodes, figures=tree.with_parts(measured).nodes.figures)


def with_training_errors(tree: FittedTree, rows: Parts[Rows]) -> Nodes:
    """For a tree of one amount that has no test. Its errors in training are stretched by its optimism."""
    stretch = _optimism(tree) if len(_of_each_amount(tree)) == 1 else math.nan
    return tree.nodes if math.isnan(stretch) else _with_errors(tree, [(tree, rows)], 1, stretch)


def _with_errors(tree: FittedTree, unseen: Unseen, repeats: int, stretch: float = 1.0) -> Nodes:
    nodes, pieces = tree.nodes, []
    if tree.training.min_cell:  # A quantile is the value of one or two rows.
        return nodes
    for other, parts in unseen:
        used = {*tree.used_features, *other.used_features}
        rows = sample_rows(parts, _MOST_SAMPLED, tree.training.seed, used)
        errors = rows.target - other.nodes.value[other.apply(rows.features, len(rows)), 0]
        pieces.append(replace(rows, features=[tree.apply(rows.features, len(rows)), errors], carried={}))
    rows = Rows.join(pieces)
    if rows.people < _FEWEST_ROWS * repeats:
        return nodes
    (leaves, errors), weight = map(np.asarray, rows.features), weights_of(rows) / weights_of(rows).max()
    people = people_of(rows)
    worth = (people @ weight) ** 2 / (people @ weight**2) / rows.people / repeats
    # Errors are pooled in units of each leaf's own spread, so a leaf borrows only the shape of the others'.
    unit, counts = _steady_spread(tree), np.bincount(leaves, people, len(nodes))
    pool, errors = _pools(nodes, counts * worth), errors / unit[leaves]
    order = np.lexsort((errors, pool[leaves]))
    members = np.split(order, np.searchsorted(pool[leaves][order], np.arange(1, pool.max() + 1)))
    quantiles = np.array([_quantiles(errors[at], weight[at], people[at], repeats) for at in members])
    quantiles = _shortened(quantiles[pool] * unit[:, None] * stretch)
    if rows.target.min() >= 0 and nodes.value.min() >= 0:
        quantiles = np.maximum(quantiles, -nodes.value)
    return nodes.with_figures(**{ERRORS: np.where(nodes.is_leaf[:, None], quantiles, np.nan)})


def root_mean_squared_errors(nodes: Nodes) -> Array:
    """On each node's training rows."""
    return np.asarray(np.hypot(nodes.deviation, nodes.observed[:, 0] - nodes.value[:, 0]))


def _steady_spread(tree: FittedTree) -> Array:
    """Each leaf's spread, drawn toward the typical one on a log scale as far as few rows leave it unsure."""
    nodes, spread = tree.nodes, np.nan_to_num(root_mean_squared_errors(tree.nodes))
    freedom = np.where(nodes.is_leaf & (spread > 0), nodes.rows - 1, 0)
    if not freedom.any():
        return np.ones(len(nodes))
    typical = np.average(np.log(np.where(freedom > 0, spread, 1)), weights=freedom)
    own = np.log(np.maximum(spread, _LEAST_SPREAD * math.exp(typical)))
    return np.asarray(np.exp(own + (typical - own) * _PRIOR_ROWS / (nodes.rows - 1 + _PRIOR_ROWS)))


def _optimism(tree: FittedTree) -> float:
    """How many times larger the errors were in the pruning folds than in training, or NaN."""
    nodes, training, leaves, sizes = tree.nodes, tree.training, tree.nodes.leaves, tree.training.sizes
    if len(leaves) == 1 or not sizes:
        return 1.0 if len(leaves) == 1 else math.nan
    unseen = float(np.interp(len(leaves), [size.leaves for size in sizes], [size.loss for size in sizes]))
    if training.objective == "absolute_error":
        trained = training.absolute_error or 0.0
    elif training.objective == "poisson" and nodes.risk is not None:
        unseen, trained = math.sqrt(unseen), math.sqrt(max(0.0, nodes.risk[leaves].sum()))
    else:
        unseen = math.sqrt(unseen)
        shares = nodes.weight[leaves] / nodes.weight[leaves].sum()
        trained = math.hypot(*root_mean_squared_errors(nodes)[leaves] * np.sqrt(shares))
    if trained > 1e-6 * unseen:
        return max(1.0, float(unseen / trained))
    return math.nan if unseen else 1.0


def _intervals(tree: FittedTree, coverage: float) -> tuple[Array, Array]:
    nodes = tree.nodes
    ends = _normal_score([0.5 - coverage / 2, 0.5 + coverage / 2])
    quantiles = nodes.figures.get(ERRORS, np.full((len(nodes), len(_QUANTILES)), np.nan))
    if quantiles.shape[1:] != _QUANTILES.shape:
        raise DataError(f"The model's {ERRORS} are damaged. Fit it again.")
    is_rough = np.isnan(quantiles).any(axis=1) & nodes.is_leaf
    scores = _normal_score(_QUANTILES)
    below = np.clip(np.searchsorted(scores, ends) - 1, 0, len(scores) - 2)
    along = (ends - scores[below]) / (scores[below + 1] - scores[below])
    errors = quantiles[:, below] * (1 - along) + quantiles[:, below + 1] * along
    if is_rough.any():
        spread = root_mean_squared_errors(nodes) * _optimism(tree)
        if np.isnan(spread[is_rough]).any():
            raise DataError(
                "This tree has never been tried on unseen rows, so its errors are not known. "
                f"Fit it with test rows, or with {flag('validation', 'cv')}."
            )
        errors[is_rough] = np.outer(spread[is_rough], ends)
    with np.errstate(over="ignore"):
        return nodes.value + errors, is_rough


def _pools(nodes: Nodes, rows: Array) -> Array:
    """A number for each leaf. One with too few rows shares it with others whose predictions are near."""
    pool, count = np.zeros(len(nodes), int), 0
    leaves = nodes.leaves[np.argsort(nodes.value[nodes.leaves, 0], kind="stable")]
    run: list[int] = []
    for leaf in leaves[rows[leaves] < _ENOUGH_ROWS].tolist():
        run.append(leaf)
        if rows[run].sum() >= _ENOUGH_ROWS:
            pool[run], count, run = count, count + 1, []
    large = leaves[rows[leaves] >= _ENOUGH_ROWS]
    pool[large] = count + np.arange(len(large))
    varied = large[nodes.deviation[large] > 0]  # Errors that are nearly all 0 have no shape to lend.
    if count or not len(varied):
        pool[run] = count - 1 if count else len(large)
    else:
        distances = np.abs(nodes.value[run] - nodes.value[varied, 0])
        pool[run] = pool[varied[distances.argmin(axis=1)]]
    return pool


def _quantiles(errors: Array, weight: Array, people: Array, repeats: int) -> Array:
    """Of sorted errors. The k-th of n exceeds a new one k times in n + 1, which is taken as its rank."""
    if people.sum() < _FEWEST_ROWS * repeats:
        return np.asarray(_normal_score(_QUANTILES))
    mass = weight * people
    one, last = repeats * (mass @ weight) / mass.sum(), np.cumsum(mass)
    first_and_last = np.column_stack([last - mass + weight / 2, last - weight / 2])
    ranks = (first_and_last.ravel() + one / 2) / (last[-1] + one)
    errors = np.repeat(errors, 2)
    quantiles = np.interp(_QUANTILES, ranks, errors)
    # Beyond the most extreme error, the tail is taken to fall off exponentially.
    low_scale, high_scale = np.diff(np.interp([0.05, 0.25, 0.75, 0.95], ranks, errors))[::2] / math.log(5)
    quantiles -= low_scale * np.maximum(np.log(ranks[0] / _QUANTILES), 0)
    quantiles += high_scale * np.maximum(np.log((1 - ranks[-1]) / (1 - _QUANTILES)), 0)
    return np.asarray(quantiles)


def _shortened(quantiles: Array) -> Array:
    """To about five digits of the widest, which keeps the model file short.

    Each moves outward, since an end that fell just short of a value would shut out every row that has it.
    """
    widest = np.abs(quantiles).max()
    if not 1e-9 < widest < 1e15:
        return quantiles
    decimals = 5 - math.floor(math.log10(widest))
    return np.asarray((quantiles + np.sign(_QUANTILES - 0.5) * 10.0**-decimals).round(decimals))
