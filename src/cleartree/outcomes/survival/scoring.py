"""Kaplan–Meier curves and the life table that gives any node its own; then concordance and Brier scores."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError
from cleartree._support.formats import percent, rounded
from cleartree._support.text import counted
from cleartree.data.rows import MemoryParts, Parts, Rows
from cleartree.document.blocks import Axis, Block, Chart, Table, in_words
from cleartree.metrics.by_node import leaf_ranges
from cleartree.metrics.engine import Estimate, Estimates, mass_of, weighted_mean, weights_of
from cleartree.metrics.intervals import Z, around_share, bands_of, log_scale, share_scale
from cleartree.metrics.metric import Json, Measure, Metric, or_null
from cleartree.metrics.predictions import Predictions, Routed, as_one_part
from cleartree.metrics.sums import Sums
from cleartree.metrics.tally import require_rows
from cleartree.outcomes.boosting import boosted_rates
from cleartree.outcomes.by_node import NodeFigures, figure_of, rates_at, with_agreement, with_test_figures
from cleartree.outcomes.scoring import Findings, Scores, Scoring
from cleartree.outcomes.survival.hazard import as_counts
from cleartree.outcomes.two_columns import refuse_negative
from cleartree.tree.fitted import FittedTree, Note
from cleartree.tree.nodes import Nodes
from cleartree.tree.schema import Target

# In `Training.notes`, with an entry for each leaf and each time at which people left it. Without sampling
# weights, the last two are left out, being the same as `life_exits`.
_COLUMNS = ("life_times", "life_events", "life_exits", "life_weights", "life_squares")
_SPAN = "life_span"  # In `Nodes.figures`: where each node's entries start and stop.
_MOST_EXACT_ENTRIES = 20_000
_COARSE_ENTRIES, _FEWEST_TIMES, _MOST_TIMES = 100_000, 200, 2_000


_STEPS = 20
_NOT_FOLLOWED = "nobody is followed so long"
_MOST_RISK_GROUPS = 5


@dataclass(frozen=True, eq=False)
class Curve:
    """Each array has an entry for every time at which somebody left, by the event or by censoring."""

    times: Array
    events: Array  # Weighted.
    exits: Array  # People.
    weights: Array  # Of those people, as is `squares`.
    squares: Array
    clustering: float = 1.0  # What groups multiply a variance by.

    @staticmethod
    def of(times: Array, *columns: Array, clustering: float = 1.0) -> "Curve":
        """From entries in any order, several of which may share a time."""
        times, place = np.unique(times, return_inverse=True)
        events, exits, weights, squares = (np.bincount(place, column, len(times)) for column in columns)
        return Curve(times, events, exits, weights, squares, clustering)

    @staticmethod
    def of_rows(rows: Rows, clustering: float = 1.0) -> "Curve":
        people, weight = np.ones(len(rows)) if rows.frequency is None else rows.frequency, weights_of(rows)
        time, event = rows.target.T
        mass = people * weight
        return Curve.of(time, mass * event, people, mass, mass * weight, clustering=clustering)

    @cached_property
    def _at_risk(self) -> Array:
        return _from_the_end(self.weights)

    @cached_property
    def survival(self) -> Array:
        return np.cumprod(np.maximum(1 - self.events / self._at_risk, 0))

    @cached_property
    def _log_error(self) -> Array:
        """Greenwood's standard error of the logarithm of survival."""
        at_risk, unit = self._at_risk, _from_the_end(self.squares) / self._at_risk
        left = at_risk - self.events
        terms = np.divide(self.events * unit / at_risk, left, np.full(len(left), np.nan), where=left > 0)
        return np.asarray(np.sqrt(np.cumsum(terms) * self.clustering))

    def _at(self, values: Array, times: Array | float, first: float) -> Array:
        return np.asarray(np.append(first, values)[np.searchsorted(self.times, times, side="right")])

    def at(self, times: Array | float) -> Array:
        """Beyond the last time, the curve stays where it ended."""
        return self._at(self.survival, times, 1.0)

    def error_at(self, times: Array | float) -> Array:
        return self._at(self.survival * self._log_error, times, 0.0)

    def interval_at(self, time: float) -> Array:
        """Where nobody has had the event, or everybody, Greenwood's error is no guide."""
        if (survival := float(self.at(time))) in (0, 1):
            people = self.people_at(time) if survival else self.people_at(0)
            return np.array(around_share(survival, float(people) / self.clustering))
        return np.array([self._at(band, time, 1.0) for band in self._bands])

    def people_at(self, times: Array | float) -> Array:
        """Those who are still at risk."""
        return np.asarray(
            np.append(_from_the_end(self.exits), 0)[np.searchsorted(self.times, times)], np.int64
        )

    def followed_before(self, times: Array) -> Array:
        """The chance of not being censored before each time. At one time, events come before censoring."""
        censored, exposed = self.weights - self.events, self._at_risk - self.events
        lost = np.divide(censored, exposed, np.zeros(len(exposed)), where=exposed > 0)
        return np.asarray(np.append(1, np.cumprod(1 - lost))[np.searchsorted(self.times, times)])

    def time_by_which(self, share: float) -> float:
        """When that share of the weight has left."""
        return float(self.times[np.argmax(np.cumsum(self.weights) >= share * self._at_risk[0] * (1 - 1e-9))])

    @cached_property
    def _bands(self) -> tuple[Array, Array]:
        """On the log scale, which is the default of R's survfit."""
        stretch = np.exp(Z * self._log_error)
        return self.survival / stretch, np.minimum(self.survival * stretch, 1)

    @cached_property
    def median(self) -> tuple[float, float, float]:
        """With the ends of its 95% interval. Each is NaN if its curve stays above a half."""
        low, high = self._bands
        return self._halfway(self.survival), self._halfway(low), self._halfway(high)

    def _halfway(self, curve: Array) -> float:
        reached, below = (np.flatnonzero(curve <= 0.5 + slack) for slack in (1e-9, -1e-9))
        if not len(reached):
            return math.nan
        # A curve that rests at exactly a half has its median in the middle of that stretch.
        return float(self.times[[reached[0], below[0] if len(below) else reached[0]]].mean())


