"""Scoring a table that holds any classifier's labels or risks beside the true labels."""

from dataclasses import astuple, dataclass, replace

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, Notices, OptionError, flag, quoted
from cleartree._support.text import counted, listed
from cleartree.data.encoding import CellProblems, RowEncoder
from cleartree.data.later_tables import adapted, survey
from cleartree.data.raw import Batch, TableInfo, join_batches
from cleartree.data.read.source import open_table
from cleartree.data.rows import Rows
from cleartree.data.values import cell_text
from cleartree.metrics.metric import WeightRange
from cleartree.metrics.predictions import Predictions
from cleartree.metrics.tally import Tally, count_cells
from cleartree.options import ReadOptions
from cleartree.outcomes.classes.counts import ClassCounts
from cleartree.outcomes.classes.labels import LabelPairs
from cleartree.outcomes.classes.matrix import MatrixScores
from cleartree.outcomes.classes.scoring import score_classes
from cleartree.tree.column import Column
from cleartree.tree.schema import Target
from cleartree.validation.evaluation import Evaluation
from cleartree.validation.matrix import ConfusionMatrix

_CUTOFF = 0.5


@dataclass(frozen=True)
class ScoredColumns:
    """There is `predicted`, or `risk`, or both."""

    actual: str
    predicted: str | None = None
    risk: str | None = None
    weight: str | None = None
    frequency: str | None = None

    def found_in(self, info: TableInfo) -> "ScoredColumns":
        """The same columns as the table spells them."""
        known = info.known
        role_of: dict[str, str] = {}
        for role, given in vars(self).items():
            if given is None:
                continue
            name = known.require(given, f"{flag(role)} names it")
            if name in role_of:
                raise OptionError(
                    f"{flag(role_of[name])} and {flag(role)} both name {given!r}. Give two different columns."
                )
            role_of[name] = role
        return ScoredColumns(**{role: name for name, role in role_of.items()})


def score_table(
    data: str, columns: ScoredColumns, positive: list[str], options: ReadOptions, notices: Notices
) -> ConfusionMatrix | Evaluation:
    with open_table(data, options) as source:
        columns = columns.found_in(source.info)
        batch = join_batches(source.batches([name for name in astuple(columns) if name]))
        info = source.info
    notices.extend(info.notices)
    actual, predicted = columns.actual, columns.predicted or columns.actual
    pairs = LabelPairs((f"column {actual!r}", f"column {predicted!r}"), typed=info.typed_by_hand)
    rows, has_weight = _numbers(batch, columns, info, options, notices)
    rows = replace(rows, target=pairs.numbered(batch.columns[actual], batch.columns[predicted]))
    lacking = has_weight & (
        (rows.target < 0) | np.isnan(np.asarray(rows.features[0] if columns.risk else 0.0))
    )
    if lacking.any():
        names = listed(
            [repr(name) for name in (actual, columns.predicted, columns.risk) if name], joiner="or"
        )
        notices.add(f"Skipped {counted(rows.take(lacking).people, 'row')} in which {names} is missing.")
    rows = rows.take(has_weight & ~lacking)
    if rows.weight is not None:
        rows = replace(rows, weight=WeightRange.of(rows.weight).tamed(rows.weight))
    labels, cells = pairs.classified(rows, positive)
    if columns.risk is None:
        return ConfusionMatrix(MatrixScores(labels, Tally.of(count_cells(cells, rows))))
    if len(labels) > 2:
        raise DataError(
            f"A risk is that of one class, and there are {len(labels):,}. Name it with {flag('positive')}."
        )
    return _with_risks(labels, cells, rows, columns, notices)


def _numbers(
    batch: Batch, columns: ScoredColumns, info: TableInfo, options: ReadOptions, notices: Notices
) -> tuple[Rows, Array]:
    """Every row, with its risk as its one feature, and the mask of those whose weight is not 0."""
    wanted = [Column(name) if name else None for name in (columns.risk, columns.weight, columns.frequency)]
    try:
        risk, weight, frequency = adapted(
            wanted, survey(batch, wanted, options).columns, info, options, notices
        )
    except DataError:
        risk, weight, frequency = wanted  # What cannot be read is named below, with its row.
    target, problems = Target(Column(columns.actual)), CellProblems(info.typed_by_hand)
    encoder = RowEncoder(info.origin, info.typed_by_hand, (risk,), target, weight, None, frequency, False)
    encoded = encoder.encode(batch, 1, problems)
    problems.report_skipped(encoder, notices)
    if risk:
        values = np.asarray(encoded.rows.features[0])
        outside = np.flatnonzero((values < 0) | (values > 1))[:1].tolist()
        if wrong := [*outside, *(row - 1 for row in problems.examples.get(risk.name, {}).values())]:
            raise DataError(
                f"Column {risk.name!r} is {quoted(cell_text(batch.columns[risk.name], wrong[0]))} in row "
                f"{wrong[0] + 1:,}, but a risk must be a probability from 0 to 1."
            )
    return encoded.rows, encoded.kept


def _with_risks(
    labels: list[str], cells: Array, rows: Rows, columns: ScoredColumns, notices: Notices
) -> Evaluation:
    risk, (actual, answers) = np.asarray(rows.features[0], float), np.divmod(cells, 2)
    if columns.predicted is None:
        answers = (risk < _CUTOFF).astype(np.int64)
        notices.add(
            f"{columns.risk!r} was taken as the risk of {quoted(labels[0])}, and rows are flagged at "
            f"{_CUTOFF} or more. For another cutoff, give the labels as {flag('predicted')}."
        )
    predictions, index = Predictions.of_rows(np.column_stack([risk, 1 - risk]), answers)
    target = Target(Column(columns.actual), tuple(labels), tuple(labels), positive=0)
    tally = Tally.of(count_cells(2 * index + actual, rows))
    return Evaluation(score_classes(ClassCounts(target, 0, predictions, tally)))
