"""The leaves side by side, as in a paper's Table 1: size, outcome, and every column's mean or shares."""

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from statistics import NormalDist
from typing import TYPE_CHECKING

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, flag
from cleartree._support.files import PathLike
from cleartree._support.text import bracketed, count_text, distinct, percent, printable, rounded
from cleartree.data.phrases import exact_cell
from cleartree.data.rows import Parts, Rows
from cleartree.data.writers import write_table
from cleartree.disclosure.cells import ALONE, Pools, Suppressed
from cleartree.document import Document
from cleartree.document.blocks import Block, Heading, Lines, Notes, Table, in_words
from cleartree.explain.leaves import Leaves
from cleartree.explain.questions import Wording
from cleartree.metrics.engine import mass_of, weights_of
from cleartree.metrics.metric import or_null
from cleartree.metrics.predictions import Routed
from cleartree.metrics.tally import BUNDLES, Tally
from cleartree.outcomes.leaf import Observed
from cleartree.tree.column import MISSING, Column
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import columns_of
from cleartree.validation.scoring import routed_in

if TYPE_CHECKING:
    import pandas as pd

_MOST_LEVELS = 60
_MOST_LINES_ON_A_PAGE, _LEAVES_ACROSS = 300, 6
_LEAST_DIFFERENCE = 0.2  # In standard deviations, which Cohen calls small.
_FALSE_MARKS = 0.01  # The chance of any mark on a column that is alike in all leaves.
_MARKS = {1: "▲ ", 0: "", -1: "▼ "}


@dataclass(frozen=True, eq=False)
class _Line:
    """One row of the profile. Arrays are by leaf, and then have an entry for all rows. NaN is unknown."""

    name: str  # In data.
    title: str  # For a reader.
    values: Array
    figure: Callable[[float], str]
    marks: Array | None = None  # 1 where a leaf is clearly above the rest, and -1 where below.
    is_date: bool = False

    def at(self, places: list[int]) -> "_Line":
        """For some leaves, without the last digits, which depend on the order in which rows were added."""
        values = np.array([float(f"{value:.12g}") for value in self.values[places]])
        return replace(self, values=values, marks=None if self.marks is None else self.marks[places])

    def cells(self) -> list[str]:
        marks = np.zeros(len(self.values), int) if self.marks is None else self.marks
        pairs = zip(self.values.tolist(), marks.tolist(), strict=True)
        return ["–" if math.isnan(value) else _MARKS[mark] + self.figure(value) for value, mark in pairs]


