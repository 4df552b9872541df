"""A count of events over an exposure, such as claims among policy holders.

The grower sees each row's rate, weighted by its exposure.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError
from cleartree._support.text import clipped, count_text, percent, printable, rounded
from cleartree.data.infer.plan import TargetSource
from cleartree.data.rows import EXPOSURE, Parts, Rows, mass_of, weights_of
from cleartree.document.blocks import Axis, Block, Chart
from cleartree.metrics.engine import Estimate, Estimates, LeafSums, Term, totals, weighted_sums
from cleartree.metrics.metric import Interval, Json, Measure, Z, bands_of, explained_scale, log_scale
from cleartree.metrics.predictions import Predictions, Routed
from cleartree.metrics.tally import Sums, settle
from cleartree.outcomes import Outcome
from cleartree.outcomes.amounts import AmountLearning
from cleartree.outcomes.boosting import boosted_rates
from cleartree.outcomes.leaf import (
    Caption,
    Impurity,
    Leaf,
    LeafEstimate,
    Statistic,
    event_count,
    events_text,
    figure_of,
    stored_intervals,
    weighted,
)
from cleartree.outcomes.learning import Criterion, Response, amount_values
from cleartree.outcomes.losses import PoissonDeviance, Sample, deviance, quotient
from cleartree.outcomes.scoring import Findings, Scores, leaf_charts, with_agreement
from cleartree.outcomes.two_columns import (
    NodeFigures,
    TwoColumnLearning,
    TwoColumnScoring,
    joined,
    never_negative,
    pseudo_rows,
    refuse_negative,
    routed_in,
    second_column,
    sums_over,
    weight_summary,
)
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import Nodes
from cleartree.tree.schema import Target

# Reading and growing.

_NOISIER = 1.5  # Times the dispersion of a typical row.
# The native criterion never splits off rows that are all zero, as scikit-learn's does not. A group with no
# events is worth finding, so the grower sees this share of the overall rate in place of zero.
_ALL_BUT_ZERO = 2.0**-70


class RateLearning(TwoColumnLearning):
    criteria: ClassVar[Mapping[str, Criterion]] = {"poisson": AmountLearning.criteria["poisson"]}
    objectives = ("poisson",)
    subject = "rates"
    forms: ClassVar[Sequence[tuple[int, ...]]] = [(0, 0)]

    @staticmethod
    def read_target(source: TargetSource) -> Target | None:
        if (name := second_column(source, "exposure", ("task", "positive", "negative"))) is None:
            return None
        count = never_negative(source.name, source, "count")
        exposure = never_negative(name, source, "exposure").column
        if not source.profiles[source.name].numbers.high:
            raise DataError(f"There are no events: {source.name!r} is 0 in every row, so every rate is 0.")
        if not (numbers := source.profiles[name].numbers).high:
            raise DataError(f"The exposure {name!r} is 0 in every row, so there is no rate.")
        if not numbers.low:
            source.inference.notices.add(
                f"A row whose {name!r} is 0 has no rate, so it is skipped along with any events in it, as if "
                "its exposure were missing."
            )
        exposure = replace(exposure, missing_markers=(*exposure.missing_markers, "0"))
        return joined("rate", count, Target(exposure))

    @staticmethod
    def strata(rows: Rows) -> Array:
        return (rows.target[:, 0] > 0).astype(np.int8)

    def response(self, rows: Parts[Rows]) -> Response:
        rows.collect(partial(refuse_negative, self.target))
        response = replace(self._poisson_response(rows), finish=partial(_with_rates, rows))
        if self.settings.prune == "auto" and (damping := _damping(rows)):
            return replace(response, unsupported_splits=partial(self._by_luck, rows, damping))
        return response

    def _poisson_response(self, rows: Parts[Rows]) -> Response:
        """For rows whose targets are events and exposure."""
        effective_share, mean_weight = weight_summary(rows)
        people, events, exposure = sums_over(rows, lambda own: weights_of(own) / mean_weight * own.target.T)
        if not events:
            raise DataError("The training rows hold no events, so there is nothing to learn from.")
        overall = float(events / exposure)
        least, loss = overall * _ALL_BUT_ZERO, _RateDeviance(mean_weight, per_impurity=2)

        def misfits(part: Rows) -> list[Array]:
            (events, exposure), weight = part.target.T, weights_of(part) / mean_weight
            pearson = (events - overall * exposure) ** 2 / (overall * exposure)
            return [weight * pearson, weight * deviance(events, exposure, overall, overall)]

        def as_rates(part: Rows) -> Rows:
            events, exposure = part.target.T
            part = replace(part, carried={**part.carried, EXPOSURE: exposure})
            return pseudo_rows(part, np.maximum(events / exposure, least), exposure, events > 0)

        def node_values(sums: Mapping[str, Array]) -> dict[str, Array]:
            rates = {name: sums[name] * (sums[name] > 2 * least) for name in {"centre", "bounded"} & {*sums}}
            return amount_values({**sums, **rates})

        # A few events in next to no exposure swell the variance of the rates, and not the gain of a split.
        _, pearson, total_deviance = sums_over(rows, misfits)
        noise = float(settle(np.maximum(1, pearson / max(total_deviance, people)), 20))
        response = self._pseudo_response(rows.map(as_rates), loss, effective_share)
        return replace(response, overstated_noise=noise, answers=_residuals, node_values=node_values)

    def _by_luck(self, rows: Parts[Rows], damping: float, nodes: Nodes) -> Array:
        """The splits that rest on the luck of a few large rows, which misleads every fold alike.

        It is a score test with a sandwich variance, in which a row weighs 1 / (1 + damping × exposure).
        """
        routed = routed_in(nodes, rows.map(partial(replace, group=None)))
        sums = LeafSums.of(nodes, routed, partial(_event_terms, damping=damping))
        counts, exposed, pairs = sums.totals[:3, sums.totals[0] > 0]
        if (pairs * exposed / counts - counts + 1).sum() < nodes.rows[0] - len(nodes.leaves):
            return np.zeros(len(nodes), bool)  # Within leaves the dispersion is under 2, so it was signal.
        events, exposure, *squares = sums.at_nodes(sums.totals[3:8])
        with np.errstate(all="ignore"):
            rate, share = events / exposure, exposure[nodes.left] / exposure
            left, right = (_scatter(np.array(squares)[:, side], rate) for side in (nodes.left, nodes.right))
            score = events[nodes.left] - rate * exposure[nodes.left]
            return self._by_chance(nodes, score**2, left * (1 - share) ** 2 + right * share**2)


def _damping(rows: Parts[Rows]) -> float:
    """k times the rate, where a count's variance is m + k m². It is 0 unless large rows are much noisier."""

    def terms(part: Rows) -> list[Array]:
        events, exposure = part.target.T
        return [events, exposure, events * (events - 1) / exposure, exposure**2]

    people, events, exposure, pairs, squares = sums_over(rows, terms)
    damping = max(0.0, (pairs * exposure / events - events) / exposure)
    is_uneven = 1 + damping * squares / exposure > _NOISIER * (1 + damping * exposure / people)
    return float(damping) if is_uneven else 0.0


