"""The columns that `predict` and the exports give for a leaf, for amounts."""

from collections.abc import Iterator

from cleartree.outcomes.protocol.outputs import Outputs, Prediction


class AmountOutputs(Outputs):
    """One number for each node. It also suits any outcome that keeps a rate or an effect in `value`."""

    def _predictions(self) -> Iterator[Prediction]:
        yield Prediction.of_numbers(self.tree.schema.target.column.name, self.tree.nodes.value[:, 0])
