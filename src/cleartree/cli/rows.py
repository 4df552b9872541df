"""The commands that send rows down a tree: `predict` and `explain`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from typer import Option

from cleartree._support.errors import DataError, OptionError
from cleartree._support.text import counted
from cleartree.cli import options as shared
from cleartree.cli.output import check_outputs, notify, progress
from cleartree.options import parse_times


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
    from cleartree._support.errors import Notices
    from cleartree.data.later_tables import feature_batches, read_options
    from cleartree.explain.reasons import explain_row
    from cleartree.model import load

    if row < 1:
        raise OptionError(f"There is no row {row}: the first data row is 1.")
    tree, notices, before, explanation = load(model)._tree, Notices(), 0, None
    # The table is read to its end, because what was assumed in reading it is only known then.
    for batch, features in feature_batches(tree, data, read_options(reading), notices):
        if 0 <= (at := row - 1 - before) < batch.rows:
            explanation = explain_row(
                tree, [None if cells is None else cells[at : at + 1] for cells in features]
            )
        before += batch.rows
    if explanation is None:
        raise DataError(f"There is no row {row:,}: {data} has {counted(before, 'data row')}.")
    notify(notices)
    print(explanation)