class Profile(Document):
    """The leaves side by side. Print it to read it, or `save` it for a paper.

    Attributes
    ----------
    rules : dict
        Each leaf's rule, by its number. The highest risk or amount comes first.
    overall : dict
        The figure for all rows, by the names that the rows of `to_pandas` have.
    marked : dict
        For each leaf, the names of the figures that set it apart, with 1 for higher and -1 for lower.
    notes : list of str
        What the figures are.
    """

    _is_wide = True
    _source: Path | None = None  # The file that it describes.

    def __init__(self, words: Wording, leaves: list[int], lines: list[_Line], notes: Sequence[str]) -> None:
        self._lines, self.notes = lines, [note for note in notes if note]
        self._names = distinct([line.name for line in lines], [str(at) for at in range(len(lines))])
        self._labels = {leaf: words.label(leaf) for leaf in leaves}
        rules = {leaf: words.rule(leaf) for leaf in sorted(leaves)}
        self.rules = {leaf: rules[leaf] for leaf in leaves}
        named = dict(zip(self._names, lines, strict=True))
        self.overall = {name: float(line.values[-1]) for name, line in named.items()}
        marks = {name: line.marks for name, line in named.items() if line.marks is not None}
        self.marked = {
            leaf: {name: int(own[at]) for name, own in marks.items() if own[at]}
            for at, leaf in enumerate(leaves)
        }

    def to_pandas(self) -> "pd.DataFrame":
        """A column for each leaf's number, and a row for each figure, to 12 digits. NaN is hidden.

        A mean goes by its column's name, and a share by "column = level". The names of the leaf's own
        figures are in brackets, such as "(rows)". A date is in days or microseconds since 1970.
        """
        import pandas as pd

        return pd.DataFrame([line.values[:-1] for line in self._lines], self._names, list(self.rules))

    def to_dict(self) -> dict[str, object]:
        """The same as JSON data, with None for what is undefined or hidden."""
        pairs = zip(self._names, self._lines, strict=True)
        return {
            "leaves": list(self.rules),
            "rules": list(self.rules.values()),
            "figures": {name: [*map(or_null, line.values[:-1].tolist())] for name, line in pairs},
            "overall": {name: or_null(value) for name, value in self.overall.items()},
            "marked": list(self.marked.values()),
            "notes": self.notes,
        }

    def save(self, path: PathLike) -> None:
        """Write it as .csv, .tsv or .xlsx with 12 digits, or as .md, rounded for reading."""
        if Path(path).expanduser().resolve() == self._source:
            raise DataError(f"Cannot write the profile to {path}: that is the table which it describes.")
        rows: list[Sequence[object]] = [["Rule", *self.rules.values(), "all rows"]]
        header = ["figure", *(f"Leaf {leaf}" for leaf in self.rules), "All"]
        if any(self._labels.values()):
            rows.append(["Label", *self._labels.values(), ""])
        if Path(path).suffix.lower() == ".md":
            rows += self._table().rows
        else:
            header, rows = [*header, "sets apart"], [[*row, ""] for row in rows]
            for name, line in zip(self._names, self._lines, strict=True):
                values = line.values.tolist()
                cells = [line.figure(v) if line.is_date and not math.isnan(v) else v for v in values]
                apart = (
                    f"{_MARKS[own[name]]}leaf {leaf}" for leaf, own in self.marked.items() if name in own
                )
                rows.append([name, *cells, ", ".join(apart)])
        columns = zip(header, zip(*rows, strict=True), strict=True)
        write_table([{name: np.array(cells, object) for name, cells in columns}], path)

    def _table(self) -> Table:
        header: list[str | Heading] = [in_words("", 34), *(f"Leaf {leaf}" for leaf in self.rules), "All"]
        rows = [[line.title, *line.cells()] for line in self._lines]
        return Table(header, rows, can_divide=True, most_on_a_page=_MOST_LINES_ON_A_PAGE)

    def _blocks(self) -> list[Block]:
        labels = {leaf: f" ({label})" if label else "" for leaf, label in self._labels.items()}
        rules = [f"Leaf {leaf}{labels[leaf]}: {rule}" for leaf, rule in self.rules.items()]
        table, places = self._table(), range(1, len(rules) + 1)
        batches = (places[at : at + _LEAVES_ACROSS] for at in range(0, len(places), _LEAVES_ACROSS))
        return [Lines(rules), *(table.with_columns([0, *batch, -1]) for batch in batches), Notes(self.notes)]


