"""A saved model put to work on another table, as the commands and the editor both do it."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cleartree._support.arrays import Array
from cleartree._support.errors import Notices
from cleartree._support.runtime import announce
from cleartree.data.later_tables import feature_batches, read_options
from cleartree.data.raw import output_cells
from cleartree.data.writers import write_table
from cleartree.explain.reasons import outputs_with_reasons
from cleartree.model import load

if TYPE_CHECKING:
    from cleartree.workflow.result import FitResult


def write_predictions(
    model: Path,
    data: str,
    output: Path | None,
    reading: Mapping[str, object],
    keep: Sequence[str] = (),
    times: Sequence[float] = (),
    reasons: int = 0,
) -> Notices:
    tree, notices = load(model)._tree, Notices()
    at_nodes = outputs_with_reasons(tree, reasons).columns(times)

    def lines() -> Iterator[dict[str, Array]]:
        done = 0
        for kept, features in feature_batches(tree, data, read_options(reading), notices, keep):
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

    write_table(lines(), output)
    return notices


def report_on_table(model: Path, data: str, report: Path, command: str, **options: Any) -> "FitResult":
    """The test figures that the model was saved with give way to this table's."""
    from cleartree.explain.profile import profile_of
    from cleartree.explain.questions import LARGE
    from cleartree.validation.on_table import loaded_for_scoring
    from cleartree.workflow.fit import score_on
    from cleartree.workflow.result import FitResult

    loaded = load(model)
    with loaded_for_scoring([loaded._tree], data, every_feature=True, **options) as held:
        rows = held.parts
        result = FitResult(
            loaded,
            evaluation=None,
            notices=held.notices,
            rows={"test": held.rows, "skipped": held.skipped},
            columns={column.name: column.kind for column in loaded._tree.schema.features},
            _origin=held.table.info.origin,
            _command=command,
            _model_file=str(model),
        )
        score_on(result, rows, held.by)
        result._profile = profile_of(result._tree, rows, tested=True, most_leaves=LARGE)
        result.report(report)
    return result
