"""A target that is an amount."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import ClassVar, NamedTuple, TypeVar

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, OptionError, flag, quoted
from cleartree._support.text import counted, percent, printable, rounded
from cleartree.data.infer.plan import TargetSource, refuse_missing_codes
from cleartree.data.notation import respell_number
from cleartree.data.rows import Parts, Rows
from cleartree.disclosure.cells import Pools
from cleartree.document.blocks import Axis, Block, Chart
from cleartree.metrics.engine import Estimate, Estimates, Term, totals
from cleartree.metrics.metric import (
    HIDDEN_METRIC,
    Interval,
    Json,
    Measure,
    log_scale,
    long_tailed_explained_scale,
    long_tailed_scale,
    shown_counts,
)
from cleartree.metrics.predictions import Predictions, Routed
from cleartree.metrics.tally import averaged_counts, settle
from cleartree.options import Settings
from cleartree.outcomes import Outcome
from cleartree.outcomes.leaf import SIGNED, Impurity, Leaf, LeafEstimate, is_signed, observed_means, weighted
from cleartree.outcomes.learning import Criterion, Learning, Response, Teaching, require_counts
from cleartree.outcomes.losses import LeafRows, Loss, PoissonDeviance, RowLoss, Sample, SquaredError
from cleartree.outcomes.prediction_intervals import likely_ranges, root_mean_squared_errors
from cleartree.outcomes.scoring import EngineScoring, Findings, Scores, Service, leaf_charts
from cleartree.tree.fitted import FittedTree
from cleartree.tree.schema import Target

# Reading and growing.


_LARGEST_TARGET = 1e150  # Its square is still a float.
DISTANCES = ("absolute_error", "mean_absolute_deviation")  # Criteria whose impurity is an absolute error.
_MOST_CODES = 10
_KURTOSIS = "kurtosis_"  # In `Training.notes`, before the name of a target: that of its training errors.
Part = TypeVar("Part")


def _spread(centre: Callable[[Array], float], power: int, values: Array) -> float:
    values = values - np.median(values)  # So that a constant group comes to exactly 0.
    return float(np.mean(np.abs(values - centre(values)) ** power))


_variance, _from_mean = partial(_spread, np.mean, 2), partial(_spread, np.mean, 1)
_from_median = partial(_spread, np.median, 1)


def _half_deviance(values: Array) -> float:
    """The mean of y log(y / ȳ)."""
    positive = require_counts(values)[values > 0]
    return max(0.0, float(positive @ np.log(positive / values.mean())) / len(values))


class AmountLearning(Learning):
    criteria: ClassVar[Mapping[str, Criterion]] = {
        "squared_error": Criterion(_variance, "variance"),
        "poisson": Criterion(_half_deviance, "half Poisson deviance"),
        "standard_deviation": Criterion(lambda y: _variance(y) ** 0.5, "standard deviation", streams=False),
        "mean_absolute_deviation": Criterion(_from_mean, "mean distance from the mean", streams=False),
        "absolute_error": Criterion(_from_median, "mean distance from the median", streams=False),
        # Friedman's score ranks cuts exactly as squared error does.
        "friedman_mse": Criterion(_variance, "variance", native="squared_error"),
    }
    objectives: ClassVar[Sequence[str]] = ("squared_error", "absolute_error", "poisson")

    def __init__(self, target: Target, settings: Settings) -> None:
        super().__init__(target, settings)
        if settings.criterion is None and self.objective in self.criteria:
            self.criterion = self.objective
        if settings.objective is None and settings.always_searches and self.criterion == "poisson":
            self.objective = "poisson"  # A search grows by its objective.

    @staticmethod
    def read_target(source: TargetSource) -> Target | None:
        return amount_target(source.name, source) if holds_amounts(source.name, source) else None

    def response(self, rows: Parts[Rows]) -> Response:
        given = {"objective": self.objective, "criterion": self.criterion}
        adding = ("squared_error",) if self.settings.search == "optimal" else ("squared_error", "poisson")
        unsearchable = next((flag(option, name) for option, name in given.items() if name not in adding), "")
        loss: Loss = SquaredError()
        if self.objective == "poisson":
            loss = PoissonDeviance(per_impurity=2 if self.criterion == "poisson" else None)
        elif self.objective == "absolute_error":
            loss = RowLoss(_distance, per_impurity=1 if self.criterion in DISTANCES else None)
        lowest, highest = checked_range(self, rows)
        return Response(
            rows,
            loss,
            is_constant=lowest >= highest,
            unsearchable=unsearchable,
            finish=partial(self._finish, lowest < 0),
            teaching=Teaching(0.0036, least_leaf=3),
        )

    def _finish(
        self, has_negative: bool, tree: FittedTree, rows: Sample | None
    ) -> tuple[FittedTree, list[str]]:
        value, training, name = tree.nodes.value[:, 0], tree.training, self.target.column.name
        unit = float(tree.nodes.deviation[0]) or 1.0

        def sums(part: LeafRows) -> Array:
            errors, weight = _distance(part.target, value[part.leaf]), part.weight.astype(float)
            squares = np.square(errors / unit)
            terms = weight, weight * errors, weight * squares, weight * squares**2
            return np.array([term.sum() for term in terms])

        if rows is not None:
            weight, error, squares, fourth_powers = rows.total(tree.nodes, sums)
            training = replace(training, absolute_error=float(settle(error / weight)))
            if squares**2:
                kurtosis = float(settle(fourth_powers * weight / squares**2))
                training = training.with_notes(**{_KURTOSIS + name: round(kurtosis, 2)})
        if has_negative:
            training = training.with_notes(**{SIGNED + name: 1})
        return replace(tree, training=training), []


def checked_range(learning: Learning, rows: Parts[Rows]) -> tuple[float, float]:
    """Of a target that is one amount, which must be within the range of the sums and the loss."""
    (lowest, highest), name = _range(rows, lambda part: part.target), learning.target.column.name
    if max(-lowest, highest) > _LARGEST_TARGET:
        raise DataError(f"The target {name!r} has a value beyond ±{_LARGEST_TARGET:g}. Rescale it.")
    if "poisson" in (learning.criterion, learning.objective) and (lowest < 0 or highest == 0):
        raise DataError(
            "Poisson deviance needs a target with no negative value and a sum above zero, and "
            f"{name!r} runs from {lowest:g} to {highest:g}."
        )
    return lowest, highest


def _distance(target: Array, prediction: Array) -> Array:
    return np.asarray(np.abs(target - prediction))


def _range(parts: Parts[Part], values: Callable[[Part], Array]) -> tuple[float, float]:
    def ends(part: Part) -> tuple[float, float]:
        own = values(part)
        return own.min(initial=np.inf), own.max(initial=-np.inf)

    lows, highs = zip(*parts.collect(ends), strict=True)
    return float(min(lows)), float(max(highs))


def amount_target(name: str, source: TargetSource, role: str = "target") -> Target:
    profile, inference = source.profiles[name], source.inference
    dated = inference.kind(name, profile) == "date"
    if dated or (profile.words > profile.numbers.count and "text" in profile.storages):
        holds = "dates" if dated else f"text such as {quoted((profile.first_word or (0, ''))[1])}"
        if role != "target":
            raise DataError(f"The {role} {name!r} holds {holds}, but it must be numbers.")
        raise DataError(
            f"The target {name!r} holds {holds}, but regression needs numbers. "
            f"Choose another target, or use {flag('task', 'classification')}."
        )
    if profile.numbers.low == profile.numbers.high and role == "target":
        inference.notices.add(f"The target {name!r} has one value, so the tree is one leaf.")
    refuse_missing_codes(name, profile, inference.roles)
    return Target(inference.column(name, profile, "numeric"))


def holds_amounts(name: str, source: TargetSource) -> bool:
    """Going by `task`, then by what the criterion or objective is for, and then by the values."""
    profile, chosen, settings = source.profiles[name], source.options.columns, source.options.settings
    kind = source.inference.kind(name, profile)
    if chosen.positive is not None or chosen.negative is not None:
        if chosen.task == "regression":
            raise OptionError(
                f"{flag('positive')} and {flag('negative')} name classes, which regression has none of."
            )
        return False
    if chosen.task is not None:
        return chosen.task == "regression"
    if kind != "numeric":
        return kind == "date"
    hint = settings.criterion or settings.objective
    if hint in (*AmountLearning.criteria, *AmountLearning.objectives) or not profile.numbers.whole:
        return True
    # 1 and 1.0 are one value, and stray text is none.
    values = len({respell_number(text.strip()) for text in profile.counts or ()} - {None})
    if hint is not None or (profile.counts and values <= 2):
        return False
    if profile.counts is None or values > 3 * _MOST_CODES:
        return True
    few = values <= _MOST_CODES and 2 * values <= profile.present
    task, other = ("classification", "regression") if few else ("regression", "classification")
    source.inference.notices.add(
        f"The target {name!r} has {values} whole-number values, which were taken as "
        f"{'classes' if few else 'amounts'} ({task}). "
        f"If they are {'amounts' if few else 'classes'}, use {flag('task', other)}."
    )
    return not few


# Scores.


_SIDE_BINS = 15  # On each side of zero, out to three RMSEs. The outermost take the rest.
_MOST_MISSED = 4  # Times as many large errors as in training, which is about what seeing just one allows.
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
        chance=0.0,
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
    residuals: Residuals | None = None

    def baseline_note(self) -> str:
        return "The baseline always answers the mean of these rows."

    def findings(self) -> Findings:
        rmse, mae, r2 = (self.metrics[name].value for name in ("rmse", "mae", "r2"))
        tail = ", and a few by far more" if rmse > 1.7 * mae else ""
        errors = f"Its predictions are off by {self.text('mae')} on average{tail} (RMSE {self.text('rmse')})."
        how = self.set_against("always answering the mean")
        against = f"With an R² of {self.text('r2')}, it {how}."
        if math.isnan(r2):
            against = "The target is the same in every row, so there is no variation to explain."
        elif self.standing == "better":
            against = f"It explains {percent(r2)} of the variation, which {how}."
        return Findings(errors if mae else "It predicts every row exactly.", against)

    def service(self) -> Service:
        return {self.measures["mae"]: self.metrics["mae"]}

    def countable(self) -> Scores:
        return replace(self, residuals=None)

    def details(self) -> Json:
        if not (residuals := self.residuals):
            return {}
        return {"residuals": {"bin_width": residuals.bin_width, "counts": shown_counts(residuals.counts)}}

    def evidence(self, most: int, tested: FittedTree | None = None) -> Iterator[Block]:
        if tested and self.residuals:
            yield _residual_chart(self.residuals.counts, self.residuals.bin_width)
            yield from leaf_charts(tested.nodes, observed_means(tested, True), "mean")


def _residual_chart(counts: Array, width: float) -> Chart:
    centres = (np.arange(len(counts)) - len(counts) // 2) * width
    caption = "Rows to the right were predicted too low. The outermost bars also hold every larger error."
    if (counts < 0).any():
        caption += " Bars that would show or give away a small count are left out."
    edge = float(centres[-1] + width / 2)
    ticks = {at: text for at, text in Axis.around("", [-edge, edge]).ticks.items() if abs(at) <= edge}
    rows = Axis.around("Rows", [0, max(5, counts.max())])
    chart = Chart("Residuals", caption, Axis("Actual minus predicted", -edge, edge, ticks), rows)
    for centre, count in zip(centres.tolist(), counts.tolist(), strict=True):
        if count > 0:
            x = np.repeat([centre - 0.43 * width, centre + 0.43 * width], 2)
            chart.polygon(x, [0, count, count, 0], "bar", counted(count, "row"))
    chart.line([0, 0], [0, rows.high], "guide")
    return chart


class _LargeErrors(NamedTuple):
    """Those of the training rows, which are more than the scored rows and so show more of the tail.

    Errors with a root mean square r and a kurtosis k are like a share 1 / k of rows that are r √k off. Each
    method gives a score's least and most, if a share of the population went `unseen`.
    """

    size: float
    most_share: float

    @staticmethod
    def of(tree: FittedTree, rmse: float) -> "_LargeErrors":
        note = tree.training.notes.get(_KURTOSIS + tree.schema.target.column.name)
        kurtosis = max(1.0, note) if isinstance(note, int | float) else 3.0  # That of a bell shape.
        return _LargeErrors(rmse * math.sqrt(kurtosis), _MOST_MISSED / kurtosis)

    def in_mae(self, mae: float, unseen: float) -> Interval:
        return mae * (1 - unseen), mae + min(unseen, self.most_share) * (self.size - mae)

    def in_rmse(self, rmse: float, unseen: float) -> Interval:
        share = min(unseen, self.most_share)
        return rmse * (1 - unseen) ** 0.5, math.hypot(rmse * (1 - share) ** 0.5, self.size * share**0.5)

    def in_r2(self, rmse: float, spread: float, unseen: float) -> Interval:
        """Such rows add as much to the variation as to the error."""
        (_, error), (_, variation) = self.in_rmse(rmse, unseen), self.in_rmse(spread, unseen)
        return 1 - (error / variation) ** 2, 1 - (rmse / spread) ** 2


class AmountScoring(EngineScoring):
    measures = MEASURES

    def estimates(self, predictions: Predictions, routed: Parts[Routed]) -> Estimates:
        said = predictions.value[:, 0]
        centre, unit = _centre_and_unit(said, routed)
        weight, offset = totals(routed, lambda part: (part.rows.target - centre) / unit)
        mean = centre + (offset / weight).value * unit

        def error(part: Routed) -> Array:
            return np.asarray(np.abs(part.rows.target - said[part.index]) / unit)

        def deviation(part: Routed) -> Array:
            return np.asarray(np.abs(part.rows.target - mean) / unit)

        squares = (lambda part: error(part) ** 2, lambda part: deviation(part) ** 2)
        usual, usual_unit = self._training_errors(predictions)
        weight, errors, deviations, squared_errors, variation, fourth_powers, usual_squares = totals(
            routed, error, deviation, *squares, lambda part: error(part) ** 4, lambda part: usual[part.index]
        )
        kurtosis = (fourth_powers / weight).value / ((squared_errors / weight).value ** 2 or 1)
        rmse, spread = ((total / weight).sqrt() * unit for total in (squared_errors, variation))
        rmse = rmse.on(long_tailed_scale(kurtosis), baseline=spread.value)
        mae = (errors / weight * unit).on(log_scale, baseline=(deviations / weight).value * unit)

        large = bounded = _LargeErrors.of(self.tree, (usual_squares / weight).sqrt().value * usual_unit)
        if max(large.size, rmse.value) - mae.value <= 1e-9 * unit:  # No row has shown how errors can differ.
            large, bounded = large._replace(size=math.inf), large._replace(size=2 * unit)
        r2: Estimate[Array | Term] = Estimate.undefined("the target is the same in every row")
        if variation.value:
            r2 = (1 - squared_errors / variation).on(long_tailed_explained_scale(kurtosis))
        return {
            "rmse": replace(rmse, unseen=partial(large.in_rmse, rmse.value)),
            "mae": replace(mae, unseen=partial(large.in_mae, mae.value)),
            "r2": replace(r2, unseen=partial(bounded.in_r2, rmse.value, spread.value)),
        }

    def _training_errors(self, predictions: Predictions) -> tuple[Array, float]:
        """Each prediction's mean squared error in training, and their unit.

        Another model gets that of the whole tree. So do all rows under `min_cell`, since a mean of the
        leaves' errors would tell how many rows each has.
        """
        trees = [tree.nodes for tree in predictions.trees or [self.tree]]
        errors = np.nan_to_num(np.concatenate([root_mean_squared_errors(own)[own.leaves] for own in trees]))
        unit = float(errors.max()) or 1.0
        squares = (errors / unit) ** 2
        if self.tree.training.min_cell or not predictions.trees:
            weights = np.concatenate([own.weight[own.leaves] for own in trees])
            squares = np.full(len(predictions), np.average(squares, weights=weights))
        return squares, unit

    def score(self, predictions: Predictions, routed: Parts[Routed]) -> Scores:
        scores, min_cell = super().score(predictions, routed), self.tree.training.min_cell
        if (scores.rows or 0) < min_cell:
            hidden = dict.fromkeys(scores.metrics, HIDDEN_METRIC)
            scores = replace(scores, metrics=hidden, baseline=hidden, standing="unclear")
            return AmountScores(**vars(replace(scores, rows=None, groups=None, on_training_rows=False)))
        said = predictions.value[:, 0]
        # An exact fit has no error to set the bins' width by.
        width = (3 * scores.metrics["rmse"].value or _centre_and_unit(said, routed)[1]) / _SIDE_BINS

        def counted_by_bin(part: Routed) -> Array:
            bins = np.rint((part.rows.target - said[part.index]) / width).clip(-_SIDE_BINS, _SIDE_BINS)
            return part.rows.count(bins.astype(np.int64) + _SIDE_BINS, 2 * _SIDE_BINS + 1)

        counts = averaged_counts(routed.reduce(counted_by_bin, np.add), predictions.repeats)
        shown = Pools.of(counts, min_cell).shown(counts)
        return AmountScores(**vars(scores), residuals=Residuals(width, shown))

    def _training_scores(self) -> dict[str, float]:
        nodes, training = self.tree.nodes, self.tree.training
        values = {} if training.absolute_error is None else {"mae": training.absolute_error}
        # Nodes that hold medians do not hold the means that a squared error needs.
        if training.criterion != "absolute_error" and (spread := float(nodes.deviation[0])):
            with np.errstate(over="ignore"):
                errors = root_mean_squared_errors(nodes)[nodes.leaves] / spread
                left = float(np.average(errors**2, weights=nodes.weight[nodes.leaves]))
            values |= {"rmse": math.sqrt(left) * spread, "r2": 1 - left}
        return values

    def loss_on(self, rows: Rows) -> tuple[Callable[[Array], float], float]:
        """The mean squared error."""
        weight = rows.total_weight

        def squared_error(said: Array) -> float:
            return float(np.average((rows.target - said) ** 2, weights=weight))

        of_constant = squared_error(np.average(rows.target, weights=weight)) if np.ptp(rows.target) else 0.0
        return lambda nodes: squared_error(self.tree.nodes.value[nodes, 0]), of_constant


def _centre_and_unit(said: Array, routed: Parts[Routed]) -> tuple[float, float]:
    """The middle of the targets, and a unit in which tiny and huge ones and their errors can be squared."""
    low, high = _range(routed, lambda part: part.rows.target)
    _, worst = _range(routed, lambda part: _distance(part.rows.target, said[part.index]))
    centre = low / 2 + high / 2 if low <= high else 0.0
    return centre, max(high - centre, worst) or 1.0


# The leaf.


def amount_leaf(tree: FittedTree) -> Leaf:
    nodes, column, criterion = tree.nodes, tree.schema.target.column, tree.training.criterion
    centre = "median" if criterion == "absolute_error" else "mean"
    digits = partial(rounded, spread=float(nodes.deviation[0]) * (100 if column.suffix == "%" else 1))
    ranges, known = cache(partial(likely_ranges, tree)), AmountLearning.criteria

    def figure(amount: float) -> str:
        return "" if math.isnan(amount) else printable(column.written(float(amount), digits))

    def summary(node: int) -> str:
        own, deviation = figure(nodes.observed[node, 0]), figure(nodes.deviation[node])
        return f"{weighted(tree, centre)} {own}" + (deviation and f", standard deviation {deviation}")

    return Leaf(
        subject=f"{tree.schema.target.task.capitalize()} of {column.name!r}",
        estimate=LeafEstimate(
            figure=figure,
            observed=partial(observed_means, tree),
            meaning=weighted(tree, f"{centre}s"),
            axis=partial(Axis.around, f"{centre.capitalize()} of {printable(column.title)}"),
            noticeable=0.01 * float(nodes.deviation[0]),
            is_signed=is_signed(tree),
        ),
        impurity=Impurity(known[criterion].words if criterion in known else "impurity"),
        evidence=lambda node, amount, tested: f"{'mean' if tested else centre} {amount or 'hidden'}",
        summary=summary,
        spread=None if np.isnan(nodes.deviation).all() else "deviation",  # An imported tree may have none.
        likely_range=lambda node: ranges().get(node),
        statistics_note=f"The prediction is the {weighted(tree, centre)}." if centre != "mean" else "",
    )


AMOUNTS = Outcome("regression", AmountLearning, AmountScoring, amount_leaf)
