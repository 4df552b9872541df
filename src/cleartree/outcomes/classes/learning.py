"""The criteria and losses that a classification tree grows by, and the costs and weights of its classes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import add
from typing import Any, ClassVar

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, Notices, OptionError, flag, quoted
from cleartree._support.text import counted, listed
from cleartree.data.infer.plan import TargetSource
from cleartree.data.rows import COSTS, Parts, Rows, mass_of
from cleartree.data.values import count_people
from cleartree.metrics.tally import on_grid, settle
from cleartree.options import ColumnOptions, Settings, cost_columns
from cleartree.outcomes.classes.operating_point import choose_cutoff
from cleartree.outcomes.classes.target import class_target, names_a_side, positive_level
from cleartree.outcomes.learning import Criterion, Learning, Response, Teaching, require_counts
from cleartree.outcomes.losses import AdditiveLoss, LeafRows, NodeLosses, Sample, SearchLoss
from cleartree.tree.fitted import COST_COLUMNS, Decision, FittedTree
from cleartree.tree.nodes import Nodes
from cleartree.tree.schema import Target

_SHORT_OF_A_TIE = 0.8
_MOST_IN_A_MIX = 3


def _shares(counts: Array) -> Array:
    return np.asarray(require_counts(counts)[counts > 0] / counts.sum())


def _gini(counts: Array) -> float:
    """Σ p (1 - p)."""
    return float(_shares(counts) @ (1 - _shares(counts)))


def _entropy(counts: Array) -> float:
    """-Σ p log₂ p."""
    return float(_shares(counts) @ np.log2(1 / _shares(counts)))


@dataclass(frozen=True, eq=False)
class Costs:
    """Both are by actual class, then predicted class."""

    matrix: Array  # Where a column gives the cost, its mean.
    columns: Array  # The place in `Schema.costs` of that column, or -1.

    @staticmethod
    def of(tree: FittedTree) -> "Costs":
        matrix = np.array(tree.decision.costs)
        places = tree.training.notes.get(COST_COLUMNS, np.full(matrix.shape, -1))
        return Costs(matrix, np.reshape(places, matrix.shape))

    @property
    def vary(self) -> bool:
        return bool((self.columns >= 0).any())

    def of_answer(self, answer: Array | int, actual: Array, cells: Array | None) -> Array:
        """For each row. `cells` are those of the columns of costs."""
        cost, column = self.matrix[actual, answer], self.columns[actual, answer]
        if cells is not None:
            cost = np.where(column < 0, cost, cells[np.arange(len(cells)), column])
        return np.asarray(cost)

    def stakes(self, actual: Array, cells: Array | None) -> Array:
        """Of two classes: how much more the wrong answer costs than the right one."""
        return np.asarray(self.of_answer(1 - actual, actual, cells) - self.of_answer(actual, actual, cells))

    def with_means(self, rows: Parts[Rows]) -> "Costs":
        if not self.vary:
            return self
        sums: Array = rows.reduce(self._sums_by_class, np.add)
        means = settle(sums[1:] / np.where(sums[0] > 0, sums[0], 1)).T
        return replace(self, matrix=np.where(self.columns < 0, self.matrix, means))

    def _sums_by_class(self, rows: Rows) -> Array:
        costs = [self.of_answer(answer, rows.target, rows.carried[COSTS]) for answer in (0, 1)]
        return np.array([np.bincount(rows.target, mass_of(rows) * term, 2) for term in (1, *costs)])


@dataclass(frozen=True, eq=False)
class ClassLoss(AdditiveLoss):
    objective: str
    classes: int
    people: int  # In the training rows.
    costs: Array | None

    def training_risk(self, nodes: Nodes, rows: Sample) -> Array:
        blocks = (nodes.observed[block] for block in _in_blocks(np.arange(len(nodes)), self.classes))
        expected = np.concatenate(
            [(shares * self._class_losses(shares, nodes.observed[0])).sum(axis=1) for shares in blocks]
        )
        return np.asarray(nodes.weight / nodes.weight[0] * expected)

    def at_nodes(self, nodes: Nodes, values: Array, rows: Sample) -> NodeLosses:
        at_leaves = rows.total(nodes, partial(_weigh_classes, len(nodes), self.classes))
        weights = nodes.add_up(at_leaves) * rows.unit
        loss, squares = np.zeros((2, *values.shape[:2]))
        for block in _in_blocks(np.flatnonzero(weights.any(axis=1)), self.classes):
            losses = self._class_losses(values[block], nodes.observed[0])
            loss[block] = np.einsum("nsk,nk->ns", losses, weights[block])
            squares[block] = np.einsum("nsk,nk->ns", losses * losses, weights[block])
        return NodeLosses(loss, squares, weights[0].sum(), weights)

    def _class_losses(self, values: Array, shares: Array) -> Array:
        """The loss of one row of each class, with the classes along the last axis of `values` and the result.

        `shares` are those of the classes in all training weight.
        """
        if self.objective == "brier":
            # Σⱼ (pⱼ - [j = k])² = Σⱼ pⱼ² - 2 pₖ + 1
            losses = np.square(values).sum(axis=-1, keepdims=True) - 2 * values + 1
            if len(shares) == 2:  # The Brier score of two classes counts only one of them.
                losses /= 2
        elif self.objective == "log_loss":  # One surprise in a pure leaf must not outweigh all other rows.
            losses = -np.log(np.maximum(values, 0.5 / self.people))
        else:
            costs = self.answer_costs(shares)
            answers = values.argmax(axis=-1) if costs is None else (values @ costs).argmin(axis=-1)
            if costs is not None and (self.objective == "cost" or self.costs is None):
                return np.asarray(costs.T[answers])
            mistakes = 1 - np.eye(len(shares))
            losses = mistakes[answers] * (_balance(shares) if self.objective == "balanced_accuracy" else 1)
        if self.costs is not None:  # A class counts for as much as it costs to get wrong.
            stakes = _stakes(self.costs)
            losses = losses * stakes / (stakes @ shares or 1)
        return np.asarray(losses)

    def answer_costs(self, shares: Array) -> Array | None:
        """The costs by which a node picks its answer."""
        if self.costs is not None or self.objective != "balanced_accuracy":
            return self.costs
        return np.asarray((1 - np.eye(len(shares))) * _balance(shares)[:, None])

    def most_shrinkage(self, nodes: Nodes, which: Array, toward: Array) -> Array:
        """The largest class stays the largest."""
        own = nodes.observed[which, None]
        behind = own.max(axis=-1, keepdims=True) - own
        ahead = toward - np.where(behind == 0, toward, 0).max(axis=-1, keepdims=True)
        overtakes = np.divide(behind, behind + ahead, out=np.full(toward.shape, np.inf), where=ahead > 0)
        return np.asarray(_SHORT_OF_A_TIE * overtakes.min(axis=-1, keepdims=True))

    def search_terms(self, target: Array, mass: Array) -> SearchLoss:
        target = first_column(target)
        name, costs = "errors" if self.costs is None else "costs", None
        if self.objective in ("brier", "log_loss"):
            name = self.objective
        if self.costs is not None:
            # A class weighs as much as it costs to get wrong, so that growth heeds the costs as well.
            stakes = _stakes(self.costs)
            if name == "costs":
                stakes[stakes == 0] = stakes.max() or 1
                costs = self.costs / stakes[:, None]
            mass = mass * (stakes / (stakes.max() or 1))[target]
        elif self.objective == "balanced_accuracy":
            mass = mass / np.maximum(np.bincount(target, mass), 1e-300)[target]
        mass, worst = on_grid(mass, least=1), 1.0 if costs is None else float(costs.max())
        reach = mass * {"brier": 2.0, "log_loss": 1e200}.get(name, worst)
        sums = np.bincount(target, mass)
        of_one_leaf = float((sums * (1 - sums / sums.sum())).sum()) * worst
        return SearchLoss(name, [target], [mass], self.classes, self.classes, reach, of_one_leaf, costs)

    def lesson_terms(self, answers: Array, mass: Array) -> SearchLoss:
        """A row is a mix of its likeliest classes."""
        shares = np.hstack([1 - answers, answers]) if self.classes == 2 else answers
        likeliest = np.argsort(-shares, axis=1, kind="stable")[:, :_MOST_IN_A_MIX]
        shares = np.take_along_axis(shares, likeliest, axis=1)
        loss = self.search_terms(likeliest.ravel(), (shares * (mass / shares.sum(axis=1))[:, None]).ravel())
        amounts, reach = (each.reshape(shares.shape).T for each in (loss.amounts[0], loss.reach))
        return loss._replace(slots=[*likeliest.T], amounts=[*amounts], reach=reach.sum(axis=0))


class ClassLearning(Learning):
    criteria: ClassVar = {
        "gini": Criterion(_gini),
        "entropy": Criterion(_entropy),
        "gain_ratio": Criterion(_entropy),
        "log_loss": Criterion(_entropy, native="entropy"),
    }
    objectives: ClassVar[Sequence[str]] = ("brier", "accuracy", "balanced_accuracy", "log_loss")
    refuses: ClassVar[Sequence[str]] = ()

    def __init__(self, target: Target, settings: Settings) -> None:
        super().__init__(target, settings)
        self.costs = None if settings.costs is None else read_costs(settings.costs, target)
        if self.costs and self.costs.vary and settings.search == "optimal":
            raise OptionError(
                f"{flag('search', 'optimal')} cannot prove a tree optimal for costs that vary by row."
            )
        if settings.objective is None and self.costs is not None:
            self.objective = "cost"
        elif settings.objective is None and settings.shape == "list" and settings.goal is None:
            self.objective = "balanced_accuracy"
        elif settings.objective is None and settings.always_searches and self.criterion != "gini":
            self.objective = "log_loss"  # A search grows by its objective.
        if settings.goal not in (None, "costs") and len(target.classes) != 2:
            raise OptionError(
                f"{flag(str(settings.goal))} needs two classes, and {target.column.name!r} has "
                f"{len(target.classes)}. Name the class of interest with {flag('positive')}, or give "
                f"{flag('costs')}."
            )

    @staticmethod
    def read_target(source: TargetSource) -> Target | None:
        return class_target(source.name, source, source.options.columns)

    @staticmethod
    def as_trained(target: Target, options: ColumnOptions, class_rows: Array, notices: Notices) -> Target:
        """Where the positive class is the rarer one, training rows alone say which that is."""
        if target.positive is None or names_a_side(options):
            return target
        positive = positive_level(target.column, class_rows.tolist())
        notices.add(
            f"The positive class, which sensitivity is about, is {quoted(target.class_names[positive])}. "
            f"To change it, use {flag('positive')}."
        )
        return replace(target, positive=positive)

    def response(self, rows: Parts[Rows]) -> Response:
        classes, class_weight = len(self.target.classes), self.settings.class_weight
        people: Array = rows.reduce(lambda part: count_people(part.target, classes, part.frequency), add)
        counts = np.sort(people[people > 0])
        if (min_cell := self.settings.min_cell) and (counts < min_cell).any():
            raise DataError(
                f"No tree can meet {flag('min_cell', min_cell)}: the training rows hold fewer than "
                "that of some class. Merge rare classes, or lower it."
            )
        fold_limits, factors = {}, None
        if len(counts) > 1:  # One stray class among many should not cost the others most of their folds.
            enough = int(max(2, counts[0], min(5, counts[-2])))
            fold_limits = {f"the rarest class has only {counted(counts[0], 'training row')}": enough}
        if class_weight is not None and len(counts):
            factors = class_factors(class_weight, self.target, people)
        costs = self.costs and self.costs.with_means(rows)
        loss = self._loss(int(people.sum()), costs.matrix if costs else None)
        return Response(
            rows,
            loss,
            is_constant=len(counts) < 2,
            least_leaf=3,  # A few rows that all agree say more than the mean of a few amounts does.
            unsearchable=self._unsearchable(),
            finish=partial(self._with_decision, loss),
            answers=partial(_class_answers, classes),
            teaching=Teaching(strength=10, least_leaf=5) if classes == 2 else Teaching(strength=3),
            class_counts=[classes],
            node_values=partial(class_values, classes),
            class_factors=factors,
            fold_limits=fold_limits,
        )

    def _loss(self, people: int, costs: Array | None) -> ClassLoss:
        return ClassLoss(self.objective, len(self.target.classes), people, costs)

    def _unsearchable(self) -> str:
        if self.criterion == "gain_ratio":
            return flag("criterion", self.criterion)
        if self.costs is not None and self.objective == "balanced_accuracy":
            return f"{flag('costs')} beside {flag('objective', 'balanced_accuracy')}"
        return ""

    def _with_decision(
        self, loss: ClassLoss, tree: FittedTree, rows: Sample | None
    ) -> tuple[FittedTree, list[str]]:
        goal, notices = self.settings.goal, []
        if goal is not None and goal != "costs":
            value = float(getattr(self.settings, goal))
            decision = Decision(goal, value, cutoff=value if goal == "cutoff" else None)
        else:
            costs = loss.answer_costs(tree.nodes.observed[0])
            decision = Decision(goal, costs=None if costs is None else tuple(map(tuple, costs.tolist())))
        if self.costs and self.costs.vary:
            places = tuple(self.costs.columns.ravel().tolist())
            tree = replace(tree, training=tree.training.with_notes(**{COST_COLUMNS: places}))
        if self.objective == "balanced_accuracy" and goal is None:
            notices.append(
                "For balanced accuracy, a leaf answers with the class most above its overall share."
            )
        return replace(tree, decision=decision), notices

    @staticmethod
    def strata(rows: Rows) -> Array:
        return rows.target

    decide = staticmethod(choose_cutoff)


def _class_answers(classes: int, rows: Rows) -> Rows:
    """1 for a row's own class and 0 for the others. Of two classes, the second says it all."""
    return replace(rows, target=1.0 * (rows.target[:, None] == ([1] if classes == 2 else np.arange(classes))))


