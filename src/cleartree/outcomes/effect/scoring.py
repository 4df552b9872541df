"""The difference between two arms, the Qini curve, and whether the effect is shown to differ."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.text import printable, rounded
from cleartree.data.phrases import ColumnWords
from cleartree.data.rows import MemoryParts, Parts, Rows, gathered, one_target
from cleartree.document.blocks import Axis, Block, Chart
from cleartree.metrics.engine import Estimate, Estimates, mass_of, weighted_mean, weights_of
from cleartree.metrics.metric import (
    NO_INTERVAL,
    Interval,
    Json,
    Measure,
    Z,
    clipped_scale,
    effective_rows,
    mid_ranks,
    plain_scale,
    standing,
    student,
    undefined,
    wilson,
)
from cleartree.metrics.predictions import Predictions, Routed, as_one_part
from cleartree.outcomes.boosting import boosted_amounts
from cleartree.outcomes.by_node import NodeFigures, figure_of, leaf_agreement_charts, with_test_figures
from cleartree.outcomes.effect.adjustment import (
    CONFOUNDERS,
    adjusted_for_scoring,
    arm_of,
    as_amounts,
    confounders_text,
    with_adjustment,
)
from cleartree.outcomes.scoring import Findings, Scores, Scoring, Service
from cleartree.tree.edits import REFITTED
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import Nodes, node_slices
from cleartree.tree.question import Paths
from cleartree.tree.schema import Target

BETTER = "better"  # In `Training.notes`, if the option was given.
_MOST_QINI_POINTS = 100
_LONG_TAIL, _SURE_VARIANCE = 8, 50  # A kurtosis, and the rows for each unit of it that fix a variance.
_GAP = "observed_less_predicted"


def good_sign(tree: FittedTree) -> int:
    """That of an effect which helps, or 0 if nobody has said."""
    return {"higher": 1, "lower": -1}.get(str(tree.training.notes.get(BETTER)), 0)


def assumption(tree: FittedTree) -> str:
    note = tree.training.notes.get(CONFOUNDERS)
    names = [*map(str, note)] if isinstance(note, tuple) else []
    return printable(
        f"The chance of treatment varies with {confounders_text(names)}, so the effects are adjusted. That "
        "assumes that every column was fixed before the treatment, and that nothing outside the table bears "
        "on both the arm and the outcome."
    )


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


@dataclass(frozen=True, eq=False)
class Arms:
    """The mean outcome if all the rows had one arm, by augmented inverse probability weighting (AIPW):

    the mean of what is expected under that arm, plus its own rows' mean residual, each weighted by 1 over its
    chance of that arm. Arrays are by arm, with the control first. An arm with no rows has a mean of NaN.
    """

    rows: Rows
    means: Array
    influences: Array  # By arm and row.
    balance: Array  # Each row's weight for 1 over the chance of its arm.
    residuals: Array

    @staticmethod
    def of(rows: Rows) -> "Arms":
        outcome, treated, chance, *expected = (
            with_adjustment(rows) if rows.target.shape[1] == 2 else rows
        ).target.T
        arm, mass = arm_of(rows), mass_of(rows)
        balance, residuals = (
            1 / np.where(treated, chance, 1 - chance),
            outcome - np.where(treated, *expected[::-1]),
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            weight = np.bincount(arm, mass * balance, 2)
            shifts = np.bincount(arm, mass * balance * residuals, 2) / weight
            levels = np.array(expected) @ mass / mass.sum()
        residuals = residuals - shifts[arm]
        influences = (expected - levels[:, None]) / mass.sum()
        influences[arm, np.arange(len(arm))] += balance * residuals / weight[arm]
        return Arms(rows, levels + shifts, influences, balance, residuals)

    @property
    def people(self) -> Array:
        return self.rows.count(arm_of(self.rows), 2)

    @property
    def difference(self) -> float:
        return float(self.means[1] - self.means[0])

    @property
    def influence(self) -> Array:
        """Of each row on the difference."""
        return np.asarray(self.influences[1] - self.influences[0])

    def interval(self, *, are_shares: bool) -> Interval:
        """Welch's for amounts and Newcombe's for shares, widened as far as weights or groups call for."""
        if self.people.min() < 2:
            return NO_INTERVAL
        rows = self.rows
        arm, mass, weight = arm_of(rows).astype(np.intp), mass_of(rows), weights_of(rows)
        balanced = mass * self.balance
        worth = np.array(
            [
                *map(
                    effective_rows,
                    np.bincount(arm, balanced),
                    np.bincount(arm, balanced * weight * self.balance),
                )
            ]
        )
        freedom = np.maximum(worth - 1, 1)
        variances = np.bincount(arm, mass * weight * self.influence**2) * (freedom + 1) / freedom
        margin = 0.0
        if variances.any() and (rows.weight is not None or np.ptp(self.balance[arm == 0]) or not are_shares):
            margin = _student(variances, freedom) * math.sqrt(variances.sum())
        if margin and not are_shares:
            margin = max(margin, self._pooled_margin(mass, worth))
        if rows.group is not None:
            margin = float(np.maximum(margin, self._between_groups(rows.group, arm, mass)))
        below = above = margin
        if are_shares:
            shares = np.clip(self.means, 0, 1)
            ends = np.array([*map(wilson, shares * worth, worth)]) - shares[:, None]
            below, above = np.maximum(margin, np.hypot(ends[1], ends[0, ::-1])).tolist()
        limit = 1.0 if are_shares else math.inf
        low, high = np.clip([self.difference - below, self.difference + above], -limit, limit).tolist()
        return low, high

    def _pooled_margin(self, mass: Array, worth: Array) -> float:
        """A small arm mostly lacks the far end of a long tail, so both are given the variance of all rows."""
        unit = float(np.abs(self.residuals).max()) or 1.0
        second, fourth = (np.average((self.residuals / unit) ** power, weights=mass) for power in (2, 4))
        if fourth <= max(_LONG_TAIL, worth.min() / _SURE_VARIANCE) * second**2:
            return 0.0
        return Z * unit * math.sqrt(second * (1 / worth).sum())

    def _between_groups(self, groups: Array, arm: Array, mass: Array) -> float:
        """The same margin with groups for rows. A group may hold one arm or both."""
        group = np.unique(groups, return_inverse=True)[1]
        totals, weights = (
            np.bincount(2 * group + arm, term, 2 * group.max() + 2).reshape(-1, 2)
            for term in (mass * self.influence, mass)
        )
        shares = weights / weights.sum(axis=0)
        if np.count_nonzero(shares, axis=0).min() < 2 or shares.max() >= 1:
            return math.nan  # An arm that lies in one group says nothing of how groups differ.
        scaled = totals / np.sqrt(1 - shares)  # Each group has pulled its arm's mean toward itself.
        freedom = np.maximum(1 / np.square(shares).sum(axis=0) - 1, 1)
        total = float(np.square(scaled.sum(axis=1)).sum())
        return _student(np.square(scaled).sum(axis=0), freedom) * math.sqrt(total) if total else 0.0


def _student(variances: Array, freedom: Array) -> float:
    """For the sum of two variances, with Satterthwaite's degrees of freedom."""
    return student(max(1.0, 1 / float((np.square(variances / variances.sum()) / freedom).sum())))


