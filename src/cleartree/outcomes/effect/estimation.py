"""The difference between two arms, adjusted for what the other columns say of each row's arm and outcome.

That is learned from other rows (cross-fitting). Adjusted rows have five columns of target: the outcome, the
arm, the chance of treatment, and the outcome to expect under control and under treatment. An effect that is
estimated from them is doubly robust: it is right if either the chance or the expected outcomes are.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import AmbiguityError, Choice, DataError
from cleartree._support.text import listed
from cleartree.data.partition import partition
from cleartree.data.rows import MemoryParts, Rows, mass_of, people_of, weights_of
from cleartree.metrics.metric import NO_INTERVAL, Interval, Z, plain_scale, student, wilson
from cleartree.metrics.predictions import Routed
from cleartree.metrics.tally import settle
from cleartree.outcomes.boosting import by_rank
from cleartree.outcomes.losses import quotient
from cleartree.outcomes.two_columns import NodeFigures
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import Nodes, columns_of, node_slices
from cleartree.tree.schema import Schema, Target

# In `Training.notes`: the columns that explain the arm, if any do, or else whether the effects are adjusted
# all the same; and the option `better`. Only old models are doubted.
CONFOUNDERS, ADJUSTED, BETTER, DOUBTED = "effect_confounders", "effect_adjusted", "better", "effect_doubted"
ESTIMATING = 3  # The fold of the two fifths of the rows that choose no split. The others have a fifth each.
LEAST_IN_AN_ARM = 10  # In each of those two parts of every leaf.
_SURPRISING, _STANDARD_ERRORS = 0.002, 3.1  # One column, or all together, seldom seem to explain a fair coin.
_BINS, _MOST_LEVELS, _MOST_LEVEL_TERMS = 8, 200, 12
_FEWEST_TO_CENTRE, _FEWEST_TO_BOOST, _MOST_TO_FIT = 40, 400, 100_000
_FEWEST_IN_A_SITE, _FEWEST_AT_AN_END = 20, 10
_LONG_TAIL, _SURE_VARIANCE = 8, 50  # A kurtosis, and the rows for each unit of it that fix a variance.


def as_amounts(target: Target, rows: Rows) -> Rows:
    """With two classes, the outcome becomes 1 for the positive one and 0 for the other."""
    if (positive := target.parts[0].positive) is None:
        return rows
    return replace(rows, target=np.column_stack([rows.target[:, 0] == positive, rows.target[:, 1:]]))


def with_adjustment(rows: Rows, chance: Array | None = None, expected: Array | None = None) -> Rows:
    """With neither, an effect is the plain difference between the arms."""
    target = np.zeros((len(rows), 5))
    target[:, :2], target[:, 2] = rows.target[:, :2], 0.5 if chance is None else chance
    if expected is not None:
        target[:, 3:] = expected
    return replace(rows, target=target)


def adjusted_for_scoring(tree: FittedTree, rows: Rows, training: Rows | None) -> Rows:
    """`training` helps to learn both, if these rows were drawn from among them at random."""
    known = required_confounders(tree, rows)
    if training is not None and not known:
        return with_adjustment(rows)
    pool = Rows.join([replace(each, carried={}) for each in (rows, training) if each is not None])
    if known and pool.people < _FEWEST_TO_CENTRE and np.ptp(arm_of(pool)):
        raise DataError(
            f"The chance of treatment varies with {confounders_text(known)}, and {pool.people} rows are too "
            f"few to allow for that. Score at least {_FEWEST_TO_CENTRE}."
        )
    pool = replace(pool, carried={"position": np.arange(len(pool))})
    try:
        fit = CrossFit(pool, tree.schema, tree.training.seed, known, checked=training is None)
    except AmbiguityError as error:  # Its choices are for a fit.
        raise DataError(f"These rows cannot be scored. {error.question} Leave such rows out.") from error
    if not fit.confounders:
        return with_adjustment(rows)
    expected = fit.expected(as_amounts(tree.schema.target, fit.rows).target[:, 0], fit.fold)
    own = with_adjustment(fit.rows, fit.chance, expected).take(fit.rows.carried["position"] < len(rows))
    return replace(own, carried=rows.take(own.carried["position"]).carried)


def confounders_of(tree: FittedTree) -> tuple[str, ...]:
    note = tree.training.notes.get(CONFOUNDERS)
    return tuple(map(str, note)) if isinstance(note, tuple) else ()


def required_confounders(tree: FittedTree, rows: Rows) -> tuple[str, ...]:
    """Those of the training rows, which later rows must have too."""
    names = confounders_of(tree)
    present = {tree.schema.features[at].name for at in columns_read(rows)}
    present |= {tree.schema.group.name} if tree.schema.group and rows.group is not None else set()
    if lacking := [repr(name) for name in names if name not in present]:
        raise DataError(
            f"The arms were not alike in {listed(lacking, 4)}, which these rows lack. Add what is "
            "lacking, with one value throughout if all these rows had the same chance of treatment."
        )
    return names


def arm_of(rows: Rows) -> Array:
    return rows.target[:, 1].astype(np.int8)


def columns_read(rows: Rows) -> dict[int, Array]:
    """A later table need not have the columns that the tree does not split."""
    return {at: values for at, values in enumerate(columns_of(rows.features)) if values is not None}


class Arms:
    """The mean outcome if all the rows had one arm, by augmented inverse probability weighting (AIPW):

    the mean of what is expected under that arm, plus its own rows' mean residual, each weighted by 1 over its
    chance of that arm. Arrays are by arm, with the control first. An arm with no rows has a mean of NaN.
    """

    def __init__(self, rows: Rows, are_shares: bool) -> None:
        adjusted = with_adjustment(rows) if rows.target.shape[1] == 2 else rows
        outcome, treated, chance, *expected = adjusted.target.T
        arm, mass = arm_of(rows).astype(np.intp), mass_of(rows)
        self._rows, self._arm, self._mass, self._are_shares = rows, arm, mass, are_shares
        self._balance = balance = 1 / np.where(treated, chance, 1 - chance)
        residuals = outcome - np.where(treated, *expected[::-1])
        with np.errstate(divide="ignore", invalid="ignore"):
            weight = np.bincount(arm, mass * balance, 2)
            shifts = np.bincount(arm, mass * balance * residuals, 2) / weight
            levels = np.array(expected) @ mass / mass.sum()
        self.people, self.means = rows.count(arm, 2), levels + shifts
        self.is_flat = np.isin(self.means, (0, 1)) & are_shares  # An arm of all or none shows no spread.
        self._residuals = residuals - shifts[arm]
        self.influences = (expected - levels[:, None]) / mass.sum()  # By arm and row.
        self.influences[arm, np.arange(len(arm))] += balance * self._residuals / weight[arm]
        self.difference = float(self.means[1] - self.means[0])
        self.influence: Array = self.influences[1] - self.influences[0]

    def worth(self) -> Array:
        """Each arm's effective rows. Where it is flat, the rows of a group are taken to be copies of one."""
        rows, arm, balanced = self._rows, self._arm, self._mass * self._balance
        sums, squares = (
            np.bincount(arm, t, 2) for t in (balanced, balanced * weights_of(rows) * self._balance)
        )
        for flat in np.flatnonzero(self.is_flat) if rows.group is not None else ():
            group = np.unique(np.asarray(rows.group), return_inverse=True)[1]
            squares[flat] = np.square(np.bincount(group, balanced * (arm == flat))).sum()
        return np.asarray(sums * quotient(sums, squares))

    def interval(self) -> Interval:
        """Welch's for amounts and Newcombe's for shares, widened as far as weights or groups call for."""
        if self.people.min() < 2:
            return NO_INTERVAL
        rows, arm, mass, weight = self._rows, self._arm, self._mass, weights_of(self._rows)
        worth = self.worth()
        freedom = np.maximum(worth - 1, 1)
        variances = np.bincount(arm, mass * weight * self.influence**2) * (freedom + 1) / freedom
        are_counts = self._are_shares and rows.weight is None and not np.ptp(self._balance[arm == 0])
        margin = 0.0 if are_counts else _margin(variances.sum(), variances, freedom)
        if margin and not self._are_shares:
            margin = max(margin, self._pooled_margin(worth))
        if rows.group is not None:
            margin = float(np.maximum(margin, self._between_groups(rows.group)))
        if not self._are_shares:
            return plain_scale(self.difference, margin)
        shares = np.clip(self.means, 0, 1)
        ends = np.array([*map(wilson, shares * worth, worth)]) - shares[:, None]
        below, above = np.maximum(margin, np.hypot(ends[1], ends[0, ::-1])).tolist()
        low, high = np.clip([self.difference - below, self.difference + above], -1, 1).tolist()
        return low, high

    def _pooled_margin(self, worth: Array) -> float:
        """A small arm mostly lacks the far end of a long tail, so both are given the variance of all rows."""
        unit = float(np.abs(self._residuals).max()) or 1.0
        second, fourth = (np.average((self._residuals / unit) ** n, weights=self._mass) for n in (2, 4))
        if fourth <= max(_LONG_TAIL, worth.min() / _SURE_VARIANCE) * second**2:
            return 0.0
        return Z * unit * math.sqrt(second * (1 / worth).sum())

    def _between_groups(self, groups: Array) -> float:
        """The same margin with groups for rows. A group may hold one arm or both."""
        group = np.unique(groups, return_inverse=True)[1]
        totals, weights = np.zeros((2, group.max() + 1, 2))
        np.add.at(totals, (group, self._arm), self._mass * self.influence)
        np.add.at(weights, (group, self._arm), self._mass)
        shares = weights / weights.sum(axis=0)
        if np.count_nonzero(shares, axis=0).min() < 2 or shares.max() >= 1:
            return math.nan  # An arm that lies in one group says nothing of how groups differ.
        scaled = totals / np.sqrt(1 - shares)  # Each group has pulled its arm's mean toward itself.
        freedom = np.maximum(1 / np.square(shares).sum(axis=0) - 1, 1)
        return _margin(np.square(scaled.sum(axis=1)).sum(), np.square(scaled).sum(axis=0), freedom)


