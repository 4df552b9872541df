"""Weights as whole numbers, so that sums are exact and the order of rows cannot matter."""

import math
from dataclasses import dataclass, replace

import numpy as np

from cleartree._support.arrays import Array
from cleartree.data.rows import Rows
from cleartree.metrics.rounding import settle

_TOTAL_BITS = 61
_RATIO_BITS = 40  # A ratio of two weights keeps this many, so that multiplying both by a number changes none.
_WIDEST_RATIO = 2.0**100


@dataclass(frozen=True)
class TrainingTotals:
    """What a first pass learns about the training rows. Each row counts as its frequency."""

    rows: int
    lightest: float = math.inf
    heaviest: float = 0.0
    weight: float = 0.0  # In units of the heaviest, as is `squares`, so that nothing overflows.
    squares: float = 0.0
    copies: int | None = 0  # The sum of the weights, if all are whole numbers.

    @staticmethod
    def of(rows: Rows) -> "TrainingTotals":
        people, weight = rows.people, rows.weight
        if not people:
            return TrainingTotals(0)
        if weight is None:
            return TrainingTotals(people, 1.0, 1.0, people, people, people)
        heaviest, frequency = float(weight.max()), 1 if rows.frequency is None else rows.frequency
        whole = heaviest < 2**31 and (weight == np.floor(weight)).all()
        copies = int((weight.astype(np.int64) * frequency).sum()) if whole else None
        total, squares = (float((frequency * (weight / heaviest) ** power).sum()) for power in (1, 2))
        return TrainingTotals(people, float(weight.min()), heaviest, total, squares, copies)

    def merge(self, other: "TrainingTotals") -> "TrainingTotals":
        heaviest = max(self.heaviest, other.heaviest)
        mine, theirs = (side.heaviest / (heaviest or 1) for side in (self, other))
        return TrainingTotals(
            self.rows + other.rows,
            min(self.lightest, other.lightest),
            heaviest,
            self.weight * mine + other.weight * theirs,
            self.squares * mine**2 + other.squares * theirs**2,
            None if self.copies is None or other.copies is None else self.copies + other.copies,
        )

    @property
    def effective_rows(self) -> float:
        """Kish's count: how many rows of equal weight would tell as much."""
        if self.lightest == self.heaviest:
            return self.rows
        return float(settle(np.array(self.weight**2 / self.squares), 20))


@dataclass(frozen=True)
class Scale:
    """How weights, frequencies and class factors become int64. Each whole number stands for `unit`."""

    weighted: bool  # Whether people differ in weight.
    copies: float  # How many independent rows the table is worth.
    exponent: int = 0
    class_factors: Array | None = None
    are_whole: bool = True
    divisor: float | None = None  # Of sampling weights, which count only relative to each other.

    @staticmethod
    def choose(totals: TrainingTotals, class_factors: Array | None, *, sampling: bool) -> "Scale":
        """Unless they are `sampling` weights, whole numbers are copies of a row, as in scikit-learn."""
        if sampling:
            divisor = max(totals.lightest, totals.heaviest / _WIDEST_RATIO)
            copies = totals.rows if totals.lightest == totals.heaviest else None
            relative = replace(totals, heaviest=totals.heaviest / divisor, copies=copies)
            scale = Scale.choose(relative, class_factors, sampling=False)
            return replace(scale, copies=totals.effective_rows, divisor=divisor)
        if class_factors is None and totals.copies == totals.rows:
            return Scale(False, totals.rows)
        largest = 1.0 if class_factors is None else float(class_factors.max())
        bits = math.frexp(largest)[1]
        if totals.copies is None:
            bits += math.frexp(settle(np.array(totals.heaviest)))[1] + totals.rows.bit_length()
            return Scale(True, totals.rows, _TOTAL_BITS - bits, class_factors, are_whole=False)
        bits += totals.copies.bit_length()
        whole = class_factors is None or (class_factors == np.floor(class_factors)).all()
        exponent = 0 if whole and bits <= _TOTAL_BITS else _TOTAL_BITS - bits
        return Scale(True, totals.copies, exponent, class_factors)

    @property
    def unit(self) -> float:
        return math.ldexp(self.divisor or 1.0, -self.exponent)

    def whole_numbers(self, rows: Rows) -> Array | None:
        """The weight of all the people in each row."""
        if not self.weighted:
            return rows.frequency
        factors = np.ones(1) if self.class_factors is None else self.class_factors[rows.target]
        weight = np.ones(len(rows)) if rows.weight is None else rows.weight
        if self.divisor is not None:
            weight = settle(weight / self.divisor, _RATIO_BITS)
        if self.are_whole:  # Rounding before multiplying keeps a weight of three equal to three rows.
            each = weight.astype(np.int64) * _at_least_one(np.ldexp(factors, self.exponent))
        else:
            each = _at_least_one(np.ldexp(weight, self.exponent) * factors)
        return np.asarray(each if rows.frequency is None else each * rows.frequency)


def _at_least_one(scaled: Array) -> Array:
    return np.asarray(np.maximum(np.rint(scaled), 1).astype(np.int64))
