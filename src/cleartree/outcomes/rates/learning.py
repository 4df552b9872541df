"""A count of events and its exposure. The grower sees each row's rate, weighted by its exposure."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import ClassVar

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError
from cleartree.data.infer.plan import TargetSource
from cleartree.data.rows import Parts, Rows
from cleartree.outcomes.amounts.learning import AmountLearning
from cleartree.outcomes.by_node import rates_at, routed_in, with_training_figures
from cleartree.outcomes.learning import Criterion, Learning, Response
from cleartree.outcomes.losses import Sample
from cleartree.outcomes.two_columns import (
    check_joined,
    joined,
    never_negative,
    poisson_response,
    refuse_negative,
    second_column,
)
from cleartree.tree.fitted import FittedTree
from cleartree.tree.schema import Target


class RateLearning(Learning):
    criteria: ClassVar[Mapping[str, Criterion]] = {"poisson": AmountLearning.criteria["poisson"]}
    objectives = ("poisson",)
    subject = "rates"
    refuses = (*Learning.refuses, "min_cell")

    @staticmethod
    def check_saved(target: Target) -> None:
        check_joined(target, second_classes=0)

    @staticmethod
    def read_target(source: TargetSource) -> Target | None:
        if (name := second_column(source, "exposure", ("task", "positive", "negative"))) is None:
            return None
        count, exposure = (
            never_negative(source.name, source, "count"),
            never_negative(name, source, "exposure"),
        )
        if not source.profiles[source.name].numbers.high:
            raise DataError(f"There are no events: {source.name!r} is 0 in every row, so every rate is 0.")
        if not (numbers := source.profiles[name].numbers).high:
            raise DataError(f"The exposure {name!r} is 0 in every row, so there is no rate.")
        if not numbers.low:
            source.inference.notices.add(
                f"A row whose {name!r} is 0 has no rate, so it is skipped along with any events in it, as if "
                "its exposure were missing."
            )
        column = replace(exposure.column, missing_markers=(*exposure.column.missing_markers, "0"))
        return joined("rate", count, Target(column))

    @staticmethod
    def strata(rows: Rows) -> Array:
        return (rows.target[:, 0] > 0).astype(np.int8)

    def response(self, rows: Parts[Rows]) -> Response:
        rows.collect(partial(refuse_negative, self.target))
        return replace(poisson_response(self, rows), finish=partial(_with_rates, rows))


def _with_rates(training: Parts[Rows], tree: FittedTree, rows: Sample | None) -> tuple[FittedTree, list[str]]:
    if rows is None:
        return tree, []
    placed = routed_in(tree, training)
    nodes = with_training_figures(tree.nodes, placed, rates_at(tree.nodes, placed))
    return replace(tree, nodes=nodes), []
