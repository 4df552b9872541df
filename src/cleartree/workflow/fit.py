"""`fit`, from top to bottom: prepare the table, learn the tree, and validate it."""

import os
from collections.abc import Container, Iterator, Mapping, Sequence, Sized
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path, PurePath

import numpy as np

from cleartree._support.addresses import is_address, without_password
from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, Notices, OptionError, flag
from cleartree._support.runtime import announce, columns_on_threads, parse_bytes, thread_count
from cleartree.data.encoding import Subgrouping
from cleartree.data.infer.plan import TablePlan, plan_table
from cleartree.data.infer.roles import Entry, Roles, as_texts
from cleartree.data.later_tables import note_surprises
from cleartree.data.raw import Batch, TableInfo
from cleartree.data.read.source import is_database, open_table, table_files
from cleartree.data.rows import AS_GIVEN, POSITION, TIME, MemoryParts, Parts, Rows, gathered
from cleartree.data.storage.loading import load_table
from cleartree.explain.drift import Drift
from cleartree.learn.learner import Learned, learn
from cleartree.model import Model, Storage
from cleartree.options import OPTIONS, FitOptions, ReadOptions, Settings, takes_fit_options
from cleartree.outcomes.prediction_intervals import with_training_errors, with_unseen_errors
from cleartree.outcomes.registry import check_names, outcome_of, read_target
from cleartree.tree.column import Column
from cleartree.tree.schema import Schema, Target
from cleartree.validation.drift import Shift
from cleartree.validation.evaluation import Evaluation
from cleartree.validation.on_table import loaded_for_scoring
from cleartree.validation.refitting import CrossValidation, Learner, Procedure
from cleartree.validation.scoring import (
    assess,
    permutation_importance,
    scoring_of,
    with_scores,
    with_test_rows,
    with_training_rows,
)
from cleartree.validation.subgroups import with_subgroups
from cleartree.validation.verdict import moves_text
from cleartree.workflow.encoding import UNMERGED, count_usable, recoded, training_schema, without_leaks
from cleartree.workflow.groups import encode_in_groups, without_training_rows
from cleartree.workflow.holdout import TEST, TRAIN, hold_out, note_shared_groups, time_reader, with_doubts
from cleartree.workflow.result import FitResult, Protocol, Retained


@takes_fit_options
def fit(data: object, target: str | int | Sequence[str] | None = None, **options: object) -> FitResult:
    """Grow one tree that predicts the column `target`, and say how it does on rows that it never saw.

    Parameters
    ----------
    data : path or table
        A file, a folder or a glob; a SQLite or DuckDB file or a PostgreSQL address, with `query`; a pandas,
        Polars or Dask frame; or anything that offers Arrow's stream interface.
    target : str, or list of str
        The column to predict. A list gives one tree for several targets, all classes or all amounts.
        It may be left out only if a `recipe` names it.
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
    if options.get("recipe") is not None:
        return _replay(data, {"target": target, **options})
    with prepare(data, target, options) as table:
        announce("Growing the tree")
        return validate(table, learn(table.training, table.schema, table.settings), learn)


def _replay(data: object, given: Mapping[str, object]) -> FitResult:
    from cleartree.recipe import actions, read_recipe, with_options
    from cleartree.recipe.training import TrainingSet

    recipe = read_recipe(given["recipe"])
    with (
        with_options(recipe.options, data, given) as options,
        prepare(data, options.pop("target", None), options, by_position=recipe.by_position) as table,
    ):
        announce("Growing the tree")
        stage = actions.replayed(recipe, TrainingSet(table.training, table.schema, table.settings))
        learned = actions.learned_at(stage, actions.table_mark(table.plan), recipe.tested)
        return validate(table, learned, partial(actions.learn_by, recipe))


# Before the tree: from a table to training rows and sealed test rows.


@dataclass(frozen=True, eq=False, kw_only=True)
class Prepared:
    """A table that is ready to learn from."""

    options: FitOptions
    settings: Settings  # With columns under the table's own names.
    plan: TablePlan
    schema: Schema
    training: Parts[Rows]
    test: Parts[Rows] | None  # Only `validate` may look at these. None with a separate test table, too.
    cross_validates: bool
    telling_gaps: Container[int]
    by: Sequence[Subgrouping]
    test_positions: Array
    rows: Mapping[str, int | None]  # train, test and skipped. None where min_cell hides it.
    notices: Sequence[str]
    arguments: str  # As Python, for a call that prepares the same table.

    @property
    def columns(self) -> dict[str, str]:
        """Each column's kind, or "ignored"."""
        kinds, roles = {column.name: column.kind for column in self.schema.features}, self.plan.roles
        special = {*roles.targets, *roles.special.values()} - kinds.keys()
        return {name: kinds.get(name, "ignored") for name in self.plan.info.names if name not in special}

    @property
    def protocol(self) -> Protocol:
        leaks = {each.name for each in self.plan.features} - {each.name for each in self.schema.features}
        left_out = self.plan.left_out | dict.fromkeys(leaks, "leaks")
        has_test_table = self.options.validation.test_data is not None
        return Protocol(self.settings, left_out, self.plan.roles.latest, has_test_table)


