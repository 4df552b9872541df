"""Scores laid out as text, in forms that the terminal and the report can both show."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.formats import aligned, clipped, count_text, wrapped
from cleartree._support.text import printable
from cleartree.metrics.metric import Measure, Metric, counts_text

WIDTH = 80
Cells = list[list[str]]  # The first row is the header.
_MOST_MISTAKES = 8


@dataclass(frozen=True)
class Table:
    title: str
    rows: Cells
    text_columns: Sequence[int] = (0,)  # These are aligned on the left, and may wrap.


@dataclass(frozen=True)
class Appendix:
    """One kind of evidence: its finding in a sentence or two, and the tables behind that."""

    title: str
    finding: str
    tables: Sequence[Table] = ()
    notes: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class Grid:
    """A confusion matrix: rows are actual and columns predicted. A hidden count is -1."""

    labels: tuple[str, ...]
    counts: Array
    weighted: bool = False

    @property
    def title(self) -> str:
        return "Weighted" if self.weighted else "Rows"

    def mistakes(self) -> Cells:
        """The commonest ones, with no header: the actual label, the label given, and the count."""
        size = len(self.labels)
        mistakes = np.where(np.eye(size, dtype=bool), 0, self.counts)
        worst = np.argsort(-mistakes.ravel(), kind="stable")[:_MOST_MISTAKES]
        return [
            [*(clipped(printable(self.labels[side]), 28) for side in divmod(cell, size)), count_text(count)]
            for cell in worst.tolist()
            if (count := mistakes.flat[cell]) > 0
        ]


@dataclass(frozen=True)
class Tile:
    """One metric, ready to show."""

    name: str
    title: str
    value: str
    interval: str
    counts: str
    ends: tuple[float, ...] | None  # The low end, the value and the high end, if they suit a bar from 0 to 1.
    meaning: str = ""
    baseline: str = ""
    training: str = ""
    is_headline: bool = False
    qualifier: str = ""  # Follows the title where the tile stands alone, such as "class average".

    @staticmethod
    def of(name: str, measure: Measure, metric: Metric) -> "Tile":
        ends = None
        if measure.unit != "amount" and metric.is_known and 0 <= metric.value <= 1 and not metric.high > 1:
            known = np.nan_to_num([metric.low, metric.value, metric.high], nan=metric.value)
            ends = tuple(np.clip(known, 0, 1).tolist())
        meaning = measure.meaning if metric.is_known or metric.is_hidden else f"Undefined: {metric.reason}."
        texts = measure.text(metric), measure.interval(metric), counts_text(metric)
        return Tile(name, measure.title, *texts, ends, meaning)


def paragraph(text: str, indent: str = "") -> list[str]:
    return [indent + line for line in wrapped(text, WIDTH - 1 - len(indent))]


def indented(table: Sequence[Sequence[str]], left: Sequence[int] = (0,)) -> list[str]:
    return [f"  {line}".rstrip() for line in aligned(table, left)]


def quoted(label: str) -> str:
    return f'"{clipped(printable(label), 48)}"'
