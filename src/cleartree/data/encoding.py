"""Raw cells to rows with their targets and subgroups, and a tally of what could not be read."""

import hashlib
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from operator import add

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, Notices, counted_rows, flag, quoted
from cleartree._support.runtime import map_columns
from cleartree._support.text import listed
from cleartree.data.infer.roles import Entry, code_key, named_by, read_codebook, sorted_levels
from cleartree.data.notation import MARKERS
from cleartree.data.raw import Batch, RawColumn, TableInfo, look_up
from cleartree.data.rows import COSTS, Parts, Rows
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
from cleartree.tree.schema import BLANK, Schema, Target

MOST_FREQUENCY = 2**32 - 1
_EXAMPLES = 3
_ADDED_UP = ("strays", "newly_missing", "rows", "no_target", "zero_weight", "no_group", "no_follow_up")

MISSING_LEVEL = "missing"
_POOL = "(rare levels)"
_MOST_LEVELS = 200


@dataclass
class CellProblems:
    """Counts by column name. Tallies of consecutive parts merge."""

    typed_by_hand: bool
    min_cell: int = 0  # Under disclosure control, notices quote no cell and give no smaller count.
    strays: Counter[str] = field(default_factory=Counter)
    examples: dict[str, dict[str, int]] = field(default_factory=dict)  # A few stray cells, with their rows.
    respelled: dict[str, str] = field(default_factory=dict)  # A cell that was matched to a level loosely.
    newly_missing: Counter[str] = field(default_factory=Counter)
    rows: int = 0
    no_target: int = 0
    zero_weight: int = 0
    no_group: int = 0
    no_follow_up: int = 0  # Among `no_target`: those who leave as they enter.

    def merge(self, later: "CellProblems") -> "CellProblems":
        for name in _ADDED_UP:
            setattr(self, name, getattr(self, name) + getattr(later, name))
        self.respelled = later.respelled | self.respelled
        for name, examples in later.examples.items():
            self._keep_examples(name, examples.items())
        return self

    def _keep_examples(self, name: str, cells: Iterable[tuple[str, int]]) -> None:
        examples = self.examples.setdefault(name, {})
        for text, row in cells:
            if len(examples) == _EXAMPLES:
                break
            examples.setdefault(text, row)

    def encode(
        self,
        batch: Batch,
        column: Column,
        first_row: int,
        counts: Array | None = None,
        *,
        loosely: bool = False,
    ) -> Array:
        """Encode a column and note its strays, in the rows where the mask `counts` is true."""
        raw = batch.columns[column.name]
        encoded = encode_column(raw, column, loosely=loosely or self.typed_by_hand)
        self._note_strays(raw, column, encoded, first_row, counts)
        return encoded

    def _note_strays(
        self, raw: RawColumn, column: Column, encoded: Array, first_row: int, counts: Array | None
    ) -> None:
        if column.has_levels and (respelled := respelled_level(raw, column, encoded)):
            self.respelled.setdefault(column.name, respelled)
        strays = stray_cells(raw, column, encoded)
        if len(strays := strays if counts is None else strays[counts[strays]]):
            self.strays[column.name] += len(strays)
            self._keep_examples(
                column.name, ((cell_text(raw, at), first_row + at) for at in strays[:50].tolist())
            )

    def encode_features(
        self, batch: Batch, columns: Sequence[Column | None], first_row: int, counts: Array | None = None
    ) -> list[Array | None]:
        def values_of(column: Column | None) -> Array | None:
            if column is None:
                return None
            return encode_column(batch.columns[column.name], column, loosely=self.typed_by_hand)

        features = map_columns(values_of, columns, batch.rows)
        for column, encoded in zip(columns, features, strict=True):
            if column is None or encoded is None:
                continue
            self._note_strays(batch.columns[column.name], column, encoded, first_row, counts)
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
        self, columns: Iterable[Column | None], notices: Notices, advice: str = "", *, guarded: bool = False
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
        columns = [part.column for part in encoder.target.read]
        skipping = [part.column for part in encoder.target.read if part.class_of_others is None]
        if self.no_follow_up:
            notices.add(
                f"Skipped {self._rows(self.no_follow_up)} whose time is that of entry, with no follow-up."
            )
        explained = self.no_follow_up + sum(self.strays[column.name] for column in skipping)
        if (blank := self.no_target - explained) > 0:
            names = listed([repr(column.name) for column in columns], joiner="or")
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


