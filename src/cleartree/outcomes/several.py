"""Several targets in one tree, all classes or all amounts.

The impurity and the loss are means over the targets, and each target is scored as if it were alone.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import ClassVar

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, OptionError, flag
from cleartree._support.text import counted, listed, printable, quoted
from cleartree.data.infer.plan import TargetSource
from cleartree.data.rows import Parts, Rows, gathered, one_target
from cleartree.document.blocks import Block, Chart, Table, in_words
from cleartree.metrics.metric import Metric
from cleartree.metrics.predictions import OtherModel, Paired, Part, Predictions, Routed
from cleartree.metrics.tally import on_grid, settle
from cleartree.options import Settings
from cleartree.outcomes import Outcome
from cleartree.outcomes.amounts import AMOUNTS, DISTANCES, AmountLearning, amount_target, holds_amounts
from cleartree.outcomes.classes import CLASSES
from cleartree.outcomes.classes.learning import ClassLearning, class_values
from cleartree.outcomes.classes.target import class_target
from cleartree.outcomes.leaf import Leaf
from cleartree.outcomes.learning import Criterion, Learning, Response, amount_values
from cleartree.outcomes.losses import (
    AdditiveLoss,
    LeafRows,
    Loss,
    NodeLosses,
    Sample,
    SearchLoss,
    sum_of_squares,
)
from cleartree.outcomes.scoring import Contrasts, Findings, Scores, Scoring, Service
from cleartree.tree.checks import require
from cleartree.tree.fitted import FittedTree, Training
from cleartree.tree.nodes import Nodes
from cleartree.tree.schema import SEVERAL, Schema, Target

# Reading and growing.


def _outcome(part: Target) -> Outcome:
    return CLASSES if part.classes else AMOUNTS


class SeveralLearning(Learning):
    criteria: ClassVar[Mapping[str, Criterion]] = {**ClassLearning.criteria, **AmountLearning.criteria}
    objectives = ("brier", "accuracy", "log_loss", *AmountLearning.objectives)
    subject = "several targets"
    refuses = (*Learning.refuses, "monotonic_cst")

    def __init__(self, target: Target, settings: Settings) -> None:
        super().__init__(target, settings)
        self._parts = [_outcome(part).learning(part, settings) for part in target.parts]
        self.criterion, self.objective = self._parts[0].criterion, self._parts[0].objective
        if settings.min_cell and target.parts[0].classes:
            raise OptionError(
                f"{flag('min_cell')} cannot be kept for several targets of classes, since the counts of one "
                "would give away those of another. Fit a tree for each."
            )

    @classmethod
    def check_saved(cls, target: Target) -> None:
        alike = len({bool(part.classes) for part in target.parts}) == 1
        require(len(target.parts) > 1 and alike and not target.classes, "its targets are not of one kind")

    @staticmethod
    def read_target(source: TargetSource) -> Target | None:
        names = source.inference.roles.targets
        if len(names) < 2:
            return None
        amounts = [name for name in names if holds_amounts(name, source)]
        if classes := amounts and [name for name in names if name not in amounts]:
            raise DataError(
                f"Several targets must be all classes or all amounts, but {amounts[0]!r} holds amounts and "
                f"{classes[0]!r} classes. Give {flag('task')} to read them alike, or fit a tree for each."
            )
        if amounts:
            return Target.of_all([amount_target(name, source) for name in names])
        return Target.of_all([class_target(name, source, source.options.columns) for name in names])

    def response(self, rows: Parts[Rows]) -> Response:
        if not rows.in_memory:
            raise OptionError(
                f"Several targets need all rows in memory on one machine. Give a larger "
                f"{flag('memory_limit')}, or fit a tree for each."
            )
        parts = [part.response(rows.map(partial(one_target, at))) for at, part in enumerate(self._parts)]
        class_counts, spreads = [len(part.classes) for part in self.target.parts], np.ones(len(parts))
        if not any(class_counts) and self.settings.standardise_targets:
            spreads = _deviations(gathered(rows))
        unsearchable = parts[0].unsearchable
        if self.objective not in ("brier", "squared_error") or self.criterion == "poisson":
            unsearchable = f"{self.subject} and {flag('objective', self.objective)}"
        # No impurity is kept by target, so where a distance is the loss, that of the mean must serve.
        is_distance = self.objective == "absolute_error" and self.criterion in DISTANCES
        losses, per_impurity = [part.loss for part in parts], 1 if is_distance else None
        loss = MeanLoss(self.target, losses, self.objective, spreads, per_impurity=per_impurity)

        def finish(tree: FittedTree, rows: Sample | None) -> tuple[FittedTree, list[str]]:
            training = tree.training
            for at, part in () if any(class_counts) else enumerate(parts):  # Each amount has its own notes.
                own, _ = part.finish(tree.parts[at], None if rows is None else _OneTarget(rows, at))
                training = training.with_notes(**own.training.notes)
            return replace(tree, training=training), []

        return Response(
            rows,
            loss,
            answers=lambda rows: replace(rows, target=loss.outputs(rows.target, np.ones(len(rows)))),
            is_constant=all(part.is_constant for part in parts),
            least_leaf=parts[0].least_leaf,
            unsearchable=unsearchable,
            finish=finish,
            class_counts=class_counts,
            column_weights=_unit_free(spreads, self.criterion).tolist(),
            node_values=partial(_class_values, class_counts) if any(class_counts) else amount_values,
        )


def _unit_free(spreads: Array, measure: str) -> Array:
    """Weights by which no target counts for more because of its unit."""
    return np.asarray(spreads ** (-2.0 if measure == "squared_error" else -1.0))


def _divided(target: Target, values: Array) -> list[Array]:
    """Each target's own, of values that stand side by side along the last axis."""
    return np.split(values, np.cumsum([len(part.classes) or 1 for part in target.parts[:-1]]), axis=-1)


