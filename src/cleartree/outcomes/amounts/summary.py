"""The scores of amounts, and what the verdict says of them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from cleartree._support.arrays import Array
from cleartree._support.formats import percent
from cleartree.document.blocks import Chart
from cleartree.metrics.measure import Measure
from cleartree.metrics.metric import Json, shown_counts
from cleartree.outcomes.amounts.charts import leaf_mean_charts, residual_chart
from cleartree.outcomes.protocol.scores import Findings, Scores
from cleartree.tree.fitted import FittedTree

CONSTANT = "the target is the same in every row"
MEASURES = {
    "rmse": Measure(
        "RMSE",
        "amount",
        "The typical error, in the target's units, with large errors counting more.",
        lower_is_better=True,
    ),
    "mae": Measure(
        "MAE", "amount", "How far a prediction is from the truth, on average.", lower_is_better=True
    ),
    "r2": Measure(
        "R²",
        meaning="The share of the target's variation that the tree explains. The mean scores 0.",
        overfit_lead=0.05,
        too_wide=0.3,
    ),
}


@dataclass(frozen=True, eq=False)
class Residuals:
    """Rows by actual minus predicted, in bins centred on zero. The outermost bins have no outer edge."""

    bin_width: float
    counts: Array  # -1 where hidden.


@dataclass(frozen=True, eq=False, kw_only=True)
class AmountScores(Scores):
    task = "regression"

    residuals: Residuals | None

    @property
    def measures(self) -> Mapping[str, Measure]:
        return MEASURES

    def baseline_note(self) -> str:
        return "The baseline always answers the mean of these rows."

    def findings(self) -> Findings:
        return Findings(self._errors(), self._against_baseline())

    def members(self) -> Mapping[str, object]:
        return {"residuals": self.residuals}

    def details(self) -> Json:
        if not (residuals := self.residuals):
            return {}
        return {"residuals": {"bin_width": residuals.bin_width, "counts": shown_counts(residuals.counts)}}

    def charts(self, tested: FittedTree) -> Iterator[Chart]:
        if self.residuals:
            yield residual_chart(self.residuals.counts, self.residuals.bin_width)
            yield from leaf_mean_charts(tested)

    def _errors(self) -> str:
        typical, rmse = self.text("mae"), self.text("rmse")
        if not self.metrics["mae"].value:
            return "It predicts every row exactly."
        if self.metrics["rmse"].value > 1.7 * self.metrics["mae"].value:
            return f"Its predictions are off by {typical} on average, and a few by far more (RMSE {rmse})."
        return f"Its predictions are off by {typical} on average (RMSE {rmse})."

    def _against_baseline(self) -> str:
        r2, always = self.metrics["r2"], "always answering the mean"
        if not r2.is_known:
            return "The target is the same in every row, so there is no variation to explain."
        if self.standing == "better":
            return f"It explains {percent(r2.value)} of the variation, which clearly beats {always}."
        how = "worse" if self.standing == "worse" else "not clearly better"
        return f"With an R² of {self.text('r2')}, it is {how} than {always}."
