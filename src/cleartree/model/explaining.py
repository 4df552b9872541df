"""A model's rules, and the reasons for its splits and answers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, overload

from cleartree._support.errors import DataError
from cleartree.model.base import ModelBase

if TYPE_CHECKING:
    from cleartree.explain.importance import Importance
    from cleartree.explain.nodes import NodeTable, SplitExplanation
    from cleartree.explain.reasons import RowExplanation
    from cleartree.explain.rules import MergedRules, Rules
    from cleartree.explain.shapley import ShapValues


class Explaining(ModelBase):
    __slots__ = ()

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

    def nodes(self) -> NodeTable:
        """A table with a record for each node. The root is node 0.

        Returns
        -------
        NodeTable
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
        from cleartree.explain.reasons import explain_row

        features, rows = self._features(row, {})
        if rows != 1:
            raise DataError(f"explain() takes one row, such as a dict, but was given {rows:,}.")
        return explain_row(self._tree, features)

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
        from cleartree.explain.nodes import explain_split

        return explain_split(self._tree, node)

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

    def shap_values(self, data: object, **reading: object) -> ShapValues:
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
        from cleartree.validation import size_table

        return size_table(self._tree)

    def __str__(self) -> str:
        from cleartree.display.text import tree_text

        return tree_text(self._tree)
