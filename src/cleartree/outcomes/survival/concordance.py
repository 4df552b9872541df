"""How often the one of two people who had the event first was given the higher hazard."""

import math

import numpy as np

from cleartree._support.arrays import Array


class Pairs:
    """A pair can be compared if one had the event while the other, of the same fold, was still followed."""

    def __init__(self, time: Array, event: Array, risk: Array, fold: Array | None = None) -> None:
        self._event, self._fold = event, np.zeros(len(time), np.int64) if fold is None else fold
        # Somebody who is censored at the time of an event has outlived it.
        self._order = 2 * np.unique(time, return_inverse=True)[1] + (event == 0)
        self._rank = np.unique(risk, return_inverse=True)[1]

    def share(self, mass: Array, emphasis: Array | float = 1.0) -> float:
        """NaN if no pair can be compared. `emphasis` multiplies the pairs in which a row is the first."""
        lead, pairs = self._against_later(self._order, mass)
        first = mass * self._event * emphasis
        return 0.5 + float(first @ lead / (first @ pairs)) / 2 if first @ pairs else math.nan

    def share_and_influence(self, mass: Array, emphasis: Array | float = 1.0) -> tuple[float, Array]:
        own = self._event * emphasis
        lead, pairs = self._against_later(self._order, mass)
        if not (total := (mass * own) @ pairs):
            return math.nan, np.zeros(len(mass))
        lag, earlier = self._against_later(self._order.max() - self._order, mass * own)
        balance = float((mass * own) @ lead / total)
        return 0.5 + balance / 2, (own * lead - lag - balance * (own * pairs + earlier)) / total / 2

    def _against_later(self, order: Array, mass: Array) -> tuple[Array, Array]:
        """For each row: the mass of the later rows that rank below it less those above it, and of them all.

        Two ranks first differ at one binary digit, so each digit takes a pass over rows that agree above it.
        """
        lead, span, digits = np.zeros(len(mass)), int(order.max()) + 1, int(self._rank.max()).bit_length()
        rank = (self._fold << digits) + self._rank
        for digit in range(digits):
            family, is_high = rank >> (digit + 1), (rank >> digit) & 1
            lower, higher = _later_in_family(family, order, span, [mass * (1 - is_high), mass * is_high])
            lead += np.where(is_high, lower, -higher)
        return lead, _later_in_family(self._fold, order, span, [mass])[0]


def _later_in_family(family: Array, order: Array, span: int, masses: list[Array]) -> list[Array]:
    keys, place = np.unique(family * span + order, return_inverse=True)
    last = np.searchsorted(keys, (keys // span + 1) * span) - 1
    running = [np.cumsum(np.bincount(place, mass)) for mass in masses]
    return [(so_far[last] - so_far)[place] for so_far in running]
