"""A tree's splits as questions about raw values, which is what every export reads."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import cached_property
from typing import Any, Literal

from cleartree._support.errors import DataError
from cleartree.data.notation import (
    EPOCH,
    MICROSECONDS_A_DAY,
    TRUTHS,
    microseconds_of,
    read_moment,
    respell_number,
)
from cleartree.tree.column import Column, Storage
from cleartree.tree.fitted import FittedTree

Raw = str | int | float | bool | date | datetime
_Test = Literal["<=", ">", "in", "not in", "known", "missing"]


class Field:
    """A column as an export is handed it."""

    def __init__(self, column: Column) -> None:
        self.column, self.name = column, column.name
        self.storage: Storage = "number" if column.kind == "numeric" else column.storage
        self.trimmed = self.storage == "text" and column.trimmed
        # The missing-value markers that a cell of this type can hold.
        self.markers = [
            raw for raw in dict.fromkeys(map(self._raw, column.missing_markers)) if raw is not None
        ]

    @cached_property
    def levels(self) -> list[Raw]:
        values = [self._raw(level) for level in self.column.levels]
        if None in values:
            level = self.column.levels[values.index(None)]
            raise DataError(f"Cannot export {self.name!r}: its level {level!r} is not a {self.storage}.")
        return [value for value in values if value is not None]

    @cached_property
    def ranges(self) -> list[tuple[float, float]]:
        """The ranges of numbers that are missing, ends included. They go round any level."""
        ranges = list(self.column.missing_ranges) if self.storage == "number" else []
        for level in map(self.as_double, self.levels) if ranges else ():
            below, above = math.nextafter(level, -math.inf), math.nextafter(level, math.inf)
            halves = [((low, min(high, below)), (max(low, above), high)) for low, high in ranges]
            ranges = [(low, high) for pair in halves for low, high in pair if low <= high]
        return ranges

    @cached_property
    def retyped(self) -> dict[Raw, str]:
        """Text such as True or 007, under the value that a reader which guesses types would make of it."""
        for read in (lambda text: TRUTHS.get(text.lower()) if text.isalpha() else None, number_of):
            levels = {read(level): level for level in self.column.levels}
            if self.storage == "text" and None not in levels and len(levels) == len(self.column.levels):
                pairs = levels | {read(marker): marker for marker in self.column.missing_markers}
                return {value: text for value, text in pairs.items() if value is not None}
        return {}

    def at(self, number: float) -> Raw:
        """The last raw value that is no greater than an encoded one."""
        if self.storage == "number":
            return number
        try:
            if self.storage == "date":
                return EPOCH.date() + timedelta(days=math.floor(number))
            return EPOCH + timedelta(microseconds=math.floor(number))
        except OverflowError as error:
            raise DataError(f"Cannot export {self.name!r}: it has a date past the year 9999.") from error

    def as_double(self, value: Raw) -> float:
        """For a format that has no dates, booleans or long integers."""
        if isinstance(value, datetime):
            return microseconds_of(value)
        if isinstance(value, date):
            return float((value - EPOCH.date()).days)
        if float(value) != value:
            raise DataError(
                f"This format holds numbers as doubles, which cannot tell {value} in {self.name!r} from its "
                "neighbours. Export to SQL or Python, or fit with that column as text."
            )
        return float(value)

    def _raw(self, text: str) -> Raw | None:
        if self.storage == "text":
            return text
        if self.storage == "boolean":
            return TRUTHS.get(text)
        if self.storage == "number":
            return number_of(text)
        if math.isnan(moment := read_moment(text, self.column.date_format)):
            return None
        return self.at(moment // MICROSECONDS_A_DAY if self.storage == "date" else moment)


def number_of(text: str) -> int | float | None:
    if (spelled := respell_number(text.strip())) is None or not math.isfinite(float(spelled)):
        return None
    return int(spelled) if spelled.lstrip("-").isdecimal() else float(spelled)


@dataclass(frozen=True)
class Branch:
    """Whether a row takes one branch of a split."""

    field: Field
    test: _Test  # What a value that is there must pass.
    values: tuple[Any, ...]  # The threshold, or the levels.
    or_missing: bool
    child: int

    def passes(self, value: Raw) -> bool:
        if self.test in ("<=", ">"):
            return bool(value <= self.values[0]) == (self.test == "<=")
        return (value in self.values) == (self.test in ("in", "missing"))

    @property
    def stray_markers(self) -> list[Raw]:
        """The markers that the test alone would send another way than missing values go."""
        return [marker for marker in self.field.markers if self.passes(marker) != self.or_missing]

    @property
    def stray_ranges(self) -> list[tuple[float, float]]:
        """Likewise for the ranges that are missing."""
        return [
            ends for ends in self.field.ranges if any(self.passes(end) != self.or_missing for end in ends)
        ]


class Questions:
    def __init__(self, tree: FittedTree) -> None:
        self.nodes = tree.nodes
        self.fields = {feature: Field(tree.schema.features[feature]) for feature in tree.used_features}

    def at(self, node: int) -> tuple[Branch, Branch]:
        """The questions that lead to a split's left and right child. Just one holds for any row."""
        nodes, field = self.nodes, self.fields[int(self.nodes.feature[node])]
        threshold, missing_left = float(nodes.threshold[node]), bool(nodes.missing_left[node])
        tests: tuple[_Test, _Test]
        if math.isfinite(threshold):
            tests, values = ("<=", ">"), [field.at(threshold)]
        elif math.isnan(threshold):
            tests = ("not in", "in") if nodes.others_left[node] else ("in", "not in")
            values = [field.levels[code] for code in nodes.levels(node).tolist()]
        else:
            tests, values = ("known", "missing"), []
        return (
            Branch(field, tests[0], tuple(values), missing_left, int(nodes.left[node])),
            Branch(field, tests[1], tuple(values), not missing_left, int(nodes.right[node])),
        )

    @cached_property
    def nesting(self) -> list[int]:
        """How many chains lie one inside another below each node: at most log2 of its leaves."""
        nesting, right = [0] * len(self.nodes), self.nodes.right.tolist()
        for node in reversed(range(len(right))):
            if right[node] > 0:
                children = nesting[node + 1], nesting[right[node]]
                nesting[node] = max(max(children), min(children) + 1)
        return nesting

    def chain(self, node: int) -> tuple[list[Branch], int]:
        """A subtree as "if, else if, ... else": the questions to ask in turn, and the leaf that is left.

        Parsers limit nesting, so the side that nests less is asked for and the other continues the chain.
        An export may therefore recurse into each question's child, however deep the tree is.
        """
        asked = []
        while not self.nodes.is_leaf[node]:
            first, rest = sorted(self.at(node), key=lambda side: (self.nesting[side.child], side.or_missing))
            asked.append(first)
            node = rest.child
        return asked, node


class Identifiers:
    """Names that differ from each other, and from those taken, even where case is ignored."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = {name.casefold() for name in taken}

    def fresh(self, wanted: str) -> str:
        name, number = wanted, 1
        while name.casefold() in self._taken:
            name = f"{wanted}_{(number := number + 1)}"
        self._taken.add(name.casefold())
        return name
