"""The commands that send rows down a tree: `predict` and `explain`."""

from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from typer import Option

from cleartree._support.errors import DataError, OptionError
from cleartree._support.runtime import announce
from cleartree._support.text import counted
from cleartree.cli import options as shared
from cleartree.cli.output import check_outputs, notify, progress
from cleartree.options.fit import parse_times


def predict_command(
    *,
    model: shared.ModelFile,
    data: shared.Data,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="Write CSV, Parquet or xlsx, by its suffix."),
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

    from cleartree._support.arrays import Array
    from cleartree.data.later_tables import feature_batches, read_options
    from cleartree.data.notices import Notices
    from cleartree.data.raw import output_cells
    from cleartree.data.writers import write_table
    from cleartree.explain.reasons import reason_columns
    from cleartree.model import load
    from cleartree.outcomes.outputs import Outputs

    tree, notices = load(model)._tree, Notices()
    at_nodes = Outputs(tree, reason_columns(tree, reasons)).columns(parse_times(times or [], "times"))

    def lines() -> Iterator[dict[str, Array]]:
        done = 0
        for kept, features in feature_batches(tree, data, read_options(reading), notices, keep or ()):
            leaves = tree.apply(features, kept.rows)
            answers = {name: values[leaves] for name, values in at_nodes.items()} | {"leaf": leaves}
            # A kept column never takes the place of an answer.
            copies = {
                f"input_{name}" if name in answers else name: output_cells(raw)
                for name, raw in kept.columns.items()
            }
            yield copies | answers
            done += kept.rows
            announce(f"Predicted {done:,} rows")

    with progress() if output else nullcontext():
        write_table(lines(), output)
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
    from cleartree.data.notices import Notices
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
