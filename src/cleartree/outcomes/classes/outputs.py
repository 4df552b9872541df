"""The columns that `predict` and the exports give for a leaf, for classes."""

from collections.abc import Iterator

import numpy as np

from cleartree.outcomes.protocol.outputs import Outputs, Prediction


class ClassOutputs(Outputs):
    """The class at the saved operating point, and the probability of each class."""

    def _predictions(self) -> Iterator[Prediction]:
        target = self.tree.schema.target
        classes = np.array(target.classes)
        yield Prediction(
            target.column.name, classes[self.tree.answers], self.tree.nodes.value, tuple(classes.tolist())
        )
