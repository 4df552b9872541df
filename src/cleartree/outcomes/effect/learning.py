"""A trial's outcome and arms. Three fifths of the rows choose the splits, and the rest estimate the effects.

The grower sees each outcome, less what the other columns foresee, over how far the row's arm is from the
average arm. Weighted by the square of that distance, the mean of this is the effect (the R-learner).
"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, OptionError, flag
from cleartree._support.text import listed
from cleartree.data.infer.plan import TargetSource
from cleartree.data.notices import Notices, quoted
from cleartree.data.partition import partition
from cleartree.data.rows import MemoryParts, Parts, Rows
from cleartree.metrics.engine import mass_of, weights_of
from cleartree.metrics.predictions import as_one_part
from cleartree.metrics.sums import settle
from cleartree.options.fit import ColumnOptions, Settings
from cleartree.outcomes.amounts import AmountLearning, amount_target, holds_amounts
from cleartree.outcomes.by_node import NodeFigures, routed_in, with_training_figures
from cleartree.outcomes.classes.target import (
    class_target,
    codes_text,
    find_levels,
    names_a_side,
    positive_level,
)
from cleartree.outcomes.effect.scoring import DOUBTED, Arms, as_amounts, effects_at
from cleartree.outcomes.learning import Criterion, Learning, Response
from cleartree.outcomes.losses import Sample, SquaredError
from cleartree.outcomes.two_columns import (
    all_in_memory,
    check_joined,
    column_of_codes,
    joined,
    pseudo_response,
    pseudo_rows,
    refuse_as_feature,
    second_column,
    weight_summary,
)
from cleartree.tree.column import Column
from cleartree.tree.edits import REFITTED
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import Nodes
from cleartree.tree.routing import Router, columns_of
from cleartree.tree.schema import Target

LEAST_IN_AN_ARM = 10  # In each of those two parts of every leaf.
ADJUSTED = "effect_adjusted"  # In `Training.notes`.
_FOLDS, _ESTIMATING = 3, 2  # Fifths of the rows.
_BY_CHANCE = 7.0  # The chi-squared that the best cut of one column of noise exceeds about one time in eight.
_WORTH_ADJUSTING = 0.2  # The share of the outcome's variance that the other columns must foresee.
_CONTROL = re.compile(
    r"0|false|no|n|none|a|old|ctrl|.*(control|placebo|untreated|usual|standard|sham|baseline).*"
)
_TREATED = re.compile(r"true|yes|y|new|treat\w*|test|active|drug|variant|intervention")
_BINS, _MOST_LEVELS = 8, 30
_SURPRISING = 0.002  # How often a randomised trial may be doubted, for all its columns together.
_LEAST_TOLD = 0.01  # The share of the arm's variance that a column must tell to matter.
_MOST_LEVEL_TERMS = 12
_FEWEST_TO_CENTRE, _FEWEST_TO_BOOST, _MOST_TO_FIT = 40, 400, 100_000


class EffectLearning(Learning):
    criteria: ClassVar[Mapping[str, Criterion]] = {"squared_error": AmountLearning.criteria["squared_error"]}
    objectives = ("squared_error",)
    subject = "a treatment's effect"
    # Effects that come from other rows than the splits could not be kept in order.
    refuses = (*Learning.refuses, "min_cell", "monotonic_cst")

    @staticmethod
    def check_saved(target: Target) -> None:
        check_joined(target, second_classes=2)

    @staticmethod
    def read_target(source: TargetSource) -> Target | None:
        if (name := second_column(source, "treatment")) is None:
            return None
        refuse_as_feature(name, source, "treatment")
        if source.options.settings.smoothing:
            raise OptionError(f"{flag('smoothing')} does not apply to a treatment's effect. Leave it out.")
        arms = _arms(column_of_codes(name, source, "treatment", "of two arms"), source)
        return joined("effect", _outcome(source), arms)

    @staticmethod
    def as_trained(target: Target, options: ColumnOptions, class_rows: Array, notices: Notices) -> Target:
        outcome, arms = target.parts
        if outcome.positive is None or names_a_side(options):
            return target
        positive = positive_level(outcome.column, class_rows.tolist())
        notices.add(
            f"The effect is on the share of rows whose {outcome.column.name!r} is "
            f"{quoted(outcome.class_names[positive])}. To change that, use {flag('positive')}."
        )
        return replace(target, parts=(replace(outcome, positive=positive), arms))

    @staticmethod
    def strata(rows: Rows) -> Array:
        return rows.target[:, 1].astype(np.int8)

    def response(self, rows: Parts[Rows]) -> Response:
        """(y - m(x)) / (a - p), weighted by (a - p)² / (p (1 - p)), for the arm a and the treated share p."""
        whole = as_amounts(self.target, all_in_memory(rows, self.subject))
        overall = Arms.of(whole, whole.target[:, 0])
        if overall.people.min() < 2:
            arm = self.target.parts[1].class_names[overall.people.argmin()]
            raise DataError(
                f"An effect needs rows of both arms, and fewer than two training rows have {arm!r}."
            )
        telltales, share = telltale_columns(whole), overall.weight[1] / overall.weight.sum()
        whole, fold = self._in_folds(whole)
        foreseen, tells_much = self._foresee(whole, fold, share, telltales)
        chooses = fold >= 0
        choosing = whole.take(np.flatnonzero(chooses))
        outcome, arm = choosing.target.T
        effect = settle((outcome - foreseen[chooses]) / (arm - share), 36)
        grown_on = pseudo_rows(choosing, effect, (arm - share) ** 2 / (share * (1 - share)), arm)

        effective_share, _ = weight_summary(MemoryParts([choosing]))
        adjusts = tells_much and self.target.parts[0].positive is None
        honest = _HonestSplit(
            whole, chooses, foreseen if adjusts else None, telltales, effective_share, self.settings
        )
        least = math.ceil(2.5 * LEAST_IN_AN_ARM / (overall.people.min() / overall.people.sum()))
        return replace(
            pseudo_response(self, MemoryParts([grown_on]), SquaredError(), effective_share),
            least_leaf=least,
            least_leaf_unpruned=least,
            unsupported_splits=honest.unsupported_splits,
            finish=honest.finish,
        )

    def _in_folds(self, rows: Rows) -> tuple[Rows, Array]:
        """The rows that choose the splits get a fold for the cross-fitting, and the others -1."""
        shares = [1.0] * _FOLDS + [float(_ESTIMATING)]
        divided = partition(MemoryParts([rows]), shares, self.settings.seed + 1, stratify=self.strata)
        [(rows, part)] = divided.collect(tuple)
        return rows, np.where((part == _FOLDS) & (part < _FOLDS).any(), -1, part)

    def _foresee(self, rows: Rows, fold: Array, share: float, telltales: list[int]) -> tuple[Array, bool]:
        """Each outcome as it would be at the average arm, and whether that foresees enough to adjust for.

        A column that tells the arm is left out.
        """
        (outcome, arm), choosing = rows.target.T, rows.take(np.flatnonzero(fold >= 0))
        effect = np.nan_to_num(Arms.of(choosing, choosing.target[:, 0]).difference)
        columns = [values for at, values in columns_read(rows).items() if at not in telltales]
        untreated = outcome - effect * (arm - share)
        foreseen = cross_fitted(rows, untreated, fold, columns, self.settings.seed)
        mass = mass_of(rows) * (fold >= 0)
        before, after = (
            mass @ (untreated - said) ** 2 for said in (np.average(untreated, weights=mass), foreseen)
        )
        return foreseen, bool(after < (1 - _WORTH_ADJUSTING) * before)


@dataclass(frozen=True, eq=False)
class _HonestSplit:
    """The training rows, divided into those that choose the splits and those that estimate the effects."""

    rows: Rows
    chooses: Array
    foreseen: Array | None  # Each row's outcome by the other columns, if the estimates adjust for it.
    telltales: list[int]  # The columns that predict the arm.
    effective_share: float
    settings: Settings

    def unsupported_splits(self, nodes: Nodes) -> Array:
        thin = self._lacks_an_arm(nodes)
        unsupported = (thin[nodes.left] | thin[nodes.right]) & ~nodes.is_leaf
        if self.settings.prune != "auto":
            return np.asarray(unsupported)
        # A subgroup that is not there does harm, so a split stays only if it, or one below, is beyond chance.
        stands = self._is_beyond_chance(nodes) & nodes.remaining(unsupported) & ~unsupported
        stands[0] |= self.settings.first_split is not None
        for tier in reversed(nodes.tiers[1:]):
            stands[nodes.parent[tier[stands[tier]]]] = True
        return np.asarray(unsupported | ~stands)

    def _is_beyond_chance(self, nodes: Nodes) -> Array:
        """The best of many cuts of many columns gains something on noise, and more so among many nodes."""
        total = nodes.weight * nodes.impurity
        after = total[nodes.left] + total[nodes.right]
        columns = len(columns_read(self.rows))
        by_chance = _BY_CHANCE + 2 * np.log(columns * nodes.rows[0] / nodes.rows)
        gain = (total - after) * nodes.rows * self.effective_share
        return np.asarray((gain > by_chance * after) & ~nodes.is_leaf)

    def _lacks_an_arm(self, nodes: Nodes) -> Array:
        """It looks at the arms of the estimating rows, and never at their outcomes."""
        whole = self.rows
        cell = 2 * self.chooses + whole.target[:, 1].astype(np.intp)
        leaf = Router(nodes).apply(whole.features, len(whole), 1)
        people = nodes.add_up(whole.count(4 * leaf + cell, 4 * len(nodes)).reshape(-1, 4))
        return np.asarray(people.min(axis=1) < LEAST_IN_AN_ARM)

    def finish(self, tree: FittedTree, rows: Sample | None) -> tuple[FittedTree, list[str]]:
        nodes, parts = tree.nodes, routed_in(tree, MemoryParts([self.rows]))
        placed, foreseen = as_one_part(parts), self.foreseen
        # No row chose that there is a root, and none chose the splits of a tree that is refitted.
        is_refitted = REFITTED in tree.training.notes
        which = np.flatnonzero(~self.chooses | is_refitted)
        estimate = partial(effects_at, are_shares=tree.schema.target.parts[0].positive is not None)
        found = estimate(nodes, placed.take(which), foreseen=None if foreseen is None else foreseen[which])
        root = nodes.collapse(np.ones(len(nodes), bool))
        overall = estimate(root, replace(placed, index=0 * placed.index), foreseen=foreseen)
        unknown = _complete(nodes, found, overall)
        nodes = with_training_figures(replace(nodes, value=nodes.observed), parts, found)
        notes = {name: note for name, note in tree.training.notes.items() if name not in (ADJUSTED, DOUBTED)}
        notes |= {
            name: 1 for name, is_so in ((ADJUSTED, foreseen is not None), (DOUBTED, self.telltales)) if is_so
        }
        tree = replace(tree, nodes=nodes, training=replace(tree.training, smoothing=0.0, notes=notes))
        return tree, [*self._about_randomising(tree), *_about_unknown(unknown)]

    def _about_randomising(self, tree: FittedTree) -> list[str]:
        if not self.telltales:
            return []
        names = [repr(tree.schema.features[at].name) for at in self.telltales]
        verb, arm = "predicts" if len(names) == 1 else "predict", tree.schema.target.parts[1].column.name
        return [
            f"The treatment does not look randomised: {listed(names, 4)} {verb} "
            f"the arm, {arm!r}. So the differences between the arms may not be "
            "effects. If such a column is a part or a result of the treatment, leave it out with "
            f"{flag('drop')}."
        ]


def _complete(nodes: Nodes, found: NodeFigures, overall: NodeFigures) -> list[int]:
    """The root gets the figures of all rows. A leaf that lacks an arm gets its parent's, and is listed."""
    found.observed[0], found.interval[0] = overall.observed[0], overall.interval[0]
    for name, values in found.others.items():
        values[0] = overall.others[name][0]
    lacking = np.isnan(found.observed)
    for node in np.flatnonzero(lacking).tolist():
        found.observed[node] = found.observed[nodes.parent[node]]
    return list(np.flatnonzero(lacking & nodes.is_leaf).tolist())