@dataclass(frozen=True, eq=False)
class EncodedBatch:
    """Every row of a batch, with the mask of those that are not skipped."""

    rows: Rows
    kept: Array
    unmerged: Array  # As `rows.target`, but with each level as it was before classes were merged.


@dataclass(frozen=True)
class RowEncoder:
    origin: str
    typed_by_hand: bool
    features: tuple[Column | None, ...]
    target: Target
    weight: Column | None = None
    group: Column | None = None
    frequency: Column | None = None
    labelled: bool = True  # If not, no target is read, and each row's is 0.
    costs: tuple[Column, ...] = ()

    def encode(self, batch: Batch, first_row: int, problems: CellProblems) -> EncodedBatch:
        weight, frequency = (
            read_column(column, batch).astype(np.float64) if column else None
            for column in (self.weight, self.frequency)
        )
        counts = np.ones(batch.rows, bool)
        for amounts in (weight, frequency):
            if amounts is not None:
                counts &= amounts != 0
        parts = self.target.read if self.labelled else ()
        encoded = [self._encode_target(part, batch, first_row, problems, counts) for part in parts]
        encoded = encoded or [(np.zeros(batch.rows, np.int32),) * 2]
        kept = counts & ~np.logical_or.reduce([is_missing(values) for values, _ in encoded])
        for part, (values, _) in zip(parts, encoded, strict=False):
            rule = (
                f"the target must be finite. Correct the cell, or list it in {flag('na')} to skip such rows"
            )
            self._refuse(batch, part.column, first_row, kept & np.isinf(values), rule)
        if parts and (entry := self.target.entry):
            (time, _), _, (entered, _) = encoded
            rule = (
                f"an entry cannot come after the time in {parts[0].column.name!r}. Correct or delete the row"
            )
            self._refuse(batch, entry, first_row, kept & (entered > time), rule)
            copies = None if frequency is None else np.nan_to_num(frequency)
            problems.no_follow_up += _people(kept & (entered == time), copies)
            kept &= entered < time
        if self.weight and weight is not None:
            rule = "a weight must be a finite number, 0 or more. Correct the cell"
            self._refuse(batch, self.weight, first_row, kept & ~((weight > 0) & (weight < np.inf)), rule)
        if self.frequency and frequency is not None:
            whole = (frequency > 0) & (frequency <= MOST_FREQUENCY) & (frequency == np.floor(frequency))
            rule = f"a frequency must be a whole number from 0 to {MOST_FREQUENCY:,}"
            rule += f". Other weights go in {flag('weight')}"
            self._refuse(batch, self.frequency, first_row, kept & ~whole, rule)
            frequency = np.where(whole, frequency, 0).astype(np.int64)
        costs = [read_column(column, batch).astype(np.float64) for column in self.costs]
        for column, cost in zip(self.costs, costs, strict=True):
            rule = "a cost must be a finite number, 0 or more. Correct the cell"
            self._refuse(batch, column, first_row, kept & ~((cost >= 0) & (cost < np.inf)), rule)
        group = None
        if self.group:
            group = group_ids(batch.columns[self.group.name], self.group, first_row)
            problems.no_group += _people(kept & (group < 0), frequency)
        problems.rows += _people(counts, frequency) + int(np.count_nonzero(~counts))
        problems.zero_weight += int(np.count_nonzero(~counts))
        problems.no_target += _people(counts & ~kept, frequency)
        features = problems.encode_features(batch, self.features, first_row, None if kept.all() else kept)
        target, unmerged = (
            np.column_stack(side) if len(side) > 1 else side[0] for side in zip(*encoded, strict=True)
        )
        carried = {COSTS: np.column_stack(costs)} if costs else {}
        return EncodedBatch(Rows(features, target, weight, group, frequency, carried), kept, unmerged)

    def _encode_target(
        self, target: Target, batch: Batch, first_row: int, problems: CellProblems, counts: Array
    ) -> tuple[Array, Array]:
        values = problems.encode(batch, target.column, first_row, counts, loosely=True)
        if not target.column.has_levels:
            return (values := values.astype(np.float64, copy=False)), values
        classes = np.array([*target.class_of_level, MISSING, MISSING], np.int32)
        if target.class_of_others is not None:
            classes[UNSEEN] = target.class_of_others
        if self.target.outcome == "survival" and BLANK in target.column.levels:
            classes[MISSING] = classes[target.column.levels.index(BLANK)]
        return classes.take(values), values

    def _refuse(self, batch: Batch, column: Column, first_row: int, wrong: Array, rule: str) -> None:
        if wrong.any():
            at = int(np.argmax(wrong))
            cell = cell_text(batch.columns[column.name], at).strip()
            raise DataError(
                f"Column {column.name!r} of {self.origin} is {quoted(cell) if cell else 'empty'} in row "
                f"{first_row + at:,}, but {rule}."
            )