def _residuals(rows: Rows) -> Rows:
    """Events less those expected, for each unit of exposure.

    An event in next to no exposure is a huge rate, so a row is taken to have had at least the mean exposure.
    """
    exposure, weight = rows.carried[EXPOSURE], weights_of(rows) / weights_of(rows).max()
    stretch = np.maximum(1, exposure.mean() / exposure)
    residual = settle(rows.target / np.average(rows.target, weights=weight) - 1, 24) / stretch
    return replace(rows, target=residual[:, None], weight=weight * stretch)


@dataclass(frozen=True, eq=False)
class _RateDeviance(PoissonDeviance):
    mean_weight: float

    def information(self, nodes: Nodes) -> Array:
        """What a node knows of its rate lies in the events that it could have had, and not in its rows."""
        expected = self._exposure(nodes) * nodes.observed[np.maximum(nodes.parent, 0), 0]
        return np.asarray(np.maximum(expected, 1e-9))

    def most_shrinkage(self, nodes: Nodes, which: Array, toward: Array) -> Array:
        """About as far as the interval of the node's own rate reaches."""
        exposure = self._exposure(nodes)[which, None, None]
        events = nodes.observed[which, None] * exposure
        gap = toward * exposure - events
        room = 2 * np.sqrt(events) + np.where(gap > 0, 2, -0.5 * np.minimum(events, 2))
        return np.asarray(np.divide(room, np.abs(gap), out=np.ones(gap.shape), where=np.abs(gap) > room))

    def _exposure(self, nodes: Nodes) -> Array:
        """Each node's, less what overdispersion takes from its worth."""
        exposure = nodes.weight / self.mean_weight
        return np.asarray(exposure / np.maximum(1, 2 * nodes.impurity * exposure / np.maximum(nodes.rows, 1)))


