"""The leaves side by side, as in a paper's Table 1: size, outcome, and every column's mean or shares."""

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import NormalDist
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, flag
from cleartree._support.files import PathLike
from cleartree._support.text import bracketed, count_text, distinct, percent, printable, rounded
from cleartree.data.phrases import exact_cell
from cleartree.data.rows import Parts, Rows, mass_of, weights_of
from cleartree.data.writers import write_table
from cleartree.disclosure.cells import ALONE, Pools, Suppressed
from cleartree.document import Document
from cleartree.document.blocks import Block, Heading, Lines, Notes, Table, in_words
from cleartree.explain.leaves import Leaves
from cleartree.explain.questions import Wording
from cleartree.metrics.metric import or_null
from cleartree.metrics.predictions import Routed
from cleartree.metrics.tally import BUNDLES, Tally
from cleartree.outcomes.leaf import Observed
from cleartree.tree.column import MISSING, Column
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import columns_of, largest
from cleartree.validation.scoring import routed_in

if TYPE_CHECKING:
    import pandas as pd

_MOST_LEVELS = 60
_MOST_LINES_ON_A_PAGE, _LEAVES_ACROSS = 300, 6
_LEAST_DIFFERENCE = 0.2  # In standard deviations, which Cohen calls small.
_FALSE_MARKS = 0.01  # The chance of any mark on a column that is alike in all leaves.
_MARKS = {1: "▲ ", 0: "", -1: "▼ "}


class _Shown(NamedTuple):
    """A `_Line` as plain data, so that a profile can be pickled."""

    name: str
    values: list[float]
    marks: list[int]
    printed: list[str]  # The title and the cells.
    saved: list[float | str]


