"""`tree_`: a real scikit-learn `Tree`, built when it is first asked for."""

import warnings
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from sklearn.tree._tree import Tree

from cleartree._support.arrays import Array
from cleartree._support.errors import DataError, DataWarning
from cleartree.export.sklearn import MARKS_SPLITS, narrow_thresholds, node_records, tree_with
from cleartree.tree.fitted import FittedTree

_WAY_OUT = (
    "Use cleartree's plot_tree, export_text or export_graphviz, or the rules, shap_values and exports of "
    "`model_`. For other tools, dummy-code the column and fit again."
)


def _read_only(name: str) -> property:
    def array(tree: Tree) -> Array:
        values: Array = getattr(Tree, name).__get__(tree)
        values.setflags(write=False)
        return values

    return property(array)


def _on_float32(name: str) -> Callable[..., object]:
    def method(tree: "ReadOnlyTree", *arguments: object) -> object:
        tree.threshold.for_float32()
        return getattr(Tree, name)(tree, *arguments)

    return method


class Thresholds(np.ndarray[tuple[int, ...], np.dtype[np.float64]]):
    """The thresholds that `predict` uses.

    shap copies them with `astype` and compares them with rows that it has narrowed to float32, so that copy
    is of the thresholds that suit such rows.
    """

    narrowed: Array | None = None  # A slice has none.
    warning = ""

    def for_float32(self) -> Array:
        if self.warning:
            warnings.warn(self.warning, DataWarning, stacklevel=3)
        return np.asarray(self) if self.narrowed is None else self.narrowed

    def astype(self, *arguments: Any, **options: Any) -> Any:
        return self.for_float32().astype(*arguments, **options)

    def __array_wrap__(self, array: Array, context: object = None, return_scalar: bool = False) -> Any:
        """What is computed from thresholds is a plain array or number."""
        return np.asarray(array)[()]

    def __repr__(self) -> str:
        return repr(np.asarray(self))


class ReadOnlyTree(Tree):  # type: ignore[misc]
    """Read-only, since `predict` would not see a change. What needs thresholds refuses a split by levels."""

    children_left = _read_only("children_left")
    children_right = _read_only("children_right")
    feature = _read_only("feature")
    missing_go_to_left = _read_only("missing_go_to_left")
    split_kind = _read_only("split_kind")
    impurity = _read_only("impurity")
    n_node_samples = _read_only("n_node_samples")
    weighted_n_node_samples = _read_only("weighted_n_node_samples")
    value = _read_only("value")
    apply = _on_float32("apply")
    predict = _on_float32("predict")
    decision_path = _on_float32("decision_path")
    compute_partial_dependence = _on_float32("compute_partial_dependence")
    __getstate__ = _on_float32("__getstate__")

    _thresholds: Thresholds
    _refusal: str

    @property
    def threshold(self) -> Thresholds:
        if self._refusal:
            raise DataError(f"{self._refusal} {_WAY_OUT}")
        return self._thresholds

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("tree_ cannot be changed. Use model_.prune() or model_.collapse().")


def read_only_tree(tree: FittedTree) -> ReadOnlyTree:
    if tree not in _BUILT:
        records, refusals = node_records(tree)
        thresholds = records["threshold"].copy().view(Thresholds)
        thresholds.setflags(write=False)
        thresholds.warning = narrow_thresholds(tree, records)
        thresholds.narrowed = records["threshold"].copy()
        if MARKS_SPLITS:
            records["split_kind"][np.isnan(records["threshold"])] = 1
        structure = tree_with(ReadOnlyTree, tree, records, len(tree.schema.features))
        vars(structure).update(_thresholds=thresholds, _refusal=next(iter(refusals.values()), ""))
        _BUILT[tree] = structure
    return _BUILT[tree]


# People read `tree_` in loops over nodes, so each is made once.
_BUILT: WeakKeyDictionary[FittedTree, ReadOnlyTree] = WeakKeyDictionary()
