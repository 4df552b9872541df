"""Kaplan–Meier's and Aalen–Johansen's curves, and the life table that gives any node of a tree its own.

A row that comes under observation late is written twice: once as it leaves, and once at its entry with its
sign turned. A sum over all later times then counts just those for whom entry < time <= exit.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, OptionError
from cleartree._support.text import printable, rounded
from cleartree.data.rows import Rows, weights_of
from cleartree.metrics.metric import Z, around_share
from cleartree.metrics.predictions import Routed
from cleartree.metrics.tally import Sums
from cleartree.outcomes.leaf import figure_of
from cleartree.outcomes.losses import quotient
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import leaf_ranges
from cleartree.tree.schema import Target

CENSORED, EVENT, COMPETING = range(3)  # The classes of a status.

# In `Training.notes`: the times that were asked for, and the life table. Without sampling weights or
# competing events, their columns are left out.
TIMES = "times"
_COLUMNS = ("life_times", "life_events", "life_competing", "life_exits", "life_weights", "life_squares")
_SPAN = "life_span"  # In `Nodes.figures`: where each node's lines of the table start and stop.
_MOST_EXACT_LINES = 20_000
_SECONDS_IN = {"days": 86_400, "hours": 3_600, "minutes": 60, "seconds": 1}
_COARSE_LINES, _FEWEST_TIMES, _MOST_TIMES = 100_000, 200, 2_000


def spells(rows: Rows) -> tuple[Array, Array, Array]:
    """Each row's entry, time and status. An entry of 0 means that it was followed from the start."""
    time, status, *entry = rows.target.T
    return entry[0] if entry else np.zeros(len(time)), time, status


def checked_times(times: object, target: Target) -> Array:
    """One time or several, as a flat array. A duration is in seconds, as a target that is one is."""
    try:
        given = np.atleast_1d(np.asarray(times))
        if given.dtype.kind == "m" or (given.size and all(isinstance(each, timedelta) for each in given)):
            second = np.timedelta64(1, "s") if target.read[0].column.clock else np.timedelta64("NaT")
            given = given.astype("timedelta64[us]") / second
        chosen = given.astype(float) if given.dtype.kind != "M" else np.array([np.nan])
    except (TypeError, ValueError):
        chosen = np.array([np.nan])
    if chosen.ndim != 1 or not np.isfinite(chosen).all() or (chosen < 0).any():
        raise OptionError(
            f"The times must be numbers of at least 0, in the target's unit, and are {times!r}."
        )
    return chosen


def from_the_end(values: Array) -> Array:
    return np.cumsum(values[::-1])[::-1]


def _lines(rows: Rows) -> tuple[Array, Array, list[Array]]:
    """For every exit and late entry: its row, its time, and what one person adds to a `Curve`'s sums."""
    entry, time, status = spells(rows)
    late = np.flatnonzero(entry > 0)
    row, sign = np.append(np.arange(len(rows)), late), np.repeat([1.0, -1.0], [len(rows), len(late)])
    weight, status = weights_of(rows)[row], np.append(status, np.full(len(late), CENSORED))
    ended = [weight * (status == kind) for kind in (EVENT, COMPETING)]
    return row, np.append(time, entry[late]), [*ended, sign, sign * weight, sign * weight**2]


