"""A count of events over an exposure, such as claims among policy holders.

The grower sees each row's rate, weighted by its exposure.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError
from cleartree._support.text import clipped, count_text, percent, printable, rounded
from cleartree.data.infer.plan import TargetSource
from cleartree.data.rows import Parts, Rows
from cleartree.document.blocks import Axis, Block, Chart
from cleartree.metrics.engine import (
    Estimate,
    Estimates,
    LeafSums,
    Term,
    mass_of,
    totals,
    weighted_sums,
    weights_of,
)
from cleartree.metrics.metric import Interval, Json, Measure, Metric, explained_scale, log_scale, mid_ranks
from cleartree.metrics.predictions import Predictions, Routed
from cleartree.metrics.tally import Sums
from cleartree.outcomes import Outcome
from cleartree.outcomes.amounts import AmountLearning
from cleartree.outcomes.boosting import boosted_rates
from cleartree.outcomes.by_node import (
    figure_of,
    leaf_agreement_charts,
    rates_at,
    routed_in,
    with_agreement,
    with_test_figures,
    with_training_figures,
)
from cleartree.outcomes.leaf import (
    Caption,
    Impurity,
    Leaf,
    LeafEstimate,
    Statistic,
    event_count,
    events_text,
    stored_intervals,
    weighted,
)
from cleartree.outcomes.learning import Criterion, Learning, Response
from cleartree.outcomes.losses import Sample, deviance
from cleartree.outcomes.scoring import Findings, Scores, Scoring, Service
from cleartree.outcomes.two_columns import (
    beyond_chance_or_above,
    check_joined,
    chi_squared_by_chance,
    joined,
    never_negative,
    poisson_response,
    refuse_negative,
    second_column,
)
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import Nodes, Router
from cleartree.tree.schema import Target

# Reading and growing.

_NOISIER = 1.5  # Times the dispersion of a typical row.


class RateLearning(Learning):
    criteria: ClassVar[Mapping[str, Criterion]] = {"poisson": AmountLearning.criteria["poisson"]}
    objectives = ("poisson",)
    subject = "rates"
    refuses = (*Learning.refuses, "min_cell")

    @staticmethod
    def check_saved(target: Target) -> None:
        check_joined(target, second_classes=0)

    @staticmethod
    def read_target(source: TargetSource) -> Target | None:
        if (name := second_column(source, "exposure", ("task", "positive", "negative"))) is None:
            return None
        count, exposure = (
            never_negative(source.name, source, "count"),
            never_negative(name, source, "exposure"),
        )
        if not source.profiles[source.name].numbers.high:
            raise DataError(f"There are no events: {source.name!r} is 0 in every row, so every rate is 0.")
        if not (numbers := source.profiles[name].numbers).high:
            raise DataError(f"The exposure {name!r} is 0 in every row, so there is no rate.")
        if not numbers.low:
            source.inference.notices.add(
                f"A row whose {name!r} is 0 has no rate, so it is skipped along with any events in it, as if "
                "its exposure were missing."
            )
        column = replace(exposure.column, missing_markers=(*exposure.column.missing_markers, "0"))
        return joined("rate", count, Target(column))

    @staticmethod
    def strata(rows: Rows) -> Array:
        return (rows.target[:, 0] > 0).astype(np.int8)

    def response(self, rows: Parts[Rows]) -> Response:
        rows.collect(partial(refuse_negative, self.target))
        response = replace(poisson_response(self, rows), finish=partial(_with_rates, rows))
        if self.settings.prune == "auto" and (damping := _damping(rows)):
            return replace(response, unsupported_splits=partial(self._by_chance, rows, damping))
        return response

    def _by_chance(self, rows: Parts[Rows], damping: float, nodes: Nodes) -> Array:
        """The splits that rest on the luck of a few large rows, which misleads every fold alike.

        It is a score test with a sandwich variance, in which a row weighs 1 / (1 + damping × exposure).
        """
        sums = LeafSums.of(nodes, rows.map(partial(_routed, nodes)), partial(_damped_terms, damping))
        counts, exposed, pairs = sums.totals[:3, sums.totals[0] > 0]
        if (pairs * exposed / counts - counts + 1).sum() < nodes.rows[0] - len(nodes.leaves):
            return np.zeros(len(nodes), bool)  # Within leaves the dispersion is under 2, so it was signal.
        events, exposure, *squares = sums.at_nodes(sums.totals[3:])
        with np.errstate(all="ignore"):
            rate, share = events / exposure, exposure[nodes.left] / exposure
            left, right = (
                squares[0][side] - 2 * rate * squares[1][side] + rate**2 * squares[2][side]
                for side in (nodes.left, nodes.right)
            )
            score = events[nodes.left] - rate * exposure[nodes.left]
            asked = chi_squared_by_chance(nodes, len(self.schema.features))
            stands = score**2 > asked * (left * (1 - share) ** 2 + right * share**2)
        return ~beyond_chance_or_above(nodes, stands, self.settings)


def _damping(rows: Parts[Rows]) -> float:
    """k times the rate, where a count's variance is m + k m². It is 0 unless large rows are much noisier."""
    sums = rows.reduce(_sum_dispersion, Sums.merge)
    (events, exposure, squares, pairs), people = sums.totals().sum(axis=1), sums.rows.sum()
    damping = max(0.0, (pairs * exposure / events - events) / exposure)
    is_uneven = 1 + damping * squares / exposure > _NOISIER * (1 + damping * exposure / people)
    return float(damping) if is_uneven else 0.0


