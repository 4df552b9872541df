"""What the two estimators share."""

from collections.abc import Mapping
from dataclasses import fields, replace
from numbers import Number
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import ClassifierMixin, clone
from sklearn.tree import BaseDecisionTree
from sklearn.utils import Bunch
from sklearn.utils._param_validation import InvalidParameterError, validate_parameter_constraints
from sklearn.utils.validation import check_is_fitted

from cleartree._support.arrays import Array
from cleartree._support.errors import OptionError
from cleartree._support.runtime import columns_on_threads, thread_count
from cleartree.data.rows import MemoryParts
from cleartree.estimators.inputs import checked_features, given_folds, training_rows
from cleartree.estimators.structure import Structure, structure_of
from cleartree.export.float32 import with_float32_noted
from cleartree.export.sklearn import set_classes
from cleartree.learn.cost_complexity import impurity_path
from cleartree.learn.learner import learn
from cleartree.learn.plan import feature_count
from cleartree.model import Model
from cleartree.model.base import warn
from cleartree.options.declaration import is_whole
from cleartree.options.fit import Settings
from cleartree.tree.fitted import FittedTree
from cleartree.tree.schema import Target
from cleartree.tree.sparse import SparseFeatures

_SETTINGS = frozenset(field.name for field in fields(Settings))
_LIMITS = frozenset(name for name in _SETTINGS if name.startswith(("max_", "min_")))
_SPARSE_BLOCK_CELLS = 1 << 24


class _InvalidParameterError(OptionError, InvalidParameterError):  # type: ignore[misc]
    pass


