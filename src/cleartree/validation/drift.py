"""How far new rows fall differently among a tree's leaves, and in each column, than its training rows did."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.runtime import map_columns
from cleartree._support.text import listed, printable, quoted
from cleartree.data.rows import EXPOSURE, Parts, Rows, heaviest_weight, mass_of, people_of, weights_of
from cleartree.data.values import count_people
from cleartree.disclosure.cells import ALONE, Pools
from cleartree.metrics.tally import settle
from cleartree.tree.column import MISSING
from cleartree.tree.fitted import FittedTree, Note
from cleartree.tree.nodes import HIDDEN, columns_of

MODERATE, LARGE = 0.1, 0.25  # The customary thresholds of the population stability index.
_LEAST_MOVE = 0.02  # A column whose index is lower has not moved enough to be given a direction.
_MOST_CUTS, _MOST_LEVELS = 9, 30
_MOST_LEFT_OUT = 0.02
_ROWS_IN_CACHE = 1 << 16
# In `Training.notes`, each followed by a feature's number.
_EDGES, _PLAIN, _WEIGHTED, _EXPOSED = "bands", "shares", "weighted shares", "exposure shares"


@dataclass(frozen=True)
class ColumnShift:
    feature: int
    psi: float = math.nan  # NaN if the model lacks the training shares, or `min_cell` hides the new ones.
    direction: str = ""  # Empty unless it has clearly moved.


@dataclass(frozen=True)
class Bands:
    """A column's values in a few bands: between `edges`, or one for each level in them and one for the rest.

    Missing values have the last band. The edges are the tree's own cuts, so they are nobody's own values.
    """

    feature: int
    has_levels: bool
    edges: tuple[float, ...]

    @staticmethod
    def of(tree: FittedTree, feature: int) -> "Bands":
        nodes, column = tree.nodes, tree.schema.features[feature]
        splits = np.flatnonzero(nodes.feature == feature)
        splits = splits[np.argsort(-nodes.rows[splits], kind="stable")]
        edges = [cut for cut in nodes.threshold[splits].tolist() if math.isfinite(cut)]
        if column.has_levels:
            edges = [code for split in splits.tolist() for code in nodes.levels(split).tolist()]
            edges = [*range(len(column.levels))] if len(column.levels) <= _MOST_LEVELS else edges
        most = _MOST_LEVELS if column.has_levels else _MOST_CUTS
        return Bands(feature, column.has_levels, tuple(sorted(list(dict.fromkeys(edges))[:most])))

    @staticmethod
    def stored(tree: FittedTree, feature: int) -> "Bands | None":
        """None if the tree has no notes on the column, or damaged ones."""
        column, edges = tree.schema.features[feature], _note(tree, _EDGES, feature)
        sizes = [len(_note(tree, name, feature)) for name in (_PLAIN, _WEIGHTED, _EXPOSED)]
        is_sound = sizes[0] == len(edges) + 2 <= _MOST_LEVELS + 2 and set(sizes) <= {0, sizes[0]}
        if not is_sound or (column.has_levels and not set(edges) <= set(range(len(column.levels)))):
            return None
        return Bands(feature, column.has_levels, edges)

    def band_of(self, values: Array) -> Array:
        rest = len(self.edges)
        if self.has_levels:
            table = np.full(int(max([values.max(initial=0), *self.edges])) + 3, rest, np.uint8)
            table[np.array(self.edges, int)], table[MISSING] = range(rest), rest + 1
            return table.take(values)
        edges = np.array(self.edges)
        if values.dtype == np.float32:  # Edges that are rounded down divide them alike, with no widening.
            with np.errstate(over="ignore"):
                nearest = edges.astype(np.float32)
            edges = np.where(nearest > edges, np.nextafter(nearest, np.float32(-np.inf)), nearest)
        bands = np.empty(len(values), np.uint8)
        for start in range(0, len(values), _ROWS_IN_CACHE):
            block = np.ascontiguousarray(values[start : start + _ROWS_IN_CACHE])
            passed = (block > edges[:, None]).view(np.uint8).sum(axis=0, dtype=np.uint8)
            bands[start : start + len(block)] = passed + np.isnan(block) * np.uint8(rest + 1)
        return bands

    def shift(self, tree: FittedTree, before: Array, sums: Array, noise: float, rows: int) -> ColumnShift:
        """`noise` is what chance adds to the index for each degree of freedom."""
        before, now, step = before / before.sum(), sums[: len(before)] / sums.sum(), _step(tree)
        if min_cell := tree.training.min_cell:
            # The exact index would give away each band's count, so it is of rounded shares, if those serve.
            step = max(step, 2 * min_cell / rows)
            if (np.count_nonzero(before) * step) ** 2 / 12 > _LEAST_MOVE:  # What the rounding adds to it.
                return ColumnShift(self.feature)
            now = np.rint(settle(now) / step) * step
        # An empty band has no logarithm, so it counts as half a row of the smaller sample.
        old, new = (np.maximum(shares, max(min(noise, 0.1), step) / 2) for shares in (before, now))
        psi = float((new - old) @ np.log(new / old))
        freedom = max(1, int(np.count_nonzero(before + now)) - 1)
        if psi < max(_LEAST_MOVE, _by_chance(freedom) * noise):
            return ColumnShift(self.feature, psi)
        return ColumnShift(self.feature, psi, self._direction(tree, before, now))

    def _direction(self, tree: FittedTree, before: Array, now: Array) -> str:
        column, gain = tree.schema.features[self.feature], now - before
        if np.abs(gain[-1]) >= np.abs(gain).max() - 1e-9 or not (now[:-1].any() and before[:-1].any()):
            return "more often missing" if gain[-1] > 0 else "less often missing"
        if column.kind == "categorical":
            band = int(gain[:-1].argmax())
            names = [quoted(column.level_names[int(code)]) for code in self.edges]
            return f"more {[*names, 'of other levels'][band]}"
        # How much more lies up to each edge.
        below = np.cumsum(now[:-1] / now[:-1].sum() - before[:-1] / before[:-1].sum())[:-1]
        up, down = -below.min(initial=0), below.max(initial=0)
        if min(up, down) > max(up, down) / 2:
            return "more spread out" if below.argmax() < below.argmin() else "less spread out"
        words = ("later", "earlier") if column.kind == "date" else ("higher", "lower")
        return words[0] if up > down else words[1]


def with_column_shares(tree: FittedTree, rows: Parts[Rows]) -> FittedTree:
    """The tree with a note of how these, its training rows, fall among the bands of each column in use."""
    bands = [Bands.of(tree, at) for at in tree.used_features]
    step, notes = _step(tree), dict[str, Note]()
    ways = {_WEIGHTED: rows} | ({_EXPOSED: rows.map(_exposed)} if _has_exposure(tree, rows) else {})
    for way, weighed in ways.items():
        heaviest = heaviest_weight(weighed)
        sums: Array = weighed.reduce(partial(_band_sums, bands, heaviest), np.add)
        for own, sides in zip(bands, sums, strict=True):
            notes[f"{_EDGES} {own.feature}"] = own.edges
            for name, side in zip((_PLAIN, way) if heaviest else (_PLAIN,), sides, strict=False):
                shares = np.rint(settle(side[: len(own.edges) + 2] / side.sum()) / step) * step
                notes[f"{name} {own.feature}"] = tuple(shares.round(4).tolist())
    return replace(tree, training=tree.training.with_notes(**notes))


def _has_exposure(tree: FittedTree, rows: Parts[Rows]) -> bool:
    return tree.schema.target.outcome == "rate" and heaviest_weight(rows.map(_exposed)) > 0


def _exposed(rows: Rows) -> Rows:
    """Rows that have no outcome yet may carry their exposure."""
    exposure = rows.target[:, 1] if rows.target.ndim > 1 else rows.carried.get(EXPOSURE, np.zeros(len(rows)))
    return replace(rows, weight=weights_of(rows) * np.where(np.isfinite(exposure), exposure, 0).clip(0))


def _step(tree: FittedTree) -> float:
    """Shares are rounded to this, so that no count under `min_cell` can be worked out from them."""
    return min(0.25, max(0.001, 2 * tree.training.min_cell / int(tree.nodes.rows[0])))


def _note(tree: FittedTree, name: str, feature: int) -> tuple[float, ...]:
    note = tree.training.notes.get(f"{name} {feature}")
    return tuple(each for each in note if not isinstance(each, str)) if isinstance(note, tuple) else ()


def _band_sums(bands: Sequence[Bands], unit: float, rows: Rows) -> Array:
    """By column, then the people and their weight, then by band."""
    sums, columns = np.zeros((len(bands), 2, _MOST_LEVELS + 2)), columns_of(rows.features)
    weight = None if rows.weight is None else mass_of(rows) / unit

    def add_up(at: int) -> None:
        own, band = sums[at], bands[at].band_of(np.asarray(columns[bands[at].feature]))
        own[0] = count_people(band.view(np.int8), len(own[0]), rows.frequency)
        own[1] = 0 if weight is None else np.bincount(band, weight, len(own[1]))

    map_columns(add_up, range(len(bands)), len(rows))
    return sums


def _arrivals(tree: FittedTree, rows: Parts[Rows], unit: float) -> tuple[Array, Array, float]:
    """The people and the weight at each leaf, and how many independent rows they are worth."""

    def of_part(part: Rows) -> tuple[Array, Array, float, Array]:
        leaves, size = tree.apply(part.features, len(part)), len(tree.nodes)
        each = weights_of(part) / unit
        weight = each * people_of(part)
        groups = np.unique([] if part.group is None else part.group)
        return part.count(leaves, size), np.bincount(leaves, weight, size), float(weight @ each), groups

    people, weights, squares, groups = zip(*rows.collect(of_part), strict=True)
    weight, leaves = np.sum(weights, axis=0), tree.nodes.leaves
    # A group is taken to be worth no more than one row.
    worth = min(weight.sum() ** 2 / sum(squares), len(np.unique(np.concatenate(groups))) or math.inf)
    return np.sum(people, axis=0)[leaves], weight[leaves], float(worth)


@dataclass(frozen=True, eq=False)
class Shift:
    """Arrays are by leaf. Everything here may be published: hidden leaves share out their total evenly."""

    tree: FittedTree
    expected: Array  # The share of the training rows.
    found: Array  # The share of the new rows.
    people: Array
    is_hidden: Array
    rows: int | None
    worth: float
    columns: Sequence[ColumnShift]  # For each column that the tree uses, the largest first.
    by_exposure: bool = False  # Whether the shares are of the exposure, and not of the rows.

    @staticmethod
    def of(tree: FittedTree, rows: Parts[Rows]) -> "Shift":
        lacks_weights = bool(tree.schema.weight) and not heaviest_weight(rows)
        expected = tree.nodes.rows if lacks_weights else tree.population
        stored = _WEIGHTED if tree.schema.weight and not lacks_weights else _PLAIN
        if by_exposure := _has_exposure(tree, rows):
            rows, stored = rows.map(_exposed), _EXPOSED
            expected = tree.nodes.figures.get("exposure", tree.extent) if lacks_weights else tree.extent
        heaviest, leaves = heaviest_weight(rows), tree.nodes.leaves
        people, found, worth = _arrivals(tree, rows, heaviest or 1.0)
        expected, pools = expected[leaves] / expected[leaves].sum(), _pools(tree, people)
        if (is_hidden := pools.pool != ALONE).any():
            found[is_hidden] = expected[is_hidden] / expected[is_hidden].sum() * found[is_hidden].sum()
        total = None if pools.hides_all else int(people.sum())
        columns = {at: ColumnShift(at) for at in tree.used_features}
        known = [bands for at in columns if (bands := Bands.stored(tree, at))]
        # Rows in hidden leaves must not show through their columns, and only a few can be left out.
        if known and total and people[is_hidden].sum() <= _MOST_LEFT_OUT * total:
            noise = 1 / worth + total / worth / int(tree.nodes.rows[0])
            if len(closed := leaves[is_hidden]):
                rows = rows.map(
                    lambda part: part.take(~np.isin(tree.apply(part.features, len(part)), closed))
                )
            sums: Array = rows.reduce(partial(_band_sums, known, heaviest), np.add)
            for bands, (plain, weighted) in zip(known, sums, strict=True):
                before, now = _note(tree, stored, bands.feature), weighted if heaviest else plain
                if not before:
                    before, now = _note(tree, _PLAIN, bands.feature), plain
                columns[bands.feature] = bands.shift(tree, np.array(before), now, noise, total)
        ranked = sorted(columns.values(), key=lambda column: -np.nan_to_num(column.psi, nan=-1))
        return Shift(
            tree, expected, found / found.sum(), people, is_hidden, total, worth, ranked, by_exposure
        )

    @cached_property
    def by_leaf(self) -> Array:
        """An empty leaf counts as half a row, or as its training share if that is less."""
        expected = np.maximum(self.expected, np.finfo(float).eps)
        found = np.where(self.found > 0, self.found, np.minimum(expected, 0.5 / (self.rows or 1)))
        return np.asarray((found - expected) * np.log(found / expected))

    @property
    def psi(self) -> float:
        return math.nan if self.rows is None else float(self.by_leaf.sum())

    @property
    def chance(self) -> float:
        """The index that one sample in a hundred exceeds with no drift."""
        if not (freedom := len(self.expected) - 1) or self.rows is None:
            return 0.0
        return _by_chance(freedom) / self.worth * (1 + self.rows / int(self.tree.nodes.rows[0]))

    @property
    def is_clear(self) -> bool:
        return self.psi >= MODERATE and self.psi > self.chance

    @property
    def chiefly(self) -> str:
        """A clause that names up to three columns that have clearly moved most, if any has."""
        moved = [column for column in self.columns if column.direction][:3]
        chief = [
            f"{printable(self.tree.schema.features[column.feature].title)} ({column.direction})"
            for column in moved
            if column.psi >= 0.4 * moved[0].psi
        ]
        return f", chiefly in {listed(chief)}" if chief else ""


def _by_chance(freedom: int) -> float:
    """The chi-square that one sample in a hundred exceeds."""
    from scipy.special import chdtri

    return float(chdtri(freedom, 0.01))


def _pools(tree: FittedTree, people: Array) -> Pools:
    """The tree's own test rows have the same leaves hidden as it has, or each would give the other away."""
    tested, min_cell = tree.nodes.test_rows, tree.training.min_cell
    if tested is not None and tested[0] == people.sum():
        is_hidden = tested[tree.nodes.leaves] == HIDDEN
        if np.array_equal(tested[tree.nodes.leaves][~is_hidden], people[~is_hidden]):
            return Pools(np.where(is_hidden, 0, ALONE), min_cell)
    return Pools.of(people, min_cell)
