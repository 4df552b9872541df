"""Counting pairs of actual and predicted labels, from any classifier."""

import math
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, DataWarning, OptionError, flag, quoted
from cleartree._support.text import counted, listed
from cleartree.data.notation import (
    LOOSE_TRUTHS,
    MARKERS,
    TRUTHS,
    cut_at_commas,
    folded,
    read_number,
    respell_number,
)
from cleartree.data.raw import RawColumn
from cleartree.data.read.frames import read_objects, spell_cell
from cleartree.data.rows import Rows
from cleartree.data.values import distinct_cells
from cleartree.metrics.metric import WeightRange
from cleartree.metrics.tally import Tally, count_cells
from cleartree.outcomes.classes.matrix import ANY_OTHER
from cleartree.outcomes.classes.target import MAX_CLASSES, default_positive

_OPPOSITES = {"0": "1", "no": "yes", "false": "true"}
_PADDED = re.compile(r"0\d")


class LabelPairs:
    """Two columns of labels. `typed` is for text that people typed, with its spaces and markers."""

    def __init__(self, names: tuple[str, str], *, typed: bool = False) -> None:
        self._names, self._typed = names, typed
        self._labels: tuple[dict[str, int], dict[str, int]] = ({}, {})

    def numbered(self, actual: RawColumn, predicted: RawColumn) -> Array:
        """A number for each row's pair of labels, or -1 if it lacks one."""
        first, second = self._numbered(actual, 0), self._numbered(predicted, 1)
        return np.where((first < 0) | (second < 0), -1, first * MAX_CLASSES + second)

    def _numbered(self, raw: RawColumn, side: int) -> Array:
        (codes, texts), known = distinct_cells(raw), self._labels[side]
        numbers = np.full(len(texts) + 1, -1)
        for code in np.flatnonzero(np.bincount(codes[codes >= 0], minlength=1)).tolist():
            text = texts[code]
            if self._typed:
                text = text.strip()
                text = text if _PADDED.match(text) or text in MARKERS else respell_number(text) or text
            if not (self._typed and text in MARKERS):
                numbers[code] = known.setdefault(text, len(known))
            if len(known) > MAX_CLASSES:
                raise DataError(
                    f"The limit is {MAX_CLASSES:,} different labels, and {self._names[side]} has more. "
                    "Give classes, and not amounts, probabilities or identifiers."
                )
        return numbers[codes]

    def classified(
        self, pairs: Rows, positive: Sequence[str] = (), order: Sequence[str] = ()
    ) -> tuple[list[str], Array]:
        """The classes, positive first, and each row's cell of their matrix. Its target is from `numbered`."""
        if not len(pairs):
            raise DataError(
                f"No row has both labels, {self._names[0]} and {self._names[1]}, so none can be scored."
            )
        actual, predicted = self._respelled(list(self._labels[0]), list(self._labels[1]), order)
        first, second = np.divmod(pairs.target, MAX_CLASSES)
        cases = Counter[str]()
        for label, count in zip(actual, pairs.count(first).tolist(), strict=False):
            cases[label] += count
        labels = _ordered({*actual, *predicted}, order)
        classes = _classes(labels, positive, cases)
        place = {label: index for index, members in enumerate(classes.values()) for label in members}
        for twins in _twins(labels):
            if len({place[label] for label in twins}) > 1 and not set(twins) <= set(order):
                _doubt_twins(twins)
        rows, columns = (np.array([place[label] for label in side]) for side in (actual, predicted))
        return list(classes), rows[first] * len(classes) + columns[second]

    def _respelled(
        self, actual: list[str], predicted: list[str], order: Sequence[str]
    ) -> tuple[list[str], list[str]]:
        """Each class spelled one way, which is that of the actual labels: 1 for 1.0, and Yes for yes.

        Where those spell it in several ways that the predictions do not tell apart, the predictions decide.
        """
        spelling: dict[str, str] = {}
        for twins in _twins(actual):
            said = [label for label in predicted if folded(label) == folded(twins[0])]
            if len(said) < 2 and not _may_differ_in_case(twins) and not set(twins) <= set(order):
                spelling |= dict.fromkeys(twins, (said or twins)[0])
        merged = [spelling.get(label, label) for label in actual]
        matched = [_match(label, [*dict.fromkeys(merged)]) or label for label in predicted]
        for name, before, after in zip(self._names, (actual, predicted), (merged, matched), strict=True):
            pairs = zip(before, after, strict=True)
            if changes := [f"{quoted(old)} as {quoted(new)}" for old, new in pairs if old != new]:
                warnings.warn(f"In {name}, read {listed(changes, 4)}.", DataWarning, stacklevel=5)
        actual = [*dict.fromkeys(merged)]
        strangers = sorted(set(matched) - set(actual))
        fractions = [label for label in strangers if read_number(label) % 1 > 0]
        if fractions or (len(strangers) == len(set(matched)) and len(actual) + len(strangers) > 2):
            advice = "Turn probabilities or amounts into classes" if fractions else "Spell the classes alike"
            raise DataError(
                f"The labels do not match: {self._names[1]} has {_some(fractions or strangers)}, but "
                f"{self._names[0]} has {_some(actual)}. {advice}."
            )
        return merged, matched


def _twins(labels: Sequence[str]) -> list[list[str]]:
    """The groups of labels that differ only in case or spacing."""
    groups = (list(group) for _, group in groupby(sorted(sorted(labels), key=folded), folded))
    return [group for group in groups if len(group) > 1]