def _with_rates(training: Parts[Rows], tree: FittedTree, rows: Sample | None) -> tuple[FittedTree, list[str]]:
    if rows is None:
        return tree, []
    routed = routed_in(tree.nodes, training)
    return replace(tree, nodes=rates_at(tree.nodes, routed).kept_in(tree.nodes, routed)), []


# Each node's rate and its interval.


_BY_CHANCE = 0.025  # How often each of two tests may find overdispersion in Poisson counts.


def rates_at(nodes: Nodes, routed: Parts[Routed], repeats: int = 1) -> NodeFigures:
    """The rows' targets are their events and their exposure. Each row is there `repeats` times.

    The interval is Garwood's exact one, widened as far as the rows, or their groups, scatter about the rate.
    """
    from scipy.special import chdtri, gammaincinv

    sums = LeafSums.of(nodes, routed, _event_terms)
    people, plain_events, plain_exposure, pairs, events, exposure, *squares, poisson, heavy_exposure = (
        sums.at_nodes(np.vstack([sums.people, sums.totals])) / repeats
    )
    others = {"events": plain_events, "exposure": plain_exposure}
    with np.errstate(divide="ignore", invalid="ignore"):
        rate = events / exposure
        # What one event weighs. A node with none has only its exposure to go by.
        unit = np.where(events > 0, poisson / events, heavy_exposure / exposure)
        scatter = _scatter(np.array(squares), rate)
        units, freedom = exposure**2 / squares[2], np.maximum(people - 1, 1)
        # Potthoff and Whittinghill's index of dispersion, which one event in a tiny exposure does not swell.
        dispersion = 1 + (pairs * plain_exposure / plain_events - plain_events + 1) / freedom
        # The scatter may rest on a few large rows, so it counts only where Poisson counts are ruled out.
        few = np.maximum(units - 1, 1)
        is_overdispersed = dispersion * freedom > chdtri(freedom, _BY_CHANCE)
        is_overdispersed |= scatter * (few + 1) > unit * events * chdtri(few, _BY_CHANCE)
        # Where those happen to be low, so is their scatter. A negative binomial's variance goes by all rows.
        modelled = unit * events + (dispersion - 1) * freedom / plain_events * events**2 / units
        widened = np.where(is_overdispersed, np.fmax(_cautious(scatter, units), modelled), 0)
        variance = independent = np.fmax(unit * events * np.fmax(dispersion, 1), widened)
        if sums.group is not None:
            for node, own in enumerate(sums.entries()):
                seen, exposed = (np.bincount(sums.group[own], t / repeats) for t in sums.totals[3:5, own])
                scatter[node] = np.square(seen - rate[node] * exposed).sum()
                units[node] = exposed.sum() ** 2 / np.square(exposed).sum()
            variance = np.fmax(independent, _cautious(scatter, units))
            others["clustering"] = np.fmax(variance / independent, 1)
        unit = np.where(events > 0, variance / events, unit)
        count = events / unit
        ends = np.where(count == 0, 0, gammaincinv(count, 0.025)), gammaincinv(count + 1, 0.975)
        return NodeFigures(rate, np.column_stack(ends) * (unit / exposure)[:, None], others)


def _event_terms(part: Routed, damping: float = 0.0) -> list[Array]:
    """Three plain terms; events and exposure by weight; their three products; and the two by weight again."""
    plain, weight = part.rows.target.T, weights_of(part.rows)
    events, exposure = plain * weight / (1 + damping * plain[1])
    pairs = quotient(plain[0] * (plain[0] - 1), plain[1])
    squares = [events**2, events * exposure, exposure**2]
    return [*plain, pairs, events, exposure, *squares, weight * events, weight * exposure]


def _scatter(squares: Array, rate: Array) -> Array:
    """Σ (events - rate × exposure)², from the sums of their three products."""
    return np.asarray(squares[0] - 2 * rate * squares[1] + rate**2 * squares[2])


def _cautious(scatter: Array, units: Array) -> Array:
    """The variance to use with a normal margin, given squared residuals of so many equally exposed units."""
    from scipy.special import stdtrit

    freedom = np.maximum(units - 1, 1)
    return np.asarray(scatter * (freedom + 1) / freedom * (stdtrit(freedom, 0.975) / Z) ** 2)


# Scores.


_BANDS = 8
MEASURES = {
    "d2": Measure(
        "deviance explained",
        "share",
        "The share of the misfit of one rate for all that the tree removes.",
        chance=0.0,
        overfit_lead=0.05,
        too_wide=0.4,
    ),
    "deviance": Measure(
        "mean deviance", "loss", "The Poisson misfit of a row's events, on average.", lower_is_better=True
    ),
    "observed_to_expected": Measure(
        "observed over expected",
        meaning="The events that happened, over those predicted. The aim is 1.",
        is_skill=False,
        aim=1.0,
    ),
}


