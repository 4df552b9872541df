"""Whether a target holds amounts, and the criteria and losses that a regression tree grows by."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import ClassVar

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, OptionError, flag
from cleartree.data.infer.plan import TargetSource, note_missing_codes
from cleartree.data.notation import respell_number
from cleartree.data.notices import quoted
from cleartree.data.rows import Parts, Rows
from cleartree.metrics.sums import settle
from cleartree.options.fit import Settings
from cleartree.outcomes.learning import Criterion, Learning, Response, require_counts
from cleartree.outcomes.losses import LeafRows, Loss, PoissonDeviance, RowLoss, Sample, SquaredError
from cleartree.tree.fitted import FittedTree
from cleartree.tree.schema import Target

_LARGEST_TARGET = 1e150  # Its square is still a float.
DISTANCES = ("absolute_error", "mean_absolute_deviation")  # Criteria whose impurity is an absolute error.
_MOST_CODES = 10


def _centred(values: Array) -> Array:
    """On the median, so that a constant group comes to exactly 0."""
    return np.asarray(values - np.median(values))


def _variance(values: Array) -> float:
    return float(_centred(values).var())


def _standard_deviation(values: Array) -> float:
    return float(_centred(values).std())


def _distance_from_mean(values: Array) -> float:
    return float(np.abs(_centred(values) - _centred(values).mean()).mean())


def _distance_from_median(values: Array) -> float:
    return float(np.abs(_centred(values)).mean())


def _half_deviance(values: Array) -> float:
    """The mean of y log(y / ȳ)."""
    positive = require_counts(values)[values > 0]
    return max(0.0, float(positive @ np.log(positive / values.mean())) / len(values))


class AmountLearning(Learning):
    criteria: ClassVar[Mapping[str, Criterion]] = {
        "squared_error": Criterion(_variance),
        "poisson": Criterion(_half_deviance),
        "standard_deviation": Criterion(_standard_deviation, streams=False),
        "mean_absolute_deviation": Criterion(_distance_from_mean, streams=False),
        "absolute_error": Criterion(_distance_from_median, streams=False),
        # Friedman's score ranks cuts exactly as squared error does.
        "friedman_mse": Criterion(_variance, native="squared_error"),
    }
    objectives: ClassVar[Sequence[str]] = ("squared_error", "absolute_error", "poisson")

    def __init__(self, target: Target, settings: Settings) -> None:
        super().__init__(target, settings)
        if settings.criterion is None and self.objective in self.criteria:
            self.criterion = self.objective
        if settings.objective is None and settings.search != "greedy" and self.criterion == "poisson":
            self.objective = "poisson"  # A search grows by its objective.

    def _refusal(self, option: str) -> str:
        return f"{flag(option)} is for classification, but the task is {self.target.task}. Leave it out" + (
            f", or give {flag('task', 'classification')}." if self.target.task == "regression" else "."
        )

    @staticmethod
    def read_target(source: TargetSource) -> Target | None:
        return amount_target(source.name, source) if holds_amounts(source.name, source) else None

    def response(self, rows: Parts[Rows]) -> Response:
        given = {"objective": self.objective, "criterion": self.criterion}
        adding = ("squared_error",) if self.settings.search == "optimal" else ("squared_error", "poisson")
        unsearchable = next((flag(option, name) for option, name in given.items() if name not in adding), "")
        loss: Loss = SquaredError()
        if self.objective == "poisson":
            loss = PoissonDeviance(per_impurity=2 if self.criterion == "poisson" else None)
        elif self.objective == "absolute_error":
            loss = RowLoss(_distance, per_impurity=1 if self.criterion in DISTANCES else None)
        return replace(
            amount_response(self, rows, loss), unsearchable=unsearchable, finish=_with_absolute_error
        )


def amount_response(learning: Learning, rows: Parts[Rows], loss: Loss) -> Response:
    """For rows whose target is one amount, which must be within the range of the sums and the loss."""
    lows, highs = zip(*rows.collect(_range), strict=True)
    lowest, highest, name = min(lows), max(highs), learning.target.column.name
    if max(-lowest, highest) > _LARGEST_TARGET:
        raise DataError(f"The target {name!r} has a value beyond ±{_LARGEST_TARGET:g}. Rescale it.")
    if "poisson" in (learning.criterion, learning.objective) and (lowest < 0 or highest == 0):
        raise DataError(
            "Poisson deviance needs a target with no negative value and a sum above zero, and "
            f"{name!r} runs from {lowest:g} to {highest:g}."
        )
    return Response(rows, loss, is_constant=lowest >= highest)


def _distance(target: Array, prediction: Array) -> Array:
    return np.asarray(np.abs(target - prediction))


def _with_absolute_error(tree: FittedTree, rows: Sample | None) -> tuple[FittedTree, list[str]]:
    if rows is None:
        return tree, []
    distance, weight = rows.total(tree.nodes, partial(_total_distance, tree.nodes.value[:, 0]))
    training = replace(tree.training, absolute_error=float(settle(distance / weight)))
    return replace(tree, training=training), []


def _range(rows: Rows) -> tuple[float, float]:
    return rows.target.min(initial=np.inf), rows.target.max(initial=-np.inf)


def _total_distance(value: Array, rows: LeafRows) -> Array:
    return np.array(
        [(rows.weight * np.abs(rows.target - value[rows.leaf])).sum(), rows.weight.sum(dtype=float)]
    )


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
