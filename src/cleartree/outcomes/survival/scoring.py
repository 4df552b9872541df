"""Concordance, Brier scores and calibration, allowing for censoring, late entry and competing events."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import product
from typing import NamedTuple

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.text import counted, listed, percent
from cleartree.data.notation import spell_number
from cleartree.data.rows import MemoryParts, Parts, Rows, mass_of, weights_of
from cleartree.document.blocks import Axis, Block, Chart, Table, in_words
from cleartree.metrics.engine import Estimate, Estimates, weighted_mean
from cleartree.metrics.metric import Json, Measure, around_share, bands_of, log_scale, or_null, share_scale
from cleartree.metrics.predictions import Predictions, Routed, as_one_part
from cleartree.metrics.tally import Sums, require_rows
from cleartree.outcomes.boosting import boosted_rates
from cleartree.outcomes.losses import quotient
from cleartree.outcomes.scoring import Findings, Scores, with_agreement
from cleartree.outcomes.survival.curves import CENSORED, COMPETING, EVENT, Curve, Curves, LifeTable, spells
from cleartree.outcomes.survival.leaf import in_percent
from cleartree.outcomes.survival.learning import as_counts, hazards_at
from cleartree.outcomes.two_columns import NodeFigures, TwoColumnScoring, refuse_negative
from cleartree.tree.fitted import FittedTree
from cleartree.tree.schema import Target

_STEPS = 20
_NOT_FOLLOWED = "nobody is followed so long"
_MOST_RISK_GROUPS, _FEWEST_EVENTS = 5, 5


class Pairs:
    """A pair can be compared if one had the event while the other, of the same fold, was at risk.

    As in Wolbers' concordance, one who had a competing event stays at risk, by the weight of Fine and Gray.
    For that, `observed` is `Curve.observed_at` each row's time.
    """

    def __init__(self, rows: Rows, risk: Array, observed: Array, fold: Array | None = None) -> None:
        entry, time, status = spells(rows)
        everyone, late, event = np.arange(len(time)), np.flatnonzero(entry > 0), status == EVENT
        competing = np.flatnonzero(status != CENSORED) if (status == COMPETING).any() else everyone[:0]
        moment = np.unique(np.append(time, entry[late]), return_inverse=True)[1]
        # Somebody who is censored at the time of an event has outlived it.
        order = 2 * moment + np.append(~event, np.ones(len(late), bool))
        # A row takes up to three places, each with its weight as the first of a pair and as the second. Its
        # entry takes away the pairs before then. Competing events are compared apart, with time reversed.
        self._row = np.concatenate([everyone, late, competing])
        self._order = np.append(order, order.max() - order[competing])
        self._first = np.concatenate([event, np.zeros(len(late)), (event * observed)[competing]])
        second = quotient(status == COMPETING, observed)[competing]
        self._second = np.concatenate([np.ones(len(time)), -np.ones(len(late)), second])
        is_apart = np.arange(len(self._row)) >= len(order)
        self._fold = is_apart + (0 if fold is None else 2 * fold[self._row])
        self._rank = np.unique(risk, return_inverse=True)[1][self._row]

    def share(self, mass: Array) -> float:
        """NaN if no pair can be compared."""
        lead, pairs = self._against_later(self._order, mass[self._row] * self._second)
        first = mass[self._row] * self._first
        return 0.5 + float(first @ lead / (first @ pairs)) / 2 if first @ pairs > 0 else math.nan

    def estimate(self, mass: Array, emphasis: Array | None = None) -> Estimate[Array]:
        """`emphasis` multiplies the pairs in which a row is the first."""
        first = self._first if emphasis is None else self._first * emphasis[self._row]
        mass, second = mass[self._row], self._second
        lead, pairs = self._against_later(self._order, mass * second)
        if not (total := (mass * first) @ pairs) > 0:
            return Estimate.undefined("nobody had the event while another was still followed")
        lag, earlier = self._against_later(self._order.max() - self._order, mass * first)
        balance = float((mass * first) @ lead / total)
        influence = (first * (lead - balance * pairs) - second * (lag + balance * earlier)) / total / 2
        return Estimate(0.5 + balance / 2, np.bincount(self._row, influence), share_scale)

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


class RiskGroup(NamedTuple):
    """Rows of like risk of the event by the horizon."""

    rows: int
    predicted: float
    observed: float
    low: float
    high: float


def _suffixes(trained: Curves) -> dict[float, str]:
    """How the names of the scores at each time end. Those at the first have plain names."""
    return {time: f"_{spell_number(time)}" if at else "" for at, time in enumerate(trained.times)}


def _measures(trained: Curves) -> dict[str, Measure]:
    end, written = trained.end, trained.written
    measures = {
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
            f"The squared error of the curves, on average up to time {written(end)}.",
            lower_is_better=True,
        ),
        "uno_concordance": Measure(
            "Uno's concordance",
            meaning=f"The concordance up to time {written(end)}, as if nobody were censored.",
            chance=0.5,
        ),
    }
    for time, suffix in _suffixes(trained).items():
        measures[f"observed_to_expected{suffix}"] = Measure(
            f"observed over expected at {written(time)}",
            meaning=f"The events by time {written(time)}, over those that the curves predict. The aim is 1.",
            is_skill=False,
        )
        measures[f"brier{suffix}"] = Measure(
            f"Brier score at {written(time)}",
            "loss",
            f"The squared error of the chance of the event by time {written(time)}.",
            lower_is_better=True,
        )
    return measures


class _FollowUp:
    """Some rows against their predicted curves, at some horizons and up to an end.

    A row whose fate is known at a time counts for one over the chance of being observed until then.
    """

    def __init__(self, trained: Curves, predictions: Predictions, routed: Routed) -> None:
        require_rows(Sums.of(routed.index))
        refuse_negative(trained.tree.schema.target, routed.rows)
        self._trained, self._predictions, self._routed = trained, predictions, routed
        (self._entry, self._time, self._status), self._mass = spells(routed.rows), mass_of(routed.rows)
        self._pooled = Curve.of_rows(routed.rows)
        observed = self._pooled.observed_at(self._time)
        self._ended = quotient(self._mass.sum() * (self._status != CENSORED), observed)

        times = np.linspace(trained[0].start, trained.end, _STEPS + 1)[1:]
        times = times[[self._is_followed_to(time) for time in times]]
        self.over_time, total = np.tile(times, (3, 1)), np.zeros(len(self._mass))
        extremes = np.zeros(2)
        for at, survival in enumerate(_survival(trained[0], predictions, times).T):
            then = self._brier(times[at], survival[routed.index])
            self.over_time[1:, at], total = (then.value, then.baseline), total + then.influence
            extremes += self._extremes(survival[routed.index])

        hazard, fold = predictions.value[routed.index, 0], predictions.folds_of(routed.index)
        pairs = Pairs(routed.rows, hazard, observed, fold)
        self.estimates = {
            "concordance": self._concordance(pairs, np.ones(len(hazard)), hazard),
            "integrated_brier": Estimate.undefined(_NOT_FOLLOWED),
            "uno_concordance": self._concordance(pairs, (self._time <= trained.end) * self._ended**2, hazard),
        }
        if len(times):
            _, brier, baseline = self.over_time.mean(axis=1).tolist()
            integrated = Estimate(brier, total / len(times), log_scale, baseline)
            self.estimates["integrated_brier"] = integrated.between(*(extremes / len(times)).tolist())
        for horizon, suffix in _suffixes(trained).items():
            unknown = [Estimate.undefined(_NOT_FOLLOWED)] * 2
            ratio, at_horizon = self._at(horizon) if self._is_followed_to(horizon) else unknown
            self.estimates |= {f"observed_to_expected{suffix}": ratio, f"brier{suffix}": at_horizon}

    def _concordance(self, pairs: Pairs, emphasis: Array, hazard: Array) -> Estimate[Array]:
        """Where events are few, or pairs all right or all wrong, their spread is no guide to the margin."""
        found, has_event = pairs.estimate(self._mass, emphasis), (self._status == EVENT) & (emphasis > 0)
        events = self._routed.rows.count(has_event.astype(np.intp), 2)[1] / self._predictions.repeats
        if np.ptp(hazard) and (events < _FEWEST_EVENTS or abs(found.value - 0.5) > 0.5 - 1e-9):
            return found.on(lambda value, _: around_share(value, events))
        return found

    def _is_followed_to(self, time: float) -> bool:
        """Whether these rows can say who has had the event by a time."""
        is_over = time > self._pooled.times[-1]
        return self._pooled.reaches(time) if is_over else bool(self._pooled.people_at(time))

    def _mean(self, time: float, if_had: Array | float, if_not: Array | float) -> Estimate[Array]:
        """Of what each row scores if it has had the event by a time, and if it has not."""
        ended = self._ended * (self._time <= time)
        is_at_risk = (ended == 0) & (self._time >= time) & ((self._entry < time) | (self._entry == 0))
        staying = is_at_risk * self._mass.sum() / (float(self._pooled.observed_at(time)) or 1.0)
        had, had_not = ended * (self._status == EVENT), ended * (self._status == COMPETING) + staying
        values, known = had * if_had + had_not * if_not, had + had_not
        total, weight = self._mass @ values, self._mass @ known
        return Estimate(float(total / weight), (values - known * total / weight) / weight)

    def _brier(self, time: float, survival: Array) -> Estimate[Array]:
        pooled = float(self._pooled.last_known_at(time))
        return self._mean(time, survival**2, (1 - survival) ** 2).on(log_scale, pooled * (1 - pooled))

    def _extremes(self, survival: Array) -> list[float]:
        """The Brier score if every row had its likelier fate, and if every row had the other."""
        nearer = np.minimum(survival, 1 - survival)
        return [float(np.average(miss**2, weights=self._mass)) for miss in (nearer, 1 - nearer)]

    def _risk(self, horizon: float) -> Array:
        survival = _survival(self._trained[0], self._predictions, np.array([horizon]))
        return np.asarray(1 - survival[self._routed.index, 0])

    def _at(self, horizon: float) -> list[Estimate[Array]]:
        """Observed over expected, and the Brier score."""
        risk = self._risk(horizon)
        brier = self._brier(horizon, 1 - risk).between(*self._extremes(risk))
        if self._entry.any():
            # Those who enter late are a select few, so each row is held to just the time that it was at risk.
            seen = weighted_mean(1.0 * ((self._status == EVENT) & (self._time <= horizon)), self._mass)
            expected = weighted_mean(self._hazard_while_at_risk(horizon), self._mass)
        else:
            seen = replace(self._mean(horizon, 1, 0), value=1 - float(self._pooled.last_known_at(horizon)))
            expected = weighted_mean(risk, self._mass)
        if not expected.value:
            return [Estimate.undefined("no event is predicted"), brier]
        ratio = seen.value / expected.value
        influence = (seen.influence - ratio * expected.influence) / expected.value
        if ratio:
            return [Estimate(ratio, influence, log_scale), brier]
        # No event at all is seen one time in 40 where log 40 are due.
        worth = self._mass.sum() / (self._mass @ weights_of(self._routed.rows)) / self._predictions.repeats
        due = float(self._mass @ self._hazard_while_at_risk(horizon) * worth)
        return [Estimate(0.0, influence, lambda *_: (0.0, math.log(40) / due if due else math.inf)), brier]

    def _hazard_while_at_risk(self, horizon: float) -> Array:
        """From each row's own curve or, for a model that gives only hazards, from that of all rows."""
        ends, index = np.minimum([self._entry, self._time], horizon), self._routed.index
        total = np.diff(self._trained[0].hazard_by(ends), axis=0)[0] * self._predictions.value[index, 0]
        by_prediction = np.split(np.argsort(index), np.cumsum(np.bincount(index))[:-1])
        for (curves, leaf), own in zip(_leaves(self._predictions), by_prediction, strict=False):
            total[own] = np.diff(curves[leaf].hazard_by(ends[:, own]), axis=0)[0]
        return np.asarray(total)

    def risk_groups(self, horizon: float) -> list[RiskGroup]:
        """From the lowest risk up. Rows of one risk stay together."""
        risk, repeats, competes = self._risk(horizon), self._predictions.repeats, self._trained.has_competing
        band, groups = bands_of(risk, self._mass, _MOST_RISK_GROUPS), []
        for own in (np.flatnonzero(band == each) for each in np.unique(band)):
            rows = self._routed.rows.take(own)
            curve = replace(Curve.of_rows(rows), has_competing=competes, clustering=repeats)
            survival = [curve.last_known_at(horizon), *curve.interval_at(horizon)[::-1]]
            observed = [1 - float(each) if curve.reaches(horizon) else math.nan for each in survival]
            predicted = float(np.average(risk[own], weights=self._mass[own]))
            groups.append(RiskGroup(round(rows.people / repeats), predicted, *observed))
        return groups


