"""What a model is, and its predictions."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, DataWarning
from cleartree.data.later_tables import (
    feature_batches,
    missing_in_matrix,
    read_options,
    takes_matrix,
)
from cleartree.data.notices import Notices
from cleartree.data.read.frames import is_instance
from cleartree.outcomes.outputs import Outputs, Times, checked_times, survival_names
from cleartree.tree.fitted import FittedTree
from cleartree.tree.routing import SparseFeatures

if TYPE_CHECKING:
    from cleartree.tree.routing import Features
    from cleartree.tree.schema import Label, Task

_FLOATS = (np.dtype(np.float32), np.dtype(np.float64))


class ModelBase:
    __slots__ = ("_outputs", "_plain_row", "_tree")
    _tree: FittedTree
    _outputs: Outputs
    _plain_row: tuple[int] | None  # The shape of a row of floats that needs no encoding.

    def __init__(self, tree: FittedTree) -> None:
        if not isinstance(tree, FittedTree):
            raise TypeError(
                "A Model comes from cleartree.fit(), cleartree.load() or cleartree.from_sklearn()."
            )
        object.__setattr__(self, "_tree", tree)
        object.__setattr__(self, "_outputs", Outputs(tree))
        object.__setattr__(self, "_plain_row", (len(tree.schema.features),) if takes_matrix(tree) else None)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("A Model cannot be changed. Use prune() or fit() to make another.")

    def __reduce__(self) -> tuple[Any, ...]:
        tree = self._tree  # Rebuilt without what it has cached, some of which is native.
        return type(self), (FittedTree(tree.nodes, tree.schema, tree.training, tree.decision),)

    @property
    def task(self) -> Task:
        """The kind of outcome: "classification", "regression", "rate", "survival" or "effect".

        Examples
        --------
        >>> model = cleartree.fit("examples/golf.csv", "play", prune="none", test_size=0).model
        >>> model.task
        'classification'
        """
        return self._tree.schema.target.task

    @property
    def classes(self) -> list[Label]:
        """The classes, in the order of the columns of `predict_proba`. A regression has none.

        Examples
        --------
        >>> model = cleartree.fit("examples/golf.csv", "play", prune="none", test_size=0).model
        >>> model.classes
        ['no', 'yes']
        """
        return list(self._tree.schema.target.classes)

    @property
    def positive(self) -> Label | None:
        """The class of interest, where there are two, and otherwise None.

        Examples
        --------
        >>> model = cleartree.fit("examples/golf.csv", "play", prune="none", test_size=0).model
        >>> model.positive
        'yes'
        """
        target = self._tree.schema.target
        return None if target.positive is None else target.classes[target.positive]

    @property
    def features(self) -> list[str]:
        """The columns that the tree could choose from, in the order that a bare array needs.

        Examples
        --------
        >>> model = cleartree.fit("examples/golf.csv", "play", prune="none", test_size=0).model
        >>> model.features
        ['outlook', 'temperature', 'humidity', 'wind']
        """
        return [column.name for column in self._tree.schema.features]

    @property
    def n_leaves(self) -> int:
        """The number of leaves, which is also the number of rules.

        Examples
        --------
        >>> model = cleartree.fit("examples/golf.csv", "play", prune="none", test_size=0).model
        >>> model.n_leaves == len(model.rules())
        True
        """
        return len(self._tree.nodes.leaves)

    @property
    def depth(self) -> int:
        """The most splits on the way to a leaf.

        Examples
        --------
        >>> model = cleartree.fit("examples/golf.csv", "play", prune="none", test_size=0).model
        >>> model.depth
        4
        """
        return len(self._tree.nodes.tiers) - 1

    @property
    def proved_optimal(self) -> bool:
        """Whether `search="optimal"` proved that no tree within the limits fits the training rows better.

        Examples
        --------
        >>> model = cleartree.fit("examples/golf.csv", "play", prune="none", test_size=0).model
        >>> model.proved_optimal
        False
        """
        return self._tree.training.proved_optimal

    def predict(self, data: Any, **reading: Any) -> Array:
        """Give the tree's answer for each row.

        Parameters
        ----------
        data : table
            The rows, in any form that `Model` lists.
        **reading
            How a file is written, such as `sep` or `sheet`.

        Returns
        -------
        array
            Each row's class at the saved operating point, or its amount, rate, relative hazard or effect.
            Several targets have a column each. A Dask frame gets a lazy result.

        Examples
        --------
        >>> model = cleartree.fit("examples/golf.csv", "play", prune="none", test_size=0).model
        >>> model.predict("examples/golf.csv")[:3].tolist()
        ['no', 'no', 'yes']
        """
        outputs = self._outputs
        return self._at_leaves(outputs.tree.predictions, data, reading, outputs.prediction_names)

    def predict_proba(self, data: Any, **reading: Any) -> Any:
        """Give each row's probability of each class.

        Parameters
        ----------
        data : table
            The rows, in any form that `Model` lists.
        **reading
            How a file is written, such as `sep` or `sheet`.

        Returns
        -------
        array
            Rows by `classes`. Several targets get a list of such arrays.

        Examples
        --------
        >>> model = cleartree.fit("examples/golf.csv", "play", prune="none", test_size=0).model
        >>> model.predict_proba("examples/golf.csv")[0].tolist()
        [1.0, 0.0]
        """
        first, *others = predictions = self._outputs.predictions
        if not first.classes:
            raise DataError("A regression tree has no class probabilities. Use predict().")
        if not others:
            return self._at_leaves(first.probabilities, data, reading, [*map(str, first.classes)])
        if is_instance(data, "dask.dataframe", "DataFrame"):
            return [
                self._at_leaves(each.probabilities, data, reading, [*map(str, each.classes)])
                for each in predictions
            ]
        leaves = self._at_leaves(None, data, reading, ["leaf"])
        return [each.probabilities.take(leaves, axis=0) for each in predictions]

    def predict_survival(self, data: Any, times: Times, **reading: Any) -> Array:
        """Give each row's chance of passing some times without the event, for a tree fitted with `event`.

        Parameters
        ----------
        data : table
            The rows, in any form that `Model` lists.
        times : number or list of numbers
            In the target's unit.
        **reading
            How a file is written, such as `sep` or `sheet`.

        Returns
        -------
        array
            Rows by times, from the Kaplan–Meier curve of each row's leaf. Beyond the last time at which a
            leaf's rows were followed, the curve stays where it ended.

        Examples
        --------
        >>> model = cleartree.fit("examples/relapse.csv", "months", event="relapsed", test_size=0).model
        >>> model.predict_survival("examples/relapse.csv", [12, 24]).shape
        (600, 2)
        """
        chosen = checked_times(times)
        return self._at_leaves(self._outputs.survival_at(chosen), data, reading, survival_names(chosen))

    def apply(self, data: Any, **reading: Any) -> Array:
        """Find the leaf that each row reaches.

        Parameters
        ----------
        data : table
            The rows, in any form that `Model` lists.
        **reading
            How a file is written, such as `sep` or `sheet`.

        Returns
        -------
        array
            Each row's leaf, by the number that the printed tree and the rules give it.

        Examples
        --------
        >>> model = cleartree.fit("examples/golf.csv", "play", prune="none", test_size=0).model
        >>> len(set(model.apply("examples/golf.csv"))) == model.n_leaves
        True
        """
        return self._at_leaves(None, data, reading, ["leaf"])

    def _at_leaves(self, values: Array | None, data: Any, reading: dict[str, Any], names: list[str]) -> Array:
        if is_instance(data, "dask.dataframe", "DataFrame"):
            from cleartree.data.storage.cluster import map_frame

            each = partial(self._at_leaves, values, reading=reading, names=names)
            lazy: Array = map_frame(data, each, names, np.dtype(np.int64) if values is None else values.dtype)
            return lazy
        leaves = self._leaves(data, reading)
        return leaves if values is None else values.take(leaves, axis=0)

    def _leaves(self, data: Any, reading: dict[str, Any], threads: int | None = None) -> Array:
        tree = self._tree
        floats = isinstance(data, SparseFeatures) or (type(data) is np.ndarray and data.dtype in _FLOATS)
        if floats and data.shape[1:] == self._plain_row and not reading:
            leaves, met_missing = tree.router.apply_watching(data, data.shape[0], threads)
            if met_missing:
                warn(missing_in_matrix(tree, data), stacklevel=5)
            return leaves
        notices = Notices()
        batches = feature_batches(tree, data, read_options(reading), notices)
        parts = [tree.apply(features, batch.rows, threads) for batch, features in batches]
        warn(notices, stacklevel=5)
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _features(self, data: Any, reading: dict[str, Any]) -> tuple[Features, int]:
        from cleartree.data.rows import Rows

        notices = Notices()
        batches = feature_batches(self._tree, data, read_options(reading), notices)
        rows = Rows.join([Rows(features, np.empty(batch.rows, np.int8)) for batch, features in batches])
        warn(notices, stacklevel=4)
        return rows.features, len(rows)


def warn(notices: Iterable[str], stacklevel: int = 3) -> None:
    for notice in notices:
        warnings.warn(notice, DataWarning, stacklevel=stacklevel)