def profile_of(
    tree: FittedTree,
    rows: Parts[Rows],
    others: Sequence[Column] = (),
    *,
    tested: bool,
    most_leaves: int | None = None,
) -> Profile:
    """`tested` says that the tree's test figures are of these rows. Otherwise its training figures are given.

    The rows carry the `others` by name, which are columns that the tree was not offered.
    """
    words, leaves, min_cell = Wording(tree), tree.nodes.leaves, tree.training.min_cell
    routed = routed_in(tree, rows)
    people, weight = _total(routed, partial(_sizes, len(leaves)))
    is_weighted = any(rows.collect(_has_weights))
    is_shown = Pools.of(people, min_cell).pool == ALONE
    if tested:
        is_shown = ~np.isnan([words.outcome.size(leaf, tested=True) for leaf in leaves.tolist()])
    hidden = np.where(np.append(is_shown, people.sum() >= min_cell), 1.0, np.nan)
    sizes = [("rows", people), *([("weight", weight)] if is_weighted else [])]
    lines = [_Line(f"({n})", n.capitalize(), np.append(v, v.sum()) * hidden, count_text) for n, v in sizes]
    if is_weighted and not is_shown.all():  # Where weights go by class, their total tells of hidden counts.
        lines[1].values[-1] = np.nan
    lines.append(_Line("(share)", "Share", np.append(weight / weight.sum(), 1) * hidden, _share))
    for part in words.outcome.parts:
        lines += _outcome_lines(part, [*leaves.tolist(), 0], tested=tested)

    tallies = _Tallies(routed.map(partial(_only, is_shown)), is_shown, min_cell)
    has_column = routed.collect(_columns_at_hand)[0]
    columns: dict[int | str, Column] = {at: c for at, c in enumerate(tree.schema.features) if has_column[at]}
    for key, column in (columns | {column.name: column for column in others}).items():
        lines += tallies.lines(key, column) if people[is_shown].any() else []

    largest = leaves[np.argsort(-tree.nodes.rows[leaves], kind="stable")[:most_leaves]]
    chosen = sorted(largest.tolist(), key=words.outcome.rank)
    places = [*np.searchsorted(leaves, chosen).tolist(), -1]
    outcome = words.outcome
    is_rough = tested and any(
        part.observed(at, tested=True).is_rounded for part in outcome.parts for at in (0, *chosen)
    )
    is_cut = len(chosen) < len(leaves)
    notes = [
        f"These are the {len(chosen)} largest of {len(leaves):,} leaves." if is_cut else "",
        "Every figure but the rows is weighted." if is_weighted else "",
        "" if tested else f"Outcomes are those of the training rows. {outcome.flattery_note}",
        "An index is the leaf's outcome over that of all rows, times 100." if outcome.has_lift else "",
        f"▲ and ▼ mark a leaf that is above or below the other rows by at least {_LEAST_DIFFERENCE} standard "
        "deviations, and by more than chance.",
        f"{flag('min_cell')} hides (–) what would give away a count under {min_cell}." if min_cell else "",
        "An outcome that rests on hidden counts is rounded to a whole percent." if is_rough else "",
        "" if is_shown.all() else "The columns' figures for all rows leave out the hidden leaves.",
    ]
    return Profile(words, chosen, [line.at(places) for line in lines], notes)


def _share(share: float) -> str:
    return percent(share, 1)


def _outcome_lines(outcome: Leaves, nodes: list[int], *, tested: bool) -> Iterator[_Line]:
    """The outcome with its interval and index: once, or for each class where there are over two."""
    classes, estimate = outcome.leaf.classes, outcome.estimate
    own = [outcome.observed(node, tested=tested) for node in nodes]
    name = f"{estimate.ratio_of and 'relative '}{outcome.noun}" if estimate.name or estimate.ratio_of else ""
    found = {bracketed(name, estimate.unit.strip()) if name else outcome.target: own}
    if classes:
        shares = [
            {**outcome.other_shares(node, tested=tested), outcome.value_name(node): seen}
            for node, seen in zip(nodes, own, strict=True)
        ]
        found = {
            f"{outcome.target} = {classes.names[at]}": [
                s.get(classes.phrases[at], Observed()) for s in shares
            ]
            for at in (classes.order if len(classes.order) > 2 else classes.order[:1])
        }
    for each in outcome.leaf.quoted:  # The model keeps these only of its training rows.
        name = f"{each.heading}, in training"
        yield _Line(f"({name})", name, np.array([*map(each.value, nodes)]), _share)
    for name, seen in found.items():
        value, low, high = np.array([(each.value, each.low, each.high) for each in seen]).T
        yield _Line(f"({name})", name, value, outcome.figure)
        yield _Line(f"({name}, low)", "  95% interval, from", low, outcome.figure)
        yield _Line(f"({name}, high)", "  95% interval, to", high, outcome.figure)
        if outcome.has_lift and value[-1] > 0:
            yield _Line(f"({name}, index)", "  index", 100 * value / value[-1], "{:,.0f}".format)


