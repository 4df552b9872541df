"""Growing by questions with several branches, from each node's tables of counts: CHAID and ID3."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, flag
from cleartree._support.runtime import announce
from cleartree._support.text import counted
from cleartree.learn.assembly import RowsByNode, cut_between, shape_of, without_features
from cleartree.learn.binning import BinnedRows
from cleartree.learn.cost_complexity import with_best_splits
from cleartree.learn.crosstabs import OUTCOME, PEOPLE, WEIGHT, Crosstabs, log_bonferroni
from cleartree.learn.plan import UNLIMITED, GrowthRules, Plan
from cleartree.metrics.tally import on_grid, settle
from cleartree.tree.column import Column
from cleartree.tree.nodes import JOINT, LEAF, RIVAL_P, TEST, Nodes, Stop, columns_of
from cleartree.tree.question import Fork, Question, SplitTest, heaviest

_BANDS = 10
_RIVALS = 3  # As many as the native grower keeps.
_NO_RIVAL = (LEAF, 0.0, math.nan)
_TEST_FIGURES = len(SplitTest._fields)
_CELLS_AT_ONCE = 4_000_000
_MOST_MERGED = 3_000  # Levels. Every pair of them is tested, and the results are held at once.
_NARROW = 16  # Columns with up to this many levels are merged side by side.


class _Levels(NamedTuple):
    """A column as small numbers: 0 for missing, and from 1 its levels, its bands or its distinct values."""

    codes: Array
    width: int  # How many codes there are.
    lowest: Array  # Of a column of numbers: each band's values, from code 1.
    highest: Array

    @staticmethod
    def of(column: Column, values: Array, people: Array, in_bands: bool) -> "_Levels":
        if column.has_levels:
            codes, no_bands = np.maximum(values, -1).astype(np.int32) + 1, np.zeros(0)
            count = max(len(column.levels), int(codes.max()))  # With any pool of rare levels.
            return _Levels(codes.astype(np.min_scalar_type(count)), count + 1, no_bands, no_bands)
        codes, known = np.zeros(len(values), np.int32), ~np.isnan(values)
        distinct, place = np.unique(values[known].astype(float), return_inverse=True)
        band = _bands(np.bincount(place, people[known])) if in_bands else np.arange(len(distinct))
        _, first, band, sizes = np.unique(band, return_index=True, return_inverse=True, return_counts=True)
        codes[known] = band[place] + 1
        return _Levels(codes, len(first) + 1, distinct[first], distinct[first + sizes - 1])


def _bands(people: Array) -> Array:
    """Each distinct value's tenth, by its mean rank as in SPSS, so that equal values stay together."""
    return np.asarray(_BANDS * (np.cumsum(people) - (people - 1) / 2) // (people.sum() + 1)).astype(int)


@dataclass(eq=False)
class _Node:
    rows: Array
    depth: int
    stop: Stop = Stop.NONE
    fork: Fork | None = None
    below: list["_Node"] = field(default_factory=list)  # Its question's joints and branches, in preorder.
    is_joint: bool = False
    saw_missing: bool = False
    test: Sequence[float] = (math.nan,) * _TEST_FIGURES
    rivals: Sequence[tuple[int, float, float]] = (_NO_RIVAL,) * _RIVALS  # Each a column, gain and p-value.


class _Offer(NamedTuple):
    """The best question that one column has for each of some nodes."""

    feature: int
    codes: Array  # By row.
    around: Array | None  # Where ID3 cuts a number in two: the values on each side, by node.
    people: Array  # By node and level, before merging.
    into: Array  # By node and level: the level that it was merged into.
    weight: Array  # By node and level, after merging.
    is_allowed: Array
    gain: Array
    test: Array  # By node, as the figure TEST has it, but with the logarithm of the p-value.


class _Batch:
    """The rows of some nodes, and what each adds to a table. Sums are exact, so their order cannot matter."""

    def __init__(self, grower: "MultiwayGrower", nodes: Sequence[_Node]) -> None:
        self.count, self.classes = len(nodes), grower.rules.classes
        self.counts_people = grower.rules.min_cell > 1
        self.rows = rows = np.concatenate([node.rows for node in nodes])
        self.node = np.repeat(np.arange(len(nodes)), [len(node.rows) for node in nodes])
        self.people, self.weight = grower.people[rows], grower.weight[rows]
        self.target, self.is_weighted = grower.rows.target[rows], grower.plan.scale.weighted
        self.group = None if grower.group is None else grower.group[rows]
        self.variance = np.ones(len(nodes))
        if not self.classes:
            for _ in range(2):  # The second pass has a finer grid, with the mean out of the way.
                self.target = self.target - self.mean(self.target)[self.node]
            largest = np.abs(self.target).max()
            self.variance = self.mean((self.target / largest) ** 2) * largest**2
            self.target = self.target / np.sqrt(np.where(self.variance > 0, self.variance, 1))[self.node]

    def total(self, values: Array) -> Array:
        return np.bincount(self.node, on_grid(values), self.count)

    def mean(self, values: Array) -> Array:
        return np.asarray(self.total(self.weight * values) / self.total(self.weight))

    @cached_property
    def squares(self) -> Array:
        """Σ w² over each row's people."""
        return on_grid(self.weight**2 / self.people, least=1)

    @cached_property
    def _terms(self) -> list[Array]:
        """Each row's part in the variance of a level's total, and in an amount's sums.

        Where weights follow the outcome, a level that happens to lack the heavy rows is no surer for it. So
        each weight counts relative to the mean of its class, or of its tenth of an amount.
        """
        squares = self.squares
        if self.is_weighted:
            alike = self.target
            if not self.classes:
                _, place = np.unique(self.target, return_inverse=True)
                alike = _bands(np.bincount(place, self.people))[place]
            cell = self.node * (self.classes or _BANDS) + alike
            per_mean_weight = np.bincount(cell, self.people)[cell] / np.bincount(cell, self.weight)[cell]
            squares = squares * per_mean_weight**2
            squares = on_grid(squares * (self.total(self.squares) / self.total(squares))[self.node], least=1)
        return [squares, *(on_grid(self.weight * self.target**power) for power in (1, 2) if not self.classes)]

    def tabulate(self, cell: Array, cells: int) -> Array:
        """By term and cell. Under `min_cell`, the people of each class come last."""
        if not self.classes:
            terms = (self.people, self.weight, *self._terms)
            return np.array([np.bincount(cell, each, cells) for each in terms])
        place, shape = np.multiply(self.target, cells, dtype=np.intp) + cell, (self.classes, cells)
        weights = people = np.bincount(place, self.weight, self.classes * cells).reshape(shape)
        squares = weights.sum(axis=0)
        if self.is_weighted:
            people = np.bincount(place, self.people, self.classes * cells).reshape(shape)
            squares = np.bincount(cell, self._terms[0], cells)
        counts = [people] if self.counts_people else []
        return np.vstack([people.sum(axis=0), weights.sum(axis=0), squares, weights, *counts])

    def _outcomes(self) -> Iterator[Array]:
        """The amount, or for each class whether a row is in it. One of two classes says it all."""
        if not self.classes:
            yield self.target
        yield from (self.target == at for at in range(1 if self.classes == 2 else self.classes))

    @cached_property
    def inflation(self) -> Array:
        """As `Crosstabs` has it."""
        if not self.is_weighted:
            return np.ones((self.classes or 1, self.count))
        parts = [self.target == at for at in range(self.classes)] or [self.target**2]
        heavy, usual = (
            np.array([self.total(w * part) / self.total(w) for part in parts])
            for w in (self.squares, self.weight)
        )
        return np.asarray(np.divide(heavy, usual, np.ones_like(heavy), where=(heavy > 0) & (usual > 0)))

    @cached_property
    def _units(self) -> tuple[Array, Array]:
        """Each row's group within its node, and each node's correlation of the outcome within groups.

        That is the groups' share of the variance in a one-way analysis, for the class that has the largest.
        """
        assert self.group is not None
        pairs = np.ravel_multi_index((self.group, self.node), (self.group.max() + 1, self.count))
        _, first, unit = np.unique(pairs, return_index=True, return_inverse=True)
        node, weight, total = self.node[first], np.bincount(unit, self.weight), self.total(self.weight)
        own = np.bincount(node, on_grid(np.bincount(unit, self.squares) / weight))
        correlation = np.zeros(self.count)
        for outcome in self._outcomes():
            residuals = outcome - self.mean(outcome)[self.node]
            by_unit = np.bincount(unit, on_grid(self.weight * residuals))
            between = np.bincount(node, on_grid(by_unit**2 / weight))
            with np.errstate(divide="ignore", invalid="ignore"):  # With one group, or one person in each.
                of_people = (self.total(self.weight * residuals**2) - between) / (total - own)
                by_chance = of_people * (own - self.total(self.squares) / total)
                of_groups = (between - by_chance) / (total - np.bincount(node, on_grid(weight**2)) / total)
                correlation = np.fmax(correlation, of_groups / (of_groups + of_people))
        return unit, np.minimum(correlation, 1)

    def shared(self, cell: Array, width: int) -> Array:
        """As `Crosstabs` has it. The first estimate holds up with few groups, and the second assumes less."""
        from scipy import sparse

        (unit, correlation), shape = self._units, (self.count, width)

        def over_pairs(values: Array) -> Array:
            by_unit = sparse.csr_array((on_grid(self.weight * values), (unit, cell)))
            products, pairs = (by_unit.T @ by_unit).tocoo(), np.zeros((*shape, width))
            level = np.unravel_index(products.col, shape)[1]
            pairs[(*np.unravel_index(products.row, shape), level)] = settle(products.data)
            alone = np.bincount(cell, on_grid(self.squares * values**2), self.count * width).reshape(shape)
            return np.asarray(pairs - alone[..., None] * np.eye(width))

        observed, variance = np.zeros((*shape, width)), np.zeros(self.count)
        for outcome in self._outcomes():
            totals = np.bincount(cell, on_grid(self.weight * outcome))
            means = totals[cell] / np.bincount(cell, self.weight)[cell]
            observed += over_pairs(outcome - means)
            variance += self.total(self.squares * (outcome - means) ** 2) / self.total(self.squares)
        alike = over_pairs(np.ones(len(cell))) * correlation[:, None, None]
        return np.stack([alike, observed / np.maximum(variance, 1e-9)[:, None, None]], axis=-1)


class MultiwayGrower:
    """Numbers are put in bands once, on all of `rows`, as SPSS does it."""

    def __init__(self, rows: BinnedRows, plan: Plan, rules: GrowthRules) -> None:
        self.rows, self.plan, self.rules = rows, plan, rules
        self.is_chaid, self.columns = plan.settings.algorithm == "chaid", plan.schema.features
        self.people = np.ones(len(rows)) if rows.frequency is None else rows.frequency.astype(float)
        self.weight = self.people
        if plan.scale.weighted and rows.weight is not None:
            self.weight = on_grid(rows.weight / (rows.weight / self.people).max(), least=1)
        self.group = None
        if self.is_chaid and plan.schema.group is not None and rows.group is not None:
            self.group = np.unique(rows.group, return_inverse=True)[1]
        may_merge = self.is_chaid or rules.min_leaf > 1 or rules.max_leaves or rules.min_weight_share
        for column in self.columns:
            if may_merge and len(column.levels) > _MOST_MERGED:
                raise DataError(
                    f"{column.name!r} has more than {_MOST_MERGED:,} levels, too many to merge in pairs. "
                    f"Leave it out with {flag('drop')}, or use {flag('algorithm', 'cart')}."
                )
        cells = columns_of(rows.features)
        self.levels = {
            feature: _Levels.of(column, np.asarray(cells[feature]), self.people, self.is_chaid)
            for feature, column in enumerate(self.columns)
            if rules.allowed is None or rules.allowed[feature]
        }

    def grow(self, used: Array) -> Nodes:
        """The tree of the rows at these positions."""
        self._least_weight = self.rules.min_weight_share * self.weight[used].sum()
        root, leaves = _Node(used, 0), 1
        cells = sum(width * max(width, self.rules.classes) for width in map(self._width, self.levels))
        waiting, at_once = [root], max(1, _CELLS_AT_ONCE // (cells or 1))
        while waiting:
            announce(f"Growing: {counted(leaves, 'leaf', 'leaves')} so far")
            nodes, waiting = [node for node in waiting[:at_once] if self._may_split(node)], waiting[at_once:]
            if nodes:
                self._split(nodes)
            waiting += [each for node in nodes for each in node.below if not each.is_joint]
            leaves += sum(len(node.below) // 2 for node in nodes)
        tree = self._as_nodes(root)
        return with_best_splits(tree, self.rules.max_leaves - 1) if self.rules.max_leaves else tree

    def _width(self, feature: int) -> int:
        """Of the column's tables. ID3 cuts a number in two."""
        count = self.levels[feature].width if self.is_chaid or self.columns[feature].has_levels else 3
        return max(count, _NARROW)

    def _may_split(self, node: _Node) -> bool:
        rules, people, target = self.rules, self.people[node.rows].sum(), self.rows.target[node.rows]
        reasons = {
            Stop.PURE: target.min() == target.max(),
            Stop.MAX_DEPTH: node.depth >= rules.max_depth,
            Stop.MIN_SAMPLES_SPLIT: people < rules.min_split,
            Stop.MIN_LEAF: people < 2 * rules.min_leaf,
            Stop.NO_SPLIT: not self.levels,
        }
        node.stop = next((stop for stop, holds in reasons.items() if holds), Stop.NONE)
        return not node.stop

    def _is_small(self, cells: Array) -> Array:
        counts = cells[OUTCOME + (self.rules.classes or 2) :]
        shows_few = ((counts > 0) & (counts < self.rules.min_cell)).any(axis=0)
        is_light = cells[WEIGHT] < self._least_weight
        return np.asarray((cells[PEOPLE] < self.rules.min_leaf) | is_light | shows_few)

    def _impurity(self, cells: Array) -> Array:
        """Times the weight."""
        outcome, weight = cells[OUTCOME : OUTCOME + (self.rules.classes or 2)], cells[WEIGHT]
        shares = outcome / np.where(weight > 0, weight, 1)
        if not self.rules.classes:
            return np.asarray(outcome[1] - outcome[0] * shares[0])
        losses = 1 - shares if self.rules.criterion == "gini" else -np.log2(np.where(shares > 0, shares, 1))
        return np.asarray((outcome * losses).sum(axis=0))

    def _split(self, nodes: list[_Node]) -> None:
        batch, by_width = _Batch(self, nodes), dict[int, list[int]]()
        for feature in self.levels:
            by_width.setdefault(self._width(feature), []).append(feature)
        offers = [offer for width, some in by_width.items() for offer in self._offers(batch, some, width)]
        offers.sort(key=lambda offer: offer.feature)  # Ties go to the column that comes first.
        merit = gains = np.array([offer.gain for offer in offers])  # By column and node. The largest wins.
        is_allowed = np.array([offer.is_allowed for offer in offers])
        if self.is_chaid:
            merit = -np.array([offer.test[:, -1] for offer in offers])
        elif self.rules.criterion == "gain_ratio":
            merit = _gain_ratios(gains, is_allowed, [offer.weight for offer in offers])
        ranked, start = np.lexsort((-settle(gains), -settle(merit), ~is_allowed), axis=0), 0
        for at, node in enumerate(nodes):
            own, start = slice(start, start + len(node.rows)), start + len(node.rows)
            found = [offers[place] for place in ranked[: is_allowed[:, at].sum(), at]]
            first = -1 if node.depth else self.rules.first_column
            chosen = next((offer for offer in found if first in (-1, offer.feature)), None)
            if chosen is None:
                node.stop = Stop.NO_SPLIT
            elif self.is_chaid and first < 0 and chosen.test[at, -1] > math.log(self.plan.settings.alpha):
                node.stop = Stop.NO_GAIN
            else:
                self._ask(node, chosen, at, chosen.codes[own])
                others = [each for each in found if each is not chosen][:_RIVALS]
                rivals = [(each.feature, each.gain[at], np.exp(each.test[at, -1])) for each in others]
                node.rivals = [*rivals, *node.rivals][:_RIVALS]

    def _offers(self, batch: _Batch, features: list[int], width: int) -> list[_Offer]:
        """Those of some columns whose tables are equally wide."""
        coded, parts, shared, starts = [], [], [], batch.node * width
        for feature in features:
            codes, around = self.levels[feature].codes[batch.rows], None
            if not self.is_chaid and not self.columns[feature].has_levels:
                codes, around = self._cut_in_two(batch, self.levels[feature], codes)
            coded.append((feature, codes, around))
            parts.append(batch.tabulate(starts + codes, batch.count * width).reshape(-1, batch.count, width))
            shared += [] if batch.group is None else [batch.shared(starts + codes, width)]
        is_ordered = [self.is_chaid and self.columns[feature].kind != "categorical" for feature in features]
        cells, ordered = np.concatenate(parts, axis=1), np.repeat(is_ordered, batch.count)
        inflation, people = np.tile(batch.inflation, len(features)), cells[PEOPLE].copy()
        in_groups = np.concatenate(shared) if shared else None
        tables = Crosstabs(cells, batch.classes, ordered, inflation, in_groups)
        alpha = self.plan.settings.alpha if self.is_chaid else 1
        into = tables.merge(alpha, self.rules.max_leaves or UNLIMITED, self._is_small)

        alive = cells[PEOPLE] > 0
        is_allowed = (alive.sum(axis=1) > 1) & ~(alive & self._is_small(cells)).any(axis=1)
        removed = self._impurity(cells.sum(axis=2)) - self._impurity(cells).sum(axis=1)
        gain = removed / cells[WEIGHT].sum(axis=1)
        gain = np.where(gain > 1e-13, gain, 0) * np.tile(batch.variance, len(features))  # Less is rounding.
        test, tested = np.zeros((len(alive), _TEST_FIGURES)), np.flatnonzero(is_allowed)
        if self.is_chaid:
            *figures, log_p = tables.test(tested, np.arange(width)[:, None])
            shapes = ((people > 0).sum(axis=1), alive.sum(axis=1), ordered, people[:, 0] > 0)
            ways = np.array(list(map(log_bonferroni, *(each[tested].tolist() for each in shapes))))
            test[tested] = np.column_stack([*figures, ways, np.minimum(log_p + ways, 0)])
        by_column = (
            np.split(each, len(features)) for each in (people, into, cells[WEIGHT], is_allowed, gain, test)
        )
        return [_Offer(*column, *figures) for column, *figures in zip(coded, *by_column, strict=True)]

    def _cut_in_two(self, batch: _Batch, levels: _Levels, codes: Array) -> tuple[Array, Array]:
        """Each row's side of its node's best cut, as 1 or 2, and the values around each of those cuts."""
        shape = (batch.count, levels.width)
        keys, place = np.unique(np.ravel_multi_index((batch.node, codes), shape), return_inverse=True)
        node, code = np.unravel_index(keys, shape)
        cells = batch.tabulate(place, len(keys)) * (code > 0)
        running, first = np.cumsum(cells, axis=1), np.searchsorted(node, np.arange(batch.count))
        below = running - (running - cells)[:, first[node]]
        above = np.add.reduceat(cells, first, axis=1)[:, node] - below
        left = settle(self._impurity(below) + self._impurity(above))
        left[self._is_small(below) | self._is_small(above)] = np.inf
        best = np.lexsort((left, node))[first]
        is_cut, around = left[best] < np.inf, np.zeros((batch.count, 2))
        around[is_cut] = levels.lowest[code[np.column_stack([best[is_cut], best[is_cut] + 1])] - 1]
        return np.where(codes > 0, 1 + (is_cut[batch.node] & (place > best[batch.node])), 0), around

    def _ask(self, node: _Node, offer: _Offer, at: int, codes: Array) -> None:
        """Give a node the question that a column offers it, and its branches."""
        column, levels, into = self.columns[offer.feature], self.levels[offer.feature], offer.into[at]
        present, alone = np.flatnonzero(offer.people[at, 1:]) + 1, bool(offer.weight[at, 0])
        ends = list(dict.fromkeys(into[present].tolist()))  # The last level of each branch.
        question, weights = Question(offer.feature, alone=alone), offer.weight[at, ends]
        if into[0]:
            question = replace(question, missing=ends.index(into[0]))
        if not column.has_levels:
            gaps = [(levels.highest[end - 1], levels.lowest[end]) for end in ends[:-1]]
            cuts = [cut_between(column, *(gap if offer.around is None else offer.around[at])) for gap in gaps]
            question = replace(question, cuts=tuple(cuts))
        elif len(ends) > 1:
            groups = [present[into[present] == end] - 1 for end in ends]
            if self.is_chaid and column.kind == "ordinal":  # Levels that no row here has keep their place.
                groups = np.split(np.arange(len(column.levels)), ends[:-1])
            # Under `min_cell`, the pool of rare levels cannot be listed, so its branch is that of the rest.
            pool = len(column.levels)
            others = next((place for place, each in enumerate(groups) if pool in each), heaviest(weights))
            listed = tuple(tuple(each[each != pool].tolist()) for each in groups)
            question = replace(question, groups=listed, others=others)
        by_end = node.rows[np.argsort(into.astype(codes.dtype)[codes], kind="stable")]
        sizes = np.bincount(into, np.bincount(codes, minlength=len(into)))
        rows = np.split(by_end, np.cumsum(sizes).astype(int))
        branches = (_Node(rows[end], node.depth + 1) for end in [*ends, 0])
        node.test = [*offer.test[at, :-1], np.exp(offer.test[at, -1])]
        node.saw_missing, (node.fork, *chain) = offer.people[at, 0] > 0, question.forks(weights)
        joint = _Node(node.rows, node.depth, is_joint=True, saw_missing=node.saw_missing)
        node.below = [replace(joint, fork=fork) if fork else next(branches) for fork in chain]

    def _as_nodes(self, root: _Node) -> Nodes:
        stored, waiting, leaves = list[_Node](), [root], np.zeros(len(self.rows), np.int64)
        while waiting:
            if not (node := waiting.pop()).fork:
                leaves[node.rows] = len(stored)
            stored.append(node)
            waiting += reversed(node.below)
        rival_feature, rival_gain, rival_p = np.transpose([node.rivals for node in stored], (2, 0, 1)).copy()
        figures = {JOINT: np.where([node.is_joint for node in stored], 1, np.nan)}
        if self.is_chaid:
            figures |= {TEST: np.array([node.test for node in stored]), RIVAL_P: rival_p}
        shape = replace(
            shape_of([node.fork for node in stored]),
            saw_missing=np.array([node.saw_missing for node in stored]),
            stop=np.array([node.stop for node in stored], np.int8),
            rival_feature=rival_feature.astype(np.int32),
            rival_gain=rival_gain,
            figures=figures,
        )
        rows = without_features(self.rows).take(root.rows)
        return RowsByNode(shape, rows, self.plan, leaves[root.rows]).restate()


def _gain_ratios(gain: Array, is_allowed: Array, weights: Sequence[Array]) -> Array:
    """Quinlan's: gain over the entropy of the branches' sizes, for columns of at least the average gain."""
    shares = [weight / weight.sum(axis=1, keepdims=True) for weight in weights]
    entropy = np.array([-(each * np.log2(np.where(each > 0, each, 1))).sum(axis=1) for each in shares])
    average = (gain * is_allowed).sum(axis=0) / np.maximum(is_allowed.sum(axis=0), 1)
    competes = is_allowed & (gain >= average - 1e-12)
    return np.where(competes, gain / np.where(competes, entropy, 1), -1)
