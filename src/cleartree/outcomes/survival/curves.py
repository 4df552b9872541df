"""Kaplan–Meier curves, and the one life table from which a tree gives that of any node."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError
from cleartree.data.rows import Rows
from cleartree.metrics.by_node import leaf_ranges
from cleartree.metrics.engine import weights_of
from cleartree.metrics.intervals import Z, around_share
from cleartree.metrics.predictions import Routed
from cleartree.metrics.sums import Sums
from cleartree.outcomes.by_node import figure_of
from cleartree.tree.fitted import FittedTree, Note

# In `Training.notes`, with an entry for each leaf and each time at which people left it. Without sampling
# weights, the last two are left out, being the same as `life_exits`.
_COLUMNS = ("life_times", "life_events", "life_exits", "life_weights", "life_squares")
_SPAN = "life_span"  # In `Nodes.figures`: where each node's entries start and stop.
_MOST_EXACT_ENTRIES = 20_000
_COARSE_ENTRIES, _FEWEST_TIMES, _MOST_TIMES = 100_000, 200, 2_000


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