def effects_at(nodes: Nodes, routed: Routed, *, are_shares: bool) -> NodeFigures:
    order = np.argsort(routed.index, kind="stable")
    effects = np.full(len(nodes), np.nan)
    intervals, people, means = np.full((3, len(nodes), 2), np.nan)
    for node, own in enumerate(node_slices(nodes, routed.index[order])):
        arms = Arms.of(routed.rows.take(order[own]))
        effects[node], intervals[node] = arms.difference, arms.interval(are_shares=are_shares)
        people[node], means[node] = arms.people, arms.means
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
            meaning="How far treating in the tree's order, and not at random, moves the outcome for each "
            "person. It is 0 if the effect is the same for all.",
            chance=0.0,
        ),
        "treated": level("treated", meaning=f"The {figure} in the treated arm."),
        "control": level("control", meaning=f"The {figure} in the control arm."),
        _GAP: gap(
            f"effect less predicted{unit}",
            meaning="The effect in these rows, less what the tree predicts for them. The aim is 0.",
            is_skill=False,
            aim=0.0,
        ),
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


def _qini_curve(rows: Rows, places: Array, sign: int) -> Array:
    """The share of rows treated, the most helped first, and the gain for each of all rows."""
    arms, mass = Arms.of(rows), mass_of(rows)
    level = np.unique(-sign * places, return_inverse=True)[1]
    shares = np.append(0, np.cumsum(np.bincount(level, mass)) / mass.sum())
    beyond_chance = np.append(0, np.cumsum(np.bincount(level, mass * arms.influence)))
    kept = np.unique(np.searchsorted(shares, np.linspace(0, shares[-1], _MOST_QINI_POINTS + 1)))
    return np.array([shares, sign * (shares * arms.difference + beyond_chance)])[:, kept]


