"""The difference between two arms, the Qini curve, and whether the effect is shown to differ."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.text import bracketed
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
    around_share,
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
from cleartree.outcomes.effect.adjustment import adjusted_for_scoring, arm_of, as_amounts, with_adjustment
from cleartree.outcomes.effect.leaf import Trial
from cleartree.outcomes.leaf import figure_of, stored_intervals
from cleartree.outcomes.scoring import Findings, Scores, leaf_charts
from cleartree.outcomes.two_columns import NodeFigures, TwoColumnScoring
from cleartree.tree.edits import REFITTED
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import Nodes, node_slices
from cleartree.tree.question import Paths
from cleartree.tree.schema import Target

_MOST_QINI_POINTS = 100
_LONG_TAIL, _SURE_VARIANCE = 8, 50  # A kurtosis, and the rows for each unit of it that fix a variance.
_GAP = "observed_less_predicted"


class Arms:
    """The mean outcome if all the rows had one arm, by augmented inverse probability weighting (AIPW):

    the mean of what is expected under that arm, plus its own rows' mean residual, each weighted by 1 over its
    chance of that arm. Arrays are by arm, with the control first. An arm with no rows has a mean of NaN.
    """

    def __init__(self, rows: Rows, are_shares: bool) -> None:
        adjusted = with_adjustment(rows) if rows.target.shape[1] == 2 else rows
        outcome, treated, chance, *expected = adjusted.target.T
        arm, mass = arm_of(rows).astype(np.intp), mass_of(rows)
        self._rows, self._arm, self._mass, self._are_shares = rows, arm, mass, are_shares
        self._balance = balance = 1 / np.where(treated, chance, 1 - chance)
        residuals = outcome - np.where(treated, *expected[::-1])
        with np.errstate(divide="ignore", invalid="ignore"):
            weight = np.bincount(arm, mass * balance, 2)
            shifts = np.bincount(arm, mass * balance * residuals, 2) / weight
            levels = np.array(expected) @ mass / mass.sum()
        self.people, self.means = rows.count(arm, 2), levels + shifts
        self._residuals = residuals - shifts[arm]
        self.influences = (expected - levels[:, None]) / mass.sum()  # By arm and row.
        self.influences[arm, np.arange(len(arm))] += balance * self._residuals / weight[arm]
        self.difference = float(self.means[1] - self.means[0])
        self.influence: Array = self.influences[1] - self.influences[0]

    def interval(self) -> Interval:
        """Welch's for amounts and Newcombe's for shares, widened as far as weights or groups call for."""
        if self.people.min() < 2:
            return NO_INTERVAL
        rows, arm, mass, weight = self._rows, self._arm, self._mass, weights_of(self._rows)
        balanced = mass * self._balance
        sums, squares = np.bincount(arm, balanced), np.bincount(arm, balanced * weight * self._balance)
        worth = np.array([*map(effective_rows, sums, squares)])
        freedom = np.maximum(worth - 1, 1)
        variances = np.bincount(arm, mass * weight * self.influence**2) * (freedom + 1) / freedom
        are_counts = self._are_shares and rows.weight is None and not np.ptp(self._balance[arm == 0])
        margin = 0.0 if are_counts else _margin(variances.sum(), variances, freedom)
        if margin and not self._are_shares:
            margin = max(margin, self._pooled_margin(worth))
        if rows.group is not None:
            margin = float(np.maximum(margin, self._between_groups(rows.group)))
        if not self._are_shares:
            return plain_scale(self.difference, margin)
        shares = np.clip(self.means, 0, 1)
        ends = np.array([*map(wilson, shares * worth, worth)]) - shares[:, None]
        below, above = np.maximum(margin, np.hypot(ends[1], ends[0, ::-1])).tolist()
        low, high = np.clip([self.difference - below, self.difference + above], -1, 1).tolist()
        return low, high

    def _pooled_margin(self, worth: Array) -> float:
        """A small arm mostly lacks the far end of a long tail, so both are given the variance of all rows."""
        unit = float(np.abs(self._residuals).max()) or 1.0
        second, fourth = (np.average((self._residuals / unit) ** n, weights=self._mass) for n in (2, 4))
        if fourth <= max(_LONG_TAIL, worth.min() / _SURE_VARIANCE) * second**2:
            return 0.0
        return Z * unit * math.sqrt(second * (1 / worth).sum())

    def _between_groups(self, groups: Array) -> float:
        """The same margin with groups for rows. A group may hold one arm or both."""
        group = np.unique(groups, return_inverse=True)[1]
        totals, weights = np.zeros((2, group.max() + 1, 2))
        np.add.at(totals, (group, self._arm), self._mass * self.influence)
        np.add.at(weights, (group, self._arm), self._mass)
        shares = weights / weights.sum(axis=0)
        if np.count_nonzero(shares, axis=0).min() < 2 or shares.max() >= 1:
            return math.nan  # An arm that lies in one group says nothing of how groups differ.
        scaled = totals / np.sqrt(1 - shares)  # Each group has pulled its arm's mean toward itself.
        freedom = np.maximum(1 / np.square(shares).sum(axis=0) - 1, 1)
        return _margin(np.square(scaled.sum(axis=1)).sum(), np.square(scaled).sum(axis=0), freedom)


def _margin(variance: float, by_arm: Array, freedom: Array) -> float:
    """With Satterthwaite's degrees of freedom for the sum of the two arms' variances."""
    if not variance:
        return 0.0
    degrees = 1 / float((np.square(by_arm / by_arm.sum()) / freedom).sum())
    return student(max(1.0, degrees)) * math.sqrt(variance)


def effects_at(nodes: Nodes, routed: Routed, are_shares: bool, at_root: Rows | None = None) -> NodeFigures:
    order = np.argsort(routed.index, kind="stable")
    effects = np.full(len(nodes), np.nan)
    intervals, people, means = np.full((3, len(nodes), 2), np.nan)
    for node, own in enumerate(node_slices(nodes, routed.index[order])):
        arms = Arms(routed.rows.take(order[own]) if node or at_root is None else at_root, are_shares)
        effects[node], intervals[node] = arms.difference, arms.interval()
        people[node], means[node] = arms.people, arms.means
    return NodeFigures(effects, intervals, {"arm_rows": people, "arm_means": means})


class _InPoints(Measure):
    """A difference between two shares."""

    def number(self, value: float, decimals: int = 2) -> str:
        return f"{100 * value:z.{decimals}f}" if math.isfinite(value) else "–"


def _measures(are_shares: bool) -> dict[str, Measure]:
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
    said, fold = predictions.value[whole.index, 0], predictions.folds_of(whole.index)
    mass, places = mass_of(whole.rows), np.zeros(len(said))
    for own in (fold == each for each in np.unique(fold)):
        level = np.unique(said[own], return_inverse=True)[1]
        places[own] = mid_ranks(np.bincount(level, mass[own]))[level] - 0.5
    return places


def _qini_curve(arms: Arms, mass: Array, places: Array, sign: int) -> Array:
    """The share of rows treated, the most helped first, and the gain for each of all rows."""
    level = np.unique(-sign * places, return_inverse=True)[1]
    shares = np.append(0, np.cumsum(np.bincount(level, mass)) / mass.sum())
    beyond_chance = np.append(0, np.cumsum(np.bincount(level, mass * arms.influence)))
    kept = np.unique(np.searchsorted(shares, np.linspace(0, shares[-1], _MOST_QINI_POINTS + 1)))
    return np.array([shares, sign * (shares * arms.difference + beyond_chance)])[:, kept]


def _chance_of_equal_effects(tree: FittedTree) -> float:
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
    trial: Trial  # It says how an effect is written, whichever model was scored.
    qini_curve: Array  # Empty if an arm has no rows, or all rows get one answer.
    promised: float  # The Qini area that these rows would have if each had its predicted effect.

    @property
    def core(self) -> Sequence[str]:
        return [name for name in self.metrics if name != _GAP and (name != "qini" or self.qini_curve.size)]

    def baseline_note(self) -> str:
        return "The baseline gives every row the same effect."

    def _effect(self, value: float, low: float, high: float) -> str:
        signed, sign = self.trial.signed, self.trial.good_sign * (1 if low > 0 else -1 if high < 0 else 0)
        interval = f"{signed(low)} to {signed(high)}" + {1: ", a benefit", -1: ", a harm", 0: ""}[sign]
        return bracketed(signed(value) + self.trial.unit, "" if math.isnan(low) else interval)

    def _trained_effect(self, node: int) -> str:
        nodes = self.trial.tree.nodes
        return self._effect(nodes.observed[node, 0], *figure_of(nodes, "interval", 2)[node].tolist())

    def findings(self) -> Findings:
        effect, tree = self.metrics["effect"], self.tree
        overall = "These rows lack one arm, so they say nothing of the effect."
        if effect.is_known:
            unsure = ", which may be chance" if standing(effect) == "unclear" else ""
            found = self._effect(effect.value, effect.low, effect.high)
            overall = f"The overall effect is {found}{unsure}."
            if tree and tree.nodes.rows[0] != self.rows:
                trained = f"{self._trained_effect(0)} in the training rows"
                overall = f"The overall effect is {trained}, and {found} in the scored rows."
        if tree and len(tree.nodes) == 1:
            return Findings(
                overall,
                no_value="The effect is not shown to differ between subgroups, so the tree is one leaf.",
                way_out="That does not prove it the same for all: a difference takes far more rows to show.",
            )
        if self.standing == "worse":
            how = "reverse its order"
        elif self.standing == "unclear" and self.metrics["qini"].high < self.promised:
            qini, area = self.measures["qini"], self.text_with_interval("qini")
            how = f"have a {qini.words} of {area}, where it promises {qini.number(self.promised)}"
        else:
            return Findings(self._differs(), overall)
        no_value = f"The effect is not shown to differ as the tree says: the scored rows {how}."
        return Findings(overall, no_value=no_value, way_out="Do not choose whom to treat by this tree.")

    def _differs(self) -> str:
        is_borne_out = self.standing == "better" and not self.on_training_rows
        by_less = ", though by less than the tree says" if self.metrics["qini"].high < self.promised else ""
        if self.tree and _chance_of_equal_effects(self.tree) < 0.05:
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

    def details(self) -> Json:
        shares, gains = self.qini_curve.tolist()
        return {"qini_curve": {"treated": shares, "gain": gains}}

    def evidence(self, most: int, tested: FittedTree | None = None) -> Iterator[Block]:
        if not tested:
            return
        shares, gains = self.qini_curve
        unit, scale = (", in points", 100) if self.trial.are_shares else ("", 1)
        if len(shares):
            sign = self.trial.good_sign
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
        yield from leaf_charts(tested.nodes, stored_intervals(tested, True), f"effect{unit}", scale)


def _rule(tree: FittedTree, leaf: int) -> str:
    columns, phrases = tree.schema.features, []
    for at, condition in Paths(tree.nodes).to(leaf).items():
        words = ColumnWords(columns[at], columns[at].title, columns[at].had_missing, False, False)
        phrases.append(words.phrase(condition, 4))
    return " and ".join(f"({p.statement})" if p.has_or and phrases[1:] else p.statement for p in phrases)


class EffectScoring(TwoColumnScoring):
    streams = False
    adjusts = True

    def __init__(self, tree: FittedTree) -> None:
        super().__init__(tree)
        self._are_shares = tree.schema.target.parts[0].positive is not None
        self.measures = _measures(self._are_shares)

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
        arms, mass = Arms(whole.rows, self._are_shares), mass_of(whole.rows)
        # The Qini area is the covariance of a person's effect with their place in the tree's order.
        places, said = _places_in_order(predictions, whole), predictions.value[whole.index, 0]
        qini, predicted = float(mass @ (places * arms.influence)), weighted_mean(said, mass)
        gap = clipped_scale(-1, 1) if self._are_shares else plain_scale
        # An arm of all or none shows no spread, so only Wilson's interval says how far its share may be off.
        is_flat = np.isin(arms.means, (0, 1)) & self._are_shares
        estimate = partial(Estimate, reason="one arm has no rows")

        def overall(value: float, margin: float) -> Interval:
            """The very interval that the root has, unless repeats would count each row twice."""
            return gap(value, margin) if predictions.repeats > 1 else arms.interval()

        def level(arm: int) -> Estimate[Array]:
            found = estimate(float(arms.means[arm]), np.nan_to_num(arms.influences[arm]))
            if is_flat[arm]:
                return found.on(lambda share, _: around_share(share, arms.people[arm] / predictions.repeats))
            return found.on(clipped_scale(0, 1) if self._are_shares else plain_scale)

        def less_predicted(value: float, margin: float) -> Interval:
            low, high = overall(arms.difference, margin)
            return low - predicted.value, high - predicted.value

        area = Estimate(qini, places * arms.influence - qini / mass.sum(), gap)
        if not arms.people.all():
            area = Estimate.undefined("one arm has no rows")
        elif not np.ptp(whole.rows.target[:, 0]):
            area = Estimate.undefined("every row has the same outcome")
        off = estimate(arms.difference - predicted.value, arms.influence - predicted.influence)
        return {
            "effect": estimate(arms.difference, arms.influence, overall),
            "qini": area if np.ptp(places) else area.on(lambda *_: NO_INTERVAL),
            "treated": level(1),
            "control": level(0),
            _GAP: off.on(less_predicted) if is_flat.any() else off,
        }

    def score(self, predictions: Predictions, routed: Parts[Routed]) -> Scores:
        scores, whole, curve = super().score(predictions, routed), self._whole(routed), np.zeros((2, 0))
        places, said = _places_in_order(predictions, whole), predictions.value[whole.index, 0]
        trial, mass = Trial(self.tree), mass_of(whole.rows)
        if not np.ptp(places) or (scores.tree and len(scores.tree.nodes) == 1):
            metrics = {**scores.metrics, "qini": undefined("the tree gives these rows one effect")}
            scores = replace(scores, metrics=metrics, baseline={}, standing="unclear")
        elif scores.metrics["effect"].is_known:
            curve = _qini_curve(Arms(whole.rows, self._are_shares), mass, places, trial.good_sign or 1)
        if trial.confounders or whole.rows.target[:, 3:].any():
            scores = replace(scores, remarks=(trial.assumption,))
        promised = weighted_mean(places * said, mass).value
        return EffectScores(**vars(scores), trial=trial, qini_curve=curve, promised=promised)

    def _figures(self, routed: Parts[Routed]) -> NodeFigures:
        return effects_at(self.tree.nodes, self._whole(routed), self._are_shares)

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
