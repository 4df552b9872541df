"""Other models made from this one."""

from __future__ import annotations

from typing import Any, Self

from cleartree.model.base import ModelBase, warn


class Editing(ModelBase):
    __slots__ = ()

    def prune(self, *, max_leaf_nodes: int | None = None, ccp_alpha: float | None = None) -> Self:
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

        return type(self)(prune_to(self._tree, max_leaf_nodes=max_leaf_nodes, ccp_alpha=ccp_alpha))

    def collapse(self, node: int) -> Self:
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

        return type(self)(collapse_branch(self._tree, checked_node(self._tree, node)))

    def with_cutoff(self, x: float) -> Self:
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

        return type(self)(with_cutoff(self._tree, x))

    def refit(self, data: object, **reading: Any) -> Self:
        """The same splits, with every node's counts and values taken from other rows.

        Smoothing, class weights, `min_cell` and monotonic constraints stay as they were. So do a cutoff and
        costs, and a goal such as `min_sensitivity` is met afresh. A split goes, with a `DataWarning`, if it
        sends no row one way or would break `min_cell`.

        Parameters
        ----------
        data : path or table
            Rows that have the target and the columns that the tree uses. All of them are used.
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
        from cleartree.data.rows import Rows
        from cleartree.learn.learner import refit
        from cleartree.validation.on_table import loaded_for_scoring, only_rows

        with loaded_for_scoring([self._tree], data, **reading) as held:
            tree, notices = refit(self._tree, Rows.join(held.result.collect(only_rows)))
        warn([*held.notices, *notices])
        return type(self)(tree)