def chance_of_equal_effects(tree: FittedTree) -> float:
    """Cochran's test across the leaves, on the rows that did not choose them. NaN if there are none."""
    from scipy.special import chdtrc

    nodes = tree.nodes
    errors = np.diff(figure_of(nodes, "interval", 2)[nodes.leaves])[:, 0] / (2 * Z)
    effects, errors = nodes.observed[nodes.leaves, 0][errors >= 0], errors[errors >= 0]
    if len(effects) < 2 or not np.ptp(effects) or REFITTED in tree.training.notes:
        return math.nan
    errors = np.maximum(errors / np.ptp(effects), 1e-9)
    scaled = effects / np.ptp(effects)
    apart = (scaled - np.average(scaled, weights=errors**-2.0)) / errors
    return float(chdtrc(len(effects) - 1, apart @ apart))


@dataclass(frozen=True, eq=False, kw_only=True)
class EffectScores(Scores):
    headlines = 2
    model: FittedTree  # It says how an effect is written, whichever model was scored.
    qini_curve: Array  # Empty if an arm has no rows, or all rows get one answer.
    promised: float  # The Qini area that these rows would have if each had its predicted effect.

    @property
    def core(self) -> Sequence[str]:
        return [name for name in self.metrics if name != _GAP and (name != "qini" or self.qini_curve.size)]

    def baseline_note(self) -> str:
        return "The baseline gives every row the same effect."

    def _effect(self, value: float, low: float, high: float) -> str:
        size = effect_writer(self.model)
        value_text, *ends = (
            ("-" if number < 0 else "+") + size(abs(number)) for number in (value, low, high)
        )
        unit = " points" if are_shares(self.model) else ""
        sign = good_sign(self.model) * (1 if low > 0 else -1 if high < 0 else 0)
        interval = " to ".join(ends) + {1: ", a benefit", -1: ", a harm", 0: ""}[sign]
        return value_text + unit + ("" if math.isnan(low) else f" ({interval})")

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
        qini = self.metrics["qini"]
        if self.standing == "worse" or (self.standing == "unclear" and qini.high < self.promised):
            area = self.measures["qini"]
            how = (
                "reverse its order"
                if self.standing == "worse"
                else f"have a {area.words} of {self.text_with_interval('qini')}, where it promises "
                f"{area.number(self.promised)}"
            )
            return Findings(
                overall,
                no_value=f"The effect is not shown to differ as the tree says: the scored rows {how}.",
                way_out="Do not choose whom to treat by this tree.",
            )
        return Findings(self._differs(), overall)

    def _differs(self) -> str:
        is_borne_out = self.standing == "better" and not self.on_training_rows
        by_less = ", though by less than the tree says" if self.metrics["qini"].high < self.promised else ""
        if self.tree and chance_of_equal_effects(self.tree) < 0.05:
            nodes = self.tree.nodes
            ends = nodes.leaves[np.argsort(nodes.observed[nodes.leaves, 0], kind="stable")[[0, -1]]].tolist()
            least, most = (f"{self._trained_effect(leaf)} where {_rule(self.tree, leaf)}" for leaf in ends)
            span = f"On training rows that did not choose the splits, it runs from {least} to {most}."
            if is_borne_out:
                return f"The effect is shown to differ, and the scored rows bear that out{by_less}. {span}"
            if self.tested:  # A later table is asked about for its own sake.
                return f"These rows neither confirm nor refute that the effect differs. {span}"
            unsure = "" if self.on_training_rows else " The scored rows are too few to confirm that."
            return f"The effect is shown to differ. {span}{unsure}"
        if is_borne_out:
            return f"The effect is shown to differ: in the scored rows it follows the tree's order{by_less}."
        return "The effect is not shown to differ: the gaps between the leaves may be chance."

    def service(self) -> Service:
        """A smaller effect is a fact about a group. The tree fails one whose effect it gets wrong."""
        return {self.measures[_GAP]: self.metrics[_GAP]}

    def details(self) -> Json:
        shares, gains = self.qini_curve.tolist()
        return {"qini_curve": {"treated": shares, "gain": gains}}

    def evidence(self, most: int, tested: FittedTree | None = None) -> Iterator[Block]:
        if not tested:
            return
        shares, gains = self.qini_curve
        unit, scale = (", in points", 100) if are_shares(self.model) else ("", 1)
        if len(shares):
            sign = good_sign(self.model)
            change = {1: "Rise in the outcome", -1: "Fall in the outcome", 0: "Change in the outcome"}[sign]
            first = "those whom the tree expects to help most" if sign else "the highest predicted effects"
            caption = (
                f"The {change.lower()} for each of all unseen rows as more of them are treated, starting "
                f"with {first}. The dashed line treats at random."
            )
            axes = Axis.of_shares("Rows treated"), Axis.around(f"{change}{unit}", gains * scale)
            chart = Chart("Qini curve", caption, *axes)
            chart.line([0, 1], [0, gains[-1] * scale], "guide")
            chart.line(shares, gains * scale, "curve")
            yield chart
        yield from leaf_agreement_charts(tested, "effect", unit, scale)


