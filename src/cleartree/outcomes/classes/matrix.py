"""A confusion matrix, and the metrics that follow from it. A tally's cell is actual × classes + predicted."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.text import quoted
from cleartree.disclosure.cells import Pools, approximate
from cleartree.metrics.engine import Estimate, difference_on_cells
from cleartree.metrics.metric import Measure, Metric, Z, bounded, log_scale, standing, undefined
from cleartree.metrics.tally import Tally

ANY_OTHER = "any other"  # The second class of a table that has only one.
MEASURES = {
    "accuracy": Measure("accuracy", "share", overfit_lead=0.03, too_wide=0.2),
    "sensitivity": Measure("sensitivity", "share", too_wide=0.3),
    "specificity": Measure("specificity", "share"),
    "precision": Measure("precision", "share"),
    "miss_rate": Measure("miss rate", "share", lower_is_better=True),
    "false_discovery_rate": Measure("false discovery rate", "share", lower_is_better=True),
    "false_omission_rate": Measure("false omission rate", "share", lower_is_better=True),
    "negative_predictive_value": Measure("negative predictive value", "share"),
    "false_positive_rate": Measure("false positive rate", "share", lower_is_better=True),
    "f1": Measure("F1"),
    "balanced_accuracy": Measure("balanced accuracy", "share"),
    "matthews_correlation": Measure("Matthews correlation"),
    "kappa": Measure("kappa"),
    "positive_likelihood_ratio": Measure("positive likelihood ratio"),
    "negative_likelihood_ratio": Measure("negative likelihood ratio", lower_is_better=True),
    "roc_auc": Measure("ROC area", overfit_lead=0.05),
    "average_precision": Measure("average precision"),
    "brier": Measure("Brier score", "loss", lower_is_better=True),
    "log_loss": Measure("log loss", "loss", lower_is_better=True),
    "gini": Measure("Gini coefficient"),
    "ks": Measure("KS statistic"),
    "calibration_slope": Measure("calibration slope"),
    "calibration_intercept": Measure("calibration intercept"),
}
# The core metrics, with their meanings for two classes and for more.
_MEANINGS = {
    "accuracy": ("How often the answer is right, over all rows.",) * 2,
    "sensitivity": (
        "Of the rows that are {0}, how many it finds.",
        "How many of a class's rows it finds, for the average class.",
    ),
    "specificity": (
        "Of the rows that are {1}, how many it leaves unflagged.",
        "How many other rows it keeps out of a class, on average.",
    ),
    "precision": (
        "When it says {0}, how often that is right.",
        "When it names a class, how often that is right, on average.",
    ),
    "miss_rate": (
        "Of the rows that are {0}, how many it misses.",
        "How many of a class's rows it misses, for the average class.",
    ),
    "false_discovery_rate": (
        "When it says {0}, how often that is a false alarm.",
        "When it names a class, how often that is wrong, on average.",
    ),
    "false_omission_rate": (
        "When it says {1}, how often the row is really {0}.",
        "When it rules a class out, how often that is wrong, on average.",
    ),
}
CORE = tuple(_MEANINGS)


def measures_for(labels: Sequence[str]) -> dict[str, Measure]:
    names, measures = [quoted(label) for label in labels[:2]], dict(MEASURES)
    for name, (of_two, of_more) in _MEANINGS.items():
        meaning = of_more if len(labels) > 2 else of_two.format(*names)
        qualifier = "class average" if len(labels) > 2 and name != "accuracy" else ""
        measures[name] = replace(MEASURES[name], meaning=meaning, qualifier=qualifier)
    return measures


TP, FN, FP, TN = range(4)

# The cells above the line, the cells below it, and why there may be none below.
_NO_CASES, _NO_OTHERS = "no row is actually {}", "every row is actually {}"
_NO_FLAGS, _ALL_FLAGS = "no row was predicted {}", "every row was predicted {}"
RATES = {
    "accuracy": ([TP, TN], [TP, FN, FP, TN], ""),
    "sensitivity": ([TP], [TP, FN], _NO_CASES),
    "specificity": ([TN], [FP, TN], _NO_OTHERS),
    "precision": ([TP], [TP, FP], _NO_FLAGS),
    "miss_rate": ([FN], [TP, FN], _NO_CASES),
    "false_discovery_rate": ([FP], [TP, FP], _NO_FLAGS),
    "false_omission_rate": ([FN], [FN, TN], _ALL_FLAGS),
    "negative_predictive_value": ([TN], [FN, TN], _ALL_FLAGS),
    "false_positive_rate": ([FP], [FP, TN], _NO_OTHERS),
}
_RATIOS = RATES | {"f1": ([TP, TP], [TP, TP, FN, FP], "no row is {}, actually or as predicted")}
_REASONS = {name: reason for name, (_, _, reason) in _RATIOS.items()} | {
    "balanced_accuracy": "only one class occurs",
    "matthews_correlation": "only one class occurs or is predicted",
    "kappa": "only one class occurs and is predicted",
    "positive_likelihood_ratio": "it needs a case and a false alarm",
    "negative_likelihood_ratio": "it needs a case and a true negative",
}
_STEP = 1e-30
_STEPS_AT_ONCE = 16

_SIGNED = ("matthews_correlation", "kappa")


def against_the_rest(matrix: Array) -> Array:
    """TP, FN, FP and TN, each by class."""
    hits = np.diag(matrix)
    errors = matrix - np.diag(hits)
    missed, false = errors.sum(axis=1), errors.sum(axis=0)
    if len(matrix) == 2:
        return np.array([hits, missed, false, hits[::-1]])
    # Subtracting weights leaves dust where the answer is zero, so count the occupied cells too.
    used = matrix > 0
    any_rest = used.sum() - used.sum(axis=0) - used.sum(axis=1) + np.diag(used) > 0
    return np.array([hits, missed, false, np.maximum(matrix.sum() - hits - missed - false, 0) * any_rest])


def matrix_values(matrix: Array) -> dict[str, float]:
    """NaN where undefined. With two classes the first is positive; with more, rates are averaged."""
    cells = against_the_rest(matrix / matrix.sum())
    figures = _figures(cells, cells).items()
    return {name: float(value) if np.isfinite(value) else np.nan for name, value in figures}


def matrix_influences(matrix: Array, padding: Array | float = 0.0) -> Iterator[tuple[str, float, Array]]:
    """Each figure of the padded matrix, and how it moves with each cell's weight."""
    classes, padded = len(matrix), matrix + padding
    cells, observed = against_the_rest(padded / padded.sum()), against_the_rest(matrix)
    # A tiny imaginary step gives a formula's derivative to full precision, with no second formula.
    batches = []
    for first in range(0, cells.size, _STEPS_AT_ONCE):
        steps = np.eye(min(_STEPS_AT_ONCE, cells.size - first), cells.size, first) * (_STEP * 1j)
        batches.append(_figures(cells[:, None] + steps.reshape(-1, 4, classes).swapaxes(0, 1), observed))
    for name in batches[0]:
        stepped = np.concatenate([batch[name] for batch in batches])
        with np.errstate(all="ignore"):
            slope = stepped.imag.reshape(4, classes) / _STEP / padded.sum()
            influence = np.add.outer(slope[FN] - slope[TN], slope[FP] - slope[TN])
            np.fill_diagonal(influence, slope[TP] - slope[TN])
            influence += slope[TN].sum()
        yield name, float(stepped[0].real), influence


