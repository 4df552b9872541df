"""`cleartree drift`."""

from cleartree.cli import options as shared
from cleartree.cli.output import print_result, progress


@shared.with_flags
def command(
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