@dataclass(frozen=True, eq=False)
class Curve:
    """Each array has a value for every time at which somebody left or entered."""

    times: Array
    events: Array  # Weighted, as is `competing`.
    competing: Array
    exits: Array  # The people who left for any reason, less those who entered.
    weights: Array  # Of those people, as is `squares`.
    squares: Array
    has_competing: bool = False  # Whether the outcome has, even if these rows met with none.
    clustering: float = 1.0  # What groups multiply a variance by.

    @staticmethod
    def of(times: Array, *columns: Array) -> "Curve":
        """From lines in any order, several of which may share a time."""
        times, place = np.unique(times, return_inverse=True)
        events, competing, exits, weights, squares = (np.bincount(place, each) for each in columns)
        return Curve(times, events, competing, exits, weights, squares, bool(competing.any()))

    @staticmethod
    def of_rows(rows: Rows) -> "Curve":
        row, times, terms = _lines(rows)
        return Curve.of(times, *(terms if rows.frequency is None else terms * rows.frequency[row]))

    @cached_property
    def _people(self) -> Array:
        return from_the_end(self.exits)

    @cached_property
    def at_risk(self) -> Array:
        return np.where(self._people > 0, from_the_end(self.weights), 0)

    @cached_property
    def _hazards(self) -> tuple[Array, Array]:
        """Of the event, and of a competing one.

        If all who are at risk have one and others enter later, that step is left out. It would end the curve
        at a time that those others are known to have passed.
        """
        event, competing = quotient(self.events, self.at_risk), quotient(self.competing, self.at_risk)
        counts = (event + competing < 1 - 1e-9) | (self.times == self.times[-1])
        return event * counts, competing * counts

    @cached_property
    def _free(self) -> Array:
        """The chance of having had no event of any kind, before each time and then after the last."""
        return np.append(1, np.cumprod(np.maximum(1 - np.add(*self._hazards), 0)))

    @cached_property
    def survival(self) -> Array:
        """One less Aalen–Johansen's cumulative incidence. With no competing events it is Kaplan–Meier's."""
        event, competing = self._hazards
        return np.where(np.cumsum(event) > 0, self._free[1:] + np.cumsum(self._free[:-1] * competing), 1)

    @cached_property
    def _error(self) -> Array:
        """The standard error of `survival` by the delta method, which for Kaplan–Meier's is Greenwood's.

        With h the hazard of the event, a that of any event, n the people at risk and P the chance of being
        free of both before a time j, and with g = S(j) - S(t), the variance at t is
        Σ (g² a / (1 - a) + P² h (1 - h) - 2 g P h) / n.
        """
        event, competing = self._hazards
        either, free, survival = event + competing, self._free[:-1], self.survival
        per_person = quotient(from_the_end(self.squares), self.at_risk**2)
        odds, drop = quotient(either, 1 - either) * per_person, free * event * per_person

        def with_gap(terms: Array) -> Array:
            return np.asarray(np.cumsum(survival * terms) - survival * np.cumsum(terms))

        variance = with_gap(survival * odds) - survival * with_gap(odds)
        variance += np.cumsum(drop * free * (1 - event)) - 2 * with_gap(drop)
        return np.asarray(np.sqrt(np.maximum(variance, 0) * self.clustering))

    def _at(self, values: Array, times: Array | float, first: float) -> Array:
        return np.asarray(np.append(first, values)[np.searchsorted(self.times, times, side="right")])

    def at(self, times: Array | float) -> Array:
        """NaN beyond the last time at which anybody was followed."""
        return np.where(np.greater(times, self.times[-1]), np.nan, self.last_known_at(times))

    def last_known_at(self, times: Array | float) -> Array:
        return self._at(self.survival, times, 1.0)

    def reaches(self, time: float) -> bool:
        """Whether these rows can say who has had the event by a time."""
        return bool(time <= self.times[-1] or self._free[-1] == 0)

    def hazard_by(self, times: Array) -> Array:
        """Nelson–Aalen's cumulative hazard of the event."""
        return self._at(np.cumsum(quotient(self.events, self.at_risk)), times, 0.0)

    def error_at(self, times: Array | float) -> Array:
        return self._at(self._error, times, 0.0)

    @cached_property
    def _bands(self) -> tuple[Array, Array]:
        """On the log scale of survival or else of the incidence, which is the default of R's survfit."""
        share = 1 - self.survival if self.has_competing else self.survival
        stretch = np.exp(Z * quotient(self._error, share))
        low, high = np.where(share > 0, [share / stretch, np.minimum(share * stretch, 1)], np.nan)
        return (1 - high, 1 - low) if self.has_competing else (low, high)

    def interval_at(self, time: float) -> Array:
        """Where nobody has had the event, or everybody, the standard error is no guide."""
        survival = float(self.last_known_at(time))
        if 1e-12 < survival < 1 - 1e-12:
            return np.array([self._at(band, time, 1.0) for band in self._bands])
        people_by_weight = self._people.max() / self.at_risk.max()
        known = self.people_at(time) + self.competing[self.times < time].sum() * people_by_weight
        people = known if survival > 0.5 else self._people.max()
        return np.array(around_share(round(survival), people / self.clustering) if people else (0.0, 1.0))

    def people_at(self, times: Array | float) -> Array:
        """Those who are at risk."""
        return np.asarray(np.append(self._people, 0)[np.searchsorted(self.times, times)], np.int64)

    def observed_at(self, times: Array | float) -> Array:
        """The weight that would be at risk at each time if there were no events: n(t) / P(t-).

        It is in proportion to the chance of having entered and of not being censored yet.
        """
        return np.asarray(np.append(self._observed, 0)[np.searchsorted(self.times, times)])

    @cached_property
    def _observed(self) -> Array:
        return quotient(self.at_risk, self._free[:-1])

    def risk_sets(self, leaving: Array, competing: Array) -> Array:
        """Fine and Gray's, given the weight that leaves at each time, and how much by a competing event."""
        staying = np.cumsum(quotient(competing, self._observed))
        return np.asarray(from_the_end(leaving) + self._observed * np.append(0, staying[:-1]))

    def after_competing(self, hazard: Array) -> Array:
        """The hazard that is still to come for somebody who has a competing event at each time."""
        return quotient(np.append(from_the_end(hazard * self._observed)[1:], 0), self._observed)

    @property
    def start(self) -> float:
        """The first entry, or 0 if anybody was followed from the start."""
        return 0.0 if self._people[0] else float(self.times[0])

    def time_by_which(self, share: float) -> float:
        """When that share of the weight has left. A row that another one carries on from does not leave."""
        left = np.cumsum(np.maximum(self.weights, self.events + self.competing))
        return float(self.times[np.argmax(left >= share * left[-1] * (1 - 1e-9))])

    def round_time_by_which(self, share: float, target: Target) -> float:
        start = round_time(self.start, target)
        return float(f"{start + round_time(self.time_by_which(share) - start, target):.12g}")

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


