"""A teacher: a forest blended with a ridge regression, whose answers a tree can learn from.

On a few hundred rows, the best split is often a pocket of chance. The teacher averages such pockets away, and
answers for thousands of made-up rows, so a tree that fits them sees less noise than the table has.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cleartree import _core
from cleartree._support.arrays import Array
from cleartree.data.rows import Rows, gathered, mean_copies, people_of, weights_of
from cleartree.learn.assembly import bare
from cleartree.learn.binning import BinnedRows, choose_edges, with_pools
from cleartree.learn.grower import ROWS_WORTH_BINS, SPARE_BYTES
from cleartree.learn.plan import UNLIMITED, GrowthRules, Plan
from cleartree.learn.ranking import rank_rows
from cleartree.metrics.tally import settle
from cleartree.tree.nodes import Nodes, Router, columns_of

MOST_PEOPLE = 30_000  # Beyond this, the teacher learns from a sample.
MOST_TERMS = 400  # In the ridge regression, unless there are more columns than that.
# What all made-up rows weigh together, in real rows. So the real ones take over as a table grows.
WORTH = 10_000
_SHARE_OF_ROWS, _SHARE_OF_COLUMNS = 0.6, 0.4  # That each tree, and each of its splits, may use.
_LEAST_LEAF, _MOST_LEAVES = 3, 1_500
_NEAR = 15  # Neighbours lie within this many places when rows are lined up by their leaves.
_FOLDS, _MOST_LEVELS = 10, 30
_EVEN_BLEND = 200  # The blend leans toward equal parts by this many rows.
_LEAST_EVIDENCE = 1.5  # Standard errors.


@dataclass(frozen=True, eq=False)
class Lesson:
    """The real rows with their own outcomes, and then made-up rows with the teacher's answers."""

    plan: Plan
    real: Rows  # One for each person, in an order that owes nothing to the table's.
    parent: Array  # For each made-up row, the real row near which it was made.
    features: list[Array]
    answers: Array  # By row and output, as `Response.answers` gives them.
    weight: Array  # The real rows' add up to `rows`, and the others' to WORTH.
    unseen: Array  # The answers for the real rows, each from a teacher that never saw it.
    rows: float  # How many rows of equal weight the real ones are worth.
    variance: float  # Of the real outcomes, summed over the outputs.
    noise: float  # The mean squared error of `unseen`, likewise.
    evidence: float  # By how many standard errors `unseen` goes with the outcomes.

    @property
    def has_signal(self) -> bool:
        return self.evidence >= _LEAST_EVIDENCE

    @cached_property
    def spread(self) -> float:
        """The variance of all the answers."""
        centred = self.answers - np.average(self.answers, 0, self.weight)
        return float(np.average(centred**2, 0, self.weight).sum())

    @cached_property
    def _binned(self) -> tuple[Array | None, BinnedRows]:
        return _with_bins(self.features, self.answers, _forest_rules(self.plan, self.answers))

    def apply(self, nodes: Nodes) -> Array:
        """The leaf of each row."""
        return Router(nodes).apply(self.features, len(self.weight), 1)

    def grow(self, answers: Array, weight: Array, rules: GrowthRules, used: Array) -> Nodes:
        """A bare tree for any answers to the rows of a mask, by squared error.

        Only real rows count toward `rules.min_leaf`: as the grower takes no frequency of 0, each counts for
        more than all made-up rows together. The level guard charges for the real rows' noise.
        """
        (edges, rows), each = self._binned, len(self.parent) + 1
        frequency = np.repeat([each, 1], [len(self.real), len(self.parent)])
        rows = replace(rows, target=_as_target(answers), weight=_whole(weight), frequency=frequency)
        rules = _by_squared_error(rules, answers)._replace(
            min_leaf=min(rules.min_leaf, len(self.real) + 1) * each,
            copies=self.rows * min(1, self.spread / self.noise if self.noise and self.spread else 1),
        )
        return bare(_core.grow(rules, edges, rows, _slots(used), SPARE_BYTES, 1))


