"""What a column's cells are like, in a form that merges across parts, so that a type is decided once."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import compress, islice

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.runtime import map_columns
from cleartree.data.notation import (
    MICROSECONDS_A_DAY,
    date_formats_of,
    is_blank,
    is_in_parts,
    names_total,
    read_moment,
    read_numbers,
    read_seconds,
    read_with_mark,
    spell_number,
    split_amount,
)
from cleartree.data.raw import Batch, RawColumn, look_up
from cleartree.data.values import as_floats, as_plain_numbers, count_cells, distinct_cells
from cleartree.tree.column import Clock, Column, Storage

MAX_LEVELS = 100_000
WORDS_KEPT = 4
_ADDED_UP = (
    "rows", "nulls", "absent", "marked", "padded", "blanks", "words",
    "spaces", "dates", "clocks", "in_parts", "affixes", "limits", "unsigned", "totals",
)  # fmt: skip

FEW_LEVELS = 127
_HEAD = 1_000
_SAMPLE = 10_000
_PADDED = re.compile(r"0[0-9]+")
_SIGNS = "%$€£¥₹"
_MOST_UNITS = 50
_TIME_OF_DAY = re.compile(r"(?i)\d\d?([:h]\d\d(?!\d|\s?m).*|[\d:.]*\s?[ap]\.?m\.?)").fullmatch
_BEYOND_A_CAST = re.compile(r"[^-+.0-9eEinfINFtyTY]").search
# What people write for a missing measurement.
_NINES = [10.0**digits - less for digits in range(2, 10) for less in (1, 2, 3, 0.1, 0.01)]
_REPEATS = [int(digit * count) for digit in "678" for count in (3, 4, 5)]
_CODES = np.array(
    [sign * code for sign in (1, -1) for code in _NINES + _REPEATS]
    + [-1, -7, -8, -9, -77, -88, -999.25, -32768, -32767, 32767, 65535, 2**31 - 1, -(2**31), 1e20]
)


@dataclass
class Numbers:
    """The cells that are numbers. Where a decimal mark is in doubt, this takes it for a point."""

    count: int = 0
    whole: bool = True
    low: float = math.inf
    high: float = -math.inf
    usual_low: float = math.inf  # Of those that are no customary code for missing, such as -999.
    usual_high: float = -math.inf
    codes: frozenset[float] = frozenset()  # Those codes, if the lowest or highest number is one.
    total: float = 0.0  # Of whole numbers only.
    first: float = math.nan
    last: float = math.nan
    rising: bool = True
    falling: bool = True

    @property
    def span(self) -> float:
        """How many whole numbers there are from the lowest to the highest."""
        return self.high - self.low + 1

    def merge(self, later: "Numbers") -> "Numbers":
        if not (self.count and later.count):
            return self if self.count else later
        return Numbers(
            self.count + later.count,
            self.whole and later.whole,
            min(self.low, later.low),
            max(self.high, later.high),
            min(self.usual_low, later.usual_low),
            max(self.usual_high, later.usual_high),
            self.codes | later.codes,
            self.total + later.total,
            self.first,
            later.last,
            self.rising and later.rising and self.last < later.first,
            self.falling and later.falling and self.last > later.first,
        )


@dataclass
class Profile:
    most_levels: int
    rows: int = 0
    nulls: int = 0
    absent: int = 0  # Rows of zero weight, which are among the nulls.
    storages: set[Storage] = field(default_factory=set)  # Of the parts that have any cell.
    declared: str = ""
    declared_order: tuple[str, ...] = ()
    category_of_numbers: bool = False
    counts: Counter[str] | None = field(default_factory=Counter)  # None past `most_levels`. No markers.
    distinct: int = 0  # At least so many, even where `counts` has given up.
    marked: Counter[str] = field(default_factory=Counter)
    numbers: Numbers = field(default_factory=Numbers)
    # Example cells: under "." and "," one that proves that decimal mark, under "?" one that reads both
    # ways, and under "%" or a currency sign one that bears it.
    examples: dict[str, str] = field(default_factory=dict)
    padded: int = 0  # Cells like 007.
    widths: set[int] = field(default_factory=set)  # Of whole numbers that came as text.
    blanks: int = 0  # Cells like "-" and "None", which are missing among numbers but not among words.
    words: int = 0  # Cells of any other text, dates included.
    spaces: int = 0
    some_words: tuple[str, ...] = ()  # The first WORDS_KEPT that differ.
    first_word: tuple[int, str] | None = None
    last_word: str = ""  # The last row's cell, if it is a word that occurs nowhere else in its part.
    dates: Counter[str] = field(default_factory=Counter)  # Cells that each format can read.
    timed: bool = False
    clock: Clock = ""  # As the source declares it.
    bare: bool = False  # Whether there is text with just a number, where a time is expected.
    clocks: Counter[str] = field(default_factory=Counter)  # Words that are a "time", or else a "duration".
    affixes: Counter[tuple[str, str]] = field(default_factory=Counter)  # Around the number in a word.
    in_parts: int = 0  # Words like "5 ft 3 in", other than durations that can be read.
    limits: int = 0  # Words like "<25".
    unsigned: int = 0  # Numbers in text, other than 0, with no percent sign.
    formatted: bool = False  # Whether any number in text has more to it than a cast reads.
    totals: Counter[str] = field(default_factory=Counter)  # Words like "Subtotal".

    @property
    def present(self) -> int:
        return self.rows - self.nulls - self.marked.total()

    def has_at_most(self, values: int) -> bool:
        return self.counts is not None and len(self.counts) <= values

    @property
    def has_few_words(self) -> bool:
        """Whether `some_words` is sure to hold every word."""
        return len(self.some_words) < WORDS_KEPT

    @property
    def proved_marks(self) -> set[str]:
        """The decimal marks that some cell proves."""
        return self.examples.keys() & {".", ","}

    @property
    def signs(self) -> set[str]:
        """The percent and currency signs that numbers bear."""
        return self.examples.keys() - {".", ",", "?"}

    def merge(self, later: "Profile") -> "Profile":
        if later.first_word and not self.first_word:
            self.first_word = (self.rows + later.first_word[0], later.first_word[1])
        self.last_word = later.last_word if later.rows else self.last_word
        for name in _ADDED_UP:
            setattr(self, name, getattr(self, name) + getattr(later, name))
        if self.counts is not None and later.counts is not None:
            self.counts.update(later.counts)
        if later.counts is None or len(self.counts or ()) > self.most_levels:
            self.counts = None
        self.distinct = max(self.distinct, later.distinct)
        self.storages |= later.storages
        self.declared_order = tuple(dict.fromkeys(self.declared_order + later.declared_order))
        self.numbers = self.numbers.merge(later.numbers)
        self.examples = later.examples | self.examples
        self.widths |= later.widths
        self.some_words = tuple(dict.fromkeys(self.some_words + later.some_words))[:WORDS_KEPT]
        self.timed |= later.timed
        self.bare |= later.bare
        self.formatted |= later.formatted
        self.clock = "duration" if later.clock == "duration" else self.clock or later.clock
        return self


@dataclass
class TableProfile:
    columns: dict[str, Profile]
    lengths: list[int]  # Of the parts.

    @property
    def first_rows(self) -> list[int]:
        """The number of each part's first row, counting from 1."""
        return list((np.cumsum(self.lengths) - self.lengths + 1).tolist())

    def merge(self, later: "TableProfile") -> "TableProfile":
        for name, profile in self.columns.items():
            profile.merge(later.columns[name])
        self.lengths += later.lengths
        return self