def _margin(variance: float, by_arm: Array, freedom: Array) -> float:
    """With Satterthwaite's degrees of freedom for the sum of the two arms' variances."""
    if not variance:
        return 0.0
    degrees = 1 / float((np.square(by_arm / by_arm.sum()) / freedom).sum())
    return student(max(1.0, degrees)) * math.sqrt(variance)


def effects_at(nodes: Nodes, routed: Routed, are_shares: bool, at_root: Rows | None = None) -> NodeFigures:
    order = np.argsort(routed.index, kind="stable")
    effects = np.full(len(nodes), np.nan)
    intervals, people, means = np.full((3, len(nodes), 2), np.nan)
    for node, own in enumerate(node_slices(nodes, routed.index[order])):
        arms = Arms(routed.rows.take(order[own]) if node or at_root is None else at_root, are_shares)
        effects[node], intervals[node] = arms.difference, arms.interval()
        people[node], means[node] = arms.people, arms.means
    return NodeFigures(effects, intervals, {"arm_rows": people, "arm_means": means})


# Cross-fitting.


class CrossFit:
    """Some rows in folds, with their chances of treatment.

    Rows are ranked by a cross-fitted prediction of their arm, and get the treated share of their like.
    `known` are columns that explained the arm in other rows. If `checked`, the arms must overlap.
    """

    def __init__(
        self, rows: Rows, schema: Schema, seed: int, known: Sequence[str] = (), *, checked: bool = True
    ) -> None:
        divided = partition(MemoryParts([rows]), [1.0] * ESTIMATING + [2.0], seed + 1, stratify=arm_of)
        [(rows, self.fold)] = divided.collect(tuple)
        self.rows, self._seed, self._arm = rows, seed, rows.target[:, 1]
        self._mass = mass_of(rows) / weights_of(rows).max()
        self.chance = np.full(len(rows), np.average(self._arm, weights=self._mass))
        self.confounders: tuple[str, ...] = ()  # The strongest first. With none, all have the same chance.
        self._sites = _as_sites(rows) if schema.group else None
        self._within_sites = np.random.default_rng(seed).integers(5, size=len(rows))  # Other folds.
        if np.ptp(self._arm) and rows.people >= _FEWEST_TO_CENTRE:
            self.confounders, score = self._explain_arms(schema, known)
            if self.confounders:
                self.chance = self._calibrated(score, schema.target if checked else None)

    def _explain_arms(self, schema: Schema, known: Sequence[str]) -> tuple[tuple[str, ...], Array]:
        """The columns that explain the arm, if any do, and a score that ranks the rows by their chance."""
        from scipy.optimize import nnls

        rows, fold, mass, share = self.rows, self.fold, self._mass, float(self.chance[0])
        columns = {schema.features[at].name: values for at, values in columns_read(rows).items()}
        if schema.group and self._sites is not None:
            columns[schema.group.name] = self._sites
            rows, fold = replace(rows, group=None), self._within_sites
        off = self._arm - share
        variance = mass * weights_of(rows) / weights_of(rows).max() * share * (1 - share)
        variance *= _design_effect(rows, mass * off)
        tests = {name: _imbalance(rows, each, share, mass * off, variance) for name, each in columns.items()}
        ranked = sorted(columns, key=lambda name: tests[name])
        telltales = [name for name in ranked if tests[name][0] * len(columns) < _SURPRISING or name in known]
        # Among many columns of noise, a few that matter are better learned alone.
        by_all = _out_of_fold(rows, off, fold, [*columns.values()], self._seed)
        by_few = _out_of_fold(rows, off, fold, [columns[name] for name in telltales], self._seed)
        # In the variance of this sum on noise, a pair of rows counts twice, as each predicts the other.
        beyond = by_all - by_few
        all_matter = (beyond * (off - by_few)) @ mass > _STANDARD_ERRORS * np.sqrt(2 * beyond**2 @ variance)
        guesses, root = np.vstack([by_all, by_few]).T, np.sqrt(mass)
        score = guesses @ nnls(guesses * root[:, None], off * root)[0]
        return tuple(ranked if all_matter.any() else telltales), score

    def _calibrated(self, score: Array, target: Target | None) -> Array:
        """Given the target, it refuses arms that do not overlap."""
        from sklearn.isotonic import isotonic_regression

        rows, arm, names = self.rows, self._arm, self.confounders
        level = np.unique(np.rint(score * 2.0**20), return_inverse=True)[1]
        people, treated = rows.count(level), np.bincount(level, people_of(rows) * arm)
        controls = (people - treated)[::-1]  # From the other end.
        low, high = _pooled_end(treated), len(people) - 1 - _pooled_end(controls)
        alone = _in_one_arm(people, treated) + _in_one_arm(people[::-1], controls)
        if target and (alone or low > high):
            raise AmbiguityError(
                f"The arms of {target.parts[1].column.name!r} do not overlap: going by "
                f"{confounders_text(names)}, about {(alone or rows.people) / rows.people:.0%} of the rows "
                "could have had only one arm, so they have nothing to be compared with.",
                Choice(f"leave out {names[0]!r} as part or result of the treatment", {"drop": [names[0]]}),
                otherwise="If it decided the arm, keep only the kinds of row that occur in both.",
            )
        level = np.clip(level, min(low, high), max(low, high)) - min(low, high)
        weight = np.bincount(level, self._mass)
        chance = isotonic_regression(np.bincount(level, self._mass * arm) / weight, sample_weight=weight)
        return np.asarray(np.clip(settle(chance, 24), 1e-6, 1 - 1e-6)[level])

    def expected(self, outcome: Array, fold: Array) -> Array:
        """The outcome to expect, by row and arm. Rows of fold -1 teach nothing."""
        arm, columns, mass = self._arm, [*columns_read(self.rows).values()], mass_of(self.rows) * (fold >= 0)
        sides = [mass * (1 - arm) / (1 - self.chance), mass * arm / self.chance]
        if not all(side.any() for side in sides):
            return np.full((len(arm), 2), np.average(outcome, weights=mass))
        control, treated = (np.average(outcome, weights=side) for side in sides)
        untreated = self._foreseen(outcome - (treated - control) * arm, fold, columns)
        expected = np.column_stack([untreated, untreated + treated - control])
        if not self.confounders:
            return expected
        for each in (0, 1):  # An effect that varies would leave a bias otherwise.
            own_fold = np.where(arm == each, fold, -1)
            expected[:, each] += self._foreseen(outcome - expected[:, each], own_fold, columns)
        if self._sites is not None:  # A site lies in one fold, so only its own rows can show its level.
            rest = outcome - np.where(arm, *expected.T[::-1])
            expected += self._foreseen(rest, self._within_sites, [self._sites])[:, None]
        return expected

    def _foreseen(self, values: Array, fold: Array, columns: Sequence[Array]) -> Array:
        mass = self._mass * (fold >= 0)
        centre = float(np.average(values, weights=mass))
        if not (scale := float(np.abs(values - centre)[fold >= 0].mean())):
            return np.full(len(values), centre)
        standard = (values - centre) / scale
        _, said = _out_of_fold(self.rows, standard, fold, columns, self._seed)
        # Where the columns say little, their predictions are mostly noise, which this takes out again.
        fit, size = (mass @ (said * other) for other in (standard, said))
        return np.asarray(centre + scale * said * (np.clip(fit / size, 0, 1) if size else 0))


