"""The public face of a fitted tree. Each member imports what it needs, so that loading a model is quick."""

from __future__ import annotations

from typing import Any

from cleartree._support.files import PathLike
from cleartree._support.text import counted
from cleartree.model.drawing import Drawing
from cleartree.model.editing import Editing
from cleartree.model.evaluating import Evaluating
from cleartree.model.explaining import Explaining
from cleartree.model.exporting import Exporting
from cleartree.outcomes.registry import outcome_of


class Model(Explaining, Drawing, Exporting, Evaluating, Editing):
    """An immutable fitted tree with the schema of its columns. It holds no training rows.

    `data` is a path, a pandas, Polars, PyArrow or Dask table, a dict or a list of dicts, whose columns are
    matched by name, or a bare array or list, whose columns go by position. By name, only the columns that
    the tree uses are needed. `reading` takes `encoding`, `sep`, `decimal`, `header`, `date_format` and
    `sheet`. Unseen levels, and missing values where training had none, are counted in a `DataWarning`.

    A model comes from `fit`, `load` or `from_sklearn`. `str(model)` is the whole tree as text.

    Examples
    --------
    >>> model = cleartree.fit("examples/golf.csv", "play", prune="none", test_size=0).model
    >>> model.predict([["overcast", "hot", "high", "weak"]]).tolist()
    ['yes']
    """

    __slots__ = ()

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

    def __repr__(self) -> str:
        target, leaves = self._tree.schema.target.column.name, counted(self.n_leaves, "leaf", "leaves")
        return f"<cleartree.Model: {self.task} of {target!r}, {leaves}, depth {self.depth}>"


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


def from_sklearn(tree: Any) -> Model:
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
