"""The search for a fast-and-frugal list, in which every question has a branch that ends in an answer."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from cleartree._support.arrays import Array
from cleartree.data.values import is_known
from cleartree.learn.plan import Plan
from cleartree.learn.risks import Risks
from cleartree.outcomes.classes.operating_point import Rates
from cleartree.tree.question import Fork

_BINS, _EDGES = 41, 8  # In a column. The first bin is for missing values.
_LEAST_GAIN = 0.005  # Of all that is at stake.
_LEAST_MERIT = 0.01  # That a question must keep when its cut is moved.
_MOST_CAUTION = 32


class Step(NamedTuple):
    column: int
    exits: Array  # A mask of the column's bins.
    flags: bool


class ListSearch:
    """A list is its steps and `last`: whether it flags the rows that pass them all."""

    def __init__(self, risks: Risks, plan: Plan) -> None:
        self.risks, self._plan, self._has_order = risks, plan, plan.rules.levels < 0
        self._by_class = [np.flatnonzero(risks.lesson.real.target == label) for label in (0, 1)]
        # Cases weigh as much as the others here, so that the bins are fine where the cases are.
        weight = (risks.expected / risks.expected.sum(axis=1, keepdims=True)).sum(axis=0)
        # A sharp edge would fall inside a bin, so the cuts of a small tree on the real rows are added.
        lesson, rules = risks.lesson, plan.rules._replace(max_leaves=_EDGES + 1, min_leaf=risks.least_leaf)
        tree = lesson.grow(lesson.answers, lesson.weight, rules, np.arange(len(weight)) < len(lesson.real))
        edges = [tree.threshold[tree.feature == column] for column in range(len(rules.levels))]
        binned = map(partial(_binned, weight), lesson.features, rules.levels, edges)
        self._bins, self._keys = zip(*binned, strict=True)

    def lists(self, stakes: Array, most: int, without: Collection[int]) -> Iterator[list[Fork | None]]:
        """For what a miss and a false alarm cost: the best list that ends by clearing, and by flagging."""
        benefit = stakes[0] * self.risks.taught[0] - stakes[1] * self.risks.taught[1]
        worth, least = np.maximum([benefit, -benefit], 0), _LEAST_GAIN * np.abs(benefit).sum()
        columns = [column for column in range(len(self._bins)) if column not in without]
        for last in (False, True) if columns else ():
            steps: list[Step] = []
            with_best = partial(self._with_best, last=last, columns=columns, worth=worth, least=least)
            # An exit cannot be undone, while a row that stays can be, so wrong exits count for more at first.
            for to_come in reversed(range(min(most, round(1 / _LEAST_GAIN)))):
                steps = with_best(steps, caution=min(2**to_come, _MOST_CAUTION))
            for _ in range(2):  # Each question in turn gives way to the best that could replace it.
                before = self._flagged(steps, last)
                for old in list(steps):
                    steps = with_best(_without(steps, old))
                if np.array_equal(before, self._flagged(steps, last)):
                    break
            steps = self._without_noise(steps, last, benefit, stakes.prod() * self.risks.variance, least)
            yield self._forks(steps)
            tuned = self._tuned(steps, last, stakes) if self._plan.settings.chooses_cutoff else steps
            if tuned is not steps:
                yield self._forks(tuned)

    def _ends(self, steps: Sequence[Step]) -> Array:
        """The step at which each row leaves."""
        end = np.full(len(self._bins[0]), len(steps))
        for place, step in reversed([*enumerate(steps)]):
            end[step.exits[self._bins[step.column]]] = place
        return end

    def _flagged(self, steps: Sequence[Step], last: bool) -> Array:
        return np.asarray(_answers(steps, last)[self._ends(steps)])

    def _counts(self, cells: Array, length: int) -> Array:
        """The real rows by class and cell."""
        return np.array([np.bincount(cells[rows], None, length) for rows in self._by_class])

    def _may_be_leaf(self, counts: Array) -> Array:
        is_shown = (counts == 0) | (counts >= self._plan.rules.min_cell)
        return np.asarray((counts.sum(axis=0) >= self.risks.least_leaf) & is_shown.all(axis=0))

    def _are_sound(self, steps: Sequence[Step]) -> Array:
        """Whether each question's leaves keep to the limits, which one put before it may have changed."""
        are_leaves = self._may_be_leaf(self._counts(self._ends(steps), len(steps) + 1))
        return np.asarray(are_leaves[:-1] & ((np.arange(len(steps)) < len(steps) - 1) | are_leaves[-1]))

    def _with_best(
        self,
        steps: list[Step],
        last: bool,
        columns: Sequence[int],
        worth: Array,
        least: float,
        caution: float = 1,
        score: Callable[[Array], Array] | None = None,
    ) -> list[Step]:
        """The list with the question that gains most, at any place and with either answer, if over `least`.

        `worth` has what each row gains by being flagged, what it loses, and then any weights that `score` is
        to judge by in their place. It is given the change in their sums over the flagged rows.
        """
        first_cell, flags, size = self._ends(steps) * _BINS, _answers(steps, last), (len(steps) + 1) * _BINS
        cells = [first_cell + self._bins[column] for column in columns]
        sums = np.array([[np.bincount(at, each, size) for at in cells] for each in worth])
        counts = np.stack([self._counts(at, size) for at in cells], axis=1)
        # From here the axes are the sum, the answer, the column, the place and the bin.
        sums, counts = (each.reshape(-1, 1, len(columns), len(flags), _BINS) for each in (sums, counts))
        sums = sums * np.array([-1.0 * flags, 1.0 * ~flags])[:, None, :, None]
        # A place is reached by the rows that now leave there or later.
        sums, counts = (np.flip(np.cumsum(np.flip(each, 3), 3), 3) for each in (sums, counts))
        gains = np.array([caution * sums[0, 0] - sums[1, 0], sums[0, 1] - caution * sums[1, 1]])
        # A question takes the bins at either end of an order, and missing values if they gain.
        by_gain = np.argsort(-gains[..., 1:], kind="stable")
        order = 1 + np.where(self._has_order[columns, None, None], np.arange(_BINS - 1), by_gain)
        order, with_missing = np.concatenate([0 * order[..., :1], order], axis=-1), gains[..., :1] > 0

        def taken(by_bin: Array) -> Array:
            """With an axis for the direction after the first, and the last for how many bins are taken."""
            missing, rising = by_bin[..., :1], np.cumsum(np.take_along_axis(by_bin, order[None], -1), -1)
            both = np.stack([rising - missing, rising[..., -1:] - rising], axis=1)
            return np.asarray(both + (missing * with_missing)[:, None])

        leaving, reaching = taken(counts), counts.sum(axis=-1, keepdims=True)[:, None]
        merit = score(taken(sums[2:])) if score else taken(gains[None])[0]
        merit = np.where(self._may_be_leaf(leaving) & self._may_be_leaf(reaching - leaving), merit, -np.inf)
        from_top, answer, column, place, count = best = np.unravel_index(np.argmax(merit), merit.shape)
        if not merit[best] > least:
            return steps
        exits = np.isin(np.arange(_BINS), order[answer, column, place, : count + 1]) != from_top
        exits[0] = with_missing[answer, column, place, 0]
        return [*steps[:place], Step(columns[int(column)], exits, bool(answer)), *steps[place:]]

    def _without_noise(
        self, steps: list[Step], last: bool, benefit: Array, variance: Array, least: float
    ) -> list[Step]:
        """A question must gain more than the standard error of that gain on the real rows that it answers."""
        while steps:
            flagged, leads = self._flagged(steps, last), []
            for step, is_sound in zip(steps, self._are_sound(steps), strict=True):
                change = 1.0 * flagged - self._flagged(_without(steps, step), last)
                needed = max(least, math.sqrt((change**2 * variance).sum()))
                leads.append((change * benefit).sum() - needed if is_sound else -math.inf)
            if min(leads) > 0:
                break
            steps = _without(steps, steps[np.argmin(leads)])
        return steps

    def _tuned(self, steps: list[Step], last: bool, stakes: Array) -> list[Step]:
        """The list with the one cut moved that brings it nearest to just meeting the goal."""
        goal, weights = str(self._plan.settings.goal), np.vstack([self.risks.expected, self.risks.observed])
        wanted, totals = getattr(self._plan.settings, goal), weights.sum(axis=1)
        worth = np.vstack([stakes[:, None] * self.risks.taught, weights])

        def merit(steps: Sequence[Step], change: Array) -> Array:
            sums = (change.T + weights[:, self._flagged(steps, last)].sum(axis=1)).T
            expected, own = Rates.of(sums[0], sums[1], *totals[:2]), Rates.of(sums[2], sums[3], *totals[2:])
            return np.asarray(
                own.or_worse(expected.with_margin(*self.risks.people)).merit(goal, wanted)
                - (own.shortfall(goal, wanted) > 0)
            )

        tried, none = [steps], np.zeros(len(weights))
        for old in steps:
            rest = _without(steps, old)
            least = float(merit(rest, none)) + _LEAST_MERIT
            tried.append(self._with_best(rest, last, [old.column], worth, least, score=partial(merit, rest)))
        sound = [each for each in tried if self._are_sound(each).all()]
        return max(sound, key=lambda each: float(merit(each, none)))

    def _forks(self, steps: Sequence[Step]) -> list[Fork | None]:
        """In preorder, with None for each leaf."""
        forks: list[Fork | None] = [None]
        for column, exits, _ in reversed(steps):
            keys, exits_left = self._keys[column], bool(exits[1] or not self._has_order[column])
            if self._has_order[column]:
                below = int((exits[1:] == exits_left).sum())
                cut = float(keys[below - 1]) if below <= len(keys) else math.inf
                fork = Fork(column, cut, exits[0] == exits_left)
            else:
                fork = Fork(column, math.nan, exits[0], False, tuple(np.flatnonzero(exits[keys]).tolist()))
            forks = [fork, None, *forks] if exits_left else [fork, *forks, None]
        return forks


def _without(steps: Sequence[Step], step: Step) -> list[Step]:
    return [each for each in steps if each is not step]


def _answers(steps: Sequence[Step], last: bool) -> Array:
    return np.array([*(step.flags for step in steps), last])


def _binned(weight: Array, cells: Array, levels: int, edges: Array) -> tuple[Array, Array]:
    """Each row's bin, and either the bin of each level or the greatest value in each bin but the last."""
    known = is_known(cells)
    if levels >= 0:  # The rarest levels share a bin.
        order = np.argsort(-np.bincount(cells[known], minlength=levels), kind="stable")
        bin_of = np.minimum(np.argsort(order) + 1, _BINS - 1)
        return np.append(bin_of, [0, 0])[cells], bin_of
    values, place = np.unique(cells[known], return_inverse=True)
    cuts = values[:-1]
    if len(values) >= _BINS:
        so_far = np.cumsum(np.bincount(place, weight[known]))
        places = np.searchsorted(so_far, so_far[-1] * np.linspace(0, 1, _BINS - _EDGES)[1:-1])
        cuts = np.union1d(values[places], edges[np.isfinite(edges)])
    return np.where(known, 1 + np.searchsorted(cuts, cells), 0), cuts
