"""Repeated cross-validation of everything that a fit decides, for tables too small to spare a test."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError
from cleartree.data.partition import partition
from cleartree.data.rows import MemoryParts, Rows
from cleartree.metrics.metric import Metric
from cleartree.metrics.predictions import Predictions, Routed
from cleartree.outcomes.registry import outcome_of
from cleartree.outcomes.scoring import Scores
from cleartree.tree.fitted import FittedTree
from cleartree.tree.schema import Schema
from cleartree.validation.evaluation import Evaluation
from cleartree.validation.refitting import Procedure
from cleartree.validation.scoring import routed_in, scoring_of, with_safe_weights

_FOLDS = 10  # Trees from fewer rows than nine tenths would score clearly worse than the tree from all.
_REPEATS = 2
_MOST_ROWS_TO_REPEAT, _MOST_WIDTH_TO_REPEAT = 2_000, 40  # Beyond these, each fold's teacher takes long.


@dataclass(frozen=True, eq=False)
class OuterFold:
    """Each side is copied only when it is wanted, so that all folds share one table."""

    rows: Rows
    is_held_out: Array

    @property
    def training(self) -> Rows:
        return self.rows.take(np.flatnonzero(~self.is_held_out))

    @property
    def held_out(self) -> Rows:
        return self.rows.take(np.flatnonzero(self.is_held_out))


@dataclass(frozen=True)
class Scheme:
    folds: int
    repeats: int
    seed: int

    @staticmethod
    def of(rows: Rows, width: int, seed: int) -> "Scheme":
        units = rows.people if rows.group is None else len(np.unique(rows.group))
        if units < 2:
            raise DataError(f"There is only one {'row' if rows.group is None else 'group'}.")
        is_quick = rows.people <= _MOST_ROWS_TO_REPEAT and width <= _MOST_WIDTH_TO_REPEAT
        return Scheme(min(_FOLDS, units), _REPEATS if is_quick and units > _FOLDS else 1, seed)

    def __str__(self) -> str:
        return f"{self.folds}-fold cross-validation" + (
            ", repeated twice" if self.repeats == _REPEATS else ""
        )

    def deal(self, rows: Rows, schema: Schema) -> list[OuterFold]:
        """The folds of every repeat."""
        strata, folds = outcome_of(schema.target).learning.strata, []
        for seed in np.random.default_rng(self.seed).integers(1 << 31, size=self.repeats).tolist():
            dealing = partition(MemoryParts([rows]), [1.0] * self.folds, seed, stratify=strata)
            [(dealt, fold)] = dealing.collect(tuple)
            folds += [OuterFold(dealt, fold == held) for held in np.unique(fold)]
        return folds


@dataclass(frozen=True, eq=False)
class CrossValidation:
    scheme: Scheme
    folds: list[OuterFold]
    trees: list[FittedTree]  # For each fold.

    @staticmethod
    def run(procedure: Procedure, rows: Rows, screen: Callable[[Rows], Rows]) -> "CrossValidation":
        """`screen` blanks the columns that some training rows show to be leaks."""
        scheme = Scheme.of(rows, procedure.width, procedure.settings.seed)
        folds = scheme.deal(rows, procedure.schema)

        def fit_fold(procedure: Procedure, number: int) -> FittedTree:
            return procedure(screen(folds[number].training), scheme.seed)

        trees = procedure.repeat(fit_fold, len(folds), rows, "Validating: fit")
        return CrossValidation(scheme, folds, list(trees))

    @cached_property
    def unseen(self) -> list[tuple[FittedTree, Rows]]:
        """Each fold's tree, with the rows that it never saw."""
        return [(tree, fold.held_out) for tree, fold in zip(self.trees, self.folds, strict=True)]

    @cached_property
    def predictions(self) -> Predictions:
        return Predictions.of(*self.trees, repeats=self.scheme.repeats)

    @cached_property
    def placed(self) -> Routed:
        """Every fold's held-out rows in turn, with their indices into `predictions`."""
        starts = np.cumsum([0, *(len(tree.nodes.leaves) for tree in self.trees[:-1])])
        indices = [
            start + Routed.in_tree(tree, rows).index
            for start, (tree, rows) in zip(starts, self.unseen, strict=True)
        ]
        return Routed(
            np.concatenate(indices), Rows.join([replace(rows, features=[]) for _, rows in self.unseen])
        )

    def evaluate(self, final: FittedTree) -> Evaluation:
        """The folds' scores, with intervals that allow for how unlike the folds' trees the final one is."""
        scores = scoring_of(final).score(self.predictions, with_safe_weights(MemoryParts([self.placed])))
        if final.training.min_cell or not scores.training:  # The folds' own figures are never published.
            return Evaluation(scores)
        rows = MemoryParts([self.folds[0].rows])
        each = [scoring_of(tree).score(Predictions.of(tree), routed_in(tree, rows)) for tree in self.trees]
        return Evaluation(_widened(scores, each))


def _widened(scores: Scores, of_folds: Sequence[Scores]) -> Scores:
    """On a weak signal, the final tree may be one leaf while the folds' trees are not, or the reverse."""
    metrics = dict(scores.metrics)
    for name, trained in scores.training.items():
        usual = [fold.training[name].value for fold in of_folds if name in fold.training]
        if usual and name in metrics:
            metrics[name] = _toward(metrics[name], trained.value, trained.value - sum(usual) / len(usual))
    parts = {
        name: _widened(part, [fold.parts[name] for fold in of_folds]) for name, part in scores.parts.items()
    }
    return replace(scores, metrics=metrics, parts=parts)


def _toward(metric: Metric, trained: float, lead: float) -> Metric:
    """One end moves by the final tree's lead in training, and stops at its training score."""
    if not math.isfinite(lead + metric.low + metric.high):
        return metric
    low = min(metric.low, max(metric.low + lead, trained))
    high = max(metric.high, min(metric.high + lead, trained))
    return replace(metric, low=low, high=high)