def class_values(classes: int, sums: Mapping[str, Array]) -> dict[str, Array]:
    by_class = sums["classes"].reshape(len(sums["weight"]), -1)  # Weights, and then counts if those differ.
    value = observed = by_class[:, :classes] / sums["weight"].astype(float)[:, None]
    if "bounded" in sums and classes == 2:
        value = np.column_stack([1 - sums["bounded"], sums["bounded"]])
    counts = np.ascontiguousarray(by_class[:, -classes:])
    return {"counts": counts, "observed": observed, "value": value, "deviation": np.zeros(len(counts))}


def first_column(target: Array) -> Array:
    """The classes themselves, where the grower has other columns beside them."""
    return target if target.ndim == 1 else target[:, 0]


def _in_blocks(nodes: Array, classes: int) -> list[Array]:
    """So few nodes at a time that an array by node and class stays small."""
    return np.array_split(nodes, len(nodes) * classes // 500_000 + 1)


def _weigh_classes(nodes: int, classes: int, rows: LeafRows) -> Array:
    weights = np.zeros(nodes * classes, np.int64)
    np.add.at(weights, rows.leaf * classes + first_column(rows.target), rows.weight)
    return weights.reshape(nodes, classes)


def _stakes(costs: Array) -> Array:
    return np.asarray((costs * (1 - np.eye(len(costs)))).sum(axis=1))


def _balance(shares: Array) -> Array:
    return np.asarray(1 / np.count_nonzero(shares) / np.where(shares > 0, shares, np.inf))


def class_index(target: Target, label: object, option: str) -> int:
    """A class by its value, by its name, or as the command line spells it."""
    spellings = (target.classes, target.class_names, tuple(map(str, target.classes)))
    for known, wanted in zip(spellings, (label, label, str(label)), strict=True):
        if wanted in known:
            return known.index(wanted)
    if str(label) in target.column.levels:
        return target.class_of_level[target.column.levels.index(str(label))]
    known_classes = listed([repr(name) for name in target.class_names], most=20)
    raise OptionError(f"{flag(option)} names {label!r}, but the classes are {known_classes}.")


def class_factors(class_weight: Mapping[Any, float] | str, target: Target, class_rows: Array) -> Array:
    if isinstance(class_weight, str):
        balanced = class_rows.sum() / (np.count_nonzero(class_rows) * np.maximum(class_rows, 1))
        return np.where(class_rows > 0, balanced, 1.0)
    factors = np.ones(len(target.classes))
    for label, factor in class_weight.items():
        factors[class_index(target, label, "class_weight")] = factor
    if not factors @ class_rows:
        raise OptionError(f"{flag('class_weight')} gives every row a weight of zero.")
    return factors


def read_costs(given: Mapping[Any, float | str], target: Target) -> Costs:
    """A mistake that is not named costs 1."""
    matrix, names = 1 - np.eye(len(target.classes)), cost_columns(given)
    columns = np.full(matrix.shape, -1)
    if names and target.positive is None:
        raise OptionError(f"{flag('costs')} can name a column only with two classes. Give numbers.")
    for key, cost in given.items():
        if isinstance(key, tuple) and len(key) == 2:
            cell = class_index(target, key[0], "costs"), class_index(target, key[1], "costs")
        elif key in ("tp", "fn", "fp", "tn") and (positive := target.positive) is not None:
            predicted = positive if key[1] == "p" else 1 - positive
            cell = predicted if key[0] == "t" else 1 - predicted, predicted
        else:
            short = "'fn', 'fp' or " if target.positive is not None else ""
            raise OptionError(f"{flag('costs')} has the key {key!r}. Use {short}a pair (actual, predicted).")
        matrix[cell], columns[cell] = (0, names.index(cost)) if isinstance(cost, str) else (cost, -1)
    if len(matrix) > 1 and not names and (matrix <= np.diag(matrix)[:, None]).all():
        raise OptionError(f"In {flag('costs')}, no mistake costs more than the right answer.")
    return Costs(matrix, columns)
