"""What the other columns say: of the arm, which should be nothing, and of the outcome, which is noise."""

from collections.abc import Sequence

import numpy as np

from cleartree._support.arrays import Array
from cleartree.data.rows import Rows
from cleartree.metrics.engine import mass_of, weights_of
from cleartree.tree.routing import columns_of

_BINS, _MOST_LEVELS = 8, 30
_SURPRISING = 0.002  # How often a randomised trial may be doubted, for all its columns together.
_LEAST_TOLD = 0.01  # The share of the arm's variance that a column must tell to matter.
_MOST_LEVEL_TERMS = 12
_FEWEST_TO_CENTRE, _FEWEST_TO_BOOST, _MOST_TO_FIT = 40, 400, 100_000


def columns_read(rows: Rows) -> dict[int, Array]:
    """A tree that is refitted reads only the columns that it splits."""
    return {at: values for at, values in enumerate(columns_of(rows.features)) if values is not None}


def telltale_columns(rows: Rows) -> list[int]:
    """Those that predict the arm by more than chance would, the strongest first."""
    from scipy.special import chdtrc

    arm, mass = rows.target[:, 1], mass_of(rows)
    share = np.average(arm, weights=mass)
    off, variance = mass * (arm - share), mass * weights_of(rows) * share * (1 - share)
    # Where whole groups were randomised, their rows are worth less than their number.
    together = 1.0
    if rows.group is not None:
        by_group = np.bincount(np.unique(rows.group, return_inverse=True)[1], off)
        together = max(1.0, float(by_group @ by_group / variance.sum()))
    columns, told = columns_read(rows), {}
    for at, values in columns.items():
        bins = _bins(values)
        spread = np.bincount(bins, variance)
        # In a bin of a few rows the rarer arm's count is far from normal.
        large = np.bincount(bins, rows.frequency) * min(share, 1 - share) >= 3
        statistic = float((np.bincount(bins, off)[large] ** 2 / spread[large]).sum())
        is_sure = chdtrc(max(large.sum() - 1, 1), statistic / together) * len(columns) < _SURPRISING
        if is_sure and statistic >= _LEAST_TOLD * rows.people:
            told[at] = statistic
    return sorted(told, key=lambda at: -told[at])


def _bins(values: Array) -> Array:
    """Bin 0 holds what is missing."""
    if values.dtype.kind != "f":
        return np.asarray(_by_rank(values) + 1)
    present = np.sort(values[np.isfinite(values)])
    cuts = np.unique(present[:: len(present) // _BINS + 1])
    return np.where(np.isnan(values), 0, np.searchsorted(cuts, values) + 1)


def _by_rank(codes: Array) -> Array:
    """Levels numbered from the commonest, with the rarest merged, and -1 for missing."""
    known = np.maximum(codes, 0).astype(np.intp)
    rank = np.argsort(np.argsort(-np.bincount(known[codes >= 0], minlength=known.max() + 1), kind="stable"))
    return np.where(codes < 0, -1, np.minimum(rank, _MOST_LEVELS)[known])


def cross_fitted(rows: Rows, values: Array, fold: Array, columns: Sequence[Array], seed: int) -> Array:
    """A prediction of each row's value from the rows of the other folds. Rows of fold -1 teach nothing."""
    teaches, mass = fold >= 0, mass_of(rows) / weights_of(rows).max()
    folds, people = np.unique(fold[teaches]), int(rows.count(teaches.astype(np.intp), 2)[1])
    centre = float(np.average(values[teaches], weights=mass[teaches]))
    scale = float(np.abs(values[teaches] - centre).mean())
    if not columns or not scale or len(folds) < 2 or people < _FEWEST_TO_CENTRE:
        return np.full(len(rows), centre)
    terms = np.column_stack([term for column in columns for term in _terms(column)])
    said, standard = np.zeros(len(rows)), (values - centre) / scale
    for held in folds:
        taught, asked = np.flatnonzero(teaches & (fold != held)), (fold == held) | ~teaches
        taught = taught[:: len(taught) // _MOST_TO_FIT + 1]
        weight = mass[taught] / np.average(mass[taught]) * rows.take(taught).people / len(taught)
        found = _predicted(terms[taught], standard[taught], weight, terms[asked], seed)
        said[asked] += found / np.where(teaches[asked], 1, len(folds))
    # Where the columns say little, their predictions are mostly noise, which this takes out again.
    fit, size = (mass[teaches] @ (said * other)[teaches] for other in (standard, said))
    return np.asarray(centre + scale * said * (np.clip(fit / size, 0, 1) if size else 0))


def _terms(values: Array) -> list[Array]:
    """A column as numbers of like size, with none missing."""
    if values.dtype.kind != "f":
        rank = _by_rank(values)
        return [(rank == level).astype(np.float32) for level in np.unique(rank)[:_MOST_LEVEL_TERMS]]
    is_finite = np.isfinite(values)
    low, middle, high = np.quantile(values[is_finite], [0.001, 0.5, 0.999]) if is_finite.any() else (0, 0, 0)
    standard = (np.clip(np.where(is_finite, values, middle), low, high) - middle) / (high - low or 1)
    terms = [standard / (standard.std() or 1), *[~is_finite] * (not is_finite.all())]
    return [term.astype(np.float32) for term in terms]


def _predicted(terms: Array, values: Array, weight: Array, asked: Array, seed: int) -> Array:
    """A line, which needs few rows, and then boosted trees for what a line misses."""
    from sklearn.ensemble import HistGradientBoostingRegressor
    from sklearn.linear_model import Ridge
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1):  # So that the sums, and so the tree, are the same on any number of cores.
        line = Ridge(alpha=terms.shape[1] / 4).fit(terms.astype(float), values, weight)
        if weight.sum() < _FEWEST_TO_BOOST:
            return np.asarray(line.predict(asked))
        trees = HistGradientBoostingRegressor(
            max_iter=30,
            learning_rate=0.2,
            max_leaf_nodes=int(np.clip(weight.sum() // 200, 4, 31)),
            min_samples_leaf=max(1, round(20 * len(weight) / weight.sum())),
            max_bins=63,
            early_stopping=False,
            random_state=seed % 2**32,
        )
        trees.fit(terms, values - line.predict(terms), weight if np.ptp(weight) else None)
        return np.asarray(line.predict(asked) + trees.predict(asked))
