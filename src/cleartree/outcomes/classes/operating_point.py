"""Choosing the operating point: the risk at which a row is flagged."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cleartree import _core
from cleartree._support.arrays import Array
from cleartree._support.errors import flag
from cleartree.outcomes.learning import FoldLeaves
from cleartree.tree.fitted import FittedTree

_NEARLY_EVERYONE = 0.9
_BETTER_THAN_CHANCE = 0.08  # Sensitivity less the false positive rate.
_SLACK = 1e-12


@dataclass(frozen=True)
class _Ladder:
    """What is flagged as the cutoff steps down a tree's own risk levels, starting from nobody."""

    positives: Array
    negatives: Array
    everyone: Array

    @staticmethod
    def of(tree: FittedTree, value: Array, weights: Array) -> "_Ladder":
        positive = tree.schema.target.positive or 0
        factors = np.array(tree.training.class_weights or (1.0, 1.0))
        weights = weights / np.where(factors > 0, factors, 1)  # Shares are of real rows.
        step = np.unique(-value[:, positive], return_inverse=True)[1] + 1
        ill, well = (np.cumsum(np.bincount(step, weights[:, side])) for side in (positive, 1 - positive))
        return _Ladder(ill, well, ill + well)

    def share(self, of: str) -> Array:
        counts: Array = getattr(self, of)
        return np.asarray(counts / (counts[-1] or 1))


def choose_cutoff(tree: FittedTree, folds: Sequence[FoldLeaves] = ()) -> tuple[FittedTree, list[str]]:
    """Meet a sensitivity, specificity or share flagged, which must hold on the training rows too."""
    goal, wanted, nodes = tree.decision.goal, tree.decision.goal_value, tree.nodes
    if goal not in ("min_sensitivity", "min_specificity", "max_flagged") or wanted is None:
        return tree, []
    value, weights = nodes.value[nodes.leaves], (nodes.observed * nodes.weight[:, None])[nodes.leaves]
    ladder = _Ladder.of(tree, value, weights)
    pairs = [(_Ladder.of(tree, f.value, f.trained), _Ladder.of(tree, f.value, f.held_out)) for f in folds]
    caught, wrongly, flagged = (_cautious(ladder, pairs, of) for of in ("positives", "negatives", "everyone"))
    if goal == "min_sensitivity":
        step = int(np.argmax(np.append(caught[:-1], 1) >= wanted - _SLACK))
    else:
        meets = wrongly <= 1 - wanted + _SLACK if goal == "min_specificity" else flagged <= wanted + _SLACK
        step = int(np.flatnonzero(meets)[-1])
        # A level with no case in it adds only false alarms.
        step = int(np.argmax(ladder.positives >= ladder.positives[step]))

    levels = np.unique(value[:, tree.schema.target.positive])[::-1]
    chosen = replace(tree, decision=replace(tree.decision, cutoff=_cutoff_below(levels, step)))
    asked, share = flag(goal, wanted), ladder.share("everyone")[step]
    no_value = caught[step] - wrongly[step] < _BETTER_THAN_CHANCE
    if not step:
        return chosen, [f"{asked} is met only by flagging nobody, so the tree has no value as a screen."]
    if goal == "min_sensitivity" and (share >= _NEARLY_EVERYONE or (no_value and share > 0.7)):
        return chosen, [
            f"{asked} is met only by flagging nearly everyone ({share:.0%} of training rows)"
            + (", so the tree has no value as a screen." if no_value else ".")
        ]
    return chosen, []


def _cautious(ladder: _Ladder, folds: Sequence[tuple[_Ladder, _Ladder]], of: str) -> Array:
    """The worse of a share on the training rows and what that same share became on the folds' unseen rows.

    A fold's cutoff is never carried over, since it may fit no leaf of the final tree.
    """
    own = ladder.share(of)
    expected, total = np.zeros(len(own)), 0.0
    for trained, held_out in folds:
        # Where several steps have one training share, take the least flattering.
        order = slice(None, None, 1 if of == "positives" else -1)
        shares, first = np.unique(trained.share(of)[order], return_index=True)
        counts = getattr(held_out, of)
        expected += np.interp(own, shares, counts[order][first])
        total += counts[-1]
    if not total:
        return own
    expected[0] = 0
    return np.asarray((np.minimum if of == "positives" else np.maximum)(own, expected / total))


def _cutoff_below(levels: Array, flagged: int) -> float:
    """A short number that flags just the highest `flagged` levels."""
    if flagged == len(levels):
        return 0.0
    if not flagged:
        return 1.0 if levels[0] < 1 else 1.01
    low, high = levels[flagged], levels[flagged - 1]
    cutoff = float(_core.thresholds(np.array([low]), np.array([high]))[0])
    return cutoff if cutoff > low else float(high)
