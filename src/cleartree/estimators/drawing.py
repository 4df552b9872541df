"""scikit-learn's three ways to show a tree, for trees that also split by levels.

scikit-learn does the drawing. A split that is no cut of a number is handed to it as a cut of a made-up
column, whose name is the split's question, and the cut is then taken out of the result.
"""

import os
import re
import textwrap
from collections.abc import Callable, Sequence
from typing import IO, TYPE_CHECKING

import numpy as np
import sklearn.tree
from sklearn.tree import BaseDecisionTree

from cleartree._support.errors import OptionError
from cleartree._support.files import PathLike, write_whole
from cleartree._support.text import printable
from cleartree.estimators.trees import BaseTree
from cleartree.export.questions import Branch, Questions
from cleartree.export.sklearn import estimator_with, node_records
from cleartree.model import Model

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.text import Annotation

_END = "\u200b"  # Ends a made-up name. It has no width, so it does not sway the size of the type.
_CUT = re.compile(rf"{_END} (?:<=|&le;) 0(?:\.0*)?")
_SIDES = re.compile(rf"{_END}(\d+){_END} (<=|> ) 0(?:\.0*)?$", re.MULTILINE)
_LETTERS_A_LINE, _LEVELS_IN_A_BOX = 32, 12
# Graphviz expands entities in plain labels as it does in HTML ones.
_DOT_ESCAPES = str.maketrans({"\\": "\\\\", '"': "&quot;", "&": "&amp;", "<": "&lt;", ">": "&gt;"})


def plot_tree(
    decision_tree: BaseDecisionTree | Model,
    *,
    max_depth: int | None = None,
    feature_names: Sequence[str] | None = None,
    class_names: Sequence[str] | bool | None = None,
    label: str = "all",
    filled: bool = False,
    impurity: bool = True,
    node_ids: bool = False,
    proportion: bool = False,
    rounded: bool = False,
    precision: int = 3,
    ax: "Axes | None" = None,
    fontsize: int | None = None,
) -> "list[Annotation]":
    """Draw a tree as `sklearn.tree.plot_tree` does, with splits by levels too.

    A box lists a dozen levels at most, and counts the rest. `export_text` lists them all.

    Parameters
    ----------
    decision_tree : estimator or Model
        A fitted tree, of cleartree's or of scikit-learn's.
    max_depth : int, optional
        Draw only this many levels below the root.
    feature_names, class_names : sequence of str, optional
        A name for each column, and for each class in order. A `Model`, or a tree with splits by levels or
        dates, names its own columns by default.
    label : {"all", "root", "none"}
        Which nodes say what their figures are.
    filled, rounded : bool
        Colour the boxes by their answer, and round their corners.
    impurity, node_ids, proportion : bool
        Give each node's impurity, its number, and shares in place of counts.
    precision : int, default 3
        The number of decimals.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, the current ones.
    fontsize : int, optional
        By default, the largest that fits.

    Returns
    -------
    list of matplotlib.text.Annotation
        The boxes, and the labels of the root's branches.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"sky": ["sun", "rain", "fog", "sun"]})
    >>> tree = cleartree.DecisionTreeClassifier().fit(X, ["go", "stay", "stay", "go"])
    >>> cleartree.plot_tree(tree, filled=True)[0].get_text().splitlines()[0]
    'sky in {fog, rain}'
    """
    options = _passed_on(locals())
    shown = _StandIn(decision_tree, feature_names, _LEVELS_IN_A_BOX)
    names = shown.names(lambda text: text.replace("$", r"\$"), "\n")
    boxes: list[Annotation] = sklearn.tree.plot_tree(shown.estimator, feature_names=names, **options)
    for box in boxes:
        box.set_text(_CUT.sub("", box.get_text()))
    return boxes


def export_text(
    decision_tree: BaseDecisionTree | Model,
    *,
    feature_names: Sequence[str] | None = None,
    class_names: Sequence[str] | None = None,
    max_depth: int = 10,
    spacing: int = 3,
    decimals: int = 2,
    show_weights: bool = False,
) -> str:
    """Write a tree as `sklearn.tree.export_text` does, with splits by levels too.

    Parameters
    ----------
    decision_tree : estimator or Model
        A fitted tree, of cleartree's or of scikit-learn's.
    feature_names, class_names : sequence of str, optional
        As in `plot_tree`.
    max_depth : int, default 10
        Deeper branches are only mentioned.
    spacing : int, default 3
        The width of each step of indentation.
    decimals : int, default 2
        The number of decimals.
    show_weights : bool
        Give the weight of each class in each leaf.

    Returns
    -------
    str

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"sky": ["sun", "rain", "fog", "sun"]})
    >>> tree = cleartree.DecisionTreeClassifier().fit(X, ["go", "stay", "stay", "go"])
    >>> print(cleartree.export_text(tree))
    |--- sky in {fog, rain}
    |   |--- class: stay
    |--- sky not in {fog, rain}
    |   |--- class: go
    """
    options = _passed_on(locals())
    shown = _StandIn(decision_tree, feature_names)
    names = shown.columns
    if names is not None and shown.sides:
        names = [*names, *(f"{_END}{place}{_END}" for place in range(len(shown.sides)))]
    text = sklearn.tree.export_text(shown.estimator, feature_names=names, **options)
    return _SIDES.sub(lambda cut: shown.sides[int(cut[1])][cut[2] != "<="], text)