def _rule(tree: FittedTree, leaf: int) -> str:
    columns, phrases = tree.schema.features, []
    for at, condition in Paths(tree.nodes).to(leaf).items():
        words = ColumnWords(columns[at], columns[at].title, columns[at].had_missing, False, False)
        phrases.append(words.phrase(condition, 4))
    return " and ".join(f"({p.statement})" if p.has_or and phrases[1:] else p.statement for p in phrases)


class EffectScoring(Scoring):
    streams = False
    adjusts = True

    def __init__(self, tree: FittedTree) -> None:
        super().__init__(tree)
        self._are_shares = are_shares(tree)
        self.measures = measures_of(are_shares=self._are_shares)

    def adjusted(self, rows: Parts[Rows], training: Parts[Rows] | None = None) -> Parts[Rows]:
        whole = gathered(rows)
        if whole.target.shape[1] == 2 and len(whole):
            whole = adjusted_for_scoring(self.tree, whole, None if training is None else gathered(training))
        return MemoryParts([whole])

    def _whole(self, routed: Parts[Routed]) -> Routed:
        whole = as_one_part(routed)
        return Routed(whole.index, as_amounts(self.tree.schema.target, whole.rows))

    def estimates(self, predictions: Predictions, routed: Parts[Routed]) -> Estimates:
        whole = self._whole(routed)
        arms, mass = Arms.of(whole.rows), mass_of(whole.rows)
        # The Qini area is the covariance of a person's effect with their place in the tree's order.
        places, said = _places_in_order(predictions, whole), predictions.value[whole.index, 0]
        qini = float(mass @ (places * arms.influence)) if arms.people.all() else math.nan
        predicted = weighted_mean(said, mass)
        gap, level = (clipped_scale(lowest, 1) if self._are_shares else plain_scale for lowest in (-1, 0))

        def overall(value: float, margin: float) -> Interval:
            """The very interval that the root has, unless repeats would count each row twice."""
            if predictions.repeats > 1:
                return gap(value, margin)
            return arms.interval(are_shares=self._are_shares)

        control, treated = arms.means.tolist()
        estimate = partial(Estimate, reason="one arm has no rows")
        return {
            "effect": estimate(arms.difference, arms.influence, overall),
            "qini": estimate(
                qini,
                places * arms.influence - np.nan_to_num(qini) / mass.sum(),
                gap if np.ptp(places) else lambda *_: NO_INTERVAL,
            ),
            "treated": estimate(treated, np.nan_to_num(arms.influences[1]), level),
            "control": estimate(control, np.nan_to_num(arms.influences[0]), level),
            _GAP: estimate(arms.difference - predicted.value, arms.influence - predicted.influence),
        }

    def score(self, predictions: Predictions, routed: Parts[Routed]) -> Scores:
        scores, whole, curve = super().score(predictions, routed), self._whole(routed), np.zeros((2, 0))
        places, said = _places_in_order(predictions, whole), predictions.value[whole.index, 0]
        if not np.ptp(places) or (scores.tree and len(scores.tree.nodes) == 1):
            metrics = {**scores.metrics, "qini": undefined("the tree gives these rows one effect")}
            scores = replace(scores, metrics=metrics, baseline={}, standing="unclear")
        elif scores.metrics["effect"].is_known:
            curve = _qini_curve(whole.rows, places, good_sign(self.tree) or 1)
        if CONFOUNDERS in self.tree.training.notes or whole.rows.target[:, 3:].any():
            scores = replace(scores, remarks=(assumption(self.tree),))
        promised = weighted_mean(places * said, mass_of(whole.rows)).value
        return EffectScores(**vars(scores), model=self.tree, qini_curve=curve, promised=promised)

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