@dataclass(frozen=True)
class ProfileRequest:
    """How to profile one column."""

    markers: frozenset[str] = frozenset()
    most_levels: int = FEW_LEVELS
    date_format: str = ""
    amounts: Column | None = None  # How to take the units off its cells, once that is known.


def profile_batch(
    batch: Batch, requests: Mapping[str, ProfileRequest], trimmed: bool, weight: str | None = None
) -> TableProfile:
    """Rows of zero weight are absent, so they have no say in a column's type either."""
    columns = {name: batch.columns[name] for name in requests}
    absent = np.zeros(0, bool) if weight is None else _is_zero(batch.columns[weight])
    if absent.any():
        columns = {name: raw.blanked(absent) for name, raw in columns.items()}
    found = map_columns(
        lambda name: profile_column(columns[name], requests[name], trimmed), [*columns], batch.rows
    )
    profiles = dict(zip(columns, found, strict=True))
    for profile in profiles.values():
        profile.absent = int(np.count_nonzero(absent))
    return TableProfile(profiles, [batch.rows])


def _is_zero(raw: RawColumn) -> Array:
    if raw.texts is None:
        return np.asarray(as_floats(raw) == 0)
    return look_up(np.append(read_numbers(raw.texts.tolist()) == 0, False), raw.values)