def _may_differ_in_case(twins: Sequence[str]) -> bool:
    """A letter or two may, as in a genotype."""
    return len(word := folded(twins[0])) <= 2 and word not in LOOSE_TRUTHS


def _doubt_twins(twins: Sequence[str]) -> None:
    if not _may_differ_in_case(twins):
        raise DataError(
            f"The labels {_some(twins)} may be one class. Spell them alike or, if they are not, rename one."
        )
    notice = f"Labels that differ only in case or spacing were kept apart: {_some(twins)}."
    warnings.warn(notice, DataWarning, stacklevel=5)


def tally_labels(
    actual: object, predicted: object, positive: object, labels: object, weights: object
) -> tuple[list[str], Tally]:
    first, second = _column(actual, "actual"), _column(predicted, "predicted")
    rows = len(first.values)
    if len(second.values) != rows:
        raise DataError(
            f"There are {counted(rows, 'actual label')} but {len(second.values):,} predicted ones."
        )
    pairs = LabelPairs(("`actual`", "`predicted`"))
    found = Rows([], pairs.numbered(first, second), None if weights is None else _weights(weights, rows))
    if len(lacking := np.flatnonzero(found.target < 0)):
        raise DataError(
            f"A label is missing in row {lacking[0] + 1:,}. Leave such rows out, or fill them in."
        )
    found = found if found.weight is None else found.take(found.weight > 0)
    classes, cells = pairs.classified(found, _spelled(positive), _spelled(labels))
    return classes, Tally.of(count_cells(cells, found))


def _column(cells: object, name: str) -> RawColumn:
    if not isinstance(cells, Iterable) or isinstance(cells, str):
        raise DataError(f"`{name}` must be a list or a column of labels, not {type(cells).__name__}.")
    array = np.asarray(cells) if hasattr(cells, "__array__") else np.array(list(cells), object)
    if array.ndim != 1 and array.shape[1:] != (1,):
        raise DataError(f"`{name}` must have one label for each row, but its shape is {array.shape}.")
    array, codes = array.ravel(), None
    if array.dtype.kind in "bU":
        array, codes = np.unique(array, return_inverse=True)
    raw = read_objects({name: array}, (), ())[1].columns[name]
    return raw if codes is None else RawColumn(raw.storage, raw.values[codes], raw.texts)


def _weights(weights: object, rows: int) -> Array:
    raw = _column(weights, "weights")
    if raw.storage != "number" or len(raw.values) != rows:
        raise DataError(f"`weights` must be {counted(rows, 'number')}, one for each row.")
    if (wrong := ~(np.isfinite(raw.values) & (raw.values >= 0))).any():
        raise DataError(f"The weight in row {np.argmax(wrong) + 1:,} must be a finite number, 0 or more.")
    weight = raw.values.astype(float)
    return WeightRange.of(weight).tamed(weight)


def _spelled(given: object) -> list[str]:
    if isinstance(given, Iterable) and not isinstance(given, str):
        return [*map(spell_cell, given)]
    return [] if given is None else [spell_cell(given)]


def _loosely(label: str) -> str:
    if (truth := TRUTHS.get(folded(label))) is not None:
        return "1" if truth else "0"
    return respell_number(label.strip()) or folded(label)


def _match(label: str, known: Sequence[str]) -> str | None:
    if label in known:
        return label
    key = _loosely(label)
    near = [candidate for candidate in known if _loosely(candidate) == key]
    return near[0] if len(near) == 1 else None


def _some(labels: Sequence[str]) -> str:
    return listed([*map(quoted, labels)], 8)


def _ordered(found: set[str], order: Sequence[str]) -> list[str]:
    numeric = not any(math.isnan(read_number(label)) for label in found)
    labels = sorted(found, key=lambda label: (read_number(label) if numeric else 0, label))
    given = list(dict.fromkeys(_match(label, labels) or label for label in order))
    if given and (unlisted := [label for label in labels if label not in given]):
        raise OptionError(f"`labels` must list every class, but lacks {_some(unlisted)}.")
    return given or labels


def _classes(labels: list[str], positive: Sequence[str], cases: Counter[str]) -> dict[str, list[str]]:
    """Each class's name and its labels."""
    if len(labels) == 1:
        named = [label for label in positive[:1] if not _match(label, labels)]
        labels = [*labels, *(named or [_OPPOSITES.get(folded(labels[0]), ANY_OTHER)])]
    if not positive and len(labels) > 2:
        return {label: [label] for label in labels}
    chosen = []
    for label in cut_at_commas(positive, lambda text: _match(text, labels)):
        if (found := _match(label, labels)) is None:
            raise DataError(f"{flag('positive')} is {quoted(label)}, but the labels are {_some(labels)}.")
        chosen.append(found)
    if not chosen:
        sizes = [math.inf if label == ANY_OTHER else cases[label] for label in labels]
        chosen = [labels[default_positive(labels, sizes)]]
    sides = [[label for label in labels if (label in chosen) == side] for side in (True, False)]
    if not sides[1]:
        raise DataError(f"{flag('positive')} names every label, which leaves none for the negative class.")
    name = listed(sides[0], 3, "or")
    return {name: sides[0], sides[1][0] if len(sides[1]) == 1 else f"not {name}": sides[1]}
