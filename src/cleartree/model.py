"""The public face of a fitted tree. Each member imports what it needs, so that loading a model is quick."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypedDict, Unpack, overload

import numpy as np

from cleartree._support.addresses import is_address
from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, DataWarning, Notices, OptionError, import_extra
from cleartree._support.files import PathLike
from cleartree._support.text import counted
from cleartree.data.later_tables import feature_batches, note_surprises, read_options
from cleartree.data.read.frames import is_instance
from cleartree.data.rows import MemoryParts, Rows
from cleartree.export import warn_of_conversions
from cleartree.outcomes.outputs import Outputs, Times, survival_names
from cleartree.outcomes.prediction_intervals import prediction_intervals
from cleartree.outcomes.registry import outcome_of
from cleartree.outcomes.survival.curves import checked_times
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import SparseFeatures

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from onnx import ModelProto
    from sklearn.tree import BaseDecisionTree

    from cleartree.display.picture import Colours
    from cleartree.explain.checklist import Checklist
    from cleartree.explain.drift import Drift
    from cleartree.explain.importance import Importance
    from cleartree.explain.nodes import Node, SplitExplanation
    from cleartree.explain.profile import Profile
    from cleartree.explain.reasons import RowExplanation
    from cleartree.explain.records import Records
    from cleartree.explain.rules import MergedRules, Rules
    from cleartree.explain.shapley import ShapValues
    from cleartree.tree.nodes import Features
    from cleartree.tree.schema import Label
    from cleartree.validation.comparison import Comparison
    from cleartree.validation.evaluation import Evaluation

_FLOATS = (np.dtype(np.float32), np.dtype(np.float64))
_ROUGH = (
    "The model does not hold the errors of every leaf, so some intervals take errors to be bell-shaped. "
    "They may cover more or less than was asked."
)


class Reading(TypedDict, total=False):
    """How a file is written. These are the fields of `ReadOptions`."""

    encoding: str | None
    sep: str | None
    decimal: str | None
    header: bool | None
    date_format: str | None
    sheet: str | int | None
    query: str | None


class Storage(TypedDict, total=False):
    """Where a table is kept while it is worked on."""

    memory_limit: int | str | None
    scheduler: object
    n_jobs: int | None


class Loading(Reading, Storage):
    """The options of whatever reads a whole table."""


class Model:
    """An immutable fitted tree with the schema of its columns. It holds no training rows.

    `data` is whatever `fit` takes, a dict or a list of dicts, whose columns are matched by name, or a bare
    array or list, whose columns go by position. By name, only the columns that the tree uses are needed.
    `reading` takes `encoding`, `sep`, `decimal`, `header`, `date_format`, `sheet` and `query`. Unseen
    levels, and missing values where training had none, are counted in a `DataWarning`.

    A model comes from `fit`, `load` or `from_sklearn`. `str(model)` is the whole tree as text.

    Examples
    --------
    >>> model = cleartree.fit("examples/golf.csv", "play", prune="none", test_size=0).model
    >>> model.predict([["overcast", "hot", "high", "weak"]]).tolist()
    ['yes']
    """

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
        object.__setattr__(self, "_plain_row", (len(tree.schema.features),) if tree.takes_matrix else None)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("A Model cannot be changed. Use prune() or fit() to make another.")

    def __reduce__(self) -> tuple[type[Model], tuple[FittedTree]]:
        return Model, (self._tree,)

    def __repr__(self) -> str:
        target, leaves = self._tree.schema.target.column.name, counted(self.n_leaves, "leaf", "leaves")
        return f"<cleartree.Model: {self.task} of {target!r}, {leaves}, depth {self.depth}>"

    def __str__(self) -> str:
        from cleartree.display.text import tree_text

        return tree_text(self._tree)

    @property
    def task(self) -> str:
        """The kind of outcome: "classification", "regression", "rate", "survival" or "effect"."""
        return self._tree.schema.target.task

    @property
    def classes(self) -> list[Label]:
        """The classes, in the order of the columns of `predict_proba`. A regression has none."""
        return list(self._tree.schema.target.classes)

    @property
    def positive(self) -> Label | None:
        """The class of interest, where there are two, and otherwise None."""
        target = self._tree.schema.target
        return None if target.positive is None else target.classes[target.positive]

    @property
    def features(self) -> list[str]:
        """The columns that the tree could choose from, in the order that a bare array needs."""
        return [column.name for column in self._tree.schema.features]

    @property
    def n_leaves(self) -> int:
        """The number of leaves, which is also the number of rules."""
        return len(self._tree.nodes.leaves)

    @property
    def depth(self) -> int:
        """The most splits on the way to a leaf."""
        return int(self._tree.nodes.question_depth.max())

    @property
    def proved_optimal(self) -> bool:
        """Whether `search="optimal"` proved that no tree within the limits fits the training rows better."""
        return self._tree.training.proved_optimal

    # Predictions.

    def predict(self, data: object, **reading: Unpack[Reading]) -> Array:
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

    def predict_proba(self, data: object, **reading: Unpack[Reading]) -> Array | list[Array]:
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

    def predict_survival(self, data: object, times: Times, **reading: Unpack[Reading]) -> Array:
        """Give each row's chance of passing some times without the event, for a tree fitted with `event`.

        Parameters
        ----------
        data : table
            The rows, in any form that `Model` lists.
        times : number or list of numbers
            In the target's unit, or durations if the target holds them.
        **reading
            How a file is written, such as `sep` or `sheet`.

        Returns
        -------
        array
            Rows by times, from the Kaplan–Meier curve of each row's leaf. With competing events, it is one
            less the cumulative incidence. It is NaN past the last time to which the leaf was followed.

        Examples
        --------
        >>> model = cleartree.fit("examples/relapse.csv", "months", event="relapsed", test_size=0).model
        >>> model.predict_survival("examples/relapse.csv", [12, 24]).shape
        (600, 2)
        """
        chosen = checked_times(times, self._tree.schema.target)
        return self._at_leaves(self._outputs.survival_at(chosen), data, reading, survival_names(chosen))

    def predict_interval(self, data: object, coverage: float = 0.9, **reading: Unpack[Reading]) -> Array:
        """Give a range for each row's amount, from the errors that were made on unseen rows.

        A leaf uses its own errors if it has about 60 of them, and otherwise scales those of leaves that
        predict a similar amount to its own spread.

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
        ends, is_rough = prediction_intervals(self._tree, float(coverage))
        if is_rough.any():
            warn([_ROUGH])
        return self._at_leaves(ends, data, reading, ["low", "high"])

    def apply(self, data: object, **reading: Unpack[Reading]) -> Array:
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

    def _at_leaves(self, values: Array | None, data: object, reading: Reading, names: list[str]) -> Array:
        if is_instance(data, "dask.dataframe", "DataFrame"):
            from cleartree.data.storage.cluster import map_frame

            each = partial(self._at_leaves, values, reading=reading, names=names)
            lazy: Array = map_frame(data, each, names, np.dtype(np.int64) if values is None else values.dtype)
            return lazy
        leaves = self._leaves(data, reading)
        return leaves if values is None else values.take(leaves, axis=0)

    def _leaves(self, data: object, reading: Reading, threads: int | None = None) -> Array:
        tree = self._tree
        if (
            (isinstance(data, SparseFeatures) or (type(data) is np.ndarray and data.dtype in _FLOATS))
            and data.shape[1:] == self._plain_row
            and not reading
        ):
            leaves, met_missing = tree.router.apply_watching(data, data.shape[0], threads)
            if met_missing:
                note_surprises(tree, MemoryParts([Rows(data, leaves)]), notices := Notices())
                warn(notices, stacklevel=5)
            return leaves
        notices = Notices()
        batches = feature_batches(tree, data, read_options(reading), notices)
        parts = [tree.apply(features, batch.rows, threads) for batch, features in batches]
        warn(notices, stacklevel=5)
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _features(self, data: object, reading: Reading) -> tuple[Features, int]:
        notices = Notices()
        batches = feature_batches(self._tree, data, read_options(reading), notices)
        rows = Rows.join([Rows(features, np.empty(batch.rows, np.int8)) for batch, features in batches])
        warn(notices, stacklevel=4)
        return rows.features, len(rows)

    # Rules, reasons and pictures.

    @overload
    def rules(self, *, exhaustive: bool = False, merged: Literal[False] = False) -> Rules: ...
    @overload
    def rules(self, *, exhaustive: bool = False, merged: Literal[True]) -> MergedRules: ...
    def rules(self, *, exhaustive: bool = False, merged: bool = False) -> Rules | MergedRules:
        """One rule for each leaf, in the data's own words, with the evidence for it.

        Parameters
        ----------
        exhaustive : bool, default False
            Also say where every missing value and unseen level goes, so that any row at all meets a rule.
        merged : bool, default False
            Give one record for each answer instead, with only the conditions that decide it.

        Returns
        -------
        Rules or MergedRules
            A sequence of records that prints as text, and has `to_pandas` and `to_dict`.

        Examples
        --------
        >>> model = cleartree.fit("examples/breast_cancer.csv", "diagnosis", max_depth=1).model
        >>> [rule.prediction for rule in model.rules()]
        ['malignant', 'benign']
        >>> model.rules()[0].rule.startswith("worst_")
        True
        """
        from cleartree.explain.questions import Wording
        from cleartree.explain.rules import MergedRules, Rules

        words = Wording(self._tree, exhaustive=exhaustive)
        return MergedRules(words) if merged else Rules(words)

    def card(self) -> Checklist:
        """A two-class tree as numbered steps on one page, with its tested sensitivity and specificity.

        A tree that is too long for a page gets the card of a pruned one, which says so.

        Returns
        -------
        Checklist
            It prints as text, and has `to_dict`. `plot(path, kind="card")` draws it.

        Examples
        --------
        >>> model = cleartree.fit("examples/breast_cancer.csv", "diagnosis", max_depth=1).model
        >>> "Flag if any of these" in str(model.card())
        True
        """
        from cleartree.explain.checklist import checklist

        return checklist(self._tree)

    def nodes(self) -> Records[Node]:
        """A table with a record for each node. The root is node 0.

        Returns
        -------
        Records of Node
            A sequence of records that prints as a table, and has `to_pandas` and `to_dict`.

        Examples
        --------
        >>> model = cleartree.fit("examples/breast_cancer.csv", "diagnosis", max_depth=1).model
        >>> [(node.node, node.is_leaf) for node in model.nodes()]
        [(0, False), (1, True), (2, True)]
        """
        from cleartree.explain.nodes import node_table

        return node_table(self._tree)

    def explain(self, row: object) -> RowExplanation:
        """One row's path, and the smallest change that would lead to another answer.

        Parameters
        ----------
        row : dict, pandas.Series or a table of one row
            It needs only the columns that the tree asks about.

        Returns
        -------
        RowExplanation

        Examples
        --------
        >>> model = cleartree.fit("examples/breast_cancer.csv", "diagnosis", max_depth=1).model
        >>> reason = model.explain(dict.fromkeys(model.features, 0.01))
        >>> reason.prediction, reason.alternative.prediction
        ('benign', 'malignant')
        """
        from cleartree.explain.reasons import RowExplanation

        features, rows = self._features(row, {})
        if rows != 1:
            raise DataError(f"explain() takes one row, such as a dict, but was given {rows:,}.")
        return RowExplanation(self._tree, features)

    def reasons(self, data: object, n: int = 3, **reading: Unpack[Reading]) -> Array:
        """Give reason codes: the conditions that pushed each row furthest toward its answer.

        A column counts by how far its steps on the row's path raised the chance of the predicted class, or
        took an amount toward its leaf's from that of all rows. Several targets go by the first.

        Parameters
        ----------
        data : table
            The rows, in any form that `Model` lists.
        n : int, default 3
            The most reasons for a row. No column gives more than one.
        **reading
            How a file is written, such as `sep` or `sheet`.

        Returns
        -------
        array
            Rows by `n`, in words and with the strongest first. It has None where there are fewer.

        Examples
        --------
        >>> model = cleartree.fit("examples/golf.csv", "play", prune="none", test_size=0).model
        >>> model.reasons([["overcast", "hot", "high", "weak"]], 2).tolist()
        [['outlook is overcast', None]]
        """
        from cleartree.explain.reasons import reason_table

        table = reason_table(self._tree, n)
        return self._at_leaves(table, data, reading, [f"reason_{place + 1}" for place in range(n)])

    def explain_split(self, node: int) -> SplitExplanation:
        """The arithmetic that chose a node's split or, at a leaf, why growth stopped.

        Parameters
        ----------
        node : int
            The node's number, as the printed tree gives it.

        Returns
        -------
        SplitExplanation

        Examples
        --------
        >>> model = cleartree.fit("examples/breast_cancer.csv", "diagnosis", max_depth=1).model
        >>> split = model.explain_split(0)
        >>> split.gain == split.impurity - split.weighted_impurity
        True
        >>> model.explain_split(1).stop
        'it is as deep as max_depth allows'
        """
        from cleartree.explain.nodes import SplitExplanation

        return SplitExplanation(self._tree, node)

    def importance(self) -> Importance:
        """Each column's share of the impurity removed, and what shuffling it cost on test rows.

        Returns
        -------
        Importance
            A record for each column, the most important first.

        Examples
        --------
        >>> model = cleartree.fit("examples/breast_cancer.csv", "diagnosis", max_depth=1).model
        >>> first = model.importance()[0]
        >>> first.splits, first.impurity
        (1, 1.0)
        """
        from cleartree.explain.importance import importance

        return importance(self._tree)

    def shap_values(self, data: object, **reading: Unpack[Reading]) -> ShapValues:
        """Each column's exact share of each row's prediction.

        Parameters
        ----------
        data : path or table
            The rows, in any form that `predict` takes.
        **reading
            How to read a file, such as `sep` or `encoding`, as for `predict`.

        Returns
        -------
        ShapValues

        Examples
        --------
        >>> model = cleartree.fit("examples/breast_cancer.csv", "diagnosis", max_depth=1).model
        >>> model.shap_values("examples/breast_cancer.csv").values.shape
        (569, 30, 2)
        """
        from cleartree.explain.shapley import shap_values

        return shap_values(self._tree, *self._features(data, reading))

    def profile(self, data: object, **reading: Unpack[Loading]) -> Profile:
        """Set the leaves side by side: each one's size and outcome, and every column's mean or shares.

        Parameters
        ----------
        data : path or table
            The rows to describe, with any columns besides the model's. Its weight, frequency and group
            columns are used. Without the target, the outcomes are those of the training rows.
        **reading
            The options for reading a file, and `memory_limit` and `scheduler`.

        Returns
        -------
        Profile
            It prints as a table, and has `save`, `to_pandas` and `to_dict`.

        Examples
        --------
        >>> model = cleartree.fit("examples/breast_cancer.csv", "diagnosis", max_depth=1).model
        >>> int(model.profile("examples/breast_cancer.csv").to_pandas().loc["(rows)"].sum())
        569
        """
        from cleartree.explain.profile import profile_of
        from cleartree.validation.on_table import loaded_for_scoring
        from cleartree.validation.scoring import with_test_rows

        with loaded_for_scoring([self._tree], data, every_column=True, **reading) as held:
            rows = held.parts
            tree = with_test_rows(self._tree, rows) if held.labelled else self._tree
            profile = profile_of(tree, rows, held.others, tested=held.labelled)
        if isinstance(data, str | os.PathLike) and not is_address(data):
            profile._source = Path(data).expanduser().resolve()
        warn(held.notices)
        return profile

    def sizes(self) -> str:
        """The table of size against cross-validated score, along which `prune` moves.

        Returns
        -------
        str

        Examples
        --------
        >>> model = cleartree.fit("examples/breast_cancer.csv", "diagnosis", max_depth=1).model
        >>> "← this tree" in model.sizes()
        True
        """
        from cleartree.validation.sizes import size_table

        return size_table(self._tree)

    def plot(
        self,
        path: PathLike | None = None,
        ax: Axes | None = None,
        *,
        kind: Literal["tree", "forest", "card"] = "tree",
        title: str | None = None,
        width_mm: float | None = None,
        left_to_right: bool | None = None,
        intervals: bool = False,
        colors: Colours | None = None,
        max_leaves: int | None = None,
        max_depth: int | None = None,
        root: int = 0,
    ) -> Axes | None:
        """Draw the tree, a forest plot of its leaves or its card, to a file or on Matplotlib axes.

        A tree of more than 32 leaves is drawn with its best dozen. Given a width or axes, no text is smaller
        than 7 points: a tree that would not fit is cut, and both the picture and a warning say so.

        Parameters
        ----------
        path : str or path, optional
            A file that ends in .svg, .png or .pdf, or in .pptx for a slide of editable shapes (extra
            `slides`). With no path and no axes, a new figure is made.
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. Whatever they held is cleared.
        kind : {"tree", "forest", "card"}
            A forest plot lists the leaves, each with its rule, its figure and a 95% interval.
            The card is that of `Model.card`, at a size that fits A4 and US Letter.
        title : str, optional
            It replaces the usual title. An empty one leaves the title out.
        width_mm : float, optional
            The width on paper, in millimetres. A PNG then has 600 dots to the inch.
        left_to_right : bool, optional
            Put the root on the left, or not. By default it is at the top, unless the room given is too small
            and turning the tree shows more of it.
        intervals : bool
            Give each leaf's 95% interval on its card.
        colors : list, dict or str, optional
            Matplotlib colours: one for each of `classes`, or a dict by class. For amounts, a list is the
            scale from low to high. The name of a colour map serves for either.
        max_leaves : int, optional
            Draw only the best so many leaves. `max_leaves=model.n_leaves` draws the whole of any tree.
        max_depth : int, optional
            Draw only this many levels below the root. Give this or `max_leaves`.
        root : int
            Draw only the branch under this node.

        Returns
        -------
        matplotlib.axes.Axes or None
            The axes, or None if only a file was written.

        Examples
        --------
        >>> model = cleartree.fit("examples/breast_cancer.csv", "diagnosis", max_depth=2).model
        >>> model.plot("tree.svg", width_mm=170, title="Biopsies", intervals=True)
        >>> model.plot("leaves.svg", kind="forest", colors={"malignant": "purple"})
        """
        from cleartree.display.picture import Look, palette_of, plot

        look = Look(kind, root, max_depth, max_leaves, title, left_to_right, intervals, palette_of(colors))
        return plot(self._tree, look, path, ax, width_mm)

    def _repr_svg_(self) -> str:
        from cleartree.display.picture import tree_svg

        return tree_svg(self._tree)

    # How far it can be trusted on other rows.

    def evaluate(
        self, data: object, *, by: str | Sequence[str] | None = None, **reading: Unpack[Loading]
    ) -> Evaluation:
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
        from cleartree.validation.on_table import loaded_for_scoring
        from cleartree.validation.scoring import assess

        with loaded_for_scoring([self._tree], data, by=by, **reading) as held:
            evaluation = assess(self._tree, held.parts, held.by)
        warn(held.notices)
        return evaluation

    def drift(self, data: object, **reading: Unpack[Loading]) -> Drift:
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
            `psi` is the population stability index over the leaves, which the records in `leaves` divide
            up. Those in `columns` give each column's own. Print it to read the finding.

        Examples
        --------
        >>> model = cleartree.fit("examples/breast_cancer.csv", "diagnosis").model
        >>> model.drift("examples/breast_cancer.csv").psi < 0.1
        True
        """
        from cleartree.explain.drift import Drift
        from cleartree.validation.drift import Shift
        from cleartree.validation.on_table import loaded_for_scoring

        with loaded_for_scoring([self._tree], data, labelled=False, **reading) as held:
            shift = Shift.of(self._tree, held.parts)
        warn(held.notices)
        return Drift(shift)

    # Other models made from this one.

    def prune(self, *, max_leaf_nodes: int | None = None, ccp_alpha: float | None = None) -> Model:
        """A smaller model, with no refit. The splits that save least go first.

        Parameters
        ----------
        max_leaf_nodes : int, optional
            The most leaves to keep.
        ccp_alpha : float, optional
            The penalty for each leaf. Give this or `max_leaf_nodes`.

        Returns
        -------
        Model

        Examples
        --------
        >>> model = cleartree.fit("examples/breast_cancer.csv", "diagnosis").model
        >>> model.prune(max_leaf_nodes=2).n_leaves
        2
        """
        from cleartree.learn.cost_complexity import prune_to

        return Model(prune_to(self._tree, max_leaf_nodes=max_leaf_nodes, ccp_alpha=ccp_alpha))

    def collapse(self, node: int) -> Model:
        """A model in which one branch is a leaf. The nodes after it are numbered afresh.

        Parameters
        ----------
        node : int
            The top of the branch, as the printed tree and the picture number it.

        Returns
        -------
        Model

        Examples
        --------
        >>> model = cleartree.fit("examples/breast_cancer.csv", "diagnosis").model
        >>> model.collapse(0).n_leaves
        1
        """
        from cleartree.explain.questions import checked_node
        from cleartree.learn.cost_complexity import collapse_branch

        return Model(collapse_branch(self._tree, checked_node(self._tree, node)))

    def with_cutoff(self, x: float) -> Model:
        """The same two-class tree, flagging the rows whose risk is at least `x`.

        Parameters
        ----------
        x : float
            A risk from 0 to 1. It takes the place of any costs or goal that the model was fitted with.

        Returns
        -------
        Model

        Examples
        --------
        >>> model = cleartree.fit("examples/breast_cancer.csv", "diagnosis").model
        >>> set(model.with_cutoff(0).predict("examples/breast_cancer.csv").tolist())
        {'malignant'}
        """
        from cleartree.learn.cost_complexity import with_cutoff

        return Model(with_cutoff(self._tree, x))

    def refit(self, data: object, **reading: Unpack[Loading]) -> Model:
        """The same splits, with every node's counts and values taken from other rows.

        Smoothing, class weights, `min_cell` and monotonic constraints stay as they were. So do a cutoff and
        costs, and a goal such as `min_sensitivity` is met afresh. A split goes, with a `DataWarning`, if it
        sends no row one way or would break `min_cell`.

        Parameters
        ----------
        data : path or table
            Rows that have the target, the columns that the tree uses, and any weights. All are used.
        **reading
            How to read a file, as for `predict`.

        Returns
        -------
        Model

        Examples
        --------
        >>> model = cleartree.fit("examples/breast_cancer.csv", "diagnosis", test_size=0.2).model
        >>> model.refit("examples/breast_cancer.csv").nodes()[0].rows
        569
        """
        from cleartree.learn.learner import refit
        from cleartree.validation.on_table import loaded_for_scoring
        from cleartree.validation.scoring import with_training_rows

        with loaded_for_scoring([self._tree], data, to_learn=True, **reading) as held:
            parts = held.parts
            tree, notices = refit(self._tree, Rows.join(parts.collect(lambda rows: rows)))
            tree = with_training_rows(tree, parts)
        warn([*held.notices, *notices])
        return Model(tree)

    # Files, and the forms that other programs run.

    def save(self, path: PathLike) -> None:
        """Write the model as versioned JSON, whole or not at all.

        Parameters
        ----------
        path : str or Path
            The file to write, which `cleartree.load` reads.

        Examples
        --------
        >>> model = cleartree.fit("examples/golf.csv", "play", prune="none", test_size=0).model
        >>> model.save("model.json")
        """
        from cleartree.tree.file import save

        save(self._tree, path)

    def to_sql(
        self, table: str = "data", dialect: str = "duckdb", *, times: Times = (), reasons: int = 0
    ) -> str:
        """Write the tree as one SQL query.

        Parameters
        ----------
        table : str, default "data"
            The table that the query reads. A dot divides a schema's name from the table's.
        dialect : str, default "duckdb"
            Or "sqlite", "postgres", "mysql", "spark", "tsql", "bigquery" or "snowflake".
        times : sequence of float, optional
            For time to an event: also give the survival at each of these, as `survival_TIME`.
        reasons : int, default 0
            Also give this many of `Model.reasons`, as `reason_1` and so on.

        Returns
        -------
        str
            A `SELECT` that gives `prediction`, `probability_CLASS` for each class and `leaf`, followed by
            the table's own columns.

        Examples
        --------
        >>> model = cleartree.fit("examples/breast_cancer.csv", "diagnosis", max_depth=1).model
        >>> 'FROM "clinic"."patients"' in model.to_sql("clinic.patients", "postgres")
        True
        """
        from cleartree.export.sql import to_sql

        query = to_sql(self._tree, table=table, dialect=dialect, times=times, reasons=reasons)
        warn_of_conversions(self._tree, "SQL")
        return query

    def to_python(self, *, times: Times = (), reasons: int = 0) -> str:
        """Write the tree as a Python module that needs only the standard library.

        Parameters
        ----------
        times : sequence of float, optional
            For time to an event: `answers` also gives the survival at each of these.
        reasons : int, default 0
            Also give this many of `Model.reasons`, as `reason_1` and so on.

        Returns
        -------
        str
            Source code with `predict`, `predict_proba`, `apply` and `answers`. Each takes one row as a dict.

        Examples
        --------
        >>> rows = {"age": [20, 30, 60, 70], "risk": ["low", "low", "high", "high"]}
        >>> model = cleartree.fit(rows, "risk", prune="none", test_size=0).model
        >>> exec(model.to_python(), module := {})
        >>> module["predict"]({"age": 65})
        'high'
        """
        from cleartree.export.python import to_python

        return to_python(self._tree, times=times, reasons=reasons)

    def to_formula(
        self, cells: Mapping[str, str], *, output: str = "prediction", times: Times = (), reasons: int = 0
    ) -> str:
        """Write the tree as one spreadsheet formula.

        A blank cell or empty text is missing. A tree that would pass Excel's limits of 64 nested levels or
        8,192 characters is refused; the workbook of `cleartree export --to excel` has no such limit.

        Parameters
        ----------
        cells : mapping of str to str
            The cell that holds each column, such as `{"age": "B2"}`. Columns that the tree does not use
            may be among them.
        output : str, default "prediction"
            Which answer the formula gives: any column of the SQL export, such as "probability_yes" or "leaf".
        times : sequence of float, optional
            For time to an event: the times for which `output` may be "survival_TIME".
        reasons : int, default 0
            Also give this many of `Model.reasons`, as `reason_1` and so on.

        Returns
        -------
        str
            A formula that starts with "=", with English function names and commas between arguments.

        Examples
        --------
        >>> rows = {"age": [20, 30, 60, 70], "risk": ["low", "low", "high", "high"]}
        >>> model = cleartree.fit(rows, "risk", prune="none", test_size=0).model
        >>> print(model.to_formula({"age": "B2"}))  # doctest: +ELLIPSIS
        =IF(IFERROR(...VALUE(B2)<=...),"low","high")
        """
        from cleartree.export.formula import to_formula

        formula = to_formula(self._tree, cells, output=output, times=times, reasons=reasons)
        warn_of_conversions(self._tree, "formula", has_times=True)
        return formula

    def to_onnx(self, *, times: Times = (), reasons: int = 0) -> ModelProto:
        """Write the tree as an ONNX model. This needs the extra `onnx`.

        Parameters
        ----------
        times : sequence of float, optional
            For time to an event: also give the survival at each of these, as `survival_TIME`.
        reasons : int, default 0
            Also give this many of `Model.reasons`, as `reason_1` and so on.

        Returns
        -------
        onnx.ModelProto
            It has one named input for each of `features`.

        Examples
        --------
        >>> model = cleartree.fit("examples/breast_cancer.csv", "diagnosis", max_depth=1).model
        >>> [output.name for output in model.to_onnx().graph.output]
        ['prediction', 'probabilities', 'leaf']
        """
        import_extra("onnx", "onnx", "Exporting to ONNX")
        from cleartree.export.onnx import to_onnx

        graph = to_onnx(self._tree, times=times, reasons=reasons)
        warn_of_conversions(self._tree, "ONNX model")
        return graph

    def to_pmml(self, *, times: Times = (), reasons: int = 0) -> str:
        """Write the tree as a PMML 4.4 `TreeModel`.

        Parameters
        ----------
        times : sequence of float, optional
            For time to an event: also give the survival at each of these, as `survival_TIME`.
        reasons : int, default 0
            Also give this many of `Model.reasons`, as `reason_1` and so on.

        Returns
        -------
        str
            An XML document with the outputs `prediction`, `probability(CLASS)` and `leaf`.

        Examples
        --------
        >>> model = cleartree.fit("examples/breast_cancer.csv", "diagnosis", max_depth=1).model
        >>> "<TreeModel" in model.to_pmml()
        True
        """
        from cleartree.export.pmml import to_pmml

        document = to_pmml(self._tree, times=times, reasons=reasons)
        warn_of_conversions(self._tree, "PMML")
        return document

    def to_dot(self) -> str:
        """Write the tree for Graphviz.

        Returns
        -------
        str
            A graph in the DOT language, which `dot -Tpdf` draws.

        Examples
        --------
        >>> model = cleartree.fit("examples/breast_cancer.csv", "diagnosis", max_depth=1).model
        >>> model.to_dot().splitlines()[0]
        'digraph tree {'
        """
        from cleartree.export.dot import to_dot

        return to_dot(self._tree)

    def to_sklearn(self) -> BaseDecisionTree:
        """Give the tree as a real fitted scikit-learn tree, for tools that insist on one.

        A split by levels is refused, unless its column is boolean, and so is a cutoff that changes an answer.

        Returns
        -------
        sklearn.tree.DecisionTreeClassifier or sklearn.tree.DecisionTreeRegressor
            Its nodes have the same numbers.

        Examples
        --------
        >>> model = cleartree.fit("examples/breast_cancer.csv", "diagnosis", max_depth=1).model
        >>> int(model.to_sklearn().get_n_leaves())
        2
        """
        from cleartree.export.sklearn import to_sklearn

        estimator = to_sklearn(self._tree)
        warn_of_conversions(self._tree, "scikit-learn tree")
        return estimator

    def _workbook(self, *, times: Times = (), reasons: int = 0) -> bytes:
        import_extra("xlsxwriter", "excel", "Exporting to Excel")
        from cleartree.display.picture import picture_bytes
        from cleartree.export.workbook import to_workbook

        content = to_workbook(self._tree, picture_bytes(self._tree, "png"), times=times, reasons=reasons)
        warn_of_conversions(self._tree, "workbook", has_times=True)
        return content


def load(path: PathLike) -> Model:
    """Read a saved model. This runs no code from the file, and refuses a damaged one.

    Parameters
    ----------
    path : str or Path
        A file that `Model.save` wrote, in this release or any earlier one.

    Returns
    -------
    Model

    Examples
    --------
    >>> model = cleartree.fit("examples/golf.csv", "play", prune="none", test_size=0).model
    >>> model.save("model.json")
    >>> str(cleartree.load("model.json")) == str(model)
    True
    """
    from cleartree.tree.file import load

    return Model(load(path, lambda target: outcome_of(target).learning.check_saved(target)))


def from_sklearn(tree: BaseDecisionTree) -> Model:
    """Convert a scikit-learn tree, so that it can be read, scored and exported here.

    Parameters
    ----------
    tree : DecisionTreeClassifier or DecisionTreeRegressor
        A fitted tree of scikit-learn's.

    Returns
    -------
    Model
        It predicts as that tree does.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeRegressor
    >>> tree = DecisionTreeRegressor().fit([[1], [2]], [10, 20])
    >>> cleartree.from_sklearn(tree).predict([[0], [3]]).tolist()
    [10.0, 20.0]
    """
    from cleartree.export.sklearn import from_sklearn

    return Model(from_sklearn(tree))


def compare(a: object, b: object, data: object, **reading: Unpack[Loading]) -> Comparison:
    """Set a tree beside another model on the same rows, and say which differences are more than noise.

    Parameters
    ----------
    a : Model, FitResult or path
        The tree. Its positive class, weights and groups hold for both.
    b : Model, FitResult, path, fitted object, column name or array
        Another tree; or any fitted object with `predict`, and `predict_proba` and `classes_` if it has
        them, which gets the table without the target; or a column of its labels, risks or amounts.
    data : path or table
        Rows that have the target, and that neither model has seen.
    **reading
        The options for reading a file, and `memory_limit` and `scheduler`.

    Returns
    -------
    Comparison
        Each of `metrics` has `first`, `second` and their `difference`, with its interval. Print it to read
        them.

    Examples
    --------
    >>> model = cleartree.fit("examples/breast_cancer.csv", "diagnosis").model
    >>> always = ["benign"] * 569
    >>> cleartree.compare(model, always, "examples/breast_cancer.csv").metrics["accuracy"].standing
    'worse'
    """
    return compare_named(a, b, data, ("A", "B"), **reading)


def compare_named(
    a: object, b: object, data: object, names: tuple[str, str], **reading: Unpack[Loading]
) -> Comparison:
    from cleartree.validation.comparison import compare_on_table, compare_with_other

    first = load(a) if isinstance(a, str | os.PathLike) else _model_in(a)
    if first is None:
        raise OptionError(
            f"The first model must be a cleartree model or its file, but it is a {type(a).__name__}. "
            "Any other kind goes second."
        )
    if isinstance(b, os.PathLike) or (isinstance(b, str) and (b.endswith(".json") or Path(b).is_file())):
        second: Model | None = load(b)
    else:
        second = _model_in(b)
    # An estimator that was given a bare y does not know the target's name, so it is asked like any other.
    if second is None or (hasattr(b, "model_") and _target_of(second) != _target_of(first)):
        comparison, notices = compare_with_other(first._tree, b, data, names, **reading)
    else:
        comparison, notices = compare_on_table(first._tree, second._tree, data, names, **reading)
    warn(notices, stacklevel=4)
    return comparison


def _model_in(given: object) -> Model | None:
    """A FitResult or a fitted estimator stands for its model."""
    found = (given, getattr(given, "model", None), getattr(given, "model_", None))
    return next((each for each in found if isinstance(each, Model)), None)


def _target_of(model: Model) -> str:
    return model._tree.schema.target.column.name


def warn(notices: Iterable[str], stacklevel: int = 3) -> None:
    for notice in notices:
        warnings.warn(notice, DataWarning, stacklevel=stacklevel)