@dataclass(frozen=True, eq=False)
class _Tallies:
    """The rows of the leaves that may be shown, to be summed by leaf for one column after another."""

    routed: Parts[Routed]
    is_shown: Array
    min_cell: int

    def lines(self, key: int | str, column: Column) -> Iterator[_Line]:
        title = printable(column.title)
        if column.has_levels:
            sums, names = self._levels(key, column)
            if len(names) == 2 and not sums[0, :, 1].any():
                return  # No level can be named, and none is missing.
            known = self._known(sums[0])
        else:
            low, high = np.array(self.routed.collect(partial(_extremes, key))).T
            ends = float(low.min()), float(high.max())
            sums = _total(self.routed, partial(_number_sums, key, ends, len(self.is_shown)))
            # A mean counts the rows that differ from the rest, if most have the least or the greatest value.
            people, usual = sums[0], int(sums[0, :, :2].sum(axis=0).argmax())
            known_people = people[:, :3].sum(axis=1)
            at_end = (
                people[:, usual] if 2 * people[:, usual].sum() >= known_people.sum() else 0 * known_people
            )
            cells = np.column_stack([at_end, known_people - at_end, people[:, 3]])
            known = self._known(cells).all(axis=1, keepdims=True).repeat(2, axis=1)
            sums = np.stack([sums[:, :, :3].sum(axis=2), sums[:, :, 3]], axis=2)
            yield self._mean(column, sums[:, :, 0], ends, known[:, 0])
            names = [None, "missing"]
        whole = _with_all(sums[:3].sum(axis=2))
        for at, name in enumerate(names):
            if name is not None and sums[0, :, at].any() and (known[:, at].any() or not self.min_cell):
                with np.errstate(divide="ignore", invalid="ignore"):
                    own = _with_all(sums[1, :, at])
                    share, rest = own / whole[1], (own[-1] - own) / (whole[1, -1] - whole[1])
                    # Cohen's h, whose spread is the same for any share.
                    gap = 2 * (np.arcsin(share.clip(0, 1) ** 0.5) - np.arcsin(rest.clip(0, 1) ** 0.5))
                marks = self._marks(gap, whole, len(names)) * (known[:, at] & known[-1, at])
                share = np.where(known[:, at], share, np.nan)
                yield _Line(f"{column.name} = {name}", f"{title} = {printable(name)}", share, _share, marks)

    def _levels(self, key: int | str, column: Column) -> tuple[Array, list[str | None]]:
        """Levels that are too rare to name, or too many to list, are taken together."""
        size = len(column.levels)
        sums = _total(self.routed, partial(_level_sums, key, size, len(self.is_shown)))
        people = sums[0].sum(axis=0)[:size]
        named = np.sort(np.argsort(-people, kind="stable")[:_MOST_LEVELS])
        named = named[people[named] >= max(1, self.min_cell)]
        rest = np.delete(sums[:, :, :MISSING], named, axis=2).sum(axis=2)
        names = [*(column.level_names[at] for at in named), "any other", "missing"]
        return np.dstack([sums[:, :, named], rest, sums[:, :, MISSING]]), [*names]

    def _mean(self, column: Column, sums: Array, ends: tuple[float, float], known: Array) -> _Line:
        _, weight, _, total, squares = whole = _with_all(sums)
        span = ends[1] - ends[0]
        with np.errstate(divide="ignore", invalid="ignore"):
            mean, rest = total / weight, (total[-1] - total) / (weight[-1] - weight)
            spread = np.sqrt(np.maximum(squares[-1] / weight[-1] - mean[-1] ** 2, 0))
            marks = self._marks((mean - rest) / spread, whole, 1) * (known & known[-1])
            values = np.where(known, ends[0] + mean * span, np.nan)
        digits = partial(rounded, spread=np.nan_to_num(spread * span) * (100 if column.suffix == "%" else 1))
        is_date = column.kind == "date"
        figure = partial(exact_cell, column) if is_date else lambda v: printable(column.written(v, digits))
        return _Line(column.name, f"{printable(column.title)}, mean", values, figure, marks, is_date)

    def _known(self, counts: Array) -> Array:
        """By leaf and then for all rows: which cells of a table of counts `min_cell` lets be shown."""
        if not self.min_cell:
            return np.ones((len(counts) + 1, counts.shape[1]), bool)
        cells = np.flatnonzero(counts)
        rows, expected = counts.ravel()[cells], np.outer(counts.sum(axis=1), np.ones(counts.shape[1]))
        tally = Tally(cells, rows.astype(np.int64), rows, rows)
        pools = Suppressed.of(tally, expected, np.zeros(len(counts), int), self.min_cell).cell_pools
        column = np.broadcast_to(np.arange(counts.shape[1]), counts.shape).ravel()
        overall = [pools.allows(column == at) for at in range(counts.shape[1])]
        return np.vstack([(pools.pool == ALONE).reshape(counts.shape) & self.is_shown[:, None], overall])

    def _marks(self, gap: Array, whole: Array, tests: int) -> Array:
        """Given each leaf's distance from the other rows, in standard deviations."""
        _, weight, square = whole[:3]
        with np.errstate(divide="ignore", invalid="ignore"):
            own, rest = square / weight**2, (square[-1] - square) / (weight[-1] - weight) ** 2
            error = np.sqrt(np.maximum(own, self._per_group[0]) + np.maximum(rest, self._per_group[1]))
            bar = -NormalDist().inv_cdf(_FALSE_MARKS / 2 / len(self.is_shown) / tests) * error
            return np.where(np.abs(gap) >= np.maximum(bar, _LEAST_DIFFERENCE), np.sign(gap), 0).astype(int)

    @cached_property
    def _per_group(self) -> tuple[Array, Array]:
        """The variance of a mean in each leaf, and outside it, if the rows of a group were all alike."""
        weight = _total(self.routed, partial(_group_weights, len(self.is_shown)))
        weight = np.vstack([weight, weight.sum(axis=0)])
        with np.errstate(invalid="ignore"):
            own, rest = ((w**2).sum(axis=1) / w.sum(axis=1) ** 2 for w in (weight, weight[-1] - weight))
        return np.nan_to_num(own), np.nan_to_num(rest)


