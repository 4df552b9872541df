"""Learning a tree again, in the same way, on resamples of its rows or on the folds of a cross-validation."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol, TypeVar

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError
from cleartree._support.runtime import announce, listening, ordered_map, thread_count
from cleartree.data.partition import partition
from cleartree.data.rows import MemoryParts, Parts, Rows
from cleartree.learn.learner import Learned
from cleartree.learn.search import DEFAULT_SECONDS
from cleartree.metrics.metric import Metric
from cleartree.metrics.predictions import Predictions, Routed, with_safe_weights
from cleartree.options import Settings
from cleartree.outcomes.registry import outcome_of
from cleartree.outcomes.scoring import Scores
from cleartree.tree.fitted import FittedTree
from cleartree.tree.schema import Schema
from cleartree.validation.evaluation import Evaluation
from cleartree.validation.scoring import routed_in, scoring_of

T = TypeVar("T")
_FEWEST_BUNDLES = 20
_SPARE_LEAVES = 40
# A smaller fit is nearly all Python, which threads only slow. A larger one has threads of its own, and in a
# pool it would not hear Ctrl-C in time.
_CELLS_SIDE_BY_SIDE = range(8_000, 200_000)
_FOLDS = 10  # Trees from fewer rows than nine tenths would score clearly worse than the tree from all.
_MOST_ROWS_TO_REPEAT, _MOST_WIDTH_TO_REPEAT = 2_000, 40  # Beyond these, each fold's teacher takes long.


class Learner(Protocol):
    def __call__(
        self, rows: Parts[Rows], schema: Schema, settings: Settings, *, brief: bool = False
    ) -> Learned:
        """`learn`, or something that stands in for it."""


@dataclass(frozen=True)
class Procedure:
    learner: Learner
    schema: Schema
    settings: Settings

    def __call__(self, rows: Rows, seed: int) -> FittedTree:
        settings = replace(self.settings, seed=seed)
        return self.learner(MemoryParts([rows]), self.schema, settings, brief=True).tree

    @property
    def width(self) -> int:
        """The work for each row, as each column and each class takes a share."""
        return len(self.schema.features) + len(self.schema.target.classes)

    def changed(self, **settings: Any) -> "Procedure":
        return replace(self, settings=replace(self.settings, **settings))

    def repeat(self, run: Callable[["Procedure", int], T], runs: int, rows: Rows, step: str) -> Iterator[T]:
        """The result of each numbered run on rows like these, in order, whatever the number of threads."""
        procedure, threads = self, 1
        if self.settings.always_searches or self.settings.time_limit:
            # The runs share the time that one search was given.
            procedure = self.changed(time_limit=(self.settings.time_limit or DEFAULT_SECONDS) / runs)
        elif len(rows) * self.width in _CELLS_SIDE_BY_SIDE:
            procedure, threads = self.changed(n_jobs=1), thread_count(self.settings.n_jobs)

        def quietly(number: int) -> T:
            with listening(lambda _: None):
                return run(procedure, number)

        with closing(ordered_map(quietly, range(runs), threads)) as results:
            for number in range(runs):
                announce(f"{step} {number + 1:,} of {runs:,}")
                yield next(results)


def bootstrap_trees(
    tree: FittedTree, procedure: Procedure, rows: Rows, resamples: int
) -> Iterator[FittedTree]:
    """A tree from each bootstrap sample on which the procedure can be run."""
    settings = procedure.settings
    # Most of the time would go on leaves that pruning is sure to remove.
    most = 6 * len(tree.nodes.leaves) + _SPARE_LEAVES
    can_cap = settings.search == "greedy" and tree.training.prune != "none" and not settings.max_leaf_nodes
    bundles = max(_FEWEST_BUNDLES, 2 * tree.training.folds)

    def refit(procedure: Procedure, number: int) -> FittedTree | None:
        random = np.random.default_rng([settings.seed, number])
        sample, seed = bootstrap_sample(rows, random, bundles), int(random.integers(1 << 31))
        try:
            if can_cap:
                capped = procedure.changed(max_leaf_nodes=most)(sample, seed)
                if 2 * len(capped.nodes.leaves) <= most:
                    return capped
            return procedure(sample, seed)
        except DataError:
            return None  # A rare class can fall below min_cell, for example.

    return filter(None, procedure.repeat(refit, resamples, rows, "Refitting: resample"))


def bootstrap_sample(rows: Rows, random: np.random.Generator, bundles: int) -> Rows:
    """As many people, or whole groups, drawn with replacement.

    A copy must not be the judge of a tree that its twin grew, so copies share a group, and so a fold. Where
    there are no groups, the people are first dealt into `bundles` of them.
    """
    if rows.group is not None:
        _, first, group = np.unique(rows.group, return_index=True, return_inverse=True)
        draws = np.bincount(random.integers(len(first), size=len(first)), minlength=len(first))
        return rows.take(np.repeat(np.arange(len(rows)), draws[np.argsort(np.argsort(first))][group]))
    if rows.frequency is None:
        bundled = replace(rows, group=random.permutation(len(rows)) % bundles)
        return bundled.take(np.sort(random.integers(len(rows), size=len(rows))))
    people = random.multinomial(rows.frequency, np.full(bundles, 1 / bundles))
    row, bundle = np.nonzero(people)
    draws = random.multinomial(rows.people, people[row, bundle] / rows.people)
    return replace(rows.take(row[draws > 0]), group=bundle[draws > 0], frequency=draws[draws > 0])


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """Of everything that a fit decides, for tables too small to spare a test."""

    size: int  # How many folds the rows are dealt into, in each repeat.
    repeats: int
    folds: list[tuple[Rows, Array]]  # The rows and a mask of those held out, so that folds share one table.
    trees: list[FittedTree]  # For each fold.

    @staticmethod
    def run(procedure: Procedure, rows: Rows, screen: Callable[[Rows], Rows]) -> "CrossValidation":
        """`screen` blanks the columns that some training rows show to be leaks."""
        units = rows.people if rows.group is None else len(np.unique(rows.group))
        if units < 2:
            raise DataError(f"There is only one {'row' if rows.group is None else 'group'}.")
        is_quick = rows.people <= _MOST_ROWS_TO_REPEAT and procedure.width <= _MOST_WIDTH_TO_REPEAT
        size, repeats = min(_FOLDS, units), 2 if is_quick and units > _FOLDS else 1
        seed, strata, folds = procedure.settings.seed, outcome_of(procedure.schema.target).learning.strata, []
        for own_seed in np.random.default_rng(seed).integers(1 << 31, size=repeats).tolist():
            dealing = partition(MemoryParts([rows]), [1.0] * size, own_seed, stratify=strata)
            [(dealt, fold)] = dealing.collect(tuple)
            folds += [(dealt, fold == held) for held in np.unique(fold)]

        def fit_fold(procedure: Procedure, number: int) -> FittedTree:
            dealt, is_held_out = folds[number]
            return procedure(screen(dealt.take(np.flatnonzero(~is_held_out))), seed)

        trees = procedure.repeat(fit_fold, len(folds), rows, "Validating: fit")
        return CrossValidation(size, repeats, folds, list(trees))

    def __str__(self) -> str:
        twice = ", repeated twice" if self.repeats == 2 else ""
        return f"{self.size}-fold cross-validation{twice}"

    @cached_property
    def unseen(self) -> list[tuple[FittedTree, Rows]]:
        """Each fold's tree, with the rows that it never saw."""
        held_out = [rows.take(np.flatnonzero(is_held_out)) for rows, is_held_out in self.folds]
        return list(zip(self.trees, held_out, strict=True))

    @cached_property
    def predictions(self) -> Predictions:
        return Predictions.of(*self.trees, repeats=self.repeats)

    @cached_property
    def placed(self) -> Routed:
        """Every fold's held-out rows in turn, with their indices into `predictions`."""
        indices, start = [], 0
        for tree, rows in self.unseen:
            indices.append(start + Routed.in_tree(tree, rows).index)
            start += len(tree.nodes.leaves)
        return Routed(
            np.concatenate(indices), Rows.join([replace(rows, features=[]) for _, rows in self.unseen])
        )

    def evaluate(self, final: FittedTree) -> Evaluation:
        """The folds' scores, with intervals that allow for how unlike the folds' trees the final one is."""
        scores = scoring_of(final).score(self.predictions, with_safe_weights(MemoryParts([self.placed])))
        if final.training.min_cell or not scores.training:  # The folds' own figures are never published.
            return Evaluation(scores)
        rows = MemoryParts([self.folds[0][0]])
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
