"""A trial's outcome, and which of its two arms is the control."""

import re
from dataclasses import replace

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, OptionError, flag
from cleartree.data.infer.plan import TargetSource
from cleartree.data.notices import Notices, quoted
from cleartree.options.fit import ColumnOptions
from cleartree.outcomes.amounts.target import amount_target, holds_amounts
from cleartree.outcomes.classes.sides import codes_text, find_levels, names_a_side
from cleartree.outcomes.classes.target import class_target, positive_level
from cleartree.outcomes.composite.target import (
    check_joined,
    column_of_codes,
    joined,
    refuse_as_feature,
    second_column,
)
from cleartree.outcomes.protocol.target import TargetReading
from cleartree.tree.column import Column
from cleartree.tree.schema import Target

_CONTROL = re.compile(
    r"0|false|no|n|none|a|old|ctrl|.*(control|placebo|untreated|usual|standard|sham|baseline).*"
)
_TREATED = re.compile(r"true|yes|y|new|treat\w*|test|active|drug|variant|intervention")


class EffectReading(TargetReading):
    @staticmethod
    def check_saved(target: Target) -> None:
        check_joined(target, second_classes=2)

    @staticmethod
    def target(source: TargetSource) -> Target | None:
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