def _from_the_end(values: Array) -> Array:
    return np.cumsum(values[::-1])[::-1]


def with_life_table(tree: FittedTree, placed: Routed) -> FittedTree:
    """Leaves are in order, so a node's entries stand together, and a pruned tree still has exact curves."""
    rows, nodes, weight = placed.rows, tree.nodes, weights_of(placed.rows)
    times, place = np.unique(rows.target[:, 0], return_inverse=True)
    if min(len(rows), len(times) * len(nodes.leaves)) > _MOST_EXACT_ENTRIES:
        times, place = _coarser(times, place, rows, len(nodes.leaves))
    terms = [weight * rows.target[:, 1], *([] if rows.weight is None else [weight, weight**2])]
    sums = Sums.of(placed.index * len(times) + place, terms, rows.frequency)
    (leaf, place), (events, *weights) = np.divmod(sums.keys, len(times)), sums.totals()
    columns = [times[place], events, sums.rows, *weights]
    notes: dict[str, Note] = {
        name: note for name, note in tree.training.notes.items() if name not in _COLUMNS
    }
    notes |= {name: _compact(column) for name, column in zip(_COLUMNS, columns, strict=False)}
    nodes = nodes.with_figures(**{_SPAN: np.searchsorted(leaf, leaf_ranges(nodes)).T})
    return replace(tree, nodes=nodes, training=replace(tree.training, notes=notes))