def unit_of(time: float, target: Target) -> tuple[str, int]:
    """Durations are held in seconds, and read better in days or hours. Other times have no known unit."""
    units = _SECONDS_IN if target.parts[0].column.clock else {}
    return next(((name, seconds) for name, seconds in units.items() if time >= 2 * seconds), ("", 1))


def round_time(time: float, target: Target) -> float:
    """The nearest number of about one digit that is not later."""
    if time <= 0:
        return 0.0
    _, unit = unit_of(time, target)
    power = 10.0 ** math.floor(math.log10(time / unit))
    step = power / 2 if time / unit < 4 * power else power
    return unit * float(f"{math.floor(time / unit / step + 1e-9) * step:.2g}")


def quoted_times(tree: FittedTree, pooled: Curve) -> tuple[float, ...]:
    """Those that were asked for, or else a round time by which half of the training rows had left."""
    asked = tree.training.notes.get(TIMES)
    times = [float(time) for time in asked if not isinstance(time, str)] if isinstance(asked, tuple) else []
    return tuple(times or [pooled.round_time_by_which(0.5, tree.schema.target)])


class LifeTable(NamedTuple):
    """Exact sums, with a line for each leaf and each time at which people left it or entered it."""

    leaf: Array  # Its number among the leaves, which are in order, so a node's lines stand together.
    columns: Sequence[Array]  # Those of a `Curve`.
    cases: Array  # The people who had the event.
    of_cases: Array  # As a curve's `weights`, for just the rows that end in the event.
    rows: Rows  # With their times as the table has them.

    @staticmethod
    def of(placed: Routed, leaves: int, quoted: Sequence[float] = ()) -> "LifeTable":
        rows = _coarser(placed, leaves, quoted)
        row, times, terms = _lines(rows)
        is_case, (times, place) = rows.target[row, 1] == EVENT, np.unique(times, return_inverse=True)
        _, _, exits, weights, _ = terms
        terms += [is_case * np.maximum(exits, 0), is_case * weights]
        keys = np.ravel_multi_index((placed.index[row], place), (leaves, len(times)))
        sums = Sums.of(keys, terms, None if rows.frequency is None else rows.frequency[row])
        leaf, place = np.unravel_index(sums.keys, (leaves, len(times)))
        *columns, cases, of_cases = sums.totals()
        return LifeTable(leaf, [times[place], *columns], cases, of_cases, rows)

    def kept_in(self, tree: FittedTree) -> FittedTree:
        """So that a pruned tree still has exact curves."""
        columns = dict(zip(_COLUMNS, self.columns, strict=True))
        if self.rows.weight is None:
            del columns["life_weights"], columns["life_squares"]
        if not columns["life_competing"].any():
            del columns["life_competing"]
        notes = {name: note for name, note in tree.training.notes.items() if name not in _COLUMNS}
        notes |= {name: _compact(column) for name, column in columns.items()}
        nodes = tree.nodes.with_figures(**{_SPAN: np.searchsorted(self.leaf, leaf_ranges(tree.nodes)).T})
        return replace(tree, nodes=nodes, training=replace(tree.training, notes=notes))


