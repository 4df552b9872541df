"""The difference between two arms, the Qini curve, and whether the effect is shown to differ."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.formats import rounded
from cleartree._support.text import printable
from cleartree.data.rows import Parts, Rows, one_target
from cleartree.document.blocks import Axis, Block, Chart
from cleartree.metrics.by_node import node_slices
from cleartree.metrics.engine import Estimate, Estimates, mass_of, weights_of
from cleartree.metrics.intervals import (
    NO_INTERVAL,
    Interval,
    Z,
    clipped_scale,
    effective_rows,
    mid_ranks,
    plain_scale,
    student,
    wilson,
)
from cleartree.metrics.metric import Json, Measure, standing
from cleartree.metrics.predictions import Predictions, Routed, as_one_part
from cleartree.outcomes.boosting import boosted_amounts
from cleartree.outcomes.by_node import NodeFigures, figure_of, leaf_agreement_charts, with_test_figures
from cleartree.outcomes.scoring import Findings, Scores, Scoring, Service
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import Nodes
from cleartree.tree.schema import Target

DOUBTED = "effect_doubted"  # In `Training.notes`, if the columns predict the arm.
_MOST_QINI_POINTS = 100
_NOT_RANDOMISED = "The arms do not look randomised, so a difference between them may not be an effect."


def are_shares(tree: FittedTree) -> bool:
    """Whether each arm's figure is the share of a class, and not the mean of an amount."""
    return tree.schema.target.parts[0].positive is not None


def effect_writer(tree: FittedTree) -> Callable[[float], str]:
    """How an effect's size is written: in points for shares, or else to three digits of the largest."""
    nodes, outcome = tree.nodes, tree.schema.target.parts[0].column
    largest = float(np.nanmax(np.abs(np.append(figure_of(nodes, "interval", 2)[0], nodes.value[:, 0]))))
    if are_shares(tree):
        return lambda size: f"{100 * size:z.{1 if largest > 0.01 else 2}f}"

    def digits(size: float) -> str:
        if not 1e-6 < largest < 1e15:
            return rounded(size)
        return f"{size:z,.{max(0, 2 - math.floor(math.log10(largest)))}f}"

    return lambda size: printable(outcome.written(float(size), digits))


def as_amounts(target: Target, rows: Rows) -> Rows:
    """With two classes, the outcome becomes 1 for the positive one and 0 for the other."""
    if (positive := target.parts[0].positive) is None:
        return rows
    outcome, arm = rows.target.T
    return replace(rows, target=np.column_stack([outcome == positive, arm]))


@dataclass(frozen=True, eq=False)
class Arms:
    """Arrays are by arm, with the control first. An arm with no rows has a mean of NaN."""

    people: Array
    weight: Array
    means: Array
    influence: Array  # Of each row on the difference.

    @staticmethod
    def of(rows: Rows, values: Array) -> "Arms":
        arm, mass = rows.target[:, 1].astype(np.intp), mass_of(rows)
        weight = np.bincount(arm, mass, 2)
        means = np.divide(np.bincount(arm, mass * values, 2), weight, np.full(2, np.nan), where=weight > 0)
        return Arms(rows.count(arm, 2), weight, means, (2 * arm - 1) * (values - means[arm]) / weight[arm])

    @property
    def difference(self) -> float:
        return float(self.means[1] - self.means[0])

    def interval(self, rows: Rows, *, are_shares: bool) -> Interval:
        """Welch's for amounts and Newcombe's for shares, widened as far as weights or groups call for."""
        if self.people.min() < 2:
            return NO_INTERVAL
        arm, mass, weight = rows.target[:, 1].astype(np.intp), mass_of(rows), weights_of(rows)
        worth = np.array([*map(effective_rows, self.weight, np.bincount(arm, mass * weight))])
        freedom = np.maximum(worth - 1, 1)
        variances = np.bincount(arm, mass * weight * self.influence**2) * (freedom + 1) / freedom
        margin, total = 0.0, float(variances.sum())
        if total and (rows.weight is not None or not are_shares):
            margin = _student(variances, freedom) * math.sqrt(total)
        if rows.group is not None:
            margin = float(np.maximum(margin, self._between_groups(rows.group, arm, mass)))
        below = above = margin
        if are_shares:
            ends = np.array([*map(wilson, self.means * worth, worth)]) - self.means[:, None]
            below, above = np.maximum(margin, np.hypot(ends[1], ends[0, ::-1])).tolist()
        limit = 1.0 if are_shares else math.inf
        low, high = np.clip([self.difference - below, self.difference + above], -limit, limit).tolist()
        return low, high

    def _between_groups(self, groups: Array, arm: Array, mass: Array) -> float:
        """The same margin with groups for rows. A group may hold one arm or both."""
        group = np.unique(groups, return_inverse=True)[1]
        totals, weights = (
            np.bincount(2 * group + arm, term, 2 * group.max() + 2).reshape(-1, 2)
            for term in (mass * self.influence, mass)
        )
        shares = weights / self.weight
        if np.count_nonzero(shares, axis=0).min() < 2 or shares.max() >= 1:
            return math.nan  # An arm that lies in one group says nothing of how groups differ.
        scaled = totals / np.sqrt(1 - shares)  # Each group has pulled its arm's mean toward itself.
        freedom = np.maximum(1 / np.square(shares).sum(axis=0) - 1, 1)
        total = float(np.square(scaled.sum(axis=1)).sum())
        return _student(np.square(scaled).sum(axis=0), freedom) * math.sqrt(total) if total else 0.0