def _coarser(times: Array, place: Array, rows: Rows, leaves: int) -> tuple[Array, Array]:
    """Each time moves up to the next of some quantiles, which keeps the model of a large table small."""
    most = min(max(_COARSE_ENTRIES // leaves, _FEWEST_TIMES), _MOST_TIMES)
    if len(times) <= most:
        return times, place
    so_far = np.cumsum(rows.count(place))
    kept = np.unique(np.searchsorted(so_far, np.linspace(0, so_far[-1], most + 1)[1:]))
    return times[kept], np.searchsorted(kept, place)


def _compact(values: Array) -> tuple[float, ...]:
    is_whole = values.max() < 2**53 and (values == np.floor(values)).all()
    return tuple((values.astype(np.int64) if is_whole else values).tolist())


class Curves:
    """The curves of a tree's nodes, from its training rows."""

    def __init__(self, tree: FittedTree) -> None:
        self._tree, self._made = tree, dict[int, Curve]()
        self.are_known = _SPAN in tree.nodes.figures  # A draft's trial splits have none.

    @cached_property
    def _table(self) -> tuple[Array, Array]:
        notes, spans = self._tree.training.notes, figure_of(self._tree.nodes, _SPAN, 2)
        try:
            table = np.array([notes.get(name, notes.get("life_exits")) for name in _COLUMNS], float)
        except (TypeError, ValueError):
            table = np.zeros(0)
        is_table = table.ndim == 2 and np.isfinite(table).all() and (table >= 0).all() and table[2:].all()
        if not (is_table and ((spans[:, 0] >= 0) & (spans[:, 0] + 1 <= spans[:, 1])).all()):
            raise DataError("The model's survival curves are damaged. Fit it again.")
        if spans.max() > table.shape[1]:
            raise DataError("The model's survival curves are cut short. Fit it again.")
        return table, spans.astype(np.intp)

    def __getitem__(self, node: int) -> Curve:
        if node not in self._made:
            (table, spans), clustering = self._table, figure_of(self._tree.nodes, "clustering")[node]
            self._made[node] = Curve.of(
                *table[:, slice(*spans[node])], clustering=float(np.fmax(clustering, 1))
            )
        return self._made[node]

    def at(self, nodes: Array, times: Array) -> Array:
        """Survival by node and time."""
        return np.array([self[node].at(times) for node in nodes.tolist()]).reshape(len(nodes), len(times))

    def as_rows(self) -> Routed:
        """Rows that have the training rows' leaves, times and weight."""
        (table, spans), leaves = self._table, self._tree.nodes.leaves
        times, events, _, weights, _ = table
        leaf = np.searchsorted(spans[leaves, 0], np.arange(len(times)), side="right") - 1
        target = np.column_stack([np.tile(times, 2), np.repeat([1.0, 0.0], len(times))])
        weight = np.concatenate([events, weights - events])
        return Routed(np.tile(leaf, 2), Rows([], target, weight)).take(np.flatnonzero(weight > 0))


def round_time(time: float) -> float:
    """The nearest number of about one digit that is not later."""
    if time <= 0:
        return 0.0
    unit = 10.0 ** math.floor(math.log10(time))
    step = unit / 2 if time < 4 * unit else unit
    return float(f"{math.floor(time / step + 1e-9) * step:.2g}")


def hazards_at(nodes: Nodes, routed: Routed) -> NodeFigures:
    """Each node's events over those that the hazard of all these rows would give it."""
    found = rates_at(nodes, MemoryParts([Routed(routed.index, as_counts(routed.rows))]))
    hazard, interval = found.observed / found.observed[0], found.interval / found.observed[0]
    interval[0] = np.nan  # All rows have the hazard of all rows.
    return NodeFigures(hazard, interval, found.others)


class Pairs:
    """A pair can be compared if one had the event while the other, of the same fold, was still followed."""

    def __init__(self, time: Array, event: Array, risk: Array, fold: Array | None = None) -> None:
        self._event, self._fold = event, np.zeros(len(time), np.int64) if fold is None else fold
        # Somebody who is censored at the time of an event has outlived it.
        self._order = 2 * np.unique(time, return_inverse=True)[1] + (event == 0)
        self._rank = np.unique(risk, return_inverse=True)[1]

    def share(self, mass: Array, emphasis: Array | float = 1.0) -> float:
        """NaN if no pair can be compared. `emphasis` multiplies the pairs in which a row is the first."""
        lead, pairs = self._against_later(self._order, mass)
        first = mass * self._event * emphasis
        return 0.5 + float(first @ lead / (first @ pairs)) / 2 if first @ pairs else math.nan

    def estimate(self, mass: Array, emphasis: Array | float = 1.0) -> Estimate[Array]:
        own = self._event * emphasis
        lead, pairs = self._against_later(self._order, mass)
        if not (total := (mass * own) @ pairs):
            return Estimate.undefined("nobody had the event while another was still followed")
        lag, earlier = self._against_later(self._order.max() - self._order, mass * own)
        balance = float((mass * own) @ lead / total)
        influence = (own * lead - lag - balance * (own * pairs + earlier)) / total / 2
        return Estimate(0.5 + balance / 2, influence, share_scale)

    def _against_later(self, order: Array, mass: Array) -> tuple[Array, Array]:
        """For each row: the mass of the later rows that rank below it less those above it, and of them all.

        Two ranks first differ at one binary digit, so each digit takes a pass over rows that agree above it.
        """
        lead, span, digits = np.zeros(len(mass)), int(order.max()) + 1, int(self._rank.max()).bit_length()
        rank = (self._fold << digits) + self._rank
        for digit in range(digits):
            family, is_high = rank >> (digit + 1), (rank >> digit) & 1
            lower, higher = _later_in_family(family, order, span, [mass * (1 - is_high), mass * is_high])
            lead += np.where(is_high, lower, -higher)
        return lead, _later_in_family(self._fold, order, span, [mass])[0]


def _later_in_family(family: Array, order: Array, span: int, masses: list[Array]) -> list[Array]:
    keys, place = np.unique(family * span + order, return_inverse=True)
    last = np.searchsorted(keys, (keys // span + 1) * span) - 1
    running = [np.cumsum(np.bincount(place, mass)) for mass in masses]
    return [(so_far[last] - so_far)[place] for so_far in running]


@dataclass(frozen=True)
class RiskGroup:
    """Rows of like risk of the event by the horizon."""

    rows: int
    predicted: float
    observed: float
    low: float
    high: float


def measures_at(horizon: float, end: float) -> dict[str, Measure]:
    when, until = rounded(horizon), rounded(end)
    return {
        "concordance": Measure(
            "Harrell's concordance",
            meaning="How often the first of two to have the event had the higher hazard. Chance is 0.5.",
            chance=0.5,
            overfit_lead=0.05,
            too_wide=0.25,
        ),
        "integrated_brier": Measure(
            "integrated Brier score",
            "loss",
            f"The squared error of the survival curves, on average up to time {until}.",
            lower_is_better=True,
        ),
        "observed_to_expected": Measure(
            f"observed over expected at {when}",
            meaning=f"The events by time {when}, over those that the curves predict. The aim is 1.",
            is_skill=False,
        ),
        "uno_concordance": Measure(
            "Uno's concordance",
            meaning=f"The concordance up to time {until}, as if nobody were censored.",
            chance=0.5,
        ),
        "brier": Measure(
            f"Brier score at {when}",
            "loss",
            f"The squared error of the chance of passing time {when}.",
            lower_is_better=True,
        ),
    }


class _FollowUp:
    """Some rows against their predicted curves, up to a horizon and an end."""

    def __init__(
        self, trained: Curve, horizon: float, end: float, predictions: Predictions, routed: Routed
    ) -> None:
        self.horizon, self._routed, self._repeats = horizon, routed, predictions.repeats
        (self._time, self._event), self._mass = routed.rows.target.T, mass_of(routed.rows)
        self._pooled = Curve.of_rows(routed.rows)
        self._followed = self._pooled.followed_before(self._time)
        times = end * np.arange(1, _STEPS + 1) / _STEPS
        times = times[[self._is_followed_to(time) for time in times]]
        *survival, at_horizon = _survival(trained, predictions, np.append(times, horizon)).T
        self._risk = 1 - at_horizon[routed.index]

        total, briers, pooled = np.zeros(len(self._mass)), [], self._pooled.at(times)
        for time, by_prediction in zip(times.tolist(), survival, strict=True):
            errors = self._squared_errors(time, by_prediction[routed.index])
            total += errors
            briers.append(np.average(errors, weights=self._mass))
        self.over_time = np.array([times, briers, pooled * (1 - pooled)])

        hazard, fold = predictions.value[routed.index, 0], predictions.folds_of(routed.index)
        pairs, too_long = Pairs(self._time, self._event, hazard, fold), Estimate.undefined(_NOT_FOLLOWED)
        self.estimates = {
            "concordance": pairs.estimate(self._mass),
            "integrated_brier": too_long,
            "observed_to_expected": too_long,
            "uno_concordance": pairs.estimate(self._mass, (self._time <= end) / self._followed**2),
            "brier": too_long,
        }
        if briers:
            integrated = weighted_mean(total / len(briers), self._mass)
            self.estimates["integrated_brier"] = integrated.on(log_scale, float(self.over_time[2].mean()))
        if self._is_followed_to(horizon):
            self.estimates |= self._at_horizon()

    def _is_followed_to(self, time: float) -> bool:
        """Whether these rows can say who has passed a time."""
        return bool(time <= self._time.max() or self._pooled.survival[-1] == 0)

    def _outcomes(self, time: float) -> tuple[Array, Array]:
        """What each row counts for among those who had the event by then, and among those who had not."""
        had = (self._event > 0) & (self._time <= time)
        followed = float(self._pooled.followed_before(np.array([time]))[0]) or 1.0
        return had / self._followed, (~had & (self._time >= time)) / followed

    def _squared_errors(self, time: float, survival: Array) -> Array:
        had, had_not = self._outcomes(time)
        return np.asarray(had * survival**2 + had_not * (1 - survival) ** 2)

    def _at_horizon(self) -> dict[str, Estimate[Array]]:
        pooled, expected = float(self._pooled.at(self.horizon)), weighted_mean(self._risk, self._mass)
        brier = weighted_mean(self._squared_errors(self.horizon, 1 - self._risk), self._mass)
        ratio = Estimate.undefined("no event is predicted")
        if expected.value:
            had, had_not = self._outcomes(self.horizon)
            on_observed = (had * pooled - had_not * (1 - pooled)) / self._mass.sum()
            value = (1 - pooled) / expected.value
            ratio = Estimate(value, (on_observed - value * expected.influence) / expected.value, log_scale)
        return {"brier": brier.on(log_scale, baseline=pooled * (1 - pooled)), "observed_to_expected": ratio}

    def risk_groups(self) -> list[RiskGroup]:
        """From the lowest risk up. Rows of one risk stay together."""
        band, groups = bands_of(self._risk, self._mass, _MOST_RISK_GROUPS), []
        for own in (np.flatnonzero(band == each) for each in np.unique(band)):
            rows = self._routed.rows.take(own)
            curve = Curve.of_rows(rows, clustering=self._repeats)
            is_known = self.horizon <= curve.times[-1] or curve.survival[-1] == 0
            survival = [curve.at(self.horizon), *curve.interval_at(self.horizon)[::-1]]
            observed = [1 - float(each) if is_known else math.nan for each in survival]
            predicted = float(np.average(self._risk[own], weights=self._mass[own]))
            groups.append(RiskGroup(round(rows.people / self._repeats), predicted, *observed))
        return groups


def _survival(trained: Curve, predictions: Predictions, times: Array) -> Array:
    """By prediction and time. A model that gives only hazards is taken to keep them in proportion."""
    if predictions.pooled:
        return np.vstack([_survival(trained, own, times) for own in predictions.pooled])
    if not predictions.trees:
        return np.asarray(trained.at(times) ** np.maximum(predictions.value, 0))
    return np.vstack([Curves(tree).at(tree.nodes.leaves, times) for tree in predictions.trees])


@dataclass(frozen=True, eq=False, kw_only=True)
class SurvivalScores(Scores):
    events: int
    horizon: float
    end: float
    over_time: Array  # Times, the Brier score at each, and the baseline's.
    risk_groups: Sequence[RiskGroup]

    @property
    def core(self) -> Sequence[str]:
        return ("concordance", "integrated_brier", "observed_to_expected", "uno_concordance")

    def heading(self) -> str:
        return f"{super().heading()} with {counted(self.events, 'event')}"

    def baseline_note(self) -> str:
        return (
            "The baseline gives every row the Kaplan–Meier curve of these rows. Uno's concordance and the "
            f"integrated Brier score run to time {rounded(self.end)}."
        )

    def findings(self) -> Findings:
        concordance, ratio = self.metrics["concordance"], self.metrics["observed_to_expected"]
        when, errors = f"By time {rounded(self.horizon)}", ""
        if ratio.low > 1 or ratio.high < 1:
            errors = (
                f"{when}, there were {self.text('observed_to_expected')} times the events that it predicts."
            )
        elif ratio.is_known:
            errors = f"{when}, the events are in line with what it predicts."
        if not concordance.is_known:
            return Findings(f"These rows cannot show how well it ranks people: {concordance.reason}.")
        how = {"better": "clearly beats", "worse": "is worse than", "unclear": "is not clearly better than"}
        ranking = (
            f"Of two people, it picks who has the event first {percent(concordance.value)} of the time "
            f"(concordance), which {how[self.standing]} a coin toss."
        )
        return (
            Findings(errors or ranking)
            if self.tree and len(self.tree.nodes) == 1
            else Findings(ranking, errors)
        )

    def details(self) -> Json:
        groups = [asdict(group) for group in self.risk_groups]
        return {
            "events": self.events,
            "horizon": self.horizon,
            "end": self.end,
            "brier_over_time": dict(
                zip(("times", "brier", "baseline"), self.over_time.tolist(), strict=True)
            ),
            "calibration": [
                {**{k: or_null(v) for k, v in group.items()}, "rows": group["rows"]} for group in groups
            ],
        }

    def evidence(self, most: int, tested: FittedTree | None = None) -> Iterator[Block]:
        title = f"Risk of the event by time {rounded(self.horizon)}"
        lines = [
            [
                percent(group.predicted, 1),
                f"{group.rows:,}",
                percent(group.observed, 1) or "–",
                "" if math.isnan(group.low) else f"{percent(group.low, 1)} to {percent(group.high, 1)}",
            ]
            for group in self.risk_groups
        ]
        heading = f"Predicted risk by {rounded(self.horizon)}"
        yield Table([in_words(heading), "Rows", "Observed", "95% interval"], lines, title)
        if not tested:
            return
        times, briers, baseline = self.over_time
        if len(times):
            caption = "On unseen rows; lower is better. The dashed line gives every row one curve."
            axes = Axis.around("Time", [0, times[-1]]), Axis.around("Brier score", [0, *briers, *baseline])
            chart = Chart("Brier score over time", caption, *axes)
            chart.line(times, baseline, "guide")
            chart.line(times, briers, "curve")
            yield chart
        if known := [group for group in self.risk_groups if not math.isnan(group.observed)]:
            said, seen, low, high = np.array([[g.predicted, g.observed, g.low, g.high] for g in known]).T
            top = float(np.nanmax([said, seen, high])) or 1.0
            caption = "Each dot is unseen rows of like risk, with a 95% interval. The dashed line is right."
            axes = Axis.of_shares("Predicted risk", top), Axis.of_shares("Observed risk", top)
            chart = Chart(f"Calibration at time {rounded(self.horizon)}", caption, *axes)
            tooltips = [counted(group.rows, "row") for group in known]
            yield with_agreement(chart, said, seen, np.column_stack([low, high]), tooltips)


class SurvivalScoring(Scoring):
    """The horizon and the end are round times by which half, and nine tenths, of training rows had left."""

    streams = False

    @cached_property
    def _horizon_and_end(self) -> tuple[float, float]:
        trained = Curves(self.tree)[0]
        return round_time(trained.time_by_which(0.5)), round_time(trained.time_by_which(0.9))

    @cached_property
    def measures(self) -> Mapping[str, Measure]:  # type: ignore[override]
        return measures_at(*self._horizon_and_end)

    def _follow_up(self, predictions: Predictions, whole: Routed) -> _FollowUp:
        require_rows(Sums.of(whole.index))
        refuse_negative(self.tree.schema.target, whole.rows)
        return _FollowUp(Curves(self.tree)[0], *self._horizon_and_end, predictions, whole)

    def estimates(self, predictions: Predictions, routed: Parts[Routed]) -> Estimates:
        return self._follow_up(predictions, as_one_part(routed)).estimates

    def score(self, predictions: Predictions, routed: Parts[Routed]) -> Scores:
        whole, (horizon, end) = as_one_part(routed), self._horizon_and_end
        found = self._follow_up(predictions, whole)
        scores = self._scores_of(found.estimates, predictions, MemoryParts([whole]))
        return SurvivalScores(
            **vars(replace(scores, training=self._training_metrics() if predictions.trees else {})),
            events=int(whole.rows.count(whole.rows.target[:, 1].astype(np.intp), 2)[1])
            // predictions.repeats,
            horizon=horizon,
            end=end,
            over_time=found.over_time,
            risk_groups=found.risk_groups(),
        )

    def tested_nodes(self, routed: Parts[Routed]) -> Nodes:
        return with_test_figures(self.tree.nodes, routed, hazards_at(self.tree.nodes, as_one_part(routed)))

    def _training_metrics(self) -> dict[str, Metric]:
        trained, nodes = Curves(self.tree).as_rows(), self.tree.nodes
        share = self._concordance(trained.rows, nodes.leaves[trained.index])
        return {} if math.isnan(share) else {"concordance": Metric(share)}

    def _concordance(self, rows: Rows, nodes: Array) -> float:
        time, event = rows.target.T
        return Pairs(time, event, self.tree.nodes.value[nodes, 0]).share(mass_of(rows))

    def loss_on(self, rows: Rows) -> tuple[Callable[[Array], float], float]:
        """Not scaled, so that importance is the fall in concordance itself."""
        can_compare = not math.isnan(self._concordance(rows, np.zeros(len(rows), np.intp)))
        return lambda nodes: 1 - self._concordance(rows, nodes), float(can_compare)

    def boosted(self, training: Rows, test: Rows) -> Array:
        return boosted_rates(self.tree, as_counts(training), test)

    @staticmethod
    def cases(target: Target, rows: Rows) -> Array:
        return np.asarray(rows.target[:, 1] > 0)
