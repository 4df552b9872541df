"""`fit`, and its first half: from a table to training rows and sealed test rows."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from cleartree._support.errors import OptionError, flag
from cleartree._support.runtime import announce, columns_on_threads, thread_count
from cleartree.data.encoding import Subgrouping
from cleartree.data.infer.levels import Entry
from cleartree.data.infer.plan import TablePlan, plan_table
from cleartree.data.infer.roles import Roles, as_texts
from cleartree.data.notices import Notices
from cleartree.data.raw import TableInfo
from cleartree.data.rows import TIME, MemoryParts, gathered
from cleartree.learn.learner import learn
from cleartree.options.fit import OPTIONS, FitOptions, takes_fit_options
from cleartree.outcomes.registry import read_target
from cleartree.validation.on_table import load_given
from cleartree.validation.refitting import Learner
from cleartree.workflow.coding import code_rows
from cleartree.workflow.holding_out import TEST, TRAIN, time_reader
from cleartree.workflow.prepare import prepare
from cleartree.workflow.ready import Job
from cleartree.workflow.request import check_test_data, checked_options, settings_for, storage_options
from cleartree.workflow.result import FitResult
from cleartree.workflow.screening import UNMERGED
from cleartree.workflow.testing import finish


@takes_fit_options
def fit(data: Any, target: str | int | Sequence[str], **options: Any) -> FitResult:
    """Grow one tree that predicts the column `target`, and say how it does on rows that it never saw.

    Parameters
    ----------
    data : path or table
        A file, a folder or a glob, or a pandas, Polars, PyArrow or Dask table.
    target : str, or list of str
        The column to predict. A list gives one tree for several targets, all classes or all amounts.
    {options}

    Returns
    -------
    FitResult
        It has `.model`, `.evaluation` and `.notices`. Print it to read all three.

    Examples
    --------
    >>> result = cleartree.fit("examples/breast_cancer.csv", "diagnosis", max_leaf_nodes=4)
    >>> result.model.n_leaves <= 4 and result.evaluation.accuracy > 0.85
    True
    """
    learner = _learner(options.get("recipe"))
    with begin(data, target, options) as job:
        announce("Growing the tree")
        return finish(job, learner(job.training, job.schema, job.settings), learner)


def _learner(recipe: object) -> Learner:
    if recipe is None:
        return learn
    from cleartree.recipe.replay import learner_of

    return learner_of(recipe)


@contextmanager
def begin(data: Any, target: Any, options: Mapping[str, Any]) -> Iterator[Job]:
    """Rows that are in memory stay usable after the block."""
    names = as_texts(target) if np.ndim(target) == 0 or isinstance(target, list | tuple) else []
    if not names or (np.ndim(target) and not all(isinstance(name, str) for name in target)):
        raise OptionError(
            f"{flag('target')} must be the name of a column. For arrays X and y, use DecisionTreeClassifier."
        )
    given = {"target": target, **options}
    request = checked_options(given)
    needed, notices = partial(_needed_columns, request), Notices(request.settings.min_cell)
    with (
        columns_on_threads(thread_count(request.settings.n_jobs)),
        load_given(data, request.reading, needed, storage_options(request)) as (info, parts, where),
    ):
        notices.of_reading(info.origin, [*info.notices, *where])
        plan = plan_table(info, parts, request, read_target, notices)
        assert plan.target is not None
        roles, codebook = plan.roles, plan.inference.codebook
        settings = settings_for(request, roles, plan.target)
        check_test_data(request, plan.target)
        _note_counts_as_weights(plan, notices)
        by = [
            Subgrouping.of(name, parts, roles.markers(name), codebook.get(name, Entry())) for name in roles.by
        ]
        # Each form of the rows is let go as soon as the next exists.
        encoder, coded = code_rows(plan, parts, time_reader(plan) | {each.key: each for each in by})
        del parts
        prepared = prepare(plan, encoder, coded, request, notices)
        split, keys = prepared.split, [each.key for each in by]
        training = prepared.pile(TRAIN, [UNMERGED, *keys] if split.cross_validates else [TIME])
        job = Job(
            options=request,
            settings=settings,
            schema=prepared.schema,
            training=MemoryParts([gathered(training)]) if split.cross_validates else training,
            test=prepared.pile(TEST, keys) if split.test else None,
            cross_validates=split.cross_validates,
            screen=prepared.screen,
            by=by,
            codebook=codebook,
            latest=roles.latest,
            test_positions=split.test_positions(),
            rows={"train": split.train, "test": split.test, "skipped": prepared.skipped},
            columns=_kinds_of_columns(plan, prepared.leaks),
            left_out=plan.left_out | dict.fromkeys(prepared.leaks, "leaks"),
            origin=info.origin,
            notices=list(notices),
            command=_call_that_repeats(data, given),
        )
        del coded, prepared, split, training
        yield job


def _needed_columns(request: FitOptions, info: TableInfo) -> list[str]:
    return Roles(request, info).needed


def _kinds_of_columns(plan: TablePlan, leaks: Sequence[str]) -> dict[str, str]:
    kinds = {column.name: column.kind for column in plan.features if column.name not in leaks}
    special = {*plan.roles.targets, *plan.roles.special.values()}
    return {
        name: kinds.get(name, "ignored") for name in plan.info.names if name in kinds or name not in special
    }


def _note_counts_as_weights(plan: TablePlan, notices: Notices) -> None:
    if plan.weight is not None and plan.frequency is None:
        numbers = plan.profile.columns[plan.weight.name].numbers
        if numbers.whole and numbers.high > max(1, numbers.low):
            notices.add(
                f"The whole numbers in {plan.weight.name!r} were taken as sampling weights. If each row "
                f"stands for that many people, give the column as {flag('frequency')} instead."
            )


def _call_that_repeats(data: Any, options: Mapping[str, Any]) -> str:
    """Tables are named and not spelled out, so that a report holds no rows."""

    def spell(name: str, value: Any) -> str:
        if isinstance(value, os.PathLike):
            return repr(os.fspath(value))
        if name in ("data", "test_data", "codebook") and not isinstance(value, str):
            return name
        return repr(value.tolist() if hasattr(value, "tolist") else value)

    chosen = {"seed": options.get("random_state") or 0} | {k: v for k, v in options.items() if v is not None}
    given = [
        f"{name}={text}"
        for name in OPTIONS
        if name in chosen and name != "scheduler"
        if (text := spell(name, chosen[name])) != spell(name, OPTIONS[name].default) or name == "seed"
    ]
    return f"cleartree.fit({', '.join([spell('data', data), *given])})"
