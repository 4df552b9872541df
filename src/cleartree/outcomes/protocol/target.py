"""Which columns make an outcome's target, and how they are read."""

from abc import ABC, abstractmethod

from cleartree._support.arrays import Array
from cleartree.data.infer.plan import TargetSource
from cleartree.data.notices import Notices
from cleartree.options.fit import ColumnOptions
from cleartree.tree.checks import require
from cleartree.tree.schema import Target


class TargetReading(ABC):
    @staticmethod
    @abstractmethod
    def target(source: TargetSource) -> Target | None:
        """The target, or None if the options and the table do not ask for this outcome."""

    @staticmethod
    def as_trained(target: Target, options: ColumnOptions, class_rows: Array, notices: Notices) -> Target:
        """Settle what only training rows may decide, given how many each class of the first column has."""
        return target

    @staticmethod
    def check_saved(target: Target) -> None:
        """Raise Damage unless a model file's target is one that `target` could have given."""
        require(not target.parts, "its target has parts")
