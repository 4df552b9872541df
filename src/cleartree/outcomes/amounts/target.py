"""Whether a target holds amounts."""

from cleartree._support.errors import DataError, OptionError, flag
from cleartree.data.infer.plan import TargetSource, note_missing_codes
from cleartree.data.notation import respell_number
from cleartree.data.notices import quoted
from cleartree.outcomes.amounts.learning import AmountLearning
from cleartree.outcomes.protocol.target import TargetReading
from cleartree.tree.schema import Target

_MOST_CODES = 10


class AmountReading(TargetReading):
    @staticmethod
    def target(source: TargetSource) -> Target | None:
        return amount_target(source.name, source) if holds_amounts(source.name, source) else None


def amount_target(name: str, source: TargetSource, role: str = "target") -> Target:
    profile, inference = source.profiles[name], source.inference
    dated = inference.kind(name, profile) == "date"
    if dated or (profile.words > profile.numbers.count and "text" in profile.storages):
        holds = "dates" if dated else f"text such as {quoted((profile.first_word or (0, ''))[1])}"
        if role != "target":
            raise DataError(f"The {role} {name!r} holds {holds}, but it must be numbers.")
        raise DataError(
            f"The target {name!r} holds {holds}, but regression needs numbers. "
            f"Choose another target, or use {flag('task', 'classification')}."
        )
    if profile.numbers.low == profile.numbers.high and role == "target":
        inference.notices.add(f"The target {name!r} has one value, so the tree is one leaf.")
    note_missing_codes(name, profile, inference.notices)
    return Target(inference.column(name, profile, "numeric"))


def holds_amounts(name: str, source: TargetSource) -> bool:
    """Going by `task`, then by what the criterion or objective is for, and then by the values."""
    profile, chosen, settings = source.profiles[name], source.options.columns, source.options.settings
    kind = source.inference.kind(name, profile)
    if chosen.positive is not None or chosen.negative is not None:
        if chosen.task == "regression":
            raise OptionError(
                f"{flag('positive')} and {flag('negative')} name classes, which regression has none of."
            )
        return False
    if chosen.task is not None:
        return chosen.task == "regression"
    if kind != "numeric":
        return kind == "date"
    hint = settings.criterion or settings.objective
    if hint in (*AmountLearning.criteria, *AmountLearning.objectives) or not profile.numbers.whole:
        return True
    # 1 and 1.0 are one value, and stray text is none.
    values = len({respell_number(text.strip()) for text in profile.counts or ()} - {None})
    if hint is not None or (profile.counts and values <= 2):
        return False
    if profile.counts is None or values > 3 * _MOST_CODES:
        return True
    few = values <= _MOST_CODES and 2 * values <= profile.present
    task, other = ("classification", "regression") if few else ("regression", "classification")
    source.inference.notices.add(
        f"The target {name!r} has {values} whole-number values, which were taken as "
        f"{'classes' if few else 'amounts'} ({task}). "
        f"If they are {'amounts' if few else 'classes'}, use {flag('task', other)}."
    )
    return not few
