"""`cleartree compare`."""

from pathlib import PurePath
from typing import Annotated

from typer import Argument

from cleartree.cli import options as shared
from cleartree.cli.output import print_result, progress


@shared.with_flags
def command(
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