def _class_values(class_counts: Sequence[int], sums: Mapping[str, Array]) -> dict[str, Array]:
    deviation = np.zeros((len(sums["weight"]), len(class_counts)))
    return class_values(sum(class_counts), sums) | {"deviation": deviation}


@dataclass(frozen=True, eq=False)
class MeanLoss(AdditiveLoss):
    target: Target
    losses: Sequence[Loss]
    objective: str
    spreads: Array

    def _by_target(self, nodes: Nodes, values: Array) -> Iterator[tuple[int, Loss, Nodes, Array]]:
        """Each target's place, its loss, its nodes and its share of some values."""
        trees = FittedTree(nodes, Schema((), self.target), Training(self.objective)).parts
        return zip(count(), self.losses, (tree.nodes for tree in trees), _divided(self.target, values))

    def _mean(self, by_target: Sequence[Array]) -> Array:
        total = np.tensordot(_unit_free(self.spreads, self.objective), by_target, 1)
        return np.asarray(total / len(by_target))

    def training_risk(self, nodes: Nodes, rows: Sample) -> Array:
        if self.per_impurity is not None:
            return super().training_risk(nodes, rows)
        parts = self._by_target(nodes, nodes.value)
        return self._mean([loss.training_risk(own, _OneTarget(rows, at)) for at, loss, own, _ in parts])

    def at_nodes(self, nodes: Nodes, values: Array, rows: Sample) -> NodeLosses:
        parts = self._by_target(nodes, values)
        found = [loss.at_nodes(own, said, _OneTarget(rows, at)) for at, loss, own, said in parts]
        # How the targets err together is not kept, so the squares are those of targets that always do.
        squares = self._mean([np.sqrt(np.maximum(each.squares, 0)) for each in found]) ** 2
        return NodeLosses(self._mean([each.loss for each in found]), squares, found[0].weight)

    def most_shrinkage(self, nodes: Nodes, which: Array, toward: Array) -> Array:
        most = [
            np.broadcast_to(loss.most_shrinkage(own, which, other), other.shape)
            for _, loss, own, other in self._by_target(nodes, toward)
        ]
        return np.concatenate(most, axis=-1)

    def search_terms(self, target: Array, mass: Array) -> SearchLoss:
        mass = on_grid(mass, least=1)
        return sum_of_squares(self.outputs(target, mass), mass)

    def outputs(self, target: Array, mass: Array) -> Array:
        """The columns, each at most 1 in size, whose squared error this loss is."""
        parts = self.target.parts
        if parts[0].classes:  # The Brier score is the squared error of each class's share.
            values = np.hstack([np.eye(len(part.classes))[target[:, at]] for at, part in enumerate(parts)])
        else:
            values = (target - np.average(target, axis=0, weights=mass / mass.max())) / self.spreads
        return np.asarray(values / (np.abs(values).max() or 1))


class _OneTarget:
    """A `Sample` with only the target at `place`."""

    def __init__(self, rows: Sample, place: int) -> None:
        self.rows, self.place, self.unit = rows, place, rows.unit

    def total(self, nodes: Nodes, of_part: Callable[[LeafRows], Array]) -> Array:
        return self.rows.total(nodes, lambda part: of_part(part._replace(target=part.target[:, self.place])))


