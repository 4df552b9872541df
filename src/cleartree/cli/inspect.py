"""`cleartree inspect`."""

from typing import Annotated

from typer import Option

from cleartree.cli import options as shared
from cleartree.cli.output import notify, print_json, progress


@shared.with_flags
def command(
    *,
    data: shared.Data,
    target: Annotated[
        str | None,
        Option("--target", "-t", metavar="COLUMN", help="Check this target too, and look for leaks."),
    ] = None,
    json: shared.Json = False,
    roles: shared.Roles,
    reading: shared.Reading,
    holding: shared.Holding,
) -> None:
    """Show each column as fit would see it.

    Lists its type, missing share, and levels or range, and gives the notices.
    """
    from cleartree.display.inspection import inspection_text
    from cleartree.workflow.inspection import inspect_table

    with progress():
        found = inspect_table(data, {"target": target, **roles, **reading, **holding})
    if json:
        print_json(found)
    else:
        print(inspection_text(found), flush=True)
    notify(found["notices"])