@dataclass(frozen=True, eq=False, kw_only=True)
class RateScores(Scores):
    events: float
    exposure: float
    expected: float
    bands: Array  # By band of about equal exposure: the predicted and the observed rate.

    def baseline_note(self) -> str:
        rate = rounded(self.events / self.exposure, 4)
        return f"The baseline gives every row the rate of these rows, {rate}."

    def findings(self) -> Findings:
        ratio, d2 = self.metrics["observed_to_expected"], self.metrics["d2"]
        expected = f"{rounded(self.expected)} {'weighted events' if self.weighted else 'events'}"
        gap = ", a gap too large for chance" if ratio.low > 1 or ratio.high < 1 else ""
        errors = f"It expects {expected} in these rows, which had {count_text(self.events)}{gap}."
        if self.tree and len(self.tree.nodes) == 1:
            return Findings(errors)
        if not d2.is_known:
            return Findings(f"There is no deviance to explain, since {d2.reason}.", errors)
        share, how = percent(d2.value), self.set_against("one rate for all")
        if self.standing == "better":
            return Findings(f"It explains {share} of the deviance, which {how}.", errors)
        return Findings(f"With {share} of the deviance explained, it {how}.", errors)

    def details(self) -> Json:
        return {"events": self.events, "exposure": self.exposure, "expected": self.expected}

    def evidence(self, most: int, tested: FittedTree | None = None) -> Iterator[Block]:
        if tested and tested.nodes.test_rows is not None:
            yield from leaf_charts(tested.nodes, stored_intervals(tested, True), "rate")
        elif tested and len(self.bands) > 1:
            caption = "Each dot is unseen rows of like predicted rate. On the dashed line, it is right."
            x, y = (Axis.around(f"{side} rate", self.bands.ravel()) for side in ("Predicted", "Observed"))
            chart = Chart("Predicted and observed", caption, x, y)
            yield with_agreement(chart, self.bands, [""] * len(self.bands))


class RateScoring(TwoColumnScoring):
    measures = MEASURES

    def estimates(self, predictions: Predictions, routed: Parts[Routed]) -> Estimates:
        rates, target = predictions.value[:, 0], self.tree.schema.target
        routed.collect(lambda part: refuse_negative(target, part.rows))
        _, events, exposure, expected = totals(
            routed,
            lambda part: part.rows.target[:, 0],
            lambda part: part.rows.target[:, 1],
            lambda part: part.rows.target[:, 1] * rates[part.index],
        )
        overall = (events / exposure).value

        def misfit(part: Routed, rate: Array | float) -> Array:
            return deviance(part.rows.target[:, 0], part.rows.target[:, 1], rate, overall)

        weight, own, null = totals(
            routed, lambda part: misfit(part, rates[part.index]), partial(misfit, rate=overall)
        )
        why = "every row has the same rate" if overall else "these rows hold no events"
        # Where events are rare, these rows may lack the deviance of a row that has one.
        due = min(1.0, (expected / weight).value)
        surprise = 2 * (due - 1 - math.log(due)) if due else math.inf
        found: dict[str, Estimate[Array | Term]] = {
            "d2": Estimate.undefined(why),
            "deviance": (own / weight).on(log_scale, baseline=(null / weight).value).between(0.0, surprise),
            "observed_to_expected": Estimate.undefined("no events are predicted"),
        }
        if null.value > 1e-12 * events.value:
            found["d2"] = (1 - own / null).on(explained_scale)
        if expected.value:
            interval = self._ratio_interval(predictions, routed)  # An estimate travels, so holds no parts.
            found["observed_to_expected"] = (events / expected).on(lambda *_: interval)
        return found

    def _ratio_interval(self, predictions: Predictions, routed: Parts[Routed]) -> Interval:
        """Observed over expected is a rate, whose exposure is the events expected."""

        def as_rate(part: Routed) -> Routed:
            events, exposure = part.rows.target.T
            target = np.column_stack([events, exposure * predictions.value[part.index, 0]])
            return Routed(0 * part.index, replace(part.rows, target=target))

        root = self.tree.nodes.collapse(np.ones(len(self.tree.nodes), bool))
        low, high = rates_at(root, routed.map(as_rate), predictions.repeats).interval[0].tolist()
        return low, high

    def score(self, predictions: Predictions, routed: Parts[Routed]) -> Scores:
        scores = super().score(predictions, routed)
        sums = routed.reduce(lambda own: weighted_sums(own.rows, [*own.rows.target.T], own.index), Sums.merge)
        rates, (events, exposure) = predictions.value[sums.keys, 0], sums.totals() / predictions.repeats
        band = np.unique(bands_of(rates, exposure, _BANDS), return_inverse=True)[1]
        by_band = np.column_stack([np.bincount(band, term) for term in (rates * exposure, events, exposure)])
        seen, exposed, expected = map(math.fsum, (events, exposure, rates * exposure))
        bands = by_band[:, :2] / by_band[:, 2:]
        return RateScores(**vars(scores), events=seen, exposure=exposed, expected=expected, bands=bands)

    def _figures(self, routed: Parts[Routed]) -> NodeFigures:
        return rates_at(self.tree.nodes, routed)

    def _training_scores(self) -> dict[str, float]:
        nodes, leaves = self.tree.nodes, self.tree.nodes.leaves
        if not nodes.impurity[0] or np.isnan(figure_of(nodes, "events")[0]):
            return {}
        own, said = nodes.observed[:, 0], nodes.value[:, 0]
        moved = deviance(own[leaves], np.ones(len(leaves)), said[leaves], own[0])
        left = np.average(2 * nodes.impurity[leaves] + moved, weights=nodes.weight[leaves])
        return {"d2": float(1 - left / (2 * nodes.impurity[0]))}

    def loss_on(self, rows: Rows) -> tuple[Callable[[Array], float], float]:
        (events, exposure), mass = rows.target.T, mass_of(rows)
        overall = float(mass @ events / (mass @ exposure))

        def misfit(rate: Array | float) -> float:
            return float(mass @ deviance(events, exposure, rate, overall))

        return lambda nodes: misfit(self.tree.nodes.value[nodes, 0]), max(0.0, misfit(overall))

    def boosted(self, training: Rows, test: Rows) -> Array:
        return boosted_rates(self.tree, training, test)

    @staticmethod
    def cases(target: Target, rows: Rows) -> Array:
        return np.asarray(rows.target[:, 0] > 0)


