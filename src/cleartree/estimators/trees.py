"""The two estimators. scikit-learn reads their parameters from the signatures."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, replace
from numbers import Number
from typing import Self

import numpy as np
import sklearn.tree
from numpy.typing import ArrayLike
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
from cleartree.data.raw import python_column
from cleartree.data.rows import MemoryParts
from cleartree.data.values import encode_column
from cleartree.estimators.inputs import (
    Chosen,
    ClassWeight,
    Splits,
    Table,
    checked_features,
    given_folds,
    training_rows,
    with_zero_one_noted,
)
from cleartree.estimators.structure import ReadOnlyTree, read_only_tree
from cleartree.export.sklearn import set_classes, with_float32_noted
from cleartree.learn.cost_complexity import impurity_path
from cleartree.learn.learner import learn
from cleartree.learn.plan import feature_count
from cleartree.model import Model, warn
from cleartree.options import Settings
from cleartree.options.declaration import is_whole
from cleartree.tree.fitted import FittedTree
from cleartree.tree.nodes import SparseFeatures
from cleartree.tree.question import column_values, step_into
from cleartree.tree.schema import Target

_SETTINGS = frozenset(field.name for field in fields(Settings))
_LIMITS = frozenset(name for name in _SETTINGS if name.startswith(("max_", "min_")))
_SPARSE_BLOCK_CELLS = 1 << 24


class _InvalidParameterError(OptionError, InvalidParameterError):  # type: ignore[misc]
    pass


class BaseTree(BaseDecisionTree):  # type: ignore[misc]
    """Each estimator is also a subclass of its namesake, which is how scikit-learn's tools know a tree."""

    model_: Model

    def _keep(self, parameters: Mapping[str, object]) -> None:
        for name, value in parameters.items():
            if name != "self":
                setattr(self, name, value)

    def fit(
        self, X: Table, y: Table, sample_weight: ArrayLike | None = None, check_input: bool = True
    ) -> Self:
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
        tree = with_zero_one_noted(learned.tree, rows.features)
        self.model_ = Model(with_float32_noted(tree, rows.features, len(rows)))
        self.n_outputs_ = len(schema.target.predicted)
        self.max_features_ = feature_count(settings.max_features, len(schema.features))
        if classify:
            set_classes(self, classes)
        return self

    def _fit(self, X: Table, y: Table, sample_weight: ArrayLike | None = None, **_: object) -> Self:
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
            auto_gives_way=False,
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

    def apply(self, X: Table, check_input: bool = True) -> Array:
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
        table = checked_features(self, X, reset=False)
        if not isinstance(table, sparse.sparray | sparse.spmatrix):
            return model._leaves(table, {}, self.n_jobs)
        if model._plain_row:
            return model._leaves(SparseFeatures(table), {}, self.n_jobs)
        # Levels are read from dense blocks.
        rows, step = sparse.csr_array(table), max(1, _SPARSE_BLOCK_CELLS // table.shape[1])
        return np.concatenate(
            [self.apply(rows[start : start + step].toarray()) for start in range(0, rows.shape[0], step)]
        )

    def decision_path(self, X: Table, check_input: bool = True) -> sparse.csr_matrix:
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

    def cost_complexity_pruning_path(
        self, X: Table, y: Table, sample_weight: ArrayLike | None = None
    ) -> Bunch:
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
    def tree_(self) -> ReadOnlyTree:
        """The nodes as scikit-learn's `Tree`, read-only. A boolean is cut at 0.5.

        Where the tree splits by levels, `threshold` and all that needs it raise a `DataError`.
        """
        return read_only_tree(self._fitted)

    @property
    def is_categorical_(self) -> None:
        """None, as in scikit-learn 1.10, where no column has levels. Otherwise there is no such attribute.

        A mask would tell scikit-learn's tools that the levels are coded as in its own trees.
        """
        if any(column.has_levels and column.storage != "boolean" for column in self._fitted.schema.features):
            raise AttributeError("A tree on columns with levels has no is_categorical_.")

    @property
    def feature_importances_(self) -> Array:
        """Each column's share of all the impurity that the splits remove."""
        from cleartree.explain.importance import impurity_importance

        return impurity_importance(self._fitted)


def _class_weight_for(
    target: Target, given: Mapping[object, float] | str | None
) -> Mapping[object, float] | str | None:
    """What the learner is to have of `class_weight`."""
    if len(target.predicted) > 1:
        return None  # It is in the rows' weights.
    if isinstance(given, Mapping) and all(label in given for label in target.classes):
        # A fold or a bootstrap sample may lack a class that has a weight.
        return {label: given[label] for label in target.classes}
    return given


class DecisionTreeClassifier(BaseTree, sklearn.tree.DecisionTreeClassifier):  # type: ignore[misc]
    """A drop-in for scikit-learn's classifier that also splits categories, prunes and searches.

    Parameters
    ----------
    criterion : {"gini", "entropy", "log_loss", "gain_ratio"}
        How a split is judged.
    splitter : {"best", "random"}
        Try every cut of a column, or one at random.
    max_depth, max_leaf_nodes : int, optional
        The most splits on the way to a leaf, and the most leaves.
    min_samples_split, min_samples_leaf : int or float
        The fewest rows, or the least share of rows, in a node that is split and in a leaf.
    min_weight_fraction_leaf : float
        The least share of all weight in a leaf.
    max_features : int, float, "sqrt" or "log2", optional
        How many columns are drawn at each node.
    random_state : int or RandomState, optional
        For whatever is drawn. None is the seed 0.
    min_impurity_decrease, ccp_alpha : float
        The least gain that is worth a split, and the penalty for each leaf.
    class_weight : dict, list of dicts or "balanced", optional
        A weight for each class. Several targets take a dict each.
    monotonic_cst : sequence of -1, 0 and 1, optional
        Whether the chance of the second class may only fall, or only rise, with each column.
    categorical_features : names, indices or a mask, optional
        Columns to split by their levels. A frame's text and category columns need not be named.
    prune, objective, smoothing, level_guard, search, time_limit, n_jobs
        As in `cleartree.fit`, but pruning, smoothing and the level guard start off.
    cv : int, splitter or list of splits, optional
        The folds that pruning uses.

    Attributes
    ----------
    model_ : Model
        The fitted tree, which prints, explains and exports itself.
    classes_, n_classes_, n_outputs_, n_features_in_, feature_names_in_, max_features_
        As in scikit-learn.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"sky": ["sun", "rain", "fog", "sun"], "wind": [3, 9, 2, 8]})
    >>> tree = cleartree.DecisionTreeClassifier(max_depth=2).fit(X, ["go", "stay", "stay", "go"])
    >>> tree.predict(X[:2]).tolist()
    ['go', 'stay']
    """

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: int | np.random.RandomState | None = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: ClassWeight | None = None,
        ccp_alpha: float = 0.0,
        monotonic_cst: ArrayLike | None = None,
        categorical_features: Chosen | None = None,
        prune: str = "none",
        cv: "int | Splits | None" = None,
        objective: str | None = None,
        smoothing: bool | float = False,
        level_guard: bool = False,
        search: str = "greedy",
        time_limit: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def predict(self, X: Table, check_input: bool = True) -> Array:
        """Give each row's likeliest class.

        Parameters
        ----------
        X : array, sparse matrix or frame
            Rows with the columns that `fit` had.
        check_input : bool
            It has no effect.

        Returns
        -------
        array
            A class for each row. Several targets have a column each.

        Examples
        --------
        >>> tree = cleartree.DecisionTreeClassifier().fit([[1], [2], [8]], ["low", "low", "high"])
        >>> tree.predict([[0], [9]]).tolist()
        ['low', 'high']
        """
        leaves = self.apply(X)
        if self.n_outputs_ > 1:
            parts = zip(self.classes_, self._fitted.parts, strict=True)
            columns = [classes[part.answers[leaves]] for classes, part in parts]
            alike = len({column.dtype.kind for column in columns}) == 1
            return np.stack(columns, axis=1, dtype=None if alike else object)
        answers = self._fitted.answers
        few = len(leaves) < len(answers)
        return np.asarray(self.classes_[answers[leaves]] if few else self.classes_[answers].take(leaves))

    def predict_proba(self, X: Table, check_input: bool = True) -> Array | list[Array]:
        """Give each row's probability of each class.

        Parameters
        ----------
        X : array, sparse matrix or frame
            Rows with the columns that `fit` had.
        check_input : bool
            It has no effect.

        Returns
        -------
        array
            Rows by `classes_`. Several targets get a list of such arrays.

        Examples
        --------
        >>> tree = cleartree.DecisionTreeClassifier().fit([[1], [2], [8]], ["low", "low", "high"])
        >>> tree.predict_proba([[9]]).tolist()
        [[1.0, 0.0]]
        """
        leaves = self.apply(X)
        shares = [part.nodes.value.take(leaves, axis=0) for part in self._fitted.parts]
        return shares if self.n_outputs_ > 1 else shares[0]

    def predict_log_proba(self, X: Table) -> Array | list[Array]:
        """Give the natural logarithm of `predict_proba`.

        Parameters
        ----------
        X : array, sparse matrix or frame
            Rows with the columns that `fit` had.

        Returns
        -------
        array
            Rows by `classes_`. Several targets get a list of such arrays.

        Examples
        --------
        >>> tree = cleartree.DecisionTreeClassifier().fit([[1], [2], [8]], ["low", "low", "high"])
        >>> tree.predict_log_proba([[9]]).tolist()
        [[0.0, -inf]]
        """
        with np.errstate(divide="ignore"):
            logarithms: Array | list[Array] = super().predict_log_proba(X)
        return logarithms


class DecisionTreeRegressor(BaseTree, sklearn.tree.DecisionTreeRegressor):  # type: ignore[misc]
    """A drop-in for scikit-learn's regressor that also splits categories, prunes and searches.

    Parameters
    ----------
    criterion : str, default "squared_error"
        Or "absolute_error", "poisson", "standard_deviation" or "mean_absolute_deviation".
    splitter, max_depth, max_leaf_nodes, min_samples_split, min_samples_leaf, min_weight_fraction_leaf
        As in `DecisionTreeClassifier`.
    max_features, random_state, min_impurity_decrease, ccp_alpha, monotonic_cst, categorical_features
        Likewise.
    prune, cv, objective, smoothing, level_guard, search, time_limit, n_jobs
        Likewise.

    Attributes
    ----------
    model_ : Model
        The fitted tree, which prints, explains and exports itself.
    n_outputs_, n_features_in_, feature_names_in_, max_features_
        As in scikit-learn.

    Examples
    --------
    >>> tree = cleartree.DecisionTreeRegressor().fit([[1], [2], [8]], [[5, 0], [5, 0], [9, 1]])
    >>> tree.predict([[7]]).tolist()
    [[9.0, 1.0]]
    """

    class_weight = None  # scikit-learn's regressor has this too, and dtreeviz reads it.

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: int | np.random.RandomState | None = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        monotonic_cst: ArrayLike | None = None,
        categorical_features: Chosen | None = None,
        prune: str = "none",
        cv: "int | Splits | None" = None,
        objective: str | None = None,
        smoothing: bool | float = False,
        level_guard: bool = False,
        search: str = "greedy",
        time_limit: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def predict(self, X: Table, check_input: bool = True) -> Array:
        """Give each row's amount.

        Parameters
        ----------
        X : array, sparse matrix or frame
            Rows with the columns that `fit` had.
        check_input : bool
            It has no effect.

        Returns
        -------
        array
            The value of each row's leaf. Several targets have a column each.

        Examples
        --------
        >>> tree = cleartree.DecisionTreeRegressor().fit([[1], [2], [8]], [5, 5, 9])
        >>> tree.predict([[0], [9]]).tolist()
        [5.0, 9.0]
        """
        return self._fitted_model._tree.predictions.take(self.apply(X), axis=0)

    def _compute_partial_dependence_recursion(self, grid: ArrayLike, target_features: Iterable[int]) -> Array:
        """What `sklearn.inspection.partial_dependence` calls. The namesake's could not follow levels."""
        return partial_dependence(self._fitted, np.asarray(grid), list(target_features))


def partial_dependence(tree: FittedTree, grid: Array, features: Sequence[int]) -> Array:
    """Each row of `grid` fixes the features. A split on another column sends it both ways, by weight."""
    nodes, columns = tree.nodes, tree.schema.features
    encoded: list[Array | None] = [None] * len(columns)
    for feature, cells in zip(features, grid.T, strict=True):
        encoded[feature] = encode_column(python_column(cells.tolist()), columns[feature])
    fixed = {feature: column_values(tree, encoded, feature) for feature in features}

    total, pending = np.zeros((nodes.value.shape[1], len(grid))), [(0, np.ones(len(grid)))]
    while pending:
        node, shares = pending.pop()
        if nodes.is_leaf[node]:
            total += nodes.value[node, :, None] * shares
            continue
        values = fixed.get(nodes.feature[node])
        for child in (nodes.left[node], nodes.right[node]):
            if values is None:
                pending.append((child, shares * (nodes.weight[child] / nodes.weight[node])))
            elif (passing := shares * step_into(nodes, child).holds(values)).any():
                pending.append((child, passing))
    return total
