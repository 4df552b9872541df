"""`cleartree explain`."""

from typing import Annotated

from typer import Option

from cleartree._support.errors import DataError, OptionError
from cleartree._support.text import counted
from cleartree.cli import options as shared
from cleartree.cli.output import notify


@shared.with_flags
def command(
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
