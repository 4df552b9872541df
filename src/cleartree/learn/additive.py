"""A teacher. A search that fits its answers sees less noise, and more rows, than the table has.

The teacher is an additive model, and a forest that fits what that leaves. It answers for the real rows, and
for rows made up by blending near neighbours. Those count as no people, so real rows meet every limit.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from cleartree._support.arrays import Array
from cleartree.learn.grower import TrainingTable
from cleartree.learn.plan import UNLIMITED
from cleartree.learn.ranking import Order, Problem, Ranking
from cleartree.metrics.sums import on_grid
from cleartree.tree.nodes import Nodes
from cleartree.tree.routing import Router

_SHARE_OF_ROWS, _SHARE_OF_COLUMNS = 0.7, 0.4  # That each tree, and each of its splits, may use.
_LEAST_LEAF, _MOST_LEAVES = 3, 1_500
_NEAR = 15  # Neighbours lie within this many places when rows are lined up by their leaves.
_MADE_UP_FOR_EACH, _MOST_MADE_UP, _MOST_MADE_UP_CELLS = 5, 8_000, 200_000
# In rows. The teacher's answers count for less, and the rows' own for more, as the table grows.
_WORTH, _MADE_UP_WORTH = 1_500, 3_000
_MOST_CLASSES = 3  # A row's answer keeps just the likeliest.
_SWEEPS = 6
_STEP = 0.5  # A full step would give the first of two like columns all that they share.
_LEVEL_SHRINKAGE, _CURVE_SHRINKAGE = 8, 40  # In rows that show no effect.


def taught(
    problem: Problem,
    ranking: Ranking,
    table: TrainingTable,
    kept: Array,
    trees: int,
    check: Callable[[], None],
) -> Problem:
    """The problem of the training rows `kept`, with the teacher's answers blended into their own."""
    random, columns = np.random.default_rng(table.plan.rules.seed), table.plan.schema.features
    routers = []
    for _ in range(trees):
        check()
        routers.append(Router(_random_tree(table, ranking, kept, random)))

    def leaves_of(ranks: Array) -> list[Array]:
        features = ranking.features(ranks, columns)
        return [router.apply(features, ranks.shape[1], 1) for router in routers]

    real, leaves = len(problem.weight), leaves_of(problem.ranks)
    count = min(_MADE_UP_FOR_EACH * real, _MOST_MADE_UP, _MOST_MADE_UP_CELLS // len(ranking.orders))
    first, second = np.hstack([_neighbours(own, math.ceil(count / trees), random) for own in leaves])
    made_up = _blended(problem.ranks[:, first], problem.ranks[:, second], ranking, random)
    ranks = np.ascontiguousarray(np.hstack([problem.ranks, made_up]))
    leaves = list(map(np.append, leaves, leaves_of(made_up)))

    rows, own = table.plan.scale.copies, problem.answers()
    in_rows = problem.weight * (rows / problem.weight.sum())
    answers = additive_answers(ranking.orders, ranks, own, in_rows, check)
    answers += _forest_answers(leaves, own - answers[:, :real], in_rows)
    answers = answers.clip(own.min(axis=1, keepdims=True), own.max(axis=1, keepdims=True))
    answers[:, :real] += (own - answers[:, :real]) * (rows / (rows + _WORTH))
    weight = np.append(in_rows, in_rows[first] * (_MADE_UP_WORTH / in_rows[first].sum()))
    return _with_answers(problem, first, ranks, problem.completed(answers).T, weight)


def _with_answers(problem: Problem, parents: Array, ranks: Array, answers: Array, weight: Array) -> Problem:
    """The problem over the real rows and then the made-up ones, whose `parents` are real rows."""
    real, terms = len(problem.weight), problem.loss_terms
    both = problem.take(np.append(np.arange(real), parents))
    # Together the rows weigh what the real ones did, so that the level guard's charge keeps its meaning.
    weight = weight * (problem.weight.sum() / weight.sum())
    slots = np.broadcast_to(np.arange(answers.shape[1]), answers.shape)
    if terms == 1:
        slots = np.argsort(-answers, axis=1, kind="stable")[:, :_MOST_CLASSES]
    people = both.amounts[:, terms:] * (np.arange(len(weight)) < real)[:, None]
    return replace(
        both,
        ranks=ranks,
        slots=np.ascontiguousarray(np.hstack([slots, both.slots[:, terms:]]), np.int32),
        amounts=np.hstack([on_grid(np.take_along_axis(answers, slots, 1) * weight[:, None]), people]),
        reach=weight * (problem.reach / problem.weight).max(),
        weight=weight,
        loss_terms=slots.shape[1],
    )


def _forest_answers(leaves: Sequence[Array], answers: Array, weight: Array) -> Array:
    """For every row, the mean over the trees of what the real rows in its leaf answer. Those come first."""
    total, weighted = np.zeros((len(answers), len(leaves[0]))), answers * weight
    for own in leaves:
        real, count = own[: len(weight)], own.max() + 1
        sums = np.array([np.bincount(real, each, count) for each in weighted])
        total += (sums / np.maximum(np.bincount(real, weight, count), 1e-300)).take(own, axis=1)
    return total / len(leaves)


def _random_tree(table: TrainingTable, ranking: Ranking, kept: Array, random: np.random.Generator) -> Nodes:
    plan = table.plan
    least = max(_LEAST_LEAF, plan.rows // _MOST_LEAVES)
    rules = plan.rules._replace(
        max_depth=UNLIMITED,
        max_leaves=0,
        min_leaf=least,
        min_split=2 * least,
        min_cell=0,
        max_features=math.ceil(_SHARE_OF_COLUMNS * len(plan.schema.features)),
        first_column=-1,
        rival_depth=0,
        seed=int(random.integers(1 << 62)),
    )
    drawn = kept & (random.random(len(ranking.target)) < _SHARE_OF_ROWS)[ranking.merged]
    return table.grow_from_root(rules=rules, times=drawn if drawn.any() else kept).nodes


def _neighbours(leaves: Array, count: int, random: np.random.Generator) -> Array:
    """Pairs of rows that lie near each other in one tree, and so in the columns that matter."""
    lined_up = np.lexsort((random.random(len(leaves)), leaves))
    place = random.integers(len(leaves), size=count)
    near = np.clip(place + random.integers(-_NEAR, _NEAR + 1, count), 0, len(leaves) - 1)
    return np.asarray(lined_up[np.stack([place, near])])


def _blended(first: Array, second: Array, ranking: Ranking, random: np.random.Generator) -> Array:
    """Each cell lies between the two rows' cells. A level or a missing value is that of one of them."""
    ranks, first_order = np.empty_like(first), dict[int, int]()
    for at, order in enumerate(ranking.orders):
        if (earlier := first_order.setdefault(order.feature, at)) != at:
            ranks[at] = (ranks[earlier] + 1) % len(order.values)  # The same cells, with missing lowest.
            continue
        share = random.random(first.shape[1])
        is_whole = order.categorical | np.isnan(order.values[first[at]]) | np.isnan(order.values[second[at]])
        ranks[at] = np.rint(first[at] + (second[at] - first[at]) * np.where(is_whole, np.rint(share), share))
    return ranks


def additive_answers(
    orders: Sequence[Order], ranks: Array, answers: Array, weight: Array, check: Callable[[], None]
) -> Array:
    """Fit `answers`, by term and row, to the first rows of `ranks`, and answer for all of its rows.

    The model is a sum of one smooth effect for each column, which a forest can only mimic by many small
    steps. It is backfitted, since a linear solver's rounding would depend on the processor.
    `weight` is in rows. `check` is called between sweeps, and may raise to give up.
    """
    mean = np.average(answers, axis=1, weights=weight, keepdims=True)
    weighted_errors = (answers - mean) * weight
    effects = {
        order.feature: _Effect(order, own, weight, len(answers))
        for order, own in zip(orders, ranks, strict=True)
    }
    for _ in range(_SWEEPS):
        check()
        for effect in effects.values():
            weighted_errors -= effect.improve(weighted_errors) * weight
    return np.asarray(mean + sum(effect.by_rank.take(effect.ranks, axis=1) for effect in effects.values()))


class _Effect:
    """A shrunken mean for each level, or a blend of a few curves along an ordered column."""

    def __init__(self, order: Order, ranks: Array, weight: Array, terms: int) -> None:
        self.ranks, self._fitted = ranks, ranks[: len(weight)].astype(np.intp)
        self._weight = np.bincount(self._fitted, weight, len(order.values))
        self._curves = None if order.categorical else _curves(order.values, self._weight)
        self.by_rank = np.zeros((terms, len(order.values)))

    def improve(self, weighted_errors: Array) -> Array:
        """Take one step, and give how much it moved each fitted row's answers."""
        sums = np.array([np.bincount(self._fitted, each, len(self._weight)) for each in weighted_errors])
        if self._curves is None:
            step = (sums - _LEVEL_SHRINKAGE * self.by_rank) / (self._weight + _LEVEL_SHRINKAGE)
        else:
            step = np.zeros_like(self.by_rank)
            for curve in self._curves:
                step += (sums * curve).sum(axis=1, keepdims=True) * curve
            step -= (step + self.by_rank) * (_CURVE_SHRINKAGE / (self._weight.sum() + _CURVE_SHRINKAGE))
        self.by_rank += _STEP * step
        return np.asarray(_STEP * step).take(self._fitted, axis=1)


def _curves(values: Array, weight: Array) -> list[Array]:
    """By rank: being missing, the value, its quantile, and a bend at the median. They are orthogonal."""
    is_missing = np.isnan(values)
    quantile = (np.cumsum(weight) - weight / 2) / weight.sum()
    finite = np.where(np.isfinite(values), values, 0)
    shapes = [
        np.ones(len(values)),
        is_missing * 1.0,
        quantile,
        np.abs(quantile - 0.5),
        finite / (np.abs(finite).max() or 1),
    ]
    curves: list[Array] = []
    for shape in shapes:
        for earlier in curves:
            shape = shape - (shape * earlier * weight).sum() * earlier
        if (size := (shape * shape * weight).sum()) > 1e-9 * weight.sum():
            curves.append(shape / np.sqrt(size))
    return curves[1:]
