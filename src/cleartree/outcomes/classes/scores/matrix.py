"""A confusion matrix and the metrics that follow from it."""

from collections.abc import Sequence

import numpy as np

from cleartree._support.arrays import Array
from cleartree.metrics.disclosure import Pools
from cleartree.metrics.metric import Metric, standing
from cleartree.metrics.tally import Tally
from cleartree.outcomes.classes.scores.rates import class_metrics, matrix_metrics, rate


class MatrixScores:
    """Rows are actual and columns predicted, with the positive class first. A hidden count is -1."""

    def __init__(self, labels: Sequence[str], tally: Tally, pools: Pools | None = None) -> None:
        size = len(labels)
        counts = tally.counts(size, size)
        pools = pools or Pools.none(size * size)
        self.labels = tuple(labels)
        self.counts: Array = pools.shown(counts)
        self.weighted_counts: Array | None = (
            pools.shown(tally.table(tally.weight, size, size)) if tally.weighted else None
        )
        self.metrics = matrix_metrics(tally, pools, labels)
        self.per_class = class_metrics(tally, pools, labels) if size > 2 else {}
        self.rows = None if pools.hides_all else round(float(tally.rows.sum()))

        actual = tally.cell // size
        cases = np.bincount(actual, tally.weight, size)
        commonest = size - 1 - int(np.argmax(cases[::-1]))
        is_commonest = np.repeat(np.arange(size) == commonest, size)
        self.commonest = labels[commonest]
        self.baseline = {
            "accuracy": rate(tally, pools, is_commonest, np.ones_like(is_commonest)),
            "balanced_accuracy": Metric(1 / max(2, int(np.count_nonzero(cases)))),
        }
        # Against the baseline, a row gains or loses one right answer.
        is_hit = np.eye(size, dtype=bool).ravel()
        gains = (is_hit.astype(np.int8) - is_commonest) / tally.total
        gain = gains[tally.cell]
        change = paired_difference(tally, float(tally.weight @ gain), gain, actual, whole_rows=True)
        doubt = pools.doubt(gains * tally.row_weight, counts.ravel())
        self.standing = standing(Metric(change.value, change.low - doubt, change.high + doubt))
        # Weights that differ only between classes, as in a case-control sample, leave the intervals sound.
        squares = np.bincount(actual, tally.square, size)[cases > 0]
        self.effective_rows = float((cases[cases > 0] * (cases[cases > 0] / squares)).sum())


def paired_difference(
    tally: Tally, difference: float, influence: Array, actual: Array, *, whole_rows: bool
) -> Metric:
    """Figures that move by whole rows get a continuity correction, as in McNemar's test."""
    margin = tally.margin(influence, actual) + whole_rows * float(np.abs(influence).max()) * tally.row_weight
    return Metric(difference, difference - margin, difference + margin)
