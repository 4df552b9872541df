"""A trial's outcome and arms. Three fifths of the rows choose the splits, and the rest estimate the effects.

The grower sees each outcome, less what the other columns foresee, over how far the row's arm is from its
chance of treatment. Weighted by the square of that distance, the mean of this is the effect (the R-learner).
"""

import math
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import ClassVar

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import AmbiguityError, Choice, DataError, Notices, OptionError, flag, quoted
from cleartree._support.text import listed
from cleartree.data.infer.plan import TargetSource
from cleartree.data.infer.roles import name_words
from cleartree.data.notation import LOOSE_TRUTHS
from cleartree.data.rows import MemoryParts, Parts, Rows, mass_of, people_of
from cleartree.metrics.predictions import as_one_part
from cleartree.metrics.tally import settle
from cleartree.options import ColumnOptions
from cleartree.outcomes.amounts import AmountLearning, amount_target, holds_amounts
from cleartree.outcomes.classes.target import (
    class_target,
    codes_text,
    find_levels,
    names_a_side,
    positive_level,
)
from cleartree.outcomes.effect.estimation import (
    ADJUSTED,
    BETTER,
    CONFOUNDERS,
    DOUBTED,
    ESTIMATING,
    LEAST_IN_AN_ARM,
    CrossFit,
    arm_of,
    as_amounts,
    effects_at,
    required_confounders,
    with_adjustment,
)
from cleartree.outcomes.learning import Criterion, Response
from cleartree.outcomes.losses import Sample, SquaredError
from cleartree.outcomes.two_columns import (
    TwoColumnLearning,
    column_of_codes,
    joined,
    pseudo_rows,
    routed_in,
    second_column,
    weight_summary,
)
from cleartree.tree.column import Column
from cleartree.tree.edits import REFITTED
from cleartree.tree.fitted import FittedTree, Note
from cleartree.tree.nodes import Nodes, Router
from cleartree.tree.schema import Target

_OF_THE_ROWS = (ADJUSTED, DOUBTED, CONFOUNDERS)  # The notes that a refit renews.
_WORTH_ADJUSTING = 0.2  # The share of the outcome's variance that the other columns must foresee.
_CONTROL = re.compile(
    r"0|false|no|n|none|a|old|ctrl|.*(control|placebo|untreated|usual|standard|sham|baseline).*"
)
_TREATED = re.compile(r"true|yes|y|new|treat\w*|test|active|drug|variant|intervention")
# In the name of a column of yes and no.
_NAMES_CONTROL = re.compile(
    r"\b(controls?|ctrl|placebo|sham|un(treated|exposed)|hold ?out|held out|comparison|wait ?list(ed)?"
    r"|(usual|standard)( of)? care|(no|not|non|without) (treat\w*|drug|intervention|exposed))\b"
)
_FILLERS = {"is", "was", "in", "on", "to", "got", "given", "received", "assigned", "group", "arm", "flag"}