def _total(routed: Parts[Routed], sums: Callable[[Routed], Array]) -> Array:
    return routed.reduce(sums, operator.add)


def _with_all(by_leaf: Array) -> Array:
    return np.concatenate([by_leaf, by_leaf.sum(axis=-1, keepdims=True)], axis=-1)


# What each part of the rows is asked for.


def _has_weights(rows: Rows) -> bool:
    return rows.weight is not None


def _columns_at_hand(part: Routed) -> list[bool]:
    return [column is not None for column in columns_of(part.rows.features)]


def _sizes(leaves: int, part: Routed) -> Array:
    return np.array(
        [part.rows.count(part.index, leaves), np.bincount(part.index, mass_of(part.rows), leaves)]
    )


def _only(is_shown: Array, part: Routed) -> Routed:
    return part if is_shown.all() else part.take(is_shown[part.index])


def _group_weights(leaves: int, part: Routed) -> Array:
    if (group := part.rows.group) is None:
        return np.zeros((leaves, 1))
    return np.asarray(_sums(part, group % BUNDLES, (leaves, BUNDLES))[1])


def _values(key: int | str, part: Routed) -> Array:
    return np.asarray(part.rows.carried[key] if isinstance(key, str) else columns_of(part.rows.features)[key])


def _extremes(key: int | str, part: Routed) -> tuple[float, float]:
    finite = (values := _values(key, part))[np.isfinite(values)]
    return finite.min(initial=np.inf), finite.max(initial=-np.inf)


def _sums(part: Routed, kind: Array, shape: tuple[int, int], *terms: Array) -> Array:
    """The people, their weight, their squared weights and each weighted term, by leaf and kind."""
    cells, mass = np.ravel_multi_index((part.index, kind), shape), mass_of(part.rows)
    weights = [part.rows.frequency, mass, mass * weights_of(part.rows), *(mass * term for term in terms)]
    return np.array([np.bincount(cells, each, math.prod(shape)).reshape(shape) for each in weights], float)


def _level_sums(key: int | str, levels: int, leaves: int, part: Routed) -> Array:
    """After the levels come unseen ones, and then missing values."""
    codes = _values(key, part).astype(np.int64)
    return _sums(part, np.where(codes < 0, codes + levels + 2, codes), (leaves, levels + 2))


def _number_sums(key: int | str, ends: tuple[float, float], leaves: int, part: Routed) -> Array:
    """For the least value, the greatest, the others and the missing. Numbers are scaled from 0 to 1."""
    values = _values(key, part).astype(float)
    kind = np.select([~np.isfinite(values), values == ends[0], values == ends[1]], [3, 0, 1], 2)
    with np.errstate(invalid="ignore"):
        scaled = np.where(kind == 3, 0, (values - ends[0]) / (ends[1] - ends[0] or 1))
    return _sums(part, kind, (leaves, 4), scaled, scaled**2)
