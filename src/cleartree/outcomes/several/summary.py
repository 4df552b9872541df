"""The scores of several targets: each one's own, and the means of those that have no unit."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cleartree._support.formats import clipped
from cleartree._support.text import counted, listed, printable
from cleartree.document.blocks import Chart
from cleartree.metrics.measure import Measure
from cleartree.metrics.metric import Metric
from cleartree.outcomes.protocol.scores import Findings, Scores
from cleartree.outcomes.protocol.tables import Table, quoted
from cleartree.tree.fitted import FittedTree

_AVERAGED = ("accuracy", "balanced_accuracy", "roc_auc", "r2")
_MOST_CHARTED = 4


@dataclass(frozen=True, eq=False, kw_only=True)
class SeveralScores(Scores):
    @staticmethod
    def of(parts: Mapping[str, Scores], tree: FittedTree | None) -> "SeveralScores":
        each = list(parts.values())
        standings = {part.standing for part in each}
        return SeveralScores(
            parts=parts,
            rows=each[0].rows,
            metrics=_means([part.metrics for part in each]),
            baseline=_means([part.baseline for part in each]),
            training=_means([part.training for part in each]),
            standing=standings.pop() if len(standings) == 1 else "unclear",
            weighted=each[0].weighted,
            effective_rows=min(part.effective_rows for part in each),
            groups=each[0].groups,
            on_training_rows=all(part.on_training_rows for part in each),
            tree=tree,
        )

    @property
    def task(self) -> str:  # type: ignore[override]
        return self._first.task

    @property
    def _first(self) -> Scores:
        return next(iter(self.parts.values()))

    @property
    def measures(self) -> Mapping[str, Measure]:
        own = self._first.measures
        return {
            name: replace(own[name], words=f"mean {own[name].words}", meaning="The average of the targets.")
            for name in self.metrics
        }

    def heading(self) -> str:
        return f"{super().heading()}, for {counted(len(self.parts), 'target')}"

    def baseline_note(self) -> str:
        return "The baseline gives every row the same answers."

    def findings(self) -> Findings:
        name = self.core[0]
        known = [target for target, part in self.parts.items() if part.metrics[name].is_known]
        if not known:
            return Findings("No target varies in these rows.")
        worst, *others = sorted(known, key=lambda target: self.parts[target].metrics[name].value)
        ends = [f"{self.parts[target].text(name)} for {quoted(target)}" for target in (worst, *others[-1:])]
        errors = (
            f"Its {self._first.measures[name].words} {'runs from' if others else 'is'} {' to '.join(ends)}."
        )
        behind = [quoted(target) for target, part in self.parts.items() if part.standing != "better"]
        if len(behind) == len(self.parts):
            return Findings(errors, "It does not clearly beat the baseline for any target.")
        but = f" but {listed(behind, 4)}" if behind else ""
        return Findings(errors, f"It clearly beats the baseline for every target{but}.")

    def tables(self, most: int, label_width: int) -> Sequence[Table]:
        first, lead = self._first, self.core[0]
        names = [*self.core, *(name for name in first.core if first.measures[name].unit == "amount")]
        titles = [first.measures[name].title for name in names]
        table = [["Target", titles[0], "95% interval", *titles[1:]]]
        for target, part in list(self.parts.items())[:most]:
            value, *others = (part.text(name) for name in names)
            interval = part.measures[lead].interval(part.metrics[lead])
            table.append([clipped(printable(target), label_width), value, interval, *others])
        return [Table("Scores by target", table)]

    def charts(self, tested: FittedTree) -> Iterator[Chart]:
        for (target, part), tree in list(zip(self.parts.items(), tested.parts, strict=True))[:_MOST_CHARTED]:
            for chart in part.charts(tree):
                yield replace(chart, title=f"{chart.title}: {printable(target)}")


def _means(by_target: Sequence[Mapping[str, Metric]]) -> dict[str, Metric]:
    """The ends are averaged too, which allows for targets that always err together."""
    means = {}
    for name in (name for name in _AVERAGED if all(name in metrics for metrics in by_target)):
        found = [metrics[name] for metrics in by_target]
        ends = [(metric.value, metric.low, metric.high) for metric in found if metric.is_known]
        means[name] = Metric(*np.mean(ends, axis=0).tolist()) if ends else found[0]
    return means
