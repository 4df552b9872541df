"""Scoring any classifier from its labels or risks, given as two lists or as the columns of a table."""

import math
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, DataWarning, Notices, OptionError, flag, quoted
from cleartree._support.text import counted, listed
from cleartree.data.encoding import Columns, RowEncoder
from cleartree.data.infer.roles import as_texts
from cleartree.data.later_tables import LaterTable
from cleartree.data.notation import (
    LOOSE_TRUTHS,
    MARKERS,
    TRUTHS,
    cut_at_commas,
    folded,
    read_number,
    respell_number,
)
from cleartree.data.raw import Batch, RawColumn, TableInfo
from cleartree.data.read.frames import read_objects
from cleartree.data.read.source import open_table
from cleartree.data.rows import MemoryParts, Rows, weights_of
from cleartree.data.storage.loading import load_whole
from cleartree.data.values import cell_text, distinct_cells
from cleartree.metrics.metric import WeightRange
from cleartree.metrics.predictions import Predictions
from cleartree.metrics.tally import Tally, count_cells, distinct
from cleartree.options import ReadOptions
from cleartree.outcomes.classes.counts import ClassCounts
from cleartree.outcomes.classes.matrix import ANY_OTHER, MatrixScores
from cleartree.outcomes.classes.scoring import score_classes
from cleartree.outcomes.classes.target import MAX_CLASSES, default_positive
from cleartree.tree.column import Column
from cleartree.tree.schema import Target
from cleartree.validation.evaluation import ConfusionMatrix, Evaluation

_OPPOSITES = {"0": "1", "no": "yes", "false": "true"}
_CUTOFF = 0.5
_PADDED = re.compile(r"0\d")


class _Labels(NamedTuple):
    name: str  # Of the column, in a message.
    texts: list[str]
    codes: Array  # Each row's place among them, or -1.

    @staticmethod
    def of(raw: RawColumn, name: str, *, typed: bool = False) -> "_Labels":
        """`typed` is for text that people typed, with its spaces and markers."""
        (codes, texts), known = distinct_cells(raw), dict[str, int]()
        places = np.full(len(texts) + 1, -1)
        for code in np.flatnonzero(np.bincount(codes[codes >= 0], minlength=1)).tolist():
            text = texts[code].strip() if typed else texts[code]
            if typed and text in MARKERS:
                continue
            if typed and not _PADDED.match(text):
                text = respell_number(text) or text
            places[code] = known.setdefault(text, len(known))
            if len(known) > MAX_CLASSES:
                raise DataError(
                    f"The limit is {MAX_CLASSES:,} different labels, and {name} has more. "
                    "Give classes, and not amounts, probabilities or identifiers."
                )
        return _Labels(name, list(known), places[codes])

    def among(self, kept: Array) -> "_Labels":
        """A label that only other rows have is no class."""
        places, codes = distinct(self.codes[kept])
        return _Labels(self.name, [self.texts[place] for place in places], codes)


def _classified(
    actual: _Labels, predicted: _Labels, rows: Rows, kept: Array, positive: object, order: object = None
) -> tuple[list[str], Rows]:
    """The classes, positive first, and the `kept` rows. Their target is their cell of the matrix."""
    if not kept.any():
        which = "row" if rows.total_weight is None else "row with a weight above 0"
        raise DataError(
            f"No {which} has both labels, {actual.name} and {predicted.name}, so none can be scored."
        )
    rows, actual, predicted = rows.take(kept), actual.among(kept), predicted.among(kept)
    order, cases = as_texts(order), Counter[str]()
    sides = _respelled(actual, predicted, order)
    for label, count in zip(sides[0], rows.count(actual.codes).tolist(), strict=True):
        cases[label] += count
    labels = _ordered({*sides[0], *sides[1]}, order)
    classes = _classes(labels, as_texts(positive), cases)
    place = {label: index for index, members in enumerate(classes.values()) for label in members}
    for twins in _twins(labels, order):
        if len({place[label] for label in twins}) > 1:
            _doubt_twins(twins)
    line, column = (np.array([place[label] for label in side]) for side in sides)
    weight = None if rows.weight is None else WeightRange.of(rows.weight).tamed(rows.weight)
    cells = line[actual.codes] * len(classes) + column[predicted.codes]
    return list(classes), replace(rows, target=cells, weight=weight)


