"""The scores of classes, as they are printed, drawn and written to JSON."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from cleartree._support.formats import clipped, count_text
from cleartree._support.text import printable
from cleartree.document.blocks import Chart
from cleartree.metrics.measure import Measure
from cleartree.metrics.metric import Json, Metric, or_null, shown_counts, to_dicts, values_of
from cleartree.metrics.tally import Tally
from cleartree.outcomes.classes.scores.appendices import about_calibration, about_gains, about_net_benefit
from cleartree.outcomes.classes.scores.charts import class_charts, decision_charts, gains_chart
from cleartree.outcomes.classes.scores.matrix import MatrixScores
from cleartree.outcomes.classes.scores.measures import CORE, MEASURES, measures_for
from cleartree.outcomes.classes.scores.rates import weighted_averages
from cleartree.outcomes.classes.scores.risk import Band, Curve
from cleartree.outcomes.classes.scores.usefulness import DecisionCurve, Gains
from cleartree.outcomes.classes.scores.verdict import class_findings
from cleartree.outcomes.protocol.scores import Findings, Scores
from cleartree.outcomes.protocol.tables import Appendix, Cells, Grid, Table, Tile, quoted
from cleartree.tree.fitted import FittedTree

_BY_CLASS = ("sensitivity", "specificity", "precision", "f1")
_AVERAGED = ("negative_predictive_value", "false_positive_rate", "f1")


@dataclass(frozen=True, eq=False, kw_only=True)
class ClassScores(Scores):
    task = "classification"
    headlines = 4

    matrix: MatrixScores
    curves: Mapping[str, Curve] = field(default_factory=dict)  # For the positive class, or for each.
    calibration: tuple[Band, ...] = ()
    gains: Gains = field(default_factory=Gains)
    decisions: DecisionCurve | None = None
    by_level: Tally | None = None  # Cells are twice the curve's level, plus 1 for the negative class.

    @staticmethod
    def of_matrix(matrix: MatrixScores) -> "ClassScores":
        return ClassScores(
            rows=matrix.rows,
            metrics=matrix.metrics,
            baseline=matrix.baseline,
            standing=matrix.standing,
            weighted=matrix.weighted_counts is not None,
            effective_rows=matrix.effective_rows,
            matrix=matrix,
        )

    @cached_property
    def measures(self) -> Mapping[str, Measure]:
        return measures_for(self.matrix.labels)

    @property
    def core(self) -> Sequence[str]:
        return CORE

    @property
    def leading(self) -> Sequence[str]:
        return ["accuracy"] if self.matrix.per_class else CORE

    @property
    def further(self) -> Sequence[str]:
        """With many classes, averaged rates belong to the table of classes."""
        return [name for name in super().further if not (self.matrix.per_class and name in _AVERAGED)]

    def heading(self) -> str:
        labels, start = self.matrix.labels, super().heading()
        if labels == ("positive", "negative"):
            return start
        if len(labels) == 2:
            return f"{start}, with {quoted(labels[0])} as the positive class"
        return f"{start} in {len(labels):,} classes"

    def baseline_note(self) -> str:
        risk = ", with one risk for every row" if "brier" in self.metrics else ""
        return (
            "" if self.rows is None else f"The baseline always answers {quoted(self.matrix.commonest)}{risk}."
        )

    def findings(self) -> Findings:
        return class_findings(self, self.matrix)

    def tiles(self) -> list[Tile]:
        return [
            tile if tile.name in self.leading else replace(tile, qualifier="class average")
            for tile in super().tiles()
        ]

    def grids(self) -> Sequence[Grid]:
        matrix = self.matrix
        grids = [Grid(matrix.labels, matrix.counts)]
        if matrix.weighted_counts is not None:
            grids.append(Grid(matrix.labels, matrix.weighted_counts, weighted=True))
        return grids

    def tables(self, most: int, label_width: int) -> Sequence[Table]:
        if not self.matrix.per_class:
            return []
        return [Table("Each class against the rest", _class_table(self.matrix, most, label_width))]

    def charts(self, tested: FittedTree) -> Iterator[Chart]:
        yield from class_charts(self, self.curves, self.calibration)
        if len(self.gains) > 1:
            yield gains_chart(self, self.gains)
        if self.decisions:
            yield from decision_charts(self.decisions)

    def appendices(self) -> Iterator[Appendix]:
        if len(self.gains) > 1:
            yield about_gains(self, self.gains)
            if self.decisions:
                yield about_net_benefit(self.decisions)
        if "calibration_slope" in self.metrics and self.calibration:
            yield about_calibration(self, self.calibration)

    def members(self) -> Mapping[str, object]:
        return {
            "matrix": self.matrix,
            "curves": self.curves,
            "calibration": self.calibration,
            "gains": self.gains,
            "decisions": self.decisions,
        }

    def details(self) -> Json:
        matrix = self.matrix
        found: Json = {
            "confusion_matrix": {"labels": list(matrix.labels), "counts": shown_counts(matrix.counts)}
        }
        if matrix.weighted_counts is not None:
            found["confusion_matrix"]["weighted_counts"] = shown_counts(matrix.weighted_counts)
        if matrix.per_class:
            found["per_class"] = {label: to_dicts(metrics) for label, metrics in matrix.per_class.items()}
            found["weighted_average"] = values_of(weighted_averages(matrix.per_class))
        if len(self.curves) == 1:
            [curve] = self.curves.values()
            names = ("cutoffs", "sensitivity", "false_positive_rate", "precision")
            found["curve"] = {name: [*map(or_null, getattr(curve, name).tolist())] for name in names}
        if self.calibration:
            found["calibration"] = [
                {"predicted": band.predicted, "observed": band.observed.to_dict()}
                for band in self.calibration
            ]
        if self.gains:
            found["gains"] = self.gains.to_dict()["bands"]
        if self.decisions:
            found["decision_curve"] = self.decisions.to_dict()
        return found


def _class_table(matrix: MatrixScores, most: int, label_width: int) -> Cells:
    """Past `most` classes, only the largest are listed."""

    def figures(metrics: dict[str, Metric]) -> list[str]:
        return [
            MEASURES[name].text(metrics[name], 1).replace("undefined", "–") if name in metrics else ""
            for name in _BY_CLASS
        ]

    cases = {label: metrics["sensitivity"] for label, metrics in matrix.per_class.items()}
    largest = set(sorted(cases, key=lambda label: -(cases[label].denominator or 0))[:most])
    table = [
        [
            "Class",
            "Rows" if matrix.weighted_counts is None else "Weight",
            *(MEASURES[name].title for name in _BY_CLASS),
        ]
    ]
    for label, metric in cases.items():
        if label in largest:
            size = count_text(-1 if metric.is_hidden or metric.is_rounded else metric.denominator or 0)
            table.append([clipped(printable(label), label_width), size, *figures(matrix.per_class[label])])
    if len(cases) > most:
        table.append([f"{len(cases) - most:,} smaller classes", "", *["…"] * len(_BY_CLASS)])
    table.append(["Average", "", *figures(dict(matrix.metrics))])
    if weighted := weighted_averages(matrix.per_class):
        table.append(["Average by size", "", *figures(weighted)])
    return table