def _about_unknown(leaves: list[int]) -> list[str]:
    if not leaves:
        return []
    which = f"{'leaf' if len(leaves) == 1 else 'leaves'} {listed([*map(str, leaves)], 8)}"
    return [f"One arm has no rows to estimate the effect in {which}, so the node above stands in."]


def _outcome(source: TargetSource) -> Target:
    name, chosen = source.name, source.options.columns
    profile = source.profiles[name]
    # A score from 1 to 5 has a mean, and no one class of interest.
    is_score = source.inference.kind(name, profile) == "numeric" and len(profile.counts or "many") > 2
    is_free = chosen.task is None and not names_a_side(chosen)
    if (is_score and is_free) or holds_amounts(name, source):
        return amount_target(name, source)
    outcome = class_target(name, source, chosen)
    if len(outcome.classes) == 1:
        raise DataError(f"The target {name!r} has one value, so the treatment has no effect to find.")
    if len(outcome.classes) > 2:
        raise DataError(
            f"An effect needs an amount or two classes, and {name!r} has {codes_text(outcome.column)}. "
            f"Name the class of interest with {flag('positive')}."
        )
    return outcome


def _arms(column: Column, source: TargetSource) -> Target:
    name, levels, given = column.name, column.levels, source.options.columns.control
    if len(levels) != 2:
        cure = (
            "There is nothing to compare it with."
            if len(levels) < 2
            else f"Compare two at a time: skip the rows of another with {flag('na', f'{name}={levels[-1]}')}."
        )
        count = "only one" if len(levels) < 2 else f"{len(levels):,}"
        raise DataError(f"A treatment needs two arms, and {name!r} has {count}: {codes_text(column)}. {cure}")
    if given is None:
        control = _guessed_control(column)
        source.inference.notices.add(
            f"The control arm of {name!r} is {quoted(column.level_names[control])}, so the effect is "
            f"{quoted(column.level_names[1 - control])} less that. To change it, use {flag('control')}."
        )
    elif len(found := find_levels(column, given, "control")) == 1:
        control = levels.index(found.pop())
    else:
        raise OptionError(f"{flag('control')} must name one of the two arms, {codes_text(column)}.")
    order = (control, 1 - control)
    return Target(column, (0, 1), tuple(column.level_names[at] for at in order), order, None, 1)


def _guessed_control(column: Column) -> int:
    for words in (column.labels, column.levels):
        for pattern, is_control in ((_CONTROL, True), (_TREATED, False)):
            matches = [at for at, word in enumerate(words) if pattern.fullmatch(word.lower())]
            if len(matches) == 1:
                return matches[0] if is_control else 1 - matches[0]
    raise DataError(
        f"Which arm of {column.name!r} is the control? It has {codes_text(column)}. "
        f"Name it with {flag('control')}."
    )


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
    terms = [standard / (standard.std() or 1)] + ([] if is_finite.all() else [~is_finite])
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
