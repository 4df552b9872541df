"""The scoring of several targets, each of which is scored as if it were alone."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError
from cleartree._support.text import printable
from cleartree.data.rows import Parts, Rows
from cleartree.outcomes.protocol.predictions import Paired, Placed, Predictions, Rival
from cleartree.outcomes.protocol.scoring import Contrasts, Scoring
from cleartree.outcomes.several.parts import one_target, outcome_of_each
from cleartree.outcomes.several.summary import SeveralScores
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import Nodes

Part = TypeVar("Part", Placed, Paired)


class SeveralScoring(Scoring):
    def __init__(self, tree: FittedTree) -> None:
        super().__init__(tree)
        scoring = outcome_of_each(tree.schema.target).scoring
        self._parts = [scoring(part) for part in tree.parts]
        self._names = _names(tree)

    def score(self, predictions: Predictions, placed: Parts[Placed]) -> SeveralScores:
        by_target = zip(self._names, self._divided(predictions), self._each(placed), strict=True)
        parts = {name: scoring.score(said, rows) for name, said, (scoring, rows) in by_target}
        return SeveralScores.of(parts, self.tree if predictions.trees else None)

    def contrast(self, first: Predictions, second: Predictions, paired: Parts[Paired]) -> Contrasts:
        metrics, measures = {}, {}
        by_target = zip(self._divided(first), self._divided(second), self._each(paired), strict=True)
        for target, (ours, theirs, (scoring, rows)) in zip(self._names, by_target, strict=True):
            found = scoring.contrast(ours, theirs, rows)
            for name, contrast in found.metrics.items():
                key, measure = f"{name}_{target}", found.measures[name]
                metrics[key] = contrast
                measures[key] = replace(measure, words=f"{measure.words} of {printable(target)}")
        return replace(found, metrics=metrics, measures=measures)

    def tested_nodes(self, placed: Parts[Placed]) -> Nodes:
        return self.tree.with_parts([part.tested_nodes(rows) for part, rows in self._each(placed)]).nodes

    def trained_nodes(self, placed: Parts[Placed]) -> Nodes:
        return self.tree.with_parts([part.trained_nodes(rows) for part, rows in self._each(placed)]).nodes

    def loss_on(self, rows: Rows) -> tuple[Callable[[Array], float], float]:
        """The mean over the targets of the loss over the constant's, so that no unit counts for more."""
        losses = [part.loss_on(one_target(at, rows)) for at, part in enumerate(self._parts)]
        varying = [(loss, of_constant) for loss, of_constant in losses if of_constant]
        return lambda nodes: sum(loss(nodes) / of_constant for loss, of_constant in varying), len(varying)

    def predictions_of(self, other: FittedTree) -> Predictions:
        if _names(other) != self._names:
            raise DataError("The models must have the same targets, in the same order, to be compared.")
        return Predictions.of(other)

    def predictions_by(self, rival: Rival) -> tuple[Predictions, Array]:
        if rival.answers.shape[1:] != (len(self._parts),):
            raise DataError(f"The second model must give {len(self._parts)} predictions for each row.")
        rivals = [Rival(answers) for answers in rival.answers.T]
        if rival.chances is not None and rival.classes is not None:
            classes = [np.ravel(np.asarray(labels)).tolist() for labels in rival.classes]
            chances = np.split(rival.chances, np.cumsum([*map(len, classes)])[:-1], axis=1)
            rivals = list(map(Rival, rival.answers.T, chances, classes))
        found = [part.predictions_by(own) for part, own in zip(self._parts, rivals, strict=True)]
        together, index = Predictions.of_rows(np.hstack([own.value[at] for own, at in found]))
        return replace(together, has_risks=found[0][0].has_risks), index

    def reads_alike(self, rows: Rows, other: FittedTree, others_rows: Rows) -> bool:
        return all(
            part.reads_alike(one_target(at, rows), twin, one_target(at, others_rows))
            for at, (part, twin) in enumerate(zip(self._parts, other.parts, strict=True))
        )

    def _each(self, parts: Parts[Part]) -> Iterator[tuple[Scoring, Parts[Part]]]:
        for at, scoring in enumerate(self._parts):
            yield scoring, parts.map(partial(_with_one_target, at))

    def _divided(self, predictions: Predictions) -> Iterator[Predictions]:
        """Each target's share of the predictions."""
        ends = np.cumsum([part.nodes.value.shape[1] for part in self.tree.parts])
        for at, value in enumerate(np.split(predictions.value, ends[:-1], axis=1)):
            trees = tuple(tree.parts[at] for tree in predictions.trees)
            if len(trees) == 1:
                yield replace(self._parts[at].predictions_of(trees[0]), repeats=predictions.repeats)
            else:
                yield replace(predictions, value=value, answers=value.argmax(axis=1), trees=trees)


def _with_one_target(at: int, part: Part) -> Part:
    return replace(part, rows=one_target(at, part.rows))


def _names(tree: FittedTree) -> Sequence[str]:
    return [part.column.name for part in tree.schema.target.parts]