@dataclass(frozen=True, eq=False)
class _Line:
    """One row of the profile. Arrays are by leaf, and then have an entry for all rows. NaN is unknown."""

    name: str  # In data.
    title: str  # For a reader.
    values: Array
    figure: Callable[[float], str]
    marks: Array | int = 0  # 1 where a leaf is clearly above the rest, and -1 where below.
    is_date: bool = False

    def at(self, places: list[int]) -> _Shown:
        """For some leaves, without the last digits, which depend on the order in which rows were added."""
        values = [float(f"{value:.12g}") for value in self.values[places]]
        marks = np.broadcast_to(self.marks, len(self.values))[places].tolist()
        pairs = zip(values, marks, strict=True)
        cells = ["–" if math.isnan(value) else _MARKS[mark] + self.figure(value) for value, mark in pairs]
        saved = [self.figure(value) if self.is_date and not math.isnan(value) else value for value in values]
        return _Shown(self.name, values, marks, [self.title, *cells], saved)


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

    def __init__(self, words: Wording, leaves: list[int], lines: list[_Shown], notes: Sequence[str]) -> None:
        names = distinct([line.name for line in lines], [str(at) for at in range(len(lines))])
        self._lines = named = dict(zip(names, lines, strict=True))
        self._labels, self.notes = {leaf: words.label(leaf) for leaf in leaves}, [*filter(None, notes)]
        rules = {leaf: words.rule(leaf) for leaf in sorted(leaves)}
        self.rules = {leaf: rules[leaf] for leaf in leaves}
        self.overall = {name: line.values[-1] for name, line in named.items()}
        self.marked = {
            leaf: {name: line.marks[at] for name, line in named.items() if line.marks[at]}
            for at, leaf in enumerate(leaves)
        }

    def to_pandas(self) -> "pd.DataFrame":
        """A column for each leaf's number, and a row for each figure, to 12 digits. NaN is hidden.

        A mean goes by its column's name, and a share by "column = level". The names of the leaf's own
        figures are in brackets, such as "(rows)". A date is in days or microseconds since 1970.
        """
        import pandas as pd

        return pd.DataFrame(
            [line.values[:-1] for line in self._lines.values()], [*self._lines], list(self.rules)
        )

    def to_dict(self) -> dict[str, object]:
        """The same as JSON data, with None for what is undefined or hidden."""
        return {
            "leaves": list(self.rules),
            "rules": list(self.rules.values()),
            "figures": {name: [*map(or_null, line.values[:-1])] for name, line in self._lines.items()},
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
            for name, line in self._lines.items():
                apart = [f"{_MARKS[own[name]]}leaf {at}" for at, own in self.marked.items() if name in own]
                rows.append([name, *line.saved, ", ".join(apart)])
        columns = zip(header, zip(*rows, strict=True), strict=True)
        write_table([{name: np.array(cells, object) for name, cells in columns}], path)

    def _table(self) -> Table:
        header: list[str | Heading] = [in_words("", 34), *(f"Leaf {leaf}" for leaf in self.rules), "All"]
        rows = [line.printed for line in self._lines.values()]
        return Table(header, rows, can_divide=True, most_on_a_page=_MOST_LINES_ON_A_PAGE)

    def _blocks(self) -> list[Block]:
        rules = [f"{bracketed(f'Leaf {at}', self._labels[at])}: {rule}" for at, rule in self.rules.items()]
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
    outcome, routed = words.outcome, routed_in(tree, rows)
    people, weight, _ = _sums(routed, (len(leaves), 1), lambda rows: [np.zeros(len(rows), int)])[:, :, 0]
    is_weighted = any(rows.collect(lambda rows: rows.weight is not None))
    is_shown = Pools.of(people, min_cell).pool == ALONE
    if tested:
        is_shown = ~np.isnan([outcome.size(leaf, tested=True) for leaf in leaves.tolist()])
    hidden = np.where(np.append(is_shown, people.sum() >= min_cell), 1.0, np.nan)
    lines = [_Line("(rows)", "Rows", _with_all(people) * hidden, count_text)]
    if is_weighted:  # Where weights go by class, their total tells of hidden counts.
        total = weight.sum() if is_shown.all() else np.nan
        lines.append(_Line("(weight)", "Weight", np.append(weight, total) * hidden, count_text))
    lines.append(_Line("(share)", "Share", _with_all(weight) / weight.sum() * hidden, _share))
    for part in outcome.parts:
        lines += _outcome_lines(part, [*leaves.tolist(), 0], tested=tested)

    at_hand = rows.collect(lambda rows: [cells is not None for cells in columns_of(rows.features)])[0]
    columns: dict[int | str, Column] = {at: c for at, c in enumerate(tree.schema.features) if at_hand[at]}
    columns |= {column.name: column for column in others}
    with np.errstate(divide="ignore", invalid="ignore"):  # A leaf may have no rows, or all of them.
        tallies = _Tallies(routed, is_shown, min_cell)
        for key, column in columns.items() if people[is_shown].any() else ():
            lines += (tallies.of_levels if column.has_levels else tallies.of_numbers)(key, column)

    chosen = sorted(largest(leaves, tree.nodes.rows, most_leaves or len(leaves)).tolist(), key=outcome.rank)
    places, is_cut = [*np.searchsorted(leaves, chosen).tolist(), -1], len(chosen) < len(leaves)
    seen = (part.observed(node, tested=tested) for part in outcome.parts for node in (0, *chosen))
    has_index = any(part.has_lift for part in outcome.parts)
    is_rough = tested and any(each.is_rounded for each in seen)
    notes = [
        f"These are the {len(chosen)} largest of {len(leaves):,} leaves." if is_cut else "",
        "Every figure but the rows is weighted." if is_weighted else "",
        "" if tested else f"Outcomes are those of the training rows. {outcome.flattery_note}",
        "An index is the leaf's outcome over that of all rows, times 100." if has_index else "",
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
    noun = f"relative {outcome.noun}" if estimate.ratio_of else estimate.name
    found = {bracketed(noun, estimate.unit.strip()) if noun else outcome.target: own}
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


class _Tallies:
    """The rows of the leaves that may be shown, summed by leaf for one column after another."""

    def __init__(self, routed: Parts[Routed], is_shown: Array, min_cell: int) -> None:
        self.routed = routed if is_shown.all() else routed.map(lambda part: part.take(is_shown[part.index]))
        self.is_shown, self.min_cell, self.leaves = is_shown, min_cell, len(is_shown)
        # The variance of a mean in each leaf, and outside it, if the rows of a group were all alike.
        self.per_group = np.zeros((2, 1))
        if any(routed.collect(lambda part: part.rows.group is not None)):
            bundles = _sums(
                self.routed, (self.leaves, BUNDLES), lambda rows: [np.asarray(rows.group) % BUNDLES]
            )
            inside = _with_all(bundles[1].T)
            sides = np.array([inside, inside[:, -1:] - inside])
            self.per_group = np.nan_to_num((sides**2).sum(axis=1) / sides.sum(axis=1) ** 2)

    def of_levels(self, key: int | str, column: Column) -> Iterator[_Line]:
        """Levels that are too rare to name, or too many to list, are taken together."""
        kinds = len(column.levels) + 2  # After the levels come unseen ones, and then missing values.
        sums = _sums(self.routed, (self.leaves, kinds), lambda rows: [_values(key, rows).astype(int) % kinds])
        people = sums[0].sum(axis=0)[: len(column.levels)]
        named = np.sort(np.argsort(-people, kind="stable")[:_MOST_LEVELS])
        named = named[people[named] >= max(1, self.min_cell)]
        if len(named) or sums[0, :, MISSING].any():
            rest = np.delete(sums[:, :, :MISSING], named, axis=2).sum(axis=2)
            sums = np.dstack([sums[:, :, named], rest, sums[:, :, MISSING]])
            names = [*(column.level_names[at] for at in named), "any other", "missing"]
            yield from self._shares(column, dict(enumerate(names)), sums, self._known(sums[0]))

    def of_numbers(self, key: int | str, column: Column) -> Iterator[_Line]:
        """Their mean, and the share that is missing."""
        ends = np.concatenate(self.routed.collect(lambda part: _ends(_values(key, part.rows))))
        low, high = _ends(ends) or (0.0, 0.0)

        def classify(rows: Rows) -> list[Array]:
            """As the least value, the greatest, another or missing. Numbers are scaled from 0 to 1."""
            values = _values(key, rows).astype(float)
            kind = np.select([~np.isfinite(values), values == low, values == high], [3, 0, 1], 2)
            scaled = np.where(kind == 3, 0, (values - low) / (high - low or 1))
            return [kind, scaled, scaled**2]

        sums = _sums(self.routed, (self.leaves, 4), classify)
        present, missing = sums[:, :, :3].sum(axis=2), sums[:, :, 3]
        # A mean counts the rows that differ from the rest, if most have the least or the greatest value.
        usual = max(sums[0, :, 0], sums[0, :, 1], key=np.sum)
        usual = usual if 2 * usual.sum() >= present[0].sum() else np.zeros(self.leaves)
        counts = np.column_stack([usual, present[0] - usual, missing[0]])
        known = np.asarray(self._known(counts).all(axis=1))

        _, weight, _, total, squares = whole = _with_all(present)
        mean, rest = total / weight, (total[-1] - total) / (weight[-1] - weight)
        spread = np.sqrt(np.maximum(squares[-1] / weight[-1] - mean[-1] ** 2, 0))
        marks = self._marks((mean - rest) / spread, whole, known, tests=1)
        figure = partial(_mean_text, column, np.nan_to_num(spread * (high - low)))
        values, title = np.where(known, low + mean * (high - low), np.nan), f"{printable(column.title)}, mean"
        yield _Line(column.name, title, values, figure, marks, column.kind == "date")
        yield from self._shares(column, {1: "missing"}, np.dstack([present, missing]), np.c_[known, known])

    def _shares(self, column: Column, names: dict[int, str], sums: Array, known: Array) -> Iterator[_Line]:
        """A line for each kind of `sums` that has a name, and some rows."""
        _, weight, _ = whole = _with_all(sums[:3].sum(axis=2))
        for at, name in names.items():
            if sums[0, :, at].any() and known[:, at].any():
                own = _with_all(sums[1, :, at])
                share, rest = own / weight, (own[-1] - own) / (weight[-1] - weight)
                # Cohen's h, whose spread is the same for any share.
                gap = 2 * (np.arcsin(share.clip(0, 1) ** 0.5) - np.arcsin(rest.clip(0, 1) ** 0.5))
                marks = self._marks(gap, whole, known[:, at], tests=sums.shape[2])
                title, share = printable(f"{column.title} = {name}"), np.where(known[:, at], share, np.nan)
                yield _Line(f"{column.name} = {name}", title, share, _share, marks)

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

    def _marks(self, gap: Array, whole: Array, known: Array, tests: int) -> Array:
        """Given each leaf's distance from the other rows, in standard deviations."""
        _, weight, square = whole[:3]
        variances = square / weight**2, (square[-1] - square) / (weight[-1] - weight) ** 2
        error = np.sqrt(np.maximum(variances, self.per_group).sum(axis=0))
        bar = np.maximum(
            -NormalDist().inv_cdf(_FALSE_MARKS / 2 / self.leaves / tests) * error, _LEAST_DIFFERENCE
        )
        return np.where((np.abs(gap) >= bar) & known & known[-1], np.sign(gap), 0).astype(int)


def _sums(routed: Parts[Routed], shape: tuple[int, int], classify: Callable[[Rows], list[Array]]) -> Array:
    """The people, their weight, their squared weights and each weighted term, by leaf and kind.

    `classify` gives each row's kind, and then any terms.
    """

    def of_part(part: Routed) -> Array:
        (kind, *terms), mass = classify(part.rows), mass_of(part.rows)
        cells = np.ravel_multi_index((part.index, kind), shape)
        weights = [part.rows.frequency, mass, mass * weights_of(part.rows), *(mass * term for term in terms)]
        return np.array(
            [np.bincount(cells, each, math.prod(shape)).reshape(shape) for each in weights], float
        )

    return routed.reduce(of_part, operator.add)


def _with_all(by_leaf: Array) -> Array:
    return np.concatenate([by_leaf, by_leaf.sum(axis=-1, keepdims=True)], axis=-1)


def _values(key: int | str, rows: Rows) -> Array:
    return np.asarray(rows.carried[key] if isinstance(key, str) else columns_of(rows.features)[key])


def _ends(values: Array) -> list[float]:
    """The least and the greatest that are finite, if any are."""
    finite = values[np.isfinite(values)]
    return [float(finite.min()), float(finite.max())] if len(finite) else []


def _mean_text(column: Column, spread: float, mean: float) -> str:
    if column.kind == "date":
        return exact_cell(column, mean)
    return printable(
        column.written(mean, partial(rounded, spread=spread * (100 if column.suffix == "%" else 1)))
    )
