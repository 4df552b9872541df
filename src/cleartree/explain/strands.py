"""A leaf's evidence for each of several classes or targets."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from cleartree._support.text import counted
from cleartree.outcomes.protocol.wording import LeafWording, Observed

_MOST_ABSENT_NAMED = 2


@dataclass(frozen=True)
class Strand:
    """What a leaf's training or test rows show of one class or target."""

    name: str
    seen: Observed
    figure: str
    interval: str
    phrase: str

    def __str__(self) -> str:
        return self.phrase + f" ({self.interval})" * bool(self.interval)


def strands(outcome: LeafWording, leaf: int, *, tested: bool) -> list[Strand]:
    """One for each target, or for each class with the answer first. Otherwise there are none."""
    if len(outcome.parts) > 1:
        return [_own(part, leaf, part.target, tested) for part in outcome.parts]
    others = []
    for name, seen in outcome.other_shares(leaf, tested=tested).items():
        figure = outcome.figure(seen.value)
        others.append(Strand(name, seen, figure, outcome.interval(seen.low, seen.high), f"{figure} {name}"))
    others.sort(key=lambda strand: -strand.seen.value)
    return [_own(outcome, leaf, outcome.value_name(leaf), tested), *others] if others else []


def _own(words: LeafWording, leaf: int, name: str, tested: bool) -> Strand:
    seen = words.observed(leaf, tested=tested)
    figure = words.figure(seen.value)
    phrase = words.observed_phrase(leaf, figure, tested=tested)
    return Strand(name, seen, figure, words.interval(seen.low, seen.high), phrase)


def class_lines(others: list[Strand]) -> Iterator[str]:
    """Many classes that have no rows here share a line, since they share an interval."""
    absent = [strand for strand in others if strand.seen.value == 0]
    if len(absent) <= _MOST_ABSENT_NAMED:
        absent = []
    yield from map(str, others[: len(others) - len(absent)])
    if absent:
        classes = counted(len(absent), "other class", "other classes")
        yield f"{absent[0].figure} each of {classes} ({absent[0].interval})"


def strand_columns(outcome: LeafWording, leaves: list[int]) -> dict[str, list[object]]:
    """`observed_NAME`, `low_NAME` and `high_NAME`, and the same after `test_`, with a value for each leaf."""
    trained, tested = (
        [{each.name: each.seen for each in strands(outcome, leaf, tested=side)} for leaf in leaves]
        for side in (False, True)
    )
    columns: dict[str, list[object]] = {}
    for prefix, found in (("", trained), ("test_", tested)):
        for name in sorted({name for by_name in trained for name in by_name}):
            for heading, field in (("observed", "value"), ("low", "low"), ("high", "high")):
                values = [getattr(by_name.get(name, Observed()), field) for by_name in found]
                columns[f"{prefix}{heading}_{name}"] = [None if math.isnan(each) else each for each in values]
    return columns
