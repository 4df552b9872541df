"""What is said of a trial: its Qini curve, whether the effect is shown to differ, and a leaf's two arms."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.colours import INK, MUTED
from cleartree._support.text import bracketed, percent, printable, rounded
from cleartree.data.phrases import ColumnWords
from cleartree.data.rows import MemoryParts, Parts, Rows, gathered, mass_of, one_target
from cleartree.document.blocks import Axis, Block, Chart
from cleartree.metrics.engine import Estimate, Estimates, weighted_mean
from cleartree.metrics.metric import (
    NO_INTERVAL,
    Interval,
    Json,
    Measure,
    Z,
    around_share,
    clipped_scale,
    mid_ranks,
    plain_scale,
    standing,
    undefined,
)
from cleartree.metrics.predictions import Predictions, Routed, as_one_part
from cleartree.outcomes.boosting import boosted_amounts
from cleartree.outcomes.effect.estimation import (
    ADJUSTED,
    BETTER,
    DOUBTED,
    LEAST_IN_AN_ARM,
    Arms,
    adjusted_for_scoring,
    as_amounts,
    confounders_of,
    confounders_text,
    effects_at,
)
from cleartree.outcomes.leaf import (
    Bar,
    Bars,
    Impurity,
    Leaf,
    LeafEstimate,
    Observed,
    Statistic,
    figure_of,
    is_weighted,
    node_size,
    position,
    stored_intervals,
)
from cleartree.outcomes.scoring import Findings, Scores, leaf_charts
from cleartree.outcomes.two_columns import NodeFigures, TwoColumnScoring
from cleartree.tree.edits import REFITTED
from cleartree.tree.fitted import FittedTree
from cleartree.tree.question import Paths
from cleartree.tree.schema import Target

_MOST_QINI_POINTS = 100
_GAP = "observed_less_predicted"


class Trial:
    """What a tree keeps of its trial, and how its effects are written."""

    def __init__(self, tree: FittedTree) -> None:
        self.tree, self.confounders = tree, confounders_of(tree)
        self.are_shares = tree.schema.target.parts[0].positive is not None  # Of a class, and not means.
        self.unit = " points" if self.are_shares else ""
        self.good_sign = {"higher": 1, "lower": -1}.get(str(tree.training.notes.get(BETTER)), 0)
        self._largest = np.nanmax(np.abs([*figure_of(tree.nodes, "interval", 2)[0], *tree.nodes.value[:, 0]]))
        self.assumption = printable(
            f"The chance of treatment varies with {confounders_text(self.confounders)}, so the effects are "
            "adjusted. That assumes that every column was fixed before the treatment, and that nothing "
            "outside the table bears on both the arm and the outcome."
        )

    def size(self, size: float) -> str:
        """In points for shares, or else to three digits of the largest effect."""
        if self.are_shares:
            return f"{100 * size:z.{1 if self._largest > 0.01 else 2}f}"
        return printable(self.tree.schema.target.parts[0].column.written(float(size), self._digits))

    def _digits(self, size: float) -> str:
        if not 1e-6 < self._largest < 1e15:
            return rounded(size)
        return f"{size:z,.{max(0, 2 - math.floor(math.log10(self._largest)))}f}"

    def signed(self, effect: float) -> str:
        return "" if math.isnan(effect) else ("-" if effect < 0 else "+") + self.size(abs(effect))


# Scores.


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
        estimate = partial(Estimate, reason="one arm has no rows")

        def overall(value: float, margin: float) -> Interval:
            """The very interval that the root has, unless repeats would count each row twice."""
            return gap(value, margin) if predictions.repeats > 1 else arms.interval()

        def level(arm: int) -> Estimate[Array]:
            found = estimate(float(arms.means[arm]), np.nan_to_num(arms.influences[arm]))
            if arms.is_flat[arm]:  # Only Wilson's interval says how far its share may be off.
                return found.on(
                    lambda share, _: around_share(share, float(arms.worth()[arm]) / predictions.repeats)
                )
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
        found = {
            "effect": estimate(arms.difference, arms.influence, overall),
            "qini": area if np.ptp(places) else area.on(lambda *_: NO_INTERVAL),
            "treated": level(1),
            "control": level(0),
            _GAP: off.on(less_predicted) if arms.is_flat.any() else off,
        }
        if self._are_shares or np.ptp(whole.rows.target[:, 0]):
            return found
        # Amounts that are all alike cannot say how far others may differ.
        return {name: each.on(lambda *_: NO_INTERVAL) for name, each in found.items()}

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


# The leaf.


_ARMS = ("control", "treated")
_ADJUSTED_NOTE = "are adjusted for chance imbalance between the arms in other columns."
_CONFOUNDED_NOTE = (
    "Means and effects are adjusted for the chance of treatment, assuming that the columns account for it."
)
_DOUBTED_NOTE = "The arms were not alike, and these effects do not allow for it. Fit the tree again."
_HONEST_NOTE = " Below the root, figures are from the 40% of the rows that did not choose the splits."


def effect_leaf(tree: FittedTree) -> Leaf:
    nodes, (outcome, treatment), trial = tree.nodes, tree.schema.target.parts, Trial(tree)
    title, arm_title = printable(tree.schema.target.column.title), printable(treatment.column.title)
    are_shares, is_adjusted = trial.are_shares, ADJUSTED in tree.training.notes
    is_confounded, is_honest = bool(trial.confounders), REFITTED not in tree.training.notes
    better = {1: "; higher is better", -1: "; lower is better", 0: ""}[trial.good_sign]
    people, means = (
        [figure_of(nodes, name, 2, tested=tested) for tested in (False, True)]
        for name in ("arm_rows", "arm_means")
    )
    low, high = (float(end(np.append(means[0], 0))) for end in (np.nanmin, np.nanmax))
    bar_ends = low, 1.0 if are_shares and high > 0.5 else high

    def level(arm: int, node: int, tested: bool = False) -> str:
        mean = means[tested][node, arm]
        return "" if math.isnan(mean) else percent(mean, 1) if are_shares else trial.size(mean)

    def level_of_all(arm: int, node: int) -> str:
        count = people[0][node, arm]
        return "" if math.isnan(count) else f"{level(arm, node) or '–'} of {count:,.0f}"

    def observed(tested: bool) -> list[Observed]:
        found = zip(stored_intervals(tree, tested), people[tested].min(axis=1), strict=True)
        return [Observed() if fewest == 0 else seen for seen, fewest in found]

    def evidence(node: int, effect: str, tested: bool) -> str:
        said = [
            f"{level(arm, node, tested)} in {count:,.0f} {_ARMS[arm]}" if count else f"no {_ARMS[arm]}"
            for arm in (1, 0)
            if not math.isnan(count := people[tested][node, arm])
        ]
        return ", ".join([*said, f"effect {effect}{trial.unit}"] if effect else said)

    def bar(node: int, arm: int, colour: str) -> Bar:
        length = position(means[0][node, arm], bar_ends)
        return Bar(f"{people[0][node, arm]:,.0f} {_ARMS[arm]}", length, level(arm, node), colour)

    def marks(node: int, is_end: bool) -> Iterator[Bars]:
        if is_end and not np.isnan(means[0][node]).any():
            yield Bars([bar(node, 0, MUTED), bar(node, 1, INK)])

    def axis(effects: Sequence[float]) -> Axis:
        if not are_shares:
            return Axis.around(f"Effect on {title}{better}", [0, *effects])
        found = Axis.around(f"Effect on {title}, in points{better}", [0, *effects])
        return replace(found, ticks={tick: f"{round(tick * 100, 6):g}" for tick in found.ticks})

    control, treated = map(printable, treatment.class_names)
    measure = f"the mean of {title}"
    if outcome.positive is not None:
        measure = f"the share with {title}={printable(outcome.class_names[outcome.positive])}"
    contrast = f"{measure} for {arm_title}={treated} (treated) less {arm_title}={control} (control)"
    # A model from an earlier release has plain means, and only a note where the columns explained the arm.
    adds_up = np.allclose(np.diff(means[0][0]), nodes.observed[0], atol=0)
    caveats = {
        "Means are weighted too.": is_weighted(tree),
        f"{'Means and effects' if adds_up else 'Effects'} {_ADJUSTED_NOTE}": is_adjusted,
        _CONFOUNDED_NOTE: is_confounded,
        _DOUBTED_NOTE: DOUBTED in tree.training.notes,
    }
    estimation = "as the difference between the arms"
    if is_adjusted or is_confounded:
        chance = "a cross-fitted chance of treatment" if is_confounded else "one chance of treatment for all"
        estimation = f"by augmented inverse probability weighting, with that prediction and {chance}"
    return Leaf(
        subject=f"Effect of {treatment.column.name!r} on {outcome.column.name!r}",
        estimate=LeafEstimate(
            name="effect",
            figure=trial.signed,
            unit=trial.unit,
            observed=observed,
            meaning="treated less control" + (", in percentage points" if are_shares else ""),
            axis=axis,
            is_difference=True,
            is_honest=is_honest,
            good_sign=trial.good_sign,
        ),
        impurity=Impurity(
            "variance of the rows' own estimates of the effect",
            working=lambda node: ([f"the rows that chose the splits weigh {node_size(tree, node)}"], ""),
        ),
        evidence=evidence,
        method=f"The tree predicts a treatment's effect: {contrast}. A random 60% of those rows chose the "
        "splits, on the outcome centred by a cross-fitted prediction from the predictors, with at least "
        f"{LEAST_IN_AN_ARM} of each arm in each part of a leaf. Each leaf's effect was estimated on the "
        f"other 40%, {estimation}.{f' {trial.assumption}' if is_confounded else ''}",
        about=("effect of", arm_title),
        caveat=" ".join(note for note, holds in caveats.items() if holds),
        skill=("Qini area", "0 is one effect for all"),
        statistics=[Statistic(_ARMS[arm], partial(level_of_all, arm), partial(level, arm)) for arm in (0, 1)],
        statistics_note=f"The effect is {contrast}{', in points' if are_shares else ''}{better}."
        + (_HONEST_NOTE if len(nodes) > 1 and is_honest else ""),
        marks=marks,
        marks_note=f"The effect is {contrast}{better}.",
    )
