"""The columns that `predict` and the exports give for a leaf."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError
from cleartree.data.notation import spell_number
from cleartree.outcomes.survival.curves import Curves, checked_times
from cleartree.tree import edits
from cleartree.tree.fitted import FittedTree
from cleartree.tree.schema import Label

Times = float | timedelta | Sequence[float | timedelta] | Array


@dataclass(frozen=True, eq=False)
class Prediction:
    """What each node predicts for one target."""

    target: str
    values: Array  # A class or a number for each node.
    probabilities: Array  # Nodes by classes. It has no columns where the prediction is a number.
    classes: tuple[Label, ...] = ()
    suffix: str = ""  # Tells this target's columns from another's: "_NAME" where there are several.

    @property
    def name(self) -> str:
        return f"prediction{self.suffix}"

    @property
    def probability_names(self) -> list[str]:
        return [f"probability{self.suffix}_{label}" for label in self.classes]


class Outputs:
    """A tree's answers, as arrays with an entry for each node. Any `reasons` come last."""

    def __init__(self, tree: FittedTree, reasons: Mapping[str, Array] | None = None) -> None:
        self.tree, self._reasons = tree, reasons or {}

    @cached_property
    def predictions(self) -> tuple[Prediction, ...]:
        """One for each target."""
        found, parts = [], self.tree.parts
        for part in parts:
            name = part.schema.target.column.name
            classes = tuple(np.array(part.schema.target.classes).tolist())
            suffix, shares = f"_{name}" if len(parts) > 1 else "", part.nodes.value[:, : len(classes)]
            found.append(Prediction(name, part.predictions, shares, classes, suffix))
        return tuple(found)

    @cached_property
    def prediction_names(self) -> list[str]:
        return [prediction.name for prediction in self.predictions]

    def survival_at(self, times: Array) -> Array:
        """Nodes by times: the chance of passing each time without the event, or NaN past its follow-up."""
        if self.tree.schema.target.outcome != "survival":
            raise DataError("This tree has no survival curves, since it was not fitted with `event`.")
        curves = Curves(self.tree)
        return np.array([curves[node].at(times) for node in range(len(self.tree.nodes))])

    def extras(self, times: Times = ()) -> dict[str, Array]:
        """The columns that follow the predictions and probabilities. Each is numbers or text."""
        chosen = checked_times(times, self.tree.schema.target)
        extras = {}
        if len(chosen):
            extras = dict(zip(survival_names(chosen), self.survival_at(chosen).T, strict=True))
        if labels := edits.labels(self.tree):
            extras["label"] = np.array(labels)
        return {**extras, **self._reasons}

    def columns(self, times: Times = ()) -> dict[str, Array]:
        """Every answer but the leaf's number, as a flat table: predictions, probabilities, then extras."""
        named = [(prediction.name, prediction.values) for prediction in self.predictions]
        for prediction in self.predictions:
            named += zip(prediction.probability_names, prediction.probabilities.T, strict=True)
        columns: dict[str, Array] = {}
        for name, values in [*named, *self.extras(times).items()]:
            while name in columns:  # The class "b_c" of the target "a", and the class "c" of "a_b".
                name += "_"
            columns[name] = values
        return columns


def survival_names(times: Array) -> list[str]:
    return [f"survival_{spell_number(time)}" for time in times.tolist()]
