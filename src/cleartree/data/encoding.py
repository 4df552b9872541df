"""Raw cells to rows with their targets and subgroups, and a tally of what could not be read."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import repeat
from operator import add
from typing import NamedTuple

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, Notices, counted_rows, flag, quoted
from cleartree._support.runtime import map_columns
from cleartree._support.text import listed
from cleartree.data.infer.roles import Entry, code_key, sorted_levels
from cleartree.data.notation import MARKERS
from cleartree.data.raw import Batch, RawColumn, TableInfo, look_up
from cleartree.data.rows import COSTS, Parts, Rows, people_in
from cleartree.data.scales import natural_order
from cleartree.data.values import (
    cell_text,
    distinct_cells,
    encode_column,
    is_missing,
    read_column,
    respelled_level,
    stray_cells,
)
from cleartree.tree.column import MISSING, UNSEEN, Column
from cleartree.tree.schema import BLANK, Target

Columns = Sequence[Column | None]  # None stands for one that is not read.
Readers = Mapping[str, Callable[[Batch], Array]]  # By their keys in `Rows.carried`.

_MOST_FREQUENCY = 2**32 - 1
_EXAMPLES = 3
_ADDED_UP = ("strays", "newly_missing", "rows", "no_target", "zero_weight", "no_group", "no_follow_up")

MISSING_LEVEL = "missing"
_POOL = "(rare levels)"
_MOST_LEVELS = 200


@dataclass
class CellProblems:
    """Counts by column name. Tallies of consecutive parts merge."""

    min_cell: int = 0  # Under disclosure control, notices quote no cell and give no smaller count.
    strays: Counter[str] = field(default_factory=Counter)
    examples: dict[str, dict[str, int]] = field(default_factory=dict)  # A few stray cells, with their rows.
    respelled: dict[str, str] = field(default_factory=dict)  # A cell that was matched to a level loosely.
    newly_missing: Counter[str] = field(default_factory=Counter)
    skipped_levels: dict[int, Array] = field(default_factory=dict)  # By feature: each level's skipped rows.
    rows: int = 0
    no_target: int = 0
    zero_weight: int = 0
    no_group: int = 0
    no_follow_up: int = 0  # Among `no_target`: those who leave as they enter.

    def merge(self, later: "CellProblems") -> "CellProblems":
        for name in _ADDED_UP:
            setattr(self, name, getattr(self, name) + getattr(later, name))
        self.respelled = later.respelled | self.respelled
        for at, rows in later.skipped_levels.items():
            self.skipped_levels[at] = rows + self.skipped_levels.get(at, 0)
        for name, examples in later.examples.items():
            self._keep_examples(name, examples.items())
        return self

    def _keep_examples(self, name: str, cells: Iterable[tuple[str, int]]) -> None:
        examples = self.examples.setdefault(name, {})
        for text, row in cells:
            if len(examples) == _EXAMPLES:
                break
            examples.setdefault(text, row)

    def note_strays(
        self, batch: Batch, column: Column, encoded: Array, first_row: int, counts: Array | None = None
    ) -> None:
        """In the rows where the mask `counts` is true."""
        raw = batch.columns[column.name]
        if column.has_levels and (respelled := respelled_level(raw, column, encoded)):
            self.respelled.setdefault(column.name, respelled)
        strays = stray_cells(raw, column, encoded)
        if len(strays := strays if counts is None else strays[counts[strays]]):
            self.strays[column.name] += len(strays)
            cells = ((cell_text(raw, at), first_row + at) for at in strays[:50].tolist())
            self._keep_examples(column.name, cells)

    def encode_features(
        self, batch: Batch, columns: Columns, first_row: int, loosely: bool, counts: Array | None = None
    ) -> list[Array | None]:
        def values_of(column: Column | None) -> Array | None:
            return encode_column(batch.columns[column.name], column, loosely=loosely) if column else None

        features = map_columns(values_of, columns, batch.rows)
        for column, encoded in zip(columns, features, strict=True):
            if column and encoded is not None:
                self.note_strays(batch, column, encoded, first_row, counts)
                if not column.had_missing:
                    self.count_missing(column.name, encoded if counts is None else encoded[counts])
        return features

    def count_missing(self, name: str, encoded: Array) -> None:
        if missing := int(np.count_nonzero(is_missing(encoded))):
            self.newly_missing[name] += missing

    def _rows(self, count: int) -> str:
        return counted_rows(count, self.min_cell)

    def describe(self, name: str) -> str:
        cells = [f"{quoted(text)} in row {row:,}" for text, row in self.examples.get(name, {}).items()]
        if self.min_cell or not cells:
            return self._rows(self.strays[name])
        if self.strays[name] == len(cells):
            return listed(cells)
        return f"{self._rows(self.strays[name])}, such as {listed(cells)}"

    def report_features(
        self, columns: Columns, notices: Notices, advice: str = "", guarded: bool = False
    ) -> None:
        way = "follow the largest branch, unless the printed tree says otherwise"
        if guarded:
            way = "go the way that is less costly to get wrong"
        for name, match in self.respelled.items():
            notices.about(name, "Cells were matched to levels that training spelled another way", cell=match)
        for column in filter(None, columns):
            if self.strays[column.name] and column.has_levels:
                what = f"Levels that training never saw {way}"
                if self.min_cell:
                    what = "Rare and unseen levels take one branch together"
                notices.about(column.name, what, detail=self.describe(column.name))
            elif self.strays[column.name]:
                what = f"Text among {'dates' if column.kind == 'date' else 'numbers'} was read as missing"
                notices.about(column.name, what, advice, self.describe(column.name))
            if missing := self.newly_missing[column.name]:
                what = f"Missing values where training had none {way}"
                notices.about(column.name, what, detail=self._rows(missing))

    def report_skipped(self, encoder: "RowEncoder", notices: Notices) -> None:
        for part in encoder.target.read:
            if (rest := part.class_of_others) is not None and self.strays[name := part.column.name]:
                notices.add(
                    f"Labels of {name!r} that the model does not list were counted as "
                    f"{quoted(part.class_names[rest])}: {self.describe(name)}. "
                    "If one means a known label, spell it as training did."
                )
        skipping = [part.column for part in encoder.target.read if part.class_of_others is None]
        if self.no_follow_up:
            notices.add(
                f"Skipped {self._rows(self.no_follow_up)} whose time is that of entry, with no follow-up."
            )
        explained = self.no_follow_up + sum(self.strays[column.name] for column in skipping)
        if (blank := self.no_target - explained) > 0:
            names = listed([repr(part.column.name) for part in encoder.target.read], joiner="or")
            notices.add(f"Skipped {self._rows(blank)} with no value of {names}.")
        for column in skipping:
            if self.strays[column.name]:
                what = "one of the classes" if column.has_levels else "a number"
                notices.add(
                    f"Skipped rows whose {column.name!r} is not {what}: {self.describe(column.name)}."
                )
        if self.zero_weight:
            what = " or ".join(role for role in ("weight", "frequency") if getattr(encoder, role))
            notices.add(f"Skipped {self._rows(self.zero_weight)} with a {what} of 0.")
        if self.no_group and encoder.group:
            rows = self._rows(self.no_group)
            notices.add(f"{encoder.group.name!r} is missing in {rows}; each counts as a group of its own.")


class EncodedBatch(NamedTuple):
    """Every row of a batch, with the mask of those that are not skipped."""

    rows: Rows
    kept: Array
    unmerged: Array  # As `rows.target`, but with each level as it was before classes were merged.
    problems: CellProblems


@dataclass(frozen=True)
class RowEncoder:
    info: TableInfo
    features: Columns
    target: Target
    weight: Column | None = None
    group: Column | None = None
    frequency: Column | None = None
    costs: Sequence[Column] = ()
    labelled: bool = True  # If not, no target is read, and each row's is 0.

    def encode(self, batch: Batch, first_row: int) -> EncodedBatch:
        def refuse(column: Column, wrong: Array, rule: str) -> None:
            if len(found := np.flatnonzero(kept & wrong)):
                cell = cell_text(batch.columns[column.name], found[0]).strip()
                raise DataError(
                    f"Column {column.name!r} of {self.info.origin} is {quoted(cell) if cell else 'empty'} in "
                    f"row {self.info.row_number(first_row + found[0]):,}, but {rule}."
                )

        def amounts_in(column: Column) -> Array:
            return read_column(column, batch).astype(np.float64)

        weight, frequency = (amounts_in(each) if each else None for each in (self.weight, self.frequency))
        problems, counts = CellProblems(), np.ones(batch.rows, bool)
        for amounts in (weight, frequency):
            if amounts is not None:
                counts &= amounts != 0
        parts = self.target.read if self.labelled else ()
        unmerged = [
            encode_column(batch.columns[part.column.name], part.column, loosely=True) for part in parts
        ]
        targets, kept = list(map(self._as_target, parts, unmerged)), counts.copy()
        for part, cells, values in zip(parts, unmerged, targets, strict=True):
            problems.note_strays(batch, part.column, cells, first_row, counts)
            kept &= ~is_missing(values)
        for part, values in zip(parts, targets, strict=True):
            advice = f"Correct the cell, or list it in {flag('na')} to skip such rows"
            refuse(part.column, np.isinf(values), f"the target must be finite. {advice}")
        if parts and (entry := self.target.entry):
            time, _, entered = targets
            rule = f"an entry cannot come after the time in {parts[0].column.name!r}"
            refuse(entry, entered > time, f"{rule}. Correct or delete the row")
            copies = None if frequency is None else np.nan_to_num(frequency)
            problems.no_follow_up = people_in(kept & (entered == time), copies)
            kept &= entered < time
        costs = list(map(amounts_in, self.costs))
        for what, column, amounts in [
            ("weight", self.weight, weight),
            *zip(repeat("cost"), self.costs, costs),
        ]:
            if column and amounts is not None:
                rule = f"a {what} must be a finite number, 0 or more. Correct the cell"
                refuse(column, ~((amounts >= 0) & (amounts < np.inf)), rule)
        if self.frequency and frequency is not None:
            whole = (frequency > 0) & (frequency <= _MOST_FREQUENCY) & (frequency == np.floor(frequency))
            rule = f"a frequency must be a whole number from 0 to {_MOST_FREQUENCY:,}"
            refuse(self.frequency, ~whole, f"{rule}. Other weights go in {flag('weight')}")
            frequency = np.where(whole, frequency, 0).astype(np.int64)
        group = None
        if self.group:
            group = group_ids(batch.columns[self.group.name], self.group, first_row)
            problems.no_group = people_in(kept & (group < 0), frequency)
        problems.zero_weight = int(np.count_nonzero(~counts))
        problems.rows = people_in(counts, frequency) + problems.zero_weight
        problems.no_target = people_in(counts & ~kept, frequency)
        features = problems.encode_features(
            batch, self.features, first_row, self.info.typed_by_hand, None if kept.all() else kept
        )
        for examples in problems.examples.values():
            examples |= {text: self.info.row_number(row) for text, row in examples.items()}
        carried = {COSTS: np.column_stack(costs)} if costs else {}
        rows = Rows(features, _side_by_side(targets, batch), weight, group, frequency, carried)
        return EncodedBatch(rows, kept, _side_by_side(unmerged, batch), problems)

    def _as_target(self, part: Target, values: Array) -> Array:
        if not part.column.has_levels:
            return values.astype(np.float64, copy=False)
        classes = np.array([*part.class_of_level, MISSING, MISSING], np.int32)
        if part.class_of_others is not None:
            classes[UNSEEN] = part.class_of_others
        if self.target.outcome == "survival" and BLANK in part.column.levels:
            classes[MISSING] = classes[part.column.levels.index(BLANK)]
        return classes.take(values)


def _side_by_side(targets: Sequence[Array], batch: Batch) -> Array:
    if len(targets) > 1:
        return np.column_stack(targets)
    return targets[0] if targets else np.zeros(batch.rows, np.int32)


def group_ids(raw: RawColumn, column: Column, first_row: int) -> Array:
    """A hash of each cell, which needs no list of all groups. A row with no group gets minus its number."""
    codes, texts = distinct_cells(raw)
    markers = {*column.missing_markers, *MARKERS}
    hashes = [
        -1
        if text in markers
        else int.from_bytes(hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest()) >> 1
        for text in map(str.strip, texts)
    ]
    ids = look_up(np.array([*hashes, -1], np.int64), codes)
    return np.where(ids < 0, -np.arange(first_row, first_row + len(ids)), ids)


@dataclass(frozen=True)
class Subgrouping:
    """Calling it gives the index in `titles` of each row of a batch."""

    name: str
    levels: tuple[str, ...]  # As the table spells them.
    titles: tuple[str, ...]  # As a reader sees them. One more than `levels`, for missing values.
    pooled: frozenset[str] = frozenset()  # The levels too rare to name, which share a further, last title.

    @staticmethod
    def of(
        column: Column, parts: Parts[Batch], words: Entry, min_cell: int, frequency: Column | None
    ) -> "Subgrouping":
        """The levels of an ordinal column keep their order, and others take the one that their words tell."""
        name, missing = column.name, set(map(code_key, column.missing_markers))
        texts = parts.reduce(partial(_people_by_text, name, frequency), add)
        present = {text for text in texts if text and code_key(text) not in missing}
        pooled = frozenset(text for text in present if texts[text] < min_cell)
        levels = sorted_levels(present - pooled)
        if len(texts) > _MOST_LEVELS:
            raise DataError(
                f"{flag('by')} names {name!r}, which has more than {_MOST_LEVELS} values. "
                "Put them in bands, in a column of their own."
            )
        order = column.levels if column.kind == "ordinal" else natural_order(levels)
        place = {code_key(level): at for at, level in enumerate(order)}
        levels = tuple(sorted(levels, key=lambda level: place.get(code_key(level), len(place))))
        titles = words.names_for(levels) or levels
        absent = f"({MISSING_LEVEL})" if MISSING_LEVEL in titles else MISSING_LEVEL
        return Subgrouping(name, levels, (*titles, absent, *([_POOL] if pooled else [])), pooled)

    @property
    def key(self) -> str:
        """Where its codes are in `Rows.carried`."""
        return f"by {self.name}"

    @property
    def title_of(self) -> Mapping[str, str]:
        """By `code_key` of a level."""
        return {code_key(level): title for level, title in zip(self.levels, self.titles, strict=False)}

    def __call__(self, batch: Batch) -> Array:
        codes, texts = distinct_cells(batch.columns[self.name])
        place = {level: at for at, level in enumerate(self.levels)}
        place |= dict.fromkeys(self.pooled, len(self.levels) + 1)
        return np.array([place.get(text.strip(), len(self.levels)) for text in [*texts, ""]], np.uint8)[codes]


def _people_by_text(name: str, frequency: Column | None, batch: Batch) -> Counter[str]:
    codes, texts = distinct_cells(batch.columns[name])
    people = np.nan_to_num(read_column(frequency, batch)) if frequency else None
    counts, found = np.bincount(codes.astype(np.intp) + 1, people)[1:], Counter[str]()
    for code in np.flatnonzero(counts)[: 2 * _MOST_LEVELS].tolist():
        found[texts[code].strip()] += int(counts[code])
    return found