def _survival(trained: Curve, predictions: Predictions, times: Array) -> Array:
    """By prediction and time. A model that gives only hazards is taken to keep them in proportion."""
    if predictions.pooled:
        return np.vstack([_survival(trained, own, times) for own in predictions.pooled])
    if not predictions.trees:
        return np.asarray(trained.last_known_at(times) ** np.maximum(predictions.value, 0))
    return np.array([curves.extended(leaf, times) for curves, leaf in _leaves(predictions)])


def _leaves(predictions: Predictions) -> Iterator[tuple[Curves, int]]:
    for tree in predictions.trees:
        yield from product([Curves(tree)], tree.nodes.leaves.tolist())


@dataclass(frozen=True, eq=False, kw_only=True)
class SurvivalScores(Scores):
    events: int
    trained: Curves
    over_time: Array  # Times, the Brier score at each, and the baseline's.
    risk_groups: Sequence[RiskGroup]  # At the first horizon.

    @property
    def core(self) -> Sequence[str]:
        ratios = (f"observed_to_expected{suffix}" for suffix in _suffixes(self.trained).values())
        return ("concordance", "integrated_brier", *ratios, "uno_concordance")

    def heading(self) -> str:
        return f"{super().heading()} with {counted(self.events, 'event')}"

    def baseline_note(self) -> str:
        return (
            f"The baseline gives every row the {self.trained.name} curve of these rows. Uno's concordance "
            f"and the integrated Brier score run to time {self.trained.written(self.trained.end)}."
        )

    def findings(self) -> Findings:
        concordance, errors, in_line = self.metrics["concordance"], "", []
        for time, suffix in _suffixes(self.trained).items():
            ratio = self.metrics[name := f"observed_to_expected{suffix}"]
            if ratio.low > 1 or ratio.high < 1:
                found = f"there were {self.text(name)} times the events that it predicts"
                errors = errors or f"By time {self.trained.written(time)}, {found}."
            elif ratio.low <= 1:
                in_line.append(self.trained.written(time))
        if in_line and not errors:
            errors = f"By time {listed(in_line)}, the events are in line with what it predicts."
        if not concordance.is_known:
            return Findings(f"These rows cannot show how well it ranks people: {concordance.reason}.")
        share, how = percent(concordance.value), self.set_against("a coin toss")
        first = f"Of two people, it picks who has the event first {share} of the time"
        ranking = f"{first} (concordance), which {how}."
        is_one_leaf = self.tree and len(self.tree.nodes) == 1
        return Findings(errors or ranking) if is_one_leaf else Findings(ranking, errors)

    def details(self) -> Json:
        times, briers, baseline = self.over_time.tolist()
        return {
            "events": self.events,
            "horizon": self.trained.times[0],
            "times": list(self.trained.times),
            "end": self.trained.end,
            "brier_over_time": {"times": times, "brier": briers, "baseline": baseline},
            "calibration": [
                {name: or_null(value) for name, value in group._asdict().items()} | {"rows": group.rows}
                for group in self.risk_groups
            ],
        }

    def evidence(self, most: int, tested: FittedTree | None = None) -> Iterator[Block]:
        time, lines = self.trained.written(self.trained.times[0]), []
        for rows, said, seen, low, high in self.risk_groups:
            lines.append([percent(said, 1), f"{rows:,}", percent(seen, 1) or "–", in_percent(low, high)])
        header = in_words(f"Predicted risk by {time}"), "Rows", "Observed", "95% interval"
        yield Table(header, lines, f"Risk of the event by time {time}")
        if not tested:
            return
        times, briers, baseline = self.over_time
        if len(times):
            caption = "On unseen rows; lower is better. The dashed line gives every row one curve."
            axes = Axis.around("Time", times), Axis.around("Brier score", [0, *briers, *baseline])
            chart = Chart("Brier score over time", caption, *axes)
            chart.line(times, baseline, "guide")
            chart.line(times, briers, "curve")
            yield chart
        if known := [group for group in self.risk_groups if not math.isnan(group.observed)]:
            dots = np.array(known)[:, 1:]
            top = float(np.nanmax(dots)) or 1.0
            caption = "Each dot is unseen rows of like risk, with a 95% interval. The dashed line is right."
            axes = Axis.of_shares("Predicted risk", top), Axis.of_shares("Observed risk", top)
            chart = Chart(f"Calibration at time {time}", caption, *axes)
            yield with_agreement(chart, dots, [counted(group.rows, "row") for group in known])


