"""Tables of an outcome by a column's levels: testing them, and merging the levels that do not differ.

Many tables, one for each node and column, are worked on side by side.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from cleartree._support.arrays import Array
from cleartree.metrics.tally import settle

# The terms of a table: people, Σ w and Σ w². Then Σ w for each class, or Σ w y and Σ w y² for an amount.
PEOPLE, WEIGHT, SQUARES, OUTCOME = range(4)
_LEAST_VARIANCE = 1e-9  # As a share of the node's. Rounding could account for less.
_SMALLEST_P = 1e-290
_PAIRS_AT_ONCE = 50_000


class Test(NamedTuple):
    statistic: Array
    df: Array
    error_df: Array  # NaN for chi-square.
    log_p: Array


@dataclass(frozen=True, eq=False)
class Crosstabs:
    """Level 0 holds the missing values. An amount has been given a mean of 0 and a variance of 1."""

    cells: Array  # By term, table and level.
    classes: int  # 0 for an amount.
    ordered: Array  # By table: whether only neighbouring levels may merge.
    # By class and table: its share of Σ w², over its share of Σ w. For an amount, the same of its variance.
    inflation: Array
    # By table and two levels: Σ wᵢ wⱼ rᵢⱼ over pairs of people in one group, whose outcomes correlate by rᵢⱼ.
    # Last come two estimates of that: with one r for all pairs, and from the pairs' own residuals.
    shared: Array | None

    def test(self, tables: Array, levels: Array) -> Test:
        """Pearson's chi-square, or the F of an analysis of variance, among some levels of each table.

        Each level counts as Kish's (Σ w)² / Σ w² people, over the design effect of the groups.
        """
        cells = self.cells[:, tables, levels]
        weight, present = np.where(cells[PEOPLE] > 0, cells[WEIGHT], 1), cells[PEOPLE] > 0
        size = present * weight * (weight / np.where(present, cells[SQUARES], 1))
        branches = present.sum(axis=0)
        df = np.maximum(branches - 1, 1)
        if self.shared is not None:
            # Rao and Scott's first-order correction: the statistic's mean under no difference, over its df.
            covariance = self.shared[tables, levels[:, None], levels] / (weight[:, None] * weight)[..., None]
            common = np.einsum("at,abte,bt->et", size, covariance, size) / size.sum(axis=0)
            size /= 1 + np.maximum((np.einsum("at,aate->et", size, covariance) - common).max(axis=0), 0) / df
        means, total = cells[OUTCOME : OUTCOME + (self.classes or 2)] / weight, size.sum(axis=0)
        overall, inflation = (size * means).sum(axis=1) / total, self.inflation[:, tables]
        apart = means - overall[:, None]
        between = (size * apart**2).sum(axis=1) / inflation
        if self.classes:
            # χ² = Σ n (p - p̄)² / p̄ over the classes that are there. Where some classes have heavier rows than
            # others, a part of each deviation is only the noise of the level's total, and is taken off.
            drift = (apart / inflation[:, None]).sum(axis=0)
            noise = (size * drift**2).sum(axis=0) / (overall / inflation).sum(axis=0)
            statistic = np.maximum((between / np.where(overall > 0, overall, 1)).sum(axis=0) - noise, 0)
            df = df * np.maximum((overall > 0).sum(axis=0) - 1, 1)
            return Test(statistic, df, np.full(len(df), np.nan), _log_chi_square_tail(statistic, df))
        within = np.maximum((size * (means[1] - means[0] ** 2)).sum(axis=0), _LEAST_VARIANCE * total)
        error_df = np.maximum(total - branches, 0)
        statistic = between[0] / df * error_df / within
        return Test(statistic, df, error_df, _log_f_tail(statistic, df, np.maximum(error_df, 1e-9)))

    def merge(self, alpha: float, most: int, is_small: Callable[[Array], Array]) -> Array:
        """Add up levels in place, and give the level that each has become a part of, which is its last.

        The two most alike merge while they do not differ at `alpha`, or while there are more than `most`.
        Then a level that is too small joins the one most like it. Merging stops at two.
        """
        cells, (count, width) = self.cells, self.cells.shape[1:]
        alive, into = cells[PEOPLE] > 0, np.tile(np.arange(width), (count, 1))
        may_merge = (alpha < 1) | (alive.sum(axis=1) > most) | (alive & is_small(cells)).any(axis=1)
        tables = np.flatnonzero(may_merge & (alive.sum(axis=1) > 2))
        if not len(tables):
            return into
        log_p = np.full((count, width, width), -np.inf)  # Of each pair that may merge.
        at, first = np.nonzero(alive[tables])
        self._compare(log_p, alive, tables[at], first, np.arange(width) > first[:, None])
        best = log_p.max(axis=2)
        while len(tables):
            left, small = alive[tables].sum(axis=1), alive[tables] & is_small(cells[:, tables])
            are_alike = (best[tables].max(axis=1) > math.log(alpha)) | (left > most)
            smallest = np.where(small, cells[PEOPLE, tables], np.inf).argmin(axis=1)
            first = np.where(are_alike, best[tables].argmax(axis=1), smallest)
            goes_on = (left > 2) & (are_alike | small.any(axis=1))
            tables, first = tables[goes_on], first[goes_on]
            gone, kept = np.sort([first, log_p[tables, first].argmax(axis=1)], axis=0)
            stale = alive[tables] & (best[tables] == np.maximum(log_p[tables, gone], log_p[tables, kept]))

            by_level = [cells.transpose(1, 2, 0)]
            by_level += [] if self.shared is None else [self.shared, self.shared.swapaxes(1, 2)]
            for sums in by_level:
                sums[tables, kept] += sums[tables, gone]
                sums[tables, gone] = 0
            into[tables] = np.where(into[tables] == gone[:, None], kept[:, None], into[tables])
            alive[tables, gone] = False
            log_p[tables, gone] = log_p[tables, :, gone] = -np.inf
            self._compare(log_p, alive, tables, kept, np.arange(width) != kept[:, None])

            best[tables] = np.maximum(best[tables], log_p[tables, kept])
            stale[np.arange(len(tables)), [gone, kept]] = True
            at, level = np.nonzero(stale)
            best[tables[at], level] = log_p[tables[at], level].max(axis=1)
        return into

    def _compare(self, log_p: Array, alive: Array, tables: Array, first: Array, others: Array) -> None:
        """Test a level of each table against those of a mask that it may join. The missing join any."""
        rank = np.cumsum(alive[tables], axis=1)
        allowed = np.abs(rank - rank[np.arange(len(first)), first, None]) == 1
        allowed |= (~self.ordered[tables] | (first == 0))[:, None]
        allowed[:, 0] = True
        at, second = np.nonzero(allowed & others & alive[tables])
        for start in range(0, len(at), _PAIRS_AT_ONCE):
            some = slice(start, start + _PAIRS_AT_ONCE)
            table, one, other = tables[at[some]], first[at[some]], second[some]
            found = settle(self.test(table, np.array([one, other])).log_p)
            log_p[table, one, other] = log_p[table, other, one] = found


@cache
def log_bonferroni(levels: int, branches: int, ordered: bool, has_missing: bool) -> float:
    """Of Kass's multiplier: the number of ways to merge so many levels into so many branches."""
    c, r = levels, branches
    if not ordered:  # Stirling's number of the second kind.
        onto = sum((-1) ** i * math.comb(r, i) * (r - i) ** c for i in range(r))
        return math.log(onto // math.factorial(r))
    if has_missing:
        return math.log(math.comb(c - 2, r - 2) + r * math.comb(c - 2, r - 1))
    return math.log(math.comb(c - 1, r - 1))


# Columns are ranked by p-values that a large table takes far below the smallest float. There, a tail is the
# first step of its continued fraction.


def _log_chi_square_tail(statistic: Array, df: Array) -> Array:
    from scipy import special

    p = special.chdtrc(df, statistic)
    log_p, far = np.log(np.maximum(p, _SMALLEST_P)), p < _SMALLEST_P
    a, x = df[far] / 2, statistic[far] / 2
    log_p[far] = a * np.log(x) - x - special.gammaln(a) - np.log(x + 1 - a)
    return np.asarray(log_p)


def _log_f_tail(statistic: Array, df: Array, error_df: Array) -> Array:
    from scipy import special

    p = special.fdtrc(df, error_df, statistic)
    log_p, far = np.log(np.maximum(p, _SMALLEST_P)), p < _SMALLEST_P
    a, b = error_df[far] / 2, df[far] / 2
    x = a / (a + b * statistic[far])
    log_p[far] = (
        a * np.log(x) + b * np.log1p(-x) - special.betaln(a, b) - np.log(a - a * x * (a + b) / (a + 1))
    )
    return np.asarray(log_p)
