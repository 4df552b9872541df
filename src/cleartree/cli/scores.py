"""The commands that score a table: `evaluate`, `profile`, `drift`, `compare` and `score`."""

import shlex
from pathlib import Path, PurePath
from typing import Annotated, Any

from typer import Argument, Context, Option

from cleartree._support.errors import OptionError
from cleartree._support.text import listed
from cleartree.cli import options as shared
from cleartree.cli.output import check_outputs, notify, print_result, progress


def evaluate_command(
    *,
    context: Context,
    model: shared.ModelFile,
    data: shared.Data,
    report: shared.Report = None,
    json: shared.Json = False,
    subgroups: Annotated[dict[str, Any], shared.Flags(["by"])],
    reading: shared.Reading,
    holding: shared.Holding,
) -> None:
    """Say how a saved tree does on a table that has its target."""
    check_outputs([report], [model, data])

    from cleartree.model import load
    from cleartree.validation.on_table import loaded_for_scoring, only_rows
    from cleartree.validation.scoring import assess
    from cleartree.workflow.saved import report_on_table

    options = {**subgroups, **reading, **holding}
    with progress():
        if report:
            command = shlex.join(["cleartree", *context.obj])
            result = report_on_table(model, data, report, command, **options)
            evaluation, notices = result.evaluation, result.notices
        else:
            tree = load(model)._tree
            with loaded_for_scoring([tree], data, **options) as held:
                evaluation, notices = assess(tree, held.result.map(only_rows), held.by), held.notices
    assert evaluation is not None
    print_result(evaluation, as_json=json)
    notify(notices)
    if report:
        notify([f"The report is in {report}."])


def profile_command(
    *,
    model: shared.ModelFile,
    data: shared.Data,
    output: Annotated[
        Path | None, shared.output("FILE", "Write CSV, Markdown or xlsx, by its suffix.")
    ] = None,
    json: shared.Json = False,
    reading: shared.Reading,
    holding: shared.Holding,
) -> None:
    """Set a tree's leaves side by side, with the means and shares of every column of a table."""
    check_outputs([output], [model, data])

    from cleartree.model import load

    with progress():
        profile = load(model).profile(data, **reading, **holding)
    if output:
        profile.save(output)
        notify([f"The profile is in {output}."])
    if json or not output:
        print_result(profile, as_json=json)


def drift_command(
    *,
    model: shared.ModelFile,
    data: shared.Data,
    json: shared.Json = False,
    reading: shared.Reading,
    holding: shared.Holding,
) -> None:
    """Say whether a table's rows are like those that a saved tree was grown on. It needs no target."""
    from cleartree.model import load

    with progress():
        drift = load(model).drift(data, **reading, **holding)
    print_result(drift, as_json=json)


def compare_command(
    *,
    first: shared.ModelFile,
    second: Annotated[
        str, Argument(metavar="OTHER", help="Another model file, or a column of DATA that holds predictions.")
    ],
    data: shared.Data,
    json: shared.Json = False,
    reading: shared.Reading,
    holding: shared.Holding,
) -> None:
    """Set a tree beside another model on the same rows, and say which differences are more than noise."""
    from cleartree.model import compare_named

    short = PurePath(second).name
    names = (first.name, short) if first.name != short else (str(first), second)
    with progress():
        comparison = compare_named(first, second, data, names, **reading, **holding)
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
    from cleartree._support.errors import Notices
    from cleartree.options import ReadOptions
    from cleartree.validation.evaluation import ConfusionMatrix, Evaluation
    from cleartree.validation.labels import score_table

    counts = {"tp": tp, "fn": fn, "fp": fp, "tn": tn}
    by_counts = any(count is not None for count in counts.values())
    if by_counts and (data or actual or predicted or risk or weight or frequency or positive):
        raise OptionError(f"{_USAGE}, but not both.")
    needed: dict[str, object] = {f"--{name}": count for name, count in counts.items()}
    needed = needed if by_counts else {"DATA": data, "--actual": actual, "--predicted": predicted or risk}
    if missing := [name for name, value in needed.items() if value is None]:
        raise OptionError(f"{_USAGE}. Missing: {listed(missing)}.")
    scores: ConfusionMatrix | Evaluation
    if by_counts:
        scores = ConfusionMatrix.from_counts(**{name: count or 0 for name, count in counts.items()})
    else:
        columns = {
            "actual": actual,
            "predicted": predicted,
            "risk": risk,
            "weight": weight,
            "frequency": frequency,
        }
        notices = Notices()
        scores = score_table(str(data), columns, positive, ReadOptions(**reading), notices)
        notify(notices)
    print_result(scores, as_json=json)
