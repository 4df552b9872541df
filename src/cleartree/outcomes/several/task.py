"""The facets of several targets, and how those are read."""

from cleartree._support.errors import DataError, flag
from cleartree.data.infer.plan import TargetSource
from cleartree.outcomes.amounts.target import amount_target, holds_amounts
from cleartree.outcomes.classes.target import class_target
from cleartree.outcomes.protocol.target import TargetReading
from cleartree.outcomes.protocol.task import Outcome
from cleartree.outcomes.several.leaf import several_leaf
from cleartree.outcomes.several.learning import SeveralLearning
from cleartree.outcomes.several.scoring import SeveralEvidence, SeveralScoring
from cleartree.tree.checks import require
from cleartree.tree.schema import SEVERAL, Target


class SeveralReading(TargetReading):
    @staticmethod
    def check_saved(target: Target) -> None:
        alike = len({bool(part.classes) for part in target.parts}) == 1
        require(len(target.parts) > 1 and alike and not target.classes, "its targets are not of one kind")

    @staticmethod
    def target(source: TargetSource) -> Target | None:
        names = source.inference.roles.targets
        if len(names) < 2:
            return None
        amounts = [name for name in names if holds_amounts(name, source)]
        if classes := amounts and [name for name in names if name not in amounts]:
            raise DataError(
                f"Several targets must be all classes or all amounts, but {amounts[0]!r} holds amounts and "
                f"{classes[0]!r} classes. Give {flag('task')} to read them alike, or fit a tree for each."
            )
        chosen = source.options.columns
        parts = [
            amount_target(name, source) if amounts else class_target(name, source, chosen) for name in names
        ]
        return Target.of_all(parts)


SEVERAL_TARGETS = Outcome(
    SEVERAL,
    SeveralReading,
    SeveralLearning,
    SeveralScoring,
    several_leaf,
    SeveralEvidence,
)
