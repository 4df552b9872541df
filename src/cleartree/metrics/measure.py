"""What a metric measures, and how its figures are written."""

import math
from dataclasses import dataclass
from typing import Literal

from cleartree._support.formats import percent, rounded
from cleartree.metrics.metric import Metric, Standing, standing

# A share is a percentage, an amount is in the target's units, and a loss keeps its digits when it is tiny.
Unit = Literal["share", "amount", "loss", "number"]


@dataclass(frozen=True)
class Measure:
    words: str  # Its name inside a sentence.
    unit: Unit = "number"
    meaning: str = ""  # One sentence for a reader who does not know the name.
    lower_is_better: bool = False
    overfit_lead: float = math.inf  # A lead of the training score that the verdict calls overfitting.
    too_wide: float = math.inf  # The width of an interval that the verdict calls too wide to use.

    @property
    def title(self) -> str:
        return self.words[0].upper() + self.words[1:]

    def standing(self, change: Metric) -> Standing:
        """Whether a change in this figure is clearly for the better or the worse."""
        return standing(Metric(-change.value, -change.high, -change.low) if self.lower_is_better else change)

    def number(self, value: float, decimals: int = 2) -> str:
        if not math.isfinite(value):
            return "–"
        if self.unit == "share":
            return percent(value, decimals)
        if self.unit == "amount":
            return rounded(value, 4, abs(value))
        if abs(value) >= 10 or (self.unit == "loss" and 0 < abs(value) < 0.01):
            return rounded(value)
        return f"{value:z.3f}"

    def difference(self, change: float) -> str:
        return ("-" if change < 0 else "+" if change else "") + self.number(abs(change))

    def text(self, metric: Metric, decimals: int = 2) -> str:
        if metric.is_rounded:
            return f"~{self._coarse(metric.value)}"
        if metric.is_known:
            return self.number(metric.value, decimals)
        return "hidden" if metric.is_hidden else "undefined"

    def interval(self, metric: Metric) -> str:
        ends = () if math.isnan(metric.low) else (metric.low, metric.high)
        return " to ".join(self._coarse(end) if metric.is_rounded else self.number(end, 1) for end in ends)

    def _coarse(self, value: float) -> str:
        return f"{value:z.0%}" if self.unit == "share" else f"{value:z.2f}"