class BaseTree(BaseDecisionTree):  # type: ignore[misc]
    """Each estimator is also a subclass of its namesake, which is how scikit-learn's tools know a tree."""

    model_: Model

    def _keep(self, parameters: Mapping[str, Any]) -> None:
        for name, value in parameters.items():
            if name != "self":
                setattr(self, name, value)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Grow the tree.

        Parameters
        ----------
        X : array, sparse matrix or frame
            Rows by columns. A frame's text and category columns are split by their levels.
        y : array, series or frame
            The target, or a column for each of several.
        sample_weight : array, optional
            A weight for each row. A row of no weight is left out.
        check_input : bool
            It has no effect: input is always checked.

        Returns
        -------
        self

        Examples
        --------
        >>> tree = cleartree.DecisionTreeRegressor().fit([[1], [2], [8]], [5, 5, 9])
        >>> tree.model_.n_leaves
        2
        """
        classify = isinstance(self, ClassifierMixin)
        settings = self._settings()
        with columns_on_threads(thread_count(settings.n_jobs) if is_whole(settings.n_jobs or 1) else 1):
            schema, rows, classes = training_rows(self, X, y, sample_weight, classify=classify)
        settings = replace(settings, class_weight=_class_weight_for(schema.target, settings.class_weight))
        folds = None
        if not (self.cv is None or isinstance(self.cv, Number | str)):
            settings = replace(settings, cv=None)
            if settings.prune != "none" or settings.smoothing:
                folds = given_folds(self.cv, X, y, sample_weight)
        try:
            learned = learn(MemoryParts([rows]), schema, settings, folds=folds, brief=True)
        except OptionError as error:
            raise self._as_scikit_learn_says(error) from None
        warn(learned.notices)
        self.model_ = Model(with_float32_noted(learned.tree, rows.features, len(rows)))
        self.n_outputs_ = len(schema.target.predicted)
        self.max_features_ = feature_count(settings.max_features, len(schema.features))
        if classify:
            set_classes(self, classes)
        return self

    def _fit(self, X: Any, y: Any, sample_weight: Any = None, **_: Any) -> Self:
        """What scikit-learn's forests call on their trees."""
        return self.fit(X, y, sample_weight)

    def _as_scikit_learn_says(self, error: OptionError) -> OptionError:
        """With its type of error too, and in its words if it would refuse the same limit."""
        limits = {name: rule for name, rule in self._parameter_constraints.items() if name in _LIMITS}
        try:
            validate_parameter_constraints(limits, self.get_params(deep=False), type(self).__name__)
        except InvalidParameterError as theirs:
            return _InvalidParameterError(str(theirs))
        return _InvalidParameterError(str(error))

    def _settings(self) -> Settings:
        seed = self.random_state
        if isinstance(seed, np.random.RandomState):
            seed = seed.randint(2**31 - 1)
        elif seed is not None and not (is_whole(seed) and seed >= 0):
            raise OptionError(
                f"random_state must be a whole number of at least 0 or a RandomState, not {seed!r}."
            )
        return Settings(
            **{name: value for name, value in vars(self).items() if name in _SETTINGS},
            seed=seed or 0,
            whole_cuts=False,
            standardise_targets=False,
        )

    @property
    def _fitted_model(self) -> Model:
        if "model_" not in vars(self):
            check_is_fitted(self, "model_")
        return self.model_

    @property
    def _fitted(self) -> FittedTree:
        return self._fitted_model._tree

    def apply(self, X: Any, check_input: bool = True) -> Array:
        """Find the leaf that each row reaches.

        Parameters
        ----------
        X : array, sparse matrix or frame
            Rows with the columns that `fit` had.
        check_input : bool
            It has no effect.

        Returns
        -------
        array
            The number of each row's leaf, as in `tree_` and `model_`.

        Examples
        --------
        >>> tree = cleartree.DecisionTreeRegressor().fit([[1], [2], [8]], [5, 5, 9])
        >>> tree.apply([[0], [9]]).tolist()
        [1, 2]
        """
        model = self._fitted_model
        X = checked_features(self, X, reset=False)
        if not sparse.issparse(X):
            return model._leaves(X, {}, self.n_jobs)
        if model._plain_row:
            return model._leaves(SparseFeatures(X), {}, self.n_jobs)
        X, step = X.tocsr(), max(1, _SPARSE_BLOCK_CELLS // X.shape[1])  # Levels are read from dense blocks.
        return np.concatenate(
            [self.apply(X[start : start + step].toarray()) for start in range(0, X.shape[0], step)]
        )

    def decision_path(self, X: Any, check_input: bool = True) -> Any:
        """Find the nodes that each row passes through.

        Parameters
        ----------
        X : array, sparse matrix or frame
            Rows with the columns that `fit` had.
        check_input : bool
            It has no effect.

        Returns
        -------
        sparse matrix
            Rows by nodes, with a 1 at each node on a row's way.

        Examples
        --------
        >>> tree = cleartree.DecisionTreeRegressor().fit([[1], [2], [8]], [5, 5, 9])
        >>> tree.decision_path([[9]]).toarray().tolist()
        [[1, 0, 1]]
        """
        node, nodes = self.apply(X), self._fitted.nodes
        ends = np.cumsum(nodes.depth[node] + 1, dtype=np.intp)
        passed, place = np.empty(ends[-1], np.intp), ends - 1
        while len(node):
            passed[place] = node
            node, place = nodes.parent[node[node > 0]], place[node > 0] - 1
        kind = sparse.csr_array if get_config().get("sparse_interface") == "sparray" else sparse.csr_matrix
        return kind((np.ones_like(passed), passed, np.append(0, ends)), (len(ends), len(nodes)))

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """Grow the unpruned tree, and find the penalties at which it loses a branch.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.

        Returns
        -------
        Bunch
            The `ccp_alphas`, and the total `impurities` of the leaves at each.

        Examples
        --------
        >>> tree = cleartree.DecisionTreeRegressor()
        >>> tree.cost_complexity_pruning_path([[1], [2]], [0, 2]).ccp_alphas.tolist()
        [0.0, 1.0]
        """
        whole = clone(self).set_params(ccp_alpha=0.0, prune="none", smoothing=False)
        alphas, impurities = impurity_path(whole.fit(X, y, sample_weight)._fitted.nodes)
        return Bunch(ccp_alphas=alphas, impurities=impurities)

    def get_depth(self) -> int:
        """Count the splits on the longest way to a leaf.

        Returns
        -------
        int

        Examples
        --------
        >>> tree = cleartree.DecisionTreeRegressor().fit([[1], [2], [8]], [5, 5, 9])
        >>> tree.get_depth()
        1
        """
        return self._fitted_model.depth

    def get_n_leaves(self) -> int:
        """Count the leaves.

        Returns
        -------
        int

        Examples
        --------
        >>> tree = cleartree.DecisionTreeRegressor().fit([[1], [2], [8]], [5, 5, 9])
        >>> tree.get_n_leaves()
        2
        """
        return self._fitted_model.n_leaves

    @property
    def tree_(self) -> Structure:
        """The nodes as scikit-learn's `Tree`, read-only. A boolean is cut at 0.5.

        Where the tree splits by levels, `threshold` and all that needs it raise a `DataError`.

        Examples
        --------
        >>> tree = cleartree.DecisionTreeRegressor().fit([[1], [2], [8]], [5, 5, 9])
        >>> tree.tree_.threshold.tolist()
        [5.0, -2.0, -2.0]
        """
        return structure_of(self._fitted)

    @property
    def feature_importances_(self) -> Array:
        """Each column's share of all the impurity that the splits remove.

        Examples
        --------
        >>> tree = cleartree.DecisionTreeRegressor().fit([[1], [2], [8]], [5, 5, 9])
        >>> tree.feature_importances_.tolist()
        [1.0]
        """
        from cleartree.explain.importance import impurity_importance

        return impurity_importance(self._fitted)


def _class_weight_for(target: Target, given: Any) -> Any:
    """What the learner is to have of `class_weight`."""
    if len(target.predicted) > 1:
        return None  # It is in the rows' weights.
    if isinstance(given, Mapping) and all(label in given for label in target.classes):
        # A fold or a bootstrap sample may lack a class that has a weight.
        return {label: given[label] for label in target.classes}
    return given