def export_graphviz(
    decision_tree: BaseDecisionTree | Model,
    out_file: PathLike | IO[str] | None = None,
    *,
    max_depth: int | None = None,
    feature_names: Sequence[str] | None = None,
    class_names: Sequence[str] | bool | None = None,
    label: str = "all",
    filled: bool = False,
    leaves_parallel: bool = False,
    impurity: bool = True,
    node_ids: bool = False,
    proportion: bool = False,
    rotate: bool = False,
    rounded: bool = False,
    special_characters: bool = False,
    precision: int = 3,
    fontname: str = "helvetica",
) -> str | None:
    """Write a tree as `sklearn.tree.export_graphviz` does, with splits by levels too.

    Parameters
    ----------
    decision_tree : estimator or Model
        A fitted tree, of cleartree's or of scikit-learn's.
    out_file : str, path or open file, optional
        Where to write. Without it, the graph is returned.
    max_depth, feature_names, class_names, label, filled, impurity, node_ids, proportion, rounded, precision
        As in `plot_tree`.
    leaves_parallel, rotate : bool
        Put all leaves on one line, and put the root on the left.
    special_characters : bool
        Write labels as HTML, with the sign ≤.
    fontname : str, default "helvetica"
        The typeface.

    Returns
    -------
    str or None
        The graph in the DOT language, unless it went to `out_file`.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"sky": ["sun", "rain", "fog", "sun"]})
    >>> tree = cleartree.DecisionTreeClassifier().fit(X, ["go", "stay", "stay", "go"])
    >>> 'label="sky in {fog, rain}' in cleartree.export_graphviz(tree)
    True
    """
    options = _passed_on(locals())
    shown = _StandIn(decision_tree, feature_names, _LEVELS_IN_A_BOX)
    names = shown.names(lambda text: text.translate(_DOT_ESCAPES), "<br/>" if special_characters else "\\n")
    graph = _CUT.sub("", sklearn.tree.export_graphviz(shown.estimator, feature_names=names, **options))
    if out_file is None:
        return graph
    if isinstance(out_file, str | os.PathLike):
        write_whole(out_file, graph.encode(), "text")
    else:
        out_file.write(graph)
    return None


def _passed_on(arguments: dict[str, object]) -> dict[str, object]:
    ours = ("decision_tree", "feature_names", "out_file")
    return {name: value for name, value in arguments.items() if name not in ours}


class _StandIn:
    """The estimator that scikit-learn is to show, and the wording of both sides of each made-up cut."""

    def __init__(
        self, given: BaseDecisionTree | Model, names: Sequence[str] | None, most_levels: int | None = None
    ) -> None:
        self.estimator = self._given = given
        self.columns = names
        self.sides: list[list[str]] = []
        if not isinstance(given, BaseTree | Model):
            return
        tree = given._tree if isinstance(given, Model) else given._fitted
        nodes, features = tree.nodes, tree.schema.features
        records, refusals = node_records(tree)
        dated = np.isin(nodes.feature, [at for at, column in enumerate(features) if column.kind == "date"])
        # scikit-learn's graph takes node 1 for the left branch, so no boolean's branches may be swapped.
        worded = sorted({*refusals, *np.flatnonzero(dated | (records["left_child"] != nodes.left)).tolist()})
        if not worded and isinstance(given, BaseTree):
            return
        if names is not None and len(names) != len(features):
            raise OptionError(f"feature_names must contain {len(features)} elements, got {len(names)}.")
        names = [column.name for column in features] if names is None else list(map(str, names))
        self.columns, questions = list(map(printable, names)), Questions(tree)
        for node in worded:
            name, saw_missing = self.columns[nodes.feature[node]], nodes.saw_missing[node]
            self.sides.append([_worded(name, side, saw_missing, most_levels) for side in questions.at(node)])
        records["left_child"], records["right_child"] = nodes.left, nodes.right
        records["feature"][worded], records["threshold"][worded] = len(features) + np.arange(len(worded)), 0
        self.estimator = estimator_with(tree, records, len(features) + len(worded))
        self.estimator.criterion = getattr(given, "criterion", tree.training.criterion)

    def names(self, escape: Callable[[str], str], line_break: str) -> Sequence[str] | None:
        """Of the columns and the made-up columns, for a picture."""
        if self.columns is None or self.estimator is self._given:
            return self.columns
        questions = (textwrap.wrap(left, _LETTERS_A_LINE, break_on_hyphens=False) for left, _ in self.sides)
        return [*map(escape, self.columns), *(line_break.join(map(escape, q)) + _END for q in questions)]


def _worded(name: str, side: Branch, saw_missing: bool, most_levels: int | None) -> str:
    if side.test in ("known", "missing"):
        return f"{name} is missing" if side.test == "missing" else f"{name} is not missing"
    if side.test in ("<=", ">"):
        operand = str(side.values[0])
    else:
        words = dict(zip(side.field.levels, side.field.column.level_names, strict=True))
        levels = [printable(words[level]) for level in side.values[:most_levels]]
        more = len(side.values) - len(levels)
        operand = "{" + ", ".join(levels) + (f" and {more:,} more" if more else "") + "}"
    return f"{name} {side.test} {operand}" + (" or missing" if side.or_missing and saw_missing else "")