def teach(plan: Plan, rows: Rows | None = None, trees: int = 40) -> Lesson:
    """Learn from the plan's training rows, which must fit in memory, or from some of them."""
    random = np.random.default_rng(plan.rules.seed)
    rows = gathered(plan.response.rows) if rows is None else rows
    if plan.settings.min_cell:
        rows = replace(rows, features=with_pools(rows.features, plan.rules))
    real, unit = _in_order(rows, plan, random)
    cells, taught = [np.asarray(column) for column in columns_of(real.features)], plan.response.answers(real)
    weight = weights_of(taught)
    if plan.scale.class_factors is not None:
        weight = weight * plan.scale.class_factors[real.target]
    weight = settle(weight / weight.max(), 20)
    # Kish's count, in which copies of a row tell no more than it does.
    worth = max(1.0, float(weight.sum() ** 2 / (weight**2).sum()) / mean_copies(plan.response.rows))
    weight *= worth / weight.sum()
    mean = np.average(taught.target, 0, weight)
    own = taught.target - mean

    def dot(first: Array, second: Array) -> float:
        return float((weight[:, None] * first * second).sum())

    forest, leaves, forest_unseen = _forest(cells, own, weight, unit, plan, trees, random)
    count = int(np.clip(4 * len(real), 3_000, 16_000))
    parent, partner = np.hstack([_neighbours(leaf, math.ceil(count / trees), random) for leaf in leaves])
    made_up = [column[np.where(random.random(len(parent)) < 0.5, parent, partner)] for column in cells]
    features = [np.append(*pair) for pair in zip(cells, made_up, strict=True)]
    forest_said = sum(value[router.apply(made_up, len(parent), 1)] for router, value in forest) / trees
    terms = _terms(features, len(real), plan)
    folds = _FOLDS if len(terms) < max(100, len(real) / 2) else _FOLDS // 2  # Each costs the terms cubed.
    fold = random.permutation(unit.max() + 1)[unit] % folds
    ridge_unseen, ridge_said = _ridge(terms, own, weight, fold)

    gap = forest_unseen - ridge_unseen
    share = np.clip(dot(own - ridge_unseen, gap) / (dot(gap, gap) or 1), 0, 1)  # By least squares.
    share = (worth * share + _EVEN_BLEND / 2) / (worth + _EVEN_BLEND)
    unseen, said = ridge_unseen + share * gap, ridge_said + share * (forest_said - ridge_said)

    variance, centred = dot(own, own) / worth, unseen - np.average(unseen, 0, weight)
    products = weight * (own * centred).sum(axis=1)
    design_effect = max(1, (np.bincount(unit, products) ** 2).sum() / ((products**2).sum() or 1))
    # The variance of their sum on noise. Each pair of rows counts twice, as each helps to predict the other.
    by_chance = 2 * design_effect * variance / own.shape[1] * dot(weight[:, None] * centred, centred)
    return Lesson(
        plan,
        real,
        parent,
        features,
        answers=np.vstack([taught.target, said.clip(own.min(axis=0), own.max(axis=0)) + mean]),
        weight=np.append(weight, weight[parent] * (WORTH / weight[parent].sum())),
        unseen=unseen + mean,
        rows=worth,
        variance=variance,
        noise=dot(own - unseen, own - unseen) / worth,
        evidence=float(products.sum()) / (math.sqrt(by_chance) or 1),
    )


def _in_order(rows: Rows, plan: Plan, random: np.random.Generator) -> tuple[Rows, Array]:
    """A row for each person, sorted by its cells, and the number of its group or, with none, of itself."""
    if plan.scale.class_factors is not None:
        rows = rows.take(np.flatnonzero(plan.scale.class_factors[rows.target]))
    rank = rank_rows(BinnedRows(rows.features, rows.target, None), plan.schema.features).merged
    people = people_of(rows)
    keys = [weights_of(rows), rank]
    if rows.group is not None:  # A group's id is arbitrary, so equal rows go by what else their groups hold.
        group = np.unique(rows.group, return_inverse=True)[1]
        tokens = random.integers(1 << 24, size=rank.max() + 1)
        keys.insert(0, np.bincount(group, tokens[rank] * people)[group])
    order, chosen = np.lexsort(keys), np.arange(min(rows.people, MOST_PEOPLE))
    if rows.people > MOST_PEOPLE:
        chosen = np.sort(random.choice(rows.people, MOST_PEOPLE, replace=False))
    places = np.searchsorted(np.cumsum(people[order]), chosen, "right")
    real = replace(rows.take(order[places]), frequency=None)
    if real.group is None:
        return real, np.arange(len(real))
    _, first, group = np.unique(real.group, return_index=True, return_inverse=True)
    return real, np.argsort(np.argsort(first))[group]


