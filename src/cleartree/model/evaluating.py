"""How a model does on other rows."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from collections.abc import Sequence

    from cleartree.validate import Evaluation

from cleartree.model.base import ModelBase, warn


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
        from cleartree.validate.assessment import assess
        from cleartree.validate.on_table import loaded_for_scoring, only_rows

        with loaded_for_scoring([self._tree], data, by=by, **reading) as held:
            evaluation = assess(self._tree, held.result.map(only_rows), held.by)
        warn(held.notices)
        return evaluation
