"""A teacher's lesson about two classes, as calibrated risks on which a goal or costs can be weighed."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from cleartree._support.arrays import Array
from cleartree.data.rows import COSTS, Rows, mass_of, sample_rows, weights_of
from cleartree.learn.plan import Plan
from cleartree.learn.teacher import MOST_PEOPLE, Lesson, teach
from cleartree.metrics.tally import settle
from cleartree.outcomes.classes.learning import ClassLearning
from cleartree.outcomes.classes.operating_point import Rates

# From some rows' classes and cells of costs to what a wrong answer costs for each.
Stakes = Callable[[Array, Array | None], Array]

LEAST_SHARE = 1e-6  # Keeps a row that costs nothing, and a threshold, above zero.
# Of the expected cases, the part that is as observed. That alone flatters a tree, and the teacher is blurred.
_OWN_SHARE = 0.4
# The thresholds to try: in the log odds of being flagged, from where the teacher itself meets the goal.
_SHIFTS = np.linspace(-0.8, 0.4, 7)


def people_by_class(rows: Rows) -> Array:
    return rows.count(rows.target, 2)


def in_class_order(pairs: Array, plan: Plan) -> Array:
    """From cases and then others on the last axis, or back."""
    return pairs[..., ::-1] if plan.schema.target.positive else pairs


def stakes_of(plan: Plan, of_goal: Array) -> Stakes:
    assert isinstance(plan.learning, ClassLearning)
    costs, factors = plan.learning.costs, in_class_order(of_goal, plan)
    return costs.stakes if costs else lambda target, _: factors[target]


@dataclass(frozen=True, eq=False)
class Risks:
    """The weight of each of a lesson's rows as a case, and as another row. Any costs are in the weights."""

    lesson: Lesson
    taught: Array
    observed: Array  # None of it lies on the made-up rows.
    variance: Array  # Times the stakes' product: of a row's observed gain, if neither answer is the better.
    people: Array  # The cases and the others in the table.
    least_leaf: int  # In the lesson's real rows, which may be a sample.

    @staticmethod
    def of(plan: Plan, people: Array) -> "Risks":
        """Each class is taught with a mean weight of 1, since a teacher learns little from cases that weigh
        next to nothing. The weights, the costs and the sampling are put back afterwards.
        """
        sample = _sample(plan, people)
        stakes = stakes_of(plan, np.ones(2))(sample.target, sample.carried.get(COSTS))
        weight = weights_of(sample)
        weight = settle(weight / weight.max(), 20) * np.maximum(stakes / (stakes.max() or 1), LEAST_SHARE)
        sampled = people_by_class(sample)
        means = settle(np.bincount(sample.target, mass_of(replace(sample, weight=weight))) / sampled, 20)
        lesson = teach(plan, replace(sample, weight=weight / means[sample.target]))
        real, second, own = len(lesson.real), _calibrated(lesson), np.zeros((len(lesson.weight), 2))
        own[np.arange(real), lesson.real.target] = lesson.weight[:real] / lesson.rows
        taught = np.column_stack([1 - second, second]) * (lesson.weight / lesson.weight.sum())[:, None]
        factors = means * people / sampled
        taught, observed = (in_class_order(each * factors, plan).T.copy() for each in (taught, own))
        variance = own.sum(axis=1) ** 2 * factors.prod()
        least = max(math.ceil(plan.rules.min_leaf * (sampled / people).min()), min(plan.rules.min_leaf, 5))
        return Risks(lesson, taught, observed, variance, in_class_order(people, plan), least)

    @cached_property
    def expected(self) -> Array:
        """Among rows that are yet to be seen."""
        return np.asarray(_OWN_SHARE * self.observed + (1 - _OWN_SHARE) * self.taught)

    def thresholds(self, plan: Plan) -> list[float]:
        """The risks above which flagging may pay. With no goal, the prevalence gives balanced accuracy."""
        goal, risk = plan.settings.goal, self.taught[0] / self.taught.sum(axis=0)
        if goal is None:
            return [float(self.observed[0].sum() / self.observed.sum())]
        if not plan.settings.chooses_cutoff:
            return [0.5 if goal == "costs" else plan.settings.cutoff or 0]
        rates, levels = Rates.down(risk, *self.expected), np.unique(risk)[::-1]
        best = np.argmax(settle(rates.merit(goal, getattr(plan.settings, goal))))
        share = np.clip(rates.flagged[best], 0.002, 0.998)
        steps = np.searchsorted(rates.flagged, 1 / (1 + (1 - share) / share * np.exp(-_SHIFTS)))
        steps = np.unique(np.clip(steps, 1, max(1, len(levels) - 1)))
        tried = [float(levels[step - 1 : step + 1].mean()) for step in steps]
        # Where many rows are alike, these differ only by the teacher's noise, so two lie well outside them.
        high, low = (risk / (risk + (1 - risk) * odds) for risk, odds in ((tried[0], 0.5), (tried[-1], 1.5)))
        return [high, *tried, low]


def _sample(plan: Plan, people: Array) -> Rows:
    """As many people as a teacher takes, with all of the rarer class if that is no more than half of them."""
    rarer = min(people.min(), MOST_PEOPLE // 2)
    sizes = np.where(people == people.min(), rarer, MOST_PEOPLE - rarer).tolist()
    by_class = (plan.response.rows.map(partial(_of_class, label)) for label in (0, 1))
    return Rows.join([sample_rows(*each, plan.rules.seed) for each in zip(by_class, sizes, strict=True)])


def _of_class(label: int, rows: Rows) -> Rows:
    return rows.take(np.flatnonzero(rows.target == label))


def _calibrated(lesson: Lesson) -> Array:
    """The chance of the second class: a logistic curve in the unseen answer, its log odds and its rank."""
    real, unseen = len(lesson.real), lesson.unseen[:, 0]
    said = np.append(unseen, lesson.answers[real:, 0])
    mean = np.average(lesson.answers[:real, 0], None, lesson.weight[:real])
    share = np.clip(said, mean / 10, 1 - (1 - mean) / 10)
    scores = [said, settle(np.log(share / (1 - share)), 20), np.searchsorted(np.sort(unseen), said)]
    scores = [(each - each[:real].mean()) / (each[:real].std() or 1) for each in scores]
    terms = np.column_stack([np.ones(len(said)), *scores])
    known, outcome, weight = terms[:real], lesson.answers[:real, 0], lesson.weight[:real]
    slopes, prior = np.array([math.log(mean / (1 - mean)), 0, 0, 0]), np.diag([1e-9, 1, 1, 1])
    for _ in range(12):  # Newton's method, damped, since a full step diverges on a rare outcome.
        chance = (1 + np.tanh(known @ slopes / 2)) / 2
        curvature = (known.T * (weight * chance * (1 - chance))) @ known + prior
        step = np.linalg.solve(curvature, known.T @ (weight * (outcome - chance)) - prior @ slopes)
        slopes += step / max(1, (known @ step).std())
    log_odds = np.clip((terms * settle(slopes, 20)).sum(axis=1), -20, 20)
    return np.asarray(1 / (1 + settle(np.exp(-log_odds), 20)))  # The last bits depend on the processor.
