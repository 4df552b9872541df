"""Building a tree by hand, with the tool's help."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, overload

from cleartree._support.errors import MissingExtraError, import_extra
from cleartree._support.files import PathLike
from cleartree.draft.candidates import Candidate, CutGain, best_splits, gains_along
from cleartree.draft.history import History
from cleartree.draft.outline import outline
from cleartree.explain.records import Records
from cleartree.model import Model
from cleartree.options import takes_fit_options
from cleartree.recipe import Json
from cleartree.workflow.result import FitResult

if TYPE_CHECKING:
    from cleartree.draft.editor.widget import EditorWidget

NodeName = int | Mapping[str, object]


class Draft:
    """A tree that is built by hand. It starts as one leaf, whose number is 0.

    Printing a draft shows its nodes and its running score, and a notebook shows the editor. A node keeps its
    number while the draft is edited, and can also be named by its conditions, as in `{"age": "<= 25"}`.
    The test rows stay sealed until `finish`.

    Examples
    --------
    >>> draft = cleartree.Draft("examples/breast_cancer.csv", "diagnosis", test_size=0.2)
    >>> small, middling, large = draft.split(0, "worst_radius", at=[15, 18])
    >>> draft.lock(large)
    >>> draft.grow()
    >>> draft.finish().evaluation.accuracy > 0.85
    True
    """

    @takes_fit_options
    def __init__(
        self,
        data: object,
        target: str | int | Sequence[str] | None = None,
        *,
        start: Model | PathLike | None = None,
        autosave: PathLike | None = None,
        **options: object,
    ) -> None:
        """Read the table, and set the test rows aside just as `fit` would.

        Parameters
        ----------
        data : path or table
            As for `fit`. The rows must fit in memory.
        target : str, or list of str
            The column to predict. It may be left out only if a recipe names it.
        start : Model or path, optional
            A model whose splits and labels the draft begins with. Its leaves come from `data`. Its coded
            columns, missing codes and `min_cell` carry over, unless other options are given for them.
        autosave : path, optional
            A file to which the recipe is written after every step. If it exists, the draft resumes from it,
            with its options but for those that are given here.
        {options}
        """
        file = None if autosave is None else Path(autosave).expanduser()
        self._history = History(data, {"target": target, **options}, start=start, file=file)
        self._widget: EditorWidget | None = None

    @overload
    def candidates(self, node: NodeName = 0) -> Records[Candidate]: ...
    @overload
    def candidates(self, node: NodeName, column: str) -> Records[CutGain]: ...
    def candidates(
        self, node: NodeName = 0, column: str | None = None
    ) -> Records[Candidate] | Records[CutGain]:
        """Each column's best split of a node, best first, or the gain along all the cuts of one column.

        Parameters
        ----------
        node : int or conditions
        column : str, optional
            Levels with no order are cut in the order of their outcomes.

        Returns
        -------
        records
            Each has `column`, `gain`, `at` and the children's `rows`. A column's best split also has
            `condition`, `missing`, `others`, and the children's `values` and `predictions`.

        Examples
        --------
        >>> draft = cleartree.Draft("examples/breast_cancer.csv", "diagnosis", test_size=0)
        >>> best = draft.candidates(0)[0]
        >>> best.column, best.rows
        ('worst_radius', (379, 190))
        >>> max(draft.candidates(0, "worst_radius"), key=lambda cut: cut.gain).at == best.at
        True
        """
        stage = self._history.stage
        if column is None:
            return best_splits(stage, stage.find(node))
        return gains_along(stage, stage.find(node), column)

    def split(
        self,
        node: NodeName,
        column: str,
        at: object = None,
        *,
        missing: int | str | None = None,
        others: int | str | None = None,
        keep_below: bool = False,
        by_hand: bool = True,
    ) -> tuple[int, ...]:
        """Split a node, in place of whatever was below it.

        A split that leaves a branch empty, or that breaks `min_cell`, a limit on leaves or depth, or a
        monotonic constraint, raises a `DataError` with the reason and changes nothing.

        Parameters
        ----------
        node : int or conditions
        column : str
        at : optional
            For numbers and dates, a cut or a list of cuts. A value equal to a cut goes below it. For levels,
            a list that goes against the rest, or a list of such lists. One level of an ordinal column is a
            cut. By default, the column's best split.
        missing : int, "left", "right" or "alone", optional
            The branch of missing values, counting from 0. "alone" adds a last branch for them. By default
            they go where they gain most or, if the node has none, with the greater weight.
        others : int, "left" or "right", optional
            The branch of the levels that `at` leaves out. By default they get a branch of their own.
        keep_below : bool
            If the node has a split on this column, keep the splits, labels and locks below it, as far as
            they still hold. A branch that is divided leaves them to its larger part.
        by_hand : bool
            False is for a split that is copied from a fitted tree, and so is not marked as made by hand.

        Returns
        -------
        tuple of int
            The numbers of the branches, in order.

        Examples
        --------
        >>> draft = cleartree.Draft("examples/breast_cancer.csv", "diagnosis")
        >>> draft.split(0, "worst_radius", at=[15, 18])
        (1, 2, 3)
        >>> draft.split(2, "worst_texture")
        (5, 6)
        """
        place = self._history.stage.find(node)
        branches = {"at": at, "missing": missing, "others": others}
        self._history.edit("split", node, column=column, **branches, keep_below=keep_below, by_hand=by_hand)
        stage = self._history.stage
        return tuple(stage.numbers[branch] for branch in stage.branches(place))

    def grow(
        self,
        node: NodeName = 0,
        *,
        max_depth: int | None = None,
        drop: str | Sequence[str] | None = None,
        prune: str | None = None,
    ) -> None:
        """Let the tool fill in below the leaves that are not locked. It prunes only what it grew.

        Parameters
        ----------
        node : int or conditions
            The branch to grow. By default, the whole tree.
        max_depth : int, optional
            The most levels to add below each leaf. With 0 nothing grows yet, and only `drop` takes effect.
        drop : str or list of str, optional
            Columns to leave out of this branch, now and whenever it is grown again. `[]` lets them back in.
        prune : str, optional
            Another rule than the draft's own, such as "best" or "none".

        Examples
        --------
        >>> draft = cleartree.Draft("examples/breast_cancer.csv", "diagnosis")
        >>> draft.grow(max_depth=1, drop=["worst_radius", "worst_area"])
        >>> draft.model.n_leaves
        2
        """
        self._history.edit("grow", node, max_depth=max_depth, drop=drop, prune=prune)

    def collapse(self, node: NodeName) -> None:
        """Make a node a leaf. `grow` may fill it in again, unless it is locked.

        Parameters
        ----------
        node : int or conditions

        Examples
        --------
        >>> draft = cleartree.Draft("examples/breast_cancer.csv", "diagnosis")
        >>> draft.grow()
        >>> draft.collapse(0)
        >>> draft.model.n_leaves
        1
        """
        self._history.edit("collapse", node)

    def lock(self, node: NodeName, locked: bool = True) -> None:
        """Keep `grow` away from a node and all that is below it.

        Parameters
        ----------
        node : int or conditions
        locked : bool
            False unlocks it.

        Examples
        --------
        >>> draft = cleartree.Draft("examples/breast_cancer.csv", "diagnosis")
        >>> draft.lock(0)
        >>> draft.grow()
        >>> draft.model.n_leaves
        1
        """
        self._history.edit("lock", node, locked=locked)

    def label(self, node: NodeName, text: str | None) -> None:
        """Name a leaf, for rules, pictures, predictions and exports.

        Parameters
        ----------
        node : int or conditions
            If it has branches, the label goes to every leaf below that has none of its own.
        text : str or None
            None or "" takes the label away.

        Examples
        --------
        >>> draft = cleartree.Draft("examples/breast_cancer.csv", "diagnosis")
        >>> small, large = draft.split(0, "worst_radius", at=17)
        >>> draft.label(large, "Refer")
        >>> "Refer" in str(draft.model.rules())
        True
        """
        self._history.edit("label", node, text=text)

    def undo(self) -> bool:
        """Take back the last step.

        Returns
        -------
        bool
            False if there was none.

        Examples
        --------
        >>> draft = cleartree.Draft("examples/breast_cancer.csv", "diagnosis")
        >>> draft.grow()
        >>> draft.undo(), draft.model.n_leaves
        (True, 1)
        """
        return self._history.move(-1)

    def redo(self) -> bool:
        """Take again the step that was last undone.

        Returns
        -------
        bool
            False if there was none, as after any new step.

        Examples
        --------
        >>> draft = cleartree.Draft("examples/breast_cancer.csv", "diagnosis")
        >>> draft.lock(0)
        >>> draft.undo(), draft.redo(), draft.redo()
        (True, True, False)
        """
        return self._history.move(1)

    @property
    def model(self) -> Model:
        """The tree so far, with no test figures, and numbered from the top down like any model."""
        return Model(self._history.tree)

    @property
    def recipe(self) -> dict[str, Json]:
        """The steps and options as JSON data, which `fit(recipe=...)` and `Draft(recipe=...)` replay."""
        return self._history.recipe.to_dict()

    def finish(self) -> FitResult:
        """Test the tree. The draft can still be edited, and says so once its predictions change.

        Returns
        -------
        FitResult
            What `fit` gives for the same data, options and recipe.

        Examples
        --------
        >>> draft = cleartree.Draft("examples/breast_cancer.csv", "diagnosis", test_size=0.2)
        >>> small, large = draft.split(0, "worst_radius", at=17)
        >>> draft.finish().rows["test"]
        114
        """
        with self._history.finishing() as result:
            return result

    def __repr__(self) -> str:
        return outline(self._history.stage, self._history.stage.as_shown(self._history.tree))

    def _repr_mimebundle_(self, **_formats: object) -> object:
        """The editor, with the outline for readers of a notebook that is not running."""
        try:
            import_extra("anywidget", "editor", "The editor")
        except MissingExtraError as error:
            return {"text/plain": f"{self!r}\n\n{error}"}
        from cleartree.draft.editor.widget import EditorWidget

        self._widget = self._widget or EditorWidget(self._history)
        data, metadata = self._widget._repr_mimebundle_() or ({}, {})
        return {**data, "text/plain": repr(self)}, metadata