def _deviations(rows: Rows) -> Array:
    weight = None if rows.total_weight is None else rows.total_weight / rows.total_weight.max()
    centred = rows.target - np.average(rows.target, axis=0, weights=weight)
    deviations = settle(np.sqrt(np.average(centred**2, axis=0, weights=weight)), 24)
    return np.where(np.ptp(rows.target, axis=0) > 0, np.maximum(deviations, 1e-150), 1.0)


# Scores.


_AVERAGED = ("accuracy", "balanced_accuracy", "roc_auc", "r2")
_MOST_CHARTED = 4


@dataclass(frozen=True, eq=False, kw_only=True)
class SeveralScores(Scores):
    @staticmethod
    def of(parts: Mapping[str, Scores], tree: FittedTree | None) -> "SeveralScores":
        each = list(parts.values())
        standings = {part.standing for part in each}
        metrics, own = _means([part.metrics for part in each]), each[0].measures
        averaged = partial(replace, meaning="The average of the targets.")
        return SeveralScores(
            task=each[0].task,
            measures={name: averaged(own[name], words=f"mean {own[name].words}") for name in metrics},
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

    def heading(self) -> str:
        return f"{super().heading()}, for {counted(len(self.parts), 'target')}"

    def baseline_note(self) -> str:
        return "The baseline gives every row the same answers."

    def findings(self) -> Findings:
        name = self.core[0]
        known = [target for target, part in self.parts.items() if part.metrics[name].is_known]
        if not known:
            if any(part.metrics[name].is_hidden for part in self.parts.values()):
                return Findings(f"Its scores rest on counts that {flag('min_cell')} hides.")
            return Findings("No target varies in these rows.")
        worst, *others = sorted(known, key=lambda target: self.parts[target].metrics[name].value)
        ends = [f"{self.parts[target].text(name)} for {quoted(target)}" for target in (worst, *others[-1:])]
        words = self.parts[worst].measures[name].words
        errors = f"Its {words} {'runs from' if others else 'is'} {' to '.join(ends)}."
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
        first = next(iter(self.parts.values()))
        lead, *others = [*self.core, *(name for name in first.core if first.measures[name].unit == "amount")]
        table = []
        for target, part in list(self.parts.items())[:most]:
            interval = part.measures[lead].tile(lead, part.metrics[lead]).interval
            table.append([printable(target), part.text(lead), interval, *map(part.text, others)])
        title, *titles = (first.measures[name].title for name in (lead, *others))
        yield Table([in_words("Target", 22), title, "95% interval", *titles], table, "Scores by target")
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
        self._parts = [_outcome(part.schema.target).scoring(part) for part in tree.parts]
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
        each = [part.boosted(one_target(at, training), test) for at, part in enumerate(self._parts)]
        return np.hstack(each)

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
        def own(at: int, part: Part) -> Part:
            return replace(part, rows=one_target(at, part.rows))

        return ((scoring, parts.map(partial(own, at))) for at, scoring in enumerate(self._parts))

    def _divided(self, predictions: Predictions) -> Iterator[Predictions]:
        """Each target's share of the predictions."""
        for at, value in enumerate(_divided(self.tree.schema.target, predictions.value)):
            trees = tuple(tree.parts[at] for tree in predictions.trees)
            if len(trees) == 1:
                yield replace(self._parts[at].predictions_of(trees[0]), repeats=predictions.repeats)
            else:
                yield replace(predictions, value=value, answers=value.argmax(axis=1), trees=trees)


def _names(tree: FittedTree) -> Sequence[str]:
    return [part.column.name for part in tree.schema.target.parts]


# The leaf.


def several_leaf(tree: FittedTree) -> Leaf:
    """Where there is room for only one figure, it is about the first target."""
    target = tree.schema.target
    first = _outcome(target.parts[0]).leaf(tree.parts[0])
    impurity = f"{first.impurity.name}, averaged over the targets"
    return Leaf(
        subject=f"{target.task.capitalize()} of {listed([*map(repr, _names(tree))], 6)}",
        estimate=replace(first.estimate, meaning="given for each target"),
        impurity=replace(first.impurity, name=impurity, working=None),
        evidence=first.evidence,
        about=(counted(len(target.parts), "target"), ""),
        skill=(f"mean {first.skill[0]}", first.skill[1]),
    )


SEVERAL_TARGETS = Outcome(SEVERAL, SeveralLearning, SeveralScoring, several_leaf)
