"""How a node's answer and its rows are put into words, for amounts."""

import math
from functools import cached_property, partial

import numpy as np

from cleartree._support.errors import DataError
from cleartree._support.formats import rounded
from cleartree._support.text import counted, printable
from cleartree.outcomes.amounts import scoring as by_node
from cleartree.outcomes.prediction_intervals import AmountEvidence
from cleartree.outcomes.protocol.wording import LeafWording, Observed, TextColumn, TextLayout

_COVERAGE = 0.9
_IMPURITY_NAMES = {
    "squared_error": "variance",
    "friedman_mse": "variance",
    "standard_deviation": "standard deviation",
    "mean_absolute_deviation": "mean distance from the mean",
    "absolute_error": "mean distance from the median",
    "poisson": "half Poisson deviance",
}


class AmountWording(LeafWording):
    @property
    def centre(self) -> str:
        return "median" if self.tree.training.criterion == "absolute_error" else "mean"

    def figure(self, number: float) -> str:
        column = self.tree.schema.target.column
        spread = float(self.nodes.deviation[0]) * (100 if column.suffix == "%" else 1)
        return (
            ""
            if math.isnan(number)
            else printable(column.written(float(number), partial(rounded, spread=spread)))
        )

    def summary(self, node: int) -> str:
        nodes, rows = self.nodes, counted(int(self.nodes.rows[node]), "row")
        centre = f"weighted {self.centre}" if self.is_weighted else self.centre
        observed, deviation = self.figure(nodes.observed[node, 0]), self.figure(nodes.deviation[node])
        return f"{rows}: {centre} {observed}, standard deviation {deviation}"

    def layout(self, width: int, crowding: int) -> TextLayout:
        spread = TextColumn("std dev", lambda node: self.figure(self.nodes.deviation[node]))
        note = f"The prediction is the {'weighted ' * self.is_weighted}{self.centre}."
        return TextLayout(
            [], self._lined_up(), [spread] if crowding < 2 else [], [note] if self.centre != "mean" else []
        )

    @property
    def noticeable(self) -> float:
        return 0.01 * float(self.nodes.deviation[0])

    @cached_property
    def _observed(self) -> list[list[Observed]]:
        return [by_node.observed(self.tree, tested=tested) for tested in (False, True)]

    def observed(self, node: int, *, tested: bool) -> Observed:
        return self._observed[tested][node]

    def observed_phrase(self, node: int, figure: str, *, tested: bool) -> str:
        return f"{'mean' if tested else self.centre} {figure or 'hidden'}"

    @property
    def observed_note(self) -> str:
        return f"Observed values are {'weighted ' * self.is_weighted}{self.centre}s"

    @cached_property
    def _ranges(self) -> dict[int, tuple[float, float]]:
        """For the leaves whose errors were measured."""
        try:
            ends, is_rough = AmountEvidence(self.tree).intervals(_COVERAGE)
        except DataError:
            return {}
        leaves = np.flatnonzero(self.nodes.is_leaf & ~is_rough).tolist()
        return {leaf: (low, high) for leaf, (low, high) in zip(leaves, ends[leaves].tolist(), strict=True)}

    def likely_range(self, node: int) -> tuple[float, float] | None:
        return self._ranges.get(node)

    def test_finding(self, node: int) -> str:
        mean = self.observed(node, tested=True).value
        return "" if math.isnan(mean) else f"with a mean of {self.figure(mean)}"

    @property
    def impurity_name(self) -> str:
        return _IMPURITY_NAMES.get(self.tree.training.criterion, "impurity")