def _figures(cells: Array, observed: Array) -> dict[str, Array]:
    """`observed` decides which classes have a rate to average."""
    tp, fn, fp, tn = cells
    binary = observed.shape[1] == 2

    def rate(name: str) -> Array:
        above, below, _ = _RATIOS[name]
        classes = [0] if binary else np.flatnonzero(observed[below].sum(axis=0))
        rates = cells[above].sum(axis=0)[..., classes] / cells[below].sum(axis=0)[..., classes]
        return np.asarray(rates.sum(axis=-1) / len(classes))

    with np.errstate(all="ignore"):
        found = {name: rate(name) for name in _RATIOS}
        found["accuracy"] = tp.sum(axis=-1) / (tp + fn).sum(axis=-1)
        sensitivity, specificity = found["sensitivity"], found["specificity"]
        found["balanced_accuracy"] = (sensitivity + specificity) / 2 if binary else sensitivity
        agreement = (tp * tn - fp * fn).sum(axis=-1)
        spreads = ((tp + fp) * (fn + tn)).sum(axis=-1) * ((tp + fn) * (fp + tn)).sum(axis=-1)
        found["matthews_correlation"] = agreement / np.sqrt(spreads)
        found["kappa"] = agreement / ((tp + fn) * (fn + tn)).sum(axis=-1)
        if binary:
            found["positive_likelihood_ratio"] = sensitivity / found["false_positive_rate"]
            found["negative_likelihood_ratio"] = found["miss_rate"] / specificity
    return found


def rate(tally: Tally, pools: Pools, above: Array, below: Array, reason: str = "") -> Metric:
    """The share of one mask of cells in another."""
    hits, among = above[tally.cell], below[tally.cell]
    numerator, denominator = float(tally.weight[hits].sum()), float(tally.weight[among].sum())
    if not denominator:
        return undefined(reason)
    low, high = tally.share_interval(hits, among)
    if not (pools.allows(above) and pools.allows(below)):
        effect = (above - below * numerator / denominator) / denominator * tally.row_weight
        doubt = pools.doubt(effect, tally.table(tally.weight, len(above)))
        return approximate(Metric(numerator / denominator, low, high), doubt)
    if not tally.weighted:
        numerator, denominator = round(numerator), round(denominator)
    return Metric(numerator / denominator, low, high, numerator, denominator)


