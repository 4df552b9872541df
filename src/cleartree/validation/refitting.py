"""The way that a tree was learned, as something that can be run again on other rows."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeVar

import numpy as np

from cleartree._support.errors import DataError
from cleartree._support.runtime import announce, listening, ordered_map, thread_count
from cleartree.data.rows import MemoryParts, Parts, Rows
from cleartree.learn.learner import Learned
from cleartree.learn.search import DEFAULT_SECONDS
from cleartree.options import Settings
from cleartree.tree.fitted import FittedTree
from cleartree.tree.schema import Schema

T = TypeVar("T")
_FEWEST_BUNDLES = 20
_SPARE_LEAVES = 40
# A smaller fit is nearly all Python, which threads only slow. A larger one has threads of its own, and in a
# pool it would not hear Ctrl-C in time.
_CELLS_SIDE_BY_SIDE = range(8_000, 200_000)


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
        if (
            self.settings.always_searches or self.settings.time_limit
        ):  # The runs share the time that one search was given.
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