# The forest.


def _by_squared_error(rules: GrowthRules, answers: Array) -> GrowthRules:
    outputs = np.zeros(answers.shape[1], np.int32)
    return rules._replace(
        criterion="squared_error",
        classes=0,
        outputs=outputs,
        output_weights=outputs + 1.0,
        min_cell=0,
        rival_depth=0,
    )


def _forest_rules(plan: Plan, answers: Array) -> GrowthRules:
    """The user's limits are for the tree that is read, and not for its teacher."""
    return _by_squared_error(plan.rules, answers)._replace(
        weighted=False,
        direction=0 * plan.rules.direction,
        max_depth=UNLIMITED,
        max_leaves=0,
        min_split=2,
        min_leaf=max(_LEAST_LEAF, len(answers) // _MOST_LEAVES),
        max_features=math.ceil(_SHARE_OF_COLUMNS * len(plan.schema.features)),
        first_column=-1,
    )


def _as_target(answers: Array) -> Array:
    return np.ascontiguousarray(answers[:, 0] if answers.shape[1] == 1 else answers, float)


def _whole(weight: Array) -> Array:
    return np.asarray(np.rint(weight * (2.0**40 / weight.sum())).astype(np.int64) + 1)


def _slots(used: Array) -> Array:
    return used.astype(np.int32) - np.int32(1)


def _with_bins(cells: list[Array], answers: Array, rules: GrowthRules) -> tuple[Array | None, BinnedRows]:
    rows = BinnedRows(cells, _as_target(answers), None)
    if len(rows) < ROWS_WORTH_BINS or answers.shape[1] > 1:
        return None, rows
    edges = choose_edges(rows, rules, 1)
    return edges, rows.with_codes(rules, edges, 1)


def _forest(
    cells: list[Array],
    own: Array,
    weight: Array,
    unit: Array,
    plan: Plan,
    trees: int,
    random: np.random.Generator,
) -> tuple[list[tuple[Router, Array]], list[Array], Array]:
    """Each tree with its answers, the leaves that the rows reach in each, and the out-of-bag answers."""
    rules = _forest_rules(plan, own)._replace(copies=_SHARE_OF_ROWS * weight.sum())
    edges, rows = _with_bins(cells, own, rules)
    rows = replace(rows, weight=_whole(weight) if np.ptp(weight) else None)
    forest, leaves, unseen, times = [], [], np.zeros_like(own), np.zeros((len(own), 1))
    for _ in range(trees):
        bag = (random.permutation(unit.max() + 1) <= _SHARE_OF_ROWS * unit.max())[unit]
        rules = rules._replace(seed=int(random.integers(1 << 62)))
        flat = _core.grow(rules, edges, rows, _slots(bag), SPARE_BYTES, plan.threads)
        router, value = Router(bare(flat)), flat["centre"].reshape(len(flat["left"]), -1)
        value = value - value[0]  # A bag's own mean runs against the rows that it left out.
        forest.append((router, value))
        leaves.append(router.apply(cells, len(own), 1))
        unseen += value[leaves[-1]] * ~bag[:, None]
        times += ~bag[:, None]
    return forest, leaves, unseen / np.maximum(times, 1)


def _neighbours(leaves: Array, count: int, random: np.random.Generator) -> Array:
    """Pairs of rows that lie near each other in one tree, and so in the columns that matter."""
    lined_up = np.argsort(leaves * np.int64(len(leaves)) + random.permutation(len(leaves)))
    place = random.integers(len(leaves), size=count)
    near = np.clip(place + random.integers(-_NEAR, _NEAR + 1, count), 0, len(leaves) - 1)
    return np.asarray(lined_up[np.stack([place, near])])


# The ridge regression, for the smooth effects that a forest can only mimic by many small steps.


def _terms(features: list[Array], real: int, plan: Plan) -> Array:
    """By term and row. A wide table keeps only the first few terms of each column."""
    by_column = [
        _level_terms(cells, real) if levels >= 0 else _number_terms(cells, real)
        for cells, levels in zip(features, plan.rules.levels, strict=True)
    ]
    counts = np.array([len(terms) for terms in by_column])
    most = max(each for each in range(_MOST_LEVELS + 1) if np.minimum(counts, each).sum() <= MOST_TERMS) or 1
    return np.vstack([terms[:most] for terms in by_column], dtype=float)


def _level_terms(codes: Array, real: int) -> Array:
    levels, counts = np.unique(codes[:real], return_counts=True)
    commonest = levels[np.argsort(-counts, kind="stable")[:_MOST_LEVELS]]
    return np.asarray(np.float32(1.41) * (codes == commonest[:, None]))


def _number_terms(cells: Array, real: int) -> Array:
    """The quantile, being missing, the value and a bend at the median, with deviations of 0.5 to 0.7."""
    is_known = np.isfinite(cells) if cells.dtype.kind == "f" else cells >= 0
    values, rank = np.unique(np.where(is_known, cells, np.inf).astype(float), return_inverse=True)
    known, counts = values < np.inf, np.bincount(rank[:real], minlength=len(values))
    if known.sum() <= 2:
        return _level_terms(rank, real)
    share = counts * known / counts[known].sum()
    quantile = np.where(known, np.cumsum(share) - share / 2 - 0.5, 0)
    value = np.where(known, values, 0) / np.abs(values[known]).max()
    value = (value - (share * value).sum()) * known
    value /= math.sqrt((share * value**2).sum())
    missing = [] if known.all() else [1.41 * ~known]
    bend = np.where(known, np.abs(quantile), 0.25)
    return np.asarray(np.array([2.42 * quantile, *missing, 0.7 * value, 3.46 * bend])[:, rank])


def _ridge(terms: Array, own: Array, weight: Array, fold: Array) -> tuple[Array, Array]:
    """Out-of-fold answers for the real rows, and answers for the made-up ones, at the best penalty."""
    penalties = 3.0 * 2.0 ** np.arange(min(12, 1 + int(math.log2(weight.sum() + 0.5))))
    real, made_up = terms.T[: len(own)], terms.T[len(own) :]
    columns = np.column_stack([np.ones(len(own)), real, own])
    held = [np.flatnonzero(fold == each) for each in np.unique(fold)]
    products = [(columns[rows].T * weight[rows]) @ columns[rows] for rows in held]
    total, width = np.sum(products, axis=0), len(terms)

    def answers(sums: Array, asked: Array, penalties: Array) -> Array:
        """By penalty: X (XᵀWX + penalty)⁻¹ XᵀWy, for centred terms."""
        means = sums[0, 1:] / (sums[0, 0] or 1)
        centred = sums[1:, 1:] - np.outer(sums[0, 1:], means)
        values, vectors = np.linalg.eigh(centred[:width, :width])
        slopes = vectors @ (vectors.T @ centred[:width, width:] / (values + penalties[:, None])[..., None])
        # The last bits depend on the processor, so they are rounded off.
        step = 2.0 ** (math.frexp(np.abs(own).max())[1] - 20)
        return np.asarray(np.rint((asked @ slopes - (means[:width] @ slopes)[:, None]) / step) * step)

    unseen = np.zeros((len(penalties), *own.shape))
    for rows, sums in zip(held, products, strict=True):
        unseen[:, rows] = answers(total - sums, real[rows], penalties)
    best = np.argmin((weight[:, None] * (own - unseen) ** 2).sum(axis=(1, 2)))
    return unseen[best], answers(total, made_up, penalties[[best]])[0]