def _coarser(placed: Routed, leaves: int, quoted: Sequence[float]) -> Rows:
    """Each time moves up to the next of some quantiles, which keeps the model of a large table small.

    No time moves past one that is `quoted`, or past the end of its leaf's follow-up.
    """
    rows, most = placed.rows, min(max(_COARSE_LINES // leaves, _FEWEST_TIMES), _MOST_TIMES)
    entry, time, status = spells(rows)
    times, place = np.unique(np.append(time, entry[entry > 0]), return_inverse=True)
    if min(len(place), len(times) * leaves) <= _MOST_EXACT_LINES or len(times) <= most:
        return rows
    so_far, ends = np.cumsum(rows.count(place[: len(rows)])), np.zeros(leaves)
    np.maximum.at(ends, placed.index, time)
    kept = [np.searchsorted(so_far, np.linspace(0, so_far[-1], most + 1)[1:])]
    kept += [np.maximum(np.searchsorted(times, quoted, side) - 1, 0) for side in ("left", "right")]
    grid = np.union1d(0, times[np.concatenate(kept)])
    leaving = np.searchsorted(grid, time)
    # Entries move as exits do, so that a person is counted once, but each row stays at risk for its event.
    entering = np.minimum(np.searchsorted(grid, entry), np.maximum(leaving - (status != CENSORED), 0))
    time = np.minimum(grid[leaving], ends[placed.index])
    return replace(rows, target=np.column_stack([time, status, np.minimum(grid[entering], time)]))


def _compact(values: Array) -> tuple[float, ...]:
    is_whole = values.max() < 2**53 and (values == np.floor(values)).all()
    return tuple((values.astype(np.int64) if is_whole else values).tolist())


class Curves:
    """The curves of a tree's nodes, from its training rows."""

    def __init__(self, tree: FittedTree) -> None:
        self.tree, self._made = tree, dict[int, Curve]()
        self.has_competing = len(tree.schema.target.parts[1].classes) > COMPETING
        self.name = "Aalen–Johansen" if self.has_competing else "Kaplan–Meier"

    def __reduce__(self) -> tuple[object, ...]:
        return Curves, (self.tree,)

    @cached_property
    def _table(self) -> tuple[Array, Array]:
        notes, spans = self.tree.training.notes, figure_of(self.tree.nodes, _SPAN, 2)
        try:
            exits = np.array(notes.get("life_exits"), float)
            usual = {"life_competing": 0 * exits, "life_weights": exits, "life_squares": exits}
            table = np.array([notes.get(name, usual.get(name)) for name in _COLUMNS], float)
        except (TypeError, ValueError):
            table = np.zeros(0)
        is_table = table.ndim == 2 and np.isfinite(table).all() and (table[:3] >= 0).all()
        if len(self.tree.schema.target.parts) == 2:  # With no entries, somebody leaves on every line.
            is_table = is_table and (table[3:] > 0).all()
        starts, stops = spans.T
        if not (is_table and ((starts >= 0) & (starts + 1 <= stops) & (stops <= table.shape[1])).all()):
            raise DataError("The model's survival curves are damaged. Fit it again.")
        return table, spans.astype(np.intp)

    def __getitem__(self, node: int) -> Curve:
        if node not in self._made:
            table, spans = self._table
            clustering = float(np.fmax(figure_of(self.tree.nodes, "clustering")[node], 1))
            curve = Curve.of(*table[:, slice(*spans[node])])
            self._made[node] = replace(curve, has_competing=self.has_competing, clustering=clustering)
        return self._made[node]

    @cached_property
    def times(self) -> tuple[float, ...]:
        """At which the curves are quoted and scored. A draft's trial splits have no curves, and so none."""
        return quoted_times(self.tree, self[0]) if _SPAN in self.tree.nodes.figures else ()

    @cached_property
    def end(self) -> float:
        """Of the scores that run over time."""
        return self[0].round_time_by_which(0.9, self.tree.schema.target)

    def written(self, time: float, digits: int = 7) -> str:
        column = self.tree.schema.target.parts[0].column
        return printable(column.written(time, partial(rounded, digits=digits)))

    def extended(self, node: int, times: Array) -> Array:
        """A score needs an answer for every row, so a curve that ends goes on as its hazard says."""
        own, everyone = self[node], self[0]
        ended = everyone.last_known_at(np.minimum(times, own.times[-1]))
        fall = quotient(everyone.last_known_at(times), ended)
        return np.asarray(own.last_known_at(times) * fall ** self.tree.nodes.value[node, 0])

    def as_rows(self) -> Routed:
        """Rows that have the training rows' leaves, times and weight, which is negative for entries."""
        (table, spans), leaves = self._table, self.tree.nodes.leaves
        times, events, competing, _, weights, _ = table
        leaf = np.searchsorted(spans[leaves, 0], np.arange(len(times)), side="right") - 1
        target = np.column_stack([np.tile(times, 3), np.repeat([EVENT, COMPETING, CENSORED], len(times))])
        weight = np.concatenate([events, competing, weights - events - competing])
        return Routed(np.tile(leaf, 3), Rows([], target, weight)).take(np.flatnonzero(weight))