@contextmanager
def prepare(
    data: object, target: object, given: Mapping[str, object], *, by_position: bool = False
) -> Iterator[Prepared]:
    """Read, type, encode and divide the table. Rows that are in memory stay usable after the block."""
    if target is None:
        raise OptionError(f"Name the column to predict in {flag('target')}.")
    if isinstance(target, list | tuple):
        is_named = bool(target) and all(isinstance(name, str) for name in target)
    else:
        is_named = (isinstance(target, str) or not isinstance(target, Sized)) and bool(as_texts(target))
    if not is_named:
        raise OptionError(
            f"{flag('target')} must be the name of a column. For arrays X and y, use DecisionTreeClassifier."
        )
    given = {"target": target, **given}
    if by_position and given.get("search") in (None, "auto"):  # As it was when such recipes were made.
        given["search"] = "greedy"
    options = checked_options(given)
    notices = Notices(options.settings.min_cell)

    def needed(info: TableInfo) -> list[str]:
        return Roles(options, info).needed

    reading = _reading(data, options) if is_database(options.validation.test_data) else options.reading
    with (
        columns_on_threads(thread_count(options.settings.n_jobs)),
        load_table(data, reading, names=needed, **storage_options(options)) as (info, parts),
    ):
        notices.of_reading(info.notices)
        plan = plan_table(info, parts, options, read_target, notices)
        assert plan.target is not None
        settings = _settings_for(options, plan.roles, plan.target)
        _check_test_data(options, plan.target)
        _note_counts_as_weights(plan, notices)
        by = [_subgrouping(name, plan, parts, notices.min_cell) for name in plan.roles.by]
        # Each form of the rows is let go as soon as the next exists.
        carried = {each.key: each for each in by}
        coded = encode_in_groups(plan, parts, {**time_reader(plan), **carried}, notices)
        del parts
        announce("Setting test rows aside and checking for leaks")
        people, skipped = count_usable(coded, notices)
        plan, rows = coded.plan, coded.rows
        if by_position:
            rows = rows.map(lambda part: part.carrying(AS_GIVEN, part.carried[POSITION]))
        holdout = hold_out(rows, people, plan, options, notices)
        schema, recodings, telling_gaps = training_schema(coded, holdout, options, notices)
        in_training = [UNMERGED, *carried] if holdout.cross_validates else [TIME]
        training = recoded(holdout, TRAIN, recodings, in_training)
        table = Prepared(
            options=options,
            settings=settings,
            plan=plan,
            schema=schema,
            training=MemoryParts([gathered(training)]) if holdout.cross_validates else training,
            test=recoded(holdout, TEST, recodings, carried) if holdout.test else None,
            cross_validates=holdout.cross_validates,
            telling_gaps=telling_gaps,
            by=by,
            test_positions=info.position_among_totals(holdout.test_positions()),
            rows={"train": holdout.train, "test": holdout.test, "skipped": skipped},
            notices=list(notices),
            arguments=_as_python(data, given),
        )
        del coded, rows, holdout, training
        yield table


def checked_options(given: Mapping[str, object]) -> FitOptions:
    options = FitOptions.of(given)
    check_names(options.settings)
    if options.settings.memory_limit is not None:
        parse_bytes(options.settings.memory_limit)
    if isinstance(test_data := options.validation.test_data, str | os.PathLike) and not is_address(test_data):
        table_files(os.fspath(test_data))  # A misspelt name should not cost a whole fit.
    return options


def _reading(data: object, options: FitOptions) -> ReadOptions:
    """Of a training table and a test table, `query` is for each that is a database."""
    return options.reading if is_database(data) else replace(options.reading, query=None)


def storage_options(options: FitOptions) -> Storage:
    settings = options.settings
    return {"memory_limit": settings.memory_limit, "n_jobs": settings.n_jobs, "scheduler": settings.scheduler}