def _student(variances: Array, freedom: Array) -> float:
    """For the sum of two variances, with Satterthwaite's degrees of freedom."""
    return student(max(1.0, 1 / float((np.square(variances / variances.sum()) / freedom).sum())))


def effects_at(
    nodes: Nodes, routed: Routed, *, are_shares: bool, foreseen: Array | None = None
) -> NodeFigures:
    """`foreseen` is what the other columns say of each outcome, whatever the arm."""
    order = np.argsort(routed.index, kind="stable")
    outcome = routed.rows.target[:, 0]
    rows, rest = routed.rows.take(order), (outcome if foreseen is None else outcome - foreseen)[order]
    effects = np.full(len(nodes), np.nan)
    intervals, people, means = np.full((3, len(nodes), 2), np.nan)
    for node, own in enumerate(node_slices(nodes, routed.index[order])):
        here = rows.take(np.arange(own.start, own.stop))
        arms = Arms.of(here, rest[own])
        effects[node], intervals[node] = arms.difference, arms.interval(here, are_shares=are_shares)
        people[node], means[node] = arms.people, Arms.of(here, here.target[:, 0]).means
    return NodeFigures(effects, intervals, {"arm_rows": people, "arm_means": means})


class _InPoints(Measure):
    """A difference between two shares."""

    def number(self, value: float, decimals: int = 2) -> str:
        return f"{100 * value:z.{decimals}f}" if math.isfinite(value) else "–"


def measures_of(*, are_shares: bool) -> dict[str, Measure]:
    level = partial(Measure, is_skill=False, unit="share" if are_shares else "amount")
    gap = partial(_InPoints if are_shares else Measure, unit="amount")
    figure, unit = ("share", " in points") if are_shares else ("mean", "")
    return {
        "effect": gap(
            f"overall effect{unit}",
            meaning=f"The {figure} among the treated, less that among the controls.",
            is_skill=False,
        ),
        "qini": gap(
            f"Qini area{unit}",
            meaning="What is gained for each person by treating in the tree's order and not at random. "
            "It is 0 if the effect is the same for all.",
            chance=0.0,
        ),
        "treated": level("treated", meaning=f"The {figure} in the treated arm."),
        "control": level("control", meaning=f"The {figure} in the control arm."),
    }


def _places_in_order(predictions: Predictions, whole: Routed) -> Array:
    """Each row's mid-rank by predicted effect within its fold, from −½ to ½."""
    said, fold, mass = (
        predictions.value[whole.index, 0],
        predictions.folds_of(whole.index),
        mass_of(whole.rows),
    )
    places = np.zeros(len(said))
    for own in (fold == each for each in np.unique(fold)):
        level = np.unique(said[own], return_inverse=True)[1]
        places[own] = mid_ranks(np.bincount(level, mass[own]))[level] - 0.5
    return places


