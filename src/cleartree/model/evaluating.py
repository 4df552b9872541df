"""How far a model can be trusted on other rows: its scores, their drift, and a range for each prediction."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any

from cleartree._support.arrays import Array
from cleartree._support.errors import OptionError
from cleartree.model.base import ModelBase, warn
from cleartree.outcomes.registry import outcome_of

if TYPE_CHECKING:
    from cleartree.explain.drift import Drift
    from cleartree.validation import Evaluation

_ROUGH = (
    "The model does not hold the errors of every leaf, so some intervals take errors to be bell-shaped. "
    "They may cover more or less than was asked."
)


class Evaluating(ModelBase):
    __slots__ = ()

    def evaluate(self, data: Any, *, by: str | Sequence[str] | None = None, **reading: Any) -> Evaluation:
        """Score the tree on a table that has its target.

        Parameters
        ----------
        data : path or table
            Rows that the tree has not seen. Its weight, frequency and group columns are used if they are
            there.
        by : str or list of str, optional
            Columns for whose levels the scores are also given. They need not be features.
        **reading
            The options for reading a file, and `memory_limit` and `scheduler`.

        Returns
        -------
        Evaluation

        Examples
        --------
        >>> model = cleartree.fit("examples/golf.csv", "play", prune="none", test_size=0).model
        >>> model.evaluate("examples/golf.csv", by="wind").by["wind"]["weak"].rows
        8
        """
        from cleartree.validation.assessment import assess
        from cleartree.validation.on_table import loaded_for_scoring, only_rows

        with loaded_for_scoring([self._tree], data, by=by, **reading) as held:
            evaluation = assess(self._tree, held.result.map(only_rows), held.by)
        warn(held.notices)
        return evaluation

    def drift(self, data: Any, **reading: Any) -> Drift:
        """Say whether the rows of a table fall among the leaves as the training rows did.

        Parameters
        ----------
        data : path or table
            It needs the columns that the tree uses, and no target. The model's weight, frequency and group
            columns are used if it has them.
        **reading
            The options for reading a file, and `memory_limit` and `scheduler`.

        Returns
        -------
        Drift
            `psi` is the population stability index over the leaves, and the records in `leaves` and
            `columns` divide it up. Print it to read the finding.

        Examples
        --------
        >>> model = cleartree.fit("examples/breast_cancer.csv", "diagnosis").model
        >>> model.drift("examples/breast_cancer.csv").psi < 0.1
        True
        """
        from cleartree.explain.drift import Drift
        from cleartree.validation.drift import Shift
        from cleartree.validation.on_table import loaded_for_scoring, only_rows

        with loaded_for_scoring([self._tree], data, labelled=False, **reading) as held:
            shift = Shift.of(self._tree, held.result.map(only_rows))
        warn(held.notices)
        return Drift(shift)

    def predict_interval(self, data: Any, coverage: float = 0.9, **reading: Any) -> Array:
        """Give a range for each row's amount, from the errors that were made on unseen rows.

        A leaf uses its own errors if it has about 60 of them, and otherwise shares them with leaves that
        predict a similar amount.

        Parameters
        ----------
        data : path or table
            As for `predict`.
        coverage : float, default 0.9
            The share of new rows whose amount should fall in their range.
        **reading
            The options for reading a file.

        Returns
        -------
        numpy.ndarray
            A low and a high end for each row. With several targets, it is rows by targets by ends.

        Examples
        --------
        >>> table = {"size": [*range(40)] * 20, "price": [row % 40 + row % 7 for row in range(800)]}
        >>> model = cleartree.fit(table, "price").model
        >>> [(low, high)] = model.predict_interval({"size": [20]}, 0.9)
        >>> bool(15 < low < 23 < high < 31)
        True
        """
        if not isinstance(coverage, Real) or not 0 < float(coverage) < 1 - 1e-9:
            raise OptionError(
                f"coverage must be a share between 0 and 1, such as 0.9, but it is {coverage!r}."
            )
        ends, is_rough = outcome_of(self._tree.schema.target).evidence(self._tree).intervals(float(coverage))
        if is_rough.any():
            warn([_ROUGH])
        return self._at_leaves(ends, data, reading, ["low", "high"])
