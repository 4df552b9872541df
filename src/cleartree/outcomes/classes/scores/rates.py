"""The metrics of a confusion matrix, with intervals. A tally's cell is actual × classes + predicted."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from cleartree._support.arrays import Array
from cleartree.metrics.disclosure import Pools
from cleartree.metrics.intervals import Interval, Z, around_positive, around_share, rows_worth
from cleartree.metrics.metric import Metric, approximate, undefined
from cleartree.metrics.tally import Tally
from cleartree.outcomes.classes.scores import formulas

_SIGNED = ("matthews_correlation", "kappa")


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
    return {
        name: rate(tally, pools, _mask(above), _mask(below), reason.format(positive))
        for name, (above, below, reason) in formulas.RATES.items()
    }


def matrix_metrics(tally: Tally, pools: Pools, labels: Sequence[str]) -> dict[str, Metric]:
    if len(labels) == 2:
        rates = binary_rates(tally, pools, repr(labels[0]))
    else:
        hits = np.eye(len(labels), dtype=bool).ravel()
        rates = {"accuracy": rate(tally, pools, hits, np.ones_like(hits))}
    return rates | {name: metric for name, metric in _derived(tally, pools, labels) if name not in rates}


def class_metrics(tally: Tally, pools: Pools, labels: Sequence[str]) -> dict[str, dict[str, Metric]]:
    """Each class against the rest."""
    found, size = {}, len(labels)
    actual, predicted = np.divmod(tally.cell, size)
    for index, label in enumerate(labels):
        others, own_pools = np.arange(size) != index, Pools.none(4)
        if pools.hides:
            own_pools = pools.merged(np.add.outer(2 * others, others).ravel(), 4)
        found[label] = matrix_metrics(
            tally.merged(2 * (actual != index) + (predicted != index)), own_pools, (label, "")
        )
    return found


def bounded(value: float, typical: float, margin: float, lowest: float = 0.0) -> Interval:
    """An interval for a figure between `lowest` and 1, given the margin that it has at `typical`."""
    span = 1 - lowest
    share = min(1.0, max(0.0, (value - lowest) / span))
    low, high = around_share(share, rows_worth((typical - lowest) / span, margin / span))
    return min(lowest + span * low, value), max(lowest + span * high, value)


def _mask(cells: list[int]) -> Array:
    mask = np.zeros(4, bool)
    mask[cells] = True
    return mask


def _derived(tally: Tally, pools: Pools, labels: Sequence[str]) -> Iterator[tuple[str, Metric]]:
    size = len(labels)
    weights, squares = tally.table(tally.weight, size, size), tally.table(tally.square, size, size)
    values = formulas.values(weights)
    # Half a hit and half a miss for each class keep a perfect score from claiming to be certain.
    padding = np.where(np.eye(size, dtype=bool), 0.5, 0.5 / (size - 1)) * (
        weights.sum(axis=1, keepdims=True) > 0
    )
    for name, typical, influence in formulas.influences(weights, padding * tally.row_weight):
        if math.isnan(value := values[name]):
            yield (
                name,
                undefined(formulas.REASONS[name].format(repr(labels[0]) if size == 2 else "any class")),
            )
            continue
        least = Z * math.sqrt(((squares + padding * tally.row_weight**2) * influence**2).sum())
        margin = tally.margin(influence.ravel()[tally.cell], tally.cell // size, least)
        if name.endswith("likelihood_ratio"):
            low, high = around_positive(typical, margin)
            metric = Metric(value, min(low, value), max(high, value))
        else:
            metric = Metric(value, *bounded(value, typical, margin, -1.0 if name in _SIGNED else 0.0))
        if pools.hides:
            metric = approximate(metric, pools.doubt(influence.ravel() * tally.row_weight, weights.ravel()))
        yield name, metric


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
