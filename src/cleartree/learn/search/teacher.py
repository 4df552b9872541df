"""A teacher. A search that fits its answers sees less noise, and more rows, than the table has.

The teacher is an additive model, and a forest that fits what that leaves. It answers for the real rows, and
for rows made up by blending near neighbours. Those count as no people, so real rows meet every limit.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from cleartree._support.arrays import Array
from cleartree.learn.grow.rules import UNLIMITED
from cleartree.learn.grow.training_table import TrainingTable
from cleartree.learn.search.additive import additive_answers
from cleartree.learn.search.problem import Problem
from cleartree.learn.search.ranking import Ranking
from cleartree.metrics.rounding import on_grid
from cleartree.tree.nodes import Nodes
from cleartree.tree.routing import Router

_SHARE_OF_ROWS, _SHARE_OF_COLUMNS = 0.7, 0.4  # That each tree, and each of its splits, may use.
_LEAST_LEAF, _MOST_LEAVES = 3, 1_500
_NEAR = 15  # Neighbours lie within this many places when rows are lined up by their leaves.
_MADE_UP_FOR_EACH, _MOST_MADE_UP, _MOST_MADE_UP_CELLS = 5, 8_000, 200_000
# In rows. The teacher's answers count for less, and the rows' own for more, as the table grows.
_WORTH, _MADE_UP_WORTH = 1_500, 3_000
_MOST_CLASSES = 3  # A row's answer keeps just the likeliest.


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
    # A draft's table would begin with the draft's splits.
    return TrainingTable.grow(table, rules=rules, times=drawn if drawn.any() else kept).nodes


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
