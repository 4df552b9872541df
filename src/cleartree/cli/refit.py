"""`cleartree refit`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from cleartree.cli import options as shared
from cleartree.cli.output import check_outputs, save_and_show


@shared.with_flags
def command(
    *,
    model: shared.ModelFile,
    data: shared.Data,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="MODEL", help="Save the refitted model.")
    ] = None,
    reading: shared.Reading,
) -> None:
    """Keep a saved tree's splits, and take its leaves from other rows."""
    check_outputs([output], [model, data])

    from cleartree.model import load

    save_and_show(load(model).refit(data, **reading), output)