def profile_column(raw: RawColumn, request: ProfileRequest, trimmed: bool) -> Profile:
    profile = Profile(request.most_levels, len(raw.values), declared=raw.declared, clock=raw.clock)
    if request.amounts:
        if request.amounts.clock and raw.texts is not None:
            profile.bare = not np.isnan(read_numbers(raw.texts[:_HEAD].tolist())).all()
        elif request.amounts.clock:
            profile.bare = not (raw.clock or raw.is_null().all())
        raw = as_plain_numbers(raw, request.amounts)
    profile.category_of_numbers = raw.category_of_numbers
    sample = raw.values[:: len(raw.values) // _SAMPLE + 1]
    if raw.texts is None and len(np.unique(sample)) > request.most_levels + len(request.markers) + 1:
        _profile_measurements(profile, raw, request)
    else:
        _profile_distinct(profile, raw, request, trimmed)
    if raw.decimal_mark and not profile.numbers.whole:
        profile.examples[raw.decimal_mark] = spell_number(profile.numbers.high).replace(".", raw.decimal_mark)
    if profile.nulls < profile.rows:
        profile.storages.add(raw.storage)
    return profile


def _profile_measurements(profile: Profile, raw: RawColumn, request: ProfileRequest) -> None:
    """Numbers or dates of so many values that listing them would be a waste."""
    values = as_floats(raw)
    absent = np.isnan(values)
    profile.nulls, profile.counts = int(absent.sum()), None
    if raw.storage == "number":
        markers = sorted(request.markers)
        for marker, number in zip(markers, read_numbers(markers), strict=True):
            if not math.isnan(number) and (marked := (values == values.dtype.type(number)) & ~absent).any():
                profile.marked[marker] = int(marked.sum())
                absent |= marked
        values = values[~absent] if absent.any() else values
        profile.numbers = _summarise(values, np.ones(1, np.int8), values)


def _profile_distinct(profile: Profile, raw: RawColumn, request: ProfileRequest, trimmed: bool) -> None:
    codes, texts = distinct_cells(raw)
    if raw.declared == "ordinal":
        profile.declared_order = tuple(text for text in texts if text.strip() not in request.markers)
    tallies = count_cells(codes, len(texts))
    profile.nulls, counts = int(tallies[-1]), tallies[:-1]
    bare = [text.strip() for text in texts]
    texts = bare if trimmed else texts
    values = read_numbers(bare) if raw.storage in ("text", "number") else np.full(len(texts), np.nan)

    marked = np.array([text in request.markers for text in bare], bool)
    marked |= np.isin(values, read_numbers(list(request.markers)))
    for code in np.flatnonzero(marked & (counts > 0)).tolist():
        profile.marked[texts[code]] += int(counts[code])
    real = ~marked & (counts > 0)
    levels = list(compress(texts, real.tolist()))
    profile.distinct = len(set(levels))
    if profile.distinct > request.most_levels:
        profile.counts = None
    elif profile.counts is not None:
        for level, count in zip(levels, counts[real].tolist(), strict=True):
            profile.counts[level] += count

    values[~real] = np.nan
    if raw.storage == "text" and _are_dates_in_digits(levels[:_HEAD], request.date_format):
        values[:] = np.nan
    if (numeric := ~np.isnan(values)).any():
        # Only a column with no repeats can be strictly sorted, so only then is every row looked up.
        in_order = look_up(np.append(values, np.nan), codes if counts[numeric].max() == 1 else codes[:0])
        profile.numbers = _summarise(values[numeric], counts[numeric], in_order[~np.isnan(in_order)])
        if raw.storage == "text":
            _note_spelling(profile, list(compress(bare, numeric.tolist())), counts[numeric], values[numeric])
    if raw.storage == "text" and (worded := real & ~numeric).any():
        _note_words(profile, bare, worded, counts, codes, request.date_format)


def _summarise(values: Array, counts: Array, in_order: Array) -> Numbers:
    """`in_order` may be left empty where the numbers are known to repeat."""
    if not len(values):
        return Numbers()
    counts = np.broadcast_to(counts, values.shape)
    low, high, codes = float(values.min()), float(values.max()), _CODES.astype(values.dtype)
    summary = Numbers(int(counts.sum()), False, low, high, low, high, rising=False, falling=False)
    if low in codes or high in codes:
        usual = values[~np.isin(values, codes)]
        summary.usual_low = float(usual.min(initial=math.inf))
        summary.usual_high = float(usual.max(initial=-math.inf))
        summary.codes = frozenset(_CODES[np.isin(codes, values)].tolist())
    finite = math.isfinite(low) and math.isfinite(high)
    if finite and all((np.floor(part) == part).all() for part in (values[:_HEAD], values)):
        summary.whole = True
        with np.errstate(over="ignore", invalid="ignore"):
            summary.total = float((values.astype(np.float64) * counts).sum())
        if len(in_order):
            summary.first, summary.last = float(in_order[0]), float(in_order[-1])
            summary.rising = bool((in_order[:-1] < in_order[1:]).all())
            summary.falling = bool((in_order[:-1] > in_order[1:]).all())
    return summary


def _note_spelling(profile: Profile, texts: Sequence[str], counts: Array, values: Array) -> None:
    joined = "".join(texts)
    profile.formatted = bool(_BEYOND_A_CAST(joined))
    signed = np.array(["%" in text for text in texts] if "%" in joined else False)
    profile.unsigned = int(counts[(values != 0) & ~signed].sum())
    for sign in (sign for sign in _SIGNS if sign in joined):
        profile.examples[sign] = next(text for text in texts if sign in text)
    for mark in (mark for mark in ".," if mark in joined):
        for text in (text for text in texts if mark in text):
            fitting = [decimal for decimal in ".," if not math.isnan(read_with_mark(text, decimal))]
            profile.examples.setdefault(fitting[0] if len(fitting) == 1 else "?", text)
            if len(fitting) == 1:
                break
    if profile.numbers.whole:
        profile.widths = set(map(len, texts))
        is_padded = [text[0] == "0" and bool(_PADDED.fullmatch(text)) for text in texts]
        profile.padded = int(counts[is_padded].sum())


def _note_words(
    profile: Profile, texts: Sequence[str], worded: Array, counts: Array, codes: Array, date_format: str
) -> None:
    blank = worded & np.array([len(text) < 5 and is_blank(text) for text in texts], bool)
    worded = worded & ~blank
    words, rows = list(compress(texts, worded.tolist())), counts[worded]
    profile.blanks, profile.words = int(counts[blank].sum()), int(rows.sum())
    if not words:
        return
    profile.spaces = int(rows @ [word.count(" ") for word in words])
    profile.some_words = tuple(islice(dict.fromkeys(words[:_HEAD]), WORDS_KEPT))
    is_word = np.append(worded, False)
    row = int(np.argmax(look_up(is_word, codes[:_HEAD] if is_word[codes[:_HEAD]].any() else codes)))
    profile.first_word = (row + 1, texts[codes[row]])
    profile.last_word = texts[codes[-1]] if is_word[codes[-1]] and counts[codes[-1]] == 1 else ""

    if len(words) <= _HEAD or "otal" in "".join(words).lower():
        tallied = zip(words, rows.tolist(), strict=True)
        labels = ((word, count) for word, count in tallied if names_total(word))
        profile.totals.update(dict(islice(labels, _HEAD)))
    if any(
        split_amount(word) or is_in_parts(word) or read_seconds(word) is not None for word in words[:_HEAD]
    ):
        _note_units(profile, words, rows)

    formats: Counter[tuple[str, ...]] = Counter()
    for word, count in zip(words, rows.tolist(), strict=True):
        fitting = date_formats_of(word)
        if date_format and date_format not in fitting and not math.isnan(read_moment(word, date_format)):
            fitting += (date_format,)
        if fitting:
            formats[fitting] += count
            profile.timed = profile.timed or read_moment(word, fitting[-1]) % MICROSECONDS_A_DAY != 0
    for fitting, count in formats.items():
        profile.dates.update(dict.fromkeys(fitting, count))


def _note_units(profile: Profile, words: Sequence[str], rows: Array) -> None:
    for word, count in zip(words, rows.tolist(), strict=True):
        if (amount := split_amount(word)) and amount.figure != word:
            profile.affixes[amount.prefix, amount.suffix] += count
            profile.limits += count if amount.limit else 0
        if (seconds := read_seconds(word)) is not None:
            is_time = _TIME_OF_DAY(word) and seconds <= MICROSECONDS_A_DAY / 1e6
            profile.clocks["time" if is_time else "duration"] += count
        elif not amount and is_in_parts(word):
            profile.in_parts += count
    profile.affixes = Counter(dict(profile.affixes.most_common(_MOST_UNITS)))


def _are_dates_in_digits(texts: Sequence[str], date_format: str) -> bool:
    """Whether numbers are really dates such as 20200403, which only a given format can show."""
    model = datetime(2020, 4, 3).strftime(date_format)
    if not model.replace(".", "", 1).isdecimal():
        return False
    # Where no mark divides the fields, only their widths do.
    alike = (text for text in texts if len(text) == len(model) or "." in model)
    return 2 * sum(not math.isnan(read_moment(text, date_format)) for text in alike) > len(texts)