def _qini_curve(rows: Rows, places: Array) -> Array:
    """The share of rows treated, in order of predicted effect, and the gain for each of all rows."""
    arms, mass = Arms.of(rows, rows.target[:, 0]), mass_of(rows)
    level = np.unique(-places, return_inverse=True)[1]
    shares = np.append(0, np.cumsum(np.bincount(level, mass)) / mass.sum())
    beyond_chance = np.append(0, np.cumsum(np.bincount(level, mass * arms.influence)))
    kept = np.unique(np.searchsorted(shares, np.linspace(0, shares[-1], _MOST_QINI_POINTS + 1)))
    return np.array([shares, shares * arms.difference + beyond_chance])[:, kept]


def chance_of_equal_effects(tree: FittedTree) -> float:
    """Cochran's test across the leaves, on the rows that did not choose them. NaN for one leaf."""
    from scipy.special import chdtrc

    nodes = tree.nodes
    errors = np.diff(figure_of(nodes, "interval", 2)[nodes.leaves])[:, 0] / (2 * Z)
    effects, errors = nodes.observed[nodes.leaves, 0][errors >= 0], errors[errors >= 0]
    if len(effects) < 2 or not np.ptp(effects):
        return math.nan
    errors = np.maximum(errors / np.ptp(effects), 1e-9)
    scaled = effects / np.ptp(effects)
    apart = (scaled - np.average(scaled, weights=errors**-2.0)) / errors
    return float(chdtrc(len(effects) - 1, apart @ apart))


@dataclass(frozen=True, eq=False, kw_only=True)
class EffectScores(Scores):
    headlines = 2
    model: FittedTree  # It says how an effect is written, whichever model was scored.
    qini_curve: Array  # Empty if an arm has no rows.

    def baseline_note(self) -> str:
        return "The baseline gives every row the same effect."

    def _effect(self, value: float, low: float, high: float) -> str:
        size = effect_writer(self.model)
        value_text, *ends = (
            ("-" if number < 0 else "+") + size(abs(number)) for number in (value, low, high)
        )
        unit = " points" if are_shares(self.model) else ""
        return value_text + unit + ("" if math.isnan(low) else f" ({' to '.join(ends)})")

    def _trained_effect(self, node: int) -> str:
        nodes = self.model.nodes
        return self._effect(nodes.observed[node, 0], *figure_of(nodes, "interval", 2)[node].tolist())

    def findings(self) -> Findings:
        effect, tree = self.metrics["effect"], self.tree
        overall = "These rows lack one arm, so they say nothing of the effect."
        if effect.is_known:
            unsure = ", which may be chance" if standing(effect) == "unclear" else ""
            found = self._effect(effect.value, effect.low, effect.high)
            overall = f"The overall effect is {found}{unsure}."
            if tree and tree.nodes.rows[0] != self.rows:
                trained = self._trained_effect(0)
                overall = (
                    f"The overall effect is {trained} in the training rows, and {found} in the scored rows."
                )
        if tree and len(tree.nodes) == 1:
            return Findings(
                overall,
                no_value="The effect is not shown to differ between subgroups, so the tree is one leaf.",
                way_out="That does not prove it the same for all: a difference takes far more rows to show.",
            )
        return Findings(self._differs(), overall)

    def _differs(self) -> str:
        chance = chance_of_equal_effects(self.tree) if self.tree else math.nan
        if self.standing == "worse":
            return "The effect is not shown to differ as the tree says: these rows reverse its order."
        if self.tree and chance < 0.05:
            nodes = self.tree.nodes
            ends = nodes.leaves[np.argsort(nodes.observed[nodes.leaves, 0], kind="stable")[[0, -1]]].tolist()
            least, most = (f"{self._trained_effect(leaf)} in leaf {leaf}" for leaf in ends)
            support = "bears that out" if self.standing == "better" else "is too uncertain to confirm that"
            return (
                f"The effect is shown to differ, from {least} to {most}, on rows that did not choose the "
                f"splits. The Qini area of the scored rows {support}."
            )
        if self.standing == "better":
            return (
                "The effect is shown to differ: on these rows, it is larger where the tree says that it is."
            )
        return "The effect is not shown to differ: on rows that chose no split, the gaps may be chance."

    def service(self) -> Service:
        return {}  # A smaller effect is a fact about a group, and no failing of the tree.

    def details(self) -> Json:
        shares, gains = self.qini_curve.tolist()
        return {"qini_curve": {"treated": shares, "gain": gains}}

    def evidence(self, most: int, tested: FittedTree | None = None) -> Iterator[Block]:
        if not tested:
            return
        shares, gains = self.qini_curve
        unit, scale = (", in points", 100) if are_shares(self.model) else ("", 1)
        if len(shares):
            caption = (
                "What is gained over treating nobody, on unseen rows, as more are treated in order of "
                "predicted effect. The dashed line treats at random."
            )
            axes = Axis.of_shares("Rows treated"), Axis.around(f"Gain for each row{unit}", gains * scale)
            chart = Chart("Qini curve", caption, *axes)
            chart.line([0, 1], [0, gains[-1] * scale], "guide")
            chart.line(shares, gains * scale, "curve")
            yield chart
        yield from leaf_agreement_charts(tested, "effect", unit, scale)