def _respelled(actual: _Labels, predicted: _Labels, order: Sequence[str]) -> tuple[list[str], list[str]]:
    """Each class spelled one way, which is that of the actual labels: 1 for 1.0, and Yes for yes.

    Where those spell it in several ways that the predictions do not tell apart, the predictions decide.
    """
    spelling: dict[str, str] = {}
    for twins in _twins(actual.texts, order):
        said = [label for label in predicted.texts if folded(label) == folded(twins[0])]
        if len(said) < 2 and not _may_differ_in_case(twins):
            spelling |= dict.fromkeys(twins, (said or twins)[0])
    merged = [spelling.get(label, label) for label in actual.texts]
    known = list(dict.fromkeys(merged))
    matched = [_match(label, known) or label for label in predicted.texts]
    for column, after in ((actual, merged), (predicted, matched)):
        pairs = zip(column.texts, after, strict=True)
        if changes := [f"{quoted(old)} as {quoted(new)}" for old, new in pairs if old != new]:
            warnings.warn(f"In {column.name}, read {listed(changes, 4)}.", DataWarning, stacklevel=5)
    strangers = sorted(set(matched) - set(known))
    fractions = [label for label in strangers if read_number(label) % 1 > 0]
    if fractions or (len(strangers) == len(set(matched)) and len(known) + len(strangers) > 2):
        advice = "Turn probabilities or amounts into classes" if fractions else "Spell the classes alike"
        raise DataError(
            f"The labels do not match: {predicted.name} has {_some(fractions or strangers)}, but "
            f"{actual.name} has {_some(known)}. {advice}."
        )
    return merged, matched


def _twins(labels: Sequence[str], order: Sequence[str]) -> list[list[str]]:
    """The groups of labels that differ only in case or spacing, unless `order` lists each as a class."""
    groups = (list(group) for _, group in groupby(sorted(sorted(labels), key=folded), folded))
    return [group for group in groups if len(group) > 1 and not set(group) <= set(order)]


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


# From two lists.


def matrix_of_labels(
    actual: object, predicted: object, positive: object, order: object, weights: object
) -> MatrixScores:
    first = _Labels.of(_column(actual, "actual"), "`actual`")
    second = _Labels.of(_column(predicted, "predicted"), "`predicted`")
    if (count := len(first.codes)) != len(second.codes):
        raise DataError(
            f"There are {counted(count, 'actual label')} but {len(second.codes):,} predicted ones."
        )
    if (lacking := (first.codes < 0) | (second.codes < 0)).any():
        raise DataError(
            f"A label is missing in row {lacking.argmax() + 1:,}. Leave such rows out, or fill them in."
        )
    rows = Rows([], first.codes, None if weights is None else _weights(weights, count))
    classes, rows = _classified(first, second, rows, weights_of(rows) > 0, positive, order)
    return MatrixScores(classes, Tally.of(count_cells(rows.target, rows)))


def _column(cells: object, name: str) -> RawColumn:
    if not isinstance(cells, Iterable) or isinstance(cells, str | Mapping | Set):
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
    return raw.values.astype(float)


# From a table.


