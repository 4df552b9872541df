"""The facets of ordered classes, and how their target is read."""

from dataclasses import replace

from cleartree._support.errors import OptionError, flag
from cleartree.data.infer.plan import TargetSource
from cleartree.outcomes.classes.scoring import ClassEvidence
from cleartree.outcomes.classes.target import ClassReading
from cleartree.outcomes.ordered.leaf import ordered_leaf
from cleartree.outcomes.ordered.learning import OrderedLearning
from cleartree.outcomes.ordered.scoring import OrderedScoring
from cleartree.outcomes.protocol.target import TargetReading
from cleartree.outcomes.protocol.task import Outcome
from cleartree.tree.checks import require
from cleartree.tree.schema import Target


class OrderedReading(TargetReading):
    @staticmethod
    def check_saved(target: Target) -> None:
        require(len(target.column.order) == len(target.classes) > 2, "its classes have no order")

    @staticmethod
    def target(source: TargetSource) -> Target | None:
        if source.name not in source.inference.roles.ordinal:
            return None
        if source.options.columns.task == "regression":
            raise OptionError(
                f"{flag('ordinal')} makes {source.name!r} ordered classes, and {flag('task', 'regression')} "
                "makes it an amount. Leave one out."
            )
        target = ClassReading.target(source)
        # Two classes are in order whichever way they stand.
        return replace(target, outcome="ordered") if len(target.classes) > 2 else target


ORDERED = Outcome(
    "ordered",
    OrderedReading,
    OrderedLearning,
    OrderedScoring,
    ordered_leaf,
    ClassEvidence,
)