def binary_rates(tally: Tally, pools: Pools, positive: str) -> dict[str, Metric]:
    rates = {}
    for name, (*sides, reason) in RATES.items():
        above, below = (np.bincount(cells, minlength=4) > 0 for cells in sides)
        rates[name] = rate(tally, pools, above, below, reason.format(positive))
    return rates


def matrix_metrics(tally: Tally, pools: Pools, labels: Sequence[str]) -> dict[str, Metric]:
    """Shares of rows have Wilson's interval, and the figures made of them have that of their influences."""
    size, is_hit = len(labels), np.eye(len(labels), dtype=bool)
    if size == 2:
        metrics = binary_rates(tally, pools, repr(labels[0]))
    else:
        metrics = {"accuracy": rate(tally, pools, is_hit.ravel(), np.ones(size * size, bool))}
    weights, squares = tally.table(tally.weight, size, size), tally.table(tally.square, size, size)
    values = matrix_values(weights)
    # Half a hit and half a miss for each class keep a perfect score from claiming to be certain.
    padding = np.where(is_hit, 0.5, 0.5 / (size - 1)) * weights.any(axis=1, keepdims=True)
    # With no miss to show what weights and groups do, each is as heavy as an independent row.
    unit = tally.row_weight if weights[~is_hit].any() else tally.total / tally.independent_rows
    for name, typical, influence in matrix_influences(weights, padding * unit):
        if name in metrics:
            continue
        if math.isnan(value := values[name]):
            metrics[name] = undefined(_REASONS[name].format(repr(labels[0]) if size == 2 else "any class"))
            continue
        least = Z * math.sqrt(((squares + padding * unit**2) * influence**2).sum())
        margin = tally.margin(influence.ravel()[tally.cell], tally.cell // size).size
        margin = float(np.maximum(margin, least * math.sqrt(tally.inflation)))
        if name.endswith("likelihood_ratio"):
            low, high = log_scale(typical, margin)
            metric = Metric(value, min(low, value), max(high, value))
        else:
            metric = Metric(value, *bounded(value, typical, margin, -1.0 if name in _SIGNED else 0.0))
        if pools.hides:
            metric = approximate(metric, pools.doubt(influence.ravel() * tally.row_weight, weights.ravel()))
        metrics[name] = metric
    return metrics


def class_metrics(tally: Tally, pools: Pools, labels: Sequence[str]) -> dict[str, dict[str, Metric]]:
    """Each class against the rest."""
    found, size = {}, len(labels)
    actual, predicted = np.divmod(tally.cell, size)
    for index, label in enumerate(labels):
        others, own_pools = np.arange(size) != index, Pools.none(4)
        if pools.hides:
            own_pools = pools.merged(np.add.outer(2 * others, others).ravel(), 4)
        own = tally.merged(2 * (actual != index) + (predicted != index))
        found[label] = matrix_metrics(own, own_pools, (label, ""))
    return found


def weighted_averages(per_class: dict[str, dict[str, Metric]]) -> dict[str, Metric]:
    """Each class counts by its cases. Only shown figures go in, so these reveal nothing more."""
    cases = np.array([metrics["sensitivity"].denominator or 0 for metrics in per_class.values()], float)
    averages = {}
    for name in ("sensitivity", "specificity", "precision", "f1"):
        figures = [metrics[name] for metrics in per_class.values()]
        values = np.array([figure.value for figure in figures])
        counts = cases * ~np.isnan(values)
        if counts.any() and not any(figure.is_hidden or figure.is_rounded for figure in figures):
            averages[name] = Metric(float(np.nan_to_num(values) @ counts / counts.sum()))
    return averages


class MatrixScores:
    """Rows are actual and columns predicted, with the positive class first. A hidden count is -1."""

    def __init__(self, labels: Sequence[str], tally: Tally, pools: Pools | None = None) -> None:
        size = len(labels)
        counts = tally.counts(size, size)
        pools = pools or Pools.none(size * size)
        self.labels = tuple(labels)
        self.counts: Array = pools.shown(counts)
        self.weighted_counts = pools.shown(tally.table(tally.weight, size, size)) if tally.weighted else None
        self.metrics = matrix_metrics(tally, pools, labels)
        self.per_class = class_metrics(tally, pools, labels) if size > 2 else {}
        self.flagged = rate(tally, pools, np.arange(size * size) % size == 0, np.ones(size * size, bool))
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
        gap = Estimate(float(tally.weight @ gain), gain, is_discrete=True)
        change = difference_on_cells(tally, actual, gap, effects=gain)
        doubt = pools.doubt(gains * tally.row_weight, counts.ravel())
        self.standing = standing(Metric(change.value, change.low - doubt, change.high + doubt))
        if self.metrics["accuracy"].is_hidden or self.baseline["accuracy"].is_hidden:
            self.standing = "unclear"  # Readers could not check a claim about it.
        # Weights that differ only between classes, as in a case-control sample, leave the intervals sound.
        self.effective_rows = float(tally.effective_rows(actual).sum())