def score_table(
    data: str, given: Mapping[str, str | None], positive: object, options: ReadOptions, notices: Notices
) -> ConfusionMatrix | Evaluation:
    """`given` names the columns "actual", "predicted" or "risk" or both, and any "weight" and "frequency"."""
    with open_table(data, options) as source:
        columns = _found(given, source.info)
        info, parts = load_whole(source, columns.values())
    [batch] = parts.collect(lambda part: part)
    notices.of_reading(info.notices)
    rows, has_weight = _numbers(batch, columns, info, options, notices)
    actual, predicted = (
        _Labels.of(batch.columns[name], f"column {name!r}", typed=info.typed_by_hand)
        for name in (columns["actual"], columns.get("predicted", columns["actual"]))
    )
    lacks_risk = "risk" in columns and np.isnan(np.asarray(rows.features[0]))
    if (lacking := has_weight & ((actual.codes < 0) | (predicted.codes < 0) | lacks_risk)).any():
        names = [repr(columns[role]) for role in ("actual", "predicted", "risk") if role in columns]
        skipped = counted(rows.take(lacking).people, "row")
        notices.add(f"Skipped {skipped} in which {listed(names, joiner='or')} is missing.")
    classes, rows = _classified(actual, predicted, rows, has_weight & ~lacking, positive)
    if "risk" not in columns:
        return ConfusionMatrix(MatrixScores(classes, Tally.of(count_cells(rows.target, rows))))
    if len(classes) > 2:
        raise DataError(
            f"A risk is that of one class, and there are {len(classes):,}. Name it with {flag('positive')}."
        )
    risk, (truth, answers) = np.asarray(rows.features[0], float), np.divmod(rows.target, 2)
    if "predicted" not in columns:
        answers = (risk < _CUTOFF).astype(np.int64)
        notices.add(
            f"{columns['risk']!r} was taken as the risk of {quoted(classes[0])}, and rows are flagged at "
            f"{_CUTOFF} or more. For another cutoff, give the labels as {flag('predicted')}."
        )
    predictions, index = Predictions.of_rows(np.column_stack([risk, 1 - risk]), answers)
    target = Target(Column(columns["actual"]), tuple(classes), tuple(classes), positive=0)
    tally = Tally.of(count_cells(2 * index + truth, rows))
    return Evaluation(score_classes(ClassCounts(target, 0, predictions, tally)))


def _found(given: Mapping[str, str | None], info: TableInfo) -> dict[str, str]:
    """By role, the columns as the table spells them."""
    role_of: dict[str, str] = {}
    for role, name in given.items():
        if name is not None:
            other = role_of.setdefault(info.known.require(name, f"{flag(role)} names it"), role)
            if other != role:
                raise OptionError(
                    f"{flag(other)} and {flag(role)} both name {name!r}. Give two different columns."
                )
    return {role: name for name, role in role_of.items()}


def _numbers(
    batch: Batch, columns: Mapping[str, str], info: TableInfo, options: ReadOptions, notices: Notices
) -> tuple[Rows, Array]:
    """Every row, with its risk as its one feature, and the mask of those whose weight is not 0."""
    wanted: Columns = [
        Column(columns[role]) if role in columns else None for role in ("risk", "weight", "frequency")
    ]
    with suppress(DataError):  # What cannot be read is named below, with its row.
        wanted = LaterTable(info, MemoryParts([batch]), options, notices).adapted(wanted)
    risk, weight, frequency = wanted
    target = Target(Column(columns["actual"]))
    encoder = RowEncoder(info, [risk], target, weight, frequency=frequency, labelled=False)
    encoded = encoder.encode(batch, 1)
    problems = encoded.problems
    problems.report_skipped(encoder, notices)
    if risk:
        values = np.asarray(encoded.rows.features[0])
        wrong = [*problems.examples.get(risk.name, {}).items()]
        for at in np.flatnonzero((values < 0) | (values > 1))[:1].tolist():
            wrong = [(cell_text(batch.columns[risk.name], at), info.row_number(at + 1))]
        if wrong:
            cell, row = wrong[0]
            rule = "a risk must be a probability from 0 to 1"
            raise DataError(f"Column {risk.name!r} is {quoted(cell)} in row {row:,}, but {rule}.")
    return encoded.rows, encoded.kept
