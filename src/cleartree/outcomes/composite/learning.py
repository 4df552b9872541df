"""Growing on an amount that is worked out from the target's two columns."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import ClassVar

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import OptionError, flag
from cleartree.data.rows import Parts, Rows, can_gather, gathered
from cleartree.metrics.engine import weights_of
from cleartree.metrics.sums import Sums, settle
from cleartree.outcomes.amounts.learning import AmountLearning
from cleartree.outcomes.protocol.learning import Learning

_STRATUM = "stratum"  # In `Rows.carried`.


class CompositeLearning(AmountLearning):
    """`prepared` keeps the rows as it got them, from which `finished` works out what each node shows."""

    refuses: ClassVar[Sequence[str]] = (*Learning.refuses, "min_cell")
    _training: Parts[Rows]

    def __getstate__(self) -> dict[str, object]:
        """A plan travels to workers, which have rows of their own."""
        return {name: value for name, value in vars(self).items() if name != "_training"}

    def _refusal(self, option: str) -> str:
        if option == "min_cell":
            return (
                f"{flag(option)} does not work with {self._name}, whose figures can give small counts away. "
                f"{flag('min_samples_leaf')} keeps the leaves large."
            )
        return Learning._refusal(self, option)

    def unsearchable(self) -> str:
        return self._name * (self.settings.search == "optimal")

    @staticmethod
    @abstractmethod
    def _strata(target: Array) -> Array:
        """From the target's two columns."""

    @classmethod
    def strata(cls, rows: Rows) -> Array:
        return (
            rows.carried[_STRATUM] if _STRATUM in rows.carried else cls._strata(rows.target).astype(np.int8)
        )

    @staticmethod
    def _regressed(rows: Rows, amount: Array, weight: Array, strata: Array) -> Rows:
        """The rows with another target, and with each one's weight multiplied."""
        carried = {**rows.carried, _STRATUM: strata.astype(np.int8)}
        return replace(rows, target=amount, weight=weights_of(rows) * weight, carried=carried)

    def _gathered(self, rows: Parts[Rows]) -> Rows:
        if not can_gather(rows):
            raise OptionError(
                f"A tree for {self._name} needs all rows in memory at once, and this table is streamed. "
                f"Give a larger {flag('memory_limit')}, or fit a sample of the table."
            )
        return gathered(rows)

    def _weigh(self, rows: Parts[Rows]) -> float:
        """Note what the sampling weights leave the rows worth, and give the mean weight."""
        heaviest = max(rows.collect(_heaviest))
        sums = rows.reduce(partial(_sum_weights, heaviest), Sums.merge)
        people, (weight, square) = sums.rows.sum(), sums.totals().sum(axis=1)
        self.effective_share = float(settle(weight**2 / square / people, 20))
        return float(heaviest * weight / people)


def _heaviest(rows: Rows) -> float:
    return float(weights_of(rows).max(initial=0))


def _sum_weights(heaviest: float, rows: Rows) -> Sums:
    weight = weights_of(rows) / heaviest
    return Sums.of(np.zeros(len(rows), np.int64), [weight, weight**2], rows.frequency)