class EffectLearning(TwoColumnLearning):
    criteria: ClassVar[Mapping[str, Criterion]] = {"squared_error": AmountLearning.criteria["squared_error"]}
    objectives = ("squared_error",)
    subject = "a treatment's effect"
    # Effects that come from other rows than the splits could not be kept in order.
    refuses = (*TwoColumnLearning.refuses, "monotonic_cst")
    forms = ((0, 2), (2, 2))

    @staticmethod
    def read_target(source: TargetSource) -> Target | None:
        if (name := second_column(source, "treatment")) is None:
            return None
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

    strata = staticmethod(arm_of)

    def response(self, rows: Parts[Rows]) -> Response:
        """(y - m(x)) / (a - e(x)), weighted by (a - e(x))², for the arm a and the chance of treatment e."""
        whole = as_amounts(self.target, self._all_in_memory(rows))
        people = whole.count(arm_of(whole), 2)
        if people.min() < 2:
            name = self.target.parts[1].class_names[people.argmin()]
            raise DataError(f"An effect needs both arms, and fewer than two training rows have {name!r}.")
        fit = CrossFit(whole, self.schema, self.settings.seed)
        whole, chooses = fit.rows, (fit.fold < ESTIMATING) | (fit.fold == ESTIMATING).all()
        outcome, arm, chance = whole.target[:, 0], arm_of(whole), fit.chance
        expected = fit.expected(outcome, np.where(chooses, fit.fold, -1))
        foreseen, share = chance * expected[:, 1] + (1 - chance) * expected[:, 0], chance.mean()
        effect = settle((outcome - foreseen) / (arm - chance), 36)
        weight = (arm - chance) ** 2 / (share * (1 - share))
        grown_on = MemoryParts([pseudo_rows(whole, effect, weight, arm).take(np.flatnonzero(chooses))])
        worth, _ = weight_summary(MemoryParts([whole.take(np.flatnonzero(chooses))]))

        mass = mass_of(whole) * chooses
        means = np.bincount(arm, mass * outcome) / np.maximum(np.bincount(arm, mass), 1e-300)
        before = mass @ (outcome - means[arm]) ** 2
        after = mass @ (outcome - np.where(arm, *expected.T[::-1])) ** 2
        tells_much = after < (1 - _WORTH_ADJUSTING) * before and self.target.parts[0].positive is None
        notes: dict[str, Note] = {BETTER: self.settings.better} if self.settings.better else {}
        if fit.confounders or tells_much:
            whole = with_adjustment(whole, chance, expected)
            notes |= {CONFOUNDERS: fit.confounders} if fit.confounders else {ADJUSTED: 1}
        least = math.ceil(2.5 * LEAST_IN_AN_ARM / (people.min() / people.sum()))
        return replace(
            self._pseudo_response(grown_on, SquaredError(), worth),
            least_leaf=least,
            least_leaf_unpruned=least,
            unsupported_splits=partial(self._unsupported, whole, chooses, worth),
            finish=partial(_with_effects, whole, chooses, notes),
        )

    def _unsupported(self, rows: Rows, chooses: Array, effective_share: float, nodes: Nodes) -> Array:
        """It looks at the arms of the estimating rows, and never at their outcomes."""
        leaves, people = Router(nodes).apply(rows.features, len(rows), 1), np.zeros((len(nodes), 2, 2), int)
        np.add.at(people, (leaves, chooses.astype(int), arm_of(rows)), people_of(rows))
        lacks_an_arm = nodes.add_up(people).min(axis=(1, 2)) < LEAST_IN_AN_ARM
        too_thin = (lacks_an_arm[nodes.left] | lacks_an_arm[nodes.right]) & ~nodes.is_leaf
        if self.settings.prune != "auto":
            return np.asarray(too_thin)
        # A subgroup that is not there does harm, so a split stays only if it, or one below, is beyond chance.
        total = nodes.weight * nodes.impurity
        after = total[nodes.left] + total[nodes.right]
        gain = np.where(nodes.remaining(too_thin) & ~too_thin, total - after, -np.inf)
        return np.asarray(too_thin | self._by_chance(nodes, gain * nodes.rows * effective_share, after))


def _with_effects(
    rows: Rows, chooses: Array, notes: Mapping[str, Note], tree: FittedTree, _: Sample | None
) -> tuple[FittedTree, list[str]]:
    required_confounders(tree, rows)
    nodes, routed = tree.nodes, routed_in(tree.nodes, MemoryParts([rows]))
    whole, are_shares = as_one_part(routed), tree.schema.target.parts[0].positive is not None
    # No row chose that there is a root, and a tree that is refitted takes all its new rows.
    estimating = whole.take(np.flatnonzero(~chooses | (REFITTED in tree.training.notes)))
    found = effects_at(nodes, estimating, are_shares, at_root=whole.rows)
    lacking = np.isnan(found.observed)
    for node in np.flatnonzero(lacking).tolist():
        found.observed[node] = found.observed[nodes.parent[node]]
    kept = {name: note for name, note in tree.training.notes.items() if name not in _OF_THE_ROWS}
    training = replace(tree.training, smoothing=0.0, notes={**kept, **notes})
    tree = replace(tree, nodes=found.kept_in(replace(nodes, value=nodes.observed), routed), training=training)
    if not (leaves := [*map(str, np.flatnonzero(lacking & nodes.is_leaf))]):
        return tree, []
    which = f"{'leaf' if len(leaves) == 1 else 'leaves'} {listed(leaves, 8)}"
    return tree, [f"One arm has no rows to estimate the effect in {which}, so the node above stands in."]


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
        count, cure = "only one", "There is nothing to compare it with"
        if len(levels) > 2:
            skip = flag("na", f"{name}={levels[-1]}")
            count, cure = f"{len(levels):,}", f"Compare two at a time: skip the rows of another with {skip}"
        raise DataError(
            f"A treatment needs two arms, and {name!r} has {count}: {codes_text(column)}. {cure}."
        )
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
    """Yes means the treatment, unless the column is named for the control, as 'placebo' is."""
    truths = [LOOSE_TRUTHS.get(level.lower()) for level in column.level_names]
    title = " ".join(word for word in name_words(column.name) if word not in _FILLERS)
    if set(truths) == {False, True} and _NAMES_CONTROL.search(title):
        if _NAMES_CONTROL.fullmatch(title):
            return truths.index(True)
    else:  # A name such as 'pest_control' or 'drug_or_placebo' could be read either way.
        for words in (column.labels, column.levels):
            for pattern, is_control in ((_CONTROL, True), (_TREATED, False)):
                matches = [at for at, word in enumerate(words) if pattern.fullmatch(word.lower())]
                if len(matches) == 1:
                    return matches[0] if is_control else 1 - matches[0]
    names = zip(column.levels, column.level_names, strict=True)
    raise AmbiguityError(
        f"Which arm of {column.name!r} is the control? It has {codes_text(column)}.",
        *(Choice(f"take {quoted(name)}", {"control": level}) for level, name in names),
    )