class EffectScoring(Scoring):
    streams = False

    def __init__(self, tree: FittedTree) -> None:
        super().__init__(tree)
        self._are_shares = are_shares(tree)
        self.measures = measures_of(are_shares=self._are_shares)

    def _whole(self, routed: Parts[Routed]) -> Routed:
        whole = as_one_part(routed)
        return Routed(whole.index, as_amounts(self.tree.schema.target, whole.rows))

    def estimates(self, predictions: Predictions, routed: Parts[Routed]) -> Estimates:
        whole = self._whole(routed)
        rows, (outcome, arm) = whole.rows, whole.rows.target.T
        arms = Arms.of(rows, outcome)
        # The Qini area is the covariance of a person's effect with their place in the tree's order.
        qini = Arms.of(
            rows, _places_in_order(predictions, whole) * (outcome - arms.means[arm.astype(np.intp)])
        )
        gap, level = (clipped_scale(lowest, 1) if self._are_shares else plain_scale for lowest in (-1, 0))

        def overall(value: float, margin: float) -> Interval:
            """The very interval that the root has, unless repeats would count each row twice."""
            if predictions.repeats > 1:
                return gap(value, margin)
            return arms.interval(rows, are_shares=self._are_shares)

        control, treated = arms.means.tolist()
        estimate = partial(Estimate, reason="one arm has no rows")
        return {
            "effect": estimate(arms.difference, arms.influence, overall),
            "qini": estimate(qini.difference, qini.influence, gap),
            "treated": estimate(treated, arms.influence * arm, level),
            "control": estimate(control, arms.influence * (arm - 1), level),
        }

    def score(self, predictions: Predictions, routed: Parts[Routed]) -> Scores:
        scores, curve = super().score(predictions, routed), np.zeros((2, 0))
        if scores.metrics["effect"].is_known:
            whole = self._whole(routed)
            curve = _qini_curve(whole.rows, _places_in_order(predictions, whole))
        if DOUBTED in self.tree.training.notes:
            scores = replace(scores, remarks=(_NOT_RANDOMISED,))
        return EffectScores(**vars(scores), model=self.tree, qini_curve=curve)

    def tested_nodes(self, routed: Parts[Routed]) -> Nodes:
        found = effects_at(self.tree.nodes, self._whole(routed), are_shares=self._are_shares)
        return with_test_figures(self.tree.nodes, routed, found)

    def boosted(self, training: Rows, test: Rows) -> Array:
        """An ensemble for each arm, and their difference."""
        training = as_amounts(self.tree.schema.target, training)
        arms = (training.take(np.flatnonzero(training.target[:, 1] == arm)) for arm in (0, 1))
        control, treated = (boosted_amounts(self.tree, one_target(0, rows), test) for rows in arms)
        return np.asarray(treated - control)

    @staticmethod
    def cases(target: Target, rows: Rows) -> Array:
        """With two classes, the positives."""
        outcome = as_amounts(target, rows).target[:, 0]
        return np.asarray((outcome > 0) | (not target.parts[0].classes))