# The leaf.


def rate_leaf(tree: FittedTree) -> Leaf:
    nodes, (count, exposure) = tree.nodes, (part.column for part in tree.schema.target.parts)
    events, unit = printable(tree.schema.target.column.title), printable(exposure.title)

    def exposed(node: int, tested: bool = False) -> str:
        amount = float(figure_of(nodes, "exposure", tested=tested)[node])
        return rounded(float(nodes.weight[node]) if math.isnan(amount) else amount, 4)

    def counts(node: int) -> str:
        return f"{event_count(tree, node)} in {exposed(node)}"

    names = [name for name in ("events", "exposure", "test_events", "test_exposure") if name in nodes.figures]

    def evidence(node: int, rate: str, tested: bool) -> str:
        counts = f"{events_text(tree, node, tested)} in an exposure of {exposed(node, tested)}"
        return f"{counts}, {weighted(tree, 'rate')} {rate}"

    return Leaf(
        subject=f"Rate of {count.name!r} for each unit of {exposure.name!r}",
        estimate=LeafEstimate(
            name="rate",
            figure=lambda rate: rounded(float(rate), 3, abs(rate)),
            observed=partial(stored_intervals, tree),
            meaning=f"{weighted(tree, 'rates')}, allowing for overdispersion",
            axis=lambda rates: Axis.around(f"{events} for each unit of {unit}", [0, *rates]),
            noticeable=0.02 * float(nodes.observed[0, 0]),
        ),
        impurity=Impurity("half Poisson deviance for each unit of exposure", weight="exposure"),
        evidence=evidence,
        method=f"The outcome was a count over the exposure in {exposure.name!r}. Splits and size were judged "
        "by Poisson deviance, and each leaf's rate has a Poisson interval that was widened for any "
        "overdispersion.",
        about=("rate for each unit of", unit),
        skill=("deviance explained", Leaf.skill[1]),
        statistics=[
            Statistic(clipped(events, 12), partial(event_count, tree)),
            Statistic(clipped(unit, 12), exposed, is_optional=True),
        ],
        statistics_note=f"The rate is {events} for each unit of {unit}.",
        aside=counts,
        quoted_values=lambda node: {name: float(figure_of(nodes, name)[node]) for name in names},
        marks=lambda node, is_end: [Caption(counts(node))],
        marks_note=f"Cards count {events} in {unit}.",
    )


RATES = Outcome("rate", RateLearning, RateScoring, rate_leaf)
