"""Every figure that a confusion matrix gives, as a formula over each class's TP, FN, FP and TN."""

from collections.abc import Iterator

import numpy as np

from cleartree._support.arrays import Array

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
REASONS = {name: reason for name, (_, _, reason) in _RATIOS.items()} | {
    "balanced_accuracy": "only one class occurs",
    "matthews_correlation": "only one class occurs or is predicted",
    "kappa": "only one class occurs and is predicted",
    "positive_likelihood_ratio": "it needs a case and a false alarm",
    "negative_likelihood_ratio": "it needs a case and a true negative",
}
_STEP = 1e-30
_STEPS_AT_ONCE = 16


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


def values(matrix: Array) -> dict[str, float]:
    """NaN where undefined. With two classes the first is positive; with more, rates are averaged."""
    cells = against_the_rest(matrix / matrix.sum())
    return {name: float(value) if np.isfinite(value) else np.nan for name, value in _figures(cells, cells)}


def influences(matrix: Array, padding: Array | float = 0.0) -> Iterator[tuple[str, float, Array]]:
    """Each figure of the padded matrix, and how it moves with each cell's weight."""
    classes, padded = len(matrix), matrix + padding
    cells, observed = against_the_rest(padded / padded.sum()), against_the_rest(matrix)
    # A tiny imaginary step gives a formula's derivative to full precision, with no second formula.
    batches = []
    for first in range(0, cells.size, _STEPS_AT_ONCE):
        steps = np.eye(min(_STEPS_AT_ONCE, cells.size - first), cells.size, first) * (_STEP * 1j)
        batches.append(
            dict(_figures(cells[:, None] + steps.reshape(-1, 4, classes).swapaxes(0, 1), observed))
        )
    for name in batches[0]:
        stepped = np.concatenate([batch[name] for batch in batches])
        with np.errstate(all="ignore"):
            slope = stepped.imag.reshape(4, classes) / _STEP / padded.sum()
            influence = np.add.outer(slope[FN] - slope[TN], slope[FP] - slope[TN])
            np.fill_diagonal(influence, slope[TP] - slope[TN])
            influence += slope[TN].sum()
        yield name, float(stepped[0].real), influence


def _figures(cells: Array, observed: Array) -> list[tuple[str, Array]]:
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
    return list(found.items())
