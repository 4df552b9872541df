"""What a column's cells are like, in a form that merges across parts, so that a type is decided once."""

import math
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from cleartree.tree.column import Storage

WORDS_KEPT = 4
_ADDED_UP = (
    "rows", "nulls", "absent", "marked", "padded", "blanks", "words",
    "spaces", "dates", "clocks", "affixes", "limits", "unsigned", "totals",
)  # fmt: skip


@dataclass
class Numbers:
    """The cells that are numbers. Where a decimal mark is in doubt, this takes it for a point."""

    count: int = 0
    whole: bool = True
    low: float = math.inf
    high: float = -math.inf
    usual_low: float = math.inf  # Of those that are no customary code for missing, such as -999.
    usual_high: float = -math.inf
    total: float = 0.0  # Of whole numbers only.
    first: float = math.nan
    last: float = math.nan
    rising: bool = True
    falling: bool = True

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
    clock: str = ""  # As the source declares it.
    bare: bool = False  # Whether there is text with just a number, where a time is expected.
    clocks: Counter[str] = field(default_factory=Counter)  # Words that are a "time", or else a "duration".
    affixes: Counter[tuple[str, str]] = field(default_factory=Counter)  # Around the number in a word.
    limits: int = 0  # Words like "<25".
    unsigned: int = 0  # Numbers in text, other than 0, with no percent sign.
    formatted: bool = False  # Whether any number in text has more to it than a cast reads.
    totals: Counter[str] = field(default_factory=Counter)  # Words like "Subtotal".

    @property
    def present(self) -> int:
        return self.rows - self.nulls - self.marked.total()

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
        self.clock = min(filter(None, (self.clock, later.clock)), default="")  # One duration settles it.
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
