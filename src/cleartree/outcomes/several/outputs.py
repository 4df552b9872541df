"""The columns that `predict` and the exports give for a leaf, for several targets."""

from collections.abc import Iterator
from dataclasses import replace

from cleartree.outcomes.protocol.outputs import Outputs, Prediction
from cleartree.outcomes.several.parts import outcome_of_each


class SeveralOutputs(Outputs):
    """Each target's own answers, under names that end in the target's."""

    def _predictions(self) -> Iterator[Prediction]:
        for part in self.tree.parts:
            (prediction,) = outcome_of_each(self.tree.schema.target).outputs(part).predictions
            yield replace(prediction, suffix=f"_{prediction.target}")