class SurvivalScoring(TwoColumnScoring):
    streams = False

    def __init__(self, tree: FittedTree) -> None:
        super().__init__(tree)
        self._curves = Curves(tree)

    @cached_property
    def measures(self) -> Mapping[str, Measure]:  # type: ignore[override]
        return _measures(self._curves)

    def estimates(self, predictions: Predictions, routed: Parts[Routed]) -> Estimates:
        return _FollowUp(self._curves, predictions, as_one_part(routed)).estimates

    def score(self, predictions: Predictions, routed: Parts[Routed]) -> Scores:
        whole = as_one_part(routed)
        found = _FollowUp(self._curves, predictions, whole)
        events = whole.rows.count(whole.rows.target[:, 1].astype(np.intp), EVENT + 1)[EVENT]
        return SurvivalScores(
            **vars(self._scores_of(found.estimates, predictions, MemoryParts([whole]))),
            events=int(events) // predictions.repeats,
            trained=self._curves,
            over_time=found.over_time,
            risk_groups=found.risk_groups(self._curves.times[0]),
        )

    def _figures(self, routed: Parts[Routed]) -> NodeFigures:
        nodes, whole = self.tree.nodes, as_one_part(routed)
        return hazards_at(nodes, whole, LifeTable.of(whole, len(nodes.leaves)))

    def _training_scores(self) -> dict[str, float]:
        trained, nodes = self._curves.as_rows(), self.tree.nodes
        share = self._concordance(trained.rows, self._curves[0], nodes.leaves[trained.index])
        return {} if math.isnan(share) else {"concordance": share}

    def _concordance(self, rows: Rows, pooled: Curve, nodes: Array) -> float:
        observed = pooled.observed_at(rows.target[:, 0])
        return Pairs(rows, self.tree.nodes.value[nodes, 0], observed).share(mass_of(rows))

    def loss_on(self, rows: Rows) -> tuple[Callable[[Array], float], float]:
        """Not scaled, so that importance is the fall in concordance itself."""
        concordance = partial(self._concordance, rows, Curve.of_rows(rows))
        can_compare = not math.isnan(concordance(np.zeros(len(rows), np.intp)))
        return lambda nodes: 1 - concordance(nodes), float(can_compare)

    def boosted(self, training: Rows, test: Rows) -> Array:
        return boosted_rates(self.tree, as_counts(training), test)

    @staticmethod
    def cases(target: Target, rows: Rows) -> Array:
        return np.asarray(rows.target[:, 1] == EVENT)
