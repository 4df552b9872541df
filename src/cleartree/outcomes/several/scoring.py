"""The scoring of several targets, each of which is scored as if it were alone."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError
from cleartree._support.formats import quoted
from cleartree._support.text import counted, listed, printable
from cleartree.data.rows import Parts, Rows, one_target
from cleartree.document.blocks import Block, Chart, Table, in_words
from cleartree.metrics.engine import Part
from cleartree.metrics.metric import Metric
from cleartree.metrics.predictions import OtherModel, Paired, Predictions, Routed
from cleartree.outcomes.amounts import AMOUNTS
from cleartree.outcomes.classes import CLASSES
from cleartree.outcomes.scoring import Contrasts, Findings, Scores, Scoring, Service
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import Nodes
from cleartree.tree.schema import Target

_AVERAGED = ("accuracy", "balanced_accuracy", "roc_auc", "r2")
_MOST_CHARTED = 4


@dataclass(frozen=True, eq=False, kw_only=True)
class SeveralScores(Scores):
    @staticmethod
    def of(parts: Mapping[str, Scores], tree: FittedTree | None) -> "SeveralScores":
        each = list(parts.values())
        standings = {part.standing for part in each}
        metrics, own = _means([part.metrics for part in each]), each[0].measures
        return SeveralScores(
            task=each[0].task,
            measures={
                name: replace(
                    own[name], words=f"mean {own[name].words}", meaning="The average of the targets."
                )
                for name in metrics
            },
            parts=parts,
            rows=each[0].rows,
            metrics=metrics,
            baseline=_means([part.baseline for part in each]),
            training=_means([part.training for part in each]),
            standing=standings.pop() if len(standings) == 1 else "unclear",
            weighted=each[0].weighted,
            effective_rows=min(part.effective_rows for part in each),
            groups=each[0].groups,
            on_training_rows=all(part.on_training_rows for part in each),
            tree=tree,
        )

    @property
    def _first(self) -> Scores:
        return next(iter(self.parts.values()))

    def heading(self) -> str:
        return f"{super().heading()}, for {counted(len(self.parts), 'target')}"

    def baseline_note(self) -> str:
        return "The baseline gives every row the same answers."

    def findings(self) -> Findings:
        name = self.core[0]
        known = [target for target, part in self.parts.items() if part.metrics[name].is_known]
        if not known:
            return Findings("No target varies in these rows.")
        worst, *others = sorted(known, key=lambda target: self.parts[target].metrics[name].value)
        ends = [f"{self.parts[target].text(name)} for {quoted(target)}" for target in (worst, *others[-1:])]
        errors = (
            f"Its {self._first.measures[name].words} {'runs from' if others else 'is'} {' to '.join(ends)}."
        )
        behind = [quoted(target) for target, part in self.parts.items() if part.standing != "better"]
        if len(behind) == len(self.parts):
            return Findings(errors, "It does not clearly beat the baseline for any target.")
        but = f" but {listed(behind, 4)}" if behind else ""
        return Findings(errors, f"It clearly beats the baseline for every target{but}.")

    def service(self) -> Service:
        return {
            replace(measure, words=f"{measure.words} for {quoted(target)}"): metric
            for target, part in self.parts.items()
            for measure, metric in part.service().items()
        }

    def countable(self) -> Scores:
        return replace(self, parts={target: part.countable() for target, part in self.parts.items()})

    def evidence(self, most: int, tested: FittedTree | None = None) -> Iterator[Block]:
        first, lead = self._first, self.core[0]
        names = [*self.core, *(name for name in first.core if first.measures[name].unit == "amount")]
        titles = [first.measures[name].title for name in names]
        table = []
        for target, part in list(self.parts.items())[:most]:
            value, *others = (part.text(name) for name in names)
            interval = part.measures[lead].tile(lead, part.metrics[lead]).interval
            table.append([printable(target), value, interval, *others])
        yield Table(
            [in_words("Target", 22), titles[0], "95% interval", *titles[1:]], table, "Scores by target"
        )
        if not tested:
            return
        for (target, part), tree in list(zip(self.parts.items(), tested.parts, strict=True))[:_MOST_CHARTED]:
            charts = (block for block in part.evidence(most, tree) if isinstance(block, Chart))
            yield from (replace(chart, title=f"{chart.title}: {printable(target)}") for chart in charts)


def _means(by_target: Sequence[Mapping[str, Metric]]) -> dict[str, Metric]:
    """The ends are averaged too, which allows for targets that always err together."""
    means = {}
    for name in (name for name in _AVERAGED if all(name in metrics for metrics in by_target)):
        found = [metrics[name] for metrics in by_target]
        ends = [(metric.value, metric.low, metric.high) for metric in found if metric.is_known]
        means[name] = Metric(*np.mean(ends, axis=0).tolist()) if ends else found[0]
    return means


class SeveralScoring(Scoring):
    def __init__(self, tree: FittedTree) -> None:
        super().__init__(tree)
        scoring = _scoring_of_each(tree.schema.target)
        self._parts = [scoring(part) for part in tree.parts]
        self._names = _names(tree)

    def score(self, predictions: Predictions, routed: Parts[Routed]) -> SeveralScores:
        by_target = zip(self._names, self._divided(predictions), self._each(routed), strict=True)
        parts = {name: scoring.score(said, rows) for name, said, (scoring, rows) in by_target}
        return SeveralScores.of(parts, self.tree if predictions.trees else None)

    def compare(self, first: Predictions, second: Predictions, paired: Parts[Paired]) -> Contrasts:
        metrics, measures = {}, {}
        by_target = zip(self._divided(first), self._divided(second), self._each(paired), strict=True)
        for target, (ours, theirs, (scoring, rows)) in zip(self._names, by_target, strict=True):
            found = scoring.compare(ours, theirs, rows)
            for name, contrast in found.metrics.items():
                key, measure = f"{name}_{target}", found.measures[name]
                metrics[key] = contrast
                measures[key] = replace(measure, words=f"{measure.words} of {printable(target)}")
        return replace(found, metrics=metrics, measures=measures)

    def tested_nodes(self, routed: Parts[Routed]) -> Nodes:
        return self.tree.with_parts([part.tested_nodes(rows) for part, rows in self._each(routed)]).nodes

    def trained_nodes(self, routed: Parts[Routed]) -> Nodes:
        return self.tree.with_parts([part.trained_nodes(rows) for part, rows in self._each(routed)]).nodes

    def loss_on(self, rows: Rows) -> tuple[Callable[[Array], float], float]:
        """The mean over the targets of the loss over the constant's, so that no unit counts for more."""
        losses = [part.loss_on(one_target(at, rows)) for at, part in enumerate(self._parts)]
        varying = [(loss, of_constant) for loss, of_constant in losses if of_constant]
        return lambda nodes: sum(loss(nodes) / of_constant for loss, of_constant in varying), len(varying)

    def boosted(self, training: Rows, test: Rows) -> Array:
        return np.hstack(
            [part.boosted(one_target(at, training), test) for at, part in enumerate(self._parts)]
        )

    def predictions_of(self, other: FittedTree) -> Predictions:
        if _names(other) != self._names:
            raise DataError("The models must have the same targets, in the same order, to be compared.")
        return Predictions.of(other)

    def predictions_by(self, other: OtherModel) -> tuple[Predictions, Array]:
        if other.answers.shape[1:] != (len(self._parts),):
            raise DataError(f"The second model must give {len(self._parts)} predictions for each row.")
        rivals = [OtherModel(answers) for answers in other.answers.T]
        if other.chances is not None and other.classes is not None:
            classes = [np.ravel(np.asarray(labels)).tolist() for labels in other.classes]
            chances = np.split(other.chances, np.cumsum([*map(len, classes)])[:-1], axis=1)
            rivals = list(map(OtherModel, other.answers.T, chances, classes))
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


def _scoring_of_each(target: Target) -> type[Scoring]:
    """The targets of one tree are all of one kind."""
    return (CLASSES if target.parts[0].classes else AMOUNTS).scoring