def _pooled_end(rarer_arm: Array) -> int:
    """An end is pooled until it holds some of its rarer arm, so that no one row stands for all its like."""
    return int(np.searchsorted(np.cumsum(rarer_arm), min(_FEWEST_AT_AN_END, rarer_arm.sum() / 10)))


def confounders_text(names: Sequence[str]) -> str:
    return listed([*map(repr, names)]) if 0 < len(names) <= 4 else "the other columns"


def _in_one_arm(people: Array, others: Array) -> float:
    """How many come before the first of the other arm, or 0 if that could be a thin tail's bad luck.

    It is not where they are a fifth of all rows, or where the other arm is common right after them.
    """
    so_far, others_so_far = np.append(0, np.cumsum(people)), np.append(0, np.cumsum(others))
    run, share = float(so_far[others_so_far == 0][-1]), others_so_far[-1] / so_far[-1]
    right_after = np.interp(2 * run, so_far, others_so_far)
    is_sudden = run > 0.02 * so_far[-1] and right_after >= max(15, run * share / 5)
    return run if is_sudden or (run > 0.2 * so_far[-1] and run * share >= 15) else 0.0


def _as_sites(rows: Rows) -> Array | None:
    """The groups as levels, if they are large and the arms were dealt within them, each at its own rate."""
    if rows.group is None:
        return None
    _, first, group = np.unique(rows.group, return_index=True, return_inverse=True)
    people, treated = np.bincount(group), np.bincount(group, rows.target[:, 1])
    is_site = (treated > 0) & (treated < people) & (rows.count(group) >= _FEWEST_IN_A_SITE)
    return np.argsort(np.argsort(first))[group] if is_site[group].mean() > 0.5 else None


