"""A model's picture."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from cleartree._support.files import PathLike
from cleartree.model.base import ModelBase

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from cleartree.display.picture.figure import Colours


class Drawing(ModelBase):
    __slots__ = ()

    def plot(
        self,
        path: PathLike | None = None,
        ax: Axes | None = None,
        *,
        kind: Literal["tree", "forest"] = "tree",
        title: str | None = None,
        width_mm: float | None = None,
        left_to_right: bool | None = None,
        intervals: bool = False,
        colors: Colours | None = None,
        max_leaves: int | None = None,
        max_depth: int | None = None,
        root: int = 0,
    ) -> Axes | None:
        """Draw the tree, or a forest plot of its leaves, to a file or on Matplotlib axes.

        A tree of more than 32 leaves is drawn with its best dozen. Given a width or axes, no text is smaller
        than 7 points: a tree that would not fit is cut, and both the picture and a warning say so.

        Parameters
        ----------
        path : str or path, optional
            A file that ends in .svg, .png or .pdf. With no path and no axes, a new figure is made.
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. Whatever they held is cleared.
        kind : {"tree", "forest"}
            A forest plot lists the leaves, each with its rule, its figure and a 95% interval.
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