def _people(mask: Array, frequency: Array | None) -> int:
    return int(np.count_nonzero(mask) if frequency is None else frequency[mask].sum())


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
        name: str,
        parts: Parts[Batch],
        markers: Collection[str],
        words: Entry,
        min_cell: int,
        frequency: Column | None,
        order: Sequence[str] = (),
    ) -> "Subgrouping":
        """Levels keep any `order` that is known, or else the one that their words tell."""
        missing = {code_key(marker) for marker in markers}
        texts = parts.reduce(partial(_people_by_text, name, frequency), add)
        present = {text for text in texts if text and code_key(text) not in missing}
        pooled = frozenset(text for text in present if texts[text] < min_cell)
        levels = sorted_levels(present - pooled)
        if len(texts) > _MOST_LEVELS:
            raise DataError(
                f"{flag('by')} names {name!r}, which has more than {_MOST_LEVELS} values. "
                "Put them in bands, in a column of their own."
            )
        place = {code_key(level): at for at, level in enumerate(order or natural_order(levels))}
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


def order_of(name: str, columns: Sequence[Column]) -> Sequence[str]:
    """The levels of the column of this name, if it is ordinal."""
    return next((each.levels for each in columns if each.name == name and each.kind == "ordinal"), ())


def later_subgroupings(
    given: object,
    schema: Schema,
    info: TableInfo,
    parts: Parts[Batch],
    codebook: Mapping[str, Entry],
    min_cell: int,
) -> list[Subgrouping]:
    """For a table that a model is scored on. A feature keeps its labels and missing codes."""
    known, found = info.known, []
    features = {known.find(column.name): column for column in schema.features} if given else {}
    entries = {**read_codebook(None, info), **codebook}
    frequency = known.own(schema.frequency)
    for name in named_by(given, info):
        column = features.get(name, Column(name))
        markers = {
            *MARKERS.difference(column.levels),
            *column.missing_markers,
            *info.missing_codes.get(name, ()),
        }
        own_words = Entry(dict(zip(column.levels, column.labels, strict=False)))
        order = order_of(column.name, [*schema.features, *(part.column for part in schema.target.read)])
        found.append(
            Subgrouping.of(name, parts, markers, entries.get(name, own_words), min_cell, frequency, order)
        )
    return found


def _people_by_text(name: str, frequency: Column | None, batch: Batch) -> Counter[str]:
    codes, texts = distinct_cells(batch.columns[name])
    people = np.nan_to_num(read_column(frequency, batch)) if frequency else None
    counts, found = np.bincount(codes.astype(np.intp) + 1, people)[1:], Counter[str]()
    for code in np.flatnonzero(counts)[: 2 * _MOST_LEVELS].tolist():
        found[texts[code].strip()] += int(counts[code])
    return found