def _settings_for(options: FitOptions, roles: Roles, target: Target) -> Settings:
    """With columns under their own names, however the user spelled them, and fit to travel to workers."""
    settings = replace(
        options.settings,
        first_split=roles.first_split,
        monotonic_cst=roles.monotonic,
        costs=options.settings.costs and roles.costs,
        scheduler=None,
    )
    outcome_of(target).learning(target, settings)  # Refuses what does not suit the outcome.
    return settings


def _subgrouping(name: str, plan: TablePlan, parts: Parts[Batch], min_cell: int) -> Subgrouping:
    typed = [*plan.features, *(part.column for part in (plan.target.read if plan.target else ()))]
    column = next((each for each in typed if each.name == name), Column(name))
    column = replace(column, missing_markers=tuple(plan.roles.markers(name)))
    return Subgrouping.of(column, parts, plan.inference.codebook.get(name, Entry()), min_cell, plan.frequency)


def _check_test_data(options: FitOptions, target: Target) -> None:
    """A test file with no target should not cost a whole fit. A pipe is read, and a query run, once."""
    test_data = options.validation.test_data
    if isinstance(test_data, str | os.PathLike) and not is_database(test_data) and Path(test_data).is_file():
        with open_table(test_data, _reading(test_data, options)) as source:
            info = source.info
        for part in target.read if info.had_header else ():
            info.known.require(part.column.name, "test rows need the target")


def _note_counts_as_weights(plan: TablePlan, notices: Notices) -> None:
    if plan.weight is not None and plan.frequency is None:
        numbers = plan.profile.columns[plan.weight.name].numbers
        if numbers.whole and numbers.high > max(1, numbers.low):
            notices.add(
                f"The whole numbers in {plan.weight.name!r} were taken as sampling weights. If each row "
                f"stands for that many people, give the column as {flag('frequency')} instead."
            )


def _as_python(data: object, options: Mapping[str, object]) -> str:
    """Tables are named and not spelled out, so that a report holds no rows."""

    def spell(name: str, value: object) -> str:
        if isinstance(value, str | os.PathLike):
            return repr(without_password(str(os.fspath(value))))
        if name in ("data", "test_data", "codebook"):
            return name
        return repr(value.tolist() if hasattr(value, "tolist") else value)

    chosen = {"seed": options.get("random_state") or 0} | {k: v for k, v in options.items() if v is not None}
    given = [
        f"{name}={text}"
        for name in OPTIONS
        if name in chosen and name != "scheduler"
        if (text := spell(name, chosen[name])) != spell(name, OPTIONS[name].default) or name == "seed"
    ]
    return ", ".join([spell("data", data), *given])


# After the tree: its scores on rows that it never saw, and the result.


def validate(table: Prepared, learned: Learned, learner: Learner) -> FitResult:
    """`learner` is what made the tree, which cross-validation and `stability` run again."""
    notices, procedure = Notices(table.settings.min_cell), Procedure(learner, table.schema, table.settings)
    notices.extend([*table.notices, *learned.notices])
    min_cell, origin = learned.tree.training.min_cell, table.plan.info.origin
    result = FitResult(
        Model(with_training_rows(learned.tree, table.training)),
        evaluation=None,
        notices=[],
        rows=dict(table.rows),
        columns=table.columns,
        _origin=PurePath(origin).name if min_cell else origin,
        _command=f"import cleartree\n\nresult = cleartree.fit({table.arguments})",
        _test_positions=table.test_positions,
        _protocol=table.protocol,
    )
    test, folds, latest = table.test, None, table.plan.roles.latest
    has_test_table = table.options.validation.test_data is not None
    if table.cross_validates:
        folds = _cross_validate(result, table, procedure, notices)
    elif has_test_table:
        test = _test_on_table(result, table, notices)
    elif test is not None:
        tree = result._tree
        test = scoring_of(tree).adjusted(test, table.training if latest is None else None)
        note_surprises(tree, test, notices)
        evaluation = score_on(result, test, table.by, may_drift=latest is not None)
        if latest is not None:
            result._how = f"the latest rows by {latest!r}"
            result.evaluation = evaluation._with(
                doubts=note_shared_groups(tree, table.training, test, notices)
            )

    if result.evaluation is None:
        result.model = Model(replace(result._tree, nodes=with_training_errors(result._tree, table.training)))
        if table.by:
            notices.add(f"There are no test rows, so {flag('by')} has no scores to give.")
    else:
        result.validation = "cv" if folds else "holdout"
        at_random = latest is None and not has_test_table
        result.evaluation = with_doubts(
            result.evaluation, result._tree, table.training, procedure, table.telling_gaps, at_random
        )
    result.notices = list(notices)
    result.rows = {name: None if count and count < min_cell else count for name, count in result.rows.items()}
    is_held = table.training.in_memory and (test is None or test.in_memory)
    result._retained = Retained(procedure, table.training, test, folds) if is_held else Retained(procedure)
    return result