def _design_effect(rows: Rows, off: Array) -> float:
    """Where whole groups were randomised, their rows are worth less than their number."""
    if rows.group is None:
        return 1.0
    by_group = np.bincount(np.unique(rows.group, return_inverse=True)[1], off)
    return max(1.0, float(by_group @ by_group / (off**2 / people_of(rows)).sum()))


def _imbalance(rows: Rows, values: Array, share: float, off: Array, variance: Array) -> tuple[float, float]:
    """The p-value of Pearson's test of the arms in a column's bins, and the statistic negated."""
    from scipy.special import chdtrc

    if values.dtype.kind == "f":
        present = np.sort(values[np.isfinite(values)])
        cuts = np.unique(present[:: len(present) // _BINS + 1])
        bins = np.where(np.isnan(values), 0, np.searchsorted(cuts, values) + 1)
    else:
        bins = by_rank(values, _MOST_LEVELS) + 1
    # In a bin of a few rows the rarer arm's count is far from normal.
    large = rows.count(bins) * min(share, 1 - share) >= 3
    statistic = float((np.bincount(bins, off)[large] ** 2 / np.bincount(bins, variance)[large]).sum())
    return float(chdtrc(max(large.sum() - 1, 1), statistic)), -statistic


def _out_of_fold(rows: Rows, values: Array, fold: Array, columns: Sequence[Array], seed: int) -> Array:
    """Both of `_predicted` for each row, from the other folds. A row of fold -1 gets the mean of them all."""
    teaches, mass, said = fold >= 0, mass_of(rows) / weights_of(rows).max(), np.zeros((2, len(rows)))
    folds = np.unique(fold[teaches])
    if not columns or len(folds) < 2 or rows.count(teaches.astype(np.intp), 2)[1] < _FEWEST_TO_CENTRE:
        return said
    terms = np.column_stack([term for column in columns for term in _terms(column)])
    levels = [column.astype(np.intp) + 2 for column in columns if column.dtype.kind != "f"]
    levels = [codes for codes in levels if len(np.unique(codes)) > _MOST_LEVEL_TERMS]
    for held in folds:
        taught, asked = np.flatnonzero(teaches & (fold != held)), (fold == held) | ~teaches
        taught = taught[:: len(taught) // _MOST_TO_FIT + 1]
        weight = mass[taught] / np.average(mass[taught]) * rows.take(taught).people / len(taught)
        found = _predicted(terms, levels, values, taught, weight, seed)
        said += found * asked / np.where(teaches, 1, len(folds))
    return said


def _terms(values: Array) -> list[Array]:
    """A column as numbers of like size, with none missing."""
    if values.dtype.kind != "f":
        rank = by_rank(values, _MOST_LEVELS)
        return [(rank == level).astype(np.float32) for level in np.unique(rank)[:_MOST_LEVEL_TERMS]]
    is_finite = np.isfinite(values)
    low, middle, high = np.quantile(values[is_finite], [0.001, 0.5, 0.999]) if is_finite.any() else (0, 0, 0)
    standard = (np.clip(np.where(is_finite, values, middle), low, high) - middle) / (high - low or 1)
    terms = [standard / (standard.std() or 1)] + ([] if is_finite.all() else [~is_finite])
    return [term.astype(np.float32) for term in terms]


def _predicted(
    terms: Array, levels: Sequence[Array], values: Array, taught: Array, weight: Array, seed: int
) -> Array:
    """For all rows: a sum of the columns' effects, which needs few rows, and that plus boosted trees."""
    from sklearn.ensemble import HistGradientBoostingRegressor
    from sklearn.linear_model import Ridge
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1):  # So that the sums, and so the tree, are the same on any number of cores.
        said = np.zeros(len(values))
        for codes in levels:  # There are too many for a term each.
            said += _shrunk_means(codes[taught], (values - said)[taught], weight, codes.max() + 1)[codes]
        line = Ridge(alpha=terms.shape[1] / 4)
        said += line.fit(terms[taught].astype(float), (values - said)[taught], weight).predict(terms)
        if weight.sum() < _FEWEST_TO_BOOST:
            return np.array([said, said])
        trees = HistGradientBoostingRegressor(
            max_iter=30,
            learning_rate=0.2,
            max_leaf_nodes=int(np.clip(weight.sum() // 200, 4, 31)),
            min_samples_leaf=max(1, round(20 * len(weight) / weight.sum())),
            max_bins=63,
            early_stopping=False,
            random_state=seed % 2**32,
        )
        trees.fit(terms[taught], (values - said)[taught], weight if np.ptp(weight) else None)
        return np.array([said, said + trees.predict(terms)])


def _shrunk_means(codes: Array, values: Array, weight: Array, count: int) -> Array:
    """Each level's mean times n / (n + σ² / τ²), where τ² is how far the means vary beyond chance."""
    sizes, totals = np.bincount(codes, weight, count), np.bincount(codes, weight * values, count)
    noise, seen = np.average(values**2, weights=weight), sizes > 0
    between = ((totals[seen] ** 2 / sizes[seen]).sum() - noise * seen.sum()) / sizes.sum()
    return np.asarray(totals / (sizes + noise / between)) if between > 0 else np.zeros(count)
