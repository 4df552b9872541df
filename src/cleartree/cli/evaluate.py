"""`cleartree evaluate`."""

import shlex
from typing import Annotated, Any

from typer import Context

from cleartree.cli import options as shared
from cleartree.cli.output import check_outputs, notify, print_result, progress


@shared.with_flags
def command(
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
    from cleartree.validation.assessment import assess
    from cleartree.validation.on_table import loaded_for_scoring, only_rows

    loaded = load(model)
    tree = loaded._tree
    with progress(), loaded_for_scoring([tree], data, **subgroups, **reading, **holding) as held:
        rows = held.result.map(only_rows)
        if report:
            from cleartree.workflow.fit import score_on
            from cleartree.workflow.result import FitResult

            result = FitResult(
                loaded,
                evaluation=None,
                notices=held.notices,
                rows={"test": held.rows, "skipped": held.skipped},
                columns={column.name: column.kind for column in tree.schema.features},
                _origin=held.origin,
                _command=shlex.join(["cleartree", *context.obj]),
            )
            # The test figures that the model was saved with give way to this table's.
            evaluation = score_on(result, rows, held.by)
            result.report(report)
        else:
            evaluation = assess(tree, rows, held.by)
    print_result(evaluation, as_json=json)
    notify(held.notices)
    if report:
        notify([f"The report is in {report}."])
