"""Growing and pruning by the ranked probability score.

That score, Σₖ (Fₖ - [y ≤ k])² / (K - 1), is the mean Brier score of the questions "is it above this class?",
so the grower is given each of those as a target of two classes.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import OptionError, flag
from cleartree.data.infer.plan import TargetSource
from cleartree.data.rows import Parts, Rows
from cleartree.metrics.sums import on_grid
from cleartree.options.fit import Settings
from cleartree.outcomes.classes.learning import ClassLearning, ClassLoss, class_values, first_column
from cleartree.outcomes.classes.target import class_target
from cleartree.outcomes.learning import Criterion, Response, require_counts
from cleartree.outcomes.losses import SearchLoss, sum_of_squares
from cleartree.outcomes.ordered.scoring import ranked_losses
from cleartree.tree.checks import require
from cleartree.tree.schema import Target

RANKED = "ranked_probability"
_NEXT_TO_NOTHING = 2.0**-70  # The grower takes no target of weight 0.


def _own_score(counts: Array) -> float:
    up_to = np.cumsum(require_counts(counts) / counts.sum())[:-1]
    return max(0.0, float(up_to @ (1 - up_to))) / max(1, len(up_to))


@dataclass(frozen=True, eq=False)
class RankedLoss(ClassLoss):
    order: Sequence[int]

    def _class_losses(self, values: Array, shares: Array) -> Array:
        return ranked_losses(values, self.order)

    def search_terms(self, target: Array, mass: Array) -> SearchLoss:
        classes = first_column(target)
        # Of two classes, `monotonic_cst` is about the second, whichever is the higher.
        is_above = _is_above(self.order, classes) if self.classes > 2 else classes[:, None]
        return sum_of_squares(is_above * 1.0, on_grid(mass, least=1))


class OrderedLearning(ClassLearning):
    criteria: ClassVar = {
        RANKED: Criterion(_own_score, streams=False, grown_as="gini"),
        **ClassLearning.criteria,
    }
    objectives: ClassVar[Sequence[str]] = (RANKED, *ClassLearning.objectives)

    def __init__(self, target: Target, settings: Settings) -> None:
        super().__init__(target, settings)
        if settings.objective is None and self.costs is None:
            self.objective = RANKED

    @staticmethod
    def check_saved(target: Target) -> None:
        require(len(target.column.order) == len(target.classes) > 2, "its classes have no order")

    @staticmethod
    def read_target(source: TargetSource) -> Target | None:
        if source.name not in source.inference.roles.ordinal:
            return None
        if source.options.columns.task == "regression":
            raise OptionError(
                f"{flag('ordinal')} makes {source.name!r} ordered classes, and {flag('task', 'regression')} "
                "makes it an amount. Leave one out."
            )
        target = class_target(source.name, source, source.options.columns)
        # Two classes are in order whichever way they stand.
        return replace(target, outcome="ordered") if len(target.classes) > 2 else target

    def _loss(self, people: int) -> ClassLoss:
        if self.objective != RANKED:
            return super()._loss(people)
        return RankedLoss(RANKED, len(self.target.classes), people, self.costs, self.target.column.order)

    def response(self, rows: Parts[Rows]) -> Response:
        classes, order = len(self.target.classes), self.target.column.order
        # As for amounts, since the rows of a leaf seldom all agree.
        response = replace(super().response(rows), least_leaf=Response.least_leaf)
        if self.criterion != RANKED:
            return response
        # The classes themselves come first. They weigh nothing, but are counted and keep to `min_cell`.
        # The grower takes the mean over all the columns, and Gini's impurity is twice Brier's score.
        return replace(
            response,
            columns=partial(_with_questions, order),
            class_counts=[classes, *[2] * (classes - 1)],
            column_weights=[_NEXT_TO_NOTHING, *[classes / (classes - 1) / 2] * (classes - 1)],
            node_values=partial(_values_of_classes, classes),
        )


def _is_above(order: Sequence[int], classes: Array) -> Array:
    return np.asarray(np.argsort(order)[classes][:, None] > np.arange(len(order) - 1))


def _with_questions(order: Sequence[int], classes: Array) -> Array:
    return np.column_stack([classes, _is_above(order, classes)])


def _values_of_classes(classes: int, sums: Mapping[str, Array]) -> dict[str, Array]:
    by_class = sums["classes"].reshape(len(sums["weight"]), -1, classes + 2 * (classes - 1))
    return class_values(classes, {"weight": sums["weight"], "classes": by_class[..., :classes]})
