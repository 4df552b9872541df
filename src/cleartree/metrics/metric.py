"""A figure with its interval, what it measures, and how it is written."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.formats import count_text, percent, rounded
from cleartree.document.blocks import Shortenable, Tile

Standing = Literal["better", "worse", "unclear"]
Json = dict[str, Any]
_HIDDEN = "hidden under min_cell"
ROUNDED = "rounded under min_cell"


@dataclass(frozen=True)
class Metric:
    """A figure and its 95% interval. Where `value` is NaN, `reason` says why."""

    value: float
    low: float = math.nan
    high: float = math.nan
    numerator: float | None = None  # Of a rate; weighted if the rows are.
    denominator: float | None = None
    reason: str = ""

    @property
    def is_known(self) -> bool:
        return not math.isnan(self.value)

    @property
    def is_hidden(self) -> bool:
        return self.reason == _HIDDEN

    @property
    def is_rounded(self) -> bool:
        return self.reason == ROUNDED

    def to_dict(self) -> Json:
        entry: Json = {name: or_null(getattr(self, name)) for name in ("value", "low", "high")}
        if self.denominator is not None:
            entry |= {"numerator": self.numerator, "denominator": self.denominator}
        return entry | ({"reason": self.reason} if self.reason else {})


class MetricAttributes:
    """Gives the value of each of `metrics` as a float attribute."""

    metrics: Mapping[str, Metric]

    def __getattr__(self, name: str) -> float:
        if name not in vars(self).get("metrics", ()):
            raise AttributeError(f"This {type(self).__name__} has no attribute {name!r}.")
        return self.metrics[name].value

    def __dir__(self) -> Iterable[str]:
        return [*super().__dir__(), *self.metrics]


HIDDEN_METRIC = Metric(math.nan, reason=_HIDDEN)


def undefined(reason: str) -> Metric:
    return Metric(math.nan, reason=reason)


def standing(gain: Metric) -> Standing:
    return "better" if gain.low > 0 else "worse" if gain.high < 0 else "unclear"


def or_null(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def to_dicts(metrics: Mapping[str, Metric]) -> Json:
    return {name: metric.to_dict() for name, metric in metrics.items()}


def values_of(metrics: Mapping[str, Metric]) -> Json:
    return {name: or_null(metric.value) for name, metric in metrics.items()}


def shown_counts(counts: Array) -> list[object]:
    """As nested lists, with None where hidden."""
    return list(np.where(counts < 0, np.array(None), counts).tolist())


def counts_text(metric: Metric, joiner: str = " of ") -> str:
    if metric.numerator is None or metric.denominator is None:
        return ""
    return count_text(metric.numerator) + joiner + count_text(metric.denominator)


# A share is a percentage, an amount is in the target's units, and a loss keeps its digits when it is tiny.
Unit = Literal["share", "amount", "loss", "number"]


@dataclass(frozen=True)
class Measure:
    words: str  # Its name inside a sentence.
    unit: Unit = "number"
    meaning: str = ""  # One sentence for a reader who does not know the name.
    lower_is_better: bool = False
    qualifier: str = ""  # Follows the title where that stands alone, such as "class average".
    is_skill: bool = True  # Whether one model can be better in it than another.
    chance: float = math.nan  # What a model with no skill scores, if that is the same for any rows.
    aim: float = math.nan  # The best value, where a figure can be too high as well as too low.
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

    def ends(self, metric: Metric) -> list[str]:
        """Of the interval, if there is one."""
        ends = () if math.isnan(metric.low) else (metric.low, metric.high)
        return [self._coarse(end) if metric.is_rounded else self.number(end, 1) for end in ends]

    def interval(self, metric: Metric) -> str:
        return (
            f"{self.ends(metric)[0]} or more" if metric.high == math.inf else " to ".join(self.ends(metric))
        )

    def tile(self, name: str, metric: Metric) -> Tile:
        bar = None
        if self.unit != "amount" and metric.is_known and 0 <= metric.value <= 1 and not metric.high > 1:
            known = np.nan_to_num([metric.low, metric.value, metric.high], nan=metric.value)
            bar = tuple(np.clip(known, 0, 1).tolist())
        ends = self.ends(metric)
        short = f"{ends[0]}+" if metric.high == math.inf else "–".join(ends)
        return Tile(
            name,
            self.title,
            self.text(metric),
            Shortenable.of(self.interval(metric), short),
            Shortenable.of(counts_text(metric), counts_text(metric, "/")),
            bar,
            self.meaning if metric.is_known or metric.is_hidden else f"Undefined: {metric.reason}.",
            qualifier=self.qualifier,
        )

    def _coarse(self, value: float) -> str:
        return f"{value:z.0%}" if self.unit == "share" else f"{value:z.2f}"
