"""How some predictions did on some rows, in a form that is the same for every outcome."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar

from cleartree._support.errors import flag
from cleartree._support.text import counted, listed, printable
from cleartree.document.blocks import Chart
from cleartree.metrics.measure import Measure
from cleartree.metrics.metric import Json, Metric, Standing, counts_text
from cleartree.metrics.weights import UNEVEN
from cleartree.outcomes.protocol.tables import Appendix, Cells, Grid, Table, Tile
from cleartree.tree.fitted import FittedTree


@dataclass(frozen=True)
class Findings:
    """What only the outcome can say in a verdict. Anything may be empty but `errors`."""

    errors: str  # A sentence on what goes wrong.
    against_baseline: str = ""  # A sentence on whether that beats the baseline.
    no_value: str = ""  # A sentence, if the tree is useless for a reason other than being one leaf.
    way_out: str = ""  # A sentence on what to do about that.
    shortfall: str = ""  # A clause, if the tree misses a goal that it was given.
    urgent_advice: str = ""  # A clause that comes before any general advice.
    advice: str = ""


@dataclass(frozen=True, eq=False, kw_only=True)
class Scores(ABC):
    """An outcome subclasses this, and must supply `measures`, `baseline_note` and `findings`.

    Everything here may be published, so a subclass applies `min_cell` before it stores a figure.
    """

    task: ClassVar[str]
    headlines: ClassVar[int] = 3  # How many of the core metrics head the report.

    rows: int | None  # None if min_cell hides it.
    metrics: Mapping[str, Metric]
    baseline: Mapping[str, Metric]  # The scores of the best answer that ignores the columns.
    training: Mapping[str, Metric] = field(default_factory=dict)
    standing: Standing = "unclear"  # Against the baseline.
    weighted: bool = False
    effective_rows: float = math.inf  # What the rows are worth, given their weights.
    groups: int | None = None
    on_training_rows: bool = False
    tree: FittedTree | None = None  # None for the predictions of another model.
    parts: Mapping[str, "Scores"] = field(default_factory=dict)  # By target, where there are several.
    remarks: tuple[str, ...] = ()  # Sentences that end the verdict.
    shift: str = ""  # A clause on how these rows differ from the training rows, if they clearly do.

    @property
    @abstractmethod
    def measures(self) -> Mapping[str, Measure]:
        """How each of `metrics` is named, explained and written."""

    @abstractmethod
    def baseline_note(self) -> str:
        """A sentence that says what the baseline is."""

    @abstractmethod
    def findings(self) -> Findings:
        """Called only if `rows` is not hidden."""

    @property
    def core(self) -> Sequence[str]:
        """The metrics that every reader should see."""
        return list(self.metrics)

    @property
    def leading(self) -> Sequence[str]:
        """The core metrics that are not already in one of `tables`."""
        return self.core

    @property
    def further(self) -> Sequence[str]:
        return [name for name in self.metrics if name not in self.core]

    def members(self) -> Mapping[str, object]:
        """What `Evaluation` offers for this outcome alone, by attribute name."""
        return {}

    def details(self) -> Json:
        """The same, for the JSON."""
        return {}

    def grids(self) -> Sequence[Grid]:
        return ()

    def tables(self, most: int, label_width: int) -> Sequence[Table]:
        """Tables besides that of the metrics, each with about `most` rows at most."""
        return ()

    def appendices(self) -> Iterator[Appendix]:
        """Evidence that only the report has room for."""
        return iter(())

    def charts(self, tested: FittedTree) -> Iterator[Chart]:
        """`tested` is the tree with its nodes' figures on these rows."""
        return iter(())

    def heading(self) -> str:
        return f"Scores on {'a hidden number of rows' if self.rows is None else counted(self.rows, 'row')}"

    @property
    def weights_are_uneven(self) -> bool:
        """Whether a few rows weigh so much that the intervals cannot be relied on."""
        return self.rows is not None and UNEVEN * self.effective_rows < self.rows

    def text(self, name: str) -> str:
        return self.measures[name].text(self.metrics[name])

    def text_with_interval(self, name: str) -> str:
        interval = self.measures[name].interval(self.metrics[name])
        return f"{self.text(name)} ({interval})" if interval else self.text(name)

    def tiles(self) -> list[Tile]:
        """One for each core metric."""
        tiles = []
        for place, name in enumerate(self.core):
            baseline, training = self._beside(name)
            tile = Tile.of(name, self.measures[name], self.metrics[name])
            tiles.append(
                replace(tile, baseline=baseline, training=training, is_headline=place < self.headlines)
            )
        return tiles

    def metric_table(self, names: Sequence[str]) -> Cells:
        table = [["", "Value", "95% interval", "Counts", "Baseline", "Training"]]
        measures = self.measures
        for name in names:
            measure, metric = measures[name], self.metrics[name]
            figures = measure.text(metric), measure.interval(metric), counts_text(metric)
            table.append([measure.title, *figures, *self._beside(name)])
        used = [any(column[1:]) for column in zip(*table, strict=True)]
        return [[cell for cell, keep in zip(row, used, strict=True) if keep] for row in table]

    def notes(self) -> Iterator[str]:
        if note := self.baseline_note():
            yield note
        if self.weighted:
            yield "Scores and their counts are weighted."
        if self.groups is not None:
            yield "Intervals leave out whole groups in turn."
        by_reason: dict[tuple[bool, str], list[str]] = {}
        for name, metric in self.metrics.items():
            if metric.reason and not (metric.is_hidden or metric.is_rounded):
                by_reason.setdefault((metric.is_known, metric.reason), []).append(self.measures[name].words)
        for (known, reason), names in by_reason.items():
            subject = f"{listed(names)} {'is' if len(names) == 1 else 'are'}"
            yield printable(f"{subject[0].upper()}{subject[1:]} {'' if known else 'undefined: '}{reason}.")
        if any(metric.is_hidden or metric.is_rounded for metric in self.metrics.values()):
            yield (
                f"{flag('min_cell')} hides small counts, and others that would give them away. "
                "Figures that rest on them are hidden, or rounded (~)."
            )

    def _beside(self, name: str) -> list[str]:
        sides = (self.baseline, self.training)
        return [self.measures[name].text(side[name], 1) if name in side else "" for side in sides]
