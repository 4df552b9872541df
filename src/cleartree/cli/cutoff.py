"""`cleartree cutoff`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cleartree.cli.options import ModelFile
from cleartree.cli.output import check_outputs, save_and_show


def command(
    model: ModelFile,
    cutoff: Annotated[float, Argument(metavar="X", help="Flag rows of at least this risk, from 0 to 1.")],
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="MODEL", help="Save the model with this cutoff.")
    ] = None,
) -> None:
    """Give a saved two-class tree another cutoff."""
    check_outputs([output], [model])

    from cleartree.model import load

    save_and_show(load(model).with_cutoff(cutoff), output)
