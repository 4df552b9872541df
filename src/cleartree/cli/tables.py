"""The commands that put a saved tree to work on a table, and `score`, which needs no tree."""

from contextlib import nullcontext
from pathlib import Path, PurePath
from typing import Annotated, Any

from typer import Argument, Context, Option

import cleartree
from cleartree._support.errors import DataError, Notices, OptionError
from cleartree._support.text import counted, listed
from cleartree.cli import options as shared
from cleartree.cli.output import check_outputs, notify, print_result, progress
from cleartree.options import ReadOptions, parse_times


def predict_command(
    *,
    model: shared.ModelFile,
    data: shared.Data,
    output: Annotated[
        Path | None, shared.output("FILE", "Write CSV, Parquet or xlsx, by its suffix.")
    ] = None,
    keep: Annotated[
        list[str] | None, Option(metavar="COLUMNS", help="Copy these, such as an identifier, to the output.")
    ] = None,
    times: shared.Times = None,
    reasons: shared.Reasons = 0,
    reading: shared.Reading,
) -> None:
    """Write a prediction for each row of a table.

    Each line has the prediction, the class probabilities and the leaf, in the table's order.
    """
    check_outputs([output], [model, data])

    from cleartree.workflow.saved import write_predictions

    with progress() if output else nullcontext():
        notices = write_predictions(
            model, data, output, reading, keep or (), parse_times(times or [], "times"), reasons
        )
    notify(notices)


def explain_command(
    *,
    model: shared.ModelFile,
    data: shared.Data,
    row: Annotated[int, Option(metavar="N", help="The row to explain. The first data row is 1.")],
    reading: shared.Reading,
) -> None:
    """Follow one row down a tree, and find the smallest change that gives another answer."""
    from cleartree.data.later_tables import feature_batches, read_options
    from cleartree.explain.reasons import RowExplanation

    if row < 1:
        raise OptionError(f"There is no row {row}: the first data row is 1.")
    tree, notices, before, explanation = cleartree.load(model)._tree, Notices(), 0, None
    # The table is read to its end, because what was assumed in reading it is only known then.
    for batch, features in feature_batches(tree, data, read_options(reading), notices):
        if 0 <= (at := row - 1 - before) < batch.rows:
            explanation = RowExplanation(
                tree, [None if cells is None else cells[at : at + 1] for cells in features]
            )
        before += batch.rows
    if explanation is None:
        raise DataError(f"There is no row {row:,}: {data} has {counted(before, 'data row')}.")
    notify(notices)
    print(explanation)


def evaluate_command(
    *,
    context: Context,
    model: shared.ModelFile,
    data: shared.Data,
    report: shared.Report = None,
    json: shared.Json = False,
    loading: Annotated[dict[str, Any], shared.Flags(["by", *shared.LOADING])],
) -> None:
    """Say how a saved tree does on a table that has its target."""
    check_outputs([report], [model, data])

    from cleartree.workflow.saved import report_on_table

    with progress():
        if report:
            result = report_on_table(model, data, report, context.obj, **loading)
            evaluation, notices = result.evaluation, [*result.notices, f"The report is in {report}."]
        else:
            evaluation, notices = cleartree.load(model).evaluate(data, **loading), []
    assert evaluation is not None
    print_result(evaluation, as_json=json)
    notify(notices)


def profile_command(
    *,
    model: shared.ModelFile,
    data: shared.Data,
    output: Annotated[
        Path | None, shared.output("FILE", "Write CSV, Markdown or xlsx, by its suffix.")
    ] = None,
    json: shared.Json = False,
    loading: shared.Loading,
) -> None:
    """Set a tree's leaves side by side, with the means and shares of every column of a table."""
    check_outputs([output], [model, data])
    with progress():
        profile = cleartree.load(model).profile(data, **loading)
    if output:
        profile.save(output)
        notify([f"The profile is in {output}."])
    if json or not output:
        print_result(profile, as_json=json)


def drift_command(
    *, model: shared.ModelFile, data: shared.Data, json: shared.Json = False, loading: shared.Loading
) -> None:
    """Say whether a table's rows are like those that a saved tree was grown on. It needs no target."""
    with progress():
        drift = cleartree.load(model).drift(data, **loading)
    print_result(drift, as_json=json)


def compare_command(
    *,
    first: shared.ModelFile,
    second: Annotated[
        str, Argument(metavar="OTHER", help="Another model file, or a column of DATA that holds predictions.")
    ],
    data: shared.Data,
    json: shared.Json = False,
    loading: shared.Loading,
) -> None:
    """Set a tree beside another model on the same rows, and say which differences are more than noise."""
    from cleartree.model import compare_named

    short = PurePath(second).name
    names = (first.name, short) if first.name != short else (str(first), second)
    with progress():
        comparison = compare_named(first, second, data, names, **loading)
    print_result(comparison, as_json=json)


_USAGE = "Give DATA with --actual and --predicted or --risk, or else --tp, --fn, --fp and --tn"


def score_command(
    *,
    data: Annotated[
        str | None, Argument(metavar="[DATA]", help="A table of actual and predicted labels.")
    ] = None,
    actual: Annotated[str | None, Option(metavar="COLUMN", help="The true labels.")] = None,
    predicted: Annotated[str | None, Option(metavar="COLUMN", help="The classifier's labels.")] = None,
    risk: Annotated[
        str | None, Option(metavar="COLUMN", help="Its probability of the positive class, from 0 to 1.")
    ] = None,
    weight: Annotated[str | None, Option(metavar="COLUMN", help="Sampling weights.")] = None,
    frequency: Annotated[
        str | None, Option(metavar="COLUMN", help="How many people each row stands for.")
    ] = None,
    positive: Annotated[
        list[str] | None, Option(metavar="LABEL", help="The class of interest. Several labels merge.")
    ] = None,
    tp: Annotated[int | None, Option(metavar="N", help="True positives: cases found.")] = None,
    fn: Annotated[int | None, Option(metavar="N", help="False negatives: cases missed.")] = None,
    fp: Annotated[int | None, Option(metavar="N", help="False positives: false alarms.")] = None,
    tn: Annotated[int | None, Option(metavar="N", help="True negatives: others rightly cleared.")] = None,
    json: shared.Json = False,
    reading: shared.Reading,
) -> None:
    """Score any classifier, from its labels, its risks or four counts."""
    from cleartree.validation.labels import score_table

    counts = {"tp": tp, "fn": fn, "fp": fp, "tn": tn}
    columns = {
        "actual": actual,
        "predicted": predicted,
        "risk": risk,
        "weight": weight,
        "frequency": frequency,
    }
    by_counts, notices = any(count is not None for count in counts.values()), Notices()
    if by_counts and (data or positive or any(columns.values())):
        raise OptionError(f"{_USAGE}, but not both.")
    needed: dict[str, object] = {f"--{name}": count for name, count in counts.items()}
    needed = needed if by_counts else {"DATA": data, "--actual": actual, "--predicted": predicted or risk}
    if missing := [name for name, value in needed.items() if value is None]:
        raise OptionError(f"{_USAGE}. Missing: {listed(missing)}.")
    if by_counts:
        matrix = cleartree.ConfusionMatrix.from_counts(**{name: count or 0 for name, count in counts.items()})
        print_result(matrix, as_json=json)
    else:
        print_result(score_table(str(data), columns, positive, ReadOptions(**reading), notices), as_json=json)
        notify(notices)
