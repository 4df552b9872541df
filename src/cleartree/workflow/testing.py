"""The second half of `fit`: from a learned tree to its scores and its result."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import PurePath

import numpy as np

from cleartree._support.errors import DataError, flag
from cleartree._support.runtime import announce
from cleartree.data.encoding import CellProblems, Subgrouping
from cleartree.data.notices import Notices
from cleartree.data.rows import MemoryParts, Parts, Rows, gathered
from cleartree.explain.drift import Drift
from cleartree.explain.permutation import permutation_importance
from cleartree.learn.learner import Learned
from cleartree.model import Model
from cleartree.outcomes.registry import outcome_of
from cleartree.tree.column import UNSEEN, Column
from cleartree.tree.fitted import FittedTree
from cleartree.validation import Evaluation, with_test_rows, with_training_rows
from cleartree.validation.assessment import assess
from cleartree.validation.cross_validation import CrossValidation, Scheme
from cleartree.validation.drift import Shift
from cleartree.validation.fit_record import RANDOM_HOLDOUT
from cleartree.validation.on_table import loaded_for_scoring, only_rows
from cleartree.validation.refitting import Learner, Procedure
from cleartree.validation.subgroups import with_subgroups
from cleartree.workflow.flattery import note_copies, note_dates, note_shared_groups
from cleartree.workflow.methods import methods_text
from cleartree.workflow.ready import Job
from cleartree.workflow.request import storage_options
from cleartree.workflow.result import FitResult
from cleartree.workflow.retained import Retained


@dataclass(frozen=True, eq=False)
class _Trial:
    """A tree after whatever test the job has for it."""

    tree: FittedTree
    rows: Mapping[str, int | None]
    evaluation: Evaluation | None = None
    how: str = ""
    test: Parts[Rows] | None = None
    folds: CrossValidation | None = None
    drift: Drift | None = None


def finish(job: Job, learned: Learned, learner: Learner) -> FitResult:
    """`learner` is what made the tree, which cross-validation and `stability` run again."""
    notices, procedure = Notices(job.settings.min_cell), Procedure(learner, job.schema, job.settings)
    notices.extend([*job.notices, *learned.notices])
    tree = with_training_rows(learned.tree, job.training)
    if job.cross_validates:
        trial = _cross_validated(job, tree, procedure, notices)
    elif job.test is not None:
        trial = _held_out(job, tree, job.test, notices)
    elif job.options.validation.test_data is not None:
        trial = _tested_on_table(job, tree, notices)
    else:
        trial = _untested(job, tree)
    if job.by and trial.evaluation is None:
        notices.add(f"There are no test rows, so {flag('by')} has no scores to give.")
    min_cell = trial.tree.training.min_cell
    rows = {name: None if count and count < min_cell else count for name, count in trial.rows.items()}
    origin = PurePath(job.origin).name if min_cell else job.origin
    return FitResult(
        Model(trial.tree),
        trial.evaluation,
        list(notices),
        rows,
        dict(job.columns),
        origin,
        job.command,
        validation="cv" if trial.folds else "holdout" if trial.evaluation else None,
        _how=trial.how,
        _drift=trial.drift,
        _test_positions=job.test_positions,
        _methods=methods_text(
            job, trial.tree, rows, trial.evaluation, trial.folds.scheme if trial.folds else None
        ),
        _retained=Retained.of(procedure, job.training, trial.test, trial.folds),
    )


def tested(
    tree: FittedTree, test: Parts[Rows], seed: int, by: Sequence[Subgrouping] = (), *, may_drift: bool = True
) -> tuple[FittedTree, Evaluation]:
    """The tree with its test counts, errors and importances, and its scores."""
    announce("Testing the tree")
    training = replace(tree.training, permutation_importance=permutation_importance(tree, test, seed))
    nodes = outcome_of(tree.schema.target).evidence(tree).with_unseen_errors([(tree, test)])
    # Scored as it was, since its earlier test counts show whether these are the rows that it was fitted on.
    evaluation = assess(tree, test, by, may_drift=may_drift)
    return with_test_rows(replace(tree, nodes=nodes, training=training), test), evaluation


def _untested(job: Job, tree: FittedTree) -> _Trial:
    nodes = outcome_of(tree.schema.target).evidence(tree).with_training_errors(job.training)
    return _Trial(replace(tree, nodes=nodes), job.rows)


def _held_out(job: Job, tree: FittedTree, test: Parts[Rows], notices: Notices) -> _Trial:
    _note_surprises(tree, test, notices)
    note_copies(job.training, test, notices)
    if job.latest is None:
        note_dates(tree, notices)
    else:
        note_shared_groups(tree, job.training, test, notices)
    tree, evaluation = tested(tree, test, job.settings.seed, job.by, may_drift=job.latest is not None)
    how = RANDOM_HOLDOUT if job.latest is None else f"the latest rows by {job.latest!r}"
    drift = None if job.latest is None else Drift(Shift.of(tree, test))
    return _Trial(tree, job.rows, evaluation, how, test, drift=drift)


def _tested_on_table(job: Job, tree: FittedTree, notices: Notices) -> _Trial:
    options, reading = job.options.validation, storage_options(job.options) | asdict(job.options.reading)
    with loaded_for_scoring(
        [tree], options.test_data, by=options.by, codebook=job.codebook, every_feature=True, **reading
    ) as held:
        notices.extend(f"In the test table: {notice}" for notice in held.notices)
        test = held.result.map(only_rows)
        note_copies(job.training, test, notices, separate=True)
        note_shared_groups(tree, job.training, test, notices)
        tree, evaluation = tested(tree, test, job.settings.seed, held.by)
        drift = Drift(Shift.of(tree, test))
    skipped = job.rows["skipped"]
    skipped = None if skipped is None or 0 < held.skipped < notices.min_cell else skipped + held.skipped
    rows = {**job.rows, "test": held.rows, "skipped": skipped}
    return _Trial(tree, rows, evaluation, "a separate table", test, drift=drift)


def _cross_validated(job: Job, tree: FittedTree, procedure: Procedure, notices: Notices) -> _Trial:
    rows = gathered(job.training)
    try:
        folds = CrossValidation.run(procedure, rows, job.screen)
    except DataError as error:
        notices.add(f"The tree is not evaluated, because cross-validation cannot be run. {error}")
        return _untested(job, tree)
    third = Scheme(3, 1, job.settings.seed).deal(rows, job.schema)[0]  # A tenth holds too few to tell.
    note_copies(MemoryParts([third.training]), MemoryParts([third.held_out]), notices)
    note_dates(tree, notices)

    placed = MemoryParts([folds.placed])
    evaluation = with_subgroups(folds.evaluate(tree), tree, folds.predictions, placed, job.by)
    unseen = [(grown, MemoryParts([held])) for grown, held in folds.unseen]
    nodes = outcome_of(tree.schema.target).evidence(tree).with_unseen_errors(unseen, folds.scheme.repeats)
    record = replace(tree.training, permutation_importance=_importance_in_folds(tree, unseen))
    tree = replace(tree, nodes=nodes, training=record)
    return _Trial(tree, job.rows, evaluation, str(folds.scheme), folds=folds)


def _importance_in_folds(
    tree: FittedTree, unseen: Sequence[tuple[FittedTree, Parts[Rows]]]
) -> tuple[float, ...]:
    """The mean over the folds' trees, for the columns that this tree uses."""
    found = [permutation_importance(grown, rows, tree.training.seed) for grown, rows in unseen]
    if not any(found):
        return ()
    means = np.mean([rises for rises in found if rises], axis=0).tolist()
    return tuple(mean if at in tree.used_features else 0.0 for at, mean in enumerate(means))


def _note_surprises(tree: FittedTree, test: Parts[Rows], notices: Notices) -> None:
    """Count the test cells, in columns that the tree uses, of a kind that training never saw."""
    used = {index: tree.schema.features[index] for index in tree.used_features}
    tally = test.reduce(partial(_count_surprises, columns=used), CellProblems.merge)
    replace(tally, min_cell=tree.training.min_cell).report_features(used.values(), notices)


def _count_surprises(rows: Rows, columns: Mapping[int, Column]) -> CellProblems:
    tally = CellProblems(False)
    for index, column in columns.items():
        if (values := rows.features[index]) is not None:
            tally.strays[column.name] = int((values == UNSEEN).sum()) if column.has_levels else 0
            if not column.had_missing:
                tally.count_missing(column.name, values)
    return tally
