"""Settings resolved against one table: every default chosen, every share turned into a count."""

import math
from dataclasses import dataclass, replace

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, OptionError, flag
from cleartree._support.runtime import thread_count
from cleartree._support.text import listed
from cleartree.data.rows import Parts, Rows
from cleartree.learn.grow.rules import (
    UNLIMITED,
    GrowthRules,
    column_index,
    directions,
    feature_count,
)
from cleartree.learn.grow.weights import Scale, TrainingTotals
from cleartree.options.declaration import is_whole
from cleartree.options.fit import Settings
from cleartree.outcomes.protocol.learning import Learning
from cleartree.outcomes.registry import check_names, outcome_of
from cleartree.tree.schema import Schema

_MOST_LEAVES_BY_DEFAULT = 10_000
_CELLS_WORTH_THREADS = 8_000
_CELLS_OF_A_LARGE_TABLE = 1_000_000
# Exact runner-ups reopen several times more bins. Levels kept, by `brief`, on a small and a large table:
_RIVAL_DEPTHS = {False: (UNLIMITED, 12), True: (4, 0)}


@dataclass(frozen=True)
class Plan:
    schema: Schema
    settings: Settings  # With `smoothing` chosen.
    task: Learning
    rows: int  # Counting each as its frequency.
    scale: Scale
    rules: GrowthRules
    threads: int
    given_folds: Array | None  # Each row's fold, where the caller chose them.
    brief: bool  # Leave out what only a reader needs and takes time: deep runner-ups and the training MAE.

    @property
    def prune(self) -> str:
        return self.settings.prune


def make_plan(
    rows: Parts[Rows], schema: Schema, settings: Settings, *, folds: Array | None = None, brief: bool = False
) -> tuple[Plan, Parts[Rows]]:
    """Also gives the rows as the grower is to see them."""
    settings.check()
    check_names(settings)
    if settings.smoothing is None:
        settings = replace(settings, smoothing=settings.prune != "none")
    task = outcome_of(schema.target).learning(schema.target, settings)
    prepared = task.prepared(rows)
    totals = prepared.reduce(TrainingTotals.of, TrainingTotals.merge)
    _check_table(task, schema, totals.rows, rows.in_memory)
    # Weights that come from no column are an estimator's, and keep the meaning that scikit-learn gives them.
    sampling = schema.weight is not None or prepared is not rows
    scale = Scale.choose(totals, task.class_factors, sampling=sampling)
    if task.effective_share is not None:
        scale = replace(scale, copies=task.effective_share * totals.rows)
    counted = any(prepared.collect(_has_frequency))
    rules = _rules(task, schema, totals.rows, scale, counted=counted, brief=brief)
    small = totals.rows * len(schema.features) < _CELLS_WORTH_THREADS
    threads = 1 if small and settings.search == "greedy" else thread_count(settings.n_jobs)
    return Plan(schema, settings, task, totals.rows, scale, rules, threads, folds, brief), prepared


def least_leaf(task: Learning) -> int:
    """The fewest rows in a leaf, unless the table is large or the user says."""
    return task.least_leaf if task.settings.prune == "auto" else task.least_leaf_unpruned


def _has_frequency(rows: Rows) -> bool:
    return rows.frequency is not None


def _check_table(task: Learning, schema: Schema, rows: int, in_memory: bool) -> None:
    settings = task.settings
    if not rows:
        raise DataError("There are no rows to learn from.")
    if not schema.features:
        raise DataError("There is no column to learn from besides the target.")
    if rows < (settings.min_cell or 0):
        raise DataError(
            f"No tree can meet {flag('min_cell', settings.min_cell)}: there are fewer training rows."
        )
    if in_memory:
        return
    if settings.splitter == "random":
        option, instead = flag("splitter", "random"), "'best'"
    elif not task.criteria[task.criterion].streams:
        streaming = [repr(name) for name, each in task.criteria.items() if each.streams and not each.native]
        option, instead = flag("criterion", task.criterion), f"the criterion {listed(streaming, joiner='or')}"
    else:
        return
    raise OptionError(
        f"{option} needs all rows in memory at once, and this table is not. Use {instead}, or a larger "
        f"{flag('memory_limit')} on one machine."
    )


def _rules(
    task: Learning, schema: Schema, rows: int, scale: Scale, *, counted: bool, brief: bool
) -> GrowthRules:
    settings, columns, classes = task.settings, schema.features, sum(task.class_counts)

    def rows_of(limit: float) -> int:
        return min(int(limit) if is_whole(limit) else math.ceil(limit * rows), UNLIMITED)

    # Growing leaves that pruning is sure to remove would take most of a large table's time.
    by_default = max(least_leaf(task), 0 if settings.prune == "none" else rows // _MOST_LEAVES_BY_DEFAULT)
    min_leaf = by_default if settings.min_samples_leaf is None else rows_of(settings.min_samples_leaf)
    min_cell = min(int(settings.min_cell or 0), UNLIMITED)
    direction, first = directions(settings.monotonic_cst, schema), settings.first_split
    return GrowthRules(
        criterion=task.native_criterion,
        classes=classes,
        outputs=np.array(task.class_counts, np.int32),
        output_weights=np.array(task.target_weights, float),
        weighted=scale.weighted or counted,
        counted=counted,
        random_cuts=settings.splitter == "random",
        levels=np.array([len(c.levels) if c.kind == "categorical" else -1 for c in columns], np.int32),
        direction=direction * np.int8(task.direction()) if direction.any() else direction,
        max_depth=min(int(settings.max_depth or UNLIMITED), UNLIMITED),
        max_leaves=min(int(settings.max_leaf_nodes or 0), UNLIMITED),
        min_split=max(2, rows_of(settings.min_samples_split)),
        min_leaf=max(min_leaf, min_cell),
        min_cell=min_cell if classes else 0,
        max_features=feature_count(settings.max_features, len(columns)),
        first_column=-1 if first is None else column_index(schema, first, "first_split"),
        rival_depth=_RIVAL_DEPTHS[brief][rows * len(columns) > _CELLS_OF_A_LARGE_TABLE],
        min_weight_share=float(settings.min_weight_fraction_leaf),
        min_decrease=float(settings.min_impurity_decrease),
        guard=bool(settings.level_guard),
        seed=int(settings.seed) % 2**63,
        copies=float(scale.copies * task.overstated_noise),
    )