def _sum_dispersion(rows: Rows) -> Sums:
    events, exposure = rows.target.T
    terms = [events, exposure, exposure**2, events * (events - 1) / exposure]
    return Sums.of(np.zeros(len(rows), np.int64), terms, rows.frequency)


def _routed(nodes: Nodes, rows: Rows) -> Routed:
    leaf = np.searchsorted(nodes.leaves, Router(nodes).apply(rows.features, len(rows), 1))
    return Routed(leaf, replace(rows, features=[], group=None))


def _damped_terms(damping: float, part: Routed) -> list[Array]:
    counts, exposed = part.rows.target.T
    events, exposure = part.rows.target.T * weights_of(part.rows) / (1 + damping * exposed)
    pairs = counts * (counts - 1) / exposed
    return [counts, exposed, pairs, events, exposure, events**2, events * exposure, exposure**2]


def _with_rates(training: Parts[Rows], tree: FittedTree, rows: Sample | None) -> tuple[FittedTree, list[str]]:
    if rows is None:
        return tree, []
    placed = routed_in(tree, training)
    nodes = with_training_figures(tree.nodes, placed, rates_at(tree.nodes, placed))
    return replace(tree, nodes=nodes), []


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
    bands: Array  # The predicted and the observed rate, in bands of about equal exposure.

    def baseline_note(self) -> str:
        return (
            f"The baseline gives every row the rate of these rows, {rounded(self.events / self.exposure, 4)}."
        )

    def findings(self) -> Findings:
        ratio, d2, one_rate = self.metrics["observed_to_expected"], self.metrics["d2"], "one rate for all"
        events = "weighted events" if self.weighted else "events"
        errors = (
            f"It expects {rounded(self.expected)} {events} in these rows, which had {count_text(self.events)}"
        )
        errors += ", a gap too large for chance." if ratio.low > 1 or ratio.high < 1 else "."
        if self.tree and len(self.tree.nodes) == 1:
            return Findings(errors)
        if not d2.is_known:
            return Findings(f"There is no deviance to explain, since {d2.reason}.", errors)
        if self.standing == "better":
            return Findings(
                f"It explains {percent(d2.value)} of the deviance, which clearly beats {one_rate}.", errors
            )
        how = "worse" if self.standing == "worse" else "not clearly better"
        return Findings(
            f"With {percent(d2.value)} of the deviance explained, it is {how} than {one_rate}.", errors
        )

    def service(self) -> Service:
        """The deviance that is left in a group depends on its rate more than on the tree."""
        return {MEASURES["observed_to_expected"]: self.metrics["observed_to_expected"]}

    def details(self) -> Json:
        return {"events": self.events, "exposure": self.exposure, "expected": self.expected}

    def evidence(self, most: int, tested: FittedTree | None = None) -> Iterator[Block]:
        if not tested:
            return
        if tested.nodes.test_rows is not None:
            yield from leaf_agreement_charts(tested, "rate")
        elif self.bands.shape[1] > 1:
            said, seen = self.bands
            caption = "Each dot is unseen rows of like predicted rate. On the dashed line, it is right."
            axes = (Axis.around(f"{side} rate", [*said, *seen]) for side in ("Predicted", "Observed"))
            chart = Chart("Predicted and observed", caption, next(axes), next(axes))
            yield with_agreement(chart, said, seen, np.full((len(said), 2), np.nan), [""] * len(said))


class RateScoring(Scoring):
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
        found: dict[str, Estimate[Array | Term]] = {
            "d2": Estimate.undefined(
                "every row has the same rate" if overall else "these rows hold no events"
            ),
            "deviance": (own / weight).on(log_scale, baseline=(null / weight).value),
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
        training = _training_metrics(self.tree.nodes) if predictions.trees else {}
        scores = replace(super().score(predictions, routed), training=training)
        sums = routed.reduce(
            lambda part: weighted_sums(part.rows, [*part.rows.target.T], part.index), Sums.merge
        )
        rates, level = np.unique(predictions.value[sums.keys, 0], return_inverse=True)
        events, exposure = (np.bincount(level, total) / predictions.repeats for total in sums.totals())
        band = np.unique((mid_ranks(exposure) * _BANDS).astype(int), return_inverse=True)[1]
        bands = np.array([np.bincount(band, term) for term in (rates * exposure, events)]) / np.bincount(
            band, exposure
        )
        seen, exposed, expected = map(math.fsum, (events, exposure, rates * exposure))
        return RateScores(**vars(scores), events=seen, exposure=exposed, expected=expected, bands=bands)

    def tested_nodes(self, routed: Parts[Routed]) -> Nodes:
        return with_test_figures(self.tree.nodes, routed, rates_at(self.tree.nodes, routed))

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


def _training_metrics(nodes: Nodes) -> dict[str, Metric]:
    if not nodes.impurity[0] or np.isnan(figure_of(nodes, "events")[0]):
        return {}
    leaves, ones = nodes.leaves, np.ones(len(nodes.leaves))
    moved = deviance(nodes.observed[leaves, 0], ones, nodes.value[leaves, 0], float(nodes.observed[0, 0]))
    left = np.average(2 * nodes.impurity[leaves] + moved, weights=nodes.weight[leaves])
    return {"d2": Metric(float(1 - left / (2 * nodes.impurity[0])))}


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