def _test_on_table(result: FitResult, table: Prepared, notices: Notices) -> Parts[Rows]:
    """It gives the rows that were scored."""
    tree, options, codebook = result._tree, table.options.validation, table.plan.inference.codebook
    loading = {**asdict(_reading(options.test_data, table.options)), **storage_options(table.options)}
    with loaded_for_scoring(
        [tree], options.test_data, by=options.by, codebook=codebook, every_feature=True, **loading
    ) as held:
        notices.extend(f"In the test table: {notice}" for notice in held.notices)
        test, copies = without_training_rows(held.parts, table.training, tree.schema.features)
        if is_all_copies := copies == held.rows:
            test, copies = held.parts, 0
        elif copies:
            notices.add(
                f"The test table overlaps the training rows, so {notices.rows(copies)} of it went unscored."
            )
        doubts = note_shared_groups(tree, table.training, test, notices)
        evaluation = score_on(result, test, held.by, were_trained_on=is_all_copies)
    result.evaluation, result._how = evaluation._with(doubts=doubts), "a separate table"
    skipped = table.rows["skipped"]
    is_hidden = any(0 < count < notices.min_cell for count in (held.skipped, copies))
    skipped = None if skipped is None or is_hidden else skipped + held.skipped
    result.rows |= {"test": held.rows - copies, "skipped": skipped}
    return test


def score_on(
    result: FitResult,
    test: Parts[Rows],
    by: Sequence[Subgrouping],
    *,
    may_drift: bool = True,
    were_trained_on: bool = False,
) -> Evaluation:
    """Give a result its scores and drift, and its tree the test counts, errors and importances."""
    announce("Testing the tree")
    tree = result._tree
    test = scoring_of(tree).adjusted(test)
    importance = permutation_importance(tree, test, tree.training.seed)
    training = replace(tree.training, permutation_importance=importance)
    nodes = with_unseen_errors(tree, [(tree, test)])
    # Scored as it was, since its earlier test counts show whether these are the rows that it was fitted on.
    result.evaluation = assess(tree, test, by, may_drift=may_drift)
    if were_trained_on:
        scores = replace(result.evaluation._scores, on_training_rows=True)
        result.evaluation = Evaluation(scores, result.evaluation.by)
    tested = with_test_rows(replace(tree, nodes=nodes, training=training), test)
    result.model = Model(
        with_scores(tested, result.evaluation._scores, held_out=len(result._test_positions) > 0)
    )
    if may_drift:
        result._drift = Drift(Shift.of(result._tree, test), moves_text(result.evaluation._scores))
    return result.evaluation


def _cross_validate(
    result: FitResult, table: Prepared, procedure: Procedure, notices: Notices
) -> CrossValidation | None:
    tree, schema, rows = result._tree, table.schema, gathered(table.training)
    screen = partial(without_leaks, schema, table.plan.roles.pinned)
    try:
        [rows] = scoring_of(tree).adjusted(MemoryParts([rows])).collect(replace)
        folds = CrossValidation.run(procedure, rows, screen)
    except DataError as error:
        notices.add(f"The tree is not evaluated, because cross-validation cannot be run. {error}")
        return None

    result.evaluation = folds.evaluate(tree)
    if table.by:
        placed = MemoryParts([folds.placed])
        result.evaluation = with_subgroups(result.evaluation, tree, folds.predictions, placed, table.by)
    unseen = [(grown, MemoryParts([held])) for grown, held in folds.unseen]
    nodes = with_unseen_errors(tree, unseen, folds.repeats)
    # A column's importance is its mean over the folds' trees, if this tree uses it.
    found = [rises for each in unseen if (rises := permutation_importance(*each, tree.training.seed))]
    means = np.mean(found, axis=0).tolist() if found else []
    importance = tuple(mean if at in tree.used_features else 0.0 for at, mean in enumerate(means))
    tree = replace(tree, nodes=nodes, training=replace(tree.training, permutation_importance=importance))
    result._how = str(folds)
    result.model = Model(with_scores(tree, result.evaluation._scores, folds=result._how))
    return folds
