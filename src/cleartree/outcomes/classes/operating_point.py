"""Choosing the operating point: the risk at which a row is flagged."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cleartree import _core
from cleartree._support.arrays import Array
from cleartree._support.errors import flag
from cleartree._support.text import listed
from cleartree.options import TARGETS
from cleartree.outcomes.learning import FoldLeaves
from cleartree.tree.fitted import EXPECTED, OVERRULED_BY, FittedTree

_NEARLY_EVERYONE = 0.9
_BETTER_THAN_CHANCE = 0.08  # Sensitivity less the false positive rate.
_SLACK = 1e-12
# An estimate is never exact, so a point of expected shortfall is accepted for this many points of gain.
_PRICE_OF_SHORTFALL = 10
_WORTH_OF_A_SURPLUS = 0.1  # So that no cases are given up for next to nothing, as the goal would allow.
_MARGIN = 0.5  # Standard errors.
_CLEAR_SHORTFALL = 0.05


class Rates(NamedTuple):
    """What each of some ways of flagging does."""

    sensitivity: Array
    alarms: Array  # The false positive rate.
    flagged: Array
    prevalence: float

    @staticmethod
    def of(found: Array, alarms: Array, cases: float, others: float) -> "Rates":
        total = cases + others or 1
        return Rates(found / (cases or 1), alarms / (others or 1), (found + alarms) / total, cases / total)

    @staticmethod
    def down(risk: Array, cases: Array, others: Array) -> "Rates":
        """As a cutoff steps down the distinct risks, starting from nobody."""
        found, alarms = _steps(risk, cases), _steps(risk, others)
        return Rates.of(found, alarms, found[-1], alarms[-1])

    @property
    def precision(self) -> Array:
        found = self.prevalence * self.sensitivity
        return np.asarray(found / np.maximum(found + (1 - self.prevalence) * self.alarms, _SLACK))

    def shortfall(self, goal: str, wanted: float) -> Array:
        short = {
            "min_sensitivity": wanted - self.sensitivity,
            "min_specificity": wanted - (1 - self.alarms),
            "min_precision": wanted - self.precision,
            "max_flagged": self.flagged - wanted,
        }[goal]
        return np.asarray(np.maximum(short - _SLACK, 0))

    def merit(self, goal: str, wanted: float) -> Array:
        """How much it gives of what the goal leaves free, less a price for falling short."""
        rates = self.sensitivity, 1 - self.alarms
        limited, free = rates if goal == "min_sensitivity" else rates[::-1]
        gain = free + _WORTH_OF_A_SURPLUS * limited
        return np.asarray(gain - _PRICE_OF_SHORTFALL * self.shortfall(goal, wanted))

    def with_margin(self, cases: int, others: int) -> "Rates":
        """The tree that looks best of many has been lucky, so its estimates move by part of their errors."""
        found, alarms, flagged = (
            _MARGIN * np.sqrt(np.abs(rate * (1 - rate)) / max(1, rows))
            for rate, rows in zip(self[:3], (cases, others, cases + others), strict=True)
        )
        return Rates(self.sensitivity - found, self.alarms + alarms, self.flagged + flagged, self.prevalence)

    def or_worse(self, other: "Rates") -> "Rates":
        return self._replace(
            sensitivity=np.minimum(self.sensitivity, other.sensitivity),
            alarms=np.maximum(self.alarms, other.alarms),
            flagged=np.maximum(self.flagged, other.flagged),
        )


def _steps(risk: Array, weight: Array) -> Array:
    return np.cumsum(np.bincount(np.unique(-risk, return_inverse=True)[1] + 1, weight))


def _sides(tree: FittedTree, value: Array, weights: Array) -> tuple[Array, Array, Array]:
    """The risk of some leaves, and their weights of cases and of others without `class_weight`."""
    positive, factors = tree.schema.target.positive or 0, np.array(tree.training.class_weights or (1.0, 1.0))
    weights = weights / np.where(factors > 0, factors, 1)
    return value[:, positive], weights[:, positive], weights[:, 1 - positive]


def ladders(tree: FittedTree, folds: Sequence[FoldLeaves] = ()) -> tuple[Rates, Rates]:
    """At each cutoff: the rates on the training rows, and the worse of those and what unseen rows promise."""
    nodes, value = tree.nodes, tree.nodes.value[tree.nodes.leaves]
    weights = (nodes.observed * nodes.weight[:, None])[nodes.leaves]
    own = cautious = Rates.down(*_sides(tree, value, weights))
    if EXPECTED in nodes.figures:  # It is unknown for a leaf that was made by hand.
        expected = nodes.figures[EXPECTED][nodes.leaves] * nodes.weight[0]
        rates = Rates.down(*_sides(tree, value, np.where(np.isnan(expected), weights, expected)))
        positive = tree.schema.target.positive or 0
        cautious = own.or_worse(rates.with_margin(*nodes.counts[0, [positive, 1 - positive]]))
    return own, cautious.or_worse(_in_folds(tree, own, folds)) if folds else cautious


def _in_folds(tree: FittedTree, own: Rates, folds: Sequence[FoldLeaves]) -> Rates:
    """What each rate on the training rows became on the folds' unseen rows.

    A fold's cutoff is never carried over, since it may fit no leaf of the final tree.
    """
    counts, totals = np.zeros((3, len(own.flagged))), np.zeros((3, 1))
    for fold in folds:
        trained = Rates.down(*_sides(tree, fold.value, fold.trained))
        risk, cases, others = _sides(tree, fold.value, fold.held_out)
        for at, weight in enumerate((cases, others, cases + others)):
            # Where several steps have one training rate, take the least flattering.
            order = slice(None, None, -1 if at else 1)
            rates, first = np.unique(_progress(trained)[at][order], return_index=True)
            counts[at] += np.interp(_progress(own)[at], rates, _steps(risk, weight)[order][first])
            totals[at] += weight.sum()
    counts[:, 0] = 0
    sensitivity, alarms, flagged = np.divide(counts, totals, np.array(own[:3]), where=totals > 0)
    return Rates(sensitivity, alarms, flagged, own.prevalence)


def _progress(rates: Rates) -> tuple[Array, Array, Array]:
    """The three rates. Once every training case is found, flagging more rows still finds unseen ones."""
    beyond = np.where(rates.sensitivity == 1, 1e-6 * rates.flagged, 0)
    return rates.sensitivity + beyond, rates.alarms, rates.flagged


def best_step(tree: FittedTree, own: Rates, cautious: Rates) -> tuple[int, Array]:
    """How many levels of risk to flag, and the merit of each. Training rows meet the goal if they can."""
    goal, wanted = str(tree.decision.goal), tree.decision.goal_value or 0
    meets, merit = own.shortfall(goal, wanted) == 0, cautious.merit(goal, wanted)
    # Flagging everyone or nobody meets any other goal, so only a precision can be out of reach.
    step = int(np.argmax(np.where(meets, merit, -np.inf) if meets.any() else cautious.precision))
    return step, merit


def choose_cutoff(tree: FittedTree, folds: Sequence[FoldLeaves] = ()) -> tuple[FittedTree, list[str]]:
    """Meet a sensitivity, specificity, precision or share flagged, or say how near the tree can come."""
    if tree.decision.goal not in TARGETS or tree.decision.goal_value is None:
        return tree, []
    own, cautious = ladders(tree, folds)
    step, _ = best_step(tree, own, cautious)
    levels = np.unique(tree.nodes.value[tree.nodes.leaves, tree.schema.target.positive])[::-1]
    chosen = replace(tree, decision=replace(tree.decision, cutoff=_cutoff_below(levels, step)))
    trouble = _trouble(tree, own, cautious, step)
    return chosen, [f"{trouble} {overruled(tree)}".rstrip()] if trouble else []


def overruled(tree: FittedTree) -> str:
    """What to try first, if a tree serves its goal badly and options kept the goal from shaping it."""
    if not isinstance(options := tree.training.notes.get(OVERRULED_BY), tuple):
        return ""
    return (
        f"With {listed([flag(str(name)) for name in options])}, the goal does not decide the tree's splits "
        f"and size by itself, so fit again without {'it' if len(options) == 1 else 'them'}."
    )


def _trouble(tree: FittedTree, own: Rates, cautious: Rates, step: int) -> str:
    """It speaks of this tree alone, since no search can show that another could not do better."""
    goal, wanted = str(tree.decision.goal), tree.decision.goal_value or 0
    asked, share = flag(goal, wanted), own.flagged[step]
    no_value = cautious.sensitivity - cautious.alarms < _BETTER_THAN_CHANCE
    if goal == "min_precision":
        trained, expected = (rates.shortfall(goal, wanted)[step] for rates in (own, cautious))
        if not trained and expected < _CLEAR_SHORTFALL:
            return ""
        return (
            f"The tree cannot be expected to meet {asked}. It comes nearest with a precision of about "
            f"{cautious.precision[step]:.0%}, finding {cautious.sensitivity[step]:.0%} of the cases."
        )
    if not step:
        said, nearest = f"The tree meets {asked} only by flagging nobody, so it has no value as a screen.", 1
    elif goal == "min_sensitivity" and (share >= _NEARLY_EVERYONE or (no_value[step] and share > 0.7)):
        ending = ", so it has no value as a screen." if no_value[step] else "."
        most = "nearly everyone" if share >= _NEARLY_EVERYONE else "most rows"
        said = f"The tree meets {asked} only by flagging {most} ({share:.0%} of training rows){ending}"
        nearest = int(np.flatnonzero(np.append(True, ~no_value[1:step]))[-1])
    else:
        return ""
    if not 0 < nearest < len(no_value) - 1:
        return said
    rows, found, alarms = own.flagged[nearest], cautious.sensitivity[nearest], cautious.alarms[nearest]
    return (
        f"{said} By flagging {rows:.0%} of the rows, it could find about {found:.0%} of the cases and "
        f"clear {1 - alarms:.0%} of the rest."
    )


def _cutoff_below(levels: Array, flagged: int) -> float:
    """A short number that flags just the highest `flagged` levels."""
    if flagged == len(levels):
        return 0.0
    if not flagged:
        return 1.0 if levels[0] < 1 else 1.01
    low, high = levels[flagged], levels[flagged - 1]
    cutoff = float(_core.thresholds(np.array([low]), np.array([high]))[0])
    return cutoff if cutoff > low else float(high)
