"""Two models on the same rows. Differences are paired, so what both get wrong adds no noise."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError
from cleartree._support.text import clipped, counted, listed, printable
from cleartree.data.rows import POSITION, MemoryParts, Parts, Rows
from cleartree.document import Document
from cleartree.document.blocks import Block, Section, Table, Text, in_words
from cleartree.metrics.engine import Contrast
from cleartree.metrics.metric import HIDDEN_METRIC, Json, Measure
from cleartree.metrics.predictions import Paired, Predictions, Routed
from cleartree.outcomes.registry import outcome_of
from cleartree.tree.fitted import FittedTree
from cleartree.validation.scoring import scoring_of, with_safe_weights
from cleartree.validation.verdict import OPTIMISTIC


@dataclass(frozen=True, repr=False)
class Comparison(Document):
    """Two models on the same rows. Print it to read the differences.

    Attributes
    ----------
    names, leaves : tuple
        Of the two models. One that is not a cleartree tree has None for its leaves.
    rows : int or None
        How many were scored, or None if `min_cell` hides it.
    metrics : dict
        For each metric: `first`, `second`, their paired `difference`, and the second model's `standing`,
        which is "better", "worse" or "unclear".
    verdict : str
        Which differences are more than noise.
    """

    names: tuple[str, str]
    leaves: tuple[int | None, int | None]  # None for a model that is not one tree.
    rows: int | None
    metrics: Mapping[str, Contrast]
    _measures: Mapping[str, Measure]
    _on_training_rows: bool = False  # Of either model.

    @property
    def verdict(self) -> str:
        return f"{self._finding()} {OPTIMISTIC}" if self._on_training_rows else self._finding()

    def _finding(self) -> str:
        first, second = map(printable, self.names)
        claims, rest = [], any(contrast.standing == "unclear" for contrast in self.metrics.values())
        for model, side in ((first, "worse"), (second, "better")):
            if won := [name for name, contrast in self.metrics.items() if contrast.standing == side]:
                claims.append(f"{model} is better in {listed([self._measures[name].words for name in won])}")
        if claims:
            found = f"By more than noise, {', and '.join(claims)}."
            return f"{found} The rest may be noise." if rest else found
        sentence = "No difference is more than noise on these rows"
        ours, theirs = self.leaves
        if ours is None or theirs is None or ours == theirs:
            return sentence + "."
        return f"{sentence}, so prefer the smaller tree, {first if ours < theirs else second}."

    def to_dict(self) -> Json:
        metrics = {
            name: {side: getattr(contrast, side).to_dict() for side in ("first", "second", "difference")}
            | {"more_than_noise": contrast.standing != "unclear"}
            for name, contrast in self.metrics.items()
        }
        models = [
            {"name": name, "leaves": leaves} for name, leaves in zip(self.names, self.leaves, strict=True)
        ]
        return {"models": models, "rows": self.rows, "metrics": metrics, "verdict": self.verdict}

    def _table(self, first: str, second: str, title: str = "") -> Table:
        """`first` and `second` are one word for each model."""
        table = [["Leaves", *(f"{leaves:,}" if leaves else "" for leaves in self.leaves), "", "", ""]]
        for name, contrast in self.metrics.items():
            measure, change = self._measures[name], contrast.difference
            ends = [measure.difference(end) for end in (change.low, change.high) if not math.isnan(end)]
            table.append(
                [
                    measure.title,
                    *(measure.text(side) for side in (contrast.first, contrast.second)),
                    measure.text(change) if change.reason else measure.difference(change.value),
                    measure.interval(change) if change.is_rounded else " to ".join(ends),
                    {"better": second, "worse": first, "unclear": ""}[contrast.standing],
                ]
            )
        sides = first.capitalize(), second.capitalize()
        return Table([in_words(""), *sides, "Difference", "95% interval", in_words("Better")], table, title)

    def _blocks(self) -> list[Block]:
        first, second = (clipped(printable(name), 60) for name in self.names)
        rows = "a hidden number of rows" if self.rows is None else f"the same {counted(self.rows, 'row')}"
        opening = f"Comparing {first} (first) and {second} (second) on {rows}"
        return [Section(opening, [self._table("first", "second")]), Text(self.verdict)]


def compare_predictions(
    tree: FittedTree, first: Predictions, second: Predictions, paired: Parts[Paired], names: tuple[str, str]
) -> Comparison:
    """`tree` gives the target, the positive class and `min_cell`."""
    found = scoring_of(tree).compare(first, second, with_safe_weights(paired))
    rows, metrics = found.rows, found.metrics
    if rows < tree.training.min_cell:
        nothing = Contrast(HIDDEN_METRIC, HIDDEN_METRIC, HIDDEN_METRIC, "unclear")
        rows, metrics = 0, dict.fromkeys(metrics, nothing)
    ours, theirs = (len(side) if len(side.trees) == 1 else None for side in (first, second))
    return Comparison(names, (ours, theirs), rows or None, metrics, found.measures, found.on_training_rows)


def compare_trees(
    a: FittedTree, b: FittedTree, pairs: Parts[tuple[Rows, Rows]], names: tuple[str, str] = ("A", "B")
) -> Comparison:
    """The first tree's positive class, weights and groups hold for both, as does the larger `min_cell`."""
    task, other = outcome_of(a.schema.target), outcome_of(b.schema.target)
    if not (issubclass(task.scoring, other.scoring) or issubclass(other.scoring, task.scoring)):
        raise DataError(
            f"One model is a {task.name} and the other a {other.name}, so they cannot be compared."
        )
    a = replace(a, training=replace(a.training, min_cell=max(a.training.min_cell, b.training.min_cell)))
    second = task.scoring(a).predictions_of(b)
    paired = pairs.map(partial(_paired, a, b))
    if task.scoring.adjusts:
        rows, index = zip(*paired.collect(attrgetter("rows", "second")), strict=True)
        return compare_with_tree(a, Rows.join(rows), second, np.concatenate(index), names)
    return compare_predictions(a, Predictions.of(a), second, paired, names)


def compare_with_tree(
    tree: FittedTree, rows: Rows, second: Predictions, index: Array, names: tuple[str, str]
) -> Comparison:
    """A tree against any other model. `index` says which of that model's predictions each row got."""
    rows = replace(rows, carried={POSITION: index})
    [rows] = scoring_of(tree).adjusted(MemoryParts([rows])).collect(replace)
    paired = Paired(Routed.in_tree(tree, rows).index, rows.carried[POSITION], rows)
    return compare_predictions(tree, Predictions.of(tree), second, MemoryParts([paired]), names)


def _paired(a: FittedTree, b: FittedTree, pair: tuple[Rows, Rows]) -> Paired:
    if not outcome_of(a.schema.target).scoring(a).reads_alike(pair[0], b, pair[1]):
        raise DataError("The two models read different targets from these rows, so they cannot be compared.")
    return Paired(Routed.in_tree(a, pair[0]).index, Routed.in_tree(b, pair[1]).index, pair[0])
