"""A model in the forms that other programs run."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from cleartree.export import warn_of_conversions
from cleartree.model.base import ModelBase
from cleartree.outcomes.outputs import Times

if TYPE_CHECKING:
    from onnx import ModelProto
    from sklearn.tree import BaseDecisionTree


class Exporting(ModelBase):
    __slots__ = ()

    def to_sql(self, table: str = "data", dialect: str = "duckdb", *, times: Times = ()) -> str:
        """Write the tree as one SQL query.

        Parameters
        ----------
        table : str, default "data"
            The table that the query reads. A dot divides a schema's name from the table's.
        dialect : str, default "duckdb"
            Or "sqlite", "postgres", "mysql", "spark", "tsql", "bigquery" or "snowflake".
        times : sequence of float, optional
            For time to an event: also give the survival at each of these, as `survival_TIME`.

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

        query = to_sql(self._tree, table=table, dialect=dialect, times=times)
        warn_of_conversions(self._tree, "SQL")
        return query

    def to_python(self, *, times: Times = ()) -> str:
        """Write the tree as a Python module that needs only the standard library.

        Parameters
        ----------
        times : sequence of float, optional
            For time to an event: `answers` also gives the survival at each of these.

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

        return to_python(self._tree, times=times)

    def to_formula(self, cells: Mapping[str, str], *, output: str = "prediction", times: Times = ()) -> str:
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

        formula = to_formula(self._tree, cells, output=output, times=times)
        warn_of_conversions(self._tree, "formula", has_times=True)
        return formula

    def to_onnx(self, *, times: Times = ()) -> ModelProto:
        """Write the tree as an ONNX model. This needs the extra `onnx`.

        Parameters
        ----------
        times : sequence of float, optional
            For time to an event: also give the survival at each of these, as `survival_TIME`.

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
        from cleartree.export.onnx import to_onnx

        graph = to_onnx(self._tree, times=times)
        warn_of_conversions(self._tree, "ONNX model")
        return graph

    def to_pmml(self, *, times: Times = ()) -> str:
        """Write the tree as a PMML 4.4 `TreeModel`.

        Parameters
        ----------
        times : sequence of float, optional
            For time to an event: also give the survival at each of these, as `survival_TIME`.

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

        document = to_pmml(self._tree, times=times)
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

    def _workbook(self, *, times: Times = ()) -> bytes:
        from cleartree.display.picture import picture_bytes
        from cleartree.export.workbook import to_workbook

        content = to_workbook(self._tree, picture_bytes(self._tree, "png"), times=times)
        warn_of_conversions(self._tree, "workbook", has_times=True)
        return content
