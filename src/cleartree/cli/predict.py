"""`cleartree predict`."""

from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from cleartree._support.runtime import announce
from cleartree.cli import options as shared
from cleartree.cli.output import check_outputs, notify, progress


@shared.with_flags
def command(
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
    reading: shared.Reading,
) -> None:
    """Write a prediction for each row of a table.

    Each line has the prediction, the class probabilities and the leaf, in the table's order.
    """
    check_outputs([output], [model, data])

    from cleartree.data.later_tables import feature_batches, read_options
    from cleartree.data.notices import Notices
    from cleartree.data.raw import output_cells
    from cleartree.data.writers import write_table
    from cleartree.model import load
    from cleartree.outcomes.outputs import Outputs

    tree, notices = load(model)._tree, Notices()
    at_nodes = Outputs(tree).columns(shared.split_times(times))

    def lines() -> Iterator[dict[str, Any]]:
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
