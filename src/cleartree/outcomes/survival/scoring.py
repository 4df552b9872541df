"""The scores of a survival tree, and what the verdict says of them."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import ClassVar

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.formats import percent, rounded
from cleartree._support.text import counted
from cleartree.data.rows import Parts, Rows
from cleartree.document.blocks import Axis, Chart
from cleartree.metrics.margins import mass_of
from cleartree.metrics.measure import Measure
from cleartree.metrics.metric import Json, Metric, or_null, standing
from cleartree.metrics.sums import Sums
from cleartree.metrics.tally import require_rows
from cleartree.outcomes.composite.by_node import NodeFigures, as_one_part
from cleartree.outcomes.composite.charts import with_agreement
from cleartree.outcomes.composite.scoring import CompositeScoring
from cleartree.outcomes.composite.target import refuse_negative
from cleartree.outcomes.protocol.predictions import Placed, Predictions
from cleartree.outcomes.protocol.scores import Findings, Scores
from cleartree.outcomes.protocol.tables import Table
from cleartree.outcomes.survival.concordance import Pairs
from cleartree.outcomes.survival.curves import Curves
from cleartree.outcomes.survival.learning import hazards_at
from cleartree.outcomes.survival.scorecard import RiskGroup, SurvivalCard, measures_at
from cleartree.tree.fitted import FittedTree


@dataclass(frozen=True, eq=False, kw_only=True)
class SurvivalScores(Scores):
    task = "survival"
    events: int
    horizon: float
    end: float
    over_time: Array  # Times, the Brier score at each, and the baseline's.
    risk_groups: Sequence[RiskGroup]

    @property
    def measures(self) -> Mapping[str, Measure]:
        return measures_at(self.horizon, self.end)

    @property
    def core(self) -> Sequence[str]:
        return ("concordance", "integrated_brier", "observed_to_expected", "uno_concordance")

    def heading(self) -> str:
        return f"{super().heading()} with {counted(self.events, 'event')}"

    def baseline_note(self) -> str:
        return (
            "The baseline gives every row the Kaplan–Meier curve of these rows. Uno's concordance and the "
            f"integrated Brier score run to time {rounded(self.end)}."
        )

    def findings(self) -> Findings:
        concordance, ratio = self.metrics["concordance"], self.metrics["observed_to_expected"]
        when, errors = f"By time {rounded(self.horizon)}", ""
        if ratio.low > 1 or ratio.high < 1:
            errors = (
                f"{when}, there were {self.text('observed_to_expected')} times the events that it predicts."
            )
        elif ratio.is_known:
            errors = f"{when}, the events are in line with what it predicts."
        if not concordance.is_known:
            return Findings(f"These rows cannot show how well it ranks people: {concordance.reason}.")
        how = {"better": "clearly beats", "worse": "is worse than", "unclear": "is not clearly better than"}
        ranking = (
            f"Of two people, it picks who has the event first {percent(concordance.value)} of the time "
            f"(concordance), which {how[self.standing]} a coin toss."
        )
        return (
            Findings(errors or ranking)
            if self.tree and len(self.tree.nodes) == 1
            else Findings(ranking, errors)
        )

    def details(self) -> Json:
        groups = [asdict(group) for group in self.risk_groups]
        return {
            "events": self.events,
            "horizon": self.horizon,
            "end": self.end,
            "brier_over_time": dict(
                zip(("times", "brier", "baseline"), self.over_time.tolist(), strict=True)
            ),
            "calibration": [
                {**{k: or_null(v) for k, v in group.items()}, "rows": group["rows"]} for group in groups
            ],
        }

    def tables(self, most: int, label_width: int) -> Sequence[Table]:
        title = f"Risk of the event by time {rounded(self.horizon)}"
        lines = [
            [
                percent(group.predicted, 1),
                f"{group.rows:,}",
                percent(group.observed, 1) or "–",
                "" if math.isnan(group.low) else f"{percent(group.low, 1)} to {percent(group.high, 1)}",
            ]
            for group in self.risk_groups
        ]
        heading = f"Predicted risk by {rounded(self.horizon)}"
        return [Table(title, [[heading, "Rows", "Observed", "95% interval"], *lines])]

    def charts(self, tested: FittedTree) -> Iterator[Chart]:
        times, briers, baseline = self.over_time
        if len(times):
            caption = "On unseen rows; lower is better. The dashed line gives every row one curve."
            axes = Axis.around("Time", [0, times[-1]]), Axis.around("Brier score", [0, *briers, *baseline])
            chart = Chart("Brier score over time", caption, *axes)
            chart.line(times, baseline, "guide")
            chart.line(times, briers, "curve")
            yield chart
        if known := [group for group in self.risk_groups if not math.isnan(group.observed)]:
            said, seen, low, high = np.array([[g.predicted, g.observed, g.low, g.high] for g in known]).T
            top = float(np.nanmax([said, seen, high])) or 1.0
            caption = "Each dot is unseen rows of like risk, with a 95% interval. The dashed line is right."
            axes = Axis.of_shares("Predicted risk", top), Axis.of_shares("Observed risk", top)
            chart = Chart(f"Calibration at time {rounded(self.horizon)}", caption, *axes)
            tooltips = [counted(group.rows, "row") for group in known]
            yield with_agreement(chart, said, seen, np.column_stack([low, high]), tooltips)


class SurvivalScoring(CompositeScoring):
    compared: ClassVar[Sequence[str]] = ("concordance", "uno_concordance", "integrated_brier", "brier")

    def _scorecard(self, predictions: Predictions, placed: Parts[Placed]) -> SurvivalCard:
        whole = as_one_part(placed)
        require_rows(Sums.of(whole.index))
        refuse_negative(self.tree.schema.target, whole.rows)
        return SurvivalCard(self.tree, predictions, whole)

    def _at_nodes(self, placed: Parts[Placed]) -> NodeFigures:
        return hazards_at(self.tree.nodes, as_one_part(placed))

    def score(self, predictions: Predictions, placed: Parts[Placed]) -> SurvivalScores:
        placed = self._held(placed)
        card, rows = self._scorecard(predictions, placed), as_one_part(placed).rows
        measured = self._measured(card, predictions, placed)
        concordance = measured["metrics"]["concordance"]
        return SurvivalScores(
            **measured,
            baseline={"concordance": Metric(0.5), "uno_concordance": Metric(0.5), **card.baseline},
            training=self._training_metrics() if predictions.trees else {},
            standing=standing(
                Metric(*np.subtract([concordance.value, concordance.low, concordance.high], 0.5))
            ),
            events=int(rows.count(rows.target[:, 1].astype(np.intp), 2)[1]) // predictions.repeats,
            horizon=card.horizon,
            end=card.end,
            over_time=np.array([card.times, card.briers, card.baseline_briers]),
            risk_groups=card.risk_groups(),
        )

    def _training_metrics(self) -> dict[str, Metric]:
        trained, nodes = Curves(self.tree).as_rows(), self.tree.nodes
        share = self._concordance(trained.rows, nodes.leaves[trained.index])
        return {} if math.isnan(share) else {"concordance": Metric(share)}

    def _concordance(self, rows: Rows, nodes: Array) -> float:
        time, event = rows.target.T
        return Pairs(time, event, self.tree.nodes.value[nodes, 0]).share(mass_of(rows))

    def loss_on(self, rows: Rows) -> tuple[Callable[[Array], float], float]:
        """Not scaled, so that importance is the fall in concordance itself."""
        can_compare = not math.isnan(self._concordance(rows, np.zeros(len(rows), np.intp)))
        return lambda nodes: 1 - self._concordance(rows, nodes), float(can_compare)
